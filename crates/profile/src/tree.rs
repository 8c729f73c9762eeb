//! Which edges of a graph need counters, and the counts of the others.
//!
//! With one more node for the outside, what enters each node leaves it. So, as Knuth showed, the counts on any spanning
//! tree follow from those on the other edges.

use terrace_support::graph::Lists;

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    /// What a counter here would cost.
    pub cost: f32,
}

/// For each edge, whether it is outside the spanning forest of the costliest edges. The first edge always is.
pub fn needs_counter(nodes: usize, edges: &[Edge]) -> Vec<bool> {
    let mut order: Vec<usize> = (1..edges.len()).collect();
    order.sort_by(|&a, &b| edges[b].cost.total_cmp(&edges[a].cost));
    let mut parents: Vec<u32> = (0..nodes as u32).collect();
    let mut is_counted = vec![true; edges.len()];
    for index in order {
        let [from, to] = [edges[index].from, edges[index].to].map(|mut node| {
            while parents[node as usize] != node {
                parents[node as usize] = parents[parents[node as usize] as usize];
                node = parents[node as usize];
            }
            node
        });
        parents[from as usize] = to;
        is_counted[index] = from == to;
    }
    is_counted
}

/// Every edge's count, given those of the edges that [`needs_counter`] chose.
///
/// A call that never returns, or a race between threads, breaks the balance. The difference then goes along the tree
/// towards the last node, which should be the outside.
pub fn solve(nodes: usize, edges: &[Edge], known: &[Option<u64>]) -> Vec<u64> {
    let (mut surplus, mut ends) = (vec![0i128; nodes], Vec::new());
    for (index, (edge, count)) in edges.iter().zip(known).enumerate() {
        match *count {
            Some(count) => {
                surplus[edge.to as usize] += i128::from(count);
                surplus[edge.from as usize] -= i128::from(count);
            }
            None => ends.extend([(edge.from, index as u32), (edge.to, index as u32)]),
        }
    }
    let tree = Lists::group(nodes, &ends);
    // Each node after its parent, with the edge between them.
    let (mut order, mut is_seen) = (Vec::new(), vec![false; nodes]);
    for root in (0..nodes).rev() {
        let mut pending = Vec::from_iter((!std::mem::replace(&mut is_seen[root], true)).then_some(root));
        while let Some(node) = pending.pop() {
            for &index in tree.of(node) {
                let Edge { from, to, .. } = edges[index as usize];
                let child = (from ^ to) as usize ^ node;
                if !std::mem::replace(&mut is_seen[child], true) {
                    order.push((child, node, index as usize));
                    pending.push(child);
                }
            }
        }
    }
    let mut counts: Vec<u64> = known.iter().map(|count| count.unwrap_or(0)).collect();
    for (child, parent, index) in order.into_iter().rev() {
        let count = if edges[index].from as usize == child { surplus[child] } else { -surplus[child] };
        counts[index] = count.clamp(0, u64::MAX.into()) as u64;
        surplus[parent] += surplus[child];
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counts_of_random_walks_are_recovered() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let outside = random.u32(1..20);
            let mut edges = vec![Edge { from: outside, to: 0, cost: 1e9 }];
            for from in 0..outside {
                let others: Vec<_> = (0..random.usize(..3)).map(|_| random.u32(..=outside)).collect();
                let onward = random.u32(from + 1..=outside);
                edges.extend(others.into_iter().chain([onward]).map(|to| Edge { from, to, cost: random.f32() }));
            }
            let (mut counts, mut node) = (vec![0; edges.len()], outside);
            while counts[0] < 20 || node != outside {
                let ways: Vec<_> = (0..edges.len()).filter(|&index| edges[index].from == node).collect();
                let taken = ways[random.usize(..ways.len())];
                counts[taken] += 1;
                node = edges[taken].to;
            }
            let nodes = outside as usize + 1;
            let is_counted = needs_counter(nodes, &edges);
            assert_eq!(is_counted.iter().filter(|&&is| is).count(), edges.len() - nodes + 1);
            let known: Vec<_> = counts.iter().zip(is_counted).map(|(&count, is)| is.then_some(count)).collect();
            assert_eq!(solve(nodes, &edges, &known), counts, "seed {seed}");
        }
    }
}
