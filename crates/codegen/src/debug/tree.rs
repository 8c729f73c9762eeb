//! A tree of entries that are made in any order, and get their abbreviations and offsets when all are there.

use super::expression::Expression;
use super::{function, push_signed, push_unsigned, section, without_zeros};
use gimli::constants::*;
use std::ops::Range;
use terrace_mc::{FileId, Label, Section, SectionId, Stream, Value};
use terrace_support::{HashMap, IdVec, SmallVec, id};

id!(pub EntryId, "entry");

/// A longer string goes to `.debug_str`, where the linker keeps one copy of it at the cost of a relocation.
const MAX_INLINE_STRING: usize = 11;

type Shape = (DwTag, SmallVec<[(DwAt, DwForm); 12]>);

/// What goes into the bytes at some offset once it is known.
#[derive(Clone, Copy)]
enum Patch {
    Entry(EntryId),
    File(FileId),
    Value(Value, u8),
}

#[derive(Default)]
struct Entry {
    first_child: EntryId,
    last_child: EntryId,
    next: EntryId,
    shape: u32,
    bytes: Range<usize>,
    patches: Range<usize>,
    offset: u32,
}

pub struct Tree<'a, 's> {
    pub stream: &'s mut Stream<'a>,
    entries: IdVec<EntryId, Entry>,
    shapes: HashMap<Shape, u32>,
    bytes: Vec<u8>,
    patches: Vec<(usize, Patch)>,
    strings: HashMap<&'a [u8], Label>,
    string_section: SectionId,
    /// The attributes of the entry that is being filled, and where its bytes and patches start.
    open: (SmallVec<[(DwAt, DwForm); 12]>, usize, usize),
}

impl<'a, 's> Tree<'a, 's> {
    pub const ROOT: EntryId = EntryId(0);

    pub fn new(stream: &'s mut Stream<'a>) -> Self {
        let string_section = stream.context().section(Section::named(b".debug_str").strings(1));
        let (shapes, bytes, patches, strings, open) = Default::default();
        Self { stream, entries: vec![Entry::default()].into(), shapes, bytes, patches, strings, string_section, open }
    }

    /// A new last child, which must be filled later.
    pub fn add(&mut self, parent: EntryId) -> EntryId {
        let id = self.entries.push(Entry::default());
        match std::mem::replace(&mut self.entries[parent].last_child, id).some() {
            Some(previous) => self.entries[previous].next = id,
            None => self.entries[parent].first_child = id,
        }
        id
    }

    /// Gives an entry the attributes that have been put since the last was filled.
    pub fn fill(&mut self, id: EntryId, tag: DwTag) {
        let (attributes, bytes, patches) =
            std::mem::replace(&mut self.open, (SmallVec::new(), self.bytes.len(), self.patches.len()));
        let (next, entry) = (self.shapes.len() as u32, &mut self.entries[id]);
        entry.shape = *self.shapes.entry((tag, attributes)).or_insert(next);
        (entry.bytes, entry.patches) = (bytes..self.bytes.len(), patches..self.patches.len());
    }

    fn patched(&mut self, name: DwAt, form: DwForm, patch: Patch) {
        self.open.0.push((name, form));
        self.patches.push((self.bytes.len(), patch));
        self.bytes.extend(&[0; 8][..patch.size()]);
    }

    pub fn flag(&mut self, name: DwAt, is_set: bool) {
        self.open.0.extend(is_set.then_some((name, DW_FORM_flag_present)));
    }

    pub fn number(&mut self, name: DwAt, number: u64) {
        self.open.0.push((name, DW_FORM_udata));
        push_unsigned(&mut self.bytes, number);
    }

    pub fn unless_zero(&mut self, name: DwAt, number: u64) {
        if number != 0 {
            self.number(name, number);
        }
    }

    pub fn signed(&mut self, name: DwAt, number: i64) {
        self.open.0.push((name, DW_FORM_sdata));
        push_signed(&mut self.bytes, number);
    }

    pub fn block(&mut self, name: DwAt, bytes: &[u8]) {
        self.open.0.push((name, DW_FORM_block));
        push_unsigned(&mut self.bytes, bytes.len() as u64);
        self.bytes.extend(bytes);
    }

    pub fn expression(&mut self, name: DwAt, expression: &Expression) {
        self.open.0.push((name, DW_FORM_exprloc));
        push_unsigned(&mut self.bytes, expression.bytes.len() as u64);
        let start = self.bytes.len();
        self.patches
            .extend(expression.addresses.iter().map(|&(offset, value)| (start + offset, Patch::Value(value, 8))));
        self.bytes.extend(&expression.bytes);
    }

    /// Left out if it is empty.
    pub fn text(&mut self, name: DwAt, text: &'a [u8]) {
        let text = without_zeros(text);
        if text.len() > MAX_INLINE_STRING {
            let label = *self.strings.entry(text).or_insert_with(|| {
                self.stream.switch_section(self.string_section);
                let label = self.stream.here();
                self.stream.bytes(text);
                self.stream.bytes(&[0]);
                label
            });
            self.value(name, DW_FORM_strp, Value::of(label), 4);
        } else if !text.is_empty() {
            self.open.0.push((name, DW_FORM_string));
            self.bytes.extend(text.iter().chain(&[0]));
        }
    }

    pub fn value(&mut self, name: DwAt, form: DwForm, value: Value, size: u8) {
        self.patched(name, form, Patch::Value(value, size));
    }

    pub fn reference(&mut self, name: DwAt, entry: EntryId) {
        self.patched(name, DW_FORM_ref4, Patch::Entry(entry));
    }

    pub fn file(&mut self, name: DwAt, file: FileId) {
        self.patched(name, DW_FORM_data4, Patch::File(file));
    }

    /// The number of each shape among the abbreviations, without children and with them. The root always has some.
    fn code_of(&self, id: EntryId, first_code: u64) -> u64 {
        let entry = &self.entries[id];
        first_code + 2 * u64::from(entry.shape) + u64::from(id == Self::ROOT || entry.first_child != EntryId::NONE)
    }

    /// Writes the abbreviations, those of functions included, and returns the first code that is this tree's.
    fn write_abbreviations(&mut self) -> u64 {
        let (mut bytes, mut code) = (Vec::new(), 0);
        let mut add = |tag: DwTag, children: DwChildren, attributes: &[(DwAt, DwForm)]| {
            code += 1;
            let pairs = attributes.iter().flat_map(|(name, form)| [name.0, form.0]).map(u64::from);
            [code, tag.0.into(), children.0.into()]
                .into_iter()
                .chain(pairs)
                .chain([0, 0])
                .for_each(|number| push_unsigned(&mut bytes, number));
        };
        let first_code =
            1 + function::abbreviations().map(|(tag, children, parts)| add(tag, children, &parts.concat())).count();
        let mut shapes: Vec<_> = self.shapes.iter().collect();
        shapes.sort_by_key(|shape| shape.1);
        for ((tag, attributes), _) in shapes {
            [DW_CHILDREN_no, DW_CHILDREN_yes].into_iter().for_each(|children| add(*tag, children, attributes));
        }
        bytes.push(0);
        self.stream.bytes(&bytes);
        first_code as u64
    }

    /// Writes the start of a unit, up to the end of the root's children so far. `length` is the whole unit's.
    pub fn write(&mut self, length: Value) {
        const VERSION: u64 = 4;
        const ADDRESS_SIZE: u64 = 8;
        const HEADER_SIZE: usize = 11;
        self.stream.switch_section(section(self.stream, ".debug_abbrev"));
        let (abbreviations, first_code) = (self.stream.here(), self.write_abbreviations());

        let (mut bytes, mut patches) =
            (Vec::with_capacity(self.bytes.len() + 3 * self.entries.len()), Vec::with_capacity(self.patches.len()));
        let (mut next, mut after_children) = (Self::ROOT, Vec::new());
        while next != EntryId::NONE || after_children.len() > 1 {
            if next == EntryId::NONE {
                bytes.push(0);
                next = after_children.pop().unwrap_or(EntryId::NONE);
                continue;
            }
            self.entries[next].offset = (HEADER_SIZE + bytes.len()) as u32;
            push_unsigned(&mut bytes, self.code_of(next, first_code));
            let entry = &self.entries[next];
            patches.extend(
                self.patches[entry.patches.clone()]
                    .iter()
                    .map(|&(at, patch)| (at - entry.bytes.start + bytes.len(), patch)),
            );
            bytes.extend(&self.bytes[entry.bytes.clone()]);
            after_children.extend(entry.first_child.some().map(|_| entry.next));
            next = entry.first_child.some().unwrap_or(entry.next);
        }

        self.stream.switch_section(section(self.stream, ".debug_info"));
        self.stream.value(length.offset(-4), 4);
        self.stream.integer(VERSION, 2);
        self.stream.value(Value::of(abbreviations), 4);
        self.stream.integer(ADDRESS_SIZE, 1);
        let mut written = 0;
        for (at, patch) in patches {
            self.stream.bytes(&bytes[written..at]);
            match patch {
                Patch::Entry(entry) => self.stream.integer(self.entries[entry].offset.into(), 4),
                Patch::File(file) => self.stream.file_number(file),
                Patch::Value(value, size) => self.stream.value(value, size),
            }
            written = at + patch.size();
        }
        self.stream.bytes(&bytes[written..]);
    }

    /// Known once the tree is written.
    pub fn offset_of(&self, entry: EntryId) -> u32 {
        self.entries[entry].offset
    }
}

impl Patch {
    fn size(self) -> usize {
        if let Patch::Value(_, size) = self { size.into() } else { 4 }
    }
}
