//! The specialized metadata nodes of debug information, such as `!DISubprogram(...)`.
//!
//! A node is kept as the words of its bitcode record, and [one schema](DiKind::schema) says which bits of which word
//! each named field takes. Both readers, both writers and the queries here work from that schema alone.

pub mod names;
mod schema;

pub use schema::*;

use crate::{Location, Md, Metadata, Module};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DebugNode {
    pub kind: DiKind,
    /// At least as many as the schema has. Bit 0 of the first marks a distinct node; a reference is an id plus 1.
    pub words: Box<[u64]>,
}

impl DebugNode {
    #[inline]
    pub fn decode_reference(word: u64) -> Md {
        Md((word as u32).wrapping_sub(1))
    }

    #[inline]
    pub fn encode_reference(node: Md) -> u64 {
        node.0.wrapping_add(1).into()
    }

    pub fn is_distinct(&self) -> bool {
        self.words[0] & 1 != 0
    }

    /// The field that `.ll` text calls `name`; 0 if this kind of node has none.
    pub fn number(&self, name: &str) -> u64 {
        self.kind.schema().field(name.as_bytes()).map_or(0, |field| field.get(&self.words))
    }

    /// The node that the field called `name` refers to; `NONE` if it is null or this kind of node has none.
    pub fn reference(&self, name: &str) -> Md {
        Self::decode_reference(self.number(name))
    }

    /// Every node and string that this one refers to.
    pub fn references(&self) -> impl Iterator<Item = Md> {
        let schema = self.kind.schema();
        let words = self.words.iter().enumerate().filter(|&(slot, _)| schema.is_reference(slot));
        words.filter_map(|(_, &word)| Self::decode_reference(word).some())
    }

    /// The low 64 bits of a `DIEnumerator`'s value.
    pub fn enumerator_value(&self) -> u64 {
        self.words.get(self.kind.schema().length).map_or(0, |&word| decode_signed(word) as u64)
    }

    /// A `DIExpression`'s operators and their operands.
    pub fn expression(&self) -> &[u64] {
        &self.words[1..]
    }
}

/// In a record, a signed number keeps its sign in the lowest bit, and its magnitude above.
#[inline]
pub fn decode_signed(word: u64) -> i64 {
    match word {
        1 => i64::MIN,
        _ if word & 1 == 0 => (word >> 1) as i64,
        _ => -((word >> 1) as i64),
    }
}

impl From<DebugNode> for Metadata {
    /// A `DILocation` gets its own form, which functions hold by value.
    fn from(node: DebugNode) -> Self {
        match *node.words {
            [header, line, column, scope, inlined_at, implicit, group, rank, ..] if node.kind == DiKind::Location => {
                let location = Location {
                    line: line as u32,
                    column: column as u16,
                    implicit: implicit != 0,
                    atom_rank: rank as u8,
                    atom_group: group as u32,
                    scope: DebugNode::decode_reference(scope),
                    inlined_at: DebugNode::decode_reference(inlined_at),
                };
                Self::Location { distinct: header & 1 != 0, location }
            }
            _ => Self::Debug(node),
        }
    }
}

impl Location {
    /// The words of this location as a `DILocation` node.
    pub fn words(&self, distinct: bool) -> [u64; 8] {
        [
            distinct.into(),
            self.line.into(),
            self.column.into(),
            DebugNode::encode_reference(self.scope),
            DebugNode::encode_reference(self.inlined_at),
            self.implicit.into(),
            self.atom_group.into(),
            self.atom_rank.into(),
        ]
    }
}

/// Debug information may be malformed without making its module invalid, so each query has an answer for any node.
impl Module {
    #[inline]
    pub fn debug_node(&self, id: Md) -> Option<&DebugNode> {
        if let Metadata::Debug(node) = self.metadata(id)? { Some(node) } else { None }
    }

    #[inline]
    pub fn md_location(&self, id: Md) -> Option<&Location> {
        if let Metadata::Location { location, .. } = self.metadata(id)? { Some(location) } else { None }
    }

    /// A number in a debug node, such as `"line"`; 0 if there is none.
    pub fn debug_number(&self, id: Md, field: &str) -> u64 {
        self.debug_node(id).map_or(0, |node| node.number(field))
    }

    /// A reference in a debug node, such as `"scope"` or `"file"`; `NONE` if there is none.
    pub fn debug_reference(&self, id: Md, field: &str) -> Md {
        self.debug_node(id).map_or(Md::NONE, |node| node.reference(field))
    }

    /// A string in a debug node, such as `"name"`; empty if there is none.
    pub fn debug_text(&self, id: Md, field: &str) -> &[u8] {
        self.md_string(self.debug_reference(id, field)).unwrap_or_default()
    }

    /// The `DISubprogram` that a scope is, or lies in.
    pub fn subprogram_of(&self, scope: Md) -> Option<Md> {
        let outward = std::iter::successors(Some(scope), |&scope| self.debug_reference(scope, "scope").some());
        // Malformed scopes may form a cycle.
        let mut chain = outward.take(self.metadata_count());
        chain.find(|&scope| self.debug_node(scope).is_some_and(|node| node.kind == DiKind::Subprogram))
    }
}
