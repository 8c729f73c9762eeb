//! How often each node runs, given the probability of each edge.

use super::{Cfg, Loop, LoopForest};
use crate::Id;

/// Keeps sums and products of frequencies finite and above zero, however deep the nest.
const LIMITS: (f32, f32) = (1e-12, 1e18);
/// Exits that leave several loops at once are handed outwards loop by loop; only the likeliest go on.
const MAX_FAR_EXITS: usize = 64;

/// Each node's runs for one run of the entry, by node index; 0 if unreachable.
///
/// `probability(node, i)` is that of the node's `i`th successor. Each loop is solved once, inner loops first,
/// and then stands in its parent as one node with weighted exits. An edge that closes an irreducible cycle
/// carries nothing. A loop that seems never to end counts as running `max_iterations` times.
pub fn frequencies<N: Id>(
    cfg: &Cfg<N>,
    forest: &LoopForest<N>,
    max_iterations: f32,
    probability: impl Fn(N, usize) -> f32,
) -> Vec<f32> {
    // First relative to one pass through the innermost loop; a header's is relative to the loop around its own.
    let mut mass = vec![0.0f32; cfg.node_count()];
    let mut iterations = vec![1.0f32; forest.len()];
    let mut exits: Vec<Vec<(N, f32)>> = vec![Vec::new(); forest.len()];
    mass[cfg.entry().index()] = 1.0;
    for region in forest.loops().rev().map(Some).chain([None]) {
        let mut rest = region.map_or(forest.order(), |id| forest.nodes(id));
        let header = region.map(|id| forest.header(id));
        let mut leaving = Vec::new();
        while let Some(&node) = rest.first() {
            let own = if Some(node) == header { 1.0 } else { mass[node.index()] };
            let send = |(target, share): (N, f32)| match region {
                Some(id) if !forest.contains(id, target) => leaving.push((target, own * share)),
                _ if cfg.position(target) > cfg.position(node) => mass[target.index()] += own * share,
                _ => {}
            };
            let inner = forest.loop_of(node).filter(|&inner| Some(inner) != region);
            match inner {
                Some(inner) => std::mem::take(&mut exits[inner.index()]).into_iter().for_each(send),
                None => {
                    cfg.successors(node).iter().enumerate().map(|(i, &to)| (to, probability(node, i))).for_each(send)
                }
            }
            rest = &rest[inner.map_or(1, |inner| forest.nodes(inner).len())..];
        }
        if let Some(id) = region {
            let total = leaving.iter().map(|exit| exit.1).sum::<f32>().max(LIMITS.0);
            iterations[id.index()] = (1.0 / total).clamp(1.0, max_iterations);
            leaving.iter_mut().for_each(|exit| exit.1 /= total);
            drop_unlikely_far_exits(forest, id, &mut leaving);
            exits[id.index()] = leaving;
        }
    }
    for &node in forest.order() {
        let passes = |id: Option<Loop>| id.map_or(1.0, |id| mass[forest.header(id).index()]);
        let scale = match forest.headed_by(node) {
            Some(id) => passes(forest.parent(id)) * iterations[id.index()],
            None => passes(forest.loop_of(node)),
        };
        mass[node.index()] = (mass[node.index()] * scale).clamp(LIMITS.0, LIMITS.1);
    }
    mass
}

fn drop_unlikely_far_exits<N: Id>(forest: &LoopForest<N>, id: Loop, exits: &mut Vec<(N, f32)>) {
    if exits.len() > MAX_FAR_EXITS {
        exits.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut far = 0;
        exits.retain(|&(target, _)| {
            let is_far = forest.depth(target) + 8 < forest.loop_depth(id);
            far += usize::from(is_far);
            !is_far || far <= MAX_FAR_EXITS
        });
    }
}
