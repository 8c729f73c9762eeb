//! Extensions and truncations of integers, and knowing when a register's upper bits are zero already.

use super::*;

/// How many phis one question may look through.
const MAX_PHIS: usize = 6;

impl Selector<'_, '_, '_> {
    /// How many low bits of `value`'s register are sure to hold it zero-extended: 32, 64, or 0 for just its own.
    ///
    /// This relies on how each pattern ends: an instruction that writes 32 bits clears the upper 32.
    #[inline]
    pub(super) fn clean_bits(&self, value: Value) -> u32 {
        self.clean_bits_within(value, &mut SmallVec::new())
    }

    fn clean_bits_within(&self, value: Value, phis: &mut SmallVec<[Inst; MAX_PHIS]>) -> u32 {
        let Some(inst) = value.as_inst() else { return if self.module.as_u64(value).is_some() { 64 } else { 0 } };
        let (function, op) = (self.function, self.function.op(inst));
        let is_clean = match op.opcode {
            Opcode::Load => true,
            // An extension that has no code is only as clean as its source.
            Opcode::ZExt => {
                return Some(self.clean_bits_within(function.operand(inst, 0), phis))
                    .filter(|&bits| bits >= op.ty.width())
                    .unwrap_or(64);
            }
            Opcode::And => op.ty == Type::I32 || self.module.as_u64(function.operand(inst, 1)).is_some(),
            Opcode::LShr => true,
            Opcode::Arg => {
                let attrs = self.module.attrs(self.setup.signature.attrs, AttrPlace::Param(inst.0 as usize));
                return if attrs.has(Attr::ZeroExt) && op.ty.width() < 32 { 32 } else { 0 };
            }
            Opcode::Trunc if op.ty == Type::I1 => true,
            Opcode::Trunc if self.optimize => {
                let source = function.operand(inst, 0);
                let width = self.type_of(source).width();
                let fits = op.flags.contains(Flags::NUW)
                    || terrace_analysis::known_bits(self.module, function, source).leading_zeros()
                        >= width - op.ty.width();
                return match () {
                    _ if !fits => 0,
                    _ if width == 64 => 64,
                    _ => self.clean_bits_within(source, phis).max(if width == 32 { 32 } else { 0 }),
                };
            }
            Opcode::Phi if phis.contains(&inst) => true,
            Opcode::Phi if phis.len() < MAX_PHIS && function.operand_count(inst) <= 16 => {
                phis.push(inst);
                return function
                    .pairs(inst)
                    .map(|(incoming, _)| self.clean_bits_within(incoming, phis))
                    .min()
                    .unwrap_or(0);
            }
            Opcode::SExt | Opcode::Select | Opcode::FPToSI | Opcode::Intrinsic => {
                op.ty == Type::I32 && op.intrinsic().is_none_or(|intrinsic| intrinsic.kind() == IntrinsicKind::Pure)
            }
            opcode => op.ty == Type::I32 && opcode.class() == Class::IntBinary,
        };
        if is_clean { 64 } else { 0 }
    }

    /// A register with `value` extended to at least 32 bits.
    pub(super) fn extended(&mut self, value: Value, is_signed: bool) -> Reg {
        if self.size_of(value) >= 4 || !is_signed && self.clean_bits(value) >= 32 {
            return self.reg(value);
        }
        let result = self.fresh(Type::I32);
        self.extend_into(result, value, is_signed, 4);
        result
    }

    /// Writes `value`, extended to `size` bytes, to `result`.
    pub(super) fn extend_into(&mut self, result: Reg, value: Value, is_signed: bool, size: u8) {
        let (ty, from) = (self.type_of(value), self.size_of(value));
        if let Some(number) = self.module.as_i64(value) {
            let bits = if is_signed { 8 * u32::from(size) } else { ty.width() };
            return self.set_int(result, number & low_mask(bits) as i64);
        }
        if ty == Type::I1 {
            if self.is_test(value) {
                // Clearing the register first is shorter than extending it after, and breaks its dependence.
                self.set_int(result, 0);
                let condition = self.condition(value);
                self.emit_set(result, Role::Tied, condition);
            } else {
                self.emit_from(M::MOVZX, Operand::def(result, 4), value, 1);
            }
            if is_signed {
                self.emit(M::NEG, &[Operand::tied(result, size)]);
            }
            return;
        }
        let (mnemonic, size) = match (is_signed, from) {
            (false, 4) => (M::MOV, 4),
            (false, _) => (M::MOVZX, 4),
            (true, 4) => (M::MOVSXD, 8),
            (true, _) => (M::MOVSX, size),
        };
        self.emit_from(mnemonic, Operand::def(result, size), value, from);
    }

    /// The casts among integers and pointers that need code.
    pub(super) fn select_resize(&mut self, inst: Inst, op: Op) {
        let (value, result) = (self.function.operand(inst, 0), self.result(inst));
        if op.ty == Type::I1 {
            self.move_into(result, value);
            return self.emit(M::AND, &[Operand::tied(result, 4), Operand::Imm(1)]);
        }
        // Address space 270 holds 32-bit pointers that extend by their sign.
        let is_signed =
            op.opcode == Opcode::SExt || op.opcode == Opcode::AddrSpaceCast && self.type_of(value) == Type::ptr(270);
        self.extend_into(result, value, is_signed, size_of(self.module, op.ty).max(4));
    }
}
