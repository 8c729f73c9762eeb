//! Chooses the section of each function and variable.

use super::ModuleEmitter;
use terrace_ir::{Attr, AttrPlace, ComdatSelection, GlobalId, MdKind};
use terrace_mc::{Section, SectionFlags, SectionId, Symbol};
use terrace_support::{Diagnostic, Result};

/// What a definition holds, as far as the linker and loader care.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    Code,
    ReadOnly,
    /// Read-only once the loader has filled in its addresses.
    Relocated,
    Data,
    Zeros,
    ThreadData,
    ThreadZeros,
    /// A string whose address does not matter.
    Text {
        character_size: u32,
        alignment: u64,
    },
    /// A constant of this size whose address does not matter.
    Shareable(u32),
}

impl Contents {
    /// The usual section, and the attribute by which `#pragma clang section` replaces it.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Code => (".text", "implicit-section-name"),
            Self::ReadOnly | Self::Text { .. } | Self::Shareable(_) => (".rodata", "rodata-section"),
            Self::Relocated => (".data.rel.ro", "relro-section"),
            Self::Data => (".data", "data-section"),
            Self::Zeros => (".bss", "bss-section"),
            Self::ThreadData => (".tdata", ""),
            Self::ThreadZeros => (".tbss", ""),
        }
    }
}

impl ModuleEmitter<'_> {
    pub(super) fn section_for(&self, id: GlobalId, contents: Contents) -> Result<SectionId> {
        let (module, global) = (self.module, self.module.global(id));
        let (usual, pragma) = contents.names();
        // Linkers gather each of these, so that the code that runs shares its pages and cache lines.
        let family = match module.attrs(global.attrs, AttrPlace::Function) {
            attrs if contents == Contents::Code && attrs.has(Attr::Hot) => ".text.hot",
            attrs if contents == Contents::Code && attrs.has(Attr::Cold) => ".text.unlikely",
            _ => usual,
        };
        let group = self.group_of(id)?;
        let associated = module.attachment(global.attachments, MdKind::ASSOCIATED);
        let linked_to = associated.and_then(|node| module.md_constant(*module.md_operands(node).first()?)?.as_global());
        let retained = self.facts.retained.contains(&id);
        let stands_alone = global.comdat.is_some() || retained || linked_to.is_some();
        let chosen_name = global.section.map(|name| module.str(name));
        let chosen_name = chosen_name.or_else(|| module.attrs(global.attrs, AttrPlace::Function).text(module, pragma));

        let mut section = match (chosen_name, contents) {
            (Some(name), _) => {
                let mut section = Section::named(name);
                section.flags |= Section::named(family.as_bytes()).flags;
                section.unique = linked_to.map(|_| id.0);
                section
            }
            (None, Contents::Text { character_size, alignment }) if !stands_alone => {
                Section::named(format!(".rodata.str{character_size}.{alignment}").as_bytes()).strings(character_size)
            }
            (None, Contents::Shareable(size)) if !stands_alone => {
                Section::named(format!(".rodata.cst{size}").as_bytes()).mergeable(size)
            }
            (None, Contents::Code) if !stands_alone && !self.facts.options.function_sections => {
                if family == usual {
                    return Ok(self.context.text_section());
                }
                Section::named(family.as_bytes())
            }
            (None, _) if stands_alone || contents == Contents::Code || self.facts.options.data_sections => {
                self.own_section(family, id)
            }
            (None, _) => Section::named(family.as_bytes()),
        };
        section.flags.set(SectionFlags::RETAIN, retained);
        if module.attachment(global.attachments, MdKind::EXCLUDE).is_some() {
            section.flags = SectionFlags::EXCLUDE;
        }
        section.linked_to = linked_to.map(|other| self.own_symbol(other));
        Ok(self.context.section(section.in_group(group)))
    }

    /// A section for a function's tables, which the linker keeps or drops with the function.
    pub(super) fn side_section(&self, family: &str, function: GlobalId) -> Result<SectionId> {
        let section = match self.module.global(function).comdat.is_some() || self.facts.options.function_sections {
            true => self.own_section(family, function),
            false => Section::named(family.as_bytes()),
        };
        Ok(self.context.section(section.in_group(self.group_of(function)?)))
    }

    fn own_section(&self, family: &str, id: GlobalId) -> Section {
        Section::named(&[family.as_bytes(), b".", self.context.name(self.own_symbol(id))].concat())
    }

    /// The signature of the global's comdat group.
    pub(super) fn group_of(&self, id: GlobalId) -> Result<Option<Symbol>> {
        let Some(comdat) = self.module.global(id).comdat.map(|comdat| &self.module.comdats[comdat]) else {
            return Ok(None);
        };
        let ([1, name @ ..] | name) = self.module.str(comdat.name);
        match comdat.selection {
            ComdatSelection::Any => Ok(Some(self.context.symbol(name))),
            ComdatSelection::NoDeduplicate => Ok(None),
            _ => Err(Diagnostic::invalid("ELF has only the comdat kinds `any` and `nodeduplicate`")),
        }
    }
}
