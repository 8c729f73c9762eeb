//! The allocator's numbers for x86 registers: general ones by their encoding, then vector, mask and x87 registers.

pub use terrace_codegen::native::{is_general, size_of};

use terrace_ir::{Module, Type};
use terrace_machine::{Reg, RegSet, VirtualReg};
use terrace_x86_asm::{self as asm, RegClass};

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R8: Reg = Reg(8);
pub const R9: Reg = Reg(9);
pub const R10: Reg = Reg(10);
pub const R11: Reg = Reg(11);

pub const fn xmm(number: u32) -> Reg {
    Reg(16 + number)
}

/// The type of a value in a mask register: a bit for each lane, and unspecified bits above those.
pub const MASK_BITS: Type = Type::TOKEN;

pub const fn mask(number: u32) -> Reg {
    Reg(48 + number)
}

/// The x87 stack is never allocated: its values live in slots, and are on it only within one pattern.
pub const fn st(number: u32) -> Reg {
    Reg(56 + number)
}

pub const GENERAL: RegSet = RegSet(0xFFFF & !(1 << RSP.0));
pub const VECTOR: RegSet = RegSet(0xFFFF << 16);
/// Only instructions with an EVEX form reach these.
pub const UPPER_VECTOR: RegSet = RegSet(0xFFFF << 32);
/// `k0` cannot be a write mask.
pub const MASK: RegSet = RegSet(0xFE << 48);
pub const ALLOCATABLE: RegSet = RegSet(GENERAL.0 | VECTOR.0 | UPPER_VECTOR.0 | MASK.0);
pub const CALLEE_SAVED: RegSet = RegSet(RegSet::of(&[RBX, RBP]).0 | 0xF000);
pub const CALL_CLOBBERED: RegSet = RegSet(ALLOCATABLE.0 & !CALLEE_SAVED.0);

/// The part of a real register that has `size` bytes.
#[inline]
pub fn view(reg: Reg, size: u8) -> asm::Reg {
    match reg.0 as u8 {
        number @ ..16 => asm::Reg::gpr(number, size),
        number @ ..48 => asm::Reg::vector(number - 16, size),
        number @ ..56 => asm::Reg::new(RegClass::Mask, number - 48),
        number => asm::Reg::new(RegClass::St, number - 56),
    }
}

/// A register for a value of a legal type. An integer narrower than 32 bits has unspecified bits above its own byte or
/// bytes, and an `i1` is a byte that is 0 or 1.
#[inline(always)]
pub fn register_for(module: &Module, ty: Type) -> VirtualReg {
    let allowed = if is_general(ty) {
        GENERAL
    } else if ty == MASK_BITS {
        MASK
    } else {
        VECTOR
    };
    VirtualReg {
        memory_only: ty == Type::X86_FP80,
        ..VirtualReg::new(allowed, size_of(module, ty).next_power_of_two().max(4))
    }
}
