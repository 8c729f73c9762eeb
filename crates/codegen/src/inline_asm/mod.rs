//! The two little languages of inline assembly, constraints and templates, as far as all targets share them.

mod constraints;
mod template;

pub use constraints::{Code, Constraint, Direction, parse_constraints};
pub use template::{Fragment, parse_template};
