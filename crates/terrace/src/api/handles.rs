//! Small, copyable names for the parts of a module.

use super::misuse;
use crate::{Result, formats::checked, ir};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// One module, or one turn at changing a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Owner(u64);

impl Owner {
    /// Of the types that mean the same in every module.
    pub const ANY: Self = Self(0);

    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub fn check(self, other: Self, problem: &str) -> Result<()> {
        if other == self || other == Self::ANY { Ok(()) } else { misuse(format!("this {problem}")) }
    }
}

/// A scalar or vector type works in any module, and an array or a struct in the one that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub(super) raw: ir::Type,
    pub(super) owner: Owner,
}

impl Type {
    pub const VOID: Self = Self::plain(ir::Type::VOID);
    pub const I1: Self = Self::plain(ir::Type::I1);
    pub const I8: Self = Self::plain(ir::Type::I8);
    pub const I16: Self = Self::plain(ir::Type::I16);
    pub const I32: Self = Self::plain(ir::Type::I32);
    pub const I64: Self = Self::plain(ir::Type::I64);
    pub const F32: Self = Self::plain(ir::Type::F32);
    pub const F64: Self = Self::plain(ir::Type::F64);
    pub const PTR: Self = Self::plain(ir::Type::PTR);

    const fn plain(raw: ir::Type) -> Self {
        Self { raw, owner: Owner::ANY }
    }

    pub fn int(bits: u32) -> Result<Self> {
        checked::int_type(bits.into()).map(Self::plain)
    }

    pub fn vector(element: Self, lanes: u32) -> Result<Self> {
        checked::vector_type(element.raw, lanes.into(), false).map(Self::plain)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(out)
    }
}

/// The type of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub result: Type,
    pub params: Vec<Type>,
    pub variadic: bool,
}

impl Signature {
    pub fn new(result: Type, params: &[Type]) -> Self {
        Self { result, params: params.into(), variadic: false }
    }
}

/// A constant or the address of a global, which works throughout its module; or a parameter or an instruction, which
/// works in the [`Body`](super::Body) that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub(super) raw: ir::Value,
    pub(super) owner: Owner,
}

/// A basic block, which works in the [`Body`](super::Body) that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub(super) raw: ir::Block,
    pub(super) owner: Owner,
}
