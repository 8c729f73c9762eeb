//! The stages that each function goes through.

use super::places::{Places, describe_place};
use super::{Frame, Job, Tables};
use crate::backend::{self, Options};
use crate::debug::Variables;
use crate::legalize::{self, Lowering};
use crate::module::{ExceptionTable, FunctionEmitter, FunctionPiece, ModuleEmitter, ModuleFacts};
use crate::select::{Selection, Setup};
use crate::{prepare, refusals};
use std::collections::hash_map::Entry;
use std::ops::Deref;
use std::sync::{Mutex, PoisonError};
use terrace_ir::{Attr, AttrListId, AttrPlace, AttrSet, Function, GlobalId, Module, Value};
use terrace_machine::{MachineFunction, Place, Reg, RegSet, Rules, Tracker};
use terrace_mc::{self as mc, Assembler, Context, Piece, Section, SectionFlags, Stream};
use terrace_support::{Diagnostic, HashMap, Result};

/// An instruction set, as it is set up for one module.
pub trait Architecture: Sync + Sized {
    /// The extensions that a function may use.
    type Features: Copy + Send;
    /// The shared tables, with whatever else the allocator's questions need.
    type Tables: Rules + Deref<Target = Tables>;
    type Frame: Frame;

    const MACHINE: &'static mc::Machine;
    /// Where the stack protector's guard is, in the words of the module flag `stack-protector-guard`.
    const GUARD_PLACE: &'static str;
    /// For speed, and for size.
    const FUNCTION_ALIGNMENT: [u64; 2];
    const GENERATES_DIRECTLY: bool = false;

    fn new(module: &Module) -> Result<Self>;

    fn assemble_module(context: &Context, text: &[u8]) -> mc::Result<(Piece, Assembler)>;

    fn features(module: &Module, attrs: &AttrSet) -> Result<Self::Features>;

    /// The features, as far as the function's body has a say in them.
    fn features_for_body(features: Self::Features, _: &Module, _: &Function) -> Result<Self::Features> {
        Ok(features)
    }

    /// Unoptimized code straight from IR in which only switches are legal, if the target has a way for this function.
    fn generate_directly(
        &self,
        _: ModuleEmitter,
        _module_assembler: &terrace_mc::Assembler,
        _: &Function,
        _: Self::Features,
        _: &mut FunctionEmitter,
    ) -> Option<(ExceptionTable, Variables)> {
        None
    }

    /// Finds the idioms that legalizing would hide.
    fn combine(features: Self::Features, module: &Module, function: &mut Function);

    fn lowering(features: Self::Features) -> impl Lowering;

    /// The address of the stack protector's guard.
    fn stack_guard(module: &Module) -> Value;

    /// Runs [`select_all`](crate::select::select_all) with the target's patterns.
    fn select<'a>(
        &self,
        features: Self::Features,
        selection: Selection<'a>,
        stream: &mut Stream,
    ) -> Result<Selection<'a>>;

    /// The last changes before registers are allocated.
    fn finish_selection(
        features: Self::Features,
        machine: &mut MachineFunction,
        tables: Tables,
        optimize: bool,
    ) -> Self::Tables;

    fn frame(machine: &MachineFunction, tables: &Self::Tables, used: RegSet) -> Result<Self::Frame>;

    /// A register's DWARF number, and whether it is a general one.
    fn dwarf_register(reg: Reg) -> Option<(u8, bool)>;

    fn emit(&self, job: Job, tables: &Self::Tables, frame: &Self::Frame, out: &mut FunctionEmitter) -> Result<()>;

    /// The type of the GNU property that says which protections the code is ready for, and its bits.
    fn property(&self) -> (u32, u32);
}

struct Compiler<'a, A: Architecture> {
    architecture: A,
    options: Options<'a>,
    context: Context,
    facts: ModuleFacts,
    /// The module's own assembly, and what it has defined for the inline assembly in functions.
    module_assembly: (Piece, Assembler),
    /// By attribute list, since functions share a few lists and the feature strings are long.
    features: Mutex<HashMap<AttrListId, A::Features>>,
    pieces: Mutex<HashMap<GlobalId, FunctionPiece>>,
}

/// The value of [`Backend::compiler`](backend::Backend::compiler).
pub fn compiler<'a, A: Architecture + 'static>(
    module: &mut Module,
    options: Options<'a>,
) -> Result<Box<dyn backend::Compiler + 'a>> {
    refusals::check_module(module, A::GUARD_PLACE)?;
    let context = Context::new(A::MACHINE, options.format);
    let module_assembly = A::assemble_module(&context, &module.inline_asm)
        .map_err(|error| Diagnostic::from(error).context("in module assembly"))?;
    Ok(Box::new(Compiler {
        architecture: A::new(module)?,
        options,
        context,
        facts: ModuleFacts::new(module, options.sections),
        module_assembly,
        features: Mutex::default(),
        pieces: Mutex::default(),
    }))
}

impl<A: Architecture> Compiler<'_, A> {
    fn generate(&self, module: &Module, function: &mut Function) -> Result<FunctionPiece> {
        let (timer, attrs) = (self.options.timer, function.attrs(module, AttrPlace::Function));
        let optimize = self.options.optimize && !attrs.has(Attr::OptNone);
        let list = module.global(function.id).attrs;
        let features = match self.features.lock().unwrap_or_else(PoisonError::into_inner).entry(list) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => {
                refusals::check_function(module, attrs)?;
                *unknown.insert(A::features(module, attrs)?)
            }
        };
        let features = A::features_for_body(features, module, function)?;
        let (lowering, for_size) = (A::lowering(features), attrs.has(Attr::OptSize) || attrs.has(Attr::MinSize));

        let emitter = ModuleEmitter::new(module, &self.context, &self.facts);
        let alignment = A::FUNCTION_ALIGNMENT[usize::from(for_size)];
        if !optimize && A::GENERATES_DIRECTLY && self.options.after_stage.is_none() {
            let piece = timer.time("generate directly", || {
                legalize::expand_switches(module, function, &lowering);
                let mut out = emitter.open_function(function, alignment)?;
                let outcome =
                    self.architecture.generate_directly(emitter, &self.module_assembly.1, function, features, &mut out);
                outcome.map(|(exceptions, variables)| out.close(&exceptions, &variables)).transpose()
            })?;
            if let Some(piece) = piece {
                return Ok(piece);
            }
        }
        timer.time("prepare", || {
            if optimize {
                A::combine(features, module, function);
                prepare::optimize_shape(module, function, lowering.widest_copy().min(16));
            }
            prepare::join_indirect_branches(module, function);
        });
        self.options.observe(module, function, "prepare")?;
        let signature = timer.time("legalize", || legalize::legalize(module, function, &lowering))?;
        self.options.observe(module, function, "legalize")?;
        let canary = prepare::protect_stack(module, function, || A::stack_guard(module));

        let mut out = emitter.open_function(function, alignment)?;
        let (mut machine, tables, mut variables) = timer.time("select", || {
            let selection = Selection::new(function, Setup { emitter, signature, optimize, canary });
            let mut selection = self.architecture.select(features, selection, &mut out.stream)?;
            let anchors = std::mem::take(&mut selection.anchors);
            let variables = out.read_variables(function, &anchors, &mut Places(&mut selection));
            let Selection { mut machine, tables, error, .. } = selection;
            machine.is_for_one_pass =
                !optimize && tables.asm_calls.is_empty() && !machine.regs.raw.iter().any(|reg| reg.memory_only);
            let tables = A::finish_selection(features, &mut machine, tables, optimize);
            error.map_or(Ok((machine, tables, variables)), Err)
        })?;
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
        let (frame, callee_saved) = (A::frame(&machine, &tables, code.used)?, tables.callee_saved());
        let needs_frame = |place: Place| tables.needs_frame(place, callee_saved);
        let framed = (optimize && frame.can_be_built_late()).then_some(needs_frame);
        timer.time("lay-out", || terrace_machine::lay_out(&machine, &mut code, framed, optimize));
        let follow =
            |tracker: Tracker| timer.time("follow-variables", || tracker.follow(&machine, &code, callee_saved));
        variables.settle(tracker.map(follow).unwrap_or_default(), |place| describe_place::<A>(place, &tables, &frame));
        timer.time("emit", || {
            let job = Job {
                function,
                machine: &machine,
                tables: &tables,
                code: &code,
                module: emitter,
                module_assembler: &self.module_assembly.1,
                optimize,
                for_size,
                marks_moments: !variables.bindings.is_empty(),
            };
            self.architecture.emit(job, &tables, &frame, &mut out)?;
            out.close(&tables.exceptions, &variables)
        })
    }
}

impl<A: Architecture> backend::Compiler for Compiler<'_, A> {
    fn compile_function(&self, module: &Module, mut function: Function) -> Result<()> {
        let piece = self.generate(module, &mut function)?;
        self.pieces.lock().unwrap_or_else(PoisonError::into_inner).insert(function.id, piece);
        Ok(())
    }

    fn finish(self: Box<Self>, module: &Module) -> Result<Vec<u8>> {
        let Self { architecture, options, context, facts, module_assembly, pieces, .. } = *self;
        let mut pieces = pieces.into_inner().unwrap_or_else(PoisonError::into_inner);
        let note = property_note(&context, architecture.property())?;
        let globals = module.globals();
        let functions = globals.iter().filter_map(|id| pieces.remove(id)).collect();
        let emitter = ModuleEmitter::new(module, &context, &facts);
        options.timer.time("write", || emitter.finish([module_assembly.0].into_iter().chain(note), functions, &globals))
    }
}

/// The loader switches a protection on only if every object of the program has a note that says it is ready.
fn property_note(context: &Context, (property, bits): (u32, u32)) -> Result<Option<Piece>> {
    const NT_GNU_PROPERTY_TYPE_0: u64 = 5;
    if bits == 0 {
        return Ok(None);
    }
    let mut stream = context.stream();
    stream.switch_section(
        context.section(Section { flags: SectionFlags::ALLOC, ..Section::named(b".note.gnu.property") }),
    );
    stream.align(8);
    // The sizes of the name and of the property, which is padded to 8 bytes.
    [4, 16, NT_GNU_PROPERTY_TYPE_0].into_iter().for_each(|word| stream.integer(word, 4));
    stream.bytes(b"GNU\0");
    [property, 4, bits, 0].into_iter().for_each(|word| stream.integer(word.into(), 4));
    Ok(Some(stream.finish()?))
}
