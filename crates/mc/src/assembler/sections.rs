//! Directives that change the section.

use super::{Cursor, Parser};
use crate::{Error, Result, Section, SectionFlags, SectionId, SectionKind};

/// Subsections become sections of the same name, told apart by numbers from here on.
const FIRST_SUBSECTION: u32 = 0x7fff_0000;

impl Parser<'_, '_> {
    pub(super) fn section_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool> {
        let context = self.stream.context();
        let current = self.stream.section();
        let next = match name {
            ".text" | ".data" | ".bss" | ".rodata" => self.subsection(Section::named(name.as_bytes()), cursor)?,
            ".subsection" => self.subsection(context.section_info(current).clone(), cursor)?,
            ".section" => self.section(cursor)?,
            ".pushsection" => {
                self.state.section_stack.push((current, self.state.previous_section));
                self.section(cursor)?
            }
            ".previous" => {
                self.state.previous_section.ok_or_else(|| Error("no section came before this one".into()))?
            }
            ".popsection" => {
                let (section, previous) = self
                    .state
                    .section_stack
                    .pop()
                    .ok_or_else(|| Error("`.popsection` has no `.pushsection`".into()))?;
                self.state.previous_section = previous;
                self.stream.switch_section(section);
                return Ok(true);
            }
            ".ident" => {
                self.stream.ident(&cursor.string()?);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.state.previous_section = Some(current);
        self.stream.switch_section(next);
        Ok(true)
    }

    fn subsection(&mut self, mut section: Section, cursor: &mut Cursor) -> Result<SectionId> {
        let number: u16 = if cursor.at_end() { 0 } else { self.bounded(cursor, "a subsection")? };
        section.unique = match number {
            0 => section.unique.filter(|&unique| unique < FIRST_SUBSECTION),
            _ => Some(FIRST_SUBSECTION + u32::from(number)),
        };
        Ok(self.stream.context().section(section))
    }

    /// `name, "flags", @type, entry size, linked symbol, group, comdat, unique, number`, as far as the flags need.
    fn section(&mut self, cursor: &mut Cursor) -> Result<SectionId> {
        let context = self.stream.context();
        let name = match cursor.peek() {
            Some(b'"') => cursor.string()?,
            _ => cursor.take_while(|byte| byte != b',' && !byte.is_ascii_whitespace()).to_vec(),
        };
        if name.is_empty() {
            return Err(cursor.expected("the name of a section"));
        }
        let mut section = Section::named(&name);
        if !cursor.eat(b',') {
            return Ok(self.state.known_sections.get(&*name).copied().unwrap_or_else(|| context.section(section)));
        }
        let letters = cursor.string()?;
        for letter in letters.iter().filter(|letter| !b"Go?".contains(letter)) {
            let unknown = || Error(format!("unknown section flag `{}`", letter.escape_ascii()));
            section.flags |= SectionFlags::LETTERS.iter().find(|row| row.1 == *letter).ok_or_else(unknown)?.0;
        }
        if cursor.eat(b',') {
            cursor.take_while(|byte| b"@%".contains(&byte));
            let start = *cursor;
            let word = cursor.name()?;
            let kind = SectionKind::NAMES.iter().find(|row| *word == *row.1.as_bytes());
            section.kind = kind.ok_or_else(|| start.expected("a section type such as `@progbits`"))?.0;
        }
        if letters.contains(&b'M') {
            cursor.expect(b',')?;
            section.entry_size = self.bounded(cursor, "the size of an entry")?;
        }
        for (letter, field) in [(b'o', &mut section.linked_to), (b'G', &mut section.group)] {
            if letters.contains(&letter) {
                cursor.expect(b',')?;
                *field = Some(self.symbol(cursor)?);
            }
        }
        if letters.contains(&b'?') {
            section.group = context.section_info(self.stream.section()).group;
        }
        while cursor.eat(b',') {
            if cursor.eat_word("unique") {
                cursor.expect(b',')?;
                section.unique = Some(self.bounded(cursor, "a section's number")?);
            } else if !cursor.eat_word("comdat") {
                return Err(cursor.expected("`comdat` or `unique`"));
            }
        }
        let is_plain = section.group.is_none() && section.linked_to.is_none() && section.unique.is_none();
        let id = context.section(section);
        if is_plain {
            self.state.known_sections.entry(name.into()).or_insert(id);
        }
        Ok(id)
    }
}
