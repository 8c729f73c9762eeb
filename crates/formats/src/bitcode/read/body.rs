//! A function's block: its tables of values and metadata, names, attachments and debug records.

use super::metadata::{LocalMetadata, MetadataTable};
use super::{
    BitcodeFile, BlockReader, BlockSpan, Entry, Fields, Numbered, Record, Tables, bytes_of, checked_name, constants,
    corrupt, pick,
};
use crate::bitcode::codes::{block, constant, function as code, name};
use std::sync::atomic::Ordering::Relaxed;
use terrace_ir::*;
use terrace_support::{HashMap, Result, SmallVec};

/// About the least that an instruction takes on average, so that the columns seldom have to grow.
const BITS_PER_INSTRUCTION: usize = 64;

pub(super) struct BodyReader<'a> {
    file: &'a BitcodeFile,
    pub tables: &'a Tables,
    pub module: &'a Module,
    pub function: Function,
    pub values: Numbered<'a, (Value, Type)>,
    /// What stands for each value that has been used but not yet defined.
    placeholders: HashMap<u32, Inst>,
    pub metadata: MetadataTable<'a>,
    /// The block being filled.
    block: Block,
    /// Attachments name instructions by their place in this list. A call that has become a record is `NONE`.
    insts: Vec<Inst>,
    /// That record, while it waits for its location.
    unplaced_record: Option<DebugRecord>,
    last_loc: Loc,
    /// The operands of the instruction being read, and their types where its reader needs them.
    pub operands: Vec<Value>,
    pub types: Vec<Type>,
    /// The operand bundles that wait for the next call.
    pub bundles: Vec<(Str, u32)>,
    pub bundle_operands: Vec<Value>,
    addressed_blocks: Vec<u32>,
}

pub(super) fn read(file: &BitcodeFile, module: &Module, id: GlobalId) -> Result<Function> {
    let tables = &file.tables;
    let span = tables.bodies.get_or_default(id).ok_or_else(|| corrupt("the body is missing"))?;
    let mut function = Function::new(id, &module.function_type(module.global(id).value_type).params);
    let expected = span.bits() / BITS_PER_INSTRUCTION;
    function.reserve(expected);
    let mut values = Numbered { outer: &tables.values, own: Vec::with_capacity(expected + function.args().len()) };
    values.own.extend(function.args().map(|arg| (arg.into(), function.ty(arg))));
    let mut reader = BodyReader {
        file,
        tables,
        module,
        function,
        values,
        placeholders: HashMap::default(),
        metadata: MetadataTable::after(&tables.metadata),
        block: Function::ENTRY,
        insts: Vec::with_capacity(expected),
        unplaced_record: None,
        last_loc: Loc::NONE,
        operands: Vec::with_capacity(16),
        types: Vec::new(),
        bundles: Vec::new(),
        bundle_operands: Vec::new(),
        addressed_blocks: tables.addressed_blocks.get(&id).cloned().unwrap_or_default(),
    };
    reader.read(span)?;
    reader.finish()
}

impl<'a> BodyReader<'a> {
    fn open(&self, span: BlockSpan) -> BlockReader<'a> {
        BlockReader::open(&self.file.data, &self.tables.info, span)
    }

    fn read(&mut self, span: BlockSpan) -> Result<()> {
        let (mut reader, mut record) = (self.open(span), Record::default());
        loop {
            match reader.next(&mut record)? {
                Entry::Record(code::BLOCK_COUNT) => {
                    let count = Fields(&record).next()?;
                    if count > span.bits() as u64 / 2 || self.function.block_capacity() > 1 {
                        return Err(corrupt("the number of blocks is impossible"));
                    }
                    (1..count).for_each(|_| _ = self.function.add_block());
                }
                Entry::Record(code) => self.instruction(code, Fields(&record))?,
                Entry::Block(span) => self.nested_block(span, &mut record)?,
                Entry::End => return Ok(()),
            }
        }
    }

    fn finish(mut self) -> Result<Function> {
        if self.block.0 as usize != self.function.block_capacity() {
            return Err(corrupt("a block has no terminator"));
        }
        if !self.placeholders.is_empty() {
            return Err(corrupt("a value is used but never defined"));
        }
        self.addressed_blocks.sort_unstable();
        self.addressed_blocks.dedup();
        for &number in &self.addressed_blocks {
            self.block_value(number.into())?;
            self.function.addressed_blocks.push((number, Block(number)));
        }
        Ok(self.function)
    }

    #[inline(never)]
    fn nested_block(&mut self, span: BlockSpan, record: &mut Record) -> Result<()> {
        let (data, id) = (&self.file.data, self.function.id);
        match span.id {
            block::CONSTANTS => {
                let addressed = constants::read(data, self.tables, self.module, span, &mut self.values)?;
                self.addressed_blocks.extend(addressed.iter().filter(|entry| entry.0 == id).map(|entry| entry.1));
            }
            block::METADATA => _ = self.metadata.read(data, self.tables, self.module, span, &self.values)?,
            block::ATTACHMENTS => self.read_attachments(span, record)?,
            block::VALUE_NAMES if !self.file.discard_names => self.read_names(span, record)?,
            _ => {}
        }
        Ok(())
    }

    fn read_attachments(&mut self, span: BlockSpan, record: &mut Record) -> Result<()> {
        let mut reader = self.open(span);
        while reader.next_record(record)?.is_some() {
            if record.len().is_multiple_of(2) {
                self.function.own_attachments = self.metadata.attachments(self.tables, self.module, record)?;
                continue;
            }
            let (inst, pairs) = (pick(&self.insts, record[0])?, &record[1..]);
            let remembered = match *pairs {
                [_, node] => self.file.lone_attachments.get(node as usize),
                _ => None,
            };
            let attachments = match remembered.map(|entry| entry.load(Relaxed)) {
                Some(entry) if entry >> 32 == pairs[0] => Attachments(entry as u32),
                _ => {
                    let attachments = self.metadata.attachments(self.tables, self.module, pairs)?;
                    remembered.inspect(|entry| entry.store(pairs[0] << 32 | u64::from(attachments.0), Relaxed));
                    attachments
                }
            };
            if pairs.as_chunks::<2>().0.iter().any(|pair| pair[0] == u64::from(MdKind::DBG.0)) {
                return Err(corrupt("a location is given as an attachment"));
            }
            if inst != Inst::NONE {
                self.function.set_attachments(inst, attachments);
            }
        }
        Ok(())
    }

    fn read_names(&mut self, span: BlockSpan, record: &mut Record) -> Result<()> {
        let mut reader = self.open(span);
        while let Some(code) = reader.next_record(record)? {
            let mut fields = Fields(record);
            let named = match (code, fields.next()?) {
                (name::BLOCK, number) => Some(self.block_value(number)?),
                (name::VALUE, number) => self.values.get(number as usize).map(|entry| entry.0),
                _ => None,
            };
            let named = named.filter(|value| !value.is_constant() && !fields.is_empty());
            let named = named.ok_or_else(|| corrupt("a name belongs to no value"))?;
            self.function.names.insert(named, checked_name(self.module, &bytes_of(fields.0))?);
        }
        Ok(())
    }

    /// Finds the blocks of this function whose addresses are among the constants of the functions `users`.
    #[cold]
    pub fn find_block_addresses(&mut self, users: &[u64]) -> Result<()> {
        let mut record = Record::default();
        for &user in users {
            let user = pick(&self.tables.values, user)?.0.as_global();
            let Some(span) = user.and_then(|user| self.tables.bodies.get_or_default(user)) else { continue };
            let mut body = self.open(span);
            let constants = loop {
                match body.next(&mut record)? {
                    Entry::Block(span) if span.id == block::CONSTANTS => break Some(span),
                    Entry::End => break None,
                    _ => {}
                }
            };
            let Some(mut constants) = constants.map(|span| self.open(span)) else { continue };
            while let Some(code) = constants.next_record(&mut record)? {
                if let (constant::BLOCK_ADDRESS, &[_, function, block]) = (code, &record[..])
                    && pick(&self.tables.values, function)?.0 == self.function.id.into()
                {
                    self.addressed_blocks.push(block as u32);
                }
            }
        }
        Ok(())
    }

    /// Adds an instruction to the current block.
    #[inline(always)]
    pub fn emit(&mut self, op: Op, operands: &[Value]) -> Result<()> {
        if self.block.0 as usize >= self.function.block_capacity() {
            return Err(corrupt("an instruction is in no block"));
        }
        let inst = self.function.append(self.block, op, operands);
        self.insts.push(inst);
        self.block.0 += u32::from(op.opcode.is_terminator());
        if !op.ty.is_void() {
            if !self.placeholders.is_empty() {
                self.replace_placeholder(inst)?;
            }
            self.values.own.push((inst.into(), op.ty));
        }
        Ok(())
    }

    fn replace_placeholder(&mut self, inst: Inst) -> Result<()> {
        let Some(placeholder) = self.placeholders.remove(&(self.values.len() as u32)) else { return Ok(()) };
        if self.function.ty(placeholder) != self.function.ty(inst) {
            return Err(corrupt("a value is used with another type than it has"));
        }
        self.function.replace(placeholder, inst.into());
        Ok(())
    }

    /// The value with this number, which has type `ty` if it comes later.
    #[inline(always)]
    pub fn numbered_value(&mut self, number: u32, ty: Type) -> Value {
        self.values.get(number as usize).map_or_else(|| self.placeholder(number, ty), |entry| entry.0)
    }

    #[inline(never)]
    fn placeholder(&mut self, number: u32, ty: Type) -> Value {
        let create = || self.function.create(Op::new(Opcode::Placeholder, ty), &[]);
        (*self.placeholders.entry(number).or_insert_with(create)).into()
    }

    /// Operands are written as their distance back from the instruction's own number.
    #[inline(always)]
    pub fn absolute(&self, distance: u64) -> u32 {
        (self.values.len() as u32).wrapping_sub(distance as u32)
    }

    #[inline(always)]
    pub fn block_value(&self, number: u64) -> Result<Value> {
        match number < self.function.block_capacity() as u64 {
            true => Ok(Block(number as u32).into()),
            false => Err(corrupt("a block is missing")),
        }
    }

    /// The value that the metadata with this number wraps, or else the node as a value.
    pub fn metadata_operand(&mut self, number: u64) -> Result<Value> {
        match self.metadata.locals.get(&number) {
            Some(&LocalMetadata::Value(number, ty)) => Ok(self.numbered_value(number, ty)),
            _ => Ok(self.metadata.node(number)?.into()),
        }
    }

    fn last_inst(&self) -> Result<Inst> {
        self.insts
            .last()
            .and_then(|inst| inst.some())
            .ok_or_else(|| corrupt("debug information belongs to no instruction"))
    }

    /// Gives the last instruction the location in `fields`, or the same as before.
    #[inline]
    pub fn location(&mut self, fields: Option<Fields>) -> Result<()> {
        if let Some(mut fields) = fields {
            let location = Location {
                line: fields.next()? as u32,
                column: fields.next()? as u16,
                scope: self.metadata.node(fields.next()?.wrapping_sub(1))?,
                inlined_at: self.metadata.optional_node(fields.next()?)?,
                implicit: fields.next_or_zero() != 0,
                atom_group: fields.next_or_zero() as u32,
                atom_rank: fields.next_or_zero() as u8,
            };
            self.last_loc = self.function.add_location(location);
        }
        if self.insts.last() == Some(&Inst::NONE)
            && let Some(record) = self.unplaced_record.take()
        {
            let is_placed = self.last_loc != Loc::NONE && (self.block.0 as usize) < self.function.block_capacity();
            is_placed.then_some(()).ok_or_else(|| corrupt("a debug record has no place"))?;
            self.function.add_record(Position::End(self.block), DebugRecord { loc: self.last_loc, ..record });
        } else {
            self.function.set_loc(self.last_inst()?, self.last_loc);
        }
        Ok(())
    }

    /// A debug record follows the instruction that it stands before.
    #[inline(never)]
    pub fn debug_record(&mut self, code: u32, mut fields: Fields) -> Result<()> {
        let location = self.module.md_location(self.metadata.node(fields.next()?)?);
        let loc = self.function.add_location(*location.ok_or_else(|| corrupt("a debug record has no location"))?);
        let record = DebugRecord { loc, ..self.record_operands(code, fields)? };
        self.function.add_record(Position::Before(self.last_inst()?), record);
        Ok(())
    }

    /// A call of `llvm.dbg.*` has a record's operands in another order, and is dropped if no location follows it.
    #[cold]
    pub fn debug_call(&mut self, kind: RecordKind, args: Fields) -> Result<()> {
        let (code, order): (_, &[u64]) = match kind {
            RecordKind::Label => (code::DEBUG_LABEL, &[0]),
            RecordKind::Value => (code::DEBUG_VALUE, &[1, 2, 0]),
            RecordKind::Declare => (code::DEBUG_DECLARE, &[1, 2, 0]),
            RecordKind::DeclareValue => (code::DEBUG_DECLARE_VALUE, &[1, 2, 0]),
            RecordKind::Assign { .. } => (code::DEBUG_ASSIGN, &[1, 2, 0, 3, 5, 4]),
        };
        let fields =
            order.iter().map(|&index| Ok(self.absolute(pick(args.0, index)?).into())).collect::<Result<Vec<u64>>>()?;
        self.unplaced_record = Some(self.record_operands(code, Fields(&fields))?);
        self.insts.push(Inst::NONE);
        Ok(())
    }

    /// All of a record but its location.
    #[inline]
    fn record_operands(&mut self, code: u32, mut fields: Fields) -> Result<DebugRecord> {
        let variable = self.metadata.proper_node(self.module, fields.next()?)?;
        let mut record = DebugRecord {
            kind: RecordKind::Label,
            variable,
            expression: Md::NONE,
            values: SmallVec::new(),
            is_list: false,
            loc: Loc::NONE,
        };
        if code != code::DEBUG_LABEL {
            record.expression = self.metadata.proper_node(self.module, fields.next()?)?;
            if code == code::DEBUG_SIMPLE_VALUE {
                record.values.push(self.typed_value(&mut fields)?.0);
            } else {
                let number = fields.next()?;
                let members = match self.metadata.locals.get(&number) {
                    Some(LocalMetadata::List(members)) => Some(members.clone()),
                    _ => None,
                };
                record.is_list = members.is_some();
                for member in members.unwrap_or_else(|| [number][..].into()) {
                    record.values.push(self.record_value(member)?);
                }
            }
            record.kind = match code {
                code::DEBUG_DECLARE => RecordKind::Declare,
                code::DEBUG_DECLARE_VALUE => RecordKind::DeclareValue,
                code::DEBUG_ASSIGN => {
                    let (id, address_expression) = (
                        self.metadata.proper_node(self.module, fields.next()?)?,
                        self.metadata.proper_node(self.module, fields.next()?)?,
                    );
                    record.values.push(self.record_value(fields.next()?)?);
                    RecordKind::Assign { id, address_expression }
                }
                _ => RecordKind::Value,
            };
        }
        Ok(record)
    }

    fn record_value(&mut self, number: u64) -> Result<Value> {
        let value = self.metadata_operand(number)?;
        Ok(value.as_metadata().and_then(|node| self.module.md_constant(node)).unwrap_or(value))
    }
}
