//! The generated tables, and what they say about a mnemonic.

use crate::Cond;
use std::fmt;
use terrace_x86_row::Role::*;
use terrace_x86_row::Scheme::*;
use terrace_x86_row::{MnemonicInfo, Name, Row, Spelling, flag};

/// An instruction's Intel name. There is a constant for each, such as `Mnemonic::ADD`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mnemonic(pub u16);

include!(concat!(env!("OUT_DIR"), "/table.rs"));

impl Mnemonic {
    pub const fn jcc(cond: Cond) -> Self {
        Self(Self::JO.0 + cond as u16)
    }

    pub const fn setcc(cond: Cond) -> Self {
        Self(Self::SETO.0 + cond as u16)
    }

    pub const fn cmovcc(cond: Cond) -> Self {
        Self(Self::CMOVO.0 + cond as u16)
    }

    /// The condition that a `jcc`, `setcc` or `cmovcc` tests.
    pub fn cond(self) -> Option<Cond> {
        [Self::JO, Self::SETO, Self::CMOVO]
            .iter()
            .find_map(|first| Cond::ALL.get(usize::from(self.0.wrapping_sub(first.0))))
            .copied()
    }

    /// The mnemonic with this Intel name, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        spellings(name).iter().find(|spelling| spelling.att_name.is_none()).map(|spelling| Self(spelling.mnemonic))
    }

    pub fn name(self) -> &'static str {
        text(self.info().name)
    }

    #[inline]
    pub fn reads_flags(self) -> bool {
        self.info().flags & flag::READS_FLAGS != 0
    }

    /// Whether it may change any status flag. It need not change all: `inc` keeps the carry, a shift by zero all.
    #[inline]
    pub fn writes_flags(self) -> bool {
        self.info().flags & flag::WRITES_FLAGS != 0
    }

    /// `VADDSD` for `ADDSD`. Where the SSE form also reads its destination, the twin takes that as one more operand.
    #[inline]
    pub fn vex_twin(self) -> Option<Self> {
        self.info().vex_twin.map(Self)
    }

    /// Its rows of the table, the shortest first.
    #[inline]
    pub fn rows(self) -> &'static [Row] {
        &ROWS[self.info().first_row.into()..][..self.info().row_count.into()]
    }

    #[inline]
    fn info(self) -> &'static MnemonicInfo {
        &MNEMONICS[usize::from(self.0)]
    }

    pub fn all() -> impl Iterator<Item = Self> {
        (0..MNEMONICS.len() as u16).map(Self)
    }
}

impl fmt::Debug for Mnemonic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

pub(crate) fn text(Name(start, size): Name) -> &'static str {
    &NAMES[start.into()..][..size.into()]
}

/// Every meaning of a word, the AT&T ones first.
pub(crate) fn spellings(word: &str) -> &'static [Spelling] {
    let rest = &SPELLINGS[SPELLINGS.partition_point(|spelling| text(spelling.text) < word)..];
    &rest[..rest.iter().take_while(|spelling| text(spelling.text) == word).count()]
}
