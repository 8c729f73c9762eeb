//! `memref`: buffers, and views of them.

use super::arith::{CAST, RMW_KIND};
use super::func::check_visibility;
use super::prelude::*;
use super::shaped::*;
use super::shortcuts;

const ALLOCATION: &str = "sizes:*index symbols:*index alignment:?#i64 segmented -> result:memref";
const ALLOCATE: &str = "( $sizes ) [[ [ $symbols ] ]] @ : %result";

pub static MEMREF: Dialect = Dialect {
    name: "memref",
    enums: &[],
    directives: &[
        // One of two keywords, for a boolean attribute. The first, for `false`, may be empty.
        Directive {
            name: "either",
            parse: |p, state, words| {
                let value = p.eat(words[2]);
                state.set(words[0], Attr::bool(value));
                if value || words[1].is_empty() || p.eat(words[1]) { Ok(()) } else { p.error(format!("expected `{}` or `{}`", words[1], words[2])) }
            },
            print: |p, op, words| Some(p.token(words[1 + usize::from(op.int(words[0]) != 0)])),
        },
        // A map without `affine_map<>` around it.
        Directive {
            name: "bare_map",
            parse: |p, state, fields| p.affine_map().map(|map| state.set(fields[0], Attr::of_map(map))),
            print: |p, op, fields| Some(p.space().map(op.map(fields[0]))),
        },
        Directive {
            name: "initial_value",
            parse: |p, state, _| {
                let ty = state.attr("type").and_then(Attr::as_type).unwrap_or(Type::NONE);
                let elements = |p: &mut Parser| if p.eat("uninitialized") { Ok(Attr::UNIT) } else { p.attr_of(Some(Type::tensor(ty.shape(), ty.element()))) };
                p.after("=", elements).map(|value| state.attrs.extend(value.map(|value| ("initial_value", value))))
            },
            print: |p, op, _| {
                match op.attr("initial_value") {
                    Some(value) if value == Attr::UNIT => p.token("= uninitialized"),
                    Some(value) => {
                        p.token("= ");
                        p.text.untyped_attr(value);
                    }
                    None => {}
                }
                Some(())
            },
        },
        Directive { name: "dma", parse: parse_dma, print: |_, _, _| None },
    ],
    ops: &[
        op("alloc", ALLOCATION, ALLOCATE).effects("allocate result").verify(check_allocation),
        op("alloca", ALLOCATION, ALLOCATE).effects("allocate result automatic").verify(check_allocation),
        op("realloc", "source:memref1 sizes:?index alignment:?#i64 -> result:memref1", "$source [[ ( $sizes ) ]] @ : %source to %result")
            .effects("read source, free source, allocate result, write result")
            .verify(|op| {
                let (from, to) = (op.ty("source"), op.result_type());
                ensure!(from.layout().or(to.layout()).is_none() && from.space() == to.space(), "needs identity layouts and one memory space");
                same_elements(from, to).and(one_size_per_dynamic_dimension(op))
            }),
        op("dealloc", "memref:anymemref", "$memref @ : %memref").effects("free memref"),
        op("alloca_scope", "-> results:*any body:{1}", "~results:results $body @")
            .effects("regions")
            .implied_terminator("memref.alloca_scope.return")
            .verify(super::scf::check_branches),
        pure("alloca_scope.return", "operands:*any", YIELD).ends("memref.alloca_scope"),
        op("load", "memref:memref indices:*index nontemporal:?#bool alignment:?#align -> result:=elem(memref)", "$memref [ $indices ] @ : %memref")
            .effects("read memref")
            .verify(check_access),
        op("store", "value:=elem(memref) memref:memref indices:*index nontemporal:?#bool alignment:?#align", "$value , $memref [ $indices ] @ : %memref")
            .effects("write memref")
            .verify(check_access),
        op("copy", "source:anymemref target:anymemref", "$source , $target @ : %source to %target")
            .effects("read source, write target")
            .verify(|op| compatible(op.ty("source"), op.ty("target")))
            .canonicalize(|builder, op| (builder.module.op(op).operands()[0] == builder.module.op(op).operands()[1]).then(Vec::new)),
        op(
            "atomic_rmw",
            "kind:#rmw_kind value:=elem(memref) memref:memref indices:*index -> result:=value",
            "$kind $value , $memref [ $indices ] @ : ( %value , %memref ) -> %result",
        )
        .effects("read memref, write memref")
        .verify(|op| {
            let (kind, ty) = (op.attr("kind").and_then(|kind| RMW_KIND.keyword(kind)).unwrap_or_default(), op.result_type());
            ensure!((ty.is_int() || ty.is_float()) && (kind == "assign" || kind.ends_with('f') == ty.is_float()), "cannot apply `{kind}` to `{ty}`");
            check_access(op)
        }),
        op("generic_atomic_rmw", "memref:memref indices:*index -> result:=elem(memref) body:{1}", "$memref [ $indices ] : %memref $body @")
            .effects("read memref, write memref")
            .terminator("memref.atomic_yield")
            .verify(|op| {
                ensure!(op.body(0).all(|inner| inner.effects().is_none()), "may hold only ops without effects");
                check_access(op).and(takes(op, 0, &op.result_types())).and(yields(op, 0, &op.result_types()))
            }),
        pure("atomic_yield", "result:any", "$result @ : %result").ends("memref.generic_atomic_rmw"),
        op(
            "prefetch",
            "memref:memref indices:*index isWrite:#bool localityHint:#i32 isDataCache:#bool",
            "$memref [ $indices ] , ~either:isWrite,read,write , locality < $localityHint > , ~either:isDataCache,instr,data @ : %memref",
        )
        .effects("write memref")
        .verify(|op| check_access(op).and(require((0..4).contains(&op.int("localityHint")), "needs a locality from 0 to 3"))),
        op("dma_start", "operands:*any", "~dma").verify(|op| {
            let mut rest = &op.operand_types()[..];
            for others in [0, 1, 0] {
                let after = rest.first().filter(|ty| ty.is_memref()).and_then(|memref| rest.get(1 + memref.rank() + others..));
                rest = after.ok_or("needs a source and a target with their indices, a count, and a tag with its indices")?;
            }
            require(matches!(rest.len(), 0 | 2), "needs both stride operands or none")
        }),
        op("dma_wait", "memref:memref indices:*index count:index", "$memref [ $indices ] , $count @ : %memref").verify(check_access),
        op(
            "global",
            "sym_name:#name sym_visibility:?#string type:#type initial_value:?#any constant:?#unit alignment:?#align",
            "[[ $sym_visibility ]] [[ constant $constant ]] $sym_name : $type ~initial_value:initial_value @",
        )
        .verify(|op| {
            let ty = op.type_attr("type");
            ensure!(ty.is_memref() && ty.is_static(), "needs a memref with a static shape");
            let fits = |value: Attr| value == Attr::UNIT || value.ty().is_some_and(|own| own.is_ranked() && own.shape() == ty.shape() && own.element() == ty.element());
            ensure!(op.attr("initial_value").is_none_or(fits), "needs its initial value to have the shape and elements of `{ty}`");
            check_visibility(op)
        }),
        pure("get_global", "name:#symbol -> result:memref", "$name : %result @").uses_symbol("name", |op, global| {
            ensure!(global.name() == "memref.global", "must name a `memref.global`");
            match_types("a result", &op.result_types(), &[global.type_attr("type")])
        }),
        pure("dim", "source:anymemref index:index -> result:index", "@ $source , $index : %source").verify(check_dim).speculatable(is_dim_in_range).fold(fold_dim),
        pure("rank", "source:anymemref -> result:index", "$source @ : %source").fold(fold_rank),
        pure("assume_alignment", "source:memref alignment:#i32 -> result:=source", "$source , $alignment @ : %source")
            .verify(|op| require(op.int("alignment") > 0 && op.int("alignment").count_ones() == 1, "needs a power of two")),
        pure("distinct_objects", "operands:*memref -> results:*=operands", "$operands @ : %operands")
            .verify(|op| require(!op.operands().is_empty() && op.operand_types() == op.result_types(), "needs operands, and a result for each")),
        pure("cast", "in:anymemref -> out:anymemref", CAST).verify(check_cast).fold(fold_round_trip),
        pure("memory_space_cast", "in:anymemref -> out:anymemref", CAST).fold(fold_same_type).verify(|op| {
            let (from, to) = (op.operand_type(0), op.result_type());
            require(from.edit(|shaped| shaped.space = to.space()) == to, "may change only the memory space")
        }),
        pure("extract_aligned_pointer_as_index", "source:anymemref -> result:index", "$source : %source -> %result @"),
        pure("extract_strided_metadata", "source:strided -> results:*any", "$source : %source -> %results @").verify(|op| {
            let source = op.ty("source");
            let base = source.edit(|shaped| (shaped.shape, shaped.layout) = (Vec::new(), None));
            match_types("results", &op.result_types(), &[vec![base], vec![Type::INDEX; 1 + 2 * source.rank()]].concat())
        }),
        pure(
            "subview",
            "source:strided offsets:*index sizes:*index strides:*index static_offsets:#i64s static_sizes:#i64s static_strides:#i64s \
             segmented -> result:strided",
            TAKE_SLICE,
        )
        .verify(check_subview)
        .fold(|op| is_whole_slice(op, op.ty("source"), op.result_type()).then(|| Folded::Value(op.operand("source")))),
        pure(
            "reinterpret_cast",
            "source:anymemref offsets:*index sizes:*index strides:*index static_offsets:#i64s static_sizes:#i64s static_strides:#i64s \
             segmented -> result:strided",
            "$source to offset : ~mixed:offsets,static_offsets , sizes : ~mixed:sizes,static_sizes , \
             strides : ~mixed:strides,static_strides @ : %source to %result",
        )
        .verify(|op| {
            let (ty, [offsets, sizes, strides]) = (op.result_type(), SLICE.map(|list| op.ints(list.1)));
            let (own_strides, own_offset) = ty.strides().unwrap_or_default();
            for (what, given, own) in [("offset", &offsets, &[own_offset][..]), ("sizes", &sizes, ty.shape()), ("strides", &strides, &own_strides)] {
                let agrees = given.len() == own.len() && given.iter().zip(own).all(|(given, &own)| own == DYNAMIC || own == *given);
                ensure!(agrees, "needs the {what} of `{ty}` to be those that it is given");
            }
            SLICE.iter().try_for_each(|list| check_mixed(op, list.0, list.1)).and(same_elements(op.ty("source"), ty)).and(same_space(op))
        }),
        pure("collapse_shape", "source:strided reassociation:#lists -> result:strided", COLLAPSE).verify(check_collapse).fold(fold_same_type),
        pure("expand_shape", "source:strided reassociation:#lists output_shape:*index static_output_shape:#i64s -> result:strided", EXPAND)
            .verify(check_expand)
            .fold(fold_same_type),
        op("reshape", "source:anymemref shape:memref1 -> result:anymemref", "$source ( $shape ) @ : ~signature").effects("read shape").verify(|op| {
            check_reshape(op).and(require(op.ty("source").layout().or(op.result_type().layout()).is_none(), "needs identity layouts"))
        }),
        pure("transpose", "source:strided permutation:#map -> result:strided", "$source ~bare_map:permutation @ : %source to %result").verify(|op| {
            let (map, source) = (op.map("permutation"), op.ty("source"));
            ensure!(map.is_permutation() && map.dims == source.rank(), "needs a permutation of its source's dimensions");
            ensure!(map.evaluate(source.shape()).as_deref() == Some(op.result_type().shape()), "needs a result with the permuted sizes");
            same_elements(source, op.result_type())
        }).fold(shortcuts::whole_operand),
        pure("view", "source:memref1 shift:index sizes:*index -> result:memref", "$source [ $shift ] [ $sizes ] @ : %source to %result").verify(|op| {
            let source = op.ty("source");
            ensure!(source.element() == Type::I8 && source.layout().or(op.result_type().layout()).is_none(), "needs a source of `i8`, and identity layouts");
            one_size_per_dynamic_dimension(op).and(same_space(op))
        }),
    ],
};

fn parse_dma(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let mut memrefs = Vec::new();
    p.separated(|p| {
        let operand = p.operand()?;
        memrefs.extend(p.sees("[").then_some(state.count("operands")));
        let indices = if p.sees("[") { p.list("[]", Parser::operand)? } else { Vec::new() };
        Ok(state.add_operands("operands", [operand].into_iter().chain(indices)))
    })?;
    dma_types(p, state, &memrefs)
}

/// Reads the types of the operands at the positions `memrefs`. The others are indices.
pub(super) fn dma_types(p: &mut Parser, state: &mut State, memrefs: &[usize]) -> Result<()> {
    let given = p.expect(":").and_then(|()| p.separated(Parser::ty))?;
    if given.len() != memrefs.len() || !given.iter().all(|ty| ty.is_memref()) {
        return p.error(format!("expected {} memref types", memrefs.len()));
    }
    let mut types = vec![Type::INDEX; state.count("operands")];
    memrefs.iter().zip(given).for_each(|(&position, ty)| types[position] = ty);
    state.add_types("operands", types);
    Ok(())
}

fn check_access(op: OpRef) -> Check {
    one_index_per_dimension(op, "memref", "indices")
}

fn same_space(op: OpRef) -> Check {
    require(op.operand_type(0).space() == op.result_type().space(), "cannot change the memory space")
}

fn check_allocation(op: OpRef) -> Check {
    let symbols = match op.result_type().layout().map(Attr::kind) {
        Some(AttrKind::Map(map)) if !map.is_identity() => map.symbols,
        Some(AttrKind::Strided(strides, offset)) => {
            strides.iter().chain([offset]).filter(|&&entry| entry == DYNAMIC).count()
        }
        _ => 0,
    };
    ensure!(op.group("symbols").len() == symbols, "needs an operand for each of the {symbols} symbols of its layout");
    ensure!(op.int("alignment") >= 0, "cannot have a negative alignment");
    one_size_per_dynamic_dimension(op)
}

fn check_cast(op: OpRef) -> Check {
    let (from, to) = (op.operand_type(0), op.result_type());
    ensure!(from.is_ranked() || to.is_ranked(), "cannot go between two unranked memrefs");
    compatible(from, to)?;
    if from.is_ranked() && to.is_ranked() && from.layout() != to.layout() {
        // The stride of a dimension of size 1 is never used.
        let agrees = from.strides().zip(to.strides()).is_some_and(|(old, new)| {
            may_be_equal(&[old.1], &[new.1])
                && (0..from.rank()).all(|dim| {
                    from.shape()[dim] == 1 || to.shape()[dim] == 1 || may_be_equal(&[old.0[dim]], &[new.0[dim]])
                })
        });
        ensure!(agrees, "needs `{from}` and `{to}` to have compatible layouts");
    }
    same_space(op)
}

/// The type of a view with these offsets, sizes and strides, with only the dimensions that are `kept`.
pub fn subview_type(source: Type, [offsets, sizes, steps]: [&[i64]; 3], kept: &[bool]) -> Type {
    let (strides, offset) = source.strides().unwrap_or_default();
    let times = |a, b| if a == 0 || b == 0 { 0 } else { product(&[a, b]) };
    let offset =
        offsets.iter().zip(&strides).fold(offset, |total, (&offset, &stride)| sum(&[total, times(offset, stride)]));
    let dims = || (0..sizes.len()).filter(|&dim| kept[dim]);
    let sliced = source.edit(|shaped| shaped.shape = dims().map(|dim| sizes[dim]).collect());
    sliced.with_strides(dims().map(|dim| times(strides[dim], steps[dim])).collect(), offset)
}

fn check_subview(op: OpRef) -> Check {
    let (source, ty) = (op.ty("source"), op.result_type());
    check_slice(op, source, ty).and(same_space(op))?;
    let [offsets, sizes, steps] = SLICE.map(|list| op.ints(list.1));
    let full = subview_type(source, [&offsets, &sizes, &steps], &vec![true; sizes.len()]);
    let ((expected, expected_offset), (strides, offset)) =
        (full.strides().unwrap_or_default(), ty.strides().unwrap_or_default());
    let mut dims = sizes.iter().zip(expected);
    let agrees = ty.shape().iter().zip(strides).all(|kept| dims.any(|dim| dim == kept));
    ensure!(agrees && offset == expected_offset, "needs a result with the layout of `{full}`");
    Ok(())
}
