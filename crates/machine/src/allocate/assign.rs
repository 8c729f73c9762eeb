//! The main loop: each piece takes a free register, or evicts lighter pieces, or is split.

use super::*;
use std::cmp::Reverse;
use terrace_support::Id;

/// Added to a piece's length when it is weighed, so that a short one is not heavy for its shortness alone.
const LENGTH_BIAS: f32 = 50.0;
/// A piece that is evicted more often than this is split instead of looking for room again.
const MAX_EVICTIONS: u8 = 3;
/// Evicting more pieces than this at once is seldom right, and costly to look into.
const MAX_VICTIMS: usize = 10;
/// A piece is charged to the eviction budget once for each time that it is this long.
const LONG_PIECE: usize = 1024;
/// Hints come most frequent first, and only these count.
const MAX_HINTS: usize = 24;

/// The bits of a priority. Below them is a piece's length, or its nearness to the start if it is within one block.
const FIRST_TRY: u32 = 1 << 31;
const WANTS_REAL_REGISTER: u32 = 1 << 30;
const SPANS_BLOCKS: u32 = 1 << 29;

impl<R: Rules> Allocator<'_, R> {
    pub(super) fn assign_all(&mut self) -> Result<(), OutOfRegisters> {
        let early = self.early_blocks();
        let mut first_round = Vec::with_capacity(self.webs.len());
        for web in self.webs.ids() {
            let Web { segments, uses, .. } = &self.webs[web];
            if segments.is_empty() || self.function.regs[web].memory_only {
                continue;
            }
            let piece = self.new_piece(web, segments.clone(), uses.clone(), Stage::New);
            self.webs[web].whole = piece;
            match early.as_ref().and_then(|early| self.split_at_frame(piece, early)) {
                Some(halves) => halves.into_iter().for_each(|half| self.enqueue(half)),
                None => first_round.push((self.priority(piece), Reverse(piece))),
            }
        }
        // Most pieces are placed at their first try, and sorting them once is cheaper than the heap.
        first_round.sort_unstable();
        loop {
            let next = if self.queue.peek() > first_round.last() { self.queue.pop() } else { first_round.pop() };
            let Some((_, Reverse(piece))) = next else { return Ok(()) };
            self.place(piece)?;
        }
    }

    pub(super) fn new_piece(&mut self, web: Reg, segments: Segments, uses: Range<u32>, stage: Stage) -> PieceId {
        let weight = if stage == Stage::Single {
            f32::INFINITY
        } else {
            let cost: f32 = self.uses_in(&uses).iter().map(Use::cost).sum();
            let discount = self.function.regs[web].recipe.some().map_or(1.0, |recipe| self.rules.cost_to_make(recipe));
            let length = length(&segments) as f32 + LENGTH_BIAS;
            // With measured frequencies, much of a long piece is known to lie in rare code, where it is in nobody's way.
            cost * discount / if self.function.is_profiled { length.sqrt() } else { length }
        };
        self.webs[web].whole = PieceId::NONE;
        self.pieces.push(Piece { web, segments, uses, weight, stage, evictions: 0, reg: Reg::NONE })
    }

    pub(super) fn spans_blocks(&self, piece: PieceId) -> bool {
        let segments = &self.pieces[piece].segments;
        self.block_at(segments[0].start) != self.block_at(segments[segments.len() - 1].end - 1)
    }

    fn priority(&self, id: PieceId) -> u32 {
        let piece = &self.pieces[id];
        let length = length(&piece.segments).min(SPANS_BLOCKS - 1);
        if matches!(piece.stage, Stage::Deferred) {
            return length;
        }
        let wants_real = self.hints_of(piece.web).iter().any(|hint| hint.0.is_real());
        // Ranges within a block are intervals, which need the fewest registers when taken in order.
        let rank = match self.spans_blocks(id) {
            true => SPANS_BLOCKS | length,
            false => (SPANS_BLOCKS - 1).saturating_sub(piece.segments[0].start),
        };
        FIRST_TRY | if wants_real { WANTS_REAL_REGISTER } else { 0 } | rank
    }

    pub(super) fn enqueue(&mut self, piece: PieceId) {
        self.queue.push((self.priority(piece), Reverse(piece)));
    }

    #[inline]
    fn hints_of(&self, web: Reg) -> &[(Reg, f32)] {
        let hints = self.hints.of(web.index());
        &hints[..hints.len().min(MAX_HINTS)]
    }

    fn place(&mut self, id: PieceId) -> Result<(), OutOfRegisters> {
        let piece = &self.pieces[id];
        let free = self.occupancy.free(self.function.regs[piece.web].allowed, &piece.segments);
        if let Some(reg) = self.choose(piece.web, free) {
            self.assign(id, reg);
            return Ok(());
        }
        let stage = piece.stage;
        let may_evict = stage == Stage::Single || stage != Stage::Deferred && piece.evictions <= MAX_EVICTIONS;
        if may_evict && self.try_evict(id) {
            return Ok(());
        }
        match stage {
            Stage::New => {
                self.pieces[id].stage = Stage::Deferred;
                self.enqueue(id);
            }
            Stage::Single => return Err(OutOfRegisters(self.uses[self.pieces[id].uses.start as usize].inst)),
            _ => self.split(id),
        }
        Ok(())
    }

    /// The best of `free` for `web`: the one that saves the most copies, else one that costs no save and restore.
    pub(super) fn choose(&self, web: Reg, free: RegSet) -> Option<Reg> {
        let mut gains = SmallVec::<[(Reg, f32); 8]>::new();
        let own = (self.webs[web].last_reg, f32::MIN_POSITIVE);
        let wanted = |other: Reg| if other.is_real() { other } else { self.webs[other].last_reg };
        for (reg, frequency) in self.hints_of(web).iter().map(|&(other, gain)| (wanted(other), gain)).chain([own]) {
            match gains.iter_mut().find(|gain| gain.0 == reg) {
                Some(gain) => gain.1 += frequency,
                None if free.contains(reg) => gains.push((reg, frequency)),
                None => {}
            }
        }
        let hinted = gains.into_iter().reduce(|best, each| if each.1 > best.1 { each } else { best });
        let scratch = free - self.rules.callee_saved();
        hinted.map(|gain| gain.0).or(scratch.first()).or((free & self.used).first()).or(free.first())
    }

    pub(super) fn assign(&mut self, id: PieceId, reg: Reg) {
        let piece = &mut self.pieces[id];
        piece.reg = reg;
        self.webs[piece.web].last_reg = reg;
        self.used |= reg.into();
        self.occupancy.take(reg, &piece.segments, id);
    }

    /// Takes the register whose heaviest holder is lightest, if that one is lighter than the piece.
    fn try_evict(&mut self, id: PieceId) -> bool {
        let piece = &self.pieces[id];
        let (mut limit, mut best) = (piece.weight, None);
        // Many long pieces that evict one another in turn would take quadratic time.
        let Some(budget) = self.eviction_budget.checked_sub(length(&piece.segments) as usize / LONG_PIECE) else {
            return false;
        };
        self.eviction_budget = budget;
        for reg in self.function.regs[piece.web].allowed.iter() {
            let (mut heaviest, mut count) = (0f32, 0);
            let holders = self.occupancy.holders(reg, &piece.segments, |holder| {
                (heaviest, count) = (heaviest.max(self.pieces[holder].weight), count + 1);
                heaviest < limit && count <= MAX_VICTIMS
            });
            if let Some(holders) = holders {
                (limit, best) = (heaviest, Some((reg, holders)));
            }
        }
        let Some((reg, victims)) = best else { return false };
        for victim in victims {
            let piece = &mut self.pieces[victim];
            (piece.reg, piece.evictions) = (Reg::NONE, piece.evictions.saturating_add(1));
            self.occupancy.release(reg, &piece.segments);
            self.enqueue(victim);
        }
        self.assign(id, reg);
        true
    }
}

fn length(segments: &[Segment]) -> u32 {
    segments.iter().map(|segment| segment.end - segment.start).sum()
}
