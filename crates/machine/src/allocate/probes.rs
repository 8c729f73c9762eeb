//! Tells where values are at given instructions, for debug information. Asking changes no decision.

use super::*;

/// A question about the moment just before an instruction, and its answer.
#[derive(Clone, Copy, Debug)]
pub struct Probe {
    pub inst: MInst,
    /// `NONE` to ask only for the step.
    pub reg: Reg,
    /// Whatever the asker needs to know it again by.
    pub tag: u32,
    /// The index of the next step in the code.
    pub step: u32,
    /// Where the register's value is, if it is live.
    pub places: [Option<Place>; 2],
}

impl Probe {
    pub fn new(inst: MInst, reg: Reg, tag: u32) -> Self {
        Self { inst, reg, tag, step: 0, places: [None; 2] }
    }
}

/// Makes the probes. It may ask for the last instruction, up to a given one, before which a register is live, and is
/// told the first of all if there is none so early.
pub type MakeProbes<'a> = &'a mut dyn FnMut(&dyn Fn(Reg, MInst) -> Option<MInst>) -> Vec<Probe>;

impl<R: Rules> Allocator<'_, R> {
    /// Must come before coalescing, after which a web may hold another register's value.
    pub(super) fn take_probes(&mut self, make: MakeProbes) {
        // A register may be written several times before it has its value.
        let last_writes = std::cell::LazyCell::new(|| {
            let mut last_writes = IdVec::filled(MInst::NONE, self.webs.len());
            for inst in self.function.insts.ids() {
                for operand in self.function.operands_of(inst) {
                    if let Operand::Reg { reg, role, .. } = *operand
                        && role.writes()
                        && !reg.is_real()
                    {
                        last_writes[reg] = inst;
                    }
                }
            }
            last_writes
        });
        let mut probes = make(&|reg, inst| {
            let segments = &self.webs[reg].segments;
            let segment =
                segments.get(segments.partition_point(|segment| segment.start <= 2 * inst.0).saturating_sub(1))?;
            let before = inst
                .0
                .max(last_writes[reg].0.wrapping_add(1))
                .max(segment.start.div_ceil(2))
                .min((segment.end - 1) / 2);
            (2 * before >= segment.start && before >= last_writes[reg].0.wrapping_add(1)).then_some(MInst(before))
        });
        probes.sort_by_key(|probe| probe.inst);
        self.probes = probes;
    }
}
