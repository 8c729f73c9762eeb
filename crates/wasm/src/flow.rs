//! A function as encoded blocks that leave the stack empty, and the edges between them. Phis become copies here.

use crate::code::{Code, Span};
use crate::graph::{self, Exit, Graph, Input, Role};
use crate::locals::Locals;
use crate::setjmp;
use crate::stackify::{Schedule, Step};
use crate::types::Kind;
use terrace_ir::Block;
use terrace_support::{IdVec, SmallVec};
use wasm_encoder::Instruction::*;

/// Copies go before a branch only if it has no more targets than this.
const MAX_HOISTING_TARGETS: usize = 8;

pub struct Flow {
    pub code: Code,
    pub blocks: IdVec<Block, (Span, Exit)>,
    /// Those after the parameters.
    pub locals: Vec<Kind>,
    param_count: usize,
    /// The code before and after all blocks, if the function catches `longjmp`.
    pub wrapping: Option<[Span; 2]>,
}

impl terrace_support::graph::Graph for Flow {
    type Node = Block;

    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    fn entry(&self) -> Block {
        Block(0)
    }

    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.blocks[block].1.targets()
    }
}

struct Encoder<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    locals: &'a Locals,
}

impl Encoder<'_> {
    fn write_steps(&self, code: &mut Code, block: Block) {
        let local = |node| self.locals.of[node];
        let mut steps = self.schedule.steps_of(block).iter().peekable();
        while let Some(&step) = steps.next() {
            match step {
                Step::Run(node) => code.copy(&self.graph.code, self.graph.nodes[node].code),
                Step::Set(node) if steps.next_if_eq(&&Step::Get(node)).is_none() => code.push(&LocalSet(local(node))),
                Step::Set(node) | Step::Tee(node) => code.push(&LocalTee(local(node))),
                Step::Get(node) => code.push(&LocalGet(local(node))),
                Step::Drop => code.push(&Drop),
            }
        }
    }

    /// All values are read before any is written, so the copies may form cycles.
    fn write_copies(&self, code: &mut Code, copies: &[Input]) {
        let is_constant = |copy: &&Input| self.graph.nodes[copy.value].role == Role::Constant;
        let moves = || copies.iter().filter(|copy| !is_constant(copy));
        moves().for_each(|copy| code.push(&LocalGet(self.locals.of[copy.value])));
        moves().rev().for_each(|copy| code.push(&LocalSet(self.locals.of[copy.phi])));
        for copy in copies.iter().filter(is_constant) {
            code.copy(&self.graph.code, self.graph.nodes[copy.value].code);
            code.push(&LocalSet(self.locals.of[copy.phi]));
        }
    }

    /// Whether the copies of one edge, among `all` that leave its block, do no harm on the other edges.
    fn can_hoist(&self, edge: &[Input], all: &[Input], exit: &Exit) -> bool {
        let is_harmless = |copy: &Input| {
            let local = self.locals.of[copy.phi];
            let is_needed = |target| target != copy.to && self.locals.is_live_into(local, target, self.schedule);
            !exit.targets().any(is_needed)
                && all.iter().all(|other| other.to == copy.to || self.locals.of[other.value] != local)
        };
        matches!(exit, Exit::Jump(_))
            || all.len() <= 64 && exit.targets().nth(MAX_HOISTING_TARGETS).is_none() && edge.iter().all(is_harmless)
    }
}

impl Flow {
    pub fn new(graph: &Graph, schedule: &Schedule, locals: &Locals) -> Self {
        let encoder = Encoder { graph, schedule, locals };
        let (mut code, mut blocks) = (Code::default(), IdVec::with_capacity(graph.blocks.len()));
        code.bytes.reserve(graph.code.bytes.len() + schedule.steps.len());
        let (mut copies, mut edge_blocks) = (Vec::new(), Vec::new());
        for (block, data) in graph.blocks.iter() {
            let needs_copy =
                |input: &&Input| schedule.uses[input.phi] > 0 && locals.of[input.phi] != locals.of[input.value];
            copies.clear();
            copies.extend(graph.inputs[data.inputs.clone()].iter().filter(needs_copy));
            let mut late_edges = SmallVec::<[&[Input]; 2]>::new();
            let span = code.record(|code| {
                encoder.write_steps(code, block);
                for edge in copies.chunk_by(|one: &Input, other| one.to == other.to) {
                    match encoder.can_hoist(edge, &copies, &data.exit) {
                        true => encoder.write_copies(code, edge),
                        false => late_edges.push(edge),
                    }
                }
            });
            let (mut exit, first_new) = (data.exit.clone(), graph.blocks.len() + edge_blocks.len());
            for edge in &late_edges {
                edge_blocks.push((code.record(|code| encoder.write_copies(code, edge)), Exit::Jump(edge[0].to)));
            }
            exit.retarget(|target| {
                let found = late_edges.binary_search_by_key(&target, |edge| edge[0].to);
                found.map_or(target, |index| Block((first_new + index) as u32))
            });
            if let Exit::Branch(sides) = &mut exit {
                sides.iter_mut().for_each(|side| side.0 = code.record(|code| code.copy(&graph.code, side.0)));
            }
            blocks.push((span, exit));
        }
        blocks.raw.extend(edge_blocks);
        let mut flow =
            Flow { code, blocks, locals: locals.kinds.clone(), param_count: graph.params.len(), wrapping: None };
        if let Some(resumption) = &graph.resumption {
            flow.catch_longjmp(resumption, locals.of[resumption.state]);
        }
        flow.skip_empty_blocks();
        flow
    }

    pub fn new_local(&mut self) -> u32 {
        self.locals.push(Kind::I32);
        (self.param_count + self.locals.len() - 1) as u32
    }

    /// The entry block runs once, and in its place comes a choice between the start and the block after each `setjmp`.
    fn catch_longjmp(&mut self, resumption: &graph::Resumption, state: u32) {
        let (label, thrown) = (self.new_local(), self.new_local());
        let targets = self.blocks[Block(0)].1.targets().chain(resumption.points.iter().copied()).collect();
        let choice = self.code.record(|code| code.push(&LocalGet(label)));
        let (entry, _) = std::mem::replace(&mut self.blocks[Block(0)], (choice, Exit::Table(targets)));
        let handler = self.code.record(|code| setjmp::write_handler(code, resumption.test, [state, label, thrown]));
        self.wrapping = Some([entry, handler]);
    }

    fn skip_empty_blocks(&mut self) {
        // Going backwards, a later block is already final, and a cycle of empty blocks keeps one of them.
        let mut destinations: IdVec<Block, Block> = self.blocks.ids().collect();
        for (block, data) in self.blocks.iter().rev() {
            if let (span, Exit::Jump(next)) = data
                && span.is_empty()
            {
                destinations[block] = destinations[*next];
            }
        }
        self.blocks.raw.iter_mut().for_each(|block| block.1.retarget(|target| destinations[target]));
    }
}
