//! `vector`: values of several lanes, in any number of dimensions.

use super::prelude::*;
use super::shaped::{one_index_per_dimension, same_elements};
use super::shortcuts;
use super::tensor::{element_at, fold_from_elements, one_operand_per_element};
use super::vector_checks::*;

pub static KIND: Enum = Enum {
    name: "combining",
    form: EnumForm::Case("#vector.kind<"),
    cases: "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf",
    bracketed: true,
};
pub(super) static ITERATOR: Enum = Enum {
    name: "vector_iterator",
    form: EnumForm::Case("#vector.iterator_type<"),
    cases: "parallel reduction",
    bracketed: true,
};

pub static PUNCTUATION: Enum = Enum {
    name: "punctuation",
    form: EnumForm::Case("#vector.punctuation<"),
    cases: "no_punctuation newline comma open close",
    bracketed: true,
};

const CONVERT: &str = "$source @ : %source to %result";

pub static VECTOR: Dialect = Dialect {
    name: "vector",
    enums: &[
        &KIND,
        &ITERATOR,
        &PUNCTUATION,
    ],
    directives: &[],
    ops: &[
        pure("vscale", "-> result:index", "@"),
        pure("step", "-> result:vector", "@ : %result")
            .verify(|op| require(op.result_type().rank() == 1 && op.result_type().element() == Type::INDEX, "needs a result of rank 1 and of `index`"))
            .fold(shortcuts::lanes),
        pure("broadcast", "source:any -> result:anyvector", CONVERT).verify(check_broadcast).fold(|op| {
            let number = || op.module.constant(op.operands()[0])?.bits().cloned();
            fold_same_type(op).or_else(|| Some(Folded::Constant(Attr::dense_of(op.result_type(), [number()?]))))
        }),
        pure("bitcast", "source:anyvector -> result:anyvector", CONVERT).verify(check_bitcast).fold(fold_round_trip),
        pure("shape_cast", "source:anyvector -> result:anyvector", CONVERT).fold(fold_round_trip).verify(|op| {
            let (from, to) = (op.ty("source"), op.result_type());
            let scalable = |ty: Type| ty.dims().iter().filter(|dim| dim.1).count();
            same_elements(from, to).and(require(from.count() == to.count() && scalable(from) == scalable(to), "must keep the number of elements"))
        }),
        pure("type_cast", "source:memref -> result:memref", CONVERT).verify(|op| {
            let flat = |ty: Type| ([ty.shape(), ty.element().shape()].concat(), ty.element().element(), ty.space());
            require(op.ty("source").is_static() && flat(op.ty("source")) == flat(op.result_type()), "must keep a static shape, the elements and the memory space")
        }),
        pure("from_elements", "elements:*=elem(result) -> result:anyvector", "$elements @ : %result").verify(one_operand_per_element).fold(fold_from_elements),
        pure("to_elements", "source:anyvector -> elements:*=elem(source)", "$source @ : %source")
            .complete(|_, state| Ok(state.add_types("elements", vec![state.ty("source").element(); state.ty("source").count().clamp(0, 1 << 20) as usize])))
            .verify(|op| require(op.ty("source").count() == op.results().len() as i64, "needs a result for each element"))
            .canonicalize(shortcuts::taken_apart),
        pure("extract", "source:anyvector position:*index static_position:#i64s -> result:any", "$source ~mixed:position,static_position @ : %result from %source")
            .verify(|op| check_position(op, op.ty("source"), op.result_type()))
            .fold(fold_extract),
        pure(
            "insert",
            "value:any dest:anyvector position:*index static_position:#i64s -> result:=dest",
            "$value , $dest _ ~mixed:position,static_position @ : %value into %dest",
        )
        .verify(|op| check_position(op, op.ty("dest"), op.ty("value"))).fold(shortcuts::insert),
        pure("scalable.extract", "source:vector pos:#i64 -> result:vector", "$source [ $pos ] @ : %result from %source")
            .verify(|op| check_scalable_part(op, op.ty("source"), op.result_type())),
        pure("scalable.insert", "value:vector dest:vector pos:#i64 -> result:=dest", "$value , $dest [ $pos ] @ : %value into %dest")
            .verify(|op| check_scalable_part(op, op.ty("dest"), op.ty("value"))),
        pure("extract_strided_slice", "source:vector offsets:#list sizes:#list strides:#list -> result:vector", CONVERT).verify(check_extract_slice).fold(fold_same_type),
        pure("insert_strided_slice", "value:vector dest:vector offsets:#list strides:#list -> result:=dest", "$value , $dest @ : %value into %dest")
            .verify(check_insert_slice).fold(shortcuts::whole_operand),
        pure("shuffle", "v1:anyvector v2:anyvector mask:#i64s -> result:vector", "$v1 , $v2 $mask @ : %v1 , %v2")
            .complete(|_, state| Ok(state.add_types("result", [shuffled(state.ty("v1"), state.attr("mask").map_or(0, |mask| mask.ints().len()))])))
            .verify(check_shuffle).fold(shortcuts::shuffle),
        pure("interleave", "lhs:anyvector rhs:=lhs -> result:vector", "$lhs , $rhs @ : %lhs -> %result")
            .verify(|op| match_types("a result", &op.result_types(), &[doubled(op.ty("lhs"))])),
        pure("deinterleave", "source:vector -> even:vector odd:=even", "$source @ : %source -> %even")
            .verify(|op| match_types("a source", &op.operand_types(), &[doubled(op.result_type())]))
            .canonicalize(shortcuts::taken_apart),
        pure("transpose", "source:anyvector permutation:#i64s -> result:anyvector", "$source , $permutation @ : %source to %result")
            .verify(|op| {
                let (source, order) = (op.ty("source"), permutation(op, "permutation", op.ty("source").rank())?);
                match_types("a result", &op.result_types(), &[Type::vector_of(order.iter().map(|&dim| source.dims()[dim]), source.element())])
            })
            .fold(|op| fold_same_type(op).filter(|_| op.ints("permutation").is_sorted())),
        pure("constant_mask", "mask_dim_sizes:#i64s -> result:mask", "$mask_dim_sizes @ : %result").verify(|op| {
            let (sizes, shape) = (op.ints("mask_dim_sizes"), if op.result_type().rank() == 0 { &[1] } else { op.result_type().shape() });
            ensure!(sizes.len() == shape.len() && sizes.iter().zip(shape).all(|(size, &limit)| (0..=limit).contains(size)), "needs a size within each dimension");
            require(!sizes.contains(&0) || sizes.iter().all(|&size| size == 0), "needs all its sizes to be 0 if one is")
        }).fold(shortcuts::lanes),
        pure("create_mask", "operands:*index -> result:mask", "$operands @ : %result")
            .verify(|op| require(op.operands().len() == op.result_type().rank().max(1), "needs an operand for each dimension"))
            .fold(shortcuts::lanes),
        op("mask", "mask:mask passthru:?any -> results:*any body:{1}", "$mask [[ , $passthru ]] $body @ : %mask ~results:results")
            .effects("regions")
            .terminator("vector.yield")
            .complete(complete_mask)
            .verify(|op| {
                ensure!(op.body(0).len() <= 2, "can mask only one op");
                ensure!(op.types("passthru").iter().all(|&ty| op.result_types() == [ty]), "needs its result to have the type of `passthru`");
                takes(op, 0, &[]).and(yields(op, 0, &op.result_types()))
            }),
        pure("yield", "operands:*any", YIELD).ends(""),
        pure("fma", "lhs:floats rhs:=lhs acc:=lhs -> result:=lhs", "$lhs , $rhs , $acc @ : %lhs"),
        pure("outerproduct", "lhs:vector rhs:any acc:?=result kind:?#combining -> result:vector", "$lhs , $rhs [[ , $acc ]] @ : %lhs , %rhs")
            .complete(|_, state| Ok(state.add_types("result", [outer_product(state.ty("lhs"), state.ty("rhs"))])))
            .verify(|op| {
                let (left, right) = (op.ty("lhs"), op.ty("rhs"));
                ensure!(left.rank() == 1 && right.rank() <= 1, "needs a vector of rank 1, and another or a number");
                same_elements(left, right).and(match_types("a result", &op.result_types(), &[outer_product(left, right)])).and(check_kind(op))
            }),
        pure(
            "contract",
            "lhs:vector rhs:vector acc:any indexing_maps:#maps iterator_types:#array kind:?#combining -> result:=acc",
            "~traits:indexing_maps,iterator_types,kind $lhs , $rhs , $acc @ : %lhs , %rhs into %acc",
        )
        .verify(check_contract),
        pure(
            "reduction",
            "kind:#combining source:anyvector acc:?=elem(source) fastmath:?#fastmath -> result:=elem(source)",
            "$kind , $source [[ , $acc ]] [[ fastmath $fastmath ]] @ : %source into %result",
        )
        .verify(|op| require(op.ty("source").rank() <= 1, "needs a vector of rank 0 or 1").and(check_kind(op))),
        pure(
            "multi_reduction",
            "kind:#combining source:vector acc:=result reduction_dims:#i64s -> result:any",
            "$kind , $source , $acc @ $reduction_dims : %source to %result",
        )
        .verify(|op| match_types("a result", &op.result_types(), &[reduced(op.ty("source"), &op.ints("reduction_dims"))]).and(check_kind(op))),
        pure(
            "scan",
            "kind:#combining source:vector initial:anyvector reduction_dim:#i64 inclusive:#bool -> result:=source total:=initial",
            "$kind , $source , $initial @ : %source , %initial",
        )
        .verify(|op| {
            let (source, dim) = (op.ty("source"), op.int("reduction_dim"));
            ensure!((dim as usize) < source.rank() && reduced(source, &[dim]).shape() == op.ty("initial").shape(), "needs an initial value without the scanned dimension");
            same_elements(source, op.ty("initial")).and(check_kind(op))
        }),
        op("load", "base:memref indices:*index nontemporal:?#bool alignment:?#align -> result:anyvector", "$base [ $indices ] @ : %base , %result")
            .effects("read base")
            .verify(|op| check_contiguous(op, op.result_type())),
        op("store", "value:anyvector base:memref indices:*index nontemporal:?#bool alignment:?#align", "$value , $base [ $indices ] @ : %base , %value")
            .effects("write base")
            .verify(|op| check_contiguous(op, op.ty("value"))),
        op(
            "maskedload expandload",
            "base:memref indices:*index mask:mask value:vector alignment:?#align -> result:=value",
            "$base [ $indices ] , $mask , $value @ : %base , %mask , %value into %result",
        )
        .effects("read base")
        .verify(check_masked).canonicalize(shortcuts::masked_off),
        op(
            "maskedstore compressstore",
            "base:memref indices:*index mask:mask value:vector alignment:?#align",
            "$base [ $indices ] , $mask , $value @ : %base , %mask , %value",
        )
        .effects("write base")
        .verify(check_masked).canonicalize(shortcuts::masked_off),
        op(
            "gather",
            "base:buffer indices:*index offsets:vector mask:mask value:vector alignment:?#align -> result:=value",
            "$base [ $indices ] _ [ $offsets ] , $mask , $value @ : %base , %offsets , %mask , %value into %result",
        )
        .effects("read base")
        .verify(check_masked).canonicalize(shortcuts::masked_off),
        op(
            "scatter",
            "base:buffer indices:*index offsets:vector mask:mask value:vector alignment:?#align -> result:?=base",
            "$base [ $indices ] _ [ $offsets ] , $mask , $value @ : %base , %offsets , %mask , %value ~results:result",
        )
        .effects("write base")
        .verify(|op| check_masked(op).and(result_for_tensor(op))).canonicalize(shortcuts::masked_off),
        op(
            "transfer_read",
            "base:buffer indices:*index permutation_map:#map padding:=elem(base) mask:?mask in_bounds:#bools segmented -> vector:anyvector",
            "$base [ $indices ] , $padding [[ , $mask ]] @ : %base , %vector",
        )
        .effects("read base")
        .complete(complete_transfer)
        .verify(|op| check_transfer(op, op.result_type())),
        op(
            "transfer_write",
            "vector:anyvector base:buffer indices:*index permutation_map:#map mask:?mask in_bounds:#bools segmented -> result:?=base",
            "$vector , $base [ $indices ] [[ , $mask ]] @ : %vector , %base",
        )
        .effects("write base")
        .complete(complete_transfer)
        .verify(|op| {
            ensure!(op.map("permutation_map").picked_dims().is_some(), "cannot broadcast, or use a dimension twice");
            check_transfer(op, op.ty("vector")).and(result_for_tensor(op))
        }),
        op(
            "print",
            "source:?any punctuation:?#punctuation stringLiteral:?#string",
            "[[ $source : %source ]] [[ str $stringLiteral ]] [[ punctuation _ $punctuation ]] @",
        )
        .effects("write memory")
        .verify(|op| {
            let is_plain = op.operands().is_empty() && matches!(op.text("punctuation"), "" | "newline");
            ensure!(is_plain || !op.has("stringLiteral"), "prints a string without a source or punctuation");
            let is_printable = |ty: &Type| (ty.is_vector() || ty.shaped().is_none()) && ty.element().is_number();
            require(op.operand_types().iter().all(is_printable), "can print only numbers and vectors")
        }),
    ],
};

fn result_for_tensor(op: OpRef) -> Check {
    require(op.ty("base").is_tensor() != op.results().is_empty(), "needs a result for a tensor, and only then")
}

fn check_contiguous(op: OpRef, vector: Type) -> Check {
    let base = op.ty("base");
    let is_dense = base.strides().is_some_and(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1));
    ensure!(is_dense || vector.count() == 1, "needs a stride of 1 in the last dimension");
    ensure!(
        base.element() == vector || base.element() == vector.element(),
        "needs `{base}` to hold `{vector}` or its elements"
    );
    ensure!(
        base.element().is_vector() || base.rank().max(1) >= vector.rank(),
        "needs a memref of at least its vector's rank"
    );
    one_index_per_dimension(op, "base", "indices")
}

fn check_masked(op: OpRef) -> Check {
    let value = op.ty("value");
    ensure!(
        op.types("offsets").iter().chain([&op.ty("mask")]).all(|ty| ty.dims() == value.dims()),
        "needs its vectors to have one shape"
    );
    ensure!(op.types("offsets").iter().all(|ty| ty.element().is_int_or_index()), "needs its offsets to be integers");
    one_index_per_dimension(op, "base", "indices").and(same_elements(op.ty("base"), value))
}

/// The region may leave out its `vector.yield`, which then passes on the results of the masked op.
fn complete_mask(p: &mut Parser, state: &mut State) -> Result<()> {
    state.add_types("passthru", state.types("results").into_iter().take(state.count("passthru")));
    let block = p.module.regions[state.regions[0]].blocks[0];
    if p.module.terminator(block).is_none_or(|last| last.name() != "vector.yield") {
        let results = p.module.terminator(block).map(OpRef::results).unwrap_or_default();
        Builder::new(&mut p.module, block, state.offset as u32).effect("vector.yield", &results);
    }
    Ok(())
}

fn complete_transfer(p: &mut Parser, state: &mut State) -> Result<()> {
    let (base, vector) = (state.ty("base"), state.ty("vector"));
    if state.attr("permutation_map").is_none() {
        let map = match vector.rank().checked_sub(base.element().rank()).and_then(|rank| base.rank().checked_sub(rank))
        {
            Some(first) => AffineMap::projection(base.rank(), first..base.rank()),
            None if base.rank() == 0 && vector.shape() == [1] => {
                AffineMap { results: vec![AffineExpr::Constant(0)], ..AffineMap::default() }
            }
            None => return p.error_at(state.offset, "expected a `permutation_map`, as the ranks do not fit"),
        };
        state.set("permutation_map", Attr::of_map(map));
    }
    let Some(map) = state.attr("permutation_map").and_then(Attr::map) else { return Ok(()) };
    if state.attr("in_bounds").is_none() {
        state.set("in_bounds", Attr::array(map.results.iter().map(|_| Attr::bool(false))));
    }
    state.add_types("mask", vec![transfer_mask(vector, map); state.count("mask")]);
    if state.def.name == "vector.transfer_write" {
        state.add_types("result", Some(base).filter(|base| base.is_tensor()));
    }
    Ok(())
}

/// A transfer's mask follows the order of the memory's dimensions, and has none for a broadcast.
pub fn transfer_mask(vector: Type, map: &AffineMap) -> Type {
    let mut dims: Vec<_> = (0..map.dims).filter_map(|dim| vector.dims().get(map.position_of(dim)?).copied()).collect();
    dims.extend(dims.is_empty().then_some((1, false)));
    Type::vector_of(dims, Type::I1)
}

fn fold_extract(op: OpRef) -> Option<Folded> {
    let (source, position) = (op.operand("source"), op.ints("static_position"));
    let made = op
        .module
        .definition(source)
        .filter(|made| !made.operands().is_empty() && made.operand_type(0) == op.result_type());
    let is_same_place =
        |made: OpRef| made.mixed("position", "static_position") == op.mixed("position", "static_position");
    match made {
        Some(made) if made.name() == "vector.broadcast" || made.name() == "vector.insert" && is_same_place(made) => {
            Some(Folded::Value(made.operands()[0]))
        }
        _ if op.result_type().is_vector() => fold_same_type(op),
        _ => element_at(op.module, source, &position),
    }
}
