//! The operations on pairs of words, for a target without a carry flag.

use super::*;

impl Legalizer<'_> {
    /// Any other [`Low`] operation is kept.
    pub fn expand_on_words(&mut self, inst: Inst, op: Op) -> Action {
        let (operands, b) = (self.operand_list(inst), &mut self.b);
        let [low, high] = match (Low::of(op), &*operands) {
            (Some(which @ (Low::AddWide | Low::SubWide)), &[left_low, left_high, right_low, right_high]) => {
                let opcode = if which == Low::AddWide { Opcode::Add } else { Opcode::Sub };
                let (low, high) = (b.binary(opcode, left_low, right_low), b.binary(opcode, left_high, right_high));
                let carries = b.icmp(IntPredicate::Ult, if which == Low::AddWide { low } else { left_low }, right_low);
                let carry = b.cast(Opcode::ZExt, carries, Type::I64);
                [low, b.binary(opcode, high, carry)]
            }
            (Some(Low::CompareWide), &[left_low, left_high, right_low, right_high]) => {
                let predicate = IntPredicate::ALL[op.extra as usize];
                let (by_low, by_high) =
                    (b.icmp(predicate.unsigned(), left_low, right_low), b.icmp(predicate, left_high, right_high));
                let is_tied = b.icmp(IntPredicate::Eq, left_high, right_high);
                return Action::Replace(b.select(is_tied, by_low, by_high));
            }
            (Some(Low::MulWide), &[left, right]) => [b.mul(left, right), upper_product(b, left, right, op.extra == 1)],
            _ => return Action::Keep,
        };
        Action::Replace(self.pair(op.ty, low, high))
    }
}

/// Long multiplication with two digits of 32 bits.
fn upper_product(b: &mut Builder, left: Value, right: Value, is_signed: bool) -> Value {
    let digits =
        |b: &mut Builder, word| [b.binary_int(Opcode::And, word, 0xFFFF_FFFF), b.binary_int(Opcode::LShr, word, 32)];
    let add_product = |b: &mut Builder, sum, first, second| {
        let product = b.mul(first, second);
        b.add(product, sum)
    };
    let ([left_low, left_high], [right_low, right_high]) = (digits(b, left), digits(b, right));
    let lowest = b.mul(left_low, right_low);
    let carry = digits(b, lowest)[1];
    let first = add_product(b, carry, left_high, right_low);
    let [middle, first_carry] = digits(b, first);
    let second = add_product(b, middle, left_low, right_high);
    let second_carry = digits(b, second)[1];
    let carries = b.add(first_carry, second_carry);
    let mut upper = add_product(b, carries, left_high, right_high);
    // A negative factor was read as 2^64 too much.
    for (factor, other) in [(left, right), (right, left)].into_iter().filter(|_| is_signed) {
        let sign = b.binary_int(Opcode::AShr, factor, 63);
        upper = add_product(b, upper, sign, other);
    }
    upper
}
