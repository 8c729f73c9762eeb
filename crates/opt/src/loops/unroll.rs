//! Replaces a loop that runs a small, known number of times with that many copies of its body. The counter is then a
//! constant in each, so that small arrays become registers and look-ups in tables fold.
//!
//! Sound: every copy keeps its exits, and a test shows that the last one's back edge is never taken.
//! Cost: the copies, which a threshold bounds for each loop and a budget for each function.

use super::{Shape, loop_size, with_preheaders};
use crate::Level;
use crate::duplicate::{Duplicator, is_duplicable, redirect};
use crate::inline::size_of;
use crate::profiled::Counts;
use crate::unit::Unit;
use terrace_analysis::entry_count;
use terrace_ir::*;
use terrace_support::{BitSet, SmallVec};

/// What all copies together may come to, in the inliner's units, after the counters have been folded.
const THRESHOLD: i32 = 750;
/// The same for a loop that a profile has found hot.
pub const HOT_THRESHOLD: i32 = 2400;
const MAX_COPIES: u32 = 64;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit) else { return false };
    let counts = Counts::of(unit);
    let has_never_run = unit.guidance.heat().is_some() && entry_count(unit.module, unit.function) == Some(0);
    let threshold = match unit.level {
        _ if unit.prefers_small_code() || has_never_run => 20,
        Level::O3 => 2 * THRESHOLD,
        _ => THRESHOLD,
    };
    let (module, function, notes) = (unit.module, &mut *unit.function, unit.notes);
    let whole_loops = if counts.is_some() { 32 } else { 8 };
    let mut budget = whole_loops * threshold as usize + 20 * function.inst_capacity();
    let mut chosen = Vec::new();
    for shape in Shape::innermost(&flow) {
        let is_hot = threshold >= THRESHOLD && counts.as_ref().is_some_and(|counts| counts.is_hot(shape.header));
        let threshold = if is_hot { HOT_THRESHOLD } else { threshold };
        let verdict = weigh(module, function, &shape, threshold).and_then(|(count, size)| {
            budget = budget.checked_sub(size).ok_or("the function has grown enough")?;
            Ok(count)
        });
        notes.add(module, function, function.terminator(shape.header), || match verdict {
            Ok(count) => format!("unrolled all {count} iterations"),
            Err(reason) => format!("the loop is not fully unrolled: {reason}"),
        });
        chosen.extend(verdict.map(|count| (shape, count)));
    }
    let mut duplicator = Duplicator::default();
    chosen.iter().for_each(|(shape, count)| unroll(module, function, &mut duplicator, shape, *count));
    duplicator.repair(unit);
    !chosen.is_empty()
}

/// The number of copies and their size, or why the loop stays.
fn weigh(
    module: &Module,
    function: &Function,
    shape: &Shape<'_>,
    threshold: i32,
) -> Result<(u32, usize), &'static str> {
    let count = shape.constant_trip_count(module, function, MAX_COPIES).ok_or("it has no small constant trip count")?;
    let limit = if shape.has_property(module, function, "llvm.loop.unroll.full") { 8 * threshold } else { threshold };
    let size = loop_size(module, function, shape, 4 * limit).map(|size| size * count as i32);
    let is_small = |&size: &i32| {
        count == 1 || size <= 4 * limit && remaining_size(module, function, shape) * count as i32 <= limit
    };
    match size.filter(is_small).ok_or("the copies would be too large")? {
        _ if count > 1 && shape.has_property(module, function, "llvm.loop.unroll.disable") => {
            Err("a pragma forbids it")
        }
        _ if function.is_pad(shape.header)
            || !shape.blocks().iter().all(|&block| is_duplicable(module, function, block)) =>
        {
            Err("it cannot be copied")
        }
        size => Ok((count, size as usize)),
    }
}

/// The size of one copy without what its constant counters decide.
fn remaining_size(module: &Module, function: &Function, shape: &Shape<'_>) -> i32 {
    let mut known = BitSet::default();
    let first = shape.insts(function).min().map_or(0, |inst| inst.0);
    let mut size = 0;
    for inst in shape.insts(function) {
        let is_known = |value: Value| {
            value.as_inst().is_none_or(|source| source.0.checked_sub(first).is_some_and(|index| known.contains(index)))
        };
        let is_fixed_place = |value: Value| is_known(value) || shape.is_invariant(function, value);
        let folds = match function.opcode(inst) {
            Opcode::Phi => shape
                .counter(module, function, inst.into())
                .is_some_and(|counter| counter.start.is_constant() || function.ty(inst).is_ptr()),
            Opcode::PtrAdd => is_fixed_place(function.operand(inst, 0)) && is_known(function.operand(inst, 1)),
            Opcode::ICmp if function.type_of(module, function.operand(inst, 0)).is_ptr() => {
                function.operands(inst).all(is_fixed_place)
            }
            Opcode::Load | Opcode::Store | Opcode::Call | Opcode::Invoke => false,
            _ => function.operands(inst).all(is_known),
        };
        if folds {
            known.insert(inst.0 - first);
        } else {
            size += size_of(module, function, inst);
        }
    }
    size
}

fn unroll(module: &Module, function: &mut Function, duplicator: &mut Duplicator, shape: &Shape<'_>, count: u32) {
    let (header, Some(latch)) = (shape.header, shape.latch) else { return };
    let phis: SmallVec<[(Inst, Value); 4]> =
        function.phis(header).filter_map(|phi| Some((phi, function.incoming(phi, latch)?))).collect();
    // Without its back edge the loop is one iteration, of which the copies are made.
    function.remove_phi_edge(header, latch);
    let nowhere = function.add_block();
    Builder::at(module, function, Position::End(nowhere)).unreachable();
    redirect(function, latch, header, nowhere);
    crate::edit::remove_attachment(module, function, function.terminator(latch), MdKind::LOOP);

    let mut carried: SmallVec<[Value; 4]> = phis.iter().map(|&(_, value)| value).collect();
    let mut links = Vec::new();
    let mut previous = latch;
    for _ in 1..count {
        duplicator.copy(module, function, shape.blocks());
        for (&(phi, value), carried) in phis.iter().zip(&mut carried) {
            function.push_pair(duplicator.inst(phi), *carried, previous);
            *carried = duplicator.value(function, value);
        }
        links.push((previous, duplicator.block(header)));
        previous = duplicator.block(latch);
    }
    links.into_iter().for_each(|(from, to)| redirect(function, from, nowhere, to));
}
