//! Gives a hot loop a version for the number of iterations that it seems always to run: `for (i = a; i < n; i++)` becomes
//! `n == a + 8 ? for (i = a, k = 0; k < 8; i++, k++) : for (i = a; i < n; i++)`, and later passes unroll the first.
//!
//! Sound: the version runs only if the loop's own test would fail for the first time at that count. The choice is frozen,
//! since the loop might leave before it tests anything.
//! Cost: one copy of each such loop. Leaves alone: loops whose mean is no whole number, as it seldom is if the count varies.

use super::Counts;
use crate::duplicate::{Duplicator, is_duplicable};
use crate::loops::unroll::HOT_THRESHOLD;
use crate::loops::{loop_size, split_entry, with_preheaders};
use crate::unit::Unit;
use terrace_analysis::{ExitTest, Shape, branch_weights};
use terrace_ir::*;

const MAX_TESTS: u64 = 33;
/// The mean may be off by an iteration in one of this many entries. With more slack, counts that vary pass by chance.
const TOLERANCE: u64 = 512;
/// It takes this many entries to trust the mean.
const MIN_ENTRIES: u64 = 64;

/// The test at the end of `block`, which is usually made `count` times for each entry.
struct Habit {
    block: Block,
    test: ExitTest,
    step: i64,
    count: u64,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit).filter(|_| unit.may_version_loops()) else { return false };
    let Some(counts) = Counts::of(unit) else { return false };
    let (module, function) = (unit.module, &mut *unit.function);
    let chosen: Vec<_> = Shape::innermost(&flow)
        .filter(|shape| counts.is_hot(shape.header))
        .filter_map(|shape| Some((Habit::of(module, function, &shape)?, shape)))
        .collect();
    let mut duplicator = Duplicator::default();
    for (habit, shape) in chosen {
        let branch = function.terminator(habit.block);
        let iterations = habit.count - u64::from(Some(habit.block) != shape.latch);
        unit.notes.add(module, function, branch, || format!("the loop has a version for {iterations} iterations"));
        let is_kept = habit.build_check(&mut shape.builder(module, function), &shape);
        let entry = split_entry(module, function, &mut duplicator, &shape, is_kept);
        let entries = counts.of_block(shape.preheader) as u64;
        function.set_branch_weights(module, entry, &[entries, entries / MIN_ENTRIES]);
        habit.count_instead(module, function, &shape);
    }
    duplicator.repair(unit)
}

impl Habit {
    fn of(module: &Module, function: &Function, shape: &Shape<'_>) -> Option<Self> {
        let (block, test) = [shape.header, shape.latch?]
            .into_iter()
            .find_map(|block| Some((block, shape.exit_test(function, block)?)))?;
        let (counter, _) = shape.offset_counter(module, function, test.moving)?;
        let weights = branch_weights(module, function, function.terminator(block))?;
        let exits = *weights.get(usize::from(shape.flow.cfg.successors(block)[1] == test.exit))?;
        let total: u64 = weights.iter().sum();
        let count = (total + exits / 2).checked_div(exits).filter(|count| (2..=MAX_TESTS).contains(count))?;
        let is_whole = total.abs_diff(count * exits) <= exits / TOLERANCE && exits >= MIN_ENTRIES;
        let approaches_bound = match test.predicate.unsigned() {
            IntPredicate::Ne => counter.step != 0,
            IntPredicate::Ult | IntPredicate::Ule => counter.step > 0,
            IntPredicate::Ugt | IntPredicate::Uge => counter.step < 0,
            _ => false,
        };
        // The counter then wraps at most once, which the check can see.
        let distance = counter.step.unsigned_abs().checked_mul(count)?;
        let is_short = distance >> (module.scalar_bits(function.ty(counter.phi)) - 1) == 0;
        loop_size(module, function, shape, HOT_THRESHOLD / count as i32)?;
        (is_whole
            && approaches_bound
            && is_short
            && shape.constant_trip_count(module, function, MAX_TESTS as u32).is_none()
            && shape.blocks().iter().all(|&block| is_duplicable(module, function, block)))
        .then_some(Self { block, test, step: counter.step, count })
    }

    /// Whether the test holds until it is made for the last time, and then fails.
    fn build_check(&self, builder: &mut Builder<'_>, shape: &Shape<'_>) -> Value {
        let (ExitTest { predicate, moving, bound, .. }, first) =
            (self.test, shape.first_value(builder, self.test.moving));
        let [before, last] =
            [2, 1].map(|back| self.step * (self.count - back) as i64).map(|distance| match builder.type_of(moving) {
                ty if ty.is_ptr() => {
                    let offset = builder.module.int(builder.module.layout.index_int(ty), distance);
                    builder.ptr_add(Flags::empty(), first, offset)
                }
                _ => builder.binary_int(Opcode::Add, first, distance),
            });
        let mut is_kept = builder.icmp(predicate.inverse(), last, bound);
        if predicate != IntPredicate::Ne {
            let (holds, does_not_wrap) = (builder.icmp(predicate, before, bound), builder.icmp(predicate, first, last));
            is_kept = [holds, does_not_wrap].into_iter().fold(is_kept, |all, each| builder.and(all, each));
        }
        builder.freeze(is_kept)
    }

    /// Replaces the test with one of a new counter.
    fn count_instead(&self, module: &Module, function: &mut Function, shape: &Shape<'_>) {
        let (branch, latch) = (function.terminator(self.block), shape.latch.expect("a counter has a latch"));
        let start = function.start_of(shape.header);
        let mut builder = Builder::at(module, function, start);
        let made = builder.phi(Type::I32, &[(module.int(Type::I32, 0), shape.preheader)]);
        builder.move_before(builder.function.terminator(latch));
        let next = builder.binary_with(Opcode::Add, Flags::NUW | Flags::NSW, made.into(), module.int(Type::I32, 1));
        builder.function.push_pair(made, next, latch);
        builder.move_before(branch);
        let leaves_first = builder.function.operand(branch, 1) == self.test.exit.into();
        let predicate = if leaves_first { IntPredicate::Eq } else { IntPredicate::Ne };
        let condition = builder.icmp_int(predicate, made.into(), self.count as i64 - 1);
        function.set_operand(branch, 0, condition);
    }
}
