//! Removes a hot branch that a profile has seen go each way often, even if its sides load and store. An access that
//! would not have run goes to a decoy on the stack: `if (c) *p = v` becomes `*(c ? p : decoy) = v`.
//!
//! Sound: nothing else uses the decoy, and what is loaded from it reaches only the arms of selects that are not chosen.
//! Cost: one sweep, inner branches first. Leaves alone: volatile and atomic accesses, and those of more than 16 bytes.

use super::Shaper;
use super::selects::{Diamond, speculation_cost};
use crate::profiled::Counts;
use crate::unit::Unit;
use terrace_analysis::{Region, branch_weights};
use terrace_ir::*;
use terrace_support::{HashMap, SmallVec};

/// How many cheap instructions take the time of a misprediction. The rarer way is taken to be mispredicted each time.
const MISPREDICTION: u64 = 56;
/// A branch with even odds may still follow a pattern, which a profile does not show.
const MAX_COST: u64 = 18;
const ACCESS_COST: u32 = 2;
const MAX_ACCESS_BYTES: u64 = 16;
/// Accesses that are this near to one base share its select.
const MAX_DECOY_BYTES: u64 = 64;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(counts) = Counts::of(unit).filter(|_| !unit.prefers_small_code() && !unit.is_sanitized()) else {
        return false;
    };
    let (module, flow) = (unit.module, unit.flow());
    let (mut shaper, mut decoy) = (Shaper::new(module, unit.function, &flow), None);
    for &block in flow.cfg.order().iter().rev().filter(|&&block| counts.is_hot(block)) {
        let Some(diamond) = shaper.worth_predicating(block) else { continue };
        let branch = shaper.function.terminator(block);
        unit.notes.add(module, shaper.function, branch, || "both sides of the branch run".into());
        diamond.sides().for_each(|side| divert_accesses(module, shaper.function, branch, side, &mut decoy));
        shaper.flatten(&diamond);
        shaper.absorb_successor(block);
        shaper.has_changed_test = true;
    }
    shaper.has_changed_test
}

impl Shaper<'_> {
    fn worth_predicating(&self, block: Block) -> Option<Diamond> {
        let (module, function) = (self.module, &*self.function);
        let branch = function.has_block(block).then(|| function.terminator(block))?;
        let diamond = (function.opcode(branch) == Opcode::CondBr).then(|| Diamond::at(function, block))??;
        let &[then, otherwise] = &branch_weights(module, function, branch)?[..] else { return None };
        let budget = (MISPREDICTION * then.min(otherwise)).checked_div(then + otherwise)?.min(MAX_COST) as u32;
        let price = |inst| {
            speculation_cost(module, function, inst)
                .or_else(|| address_index(module, function, inst).map(|_| ACCESS_COST))
        };
        let sides = diamond.sides().map(|side| self.priced_side(side, budget, price)).sum::<Option<u32>>()?;
        (self.with_selects(&diamond, sides)? <= budget).then_some(diamond)
    }
}

/// Which operand of `inst` is its address, if it is an access that the decoy can take.
fn address_index(module: &Module, function: &Function, inst: Inst) -> Option<usize> {
    let op = function.op(inst);
    let index = [Opcode::Load, Opcode::Store].iter().position(|&opcode| opcode == op.opcode)?;
    (op.is_simple_access()
        && !is_swift_error(module, function, function.operand(inst, index))
        && Region::of_access(module, function, inst).size.max(op.align().bytes()) <= MAX_ACCESS_BYTES
        && function.type_of(module, function.operand(inst, index)) == Type::ptr(module.layout.alloca_address_space))
    .then_some(index)
}

/// Makes the accesses of `side` harmless where `branch` goes the other way.
fn divert_accesses(module: &Module, function: &mut Function, branch: Inst, side: Block, decoy: &mut Option<Value>) {
    let [condition, then, _] = function.operand_array(branch);
    let accesses: SmallVec<[(Inst, usize); 8]> = (function.insts(side))
        .filter(|&inst| speculation_cost(module, function, inst).is_none())
        .filter_map(|inst| Some((inst, address_index(module, function, inst)?)))
        .collect();
    let mut selects = HashMap::default();
    for (access, index) in accesses {
        let (region, address) = (Region::of_access(module, function, access), function.operand(access, index));
        let fits = |offset: &u64| {
            *offset <= MAX_DECOY_BYTES - region.size
                && offset.is_multiple_of(function.op(access).align().bytes())
                && function.type_of(module, region.base) == function.type_of(module, address)
        };
        let (base, offset) =
            Some(region.offset as u64).filter(fits).map_or((address, 0), |offset| (region.base, offset));
        let align = function.op(access).align();
        let mut b = Builder::before(module, function, access);
        let decoy = *decoy.get_or_insert_with(|| b.stack_slot(Type::I8, align));
        grow(b.function, decoy, offset + region.size, align);
        let base = *selects.entry(base).or_insert_with(|| {
            if then == side.into() { b.select(condition, base, decoy) } else { b.select(condition, decoy, base) }
        });
        let offset = module.int(module.layout.index_int(b.type_of(base)), offset as i64);
        let address = b.ptr_add(Flags::empty(), base, offset);
        function.set_operand(access, index, address);
    }
}

/// The decoy is no larger than its accesses need, since a deep recursion pays for each byte of the frame.
fn grow(function: &mut Function, decoy: Value, size: u64, align: Align) {
    let Some(slot) = decoy.as_inst() else { return };
    let op = function.op(slot);
    // An array would bring on the stack protector.
    let ty = Type::int(op.extra_type().width().max(8 * size as u32));
    function.set_op(slot, op.with_aux(align.0.max(op.align().0)).with_extra(ty.to_bits()));
}
