//! `slp-vectorizer`: joins stores to neighbouring addresses, and the alike computations behind them, into vectors.
//!
//! Sound: each vector instruction stands where the last of its scalars did, and memory accesses move down only past
//! what cannot touch their bytes. A scalar that something else needs stays, and counts as no saving.
//! Cost: bounded for each store. Leaves alone: computations that end in anything but stores.

use super::affine::Affine;
use super::{is_lane_type, is_lanewise, retyped, stays_scalar};
use crate::edit;
use crate::unit::Unit;
use terrace_analysis::{Aliases, Footprint, Region, split_pointer};
use terrace_ir::*;
use terrace_support::{HashMap, SmallVec};
use terrace_target::Costs;

const MAX_DEPTH: u32 = 12;
const MAX_LANES: usize = 16;
/// How many instructions the accesses of one bundle may be spread over.
const REACH: usize = 200;
/// How many vector instructions one attempt may build.
const MAX_BUILT: usize = 150;

type Bundle = SmallVec<[Value; 8]>;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let (module, mut runs) = (unit.module, Vec::new());
    unit.function.blocks().for_each(|block| find_runs(module, unit.function, block, &mut runs));
    let Some(costs) = Some(()).filter(|()| !runs.is_empty()).and_then(|()| unit.costs()) else { return false };
    let (mut aliases, mut changed) = (unit.aliases(), false);
    for run in runs {
        let bits = module.scalar_bits(unit.function.type_of(module, unit.function.operand(run[0], 0)));
        let most = MAX_LANES.min((2 * costs.vector_bits() / bits) as usize);
        let mut rest = &run[..];
        while rest.len() > 1 {
            let mut sizes = (1..=rest.len().min(most).ilog2())
                .rev()
                .map(|shift| 1 << shift)
                .filter(|&lanes| lanes as u32 * bits >= 64);
            let joined = sizes.find(|&lanes| {
                let mut b = Builder::before(module, unit.function, rest[0]);
                Tree { b: &mut b, aliases: &mut aliases, stores: &rest[..lanes], vectors: HashMap::default() }
                    .try_replace(&*costs)
            });
            changed |= joined.is_some();
            rest = &rest[joined.unwrap_or(1)..];
        }
    }
    changed
}

/// Adds each run of stores of one type to consecutive addresses, in the order of those.
fn find_runs(module: &Module, function: &Function, block: Block, runs: &mut Vec<Vec<Inst>>) {
    let (mut stores, mut groups) = (Vec::new(), HashMap::default());
    for inst in function
        .insts(block)
        .filter(|&inst| function.opcode(inst) == Opcode::Store && function.op(inst).is_simple_access())
    {
        let [value, pointer] = function.operand_array(inst);
        let (ty, (base, offset), next) =
            (function.type_of(module, value), split_pointer(module, function, pointer), groups.len());
        if is_lane_type(ty) && ty != Type::I1 {
            stores.push((*groups.entry((base, ty)).or_insert(next), offset, module.store_size(ty) as i64, inst));
        }
    }
    stores.sort_by_key(|store| (store.0, store.1));
    let neighbours = stores.chunk_by(|first, second| first.0 == second.0 && first.1.wrapping_add(first.2) == second.1);
    runs.extend(neighbours.filter(|run| run.len() > 1).map(|run| run.iter().map(|store| store.3).collect()));
}

struct Tree<'a, 'b> {
    b: &'a mut Builder<'b>,
    aliases: &'a mut Aliases,
    stores: &'a [Inst],
    vectors: HashMap<Bundle, Value>,
}

impl Tree<'_, '_> {
    fn try_replace(&mut self, costs: &dyn Costs) -> bool {
        let (module, first_new) = (self.b.module, self.b.function.inst_capacity() as u32);
        let Some(last) = self.can_sink(self.stores) else { return false };
        let values: Bundle = self.stores.iter().map(|&store| self.b.function.operand(store, 0)).collect();
        let vector = self.vector(&values, last, 0, first_new);
        let (pointer, align) = (self.b.function.operand(self.stores[0], 1), self.b.function.op(self.stores[0]).align());
        self.b.move_before(last);
        self.b.store(vector, pointer, align);

        let function = &mut *self.b.function;
        let built = (first_new..function.inst_capacity() as u32).map(Inst);
        let pays = built.clone().map(|inst| costs.of(module, function, inst)).sum::<u32>()
            < saving(module, function, self.stores, costs);
        match pays {
            true => self.stores.iter().for_each(|&store| edit::erase(module, function, store)),
            false => built.rev().for_each(|inst| function.delete(inst)),
        }
        pays
    }

    /// The last of some loads or stores, if all the others can move down to it. The tree's stores all go further down.
    fn can_sink(&mut self, accesses: &[Inst]) -> Option<Inst> {
        let (module, function) = (self.b.module, &*self.b.function);
        let first = accesses.iter().copied().reduce(|a, b| if function.comes_before(a, b) { a } else { b })?;
        let are_stores = function.opcode(first) == Opcode::Store;
        let mut passed = SmallVec::<[(Inst, Region); 8]>::new();
        for inst in std::iter::successors(Some(first), |&inst| function.next_inst(inst)).take(REACH) {
            if accesses.contains(&inst) {
                passed.push((inst, Region::of_access(module, function, inst)));
                if accesses.iter().all(|access| passed.iter().any(|entry| entry.0 == *access)) {
                    return Some(inst);
                }
                continue;
            }
            let effects = function.effects(module, inst);
            let (reads, writes) = (
                are_stores && effects.contains(Effects::READ),
                effects.contains(Effects::WRITE) && !self.stores.contains(&inst),
            );
            let footprints = [
                reads.then(|| Footprint::read_by(module, function, inst)),
                writes.then(|| Footprint::written_by(module, function, inst)),
            ];
            let mut conflicts =
                |footprint| passed.iter().any(|(_, region)| self.aliases.touches(module, function, footprint, region));
            if effects.intersects(Effects::UNWIND | Effects::DIVERGE) || footprints.iter().flatten().any(&mut conflicts)
            {
                return None;
            }
        }
        None
    }

    /// A vector of `lanes` that is ready before `user`.
    fn vector(&mut self, lanes: &Bundle, user: Inst, depth: u32, first_new: u32) -> Value {
        if let Some(&known) = self.vectors.get(lanes) {
            return known;
        }
        let function = &*self.b.function;
        let is_affordable = depth < MAX_DEPTH && function.inst_capacity() < first_new as usize + MAX_BUILT;
        let is_near =
            |&inst: &Inst| function.block_of(inst) == function.block_of(user) && function.opcode(inst) != Opcode::Arg;
        let insts: Option<SmallVec<[Inst; 8]>> = lanes.iter().map(|lane| lane.as_inst().filter(is_near)).collect();
        let joined =
            insts.filter(|insts| is_affordable && insts.iter().any(|&inst| inst != insts[0])).and_then(|insts| {
                if self.b.function.opcode(insts[0]) == Opcode::Load {
                    self.loads(&insts)
                } else {
                    self.operations(&insts, depth, first_new)
                }
            });
        if let Some(vector) = joined {
            self.vectors.insert(lanes.clone(), vector);
            return vector;
        }
        let (module, ty) = (self.b.module, Type::vector(self.b.type_of(lanes[0]), lanes.len() as u32));
        self.b.move_before(user);
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return self.b.splat(ty, lanes[0]);
        }
        let is_number = |lane: Value| module.as_bits(lane).is_some() || module.is_zero(lane);
        let known: Bundle =
            lanes.iter().map(|&lane| if is_number(lane) { lane } else { module.poison(ty.scalar()) }).collect();
        let inserted = lanes.iter().zip(0..).filter(|(lane, _)| !is_number(**lane));
        inserted.fold(module.aggregate(ty, &known), |vector, (&lane, index)| {
            self.b.emit(Op::new(Opcode::InsertElement, ty), &[vector, lane, module.int(Type::I64, index)]).into()
        })
    }

    /// Loads that cover consecutive addresses, in any order and with repeats.
    fn loads(&mut self, loads: &[Inst]) -> Option<Value> {
        let (module, function) = (self.b.module, &*self.b.function);
        let (ty, mut offsets) = (function.ty(loads[0]), SmallVec::<[i64; 8]>::new());
        let (size, first) = (module.store_size(ty) as i64, Affine::of(module, function, function.operand(loads[0], 0)));
        for &load in loads {
            (function.opcode(load) == Opcode::Load && function.op(load).is_simple_access() && ty != Type::I1)
                .then_some(())?;
            offsets.push(
                first
                    .distance_to(&Affine::of(module, function, function.operand(load, 0)))
                    .filter(|offset| offset % size == 0)?
                    / size,
            );
        }
        let (low, high) = (*offsets.iter().min()?, *offsets.iter().max()?);
        let count = Some((high - low + 1) as u32).filter(|&count| {
            high - low < 16 && count.is_power_of_two() && (low..=high).all(|lane| offsets.contains(&lane))
        })?;
        let lowest = loads[offsets.iter().position(|&offset| offset == low)?];
        let (pointer, align) = (function.operand(lowest, 0), function.op(lowest).align());
        let last = self.can_sink(loads)?;
        self.b.move_before(last);
        let vector = self.b.load(Type::vector(ty, count), pointer, align);
        let order = offsets.iter().map(|offset| Some((offset - low) as u32));
        Some(if order.clone().eq((0..count).map(Some)) {
            vector
        } else {
            self.b.shuffle(vector, module.poison(self.b.type_of(vector)), order)
        })
    }

    /// One operation in every lane, or additions in some and subtractions in the others.
    fn operations(&mut self, insts: &[Inst], depth: u32, first_new: u32) -> Option<Value> {
        let (module, function) = (self.b.module, &*self.b.function);
        let op = Some(function.op(insts[0])).filter(|&op| is_lanewise(op) && op.opcode != Opcode::PtrAdd)?;
        let pairs = [[Opcode::Add, Opcode::Sub], [Opcode::FAdd, Opcode::FSub]];
        let other = insts.iter().map(|&inst| function.opcode(inst)).find(|&opcode| opcode != op.opcode);
        let mut rows: SmallVec<[Operands; 8]> = insts.iter().map(|&inst| function.operands(inst).collect()).collect();
        let types =
            |row: &Operands| row.iter().map(|&value| function.type_of(module, value)).collect::<SmallVec<[Type; 4]>>();
        let is_alike = |(&inst, row): (&Inst, &Operands)| {
            let own = function.op(inst);
            (own.opcode == op.opcode
                || pairs.iter().any(|pair| pair.contains(&own.opcode) && pair.contains(&op.opcode)))
                && own.aux == op.aux
                && types(row) == types(&rows[0])
                && (0..row.len()).all(|index| !stays_scalar(op, index) || row[index] == rows[0][index])
        };
        (insts.iter().zip(&rows).all(is_alike) && types(&rows[0]).into_iter().all(is_lane_type)).then_some(())?;
        for lane in 1..rows.len() {
            let commutes = function.opcode(insts[lane]).is_commutative() || op.intrinsic() == Some(Intrinsic::FMulAdd);
            let fit = |first: usize| {
                likeness(module, function, rows[lane - 1][0], rows[lane][first])
                    + likeness(module, function, rows[lane - 1][1], rows[lane][1 - first])
            };
            if commutes && fit(1) > fit(0) {
                rows[lane].swap(0, 1);
            }
        }
        let flags = insts.iter().fold(op.flags, |flags, &inst| flags & function.flags(inst));
        let last = insts.iter().copied().reduce(|a, b| if function.comes_before(a, b) { b } else { a })?;
        let column = |index: usize| match stays_scalar(op, index) {
            true => rows[0][index],
            false => self.vector(&rows.iter().map(|row| row[index]).collect(), last, depth + 1, first_new),
        };
        let operands: Operands = (0..rows[0].len()).map(column).collect();
        let (count, ty) = (insts.len() as u32, Type::vector(op.ty, insts.len() as u32));
        self.b.move_before(last);
        let Some(other) = other else { return Some(self.b.build(retyped(op.with_flags(flags), ty), &operands)) };
        let [own, others] = [op.opcode, other]
            .map(|opcode| self.b.build(Op::new(opcode, ty).with_flags(flags & Flags::FAST), &operands));
        let picks: Vec<_> = insts
            .iter()
            .zip(0..)
            .map(|(&inst, lane)| Some(if self.b.function.opcode(inst) == other { count + lane } else { lane }))
            .collect();
        Some(self.b.shuffle(own, others, picks))
    }
}

/// How well two values go in neighbouring lanes.
fn likeness(module: &Module, function: &Function, first: Value, second: Value) -> u32 {
    let (Some(one), Some(other)) = (first.as_inst(), second.as_inst()) else {
        return 2 * u32::from(first.is_constant() && second.is_constant());
    };
    let base = |load| split_pointer(module, function, function.operand(load, 0)).0;
    match (function.opcode(one), function.opcode(other)) {
        _ if one == other => 3,
        (Opcode::Load, Opcode::Load) => 1 + 2 * u32::from(base(one) == base(other)),
        (opcode, other) => 2 * u32::from(opcode == other),
    }
}

/// The cost of the stores, and of all that is needed for them alone.
fn saving(module: &Module, function: &Function, stores: &[Inst], costs: &dyn Costs) -> u32 {
    let (mut work, mut lost_uses, mut total) = (stores.to_vec(), HashMap::<Inst, u32>::default(), 0);
    while let Some(inst) = work.pop() {
        total += costs.of(module, function, inst);
        for operand in function.operands(inst).filter_map(Value::as_inst) {
            let lost = lost_uses.entry(operand).or_default();
            *lost += 1;
            if *lost == function.use_count(operand)
                && (is_lanewise(function.op(operand)) || function.opcode(operand) == Opcode::Load)
            {
                work.push(operand);
            }
        }
    }
    total
}
