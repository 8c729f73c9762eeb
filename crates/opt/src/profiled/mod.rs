//! What passes know of a profile, and the passes that only a profile gives work to.

pub mod calls;
mod counts;
pub mod prefetch;
pub mod sink;
pub mod sizes;
pub mod trips;
pub mod unswitch;

pub use counts::Counts;

use crate::unit::Unit;
use std::sync::Arc;
use terrace_ir::*;
use terrace_profile::Heat;
use terrace_profile::metadata::{self, Watched};

#[derive(Clone, Default)]
pub enum Guidance {
    #[default]
    None,
    /// Counters or counts come next, so decisions that they would improve wait.
    Awaited,
    Known(Arc<Heat>),
}

impl Guidance {
    pub fn of(module: &Module) -> Self {
        Heat::of(module).map_or(Self::None, |heat| Self::Known(heat.into()))
    }

    pub fn heat(&self) -> Option<&Heat> {
        if let Self::Known(heat) = self { Some(heat) } else { None }
    }
}

/// Puts `if (subject == value)` around a call or intrinsic, with a copy of it on the side where that holds. Returns the
/// copy, and the original under the id that it has now.
fn add_special_case(
    module: &Module,
    function: &mut Function,
    inst: Inst,
    [subject, value]: [Value; 2],
    weights: [u64; 2],
) -> [Inst; 2] {
    let (head, op, loc) = (function.block_of(inst), function.op(inst), function.loc(inst));
    let general = function.split_block(inst);
    let join = match function.next_inst(inst) {
        Some(next) => function.split_block(next),
        None => function.split_edge(general, crate::edit::invoke_targets(function, inst)[0]),
    };
    let (special, operands) = (function.add_block(), function.operands(inst).collect::<Operands>());
    let mut b = Builder { loc, ..Builder::at(module, function, Position::End(head)) };
    let is_special = b.icmp(IntPredicate::Eq, subject, value);
    let branch = b.cond_br(is_special, special, general);
    b.position = Position::End(special);
    let copy = b.emit(op, &operands);
    if op.opcode == Opcode::Invoke {
        let pad = crate::edit::invoke_targets(b.function, inst)[1];
        crate::duplicate::add_edge_like(b.function, pad, special, general);
    } else {
        b.br(join);
        b.position = Position::End(general);
        b.br(join);
    }
    function.set_branch_weights(module, branch, &weights);
    function.set_attachments(copy, function.attachments(inst));
    function.set_branch_weights(module, copy, &weights[..1]);
    if function.use_count(inst) > 0 {
        let phi = function.add(function.start_of(join), Op::new(Opcode::Phi, op.ty), &[copy.into(), special.into()]);
        let kept = function.replace_uses(inst, phi.into());
        function.push_pair(phi, kept.into(), general);
        return [copy, kept];
    }
    [copy, inst]
}

/// Gives each of the commonest values of each site a copy of its instruction.
///
/// `operand` says which of an instruction's operands has a profile, and `constant` what a recorded value stands for if it
/// deserves a copy. A value needs `least_percent` of the runs that earlier ones have left.
fn specialize(
    unit: &mut Unit<'_>,
    (kind, least_percent): (Watched, u64),
    operand: impl Fn(&Function, Inst) -> Option<usize>,
    constant: impl Fn(&Heat, &Function, Inst, u64) -> Option<Value>,
    describe: impl Fn(Value) -> String,
) -> bool {
    const MAX_CASES: usize = 3;
    let Some(heat) = unit.guidance.heat().filter(|_| !unit.prefers_small_code()) else { return false };
    let (module, blocks, function) = (unit.module, unit.function.block_capacity(), &mut *unit.function);
    let last_slot = function.insts_backward(Function::ENTRY).find(|&inst| function.opcode(inst) == Opcode::Alloca);
    let sites: Vec<_> = function.all_insts().filter_map(|inst| Some((inst, operand(function, inst)?))).collect();
    // From the back, so that splitting a block never moves the same instructions twice.
    for (mut inst, index) in sites.into_iter().rev() {
        let Some(mut values) = metadata::values(module, function, inst, kind) else { continue };
        // Static `alloca`s must stay in the entry block.
        let precedes_slot = function.block_of(inst) == Function::ENTRY
            && last_slot.is_some_and(|slot| function.comes_before(inst, slot));
        if precedes_slot
            || function.op(inst).tail_kind() == TailKind::MustTail
            || !crate::duplicate::may_copy(module, function, inst)
        {
            continue;
        }
        let mut cases = 0;
        values.counts.retain(|&(value, count)| {
            let is_common = cases < MAX_CASES && heat.is_hot(count) && count / least_percent >= values.total / 100;
            let Some(value) = constant(heat, function, inst, value).filter(|_| is_common) else { return true };
            unit.notes
                .add(module, function, inst, || format!("{}, for {count} of {} runs", describe(value), values.total));
            (values.total, cases) = (values.total.saturating_sub(count), cases + 1);
            let [copy, general] =
                add_special_case(module, function, inst, [function.operand(inst, index), value], [count, values.total]);
            function.set_operand(copy, index, value);
            inst = general;
            false
        });
        if cases > 0 {
            metadata::set_values(module, function, inst, kind, &values);
        }
    }
    function.block_capacity() != blocks
}
