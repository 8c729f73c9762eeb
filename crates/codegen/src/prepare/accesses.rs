//! Joins narrow accesses to neighbouring bytes into wide ones: the loads that portable code assembles a word from,
//! the stores that it takes one apart into, and stores of constants. It also lets a load do its own sign extension.
//!
//! Sound: accesses move only within a run of instructions that touches no other memory and cannot unwind.

use terrace_analysis::split_pointer;
use terrace_ir::*;
use terrace_support::SmallVec;

/// How many instructions the accesses of one word may be spread over.
const REACH: usize = 64;
/// Eight bytes that are shifted in one by one take this many operations.
const MAX_DEPTH: u32 = 18;

pub(super) fn combine(module: &Module, function: &mut Function, widest: u64) {
    if module.layout.big_endian {
        return;
    }
    let mut run = Vec::new();
    for block in (0..function.block_capacity() as u32).map(Block) {
        // Backwards, so that a tree of `or`s is met at its root.
        let mut cursor = function.last_inst(block);
        while let Some(inst) = cursor {
            cursor = function.previous_inst(inst);
            let op = function.op(inst);
            match op.opcode {
                Opcode::Or | Opcode::Add if let Some(value) = combine_loads(module, function, inst) => {
                    combine_stores(module, function, &mut run, widest);
                    cursor = replace_tree(module, function, inst, value);
                }
                Opcode::SExt if run.is_empty() => extend_at_load(module, function, inst, op),
                Opcode::Store if let Some(store) = Store::of(module, function, inst) => {
                    let overlaps = |other: &Store| {
                        other.offset < store.offset + store.size && store.offset < other.offset + other.size
                    };
                    if run.len() >= REACH || run.iter().any(|other| other.base != store.base || overlaps(other)) {
                        combine_stores(module, function, &mut run, widest);
                    }
                    run.push(store);
                }
                _ if !run.is_empty() && !function.effects(module, inst).is_empty() => {
                    combine_stores(module, function, &mut run, widest);
                }
                _ => {}
            }
        }
        combine_stores(module, function, &mut run, widest);
    }
}

/// Gives the uses of `root` to `value`, and deletes what only `root` used.
pub fn replace_and_prune(module: &Module, function: &mut Function, root: Inst, value: Value) {
    let operands = function.operands(root).collect();
    function.replace(root, value);
    delete_unused(module, function, operands);
}

/// Also returns the instruction before the place of `root`.
fn replace_tree(module: &Module, function: &mut Function, root: Inst, value: Value) -> Option<Inst> {
    let next = function.next_inst(root)?;
    replace_and_prune(module, function, root, value);
    function.previous_inst(next)
}

/// Deletes those of `work` that nothing uses, and then their operands likewise.
pub fn delete_unused(module: &Module, function: &mut Function, mut work: Operands) {
    while let Some(value) = work.pop() {
        if let Some(inst) = value.as_inst().filter(|&inst| function.is_dead(module, inst)) {
            work.extend(function.operands(inst));
            function.delete(inst);
        }
    }
}

/// If a load has other uses besides its sign extension, they take the low bits of that, so that one instruction does both.
fn extend_at_load(module: &Module, function: &mut Function, extension: Inst, op: Op) {
    let Some(load) = function.defined_by(function.operand(extension, 0), Opcode::Load) else { return };
    let (ty, block) = (function.ty(load), function.block_of(load));
    let is_shared = function.use_count(load) > 1 && block == function.block_of(extension);
    if ty != Type::I32 || op.ty != Type::I64 || !is_shared || !function.op(load).is_simple_access() {
        return;
    }
    let (load_op, pointer) = (function.op(load), function.operand(load, 0));
    let mut b = Builder::before(module, function, load);
    let narrow = b.emit(load_op, &[pointer]);
    let wide = b.emit(op, &[narrow.into()]);
    // The old load becomes the truncation, and keeps its place.
    function.rewrite(load, Op::new(Opcode::Trunc, ty), &[wide.into()]);
    function.set_attachments(load, Attachments::NONE);
    function.replace(extension, wide.into());
}

/// A load whose bytes end up `shift` bytes from the bottom of a word.
struct Part {
    load: Inst,
    shift: i64,
}

/// Adds the loads that `value` is assembled from, or returns `None` if it is made of anything else.
fn collect_parts(
    module: &Module,
    function: &Function,
    value: Value,
    shift: i64,
    depth: u32,
    parts: &mut SmallVec<[Part; 8]>,
) -> Option<()> {
    let inst = value.as_inst().filter(|_| parts.len() < 8 && depth < MAX_DEPTH)?;
    let (op, width) = (function.op(inst), i64::from(function.ty(inst).width()));
    let first = parts.len();
    let descend = |index, shift, parts: &mut _| {
        let operand = Some(function.operand(inst, index)).filter(|&operand| function.has_one_use(operand))?;
        collect_parts(module, function, operand, shift, depth + 1, parts)
    };
    match op.opcode {
        Opcode::Load if op.is_simple_access() && width % 8 == 0 => parts.push(Part { load: inst, shift }),
        Opcode::ZExt => descend(0, shift, parts)?,
        Opcode::Shl => descend(
            0,
            shift
                + module.as_i64(function.operand(inst, 1)).filter(|bits| bits % 8 == 0 && (8..64).contains(bits))? / 8,
            parts,
        )?,
        Opcode::Or | Opcode::Add => descend(1, shift, parts).and_then(|()| descend(0, shift, parts))?,
        _ => return None,
    }
    // No byte may have been shifted out of this value.
    parts[first..]
        .iter()
        .all(|part| 8 * (part.shift - shift) + i64::from(function.ty(part.load).width()) <= width)
        .then_some(())
}

/// The value of a tree of `or`s as one load, swapped if its bytes come in the other order.
fn combine_loads(module: &Module, function: &mut Function, root: Inst) -> Option<Value> {
    let mut parts = SmallVec::new();
    let ty = Some(function.ty(root)).filter(|ty| ty.is_int() && ty.width() <= 64)?;
    collect_parts(module, function, root.into(), 0, 0, &mut parts)?;
    parts.sort_by_key(|part| part.shift);
    let size_of = |part: &Part| i64::from(function.ty(part.load).width() / 8);
    let (lowest, size) = (parts[0].shift, parts.iter().map(size_of).sum::<i64>());
    let places: SmallVec<[_; 8]> =
        parts.iter().map(|part| split_pointer(module, function, function.operand(part.load, 0))).collect();
    let follows = |step: &dyn Fn(&Part) -> i64| {
        (1..parts.len()).all(|index| {
            parts[index].shift == parts[index - 1].shift + size_of(&parts[index - 1])
                && places[index] == (places[0].0, places[index - 1].1.wrapping_add(step(&parts[index - 1])))
        })
    };
    let is_swapped = size == parts.len() as i64 && follows(&|_| -1);
    if !matches!(size, 2 | 4 | 8) || !is_swapped && !follows(&size_of) {
        return None;
    }
    // Nothing may write between the first load and the last.
    let earlier = std::iter::successors(Some(root), |&inst| function.previous_inst(inst)).take(2 * REACH);
    let is_part = |inst: Inst| parts.iter().any(|part| part.load == inst);
    let mut run = earlier
        .skip_while(|&inst| !is_part(inst))
        .take_while(|&inst| function.effects(module, inst).is_removable())
        .filter(|&inst| is_part(inst));
    let last = run.next()?;
    run.nth(parts.len() - 2)?;

    let first = &parts[if is_swapped { parts.len() - 1 } else { 0 }];
    let (pointer, align, word) =
        (function.operand(first.load, 0), function.op(first.load).align(), Type::int(8 * size as u32));
    let mut b = Builder::before(module, function, last);
    let mut value = b.load(word, pointer, align);
    if is_swapped {
        value = b.intrinsic(Intrinsic::Bswap, word, &[value]);
    }
    let value = b.cast(Opcode::ZExt, value, ty);
    Some(b.binary_int(Opcode::Shl, value, 8 * lowest))
}

#[derive(Clone, Copy)]
struct Store {
    inst: Inst,
    base: Value,
    offset: i64,
    size: i64,
    contents: Contents,
}

#[derive(Clone, Copy)]
enum Contents {
    Constant(u128),
    /// The bytes of this integer from the given one up.
    Slice(Value, i64),
}

impl Store {
    fn of(module: &Module, function: &Function, inst: Inst) -> Option<Store> {
        let [value, pointer] = function.operand_array(inst);
        let ty = function.type_of(module, value);
        let bits = module.scalar_bits(ty);
        if !function.op(inst).is_simple_access() || ty.is_vector() || !matches!(bits, 8 | 16 | 32 | 64) {
            return None;
        }
        let contents = match module.as_bits(value).or(module.is_zero(value).then_some(0)) {
            Some(bits) => Contents::Constant(bits),
            None => {
                let whole = function.defined_by(value, Opcode::Trunc).map_or(value, |cast| function.operand(cast, 0));
                let shift = function.defined_by(whole, Opcode::LShr).or(function.defined_by(whole, Opcode::AShr));
                let shift = shift
                    .and_then(|shift| Some((function.operand(shift, 0), module.as_i64(function.operand(shift, 1))?)));
                shift
                    .filter(|shift| shift.1 % 8 == 0)
                    .map_or(Contents::Slice(whole, 0), |(whole, bits)| Contents::Slice(whole, bits / 8))
            }
        };
        let (base, offset) = split_pointer(module, function, pointer);
        (offset.unsigned_abs() < 1 << 32).then_some(Store { inst, base, offset, size: i64::from(bits / 8), contents })
    }
}

/// `run` holds stores to distinct bytes of one object, with nothing else that touches memory between them.
fn combine_stores(module: &Module, function: &mut Function, run: &mut Vec<Store>, widest: u64) {
    run.sort_unstable_by_key(|store| store.offset);
    let mut rest = &run[..];
    while rest.len() > 1 {
        let joined = [16, 8, 4, 2].into_iter().filter(|&size| size <= widest as i64).find_map(|size| {
            let count = rest.iter().take_while(|store| store.offset + store.size <= rest[0].offset + size).count();
            let group = Some(&rest[..count])
                .filter(|group| count > 1 && group.iter().map(|store| store.size).sum::<i64>() == size)?;
            join_stores(module, function, group, size).map(|()| count)
        });
        rest = &rest[joined.unwrap_or(1)..];
    }
    run.clear();
}

/// Replaces stores that tile `size` bytes by one, at the place of the last, if their contents allow.
fn join_stores(module: &Module, function: &mut Function, group: &[Store], size: i64) -> Option<()> {
    let last = group.iter().map(|store| store.inst).reduce(|a, b| if function.comes_before(a, b) { b } else { a })?;
    let (pointer, align) = (function.operand(group[0].inst, 1), function.op(group[0].inst).align());
    let (ty, place) = (Type::int(8 * size as u32), |store: &Store| store.offset - group[0].offset);
    let mut b = Builder::before(module, function, last);
    let value = match group[0].contents {
        Contents::Constant(_) => {
            let add = |bits: u128, store: &Store| {
                if let Contents::Constant(more) = store.contents {
                    Some(bits | more << (8 * place(store)))
                } else {
                    None
                }
            };
            let bits = group.iter().try_fold(0, add)?;
            match size {
                16 => (bits == 0).then(|| module.zero(Type::vector(Type::I64, 2)))?,
                _ => module.uint(ty, bits),
            }
        }
        Contents::Slice(whole, first) => {
            let is_at = |store: &Store, byte: i64| matches!(store.contents, Contents::Slice(other, start) if other == whole && start == byte);
            let is_swapped = group.iter().all(|store| store.size == 1 && is_at(store, first - place(store)));
            let (lowest, source) = (if is_swapped { first + 1 - size } else { first }, b.type_of(whole));
            let is_within = source.is_int() && size <= 8 && lowest >= 0 && 8 * (lowest + size) <= source.width().into();
            (is_within && (is_swapped || group.iter().all(|store| is_at(store, first + place(store))))).then_some(())?;
            let shifted = b.binary_int(Opcode::LShr, whole, 8 * lowest);
            let word = b.cast(Opcode::Trunc, shifted, ty);
            if is_swapped { b.intrinsic(Intrinsic::Bswap, ty, &[word]) } else { word }
        }
    };
    b.store(value, pointer, align);
    // What the stores alone used is left for the selector to pass over: it may still lie ahead of the caller's cursor.
    group.iter().for_each(|store| function.delete(store.inst));
    Some(())
}
