//! Reads a module from bitcode. Function bodies are only located, and are read when they are asked for.

mod attributes;
mod body;
mod constants;
mod globals;
mod instructions;
mod metadata;
mod types;
mod upgrades;

use super::bit_reader::{BlockInfo, BlockReader, BlockSpan, Entry, Record, corrupt};
use super::codes::{block, identification, module as code};
use super::{MAGIC, WRAPPER_MAGIC};
use crate::intrinsics::Intrinsics;
use crate::{ReadOptions, targets};
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, HashSet, IdVec, Result};

/// The releases of LLVM whose bitcode is read.
const VERSIONS: RangeInclusive<u32> = 19..=22;

/// The operands of one record, taken from the front.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u64]);

impl<'a> Fields<'a> {
    #[inline(always)]
    fn next(&mut self) -> Result<u64> {
        self.optional().ok_or_else(|| corrupt("a record is too short"))
    }

    #[inline(always)]
    fn optional(&mut self) -> Option<u64> {
        let (&first, rest) = self.0.split_first()?;
        self.0 = rest;
        Some(first)
    }

    /// A field that older or shorter forms of the record lack.
    #[inline(always)]
    fn next_or_zero(&mut self) -> u64 {
        self.optional().unwrap_or(0)
    }

    fn take(&mut self, count: u64) -> Result<&'a [u64]> {
        let (taken, rest) = self.0.split_at_checked(count as usize).ok_or_else(|| corrupt("a record is too short"))?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The entry of a table that a record names.
#[inline(always)]
fn pick<T: Copy>(table: &[T], index: u64) -> Result<T> {
    table.get(index as usize).copied().ok_or_else(|| corrupt("a record refers to something that does not exist"))
}

/// Like [`pick`], for a field that holds 0 for nothing, and else an index plus 1.
#[inline]
fn pick_optional<T: Copy>(table: &[T], field: u64) -> Result<Option<T>> {
    field.checked_sub(1).map(|index| pick(table, index)).transpose()
}

fn bytes_of(characters: &[u64]) -> Vec<u8> {
    characters.iter().map(|&character| character as u8).collect()
}

fn checked_name(module: &Module, name: &[u8]) -> Result<Str> {
    if name.contains(&0) { Err(corrupt("a name holds a null byte")) } else { Ok(module.intern(name)) }
}

/// An alignment's logarithm plus 1, or 0 for none.
#[inline]
fn decode_align(field: u64) -> Result<Option<Align>> {
    match field {
        0 => Ok(None),
        1..=33 => Ok(Some(Align(field as u8 - 1))),
        _ => Err(corrupt("an alignment is too large")),
    }
}

/// Things numbered first through the module, and then on through one function.
struct Numbered<'a, T> {
    outer: &'a [T],
    own: Vec<T>,
}

impl<'a, T: Copy> Numbered<'a, T> {
    fn after(outer: &'a [T]) -> Self {
        Self { outer, own: Vec::new() }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.outer.len() + self.own.len()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Option<T> {
        // One table is chosen without a branch, since operands alternate between the two unpredictably.
        let is_own = index >= self.outer.len();
        let (table, index) = if is_own { (&self.own[..], index - self.outer.len()) } else { (self.outer, index) };
        table.get(index).copied()
    }
}

/// What the numbers in a file's records stand for.
#[derive(Default)]
struct Tables {
    info: BlockInfo,
    types: Vec<Type>,
    values: Vec<(Value, Type)>,
    attr_lists: Vec<AttrListId>,
    metadata: Vec<Md>,
    md_kinds: HashMap<u64, MdKind>,
    bundle_tags: Vec<Str>,
    sync_scopes: Vec<u8>,
    intrinsics: Intrinsics,
    bodies: IdVec<GlobalId, Option<BlockSpan>>,
    /// The blocks whose addresses the module's own constants take.
    addressed_blocks: HashMap<GlobalId, Vec<u32>>,
}

struct BitcodeFile {
    data: Vec<u8>,
    tables: Tables,
    discard_names: bool,
    /// For each metadata node, the latest (kind's number in the file, set) in which it was the only attachment.
    /// Nearly every load and store has such a set, which would otherwise be interned under a lock each time.
    lone_attachments: Vec<AtomicU64>,
}

impl BitcodeFile {
    fn unverified_body(&self, module: &Module, id: GlobalId) -> Result<Function> {
        body::read(self, module, id).map_err(|error| error.context(format_args!("in `@{}`", module.shown_name(id))))
    }
}

impl BodySource for BitcodeFile {
    fn read(&self, module: &Module, id: GlobalId) -> Result<Function> {
        let function = self.unverified_body(module, id)?;
        verify_function(module, &function)?;
        Ok(function)
    }
}

pub(crate) fn read(data: Vec<u8>, options: ReadOptions) -> Result<Module> {
    let (mut module, file) = open(data, options)?;
    verify_globals(&module)?;
    module.body_source = Some(Box::new(file));
    Ok(module)
}

pub(crate) fn inspect(data: Vec<u8>, options: ReadOptions) -> Result<Module, Vec<Diagnostic>> {
    let (module, file) = open(data, options).map_err(|error| vec![error])?;
    let mut errors: Vec<_> = global_violations(&module).into_iter().map(Diagnostic::from).collect();
    for id in module.defined_functions() {
        match file.unverified_body(&module, id) {
            Ok(function) => {
                errors.extend(function_violations(&module, &function).into_iter().map(Diagnostic::from));
                module.set_body(id, function);
            }
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(module) } else { Err(errors) }
}

/// Reads all but the bodies, and verifies nothing.
fn open(mut data: Vec<u8>, options: ReadOptions) -> Result<(Module, BitcodeFile)> {
    if data.starts_with(WRAPPER_MAGIC) {
        let word = |index: usize| Some(u32::from_le_bytes(*data.get(4 * index..)?.first_chunk()?) as usize);
        let wrapped = word(2).zip(word(3)).and_then(|(start, size)| data.get(start..start + size));
        data = wrapped.ok_or_else(|| corrupt("the wrapper's bounds lie outside the file"))?.to_vec();
    }
    if !data.starts_with(MAGIC) {
        return Err(corrupt("the magic number is wrong"));
    }
    let (no_info, mut record) = (BlockInfo::default(), Record::default());
    let (mut module_span, mut strings) = (None, None);
    for span in BlockReader::top_level(&data)? {
        let mut reader = BlockReader::open(&data, &no_info, span);
        match span.id {
            block::IDENTIFICATION => check_producer(reader)?,
            block::MODULE if module_span.is_some() => {
                return Err(Diagnostic::unsupported("several modules in one file"));
            }
            block::MODULE => module_span = Some(span),
            block::STRING_TABLE => strings = reader.next_record(&mut record)?.map(|_| reader.blob),
            _ => {}
        }
    }
    let truncated = || Diagnostic::invalid("truncated or corrupt bitcode: the module or its string table is missing");
    let (span, strings) = module_span.zip(strings).ok_or_else(truncated)?;
    let (mut module, tables) = ModuleReader::new(&data, strings).read(span, options)?;
    upgrades::move_local_imports(&mut module);
    let lone_attachments = tables.metadata.iter().map(|_| AtomicU64::new(u64::MAX)).collect();
    let file = BitcodeFile { data, tables, discard_names: options.discard_names, lone_attachments };
    Ok((module, file))
}

fn check_producer(mut reader: BlockReader) -> Result<()> {
    let mut record = Record::default();
    while let Some(code) = reader.next_record(&mut record)? {
        let producer = String::from_utf8_lossy(&bytes_of(&record)).into_owned();
        let version = producer.strip_prefix("LLVM").and_then(|rest| rest.split('.').next()?.parse().ok());
        let (oldest, newest) = VERSIONS.into_inner();
        match (code, version) {
            (identification::PRODUCER, Some(version)) if !VERSIONS.contains(&version) => {
                return Err(Diagnostic::unsupported(format!(
                    "bitcode from LLVM {version} ({producer:?}); Terrace reads that of LLVM {oldest} to {newest}"
                )));
            }
            (identification::EPOCH, _) if *record != [0] => {
                return Err(Diagnostic::unsupported(format!("bitcode of a later epoch than LLVM {newest}'s")));
            }
            _ => {}
        }
    }
    Ok(())
}

struct ModuleReader<'a> {
    data: &'a [u8],
    /// The string table, which holds the names of globals and comdats.
    strings: &'a [u8],
    module: Module,
    tables: Tables,
    attr_groups: HashMap<u64, (AttrPlace, AttrSetId)>,
    sections: Vec<Str>,
    collectors: Vec<Str>,
    comdat_names: HashSet<Str>,
    /// How many more parameters the lists of attributes may span.
    parameter_budget: usize,
    /// Globals refer to constants that come later: initializers, targets, and a function's three.
    global_operands: Vec<(GlobalId, [u64; 3])>,
    /// The bodies come in the order of their functions.
    awaiting_body: std::collections::VecDeque<GlobalId>,
}

impl<'a> ModuleReader<'a> {
    fn new(data: &'a [u8], strings: &'a [u8]) -> Self {
        Self {
            data,
            strings,
            module: Module::default(),
            tables: Tables::default(),
            attr_groups: HashMap::default(),
            sections: Vec::new(),
            collectors: Vec::new(),
            comdat_names: HashSet::default(),
            parameter_budget: data.len() * 8,
            global_operands: Vec::new(),
            awaiting_body: Default::default(),
        }
    }

    fn read(mut self, span: BlockSpan, options: ReadOptions) -> Result<(Module, Tables)> {
        let (no_info, mut record) = (BlockInfo::default(), Record::default());
        let mut reader = BlockReader::open(self.data, &no_info, span);
        let mut blocks = Vec::new();
        loop {
            let entry = reader.next(&mut record)?;
            let text = || self.module.intern(&bytes_of(&record));
            match entry {
                Entry::End => break,
                Entry::Block(span) => match span.id {
                    block::INFO => self.tables.info = BlockInfo::read(self.data, span)?,
                    block::TYPES => self.read_types(span)?,
                    block::ATTRIBUTE_GROUPS | block::ATTRIBUTE_LISTS => self.read_attributes(span)?,
                    block::METADATA_KINDS | block::BUNDLE_TAGS | block::SYNC_SCOPES => self.read_names(span)?,
                    block::CONSTANTS | block::METADATA => blocks.push(span),
                    block::FUNCTION => {
                        let id = self.awaiting_body.pop_front().ok_or_else(|| corrupt("a body has no function"))?;
                        *self.tables.bodies.entry(id) = Some(span);
                    }
                    _ => {}
                },
                Entry::Record(code::VERSION) if *record != [2] => {
                    return Err(corrupt("the module's version is unknown"));
                }
                Entry::Record(code::TRIPLE) => self.module.triple = text(),
                Entry::Record(code::DATA_LAYOUT) => self.module.layout_text = text(),
                Entry::Record(code::SOURCE_FILE_NAME) => self.module.source_filename = text(),
                Entry::Record(code::SECTION_NAME) => self.sections.push(text()),
                Entry::Record(code::GC_NAME) => self.collectors.push(text()),
                Entry::Record(code::ASSEMBLY) => self.module.inline_asm = bytes_of(&record),
                Entry::Record(code::COMDAT) => self.read_comdat(Fields(&record))?,
                Entry::Record(code @ (code::VARIABLE | code::FUNCTION | code::ALIAS | code::IFUNC)) => {
                    self.read_global(code, Fields(&record))?;
                }
                Entry::Record(_) => {}
            }
        }
        if !self.awaiting_body.is_empty() {
            return Err(corrupt("a function's body is missing"));
        }
        // Constants may ask for the layout and for any global, so they wait for the end.
        targets::upgrade_layout(&mut self.module);
        targets::set_layout(&mut self.module, options)?;
        for span in blocks {
            if span.id == block::CONSTANTS { self.read_constants(span)? } else { self.read_metadata(span)? }
        }
        self.connect_globals()?;
        self.tables.intrinsics.move_upgraded(&mut self.module);
        Ok((self.module, self.tables))
    }

    /// Reads a block that only lists names.
    fn read_names(&mut self, span: BlockSpan) -> Result<()> {
        let (mut reader, mut record) = (BlockReader::open(self.data, &self.tables.info, span), Record::default());
        while reader.next_record(&mut record)?.is_some() {
            let mut fields = Fields(&record);
            match span.id {
                block::METADATA_KINDS => {
                    let number = fields.next()?;
                    self.tables.md_kinds.insert(number, self.module.md_kind(&bytes_of(fields.0)));
                }
                block::BUNDLE_TAGS => self.tables.bundle_tags.push(self.module.intern(&bytes_of(&record))),
                _ => self.tables.sync_scopes.push(crate::construct::sync_scope(&mut self.module, &bytes_of(&record))?),
            }
        }
        Ok(())
    }

    fn read_constants(&mut self, span: BlockSpan) -> Result<()> {
        let mut values = Numbered::after(&self.tables.values);
        let addressed = constants::read(self.data, &self.tables, &self.module, span, &mut values)?;
        let mut own = values.own;
        self.tables.values.append(&mut own);
        for (function, block) in addressed {
            self.tables.addressed_blocks.entry(function).or_default().push(block);
        }
        Ok(())
    }

    fn read_metadata(&mut self, span: BlockSpan) -> Result<()> {
        let mut table = metadata::MetadataTable::after(&self.tables.metadata);
        let found = table.read(self.data, &self.tables, &self.module, span, &Numbered::after(&self.tables.values))?;
        let mut own = table.nodes.own;
        self.tables.metadata.append(&mut own);
        self.module.named_metadata.extend(found.named);
        for (global, attachments) in found.attachments {
            self.module.global_mut(global).attachments = attachments;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::bit_writer::BitWriter;
    use super::*;

    #[test]
    fn bitcode_from_a_newer_llvm_is_refused_by_name() {
        let mut file = BitWriter::default();
        MAGIC.iter().for_each(|&byte| file.fixed(byte.into(), 8));
        file.enter_block(block::IDENTIFICATION);
        file.text_record(identification::PRODUCER, &[], b"LLVM23.1.0");
        file.end_block();
        let error = read(file.finish(), ReadOptions::default()).err().unwrap();
        assert_eq!(error.message(), "bitcode from LLVM 23 (\"LLVM23.1.0\"); Terrace reads that of LLVM 19 to 22");
    }
}
