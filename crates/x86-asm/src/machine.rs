//! What object files for x86-64 need: relocation types, padding and the unwind state on entry.

use object::elf::*;
use terrace_mc::{Cfi, Field, FieldUse, Machine, Modifier};

/// The classes of instruction whose load from the GOT the linker may remove.
pub(crate) const RELAXABLE: u8 = 0;
pub(crate) const RELAXABLE_WITH_REX: u8 = 1;

const STACK_POINTER: u8 = 7;
const RETURN_ADDRESS: u8 = 16;

pub static MACHINE: Machine = Machine {
    elf_machine: EM_X86_64,
    unwind_section_type: SHT_X86_64_UNWIND,
    relocation,
    store_bits: None,
    code_marker: None,
    has_hash_comments: true,
    write_nops,
    return_address_register: RETURN_ADDRESS,
    stack_slot_factor: -8,
    initial_cfi: &[Cfi::DefCfa(STACK_POINTER, 8), Cfi::Offset(RETURN_ADDRESS, -8)],
};

fn relocation(field: Field, modifier: Modifier) -> Option<u32> {
    Some(match (modifier, field.size, field.pc_relative) {
        (Modifier::None, 8, false) => R_X86_64_64,
        (Modifier::None, 4, false) if field.usage == FieldUse::Signed => R_X86_64_32S,
        (Modifier::None, 4, false) => R_X86_64_32,
        (Modifier::None, 2, false) => R_X86_64_16,
        (Modifier::None, 1, false) => R_X86_64_8,
        (Modifier::None, 8, true) => R_X86_64_PC64,
        (Modifier::None, 4, true) if field.usage == FieldUse::Branch => R_X86_64_PLT32,
        (Modifier::None, 4, true) => R_X86_64_PC32,
        (Modifier::None, 2, true) => R_X86_64_PC16,
        (Modifier::None, 1, true) => R_X86_64_PC8,
        (Modifier::Plt, 4, _) => R_X86_64_PLT32,
        (Modifier::Got, 4, false) => R_X86_64_GOT32,
        (Modifier::Got, 8, false) => R_X86_64_GOT64,
        (Modifier::GotOff, 8, false) => R_X86_64_GOTOFF64,
        (Modifier::GotPcRel, 4, _) => match field.usage {
            FieldUse::Relaxable(RELAXABLE) => R_X86_64_GOTPCRELX,
            FieldUse::Relaxable(_) => R_X86_64_REX_GOTPCRELX,
            _ => R_X86_64_GOTPCREL,
        },
        (Modifier::GotPcRel, 8, _) => R_X86_64_GOTPCREL64,
        (Modifier::TpOff, 4, false) => R_X86_64_TPOFF32,
        (Modifier::TpOff, 8, false) => R_X86_64_TPOFF64,
        (Modifier::DtpOff, 4, false) => R_X86_64_DTPOFF32,
        (Modifier::DtpOff, 8, false) => R_X86_64_DTPOFF64,
        (Modifier::GotTpOff, 4, true) => R_X86_64_GOTTPOFF,
        (Modifier::TlsGd, 4, true) => R_X86_64_TLSGD,
        (Modifier::TlsLd, 4, true) => R_X86_64_TLSLD,
        (Modifier::Size, 4, false) => R_X86_64_SIZE32,
        (Modifier::Size, 8, false) => R_X86_64_SIZE64,
        _ => return None,
    })
}

/// Uses the forms that Intel's manual recommends for `nop`, and one with a further prefix.
fn write_nops(out: &mut Vec<u8>, mut count: usize) {
    const NOPS: [&[u8]; 10] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0f, 0x1f, 0x00],
        &[0x0f, 0x1f, 0x40, 0],
        &[0x0f, 0x1f, 0x44, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
        &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
        &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
    ];
    while count > 0 {
        let nop = NOPS[count.min(NOPS.len()) - 1];
        out.extend_from_slice(nop);
        count -= nop.len();
    }
}
