//! The `llvm.vector.*` intrinsics, which mostly move lanes.

use super::*;

impl Legalizer<'_> {
    pub(super) fn expand_lane_intrinsic(&mut self, stem: &str, ty: Type, args: &[Value]) -> Option<Value> {
        let (module, &first) = (self.module, args.first()?);
        let (source, lanes) = (self.b.type_of(first), self.b.type_of(first).lanes());
        let pick = |cx: &mut Self, vector, count: u32, lane: &dyn Fn(u32) -> u32| {
            let (ty, count) = (cx.b.type_of(vector), 0..count);
            cx.b.shuffle(
                vector,
                module.poison(ty),
                count.map(|index| Some(lane(index)).filter(|&lane| lane < ty.lanes())),
            )
        };
        Some(match (stem.trim_end_matches(|c: char| c.is_ascii_digit()), args) {
            ("reverse", [_]) => pick(self, first, lanes, &|index| lanes - 1 - index),
            ("extract", &[_, start]) => {
                let start = module.as_u64(start)?.min(lanes.into()) as u32;
                pick(self, first, ty.lanes(), &|index| start + index)
            }
            ("insert", &[_, part, start]) => {
                let start = module.as_u64(start)?.min(lanes.into()) as u32;
                let (range, widened) =
                    (start..start + self.b.type_of(part).lanes(), pick(self, part, lanes, &|index| index));
                self.b.shuffle(
                    first,
                    widened,
                    (0..lanes).map(|index| Some(if range.contains(&index) { lanes + index - start } else { index })),
                )
            }
            ("splice" | "splice.left" | "splice.right", &[_, second, offset]) => {
                let offset = if stem == "splice.right" { self.b.neg(offset) } else { offset };
                let from_end = if stem == "splice" {
                    self.b.icmp_int(IntPredicate::Slt, offset, 0)
                } else {
                    Value::bool(stem == "splice.right")
                };
                self.splice([first, second], self.b.int_like(offset, lanes.into()), offset, from_end)
            }
            ("interleave", _) => {
                let (all, factor) = (self.concatenate(args), args.len() as u32);
                pick(self, all, ty.lanes(), &|index| index % factor * lanes + index / factor)
            }
            ("deinterleave", [_]) if ty.is_struct() => {
                let factor = module.element_count(ty) as u32;
                let parts: Operands =
                    (0..factor).map(|part| pick(self, first, lanes / factor, &|index| index * factor + part)).collect();
                self.pack(ty, &parts)
            }
            ("compress", &[_, mask, rest]) => self.through_stack(ty, 1, |cx, slot, widen| {
                let [vector, rest] = [first, rest].map(|value| widen(&mut cx.b, value));
                cx.b.store(rest, slot, Align::ONE);
                cx.b.emit(Op::new_intrinsic(Intrinsic::MaskedCompressStore, Type::VOID), &[vector, slot, mask]);
                cx.int(Type::I64, 0)
            }),
            ("extract.last.active", &[_, mask, otherwise]) => (0..lanes).fold(otherwise, |last, lane| {
                let (is_on, value) = (self.lane(mask, lane), self.lane(first, lane));
                self.b.select(is_on, value, last)
            }),
            ("partial.reduce.add" | "partial.reduce.fadd", &[_, terms]) => {
                (0..self.b.type_of(terms).lanes()).step_by(lanes as usize).fold(first, |total, start| {
                    let part = pick(self, terms, lanes, &|index| start + index);
                    self.b.binary(if ty.scalar().is_float() { Opcode::FAdd } else { Opcode::Add }, total, part)
                })
            }
            ("match", &[_, needles, mask]) => {
                let found = (0..self.b.type_of(needles).lanes()).fold(self.int(ty, 0), |found, lane| {
                    let needle = pick(self, needles, lanes, &|_| lane);
                    let is_equal = self.b.icmp(IntPredicate::Eq, first, needle);
                    self.b.or(found, is_equal)
                });
                self.b.and(found, mask)
            }
            (_, &[_, amount, mask]) if source.scalar().is_ptr() => {
                self.histogram(stem.strip_prefix("histogram.")?, first, amount, mask)?
            }
            _ => return None,
        })
    }

    /// Lane by lane, since two may name one bucket. A lane that is off updates a stack slot.
    fn histogram(&mut self, operation: &str, buckets: Value, amount: Value, mask: Value) -> Option<Value> {
        let ty = self.b.type_of(amount);
        let ((update, _), spare) = (plain_operation(operation, ty)?, self.b.stack_slot(ty, self.module.abi_align(ty)));
        for lane in 0..self.b.type_of(buckets).lanes() {
            let (is_on, bucket) = (self.lane(mask, lane), self.lane(buckets, lane));
            let bucket = self.b.select(is_on, bucket, spare);
            let old = self.b.load(ty, bucket, Align::ONE);
            let new = self.b.build(update, &[old, amount]);
            self.b.store(new, bucket, Align::ONE);
        }
        Some(amount)
    }

    /// Joins vectors of one type, with unspecified lanes after them.
    fn concatenate(&mut self, vectors: &[Value]) -> Value {
        if let &[only] = vectors {
            return only;
        }
        let lanes = 2 * self.b.type_of(vectors[0]).lanes();
        let pairs: Operands =
            vectors.chunks(2).map(|pair| self.b.shuffle(pair[0], pair[pair.len() - 1], (0..lanes).map(Some))).collect();
        self.concatenate(&pairs)
    }

    /// The first `length` lanes of one vector and then the other, from `offset` on, counted from either end of the first.
    pub(super) fn splice(&mut self, vectors: [Value; 2], length: Value, offset: Value, from_end: Value) -> Value {
        let ty = self.b.type_of(vectors[0]);
        let origin = self.b.select(from_end, length, self.b.int_like(length, 0));
        let start = self.b.add(origin, offset);
        if let [Some(length), Some(start)] =
            [length, start].map(|value| self.module.as_u64(value).map(|number| number.min(ty.lanes().into()) as u32))
        {
            let lane = |index| {
                Some(if index < length { index } else { index - length + ty.lanes() })
                    .filter(|&lane| lane < 2 * ty.lanes())
            };
            return self.b.shuffle(vectors[0], vectors[1], (start..start + ty.lanes()).map(lane));
        }
        self.through_stack(ty, 2, |cx, slot, widen| {
            let [first, second] = vectors.map(|vector| widen(&mut cx.b, vector));
            cx.b.store(first, slot, Align::ONE);
            let end = cx.lane_address(slot, cx.b.type_of(first), length);
            cx.b.store(second, end, Align::ONE);
            start
        })
    }

    /// The address of a lane, or of the vector's end if there is no such lane.
    fn lane_address(&mut self, slot: Value, ty: Type, lane: Value) -> Value {
        let lane = self.b.resize(Opcode::ZExt, lane, Type::I64);
        let lane = self.b.intrinsic(Intrinsic::UMin, Type::I64, &[lane, self.int(Type::I64, ty.lanes().into())]);
        let offset = self.b.binary_int(Opcode::Mul, lane, self.module.store_size(ty.scalar()) as i64);
        self.b.ptr_add(Flags::empty(), slot, offset)
    }

    /// Loads a vector from the lane that `fill` gives, of a slot with room for `count` vectors. `fill` gets the slot,
    /// and a function that gives lanes whole bytes.
    fn through_stack(
        &mut self,
        ty: Type,
        count: u64,
        fill: impl FnOnce(&mut Self, Value, &dyn Fn(&mut Builder, Value) -> Value) -> Value,
    ) -> Value {
        let wide =
            if ty.scalar().is_int() { ty.with_scalar(Type::int(ty.width().next_power_of_two().max(8))) } else { ty };
        let slot = self.b.stack_slot(self.module.make_array(wide.scalar(), count * u64::from(ty.lanes())), Align(4));
        let start = fill(self, slot, &|b, value| b.cast(Opcode::ZExt, value, wide));
        let address = self.lane_address(slot, wide, start);
        let loaded = self.b.load(wide, address, Align::ONE);
        self.b.cast(Opcode::Trunc, loaded, ty)
    }

    /// `<0, 1, 2, ...>`
    pub(super) fn steps(&self, ty: Type) -> Value {
        self.module.aggregate(ty, &(0..ty.lanes()).map(|lane| self.int(ty.scalar(), lane.into())).collect::<Operands>())
    }

    /// A mask of `lanes` lanes, of which the first `count` are on.
    pub(super) fn first_lanes(&mut self, lanes: u32, count: Value) -> Value {
        let wide = Type::int(self.b.type_of(count).width().max(32));
        let (ty, count) = (Type::vector(Type::I32, lanes), self.b.cast(Opcode::ZExt, count, wide));
        let count = if wide == Type::I32 {
            count
        } else {
            self.b.intrinsic(Intrinsic::UMin, wide, &[count, self.int(wide, lanes.into())])
        };
        let count = self.b.cast(Opcode::Trunc, count, Type::I32);
        let counts = self.b.splat(ty, count);
        self.b.icmp(IntPredicate::Ult, self.steps(ty), counts)
    }

    pub(super) fn first_set_lane(&mut self, mask: Value, ty: Type) -> Value {
        let int = Type::int(self.b.type_of(mask).lanes());
        let bits = self.b.bitcast(mask, int);
        let zeros = self.b.intrinsic(Intrinsic::Cttz, int, &[bits, Value::FALSE]);
        self.b.resize(Opcode::ZExt, zeros, ty)
    }
}
