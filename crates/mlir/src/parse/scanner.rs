//! Tokens. The parser asks for the one that it expects, and always stands at the start of the next.

use super::Parser;
use crate::{Attr, AttrKind};
use terrace_support::{Diagnostic, Result};

/// How deep regions, types, attributes and parentheses may nest.
pub const MAX_NESTING: u32 = 200;

pub(crate) fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

/// The bytes of a text such as `0x01FF`.
pub(crate) fn hex_bytes(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| (*byte as char).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8);
    text.strip_prefix("0x")?.as_bytes().chunks(2).map(byte).collect()
}

impl<'s> Parser<'s> {
    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn error_at<T>(&self, offset: usize, message: impl Into<String>) -> Result<T> {
        Err(Diagnostic::invalid(message).at(self.text, offset))
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        self.error_at(self.at, message)
    }

    pub(crate) fn byte(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(0)
    }

    /// The first byte of the next token, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.byte(0)
    }

    /// Moves past `length` bytes, and then past spaces and comments.
    pub(crate) fn advance(&mut self, length: usize) {
        self.at += length;
        loop {
            match self.peek() {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.byte(1) == b'/' => self.at += self.span(0, |byte| byte != b'\n' && byte != b'\r'),
                _ => return,
            }
        }
    }

    /// The distance to the first byte from `start` on that fails `test`.
    pub(crate) fn span(&self, start: usize, test: impl Fn(u8) -> bool) -> usize {
        let rest = self.text.get(self.at + start..).unwrap_or_default();
        start + rest.iter().position(|&byte| !test(byte)).unwrap_or(rest.len())
    }

    fn ahead(&self, length: usize) -> &'s str {
        self.source.get(self.at..self.at + length).unwrap_or_default()
    }

    pub(crate) fn take(&mut self, length: usize) -> &'s str {
        let token = self.ahead(length);
        self.advance(length);
        token
    }

    /// Whether this keyword or punctuation is next.
    pub fn sees(&self, token: &str) -> bool {
        let is_word = token.as_bytes()[0].is_ascii_alphabetic();
        self.peek() == token.as_bytes()[0]
            && self.text[self.at..].starts_with(token.as_bytes())
            && !(is_word && continues_word(self.byte(token.len())))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.sees(token);
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { self.error(format!("expected `{token}`")) }
    }

    /// The next token if it is a word, and otherwise nothing.
    pub fn peek_word(&self) -> &'s str {
        let starts = self.peek().is_ascii_alphabetic() || self.peek() == b'_';
        if starts { self.ahead(self.span(0, continues_word)) } else { "" }
    }

    pub fn word(&mut self, what: &str) -> Result<&'s str> {
        match self.peek_word().len() {
            0 => self.error(format!("expected {what}")),
            length => Ok(self.take(length)),
        }
    }

    /// A name with its `%`, `^`, `#` or `!`.
    pub(crate) fn prefixed(&mut self, prefix: u8, what: &str) -> Result<&'s str> {
        let length = match self.byte(1) {
            b'0'..=b'9' => self.span(1, |byte| byte.is_ascii_digit()),
            _ => self.span(1, |byte| continues_word(byte) || byte == b'-'),
        };
        if self.peek() == prefix && length > 1 { Ok(self.take(length)) } else { self.error(format!("expected {what}")) }
    }

    /// The length of the number that is next, without a sign, or 0.
    pub(crate) fn number_length(&self) -> usize {
        let digits = |start| self.span(start, |byte| byte.is_ascii_digit());
        if self.peek() == b'0' && self.byte(1) == b'x' && self.byte(2).is_ascii_hexdigit() {
            return self.span(2, |byte| byte.is_ascii_hexdigit());
        }
        let mut length = digits(0);
        if length > 0 && self.byte(length) == b'.' {
            length = digits(length + 1);
            let exponent = length + 1 + usize::from(matches!(self.byte(length + 1), b'+' | b'-'));
            if matches!(self.byte(length), b'e' | b'E') && self.byte(exponent).is_ascii_digit() {
                length = digits(exponent);
            }
        }
        length
    }

    pub fn int(&mut self) -> Result<i64> {
        let (start, negative) = (self.at, self.eat("-"));
        let digits = self.take(self.number_length());
        let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        let value = magnitude.ok().and_then(|n| i64::try_from(if negative { -i128::from(n) } else { n.into() }).ok());
        value.map_or_else(|| self.error_at(start, "expected an integer of 64 bits"), Ok)
    }

    pub(crate) fn string(&mut self) -> Result<Vec<u8>> {
        if self.peek() != b'"' {
            return self.error("expected a string");
        }
        let mut bytes = Vec::new();
        self.at += 1;
        loop {
            let plain = self.span(0, |byte| !matches!(byte, b'"' | b'\\' | b'\n' | 0xB | 0xC));
            bytes.extend(&self.text[self.at..self.at + plain]);
            self.at += plain;
            let hex = |ahead| (self.byte(ahead) as char).to_digit(16);
            let (byte, length) = match (self.peek(), self.byte(1)) {
                (b'"', _) => break,
                (b'\\', byte @ (b'"' | b'\\')) => (byte, 2),
                (b'\\', b'n') => (b'\n', 2),
                (b'\\', b't') => (b'\t', 2),
                (b'\\', _) if let (Some(high), Some(low)) = (hex(1), hex(2)) => ((high * 16 + low) as u8, 3),
                (b'\\', _) => return self.error("expected `n`, `t`, `\"`, `\\` or two hexadecimal digits after `\\`"),
                _ => return self.error("expected `\"` to end the string"),
            };
            bytes.push(byte);
            self.at += length;
        }
        self.advance(1);
        Ok(bytes)
    }

    pub fn string_attr(&mut self) -> Result<Attr> {
        Ok(Attr::new(AttrKind::String(self.string()?, None)))
    }

    /// A word or a string.
    pub(crate) fn key(&mut self, what: &str) -> Result<&'static str> {
        let start = self.at;
        let key = if self.peek() == b'"' { self.string_attr()?.text() } else { crate::name(self.word(what)?) };
        if key.is_empty() { self.error_at(start, format!("expected {what} in UTF-8")) } else { Ok(key) }
    }

    pub fn symbol_name(&mut self) -> Result<&'static str> {
        if self.peek() != b'@' {
            return self.error("expected a symbol such as `@name`");
        }
        self.at += 1;
        self.key("a symbol's name")
    }

    /// One or more items with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between two brackets, given as in `"()"`.
    pub fn list<T>(&mut self, brackets: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let items = if self.sees(close) { Vec::new() } else { self.separated(item)? };
        self.expect(close)?;
        Ok(items)
    }

    pub fn enclosed<T>(&mut self, brackets: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(&brackets[..1])?;
        let item = item(self)?;
        self.expect(&brackets[1..])?;
        Ok(item)
    }

    /// Reads an item if `token` comes first.
    pub fn after<T>(&mut self, token: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.eat(token) { item(self).map(Some) } else { Ok(None) }
    }

    pub(crate) fn nested<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(Diagnostic::unsupported(format!("nesting deeper than {MAX_NESTING}")).at(self.text, self.at));
        }
        self.depth += 1;
        let item = item(self);
        self.depth -= 1;
        item
    }

    /// Adds the `<...>` of a dialect's type or attribute to `text`, with aliases written out.
    pub(crate) fn opaque_body(&mut self, text: &mut String) -> Result<()> {
        let (start, mut open) = (self.at, Vec::new());
        loop {
            let mut length = 1;
            match self.peek() {
                b'-' if self.byte(1) == b'>' => length = 2,
                byte @ (b'<' | b'[' | b'{') => open.push(byte + 2),
                b'(' => open.push(b')'),
                byte @ (0 | b'>' | b']' | b'}' | b')') if open.pop() != Some(byte) => {
                    return self.error_at(start, "expected the brackets that open here to be balanced");
                }
                b'"' => {
                    while !matches!(self.byte(length), b'"' | 0) {
                        length += 1 + usize::from(self.byte(length) == b'\\');
                    }
                    length = (length + 1).min(self.text.len() - self.at);
                }
                b'#' | b'!' => length = self.span(1, continues_word),
                _ => length = self.span(1, |byte| byte >= 0x80),
            }
            let token = self.ahead(length);
            match (self.attr_aliases.get(token), self.type_aliases.get(token)) {
                (Some(attr), _) if self.byte(length) != b'<' => *text += &attr.to_string(),
                (_, Some(ty)) if self.byte(length) != b'<' => *text += &ty.to_string(),
                _ => *text += token,
            }
            if open.is_empty() {
                self.advance(length);
                return Ok(());
            }
            self.at += length;
        }
    }
}
