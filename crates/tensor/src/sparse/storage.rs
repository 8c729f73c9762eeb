//! A sparse tensor is one buffer of bytes, so it is owned, copied and freed like a dense one.
//!
//! The buffer starts with these words: one that is 0 unless the tensor is a list of insertions; the size of each
//! dimension, with room for as many as there are levels; where each array starts, and where the last ends; each array's
//! length; and for a slice its offsets and strides. The arrays are upstream's. Each has a spare element, which may be read.

use super::*;

/// Arrays start at multiples of this many bytes.
const ALIGNMENT: i64 = 16;

pub fn buffer_type() -> Type {
    Type::memref(&[DYNAMIC], Type::I8)
}

pub fn is_supported(ty: Type, encoding: &Encoding) -> bool {
    Format::is_supported(ty, encoding)
}

pub fn bytes_of(element: Type) -> i64 {
    i64::from(element.part().width().div_ceil(8).next_power_of_two()) << u32::from(element.is_complex())
}

#[derive(Clone, Copy)]
pub enum Word {
    /// The entries that a list of insertions has room for.
    ListCapacity,
    Size(usize),
    Start(usize),
    Length(usize),
    SliceOffset(usize),
    SliceStride(usize),
}

impl Format {
    pub fn place(&self, word: Word) -> i64 {
        let starts = 1 + self.levels.len();
        let lengths = starts + self.arrays.len() + 1;
        let slices = lengths + self.arrays.len();
        (match word {
            Word::ListCapacity => 0,
            Word::Size(dim) => 1 + dim,
            Word::Start(array) => starts + array,
            Word::Length(array) => lengths + array,
            Word::SliceOffset(dim) => slices + 2 * dim,
            Word::SliceStride(dim) => slices + 2 * dim + 1,
        }) as i64
    }

    fn words(&self) -> i64 {
        self.place(Word::SliceOffset(self.encoding.slices.len()))
    }

    pub fn read(&self, c: &Code, buffer: Value, word: Word) -> Value {
        c.load(c.view(buffer, 0, self.words(), Type::INDEX), self.place(word))
    }

    pub fn write(&self, c: &Code, buffer: Value, words: impl IntoIterator<Item = (Word, Value)>) {
        let header = c.view(buffer, 0, self.words(), Type::INDEX);
        words.into_iter().for_each(|(word, value)| c.store(value, header, self.place(word)));
    }

    pub fn write_all(&self, c: &Code, buffer: Value, word: fn(usize) -> Word, values: &[Value]) {
        self.write(c, buffer, (0..).map(word).zip(values.iter().copied()));
    }

    pub fn read_sizes(&self, c: &Code, buffer: Value) -> Vec<Value> {
        let size = |(dim, &size)| if size == DYNAMIC { self.read(c, buffer, Word::Size(dim)) } else { c.get(size) };
        self.ty.shape().iter().enumerate().map(size).collect()
    }

    pub fn array(&self, c: &Code, buffer: Value, kind: ArrayKind) -> Value {
        let [start, length] = [Word::Start, Word::Length].map(|word| self.read(c, buffer, word(self.number(kind))));
        c.view(buffer, start, length, self.element(kind))
    }

    /// A buffer with arrays of these lengths, whose contents are not set.
    pub fn allocate(&self, c: &Code, sizes: &[Value], lengths: &[Value]) -> Value {
        let align = |bytes: Value| match c.known(bytes) {
            Some(bytes) => c.get(bytes.wrapping_add(ALIGNMENT - 1) & -ALIGNMENT),
            None => c.bit_and(c.add(bytes, ALIGNMENT - 1), -ALIGNMENT),
        };
        let mut starts = vec![align(c.get(8 * self.words()))];
        for (number, (&kind, &length)) in self.arrays.iter().zip(lengths).enumerate() {
            let spare = if let ArrayKind::Coordinates(level) = kind { self.coordinate_place(level).1 } else { 1 };
            starts.push(align(c.inside(c.add(length, spare), bytes_of(self.element(kind)), starts[number])));
        }
        let buffer = c.checked_bytes(starts[lengths.len()]);
        let slices = (0..self.encoding.slices.len())
            .flat_map(|dim| [(Word::SliceOffset(dim), c.get(0)), (Word::SliceStride(dim), c.get(1))]);
        self.write(c, buffer, [(Word::ListCapacity, c.get(0))].into_iter().chain(slices));
        self.write_all(c, buffer, Word::Size, sizes);
        self.write_all(c, buffer, Word::Start, &starts);
        self.write_all(c, buffer, Word::Length, lengths);
        buffer
    }
}

/// A tensor that is ready to be read.
#[derive(Clone)]
pub struct Storage {
    pub buffer: Value,
    pub format: Format,
    pub sizes: Vec<Value>,
    pub level_sizes: Vec<Value>,
    pub arrays: Vec<Value>,
}

/// The first coordinate and the end of a range in each dimension.
pub type Window<'a> = &'a [[Value; 2]];

impl Storage {
    pub fn open(c: &Code, buffer: Value, format: &Format) -> Self {
        let sizes = format.read_sizes(c, buffer);
        let arrays = format.arrays.iter().map(|&kind| format.array(c, buffer, kind)).collect();
        Self { buffer, format: format.clone(), level_sizes: format.level_sizes(c, &sizes), sizes, arrays }
    }

    pub fn array(&self, kind: ArrayKind) -> Value {
        self.arrays[self.format.number(kind)]
    }

    pub fn values(&self) -> Value {
        self.array(ArrayKind::Values)
    }

    /// A coordinate in its stored type.
    pub fn stored_coordinate(&self, c: &Code, level: usize, position: impl code::Term) -> Value {
        let (kind, stride, offset) = self.format.coordinate_place(level);
        c.load(self.array(kind), c.inside(position, stride, offset))
    }

    pub fn coordinate(&self, c: &Code, level: usize, position: impl code::Term) -> Value {
        c.to_index(self.stored_coordinate(c, level, position))
    }

    pub fn batches(&self, c: &Code) -> Value {
        c.product(&self.level_sizes[..self.format.batch_levels()])
    }

    /// The length of each batch's share of an array.
    pub fn length_per_batch(&self, c: &Code, kind: ArrayKind) -> Value {
        let length = c.length(self.array(kind));
        if self.format.batch_levels() == 0 { length } else { c.div(length, c.max(self.batches(c), 1)) }
    }

    /// The range of positions in a level under one node of the level before, or for a singleton under a run of them.
    pub fn children(&self, c: &Code, level: usize, [parent, run_end]: [Value; 2]) -> [Value; 2] {
        let evenly = |count| [c.mul(parent, count), c.inside(parent, count, count)];
        match self.format.levels[level].format {
            LevelFormat::Singleton => return [parent, run_end],
            LevelFormat::Structured(n, _) => return evenly(c.get(n)),
            LevelFormat::Dense | LevelFormat::Batch => return evenly(self.level_sizes[level]),
            LevelFormat::Compressed | LevelFormat::LooseCompressed => {}
        }
        let (kind, step) = (ArrayKind::Positions(level), self.format.positions_per_parent(level));
        let (mut slot, mut base) = (c.mul(parent, step), c.get(0));
        // Each batch has its own positions, which count from its own first node.
        if self.format.batch_levels() > 0 {
            let (slots, (coordinates, stride, _)) =
                (self.length_per_batch(c, kind), self.format.coordinate_place(level));
            let parents = c.max(c.div(c.sub(slots, 2 - step), step), 1);
            let batch = c.div(parent, parents);
            slot = c.inside(batch, slots, c.mul(c.rem(parent, parents), step));
            base = c.mul(batch, c.div(self.length_per_batch(c, coordinates), stride));
        }
        [slot, c.add(slot, 1)].map(|slot| c.add(c.load_index(self.array(kind), slot), base))
    }

    /// The first position of an ordered range whose coordinate is not below `key`.
    pub fn search(&self, c: &Code, level: usize, [start, end]: [Value; 2], key: Value) -> Value {
        if c.known(key) == Some(0) {
            return start;
        }
        let (low, high) = (c.var(start), c.var(end));
        c.repeat(
            || c.lt(low, high),
            || {
                let middle = c.shr(c.add(low, high), 1);
                let is_below = c.lt(self.coordinate(c, level, middle), key);
                c.set(low, c.select(is_below, c.add(middle, 1), low));
                c.set(high, c.select(is_below, high, middle));
            },
        );
        c.get(low)
    }

    /// Where the run of nodes with this coordinate ends, which starts at `position`.
    pub fn run_end(&self, c: &Code, level: usize, [position, end]: [Value; 2], coordinate: Value) -> Value {
        let next = c.var(position);
        c.repeat(|| c.and(c.lt(next, end), c.eq(self.coordinate(c, level, next), coordinate)), || c.advance(next, 1));
        c.get(next)
    }

    /// Visits the stored entries, or those in a window, in the order of their storage.
    pub fn entries(&self, c: &Code, window: Option<Window>, sink: Sink) {
        self.entries_under(c, window, &[], c.get(0), &mut |path, value| {
            let dims = self.format.to_dims(c, path);
            let is_in = |(&[start, end], &dim): (&[Value; 2], _)| c.lt(c.sub(dim, start), c.sub(end, start));
            let is_wanted = c.all(window.unwrap_or_default().iter().zip(&dims).map(is_in));
            c.when(c.and(is_wanted, self.format.contains(c, &self.sizes, &dims)), || sink(&dims, value));
        });
    }

    fn entries_under(&self, c: &Code, window: Option<Window>, path: &[Value], parent: Value, sink: Sink) {
        let level = path.len();
        let Some(properties) = self.format.levels.get(level) else { return sink(path, c.load(self.values(), parent)) };
        let mut enter =
            |coordinate, position| self.entries_under(c, window, &[path, &[coordinate]].concat(), position, sink);
        let keys = window.and_then(|window| match self.format.cuts[level] {
            (dim, Cut::Whole) => Some(window[dim]),
            (dim, block @ Cut::Block(size)) => Some([c.div(window[dim][0], size), block.size(c, window[dim][1])]),
            (_, Cut::Within(_)) => None,
        });
        if properties.format == LevelFormat::Singleton {
            enter(self.coordinate(c, level, parent), parent);
        } else if self.format.is_dense(level) {
            let size = self.level_sizes[level];
            let [start, end] = keys.map_or([c.get(0), size], |[start, end]| [start, c.min(end, size)]);
            c.each(start, end, |coordinate| enter(coordinate, c.inside(parent, size, coordinate)));
        } else {
            let all = self.children(c, level, [parent; 2]);
            let [start, end] =
                keys.filter(|_| properties.ordered).map_or(all, |keys| keys.map(|key| self.search(c, level, all, key)));
            c.each(start, end, |position| enter(self.coordinate(c, level, position), position));
        }
    }
}
