//! The dominator tree of a region's blocks.

use crate::{Block, Module};
use terrace_support::graph::{Cfg, DomTree, Graph};
use terrace_support::{HashMap, id};

id!(Position, "position");

struct Flow<'a> {
    module: &'a Module,
    blocks: &'a [Block],
    positions: HashMap<Block, Position>,
}

impl Graph for Flow<'_> {
    type Node = Position;

    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    fn entry(&self) -> Position {
        Position(0)
    }

    fn successors(&self, node: Position) -> impl Iterator<Item = Position> {
        let terminator = self.module.terminator(self.blocks[node.0 as usize]);
        terminator.into_iter().flat_map(|op| &op.data().successors).map(|block| self.positions[block])
    }
}

/// The reachable blocks of a region in preorder of their dominator tree, each with its depth there.
pub fn dominance_order(module: &Module, blocks: &[Block]) -> Vec<(Block, usize)> {
    if blocks.len() < 2 {
        return blocks.iter().map(|&block| (block, 0)).collect();
    }
    let positions = blocks.iter().copied().zip((0..).map(Position)).collect();
    let tree = DomTree::new(&Cfg::new(&Flow { module, blocks, positions }));
    let depth = |node| (tree.depth(node) - tree.depth(Position(0))) as usize;
    tree.preorder().iter().map(|&node| (blocks[node.0 as usize], depth(node))).collect()
}
