//! Integer arithmetic. Integers narrower than 32 bits are worked on in 32, whose upper bits then mean nothing.

use super::*;

/// The instruction for an operation that has the usual two-address forms.
pub(super) fn two_address(opcode: Opcode) -> Option<M> {
    Some(match opcode {
        Opcode::Add | Opcode::PtrAdd => M::ADD,
        Opcode::Sub => M::SUB,
        Opcode::And => M::AND,
        Opcode::Or => M::OR,
        Opcode::Xor => M::XOR,
        _ => return None,
    })
}

impl Selector<'_, '_, '_> {
    pub(super) fn select_arithmetic(&mut self, inst: Inst, op: Op) {
        let (result, size) = (self.result(inst), size_of(self.module, op.ty).max(4));
        let [mut left, mut right] = self.function.operand_array(inst);
        if left.is_constant() && op.opcode.is_commutative() {
            (left, right) = (right, left);
        }
        if self.try_carry(op, result, left, right, size)
            || self.try_lea(inst, op, result, size)
            || self.try_single_operand(op, result, left, right, size)
        {
            return;
        }
        match op.opcode {
            Opcode::Shl | Opcode::LShr | Opcode::AShr => self.select_shift(op, result, left, right, size),
            Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => self.select_division(inst, op, size),
            Opcode::Mul if let Some(factor) = self.immediate(right) => {
                let mut operands: List = [Operand::def(result, size)].into_iter().collect();
                self.push_reg_or_memory(&mut operands, left, size);
                operands.push(Operand::Imm(factor));
                self.emit(M::IMUL, &operands);
            }
            opcode => {
                let is_commutative = opcode.is_commutative() || opcode == Opcode::PtrAdd;
                self.emit_two_address(
                    two_address(opcode).unwrap_or(M::IMUL),
                    is_commutative,
                    result,
                    [left, right],
                    size,
                );
            }
        }
    }

    /// Orders the operands of a commutative instruction: the one to overwrite, and then the one that may be in memory.
    pub(super) fn best_order(&self, [left, right]: [Value; 2]) -> [Value; 2] {
        let rank = |value: Value| match self.underlying(value) {
            _ if value.is_constant() => {
                if self.immediate(value).is_some() {
                    0
                } else {
                    2
                }
            }
            _ if self.foldable_load(value).is_some() => 3,
            value if !self.dies_here(value) => 1,
            // A loop's next value is best made in the register of its last.
            value if self.function.defined_by(value, Opcode::Phi).is_some() => 5,
            _ => 4,
        };
        if rank(right) > rank(left) { [right, left] } else { [left, right] }
    }

    pub(super) fn emit_two_address(
        &mut self,
        mnemonic: M,
        is_commutative: bool,
        result: Reg,
        operands: [Value; 2],
        size: u8,
    ) {
        let [left, right] = if is_commutative { self.best_order(operands) } else { operands };
        let mut operands: List = [Operand::tied(result, size)].into_iter().collect();
        if mnemonic == M::IMUL {
            self.push_reg_or_memory(&mut operands, right, size)
        } else {
            self.push_any(&mut operands, right, size)
        }
        self.move_into(result, left);
        self.emit(mnemonic, &operands);
    }

    /// `x ± (a < b)` takes the comparison's carry directly.
    fn try_carry(&mut self, op: Op, result: Reg, left: Value, right: Value, size: u8) -> bool {
        let function = self.function;
        let carry_of = |value: Value| {
            let extension = function
                .defined_by(value, Opcode::ZExt)
                .filter(|&inst| function.use_count(inst) == 1 && self.is_near(inst))?;
            let test =
                function.defined_by(function.operand(extension, 0), Opcode::ICmp).filter(|&test| self.is_near(test))?;
            let [first, second] = function.operand_array(test);
            match function.op(test).int_predicate() {
                IntPredicate::Ult if self.size_of(first) != 2 => Some(([first, second], false)),
                IntPredicate::Ugt if self.size_of(first) != 2 && !second.is_constant() => {
                    Some(([second, first], false))
                }
                predicate if predicate.is_equality() && self.module.as_i64(second) == Some(0) => {
                    Some(([first, self.module.int(self.type_of(first), 1)], predicate == IntPredicate::Ne))
                }
                _ => None,
            }
        };
        let (other, ([first, second], is_inverted)) = match op.opcode {
            Opcode::Add | Opcode::PtrAdd | Opcode::Sub if let Some(carry) = carry_of(right) => (left, carry),
            Opcode::Add if let Some(carry) = carry_of(left) => (right, carry),
            _ => return false,
        };
        let operands = [self.read(first, self.size_of(first)), self.reg_or_immediate(second, self.size_of(first))];
        self.emit(M::CMP, &operands);
        self.move_into(result, other);
        // Adding the carry's complement is subtracting both the carry and -1.
        let mnemonic = if (op.opcode == Opcode::Sub) == is_inverted { M::ADC } else { M::SBB };
        self.emit(mnemonic, &[Operand::tied(result, size), Operand::Imm(-i32::from(is_inverted))]);
        true
    }

    /// One `lea` for a sum of several operations, or of a stack object or symbol and an offset.
    fn try_lea(&mut self, inst: Inst, op: Op, result: Reg, size: u8) -> bool {
        if !matches!(op.opcode, Opcode::Add | Opcode::PtrAdd | Opcode::Or | Opcode::Mul) || op.ty == Type::I1 {
            return false;
        }
        let sum = self.match_sum(inst.into(), true);
        let is_object =
            |value: Value| value.as_inst().is_some_and(|inst| self.objects.get_or_default(inst) != Slot::NONE);
        let [left, right] = self.function.operand_array(inst);
        // An operand that others need anyway is better added as it is.
        let is_shared = |value: Value| value.as_inst().is_some_and(|inst| self.regs[inst] != Reg::NONE);
        let saves_work = sum.covered > 1 && !(is_shared(left) && (is_shared(right) || right.is_constant()));
        let is_better = match op.opcode {
            Opcode::Mul => sum.covered > 0,
            Opcode::Or => saves_work || sum.covered > 0 && !self.dies_here(left) && !self.dies_here(right),
            _ => saves_work || sum.covered > 0 && sum.base.is_some_and(is_object),
        };
        if is_better {
            let mut operands: List = [Operand::def(result, size)].into_iter().collect();
            self.push_sum(&mut operands, sum, 0, 0);
            self.emit(M::LEA, &operands);
        }
        is_better
    }

    /// The operations that a constant or a pattern turns into an instruction of their own.
    fn try_single_operand(&mut self, op: Op, result: Reg, left: Value, right: Value, size: u8) -> bool {
        let (signed, unsigned) = (self.module.as_i64(right), self.module.as_u64(right));
        let in_place = |selector: &mut Self, mnemonic, value, size, immediate: Option<i32>| {
            selector.move_into(result, value);
            let operands: List = [Operand::tied(result, size)].into_iter().chain(immediate.map(Operand::Imm)).collect();
            selector.emit(mnemonic, &operands);
        };
        match (op.opcode, unsigned) {
            (Opcode::Sub, _) if self.module.is_zero(left) => in_place(self, M::NEG, right, size, None),
            (Opcode::Xor, _) if signed == Some(-1) && op.ty != Type::I1 => in_place(self, M::NOT, left, size, None),
            (Opcode::Mul, _) if signed == Some(-1) => in_place(self, M::NEG, left, size, None),
            (Opcode::Mul, Some(factor)) if factor.is_power_of_two() => {
                in_place(self, M::SHL, left, size, Some(factor.ilog2() as i32))
            }
            (Opcode::And, Some(0xFF)) => self.emit_from(M::MOVZX, Operand::def(result, 4), left, 1),
            (Opcode::And, Some(0xFFFF)) => self.emit_from(M::MOVZX, Operand::def(result, 4), left, 2),
            (Opcode::And, Some(0xFFFF_FFFF)) => self.emit_from(M::MOV, Operand::def(result, 4), left, 4),
            // The 32-bit form clears the upper half, and a narrow mask clears what is above its type.
            (Opcode::And, Some(mask @ ..=0xFFFF_FFFF)) => in_place(self, M::AND, left, 4, Some(mask as i32)),
            (Opcode::And, None) if self.has(Features::BMI) && op.ty != Type::I1 => {
                return self.try_bit_manipulation(result, left, right, size);
            }
            _ => return false,
        }
        true
    }

    /// `andn` and `blsr`.
    fn try_bit_manipulation(&mut self, result: Reg, left: Value, right: Value, size: u8) -> bool {
        for (first, second) in [(left, right), (right, left)] {
            let Some(inst) = first.as_inst().filter(|&inst| self.function.use_count(inst) == 1 && self.is_near(inst))
            else {
                continue;
            };
            let with_minus_one = |opcode| {
                self.function.opcode(inst) == opcode && self.module.is_all_ones(self.function.operand(inst, 1))
            };
            if with_minus_one(Opcode::Xor) {
                let mut operands: List =
                    [Operand::def(result, size), self.read(self.function.operand(inst, 0), size)].into_iter().collect();
                self.push_reg_or_memory(&mut operands, second, size);
                self.emit(M::ANDN, &operands);
                return true;
            }
            if with_minus_one(Opcode::Add) && self.function.operand(inst, 0) == second {
                self.emit_from(M::BLSR, Operand::def(result, size), second, size);
                return true;
            }
        }
        false
    }

    /// The count of a shift or rotation of `size` bytes: an immediate, or `cl`.
    pub(super) fn shift_count(&mut self, amount: Value, size: u8) -> Operand {
        if let Some(amount) = self.module.as_u64(amount) {
            return Operand::Imm((amount % (8 * u64::from(size))) as i32);
        }
        self.move_into(RCX, self.bare_amount(amount, size));
        Operand::read(RCX, 1)
    }

    fn select_shift(&mut self, op: Op, result: Reg, value: Value, amount: Value, size: u8) {
        let (plain, flagless) = match op.opcode {
            Opcode::Shl => (M::SHL, M::SHLX),
            Opcode::LShr => (M::SHR, M::SHRX),
            _ => (M::SAR, M::SARX),
        };
        let is_narrow = op.ty.width() < 32 && op.opcode != Opcode::Shl;
        let extended = is_narrow.then(|| self.extended(value, op.opcode == Opcode::AShr));
        if self.has(Features::BMI2) && !amount.is_constant() {
            let mut operands: List = [Operand::def(result, size)].into_iter().collect();
            match extended {
                Some(reg) => operands.push(Operand::read(reg, size)),
                None => self.push_reg_or_memory(&mut operands, value, size),
            }
            operands.push(self.read(self.bare_amount(amount, size), size));
            return self.emit(flagless, &operands);
        }
        match extended {
            Some(reg) => self.copy(result, Place::Reg(reg), size),
            None => self.move_into(result, value),
        }
        let count = self.shift_count(amount, size);
        self.emit(plain, &[Operand::tied(result, size), count]);
    }

    fn select_division(&mut self, inst: Inst, op: Op, size: u8) {
        let (function, operands) = (self.function, self.function.operand_array::<2>(inst));
        let (is_signed, is_quotient) =
            (matches!(op.opcode, Opcode::SDiv | Opcode::SRem), matches!(op.opcode, Opcode::SDiv | Opcode::UDiv));
        let other = [[Opcode::UDiv, Opcode::URem], [Opcode::SDiv, Opcode::SRem]][usize::from(is_signed)]
            [usize::from(is_quotient)];
        let twin = self.division_twins.remove(&inst);
        let mut earlier =
            std::iter::successors(function.previous_inst(inst), |&inst| function.previous_inst(inst)).take(32);
        if twin.is_none()
            && let Some(first) =
                earlier.find(|&each| function.opcode(each) == other && function.operand_array(each) == operands)
            && !self.division_twins.contains_key(&first)
        {
            self.result(first);
            self.division_twins.insert(first, inst);
            return;
        }
        let mut list = List::new();
        self.push_reg_or_memory(&mut list, operands[1], size);
        list.extend([Operand::tied(RAX, 0), Operand::tied(RDX, 0)]);
        self.move_into(RAX, operands[0]);
        if is_signed {
            self.emit(if size == 8 { M::CQO } else { M::CDQ }, &[Operand::read(RAX, 0), Operand::def(RDX, 0)]);
        } else {
            self.set_int(RDX, 0);
        }
        self.emit(if is_signed { M::IDIV } else { M::DIV }, &list);
        let (own, others) = if is_quotient { (RAX, RDX) } else { (RDX, RAX) };
        for (inst, from) in [(inst, own)].into_iter().chain(twin.map(|twin| (twin, others))) {
            let result = self.result(inst);
            self.copy(result, Place::Reg(from), size);
        }
    }

    /// `mul` or the one-operand `imul`, which leave the product in `rdx:rax`.
    pub(super) fn emit_full_multiply(&mut self, mnemonic: M, operands: [Value; 2], size: u8) {
        let [left, right] =
            if operands[1].is_constant() { [operands[1], operands[0]] } else { self.best_order(operands) };
        let mut list = List::new();
        self.push_reg_or_memory(&mut list, right, size);
        list.extend([Operand::tied(RAX, 0), Operand::def(RDX, 0)]);
        self.move_into(RAX, left);
        self.emit(mnemonic, &list);
    }

    pub(super) fn select_wide_arithmetic(&mut self, inst: Inst, op: Op) {
        let [first, second] = match Low::of(op) {
            Some(Low::AddWide) => [M::ADD, M::ADC],
            Some(Low::SubWide) => [M::SUB, M::SBB],
            _ => {
                self.emit_full_multiply(
                    if op.extra == 1 { M::IMUL } else { M::MUL },
                    self.function.operand_array(inst),
                    8,
                );
                return self.take_results(inst, &[RAX, RDX]);
            }
        };
        let ([left_low, left_high, right_low, right_high], low) =
            (self.function.operand_array(inst), self.result(inst));
        self.emit_two_address(first, first == M::ADD, low, [left_low, right_low], 8);
        if let Some(high) = self.wanted_result(inst, 1) {
            self.emit_two_address(second, first == M::ADD, high, [left_high, right_high], 8);
        }
    }
}
