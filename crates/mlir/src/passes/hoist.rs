//! Moves loop-invariant ops out of loops.
//!
//! Sound: the loop may never reach an op, so only those free of effects and undefined behavior move.
//! Leaves alone: whatever comes after an op of unknown effect, which may be reading a clock.

use super::rewrite_all;
use crate::*;

pub fn run(module: &mut Module) {
    rewrite_all(module, &mut |builder, id| {
        let blocks: Vec<Block> =
            builder.module.op(id).all_blocks().filter(|_| builder.module.op(id).is(Traits::LOOP)).collect();
        let mut is_blocked = false;
        for block in blocks {
            for inner in std::mem::take(&mut builder.module.blocks[block].ops) {
                let (the_loop, op) = (builder.module.op(id), builder.module.op(inner));
                let effects = op.effects();
                is_blocked |= effects.unknown;
                let mut is_invariant =
                    !is_blocked && effects.is_none() && op.is_speculatable() && !op.is(Traits::TERMINATOR);
                op.walk(&mut |user| {
                    is_invariant =
                        is_invariant && user.operands().iter().all(|&value| !the_loop.holds(value) || op.holds(value))
                });
                builder.module.push_op(if is_invariant { builder.block } else { block }, inner);
            }
        }
        None
    });
}
