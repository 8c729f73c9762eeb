//! Division: by a constant without dividing (after Granlund and Montgomery), and at widths that no target has.

use super::*;
use IntPredicate::{Ne, Slt, Uge};
use Opcode::{AShr, And, LShr, SDiv, SExt, SRem, Shl, Trunc, UDiv, URem, ZExt};

/// The smallest `(multiplier, shift)` such that `x * multiplier >> shift` is `x / divisor` for all `x` below `2^bits`,
/// with a shift of at least `least`.
fn reciprocal(divisor: u64, bits: u32, least: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let candidates = (least.max(bits)..).map(|shift| {
        let below = u128::MAX >> (128 - shift);
        (below / divisor + 1, shift, divisor - 1 - below % divisor)
    });
    let mut exact = candidates.filter(|&(_, shift, excess)| excess <= 1 << (shift - bits));
    exact.next().map(|(multiplier, shift, _)| (multiplier, shift)).expect("a shift of `bits + log2(divisor)` suffices")
}

impl Legalizer<'_> {
    /// A division of 32 or 64 bits, or of lanes, whose divisor is a constant other than zero.
    pub(super) fn expand_division(&mut self, inst: Inst, op: Op) -> Value {
        let [dividend, divisor] = self.operands(inst);
        let lane = self.module.splat_lane(divisor);
        let (signed, unsigned) = (self.module.as_i64(lane).unwrap_or(1), self.module.as_u64(lane).unwrap_or(1));
        let quotient = match op.opcode {
            URem if unsigned.is_power_of_two() => return self.b.binary_int(And, dividend, signed.wrapping_sub(1)),
            UDiv if op.flags.contains(Flags::EXACT) => self.divide_exactly(LShr, dividend, unsigned),
            SDiv if op.flags.contains(Flags::EXACT) => self.divide_exactly(AShr, dividend, signed as u64),
            UDiv | URem => self.divide_unsigned(dividend, unsigned),
            _ => {
                let magnitude = self.divide_signed(dividend, signed.unsigned_abs());
                if signed < 0 { self.b.neg(magnitude) } else { magnitude }
            }
        };
        if matches!(op.opcode, UDiv | SDiv) {
            return quotient;
        }
        let multiple = self.b.mul(quotient, divisor);
        self.b.sub(dividend, multiple)
    }

    /// Shifts the divisor's zeros out, and multiplies by the inverse of its odd part, found by Newton's iteration.
    fn divide_exactly(&mut self, shift: Opcode, dividend: Value, divisor: u64) -> Value {
        let zeros = divisor.trailing_zeros();
        let odd = if shift == AShr { (divisor as i64 >> zeros) as u64 } else { divisor >> zeros };
        let inverse = (0..5).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))));
        let shifted = self.b.binary_int(shift, dividend, zeros.into());
        self.b.binary_int(Opcode::Mul, shifted, inverse as i64)
    }

    /// `value * multiplier >> shift`, where the product has twice the width and the shift drops its lower half.
    fn scale(&mut self, extension: Opcode, value: Value, multiplier: i64, shift: u32) -> Value {
        let (ty, down) = (self.b.type_of(value), if extension == SExt { AShr } else { LShr });
        if ty == Type::I64 {
            let operands = [value, self.int(ty, multiplier)];
            let [_, high] = Low::MulWide.build_pair(&mut self.b, u32::from(extension == SExt), &operands);
            return self.b.binary_int(down, high, (shift - 64).into());
        }
        if ty.is_vector() {
            let operands = [value, self.int(ty, multiplier)];
            let high = Low::MulHigh.build(&mut self.b, ty, u32::from(extension == SExt), &operands);
            return self.b.binary_int(down, high, (shift - ty.width()).into());
        }
        let wide = self.b.cast(extension, value, Type::I64);
        let product = self.b.binary_int(Opcode::Mul, wide, multiplier);
        let scaled = self.b.binary_int(down, product, shift.into());
        self.b.cast(Trunc, scaled, ty)
    }

    fn divide_unsigned(&mut self, dividend: Value, divisor: u64) -> Value {
        let ty = self.b.type_of(dividend);
        let width = ty.width();
        if divisor.is_power_of_two() {
            return self.b.binary_int(LShr, dividend, divisor.ilog2().into());
        }
        if divisor >> (width - 1) != 0 {
            let fits = self.b.icmp_int(Uge, dividend, divisor as i64);
            return self.b.cast(ZExt, fits, ty);
        }
        let bits =
            (width - terrace_analysis::known_bits(self.module, self.b.function, dividend).leading_zeros()).max(1);
        let (multiplier, shift) = reciprocal(divisor, bits, width);
        if multiplier >> width == 0 {
            return self.scale(ZExt, dividend, multiplier as i64, shift);
        }
        if divisor.is_multiple_of(2) {
            let zeros = divisor.trailing_zeros();
            let shifted = self.b.binary_int(LShr, dividend, zeros.into());
            let (multiplier, shift) = reciprocal(divisor >> zeros, width - zeros, width);
            return self.scale(ZExt, shifted, multiplier as i64, shift);
        }
        // The multiplier has one bit too many, so the dividend is added in; halving first keeps the sum in range.
        let high = self.scale(ZExt, dividend, (multiplier as u64 & low_mask(width)) as i64, width);
        let rest = self.b.sub(dividend, high);
        let half = self.b.binary_int(LShr, rest, 1);
        let sum = self.b.add(half, high);
        self.b.binary_int(LShr, sum, (shift - width - 1).into())
    }

    fn divide_signed(&mut self, dividend: Value, divisor: u64) -> Value {
        let width = self.b.type_of(dividend).width();
        if divisor.is_power_of_two() {
            // A negative dividend is raised first, so that the shift rounds it towards zero.
            if self.b.type_of(dividend).is_vector() && divisor > 1 {
                let signs = if divisor == 2 { dividend } else { self.b.binary_int(AShr, dividend, (width - 1).into()) };
                let bias = self.b.binary_int(LShr, signs, (width - divisor.ilog2()).into());
                let raised = self.b.add(dividend, bias);
                return self.b.binary_int(AShr, raised, divisor.ilog2().into());
            }
            let raised = self.b.binary_int(Opcode::Add, dividend, (divisor - 1) as i64);
            let is_negative = self.b.icmp_int(Slt, dividend, 0);
            let rounded = self.b.select(is_negative, raised, dividend);
            return self.b.binary_int(AShr, rounded, divisor.ilog2().into());
        }
        let (multiplier, shift) = reciprocal(divisor, width - 1, width);
        let floor = if (width == 64 || self.b.type_of(dividend).is_vector()) && multiplier >> (width - 1) != 0 {
            let high = self.scale(SExt, dividend, multiplier as i64, width);
            let high = self.b.add(high, dividend);
            self.b.binary_int(AShr, high, (shift - width).into())
        } else {
            self.scale(SExt, dividend, multiplier as i64, shift)
        };
        let is_negative = self.b.binary_int(LShr, dividend, (width - 1).into());
        self.b.add(floor, is_negative)
    }

    /// A division of an illegal width.
    pub(super) fn divide_odd(&mut self, inst: Inst, op: Op) -> Value {
        let [dividend, divisor] = self.operands(inst);
        let power = self.module.as_wide(divisor).filter(|divisor| divisor.count_ones() == 1);
        match (op.ty.width(), op.opcode, power) {
            (_, UDiv, Some(power)) => self.b.binary_int(LShr, dividend, power.trailing_zeros().into()),
            (_, URem, Some(_)) => {
                let mask = self.b.binary_int(Opcode::Add, divisor, -1);
                self.b.and(dividend, mask)
            }
            (width @ ..128, ..) => self.promote(inst, op, Type::int(width.next_power_of_two().max(32))),
            (128, opcode, _) => {
                let names = [(UDiv, "__udivti3"), (SDiv, "__divti3"), (URem, "__umodti3"), (SRem, "__modti3")];
                let name = names.iter().find(|entry| entry.0 == opcode).map_or("", |entry| entry.1);
                self.b.call_library(name, op.ty, &[dividend, divisor]).into()
            }
            (_, SDiv | SRem, _) => {
                let magnitudes =
                    [dividend, divisor].map(|value| self.b.intrinsic(Intrinsic::Abs, op.ty, &[value, Value::FALSE]));
                let (unsigned, sign) =
                    if op.opcode == SDiv { (UDiv, self.b.xor(dividend, divisor)) } else { (URem, dividend) };
                let magnitude = self.b.binary(unsigned, magnitudes[0], magnitudes[1]);
                let (is_negative, negated) = (self.b.icmp_int(Slt, sign, 0), self.b.neg(magnitude));
                self.b.select(is_negative, negated, magnitude)
            }
            _ => self.divide_bit_by_bit(op, dividend, divisor),
        }
    }

    /// Long division. The dividend's bits leave the top of one value as the quotient's enter at its bottom.
    fn divide_bit_by_bit(&mut self, op: Op, dividend: Value, divisor: Value) -> Value {
        let width = i64::from(op.ty.width());
        let start = [dividend, self.int(op.ty, 0), self.int(Type::I32, width)];
        let [quotient, remainder, _] = self.build_loop(start, |b, [bits, remainder, left]| {
            let overflows = b.icmp_int(Slt, remainder, 0);
            let (doubled, next) = (b.binary_int(Shl, remainder, 1), b.binary_int(LShr, bits, width - 1));
            let remainder = b.or(doubled, next);
            let fits = b.icmp(Uge, remainder, divisor);
            let (fits, reduced) = (b.or(fits, overflows), b.sub(remainder, divisor));
            let (shifted, digit) = (b.binary_int(Shl, bits, 1), b.cast(ZExt, fits, op.ty));
            let left = b.binary_int(Opcode::Add, left, -1);
            ([b.or(shifted, digit), b.select(fits, reduced, remainder), left], b.icmp_int(Ne, left, 0))
        });
        if op.opcode == UDiv { quotient } else { remainder }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reciprocals_are_exact_for_every_small_dividend() {
        for divisor in (3..1024u64).filter(|divisor| !divisor.is_power_of_two()) {
            let (multiplier, shift) = super::reciprocal(divisor, 10, 10);
            assert!(multiplier < 1 << 11);
            assert!((0..1024).all(|dividend| (dividend * multiplier) >> shift == dividend / u128::from(divisor)));
        }
    }
}
