//! Splits text into statements without comments, and feeds them, and those that macros make, to the parser.

use super::Cursor;
use crate::{Error, Result};
use std::sync::Arc;

const MAX_NESTING: usize = 256;
/// The most text that macros and repeats may add to one source, where a statement counts as at least 16 bytes.
const MAX_EXPANDED_BYTES: u64 = 1 << 26;

#[derive(Clone)]
pub(super) struct Statement {
    pub text: Arc<[u8]>,
    pub line: u32,
}

impl Statement {
    pub fn explain(&self, error: Error) -> Error {
        let text: String = String::from_utf8_lossy(&self.text).chars().take(100).collect();
        Error(format!("line {} of the assembly, `{}`: {error}", self.line, text.replace('\t', " ")))
    }
}

pub(super) fn split(text: &[u8], has_hash_comments: bool) -> Result<Vec<Statement>> {
    let mut statements = Vec::new();
    let mut current = Vec::new();
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut line = 1;
    loop {
        let size = match rest {
            [] | [b'\n' | b';', ..] => {
                if !current.trim_ascii().is_empty() {
                    statements.push(Statement { text: current.trim_ascii().into(), line });
                }
                current.clear();
                let Some(&end) = rest.split_off_first() else { return Ok(statements) };
                line += u32::from(end == b'\n');
                continue;
            }
            [b'#', ..] if !has_hash_comments && !current.trim_ascii().is_empty() => 1,
            [b'#', ..] | [b'/', b'/', ..] => {
                rest = &rest[rest.iter().take_while(|&&byte| byte != b'\n').count()..];
                continue;
            }
            [b'/', b'*', inside @ ..] => {
                let unclosed = || Error(format!("line {line} of the assembly: a `/*` comment has no `*/`"));
                let size = inside.windows(2).position(|pair| pair == b"*/").ok_or_else(unclosed)?;
                line += inside[..size].iter().filter(|&&byte| byte == b'\n').count() as u32;
                rest = &inside[size + 2..];
                current.push(b' ');
                continue;
            }
            [b'"', ..] => string_size(rest),
            [b'\'', b'\\', _, b'\'', ..] => 4,
            [b'\'', b'\\', _, ..] | [b'\'', _, b'\'', ..] => 3,
            [b'\'', byte, ..] if *byte != b'\n' => 2,
            _ => 1 + rest[1..].iter().take_while(|byte| !b"\n;#/\"'".contains(byte)).count(),
        };
        current.extend_from_slice(&rest[..size]);
        rest = &rest[size..];
    }
}

/// The size of the quoted string that `text` starts with. One that is not closed ends with its line.
pub(super) fn string_size(text: &[u8]) -> usize {
    let mut size = 1;
    loop {
        match text[size..] {
            [] | [b'\n', ..] => return size,
            [b'"', ..] => return size + 1,
            [b'\\', next, ..] if next != b'\n' => size += 2,
            _ => size += 1,
        }
    }
}

struct Frame {
    statements: Vec<Statement>,
    next: usize,
    repeats_left: u64,
    /// For a macro's body, how many conditions were open when it began.
    conditions_outside: Option<usize>,
}

pub(super) struct Source {
    frames: Vec<Frame>,
    expanded_bytes: u64,
}

impl Source {
    pub fn new(text: &[u8], has_hash_comments: bool) -> Result<Self> {
        let frame =
            Frame { statements: split(text, has_hash_comments)?, next: 0, repeats_left: 0, conditions_outside: None };
        Ok(Self { frames: vec![frame], expanded_bytes: 0 })
    }

    pub fn next(&mut self) -> Option<Statement> {
        loop {
            let frame = self.frames.last_mut()?;
            if let Some(statement) = frame.statements.get(frame.next) {
                frame.next += 1;
                return Some(statement.clone());
            } else if frame.repeats_left > 0 {
                (frame.next, frame.repeats_left) = (0, frame.repeats_left - 1);
            } else {
                self.frames.pop();
            }
        }
    }

    /// Counts text that is about to be made against the limit.
    pub fn charge(&mut self, bytes: u64) -> Result<()> {
        self.expanded_bytes = self.expanded_bytes.saturating_add(bytes);
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            return Err(Error(format!("macros and repeats expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20)));
        }
        Ok(())
    }

    /// Has `statements` come next, `times` times over.
    pub fn push(&mut self, statements: Vec<Statement>, times: u64, conditions_outside: Option<usize>) -> Result<()> {
        if self.frames.len() > MAX_NESTING {
            return Err(Error(format!("macros, repeats and includes nest more than {MAX_NESTING} deep")));
        }
        let bytes: u64 = statements.iter().map(|statement| statement.text.len().max(16) as u64).sum();
        self.charge(bytes.saturating_mul(times))?;
        if times > 0 && !statements.is_empty() {
            self.frames.push(Frame { statements, next: 0, repeats_left: times - 1, conditions_outside });
        }
        Ok(())
    }

    /// Leaves the innermost macro, and tells how many conditions were open outside it.
    pub fn exit_macro(&mut self) -> Option<usize> {
        let innermost = self.frames.iter().rposition(|frame| frame.conditions_outside.is_some())?;
        self.frames.drain(innermost..).next()?.conditions_outside
    }

    pub fn end(&mut self) {
        self.frames.clear();
    }

    /// Takes the statements up to `closer`, past any nested block that one of `openers` starts.
    pub fn block(&mut self, openers: &[&str], closer: &str) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        let mut depth = 0;
        loop {
            let statement =
                self.next().ok_or_else(|| Error(format!("expected `{closer}` before the end of the text")))?;
            let mut cursor = Cursor::new(&statement.text);
            while cursor.label().is_some() {}
            let labels = &statement.text[..statement.text.len() - cursor.rest().len()];
            if cursor.eat_word(closer) {
                if depth == 0 {
                    body.extend((!labels.is_empty()).then(|| Statement { text: labels.into(), line: statement.line }));
                    return Ok(body);
                }
                depth -= 1;
            } else if openers.iter().any(|opener| cursor.eat_word(opener)) {
                depth += 1;
            }
            body.push(statement);
        }
    }
}
