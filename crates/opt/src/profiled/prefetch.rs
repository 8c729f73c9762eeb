//! Prefetches for a hot loop that goes through a long array of indices or pointers, as in `a[b[i]]` and `a[b[c[i]]]`.
//! Processors see no pattern in such addresses, and cannot run far enough ahead in a loop with a large body.
//!
//! Sound: an address is computed for a later iteration only if the loop is sure to reach that one, and only with loads
//! that every iteration makes. A load whose result leads to another is one that no store on the way can change.
//! Cost: a bounded walk from each access. Leaves alone: small loops, and those with atomics, a second exit, or calls
//! that do more than set `errno`.

use super::Counts;
use crate::loops::with_preheaders;
use crate::unit::Unit;
use terrace_analysis::{Aliases, Footprint, MemoryEffects, Region, Shape, is_speculatable, object_size};
use terrace_ir::*;
use terrace_support::HashMap;

/// A loop that goes round less often is taken to have its data in cache.
const MIN_TRIPS: f32 = 4096.0;
/// So is an array of known size that is smaller than this, and one with an index of 16 bits.
const MIN_BYTES: u64 = 1 << 20;
/// A processor overlaps enough iterations of a loop with fewer instructions.
const MIN_INSTRUCTIONS: usize = 40;
const MAX_INSTRUCTIONS: usize = 1000;
/// The share of iterations in which an access must run.
const MIN_SHARE: f32 = 0.25;
/// The most loads on the way to an address, and the most instructions on any path to it.
const MAX_LOADS: u32 = 2;
const MAX_DEPTH: u32 = 12;
const MAX_PREFETCHES: usize = 6;
/// How many iterations ahead the last access of a chain is fetched. The one before it is twice as far ahead.
const DISTANCE: i64 = 16;
const CACHE_LINE: u64 = 64;

/// An address to fetch, and how many loads lead to it.
struct Target {
    access: Inst,
    region: Region,
    loads: u32,
}

struct Survey<'a> {
    module: &'a Module,
    function: &'a Function,
    shape: &'a Shape<'a>,
    writes: Vec<Inst>,
    aliases: &'a mut Aliases,
    /// How many more instructions may be visited.
    budget: usize,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit).filter(|_| !unit.prefers_small_code() && !unit.is_sanitized()) else {
        return false;
    };
    let Some(counts) = Counts::of(unit) else { return false };
    let (mut aliases, module, function) = (unit.aliases(), unit.module, &mut *unit.function);
    let chosen: Vec<_> = Shape::innermost(&flow)
        .filter(|shape| counts.is_hot(shape.header) && counts.trips(shape) >= MIN_TRIPS)
        .filter_map(|shape| {
            let test = shape.countable_test(module, function)?;
            let targets = Survey::new(module, function, &shape, &mut aliases)?.targets(&counts);
            let counts_far = module.scalar_bits(function.type_of(module, test.moving)) >= 16;
            (counts_far && !targets.is_empty()).then_some((shape, test, targets))
        })
        .collect();
    for (shape, test, targets) in &chosen {
        for target in targets {
            unit.notes.add(module, function, target.access, || "the address is prefetched".into());
        }
        let repeats = shape.build_repeat_count(&mut shape.builder(module, function), *test);
        add_prefetches(module, function, shape, repeats, targets, counts.trips(shape) as u64);
    }
    !chosen.is_empty()
}

impl<'a> Survey<'a> {
    /// `None` unless the loop is large enough, and each iteration that starts comes to the test at its end.
    fn new(module: &'a Module, function: &'a Function, shape: &'a Shape<'a>, aliases: &'a mut Aliases) -> Option<Self> {
        let is_plain = |inst| match function.opcode(inst) {
            Opcode::Br | Opcode::CondBr | Opcode::Switch => true,
            Opcode::Store => function.op(inst).is_simple_access(),
            Opcode::Call if MemoryEffects::of_call(module, function, inst).0 & !MemoryEffects::ERRNO == 0 => {
                !function.effects(module, inst).intersects(Effects::UNWIND | Effects::DIVERGE | Effects::PINNED)
            }
            _ => function.effects(module, inst).difference(Effects::READ | Effects::UNDEFINED).is_empty(),
        };
        let size = shape.insts(function).take(MAX_INSTRUCTIONS + 1).count();
        let is_suitable = (MIN_INSTRUCTIONS..=MAX_INSTRUCTIONS).contains(&size)
            && shape.exits().count() == 1
            && shape.blocks().iter().all(|&block| block == shape.header || !shape.flow.starts_cycle(block))
            && shape.insts(function).all(is_plain);
        let writes = shape.insts(function).filter(|&inst| function.effects(module, inst).contains(Effects::WRITE));
        is_suitable.then(|| Self { module, function, shape, writes: writes.collect(), aliases, budget: 20 * size })
    }

    fn targets(&mut self, counts: &Counts) -> Vec<Target> {
        let (module, function, mut targets) = (self.module, self.function, Vec::<Target>::new());
        let least = MIN_SHARE * counts.of_block(self.shape.header);
        for access in self.shape.insts(function) {
            if !matches!(function.opcode(access), Opcode::Load | Opcode::Store)
                || counts.of_block(function.block_of(access)) < least
                || targets.len() == MAX_PREFETCHES
            {
                continue;
            }
            let region = Region::of_access(module, function, access);
            let is_near = |other: &Target| {
                other.region.base == region.base && other.region.offset.abs_diff(region.offset) < CACHE_LINE
            };
            let size = object_size(module, function, self.aliases.object(module, function, region.base));
            if function.type_of(module, region.base) == Type::PTR
                && size.is_none_or(|size| size >= MIN_BYTES)
                && !targets.iter().any(is_near)
                && let Some(loads @ 1..=MAX_LOADS) = self.loads_behind(region.base, false, MAX_DEPTH)
            {
                targets.push(Target { access, region, loads });
            }
        }
        targets
    }

    /// The longest chain of loads that leads to `value`, if it can be computed for a later iteration. Unless it must be
    /// `exact`, it may then come out as another value than that iteration will see.
    fn loads_behind(&mut self, value: Value, exact: bool, depth: u32) -> Option<u32> {
        let (module, function, shape) = (self.module, self.function, self.shape);
        let Some(inst) = value.as_inst().filter(|_| !shape.is_invariant(function, value)) else { return Some(0) };
        (self.budget, _) = (self.budget.checked_sub(1)?, depth.checked_sub(1)?);
        match function.opcode(inst) {
            Opcode::Phi => shape.counter(module, function, value).map(|_| 0),
            Opcode::Load => {
                let is_sure = shape.flow.dominators().dominates(function.block_of(inst), shape.latch?);
                let is_wide = module.store_size(function.ty(inst)) > 2;
                (is_sure && is_wide && (!exact || self.stays_unchanged(inst))).then_some(())?;
                Some(1 + self.loads_behind(function.operand(inst, 0), true, depth - 1)?)
            }
            // Each copy of a `freeze` may choose its own value.
            Opcode::Freeze => None,
            _ if !is_speculatable(module, function, inst) => None,
            _ => (function.operands(inst))
                .try_fold(0, |most, operand| Some(most.max(self.loads_behind(operand, exact, depth - 1)?))),
        }
    }

    /// Whether what `load` will read in a later iteration is there already.
    fn stays_unchanged(&mut self, load: Inst) -> bool {
        let (module, function, shape) = (self.module, self.function, self.shape);
        let read = Region::of_access(module, function, load);
        let stride = shape.stride(module, function, read.base).unwrap_or(0);
        self.writes.iter().all(|&store| {
            let Footprint::Region(written) = Footprint::written_by(module, function, store) else { return false };
            if written.base == read.base {
                // Both are in one element, of which each iteration has its own.
                let ends = [read, written].map(|region| i128::from(region.offset) + i128::from(region.size));
                return ends[0].max(ends[1]) - i128::from(read.offset.min(written.offset)) <= i128::from(stride).abs()
                    && shape.flow.is_available(function, load.into(), store);
            }
            let [first, second] = [read, written].map(|region| {
                let object = self.aliases.object(module, function, region.base);
                Region::new(module, function, object, Region::UNBOUNDED, region.tags)
            });
            !self.aliases.may_alias(module, function, &first, &second)
        })
    }
}

/// `repeats` is how often the back edge will be taken, and `trips` how often it usually is.
fn add_prefetches(
    module: &Module,
    function: &mut Function,
    shape: &Shape<'_>,
    repeats: Value,
    targets: &[Target],
    trips: u64,
) {
    let longest = targets.iter().map(|target| target.loads).max().unwrap_or(1);
    let distance = |loads: u32| DISTANCE * i64::from(longest + 1 - loads);
    let (fetching, first) = (function.add_block(), function.first_non_phi(shape.header).expect("a terminator"));
    let mut b = Builder::before(module, function, first);
    b.position = Position::End(fetching);
    let mut copies = HashMap::default();
    for Target { region, loads, .. } in targets {
        let base = build_ahead(&mut b, shape, region.base, distance(*loads), &mut copies);
        let address = b.ptr_add(Flags::empty(), base, module.int(module.layout.index_int(Type::PTR), region.offset));
        let [for_reading, into_every_cache, is_data] = [0, 3, 1].map(|number| module.int(Type::I32, number));
        b.intrinsic(Intrinsic::Prefetch, Type::VOID, &[address, for_reading, into_every_cache, is_data]);
    }

    let body = b.function.split_block(first);
    let latch = shape.latch.filter(|&latch| latch != shape.header).unwrap_or(body);
    b.br(body);
    b.position = Position::End(shape.header);
    let left = b.phi(b.type_of(repeats), &[(repeats, shape.preheader)]);
    let has_far_to_go = b.icmp_int(IntPredicate::Uge, left.into(), distance(1));
    let branch = b.cond_br(has_far_to_go, fetching, body);
    b.move_before(first);
    let fewer = b.binary_int(Opcode::Add, left.into(), -1);
    function.push_pair(left, fewer, latch);
    function.set_branch_weights(module, branch, &[trips, distance(1) as u64]);
}

/// Computes what `value` will be `distance` iterations later. The copies promise nothing, since it may be out of date.
fn build_ahead(
    b: &mut Builder<'_>,
    shape: &Shape<'_>,
    value: Value,
    distance: i64,
    copies: &mut HashMap<(Value, i64), Value>,
) -> Value {
    let Some(inst) = value.as_inst().filter(|_| !shape.is_invariant(b.function, value)) else { return value };
    if let Some(&copy) = copies.get(&(value, distance)) {
        return copy;
    }
    let (original, operands): (_, Operands) = match shape.counter(b.module, b.function, value) {
        Some(counter) => {
            let step = b.int_like(b.function.operand(counter.next, 1), counter.step.wrapping_mul(distance));
            (counter.next, [value, step].into_iter().collect())
        }
        None => {
            let operands: Operands = b.function.operands(inst).collect();
            (inst, operands.into_iter().map(|operand| build_ahead(b, shape, operand, distance, copies)).collect())
        }
    };
    let copy = b.emit(b.function.op(original).with_flags(Flags::empty()), &operands).into();
    copies.insert((value, distance), copy);
    copy
}
