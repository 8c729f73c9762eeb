//! Operands in AT&T syntax: `%reg`, `$immediate` and `%segment:displacement(base, index, scale)`.

use super::{branch_target, immediate, memory, register, scale};
use crate::{Mem, Operand, Reg, RegClass};
use terrace_mc::{Cursor, Parser, Result, Value};

pub(super) fn operand(parser: &mut Parser, cursor: &mut Cursor, is_branch: bool) -> Result<Operand> {
    let is_indirect = is_branch && cursor.eat(b'*');
    if cursor.eat(b'$') {
        let value = parser.expression(cursor)?;
        return Ok(immediate(parser, value));
    }
    let mut mem = Mem::absolute(0);
    if let Some(reg) = optional_register(cursor)? {
        if reg.class != RegClass::Segment || !cursor.eat(b':') {
            return Ok(reg.into());
        }
        mem.segment = Some(reg);
    }
    let mut ahead = *cursor;
    let starts_with_registers = ahead.eat(b'(') && matches!(ahead.peek(), Some(b'%' | b','));
    let displacement = if starts_with_registers { Value::constant(0) } else { parser.expression(cursor)? };
    if cursor.eat(b'(') {
        mem.base = optional_register(cursor)?;
        if cursor.eat(b',') {
            mem.index = optional_register(cursor)?;
            if cursor.eat(b',') || mem.index.is_none() {
                mem.scale = if cursor.peek() == Some(b')') { 1 } else { scale(parser.number(cursor)?)? };
            }
        }
        cursor.expect(b')')?;
    } else if is_branch && !is_indirect && mem.segment.is_none() {
        return Ok(branch_target(parser, displacement));
    }
    // The port of `in` and `out` may be written like an address.
    if mem == Mem::at(Reg::DX, 0) && starts_with_registers {
        return Ok(Reg::DX.into());
    }
    memory(parser, mem, displacement)
}

fn optional_register(cursor: &mut Cursor) -> Result<Option<Reg>> {
    if !cursor.eat(b'%') {
        return Ok(None);
    }
    register(cursor).map(Some).ok_or_else(|| cursor.expected("a register"))
}
