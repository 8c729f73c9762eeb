//! Terrace as a library: read LLVM IR, optimize it, and write it again or compile it.

pub use terrace_formats as formats;
pub use terrace_ir as ir;
pub use terrace_support::{Diagnostic, DiagnosticKind, PassTimer, Result};
