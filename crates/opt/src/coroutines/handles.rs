//! The intrinsics that work on a coroutine's handle. Any function may call them, and its body may not have been read
//! yet, so each becomes a function of the module that is always inlined.

use super::*;

pub fn define(module: &mut Module) {
    let call = |builder: &mut Builder, handle, index| _ = call_through(builder, handle, index);
    define_one(module, "resume", Type::VOID, &[Type::PTR], |builder, args| {
        call(builder, args[0], RESUME_WORD);
        None
    });
    define_one(module, "destroy", Type::VOID, &[Type::PTR], |builder, args| {
        call(builder, args[0], DESTROY_WORD);
        None
    });
    define_one(module, "done", Type::I1, &[Type::PTR], is_done);
    define_one(module, "promise", Type::PTR, &[Type::PTR, Type::I32, Type::I1], promise);
    if module.find_global(b"llvm.coro.noop").is_some() {
        let frame = idle_frame(module);
        define_one(module, "noop", Type::PTR, &[], |_, _| Some(frame.into()));
    }
}

fn is_done(builder: &mut Builder, args: &[Value]) -> Option<Value> {
    let resume = builder.load(Type::PTR, args[0], word(builder.module));
    Some(builder.icmp(IntPredicate::Eq, resume, builder.module.zero(Type::PTR)))
}

/// `(pointer, the promise's alignment, whether to go from the promise to the handle)`
fn promise(builder: &mut Builder, args: &[Value]) -> Option<Value> {
    let (align, header) = (
        builder.cast(Opcode::ZExt, args[1], Type::I64),
        builder.module.int(Type::I64, (HEADER_WORDS * word(builder.module).bytes()) as i64),
    );
    let is_padded = builder.icmp(IntPredicate::Ugt, align, header);
    let forward = builder.select(is_padded, align, header);
    let backward = builder.neg(forward);
    let offset = builder.select(args[2], backward, forward);
    Some(builder.ptr_add(Flags::empty(), args[0], offset))
}

/// The frame of a coroutine that does nothing when it is resumed or destroyed.
fn idle_frame(module: &mut Module) -> GlobalId {
    let idle = add_local(module, "coro.noop.resume".into(), Global::definition(Str::EMPTY, part_type(module)));
    give_body(module, idle, &[Type::PTR], |_, _| None);
    let ty = module.make_array(Type::PTR, 2);
    let variable =
        Variable { initializer: Some(module.aggregate(ty, &[idle.into(); 2])), constant: true, ..Variable::default() };
    add_local(module, "coro.noop.frame".into(), Global::new(Str::EMPTY, ty, GlobalKind::Variable(variable)))
}

fn define_one(
    module: &mut Module,
    name: &str,
    result: Type,
    params: &[Type],
    body: impl Fn(&mut Builder, &[Value]) -> Option<Value>,
) {
    let Some(id) = module.find_global(format!("llvm.coro.{name}").as_bytes()) else { return };
    // One of another type stays an intrinsic, which the code generator refuses.
    if module.global(id).value_type != module.make_function_type(result, params, false) {
        return;
    }
    module.rename_global(id, unused_name(module, format!("coro.{name}").into()));
    let attrs =
        module.edit_attrs(AttrListId::EMPTY, AttrPlace::Function, |set| set.push(Attribute::Flag(Attr::AlwaysInline)));
    let global = module.global_mut(id);
    (global.attrs, global.linkage, global.dso_local) = (attrs, Linkage::Internal, true);
    global.kind = GlobalKind::Function(FunctionInfo { defined: true, ..FunctionInfo::default() });
    give_body(module, id, params, body);
}

fn give_body(module: &Module, id: GlobalId, params: &[Type], body: impl Fn(&mut Builder, &[Value]) -> Option<Value>) {
    let mut function = Function::new(id, params);
    let args: Vec<Value> = function.args().map(Value::from).collect();
    let mut builder = Builder::at(module, &mut function, Position::End(Function::ENTRY));
    let result = body(&mut builder, &args);
    builder.ret(result);
    module.set_body(id, function);
}
