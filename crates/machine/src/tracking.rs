//! Follows the values of a program's variables through allocated code, for a debugger.
//!
//! A variable is bound to the places that hold its value. From there on, a move adds a place and a write removes one,
//! and where paths meet, the places remain that hold it on all of them. So a value is still found after its last use,
//! until something overwrites it, and no place is ever reported that may hold something else.
//!
//! Everything here stands beside the code, which is therefore the same with and without it. The paths are solved before
//! layout, when each binding still has its block. [`Tracker::follow`] then reads off the code in its final order.

mod state;

use crate::allocate::Probe;
use crate::*;
use state::{Entry, State};
use std::collections::BTreeSet;
use std::ops::Range;
use terrace_support::{BitSet, HashMap, IdVec, id};

id!(
    /// A variable, or a part of one.
    pub Tracked, "tracked"
);

/// The states at the starts of all blocks together have about this many entries at most.
const MAX_ENTRIES: usize = 2 << 20;

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Unknown,
    /// A virtual register, or a recipe.
    Value(Place),
    /// A real register, as the function is entered.
    Incoming(Reg),
}

/// Says that from just before `inst` on, a variable has the value of `source`.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub inst: MInst,
    pub variable: Tracked,
    /// The caller's number for how the variable is computed from the value.
    pub meaning: u32,
    pub source: Source,
    /// How many of the value's bytes matter.
    pub size: u8,
}

/// A stretch over which a variable is in one place.
///
/// Moments count along the code as it is laid out: one before each step of a block, and one after its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stay {
    pub variable: Tracked,
    pub meaning: u32,
    pub place: Place,
    pub size: u8,
    pub start: u32,
    pub end: u32,
    /// The step before `end` is a call, in which the place is already lost.
    pub ends_in_call: bool,
}

/// A binding, at its place among a block's steps.
#[derive(Clone, Copy)]
struct Event {
    step: u32,
    entry: Entry,
    /// A stand-in whose places the entry takes, if the value is no longer live.
    like: Tracked,
}

struct Block {
    steps: Range<u32>,
    events: Range<usize>,
    /// `None` until a path to it is found.
    start: Option<State>,
}

pub struct Tracker {
    /// For each variable, the last block in which it is of interest. Stand-ins come after the caller's variables.
    last_blocks: IdVec<Tracked, MBlock>,
    variable_count: u32,
    /// The operands that are written. One that is left in memory no longer says so.
    written: BitSet<OperandIndex>,
    events: Vec<Event>,
    blocks: IdVec<MBlock, Block>,
    /// How many variables are followed at once.
    capacity: usize,
}

id!(OperandIndex, "operand");

impl Tracker {
    /// Does what [`allocate`] does, and solves where the variables are. `bindings` are in the order of their instructions.
    /// `last_uses` gives for each variable the last instruction of its scope.
    pub fn allocate(
        function: &mut MachineFunction,
        rules: &impl Rules,
        bindings: &[Binding],
        last_uses: &IdVec<Tracked, MInst>,
    ) -> Result<(Code, Self), OutOfRegisters> {
        let mut written = BitSet::with_capacity(function.operands.len());
        for (operand, index) in function.operands.iter().zip(0..) {
            if matches!(operand, Operand::Reg { role, .. } if role.writes()) {
                written.insert(OperandIndex(index));
            }
        }
        let mut spans: IdVec<Tracked, _> = last_uses.raw.iter().map(|&last| (last, last)).collect();
        let (mut events, mut counts) = (Vec::with_capacity(bindings.len()), IdVec::filled(0u32, last_uses.len()));
        bindings.iter().for_each(|binding| counts[binding.variable] += 1);
        let mut make_probes = |last_live: &dyn Fn(Reg, MInst) -> Option<MInst>| {
            let (mut probes, mut stand_ins) = (Vec::with_capacity(bindings.len()), HashMap::default());
            let mut ask = |inst, reg, entry, like| {
                probes.push(Probe::new(inst, reg, events.len() as u32));
                events.push(Event { step: 0, entry, like });
            };
            for &Binding { inst, variable, meaning, source, size } in bindings {
                spans[variable].0 = spans[variable].0.min(inst);
                let mut entry = Entry::nowhere(variable, meaning, size);
                match source {
                    Source::Value(Place::Reg(reg)) if let Some(live) = last_live(reg, inst) => {
                        // A value that is computed later than its binding can be shown from then on, if no other comes.
                        if live == inst || live > inst && counts[variable] == 1 {
                            ask(live, reg, entry, Tracked::NONE);
                            continue;
                        } else if live > inst {
                            ask(inst, Reg::NONE, entry, Tracked::NONE);
                            continue;
                        }
                        // The value may linger where it last was, so a nameless variable follows it from there.
                        let stand_in = *stand_ins.entry((reg, live)).or_insert_with(|| {
                            let stand_in = spans.push((live, inst));
                            ask(live, reg, Entry::nowhere(stand_in, 0, size), Tracked::NONE);
                            stand_in
                        });
                        spans[stand_in].1 = inst;
                        ask(inst, Reg::NONE, entry, stand_in);
                    }
                    Source::Incoming(_) => {}
                    source => {
                        if let Source::Value(place @ Place::Recipe(_)) = source {
                            entry.add(place);
                        }
                        ask(inst, Reg::NONE, entry, Tracked::NONE);
                    }
                }
            }
            probes
        };
        let (code, probes) = crate::allocate::allocate_and_probe(function, rules, &mut make_probes)?;

        let mut tracker = Self {
            last_blocks: last_blocks(function, &spans),
            variable_count: last_uses.len() as u32,
            written,
            events: Vec::with_capacity(events.len()),
            blocks: IdVec::new(),
            capacity: (MAX_ENTRIES / code.blocks.len()).clamp(32, 512),
        };
        tracker.place_events(function, &code, &events, &probes);
        let mut start = State::default();
        for binding in bindings {
            let Source::Incoming(reg) = binding.source else { continue };
            let mut entry = Entry::nowhere(binding.variable, binding.meaning, binding.size);
            entry.add(Place::Reg(reg));
            start.bind(entry, tracker.capacity);
        }
        tracker.solve(function, &code, start);
        Ok((code, tracker))
    }

    fn place_events(&mut self, function: &MachineFunction, code: &Code, events: &[Event], probes: &[Probe]) {
        let mut rest = probes.iter().peekable();
        for (block, data) in code.blocks.iter() {
            let (first, end) = (self.events.len(), function.blocks.get(block).map_or(0, |block| block.insts.end));
            while let Some(probe) = rest.next_if(|probe| probe.inst.0 < end) {
                let mut event = Event { step: probe.step, ..events[probe.tag as usize] };
                probe.places.into_iter().flatten().for_each(|place| event.entry.add(place));
                self.events.push(event);
            }
            self.blocks.push(Block { steps: data.steps.clone(), events: first..self.events.len(), start: None });
        }
    }

    /// States only ever shrink, so this ends.
    fn solve(&mut self, function: &MachineFunction, code: &Code, start: State) {
        self.blocks[MBlock(0)].start = Some(start);
        // A block for the moves on an edge has its turn after the block that it leaves.
        let (mut work, mut state) = (BTreeSet::from([(MBlock(0), MBlock(0))]), State::default());
        while let Some((turn, block)) = work.pop_first() {
            let Block { steps, events, start } = &self.blocks[block];
            state.reset_to(start.as_ref());
            let mut events = &self.events[events.clone()];
            for step in steps.clone() {
                self.bind_up_to(step, &mut events, &mut state);
                self.execute(function, code.steps[step as usize], &mut state);
            }
            self.bind_up_to(u32::MAX, &mut events, &mut state);
            for &(next, _) in &code.blocks[block].successors {
                let turn = if function.blocks.get(next).is_some() { next } else { turn };
                let has_changed = match &mut self.blocks[next].start {
                    Some(known) => known.meet(&state),
                    unknown => unknown.replace(state.filtered(|variable| self.last_blocks[variable] >= turn)).is_none(),
                };
                work.extend(has_changed.then_some((turn, next)));
            }
            state.changed.clear();
        }
    }

    #[inline]
    fn bind_up_to(&self, step: u32, events: &mut &[Event], state: &mut State) {
        while let Some((event, rest)) = events.split_first().filter(|(event, _)| event.step <= step) {
            let like = event.like.some().and_then(|like| state.get(like)).filter(|like| like.size >= event.entry.size);
            state.bind(like.map_or(event.entry, |like| event.entry.with_places_of(like)), self.capacity);
            *events = rest;
        }
    }

    /// Returns whether the step is a call.
    #[inline]
    fn execute(&self, function: &MachineFunction, step: Step, state: &mut State) -> bool {
        let data = match step {
            Step::Move(action) => {
                state.copy(action);
                return false;
            }
            Step::Inst(inst) if function.insts[inst].opcode >= opcodes::FIRST_SHARED => return false,
            Step::Inst(inst) => function.insts[inst],
        };
        let (mut lost, mut is_call) = (RegSet::EMPTY, false);
        for index in data.operand_range() {
            match function.operands[index] {
                Operand::Reg { reg, role, .. } if role.writes() => lost |= reg.into(),
                Operand::Spilled { slot, .. } if self.written.contains(OperandIndex(index as u32)) => {
                    state.overwrite_slot(slot)
                }
                Operand::Clobbers(set) => {
                    (lost, is_call) =
                        (lost | function.clobbers[set as usize], data.traits.contains(Traits::NEEDS_FRAME));
                }
                _ => {}
            }
        }
        state.overwrite(if data.traits.contains(Traits::RETURNS) { RegSet(u64::MAX) } else { lost });
        is_call
    }

    /// Where the variables are in the code as it is laid out, in the order in which the stays start.
    pub fn follow(&self, function: &MachineFunction, code: &Code, preferred: RegSet) -> Vec<Stay> {
        let (mut state, mut moment) = (State::default(), 0);
        let mut log = Log { stays: Vec::new(), open: IdVec::filled(None, self.variable_count as usize), preferred };
        // Code that several blocks have come to share may be any of theirs, so nothing is known in it.
        let own = |block: MBlock| self.blocks.get(block).filter(|_| !code.blocks[block].is_shared);
        let enter = |block: Option<&Block>, state: &mut State| {
            state.reset_to(block.and_then(|block| block.start.as_ref()));
            block.map_or((0..0, &[][..]), |block| (block.steps.clone(), &self.events[block.events.clone()]))
        };
        for &block in &code.order {
            let (mut expected, mut events) = enter(own(block), &mut state);
            for index in code.blocks[block].steps.clone() {
                let origin = code.origin_of(index);
                if expected.next() != Some(origin) {
                    // Layout has put a copy of another block here.
                    let other = MBlock(self.blocks.raw.partition_point(|block| block.steps.end <= origin) as u32);
                    (expected, events) = enter(own(other).filter(|block| block.steps.start == origin), &mut state);
                    expected.next();
                }
                self.bind_up_to(origin, &mut events, &mut state);
                log.note(&mut state, moment, false);
                moment += 1;
                if self.execute(function, code.steps[index as usize], &mut state) {
                    log.note(&mut state, moment, true);
                }
            }
            self.bind_up_to(expected.start, &mut events, &mut state);
            log.note(&mut state, moment, false);
            moment += 1;
        }
        state.reset_to(None);
        log.note(&mut state, moment, false);
        log.stays
    }
}

struct Log {
    stays: Vec<Stay>,
    /// The index of each variable's current stay.
    open: IdVec<Tracked, Option<u32>>,
    preferred: RegSet,
}

impl Log {
    /// Ends and starts the stays of the variables that have changed.
    #[inline]
    fn note(&mut self, state: &mut State, moment: u32, ends_in_call: bool) {
        while let Some(variable) = state.changed.pop() {
            let Some(&open) = self.open.get(variable) else { continue };
            let entry = state.get(variable);
            if let Some(stay) = open.map(|index| &mut self.stays[index as usize]) {
                if entry.is_some_and(|entry| entry.meaning == stay.meaning && entry.is_in(stay.place)) {
                    continue;
                }
                (stay.end, stay.ends_in_call) = (moment, ends_in_call);
            }
            self.open[variable] = entry.map(|entry| {
                let (meaning, size, place) = (entry.meaning, entry.size, entry.most_lasting(self.preferred));
                self.stays.push(Stay {
                    variable,
                    meaning,
                    place,
                    size,
                    start: moment,
                    end: moment,
                    ends_in_call: false,
                });
                self.stays.len() as u32 - 1
            });
        }
    }
}

/// For each span of instructions, the last block from which control may come to it without passing its start again.
fn last_blocks(function: &MachineFunction, spans: &IdVec<Tracked, (MInst, MInst)>) -> IdVec<Tracked, MBlock> {
    let mut loop_ends: IdVec<MBlock, MBlock> = function.blocks.ids().collect();
    function.edges.raw.iter().for_each(|edge| loop_ends[edge.to] = loop_ends[edge.to].max(edge.from));
    // For each block, the nearest earlier one whose loop reaches as far as it.
    let (mut outer, mut open) = (IdVec::<MBlock, MBlock>::new(), Vec::new());
    for block in function.blocks.ids() {
        while open.pop_if(|header| loop_ends[*header] < block).is_some() {}
        outer.push(open.last().copied().unwrap_or(MBlock::NONE));
        open.extend((loop_ends[block] > block).then_some(block));
    }
    let block_of = |inst: MInst| MBlock(function.blocks.raw.partition_point(|block| block.insts.end <= inst.0) as u32);
    let last_block = |&(first, last): &(MInst, MInst)| {
        let (first, last) = (block_of(first), block_of(last));
        let headers =
            std::iter::successors(Some(last), |&block| outer[block].some()).take_while(|&header| header > first);
        headers.map(|header| loop_ends[header]).fold(last, MBlock::max)
    };
    spans.raw.iter().map(last_block).collect()
}
