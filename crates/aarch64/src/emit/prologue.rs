//! Building and taking down the frame, with the unwind information that follows each step.

use super::accesses::{Access, PAIR_OFFSET, PAIR_STEP_AFTER, PAIR_STEP_BEFORE};
use super::*;
use crate::frame::Save;
use crate::instructions::{condition, extension};
use terrace_codegen::native::PAGE_SIZE;
use terrace_ir::Loc;
use terrace_mc::{Cfi, LineFlags};

/// A return that is rarer than this jumps to an epilogue that is there already.
const MAX_SHARING_FREQUENCY: f32 = 0.3;
/// With probes, a function leaves no more than this untouched above the stack pointer.
const MAX_UNPROBED: u32 = 1024;
const UXTX: u32 = (extension::UXTX as u32) << 13;

/// What the unwind table says at the current position.
#[derive(Clone, Copy, Default)]
pub(super) struct UnwindState {
    has_frame: bool,
    /// The saved registers are described as being in the frame.
    has_saves: bool,
}

impl Emitter<'_, '_, '_> {
    fn cfi(&mut self, cfi: Cfi) {
        self.out.stream.cfi(cfi);
    }

    fn count_from(&mut self, base: Reg, depth: u32) {
        self.cfi(Cfi::DefCfa(dwarf_number(base), depth.into()));
    }

    /// Blocks with and without the frame may alternate, so the unwind state is stated anew where it differs.
    pub(super) fn open_block(&mut self, block: &CodeBlock, is_indirect_target: bool) {
        let (frame, has_frame) = (self.frame, block.has_frame && !block.has_prologue);
        if std::mem::replace(&mut self.unwind.has_frame, has_frame) != has_frame && (frame.size > 0 || frame.signs) {
            frame.signs.then(|| self.cfi(asm::NEGATE_SIGNED_STATE));
            match (has_frame, frame.needs.has_pointer) {
                (true, true) => self.count_from(FP, frame.first_step),
                (true, false) => self.count_from(SP, frame.size),
                (false, _) => self.count_from(SP, 0),
            }
        }
        self.describe_saves(has_frame);
        if is_indirect_target {
            self.put(op::landing::BTI | if self.block == MBlock(0) { FOR_CALLS } else { FOR_JUMPS });
        }
        if block.has_prologue {
            self.emit_prologue();
        }
        if self.block == MBlock(0) {
            self.walk.out.locate(self.walk.job.function, Loc::NONE, LineFlags::PROLOGUE_END);
        }
    }

    fn describe_saves(&mut self, has_saves: bool) {
        if std::mem::replace(&mut self.unwind.has_saves, has_saves) == has_saves {
            return;
        }
        for save in &self.frame.saves {
            for (reg, offset) in [save.first].into_iter().chain(save.second).map(dwarf_number).zip([0, 8]) {
                let offset = i64::from(save.offset + offset) - i64::from(self.frame.first_step);
                self.cfi(if has_saves { Cfi::Offset(reg, offset) } else { Cfi::Restore(reg) });
            }
        }
    }

    /// The first save also moves the stack pointer.
    fn transfer_save(&mut self, save: Save, is_load: bool) {
        let step = i64::from(self.frame.first_step);
        let (offset, mode) = match (save.offset, is_load) {
            (0, false) => (-step, PAIR_STEP_BEFORE),
            (0, true) => (step, PAIR_STEP_AFTER),
            (offset, _) => (offset.into(), PAIR_OFFSET),
        };
        let access = Access::new(is_load, Some(save.first), 8, (SP, offset));
        match save.second {
            Some(second) => self.put(access.paired(number(second), mode).expect("the saved registers are in reach")),
            None if save.offset == 0 => self.put(access.stepping(!is_load, offset)),
            None => self.put_access(access),
        }
    }

    /// Moves the stack pointer from `depth` below the caller's to `target` below it.
    fn move_stack(&mut self, depth: u32, target: u32) {
        let (mut depth, follows) = (i64::from(depth), !self.frame.needs.has_pointer);
        self.add_offset(SP, SP, depth - i64::from(target), |emitter, change| {
            depth -= change;
            follows.then(|| emitter.cfi(Cfi::DefCfaOffset(depth)));
        });
    }

    fn emit_prologue(&mut self) {
        let (frame, needs) = (self.frame, self.frame.needs);
        self.change_signature(op::bare::PACIASP);
        for &save in &frame.saves {
            self.transfer_save(save, false);
            (save.offset == 0).then(|| self.cfi(Cfi::DefCfaOffset(frame.first_step.into())));
        }
        if needs.has_pointer {
            self.add_offset(FP, SP, 0, |_, _| {});
            self.cfi(Cfi::DefCfaRegister(dwarf_number(FP)));
        }
        self.describe_saves(true);
        self.unwind.has_frame = true;
        let rest = frame.size - frame.first_step;
        if !needs.has_probes || rest <= MAX_UNPROBED {
            return self.move_stack(frame.first_step, frame.size);
        }
        // The scratch register holds the frame's address for the unwinder while the stack pointer moves.
        self.add_offset(self.scratch, SP, -i64::from(rest), |_, _| {});
        (!needs.has_pointer).then(|| self.count_from(self.scratch, frame.size));
        self.lower_stack_to(self.scratch);
        (!needs.has_pointer).then(|| self.count_from(SP, frame.size));
    }

    /// Moves the stack pointer down to `target`, and touches each page on the way so that none skips the guard.
    fn lower_stack_to(&mut self, target: Reg) {
        let touch = Access::new(true, None, 8, (SP, 0));
        let again = self.out.stream.here();
        self.put_access(touch);
        self.add_offset(SP, SP, -i64::from(PAGE_SIZE), |_, _| {});
        self.put(with(op::extended::SUB | op::X | 1 << 29 | UXTX, &[ZERO, SP, target]));
        self.put_with(op::branch::B | u32::from(condition::HI), Reloc::Branch, Value::of(again));
        self.add_offset(SP, target, 0, |_, _| {});
        self.put_access(touch);
    }

    /// `reg` holds a size, and gets the address of that many new bytes, just above the outgoing arguments.
    pub(super) fn allocate_stack(&mut self, reg: Reg) {
        let (needs, alignment) = (self.frame.needs, immediates::logic(!15, 64).expect("a run of ones"));
        self.put(with(op::extended::SUB | op::X | UXTX, &[reg, SP, reg]));
        self.put(with(op::logic_immediate::AND | op::X | alignment, &[reg, reg]));
        if needs.has_probes {
            self.lower_stack_to(reg)
        } else {
            self.add_offset(SP, reg, 0, |_, _| {})
        }
        self.add_offset(reg, reg, needs.outgoing_size.into(), |_, _| {});
    }

    pub(super) fn emit_return(&mut self) -> Result<()> {
        let block = &self.job.code.blocks[self.block];
        if block.has_frame && self.frame.saves.len() >= 2 {
            match self.shared_epilogue {
                Some(label) if block.frequency < MAX_SHARING_FREQUENCY || self.job.for_size => {
                    return self.emit_jump(label);
                }
                _ => self.shared_epilogue = Some(self.out.stream.here()),
            }
        }
        self.emit_epilogue();
        self.put(op::bare::RET);
        Ok(())
    }

    pub(super) fn emit_epilogue(&mut self) {
        let frame = self.frame;
        if !std::mem::take(&mut self.unwind.has_frame) {
            return;
        }
        if frame.needs.is_dynamic {
            self.add_offset(SP, FP, 0, |_, _| {})
        } else {
            self.move_stack(frame.size, frame.first_step)
        }
        for &save in frame.saves.iter().rev() {
            self.transfer_save(save, true);
            // From here on the registers hold the caller's values.
            self.mark_moment();
            (save.offset == 0).then(|| self.count_from(SP, 0));
        }
        // With no red zone, a signal may overwrite what is now below the stack pointer.
        self.describe_saves(false);
        self.change_signature(op::bare::AUTIASP);
    }

    fn change_signature(&mut self, word: u32) {
        if self.frame.signs {
            self.put(word);
            self.cfi(asm::NEGATE_SIGNED_STATE);
        }
    }
}
