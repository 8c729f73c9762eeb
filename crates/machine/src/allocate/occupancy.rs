//! Which real registers are taken at which positions: a bit for each, so that a query costs a word for every 32
//! instructions.

use super::{PieceId, Segment};
use crate::{Reg, RegSet};
use std::cell::Cell;
use terrace_support::{HashMap, SmallVec};

const SAMPLES: usize = 8;

/// For 64 positions, a word for each register.
type Chunk = [u64; Reg::REAL_COUNT as usize];

pub(super) struct Occupancy {
    taken: Vec<Chunk>,
    /// The part of `taken` that no eviction can free.
    fixed: Vec<Chunk>,
    /// Where the segments of pieces start.
    starts: Vec<Chunk>,
    /// The piece that holds each register at the first position of each chunk, if any does.
    first_owners: Vec<[PieceId; Reg::REAL_COUNT as usize]>,
    /// The piece that last had a segment start at a register and position. `starts` says whether it still does.
    owners: HashMap<(Reg, u32), PieceId>,
    /// For each register, the chunk in which a long scan last found it taken.
    conflicts: [Cell<u32>; Reg::REAL_COUNT as usize],
}

/// The chunks that `segment` touches, each with the mask of its positions there.
#[inline]
fn masks(segment: Segment) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (segment.start as usize / 64, (segment.end as usize - 1) / 64);
    (first..last + 1).map(move |chunk| {
        let low = if chunk == first { u64::MAX << (segment.start % 64) } else { u64::MAX };
        let high = if chunk == last { u64::MAX >> (63 - (segment.end - 1) % 64) } else { u64::MAX };
        (chunk, low & high)
    })
}

impl Occupancy {
    pub fn new(positions: usize) -> Self {
        let chunks = || vec![[0; _]; positions / 64 + 1];
        let first_owners = vec![[PieceId::NONE; _]; positions / 64 + 1];
        let conflicts = [const { Cell::new(0) }; _];
        Self { first_owners, conflicts, taken: chunks(), fixed: chunks(), starts: chunks(), owners: HashMap::default() }
    }

    /// Those of `among` that nothing holds anywhere in `segments`.
    #[inline]
    pub fn free(&self, among: RegSet, segments: &[Segment]) -> RegSet {
        let chunks = |segment: &Segment| (segment.end - segment.start) as usize / 64;
        if segments.iter().take(SAMPLES).any(|segment| chunks(segment) > 4 * SAMPLES) {
            return self.free_in_long(among, segments);
        }
        self.free_in(among, segments.iter().flat_map(|&segment| masks(segment)))
    }

    /// Looks first where conflicts were before, and at samples from all over, lest each be found only by a long scan.
    fn free_in_long(&self, mut among: RegSet, segments: &[Segment]) -> RegSet {
        for &Segment { start, end } in segments {
            let earlier = among.iter().map(|reg| self.conflicts[reg.0 as usize].get() * 64 + 63);
            let samples =
                (0..=SAMPLES).rev().map(|index| start + ((end - 1 - start) as usize * index / SAMPLES) as u32);
            let windows = earlier
                .chain(samples)
                .map(|at| Segment { start: at.saturating_sub(64).max(start), end: end.min(at + 1) })
                .filter(|window| window.start < window.end);
            among = self.free_in(among, windows.flat_map(masks));
        }
        for (chunk, mask) in segments.iter().flat_map(|&segment| masks(segment)) {
            if among.is_empty() {
                break;
            }
            let free = self.free_in(among, std::iter::once((chunk, mask)));
            (among - free).iter().for_each(|reg| self.conflicts[reg.0 as usize].set(chunk as u32));
            among = free;
        }
        among
    }

    #[inline]
    fn free_in(&self, mut among: RegSet, mut chunks: impl Iterator<Item = (usize, u64)>) -> RegSet {
        while !among.is_empty()
            && let Some((chunk, mask)) = chunks.next()
        {
            let words = &self.taken[chunk];
            let taken =
                among.iter().fold(0, |taken, reg| taken | u64::from(words[reg.0 as usize % 64] & mask != 0) << reg.0);
            among.0 &= !taken;
        }
        among
    }

    /// Takes `regs` for good.
    #[inline]
    pub fn fix(&mut self, regs: RegSet, segment: Segment) {
        masks(segment).for_each(|(chunk, mask)| self.fix_mask(regs, chunk, mask));
    }

    /// Takes `regs` for good at the positions `64 * chunk + bit`, for each bit of `mask`.
    #[inline]
    pub fn fix_mask(&mut self, regs: RegSet, chunk: usize, mask: u64) {
        for reg in regs.iter() {
            self.taken[chunk][reg.0 as usize] |= mask;
            self.fixed[chunk][reg.0 as usize] |= mask;
        }
    }

    #[inline]
    pub fn take(&mut self, reg: Reg, segments: &[Segment], owner: PieceId) {
        for &segment in segments {
            for (chunk, mask) in masks(segment) {
                self.taken[chunk][reg.0 as usize] |= mask;
                if mask & 1 != 0 {
                    self.first_owners[chunk][reg.0 as usize] = owner;
                }
            }
            self.starts[segment.start as usize / 64][reg.0 as usize] |= 1 << (segment.start % 64);
            self.owners.insert((reg, segment.start), owner);
        }
    }

    pub fn release(&mut self, reg: Reg, segments: &[Segment]) {
        for (chunk, mask) in segments.iter().flat_map(|&segment| masks(segment)) {
            self.taken[chunk][reg.0 as usize] &= !mask;
            self.starts[chunk][reg.0 as usize] &= !mask;
        }
    }

    /// The pieces that hold `reg` in `segments`; `None` as soon as it is fixed there, or `accept` refuses one.
    pub fn holders(
        &self,
        reg: Reg,
        segments: &[Segment],
        mut accept: impl FnMut(PieceId) -> bool,
    ) -> Option<SmallVec<[PieceId; 8]>> {
        let (column, mut holders) = (reg.0 as usize, SmallVec::new());
        for (chunk, mask) in segments.iter().flat_map(|&segment| masks(segment)) {
            if self.fixed[chunk][column] & mask != 0 {
                return None;
            }
            let (mut taken, starts) = (self.taken[chunk][column] & mask, self.starts[chunk][column]);
            while taken != 0 {
                let up_to_here = taken ^ (taken - 1);
                let owner = match (starts & up_to_here).checked_ilog2() {
                    Some(start) => self.owners[&(reg, chunk as u32 * 64 + start)],
                    None => self.first_owners[chunk][column],
                };
                if !holders.contains(&owner) {
                    holders.push(accept(owner).then_some(owner)?);
                }
                // On to the next segment that starts.
                let later = starts & !up_to_here;
                taken &= later | later.wrapping_neg();
            }
        }
        Some(holders)
    }
}
