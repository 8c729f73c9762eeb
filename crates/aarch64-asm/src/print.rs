//! Writes a word as the text of the first form that it fits.

use crate::form::{Bits, Form, Hole, Part, mask_of};
use crate::{CONDITIONS, Reloc, immediates, system, table};
use terrace_mc::{TextSink, Value};

/// Stands for the symbol in the text of an instruction.
const SYMBOL: char = '\0';

pub(crate) fn print(out: &mut TextSink, word: u32, reference: Option<(Reloc, Value)>) {
    if let Some((Reloc::DescriptorCall, value)) = reference {
        out.push("\t.tlsdesccall\t");
        out.value(value);
        out.push("\n");
        return print(out, word, None);
    }
    let text = spell(word, reference.map(|reference| reference.0)).unwrap_or_else(|| format!(".inst\t{word:#010x}"));
    let (before, after) = text.split_once(SYMBOL).unwrap_or((&text, ""));
    write!(out, "\t{before}");
    reference.into_iter().for_each(|reference| out.value(reference.1));
    writeln!(out, "{after}");
}

/// The text of an instruction, if the table has it.
pub fn disassemble(word: u32) -> Option<String> {
    spell(word, None)
}

/// For each form of each mnemonic, a text and the word that it was made from. `random` gives the bits of the operands.
pub fn examples(mut random: impl FnMut() -> u32) -> Vec<(String, u32)> {
    let mut examples = Vec::new();
    for group in table::groups() {
        for (form, &(name, bits)) in
            group.forms().iter().flat_map(|form| group.mnemonics.iter().map(move |row| (form, row)))
        {
            let is_doubled =
                form.operands.iter().any(|part| matches!(part, Part::Hole(Hole::Register { is_doubled: true, .. })));
            let double = |word: u32| if is_doubled { word & !(31 << 16) | (word >> 5 & 31) << 16 } else { word };
            let mut words = (0..100_000).map(|_| bits | form.bits | double(random()) & form.mask);
            let example = words.find_map(|word| Some((form.spell(name, word, None)?, word)));
            examples.push(example.unwrap_or_else(|| (format!("{name} has a form without an example"), bits)));
        }
    }
    examples
}

fn spell(word: u32, reloc: Option<Reloc>) -> Option<String> {
    table::groups().find_map(|group| {
        // Variants and operands only add bits.
        let mut mnemonics = group.mnemonics.iter().filter(|row| word & row.1 == row.1);
        mnemonics.find_map(|&(name, bits)| {
            let mut forms = group.forms().iter().filter(|form| word & !form.mask == bits | form.bits);
            forms.find_map(|form| form.spell(name, word, reloc))
        })
    })
}

impl Form {
    fn spell(&self, mnemonic: &str, word: u32, reloc: Option<Reloc>) -> Option<String> {
        let mut text = mnemonic.to_ascii_lowercase();
        write_parts(&mut text, &self.ending, word, reloc)?;
        text.extend((!self.operands.is_empty()).then_some('\t'));
        write_parts(&mut text, &self.operands, word, reloc)?;
        (text.contains(SYMBOL) == reloc.is_some()).then(|| text.replace("#:", ":"))
    }
}

fn write_parts(text: &mut String, parts: &[Part], word: u32, reloc: Option<Reloc>) -> Option<()> {
    for part in parts {
        match part {
            Part::Text(plain) => text.push_str(plain),
            Part::Optional(parts) if word & mask_of(parts) == 0 && reloc.is_none() => {}
            Part::Optional(parts) => write_parts(text, parts, word, reloc)?,
            Part::Hole(hole) => text.push_str(&hole.spell(word, reloc)?),
        }
    }
    Some(())
}

fn signed(field: u32, width: u32) -> i64 {
    i64::from(field) << (64 - width) >> (64 - width)
}

impl Hole {
    /// `None` if the word has bits here that this hole cannot stand for.
    fn spell(&self, word: u32, reloc: Option<Reloc>) -> Option<String> {
        let (rotation, last) = (word >> 16 & 63, word >> 10 & 63);
        let complement = |value: u64, bits: u32, is_inverted: bool| {
            (if is_inverted { !value } else { value }) << (64 - bits) >> (64 - bits)
        };
        Some(match *self {
            _ if let Some(reloc) = reloc.filter(|reloc| self.relocations().contains(reloc)) => {
                format!("{}{SYMBOL}", reloc.prefix())
            }
            Self::Register { class, field, is_doubled, has_stack, is_even, after } => {
                let number = field.read(word);
                (!(is_doubled && number != word >> 16 & 31 || is_even && number % 2 == 1)).then_some(())?;
                match (char::from(class), number + after) {
                    ('x', 31) if has_stack => "sp".into(),
                    ('w', 31) if has_stack => "wsp".into(),
                    (class @ ('w' | 'x'), 31) => format!("{class}zr"),
                    (class, number) => format!("{class}{number}"),
                }
            }
            Self::List { field, count, ref arrangement } => {
                let registers = (0..count).map(|index| format!("v{}.{arrangement}", (field.read(word) + index) % 32));
                format!("{{{}}}", registers.collect::<Vec<_>>().join(", "))
            }
            Self::Step(bytes) => match (word >> 23 & 1, word >> 16 & 31) {
                (0, number) => (number == 0).then(String::new)?,
                (_, 31) => format!(", #{bytes}"),
                (_, number) => format!(", x{number}"),
            },
            Self::Number { field, is_signed: true, scale } => {
                (signed(field.read(word), field.width()) * scale).to_string()
            }
            Self::Number { field, scale, .. } => (i64::from(field.read(word)) * scale).to_string(),
            Self::From(field, whole) => (whole - i64::from(field.read(word))).to_string(),
            Self::Name(field, ref names) => {
                names.split('|').nth(field.read(word) as usize).filter(|&name| name != "!")?.into()
            }
            Self::Condition(field, is_inverted) => (!is_inverted || field.read(word) < 14)
                .then(|| CONDITIONS[field.read(word) as usize ^ usize::from(is_inverted)])?
                .into(),
            Self::Sum(is_negated) => {
                let (number, shift) = (word >> 10 & 0xFFF, if word >> 22 & 1 == 1 { ", lsl #12" } else { "" });
                (!is_negated || number > 0).then(|| format!("{}{number}{shift}", if is_negated { "-" } else { "" }))?
            }
            Self::Low(size) => ((word >> 10 & 0xFFF) * size).to_string(),
            Self::Logic(bits, is_inverted) => {
                let value = immediates::logic_value(word, bits)?;
                let is_move = word >> 5 & 31 == 31
                    && [false, true].iter().any(|&not| immediates::wide(complement(value, bits, not)).is_some());
                // With the zero register it might be read back as another kind of `mov`.
                let is_canonical = immediates::logic(value, bits) == Some(word & 0x7F_FC00) && !is_move;
                is_canonical.then(|| format!("{:#x}", complement(value, bits, is_inverted)))?
            }
            Self::Wide(bits, is_inverted) => {
                let part = u64::from(word >> 5 & 0xFFFF) << (16 * (word >> 21 & 3));
                let value = complement(part, bits, is_inverted);
                let is_canonical = immediates::wide(part) == Some(word & 0x7F_FFE0)
                    && !(is_inverted && immediates::wide(value).is_some());
                is_canonical.then(|| ((value << (64 - bits)) as i64 >> (64 - bits)).to_string())?
            }
            Self::Left(bits) => (last + 1 == rotation && rotation < bits).then(|| (bits - rotation).to_string())?,
            Self::Extract(bits) => {
                (rotation <= last && last < bits).then(|| format!("{rotation}, #{}", last - rotation + 1))?
            }
            Self::Insert(bits) => {
                (last < rotation && rotation < bits).then(|| format!("{}, #{}", bits - rotation, last + 1))?
            }
            Self::Float(field) => format!("{:?}", immediates::float_value(field.read(word))),
            Self::Bytes(field) => {
                format!(
                    "{:#x}",
                    (0..8).map(|byte| (u64::from(field.read(word) >> byte & 1) * 0xFF) << (8 * byte)).sum::<u64>()
                )
            }
            Self::System => system::name_in(word),
            Self::Target(reloc) => {
                let (width, unit) = reloc.reach().unwrap_or((21, 4096));
                let field = match width {
                    26 => Bits::at(0, 26).read(word),
                    21 => Bits::at(5, 19).read(word) << 2 | word >> 29 & 3,
                    _ => Bits::at(5, width).read(word),
                };
                format!("#{}", signed(field, width) * unit)
            }
        })
    }

    /// The ways in which a symbol can fill this hole.
    pub(crate) fn relocations(&self) -> &[Reloc] {
        use Reloc::*;
        match self {
            Self::Sum(false) => &[AddLow, AddThreadHigh, AddThreadLow, AddThreadAll, AddDescriptor],
            Self::Low(1) => &[Low1],
            Self::Low(2) => &[Low2],
            Self::Low(4) => &[Low4],
            Self::Low(8) => &[Low8, GotLow, GotThreadLow, DescriptorLow],
            Self::Low(_) => &[Low16],
            Self::Target(Page) => &[GotPage, GotThreadPage, DescriptorPage, Page],
            Self::Target(reloc) => std::slice::from_ref(reloc),
            _ => &[],
        }
    }
}
