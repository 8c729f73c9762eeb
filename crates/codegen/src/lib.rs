//! What all targets share on the way from IR to machine code.
//!
//! [`prepare`] shapes a function's control flow for selection, [`legalize`] leaves only what the target has
//! instructions for, and [`select`] drives the target's patterns. [`module`] emits all that is not an instruction.

pub mod backend;
pub mod debug;
pub mod inline_asm;
pub mod legalize;
mod low;
pub mod module;
pub mod native;
pub mod prepare;
pub mod refusals;
pub mod select;
pub mod stack_objects;

pub use low::Low;
