//! Promotes indirect calls: `p(x)` becomes `p == f ? f(x) : p(x)` where the profile has mostly seen `f`, which can then be
//! inlined.
//!
//! Sound: the direct call runs only when the pointer is equal to `f`, and has the same type and convention.
//! Leaves alone: callees that the module does not define, since a direct call alone gains nothing.

use crate::unit::Unit;
use terrace_ir::*;
use terrace_profile::Heat;
use terrace_profile::metadata::Watched;

const LEAST_PERCENT: u64 = 30;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let module = unit.module;
    let callee = |function: &Function, inst| {
        let is_call = matches!(function.opcode(inst), Opcode::Call | Opcode::Invoke);
        (is_call && function.operand(inst, 0).as_inst().is_some()).then_some(0)
    };
    let target = |heat: &Heat, function: &Function, call, digest| {
        let id = heat.function(digest).filter(|&id| !module.global(id).is_declaration())?;
        let fits = crate::program::is_proper_call(module, function, call, id)
            && function.type_of(module, function.operand(call, 0)) == module.type_of(id.into());
        fits.then_some(id.into())
    };
    let describe =
        |target: Value| format!("calls @{} directly", module.shown_name(target.as_global().unwrap_or_default()));
    super::specialize(unit, (Watched::Callee, LEAST_PERCENT), callee, target, describe)
}
