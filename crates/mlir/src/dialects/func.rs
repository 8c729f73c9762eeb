//! `func`: functions and calls.

use super::prelude::*;

pub static FUNC: Dialect = Dialect {
    name: "func",
    enums: &[],
    directives: &[Directive { name: "function", parse: parse_function, print: print_function }],
    ops: &[
        op(
            "func",
            "sym_name:#name function_type:#type sym_visibility:?#string arg_attrs:?#dictionaries res_attrs:?#dictionaries no_inline:?#unit body:{}",
            "~function:sym_name,sym_visibility,function_type,arg_attrs,res_attrs @attributes [[ $body ]]",
        )
        .traits(Traits::ISOLATED)
        .traits(Traits::NAMES_ARGS)
        .verify(|op| {
            ensure!(matches!(op.type_attr("function_type").kind(), TypeKind::Function(..)), "needs a function type");
            ensure!(!op.blocks(0).is_empty() || !matches!(op.text("sym_visibility"), "" | "public"), "has no body, so it must be `private`");
            check_function(op)
        }),
        pure("return", "operands:*any", YIELD).ends("func.func").verify(check_return),
        op(
            "call",
            "callee:#symbol operands:*any arg_attrs:?#dictionaries res_attrs:?#dictionaries no_inline:?#unit -> results:*any",
            "$callee ( $operands ) @ : ~signature",
        )
        .uses_symbol("callee", |op, callee| {
            ensure!(callee.name() == "func.func", "must call a `func.func`");
            let (inputs, results) = callee.type_attr("function_type").signature();
            match_types("operands", &op.operand_types(), inputs).and(match_types("results", &op.result_types(), results))
        }),
        op("call_indirect", "callee:function operands:*any arg_attrs:?#dictionaries res_attrs:?#dictionaries -> results:*any", "$callee ( $operands ) @ : %callee")
            .complete(|_, state| {
                let (inputs, results) = state.ty("callee").signature();
                state.add_types("operands", inputs.iter().copied());
                state.add_types("results", results.iter().copied());
                Ok(())
            })
            .verify(|op| {
                let (inputs, results) = op.ty("callee").signature();
                match_types("operands", &op.types("operands"), inputs).and(match_types("results", &op.result_types(), results))
            })
            .canonicalize(|builder, op| {
                let op = builder.module.op(op);
                let (callee, operands, types) = (op.module.constant(op.operand("callee"))?, op.group("operands").to_vec(), op.result_types());
                let call = builder.add("func.call", &[&operands], &types, &[("callee", callee)]);
                Some(builder.module.op(call).results().to_vec())
            }),
        pure("constant", "value:#symbol -> result:function", "@ $value : %result")
            .traits(Traits::CONSTANT)
            .uses_symbol("value", |op, function| match_types("a result", &op.result_types(), &[function.type_attr("function_type")])),
    ],
};

/// The attributes of one of a function's arguments (`arg_attrs`) or results (`res_attrs`).
pub fn arg_attrs(function: OpRef, list: &str, position: usize) -> &'static [NamedAttr] {
    function.attr(list).and_then(|all| all.items().get(position)).map_or(&[], |attrs| attrs.entries())
}

pub fn check_visibility(op: OpRef) -> Check {
    require(
        matches!(op.text("sym_visibility"), "" | "public" | "private" | "nested"),
        "needs its visibility to be `public`, `private` or `nested`",
    )
}

pub fn check_function(op: OpRef) -> Check {
    let (inputs, results) = op.type_attr("function_type").signature();
    for (list, count) in [("arg_attrs", inputs.len()), ("res_attrs", results.len())] {
        let Some(all) = op.attr(list).map(Attr::items) else { continue };
        ensure!(all.len() == count, "needs {count} entries in `{list}`");
        let mut names = all.iter().flat_map(|attrs| attrs.entries());
        ensure!(
            names.all(|entry| entry.0.contains('.')),
            "can give its arguments and results only attributes whose names start with a dialect's"
        );
    }
    check_visibility(op)?;
    if op.blocks(0).is_empty() { Ok(()) } else { takes(op, 0, inputs) }
}

pub fn check_return(op: OpRef) -> Check {
    let Some(function) = op.parent().and_then(|parent| parent.attr("function_type")?.as_type()) else { return Ok(()) };
    match_types("operands", &op.operand_types(), function.signature().1)
}

/// `private @name(%a: i32 {attributes}) -> i32`, for `func.func` and `llvm.func`.
fn parse_function(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let is_llvm = state.def.name == "llvm.func";
    if let Some(visibility) = ["public", "private", "nested"].into_iter().find(|word| p.eat(word)) {
        state.set("sym_visibility", Attr::string(visibility));
    }
    state.set("sym_name", Attr::string(p.symbol_name()?));
    let attrs = |p: &mut Parser| if p.sees("{") { p.attr().map(Some) } else { Ok(None) };
    let (mut arguments, mut variadic) = (Vec::new(), false);
    let inputs = p.list("()", |p| {
        if is_llvm && p.eat("...") {
            variadic = true;
            return Ok(None);
        }
        let argument = (p.peek() == b'%').then(|| p.typed_argument()).transpose()?;
        let entry = (argument.map_or_else(|| p.ty(), |argument| Ok(argument.ty))?, attrs(p)?);
        let location = p.skip_location()?;
        arguments.extend(argument.map(|argument| Argument { location: argument.location.or(location), ..argument }));
        Ok(Some(entry))
    })?;
    let inputs: Vec<_> = inputs.into_iter().flatten().collect();
    if !arguments.is_empty() && arguments.len() != inputs.len() {
        return p.error("expected all arguments to have names, or none");
    }
    let results = p.after("->", |p| {
        if p.sees("(") { p.list("()", |p| Ok((p.ty()?, attrs(p)?))) } else { Ok(vec![(p.ty()?, None)]) }
    })?;
    let [inputs, results] =
        [("arg_attrs", inputs), ("res_attrs", results.unwrap_or_default())].map(|(list, entries)| {
            if entries.iter().any(|entry| entry.1.is_some_and(|attrs| !attrs.entries().is_empty())) {
                state.set(
                    list,
                    Attr::array(
                        entries.iter().map(|entry| entry.1.unwrap_or(Attr::new(AttrKind::Dictionary(Vec::new())))),
                    ),
                );
            }
            entries.iter().map(|entry| entry.0).collect::<Vec<_>>()
        });
    let ty = match results[..] {
        _ if !is_llvm => Type::function(inputs, results),
        [] | [_] => Type::new(TypeKind::LlvmFunction { result: results.first().copied(), params: inputs, variadic }),
        _ => return p.error("expected at most one result"),
    };
    state.set("function_type", Attr::of_type(ty));
    state.arguments = arguments;
    Ok(())
}

fn print_function(p: &mut Printer, op: OpRef, shown: &[&str]) -> Option<()> {
    let ty = op.type_attr("function_type");
    let (inputs, results) = ty.signature();
    let is_bare = |list| op.attr(list).is_some_and(|all| all.items().iter().all(|attrs| attrs.entries().is_empty()));
    if is_bare("arg_attrs") || is_bare("res_attrs") {
        return None;
    }
    if op.has("sym_visibility") && shown.contains(&"sym_visibility") {
        p.token(op.text("sym_visibility"));
    }
    p.symbol_name(Some(op.text("sym_name")).filter(|name| !name.is_empty())?);
    let attrs = |p: &mut Printer, list, position| {
        if let entries @ [_, ..] = arg_attrs(op, list, position) {
            p.space().dictionary(&mut entries.to_vec());
        }
    };
    p.text.put("(");
    let variadic = matches!(ty.kind(), TypeKind::LlvmFunction { variadic: true, .. });
    p.list(0..inputs.len() + usize::from(variadic), |p, position| {
        match (op.args(0).get(position), inputs.get(position)) {
            (Some(&arg), _) => p.typed_argument(arg),
            (_, Some(&ty)) => p.ty(ty),
            _ => p.token("..."),
        }
        attrs(p, "arg_attrs", position);
        op.args(0).get(position).inspect(|&&arg| p.location_of(arg));
    });
    p.text.put(if results.is_empty() { ")" } else { ") -> " });
    if op.has("res_attrs") {
        p.enclosed("()", results.iter().enumerate(), |p, (position, &ty)| {
            p.ty(ty);
            attrs(p, "res_attrs", position);
        });
    } else if !results.is_empty() {
        p.text.result_types(results);
    }
    Some(())
}
