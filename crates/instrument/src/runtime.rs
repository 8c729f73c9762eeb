//! The globals through which instrumented code reaches a run-time library.

use terrace_ir::*;

/// A variable with this value, unless there is one of that name already.
pub fn variable(module: &Module, name: &[u8], linkage: Linkage, value: Value, constant: bool) -> Value {
    let kind = GlobalKind::Variable(Variable { initializer: Some(value), constant, ..Variable::default() });
    let dso_local = linkage.is_local();
    let make = |name| Global { linkage, dso_local, ..Global::new(name, module.type_of(value), kind) };
    module.get_or_add_global(name, make).into()
}

/// A setting that the run-time library reads from whichever object defines it.
pub fn setting(module: &Module, name: &str, value: u8) {
    variable(module, name.as_bytes(), Linkage::WeakOdr, module.int(Type::I32, value.into()), true);
}

/// A C string. It is named after its text, so threads that ask for it in any order make the same module.
pub fn string(module: &Module, text: &[u8]) -> Value {
    let value = module.byte_array([text, b"\0"].concat());
    variable(module, format!("sanitizer.text.{}", text.escape_ascii()).as_bytes(), Linkage::Private, value, true)
}

/// The size of each of the libraries' areas for the shadows of arguments and results.
pub const AREA_BYTES: u64 = 800;

/// A thread-local area of the run-time library, which is always part of the executable.
#[derive(Clone, Copy)]
pub struct Area(Value);

impl Area {
    pub fn new(module: &Module, name: &str) -> Self {
        let ty = module.make_array(Type::I64, AREA_BYTES / 8);
        let make = |name| Global { thread_local: Some(TlsModel::InitialExec), ..Global::declared_variable(name, ty) };
        Self(module.get_or_add_global(name.as_bytes(), make).into())
    }

    pub fn at(self, module: &Module, offset: u64) -> Value {
        module.offset_pointer(self.0, offset as i64, Flags::empty())
    }
}

pub fn call(b: &mut Builder, name: &str, args: &[Value]) -> Inst {
    b.call_library(name, Type::VOID, args)
}

/// A call that reports its own place, and so must not be merged with another.
pub fn report(b: &mut Builder, name: &str, args: &[Value]) {
    let call = call(b, name, args);
    b.function.edit_call_attrs(b.module, call, |attrs| attrs.push(Attribute::Flag(Attr::NoMerge)));
}

/// Replaces `memcpy`, `memmove` or `memset` by the library's checked one, whose name starts with `prefix`.
pub fn replace_bulk_access(b: &mut Builder, inst: Inst, prefix: &str) {
    let [target, source, length] = [0, 1, 2].map(|index| b.function.operand(inst, index));
    let (name, source) = match b.function.intrinsic(inst) {
        Some(Intrinsic::Memset | Intrinsic::MemsetInline) => ("memset", b.resize(Opcode::ZExt, source, Type::I32)),
        Some(Intrinsic::Memmove) => ("memmove", source),
        _ => ("memcpy", source),
    };
    let length = b.resize(Opcode::ZExt, length, Type::I64);
    b.call_library(&format!("{prefix}{name}"), Type::PTR, &[target, source, length]);
    b.function.delete(inst);
}

/// Adds a function to `llvm.global_ctors` or `llvm.global_dtors`.
pub fn add_structor(module: &mut Module, list: &str, name: &str, priority: i64, body: impl FnOnce(&mut Builder)) {
    let plain = Global::definition(module.intern(name.as_bytes()), module.make_function_type(Type::VOID, &[], false));
    let id = module.add_global(Global { linkage: Linkage::Internal, dso_local: true, ..plain });
    crate::edit_attrs(module, id, |attrs| attrs.push(Attribute::Flag(Attr::DisableSanitizerInstrumentation)));
    let mut function = Function::new(id, &[]);
    let mut b = Builder::at(module, &mut function, Position::End(Function::ENTRY));
    body(&mut b);
    b.ret(None);
    module.set_body(id, function);

    let entry_type = module.make_tuple(&[Type::I32, Type::PTR, Type::PTR]);
    let entry_type = module.listed(list).first().map_or(entry_type, |&entry| module.type_of(entry));
    let entry = module.aggregate(entry_type, &[module.int(Type::I32, priority), id.into(), module.zero(Type::PTR)]);
    module.append_to_list(list, &[entry]);
}

pub fn add_module_flag(module: &mut Module, key: &str) {
    const OVERRIDE: u64 = 4;
    module.set_module_flag(OVERRIDE, key, module.md_number(Type::I32, 1));
}
