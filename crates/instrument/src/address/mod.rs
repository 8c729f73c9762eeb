//! The address sanitizer: red zones around variables, and a look at shadow memory before each access.

mod checks;
mod frame;
mod globals;
mod needless;
mod slots;

use crate::accesses::{Access, Bulk, Masked, copied_type};
use crate::branches::Branches;
use crate::{Settings, runtime};
use terrace_analysis::Flow;
use terrace_ir::*;

/// The bytes that one byte of shadow stands for.
const GRANULE: u64 = 8;
/// The least red zone, and the alignment of frames and globals.
const RED_ZONE: u64 = 32;

pub struct Tool<'a> {
    settings: &'a Settings,
    globals: globals::Globals,
}

impl<'a> Tool<'a> {
    pub fn new(module: &mut Module, settings: &'a Settings) -> Self {
        Self { settings, globals: globals::Globals::guard(module) }
    }

    pub fn instrument(&self, mut b: Builder) {
        let b = &mut b;
        self.globals.watch_initializer(b);
        if !b.function.attrs(b.module, AttrPlace::Function).has(Attr::SanitizeAddress) {
            return;
        }
        slots::copy_arguments(b);
        let flow = Flow::new(b.function);
        let slots = slots::Slots::survey(b, &flow, self.settings.use_after_scope);
        let mut needless = needless::Needless::new(b, &flow, &slots, &self.globals);
        let mut checker = checks::Checker { branches: Branches::default(), recovers: self.settings.recovers };
        let mut insts = Vec::new();
        for &block in flow.cfg.order() {
            needless.enter(block);
            insts.extend(b.function.insts(block));
            for inst in insts.drain(..) {
                b.move_before(inst);
                if !crate::is_exempt(b, inst) {
                    check(b, inst, &mut checker, &mut needless);
                }
                needless.pass(b, inst);
            }
        }
        frame::guard(b, &slots, self.settings.use_after_return, &mut checker.branches);
        checker.branches.finish(b);
    }
}

fn check(b: &mut Builder, inst: Inst, checker: &mut checks::Checker, needless: &mut needless::Needless) {
    let mut access = |b: &mut Builder, access: Access| {
        if !needless.covers(b, access.pointer, b.module.store_size(access.ty)) {
            checker.access(b, access);
        }
    };
    if let Some(own) = Access::of(b, inst) {
        access(b, own);
    } else if b.function.opcode(inst).has_callee() {
        for (position, pointer) in b.function.call_args(b.module, inst).enumerate().collect::<Vec<_>>() {
            if let Some(ty) = copied_type(b, inst, position) {
                access(b, Access { pointer, ty, align: Align::ONE, writes: false });
            }
        }
        // The frames that it jumps or throws out of will never clear their red zones.
        if b.function.call_has_attr(b.module, inst, AttrPlace::Function, Attr::NoReturn) {
            runtime::call(b, "__asan_handle_no_return", &[]);
        }
    } else if let Some(masked) = Masked::of(b, inst) {
        checker.masked(b, masked);
    } else if let Some(Bulk { target, source, length }) = Bulk::of(b, inst) {
        let is_safe = |pointer| b.module.as_u64(length).is_some_and(|size| needless.is_within_object(b, pointer, size));
        // The library also reports copies that overlap.
        let [from, to] = [source, Some(target)]
            .map(|each| each.map(|each| terrace_analysis::strip_offsets(b.module, b.function, each)));
        if from == to || !source.into_iter().chain([target]).all(is_safe) {
            runtime::replace_bulk_access(b, inst, "__asan_");
        }
    }
}
