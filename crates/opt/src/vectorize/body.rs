//! Builds the one block that does several iterations of a loop at once. Branches become masks, and phis selects.
//!
//! Loads and stores are made in their order; everything else is made when something asks for it.

use super::accesses::{Access, Pattern};
use super::candidate::{Candidate, Carried};
use super::narrow::{NARROW, survives};
use super::{retyped, stays_scalar, strided_lanes};
use terrace_ir::*;
use terrace_support::{BitSet, HashMap};

pub struct Body<'a, 'b> {
    b: &'a mut Builder<'b>,
    candidate: &'a Candidate<'a>,
    narrow: &'a BitSet<Inst>,
    lanes: u32,
    /// The block before the vector loop, and the loop's own.
    before: Block,
    block: Block,
    /// How many iterations are done before the vector loop, and before this round of it.
    done: Value,
    index: Value,
    /// What each phi of the scalar loop holds after `done` iterations, counters aside.
    starts: &'a [Value],
    /// The vector of each value, in a type of lane. `NONE` while it is being made.
    vectors: HashMap<(Value, Type), Value>,
    masks: HashMap<Block, Value>,
    /// For each anchor, its address in this round.
    addresses: HashMap<usize, Value>,
    /// The wide load of each group of fields.
    records: HashMap<usize, Value>,
    /// Phis of the vector loop, each with the value for its back edge.
    back_edges: Vec<(Inst, Value)>,
}

/// What a value with a stride is after `count` iterations. `first` is what it is at the start.
pub fn advanced(b: &mut Builder<'_>, first: Value, stride: i64, count: Value) -> Value {
    let ty = b.type_of(first);
    let count = b.resize(Opcode::ZExt, count, if ty.is_ptr() { b.module.layout.index_int(ty) } else { ty });
    let gained = match stride.checked_ilog2().filter(|&shift| stride == 1 << shift && shift < b.type_of(count).width())
    {
        Some(shift) => b.binary_int(Opcode::Shl, count, shift.into()),
        None => b.binary_int(Opcode::Mul, count, stride),
    };
    if ty.is_ptr() { b.ptr_add(Flags::empty(), first, gained) } else { b.add(first, gained) }
}

/// Fills `block`, up to its end, and `before`, which must not be ended yet. Returns the index of the round, which lacks
/// its back edge, and what each phi of the scalar loop holds after the last round as a vector; `None` if the loop turns
/// out not to fit.
pub fn build(
    b: &mut Builder<'_>,
    candidate: &Candidate<'_>,
    narrow: &BitSet<Inst>,
    lanes: u32,
    [before, block]: [Block; 2],
    (done, starts): (Value, &[Value]),
) -> Option<(Inst, Vec<Value>)> {
    b.position = Position::End(block);
    let index = b.phi(Type::I64, &[(done, before)]);
    let (vectors, masks, addresses, records) = Default::default();
    let mut body = Body {
        b,
        candidate,
        narrow,
        lanes,
        before,
        block,
        done,
        index: index.into(),
        starts,
        vectors,
        masks,
        addresses,
        records,
        back_edges: Vec::new(),
    };
    for (number, access) in candidate.memory.accesses.iter().enumerate() {
        body.b.loc = body.b.function.loc(access.inst);
        match access.is_store {
            true => body.store(number, access)?,
            false if body.vectors.contains_key(&(access.inst.into(), access.ty)) => {}
            false => _ = body.load(access)?,
        }
    }
    let mut finals = Vec::new();
    for &(phi, carried) in &candidate.phis {
        let next = body.b.function.incoming(phi, candidate.latch)?;
        finals.push(if let Carried::Counter(_) = carried { Value::NONE } else { body.vector(next)? });
        if let Carried::Reduction(_) = carried {
            let total = body.vector(phi.into())?.as_inst()?;
            body.back_edges.push((total, finals[finals.len() - 1]));
        }
    }
    body.back_edges.iter().for_each(|&(phi, value)| body.b.function.push_pair(phi, value, block));
    Some((index, finals))
}

impl Body<'_, '_> {
    fn vector_type(&self, lane: Type) -> Type {
        Type::vector(lane, self.lanes)
    }

    fn outside<T>(&mut self, make: impl FnOnce(&mut Builder<'_>) -> T) -> T {
        self.b.position = Position::End(self.before);
        let made = make(self.b);
        self.b.position = Position::End(self.block);
        made
    }

    fn new_phi(&mut self, start: Value) -> Inst {
        self.b.position = self.b.function.start_of(self.block);
        let phi = self.b.phi(self.b.type_of(start), &[(start, self.before)]);
        self.b.position = Position::End(self.block);
        phi
    }

    fn vector(&mut self, value: Value) -> Option<Value> {
        self.vector_of(value, self.b.type_of(value))
    }

    /// The lanes of `value`, or their low bits if `lane` is a narrower type.
    fn vector_of(&mut self, value: Value, lane: Type) -> Option<Value> {
        if let Some(known) = self.vectors.insert((value, lane), Value::NONE) {
            self.vectors.insert((value, lane), known);
            return known.some();
        }
        let ty = self.vector_type(lane);
        let vector = match value.as_inst().filter(|_| !self.candidate.shape.is_invariant(self.b.function, value)) {
            Some(inst) => self.compute(inst, lane)?,
            None => self.outside(|b| {
                let scalar = b.cast(Opcode::Trunc, value, lane);
                b.splat(ty, scalar)
            }),
        };
        self.vectors.insert((value, lane), vector);
        Some(vector)
    }

    fn compute(&mut self, inst: Inst, lane: Type) -> Option<Value> {
        let (module, op, ty) = (self.b.module, self.b.function.op(inst), self.vector_type(lane));
        let operands: Operands = self.b.function.operands(inst).collect();
        let is_narrow = |value: Value| value.as_inst().is_some_and(|inst| self.narrow.contains(inst));
        let counted = if op.opcode == Opcode::Trunc { operands[0] } else { inst.into() };
        if let Some(stride) = self.candidate.shape.stride(module, self.b.function, counted) {
            return Some(self.progression(counted, stride, lane));
        }
        let op = if self.candidate.partial.contains(inst) { op.with_flags(op.flags & Flags::FAST) } else { op };
        let operand_type = match op.opcode {
            Opcode::Phi if self.b.function.block_of(inst) == self.candidate.shape.header => return self.carried(inst),
            Opcode::Phi => return self.merge(inst),
            Opcode::Select if self.candidate.partial.contains(inst) => {
                let (mask, then, otherwise) =
                    (self.vector(operands[0])?, self.vector(operands[1])?, self.vector(operands[2])?);
                return Some(choose(self.b, mask, then, otherwise));
            }
            Opcode::Load => return self.load_early(inst),
            Opcode::Trunc if let Some(bits) = self.narrow_field(operands[0], lane) => return Some(bits),
            Opcode::Trunc if lane.width() <= 16 && is_narrow(operands[0]) => {
                let low = self.vector_of(operands[0], NARROW)?;
                return Some(self.b.cast(Opcode::Trunc, low, ty));
            }
            Opcode::ZExt | Opcode::SExt if lane != op.ty => {
                let source = self.b.type_of(operands[0]);
                let low = self.vector_of(operands[0], if source.width() > 16 { NARROW } else { source })?;
                return Some(self.b.cast(op.opcode, low, ty));
            }
            Opcode::ICmp if is_narrow(inst.into()) => Some(NARROW),
            _ if lane != op.ty => Some(NARROW),
            opcode if is_narrow(inst.into()) && !opcode.is_cast() => {
                let mut extensions = [Opcode::ZExt, Opcode::SExt].into_iter();
                if let Some(extension) =
                    extensions.find(|&extension| survives(module, self.b.function, inst.into(), extension))
                {
                    let low = self.vector_of(inst.into(), NARROW)?;
                    return Some(self.b.cast(extension, low, ty));
                }
                None
            }
            _ => None,
        };
        let mut vectors = Operands::new();
        for (index, &operand) in operands.iter().enumerate() {
            let own = self.b.type_of(operand);
            vectors.push(match operand_type {
                Some(_) if stays_scalar(op, index) => Value::FALSE,
                None if stays_scalar(op, index) => operand,
                _ => self.vector_of(operand, operand_type.filter(|_| own != Type::I1).unwrap_or(own))?,
            });
        }
        self.b.loc = self.b.function.loc(inst);
        Some(
            self.b
                .build(retyped(if operand_type.is_some() { op.with_flags(Flags::empty()) } else { op }, ty), &vectors),
        )
    }

    /// A load that has not had its turn is asked for by a value from the iteration before. It may pass the stores before
    /// it if they are to other arrays.
    fn load_early(&mut self, load: Inst) -> Option<Value> {
        let accesses = &self.candidate.memory.accesses;
        let access = accesses.iter().find(|access| access.inst == load)?;
        accesses.iter().all(|other| !other.is_store || other.anchor.0 != access.anchor.0).then(|| self.load(access))?
    }

    /// The truncation of a right shift that keeps only bits from among the low 16 of something narrow.
    fn narrow_field(&mut self, shifted: Value, lane: Type) -> Option<Value> {
        let function = &*self.b.function;
        let [value, amount] = function
            .operand_array(function.defined_by(shifted, Opcode::LShr).or(function.defined_by(shifted, Opcode::AShr))?);
        let amount = self
            .b
            .module
            .as_u64(amount)
            .filter(|&amount| amount <= 16u64.saturating_sub(lane.width().into()) && lane.width() < 16)?;
        let low = self.narrow.contains(value.as_inst()?).then(|| self.vector_of(value, NARROW))??;
        let field = self.b.binary_int(Opcode::LShr, low, amount as i64);
        Some(self.b.cast(Opcode::Trunc, field, self.vector_type(lane)))
    }

    /// The lanes of a value that gains `stride` in each iteration, as a phi of their own.
    fn progression(&mut self, value: Value, stride: i64, lane: Type) -> Value {
        let (module, candidate, done, lanes) = (self.b.module, self.candidate, self.done, i64::from(self.lanes));
        let (ty, offsets) = (self.vector_type(lane), self.vector_type(if lane.is_ptr() { Type::I64 } else { lane }));
        let plus = |b: &mut Builder<'_>, vector, offset| {
            if lane.is_ptr() { b.ptr_add(Flags::empty(), vector, offset) } else { b.add(vector, offset) }
        };
        let start = self.outside(|b| {
            let first = candidate.shape.first_value(b, value);
            let now = advanced(b, first, stride, done);
            let now = b.cast(Opcode::Trunc, now, lane);
            let steps: Operands =
                (0..lanes).map(|index| module.int(offsets.scalar(), index.wrapping_mul(stride))).collect();
            let spread = b.splat(ty, now);
            plus(b, spread, module.aggregate(offsets, &steps))
        });
        let phi = self.new_phi(start);
        let next = plus(self.b, phi.into(), module.int(offsets, lanes.wrapping_mul(stride)));
        self.back_edges.push((phi, next));
        phi.into()
    }

    fn carried(&mut self, phi: Inst) -> Option<Value> {
        let (module, lanes, lane) = (self.b.module, self.lanes, self.b.function.ty(phi));
        let number = self.candidate.phis.iter().position(|entry| entry.0 == phi)?;
        let (ty, start) = (self.vector_type(lane), self.starts[number]);
        if let Carried::Reduction(kind) = self.candidate.phis[number].1 {
            let initial = self.outside(|b| match neutral(module, kind, ty) {
                Some(neutral) => b.insert_element(neutral, start, 0),
                None => b.splat(ty, start),
            });
            return Some(self.new_phi(initial).into());
        }
        let current = self.vector(self.b.function.incoming(phi, self.candidate.latch)?)?;
        let initial = self.outside(|b| b.splat(ty, start));
        let earlier = self.new_phi(initial);
        self.back_edges.push((earlier, current));
        Some(self.b.shuffle(earlier.into(), current, (lanes - 1..2 * lanes - 1).map(Some)))
    }

    fn merge(&mut self, phi: Inst) -> Option<Value> {
        let (to, pairs) = (self.b.function.block_of(phi), self.b.function.pairs(phi).collect::<Vec<_>>());
        let mut merged = self.vector(pairs[0].0)?;
        for &(value, from) in &pairs[1..] {
            let (mask, vector) = (self.edge_mask(from, to)?, self.vector(value)?);
            merged = choose(self.b, mask, vector, merged);
        }
        Some(merged)
    }

    fn block_mask(&mut self, block: Block) -> Option<Value> {
        let ty = self.vector_type(Type::I1);
        if !self.candidate.is_conditional(block) {
            return Some(self.b.module.int(ty, -1));
        }
        if let Some(&known) = self.masks.get(&block) {
            return Some(known);
        }
        let mut mask = self.b.module.int(ty, 0);
        for &from in self.candidate.shape.flow.cfg.predecessors(block) {
            let edge = self.edge_mask(from, block)?;
            mask = self.b.or(edge, mask);
        }
        self.masks.insert(block, mask);
        Some(mask)
    }

    fn edge_mask(&mut self, from: Block, to: Block) -> Option<Value> {
        let (reached, branch) = (self.block_mask(from)?, self.b.function.terminator(from));
        if self.b.function.successors(from).all(|next| next == to) {
            return Some(reached);
        }
        let [condition, then, _] = self.b.function.operand_array(branch);
        let mut taken = self.vector(condition)?;
        // In a lane that passes `from` by, the condition may be poison.
        if self.candidate.is_conditional(from) {
            taken = self.b.freeze(taken);
        }
        let taken = if then == to.into() { taken } else { self.b.not(taken) };
        Some(self.b.and(taken, reached))
    }

    /// The address of an access with a stride, `lane` iterations into this round.
    fn address(&mut self, access: &Access, lane: u32) -> Option<Value> {
        let (candidate, stride, (anchor, offset)) = (self.candidate, access.stride?, access.anchor);
        if !self.addresses.contains_key(&anchor) {
            let first = self.outside(|b| candidate.shape.first_value(b, candidate.memory.accesses[anchor].pointer));
            let now = advanced(self.b, first, stride, self.index);
            self.addresses.insert(anchor, now);
        }
        let offset = self.b.module.int(Type::I64, offset + i64::from(lane) * stride);
        Some(self.b.ptr_add(Flags::empty(), self.addresses[&anchor], offset))
    }

    /// An address without a stride is computed for each lane as a scalar, as far as it is plain arithmetic: taking an
    /// index out of a vector is cheaper than widening it to a pointer there.
    fn scalar(&mut self, value: Value, lane: u32) -> Option<Value> {
        let Some(inst) = value.as_inst().filter(|_| !self.candidate.shape.is_invariant(self.b.function, value)) else {
            return Some(value);
        };
        let op = self.b.function.op(inst);
        if self.b.module.scalar_bits(op.ty) == 64
            && matches!(op.opcode, Opcode::PtrAdd | Opcode::Shl | Opcode::Mul | Opcode::ZExt | Opcode::SExt)
        {
            let operands: Operands = self.b.function.operands(inst).collect();
            let operands =
                operands.into_iter().map(|operand| self.scalar(operand, lane)).collect::<Option<Operands>>()?;
            return Some(self.b.build(op, &operands));
        }
        let vector = self.vector(value)?;
        Some(self.b.extract_element(vector, lane))
    }

    fn lane_address(&mut self, access: &Access, lane: u32) -> Option<Value> {
        if access.stride.is_some() { self.address(access, lane) } else { self.scalar(access.pointer, lane) }
    }

    fn reversed(&mut self, vector: Value) -> Value {
        self.b.shuffle(vector, self.b.module.poison(self.b.type_of(vector)), (0..self.lanes).rev().map(Some))
    }

    fn alignment(&self, access: &Access) -> Align {
        self.b.function.op(access.inst).align().min(Align::of(access.size as u64))
    }

    fn load(&mut self, access: &Access) -> Option<Value> {
        let (candidate, ty, align) = (self.candidate, self.vector_type(access.ty), self.alignment(access));
        let vector = match access.pattern {
            // No store of the loop reaches it.
            Pattern::Uniform => self.outside(|b| {
                let address = candidate.shape.first_value(b, access.pointer);
                let value = b.load(access.ty, address, align);
                b.splat(ty, value)
            }),
            Pattern::Forward if access.is_masked => {
                let args = [
                    self.address(access, 0)?,
                    self.block_mask(self.b.function.block_of(access.inst))?,
                    self.b.module.zero(ty),
                ];
                self.b.intrinsic(Intrinsic::MaskedLoad, ty, &args)
            }
            Pattern::Forward => {
                let address = self.address(access, 0)?;
                self.b.load(ty, address, align)
            }
            Pattern::Backward => {
                let address = self.address(access, self.lanes - 1)?;
                let loaded = self.b.load(ty, address, align);
                self.reversed(loaded)
            }
            Pattern::Field { leader, slot, factor } => {
                if !self.records.contains_key(&leader) {
                    let first = &candidate.memory.accesses[leader];
                    let (address, align) = (self.address(first, 0)?, self.alignment(first));
                    let wide = self.b.load(Type::vector(access.ty, self.lanes * factor), address, align);
                    self.records.insert(leader, wide);
                }
                match (self.records[&leader], factor * access.ty.width()) {
                    // A record that fits a lane is taken apart by shifts, which every target has.
                    (records, bits @ (16 | 32)) if !self.b.module.layout.big_endian => {
                        let records = self.b.bitcast(records, self.vector_type(Type::int(bits)));
                        let field = self.b.binary_int(Opcode::LShr, records, (slot * access.ty.width()).into());
                        self.b.cast(Opcode::Trunc, field, ty)
                    }
                    (records, _) => strided_lanes(self.b, records, slot, factor),
                }
            }
            Pattern::Scattered => (0..self.lanes).try_fold(self.b.module.poison(ty), |vector, lane| {
                let address = self.lane_address(access, lane)?;
                let value = self.b.load(access.ty, address, align);
                Some(self.b.insert_element(vector, value, lane))
            })?,
        };
        self.vectors.insert((access.inst.into(), access.ty), vector);
        Some(vector)
    }

    fn store(&mut self, number: usize, access: &Access) -> Option<()> {
        let (accesses, align) = (&self.candidate.memory.accesses, self.alignment(access));
        let vector = self.vector(self.b.function.operand(access.inst, 0))?;
        match access.pattern {
            Pattern::Forward if access.is_masked => {
                let args = [vector, self.address(access, 0)?, self.block_mask(self.b.function.block_of(access.inst))?];
                self.b.intrinsic(Intrinsic::MaskedStore, Type::VOID, &args);
            }
            Pattern::Forward | Pattern::Backward => {
                let (vector, lane) = if access.pattern == Pattern::Forward {
                    (vector, 0)
                } else {
                    (self.reversed(vector), self.lanes - 1)
                };
                let address = self.address(access, lane)?;
                self.b.store(vector, address, align);
            }
            Pattern::Field { leader, factor, .. } => {
                let slot_of = |other: &Access| {
                    if let Pattern::Field { leader: own, slot, .. } = other.pattern {
                        (own == leader).then_some(slot)
                    } else {
                        None
                    }
                };
                if accesses[number + 1..].iter().all(|later| slot_of(later).is_none()) {
                    let field = |slot| accesses.iter().find(|other| slot_of(other) == Some(slot));
                    let fields = (0..factor)
                        .map(|slot| self.vector(self.b.function.operand(field(slot)?.inst, 0)))
                        .collect::<Option<Operands>>()?;
                    let (records, address) = (interleave(self.b, &fields), self.address(&accesses[leader], 0)?);
                    self.b.store(records, address, self.alignment(&accesses[leader]));
                }
            }
            Pattern::Uniform | Pattern::Scattered => {
                for lane in 0..self.lanes {
                    let (value, address) = (self.b.extract_element(vector, lane), self.lane_address(access, lane)?);
                    self.b.store(value, address, align);
                }
            }
        }
        Some(())
    }
}

/// A select. Between a total and that total plus a term, it chooses the term, which keeps it off the total's chain.
fn choose(b: &mut Builder<'_>, mask: Value, then: Value, otherwise: Value) -> Value {
    for (longer, total) in [(then, otherwise), (otherwise, then)] {
        let step = longer
            .as_inst()
            .filter(|&step| matches!(b.function.opcode(step), Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::Xor));
        let Some((opcode, [left, right])) = step.map(|step| (b.function.opcode(step), b.function.operand_array(step)))
        else {
            continue;
        };
        if left == total || right == total && opcode != Opcode::Sub {
            let (term, zero) = (if left == total { right } else { left }, b.int_like(total, 0));
            let chosen = if longer == then { b.select(mask, term, zero) } else { b.select(mask, zero, term) };
            return b.binary(opcode, total, chosen);
        }
    }
    b.select(mask, then, otherwise)
}

/// The first lane of each of `fields`, then the second of each, and so on. Pairs are what targets have instructions for.
fn interleave(b: &mut Builder<'_>, fields: &[Value]) -> Value {
    let (lanes, count) = (b.type_of(fields[0]).lanes(), fields.len() as u32);
    if count == 1 {
        return fields[0];
    }
    if count.is_multiple_of(2) {
        let [even, odd] =
            [0, 1].map(|first| interleave(b, &fields[first..].iter().copied().step_by(2).collect::<Operands>()));
        return b.shuffle(even, odd, (0..lanes * count).map(|lane| Some(lane / 2 + lane % 2 * (lanes * count / 2))));
    }
    let wide = Type::vector(b.type_of(fields[0]).scalar(), lanes * count);
    fields.iter().zip(0..).fold(b.module.poison(wide), |records, (&field, slot)| {
        let spread = b.shuffle(
            field,
            b.module.poison(b.type_of(field)),
            (0..lanes * count).map(|lane| (lane < lanes).then_some(lane)),
        );
        let pick = |lane: u32| {
            (lane % count <= slot).then(|| if lane % count == slot { lanes * count + lane / count } else { lane })
        };
        b.shuffle(records, spread, (0..lanes * count).map(pick))
    })
}

/// The value that changes no total; `None` where any value that is in the total already will do.
fn neutral(module: &Module, kind: Intrinsic, ty: Type) -> Option<Value> {
    let one = if ty.scalar() == Type::F32 { 1f32.to_bits().into() } else { 1f64.to_bits().into() };
    match kind {
        Intrinsic::ReduceAdd | Intrinsic::ReduceXor => Some(module.zero(ty)),
        Intrinsic::ReduceMul => Some(module.int(ty, 1)),
        Intrinsic::ReduceFAdd => Some(module.float(ty, 1 << (ty.width() - 1))),
        Intrinsic::ReduceFMul => Some(module.float(ty, one)),
        _ => None,
    }
}

/// The scalar that a phi of the scalar loop goes on with, from its vector after the last round.
pub fn conclude(b: &mut Builder<'_>, carried: Carried, vector: Value) -> Value {
    match carried {
        Carried::Counter(_) => Value::NONE,
        Carried::Previous => b.extract_element(vector, b.type_of(vector).lanes() - 1),
        Carried::Reduction(kind) => {
            let lane = b.type_of(vector).scalar();
            let start = neutral(b.module, kind, lane).filter(|_| lane.is_float());
            let flags = if start.is_some() { Flags::REASSOC } else { Flags::empty() };
            b.build(
                Op::new_intrinsic(kind, lane).with_flags(flags),
                &start.into_iter().chain([vector]).collect::<Operands>(),
            )
        }
    }
}
