//! Location expressions: how a debugger gets from a register or a part of the frame to a variable.

use super::variables::Fragment;
use super::{push_signed, push_unsigned};
use gimli::constants::*;
use terrace_analysis::debug_expressions::*;
use terrace_mc::{self as mc, Modifier};

/// Where a machine value is, or what it is.
#[derive(Clone, Copy, Debug)]
pub enum Spot {
    /// By its DWARF number. Only one that `is_general` can be computed with.
    Register {
        number: u8,
        is_general: bool,
    },
    /// In memory, at this offset from the caller's stack pointer.
    InFrame(i64),
    /// The value is itself such an address.
    FrameAddress(i64),
    Number(i64),
    Address(mc::Value),
}

/// The operations that lead from a value to a variable.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Meaning {
    pub words: Words,
    /// They lead to the variable's address.
    pub is_address: bool,
}

#[derive(Default)]
pub struct Expression {
    pub bytes: Vec<u8>,
    /// The addresses that go into the 8 bytes at each offset.
    pub addresses: Vec<(usize, mc::Value)>,
    /// How many bits of the variable the pieces so far cover.
    covered: u64,
}

impl Expression {
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.addresses.clear();
        self.covered = 0;
    }

    pub fn op(&mut self, op: DwOp) {
        self.bytes.push(op.0);
    }

    pub fn op_with(&mut self, op: DwOp, operand: u64) {
        self.op(op);
        push_unsigned(&mut self.bytes, operand);
    }

    fn op_with_signed(&mut self, op: DwOp, operand: i64) {
        self.op(op);
        push_signed(&mut self.bytes, operand);
    }

    /// Adds a part of the variable, unless it cannot be expressed or overlaps those before. Parts come in order.
    pub fn add_part(&mut self, fragment: Fragment, spot: Spot, size: u8, meaning: &Meaning) {
        let (length, addresses, (offset, bits)) =
            (self.bytes.len(), self.addresses.len(), fragment.unwrap_or((0, u64::MAX)));
        if offset < self.covered || bits == 0 {
            return;
        }
        if offset > self.covered {
            self.piece(offset - self.covered);
        }
        if self.locate(spot, size, meaning).is_some() {
            self.covered = offset.saturating_add(bits);
            fragment.inspect(|_| self.piece(bits));
        } else {
            self.bytes.truncate(length);
            self.addresses.truncate(addresses);
        }
    }

    fn piece(&mut self, bits: u64) {
        if bits.is_multiple_of(8) {
            self.op_with(DW_OP_piece, bits / 8);
        } else {
            self.op_with(DW_OP_bit_piece, bits);
            self.bytes.push(0);
        }
    }

    fn locate(&mut self, spot: Spot, size: u8, meaning: &Meaning) -> Option<()> {
        let words = &meaning.words[..];
        // Operations that do not end as a value give an address, whose last load the debugger does itself.
        let (words, is_value) = match operations(words).last() {
            Some([STACK_VALUE]) => (&words[..words.len() - 1], true),
            Some([DEREF]) if !meaning.is_address => (&words[..words.len() - 1], false),
            last => (words, last.is_none() && !meaning.is_address),
        };
        let (offset, words) = match words {
            [PLUS_CONSTANT, offset, rest @ ..] if !matches!(spot, Spot::InFrame(_)) => (*offset as i64, rest),
            _ => (0, words),
        };
        if is_value && words.is_empty() && offset == 0 && self.name_place(spot) {
            return Some(());
        }
        match spot {
            Spot::Register { number: number @ ..32, is_general: true } => {
                self.op_with_signed(DwOp(DW_OP_breg0.0 + number), offset)
            }
            Spot::Register { .. } => return None,
            Spot::InFrame(place) => {
                self.op_with_signed(DW_OP_fbreg, place);
                match size {
                    8 => self.op(DW_OP_deref),
                    1..8 => self.op_with(DW_OP_deref_size, size.into()),
                    _ => return None,
                }
            }
            Spot::FrameAddress(place) => self.op_with_signed(DW_OP_fbreg, place.wrapping_add(offset)),
            Spot::Number(number) if size <= 8 => self.number(number.wrapping_add(offset) as u64),
            Spot::Number(_) => return None,
            Spot::Address(address) => {
                let is_thread_local = address.modifier == Modifier::DtpOff;
                self.op(if is_thread_local { DW_OP_const8u } else { DW_OP_addr });
                self.addresses.push((self.bytes.len(), address.offset(offset)));
                self.bytes.extend([0; 8]);
                self.bytes.extend(is_thread_local.then_some(DW_OP_GNU_push_tls_address.0));
            }
        }
        self.compute(words)?;
        self.bytes.extend(is_value.then_some(DW_OP_stack_value.0));
        Some(())
    }

    /// Says that the variable is in the register or the slot itself, if the spot is one. A debugger can then change it.
    fn name_place(&mut self, spot: Spot) -> bool {
        match spot {
            Spot::Register { number: number @ ..32, .. } => self.op(DwOp(DW_OP_reg0.0 + number)),
            Spot::Register { number, .. } => self.op_with(DW_OP_regx, number.into()),
            Spot::InFrame(place) => self.op_with_signed(DW_OP_fbreg, place),
            _ => return false,
        }
        true
    }

    fn number(&mut self, number: u64) {
        match number as i64 {
            0..32 => self.op(DwOp(DW_OP_lit0.0 + number as u8)),
            signed @ ..0 => self.op_with_signed(DW_OP_consts, signed),
            _ => self.op_with(DW_OP_constu, number),
        }
    }

    fn compute(&mut self, words: &[u64]) -> Option<()> {
        let mut steps = operations(words);
        while let Some(step) = steps.next() {
            match *step {
                [CONSTANT | SIGNED_CONSTANT, number] => self.number(number),
                [op @ PLUS_CONSTANT, operand] | [op @ DEREF_SIZE, operand @ 1..=8] => {
                    self.op_with(DwOp(op as u8), operand)
                }
                // DWARF 4 has no types on its stack, so a pair of conversions is done with shifts.
                [CONVERT, from @ 1..=64, encoding] => {
                    let &[CONVERT, to, _] = steps.next()? else { return None };
                    for op in [DW_OP_shl, if encoding == SIGNED { DW_OP_shra } else { DW_OP_shr }] {
                        if (1..64).contains(&from.min(to)) {
                            self.number(64 - from.min(to));
                            self.op(op);
                        }
                    }
                }
                // Loads, moves on the stack, arithmetic, comparisons and small numbers.
                [op @ (DEREF | 0x12..=0x14 | 0x16 | 0x17 | 0x19..=0x22 | 0x24..=0x27 | 0x29..=0x2E | 0x30..=0x4F)] => {
                    self.op(DwOp(op as u8))
                }
                _ => return None,
            }
        }
        Some(())
    }

    pub fn write(&self, stream: &mut mc::Stream) {
        let mut written = 0;
        for &(offset, address) in &self.addresses {
            stream.bytes(&self.bytes[written..offset]);
            stream.value(address, 8);
            written = offset + 8;
        }
        stream.bytes(&self.bytes[written..]);
    }
}
