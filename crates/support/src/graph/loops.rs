//! The forest of natural loops. A cycle with several entries is no loop here.

use super::{Cfg, DomTree};
use crate::{Id, IdVec};

crate::id!(
    /// A natural loop. An inner loop has a higher id than the loops around it.
    pub Loop, "loop"
);

#[derive(Clone, Copy, Debug)]
struct LoopData {
    parent: Loop,
    depth: u32,
    /// The loop's nodes are `order[first..first + size]`.
    first: u32,
    size: u32,
}

/// Which loops there are, how they nest, and which nodes each holds.
#[derive(Clone, Debug)]
pub struct LoopForest<N> {
    loops: IdVec<Loop, LoopData>,
    innermost: Vec<Loop>,
    order: Vec<N>,
    irreducible: bool,
}

impl<N: Id> LoopForest<N> {
    pub fn new(cfg: &Cfg<N>, tree: &DomTree<N>) -> Self {
        let mut irreducible = false;
        let mut headers = Vec::new();
        for &node in cfg.order() {
            let mut is_header = false;
            for &from in
                cfg.predecessors(node).iter().rev().take_while(|&&from| cfg.position(from) >= cfg.position(node))
            {
                *if tree.dominates(node, from) { &mut is_header } else { &mut irreducible } = true;
            }
            headers.extend(is_header.then_some(node));
        }
        let mut loops = IdVec::filled(LoopData { parent: Loop::NONE, depth: 1, first: 0, size: 0 }, headers.len());
        let mut innermost = vec![Loop::NONE; cfg.node_count()];

        // Inner loops first, each then skipped as a whole through a union-find of the outermost loop so far.
        let mut outermost: IdVec<Loop, Loop> = loops.ids().collect();
        let mut stack = Vec::new();
        for current in loops.ids().rev() {
            let header = headers[current.index()];
            innermost[header.index()] = current;
            loops[current].size += 1;
            stack.extend(cfg.predecessors(header).iter().filter(|&&from| tree.dominates(header, from)));
            while let Some(node) = stack.pop() {
                let node: N = node;
                let Some(mut inner) = innermost[node.index()].some() else {
                    innermost[node.index()] = current;
                    loops[current].size += 1;
                    stack.extend(cfg.predecessors(node));
                    continue;
                };
                while outermost[inner] != inner {
                    outermost[inner] = outermost[outermost[inner]];
                    inner = outermost[inner];
                }
                if inner != current {
                    outermost[inner] = current;
                    loops[inner].parent = current;
                    loops[current].size += loops[inner].size;
                    stack.extend(cfg.predecessors(headers[inner.index()]));
                }
            }
        }

        let mut order = cfg.order().to_vec();
        // The next free place in each loop, after that of the whole graph.
        let mut next_free = vec![0u32; loops.len() + 1];
        let slot = |owner: Loop| owner.0.wrapping_add(1) as usize;
        for &node in cfg.order() {
            let owner = innermost[node.index()];
            if headers.get(owner.index()) == Some(&node) {
                let LoopData { parent, size, .. } = loops[owner];
                loops[owner].depth = parent.some().map_or(1, |parent| loops[parent].depth + 1);
                loops[owner].first = next_free[slot(parent)];
                next_free[slot(owner)] = next_free[slot(parent)];
                next_free[slot(parent)] += size;
            }
            order[next_free[slot(owner)] as usize] = node;
            next_free[slot(owner)] += 1;
        }
        Self { loops, innermost, order, irreducible }
    }

    /// All loops, outer before inner.
    pub fn loops(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + Clone + use<N> {
        (0..self.loops.len()).map(Loop::new)
    }

    pub fn len(&self) -> usize {
        self.loops.len()
    }

    pub fn is_empty(&self) -> bool {
        self.loops.is_empty()
    }

    /// Whether some cycle has more than one entry.
    pub fn has_irreducible_cycle(&self) -> bool {
        self.irreducible
    }

    /// A reverse postorder of all reachable nodes in which each loop is contiguous.
    pub fn order(&self) -> &[N] {
        &self.order
    }

    /// The nodes of a loop and of the loops inside it, in `order`; the header is first.
    #[inline]
    pub fn nodes(&self, id: Loop) -> &[N] {
        let LoopData { first, size, .. } = self.loops[id];
        &self.order[first as usize..(first + size) as usize]
    }

    #[inline]
    pub fn header(&self, id: Loop) -> N {
        self.order[self.loops[id].first as usize]
    }

    #[inline]
    pub fn parent(&self, id: Loop) -> Option<Loop> {
        self.loops[id].parent.some()
    }

    /// 1 for an outermost loop.
    #[inline]
    pub fn loop_depth(&self, id: Loop) -> u32 {
        self.loops[id].depth
    }

    /// The innermost loop that holds `node`.
    #[inline]
    pub fn loop_of(&self, node: N) -> Option<Loop> {
        self.innermost.get(node.index())?.some()
    }

    /// How many loops hold `node`.
    #[inline]
    pub fn depth(&self, node: N) -> u32 {
        self.loop_of(node).map_or(0, |id| self.loop_depth(id))
    }

    /// The loop that starts at `node`.
    #[inline]
    pub fn headed_by(&self, node: N) -> Option<Loop> {
        self.loop_of(node).filter(|&id| self.header(id) == node)
    }

    /// Whether `inner` is `outer` or lies inside it.
    #[inline]
    pub fn encloses(&self, outer: Loop, inner: Loop) -> bool {
        self.loops[inner].first.wrapping_sub(self.loops[outer].first) < self.loops[outer].size
    }

    #[inline]
    pub fn contains(&self, id: Loop, node: N) -> bool {
        self.loop_of(node).is_some_and(|inner| self.encloses(id, inner))
    }

    pub fn is_innermost(&self, id: Loop) -> bool {
        self.nodes(id).iter().all(|&node| self.loop_of(node) == Some(id))
    }
}
