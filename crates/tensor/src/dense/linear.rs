//! Sums of index values with constant factors.

use terrace_mlir::*;
use terrace_support::SmallVec;

/// How many ops deep a sum is looked for.
const MAX_DEPTH: u32 = 8;
/// Beyond this, a product could wrap round for counters that a program can reach.
const MAX_FACTOR: u64 = 1 << 31;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Linear {
    /// In order of their values, and none with the factor 0.
    pub terms: SmallVec<[(Value, i64); 2]>,
    pub constant: i64,
}

impl From<Value> for Linear {
    fn from(value: Value) -> Self {
        Self { terms: [(value, 1)].into_iter().collect(), constant: 0 }
    }
}

impl From<i64> for Linear {
    fn from(constant: i64) -> Self {
        Self { terms: SmallVec::new(), constant }
    }
}

impl Linear {
    /// Looks through the ops that compute `value`.
    pub fn of(module: &Module, value: Value) -> Self {
        Self::expand(module, value, MAX_DEPTH)
    }

    /// The results of a map, if all are linear.
    pub fn of_map(module: &Module, map: &AffineMap, operands: &[Value]) -> Option<Vec<Self>> {
        let inputs: Vec<Self> = operands.iter().map(|&operand| Self::of(module, operand)).collect();
        map.results.iter().map(|expr| Self::of_expr(expr, map.dims, &inputs)).collect()
    }

    fn expand(module: &Module, value: Value, depth: u32) -> Self {
        let expanded = |op: OpRef| {
            let inputs = || op.operands().iter().map(|&operand| Self::expand(module, operand, depth - 1));
            let sides = || inputs().next().zip(inputs().next_back());
            match op.name() {
                "arith.constant" | "index.constant" => Self::from(module.constant_int(value)?).if_small(),
                _ if depth == 0 => None,
                "arith.addi" | "index.add" => sides().and_then(|(left, right)| left.plus(&right, 1).if_small()),
                "arith.subi" | "index.sub" => sides().and_then(|(left, right)| left.plus(&right, -1).if_small()),
                "arith.muli" | "index.mul" => sides().and_then(|(left, right)| left.times(&right)),
                "affine.apply" => {
                    Self::of_expr(&op.map("map").results[0], op.map("map").dims, &inputs().collect::<Vec<_>>())
                }
                _ => None,
            }
        };
        module.definition(value).and_then(expanded).unwrap_or(value.into())
    }

    fn of_expr(expr: &AffineExpr, dims: usize, inputs: &[Self]) -> Option<Self> {
        match expr {
            AffineExpr::Dim(dim) => Some(inputs[*dim].clone()),
            AffineExpr::Symbol(symbol) => Some(inputs[dims + symbol].clone()),
            AffineExpr::Constant(value) => Self::from(*value).if_small(),
            AffineExpr::Binary(op, sides) => {
                let (left, right) = (Self::of_expr(&sides[0], dims, inputs)?, Self::of_expr(&sides[1], dims, inputs)?);
                match op {
                    AffineOp::Add => left.plus(&right, 1).if_small(),
                    AffineOp::Mul => left.times(&right),
                    _ => None,
                }
            }
        }
    }

    fn if_small(self) -> Option<Self> {
        let mut numbers = self.terms.iter().map(|term| term.1).chain([self.constant]);
        numbers.all(|number| number.unsigned_abs() <= MAX_FACTOR).then_some(self)
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let (varying, factor) =
            other.as_constant().map(|factor| (self, factor)).or(Some(other).zip(self.as_constant()))?;
        Self::default().plus(varying, factor).if_small()
    }

    /// `self + other * factor`.
    pub fn plus(&self, other: &Self, factor: i64) -> Self {
        let mut sum = Self { terms: self.terms.clone(), constant: self.constant + other.constant * factor };
        for &(value, own) in &other.terms {
            match sum.terms.binary_search_by_key(&value.0, |term| term.0.0) {
                Ok(position) => sum.terms[position].1 += own * factor,
                Err(position) => sum.terms.insert(position, (value, own * factor)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    pub fn shifted(&self, by: i64) -> Self {
        self.plus(&by.into(), 1)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn factor_of(&self, value: Value) -> i64 {
        self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1)
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.terms.iter().map(|term| term.0)
    }

    /// Computes it, with `stand_in` for each of its values.
    pub fn build(&self, builder: &mut Builder, stand_in: &dyn Fn(Value) -> Value) -> Value {
        let mut total = None;
        for &(value, factor) in &self.terms {
            let term = with_constant(builder, "arith.muli", stand_in(value), factor);
            total = Some(total.map_or(term, |total| builder.apply("arith.addi", &[total, term])));
        }
        match total {
            Some(total) => with_constant(builder, "arith.addi", total, self.constant),
            None => builder.index(self.constant),
        }
    }
}

/// A binary op on indices.
pub fn with_constant(builder: &mut Builder, name: &str, left: Value, right: i64) -> Value {
    if matches!((name, right), ("arith.addi", 0) | ("arith.muli", 1)) {
        return left;
    }
    let right = builder.index(right);
    builder.apply(name, &[left, right])
}
