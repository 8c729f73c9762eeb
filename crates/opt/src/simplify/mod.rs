//! The simplifier: one walk down the dominator tree that folds, rewrites, numbers values, forwards loads, uses the
//! conditions that hold on the way, and drops the branches that they decide.
//!
//! Sound: each step replaces a value with one that refines it, and a test checks each rule for that.
//! Cost: an instruction is visited once, and once more for each rewrite, of which there are a bounded number.
//! Leaves alone: the shape of the graph, but for dead edges. What a back edge brings is seen by the next run.

mod addresses;
mod aggregates;
mod calls;
mod knowledge;
mod memory;
mod numbering;
mod phis;
mod rules;

pub use knowledge::Orderings;
pub use numbering::{Key, intersect_promises};

use crate::edit::{self, Orphans};
use crate::unit::{Flow, Unit};
use knowledge::Knowledge;
use memory::Memory;
use terrace_analysis::Facts;
use terrace_ir::*;
use terrace_support::HashMap;

/// How many rewrites there may be for each instruction, on average. Rules that undo each other would end here.
const FUEL: usize = 16;

pub struct Rewriter<'a> {
    module: &'a Module,
    function: &'a mut Function,
    flow: &'a Flow,
    /// The instruction being visited. New ones go before it.
    root: Inst,
    /// What is left of the current block, last first.
    pending: Vec<Inst>,
    knowledge: Knowledge,
    numbers: HashMap<Key, Inst>,
    memory: Option<Memory>,
    /// Set once merging two instructions has dropped a promise that earlier facts may rest on.
    has_weakened: bool,
    may_hold_fences: bool,
    now_direct: Vec<Inst>,
    fuel: usize,
    changed: bool,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let flow = unit.flow();
    let memory = Memory::new(unit.module, unit.function, &flow, unit.aliases());
    let mut rewriter = Rewriter { memory, ..Rewriter::new(unit.module, unit.function, &flow) };
    for &block in flow.dominators().preorder() {
        rewriter.visit_block(block);
    }
    if rewriter.knowledge.has_lost_blocks {
        for &block in flow.cfg.order() {
            rewriter.function.for_each_phi(block, phis::drop_lost_edges);
        }
    }
    let Rewriter { changed, now_direct, memory, .. } = rewriter;
    unit.callees.now_direct.extend(now_direct);
    let flow = unit.flow();
    debug_assert_eq!(memory.map_or(Ok(()), |memory| memory.ssa.verify(unit.module, unit.function, &flow.cfg)), Ok(()));
    changed
}

impl<'a> Rewriter<'a> {
    fn new(module: &'a Module, function: &'a mut Function, flow: &'a Flow) -> Self {
        let mut rewriter = Self {
            knowledge: Knowledge::new(module, function),
            numbers: HashMap::default(),
            memory: None,
            fuel: FUEL * function.inst_capacity(),
            may_hold_fences: crate::fences::may_hold_fences(module, function),
            module,
            function,
            flow,
            root: Inst::NONE,
            pending: Vec::new(),
            has_weakened: false,
            now_direct: Vec::new(),
            changed: false,
        };
        rewriter.numbers.reserve(rewriter.function.inst_capacity() / 4);
        rewriter.function.args().for_each(|arg| _ = rewriter.learn(arg));
        rewriter
    }

    fn builder(&mut self) -> Builder<'_> {
        Builder::before(self.module, self.function, self.root)
    }

    fn visit_block(&mut self, block: Block) {
        self.leave_scopes_outside(block);
        if block != Function::ENTRY {
            let (function, tree) = (&*self.function, self.flow.dominators());
            let has_all_edges = function.edge_count(block) as usize == self.flow.cfg.predecessors(block).len();
            let has_edge = |from: Block| {
                has_all_edges
                    || function.has_block(from)
                        && (function.opcode(function.terminator(from)) == Opcode::Switch
                            || function.successors(from).any(|target| target == block))
            };
            let mut entries = self
                .flow
                .cfg
                .predecessors(block)
                .iter()
                .filter(|&&from| has_edge(from) && !tree.dominates(block, from));
            let is_reached =
                function.edge_count(block) > 0 && tree.parent(block).is_some_and(|parent| function.has_block(parent));
            let Some(&first) = entries.next().filter(|_| is_reached) else {
                self.function.delete_block(block);
                self.knowledge.has_lost_blocks = true;
                return;
            };
            if entries.all(|&other| other == first) {
                self.assume_edge(first, block);
            }
        }
        self.pending.extend(self.function.insts_backward(block));
        while let Some(inst) = self.pending.pop() {
            if !self.function.has_inst(inst) {
                continue;
            }
            let first_new = self.function.inst_capacity() as u32;
            self.root = inst;
            if let Some(value) = self.visit(inst) {
                self.fuel = self.fuel.saturating_sub(1);
                debug_assert!(self.fuel > 0, "rewrites undo each other at {:?}", self.function.op(inst));
                self.changed = true;
                match value {
                    Value::NONE => edit::erase(self.module, self.function, inst),
                    _ if value == inst.into() => self.pending.push(inst),
                    _ => edit::replace(self.module, self.function, inst, value),
                }
            }
            // New instructions elsewhere, such as in predecessors, wait for the next run.
            for new in (first_new..self.function.inst_capacity() as u32).rev().map(Inst) {
                if self.function.block_of(new) == block {
                    self.pending.push(new);
                }
            }
        }
    }

    /// Gives what replaces `inst`: `NONE` to delete it, or itself if it has changed and needs another look.
    #[inline]
    fn visit(&mut self, inst: Inst) -> Option<Value> {
        let opcode = self.function.opcode(inst);
        if self.function.is_dead(self.module, inst) {
            return Some(Value::NONE);
        }
        if opcode == Opcode::Phi {
            return self.visit_phi(inst);
        }
        self.use_known_operands(inst);
        let replacement = match opcode {
            Opcode::Load => self.visit_load(inst),
            Opcode::Store => return self.visit_store(inst),
            Opcode::Br | Opcode::Ret | Opcode::Unreachable => return None,
            Opcode::CondBr | Opcode::Switch => return self.visit_branch(inst),
            Opcode::Call | Opcode::Invoke => self.visit_call(inst),
            Opcode::Gep => self.expand_gep(inst),
            Opcode::Intrinsic if !self.function.effects(self.module, inst).is_empty() => {
                return self.visit_effect(inst);
            }
            _ if opcode.is_terminator()
                || opcode.is_pad()
                || matches!(opcode.class(), Class::Memory)
                || opcode == Opcode::Low =>
            {
                None
            }
            _ => return self.visit_pure(inst),
        };
        replacement.or_else(|| {
            self.learn(inst).filter(|_| opcode == Opcode::Load && self.function.op(inst).is_simple_access())
        })
    }

    #[inline]
    fn visit_pure(&mut self, inst: Inst) -> Option<Value> {
        let op = self.function.op(inst);
        if let Some(value) = fold::instruction(self.module, op, self.function.resolved_operands(inst)) {
            return Some(value);
        }
        if let [left, right] = *self.function.raw_operands(inst)
            && left.is_constant()
            && !right.is_constant()
            && let Some(swapped) = numbering::commuted(op)
        {
            self.function.rewrite(inst, swapped, &[right, left]);
        }
        if self.fuel > 0 {
            let rewritten = rules::rewrite(self, inst)
                .or_else(|| self.compare_ordering(inst))
                .or_else(|| self.simplify_parts(inst))
                .or_else(|| self.fold_into_choice(inst));
            if rewritten.is_some() {
                return rewritten;
            }
        }
        self.infer_flags(inst);
        self.learn(inst).or_else(|| self.number(inst, None))
    }

    /// Adds the flags that the operands' ranges justify. They keep that knowledge once the conditions are gone.
    #[inline]
    fn infer_flags(&mut self, inst: Inst) {
        let op = self.function.op(inst);
        let wraps = Flags::NSW | Flags::NUW;
        if !matches!(
            op.opcode,
            Opcode::Add
                | Opcode::Sub
                | Opcode::Mul
                | Opcode::Shl
                | Opcode::Or
                | Opcode::ZExt
                | Opcode::Trunc
                | Opcode::LShr
                | Opcode::AShr
        ) || op.flags == op.opcode.allowed_flags()
            || op.ty.width() > 64
        {
            return;
        }
        let left = self.facts(self.function.operand(inst, 0));
        if left.is_unknown() {
            return;
        }
        let right = self.function.operands(inst).nth(1).map_or(left, |operand| self.facts(operand));
        let fits = |signed| {
            let bounds = if op.opcode == Opcode::Trunc {
                left.range.bounds(signed)
            } else {
                Facts::exact_bounds(op.opcode, signed, left.range, right.range)
            };
            terrace_analysis::Range::fits(op.ty.width(), signed, bounds)
        };
        let mut flags = op.flags;
        match op.opcode {
            Opcode::Or => flags.set(Flags::DISJOINT, left.bits.are_zero(right.bits.max())),
            Opcode::ZExt => flags.set(Flags::NNEG, left.range.is_non_negative()),
            Opcode::LShr | Opcode::AShr => {
                flags.set(Flags::EXACT, u64::from(left.bits.trailing_zeros()) >= right.bits.max())
            }
            _ => wraps.difference(flags).iter().for_each(|flag| flags.set(flag, fits(flag == Flags::NSW))),
        }
        self.function.set_flags(inst, flags);
    }

    fn visit_branch(&mut self, branch: Inst) -> Option<Value> {
        let (module, block, condition) =
            (self.module, self.function.block_of(branch), self.function.operand(branch, 0));
        if let Some(target) = edit::decided_successor(module, self.function, branch, condition) {
            edit::jump_only_to(module, self.function, block, target);
            self.changed = true;
            return None;
        }
        if self.function.opcode(branch) == Opcode::Switch {
            return self.simplify_switch(branch);
        }
        let [inverted, mask] = self.function.operand_array(self.function.defined_by(condition, Opcode::Xor)?);
        (mask == Value::TRUE).then(|| {
            let [_, then, otherwise] = self.function.operand_array(branch);
            self.change(branch, self.function.op(branch), &[inverted, otherwise, then]);
            if let Some(&[first, second]) = terrace_analysis::branch_weights(module, self.function, branch).as_deref() {
                self.function.set_branch_weights(module, branch, &[second, first]);
            }
            branch.into()
        })
    }

    /// Drops the cases that the value's facts rule out.
    fn simplify_switch(&mut self, switch: Inst) -> Option<Value> {
        let (module, block) = (self.module, self.function.block_of(switch));
        self.note_cases(switch);
        let known = self.facts(self.function.operand(switch, 0));
        let is_possible = |case: Value| known.decide(IntPredicate::Eq, Facts::of_constant(module, case)) != Some(false);
        if known.is_unknown() || self.function.pairs(switch).all(|(case, _)| is_possible(case)) {
            return None;
        }
        crate::branches::retain_cases(module, self.function, block, |case, _| is_possible(case));
        self.changed = true;
        None
    }

    /// Makes `inst` another instruction in place, and deletes what that leaves unused.
    fn change(&mut self, inst: Inst, op: Op, operands: &[Value]) {
        let mut orphans = Orphans::of(self.function, inst);
        self.function.rewrite(inst, op, operands);
        orphans.sweep(self.module, self.function);
        self.changed = true;
    }
}
