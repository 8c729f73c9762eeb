//! A template of the table, with a variant's words put in, and parsed.

use crate::Reloc;
use crate::table::Group;

pub(crate) struct Form {
    pub bits: u32,
    /// The bits that the holes fill.
    pub mask: u32,
    /// What extends the mnemonic.
    pub ending: Vec<Part>,
    pub operands: Vec<Part>,
}

pub(crate) enum Part {
    Text(String),
    Optional(Vec<Part>),
    Hole(Hole),
}

/// Runs of bits as (lowest, count), the most significant run first. It is written `16:3,5:5`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bits([(u32, u32); 3]);

/// What stands between `<` and `>`. Besides these, `<=1F>` sets bits.
pub(crate) enum Hole {
    /// `<xd>`: a class and a field, which is `d`, `n`, `a` or `m`, `l` for four bits of `m`, or `b` for both `n` and
    /// `m`. In upper case, 31 is the stack pointer. `/2` asks for an even register, and `+1` for the one after it.
    Register {
        class: u8,
        field: Bits,
        is_doubled: bool,
        has_stack: bool,
        is_even: bool,
        after: u32,
    },
    /// `<list 2 4s>` in the field `d`, or `<table 2>` in `n`: vector registers in a row, in braces.
    List {
        field: Bits,
        count: u32,
        arrangement: String,
    },
    /// `<step 16>`: nothing, or what a vector access adds to its base: this many bytes, or a register.
    Step(u32),
    /// `<u FIELD SCALE>` or `<s FIELD SCALE>`. A scale of 0 means that the field is 1 if a zero is written.
    Number {
        field: Bits,
        is_signed: bool,
        scale: i64,
    },
    /// `<from FIELD N>`: the field has `N` less the number.
    From(Bits, i64),
    /// `<name FIELD a|b|!|d>`, where `!` is no name.
    Name(Bits, String),
    /// `<condition FIELD>`, or `<not condition FIELD>`.
    Condition(Bits, bool),
    /// `<sum>`, or `<negated sum>`.
    Sum(bool),
    /// `<low 8>`: the unsigned offset of an access of this many bytes.
    Low(u32),
    /// `<logic 32>` and `<wide 32>`, or with `not` their complements.
    Logic(u32, bool),
    Wide(u32, bool),
    /// `<left 32>`, `<extract 32>` and `<insert 32>`: the aliases of a bit-field move.
    Left(u32),
    Extract(u32),
    Insert(u32),
    Float(Bits),
    Bytes(Bits),
    System,
    /// `<jump>`, `<call>`, `<branch>`, `<test>`, `<literal>`, `<near>` or `<page>`.
    Target(Reloc),
}

impl Bits {
    pub const fn at(lowest: u32, count: u32) -> Self {
        Self([(lowest, count), (0, 0), (0, 0)])
    }

    fn parse(text: &str) -> Self {
        let mut bits = Self::default();
        for (run, text) in bits.0.iter_mut().zip(text.split(',')) {
            let (lowest, count) = text.split_once(':').expect("a run of bits");
            *run = (number(lowest), number(count));
        }
        bits
    }

    pub fn width(self) -> u32 {
        self.0.iter().map(|run| run.1).sum()
    }

    pub fn read(self, word: u32) -> u32 {
        self.0.iter().fold(0, |value, &(lowest, count)| value << count | word >> lowest & ((1 << count) - 1))
    }

    /// Takes the low bits of `value`.
    pub fn write(self, value: u32) -> u32 {
        let put = |(word, value): (u32, u32), &(lowest, count): &(u32, u32)| {
            (word | (value & ((1 << count) - 1)) << lowest, value >> count)
        };
        self.0.iter().rfold((0, value), put).0
    }
}

fn number(text: &str) -> u32 {
    text.parse().expect("a number in the table")
}

impl Hole {
    fn parse(text: &str) -> Self {
        let words: Vec<&str> = text.split(' ').collect();
        let is_inverted = matches!(words[0], "not" | "negated");
        match words[usize::from(is_inverted)..] {
            [sign @ ("u" | "s"), field, ref scale @ ..] => Self::Number {
                field: Bits::parse(field),
                is_signed: sign == "s",
                scale: scale.first().map_or(1, |scale| number(scale).into()),
            },
            ["list", count, arrangement] => {
                Self::List { field: Bits::at(0, 5), count: number(count), arrangement: arrangement.into() }
            }
            ["table", count] => Self::List { field: Bits::at(5, 5), count: number(count), arrangement: "16b".into() },
            ["step", bytes] => Self::Step(number(bytes)),
            ["from", field, whole] => Self::From(Bits::parse(field), number(whole).into()),
            ["name", field, names] => Self::Name(Bits::parse(field), names.into()),
            ["condition", field] => Self::Condition(Bits::parse(field), is_inverted),
            ["sum"] => Self::Sum(is_inverted),
            ["low", size] => Self::Low(number(size)),
            ["logic", bits] => Self::Logic(number(bits), is_inverted),
            ["wide", bits] => Self::Wide(number(bits), is_inverted),
            ["left", bits] => Self::Left(number(bits)),
            ["extract", bits] => Self::Extract(number(bits)),
            ["insert", bits] => Self::Insert(number(bits)),
            ["float", field] => Self::Float(Bits::parse(field)),
            ["bytes", field] => Self::Bytes(Bits::parse(field)),
            ["system"] => Self::System,
            ["jump"] => Self::Target(Reloc::Jump),
            ["call"] => Self::Target(Reloc::Call),
            ["branch"] => Self::Target(Reloc::Branch),
            ["test"] => Self::Target(Reloc::TestBranch),
            ["literal"] => Self::Target(Reloc::Literal),
            ["near"] => Self::Target(Reloc::Near),
            ["page"] => Self::Target(Reloc::Page),
            _ => {
                let [class, letter, ..] = *text.as_bytes() else { unreachable!("the hole `{text}`") };
                let field = match letter.to_ascii_lowercase() {
                    b'd' => Bits::at(0, 5),
                    b'n' | b'b' => Bits::at(5, 5),
                    b'a' => Bits::at(10, 5),
                    b'm' => Bits::at(16, 5),
                    _ => Bits::at(16, 4),
                };
                let (is_doubled, has_stack) = (letter == b'b', letter.is_ascii_uppercase());
                let (is_even, after) = (text.ends_with("/2"), text.ends_with("+1").into());
                Self::Register { class, field, is_doubled, has_stack, is_even, after }
            }
        }
    }

    fn mask(&self) -> u32 {
        let field = match *self {
            Self::Register { is_doubled: true, .. } => return 0x1F_03E0,
            Self::Register { field, .. } | Self::List { field, .. } | Self::Number { field, .. } => field,
            Self::From(field, _) | Self::Name(field, _) | Self::Condition(field, _) => field,
            Self::Float(field) | Self::Bytes(field) => field,
            Self::Step(_) => return 0x9F_0000,
            Self::Sum(_) | Self::Logic(64, _) => Bits::at(10, 13),
            Self::Low(_) | Self::Logic(..) | Self::Left(_) | Self::Extract(_) | Self::Insert(_) => Bits::at(10, 12),
            Self::Wide(bits, _) => Bits::at(5, 16 + bits / 32),
            Self::System => Bits::at(5, 15),
            Self::Target(Reloc::Page) => return Self::Target(Reloc::Near).mask(),
            Self::Target(reloc) => return reloc.reach().and_then(|(_, unit)| reloc.encode(-unit)).unwrap_or(0),
        };
        field.write(u32::MAX)
    }
}

pub(crate) fn mask_of(parts: &[Part]) -> u32 {
    let mask = |part: &Part| match part {
        Part::Text(_) => 0,
        Part::Optional(parts) => mask_of(parts),
        Part::Hole(hole) => hole.mask(),
    };
    parts.iter().map(mask).fold(0, |all, mask| all | mask)
}

/// Reads up to the end, or to a space if `is_ending`, or to a closing parenthesis.
fn parse_parts(text: &mut &str, bits: &mut u32, is_ending: bool) -> Vec<Part> {
    let mut parts = Vec::new();
    loop {
        let size = text.find(|letter| "<()".contains(letter) || is_ending && letter == ' ').unwrap_or(text.len());
        let (plain, rest) = text.split_at(size);
        parts.extend((size > 0).then(|| Part::Text(plain.into())));
        *text = rest.get(1..).unwrap_or_default();
        match rest.bytes().next() {
            Some(b'(') => parts.push(Part::Optional(parse_parts(text, bits, false))),
            Some(b'<') => {
                let hole;
                (hole, *text) = text.split_once('>').expect("a hole is closed");
                match hole.strip_prefix('=') {
                    Some(digits) => *bits |= u32::from_str_radix(digits, 16).expect("bits in the table"),
                    None => parts.push(Part::Hole(Hole::parse(hole))),
                }
            }
            _ => return parts,
        }
    }
}

impl Group {
    pub fn forms(&self) -> &[Form] {
        let form = |template: &str, &(mut bits, words): &(u32, &str)| {
            let mut pieces = template.split('%');
            let mut text = String::from(pieces.next().unwrap_or_default());
            for piece in pieces {
                let word = words.split(' ').nth(number(&piece[..1]) as usize).expect("a word of the variant");
                text.extend([word.trim_start_matches('-'), &piece[1..]]);
            }
            let text = &mut text.as_str();
            let (ending, operands) = (parse_parts(text, &mut bits, true), parse_parts(text, &mut bits, false));
            Form { bits, mask: mask_of(&ending) | mask_of(&operands), ending, operands }
        };
        let of_template = |&template: &&'static str| self.variants.iter().map(move |variant| form(template, variant));
        self.forms.get_or_init(|| self.templates.iter().flat_map(of_template).collect())
    }
}
