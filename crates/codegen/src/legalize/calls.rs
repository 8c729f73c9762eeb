//! Parameters, calls and returns: each value becomes its leaves, and a result too large for registers goes through memory.

use super::parts::Types;
use super::*;

/// A function's attributes once its parameters are legal.
///
/// The first leaf of an illegal parameter has its type as `elementtype`, and its `alignstack`, since a convention may
/// keep the leaves together.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub attrs: AttrListId,
    /// The parameter that points to the result, which the function gives back.
    pub result_pointer: Option<Inst>,
}

impl Legalizer<'_> {
    fn needs_result_pointer(&self, result: Type) -> Result<bool> {
        Ok(!self.is_legal(result) && !self.target.returns_in_registers(&self.leaf_types(result)?))
    }

    /// The leaves of `params`, with `attrs` to match. Only legal parameters keep their own attributes.
    fn flat_params(&self, params: &[Type], attrs: AttrListId, result: Option<Type>) -> Result<(Types, AttrListId)> {
        let (module, old) = (self.module, self.module.attr_list(attrs));
        let (mut leaves, mut list) = (Types::new(), AttrList { params: Vec::new(), ..old.clone() });
        if let Some(result) = result {
            leaves.push(Type::PTR);
            list.params.push(module.make_attr_set(vec![Attribute::Type(Attr::StructRet, result)]));
        }
        for (index, &param) in params.iter().enumerate() {
            let own = old.get(AttrPlace::Param(index));
            list.params.push(if self.is_legal(param) {
                own
            } else {
                let align = module.attr_set(own).int(Attr::AlignStack).map(|to| Attribute::Int(Attr::AlignStack, to));
                module.make_attr_set(align.into_iter().chain([Attribute::Type(Attr::ElementType, param)]).collect())
            });
            leaves.extend(self.leaf_types(param)?);
            list.params.resize(leaves.len(), AttrSetId::EMPTY);
        }
        Ok((leaves, module.make_attr_list(list)))
    }

    pub(super) fn legalize_params(&mut self) -> Result<Signature> {
        let global = self.module.global(self.b.function.id);
        let FunctionType { result, params, .. } = self.module.function_type(global.value_type);
        let in_memory = self.needs_result_pointer(*result)?.then_some(*result);
        let mut attrs = global.attrs;
        if in_memory.is_some() || !params.iter().all(|&param| self.is_legal(param)) {
            let leaves;
            (leaves, attrs) = self.flat_params(params, attrs, in_memory)?;
            let old_args = self.b.function.change_params(self.module, &leaves);
            let mut args = self.b.function.args().map(Value::from);
            self.result_pointer = in_memory.and_then(|_| args.next());
            self.b.position = self.b.function.start_of(Function::ENTRY);
            for (old, &ty) in old_args.into_iter().zip(params) {
                let whole = self.assemble(ty, &mut args, true);
                self.b.function.replace(old, whole);
            }
        }
        let is_result = |arg: &Inst| self.module.attrs(attrs, AttrPlace::Param(arg.0 as usize)).has(Attr::StructRet);
        Ok(Signature { attrs, result_pointer: self.b.function.args().take(2).find(is_result) })
    }

    pub(super) fn return_through_memory(&mut self, ret: Inst) -> Option<Action> {
        let value = self.b.function.operands(ret).next()?;
        self.b.store(value, self.result_pointer?, Align::ONE);
        self.b.ret(None);
        Some(Action::Delete)
    }

    /// The type that a result travels as.
    fn returned_type(&self, ty: Type) -> Type {
        let is_short = self.peculiarities.has_short_vectors && ty.is_vector() && ty.scalar().is_int();
        match (ty.width(), ty.lanes().next_power_of_two()) {
            (8 | 16, 2) | (8, 4) if is_short => ty.with_scalar(Type::int(64 / ty.lanes().next_power_of_two())),
            _ => ty,
        }
    }

    pub(super) fn legalize_return(&mut self, ret: Inst, op: Op) -> Result<Action> {
        let value = self.operand(ret, 0);
        let value = self.b.cast(Opcode::ZExt, value, self.returned_type(self.b.type_of(value)));
        let leaves = self.flatten_extended(value, self.b.function.attrs(self.module, AttrPlace::Result));
        self.b.emit(op, &leaves);
        Ok(Action::Delete)
    }

    /// The leaves of an argument or result, with an odd integer extended as its attributes promise.
    fn flatten_extended(&mut self, value: Value, attrs: &AttrSet) -> Operands {
        let (ty, mut leaves) = (self.b.type_of(value), Operands::new());
        if ty.is_int() && !self.is_legal(ty) && (attrs.has(Attr::SignExt) || attrs.has(Attr::ZeroExt)) {
            let extension = if attrs.has(Attr::SignExt) { Opcode::SExt } else { Opcode::ZExt };
            leaves = self.extended_words(value, extension);
            if ty.width() < 32 {
                leaves[0] = self.b.cast(extension, leaves[0], Type::I32);
            }
        } else {
            self.flatten(value, &mut leaves);
        }
        leaves
    }

    /// `None` if the call is legal as it stands.
    pub(super) fn legalize_call(&mut self, call: Inst, op: Op) -> Result<Option<Action>> {
        let (module, function) = (self.module, &*self.b.function);
        let info = module.call_info(CallInfoId(op.extra));
        if let Some(&(tag, _)) = info.bundles.iter().find(|bundle| module.str(bundle.0) != b"kcfi") {
            return Err(Diagnostic::unsupported(format!("the operand bundle `{}`", module.str(tag).escape_ascii())));
        }
        let callee = function.direct_callee(call);
        if let Some(name) = callee.and_then(|callee| module.global_name(callee).strip_prefix(b"llvm.")) {
            return self
                .expand_named_intrinsic(call, op, name)
                .map_or_else(|| self.target.lower(self, call, op), Ok)
                .map(Some);
        }
        if op.opcode == Opcode::Invoke && !op.ty.is_void() && self.isolate_result(call) {
            return Ok(Some(Action::Expand));
        }
        let function = &*self.b.function;
        let (range, in_memory) = (function.call_arg_range(module, call), self.needs_result_pointer(op.ty)?);
        let is_asm = module.as_inline_asm(function.operand(call, 0)).is_some();
        let result_is_legal = self.is_legal(op.ty) || self.is_flat(op.ty) && (!in_memory || is_asm);
        if result_is_legal && function.call_args(module, call).all(|arg| self.is_legal(self.b.type_of(arg))) {
            return Ok(Some(Action::Keep));
        }

        if let Some(asm) = module.as_inline_asm(function.operand(call, 0))
            && (self.pass_masks_as_integers(call, op, asm) || self.pass_wide_inputs_in_memory(call, op, asm)?)
        {
            return Ok(Some(Action::Expand));
        }
        if op.opcode == Opcode::CallBr && !result_is_legal {
            return Err(Diagnostic::unsupported("an output of `asm goto` whose type fits no register exactly"));
        }
        let operands = self.operand_list(call);
        let params: Types = operands[range.clone()].iter().map(|&arg| self.b.type_of(arg)).collect();
        let slot = (in_memory && !is_asm).then(|| self.b.stack_slot(op.ty, module.abi_align(op.ty)));
        let (param_leaves, attrs) = self.flat_params(&params, info.attrs, slot.map(|_| op.ty))?;
        let returned = if is_asm { op.ty } else { self.returned_type(op.ty) };
        let result_leaves = if slot.is_some() { Types::new() } else { self.leaf_types(returned)? };
        if is_asm && (param_leaves.len(), result_leaves.len()) != (params.len(), asm_result_count(module, op.ty)) {
            return Err(Diagnostic::unsupported("an operand of inline assembly that needs more than one register"));
        }
        let mut flat: Operands = [operands[0]].into_iter().chain(slot).collect();
        for (index, &arg) in operands[range.clone()].iter().enumerate() {
            flat.extend(self.flatten_extended(arg, module.attrs(info.attrs, AttrPlace::Param(index))));
        }
        flat.extend_from_slice(&operands[range.end..]);
        let result = match *result_leaves {
            _ if op.opcode == Opcode::CallBr => op.ty,
            [] => Type::VOID,
            [only] => only,
            _ => module.make_tuple(&result_leaves),
        };
        let function_type =
            module.make_function_type(result, &param_leaves, module.function_type(info.function_type).variadic);
        let info = module.make_call_info(CallInfo { function_type, attrs, ..info.clone() });
        // The callee writes to this frame, so the call cannot be the last thing that uses it.
        let aux = if slot.is_some() { TailKind::None as u8 } else { op.aux };
        let new = self.b.emit(Op { ty: result, extra: info.0, aux, ..op }, &flat);
        self.b.function.set_attachments(new, self.b.function.attachments(call));
        if op.ty.is_void() {
            return Ok(Some(Action::Delete));
        }
        if op.opcode == Opcode::CallBr {
            return Ok(Some(Action::Replace(new.into())));
        }
        if let Some(next) = flat[range.start..].iter().find_map(|operand| operand.as_block()) {
            self.b.position = self.b.function.body_start(next);
        }
        Ok(Some(Action::Replace(match slot {
            Some(slot) => self.b.load(op.ty, slot, module.abi_align(op.ty)),
            None if result.is_struct() => {
                let leaves: Operands =
                    (0..result_leaves.len() as u32).map(|index| self.b.extract_value(new.into(), index)).collect();
                self.assemble(op.ty, &mut leaves.into_iter(), true)
            }
            None => {
                let whole = self.assemble(returned, &mut std::iter::once(new.into()), true);
                self.b.cast(Opcode::Trunc, whole, op.ty)
            }
        })))
    }

    /// Sees to it that the block where an `invoke`'s result arrives has no other predecessor and no phis. Returns
    /// whether that took a new block.
    fn isolate_result(&mut self, call: Inst) -> bool {
        let function = &mut *self.b.function;
        let block = function.block_of(call);
        let next = function.successors(block).next().expect("a call that ends a block goes on somewhere");
        let is_shared = function.edge_count(next) > 1 || function.phis(next).next().is_some();
        if is_shared {
            function.split_edge(block, next);
        }
        is_shared
    }

    pub(super) fn expand_resume(&mut self, resume: Inst) -> Action {
        let mut leaves = Operands::new();
        self.flatten(self.operand(resume, 0), &mut leaves);
        self.b.call_library("_Unwind_Resume", Type::VOID, &leaves[..leaves.len().min(1)]);
        self.b.unreachable();
        Action::Delete
    }
}

fn asm_result_count(module: &Module, ty: Type) -> usize {
    if ty.is_struct() { module.element_count(ty) as usize } else { usize::from(!ty.is_void()) }
}
