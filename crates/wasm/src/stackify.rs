//! Orders each block's nodes so that values pass on the operand stack: `a = f(); b = a + 1; g(b, a)` becomes
//! `call f; local.tee a; i32.const 1; i32.add; local.get a; call g`. Nodes that nothing needs are left out.
//!
//! The code is made backwards. At an operand whose node has no other use still to come, the node's code goes right
//! there, unless that would take it past an access that it must precede. One visit for each node and each use.

use crate::graph::{Graph, Node, Role};
use terrace_ir::Block;
use terrace_support::IdVec;
use terrace_support::graph::Lists;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Run(Node),
    Get(Node),
    Set(Node),
    Tee(Node),
    Drop,
}

pub struct Schedule {
    pub steps: Vec<Step>,
    /// Where each block's steps start, and where the last ones end.
    starts: Vec<u32>,
    /// How often each node is used by what is needed.
    pub uses: IdVec<Node, u32>,
}

impl Schedule {
    pub fn first_step(&self, block: Block) -> u32 {
        self.starts[block.0 as usize]
    }

    pub fn steps_of(&self, block: Block) -> &[Step] {
        &self.steps[self.first_step(block) as usize..self.first_step(Block(block.0 + 1)) as usize]
    }
}

fn count_uses(graph: &Graph) -> IdVec<Node, u32> {
    let pairs: Vec<_> = graph.inputs.iter().map(|input| (input.phi.0, input.value)).collect();
    let (inputs, mut uses) = (Lists::group(graph.nodes.len(), &pairs), IdVec::filled(0u32, graph.nodes.len()));
    let mut work: Vec<Node> = graph.resumption.iter().map(|resumption| resumption.state).collect();
    for root in graph.nodes.ids().filter(|&node| graph.nodes[node].role == Role::Write) {
        work.extend(graph.args(root));
        while let Some(node) = work.pop() {
            uses[node] += 1;
            match graph.nodes[node].role {
                _ if uses[node] > 1 => {}
                Role::Given => work.extend(inputs.of(node.0 as usize)),
                Role::Pure | Role::Read => work.extend(graph.args(node)),
                Role::Constant | Role::Write => {}
            }
        }
    }
    uses
}

pub fn stackify(graph: &Graph) -> Schedule {
    let uses = count_uses(graph);
    let (mut steps, mut ends) = (Vec::with_capacity(2 * graph.nodes.len()), vec![0]);
    // For the current block: the nodes that have no code yet, and how many uses each has among those.
    let mut is_waiting = IdVec::filled(false, graph.nodes.len());
    let mut waiting_uses = IdVec::filled(0u32, graph.nodes.len());
    let (mut writes, mut accesses, mut operands) = (Vec::new(), Vec::new(), Vec::new());
    for (_, block) in graph.blocks.iter().rev() {
        for node in block.nodes.clone().map(Node) {
            let role = graph.nodes[node].role;
            if role == Role::Write || uses[node] > 0 && matches!(role, Role::Pure | Role::Read) {
                is_waiting[node] = true;
                graph.args(node).iter().for_each(|&arg| waiting_uses[arg] += u32::from(is_waiting[arg]));
                writes.extend((role == Role::Write).then_some(node));
                accesses.extend((role != Role::Pure).then_some(node));
            }
        }
        for root in block.nodes.clone().rev().map(Node) {
            if !std::mem::take(&mut is_waiting[root]) {
                continue;
            }
            steps.extend(graph.nodes[root].kind.map(|_| if uses[root] > 0 { Step::Set(root) } else { Step::Drop }));
            steps.push(Step::Run(root));
            operands.extend(graph.args(root));
            while let Some(node) = operands.pop() {
                let role = graph.nodes[node].role;
                if !is_waiting[node] {
                    steps.push(if role == Role::Constant { Step::Run(node) } else { Step::Get(node) });
                    continue;
                }
                waiting_uses[node] -= 1;
                let follows_all = |others: &mut Vec<Node>| {
                    while others.pop_if(|other| !is_waiting[*other]).is_some() {}
                    others.last().is_none_or(|&last| last <= node)
                };
                let can_move = waiting_uses[node] == 0
                    && (role == Role::Pure
                        || follows_all(if role == Role::Read { &mut writes } else { &mut accesses }));
                if !can_move {
                    steps.push(Step::Get(node));
                    continue;
                }
                is_waiting[node] = false;
                steps.extend((uses[node] > 1).then_some(Step::Tee(node)));
                steps.push(Step::Run(node));
                operands.extend(graph.args(node));
            }
        }
        writes.clear();
        accesses.clear();
        ends.push(steps.len() as u32);
    }
    steps.reverse();
    let starts = ends.iter().rev().map(|end| steps.len() as u32 - end).collect();
    Schedule { steps, starts, uses }
}
