//! What all targets share on the way from IR to machine code.

pub mod inline_asm;
pub mod module;
