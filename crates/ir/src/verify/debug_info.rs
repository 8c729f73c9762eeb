//! The rules for debug nodes.
//!
//! LLVM drops the debug information of a module that breaks them, and goes on. So they make a module invalid only where
//! nothing could be dropped: in nodes that ordinary named metadata reaches.

use super::{Checked, require};
use crate::DiKind::{
    BasicType, CommonBlock, CompileUnit, CompositeType, DerivedType, Expression, File, FixedPointType, GlobalVariable,
    GlobalVariableExpression, ImportedEntity, Label, LexicalBlock, LexicalBlockFile, LocalVariable, Macro, MacroFile,
    Namespace, StringType, Subprogram, SubrangeType, SubroutineType,
};
use crate::{DebugNode, DiFieldType, DiKind, Md, Metadata, Module, names};
use terrace_support::BitSet;

/// Checks what one named metadata reaches, but for the nodes that have been `seen`.
pub(super) fn check(module: &Module, name: &[u8], nodes: &[Md], seen: &mut BitSet<Md>) -> Checked {
    let mut pending = if name.starts_with(b"llvm.dbg.") { Vec::new() } else { nodes.to_vec() };
    while let Some(id) = pending.pop() {
        let Some(node) = module.metadata(id).filter(|_| seen.insert(id)) else { continue };
        node.for_each_operand(|operand| pending.push(operand));
        match node {
            Metadata::Debug(node) => check_references(module, node).and_then(|()| check_node(module, node))?,
            Metadata::Location { location, .. } => {
                let is_inlined_well =
                    location.inlined_at == Md::NONE || module.md_location(location.inlined_at).is_some();
                require(
                    is_one_of(module, location.scope, LOCAL_SCOPES) && is_inlined_well,
                    "a location needs a scope within a function",
                )?;
            }
            _ => {}
        }
    }
    Ok(())
}

const TYPES: &[DiKind] =
    &[BasicType, DerivedType, CompositeType, SubroutineType, StringType, SubrangeType, FixedPointType];
const LOCAL_SCOPES: &[DiKind] = &[Subprogram, LexicalBlock, LexicalBlockFile];
const OUTER_SCOPES: &[DiKind] = &[File, CompileUnit, Namespace, DiKind::Module, CommonBlock];

fn is_one_of(module: &Module, id: Md, kinds: &[DiKind]) -> bool {
    module.debug_node(id).is_some_and(|node| kinds.contains(&node.kind))
}

/// Each field that is not null must refer to its kind of node.
fn check_references(module: &Module, node: &DebugNode) -> Checked {
    let is = |id: Md, kinds: &[DiKind]| is_one_of(module, id, kinds);
    let lists = |id: Md, fits: &dyn Fn(Md) -> bool| matches!(module.metadata(id), Some(Metadata::Tuple { operands, .. }) if operands.iter().all(|&each| fits(each)));
    let fields = node
        .kind
        .schema()
        .fields
        .iter()
        .filter(|field| matches!(field.ty, DiFieldType::Node | DiFieldType::NonNullNode));
    let fits = |name: &str, id: Md| match (node.kind, name) {
        (LexicalBlock | LexicalBlockFile | LocalVariable | Label, "scope") => is(id, LOCAL_SCOPES),
        (DiKind::Module, _) | (GlobalVariable, "declaration") => true,
        (_, "scope") => is(id, TYPES) || is(id, LOCAL_SCOPES) || is(id, OUTER_SCOPES),
        (Subprogram, "type") => is(id, &[SubroutineType]),
        (_, "type" | "baseType" | "containingType" | "vtableHolder") => is(id, TYPES),
        (_, "types") => lists(id, &|each| each == Md::NONE || is(each, TYPES)),
        (_, "thrownTypes") => lists(id, &|each| is(each, TYPES)),
        (_, "enums") => lists(id, &|each| is(each, &[CompositeType])),
        (_, "globals") => lists(id, &|each| is(each, &[GlobalVariableExpression])),
        (_, "imports") => lists(id, &|each| is(each, &[ImportedEntity])),
        (_, "macros" | "nodes") => lists(id, &|each| is(each, &[Macro, MacroFile])),
        (_, "retainedNodes") => lists(id, &|each| is(each, &[LocalVariable, Label, ImportedEntity]) || is(each, TYPES)),
        (CompositeType, "elements") => lists(id, &|each| each != Md::NONE),
        (_, "templateParams" | "retainedTypes") => lists(id, &|_| true),
        (_, "unit") => is(id, &[CompileUnit]),
        (_, "var") => is(id, &[GlobalVariable]),
        (_, "expr") => is(id, &[Expression]),
        (Subprogram, "declaration") => is(id, &[Subprogram]) && module.debug_number(id, "isDefinition") == 0,
        _ => true,
    };
    let mut given =
        fields.filter_map(|field| Some((field.name, DebugNode::decode_reference(field.get(&node.words)).some()?)));
    require(given.all(|(name, id)| fits(name, id)), "a field of a debug node refers to the wrong kind of node")
}

/// Each operator has its operands, and a fragment comes last.
fn is_valid_expression(mut words: &[u64]) -> bool {
    while let Some((&operator, rest)) = words.split_first() {
        let name = names::OPERATION.name(operator).unwrap_or_default();
        let count = names::operand_count(name);
        let Some(rest) = rest.get(count..).filter(|_| !name.is_empty()) else { return false };
        let is_before_fragment = rest.first().is_some_and(|&next| names::OPERATION.name(next) == Some("LLVM_fragment"));
        if !rest.is_empty() && (name == "LLVM_fragment" || name == "stack_value" && !is_before_fragment) {
            return false;
        }
        words = rest;
    }
    true
}

fn check_node(module: &Module, node: &DebugNode) -> Checked {
    let has = |field| node.number(field) != 0;
    let tag = names::TAG.name(node.number("tag")).unwrap_or_default();
    let is_one_of = |id: Md, kinds: &[DiKind]| is_one_of(module, id, kinds);
    let flag = |name: &[u8]| names::FLAG.number(name).is_some_and(|flag| node.number("flags") & u64::from(flag) != 0);
    let has_file = has("file") && node.kind != DiKind::Module;
    require(!has_file || is_one_of(node.reference("file"), &[DiKind::File]), "`file` must be a `!DIFile`")?;
    let is_parameter = |&id: &Md| is_one_of(id, &[DiKind::TemplateTypeParameter, DiKind::TemplateValueParameter]);
    let parameters = module.md_operands(node.reference("templateParams"));
    require(parameters.iter().all(is_parameter), "`templateParams` must list template parameters")?;
    require(!flag(b"DIFlagLValueReference") || !flag(b"DIFlagRValueReference"), "a reference cannot be of both kinds")?;
    match node.kind {
        Expression => require(is_valid_expression(node.expression()), "the expression is malformed"),
        File => {
            let digits = module.md_string(node.reference("checksum")).unwrap_or_default();
            let fits = digits.len() == [0, 32, 40, 64][node.number("checksumkind") as usize]
                && digits.iter().all(u8::is_ascii_hexdigit);
            require(fits, "the checksum does not fit its kind")
        }
        BasicType => {
            require(matches!(tag, "base_type" | "unspecified_type" | "string_type"), "the tag does not fit the node")
        }
        ImportedEntity => {
            require(matches!(tag, "imported_module" | "imported_declaration"), "the tag does not fit the node")
        }
        GlobalVariable => require(has("type") || !has("isDefinition"), "a variable's definition needs a type"),
        Subprogram => {
            require(has("file") || !has("line"), "a line needs a file")?;
            require(has("unit") == has("isDefinition"), "exactly the definitions of subprograms need a unit")
        }
        DiKind::GenericSubrange if !(has("lowerBound") && has("stride") && (has("count") || has("upperBound"))) => {
            Err("a generic subrange needs a lower bound, a stride, and a count or an upper bound")
        }
        DiKind::Subrange
            if module
                .md_constant(node.reference("count"))
                .and_then(|count| module.as_i64(count))
                .is_some_and(|count| count < -1) =>
        {
            Err("a subrange's count cannot be below -1")
        }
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
            let tags = "typedef pointer_type ptr_to_member_type reference_type rvalue_reference_type const_type immutable_type volatile_type \
                restrict_type atomic_type LLVM_ptrauth_type member variable inheritance friend set_type template_alias";
            require(tags.split_whitespace().any(|each| each == tag), "the tag does not fit the node")?;
            let points = matches!(tag, "pointer_type" | "reference_type" | "rvalue_reference_type");
            require(points || !has("dwarfAddressSpace"), "only a pointer or a reference has an address space")
        }
        DiKind::CompositeType => {
            let tags = "array_type structure_type union_type enumeration_type class_type variant_part variant namelist";
            require(tags.split(' ').any(|each| each == tag), "the tag does not fit the node")?;
            require(tag != "array_type" || has("baseType"), "an array needs a base type")?;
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
