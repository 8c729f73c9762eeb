//! Branches, jump tables, landing pads and the dynamic stack.

use super::*;
use crate::instructions::variant;

impl Selector<'_, '_, '_> {
    pub(super) fn select_jump(&mut self, inst: Inst, op: Op) {
        match op.opcode {
            Opcode::CondBr if self.function.operand(inst, 1) != self.function.operand(inst, 2) => {
                let condition = self.condition(self.function.operand(inst, 0));
                self.emit_shared(opcodes::BRANCH, &[Operand::Imm(condition.0.into())]);
            }
            Opcode::Br | Opcode::CondBr => self.emit_shared(opcodes::JUMP, &[]),
            Opcode::Switch => self.select_jump_table(inst, op),
            Opcode::IndirectBr => {
                let mut operands = List::new();
                self.push_reg_or_memory(&mut operands, self.function.operand(inst, 0), 8);
                self.emit(M::JMP, &operands);
            }
            _ => self.emit(M::UD2, &[]),
        }
    }

    fn select_jump_table(&mut self, switch: Inst, op: Op) {
        let label = self.stream.new_label();
        let (index, table) = self.add_jump_table(switch, op, label);
        let target = self.fresh(Type::PTR);
        let entry = [
            Operand::def(target, 8),
            Operand::Memory { size: 4, scale: 4, segment: 0, offset: 0 },
            Operand::Reg { reg: table, role: Role::Base, size: 8 },
            Operand::Reg { reg: index, role: Role::Index, size: 8 },
        ];
        self.emit(M::MOVSXD, &entry);
        self.emit(M::ADD, &[Operand::tied(target, 8), Operand::read(table, 8)]);
        // The table is read-only, so its targets need no marks that any other jump could land on too.
        let untracked = if self.protection.tracks_branches { variant::NO_TRACK } else { 0 };
        self.emit_with(M::JMP.0, Traits::empty(), untracked, &[Operand::read(target, 8)]);
    }

    /// The personality routine leaves the exception in `rax`, and the selector in `rdx`.
    pub(super) fn select_landing_pad(&mut self, pad: Inst) {
        self.take_results(pad, &[RAX, RDX][..self.module.element_count(self.function.ty(pad)).clamp(1, 2) as usize]);
    }

    /// The frame pointer of the function `depth` calls up.
    pub(super) fn frame_address(&mut self, depth: u64) -> Reg {
        self.tables.frame.has_pointer = true;
        (0..depth).fold(RBP, |frame, _| {
            let outer = self.fresh(Type::PTR);
            self.emit_load(Type::PTR, outer, &memory_at(Place::Reg(frame), 0, 8));
            outer
        })
    }
}
