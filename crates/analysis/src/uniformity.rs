//! Which values and branches are the same in all the lanes of a GPU's wave that reach them together.
//!
//! A value is *divergent* if its target says so, if an operand is, if it is a phi that lanes reach by different paths
//! from a divergent branch, or if it uses a value of a loop that lanes leave in different rounds.

use crate::Flow;
use std::collections::BTreeMap;
use terrace_ir::*;
use terrace_support::graph::Loop;
use terrace_support::{BitSet, HashSet, IdVec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpu {
    Amd,
    Nvidia,
}

/// How the names of AMD's intrinsics start, after `llvm.amdgcn.`, whose result is uniform whatever their operands.
const AMD_UNIFORM: [&str; 6] = ["readfirstlane", "readlane", "ballot", "icmp", "fcmp", "if.break"];
/// The same for those whose result is uniform if their operands are. Any other is taken to differ from lane to lane.
const AMD_FOLLOWING: [&str; 30] = [
    "workgroup.id",
    "dispatch.",
    "kernarg.",
    "implicitarg.",
    "queue.ptr",
    "wavefrontsize",
    "groupstaticsize",
    "s.",
    "mul.",
    "mulhi.",
    "rcp",
    "rsq",
    "sqrt",
    "sin",
    "cos",
    "exp",
    "log",
    "fract",
    "frexp",
    "class",
    "div.",
    "fmed3",
    "cvt.",
    "ubfe",
    "sbfe",
    "perm.",
    "sad.",
    "is.",
    "ds.bpermute",
    "trig.",
];

impl Gpu {
    pub fn of(module: &Module) -> Option<Self> {
        let triple = module.str(module.triple);
        if triple.starts_with(b"nvptx") {
            Some(Self::Nvidia)
        } else {
            triple.starts_with(b"amdgcn").then_some(Self::Amd)
        }
    }

    /// Whether the result differs between lanes, if its operands have no say in that.
    fn verdict(self, module: &Module, function: &Function, inst: Inst) -> Option<bool> {
        const PRIVATE: u32 = 5;
        let op = function.op(inst);
        match op.opcode {
            Opcode::Arg => {
                let is_scalar =
                    self == Self::Amd && function.attrs(module, AttrPlace::Param(inst.0 as usize)).has(Attr::InReg);
                Some(!is_kernel(module, function) && !is_scalar)
            }
            // Each lane has private memory of its own at the same address, and a generic pointer may lead there.
            Opcode::Load => {
                let space = function.type_of(module, function.operand(inst, 0)).address_space();
                matches!(space, 0 | PRIVATE).then_some(true)
            }
            Opcode::AtomicRmw | Opcode::CmpXchg | Opcode::Invoke | Opcode::CallBr | Opcode::VaArg => Some(true),
            Opcode::Intrinsic => (self == Self::Nvidia).then_some(true),
            Opcode::Call => {
                let name = function.callee_name(module, inst);
                let own = name.strip_prefix(b"llvm.amdgcn.").filter(|_| self == Self::Amd);
                let is_among = |starts: &[&str]| {
                    own.is_some_and(|own| starts.iter().any(|start| own.starts_with(start.as_bytes())))
                };
                (!is_among(&AMD_FOLLOWING)).then(|| !is_among(&AMD_UNIFORM))
            }
            _ => None,
        }
    }
}

/// Whether the host starts the function, with the same arguments for all lanes.
pub fn is_kernel(module: &Module, function: &Function) -> bool {
    let call_conv = module.global(function.id).as_function().map(|info| info.call_conv);
    matches!(call_conv, Some(CallConv::PTX_KERNEL | CallConv::SPIR_KERNEL | CallConv::AMDGPU_KERNEL))
}

/// For a processor, everything is uniform.
#[derive(Default)]
pub struct Uniformity {
    divergent: BitSet<Inst>,
    /// The instructions that it has seen. One that is added later may be divergent.
    known: Option<usize>,
    /// The loops that lanes leave in different rounds.
    ragged: HashSet<Loop>,
}

impl Uniformity {
    pub fn new(module: &Module, function: &Function, flow: &Flow) -> Self {
        let Some(gpu) = Gpu::of(module) else { return Self::default() };
        let (found, loops) = (Self { known: Some(function.inst_capacity()), ..Self::default() }, flow.loops());
        let mut solver = Solver { module, function, flow, gpu, found, work: Vec::new(), positions: IdVec::new() };
        loops.order().iter().zip(0..).for_each(|(&block, position)| *solver.positions.entry(block) = position);
        let insts = || function.args().chain(loops.order().iter().flat_map(|&block| function.insts(block)));
        insts().filter(|&inst| gpu.verdict(module, function, inst) == Some(true)).for_each(|inst| solver.mark(inst));
        let (users, mut has_given_up) = (Users::new(function), false);
        while let Some(inst) = solver.work.pop() {
            users.of(inst).iter().for_each(|&user| solver.mark(user));
            let block = function.block_of(inst);
            if !function.opcode(inst).is_terminator() || !flow.cfg.is_reachable(block) || has_given_up {
                continue;
            }
            has_given_up = loops.has_irreducible_cycle();
            if has_given_up {
                // Lanes may go round such a cycle in any order.
                insts().filter(|&inst| function.block_of(inst) != Function::ENTRY).for_each(|inst| solver.mark(inst));
            } else {
                solver.follow_branch(block, &users);
            }
        }
        solver.found
    }

    /// For a terminator, whether lanes may go different ways.
    pub fn is_divergent(&self, value: impl Into<Value>) -> bool {
        let is_new = |inst: Inst| self.known.is_some_and(|known| inst.0 as usize >= known);
        value.into().as_inst().is_some_and(|inst| self.divergent.contains(inst) || is_new(inst))
    }

    /// A value that is uniform in each round of a loop still differs for lanes that have left in different rounds.
    pub fn is_divergent_at(&self, function: &Function, flow: &Flow, value: Value, user: Inst) -> bool {
        let (loops, home) = (flow.loops(), value.as_inst().map(|inst| function.block_of(inst)));
        let around = std::iter::successors(home.and_then(|home| loops.loop_of(home)), |&inner| loops.parent(inner));
        let mut left = around.take_while(|&each| !loops.contains(each, function.block_of(user)));
        self.is_divergent(value) || left.any(|each| self.ragged.contains(&each))
    }
}

struct Solver<'a> {
    module: &'a Module,
    function: &'a Function,
    flow: &'a Flow,
    gpu: Gpu,
    found: Uniformity,
    work: Vec<Inst>,
    /// In an order where edges go forward, but for those to a header, and each loop's blocks are together.
    positions: IdVec<Block, u32>,
}

impl Solver<'_> {
    fn mark(&mut self, inst: Inst) {
        let function = self.function;
        let has_choice =
            || function.opcode(inst).is_terminator() && function.successors(function.block_of(inst)).nth(1).is_some();
        let can_differ = !function.ty(inst).is_void() || has_choice();
        if can_differ
            && self.gpu.verdict(self.module, function, inst) != Some(false)
            && self.found.divergent.insert(inst)
        {
            self.work.push(inst);
        }
    }

    fn mark_join(&mut self, block: Block) {
        for phi in self.function.phis(block) {
            let is_choice = |value: &Value| *value != phi.into() && !self.module.is_undef_or_poison(*value);
            let mut choices = self.function.pairs(phi).map(|pair| pair.0).filter(is_choice);
            if choices.next().is_some_and(|first| choices.any(|other| other != first)) {
                self.mark(phi);
            }
        }
    }

    /// Lanes that come to `exit` from within the loops around `branch` have not all gone round equally often.
    fn mark_exit(&mut self, branch: Block, exit: Block, users: &Users) {
        let (function, loops) = (self.function, self.flow.loops());
        let around = std::iter::successors(loops.loop_of(branch), |&inner| loops.parent(inner));
        let Some(left) = around.take_while(|&each| !loops.contains(each, exit)).last() else { return };
        if self.found.ragged.insert(left) {
            let all = loops.nodes(left).iter().flat_map(|&block| function.insts(block)).flat_map(|inst| users.of(inst));
            all.filter(|&&user| !loops.contains(left, function.block_of(user))).for_each(|&user| self.mark(user));
        }
    }

    /// Carries a label forward from each successor. Where two labels meet, so do lanes that went different ways.
    fn follow_branch(&mut self, branch: Block, users: &Users) {
        let (cfg, loops) = (&self.flow.cfg, self.flow.loops());
        let mut waiting = BTreeMap::new();
        cfg.successors(branch).iter().for_each(|&next| self.arrive(&mut waiting, branch, next, next, users));
        while waiting.len() > 1 {
            let (_, (block, label)) = waiting.pop_first().expect("a label");
            // From a header, the next rounds can lead to any way out of its loop.
            let again = loops.headed_by(block).filter(|&own| loops.contains(own, branch));
            for &from in again.map_or(std::slice::from_ref(&block), |own| loops.nodes(own)) {
                for &next in cfg.successors(from) {
                    let is_inner_round = loops
                        .headed_by(next)
                        .is_some_and(|own| loops.contains(own, from) && !loops.contains(own, branch));
                    if !is_inner_round && again.is_none_or(|own| !loops.contains(own, next)) {
                        self.arrive(&mut waiting, branch, next, label, users);
                    }
                }
            }
        }
    }

    fn arrive(
        &mut self,
        waiting: &mut BTreeMap<(u32, u32), (Block, Block)>,
        branch: Block,
        block: Block,
        label: Block,
        users: &Users,
    ) {
        let loops = self.flow.loops();
        // A header of a loop around the branch comes after all of that loop, the innermost first.
        let turn = match loops.headed_by(block).filter(|&own| loops.contains(own, branch)) {
            Some(own) => (self.positions[block] + loops.nodes(own).len() as u32 - 1, !loops.loop_depth(own)),
            None => (self.positions[block], 0),
        };
        let known = &mut waiting.entry(turn).or_insert((block, label)).1;
        if *known != label {
            *known = block;
            self.mark_join(block);
            self.mark_exit(branch, block, users);
        }
    }
}
