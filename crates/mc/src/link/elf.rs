//! Writes a resolved image as a 64-bit little-endian ELF relocatable object.

use super::{Definition, Image, OutputId, OutputSection, RelocationBase, SymbolState};
use crate::{Attribute, Error, Result, SectionFlags, SectionKind, Symbol};
use object::write::StringId;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::{Endianness, elf};
use terrace_support::{HashMap, IdVec};

struct Group {
    signature: Symbol,
    members: Vec<SectionIndex>,
    index: SectionIndex,
    offset: usize,
}

#[derive(Default)]
struct SectionSlot {
    index: SectionIndex,
    name: Option<StringId>,
    offset: usize,
    relocations_name: Option<StringId>,
    relocations_offset: usize,
    symbol: SymbolIndex,
}

#[derive(Default)]
struct SymbolTable {
    entries: Vec<Sym>,
    local_count: u32,
    index_of: IdVec<Symbol, SymbolIndex>,
    first_unnamed: u32,
}

pub(super) fn write(image: &Image) -> Result<Vec<u8>> {
    let failed = |error: object::write::Error| Error(format!("cannot write the object file: {error}"));
    let relocation_names: Vec<_> = (image.sections.raw.iter())
        .map(|section| (!section.relocations.is_empty()).then(|| [b".rela", &*section.description.name].concat()))
        .collect();
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);

    writer.reserve_file_header();
    let (mut groups, mut slots) = reserve_sections(image, &relocation_names, &mut writer)?;
    let group_name = (!groups.is_empty()).then(|| writer.add_section_name(b".group"));
    let symbols = reserve_symbols(image, &groups, &mut slots, &mut writer)?;
    let symbol_table = writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    if writer.symtab_shndx_needed() {
        writer.reserve_symtab_shndx_section_index();
    }
    writer.reserve_symtab_shndx();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab();
    for group in &mut groups {
        group.offset = writer.reserve_comdat(group.members.len());
    }
    for (id, section) in image.sections.iter() {
        slots[id].offset = writer.reserve(file_size(section), file_alignment(section));
        if !section.relocations.is_empty() {
            slots[id].relocations_offset = writer.reserve_relocations(section.relocations.len(), true);
        }
    }
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    // GNU ld honours indirect functions and retained sections only in files that claim the GNU ABI.
    let gnu = symbols.entries.iter().any(|symbol| symbol.st_info & 0xf == elf::STT_GNU_IFUNC)
        || image.sections.raw.iter().any(|section| section.flags.contains(SectionFlags::RETAIN));
    let os_abi = if gnu { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
    let e_machine = image.context.machine.elf_machine;
    let header = FileHeader { os_abi, abi_version: 0, e_type: elf::ET_REL, e_machine, e_entry: 0, e_flags: 0 };
    writer.write_file_header(&header).map_err(failed)?;
    writer.write_null_symbol();
    symbols.entries.iter().for_each(|symbol| writer.write_symbol(symbol));
    writer.write_symtab_shndx();
    writer.write_strtab();
    for group in &groups {
        writer.write_comdat_header();
        group.members.iter().for_each(|&member| writer.write_comdat_entry(member));
    }
    for (id, section) in image.sections.iter() {
        writer.pad_until(slots[id].offset);
        writer.write(&section.bytes);
        writer.pad_until(slots[id].offset + file_size(section));
        if !section.relocations.is_empty() {
            writer.write_align_relocation();
        }
        for relocation in &section.relocations {
            let r_sym = match relocation.base {
                RelocationBase::Symbol(symbol) => symbols.index_of[symbol].0,
                RelocationBase::Section(section) => slots[section].symbol.0,
                RelocationBase::Unnamed(index) => symbols.first_unnamed + index,
                RelocationBase::None => 0,
            };
            let entry =
                Rel { r_offset: relocation.offset, r_sym, r_type: relocation.kind, r_addend: relocation.addend };
            writer.write_relocation(true, &entry);
        }
    }
    writer.write_shstrtab();

    writer.write_null_section_header();
    for (group, name) in groups.iter().zip(group_name.into_iter().cycle()) {
        let signature = symbols.index_of[group.signature];
        writer.write_comdat_section_header(name, symbol_table, signature, group.offset, group.members.len());
    }
    for id in image.sections.ids() {
        write_section_headers(image, id, &slots, symbol_table, &mut writer)?;
    }
    writer.write_symtab_section_header(symbols.local_count);
    writer.write_symtab_shndx_section_header();
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}

fn file_size(section: &OutputSection) -> usize {
    if section.kind == SectionKind::Zeros { 0 } else { section.size as usize }
}

/// Linkers copy sections out of the file, so an alignment of a page or more need not hold within it.
fn file_alignment(section: &OutputSection) -> usize {
    section.alignment.min(64) as usize
}

fn checked_name(name: &[u8]) -> Result<&[u8]> {
    if name.contains(&0) {
        return Err(Error(format!("the name `{}` holds a zero byte, which ELF does not allow", name.escape_ascii())));
    }
    Ok(name)
}

/// Numbers the sections. A group's header must come before those of its members.
fn reserve_sections<'a>(
    image: &Image<'a>,
    relocation_names: &'a [Option<Vec<u8>>],
    writer: &mut Writer<'a>,
) -> Result<(Vec<Group>, IdVec<OutputId, SectionSlot>)> {
    writer.reserve_null_section_index();
    let mut groups = Vec::new();
    let mut group_of_signature = HashMap::default();
    for signature in image.sections.raw.iter().filter_map(|section| section.description.group) {
        group_of_signature.entry(signature).or_insert_with(|| {
            groups.push(Group { signature, members: Vec::new(), index: writer.reserve_section_index(), offset: 0 });
            groups.len() - 1
        });
    }
    let mut slots = IdVec::with_capacity(image.sections.len());
    for (section, relocations_name) in image.sections.raw.iter().zip(relocation_names) {
        let index = writer.reserve_section_index();
        let relocations_index = relocations_name.as_ref().map(|_| writer.reserve_section_index());
        if let Some(signature) = section.description.group {
            groups[group_of_signature[&signature]].members.extend([index].into_iter().chain(relocations_index));
        }
        let name = Some(writer.add_section_name(checked_name(&section.description.name)?));
        let relocations_name = relocations_name.as_ref().map(|name| writer.add_section_name(name));
        slots.push(SectionSlot { index, name, relocations_name, ..SectionSlot::default() });
    }
    Ok((groups, slots))
}

/// Lists the symbols, the local ones first.
fn reserve_symbols<'a>(
    image: &Image<'a>,
    groups: &[Group],
    slots: &mut IdVec<OutputId, SectionSlot>,
    writer: &mut Writer<'a>,
) -> Result<SymbolTable> {
    let context = image.context;
    let mut table = SymbolTable::default();
    let mut add = |name: &'a [u8], entry: Sym| {
        let name = (!checked_name(name)?.is_empty()).then(|| writer.add_string(name));
        let index = writer.reserve_symbol_index(entry.section);
        table.entries.push(Sym { name, ..entry });
        Ok(index)
    };
    let local = |kind: u8, section, st_value| {
        let st_shndx = if kind == elf::STT_FILE { elf::SHN_ABS } else { 0 };
        Sym { name: None, section, st_info: kind, st_other: 0, st_shndx, st_value, st_size: 0 }
    };
    let mut local_count = 1;
    for &name in &image.source_files {
        local_count = add(context.name(name), local(elf::STT_FILE, None, 0))?.0 + 1;
    }
    for (id, _) in image.sections.iter().filter(|(_, section)| section.needs_symbol) {
        slots[id].symbol = add(b"", local(elf::STT_SECTION, Some(slots[id].index), 0))?;
        local_count += 1;
    }
    table.first_unnamed = local_count;
    for &(section, offset) in &image.unnamed_symbols {
        let is_thread_local = image.sections[section].flags.contains(SectionFlags::TLS);
        add(
            b".L",
            local(if is_thread_local { elf::STT_TLS } else { elf::STT_NOTYPE }, Some(slots[section].index), offset),
        )?;
        local_count += 1;
    }
    let group_of: HashMap<_, _> = groups.iter().map(|group| (group.signature, group.index)).collect();
    let mut globals = Vec::new();
    for &symbol in &image.symbol_order {
        let state = &image.symbols[symbol];
        let wanted = match state.definition {
            Definition::Undefined => state.needed,
            Definition::Expr(_) => false,
            _ => state.needed || !state.is_local() || !context.is_private(symbol) || group_of.contains_key(&symbol),
        };
        let entry = match (wanted, group_of.get(&symbol)) {
            (true, _) if !state.is_local() => {
                globals.push(symbol);
                continue;
            }
            (true, _) => describe(image, state, slots),
            (false, Some(&group)) => local(elf::STT_NOTYPE, Some(group), 0),
            (false, None) => continue,
        };
        *table.index_of.entry(symbol) = add(context.name(symbol), entry)?;
        local_count += 1;
    }
    for symbol in globals {
        *table.index_of.entry(symbol) = add(context.name(symbol), describe(image, &image.symbols[symbol], slots))?;
    }
    table.local_count = local_count;
    if table.entries.is_empty() {
        writer.reserve_null_symbol_index();
    }
    Ok(table)
}

fn describe(image: &Image, state: &SymbolState, slots: &IdVec<OutputId, SectionSlot>) -> Sym {
    let (section, st_shndx, st_value) = match state.definition {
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
    let st_other = match state.visibility {
        Some(Attribute::Hidden) => elf::STV_HIDDEN,
        Some(Attribute::Protected) => elf::STV_PROTECTED,
        Some(Attribute::Internal) => elf::STV_INTERNAL,
        _ => elf::STV_DEFAULT,
    };
    let section = section.map(|section| slots[section].index);
    Sym { name: None, section, st_info: binding << 4 | kind, st_other, st_shndx, st_value, st_size: state.size }
}

/// Writes the header of a section, then that of its relocations.
fn write_section_headers(
    image: &Image,
    id: OutputId,
    slots: &IdVec<OutputId, SectionSlot>,
    symbol_table: SectionIndex,
    writer: &mut Writer,
) -> Result<()> {
    let (section, slot) = (&image.sections[id], &slots[id]);
    let description = section.description;
    let group_flag = if description.group.is_some() { elf::SHF_GROUP } else { 0 };
    let (link_flag, sh_link) = match description.linked_to.map(|symbol| image.symbols.get_or_default(symbol).definition)
    {
        None => (0, 0),
        Some(Definition::At(other, _)) => (elf::SHF_LINK_ORDER, slots[other].index.0),
        Some(_) => {
            return Err(Error(format!(
                "section `{}` is linked to an undefined symbol",
                description.name.escape_ascii()
            )));
        }
    };
    writer.write_section_header(&SectionHeader {
        name: slot.name,
        sh_type: match section.kind {
            SectionKind::Bits => elf::SHT_PROGBITS,
            SectionKind::Zeros => elf::SHT_NOBITS,
            SectionKind::Note => elf::SHT_NOTE,
            SectionKind::InitArray => elf::SHT_INIT_ARRAY,
            SectionKind::FiniArray => elf::SHT_FINI_ARRAY,
            SectionKind::PreinitArray => elf::SHT_PREINIT_ARRAY,
            SectionKind::Unwind => image.context.machine.unwind_section_type,
        },
        sh_flags: (section.flags.bits() | group_flag | link_flag).into(),
        sh_addr: 0,
        sh_offset: slot.offset as u64,
        sh_size: section.size,
        sh_link,
        sh_info: 0,
        sh_addralign: section.alignment,
        sh_entsize: description.entry_size.into(),
    });
    if slot.relocations_name.is_some() {
        let entry_size = size_of::<elf::Rela64<Endianness>>() as u64;
        writer.write_section_header(&SectionHeader {
            name: slot.relocations_name,
            sh_type: elf::SHT_RELA,
            sh_flags: (elf::SHF_INFO_LINK | group_flag).into(),
            sh_addr: 0,
            sh_offset: slot.relocations_offset as u64,
            sh_size: section.relocations.len() as u64 * entry_size,
            sh_link: symbol_table.0,
            sh_info: slot.index.0,
            sh_addralign: 8,
            sh_entsize: entry_size,
        });
    }
    Ok(())
}
