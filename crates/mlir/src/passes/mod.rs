//! Passes over any dialects. They know an op only by its folder, its rewrite and its effects.

mod hoist;
mod memory;
mod simplify;

use crate::*;
use terrace_support::{Diagnostic, Result};

pub use simplify::{canonicalize, cse, dce};

/// A pass returns what it has to tell the user.
type Pass = fn(&mut Module) -> String;

const PASSES: &[(&str, Pass)] = &[
    ("canonicalize", |module| quiet(module, canonicalize)),
    ("cse", |module| quiet(module, cse)),
    ("dce", |module| quiet(module, dce)),
    ("loop-invariant-code-motion", |module| quiet(module, hoist::run)),
    ("forward-stores", |module| quiet(module, memory::forward_stores)),
    ("symbol-dce", |module| quiet(module, remove_unused_symbols)),
    ("print<effects>", |module| memory::list_effects(module)),
];

fn quiet(module: &mut Module, pass: fn(&mut Module)) -> String {
    pass(module);
    String::new()
}

pub fn names() -> impl Iterator<Item = &'static str> {
    PASSES.iter().map(|pass| pass.0)
}

/// Runs the pass of this name, and returns what it prints.
pub fn run(module: &mut Module, name: &str) -> Result<String> {
    let unknown = || {
        Diagnostic::invalid(format!(
            "`{name}` is not a pass for MLIR; those are: {}",
            names().collect::<Vec<_>>().join(", ")
        ))
    };
    Ok(PASSES.iter().find(|pass| pass.0 == name).ok_or_else(unknown)?.1(module))
}

/// Offers each op to `rewrite`, inner ops first. What a rewrite adds is not offered again. Returns whether any applied.
pub fn rewrite_all(module: &mut Module, rewrite: &mut dyn FnMut(&mut Builder, Op) -> Option<Vec<Value>>) -> bool {
    fn visit(module: &mut Module, holder: Op, rewrite: &mut dyn FnMut(&mut Builder, Op) -> Option<Vec<Value>>) -> bool {
        let mut changed = false;
        for block in module.op(holder).all_blocks().collect::<Vec<_>>() {
            for op in std::mem::take(&mut module.blocks[block].ops) {
                module.update_operands(op);
                changed |= visit(module, op, rewrite);
                let offset = module.ops[op].offset;
                match rewrite(&mut Builder::new(module, block, offset), op) {
                    None => module.push_op(block, op),
                    Some(values) => {
                        module.op(op).results().into_iter().zip(values).for_each(|(old, new)| module.replace(old, new));
                        changed = true;
                    }
                }
            }
        }
        changed
    }
    let changed = visit(module, module.root, rewrite);
    module.update_all_operands();
    changed
}

/// Removes the private symbols of the outermost module that nothing public leads to.
fn remove_unused_symbols(module: &mut Module) {
    fn add_symbols(attr: Attr, found: &mut Vec<&'static str>) {
        match attr.kind() {
            AttrKind::Symbol(path) => found.push(path[0]),
            _ => attr
                .items()
                .iter()
                .chain(attr.entries().iter().map(|entry| &entry.1))
                .for_each(|&inner| add_symbols(inner, found)),
        }
    }
    let root = module.op(module.root);
    let (private, mut live): (Vec<_>, Vec<_>) =
        root.body(0).partition(|op| op.text("sym_visibility") == "private" && op.results().is_empty());
    let mut unused: terrace_support::HashMap<&str, OpRef> =
        private.into_iter().map(|op| (op.text("sym_name"), op)).collect();
    while let Some(op) = live.pop() {
        let mut found = Vec::new();
        op.walk(&mut |inner| inner.data().attrs.iter().for_each(|entry| add_symbols(entry.1, &mut found)));
        live.extend(found.into_iter().filter_map(|symbol| unused.remove(symbol)));
    }
    let (block, unused) = (root.blocks(0)[0], unused.values().map(|op| op.id).collect::<terrace_support::HashSet<_>>());
    module.blocks[block].ops.retain(|op| !unused.contains(op));
}
