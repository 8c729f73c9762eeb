//! The ops that move entries to other coordinates.

use super::entries::{Source, Stream, row_major, within};
use super::storage::Word;
use super::*;

fn is_unblocked(order: &[(usize, Cut)]) -> bool {
    order.iter().all(|cut| cut.1 == Cut::Whole)
}

fn moved(c: &Code, dims: &[Value], by: &[Value]) -> Vec<Value> {
    dims.iter().zip(by).map(|(&dim, &by)| c.add(dim, by)).collect()
}

/// Stored zeros are dropped, as upstream does.
pub fn concatenate(c: &Code, sources: &[Source], dim: usize, ty: Type) -> Value {
    let streams: Vec<Stream> = sources.iter().map(|source| Stream::of(c, source)).collect();
    let total = |part: &dyn Fn(&Stream) -> Value, count: usize| {
        streams[..count].iter().fold(c.get(0), |total, stream| c.add(total, part(stream)))
    };
    let mut sizes = streams[0].sizes.clone();
    sizes[dim] = total(&|stream| stream.sizes[dim], streams.len());
    let is_shared = |order: &Vec<_>| {
        is_unblocked(order) && order[0].0 == dim && streams.iter().all(|stream| stream.order.as_ref() == Some(order))
    };
    let order = streams[0].order.clone().filter(is_shared);
    let (guess, has_duplicates) =
        (total(&|stream| stream.guess, streams.len()), sources.iter().any(Source::has_duplicates));
    Stream { sizes, order, guess, has_duplicates }.collect(c, ty, |sink| {
        for (number, source) in sources.iter().enumerate() {
            let mut offsets = vec![c.get(0); ty.rank()];
            offsets[dim] = total(&|stream| stream.sizes[dim], number);
            source.nonzeros(c, &mut |dims, value| sink(&moved(c, dims, &offsets), value));
        }
    })
}

/// Each entry keeps its place in row-major order.
pub fn reshape(c: &Code, source: &Source, sizes: Vec<Value>, ty: Type) -> Value {
    let old = Stream::of(c, source);
    let order = (old.order == Some(row_major(old.sizes.len()))).then(|| row_major(ty.rank()));
    Stream { sizes: sizes.clone(), order, ..old }.collect(c, ty, |sink| {
        source.entries(c, &mut |dims, value| {
            let mut place =
                dims.iter().zip(&old.sizes).fold(c.get(0), |place, (&dim, &size)| c.inside(place, size, dim));
            let mut dims = sizes.clone();
            for (number, dim) in dims.iter_mut().enumerate().rev() {
                (*dim, place) = if number == 0 { (place, place) } else { (c.rem(place, *dim), c.div(place, *dim)) };
            }
            sink(&dims, value);
        })
    })
}

/// `padding` is there unless it is zero.
pub fn pad(c: &Code, source: &Source, [low, high]: [&[Value]; 2], padding: Option<Value>, ty: Type) -> Value {
    let old = Stream::of(c, source);
    let (sizes, order) = (
        moved(c, &moved(c, &old.sizes, low), high),
        old.order.filter(|order| is_unblocked(order) && padding.is_none()),
    );
    Stream { sizes: sizes.clone(), order, ..old }.collect(c, ty, |sink| {
        source.entries(c, &mut |dims, value| sink(&moved(c, dims, low), value));
        let Some(padding) = padding else { return };
        // The border, as a slab before and a slab after the source in each dimension.
        for (dim, is_after) in (0..ty.rank()).flat_map(|dim| [(dim, false), (dim, true)]) {
            let (start, size) =
                if is_after { (c.add(low[dim], old.sizes[dim]), high[dim]) } else { (c.get(0), low[dim]) };
            let starts = [&low[..dim], &[start], &vec![c.get(0); ty.rank() - dim - 1]].concat();
            c.nest(&[&old.sizes[..dim], &[size], &sizes[dim + 1..]].concat(), &mut |dims| {
                sink(&moved(c, dims, &starts), padding)
            });
        }
    })
}

/// A slice is a tensor of its own, with a copy of its entries. `kept` says which dimensions it has.
pub fn extract_slice(c: &Code, source: &Source, slice: &[Vec<Value>; 3], kept: &[bool], ty: Type) -> Value {
    let pick = |all: &[Value]| all.iter().zip(kept).filter(|pair| *pair.1).map(|pair| *pair.0).collect::<Vec<_>>();
    let renumber =
        |&(dim, cut): &(usize, Cut)| kept[dim].then(|| (kept[..dim].iter().filter(|&&is_kept| is_kept).count(), cut));
    let order =
        source.order(c).filter(|order| is_unblocked(order)).map(|order| order.iter().filter_map(renumber).collect());
    let stream = Stream {
        sizes: pick(&slice[1]),
        order,
        guess: c.get(writer::SMALL_CAPACITY),
        has_duplicates: source.has_duplicates(),
    };
    let buffer = stream.collect(c, ty, |sink| source.slice(c, slice, &mut |dims, value| sink(&pick(dims), value)));
    if ty.encoding().is_some_and(|encoding| !encoding.slices.is_empty()) {
        Format::of(ty).write_all(c, buffer, Word::SliceOffset, &pick(&slice[0]));
        Format::of(ty).write_all(c, buffer, Word::SliceStride, &pick(&slice[2]));
    }
    buffer
}

pub fn insert_slice(c: &Code, [part, whole]: [&Source; 2], slice: &[Vec<Value>; 3], kept: &[bool], ty: Type) -> Value {
    let (guess, has_duplicates) =
        (c.add(part.guess(c), whole.guess(c)), part.has_duplicates() || whole.has_duplicates());
    Stream { sizes: whole.sizes(c), order: None, guess, has_duplicates }.collect(c, ty, |sink| {
        whole.entries(c, &mut |dims, value| c.when(c.not(within(c, slice, dims).1), || sink(dims, value)));
        part.entries(c, &mut |dims, value| {
            let mut own = dims.iter().copied();
            let place = |dim: usize| {
                c.inside(kept[dim].then(|| own.next()).flatten().unwrap_or(c.get(0)), slice[2][dim], slice[0][dim])
            };
            sink(&(0..kept.len()).map(place).collect::<Vec<_>>(), value);
        });
    })
}
