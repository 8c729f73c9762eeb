//! Sorting: a stable radix sort, whose time follows the number of entries and not the size of a dimension.

use super::*;

/// The widest digit. Its counters still fit in the second-level cache.
const MAX_DIGIT_BITS: i64 = 16;

/// A new array with the numbers of `count` rows of `width` keys each, in the order of their keys.
pub fn order(c: &Code, keys: Value, width: usize, count: Value) -> Value {
    c.outlined(("sort", Type::NONE), &[keys, c.get(width as i64), count], |args| {
        let [keys, width, count] = std::array::from_fn(|arg| args[arg]);
        let [order, other] = [(); 2].map(|()| c.var(c.array(count, Type::INDEX)));
        c.each(0, count, |row| c.store(row, order, row));
        let key = |row: Value, column: Value| c.load(keys, c.inside(row, width, column));
        let bits_in = |number: Value| c.sub(64, c.apply("math.ctlz", &[number]));
        let widest = c.max(c.min(bits_in(count), MAX_DIGIT_BITS), 4);
        let starts = c.array(c.shl(1, widest), Type::INDEX);
        // The rows are already in order by some last columns, often by all. Only those before them need passes.
        let (unsorted, is_sorted) = (c.var(0), c.var(false));
        c.repeat(
            || c.not(is_sorted),
            || {
                let row = c.var(1);
                c.set(is_sorted, true);
                c.repeat(
                    || c.and(is_sorted, c.lt(row, count)),
                    || {
                        c.each(unsorted, width, |step| {
                            let column = c.sub(c.add(unsorted, c.sub(width, 1)), step);
                            let [earlier, later] = [c.sub(row, 1), c.get(row)].map(|row| key(row, column));
                            c.set(is_sorted, c.select(c.eq(earlier, later), is_sorted, c.lt(earlier, later)));
                        });
                        c.advance(row, 1);
                    },
                );
                c.advance(unsorted, c.to_index(c.not(is_sorted)));
            },
        );
        c.each(0, unsorted, |step| {
            let (column, all) = (c.sub(c.sub(unsorted, 1), step), c.var(1));
            c.each(0, count, |row| c.set(all, c.bit_or(all, key(row, column))));
            let rounded_up = |total: Value, part: Value| c.div(c.sub(c.add(total, part), 1), part);
            let passes = rounded_up(bits_in(c.get(all)), widest);
            let bits = rounded_up(bits_in(c.get(all)), passes);
            let digits = c.shl(1, bits);
            c.each(0, passes, |pass| {
                let bump = |row: Value| {
                    let digit = c.bit_and(c.shr(key(row, column), c.mul(pass, bits)), c.sub(digits, 1));
                    let old = c.load(starts, digit);
                    c.store(c.add(old, 1), starts, digit);
                    old
                };
                c.each(0, digits, |digit| c.store(0, starts, digit));
                c.each(0, count, |row| _ = bump(row));
                let total = c.var(0);
                c.each(0, digits, |digit| {
                    let rows = c.load(starts, digit);
                    c.store(total, starts, digit);
                    c.advance(total, rows);
                });
                c.each(0, count, |rank| {
                    let row = c.load(order, rank);
                    c.store(row, other, bump(row));
                });
                let sorted = c.get(other);
                c.set(other, order);
                c.set(order, sorted);
            });
        });
        c.free(&[c.get(other), starts]);
        vec![c.get(order)]
    })[0]
}

/// Sorts the first `count` rows of some arrays, each given with the length of its rows, by these unsigned `columns` of the first.
pub fn sort_rows(c: &Code, count: Value, arrays: &[(Value, i64)], columns: &[usize]) {
    let width = columns.len() as i64;
    let keys = c.array(c.mul(count, width), Type::INDEX);
    c.each(0, count, |row| {
        for (&column, place) in columns.iter().zip(0..) {
            c.store(
                c.load_index(arrays[0].0, c.inside(row, arrays[0].1, column as i64)),
                keys,
                c.inside(row, width, place),
            );
        }
    });
    let order = order(c, keys, columns.len(), count);
    for &(array, length) in arrays {
        let copy = c.array(c.mul(count, length), c.ty(array).element());
        c.each(0, c.mul(count, length), |slot| c.store(c.load(array, slot), copy, slot));
        c.each(0, count, |rank| {
            let row = c.load(order, rank);
            c.each(0, length, |column| {
                c.store(c.load(copy, c.inside(row, length, column)), array, c.inside(rank, length, column))
            });
        });
        c.free(&[copy]);
    }
    c.free(&[keys, order]);
}
