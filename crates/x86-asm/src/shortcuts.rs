//! The few forms that make up most of any code, encoded without a search of the table. A test compares the two ways.

use crate::encode::{Buffer, SHORT_JUMP, branch, push_address};
use crate::{Cond, Inst, Mem, Mnemonic, Reg, emit};
use terrace_mc::{Label, Result, Stream};

/// What an instruction does with a general register and memory. The number is its opcode.
#[derive(Clone, Copy)]
pub enum Transfer {
    Store = 0x89,
    Load = 0x8b,
    Address = 0x8d,
}

/// The first two bytes for registers with these numbers. `size` is 4 or 8.
#[inline(always)]
fn start(opcode: u8, size: u8, reg: u8, base: u8) -> Buffer {
    let (mut out, rex) = (Buffer::default(), size & 8 | (reg & 8) >> 1 | base >> 3);
    out.push_if(rex != 0, 0x40 | rex);
    out.push(opcode);
    out
}

/// A `mov` or `lea` of 4 or 8 bytes between the general register number `reg` and `offset` from the one number `base`.
#[inline(always)]
pub fn emit_transfer(stream: &mut Stream, transfer: Transfer, size: u8, reg: u8, base: u8, offset: i32) -> Result<()> {
    let memory = Mem::at(Reg::gpr(base, 8), offset);
    if stream.text().is_some() {
        return emit_by_table(stream, transfer, Reg::gpr(reg, size), memory.sized(size));
    }
    let mut out = start(transfer as u8, size, reg, base);
    push_address(&mut out, &memory, reg, 1);
    out.finish(stream);
    Ok(())
}

/// What an instruction does to a general register with a second operand. The number is its opcode for two registers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add = 0x01,
    Or = 0x09,
    And = 0x21,
    Subtract = 0x29,
    Xor = 0x31,
    Compare = 0x39,
    Move = 0x89,
}

#[derive(Clone, Copy)]
pub enum Source {
    /// A general register, by its number.
    Reg(u8),
    Number(i32),
}

const BOTH_REGISTERS: u8 = 0xc0;

/// An operation of 4 or 8 bytes on the general register number `reg`.
#[inline(always)]
pub fn emit_arithmetic(stream: &mut Stream, operation: Arithmetic, size: u8, reg: u8, source: Source) -> Result<()> {
    let (code, mut out) = (operation as u8, Buffer::default());
    match source {
        _ if stream.text().is_some() => return emit(stream, &arithmetic(operation, size, reg, source)),
        Source::Reg(other) => {
            out = start(code, size, other, reg);
            out.push(BOTH_REGISTERS | (other & 7) << 3 | reg & 7);
        }
        Source::Number(number) if operation == Arithmetic::Move && size == 4 => {
            out.push_if(reg >= 8, 0x41);
            out.push(0xb8 | reg & 7);
            out.push_number(number.into(), 4);
        }
        Source::Number(number @ -128..128) if operation != Arithmetic::Move => {
            out = start(0x83, size, 0, reg);
            out.push(BOTH_REGISTERS | code & 0x38 | reg & 7);
            out.push(number as u8);
        }
        Source::Number(_) => return emit(stream, &arithmetic(operation, size, reg, source)),
    }
    out.finish(stream);
    Ok(())
}

#[inline(never)]
fn arithmetic(operation: Arithmetic, size: u8, reg: u8, source: Source) -> Inst {
    let mnemonic = match operation {
        Arithmetic::Add => Mnemonic::ADD,
        Arithmetic::Or => Mnemonic::OR,
        Arithmetic::And => Mnemonic::AND,
        Arithmetic::Subtract => Mnemonic::SUB,
        Arithmetic::Xor => Mnemonic::XOR,
        Arithmetic::Compare => Mnemonic::CMP,
        Arithmetic::Move => Mnemonic::MOV,
    };
    match source {
        Source::Reg(other) => Inst::binary(mnemonic, Reg::gpr(reg, size), Reg::gpr(other, size)),
        Source::Number(number) => Inst::binary(mnemonic, Reg::gpr(reg, size), i64::from(number)),
    }
}

/// Stores a number of `size` bytes at `offset` from the general register number `base`.
#[inline]
pub fn emit_store_number(stream: &mut Stream, size: u8, base: u8, offset: i32, number: i32) -> Result<()> {
    let memory = Mem::at(Reg::gpr(base, 8), offset);
    if size < 4 || stream.text().is_some() {
        return emit(stream, &Inst::binary(Mnemonic::MOV, memory.sized(size), i64::from(number)));
    }
    let mut out = start(0xc7, size, 0, base);
    push_address(&mut out, &memory, 0, 1);
    out.push_number(number.into(), 4);
    out.finish(stream);
    Ok(())
}

/// A jump, if `cond` holds or always.
#[inline]
pub fn emit_jump(stream: &mut Stream, cond: Option<Cond>, target: Label) -> Result<()> {
    if stream.text().is_some() {
        return emit(stream, &Inst::unary(cond.map_or(Mnemonic::JMP, Mnemonic::jcc), target));
    }
    stream.branch(branch(cond.map_or(SHORT_JUMP, |cond| 0x70 + cond as u8), target.into()));
    Ok(())
}

#[cold]
fn emit_by_table(stream: &mut Stream, transfer: Transfer, reg: Reg, memory: Mem) -> Result<()> {
    let inst = match transfer {
        Transfer::Store => Inst::binary(Mnemonic::MOV, memory, reg),
        Transfer::Load => Inst::binary(Mnemonic::MOV, reg, memory),
        Transfer::Address => Inst::binary(Mnemonic::LEA, reg, memory.sized(0)),
    };
    emit(stream, &inst)
}

#[cfg(test)]
mod tests {
    use super::*;
    use terrace_mc::{Context, Format};

    #[test]
    fn shortcuts_give_the_bytes_of_the_table() {
        let object = |is_short| {
            let context = Context::new(&crate::MACHINE, Format::Object);
            let mut stream = context.stream();
            for (transfer, size) in
                [Transfer::Store, Transfer::Load, Transfer::Address].into_iter().flat_map(|each| [(each, 4), (each, 8)])
            {
                for (regs, offset) in
                    (0..=255).flat_map(|regs| [0, 127, -128, 128, i32::MIN].map(|offset| (regs, offset)))
                {
                    let (reg, base) = (regs >> 4, regs & 15);
                    match is_short {
                        true => emit_transfer(&mut stream, transfer, size, reg, base, offset),
                        false => emit_by_table(
                            &mut stream,
                            transfer,
                            Reg::gpr(reg, size),
                            Mem::at(Reg::gpr(base, 8), offset).sized(size),
                        ),
                    }
                    .unwrap();
                }
            }
            use Arithmetic::*;
            let numbers = [0, 1, 127, -128, 128, i32::MIN];
            for (size, reg) in (0..16).flat_map(|reg| [(4, reg), (8, reg)]) {
                let sources = (0..16).map(Source::Reg).chain(numbers.map(Source::Number));
                for (operation, source) in
                    sources.flat_map(|source| [Add, Or, And, Subtract, Xor, Compare, Move].map(|each| (each, source)))
                {
                    match is_short {
                        true => emit_arithmetic(&mut stream, operation, size, reg, source),
                        false => emit(&mut stream, &arithmetic(operation, size, reg, source)),
                    }
                    .unwrap();
                }
                for number in numbers {
                    let place = Mem::at(Reg::gpr(reg, 8), number).sized(size);
                    match is_short {
                        true => emit_store_number(&mut stream, size, reg, number, number),
                        false => emit(&mut stream, &Inst::binary(Mnemonic::MOV, place, i64::from(number))),
                    }
                    .unwrap();
                }
            }
            for cond in Cond::ALL.map(Some).into_iter().chain([None]) {
                let (target, mnemonic) = (stream.here(), cond.map_or(Mnemonic::JMP, Mnemonic::jcc));
                if is_short {
                    emit_jump(&mut stream, cond, target)
                } else {
                    emit(&mut stream, &Inst::unary(mnemonic, target))
                }
                .unwrap();
            }
            context.write([stream.finish().unwrap()]).unwrap()
        };
        assert!(object(true) == object(false));
    }
}
