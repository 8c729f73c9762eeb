//! Parameters, calls, returns and inline assembly.

use super::memory::Address;
use super::*;
use crate::declarations::{Parameter, flat_result};
use terrace_codegen::inline_asm::{Code, Direction, Fragment, parse_constraints, parse_template};
use terrace_codegen::legalize::leaf_types;

impl Selector<'_> {
    pub(super) fn receive_params(&mut self) -> Result<()> {
        let (module, function) = (self.module, self.function);
        let (name, is_kernel) = (name_of(module, function.id)?, is_kernel(module, function.id));
        let mut args = function.args();
        for (position, &ty) in module.function_type(module.global(function.id).value_type).params.iter().enumerate() {
            let attrs = function.attrs(module, AttrPlace::Param(position));
            for arg in args.by_ref().take(leaf_types(module, &crate::lower::Lowering::default(), ty)?.len()) {
                let (ty, place) = (function.ty(arg), Address::parameter(&format!("{name}_param_{}", arg.0)));
                let space = self.spaces.of(module, arg.into());
                match Parameter::new(module, ty, [attrs; 2], is_kernel) {
                    _ if function.use_count(arg) == 0 => {}
                    Parameter::Bytes { .. } if space == Space::Parameter => {
                        let result = self.result(arg);
                        put!(self, "mov.u64 {result}, {}", place.base);
                    }
                    Parameter::Bytes { size, align } => {
                        let copy = self.declare_local(arg, size, align);
                        self.copy_bytes(&copy, &place, size, align);
                    }
                    Parameter::Scalar { bits } => {
                        let result = self.result(arg);
                        self.load(&[result], bits / 8, &place, "");
                        if ty.is_ptr() {
                            let stated = self.stated_space(ty);
                            self.results[arg][0] = self.convert_address(result, stated, space);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The offset and size of each part of a result.
    fn result_parts(&self, ty: Type) -> Vec<(u64, u64)> {
        let module = self.module;
        match Parameter::new(module, ty, [module.attr_set(AttrSetId::EMPTY); 2], false) {
            Parameter::Scalar { bits } => vec![(0, bits / 8)],
            Parameter::Bytes { .. } => module
                .field_offsets(ty)
                .iter()
                .zip(&module.struct_type(ty).fields)
                .map(|(&at, &field)| (at, module.store_size(field)))
                .collect(),
        }
    }

    /// A value for a place of `size` bytes, extended as the attributes say.
    fn pass(&mut self, value: Value, size: u64, place: &Address, attrs: [&AttrSet; 2]) {
        let is_narrow = self.module.store_size(self.type_of(value)) < size;
        let operand = if is_narrow {
            self.extended(value, attrs.iter().any(|set| set.has(Attr::SignExt)))
        } else {
            self.storable(value)
        };
        let operand = self.in_register(operand, Class::Word);
        self.store(&[operand], size, place, "");
    }

    pub(super) fn leave(&mut self, ret: Inst) {
        let (module, function) = (self.module, self.function);
        let result = flat_result(module, module.function_type(module.global(function.id).value_type).result);
        let parts = result.ok().filter(|ty| !ty.is_void()).map(|ty| self.result_parts(ty)).unwrap_or_default();
        for (value, (offset, size)) in function.operands(ret).zip(parts) {
            self.pass(
                value,
                size,
                &Address::parameter("$result").plus(offset),
                [function.attrs(module, AttrPlace::Result); 2],
            );
        }
        put!(self, "ret");
    }

    pub(super) fn call(&mut self, call: Inst, op: Op) -> Result<()> {
        let (module, function, callee) = (self.module, self.function, self.function.operand(call, 0));
        let args: Vec<Value> = function.call_args(module, call).collect();
        if let Some(asm) = module.as_inline_asm(callee) {
            return self.inline_asm(call, asm, &args);
        }
        if let Some(id) = callee.as_global() {
            let name = String::from_utf8_lossy(module.global_name(id));
            if let Some(name) = name.strip_prefix("llvm.") {
                let done = name.strip_prefix("nvvm.").and_then(|name| self.named_intrinsic(call, name, &args));
                return done.ok_or_else(|| Diagnostic::unsupported(format!("the intrinsic `llvm.{name}` in PTX")));
            }
            if module.global(id).is_declaration() && !self.declared.contains(&id) {
                return Err(Diagnostic::unsupported(format!(
                    "an operation that needs the C library's `{name}`, in PTX"
                )));
            }
        }
        let info = module.call_info(op.call_info().expect("a call"));
        if module.function_type(info.function_type).variadic
            || callee.as_global().is_some_and(|id| is_kernel(module, id))
        {
            return Err(Diagnostic::unsupported("a call of a kernel or of a variadic function, in PTX"));
        }
        // Nothing may come between a call and the stores of its arguments but what computes them.
        self.code += "\t{\n";
        let (mut names, mut shapes) = (Vec::new(), Vec::new());
        for (position, &arg) in args.iter().enumerate() {
            let attrs = function.call_attr_sets(module, call, AttrPlace::Param(position));
            let (parameter, name) = (
                Parameter::new(module, self.type_of(arg), [attrs[1], attrs[0]], false),
                format!("$argument{position}"),
            );
            put!(self, "{}", parameter.declare(&name));
            match parameter {
                Parameter::Scalar { bits } => self.pass(arg, bits / 8, &Address::parameter(&name), attrs),
                Parameter::Bytes { size, align } => {
                    let source = self.address(arg);
                    self.copy_bytes(
                        &Address::parameter(&name),
                        &source,
                        size,
                        attrs[0].align().unwrap_or(Align::ONE).min(align),
                    );
                }
            }
            shapes.push(parameter.declare("_"));
            names.push(name);
        }
        let result =
            (!op.ty.is_void()).then(|| Parameter::new(module, op.ty, [module.attr_set(AttrSetId::EMPTY); 2], false));
        result.into_iter().for_each(|result| put!(self, "{}", result.declare("$returned")));
        let (returned, names) = (if result.is_some() { "($returned), " } else { "" }, names.join(", "));
        if let Some(id) = callee.as_global() {
            let name = self.name(id);
            put!(self, "call {returned}{name}, ({names})");
        } else {
            let (target, result) =
                (self.storable(callee), result.map(|result| format!("({}) ", result.declare("_"))).unwrap_or_default());
            put!(self, "$P{}: .callprototype {result}_ ({})", call.0, shapes.join(", "));
            put!(self, "call {returned}{target}, ({names}), $P{}", call.0);
        }
        let parts = if op.ty.is_void() { Vec::new() } else { self.result_parts(op.ty) };
        for (result, (offset, size)) in self.results(call).into_iter().zip(parts) {
            self.load(&[result], size, &Address::parameter("$returned").plus(offset), "");
        }
        self.code += "\t}\n";
        Ok(())
    }

    fn inline_asm(&mut self, call: Inst, asm: &InlineAsm, args: &[Value]) -> Result<()> {
        let (module, mut results, mut args) = (self.module, self.results(call).into_iter(), args.iter());
        let (mut operands, mut widened) = (Vec::<Operand>::new(), Vec::new());
        for constraint in parse_constraints(module.str(asm.constraints))?
            .into_iter()
            .filter(|each| each.direction != Direction::Clobber)
        {
            let unfit = || Diagnostic::unsupported(format!("the constraint `{}` of inline PTX", constraint.text));
            let code = *constraint.codes(0).first().filter(|_| !constraint.indirect).ok_or_else(unfit)?;
            let own = match (code, constraint.is_output()) {
                (_, true) => results.next().ok_or_else(unfit)?,
                (Code::Class("n" | "i"), _) => self.operand(*args.next().ok_or_else(unfit)?),
                _ => {
                    let arg = *args.next().ok_or_else(unfit)?;
                    let operand = self.operand(arg);
                    self.in_register(operand, Class::of(self.type_of(arg)))
                }
            };
            let used = match code {
                Code::Tied(output) => *operands.get(output).ok_or_else(unfit)?,
                Code::Class("h" | "c") => self.fresh(Class::Half),
                Code::Class("r" | "l" | "f" | "d" | "b" | "N" | "n" | "i") => own,
                _ => return Err(unfit()),
            };
            if constraint.is_output() {
                widened.push((own, used))
            } else {
                self.resize_register(used, own)
            }
            operands.push(used);
        }
        let mut text = Vec::new();
        for fragment in parse_template(module.str(asm.text), 0)? {
            match fragment {
                Fragment::Text(bytes) => text.extend(bytes),
                Fragment::UniqueId => text.extend(call.0.to_string().bytes()),
                Fragment::Operand { number, .. } => {
                    let missing =
                        || Diagnostic::invalid(format!("inline assembly names `${number}`, which is no operand"));
                    text.extend(operands.get(number).ok_or_else(missing)?.to_string().bytes());
                }
            }
        }
        _ = writeln!(self.code, "\t{}", String::from_utf8_lossy(&text));
        widened.into_iter().for_each(|(own, used)| self.resize_register(own, used));
        Ok(())
    }

    /// Moves between two registers, of which one may have 16 bits and the other 32.
    fn resize_register(&mut self, to: Operand, from: Operand) {
        match (to, from) {
            (Operand::Reg(Class::Half, _), Operand::Reg(Class::Word, _)) => put!(self, "cvt.u16.u32 {to}, {from}"),
            (Operand::Reg(Class::Word, _), Operand::Reg(Class::Half, _)) => put!(self, "cvt.u32.u16 {to}, {from}"),
            (Operand::Reg(_, first), Operand::Reg(_, second)) if first != second => self.copy(to, from),
            _ => {}
        }
    }
}
