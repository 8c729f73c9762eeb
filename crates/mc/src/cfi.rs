//! Call frame information: how to find the caller's registers at each address.

use crate::{Error, Machine, Result, Symbol, Target};
use gimli::constants as dw;
use gimli::leb128::write::{signed, unsigned};

/// One `.cfi_*` directive. Registers have their DWARF numbers, and CFA is the canonical frame address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfi {
    DefCfa(u8, i64),
    DefCfaRegister(u8),
    DefCfaOffset(i64),
    AdjustCfaOffset(i64),
    /// The register is saved at this offset from the CFA.
    Offset(u8, i64),
    /// The register is saved at this offset from the register that defines the CFA.
    RelOffset(u8, i64),
    Restore(u8),
    Undefined(u8),
    SameValue(u8),
    /// The first register is saved in the second.
    Register(u8, u8),
    RememberState,
    RestoreState,
    /// The bytes of pushed arguments that a landing pad must find removed.
    ArgsSize(u32),
    /// One byte of a DWARF instruction.
    Escape(u8),
    /// The personality routine, with its `DW_EH_PE` encoding.
    Personality(u8, Symbol),
    /// The language-specific data area, with its `DW_EH_PE` encoding.
    Lsda(u8, Target),
    SignalFrame,
    /// Leaves out the machine's usual state on entry.
    NoInitialState,
}

/// Appends a LEB128 number.
pub fn push_unsigned(out: &mut Vec<u8>, number: u64) {
    unsigned(out, number).expect("a vector accepts any write");
}

pub fn push_signed(out: &mut Vec<u8>, number: i64) {
    signed(out, number).expect("a vector accepts any write");
}

/// Turns directives into DWARF instructions.
pub(crate) struct CfiEncoder {
    pub bytes: Vec<u8>,
    slot_factor: i64,
    cfa_offset: i64,
    remembered: Vec<i64>,
}

impl CfiEncoder {
    /// An encoder that has encoded the state on entry to a function, if that is wanted.
    pub fn new(machine: &Machine, initial_state: bool) -> Result<Self> {
        let bytes = Vec::with_capacity(48);
        let mut encoder = Self { bytes, slot_factor: machine.stack_slot_factor, cfa_offset: 0, remembered: Vec::new() };
        if initial_state {
            machine.initial_cfi.iter().try_for_each(|&cfi| encoder.encode(cfi))?;
        }
        Ok(encoder)
    }

    pub fn advance(&mut self, distance: u32) {
        let (opcode, size) = match distance {
            0 => return,
            1..0x40 => (dw::DW_CFA_advance_loc.0 | distance as u8, 0),
            0x40..0x100 => (dw::DW_CFA_advance_loc1.0, 1),
            0x100..0x10000 => (dw::DW_CFA_advance_loc2.0, 2),
            _ => (dw::DW_CFA_advance_loc4.0, 4),
        };
        self.bytes.push(opcode);
        self.bytes.extend_from_slice(&distance.to_le_bytes()[..size]);
    }

    pub fn encode(&mut self, cfi: Cfi) -> Result<()> {
        match cfi {
            Cfi::DefCfa(register, offset) if offset >= 0 => {
                self.cfa_offset = offset;
                self.put(dw::DW_CFA_def_cfa, &[register.into(), offset as u64]);
            }
            Cfi::DefCfa(register, offset) => {
                self.cfa_offset = offset;
                self.put(dw::DW_CFA_def_cfa_sf, &[register.into()]);
                self.put_factored(offset)?;
            }
            Cfi::DefCfaRegister(register) => self.put(dw::DW_CFA_def_cfa_register, &[register.into()]),
            Cfi::DefCfaOffset(offset) if offset >= 0 => {
                self.cfa_offset = offset;
                self.put(dw::DW_CFA_def_cfa_offset, &[offset as u64]);
            }
            Cfi::DefCfaOffset(offset) => {
                self.cfa_offset = offset;
                self.put(dw::DW_CFA_def_cfa_offset_sf, &[]);
                self.put_factored(offset)?;
            }
            Cfi::AdjustCfaOffset(change) => self.encode(Cfi::DefCfaOffset(self.cfa_offset.wrapping_add(change)))?,
            Cfi::Offset(register, offset) => match u64::try_from(self.factored(offset)?) {
                Ok(slots) if register < 0x40 => self.put(gimli::DwCfa(dw::DW_CFA_offset.0 | register), &[slots]),
                _ => {
                    self.put(dw::DW_CFA_offset_extended_sf, &[register.into()]);
                    self.put_factored(offset)?;
                }
            },
            Cfi::RelOffset(register, offset) => {
                self.encode(Cfi::Offset(register, offset.wrapping_sub(self.cfa_offset)))?
            }
            Cfi::Restore(register @ ..0x40) => self.bytes.push(dw::DW_CFA_restore.0 | register),
            Cfi::Restore(register) => self.put(dw::DW_CFA_restore_extended, &[register.into()]),
            Cfi::Undefined(register) => self.put(dw::DW_CFA_undefined, &[register.into()]),
            Cfi::SameValue(register) => self.put(dw::DW_CFA_same_value, &[register.into()]),
            Cfi::Register(saved, holder) => self.put(dw::DW_CFA_register, &[saved.into(), holder.into()]),
            Cfi::RememberState => {
                self.remembered.push(self.cfa_offset);
                self.put(dw::DW_CFA_remember_state, &[]);
            }
            Cfi::RestoreState => {
                let unmatched = || Error("`.cfi_restore_state` has no `.cfi_remember_state`".into());
                self.cfa_offset = self.remembered.pop().ok_or_else(unmatched)?;
                self.put(dw::DW_CFA_restore_state, &[]);
            }
            Cfi::ArgsSize(size) => self.put(dw::DW_CFA_GNU_args_size, &[size.into()]),
            Cfi::Escape(byte) => self.bytes.push(byte),
            // These describe the entry as a whole.
            Cfi::Personality(..) | Cfi::Lsda(..) | Cfi::SignalFrame | Cfi::NoInitialState => {}
        }
        Ok(())
    }

    fn put(&mut self, opcode: gimli::DwCfa, operands: &[u64]) {
        self.bytes.push(opcode.0);
        operands.iter().for_each(|&operand| push_unsigned(&mut self.bytes, operand));
    }

    fn factored(&self, offset: i64) -> Result<i64> {
        if offset % self.slot_factor != 0 {
            return Err(Error(format!("the CFI offset {offset} is not a multiple of {}", self.slot_factor.abs())));
        }
        Ok(offset / self.slot_factor)
    }

    fn put_factored(&mut self, offset: i64) -> Result<()> {
        let slots = self.factored(offset)?;
        push_signed(&mut self.bytes, slots);
        Ok(())
    }
}
