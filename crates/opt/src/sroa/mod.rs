//! Scalar replacement of aggregates: cuts stack slots into pieces, and makes each piece an SSA value.
//!
//! Sound: a slot is touched only if every use of its address is a plain access at a constant offset within it.
//! Cost: one sweep to find the accesses, then work in proportion to those of each slot.
//! Leaves alone: slots that escape or are indexed by a variable. Large parts that are only copied stay in memory.

mod pieces;
mod promote;
mod survey;
mod transfers;

use crate::unit::Unit;
use pieces::Pieces;
use promote::Promoter;
use survey::{Kind, Survey};

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(mut survey) = Survey::new(unit.module, unit.function) else { return false };
    let flow = unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let mut changed = survey.find_accesses(function, &flow);
    let mut promoter = Promoter::new(module, &flow);
    let (mut accesses, mut pieces) = (Vec::new(), Pieces::default());

    // A slot that is only copied takes its shape from the other side of the copy, so it waits for that.
    let mut waiting: Vec<u32> =
        (0..survey.slots.len() as u32).rev().filter(|&slot| survey.slots[slot as usize].is_separable).collect();
    waiting.sort_by_key(|&slot| survey.slots[slot as usize].has_values);
    while let Some(slot) = waiting.pop() {
        if !std::mem::take(&mut survey.slots[slot as usize].is_separable) {
            continue;
        }
        survey.accesses_of(function, &flow, slot, &mut accesses);
        if !pieces.choose(module, function, &survey.slots[slot as usize], &accesses) {
            continue;
        }
        if accesses.iter().any(|access| matches!(access.kind, Kind::CopyFrom | Kind::CopyTo | Kind::Fill)) {
            transfers::expand(function, &mut survey, slot, &pieces, &accesses, &mut waiting);
            survey.accesses_of(function, &flow, slot, &mut accesses);
        }
        promoter.promote(function, &survey.slots[slot as usize], &pieces, &accesses);
        survey.delete_slot(function, slot);
        changed = true;
    }
    if changed && function.has_records() {
        survey.drop_stale_declarations(function);
    }
    changed
}
