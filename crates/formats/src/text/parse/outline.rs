//! The top level of a module: finding its entities, and the order in which they are parsed.

use super::globals::GlobalState;
use super::types::NamedType;
use super::{Name, Parser, Token, TokenKind};
use crate::targets;
use terrace_ir::*;
use terrace_support::{Diagnostic, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Property,
    Type,
    Comdat,
    AttributeGroup,
    Node,
    NamedMetadata,
    Global(GlobalId),
    UseListOrder,
    Summary,
}

struct Entity {
    kind: Kind,
    start: usize,
    /// Where the next one starts.
    end: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn whole_module(&mut self, options: crate::ReadOptions) -> Result<()> {
        if self.lexer.text.starts_with(b"\xFF\xFE") || self.lexer.text.starts_with(b"\xFE\xFF") {
            return Err(Diagnostic::invalid("the text is in UTF-16; save it as UTF-8"));
        }
        let entities = self.scan()?;
        let mut layout_offset = 0;
        self.each(&entities, Kind::Property, |parser| parser.property(&mut layout_offset))?;
        let layout = targets::set_layout(&mut self.module, options);
        self.placed(layout_offset, layout)?;
        self.each(&entities, Kind::Type, Self::type_definition)?;
        self.require_no_errors_since(0)?;
        self.each(&entities, Kind::Comdat, Self::comdat_definition)?;
        self.each(&entities, Kind::AttributeGroup, Self::attribute_group)?;
        self.each(&entities, Kind::Node, Self::node_definition)?;
        self.require_no_errors_since(0)?;
        self.nodes.finish(&self.module);
        self.each(&entities, Kind::NamedMetadata, Self::named_metadata)?;

        let mut definitions = Vec::new();
        for entity in &entities {
            let Kind::Global(id) = entity.kind else { continue };
            self.jump(entity.start);
            let outcome = self.global(id).and_then(|definition| match definition {
                Some(definition) => {
                    definitions.push((definition, entity));
                    Ok(())
                }
                None => self.end_of(entity),
            });
            outcome.or_else(|error| self.report(error))?;
        }
        self.require_no_errors_since(0)?;
        for Violation { culprit, diagnostic } in global_violations(&self.module) {
            let offset = match culprit {
                Culprit::Global(id) | Culprit::Inst(id, _) => self.global_states[id].offset,
                Culprit::NamedMetadata(name) => self.nodes.named_offsets[&name],
            };
            self.report(diagnostic.at(self.lexer.text, offset))?;
        }
        for old in self.intrinsics.move_upgraded(&mut self.module) {
            self.global_states.push(GlobalState { ..self.global_states[old] });
        }
        for (definition, entity) in definitions {
            if let Err(error) = self.function_body(definition).and_then(|()| self.end_of(entity)) {
                self.body = Default::default();
                self.report(error)?;
            }
        }
        self.require_no_errors_since(0)?;
        self.connect_block_addresses()?;
        self.each(&entities, Kind::UseListOrder, Self::use_list_order)?;
        self.each(&entities, Kind::Summary, Self::summary)
    }

    fn each(&mut self, entities: &[Entity], kind: Kind, mut parse: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        entities.iter().filter(|entity| entity.kind == kind).try_for_each(|entity| {
            self.jump(entity.start);
            parse(self).and_then(|()| self.end_of(entity)).or_else(|error| self.report(error))
        })
    }

    fn end_of(&self, entity: &Entity) -> Result<()> {
        if self.token.offset == entity.end { Ok(()) } else { Err(self.expected("a top-level definition")) }
    }

    /// Finds the entities, and notes the names that they define. What lies in brackets is stepped over.
    fn scan(&mut self) -> Result<Vec<Entity>> {
        let mut entities: Vec<Entity> = Vec::new();
        let (mut next_number, mut function_start) = (0, None);
        while self.token.kind != TokenKind::End {
            let before = (self.token, self.lexer);
            self.step_over_brackets()?;
            let token = self.advance();
            let mut start = token.offset;
            let kind = match (token.kind, token.text) {
                (TokenKind::Global, _) if self.at(b'=') || function_start.is_some() => {
                    start = function_start.take().unwrap_or(start);
                    Some(Kind::Global(self.reserve_global(&token, &mut next_number)?))
                }
                (TokenKind::Word, b"define" | b"declare") if function_start.is_none() => {
                    function_start = Some(start);
                    continue;
                }
                (TokenKind::Word, b"source_filename" | b"module") => Some(Kind::Property),
                (TokenKind::Word, b"target") if !self.at(b'(') => Some(Kind::Property),
                (TokenKind::Word, b"attributes") => Some(Kind::AttributeGroup),
                (TokenKind::Word, b"uselistorder" | b"uselistorder_bb") => Some(Kind::UseListOrder),
                _ if self.at(b'=') => self.reserve_name(&token)?,
                _ => None,
            };
            let is_stray = matches!(token.kind, TokenKind::Punctuation(byte) if !byte.is_ascii_graphic());
            match kind {
                Some(kind) => {
                    entities.last_mut().into_iter().for_each(|last| last.end = start);
                    entities.push(Entity { kind, start, end: self.lexer.text.len() });
                }
                None if is_stray || entities.is_empty() && function_start.is_none() => {
                    (self.token, self.lexer) = before;
                    return Err(self.expected("a top-level definition"));
                }
                None => {}
            }
        }
        function_start
            .map_or(Ok(entities), |start| Err(self.error_at(start, "expected the function's name, such as `@f`")))
    }

    /// If the next token opens a bracket, makes the one after it the first past the closing bracket.
    fn step_over_brackets(&mut self) -> Result<()> {
        let (open, close) = match self.token.kind {
            TokenKind::Punctuation(b'(') => (b'(', b')'),
            TokenKind::Punctuation(b'[') => (b'[', b']'),
            TokenKind::Punctuation(b'{') => (b'{', b'}'),
            _ => return Ok(()),
        };
        if self.lexer.skip_brackets(open, close) {
            return Ok(());
        }
        let (open, close) = (char::from(open), char::from(close));
        Err(self
            .error_at(self.token.offset, format!("expected a `{close}` to close this `{open}` before the file ends")))
    }

    fn reserve_global(&mut self, token: &Token<'a>, next_number: &mut u64) -> Result<GlobalId> {
        let name = if token.text.is_empty() { Name::Number(*next_number as u32) } else { Name::of(token) };
        if let Name::Number(number) = name {
            if u64::from(number) < *next_number {
                return Err(
                    self.error_at(token.offset, format!("expected the number `@{next_number}` or a higher one"))
                );
            }
            *next_number = u64::from(number) + 1;
        }
        let unparsed = GlobalKind::Variable(Variable::default());
        let id = self.module.add_global(Global::new(self.interned_name(&name, token.offset)?, Type::VOID, unparsed));
        self.global_states.push(GlobalState { offset: token.offset, has_address_space: false });
        if self.globals.insert(name, id).is_some() { Err(self.defined_twice(token)) } else { Ok(id) }
    }

    /// For a name that is followed by `=`.
    fn reserve_name(&mut self, token: &Token<'a>) -> Result<Option<Kind>> {
        let (kind, is_new) = match (token.kind, token.number()) {
            (TokenKind::Local, _) => {
                (Kind::Type, self.types.insert(Name::of(token), NamedType::At(token.offset)).is_none())
            }
            (TokenKind::Metadata, Some(number)) => (Kind::Node, self.nodes.reserve(number)),
            (TokenKind::Metadata, None) => (Kind::NamedMetadata, true),
            (TokenKind::Comdat, _) => (Kind::Comdat, true),
            (TokenKind::Summary, _) => (Kind::Summary, true),
            _ => return Ok(None),
        };
        if is_new { Ok(Some(kind)) } else { Err(self.defined_twice(token)) }
    }

    #[cold]
    pub(super) fn defined_twice(&self, token: &Token) -> Diagnostic {
        self.error_at(token.offset, format!("the name `{}` is defined twice", Name::of(token)))
    }

    fn property(&mut self, layout_offset: &mut usize) -> Result<()> {
        if self.eat_word("module") {
            self.expect_word("asm")?;
            let line = self.string()?;
            self.module.inline_asm.extend_from_slice(&line);
            if self.module.inline_asm.last().is_some_and(|&last| last != b'\n') {
                self.module.inline_asm.push(b'\n');
            }
            return Ok(());
        }
        if self.eat_word("target") && !matches!(self.word(), b"triple" | b"datalayout") {
            return Err(self.expected("`triple` or `datalayout`"));
        }
        let key = self.advance().text;
        self.expect(b'=')?;
        let (offset, value) = (self.token.offset, self.interned_string()?);
        match key {
            b"triple" => self.module.triple = value,
            b"datalayout" => (self.module.layout_text, *layout_offset) = (value, offset),
            _ => self.module.source_filename = value,
        }
        Ok(())
    }

    /// Terrace keeps no lists of uses, so their order is checked for its form and then dropped.
    pub(super) fn use_list_order(&mut self) -> Result<()> {
        let offset = self.token.offset;
        let uses = if self.eat_word("uselistorder_bb") {
            let token = self.take(TokenKind::Global, "a function")?;
            let function = self.global_named(&token)?;
            self.expect(b',')?;
            let label = self.take(TokenKind::Local, "a block")?;
            self.labelled_block(function, &Name::of(&label), label.offset)?;
            None
        } else {
            self.advance();
            self.typed_value()?.0.as_inst().map(|inst| self.body.function.use_count(inst) as usize)
        };
        self.expect(b',')?;
        self.expect(b'{')?;
        let mut order = self.collect_until(b'}', |parser| parser.unsigned(u32::MAX.into()))?;
        let changes = !order.is_sorted();
        order.sort_unstable();
        let is_permutation = (0..).zip(&order).all(|(index, &each)| index == each);
        match changes && is_permutation && uses.is_none_or(|uses| uses == order.len()) {
            true => Ok(()),
            false => Err(self.error_at(offset, "expected a new order that names each of the value's uses once")),
        }
    }

    /// A ThinLTO summary describes the module as it was, and is dropped.
    fn summary(&mut self) -> Result<()> {
        self.advance();
        self.expect(b'=')?;
        let label = (self.token.kind == TokenKind::Label).then_some(self.token.text);
        match label.unwrap_or_default() {
            b"flags" | b"blockcount" => {
                self.advance();
                self.unsigned(u64::MAX).map(drop)
            }
            b"gv" | b"module" | b"typeid" | b"typeidCompatibleVTable" => {
                self.advance();
                self.step_over_brackets()?;
                self.expect(b'(')
            }
            _ => Err(self.expected("a kind of summary, such as `gv:`")),
        }
    }
}
