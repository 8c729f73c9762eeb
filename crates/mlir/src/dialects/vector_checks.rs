//! The shapes that `vector` ops must have.

use super::prelude::*;
use super::shaped::{one_index_per_dimension, same_elements};

pub fn check_kind(op: OpRef) -> Check {
    let (kind, element) = (op.text("kind"), op.result_type().element());
    ensure!(
        element.is_number() && (matches!(kind, "" | "add" | "mul") || kind.ends_with('f') == element.is_float()),
        "cannot combine `{element}` with `{kind}`"
    );
    Ok(())
}

/// The attribute `name`, which must be an order of `rank` dimensions.
pub fn permutation(op: OpRef, name: &str, rank: usize) -> Result<Vec<usize>, String> {
    let order: Vec<usize> = op.ints(name).into_iter().map(|dim| dim as usize).collect();
    ensure!(
        order.len() == rank && (0..rank).all(|dim| order.contains(&dim)),
        "needs `{name}` to be a permutation of {rank} dimensions"
    );
    Ok(order)
}

pub fn doubled(ty: Type) -> Type {
    ty.edit(|shaped| {
        let last = shaped.shape.pop().unwrap_or(1);
        shaped.shape.push(last.saturating_mul(2));
    })
}

pub fn shuffled(ty: Type, count: usize) -> Type {
    Type::vector(&[&[count as i64], ty.shape().get(1..).unwrap_or_default()].concat(), ty.element())
}

pub fn outer_product(left: Type, right: Type) -> Type {
    Type::vector_of([left.dims(), right.dims()].concat(), left.element())
}

/// `ty` without the dimensions `dims`, or its element if none is left.
pub fn reduced(ty: Type, dims: &[i64]) -> Type {
    let kept: Vec<_> = (0..).zip(ty.dims()).filter(|(dim, _)| !dims.contains(dim)).map(|dim| dim.1).collect();
    if kept.is_empty() { ty.element() } else { Type::vector_of(kept, ty.element()) }
}

pub fn check_broadcast(op: OpRef) -> Check {
    let (from, to) = (op.ty("source"), op.result_type());
    let stretches = from
        .dims()
        .into_iter()
        .rev()
        .zip(to.dims().into_iter().rev())
        .all(|(old, new)| old == new || old == (1, false));
    ensure!(
        (from.is_vector() || from.shaped().is_none()) && from.rank() <= to.rank() && stretches,
        "cannot stretch `{from}` to `{to}`"
    );
    same_elements(from, to)
}

pub fn check_bitcast(op: OpRef) -> Check {
    let rows = |ty: Type| {
        let (&last, outer) = ty.shape().split_last().unwrap_or((&1, &[]));
        (ty.rank(), outer, last.saturating_mul(ty.element().width().into()))
    };
    require(
        rows(op.ty("source")) == rows(op.result_type()),
        "must keep the leading sizes and the bits of the last dimension",
    )
}

pub fn check_position(op: OpRef, whole: Type, part: Type) -> Check {
    let position = op.ints("static_position");
    ensure!(position.len() <= whole.rank(), "has more indices than `{whole}` has dimensions");
    ensure!(
        position.iter().zip(whole.shape()).all(|(&index, &size)| index == DYNAMIC || (-1..size).contains(&index)),
        "has an index out of bounds"
    );
    let expected = reduced(whole, &(0..position.len() as i64).collect::<Vec<_>>());
    let is_single = |ty: Type| ty.count() == 1 && ty.element() == whole.element();
    ensure!(part == expected || is_single(part) && is_single(expected), "needs `{expected}` for `{part}`");
    check_mixed(op, "position", "static_position")
}

pub fn check_scalable_part(op: OpRef, whole: Type, part: Type) -> Check {
    ensure!(
        whole.is_scalable() && whole.rank() == 1 && part.rank() == 1,
        "needs vectors of rank 1, the larger one scalable"
    );
    same_elements(whole, part)
        .and(require(op.int("pos") % part.count() == 0, "needs a position that is a multiple of the part's length"))
}

fn check_window(op: OpRef, whole: Type, sizes: &[i64]) -> Check {
    ensure!(op.ints("strides").iter().all(|&stride| stride == 1), "needs strides of 1");
    for (dim, (offset, &size)) in op.ints("offsets").into_iter().zip(sizes).enumerate() {
        ensure!(
            offset >= 0 && size > 0 && offset.saturating_add(size) <= whole.shape()[dim],
            "runs out of bounds in dimension {dim}"
        );
    }
    Ok(())
}

pub fn check_extract_slice(op: OpRef) -> Check {
    let (source, sizes) = (op.ty("source"), op.ints("sizes"));
    ensure!(
        sizes.len() <= source.rank() && ["offsets", "strides"].iter().all(|list| op.ints(list).len() == sizes.len()),
        "needs as many offsets as sizes and strides"
    );
    check_window(op, source, &sizes)?;
    match_types(
        "a result",
        &op.result_types(),
        &[source.edit(|shaped| shaped.shape[..sizes.len()].copy_from_slice(&sizes))],
    )
}

pub fn check_insert_slice(op: OpRef) -> Check {
    let (part, whole) = (op.ty("value"), op.ty("dest"));
    let fits = op.ints("offsets").len() == whole.rank()
        && op.ints("strides").len() == part.rank()
        && part.rank() <= whole.rank();
    ensure!(fits, "needs an offset for each dimension of `{whole}`, and a stride for each of `{part}`");
    check_window(op, whole, &[&vec![1; whole.rank() - part.rank()], part.shape()].concat())
        .and(same_elements(whole, part))
}

pub fn check_shuffle(op: OpRef) -> Check {
    let (left, right, mask) = (op.ty("v1"), op.ty("v2"), op.ints("mask"));
    ensure!(
        left.rank() == right.rank() && shuffled(left, 1) == shuffled(right, 1),
        "needs operands that differ only in their first size"
    );
    ensure!(!left.is_scalable() && !right.is_scalable(), "cannot take scalable vectors");
    let rows = [left, right].map(|ty| *ty.shape().first().unwrap_or(&1));
    ensure!(
        !mask.is_empty() && mask.iter().all(|row| (-1..sum(&rows)).contains(row)),
        "needs a mask with entries below {}",
        sum(&rows)
    );
    match_types("a result", &op.result_types(), &[shuffled(left, mask.len())])
}

pub fn check_contract(op: OpRef) -> Check {
    let (maps, loops) = (op.attr("indexing_maps").map_or(&[][..], Attr::items), op.ints("iterator_types").len());
    ensure!(op.ty("lhs").element() == op.ty("rhs").element(), "needs `lhs` and `rhs` to have one element type");
    ensure!(maps.len() == 3, "needs a map for each of its 3 operands");
    let mut sizes = vec![None; loops];
    for (map, ty) in maps.iter().filter_map(|map| map.map()).zip(op.operand_types()) {
        let dims = map.picked_dims().filter(|dims| map.dims == loops && map.symbols == 0 && dims.len() == ty.rank());
        for (dim, &size) in dims
            .ok_or_else(|| format!("needs a map that picks one of its {loops} loops for each dimension of `{ty}`"))?
            .into_iter()
            .zip(ty.shape())
        {
            ensure!(*sizes[dim].get_or_insert(size) == size, "has two sizes for loop {dim}");
        }
    }
    require(!sizes.contains(&None), "has a loop that no operand uses").and(check_kind(op))
}

pub fn check_transfer(op: OpRef, vector: Type) -> Check {
    let (base, map) = (op.ty("base"), op.map("permutation_map"));
    ensure!(map.dims == base.rank() && map.symbols == 0, "needs a map from the {} dimensions of `{base}`", base.rank());
    ensure!(
        map.results.len() + base.element().rank() == vector.rank(),
        "needs a map with a result for each dimension of `{vector}`"
    );
    ensure!(
        op.ints("in_bounds").len() == map.results.len(),
        "needs an entry of `in_bounds` for each result of its map"
    );
    let used = AffineMap {
        results: map.results.iter().filter(|&result| *result != AffineExpr::Constant(0)).cloned().collect(),
        ..map.clone()
    };
    ensure!(used.picked_dims().is_some(), "needs each result of its map to be 0 or a dimension of its own");
    ensure!(
        op.types("mask").iter().all(|&mask| mask == super::vector::transfer_mask(vector, map)),
        "has a mask of the wrong shape"
    );
    let row_bits = |ty: Type| ty.shape().last().unwrap_or(&1).saturating_mul(ty.element().width().into());
    ensure!(
        row_bits(vector).checked_rem(row_bits(base.element())).unwrap_or(0) == 0,
        "needs a row of `{vector}` to fill whole elements of `{base}`"
    );
    one_index_per_dimension(op, "base", "indices")
}
