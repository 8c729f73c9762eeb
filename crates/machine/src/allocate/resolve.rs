//! Turns the pieces into code: gives slots to what is spilled, rewrites the operands, and adds the moves between
//! pieces and on edges.

use super::parallel_move::{Spares, Transfer};
use super::*;
use std::cmp::Reverse;
use terrace_support::{HashSet, Id};

/// A stretch over which a web that was split is in one register.
#[derive(Clone, Copy)]
struct Span {
    segment: Segment,
    piece: PieceId,
}

/// When a move happens. The moves of one time are parallel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Time {
    /// Before the instruction, the two kinds in this order: between pieces, then stores of pieces that end inside it.
    Gap(MInst, bool),
    Edge(EdgeId),
}

/// Where each web is at each position.
struct Homes {
    spans: Lists<Span>,
    /// A slot or recipe for each web that is ever out of registers.
    memory: IdVec<Reg, Option<Place>>,
    /// The pieces whose value may be newer than their slot's.
    ahead_of_slot: BitSet<PieceId>,
}

type Moves = Vec<(Time, Transfer)>;

impl<R: Rules> Allocator<'_, R> {
    pub(super) fn resolve(mut self) -> (Code, Vec<Probe>) {
        let mut homes = self.find_homes();
        let mut moves = Moves::new();
        // The edges on which a phi gives a web a new value, for the webs that were split.
        let mut written_on_edges = Vec::new();
        for (edge, data) in self.function.edges.iter() {
            for &EdgeCopy { to, from } in self.function.copies_on(edge) {
                let web = self.web_of(to);
                let source = match from {
                    Some(Place::Reg(reg)) if self.web_of(reg) == web => continue,
                    Some(Place::Reg(reg)) => {
                        Some(self.locate(&homes, self.web_of(reg), self.span_of(data.from).end - 1))
                    }
                    other => other,
                };
                let target = self.locate(&homes, web, self.span_of(data.to).start);
                let size = self.function.regs[web].size;
                let size =
                    from.and_then(Place::reg).map_or(size, |reg| size.min(self.function.regs[self.web_of(reg)].size));
                source
                    .into_iter()
                    .for_each(|source| self.add_move(&mut moves, Time::Edge(edge), web, source, target, size));
                if self.webs[web].whole == PieceId::NONE {
                    written_on_edges.push((web.index() as u32, (edge, source)));
                }
            }
        }
        let written_on_edges = Lists::group(self.webs.len(), &written_on_edges);
        let mut ahead_of_slot = BitSet::default();
        for web in self.webs.ids().filter(|&web| !homes.spans.of(web.index()).is_empty()) {
            self.connect_pieces(&homes, web, written_on_edges.of(web.index()), &mut moves, &mut ahead_of_slot);
        }
        homes.ahead_of_slot = ahead_of_slot;
        moves.sort_by_key(|entry| entry.0);
        self.build_code(&homes, &moves)
    }

    fn find_homes(&mut self) -> Homes {
        let mut spans = Vec::new();
        for (piece, data) in self.pieces.iter() {
            if data.reg != Reg::NONE && self.webs[data.web].whole != piece {
                spans.extend(data.segments.iter().map(|&segment| (data.web.index() as u32, Span { segment, piece })));
            }
        }
        spans.sort_unstable_by_key(|entry| entry.1.segment.start);
        let spans = Lists::group(self.webs.len(), &spans);
        let mut memory = IdVec::filled(None, self.webs.len());
        let mut spilled = Vec::new();
        for (web, data) in self.webs.iter().filter(|(_, data)| data.whole == PieceId::NONE && !data.segments.is_empty())
        {
            let (live, held) = (data.segments.iter(), spans.of(web.index()).iter().map(|span| &span.segment));
            let length = |segment: &Segment| segment.end - segment.start;
            match self.function.regs[web].recipe.some() {
                Some(recipe) => memory[web] = Some(Place::Recipe(recipe)),
                None if live.map(length).sum::<u32>() == held.map(length).sum() => {}
                None => spilled.push((data.segments[0].start, data.segments[data.segments.len() - 1].end, web)),
            }
        }
        // Webs share a slot if one ends before the other starts. For each size, the slots by when they come free:
        let mut pools: [BinaryHeap<Reverse<(u32, Slot)>>; 8] = Default::default();
        spilled.sort_unstable();
        for (start, end, web) in spilled {
            let size = self.function.regs[web].size;
            let pool = &mut pools[size.ilog2() as usize];
            let is_free = pool.peek().is_some_and(|first| first.0.0 < start) && !self.function.returns_twice;
            let slot = match is_free.then(|| pool.pop()).flatten() {
                Some(Reverse((_, slot))) => slot,
                None => self.function.add_spill_slot(size),
            };
            pool.push(Reverse((end, slot)));
            memory[web] = Some(Place::Slot(slot));
        }
        Homes { spans, memory, ahead_of_slot: BitSet::default() }
    }

    fn piece_at(&self, homes: &Homes, web: Reg, position: u32) -> Option<PieceId> {
        self.webs[web].whole.some().or_else(|| {
            let spans = homes.spans.of(web.index());
            let next = spans.get(spans.partition_point(|span| span.segment.end <= position))?;
            (next.segment.start <= position).then_some(next.piece)
        })
    }

    /// Where a web is at a position where it is live.
    #[inline]
    fn locate(&self, homes: &Homes, web: Reg, position: u32) -> Place {
        let held = self.piece_at(homes, web, position).map(|piece| Place::Reg(self.pieces[piece].reg));
        held.or(homes.memory[web]).expect("a live web is somewhere")
    }

    fn answer(&self, homes: &Homes, probe: &mut Probe, step: usize) {
        probe.step = step as u32;
        let Some(web) = probe.reg.some().map(|reg| self.web_of(reg)) else { return };
        let piece = self.piece_at(homes, web, 2 * probe.inst.0);
        let memory = homes.memory[web].filter(|_| piece.is_none_or(|piece| !homes.ahead_of_slot.contains(piece)));
        probe.places = [piece.map(|piece| Place::Reg(self.pieces[piece].reg)), memory];
    }

    fn add_move(&self, moves: &mut Moves, time: Time, web: Reg, from: Place, to: Place, size: u8) {
        if from != to && !matches!(to, Place::Recipe(_)) {
            let VirtualReg { allowed, size: stored_size, .. } = self.function.regs[web];
            moves.push((time, Transfer { action: Move { from, to, size }, allowed, stored_size }));
        }
    }

    /// Adds the moves that carry a split web from piece to piece, and keep its slot up to date.
    fn connect_pieces(
        &self,
        homes: &Homes,
        web: Reg,
        written: &[(EdgeId, Option<Place>)],
        moves: &mut Moves,
        ahead_of_slot: &mut BitSet<PieceId>,
    ) {
        let (function, live) = (&*self.function, &self.webs[web].segments);
        let size = function.regs[web].size;
        let written_edges: HashSet<EdgeId> = written.iter().map(|entry| entry.0).collect();
        let register = |piece: PieceId| Place::Reg(self.pieces[piece].reg);
        // The pieces whose value may be newer than the slot's.
        let mut dirty = HashSet::default();
        // Where the value goes from a piece to memory, and how often.
        let mut exits = Vec::new();

        for &Span { segment, piece } in homes.spans.of(web.index()) {
            let mut enter = |time, from: u32| {
                if !covers(live, from) {
                    return;
                }
                let source = self.piece_at(homes, web, from);
                if source.is_some_and(|source| source != piece) {
                    dirty.insert(piece);
                }
                self.add_move(moves, time, web, self.locate(homes, web, from), register(piece), size);
            };
            let is_in_memory = |position| covers(live, position) && self.piece_at(homes, web, position).is_none();
            for (block, part) in self.by_block(&[segment]) {
                let (span, frequency) = (self.span_of(block), function.blocks[block].frequency);
                if part.start == span.start {
                    for &edge in self.incoming.of(block.0 as usize) {
                        let from = self.span_of(function.edges[edge].from).end - 1;
                        if !(segment.start..segment.end).contains(&from) && !written_edges.contains(&edge) {
                            enter(Time::Edge(edge), from);
                        }
                    }
                } else if part.start % 2 == 0 {
                    enter(Time::Gap(MInst(part.start / 2), false), part.start - 1);
                }
                if part.end == span.end {
                    for edge in function.edges_from(block) {
                        let to = self.span_of(function.edges[edge].to).start;
                        if !(segment.start..segment.end).contains(&to)
                            && is_in_memory(to)
                            && !written_edges.contains(&edge)
                        {
                            exits.push((Time::Edge(edge), piece, function.edges[edge].frequency));
                        }
                    }
                } else if is_in_memory(part.end) {
                    exits.push((Time::Gap(MInst(part.end / 2), part.end % 2 == 1), piece, frequency));
                }
            }
        }
        let Some(slot @ Place::Slot(_)) = homes.memory[web] else { return };

        // Either store at each exit from a dirty piece, or store every new value at once, whichever runs less often.
        let mut stores = Vec::new();
        let uses = self.uses_in(&self.webs[web].uses);
        let mut later_write = None::<(PieceId, MBlock, u32)>;
        for each in uses.iter().rev().filter(|each| each.role.writes()) {
            let position = 2 * each.inst.0 + 1;
            let Some(piece) = self.piece_at(homes, web, position) else { continue };
            let (block, segments) = (self.block_of[each.inst], &self.pieces[piece].segments);
            let end = segments[segments.partition_point(|segment| segment.end <= position)].end;
            dirty.insert(piece);
            if later_write.replace((piece, block, end)) != Some((piece, block, end)) && covers(live, position + 1) {
                let frequency = if each.inst == function.terminator(block) { f32::INFINITY } else { each.frequency };
                stores.push((Time::Gap(MInst(each.inst.0 + 1), false), register(piece), frequency));
            } else if each.inst == function.terminator(block) {
                stores.push((Time::Gap(each.inst, false), register(piece), f32::INFINITY));
            }
        }
        for &(edge, source) in written {
            let data = &function.edges[edge];
            if let Some(piece) = self.piece_at(homes, web, self.span_of(data.to).start) {
                dirty.insert(piece);
                // A narrower slot cannot fill this one directly.
                let frequency = if let Some(Place::Slot(_)) = source { f32::INFINITY } else { data.frequency };
                stores.extend(source.map(|source| (Time::Edge(edge), source, frequency)));
            }
        }
        exits.retain(|exit| dirty.contains(&exit.1));
        // Each store also counts for its size.
        let cost = |frequency: f32| frequency + 0.02;
        if exits.iter().map(|exit| cost(exit.2)).sum::<f32>() <= stores.iter().map(|store| cost(store.2)).sum() {
            stores = exits.into_iter().map(|(time, piece, frequency)| (time, register(piece), frequency)).collect();
            dirty.into_iter().for_each(|piece| _ = ahead_of_slot.insert(piece));
        }
        stores.into_iter().for_each(|(time, from, _)| self.add_move(moves, time, web, from, slot, size));
    }

    fn build_code(mut self, homes: &Homes, moves: &Moves) -> (Code, Vec<Probe>) {
        let mut probes = std::mem::take(&mut self.probes);
        let mut unanswered = probes.iter_mut().peekable();
        let (gap_moves, edge_moves) = moves.split_at(moves.partition_point(|entry| matches!(entry.0, Time::Gap(..))));
        let mut on_edges = IdVec::<EdgeId, &[(Time, Transfer)]>::filled(&[], self.function.edges.len());
        for group in edge_moves.chunk_by(|first, second| first.0 == second.0) {
            let Time::Edge(edge) = group[0].0 else { continue };
            on_edges[edge] = group;
        }
        let mut gaps = gap_moves.chunk_by(|first, second| first.0 == second.0).peekable();
        let mut code = Code { steps: Vec::with_capacity(self.function.insts.len() + moves.len()), ..Code::default() };
        let mut spares = Spares::default();
        let mut transfers = Vec::new();
        let mut emit = |allocator: &mut Self, group: &[(Time, Transfer)], steps: &mut Vec<Step>| {
            let Some(&(time, _)) = group.first() else { return };
            let at = match time {
                Time::Gap(inst, _) => [(2 * inst.0).saturating_sub(1), 2 * inst.0],
                Time::Edge(edge) => {
                    let Edge { from, to, .. } = allocator.function.edges[edge];
                    [allocator.span_of(from).end - 1, allocator.span_of(to).start]
                }
            };
            transfers.clear();
            transfers.extend(group.iter().map(|entry| entry.1));
            allocator.sequence(&transfers, at, &mut spares, steps);
        };

        for block in self.function.blocks.ids() {
            let first = code.steps.len() as u32;
            if let [edge] = *self.incoming.of(block.0 as usize) {
                emit(&mut self, std::mem::take(&mut on_edges[edge]), &mut code.steps);
            }
            let terminator = self.function.terminator(block);
            for inst in self.function.insts_of(block) {
                while let Some(group) = gaps.next_if(|group| matches!(group[0].0, Time::Gap(at, _) if at == inst)) {
                    emit(&mut self, group, &mut code.steps);
                }
                while let Some(probe) = unanswered.next_if(|probe| probe.inst == inst) {
                    self.answer(homes, probe, code.steps.len());
                }
                let copy = self.rewrite_operands(homes, inst);
                emit(&mut self, copy.as_slice(), &mut code.steps);
                if inst != terminator || self.function.insts[inst].opcode < opcodes::FIRST_SHARED {
                    code.steps.push(Step::Inst(inst));
                }
            }
            let data = self.function.insts[terminator];
            for edge in self.function.edges_from(block) {
                if data.opcode == opcodes::JUMP {
                    emit(&mut self, std::mem::take(&mut on_edges[edge]), &mut code.steps);
                } else if data.opcode == opcodes::BRANCH && self.try_hoist(edge, on_edges[edge], first, &mut code.steps)
                {
                    on_edges[edge] = &[];
                }
            }
            code.blocks.push(CodeBlock::of(self.function, block, first..code.steps.len() as u32));
        }

        for (edge, group) in on_edges.iter().filter(|(_, group)| !group.is_empty()) {
            let first = code.steps.len() as u32;
            emit(&mut self, group, &mut code.steps);
            code.split_edge(self.function, edge, first..code.steps.len() as u32);
        }
        code.used = self.used;
        (code, probes)
    }

    /// Gives an instruction its real operands. For a copy, returns the move that does its work, if it needs one.
    #[inline]
    fn rewrite_operands(&mut self, homes: &Homes, inst: MInst) -> Option<(Time, Transfer)> {
        let data = self.function.insts[inst];
        let (mut copied, mut size) = (None, u8::MAX);
        if data.opcode == opcodes::COPY {
            let operands = self.function.operands_of(inst);
            let webs = [0, 1].map(|index| operands[index].place().and_then(Place::reg).map(|reg| self.web_of(reg)));
            if webs[0] == webs[1] {
                return None;
            }
            for web in webs.into_iter().flatten().filter(|web| !web.is_real()) {
                (copied, size) = (copied.or(Some(web)), size.min(self.function.regs[web].size));
            }
        }
        for index in data.operand_range() {
            let Operand::Reg { reg, role, size } = self.function.operands[index] else { continue };
            if !reg.is_real() {
                let position = 2 * inst.0 + u32::from(role == Role::Def);
                self.function.operands[index] = match self.locate(homes, self.web_of(reg), position) {
                    Place::Reg(reg) => Operand::Reg { reg, role, size },
                    Place::Slot(slot) => Operand::Spilled { slot, size },
                    Place::Recipe(recipe) => Operand::Constant { recipe, size },
                };
            }
        }
        let (opcodes::COPY, &[to, from]) = (data.opcode, self.function.operands_of(inst)) else { return None };
        let (time, mut moves) = (Time::Gap(inst, false), Moves::new());
        match (copied, to) {
            (Some(web), _) => self.add_move(&mut moves, time, web, from.place()?, to.place()?, size),
            (None, Operand::Reg { reg, size, .. }) => {
                let action = Move { from: from.place()?, to: Place::Reg(reg), size };
                moves.push((time, Transfer { action, allowed: reg.into(), stored_size: size }));
            }
            _ => {}
        }
        moves.pop()
    }

    /// Moves the few moves of a critical edge in front of the branch, if they harm nothing on its other side. That
    /// saves a block and a jump. The block's steps so far start at `first`.
    fn try_hoist(&mut self, edge: EdgeId, group: &[(Time, Transfer)], first: u32, steps: &mut Vec<Step>) -> bool {
        let Edge { from, to, frequency, .. } = self.function.edges[edge];
        let wasted = (self.function.blocks[from].frequency - frequency) * group.len() as f32;
        if group.is_empty() || group.len() > 3 || wasted > 6.0 * frequency || self.incoming.of(to.0 as usize).len() == 1
        {
            return false;
        }
        // The moves go before a comparison, so that the processor can still fuse it with the branch.
        let is_comparison = |step: &Step| match *step {
            Step::Inst(inst) => {
                let writes = |operand: &Operand| matches!(operand, Operand::Reg { role, .. } if role.writes());
                inst.0 + 1 == self.function.terminator(from).0
                    && self.function.insts[inst].opcode < opcodes::FIRST_SHARED
                    && !self
                        .function
                        .operands_of(inst)
                        .iter()
                        .any(|operand| writes(operand) || matches!(operand, Operand::Spilled { .. }))
            }
            Step::Move(_) => false,
        };
        let skipped = usize::from(steps[first as usize..].last().is_some_and(is_comparison));
        let end = self.span_of(from).end;
        let during = Segment { start: end - 2 - 2 * skipped as u32, end };
        let Some(targets) =
            group.iter().try_fold(RegSet::EMPTY, |all, entry| Some(all | entry.1.action.to.reg()?.into()))
        else {
            return false;
        };
        // A callee-saved register would drag the frame into this block.
        let has_frame = self.calls.first().is_some_and(|&call| self.block_of[call] <= from);
        if self.occupancy.free(targets, &[during]) != targets
            || !has_frame && !(targets & self.rules.callee_saved()).is_empty()
        {
            return false;
        }
        self.occupancy.fix(targets, during);
        let at = steps.len() - skipped;
        steps.splice(at..at, group.iter().map(|entry| Step::Move(entry.1.action)));
        true
    }
}

impl Code {
    /// Puts a block with these steps on an edge.
    pub(super) fn split_edge(&mut self, function: &MachineFunction, edge: EdgeId, steps: Range<u32>) {
        let Edge { from, to, frequency, .. } = function.edges[edge];
        let middle =
            self.blocks.push(CodeBlock::new(steps, Exit::Jump, [(to, frequency)].into_iter().collect(), frequency));
        self.blocks[from].successors[(edge.0 - function.blocks[from].edges.start) as usize].0 = middle;
    }
}

impl CodeBlock {
    #[inline]
    pub(super) fn of(function: &MachineFunction, block: MBlock, steps: Range<u32>) -> Self {
        let terminator = function.terminator(block);
        let data = function.insts[terminator];
        let exit = match (data.opcode, function.operands_of(terminator)) {
            (opcodes::BRANCH, &[Operand::Imm(condition)]) => {
                Exit::Branch { condition: condition as u8, inst: terminator }
            }
            (opcodes::JUMP, _) => Exit::Jump,
            _ if data.traits.contains(Traits::FALLS_THROUGH) => Exit::Jump,
            _ => Exit::Done,
        };
        let mut successors = SmallVec::new();
        function
            .edges_from(block)
            .for_each(|edge| successors.push((function.edges[edge].to, function.edges[edge].frequency)));
        Self::new(steps, exit, successors, function.blocks[block].frequency)
    }

    pub(crate) fn new(steps: Range<u32>, exit: Exit, successors: SmallVec<[(MBlock, f32); 2]>, frequency: f32) -> Self {
        Self { steps, exit, successors, frequency, has_frame: true, has_prologue: false, is_shared: false }
    }
}
