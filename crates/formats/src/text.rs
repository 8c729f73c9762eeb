//! `.ll` text.

mod floats;
mod keywords;
mod lexer;
mod parse;
mod print;

pub(crate) use parse::{inspect, parse};
pub use print::{Listing, list_function, print_function, print_module, print_type, print_value};
