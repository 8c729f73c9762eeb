//! Small edits that many passes make.

use terrace_ir::*;
use terrace_support::SmallVec;

/// Deletes `inst`, and then each operand that has become unused and has no effect.
pub fn erase(module: &Module, function: &mut Function, inst: Inst) {
    let mut orphans = Orphans::of(function, inst);
    function.delete(inst);
    orphans.sweep(module, function);
}

/// Gives the uses of `inst` to `value`, and deletes what that leaves unused.
pub fn replace(module: &Module, function: &mut Function, inst: Inst, value: Value) {
    let mut orphans = Orphans::of(function, inst);
    function.replace(inst, value);
    orphans.sweep(module, function);
}

/// Instructions that may have lost their last use.
#[derive(Default)]
pub struct Orphans(pub SmallVec<[Inst; 8]>);

impl Orphans {
    #[inline]
    pub fn of(function: &Function, user: Inst) -> Self {
        let mut orphans = Self::default();
        orphans.add_operands(function, user);
        orphans
    }

    #[inline]
    pub fn add_operands(&mut self, function: &Function, user: Inst) {
        for operand in function.operands(user) {
            if let Some(inst) = operand.as_inst() {
                self.0.push(inst);
            }
        }
    }

    #[inline]
    pub fn sweep(&mut self, module: &Module, function: &mut Function) {
        while let Some(inst) = self.0.pop() {
            if function.is_dead(module, inst) {
                self.add_operands(function, inst);
                function.delete(inst);
            }
        }
    }
}

/// Ends `block` with a jump to `target`, which is one of its successors, and updates the phis of the others.
pub fn jump_only_to(module: &Module, function: &mut Function, block: Block, target: Block) {
    let terminator = function.terminator(block);
    drop_edges(function, block, Some(target));
    let mut orphans = Orphans::of(function, terminator);
    function.rewrite(terminator, Op::new(Opcode::Br, Type::VOID), &[target.into()]);
    remove_attachment(module, function, terminator, MdKind::PROF);
    orphans.sweep(module, function);
}

/// Takes the edges out of `block` from its successors' phis, all but one to `kept`.
pub fn drop_edges(function: &mut Function, block: Block, mut kept: Option<Block>) {
    for successor in function.successors(block).collect::<SmallVec<[Block; 4]>>() {
        if kept.take_if(|kept| *kept == successor).is_none() {
            function.remove_phi_edge(successor, block);
        }
    }
}

/// Replaces `first` and the rest of its block with `unreachable`.
pub fn cut_off(module: &Module, function: &mut Function, first: Inst) {
    let (block, loc) = (function.block_of(first), function.loc(first));
    drop_edges(function, block, None);
    while function.has_inst(first) {
        let last = function.terminator(block);
        if function.use_count(last) > 0 {
            function.replace(last, module.poison(function.ty(last)))
        } else {
            function.delete(last)
        }
    }
    Builder { loc, ..Builder::at(module, function, Position::End(block)) }.unreachable();
}

/// Makes an `invoke` that cannot unwind a call and a jump.
pub fn invoke_to_call(module: &Module, function: &mut Function, invoke: Inst) {
    let (block, op, operands) =
        (function.block_of(invoke), function.op(invoke), function.operands(invoke).collect::<Operands>());
    let [normal, unwind] = invoke_targets(function, invoke);
    function.remove_phi_edge(unwind, block);
    function.rewrite(invoke, Op { opcode: Opcode::Call, ..op }, &operands[..operands.len() - 2]);
    // A count of the call stays, but not a weight for each way.
    if terrace_analysis::branch_weights(module, function, invoke).is_some_and(|weights| weights.len() > 1) {
        remove_attachment(module, function, invoke, MdKind::PROF);
    }
    Builder { loc: function.loc(invoke), ..Builder::at(module, function, Position::End(block)) }.br(normal);
}

/// Where an `invoke` returns to, and where it unwinds to.
pub fn invoke_targets(function: &Function, invoke: Inst) -> [Block; 2] {
    let operands = function.raw_operands(invoke);
    [2, 1].map(|back| operands[operands.len() - back].as_block().expect("an invoke ends in two blocks"))
}

/// The only successor that a branch or switch can take when its first operand is `condition`.
pub fn decided_successor(module: &Module, function: &Function, terminator: Inst, condition: Value) -> Option<Block> {
    let is_undefined = module.is_undef_or_poison(condition);
    match function.opcode(terminator) {
        Opcode::CondBr if condition == Value::TRUE => function.operand(terminator, 1).as_block(),
        Opcode::CondBr if condition == Value::FALSE || is_undefined => function.operand(terminator, 2).as_block(),
        Opcode::Switch if is_undefined || module.int_words(condition).is_some() => {
            let case = function.pairs(terminator).find(|&(case, _)| case == condition);
            case.map(|(_, target)| target).or(function.operand(terminator, 1).as_block())
        }
        _ => None,
    }
}

pub fn remove_attachment(module: &Module, function: &mut Function, inst: Inst, kind: MdKind) {
    if function.attachment(module, inst, kind).is_some() {
        function.set_attachments(inst, module.with_attachment(function.attachments(inst), kind, None));
    }
}

/// The attachments of `set` that `keep` accepts.
pub fn filter_attachments(module: &Module, set: Attachments, keep: impl Fn(MdKind, Md) -> bool) -> Attachments {
    let entries = module.attachments(set);
    if entries.iter().all(|&(kind, node)| keep(kind, node)) {
        return set;
    }
    module.make_attachments(
        &entries.iter().copied().filter(|&(kind, node)| keep(kind, node)).collect::<SmallVec<[_; 4]>>(),
    )
}

/// Calls `visit` on each instruction that the function has now. It may delete or move that one, and add others.
pub fn for_each_inst(function: &mut Function, mut visit: impl FnMut(&mut Function, Inst)) {
    for inst in (function.args().len() as u32..function.inst_capacity() as u32).map(Inst) {
        if function.has_inst(inst) {
            visit(function, inst);
        }
    }
}

pub fn is_lifetime_marker(function: &Function, inst: Inst) -> bool {
    matches!(function.intrinsic(inst), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
}
