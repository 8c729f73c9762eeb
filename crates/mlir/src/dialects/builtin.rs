//! `builtin` and `ub`, and the pieces of syntax that all dialects share.

use super::prelude::*;

pub static BUILTIN: Dialect = Dialect {
    name: "builtin",
    enums: &[],
    directives: &[
        // `(operand types) -> result types`
        Directive {
            name: "signature",
            parse: |p, state, _| p.function_type().map(|ty| state.add_signature(ty)),
            print: |p, op, _| Some(p.space().function_type(&op.operand_types(), &op.result_types())),
        },
        // An optional `-> types`, for the field of results.
        Directive {
            name: "results",
            parse: |p, state, fields| arrow_types(p).map(|types| state.add_types(fields[0], types)),
            print: |p, op, _| Some(print_arrow_types(p, op)),
        },
        // `[%a, 4]`, for a field of operands and an attribute; with a third argument, in those brackets.
        Directive {
            name: "mixed",
            parse: |p, state, fields| mixed_list(p, state, fields[0], fields[1], fields.get(2).unwrap_or(&"[]")),
            print: |p, op, fields| {
                Some(print_mixed(p, &op.mixed(fields[0], fields[1]), fields.get(2).unwrap_or(&"[]")))
            },
        },
    ],
    ops: &[
        op("module", "sym_name:?#name sym_visibility:?#string body:{1}", "[[ $sym_name ]] @attributes $body")
            .traits(Traits::ISOLATED)
            .traits(Traits::SYMBOL_TABLE)
            .traits(Traits::GRAPH)
            .verify(|op| {
                ensure!(op.args(0).is_empty(), "cannot have arguments");
                let is_allowed = |name: &str| name.contains('.') || op.def().field(name).is_some();
                ensure!(
                    op.data().attrs.iter().all(|entry| is_allowed(entry.0)),
                    "can only have attributes whose names start with a dialect's"
                );
                Ok(())
            }),
        pure("unrealized_conversion_cast", "inputs:*any -> outputs:*any", "[[ $inputs : %inputs ]] to %outputs @")
            .verify(|op| require(!op.results().is_empty(), "needs at least one result"))
            .canonicalize(|builder, op| {
                let op = builder.module.op(op);
                let inner = op.operands().first().and_then(|&value| op.module.definition(value));
                let undone = inner.filter(|inner| inner.name() == op.name() && inner.results()[..] == *op.operands());
                [Some(op), undone]
                    .into_iter()
                    .flatten()
                    .find(|cast| cast.operand_types() == op.result_types())
                    .map(|cast| cast.operands().to_vec())
            }),
    ],
};

pub static UB: Dialect = Dialect {
    name: "ub",
    enums: &[],
    directives: &[],
    ops: &[
        pure("poison", "value:?#any -> result:any", "@ [[ < $value > ]] : %result"),
        op("unreachable", "", "@").ends(""),
    ],
};

/// The syntax of most terminators.
pub const YIELD: &str = "@ [[ $operands : %operands ]]";

pub fn require(holds: bool, problem: &str) -> Check {
    if holds { Ok(()) } else { Err(problem.into()) }
}

/// Fails unless the types of `what` are those expected.
pub fn match_types(what: &str, actual: &[Type], expected: &[Type]) -> Check {
    ensure!(actual == expected, "has {what} of types {actual:?}, where {expected:?} are expected");
    Ok(())
}

pub fn yields(op: OpRef, region: usize, expected: &[Type]) -> Check {
    match_types("yielded values", &op.module.types(op.yielded(region)), expected)
}

pub fn takes(op: OpRef, region: usize, expected: &[Type]) -> Check {
    match_types("block arguments", &op.arg_types(region), expected)
}

pub fn arrow_types(p: &mut Parser) -> Result<Vec<Type>> {
    Ok(p.after("->", Parser::result_types)?.unwrap_or_default())
}

pub fn print_arrow_types(p: &mut Printer, op: OpRef) {
    if !op.results().is_empty() {
        p.token("->");
        p.space().result_types(&op.result_types());
    }
}

pub fn mixed_list(
    p: &mut Parser,
    state: &mut State,
    dynamic: &str,
    constants: &'static str,
    brackets: &str,
) -> Result<()> {
    let entries = p.list(brackets, |p| match p.peek() {
        b'%' => p.operand().map(|value| state.add_operands(dynamic, [value])).map(|()| DYNAMIC),
        _ => p.int(),
    })?;
    state.set(constants, Attr::i64s(entries));
    Ok(())
}

pub fn print_mixed(p: &mut Printer, entries: &[Mixed], brackets: &str) {
    p.enclosed(brackets, entries, |p, entry| match *entry {
        Mixed::Static(constant) => p.int(constant),
        Mixed::Dynamic(value) => p.value(value),
    });
}

/// Fails unless there is an operand for each dynamic entry of the attribute.
pub fn check_mixed(op: OpRef, dynamic: &str, constants: &str) -> Check {
    let (needed, given) =
        (op.ints(constants).iter().filter(|&&entry| entry == DYNAMIC).count(), op.group(dynamic).len());
    ensure!(needed == given, "has {given} operands for the {needed} dynamic entries of `{constants}`");
    Ok(())
}

/// `(%arg = %init, ...)`. The arguments have no types yet.
pub fn assignments(p: &mut Parser, state: &mut State, inits: &str) -> Result<Vec<Argument>> {
    p.list("()", |p| {
        let argument = p.argument(Type::NONE)?;
        p.expect("=")?;
        state.add_operands(inits, [p.operand()?]);
        Ok(argument)
    })
}

pub fn print_assignments(p: &mut Printer, args: &[Value], inits: &[Value]) {
    p.enclosed("()", args.iter().zip(inits), |p, (&arg, &init)| {
        p.value(arg);
        p.token("=");
        p.value(init);
    });
}

/// Gives `types` to the initial values of a loop and to its `arguments`, which it adds to those of the next region.
pub fn carry(p: &Parser, state: &mut State, inits: &str, arguments: Vec<Argument>, types: &[Type]) -> Result<()> {
    if arguments.len() != types.len() {
        return p.error(format!(
            "expected a type for each of the {} carried values, but there are {}",
            arguments.len(),
            types.len()
        ));
    }
    state.add_types(inits, types.iter().copied());
    state.arguments.extend(arguments.into_iter().zip(types).map(|(argument, &ty)| Argument { ty, ..argument }));
    Ok(())
}

/// For a cast: nothing is left of it if it keeps the type.
pub fn fold_same_type(op: OpRef) -> Option<Folded> {
    (op.operand_type(0) == op.result_type()).then(|| Folded::Value(op.operands()[0]))
}

/// For a cast that loses nothing: it also undoes another of its kind.
pub fn fold_round_trip(op: OpRef) -> Option<Folded> {
    let inner = op.module.definition(op.operands()[0]).filter(|inner| inner.name() == op.name());
    fold_same_type(op).or(inner
        .filter(|inner| inner.operand_type(0) == op.result_type())
        .map(|inner| Folded::Value(inner.operands()[0])))
}
