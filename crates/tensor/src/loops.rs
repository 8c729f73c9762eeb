//! Turns `linalg` ops on buffers into `scf.for` nests.
//!
//! Reductions keep their order among themselves, so each result is exactly that of the plain nest.

use terrace_mlir::dialects::linalg::{Structure, is_structured};
use terrace_mlir::*;

pub fn lower(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    if op.name() == "linalg.softmax" {
        let (input, output, dim) = (op.operand("input"), op.operand("output"), op.int("dimension") as usize);
        softmax(builder, input, output, dim);
        return Some(Vec::new());
    }
    let nest = Structure::of(Some(op).filter(|&op| is_structured(op))?).ok()?;
    let (operands, inputs, body) = (op.operands().to_vec(), op.group("inputs").len(), op.blocks(0)[0]);
    let order = loop_order(&nest);
    let size = |&dim: &usize| {
        let (operand, position) = nest.uses_of(dim).next()?;
        let size = builder.size(operands[operand], position);
        Some(builder.materialize(size))
    };
    let sizes: Vec<Value> = order.iter().map(size).collect::<Option<_>>()?;
    builder.nest(&sizes, &mut |builder, counters| {
        let mut dims = counters.to_vec();
        order.iter().zip(counters).for_each(|(&dim, &counter)| dims[dim] = counter);
        let indices: Vec<Vec<Value>> =
            nest.maps.iter().map(|map| map.results.iter().map(|expr| builder.affine(expr, &dims)).collect()).collect();
        let element = |(&operand, indices): (&Value, &Vec<Value>)| {
            if builder.ty(operand).is_memref() { builder.load(operand, indices) } else { operand }
        };
        let elements: Vec<Value> = operands.iter().zip(&indices).map(element).collect();
        for (position, result) in builder.inline(body, &elements).into_iter().enumerate() {
            builder.store(result, operands[inputs + position], &indices[inputs + position]);
        }
        for op in builder.module.blocks[builder.block].ops.clone() {
            if builder.module.op(op).name() == "linalg.index" {
                builder.module.replace(builder.module.op(op).result(), dims[builder.module.op(op).int("dim") as usize]);
            }
        }
    });
    Some(Vec::new())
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
