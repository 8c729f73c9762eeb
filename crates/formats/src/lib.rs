//! LLVM's two formats, `.ll` text and bitcode, in and out.
//!
//! Whatever a reader returns has passed the verifier. The bitcode reader leaves each function's body unread until
//! [`Module::take_body`] asks for it, so a fault in a body is reported then.

mod bitcode;
mod construct;
mod inspection;
mod intrinsics;
mod link;
mod output;
mod targets;
mod text;

pub use bitcode::{is_bitcode, write_bitcode};
pub use construct::MAX_NESTING;
pub use inspection::{Inspection, MAX_ERRORS, Places, inspect};
pub use link::{NamedModule, link};
pub use text::{Listing, list_function, print_function, print_module, print_type, print_value};

/// Constructors that check their arguments, as the readers use them.
pub mod checked {
    pub use crate::construct::{aggregate, array_type, function_type, int_type, struct_type, vector_type, zero};
}

use terrace_ir::Module;
use terrace_support::Result;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReadOptions<'a> {
    /// Drops the names of instructions, arguments and blocks, which only printing needs.
    pub discard_names: bool,
    /// The target of a module that names none. Give it when code is to be generated: an older data layout is then
    /// also brought up to date.
    pub default_triple: Option<&'a str>,
    /// Takes the module to be for this target, whatever it names. Another architecture's data layout is dropped.
    pub triple: Option<&'a str>,
}

/// Reads a module in either format.
pub fn read(bytes: Vec<u8>, options: ReadOptions) -> Result<Module> {
    if bitcode::is_bitcode(&bytes) { bitcode::read(bytes, options) } else { text::parse(&bytes, options) }
}
