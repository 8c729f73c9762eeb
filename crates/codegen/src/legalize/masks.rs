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
        match self.operand(pack, 0) {
            mask if self.b.type_of(mask).width() > wide.width() => {
                self.b.build(Op::new(Opcode::Trunc, wide).with_flags(Flags::NSW), &[mask])
            }
            mask => self.b.cast(Opcode::SExt, mask, wide),
        }
    }

    /// The masks of two vectors of `i1`, with one lane width.
    pub(super) fn alike_masks(&mut self, left: Value, right: Value) -> [Value; 2] {
        let model = self.parts(if left.is_constant() { right } else { left })[0];
        [left, right].map(|bits| self.mask_as(bits, self.b.type_of(model)))
    }

    /// The mask type that goes with a vector, if that is held in registers.
    pub(super) fn mask_type_for(&self, ty: Type) -> Option<Type> {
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
                if source.scalar().is_float() && source.width() == 16 {
                    return Some(self.in_single_precision(op, operands));
                }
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
            Opcode::Add | Opcode::Sub => return Some(self.b.xor(operands[0], operands[1])),
            Opcode::Mul => return Some(self.b.and(operands[0], operands[1])),
            Opcode::UIToFP | Opcode::SIToFP => {
                let one = self.b.cast(op.opcode, self.int(source, 1), op.ty);
                return Some(self.b.select(operands[0], one, self.module.zero(op.ty)));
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

    pub(super) fn integer_to_mask(&mut self, bits: Value, ty: Type) -> Value {
        let (Shape::Mask(mask), source) = (self.shape(ty), self.b.type_of(bits)) else {
            unreachable!("a vector of `i1`")
        };
        let types = self.part_types(mask);
        let spread = |(register, index): (Type, u32)| {
            let shifted = if index == 0 {
                bits
            } else {
                self.b.lshr(bits, self.module.int(source, (index * register.lanes()).into()))
            };
            let word = self.b.resize(Opcode::ZExt, shifted, Type::I64);
            Low::SpreadBits.build(&mut self.b, register, 0, &[word])
        };
        let registers: Operands = types.into_iter().zip(0..).map(spread).collect();
        let mask = self.pack(mask, &registers);
        self.pack(ty, &[mask])
    }

    /// Gives each lane the part of `word` that holds its bit, and tests that bit.
    pub(super) fn spread_bits(&mut self, word: Value, ty: Type) -> Value {
        let (module, width) = (self.module, ty.width());
        let words = self.register_for(Type::I64, 2);
        let words = self.b.insert_element(module.poison(words), word, 0);
        let parts = self.b.bitcast(words, self.register_for(ty.scalar(), 2));
        let spread = self.gather(ty, &(0..ty.lanes()).map(|lane| Some((parts, lane / width))).collect::<Vec<_>>());
        let tests: Operands = (0..ty.lanes()).map(|lane| module.int(ty.scalar(), 1 << (lane % width))).collect();
        let tests = module.aggregate(ty, &tests);
        let tested = self.b.and(spread, tests);
        Low::Compare.build(&mut self.b, ty, IntPredicate::Eq as u32, &[tested, tests])
    }
}
