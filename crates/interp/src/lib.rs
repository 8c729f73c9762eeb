//! The interpreter: the reference for what IR means, against which passes and code generators are tested.
//!
//! It follows poison, undefined bits and the provenance of pointers, and stops at undefined behavior. Where LangRef
//! allows several results, it gives one of them, so it never stops a program that has no undefined execution.
//! Arithmetic is that of [`terrace_ir::fold::evaluate`]. There is one thread, and `vscale` is 1.

mod access;
mod calls;
mod datum;
mod exceptions;
mod execute;
mod fast;
mod host;
mod intrinsics;
mod library;
mod math;
mod memory;
mod named_intrinsics;
mod operations;
mod printf;
mod program;
mod wave;

pub use datum::{Datum, Pointer};
pub use host::Resolver;
pub use wave::Wave;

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

/// An instruction of the program.
#[derive(Clone, Debug)]
pub struct Place {
    pub function: GlobalId,
    pub inst: Inst,
    /// For a message.
    pub description: String,
}

/// One run of a verified module. Its memory lasts from call to call.
pub struct Interpreter<'a> {
    module: &'a Module,
    /// How many more instructions may run.
    pub fuel: u64,
    /// What the program has written to standard output, if it has no host.
    pub output: Vec<u8>,
    /// Where the latest call stopped, and then its callers.
    pub backtrace: Vec<Place>,
    /// Leaves out the quick loop in the functions that have not run yet, to test it against the reference semantics.
    pub is_reference_only: bool,
    memory: Memory,
    registers: fast::Registers,
    frames: Vec<execute::Frame>,
    /// How many of the frames wait for a native function or a resolver, and so cannot be returned to from here.
    floor: usize,
    bodies: IdVec<GlobalId, Option<Rc<fast::Code>>>,
    /// The values of globals' addresses and of the other constants met so far.
    constants: HashMap<Value, Datum>,
    exceptions: exceptions::Exceptions,
    host: Option<host::Host>,
    /// The latest instruction that made poison of other operands, and what is known of why.
    poison: Option<(Rc<fast::Code>, Inst, String)>,
    jump_targets: HashMap<u64, library::JumpTarget>,
    last_frame_mark: u64,
    /// Functions with their arguments.
    at_exit: Vec<(Datum, Vec<Datum>)>,
    is_exit_orderly: bool,
    /// Whether the program calls members of the C++ library, which may free what `new` gave.
    shares_cxx_heap: bool,
}

impl<'a> Interpreter<'a> {
    /// Lays out and initializes the module's variables. The program is cut off from this process, and can call only
    /// the few library functions that the interpreter has of its own.
    pub fn new(module: &'a Module) -> Run<Self> {
        Self::start(module, None)
    }

    /// Like [`new`](Self::new), but the program can use any function and variable that `resolver` finds.
    ///
    /// # Safety
    ///
    /// The program can then do anything to this process, as compiled code could.
    pub unsafe fn with_host(module: &'a Module, resolver: Resolver) -> Run<Self> {
        Self::start(module, Some(host::Host::new(module, resolver)?))
    }

    fn start(module: &'a Module, host: Option<host::Host>) -> Run<Self> {
        let is_cxx_member =
            |&id: &GlobalId| module.global(id).is_declaration() && module.global_name(id).starts_with(b"_ZNS");
        let mut interpreter = Self {
            module,
            fuel: u64::MAX,
            output: Vec::new(),
            backtrace: Vec::new(),
            is_reference_only: false,
            memory: Memory::new(host.is_some())?,
            registers: Default::default(),
            frames: Vec::new(),
            floor: 0,
            bodies: IdVec::new(),
            constants: HashMap::default(),
            exceptions: Default::default(),
            poison: None,
            jump_targets: HashMap::default(),
            last_frame_mark: 0,
            at_exit: Vec::new(),
            is_exit_orderly: false,
            shares_cxx_heap: host.is_some() && module.globals().iter().any(is_cxx_member),
            host,
        };
        interpreter.lay_out_variables().map(|()| interpreter)
    }

    /// Calls a function. The result of a `void` one is [`Datum::VOID`].
    pub fn call(&mut self, function: GlobalId, args: &[Datum]) -> Run<Datum> {
        let (module, global) = (self.module, self.module.global(function));
        let params =
            global.as_function().filter(|info| info.defined).map(|_| &module.function_type(global.value_type).params);
        let Some(params) = params.filter(|params| params.len() == args.len()) else {
            return unsupported("calling what is no definition with that many parameters");
        };
        let args = args.iter().zip(params).map(|(value, &ty)| calls::Argument::new(value.clone(), ty)).collect();
        self.at_top_level(|interpreter| interpreter.call_nested(function, args))
    }

    /// If `work` stops, notes where, and clears the way for the next call.
    fn at_top_level<T>(&mut self, work: impl FnOnce(&mut Self) -> Run<T>) -> Run<T> {
        const KEPT_FRAMES: usize = 100;
        let outcome = work(self);
        self.backtrace = self
            .frames
            .drain(..)
            .rev()
            .take(KEPT_FRAMES)
            .map(|frame| Place::of(self.module, &frame.code.function, frame.current))
            .collect();
        // What `exit` runs may still use its callers' slots.
        if !self.is_exit_orderly {
            self.memory.pop_to(0);
        }
        let place = self.backtrace.first().map(|place| format!(", at {}", place.description)).unwrap_or_default();
        outcome.map_err(|stop| match stop {
            Stop::Undefined(what) => Stop::Undefined(what + &place),
            Stop::Unsupported(what) => Stop::Unsupported(what + &place),
            exit => exit,
        })
    }

    /// The latest instruction that gave poison though no operand was, with a clause on why or else nothing.
    pub fn latest_poison(&self) -> Option<(Place, &str)> {
        self.poison.as_ref().map(|(code, inst, why)| (Place::of(self.module, &code.function, *inst), why.as_str()))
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
            return value.as_global().map_or(Ok(Datum::VOID), |id| self.address_of(id));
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

impl Place {
    fn of(module: &Module, function: &Function, inst: Inst) -> Self {
        let name = function.names.get(&inst.into()).map(|&name| format!("%{} = ", module.str(name).escape_ascii()));
        let (keyword, owner) = (function.opcode(inst).keyword(), function.describe_place(module, inst));
        Self { function: function.id, inst, description: format!("`{}{keyword}` in {owner}", name.unwrap_or_default()) }
    }
}
