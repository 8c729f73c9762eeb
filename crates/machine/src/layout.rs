//! Orders the blocks so that the likeliest edges fall through, and replaces jumps to short blocks by copies of them.

use crate::tail_merge::{has_code, merge_tails};
use crate::*;
use std::cmp::Reverse;
use std::ops::Range;
use terrace_support::graph::Cfg;
use terrace_support::{IdVec, SmallVec};

/// The longest block that ends in an indirect jump and is copied into its predecessors. Each copy gets its own entry in
/// the branch predictor, which is what an interpreter's dispatch needs.
const MAX_DISPATCH_STEPS: usize = 16;
/// The longest block that ends in a branch and is copied to save a jump.
const MAX_COPIED_STEPS: usize = 3;
/// With a profile: the most steps and blocks that are copied to save one taken branch, and how often that must run, for
/// each run of the function's busiest block.
const MAX_TRACE: (usize, usize) = (24, 4);
const MIN_TRACE_SHARE: f32 = 0.002;
/// With a profile, a loop as short as a trace is doubled if its header is reached this often by the back edge.
const MIN_DOUBLED_SHARE: f32 = 0.8;
/// With a profile, chains are ordered by frequency, in classes that are this many powers of two apart.
const CLASS_BITS: u32 = 5;
/// With a profile, an edge falls through only if its blocks run at most this many times as often as it does.
const MAX_JOINED_RATIO: f32 = 64.0;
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
        copy_successor(function, code, block, MAX_DISPATCH_STEPS, is_dispatch);
    }
    code.order = chain_blocks(code, function.is_profiled);
    if function.is_profiled && copy_hot_traces(function, code) {
        code.order = chain_blocks(code, true);
    }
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

fn is_dispatch(block: &CodeBlock) -> bool {
    block.exit == Exit::Done && !block.successors.is_empty()
}

/// Lets a copy of a cycle of blocks take every other iteration, which halves the taken branches.
fn double_cycle(code: &mut Code, cycle: &[MBlock]) {
    let first_copy = code.blocks.len() as u32;
    for (index, &block) in cycle.iter().enumerate() {
        let data = &mut code.blocks[block];
        data.frequency /= 2.0;
        data.successors.iter_mut().for_each(|edge| edge.1 /= 2.0);
        let mut copy = CodeBlock { is_shared: false, ..data.clone() };
        let (onward, to) = match cycle.get(index + 1) {
            Some(&next) => (copy.successors.iter_mut().find(|edge| edge.0 == next), first_copy + index as u32 + 1),
            None => (data.successors.iter_mut().find(|edge| edge.0 == cycle[0]), first_copy),
        };
        onward.into_iter().for_each(|edge| edge.0 = MBlock(to));
        copy.steps = append_steps(code, &[copy.steps]);
        code.blocks.push(copy);
    }
}

fn likeliest_way(block: &CodeBlock) -> Option<usize> {
    match block.exit {
        Exit::Jump => Some(0),
        Exit::Branch { .. } => Some(usize::from(block.successors[1].1 > block.successors[0].1)),
        Exit::Done => None,
    }
}

/// Where a hot block's likeliest way out does not fall through, and soon leads to another taken jump, gives the block its
/// own copy of that stretch. If the stretch is the block's own loop, doubles that. Returns whether there was any.
fn copy_hot_traces(function: &MachineFunction, code: &mut Code) -> bool {
    let (order, blocks) = (code.order.clone(), code.blocks.len());
    let mut next = IdVec::filled(MBlock::NONE, blocks);
    order.windows(2).for_each(|pair| next[pair[0]] = pair[1]);
    let least = MIN_TRACE_SHARE * order.iter().map(|&block| code.blocks[block].frequency).fold(0.0, f32::max);
    let original = code.blocks.clone();
    for &start in &order {
        let Some(way) = likeliest_way(&original[start]) else { continue };
        let (first, frequency) = original[start].successors[way];
        // The training may well have missed some of an interpreter's instructions.
        if first == next[start] || frequency < least && !is_dispatch(&original[first]) {
            continue;
        }
        let Some(trace) = trace_from(function, code, &original, &next, [start, first]) else { continue };
        if trace.contains(&start) {
            if trace.last() == Some(&start) && frequency >= MIN_DOUBLED_SHARE * original[first].frequency {
                double_cycle(code, &trace);
            }
            continue;
        }
        let (mut from, mut way) = (start, way);
        for block in trace {
            let frequency = code.blocks[from].successors[way].1;
            let steps = original[block].steps.clone();
            let mut copy = CodeBlock {
                steps: append_steps(code, &[steps]),
                frequency,
                is_shared: false,
                ..original[block].clone()
            };
            copy.successors = successors_of_copy(block, &original[block], frequency);
            let rest = &mut code.blocks[block];
            let kept = (1.0 - frequency / rest.frequency.max(f32::MIN_POSITIVE)).max(MIN_TRACE_SHARE);
            rest.frequency *= kept;
            rest.successors.iter_mut().for_each(|edge| edge.1 *= kept);
            let copy = code.blocks.push(copy);
            code.blocks[from].successors[way].0 = copy;
            (from, way) = (copy, likeliest_way(&original[block]).unwrap_or(0));
        }
    }
    code.blocks.len() > blocks
}

/// The blocks that fall through from `first` on their likeliest ways, up to one that jumps, if they are few and short.
/// `start` is the block that jumps to `first`.
fn trace_from(
    function: &MachineFunction,
    code: &Code,
    blocks: &IdVec<MBlock, CodeBlock>,
    next: &IdVec<MBlock, MBlock>,
    [start, first]: [MBlock; 2],
) -> Option<Vec<MBlock>> {
    let (mut trace, mut room, mut block) = (Vec::new(), MAX_TRACE.0, first);
    while trace.len() < MAX_TRACE.1 {
        room = room.checked_sub(size_of_copy(function, code, block, room)? + 1)?;
        // A call's landing pad is found by its block.
        if blocks[block].exit == Exit::Jump && blocks[block].successors.len() > 1 {
            return None;
        }
        trace.push(block);
        match likeliest_way(&blocks[block]).map(|way| blocks[block].successors[way].0) {
            Some(following) if following == next[block] => block = following,
            // A copy of a whole loop would only peel it.
            Some(following) if trace.contains(&following) && (block != start || following != first) => return None,
            _ => return Some(trace),
        }
    }
    None
}

/// How many of the block's steps have code, if that is at most `limit` and the block may be copied.
fn size_of_copy(function: &MachineFunction, code: &Code, block: MBlock, limit: usize) -> Option<usize> {
    let is_unique =
        |step: &Step| matches!(*step, Step::Inst(inst) if function.insts[inst].traits.contains(Traits::UNIQUE));
    let steps = code.steps_of(block);
    if code.blocks[block].has_prologue || steps.len() > 4 * limit || steps.iter().any(is_unique) {
        return None;
    }
    Some(steps.iter().filter(|step| has_code(function, step)).count()).filter(|&size| size <= limit)
}

fn successors_of_copy(id: MBlock, copied: &CodeBlock, frequency: f32) -> SmallVec<[(MBlock, f32); 2]> {
    let share = (frequency / copied.frequency).min(1.0);
    match copied.exit {
        // A jump through a table names its targets by the block that it came from, so the copy needs no list of its own.
        Exit::Done if !copied.successors.is_empty() => [(id, 0.0)].into_iter().collect(),
        _ => copied.successors.iter().map(|&(to, frequency)| (to, frequency * share)).collect(),
    }
}

fn append_steps(code: &mut Code, ranges: &[Range<u32>]) -> Range<u32> {
    let first = code.steps.len() as u32;
    for step in ranges.iter().cloned().flatten() {
        let origin = code.origin_of(step);
        code.origins.push(origin);
        code.steps.push(code.steps[step as usize]);
    }
    first..code.steps.len() as u32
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
    if !accept(copied) || size_of_copy(function, code, target, limit).is_none() {
        return;
    }
    let (exit, successors) = (copied.exit, successors_of_copy(target, copied, frequency));
    let steps = append_steps(code, &[block, target].map(|source| code.blocks[source].steps.clone()));
    let data = &mut code.blocks[block];
    (data.steps, data.exit, data.successors) = (steps, exit, successors);
}

/// Joins blocks into chains along their most frequent edges, and orders the chains: hot ones as they came, then cold.
fn chain_blocks(code: &Code, is_profiled: bool) -> Vec<MBlock> {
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
            // Rare code is not worth its room among the hot, even to save a jump.
            let joins = match is_profiled {
                true => frequency * MAX_JOINED_RATIO >= data.frequency.max(code.blocks[to].frequency),
                false => frequency >= COLD || code.blocks[to].frequency < 4.0 * COLD,
            };
            if joins {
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
    let peak = cfg.order().iter().map(|&block| code.blocks[block].frequency).fold(0.0, f32::max);
    heads.sort_by_cached_key(|&head| {
        let busiest = chain(head).map(|block| code.blocks[block].frequency).fold(0.0, f32::max);
        let class = match is_profiled {
            true => ((peak / busiest) as u128).max(1).ilog2() / CLASS_BITS,
            false => (busiest < COLD).into(),
        };
        let place =
            if cfg.successors(head).len() == 1 && cfg.successors(head)[0] < head { original_place(head) } else { head };
        (head != MBlock(0), class, place)
    });
    heads.into_iter().flat_map(chain).collect()
}
