//! The register allocator.
//!
//! Virtual registers that copies join, and that are never live at once, become one *web*. Each web starts as one
//! *piece*, and pieces take registers longest first, evicting lighter ones. A piece that finds no room is split: around
//! the regions where some register is free, then by block, then at each use. Wherever no piece covers a web, its value
//! is in its stack slot, or is made again from its recipe. Last, moves connect the pieces.
//!
//! Instruction `i` reads at position `2i` and writes at `2i + 1`; moves go in the gap before `2i`.

mod assign;
mod coalesce;
mod liveness;
mod occupancy;
mod one_pass;
mod parallel_move;
mod probes;
mod region;
mod resolve;
mod split;
#[cfg(test)]
mod tests;

pub(crate) use probes::Probe;

use crate::*;
use occupancy::Occupancy;
use std::collections::BinaryHeap;
use std::ops::Range;
use terrace_support::graph::Lists;
use terrace_support::{BitSet, IdVec, SmallVec, id};

/// What the allocator asks of a target.
pub trait Rules {
    /// The registers that calls preserve, and that the function must save before it uses them.
    fn callee_saved(&self) -> RegSet;

    /// Whether the instruction can take that register operand from memory instead.
    fn can_fold(&self, function: &MachineFunction, inst: MInst, operand: usize) -> bool;

    /// Whether the constant lies in memory, where an instruction can read this many bytes of it.
    fn is_in_memory(&self, recipe: Recipe, size: u8) -> bool;

    /// What making the constant again costs, where a load from a slot and its share of the store cost 1.
    fn cost_to_make(&self, _: Recipe) -> f32 {
        0.5
    }

    /// Whether the constant can go to a slot without a register.
    fn can_store(&self, recipe: Recipe) -> bool;
}

/// One instruction needs more registers than there are, which only inline assembly can cause.
#[derive(Clone, Copy, Debug)]
pub struct OutOfRegisters(pub MInst);

/// Gives every operand of `function` a real register or a place in memory, and returns the code with its moves.
pub fn allocate(function: &mut MachineFunction, rules: &impl Rules) -> Result<Code, OutOfRegisters> {
    allocate_and_probe(function, rules, &mut |_| Vec::new()).map(|(code, _)| code)
}

/// Also returns the probes, answered and in the order of their instructions.
pub(crate) fn allocate_and_probe(
    function: &mut MachineFunction,
    rules: &impl Rules,
    make_probes: probes::MakeProbes,
) -> Result<(Code, Vec<Probe>), OutOfRegisters> {
    if function.is_for_one_pass {
        return Ok(one_pass::allocate(function, rules, make_probes));
    }
    let mut allocator = Allocator::new(function, rules);
    allocator.build_ranges();
    allocator.take_probes(make_probes);
    allocator.coalesce();
    allocator.gather_uses();
    allocator.assign_all()?;
    Ok(allocator.resolve())
}

id!(PieceId, "piece");

/// A half-open range of positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Segment {
    start: u32,
    end: u32,
}

/// Sorted, and neither touching nor overlapping.
type Segments = SmallVec<[Segment; 2]>;

#[derive(Clone, Copy, Debug)]
struct Use {
    inst: MInst,
    /// An index into the function's operands.
    operand: u32,
    role: Role,
    frequency: f32,
}

#[derive(Clone, Default)]
struct Web {
    /// The register that stands for the web, in a union-find forest.
    parent: Reg,
    segments: Segments,
    uses: Range<u32>,
    /// The real register that one of its pieces took last.
    last_reg: Reg,
    /// Its only piece, until it is split.
    whole: PieceId,
}

/// How far a piece has come on the way from a whole web to a single use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    New,
    /// Waits until the shorter pieces are placed, to be split around what they leave.
    Deferred,
    /// What is left outside this many regions.
    Remainder(u8),
    /// Cut to fit a register; if it loses that, it is split by block.
    Region,
    /// A run of uses in one block.
    Local,
    /// A run of uses that was cut to fit.
    Run,
    /// One instruction's operands, which must have a register.
    Single,
}

struct Piece {
    web: Reg,
    segments: Segments,
    /// A range of the allocator's uses, in order of position.
    uses: Range<u32>,
    /// What a register saves, for each position that it is held.
    weight: f32,
    stage: Stage,
    evictions: u8,
    reg: Reg,
}

struct Allocator<'a, R> {
    function: &'a mut MachineFunction,
    rules: &'a R,
    incoming: Lists<EdgeId>,
    block_of: IdVec<MInst, MBlock>,
    /// The instructions that clobber registers, in order.
    calls: Vec<MInst>,
    webs: IdVec<Reg, Web>,
    uses: Vec<Use>,
    /// For each web, the registers that copies join it to, and how often.
    hints: Lists<(Reg, f32)>,
    pieces: IdVec<PieceId, Piece>,
    queue: BinaryHeap<(u32, std::cmp::Reverse<PieceId>)>,
    occupancy: Occupancy,
    used: RegSet,
    /// The instructions that have an operand in memory already.
    folded: BitSet<MInst>,
    /// How many more blocks the search for regions may visit.
    region_budget: usize,
    regions: region::Scratch,
    eviction_budget: usize,
    probes: Vec<Probe>,
}

impl<'a, R: Rules> Allocator<'a, R> {
    fn new(function: &'a mut MachineFunction, rules: &'a R) -> Self {
        let mut block_of = IdVec::with_capacity(function.insts.len());
        for (block, data) in function.blocks.iter() {
            block_of.raw.resize(data.insts.end as usize, block);
        }
        Self {
            rules,
            incoming: function.incoming_edges(),
            block_of,
            calls: Vec::new(),
            webs: function.regs.ids().map(|parent| Web { parent, ..Web::default() }).collect(),
            uses: Vec::new(),
            hints: Lists::default(),
            pieces: IdVec::with_capacity(function.regs.len()),
            queue: BinaryHeap::new(),
            occupancy: Occupancy::new(function.insts.len() * 2),
            used: RegSet::EMPTY,
            folded: BitSet::default(),
            region_budget: 20_000 + 60 * function.insts.len(),
            regions: region::Scratch::default(),
            eviction_budget: 1000 + function.insts.len() / 4,
            probes: Vec::new(),
            function,
        }
    }

    #[inline]
    fn span_of(&self, block: MBlock) -> Segment {
        let Range { start, end } = self.function.blocks[block].insts;
        Segment { start: 2 * start, end: 2 * end }
    }

    #[inline]
    fn block_at(&self, position: u32) -> MBlock {
        self.block_of[MInst(position / 2)]
    }

    #[inline]
    fn uses_in(&self, range: &Range<u32>) -> &[Use] {
        &self.uses[range.start as usize..range.end as usize]
    }

    /// The first call that a value live over `segment` must survive, and the last.
    fn calls_across(&self, segment: Segment) -> Option<(MInst, MInst)> {
        let from = self.calls.partition_point(|call| 2 * call.0 < segment.start);
        let first = *self.calls.get(from).filter(|call| 2 * call.0 + 1 < segment.end)?;
        Some((first, self.calls[self.calls.partition_point(|call| 2 * call.0 + 1 < segment.end) - 1]))
    }
}

impl Use {
    /// The positions at which the operand needs its register.
    #[inline]
    fn span(&self) -> Segment {
        let start = 2 * self.inst.0;
        Segment { start: start + u32::from(self.role == Role::Def), end: start + 1 + u32::from(self.role.writes()) }
    }

    /// What it costs to leave this operand in memory.
    #[inline]
    fn cost(&self) -> f32 {
        if self.role == Role::Tied { 2.0 * self.frequency } else { self.frequency }
    }
}

/// Appends a segment that starts no earlier than the last.
#[inline]
fn extend(segments: &mut Segments, segment: Segment) {
    match segments.last_mut() {
        Some(last) if last.end >= segment.start => last.end = last.end.max(segment.end),
        _ => segments.push(segment),
    }
}

fn covers(segments: &[Segment], position: u32) -> bool {
    segments.get(segments.partition_point(|segment| segment.end <= position)).is_some_and(|next| next.start <= position)
}
