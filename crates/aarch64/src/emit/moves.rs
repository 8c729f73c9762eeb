//! The allocator's moves: between registers, to and from slots, and of constants.

use super::*;
use crate::instructions::wide_if;
use terrace_codegen::native::Constant;

impl Emitter<'_, '_, '_> {
    pub(super) fn put_move(&mut self, action: Move) {
        if let Some(access) = self.access_of(action) {
            return self.put_joined(access);
        }
        let (to, size) = (action.to.reg().expect("a move to a slot is an access"), action.size);
        self.overwrite(to.into());
        match action.from {
            Place::Reg(from) if !VECTOR.contains(to) => {
                self.put(with(op::logic::ORR | wide_if(size), &[to, ZERO, from]))
            }
            Place::Reg(from) if size > 8 => self.put(with(op::bitwise::ORR | op::Q, &[to, from, from])),
            Place::Reg(from) => self.put(with(op::float_unary::FMOV | u32::from(size == 8) << 22, &[to, from])),
            Place::Recipe(recipe) => self.make_constant(to, self.job.tables.constants[recipe], size),
            Place::Slot(_) => unreachable!("a move from a slot is an access"),
        }
    }

    fn put_page(&mut self, reg: Reg, reloc: Reloc, address: Value) {
        self.put_with(with(op::address::ADRP, &[reg]), reloc, address);
    }

    pub(super) fn load_through_table(&mut self, reg: Reg, [page, low]: [Reloc; 2], symbol: Value) {
        self.put_page(reg, page, symbol);
        self.load_from_page(reg, 8, reg, low, symbol);
    }

    fn make_constant(&mut self, reg: Reg, constant: Constant, size: u8) {
        match constant {
            Constant::Int(value) => self.load_int(reg, value as u64),
            Constant::Page(target, offset) => self.put_page(reg, Reloc::Page, Value::of(target).offset(offset.into())),
            Constant::Address(target, offset) => {
                let address = Value::of(target).offset(offset.into());
                self.put_page(reg, Reloc::Page, address);
                self.put_with(with(op::immediate::ADD | op::X, &[reg, reg]), Reloc::AddLow, address);
            }
            Constant::Indirect(symbol) => {
                self.load_through_table(reg, [Reloc::GotPage, Reloc::GotLow], Value::of(symbol))
            }
            Constant::SlotAddress(slot, offset) => {
                let (base, offset) = self.frame.address(slot, offset);
                self.add_offset(reg, base, offset, |_, _| {});
            }
            Constant::Pooled(symbol, whole) => {
                let size = whole.min(size);
                self.put_page(self.scratch, Reloc::Page, Value::of(symbol));
                self.load_from_page(reg, size, self.scratch, Reloc::low(size.into()), Value::of(symbol));
            }
            Constant::Zeros => self.put(with(op::byte_mask::MOVI | op::Q, &[reg])),
            Constant::Made(word) => self.put(with(word, &[reg])),
            Constant::Argument(..) | Constant::Ones(_) => unreachable!("{constant:?} is made in a register"),
        }
    }
}
