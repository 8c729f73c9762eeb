//! Affine expressions and maps. They are kept as written; only constants are combined.

use crate::{DYNAMIC, product, sum};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AffineOp {
    Add,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

impl AffineOp {
    /// `None` on overflow, and for a divisor that is not positive.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => left.checked_add(right),
            Self::Mul => left.checked_mul(right),
            _ if right <= 0 => None,
            Self::Mod => Some(left.rem_euclid(right)),
            Self::FloorDiv => Some(left.div_euclid(right)),
            Self::CeilDiv => Some(left.div_euclid(right) + i64::from(left.rem_euclid(right) != 0)),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum AffineExpr {
    Dim(usize),
    Symbol(usize),
    Constant(i64),
    Binary(AffineOp, Box<[AffineExpr; 2]>),
}

impl AffineExpr {
    pub fn binary(self, op: AffineOp, right: Self) -> Self {
        match (op, &self, &right) {
            (_, &Self::Constant(a), &Self::Constant(b)) if let Some(value) = op.apply(a, b) => Self::Constant(value),
            (AffineOp::Add, _, Self::Constant(0)) | (AffineOp::Mul, _, Self::Constant(1)) => self,
            _ => Self::Binary(op, Box::new([self, right])),
        }
    }

    pub fn plus(self, right: Self) -> Self {
        self.binary(AffineOp::Add, right)
    }

    pub fn times(self, factor: i64) -> Self {
        self.binary(AffineOp::Mul, Self::Constant(factor))
    }

    pub fn as_dim(&self) -> Option<usize> {
        if let Self::Dim(dim) = self { Some(*dim) } else { None }
    }

    /// Whether `test` holds for a dimension, symbol or constant. They are tried from left to right.
    pub fn any_leaf(&self, test: &mut dyn FnMut(&Self) -> bool) -> bool {
        match self {
            Self::Binary(_, sides) => sides.iter().any(|side| side.any_leaf(test)),
            _ => test(self),
        }
    }

    pub fn uses_dim(&self, dim: usize) -> bool {
        self.any_leaf(&mut |leaf| leaf.as_dim() == Some(dim))
    }

    pub fn has_dims(&self) -> bool {
        self.any_leaf(&mut |leaf| leaf.as_dim().is_some())
    }

    /// Puts `dims[n]` in the place of dimension `n`.
    pub fn substitute(&self, dims: &[Self]) -> Self {
        match self {
            Self::Dim(dim) => dims[*dim].clone(),
            Self::Binary(op, sides) => sides[0].substitute(dims).binary(*op, sides[1].substitute(dims)),
            _ => self.clone(),
        }
    }

    pub fn evaluate(&self, dims: &[i64], symbols: &[i64]) -> Option<i64> {
        match self {
            Self::Dim(dim) => dims.get(*dim).copied(),
            Self::Symbol(symbol) => symbols.get(*symbol).copied(),
            Self::Constant(value) => Some(*value),
            Self::Binary(op, sides) => op.apply(sides[0].evaluate(dims, symbols)?, sides[1].evaluate(dims, symbols)?),
        }
    }

    /// The factor of each dimension and the constant term, if the expression is linear. Symbols make them dynamic.
    pub fn strides(&self, rank: usize) -> Option<(Vec<i64>, i64)> {
        let (mut strides, mut offset) = (vec![0; rank], 0);
        let value = |expr: &Self| expr.evaluate(&[], &[]).unwrap_or(DYNAMIC);
        let mut terms = vec![(self, 1)];
        while let Some((term, factor)) = terms.pop() {
            match term {
                Self::Dim(dim) => strides[*dim] = sum(&[*strides.get(*dim)?, factor]),
                Self::Binary(AffineOp::Add, sides) => terms.extend(sides.iter().map(|side| (side, factor))),
                _ if !term.has_dims() => offset = sum(&[offset, product(&[value(term), factor])]),
                Self::Binary(AffineOp::Mul, sides) => {
                    let varying = usize::from(sides[1].has_dims());
                    terms.push((&sides[varying], product(&[value(&sides[1 - varying]), factor])));
                }
                _ => return None,
            }
        }
        Some((strides, offset))
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct AffineMap {
    pub dims: usize,
    pub symbols: usize,
    pub results: Vec<AffineExpr>,
}

impl AffineMap {
    /// The map that picks some of `dims` dimensions.
    pub fn projection(dims: usize, picked: impl IntoIterator<Item = usize>) -> Self {
        Self { dims, symbols: 0, results: picked.into_iter().map(AffineExpr::Dim).collect() }
    }

    pub fn identity(dims: usize) -> Self {
        Self::projection(dims, 0..dims)
    }

    pub fn inputs(&self) -> usize {
        self.dims + self.symbols
    }

    pub fn is_identity(&self) -> bool {
        self.results.iter().map(AffineExpr::as_dim).eq((0..self.dims).map(Some))
    }

    /// The dimension of each result, if each is one and none comes twice.
    pub fn picked_dims(&self) -> Option<Vec<usize>> {
        let picked: Vec<usize> = self.results.iter().map(AffineExpr::as_dim).collect::<Option<_>>()?;
        (0..picked.len()).all(|position| !picked[..position].contains(&picked[position])).then_some(picked)
    }

    pub fn is_permutation(&self) -> bool {
        self.picked_dims().is_some_and(|picked| picked.len() == self.dims)
    }

    /// The first result that is just this dimension.
    pub fn position_of(&self, dim: usize) -> Option<usize> {
        self.results.iter().position(|result| result.as_dim() == Some(dim))
    }

    pub fn evaluate(&self, inputs: &[i64]) -> Option<Vec<i64>> {
        let (dims, symbols) = inputs.split_at_checked(self.dims)?;
        self.results.iter().map(|result| result.evaluate(dims, symbols)).collect()
    }
}
