//! Turns a `select` into a branch where that is the faster of the two.
//!
//! A conditional move never mispredicts, but waits for its condition and needs both operands. So a branch wins if the
//! weights say that it will be predicted, if it spares a division, or if an indirect jump depends on it.

use terrace_ir::*;

/// A side that is taken this many times as often as the other is as good as certain.
const PREDICTABLE_RATIO: u64 = 99;
/// Each new branch moves the rest of its block, so a block gets only so many.
const MAX_PER_BLOCK: usize = 16;
/// How many values are searched for a select that an indirect jump depends on.
const MAX_STEERING_STEPS: usize = 16;

/// Floats have no conditional move, so an `!unpredictable` choice of them is made between their bits.
pub(super) fn choose_bits(module: &Module, function: &mut Function) {
    let is_wanted = |&inst: &Inst| {
        function.opcode(inst) == Opcode::Select
            && [Type::F32, Type::F64].contains(&function.ty(inst))
            && function.attachment(module, inst, MdKind::UNPREDICTABLE).is_some()
    };
    for select in function.blocks().flat_map(|block| function.insts(block)).filter(is_wanted).collect::<Vec<_>>() {
        let ([condition, then, otherwise], ty) = (function.operand_array(select), function.ty(select));
        let mut b = Builder::before(module, function, select);
        let [then, otherwise] = [then, otherwise].map(|side| b.bitcast(side, Type::int(ty.width())));
        let chosen = b.select(condition, then, otherwise);
        function.rewrite(select, Op::new(Opcode::BitCast, ty), &[chosen]);
    }
}

pub(super) fn make_branches(module: &Module, function: &mut Function) {
    let mut selects = Vec::new();
    for block in function.blocks() {
        let steering = steering_select(function, block);
        let is_wanted = |&inst: &Inst| Some(inst) == steering || prefers_branch(module, function, inst);
        selects.extend(function.insts(block).filter(is_wanted).take(MAX_PER_BLOCK));
    }
    // Static `alloca`s must stay in the entry block.
    let last_alloca = function.insts_backward(Function::ENTRY).find(|&inst| function.opcode(inst) == Opcode::Alloca);
    selects.retain(|&select| {
        function.block_of(select) != Function::ENTRY
            || last_alloca.is_none_or(|last| function.comes_before(last, select))
    });
    for select in selects.into_iter().rev() {
        let ([condition, then, otherwise], block) = (function.operand_array(select), function.block_of(select));
        let slow = [then, otherwise].map(|value| slow_operand(function, select, value));
        let join = function.split_block(select);
        let mut b = Builder::before(module, function, select);
        let sides = slow.map(|slow| {
            let side = b.function.add_block();
            slow.into_iter().for_each(|inst| b.function.move_to(inst, Position::End(side)));
            b.position = Position::End(side);
            b.br(join);
            side
        });
        b.position = Position::End(block);
        let branch = b.cond_br(condition, sides[0], sides[1]);
        function.set_attachments(branch, function.attachments(select));
        function.rewrite(
            select,
            Op::new(Opcode::Phi, function.ty(select)),
            &[then, sides[0].into(), otherwise, sides[1].into()],
        );
    }
}

/// The select in `block` that decides where an indirect jump at its end goes, as in an interpreter's conditional jump. The
/// processor must guess its outcome either way, and a branch finds out sooner.
fn steering_select(function: &Function, block: Block) -> Option<Inst> {
    let mut jump = function.terminator(block);
    if function.opcode(jump) == Opcode::Br {
        jump = function.terminator(function.operand(jump, 0).as_block()?);
    }
    let address = (function.opcode(jump) == Opcode::IndirectBr).then(|| function.operand(jump, 0))?;
    let mut sources =
        vec![function.defined_by(address, Opcode::Phi).map_or(Some(address), |phi| function.incoming(phi, block))?];
    for next in 0..MAX_STEERING_STEPS {
        let Some(inst) = sources.get(next)?.as_inst().filter(|&inst| function.block_of(inst) == block) else {
            continue;
        };
        match function.opcode(inst) {
            Opcode::Select if !function.ty(inst).is_vector() => return Some(inst),
            Opcode::Phi | Opcode::Call => {}
            _ => sources.extend(function.operands(inst).filter(|operand| !operand.is_constant())),
        }
    }
    None
}

fn prefers_branch(module: &Module, function: &Function, inst: Inst) -> bool {
    if function.opcode(inst) != Opcode::Select || function.ty(inst) == Type::I1 || function.ty(inst).is_vector() {
        return false;
    }
    let weights = terrace_analysis::branch_weights(module, function, inst);
    let is_predictable = matches!(weights.as_deref(), Some(&[a, b]) if a.max(b) / PREDICTABLE_RATIO > a.min(b));
    (is_predictable || function.operands(inst).skip(1).any(|value| slow_operand(function, inst, value).is_some()))
        && function.attachment(module, inst, MdKind::UNPREDICTABLE).is_none()
}

/// The division or square root that gives `value` to `select` alone.
fn slow_operand(function: &Function, select: Inst, value: Value) -> Option<Inst> {
    let inst = value
        .as_inst()
        .filter(|&inst| function.use_count(inst) == 1 && function.block_of(inst) == function.block_of(select))?;
    let is_slow = match function.opcode(inst) {
        Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem => !function.operand(inst, 1).is_constant(),
        opcode => opcode == Opcode::FRem || opcode == Opcode::FDiv || function.intrinsic(inst) == Some(Intrinsic::Sqrt),
    };
    is_slow.then_some(inst)
}
