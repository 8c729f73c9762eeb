//! The quick loop's operations on words. Each gives `None` where the result is not plainly defined.

use super::decode::Width;
use terrace_ir::{Flags, FloatPredicate, IntPredicate, Opcode};

impl Width {
    #[inline(always)]
    fn truncate(self, bits: u64) -> u64 {
        bits << self.0 >> self.0
    }

    #[inline(always)]
    pub fn signed(self, bits: u64) -> i64 {
        (bits << self.0) as i64 >> self.0
    }
}

#[inline(always)]
pub(super) fn integer(opcode: Opcode, flags: Flags, width: Width, x: u64, y: u64) -> Option<u64> {
    let (a, b, has) = (width.signed(x), width.signed(y), |flag| flags.contains(flag));
    // The result, given what it would be for unsigned and for signed operands without wrapping.
    let wrapping = |result: u64, unsigned: Option<u64>, signed: Option<i64>| {
        let result = width.truncate(result);
        let wraps =
            has(Flags::NUW) && unsigned != Some(result) || has(Flags::NSW) && signed != Some(width.signed(result));
        (!wraps).then_some(result)
    };
    let count = || (y < u64::from(64 - width.0)).then_some(y as u32);
    let exactly = |result: u64, rest: u64| (rest == 0 || !has(Flags::EXACT)).then_some(width.truncate(result));
    match opcode {
        Opcode::Add => wrapping(x.wrapping_add(y), x.checked_add(y), a.checked_add(b)),
        Opcode::Sub => wrapping(x.wrapping_sub(y), x.checked_sub(y), a.checked_sub(b)),
        Opcode::Mul => wrapping(x.wrapping_mul(y), x.checked_mul(y), a.checked_mul(b)),
        Opcode::And => Some(x & y),
        Opcode::Or => (x & y == 0 || !has(Flags::DISJOINT)).then_some(x | y),
        Opcode::Xor => Some(x ^ y),
        Opcode::Shl => count().and_then(|n| {
            wrapping(x << n, Some(x << n).filter(|up| up >> n == x), Some(a << n).filter(|up| up >> n == a))
        }),
        Opcode::LShr => count().and_then(|n| exactly(x >> n, x & !(u64::MAX << n))),
        Opcode::AShr => count().and_then(|n| exactly((a >> n) as u64, x & !(u64::MAX << n))),
        Opcode::UDiv => exactly(x.checked_div(y)?, x % y),
        Opcode::URem => x.checked_rem(y),
        _ if b == 0 || b == -1 => None,
        Opcode::SDiv => exactly((a / b) as u64, (a % b) as u64),
        _ => Some(width.truncate((a % b) as u64)),
    }
}

#[inline(always)]
pub(super) fn compare(predicate: IntPredicate, width: Width, x: u64, y: u64) -> u64 {
    let ordering = if predicate.is_signed() { width.signed(x).cmp(&width.signed(y)) } else { x.cmp(&y) };
    // For each predicate, a bit each for less, equal and greater.
    const ACCEPTED: [u8; 10] = [2, 5, 4, 6, 1, 3, 4, 6, 1, 3];
    (ACCEPTED[predicate as usize] >> (ordering as i8 + 1) & 1).into()
}

#[inline(always)]
fn number(is_double: bool, bits: u64) -> f64 {
    if is_double { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
}

/// Which NaN the host makes must not show.
#[inline(always)]
fn bits_of(is_double: bool, number: f64) -> Option<u64> {
    (!number.is_nan()).then(|| if is_double { number.to_bits() } else { (number as f32).to_bits().into() })
}

/// A double has more than twice a float's digits, so rounding these results twice is the same as rounding once.
#[inline(always)]
pub(super) fn float(opcode: Opcode, is_double: bool, x: u64, y: u64) -> Option<u64> {
    let (x, y) = (number(is_double, x), number(is_double, y));
    let result = match opcode {
        Opcode::FAdd => x + y,
        Opcode::FSub => x - y,
        Opcode::FMul => x * y,
        Opcode::FDiv => x / y,
        _ => -x,
    };
    bits_of(is_double, result)
}

#[inline(always)]
pub(super) fn float_compare(predicate: FloatPredicate, is_double: bool, x: u64, y: u64) -> u64 {
    predicate.holds(number(is_double, x).partial_cmp(&number(is_double, y))).into()
}

#[inline(always)]
pub(super) fn cast(opcode: Opcode, flags: Flags, from: Width, to: Width, bits: u64) -> Option<u64> {
    let (signed, result, has) = (from.signed(bits), to.truncate(bits), |flag| flags.contains(flag));
    match opcode {
        _ if has(Flags::NNEG) && signed < 0 => None,
        Opcode::Trunc if has(Flags::NUW) && result != bits || has(Flags::NSW) && to.signed(result) != signed => None,
        Opcode::SExt => Some(to.truncate(signed as u64)),
        Opcode::FPExt | Opcode::FPTrunc => bits_of(to.0 == 0, number(from.0 == 0, bits)),
        Opcode::SIToFP => Some(if to.0 == 0 { (signed as f64).to_bits() } else { (signed as f32).to_bits().into() }),
        Opcode::UIToFP => Some(if to.0 == 0 { (bits as f64).to_bits() } else { (bits as f32).to_bits().into() }),
        Opcode::FPToSI | Opcode::FPToUI => {
            let whole = Some(number(from.0 == 0, bits)).filter(|number| number.abs() < 9e18)? as i64;
            let result = to.truncate(whole as u64);
            let fits = if opcode == Opcode::FPToSI {
                to.signed(result) == whole
            } else {
                whole >= 0 && result == whole as u64
            };
            fits.then_some(result)
        }
        _ => Some(result),
    }
}
