//! Which checks can be left out: those that stay within a living object, and those that repeat an earlier one.

use super::globals::Globals;
use super::slots::{ScopeSet, Slots};
use super::*;
use terrace_analysis::split_pointer;
use terrace_support::{HashMap, IdVec, SmallVec};

/// How many earlier checks are kept for one base.
const MAX_KEPT: usize = 16;

/// A stretch of the function in which nothing can be freed or poisoned. 0 stands for none yet.
type Era = u32;

struct Earlier {
    bytes: std::ops::Range<i64>,
    block: Block,
    era: Era,
}

pub struct Needless<'a> {
    flow: &'a Flow,
    slots: &'a Slots,
    globals: &'a Globals,
    /// Whether a new era may start in the loop that each block heads.
    is_restless: IdVec<Block, bool>,
    last_eras: IdVec<Block, Era>,
    eras: Era,
    block: Block,
    /// The variables that may be out of scope here.
    dead: ScopeSet,
    earlier: HashMap<Value, SmallVec<[Earlier; 2]>>,
}

/// Another thread may free memory as soon as this one synchronizes.
fn ends_era(function: &Function, inst: Inst) -> bool {
    let op = function.op(inst);
    match op.opcode {
        Opcode::Call | Opcode::Invoke | Opcode::CallBr | Opcode::Fence | Opcode::AtomicRmw | Opcode::CmpXchg => true,
        Opcode::Load | Opcode::Store => op.atomicity().ordering != Ordering::NotAtomic,
        _ => matches!(op.intrinsic(), Some(Intrinsic::LifetimeEnd | Intrinsic::StackRestore)),
    }
}

impl<'a> Needless<'a> {
    pub fn new(b: &Builder, flow: &'a Flow, slots: &'a Slots, globals: &'a Globals) -> Self {
        let (function, loops) = (&*b.function, flow.loops());
        let mut is_restless: IdVec<Block, bool> =
            (0..function.block_capacity()).map(|_| loops.has_irreducible_cycle()).collect();
        for block in function.blocks().filter(|&block| function.insts(block).any(|inst| ends_era(function, inst))) {
            let mut around = std::iter::successors(loops.loop_of(block), |&inner| loops.parent(inner));
            around.find(|&each| std::mem::replace(&mut is_restless[loops.header(each)], true));
        }
        let last_eras = (0..function.block_capacity()).map(|_| 0).collect();
        let earlier = HashMap::default();
        Self { flow, slots, globals, is_restless, last_eras, eras: 0, block: Function::ENTRY, dead: 0, earlier }
    }

    /// Blocks must come in reverse postorder.
    pub fn enter(&mut self, block: Block) {
        let eras = || self.flow.cfg.predecessors(block).iter().map(|&from| self.last_eras[from]);
        let first = eras().find(|&era| era != 0);
        let common = first.filter(|&first| eras().all(|era| era == first || era == 0 && !self.is_restless[block]));
        (self.block, self.dead) = (block, self.slots.dead_at_start(block));
        match common {
            Some(era) => self.last_eras[block] = era,
            None => self.start_era(),
        }
    }

    fn start_era(&mut self) {
        self.eras += 1;
        self.last_eras[self.block] = self.eras;
    }

    pub fn pass(&mut self, b: &Builder, inst: Inst) {
        if b.function.has_inst(inst) {
            self.dead = self.slots.dead_after(b.function, inst, self.dead);
            if ends_era(b.function, inst) {
                self.start_era();
            }
        }
    }

    pub fn is_within_object(&self, b: &Builder, pointer: Value, size: u64) -> bool {
        let (base, offset) = split_pointer(b.module, b.function, pointer);
        let extent = match base.as_global() {
            Some(id) => self.globals.usable_size(b, id),
            None => base.as_inst().and_then(|slot| self.slots.usable_size(slot, self.dead)),
        };
        extent.is_some_and(|extent| slots::fits(offset, size, extent))
    }

    /// If not, the caller is taken to check it.
    pub fn covers(&mut self, b: &Builder, pointer: Value, size: u64) -> bool {
        if size == 0 || self.is_within_object(b, pointer, size) {
            return true;
        }
        let ((base, start), block) = (split_pointer(b.module, b.function, pointer), self.block);
        let (end, era, earlier) =
            (start.saturating_add_unsigned(size), self.last_eras[block], self.earlier.entry(base).or_default());
        let is_enough = |check: &Earlier| {
            check.era == era
                && check.bytes.start <= start
                && end <= check.bytes.end
                && self.flow.dominators().dominates(check.block, block)
        };
        if earlier.iter().any(is_enough) {
            return true;
        }
        if earlier.len() == MAX_KEPT {
            earlier.remove(0);
        }
        earlier.push(Earlier { bytes: start..end, block, era });
        false
    }
}
