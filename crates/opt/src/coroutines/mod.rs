//! Turns each C++ coroutine into three plain functions: the ramp, which starts it, one that resumes it, and one that
//! destroys it. What lives across a suspension moves into a frame on the heap.
//!
//! The frame starts as in other compilers, so handles can be passed between their code and this: the address of
//! the resuming function, which is null once the coroutine is done, that of the destroying one, and the promise.
//!
//! This runs before every other pass, none of which then needs to know that a function can be left in its middle.
//! Leaves alone: the allocation of the frame, which is never elided.

mod continuation;
mod frame;
mod handles;
mod scopes;
mod shape;

use crate::program::Callees;
use crate::unit::Unit;
use crate::{Level, branches, dead_code, sroa};
use continuation::Continuation;
use frame::Frame;
use shape::Shape;
use terrace_ir::*;
use terrace_support::Result;

/// A frame starts with these words.
const RESUME_WORD: u64 = 0;
const DESTROY_WORD: u64 = 1;
const HEADER_WORDS: u64 = 2;

fn word(module: &Module) -> Align {
    Align::of(module.store_size(Type::PTR))
}

/// What `llvm.coro.suspend` gives in each case.
const SUSPENDED: i64 = -1;
const RESUMED: i64 = 0;
const DESTROYED: i64 = 1;

pub fn lower(module: &mut Module) -> Result<()> {
    let is_coroutine =
        |id: &GlobalId| module.attrs(module.global(*id).attrs, AttrPlace::Function).has(Attr::PresplitCoroutine);
    if module.find_global(b"llvm.coro.begin").is_some() {
        for id in module.defined_functions().into_iter().filter(is_coroutine).collect::<Vec<_>>() {
            split(module, id).map_err(|error| error.context(format!("in function `@{}`", module.shown_name(id))))?;
        }
    }
    handles::define(module);
    Ok(())
}

fn split(module: &mut Module, id: GlobalId) -> Result<()> {
    let is_not = |unwanted: Attr| move |attribute: &Attribute| attribute.kind() != Some(unwanted);
    let attrs = module
        .edit_attrs(module.global(id).attrs, AttrPlace::Function, |set| set.retain(is_not(Attr::PresplitCoroutine)));
    module.global_mut(id).attrs = attrs;
    let mut ramp = module.take_body(id)?;
    let Some(shape) = Shape::of(module, &mut ramp)? else {
        module.set_body(id, ramp);
        return Ok(());
    };
    let parts = [".resume", ".destroy"].map(|suffix| declare_part(module, id, suffix));

    let frame = Frame::build(module, &mut ramp, &shape, parts)?;
    let mut continuation = Continuation::new(module, &ramp, &shape, &frame.addresses, frame.index);
    continuation.reload(module, &frame);
    for (part, outcome) in parts.into_iter().zip([RESUMED, DESTROYED]) {
        let mut function = continuation.specialize(module, &shape, part, outcome);
        tidy(module, &mut function);
        scopes::give_own_subprogram(module, &mut function);
        module.set_body(part, function);
    }
    shape.finish_ramp(module, &mut ramp);
    tidy(module, &mut ramp);
    module.set_body(id, ramp);
    Ok(())
}

/// Removes the paths that this part never takes, which even unoptimized code should not have three times.
fn tidy(module: &Module, function: &mut Function) {
    function.compact(module);
    let unit = &mut Unit::new(module, function, Level::O1, Callees::default());
    for pass in [branches::run, branches::threading::run, branches::run, dead_code::run] {
        pass(unit);
    }
    function.compact(module);
}

fn promote_slots(module: &Module, function: &mut Function) {
    sroa::run(&mut Unit::new(module, function, Level::O1, Callees::default()));
}

fn declare_part(module: &mut Module, ramp: GlobalId, suffix: &str) -> GlobalId {
    let original = module.global(ramp);
    // What holds for a call of the ramp need not hold for the rest of the body.
    let untrue = [Attr::AlwaysInline, Attr::Memory, Attr::NoRecurse, Attr::NoReturn, Attr::NoUnwind, Attr::WillReturn];
    let kept = module.attrs(original.attrs, AttrPlace::Function).all().iter();
    let kept = kept.filter(|attribute| attribute.kind().is_none_or(|kind| !untrue.contains(&kind))).cloned().collect();
    let attrs = module.make_attr_list(AttrList { function: module.make_attr_set(kept), ..AttrList::default() });
    let personality = original.as_function().and_then(|info| info.personality);
    let kind = GlobalKind::Function(FunctionInfo { defined: true, personality, ..FunctionInfo::default() });
    let plain = Global::new(Str::EMPTY, part_type(module), kind);
    let global = Global { attrs, section: original.section, align: original.align, ..plain };
    add_local(module, [module.global_name(ramp), suffix.as_bytes()].concat(), global)
}

fn part_type(module: &Module) -> Type {
    module.make_function_type(Type::VOID, &[Type::PTR], false)
}

fn unused_name(module: &Module, mut name: Vec<u8>) -> Str {
    while module.find_global(&name).is_some() {
        name.push(b'_');
    }
    module.intern(&name)
}

fn add_local(module: &mut Module, name: Vec<u8>, global: Global) -> GlobalId {
    module.add_global(Global { name: unused_name(module, name), linkage: Linkage::Internal, dso_local: true, ..global })
}

/// Calls the function whose address is in this word of a frame.
fn call_through(builder: &mut Builder, handle: Value, index: u64) -> Inst {
    let word = word(builder.module);
    let slot = builder.offset(handle, index * word.bytes());
    let target = builder.load(Type::PTR, slot, word);
    builder.call(target, Type::VOID, &[handle])
}
