//! Fetches what a loop over positions will need some turns later, which the processor cannot guess.

use super::*;

const LINE_BYTES: i64 = 64;
/// How many entries ahead a level's own arrays are fetched. Scattered reads keep the processor from doing that itself.
const STREAM_DISTANCE: i64 = 256;
/// A tensor with this much of the last cache for each entry is likely to be in it, and then fetching only costs.
const BYTES_OF_CACHE_PER_ENTRY: i64 = 32;
/// How many entries ahead the row of a dense operand is fetched, and that of a sparse one, which takes longer to use.
const DENSE_DISTANCE: i64 = 16;
const SPARSE_DISTANCE: i64 = 2;
/// The most lines of one row to ask for. The processor follows on from there.
const MAX_ROW_LINES: i64 = 8;
const SPARSE_ROW_LINES: i64 = 3;

fn prefetch(c: &Code, buffer: Value, indices: &[Value]) {
    let attrs =
        [("isWrite", Attr::bool(false)), ("localityHint", Attr::int(3, Type::I32)), ("isDataCache", Attr::bool(true))];
    c.with(|builder| builder.add("memref.prefetch", &[&[buffer], indices], &[], &attrs));
}

/// Fetches some lines from an element on.
fn prefetch_lines(c: &Code, buffer: Value, mut indices: Vec<Value>, lines: i64) {
    let (first, step) = (indices.remove(indices.len() - 1), LINE_BYTES / storage::bytes_of(c.ty(buffer).element()));
    (0..lines).for_each(|line| prefetch(c, buffer, &[&indices[..], &[c.add(first, line * step)]].concat()));
}

impl Kernel {
    /// For the turn of the loop `number` that is at `position` in a level of `walked`. `outer` is the place around it.
    pub fn prefetch(
        &self,
        c: &Code,
        outer: &Place,
        number: usize,
        (walked, level): (&Storage, usize),
        position: Value,
    ) {
        let Some(processor) = self.processor else { return };
        let (kind, stride, _) = walked.format.coordinate_place(level);
        let ahead = |distance: i64| {
            let last = c.sub(c.div(c.length(walked.array(kind)), stride), 1);
            walked.coordinate(c, level, c.min(c.add(position, distance), last))
        };
        // The rows of a matrix are short as a rule. A long loop without scattered reads is better left to the vectorizer.
        let mut is_scattered = level > 0;
        for (operand, Operand { data, subscripts }) in self.operands.iter().enumerate() {
            let own = subscripts.iter().position(|expr| expr.as_dim() == Some(number));
            let Some(own) = own.filter(|&own| subscripts[..own].iter().all(|expr| outer.knows(expr))) else { continue };
            match data {
                &Data::Dense(buffer) => {
                    let ty = c.ty(buffer);
                    let fits = |count: i64, cache: usize| {
                        count != DYNAMIC
                            && count.saturating_mul(storage::bytes_of(ty.element())) <= processor.caches[cache].into()
                    };
                    is_scattered |= !fits(ty.count(), 0);
                    if own + 2 == subscripts.len() && !outer.knows(&subscripts[own + 1]) && !fits(ty.count(), 1) {
                        let chunk = outer.chunk.filter(|chunk| subscripts[own + 1].as_dim() == Some(chunk.0));
                        let (first, count) = chunk.map_or((c.get(0), ty.shape()[own + 1]), |chunk| (chunk.1, chunk.2));
                        let bytes = product(&[count, storage::bytes_of(ty.element())]);
                        let lines =
                            if bytes == DYNAMIC { 2 } else { ((bytes - 1) / LINE_BYTES + 1).min(MAX_ROW_LINES) };
                        let start =
                            [outer.evaluate_all(c, &subscripts[..own]), vec![ahead(DENSE_DISTANCE), first]].concat();
                        prefetch_lines(c, buffer, start, lines);
                    }
                }
                Data::Sparse(storage)
                    if own == 0
                        && subscripts.len() == 2
                        && storage.format.is_dense(0)
                        && storage.format.ends_with_group()
                        && outer.may_have(c, operand) =>
                {
                    let first = storage.children(c, 1, [ahead(SPARSE_DISTANCE); 2])[0];
                    storage.arrays[1..]
                        .iter()
                        .for_each(|&array| prefetch_lines(c, array, vec![first], SPARSE_ROW_LINES));
                }
                _ => {}
            }
        }
        if is_scattered && level + 1 == walked.format.levels.len() {
            let cached = i64::from(processor.caches[2]) / BYTES_OF_CACHE_PER_ENTRY;
            c.when(c.lt(cached, c.length(walked.values())), || {
                let later = c.add(position, STREAM_DISTANCE);
                prefetch(c, walked.array(kind), &[c.mul(later, stride)]);
                prefetch(c, walked.values(), &[later]);
            });
        }
    }
}
