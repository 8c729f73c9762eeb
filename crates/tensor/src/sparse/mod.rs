//! Sparse tensors: their storage, and the loops over them.

mod arrays;
mod batches;
pub mod code;
mod entries;
mod files;
mod format;
mod iterate;
pub mod kernel;
mod operation;
mod prepare;
mod print;
mod reshape;
mod runtime;
mod scatter;
mod sort;
pub mod storage;
mod writer;

use code::{Code, Var};
use format::Cut;
use format::{ArrayKind, Format};
pub use operation::Operation;
pub use prepare::prepare;
pub use runtime::Helpers;
use storage::Storage;
use terrace_mlir::*;
use writer::Writer;

/// Takes the coordinates and the value of one entry.
pub type Sink<'a> = &'a mut dyn FnMut(&[Value], Value);
