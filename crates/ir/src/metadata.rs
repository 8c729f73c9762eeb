//! Metadata nodes, and the sets of them that are attached to instructions and globals.

use crate::{DebugNode, Module, Str, Value};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};
use terrace_support::id;

id!(
    /// A metadata node, string or constant of a module.
    pub Md, "!"
);
id!(
    /// The name of an attachment, such as `!tbaa`. The first ones have the numbers that LLVM gives them.
    pub MdKind, "kind"
);
id!(
    /// An interned set of attachments. `NONE` is the empty set.
    pub Attachments, "attachments"
);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Metadata {
    String(Str),
    Constant(Value),
    /// `!{...}`. A null operand is `Md::NONE`.
    Tuple {
        distinct: bool,
        operands: Box<[Md]>,
    },
    /// A `DILocation`, as the target of `inlinedAt` or of loop metadata.
    Location {
        distinct: bool,
        location: Location,
    },
    /// Any other `!DI...` node.
    Debug(DebugNode),
}

impl Metadata {
    /// Whether the node differs from all others, even from those with the same contents.
    pub fn is_distinct(&self) -> bool {
        match self {
            Self::String(_) | Self::Constant(_) => false,
            Self::Tuple { distinct, .. } | Self::Location { distinct, .. } => *distinct,
            Self::Debug(node) => node.is_distinct(),
        }
    }

    /// Calls `visit` on each operand that is not null.
    pub fn for_each_operand(&self, visit: impl FnMut(Md)) {
        match self {
            Self::String(_) | Self::Constant(_) => {}
            Self::Tuple { operands, .. } => operands.iter().filter_map(|operand| operand.some()).for_each(visit),
            Self::Location { location, .. } => {
                [location.scope, location.inlined_at].into_iter().filter_map(Md::some).for_each(visit);
            }
            Self::Debug(node) => node.references().for_each(visit),
        }
    }

    /// Passes each operand that is not null through `map`.
    pub fn map_operands(&mut self, mut map: impl FnMut(Md) -> Md) {
        let mut map = |operand: Md| operand.some().map_or(Md::NONE, &mut map);
        match self {
            Self::String(_) | Self::Constant(_) => {}
            Self::Tuple { operands, .. } => operands.iter_mut().for_each(|operand| *operand = map(*operand)),
            Self::Location { location, .. } => {
                (location.scope, location.inlined_at) = (map(location.scope), map(location.inlined_at));
            }
            Self::Debug(DebugNode { kind, words }) => {
                for (_, word) in words.iter_mut().enumerate().filter(|&(slot, _)| kind.schema().is_reference(slot)) {
                    *word = DebugNode::encode_reference(map(DebugNode::decode_reference(*word)));
                }
            }
        }
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub line: u32,
    pub column: u16,
    pub implicit: bool,
    pub atom_rank: u8,
    pub atom_group: u32,
    pub scope: Md,
    pub inlined_at: Md,
}

macro_rules! fixed_kinds {
    ($($name:ident $text:literal)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum FixedKind { $($name,)* }

        impl MdKind {
            $(pub const $name: MdKind = MdKind(FixedKind::$name as u32);)*
            const FIXED: &[&str] = &[$($text,)*];
        }
    };
}

fixed_kinds! {
    DBG "dbg" TBAA "tbaa" PROF "prof" FPMATH "fpmath" RANGE "range" TBAA_STRUCT "tbaa.struct"
    INVARIANT_LOAD "invariant.load" ALIAS_SCOPE "alias.scope" NOALIAS "noalias" NONTEMPORAL "nontemporal"
    PARALLEL_LOOP_ACCESS "llvm.mem.parallel_loop_access" NONNULL "nonnull" DEREFERENCEABLE "dereferenceable"
    DEREFERENCEABLE_OR_NULL "dereferenceable_or_null" MAKE_IMPLICIT "make.implicit" UNPREDICTABLE "unpredictable"
    INVARIANT_GROUP "invariant.group" ALIGN "align" LOOP "llvm.loop" TYPE "type" SECTION_PREFIX "section_prefix"
    ABSOLUTE_SYMBOL "absolute_symbol" ASSOCIATED "associated" CALLEES "callees" IRR_LOOP "irr_loop"
    ACCESS_GROUP "llvm.access.group" CALLBACK "callback" PRESERVE_ACCESS_INDEX "llvm.preserve.access.index"
    VCALL_VISIBILITY "vcall_visibility" NOUNDEF "noundef" ANNOTATION "annotation" NOSANITIZE "nosanitize"
    FUNC_SANITIZE "func_sanitize" EXCLUDE "exclude" MEMPROF "memprof" CALLSITE "callsite" KCFI_TYPE "kcfi_type"
    PCSECTIONS "pcsections" ASSIGN_ID "DIAssignID" CORO_OUTSIDE_FRAME "coro.outside.frame" MMRA "mmra"
    NOALIAS_ADDRESS_SPACE "noalias.addrspace" CALLEE_TYPE "callee_type" NOFREE "nofree" CAPTURES "captures"
    ALLOC_TOKEN "alloc_token" IMPLICIT_REF "implicit.ref"
}

#[derive(Default)]
pub(crate) struct MetadataTables {
    /// A node is reserved before it is defined, since nodes may form cycles.
    nodes: boxcar::Vec<OnceLock<Metadata>>,
    /// The nodes that `unique_metadata` has made, with their hashes.
    uniqued: Mutex<HashTable<(u64, Md)>>,
    other_kinds: terrace_support::Interner<u32, Box<[u8]>>,
    attachments: terrace_support::Interner<Attachments, Box<[(MdKind, Md)]>>,
}

impl Module {
    pub fn reserve_metadata(&self) -> Md {
        Md(self.metadata.nodes.push(OnceLock::new()) as u32)
    }

    /// Returns false, and changes nothing, if `id` has a definition already.
    pub fn define_metadata(&self, id: Md, node: Metadata) -> bool {
        self.metadata.nodes[id.0 as usize].set(node).is_ok()
    }

    /// Gives a node other contents, for all that refer to it.
    pub fn redefine_metadata(&mut self, id: Md, node: Metadata) {
        *self.metadata.nodes.get_mut(id.0 as usize).expect("a node of this module") = node.into();
    }

    pub fn add_metadata(&self, node: Metadata) -> Md {
        Md(self.metadata.nodes.push(node.into()) as u32)
    }

    /// Like [`add_metadata`](Self::add_metadata), but equal nodes that are added in this way, and are not distinct,
    /// share an id.
    pub fn unique_metadata(&self, node: Metadata) -> Md {
        if node.is_distinct() {
            return self.add_metadata(node);
        }
        let hash = FxBuildHasher.hash_one(&node);
        let mut table = crate::module::lock(&self.metadata.uniqued);
        let entry =
            table.entry(hash, |entry| entry.0 == hash && self.metadata(entry.1) == Some(&node), |entry| entry.0);
        entry.or_insert_with(|| (hash, self.add_metadata(node))).get().1
    }

    /// One more than the highest id so far.
    pub fn metadata_count(&self) -> usize {
        self.metadata.nodes.count()
    }

    /// One more than the highest kind so far.
    pub fn md_kind_count(&self) -> usize {
        MdKind::FIXED.len() + self.metadata.other_kinds.count()
    }

    /// `None` for a null operand.
    #[inline]
    pub fn metadata(&self, id: Md) -> Option<&Metadata> {
        self.metadata.nodes.get(id.0 as usize)?.get()
    }

    /// A tuple's operands; none for any other node.
    #[inline]
    pub fn md_operands(&self, id: Md) -> &[Md] {
        if let Some(Metadata::Tuple { operands, .. }) = self.metadata(id) { operands } else { &[] }
    }

    pub fn md_string(&self, id: Md) -> Option<&[u8]> {
        if let &Metadata::String(text) = self.metadata(id)? { Some(self.str(text)) } else { None }
    }

    #[inline]
    pub fn md_constant(&self, id: Md) -> Option<Value> {
        if let &Metadata::Constant(value) = self.metadata(id)? { Some(value) } else { None }
    }

    pub fn md_kind(&self, name: &[u8]) -> MdKind {
        let fixed = MdKind::FIXED.iter().position(|fixed| fixed.as_bytes() == name).map(|index| index as u32);
        MdKind(fixed.unwrap_or_else(|| MdKind::FIXED.len() as u32 + self.metadata.other_kinds.intern_ref(name)))
    }

    pub fn md_kind_name(&self, kind: MdKind) -> &[u8] {
        match MdKind::FIXED.get(kind.0 as usize) {
            Some(name) => name.as_bytes(),
            None => &self.metadata.other_kinds[kind.0 - MdKind::FIXED.len() as u32],
        }
    }

    /// `entries` must be sorted by kind.
    pub fn make_attachments(&self, entries: &[(MdKind, Md)]) -> Attachments {
        if entries.is_empty() { Attachments::NONE } else { self.metadata.attachments.intern_ref(entries) }
    }

    #[inline]
    pub fn attachments(&self, set: Attachments) -> &[(MdKind, Md)] {
        set.some().map_or(&[], |set| &self.metadata.attachments[set])
    }

    #[inline]
    pub fn attachment(&self, set: Attachments, kind: MdKind) -> Option<Md> {
        self.attachments(set).iter().find(|entry| entry.0 == kind).map(|entry| entry.1)
    }

    /// The set that `set` becomes when `kind` is given `node`, or is removed.
    pub fn with_attachment(&self, set: Attachments, kind: MdKind, node: Option<Md>) -> Attachments {
        let mut entries = self.attachments(set).to_vec();
        entries.retain(|entry| entry.0 != kind);
        entries.extend(node.map(|node| (kind, node)));
        entries.sort_by_key(|entry| entry.0);
        self.make_attachments(&entries)
    }

    /// The operands of named metadata, such as `llvm.dbg.cu`; none if there is no such name.
    pub fn named_nodes(&self, name: &str) -> &[Md] {
        let entry = self.named_metadata.iter().find(|entry| self.str(entry.0) == name.as_bytes());
        entry.map_or(&[], |entry| &entry.1)
    }

    /// The value of an entry in `!llvm.module.flags`, if it is a number.
    pub fn numeric_flag(&self, name: &str) -> Option<u64> {
        self.as_u64(self.md_constant(self.module_flag(name)?)?)
    }

    /// The value of an entry in `!llvm.module.flags`.
    pub fn module_flag(&self, name: &str) -> Option<Md> {
        self.named_nodes("llvm.module.flags").iter().find_map(|&flag| match *self.md_operands(flag) {
            [_, key, value] if self.md_string(key) == Some(name.as_bytes()) => Some(value),
            _ => None,
        })
    }
}
