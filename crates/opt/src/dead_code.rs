//! Deletes instructions whose results never reach an effect, cycles of phis included.
//!
//! Sound: only instructions that may be removed when unused are candidates.
//! Cost: one sweep, and one visit to each live operand. Leaves alone: branches, and so loops.

use crate::edit::{for_each_inst, is_lifetime_marker};
use crate::unit::Unit;
use terrace_ir::{Inst, Value};

pub fn run(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let mut live = vec![false; function.inst_capacity()];
    let mut pending: Vec<Inst> = Vec::new();
    let (mut present, mut marked) = (function.args().len(), function.args().len());
    live[..present].fill(true);
    // Going backwards, most operands are marked before the sweep reaches them, and their effects need no look.
    for inst in
        (present as u32..function.inst_capacity() as u32).rev().map(Inst).filter(|&inst| function.has_inst(inst))
    {
        present += 1;
        if !live[inst.0 as usize]
            && (is_lifetime_marker(function, inst) || function.effects(module, inst).is_removable())
        {
            continue;
        }
        live[inst.0 as usize] = true;
        pending.push(inst);
        while let Some(user) = pending.pop() {
            marked += 1;
            for operand in function.operands(user).filter_map(Value::as_inst) {
                if !std::mem::replace(&mut live[operand.0 as usize], true) && operand > inst {
                    pending.push(operand);
                }
            }
        }
    }
    let mut changed = false;
    if marked < present {
        for_each_inst(function, |function, inst| {
            let marks_live_slot = || {
                is_lifetime_marker(function, inst)
                    && function.operand(inst, 0).as_inst().is_some_and(|slot| live[slot.0 as usize])
            };
            if !live[inst.0 as usize] && !marks_live_slot() {
                function.delete(inst);
                changed = true;
            }
        });
    }
    changed
}
