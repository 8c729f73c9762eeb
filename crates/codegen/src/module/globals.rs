//! Emits variables, aliases, ifuncs and the lists of constructors.

use super::ModuleEmitter;
use super::data::Image;
use super::sections::Contents;
use terrace_ir::{Global, GlobalId, GlobalKind, Linkage, Module, UnnamedAddr, Value};
use terrace_mc::{self as mc, Attribute, Section, Stream};
use terrace_support::{Diagnostic, Result};

const DEFAULT_PRIORITY: u64 = 65535;

impl ModuleEmitter<'_> {
    /// Emits all that the file says about a global, except for a function's definition.
    pub(super) fn emit_global(&self, stream: &mut Stream, id: GlobalId) -> Result<()> {
        let global = self.module.global(id);
        let initializer = global.as_variable().and_then(|variable| variable.initializer);
        match (&global.kind, initializer, self.module.global_name(id)) {
            _ if global.is_declaration() || global.linkage == Linkage::AvailableExternally => {
                self.declare_undefined(stream, id);
                Ok(())
            }
            _ if global.section.is_some_and(|name| self.module.str(name) == b"llvm.metadata") => Ok(()),
            (_, _, b"llvm.used" | b"llvm.compiler.used") => Ok(()),
            (_, Some(list), b"llvm.global_ctors") => self.emit_structors(stream, list, ".init_array"),
            (_, Some(list), b"llvm.global_dtors") => self.emit_structors(stream, list, ".fini_array"),
            (_, Some(initializer), _) => self.emit_variable(stream, id, initializer),
            (&GlobalKind::Alias(aliasee), ..) if global.value_type.is_function() => {
                self.emit_alias(stream, id, aliasee, Attribute::Function)
            }
            (&GlobalKind::Alias(aliasee), ..) => self.emit_alias(stream, id, aliasee, variable_kind(global)),
            (&GlobalKind::IFunc(resolver), ..) => self.emit_alias(stream, id, resolver, Attribute::IndirectFunction),
            (GlobalKind::Function(_) | GlobalKind::Variable(_), ..) => Ok(()),
        }
    }

    fn emit_variable(&self, stream: &mut Stream, id: GlobalId, initializer: Value) -> Result<()> {
        let global = self.module.global(id);
        let image = self.lay_out(initializer)?;
        // The x86-64 ABI promises this much for arrays of 16 bytes or more, and it suits vectors anywhere.
        let preferred = self.module.abi_align(global.value_type).bytes().max(if image.size >= 16 { 16 } else { 1 });
        let alignment = global.align.map_or(preferred, |align| align.bytes());
        if global.linkage == Linkage::Common && global.thread_local.is_none() && global.section.is_none() {
            let symbol = self.declare_defined(stream, id, Attribute::Object);
            stream.common(symbol, image.size.max(1), alignment);
            return Ok(());
        }
        stream.switch_section(self.section_for(id, self.classify(global, &image, alignment))?);
        stream.align(alignment);
        let symbol = self.define(stream, id, variable_kind(global));
        image.emit(stream);
        stream.set_size(symbol, mc::Value::constant(image.size as i64));
        Ok(stream.take_error()?)
    }

    fn classify(&self, global: &Global, image: &Image, alignment: u64) -> Contents {
        let is_constant =
            global.as_variable().is_some_and(|variable| variable.constant && !variable.externally_initialized);
        match (global.thread_local.is_some(), is_constant, image.is_zero()) {
            (true, _, true) => return Contents::ThreadZeros,
            (true, _, false) => return Contents::ThreadData,
            (false, false, true) => return Contents::Zeros,
            (false, false, false) => return Contents::Data,
            _ if !image.addresses.is_empty() => return Contents::Relocated,
            _ if global.unnamed_addr != UnnamedAddr::Global || !global.linkage.is_local() => return Contents::ReadOnly,
            _ => {}
        }
        if let Some(size) = image.character_size(self.module, global.value_type) {
            return Contents::Text { character_size: size as u32, alignment };
        }
        match image.size {
            size @ (4 | 8 | 16 | 32) if alignment <= size => Contents::Shareable(size as u32),
            _ => Contents::ReadOnly,
        }
    }

    fn emit_alias(&self, stream: &mut Stream, id: GlobalId, target: Value, kind: Attribute) -> Result<()> {
        let value = self.address(target)?;
        let symbol = self.declare_defined(stream, id, kind);
        stream.alias(symbol, value);
        if self.symbol(id) != symbol {
            stream.alias(self.symbol(id), value);
        }
        let size = self.module.alloc_size(self.module.global(id).value_type);
        if size != 0 {
            stream.set_size(symbol, mc::Value::constant(size as i64));
        }
        Ok(())
    }

    fn emit_structors(&self, stream: &mut Stream, list: Value, family: &str) -> Result<()> {
        for Structor { priority, function, key } in structors(self.module, list)? {
            let name = if priority == DEFAULT_PRIORITY { family.into() } else { format!("{family}.{priority:05}") };
            let group = key.map(|key| self.group_of(key)).transpose()?.flatten();
            stream.switch_section(self.context.section(Section::named(name.as_bytes()).in_group(group)));
            stream.align(8);
            stream.value(self.address(function)?, 8);
        }
        Ok(())
    }
}

/// A constructor or destructor. One with a key is dropped if that global is.
pub struct Structor {
    pub priority: u64,
    pub function: Value,
    pub key: Option<GlobalId>,
}

/// The entries of `@llvm.global_ctors` or `@llvm.global_dtors` that belong in this file, by priority.
pub fn structors(module: &Module, list: Value) -> Result<Vec<Structor>> {
    let malformed = || Diagnostic::invalid("expected entries of the form `{ i32, ptr, ptr }`");
    let is_elsewhere = |key: &Global| key.is_declaration() || key.linkage == Linkage::AvailableExternally;
    let mut entries = Vec::new();
    for entry in (0..).map_while(|index| module.element(list, index)) {
        let function = module.element(entry, 1).ok_or_else(malformed)?;
        if module.is_zero(function) {
            break;
        }
        let priority = module.element(entry, 0).and_then(|priority| module.as_u64(priority)).ok_or_else(malformed)?;
        let key = module.element(entry, 2).and_then(Value::as_global);
        if !key.is_some_and(|key| is_elsewhere(module.global(key))) {
            entries.push(Structor { priority: priority.min(DEFAULT_PRIORITY), function, key });
        }
    }
    entries.sort_by_key(|entry| entry.priority);
    Ok(entries)
}

fn variable_kind(global: &Global) -> Attribute {
    if global.thread_local.is_some() { Attribute::ThreadLocal } else { Attribute::Object }
}
