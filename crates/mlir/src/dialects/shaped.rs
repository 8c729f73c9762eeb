//! What `memref` and `tensor` share: indices, slices and reshapes.

use super::prelude::*;

/// The operands and the attribute of a slice's offsets, sizes and strides.
pub const SLICE: [(&str, &str); 3] =
    [("offsets", "static_offsets"), ("sizes", "static_sizes"), ("strides", "static_strides")];

pub fn slice_of(op: OpRef) -> [Vec<Mixed>; 3] {
    SLICE.map(|(dynamic, constants)| op.mixed(dynamic, constants))
}

/// For each size of a slice, whether the type of its result keeps that dimension. Only sizes of one can be dropped.
pub fn kept_dims(sizes: &[i64], shape: &[i64]) -> Option<Vec<bool>> {
    let mut rest = shape.iter().peekable();
    let kept: Option<Vec<bool>> =
        sizes.iter().map(|size| Some(rest.next_if_eq(&size).is_some()).filter(|&kept| kept || *size == 1)).collect();
    kept.filter(|_| rest.next().is_none())
}

/// The groups of dimensions of a reshape.
pub fn reassociation(op: OpRef) -> Vec<Vec<usize>> {
    let groups = op.attr("reassociation").map_or(&[][..], Attr::items);
    groups.iter().map(|group| group.ints().into_iter().map(|dim| dim as usize).collect()).collect()
}

pub(super) fn one_index_per_dimension(op: OpRef, shaped: &str, indices: &str) -> Check {
    let (given, rank) = (op.group(indices).len(), op.ty(shaped).rank());
    ensure!(given == rank, "has {given} indices, but `{}` has {rank} dimensions", op.ty(shaped));
    Ok(())
}

pub(super) fn one_size_per_dynamic_dimension(op: OpRef) -> Check {
    let (given, ty) = (op.group("sizes").len(), op.result_type());
    ensure!(given == ty.dynamic_count(), "has {given} sizes, but `{ty}` has {} dynamic dimensions", ty.dynamic_count());
    Ok(())
}

pub(super) fn same_elements(from: Type, to: Type) -> Check {
    ensure!(from.element() == to.element(), "needs `{from}` and `{to}` to have one element type");
    Ok(())
}

pub(super) fn compatible(from: Type, to: Type) -> Check {
    ensure!(from.may_have_shape_of(to), "needs `{from}` and `{to}` to have compatible shapes");
    same_elements(from, to)
}

pub(super) fn check_slice(op: OpRef, whole: Type, part: Type) -> Check {
    for (dynamic, constants) in SLICE {
        ensure!(op.ints(constants).len() == whole.rank(), "needs {} {dynamic}", whole.rank());
        check_mixed(op, dynamic, constants)?;
    }
    let [offsets, sizes, strides] = SLICE.map(|list| op.ints(list.1));
    ensure!(
        offsets.iter().chain(&sizes).all(|&entry| entry >= 0 || entry == DYNAMIC),
        "cannot have a negative offset or size"
    );
    ensure!(
        kept_dims(&sizes, part.shape()).is_some(),
        "needs `{part}` to have the sizes of the slice, less any that are 1"
    );
    for (dim, &extent) in
        whole.shape().iter().enumerate().filter(|&(dim, &extent)| extent != DYNAMIC && sizes[dim] != 0)
    {
        let last = sum(&[offsets[dim], product(&[sum(&[sizes[dim], -1]), strides[dim]])]);
        ensure!(offsets[dim].max(last) < extent, "runs out of bounds in dimension {dim}");
    }
    same_elements(whole, part)
}

fn check_reassociation(op: OpRef, expanded: Type, collapsed: Type) -> Check {
    let groups = reassociation(op);
    ensure!(
        groups.len() == collapsed.rank(),
        "has {} groups, but `{collapsed}` has {} dimensions",
        groups.len(),
        collapsed.rank()
    );
    if groups.is_empty() {
        ensure!(expanded.count() == 1, "can reach rank 0 only from sizes of 1");
    } else {
        ensure!(
            groups.iter().all(|group| !group.is_empty()) && groups.concat().into_iter().eq(0..expanded.rank()),
            "needs its groups to list each dimension in order"
        );
    }
    for (group, &size) in groups.iter().zip(collapsed.shape()) {
        ensure!(
            product(&expanded.shape()[group[0]..][..group.len()]) == size,
            "needs each size of `{collapsed}` to be the product of its group"
        );
    }
    same_elements(expanded, collapsed)
}

pub(super) fn check_collapse(op: OpRef) -> Check {
    check_reassociation(op, op.ty("source"), op.result_type())
}

pub(super) fn check_expand(op: OpRef) -> Check {
    ensure!(
        may_be_equal(&op.ints("static_output_shape"), op.result_type().shape()),
        "needs `output_shape` to agree with its result"
    );
    check_mixed(op, "output_shape", "static_output_shape").and(check_reassociation(
        op,
        op.result_type(),
        op.ty("source"),
    ))
}

pub(super) fn check_reshape(op: OpRef) -> Check {
    let (source, shape, result) = (op.ty("source"), op.ty("shape"), op.result_type());
    ensure!(shape.rank() == 1 && shape.element().is_int_or_index(), "needs its shape to be a list of integers");
    ensure!(
        !result.is_ranked() || shape.count() == result.rank() as i64,
        "needs a size for each dimension of its result"
    );
    ensure!(
        !source.is_static() || !result.is_static() || source.is_memref() || source.count() == result.count(),
        "must keep the number of elements"
    );
    same_elements(source, result)
}

pub(super) const COLLAPSE: &str = "$source $reassociation @ : %source into %result";
pub(super) const EXPAND: &str =
    "$source $reassociation output_shape _ ~mixed:output_shape,static_output_shape @ : %source into %result";
pub(super) const TAKE_SLICE: &str = "$source ~mixed:offsets,static_offsets _ ~mixed:sizes,static_sizes _ ~mixed:strides,static_strides @ : %source to %result";

/// Takes the size from the type, or from the op that made the value.
pub(super) fn fold_dim(op: OpRef) -> Option<Folded> {
    let (source, ty) = (op.operands()[0], op.operand_type(0));
    let dim = usize::try_from(op.module.constant_int(op.operands()[1])?).ok()?;
    if *ty.shape().get(dim)? != DYNAMIC {
        return Some(Folded::Constant(Attr::int(ty.shape()[dim], Type::INDEX)));
    }
    // Each op with such a field lists exactly its result's dynamic sizes there.
    let sizes = Some(op.module.definition(source)?.group("sizes")).filter(|sizes| sizes.len() == ty.dynamic_count())?;
    Some(Folded::Value(sizes[ty.shape()[..dim].iter().filter(|&&size| size == DYNAMIC).count()]))
}

pub(super) fn fold_rank(op: OpRef) -> Option<Folded> {
    op.operand_type(0).is_ranked().then(|| Folded::Constant(Attr::int(op.operand_type(0).rank() as i64, Type::INDEX)))
}

pub(super) fn is_dim_in_range(op: OpRef) -> bool {
    op.module.constant_int(op.operands()[1]).is_some_and(|dim| (0..op.operand_type(0).rank() as i64).contains(&dim))
}

pub(super) fn check_dim(op: OpRef) -> Check {
    require(!op.operand_type(0).is_ranked() || op.operand_type(0).rank() > 0, "needs a source with a dimension")
}

/// Whether a slice of `whole` is all of it.
pub(super) fn is_whole_slice(op: OpRef, whole: Type, part: Type) -> bool {
    let all = |list, value| op.ints(list).iter().all(|&entry| entry == value);
    whole == part && whole.is_static() && all("static_offsets", 0) && all("static_strides", 1)
}
