//! An instruction with its operands.

use crate::{Mnemonic, Reg};
use std::fmt;
use terrace_mc::{Label, Modifier, Symbol, Target, Value};
use terrace_x86_row::CONDITION_NAMES;

/// A condition on the status flags, numbered as in opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    O,
    No,
    B,
    Ae,
    E,
    Ne,
    Be,
    A,
    S,
    Ns,
    P,
    Np,
    L,
    Ge,
    Le,
    G,
}

impl Cond {
    pub const ALL: [Self; 16] = {
        use Cond::*;
        [O, No, B, Ae, E, Ne, Be, A, S, Ns, P, Np, L, Ge, Le, G]
    };

    pub const fn negated(self) -> Self {
        Self::ALL[self as usize ^ 1]
    }

    /// The condition with any of its spellings, such as `z` or `nbe`.
    pub fn named(name: &str) -> Option<Self> {
        CONDITION_NAMES.iter().position(|names| names.contains(&name)).map(|number| Self::ALL[number])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Prefix {
    #[default]
    None = 0,
    Lock = 0xf0,
    Rep = 0xf3,
    Repne = 0xf2,
    /// The target of this indirect branch need not be an `endbr64`.
    NoTrack = 0x3e,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Down,
    Up,
    TowardZero,
    /// Only suppresses exceptions.
    Current,
}

impl Rounding {
    pub(crate) const NAMES: [(Self, &str); 5] = [
        (Self::Nearest, "rn-sae"),
        (Self::Down, "rd-sae"),
        (Self::Up, "ru-sae"),
        (Self::TowardZero, "rz-sae"),
        (Self::Current, "sae"),
    ];
}

/// What only an AVX-512 instruction can ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Evex {
    /// The number of the mask register, or zero for none.
    pub mask: u8,
    pub zeroing: bool,
    /// The memory operand is one element, for all lanes. This is the number of lanes, or zero.
    pub broadcast: u8,
    pub rounding: Option<Rounding>,
    /// Asks for EVEX where nothing else does. A mnemonic that has VEX forms otherwise gets only those.
    pub forced: bool,
    /// Asks for VEX where the mnemonic alone means EVEX.
    pub avoided: bool,
}

/// `segment:[base + index * scale + target@modifier + displacement]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mem {
    /// In bytes. Zero matches any size, which suits `lea` and instructions that have only one.
    pub size: u8,
    pub base: Option<Reg>,
    pub index: Option<Reg>,
    pub scale: u8,
    pub segment: Option<Reg>,
    pub modifier: Modifier,
    pub displacement: i32,
    pub target: Option<Target>,
}

impl Mem {
    #[inline]
    pub const fn absolute(displacement: i32) -> Self {
        let modifier = Modifier::None;
        Self { size: 0, base: None, index: None, scale: 1, segment: None, modifier, displacement, target: None }
    }

    #[inline]
    pub const fn at(base: Reg, displacement: i32) -> Self {
        Self { base: Some(base), ..Self::absolute(displacement) }
    }

    /// A symbol or label, reached from the instruction pointer.
    #[inline]
    pub fn rip(target: impl Into<Target>) -> Self {
        Self { target: Some(target.into()), ..Self::at(Reg::RIP, 0) }
    }

    #[inline]
    pub const fn sized(self, size: u8) -> Self {
        Self { size, ..self }
    }

    #[inline]
    pub const fn indexed(self, index: Reg, scale: u8) -> Self {
        Self { index: Some(index), scale, ..self }
    }

    #[inline]
    pub const fn with(self, modifier: Modifier) -> Self {
        Self { modifier, ..self }
    }

    /// All of the address but its registers.
    pub fn offset(&self) -> Value {
        Value { plus: self.target, minus: None, modifier: self.modifier, addend: self.displacement.into() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    #[default]
    None,
    Reg(Reg),
    /// For an operation narrower than 64 bits, either the signed or the unsigned reading will do.
    Imm(i64),
    Mem(Mem),
    /// An immediate that the linker fills in, with its addend.
    Address(Target, Modifier, i32),
    /// Where a jump or call goes. A symbol is reached through the PLT if need be.
    Branch(Target),
}

macro_rules! operand_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Operand {
            #[inline]
            fn from(operand: $source) -> Self {
                Self::$variant(operand.into())
            }
        }
    )*};
}

operand_from!(Reg => Reg, i64 => Imm, Mem => Mem, Label => Branch, Symbol => Branch, Target => Branch);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub mnemonic: Mnemonic,
    pub prefix: Prefix,
    pub evex: Evex,
    /// In Intel's order, destination first, then `Operand::None`.
    pub operands: [Operand; 4],
}

impl Inst {
    /// An instruction with up to four operands.
    #[inline]
    pub fn new(mnemonic: Mnemonic, operands: &[Operand]) -> Self {
        let mut inst = Self::nullary(mnemonic);
        inst.operands[..operands.len()].copy_from_slice(operands);
        inst
    }

    #[inline]
    pub fn nullary(mnemonic: Mnemonic) -> Self {
        Self { mnemonic, prefix: Prefix::None, evex: Evex::default(), operands: [Operand::None; 4] }
    }

    #[inline]
    pub fn unary(mnemonic: Mnemonic, operand: impl Into<Operand>) -> Self {
        Self::new(mnemonic, &[operand.into()])
    }

    #[inline]
    pub fn binary(mnemonic: Mnemonic, destination: impl Into<Operand>, source: impl Into<Operand>) -> Self {
        Self::new(mnemonic, &[destination.into(), source.into()])
    }

    #[inline]
    pub fn with_prefix(self, prefix: Prefix) -> Self {
        Self { prefix, ..self }
    }

    pub fn operands(&self) -> &[Operand] {
        &self.operands[..self.operands.iter().take_while(|operand| !matches!(operand, Operand::None)).count()]
    }

    #[inline]
    pub fn memory(&self) -> Option<&Mem> {
        self.operands.iter().find_map(|operand| if let Operand::Mem(mem) = operand { Some(mem) } else { None })
    }
}

/// A sketch in Intel's order for messages, which shows the size of memory but not the names of symbols.
impl fmt::Display for Inst {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.mnemonic.name())?;
        for (position, operand) in self.operands().iter().enumerate() {
            out.write_str(if position == 0 { " " } else { ", " })?;
            match *operand {
                Operand::Reg(reg) => write!(out, "{reg}")?,
                Operand::Imm(number) => write!(out, "{number}")?,
                Operand::Mem(mem) => {
                    let index = mem.index.map(|index| format!("{index}*{}", mem.scale));
                    let parts = [mem.base.map(|base| base.to_string()), index, mem.target.map(|_| "symbol".into())];
                    let parts: String = parts.into_iter().flatten().map(|part| part + "+").collect();
                    write!(out, "m{}[{parts}{}]", u32::from(mem.size) * 8, mem.displacement)?;
                }
                Operand::Address(..) | Operand::Branch(_) | Operand::None => out.write_str("symbol")?,
            }
        }
        Ok(())
    }
}
