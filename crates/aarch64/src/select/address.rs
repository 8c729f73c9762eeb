//! Loads and stores, and their address modes: a base with an offset, or with an index that may be extended and scaled.

use super::*;
use crate::instructions::{ACCESS, access, extension, is_in_reach};
use terrace_codegen::native::is_near;
use terrace_mc::Modifier;

/// How many additions of constants a match looks through.
const MAX_DEPTH: usize = 4;

pub(super) fn indexed(base: Reg, index: Reg, extension: u8, scale: u8, size: u8) -> List {
    let parts = [(base, Role::Base), (index, Role::Index)].map(|(reg, role)| Operand::Reg { reg, role, size: 8 });
    [Operand::Memory { size, scale, segment: extension, offset: 0 }].into_iter().chain(parts).collect()
}

impl Selector<'_, '_, '_> {
    pub(super) fn slot_of(&self, value: Value) -> Option<Slot> {
        self.objects.get_or_default(value.as_inst()?).some()
    }

    /// The operands of an access of `size` bytes at `pointer`.
    pub(super) fn address(&mut self, pointer: Value, size: u8) -> List {
        let function = self.function;
        let (mut base, mut offset) = (pointer, 0);
        let (mut deeper, mut sum) = (pointer, 0i64);
        // A loop's next value would need a register beside the old one.
        let step_of = |value: Value| function.defined_by(value, Opcode::PtrAdd).filter(|&inst| !self.feeds_phi(inst));
        for _ in 0..MAX_DEPTH {
            let Some([inner, step]) = step_of(deeper).map(|inst| function.operand_array(inst)) else { break };
            let Some(step) = step.as_small_int().filter(|step| step.unsigned_abs() < 1 << 26) else { break };
            (deeper, sum) = (inner, sum + step);
            if is_in_reach(sum, size) || self.slot_of(deeper).is_some() {
                (base, offset) = (deeper, sum);
            }
        }
        let place = match self.slot_of(base) {
            Some(slot) => Place::Slot(slot),
            None if base.is_constant() => return self.constant_address(base, offset, size),
            None if offset == 0
                && step_of(base).is_some()
                && let Some(address) = self.index_address(base, size) =>
            {
                return address;
            }
            None => Place::Reg(self.reg(base)),
        };
        memory_at(place, offset as i32, size).into_iter().collect()
    }

    /// `None` if the sum is better kept in a register.
    fn index_address(&mut self, pointer: Value, size: u8) -> Option<List> {
        let sum = self.foldable(pointer, Opcode::PtrAdd).filter(|&sum| !self.demanded.contains(self.regs[sum]))?;
        let [base, whole] = self.function.operand_array(sum);
        let scaled = self.with_constant(whole, Opcode::Shl).filter(|shift| shift.1 == size.ilog2().into());
        let (index, scale) = scaled.map_or((whole, 1), |(index, _)| (index, size));
        // The sum does such work on its index for nothing, and may serve other accesses too.
        let takes_work = scaled.is_none() && self.shift_of(index).is_some() && self.function.use_count(sum) > 1;
        if takes_work || self.negation_of(self.shift_of(whole).map_or(whole, |shift| shift.0)).is_some() {
            return None;
        }
        let from_word = self.extension_of(index).filter(|found| found.1 & !extension::SIGNED == extension::UXTW);
        let (index, extension) = from_word.unwrap_or((index, extension::UXTX));
        Some(indexed(self.reg(base), self.reg(index), extension, scale, size))
    }

    /// An aligned access of a global takes the low bits of the address itself, and needs only the page in a register.
    fn constant_address(&mut self, pointer: Value, more: i64, size: u8) -> List {
        let (module, (base, own)) = (self.module, self.module.split_offset(pointer));
        let offset = own.wrapping_add(more);
        let is_aligned = |id: &GlobalId| {
            let is_enough = |align: Align| align.bytes() >= size.into() && offset % i64::from(size) == 0;
            is_near(module, *id) && module.global(*id).align.is_some_and(is_enough)
        };
        // The accesses of a loop share the address of a larger object.
        if let Some(id) = base.as_global().filter(is_aligned).filter(|_| offset == 0 || self.hoisting_place().is_none())
        {
            let symbol = self.setup.emitter.symbol(id);
            let recipe = self.recipe(Constant::Page(symbol.into(), offset as i32));
            let page = Place::Reg(self.constant_reg(recipe, Type::PTR));
            let low = self.tables.reference(symbol, Modifier::None);
            return memory_at(page, offset as i32, size).into_iter().chain([low]).collect();
        }
        let (base, offset) = if is_in_reach(offset, size) { (base, offset) } else { (pointer, more) };
        memory_at(Place::Reg(self.reg(base)), offset as i32, size).into_iter().collect()
    }

    /// `reg` is what a load writes, or what a store reads unless that is zero.
    #[inline]
    pub(super) fn emit_access(&mut self, word: u32, reg: Option<Operand>, address: &[Operand], variant: u8) {
        let mut operands = List::new();
        let loaded = reg.filter(|reg| matches!(reg, Operand::Reg { role: Role::Def, .. }));
        operands.extend(loaded);
        operands.extend_from_slice(address);
        operands.extend(reg.filter(|_| loaded.is_none()));
        let is_on_stack = matches!(address[1], Operand::Reg { reg: SP | FP, .. });
        let traits = if is_on_stack { Traits::NEEDS_FRAME } else { Traits::empty() };
        self.emit_with(ACCESS | (word >> 22) as u16, traits, variant, &operands);
    }

    /// Loads as many bytes as the address says, and clears the rest of the register.
    #[inline]
    pub(super) fn emit_load(&mut self, result: Reg, address: &[Operand], variant: u8) {
        let word = access(op::single::LDR, size_at(address), !self.is_general_register(result));
        self.emit_access(word, Some(Operand::def(result, size_at(address).max(4))), address, variant);
    }

    /// The address of the load that gives `value`, if the root can read its memory instead.
    pub(super) fn folded_address(&mut self, value: Value) -> Option<List> {
        let load = value.as_inst().filter(|&load| self.can_fold_load(load))?;
        Some(self.address(self.function.operand(load, 0), self.size_of(value)))
    }

    pub(super) fn select_load(&mut self, load: Inst, op: Op) {
        if matches!(op.atomicity().ordering, Ordering::Acquire | Ordering::SeqCst) {
            return self.select_ordered_access(load, op);
        }
        let (result, address) =
            (self.result(load), self.address(self.function.operand(load, 0), size_of(self.module, op.ty)));
        self.emit_load(result, &address, self.order_of(load, op));
    }

    pub(super) fn select_store(&mut self, store: Inst, op: Op) {
        if matches!(op.atomicity().ordering, Ordering::Release | Ordering::SeqCst) {
            return self.select_ordered_access(store, op);
        }
        let [value, pointer] = self.function.operand_array(store);
        let address = self.address(pointer, self.size_of(value));
        self.store_value(value, address, self.order_of(store, op));
    }

    fn order_of(&self, inst: Inst, op: Op) -> u8 {
        let is_marked = self.function.attachment(self.module, inst, MdKind::PCSECTIONS).is_some();
        if op.is_simple_access() && !is_marked { 0 } else { variant::ORDERED }
    }

    pub(super) fn store_value(&mut self, value: Value, mut address: List, variant: u8) {
        let (size, mut value) = (size_at(&address), self.underlying(value));
        let is_zero = value.is_constant() && (self.module.is_zero(value) || self.module.is_undef_or_poison(value));
        if is_zero && size <= 8 {
            return self.emit_access(access(op::single::STR, size, false), None, &address, variant);
        }
        // Two stores of the zero register become one of a pair.
        if let (true, 0, &[Operand::Memory { offset: offset @ -256..=496, .. }, _]) =
            (is_zero && self.optimize, variant, &*address)
            && offset % 8 == 0
        {
            for offset in [offset, offset + 8] {
                address[0] = Operand::Memory { size: 8, scale: 1, segment: 0, offset };
                self.emit_access(access(op::single::STR, 8, false), None, &address, 0);
            }
            return;
        }
        // A value need not change registers only to be stored.
        if let Some((vector, 0)) = self.with_constant(value, Opcode::ExtractElement) {
            value = vector;
        } else if let Some(cast) = self.private(value, Opcode::BitCast) {
            value = self.function.operand(cast, 0);
        } else if let Some(bits) =
            self.module.as_bits(value).filter(|_| matches!(self.type_of(value), Type::F32 | Type::F64))
            && (immediates::wide(bits as u64).is_some() || size == 4)
        {
            value = self.module.uint(Type::int(8 * u32::from(size)), bits);
        }
        let reg = self.reg(value);
        self.store_from(reg, &address, variant);
    }

    pub(super) fn store_from(&mut self, reg: Reg, address: &[Operand], variant: u8) {
        let word = access(op::single::STR, size_at(address), !self.is_general_register(reg));
        self.emit_access(word, Some(Operand::read(reg, size_at(address))), address, variant);
    }
}

#[inline]
fn size_at(address: &[Operand]) -> u8 {
    let Operand::Memory { size, .. } = address[0] else { unreachable!("an address starts with its size") };
    size
}
