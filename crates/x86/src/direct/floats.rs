//! Operations on `float` and `double`, with the instructions of SSE2.

use super::*;

/// The one of two mnemonics that is for this type.
fn by_type(ty: Type, single: M, double: M) -> Option<M> {
    (Bank::of(ty)? == Bank::Vector).then_some(if ty == Type::F32 { single } else { double })
}

impl Generator<'_, '_, '_> {
    fn apply(&mut self, mnemonic: M, reg: Reg, value: Value) {
        let other = self.read(value);
        self.put(Code::binary(mnemonic, vector(reg), vector(other)));
    }

    pub(super) fn float_operation(&mut self, inst: Inst, op: Op) -> Option<()> {
        use Opcode::*;
        let operand = |index| self.function.operand(inst, index);
        let (first, function) = (operand(0), self.function);
        let from = function.type_of(self.module, first);
        // With AVX the instructions are others, and a product may be fused with a sum.
        (!self.features.contains(Features::AVX)).then_some(())?;
        let banks = (Bank::of(from)?, Bank::of(op.ty)?);
        let reg = match op.opcode {
            FCmp => return self.compare_floats(inst, op, from),
            BitCast if banks.0 == banks.1 => self.take(first),
            BitCast => {
                let (source, reg, size) = (self.read(first), self.fresh(banks.1), self.module.store_size(from) as u8);
                let view = |reg| if reg < 16 { general(reg, size) } else { vector(reg) };
                self.put(Code::binary(if size == 8 { M::MOVQ } else { M::MOVD }, view(reg), view(source)));
                reg
            }
            SIToFP | UIToFP => {
                let (width, is_signed) = (width_of(from)?, op.opcode == SIToFP);
                let (source, reg) = ((is_signed || width < 64).then(|| self.read(first))?, self.fresh(Bank::Vector));
                self.extend(source, width, 8, is_signed);
                // The conversion would wait for whatever wrote the register last.
                self.put(Code::binary(M::XORPS, vector(reg), vector(reg)));
                self.put(Code::binary(by_type(op.ty, M::CVTSI2SS, M::CVTSI2SD)?, vector(reg), general(source, 8)));
                reg
            }
            FPToSI | FPToUI => {
                let width = width_of(op.ty).filter(|&width| op.opcode == FPToSI || width < 64)?;
                let (source, reg) = (self.read(first), self.fresh(Bank::General));
                let size = if op.opcode == FPToUI { 8 } else { size_for(width) };
                self.put(Code::binary(by_type(from, M::CVTTSS2SI, M::CVTTSD2SI)?, general(reg, size), vector(source)));
                reg
            }
            _ => {
                let (reg, sign) = (self.take(first), 1 << (from.width() - 1));
                let (add, multiply) = (by_type(from, M::ADDSS, M::ADDSD)?, by_type(from, M::MULSS, M::MULSD)?);
                let second = || function.operand(inst, 1);
                match (op.opcode, op.intrinsic()) {
                    (FAdd, _) => self.apply(add, reg, second()),
                    (FMul, _) => self.apply(multiply, reg, second()),
                    (FSub, _) => self.apply(by_type(from, M::SUBSS, M::SUBSD)?, reg, second()),
                    (FDiv, _) => self.apply(by_type(from, M::DIVSS, M::DIVSD)?, reg, second()),
                    (FPExt | FPTrunc, _) => {
                        self.put(Code::binary(by_type(from, M::CVTSS2SD, M::CVTSD2SS)?, vector(reg), vector(reg)))
                    }
                    (FNeg, _) | (_, Some(terrace_ir::Intrinsic::FAbs)) => {
                        let (mnemonic, mask) = if op.opcode == FNeg { (M::XORPS, sign) } else { (M::ANDPS, !sign) };
                        self.set_number(VECTOR_SCRATCH, mask);
                        self.put(Code::binary(mnemonic, vector(reg), vector(VECTOR_SCRATCH)));
                    }
                    (_, Some(terrace_ir::Intrinsic::Sqrt)) => {
                        self.put(Code::binary(by_type(from, M::SQRTSS, M::SQRTSD)?, vector(reg), vector(reg)));
                    }
                    _ => {
                        self.apply(multiply, reg, second());
                        self.apply(add, reg, function.operand(inst, 2));
                    }
                }
                reg
            }
        };
        self.define(inst, reg)
    }

    /// An unordered comparison sets the flags for "equal", "below" and parity.
    fn compare_floats(&mut self, inst: Inst, op: Op, ty: Type) -> Option<()> {
        use FloatPredicate::*;
        let (mut operands, mut predicate) = (self.function.operand_array::<2>(inst), op.float_predicate());
        if matches!(predicate, Olt | Ole | Ugt | Uge) {
            operands.reverse();
            predicate = predicate.swapped();
        }
        let left = self.read(operands[0]);
        self.apply(by_type(ty, M::UCOMISS, M::UCOMISD)?, left, operands[1]);
        let condition = match predicate {
            Ogt => Cond::A,
            Oge => Cond::Ae,
            Ult => Cond::B,
            Ule => Cond::Be,
            One => Cond::Ne,
            Ueq => Cond::E,
            Ord => Cond::Np,
            Uno => Cond::P,
            Oeq | Une => {
                let reg = self.fresh(Bank::General);
                self.put(Code::unary(M::setcc(Cond::E), general(reg, 1)));
                self.put(Code::unary(M::setcc(Cond::Np), general(SCRATCH, 1)));
                self.put(Code::binary(M::TEST, general(reg, 1), general(SCRATCH, 1)));
                if predicate == Oeq { Cond::Ne } else { Cond::E }
            }
            _ => return None,
        };
        self.conclude(inst, condition)
    }
}
