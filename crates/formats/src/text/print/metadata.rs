//! Metadata, attachments and debug records.

use super::Printer;
use crate::bitcode::wide_fields;
use crate::text::lexer::is_name_byte;
use terrace_ir::names::{self, Names};
use terrace_ir::*;
use terrace_support::{HashMap, IdVec};

/// What has a number of the form `!7`. Locations have no ids in functions, and are told apart by their contents.
#[derive(Clone, Copy)]
enum Node {
    Stored(Md),
    Location(Location),
}

#[derive(Default)]
pub(super) struct Nodes {
    members: Vec<Node>,
    /// Each node's number plus 1.
    stored: IdVec<Md, u32>,
    /// Those of the current function only, which keeps the table in the cache. Readers merge equal nodes.
    pub locations: HashMap<Location, u32>,
}

impl Printer<'_> {
    fn metadata_name(&mut self, name: &[u8]) {
        let (first, rest) = name.split_at(name.len().min(1));
        self.text("!");
        self.escaped(first, |byte| is_name_byte(byte) && !byte.is_ascii_digit());
        self.escaped(rest, is_name_byte);
    }

    fn reference(&mut self, node: Node) {
        let Nodes { members, stored, locations } = &mut self.nodes;
        let slot = match node {
            Node::Stored(id) => stored.entry(id),
            Node::Location(location) => locations.entry(location).or_default(),
        };
        if *slot == 0 {
            members.push(node);
            *slot = members.len() as u32;
        }
        let number = *slot - 1;
        self.text("!");
        self.small_number(number);
    }

    pub(super) fn location(&mut self, location: Location) {
        self.reference(Node::Location(location));
    }

    /// Metadata as an operand.
    pub(super) fn metadata(&mut self, id: Md) {
        match self.module.metadata(id) {
            None => self.text("null"),
            Some(&Metadata::String(text)) => self.property("!", Some(text)),
            Some(&Metadata::Constant(value)) => self.typed(value),
            Some(&Metadata::Location { distinct: false, location }) => self.location(location),
            Some(Metadata::Debug(node)) if node.kind == DiKind::Expression => self.debug_expression(node.expression()),
            Some(_) => self.reference(Node::Stored(id)),
        }
    }

    #[inline]
    pub(super) fn attachments(&mut self, set: Attachments, separator: &str) {
        for &(kind, node) in self.module.attachments(set) {
            self.text(separator);
            self.metadata_name(self.module.md_kind_name(kind));
            self.text(" ");
            self.metadata(node);
        }
    }

    pub(super) fn debug_record(&mut self, function: &Function, record: &DebugRecord) {
        self.text(match record.kind {
            RecordKind::Value => "    #dbg_value(",
            RecordKind::Declare => "    #dbg_declare(",
            RecordKind::DeclareValue => "    #dbg_declare_value(",
            RecordKind::Assign { .. } => "    #dbg_assign(",
            RecordKind::Label => "    #dbg_label(",
        });
        let module = self.module;
        let value = |printer: &mut Self, &value: &Value| match crate::output::recorded_value(module, function, value) {
            value if value.as_metadata().is_some() => printer.value(value),
            value => printer.typed(value),
        };
        let (values, address) = crate::output::recorded_values(record);
        if record.kind != RecordKind::Label {
            self.text(if record.is_list { "!DIArgList(" } else { "" });
            self.list(values, value);
            self.text(if record.is_list { "), " } else { ", " });
        }
        self.list([record.variable].into_iter().chain(record.expression.some()), Self::metadata);
        if let RecordKind::Assign { id, address_expression } = record.kind {
            self.text(", ");
            self.metadata(id);
            self.text(", ");
            self.list(address, value);
            self.text(", ");
            self.metadata(address_expression);
        }
        self.text(", ");
        self.location(function.location(record.loc).copied().unwrap_or_default());
        self.text(")\n");
    }

    /// The named metadata, and then every node that has been given a number.
    pub(super) fn metadata_definitions(&mut self) {
        let module = self.module;
        for (index, (name, nodes)) in module.named_metadata.iter().enumerate() {
            self.text(if index == 0 { "\n" } else { "" });
            self.metadata_name(module.str(*name));
            self.tuple(" = !{", nodes);
            self.text("\n");
        }
        let mut number = 0;
        while let Some(&node) = self.nodes.members.get(number) {
            self.framed(if number == 0 { "\n!" } else { "!" }, number, " = ");
            match node {
                Node::Location(location) => self.debug_node(DiKind::Location, &location.words(false)),
                Node::Stored(id) => module.metadata(id).into_iter().for_each(|node| self.stored_node(node)),
            }
            self.text("\n");
            number += 1;
        }
    }

    fn stored_node(&mut self, node: &Metadata) {
        self.text(if node.is_distinct() { "distinct " } else { "" });
        match node {
            Metadata::Tuple { operands, .. } => self.tuple("!{", operands),
            Metadata::Location { distinct, location } => self.debug_node(DiKind::Location, &location.words(*distinct)),
            Metadata::Debug(node) => self.debug_node(node.kind, &node.words),
            Metadata::String(_) | Metadata::Constant(_) => {}
        }
    }

    fn tuple(&mut self, open: &str, operands: &[Md]) {
        self.text(open);
        self.list(operands.iter().copied(), Self::metadata);
        self.text("}");
    }

    fn debug_node(&mut self, kind: DiKind, words: &[u64]) {
        let has_language_name = words.get(1).is_some_and(|word| word & DiSchema::LANGUAGE_IS_NAME != 0);
        let is_written = |field: &&DiField| match (field.name, field.ty) {
            ("language", _) => !has_language_name,
            ("sourceLanguageName", _) => has_language_name,
            // Without it, the older fields would apply, which make a definition.
            ("spFlags", _) | (_, DiFieldType::Wide) => true,
            (_, DiFieldType::Operands) => words.len() > field.slot,
            _ => !field.obsolete && (field.required || field.get(words) != field.default),
        };
        let mut wide = wide_fields::decode(kind, words).into_iter();
        self.text("!");
        self.text(kind.keyword());
        self.text("(");
        self.list(kind.schema().fields.iter().filter(is_written), |printer, field| {
            printer.text(field.name);
            printer.text(": ");
            match field.ty {
                DiFieldType::Operands => {
                    let operands: Vec<_> =
                        words[field.slot..].iter().map(|&word| DebugNode::decode_reference(word)).collect();
                    printer.tuple("{", &operands);
                }
                DiFieldType::Wide => {
                    let is_unsigned = kind.schema().field(b"isUnsigned").is_some_and(|field| field.get(words) != 0);
                    let digits =
                        wide.next().map(|value| if is_unsigned { value.zext(value.bits() + 1) } else { value });
                    printer.text(&digits.map_or("0".into(), |value| value.to_signed_string()));
                }
                ty => printer.debug_field(ty, field.get(words)),
            }
        });
        self.text(")");
    }

    fn debug_field(&mut self, ty: DiFieldType, value: u64) {
        let (module, node) = (self.module, DebugNode::decode_reference(value));
        let constant = || module.md_constant(node).and_then(|constant| module.as_i64(constant));
        match ty {
            DiFieldType::Unsigned => self.number(value),
            DiFieldType::Signed => self.number(value as i64),
            DiFieldType::Optional => self.number(value - 1),
            DiFieldType::Bool => self.text(if value != 0 { "true" } else { "false" }),
            DiFieldType::Named(names) => self.named(names, value),
            DiFieldType::Flags(_) if value == 0 => self.number(0),
            DiFieldType::Flags(names) => {
                // A name for several bits comes after the names of its parts.
                let (mut rest, mut parts) = (value, Vec::new());
                for bits in names.entries.iter().rev().map(|entry| u64::from(entry.1)) {
                    if bits != 0 && rest & bits == bits {
                        rest &= !bits;
                        parts.push(bits);
                    }
                }
                parts.sort_unstable();
                parts.extend((rest != 0).then_some(rest));
                for (index, part) in parts.into_iter().enumerate() {
                    self.text(if index == 0 { "" } else { " | " });
                    self.named(names, part);
                }
            }
            DiFieldType::Text | DiFieldType::NonEmptyText | DiFieldType::TextOrEmpty => {
                self.quoted(module.md_string(node).unwrap_or_default());
            }
            DiFieldType::Size if let Some(size) = constant() => self.number(size as u64),
            DiFieldType::Bound if let Some(bound) = constant() => self.number(bound),
            _ => self.metadata(node),
        }
    }

    fn named(&mut self, names: &Names, number: u64) {
        let Some(name) = names.name(number) else { return self.number(number) };
        self.text(names.prefix);
        self.text(name);
    }

    fn debug_expression(&mut self, elements: &[u64]) {
        let mut operands_left = 0;
        self.text("!DIExpression(");
        self.list(elements, |printer, &element| {
            if operands_left > 0 {
                operands_left -= 1;
                return printer.number(element);
            }
            printer.named(&names::OPERATION, element);
            operands_left = names::operand_count(names::OPERATION.name(element).unwrap_or_default());
        });
        self.text(")");
    }
}
