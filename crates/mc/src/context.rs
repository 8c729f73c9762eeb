//! What all pieces of one file share: the machine, and the names of symbols, sections and source files.

use crate::{Cfi, Field, Modifier, Piece, Result, Section, Stream, link, text};
use std::borrow::Cow;
use std::sync::OnceLock;
use terrace_support::{HashMap, Interner, id};

id!(
    /// A name that all pieces share. One that starts with `.L` is private: it stays out of the symbol table.
    pub Symbol, "sym"
);
id!(pub SectionId, "section");
id!(
    /// A source file that line rows name.
    pub FileId, "file"
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Object,
    Assembly,
}

type StoreBits = fn(class: u8, instruction: &mut [u8], number: i64) -> Result<()>;

/// What this crate needs to know about an instruction set.
pub struct Machine {
    pub elf_machine: u16,
    /// The section type of `.eh_frame`.
    pub unwind_section_type: u32,
    /// The relocation type that fills a field, if there is one.
    pub relocation: fn(Field, Modifier) -> Option<u32>,
    /// Puts a number into a field of the class [`FieldUse::Bits`](crate::FieldUse::Bits), if the machine has those.
    pub store_bits: Option<StoreBits>,
    /// The local symbol that must mark the start of code in a section.
    pub code_marker: Option<&'static [u8]>,
    /// Whether `#` starts a comment anywhere, and not only at the start of a statement.
    pub has_hash_comments: bool,
    /// Appends that many bytes of instructions that do nothing.
    pub write_nops: fn(&mut Vec<u8>, usize),
    pub return_address_register: u8,
    /// The factor of saved registers' offsets in unwind tables.
    pub stack_slot_factor: i64,
    /// The unwind state on entry to a function.
    pub initial_cfi: &'static [Cfi],
}

pub struct Context {
    pub(crate) machine: &'static Machine,
    pub(crate) format: Format,
    pub(crate) symbols: Interner<Symbol, Box<[u8]>>,
    pub(crate) sections: Interner<SectionId, Section>,
    pub(crate) files: Interner<FileId, Box<[u8]>>,
    text: SectionId,
    late_numbers: OnceLock<HashMap<u32, u32>>,
}

impl Context {
    pub fn new(machine: &'static Machine, format: Format) -> Self {
        let sections = Interner::default();
        let text = sections.intern(Section::named(b".text"));
        Self {
            machine,
            format,
            symbols: Interner::default(),
            sections,
            files: Interner::default(),
            text,
            late_numbers: OnceLock::new(),
        }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Whether data of this size can refer to a symbol in this way.
    pub fn can_relocate(&self, size: u8, modifier: Modifier) -> bool {
        (self.machine.relocation)(Field::data(size), modifier).is_some()
    }

    pub fn symbol(&self, name: impl AsRef<[u8]>) -> Symbol {
        self.symbols.intern_ref(name.as_ref())
    }

    pub fn name(&self, symbol: Symbol) -> &[u8] {
        &self.symbols[symbol]
    }

    /// A symbol's name, for a message.
    pub fn display(&self, symbol: Symbol) -> Cow<'_, str> {
        String::from_utf8_lossy(self.name(symbol))
    }

    pub fn is_private(&self, symbol: Symbol) -> bool {
        self.name(symbol).starts_with(b".L")
    }

    pub fn section(&self, section: Section) -> SectionId {
        self.sections.intern(section)
    }

    pub fn section_info(&self, section: SectionId) -> &Section {
        &self.sections[section]
    }

    /// `.text`, where every stream starts.
    pub fn text_section(&self) -> SectionId {
        self.text
    }

    /// The source file at `path`, which is absolute or relative to the compile unit's directory.
    pub fn file(&self, path: impl AsRef<[u8]>) -> FileId {
        // The line table ends a path with a zero byte, and its list of paths with an empty one.
        let path = path.as_ref().split(|&byte| byte == 0).next().filter(|path| !path.is_empty());
        self.files.intern_ref(path.unwrap_or(b"<unknown>"))
    }

    /// Gives, once, the number for each key of [`Stream::late_number`].
    pub fn give_late_numbers(&self, numbers: HashMap<u32, u32>) {
        self.late_numbers.get_or_init(|| numbers);
    }

    pub(crate) fn late_number(&self, key: u32) -> u32 {
        *self.late_numbers.get().and_then(|numbers| numbers.get(&key)).expect("each late number is given")
    }

    pub fn stream(&self) -> Stream<'_> {
        Stream::new(self)
    }

    /// Joins the pieces into the bytes of an object file or of assembly text.
    pub fn write(&self, pieces: impl IntoIterator<Item = Piece>) -> Result<Vec<u8>> {
        match self.format {
            Format::Object => link::write_object(self, pieces.into_iter().filter_map(Piece::into_binary)),
            Format::Assembly => text::join(self, pieces.into_iter().filter_map(Piece::into_text)),
        }
    }
}
