//! Exception handling: pads, and the edges that may lead to them.

use super::{Checked, require};
use crate::{Block, Function, Inst, Module, Opcode, Type, Value};

/// Every instruction's own typing rule holds already.
pub(super) fn check(module: &Module, function: &Function) -> Result<(), (Inst, &'static str)> {
    let has_personality = module.global(function.id).as_function().is_some_and(|info| info.personality.is_some());
    let mut exception_type = None;
    for block in function.blocks() {
        let terminator = function.terminator(block);
        let pad = function.first_non_phi(block).filter(|&inst| function.opcode(inst).is_pad());
        let resume = Some(terminator).filter(|&inst| function.opcode(inst) == Opcode::Resume);
        for inst in pad.into_iter().chain(resume) {
            require(has_personality, "the function needs a personality")
                .and(require(block != Function::ENTRY || Some(inst) != pad, "the entry block cannot be a pad"))
                .and(check_pad(module, function, inst, &mut exception_type))
                .map_err(|rule| (inst, rule))?;
        }
        check_edges(function, block, terminator).map_err(|rule| (terminator, rule))?;
    }
    Ok(())
}

fn check_pad(module: &Module, function: &Function, inst: Inst, exception_type: &mut Option<Type>) -> Checked {
    let is_funclet = |parent: Value| match parent.as_inst() {
        Some(parent) => matches!(function.opcode(parent), Opcode::CatchPad | Opcode::CleanupPad),
        None => module.is_zero(parent),
    };
    let mut agrees = |ty| require(*exception_type.get_or_insert(ty) == ty, "a function has one type of exception");
    match function.opcode(inst) {
        Opcode::LandingPad => agrees(function.ty(inst)),
        Opcode::Resume => agrees(function.type_of(module, function.operand(inst, 0))),
        Opcode::CatchPad => {
            let parent = function.defined_by(function.operand(inst, 0), Opcode::CatchSwitch);
            require(parent.is_some(), "a `catchpad` must be within a `catchswitch`")
        }
        _ => {
            require(is_funclet(function.operand(inst, 0)), "the parent must be `none`, a `catchpad` or a `cleanuppad`")
        }
    }
}

fn check_edges(function: &Function, block: Block, terminator: Inst) -> Checked {
    let op = function.op(terminator);
    let leaves = |pad| function.defined_by(function.operand(terminator, 0), pad).is_some();
    let count = function.successors(block).count();
    let has_unwind_edge = match op.opcode {
        Opcode::Invoke => true,
        Opcode::CleanupRet => require(leaves(Opcode::CleanupPad), "expected a `cleanuppad`").map(|()| true)?,
        Opcode::CatchRet => require(leaves(Opcode::CatchPad), "expected a `catchpad`").map(|()| false)?,
        Opcode::CatchSwitch => require(count > op.aux.into(), "there must be a handler").map(|()| op.aux != 0)?,
        _ => false,
    };
    for (index, target) in function.successors(block).enumerate() {
        let pad = function.first_non_phi(target).map(|inst| function.opcode(inst)).filter(|opcode| opcode.is_pad());
        if has_unwind_edge && index + 1 == count {
            let fits = match pad {
                Some(Opcode::LandingPad) => op.opcode == Opcode::Invoke,
                pad => matches!(pad, Some(Opcode::CleanupPad | Opcode::CatchSwitch)),
            };
            require(fits, "an unwind edge must lead to a pad that can take it")?;
        } else if op.opcode == Opcode::CatchSwitch {
            require(pad == Some(Opcode::CatchPad), "each handler must start with a `catchpad`")?;
        } else {
            require(pad.is_none(), "only unwinding may lead to a pad")?;
        }
    }
    Ok(())
}
