//! The interpreter: the reference for what IR means, against which passes and code generators are tested.
//!
//! It follows poison, undefined bits and the provenance of pointers, and stops at undefined behavior. Where LangRef
//! allows several results, it gives one of them, so it never stops a program that has no undefined execution.
//! Arithmetic is that of [`terrace_ir::fold::evaluate`]. There is one thread, and `vscale` is 1.

mod access;
mod calls;
mod datum;
mod execute;
mod intrinsics;
mod library;
mod memory;
mod operations;
mod printf;

pub use datum::{Datum, Pointer};

use memory::{Memory, ObjectKind};
use std::fmt;
use std::rc::Rc;
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, IdVec, WideInt};

/// Why a run has ended without a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Undefined behavior: what was done, and where.
    Undefined(String),
    /// Something that the interpreter cannot do, or a limit of its own.
    Unsupported(String),
    /// The program has called `exit` or `abort`, or has trapped. The last two give the status that a shell shows.
    Exit(i32),
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Undefined(what) => write!(out, "undefined behavior: {what}"),
            Self::Unsupported(what) => write!(out, "the interpreter does not support {what}"),
            Self::Exit(status) => write!(out, "the program exited with status {status}"),
        }
    }
}

impl std::error::Error for Stop {}

impl From<Diagnostic> for Stop {
    fn from(error: Diagnostic) -> Self {
        Self::Unsupported(format!("a body that cannot be read: {}", error.message()))
    }
}

pub type Run<T> = Result<T, Stop>;

#[cold]
fn undefined<T>(what: impl Into<String>) -> Run<T> {
    Err(Stop::Undefined(what.into()))
}

#[cold]
fn unsupported<T>(what: impl Into<String>) -> Run<T> {
    Err(Stop::Unsupported(what.into()))
}

const ABORTED: Stop = Stop::Exit(134);

/// One run of a verified module. Its memory lasts from call to call.
pub struct Interpreter<'a> {
    module: &'a Module,
    /// How many more instructions may run.
    pub fuel: u64,
    /// What the program has written to standard output.
    pub output: Vec<u8>,
    memory: Memory,
    frames: Vec<execute::Frame>,
    bodies: IdVec<GlobalId, Option<Rc<Function>>>,
    /// The values of globals' addresses and of the other constants met so far.
    constants: HashMap<Value, Datum>,
    exceptions: library::Exceptions,
}

impl<'a> Interpreter<'a> {
    /// Lays out and initializes the module's variables.
    pub fn new(module: &'a Module) -> Run<Self> {
        let mut interpreter = Self {
            module,
            fuel: u64::MAX,
            output: Vec::new(),
            memory: Memory::default(),
            frames: Vec::new(),
            bodies: IdVec::new(),
            constants: HashMap::default(),
            exceptions: library::Exceptions::default(),
        };
        let mut variables = Vec::new();
        for id in module.globals() {
            let global = module.global(id);
            let pointer = match &global.kind {
                GlobalKind::Alias(_) | GlobalKind::IFunc(_) => continue,
                _ if global.linkage == Linkage::ExternWeak => Pointer::NULL,
                GlobalKind::Function(_) => interpreter.memory.allocate(ObjectKind::Function(id), 0, Align(4))?,
                GlobalKind::Variable(Variable { initializer: None, .. }) => {
                    interpreter.memory.allocate(ObjectKind::External, 0, Align(6))?
                }
                &GlobalKind::Variable(Variable { initializer: Some(initializer), constant, .. }) => {
                    let align = global.align.unwrap_or_else(|| module.preferred_align(global.value_type));
                    let pointer = interpreter.memory.allocate(
                        ObjectKind::Variable,
                        module.alloc_size(global.value_type),
                        align,
                    )?;
                    variables.push((pointer, initializer, constant));
                    pointer
                }
            };
            interpreter.constants.insert(id.into(), Datum::Pointer(pointer));
        }
        for (pointer, initializer, constant) in variables {
            interpreter.initialize(pointer, initializer)?;
            if constant {
                interpreter.memory.make_constant(pointer);
            }
        }
        Ok(interpreter)
    }

    /// Calls a function. The result of a `void` one is [`Datum::VOID`].
    pub fn call(&mut self, function: GlobalId, args: &[Datum]) -> Run<Datum> {
        let outcome = self.run_to_return(function, args);
        let place = self.frames.last().map(|frame| frame.describe(self.module)).unwrap_or_default();
        self.frames.clear();
        outcome.map_err(|stop| match stop {
            Stop::Undefined(what) => Stop::Undefined(what + &place),
            Stop::Unsupported(what) => Stop::Unsupported(what + &place),
            exit => exit,
        })
    }

    /// Runs the constructors, `main` without arguments, and the destructors. Returns the exit status.
    pub fn run_main(&mut self) -> Run<i32> {
        let Some(main) = self.module.find_global(b"main") else { return unsupported("a program without `main`") };
        let no_strings = self.memory.allocate(ObjectKind::Variable, 8, Align(3))?;
        self.memory.fill(no_strings, 8, memory::Byte::ZERO)?;
        let args = [Datum::int(32, 0), Datum::Pointer(no_strings), Datum::Pointer(no_strings)];
        let count = self.module.function_type(self.module.global(main).value_type).params.len();
        let mut run = || {
            self.run_listed(b"llvm.global_ctors", 1)?;
            let status = self.call(main, &args[..count.min(3)])?;
            self.run_listed(b"llvm.global_dtors", -1)?;
            if status == Datum::VOID { Ok(0) } else { Ok(status.defined("the exit status")?.low_u64() as i32) }
        };
        run().or_else(|stop| if let Stop::Exit(status) = stop { Ok(status) } else { Err(stop) })
    }

    /// Calls a list of functions in the order of their priorities times `direction`.
    fn run_listed(&mut self, name: &[u8], direction: i64) -> Run<()> {
        let module = self.module;
        let list = module.find_global(name).and_then(|id| module.global(id).as_variable()?.initializer);
        let entry = |index| {
            let entry = module.element(list?, index)?;
            Some((module.as_i64(module.element(entry, 0)?)? * direction, module.element(entry, 1)?.as_global()?))
        };
        let mut entries: Vec<_> = (0..).map_while(entry).collect();
        entries.sort_by_key(|entry| entry.0);
        entries.into_iter().try_for_each(|(_, function)| self.call(function, &[]).map(drop))
    }

    /// The value of a constant.
    pub fn constant(&mut self, value: Value) -> Run<Datum> {
        if let ValueKind::SmallInt(ty, number) = value.kind() {
            return Ok(Datum::Bits(WideInt::from_i64(ty.width(), number)));
        }
        if let Some(known) = self.constants.get(&value) {
            return Ok(known.clone());
        }
        let datum = self.evaluate_constant(value)?;
        self.constants.insert(value, datum.clone());
        Ok(datum)
    }

    fn evaluate_constant(&mut self, value: Value) -> Run<Datum> {
        let module = self.module;
        let Some(Constant { ty, kind }) = module.constant(value) else {
            return match value.as_global().map(|id| &module.global(id).kind) {
                Some(&GlobalKind::Alias(target)) => self.constant(target),
                Some(_) => unsupported("ifuncs"),
                None => Ok(Datum::VOID),
            };
        };
        Ok(match kind {
            ConstantKind::Expr(expr) => {
                let operands = expr.operands.iter().map(|&operand| self.constant(operand)).collect::<Run<Vec<_>>>()?;
                let types: Vec<_> = expr.operands.iter().map(|&operand| module.type_of(operand)).collect();
                self.operate(expr.op, &operands, &types)?
            }
            _ if ty.is_aggregate() || ty.is_vector() => {
                memory::check_size(module.alloc_size(*ty).max(module.element_count(*ty)))?;
                let elements = (0..).map_while(|index| module.element(value, index));
                Datum::Aggregate(elements.map(|element| self.constant(element)).collect::<Run<_>>()?)
            }
            ConstantKind::Poison => Datum::Poison,
            ConstantKind::Undef => Datum::undef(module.scalar_bits(*ty).max(1)),
            ConstantKind::Zero if ty.is_ptr() => Datum::Pointer(Pointer::NULL),
            &ConstantKind::BlockAddress(function, tag) => {
                Datum::Pointer(self.memory.allocate(ObjectKind::Block(function, tag), 0, Align::ONE)?)
            }
            &ConstantKind::DsoLocalEquivalent(id) | &ConstantKind::NoCfi(id) => self.constant(id.into())?,
            ConstantKind::PtrAuth(_) => return unsupported("`ptrauth`"),
            _ => module.as_wide(value).map_or(Datum::VOID, Datum::Bits),
        })
    }
}
