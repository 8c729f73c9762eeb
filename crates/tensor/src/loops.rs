//! Turns `linalg` ops on buffers into `scf.for` nests, within an `scf.parallel` if they are for a GPU.
//!
//! Reductions keep their order among themselves, so each result is exactly that of the plain nest.

use terrace_mlir::dialects::linalg::{Structure, is_structured};
use terrace_mlir::*;

pub fn lower(builder: &mut Builder, id: Op, for_gpu: bool) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    if op.name() == "linalg.softmax" {
        let (input, output, dim) = (op.operand("input"), op.operand("output"), op.int("dimension") as usize);
        softmax(builder, input, output, dim);
        return Some(Vec::new());
    }
    let nest = Structure::of(Some(op).filter(|&op| is_structured(op))?).ok()?;
    let (operands, inputs, body) = (op.operands().to_vec(), op.group("inputs").len(), op.blocks(0)[0]);
    let is_subscript = |&dim: &usize| {
        nest.maps[inputs..].iter().all(|map| map.picked_dims().is_some() && map.position_of(dim).is_some())
    };
    let (parallel, ordered): (Vec<usize>, Vec<usize>) =
        (0..nest.reduces.len()).partition(|&dim| !nest.reduces[dim] && is_subscript(&dim));
    let moves_output =
        |&dim: &usize| nest.maps[inputs..].iter().flat_map(|map| &map.results).any(|expr| expr.uses_dim(dim));
    let is_on_grid = for_gpu && !parallel.is_empty() && !ordered.iter().any(moves_output);
    let order = if is_on_grid { [&parallel[..], &ordered].concat() } else { loop_order(&nest) };
    let size = |&dim: &usize| {
        let (operand, position) = nest.uses_of(dim).next()?;
        let size = builder.size(operands[operand], position);
        Some(builder.materialize(size))
    };
    let sizes: Vec<Value> = order.iter().map(size).collect::<Option<_>>()?;
    let dims_of = |counters: &[Value]| {
        let mut dims = vec![Value::NONE; order.len()];
        order.iter().zip(counters).for_each(|(&dim, &counter)| dims[dim] = counter);
        dims
    };
    let indices = |builder: &mut Builder, operand: usize, counters: &[Value]| -> Vec<Value> {
        nest.maps[operand].results.iter().map(|expr| builder.affine(expr, &dims_of(counters))).collect()
    };
    let load = |builder: &mut Builder, which: std::ops::Range<usize>, counters: &[Value]| -> Vec<Value> {
        let element = |at: usize| {
            let place = indices(builder, at, counters);
            if builder.ty(operands[at]).is_memref() { builder.load(operands[at], &place) } else { operands[at] }
        };
        which.map(element).collect()
    };
    let compute = |builder: &mut Builder, elements: &[Value], counters: &[Value]| {
        let results = builder.inline(body, elements).to_vec();
        for op in builder.module.blocks[builder.block].ops.clone() {
            if builder.module.op(op).name() == "linalg.index" {
                let dim = builder.module.op(op).int("dim") as usize;
                builder.module.replace(builder.module.op(op).result(), dims_of(counters)[dim]);
            }
        }
        results
    };
    let store = |builder: &mut Builder, results: Vec<Value>, counters: &[Value]| {
        for (at, result) in (inputs..).zip(results) {
            let place = indices(builder, at, counters);
            builder.store(result, operands[at], &place);
        }
    };
    if !is_on_grid {
        builder.nest(&sizes, &mut |builder, counters| {
            let elements = load(builder, 0..operands.len(), counters);
            let results = compute(builder, &elements, counters);
            store(builder, results, counters);
        });
        return Some(Vec::new());
    }
    // Each thread has one element of each output, which it keeps in a register through the reductions.
    let (outer, inner) = sizes.split_at(parallel.len());
    let [lower, step] = [0, 1].map(|number| vec![builder.index(number); outer.len()]);
    let grid = builder.add("scf.parallel", &[&lower, outer, &step, &[]], &[], &[]);
    let (mut inside, counters) = builder.region(grid, &vec![Type::INDEX; outer.len()]);
    let totals = load(&mut inside, inputs..operands.len(), &counters);
    let results = carry(&mut inside, inner, &counters, &totals, &|builder, counters, totals| {
        let elements = [&load(builder, 0..inputs, counters)[..], totals].concat();
        compute(builder, &elements, counters)
    });
    store(&mut inside, results, &counters);
    inside.effect("scf.reduce", &[]);
    Some(Vec::new())
}

type Step<'a> = &'a dyn Fn(&mut Builder, &[Value], &[Value]) -> Vec<Value>;

/// Loops within those of `counters`. `step` gets all the counters and the totals, and gives the next totals.
fn carry(builder: &mut Builder, sizes: &[Value], counters: &[Value], totals: &[Value], step: Step) -> Vec<Value> {
    let Some((&size, inner)) = sizes.split_first() else { return step(builder, counters, totals) };
    let range = [builder.index(0), size];
    builder
        .for_loop(range, totals, &mut |builder, counter, totals| {
            carry(builder, inner, &[counters, &[counter]].concat(), totals, step)
        })
        .to_vec()
}

/// Puts innermost a parallel loop that walks along the rows of the output and of every other operand that it moves.
fn loop_order(nest: &Structure) -> Vec<usize> {
    let mut order: Vec<usize> = (0..nest.reduces.len()).collect();
    let is_along_rows = |&dim: &usize| {
        !nest.reduces[dim]
            && nest.maps.iter().all(|map| !map.results.iter().rev().skip(1).any(|expr| expr.uses_dim(dim)))
    };
    let output = nest.maps.last().filter(|output| output.picked_dims().is_some());
    if let Some(dim) = output.and_then(|output| output.results.last()?.as_dim()).filter(is_along_rows) {
        order[dim..].rotate_left(1);
    }
    order
}

fn softmax(builder: &mut Builder, input: Value, output: Value, dim: usize) {
    let (mut sizes, ty) = (builder.sizes(input), builder.ty(input).element());
    let range = [builder.index(0), sizes.remove(dim)];
    builder.nest(&sizes, &mut |builder, others| {
        let at = |counter| [&others[..dim], &[counter], &others[dim..]].concat();
        let starts = [f64::NEG_INFINITY, 0.0].map(|start| builder.number(start, ty));
        let largest = builder.for_loop(range, &starts[..1], &mut |builder, counter, largest| {
            let element = builder.load(input, &at(counter));
            vec![builder.apply("arith.maxnumf", &[element, largest[0]])]
        });
        let total = builder.for_loop(range, &starts[1..], &mut |builder, counter, total| {
            let element = builder.load(input, &at(counter));
            let shifted = builder.apply("arith.subf", &[element, largest[0]]);
            let power = builder.apply("math.exp", &[shifted]);
            builder.store(power, output, &at(counter));
            vec![builder.apply("arith.addf", &[power, total[0]])]
        });
        builder.for_loop(range, &[], &mut |builder, counter, _| {
            let power = builder.load(output, &at(counter));
            let share = builder.apply("arith.divf", &[power, total[0]]);
            builder.store(share, output, &at(counter));
            Vec::new()
        });
    });
}
