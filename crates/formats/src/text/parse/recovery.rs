//! Going on after an error, when all of them are wanted.

use super::{Name, Parser, TokenKind};
use crate::MAX_ERRORS;
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, IdVec, Result};

/// What an inspection collects.
#[derive(Default)]
pub(super) struct Findings {
    pub errors: Vec<Diagnostic>,
    pub offsets: HashMap<GlobalId, IdVec<Inst, usize>>,
}

impl Parser<'_> {
    /// Notes an error. It is returned if only the first is wanted, or if there have been too many.
    #[cold]
    pub(super) fn report(&mut self, error: Diagnostic) -> Result<()> {
        match &mut self.findings {
            Some(findings) if findings.errors.len() + 1 < MAX_ERRORS => findings.errors.push(error),
            _ => return Err(error),
        }
        Ok(())
    }

    pub(super) fn error_count(&self) -> usize {
        self.findings.as_ref().map_or(0, |findings| findings.errors.len())
    }

    /// Stops if there have been errors since there were `count`, as what follows would rely on what they left out.
    pub(super) fn require_no_errors_since(&mut self, count: usize) -> Result<()> {
        let last = self.findings.as_mut().filter(|findings| findings.errors.len() > count);
        last.and_then(|findings| findings.errors.pop()).map_or(Ok(()), Err)
    }

    /// Moves from the faulty statement at `offset` to the next line that starts one. Returns whether the block ends.
    #[cold]
    pub(super) fn skip_statement(&mut self, offset: usize) -> bool {
        self.jump(offset);
        // The result's uses get a placeholder, and no error of their own.
        if self.token.kind == TokenKind::Local {
            self.body.abandoned.push(Name::of(&self.token));
        }
        self.body.took_comma = false;
        loop {
            let end = self.lexer.position;
            self.advance();
            let is_opcode = |word| Opcode::ALL.iter().any(|opcode| opcode.keyword().as_bytes() == word);
            match self.token.kind {
                TokenKind::End => return true,
                _ if !self.lexer.text[end..self.token.offset].contains(&b'\n') => {}
                TokenKind::Label | TokenKind::Punctuation(b'}') => return true,
                TokenKind::Local | TokenKind::Hash => return false,
                TokenKind::Word if is_opcode(self.word()) || TailKind::from_keyword(self.word()).is_some() => {
                    return false;
                }
                _ => {}
            }
        }
    }
}
