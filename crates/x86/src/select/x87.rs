//! `x86_fp80`. Its values live in stack slots, and each pattern leaves the x87 stack as empty as it found it.

use super::*;
use terrace_mc::Modifier;

const SIZE: u8 = 10;
/// The rounding bits of the control word, set to round towards zero.
const TRUNCATE: i32 = 0xC00;

impl Selector<'_, '_, '_> {
    #[inline]
    pub(super) fn involves_x87(&self, inst: Inst, op: Op) -> bool {
        op.ty == Type::X86_FP80 || op.opcode.is_cast() && self.type_of(self.function.operand(inst, 0)) == Type::X86_FP80
    }

    /// Eight bytes for a value, and then two control words.
    fn scratch(&mut self, offset: i32, size: u8) -> List {
        if self.x87_scratch == Slot::NONE {
            self.x87_scratch = self.machine.slots.push(SlotData { size: 16, align: 8, incoming: None });
        }
        memory_at(Place::Slot(self.x87_scratch), offset, size).into_iter().collect()
    }

    pub(super) fn push_x87(&mut self, value: Value) {
        match self.source(value) {
            Place::Recipe(recipe) => match self.tables.constants[recipe] {
                Constant::Pooled(symbol, _) => {
                    let reference = self.tables.reference(symbol, Modifier::None);
                    self.emit(M::FLD, &[Operand::Memory { size: SIZE, scale: 1, segment: 0, offset: 0 }, reference]);
                }
                _ => self.emit(M::FLDZ, &[]),
            },
            place => place.reg().into_iter().for_each(|reg| self.emit(M::FLD, &[Operand::read(reg, SIZE)])),
        }
    }

    pub(super) fn pop_x87(&mut self, result: Reg) {
        self.emit(M::FSTP, &[Operand::def(result, SIZE)]);
    }

    /// Pushes a float of any of the three formats.
    pub(super) fn push_any_x87(&mut self, value: Value) {
        if self.type_of(value) == Type::X86_FP80 {
            return self.push_x87(value);
        }
        let scratch = self.scratch(0, self.size_of(value));
        self.emit_store(value, scratch.clone());
        self.emit(M::FLD, &scratch);
    }

    pub(super) fn pop_any_x87(&mut self, ty: Type, result: Reg) {
        if ty == Type::X86_FP80 {
            return self.pop_x87(result);
        }
        let scratch = self.scratch(0, size_of(self.module, ty));
        self.emit(M::FSTP, &scratch);
        self.emit_load(ty, result, &scratch);
    }

    /// Drops the top of the x87 stack.
    pub(super) fn discard_x87(&mut self) {
        self.emit(M::FSTP, &[Operand::read(st(0), SIZE)]);
    }

    pub(super) fn compare_x87(&mut self, left: Value, right: Value) {
        self.push_x87(right);
        self.push_x87(left);
        self.emit(M::FUCOMIP, &[Operand::read(st(0), SIZE), Operand::read(st(1), SIZE)]);
        self.discard_x87();
    }

    pub(super) fn select_x87_select(&mut self, result: Reg, test: Value, then: Value, otherwise: Value) {
        let test = self.read(test, 1);
        self.push_x87(then);
        self.push_x87(otherwise);
        self.emit(M::TEST, &[test, test]);
        self.emit(M::FCMOVNE, &[Operand::read(st(0), SIZE), Operand::read(st(1), SIZE)]);
        self.pop_x87(result);
        self.discard_x87();
    }

    pub(super) fn select_x87(&mut self, inst: Inst, op: Op) {
        let (value, result) = (self.function.operand(inst, 0), self.result(inst));
        if matches!(op.opcode, Opcode::FPExt | Opcode::SIToFP) {
            let scratch = self.scratch(0, self.size_of(value));
            self.emit_store(value, scratch.clone());
            self.emit(if op.opcode == Opcode::FPExt { M::FLD } else { M::FILD }, &scratch);
            return self.pop_x87(result);
        }
        self.push_x87(value);
        if op.opcode.is_cast() {
            let scratch = self.scratch(0, size_of(self.module, op.ty));
            match op.opcode {
                Opcode::FPTrunc => self.emit(M::FSTP, &scratch),
                _ if self.has(Features::SSE3) => self.emit(M::FISTTP, &scratch),
                _ => self.store_truncated(&scratch),
            }
            return self.emit_load(op.ty, result, &scratch);
        }
        if op.opcode.is_binary() {
            self.push_x87(self.function.operand(inst, 1));
        }
        let mnemonic = match op.opcode {
            Opcode::FAdd => M::FADDP,
            Opcode::FSub => M::FSUBP,
            Opcode::FMul => M::FMULP,
            Opcode::FDiv => M::FDIVP,
            Opcode::FNeg => M::FCHS,
            _ if op.intrinsic() == Some(Intrinsic::Sqrt) => M::FSQRT,
            _ => M::FABS,
        };
        let operands = [Operand::read(st(1), SIZE), Operand::read(st(0), SIZE)];
        self.emit(mnemonic, if op.opcode.is_binary() { &operands } else { &[] });
        self.pop_x87(result);
    }

    /// `fistp` rounds as the control word says, so that is changed around it.
    fn store_truncated(&mut self, destination: &[Operand]) {
        let (saved, mut changed, word) = (self.scratch(8, 2), self.scratch(10, 2), self.fresh(Type::I16));
        self.emit(M::FNSTCW, &saved);
        self.emit_load(Type::I16, word, &saved);
        self.emit(M::OR, &[Operand::tied(word, 4), Operand::Imm(TRUNCATE)]);
        changed.push(Operand::read(word, 2));
        self.emit(M::MOV, &changed);
        self.emit(M::FLDCW, &changed[..2]);
        self.emit(M::FISTP, destination);
        self.emit(M::FLDCW, &saved);
    }

    /// `llvm.get.rounding`: the control word's two bits pick from a table of the C library's numbers for the modes.
    pub(super) fn select_get_rounding(&mut self, result: Reg) {
        let (saved, shift) = (self.scratch(8, 2), self.fresh(Type::I16));
        self.emit(M::FNSTCW, &saved);
        self.emit_load(Type::I16, shift, &saved);
        self.emit(M::SHR, &[Operand::tied(shift, 4), Operand::Imm(9)]);
        self.emit(M::AND, &[Operand::tied(shift, 4), Operand::Imm(6)]);
        self.set_int(result, 0b00_10_11_01);
        self.copy(RCX, Place::Reg(shift), 4);
        self.emit(M::SHR, &[Operand::tied(result, 4), Operand::read(RCX, 1)]);
        self.emit(M::AND, &[Operand::tied(result, 4), Operand::Imm(3)]);
    }
}
