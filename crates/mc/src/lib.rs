//! Machine code and data on their way to a file. It knows neither the IR nor any instruction set.
//!
//! Each function, or run of data, goes through its own [`Stream`] on any thread and becomes a [`Piece`].
//! [`Context::write`] joins the pieces, in the order given, into an ELF relocatable object or into text
//! for GNU as. The result depends on that order alone, never on the ids that interning hands out.

mod assembler;
mod binary;
mod cfi;
mod context;
mod lines;
mod link;
mod section;
mod stream;
mod text;
mod value;

pub use assembler::{Assembler, Cursor, InstructionSet, Parser};
pub use cfi::{Cfi, push_signed, push_unsigned};
pub use context::{Context, FileId, Format, Machine, SectionId, Symbol};
pub use lines::{Line, LineFlags};
pub use section::{Section, SectionFlags, SectionKind};
pub use stream::{Attribute, Branch, Fill, Piece, Stream};
pub use text::{TextSink, write_name};
pub use value::{BinaryOp, Expr, Field, FieldUse, Label, Modifier, Target, Value};

/// Why a piece or a file cannot be made, in the terms of its symbols and sections.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T> = std::result::Result<T, Error>;

impl From<Error> for terrace_support::Diagnostic {
    fn from(error: Error) -> Self {
        Self::invalid(error.0)
    }
}
