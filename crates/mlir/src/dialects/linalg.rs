//! `linalg`: loop nests that are given by an indexing map for each operand and a body on elements.

use super::linalg_named as named;
use super::linalg_relayout::*;
use super::prelude::*;
use super::shaped::compatible;
use super::vector_checks::permutation;

pub static ITERATOR: Enum = Enum {
    name: "linalg_iterator",
    form: EnumForm::Case("#linalg.iterator_type<"),
    cases: "parallel reduction",
    bracketed: true,
};

const fn structured(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    op(names, signature, syntax)
        .effects("read inputs, read outputs, write outputs, regions")
        .terminator("linalg.yield")
        .verify(check_structured)
}

const fn named(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    structured(names, signature, syntax).complete(named::add_body)
}

const PLAIN: &str = "inputs:*any outputs:*shaped segmented -> results:*tensor body:{1}";
const NAMED: &str = "~properties @ ~operands ~more_attributes ~results:results";
const WINOGRAD: &str = "@ fmr ( $fmr ) ins ( $input : %input ) outs ( $output : %output ) -> %result";

pub static LINALG: Dialect = Dialect {
    name: "linalg",
    enums: &[
        &ITERATOR,
        &Enum { name: "cast", form: EnumForm::Case("#linalg.type_fn<"), cases: "cast_signed cast_unsigned", bracketed: true },
        &Enum {
            name: "elementwise",
            form: EnumForm::Case("#linalg.elementwise_kind<"),
            cases: "exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf add sub mul div div_unsigned \
                    max_signed min_signed max_unsigned min_unsigned powf select",
            bracketed: true,
        },
        &Enum { name: "winograd", form: EnumForm::Integer(32), cases: "F_2_3 F_4_3 F_2_5", bracketed: false },
    ],
    directives: &[
        Directive { name: "operands", parse: parse_operands, print: print_operands },
        // A dictionary of the given attributes, in which the kinds of loops are strings.
        Directive { name: "traits", parse: parse_traits, print: print_traits },
        Directive {
            name: "properties",
            parse: |p, state, _| if p.sees("<") { p.enclosed("<>", |p| p.dictionary(&mut state.attrs)) } else { Ok(()) },
            print: |_, _, _| Some(()),
        },
        Directive {
            name: "more_attributes",
            parse: |p, state, _| if p.sees("{") { p.dictionary(&mut state.attrs) } else { Ok(()) },
            print: |_, _, _| Some(()),
        },
        // An attribute in full, where its field's own syntax would be shorter.
        Directive {
            name: "attribute",
            parse: |p, state, fields| p.attr().map(|attr| state.set(fields[0], attr)),
            print: |p, op, fields| Some(p.attr(op.attr(fields[0])?)),
        },
        // The operands, perhaps after `{ arith.addf }` in the place of a body.
        Directive { name: "payload", parse: parse_payload, print: print_operands },
        // `(%a: f32, %b: f32) { ... }`, unless there was a payload.
        Directive {
            name: "body",
            parse: |p, state, _| {
                if state.regions.is_empty() {
                    state.arguments = p.list("()", Parser::typed_argument)?;
                    p.next_region(state)?;
                }
                Ok(())
            },
            print: |p, op, _| {
                p.space();
                p.enclosed("()", op.args(0).iter().copied(), Printer::typed_argument);
                Some(p.region(op, 0))
            },
        },
    ],
    ops: &[
        structured(
            "generic",
            "inputs:*any outputs:*shaped indexing_maps:#maps iterator_types:#array doc:?#string library_call:?#string segmented \
             -> results:*tensor body:{1}",
            "~traits:doc,indexing_maps,iterator_types,library_call ~operands @attrs $body ~results:results",
        ),
        structured("map", "inputs:*buffer outputs:buffer -> results:*tensor body:{1}", "~payload @ ~more_attributes ~body")
            .traits(Traits::NAMES_ARGS)
            .complete(results_from_outputs),
        structured("reduce", "inputs:*buffer outputs:*buffer dimensions:#i64s -> results:*tensor body:{1}", "~payload dimensions = $dimensions @ ~body")
            .traits(Traits::NAMES_ARGS)
            .complete(results_from_outputs),
        named("transpose", "inputs:buffer outputs:buffer permutation:#i64s -> results:*tensor body:{1}", "~operands permutation = $permutation @")
            .complete(|p, state| results_from_outputs(p, state).and_then(|()| named::add_body(p, state))),
        named("broadcast", "inputs:buffer outputs:buffer dimensions:#i64s -> results:*tensor body:{1}", "~operands dimensions = $dimensions @")
            .complete(|p, state| results_from_outputs(p, state).and_then(|()| named::add_body(p, state))),
        named(
            "abs ceil erf exp floor log negf reciprocal round rsqrt sqrt square tanh add sub mul div div_unsigned max min powf select \
             fill fill_rng_2d dot matvec vecmat batch_matvec batch_vecmat mmt4d batch_mmt4d quantized_matmul quantized_batch_matmul \
             conv_1d conv_2d conv_3d",
            PLAIN,
            NAMED,
        ),
        named("copy", "inputs:*any outputs:*shaped cast:?#cast segmented -> results:*tensor body:{1}", NAMED),
        named(
            "matmul batch_matmul batch_reduce_matmul contract",
            "inputs:*any outputs:*shaped indexing_maps:?#maps cast:?#cast segmented -> results:*tensor body:{1}",
            "[[ indexing_maps = $indexing_maps ]] ~properties @ ~operands ~more_attributes ~results:results",
        ),
        named(
            "elementwise",
            "inputs:*any outputs:*shaped kind:#elementwise indexing_maps:?#maps segmented -> results:*tensor body:{1}",
            "kind = ~attribute:kind [[ indexing_maps = $indexing_maps ]] @ ~operands ~more_attributes ~results:results",
        ),
        named(
            "conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw \
             conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc \
             conv_2d_nhwgc_gfhwc_q conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf conv_3d_ndhwc_dhwcf_q depthwise_conv_1d_ncw_cw \
             depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc \
             depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw \
             depthwise_conv_3d_ndhwc_dhwc depthwise_conv_3d_ndhwc_dhwcm pooling_nchw_max pooling_nchw_sum pooling_ncw_max \
             pooling_ncw_sum pooling_ndhwc_max pooling_ndhwc_min pooling_ndhwc_sum pooling_nhwc_max pooling_nhwc_max_unsigned \
             pooling_nhwc_min pooling_nhwc_min_unsigned pooling_nhwc_sum pooling_nwc_max pooling_nwc_max_unsigned pooling_nwc_min \
             pooling_nwc_min_unsigned pooling_nwc_sum",
            "inputs:*any outputs:*shaped strides:?#elements dilations:?#elements segmented -> results:*tensor body:{1}",
            NAMED,
        ),
        pure("yield", "operands:*any", YIELD).ends("").verify(|op| require(op.parent().is_some_and(is_structured), "must end the body of a `linalg` op")),
        op("index", "dim:#i64 -> result:index", "$dim @ : %result").effects("").verify(|op| {
            let loops = op.parent().filter(|&parent| is_structured(parent)).and_then(|parent| Structure::of(parent).ok()).map_or(0, |nest| nest.reduces.len());
            require((op.int("dim") as usize) < loops, "must name a loop of the `linalg` op that holds it")
        }),
        op(
            "softmax",
            "input:shaped output:shaped dimension:#i64 -> results:*tensor",
            "@ dimension ( $dimension ) ins ( $input : %input ) outs ( $output : %output ) ~results:results",
        )
        .effects("read input, write output")
        .verify(|op| {
            ensure!((op.int("dimension") as usize) < op.ty("input").rank(), "needs a dimension of its input");
            ensure!(op.results().len() == usize::from(op.ty("output").is_tensor()), "needs a result for a tensor, and only then");
            compatible(op.ty("input"), op.ty("output"))
        }),
        op(
            "pack",
            "source:tensor dest:tensor padding:?any outer_dims_perm:?#i64s inner_dims_pos:#i64s tiles:*index static_inner_tiles:#i64s \
             segmented -> result:=dest",
            "$source [[ padding_value ( $padding : %padding ) ]] [[ outer_dims_perm = $outer_dims_perm ]] inner_dims_pos = $inner_dims_pos \
             inner_tiles = ~mixed:tiles,static_inner_tiles into $dest @ : %source -> %dest",
        )
        .effects("")
        .verify(|op| check_packing(op, op.ty("source"), op.ty("dest"))),
        op(
            "unpack",
            "source:tensor dest:tensor outer_dims_perm:?#i64s inner_dims_pos:#i64s tiles:*index static_inner_tiles:#i64s -> result:=dest",
            "$source [[ outer_dims_perm = $outer_dims_perm ]] inner_dims_pos = $inner_dims_pos \
             inner_tiles = ~mixed:tiles,static_inner_tiles into $dest @ : %source -> %dest",
        )
        .effects("")
        .verify(|op| check_packing(op, op.ty("dest"), op.ty("source"))),
        op(
            "winograd_filter_transform winograd_input_transform winograd_output_transform",
            "input:tensor output:tensor fmr:#winograd -> result:tensor",
            WINOGRAD,
        )
        .effects("")
        .verify(check_winograd),
    ],
};

pub fn is_structured(op: OpRef) -> bool {
    op.def().spec.terminator == "linalg.yield"
}

/// The loop nest that a structured op stands for.
#[derive(Clone)]
pub struct Structure {
    /// From the loops to the indices of each operand.
    pub maps: Vec<AffineMap>,
    /// Whether each loop is a reduction.
    pub reduces: Vec<bool>,
}

impl Structure {
    pub fn of(op: OpRef) -> Result<Self, String> {
        let (inputs, outputs) = (op.types("inputs"), op.types("outputs"));
        let rank = outputs.first().map_or(0, |ty| ty.rank());
        let without = |loops: usize| {
            let dims = op.ints("dimensions");
            ensure!(dims.iter().all(|&dim| (dim as usize) < loops), "has a dimension that is out of range");
            Ok(AffineMap::projection(loops, (0..loops).filter(|&dim| !dims.contains(&(dim as i64)))))
        };
        let maps: Vec<AffineMap> = match op.mnemonic() {
            _ if op.has("indexing_maps") && op.def().field("indexing_maps").is_some() => op
                .attr("indexing_maps")
                .iter()
                .flat_map(|maps| maps.items())
                .filter_map(|map| map.map().cloned())
                .collect(),
            "transpose" => {
                let order = permutation(op, "permutation", rank)?;
                vec![
                    AffineMap::projection(rank, (0..rank).filter_map(|dim| order.iter().position(|&each| each == dim))),
                    AffineMap::identity(rank),
                ]
            }
            "broadcast" => vec![without(rank)?, AffineMap::identity(rank)],
            "reduce" => {
                let loops = inputs.first().map_or(0, |ty| ty.rank());
                [vec![AffineMap::identity(loops); inputs.len()], vec![without(loops)?; outputs.len()]].concat()
            }
            _ => named::maps(op, &inputs, rank)?,
        };
        let reduces = match maps.last() {
            _ if op.mnemonic() == "generic" => op.ints("iterator_types").into_iter().map(|kind| kind == 1).collect(),
            Some(output) => (0..output.dims).map(|dim| output.position_of(dim).is_none()).collect(),
            None => Vec::new(),
        };
        Ok(Self { maps, reduces })
    }

    /// The operands that have this loop as an index, each with the dimension where they do.
    pub fn uses_of(&self, dim: usize) -> impl Iterator<Item = (usize, usize)> {
        self.maps.iter().enumerate().filter_map(move |(operand, map)| Some((operand, map.position_of(dim)?)))
    }
}

fn check_structured(op: OpRef) -> Check {
    let (nest, types, outputs) = (Structure::of(op)?, op.operand_types(), op.types("outputs"));
    let (loops, kinds) = (nest.reduces.len(), op.attr("iterator_types").map_or(&[][..], Attr::items));
    ensure!(
        kinds.iter().all(|kind| ITERATOR.position(kind.text()).is_some()),
        "needs each iterator type to be parallel or reduction"
    );
    ensure!(nest.maps.len() == types.len(), "has {} indexing maps for {} operands", nest.maps.len(), types.len());
    ensure!(
        !types.iter().any(|ty| ty.is_tensor()) || !types.iter().any(|ty| ty.is_memref()),
        "cannot mix tensors and memrefs"
    );
    for (position, (map, ty)) in nest.maps.iter().zip(&types).enumerate() {
        ensure!(
            map.dims == loops && map.symbols == 0,
            "needs map {position} to have {loops} dimensions and no symbols"
        );
        let rank = if ty.is_vector() { 0 } else { ty.rank() };
        ensure!(
            map.results.len() == rank && (ty.is_ranked() || ty.shaped().is_none()),
            "needs map {position} to have a result for each dimension of `{ty}`"
        );
    }
    let mut lasts = Vec::new();
    for dim in 0..loops {
        ensure!(nest.uses_of(dim).next().is_some(), "has no operand that gives the size of loop {dim}");
        let mut sizes = nest
            .uses_of(dim)
            .map(|(operand, position)| types[operand].shape()[position])
            .filter(|&size| size != DYNAMIC);
        let first = sizes.next();
        ensure!(sizes.all(|size| Some(size) == first), "has operands that disagree on the size of loop {dim}");
        lasts.extend(first.filter(|&size| size > 0).map(|size| size - 1));
    }
    for (position, (map, ty)) in nest.maps.iter().zip(&types).enumerate().filter(|_| lasts.len() == loops) {
        let mut corners = [map.evaluate(&vec![0; loops]), map.evaluate(&lasts)].into_iter().flatten();
        let is_inside = |corner: Vec<i64>| {
            corner.iter().zip(ty.shape()).all(|(index, &size)| size == DYNAMIC || (0..size).contains(index))
        };
        ensure!(corners.all(is_inside), "runs out of the bounds of operand {position}");
    }
    named::check_maps(op, &nest)?;
    let element = |ty: &Type| if ty.is_vector() { *ty } else { ty.element() };
    match_types(
        "results",
        &op.result_types(),
        &outputs.iter().copied().filter(|ty| ty.is_tensor()).collect::<Vec<_>>(),
    )?;
    takes(op, 0, &types.iter().map(element).collect::<Vec<_>>()).and(yields(
        op,
        0,
        &outputs.iter().map(element).collect::<Vec<_>>(),
    ))
}

fn results_from_outputs(_: &mut Parser, state: &mut State) -> Result<()> {
    state.add_types("results", state.types("outputs").into_iter().filter(|ty| ty.is_tensor()));
    Ok(())
}

const GROUPS: [(&str, &str); 2] = [("ins", "inputs"), ("outs", "outputs")];

fn parse_operands(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    for (keyword, field) in GROUPS {
        if p.eat(keyword) {
            p.expect("(")?;
            state.add_operands(field, p.operands()?);
            state.add_types(field, p.after(":", |p| p.separated(Parser::ty))?.unwrap_or_default());
            p.expect(")")?;
        }
    }
    Ok(())
}

fn print_operands(p: &mut Printer, op: OpRef, _: &[&str]) -> Option<()> {
    for (keyword, field) in GROUPS.into_iter().filter(|group| !op.group(group.1).is_empty()) {
        p.token(keyword);
        p.token("(");
        p.values(op.group(field));
        p.token(":");
        p.types_of(op.group(field));
        p.token(")");
    }
    Some(())
}

fn parse_traits(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let (start, traits) = (p.offset(), p.attr()?);
    state.attrs.extend(traits.entries().iter().copied());
    let cases = if state.def.name.starts_with("vector") { &super::vector::ITERATOR } else { &ITERATOR };
    let kind = |kind: &Attr| cases.position(kind.text()).map(|kind| cases.attr(kind));
    match state.attr("iterator_types").and_then(|kinds| kinds.items().iter().map(kind).collect::<Option<Vec<_>>>()) {
        Some(kinds) => Ok(state.set("iterator_types", Attr::array(kinds))),
        None => p.error_at(start, "expected a dictionary with `iterator_types`, each \"parallel\" or \"reduction\""),
    }
}

fn print_traits(p: &mut Printer, op: OpRef, names: &[&'static str]) -> Option<()> {
    let as_strings = |kinds: Attr| Attr::array(kinds.items().iter().map(|kind| Attr::string(kind.text())));
    let entry =
        |&name| op.attr(name).map(|attr| (name, if name == "iterator_types" { as_strings(attr) } else { attr }));
    p.space().dictionary(&mut names.iter().filter_map(entry).collect::<Vec<_>>());
    Some(())
}

/// Reads the operands too, as the payload comes before them and needs their types.
fn parse_payload(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let mut attrs = Attrs::new();
    let payload = p.after("{", |p| {
        let (start, name) = (p.offset(), p.word("an op")?);
        if !name.contains('.') {
            return p.error_at(start, format!("there is no op `{name}`"));
        }
        if p.sees("{") {
            p.dictionary(&mut attrs)?;
        }
        p.expect("}").map(|()| name)
    })?;
    parse_operands(p, state, &[])?;
    let Some(name) = payload else { return Ok(()) };
    let types: Vec<Type> =
        [state.types("inputs"), state.types("outputs")].concat().into_iter().map(Type::element).collect();
    let Some(&result) = types.last() else { return p.error("expected `outs`") };
    let block = p.module.add_block(&types);
    let mut operands = p.module.blocks[block].args.to_vec();
    if state.def.name == "linalg.reduce" {
        operands.rotate_right(1)
    } else {
        operands.truncate(types.len() - 1)
    }
    let mut builder = Builder::new(&mut p.module, block, state.offset as u32);
    let op = builder.add(name, &[&operands], &[result], &attrs);
    builder.effect("linalg.yield", &builder.module.op(op).results());
    state.regions.push(p.module.add_region(&[block]));
    Ok(())
}
