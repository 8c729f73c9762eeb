//! MLIR: operations, types and attributes, the core dialects, their text, and passes over them.
//!
//! It knows nothing of SSA IR or targets. An op is described once, by an [`OpSpec`] in a [`Dialect`].

#![allow(clippy::unit_arg, reason = "a step that cannot fail ends a fallible closure as `Ok(step())`")]

mod affine;
mod attr;
mod builder;
mod definition;
pub mod dialects;
mod dominance;
mod effects;
mod float;
mod intern;
mod ir;
pub mod parse;
pub mod passes;
pub mod print;
mod signature;
mod syntax;
mod types;
mod verify;

pub use affine::*;
pub use attr::*;
pub use builder::*;
pub use definition::*;
pub use dominance::dominance_order;
pub use effects::*;
pub use float::FloatFormat;
pub use intern::name;
pub use ir::*;
pub use parse::{errors_in, read};
pub use print::{Form, print};
pub use signature::{Count, Field, Role};
pub use types::*;
pub use verify::verify;
