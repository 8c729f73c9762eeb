//! The `!DI...(...)` nodes, whose fields their schemas describe.

use super::{Parser, TokenKind};
use crate::bitcode::wide_fields;
use terrace_ir::names::{self, Names};
use terrace_ir::*;
use terrace_support::{Result, WideInt};

impl Parser<'_> {
    pub(super) fn debug_node(&mut self, distinct: bool) -> Result<Metadata> {
        let offset = self.token.offset;
        let kind =
            DiKind::from_keyword(self.token.text).ok_or_else(|| self.expected("a kind of node, such as `!DIFile`"))?;
        self.advance();
        self.expect(b'(')?;
        let mut words = kind.schema().default_words();
        words[0] |= u64::from(distinct);
        if kind == DiKind::Expression {
            self.until(b')', |parser| {
                let names = if parser.word().starts_with(b"DW_ATE_") { &names::ENCODING } else { &names::OPERATION };
                parser.named_number(names, u64::MAX).map(|element| words.push(element))
            })?;
        } else {
            self.debug_fields(kind, &mut words, offset)?;
        }
        Ok(self.placed(offset, crate::construct::debug_node(kind, words))?.into())
    }

    fn debug_fields(&mut self, kind: DiKind, words: &mut Vec<u64>, offset: usize) -> Result<()> {
        let fields = kind.schema().fields;
        let index_of = |name: &[u8]| fields.iter().position(|field| field.name.as_bytes() == name);
        let has = |seen: u32, name: &str| index_of(name.as_bytes()).is_some_and(|index| seen >> index & 1 != 0);
        let (mut seen, mut wide) = (0u32, Vec::new());
        self.until(b')', |parser| {
            let index = index_of(parser.token.text)
                .filter(|&index| parser.token.kind == TokenKind::Label && seen >> index & 1 == 0);
            let index = index.ok_or_else(|| parser.expected(&format!("another field of `!{}`", kind.keyword())))?;
            let field = &fields[index];
            parser.advance();
            seen |= 1 << index;
            match field.ty {
                DiFieldType::Operands => {
                    words.extend(parser.operand_list()?.into_iter().map(DebugNode::encode_reference))
                }
                DiFieldType::Wide => wide.push((index, parser.wide_integer()?)),
                _ => {
                    let value = parser.debug_field(field)?;
                    if !(field.obsolete && has(seen, "spFlags")) {
                        field.set(words, value);
                    }
                }
            }
            Ok(())
        })?;
        if let Some((_, missing)) =
            fields.iter().enumerate().find(|(index, field)| field.required && seen >> index & 1 == 0)
        {
            return Err(self.error_at(offset, format!("expected the field `{}` in this node", missing.name)));
        }
        let broken = match kind {
            DiKind::CompileUnit => {
                let is_name = has(seen, "sourceLanguageName");
                words[1] |= if is_name { DiSchema::LANGUAGE_IS_NAME } else { 0 };
                let fits = is_name != has(seen, "language") && (is_name || !has(seen, "sourceLanguageVersion"));
                (!fits).then_some("expected either `language`, or `sourceLanguageName` with an optional version")
            }

            DiKind::Enumerator | DiKind::FixedPointType => {
                let is_unsigned = kind.schema().field(b"isUnsigned").is_some_and(|field| field.get(words) != 0);
                let given = |index| {
                    wide.iter().find(|entry| entry.0 == index).map_or(WideInt::zero(1), |entry| entry.1.clone())
                };
                let indices = (0..fields.len()).filter(|&index| matches!(fields[index].ty, DiFieldType::Wide));
                let values: Vec<_> = indices.map(given).collect();
                let narrowest =
                    |value: &WideInt| value.sext((value.bits() - value.sign_bits() + u32::from(!is_unsigned)).max(1));
                wide_fields::encode(kind, &values.iter().map(narrowest).collect::<Vec<_>>(), words);
                (is_unsigned && values[0].is_negative()).then_some("an unsigned enumerator cannot be negative")
            }
            _ => None,
        };
        broken.map_or(Ok(()), |rule| Err(self.error_at(offset, rule)))
    }

    fn debug_field(&mut self, field: &DiField) -> Result<u64> {
        let is_number = self.token.kind == TokenKind::Integer;
        let node = match field.ty {
            DiFieldType::Unsigned => return self.unsigned(field.limit),
            DiFieldType::Signed => return Ok(self.signed()? as u64),
            DiFieldType::Optional => return Ok((self.unsigned(u32::MAX.into())? as u32).wrapping_add(1).into()),
            DiFieldType::Bool => {
                return self.keyword("`true` or `false`", |word| super::look_up(&[("true", 1), ("false", 0)], word));
            }
            DiFieldType::Named(names) => return self.named_number(names, field.limit),
            DiFieldType::Flags(names) => {
                let mut flags = self.named_number(names, field.limit)?;
                while self.eat(b'|') {
                    flags |= self.named_number(names, field.limit)?;
                }
                return Ok(flags);
            }
            DiFieldType::NonEmptyText if self.token.text.is_empty() => {
                return Err(self.expected("a string that is not empty"));
            }
            DiFieldType::Text if self.token.text.is_empty() => return self.string().map(|_| 0),
            DiFieldType::Text | DiFieldType::NonEmptyText | DiFieldType::TextOrEmpty => {
                Metadata::String(self.interned_string()?)
            }
            DiFieldType::Size | DiFieldType::Bound if is_number => {
                let number = if matches!(field.ty, DiFieldType::Size) {
                    self.unsigned(u64::MAX)? as i64
                } else {
                    self.signed()?
                };
                Metadata::Constant(self.module.int(Type::I64, number))
            }
            DiFieldType::ExpressionBound if is_number => {
                const DW_OP_CONSTS: u64 = 0x11;
                let words = [DiKind::Expression.schema().version, DW_OP_CONSTS, self.signed()? as u64].into();
                Metadata::Debug(DebugNode { kind: DiKind::Expression, words })
            }
            DiFieldType::NonNullNode if self.word() == b"null" => return Err(self.expected("a metadata node")),
            _ => return self.nullable_metadata().map(DebugNode::encode_reference),
        };
        Ok(DebugNode::encode_reference(self.nodes.add(&self.module, node)))
    }

    fn named_number(&mut self, names: &Names, limit: u64) -> Result<u64> {
        if self.token.kind == TokenKind::Integer {
            return self.unsigned(limit);
        }
        let number = self.eat_keyword(|word| names.number(word)).map(u64::from);
        number.ok_or_else(|| {
            self.expected(&format!("a number, or a name such as `{}{}`", names.prefix, names.entries[1].0))
        })
    }
}
