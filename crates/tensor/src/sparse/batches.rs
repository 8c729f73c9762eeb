//! Batch levels. Each batch has an equal share of every array, and positions that count from its own first node.

use super::*;

/// The format with dense levels in the place of batch levels.
pub fn as_dense(format: &Format) -> Format {
    let mut encoding = format.encoding.clone();
    encoding.levels[..format.batch_levels()].iter_mut().for_each(|level| level.format = LevelFormat::Dense);
    format.with_encoding(encoding)
}

/// Turns a buffer in the format `as_dense` into one in `format`. Batches with fewer nodes than others are padded.
pub fn separate(c: &Code, format: &Format, buffer: Value) -> Value {
    let batch_levels = format.batch_levels();
    if batch_levels == 0 || format.groups.is_empty() {
        return buffer;
    }
    c.outlined(("separate_batches", format.ty), &[buffer], |args| {
        let joined = Storage::open(c, args[0], &as_dense(format));
        let (mut inner_sizes, batches) =
            (joined.level_sizes.clone(), Storage { format: format.clone(), ..joined.clone() }.batches(c));
        inner_sizes[..batch_levels].fill(c.get(1));
        // The nodes in each group that come before a batch, and where its share of each array ends if they are all.
        let before = |batch: Value| {
            let (mut sizes, mut counts) = (inner_sizes.clone(), Vec::new());
            sizes[0] = batch;
            let ends = format.lengths(c, &sizes, |group, parents| {
                let level = format.groups[group].start;
                let slot = c.mul(parents, format.positions_per_parent(level));
                *counts.push_mut(c.load_index(joined.array(ArrayKind::Positions(level)), slot))
            });
            (counts, ends)
        };
        let most: Vec<Var> = format.groups.iter().map(|_| c.var(0)).collect();
        c.each(0, batches, |batch| {
            let [starts, ends] = [batch, c.add(batch, 1)].map(|batch| before(batch).0);
            (0..most.len()).for_each(|group| c.set(most[group], c.max(most[group], c.sub(ends[group], starts[group]))));
        });
        let shares = format.lengths(c, &inner_sizes, |group, _| c.get(most[group]));
        let lengths: Vec<Value> = shares.iter().map(|&share| c.mul(share, batches)).collect();
        let separated = format.allocate(c, &joined.sizes, &lengths);
        c.each(0, batches, |batch| {
            let [(counts, starts), (_, ends)] = [batch, c.add(batch, 1)].map(before);
            for (number, &kind) in format.arrays.iter().enumerate() {
                let (source, target) = (joined.arrays[number], format.array(c, separated, kind));
                c.each(0, shares[number], |slot| {
                    let from = c.add(starts[number], slot);
                    let element = match format.groups.iter().position(|group| kind == ArrayKind::Positions(group.start))
                    {
                        Some(group) => c.sub(c.load_index(source, c.sub(c.min(from, ends[number]), 1)), counts[group]),
                        None => c.select(
                            c.lt(from, ends[number]),
                            c.load(source, c.min(from, ends[number])),
                            c.number(0.0, format.element(kind)),
                        ),
                    };
                    c.store(element, target, c.inside(batch, shares[number], slot));
                });
            }
        });
        c.free(&[args[0]]);
        vec![separated]
    })[0]
}
