//! Shortens chains of copies: `b = a; c = b` becomes `b = a; c = a`, after which `b` is often dead. A call that
//! returns into a temporary which is then copied returns into the destination instead.
//!
//! Sound: memory SSA shows that nothing writes the first source between the two.
//! Cost: a bounded walk for each copy.

use crate::bytes::{is_plain_transfer, transfer_align, transfer_op};
use crate::edit::is_lifetime_marker;
use crate::unit::{Flow, Unit};
use terrace_analysis::{Footprint, MemorySsa, Region, alloca_size, is_dereferenceable, is_static_alloca};
use terrace_ir::*;

const BUDGET: u32 = 32;

struct Copies<'a> {
    module: &'a Module,
    function: &'a mut Function,
    flow: &'a Flow,
    memory: MemorySsa,
    users: Option<Users>,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let is_copy = |function: &Function, inst| {
        function.has_inst(inst)
            && is_plain_transfer(function, inst)
            && function.intrinsic(inst) != Some(Intrinsic::Memset)
    };
    if !(0..unit.function.inst_capacity() as u32).any(|index| is_copy(unit.function, Inst(index))) {
        return false;
    }
    let flow = unit.flow();
    let mut copies: Vec<Inst> = flow
        .cfg
        .order()
        .iter()
        .flat_map(|&block| unit.function.insts(block))
        .filter(|&inst| is_copy(unit.function, inst))
        .collect();
    let has_moved = super::moves::run(unit.module, unit.function, &copies);
    copies.retain(|&copy| unit.function.has_inst(copy));
    if copies.is_empty() {
        return has_moved;
    }
    let memory = MemorySsa::new(unit.module, unit.function, &flow.cfg, unit.aliases());
    let mut state = Copies { module: unit.module, function: unit.function, flow: &flow, memory, users: None };
    copies.into_iter().filter(|&copy| state.improve(copy).is_some()).count() > 0 || has_moved
}

impl Copies<'_> {
    fn improve(&mut self, copy: Inst) -> Option<()> {
        let module = self.module;
        let [target, source] = [0, 1].map(|index| Region::of_transfer(module, self.function, copy, index));
        let mut changed = None;
        if self.function.intrinsic(copy) == Some(Intrinsic::Memmove)
            && !self.memory.aliases.may_alias(module, self.function, &target, &source)
        {
            self.function.set_op(copy, self.function.op(copy).with_aux(Intrinsic::Memcpy as u8));
            changed = Some(());
        }
        self.skip_middle(copy, &target, &source).or(changed)
    }

    fn skip_middle(&mut self, copy: Inst, target: &Region, source: &Region) -> Option<()> {
        let module = self.module;
        let version = self.memory.clobber(module, self.function, self.memory.before(copy), source, BUDGET);
        let writer = self.memory.writer(version).filter(|&writer| self.function.has_inst(writer))?;
        if self.function.intrinsic(writer) == Some(Intrinsic::LifetimeStart) {
            return (self.function.operand(writer, 0) == source.base).then(|| self.function.delete(copy));
        }
        if !is_plain_transfer(self.function, writer) {
            return self.return_in_place(writer, copy, target);
        }
        let offset = Region::of_transfer(module, self.function, writer, 0).offset_of(source)?;
        let (mut origin, mut intrinsic) = (self.function.operand(writer, 1), Intrinsic::Memset);
        if self.function.intrinsic(writer) != Some(Intrinsic::Memset) {
            let first = Region::of_transfer(module, self.function, writer, 1);
            let first = Region { offset: first.offset.wrapping_add(offset as i64), size: source.size, ..first };
            let versions = [self.memory.before(writer), self.memory.before(copy)];
            self.memory
                .is_unchanged(module, self.function, &self.flow.cfg, versions, &first, BUDGET as usize)
                .then_some(())?;
            origin = Builder::before(module, self.function, copy).offset(origin, offset);
            intrinsic = if self.memory.aliases.may_alias(module, self.function, target, &first) {
                Intrinsic::Memmove
            } else {
                Intrinsic::Memcpy
            };
        }
        let [to, _, length] = self.function.operand_array(copy);
        let aligns = [
            transfer_align(module, self.function, copy, 0),
            transfer_align(module, self.function, writer, 1).at_offset(offset),
        ];
        let op = transfer_op(
            module,
            intrinsic,
            [to, origin, length].map(|operand| self.function.type_of(module, operand)),
            aligns,
        );
        self.function.rewrite(copy, op, &[to, origin, length, Value::FALSE]);
        self.function.set_attachments(copy, Attachments::NONE);
        Some(())
    }

    /// `f(&temporary); target = temporary` becomes `f(&target)`.
    fn return_in_place(&mut self, call: Inst, copy: Inst, target: &Region) -> Option<()> {
        let (module, function) = (self.module, &*self.function);
        let [to, from] = function.operand_array(copy);
        let slot = from.as_inst().filter(|&slot| {
            is_static_alloca(function, slot) && alloca_size(module, function, slot) == Some(target.size)
        })?;
        (function.opcode(call) == Opcode::Call && function.block_of(call) == function.block_of(copy)).then_some(())?;
        let index = function.call_args(module, call).position(|argument| argument == from)?;
        // A callee that keeps the address could tell the two places apart later.
        let sets = function.call_attr_sets(module, call, AttrPlace::Param(index));
        sets.iter().any(|set| set.keeps_no_provenance() && !set.has(Attr::ByVal)).then_some(())?;
        let users = self.users.get_or_insert_with(|| Users::new(function)).of(slot);
        let others = users.iter().filter(|&&user| is_lifetime_marker(function, user)).count() as u32;
        (function.use_count(slot) == others + 2 && self.flow.is_available(function, to, call)).then_some(())?;

        // The early write must be safe, and unseen by the callee, by what lies between, and by a handler.
        let is_own_stack = function.defined_by(target.base, Opcode::Alloca).is_some();
        (is_own_stack && is_dereferenceable(module, function, to, target.size, function.op(slot).align()))
            .then_some(())?;
        let between =
            std::iter::successors(Some(call), |&inst| function.next_inst(inst)).take_while(|&inst| inst != copy);
        for (count, inst) in between.enumerate() {
            let footprints =
                [Footprint::read_by(module, function, inst), Footprint::written_by(module, function, inst)];
            (count < BUDGET as usize
                && !footprints
                    .iter()
                    .any(|footprint| self.memory.aliases.touches(module, function, footprint, target)))
            .then_some(())?;
        }
        self.function.set_operand(call, index + 1, to);
        self.function.delete(copy);
        Some(())
    }
}
