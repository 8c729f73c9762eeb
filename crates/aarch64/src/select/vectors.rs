//! Operations that are one instruction on floats or vectors, and moves of lanes.

use super::*;
use crate::instructions::lane_bits;
use crate::lower::{format_bits, single_instruction};

impl Selector<'_, '_, '_> {
    pub(super) fn select_single(&mut self, inst: Inst, op: Op) {
        // The flag of `abs` or `ctlz` is no operand of the instruction.
        let operands: Operands =
            self.function.operands(inst).filter(|&operand| self.type_of(operand) != Type::I1).collect();
        if matches!(op.intrinsic(), Some(Intrinsic::Fma | Intrinsic::FMulAdd)) {
            return self.select_fused(inst, op);
        }
        let bits = single_instruction(self.module, op, self.type_of(operands[0])).expect("lowering has kept it");
        self.select_word(inst, Word { bits, is_tied: false }, &operands);
    }

    fn select_fused(&mut self, inst: Inst, op: Op) {
        let plain = |value: Value| {
            self.function
                .defined_by(value, Opcode::FNeg)
                .map_or((value, false), |negation| (self.function.operand(negation, 0), true))
        };
        let operands = self.function.operand_array::<3>(inst);
        let [(left, first), (right, second), (addend, third)] = operands.map(plain);
        if op.ty.is_vector() {
            let bits = if first == second { op::float_lanes::FMLA } else { op::float_lanes::FMLS }
                | op::Q
                | format_bits(op.ty);
            return self.select_word(inst, Word { bits, is_tied: true }, &[operands[2], left, right]);
        }
        let bits = match (first != second, third) {
            (false, false) => op::fused::FMADD,
            (true, false) => op::fused::FMSUB,
            (false, true) => op::fused::FNMSUB,
            (true, true) => op::fused::FNMADD,
        };
        self.select_word(inst, Word { bits: bits | format_bits(op.ty), is_tied: false }, &[left, right, addend]);
    }

    pub(super) fn select_extraction(&mut self, inst: Inst, op: Op) {
        let ([vector, lane], size) = (self.function.operand_array(inst), size_of(self.module, op.ty));
        let (lane, result) = (self.module.as_u64(lane).unwrap_or(0) as u32, self.result(inst));
        let word = match is_general(op.ty) {
            true if lane == 0 && size >= 4 => {
                let source = self.reg(vector);
                return self.copy_across(result, source, size);
            }
            true => op::lane_to_general::UMOV | if size == 8 { op::Q } else { 0 },
            false if lane == 0 => return self.move_into(result, vector),
            false => op::from_lane::DUP,
        };
        self.select_word(inst, Word { bits: word | lane_bits(size.into(), lane), is_tied: false }, &[vector]);
    }

    pub(super) fn select_insertion(&mut self, inst: Inst, _: Op) {
        let ([vector, value, lane], result) = (self.function.operand_array(inst), self.result(inst));
        let (lane, size) = (self.module.as_u64(lane).unwrap_or(0) as u32, self.size_of(value));
        let place = lane_bits(size.into(), lane);
        if lane == 0 && self.module.is_undef_or_poison(self.underlying(vector)) {
            return match self.folded_address(value) {
                Some(address) => self.emit_load(result, &address, 0),
                None => {
                    let source = self.reg(value);
                    self.copy_across(result, source, size)
                }
            };
        }
        let (bits, source) = match self.with_constant(value, Opcode::ExtractElement) {
            Some((source, from)) => (op::between_lanes::INS | (from as u32 * u32::from(size)) << 11, source),
            None if is_general(self.type_of(value)) => (op::to_lane::INS, value),
            None => (op::between_lanes::INS, value),
        };
        self.select_word(inst, Word { bits: bits | place, is_tied: true }, &[vector, source]);
    }
}
