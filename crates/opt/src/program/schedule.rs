//! The order of stage 3: each function waits for those that it names, except where that would close a cycle.

use super::{Program, Summary};
use std::sync::atomic::{AtomicU32, Ordering};
use terrace_ir::{GlobalId, Module, Value};
use terrace_support::IdVec;
use terrace_support::graph::{Cfg, Components, Lists};

/// How much of a constant table is searched for functions whose calls may become direct.
const MAX_TABLE_PARTS: usize = 96;

pub struct Schedule {
    functions: Vec<GlobalId>,
    earlier: Lists<GlobalId>,
    later: Lists<GlobalId>,
    unfinished: IdVec<GlobalId, AtomicU32>,
}

/// Visits the functions that a summary names, itself or through a constant table such as a vtable.
pub fn for_each_named_function(module: &Module, summary: &Summary, visit: impl FnMut(GlobalId)) {
    for_each_function_behind(module, summary.references.iter().map(|reference| reference.target), visit);
}

fn for_each_function_behind(module: &Module, globals: impl Iterator<Item = GlobalId>, mut visit: impl FnMut(GlobalId)) {
    let mut parts: Vec<Value> = Vec::new();
    for global in globals {
        let Some(variable) = module.global(global).as_variable() else {
            visit(global);
            continue;
        };
        parts.clear();
        parts.extend(variable.initializer.filter(|_| variable.constant));
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            next += 1;
            parts.extend(module.constant_operands(part).take(MAX_TABLE_PARTS - parts.len()));
            part.as_global().into_iter().filter(|&id| module.global(id).as_function().is_some()).for_each(&mut visit);
        }
    }
}

impl Schedule {
    pub fn new(module: &Module, program: &Program, summaries: &IdVec<GlobalId, Option<Summary>>) -> Self {
        let has_body =
            |id: GlobalId| summaries.get(id).is_some_and(Option::is_some) && module.global(id).as_function().is_some();
        let functions: Vec<_> = summaries.ids().filter(|&id| has_body(id)).collect();
        // Node 0 of the call graph is a root above all functions, so function `i` is node `i + 1`.
        let (mut names, mut calls) = (Lists::<GlobalId>::default(), Lists::<u32>::default());
        let (exported, local): (Vec<GlobalId>, Vec<GlobalId>) =
            functions.iter().partition(|&&id| !module.global(id).linkage.is_discardable());
        calls.push(local.iter().chain(&exported).map(|id| id.0 + 1));
        let mut named = Vec::new();
        for (id, summary) in summaries.iter() {
            let summary = summary.as_ref().filter(|_| has_body(id));
            summary.into_iter().for_each(|summary| for_each_named_function(module, summary, |other| named.push(other)));
            // A function also names the callback or vtable that all its callers pass.
            let bound = program
                .constant_arguments
                .get(&id)
                .into_iter()
                .flatten()
                .filter_map(|argument| argument.some()?.as_global());
            for_each_function_behind(module, bound, |other| named.push(other));
            named.sort_unstable();
            named.dedup();
            names.push(named.drain(..).filter(|&other| has_body(other)));
            let called =
                summary.into_iter().flat_map(|summary| &summary.references).filter(|reference| reference.calls > 0);
            calls.push(called.filter(|reference| has_body(reference.target)).map(|reference| reference.target.0 + 1));
        }
        // Within a cycle of names, callees still come before their callers where they can.
        let (components, call_order) = (Components::new(&names), Cfg::new(&calls));
        let rank = |id: GlobalId| (components.component_of(id), std::cmp::Reverse(call_order.position(id.0 + 1)));
        let (mut earlier, mut waits) = (Lists::default(), Vec::new());
        for id in summaries.ids() {
            earlier.push(names.of(id.0 as usize).iter().copied().filter(|&other| rank(other) < rank(id)));
            waits.extend(earlier.of(id.0 as usize).iter().map(|other| (other.0, id)));
        }
        let unfinished = earlier.iter().map(|list| AtomicU32::new(list.len() as u32)).collect();
        Self { functions, later: Lists::group(summaries.len(), &waits), earlier, unfinished }
    }

    /// The functions that wait for none.
    pub fn first(&self) -> Vec<GlobalId> {
        self.functions.iter().copied().filter(|&id| self.earlier(id).is_empty()).collect()
    }

    pub fn earlier(&self, id: GlobalId) -> &[GlobalId] {
        self.earlier.of(id.0 as usize)
    }

    /// Adds to `ready` the functions that waited only for `id`.
    pub fn release(&self, id: GlobalId, ready: &mut Vec<GlobalId>) {
        let waiting = self.later.of(id.0 as usize).iter();
        ready.extend(waiting.filter(|&&other| self.unfinished[other].fetch_sub(1, Ordering::AcqRel) == 1));
    }
}
