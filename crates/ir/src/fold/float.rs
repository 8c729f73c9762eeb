//! Floating-point operations on known operands, in software, so that the host never shows in the result.

use super::Outcome;
use crate::{Flags, Intrinsic, Op, Opcode, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round as Rounding, Status};
use terrace_support::WideInt;

/// Names the format of `$ty` as `$format` in `$body`.
macro_rules! with_format {
    ($ty:expr, $format:ident => $body:expr) => {
        with_format!($ty, $format, $body, HALF Half BFLOAT BFloat F32 Single F64 Double X86_FP80 X87DoubleExtended FP128 Quad)
    };
    ($ty:expr, $format:ident, $body:expr, $($name:ident $implementation:ident)*) => {
        match $ty {
            $(Type::$name => {
                type $format = $implementation;
                $body
            })*
            _ => Outcome::Unknown,
        }
    };
}

pub(super) fn evaluate(op: Op, source: Type, operands: &[WideInt]) -> Outcome {
    match op.opcode {
        Opcode::SIToFP | Opcode::UIToFP => with_format!(op.ty, F => from_integer::<F>(op, &operands[0])),
        Opcode::FPExt | Opcode::FPTrunc => {
            // Every format fits in quadruple precision, so the value is rounded only once.
            let widened = with_format!(source, F => convert::<F, Quad>(&operands[0]));
            let Outcome::Value(widened) = widened else { return widened };
            with_format!(op.ty, F => convert::<Quad, F>(&widened))
        }
        _ => with_format!(source, F => in_format::<F>(op, operands)),
    }
}

pub(super) fn is_denormal(ty: Type, bits: &WideInt) -> bool {
    let flag = |is_set: bool| Outcome::Value(WideInt::from_u128(1, is_set.into()));
    with_format!(ty, F => flag(F::from_bits(bits.low_u128()).is_denormal())) == flag(true)
}

fn bits_of<F: Float>(value: F) -> Outcome {
    Outcome::Value(WideInt::from_u128(F::BITS as u32, value.to_bits()))
}

fn convert<From: FloatConvert<To>, To: Float>(bits: &WideInt) -> Outcome {
    bits_of(From::from_bits(bits.low_u128()).convert(&mut false).value)
}

fn from_integer<F: Float>(op: Op, integer: &WideInt) -> Outcome {
    if op.flags.contains(Flags::NNEG) && integer.is_negative() {
        return Outcome::Poison;
    }
    let negative = op.opcode == Opcode::SIToFP && integer.is_negative();
    let magnitude = if negative { -integer } else { integer.clone() };
    // Bits past the top 128 matter only as "not all zero", which the lowest kept bit can say.
    let dropped = magnitude.active_bits().saturating_sub(128);
    let top = magnitude.lshr(dropped).low_u128() | u128::from(magnitude.trailing_zeros() < dropped);
    let value = F::from_u128(top).value.scalbn(dropped as i32);
    bits_of(if negative { -value } else { value })
}

fn to_integer<F: Float>(value: F, width: u32, signed: bool, round: Rounding, saturate: bool) -> Outcome {
    if width > 128 {
        return Outcome::Unknown;
    }
    // The library saturates at 128 bits, and cannot do one signed bit, so narrower limits are applied here.
    let (exact, clamped) = if signed {
        let (wide, max) = (value.to_i128_r(128, round, &mut false), i128::MAX >> (128 - width));
        (wide.map(|integer| integer as u128), wide.value.clamp(!max, max) as u128)
    } else {
        let wide = value.to_u128_r(128, round, &mut false);
        (wide, wide.value.min(u128::MAX >> (128 - width)))
    };
    if !saturate && (exact.status.contains(Status::INVALID_OP) || exact.value != clamped) {
        return Outcome::Poison;
    }
    Outcome::Value(WideInt::from_u128(width, if value.is_nan() { 0 } else { clamped }))
}

fn in_format<F: Float>(op: Op, operands: &[WideInt]) -> Outcome {
    use Intrinsic::*;
    let operand = |index: usize| F::from_bits(operands.get(index).unwrap_or(&operands[0]).low_u128());
    let (x, y, width) = (operand(0), operand(1), op.ty.width());
    let is_excluded = |value: F| {
        op.flags.contains(Flags::NO_NANS) && value.is_nan() || op.flags.contains(Flags::NO_INFS) && value.is_infinite()
    };
    let has_integer_operand = matches!(op.intrinsic(), Some(Powi | Ldexp | IsFPClass));
    if is_excluded(x) || is_excluded(y) && !has_integer_operand {
        return Outcome::Poison;
    }
    let flag = |truth: bool| Outcome::Value(WideInt::from_u64(1, truth.into()));
    let integral = |round| x.round_to_integral(round).value;
    let ignoring_nan = |extreme: F| {
        if x.is_nan() {
            y
        } else if y.is_nan() {
            x
        } else {
            extreme
        }
    };
    let result = match (op.opcode, op.intrinsic()) {
        (Opcode::FAdd, _) => (x + y).value,
        (Opcode::FSub, _) => (x - y).value,
        (Opcode::FMul, _) => (x * y).value,
        (Opcode::FDiv, _) => (x / y).value,
        (Opcode::FRem, _) => x.c_fmod(y).value,
        (Opcode::FNeg, _) => -x,
        (Opcode::FCmp, _) => return flag(op.float_predicate().holds(x.partial_cmp(&y))),
        (Opcode::FPToSI | Opcode::FPToUI, _) => {
            return to_integer(x, width, op.opcode == Opcode::FPToSI, Rounding::TowardZero, false);
        }
        (_, Some(which @ (FPToSISat | FPToUISat))) => {
            return to_integer(x, width, which == FPToSISat, Rounding::TowardZero, true);
        }
        (_, Some(Lround | Llround)) => return to_integer(x, width, true, Rounding::NearestTiesToAway, true),
        (_, Some(IsFPClass)) => return flag(operands[1].bit(class(x))),
        (_, Some(FAbs)) => x.abs(),
        (_, Some(CopySign)) => x.copy_sign(y),
        (_, Some(Fma)) => x.mul_add(y, operand(2)).value,
        // Either is allowed; a target without the fused instruction gives this one at run time too.
        (_, Some(FMulAdd)) => ((x * y).value + operand(2)).value,
        (_, Some(Minimum)) => x.minimum(y),
        (_, Some(Maximum)) => x.maximum(y),
        (_, Some(MinNum | MinimumNum)) => ignoring_nan(x.minimum(y)),
        (_, Some(MaxNum | MaximumNum)) => ignoring_nan(x.maximum(y)),
        (_, Some(Floor)) => integral(Rounding::TowardNegative),
        (_, Some(Ceil)) => integral(Rounding::TowardPositive),
        (_, Some(Trunc)) => integral(Rounding::TowardZero),
        (_, Some(Round)) => integral(Rounding::NearestTiesToAway),
        (_, Some(Rint | NearbyInt | RoundEven)) => integral(Rounding::NearestTiesToEven),
        (_, Some(Ldexp)) if let Some(exponent) = operands[1].to_i64() => {
            x.scalbn(exponent.clamp(-99_999, 99_999) as i32)
        }
        (_, Some(ArithmeticFence)) => x,
        // IEEE 754 fixes every bit of a square root, so the host's is the target's.
        (_, Some(Sqrt)) if !x.is_nan() && !x.is_negative() => match F::BITS {
            32 => F::from_bits(f32::from_bits(x.to_bits() as u32).sqrt().to_bits().into()),
            64 => F::from_bits(f64::from_bits(x.to_bits() as u64).sqrt().to_bits().into()),
            _ => return Outcome::Unknown,
        },
        _ => return Outcome::Unknown,
    };
    if is_excluded(result) { Outcome::Poison } else { bits_of(result) }
}

/// The bit of an `is.fpclass` mask that accepts `value`.
fn class<F: Float>(value: F) -> u32 {
    if value.is_nan() {
        return u32::from(!value.is_signaling());
    }
    let size =
        [value.is_zero(), value.is_denormal(), value.is_finite(), true].iter().take_while(|&&is| !is).count() as u32;
    if value.is_negative() { 5 - size } else { 6 + size }
}
