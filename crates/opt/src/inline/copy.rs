//! Copies a callee's body in place of one call, folding as it goes and skipping the blocks that cannot run.

use super::locations::Relocator;
use crate::Level;
use crate::edit::{self, decided_successor, filter_attachments};
use crate::unit::Unit;
use terrace_analysis::{alloca_size, entry_count, is_static_alloca};
use terrace_ir::*;
use terrace_profile::metadata;
use terrace_support::{IdVec, SmallVec};

/// The landing pad of the `invoke` that is being inlined.
struct Handler {
    block: Block,
    pad: Inst,
    /// Each of the block's phis, with its value for the `invoke`.
    phis: SmallVec<[(Inst, Value); 4]>,
}

#[derive(Clone, Copy, Default)]
struct BlockCopy {
    first: Block,
    /// Calls that become invokes split a block, so it may end in another than it starts in.
    last: Block,
    /// The only successor, if the branch was decided.
    decided: Block,
}

struct Copier<'a> {
    module: &'a Module,
    caller: &'a mut Function,
    callee: &'a Function,
    values: IdVec<Inst, Value>,
    blocks: IdVec<Block, BlockCopy>,
    pending: Vec<Block>,
    position: Position,
    locations: Relocator,
    handler: Option<Handler>,
    /// Whether the call promised not to unwind.
    cannot_unwind: bool,
    phis: Vec<(Inst, Inst)>,
    /// Each `ret` and `resume`: its value, if any, and its block, which has no terminator yet.
    returns: Vec<(Value, Block)>,
    resumes: Vec<(Value, Block)>,
    /// The copied calls that know more now than they did in the callee.
    exposed: &'a mut Vec<Inst>,
    /// The caller may use instructions that the callee may not, and so may take in what the callee could not.
    gains_features: bool,
    /// The call's share of the runs that a profile has counted in the callee.
    share: Option<f64>,
}

pub fn inline_call(unit: &mut Unit<'_>, call: Inst, callee: &Function, exposed: &mut Vec<Inst>) {
    let (module, caller) = (unit.module, &mut *unit.function);
    let cannot_unwind = !caller.effects(module, call).contains(Effects::UNWIND);
    let features = |function: &Function| function.attrs(module, AttrPlace::Function).text(module, "target-features");
    let gains_features = features(caller) != features(callee);
    let entries = unit.guidance.heat().and_then(|_| entry_count(module, callee)).filter(|&entries| entries > 0);
    let share = entries.and_then(|entries| Some(metadata::call_count(module, caller, call)? as f64 / entries as f64));
    let mut handler = None;
    if caller.opcode(call) == Opcode::Invoke {
        let (from, [_, block]) = (caller.block_of(call), edit::invoke_targets(caller, call));
        let Some(pad) = caller.first_non_phi(block).filter(|&pad| caller.opcode(pad) == Opcode::LandingPad) else {
            return;
        };
        let phis = caller.phis(block).filter_map(|phi| Some((phi, caller.incoming(phi, from)?))).collect();
        handler = Some(Handler { block, pad, phis }).filter(|_| !cannot_unwind);
        edit::invoke_to_call(module, caller, call);
    }
    let mut values = IdVec::filled(Value::NONE, callee.inst_capacity());
    values
        .raw
        .iter_mut()
        .zip(caller.call_args(module, call).take(callee.args().len()))
        .for_each(|(slot, argument)| *slot = argument);
    let locations = Relocator::new(module, caller, caller.loc(call), callee);
    let copier = Copier {
        module,
        caller,
        callee,
        values,
        blocks: IdVec::filled(BlockCopy::default(), callee.block_capacity()),
        pending: vec![Function::ENTRY],
        position: Position::Before(call),
        locations,
        handler,
        cannot_unwind,
        phis: Vec::new(),
        returns: Vec::new(),
        resumes: Vec::new(),
        exposed,
        gains_features,
        share: share.filter(|&share| share < 1.0),
    };
    copier.replace(call, unit.level != Level::O0);
}

impl Copier<'_> {
    fn builder(&mut self, call: Inst) -> Builder<'_> {
        Builder { module: self.module, loc: self.caller.loc(call), function: self.caller, position: self.position }
    }

    fn replace(mut self, call: Inst, marks_lifetimes: bool) {
        let (module, callee) = (self.module, self.callee);
        let earlier_records = self.caller.take_records(call);
        let (slots, is_dynamic) = self.copy_frame(call, marks_lifetimes);
        let saved_stack = is_dynamic.then(|| self.builder(call).intrinsic(Intrinsic::StackSave, Type::PTR, &[]));
        let is_straight = callee.block_capacity() == 1
            && self.handler.is_none()
            && callee.opcode(callee.terminator(Function::ENTRY)) == Opcode::Ret;
        let head = self.caller.block_of(call);
        let anchor = self.caller.previous_inst(call);
        if !is_straight {
            self.caller.split_block(call);
            self.position = Position::End(head);
        }
        self.blocks[Function::ENTRY].first = head;
        while let Some(block) = self.pending.pop() {
            if block != Function::ENTRY {
                self.position = Position::End(self.blocks[block].first);
            }
            callee.insts(block).for_each(|inst| self.copy_inst(inst));
        }
        self.complete_phis();

        let (ty, rest) = (self.caller.ty(call), self.caller.block_of(call));
        let returns = std::mem::take(&mut self.returns);
        let result = if is_straight { returns[0].0 } else { self.join(&returns, rest, ty, call) };
        self.forward_resumes(call);
        self.position = Position::Before(call);
        for slot in slots {
            self.builder(call).intrinsic(Intrinsic::LifetimeEnd, Type::VOID, &[slot]);
        }
        if let Some(saved) = saved_stack {
            self.builder(call).intrinsic(Intrinsic::StackRestore, Type::VOID, &[saved]);
        }
        if !earlier_records.is_empty()
            && let Some(first) = anchor.map_or(self.caller.first_inst(head), |anchor| self.caller.next_inst(anchor))
        {
            self.caller.prepend_records(Position::Before(first), earlier_records);
        }
        // Only in unreachable code can a call be its own argument.
        let result = if self.caller.resolve(result) == call.into() { module.poison(ty) } else { result };
        if ty.is_void() { self.caller.delete(call) } else { self.caller.replace(call, result) }
    }

    /// Gives the caller the callee's stack slots and copies of its `byval` arguments. Returns the slots whose
    /// lifetime this has started, and whether the callee also allocates as it runs.
    fn copy_frame(&mut self, call: Inst, marks_lifetimes: bool) -> (SmallVec<[Value; 4]>, bool) {
        let (module, callee) = (self.module, self.callee);
        let (mut slots, mut is_dynamic) = (SmallVec::<[Value; 4]>::new(), false);
        let mut marked = SmallVec::<[Value; 8]>::new();
        for inst in (callee.args().len() as u32..callee.inst_capacity() as u32).map(Inst) {
            if is_static_alloca(callee, inst) {
                let slot = self
                    .caller
                    .add(self.caller.start_of(Function::ENTRY), callee.op(inst), &[callee.operand(inst, 0)])
                    .into();
                self.values[inst] = slot;
                slots.extend((marks_lifetimes && alloca_size(module, callee, inst) != Some(0)).then_some(slot));
            } else if edit::is_lifetime_marker(callee, inst) {
                marked.push(self.value(callee.operand(inst, 0)));
            } else {
                is_dynamic |= callee.opcode(inst) == Opcode::Alloca;
            }
        }
        marked.sort_unstable_by_key(|slot| slot.to_bits());
        slots.retain(|slot| marked.binary_search_by_key(&slot.to_bits(), |other| other.to_bits()).is_err());
        for &slot in &slots {
            self.builder(call).intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[slot]);
        }
        for arg in callee.args().filter(|&arg| callee.ty(arg).is_ptr()) {
            let attrs = callee.attrs(module, AttrPlace::Param(arg.0 as usize));
            let (Some(ty), source) = (attrs.ty(Attr::ByVal), self.values[arg]) else { continue };
            let mut builder = self.builder(call);
            let copy =
                builder.stack_slot(ty, Align(module.abi_align(ty).0.max(attrs.align().map_or(0, |align| align.0))));
            if marks_lifetimes {
                builder.intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[copy]);
                slots.push(copy);
            }
            builder.intrinsic(
                Intrinsic::Memcpy,
                Type::VOID,
                &[copy, source, module.uint(Type::I64, module.alloc_size(ty).into()), Value::FALSE],
            );
            self.values[arg] = copy;
        }
        (slots, is_dynamic)
    }

    #[inline]
    fn value(&self, value: Value) -> Value {
        value.as_inst().map_or(value, |inst| self.values[inst])
    }

    fn block(&mut self, block: Block) -> Value {
        if self.blocks[block].first == Block::NONE {
            self.blocks[block].first = self.caller.add_block();
            self.pending.push(block);
        }
        self.blocks[block].first.into()
    }

    fn current_block(&self) -> Block {
        match self.position {
            Position::Before(inst) => self.caller.block_of(inst),
            Position::End(block) => block,
        }
    }

    fn copy_records(&mut self, inst: Inst) {
        let (module, callee) = (self.module, self.callee);
        for record in callee.records(inst) {
            let known = |&value: &Value| {
                self.value(value).some().unwrap_or_else(|| module.poison(callee.type_of(module, value)))
            };
            let values = record.values.iter().map(known).collect();
            let loc = self.locations.translate(module, self.caller, callee, record.loc);
            self.caller.add_record(self.position, DebugRecord { values, loc, ..*record });
        }
    }

    fn copy_inst(&mut self, inst: Inst) {
        let (module, callee) = (self.module, self.callee);
        if self.locations.keeps_details() {
            self.copy_records(inst);
        }
        if self.values[inst] != Value::NONE {
            return;
        }
        let mut op = callee.op(inst);
        let mut operands = Operands::new();
        let (mut learned, mut attachments) = (false, callee.attachments(inst));
        if op.opcode != Opcode::Phi {
            for &operand in callee.raw_operands(inst) {
                let value = self.value(operand);
                learned |= value.is_constant() && !operand.is_constant();
                operands.push(value);
            }
        }
        if op.opcode.is_terminator() {
            let (source, block) = (callee.block_of(inst), self.current_block());
            self.blocks[source].last = block;
            match op.opcode {
                Opcode::Ret => return self.returns.push((operands.first().copied().unwrap_or_default(), block)),
                Opcode::Resume if self.handler.is_some() => return self.resumes.push((operands[0], block)),
                Opcode::CondBr | Opcode::Switch
                    if let Some(target) = decided_successor(module, callee, inst, operands[0]) =>
                {
                    self.blocks[source].decided = target;
                    (op, operands, attachments) =
                        (Op::new(Opcode::Br, Type::VOID), [target.into()].into_iter().collect(), Attachments::NONE);
                }
                _ => {}
            }
            operands
                .iter_mut()
                .for_each(|operand| *operand = operand.as_block().map_or(*operand, |target| self.block(target)));
        } else if learned && let Some(value) = fold::instruction(module, op, &operands) {
            self.values[inst] = value;
            return;
        }

        let mut continuation = None;
        match (op.opcode, &self.handler) {
            (Opcode::Call, handler) => {
                // The callee's frame was a safe place to call from; the caller's may hold what the arguments point to.
                if op.tail_kind() != TailKind::NoTail {
                    op.aux = TailKind::None as u8;
                }
                let may_unwind =
                    (handler.is_some() || self.cannot_unwind) && callee.effects(module, inst).contains(Effects::UNWIND);
                if let Some(handler) = handler.as_ref().filter(|_| may_unwind) {
                    let (from, next) = (self.current_block(), self.caller.add_block());
                    handler.phis.iter().for_each(|&(phi, value)| self.caller.push_pair(phi, value, from));
                    operands.extend([Value::from(next), handler.block.into()]);
                    (op.opcode, op.aux, continuation) = (Opcode::Invoke, 0, Some(next));
                } else if may_unwind && let Some(info) = op.call_info().map(|info| module.call_info(info)) {
                    let attrs = module.edit_attrs(info.attrs, AttrPlace::Function, |attrs| {
                        attrs.push(Attribute::Flag(Attr::NoUnwind))
                    });
                    op.extra = module.make_call_info(CallInfo { attrs, ..info.clone() }).0;
                }
            }
            (Opcode::LandingPad, Some(handler)) => {
                op.aux |= self.caller.op(handler.pad).aux;
                for clause in self.caller.operands(handler.pad) {
                    operands.extend((!operands.contains(&clause)).then_some(clause));
                }
            }
            (Opcode::Intrinsic, _) if op.intrinsic() == Some(Intrinsic::NoAliasScopeDecl) => return,
            _ => {}
        }
        let copy = self.caller.add(self.position, op, &operands);
        self.values[inst] = copy.into();
        let loc = self.locations.translate(module, self.caller, callee, callee.loc(inst));
        self.caller.set_loc(copy, loc);
        if attachments != Attachments::NONE {
            // Scopes speak of one call of the callee.
            attachments = filter_attachments(module, attachments, |kind, _| {
                !matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS)
            });
            self.caller.set_attachments(copy, crate::debug_values::without_loop_locations(module, attachments));
            self.share.into_iter().for_each(|share| metadata::scale(module, self.caller, copy, share));
        }
        if op.opcode == Opcode::Phi {
            self.phis.push((inst, copy));
        } else if (learned || self.gains_features) && op.opcode.has_callee() {
            self.exposed.push(copy);
        }
        if let Some(next) = continuation {
            self.position = Position::End(next);
        }
    }

    fn complete_phis(&mut self) {
        let mut operands = Vec::new();
        for &(original, copy) in &self.phis {
            let block = self.callee.block_of(original);
            let mut decided_sources = SmallVec::<[Block; 4]>::new();
            operands.clear();
            for (value, from) in self.callee.pairs(original) {
                let BlockCopy { last, decided, .. } = self.blocks[from];
                // Of several edges from a decided switch, one is left.
                if last != Block::NONE
                    && (decided == Block::NONE || decided == block && !decided_sources.contains(&from))
                {
                    decided_sources.extend(
                        (decided == block && self.callee.opcode(self.callee.terminator(from)) != Opcode::Br)
                            .then_some(from),
                    );
                    operands.extend([self.value(value), last.into()]);
                }
            }
            self.caller.rewrite(copy, self.callee.op(original), &operands);
        }
    }

    /// Ends each of `sources` with a jump to `target`, and gives the value that arrives there.
    fn join(&mut self, sources: &[(Value, Block)], target: Block, ty: Type, call: Inst) -> Value {
        for &(_, block) in sources {
            self.position = Position::End(block);
            self.builder(call).br(target);
        }
        self.position = self.caller.start_of(target);
        match sources {
            _ if ty.is_void() => Value::NONE,
            [] => self.module.poison(ty),
            [(only, _)] => *only,
            _ => self.builder(call).phi(ty, sources).into(),
        }
    }

    /// The callee's pads have taken over the handler's clauses, so a `resume` goes on just past the handler's own pad.
    fn forward_resumes(&mut self, call: Inst) {
        let Some(Handler { block, pad, phis }) = self.handler.take().filter(|_| !self.resumes.is_empty()) else {
            return;
        };
        let Some(first) = self.caller.next_inst(pad) else { return };
        let body = self.caller.split_block(first);
        let resumes = std::mem::take(&mut self.resumes);
        for from in resumes.iter().map(|&(_, from)| from).chain([block]) {
            self.position = Position::End(from);
            self.builder(call).br(body);
        }
        // The pad and each phi become a phi of the body, so that their uses stay; a copy takes each one's place.
        for (inst, value) in phis.into_iter().chain([(pad, Value::NONE)]) {
            let (op, operands) = (self.caller.op(inst), self.caller.operands(inst).collect::<Operands>());
            let above = self.caller.add(Position::Before(inst), op, &operands);
            self.caller.set_loc(above, self.caller.loc(inst));
            let sources = resumes
                .iter()
                .map(|&(exception, from)| (value.some().unwrap_or(exception), from))
                .chain([(above.into(), block)]);
            let operands: Operands = sources.flat_map(|(value, from)| [value, from.into()]).collect();
            self.caller.rewrite(inst, Op::new(Opcode::Phi, op.ty), &operands);
            self.caller.move_to(inst, self.caller.start_of(body));
        }
    }
}
