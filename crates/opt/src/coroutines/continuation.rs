//! A coroutine's body as it is entered after a suspension. It keeps the ids that instructions have in the ramp.

use super::*;
use crate::edit::{cut_off, is_lifetime_marker};
use crate::ssa::SsaBuilder;
use terrace_analysis::Flow;
use terrace_support::{BitSet, HashMap};

pub struct Continuation {
    function: Function,
    /// For each suspension, the block that comes back to it.
    returns: Vec<Block>,
    /// Stands for whether the coroutine is resumed or destroyed.
    outcome: Inst,
}

impl Continuation {
    /// `addresses` are those of the frame's parts, and `index` is that of the number of the last suspension.
    pub fn new(module: &Module, ramp: &Function, shape: &Shape, addresses: &[Inst], index: Value) -> Self {
        let mut function = ramp.clone();
        // The old entry is reached no more. The slots that stay on the stack are this function's own.
        let kept: Vec<_> = function.insts(Function::ENTRY).filter(|&inst| is_fixed_slot(&function, inst)).collect();
        function.split_block(function.first_inst(Function::ENTRY).expect("a block has a terminator"));
        for &inst in kept.iter().chain([&shape.begin]).chain(addresses) {
            function.move_to(inst, Position::End(Function::ENTRY));
        }
        function.rewrite(shape.begin, Op::new(Opcode::Freeze, Type::PTR), &[module.poison(Type::PTR)]);

        let (never, loc) = (function.add_block(), function.loc(shape.begin));
        Builder::at(module, &mut function, Position::End(never)).unreachable();
        let mut builder = Builder { loc, ..Builder::at(module, &mut function, Position::End(Function::ENTRY)) };
        let outcome = builder.emit(Op::new(Opcode::Freeze, Type::I8), &[module.poison(Type::I8)]);
        let number = builder.load(Type::I32, index, Align::of(4));
        let dispatch = builder.emit(Op::new(Opcode::Switch, Type::VOID), &[number, never.into()]);
        let mut returns = Vec::new();
        for (suspension, number) in shape.suspensions.iter().zip(0..) {
            let (left, back) = (function.block_of(suspension.call), function.add_block());
            function.push_pair(dispatch, module.int(Type::I32, number), back);
            Builder::at(module, &mut function, Position::End(back)).br(suspension.after);
            let (start, cases) = (
                function.start_of(suspension.after),
                [(module.int(Type::I8, SUSPENDED), left), (outcome.into(), back)],
            );
            let result = Builder::at(module, &mut function, start).phi(Type::I8, &cases);
            function.replace(suspension.call, result.into());
            returns.push(back);
        }

        // A chain of coroutines that resume each other must not grow the stack.
        for &call in &shape.transfers {
            function.set_op(call, function.op(call).with_aux(TailKind::MustTail as u8));
        }
        let own_returns: Vec<_> = function.all_insts().filter(|&inst| function.opcode(inst) == Opcode::Ret).collect();
        let after_transfers: Vec<_> = shape.transfers.iter().filter_map(|&call| function.next_inst(call)).collect();
        for first in after_transfers.into_iter().chain(shape.ends.iter().copied()).chain(own_returns) {
            if function.has_inst(first) {
                let (block, loc) = (function.block_of(first), function.loc(first));
                cut_off(module, &mut function, first);
                let last = function.terminator(block);
                function.rewrite(last, Op::new(Opcode::Ret, Type::VOID), &[]);
                function.set_loc(last, loc);
            }
        }
        shape.answer_ramp_tests(module, &mut function, false);
        shape.delete_tokens(module, &mut function);
        Self { function, returns, outcome }
    }

    /// The slots whose addresses are mentioned after some suspension.
    pub fn used_slots(&self) -> BitSet<Inst> {
        let (function, mut used) = (&self.function, BitSet::default());
        let users = function.reverse_postorder().into_iter().flat_map(|block| function.insts(block));
        for operand in
            users.filter(|&user| !is_lifetime_marker(function, user)).flat_map(|user| function.operands(user))
        {
            function.defined_by(operand, Opcode::Alloca).into_iter().for_each(|slot| _ = used.insert(slot));
        }
        used
    }

    /// Each value that is needed after a suspension and computed before it, with the numbers of those suspensions.
    pub fn live_values(&self) -> Vec<(Inst, Vec<usize>)> {
        let function = &self.function;
        let (cfg, users) = (Cfg::new(function), Users::new(function));
        let numbers: HashMap<Block, usize> = self.returns.iter().copied().zip(0..).collect();
        let mut visitors = vec![Inst::NONE; function.block_capacity()];
        let mut live = Vec::new();
        for value in
            function.args().chain(function.all_insts().filter(|&inst| function.block_of(inst) != Function::ENTRY))
        {
            let home = function.block_of(value);
            let mut pending: Vec<_> =
                users.of(value).iter().flat_map(|&user| blocks_of_uses(function, user, value)).collect();
            let mut suspensions = Vec::new();
            while let Some(block) = pending.pop() {
                if block != home
                    && cfg.is_reachable(block)
                    && std::mem::replace(&mut visitors[block.0 as usize], value) != value
                {
                    match numbers.get(&block) {
                        Some(&number) => suspensions.push(number),
                        None => pending.extend(cfg.predecessors(block)),
                    }
                }
            }
            live.extend((!suspensions.is_empty()).then_some((value, suspensions)));
        }
        live
    }

    /// Loads the saved values on coming back, and gives each use the definition or the load that reaches it.
    pub fn reload(&mut self, module: &Module, frame: &Frame) {
        let function = &mut self.function;
        let (flow, users) = (Flow::new(function), Users::new(function));
        let mut ssa = SsaBuilder::new(module, &flow);
        for saved in frame.saved.iter().filter(|saved| function.has_inst(saved.value)).collect::<Vec<_>>() {
            let (value, ty, home) =
                (Value::from(saved.value), function.ty(saved.value), function.block_of(saved.value));
            let mut definitions =
                Vec::from_iter((home != Function::ENTRY && flow.cfg.is_reachable(home)).then_some((home, value)));
            for &number in &saved.suspensions {
                let (back, jump) = (self.returns[number], function.terminator(self.returns[number]));
                definitions.push((
                    back,
                    Builder::before(module, function, jump).load(ty, saved.address, module.abi_align(ty)),
                ));
            }
            ssa.begin(ty, Function::ENTRY, definitions.iter().copied());
            for &user in users.of(saved.value) {
                for index in 0..function.operand_count(user) {
                    let is_phi = function.opcode(user) == Opcode::Phi;
                    if function.operand(user, index) != value || !flow.cfg.is_reachable(function.block_of(user)) {
                        continue;
                    }
                    let from = if is_phi { function.operand(user, index + 1).as_block() } else { None };
                    let reaching = match from.unwrap_or(function.block_of(user)) {
                        block if block == home || !flow.cfg.is_reachable(block) => continue,
                        block if is_phi => ssa.at_end(function, block),
                        block => ssa.at_start(function, block),
                    };
                    function.set_operand(user, index, reaching);
                }
            }
            ssa.finish(function);
        }
        // Coming back skips the declarations of the variables that are in the frame.
        let (dispatch, mut declared) = (function.terminator(Function::ENTRY), Vec::new());
        for inst in function.all_insts() {
            let is_at_hand =
                |value: &Value| function.resolve(*value).as_inst().is_some_and(|inst| frame.addresses.contains(&inst));
            declared.extend(
                function
                    .records(inst)
                    .filter(|record| record.kind == RecordKind::Declare && record.values.iter().all(is_at_hand))
                    .cloned(),
            );
        }
        declared.into_iter().for_each(|record| function.add_record(Position::Before(dispatch), record));
    }

    /// The body of `id`, in which each suspension comes back with `outcome`.
    pub fn specialize(&self, module: &Module, shape: &Shape, id: GlobalId, outcome: i64) -> Function {
        let mut function = self.function.clone();
        function.id = id;
        function.replace(self.outcome, module.int(Type::I8, outcome));
        function.delete_blocks_outside(&function.reverse_postorder());
        // New parameters renumber everything, so the frame is found again by its place.
        let place =
            function.insts(Function::ENTRY).position(|inst| inst == shape.begin).expect("the frame is in the entry");
        for old in function.change_params(module, &[Type::PTR]) {
            function.replace(old, module.poison(function.ty(old)));
        }
        let frame = function.insts(Function::ENTRY).nth(place).expect("the entry keeps its order");
        function.replace(frame, Inst(0).into());
        function
    }
}

pub fn is_fixed_slot(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == Opcode::Alloca
        && function.block_of(inst) == Function::ENTRY
        && function.operand(inst, 0).as_inst().is_none()
}

/// A phi uses a value at the end of the block that it comes from.
fn blocks_of_uses(function: &Function, user: Inst, value: Inst) -> Vec<Block> {
    match function.opcode(user) {
        Opcode::Phi => function.pairs(user).filter(|pair| pair.0 == value.into()).map(|pair| pair.1).collect(),
        _ => vec![function.block_of(user)],
    }
}
