//! Parses `.ll` text.
//!
//! Text may use anything before it defines it. So a quick scan first finds where each top-level entity starts, and
//! the entities are then parsed kind by kind, each kind after those that it can refer to.

mod attributes;
mod body;
mod calls;
mod constants;
mod debug_nodes;
mod globals;
mod instructions;
mod metadata;
mod outline;
mod recovery;
mod types;

use super::lexer::{Lexer, Token, TokenKind, decimal};
use crate::construct::{self, MAX_NESTING};
use crate::intrinsics::Intrinsics;
use crate::{Inspection, Places, ReadOptions};
use std::borrow::Cow;
use std::fmt;
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, IdVec, Result};

pub(crate) fn parse(bytes: &[u8], options: ReadOptions) -> Result<Module> {
    let mut parser = Parser::new(bytes, options, None);
    parser.whole_module(options)?;
    Ok(parser.module)
}

pub(crate) fn inspect(bytes: &[u8], options: ReadOptions) -> Inspection {
    let mut parser = Parser::new(bytes, options, Some(Default::default()));
    let last_error = parser.whole_module(options).err();
    let recovery::Findings { mut errors, offsets } = parser.findings.unwrap_or_default();
    errors.extend(last_error);
    Inspection {
        module: if errors.is_empty() { Ok(parser.module) } else { Err(errors) },
        places: Places { text: parser.lexer.text.into(), offsets },
    }
}

/// What follows a sigil.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Name<'a> {
    Number(u32),
    Text(Cow<'a, [u8]>),
}

impl<'a> Name<'a> {
    #[inline]
    fn of(token: &Token<'a>) -> Self {
        token.number().map_or_else(|| Self::Text(token.unescaped()), Self::Number)
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Text(text) => String::from_utf8_lossy(text).escape_debug().fmt(out),
        }
    }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    /// The next token to be taken.
    token: Token<'a>,
    module: Module,
    discard_names: bool,
    /// How many types, constants and metadata nodes are open.
    depth: u32,
    types: HashMap<Name<'a>, types::NamedType>,
    globals: HashMap<Name<'a>, GlobalId>,
    global_states: IdVec<GlobalId, globals::GlobalState>,
    comdats: HashMap<Name<'a>, ComdatId>,
    attr_groups: HashMap<u32, AttrSetId>,
    nodes: metadata::Nodes,
    intrinsics: Intrinsics,
    block_addresses: body::BlockAddresses<'a>,
    body: body::Body<'a>,
    /// `None` if the first error ends the parse.
    findings: Option<recovery::Findings>,
}

impl<'a> Parser<'a> {
    fn new(bytes: &'a [u8], options: ReadOptions, findings: Option<recovery::Findings>) -> Self {
        let text = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
        let mut lexer = Lexer::new(text);
        Self {
            token: lexer.next(),
            lexer,
            module: Module::default(),
            discard_names: options.discard_names,
            depth: 0,
            types: HashMap::default(),
            globals: HashMap::default(),
            global_states: IdVec::new(),
            comdats: HashMap::default(),
            attr_groups: HashMap::default(),
            nodes: metadata::Nodes::default(),
            intrinsics: Intrinsics::default(),
            block_addresses: body::BlockAddresses::new(text),
            body: body::Body::default(),
            findings,
        }
    }

    #[inline]
    fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    /// Goes on from the token at `offset`.
    fn jump(&mut self, offset: usize) {
        self.lexer.position = offset;
        self.advance();
    }

    #[cold]
    fn error_at(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::invalid(message).at(self.lexer.text, offset)
    }

    /// Places the error of a step that knows nothing of the text.
    #[inline]
    fn placed<T>(&self, offset: usize, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at(self.lexer.text, offset))
    }

    #[cold]
    fn expected(&self, what: &str) -> Diagnostic {
        const SHOWN: usize = 40;
        let Token { kind, offset, .. } = self.token;
        let found = match kind {
            TokenKind::End => "the end of the file".into(),
            TokenKind::Unclosed => "a string or comment that is never closed".into(),
            TokenKind::Punctuation(0x1B) => "an escape character, as in a terminal's colour codes".into(),
            TokenKind::Punctuation(..0x20 | 0x7F..) => {
                let rest = String::from_utf8_lossy(&self.lexer.text[offset..self.lexer.text.len().min(offset + 4)]);
                format!("the character U+{:04X}", rest.chars().next().map_or(0, u32::from))
            }
            _ => {
                let spelling = &self.lexer.text[offset..self.lexer.position.min(offset + SHOWN)];
                format!("`{}`", spelling.escape_ascii().to_string().replace("\\\"", "\""))
            }
        };
        self.error_at(offset, format!("expected {what}, found {found}"))
    }

    fn shown(&self, ty: Type) -> String {
        format!("`{}`", super::print_type(&self.module, ty))
    }

    #[inline]
    fn at(&self, punctuation: u8) -> bool {
        self.token.kind == TokenKind::Punctuation(punctuation)
    }

    #[inline]
    fn eat(&mut self, punctuation: u8) -> bool {
        self.at(punctuation).then(|| self.advance()).is_some()
    }

    #[inline]
    fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(punctuation)))) }
    }

    /// The next token's spelling if it is a word; else nothing.
    #[inline]
    fn word(&self) -> &'a [u8] {
        if self.token.kind == TokenKind::Word { self.token.text } else { &[] }
    }

    #[inline]
    fn eat_word(&mut self, word: &str) -> bool {
        (self.word() == word.as_bytes()).then(|| self.advance()).is_some()
    }

    fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    /// Takes the next token if it is a word that `find` knows.
    #[inline]
    fn eat_keyword<T>(&mut self, find: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let found = Some(self.word()).filter(|word| !word.is_empty()).and_then(find)?;
        self.advance();
        Some(found)
    }

    #[inline]
    fn keyword<T>(&mut self, what: &str, find: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
        self.eat_keyword(find).ok_or_else(|| self.expected(what))
    }

    #[inline]
    fn take(&mut self, kind: TokenKind, what: &str) -> Result<Token<'a>> {
        if self.token.kind == kind { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        Ok(self.take(TokenKind::String, "a string")?.unescaped())
    }

    fn interned_string(&mut self) -> Result<Str> {
        self.string().map(|text| self.module.intern(&text))
    }

    /// A name for the IR, which is empty for what is only numbered.
    fn interned_name(&self, name: &Name, offset: usize) -> Result<Str> {
        match name {
            Name::Number(_) => Ok(Str::EMPTY),
            Name::Text(text) if text.contains(&0) => Err(self.error_at(offset, "a name cannot hold a null byte")),
            Name::Text(text) => Ok(self.module.intern(text)),
        }
    }

    #[inline]
    fn unsigned(&mut self, limit: u64) -> Result<u64> {
        let number = match (self.token.kind, self.token.text) {
            (TokenKind::Integer, digits) => decimal(digits),
            (TokenKind::Word, [b'u', b'0', b'x', digits @ ..]) => {
                str::from_utf8(digits).ok().and_then(|digits| u64::from_str_radix(digits, 16).ok())
            }
            _ => None,
        };
        let number = number.filter(|&number| number <= limit);
        let number = number.ok_or_else(|| self.expected(&format!("a number from 0 to {limit}")))?;
        self.advance();
        Ok(number)
    }

    fn signed(&mut self) -> Result<i64> {
        let digits = str::from_utf8(self.token.text).ok().filter(|_| self.token.kind == TokenKind::Integer);
        let number = digits.and_then(|digits| digits.parse().ok());
        let number = number.ok_or_else(|| self.expected("a signed number of 64 bits"))?;
        self.advance();
        Ok(number)
    }

    #[inline]
    fn alignment(&mut self) -> Result<Align> {
        let (offset, bytes) = (self.token.offset, self.unsigned(Align::MAX.bytes())?);
        if bytes.is_power_of_two() {
            Ok(Align::of(bytes))
        } else {
            Err(self.error_at(offset, "an alignment must be a power of two"))
        }
    }

    fn in_parentheses<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(b'(')?;
        let result = inner(self)?;
        self.expect(b')').map(|()| result)
    }

    /// Items with commas between them, up to and including `close`.
    #[inline]
    fn until(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                let closed = self.eat(close).then_some(());
                return closed.ok_or_else(|| self.expected(&format!("`,` or `{}`", char::from(close))));
            }
        }
    }

    fn collect_until<T>(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        self.until(close, |parser| item(parser).map(|item| items.push(item)))?;
        Ok(items)
    }

    /// Runs a step that may recurse. Every cycle of calls in the parser passes through here.
    #[inline]
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            return self.placed(self.token.offset, Err(construct::too_deep("types, constants or metadata")));
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }
}

/// Looks a word up in a table of keywords.
fn look_up<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|entry| entry.0.as_bytes() == word).map(|entry| entry.1)
}
