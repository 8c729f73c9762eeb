//! AArch64 instructions: one table, and the printer and assembler that read it.
//!
//! An instruction is its 32-bit word. The table names the words whose operands are all zero, and a code generator
//! fills in the fields.
//!
//! ```
//! use terrace_aarch64_asm::{MACHINE, emit, op};
//! use terrace_mc::{Context, Format};
//!
//! let context = Context::new(&MACHINE, Format::Assembly);
//! let mut stream = context.stream();
//! emit(&mut stream, op::immediate::ADD | op::X | 8 << 10 | 31 << 5);
//! assert_eq!(context.write([stream.finish()?])?, b"\t.text\n\tadd\tx0, sp, #8\n");
//! # Ok::<(), terrace_mc::Error>(())
//! ```

mod assemble;
mod form;
pub mod immediates;
mod machine;
mod operands;
mod print;
mod system;
mod table;

pub use assemble::{Syntax, assemble_module, encode, register_named};
pub use machine::{MACHINE, NEGATE_SIGNED_STATE, Reloc};
pub use print::{disassemble, examples};

/// The words of instructions, by group and mnemonic.
pub mod op {
    pub use crate::table::{float::*, general::*, memory::*, vector::*};

    /// Makes an instruction on general registers work on all 64 bits.
    pub const X: u32 = 1 << 31;
    /// Makes a vector instruction work on all 128 bits.
    pub const Q: u32 = 1 << 30;
}

use terrace_mc::{Stream, Value};

/// The names of the conditions, by their numbers. The lowest bit inverts one.
pub const CONDITIONS: [&str; 16] =
    ["eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le", "al", "nv"];

pub fn condition_named(name: &str) -> Option<u8> {
    let name = [("cs", "hs"), ("cc", "lo")].iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
    CONDITIONS.iter().position(|&each| each == name).map(|number| number as u8)
}

#[inline(always)]
pub fn emit(stream: &mut Stream, word: u32) {
    match stream.text() {
        Some(text) => print::print(text, word, None),
        None => stream.instruction(&word.to_le_bytes(), 4),
    }
}

/// Appends an instruction, one of whose fields is zero and is to be filled from `value`.
#[inline]
pub fn emit_with(stream: &mut Stream, word: u32, reloc: Reloc, value: Value) {
    match stream.text() {
        Some(text) => print::print(text, word, Some((reloc, value))),
        None => {
            reloc.add_fixup(stream, value);
            stream.instruction(&word.to_le_bytes(), 4);
        }
    }
}
