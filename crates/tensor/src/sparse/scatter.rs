//! Makes a tensor such as CSC from entries in another order without a sort: counts each segment's, then puts each in place.

use super::entries::Stream;
use super::*;

/// Whether `format` has dense levels and then one group, whose coordinates come in order for each of its parents.
pub fn applies(stream: &Stream, format: &Format) -> bool {
    let ([group], Some(order)) = (&format.groups[..], &stream.order) else { return false };
    format.ends_with_group()
        && format.batch_levels() == 0
        && format.positions_per_parent(group.start) == 1
        && order.iter().all(|cut| format.cuts.contains(cut))
        && order.iter().filter(|cut| !format.cuts[..group.start].contains(cut)).eq(&format.cuts[group.start..])
}

/// `entries` is called twice, and must give the same both times.
pub fn scatter(c: &Code, format: &Format, sizes: &[Value], mut entries: impl FnMut(Sink)) -> Value {
    let (group, level_sizes) = (&format.groups[0], format.level_sizes(c, sizes));
    let slots = format.lengths(c, &level_sizes, |_, _| c.get(0))[0];
    let bytes = c.checked_bytes(c.mul(slots, storage::bytes_of(Type::INDEX)));
    let (next, bits, total) = (c.view(bytes, 0, slots, Type::INDEX), c.var(0), c.var(0));
    let bump = |levels: &[Value]| {
        let parent =
            (0..group.start).fold(c.get(0), |parent, level| c.inside(parent, level_sizes[level], levels[level]));
        let old = c.load(next, parent);
        c.store(c.add(old, 1), next, parent);
        old
    };
    c.each(0, slots, |slot| c.store(0, next, slot));
    entries(&mut |dims, _| {
        let levels = format.to_levels(c, dims);
        levels[group.start..].iter().for_each(|&coordinate| c.set(bits, c.bit_or(bits, coordinate)));
        bump(&levels);
    });
    c.each(0, slots, |slot| {
        let count = c.load(next, slot);
        c.store(total, next, slot);
        c.advance(total, count);
    });
    writer::check_coordinates(c, format, c.get(bits));
    writer::check_positions(c, format, c.get(total));
    let buffer = format.allocate(c, sizes, &format.lengths(c, &level_sizes, |_, _| c.get(total)));
    let storage = Storage::open(c, buffer, format);
    c.copy(slots, next, storage.arrays[0]);
    entries(&mut |dims, value| {
        let levels = format.to_levels(c, dims);
        let position = bump(&levels);
        for level in group.clone() {
            let (kind, stride, offset) = format.coordinate_place(level);
            c.store(levels[level], storage.array(kind), c.inside(position, stride, offset));
        }
        c.store(value, storage.values(), position);
    });
    c.free(&[bytes]);
    buffer
}
