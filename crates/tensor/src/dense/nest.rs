//! A perfect nest of counted loops around loads, stores and computation: what the loop transformations work on.

use super::linear::Linear;
use terrace_mlir::*;
use terrace_support::HashMap;

/// What a size or a number of rounds is taken to be when only the run will tell.
const LIKELY_SIZE: i64 = 1000;

/// Counts up by one, from the greatest of `lower` until the least of `upper`.
#[derive(Clone)]
pub struct Loop {
    pub counter: Value,
    pub lower: Vec<Linear>,
    pub upper: Vec<Linear>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Access {
    pub buffer: Value,
    pub subscripts: Vec<Linear>,
}

#[derive(Clone)]
pub enum Step {
    Load(Access, Value),
    Store(Access, Value),
    /// An op without effects.
    Compute(Op),
}

#[derive(Clone)]
pub struct Nest {
    /// The outermost first.
    pub loops: Vec<Loop>,
    pub steps: Vec<Step>,
}

/// A set of a nest's loops, by their positions.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Loops(pub u32);

impl Loops {
    pub const ALL: Self = Self(u32::MAX);

    pub fn has(self, position: usize) -> bool {
        self.0 >> position & 1 != 0
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..32).filter(move |&position| self.has(position))
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl FromIterator<usize> for Loops {
    fn from_iter<T: IntoIterator<Item = usize>>(positions: T) -> Self {
        Self(positions.into_iter().fold(0, |set, position| set | 1 << position))
    }
}

impl Loop {
    pub fn bounds(&self) -> impl Iterator<Item = &Linear> {
        self.lower.iter().chain(&self.upper)
    }

    /// The number of rounds that it cannot exceed.
    pub fn most_rounds(&self) -> Option<i64> {
        let spans = self.upper.iter().flat_map(|upper| self.lower.iter().map(|lower| upper.plus(lower, -1)));
        spans.filter_map(|span| span.as_constant()).min().map(|rounds| rounds.max(0))
    }

    pub fn exact_rounds(&self) -> Option<i64> {
        self.most_rounds().filter(|_| self.bounds().count() == 2)
    }

    pub fn likely_rounds(&self) -> i64 {
        self.most_rounds().unwrap_or(LIKELY_SIZE)
    }

    pub fn restrict(&mut self, start: Linear, end: Linear) {
        self.lower.push(start);
        self.upper.push(end);
    }

    /// Computes its start and its end.
    pub fn range(&self, builder: &mut Builder, outer: &ValueMap) -> [Value; 2] {
        [(&self.lower, "arith.maxsi"), (&self.upper, "arith.minsi")].map(|(bounds, choice)| {
            let stand_in = |value| *outer.get(&value).unwrap_or(&value);
            let values: Vec<Value> = bounds.iter().map(|bound| bound.build(builder, &stand_in)).collect();
            values[1..].iter().fold(values[0], |chosen, &value| builder.apply(choice, &[chosen, value]))
        })
    }
}

impl Access {
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.subscripts.iter().flat_map(Linear::values)
    }

    pub fn element_bytes(&self, module: &Module) -> i64 {
        element_bytes(module.ty(self.buffer))
    }

    /// About how many bytes the address moves when `counter` goes up by one.
    pub fn likely_stride(&self, module: &Module, counter: Value) -> i64 {
        let ty = module.ty(self.buffer);
        let (strides, mut dense, mut total) = (ty.strides().unwrap_or_default().0, 1i64, 0i64);
        for ((subscript, &size), stride) in self.subscripts.iter().zip(ty.shape()).zip(strides).rev() {
            let stride = if stride == DYNAMIC { dense } else { stride };
            total = total.saturating_add(subscript.factor_of(counter).saturating_mul(stride).saturating_abs());
            dense = dense.saturating_mul(likely(size));
        }
        total.saturating_mul(element_bytes(ty))
    }
}

pub fn likely(size: i64) -> i64 {
    if size == DYNAMIC { LIKELY_SIZE } else { size }
}

pub fn element_bytes(buffer: Type) -> i64 {
    crate::sparse::storage::bytes_of(buffer.element())
}

impl Step {
    pub fn access(&self) -> Option<&Access> {
        match self {
            Self::Load(access, _) | Self::Store(access, _) => Some(access),
            Self::Compute(_) => None,
        }
    }

    pub fn stored(&self) -> Option<&Access> {
        self.access().filter(|_| matches!(self, Self::Store(..)))
    }

    pub fn loaded(&self) -> Option<&Access> {
        self.access().filter(|_| matches!(self, Self::Load(..)))
    }

    /// The values that it takes other than in subscripts.
    pub fn operands(&self, module: &Module) -> Values {
        let mut operands = Values::new();
        match *self {
            Self::Load(..) => {}
            Self::Store(_, value) => operands.push(value),
            Self::Compute(op) => module.op(op).walk(&mut |user| operands.extend_from_slice(user.operands())),
        }
        operands
    }

    pub fn inputs(&self, module: &Module) -> impl Iterator<Item = Value> {
        self.operands(module).into_iter().chain(self.access().into_iter().flat_map(Access::values))
    }

    pub fn results(&self, module: &Module) -> Values {
        match *self {
            Self::Load(_, value) => [value].into_iter().collect(),
            Self::Store(..) => Values::new(),
            Self::Compute(op) => module.op(op).results(),
        }
    }
}

impl Nest {
    pub fn accesses(&self) -> impl Iterator<Item = &Access> + Clone {
        self.steps.iter().filter_map(Step::access)
    }

    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        self.steps.iter_mut().filter_map(|step| match step {
            Step::Load(access, _) | Step::Store(access, _) => Some(access),
            Step::Compute(_) => None,
        })
    }

    pub fn stores(&self) -> impl Iterator<Item = &Access> + Clone {
        self.steps.iter().filter_map(Step::stored)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Access> + Clone {
        self.steps.iter().filter_map(Step::loaded)
    }

    pub fn writes(&self, buffer: Value) -> bool {
        self.stores().any(|store| store.buffer == buffer)
    }

    pub fn touches(&self, buffer: Value) -> bool {
        self.accesses().any(|access| access.buffer == buffer)
    }

    pub fn all_loops(&self) -> Loops {
        (0..self.loops.len()).collect()
    }

    pub fn likely_rounds(&self, loops: impl IntoIterator<Item = usize>) -> i64 {
        loops.into_iter().fold(1, |rounds, position| rounds.saturating_mul(self.loops[position].likely_rounds()))
    }

    /// Whether this loop's bounds are the same in each round of the others.
    pub fn has_fixed_bounds(&self, position: usize) -> bool {
        let is_counter = |value| self.loops.iter().any(|each| each.counter == value);
        !self.loops[position].bounds().flat_map(Linear::values).any(is_counter)
    }

    /// What is inside the outermost loop, whose counter then stands for one value.
    pub fn inner(&self) -> Self {
        Self { loops: self.loops[1..].to_vec(), steps: self.steps.clone() }
    }

    pub fn variation(&self, module: &Module) -> Variation {
        let mut variation =
            Variation(self.loops.iter().zip(0..).map(|(each, bit)| (each.counter, Loops(1 << bit))).collect());
        for step in &self.steps {
            let loops = match step.loaded() {
                Some(access) if self.writes(access.buffer) => Loops::ALL,
                _ => variation.of(step.inputs(module)),
            };
            variation.0.extend(step.results(module).into_iter().map(|result| (result, loops)));
        }
        variation
    }

    /// Whether it has a reduction that goes over a large operand again and again, as a matrix product does.
    pub fn is_contraction(&self, module: &Module) -> bool {
        let variation = self.variation(module);
        let repeats = |access: &Access| {
            let own = variation.of(access.values());
            (own.iter().count() >= 2).then(|| self.likely_rounds(self.all_loops().iter().filter(|&at| !own.has(at))))
        };
        self.stores().any(|store| repeats(store) >= Some(8))
            && self.loads().any(|load| !self.writes(load.buffer) && repeats(load) >= Some(16))
    }
}

/// For the counters and the values of a nest: the loops whose rounds may change them.
pub struct Variation(HashMap<Value, Loops>);

impl Variation {
    pub fn of(&self, values: impl IntoIterator<Item = Value>) -> Loops {
        Loops(values.into_iter().filter_map(|value| self.0.get(&value)).fold(0, |set, loops| set | loops.0))
    }

    pub fn is_inside(&self, value: Value) -> bool {
        self.0.contains_key(&value)
    }
}
