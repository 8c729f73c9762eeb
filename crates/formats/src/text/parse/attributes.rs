//! Attributes and calling conventions.

use super::{Parser, TokenKind, look_up};
use crate::construct::NO_CAPTURE;
use crate::text::keywords::*;
use terrace_ir::{Attr, AttrSetId, AttrShape, Attribute, CallConv, Str};
use terrace_support::{Diagnostic, Result};

/// What functions said of memory before there was `memory(...)`, each with what it still allows.
const OLDER_MEMORY: &[(&str, u64)] = &[
    ("readnone", 0),
    ("readonly", EVERY_LOCATION),
    ("writeonly", EVERY_LOCATION << 1),
    ("argmemonly", 0x3),
    ("inaccessiblememonly", 0xC),
    ("inaccessiblemem_or_argmemonly", 0xF),
];

impl Parser<'_> {
    pub(super) fn call_conv(&mut self) -> Result<CallConv> {
        const HIGHEST: u64 = 1023;
        let number = match self.word() {
            b"cc" => {
                self.advance();
                self.unsigned(HIGHEST)?
            }
            [b'c', b'c', digits @ ..] if let Some(number @ ..=HIGHEST) = super::decimal(digits) => {
                self.advance();
                number
            }
            b"riscv_vls_cc" => {
                self.advance();
                let length = if self.at(b'(') { self.in_parentheses(Self::alignment)?.0 } else { 7 };
                u64::from(FIRST_RISCV_VLS) + u64::from(length.clamp(5, 16) - 5)
            }
            _ => self.eat_keyword(|word| look_up(CallConv::KEYWORDS, word)).unwrap_or(0).into(),
        };
        Ok(CallConv(number as u16))
    }

    /// The attributes of a result or a parameter.
    #[inline]
    pub(super) fn value_attributes(&mut self) -> Result<AttrSetId> {
        let mut attributes = Vec::new();
        while let Some(attribute) = self.attribute()? {
            attributes.push(attribute);
        }
        Ok(if attributes.is_empty() { AttrSetId::EMPTY } else { self.module.make_attr_set(attributes) })
    }

    /// The attributes of a function, call or variable, which may name groups.
    pub(super) fn function_attributes(&mut self) -> Result<AttrSetId> {
        let (mut attributes, mut last_group, mut memory) = (Vec::new(), AttrSetId::EMPTY, None);
        loop {
            if let (TokenKind::Hash, Some(number)) = (self.token.kind, self.token.number()) {
                self.advance();
                attributes.extend_from_slice(self.module.attr_set(last_group).all());
                // LLVM takes a group that is not defined to be empty.
                last_group = self.attr_groups.get(&number).map_or(AttrSetId::EMPTY, |&group| group);
            } else if let Some(allowed) = self.eat_keyword(|word| look_up(OLDER_MEMORY, word)) {
                memory = Some(memory.unwrap_or(u64::MAX) & allowed);
            } else if let Some(attribute) = self.attribute()? {
                attributes.push(attribute);
            } else {
                break;
            }
        }
        attributes.extend(memory.map(|memory| Attribute::Int(Attr::Memory, memory)));
        if attributes.is_empty() {
            return Ok(last_group);
        }
        attributes.extend_from_slice(self.module.attr_set(last_group).all());
        Ok(self.module.make_attr_set(attributes))
    }

    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.advance();
        let number = self.token.number().filter(|_| self.token.kind == TokenKind::Hash);
        let number = number.ok_or_else(|| self.expected("a group's number, such as `#0`"))?;
        self.advance();
        self.expect(b'=')?;
        self.expect(b'{')?;
        let mut set = self.function_attributes()?;
        if set == AttrSetId::EMPTY || !self.eat(b'}') {
            return Err(self.expected("an attribute"));
        }
        if let Some(&earlier) = self.attr_groups.get(&number) {
            set = self.module.make_attr_set([earlier, set].map(|set| self.module.attr_set(set).all()).concat());
        }
        self.attr_groups.insert(number, set);
        Ok(())
    }

    fn attribute(&mut self) -> Result<Option<Attribute>> {
        if self.token.kind == TokenKind::String {
            let (offset, key) = (self.token.offset, self.interned_string()?);
            let value = if self.eat(b'=') { self.interned_string()? } else { Str::EMPTY };
            // Bitcode ends each of the two with a null byte.
            if [key, value].iter().any(|&text| self.module.str(text).contains(&0)) {
                return self.placed(offset, Err(Diagnostic::unsupported("a null byte in an attribute")));
            }
            return Ok(Some(Attribute::Text(key, value)));
        }
        let kind = match self.word() {
            // The commonest words here, of which the types end the list.
            b"" | b"ptr" | b"void" | [b'i', b'0'..=b'9', ..] => return Ok(None),
            b"noundef" => Attr::NoUndef,
            b"nocapture" => return Ok(self.eat_keyword(|_| Some(NO_CAPTURE))),
            word if let Some(kind) = Attr::from_keyword(word) => kind,
            _ => return Ok(None),
        };
        self.advance();
        Ok(Some(match kind.shape() {
            AttrShape::Flag => Attribute::Flag(kind),
            AttrShape::Int => Attribute::Int(kind, self.attribute_number(kind)?),
            AttrShape::Type => Attribute::Type(kind, self.in_parentheses(Self::ty)?),
            AttrShape::Range => self.in_parentheses(Self::range)?,
            AttrShape::Ranges => {
                let bounds =
                    |parser: &mut Self| Ok((parser.signed()?, parser.expect(b',').and_then(|()| parser.signed())?));
                self.expect(b'(')?;
                Attribute::Ranges(self.collect_until(b')', |parser| parser.in_parentheses(bounds))?.into())
            }
        }))
    }

    fn range(&mut self) -> Result<Attribute> {
        let (offset, ty) = (self.token.offset, self.ty()?);
        if !ty.is_int() {
            return Err(self.error_at(offset, "a range must have an integer type"));
        }
        let low = self.integer(ty)?;
        self.expect(b',')?;
        Ok(Attribute::Range(low, self.integer(ty)?))
    }

    fn attribute_number(&mut self, kind: Attr) -> Result<u64> {
        const ASYNCHRONOUS: u64 = 2;
        match kind {
            Attr::Alignment | Attr::AlignStack if !self.at(b'(') => {
                self.eat(b'=');
                Ok(self.alignment()?.bytes())
            }
            Attr::UwTable if !self.at(b'(') => Ok(ASYNCHRONOUS),
            _ => self.in_parentheses(|parser| match kind {
                Attr::Alignment | Attr::AlignStack => Ok(parser.alignment()?.bytes()),
                Attr::UwTable => {
                    parser.keyword("`sync` or `async`", |word| look_up(&[("sync", 1), ("async", 2)], word))
                }
                Attr::AllocSize | Attr::VScaleRange => {
                    let first = parser.unsigned(u32::MAX.into())?;
                    let default = if kind == Attr::AllocSize { u32::MAX.into() } else { first };
                    Ok(first << 32 | if parser.eat(b',') { parser.unsigned(u32::MAX.into())? } else { default })
                }
                Attr::AllocKind => {
                    let (offset, text) = (parser.token.offset, parser.string()?);
                    let mut kinds = text.split(|&byte| byte == b',').map(|word| look_up(ALLOCATION_KINDS, word));
                    let all = kinds.try_fold(0, |all, kind| Some(all | kind?));
                    all.ok_or_else(|| parser.error_at(offset, "expected kinds of allocation, such as \"alloc,zeroed\""))
                }
                Attr::NoFPClass if parser.token.kind == TokenKind::Integer => parser.unsigned(0x3FF),
                Attr::NoFPClass => {
                    let classes = std::iter::from_fn(|| parser.eat_keyword(|word| look_up(FLOAT_CLASSES, word)));
                    classes
                        .reduce(|all, class| all | class)
                        .ok_or_else(|| parser.expected("a class of floats, such as `nan`"))
                }
                Attr::Captures => parser.captures(),
                Attr::Memory => parser.memory(),
                _ => parser.unsigned(u64::MAX),
            }),
        }
    }

    fn captures(&mut self) -> Result<u64> {
        let (mut other, mut returned) = (0, None);
        loop {
            if (self.token.kind, self.token.text) == (TokenKind::Label, b"ret") && returned.is_none() {
                self.advance();
                returned = Some(0);
            }
            let find = |word: &[u8]| if word == b"none" { Some(0) } else { look_up(CAPTURES, word) };
            *returned.as_mut().unwrap_or(&mut other) |= self.keyword("what is captured, such as `address`", find)?;
            if !self.eat(b',') {
                return Ok(other << 4 | returned.unwrap_or(other));
            }
        }
    }

    fn memory(&mut self) -> Result<u64> {
        let (mut bits, mut has_location) = (0, false);
        let find = |table: &[&str], word: &[u8]| {
            table.iter().position(|name| name.as_bytes() == word).map(|index| index as u64)
        };
        loop {
            let location = find(&MEMORY_LOCATIONS, self.token.text).filter(|_| self.token.kind == TokenKind::Label);
            if location.is_some() {
                self.advance();
                has_location = true;
            } else if has_location {
                return Err(self.expected("a location, such as `argmem:`"));
            }
            let access = self.keyword("`none`, `read`, `write` or `readwrite`", |word| find(&MEMORY_ACCESSES, word))?;
            let mask = location.map_or(EVERY_LOCATION, |location| 1 << (2 * location));
            bits = bits & !(mask * 3) | (mask * access);
            if !self.eat(b',') {
                return Ok(bits);
            }
        }
    }
}
