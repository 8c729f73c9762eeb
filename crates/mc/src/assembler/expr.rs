//! Expressions.

use super::{Cursor, Parser};
use crate::{BinaryOp, Error, Expr, Modifier, Result, Value};

const MAX_DEPTH: u32 = 200;

/// Each operator with its precedence. Unlike in C, the bitwise ones bind tighter than `+`.
const OPERATORS: [(&str, BinaryOp, u8); 19] = {
    use BinaryOp::*;
    [
        ("||", LogicalOr, 0),
        ("&&", LogicalAnd, 1),
        ("<<", ShiftLeft, 5),
        (">>", ShiftRight, 5),
        ("==", Equal, 2),
        ("!=", NotEqual, 2),
        ("<>", NotEqual, 2),
        ("<=", LessOrEqual, 2),
        (">=", GreaterOrEqual, 2),
        ("<", Less, 2),
        (">", Greater, 2),
        ("+", Add, 3),
        ("-", Subtract, 3),
        ("|", Or, TERM),
        ("&", And, TERM),
        ("^", Xor, TERM),
        ("*", Multiply, 5),
        ("/", Divide, 5),
        ("%", Remainder, 5),
    ]
};
const TERM: u8 = 4;

impl Parser<'_, '_> {
    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Value> {
        self.binary(cursor, 0, 0)
    }

    /// An operand of `+` or `-`.
    pub fn term(&mut self, cursor: &mut Cursor) -> Result<Value> {
        self.binary(cursor, TERM, 0)
    }

    /// An expression whose value is known by now.
    pub fn number(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let value = self.expression(cursor)?;
        value.as_constant().ok_or_else(|| Error("expected a number that is known here, but found an address".into()))
    }

    /// A number in the range of `T`.
    pub(super) fn bounded<T: TryFrom<i64>>(&mut self, cursor: &mut Cursor, what: &str) -> Result<T> {
        let number = self.number(cursor)?;
        T::try_from(number).map_err(|_| Error(format!("{number} is out of range for {what}")))
    }

    fn binary(&mut self, cursor: &mut Cursor, lowest: u8, depth: u32) -> Result<Value> {
        let mut left = self.unary(cursor, depth)?;
        while !matches!(cursor.peek(), None | Some(b',' | b'(' | b')')) {
            let mut ahead = *cursor;
            let operator = OPERATORS.iter().find(|row| ahead.eat_text(row.0.as_bytes()));
            let Some(&(_, op, precedence)) = operator.filter(|row| row.2 >= lowest) else { break };
            if (self.is_reserved)({ ahead }.word()) {
                break;
            }
            *cursor = ahead;
            let right = self.binary(cursor, precedence + 1, depth + 1)?;
            left = self.combine(op, left, right)?;
        }
        Ok(left)
    }

    fn unary(&mut self, cursor: &mut Cursor, depth: u32) -> Result<Value> {
        if depth > MAX_DEPTH {
            return Err(Error(format!("the expression nests more than {MAX_DEPTH} deep")));
        }
        let Some(sign) = b"+-~!('".iter().find(|&&sign| cursor.eat(sign)) else { return self.primary(cursor) };
        if *sign == b'\'' {
            return Ok(Value::constant(cursor.character()?.into()));
        } else if *sign == b'(' {
            let inner = self.binary(cursor, 0, depth + 1)?;
            cursor.expect(b')')?;
            return with_modifier(inner, cursor);
        }
        let operand = self.unary(cursor, depth + 1)?;
        match sign {
            b'-' => self.combine(BinaryOp::Subtract, Value::constant(0), operand),
            b'~' => self.combine(BinaryOp::Xor, Value::constant(-1), operand),
            b'!' => {
                let is_zero = self.combine(BinaryOp::Equal, Value::constant(0), operand)?;
                self.combine(BinaryOp::And, is_zero, Value::constant(1))
            }
            _ => Ok(operand),
        }
    }

    fn primary(&mut self, cursor: &mut Cursor) -> Result<Value> {
        if cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            return self.numeral(cursor.word());
        }
        let value = match &*cursor.name().map_err(|_| cursor.expected("an expression"))? {
            b"." => Value::of(self.stream.here()),
            name => {
                let symbol = self.stream.context().symbol(name);
                self.state.variables.get(&symbol).copied().unwrap_or(Value::of(symbol))
            }
        };
        with_modifier(value, cursor)
    }

    /// A number, or a use of a numbered label such as `1b`.
    fn numeral(&mut self, word: &[u8]) -> Result<Value> {
        if let [digits @ .., direction @ (b'b' | b'f')] = word
            && let Some(number) = decimal(digits)
        {
            let known = self.state.numbered_labels.entry(number).or_default();
            let label = match direction {
                b'f' => *known.forward.get_or_insert_with(|| self.stream.new_label()),
                _ => known.backward.ok_or_else(|| Error(format!("no label `{number}:` comes before `{number}b`")))?,
            };
            return Ok(Value::of(label));
        }
        let number = u64::try_from(integer(word)?).map_err(|_| Error("the number does not fit in 64 bits".into()))?;
        Ok(Value::constant(number as i64))
    }

    /// Computes what is known, and leaves the rest for the stream to work out.
    pub fn combine(&mut self, op: BinaryOp, left: Value, right: Value) -> Result<Value> {
        if let (Some(left), Some(right)) = (left.as_constant(), right.as_constant()) {
            return op.apply(left, right).map(Value::constant);
        }
        let (plus, minus) = if op == BinaryOp::Add { (right.plus, right.minus) } else { (right.minus, right.plus) };
        let is_linear = op == BinaryOp::Add || op == BinaryOp::Subtract && right.modifier == Modifier::None;
        if is_linear && left.plus.and(plus).or(left.minus.and(minus)).is_none() {
            let sum = Value {
                plus: left.plus.or(plus),
                minus: left.minus.or(minus),
                modifier: if left.plus.is_some() { left.modifier } else { right.modifier },
                addend: op.apply(left.addend, right.addend)?,
            };
            let distance = match (sum.plus, sum.minus, sum.modifier) {
                (Some(plus), Some(minus), Modifier::None) if plus == minus => Some(0),
                (Some(plus), Some(minus), Modifier::None) => self.stream.known_distance(plus, minus),
                _ => None,
            };
            return Ok(distance.map_or(sum, |distance| Value::constant(distance).offset(sum.addend)));
        }
        Ok(Value::of(self.stream.name_expr(Expr::Binary(op, left, right))))
    }
}

fn with_modifier(value: Value, cursor: &mut Cursor) -> Result<Value> {
    if !cursor.eat(b'@') {
        return Ok(value);
    }
    match Modifier::NAMES.iter().find(|row| cursor.eat_word(row.1)) {
        Some(_) if value.plus.is_none() => Err(Error("`@` must follow a symbol".into())),
        Some(&(modifier, _)) => Ok(value.with(modifier)),
        None => Err(cursor.expected("a relocation such as `PLT` or `GOTPCREL`")),
    }
}

pub(super) fn decimal(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

pub(super) fn integer(word: &[u8]) -> Result<u128> {
    let mut text = String::from_utf8_lossy(word).to_ascii_lowercase();
    // C's suffixes arrive through macros that headers share with assembly.
    text.truncate(text.trim_end_matches(['u', 'l']).len());
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x', ..] => (&text[2..], 16),
        [.., b'h'] => (&text[..text.len() - 1], 16),
        [b'0', b'b', ..] => (&text[2..], 2),
        [b'0', _, ..] => (&text[1..], 8),
        _ => (&text[..], 10),
    };
    u128::from_str_radix(digits, radix)
        .map_err(|_| Error(format!("`{}` is not a number", String::from_utf8_lossy(word))))
}
