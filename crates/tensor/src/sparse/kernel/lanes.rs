//! Keeps a row of a dense output in vector registers while the reductions run.
//!
//! The loop along the rows leaves the nest: it is cut into chunks of a few vectors, and the reductions run once for
//! each chunk. Sound: every element still gets the same operations in the same order.

use super::order::coefficient;
use super::*;

/// The vectors in a chunk. Half of the registers that any target has, which leaves room for the operands.
const MAX_VECTORS: i64 = 8;

#[derive(Clone, Copy)]
pub struct Lanes {
    /// The loop along the rows.
    pub number: usize,
    /// The elements in a vector.
    width: i64,
    has_masks: bool,
}

/// One vector of a chunk, or with one lane a number.
#[derive(Clone, Copy)]
pub struct Piece {
    start: Value,
    width: i64,
    mask: Option<Value>,
}

pub fn spread(c: &Code, value: Value, width: i64) -> Value {
    let ty = c.ty(value);
    if ty.is_vector() || width == 1 { value } else { c.op("vector.broadcast", &[value], Type::vector(&[width], ty)) }
}

impl Piece {
    pub fn load(self, c: &Code, buffer: Value, indices: &[Value]) -> Value {
        let ty = Type::vector(&[self.width], c.ty(buffer).element());
        match self.mask {
            _ if self.width == 1 => c.load_at(buffer, indices),
            None => c.op("vector.load", &[&[buffer], indices].concat(), ty),
            Some(mask) => c.op("vector.maskedload", &[&[buffer], indices, &[mask, c.number(0.0, ty)]].concat(), ty),
        }
    }

    fn store(self, c: &Code, value: Value, buffer: Value, indices: &[Value]) {
        match self.mask {
            _ if self.width == 1 => c.store_at(value, buffer, indices),
            None => c.effect("vector.store", &[&[value, buffer], indices].concat()),
            Some(mask) => c.effect("vector.maskedstore", &[&[buffer], indices, &[mask, value]].concat()),
        }
    }
}

fn last_stride(ty: Type) -> Option<i64> {
    ty.strides()?.0.pop()
}

impl Kernel {
    /// The loop that moves along the rows of the dense output, and of every operand that it moves at all.
    pub fn row_loop(&self, c: &Code, output: Value) -> Option<usize> {
        let (count, last) = (self.loops.count, self.output().last()?);
        let number =
            self.loops.used_by(std::slice::from_ref(last)).pop().filter(|_| last_stride(c.ty(output)) == Some(1))?;
        let is_along_rows =
            |Operand { data, subscripts }: &Operand| match subscripts.iter().position(|expr| expr.uses_dim(number)) {
                None => true,
                Some(first)
                    if first + 1 < subscripts.len() || coefficient(&subscripts[first], number, count) != Some(1) =>
                {
                    false
                }
                Some(first) => match data {
                    Data::Sparse(storage) => storage.format.is_dense(first),
                    Data::Dense(buffer) => matches!(last_stride(c.ty(*buffer)), Some(1 | DYNAMIC)),
                    Data::Unused => true,
                },
            };
        (self.operands.iter().all(is_along_rows) && c.known(self.sizes[number]) != Some(1)).then_some(number)
    }

    /// How to vectorize the row loop, if the body allows it. Operands whose rows have gaps are copied into `scratch`.
    pub fn plan_lanes(&mut self, c: &Code, number: usize, scratch: &mut Vec<Value>) -> Option<Lanes> {
        let processor = self.processor?;
        let (dim, vector_bytes) = (self.loops.origin(number).0, i64::from(processor.vector_bits / 8));
        let types = c.with(|builder| {
            let BlockData { args, ops, .. } = &builder.module.blocks[self.body];
            let ops = || ops[..ops.len() - 1].iter().map(|&op| builder.module.op(op));
            let is_plain = |op: OpRef| match op.name() {
                "linalg.index" => op.int("dim") as usize != dim,
                _ => op.is(Traits::CONSTANT) || op.is(Traits::ELEMENTWISE) && op.is_speculatable(),
            };
            let (args, results) = (builder.module.types(args), ops().flat_map(OpRef::result_types).collect::<Vec<_>>());
            let has_bytes = |ty: &Type| matches!(ty.width(), 8 | 16 | 32 | 64);
            let fits = ops().all(is_plain)
                && args.iter().all(has_bytes)
                && results.iter().all(|ty| has_bytes(ty) || *ty == Type::I1);
            fits.then_some(args)
        })?;
        let widest = types.iter().map(|ty| i64::from(ty.width() / 8)).max()?;
        let moves = |operand: &Operand| operand.subscripts.iter().any(|expr| expr.uses_dim(number));
        let may_be_absent = |(position, operand): (usize, &Operand)| {
            matches!(operand.data, Data::Sparse(_)) && moves(operand) && self.presence.holds(|other| other != position)
        };
        if self.is_ragged(c, dim) || self.operands.iter().enumerate().any(may_be_absent) || vector_bytes < 2 * widest {
            return None;
        }
        for operand in self.operands.iter_mut().filter(|operand| moves(operand)) {
            if let Data::Dense(buffer) = &mut operand.data
                && last_stride(c.ty(*buffer)) != Some(1)
            {
                *buffer = without_gaps(c, *buffer, scratch);
            }
        }
        let narrowest = types.iter().map(|ty| ty.width()).min()?;
        let has_masks = processor.masked_lane_bits.is_some_and(|bits| bits <= narrowest);
        Some(Lanes { number, width: vector_bytes / widest, has_masks })
    }

    /// Updates one row of the output. `reductions` are the loops that remain, but for that along the row.
    pub fn update_row(&self, c: &Code, lanes: Lanes, reductions: &[usize], row: &Place, output: Value) {
        let chunk = |pieces: &[Piece]| {
            let at = |piece: &Piece, place: &Place| {
                let mut place = place.clone();
                place.counters[lanes.number] = Some(piece.start);
                place
            };
            let indices = |piece: &Piece| at(piece, row).evaluate_all(c, self.output());
            let totals: Vec<Var> = pieces.iter().map(|piece| c.var(piece.load(c, output, &indices(piece)))).collect();
            let mut row = row.clone();
            row.chunk = Some((lanes.number, pieces[0].start, pieces.iter().map(|piece| piece.width).sum()));
            self.walk(c, reductions, &self.presence, &row, &mut |place| {
                for (piece, &total) in pieces.iter().zip(&totals) {
                    let mut place = at(piece, place);
                    self.locate(c, &mut place);
                    self.load_elements(c, &mut place, Some(*piece));
                    c.set(total, spread(c, self.compute(c, &place, Some(self.old(c, total, true))).value, piece.width));
                }
            });
            pieces.iter().zip(totals).for_each(|(piece, total)| piece.store(c, c.get(total), output, &indices(piece)));
        };
        // The longest pieces that make up `length` elements.
        let pieces = |start: Value, length: i64| {
            let widest = |done: i64| (done < length).then(|| (done, lanes.width.min(1 << (length - done).ilog2())));
            let places = std::iter::successors(widest(0), |&(done, width)| widest(done + width));
            places.map(|(done, width)| Piece { start: c.add(start, done), width, mask: None }).collect::<Vec<_>>()
        };
        let size = self.sizes[lanes.number];
        if let Some(size) = c.known(size) {
            let (step, rest) = (MAX_VECTORS * lanes.width, size % (MAX_VECTORS * lanes.width));
            c.each_by(0, size - rest, step, |start| chunk(&pieces(start, step)));
            return c.when(rest > 0, || chunk(&pieces(c.get(size - rest), rest)));
        }
        let (mut done, widths) = (c.get(0), if lanes.has_masks { &[MAX_VECTORS][..] } else { &[MAX_VECTORS / 2, 1] });
        for step in widths.iter().map(|vectors| vectors * lanes.width) {
            let end = c.bit_and(size, -step);
            c.each_by(done, end, step, |start| chunk(&pieces(start, step)));
            done = end;
        }
        if !lanes.has_masks {
            return c.each(done, size, |start| chunk(&pieces(start, 1)));
        }
        // The rest takes one more pass, with vectors that it surely fills and vectors that it may not.
        for vectors in [[MAX_VECTORS / 2, MAX_VECTORS], [1, MAX_VECTORS / 2], [0, 1]] {
            let [full, all] = vectors.map(|count| count * lanes.width);
            c.when(c.lt(c.sub(c.sub(size, done), full + 1), all - full), || {
                let mut pieces = pieces(done, all);
                for piece in &mut pieces[vectors[0] as usize..] {
                    let ty = Type::vector(&[lanes.width], Type::I1);
                    piece.mask = Some(c.op("vector.create_mask", &[c.sub(size, piece.start)], ty));
                }
                chunk(&pieces);
            });
        }
    }
}

/// `buffer` if its last stride turns out to be 1, and otherwise a copy.
fn without_gaps(c: &Code, buffer: Value, scratch: &mut Vec<Value>) -> Value {
    let (ty, sizes) = (c.ty(buffer), c.sizes(buffer));
    let types = [&[Type::memref(&[], ty.element())], &vec![Type::INDEX; 1 + 2 * ty.rank()][..]].concat();
    let stride = c.with(|builder| {
        let metadata = builder.add("memref.extract_strided_metadata", &[&[buffer]], &types, &[]);
        builder.module.op(metadata).results()[types.len() - 1]
    });
    let has_gaps = c.ne(stride, 1);
    let copy = c.array(c.select(has_gaps, c.product(&sizes), 0), ty.element());
    let strides: Vec<Value> = (1..=ty.rank()).map(|next| c.product(&sizes[next..])).collect();
    let wanted = ty.with_strides([vec![DYNAMIC; ty.rank() - 1], vec![1]].concat(), DYNAMIC);
    let result = c.var(c.reinterpret(*scratch.push_mut(copy), c.get(0), &sizes, &strides, wanted));
    c.branch(has_gaps, |has_gaps| match has_gaps {
        true => c.effect("memref.copy", &[buffer, c.get(result)]),
        false => c.set(result, c.op("memref.cast", &[buffer], wanted)),
    });
    c.get(result)
}
