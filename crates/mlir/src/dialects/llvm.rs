//! The part of the `llvm` dialect that programs in the other dialects mix in.

use super::arith::{CAST, FASTMATH, FLOAT_PREDICATE, INT_PREDICATE};
use super::cf::{BRANCH, CONDITIONAL_BRANCH};
use super::func::{check_function, check_return};
use super::prelude::*;

pub static LINKAGE: Enum = Enum {
    name: "linkage",
    form: EnumForm::Case("#llvm.linkage<"),
    cases: "external private internal available_externally linkonce linkonce_odr weak weak_odr common appending extern_weak",
    bracketed: false,
};

/// In `rawConstantIndices`, the place of an operand.
pub const DYNAMIC_INDEX: i64 = i32::MIN as i64;

pub static LLVM: Dialect = Dialect {
    name: "llvm",
    enums: &[
        &LINKAGE,
        &Enum { name: "llvm_fastmath", form: EnumForm::Flags("#llvm.fastmath<", "fast"), ..FASTMATH },
        &Enum { name: "unnamed", form: EnumForm::Integer(64), cases: "none local_unnamed_addr unnamed_addr", bracketed: false },
    ],
    directives: &[
        Directive {
            name: "predicate",
            parse: |p, state, _| p.enum_cases(predicates(state.def.name)).map(|predicate| state.set("predicate", predicate)),
            print: |p, op, _| Some(p.space().quoted(predicates(op.name()).keyword(op.attr("predicate")?)?)),
        },
        Directive {
            name: "wrapping",
            parse: |p, state, _| {
                let flag = |p: &mut Parser| if p.eat("nsw") { Ok(1) } else { p.expect("nuw").map(|()| 2) };
                let flags = p.after("overflow", |p| p.list("<>", flag))?;
                Ok(state.attrs.extend(flags.map(|flags| ("overflowFlags", Attr::int(flags.iter().fold(0, |all, flag| all | flag), Type::I32)))))
            },
            print: |p, op, _| Some(p.text.put(["", " overflow<nsw>", " overflow<nuw>", " overflow<nsw, nuw>"].get(op.int("overflowFlags") as usize)?)),
        },
        Directive { name: "address", parse: parse_address, print: print_address },
        Directive { name: "global", parse: parse_global, print: print_global },
        Directive {
            name: "call_types",
            parse: |p, state, _| {
                if state.attr("callee").is_none() {
                    state.add_types("operands", [p.ty()?]);
                    p.expect(",")?;
                }
                let (inputs, results) = p.function_type()?.signature();
                state.add_types("operands", inputs.iter().copied());
                state.add_types("result", results.iter().copied());
                state.set("op_bundle_sizes", Attr::i32s([]));
                Ok(())
            },
            print: |p, op, _| Some(p.space().function_type(&op.operand_types(), &op.result_types())),
        },
        Directive {
            name: "callee",
            parse: |p, state, _| {
                if p.peek() == b'@' { state.set("callee", p.attr()?) } else { state.add_operands("operands", [p.operand()?]) }
                Ok(())
            },
            print: |p, op, _| Some(p.attr(op.attr("callee").filter(|_| op.group("bundles").is_empty())?)),
        },
    ],
    ops: &[
        op(
            "func",
            "sym_name:#name function_type:#type linkage:?#linkage sym_visibility:?#string arg_attrs:?#dictionaries res_attrs:?#dictionaries body:{}",
            "[[ $linkage ]] ~function:sym_name,function_type,arg_attrs,res_attrs @attributes [[ $body ]]",
        )
        .traits(Traits::ISOLATED)
        .traits(Traits::NAMES_ARGS)
        .verify(|op| require(matches!(op.type_attr("function_type").kind(), TypeKind::LlvmFunction { .. }), "needs an `!llvm.func` type").and(check_function(op))),
        pure("return", "operands:?any", YIELD).ends("").verify(check_return),
        op("unreachable", "", "@").ends(""),
        BRANCH,
        CONDITIONAL_BRANCH,
        op(
            "call",
            "operands:*any bundles:*any callee:?#symbol var_callee_type:?#type op_bundle_sizes:?#i32s segmented -> result:?any",
            "~callee:callee,op_bundle_sizes ( $operands ) [[ vararg ( $var_callee_type ) ]] @ : ~call_types",
        )
        .uses_symbol("callee", |op, callee| {
            let ty = callee.type_attr("function_type");
            let TypeKind::LlvmFunction { result, params, variadic } = ty.kind() else { return Err("must call an `llvm.func`".into()) };
            let given = op.operand_types();
            ensure!(given == *params || *variadic && given.starts_with(params), "has operands that do not fit `{ty}`");
            match_types("results", &op.result_types(), result.as_slice())
        })
        .verify(|op| require(op.has("callee") || op.operand_types().first() == Some(&Type::POINTER), "needs a callee or a pointer")),
        op(
            "mlir.global",
            "sym_name:#name global_type:#type linkage:#linkage constant:?#unit thread_local_:?#unit unnamed_addr:?#unnamed value:?#any \
             alignment:?#align addr_space:?#i32 initializer:{?}",
            "[[ $linkage ]] [[ thread_local $thread_local_ ]] ~global:unnamed_addr,constant,sym_name,value,global_type",
        )
        .traits(Traits::ISOLATED),
        pure("mlir.addressof", "global_name:#symbol -> result:pointer", "$global_name @ : %result")
            .uses_symbol("global_name", |_, global| require(global.name().starts_with("llvm."), "must name an `llvm` global or function")),
        pure("mlir.constant", "value:#any -> result:any", "( $value ) @ : %result"),
        pure("mlir.undef mlir.poison mlir.zero", "-> result:any", "@ : %result"),
        op("alloca", "count:int elem_type:#type alignment:?#align -> result:pointer", "$count x $elem_type @ : ~signature").effects("allocate result automatic"),
        op("load", "address:pointer volatile_:?#unit alignment:?#align -> result:any", "[[ volatile $volatile_ ]] $address @ : %address -> %result"),
        op("store", "value:any address:pointer volatile_:?#unit alignment:?#align", "[[ volatile $volatile_ ]] $value , $address @ : %value , %address")
            .effects("write address"),
        pure(
            "getelementptr",
            "base:pointer indices:*int rawConstantIndices:#i32s elem_type:#type noWrapFlags:?#i32 -> result:=base",
            "~address:noWrapFlags,rawConstantIndices @ : ~signature , $elem_type",
        )
        .verify(|op| {
            let path = op.ints("rawConstantIndices");
            ensure!(path.iter().filter(|&&index| index == DYNAMIC_INDEX).count() == op.group("indices").len(), "needs an operand for each dynamic index");
            require(member(op.type_attr("elem_type"), path.get(1..).unwrap_or_default(), false).is_some(), "has indices that do not fit its type")
        }),
        pure("extractvalue", "container:any position:#i64s -> result:any", "$container $position @ : %container")
            .complete(|_, state| complete_member(state, "result"))
            .verify(|op| check_member(op, op.result_type())),
        pure("insertvalue", "container:any value:any position:#i64s -> result:=container", "$value , $container $position @ : %container")
            .complete(|_, state| complete_member(state, "value"))
            .verify(|op| check_member(op, op.ty("value"))),
        pure("add sub mul shl", "lhs:fixed rhs:=lhs overflowFlags:?#i32 -> result:=lhs", "$lhs , $rhs ~wrapping:overflowFlags @ : %lhs"),
        pure("and or xor lshr ashr udiv sdiv urem srem", "lhs:fixed rhs:=lhs -> result:=lhs", "$lhs , $rhs @ : %lhs").effects(""),
        pure("fadd fsub fmul fdiv frem", "lhs:floats rhs:=lhs fastmathFlags:?#llvm_fastmath -> result:=lhs", "$lhs , $rhs @ : %lhs"),
        pure("fneg", "operand:floats fastmathFlags:?#llvm_fastmath -> result:=operand", "$operand @ : %operand"),
        pure("icmp", "predicate:#int_predicate lhs:any rhs:=lhs -> result:=bool(lhs)", "~predicate:predicate $lhs , $rhs @ : %lhs"),
        pure("fcmp", "predicate:#float_predicate lhs:floats rhs:=lhs -> result:=bool(lhs)", "~predicate:predicate $lhs , $rhs @ : %lhs"),
        pure("select", "condition:bools then:any else:=then -> result:=then", "$condition , $then , $else @ : %condition , %then"),
        pure("trunc zext sext", "in:fixed -> out:fixed", CAST),
        pure("fptrunc fpext", "in:floats -> out:floats", CAST),
        pure("sitofp uitofp", "in:fixed -> out:floats", CAST),
        pure("fptosi fptoui", "in:floats -> out:fixed", CAST),
        pure("ptrtoint", "in:pointer -> out:fixed", CAST),
        pure("inttoptr", "in:fixed -> out:pointer", CAST),
        pure("bitcast", "in:any -> out:any", CAST),
    ],
};

fn predicates(op: &str) -> &'static Enum {
    if op == "llvm.icmp" { &INT_PREDICATE } else { &FLOAT_PREDICATE }
}

/// The type that a path of indices leads to.
fn member(ty: Type, path: &[i64], checks_bounds: bool) -> Option<Type> {
    path.iter().try_fold(ty, |ty, &index| match ty.kind() {
        TypeKind::Struct { fields, .. } => fields.get(index as usize).copied(),
        TypeKind::Array(count, element) if !checks_bounds || (index as u64) < *count => Some(*element),
        _ => None,
    })
}

fn complete_member(state: &mut State, field: &str) -> Result<()> {
    let path = state.attr("position").map(Attr::ints).unwrap_or_default();
    state.add_types(field, member(state.ty("container"), &path, true));
    Ok(())
}

fn check_member(op: OpRef, ty: Type) -> Check {
    let path = op.ints("position");
    require(
        !path.is_empty() && member(op.ty("container"), &path, true) == Some(ty),
        "has a position that does not fit its types",
    )
}

const ADDRESS_FLAGS: [(&str, i64); 3] = [("inbounds", 3), ("nusw", 2), ("nuw", 4)];

fn parse_address(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let mut flags = 0;
    while let Some(flag) = ADDRESS_FLAGS.iter().find(|flag| p.eat(flag.0)) {
        flags |= flag.1;
        p.eat("|");
    }
    state.set("noWrapFlags", Attr::int(flags, Type::I32));
    state.add_operands("base", [p.operand()?]);
    mixed_list(p, state, "indices", "rawConstantIndices", "[]")?;
    let path = state.attr("rawConstantIndices").map(Attr::ints).unwrap_or_default();
    state.set(
        "rawConstantIndices",
        Attr::i32s(path.iter().map(|&index| if index == DYNAMIC { DYNAMIC_INDEX } else { index }).collect::<Vec<_>>()),
    );
    Ok(())
}

/// The indices of a `getelementptr`.
pub fn address_path(op: OpRef) -> Vec<Mixed> {
    let mut values = op.group("indices").iter().copied().map(Mixed::Dynamic);
    op.ints("rawConstantIndices")
        .into_iter()
        .filter_map(|index| if index == DYNAMIC_INDEX { values.next() } else { Some(Mixed::Static(index)) })
        .collect()
}

fn print_address(p: &mut Printer, op: OpRef, _: &[&str]) -> Option<()> {
    if op.int("noWrapFlags") != 0 {
        p.token(ADDRESS_FLAGS.iter().find(|flag| flag.1 == op.int("noWrapFlags"))?.0);
    }
    p.value(op.operand("base"));
    print_mixed(p, &address_path(op), "[]");
    Some(())
}

/// `unnamed_addr constant @name(value) {attributes} : type { initializer }`. A string gives its own type.
fn parse_global(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    state.set("linkage", state.attr("linkage").unwrap_or(LINKAGE.attr(0)));
    let unnamed = ["local_unnamed_addr", "unnamed_addr"].iter().position(|word| p.eat(word));
    state.set("unnamed_addr", Attr::int(unnamed.map_or(0, |position| position as i64 + 1), Type::I64));
    state.attrs.extend(p.eat("constant").then_some(("constant", Attr::UNIT)));
    state.set("sym_name", Attr::string(p.symbol_name()?));
    state.attrs.extend(p.list("()", Parser::attr)?.pop().map(|value| ("value", value)));
    if p.sees("{") {
        p.dictionary(&mut state.attrs)?;
    }
    let ty = match state.attr("value").map(Attr::kind) {
        Some(AttrKind::String(bytes, _)) if !p.sees(":") => Type::new(TypeKind::Array(bytes.len() as u64, Type::I8)),
        _ => p.expect(":").and_then(|()| p.ty())?,
    };
    state.set("global_type", Attr::of_type(ty));
    state.regions.push(if p.sees("{") { p.region(&[])? } else { p.module.add_region(&[]) });
    Ok(())
}

fn print_global(p: &mut Printer, op: OpRef, shown: &[&str]) -> Option<()> {
    p.text.put(["", " local_unnamed_addr", " unnamed_addr"].get(op.int("unnamed_addr") as usize)?);
    p.text.put(if op.has("constant") { " constant" } else { "" });
    p.symbol_name(op.text("sym_name"));
    p.enclosed("()", op.attr("value"), Printer::attr);
    p.attributes(op, "", &|name| !shown.contains(&name) && name != "linkage" && name != "thread_local_");
    p.token(":");
    p.ty(op.type_attr("global_type"));
    if !op.blocks(0).is_empty() {
        p.region(op, 0);
    }
    Some(())
}
