//! Makes a sparse tensor from entries in any order: counts them, lists them, sorts them, and fills each level.

use super::storage::{Array, Storage, level_sizes};
use super::*;

/// `entries` is called twice, and must give the same entries both times. Returns the new tensor's buffer.
pub fn build(builder: &mut Builder, ty: Type, sizes: &[Value], entries: &mut dyn FnMut(&mut Builder, Sink)) -> Value {
    let encoding = ty.encoding().expect("a sparse tensor");
    let ([zero, one, two], limits) =
        ([0, 1, 2].map(|number| builder.index(number)), level_sizes(builder, encoding, sizes));
    let counters = builder.zeros(two, Type::INDEX);
    entries(builder, &mut |builder, _, _| _ = builder.bump(counters, zero));
    let count = builder.load(counters, &[zero]);
    let keys: Vec<Value> = limits.iter().map(|_| builder.zeros(count, Type::INDEX)).collect();
    let [listed, mut order, mut other, parents] =
        [ty.element(), Type::INDEX, Type::INDEX, Type::INDEX].map(|element| builder.zeros(count, element));
    entries(builder, &mut |builder, dims, value| {
        let entry = builder.bump(counters, one);
        builder.store(value, listed, &[entry]);
        builder.store(entry, order, &[entry]);
        for (expr, &keys) in encoding.dim_to_level.results.iter().zip(&keys) {
            let key = builder.affine(expr, dims);
            builder.store(key, keys, &[entry]);
        }
    });
    for (&keys, &limit) in keys.iter().zip(&limits).rev() {
        sort_by(builder, keys, limit, count, [order, other]);
        (order, other) = (other, order);
    }

    // `parents` has the position of each entry in the level that was filled last, which has `nodes` in all.
    let (mut nodes, mut arrays, nothing) = (one, Vec::new(), Array { data: counters, length: zero });
    let mut scratch = [&[counters, listed, order, other, parents], &keys[..]].concat();
    for ((level, &keys), &limit) in encoding.levels.iter().zip(&keys).zip(&limits) {
        let place = |builder: &mut Builder, rank| {
            let entry = builder.load(order, &[rank]);
            (builder.load(parents, &[rank]), builder.load(keys, &[entry]))
        };
        if level.format == LevelFormat::Dense {
            builder.each([zero, count], &mut |builder, rank| {
                let (parent, key) = place(builder, rank);
                let position = builder.inside(parent, limit, key);
                builder.store(position, parents, &[rank]);
            });
            nodes = builder.apply("arith.muli", &[nodes, limit]);
            arrays.extend([nothing; 2]);
            continue;
        }
        let (ends, none) = (builder.plus(nodes, 1), builder.index(-1));
        let [positions, coordinates] = [ends, count].map(|length| builder.zeros(length, Type::INDEX));
        let totals = builder.for_loop([zero, count], &[zero, none, none], &mut |builder, rank, earlier| {
            let (parent, key) = place(builder, rank);
            let differences = [
                builder.compare("ne", parent, earlier[1]),
                builder.compare("ne", key, if level.unique { earlier[2] } else { none }),
            ];
            let (is_new, next) = (builder.apply("arith.ori", &differences), builder.plus(parent, 1));
            builder.when(is_new, &mut |builder| _ = builder.bump(positions, next));
            let step = builder.convert(is_new, Type::INDEX);
            let made = builder.apply("arith.addi", &[earlier[0], step]);
            let node = builder.plus(made, -1);
            builder.store(key, coordinates, &[node]);
            builder.store(node, parents, &[rank]);
            vec![made, parent, key]
        });
        accumulate(builder, positions, ends);
        scratch.extend([positions, coordinates]);
        arrays.push(match level.format {
            LevelFormat::Singleton => nothing,
            LevelFormat::LooseCompressed => {
                let pairs = as_pairs(builder, positions, nodes);
                scratch.push(pairs.data);
                pairs
            }
            _ => Array { data: positions, length: ends },
        });
        nodes = totals[0];
        arrays.push(Array { data: coordinates, length: nodes });
    }
    let values = builder.zeros(nodes, ty.element());
    builder.each([zero, count], &mut |builder, rank| {
        let [entry, position] = [order, parents].map(|array| builder.load(array, &[rank]));
        let value = builder.load(listed, &[entry]);
        builder.store(value, values, &[position]);
    });
    arrays.push(Array { data: values, length: nodes });
    let buffer = Storage { encoding, sizes: sizes.into(), arrays }.close(builder);
    builder.release(&[&scratch[..], &[values]].concat());
    buffer
}

/// The start and the end of each of `count` segments that follow each other, and the end again, as upstream has it.
fn as_pairs(builder: &mut Builder, positions: Value, count: Value) -> Array {
    let twice = builder.apply("arith.addi", &[count, count]);
    let length = builder.plus(twice, 1);
    let data = builder.zeros(length, Type::INDEX);
    builder.nest(&[length], &mut |builder, place| {
        let source = builder.affine(&AffineExpr::Dim(0).binary(AffineOp::CeilDiv, AffineExpr::Constant(2)), place);
        let position = builder.load(positions, &[source]);
        builder.store(position, data, place);
    });
    Array { data, length }
}

/// Turns counts into running totals.
fn accumulate(builder: &mut Builder, counts: Value, length: Value) {
    let zero = builder.index(0);
    builder.for_loop([zero, length], &[zero], &mut |builder, position, total| {
        let count = builder.load(counts, &[position]);
        let total = builder.apply("arith.addi", &[total[0], count]);
        builder.store(total, counts, &[position]);
        vec![total]
    });
}

/// A stable counting sort of the entries that `from` lists, by keys below `limit`.
fn sort_by(builder: &mut Builder, keys: Value, limit: Value, count: Value, [from, to]: [Value; 2]) {
    let length = builder.plus(limit, 1);
    let starts = builder.zeros(length, Type::INDEX);
    builder.nest(&[count], &mut |builder, entry| {
        let key = builder.load(keys, entry);
        let next = builder.plus(key, 1);
        builder.bump(starts, next);
    });
    accumulate(builder, starts, length);
    builder.nest(&[count], &mut |builder, rank| {
        let entry = builder.load(from, rank);
        let key = builder.load(keys, &[entry]);
        let place = builder.bump(starts, key);
        builder.store(entry, to, &[place]);
    });
    builder.release(&[starts]);
}
