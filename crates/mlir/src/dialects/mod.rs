//! The built-in dialects.

pub mod affine;
pub mod arith;
mod bufferization;
mod builtin;
mod cf;
mod complex;
mod folds;
mod func;
pub mod index;
pub mod linalg;
pub mod linalg_named;
mod linalg_relayout;
pub mod llvm;
mod math;
mod memref;
mod scf;
pub mod shaped;
mod shortcuts;
mod sparse;
mod tensor;
pub mod vector;
mod vector_checks;

pub use func::arg_attrs;
pub use memref::subview_type;

pub(crate) const CORE: &[&crate::Dialect] = &[
    &builtin::BUILTIN,
    &builtin::UB,
    &func::FUNC,
    &cf::CF,
    &arith::ARITH,
    &math::MATH,
    &complex::COMPLEX,
    &index::INDEX,
    &scf::SCF,
    &affine::AFFINE,
    &memref::MEMREF,
    &tensor::TENSOR,
    &bufferization::BUFFERIZATION,
    &vector::VECTOR,
    &linalg::LINALG,
    &sparse::SPARSE_TENSOR,
    &llvm::LLVM,
];

/// What the dialects' files all use.
mod prelude {
    pub(super) use super::builtin::*;
    pub(super) use crate::parse::{Argument, Parser, State};
    pub(super) use crate::print::Printer;
    pub(super) use crate::*;
    pub(super) use terrace_support::Result;
}
