//! `.ll` text.

mod floats;
mod keywords;
mod lexer;
mod print;

pub use print::{print_function, print_module, print_type, print_value};
