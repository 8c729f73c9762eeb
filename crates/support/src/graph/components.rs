//! Strongly connected components (Tarjan).

use super::{Graph, Lists, UNREACHED};
use crate::Id;

/// The components of all nodes, reachable or not. A component comes after all those that it reaches.
pub struct Components<N> {
    pub members: Lists<N>,
    component_of: Vec<u32>,
}

impl<N: Id> Components<N> {
    pub fn new(graph: &impl Graph<Node = N>) -> Self {
        let count = graph.node_count();
        let mut members = Lists::default();
        let mut component_of = vec![UNREACHED; count];
        // A node's place in `open` serves as its depth-first number.
        let mut places = vec![UNREACHED; count];
        let mut open: Vec<N> = Vec::new();
        let mut stack = Vec::new();
        for root in (0..count).map(N::new) {
            let mut next = (places[root.index()] == UNREACHED).then_some(root);
            loop {
                if let Some(node) = next.take() {
                    places[node.index()] = open.len() as u32;
                    stack.push((node, open.len() as u32, graph.successors(node)));
                    open.push(node);
                }
                let Some((node, lowest, successors)) = stack.last_mut() else { break };
                match successors.next() {
                    Some(target) if places[target.index()] == UNREACHED => next = Some(target),
                    Some(target) if component_of[target.index()] == UNREACHED => {
                        *lowest = places[target.index()].min(*lowest);
                    }
                    Some(_) => {}
                    None => {
                        let (place, lowest) = (places[node.index()], *lowest);
                        stack.pop();
                        if lowest == place {
                            for member in &open[place as usize..] {
                                component_of[member.index()] = members.len() as u32;
                            }
                            members.push(open.drain(place as usize..));
                        } else if let Some((_, above, _)) = stack.last_mut() {
                            *above = lowest.min(*above);
                        }
                    }
                }
            }
        }
        Self { members, component_of }
    }

    /// The key of the node's component in `members`.
    #[inline]
    pub fn component_of(&self, node: N) -> usize {
        self.component_of[node.index()] as usize
    }
}
