//! What inline assembly needs of AArch64: the meaning of its constraints, and moves between the kinds of register.

use super::*;
use terrace_aarch64_asm::{condition_named, register_named};
use terrace_codegen::inline_asm::{Code, Constraint};
use terrace_codegen::native::{self, Choice, Meanings};
use terrace_mc as mc;
use terrace_support::Diagnostic;

fn named(name: &str) -> Option<Choice> {
    if let Some(condition) = name.strip_prefix("@cc") {
        return condition_named(condition).filter(|&condition| condition < 14).map(Choice::Flag);
    }
    // GCC also calls the general registers `r0` to `r30`.
    let (class, number, is_stack) =
        register_named(&name.to_ascii_lowercase().replacen('r', "x", usize::from(name.starts_with('r'))))?;
    match class {
        b'w' | b'x' => (number < 31 || is_stack).then(|| Choice::Fixed(x(number.into()))),
        _ => Some(Choice::Fixed(v(number.into()))),
    }
}

fn meanings(code: Code, ty: Option<Type>, size: u8, constant: Option<mc::Value>) -> Meanings {
    let class = match code {
        Code::Tied(output) => return [Some(Choice::Tied(output)), None, None],
        Code::Named(name) => return [named(name), None, None],
        Code::Class(class) => class,
    };
    let number = constant.and_then(|value| value.as_constant());
    let such_that = |holds: &dyn Fn(u64) -> bool| {
        constant.filter(|_| number.is_some_and(|number| holds(number as u64))).map(Choice::Constant)
    };
    let is_one_move = |value: u64, bits: u32| {
        [value, !value].iter().any(|value| immediates::wide(value & low_mask(bits)).is_some())
            || immediates::logic(value, bits).is_some()
    };
    let vectors = |count: u32| Some(Choice::AnyOf(vector_class(size) & RegSet(low_mask(count) << 32)));
    let only = match class {
        "g" => return [constant.map(Choice::Constant), Some(Choice::AnyOf(GENERAL)), Some(Choice::Memory)],
        "X" => {
            let regs = if ty.is_some_and(is_general) { Some(Choice::AnyOf(GENERAL)) } else { vectors(32) };
            return [constant.map(Choice::Constant), regs, Some(Choice::Memory)];
        }
        "r" | "p" => Some(Choice::AnyOf(GENERAL)),
        "Uci" => Some(Choice::AnyOf(RegSet(0x0F00))),
        "Ucj" => Some(Choice::AnyOf(RegSet(0xF000))),
        "w" => vectors(32),
        "x" => vectors(16),
        "y" => vectors(8),
        "m" | "o" | "Q" | "Ump" | "V" => Some(Choice::Memory),
        "i" | "s" | "S" => constant.map(Choice::Constant),
        "n" => such_that(&|_| true),
        "I" => such_that(&|value| immediates::sum(value).is_some()),
        "J" => such_that(&|value| immediates::sum(value.wrapping_neg()).is_some()),
        "K" => such_that(&|value| immediates::logic(value, 32).is_some()),
        "L" => such_that(&|value| immediates::logic(value, 64).is_some()),
        "M" => such_that(&|value| is_one_move(value, 32)),
        "N" => such_that(&|value| is_one_move(value, 64)),
        "Z" | "z" => such_that(&|value| value == 0),
        _ => None,
    };
    [only, None, None]
}

impl<'a> Assembly<'a> for Selector<'a, '_, '_> {
    const STACK_POINTER: Reg = SP;
    const GENERAL: RegSet = RegSet(!VECTOR.0);
    const ALLOCATABLE: RegSet = RegSet(GENERAL.0 | VECTOR.0 | CALLEE_SAVED.0);

    fn choose(
        constraint: &Constraint,
        alternative: usize,
        ty: Option<Type>,
        constant: Option<mc::Value>,
        is_shared: bool,
    ) -> Option<Choice> {
        let size = ty.map_or(0, |ty| if ty.is_vector() || ty.is_float() && ty.width() > 64 { 16 } else { 8 });
        let choices = constraint.codes(alternative).iter().map(|&code| meanings(code, ty, size, constant));
        native::choose(constraint, choices, ty, is_shared, Self::GENERAL, |_, _| true)
    }

    fn clobbered_register(constraint: &Constraint) -> Option<Reg> {
        let &[Code::Named(name)] = constraint.codes(0) else { return None };
        if let Some(Choice::Fixed(reg)) = named(name) { Some(reg).filter(|&reg| reg != SP) } else { None }
    }

    fn register_name(reg: Reg) -> String {
        name(if VECTOR.contains(reg) { 'v' } else { 'x' }, reg)
    }

    fn unsupported_constraint(letters: &str) -> Option<Diagnostic> {
        letters.contains("Up").then(|| Diagnostic::unsupported("a predicate register of SVE in inline assembly"))
    }

    /// Only a bare base suits every instruction.
    fn operand_address(&mut self, pointer: Value, size: u8) -> List {
        memory_at(Place::Reg(self.reg(pointer)), 0, size).into_iter().collect()
    }

    #[inline]
    fn emit_store(&mut self, value: Value, address: List) {
        self.store_value(value, address, 0);
    }

    fn store_register(&mut self, reg: Reg, _: Type, address: List) {
        self.store_from(reg, &address, 0);
    }

    fn copy_across(&mut self, to: Reg, from: Reg, size: u8) {
        let format = if size > 4 { op::X | 1 << 22 } else { 0 };
        match [to, from].map(|reg| self.is_general_register(reg)) {
            [true, true] if from == SP => {
                self.put_with(op::immediate::ADD | op::X, &[to, SP], Role::Def, Traits::NEEDS_FRAME, 0)
            }
            [true, false] => self.put(op::to_general::FMOV | format, &[to, from]),
            [false, true] => self.put(op::from_general::FMOV | format, &[to, from]),
            _ => self.copy(to, Place::Reg(from), size.max(8)),
        }
    }

    fn keep_lowest_bit(&mut self, reg: Reg) {
        self.put_tied(op::logic_immediate::AND, &[reg, reg]);
    }

    fn take_condition(&mut self, result: Reg, _: Type, condition: u8) {
        self.emit_set(result, condition, op::choice::CSINC);
    }
}
