//! An object's symbols, and the types, imports, exports and table entries that go with them.

use super::data::Segments;
use super::{Bodies, File, Relocated, RelocationType, list, text};
use crate::code::Target;
use crate::lower::Lowering;
use crate::types::{Kind, Signature, SignatureId, Signatures, behind_aliases, is_function, lacks_prototype};
use std::borrow::Cow;
use terrace_ir::{AttrPlace, GlobalId, GlobalKind, Linkage, Module, Visibility};
use terrace_support::{Diagnostic, HashMap, HashSet, Result};
use wasm_encoder::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    /// A variable, or a function that is defined here.
    Global(GlobalId),
    /// A function without a prototype is imported once for each way in which it is called, and the linker picks.
    Import(GlobalId, SignatureId),
    StackPointer,
    LongjmpTag,
}

/// A symbol in the table is some numbers, a name unless it has that of its import, and more numbers.
type Entry<'a> = (Vec<u32>, Option<Cow<'a, str>>, Vec<u32>);

/// Numbers things in the order in which they are first met.
struct Numbering<T> {
    items: Vec<T>,
    numbers: HashMap<T, u32>,
}

impl<T: Copy + Eq + std::hash::Hash> Numbering<T> {
    fn new() -> Self {
        Self { items: Vec::new(), numbers: HashMap::default() }
    }

    fn add(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() as u32 - 1
        })
    }
}

pub struct Symbols<'a> {
    pub module: &'a Module,
    lowering: &'a Lowering,
    signatures: &'a Signatures,
    segments: &'a Segments,
    /// Those that are defined, in order.
    pub functions: Vec<GlobalId>,
    function_numbers: HashMap<GlobalId, u32>,
    keys: Numbering<Key>,
    imports: Numbering<(GlobalId, SignatureId)>,
    /// The import that stands for the address of an undefined function.
    first_imports: HashMap<GlobalId, SignatureId>,
    types: Numbering<SignatureId>,
    /// The functions whose addresses are taken.
    table: Numbering<u32>,
    uses_table: bool,
}

pub fn symbol_name(module: &Module, id: GlobalId) -> Result<Cow<'_, str>> {
    let name: Cow<str> = match module.global_name(id) {
        [] => format!("__unnamed_{}", id.0).into(),
        [1, verbatim @ ..] => return Ok(text(verbatim)?.into()),
        name => text(name)?.into(),
    };
    Ok(if module.global(id).linkage == Linkage::Private { format!(".L{name}").into() } else { name })
}

impl<'a> Symbols<'a> {
    /// `named` are the globals that something other than code refers to.
    pub fn new(
        module: &'a Module,
        lowering: &'a Lowering,
        signatures: &'a Signatures,
        globals: &[GlobalId],
        bodies: &Bodies,
        segments: &'a Segments,
        named: impl Iterator<Item = GlobalId>,
    ) -> Result<Self> {
        let is_emitted =
            |id: &GlobalId| bodies.contains_key(id) && module.global(*id).linkage != Linkage::AvailableExternally;
        let functions: Vec<GlobalId> = globals.iter().copied().filter(is_emitted).collect();
        let mut symbols = Self {
            module,
            lowering,
            signatures,
            segments,
            function_numbers: functions.iter().copied().zip(0..).collect(),
            functions,
            keys: Numbering::new(),
            imports: Numbering::new(),
            first_imports: HashMap::default(),
            types: Numbering::new(),
            table: Numbering::new(),
            uses_table: false,
        };
        for &id in globals {
            let name = || module.global_name(id).escape_ascii();
            match module.global(id).kind {
                _ if symbols.is_defined(id) => _ = symbols.keys.add(Key::Global(id)),
                GlobalKind::IFunc(_) => {
                    return Err(Diagnostic::unsupported(format!("the ifunc `@{}` in WebAssembly", name())));
                }
                GlobalKind::Alias(_) => {
                    return Err(Diagnostic::unsupported(format!("the alias `@{}` of no definition", name())));
                }
                _ => {}
            }
        }
        // Imports are numbered before definitions, so all must be known before any field is filled in.
        let mut addressed: Vec<GlobalId> = named.collect();
        for fixup in symbols.functions.clone().iter().flat_map(|id| &bodies[id].code.fixups) {
            match fixup.target {
                Target::Callee(global, signature) if !symbols.is_defined(global) => symbols.import(global, signature),
                Target::Address(global, _) | Target::Offset(global, _) => addressed.push(global),
                Target::StackPointer => _ = symbols.keys.add(Key::StackPointer),
                Target::LongjmpTag => _ = symbols.keys.add(Key::LongjmpTag),
                Target::Signature(_) => symbols.uses_table = true,
                Target::Callee(..) | Target::Block(..) => {}
            }
        }
        for id in addressed {
            if !is_function(module, id) {
                symbols.keys.add(Key::Global(id));
            } else if !symbols.is_defined(id) && !symbols.first_imports.contains_key(&id) {
                symbols.import(id, symbols.signature_of(id)?);
            }
        }
        Ok(symbols)
    }

    fn is_defined(&self, id: GlobalId) -> bool {
        let base = behind_aliases(self.module, id).0;
        self.function_numbers.contains_key(&base) || self.segments.index_of.contains_key(&base)
    }

    fn signature_of(&self, function: GlobalId) -> Result<SignatureId> {
        let mut signature = Signature::of(self.module, self.lowering, self.module.global(function).value_type)?;
        signature.params.truncate(signature.params.len() - usize::from(lacks_prototype(self.module, function)));
        Ok(self.signatures.intern(signature))
    }

    fn import(&mut self, function: GlobalId, signature: SignatureId) {
        self.imports.add((function, signature));
        self.keys.add(Key::Import(function, signature));
        self.first_imports.entry(function).or_insert(signature);
    }

    pub fn imported_count(&self) -> u32 {
        self.imports.items.len() as u32
    }

    pub fn type_index(&mut self, signature: SignatureId) -> u32 {
        self.types.add(signature)
    }

    pub fn callee(&self, function: GlobalId, signature: SignatureId) -> Key {
        if self.is_defined(function) { Key::Global(function) } else { Key::Import(function, signature) }
    }

    /// A symbol's index, and its value within this file.
    pub fn find(&self, key: Key) -> (u32, u32) {
        let value = match key {
            Key::Global(id) => {
                let (base, offset) = behind_aliases(self.module, id);
                let address =
                    || self.segments.index_of.get(&base).map_or(0, |&index| self.segments.all[index as usize].address);
                self.function_numbers
                    .get(&base)
                    .map_or_else(|| address().wrapping_add(offset as u32), |number| self.imported_count() + number)
            }
            Key::Import(function, signature) => self.imports.numbers[&(function, signature)],
            Key::StackPointer | Key::LongjmpTag => 0,
        };
        (self.keys.numbers[&key], value)
    }

    pub fn of_global(&self, id: GlobalId) -> (u32, u32) {
        self.find(self.first_imports.get(&id).map_or(Key::Global(id), |&signature| Key::Import(id, signature)))
    }

    /// Fills a field with the address of a function or of a variable, each by its own type of relocation.
    pub(super) fn relocate_address(
        &mut self,
        section: &mut Relocated,
        offset: usize,
        global: GlobalId,
        addend: i32,
        [function, data]: [RelocationType; 2],
    ) -> Result<()> {
        let (index, value) = self.of_global(global);
        match is_function(self.module, global) {
            // The table's first entry is the null pointer's.
            true => section.relocate(offset, function, index, None, self.table.add(value) + 1),
            false if self.module.global(global).address_space != 0 => {
                return Err(Diagnostic::unsupported("WebAssembly globals and tables"));
            }
            false => section.relocate(offset, data, index, Some(addend), value.wrapping_add(addend as u32)),
        }
        Ok(())
    }

    fn attribute(&self, function: GlobalId, key: &str) -> Result<Option<&'a str>> {
        let module = self.module;
        module.attrs(module.global(function).attrs, AttrPlace::Function).text(module, key).map(text).transpose()
    }

    /// Writes the sections that come before the code.
    pub(super) fn declare(&mut self, file: &mut File, data_size: u64) -> Result<()> {
        let (mut imports, mut functions, mut exports) =
            (ImportSection::new(), FunctionSection::new(), ExportSection::new());
        let minimum = data_size.div_ceil(1 << 16);
        imports.import(
            "env",
            "__linear_memory",
            MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None },
        );
        if self.keys.numbers.contains_key(&Key::StackPointer) {
            imports.import(
                "env",
                "__stack_pointer",
                GlobalType { val_type: ValType::I32, mutable: true, shared: false },
            );
        }
        for (id, signature) in self.imports.items.clone() {
            let name = self
                .attribute(id, "wasm-import-name")?
                .map_or_else(|| symbol_name(self.module, id), |name| Ok(name.into()))?;
            imports.import(
                self.attribute(id, "wasm-import-module")?.unwrap_or("env"),
                &name,
                EntityType::Function(self.types.add(signature)),
            );
        }
        if self.uses_table || !self.table.items.is_empty() {
            let minimum = self.table.items.len() as u64 + 1;
            let table =
                TableType { element_type: RefType::FUNCREF, table64: false, minimum, maximum: None, shared: false };
            imports.import("env", "__indirect_function_table", table);
        }
        for (id, index) in self.functions.clone().into_iter().zip(self.imported_count()..) {
            functions.function(self.types.add(self.signature_of(id)?));
            if let Some(name) = self.attribute(id, "wasm-export-name")? {
                exports.export(name, ExportKind::Func, index);
            }
        }
        let (mut tags, mut types, mut elements) = (TagSection::new(), TypeSection::new(), ElementSection::new());
        if self.keys.numbers.contains_key(&Key::LongjmpTag) {
            let signature =
                self.signatures.intern(Signature { params: [Kind::I32].into_iter().collect(), result: None });
            tags.tag(TagType { kind: TagKind::Exception, func_type_idx: self.types.add(signature) });
        }
        for signature in self.types.items.iter().map(|&id| &self.signatures[id]) {
            types.ty().function(signature.params.iter().map(|&kind| kind.into()), signature.result.map(ValType::from));
        }
        elements.active(None, &ConstExpr::i32_const(1), Elements::Functions((&self.table.items).into()));
        file.add(&types, types.is_empty());
        file.add(&imports, false);
        file.add(&functions, functions.is_empty());
        file.add(&tags, tags.is_empty());
        file.add(&exports, exports.is_empty());
        file.add(&elements, self.table.items.is_empty());
        Ok(())
    }

    fn flags(&self, id: GlobalId, retained: &HashSet<GlobalId>) -> Result<u32> {
        let (global, is_defined) = (self.module.global(id), self.is_defined(id));
        let is_weak =
            !global.linkage.is_local() && !matches!(global.linkage, Linkage::External | Linkage::AvailableExternally);
        let is_exported = is_defined && self.attribute(id, "wasm-export-name")?.is_some();
        let flags = [
            (is_weak, SymbolTable::WASM_SYM_BINDING_WEAK),
            (global.linkage.is_local(), SymbolTable::WASM_SYM_BINDING_LOCAL),
            (global.visibility == Visibility::Hidden, SymbolTable::WASM_SYM_VISIBILITY_HIDDEN),
            (!is_defined, SymbolTable::WASM_SYM_UNDEFINED),
            (is_exported, SymbolTable::WASM_SYM_EXPORTED),
            (!is_defined && self.attribute(id, "wasm-import-name")?.is_some(), SymbolTable::WASM_SYM_EXPLICIT_NAME),
            (is_exported || retained.contains(&id), SymbolTable::WASM_SYM_NO_STRIP),
        ];
        Ok(flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1).sum())
    }

    /// The contents of the symbol table. The library's writer lacks tags.
    pub fn table(&self, retained: &HashSet<GlobalId>) -> Result<Vec<u8>> {
        const FUNCTION: u32 = 0;
        const DATA: u32 = 1;
        const GLOBAL: u32 = 2;
        const TAG: u32 = 4;
        let module = self.module;
        let describe = |&key: &Key| -> Result<Entry> {
            let id = match key {
                Key::StackPointer => return Ok((vec![GLOBAL, SymbolTable::WASM_SYM_UNDEFINED, 0], None, vec![])),
                Key::LongjmpTag => {
                    return Ok((vec![TAG, SymbolTable::WASM_SYM_BINDING_WEAK, 0], Some("__c_longjmp".into()), vec![]));
                }
                Key::Global(id) | Key::Import(id, _) => id,
            };
            let (flags, name, (base, offset)) =
                (self.flags(id, retained)?, symbol_name(module, id)?, behind_aliases(module, id));
            if is_function(module, id) {
                let has_name = self.is_defined(id) || flags & SymbolTable::WASM_SYM_EXPLICIT_NAME != 0;
                return Ok((vec![FUNCTION, flags, self.find(key).1], has_name.then_some(name), vec![]));
            }
            let Some(&index) = self.segments.index_of.get(&base) else {
                return Ok((vec![DATA, flags], Some(name), vec![]));
            };
            let room = self.segments.all[index as usize].image.size.checked_sub(offset as u64);
            let room = room.ok_or_else(|| {
                Diagnostic::unsupported(format!("the alias `@{name}`, which is outside its variable"))
            })?;
            Ok((
                vec![DATA, flags],
                Some(name),
                vec![index, offset as u32, room.min(module.alloc_size(module.global(id).value_type)) as u32],
            ))
        };
        Ok(list(self.keys.items.iter().map(describe).collect::<Result<Vec<_>>>()?, |bytes, (before, name, after)| {
            before.iter().for_each(|number| number.encode(bytes));
            name.iter().for_each(|name| name.encode(bytes));
            after.iter().for_each(|number| number.encode(bytes));
        }))
    }
}
