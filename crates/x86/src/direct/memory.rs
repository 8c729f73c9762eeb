//! Slots, addresses, loads and stores, pairs, and short copies.

use super::*;
use terrace_support::SmallVec;

/// Longer copies and fills are calls.
const MAX_INLINE_BYTES: u64 = 128;
/// Offsets within this, and small additions to them, fit an instruction.
const MAX_OFFSET: u64 = 1 << 30;

/// The types of a struct's one or two fields, if each fits a register.
pub(super) fn fields_of(module: &Module, ty: Type) -> Option<&[Type]> {
    let fields = &ty.is_struct().then(|| module.struct_type(ty))?.fields;
    (matches!(fields.len(), 1 | 2) && fields.iter().all(|&field| Bank::of(field).is_some())).then_some(fields)
}

impl Generator<'_, '_, '_> {
    #[inline]
    pub(super) fn allocate(&mut self, alloca: Inst, op: Op) -> Option<()> {
        let count = self.module.as_u64(self.function.operand(alloca, 0))?;
        // That leaves out the flags above the alignment too.
        if op.aux > Align::of(16).0 || op.ty != Type::PTR || self.function.block_of(alloca) != Function::ENTRY {
            return None;
        }
        let offset = self.reserve(self.module.alloc_size(op.extra_type()).checked_mul(count)?, op.align());
        self.define_frame_address(alloca, offset)
    }

    #[inline(always)]
    pub(super) fn place(&mut self, pointer: Value) -> Place {
        if let Some(inst) = pointer.as_inst() {
            let State { is_frame_address, offset, .. } = self.states[inst];
            if is_frame_address {
                return Place::frame(offset);
            }
            if let Some(base) = self.register_of(inst) {
                self.consume(inst, base);
                return Place { base, offset };
            }
            if self.folded.0 == inst {
                return self.folded_place();
            }
        }
        Place { base: self.read(pointer), offset: 0 }
    }

    #[inline(never)]
    fn folded_place(&mut self) -> Place {
        let Place { base, offset } = self.place(self.function.operand(self.folded.0, 0));
        Place { base, offset: offset + self.folded.1 }
    }

    /// Whether `address` is only for the access that comes next, and its base has to stay as it is for other uses.
    #[inline]
    fn is_worth_folding(&self, address: Inst) -> bool {
        let function = self.function;
        let is_its_access = |next: Inst| match function.opcode(next) {
            Opcode::Load => function.operand(next, 0) == address.into(),
            Opcode::Store => function.operand(next, 1) == address.into(),
            _ => false,
        };
        function.operand(address, 0).as_inst().is_some_and(|base| self.states[base].uses > 1)
            && function.use_count(address) == 1
            && function.next_inst(address).is_some_and(is_its_access)
    }

    pub(super) fn offset_pointer(&mut self, inst: Inst, op: Op) -> Option<()> {
        let (function, mut bytes, mut scaled) = (self.function, 0i64, SmallVec::<[(Value, u64); 2]>::new());
        (op.ty == Type::PTR).then_some(())?;
        let source = if op.opcode == Opcode::Gep { op.extra_type() } else { Type::I8 };
        for step in self.module.gep_steps(source, function.operands(inst).skip(1)) {
            match step {
                GepStep::Bytes(more) => bytes = bytes.wrapping_add(more),
                GepStep::Scaled { index, stride } => scaled.push((index, stride)),
            }
        }
        if let (true, Ok(bytes)) = (scaled.is_empty() && self.is_worth_folding(inst), i16::try_from(bytes)) {
            self.folded = (inst, bytes.into());
            return Some(());
        }
        let mut place = self.place(function.operand(inst, 0));
        let sum = bytes.checked_add(place.offset.into()).filter(|sum| sum.unsigned_abs() < MAX_OFFSET)?;
        place.offset = sum as i32;
        for (index, stride) in scaled {
            // The base may be the very register that an earlier step has made.
            let reg = self.take(index);
            self.extend(reg, width_of(function.type_of(self.module, index))?, 8, true);
            let scale = if matches!(stride, 1 | 2 | 4 | 8) { stride as u8 } else { 1 };
            if u64::from(scale) != stride {
                let factor = i32::try_from(stride).ok()?;
                self.put(Code::new(
                    M::IMUL,
                    &[general(reg, 8).into(), general(reg, 8).into(), i64::from(factor).into()],
                ));
            }
            self.put(Code::binary(M::LEA, general(reg, 8), place.sized(0).indexed(general(reg, 8), scale)));
            (place, self.locked) = (Place { base: reg, offset: 0 }, 1 << reg);
        }
        if place.base == RBP {
            return self.define_frame_address(inst, place.offset);
        }
        if self.occupied >> place.base & 1 != 0 {
            let reg = self.fresh(Bank::General);
            self.transfer(Transfer::Address, 8, reg, place);
            return self.define(inst, reg);
        }
        self.states[inst].offset = place.offset;
        self.define(inst, place.base)
    }

    #[inline(always)]
    fn load_into(&mut self, reg: Reg, ty: Type, place: Place) {
        match ty {
            Type::PTR | Type::I64 | Type::I32 => {
                self.transfer(Transfer::Load, if ty == Type::I32 { 4 } else { 8 }, reg, place)
            }
            Type::F32 => self.put(Code::binary(M::MOVSS, vector(reg), place.sized(4))),
            Type::F64 => self.fetch(reg, place),
            _ => self.put(Code::binary(M::MOVZX, general(reg, 4), place.sized(if ty == Type::I16 { 2 } else { 1 }))),
        }
    }

    #[inline(always)]
    fn store_from(&mut self, reg: Reg, ty: Type, place: Place) {
        match ty {
            Type::PTR | Type::I64 | Type::I32 => {
                self.transfer(Transfer::Store, if ty == Type::I32 { 4 } else { 8 }, reg, place)
            }
            Type::F32 => self.put(Code::binary(M::MOVSS, place.sized(4), vector(reg))),
            Type::F64 => self.deposit(reg, place),
            _ => {
                let size = if ty == Type::I16 { 2 } else { 1 };
                self.extend(reg, ty.width(), 1, false);
                self.put(Code::binary(M::MOV, place.sized(size), general(reg, size)));
            }
        }
    }

    /// Whether a plain move is the access: it is in the usual address space, and if atomic, aligned and without a fence.
    #[inline(always)]
    fn is_move(&self, op: Op, pointer: Value, ty: Type) -> bool {
        let is_atomic_move = || {
            op.align().bytes() >= self.module.store_size(ty)
                && (op.opcode == Opcode::Load || op.atomicity().ordering != Ordering::SeqCst)
        };
        self.function.type_of(self.module, pointer) == Type::PTR && (op.extra == 0 || is_atomic_move())
    }

    #[inline(always)]
    pub(super) fn load(&mut self, inst: Inst, op: Op) -> Option<()> {
        let pointer = self.function.operand(inst, 0);
        self.is_move(op, pointer, op.ty).then_some(())?;
        let place = self.place(pointer);
        let Some(bank) = Bank::of(op.ty) else { return self.load_pair(inst, op.ty, place) };
        // The base's own register will do, but must not be saved while the place still counts on its pending offset.
        self.locked &= self.occupied;
        let reg = self.fresh(bank);
        self.load_into(reg, op.ty, place);
        self.define(inst, reg)
    }

    fn load_pair(&mut self, inst: Inst, ty: Type, place: Place) -> Option<()> {
        let (fields, home) = (fields_of(self.module, ty)?, self.reserve(16, Align::of(8)));
        for (index, &field) in (0..).zip(fields) {
            let reg = scratch_for(field);
            self.load_into(reg, field, place.plus(self.module.element_offset(ty, index)));
            self.deposit(reg, Place::frame(home).plus(8 * index));
        }
        self.define_at(inst, home)
    }

    #[inline(always)]
    pub(super) fn store(&mut self, inst: Inst, op: Op) -> Option<()> {
        let [value, pointer] = self.function.operand_array(inst);
        let ty = self.function.type_of(self.module, value);
        self.is_move(op, pointer, ty).then_some(())?;
        if Bank::of(ty).is_none() {
            let (fields, place) = (fields_of(self.module, ty)?, self.place(pointer));
            for (index, &field) in (0..).zip(fields) {
                self.copy_field(scratch_for(field), value, index)?;
                self.store_from(scratch_for(field), field, place.plus(self.module.element_offset(ty, index)));
            }
        } else if let Some(number) = self.number(value).and_then(|number| i32::try_from(number).ok()) {
            let (size, number) =
                if ty == Type::I1 { (1, number & 1) } else { (self.module.store_size(ty) as u8, number) };
            let Place { base, offset } = self.place(pointer);
            asm::emit_store_number(&mut self.out.stream, size, base, offset, number).ok()?;
        } else {
            let (reg, place) = (self.read(value), self.place(pointer));
            self.store_from(reg, ty, place);
        }
        Some(())
    }

    /// Stores a value of any type that fits a register, as a whole word. The flags stay as they are.
    pub(super) fn store_word(&mut self, value: Value, place: Place) {
        let reg = self.read(value);
        self.deposit(reg, place);
    }

    /// `to` must be empty.
    pub(super) fn copy_field(&mut self, to: Reg, pair: Value, index: u64) -> Option<()> {
        match pair.as_inst() {
            Some(inst) => self.fetch(to, Place::frame(self.states[inst].home).plus(8 * index)),
            None => self.copy_into(to, self.module.element(pair, index)?),
        }
        Some(())
    }

    pub(super) fn field_access(&mut self, inst: Inst, op: Op) -> Option<()> {
        let (function, pair) = (self.function, self.function.operand(inst, 0));
        let fields = fields_of(self.module, function.type_of(self.module, pair))?;
        let index = self.module.as_u64(function.operands(inst).next_back()?)?;
        if op.opcode == Opcode::ExtractValue {
            return self.define_at(inst, self.states[pair.as_inst()?].home + 8 * index as i32);
        }
        // A pair that is built field by field needs only one home.
        let unfinished = function.previous_inst(inst).filter(|&previous| {
            pair == previous.into() && function.opcode(previous) == Opcode::InsertValue && function.has_one_use(pair)
        });
        let home = unfinished.map(|pair| self.states[pair].home).unwrap_or_else(|| self.reserve(16, Align::of(8)));
        self.store_word(function.operand(inst, 1), Place::frame(home).plus(8 * index));
        let needs_other = unfinished.is_none() && !self.module.is_undef_or_poison(pair);
        if let Some(&other) = fields.get(1 - index as usize).filter(|_| needs_other) {
            self.copy_field(scratch_for(other), pair, 1 - index)?;
            self.deposit(scratch_for(other), Place::frame(home).plus(8 * (1 - index)));
        }
        self.define_at(inst, home)
    }

    /// Copies bytes, or without a source repeats those of the scratch register. Gives up on a long run.
    pub(super) fn move_bytes(&mut self, target: Place, source: Option<Place>, length: u64) -> Option<()> {
        let mut done = 0;
        while done < Some(length).filter(|&length| length <= 2 * MAX_INLINE_BYTES)? {
            let size = 1 << (length - done).min(if source.is_some() { 16 } else { 8 }).ilog2();
            if let (Some(source), 16) = (source, size) {
                self.put(Code::binary(M::MOVUPS, vector(VECTOR_SCRATCH), source.plus(done).sized(16)));
                self.put(Code::binary(M::MOVUPS, target.plus(done).sized(16), vector(VECTOR_SCRATCH)));
            } else {
                let ty = Type::int(8 * size as u32);
                source.into_iter().for_each(|source| self.load_into(SCRATCH, ty, source.plus(done)));
                self.store_from(SCRATCH, ty, target.plus(done));
            }
            done += size;
        }
        Some(())
    }

    pub(super) fn block_operation(&mut self, inst: Inst, intrinsic: Intrinsic) -> Option<()> {
        let args @ [target, source, length] = [0, 1, 2].map(|index| self.function.operand(inst, index));
        let types = args.map(|arg| self.function.type_of(self.module, arg));
        (matches!(types, [Type::PTR, Type::PTR | Type::I8, Type::I64])).then_some(())?;
        match (intrinsic, self.module.as_u64(length).filter(|&length| length <= MAX_INLINE_BYTES), self.number(source))
        {
            (Intrinsic::Memcpy, Some(length), _) => {
                let [target, source] = [target, source].map(|pointer| self.place(pointer));
                self.move_bytes(target, Some(source), length)
            }
            (Intrinsic::Memset, Some(length), Some(byte)) => {
                let target = self.place(target);
                self.set_number(SCRATCH, i64::from_le_bytes([byte as u8; 8]));
                self.move_bytes(target, None, length)
            }
            _ => {
                args.into_iter().zip(crate::abi::GENERAL_ARGS).for_each(|(arg, reg)| self.read_into(reg.0 as Reg, arg));
                let params = [Type::PTR, if types[1] == Type::I8 { Type::I32 } else { Type::PTR }, Type::I64];
                self.call_library(intrinsic.keyword(), Type::PTR, &params)
            }
        }
    }
}

fn scratch_for(ty: Type) -> Reg {
    if ty.is_float() { VECTOR_SCRATCH } else { SCRATCH }
}
