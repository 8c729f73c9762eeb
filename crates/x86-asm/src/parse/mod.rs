//! Reads instructions in AT&T and Intel syntax. `terrace_mc::Assembler` reads everything else.

mod aliases;
mod att;
mod intel;
mod resolve;

use crate::table::spellings;
use crate::{Evex, Inst, Mem, Mnemonic, Operand, Prefix, Reg, RegClass, Rounding, emit};
use terrace_mc::{Assembler, Context, Cursor, Error, Expr, InstructionSet, Modifier, Parser, Piece, Result};
use terrace_mc::{Stream, Target, Value};
use terrace_support::SmallVec;
use terrace_x86_row::kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Att,
    Intel,
}

/// Assembles one text into a stream. After the stream's last one, call [`Assembler::finish`].
pub fn assemble(assembler: &mut Assembler, stream: &mut Stream, text: &[u8], mut syntax: Syntax) -> Result<()> {
    assembler.assemble(stream, text, &mut syntax)
}

/// Assembles a module's own assembly. Its functions' inline assembly should [`inherit`](Assembler::inherit) from it.
pub fn assemble_module(context: &Context, text: &[u8]) -> Result<(Piece, Assembler)> {
    Assembler::for_module(context, text, &mut Syntax::Att)
}

/// An instruction as written, but with its operands in Intel's order.
struct Written {
    name: String,
    syntax: Syntax,
    prefix: Prefix,
    evex: Evex,
    operands: SmallVec<[Operand; 4]>,
}

impl InstructionSet for Syntax {
    fn instruction(&mut self, parser: &mut Parser, cursor: &mut Cursor) -> Result<()> {
        let mut written = read_mnemonic(parser, cursor, *self)?;
        let mut rows = spellings(&written.name).iter().flat_map(|spelling| Mnemonic(spelling.mnemonic).rows());
        let is_branch =
            written.name.starts_with(['j', 'c', 'l', 'x']) && rows.any(|row| row.accepts[0] == kind::TARGET);
        while !cursor.at_end() {
            if cursor.peek() != Some(b'{') {
                written.operands.push(match self {
                    Self::Att => att::operand(parser, cursor, is_branch)?,
                    Self::Intel => intel::operand(parser, cursor, is_branch)?,
                });
            }
            while cursor.eat(b'{') {
                decoration(cursor, &mut written.evex)?;
            }
            if !cursor.eat(b',') {
                break;
            } else if cursor.at_end() {
                return Err(cursor.expected("an operand"));
            }
        }
        cursor.expect_end()?;
        if *self == Self::Att && !written.name.starts_with("enter") {
            written.operands.reverse();
        }
        aliases::rewrite(&mut written);
        emit(parser.stream, &resolve::instruction(&written)?)
    }

    fn directive(&mut self, name: &str, _: &mut Parser, cursor: &mut Cursor) -> Result<bool> {
        match name {
            ".intel_syntax" => {
                *self = Self::Intel;
                _ = cursor.eat_word("noprefix") || cursor.eat_word("prefix");
            }
            ".att_syntax" => {
                *self = Self::Att;
                cursor.eat_word("prefix");
            }
            ".code64" => {}
            ".code16" | ".code16gcc" | ".code32" => return Err(Error("only 64-bit code is supported".into())),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn dwarf_register(&self, cursor: &mut Cursor) -> Result<u8> {
        let start = *cursor;
        register(cursor).and_then(Reg::dwarf_number).ok_or_else(|| start.expected("a register"))
    }
}

/// Reads the prefixes and the name. Prefixes that an [`Inst`] cannot hold are emitted as instructions of their own.
fn read_mnemonic(parser: &mut Parser, cursor: &mut Cursor, syntax: Syntax) -> Result<Written> {
    use Mnemonic as M;
    let (mut prefix, mut evex) = (Prefix::None, Evex::default());
    while cursor.eat(b'{') {
        evex.forced = cursor.eat_word("evex");
        evex.avoided = ["vex", "vex2", "vex3"].iter().any(|word| cursor.eat_word(word));
        if !evex.forced
            && !evex.avoided
            && !["disp8", "disp32", "load", "store"].iter().any(|hint| cursor.eat_word(hint))
        {
            return Err(cursor.expected("`vex` or `evex`"));
        }
        cursor.expect(b'}')?;
    }
    loop {
        let name = String::from_utf8_lossy(cursor.word()).to_ascii_lowercase();
        let mnemonic = if cursor.at_end() { None } else { Mnemonic::named(&name) };
        match (mnemonic, prefix) {
            _ if name.is_empty() => return Err(cursor.expected("an instruction")),
            (Some(M::LOCK), Prefix::None) => prefix = Prefix::Lock,
            (Some(M::REP), Prefix::None) => prefix = Prefix::Rep,
            (Some(M::REPNE), Prefix::None) => prefix = Prefix::Repne,
            (Some(other @ (M::LOCK | M::REP | M::REPNE | M::DATA16 | M::ADDR32 | M::REX64 | M::REX)), _)
            | (Some(other @ (M::CS | M::DS | M::FS | M::GS)), _) => emit(parser.stream, &Inst::nullary(other))?,
            _ => return Ok(Written { name, syntax, prefix, evex, operands: SmallVec::new() }),
        }
    }
}

/// What stands in braces in an AVX-512 instruction, after the opening one.
fn decoration(cursor: &mut Cursor, evex: &mut Evex) -> Result<()> {
    let start = *cursor;
    let text = String::from_utf8_lossy(cursor.take_while(|byte| byte != b'}')).trim().to_ascii_lowercase();
    if let Some(Reg { class: RegClass::Mask, number: number @ 1.. }) = Reg::named(text.trim_start_matches('%')) {
        evex.mask = number;
    } else if let Some(lanes @ 2..) = text.strip_prefix("1to").and_then(|lanes| lanes.parse().ok()) {
        evex.broadcast = lanes;
    } else if let Some(&(mode, _)) = Rounding::NAMES.iter().find(|row| row.1 == text) {
        evex.rounding = Some(mode);
    } else if text == "z" {
        evex.zeroing = true;
    } else {
        return Err(start.expected("a mask from k1 to k7, `z`, a broadcast or a rounding mode"));
    }
    cursor.expect(b'}')
}

fn register_named(word: &[u8]) -> Option<Reg> {
    let mut buffer = [0; 5];
    let name = buffer.get_mut(..word.len())?;
    name.copy_from_slice(word);
    name.make_ascii_lowercase();
    Reg::named(str::from_utf8(name).ok()?)
}

/// Takes a register, with or without `%`, if one is next.
fn register(cursor: &mut Cursor) -> Option<Reg> {
    let mut ahead = *cursor;
    ahead.eat(b'%');
    let mut reg = register_named(ahead.word())?;
    if reg.class == RegClass::St && ahead.eat(b'(') {
        let &[digit @ b'0'..=b'7'] = ahead.word() else { return None };
        reg.number = digit - b'0';
        ahead.expect(b')').ok()?;
    }
    *cursor = ahead;
    Some(reg)
}

/// A value as an operand can hold it: at most one name, and a small addend.
fn reference(parser: &mut Parser, value: Value) -> (Target, Modifier, i32) {
    match (value.plus, value.minus, i32::try_from(value.addend)) {
        (Some(target), None, Ok(addend)) => (target, value.modifier, addend),
        _ => (parser.stream.name_expr(Expr::Value(value)).into(), Modifier::None, 0),
    }
}

fn immediate(parser: &mut Parser, value: Value) -> Operand {
    value.as_constant().map(Operand::Imm).unwrap_or_else(|| {
        let (target, modifier, addend) = reference(parser, value);
        Operand::Address(target, modifier, addend)
    })
}

fn branch_target(parser: &mut Parser, value: Value) -> Operand {
    let value = if value.modifier == Modifier::Plt { value.with(Modifier::None) } else { value };
    Operand::Branch(match value {
        Value { plus: Some(target), minus: None, modifier: Modifier::None, addend: 0 } => target,
        _ => parser.stream.name_expr(Expr::Value(value)).into(),
    })
}

/// Completes an address with its displacement.
fn memory(parser: &mut Parser, mut mem: Mem, displacement: Value) -> Result<Operand> {
    let wraps_at_32_bits = mem.base.or(mem.index).is_some_and(|reg| reg.class == RegClass::Gpr32);
    match displacement.as_constant() {
        Some(number) if i32::try_from(number).is_ok() || wraps_at_32_bits && u32::try_from(number).is_ok() => {
            mem.displacement = number as i32;
        }
        Some(number) => return Err(Error(format!("the displacement {number} does not fit in 32 signed bits"))),
        None => {
            let (target, modifier, displacement) = reference(parser, displacement);
            mem = Mem { target: Some(target), modifier, displacement, ..mem };
        }
    }
    Ok(mem.into())
}

fn scale(number: i64) -> Result<u8> {
    if matches!(number, 1 | 2 | 4 | 8) {
        Ok(number as u8)
    } else {
        Err(Error(format!("expected a scale of 1, 2, 4 or 8, but found {number}")))
    }
}
