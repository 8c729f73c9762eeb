//! Passes that remove loads, stores and copies.

pub mod copies;
pub mod dead_stores;
pub mod fills;
pub mod redundant_loads;
