//! Values at run time.

use crate::memory::ObjectId;
use crate::{Run, undefined};
use std::fmt;
use terrace_support::WideInt;

/// An address, with the object that it may reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub address: u64,
    /// `NONE` for a pointer made from an integer, which reaches whatever is at its address.
    pub(crate) object: ObjectId,
}

impl Pointer {
    pub const NULL: Self = Self::from_address(0);

    pub const fn from_address(address: u64) -> Self {
        Self { address, object: ObjectId::NONE }
    }

    pub(crate) fn plus(self, bytes: u64) -> Self {
        Self { address: self.address.wrapping_add(bytes), ..self }
    }
}

/// A value. Each lane of a vector and each member of an aggregate is poison or undefined on its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Datum {
    Poison,
    /// An integer, or the bits of a float.
    Bits(WideInt),
    /// A scalar with undefined bits: its defined bits, with zeros for the others, and a mask of the others.
    Undef(Box<(WideInt, WideInt)>),
    Pointer(Pointer),
    /// A struct, array or vector.
    Aggregate(Vec<Datum>),
}

impl Datum {
    pub const VOID: Self = Self::Aggregate(Vec::new());

    pub fn int(width: u32, value: i64) -> Self {
        Self::Bits(WideInt::from_i64(width, value))
    }

    pub fn undef(width: u32) -> Self {
        Self::Undef(Box::new((WideInt::zero(width), WideInt::all_ones(width))))
    }

    pub(crate) fn with_undefined_bits(bits: WideInt, mask: WideInt) -> Self {
        if mask.is_zero() { Self::Bits(bits) } else { Self::Undef(Box::new((&bits & &!&mask, mask))) }
    }

    /// Whether this may stand in for `source`: it is the same, or defined where `source` is not.
    pub fn refines(&self, source: &Self) -> bool {
        match (self, source) {
            (_, Self::Poison) => true,
            (Self::Aggregate(ours), Self::Aggregate(theirs)) => {
                ours.iter().zip(theirs).all(|(ours, theirs)| ours.refines(theirs))
            }
            (Self::Pointer(ours), Self::Pointer(theirs)) => ours.address == theirs.address,
            (_, Self::Undef(theirs)) => self
                .bits_and_mask(theirs.0.bits())
                .is_some_and(|(bits, mask)| (&(&(&bits ^ &theirs.0) | &mask) & &!&theirs.1).is_zero()),
            _ => self == source,
        }
    }

    /// A scalar's bits, with zeros for the undefined ones; `None` for poison. A pointer gives `width` bits.
    pub(crate) fn bits(&self, width: u32) -> Option<WideInt> {
        match self {
            Self::Bits(bits) => Some(bits.clone()),
            Self::Undef(parts) => Some(parts.0.clone()),
            Self::Pointer(pointer) => Some(WideInt::from_u64(width, pointer.address)),
            Self::Poison | Self::Aggregate(_) => None,
        }
    }

    /// Like [`bits`](Self::bits), with the mask of those that are undefined.
    pub(crate) fn bits_and_mask(&self, width: u32) -> Option<(WideInt, WideInt)> {
        let bits = self.bits(width)?;
        let mask = if let Self::Undef(parts) = self { parts.1.clone() } else { WideInt::zero(bits.bits()) };
        Some((bits, mask))
    }

    /// A vector's lanes, or a scalar as the only one.
    pub(crate) fn lanes(&self) -> &[Self] {
        if let Self::Aggregate(lanes) = self { lanes } else { std::slice::from_ref(self) }
    }

    /// A vector's lane; a scalar stands for each lane.
    pub(crate) fn lane(&self, index: usize) -> &Self {
        if let Self::Aggregate(lanes) = self { &lanes[index] } else { self }
    }

    /// Passes each scalar in the value through `map`.
    pub(crate) fn map_scalars(&self, map: &impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::Aggregate(parts) => Self::Aggregate(parts.iter().map(|part| part.map_scalars(map)).collect()),
            scalar => map(scalar),
        }
    }

    /// Stops unless no part is poison or undefined. `what` says what the value is used as.
    pub(crate) fn require_defined(&self, what: &str) -> Run<()> {
        match self {
            Self::Poison => undefined(format!("{what} is poison")),
            Self::Undef(_) => undefined(format!("{what} has undefined bits")),
            Self::Aggregate(parts) => parts.iter().try_for_each(|part| part.require_defined(what)),
            Self::Bits(_) | Self::Pointer(_) => Ok(()),
        }
    }

    pub(crate) fn defined(&self, what: &str) -> Run<WideInt> {
        self.require_defined(what)?;
        self.bits(64).map_or_else(|| undefined(format!("{what} is no number")), Ok)
    }

    pub(crate) fn number(&self, what: &str) -> Run<u64> {
        Ok(self.defined(what)?.to_u64().unwrap_or(u64::MAX))
    }

    pub(crate) fn pointer(&self, what: &str) -> Run<Pointer> {
        if let &Self::Pointer(pointer) = self { Ok(pointer) } else { self.number(what).map(Pointer::from_address) }
    }
}

/// Integers are shown as signed, and with their bits if they are wide enough to be floats.
impl fmt::Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Poison => out.write_str("poison"),
            Self::Bits(bits) if bits.bits() == 1 => write!(out, "{}", bits.is_one()),
            Self::Bits(bits) if bits.bits() < 16 || bits.bits() > 128 => out.write_str(&bits.to_signed_string()),
            Self::Bits(bits) => write!(out, "{} ({:#x})", bits.to_signed_string(), bits.low_u128()),
            Self::Undef(parts) if parts.1.is_all_ones() => out.write_str("undef"),
            Self::Undef(parts) => {
                write!(out, "{:#x} with the bits {:#x} undefined", parts.0.low_u128(), parts.1.low_u128())
            }
            Self::Pointer(pointer) => write!(out, "address {:#x}", pointer.address),
            Self::Aggregate(parts) => {
                write!(out, "{{{}}}", parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
