//! Constants as rules see them: a scalar, or the one lane of a splat.

use super::Rewriter;
use terrace_analysis::Range;
use terrace_ir::{IntPredicate, Type, Value, low_mask, sign_extend};

/// An integer of at most 64 bits, with wrapping arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Const {
    /// Zero-extended.
    pub value: u64,
    pub ty: Type,
}

impl Const {
    #[inline]
    pub fn extract(cx: &Rewriter<'_>, value: Value) -> Option<Self> {
        let number = value.as_small_int().or_else(|| cx.module.as_i64(cx.module.splat_lane(value)))?;
        let ty = cx.module.type_of(value);
        (ty.width() <= 64).then(|| Self::new(ty, number as u64))
    }

    #[inline]
    pub fn new(ty: Type, value: u64) -> Self {
        Self { value: value & low_mask(ty.width()), ty }
    }

    #[inline]
    pub fn with(self, value: u64) -> Self {
        Self::new(self.ty, value)
    }

    pub fn ones(self) -> Self {
        self.with(u64::MAX)
    }

    pub fn bits(self) -> u32 {
        self.ty.width()
    }

    pub fn signed(self) -> i64 {
        sign_extend(self.value, self.bits())
    }

    fn exact(self, signed: bool) -> i128 {
        if signed { self.signed().into() } else { self.value.into() }
    }

    fn can_hold(self, number: i128, signed: bool) -> bool {
        Range::fits(self.bits(), signed, (number, number))
    }

    pub fn is_zero(self) -> bool {
        self.value == 0
    }

    pub fn is_negative(self) -> bool {
        self.signed() < 0
    }

    pub fn is_signed_min(self) -> bool {
        self.value == 1 << (self.bits() - 1)
    }

    pub fn is_width(self) -> bool {
        self.value == self.bits().into()
    }

    pub fn is_top_bit_index(self) -> bool {
        self.value == (self.bits() - 1).into()
    }

    /// Whether masking a count by this changes nothing for a rotation.
    pub fn is_count_mask(self) -> bool {
        self.bits().is_power_of_two() && self.is_top_bit_index()
    }

    /// Whether two shift counts add up to the width.
    pub fn completes(self, other: Self) -> bool {
        self.value.checked_add(other.value) == Some(self.bits().into())
    }

    pub fn log2(self) -> Option<Self> {
        self.value.is_power_of_two().then(|| self.with(self.value.trailing_zeros().into()))
    }

    fn count(self) -> Option<u64> {
        (self.value < self.bits().into()).then_some(self.value)
    }

    pub fn shl(self, count: Self) -> Option<Self> {
        Some(self.with(self.value << count.count()?))
    }

    pub fn lshr(self, count: Self) -> Option<Self> {
        Some(self.with(self.value >> count.count()?))
    }

    /// The sum of two shift counts, if it is still one.
    pub fn total_shift(self, other: Self) -> Option<Self> {
        Some(self.count()? + other.count()?).filter(|&total| total < self.bits().into()).map(|total| self.with(total))
    }

    /// A shift to the left, if it loses nothing.
    pub fn scaled(self, count: Self, signed: bool) -> Option<Self> {
        self.shl(count).filter(|shifted| shifted.exact(signed) == self.exact(signed) << count.value)
    }

    pub fn sum_fits(self, other: Self, signed: bool) -> bool {
        self.can_hold(self.exact(signed) + other.exact(signed), signed)
    }

    pub fn difference_fits(self, other: Self, signed: bool) -> bool {
        self.can_hold(self.exact(signed) - other.exact(signed), signed)
    }

    pub fn product_fits(self, other: Self, signed: bool) -> bool {
        self.can_hold(self.exact(signed).saturating_mul(other.exact(signed)), signed)
    }

    /// Zero-extends or truncates.
    pub fn zext(self, ty: Type) -> Self {
        Self::new(ty, self.value)
    }

    /// The same number in a narrower type, if it has one there.
    pub fn fit(self, ty: Type, signed: bool) -> Option<Self> {
        Some(self.zext(ty)).filter(|narrow| narrow.exact(signed) == self.exact(signed))
    }

    /// The `x` for which `x predicate self` holds, unless there are none.
    pub fn accepted_by(self, predicate: IntPredicate) -> Option<Range> {
        Range::single(self.bits(), self.value).allowed_by(predicate)
    }

    /// The comparison of `x` that says what `x + addend predicate self` does.
    pub fn compare_before_adding(self, predicate: IntPredicate, addend: Self) -> Option<(IntPredicate, Self)> {
        let accepted = self.accepted_by(predicate).filter(|range| !range.is_full())?;
        accepted.offset((-addend).value).as_compare().map(|(predicate, bound)| (predicate, self.with(bound)))
    }

    /// Whether `x predicate self` and `x predicate other` differ at most for `x == other`.
    pub fn is_same_bound(self, predicate: IntPredicate, other: Self) -> bool {
        let step = match predicate.unsigned() {
            IntPredicate::Ult | IntPredicate::Uge => -1,
            _ => 1,
        };
        !predicate.is_equality()
            && self.ty == other.ty
            && self.exact(predicate.is_signed()) + step == other.exact(predicate.is_signed())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $compute:expr;)*) => {$(
        impl std::ops::$trait for Const {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with($compute(self.value, other.value))
            }
        }
    )*};
}

operators! {
    Add add u64::wrapping_add;
    Sub sub u64::wrapping_sub;
    Mul mul u64::wrapping_mul;
    BitAnd bitand u64::bitand;
    BitOr bitor u64::bitor;
    BitXor bitxor u64::bitxor;
}

impl std::ops::Not for Const {
    type Output = Self;

    fn not(self) -> Self {
        self.with(!self.value)
    }
}

impl std::ops::Neg for Const {
    type Output = Self;

    fn neg(self) -> Self {
        self.with(self.value.wrapping_neg())
    }
}

/// A `float` or `double`.
#[derive(Clone, Copy, Debug)]
pub struct ConstFloat {
    pub value: f64,
    pub ty: Type,
}

impl ConstFloat {
    pub fn extract(cx: &Rewriter<'_>, value: Value) -> Option<Self> {
        let bits = cx.module.as_bits(cx.module.splat_lane(value))?;
        let ty = cx.module.type_of(value);
        match ty.scalar() {
            Type::F32 => Some(Self { value: f32::from_bits(bits as u32).into(), ty }),
            Type::F64 => Some(Self { value: f64::from_bits(bits as u64), ty }),
            _ => None,
        }
    }

    pub fn bits(self) -> u128 {
        if self.ty.scalar() == Type::F32 { (self.value as f32).to_bits().into() } else { self.value.to_bits().into() }
    }

    /// Tells the two zeros apart.
    pub fn is(self, number: f64) -> bool {
        self.value.to_bits() == number.to_bits()
    }

    /// The reciprocal of a power of two, if both are normal numbers.
    pub fn exact_reciprocal(self) -> Option<Self> {
        let is_normal =
            |number: f64| if self.ty.scalar() == Type::F32 { (number as f32).is_normal() } else { number.is_normal() };
        let is_power_of_two = self.value.to_bits() & low_mask(52) == 0;
        (is_power_of_two && is_normal(self.value) && is_normal(1.0 / self.value))
            .then(|| Self { value: 1.0 / self.value, ..self })
    }
}
