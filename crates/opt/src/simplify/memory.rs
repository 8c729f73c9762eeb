//! Loads whose value is at hand, stores that change nothing, and small copies.
//!
//! Memory SSA is searched far only if an earlier access of the same address could be the answer.

use super::Rewriter;
use crate::bytes;
use crate::unit::Flow;
use terrace_analysis::{Aliases, MemorySsa, Region, Version, constant_memory, split_pointer};
use terrace_ir::*;
use terrace_support::HashMap;

/// How many writes and merges are searched between two accesses of one address.
const SEARCH_BUDGET: usize = 64;
/// How many writes are searched for one that covers a load: of a stack slot, and of anything else.
const COVER_BUDGET: (u32, u32) = (24, 1);

pub struct Memory {
    pub ssa: MemorySsa,
    /// For a base and an offset, the latest of `accesses`.
    latest: HashMap<(Value, i64), u32>,
    /// A load or store, and the one before it at the same address.
    accesses: Vec<(Inst, u32)>,
}

impl Memory {
    pub fn new(module: &Module, function: &Function, flow: &Flow, aliases: Aliases) -> Option<Self> {
        let is_access = |inst| matches!(function.opcode(inst), Opcode::Load | Opcode::Store | Opcode::Call);
        let count = (0..function.inst_capacity() as u32)
            .map(Inst)
            .filter(|&inst| is_access(inst) && function.has_inst(inst))
            .count();
        (count > 1).then(|| {
            let mut memory = Self {
                ssa: MemorySsa::new(module, function, &flow.cfg, aliases),
                latest: HashMap::default(),
                accesses: Vec::with_capacity(count),
            };
            memory.latest.reserve(count / 2);
            memory
        })
    }
}

/// The value that a load gives or a store writes.
fn value_of(function: &Function, access: Inst) -> Value {
    if function.opcode(access) == Opcode::Store { function.operand(access, 0) } else { access.into() }
}

impl Rewriter<'_> {
    /// Records `access`, and gives the latest load or store of its address if nothing has written there since.
    fn earlier_access(&mut self, access: Inst, region: &Region) -> Option<Inst> {
        let (module, function, memory) = (self.module, &*self.function, self.memory.as_mut()?);
        let version = memory.ssa.before(access).some()?;
        let head = memory.latest.entry((region.base, region.offset)).or_insert(u32::MAX);
        let is_usable = |earlier: Inst| {
            earlier != access && function.has_inst(earlier) && self.flow.is_available(function, earlier.into(), access)
        };
        while let Some(&(_, before)) = memory.accesses.get(*head as usize).filter(|(earlier, _)| !is_usable(*earlier)) {
            *head = before;
        }
        let earlier = memory.accesses.get(*head as usize).map(|&(earlier, _)| earlier);
        memory.accesses.push((access, std::mem::replace(head, memory.accesses.len() as u32)));
        let earlier = earlier.filter(|&earlier| {
            module.store_size(function.type_of(module, value_of(function, earlier))) >= region.size
        })?;
        // A store of the same bytes still matters if it gives them another type.
        let effect = |inst| (value_of(function, inst), function.attachment(module, inst, MdKind::TBAA));
        if function.opcode(access) == Opcode::Store && effect(earlier) != effect(access) {
            return None;
        }
        let is_invariant = function.attachment(module, access, MdKind::INVARIANT_LOAD).is_some();
        (is_invariant
            || memory.ssa.is_unchanged(
                module,
                function,
                &self.flow.cfg,
                [memory.ssa.after(earlier), version],
                region,
                SEARCH_BUDGET,
            ))
        .then_some(earlier)
    }

    /// An access that has run shows that its pointer is not null.
    #[inline]
    fn assume_accessed(&mut self, pointer: Value) {
        let step = self
            .function
            .defined_by(pointer, Opcode::PtrAdd)
            .filter(|&step| self.function.flags(step).contains(Flags::INBOUNDS));
        let base = step.map_or(pointer, |step| self.function.operand(step, 0));
        if let Some(base) =
            base.as_inst().filter(|&base| self.function.use_count(base) > 1 && self.function.ty(base) == Type::PTR)
        {
            self.knowledge.assume_non_null(base);
        }
    }

    pub(super) fn visit_load(&mut self, load: Inst) -> Option<Value> {
        let (module, op, pointer) = (self.module, self.function.op(load), self.function.operand(load, 0));
        if !op.is_simple_access() {
            return None;
        }
        if let Some(value) =
            constant_memory(module, pointer).and_then(|(stored, offset)| fold::load(module, stored, offset, op.ty))
        {
            return Some(value);
        }
        let region = Region::of_access(module, self.function, load);
        if let Some(earlier) = self.earlier_access(load, &region)
            && let Some(value) = self.part_of(value_of(self.function, earlier), 0, op.ty)
        {
            if self.function.opcode(earlier) == Opcode::Load {
                self.merge(earlier, load);
            }
            return Some(value);
        }
        self.assume_accessed(pointer);
        self.load_from_cover(load, &region)
    }

    fn part_of(&mut self, whole: Value, offset: u64, ty: Type) -> Option<Value> {
        let whole_type = self.ty(whole);
        let has_all_bits = self.module.size_in_bits(whole_type).is_multiple_of(8);
        match () {
            () if whole_type == ty => Some(whole),
            () if has_all_bits
                && bytes::is_divisible(self.module, whole_type)
                && bytes::is_divisible(self.module, ty) =>
            {
                Some(bytes::extract(&mut self.builder(), whole, offset, ty))
            }
            () => None,
        }
    }

    /// The value of a load that lies within a larger write just before it.
    fn load_from_cover(&mut self, load: Inst, region: &Region) -> Option<Value> {
        let (module, ty, memory) = (self.module, self.function.ty(load), self.memory.as_mut()?);
        let is_slot = self.function.defined_by(region.base, Opcode::Alloca).is_some();
        let (version, budget) =
            (memory.ssa.before(load).some()?, if is_slot { COVER_BUDGET.0 } else { COVER_BUDGET.1 });
        let source = memory.ssa.clobber(module, self.function, version, region, budget);
        let writer = memory.ssa.writer(source).filter(|&writer| self.function.has_inst(writer))?;
        if self.function.opcode(writer) == Opcode::Store && self.function.op(writer).is_simple_access() {
            let offset = Region::of_access(module, self.function, writer).offset_of(region)?;
            return self.part_of(self.function.operand(writer, 0), offset, ty);
        }
        if self.function.intrinsic(writer) == Some(Intrinsic::LifetimeStart) {
            return (self.function.operand(writer, 0) == region.base).then(|| module.undef(ty));
        }
        if !bytes::is_plain_transfer(self.function, writer) || !bytes::is_divisible(module, ty) {
            return None;
        }
        let (offset, from) = (
            Region::of_transfer(module, self.function, writer, 0).offset_of(region)?,
            self.function.operand(writer, 1),
        );
        if self.function.intrinsic(writer) == Some(Intrinsic::Memset) {
            return Some(bytes::repeat(&mut self.builder(), from, ty));
        }
        let (stored, start) = constant_memory(module, from)?;
        fold::load(module, stored, start + offset, ty)
    }

    pub(super) fn visit_store(&mut self, store: Inst) -> Option<Value> {
        let (module, [value, pointer]) = (self.module, self.function.operand_array(store));
        if let Some(memory) = &mut self.memory {
            memory.ssa.update(module, self.function, store);
        }
        if !self.function.op(store).is_simple_access() {
            return None;
        }
        self.assume_accessed(pointer);
        let region = Region::of_access(module, self.function, store);
        (module.is_undef_or_poison(value) || self.earlier_access(store, &region).is_some()).then_some(Value::NONE)
    }

    /// The version of memory that `inst` finds, if that is tracked.
    pub(super) fn version_before(&self, inst: Inst) -> Option<Version> {
        self.memory.as_ref()?.ssa.before(inst).some()
    }

    /// Adds a load that reads what the current instruction would.
    pub(super) fn add_load(&mut self, ty: Type, pointer: Value, align: Align) -> Value {
        let load = self.builder().load(ty, pointer, align);
        if let Some((version, memory)) = self.version_before(self.root).zip(self.memory.as_mut()) {
            load.as_inst().into_iter().for_each(|load| memory.ssa.add_reader(load, version));
        }
        load
    }

    /// An intrinsic that has an effect.
    pub(super) fn visit_effect(&mut self, inst: Inst) -> Option<Value> {
        let module = self.module;
        if let Some(memory) = &mut self.memory {
            memory.ssa.update(module, self.function, inst);
        }
        match self.function.intrinsic(inst)? {
            Intrinsic::Assume if self.function.operand(inst, 0) == Value::TRUE => {
                return (self.function.operand_count(inst) == 1).then_some(Value::NONE);
            }
            // Rust's `unreachable_unchecked` is this, before a check that only debug builds are to reach.
            Intrinsic::Assume if self.function.operand(inst, 0) == Value::FALSE => {
                crate::edit::cut_off(self.module, self.function, self.function.next_inst(inst)?);
                return Some(Value::NONE);
            }
            Intrinsic::Assume => self.assume(self.function.operand(inst, 0), true, 0),
            _ if bytes::is_plain_transfer(self.function, inst) => return self.simplify_transfer(inst),
            _ => {}
        }
        None
    }

    fn simplify_transfer(&mut self, transfer: Inst) -> Option<Value> {
        let (module, op, [target, source, length]) =
            (self.module, self.function.op(transfer), self.function.operand_array(transfer));
        if module.is_zero(length) || target == source || module.is_undef_or_poison(source) {
            return Some(Value::NONE);
        }
        let [target_align, source_align] =
            [0, 1].map(|index| bytes::transfer_align(module, self.function, transfer, index));
        if let Some(size @ (1 | 2 | 4 | 8)) = module.as_u64(length).filter(|_| !module.layout.big_endian) {
            let ty = Type::int(8 * size as u32);
            let value = if op.intrinsic() == Some(Intrinsic::Memset) {
                bytes::repeat(&mut self.builder(), source, ty)
            } else {
                self.add_load(ty, source, source_align)
            };
            self.change(transfer, Op::new(Opcode::Store, Type::VOID).with_aux(target_align.0), &[value, target]);
            self.function.set_attachments(transfer, Attachments::NONE);
            return Some(transfer.into());
        }
        let (stored, _) = constant_memory(module, split_pointer(module, self.function, source).0)?;
        let (intrinsic, source) = match op.intrinsic()? {
            _ if module.is_zero(stored) => (Intrinsic::Memset, module.zero(Type::I8)),
            Intrinsic::Memmove => (Intrinsic::Memcpy, source),
            _ => return None,
        };
        let op = bytes::transfer_op(
            module,
            intrinsic,
            [target, source, length].map(|operand| self.ty(operand)),
            [target_align, source_align],
        );
        self.change(transfer, op, &[target, source, length, Value::FALSE]);
        Some(transfer.into())
    }
}
