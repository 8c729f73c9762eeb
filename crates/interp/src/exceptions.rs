//! Unwinding, and the part of the C++ runtime that goes with it. An exception's header is its object, and it is never
//! destroyed.

use crate::calls::Argument;
use crate::{ABORTED, Datum, Interpreter, Pointer, Run, undefined, unsupported};
use std::rc::Rc;
use terrace_ir::*;
use terrace_support::HashMap;

#[derive(Default)]
pub(crate) struct Exceptions {
    /// By each exception's address: its type, and what its latest handler gets, which may be a base of it.
    thrown: HashMap<u64, (Pointer, Pointer)>,
    /// The types that have a selector: their place here, plus 1.
    selected: Vec<u64>,
    /// What the next pad gives.
    landing: Option<(Pointer, i64)>,
    /// The exceptions whose handlers are running.
    caught: Vec<Pointer>,
}

impl Exceptions {
    pub fn selector(&mut self, ty: Pointer) -> i64 {
        if !self.selected.contains(&ty.address) {
            self.selected.push(ty.address);
        }
        self.selected.iter().take_while(|&&other| other != ty.address).count() as i64 + 1
    }

    /// The result of a pad: for a `landingpad` the exception and the selector. A funclet's token holds the same.
    pub fn landed(&self) -> Datum {
        let (exception, selector) = self.landing.expect("only unwinding reaches a pad");
        Datum::Aggregate(vec![Datum::Pointer(exception), Datum::int(32, selector)])
    }
}

impl Interpreter<'_> {
    pub(crate) fn throw(&mut self, exception: &Datum, ty: &Datum) -> Run<()> {
        let exception = exception.pointer("the exception")?;
        self.exceptions.thrown.insert(exception.address, (ty.pointer("the type")?, exception));
        self.unwind(exception)
    }

    pub(crate) fn rethrow(&mut self) -> Run<()> {
        self.unwind(*self.exceptions.caught.last().ok_or(ABORTED)?)
    }

    pub(crate) fn exception_function(&mut self, name: &[u8], args: &[Datum]) -> Run<Option<Datum>> {
        let pointer = match (name, args) {
            (b"__cxa_begin_catch" | b"__cxa_get_exception_ptr", [exception]) => {
                let exception = exception.pointer("the exception")?;
                self.exceptions.caught.extend((name == b"__cxa_begin_catch").then_some(exception));
                self.exceptions.thrown.get(&exception.address).map_or(exception, |thrown| thrown.1)
            }
            (b"__cxa_end_catch", []) => self.exceptions.caught.pop().ok_or(ABORTED)?,
            _ => return Ok(None),
        };
        Ok(Some(Datum::Pointer(pointer)))
    }

    /// Whether a handler for the type `caught` takes the exception. Null takes any. Without the host, which knows about
    /// base classes, any other takes only itself.
    fn catches(&mut self, caught: Pointer, exception: Pointer) -> Run<bool> {
        const IS_POINTER: u64 = 2;
        const DO_CATCH: u64 = 4;
        let Some(&(thrown, _)) = self.exceptions.thrown.get(&exception.address) else { return Ok(caught.address == 0) };
        if caught.address == 0 || self.host.is_none() {
            return Ok(caught.address == 0 || caught.address == thrown.address);
        }
        let call_virtual = |interpreter: &mut Self, ty: Pointer, index: u64, others: &[Datum]| -> Run<bool> {
            let table = interpreter.load(Type::PTR, &Datum::Pointer(ty), Align::ONE)?.pointer("a type's table")?;
            let method =
                interpreter.load(Type::PTR, &Datum::Pointer(table.plus(8 * index)), Align::ONE)?.number("a method")?;
            let args: Vec<_> =
                [Datum::Pointer(ty)].iter().chain(others).map(|arg| Argument::new(arg.clone(), Type::PTR)).collect();
            Ok(interpreter.call_by_address(method, Type::I8, &args)?.number("the answer")? != 0)
        };
        let (height, mut object) = (self.memory.stack_height(), Datum::Pointer(exception));
        if call_virtual(self, thrown, IS_POINTER, &[])? {
            object = self.load(Type::PTR, &object, Align::ONE)?;
        }
        let slot = Datum::Pointer(self.allocate_on_stack(8, Align(3))?);
        self.store(Type::PTR, &object, &slot, Align::ONE)?;
        let is_caught = call_virtual(
            self,
            caught,
            DO_CATCH,
            &[Datum::Pointer(thrown), slot.clone(), Datum::Pointer(Pointer::from_address(1))],
        )?;
        if is_caught {
            let adjusted = self.load(Type::PTR, &slot, Align::ONE)?.pointer("the exception")?;
            self.exceptions.thrown.insert(exception.address, (thrown, adjusted));
        }
        self.memory.pop_to(height);
        Ok(is_caught)
    }

    /// What a landing pad gives for the exception, if it takes it.
    fn selector_at(&mut self, function: &Function, pad: Inst, exception: Pointer) -> Run<Option<i64>> {
        for clause in function.operands(pad) {
            let clause = self.constant(clause)?;
            let mut is_listed = false;
            for ty in clause.lanes() {
                is_listed = is_listed || self.catches(ty.pointer("a type")?, exception)?;
            }
            match clause {
                Datum::Pointer(caught) if is_listed => return Ok(Some(self.exceptions.selector(caught))),
                Datum::Aggregate(_) if !is_listed => return Ok(Some(-1)),
                _ => {}
            }
        }
        Ok((function.op(pad).aux != 0).then_some(0))
    }

    /// Goes on from a `catchswitch`, to the first handler whose first argument is null or the exception's type.
    pub(crate) fn dispatch(&mut self, function: &Function, switch: Inst) -> Run<()> {
        let exception = self.exceptions.landed().lane(0).pointer("the exception")?;
        for handler in function.successors(function.block_of(switch)) {
            let Some(pad) = function.first_non_phi(handler).filter(|&pad| function.opcode(pad) == Opcode::CatchPad)
            else {
                break;
            };
            let ty =
                function.operands(pad).nth(1).map_or(Ok(Pointer::NULL), |ty| self.operand(ty)?.pointer("a type"))?;
            if self.catches(ty, exception)? {
                return self.jump(handler);
            }
        }
        self.unwind(exception)
    }

    /// Leaves frames, from the current instruction on, until a pad takes the exception.
    pub(crate) fn unwind(&mut self, exception: Pointer) -> Run<()> {
        while self.frames.len() > self.floor {
            let (code, inst) = (Rc::clone(&self.frame().code), self.frame().current);
            let function = &code.function;
            let last =
                function.opcode(inst).is_terminator().then(|| function.successors(function.block_of(inst)).next_back());
            let pad = last.flatten().and_then(|block| function.first_non_phi(block));
            let selector = match pad.map(|pad| (pad, function.opcode(pad))) {
                Some((pad, Opcode::LandingPad)) => self.selector_at(function, pad, exception)?,
                Some((_, Opcode::CleanupPad | Opcode::CatchSwitch)) => Some(0),
                _ => None,
            };
            if let Some((pad, selector)) = pad.zip(selector) {
                self.exceptions.landing = Some((exception, selector));
                return self.jump(function.block_of(pad));
            }
            if function.attrs(self.module, AttrPlace::Function).has(Attr::NoUnwind) {
                return undefined("unwinding out of a `nounwind` function");
            }
            self.pop_frame();
        }
        if self.floor == 0 { Err(ABORTED) } else { unsupported("unwinding out of a callback") }
    }
}
