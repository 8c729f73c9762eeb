//! Requests for hardening, instrumentation and soft floats that no target carries out. Code that silently lacked them would
//! look right and not be, so they are refused.

use crate::native::PAGE_SIZE;
use terrace_ir::{Attr, AttrSet, Attribute, CodeModel, Function, GlobalId, Module, Type};
use terrace_support::{Diagnostic, Result};

const FLAGS: [Attr; 4] =
    [Attr::SafeStack, Attr::ShadowCallStack, Attr::SpeculativeLoadHardening, Attr::FnRetThunkExtern];

/// Each with the value that asks for nothing, if there is one.
const TEXTS: [(&str, Option<&str>); 14] = [
    ("no_caller_saved_registers", None),
    ("instrument-function-entry", None),
    ("instrument-function-exit", None),
    ("instrument-function-entry-inlined", None),
    ("instrument-function-exit-inlined", None),
    ("fentry-call", Some("false")),
    ("function-instrument", Some("xray-never")),
    ("xray-instruction-threshold", None),
    ("patchable-function-entry", Some("0")),
    ("patchable-function-prefix", Some("0")),
    ("patchable-function", None),
    ("aarch64-jump-table-hardening", None),
    ("zero-call-used-regs", Some("skip")),
    ("split-stack", None),
];

/// How the names of features start.
const FEATURES: [&str; 4] = ["+retpoline", "+lvi-", "+harden-sls", "+seses"];

const MODULE_FLAGS: [&str; 4] =
    ["kcfi", "stack-protector-guard-reg", "stack-protector-guard-offset", "stack-protector-guard-symbol"];

/// Each with the module flag that says that the checks have been added already, if there is one.
const SANITIZERS: [(Attr, &str); 8] = [
    (Attr::SanitizeAddress, "nosanitize_address"),
    (Attr::SanitizeHwAddress, "nosanitize_hwaddress"),
    (Attr::SanitizeMemory, "nosanitize_memory"),
    (Attr::SanitizeThread, "nosanitize_thread"),
    (Attr::SanitizeMemTag, ""),
    (Attr::SanitizeNumericalStability, ""),
    (Attr::SanitizeRealtime, ""),
    (Attr::SanitizeType, ""),
];

/// How the names start of attributes that change a call, and so count on declarations and calls too. Those for AArch64
/// are SME's modes and state.
const OF_CALLS: [&str; 3] = ["no_callee_saved_registers", "trap-func-name", "aarch64_"];

/// `guard_place` is where the target keeps the guard of the stack protector.
pub fn check_module(module: &Module, guard_place: &str) -> Result<()> {
    let number = |name| module.numeric_flag(name);
    if let Some(name) = MODULE_FLAGS.iter().find(|name| module.module_flag(name).is_some() && number(name) != Some(0)) {
        return Err(Diagnostic::unsupported(format!("the module flag `{name}`")));
    }
    if module
        .module_flag("stack-protector-guard")
        .is_some_and(|flag| module.md_string(flag) != Some(guard_place.as_bytes()))
    {
        return Err(Diagnostic::unsupported(format!("a stack protector whose guard is not `{guard_place}`")));
    }
    if number("override-stack-alignment").is_some_and(|bytes| !matches!(bytes, 0 | 16)) {
        return Err(Diagnostic::unsupported("a stack alignment other than 16"));
    }
    check_code_model(number("Code Model").and_then(|number| CodeModel::ALL.get(number as usize).copied()))?;
    for global in (0..module.global_count() as u32).map(|id| module.global(GlobalId(id))) {
        check_code_model(global.as_variable().and_then(|variable| variable.code_model))?;
        if global.partition.is_some() {
            return Err(Diagnostic::unsupported("a symbol partition"));
        }
    }
    for attribute in module.attr_sets().flat_map(AttrSet::all) {
        if let &Attribute::Text(key, _) = attribute
            && OF_CALLS.iter().any(|start| module.str(key).starts_with(start.as_bytes()))
        {
            return Err(Diagnostic::unsupported(format!("the attribute `{}`", module.str(key).escape_ascii())));
        }
    }
    Ok(())
}

fn check_code_model(model: Option<CodeModel>) -> Result<()> {
    match model {
        None | Some(CodeModel::Tiny | CodeModel::Small) => Ok(()),
        Some(model) => Err(Diagnostic::unsupported(format!("the {} code model", model.keyword()))),
    }
}

pub fn check_function(module: &Module, attrs: &AttrSet) -> Result<()> {
    let unchecked = SANITIZERS.iter().filter(|(flag, done)| attrs.has(*flag) && module.module_flag(done).is_none());
    let flag = FLAGS
        .iter()
        .chain(unchecked.map(|sanitizer| &sanitizer.0))
        .find(|&&flag| attrs.has(flag))
        .map(|flag| flag.keyword());
    let text = TEXTS
        .iter()
        .find(|(name, idle)| attrs.text(module, name).is_some_and(|value| Some(value) != idle.map(str::as_bytes)));
    if let Some(name) = flag.or(text.map(|text| text.0)) {
        return Err(Diagnostic::unsupported(format!("the attribute `{name}`")));
    }
    let probe_size = attrs.text(module, "stack-probe-size").and_then(|text| str::from_utf8(text).ok()?.parse().ok());
    if probe_size.is_some_and(|bytes: u32| bytes < PAGE_SIZE) && attrs.text(module, "probe-stack").is_some() {
        return Err(Diagnostic::unsupported(format!("a `stack-probe-size` under {PAGE_SIZE}")));
    }
    check_features(module, attrs, &FEATURES)
}

/// Refuses a feature whose entry has one of these starts.
pub fn check_features(module: &Module, attrs: &AttrSet, starts: &[&str]) -> Result<()> {
    match attrs.features(module).find(|feature| starts.iter().any(|start| feature.starts_with(start.as_bytes()))) {
        Some(feature) => Err(Diagnostic::unsupported(format!("the feature `{}`", feature.escape_ascii()))),
        None => Ok(()),
    }
}

/// For a legal function whose features lack the registers of some types. LLVM would compute on those in integer registers,
/// and pass them there.
pub fn check_types(module: &Module, function: &Function, lacks_register: impl Fn(Type) -> bool) -> Result<()> {
    let values =
        function.args().chain(function.all_insts()).flat_map(|inst| function.operands(inst).chain([inst.into()]));
    match values.map(|value| function.type_of(module, value)).find(|&ty| lacks_register(ty)) {
        Some(ty) => {
            Err(Diagnostic::unsupported(format!("a value of type `{ty}`, whose registers the features turn off")))
        }
        None => Ok(()),
    }
}
