//! Terrace's SSA IR. It has the meaning that LLVM's LangRef gives, and knows no target.
//!
//! A [`Module`] owns what functions share, and interns it through a shared reference, so that threads can work on
//! different [`Function`]s at once. Ids of interned things depend on timing: compare them, but never sort by them.

mod annotations;
mod attributes;
mod builder;
mod call_conv;
mod constant;
mod debug_info;
mod effects;
pub mod fold;
mod function;
mod global;
mod intrinsic;
mod layout;
mod metadata;
mod module;
mod opcode;
mod type_facts;
mod types;
mod value;
mod verify;
mod visit;

pub use attributes::*;
pub use builder::*;
pub use call_conv::*;
pub use constant::*;
pub use debug_info::*;
pub use effects::*;
pub use function::*;
pub use global::*;
pub use intrinsic::*;
pub use layout::*;
pub use metadata::*;
pub use module::*;
pub use opcode::*;
pub use type_facts::*;
pub use types::*;
pub use value::*;
pub use verify::*;
pub use visit::*;
