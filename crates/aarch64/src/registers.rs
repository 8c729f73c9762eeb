//! The allocator's numbers for registers: the general ones and the stack pointer, then the vector ones.

use terrace_codegen::native::{is_general, size_of};
use terrace_ir::{Module, Type};
use terrace_machine::{MachineFunction, Operand, Reg, RegSet, VirtualReg};

pub const fn x(number: u32) -> Reg {
    Reg(number)
}

pub const fn v(number: u32) -> Reg {
    Reg(32 + number)
}

/// The linker's stubs may overwrite these two, and so may any pseudo-instruction.
pub const IP0: Reg = x(16);
pub const IP1: Reg = x(17);
pub const FP: Reg = x(29);
pub const LR: Reg = x(30);
pub const SP: Reg = x(31);
/// The zero register, which is no operand of a machine instruction, but only the number 31 in its word.
pub const ZR: Reg = Reg(u32::MAX - 1);

pub const GENERAL: RegSet = RegSet(0x1FFC_FFFF);
pub const VECTOR: RegSet = RegSet(0xFFFF_FFFF << 32);
/// A call preserves only the lower halves of `v8` to `v15`, so they never hold more.
const HALF_SAVED: RegSet = RegSet(0xFF00 << 32);
pub const WHOLE_VECTOR: RegSet = RegSet(VECTOR.0 & !HALF_SAVED.0);
pub const CALLEE_SAVED: RegSet = RegSet(0x7FF8_0000 | HALF_SAVED.0);
pub const CALL_CLOBBERED: RegSet = RegSet((GENERAL.0 | VECTOR.0) & !CALLEE_SAVED.0);

/// The number in an instruction's field.
#[inline(always)]
pub fn number(reg: Reg) -> u32 {
    reg.0 & 31
}

pub fn dwarf_number(reg: Reg) -> u8 {
    (number(reg) + if VECTOR.contains(reg) { 64 } else { 0 }) as u8
}

pub fn name(class: char, reg: Reg) -> String {
    match (class, reg) {
        ('x', SP) => "sp".into(),
        ('w', SP) => "wsp".into(),
        _ => format!("{class}{}", number(reg)),
    }
}

#[inline(always)]
pub fn register_for(module: &Module, ty: Type) -> VirtualReg {
    let size = size_of(module, ty).next_power_of_two().max(4);
    VirtualReg::new(if is_general(ty) { GENERAL } else { vector_class(size) }, size)
}

#[inline]
pub fn vector_class(size: u8) -> RegSet {
    if size > 8 { WHOLE_VECTOR } else { VECTOR }
}

/// The register for far offsets and for the addresses of constants, which a move may need at any place. It is `x16`,
/// unless inline assembly keeps an operand there.
pub fn scratch(machine: &MachineFunction, has_assembly: bool, reserved: RegSet) -> Reg {
    let named = |operand: &Operand| match *operand {
        Operand::Reg { reg, size: 1.., .. } if reg.is_real() => Some(reg),
        _ => None,
    };
    let operands = if has_assembly { &machine.operands[..] } else { &[] };
    let taken = operands.iter().filter_map(named).fold(reserved, |all, reg| all | reg.into());
    [16, 14, 13, 12, 11, 10, 9].map(x).into_iter().find(|&reg| !taken.contains(reg)).unwrap_or(IP0)
}
