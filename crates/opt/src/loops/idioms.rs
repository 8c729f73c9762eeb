//! Replaces a counted loop of one block that fills or copies consecutive elements with `memset` or `memcpy`, and
//! deletes one that has no effect, computing the last values of its counters.
//!
//! Sound: the loop surely ends, its only write is the one replaced, and a copy's two sides cannot overlap.
//! Cost: a few visits to each instruction of such a loop.

use super::{Shape, with_preheaders};
use crate::unit::Unit;
use crate::{bytes, edit};
use terrace_analysis::{Aliases, ExitTest, Region};
use terrace_ir::*;
use terrace_support::{HashMap, SmallVec};

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit) else { return false };
    let (module, function) = (unit.module, &mut *unit.function);
    let may_call = !crate::program::may_be_library_fill(module, function);
    let mut aliases = Aliases::default();
    let mut changed = false;
    for shape in Shape::innermost(&flow).filter(|shape| shape.blocks().len() == 1) {
        let Some(test) = shape.countable_test(module, function) else { continue };
        let effects: SmallVec<[Inst; 2]> = shape
            .insts(function)
            .filter(|&inst| inst != function.terminator(shape.header) && !function.effects(module, inst).is_removable())
            .take(2)
            .collect();
        if let [store] = effects[..] {
            let is_replaced = may_call && replace_store(module, function, &mut aliases, &shape, test, store).is_some();
            changed |= is_replaced;
            if !is_replaced {
                continue;
            }
        }
        changed |= effects.len() < 2 && delete(module, function, &shape, test).is_some();
    }
    changed
}

fn replace_store(
    module: &Module,
    function: &mut Function,
    aliases: &mut Aliases,
    shape: &Shape<'_>,
    test: ExitTest,
    store: Inst,
) -> Option<()> {
    let op = Some(function.op(store)).filter(|op| op.opcode == Opcode::Store && op.is_simple_access())?;
    let [value, target] = function.operand_array(store);
    let ty = function.type_of(module, value);
    let size = Some(module.store_size(ty) as i64)
        .filter(|&size| module.size_in_bits(ty) == 8 * size as u64 && !ty.is_aggregate() && !ty.is_scalable())?;
    let stride = shape.stride(module, function, target).filter(|stride| stride.unsigned_abs() == size as u64)?;
    let load = function.defined_by(value, Opcode::Load).filter(|_| !shape.is_invariant(function, value));
    let mut reads = shape.insts(function).filter(|&inst| function.effects(module, inst).contains(Effects::READ));
    (reads.all(|inst| Some(inst) == load) && function.type_of(module, target) == Type::PTR).then_some(())?;
    drop(reads);
    let (intrinsic, source, source_align) = match load {
        Some(load) => {
            let source = function.operand(load, 0);
            let [written, read] = [store, load]
                .map(|access| Region { size: Region::UNBOUNDED, ..Region::of_access(module, function, access) });
            let is_parallel = shape.stride(module, function, source)? == stride && function.use_count(load) == 1;
            (is_parallel && !aliases.may_alias(module, function, &written, &read)).then_some((
                Intrinsic::Memcpy,
                source,
                function.op(load).align(),
            ))?
        }
        None => (
            Intrinsic::Memset,
            bytes::repeated_byte(module, function, value).filter(|_| shape.is_invariant(function, value))?,
            Align::ONE,
        ),
    };

    let index_type = module.layout.index_int(Type::PTR);
    let mut builder = shape.builder(module, function);
    let repeats = shape.build_repeat_count(&mut builder, test);
    let repeats = builder.resize(Opcode::ZExt, repeats, index_type);
    let span = builder.binary_int(Opcode::Mul, repeats, size);
    let length = builder.binary_int(Opcode::Add, span, size);
    let mut lowest = |pointer| {
        let first = shape.first_value(&mut builder, pointer);
        let back = if stride < 0 { builder.neg(span) } else { module.zero(index_type) };
        builder.ptr_add(Flags::empty(), first, back)
    };
    let (target, source) = (lowest(target), if load.is_some() { lowest(source) } else { source });
    bytes::transfer(
        &mut builder,
        intrinsic,
        [target, source, length],
        [op.align(), source_align].map(|align| align.at_offset(size as u64)),
    );
    edit::erase(module, function, store);
    Some(())
}

/// Makes the loop leave in its first iteration, with each counter at its last value.
fn delete(module: &Module, function: &mut Function, shape: &Shape<'_>, test: ExitTest) -> Option<()> {
    let mut inner_uses: HashMap<Inst, u32> = HashMap::default();
    shape
        .insts(function)
        .flat_map(|inst| function.operands(inst))
        .filter_map(Value::as_inst)
        .for_each(|used| *inner_uses.entry(used).or_default() += 1);
    let is_used_outside = |inst: Inst| function.use_count(inst) > inner_uses.get(&inst).copied().unwrap_or(0);
    shape
        .insts(function)
        .all(|inst| !is_used_outside(inst) || shape.stride(module, function, inst.into()).is_some())
        .then_some(())?;
    let counters: SmallVec<[_; 4]> =
        function.phis(shape.header).filter_map(|phi| shape.counter(module, function, phi.into())).collect();

    let mut builder = shape.builder(module, function);
    let repeats = shape.build_repeat_count(&mut builder, test);
    for counter in counters {
        let ty = builder.function.ty(counter.phi);
        let repeats = builder.resize(Opcode::ZExt, repeats, if ty.is_ptr() { module.layout.index_int(ty) } else { ty });
        let gain = builder.binary_int(Opcode::Mul, repeats, counter.step);
        let last = if ty.is_ptr() {
            builder.ptr_add(Flags::empty(), counter.start, gain)
        } else {
            builder.add(counter.start, gain)
        };
        builder.function.replace(counter.phi, last);
    }
    // The other phis are now wrong, but only unused instructions see them, which must not fail either.
    let unused: Vec<Inst> = shape
        .insts(function)
        .filter(|&inst| !function.opcode(inst).is_terminator() && !function.effects(module, inst).is_empty())
        .collect();
    unused.into_iter().for_each(|inst| function.replace(inst, module.poison(function.ty(inst))));
    edit::jump_only_to(module, function, shape.header, test.exit);
    crate::debug_values::forget_before(module, function, shape.blocks(), test.exit);
    Some(())
}
