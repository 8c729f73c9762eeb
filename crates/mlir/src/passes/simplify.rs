//! Folding, common subexpressions and dead code.

use super::rewrite_all;
use crate::*;
use terrace_support::{HashMap, HashSet, IdVec};

/// A round folds any chain of ops, and a further one is needed only for what a rewrite brings out of a region.
const MAX_ROUNDS: usize = 10;

/// Applies each op's folder and rewrite, shares constants, and removes what is dead.
pub fn canonicalize(module: &mut Module) {
    for _ in 0..MAX_ROUNDS {
        if !rewrite_all(module, &mut simplify) {
            break;
        }
    }
    Numbering { only_constants: true, ..Numbering::default() }.run(module);
    dce(module);
}

fn simplify(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let is_constant = |position: usize| op.module.constant(op.operands()[position]).is_some();
    if op.is(Traits::COMMUTATIVE) && is_constant(0) && !is_constant(1) {
        builder.module.ops[id].operands.swap(0, 1);
    }
    let op = builder.module.op(id);
    // A `vector.mask` must keep its one op.
    let spec = Some(op.def().spec).filter(|_| op.parent().is_none_or(|parent| parent.name() != "vector.mask"))?;
    match spec.fold.filter(|_| op.results().len() == 1).and_then(|fold| fold(op)) {
        Some(Folded::Value(value)) if builder.ty(value) == op.result_type() => Some(vec![value]),
        Some(Folded::Constant(attr))
            if attr.ty() == Some(op.result_type())
                && (!op.result_type().is_int() || op.result_type().is_signless()) =>
        {
            Some(vec![builder.constant(attr)])
        }
        _ => spec.canonicalize?(builder, id),
    }
}

/// Replaces an op without effects by an equal one that dominates it, and a read by an equal one before it in its block.
/// Only constants are shared across an op of unknown effect.
pub fn cse(module: &mut Module) {
    Numbering::default().run(module);
    dce(module);
}

/// An op's name, operands, attributes and result types, and the stretch of code in which it may be shared.
type Key = (&'static str, Values, Attrs, Vec<Type>, u32);

#[derive(Default)]
struct Numbering {
    only_constants: bool,
    known: HashMap<Key, Op>,
    /// The keys of `known`, in the order in which they came.
    added: Vec<Key>,
    /// Counts the ops that may write, and the starts and ends of blocks.
    stretch: u32,
    /// The stretch that follows the last op of unknown effect, which may be reading a clock.
    era: u32,
}

impl Numbering {
    fn run(mut self, module: &mut Module) {
        self.regions(module, module.root);
        module.update_all_operands();
    }

    fn forget_since(&mut self, mark: usize) {
        self.added.drain(mark..).for_each(|key| _ = self.known.remove(&key));
    }

    fn regions(&mut self, module: &mut Module, holder: Op) {
        let is_isolated = module.op(holder).is(Traits::ISOLATED) || module.op(holder).is(Traits::UNKNOWN);
        let outer = is_isolated.then(|| std::mem::take(&mut self.known));
        for region in 0..module.ops[holder].regions.len() {
            let mut marks = vec![self.added.len()];
            // Among branches, such an op may lie on any path.
            let is_tangled =
                !self.only_constants && module.op(holder).blocks(region).len() > 1 && has_unknown(module.op(holder));
            for (block, depth) in dominance_order(module, module.op(holder).blocks(region)) {
                marks.truncate(depth + 1);
                self.forget_since(marks[depth]);
                self.begin_era(is_tangled);
                self.block(module, block);
                marks.push(self.added.len());
            }
            self.forget_since(marks[0]);
        }
        self.known = outer.unwrap_or_else(|| std::mem::take(&mut self.known));
    }

    fn block(&mut self, module: &mut Module, block: Block) {
        self.stretch += 1;
        for id in std::mem::take(&mut module.blocks[block].ops) {
            module.update_operands(id);
            let is_unknown = !self.only_constants && module.op(id).effects().unknown;
            // In a loop, what stands before such an op also comes after it.
            self.begin_era(is_unknown && module.op(id).is(Traits::LOOP));
            self.regions(module, id);
            self.begin_era(is_unknown);
            if let Some(key) = self.key(module.op(id)) {
                if let Some(&earlier) = self.known.get(&key) {
                    module
                        .op(id)
                        .results()
                        .into_iter()
                        .zip(module.op(earlier).results())
                        .for_each(|(old, new)| module.replace(old, new));
                    continue;
                }
                self.known.insert(key.clone(), id);
                self.added.push(key);
            }
            module.push_op(block, id);
        }
        self.stretch += 1;
    }

    fn begin_era(&mut self, begins: bool) {
        if begins {
            self.stretch += 1;
            self.era = self.stretch;
        }
    }

    fn key(&mut self, op: OpRef) -> Option<Key> {
        if !op.data().regions.is_empty() || op.is(Traits::TERMINATOR) || self.only_constants && !op.is(Traits::CONSTANT)
        {
            self.stretch += 1;
            return None;
        }
        let effects = op.effects();
        if !effects.is_none() && !effects.has_only(EffectKind::Read) {
            self.stretch += 1;
            return None;
        }
        let (mut operands, mut attrs) = (op.data().operands.clone(), op.data().attrs.clone());
        if op.is(Traits::COMMUTATIVE) {
            operands.sort_by_key(|value| value.0);
        }
        attrs.sort_by_key(|entry| entry.0);
        // What `linalg.index` gives depends on the op around it, so it is shared only within a block, like a read.
        let is_local = !effects.is_none() || operands.is_empty() && !op.is_speculatable();
        let since = if op.is(Traits::CONSTANT) { 0 } else { self.era };
        Some((op.name(), operands, attrs, op.result_types(), if is_local { self.stretch } else { since }))
    }
}

fn has_unknown(holder: OpRef) -> bool {
    let mut ops = holder.all_blocks().flat_map(|block| &holder.module.blocks[block].ops);
    ops.any(|&op| !holder.module.op(op).is(Traits::TERMINATOR) && holder.module.op(op).effects().unknown)
}

/// Removes unreachable blocks, and ops whose results are unused and whose effects do not matter.
pub fn dce(module: &mut Module) {
    for region in module.regions.ids() {
        let blocks = &module.regions[region].blocks;
        if blocks.len() > 1 && module.regions[region].parent.some().is_some_and(|op| !module.op(op).is(Traits::UNKNOWN))
        {
            let reachable: HashSet<Block> = dominance_order(module, blocks).into_iter().map(|entry| entry.0).collect();
            module.regions[region].blocks.retain(|block| reachable.contains(block));
        }
    }
    let mut uses = module.use_counts();
    sweep(module, module.root, &mut uses);
}

fn sweep(module: &mut Module, holder: Op, uses: &mut IdVec<Value, u32>) {
    for block in module.op(holder).all_blocks().collect::<Vec<_>>().into_iter().rev() {
        let mut kept = Vec::new();
        for id in module.blocks[block].ops.clone().into_iter().rev() {
            let op = module.op(id);
            if op.results().iter().all(|&result| uses[result] == 0) && op.is_removable() {
                op.walk(&mut |dead| dead.operands().iter().for_each(|&operand| uses[operand] -= 1));
            } else {
                sweep(module, id, uses);
                kept.push(id);
            }
        }
        kept.reverse();
        module.blocks[block].ops = kept;
    }
}
