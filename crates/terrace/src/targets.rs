//! The targets that Terrace makes code for.

use crate::{Diagnostic, Result, ir};
use terrace_codegen::backend::Backend;

/// The first is that of a module that names none.
static BACKENDS: &[&Backend] =
    &[&terrace_x86::BACKEND, &terrace_aarch64::BACKEND, &terrace_wasm::BACKEND, &terrace_ptx::BACKEND];

/// The triple that `name` stands for: a target's short name, such as `aarch64`, or else a triple itself.
pub fn triple_named(name: &str) -> &str {
    BACKENDS.iter().find(|backend| backend.name == name).map_or(name, |backend| backend.triple)
}

/// The short names of the targets.
pub fn target_names() -> impl Iterator<Item = &'static str> {
    BACKENDS.iter().map(|backend| backend.name)
}

pub(crate) fn for_triple(triple: &[u8]) -> Result<&'static Backend> {
    let found = BACKENDS.iter().find(|backend| triple.is_empty() || (backend.serves)(triple));
    found.copied().ok_or_else(|| {
        let known = target_names().collect::<Vec<_>>().join(", ");
        Diagnostic::unsupported(format!("code for the target `{}` (the targets are {known})", triple.escape_ascii()))
    })
}

/// Fails unless Terrace makes code for `triple`.
pub fn check_target(triple: &[u8]) -> Result<()> {
    for_triple(triple).map(drop)
}

pub(crate) fn of(module: &ir::Module) -> Result<&'static Backend> {
    for_triple(module.str(module.triple))
}

/// Whether the module is for x86-64, or names no target.
pub fn is_for_x86(module: &ir::Module) -> bool {
    of(module).is_ok_and(|backend| std::ptr::eq(backend, &terrace_x86::BACKEND))
}

/// Whether the module is for NVIDIA's GPUs, so that its code is PTX text.
pub fn is_for_ptx(module: &ir::Module) -> bool {
    of(module).is_ok_and(|backend| std::ptr::eq(backend, &terrace_ptx::BACKEND))
}
