//! Operands in Intel syntax: `reg`, `immediate`, `offset symbol` and `size ptr segment:[base + index*scale + 8]`.

use super::{branch_target, immediate, memory, register, register_named, scale};
use crate::{Mem, Operand, Reg, RegClass};
use terrace_mc::{BinaryOp, Cursor, Error, Parser, Result, Value};

const SIZES: [(&str, u8); 12] = [
    ("byte", 1),
    ("word", 2),
    ("dword", 4),
    ("fword", 6),
    ("qword", 8),
    ("mmword", 8),
    ("tbyte", 10),
    ("xword", 10),
    ("oword", 16),
    ("xmmword", 16),
    ("ymmword", 32),
    ("zmmword", 64),
];

pub(super) fn operand(parser: &mut Parser, cursor: &mut Cursor, is_branch: bool) -> Result<Operand> {
    let outer = std::mem::replace(&mut parser.is_reserved, |word| register_named(word).is_some());
    let operand = read(parser, cursor, is_branch);
    parser.is_reserved = outer;
    operand
}

fn read(parser: &mut Parser, cursor: &mut Cursor, is_branch: bool) -> Result<Operand> {
    if cursor.eat_word("offset") {
        _ = cursor.eat_word("flat") && cursor.eat(b':');
        let value = parser.expression(cursor)?;
        return Ok(immediate(parser, value));
    }
    let mut ahead = *cursor;
    if is_branch && ahead.eat_word("short") && !ahead.at_end() {
        *cursor = ahead;
    }
    let mut mem = Mem::absolute(0).sized(size(cursor));
    if let Some(reg) = register(cursor) {
        if reg.class != RegClass::Segment || !cursor.eat(b':') {
            return Ok(reg.into());
        }
        mem.segment = Some(reg);
    }
    let mut displacement = if cursor.peek() == Some(b'[') { Value::constant(0) } else { parser.expression(cursor)? };
    if cursor.peek() != Some(b'[') && mem.segment.is_none() {
        if is_branch && mem.size == 0 {
            return Ok(branch_target(parser, displacement));
        }
        // A bare symbol means the memory there, but a difference of two is a number.
        if displacement.plus.is_none() || displacement.minus.is_some() {
            return Ok(immediate(parser, displacement));
        }
    }
    while cursor.eat(b'[') {
        sum(parser, cursor, &mut mem, &mut displacement)?;
        cursor.expect(b']')?;
    }
    if matches!(cursor.peek(), Some(b'+' | b'-')) {
        sum(parser, cursor, &mut mem, &mut displacement)?;
    }
    // The stack pointer cannot be an index, so in `[rax + rsp]` it is the base.
    if mem.scale == 1 && mem.index.is_some_and(|index| index == Reg::RSP || index == Reg::gpr(4, 4)) {
        (mem.base, mem.index) = (mem.index, mem.base);
    }
    memory(parser, mem, displacement)
}

/// The size that `dword ptr` or the like gives, or zero.
fn size(cursor: &mut Cursor) -> u8 {
    let mut ahead = *cursor;
    match SIZES.iter().find(|row| ahead.eat_word(row.0)) {
        Some(&(_, bytes)) if ahead.eat_word("ptr") || ahead.peek() == Some(b'[') => {
            *cursor = ahead;
            bytes
        }
        _ => 0,
    }
}

/// Adds terms to an address.
fn sum(parser: &mut Parser, cursor: &mut Cursor, mem: &mut Mem, displacement: &mut Value) -> Result<()> {
    loop {
        let op = if !cursor.eat(b'+') && cursor.eat(b'-') { BinaryOp::Subtract } else { BinaryOp::Add };
        let (reg, factor) = match register(cursor) {
            Some(reg) => (Some(reg), if cursor.eat(b'*') { Some(parser.term(cursor)?) } else { None }),
            None => {
                let term = parser.term(cursor)?;
                (if cursor.eat(b'*') { register(cursor) } else { None }, Some(term))
            }
        };
        let is_vector = |reg: Reg| matches!(reg.class, RegClass::Xmm | RegClass::Ymm | RegClass::Zmm);
        match (reg, factor) {
            (None, term) => *displacement = parser.combine(op, *displacement, term.unwrap_or(Value::constant(0)))?,
            _ if op == BinaryOp::Subtract => return Err(Error("an address cannot subtract a register".into())),
            (Some(reg), None) if mem.base.is_none() && !is_vector(reg) => mem.base = Some(reg),
            (Some(reg), factor) if mem.index.is_none() => {
                let factor = factor.map_or(Some(1), |factor| factor.as_constant());
                *mem = mem.indexed(reg, scale(factor.ok_or_else(|| Error("a scale must be a number".into()))?)?);
            }
            _ => return Err(Error("an address can have only one base and one index".into())),
        }
        if !matches!(cursor.peek(), Some(b'+' | b'-')) {
            return Ok(());
        }
    }
}
