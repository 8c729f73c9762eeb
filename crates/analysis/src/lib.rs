//! What can be learned about a function without changing it. Every query that can walk far has a budget.

mod alias;
mod bits;
pub mod debug_expressions;
mod facts;
mod flow;
mod frequency;
mod induction;
mod lint;
mod memory_ssa;
mod objects;
mod points_to;
mod range;
pub mod report;
mod type_tags;
mod uniformity;

pub use alias::{Aliases, Footprint, MemoryEffects, Region};
pub use bits::KnownBits;
pub use facts::{Facts, facts, known_bits, sign_bits};
pub use flow::{Flow, Shape};
pub use frequency::{BlockFrequencies, branch_weights, entry_count, is_profiled, split_weights};
pub use induction::{Counter, ExitTest};
pub use lint::lint;
pub use memory_ssa::{MemorySsa, Version};
pub use objects::*;
pub use points_to::{PointsTo, Solver};
pub use range::Range;
pub use uniformity::{Gpu, Uniformity, is_kernel};
