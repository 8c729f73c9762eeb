//! Registers, and their names.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegClass {
    Gpr8,
    /// `ah`, `ch`, `dh` and `bh`, numbered like the registers that they are part of.
    Gpr8High,
    Gpr16,
    Gpr32,
    Gpr64,
    Xmm,
    Ymm,
    Zmm,
    Mask,
    St,
    Segment,
    Control,
    Debug,
    /// Only the base of an address.
    Rip,
}

/// A register. Its number is the hardware's: `rax`, `rcx`, `rdx`, `rbx`, `rsp`, `rbp`, `rsi`, `rdi`, `r8` and on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reg {
    pub class: RegClass,
    pub number: u8,
}

macro_rules! registers {
    ($class:ident: $($name:ident = $number:literal),*) => {
        $(pub const $name: Self = Self::new(RegClass::$class, $number);)*
    };
}

const FIRST_NAMES: [(RegClass, &[&str]); 7] = [
    (RegClass::Gpr64, &["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"]),
    (RegClass::Gpr32, &["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"]),
    (RegClass::Gpr16, &["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"]),
    (RegClass::Gpr8, &["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"]),
    (RegClass::Gpr8High, &["ah", "ch", "dh", "bh"]),
    (RegClass::Segment, &["es", "cs", "ss", "ds", "fs", "gs"]),
    (RegClass::Rip, &["rip"]),
];

/// What comes before and after the number in the other names, and the range of numbers.
const NUMBERED_NAMES: [(RegClass, &str, &str, std::ops::Range<u8>); 11] = [
    (RegClass::Gpr64, "r", "", 8..16),
    (RegClass::Gpr32, "r", "d", 8..16),
    (RegClass::Gpr16, "r", "w", 8..16),
    (RegClass::Gpr8, "r", "b", 8..16),
    (RegClass::Xmm, "xmm", "", 0..32),
    (RegClass::Ymm, "ymm", "", 0..32),
    (RegClass::Zmm, "zmm", "", 0..32),
    (RegClass::Mask, "k", "", 0..8),
    (RegClass::St, "st(", ")", 0..8),
    (RegClass::Control, "cr", "", 0..16),
    (RegClass::Debug, "dr", "", 0..8),
];

impl Reg {
    registers!(Gpr64: RAX = 0, RCX = 1, RDX = 2, RBX = 3, RSP = 4, RBP = 5, RSI = 6, RDI = 7);
    registers!(Gpr64: R8 = 8, R9 = 9, R10 = 10, R11 = 11, R12 = 12, R13 = 13, R14 = 14, R15 = 15);
    registers!(Gpr32: EAX = 0, ECX = 1, EDX = 2);
    registers!(Gpr16: AX = 0, DX = 2);
    registers!(Gpr8: AL = 0, CL = 1);
    registers!(Gpr8High: AH = 0);
    registers!(Segment: FS = 4, GS = 5);
    registers!(St: ST0 = 0, ST1 = 1);
    registers!(Rip: RIP = 0);

    #[inline]
    pub const fn new(class: RegClass, number: u8) -> Self {
        Self { class, number }
    }

    /// The low 1, 2, 4 or 8 bytes of a general register.
    #[inline]
    pub const fn gpr(number: u8, bytes: u8) -> Self {
        let class = match bytes {
            1 => RegClass::Gpr8,
            2 => RegClass::Gpr16,
            4 => RegClass::Gpr32,
            _ => RegClass::Gpr64,
        };
        Self::new(class, number)
    }

    /// The narrowest vector register that holds `bytes`.
    #[inline]
    pub const fn vector(number: u8, bytes: u8) -> Self {
        let class = match bytes {
            ..=16 => RegClass::Xmm,
            17..=32 => RegClass::Ymm,
            _ => RegClass::Zmm,
        };
        Self::new(class, number)
    }

    /// The register with this name, in lower case and without `%`.
    pub fn named(name: &str) -> Option<Self> {
        let first = FIRST_NAMES.iter().find_map(|&(class, names)| {
            names.iter().position(|&known| known == name).map(|number| Self::new(class, number as u8))
        });
        first.or((name == "st").then_some(Self::ST0)).or_else(|| {
            NUMBERED_NAMES.iter().find_map(|(class, before, after, numbers)| {
                let digits = name.strip_prefix(before)?.strip_suffix(after)?;
                let is_plain = digits == "0" || !digits.starts_with(['0', '+']);
                digits.parse().ok().filter(|number| is_plain && numbers.contains(number)).map(|n| Self::new(*class, n))
            })
        })
    }

    /// The register's number in unwind and debug tables, by the System V ABI.
    pub fn dwarf_number(self) -> Option<u8> {
        use RegClass::*;
        Some(match (self.class, self.number) {
            (Gpr8 | Gpr8High | Gpr16 | Gpr32 | Gpr64, number @ ..8) => [0, 2, 1, 3, 7, 6, 4, 5][usize::from(number)],
            (Gpr8 | Gpr8High | Gpr16 | Gpr32 | Gpr64, number) => number,
            (Rip, _) => 16,
            (Xmm | Ymm | Zmm, number @ ..16) => 17 + number,
            (Xmm | Ymm | Zmm, number) => 51 + number,
            (St, number) => 33 + number,
            (Segment, number) => 50 + number,
            (Mask, number) => 118 + number,
            (Control | Debug, _) => return None,
        })
    }

    /// The number that an instruction holds.
    #[inline]
    pub(crate) fn code(self) -> u8 {
        if self.class == RegClass::Gpr8High { self.number + 4 } else { self.number }
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let first = FIRST_NAMES.iter().find(|row| row.0 == self.class);
        if let Some(name) = first.and_then(|row| row.1.get(usize::from(self.number))) {
            return out.write_str(name);
        }
        let (before, after) =
            NUMBERED_NAMES.iter().find(|row| row.0 == self.class).map_or(("?", ""), |row| (row.1, row.2));
        write!(out, "{before}{}{after}", self.number)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}
