//! The verifier. What it accepts, passes may rely on; the readers run it on everything that they read.

mod attributes;
mod body;
mod calls;
mod debug_info;
mod exceptions;
mod globals;
mod intrinsics;
mod metadata;
mod typing;

pub use intrinsics::check_intrinsic;
pub use typing::{check_operation, derive_type};

use crate::{Function, GlobalId, Inst, Module};
use terrace_support::{Diagnostic, Result};

/// The outcome of one check: nothing, or the rule that is broken.
pub type Checked<T = ()> = Result<T, &'static str>;

#[inline(always)]
fn require(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

/// What breaks a rule. A reader turns it into a place in its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    Module,
    Global(GlobalId),
    Inst(GlobalId, Inst),
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub culprit: Culprit,
    pub diagnostic: Diagnostic,
}

impl Violation {
    #[cold]
    fn in_global(module: &Module, global: GlobalId, rule: &str) -> Self {
        let diagnostic = Diagnostic::invalid(rule).context(format_args!("in `@{}`", module.shown_name(global)));
        Self { culprit: Culprit::Global(global), diagnostic }
    }

    #[cold]
    fn in_inst(module: &Module, function: &Function, inst: Inst, rule: &str) -> Self {
        let types: Vec<_> = function.operands(inst).take(6).map(|operand| function.type_of(module, operand)).collect();
        let (keyword, ty) = (function.opcode(inst).keyword(), function.ty(inst));
        let message = format!("{rule}; this `{keyword}` takes {types:?} and gives {ty}");
        Self { culprit: Culprit::Inst(function.id, inst), ..Self::in_global(module, function.id, &message) }
    }
}

impl From<Violation> for Diagnostic {
    fn from(violation: Violation) -> Self {
        violation.diagnostic
    }
}

/// Checks one body: types, control flow, dominance, calls and attachments. It takes time linear in the body's size.
pub fn verify_function(module: &Module, function: &Function) -> Result<(), Violation> {
    body::verify(module, function)
}

/// Checks everything but the bodies: globals, their attributes, and named metadata.
pub fn verify_globals(module: &Module) -> Result<(), Violation> {
    globals::verify(module)?;
    metadata::check_named(module)
        .and_then(|()| debug_info::check(module))
        .map_err(|rule| Violation { culprit: Culprit::Module, diagnostic: Diagnostic::invalid(rule) })
}

/// Checks a whole module, reading any body that has not been read yet.
pub fn verify_module(module: &Module) -> Result<()> {
    verify_globals(module)?;
    for id in module.defined_functions() {
        module.with_body(id, |function| verify_function(module, function))??;
    }
    Ok(())
}
