//! `sparse_tensor`: tensors that store only some of their elements.

use super::prelude::*;
use super::shaped::*;

const CONVERT: &str = "$source @ : %source to %result";

pub static SPARSE_TENSOR: Dialect = Dialect {
    name: "sparse_tensor",
    enums: &[
        &Enum {
            name: "specifier_kind",
            form: EnumForm::Case("#sparse_tensor<kind "),
            cases: "lvl_sz pos_mem_sz crd_mem_sz val_mem_sz dim_offset dim_stride",
            bracketed: false,
        },
        &Enum {
            name: "sort",
            form: EnumForm::Case("#sparse_tensor<SparseTensorSortAlgorithm "),
            cases: "hybrid_quick_sort insertion_sort_stable quick_sort heap_sort",
            bracketed: false,
        },
        &Enum { name: "direction", form: EnumForm::Case("#sparse_tensor<CrdTransDirection "), cases: "dim_to_lvl lvl_to_dim", bracketed: false },
    ],
    directives: &[
        // `identity` or a region, for a unit attribute.
        Directive {
            name: "side",
            parse: |p, state, fields| {
                if !p.eat("identity") {
                    return p.next_region(state);
                }
                state.set(fields[0], Attr::UNIT);
                state.regions.push(p.module.add_region(&[]));
                Ok(())
            },
            print: |p, op, fields| Some(if op.has(fields[0]) { p.token("identity") } else { p.region(op, 1 + usize::from(fields[0] == "right_identity")) }),
        },
        Directive {
            name: "levels",
            parse: |p, state, fields| {
                let (low, high) = p.level_range()?;
                state.attrs.extend([(fields[0], Attr::int(low, Type::INDEX)), (fields[1], Attr::int(high, Type::INDEX))]);
                Ok(())
            },
            print: |p, op, fields| Some(p.token(&format!("lvls = {} to {}", op.int(fields[0]), op.int(fields[1])))),
        },
        Directive { name: "iteration", parse: parse_iteration, print: |_, _, _| None },
    ],
    ops: &[
        op("new", "source:any -> result:sparse", CONVERT),
        op("out", "tensor:sparse dest:any", "$tensor , $dest @ : %tensor , %dest"),
        op("print", "tensor:sparse", "$tensor @ : %tensor").effects("write memory"),
        pure("has_runtime_library", "-> result:i1", "@"),
        pure("convert", "source:tensor -> result:tensor", CONVERT).verify(|op| {
            let (from, to) = (op.ty("source").shape(), op.result_type().shape());
            require(from.len() == to.len() && from.iter().zip(to).all(|(old, &new)| *old == new || new == DYNAMIC), "must keep the shape")
        }),
        pure("reinterpret_map", "source:sparse -> result:sparse", CONVERT).fold(fold_round_trip).verify(|op| {
            let levels = |ty: Type| ty.encoding().map(|encoding| (&encoding.levels, encoding.position_width, encoding.coordinate_width));
            require(levels(op.ty("source")) == levels(op.result_type()), "must keep the levels and their widths").and(same_elements(op.ty("source"), op.result_type()))
        }),
        pure("assemble", "levels:*tensor values:tensor -> result:sparse", "_ ( $levels ) , $values @ : ( %levels ) , %values to %result")
            .verify(|op| check_arrays(op, op.result_type())),
        pure(
            "disassemble",
            "tensor:sparse levels:*tensor values:tensor -> out_levels:*tensor out_values:tensor level_lengths:*any length:any",
            "$tensor @ : %tensor out_lvls ( $levels : %levels ) out_vals ( $values : %values ) \
             -> ( %out_levels ) , %out_values , ( %level_lengths ) , %length",
        )
        .verify(|op| check_arrays(op, op.ty("tensor"))),
        pure("positions coordinates", "source:sparse level:#index -> result:memref", CONVERT).verify(|op| {
            let width = |encoding: &Encoding| if op.mnemonic() == "positions" { encoding.position_width } else { encoding.coordinate_width };
            let element = op.ty("source").encoding().map(width).filter(|&width| width != 0).map_or(Type::INDEX, Type::int);
            check_level(op, op.ty("source")).and(same_elements(element, op.result_type()))
        }),
        pure("coordinates_buffer", "source:sparse -> result:memref", CONVERT),
        pure("values", "source:sparse -> result:memref", CONVERT).verify(|op| same_elements(op.ty("source"), op.result_type())),
        pure("number_of_entries", "tensor:sparse -> result:index", "$tensor @ : %tensor"),
        pure("lvl", "source:sparse index:index -> result:index", "@ $source , $index : %source")
            .verify(|op| require(op.module.constant_int(op.operand("index")).is_none_or(|level| (level as usize) < level_count(op.ty("source"))), "needs a level of its tensor")),
        pure("slice.offset slice.stride", "slice:sparse dim:#index -> result:index", "$slice at $dim @ : %slice").verify(|op| {
            require(op.ty("slice").encoding().is_some_and(|encoding| (op.int("dim") as usize) < encoding.slices.len()), "needs a slice, and one of its dimensions")
        }),
        pure("crd_translate", "inputs:*index direction:#direction encoder:#encoding -> outputs:*index", "$direction _ [ $inputs ] as $encoder @ : %outputs").verify(|op| {
            let mut ranks = op.attr("encoder").and_then(Attr::encoding).map_or([0, 0], |encoding| [encoding.dim_to_level.dims, encoding.levels.len()]);
            ranks.rotate_left(op.int("direction") as usize);
            require(ranks == [op.operands().len(), op.results().len()], "needs a coordinate for each dimension and each level")
        }),
        pure("concatenate", "inputs:*tensor dimension:#index -> result:tensor", "$inputs @ : %inputs to %result")
            .verify(|op| require(op.operands().len() > 1, "needs at least two inputs").and(super::tensor::check_concat(op, op.int("dimension")))),
        pure("reorder_coo", "source:sparse algorithm:#sort -> result:sparse", "$algorithm $source @ : %source to %result")
            .verify(|op| compatible(op.ty("source"), op.result_type())),
        op("load", "tensor:sparse hasInserts:?#unit -> result:=tensor", "$tensor [[ hasInserts $hasInserts ]] @ : %tensor"),
        op("expand", "tensor:sparse -> values:strided filled:memref1 added:memref1 count:index", "$tensor @ : %tensor to %values , %filled , %added"),
        op(
            "compress",
            "values:strided filled:memref1 added:memref1 count:index tensor:sparse indices:*index -> result:=tensor",
            "$values , $filled , $added , $count into $tensor [ $indices ] @ : %values , %filled , %added , %tensor",
        )
        .verify(|op| require(op.group("indices").len() + 1 == level_count(op.ty("tensor")), "needs a coordinate for each level but the last")),
        op(
            "push_back",
            "size:index buffer:memref1 value:=elem(buffer) n:?index inbounds:?#unit -> new_buffer:=buffer new_size:index",
            "[[ inbounds $inbounds ]] $size , $buffer , $value [[ , $n ]] @ : %size , %buffer , %value [[ , %n ]]",
        )
        .verify(|op| require(op.optional("n").and_then(|n| op.module.constant_int(n)).is_none_or(|n| n > 0), "needs `n` to be at least 1")),
        op(
            "sort",
            "n:index xy:memref1 ys:*memref1 perm_map:#map ny:?#index algorithm:#sort",
            "$algorithm $n , $xy [[ jointly $ys ]] @ : %xy [[ jointly %ys ]]",
        )
        .effects("read xy, write xy, read ys, write ys")
        .verify(|op| {
            ensure!(op.map("perm_map").dims > 0 && op.map("perm_map").is_permutation(), "needs a permutation");
            let Some(n) = op.module.constant_int(op.operand("n")) else { return Ok(()) };
            let holds = |ty: Type, count: i64| ty.count() == DYNAMIC || ty.count() >= count;
            let row = op.int("ny").saturating_add(op.map("perm_map").dims as i64);
            require(holds(op.ty("xy"), n.saturating_mul(row)) && op.types("ys").iter().all(|&ty| holds(ty, n)), "has a buffer that is too short for `n` entries")
        }),
        pure("storage_specifier.init", "source:?specifier -> result:specifier", "@ [[ with $source ]] : [[ from %source to ]] %result"),
        pure(
            "storage_specifier.get",
            "specifier:specifier specifierKind:#specifier_kind level:?#index -> result:index",
            "$specifier $specifierKind [[ at $level ]] @ : %specifier",
        )
        .verify(check_specifier),
        pure(
            "storage_specifier.set",
            "specifier:specifier specifierKind:#specifier_kind level:?#index value:index -> result:=specifier",
            "$specifier $specifierKind [[ at $level ]] with $value @ : %specifier",
        )
        .verify(check_specifier),
        semiring(
            "binary",
            "x:any y:any left_identity:?#unit right_identity:?#unit -> result:any overlap:{?} left:{?} right:{?}",
            "$x , $y : @ %x , %y to %result overlap = $overlap left = ~side:left_identity right = ~side:right_identity",
        )
        .verify(|op| {
            let (x, y, ty) = (op.ty("x"), op.ty("y"), op.result_type());
            ensure!((!op.has("left_identity") || x == ty) && (!op.has("right_identity") || y == ty), "needs an `identity` side to have the type of its result");
            check_case(op, 0, &[x, y], ty).and(check_case(op, 1, &[x], ty)).and(check_case(op, 2, &[y], ty))
        }),
        semiring("unary", "x:any -> result:any present:{?} absent:{?}", "$x @ : %x to %result present = $present absent = $absent")
            .verify(|op| check_case(op, 0, &[op.ty("x")], op.result_type()).and(check_case(op, 1, &[], op.result_type()))),
        semiring("reduce", "x:any y:=x identity:=x -> result:=x body:{1}", "$x , $y , $identity @ : %x $body")
            .verify(|op| check_case(op, 0, &[op.ty("x"); 2], op.ty("x"))),
        semiring("select", "x:any -> result:=x body:{1}", "$x @ : %x $body").verify(|op| check_case(op, 0, &[op.ty("x")], Type::I1)),
        pure("yield", "operands:*any", YIELD).ends(
            "sparse_tensor.binary sparse_tensor.unary sparse_tensor.reduce sparse_tensor.select sparse_tensor.foreach \
             sparse_tensor.iterate sparse_tensor.coiterate",
        ),
        op(
            "foreach",
            "tensor:tensor inits:*any order:?#map -> results:*any body:{1}",
            "in $tensor [[ init ( $inits ) ]] @ : %tensor [[ , %inits ]] [[ -> %results ]] do $body",
        )
        .effects("regions")
        .implied_terminator("sparse_tensor.yield")
        .verify(|op| {
            let tensor = op.ty("tensor");
            takes(op, 0, &[vec![Type::INDEX; tensor.rank()], vec![tensor.element()], op.types("inits")].concat()).and(check_carried(op))
        }),
        pure(
            "extract_iteration_space",
            "tensor:sparse parent:?iterator loLvl:#index hiLvl:#index -> result:space",
            "$tensor [[ at $parent ]] ~levels:loLvl,hiLvl @ : %tensor [[ , %parent ]] -> %result",
        )
        .verify(|op| {
            let parent_end = op.types("parent").first().and_then(|&parent| level_range(parent)).map_or(0, |range| range.1);
            ensure!(parent_end == op.int("loLvl"), "needs an iterator over the level before its first, unless that is level 0");
            require(level_range(op.result_type()) == Some((op.int("loLvl"), op.int("hiLvl"))), "needs a result over its levels")
        }),
        op("extract_value", "tensor:sparse iterator:iterator -> result:=elem(tensor)", "$tensor at $iterator @ : %tensor , %iterator")
            .effects("")
            .verify(|op| require(level_range(op.ty("iterator")).is_some_and(|range| range.1 as usize == level_count(op.ty("tensor"))), "needs an iterator over the last level")),
        op("iterate", "spaces:space inits:*any crdUsedLvls:#i64 -> results:*any body:{1}", "~iteration")
            .effects("regions")
            .implied_terminator("sparse_tensor.yield")
            .verify(check_carried),
        op("coiterate", "spaces:*space inits:*any crdUsedLvls:#i64 cases:#list segmented -> results:*any regions:*{1}", "~iteration")
            .effects("regions")
            .implied_terminator("sparse_tensor.yield")
            .verify(check_carried),
    ],
};

const fn semiring(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    op(names, signature, syntax).effects("regions").terminator("sparse_tensor.yield")
}

fn level_count(ty: Type) -> usize {
    ty.encoding().map_or(0, |encoding| encoding.levels.len())
}

fn level_range(ty: Type) -> Option<(i64, i64)> {
    if let TypeKind::Sparse { levels, .. } = ty.kind() { *levels } else { None }
}

fn check_level(op: OpRef, ty: Type) -> Check {
    require((op.int("level") as usize) < level_count(ty), "needs a level of its tensor")
}

fn check_specifier(op: OpRef) -> Check {
    ensure!(op.has("level") != (op.text("specifierKind") == "val_mem_sz"), "needs a level for all but `val_mem_sz`");
    check_level(op, op.ty("specifier"))
}

fn check_arrays(op: OpRef, ty: Type) -> Check {
    let arrays = |level: &Level| match level.format {
        LevelFormat::Compressed | LevelFormat::LooseCompressed => 2,
        LevelFormat::Singleton => usize::from(level.soa),
        LevelFormat::Structured(..) => 1,
        LevelFormat::Dense | LevelFormat::Batch => 0,
    };
    let needed: usize = ty.encoding().map_or(0, |encoding| encoding.levels.iter().map(arrays).sum());
    ensure!(op.group("levels").len() >= needed, "needs {needed} arrays of positions and coordinates");
    same_elements(op.ty("values"), ty)
}

/// A region that may be empty.
fn check_case(op: OpRef, region: usize, args: &[Type], result: Type) -> Check {
    if op.blocks(region).is_empty() { Ok(()) } else { takes(op, region, args).and(yields(op, region, &[result])) }
}

fn check_carried(op: OpRef) -> Check {
    match_types("results", &op.result_types(), &op.types("inits"))?;
    (0..op.data().regions.len()).try_for_each(|region| yields(op, region, &op.result_types()))
}

/// Names, with `_` for those left out. Returns each name with its place, and a bit for each place that has one.
fn some_names(p: &mut Parser) -> Result<(Vec<(usize, Argument)>, Attr)> {
    let places = p.separated(|p| if p.eat("_") { Ok(None) } else { p.argument(Type::INDEX).map(Some) })?;
    let names: Vec<_> =
        places.into_iter().enumerate().take(63).filter_map(|(place, name)| Some((place, name?))).collect();
    let bits = names.iter().map(|name| 1 << name.0).sum();
    Ok((names, Attr::int(bits, Type::I64)))
}

/// `iterate` and `coiterate`. A body's arguments are the carried values, the coordinates and the iterators.
fn parse_iteration(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let iterator = (state.def.name == "sparse_tensor.iterate").then(|| p.argument(Type::NONE)).transpose()?;
    let spaces =
        if iterator.is_some() { p.expect("in").and_then(|()| p.operands())? } else { p.list("()", Parser::operand)? };
    state.add_operands("spaces", spaces);
    let (coordinates, used) =
        p.after("at", |p| p.enclosed("()", some_names))?.unwrap_or((Vec::new(), Attr::int(0, Type::I64)));
    state.set("crdUsedLvls", used);
    let carried = p.after("iter_args", |p| assignments(p, state, "inits"))?.unwrap_or_default();
    let (spaces, results) = (p.expect(":").and_then(|()| p.result_types())?, arrow_types(p)?);
    state.add_types("spaces", spaces.iter().copied());
    state.add_types("results", results.iter().copied());
    carry(p, state, "inits", carried, &results)?;
    let shared: Vec<Argument> = state.arguments.drain(..).chain(coordinates.into_iter().map(|name| name.1)).collect();
    let body = |p: &mut Parser, state: &mut State, iterators: Vec<(usize, Argument)>| {
        state.arguments = shared.clone();
        for (place, iterator) in iterators {
            let Some(&TypeKind::Sparse { encoding, levels, .. }) = spaces.get(place).map(|space| space.kind()) else {
                return p.error("expected an iteration space for each iterator");
            };
            state
                .arguments
                .push(Argument { ty: Type::new(TypeKind::Sparse { name: "iterator", encoding, levels }), ..iterator });
        }
        p.next_region(state)
    };
    if let Some(iterator) = iterator {
        body(p, state, vec![(0, iterator)])?;
    } else {
        let mut cases = Vec::new();
        while let Some((iterators, case)) = p.after("case", some_names)? {
            cases.push(case);
            body(p, state, iterators)?;
        }
        state.set("cases", Attr::array(cases));
    }
    if p.sees("{") { p.dictionary(&mut state.attrs) } else { Ok(()) }
}
