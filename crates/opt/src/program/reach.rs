//! Which globals are needed: those that others may see, all that they name, and the rest of their comdats.

use super::Summary;
use std::sync::atomic::{AtomicBool, Ordering};
use terrace_ir::{GlobalId, GlobalKind, Linkage, Module};
use terrace_support::graph::Lists;
use terrace_support::{BitSet, IdVec};

/// A search that threads can share.
pub struct Reach {
    reached: IdVec<GlobalId, AtomicBool>,
    comdat_members: Lists<GlobalId>,
    comdats_reached: Vec<AtomicBool>,
}

impl Reach {
    pub fn new(module: &Module) -> Self {
        let members: Vec<_> =
            module.globals().into_iter().filter_map(|id| Some((module.global(id).comdat?.0, id))).collect();
        Self {
            reached: (0..module.global_count()).map(|_| AtomicBool::new(false)).collect(),
            comdat_members: Lists::group(module.comdats.len(), &members),
            comdats_reached: module.comdats.ids().map(|_| AtomicBool::new(false)).collect(),
        }
    }

    fn is_new(&self, id: GlobalId) -> bool {
        self.reached.get(id).is_some_and(|reached| !reached.swap(true, Ordering::Relaxed))
    }

    fn start(&self, mut roots: Vec<GlobalId>, is_root: impl Fn(GlobalId) -> bool) -> Vec<GlobalId> {
        roots.retain(|&id| is_root(id) && self.is_new(id));
        roots
    }

    /// The definitions that stay whatever names them; all of them unless `may_discard`.
    pub fn roots(&self, module: &Module, may_discard: bool) -> Vec<GlobalId> {
        self.start(module.globals(), |id| {
            !(module.global(id).is_declaration() || may_discard && module.global(id).linkage.is_discardable())
        })
    }

    /// Adds to `found` each definition that `id` is the first to need.
    pub fn follow(&self, module: &Module, id: GlobalId, summary: &Summary, found: &mut Vec<GlobalId>) {
        let comdat = module
            .global(id)
            .comdat
            .filter(|comdat| !self.comdats_reached[comdat.0 as usize].swap(true, Ordering::Relaxed));
        let members = comdat.map_or(&[][..], |comdat| self.comdat_members.of(comdat.0 as usize));
        let needed = summary.references.iter().map(|reference| reference.target).chain(members.iter().copied());
        found.extend(needed.filter(|&target| !module.global(target).is_declaration() && self.is_new(target)));
    }

    fn remove_the_rest(
        self,
        module: &mut Module,
        mut pending: Vec<GlobalId>,
        follow: impl Fn(&Module, GlobalId, &mut Vec<GlobalId>, &Self),
    ) {
        while let Some(id) = pending.pop() {
            follow(module, id, &mut pending, &self);
        }
        for id in module.globals() {
            if !module.global(id).is_declaration() && self.is_new(id) {
                module.global_mut(id).removed = true;
            }
        }
    }
}

/// Makes declarations of the `available_externally` definitions that are not in `kept`, which is sorted.
pub fn drop_external_copies(module: &mut Module, kept: &[GlobalId]) {
    for id in module.globals() {
        let global = module.global_mut(id);
        if global.linkage == Linkage::AvailableExternally && kept.binary_search(&id).is_err() {
            match &mut global.kind {
                GlobalKind::Function(info) => {
                    (info.defined, info.personality, info.prefix, info.prologue) = (false, None, None, None);
                    global.attachments = Default::default();
                }
                GlobalKind::Variable(variable) => variable.initializer = None,
                GlobalKind::Alias(_) | GlobalKind::IFunc(_) => continue,
            }
            (global.linkage, global.comdat) = (Linkage::External, None);
        }
    }
}

/// Removes each definition that is not needed, with its summary.
pub fn remove_dead_globals(module: &mut Module, summaries: &mut IdVec<GlobalId, Option<Summary>>) {
    let reach = Reach::new(module);
    let roots = reach.roots(module, true);
    reach.remove_the_rest(module, roots, |module, id, found, reach| {
        if let Some(Some(summary)) = summaries.get(id) {
            reach.follow(module, id, summary, found);
        }
    });
    for id in summaries.ids().filter(|&id| module.global(id).removed || module.global(id).is_declaration()) {
        summaries[id] = None;
    }
}

/// Like [`remove_dead_globals`], but only among `candidates`, and with summaries of bodies alone.
pub fn remove_unreferenced(module: &mut Module, summaries: &IdVec<GlobalId, Option<Summary>>, candidates: &[GlobalId]) {
    drop_external_copies(module, &[]);
    let mut discardable = BitSet::default();
    candidates
        .iter()
        .filter(|&&id| module.global(id).linkage.is_discardable())
        .for_each(|&id| _ = discardable.insert(id));
    let reach = Reach::new(module);
    let roots = reach.start(module.globals(), |id| !discardable.contains(id) && !module.global(id).is_declaration());
    reach.remove_the_rest(module, roots, |module, id, found, reach| {
        reach.follow(module, id, &Summary::default().with_definition(module, id), found);
        if let Some(Some(summary)) = summaries.get(id) {
            reach.follow(module, id, summary, found);
        }
    });
}
