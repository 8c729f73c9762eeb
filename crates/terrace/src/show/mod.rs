//! Views of a module for people: tables, annotated IR, graphs, and a page that follows a function through the compiler.
//!
//! Each view is text, in which whatever came from the module is escaped.

mod graphs;
mod page;

pub use graphs::{call_graph, control_flow, dominator_tree, selection_graph};
pub use page::follow;

use crate::{Artifact, Result, formats, opt};
use std::sync::{Mutex, PoisonError};
use terrace_analysis::report::{Report, Subject};
use terrace_analysis::{Aliases, Flow, PointsTo, Solver};
use terrace_codegen::Low;
use terrace_ir::*;
use terrace_support::HashMap;

pub use terrace_analysis::report;

/// A table of how often each instruction and intrinsic occurs in `functions`, commonest first.
pub fn counts(module: &Module, functions: &[GlobalId]) -> Result<String> {
    let (mut counts, mut blocks) = (HashMap::<_, usize>::default(), 0);
    for &id in functions {
        module.glance_at_body(id, |function| {
            blocks += function.blocks().count();
            for op in function.all_insts().map(|inst| function.op(inst)) {
                *counts.entry((op.opcode, op.intrinsic())).or_default() += 1;
            }
        })?;
    }
    let total: usize = counts.values().sum();
    let name = |(opcode, intrinsic): (Opcode, Option<Intrinsic>)| {
        intrinsic.map_or(("", opcode.keyword()), |intrinsic| ("llvm.", intrinsic.keyword()))
    };
    let mut rows: Vec<_> = counts.into_iter().map(|(kind, count)| (name(kind), count)).collect();
    rows.sort_by_key(|&(name, count)| (std::cmp::Reverse(count), name));
    let row =
        |((prefix, name), count)| format!("{count:9} {:5.1}%  {prefix}{name}\n", 100.0 * count as f64 / total as f64);
    let rows: String = rows.into_iter().map(row).collect();
    Ok(format!("{rows}{total:9} instructions in {blocks} blocks of {} functions\n", functions.len()))
}

/// The function's text, with each of the analysis's findings in a comment under the line that it is about.
pub fn annotated(module: &Module, function: &Function, analysis: Report, points_to: Option<Solver>) -> String {
    let aliases = Aliases::with(points_to.map(|solver| PointsTo::new(module, function, solver)));
    let notes = analysis(Subject { module, function, flow: &Flow::new(function), aliases });
    let listing = formats::list_function(module, function);
    let mut notes: Vec<_> = notes.iter().map(|note| (listing.end_of(note.about), note)).collect();
    notes.sort_by_key(|note| note.0);
    let (mut text, mut copied) = (String::new(), 0);
    for (place, note) in notes {
        text += &listing.text[std::mem::replace(&mut copied, place)..place];
        text += &format!("    ; {}\n", note.text.trim_start());
    }
    text + &listing.text[copied..]
}

/// A function as it was after one step of the compiler.
struct Snapshot {
    step: String,
    function: Function,
}

/// Compiles `module`, with code for the function `id` alone. Returns the function after each step, and its assembly
/// if the target has any.
fn trace(
    module: &mut Module,
    id: GlobalId,
    options: &opt::Options,
    level: opt::Level,
) -> Result<(Vec<Snapshot>, Option<String>)> {
    // The function must not vanish into its callers, or lose its parameters.
    let global = module.global_mut(id);
    if global.linkage.is_discardable() {
        global.linkage = Linkage::External;
    }
    let snapshots = Mutex::new(Vec::new());
    let observe = |module: &Module, function: &Function, step: &str| {
        if function.id == id {
            let mut function = function.clone();
            function.compact(module);
            snapshots.lock().unwrap_or_else(PoisonError::into_inner).push(Snapshot { step: step.into(), function });
        }
        Ok(())
    };
    module.with_body(id, |function| observe(module, function, "input"))??;
    let options = opt::Options { after_pass: Some(&observe), ..*options };
    let backend = crate::targets::of(module)?;
    let artifact = if backend.has_assembly { Artifact::Assembly } else { Artifact::Object };
    let target = crate::target_options(&options, level, artifact, Default::default());
    let target = terrace_codegen::backend::Options { after_stage: Some(&observe), ..target };
    let compiler = backend.start(module, target)?;
    opt::optimize(module, &crate::for_own_target(module, &options), &|module, each, function| {
        if each == id { crate::compile_function(&*compiler, module, function) } else { Ok(()) }
    })?;
    let assembly = backend.has_assembly.then(|| compiler.finish(module)).transpose()?;
    // The earlier snapshots still name what has since been removed.
    (0..module.global_count() as u32).for_each(|id| module.global_mut(GlobalId(id)).removed = false);
    let code = assembly.map(|text| function_code(&String::from_utf8_lossy(&text)));
    Ok((snapshots.into_inner().unwrap_or_else(PoisonError::into_inner), code))
}

/// The only function of an ELF file's text, without its unwind directives. PTX stays whole.
fn function_code(assembly: &str) -> String {
    let lines = assembly.split_once(",@function\n").map_or(assembly, |parts| parts.1).split_inclusive('\n');
    lines.take_while(|line| !line.starts_with("\t.size\t")).filter(|line| !line.starts_with("\t.cfi")).collect()
}

/// The listing of a function in which the code generator's own operations have their names.
fn named_listing(module: &Module, function: &Function) -> (String, HashMap<Value, String>) {
    let listing = formats::list_function(module, function);
    let rename = |inst: Inst| {
        let (op, line) = (function.op(inst), listing.line_of(inst.into()));
        let name = Low::of(op).map(|low| match (low, crate::targets::of(module)) {
            (Low::Target, Ok(backend)) => (backend.operation_name)(op),
            _ => format!("{low:?}"),
        });
        name.map_or(line.into(), |name| line.replacen(&format!("low.{}.{}.", op.aux, op.extra), &format!("{name} "), 1))
    };
    let blocks = function.blocks().map(|block| (block.into(), listing.line_of(block.into()).into()));
    let lines: HashMap<Value, String> =
        function.all_insts().map(|inst| (inst.into(), rename(inst))).chain(blocks).collect();
    let body =
        function.blocks().flat_map(|block| [block.into()].into_iter().chain(function.insts(block).map(Value::from)));
    let body: String = body.map(|value| lines[&value].as_str()).collect();
    (format!("{}\n{body}}}\n", listing.text.lines().next().unwrap_or_default()), lines)
}
