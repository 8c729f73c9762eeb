//! Fixed-point products and quotients, worked out at twice the width. They round towards negative infinity.

use super::*;

impl Legalizer<'_> {
    pub(super) fn expand_fixed_point(&mut self, operation: &str, saturates: bool, args: &[Value]) -> Option<Value> {
        let &[left, right, scale] = args else { return None };
        let (ty, scale, is_signed) = (self.b.type_of(left), self.module.as_i64(scale)?, operation.starts_with('s'));
        let (extension, wide) = (
            if is_signed { Opcode::SExt } else { Opcode::ZExt },
            ty.with_scalar(Type::int((2 * ty.width()).next_power_of_two())),
        );
        let [left, right] = [left, right].map(|value| self.b.cast(extension, value, wide));
        let mut result = match operation {
            "smul" | "umul" => {
                let product = self.b.mul(left, right);
                self.b.binary_int(if is_signed { Opcode::AShr } else { Opcode::LShr }, product, scale)
            }
            "udiv" | "sdiv" => {
                let scaled = self.b.binary_int(Opcode::Shl, left, scale);
                let quotient = self.b.binary(if is_signed { Opcode::SDiv } else { Opcode::UDiv }, scaled, right);
                if is_signed { self.floor_of_quotient(quotient, scaled, right) } else { quotient }
            }
            _ => return None,
        };
        if saturates {
            let max = if is_signed { self.signed_max(ty) } else { self.int(ty, -1) };
            let max = self.b.cast(Opcode::ZExt, max, wide);
            result = self.b.intrinsic(if is_signed { Intrinsic::SMin } else { Intrinsic::UMin }, wide, &[result, max]);
            if is_signed {
                let min = self.b.not(max);
                result = self.b.intrinsic(Intrinsic::SMax, wide, &[result, min]);
            }
        }
        Some(self.b.cast(Opcode::Trunc, result, ty))
    }

    fn floor_of_quotient(&mut self, quotient: Value, dividend: Value, divisor: Value) -> Value {
        let (multiple, signs) = (self.b.mul(quotient, divisor), self.b.xor(dividend, divisor));
        let (is_inexact, is_negative) =
            (self.b.icmp(IntPredicate::Ne, multiple, dividend), self.b.icmp_int(IntPredicate::Slt, signs, 0));
        let was_raised = self.b.and(is_inexact, is_negative);
        let excess = self.b.cast(Opcode::ZExt, was_raised, self.b.type_of(quotient));
        self.b.sub(quotient, excess)
    }
}
