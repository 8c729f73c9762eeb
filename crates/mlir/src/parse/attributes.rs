//! Attributes and locations.

use super::Parser;
use crate::*;
use terrace_support::Result;

impl Parser<'_> {
    pub fn attr(&mut self) -> Result<Attr> {
        self.nested(|p| p.attr_of(None))
    }

    /// An attribute whose type is `ty`, and then not written, if that is given.
    pub fn attr_of(&mut self, ty: Option<Type>) -> Result<Attr> {
        let kind = match self.peek() {
            b'[' => AttrKind::Array(self.list("[]", Self::attr)?),
            b'{' => {
                let mut entries = Attrs::new();
                self.dictionary(&mut entries)?;
                entries.sort_by_key(|entry| entry.0);
                AttrKind::Dictionary(entries.into_vec())
            }
            b'"' => AttrKind::String(self.string()?, self.after(":", Self::ty)?),
            b'@' => {
                let mut path = vec![self.symbol_name()?];
                while self.eat("::") {
                    path.push(self.symbol_name()?);
                }
                AttrKind::Symbol(path)
            }
            b'#' => return self.dialect_attr(),
            b'-' | b'0'..=b'9' => {
                let literal = self.literal()?;
                let ty = if ty.is_some() { ty } else { self.after(":", Self::ty)? };
                let ty = ty.unwrap_or(if literal.text.contains('.') { Type::F64 } else { Type::I64 });
                AttrKind::Number(self.number(literal, ty)?, ty)
            }
            b'(' | b'!' => AttrKind::Type(self.ty()?),
            _ => return self.keyword_attr(ty),
        };
        Ok(Attr::new(kind))
    }

    fn keyword_attr(&mut self, ty: Option<Type>) -> Result<Attr> {
        let (start, word) = (self.at, self.word("an attribute")?);
        Ok(Attr::new(match word {
            "true" | "false" => return Ok(Attr::bool(word == "true")),
            "dense" => return self.dense_elements(ty),
            "unit" => AttrKind::Unit,
            "sparse" => self.sparse_elements(ty)?,
            "array" => self.enclosed("<>", Self::dense_array)?,
            "dense_resource" => {
                AttrKind::Resource(self.enclosed("<>", |p| p.key("a resource's name"))?, self.elements_type(ty)?)
            }
            "affine_map" => AttrKind::Map(self.enclosed("<>", Self::affine_map)?),
            "affine_set" => self.enclosed("<>", Self::integer_set)?,
            "loc" => AttrKind::Location(self.enclosed("()", Self::location)?),
            "distinct" => {
                let id = self.enclosed("[]", Self::int)? as u64;
                AttrKind::Distinct(id, self.enclosed("<>", |p| if p.sees(">") { Ok(Attr::UNIT) } else { p.attr() })?)
            }
            "strided" => self.enclosed("<>", |p| {
                let strides = p.list("[]", Self::int_or_dynamic)?;
                let offset = p.after(",", |p| {
                    p.expect("offset").and_then(|()| p.expect(":")).and_then(|()| p.int_or_dynamic())
                })?;
                Ok(AttrKind::Strided(strides, offset.unwrap_or(0)))
            })?,
            _ => {
                self.at = start;
                AttrKind::Type(self.ty()?)
            }
        }))
    }

    pub(super) fn int_or_dynamic(&mut self) -> Result<i64> {
        if self.eat("?") { Ok(DYNAMIC) } else { self.int() }
    }

    /// Adds the entries of `{name = value, flag}` to `attrs`.
    pub fn dictionary(&mut self, attrs: &mut Attrs) -> Result<()> {
        self.list("{}", |p| {
            let (start, key) = (p.at, p.key("an attribute's name")?);
            if attrs.iter().any(|entry| entry.0 == key) {
                return p.error_at(start, format!("the attribute `{key}` is given twice"));
            }
            attrs.push((key, p.after("=", Self::attr)?.unwrap_or(Attr::UNIT)));
            Ok(())
        })
        .map(drop)
    }

    /// The keyword of one case, or those of some flags.
    pub fn enum_cases(&mut self, cases: &'static Enum) -> Result<Attr> {
        let mut case = |p: &mut Self| {
            let start = p.at;
            let word = if p.peek() == b'"' { p.string_attr()?.text() } else { p.take(p.peek_word().len()) };
            match (cases.form, cases.position(word)) {
                (EnumForm::Flags(..), Some(position)) => Ok(1 << position),
                (_, Some(position)) => Ok(position),
                (EnumForm::Flags(..), None) if word == "none" => Ok(0),
                (EnumForm::Flags(_, all), None) if word == all && !all.is_empty() => {
                    Ok((1 << cases.cases.split(' ').count()) - 1)
                }
                _ => p.error_at(start, format!("expected one of: {}", cases.cases.replace(' ', ", "))),
            }
        };
        let is_flags = matches!(cases.form, EnumForm::Flags(..));
        Ok(cases.attr(if is_flags {
            self.separated(&mut case)?.iter().fold(0, |all, flag| all | flag)
        } else {
            case(self)?
        }))
    }

    fn dialect_attr(&mut self) -> Result<Attr> {
        let start = self.at;
        let spelling = self.prefixed(b'#', "an attribute")?;
        let has_body = self.peek() == b'<' && self.at == start + spelling.len();
        if !has_body && !spelling.contains('.') {
            let alias = self.attr_aliases.get(spelling).copied();
            return alias.map_or_else(|| self.error_at(start, format!("the alias `{spelling}` is not defined")), Ok);
        }
        if spelling == "#sparse_tensor.encoding" {
            return Ok(Attr::new(AttrKind::Encoding(self.enclosed("<>", Self::encoding)?)));
        }
        for &cases in self.module.dialects.all.iter().flat_map(|dialect| dialect.enums) {
            let (EnumForm::Case(prefix) | EnumForm::Flags(prefix, _)) = cases.form else { continue };
            if self.text[start..].starts_with(prefix.as_bytes()) {
                self.at = start;
                self.advance(prefix.len());
                let attr = self.enum_cases(cases)?;
                return self.expect(">").map(|()| attr);
            }
        }
        let mut text = spelling.to_string();
        if has_body {
            self.opaque_body(&mut text)?;
        }
        let ty = match spelling {
            "#complex.number" => {
                let part = text.split([':', ' ']).nth(1).and_then(super::types::number_type);
                self.after(":", Self::ty)?.or(part.map(|part| Type::new(TypeKind::Complex(part))))
            }
            "#ub.poison" => None,
            _ => self.after(":", Self::ty)?,
        };
        Ok(Attr::new(AttrKind::Opaque(text, ty)))
    }

    /// What stands inside `loc(...)`, with aliases written out.
    pub(super) fn location(&mut self) -> Result<String> {
        self.nested(|p| {
            let start = p.at;
            if p.peek() == b'#' {
                return match p.attr()?.kind() {
                    AttrKind::Location(text) => Ok(text.clone()),
                    _ => p.error_at(start, "expected a location"),
                };
            }
            if p.peek() == b'"' {
                let mut text = p.string_attr()?.to_string();
                if p.sees("(") {
                    return Ok(format!("{text}({})", p.enclosed("()", Self::location)?));
                }
                for _ in 0..2 {
                    text.extend(p.after(":", Self::int)?.map(|number| format!(":{number}")));
                }
                if p.eat("to") {
                    let line = if p.sees(":") { String::new() } else { p.int()?.to_string() };
                    p.expect(":")?;
                    text += &format!(" to {line}:{}", p.int()?);
                }
                return Ok(text);
            }
            match p.word("a location")? {
                "unknown" => Ok("unknown".into()),
                "callsite" => p.enclosed("()", |p| {
                    let callee = p.location()?;
                    p.expect("at")?;
                    Ok(format!("callsite({callee} at {})", p.location()?))
                }),
                "fused" => {
                    let note = if p.sees("<") { format!("<{}>", p.enclosed("<>", Self::attr)?) } else { String::new() };
                    Ok(format!("fused{note}[{}]", p.list("[]", Self::location)?.join(", ")))
                }
                _ => p.error_at(start, "expected a location"),
            }
        })
    }
}
