//! The sanitizers: code that checks a program as it runs, with the run-time libraries of LLVM's compiler-rt.
//!
//! They work on optimized code. [`Sanitizer::mark`] comes before the optimizer, which then holds back what would
//! confuse the checks; [`Instrumenter::new`] changes the module after it, and the rest is one function at a time.

mod accesses;
mod address;
mod branches;
mod dataflow;
mod memory;
mod runtime;
mod shadow;

pub use dataflow::AbiList;

use terrace_ir::*;
use terrace_support::{Diagnostic, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sanitizer {
    Address,
    Memory,
    DataFlow,
}

/// When a function's variables move to a frame that stays poisoned after it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UseAfterReturn {
    Never,
    /// Unless `ASAN_OPTIONS` turns that off.
    Runtime,
    Always,
}

/// The defaults are clang's.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What runs after the pipeline. The other settings also hold for a sanitizer that the pipeline names as a pass.
    pub sanitizer: Option<Sanitizer>,
    /// Whether all functions are checked in a module where none asks for it.
    pub checks_unmarked: bool,
    /// Whether the program may go on after a report.
    pub recovers: bool,
    pub use_after_scope: bool,
    pub use_after_return: UseAfterReturn,
    /// 1 records where uninitialized memory came from, and 2 also each store on its way.
    pub track_origins: u8,
    /// Whether `noundef` arguments and results are checked where they are passed.
    pub checks_arguments: bool,
    pub abi_list: AbiList,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            sanitizer: None,
            checks_unmarked: false,
            recovers: false,
            use_after_scope: true,
            use_after_return: UseAfterReturn::Runtime,
            track_origins: 0,
            checks_arguments: true,
            abi_list: AbiList::default(),
        }
    }
}

impl Sanitizer {
    pub const ALL: [Self; 3] = [Self::Address, Self::Memory, Self::DataFlow];

    /// As in `-fsanitize=`.
    pub fn name(self) -> &'static str {
        ["address", "memory", "dataflow"][self as usize]
    }

    pub fn pass_name(self) -> &'static str {
        ["asan", "msan", "dfsan"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|each| each.name() == name)
    }

    /// The module flag which says that the checks are there.
    fn flag(self) -> String {
        format!("nosanitize_{}", self.name())
    }

    /// Has each function ask for the checks, unless some do already.
    pub fn mark(self, module: &mut Module) {
        let Some(&attr) = [Attr::SanitizeAddress, Attr::SanitizeMemory].get(self as usize) else { return };
        let functions = module.defined_functions();
        if functions.iter().all(|&id| !module.attrs(module.global(id).attrs, AttrPlace::Function).has(attr)) {
            functions.into_iter().for_each(|id| edit_attrs(module, id, |attrs| attrs.push(Attribute::Flag(attr))));
        }
    }
}

fn edit_attrs(module: &mut Module, id: GlobalId, edit: impl FnOnce(&mut Vec<Attribute>)) {
    module.global_mut(id).attrs = module.edit_attrs(module.global(id).attrs, AttrPlace::Function, edit);
}

/// What is no longer true of a function that reads and writes shadow memory, and may stop the program.
fn drop_promises(attrs: &mut Vec<Attribute>) {
    attrs.retain(|attr| !matches!(attr.kind(), Some(Attr::Memory | Attr::Speculatable)));
}

enum Tool<'a> {
    Address(address::Tool<'a>),
    Memory(memory::Tool<'a>),
    DataFlow(dataflow::Tool),
}

pub struct Instrumenter<'a>(Tool<'a>);

impl<'a> Instrumenter<'a> {
    /// Adds what the module as a whole needs. `None` if it has this sanitizer's checks already.
    pub fn new(module: &mut Module, sanitizer: Sanitizer, settings: &'a Settings) -> Result<Option<Self>> {
        let triple = String::from_utf8_lossy(module.str(module.triple));
        let is_supported = triple.starts_with("x86_64-") && triple.contains("linux") && !triple.ends_with("x32");
        if !triple.is_empty() && !is_supported {
            let name = sanitizer.name();
            return Err(Diagnostic::unsupported(format!("the {name} sanitizer for `{triple}`; it needs x86-64 Linux")));
        }
        match Sanitizer::ALL.into_iter().find(|each| module.module_flag(&each.flag()).is_some()) {
            Some(done) if done == sanitizer => return Ok(None),
            Some(done) => {
                let (one, other) = (done.name(), sanitizer.name());
                return Err(Diagnostic::invalid(format!("the {one} and {other} sanitizers cannot work together")));
            }
            None => runtime::add_module_flag(module, &sanitizer.flag()),
        }
        for id in module.globals() {
            let name = module.global_name(id);
            if module.global(id).as_function().is_some() && !name.starts_with(b"llvm.") {
                // The run-time library checks these, and the code generator would turn short ones into plain loads.
                let is_intercepted = matches!(name, b"memcmp" | b"bcmp");
                edit_attrs(module, id, |attrs| {
                    drop_promises(attrs);
                    attrs.extend(is_intercepted.then_some(Attribute::Flag(Attr::NoBuiltin)));
                });
            }
        }
        Ok(Some(Self(match sanitizer {
            Sanitizer::Address => Tool::Address(address::Tool::new(module, settings)),
            Sanitizer::Memory => Tool::Memory(memory::Tool::new(module, settings)),
            Sanitizer::DataFlow => Tool::DataFlow(dataflow::Tool::new(module, &settings.abi_list)?),
        })))
    }

    /// The function is left for the caller to compact.
    pub fn instrument(&self, module: &Module, function: &mut Function) {
        let attrs = function.attrs(module, AttrPlace::Function);
        if attrs.has(Attr::Naked) || attrs.has(Attr::DisableSanitizerInstrumentation) {
            return;
        }
        let order = function.reverse_postorder();
        function.delete_blocks_outside(&order);
        tidy(module, function);
        let b = Builder::at(module, function, Position::End(Function::ENTRY));
        match &self.0 {
            Tool::Address(tool) => tool.instrument(b),
            Tool::Memory(tool) => tool.instrument(b),
            Tool::DataFlow(tool) => tool.instrument(b),
        }
    }
}

/// Brings the fixed stack slots to the very start, where no split can reach them, and corrects the calls' attributes.
fn tidy(module: &Module, function: &mut Function) {
    let slots: Vec<Inst> =
        function.insts(Function::ENTRY).filter(|&inst| terrace_analysis::is_static_alloca(function, inst)).collect();
    if !function.insts(Function::ENTRY).take(slots.len()).eq(slots.iter().copied()) {
        let start = Position::Before(first_after_slots(function));
        slots.into_iter().for_each(|slot| function.move_to(slot, start));
    }
    let promises = |&inst: &Inst| {
        function.opcode(inst).has_callee()
            && module.attrs(function.call_attrs(module, inst), AttrPlace::Function).has(Attr::Memory)
    };
    for call in function.all_insts().filter(promises).collect::<Vec<_>>() {
        function.edit_call_attrs(module, call, drop_promises);
    }
}

fn first_after_slots(function: &Function) -> Inst {
    let first = function.insts(Function::ENTRY).find(|&inst| !terrace_analysis::is_static_alloca(function, inst));
    first.expect("a terminator")
}

/// Goes to where a function's own work starts. What is added there belongs to no line.
fn move_to_prologue(b: &mut Builder) {
    (b.position, b.loc) = (Position::Before(first_after_slots(b.function)), Loc::NONE);
}

/// Whether the front end added the instruction as a check of its own.
fn is_exempt(b: &Builder, inst: Inst) -> bool {
    b.function.attachment(b.module, inst, MdKind::NOSANITIZE).is_some()
}

/// The call that must come just before `exit`, if there is one.
fn tail_call_before(function: &Function, exit: Inst) -> Option<Inst> {
    function.previous_inst(exit).filter(|&call| is_must_tail(function, call))
}

fn is_must_tail(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::Call && function.op(inst).tail_kind() == TailKind::MustTail
}
