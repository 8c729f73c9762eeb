//! Two's-complement integers of any width.

use num_bigint::BigUint;
use smallvec::{SmallVec, smallvec};
use std::cmp::Ordering;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Sub};

/// An integer of a fixed number of bits, with wrapping arithmetic. Up to 128 bits nothing is allocated.
///
/// Both operands of a binary operation have the same width.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WideInt {
    /// Least significant first, with the bits past `bits` clear.
    words: SmallVec<[u64; 2]>,
    bits: u32,
}

impl WideInt {
    /// Truncates or zero-extends `words`, which come least significant first.
    pub fn from_words(bits: u32, words: &[u64]) -> Self {
        Self::from_fn(bits, |index| words.get(index).copied().unwrap_or(0))
    }

    #[inline]
    fn from_fn(bits: u32, mut word: impl FnMut(usize) -> u64) -> Self {
        let top_mask = u64::MAX >> (bits.wrapping_neg() % 64);
        if bits <= 64 {
            return Self { words: SmallVec::from_buf_and_len([word(0) & top_mask, 0], 1), bits };
        }
        let count = bits.div_ceil(64) as usize;
        let mut words: SmallVec<[u64; 2]> = smallvec![0; count];
        words.iter_mut().enumerate().for_each(|(index, slot)| *slot = word(index));
        words[count - 1] &= top_mask;
        Self { words, bits }
    }

    #[inline]
    pub fn from_u64(bits: u32, value: u64) -> Self {
        Self::from_u128(bits, value.into())
    }

    #[inline]
    pub fn from_i64(bits: u32, value: i64) -> Self {
        Self::from_i128(bits, value.into())
    }

    #[inline]
    pub fn from_u128(bits: u32, value: u128) -> Self {
        Self::from_fn(bits, |index| if index < 2 { (value >> (64 * index)) as u64 } else { 0 })
    }

    #[inline]
    pub fn from_i128(bits: u32, value: i128) -> Self {
        Self::from_fn(bits, |index| (value >> (64 * index).min(127)) as u64)
    }

    pub fn from_le_bytes(bits: u32, bytes: &[u8]) -> Self {
        let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        Self::from_fn(bits, |index| bytes.chunks(8).nth(index).map_or(0, word))
    }

    /// Reads digits with an optional minus sign, wrapping to `bits`.
    pub fn parse(bits: u32, text: &str, radix: u32) -> Option<Self> {
        let digits = text.strip_prefix('-');
        let magnitude = Self::from_big(bits, &BigUint::parse_bytes(digits.unwrap_or(text).as_bytes(), radix)?);
        Some(if digits.is_some() { -&magnitude } else { magnitude })
    }

    pub fn zero(bits: u32) -> Self {
        Self::from_u64(bits, 0)
    }

    pub fn one(bits: u32) -> Self {
        Self::from_u64(bits, 1)
    }

    pub fn all_ones(bits: u32) -> Self {
        Self::from_i64(bits, -1)
    }

    /// The value with only its lowest `count` bits set.
    pub fn low_mask(bits: u32, count: u32) -> Self {
        !&Self::all_ones(bits).shl(count)
    }

    pub fn signed_min(bits: u32) -> Self {
        Self::one(bits).shl(bits - 1)
    }

    pub fn signed_max(bits: u32) -> Self {
        Self::low_mask(bits, bits - 1)
    }

    #[inline]
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// Least significant first, zero-extended to whole words.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Least significant first, zero-extended to whole bytes.
    pub fn le_bytes(&self) -> impl Iterator<Item = u8> {
        self.words.iter().flat_map(|word| word.to_le_bytes()).take(self.bits.div_ceil(8) as usize)
    }

    #[inline]
    fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    #[inline]
    pub fn low_u64(&self) -> u64 {
        self.words[0]
    }

    #[inline]
    pub fn low_u128(&self) -> u128 {
        u128::from(self.word(1)) << 64 | u128::from(self.words[0])
    }

    /// The unsigned value, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        self.words[1..].iter().all(|&word| word == 0).then_some(self.words[0])
    }

    /// The signed value, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        (self.bits - self.sign_bits() < 64).then(|| self.sext(64).low_u64() as i64)
    }

    #[inline]
    pub fn bit(&self, index: u32) -> bool {
        self.word(index as usize / 64) >> (index % 64) & 1 != 0
    }

    #[inline]
    pub fn is_negative(&self) -> bool {
        self.bit(self.bits - 1)
    }

    #[inline]
    pub fn is_zero(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    pub fn is_one(&self) -> bool {
        self.to_u64() == Some(1)
    }

    pub fn is_all_ones(&self) -> bool {
        self.count_ones() == self.bits
    }

    pub fn is_signed_min(&self) -> bool {
        self.trailing_zeros() == self.bits - 1
    }

    pub fn is_power_of_two(&self) -> bool {
        self.count_ones() == 1
    }

    pub fn count_ones(&self) -> u32 {
        self.words.iter().map(|word| word.count_ones()).sum()
    }

    /// The number of bits that the unsigned value needs.
    pub fn active_bits(&self) -> u32 {
        let top = self.words.iter().rposition(|&word| word != 0);
        top.map_or(0, |index| 64 * index as u32 + 64 - self.words[index].leading_zeros())
    }

    pub fn leading_zeros(&self) -> u32 {
        self.bits - self.active_bits()
    }

    pub fn trailing_zeros(&self) -> u32 {
        let lowest = self.words.iter().position(|&word| word != 0);
        lowest.map_or(self.bits, |index| 64 * index as u32 + self.words[index].trailing_zeros())
    }

    /// How many of the top bits equal the sign bit, itself included.
    pub fn sign_bits(&self) -> u32 {
        if self.is_negative() { (!self).leading_zeros() } else { self.leading_zeros() }
    }

    /// Zero-extends or truncates.
    pub fn zext(&self, bits: u32) -> Self {
        Self::from_words(bits, &self.words)
    }

    /// Sign-extends or truncates.
    pub fn sext(&self, bits: u32) -> Self {
        if self.is_negative() { !&(!self).zext(bits) } else { self.zext(bits) }
    }

    /// A shift by the width or more leaves zero.
    pub fn shl(&self, count: u32) -> Self {
        let (skip, count) = (count as usize / 64, count % 64);
        let word = |index: usize, back: usize| index.checked_sub(back).map_or(0, |index| self.word(index));
        Self::from_fn(self.bits, |index| word(index, skip) << count | word(index, skip + 1).unbounded_shr(64 - count))
    }

    pub fn lshr(&self, count: u32) -> Self {
        self.extract(count, self.bits)
    }

    pub fn ashr(&self, count: u32) -> Self {
        if self.is_negative() { !&(!self).lshr(count) } else { self.lshr(count) }
    }

    /// The `bits` bits that start at bit `offset`.
    pub fn extract(&self, offset: u32, bits: u32) -> Self {
        let (skip, count) = (offset as usize / 64, offset % 64);
        Self::from_fn(bits, |index| {
            self.word(index + skip) >> count | self.word(index + skip + 1).unbounded_shl(64 - count)
        })
    }

    pub fn reverse_bits(&self) -> Self {
        let count = self.words.len();
        let reversed = Self::from_fn(64 * count as u32, |index| self.words[count - 1 - index].reverse_bits());
        reversed.extract(reversed.bits - self.bits, self.bits)
    }

    pub fn swap_bytes(&self) -> Self {
        let count = self.words.len();
        let swapped = Self::from_fn(64 * count as u32, |index| self.words[count - 1 - index].swap_bytes());
        swapped.extract(swapped.bits - self.bits, self.bits)
    }

    /// The magnitude; the signed minimum is its own.
    pub fn abs(&self) -> Self {
        if self.is_negative() { -self } else { self.clone() }
    }

    pub fn unsigned_cmp(&self, other: &Self) -> Ordering {
        self.words.iter().rev().cmp(other.words.iter().rev())
    }

    pub fn signed_cmp(&self, other: &Self) -> Ordering {
        other.is_negative().cmp(&self.is_negative()).then_with(|| self.unsigned_cmp(other))
    }

    /// The unsigned quotient and remainder, unless `divisor` is zero.
    pub fn unsigned_div_rem(&self, divisor: &Self) -> Option<(Self, Self)> {
        (!divisor.is_zero()).then(|| {
            (self.combine(divisor, |a, b| a / b, |a, b| a / b), self.combine(divisor, |a, b| a % b, |a, b| a % b))
        })
    }

    /// The quotient rounded towards zero and its remainder, unless `divisor` is zero or the quotient overflows.
    pub fn signed_div_rem(&self, divisor: &Self) -> Option<(Self, Self)> {
        if self.is_signed_min() && divisor.is_all_ones() {
            return None;
        }
        let (quotient, remainder) = self.abs().unsigned_div_rem(&divisor.abs())?;
        let signed = |magnitude: Self, negative| if negative { -&magnitude } else { magnitude };
        Some((signed(quotient, self.is_negative() != divisor.is_negative()), signed(remainder, self.is_negative())))
    }

    /// Writes the signed value in decimal.
    pub fn to_signed_string(&self) -> String {
        format!("{}{}", if self.is_negative() { "-" } else { "" }, self.abs())
    }

    #[inline]
    fn combine(&self, other: &Self, small: impl Fn(u128, u128) -> u128, big: fn(BigUint, BigUint) -> BigUint) -> Self {
        if self.bits <= 128 {
            Self::from_u128(self.bits, small(self.low_u128(), other.low_u128()))
        } else {
            Self::from_big(self.bits, &big(self.to_big(), other.to_big()))
        }
    }

    fn to_big(&self) -> BigUint {
        BigUint::from_bytes_le(&self.le_bytes().collect::<Vec<_>>())
    }

    fn from_big(bits: u32, value: &BigUint) -> Self {
        Self::from_words(bits, &value.to_u64_digits())
    }
}

macro_rules! binary_operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl $trait for &WideInt {
            type Output = WideInt;

            #[inline]
            fn $method(self, $b: Self) -> WideInt {
                let $a = self;
                $result
            }
        }
    )*};
}

binary_operators! {
    Add add |a, b| a.combine(b, u128::wrapping_add, |a, b| a + b);
    Sub sub |a, b| !&(&!a + b);
    Mul mul |a, b| a.combine(b, u128::wrapping_mul, |a, b| a * b);
    BitAnd bitand |a, b| WideInt::from_fn(a.bits, |index| a.words[index] & b.words[index]);
    BitOr bitor |a, b| WideInt::from_fn(a.bits, |index| a.words[index] | b.words[index]);
    BitXor bitxor |a, b| WideInt::from_fn(a.bits, |index| a.words[index] ^ b.words[index]);
}

impl Not for &WideInt {
    type Output = WideInt;

    #[inline]
    fn not(self) -> WideInt {
        WideInt::from_fn(self.bits, |index| !self.words[index])
    }
}

impl Neg for &WideInt {
    type Output = WideInt;

    fn neg(self) -> WideInt {
        &WideInt::zero(self.bits) - self
    }
}

/// The unsigned value in decimal.
impl std::fmt::Display for WideInt {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.bits <= 128 { self.low_u128().fmt(out) } else { self.to_big().fmt(out) }
    }
}

impl std::fmt::Debug for WideInt {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "i{} {}", self.bits, self.to_signed_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_native_integers_at_every_larger_width() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let (a, b) = (random.i64(..) >> random.u32(..64), random.i64(..) >> random.u32(..64));
            let (bits, count) = (random.u32(128..300), random.u32(..64));
            let wide = |value: i128| WideInt::from_i128(bits, value);
            let (x, y) = (wide(a.into()), wide(b.into()));
            assert_eq!((x.to_i64(), x.signed_cmp(&y)), (Some(a), a.cmp(&b)));
            assert_eq!(x.zext(64).swap_bytes().low_u64(), a.swap_bytes() as u64);
            assert_eq!(x.zext(32).reverse_bits().low_u64(), u64::from((a as u32).reverse_bits()));
            assert_eq!(x.zext(64).sext(bits), x);
            let (a, b) = (i128::from(a), i128::from(b));
            assert_eq!([&x + &y, &x - &y, &x * &y, &x ^ &y], [a + b, a - b, a * b, a ^ b].map(wide));
            assert_eq!([x.shl(count), x.ashr(count)], [a << count, a >> count].map(wide));
            assert_eq!(x.signed_div_rem(&y), (b != 0).then(|| (wide(a / b), wide(a % b))));
            assert_eq!(WideInt::parse(bits, &x.to_signed_string(), 10), Some(x));
        }
    }
}
