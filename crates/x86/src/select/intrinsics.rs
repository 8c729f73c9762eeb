//! The generic intrinsics that x86 has instructions for.

use super::arithmetic::two_address;
use super::*;
use crate::instructions::pseudo;
use terrace_mc::Modifier;
use terrace_x86_asm::Cond;

impl Selector<'_, '_, '_> {
    pub(super) fn select_intrinsic(&mut self, inst: Inst, op: Op) -> Result<()> {
        use Intrinsic::*;
        let (function, intrinsic) = (self.function, Intrinsic::ALL[op.aux as usize]);
        let arg = |index| function.operand(inst, index);
        let number = |selector: &Self, index| selector.module.as_u64(arg(index)).unwrap_or(0);
        match intrinsic {
            // Each trap keeps its own address, which is all that a crash report has to go by.
            Trap | UbsanTrap => self.emit_with(M::UD2.0, Traits::UNIQUE, 0, &[]),
            DebugTrap => self.emit(M::INT3, &[]),
            VaStart => self.select_va_start(arg(0)),
            StackRestore => {
                self.make_stack_dynamic();
                let operands = [Operand::def(RSP, 8), self.read(arg(0), 8)];
                self.emit_with(M::MOV.0, Traits::NEEDS_FRAME, 0, &operands);
            }
            Prefetch if number(self, 3) == 1 => {
                let mnemonic = crate::instructions::prefetch_for(number(self, 2));
                let address = self.address(arg(0), 0);
                self.emit(mnemonic, &address);
            }
            Prefetch => {}
            EhUnwindInit => {
                let clobbers = self.machine.clobber(CALLEE_SAVED - RBP.into());
                self.tables.frame.has_pointer = true;
                self.emit_with(M::NOP.0, Traits::NEEDS_FRAME, 0, &[clobbers]);
            }
            EhSjljSetjmp => self.select_builtin_setjmp(inst, arg(0)),
            EhSjljLongjmp => self.select_builtin_longjmp(arg(0)),
            _ if let Some((opcode, is_signed)) = intrinsic.checked_operation() => {
                self.select_checked(inst, op, opcode, is_signed)
            }
            _ => return self.select_valued_intrinsic(inst, op, intrinsic),
        }
        Ok(())
    }

    fn select_valued_intrinsic(&mut self, inst: Inst, op: Op, intrinsic: Intrinsic) -> Result<()> {
        use Intrinsic::*;
        let (function, result, size) = (self.function, self.result(inst), size_of(self.module, op.ty));
        let arg = |index| function.operand(inst, index);
        let (def, tied) = (Operand::def(result, size), Operand::tied(result, size));
        match intrinsic {
            Ctpop => self.emit_from(M::POPCNT, def, arg(0), size),
            // Without BMI this runs as `bsf`, which differs only for zero.
            Cttz => self.emit_from(M::TZCNT, def, arg(0), size),
            Ctlz if self.has(Features::LZCNT) => self.emit_from(M::LZCNT, def, arg(0), size),
            Ctlz => {
                // `bsr` waits for its destination, so that is the source too.
                self.move_into(result, arg(0));
                self.emit(M::BSR, &[tied, Operand::read(result, size)]);
                self.emit(M::XOR, &[Operand::tied(result, 4), Operand::Imm(8 * i32::from(size) - 1)]);
            }
            Bswap => {
                self.move_into(result, arg(0));
                if size == 2 { self.emit(M::ROL, &[tied, Operand::Imm(8)]) } else { self.emit(M::BSWAP, &[tied]) }
            }
            Abs => {
                let value = self.read(arg(0), size);
                self.move_into(result, arg(0));
                self.emit(M::NEG, &[tied]);
                self.emit(M::cmovcc(Cond::S), &[tied, value]);
            }
            Fshl | Fshr => {
                let (kept, other, rotate, shift) = if intrinsic == Fshl {
                    (arg(0), arg(1), M::ROL, M::SHLD)
                } else {
                    (arg(1), arg(0), M::ROR, M::SHRD)
                };
                let other = (other != kept).then(|| self.read(other, size));
                self.move_into(result, kept);
                let operands: List = [tied].into_iter().chain(other).chain([self.shift_count(arg(2), size)]).collect();
                self.emit(if other.is_some() { shift } else { rotate }, &operands);
            }
            ThreadLocalAddress => return self.select_thread_local(result, arg(0)),
            ThreadPointer => self.emit(M::MOV, &[def, THREAD_POINTER]),
            EhTypeIdFor => {
                let id = self.tables.exceptions.type_id(arg(0));
                self.set_int(result, id.into());
            }
            StackSave => {
                self.make_stack_dynamic();
                self.emit_with(M::MOV.0, Traits::NEEDS_FRAME, 0, &[def, Operand::read(RSP, 8)]);
            }
            FrameAddress => {
                let frame = self.frame_address(self.module.as_u64(arg(0)).unwrap_or(0));
                self.emit(M::MOV, &[def, Operand::read(frame, 8)]);
            }
            ReturnAddress => {
                let place = match self.module.as_u64(arg(0)) {
                    Some(depth @ 1..) => memory_at(Place::Reg(self.frame_address(depth)), 8, 8),
                    _ => memory_at(Place::Slot(self.incoming_slot(-8)), 0, 8),
                };
                self.emit_load(Type::PTR, result, &place);
            }
            AddressOfReturnAddress | EhDwarfCfa => {
                let slot =
                    self.incoming_slot(if intrinsic == EhDwarfCfa { self.immediate(arg(0)).unwrap_or(0) } else { -8 });
                self.emit(M::LEA, &[&[def], &memory_at(Place::Slot(slot), 0, 0)[..]].concat());
            }
            ReadCycleCounter => {
                self.emit(M::RDTSC, &[Operand::def(RAX, 0), Operand::def(RDX, 0)]);
                self.emit(M::SHL, &[Operand::tied(RDX, 8), Operand::Imm(32)]);
                self.emit(M::OR, &[Operand::tied(RAX, 8), Operand::read(RDX, 8)]);
                self.copy(result, Place::Reg(RAX), 8);
            }
            GetRounding => self.select_get_rounding(result),
            _ => unreachable!("`llvm.{}` is left after legalizing", intrinsic.keyword()),
        }
        Ok(())
    }

    /// The flags must be as the operation leaves them, so it is done at its own width and never as `lea`.
    fn select_checked(&mut self, inst: Inst, op: Op, opcode: Opcode, is_signed: bool) {
        let (operands, result) = (self.function.operand_array::<2>(inst), self.result(inst));
        let size = self.size_of(operands[0]);
        if opcode == Opcode::Mul && !is_signed {
            self.emit_full_multiply(M::MUL, operands, size);
            self.take_results(inst, &[RAX]);
        } else {
            self.emit_two_address(
                two_address(opcode).unwrap_or(M::IMUL),
                opcode != Opcode::Sub,
                result,
                operands,
                size,
            );
        }
        self.result_flag(op).into_iter().for_each(|condition| self.take_flag(inst, 1, condition));
    }

    fn select_thread_local(&mut self, result: Reg, variable: Value) -> Result<()> {
        let (symbol, model) = self.thread_local_model(variable)?;
        let memory = |size| Operand::Memory { size, scale: 1, segment: 0, offset: 0 };
        match model {
            TlsModel::LocalExec => {
                let (base, offset) = (self.fresh(Type::PTR), self.tables.reference(symbol, Modifier::TpOff));
                self.emit(M::MOV, &[Operand::def(base, 8), THREAD_POINTER]);
                self.emit(
                    M::LEA,
                    &[
                        Operand::def(result, 8),
                        memory(0),
                        Operand::Reg { reg: base, role: Role::Base, size: 8 },
                        offset,
                    ],
                );
            }
            TlsModel::InitialExec => {
                let offset = self.tables.reference(symbol, Modifier::GotTpOff);
                self.emit(M::MOV, &[Operand::def(result, 8), THREAD_POINTER]);
                self.emit(M::ADD, &[Operand::tied(result, 8), memory(8), offset]);
            }
            TlsModel::GeneralDynamic | TlsModel::LocalDynamic => {
                let operands = [
                    self.tables.reference(symbol, Modifier::None),
                    Operand::def(RAX, 0),
                    self.machine.clobber(CALL_CLOBBERED),
                ];
                self.tables.frame.has_calls = true;
                self.emit_with(pseudo::THREAD_LOCAL_ADDRESS, Traits::NEEDS_FRAME, 0, &operands);
                self.copy(result, Place::Reg(RAX), 8);
            }
        }
        Ok(())
    }

    /// The front end has stored the frame and stack pointers in the buffer's first and third words. The jump back
    /// restores no other register, so none may hold a value here.
    fn select_builtin_setjmp(&mut self, inst: Inst, buffer: Value) {
        self.make_stack_dynamic();
        self.move_into(RCX, buffer);
        let clobbers = self.machine.clobber(ALLOCATABLE - RBP.into());
        self.emit_with(
            pseudo::SET_JUMP,
            Traits::NEEDS_FRAME | Traits::UNIQUE,
            0,
            &[Operand::read(RCX, 0), Operand::def(RAX, 0), clobbers],
        );
        self.take_results(inst, &[RAX]);
    }

    fn select_builtin_longjmp(&mut self, buffer: Value) {
        self.move_into(RCX, buffer);
        self.emit_with(pseudo::LONG_JUMP, Traits::empty(), 0, &[Operand::read(RCX, 0)]);
    }
}

/// The first word of a thread's control block points to itself.
const THREAD_POINTER: Operand =
    Operand::Memory { size: 8, scale: 1, segment: terrace_x86_asm::Reg::FS.number, offset: 0 };
