//! Inline assembly: where each operand may live, and the text once each has its place.
//!
//! The selector turns a call into one pseudo-instruction, whose first operand is the index of its [`AsmCall`].

mod places;
mod render;

pub use places::{Choice, choose, clobbered_register};
pub use render::{Rendered, render};

use std::ops::Range;
use terrace_ir::Value;
use terrace_mc as mc;

/// What stands for `$N` in the text.
#[derive(Clone, Debug)]
pub enum AsmOperand {
    /// A register or an address: these operands of the pseudo-instruction.
    Allocated(Range<usize>),
    Constant(mc::Value),
    /// This far down the x87 stack.
    Stacked(u8),
    /// The successor with this index.
    Label(u32),
    /// A flag or a clobber, which the text cannot name.
    Unnamed,
}

pub struct AsmCall {
    /// The constant that holds the text.
    pub callee: Value,
    pub operands: Vec<AsmOperand>,
    /// For an `asm goto` with outputs, which need code before control moves on: its labels lead to the end of the
    /// text, and leave the successor's index in this operand.
    pub exit_index: Option<usize>,
}
