//! `terrace show`.

use super::arguments::{Job, View};
use terrace::ir::{Function, GlobalId, Module};
use terrace::show::{self, report};
use terrace::{Diagnostic, Result, opt};

/// How many functions a message lists.
const LISTED: usize = 10;

pub fn render(module: &mut Module, options: &opt::Options, job: &Job, view: View) -> Result<String> {
    if !view.compiles() && job.asks_for_passes() {
        terrace::optimize(module, options)?;
    }
    let functions = chosen(module, job)?;
    let each = |module: &Module, render: &dyn Fn(&Module, &Function) -> String| {
        functions.iter().try_fold(String::new(), |text, &id| {
            let gap = if text.is_empty() { "" } else { "\n" };
            module.glance_at_body(id, |function| text + gap + &render(module, function))
        })
    };
    let annotated = |module: &Module, analysis| {
        each(module, &|module, function| show::annotated(module, function, analysis, job.points_to))
    };
    match view {
        View::Counts => show::counts(module, &functions),
        View::KnownBits => annotated(module, report::facts),
        View::Loops => annotated(module, report::loops),
        View::BlockFreq => annotated(module, report::frequencies),
        View::Memoryssa => annotated(module, report::memory),
        View::Aliases => annotated(module, report::aliases),
        View::Uniformity => annotated(module, report::uniformity),
        View::Dominance => annotated(module, report::dominance),
        View::Cfg => each(module, &show::control_flow),
        View::Dominators => each(module, &show::dominator_tree),
        View::Calls => show::call_graph(module, &functions),
        View::Dag | View::LegalDag => {
            show::selection_graph(module, only(module, &functions)?, options, job.level(), view == View::LegalDag)
        }
        View::Passes => show::follow(module, only(module, &functions)?, options, job.level()),
    }
}

fn chosen(module: &Module, job: &Job) -> Result<Vec<GlobalId>> {
    let all = module.defined_functions();
    let Some(name) = &job.function else { return Ok(all) };
    let find = |name: &str| module.find_global(name.as_bytes()).filter(|id| all.contains(id));
    let found = find(name).or_else(|| find(name.strip_prefix('@')?));
    found
        .map(|id| vec![id])
        .ok_or_else(|| Diagnostic::invalid(format!("there is no function `{name}`; {}", listed(module, &all))))
}

/// The only function, or else `main`.
fn only(module: &Module, functions: &[GlobalId]) -> Result<GlobalId> {
    let found = functions.iter().find(|&&id| functions.len() == 1 || module.global_name(id) == b"main");
    found
        .copied()
        .ok_or_else(|| Diagnostic::invalid(format!("choose a function with --function; {}", listed(module, functions))))
}

fn listed(module: &Module, functions: &[GlobalId]) -> String {
    let names: Vec<_> = functions.iter().take(LISTED).map(|&id| format!("`{}`", module.shown_name(id))).collect();
    match functions.len() {
        0 => "the module defines none".into(),
        1..=LISTED => format!("the module defines {}", names.join(", ")),
        count => format!("the module defines {} and {} more", names.join(", "), count - LISTED),
    }
}
