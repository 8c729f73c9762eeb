//! Computes the body of a kernel from elements that may be absent, on numbers or on vectors.
//!
//! An absent element acts as if its term were left out: `a + b` without `b` is exactly `a`, and `a * b` is absent even
//! if `a` is infinite. That takes selects at most, so a loop that merges operands has no branch for each case.

use super::presence::{Rule, has_case, is_zero, rule};
use super::*;

#[derive(Clone, Copy)]
pub struct Element {
    /// Anything, if the element is absent.
    pub value: Value,
    pub is_present: Value,
    /// Whether it is a running total, whose value counts although it makes no entry by itself.
    pub is_total: bool,
}

impl Element {
    pub fn new(value: Value, is_present: Value) -> Self {
        Self { value, is_present, is_total: false }
    }

    pub fn absent(c: &Code, ty: Type) -> Self {
        Self::new(c.number(0.0, ty), c.get(false))
    }

    pub fn or_zero(self, c: &Code) -> Value {
        self.or_neutral(c, false)
    }

    /// Adding a negative zero changes no float, not even the sign of a zero.
    fn or_neutral(self, c: &Code, is_negative: bool) -> Value {
        if self.is_total || c.decided(self.is_present) == Some(true) {
            return self.value;
        }
        let ty = c.ty(self.value);
        let zero = match is_negative {
            true if ty.is_complex() => c.apply("complex.neg", &[c.number(0.0, ty)]),
            true => c.number(-0.0, ty),
            false => c.number(0.0, ty),
        };
        c.blend(self.is_present, self.value, zero)
    }
}

/// `dims` has the value of each `linalg.index`.
pub fn evaluate(c: &Code, body: Block, args: &[Element], dims: &[Option<Value>]) -> Element {
    let BlockData { args: params, ops, .. } = c.with(|builder| builder.module.blocks[body].clone());
    let mut known: HashMap<Value, Element> = params.into_iter().zip(args.iter().copied()).collect();
    for id in ops {
        let (name, kind, results, used, dim) = c.with(|builder| {
            let (op, mut used) = (builder.module.op(id), Vec::new());
            op.walk(&mut |user| used.extend_from_slice(user.operands()));
            let own =
                used.drain(..op.operands().len()).map(|value| (value, is_zero(op.module, value))).collect::<Vec<_>>();
            (op.name(), rule(op), op.results(), (own, used), op.int("dim") as usize)
        });
        let find = |&(value, is_zero): &(Value, bool)| match known.get(&value) {
            Some(&element) if !is_zero => element,
            found => Element::new(found.map_or(value, |element| element.value), c.get(!is_zero)),
        };
        let operands: Vec<Element> = used.0.iter().map(find).collect();
        let captured: ValueMap =
            used.1.iter().filter_map(|value| Some((*value, known.get(value)?.or_zero(c)))).collect();
        let elements = match name {
            "linalg.yield" => return operands[0],
            "linalg.index" => vec![Element::new(dims[dim].expect("a loop that is not vectorized"), c.get(true))],
            _ if name.starts_with("sparse_tensor.") => vec![semiring(c, id, &operands, &captured)],
            _ => operation(c, id, kind, &operands, captured),
        };
        known.extend(results.into_iter().zip(elements));
    }
    unreachable!("a verified body ends with a yield")
}

fn operation(c: &Code, id: Op, kind: Rule, operands: &[Element], mut map: ValueMap) -> Vec<Element> {
    let (name, types) = c.with(|builder| (builder.module.op(id).mnemonic(), builder.module.op(id).result_types()));
    let flags = operands.iter().map(|operand| operand.is_present);
    let is_present = match kind {
        Rule::All => c.all(flags),
        Rule::Any => c.any(flags),
        Rule::First => operands[0].is_present,
        Rule::Choices => c.any(flags.skip(1)),
        Rule::Always => c.get(true),
    };
    let is_total = kind == Rule::Any && operands.iter().any(|operand| operand.is_total);
    let is_gone = |side: usize| !operands[side].is_total && c.decided(operands[side].is_present) == Some(false);
    let (adds, subtracts) =
        (matches!(name, "addf" | "addi" | "add" | "ori" | "xori"), matches!(name, "subf" | "subi" | "sub"));
    match kind {
        _ if c.decided(is_present) == Some(false) && !is_total => return vec![Element::absent(c, types[0])],
        Rule::Any if (adds || subtracts) && is_gone(1) => return vec![operands[0]],
        Rule::Any if adds && is_gone(0) => return vec![operands[1]],
        _ => {}
    }
    let value = |(position, operand): (usize, &Element)| match (kind, position) {
        (Rule::All, _) | (Rule::First, 0) => operand.value,
        _ => operand.or_neutral(c, kind == Rule::Any && (adds || subtracts && position == 0)),
    };
    let mut values: Vec<Value> = operands.iter().enumerate().map(value).collect();
    let lanes = values.iter().map(|&value| c.ty(value)).find(|ty| ty.is_vector());
    let lanes =
        lanes.filter(|_| c.with(|builder| !builder.module.op(id).operand_types().iter().any(|ty| ty.is_vector())));
    for value in &mut values {
        *value = lanes.map_or(*value, |lanes| lanes::spread(c, *value, lanes.count()));
    }
    let results = c.with(|builder| {
        let copy = builder.copy(id, &mut map);
        builder.module.ops[copy].operands = values.into();
        let results = builder.module.op(copy).results();
        for (&result, &ty) in results.iter().zip(&types) {
            builder.module.values[result].ty = lanes.map_or(ty, |lanes| lanes.with_element(ty));
        }
        results
    });
    results.into_iter().map(|value| Element { value, is_present, is_total }).collect()
}

fn semiring(c: &Code, id: Op, operands: &[Element], captured: &ValueMap) -> Element {
    let (name, ty, cases) = c.with(|builder| {
        let op = builder.module.op(id);
        let case = |region| has_case(op, region).then(|| op.blocks(region).first().copied());
        (op.mnemonic(), op.result_type(), (0..op.data().regions.len()).map(case).collect::<Vec<_>>())
    });
    let [value, is_present] = [c.number(0.0, ty), c.get(false)].map(|initial| c.var(initial));
    let run =
        |region: usize, args: &[Value]| {
            Some(cases[region]?.map_or_else(
                || args[0],
                |block| c.with(|builder| builder.inline_with(block, args, captured.clone())[0]),
            ))
        };
    let give = |region: usize, args: &[Value]| {
        if let Some(result) = run(region, args) {
            c.set(value, result);
            c.set(is_present, true);
        }
    };
    let x = operands[0];
    match name {
        "reduce" => {
            give(0, &[x.or_zero(c), operands[1].or_zero(c)]);
            c.set(is_present, c.or(x.is_present, operands[1].is_present));
        }
        "select" => {
            c.set(value, x.value);
            c.when(x.is_present, || run(0, &[x.value]).into_iter().for_each(|is_kept| c.set(is_present, is_kept)));
        }
        "unary" => c.branch(x.is_present, |has_x| if has_x { give(0, &[x.value]) } else { give(1, &[]) }),
        _ => c.branch(x.is_present, |has_x| {
            c.branch(operands[1].is_present, |has_y| match (has_x, has_y) {
                (true, true) => give(0, &[x.value, operands[1].value]),
                (true, false) => give(1, &[x.value]),
                (false, true) => give(2, &[operands[1].value]),
                (false, false) => {}
            })
        }),
    }
    Element::new(c.get(value), c.get(is_present))
}
