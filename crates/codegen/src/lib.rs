//! What all targets share on the way from IR to machine code.

pub mod module;
