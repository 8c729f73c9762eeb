//! Comparisons. Each user of one sets the flags itself, just before it tests them.

use super::*;
use crate::instructions::{Condition, pseudo, variant};
use terrace_x86_asm::Cond;

fn integer_condition(predicate: IntPredicate) -> Condition {
    use Cond::*;
    [E, Ne, A, Ae, B, Be, G, Ge, L, Le][predicate as usize].into()
}

impl Selector<'_, '_, '_> {
    /// Sets the flags, and says what to test for the `i1` to be true.
    pub(super) fn condition(&mut self, value: Value) -> Condition {
        let function = self.function;
        if let Some(inst) = value.as_inst() {
            match function.opcode(inst) {
                _ if self.is_test(value) => return self.compare(inst),
                Opcode::Xor
                    if function.operand(inst, 1) == Value::TRUE
                        && self.is_near(inst)
                        && function.use_count(inst) == 1 =>
                {
                    let plain = function.operand(inst, 0);
                    if function.defined_by(plain, Opcode::Xor).is_none() {
                        return self.condition(plain).negated();
                    }
                }
                Opcode::Trunc => {
                    let mut operands = List::new();
                    self.push_tested(&mut operands, function.operand(inst, 0), 1, function.use_count(inst) == 1);
                    operands.push(Operand::Imm(1));
                    self.emit(M::TEST, &operands);
                    return Cond::Ne.into();
                }
                Opcode::ExtractValue if let Some(condition) = self.flag_just_set(inst) => return condition,
                _ => {}
            }
        }
        self.compare_with_zero(value, 1, true);
        Cond::Ne.into()
    }

    /// The flag that an overflow check or a `cmpxchg` has left, if no code stands between that and the root.
    fn flag_just_set(&mut self, field: Inst) -> Option<Condition> {
        let source = self.source_just_before_root(field)?;
        let condition = self.result_flag(self.function.op(source))?;
        self.result(source);
        Some(condition)
    }

    /// The condition under which the second result of an operation is true, just after it.
    pub(super) fn result_flag(&self, op: Op) -> Option<Condition> {
        Some(Condition::from(match op.opcode {
            Opcode::CmpXchg => Cond::E,
            _ => match op.intrinsic()?.checked_operation()? {
                (Opcode::Add | Opcode::Sub, false) => Cond::B,
                _ => Cond::O,
            },
        }))
    }

    /// A load folds into a comparison only if no other user will repeat that comparison.
    fn push_tested(&mut self, out: &mut List, value: Value, size: u8, may_fold: bool) {
        if may_fold { self.push_reg_or_memory(out, value, size) } else { out.push(self.read(value, size)) }
    }

    fn compare_with_zero(&mut self, value: Value, size: u8, may_fold: bool) {
        let mut operands = List::new();
        self.push_tested(&mut operands, value, size, may_fold);
        let is_register = matches!(operands[0], Operand::Reg { .. });
        operands.push(if is_register { operands[0] } else { Operand::Imm(0) });
        self.emit(if is_register { M::TEST } else { M::CMP }, &operands);
    }

    fn compare(&mut self, inst: Inst) -> Condition {
        let (op, may_fold) = (self.function.op(inst), self.function.use_count(inst) == 1);
        match op.opcode {
            Opcode::ICmp => self.compare_integers(op.int_predicate(), self.function.operand_array(inst), may_fold),
            Opcode::FCmp => self.compare_floats(op.float_predicate(), self.function.operand_array(inst), may_fold),
            _ => {
                let [left_low, left_high, right_low, right_high] = self.function.operand_array(inst);
                let high = self.scratch_copy(left_high);
                let [lower, upper] = [(self.read(left_low, 8), right_low), (Operand::tied(high, 8), right_high)]
                    .map(|(first, second)| [first, self.reg_or_immediate(second, 8)]);
                self.emit(M::CMP, &lower);
                self.emit(M::SBB, &upper);
                integer_condition(IntPredicate::ALL[op.extra as usize])
            }
        }
    }

    fn compare_integers(&mut self, predicate: IntPredicate, [left, right]: [Value; 2], may_fold: bool) -> Condition {
        use IntPredicate::*;
        if self.immediate(left).is_some() && self.immediate(right).is_none() {
            return self.compare_integers(predicate.swapped(), [right, left], may_fold);
        }
        let (size, number) = (self.size_of(left), self.immediate(right));
        let against_zero = match (predicate, number) {
            (Slt, Some(0)) | (Sle, Some(-1)) => Some(Cond::S.into()),
            (Sge, Some(0)) | (Sgt, Some(-1)) => Some(Cond::Ns.into()),
            (Slt, Some(1)) => Some(Cond::Le.into()),
            (_, Some(0)) => Some(integer_condition(predicate)),
            _ => None,
        };
        if let Some(condition) = against_zero {
            if predicate.is_equality()
                && let Some(any_set) = self.test_bits(left, size, may_fold)
            {
                return if predicate == Ne { any_set } else { any_set.negated() };
            }
            self.compare_with_zero(left, size, may_fold);
            return condition;
        }
        let mut operands = List::new();
        // A 16-bit immediate stalls the decoders of many processors.
        if size == 2 && number.is_some_and(|number| i8::try_from(number).is_err()) {
            let reg = self.extended(left, predicate.is_signed());
            let number = number.map(|number| if predicate.is_signed() { number } else { number & 0xFFFF });
            operands.extend([Operand::read(reg, 4)].into_iter().chain(number.map(Operand::Imm)));
        } else {
            self.push_tested(&mut operands, left, size, may_fold && self.foldable_load(right).is_none());
            let is_register = matches!(operands[0], Operand::Reg { .. });
            match number {
                Some(number) => operands.push(Operand::Imm(number)),
                None => self.push_tested(&mut operands, right, size, may_fold && is_register),
            }
        }
        self.emit(M::CMP, &operands);
        integer_condition(predicate)
    }

    /// For an `and` that only a comparison with zero uses: the condition that some bit is set.
    fn test_bits(&mut self, value: Value, size: u8, may_fold: bool) -> Option<Condition> {
        let (module, function) = (self.module, self.function);
        let private = |value: Value, opcode| {
            function
                .defined_by(value, opcode)
                .filter(|&inst| function.use_count(inst) == 1 && self.is_in_same_loop(inst))
        };
        let [left, right] = function.operand_array(private(value, Opcode::And)?);
        let one = module.int(self.type_of(value), 1);
        let single_bit = |bits: Value, mask: Value| {
            let by_shifting_mask = private(mask, Opcode::Shl).filter(|&shift| function.operand(shift, 0) == one);
            let by_shifting_bits = private(bits, Opcode::LShr).filter(|_| mask == one);
            by_shifting_mask
                .map(|shift| [bits, function.operand(shift, 1)])
                .or(by_shifting_bits.map(|shift| function.operand_array(shift)))
        };
        let mask = module.as_u64(right);
        let high_bit = mask
            .filter(|mask| mask.is_power_of_two() && *mask >> 32 != 0)
            .map(|mask| [left, module.int(Type::I64, mask.ilog2().into())]);
        if let Some([bits, index]) = single_bit(left, right).or(single_bit(right, left)).or(high_bit) {
            let size = size.max(4);
            let index = match module.as_u64(index) {
                Some(index) => Operand::Imm((index % (8 * u64::from(size))) as i32),
                None => self.read(self.bare_amount(index, size), size),
            };
            let operands = [self.read(bits, size), index];
            self.emit_with(M::BT.0, Traits::empty(), variant::NO_FOLD, &operands);
            return Some(Cond::B.into());
        }
        let mut operands = List::new();
        match mask {
            Some(mask @ ..=0xFFFF_FFFF) => {
                let size = if mask <= 0xFF { 1 } else { 4 };
                self.push_tested(&mut operands, left, size, may_fold);
                operands.push(Operand::Imm(mask as i32));
            }
            _ => {
                let [second, first] = self.best_order([left, right]);
                let [first, second] = if first.is_constant() { [second, first] } else { [first, second] };
                self.push_tested(&mut operands, first, size, may_fold);
                operands.push(self.reg_or_immediate(second, size));
            }
        }
        self.emit(M::TEST, &operands);
        Some(Cond::Ne.into())
    }

    /// An unordered comparison sets the flags of "below", "equal" and parity all at once.
    fn compare_floats(&mut self, predicate: FloatPredicate, [left, right]: [Value; 2], may_fold: bool) -> Condition {
        use FloatPredicate::*;
        let condition = match predicate {
            Olt | Ole | Ugt | Uge => return self.compare_floats(predicate.swapped(), [right, left], may_fold),
            Oeq => Condition::ORDERED_EQUAL,
            Une => Condition::UNORDERED_OR_UNEQUAL,
            Ogt => Cond::A.into(),
            Oge => Cond::Ae.into(),
            Ult => Cond::B.into(),
            Ule => Cond::Be.into(),
            One => Cond::Ne.into(),
            Ueq => Cond::E.into(),
            Ord | True => Cond::Np.into(),
            Uno | False => Cond::P.into(),
        };
        let ty = self.type_of(left);
        if ty == Type::X86_FP80 {
            self.compare_x87(left, right);
            return condition;
        }
        let (size, mnemonic) = (self.size_of(left), self.vex(if ty == Type::F32 { M::UCOMISS } else { M::UCOMISD }));
        let mut operands: List = [self.read(left, size)].into_iter().collect();
        if !(may_fold && self.push_float_memory(&mut operands, right, size, 1)) {
            operands.push(self.read(right, size));
        }
        self.emit(mnemonic, &operands);
        condition
    }

    /// Writes the low byte of `result`.
    pub(super) fn emit_set(&mut self, result: Reg, role: Role, condition: Condition) {
        let (first, second) = match condition {
            Condition::ORDERED_EQUAL => (Cond::E, Some((Cond::Np, M::AND))),
            Condition::UNORDERED_OR_UNEQUAL => (Cond::Ne, Some((Cond::P, M::OR))),
            Condition(code) => (Cond::ALL[code as usize], None),
        };
        self.emit(M::setcc(first), &[Operand::Reg { reg: result, role, size: 1 }]);
        if let Some((second, join)) = second {
            let other = self.fresh(Type::I8);
            self.emit(M::setcc(second), &[Operand::def(other, 1)]);
            self.emit(join, &[Operand::tied(result, 1), Operand::read(other, 1)]);
        }
    }

    pub(super) fn select_comparison(&mut self, inst: Inst) {
        let (result, condition) = (self.result(inst), self.compare(inst));
        self.emit_set(result, Role::Def, condition);
    }

    pub(super) fn select_select(&mut self, inst: Inst, op: Op) {
        let ([test, then, otherwise], result) = (self.function.operand_array(inst), self.result(inst));
        let size = register_for(self.module, op.ty).size;
        if op.ty == Type::X86_FP80 {
            return self.select_x87_select(result, test, then, otherwise);
        }
        // Two tests can only add up to "either", which decides the order.
        let predicate =
            self.function.defined_by(test, Opcode::FCmp).map(|test| self.function.op(test).float_predicate());
        let starts_with_then = match predicate {
            Some(FloatPredicate::Oeq) => true,
            Some(FloatPredicate::Une) => false,
            _ => {
                self.best_order([otherwise, then])[0] == then && !otherwise.is_constant()
                    || then.is_constant() && !otherwise.is_constant()
            }
        };
        let (start, other) = if starts_with_then { (then, otherwise) } else { (otherwise, then) };
        let mut operands: List = [Operand::tied(result, size)].into_iter().collect();
        self.push_tested(&mut operands, other, size, is_general(op.ty) && predicate.is_none());
        if start.is_constant() {
            self.move_into(result, start);
        }
        let mut condition = self.condition(test);
        if starts_with_then {
            condition = condition.negated();
        }
        let alternatives = condition.alternatives().unwrap_or_else(|| {
            let bit = self.fresh(Type::I8);
            self.emit_set(bit, Role::Def, condition);
            self.emit(M::TEST, &[Operand::read(bit, 1); 2]);
            &[Cond::Ne]
        });
        if !start.is_constant() {
            self.move_into(result, start);
        }
        for &cond in alternatives {
            match is_general(op.ty) {
                true => self.emit(M::cmovcc(cond), &operands),
                false => self.emit_with(pseudo::MOVE_IF, Traits::READS_FLAGS, cond as u8, &operands),
            }
        }
    }
}
