//! Computes an elementwise result inside its one user, so that the tensor between them never exists.
//!
//! Sound: each element is computed by the same ops, exactly once. Nothing moves past an op of unknown effect.
//! Leaves alone: sparse tensors, results with several users, and users that would need an element twice.

use terrace_mlir::dialects::linalg::{ITERATOR, Structure, is_structured};
use terrace_mlir::*;
use terrace_support::HashSet;

/// How many ops may lie between the two, and how many the fused body may have. Both keep the pass linear.
const MAX_OPS: usize = 128;

pub fn run(module: &mut Module) {
    let mut used_once: HashSet<Value> =
        module.use_counts().iter().filter(|entry| *entry.1 == 1).map(|entry| entry.0).collect();
    let changed = passes::rewrite_all(module, &mut |builder, original| {
        let mut user = original;
        while let Some(fused) = fuse_an_input(builder, user, &used_once) {
            user = fused;
        }
        let [old, new] = [original, user].map(|op| builder.module.op(op).results());
        for (old, &new) in old.iter().zip(&new) {
            used_once.extend(used_once.contains(old).then_some(new));
        }
        (user != original).then(|| new.to_vec())
    });
    if changed {
        passes::dce(module);
    }
}

fn dense_nest(op: OpRef) -> Option<Structure> {
    let is_plain = |inner: OpRef| inner.effects().is_none() && inner.data().regions.is_empty();
    let fits = is_structured(op) && !op.results().is_empty() && op.body(0).len() < MAX_OPS && op.body(0).all(is_plain);
    (fits && op.operand_types().iter().all(|ty| ty.encoding().is_none())).then(|| Structure::of(op).ok())?
}

fn fuse_an_input(builder: &mut Builder, id: Op, used_once: &HashSet<Value>) -> Option<Op> {
    let (module, user) = (&*builder.module, builder.module.op(id));
    let nest = dense_nest(user)?;
    let (position, producer, maps) = user.group("inputs").iter().enumerate().find_map(|(position, input)| {
        let producer = module.definition(*input).filter(|op| used_once.contains(input) && op.results().len() == 1)?;
        let mut own = dense_nest(producer)?.maps;
        let (output, old) = (own.pop()?, producer.args(0).last()?);
        let is_free = producer.body(0).all(|inner| inner.name() != "linalg.index" && !inner.operands().contains(old));
        let earlier = module.blocks[builder.block].ops.iter().rev().take(MAX_OPS);
        let is_near = earlier.take_while(|&&op| !module.op(op).effects().unknown).any(|&op| op == producer.id);
        if !(is_free && is_near && output.is_permutation() && nest.maps[position].is_permutation()) {
            return None;
        }
        let loops: Vec<AffineExpr> = (0..output.dims)
            .filter_map(|dim| Some(nest.maps[position].results[output.position_of(dim)?].clone()))
            .collect();
        let moved = own
            .into_iter()
            .map(|map| AffineMap { results: map.results.iter().map(|expr| expr.substitute(&loops)).collect(), ..map });
        let mut fused = nest.clone();
        fused.maps.splice(position..=position, moved);
        (0..loops.len()).all(|dim| fused.uses_of(dim).next().is_some()).then_some((position, producer, fused.maps))
    })?;
    let (mut inputs, mut types, added) =
        (user.group("inputs").to_vec(), user.arg_types(0), producer.group("inputs").len());
    inputs.splice(position..=position, producer.group("inputs").iter().copied());
    types.splice(position..=position, producer.arg_types(0)[..added].iter().copied());
    let (outputs, results, bodies) =
        (user.group("outputs").to_vec(), user.result_types(), [producer, user].map(|op| op.blocks(0)[0]));
    let attrs = [
        ("indexing_maps", Attr::array(maps.into_iter().map(Attr::of_map))),
        ("iterator_types", Attr::array(nest.reduces.iter().map(|&reduces| ITERATOR.attr(reduces.into())))),
    ];
    let fused = builder.add("linalg.generic", &[&inputs, &outputs], &results, &attrs);
    let (mut inside, args) = builder.region(fused, &types);
    let element = inside.inline(bodies[0], &args[position..position + added]);
    let yielded = inside.inline(bodies[1], &[&args[..position], &element, &args[position + added..]].concat());
    inside.effect("linalg.yield", &yielded);
    Some(fused)
}
