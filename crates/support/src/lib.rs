//! What every layer of Terrace stands on. It knows nothing of IR or targets.

mod bit_set;
mod diagnostic;
pub mod graph;
mod ids;
mod interner;
mod shared_vec;
mod timing;
mod wide_int;

pub use bit_set::BitSet;
pub use diagnostic::{Diagnostic, DiagnosticKind, Position, Result};
pub use ids::{Id, IdVec};
pub use interner::Interner;
pub use rustc_hash::{FxHashMap as HashMap, FxHashSet as HashSet};
pub use shared_vec::SharedVec;
pub use smallvec::{SmallVec, smallvec};
pub use timing::PassTimer;
pub use wide_int::WideInt;
