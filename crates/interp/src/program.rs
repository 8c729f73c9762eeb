//! A whole program: its variables, its start and its end.

use crate::calls::Argument;
use crate::memory::{Byte, ObjectKind};
use crate::{Datum, Interpreter, Pointer, Run, Stop, unsupported};
use terrace_ir::*;

impl Interpreter<'_> {
    pub(crate) fn lay_out_variables(&mut self) -> Run<()> {
        let (module, mut variables) = (self.module, Vec::new());
        for id in module.globals() {
            let global = module.global(id);
            if let GlobalKind::Variable(Variable { initializer: Some(initializer), constant, .. }) = global.kind {
                let align = global.align.unwrap_or_else(|| module.preferred_align(global.value_type));
                let pointer =
                    self.memory.allocate(ObjectKind::Variable, module.alloc_size(global.value_type), align)?;
                variables.push((pointer, initializer, constant));
                self.constants.insert(id.into(), Datum::Pointer(pointer));
            }
        }
        for (pointer, initializer, constant) in variables {
            self.initialize(pointer, initializer)?;
            if constant {
                self.memory.make_constant(pointer);
            }
        }
        Ok(())
    }

    /// The address of any global but a variable that the module defines.
    pub(crate) fn address_of(&mut self, id: GlobalId) -> Run<Datum> {
        let global = self.module.global(id);
        let needs_library = global.linkage == Linkage::ExternWeak || global.as_variable().is_some();
        let outside =
            self.host.as_mut().filter(|_| needs_library).and_then(|host| host.address_of(self.module.global_name(id)));
        Ok(Datum::Pointer(match (&global.kind, &self.host, outside) {
            (&GlobalKind::Alias(target), ..) => return self.constant(target),
            (&GlobalKind::IFunc(resolver), ..) => {
                return self.constant(resolver).and_then(|resolver| self.call_pointer(&resolver, &[]));
            }
            (.., None) if global.linkage == Linkage::ExternWeak => Pointer::NULL,
            (GlobalKind::Function(_), Some(host), _) => self.memory.mark(ObjectKind::Function(id), host.stub_of(id)),
            (GlobalKind::Function(_), ..) => self.memory.allocate(ObjectKind::Function(id), 0, Align(4))?,
            (.., Some(address)) => Pointer::from_address(address as u64),
            (.., None) => self.memory.allocate(ObjectKind::External, 0, Align(6))?,
        }))
    }

    /// Calls a function with as many of `args` as it takes.
    fn call_pointer(&mut self, function: &Datum, args: &[Datum]) -> Run<Datum> {
        let Some((ObjectKind::Function(id), _)) = self.memory.object_at(function.pointer("the function")?) else {
            return crate::undefined("a call of something that is no function");
        };
        let params = &self.module.function_type(self.module.global(id).value_type).params;
        self.call_nested(id, args.iter().zip(params).map(|(value, &ty)| Argument::new(value.clone(), ty)).collect())
    }

    /// Runs the constructors, `main` without arguments, and the destructors. Returns the exit status.
    pub fn run_main(&mut self) -> Run<i32> {
        self.run_main_with(&[], &[])
    }

    /// Like [`run_main`](Self::run_main), with these arguments and this environment.
    pub fn run_main_with(&mut self, args: &[&[u8]], environment: &[&[u8]]) -> Run<i32> {
        let Some(main) = self.module.find_global(b"main") else { return unsupported("a program without `main`") };
        let args = [Datum::int(32, args.len() as i64), self.string_list(args)?, self.string_list(environment)?];
        let outcome = self.at_top_level(|interpreter| {
            interpreter
                .listed(b"llvm.global_ctors")?
                .iter()
                .try_for_each(|function| interpreter.call_pointer(function, &args).map(drop))?;
            let status = interpreter.constant(main.into()).and_then(|main| interpreter.call_pointer(&main, &args))?;
            interpreter.is_exit_orderly = true;
            // C's `main` need not say what it returns.
            Err(Stop::Exit(status.bits(32).map_or(0, |bits| bits.low_u64() as i32)))
        });
        let outcome = outcome.or_else(|stop: Stop| match stop {
            Stop::Exit(_) if self.is_exit_orderly => self.at_top_level(Self::run_destructors).and(Err(stop)),
            _ => Err(stop),
        });
        outcome.or_else(|stop| if let Stop::Exit(status) = stop { Ok(status) } else { Err(stop) })
    }

    fn run_destructors(&mut self) -> Run<()> {
        while let Some((function, args)) = self.at_exit.pop() {
            self.call_pointer(&function, &args)?;
        }
        self.listed(b"llvm.global_dtors")?
            .iter()
            .rev()
            .try_for_each(|function| self.call_pointer(function, &[]).map(drop))
    }

    /// The functions of a list, in the order of their priorities.
    fn listed(&mut self, name: &[u8]) -> Run<Vec<Datum>> {
        let module = self.module;
        let list = module.find_global(name).and_then(|id| module.global(id).as_variable()?.initializer);
        let entry = |index| {
            let entry = module.element(list?, index)?;
            Some((
                module.as_i64(module.element(entry, 0)?)?,
                module.element(entry, 1).filter(|&function| !module.is_zero(function))?,
            ))
        };
        let mut entries: Vec<_> = (0..).map_while(entry).collect();
        entries.sort_by_key(|entry| entry.0);
        entries.into_iter().map(|(_, function)| self.constant(function)).collect()
    }

    /// An array of pointers to C strings, with a null at its end.
    fn string_list(&mut self, strings: &[&[u8]]) -> Run<Datum> {
        let step = self.module.alloc_size(Type::PTR);
        let list = self.memory.allocate(ObjectKind::Variable, step * (strings.len() as u64 + 1), Align(3))?;
        self.memory.fill(list.plus(step * strings.len() as u64), step, Byte::ZERO)?;
        for (index, text) in (0..).zip(strings) {
            let string = self.memory.allocate(ObjectKind::Variable, text.len() as u64 + 1, Align::ONE)?;
            self.memory.write_data(string, &[text, &b"\0"[..]].concat())?;
            self.store(Type::PTR, &Datum::Pointer(string), &Datum::Pointer(list.plus(step * index)), Align::ONE)?;
        }
        Ok(Datum::Pointer(list))
    }
}
