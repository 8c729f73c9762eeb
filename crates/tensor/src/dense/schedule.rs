//! Writes out nests: in groups, on threads, and each by its plan.

use super::dependence::free_loops;
use super::emit::{allocate, emit, stepped};
use super::fusion::{Group, Member, Part, Skew, partition};
use super::linear::{Linear, with_constant};
use super::nest::*;
use super::plan::Planner;
use crate::{Options, Processor};
use terrace_mlir::*;

/// A thread is started only for this many rounds of a nest, or more.
const ROUNDS_PER_THREAD: i64 = 1 << 18;

#[derive(Clone, Copy)]
pub struct Scheduler<'a> {
    pub processor: Processor,
    pub options: Options,
    /// The new counters of the loops that are already open.
    pub outer: &'a ValueMap,
}

impl Scheduler<'_> {
    /// `temporaries` are allocations that nothing but these nests reads or writes.
    pub fn nests(self, builder: &mut Builder, nests: Vec<Nest>, temporaries: &[Value]) {
        let users = |nests: &mut dyn Iterator<Item = &Nest>, buffer| nests.filter(|nest| nest.touches(buffer)).count();
        let counts: Vec<usize> = temporaries.iter().map(|&buffer| users(&mut nests.iter(), buffer)).collect();
        for part in partition(builder.module, nests, self.processor) {
            match part {
                Part::Fused(group) if self.options.threads < 2 || group.is_parallel(builder.module) => {
                    let is_own = |entry: &(&Value, &usize)| {
                        users(&mut group.0.iter().map(|each| &each.nest), *entry.0) == *entry.1
                    };
                    let own: Vec<Value> =
                        temporaries.iter().zip(&counts).filter(is_own).map(|entry| *entry.0).collect();
                    self.group(builder, &group, &own);
                }
                Part::Fused(group) => group.0.iter().for_each(|member| self.nest(builder, &member.nest)),
                Part::Alone(nest) => self.nest(builder, &nest),
            }
        }
    }

    fn nest(self, builder: &mut Builder, nest: &Nest) {
        let (module, free) = (&*builder.module, free_loops(builder.module, nest));
        let is_split =
            |&at: &usize| nest.has_fixed_bounds(at) && nest.loops[at].likely_rounds() >= self.options.threads.into();
        let stride = |&at: &usize| nest.stores().map(|store| store.likely_stride(module, nest.loops[at].counter)).min();
        if let Some(at) = free.iter().filter(|_| self.options.threads > 1).filter(is_split).max_by_key(stride) {
            let range = nest.loops[at].range(builder, self.outer);
            return self.on_threads(builder, range, &[(nest, at)], &mut |this, builder, [start, end]| {
                let mut part = nest.clone();
                if [start, end] != range {
                    part.loops[at].restrict(start.into(), end.into());
                }
                this.nest(builder, &part);
            });
        }
        // A loop stays as it is if others' bounds need its counter, or if they are free only within one of its rounds.
        let frees_others =
            || !free.has(0) && nest.loops.len() > 1 && free_loops(module, &nest.inner()).0 != free.0 >> 1;
        if (0..nest.loops.len()).any(|at| !nest.has_fixed_bounds(at))
            || frees_others() && !self.reduces(module, nest, free)
        {
            let range = nest.loops[0].range(builder, self.outer);
            return stepped(builder, range, 1, &mut |builder, counter| {
                self.within(nest.loops[0].counter, counter, &mut |this| this.nest(builder, &nest.inner()));
            });
        }
        let variation = &nest.variation(module);
        let plan = Planner { module, nest, variation, free, processor: self.processor, options: self.options }.plan();
        emit(builder, nest, &plan, variation, self.outer);
    }

    /// Whether no ordered loop moves a store.
    fn reduces(self, module: &Module, nest: &Nest, free: Loops) -> bool {
        !nest.variation(module).of(nest.stores().flat_map(Access::values)).meets(Loops(!free.0))
    }

    fn within(self, old: Value, new: Value, body: &mut dyn FnMut(Scheduler)) {
        let mut outer = self.outer.clone();
        outer.insert(old, new);
        body(Scheduler { outer: &outer, ..self });
    }

    /// Gives each thread a stretch of `range`, which is that of one loop of each of the nests.
    fn on_threads(
        self,
        builder: &mut Builder,
        range: [Value; 2],
        nests: &[(&Nest, usize)],
        body: &mut dyn FnMut(Self, &mut Builder, [Value; 2]),
    ) {
        let serial = Self { options: Options { threads: 1, ..self.options }, ..self };
        let most_rounds =
            |nest: &Nest| nest.loops.iter().try_fold(1i64, |rounds, each| rounds.checked_mul(each.most_rounds()?));
        let is_small =
            nests.iter().all(|(nest, _)| most_rounds(nest).is_some_and(|rounds| rounds < 2 * ROUNDS_PER_THREAD));
        if self.options.threads < 2 || is_small {
            return body(serial, builder, range);
        }
        let span = |builder: &mut Builder, [start, end]: [Value; 2]| {
            let span = builder.apply("arith.subi", &[end, start]);
            with_constant(builder, "arith.maxsi", span, 1)
        };
        let (rows, mut rounds) = (span(builder, range), builder.index(0));
        for &(nest, split) in nests {
            let own = nest.all_loops().iter().filter(|&at| at != split).fold(rows, |own, at| {
                let range = nest.has_fixed_bounds(at).then(|| nest.loops[at].range(builder, self.outer));
                let count = range.map_or(rows, |range| span(builder, range));
                builder.apply("arith.muli", &[own, count])
            });
            rounds = builder.apply("arith.addi", &[rounds, own]);
        }
        let limits =
            [("arith.divui", ROUNDS_PER_THREAD), ("arith.minui", self.options.threads.into()), ("arith.maxui", 1)];
        let threads =
            limits.into_iter().fold(rounds, |count, (name, limit)| with_constant(builder, name, count, limit));
        let stretch = builder.apply("arith.ceildivui", &[rows, threads]);
        let op = builder.add("scf.parallel", &[&range[..1], &range[1..], &[stretch], &[]], &[], &[]);
        let (mut inside, starts) = builder.region(op, &[Type::INDEX]);
        let end = inside.apply("arith.addi", &[starts[0], stretch]);
        let end = inside.apply("arith.minsi", &[end, range[1]]);
        body(serial, &mut inside, [starts[0], end]);
        inside.effect("scf.reduce", &[]);
    }

    /// From the first row of any member to the last, with their lags.
    fn rows_of(self, builder: &mut Builder, group: &Group) -> [Value; 2] {
        let range = |member: &Member| {
            member
                .row_loop()
                .range(builder, self.outer)
                .map(|bound| with_constant(builder, "arith.addi", bound, member.lag))
        };
        let ranges: Vec<[Value; 2]> = group.0.iter().map(range).collect();
        [(0, "arith.minsi"), (1, "arith.maxsi")].map(|(side, name)| {
            ranges[1..].iter().fold(ranges[0][side], |bound, range| builder.apply(name, &[bound, range[side]]))
        })
    }

    /// Runs each member on the rows of one tile.
    fn tile(self, builder: &mut Builder, members: &[Member], start: Value, rows: i64, end: Option<Value>) {
        for Member { mut nest, row, lag, .. } in members.iter().cloned() {
            let first = Linear::from(start).shifted(-lag);
            nest.loops[row].restrict(first.clone(), first.shifted(rows));
            nest.loops[row].upper.extend(end.map(Linear::from));
            self.nest(builder, &nest);
        }
    }

    fn group(self, builder: &mut Builder, group: &Group, temporaries: &[Value]) {
        let (range, rows) = (self.rows_of(builder, group), group.rows(builder.module, self.processor));
        let nests: Vec<(&Nest, usize)> = group.0.iter().map(|member| (&member.nest, member.row)).collect();
        self.on_threads(builder, range, &nests, &mut |this, builder, stretch| {
            let mut windows = Vec::new();
            for &buffer in temporaries {
                let Some((dim, lag)) = group.row_subscript(builder.module, buffer) else { continue };
                let rank = builder.ty(buffer).rank();
                let size = |each| if each == dim { Mixed::Static(rows) } else { builder.size(buffer, each) };
                let sizes: Vec<Mixed> = (0..rank).map(size).collect();
                windows.push((buffer, allocate(builder, &sizes, builder.ty(buffer).element()), dim, lag));
            }
            stepped(builder, stretch, rows, &mut |builder, start| {
                let mut members = group.0.clone();
                for access in members.iter_mut().flat_map(|member| member.nest.accesses_mut()) {
                    if let Some(&(_, window, dim, lag)) = windows.iter().find(|window| window.0 == access.buffer) {
                        access.buffer = window;
                        access.subscripts[dim] = access.subscripts[dim].plus(&start.into(), -1).shifted(lag);
                    }
                }
                this.tile(builder, &members, start, rows, (stretch != range).then_some(stretch[1]));
            });
            windows.iter().for_each(|window| _ = builder.effect("memref.dealloc", &[window.1]));
        });
    }

    /// Runs several rounds of `around` in one pass down the rows.
    pub fn skewed(self, builder: &mut Builder, around: &Loop, group: &Group, Skew { rounds, lag, rows }: Skew) {
        let (times, [first_row, end]) = (around.range(builder, self.outer), self.rows_of(builder, group));
        let end = with_constant(builder, "arith.addi", end, (rounds - 1) * lag);
        stepped(builder, times, rounds, &mut |builder, first_time| {
            let last_time = with_constant(builder, "arith.addi", first_time, rounds);
            let last_time = builder.apply("arith.minsi", &[last_time, times[1]]);
            stepped(builder, [first_row, end], rows, &mut |builder, front| {
                stepped(builder, [first_time, last_time], 1, &mut |builder, time| {
                    let start = Linear::from(front)
                        .plus(&Linear::from(time).plus(&first_time.into(), -1), -lag)
                        .build(builder, &|value| value);
                    self.within(around.counter, time, &mut |this| this.tile(builder, &group.0, start, rows, None));
                });
            });
        });
    }
}
