//! Which stack slots need red zones, and where each is in scope.

use super::*;
use terrace_analysis::{alloca_size, is_static_alloca, pointer_step, split_pointer};
use terrace_support::{HashMap, IdVec};

/// A bit for each of the first variables that have a scope. The others always count as out of it.
pub type ScopeSet = u128;

pub struct Slot {
    pub alloca: Inst,
    pub size: u64,
    /// Whether some use of it may be out of bounds or out of scope.
    pub needs_guard: bool,
    /// Whether it is poisoned until its lifetime starts, and after that ends.
    pub has_scope: bool,
    pub line: u32,
    scope_bit: ScopeSet,
}

#[derive(Default)]
pub struct Slots {
    pub fixed: Vec<Slot>,
    pub dynamic: Vec<Inst>,
    /// Lifetime markers, and restorations of the stack.
    pub markers: Vec<Inst>,
    positions: HashMap<Inst, usize>,
    dead_at_start: IdVec<Block, ScopeSet>,
}

pub fn fits(offset: i64, size: u64, extent: u64) -> bool {
    offset >= 0 && (offset as u64).saturating_add(size) <= extent
}

/// Moves each `byval` argument to a slot, since no red zone can be put around the caller's copy.
pub fn copy_arguments(b: &mut Builder) {
    for arg in b.function.args() {
        let attrs = b.function.attrs(b.module, AttrPlace::Param(arg.0 as usize));
        let Some(ty) = attrs.ty(Attr::ByVal).filter(|_| b.function.ty(arg) == Type::PTR) else { continue };
        let insts: Vec<Inst> = b.function.all_insts().collect();
        if insts.iter().any(|&inst| crate::is_must_tail(b.function, inst)) {
            return;
        }
        let slot = b.stack_slot(ty, attrs.align().unwrap_or(b.module.abi_align(ty)));
        for inst in insts {
            if b.function.operands(inst).any(|value| value == arg.into()) && b.function.opcode(inst) == Opcode::Call {
                b.function.set_op(inst, b.function.op(inst).with_aux(TailKind::None as u8));
            }
            b.function.map_operands(inst, |value| if value == arg.into() { slot } else { value });
        }
        b.function.names.extend(b.function.names.get(&arg.into()).map(|&name| (slot, name)));
        crate::move_to_prologue(b);
        crate::shadow::copy(b, slot, arg.into(), b.module.int(Type::I64, b.module.alloc_size(ty) as i64));
    }
}

impl Slots {
    pub fn survey(b: &Builder, flow: &Flow, tracks_scopes: bool) -> Self {
        let (mut slots, function) = (Self::default(), &*b.function);
        let insts = || flow.cfg.order().iter().flat_map(|&block| function.insts(block));
        for inst in insts() {
            let op = function.op(inst);
            if op.opcode == Opcode::Alloca && op.ty == Type::PTR && op.aux & (Op::INALLOCA | Op::SWIFTERROR) == 0 {
                match alloca_size(b.module, function, inst).filter(|_| is_static_alloca(function, inst)) {
                    Some(0) => {}
                    Some(size) => {
                        slots.positions.insert(inst, slots.fixed.len());
                        slots.fixed.push(Slot {
                            alloca: inst,
                            size,
                            needs_guard: false,
                            has_scope: false,
                            line: 0,
                            scope_bit: 0,
                        });
                    }
                    None if b.module.has_scalable_size(op.extra_type()) => {}
                    None => slots.dynamic.push(inst),
                }
            } else if matches!(
                op.intrinsic(),
                Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::StackRestore)
            ) {
                slots.markers.push(inst);
            } else if !slots.fixed.is_empty() {
                slots.note_uses(b, inst);
            }
        }
        if tracks_scopes {
            slots.find_scopes(function, flow);
        }
        slots
    }

    fn note_uses(&mut self, b: &Builder, user: Inst) {
        for (index, operand) in b.function.operands(user).enumerate() {
            if !operand.as_inst().is_some_and(|inst| b.function.ty(inst) == Type::PTR) {
                continue;
            }
            let (base, offset) = split_pointer(b.module, b.function, operand);
            let Some(position) = self.position(base) else { continue };
            let is_address = index == usize::from(b.function.opcode(user) == Opcode::Store);
            let used = match (Access::of(b, user), Bulk::of(b, user)) {
                (Some(access), _) if is_address => Some(b.module.store_size(access.ty)),
                (_, Some(bulk)) => b.module.as_u64(bulk.length),
                _ => None,
            };
            // The uses of a constant step are seen in turn, as long as they can be traced back here.
            let is_step = pointer_step(b.module, b.function, user.into()).is_some_and(|step| step.1.is_some())
                && split_pointer(b.module, b.function, user.into()).0 == base;
            let slot = &mut self.fixed[position];
            slot.needs_guard |= !is_step && !used.is_some_and(|size| fits(offset, size, slot.size));
        }
    }

    pub fn position(&self, alloca: Value) -> Option<usize> {
        self.positions.get(&alloca.as_inst()?).copied()
    }

    fn find_scopes(&mut self, function: &Function, flow: &Flow) {
        let mut count = 0;
        for &start in self.markers.iter().filter(|&&each| function.intrinsic(each) == Some(Intrinsic::LifetimeStart)) {
            let Some(position) = self.position(function.operand(start, 0)) else { continue };
            let slot = &mut self.fixed[position];
            if slot.needs_guard && !std::mem::replace(&mut slot.has_scope, true) {
                slot.line = function.location(function.loc(start)).map_or(0, |location| location.line);
                slot.scope_bit = ScopeSet::checked_shl(1, count).unwrap_or(0);
                count += 1;
            }
        }
        if count == 0 {
            return;
        }
        self.dead_at_start = (0..function.block_capacity()).map(|_| 0).collect();
        self.dead_at_start[Function::ENTRY] = ScopeSet::MAX;
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in flow.cfg.order() {
                let dead = function
                    .insts(block)
                    .fold(self.dead_at_start[block], |dead, inst| self.dead_after(function, inst, dead));
                for &next in flow.cfg.successors(block) {
                    let is_backward = flow.cfg.position(next) <= flow.cfg.position(block);
                    has_changed |= is_backward && dead & !self.dead_at_start[next] != 0;
                    self.dead_at_start[next] |= dead;
                }
            }
        }
    }

    pub fn dead_at_start(&self, block: Block) -> ScopeSet {
        self.dead_at_start.get(block).copied().unwrap_or(0)
    }

    pub fn dead_after(&self, function: &Function, inst: Inst, dead: ScopeSet) -> ScopeSet {
        let bit = || self.position(function.operand(inst, 0)).map_or(0, |position| self.fixed[position].scope_bit);
        match function.intrinsic(inst) {
            Some(Intrinsic::LifetimeStart) => dead & !bit(),
            Some(Intrinsic::LifetimeEnd) => dead | bit(),
            _ => dead,
        }
    }

    /// The size of a fixed slot that is sure to be in scope.
    pub fn usable_size(&self, alloca: Inst, dead: ScopeSet) -> Option<u64> {
        let slot = &self.fixed[self.position(alloca.into())?];
        (!slot.has_scope || slot.scope_bit & !dead != 0).then_some(slot.size)
    }
}
