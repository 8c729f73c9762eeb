//! Reads the tokens of one statement.

use crate::{Error, Result};
use std::borrow::Cow;

/// What is left of a statement. Copy it to look ahead.
#[derive(Clone, Copy)]
pub struct Cursor<'t>(&'t [u8]);

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | 0x80..)
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self(text)
    }

    /// All that is left, from the next token on.
    pub fn rest(&mut self) -> &'t [u8] {
        self.0 = self.0.trim_ascii_start();
        self.0
    }

    pub fn peek(&mut self) -> Option<u8> {
        self.rest().first().copied()
    }

    pub fn at_end(&mut self) -> bool {
        self.rest().is_empty()
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.eat_text(&[byte])
    }

    pub fn eat_text(&mut self, text: &[u8]) -> bool {
        self.rest().strip_prefix(text).map(|rest| self.0 = rest).is_some()
    }

    /// Takes the next word if it is `word`, in either case.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        ahead.word().eq_ignore_ascii_case(word.as_bytes()).then(|| *self = ahead).is_some()
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(byte)))) }
    }

    pub fn expect_end(&mut self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    pub fn expected(&self, what: &str) -> Error {
        let mut ahead = *self;
        let found = match (ahead.word(), ahead.peek()) {
            ([], None) => "the end of the statement".into(),
            ([], Some(byte)) => format!("`{}`", byte.escape_ascii()),
            (word, _) => format!("`{}`", String::from_utf8_lossy(word)),
        };
        Error(format!("expected {what}, but found {found}"))
    }

    pub fn take_while(&mut self, mut wanted: impl FnMut(u8) -> bool) -> &'t [u8] {
        let size = self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        let (taken, rest) = self.0.split_at(size);
        self.0 = rest;
        taken
    }

    /// A name or number, or nothing.
    pub fn word(&mut self) -> &'t [u8] {
        self.take_while(is_word_byte)
    }

    /// A symbol's name, which may be quoted.
    pub fn name(&mut self) -> Result<Cow<'t, [u8]>> {
        match self.peek() {
            Some(b'"') => self.quoted(false).map(Cow::Owned),
            Some(byte) if is_word_byte(byte) => Ok(self.word().into()),
            _ => Err(self.expected("a name")),
        }
    }

    /// Takes `name:`, if that is next.
    pub(super) fn label(&mut self) -> Option<Cow<'t, [u8]>> {
        let mut ahead = *self;
        ahead.peek().filter(|&byte| byte == b'"' || is_word_byte(byte))?;
        let name = ahead.name().ok().filter(|_| ahead.eat(b':'))?;
        *self = ahead;
        Some(name)
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        self.quoted(true)
    }

    /// In a name, a backslash escapes only itself and the quote.
    fn quoted(&mut self, all_escapes: bool) -> Result<Vec<u8>> {
        if !self.eat(b'"') {
            return Err(self.expected("a string"));
        }
        let mut bytes = Vec::new();
        loop {
            match self.next_byte().ok_or_else(|| self.expected("the closing `\"`"))? {
                b'"' => return Ok(bytes),
                b'\\' if all_escapes || matches!(self.0, [b'"' | b'\\', ..]) => bytes.push(self.escape()?),
                byte => bytes.push(byte),
            }
        }
    }

    /// A character constant, after its opening quote. The closing one is optional.
    pub(super) fn character(&mut self) -> Result<u8> {
        let byte = match self.next_byte().ok_or_else(|| self.expected("a character"))? {
            b'\\' => self.escape()?,
            byte => byte,
        };
        self.0 = self.0.strip_prefix(b"'").unwrap_or(self.0);
        Ok(byte)
    }

    fn next_byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn escape(&mut self) -> Result<u8> {
        Ok(match self.next_byte().ok_or_else(|| self.expected("an escaped character"))? {
            b'b' => 8,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 11,
            b'f' => 12,
            b'r' => b'\r',
            b'x' | b'X' => self.more_digits(0, 16, usize::MAX),
            digit @ b'0'..=b'7' => self.more_digits(digit - b'0', 8, 2),
            byte if !byte.is_ascii_alphanumeric() => byte,
            byte => return Err(Error(format!("unknown escape `\\{}`", char::from(byte)))),
        })
    }

    fn more_digits(&mut self, mut value: u8, radix: u8, at_most: usize) -> u8 {
        for digit in self.0.iter().take(at_most).map_while(|&byte| char::from(byte).to_digit(radix.into())) {
            value = value.wrapping_mul(radix).wrapping_add(digit as u8);
            self.0 = &self.0[1..];
        }
        value
    }
}
