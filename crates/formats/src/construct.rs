//! What both readers do with the parts that they have decoded: build checked types and expressions.

use terrace_ir::*;
use terrace_support::{Diagnostic, Result, SmallVec};

/// How deep types, constants and inline metadata may lie within each other.
pub const MAX_NESTING: u32 = 1000;

#[cold]
pub(crate) fn too_deep(what: &str) -> Diagnostic {
    Diagnostic::unsupported(format!("{what} nested more than {MAX_NESTING} deep"))
}

#[cold]
pub(crate) fn typed_pointers() -> Diagnostic {
    Diagnostic::unsupported("typed pointers, which LLVM 17 removed: write `ptr`, or upgrade the file with LLVM's `opt`")
}

pub fn int_type(width: u64) -> Result<Type> {
    match u32::try_from(width) {
        Ok(width @ 1..=Type::MAX_INT_WIDTH) => Ok(Type::int(width)),
        _ => Err(Diagnostic::invalid("an integer type must have from 1 to 2^23 bits")),
    }
}

pub(crate) fn address_space(number: u64) -> Result<u32> {
    let space = u32::try_from(number).ok().filter(|&space| space <= Type::MAX_ADDRESS_SPACE);
    space.ok_or_else(|| Diagnostic::invalid("an address space must be below 2^24"))
}

pub fn vector_type(element: Type, lanes: u64, scalable: bool) -> Result<Type> {
    if element.is_target() {
        return Err(Diagnostic::unsupported("vectors of target extension types"));
    }
    if lanes == 0 || !(element.is_int() || element.is_float() || element.is_ptr()) {
        return Err(Diagnostic::invalid("a vector needs at least one lane, of integer, float or pointer type"));
    }
    u32::try_from(lanes).ok().and_then(|lanes| Type::try_vector(element, lanes, scalable)).ok_or_else(|| {
        let (lanes, width) = (Type::MAX_LANES, Type::MAX_ELEMENT_WIDTH);
        Diagnostic::unsupported(format!(
            "vectors with more than {lanes} lanes, or with lanes of more than {width} bits"
        ))
    })
}

fn check_members(module: &Module, members: &[Type]) -> Result<()> {
    for &member in members {
        if member.is_function() || [Type::VOID, Type::LABEL, Type::METADATA, Type::TOKEN].contains(&member) {
            return Err(Diagnostic::invalid(format!("an aggregate cannot have a member of type {member}")));
        }
        if module.type_facts(member).depth >= MAX_NESTING {
            return Err(too_deep("types"));
        }
    }
    Ok(())
}

pub fn array_type(module: &Module, element: Type, count: u64) -> Result<Type> {
    check_members(module, &[element])?;
    if element == Type::X86_AMX {
        return Err(Diagnostic::invalid("an array cannot hold x86_amx"));
    }
    Ok(module.make_array(element, count))
}

pub fn struct_type(module: &Module, definition: StructType) -> Result<Type> {
    check_members(module, &definition.fields)?;
    Ok(module.make_struct(definition))
}

pub fn function_type(module: &Module, result: Type, params: &[Type], variadic: bool) -> Result<Type> {
    if result.is_function() || result == Type::LABEL || result == Type::METADATA {
        return Err(Diagnostic::invalid(format!("a function cannot return {result}")));
    }
    match params.iter().find(|&&param| param.is_function() || param == Type::VOID || param == Type::LABEL) {
        Some(param) => Err(Diagnostic::invalid(format!("a parameter cannot have type {param}"))),
        None => Ok(module.make_function_type(result, params, variadic)),
    }
}

pub(crate) fn target_type(module: &Module, definition: TargetType) -> Result<Type> {
    // Target types do not record their depth, so it is bounded by how they may be used as parameters.
    let is_compound = |ty: Type| ty.is_function() || ty.is_target() && !module.target_type(ty).types.is_empty();
    let is_too_deep =
        |&ty: &Type| ty.is_target() && module.target_type(ty).types.iter().any(|&inner| is_compound(inner));
    if definition.types.iter().any(is_too_deep) {
        return Err(Diagnostic::unsupported("target extension types nested more than 3 deep"));
    }
    Ok(module.make_target_type(definition))
}

/// `zeroinitializer`, `null` or `none`.
pub fn zero(module: &Module, ty: Type) -> Result<Value> {
    match module.type_facts(ty).has_zero {
        true => Ok(module.zero(ty)),
        false => Err(Diagnostic::invalid(format!("type {ty} has no zero value"))),
    }
}

/// Checks the elements of a struct, array or vector constant.
pub fn aggregate(module: &Module, ty: Type, elements: &[Value]) -> Result<Value> {
    let is_listable = ty.is_array() || ty.is_struct() && !module.struct_type(ty).opaque || ty.is_vector();
    if !is_listable || ty.is_scalable() || module.element_count(ty) != elements.len() as u64 {
        return Err(Diagnostic::invalid(format!("a constant's {} elements do not fit its type", elements.len())));
    }
    let mut members = (0..).zip(elements);
    match members.find(|&(index, &element)| module.element_type(ty, index) != Some(module.type_of(element))) {
        Some((index, _)) => Err(Diagnostic::invalid(format!("element {index} of a constant has the wrong type"))),
        None => Ok(module.aggregate(ty, elements)),
    }
}

/// The operation of a `getelementptr` whose operands have these types.
#[inline]
pub(crate) fn gep_op(module: &Module, source: Type, flags: Flags, operands: &[Value], types: &[Type]) -> Result<Op> {
    let op = match *types {
        [base, offset] if source == Type::I8 && base.is_ptr() && offset == module.layout.index_int(base) => {
            Op::new(Opcode::PtrAdd, base)
        }
        _ => derived_op(module, Opcode::Gep, operands, types)?.with_extra(source.to_bits()),
    };
    Ok(op.with_flags(flags))
}

/// An operation whose result type follows from its operands.
#[inline]
pub(crate) fn derived_op(module: &Module, opcode: Opcode, operands: &[Value], types: &[Type]) -> Result<Op> {
    Ok(Op::new(opcode, derive_type(module, opcode, operands, types).map_err(Diagnostic::invalid)?))
}

pub(crate) fn constant_types(module: &Module, operands: &[Value]) -> SmallVec<[Type; 4]> {
    operands.iter().map(|&operand| module.type_of(operand)).collect()
}

/// Whether constant expressions may have this opcode.
pub(crate) fn is_expression_opcode(opcode: Opcode) -> bool {
    use Opcode::*;
    let is_cast = matches!(opcode, Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast);
    is_cast || matches!(opcode, Add | Sub | Xor | Gep | PtrAdd | ExtractElement | InsertElement | ShuffleVector)
}

/// Checks a constant expression.
pub(crate) fn expression(
    module: &Module,
    op: Op,
    operands: &[Value],
    in_range: Option<(Value, Value)>,
) -> Result<Value> {
    if !is_expression_opcode(op.opcode) {
        return Err(Diagnostic::invalid(format!("`{}` cannot be a constant expression", op.opcode.keyword())));
    }
    check_operation(module, op, operands, &constant_types(module, operands)).map_err(Diagnostic::invalid)?;
    if let Some([Some(low), Some(high)]) = in_range.map(|(low, high)| [low, high].map(|bound| module.as_wide(bound)))
        && low.signed_cmp(&high).is_ge()
    {
        return Err(Diagnostic::invalid("the range must end after it starts"));
    }
    if op.opcode == Opcode::PtrToInt && module.is_zero(operands[0]) {
        return Ok(module.zero(op.ty));
    }
    // Arithmetic on plain numbers is a number, which may then be a case, a field's index or an `immarg`.
    if operands.iter().all(|&operand| module.as_wide(operand).is_some())
        && let Some(number) = fold::instruction(module, op.with_flags(Flags::empty()), operands)
            .filter(|&value| module.as_wide(value).is_some())
    {
        return Ok(number);
    }
    // Bitcode has no other way to write a splat of a scalable vector.
    if op.opcode == Opcode::ShuffleVector
        && module.is_zero(operands[2])
        && let Some(insert) = module.as_expr(operands[0])
        && insert.op.opcode == Opcode::InsertElement
        && module.is_zero(insert.operands[2])
    {
        return Ok(module.splat(op.ty, insert.operands[1]));
    }
    Ok(module.pool(op.ty, ConstantKind::Expr(Box::new(ConstantExpr { op, operands: operands.into(), in_range }))))
}

/// `ptrauth (pointer, key, discriminator, address, deactivation symbol)`; those after the key may be left out.
pub(crate) fn pointer_auth(module: &Module, given: &[Value]) -> Result<Value> {
    let defaults = [module.zero(Type::I64), module.zero(Type::PTR), module.zero(Type::PTR)];
    let parts: Box<[Value]> =
        given.iter().chain(defaults.iter().skip(given.len().saturating_sub(2))).copied().collect();
    match (&*parts, &*constant_types(module, &parts)) {
        (&[_, key, discriminator, ..], &[pointer, Type::I32, Type::I64, address, symbol])
            if [pointer, address, symbol].iter().all(|ty| ty.is_ptr())
                && module.as_u64(key).and(module.as_u64(discriminator)).is_some() =>
        {
            Ok(module.pool(pointer, ConstantKind::PtrAuth(parts)))
        }
        _ => Err(Diagnostic::invalid("`ptrauth` takes a pointer, an i32 key, and then an i64 and up to two pointers")),
    }
}

/// Checks what both formats require of a debug node's own words.
pub(crate) fn debug_node(kind: DiKind, words: Vec<u64>) -> Result<DebugNode> {
    let node = DebugNode { kind, words: words.into() };
    let needs_identity = || {
        matches!(kind, DiKind::CompileUnit | DiKind::AssignId)
            || kind == DiKind::Subprogram && node.number("isDefinition") != 0
    };
    let broken = match kind {
        _ if !node.is_distinct() && needs_identity() => {
            format!("expected `distinct` before this `!{}`", kind.keyword())
        }
        DiKind::File if (node.number("checksum") == 0) != (node.number("checksumkind") == 0) => {
            "a checksum and its kind go together".into()
        }
        DiKind::CompileUnit
            if node.words[1] & DiSchema::LANGUAGE_IS_NAME == 0 && node.number("sourceLanguageVersion") != 0 =>
        {
            "a language's version needs `sourceLanguageName`".into()
        }
        _ => return Ok(node),
    };
    Err(Diagnostic::invalid(broken))
}

/// `nocapture`, as LLVM 21 and later write it.
pub(crate) const NO_CAPTURE: Attribute = Attribute::Int(Attr::Captures, 0);

/// The index of a synchronization scope, which is added to the module if it is new.
pub(crate) fn sync_scope(module: &mut Module, name: &[u8]) -> Result<u8> {
    let name = module.intern(name);
    let index = module.sync_scopes.iter().position(|&scope| scope == name).unwrap_or_else(|| {
        module.sync_scopes.push(name);
        module.sync_scopes.len() - 1
    });
    index.try_into().map_err(|_| Diagnostic::unsupported("more than 256 synchronization scopes"))
}

/// Attachments in any order. Several of one kind keep their order.
pub(crate) fn attachments(module: &Module, entries: &mut [(MdKind, Md)]) -> Attachments {
    entries.sort_by_key(|entry| entry.0);
    module.make_attachments(entries)
}
