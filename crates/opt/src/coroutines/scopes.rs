//! Debug information for a function that is a copy of another's body.

use terrace_ir::*;
use terrace_support::HashMap;

/// Scopes nest no deeper than a front end's parser allows; this also ends a cycle in malformed ones.
const MAX_DEPTH: usize = 1024;

/// A subprogram describes one function, so the copy gets its own, with its own scopes and variables.
pub fn give_own_subprogram(module: &Module, function: &mut Function) {
    let Some(old) = module.attachment(function.own_attachments, MdKind::DBG) else { return };
    let Some(mut node) = module.debug_node(old).filter(|node| node.kind == DiKind::Subprogram).cloned() else { return };
    let name = module.unique_metadata(Metadata::String(module.global(function.id).name));
    for (field, value) in [("linkageName", name), ("retainedNodes", Md::NONE), ("declaration", Md::NONE)] {
        set_reference(&mut node, field, value);
    }
    let new = module.add_metadata(Metadata::Debug(node));
    function.own_attachments = module.with_attachment(function.own_attachments, MdKind::DBG, Some(new));

    let mut copier = Copier { module, copies: [(old, new)].into_iter().collect() };
    let locations: Vec<_> =
        (0..function.location_count() as u32).filter_map(|loc| function.location(Loc(loc)).copied()).collect();
    let locs: Vec<_> =
        locations.into_iter().map(|location| function.add_location(copier.location(location, 0))).collect();
    let moved = |loc: Loc| locs.get(loc.0 as usize).copied().unwrap_or(loc);
    for inst in function.all_insts().collect::<Vec<_>>() {
        function.set_loc(inst, moved(function.loc(inst)));
        for record in function.take_records(inst) {
            let is_own = function.location(record.loc).is_none_or(|location| location.inlined_at == Md::NONE);
            let variable = if is_own { copier.copy(record.variable, 0) } else { record.variable };
            function.add_record(Position::Before(inst), DebugRecord { variable, loc: moved(record.loc), ..record });
        }
        function.set_attachments(inst, crate::debug_values::without_loop_locations(module, function.attachments(inst)));
    }
}

fn set_reference(node: &mut DebugNode, field: &str, value: Md) {
    if let Some(field) = node.kind.schema().field(field.as_bytes()) {
        field.set(&mut node.words, DebugNode::encode_reference(value));
    }
}

struct Copier<'a> {
    module: &'a Module,
    copies: HashMap<Md, Md>,
}

impl Copier<'_> {
    /// Only the outermost of a chain of inlined calls is in the copied function.
    fn location(&mut self, location: Location, depth: usize) -> Location {
        match location.inlined_at.some() {
            Some(call) => Location { inlined_at: self.copy(call, depth + 1), ..location },
            None => Location { scope: self.copy(location.scope, depth + 1), ..location },
        }
    }

    fn copy(&mut self, id: Md, depth: usize) -> Md {
        if let Some(&copy) = self.copies.get(&id) {
            return copy;
        }
        let local = [DiKind::LexicalBlock, DiKind::LexicalBlockFile, DiKind::LocalVariable, DiKind::Label];
        let copy = match self.module.metadata(id).filter(|_| depth < MAX_DEPTH) {
            Some(&Metadata::Location { distinct, location }) => {
                Metadata::Location { distinct, location: self.location(location, depth) }
            }
            Some(Metadata::Debug(node)) if local.contains(&node.kind) => {
                let (scope, mut node) = (self.copy(node.reference("scope"), depth + 1), node.clone());
                set_reference(&mut node, "scope", scope);
                Metadata::Debug(node)
            }
            _ => return id,
        };
        *self.copies.entry(id).or_insert(self.module.add_metadata(copy))
    }
}
