//! A function as a control-flow graph.

use super::{Function, Position};
use crate::{Block, Op, Opcode, Type};
use terrace_support::graph::{self, Graph};
use terrace_support::{BitSet, SmallVec};

pub type Cfg = graph::Cfg<Block>;
pub type DomTree = graph::DomTree<Block>;
pub type LoopForest = graph::LoopForest<Block>;

impl Graph for Function {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.block_capacity()
    }

    fn entry(&self) -> Block {
        Self::ENTRY
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        Function::successors(self, block)
    }
}

impl Function {
    /// The reachable blocks in the order of [`Cfg::order`], without the cost of the edge lists.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        let mut order = Vec::with_capacity(self.block_capacity());
        let mut seen = BitSet::with_capacity(self.block_capacity());
        seen.insert(Self::ENTRY);
        let mut path: SmallVec<[_; 16]> = [(Self::ENTRY, self.successors(Self::ENTRY))].into_iter().collect();
        while let Some((block, successors)) = path.last_mut() {
            match successors.rfind(|&successor| seen.insert(successor)) {
                Some(successor) => path.push((successor, self.successors(successor))),
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        order
    }

    /// The reachable blocks, each after those that dominate it. Front ends mostly write them so, which is quick to see.
    pub fn dominators_first(&self) -> Vec<Block> {
        let (mut order, mut is_reached) =
            (Vec::with_capacity(self.block_capacity()), vec![false; self.block_capacity()]);
        is_reached[0] = true;
        for block in self.blocks() {
            if !is_reached[block.0 as usize] {
                return self.reverse_postorder();
            }
            order.push(block);
            self.successors(block).for_each(|next| is_reached[next.0 as usize] = true);
        }
        order
    }

    /// Puts a new block on all the edges from `from` to `to`, which must not be a pad or the target of an indirect jump.
    pub fn split_edge(&mut self, from: Block, to: Block) -> Block {
        let (middle, terminator) = (self.add_block(), self.terminator(from));
        self.map_operands(terminator, |operand| if operand == to.into() { middle.into() } else { operand });
        let jump = self.add(Position::End(middle), Op::new(Opcode::Br, Type::VOID), &[to.into()]);
        self.set_loc(jump, self.loc(terminator));
        (1..self.edge_count(middle)).for_each(|_| self.remove_phi_edge(to, from));
        self.rename_phi_edge(to, from, middle);
        middle
    }
}
