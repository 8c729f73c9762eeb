//! The names of globals, and what the linker is told about them.

use super::ModuleEmitter;
use terrace_ir::{GlobalId, GlobalKind, Linkage, Visibility};
use terrace_mc::{Attribute, Stream, Symbol};

impl ModuleEmitter<'_> {
    /// The symbol by which code and data refer to a global.
    #[inline]
    pub fn symbol(&self, global: GlobalId) -> Symbol {
        let make = || self.local_alias(global).unwrap_or_else(|| self.own_symbol(global));
        self.facts.references.get(global.0 as usize).map_or_else(make, |known| *known.get_or_init(make))
    }

    /// The symbol of a `blockaddress`, which its function must [`define`](Stream::define).
    pub fn block_symbol(&self, function: GlobalId, tag: u32) -> Symbol {
        self.derived_symbol(".L", function, &format!(".block.{tag}"))
    }

    pub(super) fn own_symbol(&self, id: GlobalId) -> Symbol {
        let is_private = self.module.global(id).linkage == Linkage::Private;
        match self.module.global_name(id) {
            [1, verbatim @ ..] => self.context.symbol(verbatim),
            name if is_private || name.is_empty() => self.derived_symbol(if is_private { ".L" } else { "" }, id, ""),
            name => self.context.symbol(name),
        }
    }

    pub(super) fn derived_symbol(&self, prefix: &str, id: GlobalId, suffix: &str) -> Symbol {
        let numbered;
        let name = match self.module.global_name(id) {
            [] => {
                numbered = format!("__unnamed_{}", id.0);
                numbered.as_bytes()
            }
            [1, name @ ..] | name => name,
        };
        self.context.symbol([prefix.as_bytes(), name, suffix.as_bytes()].concat())
    }

    /// A shared library may refer directly to an exported `dso_local` definition only under a local name.
    fn local_alias(&self, id: GlobalId) -> Option<Symbol> {
        let global = self.module.global(id);
        let is_needed = self.facts.may_be_in_shared_library
            && global.dso_local
            && global.linkage == Linkage::External
            && global.visibility == Visibility::Default
            && global.comdat.is_none()
            && global.thread_local.is_none()
            && !global.is_declaration()
            && !matches!(global.kind, GlobalKind::IFunc(_));
        is_needed.then(|| self.derived_symbol(".L", id, "$local"))
    }

    fn linker_attributes(&self, id: GlobalId) -> impl Iterator<Item = Attribute> {
        let global = self.module.global(id);
        let binding = match global.linkage {
            Linkage::Private | Linkage::Internal | Linkage::AvailableExternally => None,
            Linkage::External if global.is_declaration() => None,
            Linkage::External | Linkage::Appending | Linkage::Common => Some(Attribute::Global),
            _ => Some(Attribute::Weak),
        };
        let visibility = match global.visibility {
            Visibility::Default => None,
            Visibility::Hidden => Some(Attribute::Hidden),
            Visibility::Protected => Some(Attribute::Protected),
        };
        binding.into_iter().chain(visibility)
    }

    pub(super) fn declare_undefined(&self, stream: &mut Stream, id: GlobalId) {
        self.linker_attributes(id).for_each(|attribute| stream.declare_if_used(self.symbol(id), attribute));
    }

    /// Declares a definition's binding, visibility and kind, and gives its symbol.
    pub(super) fn declare_defined(&self, stream: &mut Stream, id: GlobalId, kind: Attribute) -> Symbol {
        let symbol = self.own_symbol(id);
        self.linker_attributes(id).chain([kind]).for_each(|attribute| stream.declare(symbol, attribute));
        symbol
    }

    /// Puts a global, under each of its names, at the current position.
    pub(super) fn define(&self, stream: &mut Stream, id: GlobalId, kind: Attribute) -> Symbol {
        let symbol = self.declare_defined(stream, id, kind);
        stream.define(symbol);
        if self.symbol(id) != symbol {
            stream.define(self.symbol(id));
        }
        symbol
    }
}
