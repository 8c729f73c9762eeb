//! Going on after an error, when all of them are wanted.

use super::Parser;
use crate::{Block, Value};
use terrace_support::{Diagnostic, Result};

/// Where errors go: nowhere but to the caller, or up to a limit into a list.
#[derive(Default)]
pub(crate) struct Findings {
    pub errors: Vec<Diagnostic>,
    pub limit: usize,
}

impl Findings {
    /// Returns the error if it is to be the last.
    #[cold]
    pub fn report(&mut self, error: Diagnostic) -> Result<()> {
        if self.errors.len() + 1 >= self.limit {
            return Err(error);
        }
        self.errors.push(error);
        Ok(())
    }
}

impl Parser<'_> {
    /// Reads an op or, if that is faulty, passes over it.
    pub(super) fn statement(&mut self, block: Block) -> Result<()> {
        let (start, scope) = (self.at, self.scope.len());
        let Err(error) = self.operation(block) else { return Ok(()) };
        let end = end_of_statement(self.text, start, self.at);
        if end == start {
            return Err(error);
        }
        self.findings.report(error)?;
        self.leave_scope(scope);
        // The uses of its results get no errors of their own.
        self.at = start;
        while let Ok(name) = self.prefixed(b'%', "a value") {
            self.forward.remove(name);
            if !self.names.contains_key(name) {
                self.names.insert(name, (Value::NONE, 0));
                self.scope.push(name);
            }
            let _ = self.after(":", Self::int);
            if !self.eat(",") {
                break;
            }
        }
        self.at = end;
        self.advance(0);
        Ok(())
    }
}

/// Where the statement at `start` ends: before its region's `}`, or at the end of a line past `fault` that the next does not
/// continue. The text is faulty, so only braces and indentation are trusted.
fn end_of_statement(text: &[u8], start: usize, fault: usize) -> usize {
    let indentation = |line: usize| text[line..].iter().take_while(|byte| b" \t".contains(byte)).count();
    let own = indentation(text[..start].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    let (mut at, mut depth, mut in_string) = (start, 0u32, false);
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\n' => {
                in_string = false;
                let next = at + 1 + indentation(at + 1);
                let is_blank = text[at..fault.max(at)].iter().all(u8::is_ascii_whitespace);
                if depth == 0 && is_blank && next - at - 1 <= own && text.get(next) != Some(&b'{') {
                    return at;
                }
            }
            b'"' => in_string = !in_string,
            b'\\' if in_string => at += 1,
            _ if in_string => {}
            b'/' if text.get(at + 1) == Some(&b'/') => {
                at += text[at..].iter().take_while(|&&byte| byte != b'\n').count() - 1
            }
            b'{' => depth += 1,
            b'}' if depth == 0 => return at,
            b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    text.len()
}
