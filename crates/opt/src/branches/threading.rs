//! Jump threading: where the way into a block decides the way out, that way gets its own copy of the block.
//!
//! Sound: the copy runs the same instructions. All decisions are made on the unchanged function, and then applied.
//! Cost: a bounded look at each edge into a small block, and one repair of SSA for each round.
//! Leaves alone: loop headers, since threading through one would give the loop a second entry.

use super::MAX_PHI_EDGES;
use crate::duplicate::{Duplicator, can_redirect, is_duplicable};
use crate::edit;
use crate::inline::size_of;
use crate::profiled::Counts;
use crate::unit::{Flow, Unit};
use std::cell::LazyCell;
use terrace_analysis::{Facts, Range, branch_weights, facts};
use terrace_ir::*;
use terrace_support::SmallVec;

/// The size of the largest block that is copied, in the inliner's units.
const MAX_SIZE: i32 = 30;
const MAX_HOT_SIZE: i32 = 100;
const MAX_INSTRUCTIONS: usize = 24;
/// How many branches above an edge are searched for what they imply.
const MAX_BRANCHES: usize = 3;
const MAX_ROUNDS: usize = 2;

pub fn run(unit: &mut Unit<'_>) -> bool {
    (0..MAX_ROUNDS).take_while(|_| unit.function.block_capacity() > 3 && round(unit)).count() > 0
}

fn round(unit: &mut Unit<'_>) -> bool {
    let flow = unit.flow();
    let (counts, is_small) = (Counts::of(unit), unit.prefers_small_code());
    let is_hot = |block| !is_small && counts.as_ref().is_some_and(|counts| counts.is_hot(block));
    let limit = |block| match () {
        () if is_small => MAX_SIZE / 3,
        () if is_hot(block) => MAX_HOT_SIZE,
        () => MAX_SIZE,
    };
    let (module, function) = (unit.module, &mut *unit.function);
    // A block, the successor that is taken, and a predecessor for which it is. With no successor, the copy keeps its branch.
    let mut threads: Vec<(Block, Block, Block)> = Vec::new();
    // On a GPU, lanes that would have met in the block would each run a copy of it.
    let uniformity = LazyCell::new(|| terrace_analysis::Uniformity::new(module, function, &flow));
    let is_uniform = |block: Block| {
        !function.phis(block).chain([function.terminator(block)]).any(|inst| uniformity.is_divergent(inst))
    };
    for &block in flow.cfg.order().iter().filter(|&&block| is_candidate(module, function, &flow, block, limit(block))) {
        let first = threads.len();
        for sources in
            flow.cfg.predecessors(block).chunk_by(|a, b| a == b).filter(|sources| can_redirect(function, sources[0]))
        {
            let edge = Edge { module, function, flow: &flow, from: sources[0], block };
            let target = edge.decided_successor().filter(|&target| {
                function.edge_count(target) <= MAX_PHI_EDGES || function.phis(target).next().is_none()
            });
            let target = target.or_else(|| (is_hot(sources[0]) && edge.brings_comparison()).then_some(Block::NONE));
            threads.extend(target.filter(|_| is_uniform(block)).map(|target| (block, target, sources[0])));
        }
        threads[first..].sort_unstable();
    }
    let mut duplicator = Duplicator::default();
    for group in threads.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1) && a.1 != Block::NONE) {
        let (block, target, _) = group[0];
        let sources: SmallVec<[Block; 4]> = group.iter().map(|thread| thread.2).collect();
        duplicator.copy(module, function, &[block]);
        duplicator.divert(function, &sources, block);
        let twin = duplicator.block(block);
        if let Some(counts) = &counts {
            let count: f32 = sources.iter().map(|&source| counts.of_edge(source, block)).sum();
            take_weight(module, function, block, target, count);
        }
        if target == Block::NONE {
            continue;
        }
        // Values that the copy no longer needs may still be needed by the blocks after it, so nothing is swept.
        edit::drop_edges(function, twin, Some(target));
        function.rewrite(function.terminator(twin), Op::new(Opcode::Br, Type::VOID), &[target.into()]);
        edit::remove_attachment(module, function, function.terminator(twin), MdKind::PROF);
    }
    duplicator.repair(unit)
}

/// Takes `count` runs that went on to `target` off the weights of the branch in `block`.
fn take_weight(module: &Module, function: &mut Function, block: Block, target: Block, count: f32) {
    let branch = function.terminator(block);
    let Some(mut weights) = branch_weights(module, function, branch) else { return };
    let mut left = count as u64;
    for (weight, _) in weights.iter_mut().zip(function.successors(block)).filter(|way| way.1 == target) {
        // The counts are estimates by now, so a way that has been taken stays possible.
        let taken = left.min(*weight - weight.div_ceil(64));
        (*weight, left) = (*weight - taken, left - taken);
    }
    function.set_branch_weights(module, branch, &weights);
}

fn is_candidate(module: &Module, function: &Function, flow: &Flow, block: Block, limit: i32) -> bool {
    let terminator = function.terminator(block);
    let body = || function.insts(block).filter(|&inst| inst != terminator);
    matches!(function.opcode(terminator), Opcode::CondBr | Opcode::Switch)
        && (2..=8 * MAX_PHI_EDGES).contains(&function.edge_count(block))
        && function.operand_count(terminator) <= 4 * MAX_PHI_EDGES as usize
        && !flow.starts_cycle(block)
        && may_depend_on_edge(function, block, function.operand(terminator, 0), 3)
        && body().nth(MAX_INSTRUCTIONS).is_none()
        && body().map(|inst| size_of(module, function, inst)).sum::<i32>() <= limit
        && !function.is_pad(block)
        && is_duplicable(module, function, block)
}

/// Whether `value` comes from one of the block's phis, or from something that an earlier branch could have tested.
fn may_depend_on_edge(function: &Function, block: Block, value: Value, depth: u32) -> bool {
    value.as_inst().is_some_and(|inst| match function.opcode(inst) {
        _ if function.block_of(inst) != block => function.use_count(inst) > 1 || function.opcode(inst) == Opcode::ICmp,
        Opcode::Phi => true,
        Opcode::Load | Opcode::Call => false,
        _ => {
            depth > 0 && function.operands(inst).any(|operand| may_depend_on_edge(function, block, operand, depth - 1))
        }
    })
}

/// Evaluates a block's instructions as they would be on one edge into it.
struct Edge<'a> {
    module: &'a Module,
    function: &'a Function,
    flow: &'a Flow,
    from: Block,
    block: Block,
}

impl Edge<'_> {
    fn decided_successor(&self) -> Option<Block> {
        let terminator = self.function.terminator(self.block);
        let condition = self.function.operand(terminator, 0);
        let ty = self.function.type_of(self.module, condition);
        let value = match self.translated(condition) {
            value if value.is_constant() => value,
            _ => self.module.int(ty, self.facts(condition, 0).range.as_single()? as i64),
        };
        edit::decided_successor(self.module, self.function, terminator, value)
    }

    /// Whether the block branches on a flag that a comparison at the start of the edge has set. A copy of the branch
    /// can then fuse with the comparison.
    fn brings_comparison(&self) -> bool {
        let function = self.function;
        let source = |&value: &Value| {
            let inst = value.as_inst().filter(|&inst| [self.block, self.from].contains(&function.block_of(inst)))?;
            match function.opcode(inst) {
                Opcode::Phi if function.block_of(inst) == self.block => function.incoming(inst, self.from),
                Opcode::ZExt | Opcode::Trunc => Some(function.operand(inst, 0)),
                Opcode::ICmp if function.block_of(inst) == self.block => {
                    Some(function.operand(inst, 0)).filter(|_| function.operand(inst, 1).is_constant())
                }
                _ => None,
            }
        };
        let [jump, branch] = [self.from, self.block].map(|block| function.terminator(block));
        let origin = std::iter::successors(Some(function.operand(branch, 0)), source).take(6).last();
        [jump, branch].map(|inst| function.opcode(inst)) == [Opcode::Br, Opcode::CondBr]
            && origin.and_then(Value::as_inst).is_some_and(|origin| {
                let compares_memory = matches!(function.callee_name(self.module, origin), b"memcmp" | b"bcmp");
                (compares_memory || matches!(function.opcode(origin), Opcode::ICmp | Opcode::FCmp))
                    && function.block_of(origin) == self.from
            })
    }

    fn translated(&self, value: Value) -> Value {
        let phi = self.function.defined_by(value, Opcode::Phi).filter(|&phi| self.function.block_of(phi) == self.block);
        phi.and_then(|phi| self.function.incoming(phi, self.from)).unwrap_or(value)
    }

    /// The conditions that were branched on just above the edge, each with its outcome.
    fn conditions(&self) -> impl Iterator<Item = (Value, bool)> {
        let above = |&(from, _): &(Block, Block)| {
            if let &[only] = self.flow.cfg.predecessors(from) { Some((only, from)) } else { None }
        };
        std::iter::successors(Some((self.from, self.block)), above).take(MAX_BRANCHES).filter_map(|(from, to)| {
            let branch = Some(self.function.terminator(from))
                .filter(|&branch| self.function.opcode(branch) == Opcode::CondBr)?;
            let [condition, then, otherwise] = self.function.operand_array(branch);
            (then != otherwise).then_some((condition, then == to.into()))
        })
    }

    fn compares(&self) -> impl Iterator<Item = (IntPredicate, [Value; 2])> {
        self.conditions().filter_map(|(condition, truth)| {
            let compare = self.function.defined_by(condition, Opcode::ICmp)?;
            let predicate = self.function.op(compare).int_predicate();
            Some((if truth { predicate } else { predicate.inverse() }, self.function.operand_array(compare)))
        })
    }

    fn facts(&self, value: Value, depth: u32) -> Facts {
        let (module, function, value) = (self.module, self.function, self.translated(value));
        let Some(inst) = value.as_inst() else { return Facts::of_constant(module, value) };
        let (op, is_inside) = (function.op(inst), function.block_of(inst) == self.block);
        if let Some((_, truth)) = self.conditions().find(|&(condition, _)| condition == value) {
            return Range::single(1, truth.into()).into();
        }
        let is_scalar = |value: Value| {
            !function.type_of(module, value).is_vector() && module.scalar_bits(function.type_of(module, value)) <= 64
        };
        if op.opcode == Opcode::ICmp && depth < 3 && is_scalar(function.operand(inst, 0)) {
            let (predicate, [left, right]) = (op.int_predicate(), function.operand_array(inst));
            let answer = self.relation(predicate, [left, right].map(|operand| self.translated(operand)));
            let answer = answer.or_else(|| self.facts(left, depth + 1).decide(predicate, self.facts(right, depth + 1)));
            return answer.map_or(Facts::unknown(1), |truth| Range::single(1, truth.into()).into());
        }
        if is_inside
            && depth < 3
            && op.opcode == Opcode::Select
            && let Some(truth) =
                self.facts(function.operand(inst, 0), depth + 1).range.as_single().filter(|_| is_scalar(value))
        {
            return self.facts(function.operand(inst, 2 - truth as usize), depth + 1);
        }
        let own = if is_inside && depth < 3 {
            Facts::of_inst(module, function, inst, |operand| self.facts(operand, depth + 1))
        } else {
            Facts::of_inst(module, function, inst, |operand| self.without_looking(operand))
        };
        self.compares().filter(|(_, [left, right])| *left == value && right.is_constant() && is_scalar(value)).fold(
            own,
            |known, (predicate, [_, bound])| {
                Facts::of_constant(module, bound).range.allowed_by(predicate).map_or(known, |range| known.within(range))
            },
        )
    }

    fn without_looking(&self, value: Value) -> Facts {
        value.as_inst().map_or_else(
            || Facts::of_constant(self.module, value),
            |inst| match self.function.opcode(inst) {
                Opcode::Alloca => facts(self.module, self.function, value),
                _ => Facts::unknown(self.module.scalar_bits(self.function.ty(inst))),
            },
        )
    }

    fn relation(&self, predicate: IntPredicate, [left, right]: [Value; 2]) -> Option<bool> {
        use crate::simplify::Orderings;
        if left == right {
            return Orderings::EQUAL.decide(predicate);
        }
        self.compares().find_map(|(known, operands)| match () {
            () if operands == [left, right] => Orderings::of(known).decide(predicate),
            () if operands == [right, left] => Orderings::of(known.swapped()).decide(predicate),
            () => None,
        })
    }
}
