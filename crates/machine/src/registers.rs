//! Registers, real and virtual, and sets of real ones.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A real register, by the target's number for it, or a virtual one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u32);

impl Reg {
    /// No target has more real registers than this.
    pub const REAL_COUNT: u32 = 64;
    pub const NONE: Reg = Reg(u32::MAX);

    #[inline]
    pub const fn is_real(self) -> bool {
        self.0 < Self::REAL_COUNT
    }

    #[inline]
    pub fn some(self) -> Option<Reg> {
        (self != Self::NONE).then_some(self)
    }
}

/// Tables of registers are indexed by the virtual ones alone.
impl terrace_support::Id for Reg {
    #[inline]
    fn new(index: usize) -> Self {
        Reg(index as u32 + Self::REAL_COUNT)
    }

    #[inline]
    fn index(self) -> usize {
        self.0.wrapping_sub(Self::REAL_COUNT) as usize
    }
}

impl Default for Reg {
    fn default() -> Self {
        Self::NONE
    }
}

impl std::fmt::Debug for Reg {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}", if self.is_real() { 'r' } else { 'v' }, self.0)
    }
}

/// A set of real registers. Where nothing else decides, the allocator takes the lowest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    pub const fn of(regs: &[Reg]) -> RegSet {
        match regs {
            [] => Self::EMPTY,
            [first, rest @ ..] => RegSet(1 << first.0 | Self::of(rest).0),
        }
    }

    #[inline]
    pub const fn contains(self, reg: Reg) -> bool {
        reg.is_real() && self.0 >> reg.0 & 1 != 0
    }

    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros()))
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> + Clone {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl From<Reg> for RegSet {
    #[inline]
    fn from(reg: Reg) -> Self {
        RegSet(1 << reg.0)
    }
}

impl BitOr for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitor(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }
}

impl BitOrAssign for RegSet {
    #[inline]
    fn bitor_assign(&mut self, other: RegSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;

    #[inline]
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;

    #[inline]
    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}
