//! Globals, functions and calls, by upstream's calling convention.

use super::*;
use ir::{Function, Global, GlobalId, GlobalKind, Linkage};
use mlir::{Attr, AttrKind, TypeKind};

/// Adds the functions and variables of `source`, which must hold no tensors and no `linalg`, to `module`.
pub fn to_ssa(source: &mlir::Module, module: &mut ir::Module, options: Options) -> Result<()> {
    let symbols = || source.op(source.root).body(0);
    let mut bodies = Vec::new();
    for op in symbols() {
        match op.name() {
            "func.func" | "llvm.func" => declare_function(module, op, &mut bodies)?,
            "memref.global" | "llvm.mlir.global" => declare_variable(module, op)?,
            _ => return Err(op.unsupported("cannot be lowered outside a function")),
        }
    }
    mark_fences(module, source);
    let mut parts = IdVec::filled(Parts::new(), source.values.len());
    let mut build =
        |module: &ir::Module, id, params: &[Type], work: &mut dyn FnMut(&mut Lowering, &[Value]) -> Result<()>| {
            let mut function = Function::new(id, params);
            let (args, entry): (Vec<Value>, _) = (function.args().map(Value::from).collect(), function.blocks().next());
            let entry = entry.unwrap_or_else(|| function.add_block());
            let b = ir::Builder::at(module, &mut function, ir::Position::End(entry));
            work(&mut Lowering { source, b, parts: &mut parts, options, flags: Flags::empty(), mask: None }, &args)
                .map(|()| function)
        };
    for op in symbols().filter(|op| op.name() == "llvm.mlir.global" && !op.blocks(0).is_empty()) {
        let (id, mut value) = (symbol(module, op.text("sym_name")), None);
        build(module, id, &[], &mut |lowering, _| {
            lowering.run_block(op.blocks(0)[0]).map(|_| value = lowering.all(op.yielded(0)).first().copied())
        })?;
        let value = value
            .filter(|value| value.is_constant())
            .ok_or_else(|| op.unsupported("cannot be lowered, as its initializer is not constant"))?;
        if let GlobalKind::Variable(variable) = &mut module.global_mut(id).kind {
            variable.initializer = Some(value);
        }
    }
    for (op, id, body) in bodies {
        let params = module.function_type(module.global(id).value_type).params.to_vec();
        let function = build(module, id, &params, &mut |lowering, args| match body {
            Body::Own => lowering.region(op.blocks(0), args, None),
            Body::FromC(callee) => Ok(lowering.called_from_c(op, callee, args)),
            Body::ToC(callee) => Ok(lowering.calling_c(op, callee, args)),
        })?;
        module.set_body(id, function);
    }
    Ok(())
}

/// Marks the functions that are defined elsewhere, and all that may call one.
fn mark_fences(module: &mut ir::Module, source: &mlir::Module) {
    let (mut callers, mut work) = (HashMap::<&str, Vec<&str>>::default(), Vec::new());
    for function in source.op(source.root).body(0).filter(|op| op.mnemonic() == "func") {
        let name = function.text("sym_name");
        work.extend(function.blocks(0).is_empty().then_some(name));
        function.walk(&mut |op| match op.text("callee") {
            _ if !op.mnemonic().starts_with("call") => {}
            "" => work.push(name),
            callee => callers.entry(callee).or_default().push(name),
        });
    }
    let fence = ir::Attribute::Text(module.intern(terrace_target::FENCE_ATTRIBUTE.as_bytes()), ir::Str::EMPTY);
    while let Some(name) = work.pop() {
        let id = symbol(module, name);
        module.global_mut(id).attrs =
            module.edit_attrs(module.global(id).attrs, ir::AttrPlace::Function, |attrs| attrs.push(fence.clone()));
        work.extend(callers.remove(name).into_iter().flatten());
    }
}

/// Where a function's code comes from. `llvm.emit_c_interface` adds a wrapper around another function.
#[derive(Clone, Copy)]
enum Body {
    Own,
    FromC(GlobalId),
    ToC(GlobalId),
}

pub fn symbol(module: &ir::Module, name: &str) -> GlobalId {
    module.find_global(name.as_bytes()).expect("a verified symbol")
}

fn result_type(module: &ir::Module, results: &[mlir::Type]) -> Type {
    match results.iter().map(|&ty| types::convert(module, ty)).collect::<Vec<_>>()[..] {
        [] => Type::VOID,
        [only] => only,
        ref several => module.make_tuple(several),
    }
}

fn linkage(op: OpRef, is_defined: bool) -> Linkage {
    let is_private = is_defined && op.text("sym_visibility") == "private";
    Linkage::from_keyword(op.text("linkage").as_bytes()).unwrap_or(if is_private {
        Linkage::Internal
    } else {
        Linkage::External
    })
}

fn add(
    module: &mut ir::Module,
    op: OpRef,
    name: &str,
    ty: Type,
    kind: GlobalKind,
    linkage: Linkage,
) -> Result<GlobalId> {
    let global = Global { linkage, ..Global::new(module.intern(name.as_bytes()), ty, kind) };
    module.try_add_global(global).ok_or_else(|| op.invalid(format_args!("needs the name `{name}`, which is taken")))
}

fn declare_function<'a>(
    module: &mut ir::Module,
    op: OpRef<'a>,
    bodies: &mut Vec<(OpRef<'a>, GlobalId, Body)>,
) -> Result<()> {
    let (signature, name, is_defined) = (op.type_attr("function_type"), op.text("sym_name"), !op.blocks(0).is_empty());
    let (inputs, results) = signature.signature();
    let args = op.all_blocks().flat_map(|block| op.module.types(&op.module.blocks[block].args));
    inputs.iter().chain(results).copied().chain(args).try_for_each(|ty| types::check(op, ty))?;
    let (result, has_wrapper) =
        (result_type(module, results), op.has("llvm.emit_c_interface") && op.name() == "func.func");
    let ty = module.make_function_type(
        result,
        &types::part_types(module, inputs),
        matches!(signature.kind(), TypeKind::LlvmFunction { variadic: true, .. }),
    );
    let kind = |defined| GlobalKind::Function(ir::FunctionInfo { defined, ..Default::default() });
    let id = add(
        module,
        op,
        name,
        ty,
        kind(is_defined || has_wrapper),
        if has_wrapper && !is_defined { Linkage::Internal } else { linkage(op, is_defined) },
    )?;
    if op.has("no_inline") {
        module.global_mut(id).attrs = module.edit_attrs(ir::AttrListId::EMPTY, ir::AttrPlace::Function, |attrs| {
            attrs.push(ir::Attribute::Flag(ir::Attr::NoInline))
        });
    }
    bodies.extend(is_defined.then_some((op, id, Body::Own)));
    if has_wrapper {
        // Descriptors go by address, and so does a result that is a struct.
        let params = inputs
            .iter()
            .flat_map(|&ty| if ty.is_memref() { vec![Type::PTR] } else { types::part_types(module, &[ty]) });
        let params: Vec<Type> = result.is_struct().then_some(Type::PTR).into_iter().chain(params).collect();
        let ty = module.make_function_type(if result.is_struct() { Type::VOID } else { result }, &params, false);
        let wrapper = add(module, op, &format!("_mlir_ciface_{name}"), ty, kind(is_defined), Linkage::External)?;
        bodies.push(if is_defined { (op, wrapper, Body::FromC(id)) } else { (op, id, Body::ToC(wrapper)) });
    }
    Ok(())
}

fn declare_variable(module: &mut ir::Module, op: OpRef) -> Result<()> {
    let declared = op.attr("global_type").or(op.attr("type")).and_then(Attr::as_type).unwrap_or(mlir::Type::NONE);
    types::check(op, declared)?;
    let ty = if declared.is_memref() {
        module.make_array(types::convert(module, declared.element()), declared.count() as u64)
    } else {
        types::convert(module, declared)
    };
    let value = |attr: Attr| match attr.kind() {
        AttrKind::Unit => Ok(module.zero(ty)),
        AttrKind::Number(bits, _) if ty.is_int() || ty.is_float() => Ok(types::scalar(module, ty, bits)),
        AttrKind::String(bytes, _) if !bytes.is_empty() => Ok(module.byte_array(&bytes[..])),
        _ => types::elements(module, op, attr, false),
    };
    let is_declaration =
        op.name() == "memref.global" || linkage(op, false) == Linkage::External && op.blocks(0).is_empty();
    let initializer = op
        .attr("initial_value")
        .or(op.attr("value"))
        .map(value)
        .transpose()?
        .or((!is_declaration).then(|| module.zero(ty)));
    let variable = ir::Variable { initializer, constant: op.has("constant"), ..Default::default() };
    let stored = initializer.map_or(ty, |value| module.type_of(value));
    let id = add(
        module,
        op,
        op.text("sym_name"),
        stored,
        GlobalKind::Variable(variable),
        linkage(op, initializer.is_some()),
    )?;
    module.global_mut(id).align =
        Some(Align::of(module.abi_align(ty).bytes().max(op.int("alignment") as u64).min(Align::MAX.bytes())));
    module.global_mut(id).thread_local = op.has("thread_local_").then_some(ir::TlsModel::GeneralDynamic);
    Ok(())
}

impl Lowering<'_> {
    pub(super) fn func(&mut self, op: OpRef) -> Result<Parts> {
        let (args, module, results) = (self.all(op.operands()), self.b.module, op.result_types());
        let whole: Value = match op.mnemonic() {
            "constant" => return Ok(smallvec![symbol(module, op.text("value")).into()]),
            "call" if op.has("callee") => {
                let callee = symbol(module, op.text("callee"));
                let call = self.b.call(callee.into(), result_type(module, &results), &args);
                // A variadic callee's type does not follow from the arguments.
                let info = ir::CallInfo {
                    function_type: module.global(callee).value_type,
                    call_conv: ir::CallConv::C,
                    attrs: ir::AttrListId::EMPTY,
                    bundles: Box::default(),
                };
                self.b.function.set_op(call, self.b.function.op(call).with_extra(module.make_call_info(info).0));
                call.into()
            }
            "call" | "call_indirect" => self.b.call(args[0], result_type(module, &results), &args[1..]).into(),
            _ => return not_lowered(op),
        };
        let mut parts = Parts::new();
        for (position, &ty) in (0..).zip(&results) {
            let member = if results.len() > 1 { self.b.extract_value(whole, position) } else { whole };
            let mut own = self.unpack(ty, member);
            if ty.is_memref() && !ty.is_ranked() {
                let on_heap = own[1];
                self.move_descriptor(&mut own, |this, size| this.stack_memory(size, Align::of(8)));
                self.call("free", Type::VOID, &[on_heap]);
            }
            parts.extend(own);
        }
        Ok(parts)
    }

    /// An unranked memref's descriptor is on the stack, so it crosses a return on the heap.
    fn move_descriptor(&mut self, unranked: &mut [Value], allocate: fn(&mut Self, Value) -> Value) {
        let lists = self.b.binary_int(Opcode::Mul, unranked[0], 16);
        let size = self.b.binary_int(Opcode::Add, lists, 24);
        let moved = allocate(self, size);
        self.copy_bytes(moved, std::mem::replace(&mut unranked[1], moved), size);
    }

    pub(super) fn return_values(&mut self, values: &[mlir::Value]) {
        let (types, mut members) = (self.source.types(values), Vec::new());
        for (&value, &ty) in values.iter().zip(&types) {
            let mut parts = self.all(&[value]);
            if ty.is_memref() && !ty.is_ranked() {
                self.move_descriptor(&mut parts, Self::heap_memory);
            }
            members.push(self.pack(ty, &parts));
        }
        let whole = if members.len() > 1 {
            Some(self.aggregate(result_type(self.b.module, &types), &members))
        } else {
            members.pop()
        };
        self.b.ret(whole);
    }

    fn called_from_c(&mut self, op: OpRef, callee: GlobalId, mut args: &[Value]) {
        let (inputs, results) = op.type_attr("function_type").signature();
        let result = result_type(self.b.module, results);
        let (destination, mut parts) = (result.is_struct().then(|| args.split_off_first()).flatten(), Parts::new());
        for &ty in inputs {
            let own = args.split_off(..if ty.is_memref() { 1 } else { types::part_count(ty) }).unwrap_or_default();
            parts.extend(if ty.is_memref() { self.load(ty, own[0]) } else { own.into() });
        }
        let value = self.b.call(callee.into(), result, &parts).into();
        if let Some(&destination) = destination {
            self.b.store(value, destination, self.align(result));
        }
        self.b.ret(Some(value).filter(|_| destination.is_none() && !result.is_void()));
    }

    fn calling_c(&mut self, op: OpRef, callee: GlobalId, mut args: &[Value]) {
        let (inputs, results) = op.type_attr("function_type").signature();
        let result = result_type(self.b.module, results);
        let destination = result.is_struct().then(|| self.b.stack_slot(result, self.align(result)));
        let mut passed: Vec<Value> = destination.into_iter().collect();
        for &ty in inputs {
            let own = args.split_off(..types::part_count(ty)).unwrap_or_default();
            let descriptor = ty.is_memref().then(|| self.pack(ty, own));
            passed.extend(descriptor.map_or(own.to_vec(), |descriptor| vec![self.spill(descriptor)]));
        }
        let value = self.b.call(callee.into(), if destination.is_some() { Type::VOID } else { result }, &passed).into();
        let value = destination.map_or(value, |slot| self.b.load(result, slot, self.align(result)));
        self.b.ret(Some(value).filter(|_| !result.is_void()));
    }
}
