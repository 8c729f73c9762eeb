//! Replaces the intrinsics that only speak to the optimizer, so that the code generator never meets them.
//!
//! `expect` becomes branch weights at once. `is.constant` and `objectsize` get their final answers after inlining,
//! and the branches on them are folded even at `-O0`, since code behind them may not compile or link.

use crate::edit::{decided_successor, for_each_inst, jump_only_to, replace};
use crate::unit::Unit;
use terrace_analysis::{object_size, split_pointer};
use terrace_ir::*;
use terrace_support::SmallVec;

/// LLVM's odds for the expected side of a branch.
const EXPECTED_WEIGHT: u64 = 2000;

fn is_expect(function: &Function, inst: Inst) -> bool {
    matches!(function.intrinsic(inst), Some(Intrinsic::Expect | Intrinsic::ExpectWithProbability))
}

fn find_all(function: &Function, wanted: impl Fn(Inst) -> bool) -> Vec<Inst> {
    (0..function.inst_capacity() as u32).map(Inst).filter(|&inst| wanted(inst) && function.has_inst(inst)).collect()
}

pub fn lower_expect(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let hints = find_all(function, |inst| is_expect(function, inst));
    if hints.is_empty() {
        return false;
    }
    for_each_inst(function, |function, inst| {
        if matches!(function.opcode(inst), Opcode::CondBr | Opcode::Switch | Opcode::Select)
            && let Some(weights) = expected_weights(module, function, inst)
        {
            function.set_branch_weights(module, inst, &weights);
        }
    });
    hints.into_iter().for_each(|hint| function.replace(hint, function.operand(hint, 0)));
    true
}

/// Once the simplifier has learned from an `assume`, it only keeps values alive and loops from being replaced.
pub fn drop_assumptions(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let hints = find_all(function, |inst| function.intrinsic(inst) == Some(Intrinsic::Assume));
    hints.iter().for_each(|&hint| crate::edit::erase(module, function, hint));
    !hints.is_empty()
}

/// Alias scopes that are declared anew as the function runs hold only until then, which no query here asks about.
pub fn drop_repeated_scopes(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let declarations = find_all(function, |inst| function.intrinsic(inst) == Some(Intrinsic::NoAliasScopeDecl));
    if declarations.iter().any(|&declaration| function.block_of(declaration) != Function::ENTRY) {
        for_each_inst(function, |function, inst| {
            [MdKind::ALIAS_SCOPE, MdKind::NOALIAS]
                .into_iter()
                .for_each(|kind| crate::edit::remove_attachment(module, function, inst, kind));
        });
    }
    declarations.iter().for_each(|&declaration| function.delete(declaration));
    !declarations.is_empty()
}

fn expected_weights(module: &Module, function: &Function, user: Inst) -> Option<SmallVec<[u64; 4]>> {
    let condition = function.operand(user, 0).as_inst()?;
    let (hint, outcome) = if function.opcode(condition) == Opcode::ICmp {
        let hint = function.operand(condition, 0).as_inst().filter(|&hint| is_expect(function, hint))?;
        (
            hint,
            fold::instruction(
                module,
                function.op(condition),
                &[function.operand(hint, 1), function.operand(condition, 1)],
            )?,
        )
    } else {
        is_expect(function, condition).then(|| (condition, function.operand(condition, 1)))?
    };
    let (count, expected) = match function.opcode(user) {
        Opcode::Switch => (
            1 + function.pairs(user).len(),
            function.pairs(user).position(|(case, _)| case == outcome).map_or(0, |case| case + 1),
        ),
        _ => (2, usize::from(outcome != Value::TRUE)),
    };
    let (likely, unlikely) = match function.operands(hint).nth(2).and_then(|probability| module.as_bits(probability)) {
        Some(bits) => {
            let probability = f64::from_bits(bits as u64);
            ((probability * 1e9) as u64, ((1.0 - probability) * 1e9) as u64 / (count as u64 - 1).max(1))
        }
        None => (EXPECTED_WEIGHT, 1),
    };
    outcome.is_constant().then(|| (0..count).map(|index| if index == expected { likely } else { unlikely }).collect())
}

/// The answer of `is.constant` or `objectsize`, if no further optimization can improve it.
pub fn certain_answer(module: &Module, function: &Function, query: Inst) -> Option<Value> {
    let subject = function.operand(query, 0);
    if function.intrinsic(query)? == Intrinsic::IsConstant {
        let is_number = |part: Value| part.is_constant() && part.as_global().is_none();
        return (is_number(subject)
            && module.constant_operands(subject).all(|part| is_number(part) && module.as_expr(part).is_none()))
        .then_some(Value::TRUE);
    }
    let (object, offset) = split_pointer(module, function, subject);
    let size = object_size(module, function, object)?;
    Some(module.uint(function.ty(query), size.saturating_sub(offset as u64).into()))
}

pub fn lower_queries(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let queries = find_all(function, |inst| {
        matches!(function.intrinsic(inst), Some(Intrinsic::IsConstant | Intrinsic::ObjectSize))
    });
    if queries.is_empty() {
        return false;
    }
    // In unreachable code a pointer may be defined by itself.
    unit.flow();
    let function = &mut *unit.function;
    for query in queries {
        if !function.has_inst(query) {
            continue;
        }
        let answer = certain_answer(module, function, query).unwrap_or_else(|| match function.intrinsic(query) {
            Some(Intrinsic::ObjectSize) => crate::object_sizes::answer(module, function, query),
            _ => module.int(function.ty(query), 0),
        });
        // C does not evaluate the argument, but front ends emit its loads and count on their removal.
        replace(module, function, query, answer);
    }
    propagate_constants(unit);
    true
}

/// Folds what the answers have made constant, and drops the blocks that can no longer run.
fn propagate_constants(unit: &mut Unit<'_>) {
    let flow = unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let mut runs = vec![false; function.block_capacity()];
    runs[0] = true;
    for &block in flow.cfg.order() {
        if !runs[block.0 as usize] && !flow.starts_cycle(block) {
            continue;
        }
        for inst in function.insts(block).collect::<Vec<_>>() {
            let folded = match function.opcode(inst) {
                _ if !function.has_inst(inst) => None,
                Opcode::Phi if !flow.starts_cycle(block) => {
                    let mut values =
                        function.pairs(inst).filter(|(_, from)| runs[from.0 as usize]).map(|(value, _)| value);
                    values.next().filter(|&first| first.is_constant() && values.all(|other| other == first))
                }
                _ => fold::instruction(module, function.op(inst), &function.operands(inst).collect::<Operands>()),
            };
            if let Some(value) = folded {
                replace(module, function, inst, value);
            }
        }
        let terminator = function.terminator(block);
        let condition = function.operands(terminator).next();
        if let Some(target) = condition.and_then(|condition| decided_successor(module, function, terminator, condition))
        {
            jump_only_to(module, function, block, target);
        }
        function.successors(block).for_each(|successor| runs[successor.0 as usize] = true);
    }
    unit.flow();
}
