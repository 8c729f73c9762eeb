//! `llvm.experimental.constrained.*`: arithmetic that minds the rounding mode and the exception flags.
//!
//! The processor's instructions do both, so it is enough that each operation runs, where it stands and on nothing but its
//! operands. Volatile accesses of a stack slot hide constants from folding and tie results to their place.

use super::*;

impl Legalizer<'_> {
    pub(super) fn expand_constrained(&mut self, stem: &str, ty: Type, args: &[Value]) -> Option<Value> {
        let (op, count) = match (stem, args) {
            ("fcmp" | "fcmps", &[left, _, predicate, _]) => (self.comparison(ty, left, predicate)?, 2),
            _ => plain_operation(stem, ty)?,
        };
        let (operands, raises) = (args.get(..count)?, self.text_of(*args.last()?)? != "fpexcept.ignore");
        // Unused lanes of a register, and the tricks of vector conversions, could raise exceptions.
        let is_basic = op.opcode.is_binary()
            || matches!(op.intrinsic(), Some(Intrinsic::Sqrt | Intrinsic::Fma | Intrinsic::FMulAdd));
        if ty.is_vector() && !(is_basic && self.is_legal(ty)) {
            let mut results = Operands::new();
            for lane in 0..ty.lanes() {
                let own: Operands = args
                    .iter()
                    .map(|&arg| if self.b.type_of(arg).is_vector() { self.lane(arg, lane) } else { arg })
                    .collect();
                results.push(self.expand_constrained(stem, ty.scalar(), &own)?);
            }
            return Some(self.build_vector(ty, &results));
        }
        let operands: Operands = operands
            .iter()
            .map(|&operand| if operand.is_constant() { self.through_volatile(operand) } else { operand })
            .collect();
        if stem == "fcmps" && raises {
            // A comparison is quiet. Infinity less itself raises what a signalling one would.
            let (source, is_unordered) =
                (self.b.type_of(operands[0]), self.b.fcmp(FloatPredicate::Uno, operands[0], operands[1]));
            let (is_unordered, infinity) = (self.through_volatile(is_unordered), self.power_of_two(source, 1 << 14));
            let chosen = self.b.select(is_unordered, infinity, self.module.zero(source));
            let difference = self.b.binary(Opcode::FSub, chosen, chosen);
            self.through_volatile(difference);
        }
        let result = match op.intrinsic() {
            // Their expansions round, or compare in a way that signals.
            Some(Intrinsic::Round) => self.call_math_library(Intrinsic::Round, op, &operands).ok()?,
            Some(Intrinsic::MinNum | Intrinsic::MaxNum) if ty.width() > 16 => {
                let name = self.math_function(if stem == "minnum" { "fmin" } else { "fmax" }, ty);
                self.b.call_library(&name, ty, &operands).into()
            }
            _ => self.b.emit(op, &operands).into(),
        };
        Some(match ty {
            Type::I1 => self.through_volatile(result),
            _ if raises => {
                self.keep_in_slot(result);
                result
            }
            _ => result,
        })
    }

    fn keep_in_slot(&mut self, value: Value) -> Value {
        let slot = self.b.stack_slot(self.b.type_of(value), Align::ONE);
        self.b.emit(Op::new(Opcode::Store, Type::VOID).with_flags(Flags::VOLATILE), &[value, slot]);
        slot
    }

    fn through_volatile(&mut self, value: Value) -> Value {
        let slot = self.keep_in_slot(value);
        self.b.emit(Op::new(Opcode::Load, self.b.type_of(value)).with_flags(Flags::VOLATILE), &[slot]).into()
    }
}
