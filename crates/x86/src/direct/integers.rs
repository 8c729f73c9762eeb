//! Operations on integers, and the intrinsics.

use super::*;

impl Generator<'_, '_, '_> {
    #[inline]
    pub(super) fn arithmetic(&mut self, inst: Inst, op: Op) -> Option<()> {
        let reg = self.combine(inst, op.opcode, size_for(width_of(op.ty)?));
        self.define(inst, reg)
    }

    /// Returns the register with the result of `opcode` on the first two operands.
    #[inline(always)]
    fn combine(&mut self, inst: Inst, opcode: Opcode, size: u8) -> Reg {
        let [left, right] = [0, 1].map(|index| self.function.operand(inst, index));
        let (reg, source) = (self.take(left), self.source(right));
        let operation = match opcode {
            Opcode::Add => Arithmetic::Add,
            Opcode::Sub => Arithmetic::Subtract,
            Opcode::And => Arithmetic::And,
            Opcode::Or => Arithmetic::Or,
            Opcode::Xor => Arithmetic::Xor,
            _ => {
                let own = general(reg, size).into();
                self.put(match source {
                    Source::Reg(other) => Code::new(M::IMUL, &[own, general(other, size).into()]),
                    Source::Number(number) => Code::new(M::IMUL, &[own, own, i64::from(number).into()]),
                });
                return reg;
            }
        };
        self.compute(operation, size, reg, source);
        reg
    }

    pub(super) fn shift(&mut self, inst: Inst, op: Op) -> Option<()> {
        let ([value, amount], width) = (self.function.operand_array(inst), width_of(op.ty).filter(|&width| width > 1)?);
        let mnemonic = match op.opcode {
            Opcode::Shl => M::SHL,
            Opcode::LShr => M::SHR,
            _ => M::SAR,
        };
        let reg = self.shift_by(mnemonic, value, amount, width);
        self.define(inst, reg)
    }

    fn shift_by(&mut self, mnemonic: M, value: Value, amount: Value, width: u32) -> Reg {
        let count: asm::Operand = match self.number(amount) {
            Some(number) => (number & i64::from(width - 1)).into(),
            None => {
                self.read_into(RCX, amount);
                general(RCX, 1).into()
            }
        };
        let reg = self.take(value);
        self.put(Code::binary(mnemonic, general(reg, width as u8 / 8), count));
        reg
    }

    /// Puts the first operand in `rax`, keeps `rdx` free, and returns the register of the second.
    fn prepare_wide(&mut self, inst: Inst) -> Reg {
        self.locked = 1 << RAX | 1 << RDX;
        [RAX, RDX].into_iter().for_each(|reg| self.vacate(reg));
        self.copy_into(RAX, self.function.operand(inst, 0));
        self.read(self.function.operand(inst, 1))
    }

    pub(super) fn divide(&mut self, inst: Inst, op: Op) -> Option<()> {
        let (width, is_signed) = (width_of(op.ty)?, matches!(op.opcode, Opcode::SDiv | Opcode::SRem));
        let (size, divisor) = (size_for(width), self.prepare_wide(inst));
        [RAX, divisor].into_iter().for_each(|reg| self.extend(reg, width, size, is_signed));
        match is_signed {
            true => self.put(Code::nullary(if size == 8 { M::CQO } else { M::CDQ })),
            false => self.set_number(RDX, 0),
        }
        self.put(Code::unary(if is_signed { M::IDIV } else { M::DIV }, general(divisor, size)));
        self.define(inst, if matches!(op.opcode, Opcode::SDiv | Opcode::UDiv) { RAX } else { RDX })
    }

    #[inline]
    pub(super) fn resize(&mut self, inst: Inst, op: Op) -> Option<()> {
        let value = self.function.operand(inst, 0);
        let (from, to, reg) =
            (width_of(self.function.type_of(self.module, value))?, width_of(op.ty)?, self.take(value));
        if from < to {
            self.extend(reg, from, size_for(to), op.opcode == Opcode::SExt);
        }
        self.define(inst, reg)
    }

    #[inline]
    pub(super) fn compare(&mut self, inst: Inst, op: Op) -> Option<()> {
        let [left, right] = self.function.operand_array(inst);
        let (width, predicate) = (width_of(self.function.type_of(self.module, left))?, op.int_predicate());
        let (reg, source) = (self.read(left), self.source(right));
        // Extending both by their sign keeps the unsigned order too.
        if width < 32 {
            self.extend(reg, width, 4, true);
            if let Source::Reg(other) = source {
                self.extend(other, width, 4, true);
            }
        }
        self.compute(Arithmetic::Compare, size_for(width), reg, source);
        use Cond::*;
        self.conclude(inst, [E, Ne, A, Ae, B, Be, G, Ge, L, Le][predicate as usize])
    }

    /// Makes a condition of the flags the result, or leaves it there for the branch that follows.
    #[inline]
    pub(super) fn conclude(&mut self, inst: Inst, condition: Cond) -> Option<()> {
        let (function, next) = (self.function, self.function.next_inst(inst)?);
        if function.opcode(next) == Opcode::CondBr
            && function.use_count(inst) == 1
            && function.operand(next, 0) == inst.into()
        {
            self.pending = Some(condition);
            return Some(());
        }
        self.locked = 0;
        let reg = self.fresh(Bank::General);
        self.put(Code::unary(M::setcc(condition), general(reg, 1)));
        self.define(inst, reg)
    }

    /// Puts an `i1` in the flags.
    pub(super) fn test(&mut self, condition: Value) -> Cond {
        let reg = self.read(condition);
        self.put(Code::binary(M::TEST, general(reg, 1), 1));
        Cond::Ne
    }

    pub(super) fn select(&mut self, inst: Inst, op: Op) -> Option<()> {
        let ([condition, then, otherwise], bank) = (self.function.operand_array(inst), Bank::of(op.ty)?);
        let (reg, other, holds) = (self.take(otherwise), self.read(then), self.test(condition));
        if bank == Bank::General {
            self.put(Code::binary(M::cmovcc(holds), general(reg, 8), general(other, 8)));
        } else {
            let done = self.out.stream.new_label();
            self.jump(Some(holds.negated()), done);
            self.copy_register(reg, other);
            self.out.stream.bind(done);
        }
        self.define(inst, reg)
    }

    pub(super) fn intrinsic(&mut self, inst: Inst, op: Op) -> Option<()> {
        use Intrinsic::*;
        let (function, intrinsic) = (self.function, op.intrinsic()?);
        let operand = |index| function.operand(inst, index);
        let word_size =
            || width_of(function.type_of(self.module, operand(0))).filter(|&width| width >= 32).map(size_for);
        match intrinsic {
            LifetimeStart | LifetimeEnd | Assume | NoAliasScopeDecl | DoNothing | SideEffect => Some(()),
            Memcpy | Memmove | Memset => self.block_operation(inst, intrinsic),
            FAbs | Sqrt | FMulAdd => self.float_operation(inst, op),
            Trap if op.call_info().is_none() => {
                self.put(Code::nullary(M::UD2));
                Some(())
            }
            Prefetch
                if self.module.as_u64(operand(3)) == Some(1)
                    && function.type_of(self.module, operand(0)) == Type::PTR =>
            {
                let place = self.place(operand(0));
                self.put(Code::unary(
                    crate::instructions::prefetch_for(self.module.as_u64(operand(2))?),
                    place.sized(0),
                ));
                Some(())
            }
            EhTypeIdFor => {
                let (reg, id) = (self.fresh(Bank::General), self.exceptions.type_id(operand(0)));
                self.set_number(reg, id.into());
                self.define(inst, reg)
            }
            Bswap => {
                let (size, reg) = (word_size()?, self.take(operand(0)));
                self.put(Code::unary(M::BSWAP, general(reg, size)));
                self.define(inst, reg)
            }
            Ctlz | Cttz => {
                let (size, reg) = (word_size()?, self.take(operand(0)));
                let (own, bits) = (general(reg, size), 8 * i32::from(size));
                // A scan gives the number of a bit, and for zero nothing.
                self.set_number(SCRATCH, if intrinsic == Ctlz { 2 * bits - 1 } else { bits }.into());
                self.put(Code::binary(if intrinsic == Ctlz { M::BSR } else { M::BSF }, own, own));
                self.put(Code::binary(M::cmovcc(Cond::E), own, general(SCRATCH, size)));
                (intrinsic == Ctlz).then(|| self.compute(Arithmetic::Xor, 4, reg, Source::Number(bits - 1)));
                self.define(inst, reg)
            }
            Fshl | Fshr if operand(0) == operand(1) => {
                let width = 8 * u32::from(word_size()?);
                let reg = self.shift_by(if intrinsic == Fshl { M::ROL } else { M::ROR }, operand(0), operand(2), width);
                self.define(inst, reg)
            }
            SAddWithOverflow | UAddWithOverflow | SSubWithOverflow | USubWithOverflow | SMulWithOverflow
            | UMulWithOverflow => {
                let size = word_size()?;
                let reg = match intrinsic {
                    SAddWithOverflow | UAddWithOverflow => self.combine(inst, Opcode::Add, size),
                    SSubWithOverflow | USubWithOverflow => self.combine(inst, Opcode::Sub, size),
                    SMulWithOverflow => self.combine(inst, Opcode::Mul, size),
                    _ => {
                        let factor = self.prepare_wide(inst);
                        self.put(Code::unary(M::MUL, general(factor, size)));
                        RAX
                    }
                };
                let overflows =
                    if matches!(intrinsic, UAddWithOverflow | USubWithOverflow) { Cond::B } else { Cond::O };
                self.put(Code::unary(M::setcc(overflows), general(SCRATCH, 1)));
                self.define_pair(inst, &[reg, SCRATCH])
            }
            _ => None,
        }
    }
}
