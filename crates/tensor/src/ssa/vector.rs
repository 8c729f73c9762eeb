//! The `vector` dialect's ops on values. With flat vectors, most of them are one shuffle.

use super::*;

/// A contraction with more products than this becomes loops.
const MAX_UNROLLED_PRODUCTS: i64 = 2048;

/// The lane of `position` in a vector of `shape`.
pub fn lane_of(shape: &[i64], position: impl IntoIterator<Item = i64>) -> i64 {
    shape
        .iter()
        .zip(position.into_iter().chain(std::iter::repeat(0)))
        .fold(0, |lane, (size, index)| lane * size + index)
}

impl Lowering<'_> {
    pub(super) fn lanes(&self, value: Value) -> i64 {
        self.b.type_of(value).lanes().into()
    }

    /// A number becomes a vector of one lane.
    pub(super) fn as_vector(&mut self, value: Value) -> Value {
        let ty = self.b.type_of(value);
        if ty.is_vector() { value } else { self.b.splat(Type::vector(ty, 1), value) }
    }

    /// A negative lane is poison.
    pub(super) fn pick(&mut self, vector: Value, lanes: impl IntoIterator<Item = i64>) -> Value {
        let lanes: Vec<i64> = lanes.into_iter().collect();
        if !self.b.type_of(vector).is_vector() {
            return self.b.splat(Type::vector(self.b.type_of(vector), lanes.len() as u32), vector);
        }
        if lanes.iter().copied().eq(0..self.lanes(vector)) {
            return vector;
        }
        self.b.shuffle(
            vector,
            self.b.module.poison(self.b.type_of(vector)),
            lanes.into_iter().map(|lane| u32::try_from(lane).ok()),
        )
    }

    /// Lanes are numbered through `left` and then `right`, which may differ in length.
    pub(super) fn pick_two(&mut self, left: Value, right: Value, lanes: impl IntoIterator<Item = i64>) -> Value {
        let [left, right] = [left, right].map(|value| self.as_vector(value));
        let (first, width) = (self.lanes(left), self.lanes(left).max(self.lanes(right)));
        let [left, right] = [left, right].map(|vector| {
            let own = self.lanes(vector);
            self.pick(vector, (0..width).map(|lane| if lane < own { lane } else { -1 }))
        });
        self.b.shuffle(
            left,
            right,
            lanes.into_iter().map(|lane| u32::try_from(if lane < first { lane } else { lane - first + width }).ok()),
        )
    }

    /// Puts lane `n` of `part` into the lane `places[n]` of `whole`.
    pub(super) fn overlay(&mut self, whole: Value, part: Value, places: impl IntoIterator<Item = i64>) -> Value {
        let mut lanes: Vec<i64> = (0..self.lanes(whole)).collect();
        places.into_iter().zip(self.lanes(whole)..).for_each(|(place, lane)| lanes[place as usize] = lane);
        self.pick_two(whole, part, lanes)
    }

    pub(super) fn constant_lanes(&self, values: impl IntoIterator<Item = i64>) -> Value {
        let lanes: Vec<Value> = values.into_iter().map(|value| self.index(value)).collect();
        self.b.module.aggregate(Type::vector(Type::I64, lanes.len() as u32), &lanes)
    }

    /// The first lane of what a position picks, and whether it is known to be poison.
    fn first_lane(&mut self, op: OpRef, whole: mlir::Type) -> (Value, bool) {
        let mut start = self.index(0);
        for (dim, index) in self.mixed(op.mixed("position", "static_position")).into_iter().enumerate() {
            let step = self.b.binary_int(Opcode::Mul, index, mlir::product(&whole.shape()[dim + 1..]));
            start = self.b.add(start, step);
        }
        (
            start,
            op.ints("static_position").contains(&-1)
                || self.b.module.as_i64(start).is_some_and(|lane| !(0..whole.count()).contains(&lane)),
        )
    }

    /// Reduces over the loops `reduces` of `sizes` into `total`, whose dimensions are the loops `kept`.
    /// `term` gets, for each lane of the total, its place in the loops.
    fn reduce(
        &mut self,
        op: OpRef,
        sizes: &[i64],
        kept: &[usize],
        total: Value,
        term: &mut dyn FnMut(&mut Self, &[Vec<i64>]) -> Value,
    ) -> Value {
        let others: Vec<usize> = (0..sizes.len()).filter(|dim| !kept.contains(dim)).collect();
        let [outer, inner] = [&others[..], kept].map(|dims| dims.iter().map(|&dim| sizes[dim]).collect::<Vec<_>>());
        let mut total = self.as_vector(total);
        for step in positions(&outer) {
            let place = |lane: Vec<i64>| {
                let mut place = vec![0; sizes.len()];
                others.iter().zip(&step).chain(kept.iter().zip(&lane)).for_each(|(&dim, &index)| place[dim] = index);
                place
            };
            let places: Vec<Vec<i64>> = positions(&inner).map(place).collect();
            let value = term(self, &places);
            let next = self.combine(op.text("kind"), total, value);
            let active =
                self.mask.map(|(mask, _)| self.pick(mask, places.iter().map(|place| lane_of(sizes, place.clone()))));
            total = active.map_or(next, |active| self.b.select(active, next, total));
        }
        total
    }

    fn contract(&mut self, op: OpRef, args: &[Value]) -> Result<Value> {
        let maps: Vec<Vec<usize>> = op
            .attr("indexing_maps")
            .iter()
            .flat_map(|maps| maps.items())
            .filter_map(|map| map.map()?.picked_dims())
            .collect();
        let (mut sizes, element) = (vec![1; op.ints("iterator_types").len()], self.ty(op.result_type().element()));
        maps.iter()
            .zip(op.operand_types())
            .for_each(|(dims, ty)| dims.iter().zip(ty.shape()).for_each(|(&dim, &size)| sizes[dim] = size));
        let is_in_bytes = op.operand_types().iter().all(|ty| matches!(ty.element().width(), 8 | 16 | 32 | 64));
        if mlir::product(&sizes) > MAX_UNROLLED_PRODUCTS && self.mask.is_none() && is_in_bytes {
            return self.contract_in_memory(op, args, &sizes, &maps);
        }
        Ok(self.reduce(op, &sizes, &maps[2], args[2], &mut |this, places| {
            let [left, right] = [0, 1].map(|side| {
                let lanes = this.pick(
                    args[side],
                    places
                        .iter()
                        .map(|place| lane_of(op.operand_type(side).shape(), maps[side].iter().map(|&dim| place[dim]))),
                );
                let wide = Type::vector(element, places.len() as u32);
                this.b.cast(if element.is_float() { Opcode::FPExt } else { Opcode::SExt }, lanes, wide)
            });
            this.combine("mul", left, right)
        }))
    }

    fn contract_in_memory(&mut self, op: OpRef, args: &[Value], sizes: &[i64], maps: &[Vec<usize>]) -> Result<Value> {
        let slots: Parts = args.iter().map(|&operand| self.spill(operand)).collect();
        let ranges: Vec<_> = sizes.iter().map(|&size| [0, size, 1].map(|bound| self.index(bound))).collect();
        let element = self.ty(op.result_type().element());
        self.loops(&ranges, IntPredicate::Slt, Parts::new(), &mut |this, counters, nothing| {
            let [left, right, total] = [0, 1, 2].map(|operand| {
                let own = this.b.type_of(args[operand]).scalar();
                let lane = maps[operand].iter().fold(this.index(0), |outer, &dim| {
                    let row = this.times(outer, this.index(sizes[dim]));
                    this.b.add(row, counters[dim])
                });
                let bytes = this.times(lane, this.index((own.width() / 8).into()));
                let address = this.b.ptr_add(Flags::empty(), slots[operand], bytes);
                let value = this.b.load(own, address, this.align(own));
                (this.b.cast(if element.is_float() { Opcode::FPExt } else { Opcode::SExt }, value, element), address)
            });
            let product = this.combine("mul", left.0, right.0);
            let next = this.combine(op.text("kind"), total.0, product);
            this.b.store(next, total.1, this.align(element));
            Ok(nothing)
        })?;
        Ok(self.b.load(self.ty(op.result_type()), slots[2], self.align(element)))
    }

    fn scan(&mut self, op: OpRef, source: Value, initial: Value) -> Parts {
        let (shape, dim) = (op.ty("source").shape(), op.int("reduction_dim") as usize);
        let (mut result, mut total, mut previous) = (source, initial, None);
        for step in 0..shape[dim] {
            let lanes: Vec<i64> =
                positions(shape).zip(0..).filter(|(place, _)| place[dim] == step).map(|entry| entry.1).collect();
            let current = self.pick(source, lanes.iter().copied());
            total = match (op.int("inclusive") != 0, previous.replace(current)) {
                (true, None) => current,
                (true, Some(_)) => self.combine(op.text("kind"), total, current),
                (false, earlier) => earlier.map_or(total, |earlier| self.combine(op.text("kind"), total, earlier)),
            };
            result = self.overlay(result, total, lanes);
        }
        smallvec![result, total]
    }

    pub(super) fn vector(&mut self, op: OpRef) -> Result<Parts> {
        if op.def().field("base").is_some() {
            return self.vector_memory(op);
        }
        let (args, result) = (self.all(op.operands()), op.result_types().first().copied().unwrap_or(mlir::Type::INDEX));
        let (ty, shape, count) = (self.ty(result), result.shape(), result.count());
        let from = op.operand_types().first().map_or(&[][..], |ty| ty.shape());
        let moved = |place: Vec<i64>| {
            place
                .into_iter()
                .zip(op.ints("offsets").into_iter().chain(std::iter::repeat(0)))
                .map(|(index, offset)| index + offset)
        };
        let value = match op.mnemonic() {
            "print" => return self.print(op),
            "mask" => {
                let outer = self.mask.replace((args[0], args.get(1).copied()));
                let results = self.run(op, 0, &[]);
                self.mask = outer;
                return results;
            }
            "type_cast" => {
                let strides = result.strides().unwrap_or_default().0;
                return Ok(args[..2]
                    .iter()
                    .copied()
                    .chain([0].iter().chain(shape).chain(&strides).map(|&number| self.index(number)))
                    .collect());
            }
            "vscale" => self.index(1),
            "step" => self.constant_lanes(0..count),
            "shape_cast" | "bitcast" => self.b.bitcast(args[0], ty),
            "broadcast" => self.pick(
                args[0],
                positions(shape).map(|place| {
                    lane_of(from, place[shape.len() - from.len()..].iter().zip(from).map(|(index, size)| index % size))
                }),
            ),
            "from_elements" => args.iter().zip(0..).fold(self.b.module.poison(ty), |vector, (&element, lane)| {
                self.b.insert_element(vector, element, lane)
            }),
            "to_elements" => {
                return Ok((0..self.lanes(args[0]) as u32).map(|lane| self.b.extract_element(args[0], lane)).collect());
            }
            "extract" => match self.first_lane(op, op.ty("source")) {
                (_, true) => self.b.module.poison(ty),
                (start, _)
                    if ty.is_vector()
                        && let Some(start) = self.b.module.as_i64(start) =>
                {
                    self.pick(args[0], start..start + count)
                }
                (start, _) => (0..count).fold(self.b.module.poison(ty), |vector, lane| {
                    let source = self.b.binary_int(Opcode::Add, start, lane);
                    let element = self.b.build(ir::Op::new(Opcode::ExtractElement, ty.scalar()), &[args[0], source]);
                    if ty.is_vector() { self.b.insert_element(vector, element, lane as u32) } else { element }
                }),
            },
            "insert" => match (self.first_lane(op, result), op.ty("value")) {
                ((_, true), _) => self.b.module.poison(ty),
                ((start, _), part)
                    if part.is_vector()
                        && let Some(start) = self.b.module.as_i64(start) =>
                {
                    self.overlay(args[1], args[0], start..start + part.count())
                }
                ((start, _), part) => (0..part.count()).fold(args[1], |vector, lane| {
                    let element = if part.is_vector() { self.b.extract_element(args[0], lane as u32) } else { args[0] };
                    let target = self.b.binary_int(Opcode::Add, start, lane);
                    self.b.build(ir::Op::new(Opcode::InsertElement, ty), &[vector, element, target])
                }),
            },
            "scalable.extract" if op.int("pos") >= 0 && op.int("pos") <= from[0] - count => {
                self.pick(args[0], op.int("pos")..op.int("pos") + count)
            }
            "scalable.insert" if op.int("pos") >= 0 && op.int("pos") <= count - from[0] => {
                self.overlay(args[1], args[0], op.int("pos")..op.int("pos") + from[0])
            }
            "extract_strided_slice" => self.pick(args[0], positions(shape).map(|place| lane_of(from, moved(place)))),
            "insert_strided_slice" => {
                let part = [&vec![1; shape.len() - from.len()], from].concat();
                self.overlay(args[1], args[0], positions(&part).map(|place| lane_of(shape, moved(place))))
            }
            "shuffle" => {
                let row = count / shape[0];
                self.pick_two(
                    args[0],
                    args[1],
                    op.ints("mask").into_iter().flat_map(|picked| picked * row..(picked + 1) * row),
                )
            }
            "interleave" => self.pick_two(args[0], args[1], (0..count).map(|lane| lane / 2 + lane % 2 * (count / 2))),
            "deinterleave" => {
                return Ok([0, 1].map(|parity| self.pick(args[0], (0..count).map(|lane| 2 * lane + parity))).into());
            }
            "transpose" => {
                let order = op.ints("permutation");
                let source = |place: Vec<i64>| {
                    lane_of(from, (0..).map_while(|dim| Some(place[order.iter().position(|&each| each == dim)?])))
                };
                self.pick(args[0], positions(shape).map(source))
            }
            "constant_mask" | "create_mask" => {
                let limits =
                    op.ints("mask_dim_sizes").into_iter().map(|size| self.index(size)).chain(args).collect::<Vec<_>>();
                limits.into_iter().enumerate().fold(self.b.module.int(ty, 1), |mask, (dim, limit)| {
                    let indices = self.constant_lanes(positions(shape).map(|place| *place.get(dim).unwrap_or(&0)));
                    // Narrow lanes take fewer registers to compare.
                    let limit = [("maxsi", 0), ("minsi", count)]
                        .into_iter()
                        .fold(limit, |limit, (kind, end)| self.combine(kind, limit, self.index(end)));
                    let [indices, limit] = [indices, limit]
                        .map(|wide| self.b.cast(Opcode::Trunc, wide, self.b.type_of(wide).with_scalar(Type::I32)));
                    let limits = self.b.splat(self.b.type_of(indices), limit);
                    let is_below = self.b.icmp(IntPredicate::Slt, indices, limits);
                    self.b.and(mask, is_below)
                })
            }
            _ if result.element().is_float() && !ty.scalar().is_float() => return not_lowered(op),
            "fma" => self.intrinsic(Intrinsic::Fma, &args),
            "outerproduct" => {
                let columns = count / shape[0];
                let (left, right) = (
                    self.pick(args[0], (0..count).map(|lane| lane / columns)),
                    self.pick(args[1], (0..count).map(|lane| lane % columns)),
                );
                let product = self.combine("mul", left, right);
                let Some(&total) = args.get(2) else { return Ok(smallvec![product]) };
                let is_fused = matches!(op.text("kind"), "" | "add") && ty.scalar().is_float();
                let next = if is_fused {
                    self.intrinsic(Intrinsic::Fma, &[left, right, total])
                } else {
                    self.combine(op.text("kind"), total, product)
                };
                self.mask.map_or(next, |(mask, _)| self.b.select(mask, next, total))
            }
            "contract" => self.contract(op, &args)?,
            "reduction" | "multi_reduction" => {
                let total = args.get(1).copied().unwrap_or_else(|| self.neutral(op.text("kind"), ty));
                let kept: Vec<usize> = (0..from.len())
                    .filter(|&dim| op.has("reduction_dims") && !op.ints("reduction_dims").contains(&(dim as i64)))
                    .collect();
                self.reduce(op, from, &kept, total, &mut |this, places| {
                    this.pick(args[0], places.iter().map(|place| lane_of(from, place.clone())))
                })
            }
            "scan" => return Ok(self.scan(op, args[0], args[1])),
            _ => return not_lowered(op),
        };
        Ok(smallvec![if self.b.type_of(value) == ty { value } else { self.b.extract_element(value, 0) }])
    }

    fn print(&mut self, op: OpRef) -> Result<Parts> {
        if op.has("stringLiteral") {
            let text = self.text(op.attr("stringLiteral"));
            self.call("printString", Type::VOID, &[text]);
            return Ok(Parts::new());
        }
        if let Some(source) = op.optional("source") {
            let (ty, value) = (self.source.ty(source), self.one(source));
            let (vector, shape) =
                (self.as_vector(value), if ty.is_vector() && ty.rank() == 0 { &[1] } else { ty.shape() });
            self.print_nest(op, vector, shape, &mut 0)?;
        }
        let marks = [
            ("", "printNewline"),
            ("newline", "printNewline"),
            ("comma", "printComma"),
            ("open", "printOpen"),
            ("close", "printClose"),
        ];
        marks
            .iter()
            .filter(|mark| mark.0 == op.text("punctuation"))
            .for_each(|mark| _ = self.call(mark.1, Type::VOID, &[]));
        Ok(Parts::new())
    }

    fn print_nest(&mut self, op: OpRef, vector: Value, shape: &[i64], lane: &mut u32) -> Result<()> {
        if let Some((&size, inner)) = shape.split_first() {
            for position in 0..size {
                self.call(if position == 0 { "printOpen" } else { "printComma" }, Type::VOID, &[]);
                self.print_nest(op, vector, inner, lane)?;
            }
            return Ok(_ = self.call("printClose", Type::VOID, &[]));
        }
        let (ty, value) = (op.ty("source").element(), self.b.extract_element(vector, *lane));
        *lane += 1;
        let (function, argument) = match self.ty(ty) {
            Type::F64 => ("printF64", value),
            Type::F32 | Type::HALF | Type::BFLOAT => ("printF32", self.resize_float(value, Type::F32)),
            _ if ty.is_float() || ty.width() > 64 => {
                return Err(op.unsupported(format_args!("cannot be lowered for `{ty}`")));
            }
            _ if ty.is_unsigned() || ty == mlir::Type::INDEX || ty == mlir::Type::I1 => {
                ("printU64", self.b.resize(Opcode::ZExt, value, Type::I64))
            }
            _ => ("printI64", self.b.resize(Opcode::SExt, value, Type::I64)),
        };
        Ok(_ = self.call(function, Type::VOID, &[argument]))
    }
}
