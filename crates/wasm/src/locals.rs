//! Gives a local to each value that does not stay on the stack. Values whose lives do not overlap share one, and a phi
//! shares with its inputs wherever it can, so that its edges need no copies.

use crate::graph::{Graph, Node, Role};
use crate::stackify::{Schedule, Step};
use crate::types::Kind;
use terrace_ir::Block;
use terrace_support::graph::Lists;
use terrace_support::graph::leader;
use terrace_support::{IdVec, SmallVec};

/// How many blocks the search for lives may visit for each step. Past that, a value lives throughout.
const VISITS_PER_STEP: usize = 100;
/// How many of the first locals, and of the last, a value tries before it takes a new one.
const PROBES: usize = 64;

/// Stretches of positions, sorted and apart. A block has a position at each end and one for each step.
#[derive(Clone, Default)]
struct Life(SmallVec<[(u32, u32); 2]>);

impl Life {
    fn meets(&self, (start, end): (u32, u32)) -> bool {
        self.0.get(self.0.partition_point(|own| own.1 <= start)).is_some_and(|own| own.0 < end)
    }

    fn overlaps(&self, other: &Life) -> bool {
        let (short, long) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        short.0.iter().any(|&stretch| long.meets(stretch))
    }

    fn absorb(&mut self, other: &Life) {
        let Some(first) = other.0.first() else { return };
        let later = self.0.partition_point(|own| own.0 < first.0);
        match *other.0 {
            [only] => self.0.insert(later, only),
            _ => {
                self.0.extend_from_slice(&other.0);
                self.0[later..].sort();
            }
        }
    }

    fn tidy(&mut self) {
        self.0.sort_unstable();
        self.0.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
    }
}

pub struct Locals {
    pub of: IdVec<Node, u32>,
    /// Those after the parameters.
    pub kinds: Vec<Kind>,
    lives: Vec<Life>,
}

impl Locals {
    /// Whether the local holds something that `block` or a later one needs, its phis included.
    pub fn is_live_into(&self, local: u32, block: Block, schedule: &Schedule) -> bool {
        let start = start_of(schedule, block);
        self.lives[local as usize].meets((start, start + 1))
    }
}

fn start_of(schedule: &Schedule, block: Block) -> u32 {
    schedule.first_step(block) + 2 * block.0
}

/// The values that need a local, in the order of their definitions, with their lives.
fn find_lives(graph: &Graph, schedule: &Schedule) -> Vec<(Node, Life)> {
    let end_of = |block: Block| start_of(schedule, Block(block.0 + 1));
    let (mut definitions, mut uses, mut edges) = (Vec::new(), Vec::new(), Vec::new());
    for (block, data) in graph.blocks.iter() {
        let start = start_of(schedule, block);
        let given = data.nodes.clone().map(Node).take_while(|&node| graph.nodes[node].role == Role::Given);
        definitions
            .extend(given.filter(|&node| block.0 == 0 || schedule.uses[node] > 0).map(|node| (node, block, start)));
        for (&step, position) in schedule.steps_of(block).iter().zip(start + 1..) {
            match step {
                Step::Set(node) | Step::Tee(node) => definitions.push((node, block, position)),
                Step::Get(node) => uses.push((node.0, (block, position))),
                Step::Run(_) | Step::Drop => {}
            }
        }
        let inputs = graph.inputs[data.inputs.clone()].iter().filter(|input| schedule.uses[input.phi] > 0);
        uses.extend(inputs.map(|input| (input.value.0, (block, end_of(block)))));
        edges.extend(data.exit.targets().map(|target| (target.0, block)));
    }
    let (uses, predecessors) = (Lists::group(graph.nodes.len(), &uses), Lists::group(graph.blocks.len(), &edges));
    // After a `longjmp`, any value that leaves its block may be needed again, and so is the state.
    let mut budget =
        if graph.resumption.is_some() { 0 } else { VISITS_PER_STEP * (schedule.steps.len() + edges.len()) };
    let (mut entered, mut left) =
        (IdVec::filled(Node::NONE, graph.blocks.len()), IdVec::filled(Node::NONE, graph.blocks.len()));
    let mut work = Vec::new();
    let life_of = |(node, home, position): (Node, Block, u32)| {
        let mut life = Life([(position, position + 1)].into_iter().collect());
        let mut is_known = graph.resumption.as_ref().is_none_or(|resumption| resumption.state != node);
        work.extend(uses.of(node.0 as usize));
        while let Some((block, end)) = work.pop() {
            if block == home {
                life.0[0].1 = life.0[0].1.max(end);
                continue;
            }
            life.0.push((start_of(schedule, block), end));
            if std::mem::replace(&mut entered[block], node) == node {
                continue;
            }
            let before = predecessors.of(block.0 as usize);
            is_known &= budget >= before.len();
            if is_known {
                budget -= before.len();
                let new = before.iter().filter(|&&from| std::mem::replace(&mut left[from], node) != node);
                work.extend(new.map(|&from| (from, end_of(from))));
            }
        }
        life.0.extend((!is_known).then_some((0, u32::MAX)));
        life.tidy();
        (node, life)
    };
    definitions.into_iter().map(life_of).collect()
}

pub fn assign(graph: &Graph, schedule: &Schedule) -> Locals {
    let mut values = find_lives(graph, schedule);
    let mut index_of = IdVec::filled(u32::MAX, graph.nodes.len());
    values.iter().zip(0..).for_each(|(value, index)| index_of[value.0] = index);

    // A set is led by its first value, so the parameters, which come first and all overlap, lead their own.
    let mut leaders: Vec<u32> = (0..values.len() as u32).collect();
    let is_back = |input: &&crate::graph::Input| input.to <= input.from;
    for input in graph.inputs.iter().filter(is_back).chain(graph.inputs.iter().rev().filter(|input| !is_back(input))) {
        if index_of[input.phi] == u32::MAX || index_of[input.value] == u32::MAX {
            continue;
        }
        let [one, other] = [input.phi, input.value].map(|node| leader(&mut leaders, index_of[node]) as usize);
        let (first, second) = (one.min(other), one.max(other));
        if first != second && !values[first].1.overlaps(&values[second].1) {
            let mut lives = [first, second].map(|set| std::mem::take(&mut values[set].1));
            lives.sort_by_key(|life| life.0.len());
            let [short, mut long] = lives;
            long.absorb(&short);
            (values[first].1, leaders[second]) = (long, first as u32);
        }
    }

    let (mut lives, mut by_kind) = (Vec::<Life>::new(), Kind::ALL.map(|_| Vec::<usize>::new()));
    let mut colours = vec![0; values.len()];
    for (index, (node, life)) in values.iter().enumerate() {
        let leader = leader(&mut leaders, index as u32) as usize;
        if leader != index {
            colours[index] = colours[leader];
            continue;
        }
        let alike = &mut by_kind[graph.nodes[*node].kind.expect("a value") as usize];
        let (first, rest) = alike.split_at(alike.len().min(PROBES));
        let free =
            first.iter().chain(rest.iter().rev().take(PROBES)).copied().find(|&local| !lives[local].overlaps(life));
        colours[index] = free.unwrap_or_else(|| {
            alike.push(lives.len());
            lives.push(Life::default());
            lives.len() - 1
        });
        lives[colours[index]].absorb(life);
    }

    // Locals are declared in runs of one type. The rarer types go first, so that they too have short numbers.
    let params = graph.params.len();
    let mut groups: Vec<_> = Kind::ALL.into_iter().zip(by_kind).collect();
    groups.sort_by_key(|group| group.1.len());
    let declared =
        groups.iter().flat_map(|(kind, all)| all.iter().filter(|&&local| local >= params).map(|&local| (*kind, local)));
    let (kinds, order): (Vec<Kind>, Vec<usize>) = declared.unzip();
    let (mut numbers, mut sorted) = (vec![0; lives.len()], Vec::with_capacity(lives.len()));
    for colour in (0..params).chain(order) {
        numbers[colour] = sorted.len() as u32;
        sorted.push(std::mem::take(&mut lives[colour]));
    }
    values.iter().zip(colours).for_each(|(value, colour)| index_of[value.0] = numbers[colour]);
    Locals { of: index_of, kinds, lives: sorted }
}
