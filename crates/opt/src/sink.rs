//! Moves a computation down to the block that needs it, when that runs less often.
//!
//! Sound: only instructions without effects move, and loads within the next block if nothing writes on the way.
//! Cost: one backward sweep, which gathers for each value the common dominator of its uses.
//! Leaves alone: what would keep more values alive than it ends.

use crate::fences::{is_fence, may_hold_fences};
use crate::unit::Unit;
use terrace_ir::*;
use terrace_support::IdVec;

/// The common dominator of uses is sought only this far up.
const MAX_CLIMB: usize = 32;

pub fn run(unit: &mut Unit<'_>) -> bool {
    sink(unit, false)
}

/// Moves only what a loop computes for the code after it.
pub fn out_of_loops(unit: &mut Unit<'_>) -> bool {
    let (flow, mut changed) = (unit.flow(), false);
    // A phi with one edge, as loop-closed SSA has on each exit, would count as a use inside the loop.
    for &block in flow.cfg.order() {
        if let &[from] = flow.cfg.predecessors(block)
            && flow.loops().loop_of(from).is_some_and(|inner| !flow.loops().contains(inner, block))
        {
            unit.function.for_each_phi(block, |function, phi| {
                function.replace(phi, function.operand(phi, 0));
                changed = true;
            });
        }
    }
    sink(unit, true) | changed
}

fn sink(unit: &mut Unit<'_>, only_out_of_loops: bool) -> bool {
    if unit.function.block_capacity() < 3 {
        return false;
    }
    let flow = unit.flow();
    let (module, function, tree, loops) = (unit.module, &mut *unit.function, flow.dominators(), flow.loops());
    let mut needed_in = IdVec::filled(Block::NONE, function.inst_capacity());
    let note = |needed_in: &mut IdVec<Inst, Block>, value: Value, block: Block| {
        if let Some(common) = value.as_inst().map(|inst| &mut needed_in[inst]).filter(|common| **common != block) {
            let above = std::iter::successors(Some(common.some().unwrap_or(block)), |&above| tree.parent(above));
            *common = above.take(MAX_CLIMB).find(|&above| tree.dominates(above, block)).unwrap_or(Function::ENTRY);
        }
    };
    for phi in flow.cfg.order().iter().flat_map(|&block| function.phis(block)) {
        function.pairs(phi).for_each(|(value, from)| note(&mut needed_in, value, from));
    }
    let (mut changed, has_fences) = (false, may_hold_fences(module, function));
    for &block in flow.cfg.order().iter().rev() {
        let (mut cursor, mut is_written, mut is_fenced) = (function.last_inst(block), false, false);
        while let Some(inst) = cursor.filter(|&inst| function.opcode(inst) != Opcode::Phi) {
            cursor = function.previous_inst(inst);
            let (mut target, effects) = (needed_in[inst], function.effects(module, inst));
            is_written |= effects.contains(Effects::WRITE);
            is_fenced |= has_fences && is_fence(module, function, inst);
            let is_near_load =
                || function.opcode(inst) == Opcode::Load && !is_written && flow.cfg.predecessors(target) == [block];
            if target != Block::NONE
                && tree.strictly_dominates(block, target)
                && (effects.is_empty() && !function.opcode(inst).has_callee() || is_near_load())
            {
                while let Some(inner) = loops.loop_of(target).filter(|&inner| !loops.contains(inner, block)) {
                    target = tree.parent(loops.header(inner)).unwrap_or(block);
                }
                let is_last_use =
                    |operand: Value| operand.as_inst().is_some_and(|source| needed_in[source] == Block::NONE);
                let frees_registers = function.operands(inst).filter(|&operand| is_last_use(operand)).count() <= 1
                    || flow.cfg.predecessors(target) == [block];
                let leaves_loop = loops.loop_of(target) != loops.loop_of(block);
                let is_worthwhile = frees_registers
                    && (leaves_loop || !only_out_of_loops && flow.cfg.predecessors(target).len() == 1)
                    && !loops.has_irreducible_cycle();
                let passes_no_fence = !has_fences || !is_fenced && flow.cfg.predecessors(target) == [block];
                if target != block && is_worthwhile && passes_no_fence && !function.is_pad(target) {
                    function.move_to(inst, function.body_start(target));
                    changed = true;
                }
            }
            function.operands(inst).for_each(|operand| note(&mut needed_in, operand, function.block_of(inst)));
        }
    }
    changed
}
