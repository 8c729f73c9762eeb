//! Machine code between selection and encoding. It knows neither the IR nor any instruction set.
//!
//! A selector fills a [`MachineFunction`] with instructions on virtual registers. [`allocate`] turns that into
//! [`Code`], on real registers and stack slots, which [`check`] can prove equivalent. [`lay_out`] then orders the blocks
//! and finds where the frame is needed.

mod allocate;
mod check;
mod code;
mod function;
mod layout;
mod registers;
mod shrink_wrap;
mod tail_merge;
mod tracking;

pub use allocate::{OutOfRegisters, Rules, allocate};
pub use check::check;
pub use code::*;
pub use function::*;
pub use layout::lay_out;
pub use registers::*;
pub use tracking::{Binding, Source, Stay, Tracked, Tracker};
