//! The ops through which a program gives and gets a tensor's arrays.

use super::*;

/// A tensor with copies of the arrays `given`, which have no gaps and may be longer than it needs.
pub fn assemble(c: &Code, format: &Format, sizes: &[Value], given: &[Value]) -> Value {
    let mut lengths: Vec<Value> = given.iter().map(|&array| c.product(&c.sizes(array))).collect();
    let require = |needed: Value, array: usize| {
        c.fail_if(
            c.lt(lengths[array], needed),
            "an array of `sparse_tensor.assemble` has fewer than the %lu elements needed",
            needed,
        );
    };
    // Batches have equal shares of the arrays, so those are taken whole.
    if format.batch_levels() == 0 {
        let mut needed = format.lengths(c, &format.level_sizes(c, sizes), |group, parents| {
            let (level, nodes) = (format.groups[group].start, c.var(0));
            let (array, step) = (format.number(ArrayKind::Positions(level)), format.positions_per_parent(level));
            let slots = c.inside(parents, step, 2 - step);
            require(slots, array);
            // The segments of a loose level may come in any order.
            let first = if step == 1 { parents } else { c.get(1) };
            c.each_by(first, slots, step, |slot| c.set(nodes, c.max(nodes, c.load_index(given[array], slot))));
            c.get(nodes)
        });
        for (array, &kind) in format.arrays.iter().enumerate() {
            match kind {
                ArrayKind::Positions(level) => {
                    needed[array] = c.sub(needed[array], format.positions_per_parent(level) - 1)
                }
                _ => require(needed[array], array),
            }
        }
        lengths = needed;
    }
    let buffer = format.allocate(c, sizes, &lengths);
    for ((&kind, &array), &length) in format.arrays.iter().zip(given).zip(&lengths) {
        c.copy(length, array, format.array(c, buffer, kind));
    }
    buffer
}

/// Copies the arrays into buffers without gaps, and returns how many elements each got, for each batch.
pub fn disassemble(c: &Code, storage: &Storage, targets: &[Value]) -> Vec<Value> {
    let batch_levels = storage.format.batch_levels();
    let copy = |(&kind, &target): (&ArrayKind, &Value)| {
        let (source, sizes, share) = (storage.array(kind), c.sizes(target), storage.length_per_batch(c, kind));
        // A loose level may have one position more than it needs.
        let length = match kind {
            ArrayKind::Positions(level) if storage.format.positions_per_parent(level) == 2 => c.bit_and(share, -2),
            _ => share,
        };
        let (all, room) = (c.product(&sizes), c.product(&sizes[batch_levels.min(sizes.len())..]));
        let is_short = c.or(c.lt(room, length), c.lt(all, c.mul(room, storage.batches(c))));
        c.fail_if(is_short, "a buffer of `sparse_tensor.disassemble` has no room for %lu elements", length);
        if batch_levels == 0 {
            c.copy(length, source, target);
        } else {
            let flat =
                c.reinterpret(target, c.get(0), &[all], &[c.get(1)], Type::memref(&[DYNAMIC], c.ty(target).element()));
            c.nest(&[storage.batches(c), length], &mut |at| {
                c.store(c.load(source, c.inside(at[0], share, at[1])), flat, c.inside(at[0], room, at[1]))
            });
        }
        length
    };
    storage.format.arrays.iter().zip(targets).map(copy).collect()
}

/// What `positions`, `coordinates`, `coordinates_buffer` or `values` gives, unless `ty` cannot describe it.
pub fn view(c: &Code, storage: &Storage, accessor: &str, level: usize, ty: Type) -> Option<Value> {
    let format = &storage.format;
    let (kind, stride, offset) = match accessor {
        "positions" => (ArrayKind::Positions(level), 1, 0),
        "coordinates" => format.coordinate_place(level),
        "coordinates_buffer" if format.interleaved.is_empty() => return None,
        "coordinates_buffer" => (ArrayKind::Coordinates(format.interleaved.start), 1, 0),
        _ => (ArrayKind::Values, 1, 0),
    };
    let (array, share) = match format.arrays.contains(&kind) {
        true => (storage.array(kind), storage.length_per_batch(c, kind)),
        false => (c.view(storage.buffer, 0, 0, format.element(kind)), c.get(0)),
    };
    let (known_strides, known_offset) = ty.strides()?;
    let fits = may_be_equal(&[*known_strides.last()?, known_offset], &[stride, offset]);
    if !fits || ty.rank() != format.batch_levels() + 1 || ty.element() != format.element(kind) {
        return None;
    }
    let batch_sizes = &storage.level_sizes[..ty.rank() - 1];
    let strides = (1..ty.rank()).map(|next| c.mul(c.product(&batch_sizes[next..]), share)).chain([c.get(stride)]);
    let sizes = [batch_sizes, &[c.div(share, stride)]].concat();
    Some(c.reinterpret(array, c.get(offset), &sizes, &strides.collect::<Vec<_>>(), ty))
}
