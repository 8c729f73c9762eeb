//! Makes a sparse tensor from entries that come in the order of its levels.
//!
//! Entries go straight into the tensor's buffer, which moves to a larger one when an array is full. A level's positions
//! start as zeros. Each node that gets children notes where they end, and a running maximum fills the gaps at last.

use super::storage::Word;
use super::*;

/// The nodes that a group has room for at first, if nothing better is known.
pub const SMALL_CAPACITY: i64 = 8;
/// The most that a buffer grows by at once. Pages that are never written cost nothing.
const MAX_GROWTH: i64 = 32;

pub struct Writer {
    /// What is written. Batch levels are dense in it.
    pub format: Format,
    wanted: Format,
    level_sizes: Vec<Value>,
    buffer: Var,
    /// The nodes that each group has, and has room for.
    counts: Vec<Var>,
    capacities: Vec<Var>,
    /// The bits of all coordinates, if one may be too wide.
    coordinate_bits: Option<Var>,
}

/// Appends entries that differ only in the coordinates of the last group, and for which there is room.
pub struct Row<'w> {
    writer: &'w Writer,
    arrays: Vec<Value>,
}

impl Writer {
    /// `guess` is about how many entries there will be.
    pub fn new(c: &Code, wanted: &Format, sizes: &[Value], guess: Value) -> Self {
        let (format, sizes) = (batches::as_dense(wanted), wanted.known_sizes(c, sizes));
        let level_sizes = format.level_sizes(c, &sizes);
        let capacity =
            |group: &std::ops::Range<usize>| match format.levels.get(group.end).map(|_| format.is_dense(group.end)) {
                None => c.add(guess, 1),
                Some(false) => c.add(c.min(guess, level_sizes[group.start]), 1),
                Some(true) => c.get(1),
            };
        let capacities: Vec<Value> = format.groups.iter().map(capacity).collect();
        let buffer = c.outlined(("create", format.ty), &[&sizes[..], &capacities].concat(), |args| {
            let (sizes, capacities) = (format.known_sizes(c, args), &args[sizes.len()..]);
            let level_sizes = format.level_sizes(c, &sizes);
            let buffer = format.allocate(c, &sizes, &format.lengths(c, &level_sizes, |group, _| capacities[group]));
            for group in &format.groups {
                c.store(0, format.array(c, buffer, ArrayKind::Positions(group.start)), 0);
            }
            clear_under(c, &format, buffer, &level_sizes, 0, c.get(0));
            vec![buffer]
        })[0];
        let limit = 1i64.checked_shl(format.encoding.coordinate_width).filter(|&limit| limit > 1);
        let may_overflow = |level: usize| {
            !format.is_dense(level)
                && limit.is_some_and(|limit| c.known(level_sizes[level]).is_none_or(|size| size > limit))
        };
        Self {
            buffer: c.var(buffer),
            counts: capacities.iter().map(|_| c.var(0)).collect(),
            capacities: capacities.into_iter().map(|capacity| c.var(capacity)).collect(),
            coordinate_bits: (0..format.levels.len()).any(may_overflow).then(|| c.var(0)),
            wanted: wanted.clone(),
            level_sizes,
            format,
        }
    }

    /// Goes on with a list that was suspended.
    pub fn resume(c: &Code, list: &Format, buffer: Value) -> Self {
        let [count, capacity] =
            [Word::Length(list.number(ArrayKind::Values)), Word::ListCapacity].map(|word| list.read(c, buffer, word));
        Self {
            level_sizes: list.level_sizes(c, &list.read_sizes(c, buffer)),
            buffer: c.var(buffer),
            counts: vec![c.var(count)],
            capacities: vec![c.var(capacity)],
            coordinate_bits: None,
            format: list.clone(),
            wanted: list.clone(),
        }
    }

    /// Returns the buffer of a list, of which only the coordinates and the values may be read.
    pub fn suspend(self, c: &Code) -> Value {
        let length = Word::Length(self.format.number(ArrayKind::Values));
        self.format.write(
            c,
            c.get(self.buffer),
            [(length, c.get(self.counts[0])), (Word::ListCapacity, c.get(self.capacities[0]))],
        );
        c.get(self.buffer)
    }

    fn array(&self, c: &Code, kind: ArrayKind) -> Value {
        self.format.array(c, c.get(self.buffer), kind)
    }

    /// Makes room for more nodes in a group. `first` is the latest coordinate in level 0, which tells how far along we are.
    fn reserve(&self, c: &Code, group: usize, more: Value, first: Option<Value>) {
        let (needed, capacity, format) = (c.add(self.counts[group], more), self.capacities[group], &self.format);
        c.when(c.lt(capacity, needed), || {
            let next = format.groups.get(group + 1).map_or(ArrayKind::Values, |next| ArrayKind::Positions(next.start));
            let growing = [ArrayKind::Coordinates(format.groups[group].start), next].map(|kind| format.number(kind));
            let [from, to, start, end] =
                [growing[0], growing[1], 0, format.arrays.len()].map(|array| c.get(format.place(Word::Start(array))));
            let [done, all] =
                first.filter(|_| format.is_ordered()).map_or([c.get(0); 2], |first| [first, self.level_sizes[0]]);
            let grown = grow(c, [c.get(self.buffer), start, end, from, to, c.get(capacity), needed, done, all]);
            c.set(self.buffer, grown[0]);
            c.set(capacity, grown[1]);
        });
    }

    fn store_coordinates(&self, c: &Code, group: usize, levels: &[Value], array: impl Fn(ArrayKind) -> Value) {
        for level in self.format.groups[group].clone() {
            let (kind, stride, offset) = self.format.coordinate_place(level);
            c.store(levels[level], array(kind), c.inside(self.counts[group], stride, offset));
        }
    }

    fn note_width(&self, c: &Code, group: usize, levels: &[Value], is_stored: Value) {
        if let Some(bits) = self.coordinate_bits {
            let all =
                levels[self.format.groups[group].clone()].iter().fold(c.get(bits), |all, &each| c.bit_or(all, each));
            c.set(bits, c.select(is_stored, all, bits));
        }
    }

    /// The place among a group's positions for the end of a node's children.
    fn end_slot(&self, c: &Code, group: usize, parent: Value) -> (Value, Value) {
        let level = self.format.groups[group].start;
        (self.array(c, ArrayKind::Positions(level)), c.inside(parent, self.format.positions_per_parent(level), 1))
    }

    /// The position of the node with these first coordinates, which is added unless it was the last one.
    fn locate(&self, c: &Code, levels: &[Value], is_new_entry: bool) -> Value {
        let (mut position, format) = (c.get(0), &self.format);
        for (level, &coordinate) in levels.iter().enumerate() {
            if format.is_dense(level) {
                position = c.inside(position, self.level_sizes[level], coordinate);
            }
            let Some(group) = format.groups.iter().position(|group| group.start == level) else { continue };
            let (count, end) = (self.counts[group], format.groups[group].end);
            let is_new = if !format.levels[end - 1].unique || is_new_entry && end == format.levels.len() {
                c.get(true)
            } else {
                let ((positions, slot), last) = (self.end_slot(c, group, position), c.sub(c.max(count, 1), 1));
                let differs = |level: usize| {
                    let (kind, stride, offset) = format.coordinate_place(level);
                    c.ne(c.load_index(self.array(c, kind), c.inside(last, stride, offset)), levels[level])
                };
                // Without an earlier child, the last coordinate may never have been written.
                let is_new = c.var(c.eq(c.load_index(positions, slot), 0));
                c.when(c.not(is_new), || c.set(is_new, c.any((level..end).map(differs))));
                c.get(is_new)
            };
            c.when(is_new, || {
                self.reserve(c, group, c.get(1), Some(levels[0]));
                self.store_coordinates(c, group, levels, |kind| self.array(c, kind));
                self.note_width(c, group, levels, c.get(true));
                if end < format.levels.len() {
                    clear_under(c, format, c.get(self.buffer), &self.level_sizes, end, c.get(count));
                }
                c.advance(count, 1);
                let (positions, slot) = self.end_slot(c, group, position);
                c.store(count, positions, slot);
            });
            position = c.sub(count, 1);
        }
        position
    }

    /// Adds an entry that comes after all earlier ones.
    pub fn insert(&self, c: &Code, levels: &[Value], value: Value) {
        let position = self.locate(c, levels, true);
        match self.format.levels[levels.len() - 1].format {
            LevelFormat::Structured(n, _) => {
                self.insert_in_block(c, c.mul(position, n), n, levels[levels.len() - 1], value)
            }
            _ => c.store(value, self.array(c, ArrayKind::Values), position),
        }
    }

    /// A block always has `n` entries in order. The new one takes the place of a zero.
    fn insert_in_block(&self, c: &Code, start: Value, n: i64, coordinate: Value, value: Value) {
        let [coordinates, values] =
            [ArrayKind::Coordinates(self.format.levels.len() - 1), ArrayKind::Values].map(|kind| self.array(c, kind));
        c.when(c.is_nonzero(value), || {
            let (end, same, spare) = (c.add(start, n), c.var(-1), c.var(-1));
            c.each(start, end, |slot| {
                c.set(same, c.select(c.eq(c.load_index(coordinates, slot), coordinate), slot, same));
                c.set(spare, c.select(c.is_nonzero(c.load(values, slot)), spare, slot));
            });
            c.when(c.eq(same, -1), || {
                c.fail_if(c.eq(spare, -1), "a block of a structured level has more than %lu entries", n);
                c.set(same, c.sub(end, 1));
                c.each(spare, same, |slot| {
                    [coordinates, values]
                        .into_iter()
                        .for_each(|array| c.store(c.load(array, c.add(slot, 1)), array, slot))
                });
                c.store(coordinate, coordinates, same);
            });
            c.store(value, values, same);
        });
    }

    /// Lets `fill` add at most `bound` entries, all of which start with the coordinates `known`.
    pub fn row(&self, c: &Code, known: &[Value], bound: Value, fill: impl FnOnce(&Row)) {
        let groups = &self.format.groups;
        if !self.format.ends_with_group() || known.len() < groups[groups.len() - 1].start {
            return fill(&Row { writer: self, arrays: Vec::new() });
        }
        let (group, first) = (groups.len() - 1, c.get(self.counts[groups.len() - 1]));
        self.reserve(c, group, bound, known.first().copied());
        fill(&Row { writer: self, arrays: self.format.arrays.iter().map(|&kind| self.array(c, kind)).collect() });
        c.when(if group == 0 { c.get(true) } else { c.ne(self.counts[group], first) }, || {
            let (positions, slot) = self.end_slot(c, group, self.locate(c, &known[..groups[group].start], false));
            c.store(self.counts[group], positions, slot);
        });
    }

    /// Returns the tensor's buffer.
    pub fn finish(self, c: &Code) -> Value {
        let (format, groups) = (&self.format, self.counts.len());
        if let Some(bits) = self.coordinate_bits {
            check_coordinates(c, format, c.get(bits));
        }
        let args: Vec<Value> = self.counts.iter().chain([&self.buffer]).map(|&variable| c.get(variable)).collect();
        if groups > 0 {
            c.outlined(("finish", format.ty), &args, |args| {
                finish(c, format, &args[..groups], args[groups]);
                Vec::new()
            });
        }
        batches::separate(c, &self.wanted, args[groups])
    }
}

impl Row<'_> {
    /// Adds an entry if `is_entry` holds. Where it can, it writes either way and only counts by the flag.
    pub fn push(&self, c: &Code, levels: &[Value], value: Value, is_entry: Value) {
        let Self { writer, arrays } = self;
        let Some(&values) = arrays.last() else { return c.when(is_entry, || writer.insert(c, levels, value)) };
        let group = writer.counts.len() - 1;
        writer.store_coordinates(c, group, levels, |kind| arrays[writer.format.number(kind)]);
        writer.note_width(c, group, levels, is_entry);
        c.store(value, values, writer.counts[group]);
        c.advance(writer.counts[group], c.to_index(is_entry));
    }
}

/// Makes a new node of the level before `level` empty.
fn clear_under(c: &Code, format: &Format, buffer: Value, level_sizes: &[Value], level: usize, node: Value) {
    let next = (level..format.levels.len()).find(|&level| !format.is_dense(level)).unwrap_or(format.levels.len());
    let parents = c.product(&level_sizes[level..next]);
    let (kind, per_parent, offset) = match format.levels.get(next).map(|level| level.format) {
        None => (ArrayKind::Values, 1, 0),
        Some(LevelFormat::Structured(n, _)) => {
            let coordinates = format.array(c, buffer, ArrayKind::Coordinates(next));
            c.each(0, c.mul(parents, n), |slot| c.store(c.rem(slot, n), coordinates, slot));
            (ArrayKind::Values, n, 0)
        }
        Some(_) => (ArrayKind::Positions(next), format.positions_per_parent(next), 1),
    };
    let (array, count, zero) =
        (format.array(c, buffer, kind), c.mul(parents, per_parent), c.number(0.0, format.element(kind)));
    let start = c.inside(node, count, offset);
    c.each(0, count, |slot| c.store(zero, array, c.add(start, slot)));
}

fn check_width(c: &Code, number: Value, width: u32, message: &str) {
    if let width @ 1..64 = i64::from(width) {
        c.fail_if(c.ne(c.shr(number, width), 0), message, width);
    }
}

pub fn check_positions(c: &Code, format: &Format, largest: Value) {
    check_width(c, largest, format.encoding.position_width, "a position does not fit in `posWidth = %lu`");
}

pub fn check_coordinates(c: &Code, format: &Format, bits: Value) {
    check_width(c, bits, format.encoding.coordinate_width, "a coordinate does not fit in `crdWidth = %lu`");
}

fn finish(c: &Code, format: &Format, counts: &[Value], buffer: Value) {
    let level_sizes = format.level_sizes(c, &format.read_sizes(c, buffer));
    format.write_all(c, buffer, Word::Length, &format.lengths(c, &level_sizes, |group, _| counts[group]));
    for (group, &count) in format.groups.iter().zip(counts) {
        check_positions(c, format, count);
        // Under a compressed level each node has children, so there are no gaps.
        if group.start > 0 && format.is_dense(group.start - 1) || format.positions_per_parent(group.start) > 1 {
            let positions = format.array(c, buffer, ArrayKind::Positions(group.start));
            let end = c.var(c.load(positions, 0));
            c.each(1, c.length(positions), |slot| {
                c.set(end, c.max(end, c.load(positions, slot)));
                c.store(end, positions, slot);
            });
        }
    }
}

/// Moves a tensor to a buffer in which some arrays have several times the room. Returns it and the new capacity.
///
/// The arguments are the buffer; the words with the start of the first array, the end of the last, and the starts of the
/// first and the last that grow; the capacity and the least new one; and how much of how much work is done.
fn grow(c: &Code, args: [Value; 9]) -> Values {
    c.outlined(("grow", Type::NONE), &args, |args| {
        let [old, first, end, from, to, capacity, needed, done, all] = std::array::from_fn(|arg| args[arg]);
        let expected = c.min(c.add(c.div(c.add(all, c.shr(all, 2)), c.add(done, 1)), 1), MAX_GROWTH);
        // The first rows may be unlike the rest, so the estimate counts only as far as a buffer stays modest.
        let modest = c.div(1 << 30, c.length(old));
        let factor = c.max(c.max(c.min(expected, modest), 2), c.add(c.div(needed, capacity), 1));
        let header = |buffer| c.view(buffer, 0, c.add(end, 1), Type::INDEX);
        let start = |word: Value| c.load(header(old), word);
        let growing = c.sub(start(c.add(to, 1)), start(from));
        let new = c.checked_bytes(c.inside(growing, c.sub(factor, 1), start(end)));
        let copy = |to: Value, from: Value, bytes: Value| {
            c.effect("memref.copy", &[c.view(old, from, bytes, Type::I8), c.view(new, to, bytes, Type::I8)])
        };
        let next = c.var(start(first));
        copy(c.get(0), c.get(0), c.get(next));
        c.each(first, end, |word| {
            let bytes = c.sub(start(c.add(word, 1)), start(word));
            copy(c.get(next), start(word), bytes);
            c.advance(next, c.mul(bytes, c.select(c.le(c.sub(word, from), c.sub(to, from)), factor, 1)));
            c.store(next, header(new), c.add(word, 1));
        });
        c.free(&[old]);
        vec![new, c.mul(capacity, factor)]
    })
}
