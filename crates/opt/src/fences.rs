//! Calls that no computation is moved across, since they may be reading a clock.
//!
//! A function with the attribute is such a fence, and only such a function holds any. LLVM IR has no such rule, so only
//! the lowering of MLIR gives the attribute.

use terrace_ir::*;
use terrace_target::FENCE_ATTRIBUTE;

pub fn may_hold_fences(module: &Module, function: &Function) -> bool {
    function.attrs(module, AttrPlace::Function).text(module, FENCE_ATTRIBUTE).is_some()
}

/// For an instruction of a function that may hold fences.
pub fn is_fence(module: &Module, function: &Function, inst: Inst) -> bool {
    let is_marked =
        |callee| module.attrs(module.global(callee).attrs, AttrPlace::Function).text(module, FENCE_ATTRIBUTE).is_some();
    function.opcode(inst).has_callee() && function.direct_callee(inst).is_none_or(is_marked)
}
