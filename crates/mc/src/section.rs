//! Descriptions of ELF sections.

use crate::Symbol;
use object::elf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    Bits,
    /// Holds only zeros, which take no room in the file.
    Zeros,
    Note,
    InitArray,
    FiniArray,
    PreinitArray,
    Unwind,
}

impl SectionKind {
    /// Each kind, with what follows `@` in a `.section` directive.
    pub const NAMES: [(Self, &str); 7] = [
        (Self::Bits, "progbits"),
        (Self::Zeros, "nobits"),
        (Self::Note, "note"),
        (Self::InitArray, "init_array"),
        (Self::FiniArray, "fini_array"),
        (Self::PreinitArray, "preinit_array"),
        (Self::Unwind, "unwind"),
    ];
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct SectionFlags: u32 {
        const WRITE = elf::SHF_WRITE;
        const ALLOC = elf::SHF_ALLOC;
        const EXECUTE = elf::SHF_EXECINSTR;
        /// The linker may share equal entries.
        const MERGE = elf::SHF_MERGE;
        const STRINGS = elf::SHF_STRINGS;
        const TLS = elf::SHF_TLS;
        /// The linker keeps the section even if nothing refers to it.
        const RETAIN = elf::SHF_GNU_RETAIN;
        const EXCLUDE = elf::SHF_EXCLUDE;
    }
}

impl SectionFlags {
    /// Each flag, with its letter in a `.section` directive.
    pub const LETTERS: [(Self, u8); 8] = [
        (Self::ALLOC, b'a'),
        (Self::EXCLUDE, b'e'),
        (Self::WRITE, b'w'),
        (Self::EXECUTE, b'x'),
        (Self::MERGE, b'M'),
        (Self::STRINGS, b'S'),
        (Self::TLS, b'T'),
        (Self::RETAIN, b'R'),
    ];
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: Box<[u8]>,
    pub kind: SectionKind,
    pub flags: SectionFlags,
    pub entry_size: u32,
    /// The signature of the comdat group that the section belongs to.
    pub group: Option<Symbol>,
    /// The section is kept, and ordered, with the one that defines this symbol.
    pub linked_to: Option<Symbol>,
    /// Tells apart sections that are otherwise the same.
    pub unique: Option<u32>,
}

impl Section {
    /// A section with the kind and flags that its name implies by ELF's conventions.
    pub fn named(name: &[u8]) -> Self {
        use SectionKind::*;
        const READ: SectionFlags = SectionFlags::ALLOC;
        const CODE: SectionFlags = READ.union(SectionFlags::EXECUTE);
        const DATA: SectionFlags = READ.union(SectionFlags::WRITE);
        const THREAD: SectionFlags = DATA.union(SectionFlags::TLS);
        const CONVENTIONS: [(&str, SectionKind, SectionFlags); 16] = [
            (".text", Bits, CODE),
            (".rodata", Bits, READ),
            (".data", Bits, DATA),
            (".bss", Zeros, DATA),
            (".gcc_except_table", Bits, READ),
            (".tdata", Bits, THREAD),
            (".tbss", Zeros, THREAD),
            (".init_array", InitArray, DATA),
            (".fini_array", FiniArray, DATA),
            (".preinit_array", PreinitArray, DATA),
            (".init", Bits, CODE),
            (".fini", Bits, CODE),
            (".eh_frame", Unwind, READ),
            (".lbss", Zeros, DATA),
            (".note.GNU-stack", Bits, SectionFlags::empty()),
            (".note", Note, SectionFlags::empty()),
        ];
        let in_family = |family: &str| matches!(name.strip_prefix(family.as_bytes()), Some([] | [b'.', ..]));
        let convention = CONVENTIONS.iter().find(|row| in_family(row.0));
        let (kind, flags) = convention.map_or((Bits, SectionFlags::empty()), |row| (row.1, row.2));
        Self { name: name.into(), kind, flags, entry_size: 0, group: None, linked_to: None, unique: None }
    }

    /// Lets the linker share equal entries of `entry_size` bytes.
    pub fn mergeable(mut self, entry_size: u32) -> Self {
        self.flags |= SectionFlags::MERGE;
        self.entry_size = entry_size;
        self
    }

    /// Lets the linker share equal zero-terminated strings.
    pub fn strings(mut self, character_size: u32) -> Self {
        self.flags |= SectionFlags::STRINGS;
        self.mergeable(character_size)
    }

    pub fn in_group(self, group: Option<Symbol>) -> Self {
        Self { group, ..self }
    }
}
