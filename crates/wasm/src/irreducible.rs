//! Gives each cycle one entry, as `loop` needs. Where there were several, each edge to one of them sets a local and goes
//! to a new block that branches on it. No code is copied.
//!
//! The cost is the size of the graph times the depth to which cycles nest.

use crate::flow::Flow;
use crate::graph::Exit;
use terrace_ir::{Block, DomTree};
use terrace_support::graph::{Components, Graph};
use terrace_support::{HashMap, IdVec};
use wasm_encoder::Instruction::*;

/// Some blocks, numbered from 0, without the edges that leave them.
struct Region<'a> {
    flow: &'a Flow,
    blocks: &'a [Block],
    numbers: HashMap<Block, Block>,
}

impl Graph for Region<'_> {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    fn entry(&self) -> Block {
        Block(0)
    }

    fn successors(&self, number: Block) -> impl Iterator<Item = Block> {
        self.flow.successors(self.blocks[number.0 as usize]).filter_map(|target| self.numbers.get(&target).copied())
    }
}

fn cycles(flow: &Flow, blocks: &[Block]) -> Vec<Vec<Block>> {
    let region = Region { flow, blocks, numbers: blocks.iter().copied().zip((0..).map(Block)).collect() };
    let components = Components::new(&region);
    let large = components.members.iter().filter(|members| members.len() > 1);
    large.map(|members| members.iter().map(|number| blocks[number.0 as usize]).collect()).collect()
}

/// `tree` is that of the graph as it stands. The entry block must be in no cycle.
pub fn give_cycles_one_entry(flow: &mut Flow, tree: &DomTree) {
    let (label, old_count) = (flow.new_local(), flow.blocks.len());
    let mut predecessors = IdVec::<Block, Vec<Block>>::filled(Vec::new(), old_count);
    for &block in tree.preorder() {
        flow.successors(block).for_each(|target| predecessors[target].push(block));
    }
    let mut work = cycles(flow, tree.preorder());
    while let Some(mut cycle) = work.pop() {
        cycle.sort_unstable();
        let is_entry = |block: &Block| predecessors[*block].iter().any(|from| cycle.binary_search(from).is_err());
        let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
        if let [header] = *entries {
            cycle.retain(|&block| block != header);
        } else {
            let choice = flow.code.record(|code| code.push(&LocalGet(label)));
            let dispatcher = flow.blocks.push((choice, Exit::Table(entries.clone())));
            let mut sources = Vec::new();
            let mut detours = HashMap::default();
            for (&entry, number) in entries.iter().zip(0..) {
                // An entry's own loop needs no choice.
                let is_own = |from: &Block| (from.0 as usize) < old_count && tree.dominates(entry, *from);
                let (own, others): (Vec<_>, Vec<_>) = predecessors[entry].iter().copied().partition(is_own);
                predecessors[entry] = own.into_iter().chain([dispatcher]).collect();
                let setting = flow.code.record(|code| code.extend(&[I32Const(number), LocalSet(label)]));
                // Edges from inside and from outside must not share a block, which would be a second entry.
                let mut shared = [None; 2];
                for from in others {
                    let side = &mut shared[usize::from(cycle.binary_search(&from).is_ok())];
                    let detour = *side.get_or_insert_with(|| flow.blocks.push((setting, Exit::Jump(dispatcher))));
                    detours.insert((from, entry), detour);
                    sources.push(from);
                }
            }
            sources.sort_unstable();
            sources.dedup();
            for from in sources {
                flow.blocks[from].1.retarget(|target| detours.get(&(from, target)).copied().unwrap_or(target));
            }
        }
        work.extend(cycles(flow, &cycle));
    }
}
