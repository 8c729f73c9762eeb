//! The one error type of every Terrace crate.

use std::fmt;

/// A result whose failure is a [`Diagnostic`].
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// Whose move it is after a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiagnosticKind {
    /// The input breaks a rule.
    Invalid,
    /// The input is valid, but Terrace cannot handle it.
    Unsupported,
    /// The input is valid, but surely a mistake.
    Warning,
}

/// A place in a text, with the part of its line that surrounds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    /// Counts from 1.
    pub line: usize,
    /// Counts characters from 1.
    pub column: usize,
    before: String,
    after: String,
}

impl Position {
    /// How many characters of a long line a message shows on each side of the place.
    const CONTEXT: usize = 100;

    /// The place of the byte at `offset` in `text`.
    pub fn locate(text: &[u8], offset: usize) -> Self {
        let (head, tail) = text.split_at(offset.min(text.len()));
        let start = head.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
        let end = tail.iter().position(|&byte| byte == b'\n' || byte == b'\r').unwrap_or(tail.len());
        let (before, after) = (String::from_utf8_lossy(&head[start..]), String::from_utf8_lossy(&tail[..end]));
        let width = before.chars().count();
        // Control characters from the input must not reach the user's terminal.
        let visible = |character: char| if character.is_control() { ' ' } else { character };
        Self {
            line: 1 + head.iter().filter(|&&byte| byte == b'\n').count(),
            column: 1 + width,
            before: before.chars().skip(width.saturating_sub(Self::CONTEXT)).map(visible).collect(),
            after: after.chars().take(Self::CONTEXT).map(visible).collect(),
        }
    }
}

#[derive(Clone, Debug)]
struct Details {
    kind: DiagnosticKind,
    message: String,
    file: Option<String>,
    position: Option<Position>,
    notes: String,
}

/// Why some input was refused, and where. It is one pointer wide, so a `Result` costs little on the good path.
#[derive(Clone)]
pub struct Diagnostic(Box<Details>);

impl Diagnostic {
    /// The input breaks a rule.
    #[cold]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(DiagnosticKind::Invalid, message.into())
    }

    /// Valid input that Terrace cannot handle. The message names the feature, and is shown after `unsupported: `.
    #[cold]
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(DiagnosticKind::Unsupported, message.into())
    }

    /// Valid input that is surely a mistake.
    #[cold]
    pub fn warning(message: impl Into<String>) -> Self {
        Self::new(DiagnosticKind::Warning, message.into())
    }

    fn new(kind: DiagnosticKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, file: None, position: None, notes: String::new() }))
    }

    /// Names the file, unless one is named already.
    #[cold]
    pub fn in_file(mut self, file: impl Into<String>) -> Self {
        self.0.file.get_or_insert_with(|| file.into());
        self
    }

    /// Points at the byte at `offset` in `text`, unless a place is given already.
    #[cold]
    pub fn at(mut self, text: &[u8], offset: usize) -> Self {
        self.0.position.get_or_insert_with(|| Position::locate(text, offset));
        self
    }

    /// Puts `context` before the message, as in ``in function `main`: message``.
    #[cold]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Adds lines that are shown last, each with a newline before it.
    #[cold]
    pub fn with_notes(mut self, notes: String) -> Self {
        self.0.notes = notes;
        self
    }

    pub fn kind(&self) -> DiagnosticKind {
        self.0.kind
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    pub fn position(&self) -> Option<&Position> {
        self.0.position.as_ref()
    }
}

/// The `file:line:column: error: message` form that editors know, then the line with a caret under the place.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { kind, message, file, position, notes } = &*self.0;
        match (file, position) {
            (Some(file), Some(place)) => write!(out, "{file}:{}:{}: ", place.line, place.column)?,
            (Some(file), None) => write!(out, "{file}: ")?,
            (None, Some(place)) => write!(out, "{}:{}: ", place.line, place.column)?,
            (None, None) => {}
        }
        let prefix = match kind {
            DiagnosticKind::Invalid => "error",
            DiagnosticKind::Unsupported => "error: unsupported",
            DiagnosticKind::Warning => "warning",
        };
        write!(out, "{prefix}: {message}")?;
        if let Some(Position { line, before, after, .. }) = position {
            write!(out, "\n{line:>5} | {before}{after}\n")?;
            let (margin, indent) = (line.to_string().len().max(5), before.chars().count());
            write!(out, "{:margin$} | {:indent$}^", "", "")?;
        }
        out.write_str(notes)
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shows_the_line_and_a_caret() {
        let error =
            Diagnostic::invalid("expected a type").at("first\r\n  é x\ty\r\nlast".as_bytes(), 12).in_file("a.ll");
        assert_eq!(error.to_string(), "a.ll:2:5: error: expected a type\n    2 |   é x y\n      |     ^");
    }

    #[test]
    fn names_what_is_unsupported() {
        let error = Diagnostic::unsupported("funclets").context("in function `f`").in_file("a.bc");
        assert_eq!(error.to_string(), "a.bc: error: unsupported: in function `f`: funclets");
    }
}
