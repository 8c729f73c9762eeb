//! One row of the x86-64 encoding table, as the build script of `terrace-x86-asm` writes it and that crate reads it.

/// Kinds of operand, as bits. An operand has every kind that it could be, and a row accepts any of several.
pub mod kind {
    macro_rules! kinds {
        ($($name:ident)*) => {
            #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
            enum Position { $($name),* }
            $(pub const $name: u64 = 1 << Position::$name as u32;)*
        };
    }

    kinds! {
        ABSENT R8 R16 R32 R64 AL AX EAX RAX CL DX XMM YMM ZMM XMM0 MASK ST ST0 SEGMENT FS GS CONTROL DEBUG
        M8 M16 M32 M64 M80 M128 M256 M512 M_OTHER VSIB_XMM VSIB_YMM VSIB_ZMM BROADCAST32 BROADCAST64
        ONE S8 S8_OF_16 S8_OF_32 I8 I16 I32 S32 I64 TARGET
    }

    pub const MEMORY: u64 = M8 | M16 | M32 | M64 | M80 | M128 | M256 | M512 | M_OTHER;
    pub const IMMEDIATE: u64 = ONE | S8 | S8_OF_16 | S8_OF_32 | I8 | I16 | I32 | S32 | I64;
    pub const VSIB: u64 = VSIB_XMM | VSIB_YMM | VSIB_ZMM;
    pub const BROADCAST: u64 = BROADCAST32 | BROADCAST64;

    pub const fn memory(bytes: u8) -> u64 {
        match bytes {
            0 => MEMORY,
            1 => M8,
            2 => M16,
            4 => M32,
            8 => M64,
            10 => M80,
            16 => M128,
            32 => M256,
            64 => M512,
            _ => M_OTHER,
        }
    }
}

/// Properties of a row, as bits.
pub mod flag {
    pub const W: u16 = 1;
    pub const OPERAND_16: u16 = 1 << 1;
    /// `extra` goes in ModRM.reg.
    pub const DIGIT: u16 = 1 << 2;
    /// `extra` follows the opcode.
    pub const SECOND_BYTE: u16 = 1 << 3;
    pub const RELAXABLE_GOT: u16 = 1 << 4;
    pub const NEEDS_ALIGNMENT: u16 = 1 << 5;
    /// In AT&T syntax only the suffix tells the size of the memory operand.
    pub const SUFFIX_FOR_MEMORY: u16 = 1 << 6;
    pub const SUFFIX_ALWAYS: u16 = 1 << 7;
    pub const ROUNDING: u16 = 1 << 8;
    pub const SUPPRESS_EXCEPTIONS: u16 = 1 << 9;
    pub const NO_MASK: u16 = 1 << 10;
    /// The EVEX form of a mnemonic that also has VEX forms, which processors without AVX-512 must get.
    pub const EVEX_ON_DEMAND: u16 = 1 << 11;
    pub const READS_FLAGS: u16 = 1 << 12;
    pub const WRITES_FLAGS: u16 = 1 << 13;
    /// A VEX form that came after the EVEX one, which the plain mnemonic still means.
    pub const VEX_ON_DEMAND: u16 = 1 << 14;
}

/// Where an operand's bits go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Implied,
    Reg,
    Rm,
    Vvvv,
    InOpcode,
    /// The top half of a last byte.
    InImmediate,
    Immediate(u8),
    SignedImmediate(u8),
    Relative(u8),
    /// A jump whose short opcode is the row's.
    Relaxed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Legacy,
    Vex,
    Evex,
}

/// A range of the table's one string of names. A pointer for each would have to be relocated at start-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name(pub u16, pub u8);

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub accepts: [u64; 4],
    pub roles: [Role; 4],
    pub scheme: Scheme,
    pub prefix: u8,
    /// None, 0F, 0F38 or 0F3A, as 0 to 3.
    pub map: u8,
    pub opcode: u8,
    pub extra: u8,
    /// 128, 256 or 512 bits, as 0 to 2.
    pub length: u8,
    pub memory_size: u8,
    /// What EVEX multiplies a one-byte displacement by, without broadcast.
    pub displacement_scale: u8,
    pub flags: u16,
    pub att_name: Name,
    /// A letter, with `L` for `ll`, or zero.
    pub suffix: u8,
}

impl Row {
    #[inline]
    pub fn has(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }
}

/// A way to write a mnemonic.
#[derive(Clone, Copy, Debug)]
pub struct Spelling {
    pub text: Name,
    pub mnemonic: u16,
    /// The AT&T name that a row must have, or none for Intel's name, which means any row.
    pub att_name: Option<Name>,
    /// The suffix that a row must have, or zero.
    pub suffix: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct MnemonicInfo {
    pub name: Name,
    pub first_row: u16,
    pub row_count: u8,
    /// The union of its rows' flags.
    pub flags: u16,
    pub vex_twin: Option<u16>,
}

/// The spellings of each condition, in the order of their numbers. The first is the usual one.
pub const CONDITION_NAMES: [&[&str]; 16] = [
    &["o"],
    &["no"],
    &["b", "c", "nae"],
    &["ae", "nc", "nb"],
    &["e", "z"],
    &["ne", "nz"],
    &["be", "na"],
    &["a", "nbe"],
    &["s"],
    &["ns"],
    &["p", "pe"],
    &["np", "po"],
    &["l", "nge"],
    &["ge", "nl"],
    &["le", "ng"],
    &["g", "nle"],
];

pub fn suffix_text(suffix: &u8) -> &str {
    match suffix {
        0 => "",
        b'L' => "ll",
        letter => str::from_utf8(std::slice::from_ref(letter)).unwrap_or(""),
    }
}
