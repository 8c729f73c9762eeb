//! One HTML page, without scripts, that follows a function through each pass to its assembly.

use super::{named_listing, trace};
use crate::{Result, opt};
use html_escape::encode_text;
use similar::{Algorithm, DiffTag};
use terrace_ir::*;

/// Unchanged lines stay visible this near to a change.
const CONTEXT: usize = 4;

/// Compiles the module, which is left without its bodies, and shows what each step did to the function `id`.
pub fn follow(module: &mut Module, id: GlobalId, options: &opt::Options, level: opt::Level) -> Result<String> {
    module.with_body(id, |function| name_values(module, function))?;
    let (snapshots, assembly) = trace(module, id, options, level)?;
    let (mut index, mut sections, mut previous) = (String::new(), String::new(), String::new());
    let mut add = |number: usize, step: &str, summary: String, code: Option<String>| {
        let step = encode_text(step);
        let Some(code) = code else { return index += &format!("<p>{step}</p>\n") };
        index += &format!("<a href=\"#step{number}\">{step} <small>{summary}</small></a>\n");
        sections += &format!(
            "<section id=\"step{number}\"><h2>{step} <small>{summary}</small></h2><div class=\"code\">\n{code}</div></section>\n"
        );
    };
    let whole = |text: &str| (format!("{} lines", text.lines().count()), Some(lines("div", text.lines())));
    for (number, snapshot) in snapshots.iter().enumerate() {
        let text = named_listing(module, &snapshot.function).0;
        let (summary, code) = if number == 0 { whole(&text) } else { changes(&previous, &text) };
        add(number, &snapshot.step, summary, code);
        previous = text;
    }
    if let Some((summary, code)) = assembly.as_deref().map(whole) {
        add(snapshots.len(), "assembly", summary, code);
    }
    let name = module.shown_name(id);
    Ok(format!(
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>@{name}, pass by pass</title>\n<style>\n{}</style>\n<nav><h1>@{name}</h1>\n{index}</nav>\n<main>\n{sections}</main></html>\n",
        include_str!("page.css"),
        name = encode_text(&name),
    ))
}

/// Numbers shift whenever a value goes, which would mark every later line as changed. Names stay.
fn name_values(module: &Module, function: &mut Function) {
    let results = |block| function.insts(block).filter(|&inst| !function.ty(inst).is_void()).map(Value::from);
    let body = function.blocks().flat_map(|block| std::iter::once(block.into()).chain(results(block)));
    let unnamed: Vec<_> =
        function.args().map(Value::from).chain(body).filter(|value| !function.names.contains_key(value)).collect();
    for (number, value) in unnamed.into_iter().enumerate() {
        function.names.insert(value, module.intern(format!("_{number}").as_bytes()));
    }
}

fn lines<'a>(tag: &str, lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().map(|line| format!("<{tag}>{}</{tag}>\n", encode_text(line))).collect()
}

/// The line without the numbers of values, labels, attribute groups and metadata, which are given anew in each listing.
fn without_numbering(line: &str) -> String {
    let mut is_after_sigil = true;
    let is_kept = |each: &char| {
        let is_numbering = is_after_sigil && each.is_ascii_digit();
        is_after_sigil = is_numbering || "%!#".contains(*each);
        !is_numbering
    };
    line.chars().filter(is_kept).collect()
}

/// How many lines came and went, and unless none did, the new text with those marked.
fn changes(old: &str, new: &str) -> (String, Option<String>) {
    let [old, new] = [old, new].map(|text| text.lines().filter(|line| !line.is_empty()).collect::<Vec<_>>());
    let [old_keys, new_keys] =
        [&old, &new].map(|lines| lines.iter().map(|line| without_numbering(line)).collect::<Vec<_>>());
    let (mut code, mut added, mut removed) = (String::new(), 0, 0);
    for (tag, before, after) in
        similar::capture_diff_slices(Algorithm::Patience, &old_keys, &new_keys).iter().map(|op| op.as_tag_tuple())
    {
        let plain = |range: std::ops::Range<usize>| lines("div", new[range].iter().copied());
        if tag != DiffTag::Equal {
            (added, removed) = (added + after.len(), removed + before.len());
            code += &(lines("del", old[before].iter().copied()) + &lines("ins", new[after].iter().copied()));
        } else if after.len() > 3 * CONTEXT {
            let hidden = after.start + CONTEXT..after.end - CONTEXT;
            let folded = format!(
                "<details><summary>{} unchanged lines</summary>\n{}</details>\n",
                hidden.len(),
                plain(hidden.clone())
            );
            code += &[plain(after.start..hidden.start), folded, plain(hidden.end..after.end)].concat();
        } else {
            code += &plain(after);
        }
    }
    (format!("+{added} &minus;{removed}"), (added + removed > 0).then_some(code))
}
