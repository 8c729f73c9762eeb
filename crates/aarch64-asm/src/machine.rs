//! What object files for AArch64 need: relocation types, padding and the unwind state on entry.

use crate::op;
use object::elf::*;
use terrace_mc::{Cfi, Error, Field, FieldUse, Machine, Modifier, Result, Stream, Value};

const STACK_POINTER: u8 = 31;
const LINK_REGISTER: u8 = 30;
const R_AARCH64_PLT32: u32 = 314;

/// `DW_CFA_AARCH64_negate_ra_state`: the return address is now signed, or no longer is.
pub const NEGATE_SIGNED_STATE: Cfi = Cfi::Escape(0x2D);

pub static MACHINE: Machine = Machine {
    elf_machine: EM_AARCH64,
    unwind_section_type: SHT_PROGBITS,
    relocation,
    store_bits: Some(store_bits),
    code_marker: Some(b"$x"),
    has_hash_comments: false,
    write_nops,
    return_address_register: LINK_REGISTER,
    stack_slot_factor: -4,
    initial_cfi: &[Cfi::DefCfa(STACK_POINTER, 0)],
};

macro_rules! relocations {
    ($($(#[$doc:meta])* $name:ident $prefix:literal $modifier:ident $kind:ident;)*) => {
        /// How a field of an instruction depends on a symbol.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reloc { $($(#[$doc])* $name),* }

        impl Reloc {
            const ROWS: &[(Reloc, &str, Modifier, u32)] = &[$((Reloc::$name, $prefix, Modifier::$modifier, $kind)),*];
        }
    };
}

relocations! {
    Jump "" None R_AARCH64_JUMP26;
    Call "" None R_AARCH64_CALL26;
    Branch "" None R_AARCH64_CONDBR19;
    TestBranch "" None R_AARCH64_TSTBR14;
    Literal "" None R_AARCH64_LD_PREL_LO19;
    Near "" None R_AARCH64_ADR_PREL_LO21;
    Page "" None R_AARCH64_ADR_PREL_PG_HI21;
    GotPage ":got:" Got R_AARCH64_ADR_GOT_PAGE;
    GotThreadPage ":gottprel:" GotTpOff R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21;
    DescriptorPage ":tlsdesc:" TlsGd R_AARCH64_TLSDESC_ADR_PAGE21;
    AddLow ":lo12:" None R_AARCH64_ADD_ABS_LO12_NC;
    AddThreadHigh ":tprel_hi12:" TpOff R_AARCH64_TLSLE_ADD_TPREL_HI12;
    AddThreadLow ":tprel_lo12_nc:" TpOff R_AARCH64_TLSLE_ADD_TPREL_LO12_NC;
    AddThreadAll ":tprel_lo12:" TpOff R_AARCH64_TLSLE_ADD_TPREL_LO12;
    AddDescriptor ":tlsdesc_lo12:" TlsGd R_AARCH64_TLSDESC_ADD_LO12;
    Low1 ":lo12:" None R_AARCH64_LDST8_ABS_LO12_NC;
    Low2 ":lo12:" None R_AARCH64_LDST16_ABS_LO12_NC;
    Low4 ":lo12:" None R_AARCH64_LDST32_ABS_LO12_NC;
    Low8 ":lo12:" None R_AARCH64_LDST64_ABS_LO12_NC;
    Low16 ":lo12:" None R_AARCH64_LDST128_ABS_LO12_NC;
    GotLow ":got_lo12:" Got R_AARCH64_LD64_GOT_LO12_NC;
    GotThreadLow ":gottprel_lo12:" GotTpOff R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC;
    DescriptorLow ":tlsdesc_lo12:" TlsGd R_AARCH64_TLSDESC_LD64_LO12;
    /// Fills nothing: it marks the call that the linker may take out.
    DescriptorCall "" TlsGd R_AARCH64_TLSDESC_CALL;
}

impl Reloc {
    /// The low 12 bits of an address, for an access of `size` bytes.
    pub fn low(size: u32) -> Self {
        Self::ROWS[Self::Low1 as usize + size.ilog2() as usize].0
    }

    /// What stands before the symbol in assembly.
    pub(crate) fn prefix(self) -> &'static str {
        Self::ROWS[self as usize].1
    }

    /// For a distance from the instruction: the width of its field, and the bytes in its unit.
    pub(crate) fn reach(self) -> Option<(u32, i64)> {
        match self {
            Self::Jump | Self::Call => Some((26, 4)),
            Self::Branch | Self::Literal => Some((19, 4)),
            Self::TestBranch => Some((14, 4)),
            Self::Near => Some((21, 1)),
            _ => None,
        }
    }

    /// The bits for a distance.
    pub(crate) fn encode(self, distance: i64) -> Option<u32> {
        let (width, unit) = self.reach()?;
        let units =
            (distance % unit == 0 && matches!((distance / unit) >> (width - 1), 0 | -1)).then_some(distance / unit)?;
        let field = units as u32 & ((1 << width) - 1);
        Some(match self {
            Self::Jump | Self::Call => field,
            Self::Near => (field & 3) << 29 | field >> 2 << 5,
            _ => field << 5,
        })
    }

    #[inline]
    pub(crate) fn add_fixup(self, stream: &mut Stream, value: Value) {
        let field = Field { size: 4, pc_relative: self.reach().is_some(), usage: FieldUse::Bits(self as u8) };
        stream.fixup(0, field, value.with(Self::ROWS[self as usize].2));
    }
}

fn relocation(field: Field, modifier: Modifier) -> Option<u32> {
    Some(match (modifier, field.size, field.pc_relative) {
        _ if let FieldUse::Bits(class) = field.usage => {
            let (reloc, _, _, kind) = Reloc::ROWS[usize::from(class)];
            (reloc.reach().is_some() == field.pc_relative).then_some(kind)?
        }
        (Modifier::None, 8, false) => R_AARCH64_ABS64,
        (Modifier::None, 4, false) => R_AARCH64_ABS32,
        (Modifier::None, 2, false) => R_AARCH64_ABS16,
        (Modifier::None, 8, true) => R_AARCH64_PREL64,
        (Modifier::None, 4, true) => R_AARCH64_PREL32,
        (Modifier::None, 2, true) => R_AARCH64_PREL16,
        (Modifier::Plt, 4, true) => R_AARCH64_PLT32,
        _ => return None,
    })
}

fn store_bits(class: u8, instruction: &mut [u8], number: i64) -> Result<()> {
    let reloc = Reloc::ROWS[usize::from(class)].0;
    let bits = match reloc {
        Reloc::AddLow => Some((number as u32 & 0xFFF) << 10),
        _ => reloc.encode(number),
    };
    let bits = bits.ok_or_else(|| Error(format!("an instruction cannot reach {number} bytes from itself")))?;
    instruction.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
    Ok(())
}

fn write_nops(out: &mut Vec<u8>, count: usize) {
    out.resize(out.len() + count % 4, 0);
    (0..count / 4).for_each(|_| out.extend(op::bare::NOP.to_le_bytes()));
}
