//! The shapes of the metadata that passes and code generators read.

use super::{Checked, require};
use crate::{Attachments, Class, Function, Global, Inst, Md, MdKind, Metadata, Module, Opcode, Type, Value};
use terrace_support::{HashSet, WideInt};

fn integer(module: &Module, node: Md) -> Option<Value> {
    module.md_constant(node).filter(|&value| module.int_words(value).is_some())
}

fn is_string(module: &Module, node: Md) -> bool {
    module.md_string(node).is_some()
}

fn is_tuple(module: &Module, node: Md) -> bool {
    matches!(module.metadata(node), Some(Metadata::Tuple { .. }))
}

pub(super) fn check_attachments(module: &Module, function: &Function, inst: Inst) -> Checked {
    let (opcode, ty) = (function.opcode(inst), function.ty(inst));
    let is_call = opcode.has_callee() || opcode == Opcode::Intrinsic;
    let loads_pointer = opcode == Opcode::Load && ty.is_ptr();
    let is_access = is_call || opcode.class() == Class::Memory && opcode != Opcode::Alloca;
    module.attachments(function.attachments(inst)).iter().try_for_each(|&(kind, node)| {
        let operands = || module.md_operands(node);
        let one_i64 = || match *operands() {
            [value] => integer(module, value).filter(|&value| module.type_of(value) == Type::I64),
            _ => None,
        };
        match kind {
            MdKind::RANGE => {
                require(opcode == Opcode::Load || is_call, "`!range` applies only to loads and calls")?;
                check_ranges(module, operands(), ty.scalar(), false)
            }
            MdKind::NONNULL => require(loads_pointer && operands().is_empty(), "`!nonnull` needs a load of a pointer"),
            MdKind::ALIGN => {
                let is_alignment = one_i64().and_then(|value| module.as_u64(value)).is_some_and(u64::is_power_of_two);
                require(loads_pointer && is_alignment, "`!align` needs a load of a pointer, and a power of two")
            }
            MdKind::DEREFERENCEABLE | MdKind::DEREFERENCEABLE_OR_NULL => {
                let fits = (loads_pointer || opcode == Opcode::IntToPtr) && one_i64().is_some();
                require(fits, "`!dereferenceable` needs a load of a pointer or an `inttoptr`, and one i64")
            }
            MdKind::INVARIANT_GROUP => {
                require(matches!(opcode, Opcode::Load | Opcode::Store), "`!invariant.group` needs a load or store")
            }
            MdKind::ALIAS_SCOPE | MdKind::NOALIAS => {
                check_scopes(module, node) }
MdKind::ACCESS_GROUP => {
                let is_group = |&node: &Md| matches!(module.metadata(node), Some(Metadata::Tuple { distinct: true, operands }) if operands.is_empty());
                require(is_group(&node) || operands().iter().all(is_group), "an access group must be distinct and empty")
            }
            MdKind::NOALIAS_ADDRESS_SPACE => require(is_access, "`!noalias.addrspace` applies only to accesses and calls").and(check_ranges(module, operands(), Type::I32, false)),
            MdKind::MEMPROF | MdKind::CALLSITE => {
 let is_stack = |node| !module.md_operands(node).is_empty() && module.md_operands(node).iter().all(|&id| integer(module, id).is_some());
 let is_context = |&node: &Md| matches!(*module.md_operands(node), [stack, kind, ..] if is_stack(stack) && is_string(module, kind));
 let fits = if kind == MdKind::CALLSITE { is_stack(node) } else { !operands().is_empty() && operands().iter().all(is_context) };
 require(is_call && fits, "a memory profile needs a call, and stacks of integers") }
            MdKind::PROF => check_profile(module, function, inst, operands()),
 MdKind::FPMATH => {
 let is_positive = |&value: &Value| module.type_of(value) == Type::F32 && module.as_bits(value).is_some_and(|bits| (1..0x7F80_0000).contains(&bits));
 let fits = matches!(*operands(), [error] if module.md_constant(error).filter(is_positive).is_some());
 require(fits && super::typing::is_float_result(module, ty), "`!fpmath` needs a float result, and one positive float") }
 MdKind::NOFREE => require(opcode == Opcode::IntToPtr && operands().is_empty(), "`!nofree` needs an `inttoptr`, and no operands"),
 MdKind::ANNOTATION => {
 let is_text = |&node: &Md| is_string(module, node) || is_tuple(module, node) && module.md_operands(node).iter().all(|&part| is_string(module, part));
 require(!operands().is_empty() && operands().iter().all(is_text), "`!annotation` needs strings, or tuples of them") }
 MdKind::CAPTURES => {
 let is_component = |&node: &Md| matches!(module.md_string(node), Some(b"address" | b"address_is_null" | b"provenance" | b"read_provenance"));
 let stores_pointer = opcode == Opcode::Store && function.type_of(module, function.operand(inst, 0)).is_ptr();
 require(stores_pointer && !operands().is_empty() && operands().iter().all(is_component), "`!captures` needs a store of a pointer, and what is captured") }
 MdKind::MMRA => {
 let is_tag = |&node: &Md| matches!(*module.md_operands(node), [prefix, suffix] if is_string(module, prefix) && is_string(module, suffix));
 require(is_access && (is_tag(&node) || is_tuple(module, node) && operands().iter().all(is_tag)), "`!mmra` needs an access, and pairs of strings") }
 MdKind::CALLEE_TYPE => {
 let is_general = |node| module.md_string(node).is_some_and(|name| name.ends_with(b".generalized"));
 let is_type = |&node: &Md| matches!(*module.md_operands(node), [_, name] if is_general(name));
 require(is_call && operands().iter().all(is_type), "`!callee_type` needs a call, and generalized types") }
 MdKind::ALLOC_TOKEN => require(is_call && matches!(*operands(), [name, flag] if is_string(module, name) && integer(module, flag).is_some()), "`!alloc_token` needs a call, a string and an integer"),
 MdKind::TBAA => require(is_access && opcode != Opcode::Fence, "`!tbaa` applies only to accesses and calls"),
            _ => Ok(()),
        }
    })
}

/// A scope and its domain are each identified by itself or by a string, and may end with a description.
fn check_scopes(module: &Module, list: Md) -> Checked {
    let is_identified = |node: Md, length: usize| {
        let operands = module.md_operands(node);
        (length..=length + 1).contains(&operands.len())
            && (operands[0] == node || is_string(module, operands[0]))
            && operands.get(length).is_none_or(|&text| is_string(module, text))
    };
    let is_scope = |&scope: &Md| is_identified(scope, 2) && is_identified(module.md_operands(scope)[1], 1);
    require(module.md_operands(list).iter().all(is_scope), "each alias scope needs an identity and a domain")
}

/// Pairs of bounds, ascending, none empty, and no two touching.
fn check_ranges(module: &Module, bounds: &[Md], ty: Type, allows_full: bool) -> Checked {
    let bound = |&node: &Md| {
        let value = integer(module, node).filter(|&value| module.type_of(value) == ty)?;
        Some(WideInt::from_words(ty.width(), &module.int_words(value)?))
    };
    let bounds: Vec<_> = bounds.iter().map(bound).collect::<Option<_>>().ok_or("a bound has the wrong type")?;
    let (ranges, rest) = bounds.as_chunks();
    require(!ranges.is_empty() && rest.is_empty(), "ranges need pairs of bounds")?;
    let is_proper = |[low, high]: &[WideInt; 2]| low != high || allows_full && low.is_all_ones();
    let is_apart = |first: &[WideInt; 2], second: &[WideInt; 2]| first[1].signed_cmp(&second[0]).is_lt();
    require(
        ranges.iter().all(is_proper) && ranges.is_sorted_by(is_apart),
        "ranges must ascend, and not be empty or touch",
    )
}

fn check_profile(module: &Module, function: &Function, inst: Inst, operands: &[Md]) -> Checked {
    let (&name, rest) = operands.split_first().ok_or("`!prof` is empty")?;
    let opcode = function.opcode(inst);
    match module.md_string(name).ok_or("`!prof` must start with a string")? {
        b"branch_weights" => {
            let weights = &rest[usize::from(rest.first().is_some_and(|&origin| module.md_string(origin).is_some()))..];
            let fits = match opcode {
                Opcode::Select => weights.len() == 2,
                Opcode::Call | Opcode::Intrinsic => weights.len() == 1,
                Opcode::Invoke => matches!(weights.len(), 1 | 2),
                _ => opcode.is_terminator() && weights.len() == function.successors(function.block_of(inst)).count(),
            };
            let fits = fits && weights.iter().all(|&weight| integer(module, weight).is_some());
            require(fits, "`branch_weights` needs an integer for each way")
        }
        b"VP" => {
            require(
                opcode.has_callee() || matches!(opcode, Opcode::Intrinsic | Opcode::Load),
                "a value profile applies only to calls and loads",
            )?;
            let is_kind =
                |&kind: &Md| integer(module, kind).and_then(|kind| module.as_u64(kind)).is_some_and(|kind| kind <= 2);
            require(
                rest.first().is_some_and(is_kind) && rest.len().is_multiple_of(2),
                "a value profile needs a known kind, a total, and pairs",
            )
        }
        b"unknown" => require(
            matches!(*rest, [pass] if module.md_string(pass).is_some_and(|pass| !pass.is_empty())),
            "an unknown profile must name its pass",
        ),
        _ => Err("the kind of `!prof` is unknown"),
    }
}

pub(super) fn check_global_attachments(module: &Module, global: &Global, set: Attachments) -> Checked {
    let is_function = global.as_function().is_some();
    let is_repeated =
        |pair: &[(MdKind, Md)]| pair[0].0 == pair[1].0 && matches!(pair[0].0, MdKind::PROF | MdKind::KCFI_TYPE);
    require(
        !is_function || !module.attachments(set).windows(2).any(is_repeated),
        "a function can have only one such attachment",
    )?;
    module.attachments(set).iter().try_for_each(|&(kind, node)| match (kind, module.md_operands(node)) {
        (MdKind::ABSOLUTE_SYMBOL, bounds) => {
            check_ranges(module, bounds, module.layout.pointer_int(Type::ptr(global.address_space)), true)
        }
        (MdKind::PROF, operands) if is_function => {
            let is_count = |name, count| match module.md_string(name) {
                Some(b"function_entry_count" | b"synthetic_function_entry_count") => {
                    module.md_constant(count).is_some()
                }
                name => name == Some(b"unknown"),
            };
            let fits = matches!(*operands, [name, count, ..] if is_count(name, count));
            require(fits && !global.is_declaration(), "`!prof` needs a definition, a name and a count")
        }
        (MdKind::ASSOCIATED | MdKind::IMPLICIT_REF, operands) => {
            let is_other = |value: Value| {
                module.type_of(value).is_ptr()
                    && value.as_global().is_none_or(|id| !std::ptr::eq(module.global(id), global))
            };
            require(
                matches!(*operands, [other] if module.md_constant(other).is_some_and(is_other)),
                "the attachment must name another global",
            )
        }
        (MdKind::KCFI_TYPE, operands) => {
            let is_i32 = |id| integer(module, id).is_some_and(|id| module.type_of(id) == Type::I32);
            require(matches!(*operands, [id] if is_i32(id)), "`!kcfi_type` needs one i32")
        }
        _ => Ok(()),
    })
}

pub(super) fn check_named(module: &Module, name: &[u8], nodes: &[Md]) -> Checked {
    let is_node =
        |&node: &Md| module.metadata(node).is_some() && !is_string(module, node) && module.md_constant(node).is_none();
    require(!name.is_empty() && nodes.iter().all(is_node), "named metadata needs a name, and nodes")?;
    match name {
        b"llvm.module.flags" => check_module_flags(module, nodes),
        b"llvm.ident" | b"llvm.commandline" => {
            let is_string =
                |&node: &Md| matches!(*module.md_operands(node), [text] if module.md_string(text).is_some());
            require(
                nodes.iter().all(is_string),
                "each entry of `!llvm.ident` or `!llvm.commandline` must be one string",
            )
        }
        b"llvm.errno.tbaa" => {
            let is_type = |node| matches!(module.metadata(node), Some(Metadata::Tuple { .. }));
            let is_tag = |&tag: &Md| matches!(*module.md_operands(tag), [base, access, _, ..] if is_type(base) && is_type(access));
            require(nodes.iter().all(is_tag), "each entry of `!llvm.errno.tbaa` must be an access tag")
        }
        _ => Ok(()),
    }
}

fn check_module_flags(module: &Module, flags: &[Md]) -> Checked {
    const REQUIRE: u64 = 3;
    let mut names = HashSet::default();
    flags.iter().try_for_each(|&flag| {
        let &[behavior, name, value] = module.md_operands(flag) else {
            return Err("a module flag needs three operands");
        };
        let behavior = integer(module, behavior).and_then(|value| module.as_u64(value));
        let behavior =
            behavior.filter(|behavior| (1..=8).contains(behavior)).ok_or("a module flag's behavior is unknown")?;
        let name = module.md_string(name).ok_or("a module flag's name must be a string")?;
        require(behavior == REQUIRE || names.insert(name), "two module flags have the same name")?;
        let fits = match behavior {
            REQUIRE => matches!(*module.md_operands(value), [other, required] if flags.iter().any(|&flag| module.md_operands(flag).get(1..) == Some(&[other, required]))),
 _ if name == b"CG Profile" => {
 let is_function = |node: Md| node == Md::NONE || module.md_constant(node).is_some_and(|value| module.type_of(value).is_ptr());
 let is_edge = |&edge: &Md| matches!(*module.md_operands(edge), [from, to, count] if is_function(from) && is_function(to) && integer(module, count).is_some());
 is_tuple(module, value) && module.md_operands(value).iter().all(is_edge) }
 _ if name == b"Linker Options" => module.named_metadata.iter().any(|entry| module.str(entry.0) == b"llvm.linker.options"),
            5 | 6 => matches!(module.metadata(value), Some(Metadata::Tuple { .. })),
            _ if behavior >= 7 || matches!(name, b"wchar_size" | b"SemanticInterposition") => {
                integer(module, value).is_some()
            }
            _ => true,
        };
        require(fits, "a module flag's value has the wrong form") })?;
    let [platform, version] =
        ["platform", "version"].map(|part| names.contains(format!("aarch64-elf-pauthabi-{part}").as_bytes()));
    require(platform == version, "the platform and the version of the pointer authentication ABI go together")
}
