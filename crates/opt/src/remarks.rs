//! What passes tell the user of their decisions.

use crate::unit::Unit;
use std::sync::{Mutex, PoisonError};
use terrace_analysis::report::{Report, Subject};
use terrace_ir::{Function, GlobalId, Inst, Module};

/// Collects remarks from all threads.
#[derive(Debug, Default)]
pub struct Remarks(Mutex<Vec<(GlobalId, String)>>);

impl Remarks {
    /// All remarks so far, a line each, by function and then in the order in which they were made.
    pub fn report(&self) -> String {
        let mut remarks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        remarks.sort_by_key(|(function, _)| *function);
        remarks.iter().map(|(_, text)| text.as_str()).collect()
    }

    fn push(&self, function: GlobalId, text: String) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((function, text));
    }
}

/// Where a pass leaves its remarks, if anyone wants them.
#[derive(Clone, Copy, Default)]
pub struct Notes<'a>(pub Option<&'a Remarks>);

impl Notes<'_> {
    #[inline]
    pub fn add(self, module: &Module, function: &Function, inst: Inst, message: impl FnOnce() -> String) {
        if let Some(remarks) = self.0 {
            remarks.push(function.id, format!("{}: {}\n", place(module, function, inst), message()));
        }
    }
}

fn place(module: &Module, function: &Function, inst: Inst) -> String {
    let position = function.location(function.loc(inst)).map(|location| {
        let file = module.debug_text(module.debug_reference(location.scope, "file"), "filename");
        format!("{}:{}:{}: ", String::from_utf8_lossy(file), location.line, location.column)
    });
    format!("{}in @{}", position.unwrap_or_default(), String::from_utf8_lossy(module.global_name(function.id)))
}

/// A pass that changes nothing, and prints an analysis.
pub fn print(unit: &mut Unit<'_>, describe: Report) -> bool {
    let flow = unit.flow();
    if let Some(remarks) = unit.notes.0 {
        let notes =
            describe(Subject { module: unit.module, function: unit.function, flow: &flow, aliases: unit.aliases() });
        let text: String = notes.iter().map(|note| format!("  {}\n", note.text)).collect();
        remarks.push(
            unit.function.id,
            format!("@{}:\n{text}", String::from_utf8_lossy(unit.module.global_name(unit.function.id))),
        );
    }
    false
}
