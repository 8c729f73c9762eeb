//! Integer arithmetic. Integers narrower than 32 bits are worked on in 32, whose upper bits then mean nothing.

use super::*;
use crate::instructions::extension;

/// In an instruction for a sum: it subtracts, and it sets the flags.
pub(super) const SUBTRACT: u32 = 1 << 30;
pub(super) const FLAGS: u32 = 1 << 29;
/// In a logical instruction: the second operand is inverted.
const INVERT: u32 = 1 << 21;

/// An instruction with its two sources.
pub(super) type Form = (u32, Reg, Reg);

/// The `add` or `sub` of an immediate that does what `mode` asks with `number`.
#[inline]
pub(super) fn with_immediate(mode: u32, number: i64) -> Option<u32> {
    let field = immediates::sum(number.unsigned_abs())?;
    Some(op::immediate::ADD | field | if number < 0 { mode ^ SUBTRACT } else { mode })
}

impl Selector<'_, '_, '_> {
    pub(super) fn select_arithmetic(&mut self, inst: Inst, op: Op) {
        let (result, size) = (self.result(inst), size_of(self.module, op.ty).max(4));
        let [mut left, mut right] = self.function.operand_array(inst);
        if left.is_constant() && matches!(op.opcode, Opcode::Add | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor)
        {
            (left, right) = (right, left);
        }
        match op.opcode {
            Opcode::Add | Opcode::PtrAdd => self.select_sum(wide_if(size), result, left, right),
            Opcode::Sub => self.select_sum(wide_if(size) | SUBTRACT, result, left, right),
            Opcode::Mul => self.select_product(wide_if(size), result, [left, right]),
            Opcode::And | Opcode::Or | Opcode::Xor => self.select_logic(inst, op, result, left, right),
            Opcode::Shl | Opcode::LShr | Opcode::AShr => self.select_shift(op, result, left, right),
            opcode => {
                let regs = [result, self.reg(left), self.reg(right)];
                self.put(
                    if opcode == Opcode::SDiv { op::binary::SDIV } else { op::binary::UDIV } | wide_if(size),
                    &regs,
                );
            }
        }
    }

    /// What `value` is a shift of, and the bits that say so in an instruction on registers of its size.
    pub(super) fn shift_of(&self, value: Value) -> Option<(Value, u32)> {
        let op = self.function.op(value.as_inst()?);
        let kind = match op.opcode {
            Opcode::Shl => 0,
            Opcode::LShr if op.ty.width() >= 32 => 1,
            Opcode::AShr if op.ty.width() >= 32 => 2,
            _ => return None,
        };
        let (source, amount) = self.with_constant(value, op.opcode).filter(|shift| shift.1 < op.ty.width().into())?;
        Some((source, kind << 22 | (amount as u32) << 10))
    }

    pub(super) fn negation_of(&self, value: Value) -> Option<Value> {
        let [left, right] = self.function.operand_array(self.foldable(value, Opcode::Sub)?);
        (self.number(left) == Some(0)).then_some(right)
    }

    /// What `value` is an extension of, and how, if that would take an instruction of its own.
    pub(super) fn extension_of(&self, value: Value) -> Option<(Value, u8)> {
        let opcode = self.function.opcode(value.as_inst()?);
        let (source, bits) = match opcode {
            Opcode::And => self
                .with_constant(value, opcode)
                .filter(|mask| mask.1 == low_mask(mask.1.count_ones().max(1)))
                .map(|mask| (mask.0, mask.1.count_ones()))?,
            Opcode::ZExt | Opcode::SExt if self.underlying(value) == value => {
                let source = self.function.operand(self.foldable(value, opcode)?, 0);
                // A load extends for nothing.
                self.function
                    .defined_by(source, Opcode::Load)
                    .is_none_or(|load| self.function.use_count(load) > 1)
                    .then_some(())?;
                (source, self.type_of(source).width())
            }
            _ => return None,
        };
        let sign = if opcode == Opcode::SExt { extension::SIGNED } else { 0 };
        matches!(bits, 8 | 16 | 32).then(|| (source, sign | (bits / 8).ilog2() as u8))
    }

    /// `left + right` or `left - right` in one instruction. `mode` has the size, [`SUBTRACT`] and [`FLAGS`].
    pub(super) fn sum_form(&mut self, mode: u32, left: Value, right: Value) -> Form {
        if let Some(word) = self.number(right).and_then(|number| with_immediate(mode, number)) {
            return (word, self.reg(left), NONE);
        }
        let orders = &[(left, right), (right, left)][..if mode & SUBTRACT == 0 { 2 } else { 1 }];
        for &(first, second) in orders.iter().filter(|_| self.selection.optimize) {
            let (inner, amount) =
                self.with_constant(second, Opcode::Shl).filter(|shift| shift.1 <= 4).unwrap_or((second, 0));
            if let Some((source, how)) = self.extension_of(inner).filter(|_| self.number(first) != Some(0)) {
                let word = op::extended::ADD | mode | u32::from(how) << 13 | (amount as u32) << 10;
                return (word, self.reg(first), self.reg(source));
            }
        }
        self.shifted_form(op::shifted::ADD | mode, orders)
    }

    /// Takes the first order of the operands whose second is a shift, or else the first order.
    fn shifted_form(&mut self, word: u32, orders: &[(Value, Value)]) -> Form {
        let found = orders.iter().find_map(|&(first, second)| Some((first, self.shift_of(second)?)));
        let (first, (second, shift)) = found.unwrap_or((orders[0].0, (orders[0].1, 0)));
        (word | shift, self.reg_or_zero(first), self.reg_or_zero(second))
    }

    fn select_sum(&mut self, mode: u32, result: Reg, left: Value, right: Value) {
        if let Some(number) = self.number(right) {
            if let (Some(slot), Ok(offset)) = (self.slot_of(left), i32::try_from(number)) {
                let recipe = self.recipe(Constant::SlotAddress(slot, offset));
                self.machine.regs[result].recipe = recipe;
                return self.copy(result, Place::Recipe(recipe), 8);
            }
            // Two additions are no longer than making the number, and need no register.
            if let (None, Some(high), Some(low)) = (
                with_immediate(mode, number),
                with_immediate(mode, number - number % 4096),
                with_immediate(mode, number % 4096),
            ) && self.hoisting_place().is_none()
            {
                let (source, part) = (self.reg(left), self.fresh(self.type_of(left)));
                self.put(high, &[part, source]);
                return self.put(low, &[result, part]);
            }
        }
        let is_difference = mode & SUBTRACT != 0;
        // A pointer less a count has the count negated, and then scaled.
        let (count, scale) = self.with_constant(right, Opcode::Shl).filter(|shift| shift.1 < 32).unwrap_or((right, 0));
        if let Some(count) = self.negation_of(count) {
            let extension = self.extension_of(count).filter(|_| scale <= 4);
            let (word, count) = extension
                .map_or((op::shifted::ADD, count), |(source, how)| (op::extended::ADD | u32::from(how) << 13, source));
            let regs = [result, self.reg(left), self.reg(count)];
            return self.put(word | mode ^ SUBTRACT | (scale as u32) << 10, &regs);
        }
        let product_in = |(addend, term): (Value, Value)| {
            let factors = self.function.operand_array(self.private(term, Opcode::Mul)?);
            (self.number(addend).is_none() && self.as_shifts(factors[1]).is_none()).then_some((addend, factors))
        };
        if let Some((addend, factors)) =
            product_in((left, right)).or_else(|| product_in((right, left)).filter(|_| !is_difference))
        {
            let ((word, first, second), addend) = (self.product_form(mode & op::X, factors), self.reg(addend));
            return self.put(word | u32::from(is_difference) << 15, &[result, first, second, addend]);
        }
        let (word, first, second) = self.sum_form(mode, left, right);
        self.put(word, &[result, first, second]);
    }

    /// A product by this factor as a sum of the other factor and a shift of it. The result says if that is the whole
    /// first operand, or zero.
    fn as_shifts(&self, factor: Value) -> Option<(u32, bool)> {
        let factor = self.module.as_i64(factor)?;
        [
            (factor.checked_sub(1)?, 0, true),
            (1i64.checked_sub(factor)?, SUBTRACT, true),
            (factor, 0, false),
            (factor.checked_neg()?, SUBTRACT, false),
        ]
        .into_iter()
        .find(|form| form.0.count_ones() == 1 && (1..1 << 31).contains(&form.0))
        .map(|(power, mode, has_first)| (op::shifted::ADD | mode | power.ilog2() << 10, has_first))
    }

    fn select_product(&mut self, size: u32, result: Reg, factors: [Value; 2]) {
        if let Some((word, has_first)) = self.as_shifts(factors[1]) {
            let source = self.reg(factors[0]);
            return self.put(word | size, &[result, if has_first { source } else { ZR }, source]);
        }
        let (word, first, second) = self.product_form(size, factors);
        self.put(word, &[result, first, second, ZR]);
    }

    /// A `madd`, or one that extends its factors from 32 bits.
    fn product_form(&mut self, size: u32, factors: [Value; 2]) -> Form {
        for (opcode, word) in [(Opcode::SExt, op::long_product::SMADDL), (Opcode::ZExt, op::long_product::UMADDL)] {
            let narrow = |factor: Value| match self.module.as_i64(factor) {
                Some(number) => {
                    (if opcode == Opcode::SExt { i32::try_from(number).is_ok() } else { u32::try_from(number).is_ok() })
                        .then(|| self.module.int(Type::I32, number))
                }
                None => Some(self.function.operand(self.foldable(factor, opcode)?, 0))
                    .filter(|&source| self.type_of(source) == Type::I32),
            };
            if let (op::X, [Some(first), Some(second)]) = (size, factors.map(narrow)) {
                return (word, self.reg(first), self.reg(second));
            }
        }
        (op::product::MADD | size, self.reg(factors[0]), self.reg(factors[1]))
    }

    /// `word` is `and`, `orr`, `eor` or `ands` on registers. A constant counts as zero-extended.
    pub(super) fn logic_form(&mut self, word: u32, left: Value, right: Value) -> Form {
        let (ty, size) = (self.type_of(left), self.size_of(left));
        let word = word | wide_if(size);
        if let Some(field) =
            self.module.as_u64(right).and_then(|mask| immediates::logic(mask, 8 * u32::from(size.max(4))))
        {
            return (word ^ op::logic::AND | op::logic_immediate::AND | field, self.reg(left), NONE);
        }
        // The other bits of an `i1` must stay zero.
        let inverse_in = |(first, second): (Value, Value)| {
            let (plain, _) = self
                .with_constant(second, Opcode::Xor)
                .filter(|xor| xor.1 == low_mask(ty.width()) && ty != Type::I1)?;
            Some((first, plain))
        };
        match inverse_in((left, right)).or_else(|| inverse_in((right, left))) {
            Some(order) => self.shifted_form(word | INVERT, &[order]),
            None => self.shifted_form(word, &[(left, right), (right, left)]),
        }
    }

    fn select_logic(&mut self, inst: Inst, op: Op, result: Reg, left: Value, right: Value) {
        let (word, first, second) = match op.opcode {
            _ if op.ty == Type::I1 && self.is_condition(inst) => return self.select_comparison(inst),
            Opcode::And if self.try_masked_field(result, left, right) => return,
            Opcode::Or if self.try_insertion(result, left, right) || self.try_insertion(result, right, left) => return,
            Opcode::Xor if op.ty != Type::I1 && self.module.is_all_ones(right) => {
                let word = op::logic::ORN | wide_if(self.size_of(left));
                self.shifted_form(word, &[(self.module.zero(op.ty), left)])
            }
            Opcode::And => self.logic_form(op::logic::AND, left, right),
            Opcode::Or => self.logic_form(op::logic::ORR, left, right),
            _ => self.logic_form(op::logic::EOR, left, right),
        };
        self.put(word, &[result, first, second]);
    }

    pub(super) fn select_wide_arithmetic(&mut self, inst: Inst, op: Op) {
        let (function, low) = (self.function, self.result(inst));
        if Low::of(op) == Some(Low::MulWide) {
            let [first, second] = function.operand_array(inst).map(|factor| self.reg(factor));
            let high = if op.extra == 1 { op::high_product::SMULH } else { op::high_product::UMULH };
            for (index, word) in [(1, high), (0, op::binary::MUL | op::X)] {
                self.wanted_result(inst, index).into_iter().for_each(|result| self.put(word, &[result, first, second]));
            }
            return;
        }
        let mode = op::X | if Low::of(op) == Some(Low::SubWide) { SUBTRACT } else { 0 };
        let [left_low, left_high, right_low, right_high] = function.operand_array(inst);
        let [left_high, right_high] = [left_high, right_high].map(|word| self.reg_or_zero(word));
        let (word, first, second) = self.sum_form(mode | FLAGS, left_low, right_low);
        self.put_with(word, &[low, first, second], Role::Def, Traits::empty(), variant::SETS_FLAGS);
        self.put_with(
            op::binary::ADC | mode,
            &[Reg(low.0 + 1), left_high, right_high],
            Role::Def,
            Traits::READS_FLAGS,
            0,
        );
    }
}
