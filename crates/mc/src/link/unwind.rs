//! Writes `.eh_frame`: a common entry (CIE) for each style of frame, and an entry (FDE) for each function.

use super::{Address, Image, TableFixup};
use crate::binary::{Frame, FrameStyle};
use crate::cfi::{CfiEncoder, push_signed};
use crate::{Error, Field, FieldUse, Machine, Result};
use gimli::constants as dw;
use terrace_support::HashMap;

const CODE_ENCODING: u8 = dw::DW_EH_PE_pcrel.0 | dw::DW_EH_PE_sdata4.0;

#[derive(Default)]
pub(super) struct UnwindTable {
    bytes: Vec<u8>,
    fixups: Vec<TableFixup>,
    common_entries: HashMap<FrameStyle, usize>,
}

impl UnwindTable {
    pub fn add(&mut self, machine: &Machine, frame: &Frame, start: Address, lsda: Option<Address>) -> Result<()> {
        let common = match self.common_entries.get(&frame.style) {
            Some(&offset) => offset,
            None => self.add_common_entry(machine, frame.style)?,
        };
        let entry = self.open_entry((self.bytes.len() + 4 - common) as u32);
        self.pointer(CODE_ENCODING, start)?;
        self.bytes.extend(((frame.range.end - frame.range.start) as u32).to_le_bytes());
        let augmentation = self.open_augmentation();
        if let (Some(encoding), Some(lsda)) = (frame.style.lsda_encoding, lsda) {
            self.pointer(encoding, lsda)?;
        }
        self.close_augmentation(augmentation);
        self.close_entry(entry, &frame.instructions);
        Ok(())
    }

    pub fn add_to(self, image: &mut Image) -> Result<()> {
        if self.bytes.is_empty() { Ok(()) } else { image.add_table(".eh_frame", 4, &self.bytes, self.fixups) }
    }

    fn add_common_entry(&mut self, machine: &Machine, style: FrameStyle) -> Result<usize> {
        const VERSION: u8 = 1;
        const CODE_FACTOR: u8 = 1;
        let entry = self.open_entry(0);
        self.bytes.extend([VERSION, b'z']);
        self.bytes.extend(style.personality.map(|_| b'P'));
        self.bytes.extend(style.lsda_encoding.map(|_| b'L'));
        self.bytes.push(b'R');
        self.bytes.extend(style.signal.then_some(b'S'));
        self.bytes.extend([0, CODE_FACTOR]);
        push_signed(&mut self.bytes, machine.stack_slot_factor);
        self.bytes.push(machine.return_address_register);
        let augmentation = self.open_augmentation();
        if let Some((encoding, symbol)) = style.personality {
            self.bytes.push(encoding);
            self.pointer(encoding, Address::Symbol(symbol))?;
        }
        self.bytes.extend(style.lsda_encoding);
        self.bytes.push(CODE_ENCODING);
        self.close_augmentation(augmentation);
        self.close_entry(entry, &CfiEncoder::new(machine, !style.no_initial_state)?.bytes);
        self.common_entries.insert(style, entry);
        Ok(entry)
    }

    fn open_entry(&mut self, distance_to_common_entry: u32) -> usize {
        self.bytes.extend([0; 4]);
        self.bytes.extend(distance_to_common_entry.to_le_bytes());
        self.bytes.len() - 8
    }

    fn close_entry(&mut self, entry: usize, instructions: &[u8]) {
        self.bytes.extend_from_slice(instructions);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), dw::DW_CFA_nop.0);
        let length = (self.bytes.len() - entry - 4) as u32;
        self.bytes[entry..entry + 4].copy_from_slice(&length.to_le_bytes());
    }

    fn open_augmentation(&mut self) -> usize {
        self.bytes.push(0);
        self.bytes.len()
    }

    fn close_augmentation(&mut self, start: usize) {
        self.bytes[start - 1] = (self.bytes.len() - start) as u8;
    }

    fn pointer(&mut self, encoding: u8, address: Address) -> Result<()> {
        let unsupported =
            || Err(Error(format!("the pointer encoding {encoding:#x} is not supported in unwind tables")));
        let size = match gimli::DwEhPe(encoding).format() {
            dw::DW_EH_PE_udata4 | dw::DW_EH_PE_sdata4 => 4,
            dw::DW_EH_PE_absptr | dw::DW_EH_PE_udata8 | dw::DW_EH_PE_sdata8 => 8,
            _ => return unsupported(),
        };
        let pc_relative = match gimli::DwEhPe(encoding).application() {
            dw::DW_EH_PE_absptr => false,
            dw::DW_EH_PE_pcrel => true,
            _ => return unsupported(),
        };
        self.fixups.push((self.bytes.len(), Field { size, pc_relative, usage: FieldUse::Data }, address));
        self.bytes.resize(self.bytes.len() + usize::from(size), 0);
        Ok(())
    }
}
