//! `tensor`: arrays as values.

use super::arith::CAST;
use super::prelude::*;
use super::shaped::*;
use super::shortcuts;

const PUT_SLICE: &str = "$source into $dest ~mixed:offsets,static_offsets _ ~mixed:sizes,static_sizes _ ~mixed:strides,static_strides @ : %source into %dest";

pub static TENSOR: Dialect = Dialect {
    name: "tensor",
    enums: &[],
    directives: &[],
    ops: &[
        pure("empty", "sizes:*index -> result:tensor", "( $sizes ) @ : %result").verify(one_size_per_dynamic_dimension),
        pure("splat", "input:=elem(result) sizes:*index -> result:tensor", "$input [[ [ $sizes ] ]] @ : %result").verify(one_size_per_dynamic_dimension)
            .fold(shortcuts::splat),
        pure("from_elements", "elements:*=elem(result) -> result:tensor", "$elements @ : %result").verify(one_operand_per_element).fold(fold_from_elements),
        op("generate", "sizes:*index -> result:tensor body:{1}", "$sizes $body @ : %result")
            .effects("regions")
            .terminator("tensor.yield")
            .verify(|op| one_size_per_dynamic_dimension(op).and(check_generator(op))),
        pure("yield", "value:any", "$value @ : %value").ends("tensor.generate tensor.pad"),
        pure("dim", "source:anytensor index:index -> result:index", "@ $source , $index : %source").verify(check_dim).speculatable(is_dim_in_range).fold(fold_dim),
        pure("rank", "source:anytensor -> result:index", "$source @ : %source").fold(fold_rank),
        op("extract", "source:tensor indices:*index -> result:=elem(source)", "$source [ $indices ] @ : %source")
            .effects("")
            .verify(|op| one_index_per_dimension(op, "source", "indices"))
            .fold(fold_extract),
        op("insert", "value:=elem(dest) dest:tensor indices:*index -> result:=dest", "$value into $dest [ $indices ] @ : %dest")
            .effects("")
            .verify(|op| one_index_per_dimension(op, "dest", "indices")).fold(shortcuts::insert),
        pure("cast", "in:anytensor -> out:anytensor", CAST).verify(|op| compatible(op.operand_type(0), op.result_type())).fold(fold_round_trip),
        pure("bitcast", "in:anytensor -> out:anytensor", CAST).fold(fold_round_trip).verify(|op| {
            let (from, to) = (op.operand_type(0), op.result_type());
            require(from.may_have_shape_of(to) && from.element().width() == to.element().width(), "must keep the shape and the width of the elements")
        }),
        op(
            "extract_slice",
            "source:tensor offsets:*index sizes:*index strides:*index static_offsets:#i64s static_sizes:#i64s static_strides:#i64s \
             segmented -> result:tensor",
            TAKE_SLICE,
        )
        .effects("")
        .verify(|op| check_slice(op, op.ty("source"), op.result_type()))
        .fold(|op| is_whole_slice(op, op.ty("source"), op.result_type()).then(|| Folded::Value(op.operand("source")))),
        op(
            "insert_slice",
            "source:tensor dest:tensor offsets:*index sizes:*index strides:*index static_offsets:#i64s static_sizes:#i64s \
             static_strides:#i64s segmented -> result:=dest",
            PUT_SLICE,
        )
        .effects("")
        .verify(|op| check_slice(op, op.ty("dest"), op.ty("source")))
        .fold(|op| is_whole_slice(op, op.ty("dest"), op.ty("source")).then(|| Folded::Value(op.operand("source")))),
        op(
            "parallel_insert_slice",
            "source:tensor dest:tensor offsets:*index sizes:*index strides:*index static_offsets:#i64s static_sizes:#i64s \
             static_strides:#i64s segmented",
            PUT_SLICE,
        )
        .inside("scf.forall.in_parallel")
        .verify(|op| check_slice(op, op.ty("dest"), op.ty("source"))),
        pure("collapse_shape", "source:anytensor reassociation:#lists -> result:anytensor", COLLAPSE).verify(check_collapse).fold(fold_same_type),
        pure("expand_shape", "source:anytensor reassociation:#lists output_shape:*index static_output_shape:#i64s -> result:anytensor", EXPAND)
            .verify(check_expand)
            .fold(fold_same_type),
        pure("reshape", "source:anytensor shape:tensor -> result:anytensor", "$source ( $shape ) @ : ~signature").verify(check_reshape)
            .fold(shortcuts::whole_operand),
        pure("concat", "dim:#i64 inputs:*tensor -> result:tensor", "dim ( $dim ) $inputs @ : ~signature").verify(|op| check_concat(op, op.int("dim")))
            .fold(shortcuts::whole_operand),
        op(
            "pad",
            "source:tensor low:*index high:*index static_low:#i64s static_high:#i64s nofold:?#unit segmented -> result:tensor body:{1}",
            "$source [[ nofold $nofold ]] low ~mixed:low,static_low high ~mixed:high,static_high $body @ : %source to %result",
        )
        .effects("regions")
        .terminator("tensor.yield")
        .verify(|op| {
            let (source, low, high) = (op.ty("source"), op.ints("static_low"), op.ints("static_high"));
            ensure!(low.len() == source.rank() && high.len() == source.rank(), "needs a low and a high padding for each dimension");
            let shape: Vec<i64> = (0..source.rank()).map(|dim| sum(&[low[dim], source.shape()[dim], high[dim]])).collect();
            let agrees = shape.iter().zip(op.result_type().shape()).all(|(&size, &own)| size == DYNAMIC || size == own);
            let expected = Type::tensor(&shape, source.element());
            ensure!(agrees, "needs a result of type `{expected}`");
            check_mixed(op, "low", "static_low").and(check_mixed(op, "high", "static_high"))?;
            compatible(expected, op.result_type()).and(check_generator(op))
        }).fold(shortcuts::whole_operand),
        op(
            "gather",
            "source:tensor indices:tensor gather_dims:#i64s unique:?#unit -> result:tensor",
            "$source [ $indices ] gather_dims ( $gather_dims ) [[ unique $unique ]] @ : ~signature",
        )
        .effects("")
        .verify(|op| check_gather(op, "gather_dims", op.ty("source"), op.result_type())),
        op(
            "scatter",
            "source:tensor dest:tensor indices:tensor scatter_dims:#i64s unique:?#unit -> result:tensor",
            "$source into $dest [ $indices ] scatter_dims ( $scatter_dims ) [[ unique $unique ]] @ : ~signature",
        )
        .effects("")
        .verify(|op| {
            ensure!(op.has("unique"), "needs `unique`");
            check_gather(op, "scatter_dims", op.ty("dest"), op.ty("source")).and(compatible(op.ty("dest"), op.result_type()))
        }),
    ],
};

pub(super) fn one_operand_per_element(op: OpRef) -> Check {
    require(
        op.result_type().count() == op.operands().len() as i64,
        "needs a static shape, and an operand for each element",
    )
}

pub(super) fn fold_from_elements(op: OpRef) -> Option<Folded> {
    let elements: Option<Vec<_>> =
        op.operands().iter().map(|&value| op.module.constant(value)?.bits().cloned()).collect();
    Some(Folded::Constant(Attr::dense_of(op.result_type(), elements?))).filter(|_| op.result_type().layout().is_none())
}

/// The element of `source` at constant `indices`, if its definition tells.
pub(super) fn element_at(module: &Module, source: Value, indices: &[i64]) -> Option<Folded> {
    let step = |position: i64, (&index, &size): (&i64, &i64)| {
        position.checked_mul(size)?.checked_add(index).filter(|_| (0..size).contains(&index))
    };
    let position = indices.iter().zip(module.ty(source).shape()).try_fold(0, step)? as usize;
    match module.definition(source)? {
        op if op.mnemonic() == "from_elements" && !op.is(Traits::UNKNOWN) => {
            op.operands().get(position).copied().map(Folded::Value)
        }
        _ => module.constant(source)?.as_dense()?.get(position).map(Folded::Constant),
    }
}

fn fold_extract(op: OpRef) -> Option<Folded> {
    let (source, indices) = (op.module.definition(op.operand("source"))?, op.group("indices"));
    if source.name() == "tensor.splat" || source.name() == "tensor.insert" && source.group("indices") == indices {
        return Some(Folded::Value(source.operands()[0]));
    }
    let indices: Option<Vec<i64>> = indices.iter().map(|&index| op.module.constant_int(index)).collect();
    element_at(op.module, op.operand("source"), &indices?)
}

fn check_generator(op: OpRef) -> Check {
    takes(op, 0, &vec![Type::INDEX; op.result_type().rank()]).and(yields(op, 0, &[op.result_type().element()]))
}

pub(super) fn check_concat(op: OpRef, dim: i64) -> Check {
    let (inputs, ty, dim) = (op.operand_types(), op.result_type(), dim as usize);
    ensure!(!inputs.is_empty(), "needs at least one input");
    ensure!(
        dim < ty.rank() && inputs.iter().all(|input| input.rank() == ty.rank()),
        "needs inputs of one rank, and a dimension below it"
    );
    let total = sum(&inputs.iter().map(|input| input.shape()[dim]).collect::<Vec<_>>());
    inputs.iter().try_for_each(|input| compatible(input.edit(|shaped| shaped.shape[dim] = total), ty))
}

fn check_gather(op: OpRef, list: &str, whole: Type, picked: Type) -> Check {
    let (dims, indices) = (op.ints(list), op.ty("indices"));
    let Some((&count, outer)) = indices.shape().split_last() else {
        return Err("needs indices with a dimension".into());
    };
    ensure!(
        count == dims.len() as i64 && count > 0 && indices.element().is_int_or_index(),
        "needs the last dimension of its indices to hold one for each of `{list}`"
    );
    ensure!(
        dims.is_sorted_by(|a, b| a < b) && dims.iter().all(|&dim| (dim as usize) < whole.rank()),
        "needs `{list}` to be increasing dimensions"
    );
    let shape = |unit: Option<i64>| {
        let inner =
            (0..).zip(whole.shape()).filter_map(|(dim, &size)| if dims.contains(&dim) { unit } else { Some(size) });
        outer.iter().copied().chain(inner).collect::<Vec<_>>()
    };
    ensure!(
        picked.shape() == shape(Some(1)) || picked.shape() == shape(None),
        "needs `{}` for `{picked}`",
        Type::tensor(&shape(Some(1)), whole.element())
    );
    same_elements(whole, picked)
}
