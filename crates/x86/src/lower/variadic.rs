//! The `va_arg` instruction. A `va_list` is `{ i32 general offset, i32 vector offset, ptr stack, ptr saved registers }`.

use crate::abi::{GENERAL_ARGS, VECTOR_ARGS};
use crate::registers::is_general;
use terrace_codegen::legalize::Legalizer;
use terrace_ir::*;
use terrace_support::Result;

pub const LIST_SIZE: i64 = 24;

/// Picks the argument's address, and what to store back, without a branch.
pub fn next_argument(cx: &mut Legalizer, inst: Inst, ty: Type) -> Result<Value> {
    let (list, size) = (cx.operand(inst, 0), cx.module.alloc_size(ty).next_multiple_of(8) as i64);
    if ty.is_aggregate() || size > 16 {
        return Err(cx.unsupported(cx.b.function.op(inst)));
    }
    let (b, word) = (&mut cx.b, Align(3));
    let stack_field = b.offset(list, 8);
    let mut on_stack = b.load(Type::PTR, stack_field, word);
    if size == 16 {
        let raised = b.offset(on_stack, 15);
        on_stack = b.intrinsic(Intrinsic::PtrMask, Type::PTR, &[raised, b.module.int(Type::I64, -16)]);
    }
    let (mut address, mut next_on_stack) = (on_stack, b.offset(on_stack, size as u64));
    if ty != Type::X86_FP80 {
        let general_end = 8 * GENERAL_ARGS.len() as i64;
        let (field, step, end) =
            if is_general(ty) { (0, size, general_end) } else { (4, 16, general_end + 16 * i64::from(VECTOR_ARGS)) };
        let (field, saved_field) = (b.offset(list, field), b.offset(list, 16));
        let (offset, saved) = (b.load(Type::I32, field, Align(2)), b.load(Type::PTR, saved_field, word));
        let next = b.binary_int(Opcode::Add, offset, step);
        let (fits, wide) = (b.icmp_int(IntPredicate::Ule, next, end), b.cast(Opcode::ZExt, offset, Type::I64));
        let (in_register, next) = (b.ptr_add(Flags::empty(), saved, wide), b.select(fits, next, offset));
        b.store(next, field, Align(2));
        let unchanged = b.load(Type::PTR, stack_field, word);
        (address, next_on_stack) = (b.select(fits, in_register, on_stack), b.select(fits, unchanged, next_on_stack));
    }
    b.store(next_on_stack, stack_field, word);
    Ok(b.load(ty, address, word))
}
