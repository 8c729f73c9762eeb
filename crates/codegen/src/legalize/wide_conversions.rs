//! Conversions between floats and integers that a target lacks: unsigned, of odd widths, and saturating.

use super::floats::{library_suffix, mantissa_bits};
use super::*;
use IntPredicate::{Ne, Slt};
use Opcode::{And, FPToSI, FPToUI, LShr, SIToFP, Trunc, UIToFP, ZExt};

impl Legalizer<'_> {
    /// `2^exponent` in the float type `ty`, or infinity if it is too large.
    pub(super) fn power_of_two(&mut self, ty: Type, exponent: u32) -> Value {
        let power = self.b.binary_int(Opcode::Shl, self.int(Type::int(exponent + 1), 1), exponent.into());
        let power = self.b.cast(UIToFP, power, ty.scalar());
        self.module.splat(ty, power)
    }

    /// A conversion whose integer has an illegal width, or whose float the target only stores.
    pub(super) fn convert_odd(&mut self, inst: Inst, op: Op) -> Result<Value> {
        let value = self.operand(inst, 0);
        let (source, is_unsigned) = (self.b.type_of(value), matches!(op.opcode, UIToFP | FPToUI));
        let (int, float) = if source.is_int() { (source, op.ty) } else { (op.ty, source) };
        let wide = Type::int(int.width().next_power_of_two().max(32));
        Ok(match int.width() {
            _ if float.width() == 16 && source == float => {
                let extended = self.b.cast(Opcode::FPExt, value, Type::F32);
                self.b.cast(op.opcode, extended, int)
            }
            // The format in the middle holds the integer exactly, so that it is rounded only once.
            width if float.width() == 16 => {
                let middle = if width <= 24 || float == Type::HALF {
                    Type::F32
                } else if width <= 53 {
                    Type::F64
                } else {
                    Type::FP128
                };
                let value =
                    if width > 113 && float == Type::BFLOAT { self.fold_low_bits(value, is_unsigned) } else { value };
                let middle = self.b.cast(op.opcode, value, middle);
                self.b.cast(Opcode::FPTrunc, middle, float)
            }
            129.. if source == int => self.huge_to_float(value, float, is_unsigned),
            129.. => self.float_to_huge(value, int),
            _ if int != wide && source == int => self.promote(inst, op, wide),
            _ if int != wide => {
                let result = self.b.cast(FPToSI, value, wide);
                self.b.cast(Trunc, result, int)
            }
            width => {
                let (mode, format) = (
                    if width == 32 {
                        "si"
                    } else if width == 64 {
                        "di"
                    } else {
                        "ti"
                    },
                    library_suffix(float),
                );
                let name = match source == int {
                    true => format!("__float{}{mode}{format}", if is_unsigned { "un" } else { "" }),
                    false => format!("__fix{}{format}{mode}", if is_unsigned { "uns" } else { "" }),
                };
                self.b.call_library(&name, op.ty, &[value]).into()
            }
        })
    }

    /// An integer of at most 113 significant bits that rounds to a short format as `value` does: the bits from some place
    /// well below its top down are joined into one.
    fn fold_low_bits(&mut self, value: Value, is_unsigned: bool) -> Value {
        let int = self.b.type_of(value);
        let magnitude = if is_unsigned { value } else { self.b.intrinsic(Intrinsic::Abs, int, &[value, Value::FALSE]) };
        let zeros = self.b.intrinsic(Intrinsic::Ctlz, int, &[magnitude, Value::FALSE]);
        let dropped = self.b.intrinsic(Intrinsic::USubSat, int, &[self.int(int, i64::from(int.width()) - 64), zeros]);
        let place = self.b.shl(self.int(int, 1), dropped);
        let below = self.b.binary_int(Opcode::Add, place, -1);
        let low = self.b.and(value, below);
        let carried = self.b.add(low, below);
        let (joined, kept) = (self.b.or(value, carried), self.b.not(below));
        self.b.and(joined, kept)
    }

    /// `uitofp` from `i64` by way of the signed conversion.
    pub fn unsigned_to_float(&mut self, value: Value, ty: Type) -> Value {
        let is_large = self.b.icmp_int(Slt, value, 0);
        if mantissa_bits(ty) >= 64 {
            let (signed, wrap) = (self.b.cast(SIToFP, value, ty), self.power_of_two(ty, 64));
            let correction = self.b.select(is_large, wrap, self.module.zero(ty));
            return self.b.binary(Opcode::FAdd, signed, correction);
        }
        // Halving keeps the lowest bit, which may decide the rounding.
        let (half, lowest) = (self.b.binary_int(LShr, value, 1), self.b.binary_int(And, value, 1));
        let half = self.b.or(half, lowest);
        let fitting = self.b.select(is_large, half, value);
        let converted = self.b.cast(SIToFP, fitting, ty);
        let doubled = self.b.binary(Opcode::FAdd, converted, converted);
        self.b.select(is_large, doubled, converted)
    }

    /// `fptoui` to `i64` by way of the signed conversion.
    pub fn float_to_unsigned(&mut self, value: Value) -> Value {
        let ty = self.b.type_of(value);
        let limit = self.power_of_two(ty, 63);
        let is_large = self.b.fcmp(FloatPredicate::Oge, value, limit);
        // One conversion of a value that fits raises no exception that the whole should not.
        let excess = self.b.select(is_large, limit, self.module.zero(ty));
        let lowered = self.b.binary(Opcode::FSub, value, excess);
        let (low, top) = (self.b.cast(FPToSI, lowered, Type::I64), self.b.cast(ZExt, is_large, Type::I64));
        let top = self.b.binary_int(Opcode::Shl, top, 63);
        self.b.xor(low, top)
    }

    /// Keeps the top 128 bits of the magnitude, with the lowest set if any below is, and scales the result.
    fn huge_to_float(&mut self, value: Value, ty: Type, is_unsigned: bool) -> Value {
        let int = self.b.type_of(value);
        let magnitude = if is_unsigned { value } else { self.b.intrinsic(Intrinsic::Abs, int, &[value, Value::FALSE]) };
        let zeros = self.b.intrinsic(Intrinsic::Ctlz, int, &[magnitude, Value::FALSE]);
        let zeros = self.b.cast(Trunc, zeros, Type::I32);
        let excess = self.b.intrinsic(
            Intrinsic::USubSat,
            Type::I32,
            &[self.int(Type::I32, i64::from(int.width()) - 128), zeros],
        );
        let shift = self.b.cast(ZExt, excess, int);
        let top = self.b.lshr(magnitude, shift);
        let restored = self.b.shl(top, shift);
        let is_inexact = self.b.icmp(Ne, restored, magnitude);
        let (top, sticky) = (self.b.cast(Trunc, top, Type::I128), self.b.cast(ZExt, is_inexact, Type::I128));
        let top = self.b.or(top, sticky);
        let top = self.b.cast(UIToFP, top, ty);
        let scaled = self.b.intrinsic(Intrinsic::Ldexp, ty, &[top, excess]);
        if is_unsigned {
            return scaled;
        }
        let (is_negative, negated) =
            (self.b.icmp_int(Slt, value, 0), self.b.build(Op::new(Opcode::FNeg, ty), &[scaled]));
        self.b.select(is_negative, negated, scaled)
    }

    /// Takes the value apart in the widest format, which holds all others exactly.
    fn float_to_huge(&mut self, value: Value, ty: Type) -> Value {
        const FRACTION_BITS: i64 = 112;
        const BIAS: i64 = 16383;
        let value = self.b.cast(Opcode::FPExt, value, Type::FP128);
        let bits = self.b.bitcast(value, Type::I128);
        let exponent = self.b.binary_int(LShr, bits, FRACTION_BITS);
        let exponent = self.b.cast(Trunc, exponent, Type::I32);
        let exponent = self.b.binary_int(And, exponent, 0x7FFF);
        let fraction = self.b.and(bits, self.module.uint(Type::I128, (1 << FRACTION_BITS) - 1));
        let mantissa = self.b.or(fraction, self.module.uint(Type::I128, 1 << FRACTION_BITS));
        let mantissa = self.b.cast(ZExt, mantissa, ty);
        let point = self.int(Type::I32, BIAS + FRACTION_BITS);
        let [up, down] =
            [[exponent, point], [point, exponent]].map(|pair| self.b.intrinsic(Intrinsic::USubSat, Type::I32, &pair));
        let down = self.b.intrinsic(Intrinsic::UMin, Type::I32, &[down, self.int(Type::I32, 127)]);
        let [up, down] = [up, down].map(|amount| self.b.cast(ZExt, amount, ty));
        let raised = self.b.shl(mantissa, up);
        let magnitude = self.b.lshr(raised, down);
        let (is_negative, negated) = (self.b.icmp_int(Slt, bits, 0), self.b.neg(magnitude));
        self.b.select(is_negative, negated, magnitude)
    }

    /// `fptosi.sat` and `fptoui.sat`.
    pub(super) fn convert_saturating(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        let float = self.b.type_of(value);
        let limit = self.power_of_two(float, ty.width() - u32::from(is_signed));
        let (ones, zero) = (self.int(ty, -1), self.int(ty, 0));
        let (max, floor) = match is_signed {
            true => (self.signed_max(ty), self.b.build(Op::new(Opcode::FNeg, float), &[limit])),
            false => (ones, self.module.zero(float)),
        };
        let min = self.b.not(max);
        let mut result = self.b.cast(if is_signed { FPToSI } else { FPToUI }, value, ty);
        for (predicate, bound, clamped) in
            [(FloatPredicate::Ule, floor, min), (FloatPredicate::Oge, limit, max), (FloatPredicate::Uno, value, zero)]
        {
            if is_signed || predicate != FloatPredicate::Uno {
                let is_outside = self.b.fcmp(predicate, value, bound);
                result = self.b.select(is_outside, clamped, result);
            }
        }
        result
    }
}
