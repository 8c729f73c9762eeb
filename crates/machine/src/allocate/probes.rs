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

/// Makes the probes, given the last instruction up to a given one before which a register is live.
pub type MakeProbes<'a> = &'a mut dyn FnMut(&dyn Fn(Reg, MInst) -> Option<MInst>) -> Vec<Probe>;

impl<R: Rules> Allocator<'_, R> {
    /// Must come before coalescing, after which a web may hold another register's value.
    pub(super) fn take_probes(&mut self, make: MakeProbes) {
        self.probes = make(&|reg, inst| {
            let segments = &self.webs[reg].segments;
            let last = segments[..segments.partition_point(|segment| segment.start <= 2 * inst.0)].last()?;
            let before = inst.0.min((last.end - 1) / 2);
            (2 * before >= last.start).then_some(MInst(before))
        });
        self.probes.sort_by_key(|probe| probe.inst);
    }
}
