//! Where the body of a sparse kernel gives an entry, and what it gives there.

use super::*;
use terrace_support::HashMap;

/// A condition on which operands have an entry.
#[derive(Clone)]
pub enum Presence {
    Fixed(bool),
    Operand(usize),
    All(Vec<Presence>),
    Any(Vec<Presence>),
}

/// How an op's result being an entry follows from its operands' being so.
enum Rule {
    All,
    Any,
    First,
    Choices,
    Always,
}

/// A larger condition is replaced by one that always holds, since shared values could make it exponential.
const MAX_TERMS: usize = 256;

fn rule(op: OpRef) -> Rule {
    match op.mnemonic() {
        "mulf" | "muli" | "mul" | "andi" => Rule::All,
        "addf" | "addi" | "add" | "subf" | "subi" | "sub" | "ori" | "xori" | "reduce" | "cmpi" | "cmpf"
            if keeps_zero(op) =>
        {
            Rule::Any
        }
        "maxsi" | "maxui" | "minsi" | "minui" | "maximumf" | "minimumf" | "create" => Rule::Any,
        "divf" | "divsi" | "divui" | "div" if op.module.constant(op.operands()[1]).is_some() => Rule::First,
        "select" if op.name() == "arith.select" => Rule::Choices,
        "shli" | "shrsi" | "shrui" | "negf" | "neg" | "absf" | "absi" | "abs" | "ceil" | "floor" | "sqrt" | "expm1"
        | "log1p" | "sin" | "tanh" | "re" | "im" | "extf" | "truncf" | "extsi" | "extui" | "trunci" | "fptosi"
        | "fptoui" | "sitofp" | "uitofp" | "index_cast" | "bitcast" | "select" => Rule::First,
        _ => Rule::Always,
    }
}

/// Whether a comparison of zero with zero is false; any other op passes.
fn keeps_zero(op: OpRef) -> bool {
    let cases =
        if op.mnemonic() == "cmpf" { &dialects::arith::FLOAT_PREDICATE } else { &dialects::arith::INT_PREDICATE };
    op.attr("predicate")
        .and_then(|predicate| cases.keyword(predicate))
        .is_none_or(|name| ["ne", "lt", "gt"].iter().any(|end| name.ends_with(end)))
}

/// Whether a semiring op gives something in one of its regions.
fn has_case(op: OpRef, region: usize) -> bool {
    !op.blocks(region).is_empty() || region > 0 && op.has(["left_identity", "right_identity"][region - 1])
}

impl Presence {
    /// Where a body may give an entry, if its arguments are present as `args` says.
    pub fn of(op: OpRef, args: Vec<Presence>) -> Self {
        let mut known: HashMap<Value, Presence> = op.args(0).iter().copied().zip(args).collect();
        let find = |known: &HashMap<Value, Self>, value| {
            known.get(value).cloned().unwrap_or(Self::Fixed(!is_zero(op.module, *value)))
        };
        for inner in op.body(0).filter(|inner| inner.results().len() == 1 && !inner.is(Traits::CONSTANT)) {
            let operands: Vec<Self> = inner.operands().iter().map(|value| find(&known, value)).collect();
            let presence = match (inner.name(), rule(inner)) {
                ("sparse_tensor.unary", _) if !has_case(inner, 1) => operands[0].clone(),
                ("sparse_tensor.binary", _) => {
                    let cases = [Self::All(operands.clone()), operands[0].clone(), operands[1].clone()];
                    Self::Any(
                        (0..3).filter(|&region| has_case(inner, region)).map(|region| cases[region].clone()).collect(),
                    )
                }
                (_, Rule::All) => Self::All(operands),
                (_, Rule::Any) => Self::Any(operands[..2].into()),
                (_, Rule::Choices) => Self::Any(operands[1..].into()),
                (_, Rule::First) => operands[0].clone(),
                (_, Rule::Always) => Self::Fixed(true),
            };
            known.insert(inner.result(), if presence.terms() > MAX_TERMS { Self::Fixed(true) } else { presence });
        }
        find(&known, &op.yielded(0)[0])
    }

    fn terms(&self) -> usize {
        if let Self::All(terms) | Self::Any(terms) = self {
            1 + terms.iter().map(Self::terms).sum::<usize>()
        } else {
            1
        }
    }

    pub fn holds(&self, is_present: &dyn Fn(usize) -> bool) -> bool {
        match self {
            Self::Fixed(holds) => *holds,
            Self::Operand(operand) => is_present(*operand),
            Self::All(terms) => terms.iter().all(|term| term.holds(is_present)),
            Self::Any(terms) => terms.iter().any(|term| term.holds(is_present)),
        }
    }

    pub fn test(&self, builder: &mut Builder, flags: &[Value]) -> Value {
        let (terms, name) = match self {
            Self::Fixed(holds) => return builder.constant(Attr::bool(*holds)),
            Self::Operand(operand) => return flags[*operand],
            Self::All(terms) => (terms, "arith.andi"),
            Self::Any(terms) => (terms, "arith.ori"),
        };
        let terms: Vec<Value> = terms.iter().map(|term| term.test(builder, flags)).collect();
        join(builder, name, &terms)
    }
}

fn join(builder: &mut Builder, name: &str, flags: &[Value]) -> Value {
    flags
        .iter()
        .fold(builder.constant(Attr::bool(name == "arith.andi")), |all, &flag| builder.apply(name, &[all, flag]))
}

fn is_zero(module: &Module, value: Value) -> bool {
    module.constant(value).and_then(Attr::bits).is_some_and(|bits| bits.is_zero())
}

/// Computes a body for arguments that each have a value, which is zero if absent, and a flag. Returns those of its result.
pub fn evaluate(builder: &mut Builder, body: Block, args: &[[Value; 2]], loops: &[Value]) -> [Value; 2] {
    let BlockData { args: params, ops, .. } = builder.module.blocks[body].clone();
    let [mut values, mut flags] =
        [0, 1].map(|part| params.iter().zip(args).map(|(&param, arg)| (param, arg[part])).collect::<ValueMap>());
    let [no, yes] = [false, true].map(|flag| builder.constant(Attr::bool(flag)));
    for id in ops {
        let op = builder.module.op(id);
        let flag = |value: &Value| *flags.get(value).unwrap_or(if is_zero(op.module, *value) { &no } else { &yes });
        let (operands, present): (Vec<Value>, Vec<Value>) =
            op.operands().iter().map(|value| (*values.get(value).unwrap_or(value), flag(value))).unzip();
        let (result, kind) = (op.result(), rule(op));
        let [value, flag] = match op.name() {
            "linalg.yield" => return [operands[0], present[0]],
            "linalg.index" => [loops[op.int("dim") as usize], yes],
            name if name.starts_with("sparse_tensor.") => semiring(builder, id, &operands, &present, &values),
            _ => {
                let has_flag = op.results().len() == 1 && !op.is(Traits::CONSTANT);
                builder.copy(id, &mut values);
                let flag = match kind {
                    Rule::All => join(builder, "arith.andi", &present),
                    Rule::Any => join(builder, "arith.ori", &present),
                    Rule::Choices => join(builder, "arith.ori", &present[1..]),
                    Rule::First => present[0],
                    Rule::Always => yes,
                };
                flags.extend(has_flag.then_some((result, flag)));
                continue;
            }
        };
        values.insert(result, value);
        flags.insert(result, flag);
    }
    unreachable!("a verified body ends with a yield")
}

fn semiring(builder: &mut Builder, id: Op, operands: &[Value], present: &[Value], outer: &ValueMap) -> [Value; 2] {
    let op = builder.module.op(id);
    let (name, ty) = (op.mnemonic(), op.result_type());
    let cases: Vec<_> =
        (0..op.data().regions.len()).map(|region| (has_case(op, region), op.blocks(region).first().copied())).collect();
    let (zero, no) = (builder.number(0.0, ty), builder.constant(Attr::bool(false)));
    let run = |builder: &mut Builder, region: usize, args: &[Value]| match cases[region] {
        (false, _) => vec![zero, no],
        (true, block) => vec![
            block.map_or_else(|| args[0], |block| builder.inline_with(block, args, outer.clone())[0]),
            builder.constant(Attr::bool(true)),
        ],
    };
    let types = [ty, Type::I1];
    let pair = match name {
        "reduce" => vec![run(builder, 0, &operands[..2])[0], join(builder, "arith.ori", &present[..2])],
        "select" => {
            let is_kept = run(builder, 0, operands)[0];
            let flag = builder.apply("arith.andi", &[present[0], is_kept]);
            vec![builder.choose(flag, operands[0], zero), flag]
        }
        "unary" => builder
            .if_else(present[0], &types, &mut |builder, has| {
                if has { run(builder, 0, operands) } else { run(builder, 1, &[]) }
            })
            .to_vec(),
        _ => {
            let by_right = |builder: &mut Builder, has_left| {
                builder.if_else(present[1], &types, &mut |builder, has_right| match (has_left, has_right) {
                    (true, true) => run(builder, 0, operands),
                    (true, false) => run(builder, 1, &operands[..1]),
                    (false, true) => run(builder, 2, &operands[1..]),
                    (false, false) => vec![zero, no],
                })
            };
            builder.if_else(present[0], &types, &mut |builder, has_left| by_right(builder, has_left).to_vec()).to_vec()
        }
    };
    [pair[0], pair[1]]
}
