//! Affine maps, integer sets, and the sparse encodings that are built on them.

use super::{Parser, Use};
use crate::*;
use terrace_support::Result;

/// Expressions are walked recursively, and each operator may deepen one.
const MAX_OPERATORS: usize = 1000;

/// What the names in an expression stand for.
#[derive(Default)]
pub struct AffineScope<'s> {
    dims: Vec<&'s str>,
    symbols: Vec<&'s str>,
    /// Whether names are values, which declare themselves.
    of_values: bool,
    dim_values: Vec<Use>,
    symbol_values: Vec<Use>,
    operators: usize,
}

impl AffineScope<'_> {
    pub fn of_values() -> Self {
        Self { of_values: true, ..Self::default() }
    }

    pub fn map(&self, results: Vec<AffineExpr>) -> AffineMap {
        AffineMap {
            dims: self.dims.len() + self.dim_values.len(),
            symbols: self.symbols.len() + self.symbol_values.len(),
            results,
        }
    }

    pub fn values(self) -> Vec<Use> {
        [self.dim_values, self.symbol_values].concat()
    }
}

impl<'s> Parser<'s> {
    pub fn affine_expr(&mut self, scope: &mut AffineScope) -> Result<AffineExpr> {
        scope.operators = 0;
        self.affine_sum(scope)
    }

    fn affine_sum(&mut self, scope: &mut AffineScope) -> Result<AffineExpr> {
        let mut total = self.affine_product(scope)?;
        while let Some(sign) = [("+", 1), ("-", -1)].iter().find(|sign| self.eat(sign.0)) {
            total = total.plus(self.affine_product(scope)?.times(sign.1));
        }
        Ok(total)
    }

    fn affine_product(&mut self, scope: &mut AffineScope) -> Result<AffineExpr> {
        use AffineOp::*;
        let mut left = self.nested(|p| p.affine_operand(scope))?;
        while let Some(&(token, op)) =
            [("*", Mul), ("mod", Mod), ("floordiv", FloorDiv), ("ceildiv", CeilDiv)].iter().find(|op| self.eat(op.0))
        {
            let (start, right) = (self.at, self.nested(|p| p.affine_operand(scope))?);
            if right.has_dims() && (op != Mul || left.has_dims()) {
                return self.error_at(
                    start,
                    format!("expected a constant or a symbol after `{token}`, as the expression must be affine"),
                );
            }
            left = left.binary(op, right);
        }
        Ok(left)
    }

    fn affine_operand(&mut self, scope: &mut AffineScope) -> Result<AffineExpr> {
        scope.operators += 1;
        if scope.operators > MAX_OPERATORS {
            return self.error(format!("expected at most {MAX_OPERATORS} terms in an affine expression"));
        }
        let start = self.at;
        match self.peek() {
            b'(' => return self.enclosed("()", |p| p.affine_sum(scope)),
            b'-' if !self.byte(1).is_ascii_digit() => {
                return self
                    .expect("-")
                    .and_then(|()| self.nested(|p| p.affine_operand(scope)))
                    .map(|operand| operand.times(-1));
            }
            b'-' | b'0'..=b'9' => return self.int().map(AffineExpr::Constant),
            _ => {}
        }
        if scope.of_values {
            let is_symbol = self.eat("symbol");
            let value = if is_symbol { self.enclosed("()", Self::operand)? } else { self.operand()? };
            let position = |values: &[Use]| values.iter().position(|other| self.is_same_value(*other, value));
            let known = position(&scope.dim_values)
                .map(AffineExpr::Dim)
                .or(position(&scope.symbol_values).map(AffineExpr::Symbol));
            return Ok(known.unwrap_or_else(|| {
                let values = if is_symbol { &mut scope.symbol_values } else { &mut scope.dim_values };
                values.push(value);
                if is_symbol { AffineExpr::Symbol(values.len() - 1) } else { AffineExpr::Dim(values.len() - 1) }
            }));
        }
        let word = self.word("a dimension, a symbol or a number")?;
        let position = |names: &[&str]| names.iter().position(|name| *name == word);
        let known = position(&scope.dims).map(AffineExpr::Dim).or(position(&scope.symbols).map(AffineExpr::Symbol));
        known.map_or_else(|| self.error_at(start, format!("`{word}` is not a dimension or symbol of this map")), Ok)
    }

    fn declare(&mut self, declared: &mut Vec<&'s str>) -> Result<&'s str> {
        let (start, word) = (self.at, self.word("a name")?);
        if declared.contains(&word) {
            return self.error_at(start, format!("`{word}` is declared twice"));
        }
        declared.push(word);
        Ok(word)
    }

    fn declare_optional(&mut self, brackets: &str, declared: &mut Vec<&'s str>) -> Result<Vec<&'s str>> {
        if self.sees(&brackets[..1]) { self.list(brackets, |p| p.declare(declared)) } else { Ok(Vec::new()) }
    }

    fn affine_header(&mut self) -> Result<AffineScope<'s>> {
        let declared = &mut Vec::new();
        let dims = self.list("()", |p| p.declare(declared))?;
        Ok(AffineScope { dims, symbols: self.declare_optional("[]", declared)?, ..AffineScope::default() })
    }

    pub fn affine_map(&mut self) -> Result<AffineMap> {
        let mut scope = self.affine_header()?;
        self.expect("->")?;
        let results = self.list("()", |p| p.affine_expr(&mut scope))?;
        Ok(scope.map(results))
    }

    pub(super) fn integer_set(&mut self) -> Result<AttrKind> {
        let mut scope = self.affine_header()?;
        self.expect(":")?;
        let constraints = self.list("()", |p| {
            let left = p.affine_expr(&mut scope)?;
            let Some(relation) = [">", "<", "="].into_iter().find(|relation| p.eat(relation)) else {
                return p.error("expected `>=`, `<=` or `==`");
            };
            p.expect("=")?;
            let right = p.affine_expr(&mut scope)?;
            Ok((if relation == "<" { right.plus(left.times(-1)) } else { left.plus(right.times(-1)) }, relation == "="))
        })?;
        let (results, equalities) = constraints.into_iter().unzip();
        Ok(AttrKind::Set(scope.map(results), equalities))
    }

    pub(super) fn encoding(&mut self) -> Result<Encoding> {
        let start = self.at;
        let mut encoding = Encoding {
            levels: Vec::new(),
            dim_to_level: AffineMap::default(),
            level_to_dim: None,
            slices: Vec::new(),
            position_width: 0,
            coordinate_width: 0,
            explicit_value: None,
            implicit_value: None,
        };
        self.expect("{")?;
        while !self.sees("}") {
            let (start, key) = (self.at, self.word("a key of the encoding")?);
            self.expect("=")?;
            let mut width = || match self.attr()?.as_int() {
                Some(width @ (0 | 8 | 16 | 32 | 64)) => Ok(width as u32),
                _ => self.error_at(start, "expected a width of 0, 8, 16, 32 or 64"),
            };
            match key {
                "posWidth" => encoding.position_width = width()?,
                "crdWidth" => encoding.coordinate_width = width()?,
                "map" => self.level_map(&mut encoding)?,
                "explicitVal" => encoding.explicit_value = Some(self.attr()?),
                "implicitVal" => encoding.implicit_value = Some(self.attr()?),
                _ => {
                    return self
                        .error_at(start, "expected `map`, `posWidth`, `crdWidth`, `explicitVal` or `implicitVal`");
                }
            }
            if !self.eat(",") {
                break;
            }
        }
        self.expect("}")?;
        check_encoding(&encoding).map_or_else(|problem| self.error_at(start, problem), |()| Ok(encoding))
    }

    /// `[symbols] {levels} (dimensions) -> (levels)`, where a dimension may be given in terms of declared levels.
    fn level_map(&mut self, encoding: &mut Encoding) -> Result<()> {
        let declared = &mut Vec::new();
        let symbols = self.declare_optional("[]", declared)?;
        let mut level_scope = AffineScope {
            dims: self.declare_optional("{}", declared)?,
            symbols: symbols.clone(),
            ..AffineScope::default()
        };
        let mut inverse = Vec::new();
        let dims = self.list("()", |p| {
            let dim = p.declare(declared)?;
            inverse.extend(p.after("=", |p| p.affine_expr(&mut level_scope))?);
            let slice = p.after(":", |p| {
                ["#sparse_tensor", "<", "slice"].iter().try_for_each(|token| p.expect(token))?;
                let numbers = p.list("()", Self::int_or_dynamic)?;
                p.expect(">")?;
                numbers.try_into().or_else(|_| p.error("expected a slice's offset, size and stride"))
            })?;
            Ok((dim, slice))
        })?;
        if dims.iter().any(|dim| dim.1.is_some()) {
            encoding.slices = dims.iter().map(|dim| dim.1.unwrap_or([DYNAMIC; 3])).collect();
        }
        let mut scope = AffineScope { dims: dims.iter().map(|dim| dim.0).collect(), symbols, ..AffineScope::default() };
        let mut level_names = level_scope.dims.iter();
        self.expect("->")?;
        let levels = self.list("()", |p| {
            if let Some(name) = level_names.next() {
                p.expect(name).and_then(|()| p.expect("="))?;
            }
            Ok((p.affine_expr(&mut scope)?, p.expect(":").and_then(|()| p.level())?))
        })?;
        if !level_scope.dims.is_empty() && level_scope.dims.len() != levels.len() {
            return self.error("expected as many levels as are declared");
        }
        let results;
        (results, encoding.levels) = levels.into_iter().unzip();
        encoding.dim_to_level = scope.map(results);
        encoding.level_to_dim = (inverse.len() == dims.len()).then(|| level_scope.map(inverse));
        Ok(())
    }

    fn level(&mut self) -> Result<Level> {
        let format =
            match LevelFormat::KEYWORDS.iter().find(|format| self.eat(format.1)) {
                Some(format) => format.0,
                None if self.eat("structured") => match self.list("[]", Self::int)?[..] {
                    [n, m] if 0 <= n && n <= m => LevelFormat::Structured(n, m),
                    _ => return self.error("expected `structured[n, m]` with 0 <= n <= m"),
                },
                None => return self.error(
                    "expected a level's format: dense, batch, compressed, loose_compressed, singleton or structured",
                ),
            };
        let mut level = Level { format, unique: true, ordered: true, soa: false };
        if self.sees("(") {
            self.list("()", |p| {
                match p.peek_word() {
                    "nonunique" => level.unique = false,
                    "nonordered" => level.ordered = false,
                    "soa" => level.soa = true,
                    _ => return p.error("expected a level's property: nonunique, nonordered or soa"),
                }
                p.word("")
            })?;
        }
        Ok(level)
    }
}

fn check_encoding(Encoding { levels, dim_to_level, slices, implicit_value, .. }: &Encoding) -> Check {
    use LevelFormat::*;
    ensure!(!levels.is_empty(), "expected a `map` with at least one level");
    for (position, level) in levels.iter().enumerate() {
        let previous = position.checked_sub(1).map(|previous| levels[previous]);
        let follows = |formats: &[LevelFormat]| previous.is_some_and(|previous| formats.contains(&previous.format));
        match level.format {
            Singleton => {
                ensure!(
                    follows(&[Compressed, LooseCompressed, Singleton]),
                    "expected a compressed level before a singleton level"
                );
                ensure!(
                    !follows(&[Singleton]) || previous.is_some_and(|previous| previous.soa == level.soa),
                    "expected all singleton levels or none to be `soa`"
                );
            }
            Batch => {
                ensure!(position == 0 || follows(&[Batch]), "expected batch levels to come first");
            }
            Structured(..) => {
                let rest_is_dense = levels[..position].iter().all(|level| level.format == Dense);
                ensure!(
                    position + 1 == levels.len() && rest_is_dense,
                    "expected a structured level to come last, after dense ones"
                );
            }
            _ => {}
        }
        ensure!(!level.soa || level.format == Singleton, "expected `soa` only on singleton levels");
    }
    let uses = |dim| dim_to_level.results.iter().any(|level| level.uses_dim(dim));
    ensure!((0..dim_to_level.dims).all(uses), "expected each dimension to be used by a level");
    let is_valid =
        |slice: &[i64; 3]| slice.iter().zip([0, 1, 1]).all(|(&number, least)| number == DYNAMIC || number >= least);
    ensure!(
        slices.iter().all(is_valid),
        "expected a slice's size and stride to be positive, and its offset not negative"
    );
    ensure!(
        implicit_value.and_then(Attr::bits).is_none_or(|bits| bits.is_zero()),
        "expected the implicit value to be zero"
    );
    Ok(())
}
