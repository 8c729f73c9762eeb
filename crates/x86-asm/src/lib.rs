//! x86-64 instructions: one table, and the encoder, printer and assembler that read it.
//!
//! ```
//! use terrace_mc::{Context, Format};
//! use terrace_x86_asm::{Inst, MACHINE, Mem, Mnemonic, Reg, emit};
//!
//! let context = Context::new(&MACHINE, Format::Assembly);
//! let mut stream = context.stream();
//! emit(&mut stream, &Inst::binary(Mnemonic::ADD, Mem::at(Reg::RSP, 8).sized(4), 1))?;
//! assert_eq!(context.write([stream.finish()?])?, b"\t.text\n\taddl\t$1, 8(%rsp)\n");
//! # Ok::<(), terrace_mc::Error>(())
//! ```

mod encode;
mod inst;
mod machine;
mod parse;
mod print;
mod register;
mod select;
mod shortcuts;
mod table;

pub use inst::{Cond, Evex, Inst, Mem, Operand, Prefix, Rounding};
pub use machine::MACHINE;
pub use parse::{Syntax, assemble, assemble_module};
pub use register::{Reg, RegClass};
pub use select::{can_encode, memory_size, needs_alignment};
pub use shortcuts::{Arithmetic, Source, Transfer, emit_arithmetic, emit_jump, emit_store_number, emit_transfer};
pub use table::Mnemonic;

use terrace_mc::{Error, Modifier, Result, Stream, Symbol};

/// Appends an instruction in its shortest encoding, or as a line of AT&T syntax.
#[inline]
pub fn emit(stream: &mut Stream, inst: &Inst) -> Result<()> {
    let row = select::row_for(inst).map_err(|reason| Error(format!("cannot encode `{inst}`: {reason}")))?;
    match stream.text() {
        Some(text) => print::print(text, inst, row),
        None => encode::encode(stream, inst, row),
    }
    Ok(())
}

/// Leaves the address of a thread-local variable in `rax`, by the general-dynamic model. It is a call.
///
/// The linker recognises these exact 16 bytes, prefixes included, and may put a faster model in their place.
pub fn emit_tls_general_dynamic(stream: &mut Stream, variable: Symbol) -> Result<()> {
    let resolver = stream.context().symbol("__tls_get_addr");
    let sequence = [
        Inst::nullary(Mnemonic::DATA16),
        Inst::binary(Mnemonic::LEA, Reg::RDI, Mem::rip(variable).with(Modifier::TlsGd)),
        Inst::nullary(Mnemonic::DATA16),
        Inst::nullary(Mnemonic::DATA16),
        Inst::nullary(Mnemonic::REX64),
        Inst::unary(Mnemonic::CALL, resolver),
    ];
    sequence.iter().try_for_each(|inst| emit(stream, inst))
}
