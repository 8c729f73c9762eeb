//! Vectors of `i1`, held as masks. A mask keeps the lane width that made it, and is resized only where a use differs.

use super::*;

impl Legalizer<'_> {
    fn is_mask(&self, ty: Type) -> bool {
        matches!(self.shape(ty), Shape::Mask(_))
    }

    /// The mask of a vector of `i1`, in the type `wide`.
    pub(super) fn mask_as(&mut self, bits: Value, wide: Type) -> Value {
        let Some(pack) = Low::Pack.defining(self.b.function, bits) else {
            return self.b.cast(Opcode::SExt, bits, wide);
        };
        self.b.resize(Opcode::SExt, self.operand(pack, 0), wide)
    }

    /// The masks of two vectors of `i1`, with one lane width.
    pub(super) fn alike_masks(&mut self, left: Value, right: Value) -> [Value; 2] {
        let model = self.parts(if left.is_constant() { right } else { left })[0];
        [left, right].map(|bits| self.mask_as(bits, self.b.type_of(model)))
    }

    /// The mask type that goes with a vector, if that is held in registers.
    fn mask_type_for(&self, ty: Type) -> Option<Type> {
        let in_registers = matches!(self.shape(ty), Shape::Legal | Shape::Registers(..));
        in_registers.then(|| ty.with_scalar(Type::int(self.module.scalar_bits(ty))))
    }

    /// `None` if the operation has no mask, or none that it can work on whole.
    pub(super) fn legalize_mask_operation(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        let source = self.b.type_of(operands[0]);
        let mask = match op.opcode {
            _ if !self.is_mask(source) && !self.is_mask(op.ty) => return None,
            Opcode::ICmp | Opcode::FCmp => {
                let wide = self.mask_type_for(source)?;
                Low::Compare.build(&mut self.b, wide, op.aux.into(), operands)
            }
            Opcode::And | Opcode::Or | Opcode::Xor => {
                let [left, right] = self.alike_masks(operands[0], operands[1]);
                self.b.binary(op.opcode, left, right)
            }
            Opcode::Trunc => {
                let (wide, bits) = (self.mask_type_for(source)?, self.b.binary_int(Opcode::And, operands[0], 1));
                Low::Compare.build(&mut self.b, wide, IntPredicate::Eq as u32, &[bits, self.module.int(wide, 1)])
            }
            Opcode::Select if self.is_mask(op.ty) => {
                let [then, otherwise] = self.alike_masks(operands[1], operands[2]);
                self.b.select(operands[0], then, otherwise)
            }
            Opcode::Select => {
                let mask = self.mask_as(operands[0], self.mask_type_for(op.ty)?);
                return Some(Low::Blend.build(&mut self.b, op.ty, 0, &[mask, operands[1], operands[2]]));
            }
            Opcode::SExt | Opcode::ZExt => {
                let mask = self.mask_as(operands[0], self.mask_type_for(op.ty)?);
                return Some(if op.opcode == Opcode::SExt { mask } else { self.b.binary_int(Opcode::And, mask, 1) });
            }
            _ => return None,
        };
        Some(self.pack(op.ty, &[mask]))
    }

    pub(super) fn mask_to_integer(&mut self, bits: Value, ty: Type) -> Value {
        let mask = self.parts(bits)[0];
        let mut registers = Operands::new();
        self.flatten(mask, &mut registers);
        let each = i64::from(self.b.type_of(registers[0]).lanes());
        registers.into_iter().zip(0..).fold(self.int(ty, 0), |all, (register, index)| {
            let signs = Low::SignBits.build(&mut self.b, Type::I64, 0, &[register]);
            let signs = self.b.resize(Opcode::ZExt, signs, ty);
            let signs = self.b.binary_int(Opcode::Shl, signs, index * each);
            self.b.or(all, signs)
        })
    }

    /// Gives each lane the byte that holds its bit, and tests that bit.
    pub(super) fn integer_to_mask(&mut self, bits: Value, ty: Type) -> Value {
        let (module, byte_count) = (self.module, ty.lanes().div_ceil(8).next_multiple_of(4));
        let bits = self.b.cast(Opcode::ZExt, bits, Type::int(8 * byte_count));
        let bytes = self.b.bitcast(bits, Type::vector(Type::I8, byte_count));
        let spread =
            self.b.shuffle(bytes, module.poison(self.b.type_of(bytes)), (0..ty.lanes()).map(|lane| Some(lane / 8)));
        let tests: Operands = (0..ty.lanes()).map(|lane| module.int(Type::I8, 1 << (lane % 8))).collect();
        let tests = module.aggregate(ty.with_scalar(Type::I8), &tests);
        let tested = self.b.and(spread, tests);
        self.b.icmp(IntPredicate::Eq, tested, tests)
    }

    /// Masked loads and stores, gathers and scatters, and their expanding and compressing kin. A lane that is off uses
    /// a stack slot in place of its memory, so that no branch is needed.
    pub(super) fn expand_masked_access(&mut self, inst: Inst, intrinsic: Intrinsic, op: Op) -> Action {
        let is_load = !op.ty.is_void();
        let [pointers, mask, values] = match self.operands(inst) {
            [values, pointers, mask] if !is_load => [pointers, mask, values],
            operands => operands,
        };
        let ty = self.b.type_of(values);
        let size = self.module.alloc_size(ty.scalar());
        let is_packed = matches!(intrinsic, Intrinsic::MaskedExpandLoad | Intrinsic::MaskedCompressStore);
        let spare = self.b.stack_slot(ty.scalar(), self.module.abi_align(ty.scalar()));
        let (mut next, mut loaded) = (pointers, Operands::new());
        for lane in 0..ty.lanes() {
            let (is_on, value) = (self.lane(mask, lane), self.lane(values, lane));
            let own = if self.b.type_of(pointers).is_vector() { self.lane(pointers, lane) } else { next };
            let address = self.b.select(is_on, own, spare);
            if is_load {
                let found = self.b.load(ty.scalar(), address, Align::ONE);
                loaded.push(self.b.select(is_on, found, value));
            } else {
                self.b.store(value, address, Align::ONE);
            }
            let after = self.b.ptr_add(Flags::empty(), own, self.int(Type::I64, size as i64));
            next = if is_packed { self.b.select(is_on, after, own) } else { after };
        }
        if is_load { Action::Replace(self.build_vector(ty, &loaded)) } else { Action::Delete }
    }
}
