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
    /// The offset of a label in its section.
    Offset(Label),
    /// An index into the tree's addresses, which are too large to stand here.
    Address(u32),
}

#[derive(Default)]
struct Entry {
    first_child: EntryId,
    last_child: EntryId,
    next: EntryId,
    shape: u32,
    bytes: Range<u32>,
    patches: Range<u32>,
    offset: u32,
}

pub struct Tree<'a, 's> {
    pub stream: &'s mut Stream<'a>,
    entries: IdVec<EntryId, Entry>,
    shapes: HashMap<Shape, u32>,
    bytes: Vec<u8>,
    patches: Vec<(u32, Patch)>,
    addresses: Vec<Value>,
    strings: HashMap<&'a [u8], Label>,
    string_section: SectionId,
    /// The attributes of the entry that is being filled, and where its bytes and patches start.
    open: (SmallVec<[(DwAt, DwForm); 12]>, usize, usize),
}

impl<'a, 's> Tree<'a, 's> {
    pub const ROOT: EntryId = EntryId(0);

    pub fn new(stream: &'s mut Stream<'a>) -> Self {
        let string_section = stream.context().section(Section::named(b".debug_str").strings(1));
        let (shapes, bytes, patches, addresses, strings, open) = Default::default();
        Self {
            stream,
            entries: vec![Entry::default()].into(),
            shapes,
            bytes,
            patches,
            addresses,
            strings,
            string_section,
            open,
        }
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
        (entry.bytes, entry.patches) =
            (bytes as u32..self.bytes.len() as u32, patches as u32..self.patches.len() as u32);
    }

    fn patched(&mut self, name: DwAt, form: DwForm, patch: Patch) {
        self.open.0.push((name, form));
        self.patches.push((self.bytes.len() as u32, patch));
        self.bytes.extend([0; 4]);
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
        for &(offset, address) in &expression.addresses {
            self.patches.push(((self.bytes.len() + offset) as u32, Patch::Address(self.addresses.len() as u32)));
            self.addresses.push(address);
        }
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
            self.patched(name, DW_FORM_strp, Patch::Offset(label));
        } else if !text.is_empty() {
            self.open.0.push((name, DW_FORM_string));
            self.bytes.extend(text.iter().chain(&[0]));
        }
    }

    pub fn section_offset(&mut self, name: DwAt, label: Label) {
        self.patched(name, DW_FORM_sec_offset, Patch::Offset(label));
    }

    pub fn zero_address(&mut self, name: DwAt) {
        self.open.0.push((name, DW_FORM_addr));
        self.bytes.extend([0; 8]);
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
        const HEADER_SIZE: u32 = 11;
        self.stream.switch_section(section(self.stream, ".debug_abbrev"));
        let (abbreviations, first_code) = (self.stream.here(), self.write_abbreviations());

        // `NONE` stands for the end of an entry's children.
        let mut order = Vec::with_capacity(2 * self.entries.len());
        let (mut next, mut after_children, mut offset) = (Self::ROOT, Vec::new(), HEADER_SIZE);
        while next != EntryId::NONE || after_children.len() > 1 {
            order.push(next);
            if next == EntryId::NONE {
                (next, offset) = (after_children.pop().unwrap_or(EntryId::NONE), offset + 1);
                continue;
            }
            let (code, entry) = (self.code_of(next, first_code), &mut self.entries[next]);
            entry.offset = offset;
            offset += code.ilog2() / 7 + 1 + entry.bytes.len() as u32;
            after_children.extend(entry.first_child.some().map(|_| entry.next));
            next = entry.first_child.some().unwrap_or(entry.next);
        }

        self.stream.switch_section(section(self.stream, ".debug_info"));
        self.stream.value(length.offset(-4), 4);
        self.stream.integer(VERSION, 2);
        self.stream.value(Value::of(abbreviations), 4);
        self.stream.integer(ADDRESS_SIZE, 1);
        for id in order {
            let code = id.some().map_or(0, |id| self.code_of(id, first_code));
            self.stream.uleb128(Value::constant(code as i64));
            id.some().into_iter().for_each(|id| self.write_attributes(id));
        }
    }

    fn write_attributes(&mut self, id: EntryId) {
        let Entry { bytes, patches, .. } = &self.entries[id];
        let mut written = bytes.start as usize;
        for &(at, patch) in &self.patches[patches.start as usize..patches.end as usize] {
            self.stream.bytes(&self.bytes[written..at as usize]);
            match patch {
                Patch::Entry(entry) => self.stream.integer(self.entries[entry].offset.into(), 4),
                Patch::File(file) => self.stream.file_number(file),
                Patch::Offset(label) => self.stream.value(Value::of(label), 4),
                Patch::Address(index) => self.stream.value(self.addresses[index as usize], 8),
            }
            written = at as usize + if matches!(patch, Patch::Address(_)) { 8 } else { 4 };
        }
        self.stream.bytes(&self.bytes[written..bytes.end as usize]);
    }

    /// Known once the tree is written.
    pub fn offset_of(&self, entry: EntryId) -> u32 {
        self.entries[entry].offset
    }
}
