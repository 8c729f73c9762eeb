//! `.ll` text.

mod floats;
mod keywords;
mod lexer;
mod parse;
mod print;

pub(crate) use parse::parse;
pub use print::{print_function, print_module, print_type, print_value};
