//! Calls that must not survive optimization, as C's `error` and `warning` attributes ask.

use terrace_ir::*;
use terrace_support::{Diagnostic, Result};

const ERROR: &str = "dontcall-error";
const WARNING: &str = "dontcall-warn";

/// Whether [`check_calls`] has anything to look for.
pub fn has_forbidden_calls(module: &Module) -> bool {
    let mut lists: Vec<_> = (0..module.global_count() as u32).map(|id| module.global(GlobalId(id)).attrs).collect();
    lists.sort_unstable();
    lists.dedup();
    let is_marked = |attrs: &AttrSet| attrs.text(module, ERROR).or(attrs.text(module, WARNING)).is_some();
    lists.into_iter().any(|list| is_marked(module.attrs(list, AttrPlace::Function)))
}

/// Fails for a call that is an error, and passes the others to `warn`.
pub fn check_calls(module: &Module, function: &Function, warn: &dyn Fn(Diagnostic)) -> Result<()> {
    for callee in function.all_insts().filter_map(|inst| function.direct_callee(inst)) {
        let message = |key| {
            let text = String::from_utf8_lossy(
                module.attrs(module.global(callee).attrs, AttrPlace::Function).text(module, key)?,
            );
            Some(format!("`{}` calls `{}`: {text}", module.shown_name(function.id), module.shown_name(callee)))
        };
        if let Some(message) = message(ERROR) {
            return Err(Diagnostic::invalid(message));
        }
        message(WARNING).map(Diagnostic::warning).into_iter().for_each(warn);
    }
    Ok(())
}
