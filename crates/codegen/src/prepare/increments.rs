//! Places `x + constant` where two-address machines want it: late, so that it can take over the register of `x`.

use terrace_ir::*;
use terrace_support::{BitSet, HashMap};

/// How far an instruction moves or looks at most, which keeps a huge block linear.
const REACH: usize = 100;

fn is_increment(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), Opcode::Add | Opcode::PtrAdd) && function.operand(inst, 1).is_constant()
}

/// Next to `x - n`, the test `x == n` becomes one of that difference against zero, which its flags answer.
pub(super) fn reuse_for_comparisons(module: &Module, function: &mut Function) {
    for block in (0..function.block_capacity() as u32).map(Block) {
        let branch = function.last_inst(block).filter(|&last| function.opcode(last) == Opcode::CondBr);
        let test = branch.and_then(|branch| function.defined_by(function.operand(branch, 0), Opcode::ICmp));
        let (Some(branch), Some(test)) = (branch, test) else { continue };
        let ([value, bound], op) = (function.operand_array(test), function.op(test));
        let Some(bound) =
            module.as_i64(bound).filter(|_| op.int_predicate().is_equality() && function.use_count(test) == 1)
        else {
            continue;
        };
        let negated = module.int(function.type_of(module, value), bound.wrapping_neg());
        let is_difference =
            |&inst: &Inst| function.opcode(inst) == Opcode::Add && function.operand_array(inst) == [value, negated];
        let difference = function.insts_backward(block).take(REACH).find(is_difference);
        if let Some(difference) = difference {
            // The test must not become poison where the addition wraps.
            function.set_flags(difference, Flags::empty());
            function.rewrite(
                test,
                op.with_flags(Flags::empty()),
                &[difference.into(), module.zero(function.ty(difference))],
            );
            function.move_to(test, Position::Before(branch));
        }
    }
}

/// Moves each increment that a phi takes onto the edge, if that leaves a loop, or else down to its first user.
pub(super) fn sink(function: &mut Function) {
    let mut inputs = Vec::new();
    for phi in function.blocks().flat_map(|block| function.phis(block)) {
        let pairs = function
            .pairs(phi)
            .enumerate()
            .filter_map(|(index, (value, from))| Some((value.as_inst()?, phi, index, from)));
        inputs
            .extend(pairs.filter(|input| {
                is_increment(function, input.0) && !function.has_one_use(function.operand(input.0, 0))
            }));
    }
    if inputs.is_empty() {
        return;
    }
    let cfg = Cfg::new(function);
    let loops = LoopForest::new(&cfg, &DomTree::new(&cfg));
    let (mut edge_blocks, mut moved) = (HashMap::default(), BitSet::default());
    for (step, phi, index, from) in inputs {
        let (home, to) = (function.block_of(step), function.block_of(phi));
        let leaves_loop = cfg.is_reachable(home)
            && loops.loop_of(home).is_some_and(|inner| !loops.contains(inner, to) && loops.contains(inner, from));
        let is_small =
            function.operand_count(phi) <= REACH && function.successors(from).filter(|&next| next == to).count() <= 1;
        let branch = Some(function.terminator(from)).filter(|&branch| function.opcode(branch) == Opcode::CondBr);
        // If the exit's test needs the sum anyway, a copy would keep the old value alive beside it.
        let tests_sum = |branch| {
            let test = function.defined_by(function.operand(branch, 0), Opcode::ICmp);
            test.is_some_and(|test| function.operands(test).any(|operand| operand == step.into()))
        };
        if leaves_loop && is_small && branch.is_some_and(|branch| !tests_sum(branch)) && home == from {
            let edge = *edge_blocks.entry((from, to)).or_insert_with(|| function.split_edge(from, to));
            let copy = function.add(function.start_of(edge), function.op(step), &function.operand_array::<2>(step));
            function.set_loc(copy, function.loc(step));
            function.set_operand(phi, 2 * index, copy.into());
        } else if moved.insert(step) {
            let is_passable = |&inst: &Inst| {
                !function.opcode(inst).is_terminator() && function.operands(inst).all(|operand| operand != step.into())
            };
            let later = std::iter::successors(function.next_inst(step), |&inst| function.next_inst(inst));
            if let Some(last) = later.take(REACH).take_while(is_passable).last() {
                function.move_to(step, function.after(last));
            }
        }
    }
}
