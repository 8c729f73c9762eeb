//! Floating-point operations. SSE has `float` and `double`, x87 has `x86_fp80`, and the other formats are only stored.

use super::Lowering;
use crate::features::Features;
use crate::sse::{self, Form, Sse, by_format};
use terrace_codegen::legalize::{Action, Legalizer};
use terrace_ir::*;
use terrace_x86_asm::Mnemonic as M;

/// In the immediate of an instruction that rounds.
pub(super) const CURRENT_ROUNDING: u32 = 4;

pub(super) fn is_sse(ty: Type) -> bool {
    matches!(ty.scalar(), Type::F32 | Type::F64)
}

/// A bitwise operation on floats, whose right operand may be a vector.
fn bitwise(b: &mut Builder, mnemonic: M, left: Value, right: Value) -> Value {
    let form = if mnemonic == M::ANDNPS { Form::DESTRUCTIVE } else { Form::COMMUTATIVE };
    Sse(mnemonic, form | Form::WHOLE).build(b, b.type_of(left), &[left, right])
}

/// A whole register of `ty`'s sign bits, or of all its other bits.
fn sign_mask(module: &Module, ty: Type, inverted: bool) -> Value {
    let sign = 1u128 << (ty.width() - 1);
    let register = if ty.is_vector() { ty } else { Type::vector(ty, 128 / ty.width()) };
    module.float(register, if inverted { sign - 1 } else { sign })
}

/// The predicates of `cmpps` by their numbers. SSE has the first eight.
pub(super) const PREDICATES: [FloatPredicate; 16] = {
    use FloatPredicate::*;
    [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord, Ueq, Ult, Ule, False, One, Oge, Ogt, True]
};

pub(super) fn predicate_number(predicate: FloatPredicate) -> u32 {
    PREDICATES.iter().position(|&each| each == predicate).expect("each predicate has a number") as u32
}

/// What `value` is the negation of.
fn negation_of(b: &Builder, value: Value) -> Option<Value> {
    let (mnemonic, operands) = sse::made_by(b, value)?;
    let ty = b.type_of(value);
    (mnemonic == M::XORPS && b.type_of(operands[0]) == ty && operands[1] == sign_mask(b.module, ty, false))
        .then(|| operands[0])
}

/// `minss` gives its first operand if that is less than the second, and else the second; `maxss` likewise.
pub(super) fn extremum(
    b: &mut Builder,
    predicate: FloatPredicate,
    compared: [Value; 2],
    chosen: [Value; 2],
) -> Option<Value> {
    use FloatPredicate::*;
    let (predicate, chosen) = if matches!(predicate, Uge | Ule) {
        (predicate.inverse(), [chosen[1], chosen[0]])
    } else {
        (predicate, chosen)
    };
    let predicate = if compared == chosen {
        predicate
    } else {
        Some(predicate.swapped()).filter(|_| compared == [chosen[1], chosen[0]])?
    };
    let mnemonics = match predicate {
        Olt => [M::MINSS, M::MINSD, M::MINPS, M::MINPD],
        Ogt => [M::MAXSS, M::MAXSD, M::MAXPS, M::MAXPD],
        _ => return None,
    };
    let ty = b.type_of(chosen[0]);
    Some(sse::binary(by_format(ty, mnemonics)).build(b, ty, &chosen))
}

impl Lowering {
    /// All ones where the predicate holds, in a value of type `ty`.
    pub(super) fn compare_floats(
        &self,
        b: &mut Builder,
        ty: Type,
        predicate: FloatPredicate,
        left: Value,
        right: Value,
    ) -> Value {
        use FloatPredicate::*;
        match predicate {
            False | True => b.module.number(ty, if predicate == True { u128::from(low_mask(ty.width())) } else { 0 }),
            Ogt | Oge | Ult | Ule if !self.has(Features::AVX) => {
                self.compare_floats(b, ty, predicate.swapped(), right, left)
            }
            One | Ueq if !self.has(Features::AVX) => {
                let (tests, join) = if predicate == One { ([Ord, Une], M::ANDPS) } else { ([Uno, Oeq], M::ORPS) };
                let [first, second] = tests.map(|test| self.compare_floats(b, ty, test, left, right));
                bitwise(b, join, first, second)
            }
            _ => {
                let mnemonic = by_format(b.type_of(left), [M::CMPSS, M::CMPSD, M::CMPPS, M::CMPPD]);
                sse::binary(mnemonic).build_with(b, ty, &[left, right], predicate_number(predicate))
            }
        }
    }

    pub(super) fn lower_float(&self, cx: &mut Legalizer, inst: Inst, op: Op, source: Type) -> Action {
        let is_native = |ty: Type| is_sse(ty) || ty == Type::X86_FP80;
        let value = cx.operand(inst, 0);
        Action::Replace(match op.opcode {
            Opcode::FRem => return Action::Expand,
            Opcode::FPExt if source == Type::HALF && op.ty == Type::F32 && self.has(Features::F16C) => {
                Sse(M::VCVTPH2PS, Form::WHOLE | Form::NO_FOLD).build(&mut cx.b, op.ty, &[value])
            }
            Opcode::FPTrunc if source == Type::F32 && op.ty == Type::HALF && self.has(Features::F16C) => {
                Sse(M::VCVTPS2PH, Form::WHOLE | Form::NO_FOLD).build_with(&mut cx.b, op.ty, &[value], CURRENT_ROUNDING)
            }
            _ if [source, op.ty].into_iter().any(|ty| ty.is_float() && !is_native(ty)) => return Action::Expand,
            Opcode::FCmp if matches!(op.float_predicate(), FloatPredicate::False | FloatPredicate::True) => {
                Value::bool(op.float_predicate() == FloatPredicate::True)
            }
            Opcode::SIToFP if source.width() < 32 => cx.promote(inst, op, Type::I32),
            Opcode::UIToFP if source.width() < 64 || op.flags.contains(Flags::NNEG) => {
                let is_signed_enough = op.flags.contains(Flags::NNEG) && source.width() == 32;
                let wide = cx.b.cast(
                    Opcode::ZExt,
                    value,
                    if source.width() < 32 || is_signed_enough { Type::I32 } else { Type::I64 },
                );
                cx.b.cast(Opcode::SIToFP, wide, op.ty)
            }
            Opcode::UIToFP if is_sse(op.ty) && self.has(Features::AVX512F) => {
                let mnemonic = if op.ty == Type::F32 { M::VCVTUSI2SS } else { M::VCVTUSI2SD };
                sse::unary(mnemonic).build(&mut cx.b, op.ty, &[cx.module.zero(op.ty), value])
            }
            Opcode::FPToUI if op.ty == Type::I64 && is_sse(source) && self.has(Features::AVX512F) => sse::unary(
                if source == Type::F32 { M::VCVTTSS2USI } else { M::VCVTTSD2USI },
            )
            .build(&mut cx.b, op.ty, &[value]),
            Opcode::UIToFP => cx.unsigned_to_float(value, op.ty),
            Opcode::FPToUI if op.ty == Type::I64 => cx.float_to_unsigned(value),
            Opcode::FPToUI | Opcode::FPToSI if op.opcode == Opcode::FPToUI || op.ty.width() < 32 => {
                let wide = cx.b.cast(Opcode::FPToSI, value, if op.ty.width() < 32 { Type::I32 } else { Type::I64 });
                cx.b.cast(Opcode::Trunc, wide, op.ty)
            }
            Opcode::Intrinsic if source == Type::X86_FP80 => {
                return if matches!(op.intrinsic(), Some(Intrinsic::FAbs | Intrinsic::Sqrt)) {
                    Action::Keep
                } else {
                    Action::Expand
                };
            }
            Opcode::FNeg | Opcode::Intrinsic if is_sse(source) => {
                return self.lower_sse(cx, inst, op).map_or(Action::Expand, Action::Replace);
            }
            _ => return Action::Keep,
        })
    }

    /// `fneg` and the intrinsics that SSE has, on scalars and vectors.
    pub(super) fn lower_sse(&self, cx: &mut Legalizer, inst: Inst, op: Op) -> Option<Value> {
        use Intrinsic::*;
        let (args, b, ty) = (cx.operand_list(inst), &mut cx.b, op.ty);
        // A scalar instruction keeps the other lanes of its first operand, so that is the source too.
        let in_place = |mnemonic| if ty.is_vector() { (sse::unary(mnemonic), 1) } else { (sse::binary(mnemonic), 2) };
        let Some(intrinsic) = op.intrinsic() else {
            return Some(bitwise(b, M::XORPS, args[0], sign_mask(b.module, ty, false)));
        };
        Some(match intrinsic {
            FAbs => bitwise(b, M::ANDPS, args[0], sign_mask(b.module, ty, true)),
            CopySign => {
                let (magnitude, sign) =
                    (b.intrinsic(FAbs, ty, &args[..1]), bitwise(b, M::ANDPS, args[1], sign_mask(b.module, ty, false)));
                bitwise(b, M::ORPS, magnitude, sign)
            }
            Sqrt => {
                let (instruction, count) = in_place(by_format(ty, [M::SQRTSS, M::SQRTSD, M::SQRTPS, M::SQRTPD]));
                instruction.build(b, ty, &[args[0]; 2][..count])
            }
            Floor | Ceil | Trunc | Rint | NearbyInt | RoundEven if self.has(Features::SSE41) => {
                let modes = [(RoundEven, 8), (Floor, 9), (Ceil, 10), (Trunc, 11), (Rint, 4), (NearbyInt, 12)];
                let (instruction, count) = in_place(by_format(ty, [M::ROUNDSS, M::ROUNDSD, M::ROUNDPS, M::ROUNDPD]));
                instruction.build_with(b, ty, &[args[0]; 2][..count], modes.iter().find(|mode| mode.0 == intrinsic)?.1)
            }
            // Just under a half, so that the sum cannot itself round up to the next integer.
            Round if self.has(Features::SSE41) => {
                let half = if ty.scalar() == Type::F32 { 0.5f32.to_bits().into() } else { 0.5f64.to_bits() };
                let bias = b.intrinsic(CopySign, ty, &[b.module.float(ty, u128::from(half) - 1), args[0]]);
                let biased = b.binary(Opcode::FAdd, args[0], bias);
                b.intrinsic(Trunc, ty, &[biased])
            }
            Fma | FMulAdd if self.has(Features::FMA) => {
                let [left, right, addend] = [0, 1, 2].map(|index| negation_of(b, args[index]));
                let row = match (left.is_some() != right.is_some(), addend.is_some()) {
                    (false, false) => [M::VFMADD231SS, M::VFMADD231SD, M::VFMADD231PS, M::VFMADD231PD],
                    (false, true) => [M::VFMSUB231SS, M::VFMSUB231SD, M::VFMSUB231PS, M::VFMSUB231PD],
                    (true, false) => [M::VFNMADD231SS, M::VFNMADD231SD, M::VFNMADD231PS, M::VFNMADD231PD],
                    (true, true) => [M::VFNMSUB231SS, M::VFNMSUB231SD, M::VFNMSUB231PS, M::VFNMSUB231PD],
                };
                Sse(by_format(ty, row), Form::FUSED).build(
                    b,
                    ty,
                    &[addend.unwrap_or(args[2]), left.unwrap_or(args[0]), right.unwrap_or(args[1])],
                )
            }
            Lrint | Llrint if matches!(ty, Type::I32 | Type::I64) => {
                sse::unary(if b.type_of(args[0]) == Type::F32 { M::CVTSS2SI } else { M::CVTSD2SI }).build(b, ty, &args)
            }
            _ => return None,
        })
    }

    /// A select on a comparison of its own type needs neither flags nor a branch.
    pub(super) fn select_float(
        &self,
        cx: &mut Legalizer,
        ty: Type,
        [condition, then, otherwise]: [Value; 3],
    ) -> Action {
        let function = &*cx.b.function;
        let Some(test) = function.defined_by(condition, Opcode::FCmp) else { return Action::Keep };
        let (predicate, [left, right]) = (function.op(test).float_predicate(), function.operand_array(test));
        if let Some(result) = extremum(&mut cx.b, predicate, [left, right], [then, otherwise]) {
            return Action::Replace(result);
        }
        if cx.b.type_of(left) != ty || cx.b.function.use_count(test) > 1 {
            return Action::Keep;
        }
        let mask = self.compare_floats(&mut cx.b, ty, predicate, left, right);
        let sides = [(M::ANDPS, then), (M::ANDNPS, otherwise)].into_iter().filter(|side| !cx.module.is_zero(side.1));
        let sides: Operands = sides.map(|(mnemonic, value)| bitwise(&mut cx.b, mnemonic, mask, value)).collect();
        Action::Replace(
            sides.into_iter().reduce(|first, second| bitwise(&mut cx.b, M::ORPS, first, second)).unwrap_or(then),
        )
    }
}
