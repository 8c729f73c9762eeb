//! Vectors of illegal types, register by register; and vector operations that a target lacks, by halves or by lanes.

use super::*;

/// A lane of a legal vector; `None` if any will do.
pub type Lane = Option<(Value, u32)>;

impl Legalizer<'_> {
    pub(super) fn legalize_vector(&mut self, inst: Inst, op: Op) -> Result<Value> {
        let operands = self.operand_list(inst);
        match op.opcode {
            Opcode::ShuffleVector => return Ok(self.legalize_shuffle(op.ty, operands[0], operands[1], operands[2])),
            Opcode::ExtractElement | Opcode::InsertElement => return Ok(self.legalize_lane_access(op, &operands)),
            Opcode::Intrinsic if op.ty.is_struct() => return self.expand_intrinsic(inst, op),
            opcode if !op.ty.is_vector() || opcode.has_callee() || opcode == Opcode::VaArg => {
                return Err(self.unsupported(op));
            }
            _ => {}
        }
        if let Some(result) = self.legalize_mask_operation(op, &operands) {
            return Ok(result);
        }
        if let Some(result) = self.avoid_narrow_floats(op, &operands) {
            return Ok(result);
        }
        let mut types =
            operands.iter().map(|&operand| self.b.type_of(operand)).filter(|ty| ty.is_vector()).chain([op.ty]);
        let in_registers = types.clone().all(|ty| matches!(self.shape(ty), Shape::Legal | Shape::Registers(..)));
        let is_uniform = types.all(|ty| self.module.scalar_bits(ty) == self.module.scalar_bits(op.ty));
        // The unused lanes of a register hold anything, so they must not reach a division or a library.
        let is_costly = match op.intrinsic() {
            Some(intrinsic) => op.ty.scalar().is_float() && !is_cheap_float_intrinsic(intrinsic),
            None => op.opcode == Opcode::FRem || is_division(op) && self.uniform_divisor(inst).is_none(),
        };
        match op.opcode {
            opcode if in_registers && opcode.is_cast() => Ok(self.convert_registers(op, operands[0])),
            _ if in_registers && is_uniform && !is_costly => Ok(self.map_registers(op, &operands)),
            Opcode::Intrinsic => self.expand_intrinsic(inst, op),
            _ => Ok(self.scalarize(inst, op)),
        }
    }

    /// Does arithmetic on lanes of 16-bit floats in single precision.
    fn avoid_narrow_floats(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        if op.opcode.is_cast() {
            return self.convert_narrow_floats(op, operands[0]);
        }
        let is_arithmetic = op.opcode.class() == Class::FloatBinary;
        (is_arithmetic && op.ty.width() == 16).then(|| self.in_single_precision(op, operands))
    }

    /// A divisor that is the same constant in each lane, and that needs no division.
    fn uniform_divisor(&self, division: Inst) -> Option<i64> {
        let divisor = self.module.as_i64(self.module.splat_lane(self.operand(division, 1)))?;
        let width = self.b.function.ty(division).width();
        let is_signed = matches!(self.b.function.opcode(division), Opcode::SDiv | Opcode::SRem);
        let size = if is_signed { divisor.unsigned_abs() } else { divisor as u64 };
        (divisor != 0 && (width < 64 || size.is_power_of_two())).then_some(divisor)
    }

    fn map_registers(&mut self, op: Op, operands: &[Value]) -> Value {
        let parts = |cx: &mut Self, value| cx.b.type_of(value).is_vector().then(|| cx.parts(value));
        let split: Vec<_> = operands.iter().map(|&operand| parts(self, operand)).collect();
        let mut results = Operands::new();
        for (index, register) in self.part_types(op.ty).into_iter().enumerate() {
            let pick =
                |(parts, &whole): (&Option<Operands>, &Value)| parts.as_ref().map_or(whole, |parts| parts[index]);
            results.push(
                self.b.build(op.with_type(register), &split.iter().zip(operands).map(pick).collect::<Operands>()),
            );
        }
        self.pack(op.ty, &results)
    }

    /// Where each lane of a vector that is held in registers is.
    pub(super) fn register_lanes(&mut self, vector: Value) -> Vec<Lane> {
        let registers = self.parts(vector);
        let each = self.b.type_of(registers[0]).lanes();
        let lane = |index: u32| Some((registers[(index / each) as usize], index % each));
        let lanes = (0..self.b.type_of(vector).lanes()).map(lane);
        lanes.map(|lane| lane.filter(|lane| !self.module.is_poison(lane.0))).collect()
    }

    pub(super) fn collect_lanes(&mut self, ty: Type, lanes: &[Lane]) -> Value {
        let register = self.part_types(ty)[0];
        // The registers of a splat are all alike.
        let runs = lanes.chunks(register.lanes() as usize).collect::<Vec<_>>();
        let registers: Operands = runs
            .chunk_by(|a, b| a == b)
            .flat_map(|run| std::iter::repeat_n(self.gather(register, run[0]), run.len()))
            .collect();
        self.pack(ty, &registers)
    }

    /// The lanes that a shuffle's mask picks, numbered through both operands.
    pub fn shuffle_mask(&self, mask: Value) -> Vec<Option<u32>> {
        let lane = |index: u32| Some(self.module.as_u64(self.module.element(mask, index.into())?)? as u32);
        (0..self.module.type_of(mask).lanes()).map(lane).collect()
    }

    fn legalize_shuffle(&mut self, ty: Type, left: Value, right: Value, mask: Value) -> Value {
        let (source, picked) = (self.b.type_of(left), self.shuffle_mask(mask));
        match (self.shape(source), self.shape(ty)) {
            (Shape::Legal | Shape::Registers(..), Shape::Legal | Shape::Registers(..)) => {
                let all = [self.register_lanes(left), self.register_lanes(right)].concat();
                self.collect_lanes(ty, &picked.into_iter().map(|index| all[index? as usize]).collect::<Vec<_>>())
            }
            (Shape::Mask(_), Shape::Mask(_)) => {
                let [left, right] = self.alike_masks(left, right);
                let shuffled = self.b.shuffle(left, right, picked);
                self.pack(ty, &[shuffled])
            }
            _ => {
                let lane = |index: Option<u32>| match index {
                    Some(index) => self.lane(if index < source.lanes() { left } else { right }, index % source.lanes()),
                    None => self.module.poison(ty.scalar()),
                };
                let lanes: Operands = picked.into_iter().map(lane).collect();
                self.build_vector(ty, &lanes)
            }
        }
    }

    /// One vector with the wanted lanes of three or more, each in its own place, if no two have the same place. Moving
    /// lanes across a wide vector costs more than blending, and is then done only once.
    fn merge_sources(&mut self, ty: Type, lanes: &[Lane]) -> Option<Value> {
        (self.vector_bits == 256 && self.module.size_in_bits(ty) == 256).then_some(())?;
        let (mut places, mut sources) = (vec![None; lanes.len()], Operands::new());
        for &(source, lane) in lanes.iter().flatten() {
            (self.b.type_of(source) == ty && *places[lane as usize].get_or_insert((source, lane)) == (source, lane))
                .then_some(())?;
            sources.extend((!sources.contains(&source)).then_some(source));
        }
        (sources.len() > 2 && places != lanes).then(|| self.gather(ty, &places))
    }

    /// A legal vector that starts with these lanes. The shuffles that it takes keep their type, or take a half of a
    /// vector, or join two halves.
    pub fn gather(&mut self, ty: Type, lanes: &[Lane]) -> Value {
        let (count, mut lanes) = (ty.lanes(), lanes.to_vec());
        lanes.resize(count as usize, None);
        if let Some(merged) = self.merge_sources(ty, &lanes) {
            lanes.iter_mut().flatten().for_each(|lane| lane.0 = merged);
        }
        let mut result = None::<Value>;
        let mut placed: Vec<Option<u32>> = vec![None; count as usize];
        while let Some((source, first)) = lanes.iter().find_map(|&lane| lane) {
            let source_type = self.b.type_of(source);
            let (size, poison) = (source_type.lanes(), self.module.poison(source_type));

            let is_mixed = |half: &[Lane]| {
                half.iter().flatten().zip(half.iter().flatten().skip(1)).any(|(left, right)| left.0 != right.0)
            };
            let permutes = self.target.permutes(self.module, ty) && lanes.chunks(count as usize / 2).all(is_mixed);
            if size < count
                && result.is_none()
                && !permutes
                && lanes.iter().flatten().all(|lane| self.b.type_of(lane.0).lanes() < count)
            {
                let half = Type::vector(ty.scalar(), count / 2);
                let (low, high) = lanes.split_at(count as usize / 2);
                let (low, high) = (self.gather(half, low), self.gather(half, high));
                return self.b.shuffle(low, high, (0..count).map(Some));
            }
            // Lanes from all over a wider vector are brought together there.
            let is_scattered = lanes.iter().flatten().any(|lane| lane.0 == source && lane.1 / count != first / count);
            if result.is_none() && is_scattered && self.target.permutes(self.module, source_type) {
                let wide = self.gather(source_type, &lanes);
                return self.b.shuffle(wide, poison, (0..count).map(Some));
            }
            if size != count {
                let range = if size < count {
                    0..2 * size
                } else {
                    first / (size / 2) * (size / 2)..(first / (size / 2) + 1) * (size / 2)
                };
                let resized = self.b.shuffle(source, poison, range.clone().map(Some));
                let moved = lanes.iter_mut().flatten().filter(|lane| lane.0 == source && range.contains(&lane.1));
                moved.for_each(|lane| *lane = (resized, lane.1 - range.start));
                continue;
            }
            let base = if result.is_some() { count } else { 0 };
            for (place, lane) in placed.iter_mut().zip(&mut lanes) {
                *place = lane.take_if(|lane| lane.0 == source).map(|lane| base + lane.1).or(*place);
            }
            result = Some(match result {
                None => source,
                Some(first) => {
                    let joined = self.b.shuffle(first, source, placed.iter().copied());
                    placed.iter_mut().zip(0..).for_each(|(place, index)| *place = place.map(|_| index));
                    joined
                }
            });
        }
        match result {
            None => self.module.poison(ty),
            Some(result) if placed.iter().zip(0..).all(|(place, index)| place.is_none_or(|place| place == index)) => {
                result
            }
            Some(result) => self.b.shuffle(result, self.module.poison(ty), placed),
        }
    }

    fn legalize_lane_access(&mut self, op: Op, operands: &[Value]) -> Value {
        let (vector, index, inserted) =
            (operands[0], operands[operands.len() - 1], (operands.len() == 3).then(|| operands[1]));
        let ty = self.b.type_of(vector);
        let shape = self.shape(ty);
        if let Shape::Mask(_) = shape {
            let mask = self.parts(vector)[0];
            let wide = self.b.type_of(mask);
            let Some(bit) = inserted else {
                let lane = self.b.build(op.with_type(wide.scalar()), &[mask, index]);
                return self.b.cast(Opcode::Trunc, lane, Type::I1);
            };
            let lane = self.b.cast(Opcode::SExt, bit, wide.scalar());
            let mask = self.b.build(op.with_type(wide), &[mask, lane, index]);
            return self.pack(ty, &[mask]);
        }
        let Some(lane) = self.module.as_u64(index) else { return self.access_variable_lane(vector, index, inserted) };
        if lane >= ty.lanes().into() {
            return self.module.poison(op.ty);
        }
        let mut parts = self.parts(vector);
        let each = self.b.type_of(parts[0]).lanes();
        let (part, lane) = ((lane as u32 / each) as usize, lane as u32 % each);
        parts[part] = match (inserted, shape) {
            (None, Shape::Lanes) => return parts[part],
            (None, _) => return self.lane(parts[part], lane),
            (Some(value), Shape::Lanes) => value,
            (Some(value), _) => self.b.insert_element(parts[part], value, lane),
        };
        self.pack(ty, &parts)
    }

    /// Goes through the stack, with the index kept in range.
    fn access_variable_lane(&mut self, vector: Value, index: Value, inserted: Option<Value>) -> Value {
        let ty = self.b.type_of(vector);
        let index = self.b.resize(Opcode::ZExt, index, Type::I64);
        if self.shape(ty) == Shape::Lanes {
            let mut lanes = self.parts(vector);
            let mut chosen = lanes[0];
            for (position, lane) in (0..).zip(&mut lanes) {
                let is_here = self.b.icmp_int(IntPredicate::Eq, index, position);
                match inserted {
                    Some(value) => *lane = self.b.select(is_here, value, *lane),
                    None => chosen = self.b.select(is_here, *lane, chosen),
                }
            }
            return if inserted.is_some() { self.pack(ty, &lanes) } else { chosen };
        }
        let (room, size) = (ty.lanes().next_power_of_two(), self.module.store_size(ty.scalar()));
        let slot = self.b.stack_slot(self.module.make_array(ty.scalar(), room.into()), Align(4));
        self.b.store(vector, slot, Align(4));
        let index = self.b.binary_int(Opcode::And, index, i64::from(room) - 1);
        let offset = self.b.binary_int(Opcode::Shl, index, size.ilog2().into());
        let address = self.b.ptr_add(Flags::empty(), slot, offset);
        let Some(value) = inserted else { return self.b.load(ty.scalar(), address, Align::of(size)) };
        self.b.store(value, address, Align::of(size));
        self.b.load(ty, slot, Align(4))
    }

    /// One lane, straight from where it was inserted if that is plain to see.
    pub fn lane(&mut self, mut vector: Value, lane: u32) -> Value {
        for _ in 0..64 {
            let Some(insert) = self.b.function.defined_by(vector, Opcode::InsertElement) else { break };
            match self.module.as_u64(self.operand(insert, 2)) {
                Some(index) if index == lane.into() => return self.operand(insert, 1),
                Some(_) => vector = self.operand(insert, 0),
                None => break,
            }
        }
        self.b.extract_element(vector, lane)
    }

    pub fn build_vector(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let parts: Operands = match self.shape(ty) {
            Shape::Lanes => lanes.into(),
            Shape::Mask(mask) => {
                let wide: Operands = lanes.iter().map(|&bit| self.b.cast(Opcode::SExt, bit, mask.scalar())).collect();
                [self.build_vector(mask, &wide)].into_iter().collect()
            }
            _ => {
                let register = self.part_types(ty)[0];
                let fill = |lanes: &[Value]| {
                    let numbered = lanes.iter().zip(0..).filter(|(lane, _)| !self.module.is_poison(**lane));
                    numbered.fold(self.module.poison(register), |vector, (&lane, index)| {
                        self.b.insert_element(vector, lane, index)
                    })
                };
                lanes.chunks(register.lanes() as usize).map(fill).collect()
            }
        };
        self.pack(ty, &parts)
    }

    /// Does an operation once for each lane.
    pub fn scalarize(&mut self, inst: Inst, op: Op) -> Value {
        let operands = self.operand_list(inst);
        let fields = if op.ty.is_struct() { &self.module.struct_type(op.ty).fields } else { &[op.ty][..] };
        let scalar = match op.ty.is_struct() {
            true => self.module.make_tuple(&fields.iter().map(|field| field.scalar()).collect::<Vec<_>>()),
            false => op.ty.scalar(),
        };
        let (source, mut results) = (self.b.type_of(operands[0]), Operands::new());
        for index in 0..fields[0].lanes().min(source.lanes()) {
            let lane =
                |cx: &mut Self, value| if cx.b.type_of(value).is_vector() { cx.lane(value, index) } else { value };
            let lanes: Operands = operands.iter().map(|&operand| lane(self, operand)).collect();
            results.push(match Low::of(op) {
                None => self.b.build(op.with_type(scalar), &lanes),
                Some(Low::Convert) => self.b.cast(Opcode::ALL[op.extra as usize], lanes[0], scalar),
                Some(_) => {
                    let opcode = if source.scalar().is_float() { Opcode::FCmp } else { Opcode::ICmp };
                    let holds = self.b.build(Op::new(opcode, Type::I1).with_aux(op.extra as u8), &lanes);
                    self.b.cast(Opcode::SExt, holds, scalar)
                }
            });
        }
        if !op.ty.is_struct() {
            return self.build_vector(op.ty, &results);
        }
        let [first, second] = [0, 1].map(|field| {
            let lanes: Operands = results.iter().map(|&result| self.b.extract_value(result, field)).collect();
            self.build_vector(fields[field as usize], &lanes)
        });
        self.pair(op.ty, first, second)
    }

    /// The lanes of a legal vector from `first` on.
    fn lanes_from(&self, vector: Value, first: u32) -> Vec<Lane> {
        (first..self.b.type_of(vector).lanes()).map(|lane| Some((vector, lane))).collect()
    }

    /// Does an operation on legal vectors once for each half of its lanes.
    pub fn split_in_halves(&mut self, inst: Inst, op: Op) -> Value {
        let operands = self.operand_list(inst);
        let half = op.ty.lanes().min(self.b.type_of(operands[0]).lanes()) / 2;
        let op = if op.opcode.is_cast() { Low::Convert.op(op.ty, op.opcode as u32).with_flags(op.flags) } else { op };
        let mut lanes = Vec::new();
        for first in [0, half] {
            let part = |cx: &mut Self, value| match cx.b.type_of(value) {
                ty if ty.is_vector() => {
                    cx.gather(cx.register_for(ty.scalar(), half), &cx.lanes_from(value, first)[..half as usize])
                }
                _ => value,
            };
            let parts: Operands = operands.iter().map(|&operand| part(self, operand)).collect();
            let result = self.b.build(op.with_type(self.register_for(op.ty.scalar(), half)), &parts);
            lanes.extend((0..half).map(|lane| Some((result, lane))));
        }
        self.gather(op.ty, &lanes)
    }

    /// An operation on legal vectors that the target lacks.
    pub(super) fn expand_vector(&mut self, inst: Inst, op: Op) -> Result<Value> {
        let operands = self.operand_list(inst);
        let source = self.b.type_of(operands[0]);
        let is_wide = self.module.size_in_bits(op.ty).max(self.module.size_in_bits(source)) > 128;
        if op.ty.lanes() == source.lanes()
            && let Some(result) = self.avoid_narrow_floats(op, &operands)
        {
            return Ok(result);
        }
        Ok(match (op.opcode, Low::of(op)) {
            _ if is_division(op) && self.uniform_divisor(inst).is_some() => match op.ty.width() {
                8 => self.promote(inst, op, op.ty.with_scalar(Type::I16)),
                _ => self.expand_division(inst, op),
            },
            (Opcode::ShuffleVector, _) => self.expand_shuffle(op.ty, &operands, is_wide),
            (Opcode::ExtractElement | Opcode::InsertElement, _) => self.expand_lane_access(&operands, is_wide),
            (Opcode::BitCast, _) => self.bitcast_through_memory(operands[0], op.ty),
            (_, Some(Low::SpreadBits)) => self.spread_bits(operands[0], op.ty),
            (_, Some(Low::SignBits)) => self.sign_bits_by_halves(operands[0]),
            _ if is_wide => self.split_in_halves(inst, op),
            (_, Some(Low::Blend)) => {
                let mask = self.b.type_of(operands[0]);
                let [then, otherwise] = [operands[1], operands[2]].map(|value| self.reinterpret(value, mask));
                let difference = self.b.xor(then, otherwise);
                let chosen = self.b.and(difference, operands[0]);
                let blended = self.b.xor(chosen, otherwise);
                self.reinterpret(blended, op.ty)
            }
            (Opcode::FNeg, _) => self.expand_float(inst, op)?,
            _ => self.scalarize(inst, op),
        })
    }

    pub fn halves(&mut self, vector: Value) -> [Value; 2] {
        let ty = self.b.type_of(vector);
        let half = ty.lanes() / 2;
        [0, half].map(|first| self.b.shuffle(vector, self.module.poison(ty), (first..first + half).map(Some)))
    }

    fn sign_bits_by_halves(&mut self, mask: Value) -> Value {
        let half = self.b.type_of(mask).lanes() / 2;
        let [low, high] = self.halves(mask).map(|half| Low::SignBits.build(&mut self.b, Type::I64, 0, &[half]));
        let high = self.b.binary_int(Opcode::Shl, high, half.into());
        self.b.or(low, high)
    }

    fn expand_shuffle(&mut self, ty: Type, operands: &[Value], is_wide: bool) -> Value {
        let (source, picked) = (self.b.type_of(operands[0]), self.shuffle_mask(operands[2]));
        if !is_wide {
            let mut lane = |index: u32| self.lane(operands[(index / source.lanes()) as usize], index % source.lanes());
            let lanes: Vec<_> = picked.into_iter().map(|index| index.map(&mut lane)).collect();
            let lanes: Operands =
                lanes.into_iter().map(|lane| lane.unwrap_or(self.module.poison(ty.scalar()))).collect();
            return self.build_vector(ty, &lanes);
        }
        let lane = |index: Option<u32>| {
            index.map(|index| (operands[(index / source.lanes()) as usize], index % source.lanes()))
        };
        let lanes: Vec<Lane> =
            picked.into_iter().map(lane).map(|lane| lane.filter(|lane| !self.module.is_poison(lane.0))).collect();
        if source != ty {
            return self.gather(ty, &lanes);
        }
        let half = Type::vector(ty.scalar(), ty.lanes() / 2);
        let (low, high) = lanes.split_at(lanes.len() / 2);
        let (low, high) = (self.gather(half, low), self.gather(half, high));
        self.b.shuffle(low, high, (0..ty.lanes()).map(Some))
    }

    fn expand_lane_access(&mut self, operands: &[Value], is_wide: bool) -> Value {
        let (vector, index, inserted) =
            (operands[0], operands[operands.len() - 1], (operands.len() == 3).then(|| operands[1]));
        let lanes = self.b.type_of(vector).lanes();
        let Some(lane) = self.module.as_u64(index).filter(|&lane| is_wide && lane < lanes.into()) else {
            return self.access_variable_lane(vector, index, inserted);
        };
        let (mut halves, half, lane) =
            (self.halves(vector), lane as usize * 2 / lanes as usize, lane as u32 % (lanes / 2));
        let Some(value) = inserted else { return self.b.extract_element(halves[half], lane) };
        halves[half] = self.b.insert_element(halves[half], value, lane);
        self.b.shuffle(halves[0], halves[1], (0..lanes).map(Some))
    }

    /// Folds the upper half onto the lower while the order of the steps is free, and goes lane by lane otherwise.
    pub(super) fn expand_reduction(&mut self, inst: Inst, intrinsic: Intrinsic, op: Op) -> Value {
        let operands = self.operand_list(inst);
        let (start, mut vector) = (operands.get(1).map(|_| operands[0]), operands[operands.len() - 1]);
        let mut ty = self.b.type_of(vector);
        if ty.scalar() == Type::I1 && matches!(intrinsic, Intrinsic::ReduceXor | Intrinsic::ReduceAdd) {
            let bits = self.b.bitcast(vector, Type::int(ty.lanes()));
            let count = self.b.intrinsic(Intrinsic::Ctpop, Type::int(ty.lanes()), &[bits]);
            return self.b.cast(Opcode::Trunc, count, Type::I1);
        }
        if ty.scalar() == Type::I1 && matches!(intrinsic, Intrinsic::ReduceAnd | Intrinsic::ReduceOr) {
            let bits = self.b.bitcast(vector, Type::int(ty.lanes()));
            let is_all = intrinsic == Intrinsic::ReduceAnd;
            return self.b.icmp_int(if is_all { IntPredicate::Eq } else { IntPredicate::Ne }, bits, -i64::from(is_all));
        }
        let step = |ty| intrinsic.reduction_step(ty).expect("a reduction").with_flags(op.flags & Flags::FAST);
        // The last two integers are joined in their register too, which saves moving one of them out.
        let fewest = if ty.scalar().is_int() && self.mask_type_for(ty).is_some() { 1 } else { 2 };
        while ty.lanes() > fewest
            && ty.lanes().is_multiple_of(2)
            && (start.is_none() || op.flags.contains(Flags::REASSOC))
        {
            if fewest == 1
                && self.is_legal(ty)
                && let Some(total) = self.target.reduce(self, intrinsic, vector)
            {
                return total;
            }
            let halves = match ty.lanes() {
                2 => [vector, self.b.shuffle(vector, self.module.poison(ty), [Some(1), None])],
                _ => self.halves(vector),
            };
            if ty.lanes() == 2 {
                let total = self.b.build(step(ty), &halves);
                return self.b.extract_element(total, 0);
            }
            ty = self.b.type_of(halves[0]);
            vector = self.b.build(step(ty), &halves);
        }
        let lanes: Operands = (0..ty.lanes()).map(|lane| self.lane(vector, lane)).collect();
        let total = start.into_iter().chain(lanes).reduce(|total, lane| self.b.build(step(op.ty), &[total, lane]));
        total.expect("a vector has a lane")
    }
}

fn is_division(op: Op) -> bool {
    matches!(op.opcode, Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem)
}

fn is_cheap_float_intrinsic(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(
        intrinsic,
        FAbs | CopySign
            | Sqrt
            | Fma
            | FMulAdd
            | MinNum
            | MaxNum
            | Floor
            | Ceil
            | Trunc
            | Rint
            | NearbyInt
            | RoundEven
            | Round
    )
}
