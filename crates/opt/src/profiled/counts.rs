//! How often each block and edge has run, as far as the weights still tell.

use crate::unit::{Flow, Unit};
use std::rc::Rc;
use std::sync::Arc;
use terrace_analysis::{BlockFrequencies, Shape, entry_count};
use terrace_ir::*;
use terrace_profile::Heat;

/// A block that is newer than this has a count of 0.
pub struct Counts {
    heat: Arc<Heat>,
    flow: Rc<Flow>,
    frequencies: BlockFrequencies,
    entries: f32,
}

impl Counts {
    /// `None` unless a profile has seen the function run.
    pub fn of(unit: &mut Unit<'_>) -> Option<Self> {
        let super::Guidance::Known(heat) = unit.guidance.clone() else { return None };
        let entries = entry_count(unit.module, unit.function).filter(|&count| count > 0)? as f32;
        let flow = unit.flow();
        let frequencies = BlockFrequencies::new(unit.module, unit.function, &flow.cfg, flow.loops());
        Some(Self { heat, flow, frequencies, entries })
    }

    pub fn of_block(&self, block: Block) -> f32 {
        self.entries * self.frequencies.frequency(block)
    }

    pub fn of_edge(&self, from: Block, to: Block) -> f32 {
        let ways = self.flow.cfg.successors(from).iter().zip(self.frequencies.probabilities(from));
        self.of_block(from) * ways.filter(|way| *way.0 == to).map(|way| way.1).sum::<f32>()
    }

    pub fn is_hot(&self, block: Block) -> bool {
        self.heat.is_hot(self.of_block(block).round() as u64)
    }

    pub fn is_cold(&self, block: Block) -> bool {
        self.heat.is_cold(self.of_block(block).round() as u64)
    }

    pub fn has_hot_block(&self) -> bool {
        self.flow.cfg.order().iter().any(|&block| self.is_hot(block))
    }

    /// Weighs the branches of a new loop that does `width` iterations of `shape` in each round: `guard` enters it, and
    /// `again` repeats it. The old loop is left with the remainder.
    pub fn weigh_rounds(
        &self,
        module: &Module,
        function: &mut Function,
        shape: &Shape<'_>,
        [guard, again]: [Inst; 2],
        width: u32,
    ) {
        /// The share of entries that are taken to be too short for a round.
        const SHORT: f32 = 0.05;
        let (entries, trips) = (self.of_block(shape.preheader).max(32.0), self.trips(shape));
        let weights = |ratio: f32| [(entries * ratio).ceil() as u64, entries as u64];
        function.set_branch_weights(module, guard, &[entries as u64, (entries * SHORT) as u64]);
        function.set_branch_weights(module, again, &weights((trips / width as f32 - 1.0).max(0.5)));
        let Some(test) = shape.latch.map(|latch| function.terminator(latch)) else { return };
        let mut remainder = weights((width as f32).min(trips) / 2.0);
        if function.operand(test, 1) != shape.header.into() {
            remainder.reverse();
        }
        function.set_branch_weights(module, test, &remainder);
    }

    /// How often the header runs for each entry, on average.
    pub fn trips(&self, shape: &Shape<'_>) -> f32 {
        self.of_block(shape.header) / self.of_block(shape.preheader)
    }
}
