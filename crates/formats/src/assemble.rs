//! What both readers do with the parts that they have decoded: build checked types, expressions and calls.

use terrace_ir::*;
use terrace_support::{Diagnostic, IdVec, Result, SmallVec};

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

/// The kind that follows `#dbg_` or `@llvm.dbg.`.
pub(crate) fn record_kind(name: &[u8]) -> Option<RecordKind> {
    Some(match name {
        b"value" => RecordKind::Value,
        b"declare" => RecordKind::Declare,
        b"declare_value" => RecordKind::DeclareValue,
        b"assign" => RecordKind::Assign { id: Md::NONE, address_expression: Md::NONE },
        b"label" => RecordKind::Label,
        _ => return None,
    })
}

/// The calls that stood for debug records before LLVM 19, and that it can still write.
pub(crate) fn debug_intrinsic(name: &[u8]) -> Option<RecordKind> {
    name.strip_prefix(b"llvm.dbg.").and_then(record_kind)
}

#[derive(Clone, Copy)]
struct KnownIntrinsic {
    intrinsic: Intrinsic,
    /// The type that the file declares.
    function_type: Type,
    /// Which argument LLVM 22 no longer has, if the declaration is older.
    obsolete_argument: Option<usize>,
}

/// The declarations whose calls become [`Opcode::Intrinsic`].
#[derive(Default)]
pub(crate) struct Intrinsics(IdVec<GlobalId, Option<KnownIntrinsic>>);

impl Intrinsics {
    /// Notes `id` if it declares an intrinsic, and brings an older signature up to date.
    pub fn declare(&mut self, module: &mut Module, id: GlobalId) {
        if module.global(id).as_function().is_some_and(|info| !info.defined)
            && debug_intrinsic(module.global_name(id)).is_some()
        {
            // Its calls become records.
            module.global_mut(id).removed = true;
        }
        let global = module.global(id);
        let Some(intrinsic) = global.as_function().and_then(|_| Intrinsic::from_name(module.str(global.name))) else {
            return;
        };
        let function_type = global.value_type;
        let FunctionType { result, params, variadic } = module.function_type(function_type);
        let obsolete_argument = match intrinsic {
            _ if *variadic => return,
            _ if params.len() != intrinsic.arity() + 1 => None,
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => Some(0),
            Intrinsic::MaskedLoad | Intrinsic::MaskedGather => Some(1),
            Intrinsic::MaskedStore | Intrinsic::MaskedScatter => Some(2),
            _ => None,
        };
        if let Some(index) = obsolete_argument {
            let upgraded =
                module.make_function_type(*result, &[&params[..index], &params[index + 1..]].concat(), false);
            let global = module.global_mut(id);
            (global.value_type, global.attrs) = (upgraded, AttrListId::EMPTY);
        }
        *self.0.entry(id) = Some(KnownIntrinsic { intrinsic, function_type, obsolete_argument });
    }

    /// Moves each declaration that has a new signature to the end of the module, as LLVM does. Returns their old ids.
    pub fn move_upgraded(&self, module: &mut Module) -> Vec<GlobalId> {
        let is_upgraded = |&id: &GlobalId| self.0[id].is_some_and(|known| known.obsolete_argument.is_some());
        let ids: Vec<_> = self.0.ids().filter(is_upgraded).collect();
        for &id in &ids {
            let copy = module.global(id).clone();
            module.global_mut(id).removed = true;
            module.add_global(copy);
        }
        ids
    }

    /// Completes `op`, a call, invoke or `callbr`. It takes the callee out of `operands` if that is an intrinsic.
    #[inline]
    pub fn call(
        &self,
        module: &Module,
        function: &Function,
        op: Op,
        mut info: CallInfo,
        operands: &mut Vec<Value>,
    ) -> Op {
        let known = operands[0].as_global().and_then(|callee| self.0.get_or_default(callee));
        let is_plain = op.opcode == Opcode::Call && op.tail_kind() <= TailKind::Tail;
        let Some(known) = known.filter(|known| is_plain && known.function_type == info.function_type) else {
            return op.with_extra(module.make_call_info(info).0);
        };
        let callee = operands.remove(0);
        if let Some(index) = known.obsolete_argument.filter(|&index| index < operands.len()) {
            info.function_type = callee.as_global().map_or(info.function_type, |id| module.global(id).value_type);
            info.attrs = upgrade_arguments(module, function, index, operands);
        }
        let tail = if op.tail_kind() == TailKind::Tail { Flags::TAIL } else { Flags::empty() };
        let op = Op::new_intrinsic(known.intrinsic, op.ty).with_flags(op.flags | tail);
        let is_bare = info.attrs == AttrListId::EMPTY && info.bundles.is_empty() && info.call_conv == CallConv::C;
        if is_bare { op } else { op.with_extra(module.make_call_info(info).0) }
    }
}

/// Drops a lifetime marker's size, or turns a masked access's alignment into an attribute of the pointer before it.
#[cold]
fn upgrade_arguments(module: &Module, function: &Function, index: usize, args: &mut Vec<Value>) -> AttrListId {
    let obsolete = args.remove(index);
    if index > 0 {
        let align = Attribute::Int(Attr::Alignment, Align::of(module.as_u64(obsolete).unwrap_or(1).max(1)).bytes());
        return module.edit_attrs(AttrListId::EMPTY, AttrPlace::Param(index - 1), |set| set.push(align));
    }
    // A marker on poison does nothing, which is the safe meaning for one that is not on a whole stack slot.
    if let Some(pointer) = args.first_mut().filter(|pointer| function.defined_by(**pointer, Opcode::Alloca).is_none()) {
        *pointer = module.poison(function.type_of(module, *pointer));
    }
    AttrListId::EMPTY
}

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

#[cfg(test)]
mod tests {
    #[test]
    fn older_lifetime_markers_lose_their_size() {
        let older = "declare void @llvm.lifetime.end.p0(i64 immarg, ptr nocapture)
            define void @f(ptr %other) {
              %slot = alloca i32
              call void @llvm.lifetime.end.p0(i64 4, ptr %slot)
              call void @llvm.lifetime.end.p0(i64 4, ptr %other)
              ret void
            }";
        let module = crate::read(older.into(), Default::default()).unwrap();
        let text = String::from_utf8(crate::print_module(&module).unwrap()).unwrap();
        for marker in ["end.p0(ptr)", "end.p0(ptr %slot)", "end.p0(ptr poison)"] {
            assert!(text.contains(marker), "{text}");
        }
    }
}
