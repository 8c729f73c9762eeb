//! Chooses the order of a nest's loops, its tiles, its vectors and what it packs.
//!
//! Only *free* loops, whose rounds are independent, move, and only the outermost of the other, *ordered*, loops is cut
//! into tiles. So each element sees the same operations in the same order as before.

use super::dependence::may_meet;
use super::nest::*;
use crate::{Options, Processor};
use terrace_mlir::*;

/// Each jammed row takes a general register for its address.
const MAX_JAM: i64 = 8;
/// Fewer rounds than this are not worth a vector, and are left to unrolling.
const MIN_LANES: i64 = 4;
/// How many rows of an operand that is read only once are walked side by side.
const STREAMS: i64 = 8;
/// How many steps a body may grow to by jamming and unrolling.
const MAX_BODY: i64 = 256;
const CACHE_LINE: i64 = 64;

#[derive(Clone, Copy)]
pub enum Layer {
    /// Cuts a loop into tiles of this many rounds.
    Tiles(usize, i64),
    Each(usize),
    /// Copies the current tile of each packed operand.
    Pack,
}

#[derive(Clone, Copy)]
pub struct Vectors {
    pub along: usize,
    pub lanes: i64,
    /// How many vectors one round takes.
    pub count: i64,
    /// Whether the last rounds are one masked vector, rather than scalars.
    pub is_masked: bool,
}

/// From the outside in: `outer`, the jammed loop, the vector loop, and `inner`.
#[derive(Default)]
pub struct Plan {
    pub outer: Vec<Layer>,
    /// A loop of which this many rounds run side by side.
    pub jam: Option<(usize, i64)>,
    pub vectors: Option<Vectors>,
    pub inner: Vec<usize>,
    /// The elements that stay in registers during the inner loops.
    pub held: Vec<Access>,
    /// The operands that are read from a copy in which each vector's rounds follow each other.
    pub packed: Vec<Access>,
}

pub struct Planner<'a> {
    pub module: &'a Module,
    pub nest: &'a Nest,
    pub variation: &'a Variation,
    /// Its loops must not have counters in their bounds.
    pub free: Loops,
    pub processor: Processor,
    pub options: Options,
}

/// Whether neighbouring rounds of a loop touch neighbouring elements.
pub fn is_contiguous(module: &Module, nest: &Nest, variation: &Variation, access: &Access, along: usize) -> bool {
    let Some((last, others)) = access.subscripts.split_last() else { return false };
    let counter = nest.loops[along].counter;
    let rest =
        others.iter().flat_map(|subscript| subscript.values()).chain(last.values().filter(|&value| value != counter));
    last.factor_of(counter) == 1
        && !variation.of(rest).has(along)
        && module.ty(access.buffer).strides().is_some_and(|strides| strides.0.last() == Some(&1))
}

/// The size of equal tiles of at most `limit` rounds, a multiple of `unit`; `None` if one tile would do.
fn tile_size(rounds: Option<i64>, limit: i64, unit: i64) -> Option<i64> {
    let limit = (limit / unit).max(1) * unit;
    let Some(rounds) = rounds else { return Some(limit) };
    (rounds > limit).then(|| ceil_div(ceil_div(rounds, ceil_div(rounds, limit)), unit) * unit)
}

pub fn ceil_div(left: i64, right: i64) -> i64 {
    (left + right - 1) / right
}

impl Planner<'_> {
    pub fn plan(&self) -> Plan {
        let (order, ordered) = (self.order(), self.ordered());
        let held = self.held(ordered.iter().copied().collect());
        let reduces = !ordered.is_empty() && self.nest.stores().all(|store| held.contains(store));
        let reduction = || {
            let plan = self.vector_reduction(&order).or_else(|| self.scalar_reduction(&order))?;
            Some(Plan { inner: ordered, held, ..plan })
        };
        reduces.then(reduction).flatten().unwrap_or_else(|| self.walk(order))
    }

    fn rounds(&self, position: usize) -> i64 {
        self.nest.loops[position].likely_rounds()
    }

    fn loops_of(&self, access: &Access) -> Loops {
        self.variation.of(access.values())
    }

    fn ordered(&self) -> Vec<usize> {
        self.nest.all_loops().iter().filter(|&at| !self.free.has(at)).collect()
    }

    fn is_contiguous(&self, access: &Access, along: usize) -> bool {
        is_contiguous(self.module, self.nest, self.variation, access, along)
    }

    /// Whether its subscripts have only counters, and values from outside the nest.
    fn is_affine(&self, access: &Access) -> bool {
        let is_counter = |value| self.nest.loops.iter().any(|each| each.counter == value);
        access.values().all(|value| is_counter(value) || !self.variation.is_inside(value))
    }

    fn stride(&self, access: &Access, position: usize) -> i64 {
        let counter = self.nest.loops[position].counter;
        let is_scattered = self.variation.of(access.values().filter(|&value| value != counter)).has(position);
        if is_scattered { 1 << 12 } else { access.likely_stride(self.module, counter) }
    }

    /// The loops with the longest strides outermost, and the ordered ones in their order.
    fn order(&self) -> Vec<usize> {
        let cost = |&position: &usize| {
            let of_step = |step: &Step| {
                Some(
                    self.stride(step.access()?, position).saturating_add(1).ilog2()
                        * (2 + u32::from(step.stored().is_some())),
                )
            };
            std::cmp::Reverse(if self.rounds(position) <= 1 {
                u32::MAX
            } else {
                self.nest.steps.iter().filter_map(of_step).sum()
            })
        };
        let (mut order, mut ordered) = (self.nest.all_loops().iter().collect::<Vec<_>>(), self.ordered().into_iter());
        order.sort_by_cached_key(cost);
        order
            .into_iter()
            .filter_map(|position| if self.free.has(position) { Some(position) } else { ordered.next() })
            .collect()
    }

    /// The stored elements that are the same all through `inner`, and that no other access reaches.
    fn held(&self, inner: Loops) -> Vec<Access> {
        let mut held: Vec<Access> = Vec::new();
        for store in self.nest.stores().filter(|store| self.is_affine(store) && !self.loops_of(store).meets(inner)) {
            let mut others = self.nest.accesses().filter(|&other| other != store && other.buffer == store.buffer);
            if !held.contains(store) && !others.any(|other| may_meet(self.module, self.nest, [store, other])) {
                held.push(store.clone());
            }
        }
        held
    }

    /// One vector at a time along a free loop, if each step has a vector form. The loads are the caller's concern.
    fn vectors(&self, along: usize) -> Option<Vectors> {
        let module = self.module;
        let is_lane = |ty: Type| {
            let is_bfloat = matches!(ty.kind(), TypeKind::Float(format) if format.name == "bf16");
            [Type::F32, Type::F64].contains(&ty)
                || is_bfloat
                || ty.is_int_or_index() && matches!(ty.width(), 8 | 16 | 32 | 64)
        };
        let (mut narrowest, mut widest) = (64, 8);
        for step in self
            .nest
            .steps
            .iter()
            .filter(|step| self.variation.of(step.inputs(module).chain(step.results(module))).has(along))
        {
            match step {
                Step::Compute(op) => {
                    let op = module.op(*op);
                    let types = [op.operand_types(), op.result_types()].concat();
                    if !has_vector_form(op) || !types.iter().all(|&ty| is_lane(ty) || ty == Type::I1) {
                        return None;
                    }
                }
                Step::Load(access, _) | Step::Store(access, _) => {
                    let element = Some(module.ty(access.buffer).element()).filter(|&element| is_lane(element))?;
                    (narrowest, widest) = (narrowest.min(element.width()), widest.max(element.width()));
                }
            }
        }
        let fits = self.free.has(along)
            && self.rounds(along) >= MIN_LANES
            && self.nest.stores().all(|store| self.is_contiguous(store, along));
        fits.then(|| Vectors {
            along,
            lanes: i64::from(self.processor.vector_bits / widest)
                .min((self.rounds(along) as u64).next_power_of_two() as i64),
            count: 1,
            is_masked: self.processor.masked_lane_bits.is_some_and(|least| least <= narrowest),
        })
    }

    fn strided_loads(&self, along: usize) -> impl Iterator<Item = &Access> {
        self.nest.loads().filter(move |load| self.loops_of(load).has(along) && !self.is_contiguous(load, along))
    }

    /// Goes through memory in the best order, with vectors if all accesses allow, or else in square tiles if some cross.
    fn walk(&self, mut order: Vec<usize>) -> Plan {
        let Some(last) = order.pop() else { return Plan::default() };
        let mut plan = Plan { outer: order.iter().copied().map(Layer::Each).collect(), ..Plan::default() };
        if let Some(vectors) = self.vectors(last).filter(|_| self.strided_loads(last).next().is_none()) {
            let is_light = self.nest.steps.len() <= 12 && self.rounds(last) >= 16 * vectors.lanes;
            return Plan {
                vectors: Some(Vectors { count: if is_light && vectors.lanes < 8 { 2 } else { 1 }, ..vectors }),
                ..plan
            };
        }
        let crosses = |&other: &usize| {
            let is_across = |access: &Access| {
                self.stride(access, last) > CACHE_LINE && (1..CACHE_LINE).contains(&self.stride(access, other))
            };
            [other, last].iter().all(|&at| self.free.has(at) && self.rounds(at) > 64)
                && self.nest.accesses().any(is_across)
        };
        if let Some(other) = order.iter().copied().find(crosses) {
            plan.outer = order.into_iter().filter(|&at| at != other).map(Layer::Each).collect();
            plan.outer.extend([Layer::Tiles(other, 128), Layer::Tiles(last, 16), Layer::Each(other)]);
        }
        Plan { inner: vec![last], held: self.held([last].into_iter().collect()), ..plan }
    }

    /// Several totals side by side, so that each need not wait for its last addition.
    fn scalar_reduction(&self, order: &[usize]) -> Option<Plan> {
        let last = *order.last()?;
        let mut outer: Vec<usize> = order.iter().copied().filter(|&at| self.free.has(at)).collect();
        let regroups = |step: &Step| match step {
            Step::Compute(op) => {
                let op = self.module.op(*op);
                let is_extremum = ["max", "min"].iter().any(|start| op.mnemonic().starts_with(start));
                self.options.fast_math || op.int("fastmath") & 1 != 0 || is_extremum && self.nest.steps.len() <= 4
            }
            _ => step.stored().is_some_and(|store| !self.module.ty(store.buffer).element().is_float()),
        };
        // The loop vectorizer takes a reduction that may be regrouped, and needs registers of its own.
        let wanted = if self.nest.steps.iter().any(regroups) { MAX_JAM / 2 } else { MAX_JAM };
        let count = (wanted / self.nest.stores().count() as i64).min(MAX_BODY / 2 / self.nest.steps.len() as i64);
        let jam = outer.pop_if(|&mut at| count > 1 && self.rounds(at) > 1);
        let jam = jam.map(|at| (at, tile_size(self.nest.loops[at].most_rounds(), count, 1).unwrap_or(self.rounds(at))));
        (!self.free.has(last)).then(|| Plan {
            outer: outer.into_iter().map(Layer::Each).collect(),
            jam,
            ..Plan::default()
        })
    }

    /// A tile of totals in vector registers, with the ordered loops inside.
    fn vector_reduction(&self, order: &[usize]) -> Option<Plan> {
        let vectors = self.free.iter().find_map(|along| self.vectors(along))?;
        let along = vectors.along;
        let mut rows: Vec<&Access> = Vec::new();
        for load in self
            .nest
            .loads()
            .filter(|load| self.loops_of(load).has(along) && !self.nest.stores().any(|store| store == *load))
        {
            rows.extend((!rows.contains(&load)).then_some(load));
        }
        let mut others: Vec<usize> = order.iter().copied().filter(|&at| self.free.has(at) && at != along).collect();
        let sharing = |at: usize| rows.iter().filter(|row| !self.loops_of(row).has(at)).count();
        let jammed = others
            .iter()
            .copied()
            .filter(|&at| sharing(at) > 0 && self.rounds(at) > 1)
            .max_by_key(|&at| (sharing(at), self.rounds(at).min(MAX_JAM)));
        others.retain(|&at| Some(at) != jammed);
        let is_shared = |row: &Access| jammed.is_some_and(|at| !self.loops_of(row).has(at));
        let may_pack = |row: &Access| is_shared(row) && self.is_affine(row) && !self.nest.writes(row.buffer);
        if !self.strided_loads(along).all(may_pack) {
            return None;
        }
        let shared: Vec<&Access> = rows.iter().copied().filter(|row| is_shared(row)).collect();
        let (height, count) =
            self.register_tile(vectors, jammed, shared.len() as i64, (rows.len() - shared.len()) as i64);
        let mut plan =
            Plan { jam: jammed.map(|at| (at, height)), vectors: Some(Vectors { count, ..vectors }), ..Plan::default() };

        let (ordered, [first_cache, second_cache, _]) = (self.ordered(), self.processor.caches.map(i64::from));
        let (first, depth) = (ordered[0], self.nest.likely_rounds(ordered[1..].iter().copied()).max(1));
        let bytes = |row: &Access| {
            let own = self.loops_of(row).iter().filter(|&at| at == along || !self.free.has(at));
            self.nest.likely_rounds(own).saturating_mul(row.element_bytes(self.module))
        };
        let uses = |row: &Access| self.nest.likely_rounds(self.free.iter().filter(|&at| !self.loops_of(row).has(at)));
        let gains =
            |row: &Access| !self.is_contiguous(row, along) || bytes(row) > first_cache && uses(row) >= 4 * height;
        plan.packed = shared.iter().copied().filter(|row| may_pack(row) && gains(row)).cloned().collect();

        // The shared rows' tile stays in the second cache, and what one tile of totals broadcasts in the first.
        let batch = self.variation.of(shared.iter().flat_map(|row| row.values()));
        let is_large =
            shared.iter().map(|row| bytes(row)).fold(0, i64::saturating_add) > first_cache || !plan.packed.is_empty();
        plan.outer.extend(others.extract_if(.., |&mut at| is_large && batch.has(at)).map(Layer::Each));
        let tiles =
            |at: usize, limit, unit| Some(Layer::Tiles(at, tile_size(self.nest.loops[at].most_rounds(), limit, unit)?));
        if is_large {
            let element = shared.iter().map(|row| row.element_bytes(self.module)).sum::<i64>();
            let steps = (first_cache / 2 / element / MAX_JAM / depth).max(1).min(self.rounds(first).max(1));
            let fits = self.nest.loops[along].most_rounds().is_some()
                && shared.iter().all(|row| bytes(row) <= second_cache / 2);
            plan.outer.extend(tiles(along, second_cache / 2 / element / steps / depth, vectors.lanes * count));
            plan.outer
                .extend(tiles(first, steps, 1).filter(|_| !fits || self.nest.loops[first].most_rounds().is_none()));
            plan.outer.push(Layer::Pack);
        }
        plan.outer.extend(others.into_iter().map(Layer::Each));
        let streams = |row: &&Access| {
            self.stride(row, first) >= 16 * CACHE_LINE && self.rounds(along) > 4 * vectors.lanes * count
        };
        if !is_large && rows.iter().any(streams) {
            plan.outer.extend(tiles(first, STREAMS / depth, 1));
        }
        Some(plan)
    }

    /// How many rows and vectors of totals take the least time, given the loads that the rows share and those they do not.
    fn register_tile(&self, vectors: Vectors, jammed: Option<usize>, shared: i64, unshared: i64) -> (i64, i64) {
        let totals = self.nest.stores().count() as i64;
        let operations = self.nest.steps.iter().filter(|step| step.access().is_none()).count().max(1) as i64;
        let broadcasts = self.nest.loads().filter(|load| !self.loops_of(load).has(vectors.along)).count() as i64;
        let (height, width) = (jammed.map_or(1, |at| self.rounds(at)), self.rounds(vectors.along));
        // In quarters of a cycle: four operations or one load in each, and no less than an addition's latency.
        let round = |rows: i64, count: i64| {
            let loads = count * shared + rows * broadcasts + rows * count * unshared;
            (rows * count * operations).max(2 * loads).max(16) + loads + 4
        };
        let time = |&(rows, count): &(i64, i64)| {
            let (whole, rest) = (width / (count * vectors.lanes), width % (count * vectors.lanes));
            ceil_div(height, rows)
                .saturating_mul(whole * round(rows, count) + ceil_div(rest, vectors.lanes) * round(rows, 1))
        };
        let fits = |&(rows, count): &(i64, i64)| {
            rows * count * totals + count * shared + 2 <= self.processor.vector_registers.into()
                && rows * count * operations <= MAX_BODY
        };
        let shapes = (1..=MAX_JAM.min(height))
            .flat_map(|rows| (1..=if jammed.is_some() { 6 } else { 4 }).map(move |count| (rows, count)));
        shapes.filter(fits).min_by_key(time).unwrap_or((1, 1))
    }
}

/// Whether the op works lane by lane, is quicker that way, and does no harm in a lane that is masked off.
fn has_vector_form(op: OpRef) -> bool {
    const QUICK_MATH: &str = "absf absi ceil clampf copysign ctlz ctpop cttz floor fma roundeven rsqrt sqrt trunc";
    let is_quick = match op.name().split_once('.') {
        Some(("arith", name)) => !name.starts_with("rem") && (name == "divf" || !name.contains("div")),
        Some(("math", name)) => QUICK_MATH.split(' ').any(|quick| quick == name),
        _ => false,
    };
    is_quick && op.is_speculatable() && (op.is(Traits::ELEMENTWISE) || op.name() == "arith.select")
}
