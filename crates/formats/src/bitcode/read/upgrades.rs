//! What LLVM brings up to date in a whole module when it reads bitcode.

use terrace_ir::*;

fn set_list(module: &mut Module, id: Md, field: &str, list: Vec<Md>) {
    let Some(mut node) = module.debug_node(id).cloned() else { return };
    let Some(field) = node.kind.schema().field(field.as_bytes()) else { return };
    field.set(&mut node.words, DebugNode::encode_reference(module.md_tuple(list)));
    module.redefine_metadata(id, Metadata::Debug(node));
}

/// An import into a function's scope belongs to that function, though some front ends list it in the compile unit.
pub(super) fn move_local_imports(module: &mut Module) {
    for unit in module.named_nodes("llvm.dbg.cu").to_vec() {
        let imports = module.md_operands(module.debug_reference(unit, "imports")).to_vec();
        let owner = |import: Md| {
            let scope = module.debug_reference(import, "scope");
            let is_local = matches!(
                module.debug_node(scope)?.kind,
                DiKind::Subprogram | DiKind::LexicalBlock | DiKind::LexicalBlockFile
            );
            module.subprogram_of(scope).filter(|_| is_local)
        };
        let (mut kept, mut moved) = (Vec::new(), Vec::new());
        for import in imports {
            match owner(import) {
                Some(owner) => moved.push((owner, import)),
                None => kept.push(import),
            }
        }
        moved.sort_by_key(|entry| entry.0);
        for group in moved.chunk_by(|first, second| first.0 == second.0) {
            let retained = module.md_operands(module.debug_reference(group[0].0, "retainedNodes")).iter().copied();
            let retained = retained.chain(group.iter().map(|entry| entry.1)).collect();
            set_list(module, group[0].0, "retainedNodes", retained);
        }
        if !moved.is_empty() {
            set_list(module, unit, "imports", kept);
        }
    }
}
