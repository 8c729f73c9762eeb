//! Globals: linkage, initializers, signatures and aliases.

use super::typing::is_value_type;
use super::{Checked, Violation, attributes, conventions, metadata, require, special_values, text_attributes};
use crate::*;
use terrace_support::{BitSet, HashSet};

pub(super) fn verify(module: &Module, ids: &[GlobalId]) -> Vec<Violation> {
    let mut violations = Vec::new();
    // Thousands of functions share a few sets, whose text is slow to check.
    let mut checked_text = HashSet::default();
    let mut acyclic = BitSet::default();
    for &id in ids {
        let global = module.global(id);
        let mut check = || {
            check_linkage(global)?;
            check_comdat(module, global)?;
            metadata::check_global_attachments(module, global, global.attachments)?;
            match &global.kind {
                GlobalKind::Function(info) => {
                    let set = module.attr_list(global.attrs).function;
                    let own = module.attr_set(set);
                    if !checked_text.contains(&set) {
                        text_attributes::check(module, own, module.function_type(global.value_type))?;
                        let counts_parameters = ["modular-format", "vector-function-abi-variant"]
                            .iter()
                            .any(|key| own.text(module, key).is_some());
                        checked_text.extend((!counts_parameters).then_some(set));
                    }
                    check_function(module, global, info)
                }
                GlobalKind::Variable(variable) => check_variable(module, global, variable),
                GlobalKind::Alias(target) => check_alias(module, id, *target, &mut acyclic),
                GlobalKind::IFunc(resolver) => check_ifunc(module, global, *resolver),
            }
        };
        violations.extend(check().err().map(|rule| Violation::in_global(module, id, rule)));
    }
    violations
}

fn check_linkage(global: &Global) -> Checked {
    let linkage = global.linkage;
    if global.is_declaration() {
        require(matches!(linkage, Linkage::External | Linkage::ExternWeak), "a declaration must be external")?;
    } else {
        require(linkage != Linkage::ExternWeak, "a definition cannot be `extern_weak`")?;
    }
    let is_elsewhere = global.is_declaration() || linkage == Linkage::AvailableExternally;
    require(!is_elsewhere || global.comdat.is_none(), "a declaration cannot be in a comdat")?;
    require(
        global.visibility != Visibility::Hidden || global.dll_storage == DllStorage::Default,
        "a hidden symbol cannot have DLL storage",
    )?;
    let is_plain = global.visibility == Visibility::Default && global.dll_storage == DllStorage::Default;
    require(!linkage.is_local() || is_plain, "a local symbol cannot have a visibility or DLL storage")?;
    if global.dll_storage == DllStorage::Import {
        require(is_elsewhere && !global.is_dso_local(), "an imported symbol can be neither defined nor `dso_local`")?;
    }
    let needs_variable = matches!(linkage, Linkage::Common | Linkage::Appending);
    require(!needs_variable || global.as_variable().is_some(), "only a variable can have this linkage")
}

fn check_comdat(module: &Module, global: &Global) -> Checked {
    let is_private_key =
        global.linkage == Linkage::Private && global.comdat.is_some_and(|id| module.comdats[id].name == global.name);
    let is_coff = || {
        let triple = String::from_utf8_lossy(module.str(module.triple));
        ["windows", "win32", "mingw", "cygwin"].iter().any(|system| triple.contains(system)) && !triple.ends_with("elf")
    };
    require(!is_private_key || !is_coff(), "the key of a comdat cannot be private on Windows")
}

fn check_function(module: &Module, global: &Global, info: &FunctionInfo) -> Checked {
    let FunctionType { result, params, .. } = module.function_type(global.value_type);
    let name = module.str(global.name);
    let list = module.attr_list(global.attrs);
    attributes::check_list(module, list, *result, params, params.len())?;
    let own = module.attr_set(list.function);
    require(!own.has(Attr::Builtin), "`builtin` applies only to calls")?;
    require(
        !own.has(Attr::JumpTable) || global.unnamed_addr == UnnamedAddr::Global,
        "`jumptable` needs `unnamed_addr`",
    )?;
    require(info.defined || info.personality.is_none(), "a declaration cannot have a personality")?;
    let has = |index, attr| module.attrs(global.attrs, AttrPlace::Param(index)).has(attr);
    require(result.is_void() || !has(0, Attr::StructRet) && !has(1, Attr::StructRet), "`sret` needs a `void` result")?;
    if info.call_conv != CallConv::C {
        conventions::check_function(module, global, info.call_conv)?;
    }
    if name.starts_with(b"llvm.") {
        // Its signature is checked where it is called.
        return require(!info.defined, "an intrinsic cannot be defined");
    }
    // DirectX's resource handles are as opaque as tokens.
    let is_handle = |ty: Type| ty.is_target() && module.str(module.target_type(ty).name).starts_with(b"dx.");
    let is_plain = |&ty: &Type| is_value_type(ty) && ty != Type::TOKEN && ty != Type::X86_AMX && !is_handle(ty);
    let fits = params.iter().all(is_plain) && (result.is_void() || is_plain(result));
    require(fits, "only an intrinsic may take or give metadata, a token or a tile")?;
    let is_special = |index| has(index, Attr::ImmArg) || has(index, Attr::ElementType);
    require(!(0..list.params.len()).any(is_special), "`immarg` and `elementtype` apply only to intrinsics")
}

fn check_variable(module: &Module, global: &Global, variable: &Variable) -> Checked {
    let (ty, facts) = (global.value_type, module.type_facts(global.value_type));
    let fits = is_value_type(ty) && ty != Type::TOKEN && ty != Type::X86_AMX && facts.may_be_global && !facts.scalable;
    require(fits, "a variable cannot have this type")?;
    require(global.linkage != Linkage::Appending || ty.is_array(), "an `appending` variable must be an array")?;
    let Some(initializer) = variable.initializer else { return Ok(()) };
    let is_special = |part: Value| part.as_global().is_some_and(|id| special_values::has_no_address(module, id));

    let takes_address = module.constant_operands(initializer).chain([initializer]).any(is_special);
    require(!takes_address, "an intrinsic or a list of constructors has no address")?;
    require(module.type_of(initializer) == ty && facts.sized, "the initializer must have the variable's sized type")?;
    if global.linkage == Linkage::Common {
        let fits = module.is_zero(initializer) && !variable.constant && global.comdat.is_none();
        require(fits, "a `common` variable must be zero, not constant, and in no comdat")?;
    }
    let element = module.element_type(ty, 0).filter(|_| ty.is_array() && global.linkage == Linkage::Appending);
    match module.str(global.name) {
        b"llvm.global_ctors" | b"llvm.global_dtors" => {
            let fields = element.filter(|ty| ty.is_struct()).map(|ty| &*module.struct_type(ty).fields);
            let fits = matches!(fields, Some(&[Type::I32, function, data]) if function.is_ptr() && data.is_ptr());
            require(fits, "expected an `appending` array of { i32, ptr, ptr }")
        }
        b"llvm.used" | b"llvm.compiler.used" => {
            require(element.is_some_and(Type::is_ptr), "expected an `appending` array of pointers")?;
            let is_listed = matches!(module.constant_kind(initializer), Some(ConstantKind::Aggregate(_)));
            let is_global = |member| base_global(module, member).is_some_and(|id| module.global(id).name != Str::EMPTY);
            let fits = is_listed && module.constant_operands(initializer).all(is_global);
            require(fits || module.element_count(ty) == 0, "each member must be a named global")
        }
        _ => Ok(()),
    }
}

/// The global under any casts and offsets.
fn base_global(module: &Module, mut value: Value) -> Option<GlobalId> {
    while let Some(expr) = module.as_expr(value) {
        value = expr.operands[0];
    }
    value.as_global()
}

/// `acyclic` holds aliases whose targets have been followed to the end.
fn check_alias(module: &Module, id: GlobalId, target: Value, acyclic: &mut BitSet<GlobalId>) -> Checked {
    require(module.global(id).value_type != Type::VOID, "an alias cannot have this type")?;
    let is_address = target.as_global().is_some() || module.as_expr(target).is_some();
    require(
        is_address && module.type_of(target) == module.type_of(id.into()),
        "the target must be a global's address",
    )?;
    let (mut chain, mut current) = (HashSet::default(), id);
    while let GlobalKind::Alias(target) = module.global(current).kind
        && !acyclic.contains(current)
    {
        require(chain.insert(current), "aliases cannot form a cycle")?;
        let Some(next) = base_global(module, target) else { break };
        let global = module.global(next);
        require(!global.is_declaration(), "an alias must point to a definition")?;
        let is_elsewhere = |global: &Global| global.linkage == Linkage::AvailableExternally;
        require(
            is_elsewhere(global) == is_elsewhere(module.global(current)),
            "an alias and its target must both be `available_externally`, or neither",
        )?;
        let is_open = matches!(global.kind, GlobalKind::Alias(_)) && global.linkage.is_interposable();
        require(!is_open, "an alias cannot point to an alias that the linker may replace")?;
        current = next;
    }
    chain.into_iter().for_each(|alias| _ = acyclic.insert(alias));
    Ok(())
}

fn check_ifunc(module: &Module, global: &Global, resolver: Value) -> Checked {
    require(
        global.linkage != Linkage::AvailableExternally && global.value_type != Type::VOID,
        "an ifunc cannot have this linkage or type",
    )?;
    require(
        module.type_of(resolver) == Type::ptr(global.address_space),
        "the resolver must be in the ifunc's address space",
    )?;
    let resolver = base_global(module, resolver).map(|id| module.global(id));
    let fits = resolver.is_some_and(|resolver| match &resolver.kind {
        GlobalKind::Function(info) => {
            info.defined
                && resolver.linkage != Linkage::AvailableExternally
                && module.function_type(resolver.value_type).result.is_ptr()
        }
        kind => matches!(kind, GlobalKind::Alias(_)),
    });
    require(fits, "the resolver must be a defined function that returns a pointer")
}
