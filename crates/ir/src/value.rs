//! Operands, in 32 bits each.

use crate::{Md, Type};
use terrace_support::id;

id!(
    /// An instruction or argument of one function.
    pub Inst, "%"
);
id!(
    /// A basic block of one function.
    pub Block, "b"
);
id!(
    /// A function, variable, alias or ifunc of a module.
    pub GlobalId, "@"
);
id!(
    /// A constant in the module's pool.
    pub ConstId, "c"
);
id!(
    /// An interned string of bytes.
    pub Str, "s"
);

/// Anything that an instruction can take as an operand. Two constants are equal exactly when their `Value`s are.
///
/// Small integers of the usual widths are held in the value itself, and are never found in the pool.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Inst(Inst),
    Block(Block),
    Metadata(Md),
    Global(GlobalId),
    Pooled(ConstId),
    /// The integer is sign-extended, so `i1 true` is -1.
    SmallInt(Type, i64),
}

const TAG: u32 = 0xF << 28;
const BLOCK: u32 = 0x8 << 28;
const METADATA: u32 = 0x9 << 28;
const GLOBAL: u32 = 0xA << 28;
const POOLED: u32 = 0xB << 28;
/// Three bits of log2(width) follow, then the integer.
const SMALL_INT: u32 = 0xC << 28;
const SMALL_BITS: u32 = 27;

impl Value {
    /// Marks absence in dense columns. It is never an operand.
    pub const NONE: Value = Value(BLOCK | !TAG);
    pub const FALSE: Value = Value::bool(false);
    pub const TRUE: Value = Value::bool(true);

    #[inline]
    pub const fn bool(value: bool) -> Value {
        Value(SMALL_INT | if value { (1 << SMALL_BITS) - 1 } else { 0 })
    }

    /// `value` must already be sign-extended from the type's width.
    #[inline]
    pub(crate) fn small_int(ty: Type, value: i64) -> Option<Value> {
        let fits = sign_extend(value as u64, SMALL_BITS) == value;
        (fits && ty.is_int() && ty.width() <= 128 && ty.width().is_power_of_two()).then(|| {
            Value(SMALL_INT | ty.width().trailing_zeros() << SMALL_BITS | value as u32 & ((1 << SMALL_BITS) - 1))
        })
    }

    #[inline]
    pub fn some(self) -> Option<Value> {
        (self != Self::NONE).then_some(self)
    }

    #[inline]
    pub fn kind(self) -> ValueKind {
        let index = self.0 & !TAG;
        match self.0 & TAG {
            ..BLOCK => ValueKind::Inst(Inst(self.0)),
            BLOCK => ValueKind::Block(Block(index)),
            METADATA => ValueKind::Metadata(Md(index)),
            GLOBAL => ValueKind::Global(GlobalId(index)),
            POOLED => ValueKind::Pooled(ConstId(index)),
            _ => {
                ValueKind::SmallInt(Type::int(1 << (self.0 >> SMALL_BITS & 7)), sign_extend(self.0.into(), SMALL_BITS))
            }
        }
    }

    #[inline]
    fn index_if(self, tag: u32) -> Option<u32> {
        (self.0 & TAG == tag).then_some(self.0 & !TAG)
    }

    /// The instruction or argument that this is.
    #[inline]
    pub fn as_inst(self) -> Option<Inst> {
        (self.0 < BLOCK).then_some(Inst(self.0))
    }

    #[inline]
    pub fn as_block(self) -> Option<Block> {
        self.index_if(BLOCK).map(Block)
    }

    #[inline]
    pub fn as_metadata(self) -> Option<Md> {
        self.index_if(METADATA).map(Md)
    }

    #[inline]
    pub fn as_global(self) -> Option<GlobalId> {
        self.index_if(GLOBAL).map(GlobalId)
    }

    #[inline]
    pub fn as_pooled(self) -> Option<ConstId> {
        self.index_if(POOLED).map(ConstId)
    }

    /// An integer that is held in the value itself, sign-extended.
    #[inline]
    pub fn as_small_int(self) -> Option<i64> {
        (self.0 >= SMALL_INT).then(|| sign_extend(self.0.into(), SMALL_BITS))
    }

    /// Whether this is a constant, the address of a global included.
    #[inline]
    pub fn is_constant(self) -> bool {
        self.0 >= GLOBAL
    }

    /// Whether this is a constant other than a small integer.
    #[inline]
    pub fn may_name_global(self) -> bool {
        matches!(self.0 & TAG, GLOBAL | POOLED)
    }

    /// For hashing and packing. The bits of constants depend on thread timing.
    #[inline]
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn from_bits(bits: u32) -> Value {
        Value(bits)
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::NONE
    }
}

macro_rules! tagged {
    ($($id:ty => $tag:expr),*) => {$(
        impl From<$id> for Value {
            #[inline]
            fn from(id: $id) -> Value {
                debug_assert!(id.0 < !TAG);
                Value($tag | id.0)
            }
        }
    )*};
}

tagged!(Inst => 0, Block => BLOCK, Md => METADATA, GlobalId => GLOBAL, ConstId => POOLED);

impl std::fmt::Debug for Value {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind() {
            _ if *self == Self::NONE => out.write_str("none"),
            ValueKind::Inst(id) => id.fmt(out),
            ValueKind::Block(id) => id.fmt(out),
            ValueKind::Metadata(id) => id.fmt(out),
            ValueKind::Global(id) => id.fmt(out),
            ValueKind::Pooled(id) => id.fmt(out),
            ValueKind::SmallInt(ty, value) => write!(out, "{ty} {value}"),
        }
    }
}

/// Reads the low `width` bits as a signed number. Widths past 64 change nothing.
#[inline]
pub const fn sign_extend(bits: u64, width: u32) -> i64 {
    let unused = 64u32.saturating_sub(width);
    (bits << unused) as i64 >> unused
}

/// A mask of the low `width` bits, for any width.
#[inline]
pub const fn low_mask(width: u32) -> u64 {
    if width >= 64 { u64::MAX } else { (1 << width) - 1 }
}
