//! Extensions and truncations of integers, and knowing when a register's upper bits are zero already.

use super::*;

impl Selector<'_, '_, '_> {
    /// Writes `value`, extended to `size` bytes, to `result`.
    pub(super) fn emit_extension(&mut self, result: Reg, value: Value, is_signed: bool, size: u8) {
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
