//! Writes a resolved image as a 64-bit little-endian ELF relocatable object.
//!
//! One table holds the names of sections and symbols, so `.rela.text.f`, `.text.f` and `f` are one string. In C++ that
//! is most of the file.

use super::{Definition, Image, OutputId, OutputSection, RelocationBase, SymbolState};
use crate::{Attribute, Error, Result, SectionFlags, SectionKind, Symbol};
use object::{I64, LittleEndian as LE, Pod, U16, U32, U64, bytes_of, bytes_of_slice, elf};
use terrace_support::{IdVec, SmallVec};

type Header = elf::SectionHeader64<LE>;

/// The numbers of the sections that every file has.
const NAMES: u32 = 1;
const SYMBOLS: u32 = 2;
const RELOCATIONS_PREFIX: &[u8] = b".rela";

struct Group {
    signature: Symbol,
    members: SmallVec<[u32; 6]>,
}

#[derive(Clone, Copy, Default)]
struct SectionSlot {
    index: u32,
    name: u32,
    symbol: u32,
}

/// Zero stands for none.
#[derive(Clone, Copy, Default)]
struct SymbolSlot {
    index: u32,
    name: u32,
    /// The section of the group that it is the signature of.
    group: u32,
}

struct Writer<'a> {
    image: &'a Image<'a>,
    names: Vec<u8>,
    groups: Vec<Group>,
    sections: IdVec<OutputId, SectionSlot>,
    symbols: IdVec<Symbol, SymbolSlot>,
    entries: Vec<elf::Sym64<LE>>,
    /// The section of each entry, for those whose number does not fit there.
    wide_sections: Vec<U32<LE>>,
    first_unnamed: u32,
}

/// A symbol's entry, apart from its name.
#[derive(Clone, Copy, Default)]
struct Entry {
    info: u8,
    other: u8,
    section: Option<u32>,
    /// What stands in the place of a section.
    special: u16,
    value: u64,
    size: u64,
}

pub(super) fn write(image: &Image) -> Result<Vec<u8>> {
    let mut writer = Writer {
        image,
        names: vec![0],
        groups: Vec::new(),
        sections: IdVec::with_capacity(image.sections.len()),
        symbols: IdVec::filled(SymbolSlot::default(), image.context.symbols.count()),
        entries: Vec::with_capacity(image.symbol_order.len() + image.sections.len() + 2),
        wide_sections: Vec::new(),
        first_unnamed: 0,
    };
    let section_count = writer.number_sections()?;
    let local_count = writer.list_symbols()?;
    writer.write(section_count, local_count)
}

fn file_size(section: &OutputSection) -> usize {
    if section.kind == SectionKind::Zeros { 0 } else { section.size as usize }
}

/// Linkers copy sections out of the file, so an alignment of a page or more need not hold within it.
fn file_alignment(section: &OutputSection) -> usize {
    section.alignment.min(64) as usize
}

fn header(name: u32, kind: u32, flags: u32, [link, info]: [u32; 2], alignment: u64, entry_size: usize) -> Header {
    Header {
        sh_name: U32::new(LE, name),
        sh_type: U32::new(LE, kind),
        sh_flags: U64::new(LE, flags.into()),
        sh_addr: U64::default(),
        sh_offset: U64::default(),
        sh_size: U64::default(),
        sh_link: U32::new(LE, link),
        sh_info: U32::new(LE, info),
        sh_addralign: U64::new(LE, alignment),
        sh_entsize: U64::new(LE, entry_size as u64),
    }
}

/// The file so far, and the headers of the sections in it.
struct File {
    bytes: Vec<u8>,
    headers: Vec<Header>,
}

impl File {
    fn add<T: Pod>(&mut self, mut header: Header, alignment: usize, contents: &[T]) -> &mut Header {
        self.bytes.resize(self.bytes.len().next_multiple_of(alignment), 0);
        header.sh_offset.set(LE, self.bytes.len() as u64);
        header.sh_size.set(LE, size_of_val(contents) as u64);
        self.bytes.extend_from_slice(bytes_of_slice(contents));
        self.headers.push_mut(header)
    }
}

impl Writer<'_> {
    fn add_name(&mut self, name: &[u8]) -> Result<u32> {
        if name.iter().fold(false, |found, &byte| found | (byte == 0)) {
            return Err(Error(format!(
                "the name `{}` holds a zero byte, which ELF does not allow",
                name.escape_ascii()
            )));
        }
        let start = self.names.len();
        self.names.extend_from_slice(name);
        self.names.push(0);
        u32::try_from(self.names.len())
            .map(|_| start as u32)
            .map_err(|_| Error("the names take more than 4 GiB".into()))
    }

    /// A group's header must come before those of its members. Returns how many sections there are.
    fn number_sections(&mut self) -> Result<u32> {
        let (image, first_group) = (self.image, SYMBOLS + 1);
        for signature in image.sections.raw.iter().filter_map(|section| section.description.group) {
            if self.symbols[signature].group == 0 {
                self.symbols[signature].group = first_group + self.groups.len() as u32;
                self.groups.push(Group { signature, members: [elf::GRP_COMDAT].into_iter().collect() });
            }
        }
        let mut index = first_group + self.groups.len() as u32;
        for section in &image.sections.raw {
            let (text, has_relocations) = (&section.description.name, !section.relocations.is_empty());
            self.names.extend_from_slice(if has_relocations { RELOCATIONS_PREFIX } else { &[] });
            let (name, end) = (self.add_name(text)?, index + 1 + u32::from(has_relocations));
            self.sections.push(SectionSlot { index, name, symbol: 0 });
            if let Some(signature) = section.description.group {
                let slot = &mut self.symbols[signature];
                self.groups[(slot.group - first_group) as usize].members.extend(index..end);
                if let Some(prefix) = text.strip_suffix(image.context.name(signature)) {
                    slot.name = name + prefix.len() as u32;
                }
            }
            index = end;
        }
        Ok(index)
    }

    fn add_entry(&mut self, name: u32, entry: Entry) -> u32 {
        let wide = entry.section.filter(|&section| section >= elf::SHN_LORESERVE.into());
        if let Some(section) = wide {
            self.wide_sections.resize(self.entries.len(), U32::default());
            self.wide_sections.push(U32::new(LE, section));
        }
        let section = if wide.is_some() {
            elf::SHN_XINDEX
        } else {
            entry.section.map_or(entry.special, |section| section as u16)
        };
        self.entries.push(elf::Sym64 {
            st_name: U32::new(LE, name),
            st_info: entry.info,
            st_other: entry.other,
            st_shndx: U16::new(LE, section),
            st_value: U64::new(LE, entry.value),
            st_size: U64::new(LE, entry.size),
        });
        self.entries.len() as u32 - 1
    }

    fn add_symbol(&mut self, symbol: Symbol, entry: Entry) -> Result<()> {
        let name = match self.symbols[symbol].name {
            0 => self.add_name(self.image.context.name(symbol))?,
            known => known,
        };
        self.symbols[symbol].index = self.add_entry(name, entry);
        Ok(())
    }

    /// The local ones come first. Returns how many those are.
    fn list_symbols(&mut self) -> Result<u32> {
        let (image, none) = (self.image, Entry::default());
        self.add_entry(0, none);
        for &file in &image.source_files {
            let name = self.add_name(image.context.name(file))?;
            self.add_entry(name, Entry { info: elf::STT_FILE, special: elf::SHN_ABS, ..none });
        }
        for (id, _) in image.sections.iter().filter(|(_, section)| section.needs_symbol) {
            self.sections[id].symbol =
                self.add_entry(0, Entry { info: elf::STT_SECTION, section: Some(self.sections[id].index), ..none });
        }
        if let Some(marker) = image.context.machine.code_marker {
            let name = self.add_name(marker)?;
            for (id, _) in image.sections.iter().filter(|(_, section)| section.flags.contains(SectionFlags::EXECUTE)) {
                self.add_entry(name, Entry { section: Some(self.sections[id].index), ..none });
            }
        }
        let unnamed = self.add_name(b".L")?;
        self.first_unnamed = self.entries.len() as u32;
        for &(section, value) in &image.unnamed_symbols {
            let info =
                if image.sections[section].flags.contains(SectionFlags::TLS) { elf::STT_TLS } else { elf::STT_NOTYPE };
            self.add_entry(unnamed, Entry { info, section: Some(self.sections[section].index), value, ..none });
        }
        let mut globals = Vec::new();
        for &symbol in &image.symbol_order {
            let (state, group) = (&image.symbols[symbol], self.symbols[symbol].group);
            let wanted = match state.definition {
                Definition::Undefined => state.needed,
                Definition::Expr(_) => false,
                _ => state.needed || !state.is_local() || group != 0 || !image.context.is_private(symbol),
            };
            match wanted {
                true if state.is_local() => self.add_symbol(symbol, describe(image, state, &self.sections))?,
                true => globals.push(symbol),
                false if group != 0 => self.add_symbol(symbol, Entry { section: Some(group), ..none })?,
                false => {}
            }
        }
        let local_count = self.entries.len() as u32;
        globals
            .into_iter()
            .try_for_each(|symbol| self.add_symbol(symbol, describe(image, &image.symbols[symbol], &self.sections)))?;
        Ok(local_count)
    }

    fn write(mut self, section_count: u32, local_count: u32) -> Result<Vec<u8>> {
        let mut names = [0; 4];
        for (name, text) in names.iter_mut().zip([".strtab", ".symtab", ".group", ".symtab_shndx"]) {
            *name = self.add_name(text.as_bytes())?;
        }
        let room = |section| {
            file_size(section) + file_alignment(section) + size_of::<elf::Rela64<LE>>() * section.relocations.len()
        };
        let tables =
            self.names.len() + 32 * self.entries.len() + (16 + size_of::<Header>()) * (section_count as usize + 4);
        let bytes = Vec::with_capacity(tables + self.image.sections.raw.iter().map(room).sum::<usize>());
        let mut file = File { bytes, headers: Vec::with_capacity(section_count as usize + 1) };
        file.bytes.resize(size_of::<elf::FileHeader64<LE>>(), 0);
        file.headers.push(header(0, elf::SHT_NULL, 0, [0, 0], 0, 0));
        file.add(header(names[0], elf::SHT_STRTAB, 0, [0, 0], 1, 0), 1, &self.names);
        file.add(
            header(names[1], elf::SHT_SYMTAB, 0, [NAMES, local_count], 8, size_of::<elf::Sym64<LE>>()),
            8,
            &self.entries,
        );
        for Group { signature, members } in &self.groups {
            let words: SmallVec<[_; 6]> = members.iter().map(|&word| U32::new(LE, word)).collect();
            file.add(header(names[2], elf::SHT_GROUP, 0, [SYMBOLS, self.symbols[*signature].index], 4, 4), 4, &words);
        }
        self.image.sections.ids().try_for_each(|id| self.write_section(id, &mut file))?;
        if !self.wide_sections.is_empty() {
            self.wide_sections.resize(self.entries.len(), U32::default());
            file.add(header(names[3], elf::SHT_SYMTAB_SHNDX, 0, [SYMBOLS, 0], 4, 4), 4, &self.wide_sections);
        }
        // A count that does not fit in the file's header goes into that of the first section.
        let count = u16::try_from(file.headers.len()).ok().filter(|&count| count < elf::SHN_LORESERVE);
        let total = file.headers.len() as u64;
        file.headers[0].sh_size.set(LE, if count.is_some() { 0 } else { total });
        file.bytes.resize(file.bytes.len().next_multiple_of(8), 0);
        let start = self.file_header(file.bytes.len() as u64, count.unwrap_or(0));
        file.bytes[..size_of_val(&start)].copy_from_slice(bytes_of(&start));
        file.bytes.extend_from_slice(bytes_of_slice(&file.headers));
        Ok(file.bytes)
    }

    fn file_header(&self, headers_offset: u64, section_count: u16) -> elf::FileHeader64<LE> {
        // GNU ld honours indirect functions and retained sections only in files that claim the GNU ABI.
        let is_gnu = self.entries.iter().any(|symbol| symbol.st_type() == elf::STT_GNU_IFUNC)
            || self.image.sections.raw.iter().any(|section| section.flags.contains(SectionFlags::RETAIN));
        elf::FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: if is_gnu { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: U16::new(LE, elf::ET_REL),
            e_machine: U16::new(LE, self.image.context.machine.elf_machine),
            e_version: U32::new(LE, elf::EV_CURRENT.into()),
            e_entry: U64::default(),
            e_phoff: U64::default(),
            e_shoff: U64::new(LE, headers_offset),
            e_flags: U32::default(),
            e_ehsize: U16::new(LE, size_of::<elf::FileHeader64<LE>>() as u16),
            e_phentsize: U16::default(),
            e_phnum: U16::default(),
            e_shentsize: U16::new(LE, size_of::<Header>() as u16),
            e_shnum: U16::new(LE, section_count),
            e_shstrndx: U16::new(LE, NAMES as u16),
        }
    }

    /// Writes a section, and then its relocations.
    fn write_section(&self, id: OutputId, file: &mut File) -> Result<()> {
        let (image, slot) = (self.image, self.sections[id]);
        let (section, description) = (&image.sections[id], image.sections[id].description);
        let group_flag = if description.group.is_some() { elf::SHF_GROUP } else { 0 };
        let (link_flag, link) =
            match description.linked_to.map(|symbol| image.symbols.get_or_default(symbol).definition) {
                None => (0, 0),
                Some(Definition::At(other, _)) => (elf::SHF_LINK_ORDER, self.sections[other].index),
                Some(_) => {
                    return Err(Error(format!(
                        "section `{}` is linked to an undefined symbol",
                        description.name.escape_ascii()
                    )));
                }
            };
        let kind = match section.kind {
            SectionKind::Bits => elf::SHT_PROGBITS,
            SectionKind::Zeros => elf::SHT_NOBITS,
            SectionKind::Note => elf::SHT_NOTE,
            SectionKind::InitArray => elf::SHT_INIT_ARRAY,
            SectionKind::FiniArray => elf::SHT_FINI_ARRAY,
            SectionKind::PreinitArray => elf::SHT_PREINIT_ARRAY,
            SectionKind::Unwind => image.context.machine.unwind_section_type,
        };
        let flags = section.flags.bits() | group_flag | link_flag;
        let own = header(slot.name, kind, flags, [link, 0], section.alignment, description.entry_size as usize);
        file.add(own, file_alignment(section), &section.bytes).sh_size.set(LE, section.size);
        file.bytes.resize(file.bytes.len() + file_size(section) - section.bytes.len(), 0);
        if section.relocations.is_empty() {
            return Ok(());
        }
        let (name, size) = (slot.name - RELOCATIONS_PREFIX.len() as u32, size_of::<elf::Rela64<LE>>());
        let table = header(name, elf::SHT_RELA, elf::SHF_INFO_LINK | group_flag, [SYMBOLS, slot.index], 8, size);
        file.add::<u8>(table, 8, &[]).sh_size.set(LE, (size * section.relocations.len()) as u64);
        for relocation in &section.relocations {
            let symbol = match relocation.base {
                RelocationBase::Symbol(symbol) => self.symbols[symbol].index,
                RelocationBase::Section(section) => self.sections[section].symbol,
                RelocationBase::Unnamed(index) => self.first_unnamed + index,
                RelocationBase::None => 0,
            };
            file.bytes.extend_from_slice(bytes_of(&elf::Rela64 {
                r_offset: U64::new(LE, relocation.offset),
                r_info: elf::Rela64::r_info(LE, false, symbol, relocation.kind),
                r_addend: I64::new(LE, relocation.addend),
            }));
        }
        Ok(())
    }
}

fn describe(image: &Image, state: &SymbolState, slots: &IdVec<OutputId, SectionSlot>) -> Entry {
    let (section, special, value) = match state.definition {
        Definition::At(section, offset) => (Some(section), 0, offset),
        Definition::Absolute(number) => (None, elf::SHN_ABS, number as u64),
        Definition::Common { alignment } => (None, elf::SHN_COMMON, alignment),
        Definition::Undefined | Definition::Expr(_) => (None, elf::SHN_UNDEF, 0),
    };
    let binding = match state.binding {
        _ if state.is_local() => elf::STB_LOCAL,
        Some(Attribute::Weak) => elf::STB_WEAK,
        _ => elf::STB_GLOBAL,
    };
    let kind = match state.kind {
        _ if section.is_some_and(|section| image.sections[section].flags.contains(SectionFlags::TLS)) => elf::STT_TLS,
        Some(Attribute::ThreadLocal) => elf::STT_TLS,
        Some(Attribute::Function) => elf::STT_FUNC,
        Some(Attribute::Object) => elf::STT_OBJECT,
        Some(Attribute::IndirectFunction) => elf::STT_GNU_IFUNC,
        _ => elf::STT_NOTYPE,
    };
    let other = match state.visibility {
        Some(Attribute::Hidden) => elf::STV_HIDDEN,
        Some(Attribute::Protected) => elf::STV_PROTECTED,
        Some(Attribute::Internal) => elf::STV_INTERNAL,
        _ => elf::STV_DEFAULT,
    };
    let section = section.map(|section| slots[section].index);
    Entry { info: binding << 4 | kind, other, section, special, value, size: state.size }
}
