//! Writes out a nest's steps for a tile of rounds: some rows of the jammed loop, by some vectors of the vector loop.

use super::emit::Emitter;
use super::linear::with_constant;
use super::nest::*;
use terrace_mlir::*;
use terrace_support::HashMap;

/// The rounds of the vector loop that run at once.
pub struct Columns {
    /// The first round of each vector.
    pub starts: Vec<Value>,
    /// With one lane, scalars take the place of vectors.
    pub lanes: i64,
    pub mask: Option<Value>,
}

/// A row and a column of the tile.
type Place = (usize, usize);

pub struct Body<'a> {
    emitter: &'a Emitter<'a>,
    rows: &'a [Value],
    columns: &'a Columns,
    /// A value that is the same in all rows, or in all columns, stands only under the first.
    values: HashMap<(Value, Place), Value>,
    broadcasts: ValueMap,
}

impl<'a> Body<'a> {
    pub fn new(emitter: &'a Emitter<'a>, rows: &'a [Value], columns: &'a Columns) -> Self {
        Self { emitter, rows, columns, values: HashMap::default(), broadcasts: ValueMap::default() }
    }

    fn places(&self) -> impl Iterator<Item = Place> + use<> {
        let width = self.columns.starts.len();
        (0..self.rows.len() * width).map(move |number| (number / width, number % width))
    }

    /// Whether the jammed loop and the vector loop are among `loops`.
    fn axes(&self, loops: Loops) -> (bool, bool) {
        let plan = self.emitter.plan;
        (plan.jam.is_some_and(|jam| loops.has(jam.0)), plan.vectors.is_some_and(|vectors| loops.has(vectors.along)))
    }

    fn key(&self, value: Value, (row, column): Place) -> (Value, Place) {
        let (by_row, by_column) = self.axes(self.emitter.variation.of([value]));
        (value, (if by_row { row } else { 0 }, if by_column { column } else { 0 }))
    }

    fn is_vector(&self, values: impl IntoIterator<Item = Value>) -> bool {
        self.columns.lanes > 1 && self.axes(self.emitter.variation.of(values)).1
    }

    /// What stands for `value`. For the counter of the vector loop, that is its first lane.
    fn get(&self, value: Value, place: Place) -> Value {
        let Emitter { nest, plan, counters, .. } = self.emitter;
        match () {
            () if plan.jam.is_some_and(|jam| nest.loops[jam.0].counter == value) => self.rows[place.0],
            () if plan.vectors.is_some_and(|vectors| nest.loops[vectors.along].counter == value) => {
                self.columns.starts[place.1]
            }
            () => *self.values.get(&self.key(value, place)).or(counters.get(&value)).unwrap_or(&value),
        }
    }

    /// What stands for `value` in each lane.
    fn in_lanes(&mut self, builder: &mut Builder, value: Value, place: Place) -> Value {
        let (own, varies) = (self.get(value, place), self.is_vector([value]));
        if self.columns.lanes == 1 || builder.ty(own).is_vector() {
            return own;
        }
        let ty = Type::vector(&[self.columns.lanes], builder.ty(own));
        let same = *self.broadcasts.entry(own).or_insert_with(|| builder.value("vector.broadcast", &[own], ty));
        let is_counter = varies && self.emitter.nest.loops.iter().any(|each| each.counter == value);
        if !is_counter {
            return same;
        }
        let steps = builder.value("vector.step", &[], ty);
        builder.apply("arith.addi", &[same, steps])
    }

    fn subscripts(&self, builder: &mut Builder, access: &Access, place: Place) -> Vec<Value> {
        access.subscripts.iter().map(|subscript| subscript.build(builder, &|value| self.get(value, place))).collect()
    }

    fn panel_subscripts(&self, builder: &mut Builder, access: &Access, column: usize) -> Vec<Value> {
        let Emitter { nest, plan, ranges, counters, .. } = self.emitter;
        let vectors = plan.vectors.expect("only vectors are packed");
        let offset = builder.apply("arith.subi", &[self.columns.starts[0], ranges[vectors.along][0]]);
        let first = with_constant(builder, "arith.divui", offset, vectors.lanes);
        let mut subscripts = vec![with_constant(builder, "arith.addi", first, column as i64)];
        for at in self.emitter.panel_loops(access) {
            subscripts.push(builder.apply("arith.subi", &[counters[&nest.loops[at].counter], ranges[at][0]]));
        }
        subscripts.push(if self.columns.lanes > 1 {
            builder.index(0)
        } else {
            with_constant(builder, "arith.remui", offset, vectors.lanes)
        });
        subscripts
    }

    fn read(&self, builder: &mut Builder, access: &Access, buffer: Value, subscripts: &[Value]) -> Value {
        if !self.is_vector(access.values()) {
            return builder.load(buffer, subscripts);
        }
        let ty = Type::vector(&[self.columns.lanes], builder.ty(buffer).element());
        let Some(mask) = self.columns.mask else {
            return builder.value_with("vector.load", &[&[buffer], subscripts], ty, &[]);
        };
        let zero = builder.constant(Attr::dense(ty, vec![0; Dense::element_size(ty)]));
        builder.value_with("vector.maskedload", &[&[buffer], subscripts, &[mask, zero]], ty, &[])
    }

    fn write(&self, builder: &mut Builder, value: Value, buffer: Value, subscripts: &[Value]) {
        match self.columns.mask {
            _ if self.columns.lanes == 1 => builder.store(value, buffer, subscripts),
            Some(mask) => _ = builder.add("vector.maskedstore", &[&[buffer], subscripts, &[mask, value]], &[], &[]),
            None => _ = builder.add("vector.store", &[&[value, buffer], subscripts], &[], &[]),
        }
    }

    fn load(&self, builder: &mut Builder, access: &Access, place: Place) -> Value {
        let subscripts = self.subscripts(builder, access, place);
        self.read(builder, access, access.buffer, &subscripts)
    }

    fn store(&self, builder: &mut Builder, value: Value, access: &Access, place: Place) {
        let subscripts = self.subscripts(builder, access, place);
        self.write(builder, value, access.buffer, &subscripts);
    }

    /// Each held element at each place.
    fn held(&self) -> impl Iterator<Item = (&'a Access, Place)> {
        self.places().flat_map(|place| self.emitter.plan.held.iter().map(move |access| (access, place)))
    }

    pub fn load_held(&self, builder: &mut Builder) -> Vec<Value> {
        self.held().map(|(access, place)| self.load(builder, access, place)).collect()
    }

    pub fn store_held(&self, builder: &mut Builder, totals: &[Value]) {
        self.held().zip(totals).for_each(|((access, place), &total)| self.store(builder, total, access, place));
    }

    pub fn pack(&self, builder: &mut Builder, position: usize) {
        let access = &self.emitter.plan.packed[position];
        let (value, subscripts) = (self.load(builder, access, (0, 0)), self.panel_subscripts(builder, access, 0));
        self.write(builder, value, self.emitter.panels[position], &subscripts);
    }

    /// Gives the totals after one round.
    pub fn run(mut self, builder: &mut Builder, mut totals: Vec<Value>) -> Vec<Value> {
        let Emitter { nest, plan, panels, .. } = self.emitter;
        for (number, place) in self.places().enumerate() {
            let total = |access| Some(number * plan.held.len() + plan.held.iter().position(|held| held == access)?);
            for step in &nest.steps {
                let old = step.results(builder.module);
                if old.first().is_some_and(|&first| self.values.contains_key(&self.key(first, place))) {
                    continue;
                }
                let new: Values = match step {
                    Step::Compute(op) => self.compute(builder, *op, place),
                    Step::Load(access, _) => {
                        match (total(access), plan.packed.iter().position(|packed| packed == access)) {
                            (Some(total), _) => [totals[total]][..].into(),
                            (_, Some(position)) => {
                                let subscripts = self.panel_subscripts(builder, access, place.1);
                                [self.read(builder, access, panels[position], &subscripts)][..].into()
                            }
                            _ => [self.load(builder, access, place)][..].into(),
                        }
                    }
                    Step::Store(access, value) => {
                        let value = self.in_lanes(builder, *value, place);
                        match total(access) {
                            Some(total) => totals[total] = value,
                            None => self.store(builder, value, access, place),
                        }
                        continue;
                    }
                };
                old.into_iter().zip(new).for_each(|(old, new)| _ = self.values.insert(self.key(old, place), new));
            }
        }
        totals
    }

    fn compute(&mut self, builder: &mut Builder, op: Op, place: Place) -> Values {
        let operands = Step::Compute(op).operands(builder.module);
        let is_vector = self.is_vector(operands.iter().copied());
        let stand_in =
            |value| (value, if is_vector { self.in_lanes(builder, value, place) } else { self.get(value, place) });
        let mut map: ValueMap = operands.into_iter().map(stand_in).collect();
        let copy = builder.copy(op, &mut map);
        let results = builder.module.op(copy).results();
        for &result in results.iter().filter(|_| is_vector) {
            builder.module.values[result].ty = Type::vector(&[self.columns.lanes], builder.ty(result));
        }
        results
    }
}
