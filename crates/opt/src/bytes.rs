//! Treats values as the bytes that a store would write: reads a part of one, or replaces a part. Little-endian only.

use terrace_ir::*;

/// Whether values of this type can be taken apart and put together by the functions here.
pub fn is_divisible(module: &Module, ty: Type) -> bool {
    !module.layout.big_endian
        && !ty.is_scalable()
        && (ty.width() != 0 || ty.scalar() == Type::PTR)
        && module.store_size(ty) <= 128
}

fn integer_of_size(bytes: u64) -> Type {
    Type::int(8 * bytes as u32)
}

/// The same bytes as a value of another type with the same store size.
pub fn reinterpret(builder: &mut Builder<'_>, mut value: Value, ty: Type) -> Value {
    let (module, source) = (builder.module, builder.type_of(value));
    if source == ty {
        return value;
    }
    if module.is_undef_or_poison(value) {
        return module.undef(ty);
    }
    let numeric =
        |ty: Type| if ty.scalar().is_ptr() { ty.with_scalar(module.layout.pointer_int(ty.scalar())) } else { ty };
    let bits = |ty: Type| Type::int(module.size_in_bits(ty) as u32);
    value = builder.cast(Opcode::PtrToInt, value, numeric(source));
    if bits(source) != bits(ty) {
        value = builder.bitcast(value, bits(source));
        value = builder.resize(Opcode::ZExt, value, bits(ty));
    }
    value = builder.bitcast(value, numeric(ty));
    builder.cast(Opcode::IntToPtr, value, ty)
}

/// The vector type as which `whole` has the part as one lane, and that lane's number.
fn as_lanes(module: &Module, whole: Type, offset: u64, part: Type) -> Option<(Type, u32)> {
    let (size, part_size) = (module.store_size(whole), module.store_size(part));
    let fits = whole.is_vector() && module.size_in_bits(whole) == 8 * size && matches!(part_size, 1 | 2 | 4 | 8);
    (fits && size % part_size == 0 && offset.is_multiple_of(part_size)).then(|| {
        let lane = if module.size_in_bits(whole.scalar()) == 8 * part_size {
            whole.scalar()
        } else {
            integer_of_size(part_size)
        };
        (Type::vector(lane, (size / part_size) as u32), (offset / part_size) as u32)
    })
}

/// What a load of type `ty` finds `offset` bytes into `whole`.
pub fn extract(builder: &mut Builder<'_>, whole: Value, offset: u64, ty: Type) -> Value {
    let (module, whole_type) = (builder.module, builder.type_of(whole));
    let (size, part_size) = (module.store_size(whole_type), module.store_size(ty));
    let part = if size == part_size {
        whole
    } else if let Some((vector, lane)) = as_lanes(module, whole_type, offset, ty) {
        let lanes = reinterpret(builder, whole, vector);
        builder.extract_element(lanes, lane)
    } else {
        let bits = reinterpret(builder, whole, integer_of_size(size));
        let shifted = builder.binary_int(Opcode::LShr, bits, 8 * offset as i64);
        builder.cast(Opcode::Trunc, shifted, integer_of_size(part_size))
    };
    reinterpret(builder, part, ty)
}

/// `whole` after a store of `part`, which is smaller, `offset` bytes into it.
pub fn insert(builder: &mut Builder<'_>, whole: Value, offset: u64, part: Value) -> Value {
    let (module, whole_type, part_type) = (builder.module, builder.type_of(whole), builder.type_of(part));
    let result = if let Some((vector, lane)) = as_lanes(module, whole_type, offset, part_type) {
        let (lanes, part) = (reinterpret(builder, whole, vector), reinterpret(builder, part, vector.scalar()));
        builder.insert_element(lanes, part, lane)
    } else {
        let (ty, part_bits) =
            (integer_of_size(module.store_size(whole_type)), integer_of_size(module.store_size(part_type)));
        let hole = terrace_support::WideInt::low_mask(ty.width(), part_bits.width()).shl(8 * offset as u32);
        let (bits, part) = (reinterpret(builder, whole, ty), reinterpret(builder, part, part_bits));
        let (kept, widened) = (builder.and(bits, module.wide(ty, &!&hole)), builder.cast(Opcode::ZExt, part, ty));
        let placed = builder.binary_int(Opcode::Shl, widened, 8 * offset as i64);
        builder.or(placed, kept)
    };
    reinterpret(builder, result, whole_type)
}

/// The value of type `ty` that has `byte` in each of its bytes.
pub fn repeat(builder: &mut Builder<'_>, byte: Value, ty: Type) -> Value {
    let (module, size) = (builder.module, builder.module.store_size(ty));
    if module.is_zero(byte) {
        return module.zero(ty);
    }
    let bytes = if size > 8 {
        builder.splat(Type::vector(Type::I8, size as u32), byte)
    } else {
        let widened = builder.cast(Opcode::ZExt, byte, integer_of_size(size));
        builder.binary_int(Opcode::Mul, widened, 0x0101_0101_0101_0101)
    };
    reinterpret(builder, bytes, ty)
}

/// The alignment that a copy or fill promises for its argument number `index`.
pub fn transfer_align(module: &Module, function: &Function, transfer: Inst, index: usize) -> Align {
    module.attrs(function.call_attrs(module, transfer), AttrPlace::Param(index)).align().unwrap_or(Align::ONE)
}

/// Whether `inst` is a `memcpy`, `memmove` or `memset` that is not volatile.
pub fn is_plain_transfer(function: &Function, inst: Inst) -> bool {
    matches!(function.intrinsic(inst), Some(Intrinsic::Memcpy | Intrinsic::Memmove | Intrinsic::Memset))
        && function.operand(inst, 3) == Value::FALSE
}

/// The operation of a copy or fill whose first two arguments have these alignments.
pub fn transfer_op(module: &Module, intrinsic: Intrinsic, types: [Type; 3], aligns: [Align; 2]) -> Op {
    let aligned = |align: Align| module.make_attr_set(vec![Attribute::Int(Attr::Alignment, align.bytes())]);
    let pointers = if intrinsic == Intrinsic::Memset { 1 } else { 2 };
    let attrs = module.make_attr_list(AttrList {
        params: aligns[..pointers].iter().copied().map(aligned).collect(),
        ..AttrList::default()
    });
    let function_type = module.make_function_type(Type::VOID, &[types[0], types[1], types[2], Type::I1], false);
    let info =
        module.make_call_info(CallInfo { function_type, call_conv: CallConv::C, attrs, bundles: Box::default() });
    Op::new_intrinsic(intrinsic, Type::VOID).with_extra(info.0)
}

/// Adds a copy or fill: `arguments` are the destination, the source or byte, and the length.
pub fn transfer(builder: &mut Builder<'_>, intrinsic: Intrinsic, arguments: [Value; 3], aligns: [Align; 2]) -> Inst {
    let op = transfer_op(builder.module, intrinsic, arguments.map(|argument| builder.type_of(argument)), aligns);
    builder.emit(op, &[arguments[0], arguments[1], arguments[2], Value::FALSE])
}

/// The byte of which `value` is made.
pub fn repeated_byte(module: &Module, function: &Function, value: Value) -> Option<Value> {
    if function.type_of(module, value) == Type::I8 {
        return Some(value);
    }
    let bytes: terrace_support::SmallVec<[u8; 16]> =
        if module.is_zero(value) { [0].into_iter().collect() } else { module.as_wide(value)?.le_bytes().collect() };
    bytes.iter().all(|&byte| byte == bytes[0]).then(|| module.int(Type::I8, bytes[0].into()))
}
