//! What can be learned about a function without changing it. Every query that can walk far has a budget.

mod alias;
mod bits;
mod facts;
mod frequency;
mod memory_ssa;
mod objects;
mod range;
mod type_tags;

pub use alias::{Aliases, Footprint, MemoryEffects, Region};
pub use bits::KnownBits;
pub use facts::{Facts, facts, known_bits, sign_bits};
pub use frequency::{BlockFrequencies, branch_weights};
pub use memory_ssa::{MemorySsa, Version};
pub use objects::*;
pub use range::Range;
