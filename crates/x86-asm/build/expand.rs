//! Expands one line of the table into rows: by braces, conditions, operand sizes, schemes and vector lengths.

use crate::operands;
use terrace_x86_row::{CONDITION_NAMES, Name, Role, Row, Scheme, flag, kind};

pub struct Expanded {
    pub row: Row,
    pub att_name: String,
    pub is_vector: bool,
}

#[derive(Default)]
pub struct Table {
    /// In the order of first appearance, which keeps the conditions of one instruction together.
    pub mnemonics: Vec<(String, Vec<Expanded>)>,
    /// Each new spelling, with the mnemonic that it means.
    pub aliases: Vec<(String, String)>,
}

struct Line<'a> {
    operands: Vec<&'a str>,
    encoding: &'a str,
    attributes: Vec<&'a str>,
}

impl Line<'_> {
    fn has(&self, attribute: &str) -> bool {
        self.attributes.contains(&attribute)
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find_map(|attribute| attribute.strip_prefix(key)?.strip_prefix('='))
    }
}

impl Table {
    pub fn add_line(&mut self, line: &str) {
        let parts: Vec<Vec<&str>> = (line.split(['{', '}']).enumerate())
            .map(|(index, part)| if index % 2 == 1 { part.split(',').collect() } else { vec![part] })
            .collect();
        let count = parts.iter().map(Vec::len).max().unwrap_or(1);
        assert!(parts.iter().all(|part| part.len() == 1 || part.len() == count), "braces differ in length: {line}");
        for index in 0..count {
            self.add_plain_line(&parts.iter().map(|part| part[index % part.len()]).collect::<String>());
        }
    }

    fn add_plain_line(&mut self, text: &str) {
        let mut fields = text.split('|').map(str::trim);
        let head = fields.next().unwrap_or_default();
        let (name, operands) = head.split_once(' ').unwrap_or((head, ""));
        if let ("alias", Some((new, old))) = (name, operands.split_once(' ')) {
            return self.aliases.push((new.into(), old.into()));
        }
        let line = Line {
            operands: operands.split_terminator(',').collect(),
            encoding: fields.next().unwrap_or_else(|| panic!("no encoding: {text}")),
            attributes: fields.next().unwrap_or_default().split_whitespace().collect(),
        };
        if !name.contains("CC") {
            return self.add_schemes(name, &line, 0);
        }
        for (spellings, number) in CONDITION_NAMES.iter().zip(0..) {
            let usual = name.replace("CC", spellings[0]);
            self.add_schemes(&usual, &line, number);
            self.aliases.extend(spellings[1..].iter().map(|other| (name.replace("CC", other), usual.clone())));
        }
    }

    fn add_schemes(&mut self, name: &str, line: &Line, condition: u8) {
        let vex_name = if line.has("avx") { format!("v{name}") } else { name.into() };
        let has_vex = line.has("avx") || line.has("vex");
        let has_evex = line.has("e0") || line.has("e1");
        let forms = [
            (Scheme::Legacy, name, 0, line.has("sse") || !has_vex && !has_evex),
            (Scheme::Vex, &vex_name, 1, has_vex),
            (Scheme::Evex, &vex_name, 2, has_evex),
        ];
        let sizes: &[u8] = match operands::size_letter(&line.operands) {
            Some('B') => &[32, 64, 8, 16],
            Some('V') => &[32, 64, 16],
            Some('Y') => &[32, 64],
            Some(_) => &[64, 16],
            None => &[0],
        };
        for (scheme, name, longest, _) in forms.into_iter().filter(|form| form.3) {
            let shortest = if line.has("min512") { 2 } else { u8::from(line.has("min256") || line.has("l1")) };
            let longest = if operands::follow_vector_length(&line.operands) { longest } else { shortest };
            for (length, &size) in (shortest..=longest).flat_map(|length| sizes.iter().map(move |size| (length, size)))
            {
                let mut row = build_row(line, scheme, length, size);
                row.opcode += condition;
                // Rounding takes the bits of the vector length, so only the longest vectors have it.
                if scheme != Scheme::Evex || length != longest {
                    row.flags &= !(flag::ROUNDING | flag::SUPPRESS_EXCEPTIONS);
                }
                let att_name = line.setting("att").unwrap_or(name).into();
                self.family(name).push(Expanded { row, att_name, is_vector: line.has("sse") });
            }
        }
    }

    fn family(&mut self, name: &str) -> &mut Vec<Expanded> {
        let index = self.mnemonics.iter().rposition(|entry| entry.0 == name).unwrap_or_else(|| {
            self.mnemonics.push((name.into(), Vec::new()));
            self.mnemonics.len() - 1
        });
        &mut self.mnemonics[index].1
    }
}

fn build_row(line: &Line, scheme: Scheme, length: u8, size: u8) -> Row {
    let mut row = Row {
        accepts: [kind::ABSENT; 4],
        roles: [Role::Implied; 4],
        scheme,
        prefix: 0,
        map: 0,
        opcode: 0,
        extra: 0,
        length,
        memory_size: 0,
        displacement_scale: 1,
        flags: 0,
        att_name: Name(0, 0),
        suffix: 0,
    };
    read_encoding(&mut row, line.encoding);
    let written = line.operands.iter().copied().filter(|&operand| operand != "n" || scheme != Scheme::Legacy);
    operands::fill(&mut row, written, size, line.encoding.ends_with('+'), line.setting("roles"));

    let letter = operands::size_letter(&line.operands);
    row.opcode -= u8::from(size == 8);
    row.suffix = match line.setting("s") {
        Some("v") if scheme == Scheme::Legacy => 0,
        Some("v") => b"xyz"[usize::from(length)],
        Some(suffix) => suffix.as_bytes()[0],
        None if size == 0 => 0,
        None => b"bwlq"[size.ilog2() as usize - 3],
    };
    let wide = if scheme == Scheme::Evex { line.has("e1") } else { line.has("w") };
    let flags = [
        (flag::W, wide || size == 64 && letter != Some('Q')),
        (flag::OPERAND_16, size == 16 || line.has("o16")),
        (flag::VEX_ON_DEMAND, line.has("later")),
        (flag::RELAXABLE_GOT, line.has("got") && row.memory_size >= 4),
        (flag::NEEDS_ALIGNMENT, scheme == Scheme::Legacy && row.memory_size == 16 && !line.has("unaligned")),
        (flag::SUFFIX_ALWAYS, line.setting("att").is_some()),
        (flag::ROUNDING, line.has("er") || line.has("er64") && size == 64),
        (flag::SUPPRESS_EXCEPTIONS, line.has("sae")),
        (flag::NO_MASK, line.has("nomask")),
        (flag::READS_FLAGS, line.has("rf")),
        (flag::WRITES_FLAGS, line.has("wf")),
    ];
    row.flags |= flags.iter().filter(|entry| entry.1).map(|entry| entry.0).sum::<u16>();
    if scheme == Scheme::Evex {
        let element = [1, 2, 4, 8].into_iter().find(|bytes| line.has(&format!("n{}", bytes * 8)));
        row.displacement_scale = element.unwrap_or(row.memory_size.max(1));
        for accepts in row.accepts.iter_mut().filter(|accepts| **accepts & kind::MEMORY != 0) {
            *accepts |= if line.has("b32") { kind::BROADCAST32 } else { 0 };
            *accepts |= if line.has("b64") { kind::BROADCAST64 } else { 0 };
        }
    }
    row
}

fn read_encoding(row: &mut Row, encoding: &str) {
    let byte = |text: &str| u8::from_str_radix(text, 16).unwrap_or_else(|_| panic!("bad byte in `{encoding}`"));
    let mut main = encoding.trim_end_matches('+');
    for (separator, meaning) in [('/', flag::DIGIT), (' ', flag::SECOND_BYTE)] {
        if let Some((before, extra)) = main.split_once(separator) {
            (main, row.extra) = (before, byte(extra));
            row.flags |= meaning;
        }
    }
    let mut parts = main.rsplit('.');
    row.opcode = byte(parts.next().unwrap_or_default());
    for part in parts {
        match ["0F", "0F38", "0F3A"].iter().position(|&map| map == part) {
            Some(index) => row.map = index as u8 + 1,
            None => row.prefix = byte(part),
        }
    }
}
