//! The ways to cut a piece that found no register. Each gives smaller pieces, or pieces at a later stage.

use super::*;

/// How many regions one web may be given, each in its own register.
const MAX_REGIONS: u8 = 2;
/// The least share of calls that must return without calling anything, for the frame to be kept from that path.
const EARLY_EXIT_SHARE: f32 = 0.1;

impl<R: Rules> Allocator<'_, R> {
    pub(super) fn split(&mut self, id: PieceId) {
        let Piece { web, stage, .. } = self.pieces[id];
        self.webs[web].whole = PieceId::NONE;
        let regions = if let Stage::Remainder(count) = stage { count } else { 0 };
        match stage {
            Stage::New | Stage::Deferred | Stage::Remainder(_) if self.spans_blocks(id) => {
                if regions >= MAX_REGIONS || !self.split_around_region(id, Stage::Remainder(regions + 1)) {
                    self.split_by_block(id);
                }
            }
            Stage::New | Stage::Deferred | Stage::Remainder(_) | Stage::Region => self.split_by_block(id),
            Stage::Local => self.split_to_fit(id),
            Stage::Run | Stage::Single => self.split_runs(id, Stage::Single, |_, _, _| false),
        }
    }

    /// One piece for each run of uses within a block that no call interrupts.
    fn split_by_block(&mut self, id: PieceId) {
        self.split_runs(id, Stage::Local, |allocator, run, grown| {
            allocator.block_at(run.start) == allocator.block_at(grown.end - 1)
                && allocator.calls_across(Segment { start: (run.end - 1) & !1, end: grown.end }).is_none()
        });
    }

    /// One piece for each run of uses over which some register is free.
    fn split_to_fit(&mut self, id: PieceId) {
        let allowed = self.function.regs[self.pieces[id].web].allowed;
        let (mut start, mut free) = (u32::MAX, allowed);
        self.split_runs(id, Stage::Run, |allocator, run, grown| {
            if std::mem::replace(&mut start, run.start) != run.start {
                free = allocator.occupancy.free(allowed, &[run]);
            }
            free = allocator.occupancy.free(free, &[Segment { start: run.end, end: grown.end }]);
            !free.is_empty()
        });
    }

    /// Cuts a piece into runs of uses, each as long as `may_grow(run, longer run)` allows. The value is in memory
    /// between them.
    fn split_runs(&mut self, id: PieceId, stage: Stage, mut may_grow: impl FnMut(&Self, Segment, Segment) -> bool) {
        let Piece { web, uses: Range { start: mut first, end: last }, .. } = self.pieces[id];
        let segments = std::mem::take(&mut self.pieces[id].segments);
        while first < last {
            let (mut run, mut next) = self.operands_at(first..last);
            let single = next;
            let limit = segments[segments.partition_point(|segment| segment.end <= run.start)].end;
            while next < last {
                let (span, after) = self.operands_at(next..last);
                let grown = Segment { start: run.start, end: span.end };
                if span.end > limit || !may_grow(self, run, grown) {
                    break;
                }
                (run, next) = (grown, after);
            }
            if next > single || !self.try_leave_in_memory(web, first..next) {
                let stage = if next == single { Stage::Single } else { stage };
                let piece = self.new_piece(web, [run].into_iter().collect(), first..next, stage);
                self.enqueue(piece);
            }
            first = next;
        }
    }

    /// The positions that the first instruction among `uses` needs, and the index of the next instruction's first use.
    fn operands_at(&self, uses: Range<u32>) -> (Segment, u32) {
        let all = self.uses_in(&uses);
        let own = all.iter().take_while(|each| each.inst == all[0].inst);
        own.fold((all[0].span(), uses.start), |(span, next), each| {
            (Segment { start: span.start.min(each.span().start), end: span.end.max(each.span().end) }, next + 1)
        })
    }

    /// Whether one instruction's uses of `web` can do without a register. If so, it has its memory operand.
    fn try_leave_in_memory(&mut self, web: Reg, uses: Range<u32>) -> bool {
        let [Use { inst, operand, role, .. }] = *self.uses_in(&uses) else { return false };
        let (data, reg) = (self.function.insts[inst], self.function.regs[web]);
        let Operand::Reg { size, .. } = self.function.operands[operand as usize] else { return false };
        let is_constant = reg.recipe != Recipe::NONE;
        let possible = match data.opcode {
            opcodes::UNDEFINED => return true,
            opcodes::COPY => match self.function.operands_of(inst)[1] {
                Operand::Constant { recipe, .. } => is_constant || self.rules.can_store(recipe),
                _ => true,
            },
            // A narrower write would leave stale bytes in the slot.
            _ => {
                matches!(role, Role::Use | Role::Def | Role::Tied)
                    && (size == reg.size || !role.writes() && size < reg.size)
                    && (!is_constant || self.rules.is_in_memory(reg.recipe, size))
                    && self.rules.can_fold(self.function, inst, (operand - data.first_operand) as usize)
            }
        };
        possible && self.folded.insert(inst)
    }

    /// Cuts a piece in two: the parts for which `is_inside` holds, and the rest. `parts` must tile its segments.
    pub(super) fn divide(
        &mut self,
        id: PieceId,
        parts: impl Iterator<Item = (Segment, bool)>,
        stages: [Stage; 2],
    ) -> [Option<PieceId>; 2] {
        let Piece { web, uses, .. } = &self.pieces[id];
        let (web, uses) = (*web, uses.clone());
        let mut halves = [Segments::new(), Segments::new()];
        parts.for_each(|(part, is_inside)| extend(&mut halves[usize::from(!is_inside)], part));
        self.pieces[id].segments.clear();
        [0, 1].map(|half| {
            let segments = std::mem::take(&mut halves[half]);
            let first = self.uses.len() as u32;
            let mut ahead = segments.iter().peekable();
            for index in uses.clone() {
                let each = self.uses[index as usize];
                // No cut falls inside an instruction.
                while ahead.next_if(|segment| segment.end <= 2 * each.inst.0).is_some() {}
                if ahead.peek().is_some_and(|segment| segment.start <= 2 * each.inst.0 + 1) {
                    self.uses.push(each);
                }
            }
            (!segments.is_empty()).then(|| self.new_piece(web, segments, first..self.uses.len() as u32, stages[half]))
        })
    }

    /// The parts of `segments` in each block.
    pub(super) fn by_block<'s>(&'s self, segments: &'s [Segment]) -> impl Iterator<Item = (MBlock, Segment)> + 's {
        segments.iter().flat_map(move |&segment| {
            (self.block_at(segment.start).0..self.block_at(segment.end - 1).0 + 1).map(MBlock).map(move |block| {
                let span = self.span_of(block);
                (block, Segment { start: span.start.max(segment.start), end: span.end.min(segment.end) })
            })
        })
    }

    /// The blocks that no call comes before, if the function often returns from among them.
    pub(super) fn early_blocks(&self) -> Option<BitSet<MBlock>> {
        let function = &*self.function;
        let mut late = BitSet::with_capacity(function.blocks.len());
        let mut work: Vec<_> = self.calls.iter().map(|&call| self.block_of[call]).collect();
        if work.first().is_none_or(|&block| block == MBlock(0)) {
            return None;
        }
        while let Some(block) = work.pop() {
            if late.insert(block) {
                work.extend(function.edges_from(block).map(|edge| function.edges[edge].to));
            }
        }
        let (mut early, mut share) = (BitSet::with_capacity(function.blocks.len()), 0.0);
        for (block, data) in function.blocks.iter().filter(|(block, _)| !late.contains(*block)) {
            early.insert(block);
            if function.insts[function.terminator(block)].traits.contains(Traits::RETURNS) {
                share += data.frequency;
            }
        }
        (share >= EARLY_EXIT_SHARE).then_some(early)
    }

    /// Keeps a value that must survive a call out of callee-saved registers in the `early` blocks, which can then
    /// run without a frame.
    pub(super) fn split_at_frame(&mut self, id: PieceId, early: &BitSet<MBlock>) -> Option<[PieceId; 2]> {
        let segments = &self.pieces[id].segments;
        if !early.contains(self.block_at(segments[0].start))
            || segments.iter().all(|&segment| self.calls_across(segment).is_none())
            || self.region_budget == 0
        {
            return None;
        }
        let parts: Vec<_> = self.by_block(segments).map(|(block, part)| (part, early.contains(block))).collect();
        self.region_budget = self.region_budget.saturating_sub(parts.len());
        let [before, after] = self.divide(id, parts.into_iter(), [Stage::New; 2]);
        Some([before?, after?])
    }
}
