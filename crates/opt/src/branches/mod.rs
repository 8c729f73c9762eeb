//! Simplifies the control-flow graph: merges blocks, skips empty ones, turns small diamonds into selects, and tidies
//! switches and landing pads.
//!
//! Sound: an instruction moves to where it may not have run only if it has no effect there.
//! Cost: each block is visited once, and again when a successor has changed. Every step starts from a block's own
//! terminator and the exact edge counts, so no list of predecessors is kept up.
//! Leaves alone: the blocks that give a loop its one entry and its one back edge.

mod common;
mod conditions;
pub mod predication;
mod selects;
mod switches;
mod tables;
pub mod threading;

pub use common::hoist_equal;
pub use conditions::split_conditions;
pub use selects::speculate;
pub use switches::retain_cases;
pub use tables::switches_to_tables;

use crate::debug_values::forget_before;
use crate::duplicate::{can_redirect, redirect};
use crate::edit;
use crate::unit::{Flow, Unit};
use terrace_ir::*;
use terrace_support::{IdVec, SmallVec};

/// Each edge that is added to a phi costs a search of it, so blocks with more edges than this keep theirs.
const MAX_PHI_EDGES: u32 = 128;

struct Shaper<'a> {
    module: &'a Module,
    function: &'a mut Function,
    flow: &'a Flow,
    /// The block that took over each one that is gone.
    heirs: IdVec<Block, Block>,
    /// Whether a branch has gone or changed its test, and not only blocks been merged or skipped.
    has_changed_test: bool,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    if unit.function.block_capacity() == 1 {
        return false;
    }
    let flow = unit.flow();
    let mut shaper = Shaper::new(unit.module, unit.function, &flow);
    let mut pending: Vec<Block> = flow.cfg.order().iter().rev().copied().collect();
    let mut changed = false;
    while let Some(block) = pending.pop() {
        let block = shaper.heir(block);
        if !shaper.function.has_block(block) || !shaper.step(block) {
            continue;
        }
        while shaper.function.has_block(block) && shaper.step(block) {}
        changed = true;
        if let sources @ ([_] | [_, _]) = flow.cfg.predecessors(block) {
            // Looking at a large switch again for each of its cases would be quadratic.
            pending.extend(sources.iter().filter(|&&source| flow.cfg.successors(source).len() <= 8));
        }
    }
    let has_changed_test = shaper.has_changed_test;
    unit.has_only_tidied = changed && !has_changed_test;
    // Merging and skipping leave no block unreachable.
    if has_changed_test {
        unit.flow();
    }
    changed
}

/// The target of a block that ends in a plain jump.
fn jump_target(function: &Function, block: Block) -> Option<Block> {
    let terminator = function.terminator(block);
    (function.opcode(terminator) == Opcode::Br).then(|| function.operand(terminator, 0).as_block())?
}

fn has_phis(function: &Function, block: Block) -> bool {
    function.phis(block).next().is_some()
}

/// Replaces the phis of a block that has one edge into it.
fn fold_phis(module: &Module, function: &mut Function, block: Block) {
    function.for_each_phi(block, |function, phi| {
        let value = Some(function.operand(phi, 0)).filter(|&value| value != phi.into());
        function.replace(phi, value.unwrap_or_else(|| module.poison(function.ty(phi))));
    });
}

fn is_only(function: &Function, block: Block, opcode: Opcode) -> bool {
    function.first_inst(block).is_some_and(|first| function.opcode(first) == opcode)
}

/// Whether the phis of `target` take the same values from both blocks, where they have an edge from each.
fn phis_agree(function: &Function, target: Block, first: Block, second: Block) -> bool {
    function
        .phis(target)
        .all(|phi| function.incoming(phi, first).zip(function.incoming(phi, second)).is_none_or(|(a, b)| a == b))
}

impl<'a> Shaper<'a> {
    fn new(module: &'a Module, function: &'a mut Function, flow: &'a Flow) -> Self {
        Self { module, function, flow, heirs: IdVec::new(), has_changed_test: false }
    }

    fn heir(&self, mut block: Block) -> Block {
        while let Some(heir) = self.heirs.get_or_default(block).some() {
            block = heir;
        }
        block
    }

    fn step(&mut self, block: Block) -> bool {
        if block != Function::ENTRY && self.function.edge_count(block) == 0 {
            self.delete(block);
            return true;
        }
        // Such a phi hides the start of a rotated loop's counter from the unroller.
        if self.is_entered_once(block) && has_phis(self.function, block) {
            fold_phis(self.module, self.function, block);
            return true;
        }
        let terminator = self.function.terminator(block);
        match self.function.opcode(terminator) {
            Opcode::Br => self.absorb_successor(block) || self.skip_empty_successors(block) || self.dissolve(block),
            Opcode::CondBr | Opcode::Switch if self.skip_empty_successors(block) => true,
            opcode => {
                let changed = self.change_test(block, opcode);
                self.has_changed_test |= changed;
                changed
            }
        }
    }

    fn change_test(&mut self, block: Block, opcode: Opcode) -> bool {
        match opcode {
            Opcode::CondBr => {
                self.drop_needless_branch(block)
                    || common::hoist_from_successors(self.module, self.function, block, common::NEAR)
                    || self.merge_tests(block)
                    || self.convert_to_selects(block)
                    || self.gather_switch(block)
            }
            Opcode::Switch => self.drop_needless_branch(block) || self.tidy_switch(block),
            Opcode::Invoke => self.drop_idle_cleanup(self.function.terminator(block)),
            _ => false,
        }
    }

    fn delete(&mut self, block: Block) {
        edit::drop_edges(self.function, block, None);
        self.function.delete_block(block);
    }

    fn is_entered_once(&self, block: Block) -> bool {
        self.function.edge_count(block) == 1 && !self.function.is_address_taken(block)
    }

    /// Takes in the successor that only this block leads to.
    fn absorb_successor(&mut self, block: Block) -> bool {
        let Some(next) = jump_target(self.function, block).filter(|&next| next != block && self.is_entered_once(next))
        else {
            return false;
        };
        let (module, function) = (self.module, &mut *self.function);
        fold_phis(module, function, next);
        function.delete(function.terminator(block));
        function.first_inst(next).into_iter().for_each(|first| function.move_tail(first, block));
        function.delete_block(next);
        *self.heirs.entry(next) = block;
        true
    }

    /// Leads the edges to blocks that only jump on straight to where those go.
    fn skip_empty_successors(&mut self, block: Block) -> bool {
        if !self.function.successors(block).any(|middle| is_only(self.function, middle, Opcode::Br)) {
            return false;
        }
        let (terminator, mut changed) = (self.function.terminator(block), false);
        for index in 0..self.function.operand_count(terminator) {
            let Some(middle) = self
                .function
                .operand(terminator, index)
                .as_block()
                .filter(|&middle| is_only(self.function, middle, Opcode::Br))
            else {
                continue;
            };
            // A run of empty blocks is shortened from its far end, which also keeps this out of empty cycles.
            let Some(target) =
                jump_target(self.function, middle).filter(|&target| !is_only(self.function, target, Opcode::Br))
            else {
                continue;
            };
            let function = &*self.function;
            let is_possible = !has_phis(function, target)
                || function.edge_count(target) <= MAX_PHI_EDGES && phis_agree(function, target, block, middle);
            let shapes_loop =
                self.flow.starts_cycle(middle) || self.flow.starts_cycle(target) && function.edge_count(middle) > 1;
            if is_possible && !shapes_loop {
                crate::duplicate::add_edge_like(self.function, target, block, middle);
                forget_before(self.module, self.function, &[middle], target);
                self.function.set_operand(terminator, index, target.into());
                if self.function.edge_count(middle) == 0 {
                    self.delete(middle);
                }
                changed = true;
            }
        }
        changed
    }

    /// Removes a block that only merges values for its successor's phis.
    fn dissolve(&mut self, block: Block) -> bool {
        let function = &*self.function;
        let Some(target) = jump_target(function, block) else { return false };
        let Some(first) =
            function.phis(block).next().filter(|_| function.first_non_phi(block) == Some(function.terminator(block)))
        else {
            return false;
        };
        if function.edge_count(block) + function.edge_count(target) > MAX_PHI_EDGES
            || [block, target].iter().any(|&each| self.flow.starts_cycle(each))
            || function.is_address_taken(block)
        {
            return false;
        }
        let own = |value: Value| {
            value.as_inst().filter(|&inst| function.opcode(inst) == Opcode::Phi && function.block_of(inst) == block)
        };
        let passed: SmallVec<[(Inst, Value); 4]> =
            function.phis(target).filter_map(|phi| Some((phi, function.incoming(phi, block)?))).collect();
        if passed.iter().filter(|(_, value)| own(*value).is_some()).count() as u32
            != function.phis(block).map(|phi| function.use_count(phi)).sum::<u32>()
        {
            return false;
        }
        let mut entries = Vec::new();
        for (_, source) in function.pairs(first) {
            for &(phi, value) in &passed {
                let value = own(value).and_then(|inner| function.incoming(inner, source)).unwrap_or(value);
                if function.incoming(phi, source).is_some_and(|present| present != value) {
                    return false;
                }
                entries.push((phi, value, source));
            }
            if !can_redirect(function, source) {
                return false;
            }
        }
        let sources: SmallVec<[Block; 4]> = function.pairs(first).map(|(_, source)| source).collect();
        entries.into_iter().for_each(|(phi, value, source)| self.function.push_pair(phi, value, source));
        sources.into_iter().for_each(|source| redirect(self.function, source, block, target));
        forget_before(self.module, self.function, &[block], target);
        self.delete(block);
        true
    }

    /// A branch that is decided, that goes the same way in any case, or whose other ways are unreachable.
    fn drop_needless_branch(&mut self, block: Block) -> bool {
        let (function, terminator) = (&*self.function, self.function.terminator(block));
        let only_way = || {
            let mut ways = function.successors(block).filter(|&way| !is_only(function, way, Opcode::Unreachable));
            ways.next().or(function.successors(block).next()).filter(|&first| ways.all(|way| way == first))
        };
        let target = edit::decided_successor(self.module, function, terminator, function.operand(terminator, 0))
            .or_else(only_way);
        target.map(|target| edit::jump_only_to(self.module, self.function, block, target)).is_some()
    }

    /// An `invoke` whose handler does nothing but go on unwinding is a call.
    fn drop_idle_cleanup(&mut self, invoke: Inst) -> bool {
        let function = &*self.function;
        let mut block = edit::invoke_targets(function, invoke)[1];
        let Some(pad) = function
            .first_non_phi(block)
            .filter(|&pad| function.opcode(pad) == Opcode::LandingPad && function.operand_count(pad) == 0)
        else {
            return false;
        };
        for _ in 0..8 {
            let is_idle = |inst: Inst| {
                inst == pad
                    || edit::is_lifetime_marker(function, inst)
                    || matches!(function.opcode(inst), Opcode::Phi | Opcode::ExtractValue | Opcode::InsertValue)
            };
            let Some(busy) = function.insts(block).take(32).find(|&inst| !is_idle(inst)) else { return false };
            match function.opcode(busy) {
                Opcode::Resume if function.use_count(pad) > 0 => {
                    edit::invoke_to_call(self.module, self.function, invoke);
                    return true;
                }
                Opcode::Br => block = function.operand(busy, 0).as_block().unwrap_or(block),
                _ => break,
            }
        }
        false
    }
}
