//! Finds every access of each stack slot. A slot is separable if those account for all uses of its address.

use crate::bytes::is_plain_transfer;
use crate::edit::{self, is_lifetime_marker};
use crate::unit::Flow;
use terrace_analysis::{alloca_size, is_dereferenceable, pointer_step};
use terrace_ir::*;
use terrace_support::{IdVec, SmallVec};

/// An aggregate with more scalars than this is not loaded or stored one by one.
const MAX_LEAVES: usize = 32;
/// How far a load may be from the phi that gives its address.
const MAX_PHI_DISTANCE: usize = 16;
const END: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    CopyFrom,
    CopyTo,
    Fill,
    Marker,
    /// An instruction that adds a constant to the address.
    Address,
}

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub inst: Inst,
    pub kind: Kind,
    pub offset: u32,
    pub size: u32,
    /// `void` unless this is a load or store.
    pub ty: Type,
    earlier: u32,
}

pub struct Slot {
    pub alloca: Inst,
    pub size: u32,
    pub is_separable: bool,
    /// Whether anything loads or stores it directly.
    pub has_values: bool,
    /// The variables that live here.
    pub declarations: Vec<DebugRecord>,
    latest: u32,
    is_in_order: bool,
}

#[derive(Clone, Copy)]
struct Place {
    slot: u32,
    offset: u32,
}

impl Default for Place {
    fn default() -> Self {
        Self { slot: END, offset: 0 }
    }
}

pub struct Survey<'a> {
    pub module: &'a Module,
    pub slots: Vec<Slot>,
    places: IdVec<Inst, Place>,
    accesses: Vec<Access>,
    is_sweeping: bool,
}

impl<'a> Survey<'a> {
    /// `None` if the function has no slot of a fixed size.
    pub fn new(module: &'a Module, function: &Function) -> Option<Self> {
        let mut survey =
            Self { module, slots: Vec::new(), places: IdVec::new(), accesses: Vec::new(), is_sweeping: true };
        for alloca in function.insts(Function::ENTRY).filter(|&inst| function.opcode(inst) == Opcode::Alloca) {
            let is_ordinary = function.op(alloca).aux & (Op::INALLOCA | Op::SWIFTERROR) == 0;
            if let Some(size) =
                alloca_size(module, function, alloca).and_then(|size| u32::try_from(size).ok()).filter(|_| is_ordinary)
            {
                if survey.slots.is_empty() {
                    survey.places.raw.resize(function.inst_capacity(), Place::default());
                    survey.accesses.reserve(function.inst_capacity() / 2);
                }
                survey.places[alloca] = Place { slot: survey.slots.len() as u32, offset: 0 };
                survey.slots.push(Slot {
                    alloca,
                    size,
                    is_separable: false,
                    has_values: false,
                    declarations: Vec::new(),
                    latest: END,
                    is_in_order: true,
                });
            }
        }
        (!survey.slots.is_empty()).then_some(survey)
    }

    #[inline]
    fn place(&self, pointer: Value) -> Option<Place> {
        Some(self.places.get_or_default(pointer.as_inst()?)).filter(|place| place.slot != END)
    }

    pub fn slot_of(&self, pointer: Value) -> Option<u32> {
        self.place(pointer).map(|place| place.slot)
    }

    /// Returns whether it has changed the function, by splitting accesses so that they can be followed.
    pub fn find_accesses(&mut self, function: &mut Function, flow: &Flow) -> bool {
        let mut changed = false;
        for &block in flow.cfg.order() {
            let mut cursor = function.first_inst(block);
            while let Some(inst) = cursor {
                cursor = function.next_inst(inst);
                if matches!(function.opcode(inst), Opcode::Load | Opcode::Store) && self.split(function, inst) {
                    changed = true;
                } else {
                    self.note(function, inst);
                }
            }
        }
        self.is_sweeping = false;
        for index in 0..self.slots.len() {
            let (mut uses, mut explained) = (function.use_count(self.slots[index].alloca), 0);
            for access in self.chain(index as u32).filter(|access| function.has_inst(access.inst)) {
                explained += 1;
                uses += if access.kind == Kind::Address { function.use_count(access.inst) } else { 0 };
            }
            self.slots[index].is_separable = uses == explained;
        }
        if function.has_records() {
            self.find_declarations(function);
        }
        changed
    }

    fn find_declarations(&mut self, function: &Function) {
        for record in function
            .all_insts()
            .flat_map(|inst| function.records(inst))
            .filter(|record| record.kind == RecordKind::Declare)
        {
            if let Some(Place { slot, offset: 0 }) =
                record.values.first().and_then(|&address| self.place(function.resolve(address)))
            {
                self.slots[slot as usize].declarations.push(record.clone());
            }
        }
    }

    fn chain(&self, slot: u32) -> impl Iterator<Item = &Access> {
        let first = self.accesses.get(self.slots[slot as usize].latest as usize);
        std::iter::successors(first, |access| self.accesses.get(access.earlier as usize))
    }

    /// Fills `found` with the slot's accesses, in reverse postorder and in order within each block.
    pub fn accesses_of(&self, function: &Function, flow: &Flow, slot: u32, found: &mut Vec<Access>) {
        found.clear();
        found.extend(self.chain(slot).filter(|access| access.kind != Kind::Address && function.has_inst(access.inst)));
        found.reverse();
        if !self.slots[slot as usize].is_in_order {
            found.sort_by(|a, b| {
                let position = |access: &Access| flow.cfg.position(function.block_of(access.inst));
                position(a)
                    .cmp(&position(b))
                    .then_with(|| function.comes_before(b.inst, a.inst).cmp(&function.comes_before(a.inst, b.inst)))
            });
        }
    }

    /// Removes the records that still place a variable in a slot that is gone.
    pub fn drop_stale_declarations(&self, function: &mut Function) {
        let is_stale = |function: &Function, record: &DebugRecord| {
            record.kind == RecordKind::Declare
                && record
                    .values
                    .iter()
                    .any(|&address| function.resolve(address).as_inst().is_some_and(|slot| !function.has_inst(slot)))
        };
        edit::for_each_inst(function, |function, inst| {
            if function.records(inst).any(|record| is_stale(function, record)) {
                let mut records = function.take_records(inst);
                records.retain(|record| !is_stale(function, record));
                records.into_iter().for_each(|record| function.add_record(Position::Before(inst), record));
            }
        });
    }

    pub fn delete_slot(&self, function: &mut Function, slot: u32) {
        let addresses = self.chain(slot).filter(|access| access.kind == Kind::Address).map(|access| access.inst);
        for inst in addresses.chain([self.slots[slot as usize].alloca]) {
            if function.has_inst(inst) {
                function.delete(inst);
            }
        }
    }

    #[inline]
    fn add(&mut self, inst: Inst, kind: Kind, Place { slot, offset }: Place, size: u64, ty: Type) {
        let slot = &mut self.slots[slot as usize];
        if size <= u64::from(slot.size - offset) {
            self.accesses.push(Access { inst, kind, offset, size: size as u32, ty, earlier: slot.latest });
            slot.latest = self.accesses.len() as u32 - 1;
            slot.has_values |= !ty.is_void();
            slot.is_in_order &= self.is_sweeping;
        }
    }

    /// Records what `inst` does with a slot, if that is something that can be followed.
    #[inline]
    pub fn note(&mut self, function: &Function, inst: Inst) {
        let (module, op) = (self.module, function.op(inst));
        let place = |survey: &Self, index| survey.place(function.operand(inst, index));
        match op.opcode {
            Opcode::Load | Opcode::Store if op.is_simple_access() => {
                let is_store = op.opcode == Opcode::Store;
                let Some(place) = place(self, usize::from(is_store)) else { return };
                let ty = if is_store { function.type_of(module, function.operand(inst, 0)) } else { op.ty };
                if !ty.is_aggregate() && !ty.is_scalable() && !ty.is_target() {
                    self.add(inst, if is_store { Kind::Store } else { Kind::Load }, place, module.store_size(ty), ty);
                }
            }
            Opcode::PtrAdd | Opcode::Gep => {
                if let Some(Place { slot, offset }) = place(self, 0)
                    && let Some((_, Some(step))) = pointer_step(module, function, inst.into())
                    && let Ok(offset) = u32::try_from(step.saturating_add(offset.into()))
                    && offset <= self.slots[slot as usize].size
                {
                    *self.places.entry(inst) = Place { slot, offset };
                    self.add(inst, Kind::Address, Place { slot, offset }, 0, Type::VOID);
                }
            }
            Opcode::Intrinsic if is_lifetime_marker(function, inst) => {
                place(self, 0).into_iter().for_each(|place| self.add(inst, Kind::Marker, place, 0, Type::VOID));
            }
            Opcode::Intrinsic if is_plain_transfer(function, inst) && !module.layout.big_endian => {
                let Some(size) = module.as_u64(function.operand(inst, 2)) else { return };
                let (target, source) = (place(self, 0), place(self, 1));
                if target.zip(source).is_none_or(|(target, source)| target.slot != source.slot) {
                    let kind = if op.intrinsic() == Some(Intrinsic::Memset) { Kind::Fill } else { Kind::CopyTo };
                    target.into_iter().for_each(|place| self.add(inst, kind, place, size, Type::VOID));
                    source.into_iter().for_each(|place| self.add(inst, Kind::CopyFrom, place, size, Type::VOID));
                }
            }
            _ => {}
        }
    }

    /// Records the instructions that were made since the function had `first` of them.
    pub fn note_since(&mut self, function: &Function, first: usize) {
        (first as u32..function.inst_capacity() as u32).map(Inst).for_each(|inst| self.note(function, inst));
    }

    /// Rewrites an access of an aggregate, or one through a choice between slots, as plain accesses.
    #[inline]
    fn split(&mut self, function: &mut Function, access: Inst) -> bool {
        let is_store = function.opcode(access) == Opcode::Store;
        let Some(pointer) = function.operand(access, usize::from(is_store)).as_inst() else { return false };
        let ty =
            if is_store { function.type_of(self.module, function.operand(access, 0)) } else { function.ty(access) };
        let first = function.inst_capacity();
        let result = match function.opcode(pointer) {
            _ if !function.op(access).is_simple_access() => None,
            Opcode::Select | Opcode::Phi if !is_store && !ty.is_aggregate() => {
                self.load_each_choice(function, access, pointer)
            }
            _ if ty.is_aggregate() && self.place(pointer.into()).is_some() => {
                self.access_each_leaf(function, access, pointer.into(), ty)
            }
            _ => None,
        };
        let Some(result) = result else { return false };
        self.is_sweeping = function.opcode(pointer) != Opcode::Phi;
        self.note_since(function, first);
        self.is_sweeping = true;
        if is_store {
            function.delete(access)
        } else {
            function.replace(access, result)
        }
        if function.is_dead(self.module, pointer) {
            function.delete(pointer);
        }
        true
    }

    fn load_each_choice(&self, function: &mut Function, load: Inst, choice: Inst) -> Option<Value> {
        let (module, op) = (self.module, function.op(load));
        let is_phi = function.opcode(choice) == Opcode::Phi;
        if function.operand_count(choice) > 16 {
            return None;
        }
        let sources: SmallVec<[(Value, Block); 4]> = if is_phi {
            function.pairs(choice).collect()
        } else {
            function.operands(choice).skip(1).map(|pointer| (pointer, Block::NONE)).collect()
        };
        if sources.iter().all(|&(pointer, _)| self.place(pointer).is_none()) {
            return None;
        }
        let is_safe = |pointer| is_dereferenceable(module, function, pointer, module.store_size(op.ty), Align::ONE);
        if is_phi {
            let between = || std::iter::successors(function.previous_inst(load), |&inst| function.previous_inst(inst));
            let is_quiet =
                |inst| !function.effects(module, inst).intersects(Effects::WRITE | Effects::UNWIND | Effects::DIVERGE);
            let follows_phi = function.block_of(choice) == function.block_of(load)
                && between().nth(MAX_PHI_DISTANCE).is_none()
                && between().all(is_quiet);
            let has_room = |&(pointer, from): &(Value, Block)| match function.opcode(function.terminator(from)) {
                Opcode::Br => true,
                Opcode::CondBr => {
                    is_safe(pointer) && function.successors(from).any(|successor| successor != function.block_of(load))
                }
                _ => false,
            };
            (follows_phi && sources.iter().all(has_room)).then_some(())?;
        } else {
            sources.iter().all(|&(pointer, _)| is_safe(pointer)).then_some(())?;
        }
        let mut builder = Builder::before(module, function, load);
        let mut loaded = sources;
        for (pointer, from) in &mut loaded {
            if is_phi {
                builder.position = Position::Before(builder.function.terminator(*from));
            }
            let is_aligned = is_dereferenceable(module, builder.function, *pointer, 0, op.align());
            *pointer = builder.load(op.ty, *pointer, if is_aligned { op.align() } else { Align::ONE });
        }
        if is_phi {
            builder.position = Position::Before(choice);
            return Some(builder.phi(op.ty, &loaded).into());
        }
        Some(builder.select(builder.function.operand(choice, 0), loaded[0].0, loaded[1].0))
    }

    fn access_each_leaf(&self, function: &mut Function, access: Inst, pointer: Value, ty: Type) -> Option<Value> {
        let module = self.module;
        let (mut leaves, mut pending) = (Vec::new(), vec![(ty, 0, Operands::new())]);
        while let Some((ty, offset, path)) = pending.pop() {
            if !ty.is_aggregate() {
                leaves.push((ty, offset, path));
                continue;
            }
            if module.element_count(ty) + (leaves.len() + pending.len() + path.len()) as u64 > MAX_LEAVES as u64
                || module.has_scalable_size(ty)
            {
                return None;
            }
            for index in (0..module.element_count(ty)).rev() {
                let path = path.iter().copied().chain([module.int(Type::I32, index as i64)]).collect();
                pending.push((module.element_type(ty, index)?, offset + module.element_offset(ty, index), path));
            }
        }
        let op = function.op(access);
        let mut whole = if op.opcode == Opcode::Store { function.operand(access, 0) } else { module.poison(ty) };
        let mut builder = Builder::before(module, function, access);
        for (leaf, offset, path) in leaves {
            let (address, align) = (builder.offset(pointer, offset), op.align().at_offset(offset));
            if op.opcode == Opcode::Store {
                let value = builder.build(Op::new(Opcode::ExtractValue, leaf), &[&[whole], &path[..]].concat());
                builder.store(value, address, align);
            } else {
                let value = builder.load(leaf, address, align);
                whole = builder.build(Op::new(Opcode::InsertValue, ty), &[&[whole, value], &path[..]].concat());
            }
        }
        Some(whole)
    }
}
