//! Each algorithm against its definition, on random graphs.

use super::*;

fn random_graphs() -> impl Iterator<Item = Lists<u32>> {
    (0..600).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.u32(1..14);
        let mut graph = Lists::default();
        for node in 0..count {
            let degree = random.usize(0..4);
            let lowest = if random.u8(..4) == 0 { 0 } else { node };
            graph.push((0..degree).map(|_| random.u32(lowest..count)));
        }
        graph
    })
}

fn reached(graph: &Lists<u32>, from: u32, avoiding: Option<u32>) -> Vec<bool> {
    let mut seen = vec![false; graph.len()];
    let mut stack = vec![from];
    while let Some(node) = stack.pop() {
        if Some(node) != avoiding && !std::mem::replace(&mut seen[node as usize], true) {
            stack.extend(graph.of(node as usize));
        }
    }
    seen
}

#[test]
fn dominators_match_their_definition() {
    for graph in random_graphs() {
        let cfg = Cfg::new(&graph);
        let (tree, post) = (DomTree::new(&cfg), PostDomTree::new(&cfg));
        let is_exit = |node: u32| cfg.successors(node).is_empty();
        let exits_from = |node, avoiding| {
            let seen = reached(&graph, node, avoiding);
            cfg.order().iter().any(|&exit| is_exit(exit) && seen[exit as usize])
        };
        let always_exits = cfg.order().iter().all(|&node| exits_from(node, None));
        for &above in cfg.order() {
            let without = reached(&graph, 0, Some(above));
            for &below in cfg.order() {
                assert_eq!(tree.dominates(above, below), !without[below as usize], "{graph:?}");
                if always_exits {
                    assert_eq!(post.post_dominates(above, below), !exits_from(below, Some(above)), "{graph:?}");
                }
            }
            assert!(tree.children(above).all(|child| tree.parent(child) == Some(above)));
        }
    }
}

#[test]
fn frontiers_match_their_definition() {
    for graph in random_graphs() {
        let cfg = Cfg::new(&graph);
        let tree = DomTree::new(&cfg);
        let mut frontiers = Frontiers::new(&cfg, &tree);
        for sources in cfg.order().windows(2) {
            let mut expected: Vec<u32> = Vec::new();
            for _ in cfg.order() {
                for &node in cfg.order() {
                    let in_frontier = |&source: &u32| {
                        !tree.strictly_dominates(source, node)
                            && cfg.predecessors(node).iter().any(|&from| tree.dominates(source, from))
                    };
                    if !expected.contains(&node) && sources.iter().chain(&expected).any(in_frontier) {
                        expected.push(node);
                    }
                }
            }
            let mut found = Vec::new();
            let min_depth = sources[0] % 3;
            frontiers.iterated(&tree, sources.iter().copied(), min_depth, |node| found.push(node));
            expected.retain(|&node| tree.depth(node) >= min_depth);
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "{graph:?}");
        }
    }
}

#[test]
fn loops_match_their_definition() {
    for graph in random_graphs() {
        let cfg = Cfg::new(&graph);
        let tree = DomTree::new(&cfg);
        let forest = LoopForest::new(&cfg, &tree);
        for id in forest.loops() {
            let header = forest.header(id);
            for &node in cfg.order() {
                let seen = reached(&graph, node, Some(header));
                let reaches_latch =
                    cfg.predecessors(header).iter().any(|&latch| tree.dominates(header, latch) && seen[latch as usize]);
                assert_eq!(forest.contains(id, node), node == header || reaches_latch, "{graph:?}");
                assert_eq!(forest.contains(id, node), forest.nodes(id).contains(&node));
            }
        }
    }
}

#[test]
fn components_are_ordered_and_mutually_reachable() {
    for graph in random_graphs() {
        let components = Components::new(&graph);
        for from in 0..graph.len() as u32 {
            for (to, forward) in (0..).zip(reached(&graph, from, None)) {
                let together = forward && reached(&graph, to, None)[from as usize];
                assert_eq!(components.component_of(from) == components.component_of(to), together);
                assert!(!forward || components.component_of(to) <= components.component_of(from));
            }
        }
    }
}

#[test]
fn frequencies_conserve_flow_through_nested_loops() {
    let mut graph = Lists::default();
    for successors in [&[1u32][..], &[2, 5], &[3, 4], &[2, 5], &[1], &[]] {
        graph.push(successors.iter().copied());
    }
    let cfg = Cfg::new(&graph);
    let share = |node: u32| 1.0 / cfg.successors(node).len() as f32;
    let runs = frequencies(&cfg, &LoopForest::new(&cfg, &DomTree::new(&cfg)), 4096.0, |node, _| share(node));
    for &node in &cfg.order()[1..] {
        let inflow: f32 = cfg.predecessors(node).iter().map(|&from| runs[from as usize] * share(from)).sum();
        assert!((runs[node as usize] - inflow).abs() < 1e-5, "{runs:?}");
    }
}
