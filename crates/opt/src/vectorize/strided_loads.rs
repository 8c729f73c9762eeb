//! `interleaved-load-combine`: vectors that are put together from every nth element of one stretch of memory become
//! shuffles of one wide load.
//!
//! Sound: together the vectors read every element of the stretch, and memory SSA shows that all their loads see the
//! same memory. Leaves alone: vectors in different blocks.

use super::affine::Affine;
use super::strided_lanes;
use crate::edit;
use crate::unit::Unit;
use terrace_analysis::{Aliases, MemorySsa, Region};
use terrace_ir::*;

const MAX_FACTOR: i64 = 8;
const MAX_LANES: u32 = 64;
/// How many shuffles and insertions a lane is followed through.
const MAX_DEPTH: u32 = 80;
/// How many vectors of a block are compared with one another.
const MAX_VECTORS: usize = 64;

/// A vector whose lanes were loaded at even distances.
struct Strided {
    inst: Inst,
    address: Affine,
    /// The load of the first lane, and that lane's offset within it.
    first: (Inst, i64),
    factor: i64,
    loads: Vec<Inst>,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let flow = unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let (mut memory, mut changed) = (None, false);
    for &block in flow.cfg.order() {
        let is_assembled =
            |&inst: &Inst| matches!(function.opcode(inst), Opcode::ShuffleVector | Opcode::InsertElement);
        let mut vectors: Vec<_> = function
            .insts(block)
            .filter(is_assembled)
            .filter_map(|inst| trace(module, function, inst))
            .take(MAX_VECTORS)
            .collect();
        while let Some(fields) = take_record(module, function, &mut vectors) {
            let memory = memory.get_or_insert_with(|| MemorySsa::new(module, function, &flow.cfg, Aliases::default()));
            let loads: Vec<Inst> = fields.iter().flat_map(|field| field.loads.iter().copied()).collect();
            let in_order = |a: Inst, b: Inst| if function.comes_before(a, b) { a } else { b };
            let place = fields.iter().map(|field| field.inst).fold(fields[0].inst, in_order);
            let ((load, offset), ty) = (fields[0].first, function.ty(fields[0].inst));
            let (pointer, align) = (function.operand(load, 0), function.op(load).align().at_offset(offset as u64));
            // The wide load stands at the first vector, so a later load must be sure to run, and to find the same bytes.
            let mut between = std::iter::successors(Some(place), |&inst| function.next_inst(inst))
                .take_while(|&inst| loads.iter().any(|&load| !function.comes_before(load, inst)));
            let is_reached =
                between.all(|inst| !function.effects(module, inst).intersects(Effects::UNWIND | Effects::DIVERGE));
            let here = version_at(function, memory, place);
            let is_safe = loads.iter().all(|&load| {
                let versions = if function.comes_before(load, place) {
                    [memory.before(load), here]
                } else {
                    [here, memory.before(load)]
                };
                versions[0] == versions[1]
                    || memory.is_unchanged(
                        module,
                        function,
                        &flow.cfg,
                        versions,
                        &Region::of_access(module, function, load),
                        100,
                    )
            });
            let is_new_work = loads.iter().any(|&other| other != load);
            if !(is_new_work && is_reached && is_safe && flow.is_available(function, pointer, place)) {
                continue;
            }
            let mut b = Builder::before(module, function, place);
            let (start, factor) = (b.offset(pointer, offset as u64), fields.len() as u32);
            let wide = b.load(Type::vector(ty.scalar(), ty.lanes() * factor), start, align);
            let shuffles: Vec<Value> = (0..factor).map(|slot| strided_lanes(&mut b, wide, slot, factor)).collect();
            fields
                .iter()
                .zip(shuffles)
                .for_each(|(field, shuffle)| edit::replace(module, function, field.inst, shuffle));
            vectors.retain(|vector| {
                function.has_inst(vector.inst) && vector.loads.iter().all(|&load| function.has_inst(load))
            });
            changed = true;
        }
    }
    changed
}

/// The state of memory just before `place`.
fn version_at(function: &Function, memory: &MemorySsa, place: Inst) -> terrace_analysis::Version {
    let earlier = std::iter::successors(function.previous_inst(place), |&inst| function.previous_inst(inst));
    earlier.into_iter().find_map(|inst| memory.after(inst).some()).unwrap_or(memory.at_start(function.block_of(place)))
}

/// Removes vectors that are the fields of one array of records, and returns them in order.
fn take_record(module: &Module, function: &Function, vectors: &mut Vec<Strided>) -> Option<Vec<Strided>> {
    let positions = vectors.iter().find_map(|first| {
        let ty = function.ty(first.inst);
        let is_field = |other: &Strided, slot: i64| {
            (function.ty(other.inst), other.factor) == (ty, first.factor)
                && first.address.distance_to(&other.address) == Some(slot * module.store_size(ty.scalar()) as i64)
        };
        (0..first.factor)
            .map(|slot| Some(vectors.iter().find(|other| is_field(other, slot))?.inst))
            .collect::<Option<Vec<Inst>>>()
    })?;
    positions
        .into_iter()
        .map(|inst| Some(vectors.remove(vectors.iter().position(|vector| vector.inst == inst)?)))
        .collect()
}

fn trace(module: &Module, function: &Function, inst: Inst) -> Option<Strided> {
    let ty = Some(function.ty(inst)).filter(|ty| {
        !ty.is_scalable()
            && (2..=MAX_LANES).contains(&ty.lanes())
            && matches!(module.scalar_bits(*ty), 8 | 16 | 32 | 64)
    })?;
    let size = module.store_size(ty.scalar()) as i64;
    let sources =
        (0..ty.lanes()).rev().map(|lane| source_of(module, function, inst.into(), lane)).collect::<Option<Vec<_>>>()?;
    let address_of = |&(load, lane): &(Inst, u32)| {
        let mut address = Affine::of(module, function, function.operand(load, 0));
        address.constant = address.constant.wrapping_add(i64::from(lane) * size);
        address
    };
    let mut addresses = sources.iter().rev().map(address_of);
    let address = addresses.next()?;
    let distances = addresses.map(|other| address.distance_to(&other)).collect::<Option<Vec<i64>>>()?;
    let (stride, (first, lane)) = (distances[0], *sources.last()?);
    let is_even = stride % size == 0
        && (2..=MAX_FACTOR).contains(&(stride / size))
        && distances.iter().zip(1..).all(|(&distance, lane)| distance == lane * stride);
    let is_near = sources.iter().all(|source| function.block_of(source.0) == function.block_of(inst));
    (is_even && is_near).then(|| Strided {
        inst,
        address,
        first: (first, i64::from(lane) * size),
        factor: stride / size,
        loads: sources.iter().map(|source| source.0).collect(),
    })
}

/// The load that a lane comes from, and its lane there.
fn source_of(module: &Module, function: &Function, mut value: Value, mut lane: u32) -> Option<(Inst, u32)> {
    for _ in 0..MAX_DEPTH {
        let inst = value.as_inst()?;
        (value, lane) = match function.opcode(inst) {
            Opcode::Load => return function.op(inst).is_simple_access().then_some((inst, lane)),
            Opcode::InsertElement if module.as_u64(function.operand(inst, 2))? == u64::from(lane) => {
                (function.operand(inst, 1), 0)
            }
            Opcode::InsertElement => (function.operand(inst, 0), lane),
            Opcode::ShuffleVector => {
                let picked = module.as_u64(module.element(function.operand(inst, 2), lane.into())?)? as u32;
                let count = function.type_of(module, function.operand(inst, 0)).lanes();
                (function.operand(inst, (picked / count) as usize), picked % count)
            }
            _ => return None,
        };
    }
    None
}
