//! Vectors to and from memory, a row at a time.

use super::memref::View;
use super::vector::lane_of;
use super::*;

/// Some lanes of a vector, and where they are in memory.
struct Row {
    first_lane: i64,
    length: i64,
    /// One address if the lanes follow each other, or else one for each.
    address: Value,
    mask: Option<Value>,
}

impl Lowering<'_> {
    /// The addresses of `length` lanes from `start`, `stride` elements apart.
    fn lane_addresses(&mut self, view: &View, start: Value, stride: Value, lane: Type, length: i64) -> Value {
        if self.b.module.as_i64(stride) == Some(1) && i64::from(lane.width()) == view.element_size * 8 {
            return start;
        }
        let (steps, bytes) = (self.constant_lanes(0..length), self.times(stride, self.index(view.element_size)));
        let bytes = self.b.splat(self.b.type_of(steps), bytes);
        let offsets = self.b.mul(steps, bytes);
        self.b.ptr_add(Flags::empty(), start, offsets)
    }

    /// Stores the rows of `vector`, or loads them over it.
    fn move_rows(&mut self, rows: Vec<Row>, mut vector: Value, loads: bool) -> Parts {
        for Row { first_lane, length, address, mask } in rows {
            let (lanes, is_scattered) = (first_lane..first_lane + length, self.b.type_of(address).is_vector());
            let part = self.pick(vector, lanes.clone());
            let ty = self.b.type_of(part);
            let mask = mask.or(is_scattered.then(|| self.b.module.int(ty.with_scalar(Type::I1), 1)));
            let loaded = match mask {
                None if loads => self.b.load(ty, address, self.align(ty)),
                None => self.b.store(part, address, self.align(ty)).into(),
                Some(mask) if loads => self.b.intrinsic(
                    if is_scattered { Intrinsic::MaskedGather } else { Intrinsic::MaskedLoad },
                    ty,
                    &[address, mask, part],
                ),
                Some(mask) => self.b.intrinsic(
                    if is_scattered { Intrinsic::MaskedScatter } else { Intrinsic::MaskedStore },
                    Type::VOID,
                    &[part, address, mask],
                ),
            };
            if loads {
                vector = if length == self.lanes(vector) { loaded } else { self.overlay(vector, loaded, lanes) };
            }
        }
        smallvec![vector]
    }

    fn both(&mut self, mask: Option<Value>, other: Option<Value>) -> Option<Value> {
        mask.zip(other).map(|(mask, other)| self.b.and(mask, other)).or(mask).or(other)
    }

    /// A vector that covers the last dimensions of a memref from `indices`, or is its element.
    pub(super) fn contiguous_access(&mut self, op: OpRef, view: &View, indices: &[Value]) -> Result<Parts> {
        let ty = op.types("value").first().copied().unwrap_or_else(|| op.result_type());
        let vector = op.optional("value").map_or(self.b.module.poison(self.ty(ty)), |value| self.one(value));
        let holds_vectors = op.operand_types().iter().any(|ty| ty.is_memref() && ty.element().is_vector());
        let (&length, outer) =
            if holds_vectors { (&ty.count(), &[][..]) } else { ty.shape().split_last().unwrap_or((&1, &[])) };
        let Some(first_dim) = indices.len().max(1).checked_sub(outer.len() + 1) else { return not_lowered(op) };
        let row = |(place, number): (Vec<i64>, i64)| {
            let mut indices = indices.to_vec();
            indices[first_dim..]
                .iter_mut()
                .zip(place)
                .for_each(|(index, step)| *index = self.b.binary_int(Opcode::Add, *index, step));
            let (start, stride) =
                (self.address(view, &indices, Flags::empty()), view.strides.last().copied().unwrap_or(self.index(1)));
            let address = if holds_vectors {
                start
            } else {
                self.lane_addresses(view, start, stride, self.ty(ty.element()), length)
            };
            let mask =
                op.optional("mask").map(|mask| self.pick(self.one(mask), number * length..(number + 1) * length));
            Row { first_lane: number * length, length, address, mask }
        };
        let rows = positions(outer).zip(0..).map(row).collect();
        Ok(self.move_rows(rows, vector, !op.results().is_empty()))
    }

    fn transfer(&mut self, op: OpRef, view: &View, indices: &[Value]) -> Result<Parts> {
        let (loads, element) = (op.mnemonic() == "transfer_read", op.ty("base").element());
        let ty = if loads { op.result_type() } else { op.ty("vector") };
        let (map, in_bounds) = (op.map("permutation_map"), op.ints("in_bounds"));
        if element.element() != ty.element() || !ty.shape().ends_with(element.shape()) {
            return Err(op.unsupported("cannot be lowered between different element types"));
        }
        let vector = match (loads, self.mask.and_then(|mask| mask.1)) {
            (true, Some(passed)) => passed,
            (true, None) => self.pick(self.get(op, "padding"), (0..ty.count()).map(|lane| lane % element.count())),
            (false, _) => self.get(op, "vector"),
        };
        let mask = self.both(op.optional("mask").map(|mask| self.one(mask)), self.mask.map(|mask| mask.0));
        let mask_dims: Vec<usize> = (0..map.dims).filter_map(|dim| map.position_of(dim)).collect();
        let mask_shape: Vec<i64> = mask_dims.iter().map(|&dim| ty.shape()[dim]).collect();
        // A row runs along the vector's last dimension, or is one element of a memref of vectors.
        let outer = if element.is_vector() { map.results.len() } else { ty.rank().saturating_sub(1) };
        let (length, along) =
            (mlir::product(&ty.shape()[outer..]), map.results.get(outer).and_then(|expr| expr.as_dim()));
        let mut rows = Vec::new();
        for (place, number) in positions(&ty.shape()[..outer]).zip(0..) {
            let mut indices = indices.to_vec();
            let mask_lane = |lane| lane_of(&mask_shape, mask_dims.iter().map(|&dim| *place.get(dim).unwrap_or(&lane)));
            let mut mask = mask.map(|mask| self.pick(mask, (0..length).map(mask_lane)));
            for (position, dim) in
                map.results.iter().enumerate().filter_map(|(position, expr)| Some((position, expr.as_dim()?)))
            {
                indices[dim] = self.b.binary_int(Opcode::Add, indices[dim], *place.get(position).unwrap_or(&0));
                if in_bounds[position] == 0 {
                    let (steps, left) = (
                        self.constant_lanes((0..length).map(|lane| if position == outer { lane } else { 0 })),
                        self.b.sub(view.sizes[dim], indices[dim]),
                    );
                    let left = self.b.splat(self.b.type_of(steps), left);
                    let is_inside = self.b.icmp(IntPredicate::Slt, steps, left);
                    mask = self.both(mask, Some(is_inside));
                }
            }
            let (start, stride) =
                (self.address(view, &indices, Flags::empty()), along.map_or(self.index(0), |dim| view.strides[dim]));
            let address = if element.is_vector() {
                start
            } else {
                self.lane_addresses(view, start, stride, self.ty(element), length)
            };
            rows.push(Row { first_lane: number * length, length, address, mask });
        }
        Ok(self.move_rows(rows, vector, loads))
    }

    pub(super) fn vector_memory(&mut self, op: OpRef) -> Result<Parts> {
        let (view, indices) = (self.view(op.operand("base")), self.all(op.group("indices")));
        match op.mnemonic() {
            "transfer_read" | "transfer_write" => return self.transfer(op, &view, &indices),
            "load" | "store" | "maskedload" | "maskedstore" => return self.contiguous_access(op, &view, &indices),
            _ => {}
        }
        let (start, value, mask) =
            (self.address(&view, &indices, Flags::empty()), self.get(op, "value"), self.get(op, "mask"));
        let (ty, length) = (self.b.type_of(value), self.lanes(value));
        Ok(match op.mnemonic() {
            "expandload" => smallvec![self.b.intrinsic(Intrinsic::MaskedExpandLoad, ty, &[start, mask, value])],
            "compressstore" => {
                smallvec![self.b.intrinsic(Intrinsic::MaskedCompressStore, Type::VOID, &[value, start, mask])]
            }
            _ => {
                let (given, wide) = (self.get(op, "offsets"), ty.with_scalar(Type::I64));
                let offsets = self.b.cast(
                    if op.ty("offsets").element().width() > 64 { Opcode::Trunc } else { Opcode::SExt },
                    given,
                    wide,
                );
                let step =
                    self.times(view.strides.last().copied().unwrap_or(self.index(1)), self.index(view.element_size));
                let step = self.b.splat(wide, step);
                let bytes = self.b.mul(offsets, step);
                let (address, mask) =
                    (self.b.ptr_add(Flags::empty(), start, bytes), self.both(Some(mask), self.mask.map(|mask| mask.0)));
                self.move_rows(vec![Row { first_lane: 0, length, address, mask }], value, op.mnemonic() == "gather")
            }
        })
    }
}
