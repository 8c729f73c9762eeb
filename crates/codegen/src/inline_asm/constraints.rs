//! Reads a constraint string such as `=&r,rm,0,~{memory}`.

use terrace_support::{Diagnostic, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Input,
    Output,
    /// An output that is written before all inputs are read.
    EarlyOutput,
    Clobber,
    /// One of a `callbr`'s indirect destinations.
    Label,
}

/// One place that an operand may be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code<'a> {
    /// A class that the target defines, of one letter or more.
    Class(&'a str),
    /// What stands in braces: a register, `memory`, or a flag such as `@ccz`.
    Named(&'a str),
    /// The same place as the output with this number.
    Tied(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint<'a> {
    pub text: &'a str,
    pub direction: Direction,
    /// The call passes the operand's address, even for an output.
    pub indirect: bool,
    alternatives: Vec<Vec<Code<'a>>>,
}

impl<'a> Constraint<'a> {
    pub fn is_output(&self) -> bool {
        matches!(self.direction, Direction::Output | Direction::EarlyOutput)
    }

    /// All operands must use the alternative with the same number.
    pub fn alternative_count(&self) -> usize {
        self.alternatives.len()
    }

    /// The places that an alternative allows. A constraint with only one has it under every number.
    pub fn codes(&self, alternative: usize) -> &[Code<'a>] {
        self.alternatives.get(alternative).unwrap_or(&self.alternatives[0])
    }
}

pub fn parse_constraints(text: &[u8]) -> Result<Vec<Constraint<'_>>> {
    let malformed = |part: &str| Diagnostic::invalid(format!("`{part}` is not a constraint of inline assembly"));
    let text = str::from_utf8(text).map_err(|_| malformed(&String::from_utf8_lossy(text)))?;
    text.split_terminator(',').map(|part| parse_one(part).ok_or_else(|| malformed(part))).collect()
}

fn parse_one(text: &str) -> Option<Constraint<'_>> {
    let (marks, codes) = text.split_at(text.find(|letter| !"=~!*&%".contains(letter))?);
    let direction = match marks.as_bytes() {
        [b'=', rest @ ..] if rest.contains(&b'&') => Direction::EarlyOutput,
        [b'=', ..] => Direction::Output,
        [b'~', ..] => Direction::Clobber,
        [b'!', ..] => Direction::Label,
        _ => Direction::Input,
    };
    let alternatives = codes.split('|').map(parse_codes).collect::<Option<_>>()?;
    Some(Constraint { text, direction, indirect: marks.contains('*'), alternatives })
}

fn parse_codes(mut text: &str) -> Option<Vec<Code<'_>>> {
    let mut codes = Vec::new();
    while let Some(first) = text.bytes().next() {
        let class =
            |skip: usize, size| text.get(skip..)?.split_at_checked(size).map(|(name, rest)| (Code::Class(name), rest));
        let (code, rest) = match first {
            b'{' => text[1..].split_once('}').map(|(name, rest)| (Code::Named(name), rest))?,
            b'^' => class(1, 2)?,
            b'@' => class(2, text.get(1..2)?.parse().ok()?)?,
            b'0'..=b'9' => {
                let (digits, rest) =
                    text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
                (Code::Tied(digits.parse().ok()?), rest)
            }
            _ => class(0, 1)?,
        };
        codes.push(code);
        text = rest;
    }
    Some(codes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read() {
        let constraints = parse_constraints(b"=&r,=*m|{ax},^Yz12,!i,~{memory}").unwrap();
        let directions: Vec<_> = constraints.iter().map(|constraint| constraint.direction).collect();
        use Direction::*;
        assert_eq!(directions, [EarlyOutput, Output, Input, Label, Clobber]);
        assert!(constraints[1].indirect);
        assert_eq!(constraints[1].codes(1), [Code::Named("ax")]);
        assert_eq!(constraints[2].codes(1), [Code::Class("Yz"), Code::Tied(12)]);
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in ["=", "{ax", "^Y", "r,,r", "@9r"] {
            assert!(parse_constraints(text.as_bytes()).is_err(), "{text}");
        }
    }
}
