//! Which bits of an integer are known, and how each operation carries that knowledge along.

use terrace_ir::{low_mask, sign_extend};

/// The bits known to be clear and to be set in an integer or pointer, or in every lane of a vector.
///
/// Of a value wider than 64 bits nothing is known, and `width` is 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    pub zero: u64,
    pub one: u64,
    pub width: u32,
}

impl KnownBits {
    #[inline]
    pub fn unknown(width: u32) -> Self {
        Self { zero: 0, one: 0, width: width.clamp(1, 64) }
    }

    #[inline]
    pub fn constant(width: u32, value: u64) -> Self {
        Self { zero: !value & low_mask(width), one: value & low_mask(width), width }
    }

    /// What all unsigned numbers from `min` to `max` have in common.
    pub fn between(width: u32, min: u64, max: u64) -> Self {
        let shared = !low_mask(64 - (min ^ max).leading_zeros()) & low_mask(width);
        Self { zero: !min & shared, one: min & shared, width }
    }

    #[inline]
    pub fn mask(self) -> u64 {
        low_mask(self.width)
    }

    #[inline]
    fn with(self, zero: u64, one: u64) -> Self {
        Self { zero: zero & self.mask(), one: one & self.mask(), width: self.width }
    }

    #[inline]
    pub fn is_unknown(self) -> bool {
        self.zero | self.one == 0
    }

    #[inline]
    pub fn as_constant(self) -> Option<u64> {
        (self.zero | self.one == self.mask()).then_some(self.one)
    }

    /// The largest unsigned value; the smallest is `one`.
    #[inline]
    pub fn max(self) -> u64 {
        !self.zero & self.mask()
    }

    /// Whether all of `bits` are clear.
    #[inline]
    pub fn are_zero(self, bits: u64) -> bool {
        bits & self.max() == 0
    }

    #[inline]
    pub fn is_non_negative(self) -> bool {
        self.zero >> (self.width - 1) != 0
    }

    #[inline]
    pub fn is_negative(self) -> bool {
        self.one >> (self.width - 1) != 0
    }

    #[inline]
    pub fn leading_zeros(self) -> u32 {
        (self.zero << (64 - self.width)).leading_ones()
    }

    #[inline]
    pub fn trailing_zeros(self) -> u32 {
        self.zero.trailing_ones()
    }

    /// How many top bits surely equal the sign bit, itself included.
    pub fn sign_bits(self) -> u32 {
        self.leading_zeros().max(self.inverted().leading_zeros()).max(1)
    }

    /// What holds of a value that is one or the other.
    #[inline]
    pub fn either(self, other: Self) -> Self {
        self.with(self.zero & other.zero, self.one & other.one)
    }

    /// What holds of a value of which both are true. They conflict only for poison or in dead code.
    #[inline]
    pub fn both(self, other: Self) -> Self {
        let zero = self.zero | other.zero;
        self.with(zero, (self.one | other.one) & !zero)
    }

    pub fn with_leading_zeros(self, count: u32) -> Self {
        self.both(self.with(!low_mask(self.width.saturating_sub(count)), 0))
    }

    pub fn with_trailing_zeros(self, count: u32) -> Self {
        self.both(self.with(low_mask(count), 0))
    }

    #[inline]
    pub fn inverted(self) -> Self {
        self.with(self.one, self.zero)
    }

    pub fn and(self, other: Self) -> Self {
        self.with(self.zero | other.zero, self.one & other.one)
    }

    pub fn or(self, other: Self) -> Self {
        self.with(self.zero & other.zero, self.one | other.one)
    }

    pub fn xor(self, other: Self) -> Self {
        self.with(self.zero & other.zero | self.one & other.one, self.zero & other.one | self.one & other.zero)
    }

    pub fn plus(self, other: Self) -> Self {
        self.sum(other, 0)
    }

    pub fn minus(self, other: Self) -> Self {
        self.sum(other.inverted(), 1)
    }

    /// Carries grow with the operands, so one that is the same in the smallest and the largest sum is known.
    fn sum(self, other: Self, carry: u64) -> Self {
        let smallest = self.one.wrapping_add(other.one).wrapping_add(carry);
        let largest = self.max().wrapping_add(other.max()).wrapping_add(carry);
        let known = (self.zero | self.one) & (other.zero | other.one) & !(smallest ^ largest);
        self.with(!smallest & known, smallest & known)
    }

    pub fn times(self, other: Self) -> Self {
        let low = low_mask(((self.zero | self.one) & (other.zero | other.one)).trailing_ones());
        let product = self.one.wrapping_mul(other.one);
        let result = self.with(!product & low, product & low);
        let largest = self.max().saturating_mul(other.max());
        result.with_trailing_zeros(self.trailing_zeros() + other.trailing_zeros()).at_most(largest)
    }

    pub fn at_most(self, limit: u64) -> Self {
        self.both(self.with(!low_mask(64 - limit.leading_zeros()), 0))
    }

    pub fn shift_left(self, count: Self) -> Self {
        match count.as_constant() {
            Some(count) if count < 64 => self.with(self.zero << count | low_mask(count as u32), self.one << count),
            _ => Self::unknown(self.width)
                .with_trailing_zeros(self.trailing_zeros() + count.one.min(64) as u32)
                .with_leading_zeros(self.leading_zeros().saturating_sub(count.max().min(64) as u32)),
        }
    }

    pub fn shift_right(self, count: Self) -> Self {
        match count.as_constant() {
            Some(count) if count < 64 => self.with(!(self.max() >> count), self.one >> count),
            _ => Self::unknown(self.width).with_leading_zeros(self.leading_zeros() + count.one.min(64) as u32),
        }
    }

    pub fn shift_right_signed(self, count: Self) -> Self {
        let shifted = |bits, count| (sign_extend(bits, self.width) >> count) as u64;
        match count.as_constant() {
            Some(count) if count < 64 => self.with(shifted(self.zero, count), shifted(self.one, count)),
            _ if self.is_non_negative() => self.shift_right(count),
            _ => Self::unknown(self.width),
        }
    }

    /// Zero-extends or truncates.
    pub fn zext(self, width: u32) -> Self {
        Self::unknown(width).with(self.zero | !self.mask(), self.one)
    }

    pub fn sext(self, width: u32) -> Self {
        Self::unknown(width).with(sign_extend(self.zero, self.width) as u64, sign_extend(self.one, self.width) as u64)
    }

    pub fn swap_bytes(self) -> Self {
        self.with(self.zero.swap_bytes() >> (64 - self.width), self.one.swap_bytes() >> (64 - self.width))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_is_sound_at_three_bits() {
        let all = || (0..64).map(|n| KnownBits { zero: n / 8, one: n % 8, width: 3 }).filter(|k| k.zero & k.one == 0);
        let members = |known: KnownBits| (0..8u64).filter(move |n| n & known.zero == 0 && !n & known.one == 0);
        for (a, b) in all().flat_map(|a| all().map(move |b| (a, b))) {
            for (x, y) in members(a).flat_map(|x| members(b).map(move |y| (x, y))) {
                let mut cases = vec![(a.plus(b), x + y), (a.minus(b), x.wrapping_sub(y)), (a.times(b), x * y)];
                cases.extend([(a.and(b), x & y), (a.or(b), x | y), (a.xor(b), x ^ y)]);
                if y < 3 {
                    cases.extend([(a.shift_left(b), x << y), (a.shift_right(b), x >> y)]);
                    cases.push((a.shift_right_signed(b), (sign_extend(x, 3) >> y) as u64));
                }
                for (known, result) in cases {
                    assert!(members(known).any(|n| n == result & 7), "{a:?} {b:?} {x} {y}");
                }
            }
        }
    }
}
