//! Types.

use super::Parser;
use crate::*;
use terrace_support::Result;

const MAX_INT_WIDTH: u32 = (1 << 24) - 1;

impl Parser<'_> {
    pub fn ty(&mut self) -> Result<Type> {
        let start = self.at;
        let word = match self.peek() {
            b'(' => {
                return self.nested(|p| {
                    let inputs = p.list("()", Self::ty)?;
                    p.expect("->")?;
                    Ok(Type::function(inputs, p.result_types()?))
                });
            }
            b'!' => return self.nested(Self::dialect_type),
            _ => self.word("a type")?,
        };
        let container = match word {
            "index" => return Ok(Type::INDEX),
            "i32" => return Ok(Type::I32),
            "f32" => return Ok(Type::F32),
            "none" => return Ok(Type::NONE),
            "tuple" => return Ok(Type::new(TypeKind::Tuple(self.nested(|p| p.list("<>", Self::ty))?))),
            "complex" => {
                let part = self.nested(|p| p.enclosed("<>", Self::ty))?;
                let fits = part.is_float() || part.is_int();
                return if fits {
                    Ok(Type::new(TypeKind::Complex(part)))
                } else {
                    self.error_at(start, "expected a complex number of floats or integers")
                };
            }
            "vector" => Container::Vector,
            "tensor" => Container::Tensor,
            "memref" => Container::MemRef,
            _ => return number_type(word).map_or_else(|| self.error_at(start, "expected a type"), Ok),
        };
        // Most shaped types come again and again, so the text of a flat one is looked up.
        let length = self.span(1, |byte| !matches!(byte, b'<' | b'>' | b'\n')) + 1;
        let spelling = self.text.get(start..self.at + length).unwrap_or_default();
        if let Some(&ty) = self.known_types.get(spelling) {
            self.advance(length);
            return Ok(ty);
        }
        self.expect("<")?;
        let ty = self.nested(|p| p.shaped_type(container))?;
        if self.at + 1 == start + spelling.len() {
            self.known_types.insert(spelling, ty);
        }
        self.expect(">")?;
        check_shaped(ty).map_or_else(|problem| self.error_at(start, problem), |()| Ok(ty))
    }

    /// One type that is not a function's, or any number in parentheses.
    pub fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.sees("(") { self.list("()", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub fn function_type(&mut self) -> Result<Type> {
        let (start, ty) = (self.at, self.ty()?);
        if matches!(ty.kind(), TypeKind::Function(..)) {
            Ok(ty)
        } else {
            self.error_at(start, "expected a function type")
        }
    }

    fn times(&mut self) -> Result<()> {
        if self.peek() != b'x' {
            return self.error("expected `x` after a dimension");
        }
        self.advance(1);
        Ok(())
    }

    /// Only decimal digits, as `0x4xf32` has two dimensions.
    fn dimension(&mut self) -> Result<i64> {
        let start = self.at;
        self.take(self.span(0, |byte| byte.is_ascii_digit()))
            .parse()
            .or_else(|_| self.error_at(start, "expected a dimension"))
    }

    fn shaped_type(&mut self, container: Container) -> Result<Type> {
        let is_vector = container == Container::Vector;
        let ranked = is_vector || !self.eat("*");
        let (mut shape, mut scalable) = (Vec::new(), 0);
        if !ranked {
            self.times()?;
        }
        loop {
            match self.peek() {
                _ if !ranked => break,
                b'0'..=b'9' => shape.push(self.dimension()?),
                b'?' if !is_vector => shape.push(self.expect("?").map(|()| DYNAMIC)?),
                b'[' if is_vector && shape.len() < 64 => {
                    scalable |= 1 << shape.len();
                    shape.push(self.enclosed("[]", Self::dimension)?);
                }
                _ => break,
            }
            self.times()?;
        }
        let mut shaped = Shaped { container, ranked, shape, scalable, element: self.ty()?, layout: None, space: None };
        while !is_vector && self.eat(",") {
            let (start, attr) = (self.at, self.attr()?);
            let is_layout =
                container == Container::Tensor || matches!(attr.kind(), AttrKind::Map(_) | AttrKind::Strided(..));
            if shaped.space.is_some() || is_layout && (!ranked || shaped.layout.is_some()) {
                return self.error_at(
                    start,
                    "expected at most one layout, for a ranked type, and then at most one memory space",
                );
            }
            *if is_layout { &mut shaped.layout } else { &mut shaped.space } = Some(attr);
        }
        if container == Container::MemRef {
            let is_identity = |map: &AffineMap| map.is_identity() && map.symbols == 0 && map.dims == shaped.shape.len();
            shaped.layout = shaped.layout.filter(|layout| !layout.map().is_some_and(is_identity));
            shaped.space = shaped.space.filter(|space| space.bits().is_none_or(|bits| !bits.is_zero()));
        }
        Ok(Type::new(TypeKind::Shaped(shaped)))
    }

    fn dialect_type(&mut self) -> Result<Type> {
        let (start, spelling) = (self.at, self.prefixed(b'!', "a type")?);
        let has_body = self.peek() == b'<' && self.at == start + spelling.len();
        if !has_body && !spelling.contains('.') {
            let alias = self.type_aliases.get(spelling).copied();
            return alias.map_or_else(|| self.error_at(start, format!("the alias `{spelling}` is not defined")), Ok);
        }
        if let Some(ty) = self.llvm_type(spelling.strip_prefix("!llvm.").unwrap_or_default())? {
            return Ok(ty);
        }
        if let Some(kind @ ("storage_specifier" | "iter_space" | "iterator")) = spelling.strip_prefix("!sparse_tensor.")
        {
            return self.enclosed("<>", |p| {
                let encoding = p.attr()?;
                let Some(levels) = encoding.encoding().map(|encoding| encoding.levels.len() as i64) else {
                    return p.error_at(start, "expected a sparse encoding");
                };
                let range =
                    (kind != "storage_specifier").then(|| p.expect(",").and_then(|()| p.level_range())).transpose()?;
                if range.is_some_and(|range| range.1 > levels) {
                    return p.error_at(start, format!("expected levels below {levels}"));
                }
                Ok(Type::new(TypeKind::Sparse { name: name(kind), encoding, levels: range }))
            });
        }
        let mut text = spelling.to_string();
        if has_body {
            self.opaque_body(&mut text)?;
        }
        Ok(Type::new(TypeKind::Opaque(text)))
    }

    /// `lvls = 1` or `lvls = 1 to 3`.
    pub(crate) fn level_range(&mut self) -> Result<(i64, i64)> {
        self.expect("lvls")?;
        self.expect("=")?;
        let low = self.int()?;
        let high = self.after("to", Self::int)?.unwrap_or(low.saturating_add(1));
        if 0 <= low && low < high {
            Ok((low, high))
        } else {
            self.error("expected the upper level to be above the lower")
        }
    }

    /// Inside an `llvm` type, others may leave out `!llvm.`.
    fn llvm_member(&mut self) -> Result<Type> {
        let word = self.peek_word();
        if !matches!(word, "ptr" | "struct" | "array" | "func" | "void" | "token" | "label" | "metadata") {
            return self.ty();
        }
        self.advance(word.len());
        Ok(self.nested(|p| p.llvm_type(word))?.unwrap_or_else(|| Type::new(TypeKind::Opaque(format!("!llvm.{word}")))))
    }

    fn llvm_type(&mut self, word: &str) -> Result<Option<Type>> {
        let kind = match word {
            "ptr" if self.sees("<") => TypeKind::Pointer(self.enclosed("<>", Self::dimension)? as u32),
            "ptr" => TypeKind::Pointer(0),
            "array" => self.enclosed("<>", |p| {
                let count = p.dimension()?;
                p.times()?;
                Ok(TypeKind::Array(count as u64, p.llvm_member()?))
            })?,
            "func" => self.enclosed("<>", |p| {
                let result = Some(p.llvm_member()?)
                    .filter(|ty| !matches!(ty.kind(), TypeKind::Opaque(text) if text == "!llvm.void"));
                let params = p.list("()", |p| if p.eat("...") { Ok(None) } else { p.llvm_member().map(Some) })?;
                let variadic = params.last() == Some(&None);
                Ok(TypeKind::LlvmFunction { result, params: params.into_iter().flatten().collect(), variadic })
            })?,
            "struct" => self.enclosed("<>", |p| {
                let name = (p.peek() == b'"').then(|| p.string_attr()).transpose()?;
                if let Some(name) = name {
                    p.expect(",")?;
                    if p.eat("opaque") {
                        return Ok(TypeKind::Opaque(format!("!llvm.struct<{name}, opaque>")));
                    }
                }
                Ok(TypeKind::Struct { name, packed: p.eat("packed"), fields: p.list("()", Self::llvm_member)? })
            })?,
            _ => return Ok(None),
        };
        Ok(Some(Type::new(kind)))
    }
}

pub(super) fn number_type(word: &str) -> Option<Type> {
    let signs = [("i", Signedness::Signless), ("si", Signedness::Signed), ("ui", Signedness::Unsigned)];
    let int = signs.iter().find_map(|&(prefix, sign)| {
        let width = word.strip_prefix(prefix)?.parse().ok().filter(|&width| width <= MAX_INT_WIDTH)?;
        Some(TypeKind::Int(width, sign))
    });
    int.or_else(|| FloatFormat::ALL.iter().find(|format| format.name == word).map(TypeKind::Float)).map(Type::new)
}

fn check_shaped(ty: Type) -> Check {
    let (element, rank) = (ty.element(), ty.rank());
    let fits = match element.kind() {
        TypeKind::Complex(_) => !ty.is_vector(),
        TypeKind::Shaped(_) => element.is_vector() && !ty.is_vector() || element.is_memref() && ty.is_memref(),
        TypeKind::None | TypeKind::Tuple(_) | TypeKind::Function(..) => false,
        _ => true,
    };
    ensure!(fits, "`{element}` cannot be the element of this type");
    ensure!(!ty.is_vector() || !ty.shape().contains(&0), "expected a vector's sizes to be positive");
    let layout_rank = match ty.layout().map(Attr::kind) {
        Some(AttrKind::Map(map)) if ty.is_memref() => map.dims,
        Some(AttrKind::Strided(strides, _)) if ty.is_memref() => strides.len(),
        Some(AttrKind::Encoding(encoding)) if ty.is_tensor() => {
            let mut values = encoding.explicit_value.iter().chain(&encoding.implicit_value);
            ensure!(
                values.all(|value| value.ty() == Some(element)),
                "expected the encoding's values to be of type `{element}`"
            );
            encoding.dim_to_level.dims
        }
        _ => rank,
    };
    ensure!(layout_rank == rank, "the layout has {layout_rank} dimensions, but the type has {rank}");
    let space = ty.space().map(Attr::kind);
    let is_space = |kind: &AttrKind| match kind {
        AttrKind::Number(_, ty) => ty.is_int_or_index(),
        _ => matches!(kind, AttrKind::String(..) | AttrKind::Dictionary(_) | AttrKind::Opaque(..)),
    };
    ensure!(
        space.is_none_or(is_space),
        "expected a memory space to be an integer, string, dictionary or dialect's attribute"
    );
    Ok(())
}
