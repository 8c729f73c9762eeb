//! Numbering the module's metadata, and its block.

use super::Writer;
use crate::bitcode::bit_writer::BitWriter;
use crate::bitcode::codes::{block, metadata as code};
use crate::output::{Numbering, recorded_value};
use terrace_ir::*;
use terrace_support::{BitSet, IdVec};

/// The node for a debug record's location.
pub(super) fn location_node(module: &Module, function: &Function, record: &DebugRecord) -> Md {
    let location = function.location(record.loc).copied().unwrap_or_default();
    module.unique_metadata(Metadata::Location { distinct: false, location })
}

/// The node for a value where metadata is expected, unless it is one of a function's own values.
pub(super) fn wrapping_node(module: &Module, value: Value) -> Option<Md> {
    value.as_metadata().or_else(|| value.is_constant().then(|| module.unique_metadata(Metadata::Constant(value))))
}

/// The nodes that the rest of the module refers to, and the tags of operand bundles.
#[derive(Default)]
pub(super) struct Roots {
    nodes: Vec<Md>,
    seen: BitSet<Md>,
    seen_sets: BitSet<Attachments>,
    pub bundle_tags: Numbering<Str>,
}

impl Roots {
    #[inline]
    fn add(&mut self, node: Md) {
        if node != Md::NONE && self.seen.insert(node) {
            self.nodes.push(node);
        }
    }

    #[inline]
    fn add_set(&mut self, module: &Module, set: Attachments) {
        if set != Attachments::NONE && self.seen_sets.insert(set) {
            module.attachments(set).iter().for_each(|entry| self.add(entry.1));
        }
    }

    pub fn add_function(&mut self, module: &Module, function: &Function) {
        self.add_set(module, function.own_attachments);
        for inst in function.all_insts() {
            self.add_set(module, function.attachments(inst));
            if let Some(location) = function.location(function.loc(inst)) {
                self.add(location.scope);
                self.add(location.inlined_at);
            }
            let op = function.op(inst);
            if let Some(info) = op.call_info() {
                module.call_info(info).bundles.iter().for_each(|bundle| _ = self.bundle_tags.number(bundle.0));
            }
            if matches!(op.opcode.class(), Class::Call | Class::Terminator | Class::Pad) {
                function
                    .raw_operands(inst)
                    .iter()
                    .filter_map(|operand| operand.as_metadata())
                    .for_each(|node| self.add(node));
                super::body::wrapped_arguments(module, function, inst)
                    .filter_map(|arg| wrapping_node(module, arg))
                    .for_each(|node| self.add(node));
            }
            for record in function.records(inst) {
                [location_node(module, function, record), record.variable, record.expression]
                    .into_iter()
                    .for_each(|node| self.add(node));
                if let RecordKind::Assign { id, address_expression } = record.kind {
                    self.add(id);
                    self.add(address_expression);
                }
                let values = record.values.iter().map(|&value| recorded_value(module, function, value));
                values.filter_map(|value| wrapping_node(module, value)).for_each(|node| self.add(node));
            }
        }
    }
}

impl Writer<'_> {
    /// Also numbers the constants in metadata. Returns the nodes in their order.
    pub(super) fn number_metadata(&mut self, mut roots: Roots, globals: &[GlobalId]) -> Vec<Md> {
        let module = self.module;
        module.named_metadata.iter().flat_map(|entry| &entry.1).for_each(|&node| roots.add(node));
        globals.iter().for_each(|&id| roots.add_set(module, module.global(id).attachments));
        let Roots { mut nodes, mut seen, .. } = roots;
        let mut visited = 0;
        while let Some(node) = nodes.get(visited).and_then(|&node| module.metadata(node)) {
            node.for_each_operand(|operand| nodes.extend(seen.insert(operand).then_some(operand)));
            if let &Metadata::Constant(value) = node {
                self.add_constant(value);
            }
            visited += 1;
        }
        // Strings must come first. Reversing puts most operands before their users, which readers find cheaper.
        nodes.reverse();
        nodes.sort_by_cached_key(|&node| module.md_string(node).is_none());
        self.nodes = IdVec::filled(0, module.metadata_count());
        (1..).zip(&nodes).for_each(|(number, &node)| self.nodes[node] = number);
        self.node_count = nodes.len() as u32;
        nodes
    }

    /// 0 for null, and else the node's number plus 1.
    #[inline]
    pub(super) fn optional_node(&self, node: Md) -> u64 {
        self.nodes.get_or_default(node).into()
    }

    #[inline]
    pub(super) fn node_number(&self, node: Md) -> u64 {
        self.optional_node(node).wrapping_sub(1)
    }

    pub(super) fn push_attachments(&mut self, set: Attachments) {
        for &(kind, node) in self.module.attachments(set) {
            self.record.extend([kind.0.into(), self.node_number(node)]);
        }
    }

    pub(super) fn metadata(&mut self, nodes: &[Md], globals: &[GlobalId]) {
        let module = self.module;
        self.in_block(block::METADATA_KINDS, |writer| {
            for kind in 0..module.md_kind_count() as u32 {
                writer.out.text_record(code::KIND, &[kind.into()], module.md_kind_name(MdKind(kind)));
            }
        });
        self.in_block(block::METADATA, |writer| {
            let strings: Vec<_> = nodes.iter().map_while(|&node| module.md_string(node)).collect();
            writer.metadata_strings(&strings);
            nodes[strings.len()..].iter().filter_map(|&node| module.metadata(node)).for_each(|node| writer.node(node));
            for (name, operands) in &module.named_metadata {
                writer.out.text_record(code::NAME, &[], module.str(*name));
                operands.iter().for_each(|&node| writer.push(writer.node_number(node)));
                writer.end_record(code::NAMED_NODE);
            }
            for &id in globals.iter().filter(|&&id| module.global(id).attachments != Attachments::NONE) {
                writer.push(writer.constant_number(id.into()));
                writer.push_attachments(module.global(id).attachments);
                writer.end_record(code::GLOBAL_ATTACHMENT);
            }
        });
    }

    fn metadata_strings(&mut self, strings: &[&[u8]]) {
        if strings.is_empty() {
            return;
        }
        let mut lengths = BitWriter::default();
        strings.iter().for_each(|text| lengths.variable(text.len() as u64, 6));
        let mut blob = lengths.finish();
        let offset = blob.len();
        strings.iter().for_each(|text| blob.extend_from_slice(text));
        self.out.blob_record(code::STRINGS, &[strings.len() as u64, offset as u64], &blob);
    }

    fn node(&mut self, node: &Metadata) {
        match node {
            Metadata::String(_) => {}
            &Metadata::Constant(value) => {
                self.push_type(self.module.type_of(value));
                self.push(self.constant_number(value));
                self.end_record(code::VALUE);
            }
            Metadata::Tuple { distinct, operands } => {
                operands.iter().for_each(|&operand| self.push(self.optional_node(operand)));
                self.end_record(if *distinct { code::DISTINCT_NODE } else { code::NODE });
            }
            Metadata::Location { distinct, location } => self.debug_node(DiKind::Location, &location.words(*distinct)),
            Metadata::Debug(node) => self.debug_node(node.kind, &node.words),
        }
    }

    fn debug_node(&mut self, kind: DiKind, words: &[u64]) {
        for (slot, &word) in words.iter().enumerate() {
            self.push(match kind.schema().is_reference(slot) {
                // A location's scope cannot be null, so it is written without the added 1.
                true if (kind, slot) == (DiKind::Location, 3) => self.node_number(DebugNode::decode_reference(word)),
                true => self.optional_node(DebugNode::decode_reference(word)),
                false => word,
            });
        }
        self.end_record(kind.schema().code);
    }
}
