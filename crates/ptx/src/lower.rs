//! What PTX has instructions for, and how the rest is done.

use terrace_codegen::Low;
use terrace_codegen::legalize::{self, Action, Legalizer, Peculiarities};
use terrace_ir::*;
use terrace_support::{Diagnostic, Result};

#[derive(Default)]
pub struct Lowering {
    /// See [`Device::has_pascal_atomics`](crate::device::Device::has_pascal_atomics).
    pub adds_doubles: bool,
}

fn is_word(ty: Type) -> bool {
    ty == Type::I32 || ty == Type::I64
}

fn is_native_float(ty: Type) -> bool {
    ty == Type::F32 || ty == Type::F64
}

/// Whether one instruction does the intrinsic on this type.
fn has_instruction(intrinsic: Intrinsic, ty: Type, flags: Flags) -> bool {
    use Intrinsic::*;
    match intrinsic {
        Abs | SMax | SMin | UMax | UMin => ty.is_int() && ty != Type::I1,
        Ctpop | Ctlz | Cttz | BitReverse => is_word(ty),
        Bswap | Fshl | Fshr => ty == Type::I32,
        FAbs | CopySign | Sqrt | Fma | FMulAdd | MinNum | MaxNum | MinimumNum | MaximumNum => is_native_float(ty),
        Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven => is_native_float(ty),
        Sin | Cos | Exp2 | Log2 => ty == Type::F32 && flags.contains(Flags::APPROXIMATE),
        Trap | UbsanTrap | DebugTrap | ReadCycleCounter => true,
        _ => false,
    }
}

/// Whether the function is sure to need nothing of the C library and nothing else of its module.
pub fn can_run(module: &Module, function: &Function) -> bool {
    use Intrinsic::*;
    let is_plain =
        |ty: Type| !ty.is_aggregate() && (is_native_float(ty.scalar()) || !ty.scalar().is_float() && ty.width() <= 64);
    let is_own = |value: Value| value.as_global().is_none_or(|id| module.global_name(id).starts_with(b"llvm.nvvm."));
    function.all_insts().all(|inst| {
        let op = function.op(inst);
        let needs_no_library = match op.intrinsic() {
            Some(Minimum | Maximum | Round | IsFPClass | MaskedLoad | MaskedStore | Assume | Memcpy | Memset) => true,
            Some(intrinsic) => {
                has_instruction(intrinsic, op.ty.scalar(), op.flags) || intrinsic.reduction_step(op.ty).is_some()
            }
            None if op.opcode == Opcode::Alloca => terrace_analysis::is_static_alloca(function, inst),
            None if matches!(op.opcode, Opcode::AtomicRmw | Opcode::CmpXchg) => op.ty.width() >= 32,
            None => op.opcode != Opcode::FRem && (op.opcode != Opcode::Call || function.direct_callee(inst).is_some()),
        };
        let is_fit = |operand| {
            is_own(operand) && module.as_expr(operand).is_none() && is_plain(function.type_of(module, operand))
        };
        needs_no_library && is_plain(op.ty) && function.operands(inst).all(is_fit)
    })
}

impl legalize::Lowering for Lowering {
    fn peculiarities(&self) -> Peculiarities {
        Peculiarities { quads_in_words: true, one_rounding_mode: true, float_atomics: true, ..Peculiarities::default() }
    }

    /// A loop over bytes, which runs backwards where the target may start within the source.
    fn move_block(&self, cx: &mut Legalizer, intrinsic: Intrinsic, [target, source, length]: [Value; 3]) -> bool {
        let (zero, is_fill) = (cx.int(Type::I64, 0), intrinsic.kind() == IntrinsicKind::Fill);
        let is_backward = if intrinsic == Intrinsic::Memmove {
            let [target, source] = [target, source].map(|pointer| to_generic(&mut cx.b, pointer));
            cx.b.icmp(IntPredicate::Ugt, target, source)
        } else {
            Value::FALSE
        };
        let has_bytes = cx.b.icmp(IntPredicate::Ne, length, zero);
        cx.build_if(has_bytes, |b| {
            let (before, body, after) = (b.block(), b.function.add_block(), b.function.add_block());
            b.br(body);
            b.position = Position::End(body);
            let done = b.phi(Type::I64, &[(zero, before)]);
            let next = b.binary_int(Opcode::Add, done.into(), 1);
            let from_end = b.sub(length, next);
            let offset = b.select(is_backward, from_end, done.into());
            let byte = if is_fill {
                b.resize(Opcode::ZExt, source, Type::I8)
            } else {
                let place = b.ptr_add(Flags::empty(), source, offset);
                b.load(Type::I8, place, Align::ONE)
            };
            let place = b.ptr_add(Flags::empty(), target, offset);
            b.store(byte, place, Align::ONE);
            b.function.push_pair(done, next, body);
            let goes_on = b.icmp(IntPredicate::Ne, next, length);
            b.cond_br(goes_on, body, after);
            b.position = Position::End(after);
        });
        true
    }

    fn vector_bits(&self) -> u32 {
        0
    }

    fn widest_copy(&self) -> u64 {
        8
    }

    fn can_offset_symbol(&self, _: &Module, _: GlobalId, _: i64) -> bool {
        false
    }

    fn returns_in_registers(&self, _: &[Type]) -> bool {
        true
    }

    fn lower(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Result<Action> {
        use Opcode::*;
        let source = cx.b.function.source_type(cx.module, inst);
        let is_narrow_float = |ty: Type| ty.is_float() && ty.width() == 16;
        Ok(match op.opcode {
            _ if op.opcode == VaArg || op.intrinsic() == Some(terrace_ir::Intrinsic::VaStart) => {
                return Err(Diagnostic::unsupported("variadic functions in PTX"));
            }
            Load | Store | Ret | Select | Freeze | BitCast | ExtractValue | Call => Action::Keep,
            FPExt | FPTrunc if [source, op.ty].iter().all(|&ty| ty != Type::BFLOAT) => Action::Keep,
            AtomicRmw if op.ty == Type::F64 && !self.adds_doubles => Action::Expand,
            CmpXchg if cx.module.store_size(cx.b.type_of(cx.operand(inst, 1))) < 4 => exchange_in_word(cx, inst, op),
            AtomicRmw => lower_atomic(cx, inst, op),
            FRem => Action::Expand,
            UDiv | SDiv | URem | SRem if is_word(op.ty) => cx.simplify_division(inst, op).unwrap_or(Action::Keep),
            _ if is_narrow_float(source) || is_narrow_float(op.ty) => Action::Expand,
            Intrinsic => lower_intrinsic(cx, inst, op, source),
            Low if self::Low::of(op) != Some(self::Low::MulWide) => cx.expand_on_words(inst, op),
            _ => Action::Keep,
        })
    }
}

fn to_generic(b: &mut Builder, pointer: Value) -> Value {
    if b.type_of(pointer) == Type::PTR { pointer } else { b.cast(Opcode::AddrSpaceCast, pointer, Type::PTR) }
}

fn lower_atomic(cx: &mut Legalizer, inst: Inst, op: Op) -> Action {
    use RmwOp::*;
    let is_wide_enough = cx.module.store_size(op.ty) >= 4;
    match op.atomicity().rmw {
        Sub if is_wide_enough => {
            let [pointer, amount] = cx.operands(inst);
            let (negated, atomicity) = (cx.b.neg(amount), Atomicity { rmw: Add, ..op.atomicity() });
            Action::Replace(cx.b.emit(op.with_extra(atomicity.pack()), &[pointer, negated]).into())
        }
        Xchg | Add | And | Or | Xor | Max | Min | UMax | UMin | FAdd if is_wide_enough => Action::Keep,
        UIncWrap | UDecWrap if op.ty == Type::I32 => Action::Keep,
        _ => Action::Expand,
    }
}

/// A `cmpxchg` of the word around a narrow integer. It is tried again if only the neighbours were not as guessed.
fn exchange_in_word(cx: &mut Legalizer, inst: Inst, op: Op) -> Action {
    let ([pointer, expected, new], align) = (cx.operands(inst), Align::of(4));
    let (narrow, address) = (cx.b.type_of(expected), cx.b.cast(Opcode::PtrToInt, pointer, Type::I64));
    let bytes = cx.b.binary_int(Opcode::And, address, 3);
    let [back, bytes] = [cx.b.neg(bytes), cx.b.cast(Opcode::Trunc, bytes, Type::I32)];
    let (word, shift) = (cx.b.ptr_add(Flags::empty(), pointer, back), cx.b.binary_int(Opcode::Shl, bytes, 3));
    let [own, old_bits, new_bits] = [cx.int(narrow, -1), expected, new].map(|value| {
        let wide = cx.b.resize(Opcode::ZExt, value, Type::I32);
        cx.b.binary(Opcode::Shl, wide, shift)
    });
    let (others, guess) = (cx.b.not(own), cx.b.load(Type::I32, word, align));
    let on_word = Op { ty: cx.module.make_tuple(&[Type::I32, Type::I1]), ..op }.with_aux(align.0);
    let [found] = cx.build_loop([guess], |b, [guess]| {
        let neighbours = b.binary(Opcode::And, guess, others);
        let [old, new] = [old_bits, new_bits].map(|bits| b.binary(Opcode::Or, neighbours, bits));
        let results = b.emit(on_word, &[word, old, new]).into();
        let found = b.extract_value(results, 0);
        let found_neighbours = b.binary(Opcode::And, found, others);
        ([found], b.icmp(IntPredicate::Ne, found_neighbours, neighbours))
    });
    let shifted = cx.b.binary(Opcode::LShr, found, shift);
    let old = cx.b.cast(Opcode::Trunc, shifted, narrow);
    let is_replaced = cx.b.icmp(IntPredicate::Eq, old, expected);
    Action::Replace(cx.pair(op.ty, old, is_replaced))
}

fn lower_intrinsic(cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
    match Intrinsic::ALL[op.aux as usize] {
        intrinsic if has_instruction(intrinsic, source, op.flags) => Action::Keep,
        Intrinsic::Prefetch => Action::Delete,
        Intrinsic::Round if is_native_float(source) => {
            // With the number just below a half, the sum of the number just below a half is not rounded up to 1.
            let bits = if source == Type::F32 { u128::from(0.5f32.to_bits()) } else { 0.5f64.to_bits().into() };
            let (value, half) = (cx.operand(inst, 0), cx.module.float(source, bits - 1));
            let step = cx.b.intrinsic(Intrinsic::CopySign, source, &[half, value]);
            let sum = cx.b.binary(Opcode::FAdd, value, step);
            Action::Replace(cx.b.intrinsic(Intrinsic::Trunc, source, &[sum]))
        }
        _ => Action::Expand,
    }
}
