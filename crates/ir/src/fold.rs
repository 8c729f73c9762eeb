//! Folding: the value of an instruction that needs no instruction.

use crate::{Module, Op, Opcode, Value};

/// The constant or operand that `op` on `operands` comes to, if that is plain from the constants among them.
pub fn instruction(module: &Module, op: Op, operands: &[Value]) -> Option<Value> {
    match (op.opcode, operands) {
        (Opcode::Select, &[Value::TRUE, chosen, _] | &[Value::FALSE, _, chosen]) => Some(chosen),
        (
            Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::Xor | Opcode::Shl | Opcode::LShr | Opcode::AShr,
            &[left, right],
        ) if module.is_zero(right) => Some(left),
        _ => None,
    }
}
