//! `affine`: loops, conditions and accesses whose indices are affine.

use super::arith::RMW_KIND;
use super::prelude::*;
use super::scf::{a_loop, check_branches};
use super::shortcuts;
use crate::parse::AffineScope;

pub static AFFINE: Dialect = Dialect {
    name: "affine",
    enums: &[],
    directives: &[
        // `#map(dims)[symbols]`, for an attribute and a field of operands.
        Directive {
            name: "applied",
            parse: |p, state, fields| applied(p, state, fields[0], fields[1]),
            print: |p, op, fields| print_applied(p, op.attr(fields[0])?, op.group(fields[1])),
        },
        // `[%i + 1, symbol(%n)]`, for the attribute `map` and the operands `indices`.
        Directive {
            name: "subscripts",
            parse: |p, state, _| subscripts(p, state, "map", "indices"),
            print: |p, op, _| {
                let (map, indices) = (op.map("map"), op.group("indices"));
                is_in_order_of_use(map, indices).then(|| p.enclosed("[]", &map.results, |p, expr| p.affine_expr(expr, map.dims, indices)))
            },
        },
        // A loop's bound, for an attribute, a field of operands, and `min` or `max`.
        Directive { name: "bound", parse: parse_bound, print: print_bound },
        // The bounds of a parallel loop, for a map, the sizes of its groups, and `min` or `max`.
        Directive { name: "bounds", parse: parse_bounds, print: print_bounds },
        Directive {
            name: "step",
            parse: |p, state, _| p.after("step", Parser::int).map(|step| state.set("step", Attr::int(step.unwrap_or(1), Type::INDEX))),
            print: |p, op, _| Some(if op.int("step") != 1 { p.token(&format!("step {}", op.int("step"))) }),
        },
        Directive { name: "reductions", parse: parse_reductions, print: print_reductions },
        Directive { name: "affine_dma", parse: parse_dma, print: |_, _, _| None },
    ],
    ops: &[
        pure("apply", "map:#map operands:*index -> result:index", "~applied:map,operands @")
            .verify(|op| check_applied(op, "map", op.operands()).and(require(op.map("map").results.len() == 1, "needs a map with one result")))
            .speculatable(divides_by_constants)
            .fold(fold_applied),
        pure("min max", "map:#map operands:*index -> result:index", "~applied:map,operands @")
            .verify(|op| check_applied(op, "map", op.operands()).and(require(!op.map("map").results.is_empty(), "needs a map with a result")))
            .speculatable(divides_by_constants)
            .fold(fold_applied),
        a_loop(
            "for",
            "lower:*index upper:*index inits:*any lowerBoundMap:#map upperBoundMap:#map step:#index segmented -> results:*any body:{1}",
            "~counter = ~bound:lowerBoundMap,lower,max to ~bound:upperBoundMap,upper,min ~step:step ~carried:inits,iter_args $body @",
        )
        .implied_terminator("affine.yield")
        .verify(|op| {
            for (map, operands) in [("lowerBoundMap", "lower"), ("upperBoundMap", "upper")] {
                ensure!(!op.map(map).results.is_empty(), "needs a result in each bound");
                check_affine_operands(op, map, op.group(operands))?;
            }
            ensure!(op.int("step") > 0, "needs a positive step");
            match_types("results", &op.result_types(), &op.types("inits"))?;
            takes(op, 0, &[vec![Type::INDEX], op.result_types()].concat()).and(yields(op, 0, &op.result_types()))
        }).canonicalize(shortcuts::affine_for),
        op("if", "condition:#set operands:*index -> results:*any then:{1} else:{?}", "~applied:condition,operands ~results:results $then [[ else $else ]] @")
            .effects("regions")
            .implied_terminator("affine.yield")
            .verify(|op| check_affine_operands(op, "condition", op.operands()).and(check_branches(op)))
            .canonicalize(shortcuts::affine_if),
        a_loop(
            "parallel",
            "operands:*index reductions:#list lowerBoundsMap:#map lowerBoundsGroups:#elements upperBoundsMap:#map \
             upperBoundsGroups:#elements steps:#list -> results:*any body:{1}",
            "~counters = ~bounds:lowerBoundsMap,lowerBoundsGroups,max to ~bounds:upperBoundsMap,upperBoundsGroups,min \
             ~reductions:steps,reductions ~results:results $body @",
        )
        .implied_terminator("affine.yield")
        .verify(check_parallel),
        pure("yield", "operands:*any", YIELD).ends("affine.for affine.if affine.parallel"),
        op("load", "memref:memref indices:*index map:#map -> result:=elem(memref)", "$memref ~subscripts:map @ : %memref")
            .effects("read memref")
            .verify(check_access),
        op("store", "value:=elem(memref) memref:memref indices:*index map:#map", "$value , $memref ~subscripts:map @ : %memref")
            .effects("write memref")
            .verify(check_access),
        op("vector_load", "memref:memref indices:*index map:#map -> result:vector", "$memref ~subscripts:map @ : %memref , %result")
            .effects("read memref")
            .verify(|op| check_vector_access(op, op.result_type())),
        op("vector_store", "value:vector memref:memref indices:*index map:#map", "$value , $memref ~subscripts:map @ : %memref , %value")
            .effects("write memref")
            .verify(|op| check_vector_access(op, op.ty("value"))),
        op(
            "prefetch",
            "memref:memref indices:*index isWrite:#bool localityHint:#i32 isDataCache:#bool map:#map",
            "$memref ~subscripts:map , ~either:isWrite,read,write , locality < $localityHint > , ~either:isDataCache,instr,data @ : %memref",
        )
        .verify(check_access),
        op("dma_start", "operands:*any src_map:#map dst_map:#map tag_map:#map", "~affine_dma:src_map,dst_map,tag_map").verify(|op| {
            let extra = op.operands().len().checked_sub(["src_map", "dst_map", "tag_map"].map(|map| 1 + op.map(map).inputs()).iter().sum());
            require(matches!(extra, Some(1 | 3)), "needs three memrefs with their indices, a count, and both stride operands or none")
        }),
        op("dma_wait", "operands:*any tag_map:#map", "~affine_dma:tag_map")
            .verify(|op| require(op.operands().len() == op.map("tag_map").inputs() + 2, "needs a tag with its indices, and a count")),
        pure(
            "delinearize_index",
            "linear:index basis:*index static_basis:#i64s -> results:*index",
            "$linear into _ ~mixed:basis,static_basis,() @ : %results",
        )
        .effects("")
        .verify(|op| {
            ensure!(op.ints("static_basis").iter().all(|&size| size > 0 || size == DYNAMIC), "needs each size of its basis to be positive");
            check_basis(op, op.results().len())
        }).canonicalize(shortcuts::delinearize),
        pure(
            "linearize_index",
            "indices:*index basis:*index static_basis:#i64s disjoint:?#any segmented -> result:index",
            "~either:disjoint,,disjoint _ [ $indices ] by _ ~mixed:basis,static_basis,() @ : %result",
        )
        .verify(|op| check_basis(op, op.group("indices").len())).fold(shortcuts::linearize),
    ],
};

fn applied(p: &mut Parser, state: &mut State, attribute: &'static str, field: &str) -> Result<()> {
    let (start, attr) = (p.offset(), p.attr()?);
    let dims = p.list("()", Parser::operand)?;
    let symbols = if p.sees("[") { p.list("[]", Parser::operand)? } else { Vec::new() };
    if attr.map().is_none_or(|map| map.dims != dims.len() || map.symbols != symbols.len()) {
        return p.error_at(start, "expected a map or set, with an operand for each of its dimensions and symbols");
    }
    state.set(attribute, attr);
    state.add_operands(field, dims.into_iter().chain(symbols));
    Ok(())
}

fn print_applied(p: &mut Printer, attr: Attr, operands: &[Value]) -> Option<()> {
    let (dims, symbols) = operands.split_at_checked(attr.map()?.dims)?;
    p.attr(attr);
    p.enclosed("()", dims.iter().copied(), Printer::value);
    if !symbols.is_empty() {
        p.enclosed("[]", symbols.iter().copied(), Printer::value);
    }
    Some(())
}

fn subscripts(p: &mut Parser, state: &mut State, attribute: &'static str, field: &str) -> Result<()> {
    let mut scope = AffineScope::of_values();
    let results = p.list("[]", |p| p.affine_expr(&mut scope))?;
    state.set(attribute, Attr::of_map(scope.map(results)));
    state.add_operands(field, scope.values());
    Ok(())
}

/// Whether writing the operands into the expressions gives back the same map and operands.
fn is_in_order_of_use(map: &AffineMap, operands: &[Value]) -> bool {
    let mut seen = [0, 0];
    let mut skips = |leaf: &AffineExpr| {
        let (seen, number) = match *leaf {
            AffineExpr::Dim(dim) => (&mut seen[0], dim),
            AffineExpr::Symbol(symbol) => (&mut seen[1], symbol),
            _ => return false,
        };
        *seen += usize::from(number == *seen);
        number >= *seen
    };
    let is_ordered = !map.results.iter().any(|expr| expr.any_leaf(&mut skips));
    is_ordered
        && seen == [map.dims, map.symbols]
        && (0..operands.len()).all(|at| !operands[..at].contains(&operands[at]))
}

fn parse_bound(p: &mut Parser, state: &mut State, fields: &[&'static str]) -> Result<()> {
    let has_keyword = p.eat(fields[2]);
    let (symbols, result) = match p.peek() {
        b'%' => p.operand().map(|value| state.add_operands(fields[1], [value])).map(|()| (1, AffineExpr::Symbol(0)))?,
        b'-' | b'0'..=b'9' => (0, AffineExpr::Constant(p.int()?)),
        _ => {
            applied(p, state, fields[0], fields[1])?;
            let is_single = state.attr(fields[0]).and_then(Attr::map).is_some_and(|map| map.results.len() < 2);
            return if is_single || has_keyword {
                Ok(())
            } else {
                p.error(format!("expected `{}` before a bound with several results", fields[2]))
            };
        }
    };
    state.set(fields[0], Attr::of_map(AffineMap { dims: 0, symbols, results: vec![result] }));
    Ok(())
}

fn print_bound(p: &mut Printer, op: OpRef, fields: &[&str]) -> Option<()> {
    let (map, operands) = (op.map(fields[0]), op.group(fields[1]));
    match (&map.results[..], operands) {
        ([AffineExpr::Constant(bound)], []) => p.int(*bound),
        ([AffineExpr::Symbol(0)], &[bound]) => p.value(bound),
        (results, _) => {
            if results.len() > 1 {
                p.token(fields[2]);
            }
            print_applied(p, op.attr(fields[0])?, operands)?;
        }
    }
    Some(())
}

fn parse_bounds(p: &mut Parser, state: &mut State, fields: &[&'static str]) -> Result<()> {
    let mut scope = AffineScope::of_values();
    let groups = p.list("()", |p| {
        if p.eat(fields[2]) {
            p.list("()", |p| p.affine_expr(&mut scope))
        } else {
            Ok(vec![p.affine_expr(&mut scope)?])
        }
    })?;
    let sizes = groups.iter().flat_map(|group| (group.len() as u32).to_le_bytes()).collect();
    state.set(fields[1], Attr::dense(Type::tensor(&[groups.len() as i64], Type::I32), sizes));
    state.set(fields[0], Attr::of_map(scope.map(groups.concat())));
    state.add_operands("operands", scope.values());
    Ok(())
}

/// The map, the operands and the sizes of the groups of a parallel loop's lower or upper bounds.
pub fn parallel_bounds(op: OpRef<'_>, is_upper: bool) -> (&'static AffineMap, &[Value], Vec<i64>) {
    let (lower, upper) = op.operands().split_at(op.map("lowerBoundsMap").inputs().min(op.operands().len()));
    if is_upper {
        (op.map("upperBoundsMap"), upper, op.ints("upperBoundsGroups"))
    } else {
        (op.map("lowerBoundsMap"), lower, op.ints("lowerBoundsGroups"))
    }
}

fn print_bounds(p: &mut Printer, op: OpRef, fields: &[&str]) -> Option<()> {
    let (map, operands, sizes) =
        Some(parallel_bounds(op, fields[2] == "min")).filter(|bounds| is_in_order_of_use(bounds.0, bounds.1))?;
    let mut results = map.results.iter();
    p.space();
    p.enclosed("()", sizes, |p, size| {
        p.text.put(if size > 1 { fields[2] } else { "" });
        p.text.put(if size > 1 { "(" } else { "" });
        p.list(results.by_ref().take(size as usize), |p, expr| p.affine_expr(expr, map.dims, operands));
        p.text.put(if size > 1 { ")" } else { "" });
    });
    Some(())
}

fn parse_reductions(p: &mut Parser, state: &mut State, _: &[&str]) -> Result<()> {
    let steps = p.after("step", |p| p.list("()", Parser::int))?.unwrap_or(vec![1; state.arguments.len()]);
    state.set("steps", Attr::array(steps.into_iter().map(|step| Attr::int(step, Type::I64))));
    state.set(
        "reductions",
        Attr::array(p.after("reduce", |p| p.list("()", |p| p.enum_cases(&RMW_KIND)))?.unwrap_or_default()),
    );
    Ok(())
}

fn print_reductions(p: &mut Printer, op: OpRef, _: &[&str]) -> Option<()> {
    if op.ints("steps").iter().any(|&step| step != 1) {
        p.token("step ");
        p.enclosed("()", op.ints("steps"), Printer::int);
    }
    if let kinds @ [_, ..] = op.attr("reductions")?.items() {
        p.token("reduce ");
        p.enclosed("()", kinds, |p, &kind| p.text.quoted(RMW_KIND.keyword(kind).unwrap_or_default()));
    }
    Some(())
}

fn parse_dma(p: &mut Parser, state: &mut State, maps: &[&'static str]) -> Result<()> {
    let mut memrefs = Vec::new();
    for map in maps {
        memrefs.push(state.count("operands"));
        state.add_operands("operands", [p.operand()?]);
        subscripts(p, state, map, "operands")?;
        p.expect(",")?;
    }
    state.add_operands("operands", p.operands()?);
    super::memref::dma_types(p, state, &memrefs)
}

fn check_applied(op: OpRef, map: &str, operands: &[Value]) -> Check {
    ensure!(
        op.map(map).inputs() == operands.len(),
        "has {} operands for the {} inputs of `{map}`",
        operands.len(),
        op.map(map).inputs()
    );
    Ok(())
}

fn check_affine_operands(op: OpRef, map: &str, operands: &[Value]) -> Check {
    check_applied(op, map, operands)?;
    for (position, &value) in operands.iter().enumerate() {
        ensure!(
            is_affine(op.module, value, position >= op.map(map).dims),
            "needs input {position} of `{map}` to come from affine loops, constants and the function's outermost values"
        );
    }
    Ok(())
}

/// Whether `value` may be a dimension or a symbol. One that comes from very many others is taken on trust.
fn is_affine(module: &Module, value: Value, is_symbol: bool) -> bool {
    let (mut pending, mut budget) = (vec![(value, is_symbol)], 64);
    while let Some((value, is_symbol)) = pending.pop().filter(|_| budget > 0) {
        budget -= 1;
        let Some(owner) = module.owner(module.block_of(value)) else { continue };
        match module.definition(value) {
            _ if owner.is(Traits::ISOLATED) || owner.is(Traits::UNKNOWN) => {}
            Some(op) if op.mnemonic() == "dim" => {}
            Some(op) if op.effects().is_none() => pending
                .extend(op.operands().iter().map(|&operand| (operand, is_symbol || !op.name().starts_with("affine.")))),
            None if !is_symbol && owner.name().starts_with("affine.") => {}
            _ => return false,
        }
    }
    true
}

fn check_access(op: OpRef) -> Check {
    ensure!(
        op.map("map").results.len() == op.ty("memref").rank(),
        "needs a subscript for each of {} dimensions",
        op.ty("memref").rank()
    );
    check_affine_operands(op, "map", op.group("indices"))
}

fn check_vector_access(op: OpRef, vector: Type) -> Check {
    check_access(op).and(require(
        vector.element() == op.ty("memref").element(),
        "needs its memref and vector to have one element type",
    ))
}

fn check_basis(op: OpRef, indices: usize) -> Check {
    let sizes = op.ints("static_basis").len();
    ensure!(
        indices > 0 && (sizes == indices || sizes + 1 == indices),
        "needs a size for each index, except perhaps the first"
    );
    check_mixed(op, "basis", "static_basis")
}

fn check_parallel(op: OpRef) -> Check {
    let rank = op.ints("steps").len();
    for (is_upper, name) in [(false, "lowerBoundsMap"), (true, "upperBoundsMap")] {
        let (map, operands, sizes) = parallel_bounds(op, is_upper);
        ensure!(sizes.len() == rank, "needs bounds and a step for each counter");
        ensure!(
            sizes.iter().all(|&size| size > 0) && sum(&sizes) == map.results.len() as i64,
            "needs a result in each bound"
        );
        check_affine_operands(op, name, operands)?;
    }
    let kinds = op.attr("reductions").map_or(&[][..], Attr::items);
    ensure!(kinds.len() == op.results().len(), "needs a reduction for each result");
    for (&kind, ty) in kinds.iter().zip(op.result_types()) {
        let kind = RMW_KIND.keyword(kind).unwrap_or_default();
        ensure!(
            kind == "assign" || !kind.is_empty() && kind.ends_with('f') == ty.element().is_float(),
            "cannot reduce `{ty}` with `{kind}`"
        );
    }
    takes(op, 0, &vec![Type::INDEX; rank]).and(yields(op, 0, &op.result_types()))
}

fn divides_by_constants(op: OpRef) -> bool {
    fn is_safe(expr: &AffineExpr) -> bool {
        match expr {
            AffineExpr::Binary(AffineOp::Add | AffineOp::Mul, sides) => sides.iter().all(is_safe),
            AffineExpr::Binary(_, sides) => is_safe(&sides[0]) && matches!(sides[1], AffineExpr::Constant(1..)),
            _ => true,
        }
    }
    op.map("map").results.iter().all(is_safe)
}

fn fold_applied(op: OpRef) -> Option<Folded> {
    let map = op.map("map");
    match map.results[..] {
        [AffineExpr::Dim(dim)] => return Some(Folded::Value(op.operands()[dim])),
        [AffineExpr::Symbol(symbol)] => return Some(Folded::Value(op.operands()[map.dims + symbol])),
        _ => {}
    }
    let inputs: Vec<i64> = op.operands().iter().map(|&value| op.module.constant_int(value)).collect::<Option<_>>()?;
    let results = map.evaluate(&inputs)?.into_iter();
    Some(Folded::Constant(Attr::int(if op.mnemonic() == "max" { results.max() } else { results.min() }?, Type::INDEX)))
}
