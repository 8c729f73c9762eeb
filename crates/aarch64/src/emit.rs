//! Turns the steps of allocated code into instructions.

mod accesses;
mod branches;
mod inline_asm;
mod moves;
mod prologue;
mod sequences;

use crate::frame::Frame;
use crate::instructions::{ACCESS, FIELDS, Tables, pseudo, variant};
use crate::registers::*;
use std::ops::{Deref, DerefMut};
use terrace_aarch64_asm::{self as asm, Reloc, immediates, op};
use terrace_codegen::module::FunctionEmitter;
use terrace_codegen::native::{self, AssemblyEmitter, Emitter as _, Job, Walk};
use terrace_machine::*;
use terrace_mc::{Label, Value};
use terrace_support::{IdVec, Result};

struct Emitter<'a, 'o, 'c> {
    walk: Walk<'a, 'o, 'c>,
    frame: &'a Frame,
    scratch: Reg,
    marks_targets: bool,
    /// The comparison that the flags are still the result of, and the registers that it read.
    comparison: Option<(u32, RegSet)>,
    /// The branch that is to do the work of the block's last comparison.
    testing_branch: Option<u32>,
    /// The later steps whose work an earlier instruction has done, each by how many steps are left after it.
    done: terrace_support::SmallVec<[u32; 4]>,
    /// For each block, no less than how far its start and its end are into the function. Empty if every branch reaches.
    extents: IdVec<MBlock, [u32; 2]>,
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

pub fn emit(job: Job, tables: &Tables, frame: &Frame, out: &mut FunctionEmitter) -> Result<()> {
    native::emit_blocks(&mut Emitter {
        walk: Walk::new(job, out),
        frame,
        scratch: tables.scratch,
        marks_targets: tables.protection.marks_targets,
        comparison: None,
        testing_branch: None,
        done: Default::default(),
        extents: branches::extents(job, frame),
        unwind: Default::default(),
        shared_epilogue: None,
    })
}

/// What a `bti` lets land on it.
const FOR_CALLS: u32 = 1 << 6;
const FOR_JUMPS: u32 = 1 << 7;
/// In a field that cannot name the stack pointer, its number is the zero register.
const ZERO: Reg = SP;

/// `word` with real registers in the order of [`FIELDS`].
#[inline]
fn with(word: u32, regs: &[Reg]) -> u32 {
    regs.iter().zip(FIELDS).fold(word, |word, (&reg, field)| word | number(reg) << field)
}

/// The word of a plain instruction, and the registers that it reads and writes.
#[inline]
fn plain(opcode: u16, operands: &[Operand]) -> (u32, RegSet, RegSet) {
    let Operand::Imm(word) = operands[0] else { unreachable!("a plain instruction starts with its word") };
    let (mut word, mut fields, mut read, mut written) = (word as u32, opcode, RegSet::EMPTY, RegSet::EMPTY);
    for operand in &operands[1..] {
        if let Operand::Reg { reg, role, .. } = *operand {
            word |= number(reg) << FIELDS[fields.trailing_zeros() as usize];
            fields &= fields - 1;
            read |= RegSet(u64::from(role.reads()) << reg.0);
            written |= RegSet(u64::from(role.writes()) << reg.0);
        }
    }
    (word, read, written)
}

impl<'a, 'o, 'c> native::Emitter<'a, 'o, 'c> for Emitter<'a, 'o, 'c> {
    const LOOP_ALIGNMENT: u64 = 1;

    fn marks_indirect_targets(&self) -> [bool; 3] {
        [self.marks_targets; 3]
    }

    #[inline]
    fn enter_block(&mut self, block: &CodeBlock, keeps_flags: bool, is_indirect_target: bool) -> Result<()> {
        self.comparison = self.comparison.filter(|_| keeps_flags && !block.has_prologue);
        self.open_block(block, is_indirect_target);
        Ok(())
    }

    #[inline]
    fn emit_move(&mut self, action: Move) -> Result<()> {
        if self.is_done() {
            self.recent_moves.clear();
        } else if self.is_new_move(action) {
            self.put_move(action);
        }
        Ok(())
    }

    #[inline]
    fn emit_inst(&mut self, inst: MInst) -> Result<()> {
        let (data, operands) = (self.job.machine.insts[inst], self.job.machine.operands_of(inst));
        match data.opcode {
            _ if self.is_done() => {}
            pseudo::FIRST.. => {
                self.comparison = None;
                return self.emit_pseudo(data, operands);
            }
            ACCESS.. => self.emit_access(data, operands),
            fields => self.emit_plain(data, operands, plain(fields, operands)),
        }
        Ok(())
    }

    #[inline]
    fn emit_branch(&mut self, condition: u8, [taken, _]: [MBlock; 2]) -> Result<()> {
        self.branch_to(condition, taken);
        Ok(())
    }

    #[inline]
    fn emit_jump(&mut self, target: Label) -> Result<()> {
        self.put_with(op::jump::B, Reloc::Jump, Value::of(target));
        Ok(())
    }
}

impl Emitter<'_, '_, '_> {
    #[inline]
    fn put(&mut self, word: u32) {
        asm::emit(&mut self.out.stream, word);
    }

    #[inline]
    fn put_with(&mut self, word: u32, reloc: Reloc, value: Value) {
        asm::emit_with(&mut self.out.stream, word, reloc, value);
    }

    #[inline]
    fn is_done(&mut self) -> bool {
        let left = self.rest.len() as u32;
        self.done.iter().position(|&each| each == left).map(|index| self.done.swap_remove(index)).is_some()
    }

    #[inline]
    fn overwrite(&mut self, regs: RegSet) {
        self.comparison = self.comparison.filter(|known| (known.1 & regs).is_empty());
    }

    #[inline]
    fn emit_plain(&mut self, data: InstData, operands: &[Operand], (word, read, written): (u32, RegSet, RegSet)) {
        if data.variant & variant::SETS_FLAGS == 0 {
            self.overwrite(written);
            return if !self.try_step_before_access(word) {
                self.put(word)
            };
        }
        let is_pure = written.is_empty() && !data.traits.contains(Traits::READS_FLAGS);
        if is_pure && self.comparison == Some((word, read)) {
            return;
        }
        if let (true, &[_, Operand::Reg { reg, .. }, Operand::Imm(branch)]) =
            (data.variant & variant::HAS_BRANCH != 0, operands)
            && self.stays_until_exit(reg)
        {
            self.testing_branch = Some(branch as u32 | number(reg));
            return;
        }
        self.comparison = is_pure.then_some((word, read));
        self.put(word);
    }

    fn stays_until_exit(&self, reg: Reg) -> bool {
        self.rest.iter().all(|step| match *step {
            Step::Move(action) => action.to != Place::Reg(reg),
            Step::Inst(inst) => self.job.machine.insts[inst].opcode >= opcodes::FIRST_SHARED,
        })
    }

    fn load_int(&mut self, reg: Reg, value: u64) {
        immediates::load(value, |word| self.put(word | number(reg)));
    }

    /// `to = from + offset`, where either may be the stack pointer. `after_each` hears of each change to `to`.
    fn add_offset(&mut self, to: Reg, mut from: Reg, offset: i64, mut after_each: impl FnMut(&mut Self, i64)) {
        let (magnitude, sign) =
            (offset.unsigned_abs(), if offset < 0 { op::immediate::SUB ^ op::immediate::ADD } else { 0 });
        if magnitude >> 24 != 0 {
            let uxtx = u32::from(crate::instructions::extension::UXTX) << 13;
            self.load_int(self.scratch, magnitude);
            self.put(with(op::extended::ADD | op::X | sign | uxtx, &[to, from, self.scratch]));
            return after_each(self, offset);
        }
        for part in [magnitude & !0xFFF, magnitude & 0xFFF] {
            if part > 0 || magnitude == 0 && from != to {
                let field = immediates::sum(part).expect("twelve bits");
                self.put(with(op::immediate::ADD | op::X | sign | field, &[to, std::mem::replace(&mut from, to)]));
                after_each(self, part as i64 * offset.signum());
            }
        }
    }

    fn reference(&self, index: u32) -> Value {
        Value::of(self.job.tables.references[index as usize].0)
    }

    fn emit_pseudo(&mut self, data: InstData, operands: &[Operand]) -> Result<()> {
        match (data.opcode, operands) {
            (pseudo::CALL, _) => {
                self.before_call(data.traits);
                self.transfer(operands[0], op::call::BL, Reloc::Call, op::indirect::BLR);
                if self.marks_targets && data.variant & variant::RETURNS_TWICE != 0 {
                    self.put(op::landing::BTI | FOR_JUMPS);
                }
            }
            (pseudo::TAIL_CALL, _) => {
                self.emit_epilogue();
                self.transfer(operands[0], op::jump::B, Reloc::Jump, op::indirect::BR);
            }
            (pseudo::RETURN, _) => return self.emit_return(),
            (pseudo::INLINE_ASM, &[Operand::Imm(index), ..]) => {
                self.check_assembly(operands)?;
                return self.emit_inline_asm(&self.job.tables.asm_calls[index as usize], operands, data.traits);
            }
            (pseudo::NOTHING, _) => {}
            (pseudo::LEAVE_ASM, _) => return self.leave_asm(operands),
            (pseudo::MARK, &[Operand::Imm(node)]) => return self.emit_mark(terrace_ir::Md(node as u32)),
            (pseudo::ALLOCATE_STACK, &[Operand::Reg { reg, .. }]) => self.allocate_stack(reg),
            _ => self.emit_sequence(data, operands),
        }
        Ok(())
    }

    fn transfer(&mut self, target: Operand, direct: u32, reloc: Reloc, indirect: u32) {
        match target {
            Operand::Reference(index) => self.put_with(direct, reloc, self.reference(index)),
            Operand::Reg { reg, .. } => self.put(indirect | number(reg) << 5),
            other => unreachable!("{other:?} is the target of a call"),
        }
    }
}
