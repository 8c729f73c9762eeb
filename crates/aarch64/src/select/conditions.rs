//! Comparisons, their chains, and conditional selects. Each user of a condition sets the flags itself, just before it
//! tests them.

use super::arithmetic::{FLAGS, Form, SUBTRACT, with_immediate};
use super::*;
use crate::instructions::condition::*;
use crate::instructions::extension;
use crate::lower::format_bits;

/// How many `and`s, `or`s and negations a condition is followed through.
const MAX_DEPTH: u32 = 6;
/// For each condition, flags that meet it.
const FLAGS_THAT_MEET: [u32; 14] = [4, 0, 2, 0, 8, 0, 1, 0, 2, 0, 0, 8, 0, 4];

fn integer_condition(predicate: IntPredicate) -> u8 {
    [EQ, NE, HI, HS, LO, LS, GT, GE, LT, LE][predicate as usize]
}

/// The legalizer has taken apart the predicates that need two tests, or none.
fn float_condition(predicate: FloatPredicate) -> u8 {
    [VS, EQ, GT, GE, MI, LS, NE, VC, VS, EQ, HI, PL, LT, LE, NE, VC][predicate as usize]
}

/// An instruction that sets the flags, and whose operands are ready.
struct Test {
    form: Form,
    condition: u8,
    /// A branch that does the test itself, and jumps if it would give `eq`.
    branch: Option<u32>,
}

impl Test {
    fn new((word, first, second): Form, condition: u8) -> Self {
        Self { form: (word | 31, first, second), condition, branch: None }
    }

    /// Whether any of the bits of `mask` is set, which is a run of ones.
    fn of_bits(reg: Reg, mask: u64, condition: u8) -> Self {
        let (size, bit) = (if mask >> 32 == 0 { 4 } else { 8 }, mask.trailing_zeros());
        let field = immediates::logic(mask, 8 * u32::from(size)).expect("a run of ones is an immediate");
        let branch = mask.is_power_of_two().then_some(op::bit_branch::TBZ | bit >> 5 << 31 | (bit & 31) << 19);
        Self { branch, ..Self::new((op::flag_logic_immediate::ANDS | wide_if(size) | field, reg, NONE), condition) }
    }
}

impl Selector<'_, '_, '_> {
    /// Whether an `i1` is best made from the flags.
    pub(super) fn is_condition(&self, inst: Inst) -> bool {
        self.is_test(inst.into()) || (inst == self.root || self.is_absorbed(inst)) && self.chain_of(inst).is_some()
    }

    fn is_absorbed(&self, inst: Inst) -> bool {
        self.function.use_count(inst) == 1 && self.is_near(inst)
    }

    /// For an `and` or `or`: one operand, and the comparison that is the other.
    fn chain_of(&self, inst: Inst) -> Option<(Value, Inst)> {
        let function = self.function;
        matches!(function.opcode(inst), Opcode::And | Opcode::Or).then_some(())?;
        let [left, right] = function.operand_array(inst);
        let link = |(first, second): (Value, Value)| {
            let test = second
                .as_inst()
                .filter(|&test| function.opcode(test).class() == Class::Compare && self.is_test(second))?;
            Some((first, test))
        };
        link((left, right)).or_else(|| link((right, left)))
    }

    /// Sets the flags, and says what to test for the `i1` to be true.
    pub(super) fn condition(&mut self, value: Value) -> u8 {
        self.condition_within(value, false, MAX_DEPTH)
    }

    pub(super) fn branch_condition(&mut self, value: Value) -> u8 {
        self.condition_within(value, true, MAX_DEPTH)
    }

    fn condition_within(&mut self, mut value: Value, is_for_branch: bool, depth: u32) -> u8 {
        let function = self.function;
        if let Some(inst) = value.as_inst() {
            let may_follow = depth > 0 && (inst == self.root || self.is_absorbed(inst));
            match function.opcode(inst) {
                _ if self.is_test(value) => return self.compare(inst, is_for_branch),
                Opcode::Xor if may_follow && function.operand(inst, 1) == Value::TRUE => {
                    return self.condition_within(function.operand(inst, 0), is_for_branch, depth - 1) ^ 1;
                }
                opcode if may_follow && let Some((first, second)) = self.chain_of(inst) => {
                    // The second comparison is made only if the first leaves the answer open.
                    let (Test { form: (word, left, right), condition, .. }, is_or) =
                        (self.chained_test(second), u8::from(opcode == Opcode::Or));
                    let is_open = self.condition_within(first, false, depth - 1) ^ is_or;
                    let word = word | u32::from(is_open) << 12 | FLAGS_THAT_MEET[usize::from(condition ^ 1 ^ is_or)];
                    self.put_with(word, &[NONE, left, right], Role::Def, Traits::READS_FLAGS, variant::SETS_FLAGS);
                    return condition;
                }
                Opcode::Trunc if self.is_near(inst) => value = function.operand(inst, 0),
                Opcode::ExtractValue
                    if depth == MAX_DEPTH
                        && let Some(source) = self.source_just_before_root(inst)
                        && let Some(condition) = result_flag(function.op(source)) =>
                {
                    self.result(source);
                    return condition;
                }
                _ => {}
            }
        }
        let test = Test::of_bits(self.reg(value), 1, NE);
        self.emit_test(test, is_for_branch)
    }

    fn emit_test(&mut self, Test { form: (word, first, second), condition, branch }: Test, is_for_branch: bool) -> u8 {
        match branch.filter(|_| is_for_branch) {
            Some(branch) => {
                let operands = [
                    Operand::Imm(word as i32),
                    Operand::read(first, self.machine.regs[first].size),
                    Operand::Imm(branch as i32),
                ];
                self.emit_with(1 << 1, Traits::empty(), variant::SETS_FLAGS | variant::HAS_BRANCH, &operands);
            }
            None => self.put_with(word, &[NONE, first, second], Role::Def, Traits::empty(), variant::SETS_FLAGS),
        }
        condition
    }

    fn compare(&mut self, inst: Inst, is_for_branch: bool) -> u8 {
        let (function, op) = (self.function, self.function.op(inst));
        let test = match op.opcode {
            Opcode::ICmp => self.integer_test(op.int_predicate(), function.operand_array(inst), is_for_branch),
            Opcode::FCmp => {
                let [left, right] = function.operand_array(inst);
                let (word, first) = (op::float_compare::FCMP | format_bits(self.type_of(left)), self.reg(left));
                let form =
                    if self.module.is_zero(right) { (word | 8, first, NONE) } else { (word, first, self.reg(right)) };
                Test { form, condition: float_condition(op.float_predicate()), branch: None }
            }
            _ => {
                let [left_low, left_high, right_low, right_high] = function.operand_array(inst);
                let [left, right] = [left_high, right_high].map(|word| self.reg_or_zero(word));
                let low = Test::new(self.sum_form(op::X | SUBTRACT | FLAGS, left_low, right_low), EQ);
                self.emit_test(low, false);
                self.put_with(
                    op::binary::SBCS | op::X,
                    &[ZR, left, right],
                    Role::Def,
                    Traits::READS_FLAGS,
                    variant::SETS_FLAGS,
                );
                return integer_condition(IntPredicate::ALL[op.extra as usize]);
            }
        };
        self.emit_test(test, is_for_branch)
    }

    /// The operand of a comparison if it is a number, extended to the size of a register as the predicate asks.
    fn compared_number(&self, value: Value, predicate: IntPredicate) -> Option<i64> {
        let (number, ty) = (self.number(value)?, self.type_of(value));
        Some(if self.size_of(value) < 4 && !predicate.is_signed() {
            number & low_mask(ty.width()) as i64
        } else {
            number
        })
    }

    /// A `ccmp`, `ccmn` or `fccmp`, without its condition and flags.
    fn chained_test(&mut self, inst: Inst) -> Test {
        let (op, [left, right]) = (self.function.op(inst), self.function.operand_array(inst));
        if op.opcode == Opcode::FCmp {
            let form = (op::float_chained::FCCMP | format_bits(self.type_of(left)), self.reg(left), self.reg(right));
            return Test { form, condition: float_condition(op.float_predicate()), branch: None };
        }
        let (predicate, size) = (op.int_predicate(), wide_if(self.size_of(left)));
        let first = self.extended(left, predicate.is_signed());
        let form = match self.compared_number(right, predicate) {
            Some(number @ -31..=31) => {
                let word = if number < 0 { op::chained::CCMN } else { op::chained::CCMP };
                (word | size | 0x800 | (number.unsigned_abs() as u32) << 16, first, NONE)
            }
            _ => (op::chained::CCMP | size, first, self.extended(right, predicate.is_signed())),
        };
        Test { form, condition: integer_condition(predicate), branch: None }
    }

    fn integer_test(&mut self, predicate: IntPredicate, [left, right]: [Value; 2], is_for_branch: bool) -> Test {
        use IntPredicate::*;
        let is_better_right = |value| {
            self.shift_of(value).is_some() || self.extension_of(value).is_some() || self.number(value).is_some()
        };
        if is_better_right(left) && !is_better_right(right) {
            return self.integer_test(predicate.swapped(), [right, left], is_for_branch);
        }
        let (size, is_signed, condition) = (self.size_of(left), predicate.is_signed(), integer_condition(predicate));
        let (mode, width) = (wide_if(size) | SUBTRACT | FLAGS, self.module.scalar_bits(self.type_of(left)));
        match (predicate, self.compared_number(right, predicate)) {
            (Eq | Ne, Some(0)) => return self.zero_test(left, condition),
            (Slt, Some(0)) | (Sgt, Some(-1)) if is_for_branch || size < 4 => {
                return Test::of_bits(self.reg(left), 1 << (width - 1), if predicate == Slt { NE } else { EQ });
            }
            (_, Some(number)) => {
                // A strict comparison with a number is a loose one with its neighbour. No immediate is near a wrap but 0.
                let (step, other) = match predicate {
                    Ult | Slt | Uge | Sge => {
                        (-1, [LS, HI, LE, GT][usize::from(is_signed) * 2 + usize::from(matches!(predicate, Uge | Sge))])
                    }
                    Ule | Sle | Ugt | Sgt => {
                        (1, [LO, HS, LT, GE][usize::from(is_signed) * 2 + usize::from(matches!(predicate, Ugt | Sgt))])
                    }
                    Eq | Ne => (0, condition),
                };
                let forms = [(number, condition), (number.wrapping_add(step), other)];
                if let Some((word, condition)) =
                    forms.iter().find_map(|form| Some((with_immediate(mode, form.0)?, form.1)))
                {
                    return Test::new((word, self.extended(left, is_signed), NONE), condition);
                }
            }
            _ => {}
        }
        if size >= 4 {
            return Test::new(self.sum_form(mode, left, right), condition);
        }
        let first = self.extended(left, is_signed);
        if width == 1 || right.is_constant() || !is_signed && self.clean_bits(right) >= 32 {
            return Test::new((op::shifted::ADD | mode, first, self.extended(right, is_signed)), condition);
        }
        let how = size.ilog2() as u8 | if is_signed { extension::SIGNED } else { 0 };
        Test::new((op::extended::ADD | mode | u32::from(how) << 13, first, self.reg(right)), condition)
    }

    fn zero_test(&mut self, value: Value, condition: u8) -> Test {
        let size = self.size_of(value);
        let single_bit = self.with_constant(value, Opcode::And).filter(|and| and.1.is_power_of_two());
        if let Some((bits, mask)) = single_bit {
            return Test::of_bits(self.reg(bits), mask, condition);
        }
        if let Some([left, right]) = self.private(value, Opcode::And).map(|and| self.function.operand_array(and))
            && (size >= 4 || self.module.as_u64(right).is_some())
        {
            return Test::new(self.logic_form(op::logic::ANDS, left, right), condition);
        }
        let reg = self.reg(value);
        if size < 4 && self.clean_bits(value) < 32 {
            return Test::of_bits(reg, low_mask(self.type_of(value).width()), condition);
        }
        let test = Test::new((op::flag_immediate::SUBS | wide_if(size), reg, NONE), condition);
        Test { branch: Some(op::zero_branch::CBZ | wide_if(size)), ..test }
    }

    /// Writes zero if the condition fails, and else what `word`, a `csinc` or `csinv`, makes of zero.
    pub(super) fn emit_set(&mut self, result: Reg, condition: u8, word: u32) {
        self.put_with(word | u32::from(condition ^ 1) << 12, &[result, ZR, ZR], Role::Def, Traits::READS_FLAGS, 0);
    }

    pub(super) fn select_comparison(&mut self, inst: Inst) {
        let (result, condition) = (self.result(inst), self.condition(inst.into()));
        self.emit_set(result, condition, op::choice::CSINC);
    }

    /// Keeps the flag that `inst` has just left as its result `index`, if that is wanted.
    pub(super) fn take_flag(&mut self, inst: Inst, index: u32, condition: u8) {
        self.wanted_result(inst, index).into_iter().for_each(|flag| self.emit_set(flag, condition, op::choice::CSINC));
    }

    /// The conditional select that makes `value` as its second choice, and from what. `other` is its first.
    fn modified_choice(&self, value: Value, other: Value) -> Option<(u32, Value)> {
        let (function, ty) = (self.function, self.type_of(value));
        let Some(inst) = value.as_inst() else {
            return match (self.number(value)?, self.number(other)) {
                (1, _) => Some((op::choice::CSINC, self.module.zero(ty))),
                (-1, _) => Some((op::choice::CSINV, self.module.zero(ty))),
                (number, Some(below)) if number != 0 && below.checked_add(1) == Some(number) => {
                    Some((op::choice::CSINC, other))
                }
                _ => None,
            };
        };
        let opcode =
            Some(function.opcode(inst)).filter(|opcode| opcode.class() == Class::IntBinary && ty != Type::I1)?;
        let [left, right] = function.operand_array(self.private(value, opcode)?);
        match (opcode, self.number(left), self.number(right)) {
            (Opcode::Add, _, Some(1)) => Some((op::choice::CSINC, left)),
            (Opcode::Xor, _, Some(-1)) => Some((op::choice::CSINV, left)),
            (Opcode::Sub, Some(0), _) => Some((op::choice::CSNEG, right)),
            _ => None,
        }
    }

    pub(super) fn select_select(&mut self, inst: Inst, op: Op) {
        let ([test, then, otherwise], result) = (self.function.operand_array(inst), self.result(inst));
        let size = size_of(self.module, op.ty);
        if size > 8 {
            let chosen = Operand::read(self.reg(then), size);
            self.move_into(result, otherwise);
            let condition = self.condition(test);
            return self.emit_with(
                pseudo::MOVE_IF,
                Traits::READS_FLAGS,
                condition,
                &[Operand::tied(result, size), chosen],
            );
        }
        let (word, choices, flip) = match (self.modified_choice(otherwise, then), self.modified_choice(then, otherwise))
        {
            _ if !is_general(op.ty) => (op::float_choice::FCSEL | u32::from(size == 8) << 22, [then, otherwise], 0),
            (Some((word, source)), _) => (word | wide_if(size), [then, source], 0),
            (_, Some((word, source))) => (word | wide_if(size), [otherwise, source], 1),
            _ => (op::choice::CSEL | wide_if(size), [then, otherwise], 0),
        };
        let [first, second] = choices.map(|choice| self.reg_or_zero(choice));
        let condition = self.condition(test) ^ flip;
        self.put_with(word | u32::from(condition) << 12, &[result, first, second], Role::Def, Traits::READS_FLAGS, 0);
    }
}

/// The condition under which the second result of an operation is true, just after it.
pub(super) fn result_flag(op: Op) -> Option<u8> {
    Some(match op.opcode {
        Opcode::CmpXchg => EQ,
        _ => match op.intrinsic()?.checked_operation()? {
            (Opcode::Add, false) => HS,
            (_, false) => LO,
            (_, true) => VS,
        },
    })
}
