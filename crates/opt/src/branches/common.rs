//! Moves an instruction that every successor of a branch has up above the branch, where one copy does for all.
//!
//! Sound: it runs on every path already, and passes only instructions whose effects it cannot notice or disturb.
//! Cost: each successor's first instructions are compared with the others', up to a fixed number.

use crate::edit::filter_attachments;
use crate::simplify::intersect_promises;
use crate::unit::Unit;
use terrace_ir::*;
use terrace_support::SmallVec;

/// How many instructions may be passed: when simplifying the graph, and in the pass of its own.
pub const NEAR: usize = 1;
const FAR: usize = 48;
const MAX_SUCCESSORS: usize = 8;

pub fn hoist_equal(unit: &mut Unit<'_>) -> bool {
    let flow = unit.flow();
    flow.cfg
        .order()
        .iter()
        .rev()
        .filter(|&&block| hoist_from_successors(unit.module, unit.function, block, FAR))
        .count()
        > 0
}

/// Whether an instruction with `moved` effects may run before others that have `passed` effects.
fn may_pass(moved: Effects, passed: Effects) -> bool {
    let stops = Effects::UNWIND | Effects::DIVERGE | Effects::PINNED;
    let obstacles = match moved {
        _ if moved.intersects(Effects::WRITE | Effects::ALLOCATE | stops) => Effects::all(),
        _ if moved.contains(Effects::READ) => Effects::WRITE | stops,
        _ if moved.contains(Effects::UNDEFINED) => stops,
        _ => Effects::empty(),
    };
    !passed.intersects(obstacles)
}

fn is_same(function: &Function, first: Inst, second: Inst) -> bool {
    let (op, other) = (function.op(first), function.op(second));
    op.with_flags(other.flags) == other
        && !(op.flags ^ other.flags).contains(Flags::VOLATILE)
        && function.operands(first).eq(function.operands(second))
}

/// The first of the block's instructions that `accepts`, if it can move to the block's start.
fn find_movable(
    module: &Module,
    function: &Function,
    block: Block,
    window: usize,
    mut accepts: impl FnMut(Inst) -> bool,
) -> Option<Inst> {
    function.insts(block).take(window).find(|&inst| {
        accepts(inst) && {
            let passed = function
                .insts(block)
                .take_while(|&earlier| earlier != inst)
                .fold(Effects::empty(), |all, earlier| all | function.effects(module, earlier));
            passed.is_empty() || may_pass(function.effects(module, inst), passed)
        }
    })
}

pub fn hoist_from_successors(module: &Module, function: &mut Function, block: Block, window: usize) -> bool {
    let branch = function.terminator(block);
    let successors: SmallVec<[Block; 4]> = function.successors(block).take(MAX_SUCCESSORS + 1).collect();
    let is_own = |&successor: &Block| {
        function.edge_count(successor) == 1 && successor != block && !function.is_address_taken(successor)
    };
    if !matches!(function.opcode(branch), Opcode::CondBr | Opcode::Switch)
        || !(2..=MAX_SUCCESSORS).contains(&successors.len())
        || !successors.iter().all(is_own)
    {
        return false;
    }
    let mut changed = false;
    loop {
        let mut twins = SmallVec::<[Inst; 4]>::new();
        let has_twins = |inst: Inst| {
            let op = function.op(inst);
            twins.clear();
            twins.extend(successors[1..].iter().map_while(|&other| {
                find_movable(module, function, other, window, |twin| is_same(function, inst, twin))
            }));
            let is_fixed = || {
                [Attr::Convergent, Attr::NoMerge, Attr::NoReturn]
                    .iter()
                    .any(|&attr| function.call_has_attr(module, inst, AttrPlace::Function, attr))
            };
            twins.len() == successors.len() - 1
                && !op.opcode.is_terminator()
                && op.opcode != Opcode::Phi
                && op.tail_kind() != TailKind::MustTail
                && !(op.opcode == Opcode::Call && is_fixed())
        };
        let Some(kept) = find_movable(module, function, successors[0], window, has_twins) else { return changed };
        function.move_to(kept, Position::Before(branch));
        for twin in twins {
            let shared = filter_attachments(module, function.attachments(kept), |kind, node| {
                function.attachment(module, twin, kind) == Some(node)
            });
            function.set_attachments(kept, shared);
            intersect_promises(module, function, kept, twin);
            function.replace(twin, kept.into());
        }
        changed = true;
    }
}
