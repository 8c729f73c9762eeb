//! Shifts, extensions, and the masks around them, which are all moves of a field of bits.

use super::*;
use crate::instructions::access;

/// The lowest bit and the length of a run of ones.
fn run_of(mask: u64) -> Option<(u32, u32)> {
    (mask != 0 && mask >> mask.trailing_zeros() == low_mask(mask.count_ones()))
        .then(|| (mask.trailing_zeros(), mask.count_ones()))
}

/// The instruction that moves `length` bits from bit `from` to bit `to`, of which one is 0, in registers of `size` bytes.
fn field_move(base: u32, size: u8, from: u32, to: u32, length: u32) -> u32 {
    let (bits, size) = if size > 4 { (64, op::X | 1 << 22) } else { (32, 0) };
    base | size | ((bits + from - to) % bits) << 16 | (from + length - 1) << 10
}

fn filling(is_signed: bool) -> u32 {
    if is_signed { op::field::SBFM } else { op::field::UBFM }
}

impl Selector<'_, '_, '_> {
    /// Where the `length` lowest bits of `value` come from: a value, and the place in it.
    fn origin_of(&self, value: Value, length: u32) -> (Value, u32) {
        let shift = self.function.defined_by(value, Opcode::Trunc).map_or(value, |cast| self.function.operand(cast, 0));
        let found = self.with_constant(shift, Opcode::LShr).or_else(|| self.with_constant(shift, Opcode::AShr));
        let fits = |found: &(Value, u64)| found.1.saturating_add(length.into()) <= self.type_of(shift).width().into();
        found.filter(fits).map_or((value, 0), |(source, amount)| (source, amount as u32))
    }

    /// Extends the `length` lowest bits of `value` to at least `size` bytes. With 4, the upper half is zero.
    fn emit_field(&mut self, result: Reg, value: Value, length: u32, is_signed: bool, size: u8) {
        let (mut source, mut from) = self.origin_of(value, length);
        if from + length > 32 && is_signed && size == 4 {
            (source, from) = (value, 0);
        }
        let size = if from + length > 32 {
            8
        } else if is_signed {
            size
        } else {
            4
        };
        let source = self.reg(source);
        match (is_signed, from, length) {
            (false, 0, 32) => self.put(op::logic::ORR, &[result, ZR, source]),
            _ => self.put(field_move(filling(is_signed), size, from, 0, length), &[result, source]),
        }
    }

    pub(super) fn emit_extension(&mut self, result: Reg, value: Value, is_signed: bool, size: u8) {
        let (ty, from) = (self.type_of(value), self.size_of(value));
        if let Some(number) = self.module.as_i64(value) {
            let bits = if is_signed { 8 * u32::from(size) } else { ty.width() };
            self.set_int(result, number & low_mask(bits) as i64)
        } else if ty == Type::I1 && value.as_inst().is_some_and(|inst| self.is_condition(inst)) {
            let condition = self.condition(value);
            self.emit_set(
                result,
                condition,
                if is_signed { op::choice::CSINV | wide_if(size) } else { op::choice::CSINC },
            );
        } else if ty != Type::I1
            && let Some(address) = self.folded_address(value)
        {
            let signed = access(op::signed::LDRS, from, false) | u32::from(size == 4) << 22;
            let word = if is_signed { signed } else { access(op::single::LDR, from, false) };
            self.emit_access(word, Some(Operand::def(result, size)), &address, 0);
        } else {
            self.emit_field(result, value, self.module.scalar_bits(ty), is_signed, size);
        }
    }

    /// The casts among integers and pointers that need code.
    pub(super) fn select_resize(&mut self, inst: Inst, op: Op) {
        let (value, result) = (self.function.operand(inst, 0), self.result(inst));
        match op.ty {
            Type::I1 => self.emit_field(result, value, 1, false, 4),
            ty => self.emit_extension(result, value, op.opcode == Opcode::SExt, size_of(self.module, ty).max(4)),
        }
    }

    /// What `value` extends, from how many bits, and whether by the sign.
    fn extended_field(&self, value: Value) -> Option<(Value, u32, bool)> {
        if let Some((source, mask)) = self.with_constant(value, Opcode::And) {
            return run_of(mask).filter(|run| run.0 == 0).map(|run| (source, run.1, false));
        }
        let (source, how) = self.extension_of(value)?;
        Some((source, 8 << (how & 3), how & crate::instructions::extension::SIGNED != 0))
    }

    pub(super) fn select_shift(&mut self, op: Op, result: Reg, value: Value, amount: Value) {
        let (width, size, is_signed) = (op.ty.width(), size_of(self.module, op.ty).max(4), op.opcode == Opcode::AShr);
        let Some(amount) = self.module.as_u64(amount).map(|amount| (amount % u64::from(width)) as u32) else {
            let (word, source) = match op.opcode {
                Opcode::Shl => (op::binary::LSLV, self.reg(value)),
                _ => (if is_signed { op::binary::ASRV } else { op::binary::LSRV }, self.extended(value, is_signed)),
            };
            let amount = self.reg(self.bare_amount(amount, size));
            return self.put(word | wide_if(size), &[result, source, amount]);
        };
        let (source, word) = if op.opcode == Opcode::Shl {
            let (source, length, is_signed) = self.extended_field(value).unwrap_or((value, 64, false));
            (source, field_move(filling(is_signed), size, 0, amount, length.min(8 * u32::from(size) - amount)))
        } else {
            let (source, from, to, length) = match self
                .with_constant(value, Opcode::Shl)
                .filter(|shift| shift.1 < width.into())
            {
                Some((source, raised)) => {
                    let raised = raised as u32;
                    (source, amount.saturating_sub(raised), raised.saturating_sub(amount), width - raised.max(amount))
                }
                None if let Some((source, mask)) = self.with_constant(value, Opcode::And).filter(|_| !is_signed)
                    && let Some((0, length)) = run_of(mask >> amount) =>
                {
                    (source, amount, 0, length)
                }
                None => (value, amount, 0, width - amount),
            };
            (source, field_move(filling(is_signed), size, from, to, length))
        };
        let source = self.reg(source);
        self.put(word, &[result, source]);
    }

    /// `(x >> n) & mask` and `(x << n) & mask`.
    pub(super) fn try_masked_field(&mut self, result: Reg, value: Value, mask: Value) -> bool {
        match self.module.as_u64(mask).and_then(run_of) {
            Some((0, length)) if self.origin_of(value, length).0 != value => {
                self.emit_field(result, value, length, false, 4)
            }
            Some((to, length))
                if let Some((source, _)) =
                    self.with_constant(value, Opcode::Shl).filter(|shift| shift.1 == to.into()) =>
            {
                let regs = [result, self.reg(source)];
                self.put(field_move(op::field::UBFM, self.size_of(value), 0, to, length), &regs);
            }
            _ => return false,
        }
        true
    }

    /// `(x & ~field) | y`, where `y` has no bits outside the field.
    pub(super) fn try_insertion(&mut self, result: Reg, cleared: Value, mut inserted: Value) -> bool {
        let (ty, size) = (self.type_of(cleared), self.size_of(cleared));
        let Some((whole, mask)) =
            self.private(cleared, Opcode::And).and_then(|_| self.with_constant(cleared, Opcode::And))
        else {
            return false;
        };
        let Some((to, length)) = run_of(!mask & low_mask(ty.width())).filter(|_| !inserted.is_constant()) else {
            return false;
        };
        if !terrace_analysis::known_bits(self.module, self.function, inserted).are_zero(mask) {
            return false;
        }
        let unmasked = |value: Value, field: u64| {
            self.with_constant(value, Opcode::And).filter(|and| and.1 & field == field).map_or(value, |and| and.0)
        };
        inserted = unmasked(inserted, low_mask(length) << to);
        let (source, from) = match self.with_constant(inserted, Opcode::Shl) {
            _ if to == 0 => Some(self.origin_of(inserted, length))
                .filter(|found| found.1 + length <= 8 * u32::from(size.max(4)))
                .unwrap_or((inserted, 0)),
            Some((source, amount)) if amount == to.into() => (unmasked(source, low_mask(length)), 0),
            _ => return false,
        };
        let source =
            self.extended_field(source).filter(|field| field.1 >= from + length).map_or(source, |field| field.0);
        let source = self.reg(source);
        self.move_into(result, whole);
        self.put_tied(field_move(op::field::BFM, size, from, to, length), &[result, source]);
        true
    }

    /// A funnel shift by a constant, or a rotation.
    pub(super) fn select_funnel_shift(&mut self, inst: Inst, is_left: bool) {
        let ([high, low, amount], result) = (self.function.operand_array(inst), self.result(inst));
        let (size, [high, low]) = (self.size_of(high), [high, low].map(|value| self.reg(value)));
        if let Some(amount) = self.module.as_u64(amount) {
            let bits = 8 * u32::from(size);
            let (amount, word) =
                ((amount % u64::from(bits)) as u32, op::funnel::EXTR | wide_if(size) | u32::from(size > 4) << 22);
            let low = if is_left && amount == 0 { high } else { low };
            return self.put(word | if is_left { (bits - amount) % bits } else { amount } << 10, &[result, high, low]);
        }
        let mut amount = self.reg(self.bare_amount(amount, size));
        if is_left {
            let negated = self.fresh(Type::I32);
            self.put(op::shifted::SUB, &[negated, ZR, std::mem::replace(&mut amount, negated)]);
        }
        self.put(op::binary::RORV | wide_if(size), &[result, high, amount]);
    }
}
