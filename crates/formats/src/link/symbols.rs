//! Which definition each name stands for.

use super::NamedModule;
use super::import::Joined;
use std::collections::hash_map::Entry;
use terrace_ir::*;
use terrace_support::{Diagnostic, HashMap, IdVec, Result};

/// Of two claims to a name, the stronger prevails.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    WeakDeclaration,
    Declaration,
    AvailableExternally,
    /// A member of a comdat that another module supplies.
    Discarded,
    LinkOnce,
    Weak,
    /// With its size.
    Common(u64),
    Strong,
}

/// The claim that prevails, and what all claims to the name agree on.
struct Symbol {
    input: usize,
    id: GlobalId,
    strength: Strength,
    visibility: Visibility,
    unnamed_addr: UnnamedAddr,
    common_align: Option<Align>,
}

pub(super) struct Symbols {
    by_name: HashMap<Box<[u8]>, Symbol>,
    /// The module that supplies each comdat, and the size of its key there.
    comdats: HashMap<Box<[u8]>, (usize, u64)>,
}

pub(super) fn resolve(inputs: &[NamedModule]) -> Result<Symbols> {
    let mut symbols = Symbols { by_name: HashMap::default(), comdats: HashMap::default() };
    for (input, (_, module)) in inputs.iter().enumerate() {
        for comdat in module.globals().into_iter().filter_map(|id| module.global(id).comdat) {
            let Comdat { name, selection } = module.comdats[comdat];
            let key = (selection == ComdatSelection::Largest).then(|| module.find_global(module.str(name))).flatten();
            let size = key.map_or(0, |key| module.alloc_size(module.global(key).value_type));
            let chosen = symbols.comdats.entry(module.str(name).into()).or_insert((input, size));
            if size > chosen.1 {
                *chosen = (input, size);
            }
        }
    }
    for (input, (file, module)) in inputs.iter().enumerate() {
        for id in module.globals().into_iter().filter(|&id| is_shared(module.global(id))) {
            symbols.claim(inputs, input, id).map_err(|error| error.in_file(file))?;
        }
    }
    Ok(symbols)
}

fn is_shared(global: &Global) -> bool {
    global.name != Str::EMPTY && !global.linkage.is_local()
}

impl Symbols {
    fn is_discarded(&self, module: &Module, input: usize, global: &Global) -> bool {
        global.comdat.map(|comdat| &module.comdats[comdat]).is_some_and(|comdat| {
            comdat.selection != ComdatSelection::NoDeduplicate && self.comdats[module.str(comdat.name)].0 != input
        })
    }

    fn claim(&mut self, inputs: &[NamedModule], input: usize, id: GlobalId) -> Result<()> {
        let module = &inputs[input].1;
        let global = module.global(id);
        let strength = match global.linkage {
            Linkage::ExternWeak => Strength::WeakDeclaration,
            _ if global.is_declaration() => Strength::Declaration,
            Linkage::AvailableExternally => Strength::AvailableExternally,
            _ if self.is_discarded(module, input, global) => Strength::Discarded,
            Linkage::LinkOnceAny | Linkage::LinkOnceOdr => Strength::LinkOnce,
            Linkage::WeakAny | Linkage::WeakOdr | Linkage::Appending => Strength::Weak,
            Linkage::Common => Strength::Common(module.alloc_size(global.value_type)),
            _ => Strength::Strong,
        };
        let &Global { visibility, unnamed_addr, .. } = global;
        let common_align = global.align.filter(|_| global.linkage == Linkage::Common);
        let symbol = match self.by_name.entry(module.str(global.name).into()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Symbol { input, id, strength, visibility, unnamed_addr, common_align });
                return Ok(());
            }
        };
        let (other_file, other) = (&inputs[symbol.input].0, inputs[symbol.input].1.global(symbol.id));
        let appends = |global: &Global| global.linkage == Linkage::Appending;
        let conflicts = [
            (strength == Strength::Strong && symbol.strength == Strength::Strong, "is also defined"),
            (global.address_space != other.address_space, "has another address space"),
            (global.thread_local.is_some() != other.thread_local.is_some(), "must be thread-local both here and"),
            (appends(global) != appends(other), "must be `appending` both here and"),
        ];
        if let Some((_, conflict)) = conflicts.iter().find(|conflict| conflict.0) {
            return Err(Diagnostic::invalid(format!("`@{}` {conflict} in {other_file}", module.shown_name(id))));
        }
        if strength > symbol.strength {
            (symbol.input, symbol.id, symbol.strength) = (input, id, strength);
        }
        if symbol.visibility == Visibility::Default || visibility == Visibility::Hidden {
            symbol.visibility = visibility;
        }
        if symbol.unnamed_addr == UnnamedAddr::Global || unnamed_addr == UnnamedAddr::None {
            symbol.unnamed_addr = unnamed_addr;
        }
        symbol.common_align = symbol.common_align.max(common_align);
        Ok(())
    }

    /// Whether the joined module gets this very declaration or definition.
    pub fn prevails(&self, module: &Module, input: usize, id: GlobalId) -> bool {
        let global = module.global(id);
        match is_shared(global) {
            true => self.by_name.get(module.str(global.name)).is_some_and(|each| (each.input, each.id) == (input, id)),
            false => !self.is_discarded(module, input, global),
        }
    }

    /// Adds a global for each shared name, before any local can take it. Returns what each module's ids have become.
    pub fn declare(&self, inputs: &[NamedModule], joined: &mut Joined) -> Vec<IdVec<GlobalId, GlobalId>> {
        let mut declare = |module: &Module, id: GlobalId| {
            let name = module.global_name(id);
            joined.module.find_global(name).unwrap_or_else(|| {
                let Symbol { visibility, unnamed_addr, common_align, strength, .. } = self.by_name[name];
                let id = joined.reserve_global(name, module.global(id).address_space);
                let global = joined.module.global_mut(id);
                (global.visibility, global.unnamed_addr) = (visibility, unnamed_addr);
                global.align = common_align.filter(|_| matches!(strength, Strength::Common(_)));
                id
            })
        };
        let own_ids = |(_, module): &NamedModule| {
            let mut ids = IdVec::filled(GlobalId::NONE, module.global_count());
            for id in module.globals().into_iter().filter(|&id| is_shared(module.global(id))) {
                ids[id] = declare(module, id);
            }
            ids
        };
        inputs.iter().map(own_ids).collect()
    }
}
