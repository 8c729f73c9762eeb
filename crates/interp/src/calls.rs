//! Calls, returns and variable arguments.

use crate::execute::{Frame, is_in_range, poison_unless};
use crate::memory::{Byte, ObjectKind};
use crate::{Datum, Interpreter, Pointer, Run, undefined, unsupported};
use std::rc::Rc;
use terrace_ir::*;

pub(crate) const MAX_FRAMES: usize = 500_000;
/// Each extra argument takes a whole number of these.
const SLOT: Align = Align(3);

/// An argument on its way to a callee.
pub(crate) struct Argument {
    pub value: Datum,
    pub ty: Type,
    /// The type that a `byval` pointer points to, and the alignment of its copy.
    pub copied: Option<(Type, Align)>,
    pub is_signed: bool,
}

impl Argument {
    pub fn new(value: Datum, ty: Type) -> Self {
        Self { value, ty, copied: None, is_signed: false }
    }
}

impl Interpreter<'_> {
    /// Runs a function to its end, above any frames that there are. If it stops, its own stay for the backtrace.
    pub(crate) fn call_nested(&mut self, function: GlobalId, args: Vec<Argument>) -> Run<Datum> {
        let global = self.module.global(function);
        let signature = self.module.function_type(global.value_type);
        if global.is_declaration() {
            return self.outside_function(function, signature.result, &args);
        }
        if args.len() < signature.params.len() {
            return undefined("a call with too few arguments");
        }
        let outer = std::mem::replace(&mut self.floor, self.frames.len());
        let outcome = self.enter(function, args).and_then(|()| {
            loop {
                self.run_quickly();
                if let Some(result) = self.step()? {
                    break Ok(result);
                }
            }
        });
        self.floor = outer;
        outcome
    }

    /// What the attributes of a parameter or result promise of its value.
    fn apply_attributes(&self, attributes: &AttrSet, ty: Type, mut value: Datum) -> Run<Datum> {
        for attribute in attributes.all() {
            value = match *attribute {
                Attribute::Flag(Attr::NonNull) => poison_unless(&value, |bits| !bits.is_zero()),
                Attribute::Int(Attr::Alignment, bytes) if !attributes.has(Attr::ByVal) => {
                    poison_unless(&value, |bits| bits.low_u64().is_multiple_of(bytes))
                }
                Attribute::Int(Attr::NoFPClass, classes) if ty.scalar().is_float() => {
                    let test = Op::new_intrinsic(Intrinsic::IsFPClass, Type::I1);
                    poison_unless(&value, |bits| {
                        self.scalar(test, ty.scalar(), &[Datum::Bits(bits.clone()), Datum::int(32, classes as i64)])
                            != Ok(Datum::int(1, 1))
                    })
                }
                Attribute::Range(low, high)
                    if let Some((low, high)) = self.module.as_wide(low).zip(self.module.as_wide(high)) =>
                {
                    poison_unless(&value, |bits| is_in_range(bits, &low, &high))
                }
                _ => value,
            };
        }
        if attributes.has(Attr::NoUndef) {
            value.require_defined("a `noundef` argument or result")?;
        }
        Ok(value)
    }

    pub(crate) fn call_instruction(
        &mut self,
        function: &Function,
        call: Inst,
        operands: &[Datum],
        types: &[Type],
    ) -> Run<()> {
        let (module, op) = (self.module, function.op(call));
        let (range, attrs) = (function.call_arg_range(module, call), function.call_attrs(module, call));
        let mut args = Vec::new();
        for (index, (value, &ty)) in operands[range.clone()].iter().zip(&types[range.clone()]).enumerate() {
            let attributes = module.attrs(attrs, AttrPlace::Param(index));
            args.push(Argument {
                value: self.apply_attributes(attributes, ty, value.clone())?,
                ty,
                copied: attributes.ty(Attr::ByVal).map(|ty| (ty, attributes.align().unwrap_or(module.abi_align(ty)))),
                is_signed: attributes.has(Attr::SignExt),
            });
        }
        if let Some(intrinsic) = op.intrinsic() {
            let values: Vec<_> = args.into_iter().map(|arg| arg.value).collect();
            let result = match intrinsic {
                Intrinsic::EhSjljLongjmp => return self.long_jump(&values[0], 1),
                Intrinsic::EhSjljSetjmp => self.set_jump(&values[0]).map(|()| Datum::int(32, 0))?,
                _ => self.intrinsic(intrinsic, op, &values, &types[range])?,
            };
            return self.complete_call(result);
        }
        if let Some(asm) = module.as_inline_asm(function.operand(call, 0)) {
            let does_nothing = asm.text == Str::EMPTY && op.ty.is_void();
            return if does_nothing { self.complete(Datum::VOID) } else { unsupported("inline assembly") };
        }
        let target = operands[0].pointer("the callee")?;
        let Some((ObjectKind::Function(callee), _)) = self.memory.object_at(target) else {
            return match self.memory.is_foreign(target, 1) {
                true => {
                    self.call_by_address(target.address, op.ty, &args).and_then(|result| self.complete_call(result))
                }
                false => undefined("a call of something that is no function"),
            };
        };
        let global = module.global(callee);
        if global.is_declaration() {
            return self.library_call(callee, op.ty, &args);
        }
        let FunctionType { result, params, .. } = module.function_type(global.value_type);
        let same_convention = global.as_function().map(|info| info.call_conv)
            == op.call_info().map(|info| module.call_info(info).call_conv);
        if !same_convention
            || *result != op.ty
            || !args.iter().map(|arg| arg.ty).take(params.len()).eq(params.iter().copied())
        {
            return undefined("a call whose types or convention are not the callee's");
        }
        // A chain of these may be endless, so the callee takes the caller's place.
        let forwarded = (op.tail_kind() == TailKind::MustTail && !args.iter().any(|arg| arg.copied.is_some()))
            .then(|| self.frames.pop_if(|frame| frame.extra_args == Pointer::NULL))
            .flatten();
        forwarded.into_iter().for_each(|frame| self.memory.pop_to(frame.stack_height));
        let inherited =
            self.frames.last().filter(|_| op.tail_kind() == TailKind::MustTail).map(|frame| frame.extra_args);
        self.enter(callee, args)?;
        if let Some(extra_args) = inherited.filter(|_| module.function_type(global.value_type).variadic) {
            self.frame().extra_args = extra_args;
        }
        Ok(())
    }

    pub(crate) fn enter(&mut self, id: GlobalId, mut args: Vec<Argument>) -> Run<()> {
        if self.frames.len() >= MAX_FRAMES {
            return unsupported(format!("calls more than {MAX_FRAMES} deep"));
        }
        let module = self.module;
        if self.bodies.entry(id).is_none() {
            let code = self.decode(module.with_body(id, |body| body.clone())?);
            self.bodies[id] = Some(code.into());
        }
        let code = self.bodies[id].clone().expect("it has just been decoded");
        let (function, base) =
            (&code.function, self.frames.last().map_or(0, |caller| caller.base + caller.code.function.inst_capacity()));
        let extra = args.split_off(function.args().len());
        self.registers.reserve(base + function.inst_capacity() + 1)?;
        self.frames.push(Frame::new(Rc::clone(&code), base, self.memory.stack_height()));
        for (param, mut arg) in function.args().zip(args) {
            let attributes = function.attrs(module, AttrPlace::Param(param.0 as usize));
            if let Some(ty) = attributes.ty(Attr::ByVal) {
                let copy =
                    self.allocate_on_stack(module.alloc_size(ty), attributes.align().unwrap_or(module.abi_align(ty)))?;
                self.memory.copy(copy, arg.value.pointer("a `byval` argument")?, module.alloc_size(ty))?;
                arg.value = Datum::Pointer(copy);
            }
            self.set(param, self.apply_attributes(attributes, arg.ty, arg.value)?);
        }
        if module.function_type(module.global(id).value_type).variadic {
            self.frame().extra_args = self.lay_out_extra_args(&extra)?;
        }
        Ok(())
    }

    pub(crate) fn pop_frame(&mut self) {
        self.frames.pop().into_iter().for_each(|frame| self.memory.pop_to(frame.stack_height));
    }

    /// Returns the result if the function was the outermost.
    pub(crate) fn leave(&mut self, result: Datum) -> Run<Option<Datum>> {
        let code = Rc::clone(&self.frame().code);
        let function = &code.function;
        if function.attrs(self.module, AttrPlace::Function).has(Attr::NoReturn) {
            return undefined("a return from a `noreturn` function");
        }
        let result = self.apply_attributes(
            function.attrs(self.module, AttrPlace::Result),
            self.module.function_type(self.module.global(function.id).value_type).result,
            result,
        )?;
        self.pop_frame();
        if self.frames.len() == self.floor { Ok(Some(result)) } else { self.complete_call(result).map(|()| None) }
    }

    pub(crate) fn complete_call(&mut self, result: Datum) -> Run<()> {
        let (code, call) = (Rc::clone(&self.frame().code), self.frame().current);
        let function = &code.function;
        let attributes = self.module.attrs(function.call_attrs(self.module, call), AttrPlace::Result);
        let result =
            self.apply_attributes(attributes, function.ty(call), self.apply_load_metadata(function, call, result)?)?;
        self.complete(result)
    }

    /// Where the argument of type `ty` lies, if the one before it ends at `position`, and where it ends itself.
    fn extra_arg_span(&self, (ty, align): (Type, Align), position: u64) -> (u64, u64) {
        let start = align.max(SLOT).round_up(position);
        (start, start + SLOT.round_up(self.module.alloc_size(ty)))
    }

    fn lay_out_extra_args(&mut self, args: &[Argument]) -> Run<Pointer> {
        let module = self.module;
        let shape = |arg: &Argument| arg.copied.unwrap_or((arg.ty, module.abi_align(arg.ty)));
        let size = args.iter().fold(0, |position, arg| self.extra_arg_span(shape(arg), position).1);
        let (area, mut position) = (self.allocate_on_stack(size, Align(6))?, 0);
        for arg in args {
            let (start, end) = self.extra_arg_span(shape(arg), position);
            match arg.copied {
                Some((ty, _)) => self.memory.copy(
                    area.plus(start),
                    arg.value.pointer("a `byval` argument")?,
                    self.module.alloc_size(ty),
                )?,
                None => self.store(arg.ty, &arg.value, &Datum::Pointer(area.plus(start)), Align::ONE)?,
            }
            position = end;
        }
        Ok(area)
    }

    /// Whether `va_list` is the System V structure of x86-64, and not a plain pointer.
    fn has_register_list(&self) -> bool {
        let triple = self.module.str(self.module.triple);
        triple.is_empty() || triple.starts_with(b"x86_64")
    }

    /// Where in a `va_list` the pointer to the next argument is.
    fn cursor_of(&self, list: &Datum) -> Run<Datum> {
        Ok(Datum::Pointer(list.pointer("the list")?.plus(if self.has_register_list() { 8 } else { 0 })))
    }

    /// The list says that all registers are used up, so code from a front end finds every argument in memory.
    pub(crate) fn start_extra_args(&mut self, list: &Datum) -> Run<()> {
        const USED_UP: i64 = 176 << 32 | 48;
        if self.has_register_list() {
            self.memory.fill(list.pointer("the list")?, 24, Byte::ZERO)?;
            self.store(Type::I64, &Datum::int(64, USED_UP), list, Align::ONE)?;
        }
        let area = Datum::Pointer(self.frame().extra_args);
        self.store(Type::PTR, &area, &self.cursor_of(list)?, Align::ONE)
    }

    pub(crate) fn copy_extra_args(&mut self, to: &Datum, from: &Datum) -> Run<()> {
        let size = if self.has_register_list() { 24 } else { self.module.store_size(Type::PTR) };
        self.memory.copy(to.pointer("the list")?, from.pointer("the list")?, size)
    }

    pub(crate) fn next_extra_arg(&mut self, ty: Type, list: &Datum) -> Run<Datum> {
        let cursor = self.cursor_of(list)?;
        let position = self.load(Type::PTR, &cursor, Align::ONE)?.pointer("the list's position")?;
        let (start, end) = self.extra_arg_span((ty, self.module.abi_align(ty)), position.address);
        self.store(Type::PTR, &Datum::Pointer(Pointer { address: end, ..position }), &cursor, Align::ONE)?;
        self.load(ty, &Datum::Pointer(Pointer { address: start, ..position }), Align::ONE)
    }
}
