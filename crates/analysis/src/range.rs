//! Intervals of integers that may wrap around, so that one form serves signed and unsigned facts.

use crate::KnownBits;
use terrace_ir::{IntPredicate, low_mask, sign_extend};

/// The numbers `first, first + 1, .., first + span`, modulo two to the `width`. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub first: u64,
    pub span: u64,
    /// At most 64.
    pub width: u32,
}

impl Range {
    #[inline]
    pub fn full(width: u32) -> Self {
        Self { first: 0, span: low_mask(width), width }
    }

    #[inline]
    pub fn single(width: u32, value: u64) -> Self {
        Self::inclusive(width, value, value)
    }

    #[inline]
    pub fn inclusive(width: u32, first: u64, last: u64) -> Self {
        Self { first: first & low_mask(width), span: last.wrapping_sub(first) & low_mask(width), width }
    }

    /// The wrapped values of the exact numbers from `min` to `max`.
    pub fn of_exact(width: u32, min: i128, max: i128) -> Self {
        let fits = max.checked_sub(min).is_some_and(|span| (0..=low_mask(width).into()).contains(&span));
        if fits { Self::inclusive(width, min as u64, max as u64) } else { Self::full(width) }
    }

    pub fn of_bits(known: KnownBits) -> Self {
        Self::inclusive(known.width, known.one, known.max())
    }

    /// The `x` for which `x predicate y` holds for some `y` in this range; `None` if there is none.
    pub fn allowed_by(self, predicate: IntPredicate) -> Option<Self> {
        let signed = predicate.is_signed();
        let ((min, max), (lowest, highest)) = (self.bounds(signed), Self::full(self.width).bounds(signed));
        let (first, last) = match predicate.unsigned() {
            IntPredicate::Eq => return Some(self),
            IntPredicate::Ne => return if self.span == 0 { self.complement() } else { Some(Self::full(self.width)) },
            IntPredicate::Ult => (lowest, max - 1),
            IntPredicate::Ule => (lowest, max),
            IntPredicate::Ugt => (min + 1, highest),
            _ => (min, highest),
        };
        (first <= last).then(|| Self::inclusive(self.width, first as u64, last as u64))
    }

    /// The answer of `x predicate y`, if it is the same for every `x` in this range and `y` in `other`.
    pub fn decide(self, predicate: IntPredicate, other: Self) -> Option<bool> {
        if predicate.is_equality() {
            let surely_equal = self.span == 0 && self == other;
            return (surely_equal || self.is_disjoint(other))
                .then_some(surely_equal == (predicate == IntPredicate::Eq));
        }
        let (left, right) = (self.bounds(predicate.is_signed()), other.bounds(predicate.is_signed()));
        let at_one_end = predicate.holds(left.0.cmp(&right.1));
        (at_one_end == predicate.holds(left.1.cmp(&right.0))).then_some(at_one_end)
    }

    /// The canonical comparison with a constant that accepts exactly this range, which is not full.
    pub fn as_compare(self) -> Option<(IntPredicate, u64)> {
        let (before, after) = (self.first.wrapping_sub(1) & self.mask(), self.last().wrapping_add(1) & self.mask());
        let sign = 1 << (self.width - 1);
        Some(match () {
            () if self.span == 0 => (IntPredicate::Eq, self.first),
            () if before == after => (IntPredicate::Ne, after),
            () if self.first == sign => (IntPredicate::Slt, after),
            () if after == sign => (IntPredicate::Sgt, before),
            () if self.first == 0 => (IntPredicate::Ult, after),
            () if after == 0 => (IntPredicate::Ugt, before),
            () => return None,
        })
    }

    /// How many top bits of every member equal its sign bit, itself included.
    pub fn sign_bits(self) -> u32 {
        let (min, max) = self.signed();
        ((min ^ min >> 63) | (max ^ max >> 63)).leading_zeros() - (64 - self.width)
    }

    #[inline]
    fn mask(self) -> u64 {
        low_mask(self.width)
    }

    #[inline]
    pub fn last(self) -> u64 {
        self.first.wrapping_add(self.span) & self.mask()
    }

    #[inline]
    pub fn is_full(self) -> bool {
        self.span == self.mask()
    }

    pub fn as_single(self) -> Option<u64> {
        (self.span == 0).then_some(self.first)
    }

    #[inline]
    pub fn contains(self, value: u64) -> bool {
        value.wrapping_sub(self.first) & self.mask() <= self.span
    }

    pub fn covers(self, other: Self) -> bool {
        let start = other.first.wrapping_sub(self.first) & self.mask();
        self.is_full() || start.checked_add(other.span).is_some_and(|end| end <= self.span)
    }

    pub fn is_disjoint(self, other: Self) -> bool {
        !self.contains(other.first) && !other.contains(self.first)
    }

    /// All other numbers, if there are any.
    pub fn complement(self) -> Option<Self> {
        (!self.is_full()).then(|| Self::inclusive(self.width, self.last().wrapping_add(1), self.first.wrapping_sub(1)))
    }

    /// The smallest and largest member, read as unsigned.
    pub fn unsigned(self) -> (u64, u64) {
        if self.first <= self.last() { (self.first, self.last()) } else { (0, self.mask()) }
    }

    /// The smallest and largest member, read as signed.
    pub fn signed(self) -> (i64, i64) {
        let (first, last) = (sign_extend(self.first, self.width), sign_extend(self.last(), self.width));
        let max = (self.mask() >> 1) as i64;
        if first <= last { (first, last) } else { (!max, max) }
    }

    /// `signed` or `unsigned`, as numbers that have room for arithmetic.
    pub fn bounds(self, signed: bool) -> (i128, i128) {
        if signed {
            (self.signed().0.into(), self.signed().1.into())
        } else {
            (self.unsigned().0.into(), self.unsigned().1.into())
        }
    }

    pub fn is_non_negative(self) -> bool {
        self.signed().0 >= 0
    }

    pub fn known_bits(self) -> KnownBits {
        let (min, max) = self.unsigned();
        KnownBits::between(self.width, min, max)
    }

    /// The smallest range that holds both.
    pub fn union(self, other: Self) -> Self {
        let bridges = [
            self,
            other,
            Self::inclusive(self.width, self.first, other.last()),
            Self::inclusive(self.width, other.first, self.last()),
        ];
        let holding = bridges.into_iter().filter(|range| range.covers(self) && range.covers(other));
        holding.min_by_key(|range| range.span).unwrap_or(Self::full(self.width))
    }

    /// The union, if that adds no number.
    pub fn exact_union(self, other: Self) -> Option<Self> {
        let touches = |a: Self, b: Self| a.contains(b.first) || a.contains(b.first.wrapping_sub(1));
        (touches(self, other) || touches(other, self)).then(|| self.union(other))
    }

    /// A range that holds all common members; `None` if there are none.
    pub fn intersect(self, other: Self) -> Option<Self> {
        match (self.contains(other.first), other.contains(self.first)) {
            (false, false) => None,
            (true, true) => Some(if self.span <= other.span { self } else { other }),
            (true, false) => {
                Some(if self.covers(other) { other } else { Self::inclusive(self.width, other.first, self.last()) })
            }
            (false, true) => other.intersect(self),
        }
    }

    /// Like `intersect`, for two facts about one value: where they conflict the code is dead, and either serves.
    #[inline]
    pub fn both(self, other: Self) -> Self {
        self.intersect(other).unwrap_or(self)
    }

    pub fn offset(self, amount: u64) -> Self {
        Self { first: self.first.wrapping_add(amount) & self.mask(), ..self }
    }

    pub fn plus(self, other: Self) -> Self {
        match self.span.checked_add(other.span) {
            Some(span) if span <= self.mask() => Self { span, ..self.offset(other.first) },
            _ => Self::full(self.width),
        }
    }

    pub fn negated(self) -> Self {
        Self::inclusive(self.width, self.last().wrapping_neg(), self.first.wrapping_neg())
    }

    /// Extends by zeros or by the sign.
    pub fn extend(self, width: u32, signed: bool) -> Self {
        let (min, max) = self.bounds(signed);
        Self::of_exact(width, min, max)
    }

    pub fn trunc(self, width: u32) -> Self {
        Self::of_exact(width, self.first.into(), i128::from(self.first) + i128::from(self.span))
    }

    /// Whether all exact numbers from `min` to `max` can be represented.
    pub fn fits(width: u32, signed: bool, (min, max): (i128, i128)) -> bool {
        let (lowest, highest) = Self::full(width).bounds(signed);
        lowest <= min && max <= highest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_operations_are_sound_at_three_bits() {
        let all = || (0..64).map(|n| Range { first: n / 8, span: n % 8, width: 3 });
        let set = |range: Range| (0..8).filter(|&n| range.contains(n)).fold(0u8, |set, n| set | 1 << n);
        for (a, b) in all().flat_map(|a| all().map(move |b| (a, b))) {
            let (x, y) = (set(a), set(b));
            assert_eq!((a.covers(b), a.is_disjoint(b)), (y & !x == 0, x & y == 0));
            assert_eq!(a.complement().map_or(0, set), !x);
            assert_eq!((x | y) & !set(a.union(b)), 0);
            assert_eq!(x & y & !a.intersect(b).map_or(0, set), 0);
            assert!(a.exact_union(b).is_none_or(|union| set(union) == x | y), "{a:?} {b:?}");
            for n in (0..8).filter(|&n| a.contains(n)) {
                assert!((a.unsigned().0..=a.unsigned().1).contains(&n));
                assert!((a.signed().0..=a.signed().1).contains(&sign_extend(n, 3)));
                assert!(a.trunc(2).contains(n) && a.negated().contains(n.wrapping_neg()));
                assert!((0..8).filter(|&m| b.contains(m)).all(|m| a.plus(b).contains(n + m)));
            }
        }
    }
}
