//! What is counted in a function. Instrumenting and annotating both ask here, and so agree.

use crate::metadata::Watched;
use crate::tree::{self, Edge};
use terrace_analysis::{BlockFrequencies, Flow};
use terrace_ir::*;

/// These bits of a function's hash mark the record as Terrace's. LLVM keeps the four above them for flags.
const MARK: u64 = 0x7e5 << 48;

pub fn is_own_hash(hash: u64) -> bool {
    hash >> 48 == MARK >> 48
}

/// Where the counter of an edge goes.
#[derive(Clone, Copy)]
pub enum Spot {
    Start(Block),
    End(Block),
    Between(Block, Block),
}

pub struct Sites {
    /// From the outside to the entry; then, in order of their sources, between blocks and to the outside.
    pub edges: Vec<Edge>,
    /// The edges that have counters, in the counters' order.
    pub counted: Vec<(usize, Spot)>,
    is_outside_tree: Vec<bool>,
    /// Each has a counter, after those of the edges, for how often its condition holds.
    pub selects: Vec<Inst>,
    /// By [`Watched`]: each instruction, with the value that is watched.
    pub values: [Vec<(Inst, Value)>; 2],
    /// Changes with anything that would change what a counter means.
    pub hash: u64,
}

impl Sites {
    /// `None` for a function that is not profiled.
    pub fn of(module: &Module, function: &Function) -> Option<Self> {
        let attrs = function.attrs(module, AttrPlace::Function);
        let is_funclet = |inst| matches!(function.opcode(inst), Opcode::CatchSwitch | Opcode::CleanupPad);
        if [Attr::Naked, Attr::NoProfile, Attr::SkipProfile].iter().any(|&attr| attrs.has(attr))
            || module.global_name(function.id).is_empty()
            || function.all_insts().any(is_funclet)
        {
            return None;
        }
        let flow = Flow::new(function);
        let (edges, spots) = edges(module, function, &flow);
        let is_outside_tree = tree::needs_counter(function.block_capacity() + 1, &edges);
        let counted =
            (0..edges.len()).filter_map(|index| Some((index, spots[index].filter(|_| is_outside_tree[index])?)));
        let mut sites = Self {
            counted: counted.collect(),
            edges,
            is_outside_tree,
            selects: Vec::new(),
            values: Default::default(),
            hash: 0,
        };
        for inst in flow.cfg.order().iter().flat_map(|&block| function.insts(block)) {
            if function.opcode(inst) == Opcode::Select
                && function.type_of(module, function.operand(inst, 0)) == Type::I1
            {
                sites.selects.push(inst);
            } else if let Some((kind, value)) = watched_value(module, function, inst) {
                // A record has 16 bits for the number of sites.
                let list = &mut sites.values[kind as usize];
                list.extend((list.len() < u16::MAX.into()).then_some((inst, value)));
            }
        }
        sites.hash = MARK | crate::digest(&sites.describe(module, function, &flow)) >> 16;
        Some(sites)
    }

    pub fn counters(&self) -> usize {
        self.counted.len() + self.selects.len()
    }

    /// The count of each edge. One that needs a counter and has no place for it is taken never to run.
    pub fn edge_counts(&self, counters: &[u64]) -> Vec<u64> {
        let mut known: Vec<_> = self.is_outside_tree.iter().map(|&is_outside| is_outside.then_some(0)).collect();
        self.counted.iter().zip(counters).for_each(|(&(edge, _), &count)| known[edge] = Some(count));
        tree::solve(self.edges[0].from as usize + 1, &self.edges, &known)
    }

    /// The graph, the counters, the calls, and what each branch tests. Other constants are left out, since some are
    /// line numbers.
    fn describe(&self, module: &Module, function: &Function, flow: &Flow) -> Vec<u8> {
        let mut bytes = Vec::new();
        let number = |bytes: &mut Vec<u8>, number: u64| bytes.extend(number.to_le_bytes());
        self.counted.iter().for_each(|&(edge, _)| number(&mut bytes, edge as u64));
        for inst in flow.cfg.order().iter().flat_map(|&block| function.insts(block)) {
            let op = function.op(inst);
            bytes.extend(op.opcode.keyword().bytes());
            if matches!(op.opcode, Opcode::ICmp | Opcode::FCmp | Opcode::Intrinsic) {
                bytes.push(op.aux);
            }
            bytes.extend(function.direct_callee(inst).map_or(&[][..], |callee| module.global_name(callee)));
            for operand in function.operands(inst).filter(|_| op.opcode.is_terminator() || op.opcode == Opcode::ICmp) {
                let target = operand.as_block().map(|block| flow.cfg.position(block).into());
                let constant = module.as_u64(operand).filter(|_| op.opcode != Opcode::Ret);
                target.or(constant).into_iter().for_each(|each| number(&mut bytes, each));
            }
        }
        bytes
    }
}

/// Each edge once, however many cases of a switch take it, with the place for its counter if there is one.
fn edges(module: &Module, function: &Function, flow: &Flow) -> (Vec<Edge>, Vec<Option<Spot>>) {
    let frequencies = BlockFrequencies::new(module, function, &flow.cfg, flow.loops());
    let outside = function.block_capacity() as u32;
    let (mut edges, mut spots) =
        (vec![Edge { from: outside, to: 0, cost: 1.0 }], vec![Some(Spot::Start(Function::ENTRY))]);
    for &from in flow.cfg.order() {
        let mut ways: Vec<_> =
            flow.cfg.successors(from).iter().copied().zip(frequencies.probabilities(from).to_vec()).collect();
        ways.sort_by_key(|way| flow.cfg.position(way.0));
        ways.dedup_by(|next, kept| {
            kept.1 += if next.0 == kept.0 { next.1 } else { 0.0 };
            next.0 == kept.0
        });
        if ways.is_empty() {
            // The block may end in a call that does not return.
            edges.push(Edge { from: from.0, to: outside, cost: frequencies.frequency(from) });
            spots.push(Some(Spot::Start(from)));
        }
        let is_fixed = matches!(function.opcode(function.terminator(from)), Opcode::IndirectBr | Opcode::CallBr);
        for &(to, probability) in &ways {
            let cost = frequencies.frequency(from) * probability;
            let (spot, cost) = match () {
                () if flow.cfg.predecessors(to).iter().all(|&other| other == from) => (Some(Spot::Start(to)), cost),
                () if ways.len() == 1 => (Some(Spot::End(from)), cost),
                () if is_fixed || function.is_pad(to) => (None, f32::INFINITY),
                // The new block costs a jump as well.
                () => (Some(Spot::Between(from, to)), 2.0 * cost),
            };
            edges.push(Edge { from: from.0, to: to.0, cost });
            spots.push(spot);
        }
    }
    (edges, spots)
}

fn watched_value(module: &Module, function: &Function, inst: Inst) -> Option<(Watched, Value)> {
    match function.opcode(inst) {
        Opcode::Call | Opcode::Invoke if function.operand(inst, 0).as_inst().is_some() => {
            Some((Watched::Callee, function.operand(inst, 0)))
        }
        _ => Some((Watched::Size, function.operand(inst, crate::metadata::size_operand(module, function, inst)?))),
    }
}
