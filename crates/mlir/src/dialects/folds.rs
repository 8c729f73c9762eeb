//! Folders for computation on numbers. They leave alone what would be poison or undefined.

use super::arith::{FLOAT_PREDICATE, INT_PREDICATE};
use super::index::operation;
use super::prelude::*;
use std::cmp::Ordering;
use terrace_support::WideInt;

/// Larger constants are left to run time, unless they are splats.
const MAX_FOLDED_ELEMENTS: i64 = 1 << 12;

/// The number that `value` is, or that fills it.
pub fn uniform(module: &Module, value: Value) -> Option<Attr> {
    let attr = module.constant(value)?;
    attr.as_dense()
        .map_or(Some(attr).filter(|attr| attr.bits().is_some()), |dense| dense.get(0).filter(|_| dense.is_splat()))
}

pub fn filled(ty: Type, element: Attr) -> Option<Folded> {
    match ty.shaped() {
        None => Some(Folded::Constant(element)),
        Some(_) => (ty.is_static() && ty.layout().is_none())
            .then(|| Folded::Constant(Attr::dense_of(ty, element.bits().cloned()))),
    }
}

pub fn elementwise(op: OpRef) -> Option<Folded> {
    let (module, ty) = (op.module, op.result_type());
    let Some(constants) = op.operands().iter().map(|&value| module.constant(value)).collect::<Option<Vec<Attr>>>()
    else {
        return identity(op);
    };
    if let Some(numbers) = op.operands().iter().map(|&value| uniform(module, value)).collect::<Option<Vec<_>>>() {
        return filled(ty, evaluate(op, &numbers, ty.element())?);
    }
    let element = |position: i64| {
        let numbers: Option<Vec<Attr>> = constants.iter().map(|attr| attr.as_dense()?.get(position as usize)).collect();
        evaluate(op, &numbers?, ty.element())?.bits().cloned()
    };
    let count = Some(ty.count()).filter(|count| (1..=MAX_FOLDED_ELEMENTS).contains(count))?;
    Some(Folded::Constant(Attr::dense_of(ty, (0..count).map(element).collect::<Option<Vec<_>>>()?)))
}

/// What is known when not all operands are constant. A commutative op has its constant on the right.
fn identity(op: OpRef) -> Option<Folded> {
    let (name, ty) = (operation(op), op.result_type());
    let &[left, right] = op.operands() else {
        let inner = op
            .module
            .definition(op.operands()[0])
            .filter(|inner| inner.operands().len() == 1 && inner.operand_type(0) == ty);
        let undoes = |inner: &OpRef| match (name, operation(*inner)) {
            ("negf", "negf") | ("bitcast", "bitcast") | ("trunci", "extsi" | "extui") => true,
            // Only a trip through the wider type keeps every bit.
            ("index_cast" | "index_castui", "index_cast" | "index_castui") => {
                ty.element().width() <= op.operand_type(0).element().width()
            }
            _ => false,
        };
        return inner
            .filter(undoes)
            .map(|inner| Folded::Value(inner.operands()[0]))
            .or(fold_same_type(op).filter(|_| name == "bitcast"));
    };
    let number = |value| filled(ty, Attr::int(value, ty.element()));
    if left == right {
        return match name {
            "subi" | "xori" => number(0),
            "andi" | "ori" | "maxsi" | "maxui" | "minsi" | "minui" | "maximumf" | "minimumf" => {
                Some(Folded::Value(left))
            }
            "cmpi" => number(holds(op, Ordering::Equal, Ordering::Equal)?.into()),
            _ => None,
        };
    }
    let constant = uniform(op.module, right)?;
    let (bits, float) = (constant.bits()?, constant.as_float());
    let is_one = bits.is_one() && bits.bits() > 1;
    let keeps_left = match name {
        "addi" | "subi" | "ori" | "xori" | "shli" | "shrsi" | "shrui" | "maxui" | "subf" => bits.is_zero(),
        "muli" | "divsi" | "divui" | "ceildivsi" | "ceildivui" | "floordivsi" => is_one,
        "andi" | "minui" => bits.is_all_ones(),
        "addf" => float == Some(0.0) && bits.is_negative(),
        "mulf" | "divf" => float == Some(1.0),
        _ => false,
    };
    match name {
        _ if keeps_left && op.operand_type(0) == ty => Some(Folded::Value(left)),
        "muli" | "andi" | "minui" if bits.is_zero() => number(0),
        "ori" | "maxui" if bits.is_all_ones() => number(-1),
        "remsi" | "remui" if is_one => number(0),
        _ => None,
    }
}

fn holds(op: OpRef, signed: Ordering, unsigned: Ordering) -> Option<bool> {
    let predicate = INT_PREDICATE.keyword(op.attr("predicate").or(op.attr("pred"))?)?;
    let order = if predicate.starts_with('u') { unsigned } else { signed };
    Some(satisfies(&predicate[predicate.len() - 2..], order))
}

fn satisfies(relation: &str, order: Ordering) -> bool {
    match relation {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        _ => order.is_ge(),
    }
}

fn evaluate(op: OpRef, operands: &[Attr], ty: Type) -> Option<Attr> {
    let (name, from) = (operation(op), operands.first()?.ty()?);
    if from.width().max(ty.width()) > 64 || op.has("roundingmode") {
        return None;
    }
    if name == "bitcast" {
        return Some(Attr::number(operands[0].bits()?.clone(), ty));
    }
    if from.is_float() { evaluate_floats(op, name, operands, ty) } else { evaluate_ints(op, name, operands, ty) }
}

fn evaluate_ints(op: OpRef, name: &str, operands: &[Attr], ty: Type) -> Option<Attr> {
    let (left, right) = (operands[0].bits()?, operands[operands.len() - 1].bits()?);
    let [a, b] = [left, right].map(|bits| i128::from(bits.to_i64().unwrap_or(0)));
    let [x, y] = [left, right].map(|bits| i128::from(bits.low_u64()));
    let shift = u32::try_from(y).ok().filter(|&shift| shift < left.bits());
    let floor = |a: i128, b: i128| Some(a.checked_div(b)? - i128::from(a % b != 0 && (a < 0) != (b < 0)));
    let value = match name {
        "addi" => a + b,
        "subi" => a - b,
        "muli" => a * b,
        "andi" => a & b,
        "ori" => a | b,
        "xori" => a ^ b,
        "shli" => a << shift?,
        "shrsi" => a >> shift?,
        "shrui" => x >> shift?,
        "divsi" => a.checked_div(b)?,
        "divui" => x.checked_div(y)?,
        "remsi" => a.checked_rem(b)?,
        "remui" => x.checked_rem(y)?,
        "floordivsi" => floor(a, b)?,
        "ceildivsi" => -floor(-a, b)?,
        "ceildivui" => -floor(-x, y)?,
        "maxsi" => a.max(b),
        "minsi" => a.min(b),
        "maxui" => x.max(y),
        "minui" => x.min(y),
        "absi" => a.abs(),
        "ctlz" => left.leading_zeros().into(),
        "cttz" => left.trailing_zeros().into(),
        "ctpop" => left.count_ones().into(),
        "cmpi" => holds(op, a.cmp(&b), x.cmp(&y))?.into(),
        "extsi" | "trunci" | "index_cast" => a,
        "extui" | "index_castui" => x,
        // Beyond 53 bits, a trip through `f64` would round twice.
        "sitofp" if a.abs() <= 1 << 53 => return Some(Attr::float(a as f64, ty)),
        "uitofp" if x <= 1 << 53 => return Some(Attr::float(x as f64, ty)),
        _ => return None,
    };
    Some(Attr::number(WideInt::from_i128(ty.width().max(1), value), ty))
}

/// For these ops, rounding to `f64` and then to a type of at most 32 bits is the same as rounding once.
fn evaluate_floats(op: OpRef, name: &str, operands: &[Attr], ty: Type) -> Option<Attr> {
    let (a, b) = (operands[0].as_float()?, operands[operands.len() - 1].as_float()?);
    let limit = 2f64.powi(ty.width() as i32);
    let value = match name {
        "cmpf" => {
            let verdict = match (FLOAT_PREDICATE.keyword(op.attr("predicate")?)?, a.partial_cmp(&b)) {
                (constant @ ("true" | "false"), _) => constant == "true",
                (predicate, None) => predicate.starts_with('u'),
                (predicate @ ("ord" | "uno"), _) => predicate == "ord",
                (predicate, Some(order)) => satisfies(&predicate[1..], order),
            };
            return Some(Attr::bool(verdict));
        }
        "isnan" => return Some(Attr::bool(a.is_nan())),
        "isinf" => return Some(Attr::bool(a.is_infinite())),
        "isfinite" => return Some(Attr::bool(a.is_finite())),
        _ if a.is_nan() || b.is_nan() => return None,
        "fptosi" if (-limit / 2.0..limit / 2.0).contains(&a.trunc()) => return Some(Attr::int(a as i64, ty)),
        "fptoui" if (0.0..limit).contains(&a.trunc()) => return Some(Attr::int(a as u64 as i64, ty)),
        "addf" => a + b,
        "subf" => a - b,
        "mulf" => a * b,
        "divf" => a / b,
        "remf" => a % b,
        "negf" => -a,
        "absf" => a.abs(),
        "copysign" => a.copysign(b),
        "sqrt" => a.sqrt(),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "trunc" => a.trunc(),
        "round" => a.round(),
        "roundeven" => a.round_ties_even(),
        "maximumf" | "maxnumf" => std::cmp::max_by(a, b, f64::total_cmp),
        "minimumf" | "minnumf" => std::cmp::min_by(a, b, f64::total_cmp),
        "extf" | "truncf" => a,
        _ => return None,
    };
    (!value.is_nan()).then(|| Attr::float(value, ty))
}

pub fn select(op: OpRef) -> Option<Folded> {
    let &[condition, then, otherwise] = op.operands() else { return None };
    let known = |value| uniform(op.module, value)?.as_int();
    Some(Folded::Value(match known(condition) {
        Some(0) => otherwise,
        None if op.operand_type(0) == op.result_type() && (known(then), known(otherwise)) == (Some(1), Some(0)) => {
            condition
        }
        None if then != otherwise => return None,
        _ => then,
    }))
}

pub fn complex_part(op: OpRef) -> Option<Folded> {
    let part = ["re", "im"].iter().position(|name| *name == op.mnemonic())?;
    let source = op.module.definition(op.operands()[0])?;
    match source.name() {
        "complex.create" => Some(Folded::Value(source.operands()[part])),
        "complex.constant" => Some(Folded::Constant(source.attr("value")?.items()[part])),
        _ => None,
    }
}

pub fn complex_create(op: OpRef) -> Option<Folded> {
    let whole = |position: usize, name| {
        Some(op.module.definition(op.operands()[position]).filter(|part| part.name() == name)?.operands()[0])
    };
    whole(0, "complex.re").filter(|&value| whole(1, "complex.im") == Some(value)).map(Folded::Value)
}
