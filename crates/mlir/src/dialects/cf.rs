//! `cf`: branches between blocks.

use super::prelude::*;
use std::ops::Range;

pub const BRANCH: OpSpec = op("br", "operands:*any dest:^", "$dest [[ ( $operands : %operands ) ]] @")
    .effects("")
    .branches(|op, _| 0..op.operands().len());

pub const CONDITIONAL_BRANCH: OpSpec = op(
    "cond_br",
    "condition:i1 then_operands:*any else_operands:*any branch_weights:?#i32s then:^ else:^ segmented",
    "$condition [[ weights ( $branch_weights ) ]] , $then [[ ( $then_operands : %then_operands ) ]] , $else [[ ( $else_operands : %else_operands ) ]] @",
)
.effects("")
.branches(|op, successor| op.range(&op.def().signature().fields[1 + successor]))
.verify(|op| require(matches!(op.ints("branch_weights").len(), 0 | 2), "needs a weight for each of its 2 successors"))
.canonicalize(|builder, op| {
    let op = builder.module.op(op);
    let taken = usize::from(op.module.constant_int(op.operand("condition"))? == 0);
    let (target, operands) = (op.data().successors[taken], op.successor_operands(taken).to_vec());
    let branch = builder.effect(&op.name().replace("cond_", ""), &operands);
    builder.module.ops[branch].successors.push(target);
    Some(Vec::new())
});

pub static CF: Dialect = Dialect {
    name: "cf",
    enums: &[],
    directives: &[Directive { name: "targets", parse: parse_targets, print: print_targets }],
    ops: &[
        op("assert", "condition:i1 msg:#string", "$condition , $msg @").effects("write memory").canonicalize(|builder, op| {
            (builder.module.constant_int(builder.module.op(op).operands()[0])? == 1).then(Vec::new)
        }),
        BRANCH,
        CONDITIONAL_BRANCH,
        op(
            "switch",
            "flag:number default_operands:*any case_operands:*any case_values:?#elements case_operand_segments:#i32s default:^ cases:*^ segmented",
            "$flag : %flag , [ ~targets:case_values,case_operand_segments ] @",
        )
        .effects("")
        .branches(switch_operands)
        .verify(|op| {
            let (sizes, cases) = (op.ints("case_operand_segments"), op.data().successors.len() - 1);
            let fits = sizes.len() == cases && sizes.iter().all(|&size| size >= 0) && sum(&sizes) == op.group("case_operands").len() as i64;
            ensure!(fits, "needs `case_operand_segments` to divide the operands among its cases");
            let values = op.attr("case_values").and_then(Attr::ty);
            ensure!(values.map_or(0, Type::count) == cases as i64, "needs a value for each case");
            require(op.ty("flag").is_int() && values.is_none_or(|ty| ty.element() == op.ty("flag")), "needs its flag and values to be of one integer type")
        }),
    ],
};

fn switch_operands(op: OpRef, successor: usize) -> Range<usize> {
    let sizes = [vec![op.group("default_operands").len() as i64], op.ints("case_operand_segments")].concat();
    let start = 1 + sum(&sizes[..successor]) as usize;
    start..start + sizes[successor] as usize
}

fn parse_targets(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let (flag, mut values, mut sizes) = (state.ty("flag"), Vec::new(), Vec::new());
    let mut target = |p: &mut Parser, field| {
        p.expect(":")?;
        state.successors.push(p.successor()?);
        if !p.eat("(") {
            return Ok(0);
        }
        let operands = p.operands()?;
        state.add_operands(field, operands.iter().copied());
        state.add_types(field, p.after(":", |p| p.separated(Parser::ty))?.unwrap_or_default());
        p.expect(")").map(|()| operands.len() as i64)
    };
    p.expect("default")?;
    target(p, "default_operands")?;
    while p.eat(",") {
        values.extend(Attr::int(p.int()?, flag).bits().cloned());
        sizes.push(target(p, "case_operands")?);
    }
    if !values.is_empty() && flag.is_int() {
        state.set("case_values", Attr::dense_of(Type::vector(&[values.len() as i64], flag), values));
    }
    state.set("case_operand_segments", Attr::i32s(sizes));
    Ok(())
}

fn print_targets(p: &mut Printer, op: OpRef, _: &[&str]) -> Option<()> {
    let values = Some(op.ints("case_values")).filter(|values| values.len() + 1 == op.data().successors.len())?;
    p.list(op.data().successors.iter().enumerate(), |p, (position, &block)| {
        if position == 0 {
            p.token("default")
        } else {
            p.int(values[position - 1])
        }
        p.text.put(":");
        p.successor(block);
        if let operands @ [_, ..] = op.successor_operands(position) {
            p.token("(");
            p.values(operands);
            p.token(":");
            p.types_of(operands);
            p.token(")");
        }
    });
    Some(())
}
