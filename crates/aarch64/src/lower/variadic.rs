//! The `va_arg` instruction. A `va_list` is `{ ptr stack, ptr general end, ptr vector end, i32 offset, i32 offset }`.

use super::*;
use terrace_codegen::native::is_general;

pub const LIST_SIZE: i64 = 32;

/// Picks the argument's address, and what to store back, without a branch.
pub fn next_argument(cx: &mut Legalizer, inst: Inst, ty: Type) -> Result<Value> {
    let (list, size) = (cx.operand(inst, 0), cx.module.alloc_size(ty).next_multiple_of(8) as i64);
    if ty.is_aggregate() || size > 16 {
        return Err(cx.unsupported(cx.b.function.op(inst)));
    }
    let (b, word) = (&mut cx.b, Align(3));
    let (end_field, offset_field, step) = if is_general(ty) { (8, 24, size) } else { (16, 28, 16) };
    let (end_field, offset_field) = (b.offset(list, end_field), b.offset(list, offset_field));
    let (stack, end, old) =
        (b.load(Type::PTR, list, word), b.load(Type::PTR, end_field, word), b.load(Type::I32, offset_field, Align(2)));
    let (raised_stack, raised) = (b.offset(stack, size as u64 - 1), b.binary_int(Opcode::Add, old, step - 1));
    let on_stack = b.intrinsic(Intrinsic::PtrMask, Type::PTR, &[raised_stack, b.module.int(Type::I64, -size)]);
    let offset = b.binary_int(Opcode::And, raised, -step);
    let (fits, next) = (b.icmp_int(IntPredicate::Slt, offset, 0), b.binary_int(Opcode::Add, offset, step));
    let (wide, after) = (b.cast(Opcode::SExt, offset, Type::I64), b.offset(on_stack, size as u64));
    let (in_register, next, stack) =
        (b.ptr_add(Flags::empty(), end, wide), b.select(fits, next, offset), b.select(fits, stack, after));
    b.store(next, offset_field, Align(2));
    b.store(stack, list, word);
    let address = b.select(fits, in_register, on_stack);
    Ok(b.load(ty, address, word))
}
