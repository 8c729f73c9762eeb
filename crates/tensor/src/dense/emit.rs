//! Writes out a nest's loops as its plan says.

use super::body::{Body, Columns};
use super::linear::with_constant;
use super::nest::*;
use super::plan::*;
use terrace_mlir::*;

pub struct Emitter<'a> {
    pub nest: &'a Nest,
    pub plan: &'a Plan,
    pub variation: &'a Variation,
    /// The new counter for each old one whose loop is open.
    pub counters: ValueMap,
    /// The start and end of each loop within the tiles that are open.
    pub ranges: Vec<[Value; 2]>,
    /// The copy of each packed operand. Its subscripts are the vector, the inner loops that matter, and the lane.
    pub panels: Vec<Value>,
}

pub fn emit(builder: &mut Builder, nest: &Nest, plan: &Plan, variation: &Variation, outer: &ValueMap) {
    let ranges: Vec<[Value; 2]> = nest.loops.iter().map(|each| each.range(builder, outer)).collect();
    // Totals and packed operands are loaded before the inner loops, which must then be sure to run.
    let is_doubtful = |&at: &usize| nest.loops[at].exact_rounds().is_none_or(|rounds| rounds == 0);
    let doubtful = nest
        .all_loops()
        .iter()
        .filter(|at| !plan.packed.is_empty() || !plan.held.is_empty() && plan.inner.contains(at));
    let tests: Vec<Value> =
        doubtful.filter(is_doubtful).map(|at| builder.compare("slt", ranges[at][0], ranges[at][1])).collect();
    let mut emitter = Emitter { nest, plan, variation, counters: outer.clone(), ranges, panels: Vec::new() };
    let mut run = |builder: &mut Builder| {
        emitter.panels = plan.packed.iter().map(|access| emitter.allocate_panel(builder, access)).collect();
        emitter.level(builder, 0);
        emitter.panels.iter().for_each(|&panel| _ = builder.effect("memref.dealloc", &[panel]));
    };
    match tests.into_iter().reduce(|all, test| builder.apply("arith.andi", &[all, test])) {
        Some(condition) => when(builder, condition, &mut run),
        None => run(builder),
    }
}

fn when(builder: &mut Builder, condition: Value, then: &mut dyn FnMut(&mut Builder)) {
    let op = builder.effect("scf.if", &[condition]);
    let mut inside = builder.region(op, &[]).0;
    then(&mut inside);
    inside.effect("scf.yield", &[]);
    let empty = builder.module.add_region(&[]);
    builder.module.push_region(op, empty);
}

/// A loop that carries nothing.
pub fn stepped(builder: &mut Builder, [start, end]: [Value; 2], step: i64, body: &mut dyn FnMut(&mut Builder, Value)) {
    let step = builder.index(step);
    let op = builder.add("scf.for", &[&[start, end, step], &[]], &[], &[]);
    let (mut inside, args) = builder.region(op, &[Type::INDEX]);
    body(&mut inside, args[0]);
    inside.effect("scf.yield", &[]);
}

pub fn allocate(builder: &mut Builder, sizes: &[Mixed], element: Type) -> Value {
    let ty = Type::memref(&Mixed::constants(sizes), element);
    crate::bufferize::allocate_dynamic(builder, ty, &Mixed::split(sizes).0)
}

impl Emitter<'_> {
    fn tile_size(&self, position: usize) -> Option<i64> {
        self.plan.outer.iter().find_map(|level| match *level {
            Layer::Tiles(at, size) if at == position => Some(size),
            _ => None,
        })
    }

    /// Whether each range of the loop is sure to be a whole number of `unit`s.
    fn divides(&self, position: usize, unit: i64) -> bool {
        unit == 1
            || [self.nest.loops[position].exact_rounds(), self.tile_size(position).or(Some(0))]
                .iter()
                .all(|rounds| rounds.is_some_and(|rounds| rounds % unit == 0))
    }

    fn level(&mut self, builder: &mut Builder, depth: usize) {
        match self.plan.outer.get(depth) {
            Some(&Layer::Tiles(at, size)) => {
                let whole = self.ranges[at];
                stepped(builder, whole, size, &mut |builder, start| {
                    let end = with_constant(builder, "arith.addi", start, size);
                    self.ranges[at] = [
                        start,
                        if self.divides(at, size) { end } else { builder.apply("arith.minsi", &[end, whole[1]]) },
                    ];
                    self.level(builder, depth + 1);
                });
                self.ranges[at] = whole;
            }
            Some(&Layer::Each(at)) => self.each(builder, &[at], &mut |this, builder| this.level(builder, depth + 1)),
            Some(Layer::Pack) => {
                (0..self.panels.len()).for_each(|position| self.pack(builder, position));
                self.level(builder, depth + 1);
            }
            None => self.jam(builder),
        }
    }

    fn each(&mut self, builder: &mut Builder, loops: &[usize], body: &mut dyn FnMut(&mut Self, &mut Builder)) {
        let Some((&at, inner)) = loops.split_first() else { return body(self, builder) };
        stepped(builder, self.ranges[at], 1, &mut |builder, counter| {
            self.counters.insert(self.nest.loops[at].counter, counter);
            self.each(builder, inner, body);
        });
    }

    /// Rows past the end repeat the last one. They load all their totals before they store any, so that does no harm.
    fn jam(&mut self, builder: &mut Builder) {
        let Some((at, count)) = self.plan.jam else {
            return self.columns(builder, self.plan.vectors, &mut |this, builder, columns| {
                this.tile(builder, &[Value::NONE], columns)
            });
        };
        let last = with_constant(builder, "arith.addi", self.ranges[at][1], -1);
        stepped(builder, self.ranges[at], count, &mut |builder, first| {
            let row = |offset| {
                let row = with_constant(builder, "arith.addi", first, offset);
                if offset == 0 || self.divides(at, count) { row } else { builder.apply("arith.minsi", &[row, last]) }
            };
            let rows: Vec<Value> = (0..count).map(row).collect();
            self.columns(builder, self.plan.vectors, &mut |this, builder, columns| this.tile(builder, &rows, columns));
        });
    }

    /// The vector loop: whole groups of vectors, and then what is left.
    fn columns(
        &mut self,
        builder: &mut Builder,
        vectors: Option<Vectors>,
        body: &mut dyn FnMut(&mut Self, &mut Builder, &Columns),
    ) {
        let Some(Vectors { along, lanes, count, is_masked }) = vectors else {
            return body(self, builder, &Columns { starts: vec![Value::NONE], lanes: 1, mask: None });
        };
        let ([start, end], width) = (self.ranges[along], lanes * count);
        let mut middle = start;
        if self.nest.loops[along].most_rounds().is_none_or(|rounds| rounds >= width) {
            let span = builder.apply("arith.subi", &[end, start]);
            let span = with_constant(builder, "arith.maxsi", span, 0);
            let rest = with_constant(builder, "arith.remui", span, width);
            middle = if self.divides(along, width) { end } else { builder.apply("arith.subi", &[end, rest]) };
            stepped(builder, [start, middle], width, &mut |builder, first| {
                let starts =
                    (0..count).map(|vector| with_constant(builder, "arith.addi", first, vector * lanes)).collect();
                body(self, builder, &Columns { starts, lanes, mask: None });
            });
        }
        if middle != end {
            let is_whole = self.divides(along, lanes);
            let lanes = if is_whole || is_masked { lanes } else { 1 };
            stepped(builder, [middle, end], lanes, &mut |builder, first| {
                let left = builder.apply("arith.subi", &[end, first]);
                let mask = (is_masked && !is_whole)
                    .then(|| builder.value("vector.create_mask", &[left], Type::vector(&[lanes], Type::I1)));
                body(self, builder, &Columns { starts: vec![first], lanes, mask });
            });
        }
    }

    /// The inner loops, around a tile of totals.
    fn tile(&mut self, builder: &mut Builder, rows: &[Value], columns: &Columns) {
        let totals = Body::new(self, rows, columns).load_held(builder);
        let totals = self.inner(builder, &self.plan.inner, rows, columns, totals);
        Body::new(self, rows, columns).store_held(builder, &totals);
    }

    fn inner(
        &mut self,
        builder: &mut Builder,
        loops: &[usize],
        rows: &[Value],
        columns: &Columns,
        totals: Vec<Value>,
    ) -> Vec<Value> {
        let Some((&at, inner)) = loops.split_first() else {
            return Body::new(self, rows, columns).run(builder, totals);
        };
        let results = builder.for_loop(self.ranges[at], &totals, &mut |builder, counter, totals| {
            self.counters.insert(self.nest.loops[at].counter, counter);
            self.inner(builder, inner, rows, columns, totals.to_vec())
        });
        results.to_vec()
    }

    /// The inner loops that move a packed operand.
    pub fn panel_loops(&self, access: &Access) -> Vec<usize> {
        self.plan.inner.iter().copied().filter(|&at| self.variation.of(access.values()).has(at)).collect()
    }

    fn allocate_panel(&self, builder: &mut Builder, access: &Access) -> Value {
        let Vectors { along, lanes, .. } = self.plan.vectors.expect("only vectors are packed");
        let size = |(at, unit): (usize, i64)| match self.tile_size(at).or(self.nest.loops[at].most_rounds()) {
            Some(rounds) => Mixed::Static(ceil_div(rounds, unit)),
            None => {
                let rounds = builder.apply("arith.subi", &[self.ranges[at][1], self.ranges[at][0]]);
                Mixed::Dynamic(with_constant(builder, "arith.ceildivui", rounds, unit))
            }
        };
        let dims = [(along, lanes)].into_iter().chain(self.panel_loops(access).into_iter().map(|at| (at, 1)));
        let sizes: Vec<Mixed> = dims.map(size).chain([Mixed::Static(lanes)]).collect();
        allocate(builder, &sizes, builder.ty(access.buffer).element())
    }

    /// Reads the operand along its rows.
    fn pack(&mut self, builder: &mut Builder, position: usize) {
        let (access, vectors) = (&self.plan.packed[position], self.plan.vectors.expect("only vectors are packed"));
        let loops = self.panel_loops(access);
        let copy = |this: &mut Self, builder: &mut Builder, columns: &Columns| {
            Body::new(this, &[Value::NONE], columns).pack(builder, position)
        };
        if is_contiguous(builder.module, self.nest, self.variation, access, vectors.along) {
            return self.each(builder, &loops, &mut |this, builder| {
                this.columns(builder, Some(Vectors { count: 1, ..vectors }), &mut { copy })
            });
        }
        let scalars = Some(Vectors { lanes: 1, count: 1, ..vectors });
        let stride = |at: usize| access.likely_stride(builder.module, self.nest.loops[at].counter);
        if loops.iter().any(|&at| stride(at) < stride(vectors.along)) {
            self.columns(builder, scalars, &mut |this, builder, columns| {
                this.each(builder, &loops, &mut |this, builder| copy(this, builder, columns))
            });
        } else {
            self.each(builder, &loops, &mut |this, builder| this.columns(builder, scalars, &mut { copy }));
        }
    }
}
