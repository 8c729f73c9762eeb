//! What WebAssembly can do with each operation on legal types, and how it does the rest.

use crate::calls::ARGUMENT_ALIGN;
use crate::features::Features;
use crate::recipes;
use terrace_codegen::Low;
use terrace_codegen::legalize::{self, Action, Legalizer, Peculiarities};
use terrace_ir::*;
use terrace_support::Result;

/// The `extra` of each [`Low::Target`] operation: `[target, source or byte, length]`.
pub const MEMORY_COPY: u32 = 0;
pub const MEMORY_FILL: u32 = 1;

pub struct Lowering {
    pub features: Features,
}

impl legalize::Lowering for Lowering {
    fn peculiarities(&self) -> Peculiarities {
        Peculiarities {
            quads_in_words: true,
            one_rounding_mode: true,
            single_thread: true,
            checked_tables: true,
            quads_are_long_doubles: true,
            ..Peculiarities::default()
        }
    }

    fn move_block(&self, cx: &mut Legalizer, intrinsic: Intrinsic, operands: [Value; 3]) -> bool {
        if !self.features.contains(Features::COPY_AND_FILL) {
            return false;
        }
        let which = if intrinsic.kind() == IntrinsicKind::Fill { MEMORY_FILL } else { MEMORY_COPY };
        let run =
            |b: &mut Builder| _ = b.emit(Low::Target.op(Type::VOID, which).with_flags(Flags::VOLATILE), &operands);
        // With no bytes to move a pointer may be anything, but the instructions would trap on one past the memory.
        let (length, zero) = (operands[2], cx.int(Type::I32, 0));
        let facts = |value| terrace_analysis::facts(cx.module, cx.b.function, value);
        if facts(length).decide(IntPredicate::Ne, facts(zero)) == Some(true) {
            run(&mut cx.b);
        } else {
            let has_bytes = cx.b.icmp(IntPredicate::Ne, length, zero);
            cx.build_if(has_bytes, run);
        }
        true
    }

    fn vector_bits(&self) -> u32 {
        if self.features.contains(Features::SIMD) { 128 } else { 0 }
    }

    fn widest_copy(&self) -> u64 {
        if self.features.contains(Features::SIMD) { 16 } else { 8 }
    }

    fn can_offset_symbol(&self, module: &Module, global: GlobalId, offset: i64) -> bool {
        // The linker refuses a sum that leaves the 32 bits, which only a small positive offset cannot do.
        (0..1 << 30).contains(&offset) && !crate::types::is_function(module, global)
    }

    fn returns_in_registers(&self, parts: &[Type]) -> bool {
        parts.len() <= 1
    }

    fn permutes(&self, _: &Module, _: Type) -> bool {
        true
    }

    fn lower(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Result<Action> {
        use Opcode::*;
        let source = cx.b.function.source_type(cx.module, inst);
        let is_narrow_float = |ty: Type| ty.is_float() && ty.width() == 16;
        Ok(match op.opcode {
            Load | Store | Alloca | Ret | Br | CondBr | Switch | Unreachable | Fence | PtrAdd | Freeze
            | ExtractValue | BitCast => Action::Keep,
            Select if source == Type::I1 => cx.select_as_logic(inst).map_or(Action::Keep, Action::Replace),
            Call => return self.check_named_intrinsic(cx, inst),
            VaArg => Action::Replace(next_argument(cx, inst, op.ty)),
            _ if source.is_vector() || op.ty.is_vector() => self.lower_vector(cx, inst, op, source),
            FRem => Action::Expand,
            _ if is_narrow_float(source) || is_narrow_float(op.ty) => Action::Expand,
            Intrinsic => self.lower_intrinsic(cx, inst, op, source),
            Low => cx.expand_on_words(inst, op),
            _ => Action::Keep,
        })
    }
}

impl Lowering {
    fn check_named_intrinsic(&self, cx: &Legalizer, call: Inst) -> Result<Action> {
        let function = &*cx.b.function;
        let is_legal = function.operands(call).chain([call.into()]).all(|value| cx.is_legal(cx.b.type_of(value)));
        if is_legal && recipes::for_named_intrinsic(cx.module, function, call, self.features).is_some() {
            return Ok(Action::Keep);
        }
        Err(cx.unsupported_intrinsic(call))
    }

    fn lower_intrinsic(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        use Intrinsic::*;
        match Intrinsic::ALL[op.aux as usize] {
            Ctpop | Ctlz | Cttz | ThreadLocalAddress | FrameAddress | VaStart | StackSave | StackRestore | Trap
            | DebugTrap | UbsanTrap => Action::Keep,
            Prefetch | EhUnwindInit | ClearCache => Action::Delete,
            // Each may be 0 where the machine cannot tell.
            ReturnAddress | ReadCycleCounter => Action::Replace(cx.module.zero(op.ty)),
            GetRounding => Action::Replace(cx.int(op.ty, 1)),
            VaCopy => {
                let [to, from] = cx.operands(inst);
                let cursor = cx.b.load(Type::PTR, from, ARGUMENT_ALIGN);
                cx.b.store(cursor, to, ARGUMENT_ALIGN);
                Action::Delete
            }
            Bswap if source == Type::I32 => {
                let value = cx.operand(inst, 0);
                let [left, right] = [(Fshl, 0x00FF_00FF), (Fshr, 0xFF00_FF00)].map(|(rotation, mask)| {
                    let rotated = cx.b.intrinsic(rotation, source, &[value, value, cx.int(source, 8)]);
                    cx.b.binary_int(Opcode::And, rotated, mask)
                });
                Action::Replace(cx.b.or(left, right))
            }
            _ if recipes::for_scalar_intrinsic(cx.module, cx.b.function, inst, self.features).is_some() => Action::Keep,
            _ => Action::Expand,
        }
    }

    fn lower_vector(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        if recipes::for_vector(cx.module, cx.b.function, inst).is_some() {
            return Action::Keep;
        }
        let compare = |cx: &mut Legalizer, predicate: u8, pair: [Value; 2]| {
            Low::Compare.build(&mut cx.b, op.ty, predicate.into(), &pair)
        };
        Action::Replace(match Low::of(op) {
            None if op.opcode == Opcode::Mul => cx.promote(inst, op, op.ty.with_scalar(Type::I16)),
            Some(Low::MulHigh) => {
                let wide = op.ty.with_scalar(Type::int(2 * op.ty.width()));
                let extension = if op.extra == 1 { Opcode::SExt } else { Opcode::ZExt };
                let [left, right] = cx.operands(inst).map(|value| cx.b.cast(extension, value, wide));
                let product = cx.b.mul(left, right);
                let upper = cx.b.binary_int(Opcode::LShr, product, op.ty.width().into());
                cx.b.cast(Opcode::Trunc, upper, op.ty)
            }
            // Only 64-bit lanes lack the unsigned comparisons.
            Some(Low::Compare) if source.scalar().is_int() => {
                let flipped = cx.operands(inst).map(|value| cx.b.binary_int(Opcode::Xor, value, i64::MIN));
                compare(cx, IntPredicate::ALL[op.extra as usize].signed() as u8, flipped)
            }
            Some(Low::Compare) if source.width() > 16 => {
                use FloatPredicate::*;
                let ([left, right], predicate) = (cx.operands(inst), FloatPredicate::ALL[op.extra as usize]);
                let halves = match predicate {
                    False | True => return Action::Replace(cx.int(op.ty, -i64::from(predicate == True))),
                    One | Ueq => [(Olt, [left, right]), (Ogt, [left, right])],
                    _ => [(Une, [left; 2]), (Une, [right; 2])],
                };
                let [first, second] = halves.map(|(predicate, pair)| compare(cx, predicate as u8, pair));
                let either = cx.b.or(first, second);
                if matches!(predicate, One | Uno) { either } else { cx.b.not(either) }
            }
            _ => return Action::Expand,
        })
    }
}

/// A `va_list` is a pointer to the next argument.
fn next_argument(cx: &mut Legalizer, inst: Inst, ty: Type) -> Value {
    let (list, align) = (cx.operand(inst, 0), cx.module.abi_align(ty).max(ARGUMENT_ALIGN));
    let mut place = cx.b.load(Type::PTR, list, ARGUMENT_ALIGN);
    if align > ARGUMENT_ALIGN {
        let raised = cx.b.offset(place, align.bytes() - 1);
        place = cx.b.intrinsic(Intrinsic::PtrMask, Type::PTR, &[raised, cx.int(Type::I32, -(align.bytes() as i64))]);
    }
    let next = cx.b.offset(place, ARGUMENT_ALIGN.round_up(cx.module.alloc_size(ty)));
    cx.b.store(next, list, ARGUMENT_ALIGN);
    cx.b.load(ty, place, align)
}
