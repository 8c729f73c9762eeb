//! Reads instructions, and the directives that are AArch64's own. `terrace_mc::Assembler` reads everything else.

use crate::operands::{Matcher, eat, name};
use crate::{MACHINE, NEGATE_SIGNED_STATE, Reloc, emit, emit_with, immediates, op, table};
use std::collections::HashMap;
use terrace_mc::{Assembler, Context, Cursor, Error, Fill, Format, InstructionSet, Parser, Piece, Result, Value};

/// All that the table has.
const ARCHITECTURE: &str = "armv8.5-a+crypto+sha3+fp16+rng";

#[derive(Default)]
pub struct Syntax {
    /// The names that `.req` has given to registers.
    aliases: HashMap<String, String>,
    /// The variable of a `.tlsdesccall`, which belongs to the next instruction.
    descriptor: Option<Value>,
    /// The last instruction that needs no symbol.
    last_word: Option<u32>,
}

/// Assembles a module's own assembly. Its functions' inline assembly should [`inherit`](Assembler::inherit) from it.
pub fn assemble_module(context: &Context, text: &[u8]) -> Result<(Piece, Assembler)> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    Assembler::for_module(context, &[b".arch;", text].concat(), &mut Syntax::default())
}

/// The word of one instruction, if the table has it.
pub fn encode(text: &str) -> Option<u32> {
    let (context, mut syntax) = (Context::new(&MACHINE, Format::Object), Syntax::default());
    Assembler::default().assemble(&mut context.stream(), text.as_bytes(), &mut syntax).ok()?;
    syntax.last_word
}

/// The first letter and the number of the register with this name in lower case, and whether it is the stack pointer.
pub fn register_named(name: &str) -> Option<(u8, u8, bool)> {
    Some(match name {
        "sp" => (b'x', 31, true),
        "wsp" => (b'w', 31, true),
        "xzr" => (b'x', 31, false),
        "wzr" => (b'w', 31, false),
        "ip0" => (b'x', 16, false),
        "ip1" => (b'x', 17, false),
        "fp" => (b'x', 29, false),
        "lr" => (b'x', 30, false),
        _ => {
            let class = name.bytes().next().filter(|class| b"wxvbhsdq".contains(class))?;
            let number: u8 = name[1..].parse().ok().filter(|number: &u8| number.to_string() == name[1..])?;
            (number < if b"wx".contains(&class) { 31 } else { 32 }).then_some((class, number, false))?
        }
    })
}

impl Syntax {
    pub(crate) fn register(&self, name: &str) -> Option<(u8, u8, bool)> {
        register_named(self.aliases.get(name).map_or(name, String::as_str))
    }

    /// `ldr x0, =VALUE` makes the value with instructions, and so needs no pool within reach.
    fn load_value(&self, parser: &mut Parser, cursor: &mut Cursor) -> Result<bool> {
        let mut ahead = *cursor;
        let register = self.register(&name(&mut ahead)).filter(|_| ahead.eat(b',') && ahead.eat(b'='));
        let Some((class @ (b'w' | b'x'), number @ ..31, _)) = register else { return Ok(false) };
        *cursor = ahead;
        let (value, number) = (parser.expression(cursor)?, u32::from(number));
        match value.as_constant() {
            Some(value) if class == b'w' && !matches!(value >> 32, 0 | -1) => {
                return Err(Error(format!("{value} does not fit in 32 bits")));
            }
            Some(value) => {
                let value = if class == b'w' { u64::from(value as u32) } else { value as u64 };
                immediates::load(value, |word| emit(parser.stream, word | number));
            }
            None => {
                emit_with(parser.stream, op::address::ADRP | number, Reloc::Page, value);
                emit_with(parser.stream, op::immediate::ADD | op::X | number << 5 | number, Reloc::AddLow, value);
            }
        }
        Ok(true)
    }
}

impl InstructionSet for Syntax {
    fn instruction(&mut self, parser: &mut Parser, cursor: &mut Cursor) -> Result<()> {
        let mnemonic = String::from_utf8_lossy(cursor.word()).to_ascii_lowercase();
        if cursor.eat_word(".req") {
            let register = name(cursor);
            let register = self.aliases.get(&register).cloned().unwrap_or(register);
            register_named(&register).ok_or_else(|| Error(format!("`{register}` is not a register")))?;
            self.aliases.insert(mnemonic, register);
            return Ok(());
        }
        if mnemonic == "ldr" && self.load_value(parser, cursor)? {
            return Ok(());
        }
        let descriptor = self.descriptor.take().map(|variable| (Reloc::DescriptorCall, variable));
        let mut matcher = Matcher { syntax: self, parser, word: 0, reference: None, error: None };
        let mut is_known = false;
        for (group, &(stem, bits)) in
            table::groups().flat_map(|group| group.mnemonics.iter().map(move |row| (group, row)))
        {
            let mut after_stem = Cursor::new(mnemonic.as_bytes());
            for form in eat(&mut after_stem, stem).into_iter().flat_map(|()| group.forms()) {
                let (mut ending, mut operands) = (after_stem, *cursor);
                (matcher.word, matcher.reference) = (bits | form.bits, descriptor);
                if matcher.parts(&mut ending, &form.ending).is_none() || !ending.at_end() {
                    continue;
                }
                is_known = true;
                if matcher.parts(&mut operands, &form.operands).is_some() && operands.at_end() {
                    *cursor = operands;
                    match matcher.reference {
                        Some((reloc, value)) => emit_with(matcher.parser.stream, matcher.word, reloc, value),
                        None => emit(matcher.parser.stream, matcher.word),
                    }
                    self.last_word = matcher.reference.is_none().then_some(matcher.word);
                    return Ok(());
                }
            }
        }
        Err(matcher.error.unwrap_or(Error(match is_known {
            true => format!("no form of `{mnemonic}` takes these operands"),
            false => format!("unknown instruction `{mnemonic}`"),
        })))
    }

    fn directive(&mut self, directive: &str, parser: &mut Parser, cursor: &mut Cursor) -> Result<bool> {
        match directive {
            // Every instruction of the table is always accepted.
            ".arch" | ".arch_extension" | ".cpu" => {
                cursor.take_while(|_| true);
                parser.stream.text().into_iter().for_each(|text| writeln!(text, "\t.arch\t{ARCHITECTURE}"));
            }
            ".word" | ".xword" | ".dword" => parser.list(cursor, |parser, cursor| {
                parser
                    .expression(cursor)
                    .map(|value| parser.stream.value(value, if directive == ".word" { 4 } else { 8 }))
            })?,
            ".inst" => parser.list(cursor, |parser, cursor| {
                let word = u32::try_from(parser.number(cursor)?);
                word.map(|word| emit(parser.stream, word)).map_err(|_| Error("an instruction has 32 bits".into()))
            })?,
            ".align" => {
                let power = parser.number(cursor)?.clamp(0, 63);
                let fill = if cursor.eat(b',') { Fill::Byte(parser.number(cursor)? as u8) } else { Fill::Default };
                parser.stream.align_with(1 << power, fill, None);
            }
            ".ltorg" | ".pool" => {}
            ".unreq" => _ = self.aliases.remove(&name(cursor)),
            ".tlsdesccall" => self.descriptor = Some(parser.expression(cursor)?),
            ".cfi_negate_ra_state" | ".cfi_window_save" => parser.stream.cfi(NEGATE_SIGNED_STATE),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn dwarf_register(&self, cursor: &mut Cursor) -> Result<u8> {
        let start = *cursor;
        let (class, number, _) = self.register(&name(cursor)).ok_or_else(|| start.expected("a register"))?;
        Ok(if b"wx".contains(&class) { number } else { 64 + number })
    }
}
