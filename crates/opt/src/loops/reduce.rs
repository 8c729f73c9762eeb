//! Strength reduction: an address or product that gains a fixed amount in each iteration, but is computed with a
//! multiplication or several additions, becomes a counter of its own.
//!
//! Sound: both wrap alike, and the new counter promises nothing. Cost: a bounded look at each instruction of a loop.
//! Leaves alone: what an address mode computes for nothing, and loops that are short of registers already.

use super::{Shape, with_preheaders};
use crate::edit;
use crate::unit::Unit;
use terrace_ir::*;

/// A loop with this many phis gets no more.
const MAX_PHIS: usize = 6;
const MAX_INSTRUCTIONS: usize = 200;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit).filter(|_| !unit.prefers_small_code()) else { return false };
    let (module, function) = (unit.module, &mut *unit.function);
    let mut changed = false;
    for shape in Shape::innermost(&flow) {
        let insts: Vec<Inst> = shape.insts(function).take(MAX_INSTRUCTIONS + 1).collect();
        let Some(latch) = shape.latch.filter(|_| {
            insts.len() <= MAX_INSTRUCTIONS && insts.iter().all(|&inst| !function.opcode(inst).has_callee())
        }) else {
            continue;
        };
        // From the back, so that the whole expression is met before its parts.
        for inst in insts.into_iter().rev() {
            let is_constant_step = function.opcode(inst) == Opcode::PtrAdd && function.operand(inst, 1).is_constant();
            if !function.has_inst(inst)
                || is_constant_step
                || !matches!(function.opcode(inst), Opcode::PtrAdd | Opcode::Mul)
                || function.phis(shape.header).count() >= MAX_PHIS
            {
                continue;
            }
            let runs_always = flow.dominators().dominates(function.block_of(inst), latch);
            if let Some(stride) = shape
                .stride(module, function, inst.into())
                .filter(|&stride| stride != 0 && runs_always && saving(module, function, &shape, inst, 4) > 1)
            {
                replace_with_counter(module, function, &shape, latch, inst, stride);
                changed = true;
            }
        }
    }
    changed
}

/// The machine instructions in the loop that would go with `inst`.
fn saving(module: &Module, function: &Function, shape: &Shape<'_>, inst: Inst, depth: u32) -> u32 {
    let is_scale = |inst: Inst| {
        function.opcode(inst) == Opcode::Shl && module.as_u64(function.operand(inst, 1)).is_some_and(|count| count <= 3)
    };
    let own = match function.opcode(inst) {
        Opcode::Phi => return 0,
        Opcode::Mul => 2,
        // The outermost sum, a constant offset and a small scale are part of an address mode.
        Opcode::PtrAdd => u32::from(depth < 4 && !function.operand(inst, 1).is_constant()),
        _ => u32::from(!is_scale(inst)),
    };
    let goes = |operand: &Value| function.has_one_use(*operand) && !shape.is_invariant(function, *operand) && depth > 0;
    own + function
        .operands(inst)
        .filter(goes)
        .filter_map(Value::as_inst)
        .map(|operand| saving(module, function, shape, operand, depth - 1))
        .sum::<u32>()
}

fn replace_with_counter(
    module: &Module,
    function: &mut Function,
    shape: &Shape<'_>,
    latch: Block,
    inst: Inst,
    stride: i64,
) {
    let ty = function.ty(inst);
    let mut builder = shape.builder(module, function);
    let start = shape.first_value(&mut builder, inst.into());
    builder.position = builder.function.start_of(shape.header);
    let phi = builder.phi(ty, &[(start, shape.preheader)]);
    // Before the latch's test, which a machine fuses with its branch.
    let branch = builder.function.terminator(latch);
    let test = builder.function.previous_inst(branch).filter(|&test| builder.function.opcode(test) == Opcode::ICmp);
    builder.move_before(test.unwrap_or(branch));
    let next = if ty.is_ptr() {
        builder.ptr_add(Flags::empty(), phi.into(), module.int(module.layout.index_int(ty), stride))
    } else {
        builder.binary_int(Opcode::Add, phi.into(), stride)
    };
    function.push_pair(phi, next, latch);
    edit::replace(module, function, inst, phi.into());
}
