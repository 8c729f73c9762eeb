//! The AArch64 side of a machine function.
//!
//! Most instructions are `[word, register...]`, and their opcode says which fields of the word the registers go in.

use crate::registers::CALLEE_SAVED;
use terrace_aarch64_asm::{immediates, op};
use terrace_codegen::Low;
use terrace_codegen::native::{self, Constant};
use terrace_ir::{Builder, Op, Type, Value};
use terrace_machine::*;

/// The lowest bits of the fields for the destination and for up to three sources. A plain instruction's opcode has a
/// bit for each field that takes a register.
pub const FIELDS: [u32; 4] = [0, 5, 16, 10];
/// Added to the upper ten bits of a load or store. The operands are `[destination, address]` or `[address, source]`,
/// where a store of zero has no source. The `segment` of an address with an index holds how that is extended.
pub const ACCESS: u16 = 0x400;

pub mod pseudo {
    pub use terrace_codegen::native::pseudo::*;

    /// `[destination, source]`: a move of a whole vector if the variant's condition holds, made by jumping over it.
    pub const MOVE_IF: u16 = FIRST_OWN;
    /// `[destination, variable]`: the address of a thread-local at an offset that is fixed when the program starts.
    pub const THREAD_OFFSET: u16 = FIRST_OWN + 1;
    /// `[load, store, operation, old value, pointer, operand]`: a loop of exclusive accesses.
    pub const UPDATE: u16 = FIRST_OWN + 2;
    /// `[load, store, comparison, old value, pointer, expected, new]`: leaves `eq` if it has stored.
    pub const COMPARE_EXCHANGE: u16 = FIRST_OWN + 3;
    /// `[status, old low, old high, pointer, expected low, expected high, new low, new high]`
    pub const COMPARE_EXCHANGE_PAIR: u16 = FIRST_OWN + 4;
    /// `[bytes, from, to]`: a loop that copies words, and counts its first operand down to zero.
    pub const COPY_WORDS: u16 = FIRST_OWN + 5;
    /// Ends a block whose end is never reached.
    pub const NOTHING: u16 = FIRST_OWN + 6;
}

/// Bits of an instruction's variant.
pub mod variant {
    pub const SETS_FLAGS: u8 = 1;
    /// A comparison whose last operand is a branch that needs no flags, and jumps where this would give `eq`.
    pub const HAS_BRANCH: u8 = 2;
    /// It touches memory, or the state of the processor, and keeps its place and size.
    pub const ORDERED: u8 = 4;
    /// A call that may also be returned from by an indirect jump, as `setjmp` is.
    pub const RETURNS_TWICE: u8 = 8;
}

/// The numbers of conditions. The lowest bit inverts one.
pub mod condition {
    pub const EQ: u8 = 0;
    pub const NE: u8 = 1;
    pub const HS: u8 = 2;
    pub const LO: u8 = 3;
    pub const MI: u8 = 4;
    pub const PL: u8 = 5;
    pub const VS: u8 = 6;
    pub const VC: u8 = 7;
    pub const HI: u8 = 8;
    pub const LS: u8 = 9;
    pub const GE: u8 = 10;
    pub const LT: u8 = 11;
    pub const GT: u8 = 12;
    pub const LE: u8 = 13;
}

/// How a register is extended in an address or a sum.
pub mod extension {
    pub const UXTW: u8 = 2;
    pub const UXTX: u8 = 3;
    pub const SIGNED: u8 = 4;
}

pub const READ_THREAD_POINTER: u32 = op::read_system::MRS | 0xB_D040;

/// The bit that makes an instruction work on `size` bytes of general registers.
#[inline]
pub fn wide_if(size: u8) -> u32 {
    if size > 4 { op::X } else { 0 }
}

/// The load or store of `size` bytes, with no address mode.
#[inline]
pub fn access(base: u32, size: u8, is_vector: bool) -> u32 {
    let log = size.ilog2();
    base | (log & 3) << 30 | (log >> 2) << 23 | u32::from(is_vector) << 26
}

/// Whether an access can have this offset in units of its size.
#[inline]
pub fn is_scaled(offset: i64, size: u8) -> bool {
    offset & (i64::from(size) - 1) == 0 && (0..4096 * i64::from(size)).contains(&offset)
}

/// Whether an access can have this offset at all.
#[inline]
pub fn is_in_reach(offset: i64, size: u8) -> bool {
    is_scaled(offset, size) || (-256..256).contains(&offset)
}

/// The bits that choose a lane of `size` bytes in the field at bit 16.
pub fn lane_bits(size: u32, lane: u32) -> u32 {
    ((2 * lane + 1) * size) << 16
}

/// An instruction as an operation in the IR, so that lowering can choose it without handling registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Word {
    pub bits: u32,
    /// The first operand is overwritten.
    pub is_tied: bool,
}

impl Word {
    pub fn of(op: Op) -> Self {
        Self { bits: op.extra & !1, is_tied: op.extra & 1 == 1 }
    }
}

pub fn build(b: &mut Builder, bits: u32, ty: Type, operands: &[Value]) -> Value {
    Low::Target.build(b, ty, bits, operands)
}

pub fn build_tied(b: &mut Builder, bits: u32, ty: Type, operands: &[Value]) -> Value {
    build(b, bits | 1, ty, operands)
}

pub struct Tables {
    pub shared: native::Tables,
    pub scratch: Reg,
    pub protection: crate::protection::Protection,
}

impl std::ops::Deref for Tables {
    type Target = native::Tables;

    #[inline]
    fn deref(&self) -> &native::Tables {
        &self.shared
    }
}

/// Only loads and stores reach memory.
impl Rules for Tables {
    fn callee_saved(&self) -> RegSet {
        CALLEE_SAVED
    }

    fn can_fold(&self, _: &MachineFunction, _: MInst, _: usize) -> bool {
        false
    }

    fn is_in_memory(&self, _: Recipe, _: u8) -> bool {
        false
    }

    fn cost_to_make(&self, recipe: Recipe) -> f32 {
        let mut instructions = 0.0;
        match self.constants[recipe] {
            Constant::Int(value) => immediates::load(value as u64, |_| instructions += 1.0),
            Constant::Address(..) | Constant::Indirect(_) | Constant::Pooled(..) => instructions = 2.0,
            _ => instructions = 1.0,
        }
        instructions - 0.5
    }

    fn can_store(&self, recipe: Recipe) -> bool {
        self.constants[recipe] == Constant::Int(0)
    }
}
