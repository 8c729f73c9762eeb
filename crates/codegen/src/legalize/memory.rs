//! Addresses, stack objects, accesses of illegal types, and block copies and fills.

use super::*;

/// What the stack pointer is aligned to.
const STACK_ALIGN: Align = Align(4);
/// The most loads or stores that a block copy or fill becomes, instead of a call.
const MAX_INLINE_ACCESSES: u64 = 8;

/// Covers `size` bytes with powers of two up to `widest`, as (offset, size). With `overlap`, the last may reach back.
fn chunks(size: u64, widest: u64, overlap: bool) -> impl Iterator<Item = (u64, u64)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let left = size.checked_sub(offset).filter(|&left| left > 0)?;
        let chunk = if overlap && offset > 0 { left.next_power_of_two() } else { 1 << left.ilog2() }.min(widest);
        offset = size.min(offset + chunk);
        Some((offset - chunk, chunk))
    })
}

fn chunk_type(size: u64) -> Type {
    if size > 8 { Type::vector(Type::I8, size as u32) } else { Type::int(8 * size as u32) }
}

impl Legalizer<'_> {
    /// Constant offsets go last, where an address mode can take them.
    pub(super) fn expand_gep(&mut self, gep: Inst, op: Op) -> Value {
        let (module, operands) = (self.module, self.operand_list(gep));
        let index_type = module.layout.index_int(op.ty);
        let (mut pointer, mut bytes) = (self.spread_like(op.ty, operands[0]), 0i64);
        let mut flags = op.flags;
        for step in module.gep_steps(op.extra_type(), operands[1..].iter().copied()) {
            match step {
                GepStep::Bytes(offset) => bytes = bytes.wrapping_add(offset),
                GepStep::Scaled { index, stride } => {
                    // In another order, the partial sums may leave the object.
                    flags &= if bytes == 0 { flags } else { Flags::NUW };
                    let index = self.spread_like(op.ty, index);
                    let index = self.b.resize(Opcode::SExt, index, index_type);
                    let offset = match stride.is_power_of_two() {
                        true => self.b.binary_int(Opcode::Shl, index, stride.ilog2().into()),
                        false => self.b.binary_int(Opcode::Mul, index, stride as i64),
                    };
                    pointer = self.b.ptr_add(flags, pointer, offset);
                }
            }
        }
        self.b.ptr_add(flags, pointer, module.int(index_type, bytes))
    }

    /// Most are a field's address, and need no new instruction.
    pub(super) fn offset_in_place(&mut self, gep: Inst, op: Op) -> Option<Action> {
        let (module, function) = (self.module, &mut *self.b.function);
        let base = Some(function.operand(gep, 0)).filter(|base| op.ty == Type::PTR && !base.is_constant())?;
        let add =
            |bytes: i64, step| if let GepStep::Bytes(offset) = step { Some(bytes.wrapping_add(offset)) } else { None };
        let bytes = module.gep_steps(op.extra_type(), function.operands(gep).skip(1)).try_fold(0, add)?;
        if bytes == 0 {
            return Some(Action::Replace(base));
        }
        function.rewrite(
            gep,
            Op::new(Opcode::PtrAdd, op.ty).with_flags(op.flags),
            &[base, module.int(module.layout.index_int(op.ty), bytes)],
        );
        Some(Action::Keep)
    }

    /// A byte offset on a vector of pointers, as an addition of integers.
    pub(super) fn add_to_pointers(&mut self, inst: Inst, op: Op) -> Value {
        let [base, offset] = self.operands(inst).map(|value| self.spread_like(op.ty, value));
        let base = self.b.cast(Opcode::PtrToInt, base, self.b.type_of(offset));
        let sum = self.b.add(base, offset);
        self.b.cast(Opcode::IntToPtr, sum, op.ty)
    }

    /// `llvm.load.relative`: an entry of a table of 32-bit distances from the table itself.
    pub(super) fn load_relative(&mut self, table: Value, offset: Value) -> Value {
        let offset = self.b.resize(Opcode::SExt, offset, self.size_type());
        let entry = self.b.ptr_add(Flags::empty(), table, offset);
        let distance = self.b.load(Type::I32, entry, Align(2));
        let distance = self.b.cast(Opcode::SExt, distance, self.size_type());
        self.b.ptr_add(Flags::empty(), table, distance)
    }

    /// `value` in as many lanes as `model` has.
    fn spread_like(&mut self, model: Type, value: Value) -> Value {
        let ty = self.b.type_of(value);
        if ty.is_vector() { value } else { self.b.splat(model.with_scalar(ty), value) }
    }

    /// Leaves two kinds: a constant size in the entry block, and a `size_t` of bytes. Neither is aligned to more
    /// than the stack is; an object that needs more gets room to spare, and a pointer rounded up within it.
    pub(super) fn legalize_alloca(&mut self, alloca: Inst, op: Op) -> Option<Action> {
        let (count, size_type) = (self.operand(alloca, 0), self.size_type());
        let is_static = self.b.block() == Function::ENTRY && self.module.as_u64(count).is_some();
        if op.align() <= STACK_ALIGN && (is_static || op.extra_type() == Type::I8 && self.b.type_of(count) == size_type)
        {
            return Some(Action::Keep);
        }
        let slack = op.align().bytes().saturating_sub(STACK_ALIGN.bytes()) as i64;
        let count = self.b.resize(Opcode::ZExt, count, size_type);
        let size = self.b.binary_int(Opcode::Mul, count, self.module.alloc_size(op.extra_type()) as i64);
        let size = self.b.binary_int(Opcode::Add, size, slack);
        let bytes = op.with_aux(op.align().min(STACK_ALIGN).0).with_extra(Type::I8.to_bits());
        let start = self.b.emit(bytes, &[size]).into();
        if slack == 0 {
            return Some(Action::Replace(start));
        }
        let (end, mask) = (self.b.offset(start, slack as u64), self.int(size_type, -(op.align().bytes() as i64)));
        Some(Action::Replace(self.b.intrinsic(Intrinsic::PtrMask, op.ty, &[end, mask])))
    }

    /// One of the accesses that `whole` is split into.
    fn load_at(&mut self, whole: Op, ty: Type, pointer: Value, offset: u64) -> Value {
        let op = Op::new(Opcode::Load, ty).with_flags(whole.flags).with_aux(whole.align().at_offset(offset).0);
        let pointer = self.b.offset(pointer, offset);
        self.b.emit(op, &[pointer]).into()
    }

    fn store_at(&mut self, whole: Op, value: Value, pointer: Value, offset: u64) {
        let op = Op::new(Opcode::Store, Type::VOID).with_flags(whole.flags).with_aux(whole.align().at_offset(offset).0);
        let pointer = self.b.offset(pointer, offset);
        self.b.emit(op, &[value, pointer]);
    }

    /// The offset of each part of `ty` and how many bytes it has there; `None` if parts share bytes.
    fn part_extents(&self, ty: Type) -> Option<Vec<(u64, u64)>> {
        let (module, size) = (self.module, self.module.store_size(ty));
        let parts = self.part_types(ty).into_iter().zip(0u64..);
        let extent = |(part, index): (Type, u64)| match self.shape(ty) {
            Shape::Fields => Some((module.element_offset(ty, index), module.store_size(part))),
            Shape::Mask(_) => None,
            Shape::Lanes if !module.scalar_bits(part).is_multiple_of(8) => None,
            _ => Some((
                index * module.store_size(part),
                module.store_size(part).min(size - index * module.store_size(part)),
            )),
        };
        parts.map(extent).collect()
    }

    pub(super) fn split_access(&mut self, inst: Inst, op: Op) -> Result<Action> {
        if op.opcode == Opcode::Load {
            self.leaf_types(op.ty)?;
            return Ok(Action::Replace(self.split_load(op, self.operand(inst, 0))));
        }
        let [value, pointer] = self.operands(inst);
        let ty = self.b.type_of(value);
        self.leaf_types(ty)?;
        let Some(extents) = self.part_extents(ty) else {
            let bits = self.b.bitcast(value, Type::int(self.module.size_in_bits(ty) as u32));
            self.store_at(op, bits, pointer, 0);
            return Ok(Action::Delete);
        };
        let parts = if ty.is_int() { self.extended_words(value, Opcode::ZExt) } else { self.parts(value) };
        for (part, (offset, size)) in parts.into_iter().zip(extents) {
            let part_type = self.b.type_of(part);
            if size == self.module.store_size(part_type) {
                self.store_at(op, part, pointer, offset);
                continue;
            }
            for (start, size) in chunks(size, 8, false) {
                let piece = if part_type.is_vector() {
                    let lanes = self.as_lanes_of(part, size);
                    self.b.extract_element(lanes, (start / size) as u32)
                } else {
                    let shifted = self.b.binary_int(Opcode::LShr, part, 8 * start as i64);
                    self.b.cast(Opcode::Trunc, shifted, chunk_type(size))
                };
                self.store_at(op, piece, pointer, offset + start);
            }
        }
        Ok(Action::Delete)
    }

    /// A vector register seen as lanes of `size` bytes. Floats stay floats, so that they need not cross banks.
    fn as_lanes_of(&mut self, register: Value, size: u64) -> Value {
        let ty = self.b.type_of(register);
        let element = match size {
            4 if ty.scalar().is_float() => Type::F32,
            8 if ty.scalar().is_float() => Type::F64,
            _ => chunk_type(size),
        };
        self.b.bitcast(register, Type::vector(element, (self.module.store_size(ty) / size) as u32))
    }

    fn split_load(&mut self, op: Op, pointer: Value) -> Value {
        let Some(extents) = self.part_extents(op.ty) else {
            let bits = self.load_at(op, Type::int(self.module.size_in_bits(op.ty) as u32), pointer, 0);
            return self.b.bitcast(bits, op.ty);
        };
        let mut parts = Operands::new();
        for (ty, (offset, size)) in self.part_types(op.ty).into_iter().zip(extents) {
            if size == self.module.store_size(ty) {
                parts.push(self.load_at(op, ty, pointer, offset));
                continue;
            }
            let mut part = if ty.is_vector() { self.module.poison(ty) } else { self.int(ty, 0) };
            for (start, size) in chunks(size, 8, false) {
                part = if ty.is_vector() {
                    let lanes = self.as_lanes_of(part, size);
                    let piece = self.load_at(op, self.b.type_of(lanes).scalar(), pointer, offset + start);
                    let lanes = self.b.insert_element(lanes, piece, (start / size) as u32);
                    self.b.bitcast(lanes, ty)
                } else {
                    let piece = self.load_at(op, chunk_type(size), pointer, offset + start);
                    let piece = self.b.cast(Opcode::ZExt, piece, ty);
                    let piece = self.b.binary_int(Opcode::Shl, piece, 8 * start as i64);
                    self.b.or(part, piece)
                };
            }
            parts.push(part);
        }
        self.pack(op.ty, &parts)
    }

    /// `memcpy`, `memmove`, `memset` and their inline forms.
    pub(super) fn expand_block_operation(&mut self, inst: Inst, intrinsic: Intrinsic) -> Action {
        let [target, source, length, volatile] = self.operands(inst);
        let (is_fill, widest) = (intrinsic.kind() == IntrinsicKind::Fill, self.target.widest_copy());
        let limit = match intrinsic {
            Intrinsic::MemcpyInline | Intrinsic::MemsetInline => u64::MAX,
            _ => MAX_INLINE_ACCESSES * widest * if is_fill { 2 } else { 1 },
        };
        let Some(size) = self.module.as_u64(length).filter(|&size| size <= limit) else {
            let (length, lowering) = (self.b.resize(Opcode::ZExt, length, self.size_type()), self.target);
            if lowering.move_block(self, intrinsic, [target, source, length]) {
                return Action::Delete;
            }
            let (name, source) = match intrinsic {
                _ if is_fill => ("memset", self.b.cast(Opcode::ZExt, source, Type::I32)),
                Intrinsic::Memmove => ("memmove", source),
                _ => ("memcpy", source),
            };
            self.b.call_library(name, Type::PTR, &[target, source, length]);
            return Action::Delete;
        };
        let flags = if volatile == Value::TRUE { Flags::VOLATILE } else { Flags::empty() };
        let access = Op::new(Opcode::Load, Type::VOID).with_flags(flags);
        let mut waiting = Vec::new();
        let word = is_fill.then(|| {
            let byte = self.b.cast(Opcode::ZExt, source, Type::I64);
            self.b.binary_int(Opcode::Mul, byte, 0x0101_0101_0101_0101)
        });
        let widest = if word.is_some_and(|word| !word.is_constant()) && size <= 64 { 8 } else { widest };
        for (offset, size) in chunks(size, widest, flags.is_empty()) {
            let value = match word {
                Some(word) if size > 8 => self.b.splat(Type::vector(Type::I64, size as u32 / 8), word),
                Some(word) => self.b.cast(Opcode::Trunc, word, chunk_type(size)),
                None => self.load_at(access, chunk_type(size), source, offset),
            };
            match intrinsic {
                Intrinsic::Memmove => waiting.push((value, offset)),
                _ => self.store_at(access, value, target, offset),
            }
        }
        waiting.into_iter().for_each(|(value, offset)| self.store_at(access, value, target, offset));
        Action::Delete
    }
}
