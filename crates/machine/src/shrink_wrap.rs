//! Finds the blocks that can run before the frame is built, so that a quick path pays for no prologue.

use crate::*;
use terrace_support::IdVec;
use terrace_support::graph::Cfg;

/// More prologues than this cost more in size than they save.
const MAX_PROLOGUES: usize = 3;
/// The share of calls that must get by without a frame for any to.
const MIN_FRAMELESS_SHARE: f32 = 0.05;

/// Sets each block's `has_frame` and `has_prologue`. `framed` tells the registers and recipes that need the frame.
pub(crate) fn place_frame(function: &MachineFunction, code: &mut Code, framed: impl Fn(Place) -> bool) {
    let cfg = Cfg::new(&*code);
    let step_needs_frame = |step: &Step| match *step {
        Step::Move(action) => framed(action.from) || framed(action.to),
        Step::Inst(inst) if function.insts[inst].opcode >= opcodes::FIRST_SHARED => false,
        Step::Inst(inst) => {
            function.insts[inst].traits.contains(Traits::NEEDS_FRAME)
                || function.operands_of(inst).iter().any(|&operand| match operand {
                    Operand::Slot(_) => true,
                    Operand::Clobbers(set) => function.clobbers[set as usize].iter().any(|reg| framed(Place::Reg(reg))),
                    _ => operand.place().is_some_and(&framed),
                })
        }
    };

    // Once built, the frame stays; and a block is entered either always with it or always without.
    let mut has_frame = IdVec::filled(false, code.blocks.len());
    let mut enters_with_frame = has_frame.clone();
    for &block in cfg.order() {
        if has_frame[block] || !code.steps_of(block).iter().any(step_needs_frame) {
            continue;
        }
        let mut work = vec![block];
        while let Some(block) = work.pop() {
            if !std::mem::replace(&mut has_frame[block], true) {
                for &successor in cfg.successors(block) {
                    if !std::mem::replace(&mut enters_with_frame[successor], true) {
                        work.push(successor);
                    }
                }
            }
        }
    }
    let frameless = || cfg.order().iter().copied().filter(|&block| !has_frame[block]);
    let mut entrances = Vec::new();
    for block in frameless() {
        let edges = code.blocks[block].successors.iter().enumerate();
        entrances.extend(edges.filter(|(_, edge)| has_frame[edge.0]).map(|(index, edge)| (edge.0, block, index)));
    }
    entrances.sort_unstable();
    let prologues = entrances.chunk_by(|first, second| first.0 == second.0);
    let share: f32 = frameless()
        .map(|block| &code.blocks[block])
        .filter(|data| data.successors.is_empty())
        .map(|data| data.frequency)
        .sum();
    let is_leaf = !has_frame[MBlock(0)] && entrances.is_empty();
    if !is_leaf && (prologues.clone().count() > MAX_PROLOGUES || share < MIN_FRAMELESS_SHARE) {
        code.blocks[MBlock(0)].has_prologue = true;
        return;
    }

    frameless().for_each(|block| code.blocks[block].has_frame = false);
    for edges in prologues {
        let mut start = edges[0].0;
        if enters_with_frame[start] {
            let frequency = edges.iter().map(|&(_, from, index)| code.blocks[from].successors[index].1).sum();
            start = code.blocks.push(CodeBlock::new(
                0..0,
                Exit::Jump,
                [(start, frequency)].into_iter().collect(),
                frequency,
            ));
            edges.iter().for_each(|&(_, from, index)| code.blocks[from].successors[index].0 = start);
        }
        code.blocks[start].has_prologue = true;
    }
}
