//! Graphs in Graphviz's language.

use super::{named_listing, trace};
use crate::{Diagnostic, Result, formats, opt};
use std::collections::BTreeMap;
use terrace_ir::*;

/// Graphviz refuses a quoted string of more than 16 kB, but joins any number of them.
const PIECE: usize = 2000;

/// A quoted label that shows `text` as it is, with each line flush left.
fn label(text: &str) -> String {
    let escape = |each: &char| match each {
        '"' | '\\' => format!("\\{each}"),
        // Graphviz decodes HTML's entities even in plain labels.
        '&' => "&amp;".into(),
        '\n' => "\\l".into(),
        _ => each.to_string(),
    };
    let characters: Vec<_> = text.chars().collect();
    let pieces: Vec<String> = characters.chunks(PIECE).map(|piece| piece.iter().map(escape).collect()).collect();
    format!("\"{}\"", pieces.join("\" + \""))
}

fn graph(title: &str, statements: &str) -> String {
    let style = "labelloc=t; fontname=monospace; node [shape=box, fontname=monospace]; edge [fontname=monospace];";
    format!("digraph {{\n  label={}; {style}\n{statements}}}\n", label(title))
}

fn name_of(module: &Module, id: GlobalId) -> String {
    formats::print_value(module, id.into()).split_once('@').map_or(String::new(), |(_, name)| format!("@{name}"))
}

fn block_name(line: &str) -> &str {
    line.trim().strip_suffix(':').unwrap_or("entry")
}

/// Each block with its instructions. The edges of a branch or a switch say when they are taken.
pub fn control_flow(module: &Module, function: &Function) -> String {
    let (lines, mut statements) = (named_listing(module, function).1, String::new());
    for block in function.blocks() {
        let body: String = function.insts(block).map(|inst| lines[&inst.into()].as_str()).collect();
        statements +=
            &format!("  b{} [label={}];\n", block.0, label(&format!("{}:\n{body}", block_name(&lines[&block.into()]))));
        let terminator = function.terminator(block);
        for (index, target) in function.successors(block).enumerate() {
            let when = match (function.opcode(terminator), index) {
                (Opcode::CondBr, _) => ["true", "false"][index].into(),
                (Opcode::Invoke, 1) => "unwind".into(),
                (Opcode::Switch, 0) => "default".into(),
                (Opcode::Switch, _) => formats::print_value(module, function.operand(terminator, 2 * index)),
                _ => String::new(),
            };
            statements += &format!("  b{} -> b{} [label={}];\n", block.0, target.0, label(&when));
        }
    }
    graph(&format!("control flow of {}", name_of(module, function.id)), &statements)
}

/// An edge leads from each block to those that it immediately dominates.
pub fn dominator_tree(module: &Module, function: &Function) -> String {
    let (listing, tree) = (formats::list_function(module, function), DomTree::new(&Cfg::new(function)));
    let node = |&block: &Block| {
        let edge = tree.parent(block).map(|parent| format!("  b{} -> b{};\n", parent.0, block.0));
        format!(
            "  b{} [label={}];\n{}",
            block.0,
            label(block_name(listing.line_of(block.into()))),
            edge.unwrap_or_default()
        )
    };
    graph(
        &format!("dominators of {}", name_of(module, function.id)),
        &tree.preorder().iter().map(node).collect::<String>(),
    )
}

/// The calls that `functions` make, with the number of call sites on each edge. Declarations are dashed.
pub fn call_graph(module: &Module, functions: &[GlobalId]) -> Result<String> {
    let (mut nodes, mut edges) = (BTreeMap::new(), BTreeMap::<_, usize>::new());
    let mut node = |id: Option<GlobalId>| {
        let count = nodes.len();
        *nodes.entry(id).or_insert(count)
    };
    for &id in functions {
        let caller = node(Some(id));
        module.glance_at_body(id, |function| {
            for call in function.all_insts().filter(|&inst| function.opcode(inst).has_callee()) {
                let callee = function.direct_callee(call);
                let is_inline = module.as_inline_asm(function.operand(call, 0)).is_some()
                    || callee.is_some_and(|callee| module.global_name(callee).starts_with(b"llvm."));
                if !is_inline {
                    *edges.entry((caller, node(callee))).or_default() += 1;
                }
            }
        })?;
    }
    let node = |(id, number): (Option<GlobalId>, usize)| {
        let style = if id.is_none_or(|id| module.global(id).is_declaration()) { "dashed" } else { "solid" };
        format!(
            "  f{number} [label={}, style={style}];\n",
            label(&id.map_or("through a pointer".into(), |id| name_of(module, id)))
        )
    };
    let edge = |((from, to), count)| {
        format!("  f{from} -> f{to}{};\n", if count > 1 { format!(" [label={count}]") } else { String::new() })
    };
    let statements: String = nodes.into_iter().map(node).chain(edges.into_iter().map(edge)).collect();
    Ok(graph("calls", &format!("  rankdir=LR;\n{statements}")))
}

/// The graph that instructions are selected from, before or after it is made legal. It consumes the module's bodies.
///
/// Solid edges lead from a value to its users. Dashed ones keep the instructions with effects in their order.
pub fn selection_graph(
    module: &mut Module,
    id: GlobalId,
    options: &opt::Options,
    level: opt::Level,
    is_legal: bool,
) -> Result<String> {
    let (step, when) = if is_legal { ("legalize", "after") } else { ("prepare", "before") };
    let snapshot = trace(module, id, options, level)?.0.into_iter().rfind(|snapshot| snapshot.step == step);
    let function = snapshot.ok_or_else(|| Diagnostic::invalid("the function gets no code"))?.function;
    let (lines, mut statements, mut edges) = (named_listing(module, &function).1, String::new(), String::new());
    for arg in function.args().filter(|&arg| function.use_count(arg) > 0) {
        let text = format!("argument {}: {}", arg.0 + 1, formats::print_type(module, function.ty(arg)));
        statements += &format!("  v{} [label={}, shape=ellipse];\n", arg.0, label(&text));
    }
    for block in function.blocks() {
        statements +=
            &format!("  subgraph cluster_{} {{\n    label={};\n", block.0, label(block_name(&lines[&block.into()])));
        let mut last_effect = None;
        for inst in function.insts(block) {
            statements += &format!("    v{} [label={}];\n", inst.0, label(lines[&inst.into()].trim()));
            let style = if function.opcode(inst) == Opcode::Phi { " [constraint=false]" } else { "" };
            let sources = function.operands(inst).filter_map(Value::as_inst);
            edges.extend(sources.map(|source| format!("  v{} -> v{}{style};\n", source.0, inst.0)));
            if function.opcode(inst).is_terminator() || !function.effects(module, inst).is_empty() {
                edges.extend(
                    last_effect
                        .replace(inst)
                        .map(|last| format!("  v{} -> v{} [style=dashed, color=blue];\n", last.0, inst.0)),
                );
            }
        }
        statements += "  }\n";
    }
    Ok(graph(&format!("{} {when} legalizing", name_of(module, id)), &(statements + &edges)))
}
