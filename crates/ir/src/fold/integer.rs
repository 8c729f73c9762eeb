//! Integer operations on known operands.

use super::Outcome;
use crate::{Flags, IntPredicate, Intrinsic, Op, Opcode};
use terrace_support::WideInt;

pub(super) fn evaluate(op: Op, operands: &[WideInt]) -> Outcome {
    let has = |flag| op.flags.contains(flag);
    let unless = |poison: bool, value| if poison { Outcome::Poison } else { Outcome::Value(value) };
    let width = op.ty.width();
    match (op.opcode, operands) {
        (Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl, [x, y]) => {
            if op.opcode == Opcode::Shl && shift_count(y).is_none() {
                return Outcome::Poison;
            }
            let wraps = |flag, signed| has(flag) && overflows(op.opcode, signed, x, y);
            unless(wraps(Flags::NSW, true) || wraps(Flags::NUW, false), wrapping(op.opcode, x, y))
        }
        (Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem, [x, y]) => {
            match if matches!(op.opcode, Opcode::SDiv | Opcode::SRem) {
                x.signed_div_rem(y)
            } else {
                x.unsigned_div_rem(y)
            } {
                None => Outcome::Undefined,
                Some((_, remainder)) if matches!(op.opcode, Opcode::URem | Opcode::SRem) => Outcome::Value(remainder),
                Some((quotient, remainder)) => unless(has(Flags::EXACT) && !remainder.is_zero(), quotient),
            }
        }
        (Opcode::LShr | Opcode::AShr, [x, y]) => shift_count(y).map_or(Outcome::Poison, |count| {
            let shifted = if op.opcode == Opcode::LShr { x.lshr(count) } else { x.ashr(count) };
            unless(has(Flags::EXACT) && x.trailing_zeros() < count, shifted)
        }),
        (Opcode::And, [x, y]) => Outcome::Value(x & y),
        (Opcode::Or, [x, y]) => unless(has(Flags::DISJOINT) && !(x & y).is_zero(), x | y),
        (Opcode::Xor, [x, y]) => Outcome::Value(x ^ y),
        (Opcode::Trunc, [x]) => {
            let loses =
                has(Flags::NUW) && x.active_bits() > width || has(Flags::NSW) && x.bits() - x.sign_bits() >= width;
            unless(loses, x.zext(width))
        }
        (Opcode::ZExt, [x]) => unless(has(Flags::NNEG) && x.is_negative(), x.zext(width)),
        (Opcode::SExt, [x]) => Outcome::Value(x.sext(width)),
        (Opcode::ICmp, [x, y]) => unless(
            has(Flags::SAME_SIGN) && x.is_negative() != y.is_negative(),
            WideInt::from_u64(1, compare(op.int_predicate(), x, y).into()),
        ),
        _ => op.intrinsic().map_or(Outcome::Unknown, |which| intrinsic(which, width, operands)),
    }
}

fn shift_count(count: &WideInt) -> Option<u32> {
    count.to_u64().filter(|&small| small < count.bits().into()).map(|small| small as u32)
}

fn compare(predicate: IntPredicate, x: &WideInt, y: &WideInt) -> bool {
    predicate.holds(if predicate.is_signed() { x.signed_cmp(y) } else { x.unsigned_cmp(y) })
}

fn wrapping(opcode: Opcode, x: &WideInt, y: &WideInt) -> WideInt {
    match opcode {
        Opcode::Add => x + y,
        Opcode::Sub => x - y,
        Opcode::Mul => x * y,
        _ => x.shl(y.low_u64() as u32),
    }
}

/// The result in twice the width, where it is exact.
fn exact(opcode: Opcode, signed: bool, x: &WideInt, y: &WideInt) -> WideInt {
    let widen = |value: &WideInt| if signed { value.sext(2 * value.bits()) } else { value.zext(2 * value.bits()) };
    wrapping(opcode, &widen(x), &widen(y))
}

fn overflows(opcode: Opcode, signed: bool, x: &WideInt, y: &WideInt) -> bool {
    let exact = exact(opcode, signed, x, y);
    if signed { exact.sign_bits() <= x.bits() } else { exact.active_bits() > x.bits() }
}

fn intrinsic(which: Intrinsic, width: u32, operands: &[WideInt]) -> Outcome {
    use Intrinsic::*;
    let count = |count: u32| WideInt::from_u64(width, count.into());
    if let (Some((opcode, signed)), [x, y]) = (which.checked_operation(), operands) {
        return Outcome::Checked(wrapping(opcode, x, y), overflows(opcode, signed, x, y));
    }
    if let (Some(predicate), [x, y]) = (which.selecting_predicate(), operands) {
        return Outcome::Value(if compare(predicate, x, y) { x } else { y }.clone());
    }
    Outcome::Value(match (which, operands) {
        (Abs, [x, strict]) if x.is_signed_min() && !strict.is_zero() => return Outcome::Poison,
        (Ctlz | Cttz, [x, strict]) if x.is_zero() && !strict.is_zero() => return Outcome::Poison,
        (SShlSat | UShlSat, [_, y]) if shift_count(y).is_none() => return Outcome::Poison,
        (Abs, [x, _]) => x.abs(),
        (Ctlz, [x, _]) => count(x.leading_zeros()),
        (Cttz, [x, _]) => count(x.trailing_zeros()),
        (Ctpop, [x]) => count(x.count_ones()),
        (Bswap, [x]) => x.swap_bytes(),
        (BitReverse, [x]) => x.reverse_bits(),
        (SCmp, [x, y]) => WideInt::from_i64(width, x.signed_cmp(y) as i64),
        (UCmp, [x, y]) => WideInt::from_i64(width, x.unsigned_cmp(y) as i64),
        (Fshl | Fshr, [high, low, amount]) => {
            let amount = amount.unsigned_div_rem(&count(width)).map_or(0, |(_, rest)| rest.low_u64() as u32);
            let left = if which == Fshl { amount } else { width - amount };
            &high.shl(left) | &low.lshr(width - left)
        }
        (SAddSat | UAddSat | SSubSat | USubSat | SShlSat | UShlSat, [x, y]) => {
            let signed = matches!(which, SAddSat | SSubSat | SShlSat);
            let opcode = match which {
                SAddSat | UAddSat => Opcode::Add,
                SSubSat | USubSat => Opcode::Sub,
                _ => Opcode::Shl,
            };
            match (overflows(opcode, signed, x, y), signed, exact(opcode, signed, x, y).is_negative()) {
                (false, ..) => wrapping(opcode, x, y),
                (_, true, true) => WideInt::signed_min(width),
                (_, true, false) => WideInt::signed_max(width),
                _ if which == USubSat => WideInt::zero(width),
                _ => WideInt::all_ones(width),
            }
        }
        (Expect | ExpectWithProbability, [x, ..]) => x.clone(),
        _ => return Outcome::Unknown,
    })
}

impl Intrinsic {
    /// The operation of a `with.overflow` intrinsic, and whether it is signed.
    pub fn checked_operation(self) -> Option<(Opcode, bool)> {
        Some(match self {
            Self::SAddWithOverflow | Self::UAddWithOverflow => (Opcode::Add, self == Self::SAddWithOverflow),
            Self::SSubWithOverflow | Self::USubWithOverflow => (Opcode::Sub, self == Self::SSubWithOverflow),
            Self::SMulWithOverflow | Self::UMulWithOverflow => (Opcode::Mul, self == Self::SMulWithOverflow),
            _ => return None,
        })
    }

    /// The comparison under which an integer minimum or maximum is its first operand.
    pub fn selecting_predicate(self) -> Option<IntPredicate> {
        Some(match self {
            Self::SMin => IntPredicate::Slt,
            Self::SMax => IntPredicate::Sgt,
            Self::UMin => IntPredicate::Ult,
            Self::UMax => IntPredicate::Ugt,
            _ => return None,
        })
    }
}
