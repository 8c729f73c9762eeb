//! What is known of the module as a whole, and which part of that each function may see.

mod arguments;
mod attributes;
mod library;
mod reach;
mod schedule;
mod summary;

pub use arguments::Signatures;
pub use attributes::use_callee_facts;
pub use library::{describe_library_functions, disables_builtins, may_be_library_fill};
pub use reach::{Reach, drop_external_copies, remove_dead_globals, remove_unreferenced};
pub use schedule::Schedule;
pub use summary::{Summary, is_proper_call};

use crate::edit::for_each_inst;
use crate::inline::Profile;
use crate::pipeline::Settled;
use attributes::Inferred;
use std::sync::OnceLock;
use summary::Uses;
use terrace_ir::*;
use terrace_support::{BitSet, HashMap, HashSet, IdVec};

/// The decisions of stage 2, and each function as stage 3 leaves it.
pub struct Program {
    pub finished: IdVec<GlobalId, OnceLock<Box<Finished>>>,
    /// Local functions that are called once and not otherwise named, so that inlining moves their code.
    called_once: BitSet<GlobalId>,
    /// The globals that anything in the module names.
    named: BitSet<GlobalId>,
    /// For a local function, the constant that every call passes for each parameter, or `NONE`.
    constant_arguments: HashMap<GlobalId, Operands>,
    new_constants: BitSet<GlobalId>,
}

pub struct Finished {
    pub function: Function,
    pub settled: Settled,
    pub summary: Summary,
    pub profile: Profile,
    pub inferred: Inferred,
    /// Those of the functions that it names, directly or through tables, that were finished before it.
    earlier: Vec<GlobalId>,
}

impl Finished {
    pub fn new(module: &Module, function: Function, settled: Settled, callees: Callees<'_>, infers: bool) -> Self {
        let summary = Summary::of(module, &function);
        let mut earlier = Vec::new();
        if let Visible::Only(visible) = &callees.visible {
            schedule::for_each_named_function(module, &summary, |id| earlier.extend(visible.get(&id)));
        }
        let inferred = if infers { Inferred::of(module, &function) } else { Inferred::default() };
        Self { profile: Profile::of(module, &function, callees.nesting), function, settled, summary, inferred, earlier }
    }
}

impl Program {
    pub fn decide(
        module: &mut Module,
        summaries: &IdVec<GlobalId, Option<Summary>>,
        propagates_constants: bool,
    ) -> Self {
        let mut program = Self {
            finished: summaries.ids().map(|_| OnceLock::new()).collect(),
            called_once: BitSet::default(),
            named: BitSet::default(),
            constant_arguments: HashMap::default(),
            new_constants: BitSet::default(),
        };
        let totals = summary::totals(summaries);
        for (id, &(uses, calls)) in totals.iter().filter(|(_, (uses, _))| !uses.is_empty()) {
            program.named.insert(id);
            let global = module.global_mut(id);
            match &mut global.kind {
                _ if !global.linkage.is_local() => {}
                GlobalKind::Function(_) if uses == Uses::CALLED && calls == 1 => _ = program.called_once.insert(id),
                GlobalKind::Variable(variable @ Variable { constant: false, externally_initialized: false, .. })
                    if propagates_constants
                        && uses == Uses::READ
                        && global.section.is_none()
                        && global.thread_local.is_none() =>
                {
                    variable.constant = true;
                    program.new_constants.insert(id);
                }
                _ => {}
            }
        }
        let passed = summaries.raw.iter().flatten().flat_map(|summary| &summary.arguments);
        for (callee, arguments) in
            passed.filter(|(callee, _)| propagates_constants && totals[*callee].0 == Uses::CALLED)
        {
            summary::meet_arguments(
                program.constant_arguments.entry(*callee).or_insert_with(|| arguments.clone()),
                arguments,
            );
        }
        program.constant_arguments.retain(|&id, arguments| {
            let attrs = module.global(id).attrs;
            for (index, argument) in arguments.iter_mut().enumerate() {
                if !argument.is_constant() || arguments::is_special(module.attrs(attrs, AttrPlace::Param(index))) {
                    *argument = Value::NONE;
                }
            }
            arguments.iter().any(|argument| argument.is_constant())
        });
        program
    }

    /// Returns whether any parameter was replaced.
    pub fn bind_constant_arguments(&self, function: &mut Function) -> bool {
        let Some(arguments) = self.constant_arguments.get(&function.id) else { return false };
        let bound = |value: Value| value.as_inst().and_then(|inst| arguments.get(inst.0 as usize)?.some());
        for_each_inst(function, |function, inst| {
            function.map_operands(inst, |operand| bound(operand).unwrap_or(operand))
        });
        true
    }

    pub fn reads_new_constant(&self, summary: Option<&Summary>) -> bool {
        summary.is_some_and(|summary| {
            summary.references.iter().any(|reference| self.new_constants.contains(reference.target))
        })
    }

    pub fn into_finished(self) -> impl Iterator<Item = (GlobalId, Finished)> {
        self.finished.raw.into_iter().filter_map(OnceLock::into_inner).map(|finished| (finished.function.id, *finished))
    }
}

#[derive(Default)]
enum Visible {
    #[default]
    All,
    Only(HashSet<GlobalId>),
}

/// The finished functions that one function may look into: those that the schedule puts before it, never one that
/// merely happens to be done. That keeps the output the same on any number of threads.
#[derive(Default)]
pub struct Callees<'a> {
    program: Option<&'a Program>,
    visible: Visible,
    /// The longest chain of bodies inlined one into the next that ends in this function.
    pub nesting: u32,
    /// Calls below this id have been weighed by the inliner, unless they are in `now_direct`.
    pub weighed: u32,
    pub now_direct: Vec<Inst>,
}

impl<'a> Callees<'a> {
    pub fn new(program: &'a Program, earlier: &[GlobalId]) -> Self {
        Self { visible: Visible::Only(earlier.iter().copied().collect()), ..Self::all(program) }
    }

    /// For use once stage 3 is over.
    pub fn all(program: &'a Program) -> Self {
        Self { program: Some(program), ..Self::default() }
    }

    /// The function that `call` calls directly and by its own type.
    pub fn of_call(&self, module: &Module, function: &Function, call: Inst) -> Option<&'a Finished> {
        let id = function.direct_callee(call)?;
        if matches!(&self.visible, Visible::Only(visible) if !visible.contains(&id)) {
            return None;
        }
        self.program?
            .finished
            .get(id)?
            .get()
            .map(Box::as_ref)
            .filter(|_| summary::is_proper_call(module, function, call, id))
    }

    /// Whether anything in the module could call this function, and so gain from knowing it.
    pub fn is_named(&self, id: GlobalId) -> bool {
        self.program.is_some_and(|program| program.named.contains(id))
    }

    pub fn is_called_once(&self, id: GlobalId) -> bool {
        self.program.is_some_and(|program| program.called_once.contains(id))
    }

    /// What came before an inlined callee came before its caller too.
    pub fn absorb(&mut self, callee: &Finished) {
        self.nesting = self.nesting.max(callee.profile.nesting + 1);
        if let Visible::Only(visible) = &mut self.visible {
            visible.extend(&callee.earlier);
        }
    }
}
