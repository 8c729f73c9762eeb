//! The tree of a function's lexical blocks and inlined calls.

use super::kind_of;
use terrace_ir::{DiKind, Function, Loc, Location, Md, Module};
use terrace_mc::Label;
use terrace_support::{HashMap, IdVec, SmallVec, id};

id!(pub ScopeId, "scope");

pub struct Scope {
    /// A subprogram or a lexical block.
    pub node: Md,
    /// The call that this scope is in an inlined copy of.
    pub inlined_at: Md,
    /// Comes before this scope in the tree's list.
    pub parent: ScopeId,
    pub depth: u32,
    pub is_call: bool,
    pub ranges: SmallVec<[(Label, Label); 1]>,
}

pub struct Scopes {
    pub all: IdVec<ScopeId, Scope>,
    known: HashMap<(Md, Md), ScopeId>,
    of_locs: IdVec<Loc, ScopeId>,
}

impl Scopes {
    pub const ROOT: ScopeId = ScopeId(0);

    pub fn new(subprogram: Md) -> Self {
        let root = Scope {
            node: subprogram,
            inlined_at: Md::NONE,
            parent: ScopeId::NONE,
            depth: 0,
            is_call: false,
            ranges: SmallVec::new(),
        };
        Self {
            all: vec![root].into(),
            known: [((subprogram, Md::NONE), Self::ROOT)].into_iter().collect(),
            of_locs: IdVec::new(),
        }
    }

    #[inline]
    pub fn of_loc(&mut self, module: &Module, function: &Function, loc: Loc) -> Option<ScopeId> {
        let &Location { scope, inlined_at, .. } = function.location(loc)?;
        if self.of_locs.get_or_default(loc) == ScopeId::NONE {
            *self.of_locs.entry(loc) = self.add(module, (scope, inlined_at));
        }
        Some(self.of_locs[loc])
    }

    /// The scope for a node in one inlined copy, if any code is known to lie in it.
    pub fn find(&self, module: &Module, node: Md, inlined_at: Md) -> Option<ScopeId> {
        let outward = std::iter::successors(Some(node), |&node| {
            (kind_of(module, node)? == DiKind::LexicalBlockFile).then(|| module.debug_reference(node, "scope"))
        });
        outward.take(16).find_map(|node| self.known.get(&(node, inlined_at)).copied())
    }

    fn add(&mut self, module: &Module, mut key: (Md, Md)) -> ScopeId {
        let mut missing: SmallVec<[_; 8]> = SmallVec::new();
        let mut parent = loop {
            if let Some(&known) = self.known.get(&key) {
                break known;
            }
            // The mark ends a chain of malformed scopes that runs in a circle.
            self.known.insert(key, Self::ROOT);
            let kind = kind_of(module, key.0);
            missing.push((key, kind));
            key = match (kind, module.md_location(key.1)) {
                (Some(DiKind::LexicalBlock | DiKind::LexicalBlockFile), _) => {
                    (module.debug_reference(key.0, "scope"), key.1)
                }
                (_, Some(call)) => (call.scope, call.inlined_at),
                _ => break Self::ROOT,
            };
        };
        for ((node, inlined_at), kind) in missing.into_iter().rev() {
            let is_call = kind == Some(DiKind::Subprogram) && module.md_location(inlined_at).is_some();
            if is_call || kind == Some(DiKind::LexicalBlock) {
                let depth = self.all[parent].depth + 1;
                parent = self.all.push(Scope { node, inlined_at, parent, depth, is_call, ranges: SmallVec::new() });
            }
            self.known.insert((node, inlined_at), parent);
        }
        parent
    }

    /// Ends the ranges of the scopes that are left at `here`, and starts those of the ones that are entered.
    pub fn go(&mut self, mut left: ScopeId, mut entered: ScopeId, here: Label) {
        while left != entered {
            if self.all[left].depth >= self.all[entered].depth {
                let ranges = &mut self.all[left].ranges;
                let start = ranges.pop().map_or(here, |range| range.0);
                ranges.extend((start != here).then_some((start, here)));
                left = self.all[left].parent;
            } else {
                let ranges = &mut self.all[entered].ranges;
                if ranges.last().is_none_or(|last| last.1 != here) {
                    ranges.push((here, here));
                }
                entered = self.all[entered].parent;
            }
        }
    }
}
