//! Splits a piece around the region where keeping it in one register pays best.
//!
//! The piece is cut into parts, by block and around calls. For a candidate register, each part is in or out: a part
//! where the register is taken is out, one with uses gains by being in, and each link between an in and an out part
//! costs a move. Parts settle by following the weighted vote of their neighbours, which comes close to the minimum cut.

use super::*;

/// How many registers are tried in full.
const CANDIDATES: usize = 3;
/// How often each part may reconsider, on average.
const ROUNDS: usize = 8;

struct Part {
    segment: Segment,
    free: RegSet,
    gain: f32,
    frequency: f32,
}

/// Buffers that every search shares.
#[derive(Default)]
pub(super) struct Scratch {
    parts: Vec<Part>,
    links: Vec<(u32, (u32, f32))>,
    /// The part that reaches the end of each block. An entry may be left from an earlier search.
    last_part: IdVec<MBlock, u32>,
}

impl<R: Rules> Allocator<'_, R> {
    /// Returns false, and leaves the piece as it is, if no region gains anything.
    pub(super) fn split_around_region(&mut self, id: PieceId, remainder_stage: Stage) -> bool {
        if self.region_budget == 0 || self.pieces[id].uses.is_empty() {
            return false;
        }
        let mut scratch = std::mem::take(&mut self.regions);
        self.cut_into_parts(id, &mut scratch);
        let best = self.best_region(id, &scratch);
        self.region_budget = self.region_budget.saturating_sub(scratch.parts.len() + scratch.links.len() / 4);
        if let Some((reg, votes)) = &best {
            let parts = scratch.parts.iter().zip(votes).map(|(part, &vote)| (part.segment, vote > 0));
            let [inside, outside] = self.divide(id, parts, [Stage::Region, remainder_stage]);
            inside.into_iter().for_each(|inside| self.assign(inside, *reg));
            // The rest is not worth a register as a whole: the region would have taken it in.
            outside.into_iter().for_each(|outside| self.split(outside));
        }
        self.regions = scratch;
        best.is_some()
    }

    fn cut_into_parts(&self, id: PieceId, scratch: &mut Scratch) {
        let piece = &self.pieces[id];
        let reg = self.function.regs[piece.web];
        let mut uses = self.uses_in(&piece.uses).iter().peekable();
        let Scratch { parts, links, last_part } = scratch;
        parts.clear();
        links.clear();
        last_part.raw.resize(self.function.blocks.len(), 0);
        // A value that is written once leaves its register for free, so only half of the crossings cost anything.
        let writes = self.uses_in(&piece.uses).iter().filter(|each| each.role.writes()).count();
        let crossing = if reg.recipe != Recipe::NONE || writes <= 1 { 0.5 } else { 1.0 };
        let mut link = |first: usize, second: usize, frequency: f32| {
            links.push((first as u32, (second as u32, frequency * crossing)));
            links.push((second as u32, (first as u32, frequency * crossing)));
        };

        for (block, whole) in self.by_block(&piece.segments) {
            let frequency = self.function.blocks[block].frequency;
            let free = self.occupancy.free(reg.allowed, &[whole]);
            let calls = if free == reg.allowed { None } else { self.calls_across(whole) };
            let (first_call, last_call) =
                calls.map_or((whole.end, whole.end), |(first, last)| (2 * first.0, 2 * last.0 + 2));
            for (start, end) in [(whole.start, first_call), (first_call, last_call), (last_call, whole.end)] {
                if start >= end {
                    continue;
                }
                let segment = Segment { start, end };
                let own = std::iter::from_fn(|| uses.next_if(|each| each.span().start < end));
                // Uses in one part can share a load, so those after the first gain less.
                let gain = own.map(Use::cost).reduce(|sum, cost| sum + cost / 2.0).unwrap_or(0.0);
                if start > whole.start {
                    link(parts.len() - 1, parts.len(), frequency);
                }
                let free = if segment == whole { free } else { self.occupancy.free(reg.allowed, &[segment]) };
                parts.push(Part { segment, free, gain, frequency });
            }
            last_part[block] = parts.len() as u32 - 1;
        }

        for (index, part) in parts.iter().enumerate() {
            let block = self.block_at(part.segment.start);
            if part.segment.start != self.span_of(block).start {
                continue;
            }
            for edge in self.incoming.of(block.0 as usize).iter().map(|&edge| &self.function.edges[edge]) {
                let from = last_part[edge.from] as usize;
                if from != index && parts.get(from).is_some_and(|from| from.segment.end == self.span_of(edge.from).end)
                {
                    link(from, index, edge.frequency);
                }
            }
        }
    }

    /// The best register, and a positive vote for each part in its region.
    fn best_region(&self, id: PieceId, scratch: &Scratch) -> Option<(Reg, Vec<i8>)> {
        let parts = &scratch.parts;
        let useful = parts.iter().filter(|part| part.gain > 0.0).fold(RegSet::EMPTY, |all, part| all | part.free);
        if useful.is_empty() {
            return None;
        }
        let mut losses = [0f32; Reg::REAL_COUNT as usize];
        for part in parts {
            (useful - part.free).iter().for_each(|reg| losses[reg.0 as usize] += part.gain + part.frequency / 4.0);
        }
        let unsaved = self.rules.callee_saved() - self.used;
        let preferred = self.choose(self.pieces[id].web, useful);
        let mut candidates: SmallVec<[Reg; 16]> = useful.iter().collect();
        candidates.sort_by_key(|&reg| (losses[reg.0 as usize].to_bits(), Some(reg) != preferred));
        // Registers with the same loss are nearly always taken in the same places.
        candidates.dedup_by_key(|reg| losses[reg.0 as usize].to_bits());

        let links = Lists::group(parts.len(), &scratch.links);
        let (mut best, mut best_gain) = (None, 0.0);
        for &reg in candidates.iter().take(CANDIDATES) {
            let votes = settle(parts, &links, reg);
            let inside = (0..parts.len()).filter(|&part| votes[part] > 0);
            let crossings = |part| links.of(part).iter().filter(|link| votes[link.0 as usize] <= 0).map(|link| link.1);
            let gain: f32 = inside.map(|part| parts[part].gain - crossings(part).sum::<f32>()).sum();
            let gain = gain - if unsaved.contains(reg) { 1.0 } else { 0.0 };
            if gain > best_gain {
                (best, best_gain) = (Some((reg, votes)), gain);
            }
        }
        best
    }
}

/// Each part's vote for holding `reg`: 1, -1, or 0 where no neighbour has an opinion.
fn settle(parts: &[Part], links: &Lists<(u32, f32)>, reg: Reg) -> Vec<i8> {
    let is_free = |part: usize| parts[part].free.contains(reg);
    let first_vote = |part: usize| if is_free(part) { i8::from(parts[part].gain > 0.0) } else { -1 };
    let mut votes: Vec<i8> = (0..parts.len()).map(first_vote).collect();
    let mut waiting: Vec<bool> = (0..parts.len()).map(is_free).collect();
    // Sweeps go forwards and backwards in turn, so that an opinion crosses a chain of parts in one of them.
    for round in 0..ROUNDS {
        let mut changed = false;
        for step in 0..parts.len() {
            let part = if round % 2 == 0 { step } else { parts.len() - 1 - step };
            if !std::mem::take(&mut waiting[part]) {
                continue;
            }
            let pull: f32 =
                links.of(part).iter().map(|&(other, weight)| f32::from(votes[other as usize]) * weight).sum();
            let (total, margin) = (parts[part].gain + pull, parts[part].frequency / 1024.0);
            let vote = i8::from(total > margin) - i8::from(total < -margin);
            if std::mem::replace(&mut votes[part], vote) != vote {
                changed = true;
                links.of(part).iter().for_each(|link| waiting[link.0 as usize] = is_free(link.0 as usize));
            }
        }
        if !changed {
            break;
        }
    }
    votes
}
