//! Source locations for inlined code: each keeps its line and scope, and gains the call at the end of its chain.

use terrace_ir::{Function, Loc, Location, Md, Metadata, Module};
use terrace_support::{HashMap, IdVec, SmallVec};

pub struct Relocator {
    call: Loc,
    /// The call as a node; `NONE` if the caller has no debug information.
    call_site: Md,
    locs: IdVec<Loc, Loc>,
    chains: HashMap<Md, Md>,
}

impl Relocator {
    pub fn new(module: &Module, caller: &Function, call: Loc, callee: &Function) -> Self {
        let location = caller.location(call).filter(|_| callee.location_count() > 0);
        let call_site =
            location.map_or(Md::NONE, |&location| module.add_metadata(Metadata::Location { distinct: true, location }));
        Self { call, call_site, locs: IdVec::new(), chains: HashMap::default() }
    }

    /// Whether the callee's own locations and variables survive.
    pub fn keeps_details(&self) -> bool {
        self.call_site != Md::NONE
    }

    #[inline]
    pub fn translate(&mut self, module: &Module, caller: &mut Function, callee: &Function, loc: Loc) -> Loc {
        let Some(&location) = callee.location(loc).filter(|_| self.keeps_details()) else { return self.call };
        if self.locs.get_or_default(loc) == Loc::NONE {
            let inlined_at = self.extend_chain(module, location.inlined_at);
            *self.locs.entry(loc) = caller.add_location(Location { inlined_at, ..location });
        }
        self.locs[loc]
    }

    fn extend_chain(&mut self, module: &Module, mut node: Md) -> Md {
        let mut uncopied: SmallVec<[(Md, Location); 4]> = SmallVec::new();
        while let Some(&Metadata::Location { location, .. }) =
            module.metadata(node).filter(|_| !self.chains.contains_key(&node))
        {
            // The mark also ends a chain that runs in a circle.
            self.chains.insert(node, self.call_site);
            uncopied.push((node, location));
            node = location.inlined_at;
        }
        let end = self.chains.get(&node).copied().unwrap_or(self.call_site);
        uncopied.into_iter().rfold(end, |inlined_at, (original, location)| {
            let copy = module
                .add_metadata(Metadata::Location { distinct: true, location: Location { inlined_at, ..location } });
            self.chains.insert(original, copy);
            copy
        })
    }
}
