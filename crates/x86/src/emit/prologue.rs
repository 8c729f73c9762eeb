//! Building and taking down the frame, with the unwind information that follows each step.

use super::*;
use terrace_codegen::native::PAGE_SIZE;
use terrace_mc::Cfi;

const RSP: asm::Reg = asm::Reg::RSP;
const RBP: asm::Reg = asm::Reg::RBP;
/// A return that is rarer than this jumps to an epilogue that is there already.
const MAX_SHARING_FREQUENCY: f32 = 0.3;

/// What the unwind table says at the current position.
#[derive(Clone, Copy, Default)]
pub(super) struct UnwindState {
    has_frame: bool,
    /// The saved registers are described as being in the frame. That stays true for a moment after they are popped.
    has_saves: bool,
}

fn dwarf(reg: asm::Reg) -> u8 {
    reg.dwarf_number().expect("a general register has a DWARF number")
}

impl Emitter<'_, '_, '_> {
    fn cfi(&mut self, cfi: Cfi) {
        self.out.stream.cfi(cfi);
    }

    /// The registers that the prologue pushes, in order.
    fn pushed(&self) -> impl Iterator<Item = asm::Reg> + Clone + use<> {
        let frame = self.frame;
        frame.needs.has_pointer.then_some(RBP).into_iter().chain(frame.saved.iter().map(|reg| view(reg, 8)))
    }

    /// Blocks with and without the frame may alternate, so the unwind state is stated anew where it differs.
    pub(super) fn open_block(&mut self, block: &CodeBlock, is_indirect_target: bool) -> Result<()> {
        let (frame, has_frame) = (self.frame, block.has_frame && !block.has_prologue);
        if self.unwind.has_frame != has_frame {
            self.cfi(match (has_frame, frame.needs.has_pointer) {
                (true, true) => Cfi::DefCfa(dwarf(RBP), 16),
                (true, false) => Cfi::DefCfaOffset(frame.depth()),
                (false, _) => Cfi::DefCfa(dwarf(RSP), 8),
            });
        }
        self.describe_saves(has_frame);
        self.unwind.has_frame = has_frame;
        if is_indirect_target {
            self.mark_indirect_target()?;
        }
        if block.has_prologue {
            self.emit_prologue()?;
        }
        if self.block == MBlock(0) {
            self.walk.out.locate(self.walk.job.function, Loc::NONE, LineFlags::PROLOGUE_END);
        }
        Ok(())
    }

    fn describe_saves(&mut self, has_saves: bool) {
        if std::mem::replace(&mut self.unwind.has_saves, has_saves) != has_saves {
            for (reg, index) in self.pushed().zip(2..) {
                self.cfi(if has_saves { Cfi::Offset(dwarf(reg), -8 * index) } else { Cfi::Restore(dwarf(reg)) });
            }
        }
    }

    fn emit_prologue(&mut self) -> Result<()> {
        let (frame, needs) = (self.frame, self.frame.needs);
        for (reg, index) in self.pushed().zip(2..) {
            self.put(Inst::unary(M::PUSH, reg))?;
            if !needs.has_pointer {
                self.cfi(Cfi::DefCfaOffset(8 * index));
            } else if reg == RBP {
                self.cfi(Cfi::DefCfaOffset(16));
                self.cfi(Cfi::Offset(dwarf(RBP), -16));
                self.put(Inst::binary(M::MOV, RBP, RSP))?;
                self.cfi(Cfi::DefCfaRegister(dwarf(RBP)));
            }
        }
        self.describe_saves(true);
        self.unwind.has_frame = true;
        if needs.has_probes && frame.size > PAGE_SIZE {
            // `r11` is free on entry, and holds the frame's address for the unwinder while the stack pointer moves.
            self.put(Inst::binary(M::LEA, asm::Reg::R11, Mem::at(RSP, -(frame.size as i32))))?;
            (!needs.has_pointer).then(|| self.cfi(Cfi::DefCfa(dwarf(asm::Reg::R11), frame.depth())));
            self.lower_stack_to(asm::Reg::R11)?;
            (!needs.has_pointer).then(|| self.cfi(Cfi::DefCfaRegister(dwarf(RSP))));
        } else if frame.size > 0 {
            self.put(if frame.size == 8 {
                Inst::unary(M::PUSH, asm::Reg::RAX)
            } else {
                Inst::binary(M::SUB, RSP, i64::from(frame.size))
            })?;
            (!needs.has_pointer).then(|| self.cfi(Cfi::DefCfaOffset(frame.depth())));
        }
        if needs.outgoing_align > 16 {
            self.put(Inst::binary(M::AND, RSP, -i64::from(needs.outgoing_align)))?;
        }
        Ok(())
    }

    /// Moves the stack pointer down to `target`, and touches each page on the way so that none skips the guard.
    fn lower_stack_to(&mut self, target: asm::Reg) -> Result<()> {
        let again = self.out.stream.here();
        self.put(Inst::binary(M::OR, Mem::at(RSP, 0).sized(8), 0))?;
        self.put(Inst::binary(M::SUB, RSP, i64::from(PAGE_SIZE)))?;
        self.put(Inst::binary(M::CMP, RSP, target))?;
        self.put(Inst::unary(M::jcc(Cond::A), again))?;
        self.put(Inst::binary(M::MOV, RSP, target))
    }

    /// `reg` holds a size, and gets the address of that many new bytes, just above the outgoing arguments.
    pub(super) fn allocate_stack(&mut self, reg: asm::Reg) -> Result<()> {
        let needs = self.frame.needs;
        self.put(Inst::unary(M::NEG, reg))?;
        self.put(Inst::binary(M::ADD, reg, RSP))?;
        self.put(Inst::binary(M::AND, reg, -i64::from(needs.outgoing_align.max(16))))?;
        if needs.has_probes {
            self.lower_stack_to(reg)?
        } else {
            self.put(Inst::binary(M::MOV, RSP, reg))?
        }
        if needs.outgoing_size == 0 {
            Ok(())
        } else {
            self.put(Inst::binary(M::ADD, reg, i64::from(needs.outgoing_size)))
        }
    }

    pub(super) fn emit_return(&mut self) -> Result<()> {
        let block = &self.job.code.blocks[self.block];
        if block.has_frame && self.frame.saved.len() >= 2 {
            match self.shared_epilogue {
                Some(label) if block.frequency < MAX_SHARING_FREQUENCY => return self.put(Inst::unary(M::JMP, label)),
                _ => self.shared_epilogue = Some(self.out.stream.here()),
            }
        }
        self.emit_epilogue()?;
        self.put(Inst::nullary(M::RET))
    }

    pub(super) fn emit_epilogue(&mut self) -> Result<()> {
        let (frame, needs) = (self.frame, self.frame.needs);
        if !std::mem::take(&mut self.unwind.has_frame) {
            return Ok(());
        }
        let mut depth = frame.depth() - i64::from(frame.size);
        if needs.has_pointer && (needs.is_dynamic || needs.outgoing_align > 16) {
            self.put(Inst::binary(M::LEA, RSP, Mem::at(RBP, -8 * frame.saved.len() as i32)))?;
        } else if frame.size > 0 {
            self.put(Inst::binary(M::ADD, RSP, i64::from(frame.size)))?;
            (!needs.has_pointer).then(|| self.cfi(Cfi::DefCfaOffset(depth)));
        }
        for reg in self.pushed().collect::<terrace_support::SmallVec<[_; 8]>>().into_iter().rev() {
            self.put(Inst::unary(M::POP, reg))?;
            // From here on the registers hold the caller's values.
            self.mark_moment();
            depth -= 8;
            if !needs.has_pointer {
                self.cfi(Cfi::DefCfaOffset(depth));
            } else if reg == RBP {
                self.cfi(Cfi::DefCfa(dwarf(RSP), 8));
            }
        }
        Ok(())
    }
}
