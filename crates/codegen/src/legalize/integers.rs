//! Integers of illegal widths, word by word. One word serves those up to 64 bits.

use super::*;
use IntPredicate::{Eq, Ne, Sge, Slt, Uge, Ult};

/// Multiplication takes code that grows with the square of the width.
const MAX_MULTIPLIED_WORDS: usize = 256;

impl Legalizer<'_> {
    /// The words of an integer, with the top one extended by `ZExt` or `SExt` to fill its type.
    pub(super) fn extended_words(&mut self, value: Value, extension: Opcode) -> Operands {
        let mut words = self.parts(value);
        let last = words.len() - 1;
        let (top, bits) = (words[last], self.b.type_of(value).width() - 64 * last as u32);
        let unused = i64::from(self.b.type_of(top).width() - bits);
        words[last] = match extension {
            _ if unused == 0 => top,
            Opcode::ZExt => self.b.binary_int(Opcode::And, top, low_mask(bits) as i64),
            _ => {
                let raised = self.b.binary_int(Opcode::Shl, top, unused);
                self.b.binary_int(Opcode::AShr, raised, unused)
            }
        };
        words
    }

    /// Does an operation on integers in the wider type `wide`.
    pub fn promote(&mut self, inst: Inst, op: Op, wide: Type) -> Value {
        let is_signed = match op.opcode {
            Opcode::ICmp => op.int_predicate().is_signed(),
            opcode => matches!(opcode, Opcode::SDiv | Opcode::SRem | Opcode::AShr | Opcode::SIToFP),
        };
        let extension = if is_signed { Opcode::SExt } else { Opcode::ZExt };
        let operands: Operands =
            self.operand_list(inst).into_iter().map(|value| self.b.cast(extension, value, wide)).collect();
        if !op.opcode.is_binary() {
            return self.b.build(op, &operands);
        }
        let result = self.b.build(op.with_type(wide).with_flags(op.flags & Flags::EXACT), &operands);
        self.b.cast(Opcode::Trunc, result, op.ty)
    }

    pub(super) fn legalize_integer(&mut self, inst: Inst, op: Op) -> Result<Value> {
        let operands = self.operand_list(inst);
        let source = self.b.type_of(*operands.first().ok_or_else(|| self.unsupported(op))?);
        let words = match op.opcode {
            Opcode::And | Opcode::Or | Opcode::Xor => {
                let pairs = self.parts(operands[0]).into_iter().zip(self.parts(operands[1]));
                pairs.map(|(left, right)| self.b.binary(op.opcode, left, right)).collect()
            }
            Opcode::Add | Opcode::Sub => self.add_words(op.opcode, operands[0], operands[1]),
            Opcode::Mul => self.multiply_words(op, operands[0], operands[1])?,
            Opcode::Shl | Opcode::LShr | Opcode::AShr => self.shift_words(op.opcode, operands[0], operands[1]),
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => return Ok(self.divide_odd(inst, op)),
            Opcode::ICmp => return Ok(self.compare_words(op.int_predicate(), operands[0], operands[1])),
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => self.resize_words(op, operands[0]),
            Opcode::Low if Low::of(op) == Some(Low::AnyExtend) => self.resize_words(op, operands[0]),
            Opcode::PtrToInt | Opcode::PtrToAddr | Opcode::IntToPtr => {
                let middle = self.module.layout.pointer_int(if source.is_ptr() { source } else { op.ty });
                let value = match source.is_ptr() {
                    true => self.b.cast(Opcode::PtrToInt, operands[0], middle),
                    false => self.b.resize(Opcode::ZExt, operands[0], middle),
                };
                return Ok(if source.is_ptr() {
                    self.b.resize(Opcode::ZExt, value, op.ty)
                } else {
                    self.b.cast(op.opcode, value, op.ty)
                });
            }
            Opcode::UIToFP | Opcode::SIToFP | Opcode::FPToUI | Opcode::FPToSI => return self.convert_odd(inst, op),
            Opcode::Intrinsic => return self.expand_intrinsic(inst, op),
            _ => return Err(self.unsupported(op)),
        };
        Ok(self.pack(op.ty, &words))
    }

    pub fn bitcast_through_memory(&mut self, value: Value, ty: Type) -> Value {
        let source = self.b.type_of(value);
        let align = self.module.abi_align(source).max(self.module.abi_align(ty)).min(Align(4));
        let slot = self.b.stack_slot(source, align);
        self.b.store(value, slot, align);
        self.b.load(ty, slot, align)
    }

    fn resize_words(&mut self, op: Op, value: Value) -> Operands {
        let types = self.part_types(op.ty);
        let mut words = match op.opcode {
            Opcode::ZExt | Opcode::SExt => self.extended_words(value, op.opcode),
            _ => self.parts(value),
        };
        let extension = if op.opcode == Opcode::SExt { Opcode::SExt } else { Opcode::ZExt };
        words[0] = self.b.resize(extension, words[0], types[0]);
        let fill = match extension {
            Opcode::SExt if types.len() > words.len() => self.b.binary_int(Opcode::AShr, words[words.len() - 1], 63),
            _ => self.int(Type::I64, 0),
        };
        words.resize(types.len(), fill);
        words
    }

    /// `left ± right` on two words each.
    fn add_pair(&mut self, opcode: Opcode, left: [Value; 2], right: [Value; 2]) -> [Value; 2] {
        if self.module.is_zero(right[0]) {
            return [left[0], self.b.binary(opcode, left[1], right[1])];
        }
        let low = if opcode == Opcode::Add { Low::AddWide } else { Low::SubWide };
        low.build_pair(&mut self.b, 0, &[left, right].concat())
    }

    fn add_words(&mut self, opcode: Opcode, left: Value, right: Value) -> Operands {
        let (left, right, zero) = (self.parts(left), self.parts(right), self.int(Type::I64, 0));
        if let ([left_low, left_high], [right_low, right_high]) = (&*left, &*right) {
            return self.add_pair(opcode, [*left_low, *left_high], [*right_low, *right_high]).into_iter().collect();
        }
        // Each word is worked out in two, whose upper one is the carry: 1, or -1 for a borrow.
        let (mut carry, mut result) = (zero, Operands::new());
        for (index, (&a, &b)) in left.iter().zip(&right).enumerate() {
            if index + 1 == left.len() {
                let sum = self.b.binary(opcode, a, b);
                result.push(if index == 0 { sum } else { self.b.add(sum, carry) });
                break;
            }
            let sum = self.add_pair(opcode, [a, zero], [b, zero]);
            let word;
            [word, carry] = self.add_pair(Opcode::Add, sum, [carry, if opcode == Opcode::Add { zero } else { carry }]);
            result.push(word);
        }
        result
    }

    fn multiply_words(&mut self, op: Op, left: Value, right: Value) -> Result<Operands> {
        let (left, right) = (self.parts(left), self.parts(right));
        let (count, zero) = (left.len(), self.b.int_like(left[0], 0));
        if count > MAX_MULTIPLIED_WORDS {
            return Err(self.unsupported(op));
        }
        if count == 2 && self.is_sign_extended(&left) && self.is_sign_extended(&right) {
            return Ok(Low::MulWide.build_pair(&mut self.b, 1, &[left[0], right[0]]).into_iter().collect());
        }
        let mut result: Operands = (0..count).map(|_| zero).collect();
        for (row, &a) in left.iter().enumerate().filter(|(_, a)| !self.module.is_zero(**a)) {
            let mut carry = zero;
            for (column, &b) in (row..count).zip(&right) {
                if column + 1 == count {
                    let product = self.b.mul(a, b);
                    let sum = self.b.add(result[column], product);
                    result[column] = self.b.add(sum, carry);
                    break;
                }
                let product =
                    if self.module.is_zero(b) { [zero; 2] } else { Low::MulWide.build_pair(&mut self.b, 0, &[a, b]) };
                let sum = self.add_pair(Opcode::Add, product, [result[column], zero]);
                [result[column], carry] = self.add_pair(Opcode::Add, sum, [carry, zero]);
            }
        }
        Ok(result)
    }

    fn is_sign_extended(&self, words: &[Value]) -> bool {
        match self.b.function.defined_by(words[1], Opcode::AShr) {
            Some(shift) => self.operands(shift) == [words[0], self.int(Type::I64, 63)],
            None => self.module.as_i64(words[0]).is_some_and(|low| self.module.as_i64(words[1]) == Some(low >> 63)),
        }
    }

    /// Whole words move through a network of selects, one layer for each bit of the amount; then the bits move.
    fn shift_words(&mut self, opcode: Opcode, value: Value, amount: Value) -> Operands {
        let mut words = match opcode {
            Opcode::Shl => self.parts(value),
            Opcode::LShr => self.extended_words(value, Opcode::ZExt),
            _ => self.extended_words(value, Opcode::SExt),
        };
        let (count, amount) = (words.len(), self.extended_words(amount, Opcode::ZExt)[0]);
        if count == 1 {
            words[0] = self.b.binary(opcode, words[0], amount);
            return words;
        }
        let fill = match opcode {
            Opcode::AShr => self.b.binary_int(Opcode::AShr, words[count - 1], 63),
            _ => self.int(Type::I64, 0),
        };
        // From here on, bits move towards the front.
        if opcode == Opcode::Shl {
            words.reverse();
        }
        let bits = self.b.binary_int(Opcode::And, amount, 63);
        for index in (0..count).filter(|_| !self.module.is_zero(bits)) {
            words[index] = match (words.get(index + 1), opcode) {
                (None, _) => self.b.binary(opcode, words[index], bits),
                (Some(&lower), Opcode::Shl) => {
                    self.b.intrinsic(Intrinsic::Fshl, Type::I64, &[words[index], lower, bits])
                }
                (Some(&higher), _) => self.b.intrinsic(Intrinsic::Fshr, Type::I64, &[higher, words[index], bits]),
            };
        }
        for step in (0..).map(|layer| 1usize << layer).take_while(|&step| step < count) {
            let bit = self.b.binary_int(Opcode::And, amount, 64 * step as i64);
            let moves = self.b.icmp_int(Ne, bit, 0);
            for index in 0..count {
                words[index] = self.b.select(moves, words.get(index + step).map_or(fill, |&word| word), words[index]);
            }
        }
        if opcode == Opcode::Shl {
            words.reverse();
        }
        words
    }

    fn compare_words(&mut self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        let extension = if predicate.is_signed() { Opcode::SExt } else { Opcode::ZExt };
        let tests_sign = matches!(predicate, Slt | Sge) && self.module.is_zero(right)
            || matches!(predicate.swapped(), Slt | Sge) && self.module.is_all_ones(right);
        let (mut left, mut right) = (self.extended_words(left, extension), self.extended_words(right, extension));
        let top = left.len() - 1;
        if top == 0 || tests_sign {
            return self.b.icmp(predicate, left[top], right[top]);
        }
        if predicate.is_equality() {
            let differences: Operands = left.iter().zip(&right).map(|(&a, &b)| self.b.xor(a, b)).collect();
            let any = differences[1..].iter().fold(differences[0], |any, &each| self.b.or(any, each));
            return self.b.icmp_int(predicate, any, 0);
        }
        let mut predicate = predicate;
        if !matches!(predicate, Ult | Uge | Slt | Sge) {
            (predicate, left, right) = (predicate.swapped(), right, left);
        }
        let at = |index: usize| if index == top { predicate } else { predicate.unsigned() };
        let mut result =
            Low::CompareWide.build(&mut self.b, Type::I1, at(1) as u32, &[left[0], left[1], right[0], right[1]]);
        for index in 2..=top {
            let (same, decided) =
                (self.b.icmp(Eq, left[index], right[index]), self.b.icmp(at(index), left[index], right[index]));
            result = self.b.select(same, result, decided);
        }
        result
    }

    /// `ctpop`, `ctlz`, `cttz`, `bswap` and `bitreverse` of an illegal width.
    pub(super) fn count_or_reverse_words(&mut self, intrinsic: Intrinsic, value: Value) -> Value {
        let (ty, mut words) = (self.b.type_of(value), self.extended_words(value, Opcode::ZExt));
        let word_type = self.b.type_of(words[0]);
        let unused = i64::from(word_type.width() * words.len() as u32 - ty.width());
        if matches!(intrinsic, Intrinsic::Bswap | Intrinsic::BitReverse) {
            words = words.into_iter().rev().map(|word| self.b.intrinsic(intrinsic, word_type, &[word])).collect();
            let whole = self.pack(Type::int(ty.width() + unused as u32), &words);
            let lowered = self.b.binary_int(Opcode::LShr, whole, unused);
            return self.b.cast(Opcode::Trunc, lowered, ty);
        }
        if intrinsic == Intrinsic::Cttz {
            words.reverse();
        }
        // A later word is nearer to the end that is counted from, and decides unless it is zero.
        let mut total = self.int(word_type, if intrinsic == Intrinsic::Ctpop { 0 } else { i64::from(ty.width()) });
        for (index, &word) in words.iter().enumerate() {
            if intrinsic == Intrinsic::Ctpop {
                let ones = self.b.intrinsic(intrinsic, word_type, &[word]);
                total = self.b.add(total, ones);
                continue;
            }
            let skipped = 64 * (words.len() - 1 - index) as i64 - if intrinsic == Intrinsic::Ctlz { unused } else { 0 };
            let zeros = self.b.intrinsic(intrinsic, word_type, &[word, Value::TRUE]);
            let (zeros, is_zero) = (self.b.binary_int(Opcode::Add, zeros, skipped), self.b.icmp_int(Eq, word, 0));
            total = self.b.select(is_zero, total, zeros);
        }
        self.b.resize(Opcode::ZExt, total, ty)
    }
}
