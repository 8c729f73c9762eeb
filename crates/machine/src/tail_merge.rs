//! Blocks that seldom run, end alike and go to the same place share their ending.
//!
//! Sorted by their steps from the last, blocks with a common ending are neighbours. Each is joined to the one before it,
//! whose ending has by then become a chain of shared blocks.

use crate::*;
use std::hash::{BuildHasher, Hash, Hasher};

/// Only this many steps at the end of a block are compared.
const MAX_ENDING: usize = 24;
/// A block is worth an extra jump if it runs at most this often, for each call or for each run of its successor.
const RARE: f32 = 0.1;

struct Ending {
    /// The successor, if there is one, and whether the block has the frame.
    group: (MBlock, bool),
    /// From the last step backwards: each one's hash, and its index among all steps.
    steps: Vec<(u64, u32)>,
    block: MBlock,
}

pub(crate) fn merge_tails(function: &MachineFunction, code: &mut Code, reachable: &[MBlock]) {
    let mut entries = terrace_support::IdVec::filled(0u32, code.blocks.len());
    let jumps = reachable.iter().map(|&block| &code.blocks[block]).filter(|data| data.exit == Exit::Jump);
    jumps.for_each(|data| entries[data.successors[0].0] += 1);
    let has_siblings = |data: &CodeBlock| match (data.exit, &data.successors[..]) {
        (Exit::Jump, &[(target, _)]) => entries[target] > 1,
        (exit, successors) => exit == Exit::Done && successors.is_empty(),
    };
    let candidates = reachable.iter().copied().filter(|&block| block != MBlock(0) && has_siblings(&code.blocks[block]));
    let mut endings: Vec<Ending> = candidates.map(|block| ending_of(function, code, block)).collect();
    let hashes = |ending: &Ending| ending.steps.iter().map(|step| step.0).collect::<Vec<_>>();
    endings.sort_by_cached_key(|ending| (ending.group, hashes(ending)));

    // The blocks that hold the previous ending, from its last step on: each with how many steps it and those after it have.
    let mut chain: Vec<(usize, MBlock)> = Vec::new();
    for (index, ending) in endings.iter().enumerate() {
        let previous =
            index.checked_sub(1).map(|index| &endings[index]).filter(|previous| previous.group == ending.group);
        let is_same = |(a, b): &(&(u64, u32), &(u64, u32))| {
            a.0 == b.0 && are_alike(function, code.steps[a.1 as usize], code.steps[b.1 as usize])
        };
        let common =
            previous.map_or(0, |previous| previous.steps.iter().zip(&ending.steps).take_while(is_same).count());
        let (data, length) = (&code.blocks[ending.block], ending.steps.len());
        let is_whole = common == length && !data.has_prologue && !has_code_before(function, code, ending);
        let scale = data.successors.first().map_or(1.0, |edge| code.blocks[edge.0].frequency.max(1.0));
        if common == 0 || common == 1 && !is_whole || data.frequency > RARE * scale {
            chain = vec![(usize::MAX, ending.block)];
            continue;
        }
        let holder = chain.iter().position(|link| link.0 >= common).expect("the last link holds the rest");
        let (holds, mut shared) = chain[holder];
        if holds != common {
            let after: usize = holder.checked_sub(1).map_or(0, |link| chain[link].0);
            let own =
                code.blocks[shared].steps.clone().rev().filter(|&step| has_code(function, &code.steps[step as usize]));
            let start = own.into_iter().nth(common - after - 1).expect("the holder has the common steps");
            let tail = CodeBlock {
                steps: start..code.blocks[shared].steps.end,
                has_prologue: false,
                ..code.blocks[shared].clone()
            };
            let tail = code.blocks.push(tail);
            jump_instead(code, shared, start, tail);
            shared = tail;
        }
        chain.truncate(holder);
        chain.extend([(common, shared), (usize::MAX, ending.block)]);
        jump_instead(code, ending.block, ending.steps[common - 1].1, shared);
        let added = code.blocks[ending.block].frequency;
        for &(_, block) in &chain[..=holder] {
            let data = &mut code.blocks[block];
            data.frequency += added;
            data.successors.iter_mut().for_each(|edge| edge.1 += added);
        }
    }
}

/// Ends `block` before the step `end`, with a jump.
fn jump_instead(code: &mut Code, block: MBlock, end: u32, target: MBlock) {
    code.blocks[target].is_shared = true;
    let data = &mut code.blocks[block];
    (data.steps.end, data.exit, data.successors) = (end, Exit::Jump, [(target, data.frequency)].into_iter().collect());
}

pub(crate) fn has_code(function: &MachineFunction, step: &Step) -> bool {
    !matches!(*step, Step::Inst(inst) if function.insts[inst].opcode >= opcodes::FIRST_SHARED)
}

fn has_code_before(function: &MachineFunction, code: &Code, ending: &Ending) -> bool {
    let before = code.blocks[ending.block].steps.start..ending.steps.last().map_or(0, |step| step.1);
    before.into_iter().any(|step| has_code(function, &code.steps[step as usize]))
}

/// An ending starts after the last instruction that reads the flags, since they never live across a jump.
fn ending_of(function: &MachineFunction, code: &Code, block: MBlock) -> Ending {
    let data = &code.blocks[block];
    let hash = |step: Step| {
        let mut state = terrace_support::HashSet::<()>::default().hasher().build_hasher();
        match step {
            Step::Move(action) => (action.from, action.to).hash(&mut state),
            Step::Inst(inst) => (function.insts[inst].opcode, function.operands_of(inst)).hash(&mut state),
        }
        state.finish()
    };
    let is_shareable = |step: &Step| !matches!(*step, Step::Inst(inst) if function.insts[inst].traits.intersects(Traits::UNIQUE | Traits::READS_FLAGS));
    let steps = data
        .steps
        .clone()
        .rev()
        .map(|index| (code.steps[index as usize], index))
        .filter(|step| has_code(function, &step.0));
    let steps = steps
        .take(MAX_ENDING)
        .take_while(|step| is_shareable(&step.0))
        .map(|(step, index)| (hash(step), index))
        .collect();
    Ending { group: (data.successors.first().map_or(MBlock::NONE, |edge| edge.0), data.has_frame), steps, block }
}

fn are_alike(function: &MachineFunction, first: Step, second: Step) -> bool {
    match (first, second) {
        (Step::Move(first), Step::Move(second)) => first == second,
        (Step::Inst(first), Step::Inst(second)) => {
            let kind = |inst| (function.insts[inst].opcode, function.insts[inst].variant, function.insts[inst].traits);
            kind(first) == kind(second) && function.operands_of(first) == function.operands_of(second)
        }
        _ => false,
    }
}
