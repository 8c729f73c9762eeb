//! Calls, returns, variable arguments and unwinding.

use crate::execute::{Frame, is_in_range, poison_unless};
use crate::memory::ObjectKind;
use crate::{ABORTED, Datum, Interpreter, Pointer, Run, undefined, unsupported};
use std::rc::Rc;
use terrace_ir::*;
use terrace_support::IdVec;

const MAX_FRAMES: usize = 100_000;
/// Each extra argument takes a whole number of these.
const SLOT: Align = Align(3);

/// An argument on its way to a callee.
pub(crate) struct Argument {
    pub value: Datum,
    ty: Type,
    /// The type that a `byval` pointer points to.
    copied: Option<Type>,
}

impl Interpreter<'_> {
    pub(crate) fn run_to_return(&mut self, function: GlobalId, args: &[Datum]) -> Run<Datum> {
        let global = self.module.global(function);
        let params = global
            .as_function()
            .filter(|info| info.defined)
            .map(|_| &self.module.function_type(global.value_type).params);
        let Some(params) = params.filter(|params| params.len() == args.len()) else {
            return unsupported("calling what is no definition with that many parameters");
        };
        self.enter(
            function,
            args.iter().zip(params).map(|(value, &ty)| Argument { value: value.clone(), ty, copied: None }).collect(),
        )?;
        loop {
            if let Some(result) = self.step()? {
                return Ok(result);
            }
        }
    }

    /// What the attributes of a parameter or result promise of its value.
    fn apply_attributes(&self, attributes: &AttrSet, mut value: Datum) -> Run<Datum> {
        for attribute in attributes.all() {
            value = match *attribute {
                Attribute::Flag(Attr::NonNull) => poison_unless(&value, |bits| !bits.is_zero()),
                Attribute::Int(Attr::Alignment, bytes) if !attributes.has(Attr::ByVal) => {
                    poison_unless(&value, |bits| bits.low_u64().is_multiple_of(bytes))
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
                value: self.apply_attributes(attributes, value.clone())?,
                ty,
                copied: attributes.ty(Attr::ByVal),
            });
        }
        if let Some(intrinsic) = op.intrinsic() {
            let values: Vec<_> = args.into_iter().map(|arg| arg.value).collect();
            let result = self.intrinsic(intrinsic, op, &values, &types[range])?;
            return self.complete_call(result);
        }
        if let Some(asm) = module.as_inline_asm(function.operand(call, 0)) {
            let does_nothing = asm.text == Str::EMPTY && op.ty.is_void();
            return if does_nothing { self.complete(Datum::VOID) } else { unsupported("inline assembly") };
        }
        let Some((ObjectKind::Function(callee), _)) = self.memory.object_at(operands[0].pointer("the callee")?) else {
            return undefined("a call of something that is no function");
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
        forwarded.into_iter().flat_map(|frame| frame.stack).for_each(|slot| self.memory.free(slot));
        let inherited =
            self.frames.last().filter(|_| op.tail_kind() == TailKind::MustTail).map(|frame| frame.extra_args);
        self.enter(callee, args)?;
        if let Some(extra_args) = inherited.filter(|_| module.function_type(global.value_type).variadic) {
            self.frame().extra_args = extra_args;
        }
        Ok(())
    }

    fn enter(&mut self, id: GlobalId, mut args: Vec<Argument>) -> Run<()> {
        if self.frames.len() >= MAX_FRAMES {
            return unsupported(format!("calls more than {MAX_FRAMES} deep"));
        }
        let module = self.module;
        let function = match self.bodies.entry(id) {
            Some(function) => Rc::clone(function),
            absent => Rc::clone(absent.insert(Rc::new(module.with_body(id, |body| body.clone())?))),
        };
        let extra = args.split_off(function.args().len());
        self.frames.push(Frame {
            values: IdVec::filled(Datum::Poison, function.inst_capacity()),
            current: function.first_inst(Function::ENTRY).expect("a block has a terminator"),
            function: Rc::clone(&function),
            stack: Vec::new(),
            extra_args: Pointer::NULL,
        });
        for (param, mut arg) in function.args().zip(args) {
            let attributes = function.attrs(module, AttrPlace::Param(param.0 as usize));
            if let Some(ty) = attributes.ty(Attr::ByVal) {
                let copy =
                    self.allocate_on_stack(module.alloc_size(ty), attributes.align().unwrap_or(module.abi_align(ty)))?;
                self.memory.copy(copy, arg.value.pointer("a `byval` argument")?, module.alloc_size(ty))?;
                arg.value = Datum::Pointer(copy);
            }
            self.frame().values[param] = self.apply_attributes(attributes, arg.value)?;
        }
        if module.function_type(module.global(id).value_type).variadic {
            self.frame().extra_args = self.lay_out_extra_args(&extra)?;
        }
        Ok(())
    }

    fn pop_frame(&mut self) {
        self.frames.pop().into_iter().flat_map(|frame| frame.stack).for_each(|slot| self.memory.free(slot));
    }

    /// Returns the result if the function was the outermost.
    pub(crate) fn leave(&mut self, result: Datum) -> Run<Option<Datum>> {
        let function = Rc::clone(&self.frame().function);
        if function.attrs(self.module, AttrPlace::Function).has(Attr::NoReturn) {
            return undefined("a return from a `noreturn` function");
        }
        let result = self.apply_attributes(function.attrs(self.module, AttrPlace::Result), result)?;
        self.pop_frame();
        if self.frames.is_empty() { Ok(Some(result)) } else { self.complete_call(result).map(|()| None) }
    }

    pub(crate) fn complete_call(&mut self, result: Datum) -> Run<()> {
        let (function, call) = (Rc::clone(&self.frame().function), self.frame().current);
        let attributes = self.module.attrs(function.call_attrs(self.module, call), AttrPlace::Result);
        let result = self.apply_attributes(attributes, self.apply_load_metadata(&function, call, result)?)?;
        self.complete(result)
    }

    /// Where the argument of type `ty` lies, if the one before it ends at `position`, and where it ends itself.
    fn extra_arg_span(&self, ty: Type, position: u64) -> (u64, u64) {
        let start = self.module.abi_align(ty).max(SLOT).round_up(position);
        (start, start + SLOT.round_up(self.module.alloc_size(ty)))
    }

    fn lay_out_extra_args(&mut self, args: &[Argument]) -> Run<Pointer> {
        let size = args.iter().fold(0, |position, arg| self.extra_arg_span(arg.copied.unwrap_or(arg.ty), position).1);
        let (area, mut position) = (self.allocate_on_stack(size, Align(6))?, 0);
        for arg in args {
            let (start, end) = self.extra_arg_span(arg.copied.unwrap_or(arg.ty), position);
            match arg.copied {
                Some(ty) => self.memory.copy(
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
        let (start, end) = self.extra_arg_span(ty, position.address);
        self.store(Type::PTR, &Datum::Pointer(Pointer { address: end, ..position }), &cursor, Align::ONE)?;
        self.load(ty, &Datum::Pointer(Pointer { address: start, ..position }), Align::ONE)
    }

    pub(crate) fn resume(&mut self, exception: &Datum) -> Run<()> {
        self.unwind(exception.lane(0).pointer("the exception")?)
    }

    /// Leaves frames until a landing pad takes the exception. A `catch` takes its exact type, or with null any type.
    pub(crate) fn unwind(&mut self, exception: Pointer) -> Run<()> {
        let thrown = self.exceptions.type_of(exception);
        while let Some(frame) = self.frames.last() {
            let (function, call) = (Rc::clone(&frame.function), frame.current);
            let is_invoke = function.opcode(call) == Opcode::Invoke;
            if let Some(block) = function.successors(function.block_of(call)).nth(1).filter(|_| is_invoke) {
                let pad = function.first_non_phi(block).expect("a block has a terminator");
                let mut selector = (function.op(pad).aux != 0).then_some(0);
                for clause in function.operands(pad).rev() {
                    selector = match self.constant(clause)? {
                        Datum::Pointer(caught) if caught.address == 0 || caught.address == thrown => {
                            Some(self.exceptions.selector(caught))
                        }
                        Datum::Aggregate(allowed) if !allowed.iter().any(|ty| ty.number("a type") == Ok(thrown)) => {
                            Some(-1)
                        }
                        _ => selector,
                    };
                }
                if let Some(selector) = selector {
                    self.exceptions.land(exception, selector);
                    return self.jump(block);
                }
            }
            if function.attrs(self.module, AttrPlace::Function).has(Attr::NoUnwind) {
                return undefined("unwinding out of a `nounwind` function");
            }
            self.pop_frame();
        }
        Err(ABORTED)
    }
}
