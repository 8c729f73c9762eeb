//! Types.

use super::{Name, Parser, Token, TokenKind, decimal};
use crate::construct;
use terrace_ir::{Str, StructType, TargetType, Type};
use terrace_support::Result;

/// A definition is parsed when it is first needed, since a struct's fields must exist before the struct.
#[derive(Clone, Copy)]
pub(super) enum NamedType {
    At(usize),
    BeingParsed,
    /// Also holds where the definition ends.
    Parsed(Type, usize),
}

impl<'a> Parser<'a> {
    /// Any type, `void` too.
    #[inline]
    pub(super) fn any_type(&mut self) -> Result<Type> {
        let offset = self.token.offset;
        let ty = match self.word() {
            b"ptr" => {
                self.advance();
                Type::ptr(self.address_space()?.unwrap_or(0))
            }
            [b'i', digits @ ..] if let Some(width) = decimal(digits) => {
                self.advance();
                self.placed(offset, construct::int_type(width))?
            }
            _ => self.nested(Self::other_type)?,
        };
        if self.at(b'(') || self.at(b'*') { self.type_suffix(ty, offset) } else { Ok(ty) }
    }

    /// Any type but `void`.
    #[inline]
    pub(super) fn ty(&mut self) -> Result<Type> {
        let (offset, ty) = (self.token.offset, self.any_type()?);
        if ty.is_void() { Err(self.error_at(offset, "only a function's result can be `void`")) } else { Ok(ty) }
    }

    #[inline(never)]
    fn type_suffix(&mut self, result: Type, offset: usize) -> Result<Type> {
        let mut ty = result;
        if self.eat(b'(') {
            let (mut params, mut variadic) = (Vec::new(), false);
            self.until(b')', |parser| {
                variadic = parser.ellipsis()?;
                if variadic { Ok(()) } else { parser.nested(Self::ty).map(|param| params.push(param)) }
            })?;
            ty = self.placed(offset, construct::function_type(&self.module, result, &params, variadic))?;
        }
        if self.at(b'*') { self.placed(self.token.offset, Err(construct::typed_pointers())) } else { Ok(ty) }
    }

    /// `...`, which must end its list.
    pub(super) fn ellipsis(&mut self) -> Result<bool> {
        let found = self.eat_word("...");
        if found && !self.at(b')') { Err(self.expected("`)` after `...`")) } else { Ok(found) }
    }

    /// `addrspace(N)`, if it is there.
    #[inline]
    pub(super) fn address_space(&mut self) -> Result<Option<u32>> {
        self.eat_word("addrspace").then(|| self.in_parentheses(Self::address_space_number)).transpose()
    }

    fn address_space_number(&mut self) -> Result<u32> {
        if self.token.kind != TokenKind::String {
            return Ok(self.unsigned(Type::MAX_ADDRESS_SPACE.into())? as u32);
        }
        let layout = &self.module.layout;
        let space = match self.token.text {
            b"A" => Some(layout.alloca_address_space),
            b"G" => Some(layout.global_address_space),
            b"P" => Some(layout.program_address_space),
            // The layout names an address space as in `p3(shared):32:32`.
            name => self.module.str(self.module.layout_text).split(|&byte| byte == b'-').find_map(|part| {
                let mut pieces = part.strip_prefix(b"p")?.split(|byte| b"()".contains(byte));
                let digits: Vec<_> = pieces.next()?.iter().copied().filter(u8::is_ascii_digit).collect();
                (pieces.next()? == name).then(|| decimal(&digits).unwrap_or(0) as u32)
            }),
        };
        let space = space.ok_or_else(|| self.expected("\"A\", \"G\", \"P\" or a name from the data layout"))?;
        self.advance();
        Ok(space)
    }

    fn other_type(&mut self) -> Result<Type> {
        let offset = self.token.offset;
        let ty = match self.token.kind {
            TokenKind::Local => {
                let token = self.advance();
                return Ok(self.named_type(&token)?.0);
            }
            TokenKind::Punctuation(b'[') => {
                self.advance();
                let (count, element) = self.sequence(b']')?;
                construct::array_type(&self.module, element, count)
            }
            TokenKind::Punctuation(b'{' | b'<') => return self.struct_or_vector(None),
            _ if self.word() == b"target" => return self.target_type(),
            _ => {
                let find =
                    |word: &[u8]| Type::KEYWORDS.iter().find(|entry| entry.1.as_bytes() == word).map(|entry| entry.0);
                Ok(self.keyword("a type", find)?)
            }
        };
        self.placed(offset, ty)
    }

    /// `N x type`, and the closing bracket.
    fn sequence(&mut self, close: u8) -> Result<(u64, Type)> {
        let count = self.unsigned(u64::MAX)?;
        self.expect_word("x")?;
        let element = self.ty()?;
        self.expect(close).map(|()| (count, element))
    }

    /// A struct gets `name`, if there is one.
    fn struct_or_vector(&mut self, name: Option<Str>) -> Result<Type> {
        let (offset, packed) = (self.token.offset, self.eat(b'<'));
        if !self.eat(b'{') {
            let scalable = self.eat_word("vscale");
            if scalable {
                self.expect_word("x")?;
            }
            let (lanes, element) = self.sequence(b'>')?;
            return self.placed(offset, construct::vector_type(element, lanes, scalable));
        }
        let fields = self.collect_until(b'}', Self::ty)?.into();
        if packed {
            self.expect(b'>')?;
        }
        self.placed(offset, construct::struct_type(&self.module, StructType { fields, packed, name, opaque: false }))
    }

    fn target_type(&mut self) -> Result<Type> {
        let offset = self.advance().offset;
        self.expect(b'(')?;
        let (name, mut types, mut ints) = (self.interned_string()?, Vec::new(), Vec::new());
        while self.eat(b',') {
            match self.token.kind == TokenKind::Integer || !ints.is_empty() {
                true => ints.push(self.unsigned(u32::MAX.into())? as u32),
                false => types.push(self.any_type()?),
            }
        }
        self.expect(b')')?;
        self.placed(
            offset,
            construct::target_type(&self.module, TargetType { name, types: types.into(), ints: ints.into() }),
        )
    }

    /// The type that `token` names, and where its definition ends.
    fn named_type(&mut self, token: &Token<'a>) -> Result<(Type, usize)> {
        let name = Name::of(token);
        let start = match self.types.get(&name) {
            Some(&NamedType::Parsed(ty, end)) => return Ok((ty, end)),
            Some(&NamedType::At(start)) => start,
            Some(NamedType::BeingParsed) => {
                return Err(self.error_at(token.offset, format!("type `%{name}` contains itself")));
            }
            None => return Err(self.error_at(token.offset, format!("type `%{name}` is not defined"))),
        };
        self.types.insert(name.clone(), NamedType::BeingParsed);
        let resume = self.token.offset;
        self.jump(start);
        self.advance();
        self.expect(b'=')?;
        self.expect_word("type")?;
        let own_name = Some(self.interned_name(&name, start)?);
        let ty = if self.eat_word("opaque") {
            self.module.make_struct(StructType { fields: Box::default(), packed: false, name: own_name, opaque: true })
        } else if self.at(b'{') || self.at(b'<') {
            self.struct_or_vector(own_name)?
        } else {
            self.ty()?
        };
        let end = self.token.offset;
        self.types.insert(name, NamedType::Parsed(ty, end));
        self.jump(resume);
        Ok((ty, end))
    }

    pub(super) fn type_definition(&mut self) -> Result<()> {
        let token = self.advance();
        self.named_type(&token).map(|(_, end)| self.jump(end))
    }
}
