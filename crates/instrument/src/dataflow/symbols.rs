//! Which functions are instrumented, and the names and wrappers that keep the two kinds apart.
//!
//! An instrumented function's name ends in `.dfsan`, so that a call which would lose labels fails to link.

use super::abi_list::Category;
use super::*;

impl Tool {
    pub fn new(module: &mut Module, list: &AbiList) -> Result<Self> {
        let (arguments, result) = (Area::new(module, "__dfsan_arg_tls"), Area::new(module, "__dfsan_retval_tls"));
        let mut tool = Self { arguments, result, native: HashMap::default(), unlabelled: HashSet::default() };
        runtime::setting(module, "__dfsan_track_origins", 0);
        let (all, source) = (module.globals(), module.str(module.source_filename).to_vec());
        // Only the unwinder calls these.
        let personalities: HashSet<Value> =
            all.iter().filter_map(|&id| module.global(id).as_function()?.personality).collect();
        for id in all {
            let name = module.global_name(id).to_vec();
            if !module.global(id).value_type.is_function()
                || name.starts_with(b"llvm.")
                || personalities.contains(&id.into())
            {
                continue;
            }
            let categories = list.categories(&source, &name);
            if categories.contains(&Category::ForceZeroLabels) {
                tool.unlabelled.insert(id);
            }
            if categories.contains(&Category::Uninstrumented) || name.starts_with(b"__atomic_") {
                let rules = [Category::Functional, Category::Discard, Category::Custom];
                tool.native.insert(id, rules.into_iter().find(|rule| categories.contains(rule)));
            } else if !name.is_empty() {
                module.rename_global(id, module.intern(&[&name[..], b".dfsan"].concat()));
            }
        }
        tool.wrap_addresses(module)?;
        Ok(tool)
    }

    /// A call through a pointer passes labels, so the address of a function that takes none becomes a wrapper's.
    fn wrap_addresses(&mut self, module: &mut Module) -> Result<()> {
        for id in module.defined_functions() {
            module.with_body(id, |function| {
                for inst in function.all_insts().collect::<Vec<_>>() {
                    let is_asm =
                        function.opcode(inst).has_callee() && module.as_inline_asm(function.operand(inst, 0)).is_some();
                    let first = usize::from(function.direct_callee(inst).is_some());
                    for index in (first..function.operand_count(inst)).filter(|_| !is_asm) {
                        let old = function.operand(inst, index);
                        function.set_operand(inst, index, self.with_wrappers(module, old));
                    }
                }
            })?;
        }
        for id in module.globals() {
            let initializer = module.global(id).as_variable().and_then(|variable| variable.initializer);
            if let Some(old) = initializer.filter(|_| !module.global_name(id).starts_with(b"llvm.")) {
                module.set_initializer(id, self.with_wrappers(module, old));
            }
        }
        Ok(())
    }

    fn with_wrappers(&self, module: &Module, value: Value) -> Value {
        if let Some(id) = value.as_global() {
            // The program may test whether a weak function is there.
            let is_wrapped = self.native.contains_key(&id) && module.global(id).linkage != Linkage::ExternWeak;
            return if is_wrapped { wrapper(module, id).into() } else { value };
        }
        let mapped = |parts: &[Value]| {
            Some(parts.iter().map(|&part| self.with_wrappers(module, part)).collect::<Vec<_>>())
                .filter(|new| new != parts)
        };
        let new = match module.constant_kind(value) {
            Some(ConstantKind::Aggregate(parts)) => {
                mapped(parts).map(|parts| module.aggregate(module.type_of(value), &parts))
            }
            Some(ConstantKind::Expr(expr)) => mapped(&expr.operands).map(|operands| module.expr(expr.op, &operands)),
            Some(&ConstantKind::Splat(lane)) => {
                mapped(&[lane]).map(|lanes| module.splat(module.type_of(value), lanes[0]))
            }
            _ => None,
        };
        new.unwrap_or(value)
    }
}

/// A function that only calls `target`, and is then instrumented like any other.
fn wrapper(module: &Module, target: GlobalId) -> GlobalId {
    let (native, name, mut is_new) = (module.global(target), module.global_name(target), false);
    let call_conv = native.as_function().map_or(CallConv::C, |info| info.call_conv);
    let attrs =
        module.edit_attrs(native.attrs, AttrPlace::Function, |attrs| attrs.retain(|attr| attr.kind().is_none()));
    let id = module.get_or_add_global(&[b"dfsw$", name].concat(), |name| {
        is_new = true;
        let kind = GlobalKind::Function(FunctionInfo { defined: true, call_conv, ..FunctionInfo::default() });
        let linkage = if native.linkage.is_local() { Linkage::Internal } else { Linkage::LinkOnceOdr };
        Global { linkage, attrs, ..Global::new(name, native.value_type, kind) }
    });
    if is_new {
        let signature = module.function_type(native.value_type);
        let mut function = Function::new(id, &signature.params);
        let operands: Vec<Value> = [target.into()].into_iter().chain(function.args().map(Value::from)).collect();
        let b = &mut Builder::at(module, &mut function, Position::End(Function::ENTRY));
        if signature.variadic {
            // The arguments cannot be passed on, and the library says so.
            runtime::call(b, "__dfsan_vararg_wrapper", &[runtime::string(module, name)]);
            b.unreachable();
        } else {
            let info = CallInfo { function_type: native.value_type, call_conv, attrs, bundles: Box::default() };
            let result =
                b.emit(Op::new(Opcode::Call, signature.result).with_extra(module.make_call_info(info).0), &operands);
            b.ret((!signature.result.is_void()).then_some(result.into()));
        }
        module.set_body(id, function);
    }
    id
}
