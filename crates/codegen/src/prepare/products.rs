//! Fuses a product and a sum that both allow it.

use super::replace_and_prune;
use terrace_ir::*;

pub fn contract_products(module: &Module, function: &mut Function) {
    let is_root =
        |&inst: &Inst| matches!(function.opcode(inst), Opcode::FAdd | Opcode::FSub) && may_contract(function, inst);
    for root in function.all_insts().filter(is_root).collect::<Vec<_>>() {
        if let Some(fused) = contract(&mut Builder::before(module, function, root), root) {
            replace_and_prune(module, function, root, fused);
        }
    }
}

pub fn may_contract(function: &Function, inst: Inst) -> bool {
    function.flags(inst).contains(Flags::CONTRACT) && matches!(function.ty(inst).scalar(), Type::F32 | Type::F64)
}

/// A sum or difference with a product that nothing else needs, rounded once.
pub fn contract(b: &mut Builder, root: Inst) -> Option<Value> {
    let (terms, op) = (b.function.operand_array::<2>(root), b.function.op(root));
    let (side, product) = [1, 0].into_iter().find_map(|side| {
        let product = b.function.defined_by(terms[side], Opcode::FMul)?;
        let is_near = b.function.block_of(product) == b.function.block_of(root);
        (is_near && b.function.use_count(product) == 1 && may_contract(b.function, product)).then_some((side, product))
    })?;
    let [left, right] = b.function.operand_array(product);
    let mut operands = [left, right, terms[1 - side]];
    if op.opcode == Opcode::FSub {
        let negated = &mut operands[if side == 1 { 0 } else { 2 }];
        *negated = b.build(Op::new(Opcode::FNeg, op.ty), &[*negated]);
    }
    Some(b.build(Op::new_intrinsic(Intrinsic::Fma, op.ty).with_flags(op.flags), &operands))
}
