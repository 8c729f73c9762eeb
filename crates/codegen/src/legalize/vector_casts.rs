//! Conversions and bit casts of vectors.

use super::*;

impl Legalizer<'_> {
    /// Converts as many lanes at a time as a register of either type holds.
    pub(super) fn convert_registers(&mut self, op: Op, vector: Value) -> Value {
        let source = self.b.type_of(vector);
        if op.opcode == Opcode::Trunc && matches!(self.shape(source), Shape::Registers(2.., _)) {
            return self.truncate_registers(op, vector);
        }
        let [from, to] = [source, op.ty].map(|ty| self.register_for(ty.scalar(), ty.lanes()));
        let step = from.lanes().min(to.lanes());
        let [from, to] = [from, to].map(|ty| self.register_for(ty.scalar(), step.min(source.lanes())));
        let mut results = Vec::new();
        for lanes in self.register_lanes(vector).chunks(step as usize) {
            let input = self.gather(from, lanes);
            let output = self.b.emit(Low::Convert.op(to, op.opcode as u32).with_flags(op.flags), &[input]).into();
            results.extend((0..lanes.len() as u32).map(|lane| Some((output, lane))));
        }
        self.collect_lanes(op.ty, &results)
    }

    /// Halves the lanes, two registers into one, and leaves the rest of the way to another truncation.
    fn truncate_registers(&mut self, op: Op, vector: Value) -> Value {
        let (source, mut registers, mut flags) = (self.b.type_of(vector), self.parts(vector), op.flags);
        let middle = source.with_scalar(Type::int(source.width() / 2));
        if (source.width(), op.ty.width()) == (32, 8) && flags.is_empty() && self.vector_bits < 512 {
            registers.iter_mut().for_each(|register| *register = self.b.binary_int(Opcode::And, *register, 0xFF));
            flags = Flags::NUW;
        }
        // What fits the result either way fits the type in the middle as a signed number.
        let step_flags = if middle == op.ty || flags.is_empty() { flags } else { Flags::NSW };
        let step = Low::Narrow.op(self.part_types(middle)[0], 0).with_flags(step_flags);
        let narrowed: Operands =
            registers.chunks(2).map(|pair| self.b.emit(step, &[pair[0], pair[pair.len() - 1]]).into()).collect();
        let narrowed = self.pack(middle, &narrowed);
        if middle == op.ty { narrowed } else { self.b.build(op.with_flags(flags), &[narrowed]) }
    }

    /// The conversions to and from 16-bit floats that are others in disguise. `None` for the rest.
    pub(super) fn convert_narrow_floats(&mut self, op: Op, vector: Value) -> Option<Value> {
        let (from, to, single) = (self.b.type_of(vector).scalar(), op.ty.scalar(), op.ty.with_scalar(Type::F32));
        let steps = match (op.opcode, from, to) {
            (Opcode::FPExt, Type::BFLOAT, Type::F32) => return Some(self.widen_bfloat(vector)),
            (Opcode::FPTrunc, _, Type::BFLOAT) => return Some(self.round_to_bfloat(vector)),
            (Opcode::FPExt | Opcode::FPToSI | Opcode::FPToUI, Type::HALF | Type::BFLOAT, _) if to != Type::F32 => {
                [Opcode::FPExt, op.opcode]
            }
            (Opcode::SIToFP | Opcode::UIToFP, _, Type::HALF) => [op.opcode, Opcode::FPTrunc],
            _ => return None,
        };
        let middle = self.b.cast(steps[0], vector, single);
        Some(self.b.cast(steps[1], middle, op.ty))
    }

    /// A bit cast between legal vectors that also takes pointers.
    pub fn reinterpret(&mut self, vector: Value, ty: Type) -> Value {
        match self.b.type_of(vector).scalar().is_ptr() || ty.scalar().is_ptr() {
            true if self.b.type_of(vector) != ty => self.b.emit(Op::new(Opcode::BitCast, ty), &[vector]).into(),
            _ => self.b.bitcast(vector, ty),
        }
    }

    /// A bit cast to or from an illegal type.
    pub(super) fn legalize_bitcast(&mut self, value: Value, ty: Type) -> Value {
        let source = self.b.type_of(value);
        let in_registers = |ty: Type| ty.is_vector() && matches!(self.shape(ty), Shape::Legal | Shape::Registers(..));
        let bits = self.module.size_in_bits(ty) as u32;
        let (int, scalar) = (Type::int(bits), if source.is_vector() { ty } else { source });
        match (in_registers(source), in_registers(ty)) {
            _ if source == ty => value,
            (true, true) => {
                let pairs = self.parts(value).into_iter().zip(self.part_types(ty));
                let parts: Operands = pairs.map(|(part, ty)| self.reinterpret(part, ty)).collect();
                self.pack(ty, &parts)
            }
            _ if matches!([source, ty].map(|each| self.shape(each)), [Shape::Words(..), Shape::Words(..)]) => {
                let words = self.parts(value);
                self.pack(ty, &words)
            }
            _ if !source.is_vector() && !ty.is_vector() => self.bitcast_through_memory(value, ty),
            (true, _) | (_, true) if !scalar.is_vector() && bits <= 64 && self.is_legal(scalar) => {
                let register = self.register_for(scalar, 1);
                if source.is_vector() {
                    let whole = self.parts(value)[0];
                    let whole = self.reinterpret(whole, register);
                    return self.b.extract_element(whole, 0);
                }
                let whole = self.b.insert_element(self.module.poison(register), value, 0);
                let whole = self.reinterpret(whole, self.part_types(ty)[0]);
                self.pack(ty, &[whole])
            }
            (true, _) | (_, true) if !scalar.is_vector() => self.bitcast_through_memory(value, ty),
            _ if source == int => self.integer_to_lanes(value, ty),
            _ if ty == int => self.lanes_to_integer(value, ty),
            _ => {
                let bits = self.b.bitcast(value, int);
                self.b.bitcast(bits, ty)
            }
        }
    }

    fn integer_to_lanes(&mut self, bits: Value, ty: Type) -> Value {
        if let Shape::Mask(_) = self.shape(ty) {
            return self.integer_to_mask(bits, ty);
        }
        let lane = |index: u32| {
            let shifted = self.b.binary_int(Opcode::LShr, bits, (index * ty.width()).into());
            let lane = self.b.cast(Opcode::Trunc, shifted, Type::int(ty.width()));
            self.b.bitcast(lane, ty.scalar())
        };
        let lanes: Operands = (0..ty.lanes()).map(lane).collect();
        self.pack(ty, &lanes)
    }

    fn lanes_to_integer(&mut self, vector: Value, ty: Type) -> Value {
        let source = self.b.type_of(vector);
        if let Shape::Mask(_) = self.shape(source) {
            return self.mask_to_integer(vector, ty);
        }
        self.parts(vector).into_iter().zip(0..).fold(self.int(ty, 0), |bits, (lane, index)| {
            let lane = self.b.bitcast(lane, Type::int(source.width()));
            let lane = self.b.cast(Opcode::ZExt, lane, ty);
            let lane = self.b.binary_int(Opcode::Shl, lane, index * i64::from(source.width()));
            self.b.or(bits, lane)
        })
    }
}
