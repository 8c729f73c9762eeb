//! Macros, repeats and conditions.

use super::data::read_file;
use super::statements::{Statement, split, string_size};
use super::{Cursor, Parser};
use crate::{Error, Result};
use std::sync::Arc;

const REPEATS: [&str; 4] = [".rept", ".rep", ".irp", ".irpc"];

pub(super) struct Macro {
    parameters: Vec<Parameter>,
    body: Vec<Statement>,
}

struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    is_required: bool,
    /// Takes all remaining arguments, with their commas.
    is_variadic: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Condition {
    Taking,
    /// No branch has been taken yet.
    Waiting,
    /// A branch has been taken, or the whole `.if` is skipped.
    Done,
}

impl Parser<'_, '_> {
    pub(super) fn is_active(&self) -> bool {
        self.conditions.last().is_none_or(|&condition| condition == Condition::Taking)
    }

    /// Handles `.if` and its relatives, which count even in text that is skipped.
    pub(super) fn conditional(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool> {
        let test = match name {
            ".endif" | ".else" | ".elseif" => {
                let before = self.conditions.pop().ok_or_else(|| Error(format!("`{name}` has no `.if`")))?;
                match (name, before) {
                    (".endif", _) => return Ok(true),
                    (".else", Condition::Waiting) => Some(true),
                    (_, Condition::Waiting) => Some(self.test("", cursor)?),
                    _ => None,
                }
            }
            _ => match name.strip_prefix(".if") {
                Some(test) if self.is_active() => Some(self.test(test, cursor)?),
                Some(_) => None,
                None => return Ok(false),
            },
        };
        self.conditions
            .push(test.map_or(Condition::Done, |holds| if holds { Condition::Taking } else { Condition::Waiting }));
        Ok(true)
    }

    fn test(&mut self, test: &str, cursor: &mut Cursor) -> Result<bool> {
        let holds = match test {
            "" | "ne" => self.number(cursor)? != 0,
            "eq" => self.number(cursor)? == 0,
            "gt" => self.number(cursor)? > 0,
            "ge" => self.number(cursor)? >= 0,
            "lt" => self.number(cursor)? < 0,
            "le" => self.number(cursor)? <= 0,
            "def" | "ndef" | "notdef" => self.symbol(cursor).map(|symbol| self.is_defined(symbol))? == (test == "def"),
            "b" | "nb" => cursor.take_while(|_| true).is_empty() == (test == "b"),
            "c" | "nc" | "eqs" | "nes" => {
                let first = cursor.take_while(|byte| byte != b',').trim_ascii();
                cursor.expect(b',')?;
                (first == cursor.take_while(|_| true)) != test.starts_with('n')
            }
            _ => return Err(Error(format!("unknown directive `.if{test}`"))),
        };
        cursor.expect_end().map(|()| holds)
    }

    pub(super) fn macro_directive(&mut self, name: &str, cursor: &mut Cursor, line: u32) -> Result<bool> {
        match name {
            ".macro" => self.define_macro(cursor)?,
            ".purgem" => {
                let start = *cursor;
                self.state.macros.remove(cursor.word()).ok_or_else(|| start.expected("the name of a macro"))?;
            }
            ".exitm" => {
                let outside = self.source.exit_macro().ok_or_else(|| Error("`.exitm` is not in a macro".into()))?;
                self.conditions.truncate(outside);
            }
            ".rept" | ".rep" => {
                let times = self.bounded(cursor, "a count")?;
                let body = self.source.block(&REPEATS, ".endr")?;
                self.source.push(body, times, None)?;
            }
            ".irp" | ".irpc" => self.repeat_for_each(cursor, name == ".irpc", line)?,
            ".include" => {
                let statements = split(&read_file(cursor)?, self.stream.context().machine.has_hash_comments)?;
                self.source.push(
                    statements.into_iter().map(|statement| Statement { line, ..statement }).collect(),
                    1,
                    None,
                )?;
            }
            ".endm" | ".endr" => return Err(Error(format!("`{name}` has nothing to close"))),
            ".err" => return Err(Error("the assembly reached `.err`".into())),
            ".error" => return Err(Error(String::from_utf8_lossy(&cursor.string()?).into())),
            ".warning" | ".print" => _ = cursor.string()?,
            ".noaltmacro" => {}
            ".end" => self.source.end(),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn define_macro(&mut self, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        let mut parameters = Vec::new();
        cursor.eat(b',');
        while !cursor.at_end() {
            let name = cursor.name()?.into();
            let is_qualified = cursor.eat(b':');
            let is_required = is_qualified && cursor.eat_word("req");
            let is_variadic = is_qualified && cursor.eat_word("vararg");
            let default = if cursor.eat(b'=') { argument(cursor).into() } else { Vec::new() };
            cursor.eat(b',');
            parameters.push(Parameter { name, default, is_required, is_variadic });
        }
        let body = self.source.block(&[".macro"], ".endm")?;
        match self.state.macros.insert((*name).into(), Arc::new(Macro { parameters, body })) {
            Some(_) => Err(Error(format!("macro `{}` is defined twice", String::from_utf8_lossy(&name)))),
            None => Ok(()),
        }
    }

    pub(super) fn expand(&mut self, definition: &Macro, cursor: &mut Cursor, line: u32) -> Result<()> {
        let parameters = &definition.parameters;
        let mut bindings: Vec<_> = parameters.iter().map(|parameter| (&*parameter.name, &*parameter.default)).collect();
        let mut position = 0;
        while !cursor.at_end() {
            let mut ahead = *cursor;
            let word = ahead.word();
            if let Some(named) = parameters.iter().position(|parameter| parameter.name == word)
                && ahead.eat(b'=')
                && ahead.peek() != Some(b'=')
            {
                (position, *cursor) = (named, ahead);
            }
            let too_many = || Error(format!("the macro takes only {} arguments", parameters.len()));
            let is_variadic = parameters.get(position).ok_or_else(too_many)?.is_variadic;
            let text = if is_variadic { cursor.take_while(|_| true) } else { argument(cursor) };
            if !text.is_empty() {
                bindings[position].1 = text;
            }
            position += 1;
            cursor.eat(b',');
        }
        if let Some((missing, _)) =
            parameters.iter().zip(&bindings).find(|(parameter, bound)| parameter.is_required && bound.1.is_empty())
        {
            return Err(Error(format!("the macro needs a value for `{}`", String::from_utf8_lossy(&missing.name))));
        }
        let statements = self.substitute(&definition.body, &bindings, line)?;
        self.state.expansion_count += 1;
        self.source.push(statements, 1, Some(self.conditions.len()))
    }

    /// `.irp name, values`, or `.irpc name, characters`.
    fn repeat_for_each(&mut self, cursor: &mut Cursor, by_character: bool, line: u32) -> Result<()> {
        let name = cursor.name()?;
        let mut values = Vec::new();
        while cursor.eat(b',') || !cursor.at_end() {
            let value = argument(cursor);
            if by_character { values.extend(value.chunks(1)) } else { values.push(value) }
        }
        if values.is_empty() {
            values.push(&[]);
        }
        let body = self.source.block(&REPEATS, ".endr")?;
        let mut statements = Vec::new();
        for value in values {
            statements.extend(self.substitute(&body, &[(&name, value)], line)?);
        }
        self.source.push(statements, 1, None)
    }

    /// Replaces `\name` by its value, `\@` by the number of expansions so far, and `\()` by nothing.
    fn substitute(&mut self, body: &[Statement], bindings: &[(&[u8], &[u8])], line: u32) -> Result<Vec<Statement>> {
        let count = self.state.expansion_count.to_string();
        let mut text = Vec::new();
        for statement in body {
            let mut rest = &*statement.text;
            while !rest.is_empty() {
                let name_size = || rest[1..].iter().take_while(|&&byte| super::cursor::is_word_byte(byte)).count();
                let bound = |size| {
                    bindings.iter().find(|binding| *binding.0 == rest[1..=size]).map(|binding| (size + 1, binding.1))
                };
                let (size, replacement) = match rest {
                    [b'\\', b'(', b')', ..] => (3, &[][..]),
                    [b'\\', b'@', ..] => (2, count.as_bytes()),
                    [b'\\', ..] => bound(name_size()).unwrap_or((1, b"\\")),
                    _ => {
                        let size = rest.iter().take_while(|&&byte| byte != b'\\').count();
                        (size, &rest[..size])
                    }
                };
                self.source.charge(replacement.len() as u64)?;
                text.extend_from_slice(replacement);
                rest = &rest[size..];
            }
            text.push(b'\n');
        }
        Ok(split(&text, self.stream.context().machine.has_hash_comments)?
            .into_iter()
            .map(|statement| Statement { line, ..statement })
            .collect())
    }
}

/// A macro's argument. It ends at a comma, or at a space that stands beside no operator, and loses its quotes.
fn argument<'t>(cursor: &mut Cursor<'t>) -> &'t [u8] {
    let text = cursor.rest();
    if let [b'"', ..] = text {
        let (quoted, rest) = text.split_at(string_size(text));
        *cursor = Cursor::new(rest);
        return quoted[1..].strip_suffix(b"\"").unwrap_or(&quoted[1..]);
    }
    let is_operator = |byte: Option<&u8>| byte.is_some_and(|byte| b"+-*/&|^<>".contains(byte));
    let (mut size, mut depth) = (0, 0u32);
    while let Some(&byte) = text.get(size) {
        let spaces = text[size..].len() - text[size..].trim_ascii_start().len();
        match byte {
            b'(' | b'[' => depth += 1,
            b')' | b']' => depth = depth.saturating_sub(1),
            b',' if depth == 0 => break,
            _ if spaces > 0
                && depth == 0
                && !is_operator(text[..size].last())
                && !is_operator(text.get(size + spaces)) =>
            {
                break;
            }
            _ => {}
        }
        size += spaces.max(1);
    }
    *cursor = Cursor::new(&text[size..]);
    text[..size].trim_ascii()
}
