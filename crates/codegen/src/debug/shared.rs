//! The part of the unit that is not about any one function's code: namespaces, subprograms and global variables, and
//! through them the types. Only what something refers to is written.

use super::expression::{Expression, Meaning, Spot};
use super::tree::{EntryId, Tree};
use super::types::Other;
use super::{Described, Files, descriptions, kind_of, section};
use crate::module::ModuleEmitter;
use gimli::constants::*;
use terrace_analysis::debug_expressions::{CONSTANT, SIGNED_CONSTANT, STACK_VALUE, split_fragment};
use terrace_ir::{DebugNode, DiKind, GlobalId, Linkage, Md, Module};
use terrace_mc::{Modifier, Piece, Stream, Symbol, Value};
use terrace_support::{HashMap, HashSet, Result, SmallVec};

/// The bits of a subprogram's `spFlags`.
const VIRTUALITY: u64 = 3;
const LOCAL: u64 = 1 << 2;
const DEFINITION: u64 = 1 << 3;
const MAIN: u64 = 1 << 8;

pub(super) struct Shared<'a, 's> {
    pub emitter: &'s ModuleEmitter<'a>,
    pub module: &'a Module,
    pub tree: Tree<'a, 's>,
    pub entries: HashMap<Md, EntryId>,
    /// The entries that are still to be filled.
    pub pending: Vec<(Md, EntryId)>,
    pub others: Vec<(Other, EntryId)>,
    files: Files,
    inlined: HashSet<Md>,
    /// For each `DIGlobalVariable`, its expressions, each with the global that it starts from.
    storage: HashMap<Md, Vec<(Md, Option<GlobalId>)>>,
}

impl<'a> ModuleEmitter<'a> {
    /// Writes the end of the unit into `tail`, and gives the piece with its start, which comes before the functions.
    pub(crate) fn emit_unit(
        &self,
        tail: &mut Stream,
        functions: &[&Described],
        globals: &[GlobalId],
    ) -> Result<Option<Piece>> {
        let (module, context) = (self.module(), self.context());
        let Some(units) = self.units() else { return Ok(None) };
        let lists = |field| {
            units.all.iter().flat_map(move |&unit| module.md_operands(module.debug_reference(unit, field))).copied()
        };
        let is_here = |&&id: &&GlobalId| {
            !module.global(id).is_declaration() && module.global(id).linkage != Linkage::AvailableExternally
        };
        let stored =
            globals.iter().filter(is_here).flat_map(|&id| descriptions(module, id).map(move |node| (node, Some(id))));
        let mut variables: Vec<_> = stored.chain(lists("globals").map(|node| (node, None))).collect();
        // String literals have no names.
        variables.retain(|variable| !module.debug_text(module.debug_reference(variable.0, "var"), "name").is_empty());
        if functions.is_empty() && variables.is_empty() {
            return Ok(None);
        }

        let (mut head, [start, end]) =
            (context.stream(), [".Ldebug.unit", ".Ldebug.unit.end"].map(|name| context.symbol(name)));
        head.switch_section(section(&head, ".debug_info"));
        head.define(start);
        let (entries, pending, others, files, storage) = Default::default();
        let inlined = functions.iter().flat_map(|function| &function.inlined).copied().collect();
        let mut shared = Shared {
            emitter: self,
            module,
            tree: Tree::new(&mut head),
            entries,
            pending,
            others,
            files,
            inlined,
            storage,
        };
        shared.root(units.all[0], functions);
        for &(node, global) in &variables {
            let expression = module.debug_reference(node, "expr");
            shared.storage.entry(module.debug_reference(node, "var")).or_default().push((expression, global));
        }
        let wanted = || functions.iter().flat_map(|function| &function.wanted).copied();
        let retained = lists("enums")
            .chain(lists("retainedTypes"))
            .filter(|&node| kind_of(module, node) != Some(DiKind::Subprogram));
        for node in
            variables.iter().map(|variable| module.debug_reference(variable.0, "var")).chain(wanted()).chain(retained)
        {
            shared.entry(node);
            shared.fill_pending();
        }
        lists("imports").for_each(|node| shared.import(node));
        shared.fill_pending();
        shared.tree.write(Value::difference(end, start));
        context
            .give_late_numbers(wanted().map(|node| (node.0, shared.tree.offset_of(shared.entries[&node]))).collect());

        tail.switch_section(section(tail, ".debug_info"));
        tail.bytes(&[0]);
        tail.define(end);
        list_addresses(tail, start, functions);
        Ok(Some(head.finish()?))
    }
}

/// Writes `.debug_aranges`, the only way in which some tools find the unit of an address.
fn list_addresses(stream: &mut Stream, unit: Symbol, functions: &[&Described]) {
    const VERSION: u64 = 2;
    stream.switch_section(section(stream, ".debug_aranges"));
    stream.integer(28 + 16 * functions.len() as u64, 4);
    stream.integer(VERSION, 2);
    stream.value(Value::of(unit), 4);
    // The sizes of an address and of a segment, and padding to the size of an entry.
    stream.bytes(&[8, 0, 0, 0, 0, 0]);
    for [start, end] in functions.iter().map(|function| function.range) {
        [Value::of(start), Value::difference(end, start)].into_iter().for_each(|value| stream.value(value, 8));
    }
    stream.bytes(&[0; 16]);
}

impl<'a> Shared<'a, '_> {
    fn root(&mut self, unit: Md, functions: &[&Described]) {
        let (module, tree) = (self.module, &mut self.tree);
        let file = module.debug_reference(unit, "file");
        for (name, node, field) in
            [(DW_AT_producer, unit, "producer"), (DW_AT_name, file, "filename"), (DW_AT_comp_dir, file, "directory")]
        {
            tree.text(name, module.debug_text(node, field));
        }
        tree.number(DW_AT_language, module.debug_number(unit, "language"));
        tree.stream.switch_section(section(tree.stream, ".debug_line"));
        let lines = tree.stream.here();
        tree.section_offset(DW_AT_stmt_list, lines);
        if !functions.is_empty() {
            tree.stream.switch_section(section(tree.stream, ".debug_ranges"));
            let list = tree.stream.here();
            functions
                .iter()
                .flat_map(|function| function.range)
                .for_each(|bound| tree.stream.value(Value::of(bound), 8));
            tree.stream.bytes(&[0; 16]);
            tree.zero_address(DW_AT_low_pc);
            tree.section_offset(DW_AT_ranges, list);
        }
        tree.fill(Tree::ROOT, DW_TAG_compile_unit);
    }

    /// The node that an entry goes under; `None` for the unit.
    fn parent_of(&self, node: Md) -> Option<Md> {
        let module = self.module;
        let (own, scope) = (module.debug_node(node)?, module.debug_reference(node, "scope"));
        let is_definition = match own.kind {
            DiKind::Subprogram => own.number("spFlags") & DEFINITION != 0,
            kind => kind == DiKind::GlobalVariable,
        };
        match kind_of(module, scope)? {
            // A member's definition stands apart from its declaration.
            DiKind::CompositeType if is_definition && own.reference("declaration") != Md::NONE => None,
            DiKind::CompositeType | DiKind::Namespace | DiKind::Module => Some(scope),
            // Debuggers add a subprogram's static variables to each copy of its code. Its types go to the unit.
            _ if own.kind == DiKind::GlobalVariable => module.subprogram_of(scope),
            _ => None,
        }
    }

    /// The entry of a node, which is made if need be, after those around it.
    pub fn entry(&mut self, node: Md) -> EntryId {
        if let Some(&known) = self.entries.get(&node) {
            return known;
        }
        // Malformed scopes may form a cycle.
        let outward = std::iter::successors(Some(node), |&inner| {
            self.parent_of(inner).filter(|_| !self.entries.contains_key(&inner))
        });
        let chain: SmallVec<[Md; 8]> = outward.take(1024).collect();
        chain.into_iter().rfold(Tree::ROOT, |parent, node| {
            self.entries.get(&node).copied().unwrap_or_else(|| self.add(parent, node))
        })
    }

    fn add(&mut self, parent: EntryId, node: Md) -> EntryId {
        let entry = self.add_alone(parent, node);
        self.add_members(entry, node);
        entry
    }

    /// Nodes such as enumerators may be in several types, so this makes an entry even if there is one.
    pub fn add_alone(&mut self, parent: EntryId, node: Md) -> EntryId {
        let entry = self.tree.add(parent);
        self.entries.entry(node).or_insert(entry);
        self.pending.push((node, entry));
        entry
    }

    fn fill_pending(&mut self) {
        while let Some((id, entry)) = self.pending.pop() {
            let tag = match self.module.debug_node(id) {
                Some(node) if node.kind == DiKind::Subprogram => self.subprogram(id, node, entry),
                Some(node) if node.kind == DiKind::GlobalVariable => self.global_variable(id, node),
                Some(node) if matches!(node.kind, DiKind::Namespace | DiKind::Module) => {
                    self.name(node);
                    self.tree.flag(DW_AT_export_symbols, node.number("exportSymbols") != 0);
                    if node.kind == DiKind::Module { DW_TAG_module } else { DW_TAG_namespace }
                }
                Some(node) => self.part_of_type(id, node, entry),
                None => DW_TAG_unspecified_type,
            };
            self.tree.fill(entry, tag);
            while let Some((other, entry)) = self.others.pop() {
                let tag = self.fill_other(other);
                self.tree.fill(entry, tag);
            }
        }
    }

    pub fn name(&mut self, node: &DebugNode) {
        self.tree.text(DW_AT_name, self.module.md_string(node.reference("name")).unwrap_or_default());
    }

    /// Left out if there is no node, as for `void`.
    pub fn refer(&mut self, name: DwAt, node: Md) {
        if node != Md::NONE {
            let entry = self.entry(node);
            self.tree.reference(name, entry);
        }
    }

    pub fn source_place(&mut self, id: Md, node: &DebugNode) {
        if let line @ 1.. = node.number("line") {
            self.tree.file(DW_AT_decl_file, self.files.of(self.emitter, id));
            self.tree.number(DW_AT_decl_line, line);
        }
    }

    fn linkage_name(&mut self, node: &DebugNode) {
        self.tree.text(DW_AT_linkage_name, self.module.md_string(node.reference("linkageName")).unwrap_or_default());
    }

    /// A definition's entry has no code and no parameters: each copy of its code has those, and refers to it.
    fn subprogram(&mut self, id: Md, node: &DebugNode, entry: EntryId) -> DwTag {
        let (own, declaration) = (node.number("spFlags"), node.reference("declaration"));
        let types = self.module.md_operands(self.module.debug_reference(node.reference("type"), "types"));
        self.refer(DW_AT_specification, declaration);
        if declaration == Md::NONE {
            self.name(node);
            self.tree.flag(DW_AT_external, own & LOCAL == 0);
            self.flags(node.number("flags"));
        }
        if node.reference("linkageName") != self.module.debug_reference(declaration, "linkageName") {
            self.linkage_name(node);
        }
        self.source_place(id, node);
        self.refer(DW_AT_type, types.first().copied().unwrap_or(Md::NONE));
        self.tree.flag(DW_AT_main_subprogram, own & MAIN != 0);
        self.tree.unless_zero(DW_AT_inline, if self.inlined.contains(&id) { DW_INL_inlined.0.into() } else { 0 });
        if own & DEFINITION == 0 {
            self.tree.flag(DW_AT_declaration, true);
            self.tree.unless_zero(DW_AT_virtuality, own & VIRTUALITY);
            if own & VIRTUALITY != 0 {
                let mut slot = Expression::default();
                slot.op_with(DW_OP_constu, node.number("virtualIndex"));
                self.tree.expression(DW_AT_vtable_elem_location, &slot);
                self.refer(DW_AT_containing_type, node.reference("containingType"));
            }
            self.add_parameters(entry, types);
        }
        DW_TAG_subprogram
    }

    fn global_variable(&mut self, id: Md, node: &DebugNode) -> DwTag {
        let (module, declaration) = (self.module, node.reference("declaration"));
        self.refer(DW_AT_specification, declaration);
        if declaration == Md::NONE {
            self.name(node);
            self.tree.flag(DW_AT_external, node.number("isLocal") == 0);
            self.source_place(id, node);
        }
        self.refer(DW_AT_type, node.reference("type"));
        self.linkage_name(node);
        self.tree.flag(DW_AT_declaration, node.number("isDefinition") == 0);

        let (mut location, mut parts) = (Expression::default(), Vec::new());
        for (expression, global) in self.storage.remove(&id).unwrap_or_default() {
            let (words, fragment) = split_fragment(module.debug_node(expression).map_or(&[], DebugNode::expression));
            parts.extend(match (global, words) {
                (Some(global), _) => {
                    let modifier =
                        if module.global(global).thread_local.is_some() { Modifier::DtpOff } else { Modifier::None };
                    let address = Spot::Address(Value::of(self.emitter.symbol(global)).with(modifier));
                    self.emitter.context().can_relocate(8, modifier).then_some((fragment, address, words))
                }
                (None, [CONSTANT | SIGNED_CONSTANT, number, STACK_VALUE]) => {
                    Some((fragment, Spot::Number(*number as i64), &[STACK_VALUE][..]))
                }
                _ => None,
            });
        }
        parts.sort_by_key(|part| part.0);
        for (fragment, spot, words) in parts {
            location.add_part(fragment, spot, 8, &Meaning { words: words.into(), is_address: true });
        }
        if !location.bytes.is_empty() {
            self.tree.expression(DW_AT_location, &location);
        }
        DW_TAG_variable
    }

    /// Headers import hundreds of names that a program never uses, so an import is written only if its entity is.
    fn import(&mut self, id: Md) {
        let module = self.module;
        let Some(node) = module.debug_node(id).filter(|node| node.kind == DiKind::ImportedEntity) else { return };
        let Some(&entity) = self.entries.get(&node.reference("entity")) else { return };
        let parent = self.parent_of(id).map_or(Tree::ROOT, |scope| self.entry(scope));
        let entry = self.tree.add(parent);
        self.name(node);
        self.tree.reference(DW_AT_import, entity);
        self.tree.fill(
            entry,
            if node.number("tag") == DW_TAG_imported_module.0.into() {
                DW_TAG_imported_module
            } else {
                DW_TAG_imported_declaration
            },
        );
    }
}
