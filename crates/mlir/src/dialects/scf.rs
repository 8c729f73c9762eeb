//! `scf`: structured control flow.

use super::prelude::*;
use super::shortcuts;

const fn control(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    op(names, signature, syntax).effects("regions")
}

pub(super) const fn a_loop(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    control(names, signature, syntax).traits(Traits::LOOP).traits(Traits::NAMES_ARGS)
}

pub static SCF: Dialect = Dialect {
    name: "scf",
    enums: &[],
    directives: &[
        // The name of a loop's counter.
        Directive {
            name: "counter",
            parse: |p, state, _| p.argument(Type::INDEX).map(|counter| state.arguments.push(counter)),
            print: |p, op, _| Some(p.value(op.args(0)[0])),
        },
        // `(%i, %j)`
        Directive {
            name: "counters",
            parse: |p, state, _| p.list("()", |p| p.argument(Type::INDEX)).map(|counters| state.arguments = counters),
            print: |p, op, _| {
                p.space();
                Some(p.enclosed("()", op.args(0)[..op.args(0).len() - op.group("outputs").len()].iter().copied(), Printer::value))
            },
        },
        // An optional `keyword(%arg = %init) -> types`, for a field of operands and a keyword.
        Directive {
            name: "carried",
            parse: |p, state, fields| {
                let Some(arguments) = p.after(fields[1], |p| assignments(p, state, fields[0]))? else { return Ok(()) };
                let types = p.expect("->").and_then(|()| p.result_types())?;
                state.add_types("results", types.iter().copied());
                carry(p, state, fields[0], arguments, &types)
            },
            print: |p, op, fields| {
                if let inits @ [_, ..] = op.group(fields[0]) {
                    p.token(fields[1]);
                    print_assignments(p, &op.args(0)[op.args(0).len() - inits.len()..], inits);
                    print_arrow_types(p, op);
                }
                Some(())
            },
        },
        Directive {
            name: "counter_type",
            parse: |p, state, _| {
                state.arguments[0].ty = p.after(":", Parser::ty)?.unwrap_or(Type::INDEX);
                state.add_types("lower", [state.arguments[0].ty]);
                Ok(())
            },
            print: |p, op, _| {
                if op.ty("lower") != Type::INDEX {
                    p.token(":");
                    p.ty(op.ty("lower"));
                }
                Some(())
            },
        },
        Directive {
            name: "while",
            parse: |p, state, _| {
                let arguments = if p.sees("(") { assignments(p, state, "inits")? } else { Vec::new() };
                let (inputs, results) = p.expect(":").and_then(|()| p.function_type())?.signature();
                state.add_types("results", results.iter().copied());
                carry(p, state, "inits", arguments, inputs)
            },
            print: |p, op, _| {
                p.space();
                print_assignments(p, op.args(0), op.operands());
                p.token(":");
                Some(p.space().function_type(&op.operand_types(), &op.result_types()))
            },
        },
        Directive { name: "space", parse: parse_space, print: print_space },
        Directive {
            name: "cases",
            parse: |p, state, _| {
                let mut cases = Vec::new();
                while p.eat("case") {
                    cases.push(p.int()?);
                    p.next_region(state)?;
                }
                state.set("cases", Attr::i64s(cases));
                p.expect("default").and_then(|()| p.next_region(state))?;
                state.regions.rotate_right(1);
                Ok(())
            },
            print: |p, op, _| {
                for (position, case) in op.ints("cases").into_iter().enumerate() {
                    p.new_line();
                    p.token("case");
                    p.int(case);
                    p.region(op, position + 1);
                }
                p.new_line();
                p.token("default");
                Some(p.region(op, 0))
            },
        },
    ],
    ops: &[
        a_loop(
            "for",
            "lower:int upper:=lower step:=lower inits:*any unsignedCmp:?#unit -> results:*=inits body:{1}",
            "[[ unsigned $unsignedCmp ]] ~counter = $lower to $upper step $step ~carried:inits,iter_args ~counter_type $body @",
        )
        .implied_terminator("scf.yield")
        .verify(|op| {
            match_types("results", &op.result_types(), &op.types("inits"))?;
            takes(op, 0, &op.operand_types()[2..]).and(yields(op, 0, &op.result_types()))
        })
        .canonicalize(simplify_for),
        control("if", "condition:i1 -> results:*any then:{1} else:{?}", "$condition ~results:results $then [[ else $else ]] @")
            .implied_terminator("scf.yield")
            .speculatable(|_| true)
            .verify(check_branches)
            .canonicalize(|builder, op| {
                let op = builder.module.op(op);
                let taken = op.blocks(usize::from(op.module.constant_int(op.operands()[0])? == 0)).first().copied();
                Some(taken.map(|block| builder.inline(block, &[])).unwrap_or_default())
            }),
        control("index_switch", "selector:index cases:#i64s -> results:*any default:{1} others:*{1}", "$selector @ ~results:results ~cases:cases")
            .implied_terminator("scf.yield")
            .verify(|op| {
                let cases = op.ints("cases");
                ensure!(cases.len() + 1 == op.data().regions.len(), "needs a region for each case");
                ensure!(cases.iter().collect::<terrace_support::HashSet<_>>().len() == cases.len(), "has a case twice");
                check_branches(op)
            })
            .canonicalize(|builder, op| {
                let op = builder.module.op(op);
                let selector = op.module.constant_int(op.operands()[0])?;
                let taken = op.blocks(op.ints("cases").iter().position(|&case| case == selector).map_or(0, |case| case + 1))[0];
                Some(builder.inline(taken, &[]))
            }),
        control("execute_region", "no_inline:?#unit -> results:*any body:{}", "~results:results [[ no_inline $no_inline ]] $body @")
            .verify(|op| {
                ensure!(!op.blocks(0).is_empty(), "needs a block");
                let mut exits = op.all_blocks().filter_map(|block| op.module.terminator(block)).filter(|last| last.name() == "scf.yield");
                takes(op, 0, &[]).and(exits.try_for_each(|exit| match_types("yielded values", &exit.operand_types(), &op.result_types())))
            })
            .canonicalize(|builder, op| match *builder.module.op(op).blocks(0) {
                [only] if !builder.module.op(op).has("no_inline") && builder.module.terminator(only)?.name() == "scf.yield" => Some(builder.inline(only, &[])),
                _ => None,
            }),
        // It may never end, which counts as an effect.
        op("while", "inits:*any -> results:*any before:{1} after:{1}", "~while $before do $after @attributes")
            .effects("regions, read memory")
            .traits(Traits::LOOP)
            .traits(Traits::NAMES_ARGS)
            .verify(|op| {
                let ends = |region, name| op.body(region).next_back().is_some_and(|last| last.name() == name);
                ensure!(ends(0, "scf.condition") && ends(1, "scf.yield"), "needs its regions to end with `scf.condition` and `scf.yield`");
                let (inits, results) = (op.operand_types(), op.result_types());
                match_types("values that its condition passes on", &op.module.types(&op.yielded(0)[1..]), &results)?;
                takes(op, 0, &inits).and(takes(op, 1, &results)).and(yields(op, 1, &inits))
            }).canonicalize(shortcuts::single_while),
        pure("condition", "condition:i1 operands:*any", "( $condition ) @ [[ $operands : %operands ]]").ends("scf.while"),
        pure("yield", "operands:*any", YIELD).ends("scf.for scf.if scf.while scf.execute_region scf.index_switch"),
        a_loop(
            "parallel",
            "lower:*index upper:*index step:*index inits:*any segmented -> results:*any body:{1}",
            "~counters = ( $lower ) to _ ( $upper ) step _ ( $step ) [[ init _ ( $inits ) ]] ~results:results $body @",
        )
        .implied_terminator("scf.reduce")
        .complete(|_, state| Ok(state.add_types("inits", state.types("results"))))
        .verify(|op| {
            let rank = op.group("step").len();
            ensure!(rank > 0 && op.group("lower").len() == rank && op.group("upper").len() == rank, "needs bounds and a step for each counter");
            ensure!(op.group("step").iter().all(|&step| op.module.constant_int(step).is_none_or(|step| step > 0)), "needs positive steps");
            match_types("results", &op.result_types(), &op.types("inits"))?;
            takes(op, 0, &vec![Type::INDEX; rank]).and(yields(op, 0, &op.result_types()))
        }).canonicalize(shortcuts::empty_parallel),
        control("reduce", "operands:*any reductions:*{1}", "[[ ( $operands : %operands ) ]] $reductions @")
            .ends("scf.parallel")
            .terminator("scf.reduce.return")
            .verify(|op| {
                ensure!(op.operands().len() == op.data().regions.len(), "needs a region for each operand");
                op.operand_types().into_iter().enumerate().try_for_each(|(region, ty)| takes(op, region, &[ty, ty]).and(yields(op, region, &[ty])))
            }),
        pure("reduce.return", "result:any", "$result @ : %result").ends("scf.reduce"),
        a_loop(
            "forall",
            "lower:*index upper:*index step:*index outputs:*tensor staticLowerBound:#i64s staticUpperBound:#i64s staticStep:#i64s \
             mapping:?#array segmented -> results:*any body:{1}",
            "~counters ~space:staticLowerBound,staticUpperBound,staticStep ~carried:outputs,shared_outs $body @",
        )
        .implied_terminator("scf.forall.in_parallel")
        .verify(|op| {
            let rank = op.ints("staticStep").len();
            for (_, dynamic, constants) in SPACE {
                ensure!(op.ints(constants).len() == rank, "needs bounds and a step for each counter");
                check_mixed(op, dynamic, constants)?;
            }
            match_types("results", &op.result_types(), &op.types("outputs"))?;
            takes(op, 0, &[vec![Type::INDEX; rank], op.result_types()].concat())
        }).canonicalize(shortcuts::empty_parallel),
        control("forall.in_parallel", "body:{1}", "$body @").ends("scf.forall").traits(Traits::GRAPH).verify(|op| {
            let outputs = op.parent().map_or(&[][..], |forall| forall.args(0));
            let is_combining = |inner: OpRef| inner.is(Traits::UNKNOWN) || inner.name() == "tensor.parallel_insert_slice" && outputs.contains(&inner.operand("dest"));
            require(op.body(0).all(is_combining), "may hold only `tensor.parallel_insert_slice` into the loop's shared outputs")
        }),
    ],
};

/// The keyword, operands and attribute of each list of an `scf.forall`.
const SPACE: [(&str, &str, &str); 3] =
    [("=", "lower", "staticLowerBound"), ("to", "upper", "staticUpperBound"), ("step", "step", "staticStep")];

fn parse_space(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    if !p.eat("in") {
        return SPACE
            .iter()
            .try_for_each(|list| p.expect(list.0).and_then(|()| mixed_list(p, state, list.1, list.2, "()")));
    }
    state.set("staticLowerBound", Attr::i64s(vec![0; state.arguments.len()]));
    state.set("staticStep", Attr::i64s(vec![1; state.arguments.len()]));
    mixed_list(p, state, "upper", "staticUpperBound", "()")
}

fn print_space(p: &mut Printer, op: OpRef, _: &[&str]) -> Option<()> {
    let is_plain = op.ints("staticLowerBound").iter().all(|&bound| bound == 0)
        && op.ints("staticStep").iter().all(|&step| step == 1);
    for (keyword, dynamic, constants) in if is_plain { &[("in", "upper", "staticUpperBound")][..] } else { &SPACE } {
        p.token(keyword);
        p.space();
        print_mixed(p, &op.mixed(dynamic, constants), "()");
    }
    Some(())
}

/// For ops that run one of their regions and give what it yields.
pub(super) fn check_branches(op: OpRef) -> Check {
    (0..op.data().regions.len()).try_for_each(|region| {
        ensure!(!op.blocks(region).is_empty() || op.results().is_empty(), "has results, so it needs an `else`");
        takes(op, region, &[]).and(yields(op, region, &op.result_types()))
    })
}

/// Removes a loop that runs never or once.
fn simplify_for(builder: &mut Builder, op: Op) -> Option<Vec<Value>> {
    let op = Some(builder.module.op(op)).filter(|op| !op.has("unsignedCmp") && op.ty("lower") != Type::I1)?;
    let [lower, upper, step] = [0, 1, 2].map(|position| op.module.constant_int(op.operands()[position]));
    let (body, inits) = (op.blocks(0)[0], op.group("inits").to_vec());
    if op.operand("lower") == op.operand("upper") || upper? <= lower? {
        return Some(inits);
    }
    let args = [&[op.operand("lower")], &inits[..]].concat();
    (upper?.checked_sub(lower?)? <= step?).then(|| builder.inline(body, &args))
}
