//! Turns allocated code into instructions, block by block in their final order.

mod flags;
mod inline_asm;
mod moves;
mod prologue;

use crate::frame::Frame;
use crate::instructions::{Condition, Tables, prefix_of, pseudo, variant};
use crate::registers::view;
use terrace_codegen::module::{FunctionEmitter, ModuleEmitter, Pad};
use terrace_ir::{Function, Loc};
use terrace_machine::*;
use terrace_mc::{Assembler, Fill, Label, LineFlags, Target};
use terrace_support::{BitSet, Diagnostic, IdVec, Result, SmallVec};
use terrace_x86_asm::{self as asm, Cond, Inst, Mem, Mnemonic as M};

/// A loop is aligned if it runs at least this often for each call.
const MIN_ALIGNED_FREQUENCY: f32 = 2.0;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub function: &'a Function,
    pub machine: &'a MachineFunction,
    pub tables: &'a Tables,
    pub code: &'a Code,
    pub frame: &'a Frame,
    pub aligns_loops: bool,
    /// A block with nothing but a jump has code even if it falls through, so that a debugger can stop there.
    pub keeps_bare_jumps: bool,
    /// Whether there are variables whose places change along the code.
    pub marks_moments: bool,
    pub protection: crate::protection::Protection,
}

struct Emitter<'a, 'o, 'c> {
    job: Job<'a>,
    out: &'o mut FunctionEmitter<'c>,
    module: ModuleEmitter<'a>,
    module_assembler: &'a Assembler,
    /// Made for the function's first inline assembly.
    assembler: Option<Assembler>,
    first_label: Label,
    block: MBlock,
    /// The steps of the block that come after the current one.
    rest: &'a [Step],
    /// The moment that comes after the block's last step.
    last_moment: u32,
    flags: flags::Known,
    /// The moves since the last instruction whose two sides still hold the same.
    recent_moves: SmallVec<[Move; 8]>,
    unwind: prologue::UnwindState,
    /// The first full epilogue, which rare returns jump to.
    shared_epilogue: Option<Label>,
}

pub fn emit(job: Job, module: ModuleEmitter, module_assembler: &Assembler, out: &mut FunctionEmitter) -> Result<()> {
    let Job { code, tables, .. } = job;
    let first_label = out.stream.new_labels(code.blocks.len() as u32);
    let mut emitter = Emitter {
        job,
        out,
        module,
        module_assembler,
        assembler: None,
        first_label,
        block: MBlock(0),
        rest: &[],
        last_moment: u32::MAX,
        flags: flags::Known::Nothing,
        recent_moves: SmallVec::new(),
        unwind: Default::default(),
        shared_epilogue: None,
    };
    // The address of a block that nothing jumps to only has to be some address.
    let mut addressed: Vec<_> = tables
        .addressed
        .iter()
        .map(|&(tag, edge)| (edge.map_or(MBlock(0), |edge| emitter.target_of(edge)), tag))
        .collect();
    addressed.sort_unstable();
    let (entries, loop_headers) = survey(code);
    let mut indirect_targets = BitSet::default();
    if job.protection.tracks_branches {
        let pads =
            tables.pad_actions.keys().filter_map(|&block| code.blocks[block].successors.get(1)).map(|edge| edge.0);
        let entry = job.protection.marks_entry(module.module(), job.function).then_some(MBlock(0));
        pads.chain(entry)
            .chain(addressed.iter().map(|entry| entry.0))
            .for_each(|block| _ = indirect_targets.insert(block));
    }
    for (index, &block) in code.order.iter().enumerate() {
        if job.aligns_loops && loop_headers.contains(block) {
            emitter.out.stream.align_with(16, Fill::Default, None);
        }
        emitter.out.stream.bind(emitter.label(block));
        for &(_, tag) in
            addressed[addressed.partition_point(|entry| entry.0 < block)..].iter().take_while(|entry| entry.0 == block)
        {
            emitter.out.stream.define(module.block_symbol(job.function.id, tag));
        }
        // The flags still hold if the only way here is to fall through a branch.
        let before = index.checked_sub(1).map(|index| &code.blocks[code.order[index]]);
        if entries[block] != 1
            || !before.is_some_and(|before| {
                matches!(before.exit, Exit::Branch { .. }) && before.successors.iter().any(|edge| edge.0 == block)
            })
        {
            emitter.flags = flags::Known::Nothing;
        }
        emitter.emit_block(block, code.order.get(index + 1).copied(), indirect_targets.contains(block))?;
    }
    for table in tables.jump_tables.iter().filter(|table| entries[table.block] > 0 || table.block == MBlock(0)) {
        let targets: Vec<_> =
            table.entries.iter().map(|&edge| emitter.label(emitter.target_of((table.block, edge)))).collect();
        emitter.out.jump_table(table.label, targets)?;
    }
    Ok(emitter.assembler.map_or(Ok(()), |mut assembler| assembler.finish(&mut emitter.out.stream))?)
}

/// How many edges lead to each block, and the blocks that frequent backward jumps lead to.
fn survey(code: &Code) -> (IdVec<MBlock, u32>, BitSet<MBlock>) {
    let (mut entries, mut placed, mut headers) =
        (IdVec::filled(0, code.blocks.len()), BitSet::default(), BitSet::default());
    for &block in &code.order {
        placed.insert(block);
        for &(to, frequency) in &code.blocks[block].successors {
            entries[to] += 1;
            if placed.contains(to) && frequency >= MIN_ALIGNED_FREQUENCY.max(code.blocks[to].frequency / 2.0) {
                headers.insert(to);
            }
        }
    }
    (entries, headers)
}

impl Emitter<'_, '_, '_> {
    #[inline]
    fn label(&self, block: MBlock) -> Label {
        Label(self.first_label.0 + block.0)
    }

    fn target_of(&self, (block, edge): (MBlock, u32)) -> MBlock {
        self.job.code.blocks[block].successors[edge as usize].0
    }

    #[inline]
    fn put(&mut self, inst: Inst) -> Result<()> {
        self.flags.forget_after(&inst);
        Ok(asm::emit(&mut self.out.stream, &inst)?)
    }

    #[inline]
    fn convert(&self, mnemonic: M, inst: MInst) -> Inst {
        let Job { machine, tables, frame, .. } = self.job;
        tables.convert(machine, Some(frame), mnemonic, machine.operands_of(inst))
    }

    #[inline]
    fn locate(&mut self, inst: MInst) {
        self.out.locate(self.job.function, Loc(self.job.machine.insts[inst].loc), LineFlags::empty());
    }

    /// Marks the moment just before the steps that are left.
    #[inline]
    fn mark_moment(&mut self) {
        if self.job.marks_moments {
            self.out.reach(self.last_moment - self.rest.len() as u32);
        }
    }

    fn mark_indirect_target(&mut self) -> Result<()> {
        if self.job.protection.tracks_branches { self.put(Inst::nullary(M::ENDBR64)) } else { Ok(()) }
    }

    fn emit_block(&mut self, block: MBlock, next: Option<MBlock>, is_indirect_target: bool) -> Result<()> {
        let data = &self.job.code.blocks[block];
        (self.block, self.rest) = (block, self.job.code.steps_of(block));
        self.last_moment = self.last_moment.wrapping_add(1) + self.rest.len() as u32;
        self.mark_moment();
        self.recent_moves.clear();
        self.enter_block(data, is_indirect_target)?;
        while let Some((&step, rest)) = self.rest.split_first() {
            self.rest = rest;
            match step {
                Step::Move(action) => {
                    // The move that does a copy's work comes just before it.
                    if let Some(&Step::Inst(next)) = rest.first()
                        && self.job.machine.insts[next].opcode == opcodes::COPY
                    {
                        self.locate(next);
                    }
                    self.emit_move(action)?
                }
                Step::Inst(inst) if self.job.machine.insts[inst].opcode < opcodes::FIRST_SHARED => {
                    self.emit_inst(inst)?
                }
                Step::Inst(_) => {}
            }
            self.mark_moment();
        }
        let mut target = match data.exit {
            Exit::Done => return Ok(()),
            _ => data.successors[0].0,
        };
        if let Exit::Branch { condition, inst } = data.exit {
            let (mut condition, mut sides) = (Condition(condition), [data.successors[0], data.successors[1]]);
            // With neither side next, the likelier one gets the single jump.
            if Some(sides[0].0) == next || Some(sides[1].0) != next && sides[1].1 > sides[0].1 {
                (condition, sides) = (condition.negated(), [sides[1], sides[0]]);
            }
            let [taken, other] = sides.map(|side| self.label(side.0));
            self.locate(inst);
            match condition.alternatives() {
                Some(tests) => {
                    tests.iter().try_for_each(|&test| asm::emit_jump(&mut self.out.stream, Some(test), taken))?
                }
                None => [(Cond::Ne, other), (Cond::Np, taken)]
                    .into_iter()
                    .try_for_each(|(test, to)| self.put(Inst::unary(M::jcc(test), to)))?,
            }
            target = sides[1].0;
        }
        if Some(target) == next && !(self.job.keeps_bare_jumps && data.exit == Exit::Jump && data.steps.is_empty()) {
            return Ok(());
        }
        // A `break` or `goto` is a place to stop at.
        if data.exit == Exit::Jump && self.job.machine.blocks.get(block).is_some() {
            self.locate(self.job.machine.terminator(block));
        }
        let target = self.label(target);
        Ok(asm::emit_jump(&mut self.out.stream, None, target)?)
    }

    #[inline]
    fn emit_inst(&mut self, inst: MInst) -> Result<()> {
        let data = self.job.machine.insts[inst];
        self.recent_moves.clear();
        self.locate(inst);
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

    fn emit_pseudo(&mut self, inst: MInst, data: InstData) -> Result<()> {
        let Job { machine, tables, code, .. } = self.job;
        let is_transfer = matches!(data.opcode, pseudo::CALL | pseudo::TAIL_CALL | pseudo::RETURN);
        if is_transfer && tables.uses_wide_vectors && data.variant & 1 == 0 {
            self.put(Inst::nullary(M::VZEROUPPER))?;
        }
        match (data.opcode, machine.operands_of(inst)) {
            (pseudo::CALL, _) => {
                let action =
                    tables.pad_actions.get(&self.block).filter(|_| data.traits.contains(Traits::FALLS_THROUGH));
                self.out.before_call(
                    action.map(|&action| Pad { label: self.label(code.blocks[self.block].successors[1].0), action }),
                );
                self.put(self.convert(M::CALL, inst).with_prefix(prefix_of(data.variant & variant::NO_TRACK)))?;
                if data.variant & variant::RETURNS_TWICE != 0 { self.mark_indirect_target() } else { Ok(()) }
            }
            (pseudo::TAIL_CALL, _) => {
                self.emit_epilogue()?;
                self.put(self.convert(M::JMP, inst).with_prefix(prefix_of(data.variant & variant::NO_TRACK)))
            }
            (pseudo::INLINE_ASM, operands @ &[Operand::Imm(index), ..]) => {
                self.emit_inline_asm(&tables.asm_calls[index as usize], operands, data.traits)
            }
            (pseudo::MARK, &[Operand::Imm(node)]) => {
                // The allocator's moves may have come in between.
                while let Some((&Step::Move(action), rest)) = self.rest.split_first() {
                    self.rest = rest;
                    self.emit_move(action)?;
                }
                self.out.mark(terrace_ir::Md(node as u32));
                Ok(())
            }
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
            (pseudo::SET_JUMP | pseudo::LONG_JUMP, _) if self.job.protection.has_shadow_stack => {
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
