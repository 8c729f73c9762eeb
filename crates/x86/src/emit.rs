//! Turns the steps of allocated code into instructions.

mod flags;
mod inline_asm;
mod moves;
mod prologue;

use crate::frame::Frame;
use crate::instructions::{Condition, Tables, prefix_of, pseudo, variant};
use crate::protection::Protection;
use crate::registers::{RBP, view};
use std::ops::{Deref, DerefMut};
use terrace_codegen::module::FunctionEmitter;
use terrace_codegen::native::{self, AssemblyEmitter, Emitter as _, Job, Walk};
use terrace_ir::Loc;
use terrace_machine::*;
use terrace_mc::{Label, LineFlags, Target};
use terrace_support::{Diagnostic, Result};
use terrace_x86_asm::{self as asm, Cond, Inst, Mem, Mnemonic as M};

struct Emitter<'a, 'o, 'c> {
    walk: Walk<'a, 'o, 'c>,
    tables: &'a Tables,
    frame: &'a Frame,
    protection: Protection,
    flags: flags::Known,
    unwind: prologue::UnwindState,
    /// The first full epilogue, which rare returns jump to.
    shared_epilogue: Option<Label>,
}

impl<'a, 'o, 'c> Deref for Emitter<'a, 'o, 'c> {
    type Target = Walk<'a, 'o, 'c>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.walk
    }
}

impl DerefMut for Emitter<'_, '_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.walk
    }
}

pub fn emit(job: Job, tables: &Tables, frame: &Frame, protection: Protection, out: &mut FunctionEmitter) -> Result<()> {
    let (walk, flags, unwind) = (Walk::new(job, out), flags::Known::Nothing, Default::default());
    native::emit_blocks(&mut Emitter { walk, tables, frame, protection, flags, unwind, shared_epilogue: None })
}

impl<'a, 'o, 'c> native::Emitter<'a, 'o, 'c> for Emitter<'a, 'o, 'c> {
    const LOOP_ALIGNMENT: u64 = 16;
    /// Decoded instructions are fetched by cache line, so a loop should span few of those.
    const HOT_LOOP_ALIGNMENT: u64 = 64;

    fn marks_indirect_targets(&self) -> [bool; 3] {
        let is_tracked = self.protection.tracks_branches;
        [is_tracked && self.protection.marks_entry(self.job.module.module(), self.job.function), false, is_tracked]
    }

    #[inline]
    fn enter_block(&mut self, block: &CodeBlock, keeps_flags: bool, is_indirect_target: bool) -> Result<()> {
        if !keeps_flags {
            self.flags = flags::Known::Nothing;
        }
        self.open_block(block, is_indirect_target)
    }

    #[inline]
    fn emit_move(&mut self, action: Move) -> Result<()> {
        if self.is_new_move(action) { self.put_move(action) } else { Ok(()) }
    }

    #[inline]
    fn emit_inst(&mut self, inst: MInst) -> Result<()> {
        let data = self.job.machine.insts[inst];
        if data.opcode >= pseudo::FIRST {
            self.emit_pseudo(inst, data)?;
            self.flags = flags::Known::Nothing;
            return Ok(());
        }
        if data.opcode == M::MOV.0 && self.try_transfer(self.job.machine.operands_of(inst))? {
            return Ok(());
        }
        let mut converted = self.convert(M(data.opcode), inst).with_prefix(prefix_of(data.variant));
        converted.evex.zeroing = data.variant & variant::ZEROING != 0;
        self.put_tracking_flags(converted, self.job.machine.operands_of(inst))
    }

    #[inline]
    fn emit_branch(&mut self, condition: u8, sides: [MBlock; 2]) -> Result<()> {
        let [taken, other] = sides.map(|side| self.label(side));
        match Condition(condition).alternatives() {
            Some(tests) => {
                Ok(tests.iter().try_for_each(|&test| asm::emit_jump(&mut self.out.stream, Some(test), taken))?)
            }
            None => [(Cond::Ne, other), (Cond::Np, taken)]
                .into_iter()
                .try_for_each(|(test, to)| self.put(Inst::unary(M::jcc(test), to))),
        }
    }

    #[inline]
    fn emit_jump(&mut self, target: Label) -> Result<()> {
        Ok(asm::emit_jump(&mut self.out.stream, None, target)?)
    }
}

impl Emitter<'_, '_, '_> {
    #[inline]
    fn put(&mut self, inst: Inst) -> Result<()> {
        self.flags.forget_after(&inst);
        Ok(asm::emit(&mut self.out.stream, &inst)?)
    }

    #[inline]
    fn convert(&self, mnemonic: M, inst: MInst) -> Inst {
        let machine = self.job.machine;
        self.tables.convert(machine, Some(self.frame), mnemonic, machine.operands_of(inst))
    }

    fn mark_indirect_target(&mut self) -> Result<()> {
        if self.protection.tracks_branches { self.put(Inst::nullary(M::ENDBR64)) } else { Ok(()) }
    }

    fn emit_pseudo(&mut self, inst: MInst, data: InstData) -> Result<()> {
        let (machine, tables) = (self.job.machine, self.tables);
        let is_transfer = matches!(data.opcode, pseudo::CALL | pseudo::TAIL_CALL | pseudo::RETURN);
        if is_transfer && tables.uses_wide_vectors && data.variant & 1 == 0 {
            self.put(Inst::nullary(M::VZEROUPPER))?;
        }
        match (data.opcode, machine.operands_of(inst)) {
            (pseudo::CALL, _) => {
                self.before_call(data.traits);
                self.put(self.convert(M::CALL, inst).with_prefix(prefix_of(data.variant & variant::NO_TRACK)))?;
                if data.variant & variant::RETURNS_TWICE != 0 { self.mark_indirect_target() } else { Ok(()) }
            }
            (pseudo::TAIL_CALL, _) => {
                self.emit_epilogue()?;
                self.put(self.convert(M::JMP, inst).with_prefix(prefix_of(data.variant & variant::NO_TRACK)))
            }
            (pseudo::INLINE_ASM, operands @ &[Operand::Imm(index), ..]) => {
                let writes_rbp =
                    |operand: &Operand| matches!(*operand, Operand::Reg { reg: RBP, role, .. } if role.writes());
                if self.frame.needs.has_pointer && operands.iter().any(writes_rbp) {
                    return Err(Diagnostic::invalid(
                        "inline assembly overwrites `rbp`, which is this function's frame pointer",
                    ));
                }
                self.emit_inline_asm(&tables.asm_calls[index as usize], operands, data.traits)
            }
            (pseudo::MARK, &[Operand::Imm(node)]) => self.emit_mark(terrace_ir::Md(node as u32)),
            (pseudo::LEAVE_ASM, operands) => self.leave_asm(operands),
            (pseudo::RETURN, _) => self.emit_return(),
            (pseudo::MOVE_IF, &[Operand::Reg { reg: to, size, .. }, Operand::Reg { reg: from, .. }]) => {
                let skip = self.out.stream.new_label();
                self.put(Inst::unary(M::jcc(Cond::ALL[data.variant as usize].negated()), skip))?;
                self.put(Inst::binary(tables.vex(M::MOVAPS), view(to, size), view(from, size)))?;
                self.out.stream.bind(skip);
                Ok(())
            }
            (pseudo::THREAD_LOCAL_ADDRESS, &[Operand::Reference(index), ..])
                if let Target::Symbol(variable) = tables.references[index as usize].0 =>
            {
                Ok(asm::emit_tls_general_dynamic(&mut self.out.stream, variable)?)
            }
            (pseudo::ALLOCATE_STACK, &[Operand::Reg { reg, .. }]) => self.allocate_stack(view(reg, 8)),
            (pseudo::SET_JUMP | pseudo::LONG_JUMP, _) if self.protection.has_shadow_stack => {
                Err(Diagnostic::unsupported("`__builtin_setjmp` and `__builtin_longjmp` with a shadow stack"))
            }
            (pseudo::SET_JUMP, _) => {
                let (resume, word) =
                    (self.out.stream.new_label(), |index: i32| Mem::at(asm::Reg::RCX, 8 * index).sized(8));
                self.put(Inst::binary(M::LEA, asm::Reg::RAX, Mem::rip(resume)))?;
                self.put(Inst::binary(M::MOV, word(1), asm::Reg::RAX))?;
                self.put(Inst::binary(M::XOR, asm::Reg::EAX, asm::Reg::EAX))?;
                let done = self.out.stream.new_label();
                self.put(Inst::unary(M::JMP, done))?;
                self.out.stream.bind(resume);
                self.mark_indirect_target()?;
                self.put(Inst::binary(M::MOV, asm::Reg::EAX, 1))?;
                self.out.stream.bind(done);
                Ok(())
            }
            (pseudo::LONG_JUMP, _) => {
                let word = |index: i32| Mem::at(asm::Reg::RCX, 8 * index).sized(8);
                let loads = [(asm::Reg::RAX, 1), (asm::Reg::RBP, 0), (asm::Reg::RSP, 2)];
                loads.into_iter().try_for_each(|(reg, index)| self.put(Inst::binary(M::MOV, reg, word(index))))?;
                self.put(Inst::unary(M::JMP, asm::Reg::RAX))
            }
            (opcode, operands) => unreachable!("the pseudo-instruction {opcode:#x} has the operands {operands:?}"),
        }
    }
}
