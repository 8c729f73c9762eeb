//! Store-to-load forwarding, and the listing of effects.

use crate::*;
use terrace_support::HashMap;

/// The buffer, indices and map of an op that loads or stores one element and does nothing else.
fn element_access(op: OpRef, effects: &Effects) -> Option<(Value, (Values, Option<Attr>))> {
    let [Effect { target: Target::Value(buffer), .. }] = effects.list[..] else { return None };
    let moved = op.optional("value").or(op.results().first().copied())?;
    let is_element = op.def().field("indices").is_some() && op.module.ty(moved) == op.module.ty(buffer).element();
    (is_element && !effects.unknown).then(|| (buffer, (op.group("indices").into(), op.attr("map"))))
}

/// Whether `buffer` is the whole result of an allocation, which no other allocation overlaps.
fn is_allocation(module: &Module, buffer: Value) -> bool {
    module.definition(buffer).is_some_and(|op| {
        op.operand_types().iter().all(|ty| ty.shaped().is_none())
            && op.effects().on_value(buffer).any(|effect| effect.kind == EffectKind::Allocate)
    })
}

/// Within a block, gives a load the value that was last stored there or loaded from there.
pub fn forward_stores(module: &mut Module) {
    for block in module.blocks.ids() {
        let mut known: HashMap<Value, HashMap<(Values, Option<Attr>), Value>> = HashMap::default();
        for id in std::mem::take(&mut module.blocks[block].ops) {
            module.update_operands(id);
            let (op, effects) = (module.op(id), module.op(id).effects());
            if effects.unknown {
                known.clear();
            }
            for effect in
                effects.list.iter().filter(|effect| matches!(effect.kind, EffectKind::Write | EffectKind::Free))
            {
                let written = if let Target::Value(buffer) = effect.target {
                    Some(buffer).filter(|&buffer| is_allocation(module, buffer))
                } else {
                    None
                };
                known.retain(|&buffer, _| {
                    written.is_some_and(|written| written != buffer && is_allocation(module, buffer))
                });
            }
            if let Some((buffer, place)) = element_access(op, &effects) {
                let value = *known
                    .entry(buffer)
                    .or_default()
                    .entry(place)
                    .or_insert(op.optional("value").unwrap_or(op.result()));
                if effects.has_only(EffectKind::Read) && value != op.result() {
                    module.replace(op.result(), value);
                    continue;
                }
            }
            module.blocks[block].ops.push(id);
        }
    }
    module.update_all_operands();
}

/// A line for each op, with the names that its values get when the module is printed.
pub fn list_effects(module: &Module) -> String {
    let mut p = print::Printer::new(module, Form::Custom);
    for op in module.all_ops().into_iter().map(|op| module.op(op)).filter(|op| !op.is(Traits::ISOLATED)) {
        let effects = op.effects();
        p.text.put(op.name());
        p.text.put(":");
        p.list(&effects.list, |p, effect| {
            p.token(["read", "write", "allocate", "free"][effect.kind as usize]);
            match effect.target {
                Target::Value(value) => p.value(value),
                Target::Symbol(symbol) => p.symbol_name(symbol),
                Target::Anything => p.token("anything"),
            }
            p.token(["(heap)", "(automatic allocation scope)"][effect.resource as usize]);
        });
        p.text.put(match (effects.unknown, effects.list.is_empty()) {
            (true, true) => " unknown\n",
            (true, false) => ", unknown\n",
            (false, true) if op.is_speculatable() => " none, speculatable\n",
            (false, true) => " none\n",
            (false, false) => "\n",
        });
    }
    p.text.out
}
