//! Loads, stores, updates in place, and atomic operations.

use super::arithmetic::two_address;
use super::*;
use crate::instructions::variant;

/// The instruction that moves `size` bytes between memory and a vector register.
pub fn vector_move(size: u8) -> M {
    match size {
        ..=4 => M::MOVSS,
        8 => M::MOVSD,
        _ => M::MOVUPS,
    }
}

impl Selector<'_, '_, '_> {
    pub(super) fn select_load(&mut self, load: Inst, op: Op) {
        let (result, pointer, size) = (self.result(load), self.function.operand(load, 0), size_of(self.module, op.ty));
        if is_general(op.ty)
            && size >= 4
            && let Some([memory, base]) = self.plain_address(pointer, size)
        {
            return self.emit_with(M::MOV.0, Traits::empty(), 0, &[Operand::def(result, size), memory, base]);
        }
        let address = self.address(pointer, size);
        self.emit_load(op.ty, result, &address);
    }

    pub(super) fn emit_load(&mut self, ty: Type, result: Reg, address: &[Operand]) {
        let size = size_of(self.module, ty);
        let mnemonic = match size {
            _ if ty == Type::X86_FP80 => {
                self.emit(M::FLD, address);
                return self.pop_x87(result);
            }
            ..4 if is_general(ty) => M::MOVZX,
            _ if is_general(ty) => M::MOV,
            2 => {
                let bits = self.fresh(Type::I16);
                self.emit_load(Type::I16, bits, address);
                return self.emit(self.vex(M::MOVD), &[Operand::def(result, 4), Operand::read(bits, 4)]);
            }
            _ => self.vex(vector_move(size)),
        };
        let mut operands = List::new();
        operands.push(Operand::def(result, size.max(4)));
        operands.extend_from_slice(address);
        self.emit(mnemonic, &operands);
    }

    pub(super) fn select_store(&mut self, store: Inst, op: Op) {
        let [value, pointer] = self.function.operand_array(store);
        if op.is_simple_access() && self.try_update_in_place(store, value, pointer) {
            return;
        }
        let (ty, size) = (self.type_of(value), self.size_of(value));
        if is_general(ty)
            && op.is_simple_access()
            && let Some([memory, base]) = self.plain_address(pointer, size)
        {
            let source = self.reg_or_immediate(value, size);
            return self.emit_with(M::MOV.0, Traits::empty(), 0, &[memory, base, source]);
        }
        let mut address = self.address(pointer, size);
        if op.atomicity().ordering != Ordering::SeqCst {
            return self.emit_store(value, address);
        }
        address.push(Operand::tied(self.scratch_copy(value), self.size_of(value)));
        self.emit(M::XCHG, &address);
    }

    pub(super) fn store_value(&mut self, value: Value, mut operands: List) {
        let (ty, size) = (self.type_of(value), self.size_of(value));
        let float_bits = self.module.as_bits(value).filter(|_| ty.is_float() && size <= 8);
        let float_bits = float_bits.and_then(|bits| i32::try_from(sign_extend(bits as u64, ty.width())).ok());
        let (mnemonic, source) = match self.immediate(value).or(float_bits) {
            Some(number) => (M::MOV, Operand::Imm(number)),
            None if is_general(ty) => (M::MOV, self.read(value, size)),
            None if ty == Type::X86_FP80 => {
                self.push_x87(value);
                return self.emit(M::FSTP, &operands);
            }
            None if size == 2 => {
                let (bits, source) = (self.fresh(Type::I32), self.read(value, 4));
                self.emit(self.vex(M::MOVD), &[Operand::def(bits, 4), source]);
                (M::MOV, Operand::read(bits, 2))
            }
            None => (self.vex(vector_move(size)), self.read(value, size)),
        };
        operands.push(source);
        self.emit(mnemonic, &operands);
    }

    /// `store (op (load p), x), p` as one instruction.
    fn try_update_in_place(&mut self, store: Inst, value: Value, pointer: Value) -> bool {
        let function = self.function;
        let Some(update) =
            value.as_inst().filter(|&inst| function.use_count(inst) == 1 && self.is_same_epoch(inst, store))
        else {
            return false;
        };
        let opcode = function.opcode(update);
        let Some(mnemonic) = two_address(opcode).filter(|_| is_general(function.ty(update))) else { return false };
        let is_old = |value| self.foldable_load(value).is_some_and(|load| function.operand(load, 0) == pointer);
        let operand = match function.operand_array(update) {
            [old, operand] if is_old(old) => operand,
            [operand, old] if is_old(old) && opcode != Opcode::Sub => operand,
            _ => return false,
        };
        let size = self.size_of(value);
        let mut operands = self.address(pointer, size);
        operands.push(self.reg_or_immediate(operand, size));
        self.emit(mnemonic, &operands);
        true
    }

    fn emit_locked(&mut self, mnemonic: M, operands: &[Operand]) {
        self.emit_with(mnemonic.0, Traits::empty(), variant::LOCK, operands);
    }

    /// Every locked instruction is a full barrier, and plain loads and stores already acquire and release.
    pub(super) fn select_atomic(&mut self, inst: Inst, op: Op) {
        let (function, atomicity) = (self.function, op.atomicity());
        if op.opcode == Opcode::Fence {
            if atomicity.ordering == Ordering::SeqCst && atomicity.scope != Atomicity::SINGLE_THREAD_SCOPE {
                self.emit(M::MFENCE, &[]);
            }
            return;
        }
        let [pointer, value] = function.operand_array(inst);
        let size = self.size_of(value);
        let mut operands = self.address(pointer, size);
        if op.opcode == Opcode::CmpXchg {
            operands.extend([self.read(function.operand(inst, 2), size), Operand::tied(RAX, 0)]);
            self.move_into(RAX, value);
            self.emit_locked(M::CMPXCHG, &operands);
            self.take_results(inst, &[RAX]);
            return self.take_flag(inst, 1, terrace_x86_asm::Cond::E.into());
        }
        let in_place = [
            (RmwOp::Add, M::ADD),
            (RmwOp::Sub, M::SUB),
            (RmwOp::And, M::AND),
            (RmwOp::Or, M::OR),
            (RmwOp::Xor, M::XOR),
        ];
        if let Some(&(_, mnemonic)) = in_place.iter().find(|row| row.0 == atomicity.rmw && self.regs[inst] == Reg::NONE)
        {
            operands.push(self.reg_or_immediate(value, size));
            return self.emit_locked(mnemonic, &operands);
        }
        let result = self.result(inst);
        self.move_into(result, value);
        if atomicity.rmw == RmwOp::Sub {
            self.emit(M::NEG, &[Operand::tied(result, size.max(4))]);
        }
        operands.push(Operand::tied(result, size));
        if atomicity.rmw == RmwOp::Xchg { self.emit(M::XCHG, &operands) } else { self.emit_locked(M::XADD, &operands) }
    }

    /// Keeps a flag as one of `inst`'s results, if that is wanted.
    pub(super) fn take_flag(&mut self, inst: Inst, index: u32, condition: crate::instructions::Condition) {
        if let Some(flag) = self.wanted_result(inst, index) {
            self.emit_set(flag, Role::Def, condition);
        }
    }

    pub(super) fn select_wide_compare_exchange(&mut self, inst: Inst) {
        let [pointer, words @ ..] = self.function.operand_array::<5>(inst);
        let mut operands = self.address(pointer, 16);
        operands.extend([Operand::tied(RAX, 0), Operand::tied(RDX, 0), Operand::read(RBX, 0), Operand::read(RCX, 0)]);
        [RAX, RDX, RBX, RCX].into_iter().zip(words).for_each(|(reg, word)| self.move_into(reg, word));
        self.emit_locked(M::CMPXCHG16B, &operands);
        self.take_results(inst, &[RAX, RDX]);
        self.take_flag(inst, 2, terrace_x86_asm::Cond::E.into());
    }
}
