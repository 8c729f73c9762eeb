//! A block of metadata, of the module or of one function.

use super::{BlockReader, BlockSpan, Fields, Numbered, Record, Tables, bytes_of, corrupt, pick};
use crate::bitcode::bit_reader::Bits;
use crate::bitcode::codes::metadata as code;
use crate::construct;
use terrace_ir::*;
use terrace_support::{HashMap, Result, SmallVec};

/// Metadata that stands for values of one function, and so is no node of the module.
pub(super) enum LocalMetadata {
    /// A value's number and type.
    Value(u32, Type),
    /// A `DIArgList`, as the numbers of its members.
    List(SmallVec<[u64; 2]>),
}

pub(super) struct MetadataTable<'a> {
    /// `NONE` for local metadata. Past `defined`, there are the nodes that have been referred to early.
    pub nodes: Numbered<'a, Md>,
    defined: usize,
    pub locals: HashMap<u64, LocalMetadata>,
    /// No reference may reach this number, which the size of the block bounds.
    limit: usize,
}

/// What the module's block holds besides nodes.
#[derive(Default)]
pub(super) struct ModuleMetadata {
    pub named: Vec<(Str, Vec<Md>)>,
    pub attachments: Vec<(GlobalId, Attachments)>,
}

impl<'a> MetadataTable<'a> {
    pub fn after(outer: &'a [Md]) -> Self {
        Self { nodes: Numbered::after(outer), defined: outer.len(), locals: HashMap::default(), limit: 0 }
    }

    /// A node that has been read.
    #[inline]
    pub fn node(&self, number: u64) -> Result<Md> {
        self.nodes.get(number as usize).and_then(Md::some).ok_or_else(|| corrupt("a metadata node is missing"))
    }

    /// A node that is neither a string nor a constant.
    #[inline]
    pub fn proper_node(&self, module: &Module, number: u64) -> Result<Md> {
        let node = self.node(number)?;
        match module.metadata(node) {
            Some(Metadata::String(_) | Metadata::Constant(_)) => {
                Err(corrupt("a string or a constant stands for a node"))
            }
            _ => Ok(node),
        }
    }

    /// A field that holds 0 for null, and else a node's number plus 1.
    #[inline]
    pub fn optional_node(&self, field: u64) -> Result<Md> {
        field.checked_sub(1).map_or(Ok(Md::NONE), |number| self.node(number))
    }

    /// Pairs of a kind and a node.
    pub fn attachments(&self, tables: &Tables, module: &Module, pairs: &[u64]) -> Result<Attachments> {
        let mut entries = SmallVec::<[_; 4]>::new();
        for &[kind, node] in pairs.as_chunks().0 {
            let kind = tables.md_kinds.get(&kind).ok_or_else(|| corrupt("a kind of metadata is missing"))?;
            let node = self.proper_node(module, node)?;
            // As in LLVM, a malformed access tag is an error only in text.
            if *kind != MdKind::TBAA || check_type_tag(module, node).is_ok() {
                entries.push((*kind, node));
            }
        }
        Ok(construct::attachments(module, &mut entries))
    }

    /// Like [`optional_node`](Self::optional_node), but the node may come later in the block.
    #[inline]
    fn reference(&mut self, module: &Module, field: u64) -> Result<Md> {
        let number = (field as usize).wrapping_sub(1);
        if !(self.defined..self.limit).contains(&number) {
            return self.optional_node(field);
        }
        let slot = self.slot(number);
        Ok(slot.some().unwrap_or_else(|| {
            *slot = module.reserve_metadata();
            *slot
        }))
    }

    fn slot(&mut self, number: usize) -> &mut Md {
        let index = number - self.nodes.outer.len();
        if index >= self.nodes.own.len() {
            self.nodes.own.resize(index + 1, Md::NONE);
        }
        &mut self.nodes.own[index]
    }

    fn define(&mut self, module: &Module, node: Metadata) {
        let slot = self.slot(self.defined);
        match slot.some() {
            Some(reserved) => _ = module.define_metadata(reserved, node),
            None => *slot = module.add_metadata(node),
        }
        self.defined += 1;
    }

    fn define_local(&mut self, local: LocalMetadata) -> Result<()> {
        if self.slot(self.defined).some().is_some() {
            return Err(corrupt("a metadata node refers to a function's value"));
        }
        self.locals.insert(self.defined as u64, local);
        self.defined += 1;
        Ok(())
    }

    pub fn read(
        &mut self,
        data: &[u8],
        tables: &Tables,
        module: &Module,
        span: BlockSpan,
        values: &Numbered<(Value, Type)>,
    ) -> Result<ModuleMetadata> {
        let (mut reader, mut record) = (BlockReader::open(data, &tables.info, span), Record::default());
        let (mut found, mut name) = (ModuleMetadata::default(), Str::EMPTY);
        self.limit = self.defined + span.bits() / 2;
        while let Some(code) = reader.next_record(&mut record)? {
            let mut fields = Fields(&record);
            match code {
                code::STRINGS => self.read_strings(module, fields, reader.blob)?,
                code::VALUE => {
                    let (ty, number) = (pick(&tables.types, fields.next()?)?, fields.next()? as u32);
                    match values.get(number as usize).filter(|entry| entry.0.is_constant()) {
                        Some((value, _)) => self.define(module, Metadata::Constant(value)),
                        None => self.define_local(LocalMetadata::Value(number, ty))?,
                    }
                }
                code::ARGUMENT_LIST => self.define_local(LocalMetadata::List(fields.0.into()))?,
                code::NODE | code::DISTINCT_NODE => {
                    let mut operands = Vec::with_capacity(record.len());
                    for &field in &*record {
                        operands.push(self.reference(module, field)?);
                    }
                    self.define(
                        module,
                        Metadata::Tuple { distinct: code == code::DISTINCT_NODE, operands: operands.into() },
                    );
                }
                code::NAME => name = module.intern(&bytes_of(&record)),
                code::NAMED_NODE => {
                    found.named.push((name, record.iter().map(|&number| self.node(number)).collect::<Result<_>>()?));
                }
                code::GLOBAL_ATTACHMENT => {
                    let global = values.get(fields.next()? as usize).and_then(|entry| entry.0.as_global());
                    let global = global.ok_or_else(|| corrupt("an attachment has no global"))?;
                    found.attachments.push((global, self.attachments(tables, module, fields.0)?));
                }
                code::INDEX | code::INDEX_OFFSET | code::KIND => {}
                _ => {
                    let kind = DiKind::from_code(code).ok_or_else(|| corrupt("a kind of metadata node is unknown"))?;
                    let node = self.debug_node(module, kind, &record)?;
                    self.define(module, node.into());
                }
            }
        }
        if self.defined < self.nodes.len() { Err(corrupt("a metadata node is missing")) } else { Ok(found) }
    }

    /// The blob holds the lengths as a stream of bits, and then the characters.
    fn read_strings(&mut self, module: &Module, mut fields: Fields, blob: &[u8]) -> Result<()> {
        let malformed = || corrupt("the metadata strings are malformed");
        let (count, offset) = (fields.next()?, fields.next()?);
        let (lengths, mut characters) = blob.split_at_checked(offset as usize).ok_or_else(malformed)?;
        if count > offset * 8 / 6 {
            return Err(malformed());
        }
        let mut lengths = Bits::new(lengths, 0);
        for _ in 0..count {
            let text = characters.split_off(..lengths.variable(6) as usize).ok_or_else(malformed)?;
            self.define(module, Metadata::String(module.intern(text)));
        }
        Ok(())
    }

    fn debug_node(&mut self, module: &Module, kind: DiKind, record: &[u64]) -> Result<DebugNode> {
        let schema = kind.schema();
        let header = Fields(record).next()?;
        let mut words = record.to_vec();
        if words.len() < schema.length {
            words.extend_from_slice(&schema.default_words()[words.len()..]);
        }
        if kind == DiKind::Location {
            // This scope cannot be null, so it is written without the added 1.
            words[3] = words[3].wrapping_add(1);
        }
        // Before LLVM 21, sizes and offsets were plain numbers. The highest bit of the version tells.
        let has_plain_sizes = schema.version.checked_ilog2().is_some_and(|bit| header >> bit & 1 == 0);
        let is_size =
            |slot| schema.fields.iter().any(|field| field.slot == slot && matches!(field.ty, DiFieldType::Size));
        for (slot, word) in words.iter_mut().enumerate().filter(|&(slot, _)| schema.is_reference(slot)) {
            *word = DebugNode::encode_reference(match has_plain_sizes && is_size(slot) {
                true => module.unique_metadata(Metadata::Constant(module.int(Type::I64, *word as i64))),
                false => self.reference(module, *word)?,
            });
        }
        words[0] |= schema.version;
        let fits = |field: &DiField| {
            let node = DebugNode::decode_reference(words.get(field.slot).copied().unwrap_or(0));
            match field.ty {
                DiFieldType::NonNullNode => node != Md::NONE,
                DiFieldType::NonEmptyText => {
                    node == Md::NONE || module.md_string(node).is_some_and(|text| !text.is_empty())
                }
                DiFieldType::Text | DiFieldType::TextOrEmpty => node == Md::NONE || module.md_string(node).is_some(),
                _ => true,
            }
        };
        if !schema.fields.iter().all(fits) {
            return Err(corrupt("a field of a debug node holds the wrong kind of metadata"));
        }
        construct::debug_node(kind, words)
    }
}
