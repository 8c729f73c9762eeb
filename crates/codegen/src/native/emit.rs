//! Walks allocated code, block by block in their final order.

use super::Tables;
use crate::module::{FunctionEmitter, ModuleEmitter, Pad};
use std::ops::DerefMut;
use terrace_ir::{Attr, AttrPlace, Function, Loc, Md};
use terrace_machine::*;
use terrace_mc::{Assembler, Label, LineFlags};
use terrace_support::{BitSet, IdVec, Result, SmallVec};

/// A loop is aligned if it runs at least this often for each call.
const MIN_ALIGNED_FREQUENCY: f32 = 2.0;

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub function: &'a Function,
    pub machine: &'a MachineFunction,
    pub tables: &'a Tables,
    pub code: &'a Code,
    pub module: ModuleEmitter<'a>,
    pub module_assembler: &'a Assembler,
    pub optimize: bool,
    pub for_size: bool,
    /// Whether there are variables whose places change along the code.
    pub marks_moments: bool,
}

pub struct Walk<'a, 'o, 'c> {
    pub job: Job<'a>,
    pub out: &'o mut FunctionEmitter<'c>,
    pub block: MBlock,
    /// The steps of the block that come after the current one.
    pub rest: &'a [Step],
    /// The moves since the last instruction whose two sides still hold the same.
    pub recent_moves: SmallVec<[Move; 8]>,
    /// Made for the function's first inline assembly.
    pub(super) assembler: Option<Assembler>,
    first_label: Label,
    /// The moment that comes after the block's last step.
    last_moment: u32,
}

/// A target's instructions for the steps and exits of blocks.
pub trait Emitter<'a, 'o, 'c: 'o>: DerefMut<Target = Walk<'a, 'o, 'c>> {
    /// What the head of a hot loop is aligned to.
    const LOOP_ALIGNMENT: u64;
    /// For a loop that a profile has found hot.
    const HOT_LOOP_ALIGNMENT: u64 = Self::LOOP_ALIGNMENT;

    /// Whether the targets of indirect jumps and calls need a mark: the entry, those of jump tables, and any other.
    fn marks_indirect_targets(&self) -> [bool; 3];

    /// `keeps_flags` says that the only way here is to fall through a branch.
    fn enter_block(&mut self, block: &CodeBlock, keeps_flags: bool, is_indirect_target: bool) -> Result<()>;

    fn emit_move(&mut self, action: Move) -> Result<()>;

    fn emit_inst(&mut self, inst: MInst) -> Result<()>;

    /// Goes to the first side if the condition holds. Else it goes to the second, or falls through.
    fn emit_branch(&mut self, condition: u8, sides: [MBlock; 2]) -> Result<()>;

    fn emit_jump(&mut self, target: Label) -> Result<()>;

    /// Lists the next instruction in the sections that its `!pcsections` names.
    fn emit_mark(&mut self, node: Md) -> Result<()> {
        // The allocator's moves may have come in between.
        while let Some((&Step::Move(action), rest)) = self.rest.split_first() {
            self.rest = rest;
            self.emit_move(action)?;
        }
        self.out.mark(node);
        Ok(())
    }
}

impl<'a, 'o, 'c> Walk<'a, 'o, 'c> {
    pub fn new(job: Job<'a>, out: &'o mut FunctionEmitter<'c>) -> Self {
        Self {
            job,
            first_label: out.stream.new_labels(job.code.blocks.len() as u32),
            out,
            block: MBlock(0),
            rest: &[],
            recent_moves: SmallVec::new(),
            assembler: None,
            last_moment: u32::MAX,
        }
    }

    #[inline]
    pub fn label(&self, block: MBlock) -> Label {
        Label(self.first_label.0 + block.0)
    }

    pub fn target_of(&self, (block, edge): (MBlock, u32)) -> MBlock {
        self.job.code.blocks[block].successors[edge as usize].0
    }

    #[inline]
    pub fn locate(&mut self, inst: MInst) {
        self.out.locate(self.job.function, Loc(self.job.machine.insts[inst].loc), LineFlags::empty());
    }

    /// Marks the moment just before the steps that are left.
    #[inline]
    pub fn mark_moment(&mut self) {
        if self.job.marks_moments {
            self.out.reach(self.last_moment - self.rest.len() as u32);
        }
    }

    /// Notes a move, and tells whether it is needed: an argument that is saved and at once passed on is still where
    /// it came in.
    #[inline]
    pub fn is_new_move(&mut self, action: Move) -> bool {
        let Move { from, to, size } = action;
        if self.recent_moves.contains(&Move { from: to, to: from, size }) && to.reg().is_some() {
            return false;
        }
        self.recent_moves.retain(|earlier| earlier.from != to && earlier.to != to);
        if self.recent_moves.len() < self.recent_moves.inline_size() {
            self.recent_moves.push(action);
        }
        true
    }

    /// Must come before whatever may unwind.
    #[inline]
    pub fn before_call(&mut self, traits: Traits) {
        let action = self.job.tables.pad_actions.get(&self.block).filter(|_| traits.contains(Traits::FALLS_THROUGH));
        self.out.before_call(action.map(|&action| Pad { label: self.label(self.target_of((self.block, 1))), action }));
    }
}

pub fn emit_blocks<'a, 'o, 'c: 'o, E: Emitter<'a, 'o, 'c>>(emitter: &mut E) -> Result<()> {
    let job @ Job { code, tables, .. } = emitter.job;
    // The address of a block that nothing jumps to only has to be some address.
    let mut addressed: Vec<_> = tables
        .addressed
        .iter()
        .map(|&(tag, edge)| (edge.map_or(MBlock(0), |edge| emitter.target_of(edge)), tag))
        .collect();
    addressed.sort_unstable();
    let (entries, loop_headers) = survey(code);
    let least_hot = least_hot_frequency(&job);
    let mut indirect_targets = BitSet::default();
    if let [marks_entry, marks_cases, true] = emitter.marks_indirect_targets() {
        let pads =
            tables.pad_actions.keys().filter_map(|&block| code.blocks[block].successors.get(1)).map(|edge| edge.0);
        let switches = tables.jump_tables.iter().filter(|_| marks_cases).map(|table| &code.blocks[table.block]);
        pads.chain(marks_entry.then_some(MBlock(0)))
            .chain(switches.flat_map(|switch| switch.successors.iter().map(|edge| edge.0)))
            .chain(addressed.iter().map(|entry| entry.0))
            .for_each(|block| _ = indirect_targets.insert(block));
    }
    for (index, &block) in code.order.iter().enumerate() {
        if job.optimize && !job.for_size && loop_headers.contains(block) {
            let is_hot = code.blocks[block].frequency >= least_hot && seldom_falls_into(code, index);
            emitter.out.stream.align(if is_hot { E::HOT_LOOP_ALIGNMENT } else { E::LOOP_ALIGNMENT });
        }
        let label = emitter.label(block);
        emitter.out.stream.bind(label);
        for &(_, tag) in
            addressed[addressed.partition_point(|entry| entry.0 < block)..].iter().take_while(|entry| entry.0 == block)
        {
            emitter.out.stream.define(job.module.block_symbol(job.function.id, tag));
        }
        let before = index.checked_sub(1).map(|index| &code.blocks[code.order[index]]);
        let keeps_flags = entries[block] == 1
            && before.is_some_and(|before| {
                matches!(before.exit, Exit::Branch { .. }) && before.successors.iter().any(|edge| edge.0 == block)
            });
        let (data, walk) = (&code.blocks[block], &mut **emitter);
        (walk.block, walk.rest) = (block, code.steps_of(block));
        walk.last_moment = walk.last_moment.wrapping_add(1) + walk.rest.len() as u32;
        walk.mark_moment();
        walk.recent_moves.clear();
        emitter.enter_block(data, keeps_flags, indirect_targets.contains(block))?;
        emit_steps(emitter)?;
        emit_exit(emitter, data, code.order.get(index + 1).copied())?;
    }
    for table in tables.jump_tables.iter().filter(|table| entries[table.block] > 0 || table.block == MBlock(0)) {
        let targets: Vec<_> =
            table.entries.iter().map(|&edge| emitter.label(emitter.target_of((table.block, edge)))).collect();
        emitter.out.jump_table(table.label, targets)?;
    }
    Ok(emitter.assembler.take().map_or(Ok(()), |mut assembler| assembler.finish(&mut emitter.out.stream))?)
}

/// How often a block must run to be among the busiest of a function that a profile has found hot.
fn least_hot_frequency(job: &Job) -> f32 {
    const SHARE: f32 = 0.005;
    if !job.machine.is_profiled || !job.function.attrs(job.module.module(), AttrPlace::Function).has(Attr::Hot) {
        return f32::INFINITY;
    }
    SHARE * job.code.order.iter().map(|&block| job.code.blocks[block].frequency).fold(0.0, f32::max)
}

/// Whether padding before the block at `index` would run in few of the block's runs.
fn seldom_falls_into(code: &Code, index: usize) -> bool {
    const SHARE: f32 = 0.25;
    let (block, before) = (code.order[index], code.order[..index].last().map(|&before| &code.blocks[before]));
    let edges = before.filter(|before| before.exit != Exit::Done).into_iter().flat_map(|before| &before.successors);
    edges.filter(|edge| edge.0 == block).map(|edge| edge.1).sum::<f32>() < SHARE * code.blocks[block].frequency
}

#[inline]
fn emit_steps<'a, 'o, 'c: 'o>(emitter: &mut impl Emitter<'a, 'o, 'c>) -> Result<()> {
    let machine = emitter.job.machine;
    while let Some((&step, rest)) = emitter.rest.split_first() {
        emitter.rest = rest;
        match step {
            Step::Move(action) => {
                // The move that does a copy's work comes just before it.
                if let Some(&Step::Inst(next)) = rest.first()
                    && machine.insts[next].opcode == opcodes::COPY
                {
                    emitter.locate(next);
                }
                emitter.emit_move(action)?
            }
            Step::Inst(inst) if machine.insts[inst].opcode < opcodes::FIRST_SHARED => {
                emitter.recent_moves.clear();
                emitter.locate(inst);
                emitter.emit_inst(inst)?
            }
            Step::Inst(_) => {}
        }
        emitter.mark_moment();
    }
    Ok(())
}

#[inline]
fn emit_exit<'a, 'o, 'c: 'o>(
    emitter: &mut impl Emitter<'a, 'o, 'c>,
    data: &CodeBlock,
    next: Option<MBlock>,
) -> Result<()> {
    let (job, block) = (emitter.job, emitter.block);
    let mut target = match data.exit {
        Exit::Done => return Ok(()),
        _ => data.successors[0].0,
    };
    if let Exit::Branch { mut condition, inst } = data.exit {
        let mut sides = [data.successors[0], data.successors[1]];
        // With neither side next, the likelier one gets the single jump.
        if Some(sides[0].0) == next || Some(sides[1].0) != next && sides[1].1 > sides[0].1 {
            (condition, sides) = (condition ^ 1, [sides[1], sides[0]]);
        }
        emitter.locate(inst);
        emitter.emit_branch(condition, sides.map(|side| side.0))?;
        target = sides[1].0;
    }
    // Without optimization, a block with nothing but a jump has code, so that a debugger can stop there.
    if Some(target) == next && (job.optimize || data.exit != Exit::Jump || !data.steps.is_empty()) {
        return Ok(());
    }
    // A `break` or `goto` is a place to stop at.
    if data.exit == Exit::Jump && job.machine.blocks.get(block).is_some() {
        emitter.locate(job.machine.terminator(block));
    }
    emitter.emit_jump(emitter.label(target))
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
