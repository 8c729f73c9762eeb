//! Choosing the processor and the features that a module's code is for.

use crate::{DEFAULT_TRIPLE, Diagnostic, Result, ir, targets, tensor};

/// Makes every function one for the processor `name`, or for this machine's if that is `native`.
pub fn set_cpu(module: &mut ir::Module, name: &str) -> Result<()> {
    let name = targets::of(module).map_or(Ok(name), |backend| (backend.cpu_named)(name))?;
    set_function_attribute(module, "target-cpu", |_| name.into());
    Ok(())
}

/// Turns features on or off in every function, from a list such as `+avx2,-fma`. A name without a sign is turned on.
pub fn set_features(module: &mut ir::Module, list: &str) {
    let signed = |name: &str| if name.starts_with(['+', '-']) { name.to_string() } else { format!("+{name}") };
    let changes: Vec<_> = list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(signed).collect();
    set_function_attribute(module, "target-features", |own| {
        own.into_iter().chain(changes.iter().map(String::as_bytes)).collect::<Vec<_>>().join(&b',')
    });
}

/// For a module that was given another target: takes from each function a processor that this target does not have,
/// with its features.
pub fn drop_foreign_processors(module: &mut ir::Module) {
    let Ok(backend) = targets::of(module) else { return };
    edit_function_attributes(module, |module, old| {
        let name = module.attrs(old, ir::AttrPlace::Function).text(module, "target-cpu");
        if name.is_none_or(|name| (backend.cpu_named)(&String::from_utf8_lossy(name)).is_ok()) {
            return old;
        }
        let keys = ["target-cpu", "tune-cpu", "target-features"].map(|key| module.intern(key.as_bytes()));
        let is_foreign = |attr: &ir::Attribute| matches!(attr, ir::Attribute::Text(key, _) if keys.contains(key));
        module.edit_attrs(old, ir::AttrPlace::Function, |attrs| attrs.retain(|attr| !is_foreign(attr)))
    });
}

/// Fails for a name in such a list that the module's target does not have, if Terrace knows the target's features.
pub fn check_features(module: &ir::Module, list: &str) -> Result<()> {
    let mut names =
        list.split(',').map(|name| name.trim().trim_start_matches(['+', '-'])).filter(|name| !name.is_empty());
    let Ok(backend) = targets::of(module) else { return Ok(()) };
    match names.find(|name| !(backend.has_feature)(name)) {
        Some(name) => Err(Diagnostic::invalid(format!("{} has no feature `{}`", backend.name, name.escape_debug()))),
        None => Ok(()),
    }
}

/// The vectors and caches of the processor `name`, for [`tensor::Options`].
pub fn processor(name: &str) -> Result<tensor::Processor> {
    processor_of(DEFAULT_TRIPLE, Some(name))
}

/// Like [`processor`], for the target `triple`. Without a name it is the least processor that the target supports.
pub fn processor_of(triple: &str, name: Option<&str>) -> Result<tensor::Processor> {
    (targets::for_triple(triple.as_bytes())?.processor)(name)
}

/// `value` gets a function's old value, if it has one.
fn set_function_attribute(module: &mut ir::Module, key: &str, value: impl Fn(Option<&[u8]>) -> Vec<u8>) {
    edit_function_attributes(module, |module, old| {
        let value = module.intern(&value(module.attrs(old, ir::AttrPlace::Function).text(module, key)));
        module.edit_attrs(old, ir::AttrPlace::Function, |attrs| {
            attrs.push(ir::Attribute::Text(module.intern(key.as_bytes()), value))
        })
    });
}

fn edit_function_attributes(module: &mut ir::Module, edit: impl Fn(&ir::Module, ir::AttrListId) -> ir::AttrListId) {
    let mut lists = terrace_support::HashMap::default();
    for id in module.defined_functions() {
        let old = module.global(id).attrs;
        module.global_mut(id).attrs = *lists.entry(old).or_insert_with(|| edit(module, old));
    }
}
