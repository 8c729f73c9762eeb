//! The rules for debug nodes.
//!
//! LLVM drops the debug information of a module that breaks them, and goes on. So they make a module invalid only where
//! nothing could be dropped: in nodes that ordinary named metadata reaches, in a module that claims no debug information.

use super::{Checked, require};
use crate::{DebugNode, DiKind, Md, Metadata, Module, names};
use terrace_support::BitSet;

pub(super) fn check(module: &Module) -> Checked {
    if module.module_flag("Debug Info Version").is_some() {
        return Ok(());
    }
    let ordinary = module.named_metadata.iter().filter(|entry| !module.str(entry.0).starts_with(b"llvm.dbg."));
    let (mut pending, mut seen): (Vec<Md>, _) =
        (ordinary.flat_map(|entry| entry.1.clone()).collect(), BitSet::default());
    while let Some(id) = pending.pop() {
        let Some(node) = module.metadata(id).filter(|_| seen.insert(id)) else { continue };
        node.for_each_operand(|operand| pending.push(operand));
        if let Metadata::Debug(node) = node {
            check_node(module, node)?;
        }
    }
    Ok(())
}

fn check_node(module: &Module, node: &DebugNode) -> Checked {
    let has = |field| node.number(field) != 0;
    let tag = names::TAG.name(node.number("tag")).unwrap_or_default();
    let is_one_of = |id: Md, kinds: &[DiKind]| module.debug_node(id).is_some_and(|node| kinds.contains(&node.kind));
    let flag = |name: &[u8]| names::FLAG.number(name).is_some_and(|flag| node.number("flags") & u64::from(flag) != 0);
    let has_file = has("file") && node.kind != DiKind::Module;
    require(!has_file || is_one_of(node.reference("file"), &[DiKind::File]), "`file` must be a `!DIFile`")?;
    let is_parameter = |&id: &Md| is_one_of(id, &[DiKind::TemplateTypeParameter, DiKind::TemplateValueParameter]);
    let parameters = module.md_operands(node.reference("templateParams"));
    require(parameters.iter().all(is_parameter), "`templateParams` must list template parameters")?;
    match node.kind {
        DiKind::Subrange | DiKind::GenericSubrange => {
            require(!(has("count") && has("upperBound")), "a subrange cannot have both `count` and `upperBound`")?;
            let is_bound = |id: Md| {
                let kinds = [DiKind::LocalVariable, DiKind::GlobalVariable, DiKind::Expression];
                id == Md::NONE || module.md_constant(id).is_some() || is_one_of(id, &kinds)
            };
            let bounds = ["count", "lowerBound", "upperBound", "stride"].map(|field| node.reference(field));
            require(bounds.into_iter().all(is_bound), "a bound must be a constant, a variable or an expression")
        }
        DiKind::DerivedType => {
            let points = matches!(tag, "pointer_type" | "reference_type" | "rvalue_reference_type");
            require(points || !has("dwarfAddressSpace"), "only a pointer or a reference has an address space")
        }
        DiKind::CompositeType => {
            let is_dynamic = ["dataLocation", "associated", "allocated", "rank"].into_iter().any(has);
            require(
                tag == "array_type" || !is_dynamic,
                "only an array has a data location, rank or allocation status",
            )?;
            require(tag == "variant_part" || !has("discriminator"), "only a variant part has a discriminator")?;
            let is_both = flag(b"DIFlagTypePassByValue") && flag(b"DIFlagTypePassByReference");
            require(!is_both, "a type cannot be passed both by value and by reference")
        }
        _ => Ok(()),
    }
}
