//! Inline assembly: where each operand may live, and the text once each has its place.

mod places;
mod render;

pub use places::{choose, clobbered_register};
pub use render::{Rendered, render, syntax};
