//! An address as a sum of multiples of values, so that two addresses can be seen to differ by a constant.

use terrace_ir::*;
use terrace_support::SmallVec;

const MAX_DEPTH: u32 = 8;

#[derive(Clone, Default)]
pub struct Affine {
    terms: SmallVec<[(Value, i64); 4]>,
    pub constant: i64,
    /// The width in which the sum wraps.
    bits: u32,
}

impl Affine {
    pub fn of(module: &Module, function: &Function, pointer: Value) -> Self {
        let mut sum = Self { bits: module.scalar_bits(function.type_of(module, pointer)), ..Self::default() };
        sum.add(module, function, pointer, 1, 0);
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    /// How far `other` is past this address, if that is constant.
    pub fn distance_to(&self, other: &Self) -> Option<i64> {
        let is_alike =
            self.terms.len() == other.terms.len() && self.terms.iter().all(|term| other.terms.contains(term));
        Some(sign_extend(other.constant.wrapping_sub(self.constant) as u64, self.bits))
            .filter(|distance| is_alike && distance.unsigned_abs() < 1 << 40)
    }

    fn add(&mut self, module: &Module, function: &Function, value: Value, factor: i64, depth: u32) {
        let (value, offset) =
            module.as_i64(value).map_or_else(|| module.split_offset(value), |number| (Value::NONE, number));
        self.constant = self.constant.wrapping_add(offset.wrapping_mul(factor));
        if let Some(inst) = value.as_inst().filter(|_| depth < MAX_DEPTH) {
            let (op, operands) = (function.op(inst), function.operands(inst).collect::<Operands>());
            let number = operands.get(1).and_then(|&right| module.as_i64(right));
            let factors: &[i64] = match (op.opcode, number) {
                (Opcode::Add | Opcode::PtrAdd, _) => &[1, 1],
                (Opcode::Or, _) if op.flags.contains(Flags::DISJOINT) => &[1, 1],
                (Opcode::Sub, _) => &[1, -1],
                (Opcode::Mul, Some(number)) => &[number],
                (Opcode::Shl, Some(amount @ 0..63)) => &[1 << amount],
                _ => &[],
            };
            for (&operand, own) in operands.iter().zip(factors) {
                self.add(module, function, operand, factor.wrapping_mul(*own), depth + 1);
            }
            if !factors.is_empty() {
                return;
            }
        }
        match self.terms.iter_mut().find(|term| term.0 == value) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.terms.extend(value.some().map(|value| (value, factor))),
        }
    }
}
