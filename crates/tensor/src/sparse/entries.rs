//! Tensors of either kind as streams of entries, which is what conversions, reshapes and insertions work on.

use super::storage::{Window, Word};
use super::writer::SMALL_CAPACITY;
use super::*;

/// The order in which entries come: by these parts of these dimensions, each entry once. `None` is any order.
pub type Order = Option<Vec<(usize, Cut)>>;

pub fn row_major(rank: usize) -> Vec<(usize, Cut)> {
    (0..rank).map(|dim| (dim, Cut::Whole)).collect()
}

/// A tensor to take entries from.
pub enum Source {
    Dense(Value),
    Sparse(Storage),
    /// A `sparse<...>` constant, whose entries count even where they are zero.
    Listed {
        ty: Type,
        coordinates: Value,
        values: Value,
    },
}

impl Source {
    pub fn sizes(&self, c: &Code) -> Vec<Value> {
        match self {
            Self::Dense(buffer) => c.sizes(*buffer),
            Self::Listed { ty, .. } => ty.shape().iter().map(|&size| c.get(size)).collect(),
            Self::Sparse(storage) => storage.sizes.clone(),
        }
    }

    /// About how many entries there are.
    pub fn guess(&self, c: &Code) -> Value {
        match self {
            Self::Dense(_) => c.get(SMALL_CAPACITY),
            Self::Sparse(storage) => c.length(storage.values()),
            Self::Listed { values, .. } => c.length(*values),
        }
    }

    pub fn order(&self, c: &Code) -> Order {
        match self {
            Self::Dense(buffer) => Some(row_major(c.ty(*buffer).rank())),
            Self::Sparse(Storage { format, .. }) if format.is_ordered() && !format.has_duplicates() => {
                Some(format.cuts.clone())
            }
            _ => None,
        }
    }

    pub fn has_duplicates(&self) -> bool {
        matches!(self, Self::Sparse(storage) if storage.format.has_duplicates())
    }

    /// Visits every element of a dense tensor, and every entry of another.
    pub fn stored(&self, c: &Code, sink: Sink) {
        match self {
            Self::Dense(buffer) => c.nest(&c.sizes(*buffer), &mut |dims| sink(dims, c.load_at(*buffer, dims))),
            Self::Sparse(storage) => storage.entries(c, None, sink),
            &Self::Listed { ty, coordinates, values } => c.each(0, c.length(values), |entry| {
                let coordinate =
                    |dim: i64| c.to_index(c.load_at(coordinates, &[entry, c.get(dim)][..c.ty(coordinates).rank()]));
                sink(&(0..ty.rank() as i64).map(coordinate).collect::<Vec<_>>(), c.load(values, entry));
            }),
        }
    }

    pub fn nonzeros(&self, c: &Code, sink: Sink) {
        self.stored(c, &mut |dims, value| c.when(c.is_nonzero(value), || sink(dims, value)));
    }

    /// The entries that a sparse copy gets.
    pub fn entries(&self, c: &Code, sink: Sink) {
        if let Self::Dense(_) = self { self.nonzeros(c, sink) } else { self.stored(c, sink) }
    }

    /// The stored elements in a slice with these offsets, sizes and strides, with their coordinates in it.
    pub fn slice(&self, c: &Code, slice: &[Vec<Value>; 3], sink: Sink) {
        let mut filter = |dims: &[Value], value| {
            let (inner, is_inside) = within(c, slice, dims);
            c.when(is_inside, || sink(&inner, value));
        };
        let Self::Sparse(storage) = self else { return self.entries(c, &mut filter) };
        let [offsets, sizes, strides] = slice;
        let window: Vec<_> =
            (0..offsets.len()).map(|dim| [offsets[dim], c.inside(sizes[dim], strides[dim], offsets[dim])]).collect();
        storage.entries(c, Some(&window), &mut filter);
    }
}

/// An element's coordinates in a slice, and whether it is part of it.
pub fn within(c: &Code, [offsets, sizes, strides]: &[Vec<Value>; 3], dims: &[Value]) -> (Vec<Value>, Value) {
    let place = |dim: usize| {
        let distance = c.sub(dims[dim], offsets[dim]);
        let inner = c.div(distance, strides[dim]);
        (inner, c.and(c.lt(inner, sizes[dim]), c.eq(c.mul(inner, strides[dim]), distance)))
    };
    let (inner, flags): (Vec<_>, Vec<_>) = (0..dims.len()).map(place).unzip();
    (inner, c.all(flags))
}

/// What is known of a stream of entries.
pub struct Stream {
    pub sizes: Vec<Value>,
    pub order: Order,
    pub guess: Value,
    pub has_duplicates: bool,
}

impl Stream {
    pub fn of(c: &Code, source: &Source) -> Self {
        Self {
            sizes: source.sizes(c),
            order: source.order(c),
            guess: source.guess(c),
            has_duplicates: source.has_duplicates(),
        }
    }

    /// The buffer of a new tensor of either kind with the entries that `entries` gives, each time that it is called.
    pub fn collect(&self, c: &Code, ty: Type, mut entries: impl FnMut(Sink)) -> Value {
        if ty.encoding().is_none() {
            let (buffer, zero) =
                (c.with(|builder| crate::bufferize::allocate(builder, ty, &self.sizes)), c.number(0.0, ty.element()));
            c.nest(&self.sizes, &mut |dims| c.store_at(zero, buffer, dims));
            entries(&mut |dims, value| {
                c.store_at(
                    if self.has_duplicates { c.sum(c.load_at(buffer, dims), value) } else { value },
                    buffer,
                    dims,
                )
            });
            return buffer;
        }
        let format = Format::of(ty);
        let takes_any_order = format.groups.first() == Some(&(0..format.levels.len()))
            && format.levels.iter().all(|level| !level.ordered);
        let is_direct = self.order.as_ref() == Some(&format.cuts)
            || takes_any_order && (format.has_duplicates() || !self.has_duplicates);
        if !is_direct && scatter::applies(self, &format) {
            return scatter::scatter(c, &format, &self.sizes, entries);
        }
        let writer =
            Writer::new(c, &if is_direct { format.clone() } else { format.as_list() }, &self.sizes, self.guess);
        entries(&mut |dims, value| writer.insert(c, &format.to_levels(c, dims), value));
        if is_direct { writer.finish(c) } else { sort_list(c, &format, writer.suspend(c), true) }
    }
}

/// A copy of `source` with another type, whose elements `cast` gives.
pub fn convert(c: &Code, source: &Source, ty: Type, cast: impl Fn(Value) -> Value) -> Value {
    let stream = Stream::of(c, source);
    let (&Source::Dense(buffer), Some(format)) = (source, ty.encoding().map(|_| Format::of(ty))) else {
        return stream.collect(c, ty, |sink| source.stored(c, &mut |dims, value| sink(dims, cast(value))));
    };
    // A dense tensor can be read in the order of the levels.
    Stream { order: Some(format.cuts.clone()), sizes: stream.sizes.clone(), ..stream }.collect(c, ty, |sink| {
        c.nest(&format.level_sizes(c, &stream.sizes), &mut |levels| {
            let dims = format.to_dims(c, levels);
            c.when(format.contains(c, &stream.sizes, &dims), || {
                let value = c.load_at(buffer, &dims);
                c.when(c.is_nonzero(value), || sink(&dims, cast(value)));
            });
        });
    })
}

/// Turns a suspended list into a tensor. Entries for the same element are added up, or else the last one counts.
pub fn sort_list(c: &Code, format: &Format, list: Value, adds: bool) -> Value {
    c.outlined((if adds { "sort_entries" } else { "sort_insertions" }, format.ty), &[list], |args| {
        let list = Storage::open(c, args[0], &format.as_list());
        let (count, width) = (c.length(list.values()), format.levels.len());
        let order = sort::order(c, list.array(ArrayKind::Coordinates(0)), width, count);
        let entry = |rank: Value| {
            let row = c.load(order, rank);
            ((0..width).map(|level| list.coordinate(c, level, row)).collect::<Vec<_>>(), c.load(list.values(), row))
        };
        let writer = Writer::new(c, format, &list.sizes, count);
        let (total, is_repeat) = (c.var(c.number(0.0, format.ty.element())), c.var(false));
        c.each(0, count, |rank| {
            let has_next = c.lt(c.add(rank, 1), count);
            let [(levels, value), (next, _)] = [rank, c.add(rank, c.to_index(has_next))].map(entry);
            c.set(total, if adds { c.select(is_repeat, c.sum(c.get(total), value), value) } else { value });
            c.set(is_repeat, c.and(has_next, c.all(levels.iter().zip(next).map(|(&own, next)| c.eq(own, next)))));
            c.when(c.not(is_repeat), || writer.insert(c, &levels, c.get(total)));
        });
        c.free(&[order, args[0]]);
        vec![writer.finish(c)]
    })[0]
}

/// Takes a tensor over, and returns it as a list with one more entry. That is cheap from the second time on.
pub fn insert(c: &Code, format: &Format, buffer: Value, dims: &[Value], value: Value) -> Value {
    let (list, buffer) = (format.as_list(), c.var(buffer));
    c.when(c.eq(format.read(c, c.get(buffer), Word::ListCapacity), 0), || {
        let listed = c.outlined(("list", format.ty), &[c.get(buffer)], |args| {
            let (storage, mut old) = (Storage::open(c, args[0], format), args.to_vec());
            let (mut source, ty) =
                (Source::Sparse(storage.clone()), Format::of(format::compressed_type(format.ty, &format.cuts)));
            if format.has_duplicates() {
                source =
                    Source::Sparse(Storage::open(c, *old.push_mut(convert(c, &source, ty.ty, |value| value)), &ty));
            }
            let writer = Writer::new(c, &list, &storage.sizes, source.guess(c));
            source.stored(c, &mut |dims, value| writer.insert(c, &format.to_levels(c, dims), value));
            c.free(&old);
            vec![writer.suspend(c)]
        });
        c.set(buffer, listed[0]);
    });
    let writer = Writer::resume(c, &list, c.get(buffer));
    writer.insert(c, &format.to_levels(c, dims), value);
    writer.suspend(c)
}

/// Takes over a tensor that may be a list of insertions, and returns it in its own format.
pub fn end_insertions(c: &Code, format: &Format, buffer: Value) -> Value {
    let result = c.var(buffer);
    c.when(c.ne(format.read(c, buffer, Word::ListCapacity), 0), || c.set(result, sort_list(c, format, buffer, false)));
    c.get(result)
}

/// One element, which is zero if it is not stored.
pub fn extract(c: &Code, storage: &Storage, dims: &[Value]) -> Value {
    let window: Window = &dims.iter().map(|&dim| [dim, c.add(dim, 1)]).collect::<Vec<_>>();
    let element = c.var(c.number(0.0, storage.format.ty.element()));
    let adds = storage.format.has_duplicates();
    storage.entries(c, Some(window), &mut |_, value| {
        c.set(element, if adds { c.sum(c.get(element), value) } else { value })
    });
    c.get(element)
}
