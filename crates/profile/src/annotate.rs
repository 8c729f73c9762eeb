//! Writes a profile's counts into the functions that they belong to.

use crate::Heat;
use crate::indexed::{Profile, Record};
use crate::metadata::{Watched, set_entry_count, set_values};
use crate::sites::{Sites, is_own_hash};
use terrace_ir::*;
use terrace_support::{Diagnostic, IdVec, Result};

/// How many of a site's values are kept.
const MAX_VALUES: usize = 8;
/// How many functions a warning names.
const MAX_NAMED: usize = 3;

/// Why a function gets no counts.
#[derive(Clone, Copy, PartialEq)]
enum Mismatch {
    Stale,
    Foreign,
    Missing,
}

impl Mismatch {
    fn explain(self, functions: &str) -> String {
        match self {
            Self::Stale => format!("is out of date for {functions}: the code or the options have changed"),
            Self::Foreign => format!("is foreign for {functions}: it comes from another compiler's instrumentation"),
            Self::Missing => format!("has no record of {functions}"),
        }
    }
}

/// Annotates each function that is as it was when it was instrumented, and returns warnings about the others.
pub fn annotate(module: &mut Module, profile: &Profile) -> Result<Vec<Diagnostic>> {
    let (mut mismatches, mut peaks) = (Vec::new(), Vec::new());
    for id in module.defined_functions() {
        let records = profile.records(&crate::name_of(module, id))?;
        module.with_body(id, |function| {
            let Some(sites) = Sites::of(module, function) else { return };
            match choose(&records, &sites) {
                Ok(Some(record)) => peaks.push((id, apply(module, function, &sites, record))),
                Ok(None) => {}
                Err(mismatch) => mismatches.push((mismatch, id)),
            }
        })?;
    }
    if !peaks.is_empty() {
        crate::heat::set_summary(module, &profile.summary);
        mark_hot_and_cold(module, &peaks);
    }
    let warning = |kind: Mismatch| {
        let ids: Vec<_> = mismatches.iter().filter(|each| each.0 == kind).map(|each| each.1).collect();
        let mut names: Vec<_> = ids.iter().take(MAX_NAMED).map(|&id| format!("`{}`", module.shown_name(id))).collect();
        names.extend((ids.len() > MAX_NAMED).then(|| format!("and {} more", ids.len() - MAX_NAMED)));
        let problem = (!ids.is_empty()).then(|| kind.explain(&names.join(", ")))?;
        Some(Diagnostic::warning(format!("the profile {} {problem}; no counts are used there", profile.name())))
    };
    Ok([Mismatch::Stale, Mismatch::Foreign, Mismatch::Missing].into_iter().filter_map(warning).collect())
}

/// `None` if the linker chose another file's version of the function, so that this one's zeros say nothing.
fn choose<'a>(records: &'a [Record], sites: &Sites) -> Result<Option<&'a Record>, Mismatch> {
    let fits = |record: &&Record| {
        record.hash == sites.hash
            && record.counters.len() == sites.counters()
            && record.values.iter().zip(&sites.values).all(|(seen, watched)| seen.len() == watched.len())
    };
    let has_run = |record: &Record| record.counters.iter().any(|&count| count > 0);
    match records.iter().find(fits) {
        Some(record) => Ok((has_run(record) || !records.iter().any(has_run)).then_some(record)),
        None if records.is_empty() => Err(Mismatch::Missing),
        None if records.iter().any(|record| is_own_hash(record.hash)) => Err(Mismatch::Stale),
        None => Err(Mismatch::Foreign),
    }
}

/// Returns the count of the busiest block.
fn apply(module: &Module, function: &mut Function, sites: &Sites, record: &Record) -> u64 {
    let counts = sites.edge_counts(&record.counters);
    let mut runs: IdVec<Block, u64> = IdVec::filled(0, function.block_capacity() + 1);
    for (edge, &count) in sites.edges.iter().zip(&counts) {
        runs[Block(edge.to)] = runs[Block(edge.to)].saturating_add(count);
    }
    set_entry_count(module, function, counts[0]);
    let calls = function.all_insts().filter(|&inst| matches!(function.opcode(inst), Opcode::Call | Opcode::Invoke));
    for call in calls.collect::<Vec<_>>() {
        function.set_branch_weights(module, call, &[runs[function.block_of(call)].min(u32::MAX.into())]);
    }
    // For each target of the current block: its count, and how many of the terminator's ways lead there.
    let mut targets: IdVec<Block, (u64, u64)> = IdVec::filled((0, 0), runs.len());
    let edges: Vec<_> = sites.edges.iter().zip(counts).skip(1).collect();
    for edges in edges.chunk_by(|a, b| a.0.from == b.0.from).filter(|edges| edges.len() > 1) {
        let block = Block(edges[0].0.from);
        edges.iter().for_each(|&(edge, count)| targets[Block(edge.to)] = (count, 0));
        function.successors(block).for_each(|to| targets[to].1 += 1);
        let weights: Vec<_> = function.successors(block).map(|to| targets[to].0.div_ceil(targets[to].1)).collect();
        if weights.iter().any(|&weight| weight > 0) {
            function.set_branch_weights(module, function.terminator(block), &weights);
        }
    }
    for (&select, &held) in sites.selects.iter().zip(&record.counters[sites.counted.len()..]) {
        let total = runs[function.block_of(select)];
        if total > 0 {
            function.set_branch_weights(module, select, &[held, total.saturating_sub(held)]);
        }
    }
    for kind in [Watched::Callee, Watched::Size] {
        for (&(inst, _), seen) in sites.values[kind as usize].iter().zip(&record.values[kind as usize]) {
            let mut values = seen.clone();
            // The library forgets rare values when a site has too many.
            values.total = values.total.max(runs[function.block_of(inst)]);
            values.counts.truncate(MAX_VALUES);
            if !values.counts.is_empty() {
                set_values(module, function, inst, kind, &values);
            }
        }
    }
    runs.raw.into_iter().max().unwrap_or(0)
}

/// The attributes bring the hot functions together in the program, and keep those that never ran out of their way.
fn mark_hot_and_cold(module: &mut Module, peaks: &[(GlobalId, u64)]) {
    let Some(heat) = Heat::of(module) else { return };
    for &(id, peak) in peaks.iter().filter(|&&(_, peak)| peak == 0 || heat.is_hot(peak)) {
        let (list, mark) = (module.global(id).attrs, if peak == 0 { Attr::Cold } else { Attr::Hot });
        // What the source says stands.
        if ![Attr::Hot, Attr::Cold].iter().any(|&attr| module.attrs(list, AttrPlace::Function).has(attr)) {
            module.global_mut(id).attrs =
                module.edit_attrs(list, AttrPlace::Function, |attrs| attrs.push(Attribute::Flag(mark)));
        }
    }
}
