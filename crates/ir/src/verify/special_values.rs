//! Values that only some instructions may use: intrinsics, inline assembly, `swifterror` slots, and the tokens of
//! convergence and of preallocated calls. Few functions have any, and only those are walked.

use super::named_intrinsics::{bundles, called_stem};
use super::{Checked, require};
use crate::*;
use terrace_support::HashSet;

/// What has been seen so far in a function.
#[derive(Default)]
struct Seen {
    escapes_locals: bool,
    controlled_convergence: Option<bool>,
    /// The latest block with a convergent call.
    convergent_block: Option<Block>,
    used_setups: HashSet<Value>,
}

/// Each instruction's own rules hold already.
pub(super) fn check(module: &Module, function: &Function, mut report: impl FnMut(Inst, &'static str)) {
    let mut seen = Seen::default();
    for inst in function.all_insts() {
        let is_call = function.opcode(inst).has_callee();
        let outcome = check_operands(module, function, inst)
            .and_then(|()| if is_call { check_tokens(module, function, inst, &mut seen) } else { Ok(()) });
        outcome.unwrap_or_else(|rule| report(inst, rule));
    }
}

/// Whether `value` is a `swifterror` slot, which only loads, stores and calls may use.
pub fn is_swift_error(module: &Module, function: &Function, value: Value) -> bool {
    value.as_inst().is_some_and(|inst| match function.opcode(inst) {
        Opcode::Alloca => function.op(inst).aux & Op::SWIFTERROR != 0,
        Opcode::Arg => function.attrs(module, AttrPlace::Param(inst.0 as usize)).has(Attr::SwiftError),
        _ => false,
    })
}

/// Whether a global is an intrinsic or a list of constructors or destructors.
pub(super) fn has_no_address(module: &Module, id: GlobalId) -> bool {
    let name = module.global_name(id);
    name.starts_with(b"llvm.") && (module.global(id).as_function().is_some() || name.starts_with(b"llvm.global_"))
}

fn check_operands(module: &Module, function: &Function, inst: Inst) -> Checked {
    let op = function.op(inst);
    let args = if op.opcode.has_callee() { function.call_arg_range(module, inst) } else { 0..0 };
    if is_swift_error(module, function, inst.into()) {
        let is_one_pointer = op.extra_type().is_ptr() && module.as_u64(function.operand(inst, 0)) == Some(1);
        require(is_one_pointer, "a `swifterror` slot must hold one pointer")?;
    }
    for (index, operand) in function.operands(inst).enumerate() {
        let is_argument = args.contains(&index);
        if operand.as_global().is_some_and(|id| has_no_address(module, id)) {
            require(op.opcode.has_callee() && !is_argument, "an intrinsic or a list of constructors has no address")?;
        }
        require(
            module.as_inline_asm(operand).is_none() || op.opcode.has_callee() && index == 0,
            "inline assembly has no address",
        )?;
        if is_swift_error(module, function, operand) {
            let fits = match op.opcode {
                Opcode::Load => true,
                Opcode::Store => index == 1,
                _ => is_argument && function.call_has_attr(module, inst, AttrPlace::Param(index - 1), Attr::SwiftError),
            };
            require(fits, "a `swifterror` slot can only be loaded, stored to, or passed as `swifterror`")?;
        }
    }
    Ok(())
}

fn check_tokens(module: &Module, function: &Function, call: Inst, seen: &mut Seen) -> Checked {
    let stem = called_stem(module, function, call.into()).unwrap_or_default();
    let token = |tag: &[u8]| bundles(module, function, call).find(|bundle| bundle.0 == tag)?.1.first().copied();
    let is_escape = stem == b"localescape";
    require(!is_escape || !std::mem::replace(&mut seen.escapes_locals, true), "locals can escape only once")?;
    if let Some(setup) = token(b"preallocated") {
        let is_setup = called_stem(module, function, setup) == Some(b"call.preallocated.setup");
        let count = setup.as_inst().filter(|_| is_setup).and_then(|setup| module.as_u64(function.operand(setup, 1)));
        let places = 0..function.call_arg_range(module, call).len();
        let marked =
            places.filter(|&index| function.call_has_attr(module, call, AttrPlace::Param(index), Attr::Preallocated));
        let fits = count == Some(marked.count() as u64) && count != Some(0) && seen.used_setups.insert(setup);
        require(fits, "a setup call must serve one call, with as many `preallocated` arguments as it says")?;
    }
    let (control, kind) = (token(b"convergencectrl"), stem.strip_prefix(b"experimental.convergence."));
    let is_convergent = kind.is_some() || function.call_has_attr(module, call, AttrPlace::Function, Attr::Convergent);
    if let Some(control) = control {
        let is_token =
            called_stem(module, function, control).is_some_and(|stem| stem.starts_with(b"experimental.convergence."));
        require(is_token, "the bundle must hold a token of convergence")?;
    }
    if !is_convergent {
        return Ok(());
    }
    let block = function.block_of(call);
    let is_first = seen.convergent_block.replace(block) != Some(block);
    let fits = match kind {
        Some(b"entry") => {
            let may_enter =
                function.attrs(module, AttrPlace::Function).has(Attr::Convergent) && block == Function::ENTRY;
            may_enter && is_first && control.is_none()
        }
        Some(b"loop") => is_first && control.is_some(),
        Some(_) => control.is_none(),
        None => true,
    };
    require(fits, "this intrinsic of convergence is misplaced, or has the wrong bundles")?;
    let is_controlled = control.is_some() || kind.is_some();
    let agrees = *seen.controlled_convergence.get_or_insert(is_controlled) == is_controlled;
    require(agrees, "either all convergent calls of a function take a token, or none")
}
