//! Splits `.ll` text into tokens, which borrow their spelling from the text.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    End,
    /// A keyword, a type such as `i32`, or `...`.
    Word,
    /// `name:`, `12:` or `"name":`.
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name` or `!12`.
    Metadata,
    /// `#12` or `#dbg_value`.
    Hash,
    /// `^12`
    Summary,
    String,
    /// Decimal digits after an optional minus sign.
    Integer,
    /// A decimal number with a point, or anything that starts with `0x`.
    Float,
    /// Any other single byte.
    Punctuation(u8),
    /// A string or comment that the file ends in.
    Unclosed,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    /// Whether `text` stood in quotes, and so is a name even if it is all digits.
    pub quoted: bool,
    pub offset: usize,
    /// The spelling without its sigil, quotes or colon. Escapes are still in it.
    pub text: &'a [u8],
}

impl<'a> Token<'a> {
    /// The number of an unnamed entity, such as `%12`.
    #[inline]
    pub fn number(&self) -> Option<u32> {
        if self.quoted { None } else { decimal(self.text).and_then(|number| number.try_into().ok()) }
    }

    /// The spelling, with `\\` and `\` before two hexadecimal digits replaced.
    pub fn unescaped(&self) -> Cow<'a, [u8]> {
        if !self.text.iter().any(|&byte| byte == b'\\' || byte == b'\r') {
            return Cow::Borrowed(self.text);
        }
        let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
        let (mut bytes, mut rest) = (Vec::with_capacity(self.text.len()), self.text);
        loop {
            let (byte, width) = match *rest {
                [] => return Cow::Owned(bytes),
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                    (digit(high) << 4 | digit(low), 3)
                }
                // A string that spans lines means the same whichever way the file's lines end.
                [b'\r', b'\n', ..] => (b'\n', 2),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[width..];
        }
    }
}

/// The value of a nonempty run of decimal digits, if it fits.
#[inline]
pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |value, byte| {
        let digit = byte.wrapping_sub(b'0');
        if digit > 9 { None } else { value.checked_mul(10)?.checked_add(digit.into()) }
    })
}

/// Whether a name may hold `byte` without quotes.
#[inline]
pub(super) fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_');
            byte += 1;
        }
        table
    };
    TABLE[byte as usize]
}

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    pub text: &'a [u8],
    pub position: usize,
    /// Where the latest run of name bytes starts and ends.
    run: (usize, usize),
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, position: 0, run: (0, 0) }
    }

    #[inline(always)]
    fn byte(&self, position: usize) -> u8 {
        self.text.get(position).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn skip(&self, mut position: usize, accept: impl Fn(u8) -> bool) -> usize {
        while self.text.get(position).is_some_and(|&byte| accept(byte)) {
            position += 1;
        }
        position
    }

    fn find(&self, start: usize, byte: u8) -> Option<usize> {
        memchr::memchr(byte, &self.text[start..]).map(|distance| start + distance)
    }

    /// The end of the comment that starts at `start`.
    fn comment_end(&self, start: usize) -> Option<usize> {
        if self.text[start] == b';' {
            let length = memchr::memchr2(b'\n', b'\r', &self.text[start..]);
            return Some(length.map_or(self.text.len(), |length| start + length));
        }
        memchr::memmem::find(&self.text[start + 2..], b"*/").map(|distance| start + distance + 4)
    }

    #[inline(always)]
    fn token(&mut self, kind: TokenKind, offset: usize, start: usize, end: usize) -> Token<'a> {
        self.position = end;
        Token { kind, quoted: false, offset, text: &self.text[start..end] }
    }

    pub fn next(&mut self) -> Token<'a> {
        loop {
            let start = self.skip(self.position, |byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t'));
            let Some(&first) = self.text.get(start) else { return self.token(TokenKind::End, start, start, start) };
            let next = self.byte(start + 1);
            return match first {
                b'%' => self.name(TokenKind::Local, start),
                b'@' => self.name(TokenKind::Global, start),
                b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => self.label_or(start, |lexer, end| {
                    // A keyword holds no minus sign, so `x-1` is two tokens.
                    let length = lexer.text[start..end].iter().position(|&byte| byte == b'-');
                    lexer.token(TokenKind::Word, start, start, length.map_or(end, |length| start + length))
                }),
                b'0'..=b'9' | b'-' | b'+' => self.label_or(start, |lexer, end| lexer.number(start, end)),
                b'$' => self.label_or(start, |lexer, _| lexer.name(TokenKind::Comdat, start)),
                b'!' if is_name_byte(next) || next == b'\\' => {
                    let end = self.skip(start + 1, |byte| is_name_byte(byte) || byte == b'\\');
                    self.token(TokenKind::Metadata, start, start + 1, end)
                }
                b'#' => self.name(TokenKind::Hash, start),
                b'^' => self.name(TokenKind::Summary, start),
                b'"' => {
                    let mut token = self.quoted(TokenKind::String, start, start + 1);
                    if self.byte(self.position) == b':' {
                        self.position += 1;
                        token.kind = TokenKind::Label;
                    }
                    token
                }
                b';' | b'/' if first == b';' || next == b'*' => {
                    let Some(end) = self.comment_end(start) else { return self.unclosed(start) };
                    self.position = end;
                    continue;
                }
                _ => self.token(TokenKind::Punctuation(first), start, start, start + 1),
            };
        }
    }

    /// A label, or else what `other` makes of the text at `start`.
    #[inline(always)]
    fn label_or(&mut self, start: usize, other: impl FnOnce(&mut Self, usize) -> Token<'a>) -> Token<'a> {
        // A run such as `1-1-1` is many tokens, and must not be searched to its end for each of them.
        if !(self.run.0..self.run.1).contains(&start) {
            self.run = (start, self.skip(start + 1, is_name_byte));
        }
        let end = self.run.1;
        if self.byte(end) != b':' {
            return other(self, end);
        }
        let token = self.token(TokenKind::Label, start, start, end);
        self.position += 1;
        token
    }

    #[inline(always)]
    fn name(&mut self, kind: TokenKind, start: usize) -> Token<'a> {
        match self.skip(start + 1, is_name_byte) {
            end if end > start + 1 => self.token(kind, start, start + 1, end),
            end if self.byte(end) == b'"' => self.quoted(kind, start, end + 1),
            end => self.token(TokenKind::Punctuation(self.text[start]), start, start, end),
        }
    }

    fn quoted(&mut self, kind: TokenKind, offset: usize, start: usize) -> Token<'a> {
        let Some(end) = self.find(start, b'"') else { return self.unclosed(offset) };
        self.position = end + 1;
        Token { kind, quoted: true, offset, text: &self.text[start..end] }
    }

    #[cold]
    fn unclosed(&mut self, offset: usize) -> Token<'a> {
        self.token(TokenKind::Unclosed, offset, offset, self.text.len())
    }

    fn number(&mut self, start: usize, name_end: usize) -> Token<'a> {
        let is_digit = |byte: u8| byte.is_ascii_digit();
        let mut end = self.skip(start + 1, is_digit);
        if self.text[start..].starts_with(b"0x") {
            return self.token(TokenKind::Float, start, start, name_end);
        }
        if !is_digit(self.text[end - 1]) || (self.text[start] == b'+' && self.byte(end) != b'.') {
            return self.token(TokenKind::Punctuation(self.text[start]), start, start, start + 1);
        }
        if self.byte(end) != b'.' {
            return self.token(TokenKind::Integer, start, start, end);
        }
        end = self.skip(end + 1, is_digit);
        let exponent = end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-'));
        if matches!(self.byte(end), b'e' | b'E') && is_digit(self.byte(exponent)) {
            end = self.skip(exponent, is_digit);
        }
        self.token(TokenKind::Float, start, start, end)
    }

    /// Moves past the `close` that matches an `open` just read, far faster than by tokens. Returns whether there is one.
    pub fn skip_brackets(&mut self, open: u8, close: u8) -> bool {
        let mut depth = 1usize;
        while depth > 0 {
            let at =
                self.skip(self.position, |byte| byte != open && byte != close && !matches!(byte, b'"' | b';' | b'/'));
            let end = match self.text.get(at) {
                None => None,
                Some(b'"') => self.find(at + 1, b'"').map(|quote| quote + 1),
                Some(b'/') if self.byte(at + 1) != b'*' => Some(at + 1),
                Some(b';' | b'/') => self.comment_end(at),
                Some(&bracket) => {
                    depth = if bracket == open { depth + 1 } else { depth - 1 };
                    Some(at + 1)
                }
            };
            let Some(end) = end else { return false };
            self.position = end;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::TokenKind::*;
    use super::*;

    #[test]
    fn splits_every_kind_of_token() {
        let text = br#"a.b: %"x y" @0 -12 1.5e+3 0xK3F /* } */ !dbg !{ ; no
            #dbg_value "s\41" 7: $c ... "open"#;
        let mut lexer = Lexer::new(text);
        let expected: [(TokenKind, &[u8]); 16] = [
            (Label, b"a.b"),
            (Local, b"x y"),
            (Global, b"0"),
            (Integer, b"-12"),
            (Float, b"1.5e+3"),
            (Float, b"0xK3F"),
            (Metadata, b"dbg"),
            (Punctuation(b'!'), b"!"),
            (Punctuation(b'{'), b"{"),
            (Hash, b"dbg_value"),
            (String, b"sA"),
            (Label, b"7"),
            (Comdat, b"c"),
            (Word, b"..."),
            (Unclosed, b"\"open"),
            (End, b""),
        ];
        for (kind, spelling) in expected {
            let token = lexer.next();
            assert_eq!((token.kind, &*token.unescaped()), (kind, spelling));
        }
    }
}
