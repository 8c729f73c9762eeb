//! Exception handling: pads, and the edges that may lead to them.

use super::named_intrinsics::{bundles, called_stem};
use super::{Checked, require};
use crate::{Block, Function, Inst, Module, Opcode, Type, Value};
use terrace_support::HashMap;

/// Every instruction's own typing rule holds already.
pub(super) fn check(module: &Module, function: &Function, mut report: impl FnMut(Inst, &'static str)) {
    let has_personality = module.global(function.id).as_function().is_some_and(|info| info.personality.is_some());
    let (mut exception_type, mut exits) = (None, HashMap::default());
    for block in function.blocks() {
        let terminator = function.terminator(block);
        let pad = function.first_non_phi(block).filter(|&inst| function.opcode(inst).is_pad());
        let resume = Some(terminator).filter(|&inst| function.opcode(inst) == Opcode::Resume);
        for inst in pad.into_iter().chain(resume) {
            require(has_personality, "the function needs a personality")
                .and(require(block != Function::ENTRY || Some(inst) != pad, "the entry block cannot be a pad"))
                .and(check_pad(module, function, inst, &mut exception_type))
                .unwrap_or_else(|rule| report(inst, rule));
        }
        let outcome = check_edges(function, block, terminator)
            .and_then(|()| check_unwinding(module, function, terminator, &mut exits));
        outcome.unwrap_or_else(|rule| report(terminator, rule));
    }
}

/// Unwinding leaves pads from the inside out, and all that leaves one pad must go to one place.
fn check_unwinding(
    module: &Module,
    function: &Function,
    terminator: Inst,
    exits: &mut HashMap<Inst, Option<Inst>>,
) -> Checked {
    let op = function.op(terminator);
    let mut within = match op.opcode {
        Opcode::Invoke => bundles(module, function, terminator)
            .find(|bundle| bundle.0 == b"funclet")
            .and_then(|bundle| bundle.1[0].as_inst()),
        Opcode::CleanupRet => function.operand(terminator, 0).as_inst(),
        Opcode::CatchSwitch => Some(terminator),
        _ => return Ok(()),
    };
    let has_target = op.opcode != Opcode::CatchSwitch || op.aux != 0;
    let target = function.successors(function.block_of(terminator)).next_back().filter(|_| has_target);
    let target = target.and_then(|block| function.first_non_phi(block));
    let is_funclet = |pad: Inst| function.opcode(pad).is_pad() && function.opcode(pad) != Opcode::LandingPad;
    // An intrinsic needs no bundle, and so does not say where it is.
    let is_intrinsic = op.opcode == Opcode::Invoke && called_stem(module, function, terminator.into()).is_some();
    if is_intrinsic
        || target.is_some_and(|pad| !is_funclet(pad))
        || target.is_none() && op.opcode == Opcode::CatchSwitch
    {
        return Ok(());
    }
    let outer = target.and_then(|pad| function.operand(pad, 0).as_inst());
    require(op.opcode == Opcode::Invoke || within != outer, "the pad must be left")?;
    // Parents can form a cycle only where nothing reaches them.
    for _ in 0..function.block_capacity() {
        if within == outer {
            return Ok(());
        }
        let pad = within.filter(|&pad| is_funclet(pad)).ok_or("an unwind edge can enter only one pad")?;
        require(Some(pad) != target, "a pad cannot handle its own exceptions")?;
        require(*exits.entry(pad).or_insert(target) == target, "all that unwinds out of a pad must go to one place")?;
        within = function.operand(pad, 0).as_inst();
    }
    Err("pads cannot lie within each other in a cycle")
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
            let is_own =
                || function.first_non_phi(target).is_some_and(|pad| function.operand(pad, 0) == terminator.into());
            require(
                pad == Some(Opcode::CatchPad) && is_own(),
                "each handler must start with a `catchpad` of this switch",
            )?;
        } else {
            require(pad.is_none(), "only unwinding may lead to a pad")?;
        }
    }
    Ok(())
}
