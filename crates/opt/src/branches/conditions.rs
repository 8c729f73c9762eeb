//! Joins two branches where one test can do for both, and splits a branch on two tests where none can.

use super::{MAX_PHI_EDGES, Shaper, has_phis, phis_agree};
use crate::debug_values::forget_before;
use crate::duplicate::add_edge_like;
use crate::edit;
use crate::range_tests::{as_range_test, build_range_test};
use crate::unit::Unit;
use terrace_analysis::{Range, branch_weights, split_weights};
use terrace_ir::*;

impl Shaper<'_> {
    /// `if (a) goto X; if (b) goto X;` becomes `if (a || b) goto X;` where the two ranges join up.
    pub(super) fn merge_tests(&mut self, block: Block) -> bool {
        let (module, branch) = (self.module, self.function.terminator(block));
        let targets = |function: &Function, branch| {
            [1, 2].map(|index| function.operand(branch, index).as_block().unwrap_or_default())
        };
        let first = self.function.operand(branch, 0);
        let Some((subject, first_range)) = as_range_test(module, self.function, first) else { return false };
        for way in 0..2 {
            let function = &*self.function;
            let (next, shared) = (targets(function, branch)[way], targets(function, branch)[1 - way]);
            let inner = function.terminator(next);
            if function.opcode(inner) != Opcode::CondBr
                || next == block
                || function.edge_count(shared) > MAX_PHI_EDGES && has_phis(function, shared)
            {
                continue;
            }
            let Some(inner_way) = targets(function, inner).iter().position(|&target| target == shared) else {
                continue;
            };
            let (second, rest) = (function.operand(inner, 0), targets(function, inner)[1 - inner_way]);
            let Some((_, second_range)) =
                as_range_test(module, function, second).filter(|(other, _)| *other == subject)
            else {
                continue;
            };
            let to_shared = |range: Range, is_then: bool| if is_then { Some(range) } else { range.complement() };
            let joint = to_shared(first_range, way == 1)
                .zip(to_shared(second_range, inner_way == 0))
                .and_then(|(a, b)| a.exact_union(b));
            if joint.is_none()
                || rest == shared
                || self.side(next, 2).is_none()
                || !phis_agree(function, shared, block, next)
            {
                continue;
            }
            let weights = [branch, inner].map(|branch| branch_weights(module, function, branch));
            self.speculate_side(next, block);
            let mut builder = Builder::before(module, self.function, branch);
            let test = build_range_test(&mut builder, subject, joint);
            add_edge_like(self.function, rest, block, next);
            let mut orphans = edit::Orphans::of(self.function, branch);
            orphans.add_operands(self.function, inner);
            self.function.rewrite(branch, self.function.op(branch), &[test, shared.into(), rest.into()]);
            match weights {
                [Some(outer), Some(inner)] => {
                    let to_rest = outer[way] * inner[1 - inner_way] / (inner[0] + inner[1]).max(1);
                    self.function.set_branch_weights(module, branch, &[outer[0] + outer[1] - to_rest, to_rest]);
                }
                _ => edit::remove_attachment(module, self.function, branch, MdKind::PROF),
            }
            [shared, rest].into_iter().for_each(|target| forget_before(module, self.function, &[next], target));
            self.delete(next);
            orphans.sweep(module, self.function);
            return true;
        }
        false
    }
}

/// `if (a && b)` becomes two branches, each of which a machine fuses with its comparison.
pub fn split_conditions(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let mut pending: Vec<Block> = function.blocks().collect();
    let before = function.block_capacity();
    while let Some(block) = pending.pop() {
        let branch = function.terminator(block);
        if function.opcode(branch) != Opcode::CondBr
            || function.attachment(module, branch, MdKind::UNPREDICTABLE).is_some()
        {
            continue;
        }
        let [condition, then, otherwise] = function.operand_array(branch);
        let local = |value: Value| {
            value.as_inst().filter(|&inst| function.block_of(inst) == block && function.use_count(inst) == 1)
        };
        let Some(joint) = local(condition).filter(|_| then != otherwise) else { continue };
        // A plain `and` or `or` was written so on purpose, or is as cheap, so only the lazy forms are split.
        let (first, second, is_and) = match function.operands(joint).collect::<Operands>()[..] {
            [first, second, Value::FALSE] if function.opcode(joint) == Opcode::Select => (first, second, true),
            [first, Value::TRUE, second] if function.opcode(joint) == Opcode::Select => (first, second, false),
            _ => continue,
        };
        let [Some(shared), Some(moved)] =
            if is_and { [otherwise, then] } else { [then, otherwise] }.map(Value::as_block)
        else {
            continue;
        };
        if function.edge_count(shared).max(function.edge_count(moved)) > MAX_PHI_EDGES {
            continue;
        }
        let sinks =
            local(second).filter(|&test| matches!(function.opcode(test), Opcode::ICmp | Opcode::FCmp | Opcode::Select));
        let weights = split_weights(module, function, branch, is_and);
        let (next, loc) = (function.split_block(branch), function.loc(branch));
        function.set_operand(branch, 0, second);
        function.delete(joint);
        sinks.into_iter().for_each(|test| function.move_to(test, Position::Before(branch)));
        let mut builder = Builder { loc, ..Builder::at(module, function, Position::End(block)) };
        let earlier = if is_and { builder.cond_br(first, next, shared) } else { builder.cond_br(first, shared, next) };
        for (branch, weights) in [earlier, branch].into_iter().zip(weights.into_iter().flatten()) {
            function.set_branch_weights(module, branch, &weights);
        }
        add_edge_like(function, shared, block, next);
        pending.extend([block, next]);
    }
    function.block_capacity() > before
}
