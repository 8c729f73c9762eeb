//! The meaning of x86's constraint letters, and the choice among those that an operand allows.

use crate::registers::*;
use terrace_codegen::inline_asm::{Code, Constraint};
use terrace_codegen::native::{self, Choice, Meanings};
use terrace_ir::Type;
use terrace_machine::{Reg, RegSet};
use terrace_mc as mc;
use terrace_x86_asm::{self as asm, Cond, RegClass};

/// The best place that the constraint's alternative allows for an operand of type `ty`.
pub fn choose(
    constraint: &Constraint,
    alternative: usize,
    ty: Option<Type>,
    constant: Option<mc::Value>,
    is_shared: bool,
) -> Option<Choice> {
    let fits = |choice: Choice, ty: Type| match choice {
        Choice::AnyMask => is_general(ty),
        Choice::Fixed(reg) if reg >= mask(0) => is_general(ty),
        Choice::Stacked(depth) => {
            matches!(ty, Type::F32 | Type::F64 | Type::X86_FP80) && (depth.is_some() || !constraint.is_output())
        }
        _ => ty != Type::X86_FP80,
    };
    let choices = constraint.codes(alternative).iter().map(|&code| meanings(code, ty, constant));
    native::choose(constraint, choices, ty, is_shared, GENERAL | RSP.into(), fits)
}

fn meanings(code: Code, ty: Option<Type>, constant: Option<mc::Value>) -> Meanings {
    let class = match code {
        Code::Tied(output) => return [Some(Choice::Tied(output)), None, None],
        Code::Named(name) => return [named(name), None, None],
        Code::Class(class) => class,
    };
    let signed = constant.and_then(|value| value.as_constant());
    let unsigned = signed
        .zip(ty)
        .map(|(number, ty)| number & terrace_ir::low_mask(if ty.is_int() { ty.width() } else { 64 }) as i64);
    let within = |number: Option<i64>, least: i64, most: i64| {
        number
            .filter(|number| (least..=most).contains(number))
            .map(|number| Choice::Constant(mc::Value::constant(number)))
    };
    let only = match class {
        "g" => return [constant.map(Choice::Constant), Some(Choice::AnyOf(GENERAL)), Some(Choice::Memory)],
        "X" => {
            let regs = if ty.is_some_and(is_general) { GENERAL } else { VECTOR };
            return [constant.map(Choice::Constant), Some(Choice::AnyOf(regs)), Some(Choice::Memory)];
        }
        "r" | "l" | "q" | "p" | "jr" | "jR" => Some(Choice::AnyOf(GENERAL)),
        "Q" => Some(Choice::AnyOf(RegSet::of(&[RAX, RCX, RDX, RBX]))),
        "R" => Some(Choice::AnyOf(GENERAL & RegSet(0xFF))),
        "a" | "A" => Some(Choice::Fixed(RAX)),
        "b" => Some(Choice::Fixed(RBX)),
        "c" => Some(Choice::Fixed(RCX)),
        "d" => Some(Choice::Fixed(RDX)),
        "S" => Some(Choice::Fixed(RSI)),
        "D" => Some(Choice::Fixed(RDI)),
        "x" | "v" | "Yi" | "Yt" | "Y2" => Some(Choice::AnyOf(VECTOR)),
        "k" | "Yk" => Some(Choice::AnyMask),
        "Yz" => Some(Choice::Fixed(xmm(0))),
        "f" => Some(Choice::Stacked(None)),
        "t" => Some(Choice::Stacked(Some(0))),
        "u" => Some(Choice::Stacked(Some(1))),
        "m" | "o" | "V" | "<" | ">" => Some(Choice::Memory),
        "i" | "s" | "Ws" => constant.map(Choice::Constant),
        "n" => within(signed, i64::MIN, i64::MAX),
        "e" => within(signed, i32::MIN.into(), i32::MAX.into()),
        "K" => within(signed, -128, 127),
        "Z" => within(unsigned, 0, u32::MAX.into()),
        "I" => within(unsigned, 0, 31),
        "J" => within(unsigned, 0, 63),
        "M" => within(unsigned, 0, 3),
        "N" => within(unsigned, 0, 255),
        "O" => within(unsigned, 0, 127),
        "L" => within(unsigned.filter(|mask| matches!(mask, 0xFF | 0xFFFF | 0xFFFF_FFFF)), 0, i64::MAX),
        _ => None,
    };
    [only, None, None]
}

fn named(name: &str) -> Option<Choice> {
    if let Some(condition) = name.strip_prefix("@cc") {
        return Cond::named(condition).map(|condition| Choice::Flag(condition as u8));
    }
    let reg = asm::Reg::named(&name.to_ascii_lowercase())?;
    match reg.class {
        RegClass::Gpr8 | RegClass::Gpr16 | RegClass::Gpr32 | RegClass::Gpr64 => {
            Some(Choice::Fixed(Reg(reg.number.into())))
        }
        RegClass::Xmm | RegClass::Ymm | RegClass::Zmm => Some(Choice::Fixed(xmm(reg.number.into()))),
        RegClass::Mask => Some(Choice::Fixed(mask(reg.number.into()))),
        RegClass::St => Some(Choice::Stacked(Some(reg.number))),
        _ => None,
    }
}

/// The register that a clobber names, if it is one that ever holds a value.
pub fn clobbered_register(constraint: &Constraint) -> Option<Reg> {
    let &[Code::Named(name)] = constraint.codes(0) else { return None };
    match (named(name), asm::Reg::named(name)) {
        (Some(Choice::Fixed(reg)), _) => Some(reg).filter(|&reg| reg != RSP),
        (Some(Choice::Stacked(depth)), _) => depth.map(|depth| st(depth.into())),
        (_, Some(asm::Reg { class: RegClass::Gpr8High, number })) => Some(Reg(number.into())),
        _ => None,
    }
}
