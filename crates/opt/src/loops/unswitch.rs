//! Takes a branch on an invariant condition out of a small loop, which becomes two: one for each outcome.
//!
//! Sound: the condition is frozen, since the loop might never have branched on it.
//! Cost: one copy of each such loop, which a threshold and a budget bound.

use super::{Shape, loop_size, split_entry, with_preheaders};
use crate::duplicate::{Duplicator, is_duplicable};
use crate::edit;
use crate::profiled::Counts;
use crate::unit::Unit;
use std::cell::LazyCell;
use terrace_ir::*;

/// The size of the largest loop that is copied, in the inliner's units.
const THRESHOLD: i32 = 160;
/// The same if a profile has found the branch hot, and the loop goes round often enough to gain.
const HOT_THRESHOLD: i32 = 800;
const MIN_HOT_TRIPS: f32 = 3.0;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit).filter(|_| unit.may_version_loops()) else { return false };
    let counts = Counts::of(unit);
    let (module, function) = (unit.module, &mut *unit.function);
    // On a GPU, lanes that disagree would run one loop after the other.
    let uniformity = LazyCell::new(|| terrace_analysis::Uniformity::new(module, function, &flow));
    let is_fixed = |function: &Function, shape: &Shape<'_>, block: Block| {
        let branch = function.terminator(block);
        function.opcode(branch) == Opcode::CondBr
            && function.operand(branch, 0).as_inst().is_some()
            && shape.is_invariant(function, function.operand(branch, 0))
            && !uniformity.is_divergent(branch)
    };
    let chosen: Vec<_> = (Shape::innermost(&flow))
        .filter_map(|shape| {
            let block = shape.blocks().iter().copied().find(|&block| is_fixed(function, &shape, block))?;
            let is_cheap = |inst| !function.opcode(inst).has_callee();
            let is_worthwhile = match &counts {
                Some(counts) if counts.is_hot(block) && counts.trips(&shape) >= MIN_HOT_TRIPS => {
                    loop_size(module, function, &shape, HOT_THRESHOLD).is_some()
                }
                _ => loop_size(module, function, &shape, THRESHOLD).is_some() && shape.insts(function).all(is_cheap),
            };
            (is_worthwhile && shape.blocks().iter().all(|&block| is_duplicable(module, function, block)))
                .then_some((shape, block))
        })
        .collect();
    let mut duplicator = Duplicator::default();
    for (shape, block) in chosen {
        let condition = function.operand(function.terminator(block), 0);
        let weights = terrace_analysis::branch_weights(module, function, function.terminator(block));
        let frozen = shape.builder(module, function).freeze(condition);
        let entry = split_entry(module, function, &mut duplicator, &shape, frozen);
        match weights {
            Some(weights) => function.set_branch_weights(module, entry, &weights),
            None => edit::remove_attachment(module, function, entry, MdKind::PROF),
        }
        for original in shape.insts(function).collect::<Vec<_>>() {
            for (inst, outcome) in [(duplicator.inst(original), Value::FALSE), (original, Value::TRUE)] {
                function.map_operands(inst, |operand| if operand == condition { outcome } else { operand });
            }
        }
    }
    duplicator.repair(unit)
}
