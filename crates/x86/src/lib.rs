//! The x86-64 target for Linux and other systems with the System V ABI and ELF.

mod abi;
mod combine;
mod costs;
mod cpu;
mod emit;
mod features;
mod frame;
mod inline_asm;
mod instructions;
mod lower;
mod protection;
mod refusals;
mod registers;
mod select;
mod sse;

pub use costs::X86;
pub use cpu::{cpu_named, processor};
pub use features::Features;
pub use terrace_codegen::module::SectionOptions;
pub use terrace_mc::Format;

use std::collections::hash_map::Entry;
use std::sync::{Mutex, PoisonError};
use terrace_codegen::module::{FunctionPiece, ModuleEmitter, ModuleFacts};
use terrace_codegen::{legalize, prepare};
use terrace_ir::{Attr, AttrListId, AttrPlace, Function, GlobalId, Module, Op, Opcode, Type};
use terrace_machine::Tracker;
use terrace_mc::{Assembler, Context, Piece};
use terrace_support::{Diagnostic, HashMap, PassTimer, Result};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub format: Format,
    pub sections: SectionOptions,
    /// Without this, every function is compiled as if it were `optnone`.
    pub optimize: bool,
    /// Proves each register allocation with the checker, which is slow.
    pub check_allocation: bool,
}

pub type AfterStage<'a> = &'a (dyn Fn(&Module, &Function, &str) -> Result<()> + Sync);

/// Compiles one module: each function on any thread, then [`finish`](Self::finish) writes the file.
pub struct Compiler<'a> {
    /// Sees each function after `prepare` and after `legalize`.
    pub after_stage: Option<AfterStage<'a>>,
    options: Options,
    timer: &'a PassTimer,
    context: Context,
    facts: ModuleFacts,
    protection: protection::Protection,
    /// The module's own assembly, and what it has defined for the inline assembly in functions.
    module_assembly: (Piece, Assembler),
    /// By attribute list, since functions share a few lists and the feature strings are long.
    features: Mutex<HashMap<AttrListId, Features>>,
    pieces: Mutex<HashMap<GlobalId, FunctionPiece>>,
}

/// The data layout that a module must have, or else leave unstated.
pub const DATA_LAYOUT: &str = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128";

/// What to call an operation of the code generator's own.
pub fn operation_name(op: Op) -> Option<String> {
    Some(match terrace_codegen::Low::of(op)? {
        terrace_codegen::Low::Target => format!("x86.{}", sse::Sse::of(op).0.name()),
        low => format!("{low:?}"),
    })
}

/// Whether the module is for this target, or names none.
pub fn is_target_of(module: &Module) -> bool {
    let is_foreign = |part: &[u8]| {
        ["windows", "darwin", "macos", "ios", "uefi"].iter().any(|name| part.starts_with(name.as_bytes()))
            || part.ends_with(b"x32")
    };
    let mut parts = module.str(module.triple).split(|&byte| byte == b'-');
    matches!(parts.next(), Some(b"" | b"x86_64" | b"amd64")) && !parts.any(is_foreign)
}

impl<'a> Compiler<'a> {
    /// Refuses a module for another target. One without a data layout gets this target's.
    pub fn new(module: &mut Module, options: Options, timer: &'a PassTimer) -> Result<Self> {
        if !is_target_of(module) {
            return Err(Diagnostic::unsupported(format!(
                "code for the target `{}`",
                module.str(module.triple).escape_ascii()
            )));
        }
        if module.str(module.layout_text).is_empty() {
            module.layout_text = module.intern(DATA_LAYOUT.as_bytes());
            module.layout = terrace_ir::DataLayout::parse(DATA_LAYOUT).expect("the target's own layout");
        }
        if module.layout.big_endian || module.scalar_bits(Type::PTR) != 64 {
            return Err(Diagnostic::invalid("the module's data layout is not that of x86-64"));
        }
        refusals::check_module(module)?;
        let context = Context::new(&terrace_x86_asm::MACHINE, options.format);
        let module_assembly = terrace_x86_asm::assemble_module(&context, &module.inline_asm)
            .map_err(|error| Diagnostic::from(error).context("in module assembly"))?;
        let facts = ModuleFacts::new(module, options.sections);
        Ok(Self {
            after_stage: None,
            options,
            timer,
            context,
            facts,
            protection: protection::Protection::of(module),
            module_assembly,
            features: Mutex::default(),
            pieces: Mutex::default(),
        })
    }

    pub fn compile_function(&self, module: &Module, mut function: Function) -> Result<()> {
        let id = function.id;
        let piece = self
            .generate(module, &mut function)
            .map_err(|error| error.context(format!("in function `@{}`", module.global_name(id).escape_ascii())))?;
        self.pieces.lock().unwrap_or_else(PoisonError::into_inner).insert(id, piece);
        Ok(())
    }

    fn generate(&self, module: &Module, function: &mut Function) -> Result<FunctionPiece> {
        let (timer, attrs) = (self.timer, function.attrs(module, AttrPlace::Function));
        let optimize = self.options.optimize && !attrs.has(Attr::OptNone);
        let list = module.global(function.id).attrs;
        let features = match self.features.lock().unwrap_or_else(PoisonError::into_inner).entry(list) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => {
                refusals::check_function(module, attrs)?;
                *unknown.insert(Features::of_function(module, attrs))
            }
        };
        let features = features.for_body(module, function);
        let for_size = attrs.has(Attr::OptSize) || attrs.has(Attr::MinSize);

        timer.time("prepare", || {
            if optimize {
                combine::combine(module, function, features);
                prepare::optimize_shape(
                    module,
                    function,
                    legalize::Lowering::widest_copy(&lower::Lowering { features }).min(16),
                );
            }
            prepare::join_indirect_branches(module, function);
        });
        self.after_stage.map_or(Ok(()), |observe| observe(module, function, "prepare"))?;
        let signature =
            timer.time("legalize", || legalize::legalize(module, function, &lower::Lowering { features }))?;
        self.after_stage.map_or(Ok(()), |observe| observe(module, function, "legalize"))?;
        // The thread's canary is at a fixed offset from `fs`.
        let guard = || module.expr(Op::new(Opcode::IntToPtr, Type::ptr(257)), &[module.int(Type::I64, 40)]);
        let canary = prepare::protect_stack(module, function, guard);

        let emitter = ModuleEmitter::new(module, &self.context, &self.facts);
        let mut out = emitter.open_function(function, if for_size { 1 } else { 16 })?;
        let setup = select::Setup { emitter, features, signature, optimize, canary, protection: self.protection };
        let (mut machine, tables, mut variables) =
            timer.time("select", || select::select(function, setup, &mut out))?;
        let original = self.options.check_allocation.then(|| machine.clone());
        let (mut code, tracker) = timer
            .time("allocate", || match variables.bindings.is_empty() {
                true => terrace_machine::allocate(&mut machine, &tables).map(|code| (code, None)),
                false => Tracker::allocate(&mut machine, &tables, &variables.bindings, &variables.last_uses)
                    .map(|(code, tracker)| (code, Some(tracker))),
            })
            .map_err(|_| Diagnostic::invalid("inline assembly needs more registers than there are"))?;
        if let Some(Err(fault)) = original.map(|original| terrace_machine::check(&original, &machine, &code)) {
            panic!("the register allocation is wrong: {fault}");
        }
        let frame = frame::Frame::new(&machine, &tables, code.used)?;
        let framed = (optimize && frame.can_be_built_late()).then_some(|place| tables.needs_frame(place));
        timer.time("lay-out", || terrace_machine::lay_out(&machine, &mut code, framed, optimize));
        let follow = |tracker: Tracker| {
            timer.time("follow-variables", || tracker.follow(&machine, &code, registers::CALLEE_SAVED))
        };
        variables
            .settle(tracker.map(follow).unwrap_or_default(), |place| select::describe_place(place, &tables, &frame));
        timer.time("emit", || {
            let job = emit::Job {
                function,
                machine: &machine,
                tables: &tables,
                code: &code,
                frame: &frame,
                aligns_loops: optimize && !for_size,
                keeps_bare_jumps: !optimize,
                protection: self.protection,
                marks_moments: !variables.bindings.is_empty(),
            };
            emit::emit(job, emitter, &self.module_assembly.1, &mut out)?;
            out.close(&tables.exceptions, &variables)
        })
    }

    /// The bytes of the object file or assembly text.
    pub fn finish(self, module: &Module) -> Result<Vec<u8>> {
        let mut pieces = self.pieces.into_inner().unwrap_or_else(PoisonError::into_inner);
        let note = self.protection.note(&self.context)?;
        let globals = module.globals();
        let functions = globals.iter().filter_map(|id| pieces.remove(id)).collect();
        let emitter = ModuleEmitter::new(module, &self.context, &self.facts);
        self.timer
            .time("write", || emitter.finish([self.module_assembly.0].into_iter().chain(note), functions, &globals))
    }
}
