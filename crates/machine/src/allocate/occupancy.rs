//! Which real registers are taken at which positions: a bit for each, so that a query costs a word for every 32
//! instructions.

use super::{PieceId, Segment};
use crate::{Reg, RegSet};
use terrace_support::{HashMap, SmallVec};

/// For 64 positions, a word for each register.
type Chunk = [u64; Reg::REAL_COUNT as usize];

pub(super) struct Occupancy {
    taken: Vec<Chunk>,
    /// The part of `taken` that no eviction can free.
    fixed: Vec<Chunk>,
    /// Where the segments of pieces start.
    starts: Vec<Chunk>,
    /// The piece that last had a segment start at a register and position. `starts` says whether it still does.
    owners: HashMap<(Reg, u32), PieceId>,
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

#[inline]
fn clear_in(chunks: &[Chunk], mut among: RegSet, segments: &[Segment]) -> RegSet {
    for (chunk, mask) in segments.iter().flat_map(|&segment| masks(segment)) {
        let words = &chunks[chunk];
        for reg in among.iter() {
            among.0 &= !(u64::from(words[reg.0 as usize % 64] & mask != 0) << reg.0);
        }
        if among.is_empty() {
            break;
        }
    }
    among
}

impl Occupancy {
    pub fn new(positions: usize) -> Self {
        let chunks = || vec![[0; _]; positions / 64 + 1];
        Self { taken: chunks(), fixed: chunks(), starts: chunks(), owners: HashMap::default() }
    }

    /// Those of `among` that nothing holds anywhere in `segments`.
    #[inline]
    pub fn free(&self, among: RegSet, segments: &[Segment]) -> RegSet {
        clear_in(&self.taken, among, segments)
    }

    /// Those of `among` that evictions could free.
    pub fn unfixed(&self, among: RegSet, segments: &[Segment]) -> RegSet {
        clear_in(&self.fixed, among, segments)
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
            masks(segment).for_each(|(chunk, mask)| self.taken[chunk][reg.0 as usize] |= mask);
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

    /// The pieces that hold `reg`, which must not be fixed, in `segments`; `None` as soon as `accept` refuses one.
    pub fn holders(
        &self,
        reg: Reg,
        segments: &[Segment],
        mut accept: impl FnMut(PieceId) -> bool,
    ) -> Option<SmallVec<[PieceId; 8]>> {
        let column = reg.0 as usize;
        let mut holders = SmallVec::new();
        let mut note = |start: u32| {
            let owner = self.owners[&(reg, start)];
            (holders.contains(&owner)
                || accept(owner) && {
                    holders.push(owner);
                    true
                })
            .then_some(())
        };
        for &segment in segments {
            let (mut chunk, bit) = (segment.start as usize / 64, segment.start % 64);
            if self.taken[chunk][column] >> bit & 1 != 0 {
                let mut earlier = self.starts[chunk][column] & u64::MAX >> (63 - bit);
                while earlier == 0 {
                    chunk -= 1;
                    earlier = self.starts[chunk][column];
                }
                note(chunk as u32 * 64 + earlier.ilog2())?;
            }
            for (chunk, mask) in masks(segment) {
                let mut starts = self.starts[chunk][column] & mask;
                while starts != 0 {
                    note(chunk as u32 * 64 + starts.trailing_zeros())?;
                    starts &= starts - 1;
                }
            }
        }
        Some(holders)
    }
}
