//! The generic intrinsics that AArch64 has instructions for.

use super::arithmetic::{FLAGS, SUBTRACT};
use super::conditions::result_flag;
use super::*;
use crate::instructions::READ_THREAD_POINTER;
use terrace_mc::Modifier;

/// `mrs` of `cntvct_el0`, the only counter that a program may always read.
const READ_COUNTER: u32 = op::read_system::MRS | 0xB_E040;

impl Selector<'_, '_, '_> {
    pub(super) fn select_intrinsic(&mut self, inst: Inst, op: Op) -> Result<()> {
        use Intrinsic::*;
        let (module, function, intrinsic) = (self.module, self.function, Intrinsic::ALL[op.aux as usize]);
        let arg = |index| function.operand(inst, index);
        let number = |index| module.as_u64(arg(index)).unwrap_or(0) as u32;
        let result = if op.ty.is_void() { NONE } else { self.result(inst) };
        let (move_stack, ordered) = (op::immediate::ADD | op::X, variant::ORDERED);
        match intrinsic {
            // Each trap keeps its own address, which is all that a crash report has to go by.
            Trap | DebugTrap | UbsanTrap => {
                let code = if intrinsic == UbsanTrap {
                    0x5500 | number(0)
                } else if intrinsic == Trap {
                    1
                } else {
                    0xF000
                };
                self.put_with(op::exception::BRK | code << 5, &[], Role::Def, Traits::UNIQUE, ordered);
            }
            VaStart => self.select_va_start(arg(0)),
            StackSave | StackRestore => {
                self.make_stack_dynamic();
                let regs = if intrinsic == StackSave { [result, SP] } else { [SP, self.reg(arg(0))] };
                self.put_with(move_stack, &regs, Role::Def, Traits::NEEDS_FRAME, ordered);
            }
            Prefetch => {
                let (kind, locality) = (if number(3) == 0 { 1 } else { 2 * (number(1) & 1) }, number(2) & 3);
                let hint = kind << 3 | ((3 - locality) % 3) << 1 | u32::from(locality == 0);
                let address = self.reg(arg(0));
                self.put(op::prefetch::PRFM | 1 << 24 | hint, &[NONE, address]);
            }
            EhUnwindInit => {
                let operands = [Operand::Imm(op::bare::NOP as i32), self.machine.clobber(CALLEE_SAVED)];
                self.emit_with(0, Traits::NEEDS_FRAME, ordered, &operands);
            }
            _ if let Some((opcode, _)) = intrinsic.checked_operation() => {
                let mode = wide_if(self.size_of(arg(0))) | FLAGS | if opcode == Opcode::Sub { SUBTRACT } else { 0 };
                let (word, first, second) = self.sum_form(mode, arg(0), arg(1));
                self.put_with(word, &[result, first, second], Role::Def, Traits::empty(), variant::SETS_FLAGS);
                result_flag(op).into_iter().for_each(|condition| self.take_flag(inst, 1, condition));
            }
            Fshl | Fshr => self.select_funnel_shift(inst, intrinsic == Fshl),
            ThreadLocalAddress => return self.select_thread_local(result, arg(0)),
            ThreadPointer => self.put(READ_THREAD_POINTER, &[result]),
            ReadCycleCounter => self.put_with(READ_COUNTER, &[result], Role::Def, Traits::empty(), ordered),
            EhTypeIdFor => {
                let id = self.tables.exceptions.type_id(arg(0));
                self.set_int(result, id.into());
            }
            // A frame record has the caller's frame pointer, and then the return address.
            FrameAddress | ReturnAddress | AddressOfReturnAddress => {
                self.tables.frame.has_pointer = true;
                let depth = if intrinsic == AddressOfReturnAddress { 0 } else { number(0) };
                let record = (0..depth).fold(FP, |record, _| {
                    let outer = self.fresh(Type::PTR);
                    self.emit_load(outer, &memory_at(Place::Reg(record), 0, 8), ordered);
                    outer
                });
                let word = move_stack | if intrinsic == FrameAddress { 0 } else { 8 << 10 };
                match intrinsic {
                    // Only the link register can be stripped of a signature on every processor.
                    ReturnAddress => {
                        self.emit_load(LR, &memory_at(Place::Reg(record), 8, 8), ordered);
                        self.put_with(op::bare::XPACLRI, &[], Role::Def, Traits::NEEDS_FRAME, ordered);
                        self.copy(result, Place::Reg(LR), 8);
                    }
                    _ => self.put_with(word, &[result, record], Role::Def, Traits::NEEDS_FRAME, 0),
                }
            }
            EhDwarfCfa => {
                let slot = self.incoming_slot(number(0) as i32);
                let recipe = self.recipe(Constant::SlotAddress(slot, 0));
                self.copy(result, Place::Recipe(recipe), 8);
            }
            _ => self.select_single(inst, op),
        }
        Ok(())
    }

    fn select_thread_local(&mut self, result: Reg, variable: Value) -> Result<()> {
        let (symbol, model) = self.thread_local_model(variable)?;
        let modifier = match model {
            TlsModel::LocalExec => Modifier::TpOff,
            TlsModel::InitialExec => Modifier::GotTpOff,
            TlsModel::GeneralDynamic | TlsModel::LocalDynamic => Modifier::TlsGd,
        };
        let reference = self.tables.reference(symbol, modifier);
        if modifier == Modifier::TlsGd {
            // A descriptor's function keeps every register but the one for its result.
            self.tables.frame.has_calls = true;
            let operands = [reference, Operand::def(x(0), 0), Operand::def(x(1), 0)];
            self.emit_with(pseudo::THREAD_LOCAL_ADDRESS, Traits::NEEDS_FRAME, 0, &operands);
            self.copy(result, Place::Reg(x(0)), 8);
        } else {
            self.emit_with(pseudo::THREAD_OFFSET, Traits::empty(), 0, &[Operand::def(result, 8), reference]);
        }
        Ok(())
    }
}
