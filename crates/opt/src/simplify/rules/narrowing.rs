//! Simplifies values of which only some bits are used.

use super::{Const, Rewriter};
use terrace_ir::*;

const MAX_DEPTH: u32 = 4;

impl Rewriter<'_> {
    /// A simpler value that agrees with `value` on the bits in `wanted`.
    pub(super) fn demand(&mut self, value: Value, wanted: u64) -> Option<Value> {
        let inst = value.as_inst().filter(|_| self.bits(value) <= 64)?;
        let opcode = self.function.opcode(inst);
        match opcode {
            Opcode::And | Opcode::Or | Opcode::Xor | Opcode::Add => {
                let [left, right] = self.function.operand_array(inst);
                // A carry comes from any lower bit.
                let relevant = if opcode == Opcode::Add { low_mask(64 - wanted.leading_zeros()) } else { wanted };
                let is_neutral = |operand, other| match opcode {
                    Opcode::And => relevant & !self.known(operand).one & self.known(other).max() == 0,
                    _ => self.known(operand).are_zero(relevant),
                };
                [(right, left), (left, right)]
                    .into_iter()
                    .find(|&(operand, other)| is_neutral(operand, other))
                    .map(|(_, other)| other)
            }
            Opcode::SExt if self.has_one_use(value) && wanted & !low_mask(self.bits(self.operand(value, 0))) == 0 => {
                Some(self.resize(self.operand(value, 0), self.ty(value), false))
            }
            Opcode::AShr if self.has_one_use(value) => {
                let [shifted, count] = self.function.operand_array(inst);
                let kept = Const::extract(self, count).and_then(|count| count.ones().lshr(count))?;
                (wanted & !kept.value == 0).then(|| self.builder().lshr(shifted, count))
            }
            _ => None,
        }
    }

    /// `value` truncated to `ty`, by computing it in that type, if that removes casts.
    pub(super) fn narrow(&mut self, value: Value, ty: Type) -> Option<Value> {
        let is_inner = !self.function.opcode(value.as_inst()?).is_cast();
        // Arithmetic in an odd width costs more than the casts do.
        let is_fast = ty.is_vector() || ty.width().is_power_of_two() && (2..=64).contains(&ty.width());
        let (removed, added) = self.narrowing_cost(value, ty, 0).filter(|_| is_inner && is_fast)?;
        (removed > 0 && added <= 1).then(|| self.build_narrow(value, ty, 0))
    }

    /// The operands that must be narrowed for `value` to be computed in `ty`, if it can be.
    fn narrowable_operands(&self, value: Value, ty: Type, depth: u32) -> Option<std::ops::Range<usize>> {
        let inst = value.as_inst().filter(|_| depth < MAX_DEPTH && self.has_one_use(value))?;
        let count = || {
            Const::extract(self, self.function.operand(inst, 1)).is_some_and(|count| count.value < ty.width().into())
        };
        let fits = |signed| {
            self.bits(value) <= 64
                && terrace_analysis::Range::fits(
                    ty.width(),
                    signed,
                    self.range(self.function.operand(inst, 0)).bounds(signed),
                )
        };
        match self.function.opcode(inst) {
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor => Some(0..2),
            Opcode::Shl if count() => Some(0..2),
            Opcode::LShr if count() && fits(false) => Some(0..2),
            Opcode::AShr if count() && fits(true) => Some(0..2),
            Opcode::Select => Some(1..3),
            _ => None,
        }
    }

    /// How many casts would go, and how many truncations would come.
    fn narrowing_cost(&self, value: Value, ty: Type, depth: u32) -> Option<(u32, u32)> {
        let Some(inst) = value.as_inst() else { return Some((0, 0)) };
        if matches!(self.function.opcode(inst), Opcode::ZExt | Opcode::SExt)
            && self.bits(self.function.operand(inst, 0)) <= ty.width()
        {
            let goes = self.ty(self.function.operand(inst, 0)) == ty || self.has_one_use(value);
            return Some((goes.into(), (!goes).into()));
        }
        let Some(mut operands) = self.narrowable_operands(value, ty, depth) else {
            return (depth > 0).then_some((0, 1));
        };
        operands.try_fold((0, 0), |(removed, added), index| {
            self.narrowing_cost(self.function.operand(inst, index), ty, depth + 1)
                .map(|cost| (removed + cost.0, added + cost.1))
        })
    }

    fn build_narrow(&mut self, value: Value, ty: Type, depth: u32) -> Value {
        let Some((inst, range)) = value.as_inst().zip(self.narrowable_operands(value, ty, depth)) else {
            return self.builder().cast(Opcode::Trunc, value, ty);
        };
        let mut operands: Operands = self.function.operands(inst).collect();
        range.for_each(|index| operands[index] = self.build_narrow(operands[index], ty, depth + 1));
        let opcode = self.function.opcode(inst);
        self.builder().build(Op::new(opcode, ty), &operands)
    }
}
