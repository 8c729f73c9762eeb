//! Passes that remove loads, stores and copies.

pub mod copies;
pub mod dead_stores;
pub mod fills;
mod moves;
pub mod redundant_loads;
