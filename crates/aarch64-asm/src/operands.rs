//! Matches the text of an instruction against one form.

use crate::form::{Bits, Hole, Part};
use crate::{Reloc, Syntax, condition_named, immediates, system};
use terrace_mc::{Cursor, Error, Parser, Value};

pub(crate) struct Matcher<'m, 'p, 'a> {
    pub syntax: &'m Syntax,
    pub parser: &'m mut Parser<'p, 'a>,
    pub word: u32,
    pub reference: Option<(Reloc, Value)>,
    /// What was wrong with an expression, which says more than that no form fits.
    pub error: Option<Error>,
}

/// Takes `text` in either case.
pub(crate) fn eat(cursor: &mut Cursor, text: &str) -> Option<()> {
    let (start, rest) = cursor.rest().split_at_checked(text.len())?;
    start.eq_ignore_ascii_case(text.as_bytes()).then(|| *cursor = Cursor::new(rest))
}

/// A name in lower case, up to any dot.
pub(crate) fn name(cursor: &mut Cursor) -> String {
    String::from_utf8_lossy(cursor.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_')).to_ascii_lowercase()
}

fn literal(cursor: &mut Cursor, text: &str) -> Option<()> {
    let is_token = |letter: char| letter.is_ascii_alphanumeric() || letter == '.';
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let token;
        (token, rest) = rest.split_at(rest.find(|letter| !is_token(letter)).unwrap_or(rest.len()).max(1));
        match first {
            ' ' => {}
            '#' => _ = cursor.eat(b'#'),
            _ => eat(cursor, token)?,
        }
    }
    Some(())
}

fn unsigned(field: Bits, value: i64) -> Option<u32> {
    (value >> field.width() == 0).then(|| field.write(value as u32))
}

impl Matcher<'_, '_, '_> {
    pub fn parts(&mut self, cursor: &mut Cursor, parts: &[Part]) -> Option<()> {
        for part in parts {
            match part {
                Part::Text(text) => literal(cursor, text)?,
                Part::Optional(parts) => {
                    let before = (*cursor, self.word, self.reference);
                    if matches!(cursor.peek(), None | Some(b']')) || self.parts(cursor, parts).is_none() {
                        (*cursor, self.word, self.reference) = before;
                    }
                }
                Part::Hole(hole) => self.word |= self.hole(cursor, hole)?,
            }
        }
        Some(())
    }

    fn expression(&mut self, cursor: &mut Cursor) -> Option<Value> {
        let is_label = cursor.peek().is_some_and(|byte| byte.is_ascii_digit());
        self.parser.expression(cursor).map_err(|error| self.error = is_label.then_some(error)).ok()
    }

    fn number(&mut self, cursor: &mut Cursor) -> Option<i64> {
        self.expression(cursor)?.as_constant()
    }

    /// A number of `bits` bits, which may be written as signed or unsigned.
    fn pattern(&mut self, cursor: &mut Cursor, bits: u32, is_inverted: bool) -> Option<u64> {
        let value = self.number(cursor).filter(|value| bits == 64 || matches!(value >> 32, 0 | -1))?;
        Some((if is_inverted { !value } else { value } as u64) << (64 - bits) >> (64 - bits))
    }

    fn register(&self, cursor: &mut Cursor, class: u8, has_stack: bool) -> Option<u32> {
        let (own, number, is_stack) = self.syntax.register(&name(cursor))?;
        (own == class && (is_stack == has_stack || number != 31)).then_some(number.into())
    }

    fn hole(&mut self, cursor: &mut Cursor, hole: &Hole) -> Option<u32> {
        let has_prefix = cursor.peek() == Some(b':');
        let mut relocations = hole.relocations().iter().filter(|reloc| reloc.prefix().is_empty() != has_prefix);
        if let Some(&reloc) = relocations.find(|reloc| eat(cursor, reloc.prefix()).is_some()) {
            return self.symbolic(cursor, reloc);
        }
        match *hole {
            Hole::Register { class, field, is_doubled, has_stack, is_even, after } => {
                let number = self.register(cursor, class, has_stack).filter(|number| !is_even || number % 2 == 0)?;
                match after {
                    0 => Some(unsigned(field, number.into())? | if is_doubled { number << 16 } else { 0 }),
                    _ => (number == field.read(self.word) + after).then_some(0),
                }
            }
            Hole::List { field, count, ref arrangement } => {
                self.list(cursor, count, arrangement).map(|first| field.write(first))
            }
            Hole::Step(_) if !cursor.eat(b',') => Some(0),
            Hole::Step(bytes) => {
                let mut ahead = *cursor;
                let index = match self.register(&mut ahead, b'x', false) {
                    Some(number) => (number != 31).then(|| (*cursor = ahead, number).1)?,
                    None => literal(cursor, "#")
                        .and_then(|()| self.number(cursor))
                        .filter(|&step| step == bytes.into())
                        .map(|_| 31)?,
                };
                Some(1 << 23 | index << 16)
            }
            Hole::Number { field, scale: 0, .. } => (self.number(cursor)? == 0).then(|| field.write(1)),
            Hole::Number { field, is_signed, scale } => {
                let value = self.number(cursor).filter(|value| value % scale == 0)? / scale;
                match is_signed {
                    true => matches!(value >> (field.width() - 1), 0 | -1).then(|| field.write(value as u32)),
                    false => unsigned(field, value),
                }
            }
            Hole::From(field, whole) => unsigned(field, whole.checked_sub(self.number(cursor)?)?),
            Hole::Name(field, ref names) => {
                let fitting = (0..)
                    .zip(names.split('|'))
                    .filter(|(_, name)| *name != "!" && eat(&mut { *cursor }, name).is_some());
                let (number, name) = fitting.max_by_key(|(_, name)| name.len())?;
                eat(cursor, name).map(|()| field.write(number))
            }
            Hole::Condition(field, is_inverted) => {
                let number = condition_named(&name(cursor)).filter(|&number| !is_inverted || number < 14)?;
                Some(field.write(u32::from(number) ^ u32::from(is_inverted)))
            }
            Hole::Sum(is_negated) => {
                let value = self.number(cursor)?;
                let value = if is_negated { value.checked_neg()? } else { value };
                match self.shift(cursor)? {
                    None => immediates::sum(value as u64),
                    Some(shift) => Some(unsigned(Bits::at(10, 12), value)? | shift),
                }
            }
            Hole::Low(size) => unsigned(
                Bits::at(10, 12),
                self.number(cursor).filter(|value| value % i64::from(size) == 0)? / i64::from(size),
            ),
            Hole::Logic(bits, is_inverted) => immediates::logic(self.pattern(cursor, bits, is_inverted)?, bits),
            Hole::Wide(bits, is_inverted) => immediates::wide(self.pattern(cursor, bits, is_inverted)?),
            Hole::Left(bits) => {
                let amount = u32::try_from(self.number(cursor)?).ok().filter(|&amount| amount < bits)?;
                Some(((bits - amount) % bits) << 16 | (bits - 1 - amount) << 10)
            }
            Hole::Extract(bits) | Hole::Insert(bits) => {
                let lowest = u8::try_from(self.number(cursor)?).ok().map(u32::from)?;
                literal(cursor, ", #")?;
                let last = u8::try_from(self.number(cursor)?).ok().map(u32::from)?.checked_sub(1)?;
                (lowest + last < bits).then(|| match hole {
                    Hole::Extract(_) => lowest << 16 | (lowest + last) << 10,
                    _ => ((bits - lowest) % bits) << 16 | last << 10,
                })
            }
            Hole::Float(field) => {
                let text = cursor.take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
                immediates::float(str::from_utf8(text).ok()?.parse().ok()?).map(|short| field.write(short))
            }
            Hole::Bytes(field) => immediates::byte_mask(self.number(cursor)? as u64).map(|mask| field.write(mask)),
            Hole::System => system::bits_of(&name(cursor)),
            Hole::Target(_) => None,
        }
    }

    /// The bit for the `, lsl #12` after the immediate of a sum, if there is such a shift.
    fn shift(&mut self, cursor: &mut Cursor) -> Option<Option<u32>> {
        if !cursor.eat(b',') {
            return Some(None);
        }
        literal(cursor, "lsl #")?;
        self.number(cursor).filter(|amount| matches!(amount, 0 | 12)).map(|amount| Some(u32::from(amount == 12) << 22))
    }

    /// What follows a prefix such as `:lo12:`, or a target. A plain number there is a distance.
    fn symbolic(&mut self, cursor: &mut Cursor, reloc: Reloc) -> Option<u32> {
        cursor.eat(b'#');
        let value = self.expression(cursor)?;
        match (value.as_constant(), reloc) {
            (Some(distance), Reloc::Page) => {
                return Reloc::Near.encode((distance % 4096 == 0).then_some(distance / 4096)?);
            }
            (Some(distance), _) if reloc.reach().is_some() => return reloc.encode(distance),
            _ => self.reference = Some((reloc, value)),
        }
        if reloc == Reloc::AddThreadHigh { self.shift(cursor).map(|_| 1 << 22) } else { Some(0) }
    }

    /// The first of `{v1.4s, v2.4s}` or `{v1.4s-v2.4s}`.
    fn list(&self, cursor: &mut Cursor, count: u32, arrangement: &str) -> Option<u32> {
        let register = |cursor: &mut Cursor| {
            let number = self.register(cursor, b'v', false)?;
            eat(cursor, ".").and_then(|()| eat(cursor, arrangement)).map(|()| number)
        };
        eat(cursor, "{")?;
        let first = register(cursor)?;
        let is_row = match cursor.eat(b'-') {
            true => register(cursor)? == (first + count - 1) % 32,
            false => (1..count).all(|index| cursor.eat(b',') && register(cursor) == Some((first + index) % 32)),
        };
        (is_row && cursor.eat(b'}')).then_some(first)
    }
}
