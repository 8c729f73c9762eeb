//! A dense row in which a sparse output's entries are summed up, when a reduction gives them out of order.
//!
//! A bit says which elements are set, and a list has their numbers. The bits give them in order without a sort.

use super::*;

/// The words of a bitmap may be scanned one by one while there are at most this many for each bit that is set.
const MAX_WORDS_PER_ENTRY: i64 = 4;
/// How many bits of a word are listed before asking whether there are more, which is a branch that is hard to predict.
const BITS_AT_ONCE: i64 = 4;

pub struct Workspace {
    values: Value,
    /// One for each element, and after them room for the levels that sum those up.
    bits: Value,
    words: Value,
    /// The numbers of the elements that are set, and as much room again.
    lists: Value,
    size: Value,
    pub count: Var,
    bytes: Vec<Value>,
}

impl Workspace {
    pub fn new(c: &Code, size: Value, element: Type) -> Self {
        let words = c.add(c.shr(size, 6), 1);
        let lengths = [size, c.add(c.add(words, c.shr(words, 5)), 16), c.mul(c.add(size, 2 * BITS_AT_ONCE), 2)];
        let types = [element, Type::INDEX, Type::INDEX];
        let bytes: Vec<Value> =
            (0..3).map(|array| c.checked_bytes(c.mul(lengths[array], storage::bytes_of(types[array])))).collect();
        let [values, bits, lists] = [0, 1, 2].map(|array| c.view(bytes[array], 0, lengths[array], types[array]));
        c.each(0, lengths[1], |word| c.store(0, bits, word));
        Self { values, bits, words, lists, size, count: c.var(0), bytes }
    }

    /// Sets an element to what `update` makes of its value and of whether it is set, unless that is absent.
    pub fn update(&self, c: &Code, slot: Value, initial: Value, update: impl FnOnce(Value, Value) -> Element) {
        let (place, bit) = (c.shr(slot, 6), c.shl(1, c.bit_and(slot, 63)));
        let word = c.load(self.bits, place);
        let is_set = c.ne(c.bit_and(word, bit), 0);
        let new = update(c.blend(is_set, c.load(self.values, slot), initial), is_set);
        c.when(new.is_present, || {
            c.store(new.value, self.values, slot);
            c.store(c.bit_or(word, bit), self.bits, place);
            c.store(slot, self.lists, self.count);
            c.advance(self.count, c.to_index(c.not(is_set)));
        });
    }

    /// Gives the elements that are set, in order, and leaves none set.
    pub fn drain(&self, c: &Code, mut sink: impl FnMut(Value, Value)) {
        c.when(c.ne(self.count, 0), || {
            let start = list_in_order(
                c,
                [self.bits, self.words, self.lists, c.add(self.size, 2 * BITS_AT_ONCE), c.get(self.count)],
            );
            c.each(start, c.add(start, self.count), |rank| {
                let slot = c.load(self.lists, rank);
                sink(slot, c.load(self.values, slot));
            });
        });
        c.set(self.count, 0);
    }

    pub fn free(self, c: &Code) {
        c.free(&self.bytes);
    }
}

/// Puts the numbers of the set bits in order into one half of `lists`, clears the bits, and returns where that half starts.
///
/// Where few bits are set, levels with a bit for each word of the level below lead to them.
fn list_in_order(c: &Code, args: [Value; 5]) -> Value {
    c.outlined(("list_bits", Type::NONE), &args, |args| {
        let [bits, words, lists, half, count] = std::array::from_fn(|arg| args[arg]);
        let words_in = |level: Value| c.add(c.shr(c.sub(words, 1), c.mul(level, 6)), 1);
        let (levels, base) = (c.var(0), c.var(0));
        c.repeat(
            || c.lt(c.mul(count, MAX_WORDS_PER_ENTRY), words_in(c.get(levels))),
            || {
                c.advance(base, words_in(c.get(levels)));
                c.advance(levels, 1);
                c.each(0, count, |entry| {
                    let bit = c.shr(c.load(lists, entry), c.mul(levels, 6));
                    let place = c.add(base, c.shr(bit, 6));
                    c.store(c.bit_or(c.load(bits, place), c.shl(1, c.bit_and(bit, 63))), bits, place);
                });
            },
        );
        let (start, length) = (c.var(0), c.var(words_in(c.get(levels))));
        c.each(0, length, |word| c.store(word, lists, word));
        c.each(0, c.add(levels, 1), |step| {
            let other = c.sub(half, start);
            let next = c.var(other);
            c.each(start, c.add(start, length), |entry| {
                let word = c.load(lists, entry);
                let (rest, first) = (c.var(c.load(bits, c.add(base, word))), c.shl(word, 6));
                let (end, slot) = (c.add(next, c.apply("math.ctpop", &[c.get(rest)])), c.var(next));
                c.store(0, bits, c.add(base, word));
                let list_some = || {
                    for place in 0..BITS_AT_ONCE {
                        c.store(c.add(first, c.apply("math.cttz", &[c.get(rest)])), lists, c.add(slot, place));
                        c.set(rest, c.bit_and(rest, c.sub(rest, 1)));
                    }
                    c.advance(slot, BITS_AT_ONCE);
                    c.ne(rest, 0)
                };
                c.repeat(list_some, || {});
                c.set(next, end);
            });
            c.set(length, c.sub(next, other));
            c.set(start, other);
            c.set(base, c.sub(base, words_in(c.sub(c.max(c.sub(levels, step), 1), 1))));
        });
        vec![c.get(start)]
    })[0]
}
