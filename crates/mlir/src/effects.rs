//! What an op does to memory. Passes ask this, and never an op's name.

use crate::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EffectKind {
    Read,
    Write,
    Allocate,
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Heap,
    /// Memory that is freed when the enclosing function or `memref.alloca_scope` ends.
    AutomaticAllocationScope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Value(Value),
    Symbol(&'static str),
    /// Any part of the resource.
    Anything,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    pub kind: EffectKind,
    pub target: Target,
    pub resource: Resource,
}

/// The effects of an op, with those of the ops inside if it runs them.
#[derive(Default)]
pub struct Effects {
    pub list: Vec<Effect>,
    /// The op may do anything besides, as a call may.
    pub unknown: bool,
}

impl Effects {
    pub fn on_value(&self, value: Value) -> impl Iterator<Item = &Effect> {
        self.list.iter().filter(move |effect| effect.target == Target::Value(value))
    }

    pub fn on_symbol(&self, symbol: &str) -> impl Iterator<Item = &Effect> {
        self.list.iter().filter(move |effect| matches!(effect.target, Target::Symbol(own) if own == symbol))
    }

    pub fn on_resource(&self, resource: Resource) -> impl Iterator<Item = &Effect> {
        self.list.iter().filter(move |effect| effect.resource == resource)
    }

    /// Whether the op may have this effect.
    pub fn has(&self, kind: EffectKind) -> bool {
        self.unknown || self.list.iter().any(|effect| effect.kind == kind)
    }

    pub fn has_only(&self, kind: EffectKind) -> bool {
        !self.unknown && !self.list.is_empty() && self.list.iter().all(|effect| effect.kind == kind)
    }

    pub fn is_none(&self) -> bool {
        !self.unknown && self.list.is_empty()
    }
}

impl OpRef<'_> {
    pub fn effects(self) -> Effects {
        let mut effects = Effects::default();
        self.add_effects(&mut effects);
        effects
    }

    fn add_effects(self, effects: &mut Effects) {
        for effect in self.def().spec.effects.split_terminator(", ") {
            let mut words = effect.split(' ');
            let kind = match words.next() {
                Some("read") => EffectKind::Read,
                Some("write") => EffectKind::Write,
                Some("allocate") => EffectKind::Allocate,
                Some("free") => EffectKind::Free,
                Some("regions") => {
                    let inner = self.all_blocks().flat_map(|block| &self.module.blocks[block].ops);
                    inner.for_each(|&op| self.module.op(op).add_effects(effects));
                    continue;
                }
                _ => {
                    effects.unknown = true;
                    continue;
                }
            };
            let field = words.next().and_then(|name| self.def().field(name));
            let resource =
                if words.next() == Some("automatic") { Resource::AutomaticAllocationScope } else { Resource::Heap };
            let mut add = |target| effects.list.push(Effect { kind, target, resource });
            match field {
                None => add(Target::Anything),
                Some(field) if field.role == Role::Attribute => add(Target::Symbol(self.text(field.name))),
                // Many ops take a tensor or a memref, and only the memref is memory.
                Some(field) => {
                    let is_memory = |ty: Type| {
                        ty.is_memref() || matches!(ty.kind(), TypeKind::Pointer(_)) || kind == EffectKind::Free
                    };
                    self.values(field)
                        .into_iter()
                        .filter(|&value| is_memory(self.module.ty(value)))
                        .map(Target::Value)
                        .for_each(add);
                }
            }
        }
    }

    /// Whether the op can run where it would not have, as far as undefined behavior and ending are concerned.
    pub fn is_speculatable(self) -> bool {
        let mut inner = self.all_blocks().flat_map(|block| &self.module.blocks[block].ops);
        self.def().spec.speculatable.is_some_and(|test| test(self))
            && inner.all(|&op| self.module.op(op).is_speculatable())
    }

    /// Whether the op can go if nothing uses its results.
    pub fn is_removable(self) -> bool {
        let is_harmless = |effect: &Effect| match (effect.kind, effect.target) {
            (EffectKind::Allocate, Target::Value(value)) => self.results().contains(&value) || self.holds(value),
            (kind, _) => kind == EffectKind::Read,
        };
        let effects = self.effects();
        !self.is(Traits::TERMINATOR)
            && !self.has("sym_name")
            && !effects.unknown
            && effects.list.iter().all(is_harmless)
    }
}
