//! Conditional branches, which reach 1 MiB, or 32 KiB if they test a bit. One that may not reach skips a jump instead.
//!
//! GNU as lengthens no branch on this target, so the choice is made here, from a bound on the size of each step.

use super::*;
use crate::instructions::is_in_reach;
use terrace_codegen::native::Constant;

const MAX_TEST_REACH: u32 = 1 << 15;
const MAX_REACH: u32 = 1 << 20;
/// No prologue, epilogue or other pseudo-instruction is longer.
const MAX_SEQUENCE: u32 = 160;
/// An access or an address whose offset needs a register.
const MAX_FAR_ACCESS: u32 = 20;

pub(super) fn extents(job: Job, frame: &Frame) -> IdVec<MBlock, [u32; 2]> {
    let Job { machine, tables, code, .. } = job;
    if tables.asm_calls.is_empty()
        && (code.steps.len() + code.blocks.len()) * MAX_SEQUENCE as usize <= MAX_TEST_REACH as usize
    {
        return IdVec::new();
    }
    let at = |offset: i64, size: u8| if is_in_reach(offset, size) { 4 } else { MAX_FAR_ACCESS };
    let in_slot = |slot, offset, size| at(frame.address(slot, offset).1, size);
    let size_of = |step: &Step| match *step {
        Step::Move(Move { from: Place::Slot(slot), size, .. } | Move { to: Place::Slot(slot), size, .. }) => {
            in_slot(slot, 0, size)
        }
        Step::Move(Move { from: Place::Recipe(recipe), .. }) => match tables.constants[recipe] {
            Constant::Int(..0) | Constant::Int(0x1_0000..) | Constant::Argument(..) => MAX_FAR_ACCESS,
            Constant::SlotAddress(slot, offset) => in_slot(slot, offset, 1),
            Constant::Address(..) | Constant::Indirect(_) | Constant::Pooled(..) => 8,
            _ => 4,
        },
        Step::Move(_) => 4,
        Step::Inst(inst) => match (machine.insts[inst].opcode, machine.operands_of(inst)) {
            (opcodes::FIRST_SHARED.. | pseudo::NOTHING, _) => 0,
            (pseudo::INLINE_ASM, &[Operand::Imm(index), ..]) => assembly_size(job, index),
            (pseudo::CALL, _) => 8,
            (pseudo::FIRST.., _) => MAX_SEQUENCE,
            (ACCESS.., operands) => match operands[usize::from(matches!(operands[0], Operand::Reg { .. }))..] {
                [Operand::Memory { offset, size, .. }, Operand::Slot(slot), ..] => in_slot(slot, offset, size),
                [Operand::Memory { offset, size, .. }, ..] => at(offset.into(), size),
                _ => MAX_FAR_ACCESS,
            },
            _ => 4,
        },
    };
    let (mut extents, mut position) = (IdVec::filled([0; 2], code.blocks.len()), 0u32);
    for &block in &code.order {
        // The exit may be a far branch and a jump.
        let fixed = 16 + if code.blocks[block].has_prologue { MAX_SEQUENCE } else { 4 };
        let end = code.steps_of(block).iter().map(size_of).fold(position.saturating_add(fixed), u32::saturating_add);
        extents[block] = [std::mem::replace(&mut position, end), end];
    }
    extents
}

/// Any directive, and any macro of the module's, may make more than a branch can cross.
fn assembly_size(job: Job, index: i32) -> u32 {
    let (module, call) = (job.module.module(), &job.tables.asm_calls[index as usize]);
    let text = module.as_inline_asm(call.callee).map_or(&[][..], |source| module.str(source.text));
    let statements = text.split(|byte| b"\n;".contains(byte));
    let has_directive = statements
        .clone()
        .any(|statement| statement.split(|&byte| byte == b':').any(|part| part.trim_ascii_start().starts_with(b".")));
    let exits = 20 * call.operands.len() as u32;
    if has_directive || job.module_assembler.has_macros() { MAX_REACH } else { 16 * statements.count() as u32 + exits }
}

impl Emitter<'_, '_, '_> {
    pub(super) fn branch_to(&mut self, condition: u8, target: MBlock) {
        const NOT_ZERO: u32 = op::zero_branch::CBZ ^ op::zero_branch::CBNZ;
        let (word, inversion) = match self.testing_branch.take() {
            Some(word) => (word | (u32::from(condition) * NOT_ZERO), NOT_ZERO),
            None => (op::branch::B | u32::from(condition), 1),
        };
        let tests_bit = word & 0x7E00_0000 == op::bit_branch::TBZ;
        let (reloc, reach) = if tests_bit { (Reloc::TestBranch, MAX_TEST_REACH) } else { (Reloc::Branch, MAX_REACH) };
        let is_near = self.extents.get(target).is_none_or(|&[start, _]| {
            let end = self.extents[self.block][1];
            end != u32::MAX && start != u32::MAX && start.abs_diff(end) + 12 < reach
        });
        let label = Value::of(self.label(target));
        if is_near {
            return self.put_with(word, reloc, label);
        }
        self.skip_if(word ^ inversion, reloc, |emitter| emitter.put_with(op::jump::B, Reloc::Jump, label));
    }

    /// Emits a branch over what `skipped` emits.
    pub(super) fn skip_if(&mut self, word: u32, reloc: Reloc, skipped: impl FnOnce(&mut Self)) {
        let after = self.out.stream.new_label();
        self.put_with(word, reloc, Value::of(after));
        skipped(self);
        self.out.stream.bind(after);
    }
}
