//! Atomic operations: one instruction with Armv8.1, and else a loop of exclusive accesses.

use super::*;
use crate::instructions::condition::EQ;

/// The number of `ishld` and of `ish` in a barrier.
const AFTER_LOADS: u32 = 9;
const AFTER_ALL: u32 = 11;

/// Whether an operation acquires, and whether it releases.
fn strength(atomicity: Atomicity) -> (bool, bool) {
    use Ordering::*;
    let acquires = |ordering| matches!(ordering, Acquire | AcqRel | SeqCst);
    (
        acquires(atomicity.ordering) || acquires(atomicity.failure),
        matches!(atomicity.ordering, Release | AcqRel | SeqCst),
    )
}

impl Selector<'_, '_, '_> {
    fn put_ordered(&mut self, word: u32, regs: &[Reg], role: Role) {
        self.put_with(word, regs, role, Traits::empty(), variant::ORDERED);
    }

    pub(super) fn select_ordered_access(&mut self, inst: Inst, op: Op) {
        let (word, value, pointer, role) = match *self.function.operands(inst).collect::<Operands>() {
            [value, pointer] => {
                (op::ordered::STLR | self.size_of(value).ilog2() << 30, self.reg_or_zero(value), pointer, Role::Use)
            }
            ref operands => (
                op::ordered::LDAR | size_of(self.module, op.ty).ilog2() << 30,
                self.result(inst),
                operands[0],
                Role::Def,
            ),
        };
        let pointer = self.reg(pointer);
        self.put_ordered(word, &[value, pointer], role);
    }

    pub(super) fn select_atomic(&mut self, inst: Inst, op: Op) {
        let (atomicity, (acquires, releases)) = (op.atomicity(), strength(op.atomicity()));
        if op.opcode == Opcode::Fence {
            if atomicity.scope != Atomicity::SINGLE_THREAD_SCOPE {
                self.put_ordered(
                    op::barrier::DMB | if releases { AFTER_ALL } else { AFTER_LOADS } << 8,
                    &[],
                    Role::Def,
                );
            }
            return;
        }
        let ([pointer, value], old) = (self.function.operand_array(inst), self.result(inst));
        let (pointer, size) = (self.reg(pointer), self.size_of(value));
        let (width, wide) = (size.ilog2() << 30, wide_if(size));
        let load = if acquires { op::ordered::LDAXR } else { op::ordered::LDXR } | width;
        let store = if releases { op::exclusive::STLXR } else { op::exclusive::STXR } | width;
        if op.opcode == Opcode::CmpXchg {
            let (expected, new) = (self.extended(value, false), self.reg(self.function.operand(inst, 2)));
            let comparison = op::shifted::SUBS | wide;
            if self.features.has_lse {
                self.copy(old, Place::Reg(expected), size.max(4));
                let word = op::compare_swap::CAS | width | u32::from(acquires) << 22 | u32::from(releases) << 15;
                let operands = [
                    Operand::Imm(word as i32),
                    Operand::read(new, size),
                    Operand::read(pointer, 8),
                    Operand::tied(old, size),
                ];
                self.emit_with(0b111, Traits::empty(), variant::ORDERED, &operands);
                self.put_with(comparison, &[ZR, old, expected], Role::Def, Traits::empty(), variant::SETS_FLAGS);
            } else {
                self.emit_loop(pseudo::COMPARE_EXCHANGE, &[load, store, comparison], &[old], &[pointer, expected, new]);
            }
            return self.take_flag(inst, 1, EQ);
        }
        // The single instruction, what must be done to its operand first, and the step in the loop.
        let (single, preparation, step) = match atomicity.rmw {
            RmwOp::Add => (op::atomic::LDADD, None, op::shifted::ADD),
            RmwOp::Sub => (op::atomic::LDADD, Some(op::shifted::SUB), op::shifted::SUB),
            RmwOp::And => (op::atomic::LDCLR, Some(op::logic::ORN), op::logic::AND),
            RmwOp::Or => (op::atomic::LDSET, None, op::logic::ORR),
            RmwOp::Xor => (op::atomic::LDEOR, None, op::logic::EOR),
            _ => (op::atomic::SWP, None, op::logic::ORR | 31 << 5),
        };
        let mut operand = self.reg(value);
        if !self.features.has_lse {
            return self.emit_loop(pseudo::UPDATE, &[load, store, step | wide], &[old], &[pointer, operand]);
        }
        if let Some(word) = preparation {
            let prepared = self.fresh(op.ty);
            self.put(word | wide, &[prepared, ZR, std::mem::replace(&mut operand, prepared)]);
        }
        self.put_ordered(
            single | width | u32::from(acquires) << 23 | u32::from(releases) << 22,
            &[old, pointer, operand],
            Role::Def,
        );
    }

    /// No spill may come between the two accesses, so the loop is one instruction until registers are allocated.
    fn emit_loop(&mut self, opcode: u16, words: &[u32], written: &[Reg], read: &[Reg]) {
        let machine = &self.selection.machine;
        let operand = |role| move |&reg: &Reg| Operand::Reg { reg, role, size: machine.regs[reg].size };
        let regs = written.iter().map(operand(Role::EarlyDef)).chain(read.iter().map(operand(Role::Use)));
        let operands: List = words.iter().map(|&word| Operand::Imm(word as i32)).chain(regs).collect();
        self.emit_with(opcode, Traits::empty(), 0, &operands);
    }

    pub(super) fn select_wide_compare_exchange(&mut self, inst: Inst) {
        let (low, status) = (self.result(inst), self.fresh(Type::I32));
        let read = self.function.operand_array::<5>(inst).map(|operand| self.reg(operand));
        self.emit_loop(pseudo::COMPARE_EXCHANGE_PAIR, &[], &[status, low, Reg(low.0 + 1)], &read);
        self.take_flag(inst, 2, EQ);
    }
}
