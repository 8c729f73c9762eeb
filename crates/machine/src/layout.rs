//! Orders the blocks so that the likeliest edges fall through, and replaces jumps to short blocks by copies of them.

use crate::tail_merge::{has_code, merge_tails};
use crate::*;
use std::cmp::Reverse;
use terrace_support::IdVec;
use terrace_support::graph::Cfg;

/// The longest block that ends in an indirect jump and is copied into its predecessors. Each copy gets its own entry in
/// the branch predictor, which is what an interpreter's dispatch needs.
const MAX_DISPATCH_STEPS: usize = 16;
/// The longest block that ends in a branch and is copied to save a jump.
const MAX_COPIED_STEPS: usize = 3;
/// Blocks that run less often than this, for each call, go to the end.
const COLD: f32 = 0.01;

/// Decides where the frame is built and fills `code.order`. `framed` tells the locations that need the frame, and is
/// `None` if the whole function has one. Without `optimize`, the blocks stay in their order.
pub fn lay_out(function: &MachineFunction, code: &mut Code, framed: Option<impl Fn(Place) -> bool>, optimize: bool) {
    if optimize {
        skip_empty_blocks(function, code);
    }
    match framed {
        Some(framed) => crate::shrink_wrap::place_frame(function, code, framed),
        None => code.blocks[MBlock(0)].has_prologue = true,
    }
    if !optimize {
        code.order = code.blocks.ids().collect();
        return;
    }
    merge_tails(function, code, Cfg::new(&*code).order());
    skip_empty_blocks(function, code);
    for block in code.blocks.ids() {
        let is_dispatch = |target: &CodeBlock| target.exit == Exit::Done && !target.successors.is_empty();
        copy_successor(function, code, block, MAX_DISPATCH_STEPS, is_dispatch);
    }
    code.order = chain_blocks(code);
    for index in 0..code.order.len() {
        let (block, next) = (code.order[index], code.order.get(index + 1).copied());
        let CodeBlock { frequency, successors, .. } = &code.blocks[block];
        if *frequency >= 0.5 && successors.first().is_some_and(|edge| Some(edge.0) != next) {
            // The copy's branch saves a jump only if it can fall through, or mostly is taken.
            let pays = |target: &CodeBlock| matches!(target.exit, Exit::Branch { .. });
            copy_successor(function, code, block, MAX_COPIED_STEPS, pays);
        }
    }
}

/// Points each edge past the blocks that only jump.
fn skip_empty_blocks(function: &MachineFunction, code: &mut Code) {
    let mut targets: IdVec<MBlock, MBlock> = code.blocks.ids().collect();
    // Later blocks go first, so a chain of forward jumps collapses in one sweep, and no cycle can form.
    for block in code.blocks.ids().rev() {
        let data = &code.blocks[block];
        if data.exit == Exit::Jump
            && !data.has_prologue
            && !code.steps_of(block).iter().any(|step| has_code(function, step))
        {
            targets[block] = targets[data.successors[0].0];
        }
    }
    for data in &mut code.blocks.raw {
        data.successors.iter_mut().for_each(|edge| edge.0 = targets[edge.0]);
    }
}

/// If `block` jumps to a short block that `accept`s, appends a copy of that one to it.
fn copy_successor(
    function: &MachineFunction,
    code: &mut Code,
    block: MBlock,
    limit: usize,
    accept: fn(&CodeBlock) -> bool,
) {
    let data = &code.blocks[block];
    let (Exit::Jump, &[(target, frequency)]) = (data.exit, &data.successors[..]) else { return };
    let copied = &code.blocks[target];
    let is_unique =
        |step: &Step| matches!(*step, Step::Inst(inst) if function.insts[inst].traits.contains(Traits::UNIQUE));
    let steps = code.steps_of(target);
    if !accept(copied)
        || copied.has_prologue
        || steps.len() > 4 * limit
        || steps.iter().filter(|step| has_code(function, step)).count() > limit
        || steps.iter().any(is_unique)
    {
        return;
    }
    let (exit, share) = (copied.exit, (frequency / copied.frequency).min(1.0));
    // A jump through a table names its targets by the block that it came from, so the copy needs no list of its own.
    let successors = match exit {
        Exit::Done => [(target, 0.0)].into_iter().collect(),
        _ => copied.successors.iter().map(|&(to, frequency)| (to, frequency * share)).collect(),
    };
    let first = code.steps.len() as u32;
    for source in [block, target] {
        for step in code.blocks[source].steps.clone() {
            let origin = code.origin_of(step);
            code.origins.push(origin);
            code.steps.push(code.steps[step as usize]);
        }
    }
    let end = code.steps.len() as u32;
    let data = &mut code.blocks[block];
    (data.steps, data.exit, data.successors) = (first..end, exit, successors);
}

/// Joins blocks into chains along their most frequent edges, and orders the chains: hot ones as they came, then cold.
fn chain_blocks(code: &Code) -> Vec<MBlock> {
    let cfg = Cfg::new(code);
    let mut edges = Vec::new();
    for &block in cfg.order() {
        let data = &code.blocks[block];
        let candidates = match data.exit {
            Exit::Jump => 1,
            Exit::Branch { .. } => 2,
            Exit::Done => 0,
        };
        for &(to, frequency) in &data.successors[..candidates] {
            let is_backward = cfg.position(to) <= cfg.position(block);
            let weight = match (data.exit, is_backward) {
                // A loop that tests at its end already has its one taken branch in the right place.
                (Exit::Branch { .. }, true) => continue,
                // Falling through removes a jump altogether, but only changes a branch's direction.
                (Exit::Jump, _) => frequency * 1.05,
                _ => frequency,
            };
            if frequency >= COLD || code.blocks[to].frequency < 4.0 * COLD {
                edges.push((Reverse(weight.to_bits()), cfg.position(block), cfg.position(to)));
            }
        }
    }
    edges.sort_unstable();

    let mut next = IdVec::filled(MBlock::NONE, code.blocks.len());
    let mut has_previous = IdVec::filled(false, code.blocks.len());
    // For the first or last block of a chain, the block at its other end.
    let mut other_end: IdVec<MBlock, MBlock> = code.blocks.ids().collect();
    for (_, from, to) in edges {
        let (from, to) = (cfg.order()[from as usize], cfg.order()[to as usize]);
        if next[from] == MBlock::NONE && !has_previous[to] && other_end[from] != to {
            (next[from], has_previous[to]) = (to, true);
            let (head, tail) = (other_end[from], other_end[to]);
            (other_end[head], other_end[tail]) = (tail, head);
        }
    }

    let chain = |head: MBlock| std::iter::successors(Some(head), |&block| next[block].some());
    let mut heads: Vec<_> = cfg.order().iter().copied().filter(|&block| !has_previous[block]).collect();
    // A block for an edge's moves belongs where the edge starts.
    let original_place =
        |block: MBlock| cfg.predecessors(block).iter().fold(block, |place, &from| place.min(MBlock(from.0 + 1)));
    heads.sort_by_cached_key(|&head| {
        let is_cold = chain(head).all(|block| code.blocks[block].frequency < COLD);
        let place =
            if cfg.successors(head).len() == 1 && cfg.successors(head)[0] < head { original_place(head) } else { head };
        (head != MBlock(0), is_cold, place)
    });
    heads.into_iter().flat_map(chain).collect()
}
