//! Computes a value anew in each rare block that needs it, so that the busy block where it stood need not. An address
//! also leaves if its other users are accesses, since those compute it for free.
//!
//! Sound: only instructions without effects are copied, and loads into the next block if nothing writes on the way.
//! Cost: one backward sweep, and a bounded number of copies of each instruction. The originals are left to `dce`.

use super::Counts;
use crate::fences::may_hold_fences;
use crate::unit::Unit;
use terrace_ir::*;
use terrace_support::{BitSet, IdVec, SmallVec};

/// The copies together run at most this often, for each run of the original.
const MAX_SHARE: f32 = 0.4;
const MAX_COPIES: usize = 8;

/// An operand of an instruction, and the block in which it is needed.
#[derive(Clone, Copy)]
struct Use {
    user: Inst,
    index: usize,
    block: Block,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(counts) = Counts::of(unit).filter(|_| !may_hold_fences(unit.module, unit.function)) else { return false };
    let flow = unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let (mut uses, first_copy) = (IdVec::filled(Vec::new(), function.inst_capacity()), function.inst_capacity());
    let note = |uses: &mut IdVec<Inst, Vec<Use>>, function: &Function, user: Inst| {
        for (index, operand) in function.operands(user).enumerate() {
            let Some(used) = operand.as_inst() else { continue };
            let edge = (function.opcode(user) == Opcode::Phi).then(|| function.operand(user, index + 1).as_block());
            uses[used].push(Use { user, index, block: edge.flatten().unwrap_or(function.block_of(user)) });
        }
    };
    flow.cfg.order().iter().flat_map(|&block| function.phis(block)).for_each(|phi| note(&mut uses, function, phi));
    // The addresses that need no code of their own.
    let mut folded = BitSet::default();
    for &block in flow.cfg.order().iter().rev() {
        let (mut cursor, mut is_written) = (function.last_inst(block), false);
        while let Some(inst) = cursor.filter(|&inst| function.opcode(inst) != Opcode::Phi) {
            cursor = function.previous_inst(inst);
            let (op, effects, mut own) =
                (function.op(inst), function.effects(module, inst), std::mem::take(&mut uses[inst]));
            is_written |= effects.contains(Effects::WRITE);
            let all = own.len();
            own.retain(|each| op.opcode != Opcode::PtrAdd || !is_address(function, each, &folded));
            own.sort_by_key(|each| each.block);
            let groups: SmallVec<[&[Use]; 4]> = own.chunk_by(|a, b| a.block == b.block).take(MAX_COPIES + 1).collect();
            let targets = || groups.iter().map(|group| group[0].block);
            let may_copy = match op.opcode {
                Opcode::Load => {
                    op.is_simple_access() && !is_written && targets().all(|to| flow.cfg.predecessors(to) == [block])
                }
                Opcode::Freeze | Opcode::Alloca | Opcode::Arg => false,
                opcode => effects.is_empty() && !opcode.has_callee() && !opcode.is_pad() && !op.ty.is_void(),
            };
            let moves = may_copy
                && counts.is_hot(block)
                && groups.len() <= MAX_COPIES
                && targets().all(|target| !function.is_pad(target))
                && targets().map(|target| counts.of_block(target)).sum::<f32>() <= MAX_SHARE * counts.of_block(block);
            for group in groups.iter().filter(|_| moves) {
                let operands: Operands = function.operands(inst).collect();
                let copy = function.add(function.body_start(group[0].block), op, &operands);
                function.set_loc(copy, function.loc(inst));
                function.set_attachments(copy, function.attachments(inst));
                group.iter().for_each(|each| function.set_operand(each.user, each.index, copy.into()));
                note(&mut uses, function, copy);
            }
            if moves && op.opcode == Opcode::PtrAdd && function.operand(inst, 1).is_constant() {
                folded.insert(inst);
            }
            if !moves || own.len() < all {
                note(&mut uses, function, inst);
            }
        }
    }
    function.inst_capacity() > first_copy
}

fn is_address(function: &Function, &Use { user, index, .. }: &Use, folded: &BitSet<Inst>) -> bool {
    matches!((function.opcode(user), index), (Opcode::Load, 0) | (Opcode::Store, 1)) || folded.contains(user)
}
