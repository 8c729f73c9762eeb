//! Orders, dominators, loops and components of any directed graph over dense ids.
//!
//! Everything here is iterative and near-linear, so a function's size or depth never matters.

mod components;
mod dominators;
mod flow;
mod loops;
mod sets;
#[cfg(test)]
mod tests;

pub use components::Components;
pub use dominators::{DomTree, Frontiers, PostDomTree};
pub use flow::frequencies;
pub use loops::{Loop, LoopForest};
pub use sets::leader;

use crate::Id;

/// A directed graph whose nodes are the ids below `node_count`.
pub trait Graph {
    type Node: Id;

    fn node_count(&self) -> usize;
    fn entry(&self) -> Self::Node;
    /// May repeat a node. `Cfg` asks only about nodes that the entry reaches.
    fn successors(&self, node: Self::Node) -> impl Iterator<Item = Self::Node>;
}

/// A list for each dense key, all in one allocation.
#[derive(Clone, Debug)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Copy> Lists<T> {
    /// Groups `(key, item)` pairs by key, keeping their order within each list.
    pub fn group(keys: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0u32; keys + 1];
        let Some(&(_, filler)) = pairs.first() else { return Self { starts, items: Vec::new() } };
        for &(key, _) in pairs {
            starts[key as usize] += 1;
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut items = vec![filler; pairs.len()];
        for &(key, item) in pairs.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Self { starts, items }
    }

    /// Adds the list of the next key.
    pub fn push(&mut self, items: impl IntoIterator<Item = T>) {
        self.items.extend(items);
        self.starts.push(self.items.len() as u32);
    }

    /// The list of `key`, which is empty for a key past the last.
    #[inline]
    pub fn of(&self, key: usize) -> &[T] {
        match self.starts.get(key..key + 2) {
            Some(&[start, end]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[T]> + ExactSizeIterator {
        (0..self.len()).map(|key| self.of(key))
    }
}

const UNREACHED: u32 = u32::MAX;

/// A snapshot of the part of a graph that its entry reaches: edges both ways, and reverse postorder.
#[derive(Clone, Debug)]
pub struct Cfg<N> {
    order: Vec<N>,
    positions: Vec<u32>,
    /// Nodes in depth-first preorder, each with its parent's place in this list.
    preorder: Vec<(N, u32)>,
    preorder_numbers: Vec<u32>,
    /// Keyed by preorder number.
    successors: Lists<N>,
    predecessors: Lists<N>,
}

impl<N: Id> Cfg<N> {
    /// Where there is a choice, an earlier successor comes earlier in the order.
    pub fn new(graph: &impl Graph<Node = N>) -> Self {
        let count = graph.node_count();
        let mut preorder = Vec::with_capacity(count);
        let mut preorder_numbers = vec![UNREACHED; count];
        let mut successors = Lists { starts: Vec::with_capacity(count + 1), items: Vec::with_capacity(2 * count) };
        successors.starts.push(0);
        let mut order = Vec::with_capacity(count);
        // Each open node, with how many of its successors are still to be looked at.
        let mut stack: Vec<(u32, u32)> = Vec::with_capacity(count.min(64));
        let mut next = Some((graph.entry(), 0));
        loop {
            if let Some((node, parent)) = next.take() {
                let number = preorder.len();
                preorder_numbers[node.index()] = number as u32;
                preorder.push((node, parent));
                successors.push(graph.successors(node));
                stack.push((number as u32, successors.of(number).len() as u32));
            }
            let Some((number, left)) = stack.last_mut() else { break };
            if *left == 0 {
                order.push(preorder[*number as usize].0);
                stack.pop();
                continue;
            }
            *left -= 1;
            let target = successors.of(*number as usize)[*left as usize];
            if preorder_numbers[target.index()] == UNREACHED {
                next = Some((target, *number));
            }
        }
        order.reverse();

        let mut positions = vec![UNREACHED; count];
        let mut edges = Vec::with_capacity(successors.items.len());
        for (position, &node) in order.iter().enumerate() {
            positions[node.index()] = position as u32;
            let targets = successors.of(preorder_numbers[node.index()] as usize);
            edges.extend(targets.iter().map(|target| (target.index() as u32, node)));
        }
        Self { order, positions, preorder, preorder_numbers, successors, predecessors: Lists::group(count, &edges) }
    }

    pub fn node_count(&self) -> usize {
        self.positions.len()
    }

    pub fn entry(&self) -> N {
        self.order[0]
    }

    /// The reachable nodes in reverse postorder.
    #[inline]
    pub fn order(&self) -> &[N] {
        &self.order
    }

    /// The node's place in `order`, or `u32::MAX` if it is unreachable or newer than the snapshot.
    #[inline]
    pub fn position(&self, node: N) -> u32 {
        self.positions.get(node.index()).copied().unwrap_or(UNREACHED)
    }

    #[inline]
    pub fn is_reachable(&self, node: N) -> bool {
        self.position(node) != UNREACHED
    }

    #[inline]
    pub fn successors(&self, node: N) -> &[N] {
        self.successors.of(self.preorder_numbers.get(node.index()).copied().unwrap_or(UNREACHED) as usize)
    }

    /// One entry for each edge from a reachable node, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, node: N) -> &[N] {
        self.predecessors.of(node.index())
    }
}

/// A graph given by its lists of successors, entered at node 0.
impl<N: Id> Graph for Lists<N> {
    type Node = N;

    fn node_count(&self) -> usize {
        self.len()
    }

    fn entry(&self) -> N {
        N::new(0)
    }

    fn successors(&self, node: N) -> impl Iterator<Item = N> {
        self.of(node.index()).iter().copied()
    }
}
