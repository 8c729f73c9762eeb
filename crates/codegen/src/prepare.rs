//! Changes to a function's shape that suit machine code, made just before it is legalized.

mod accesses;
mod comparisons;
mod increments;
mod products;
mod selects;
mod vectors;

pub use accesses::{delete_unused, replace_and_prune};
pub use products::{contract, contract_products, may_contract};

use terrace_ir::*;
use terrace_support::BitSet;

/// How many quick paths get a return of their own.
const MAX_EARLY_RETURNS: usize = 6;

/// `widest` is the most bytes that one access may move.
pub fn optimize_shape(module: &Module, function: &mut Function, widest: u64) {
    comparisons::inline_memory_comparisons(module, function);
    accesses::combine(module, function, widest);
    vectors::rebuild_chains(module, function);
    selects::choose_bits(module, function);
    selects::make_branches(module, function);
    let mut block = Function::ENTRY;
    while (block.0 as usize) < function.block_capacity() {
        while function.has_block(block) && split_condition(module, function, block) {}
        block.0 += 1;
    }
    duplicate_returns(module, function);
    increments::reuse_for_comparisons(module, function);
    increments::sink(function);
}

/// `br (a && b)` becomes two branches, each of which can fuse with its comparison. Returns whether the branch changed.
fn split_condition(module: &Module, function: &mut Function, block: Block) -> bool {
    let branch = function.terminator(block);
    if function.opcode(branch) != Opcode::CondBr {
        return false;
    }
    let [condition, then, otherwise] = function.operand_array(branch);
    let Some(logic) = condition.as_inst().filter(|&inst| function.use_count(inst) == 1 && then != otherwise) else {
        return false;
    };
    let (first, second, is_and) = match (function.opcode(logic), function.raw_operands(logic)) {
        (opcode @ (Opcode::And | Opcode::Or), &[first, second]) => (first, second, opcode == Opcode::And),
        (Opcode::Select, &[first, second, Value::FALSE]) => (first, second, true),
        (Opcode::Select, &[first, Value::TRUE, second]) => (first, second, false),
        _ => return false,
    };
    let second = function.resolve(second);
    if function.block_of(logic) != block || function.attachment(module, branch, MdKind::UNPREDICTABLE).is_some() {
        return false;
    }
    let weights = terrace_analysis::split_weights(module, function, branch, is_and);
    let (middle, op) = (function.add_block(), function.op(branch));
    let late = function.add(Position::End(middle), op, &[second, then, otherwise]);
    function.set_loc(late, function.loc(branch));
    function.set_attachments(late, function.attachments(branch));
    let (shared, moved) = if is_and { (otherwise, then) } else { (then, otherwise) };
    function.rewrite(branch, op, &if is_and { [first, middle.into(), shared] } else { [first, shared, middle.into()] });
    function.delete(logic);
    for (branch, weights) in [branch, late].into_iter().zip(weights.into_iter().flatten()) {
        function.set_branch_weights(module, branch, &weights);
    }
    let [shared, moved] = [shared, moved].map(|target| target.as_block().expect("a branch target"));
    function.rename_phi_edges(moved, block, middle);
    function.for_each_phi(shared, |function, phi| {
        // The newest pairs are last, and a chain of conditions adds its own one after another.
        let incoming = function.pairs(phi).rfind(|pair| pair.1 == block);
        incoming.into_iter().for_each(|(value, _)| function.push_pair(phi, value, middle));
    });
    // What only the second test needs goes with it.
    let mut work = vec![(second, late)];
    while let Some((value, user)) = work.pop() {
        let is_private = |&inst: &Inst| function.use_count(inst) == 1 && function.block_of(inst) == block;
        let is_movable = |&inst: &Inst| {
            !matches!(function.opcode(inst), Opcode::Phi | Opcode::Arg) && function.effects(module, inst).is_empty()
        };
        if let Some(inst) = value.as_inst().filter(is_private).filter(is_movable) {
            function.move_to(inst, Position::Before(user));
            work.extend(function.operands(inst).map(|operand| (operand, inst)));
        }
    }
    true
}

/// Whether `inst` has no code.
pub(crate) fn is_marker(function: &Function, inst: Inst) -> bool {
    function.intrinsic(inst).is_some_and(|intrinsic| intrinsic.kind() == IntrinsicKind::Marker)
}

/// Gives a block its own `ret` if it ends in a call that can then be a jump, or if it is reached before any call and can
/// then do without a frame.
fn duplicate_returns(module: &Module, function: &mut Function) {
    let only_returns = |block: Block| {
        let last = function.terminator(block);
        let is_idle = |inst| inst == last || function.opcode(inst) == Opcode::Phi || is_marker(function, inst);
        function.opcode(last) == Opcode::Ret && function.edge_count(block) > 1 && function.insts(block).all(is_idle)
    };
    let returns: Vec<Block> = function.blocks().filter(|&block| only_returns(block)).collect();
    if returns.is_empty() {
        return;
    }
    let mut work: Vec<Block> = function
        .blocks()
        .filter(|&block| function.insts(block).any(|inst| function.opcode(inst).has_callee()))
        .collect();
    let mut after_call = BitSet::with_capacity(function.block_capacity());
    while let Some(block) = work.pop() {
        if after_call.insert(block) {
            work.extend(function.successors(block));
        }
    }
    let (cfg, frame_is_private) = (Cfg::new(function), !has_stack_objects(module, function));
    let mut early_returns = 0;
    for target in returns {
        let ret = function.terminator(target);
        let value = function.operands(ret).next();
        let phi = value
            .and_then(|value| function.defined_by(value, Opcode::Phi))
            .filter(|&phi| function.block_of(phi) == target);
        let mut edges: Vec<(Option<Value>, Block)> = match phi {
            Some(phi) => function.pairs(phi).map(|(value, from)| (Some(value), from)).collect(),
            None => cfg.predecessors(target).iter().map(|&from| (value, from)).collect(),
        };
        edges.sort_by_key(|edge| edge.1);
        edges.dedup();
        let mut detached = BitSet::default();
        for (value, from) in edges {
            let jump = function.terminator(from);
            let last = function.insts_backward(from).skip(1).find(|&inst| !is_marker(function, inst));
            let ends_in_call = last.is_some_and(|call| {
                let may_jump = function.op(call).tail_kind() == TailKind::Tail || frame_is_private;
                function.opcode(call) == Opcode::Call && may_jump && value.is_none_or(|value| value == call.into())
            });
            let is_early =
                !after_call.contains(from) && after_call.contains(target) && early_returns < MAX_EARLY_RETURNS;
            let home = match function.opcode(jump) {
                Opcode::Br if ends_in_call || is_early => from,
                Opcode::CondBr | Opcode::Switch if is_early => function.add_block(),
                _ => continue,
            };
            early_returns += usize::from(is_early);
            match home == from {
                true => function.delete(jump),
                false => {
                    function.map_operands(jump, |operand| if operand == target.into() { home.into() } else { operand })
                }
            }
            let copy = function.add(Position::End(home), function.op(ret), value.as_slice());
            function.set_loc(copy, function.loc(ret));
            detached.insert(from);
        }
        function.for_each_phi(target, |function, phi| function.retain_pairs(phi, |_, from| !detached.contains(from)));
    }
}

/// Whether a callee could be given a pointer into this function's frame or arguments.
pub(crate) fn has_stack_objects(module: &Module, function: &Function) -> bool {
    let exposes = |inst| match function.opcode(inst) {
        Opcode::Alloca => true,
        _ => matches!(function.intrinsic(inst), Some(Intrinsic::FrameAddress | Intrinsic::AddressOfReturnAddress)),
    };
    let params = &module.attr_list(module.global(function.id).attrs).params;
    params.iter().any(|&set| module.attr_set(set).has(Attr::ByVal)) || function.all_insts().any(exposes)
}

/// Leaves at most one `indirectbr`, so that each of its edges can have a block of its own.
pub fn join_indirect_branches(module: &Module, function: &mut Function) {
    if function.addressed_blocks.is_empty() {
        return;
    }
    let jumps = function.blocks().map(|block| function.terminator(block));
    let jumps: Vec<Inst> = jumps.filter(|&inst| function.opcode(inst) == Opcode::IndirectBr).collect();
    if jumps.len() < 2 {
        return;
    }
    let addresses: Vec<_> = jumps.iter().map(|&jump| (function.operand(jump, 0), function.block_of(jump))).collect();
    let mut targets: Vec<Block> = addresses.iter().flat_map(|pair| function.successors(pair.1)).collect();
    targets.sort_unstable();
    targets.dedup();
    let hub = function.add_block();
    let mut b = Builder::at(module, function, Position::End(hub));
    let address = b.phi(b.type_of(addresses[0].0), &addresses);
    for phi in targets.iter().flat_map(|&target| b.function.phis(target)).collect::<Vec<_>>() {
        let ty = b.function.ty(phi);
        let incoming =
            |&(_, from): &(Value, Block)| (b.function.incoming(phi, from).unwrap_or(module.poison(ty)), from);
        let joined = b.phi(ty, &addresses.iter().map(incoming).collect::<Vec<_>>());
        b.function.retain_pairs(phi, |_, from| addresses.iter().all(|pair| pair.1 != from));
        b.function.push_pair(phi, joined.into(), hub);
    }
    let operands: Vec<Value> = [address.into()].into_iter().chain(targets.into_iter().map(Value::from)).collect();
    b.emit(Op::new(Opcode::IndirectBr, Type::VOID), &operands);
    for jump in jumps {
        function.rewrite(jump, Op::new(Opcode::Br, Type::VOID), &[hub.into()]);
    }
}

/// Puts a copy of the word at `guard` above the function's stack objects, and checks it before each return, if the
/// function's attributes ask for that. Returns the copy's `alloca`.
pub fn protect_stack(module: &Module, function: &mut Function, guard: impl FnOnce() -> Value) -> Option<Inst> {
    /// With plain `ssp`, smaller arrays go unprotected.
    const SMALL_BUFFER: u64 = 8;
    let attrs = function.attrs(module, AttrPlace::Function);
    let least = match () {
        _ if attrs.has(Attr::SspReq) || attrs.has(Attr::SspStrong) => 0,
        _ if attrs.has(Attr::Ssp) => SMALL_BUFFER,
        _ => return None,
    };
    let is_exposed = |inst: Inst| {
        let holds_array =
            || function.op(inst).extra_type().is_aggregate() || module.as_u64(function.operand(inst, 0)) != Some(1);
        function.opcode(inst) == Opcode::Alloca
            && (least == 0
                || holds_array()
                    && terrace_analysis::alloca_size(module, function, inst).is_none_or(|size| size >= least))
    };
    if !attrs.has(Attr::SspReq) && !function.all_insts().any(is_exposed) {
        return None;
    }
    let returns: Vec<Inst> = function.all_insts().filter(|&inst| function.opcode(inst) == Opcode::Ret).collect();
    let (guard, failure, start) = (guard(), function.add_block(), function.start_of(Function::ENTRY));
    let mut b = Builder::at(module, function, start);
    let word = module.layout.pointer_int(Type::PTR);
    let align = module.abi_align(word);
    let read = |b: &mut Builder, pointer| {
        b.emit(Op::new(Opcode::Load, word).with_aux(align.0).with_flags(Flags::VOLATILE), &[pointer]).into()
    };
    let (slot, canary) = (b.stack_slot(word, align), read(&mut b, guard));
    b.store(canary, slot, align);
    for ret in returns {
        let before =
            b.function.previous_inst(ret).filter(|&call| b.function.op(call).tail_kind() == TailKind::MustTail);
        let (block, loc) = (b.function.block_of(ret), b.function.loc(ret));
        let rest = b.function.split_block(before.unwrap_or(ret));
        (b.position, b.loc) = (Position::End(block), loc);
        let (found, expected) = (read(&mut b, slot), read(&mut b, guard));
        let is_intact = b.icmp(IntPredicate::Eq, found, expected);
        b.cond_br(is_intact, rest, failure);
    }
    b.position = Position::End(failure);
    b.call_library("__stack_chk_fail", Type::VOID, &[]);
    b.unreachable();
    slot.as_inst()
}
