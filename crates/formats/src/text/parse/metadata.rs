//! Metadata nodes and attachments.

use super::{Parser, TokenKind};
use terrace_ir::{Md, MdKind, Metadata, Module, Str, check_type_tag};
use terrace_support::{BitSet, HashMap, IdVec, Result};

/// Equal nodes must get one id, or alias analysis would take equal types for different ones. That needs a node's
/// operands to be known before it, so the numbered nodes are first parsed as drafts, which refer to each other.
#[derive(Default)]
pub(super) struct Nodes {
    /// The draft of each `!N`, and after `finish` its node in the module.
    numbered: HashMap<u32, Md>,
    drafts: IdVec<Md, Option<Metadata>>,
    is_finished: bool,
    /// Where each name is in the module's named metadata.
    named: HashMap<Str, usize>,
    /// Where each name first stands in the text.
    pub named_offsets: HashMap<Str, usize>,
    checked_tags: BitSet<Md>,
    kinds: HashMap<Box<[u8]>, MdKind>,
}

impl Nodes {
    /// Returns whether `number` is new.
    pub fn reserve(&mut self, number: u32) -> bool {
        self.numbered.insert(number, self.drafts.push(None)).is_none()
    }

    pub fn add(&mut self, module: &Module, node: Metadata) -> Md {
        if self.is_finished { module.unique_metadata(node) } else { self.drafts.push(Some(node)) }
    }

    /// Moves the drafts into the module, operands first. Distinct nodes, and one node of each cycle, get their ids early.
    pub fn finish(&mut self, module: &Module) {
        let mut drafts = std::mem::take(&mut self.drafts);
        let early_id = |draft: &Option<Metadata>| {
            draft.as_ref().is_some_and(Metadata::is_distinct).then(|| module.reserve_metadata())
        };
        let mut ids: IdVec<Md, Md> = drafts.raw.iter().map(|draft| early_id(draft).unwrap_or(Md::NONE)).collect();
        let mut is_open = IdVec::filled(false, drafts.len());
        let mut stack: Vec<Md> = drafts.ids().rev().collect();
        while let Some(&top) = stack.last() {
            if let (Some(draft), false) = (&drafts[top], std::mem::replace(&mut is_open[top], true)) {
                draft.for_each_operand(|operand| match (ids[operand].some(), is_open[operand]) {
                    (Some(_), _) => {}
                    (None, true) => ids[operand] = module.reserve_metadata(),
                    (None, false) => stack.push(operand),
                });
                continue;
            }
            stack.pop();
            let Some(mut node) = drafts[top].take() else { continue };
            node.map_operands(|operand| ids[operand]);
            match ids[top].some() {
                Some(id) => _ = module.define_metadata(id, node),
                None => ids[top] = module.unique_metadata(node),
            }
        }
        self.numbered.values_mut().for_each(|draft| *draft = ids[*draft]);
        self.is_finished = true;
    }
}

impl Parser<'_> {
    pub(super) fn node_definition(&mut self) -> Result<()> {
        let draft = self.numbered_node()?;
        self.expect(b'=')?;
        self.nodes.drafts[draft] = Some(self.node_contents()?);
        Ok(())
    }

    pub(super) fn named_metadata(&mut self) -> Result<()> {
        let token = self.advance();
        let name = self.module.intern(&token.unescaped());
        self.nodes.named_offsets.entry(name).or_insert(token.offset);
        [b'=', b'!', b'{'].into_iter().try_for_each(|punctuation| self.expect(punctuation))?;
        let nodes = self.collect_until(b'}', Self::node)?;
        let all = &mut self.module.named_metadata;
        let index = *self.nodes.named.entry(name).or_insert_with(|| {
            all.push((name, Vec::new()));
            all.len() - 1
        });
        all[index].1.extend(nodes);
        Ok(())
    }

    /// `!kind !node`
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<(MdKind, Md)> {
        if self.token.kind != TokenKind::Metadata || self.token.number().is_some() {
            return Err(self.expected("an attachment, such as `!dbg !0`"));
        }
        let name = self.advance().unescaped();
        let kind = match self.nodes.kinds.get(&*name) {
            Some(&kind) => kind,
            None => *self.nodes.kinds.entry((*name).into()).or_insert(self.module.md_kind(&name)),
        };
        let (offset, node) = (self.token.offset, self.node()?);
        if kind == MdKind::TBAA && self.nodes.checked_tags.insert(node) {
            check_type_tag(&self.module, node).map_err(|rule| self.error_at(offset, rule))?;
        }
        Ok((kind, node))
    }

    #[inline]
    fn numbered_node(&mut self) -> Result<Md> {
        let token = self.advance();
        let node = token.number().and_then(|number| self.nodes.numbered.get(&number).copied());
        node.ok_or_else(|| self.error_at(token.offset, format!("`!{}` is not defined", token.text.escape_ascii())))
    }

    /// A node, by its number or spelled out.
    #[inline]
    pub(super) fn node(&mut self) -> Result<Md> {
        if self.token.kind == TokenKind::Metadata && self.token.text[0].is_ascii_digit() {
            return self.numbered_node();
        }
        let node = self.nested(Self::node_contents)?;
        Ok(self.nodes.add(&self.module, node))
    }

    fn node_contents(&mut self) -> Result<Metadata> {
        let distinct = self.eat_word("distinct");
        if self.token.kind == TokenKind::Metadata {
            return self.debug_node(distinct);
        }
        if !self.eat(b'!') {
            return Err(self.expected("a metadata node"));
        }
        Ok(Metadata::Tuple { distinct, operands: self.operand_list()?.into() })
    }

    /// `{ operand, ... }`
    pub(super) fn operand_list(&mut self) -> Result<Vec<Md>> {
        self.expect(b'{')?;
        self.collect_until(b'}', Self::nullable_metadata)
    }

    pub(super) fn nullable_metadata(&mut self) -> Result<Md> {
        if self.eat_word("null") { Ok(Md::NONE) } else { self.metadata() }
    }

    /// Whether a node or a string comes next, and not a value.
    pub(super) fn at_metadata(&self) -> bool {
        self.token.kind == TokenKind::Metadata || self.at(b'!') || self.word() == b"distinct"
    }

    /// A node, a string or a constant.
    pub(super) fn metadata(&mut self) -> Result<Md> {
        let node = if !self.at_metadata() {
            Metadata::Constant(self.typed_constant()?)
        } else if self.at(b'!') && { self.lexer }.next().kind == TokenKind::String {
            self.advance();
            Metadata::String(self.interned_string()?)
        } else {
            return self.node();
        };
        Ok(self.nodes.add(&self.module, node))
    }
}
