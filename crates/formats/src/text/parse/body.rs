//! A function's body: its blocks, the names of its values, attachments and debug records.

use super::globals::Definition;
use super::{Name, Parser, Token, TokenKind};
use crate::construct;
use std::collections::hash_map::Entry;
use terrace_ir::*;
use terrace_support::{HashMap, IdVec, Result, SmallVec};

#[derive(Clone, Copy)]
struct Local {
    value: Value,
    /// Where it was first used, until it is defined.
    awaited_at: Option<usize>,
}

/// The state of the body being parsed.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub is_open: bool,
    pub function: Function,
    block: Block,
    locals: HashMap<Name<'a>, Local>,
    next_number: u64,
    /// Blocks get their ids when they are first named, which need not be the order of the text.
    layout: Vec<Block>,
    offsets: IdVec<Inst, usize>,
    /// The operands of the instruction being parsed, and their types.
    pub operands: Vec<Value>,
    pub types: Vec<Type>,
    /// Whether the instruction's parser has taken the comma before the attachments.
    pub took_comma: bool,
    /// The results of the statements that had errors.
    pub abandoned: Vec<Name<'a>>,
    /// Whether one of those statements ended its block.
    has_open_block: bool,
}

/// `blockaddress` may name a block of any function, parsed or not, so the two are connected at the end.
pub(super) struct BlockAddresses<'a> {
    tags: HashMap<(GlobalId, Name<'a>), (u32, usize)>,
    /// The blocks of all functions, unless the text cannot refer to any from outside.
    labels: Option<HashMap<(GlobalId, Name<'a>), Block>>,
}

impl<'a> BlockAddresses<'a> {
    pub fn new(text: &[u8]) -> Self {
        let refers = ["blockaddress", "uselistorder_bb"]
            .iter()
            .any(|word| memchr::memmem::find(text, word.as_bytes()).is_some());
        Self { tags: HashMap::default(), labels: refers.then(HashMap::default) }
    }

    pub fn tag(&mut self, function: GlobalId, label: &Token<'a>) -> u32 {
        let next = self.tags.len() as u32;
        self.tags.entry((function, Name::of(label))).or_insert((next, label.offset)).0
    }
}

impl<'a> Parser<'a> {
    pub(super) fn labelled_block(&self, function: GlobalId, name: &Name<'a>, offset: usize) -> Result<Block> {
        let block = self.block_addresses.labels.as_ref().and_then(|labels| labels.get(&(function, name.clone())));
        block.copied().ok_or_else(|| {
            self.error_at(offset, format!("`@{}` has no block `%{name}`", self.module.shown_name(function)))
        })
    }

    pub(super) fn connect_block_addresses(&mut self) -> Result<()> {
        let mut tags: Vec<_> = self.block_addresses.tags.iter().collect();
        tags.sort_by_key(|entry| entry.1);
        tags.into_iter().try_for_each(|((function, name), &(tag, offset))| {
            match self.labelled_block(*function, name, offset)? {
                Function::ENTRY => Err(self.error_at(offset, "the entry block has no address")),
                block => self.module.with_body(*function, |function| function.addressed_blocks.push((tag, block))),
            }
        })
    }

    pub(super) fn function_body(
        &mut self,
        Definition { id, arg_names, attachments, offset }: Definition<'a>,
    ) -> Result<()> {
        self.jump(offset);
        self.expect(b'{')?;
        let body = &mut self.body;
        body.function = Function::new(id, &self.module.function_type(self.module.global(id).value_type).params);
        body.function.own_attachments = attachments;
        (body.is_open, body.next_number) = (true, 0);
        for (arg, name) in self.body.function.args().zip(arg_names) {
            self.define(name, arg.into())?;
        }
        let earlier_errors = self.error_count();
        while self.body.layout.is_empty() || !(self.at(b'}') || self.word() == b"uselistorder") {
            self.block()?;
        }
        while self.word() == b"uselistorder" {
            self.use_list_order()?;
        }
        self.expect(b'}')?;
        self.finish_body(id, earlier_errors)
    }

    /// Reports the names that were never defined, and makes poison of them. Returns whether there is a graph to verify.
    #[cold]
    fn close_gaps(&mut self) -> Result<bool> {
        let awaited =
            self.body.locals.iter().filter_map(|(name, local)| Some((local.awaited_at?, name.clone(), local.value)));
        let (mut awaited, mut is_whole) = (awaited.collect::<Vec<_>>(), !std::mem::take(&mut self.body.has_open_block));
        awaited.sort_by_key(|entry| entry.0);
        let abandoned = std::mem::take(&mut self.body.abandoned);
        for (offset, name, value) in awaited {
            if !abandoned.contains(&name) {
                self.report(self.error_at(offset, format!("`%{name}` is not defined")))?;
            }
            match value.as_inst() {
                Some(inst) => self.body.function.replace(inst, self.module.poison(self.body.function.ty(inst))),
                None => is_whole = false,
            }
        }
        Ok(is_whole)
    }

    fn finish_body(&mut self, id: GlobalId, earlier_errors: usize) -> Result<()> {
        let has_gaps =
            self.error_count() > earlier_errors || self.body.locals.values().any(|local| local.awaited_at.is_some());
        if !has_gaps || self.close_gaps()? {
            for Violation { culprit, diagnostic } in function_violations(&self.module, &self.body.function) {
                let offset = match culprit {
                    Culprit::Inst(_, inst) => self.body.offsets[inst],
                    _ => self.global_states[id].offset,
                };
                self.report(diagnostic.at(self.lexer.text, offset))?;
            }
        }
        self.require_no_errors_since(earlier_errors)?;
        let (body, module) = (&mut self.body, &self.module);
        let mut function = std::mem::take(&mut body.function);
        let in_order =
            |function: &Function| body.layout.iter().flat_map(|&block| function.insts(block)).collect::<Vec<_>>();
        let old_ids = self.findings.as_ref().map(|_| in_order(&function));
        if !body.layout.is_sorted() {
            function.compact_in_order(module, &body.layout);
        }
        if let (Some(findings), Some(old_ids)) = (&mut self.findings, old_ids) {
            let offsets = findings.offsets.entry(id).or_default();
            function.all_insts().zip(old_ids).for_each(|(new, old)| *offsets.entry(new) = body.offsets[old]);
        }
        // A fresh table, since clearing one that a huge function has grown would be slow for every later function.
        let locals = std::mem::replace(&mut body.locals, HashMap::with_capacity_and_hasher(100, Default::default()));
        if let Some(labels) = &mut self.block_addresses.labels {
            let mut places = IdVec::filled(Block::NONE, body.layout.len());
            (0..).zip(&body.layout).for_each(|(place, &block)| places[block] = Block(place));
            labels.extend(
                locals.into_iter().filter_map(|(name, local)| Some(((id, name), places[local.value.as_block()?]))),
            );
        }
        body.is_open = false;
        body.layout.clear();
        module.set_body(id, function);
        Ok(())
    }

    /// The name in `token`, or the next number if there is none.
    #[inline]
    fn new_name(&mut self, token: Option<Token<'a>>) -> Result<Name<'a>> {
        let next = self.body.next_number;
        let name =
            token.filter(|token| !token.text.is_empty()).map_or(Name::Number(next as u32), |token| Name::of(&token));
        if let Name::Number(number) = name {
            if u64::from(number) < next {
                let offset = token.unwrap_or(self.token).offset;
                return Err(self.error_at(offset, format!("expected the number {next} or a higher one")));
            }
            self.body.next_number = u64::from(number) + 1;
        }
        Ok(name)
    }

    #[inline]
    fn define(&mut self, token: Option<Token<'a>>, value: Value) -> Result<()> {
        let name = self.new_name(token)?;
        self.bind(name, token.unwrap_or(self.token), value)
    }

    #[inline]
    fn bind(&mut self, name: Name<'a>, token: Token<'a>, value: Value) -> Result<()> {
        if matches!(name, Name::Text(_)) && !self.discard_names {
            self.body.function.names.insert(value, self.interned_name(&name, token.offset)?);
        }
        let Some(earlier) = self.body.locals.insert(name, Local { value, awaited_at: None }) else { return Ok(()) };
        let Some(offset) = earlier.awaited_at else { return Err(self.defined_twice(&token)) };
        let [expected, actual] = [earlier.value, value].map(|value| self.body.function.type_of(&self.module, value));
        if expected != actual {
            return Err(self.wrong_type(offset, expected, actual));
        }
        if let Some(placeholder) = earlier.value.as_inst() {
            self.body.function.replace(placeholder, value);
        }
        Ok(())
    }

    /// A use of `%name`, as a value of type `ty` or as a block.
    #[inline]
    pub(super) fn local(&mut self, ty: Type) -> Result<Value> {
        let token = self.advance();
        let function = &mut self.body.function;
        match self.body.locals.entry(Name::of(&token)) {
            Entry::Occupied(entry) => {
                let (value, actual) = (entry.get().value, function.type_of(&self.module, entry.get().value));
                if actual == ty { Ok(value) } else { Err(self.wrong_type(token.offset, ty, actual)) }
            }
            Entry::Vacant(entry) => {
                let value = match ty {
                    Type::LABEL => function.add_block().into(),
                    _ => function.create(Op::new(Opcode::Placeholder, ty), &[]).into(),
                };
                Ok(entry.insert(Local { value, awaited_at: Some(token.offset) }).value)
            }
        }
    }

    fn block(&mut self) -> Result<()> {
        let label = (self.token.kind == TokenKind::Label).then(|| self.advance());
        let name = self.new_name(label)?;
        let body = &mut self.body;
        body.block = match body.locals.get(&name).and_then(|local| local.value.as_block()) {
            Some(block) => block,
            None if body.layout.is_empty() => Function::ENTRY,
            None => body.function.add_block(),
        };
        body.layout.push(body.block);
        self.bind(name, label.unwrap_or(self.token), self.body.block.into())?;
        loop {
            let offset = self.token.offset;
            match self.statement() {
                Ok(false) => {}
                Ok(true) => return Ok(()),
                Err(error) if self.token.kind == TokenKind::End => return Err(error),
                Err(error) => {
                    self.report(error)?;
                    // What is missing may be the terminator itself.
                    self.jump(offset);
                    if self.at(b'}') || self.token.kind == TokenKind::Label || self.skip_statement(offset) {
                        self.body.has_open_block = true;
                        return Ok(());
                    }
                }
            }
        }
    }

    /// An instruction or a debug record. Returns whether it ends the block.
    #[inline]
    fn statement(&mut self) -> Result<bool> {
        let offset = self.token.offset;
        let name = match self.token.kind {
            TokenKind::Hash => return self.debug_record().map(|()| false),
            TokenKind::Local => Some(self.advance()),
            _ => None,
        };
        if name.is_some() {
            self.expect(b'=')?;
        }
        self.body.operands.clear();
        self.body.types.clear();
        let Some(op) = self.instruction()? else { return Ok(false) };
        let body = &mut self.body;
        let inst = body.function.append(body.block, op, &body.operands);
        *body.offsets.entry(inst) = offset;
        if std::mem::take(&mut self.body.took_comma) || self.eat(b',') {
            let (loc, attachments) = self.instruction_attachments()?;
            self.body.function.set_loc(inst, loc);
            self.body.function.set_attachments(inst, attachments);
        }
        match (op.ty, name) {
            (Type::VOID, None) => {}
            (Type::VOID, Some(_)) => {
                return Err(self.error_at(offset, "an instruction without a result cannot have a name"));
            }
            _ => self.define(name, inst.into())?,
        }
        Ok(op.opcode.is_terminator())
    }

    /// What follows the first comma. The location is kept apart from the other attachments.
    pub(super) fn instruction_attachments(&mut self) -> Result<(Loc, Attachments)> {
        let (mut loc, mut entries) = (Loc::NONE, SmallVec::<[(MdKind, Md); 4]>::new());
        loop {
            match (self.token.offset, self.attachment()?) {
                (offset, (MdKind::DBG, node)) => loc = self.location(node, offset)?,
                (_, (kind, node)) => {
                    entries.retain(|entry| entry.0 != kind);
                    entries.push((kind, node));
                }
            }
            if !self.eat(b',') {
                return Ok((loc, construct::attachments(&self.module, &mut entries)));
            }
        }
    }

    fn location(&mut self, node: Md, offset: usize) -> Result<Loc> {
        let location =
            *self.module.md_location(node).ok_or_else(|| self.error_at(offset, "expected a `!DILocation`"))?;
        let function = &mut self.body.function;
        let last = Loc((function.location_count() as u32).wrapping_sub(1));
        Ok(if function.location(last) == Some(&location) { last } else { function.add_location(location) })
    }

    fn debug_record(&mut self) -> Result<()> {
        let kind = self.token.text.strip_prefix(b"dbg_").and_then(crate::intrinsics::record_kind);
        let kind = kind.ok_or_else(|| self.expected("a debug record, such as `#dbg_value`"))?;
        self.advance();
        self.expect(b'(')?;
        let record = self.record_operands(kind, "")?;
        self.expect(b',')?;
        let (offset, node) = (self.token.offset, self.node()?);
        let loc = self.location(node, offset)?;
        self.add_record(DebugRecord { loc, ..record });
        self.expect(b')')
    }

    pub(super) fn add_record(&mut self, record: DebugRecord) {
        self.body.function.add_record(Position::End(self.body.block), record);
    }

    /// All of a record but its location. In a call of `llvm.dbg.*`, the word `prefix` stands before each operand.
    pub(super) fn record_operands(&mut self, mut kind: RecordKind, prefix: &str) -> Result<DebugRecord> {
        let mut is_first = true;
        let mut separator = |parser: &mut Self| {
            if !std::mem::take(&mut is_first) {
                parser.expect(b',')?;
            }
            if prefix.is_empty() { Ok(()) } else { parser.expect_word(prefix) }
        };
        let (mut values, mut is_list, mut expression) = (SmallVec::new(), false, Md::NONE);
        if kind != RecordKind::Label {
            separator(self)?;
            is_list = (self.token.kind, self.token.text) == (TokenKind::Metadata, b"DIArgList");
            if is_list {
                self.advance();
                self.expect(b'(')?;
                self.until(b')', |parser| parser.wrapped_value().map(|value| values.push(value)))?;
            } else {
                values.push(self.wrapped_value()?);
            }
        }
        let variable = separator(self).and_then(|()| self.node())?;
        if kind != RecordKind::Label {
            expression = separator(self).and_then(|()| self.node())?;
        }
        if let RecordKind::Assign { id, address_expression } = &mut kind {
            *id = separator(self).and_then(|()| self.node())?;
            values.push(separator(self).and_then(|()| self.wrapped_value())?);
            *address_expression = separator(self).and_then(|()| self.node())?;
        }
        Ok(DebugRecord { kind, variable, expression, values, is_list, loc: Loc::NONE })
    }

    /// Metadata where it may also be a value of the function.
    pub(super) fn wrapped_value(&mut self) -> Result<Value> {
        if self.at_metadata() {
            return Ok(self.metadata()?.into());
        }
        match (self.token.offset, self.typed_value()?) {
            (offset, (_, Type::LABEL | Type::METADATA)) => {
                Err(self.error_at(offset, "metadata cannot wrap a value of this type"))
            }
            (_, (value, _)) => Ok(value),
        }
    }
}
