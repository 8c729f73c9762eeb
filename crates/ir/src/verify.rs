//! The verifier. What it accepts, passes may rely on; the readers run it on everything that they read.

mod attributes;
mod body;
mod calls;
mod conventions;
mod debug_info;
mod exceptions;
mod globals;
mod intrinsics;
mod metadata;
mod named_intrinsics;
mod signatures;
mod special_values;
mod text_attributes;
mod type_tags;
mod typing;

pub use intrinsics::check_intrinsic;
pub use signatures::intrinsic_stem;
pub use special_values::is_swift_error;
pub use type_tags::check_type_tag;
pub use typing::{check_operation, derive_type};

use crate::{Function, GlobalId, Inst, Module, Str};
use terrace_support::{BitSet, Diagnostic, Result};

/// The outcome of one check: nothing, or the rule that is broken.
pub type Checked<T = ()> = Result<T, &'static str>;

#[inline(always)]
fn require(holds: bool, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(rule) }
}

/// What breaks a rule. A reader turns it into a place in its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Culprit {
    NamedMetadata(Str),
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

fn first(violations: Vec<Violation>) -> Result<(), Violation> {
    violations.into_iter().next().map_or(Ok(()), Err)
}

/// Checks one body: types, control flow, dominance, calls and attachments. It takes time linear in the body's size.
pub fn verify_function(module: &Module, function: &Function) -> Result<(), Violation> {
    first(function_violations(module, function))
}

/// Checks everything but the bodies: globals, their attributes, and named metadata.
pub fn verify_globals(module: &Module) -> Result<(), Violation> {
    first(global_violations(module))
}

/// Checks one global, without its body.
pub fn verify_global(module: &Module, id: GlobalId) -> Result<(), Violation> {
    first(globals::verify(module, &[id]))
}

/// Like [`verify_function`], with a broken rule for each instruction that has one.
pub fn function_violations(module: &Module, function: &Function) -> Vec<Violation> {
    body::verify(module, function)
}

/// Like [`verify_globals`], with a broken rule for each global and each named metadata that has one.
pub fn global_violations(module: &Module) -> Vec<Violation> {
    let mut violations = globals::verify(module, &module.globals());
    let mut seen = BitSet::default();
    for (name, nodes) in &module.named_metadata {
        let text = module.str(*name);
        if let Err(rule) =
            metadata::check_named(module, text, nodes).and_then(|()| debug_info::check(module, text, nodes, &mut seen))
        {
            violations
                .push(Violation { culprit: Culprit::NamedMetadata(*name), diagnostic: Diagnostic::invalid(rule) });
        }
    }
    violations
}

/// Checks a whole module, reading any body that has not been read yet.
pub fn verify_module(module: &Module) -> Result<()> {
    verify_globals(module)?;
    for id in module.defined_functions() {
        module.with_body(id, |function| verify_function(module, function))??;
    }
    Ok(())
}
