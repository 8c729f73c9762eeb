//! The shadows and origins of memory.

use super::*;
use crate::accesses::{Access, Bulk, Masked};
use shadow::{Mapping, mirror};

/// An origin stands for this many aligned bytes.
const ORIGIN: Align = Align::of(4);
/// Copies and fills up to this size are done in line.
const SHORT_BULK: u64 = 128;
/// Up to this offset, an address is taken to be in the same part of the address space as its base.
const NEAR: u64 = 4096;

pub fn origin_pointer(b: &mut Builder, pointer: Value, align: Align) -> Value {
    let mut address = shadow::address_of(b, pointer);
    if align.0 < ORIGIN.0 {
        address = b.binary_int(Opcode::And, address, -(ORIGIN.bytes() as i64));
    }
    Mapping::ORIGINS.apply(b, address)
}

/// Gives `size` bytes one origin, from the place of their first origin on.
pub fn paint_origin(b: &mut Builder, origin: Value, first: Value, size: u64) {
    for offset in (0..size).step_by(ORIGIN.bytes() as usize) {
        let place = b.offset(first, offset);
        b.store(origin, place, ORIGIN);
    }
}

impl Walker<'_> {
    pub(super) fn bytes(&self, count: u64) -> Value {
        self.b.module.int(Type::I64, count as i64)
    }

    /// The fields of one object share the work of mapping.
    pub(super) fn shadow_pointer(&mut self, pointer: Value) -> Value {
        let split = terrace_analysis::split_pointer(self.b.module, self.b.function, pointer);
        let (base, offset) = if split.1.unsigned_abs() <= NEAR { split } else { (pointer, 0) };
        let mapped = *self.shadow_pointers.entry(base).or_insert_with(|| Mapping::BYTES.apply(&mut self.b, base));
        if offset == 0 { mapped } else { self.b.ptr_add(Flags::empty(), mapped, self.b.module.int(Type::I64, offset)) }
    }

    pub(super) fn unpoison(&mut self, pointer: Value, length: Value) {
        let (shadow, clean) = (self.shadow_pointer(pointer), self.b.module.zero(Type::I8));
        shadow::fill(&mut self.b, shadow, clean, length);
    }

    pub(super) fn access(&mut self, inst: Inst) {
        let Some(access @ Access { pointer, ty, align, writes }) = Access::of(&self.b, inst) else { return };
        let (op, ty) = (self.b.function.op(inst), shadow_type(self.b.module, ty));
        let is_atomic = op.atomicity().ordering != Ordering::NotAtomic;
        self.check(pointer);
        if op.opcode == Opcode::CmpXchg {
            self.check(self.b.function.operand(inst, 1));
        }
        if is_atomic && op.opcode != Opcode::AtomicRmw && op.opcode != Opcode::CmpXchg {
            // The shadow is stored before the value and loaded after it, and other threads must see that order.
            let least = if writes { Ordering::Release } else { Ordering::Acquire };
            let atomicity = Atomicity { ordering: op.atomicity().ordering.max(least), ..op.atomicity() };
            self.b.function.set_op(inst, op.with_extra(atomicity.pack()));
        }
        if writes {
            // A value and its shadow cannot change in one step, so what is stored atomically counts as initialized.
            let value = self.b.function.operand(inst, 0);
            let shadow = if is_atomic { self.b.module.zero(ty) } else { self.shadow(value) };
            let place = self.shadow_pointer(pointer);
            self.b.store(shadow, place, align);
            self.store_origin(access, value, shadow, Value::bool(true));
        } else if self.is_checked && self.b.function.use_count(inst) > 0 {
            // A wild pointer should fault in the program's own load.
            shadow::move_after(&mut self.b, inst);
            let place = self.shadow_pointer(pointer);
            self.shadows.set(inst, self.b.load(ty, place, align));
            self.load_origin(inst, pointer, align);
        }
    }

    fn load_origin(&mut self, inst: Inst, pointer: Value, align: Align) {
        if self.tracks_origins() {
            let place = origin_pointer(&mut self.b, pointer, align);
            self.origins.set(inst, self.b.load(Type::I32, place, ORIGIN));
        }
    }

    /// Initialized bytes leave the origin alone, since it may be that of their neighbours.
    fn store_origin(&mut self, access: Access, value: Value, shadow: Value, is_stored: Value) {
        if !self.tracks_origins() || self.is_clean(shadow) {
            return;
        }
        let (origin, is_dirty, chains) =
            (self.origin(value), is_dirty(&mut self.b, shadow), self.tool.settings.track_origins > 1);
        let condition =
            if is_stored == Value::bool(true) { is_dirty } else { self.b.binary(Opcode::And, is_dirty, is_stored) };
        self.branches.rarely(&mut self.b, condition, move |b, next| {
            let origin =
                if chains { b.call_library("__msan_chain_origin", Type::I32, &[origin]).into() } else { origin };
            let first = origin_pointer(b, access.pointer, access.align);
            paint_origin(b, origin, first, b.module.store_size(access.ty));
            b.br(next);
        });
    }

    pub(super) fn slot(&mut self, alloca: Inst) {
        if !self.scoped_slots.contains(alloca) && !terrace_analysis::is_static_alloca(self.b.function, alloca) {
            shadow::move_after(&mut self.b, alloca);
            self.poison_slot(alloca);
        }
    }

    pub(super) fn poison_slot(&mut self, alloca: Inst) {
        let (module, op) = (self.b.module, self.b.function.op(alloca));
        if op.ty != Type::PTR {
            return;
        }
        let count = self.b.resize(Opcode::ZExt, self.b.function.operand(alloca, 0), Type::I64);
        let size = self.b.binary_int(Opcode::Mul, count, module.alloc_size(op.extra_type()) as i64);
        let shadow = self.shadow_pointer(alloca.into());
        shadow::fill(&mut self.b, shadow, module.int(Type::I8, -i64::from(self.is_checked)), size);
        if self.is_checked && self.tracks_origins() {
            let name = self.b.function.names.get(&alloca.into()).map_or(&[][..], |&name| module.str(name));
            // The library numbers each variable on its first visit, in a word of the variable's own.
            let label = format!("msan.variable.{}.{}", self.b.function.id.0, alloca.0);
            let number = runtime::variable(module, label.as_bytes(), Linkage::Private, module.zero(Type::I32), false);
            let args = [alloca.into(), size, number, runtime::string(module, name)];
            runtime::call(&mut self.b, "__msan_set_alloca_origin_with_descr", &args);
        }
    }

    /// Returns whether the intrinsic is one that works on memory.
    pub(super) fn memory_intrinsic(&mut self, inst: Inst) -> bool {
        if let Some(bulk) = Bulk::of(&self.b, inst) {
            self.bulk(inst, bulk);
        } else if let Some(masked) = Masked::of(&self.b, inst) {
            self.masked(inst, masked);
        } else {
            let first = self.b.function.operands(inst).next().unwrap_or(Value::NONE);
            match self.b.function.intrinsic(inst) {
                Some(Intrinsic::LifetimeStart) => first.as_inst().into_iter().for_each(|slot| self.poison_slot(slot)),
                Some(Intrinsic::VaStart) => self.start_variadic(inst, first),
                Some(Intrinsic::VaCopy) => self.unpoison(first, self.bytes(varargs::LIST_BYTES)),
                _ => return false,
            }
        }
        true
    }

    fn bulk(&mut self, inst: Inst, Bulk { target, source, length }: Bulk) {
        let is_short = self.b.module.as_u64(length).is_some_and(|length| length <= SHORT_BULK);
        match source {
            None if is_short => self.unpoison(target, length),
            Some(source) if is_short && !self.tracks_origins() => {
                let shadows = [target, source].map(|pointer| self.shadow_pointer(pointer));
                mirror(&mut self.b, inst, Type::VOID, &shadows);
            }
            _ => runtime::replace_bulk_access(&mut self.b, inst, "__msan_"),
        }
    }

    fn masked(&mut self, inst: Inst, masked @ Masked { pointer, mask, data, writes, .. }: Masked) {
        self.check(mask);
        let is_scattered = self.b.type_of(pointer).is_vector();
        if is_scattered {
            let all = self.shadow(pointer);
            let used = self.b.select(mask, all, self.b.module.zero(self.b.type_of(all)));
            self.check_shadow(used, pointer);
        } else {
            self.check(pointer);
        }
        let (shadow, place) = (self.shadow(data), Mapping::BYTES.apply(&mut self.b, pointer));
        if writes {
            mirror(&mut self.b, inst, Type::VOID, &[shadow, place]);
            if self.tracks_origins() {
                let mut lanes = Vec::new();
                masked.each_lane(&mut self.b, |_, is_on, access| lanes.push((is_on, access)));
                lanes.into_iter().for_each(|(is_on, access)| self.store_origin(access, data, shadow, is_on));
            }
        } else if self.is_checked {
            let ty = self.b.type_of(shadow);
            self.shadows.set(inst, mirror(&mut self.b, inst, ty, &[place, mask, shadow]));
            if self.tracks_origins() {
                self.masked_origin(inst, masked);
            }
        }
    }

    /// That of the last lane that is loaded and has uninitialized bits.
    fn masked_origin(&mut self, inst: Inst, masked: Masked) {
        let (mut origin, readable) = (self.origin(masked.data), self.tool.result.origins.at(self.b.module, 0));
        masked.each_lane(&mut self.b, |b, is_on, access| {
            let own = [Mapping::BYTES.apply(b, access.pointer), origin_pointer(b, access.pointer, access.align)];
            let [shadow_place, origin_place] = own.map(|place| b.select(is_on, place, readable));
            let shadow = b.load(shadow_type(b.module, access.ty), shadow_place, Align::ONE);
            let (is_dirty, own) = (is_dirty(b, shadow), b.load(Type::I32, origin_place, ORIGIN));
            let counts = b.binary(Opcode::And, is_on, is_dirty);
            origin = b.select(counts, own, origin);
        });
        self.origins.set(inst, origin);
    }
}
