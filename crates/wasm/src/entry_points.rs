//! The functions that a C library expects to call, where WebAssembly's strict signatures or its linker need another.

use terrace_codegen::module::{Structor, structors};
use terrace_ir::*;
use terrace_support::Result;

/// Defines a function that stays as it is built.
fn define(module: &mut Module, name: &[u8], ty: Type, build: impl FnOnce(&mut Builder)) -> GlobalId {
    let mut global = Global::definition(module.intern(name), ty);
    global.linkage = Linkage::Internal;
    global.attrs = module.edit_attrs(AttrListId::EMPTY, AttrPlace::Function, |attrs| {
        attrs.extend([Attr::NoInline, Attr::OptNone].map(Attribute::Flag))
    });
    let id = module.add_global(global);
    let mut body = Function::new(id, &module.function_type(ty).params);
    build(&mut Builder::at(module, &mut body, Position::End(Function::ENTRY)));
    module.set_body(id, body);
    id
}

/// The library calls `main` with two arguments, or else `__original_main` with none.
pub fn wrap_main(module: &mut Module) {
    let is_plain = |&main: &GlobalId| {
        let global = module.global(main);
        global.as_function().is_some_and(|info| info.defined)
            && global.value_type == module.make_function_type(Type::I32, &[], false)
    };
    let Some(original) = module.find_global(b"main").filter(is_plain) else { return };
    if module.find_global(b"__original_main").is_some() {
        return;
    }
    module.rename_global(original, module.intern(b"__original_main"));
    let wrapper = define(module, b"main", module.make_function_type(Type::I32, &[Type::I32, Type::PTR], false), |b| {
        let status = b.call(original.into(), Type::I32, &[]);
        b.ret(Some(status.into()));
    });
    let Global { linkage, visibility, .. } = *module.global(original);
    (module.global_mut(wrapper).linkage, module.global_mut(wrapper).visibility) = (linkage, visibility);
}

fn list_named(module: &Module, name: &[u8]) -> Result<Option<(GlobalId, Vec<Structor>)>> {
    let list = module.find_global(name).and_then(|id| Some((id, module.global(id).as_variable()?.initializer?)));
    list.map(|(id, list)| Ok((id, structors(module, list)?))).transpose()
}

pub fn constructors(module: &Module) -> Result<Vec<Structor>> {
    Ok(list_named(module, b"llvm.global_ctors")?.map(|list| list.1).unwrap_or_default())
}

/// The linker has no list of destructors, so a constructor of the same priority gives each to `__cxa_atexit`.
pub fn register_destructors(module: &mut Module) -> Result<()> {
    let Some((list, destructors)) = list_named(module, b"llvm.global_dtors")? else { return Ok(()) };
    module.global_mut(list).removed = true;
    let mut entries = constructors(module)?;
    let handle = module.get_or_add_global(b"__dso_handle", |name| Global {
        linkage: Linkage::ExternWeak,
        visibility: Visibility::Hidden,
        ..Global::declared_variable(name, Type::I8)
    });
    for (index, destructor) in destructors.into_iter().enumerate() {
        let [taking_pointer, plain] =
            [&[Type::PTR][..], &[]].map(|params| module.make_function_type(Type::VOID, params, false));
        let caller = define(module, format!(".Lcall_destructor.{index}").as_bytes(), taking_pointer, |b| {
            b.call(destructor.function, Type::VOID, &[]);
            b.ret(None);
        });
        let registrar = define(module, format!(".Lregister_destructor.{index}").as_bytes(), plain, |b| {
            b.call_library("__cxa_atexit", Type::I32, &[caller.into(), b.module.zero(Type::PTR), handle.into()]);
            b.ret(None);
        });
        let comdat = destructor.key.and_then(|key| module.global(key).comdat);
        (module.global_mut(caller).comdat, module.global_mut(registrar).comdat) = (comdat, comdat);
        entries.push(Structor { function: registrar.into(), ..destructor });
    }
    let entry_type = module.make_tuple(&[Type::I32, Type::PTR, Type::PTR]);
    let encode = |entry: &Structor| {
        let key = entry.key.map_or(module.zero(Type::PTR), Value::from);
        module.aggregate(entry_type, &[module.int(Type::I32, entry.priority as i64), entry.function, key])
    };
    let ty = module.make_array(entry_type, entries.len() as u64);
    let initializer = Some(module.aggregate(ty, &entries.iter().map(encode).collect::<Vec<_>>()));
    let kind = GlobalKind::Variable(Variable { initializer, ..Variable::default() });
    let list = module.get_or_add_global(b"llvm.global_ctors", |name| Global::new(name, ty, kind.clone()));
    let list = module.global_mut(list);
    (list.kind, list.value_type, list.linkage) = (kind, ty, Linkage::Appending);
    module.settle();
    Ok(())
}
