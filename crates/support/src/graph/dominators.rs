//! Dominator and post-dominator trees (Lengauer and Tarjan), and iterated dominance frontiers.

use super::{Cfg, Graph, Lists, UNREACHED};
use crate::Id;

#[derive(Clone, Copy, Debug)]
struct Place {
    parent: u32,
    depth: u32,
    /// The node's subtree is `preorder[first..first + size]`.
    first: u32,
    size: u32,
}

const NOWHERE: Place = Place { parent: UNREACHED, depth: 0, first: UNREACHED, size: 0 };

/// The dominator tree of the reachable nodes.
#[derive(Clone, Debug)]
pub struct DomTree<N> {
    places: Vec<Place>,
    preorder: Vec<N>,
}

impl<N: Id> DomTree<N> {
    pub fn new(cfg: &Cfg<N>) -> Self {
        let mut places = vec![NOWHERE; cfg.node_count()];
        if !find_parents_in_one_sweep(cfg, &mut places) {
            for (number, parent) in immediate_dominators(cfg).into_iter().enumerate().skip(1) {
                places[cfg.preorder[number].0.index()].parent = cfg.preorder[parent as usize].0.index() as u32;
            }
        }
        for node in cfg.order().iter().rev() {
            places[node.index()].size += 1;
            let Place { parent, size, .. } = places[node.index()];
            if parent != UNREACHED {
                places[parent as usize].size += size;
            }
        }
        let mut preorder = cfg.order().to_vec();
        let mut next_free = vec![1u32; cfg.node_count()];
        places[cfg.entry().index()].first = 0;
        for &node in &cfg.order()[1..] {
            let parent = places[node.index()].parent as usize;
            let (first, depth) = (places[parent].first + next_free[parent], places[parent].depth + 1);
            let place = &mut places[node.index()];
            (place.first, place.depth) = (first, depth);
            next_free[parent] += place.size;
            preorder[first as usize] = node;
        }
        Self { places, preorder }
    }

    #[inline]
    fn place(&self, node: N) -> Place {
        self.places.get(node.index()).copied().unwrap_or(NOWHERE)
    }

    /// The immediate dominator.
    #[inline]
    pub fn parent(&self, node: N) -> Option<N> {
        let parent = self.place(node).parent;
        (parent != UNREACHED).then(|| N::new(parent as usize))
    }

    #[inline]
    pub fn depth(&self, node: N) -> u32 {
        self.place(node).depth
    }

    /// Whether every path to `below` passes `above`. A node dominates itself; false if either is unreachable.
    #[inline]
    pub fn dominates(&self, above: N, below: N) -> bool {
        let above = self.place(above);
        self.place(below).first.wrapping_sub(above.first) < above.size
    }

    #[inline]
    pub fn strictly_dominates(&self, above: N, below: N) -> bool {
        above != below && self.dominates(above, below)
    }

    /// Parents before children, and siblings in reverse postorder: in a reducible graph a node comes
    /// after all its predecessors but those on back edges.
    pub fn preorder(&self) -> &[N] {
        &self.preorder
    }

    /// The places in `preorder` of all that `node` dominates.
    #[inline]
    pub fn interval(&self, node: N) -> std::ops::Range<u32> {
        let Place { first, size, .. } = self.place(node);
        first..first + size
    }

    /// All that `node` dominates, in preorder.
    pub fn subtree(&self, node: N) -> &[N] {
        let Place { first, size, .. } = self.place(node);
        self.preorder.get(first as usize..first as usize + size as usize).unwrap_or_default()
    }

    pub fn children(&self, node: N) -> impl Iterator<Item = N> {
        let mut rest = self.subtree(node).get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let &child = rest.first()?;
            rest = &rest[self.place(child).size as usize..];
            Some(child)
        })
    }

    /// The deepest node that dominates two reachable nodes.
    pub fn common_dominator(&self, mut first: N, second: N) -> N {
        while !self.dominates(first, second) {
            let Some(parent) = self.parent(first) else { break };
            first = parent;
        }
        first
    }
}

/// In a reducible graph a node's dominator is the common ancestor of its earlier predecessors. Gives up, so
/// that the general algorithm runs, if the graph is irreducible or the climbing grows more than linear.
fn find_parents_in_one_sweep<N: Id>(cfg: &Cfg<N>, places: &mut [Place]) -> bool {
    let mut budget = 16 * cfg.order().len() + 64;
    let mut meet = |places: &[Place], mut first: usize, mut second: usize| {
        while first != second {
            budget = budget.checked_sub(1)?;
            let later = if cfg.positions[first] > cfg.positions[second] { &mut first } else { &mut second };
            *later = places[*later].parent as usize;
        }
        Some(first)
    };
    for (position, &node) in cfg.order().iter().enumerate() {
        let mut earlier = cfg.predecessors(node).iter().take_while(|&&from| (cfg.position(from) as usize) < position);
        if let Some(first) = earlier.next() {
            let common = earlier.try_fold(first.index(), |common, from| meet(places, common, from.index()));
            let Some(common) = common else { return false };
            places[node.index()].parent = common as u32;
        }
        for &target in cfg.successors(node) {
            let retreats = cfg.position(target) as usize <= position;
            if retreats && meet(places, target.index(), node.index()) != Some(target.index()) {
                return false;
            }
        }
    }
    true
}

/// Each node's immediate dominator, with all nodes named by their depth-first number.
fn immediate_dominators<N: Id>(cfg: &Cfg<N>) -> Vec<u32> {
    let count = cfg.preorder.len();
    let mut semi: Vec<u32> = (0..count as u32).collect();
    let mut forest = LinkForest { ancestor: vec![UNREACHED; count], best: semi.clone(), path: Vec::new() };
    let mut dominator = vec![0u32; count];
    let (mut bucket_head, mut bucket_next) = (vec![UNREACHED; count], vec![UNREACHED; count]);
    for number in (1..count).rev() {
        let (node, parent) = cfg.preorder[number];
        for from in cfg.predecessors(node) {
            let best = forest.lowest_on_path(cfg.preorder_numbers[from.index()], &semi);
            semi[number] = semi[number].min(semi[best as usize]);
        }
        bucket_next[number] = std::mem::replace(&mut bucket_head[semi[number] as usize], number as u32);
        forest.ancestor[number] = parent;
        let mut waiting = std::mem::replace(&mut bucket_head[parent as usize], UNREACHED);
        while waiting != UNREACHED {
            let best = forest.lowest_on_path(waiting, &semi);
            dominator[waiting as usize] = if semi[best as usize] < semi[waiting as usize] { best } else { parent };
            waiting = bucket_next[waiting as usize];
        }
    }
    for number in 1..count {
        if dominator[number] != semi[number] {
            dominator[number] = dominator[dominator[number] as usize];
        }
    }
    dominator
}

struct LinkForest {
    ancestor: Vec<u32>,
    best: Vec<u32>,
    path: Vec<usize>,
}

impl LinkForest {
    /// The node with the lowest semidominator between `node` and its root, compressing the path on the way.
    fn lowest_on_path(&mut self, node: u32, semi: &[u32]) -> u32 {
        let mut top = node as usize;
        while self.ancestor.get(self.ancestor[top] as usize).is_some_and(|&above| above != UNREACHED) {
            self.path.push(top);
            top = self.ancestor[top] as usize;
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestor[below] as usize;
            if semi[self.best[above] as usize] < semi[self.best[below] as usize] {
                self.best[below] = self.best[above];
            }
            self.ancestor[below] = self.ancestor[above];
        }
        self.best[node as usize]
    }
}

/// Post-dominators, rooted at an imaginary exit that follows every node without successors.
///
/// A cycle that nothing leaves is given an edge to that exit too, so every reachable node is in the tree.
pub struct PostDomTree<N> {
    tree: DomTree<N>,
    exit: N,
}

struct Reversed<'a, N> {
    cfg: &'a Cfg<N>,
    exits: Vec<N>,
}

impl<N: Id> Graph for Reversed<'_, N> {
    type Node = N;

    fn node_count(&self) -> usize {
        self.cfg.node_count() + 1
    }

    fn entry(&self) -> N {
        N::new(self.cfg.node_count())
    }

    fn successors(&self, node: N) -> impl Iterator<Item = N> {
        if node == self.entry() { &self.exits } else { self.cfg.predecessors(node) }.iter().copied()
    }
}

impl<N: Id> PostDomTree<N> {
    pub fn new(cfg: &Cfg<N>) -> Self {
        let mut exits = Vec::new();
        let mut reaches_exit = vec![false; cfg.node_count()];
        let real_exits = cfg.order().iter().filter(|&&node| cfg.successors(node).is_empty());
        let mut stack = Vec::new();
        for &root in real_exits.chain(cfg.order().iter().rev()) {
            if !reaches_exit[root.index()] {
                exits.push(root);
                stack.push(root);
            }
            while let Some(node) = stack.pop() {
                if !std::mem::replace(&mut reaches_exit[node.index()], true) {
                    stack.extend(cfg.predecessors(node));
                }
            }
        }
        let reversed = Reversed { cfg, exits };
        Self { tree: DomTree::new(&Cfg::new(&reversed)), exit: reversed.entry() }
    }

    /// The immediate post-dominator, unless that is the imaginary exit.
    pub fn parent(&self, node: N) -> Option<N> {
        self.tree.parent(node).filter(|&parent| parent != self.exit)
    }

    /// Whether every path from `earlier` to an exit passes `later`.
    pub fn post_dominates(&self, later: N, earlier: N) -> bool {
        self.tree.dominates(later, earlier)
    }
}

const FEW_DEPTHS: u32 = if cfg!(test) { 3 } else { 16 };

/// Answers many iterated-frontier queries over one graph.
///
/// Explicit frontiers can be quadratic in size, so each query searches instead: a join edge leaves a subtree
/// if its target is no deeper than the subtree's root, and a tree of minima over the edges, in the preorder
/// of their sources, finds each such edge in logarithmic time.
pub struct Frontiers<N> {
    /// The targets of the edges that are not tree edges, keyed by the source's preorder number.
    joins: Lists<N>,
    /// The same edges by their target's depth, each with its source's preorder number.
    by_depth: Lists<(u32, N)>,
    /// An implicit binary tree over `joins` that holds the smallest depth of a target.
    shallowest: Vec<u32>,
    /// The tree's leaves that the current query has taken out.
    taken: Vec<usize>,
    seen: Vec<u32>,
    query: u32,
    pending: Vec<N>,
    spans: Vec<usize>,
}

impl<N: Id> Frontiers<N> {
    pub fn new(cfg: &Cfg<N>, tree: &DomTree<N>) -> Self {
        let mut joins = Lists::default();
        for &node in tree.preorder() {
            joins.push(cfg.successors(node).iter().copied().filter(|&target| tree.parent(target) != Some(node)));
        }
        let leaves = joins.items.len();
        let mut shallowest = vec![u32::MAX; leaves];
        shallowest.extend(joins.items.iter().map(|&target| tree.depth(target)));
        for inner in (1..leaves).rev() {
            shallowest[inner] = shallowest[2 * inner].min(shallowest[2 * inner + 1]);
        }
        let seen = vec![0; cfg.node_count()];
        let sources = (0..).zip(joins.iter());
        let edges: Vec<_> = sources
            .flat_map(|(source, targets)| targets.iter().map(move |&target| (tree.depth(target), (source, target))))
            .collect();
        let by_depth = Lists::group(tree.preorder().len(), &edges);
        Self { joins, by_depth, shallowest, taken: Vec::new(), seen, query: 0, pending: Vec::new(), spans: Vec::new() }
    }

    /// Calls `found` once for each node in the iterated dominance frontier of `sources` that is at least `min_depth`
    /// deep in the tree. A frontier is never deeper than its source, so shallower nodes lead to no others.
    pub fn iterated(
        &mut self,
        tree: &DomTree<N>,
        sources: impl IntoIterator<Item = N>,
        min_depth: u32,
        mut found: impl FnMut(N),
    ) {
        self.query += 1;
        let leaves = self.joins.items.len();
        self.pending.extend(sources);
        while let Some(source) = self.pending.pop() {
            let Place { first, size, depth, .. } = tree.place(source);
            let mut reach = |target: N, pending: &mut Vec<N>| {
                if std::mem::replace(&mut self.seen[target.index()], self.query) != self.query
                    && tree.depth(target) >= min_depth
                {
                    found(target);
                    pending.push(target);
                }
            };
            // With few depths to look at, this skips the edges to shallower nodes, of which a deep nest has many.
            if depth < min_depth + FEW_DEPTHS {
                for edges in (min_depth..=depth).map(|depth| self.by_depth.of(depth as usize)) {
                    let leaving = edges[edges.partition_point(|edge| edge.0 < first)..]
                        .iter()
                        .take_while(|edge| edge.0 - first < size);
                    leaving.for_each(|&(_, target)| reach(target, &mut self.pending));
                }
                continue;
            }
            let mut low = leaves + self.joins.starts[first as usize] as usize;
            let mut high = leaves + self.joins.starts[(first + size) as usize] as usize;
            while low < high {
                self.spans.extend((low % 2 == 1).then_some(low));
                self.spans.extend((high % 2 == 1).then_some(high - 1));
                (low, high) = (low.div_ceil(2), high / 2);
            }
            while let Some(span) = self.spans.pop() {
                if self.shallowest[span] > depth {
                    continue;
                }
                if span < leaves {
                    self.spans.extend([2 * span, 2 * span + 1]);
                    continue;
                }
                self.taken.push(span);
                set_leaf(&mut self.shallowest, span, u32::MAX);
                reach(self.joins.items[span - leaves], &mut self.pending);
            }
        }
        while let Some(leaf) = self.taken.pop() {
            set_leaf(&mut self.shallowest, leaf, tree.depth(self.joins.items[leaf - leaves]));
        }
    }
}

fn set_leaf(minima: &mut [u32], mut node: usize, mut depth: u32) {
    while std::mem::replace(&mut minima[node], depth) != depth && node > 1 {
        depth = depth.min(minima[node ^ 1]);
        node /= 2;
    }
}
