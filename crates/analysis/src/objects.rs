//! Which object a pointer points into, how large that is, and whether it may be read unasked.

use terrace_ir::*;

/// How many steps are followed back from one pointer.
const MAX_STEPS: usize = 32;

/// The pointer that `pointer` adds to, and the offset if that is constant.
#[inline]
pub fn pointer_step(module: &Module, function: &Function, pointer: Value) -> Option<(Value, Option<i64>)> {
    let Some(inst) = pointer.as_inst() else {
        let (base, offset) = module.split_offset(pointer);
        return (base != pointer).then_some((base, Some(offset)));
    };
    let op = function.op(inst);
    let offset = match op.opcode {
        Opcode::PtrAdd if op.ty.is_ptr() => module.as_i64(function.operand(inst, 1)),
        Opcode::Gep if op.ty.is_ptr() => (module.gep_steps(op.extra_type(), function.operands(inst).skip(1)))
            .try_fold(
                0i64,
                |sum, step| if let GepStep::Bytes(bytes) = step { Some(sum.wrapping_add(bytes)) } else { None },
            )
            .filter(|_| !module.has_scalable_size(op.extra_type()))
            .map(|sum| module.wrap_offset(sum, || op.ty)),
        _ => return None,
    };
    Some((function.operand(inst, 0), offset))
}

/// Splits a pointer into a base and a constant byte offset.
#[inline]
pub fn split_pointer(module: &Module, function: &Function, mut pointer: Value) -> (Value, i64) {
    let mut total = 0i64;
    for _ in 0..MAX_STEPS {
        let Some((base, Some(offset))) = pointer_step(module, function, pointer) else { break };
        (pointer, total) = (base, total.wrapping_add(offset));
    }
    (pointer, module.wrap_offset(total, || function.type_of(module, pointer)))
}

/// The pointer that is left when all offsets are taken away.
pub fn strip_offsets(module: &Module, function: &Function, mut pointer: Value) -> Value {
    for _ in 0..MAX_STEPS {
        let Some((base, _)) = pointer_step(module, function, pointer) else { break };
        pointer = base;
    }
    pointer
}

/// The size of an `alloca` with a constant count.
pub fn alloca_size(module: &Module, function: &Function, alloca: Inst) -> Option<u64> {
    let ty = Some(function.op(alloca).extra_type()).filter(|&ty| !module.has_scalable_size(ty))?;
    module.alloc_size(ty).checked_mul(module.as_u64(function.operand(alloca, 0))?)
}

/// Whether `inst` is an `alloca` that gets its place when the function is entered.
pub fn is_static_alloca(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::Alloca
        && function.block_of(inst) == Function::ENTRY
        && function.operand(inst, 0).is_constant()
}

/// The exact size of the object that starts at `object`.
pub fn object_size(module: &Module, function: &Function, object: Value) -> Option<u64> {
    let Some(inst) = object.as_inst() else {
        let global = module.global(object.as_global()?);
        let is_final = global.as_variable()?.initializer.is_some() && !module.is_interposable(global);
        return is_final.then(|| module.alloc_size(global.value_type));
    };
    match function.opcode(inst) {
        Opcode::Alloca => alloca_size(module, function, inst),
        Opcode::Arg => {
            Some(module.alloc_size(function.attrs(module, AttrPlace::Param(inst.0 as usize)).ty(Attr::ByVal)?))
        }
        _ => {
            let (size, count) = allocation_arguments(module, function, inst)?;
            module.as_u64(size)?.checked_mul(count.map_or(Some(1), |count| module.as_u64(count))?)
        }
    }
}

/// For a call with `allocsize`: the size of an element, and their number if there may be several.
pub fn allocation_arguments(module: &Module, function: &Function, call: Inst) -> Option<(Value, Option<Value>)> {
    matches!(function.opcode(call), Opcode::Call | Opcode::Invoke).then_some(())?;
    let sets = function.call_attr_sets(module, call, AttrPlace::Function);
    // `allocsize` packs two argument numbers; the second is all ones if absent.
    let packed = sets.iter().find_map(|set| set.int(Attr::AllocSize))?;
    let argument = |index: u64| function.call_args(module, call).nth(index as usize);
    let count = if packed as u32 == u32::MAX { None } else { Some(argument(packed & 0xFFFF_FFFF)?) };
    Some((argument(packed >> 32)?, count))
}

/// Whether `size` bytes at `pointer` may be loaded with this alignment anywhere that `pointer` is available.
pub fn is_dereferenceable(module: &Module, function: &Function, pointer: Value, size: u64, align: Align) -> bool {
    let (base, offset) = split_pointer(module, function, pointer);
    let extent = match base.kind() {
        ValueKind::Global(id) => {
            let global = module.global(id);
            let exists = global.as_variable().is_some() && global.linkage != Linkage::ExternWeak;
            exists.then(|| (module.alloc_size(global.value_type), global.align.unwrap_or(Align::ONE)))
        }
        ValueKind::Inst(inst) if function.opcode(inst) == Opcode::Alloca => {
            alloca_size(module, function, inst).map(|size| (size, function.op(inst).align()))
        }
        ValueKind::Inst(inst) if function.opcode(inst) == Opcode::Arg => {
            let set = function.attrs(module, AttrPlace::Param(inst.0 as usize));
            let by_type = set.ty(Attr::ByVal).or(set.ty(Attr::StructRet)).map(|ty| module.alloc_size(ty));
            set.int(Attr::Dereferenceable).or(by_type).map(|size| (size, set.align().unwrap_or(Align::ONE)))
        }
        _ => None,
    };
    extent.is_some_and(|(extent, base_align)| {
        offset >= 0
            && (offset as u64).saturating_add(size) <= extent
            && base_align.at_offset(offset as u64).0 >= align.0
            // The address sanitizer would report a load from what has been freed or is out of scope.
            && (size == 0 || !function.attrs(module, AttrPlace::Function).has(Attr::SanitizeAddress))
    })
}

/// Whether `inst` may run where it would not have, as far as its effects go.
pub fn is_speculatable(module: &Module, function: &Function, inst: Inst) -> bool {
    let op = function.op(inst);
    match op.opcode {
        Opcode::Phi => false,
        Opcode::Load => {
            let size = module.store_size(op.ty);
            op.is_simple_access()
                && !module.has_scalable_size(op.ty)
                && is_dereferenceable(module, function, function.operand(inst, 0), size, op.align())
        }
        _ => function.effects(module, inst).is_empty() && !op.ty.is_void(),
    }
}

/// The initializer that a constant pointer points into, with the offset, if the memory never changes.
pub fn constant_memory(module: &Module, pointer: Value) -> Option<(Value, u64)> {
    let (base, offset) = module.split_offset(pointer);
    let global = module.global(base.as_global()?);
    let variable = global.as_variable().filter(|variable| variable.constant && !variable.externally_initialized)?;
    Some((variable.initializer.filter(|_| !module.is_interposable(global))?, offset.try_into().ok()?))
}
