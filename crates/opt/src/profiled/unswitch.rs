//! Gives a hot loop a version for the way that its invariant branches have always gone. That version loses the branches,
//! and with them the rare code that would keep later passes from the loop.
//!
//! Sound: the version runs only if each condition has its usual value. Each is frozen on its own, since the loop
//! might never have branched on it, and its poison must not hide another.
//! Cost: one copy of each such loop, and none of a loop inside one that is copied.

use super::Counts;
use crate::duplicate::{Duplicator, is_duplicable};
use crate::loops::{loop_size, split_entry, with_preheaders};
use crate::unit::Unit;
use terrace_analysis::{Shape, branch_weights};
use terrace_ir::*;
use terrace_support::BitSet;

/// The size of the largest loop that is copied, in the inliner's units.
const THRESHOLD: i32 = 8000;
/// The usual way is taken this many times for each other.
const ODDS: u64 = 32;
/// A branch must run this often for each entry of the loop.
const MIN_RUNS: f32 = 3.0;
const MAX_CONDITIONS: usize = 8;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit).filter(|_| unit.may_version_loops()) else { return false };
    let Some(counts) = Counts::of(unit) else { return false };
    let (module, function) = (unit.module, &mut *unit.function);
    let (mut chosen, mut copied) = (Vec::new(), BitSet::default());
    for shape in Shape::all(&flow) {
        if !copied.contains(shape.header)
            && loop_size(module, function, &shape, THRESHOLD).is_some()
            && let conditions @ [_, ..] = &usual_conditions(module, function, &shape, &counts)[..]
            && shape.blocks().iter().all(|&block| is_duplicable(module, function, block))
        {
            shape.blocks().iter().for_each(|&block| _ = copied.insert(block));
            chosen.push((shape, conditions.to_vec()));
        }
    }
    let mut duplicator = Duplicator::default();
    for (shape, conditions) in chosen {
        let mut b = shape.builder(module, function);
        let is_usual = conditions.iter().fold(Value::TRUE, |all, &(condition, usual)| {
            let condition = b.freeze(condition);
            let holds = if usual { condition } else { b.not(condition) };
            b.and(all, holds)
        });
        let entry = split_entry(module, function, &mut duplicator, &shape, is_usual);
        function.set_branch_weights(module, entry, &[2 * ODDS, 1]);
        unit.notes.add(module, function, entry, || "the loop has a version for its usual conditions".into());
        for inst in shape.insts(function).collect::<Vec<_>>() {
            function.map_operands(inst, |operand| {
                conditions.iter().find(|each| each.0 == operand).map_or(operand, |each| Value::bool(each.1))
            });
        }
    }
    duplicator.repair(unit)
}

/// The invariant conditions that hot branches test, each with its usual value.
fn usual_conditions(module: &Module, function: &Function, shape: &Shape<'_>, counts: &Counts) -> Vec<(Value, bool)> {
    let (mut conditions, least) = (Vec::<(Value, bool)>::new(), MIN_RUNS * counts.of_block(shape.preheader));
    for &block in shape.blocks().iter().filter(|&&block| counts.is_hot(block) && counts.of_block(block) >= least) {
        let branch = function.terminator(block);
        if function.opcode(branch) == Opcode::CondBr
            && let condition = function.operand(branch, 0)
            && condition.as_inst().is_some()
            && shape.is_invariant(function, condition)
            && let Some(&[then, otherwise]) = branch_weights(module, function, branch).as_deref()
            && then.max(otherwise) / ODDS > then.min(otherwise)
            && conditions.len() < MAX_CONDITIONS
            && conditions.iter().all(|each| each.0 != condition)
        {
            conditions.push((condition, then > otherwise));
        }
    }
    conditions
}
