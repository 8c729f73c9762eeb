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

pub use features::Features;

use std::collections::hash_map::Entry;
use std::sync::{Mutex, PoisonError};
use terrace_codegen::backend::{self, Backend, Options};
use terrace_codegen::module::{FunctionPiece, ModuleEmitter, ModuleFacts};
use terrace_codegen::{legalize, prepare};
use terrace_ir::{Attr, AttrListId, AttrPlace, Function, GlobalId, Module, Op, Opcode, Type};
use terrace_machine::Tracker;
use terrace_mc::{Assembler, Context, Piece};
use terrace_support::{Diagnostic, HashMap, Result};

pub static BACKEND: Backend = Backend {
    name: "x86_64",
    triple: "x86_64-unknown-linux-gnu",
    data_layout: "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    serves: |triple| backend::is_elf_triple(triple, &["x86_64", "amd64"]),
    costs: &costs::X86,
    cpu_named: cpu::cpu_named,
    processor: |name| cpu::processor(name.unwrap_or("x86-64")),
    operation_name: |op| format!("x86.{}", sse::Sse::of(op).0.name()),
    compiler: |module, options| Ok(Box::new(Compiler::new(module, options)?)),
};

struct Compiler<'a> {
    options: Options<'a>,
    context: Context,
    facts: ModuleFacts,
    protection: protection::Protection,
    /// The module's own assembly, and what it has defined for the inline assembly in functions.
    module_assembly: (Piece, Assembler),
    /// By attribute list, since functions share a few lists and the feature strings are long.
    features: Mutex<HashMap<AttrListId, Features>>,
    pieces: Mutex<HashMap<GlobalId, FunctionPiece>>,
}

impl<'a> Compiler<'a> {
    fn new(module: &mut Module, options: Options<'a>) -> Result<Self> {
        refusals::check_module(module)?;
        let context = Context::new(&terrace_x86_asm::MACHINE, options.format);
        let module_assembly = terrace_x86_asm::assemble_module(&context, &module.inline_asm)
            .map_err(|error| Diagnostic::from(error).context("in module assembly"))?;
        let facts = ModuleFacts::new(module, options.sections);
        Ok(Self {
            options,
            context,
            facts,
            protection: protection::Protection::of(module),
            module_assembly,
            features: Mutex::default(),
            pieces: Mutex::default(),
        })
    }

    fn generate(&self, module: &Module, function: &mut Function) -> Result<FunctionPiece> {
        let (timer, attrs) = (self.options.timer, function.attrs(module, AttrPlace::Function));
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
        self.options.observe(module, function, "prepare")?;
        let signature =
            timer.time("legalize", || legalize::legalize(module, function, &lower::Lowering { features }))?;
        self.options.observe(module, function, "legalize")?;
        // The thread's canary is at a fixed offset from `fs`.
        let guard = || module.expr(Op::new(Opcode::IntToPtr, Type::ptr(257)), &[module.int(Type::I64, 40)]);
        let canary = prepare::protect_stack(module, function, guard);

        let emitter = ModuleEmitter::new(module, &self.context, &self.facts);
        let mut out = emitter.open_function(function, if for_size { 1 } else { 16 })?;
        let setup = select::Setup { emitter, features, signature, optimize, canary, protection: self.protection };
        let (mut machine, tables, mut variables) =
            timer.time("select", || select::select(function, setup, &mut out))?;
        let original = self.options.check.then(|| machine.clone());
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
}

impl backend::Compiler for Compiler<'_> {
    fn compile_function(&self, module: &Module, mut function: Function) -> Result<()> {
        let piece = self.generate(module, &mut function)?;
        self.pieces.lock().unwrap_or_else(PoisonError::into_inner).insert(function.id, piece);
        Ok(())
    }

    fn finish(self: Box<Self>, module: &Module) -> Result<Vec<u8>> {
        let Self { options, context, facts, protection, module_assembly, pieces, .. } = *self;
        let mut pieces = pieces.into_inner().unwrap_or_else(PoisonError::into_inner);
        let note = protection.note(&context)?;
        let globals = module.globals();
        let functions = globals.iter().filter_map(|id| pieces.remove(id)).collect();
        let emitter = ModuleEmitter::new(module, &context, &facts);
        options.timer.time("write", || emitter.finish([module_assembly.0].into_iter().chain(note), functions, &globals))
    }
}
