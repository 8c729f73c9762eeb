//! Which of a loop's wide integer operations can be done in 16 bits. C promotes bytes to `int`, which would quarter
//! the lanes in a register.

use terrace_analysis::{Shape, known_bits, sign_bits};
use terrace_ir::*;
use terrace_support::BitSet;

pub const NARROW: Type = Type::I16;

/// The instructions whose low 16 bits follow from the low 16 bits of values that were narrow to begin with.
pub fn narrow_instructions(module: &Module, function: &Function, shape: &Shape<'_>) -> BitSet<Inst> {
    let mut narrow = BitSet::default();
    for inst in shape.insts(function) {
        let op = function.op(inst);
        let is_narrow = |index| {
            let operand = function.operand(inst, index);
            shape.is_invariant(function, operand) || operand.as_inst().is_some_and(|inst| narrow.contains(inst))
        };
        let fits =
            |index, extension| is_narrow(index) && survives(module, function, function.operand(inst, index), extension);
        let is_short_shift = || module.as_u64(function.operand(inst, 1)).is_some_and(|amount| amount < 16);
        let verdict = match (op.opcode, op.intrinsic()) {
            (Opcode::ICmp, _) if function.type_of(module, function.operand(inst, 0)).width() > 16 => {
                fits(0, Opcode::SExt) && fits(1, Opcode::SExt)
                    || !op.int_predicate().is_signed() && fits(0, Opcode::ZExt) && fits(1, Opcode::ZExt)
            }
            _ if !op.ty.is_int() || op.ty.width() <= 16 => false,
            (Opcode::ZExt | Opcode::SExt, _) => {
                function.type_of(module, function.operand(inst, 0)).width() <= 16 || is_narrow(0)
            }
            (Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor, _) => {
                is_narrow(0) && is_narrow(1)
            }
            (Opcode::Select, _) => is_narrow(1) && is_narrow(2),
            (Opcode::Shl, _) => is_narrow(0) && is_short_shift(),
            (Opcode::LShr, _) => is_short_shift() && fits(0, Opcode::ZExt),
            (Opcode::AShr, _) => is_short_shift() && fits(0, Opcode::SExt),
            (_, Some(Intrinsic::Abs)) => fits(0, Opcode::SExt),
            (_, Some(Intrinsic::SMin | Intrinsic::SMax)) => fits(0, Opcode::SExt) && fits(1, Opcode::SExt),
            (_, Some(Intrinsic::UMin | Intrinsic::UMax)) => fits(0, Opcode::ZExt) && fits(1, Opcode::ZExt),
            _ => false,
        };
        if verdict {
            narrow.insert(inst);
        }
    }
    narrow
}

/// Whether `extension` of the low 16 bits gives `value` back.
pub fn survives(module: &Module, function: &Function, value: Value, extension: Opcode) -> bool {
    let spare = function.type_of(module, value).width() - 16;
    match extension {
        Opcode::ZExt => known_bits(module, function, value).leading_zeros() >= spare,
        _ => sign_bits(module, function, value) > spare,
    }
}
