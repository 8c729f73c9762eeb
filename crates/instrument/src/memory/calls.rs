//! How shadows cross calls: in thread-local areas, where each argument starts at a multiple of 8.
//!
//! A `noundef` argument or result is checked instead, and its place in the area is left as it is.

use super::accesses::{origin_pointer, paint_origin};
use super::*;
use crate::accesses::copied_type;
use crate::runtime::AREA_BYTES;

const SLOT: Align = Align::of(8);

impl Walker<'_> {
    /// Whether this function's argument or result is checked by whoever passes it.
    pub(super) fn checks_own(&self, place: AttrPlace) -> bool {
        let attrs = self.b.function.attrs(self.b.module, place);
        self.tool.settings.checks_arguments && attrs.has(Attr::NoUndef) && !attrs.has(Attr::ByVal)
    }

    fn checks_at(&self, call: Inst, place: AttrPlace) -> bool {
        let (function, module) = (&*self.b.function, self.b.module);
        // These are the library's means of moving any bits, and always look in the areas.
        let is_mover = |callee| module.global_name(callee).starts_with(b"__sanitizer_unaligned_");
        self.tool.settings.checks_arguments
            && function.call_has_attr(module, call, place, Attr::NoUndef)
            && !function.direct_callee(call).is_some_and(is_mover)
    }

    pub(super) fn checks_result_of(&self, call: Inst) -> bool {
        shadow::named_intrinsic(&self.b, call).is_none() && self.checks_at(call, AttrPlace::Result)
    }

    pub(super) fn enter_function(&mut self, order: &[Inst]) {
        let (module, arguments) = (self.b.module, self.tool.arguments);
        crate::move_to_prologue(&mut self.b);
        // All is read before anything is called, be it only `memcpy`.
        let (mut offset, mut copied) = (0, Vec::new());
        for arg in self.b.function.args() {
            let pointee = self.b.function.attrs(module, AttrPlace::Param(arg.0 as usize)).ty(Attr::ByVal);
            let size = module.alloc_size(pointee.unwrap_or(self.b.function.ty(arg)));
            let has_arrived = self.is_checked && offset + size <= AREA_BYTES;
            if pointee.is_some() {
                copied.push((arg, has_arrived.then_some(offset), size));
            } else if has_arrived && self.suspects.contains(arg) && self.b.function.use_count(arg) > 0 {
                self.receive(arg, arguments, offset);
            }
            offset += SLOT.round_up(size);
        }
        if order.iter().any(|&inst| self.b.function.intrinsic(inst) == Some(Intrinsic::VaStart)) {
            self.save_variadic();
        }
        for (arg, offset, size) in copied {
            match offset {
                Some(offset) => self.copy_with(arguments, offset, arg.into(), size, false),
                None => self.unpoison(arg.into(), self.bytes(size)),
            }
        }
        let starts = order.iter().filter(|&&inst| self.b.function.intrinsic(inst) == Some(Intrinsic::LifetimeStart));
        starts
            .filter_map(|&start| self.b.function.operand(start, 0).as_inst())
            .for_each(|slot| _ = self.scoped_slots.insert(slot));
        let slots = order.iter().take_while(|&&inst| terrace_analysis::is_static_alloca(self.b.function, inst));
        let unscoped: Vec<Inst> = slots.copied().filter(|&slot| !self.scoped_slots.contains(slot)).collect();
        unscoped.into_iter().for_each(|slot| self.poison_slot(slot));
    }

    fn receive(&mut self, inst: Inst, channel: Channel, offset: u64) {
        let (module, ty) = (self.b.module, self.shadow_type(inst.into()));
        self.shadows.set(inst, self.b.load(ty, channel.shadows.at(module, offset), SLOT));
        if self.tracks_origins() {
            self.origins.set(inst, self.b.load(Type::I32, channel.origins.at(module, offset), Align::of(4)));
        }
    }

    /// `origin_bytes` says how much of the area gets the value's origin.
    pub(super) fn send(&mut self, value: Value, channel: Channel, offset: u64, origin_bytes: u64) {
        let (module, shadow) = (self.b.module, self.shadow(value));
        self.b.store(shadow, channel.shadows.at(module, offset), SLOT);
        if self.tracks_origins() && !self.is_clean(shadow) {
            let origin = self.origin(value);
            paint_origin(&mut self.b, origin, channel.origins.at(module, offset), origin_bytes);
        }
    }

    /// Copies the shadow of the memory at `pointer` to the area, or from it.
    pub(super) fn copy_with(&mut self, channel: Channel, offset: u64, pointer: Value, size: u64, sends: bool) {
        let (module, mut places) = (self.b.module, vec![(channel.shadows, self.shadow_pointer(pointer), size)]);
        if sends && !self.is_checked {
            let length = self.bytes(size);
            return shadow::fill(&mut self.b, channel.shadows.at(module, offset), module.zero(Type::I8), length);
        }
        if self.tracks_origins() {
            places.push((channel.origins, origin_pointer(&mut self.b, pointer, Align::ONE), size.next_multiple_of(4)));
        }
        for (area, memory, size) in places {
            let (area, length) = (area.at(module, offset), self.bytes(size));
            let (target, source) = if sends { (area, memory) } else { (memory, area) };
            self.b.intrinsic(Intrinsic::Memcpy, Type::VOID, &[target, source, length, Value::bool(false)]);
        }
    }

    pub(super) fn leave_function(&mut self, ret: Inst) {
        let Some(value) = self.b.function.operands(ret).next() else { return };
        if crate::tail_call_before(self.b.function, ret).is_some() {
            return;
        }
        let is_noundef = self.checks_own(AttrPlace::Result);
        if is_noundef || self.b.module.global_name(self.b.function.id) == b"main" {
            self.check(value);
        }
        if !is_noundef && self.b.module.alloc_size(self.b.type_of(value)) <= AREA_BYTES {
            self.send(value, self.tool.result, 0, 4);
        }
    }

    pub(super) fn call(&mut self, call: Inst) {
        let (module, op) = (self.b.module, self.b.function.op(call));
        let args: SmallVec<[Value; 8]> = self.b.function.call_args(module, call).collect();
        if shadow::is_inline_asm(&self.b, call) || shadow::named_intrinsic(&self.b, call).is_some() {
            return self.opaque_call(call, &args);
        }
        self.check(self.b.function.operand(call, 0));
        let signature = module.function_type(module.call_info(op.call_info().expect("a call")).function_type);
        // The optimizer may know more of an argument at one call than the callee expects.
        let callee = self
            .b
            .function
            .direct_callee(call)
            .map(|id| module.global(id))
            .filter(|callee| callee.as_function().is_some());
        let mut offset = 0;
        for (position, &arg) in args.iter().enumerate() {
            let (place, pointee) = (AttrPlace::Param(position), copied_type(&self.b, call, position));
            let size = module.alloc_size(pointee.unwrap_or(self.b.type_of(arg)));
            let is_noundef = pointee.is_none() && self.checks_at(call, place);
            if is_noundef {
                self.check(arg);
            }
            let is_expected = position < signature.params.len()
                && (!is_noundef || callee.is_some_and(|callee| !module.attrs(callee.attrs, place).has(Attr::NoUndef)));
            match pointee {
                _ if !is_expected || offset + size > AREA_BYTES => {}
                Some(_) => self.copy_with(self.tool.arguments, offset, arg, size, true),
                None => self.send(arg, self.tool.arguments, offset, 4),
            }
            offset += SLOT.round_up(size);
        }
        if signature.variadic {
            self.send_variadic(call, &args, signature.params.len());
        }
        self.atomic_library_call(call, &args);
        let is_wanted = self.suspects.contains(call) && self.b.function.use_count(call) > 0;
        if !op.ty.is_void()
            && module.alloc_size(op.ty) <= AREA_BYTES
            && (is_wanted || crate::is_must_tail(self.b.function, call))
        {
            // A callee without instrumentation leaves this as it is.
            self.b.store(module.zero(self.shadow_type(call.into())), self.tool.result.shadows.at(module, 0), SLOT);
            if !crate::is_must_tail(self.b.function, call) {
                shadow::move_after(&mut self.b, call);
                self.receive(call, self.tool.result, 0);
            }
        }
    }

    /// What libatomic writes counts as initialized, as with atomic instructions.
    fn atomic_library_call(&mut self, call: Inst, args: &[Value]) {
        let written: &[usize] =
            match self.b.function.direct_callee(call).map(|callee| self.b.module.global_name(callee)) {
                Some(b"__atomic_load") if args.len() == 4 => &[2],
                Some(b"__atomic_store") if args.len() == 4 => &[1],
                Some(b"__atomic_exchange") if args.len() == 5 => &[1, 3],
                Some(b"__atomic_compare_exchange") if args.len() == 6 => &[1, 2],
                _ => &[],
            };
        let is_sound =
            |&&index: &&usize| self.b.type_of(args[index]) == Type::PTR && self.b.type_of(args[0]) == Type::I64;
        for &index in written.iter().filter(is_sound).collect::<Vec<_>>() {
            self.unpoison(args[index], args[0]);
        }
    }

    /// Inline assembly, and intrinsics that have no opcode.
    fn opaque_call(&mut self, call: Inst, args: &[Value]) {
        let (module, op, name) = (self.b.module, self.b.function.op(call), shadow::named_intrinsic(&self.b, call));
        let values = || args.iter().copied().enumerate().filter(|(_, arg)| arg.as_metadata().is_none());
        let takes_pointer = values().any(|(_, arg)| self.b.type_of(arg).scalar().is_ptr());
        if name.is_some() && !takes_pointer && op.opcode == Opcode::Call {
            return if self.suspects.contains(call) && !op.ty.is_void() {
                self.operation(call)
            };
        }
        let is_x86 = |part: &str| name.is_some_and(|name| name.starts_with("x86.") && name.contains(part));
        if (is_x86(".maskload.") || is_x86(".maskstore.") || is_x86(".ldu.dq")) && self.b.type_of(args[0]) == Type::PTR
        {
            let mut operands = vec![self.b.function.operand(call, 0), self.shadow_pointer(args[0])];
            args.iter().take(2).for_each(|&arg| self.check(arg));
            if let [_, mask, data] = *args {
                let shadow = self.shadow(data);
                operands.extend([mask, self.b.bitcast(shadow, self.b.type_of(data))]);
            }
            let loaded = shadow::mirror(&mut self.b, call, op.ty, &operands);
            if !op.ty.is_void() && self.is_checked {
                self.shadows.set(call, self.b.bitcast(loaded, shadow_type(module, op.ty)));
            }
            return;
        }
        for (position, arg) in values() {
            // A gather's vectors may have lanes that its mask leaves out.
            if name.is_none() || !self.b.type_of(arg).is_vector() {
                self.check(arg);
            }
            let sets = self.b.function.call_attr_sets(module, call, AttrPlace::Param(position));
            let written = sets[0].ty(Attr::ElementType).or(is_x86(".stmxcsr").then_some(Type::I32));
            if let Some(ty) = written.filter(|_| self.b.type_of(arg) == Type::PTR) {
                self.unpoison(arg, self.bytes(module.store_size(ty)));
            }
        }
    }
}
