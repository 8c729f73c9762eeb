//! Replaces calls with copies of their callees, which stage 3 has already optimized.
//!
//! Sound: a callee that the linker may exchange, or whose frame or target features matter, is left alone.
//! Cost: each call is weighed once, in time bounded by the threshold, and only the blocks that its constant arguments
//! leave reachable are copied. A caller's growth is capped, so chains and trees of calls stay linear.

mod copy;
mod cost;
mod locations;

pub use cost::{Profile, size_of};

use crate::pipeline::Scope;
use crate::program::Finished;
use crate::unit::Unit;
use terrace_ir::*;

/// Calls that inlining exposes are themselves inlined only this deep, which also ends any recursion.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it is not `alwaysinline`")]
    NotForced,
    #[error("it is recursive, or has something that cannot be copied")]
    Uncopyable,
    #[error("an attribute forbids it")]
    Barred,
    #[error("its target features or protections differ from the caller's")]
    Incompatible,
    #[error("the linker may choose another definition")]
    Interposable,
    #[error("it needs a stack frame of its own")]
    Frame,
    #[error("it costs more than the threshold of {0}")]
    TooLarge(i32),
    #[error("the call seldom runs")]
    Cold,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let mut judge = cost::Judge::new(unit);
    inline_calls(unit, |unit, call, callee| judge.weigh(unit, call, callee))
}

/// Inlines only what is `alwaysinline`.
pub fn inline_forced(unit: &mut Unit<'_>) -> bool {
    inline_calls(unit, |_, _, _| Err(Refusal::NotForced))
}

fn inline_calls(
    unit: &mut Unit<'_>,
    mut weigh: impl FnMut(&mut Unit<'_>, Inst, &Finished) -> Result<(), Refusal>,
) -> bool {
    let module = unit.module;
    let unweighed = (unit.callees.weighed..unit.function.inst_capacity() as u32).map(Inst);
    let mut calls: Vec<_> = std::mem::take(&mut unit.callees.now_direct).into_iter().chain(unweighed).collect();
    let (mut changed, mut chosen) = (false, Vec::new());
    for _ in 0..MAX_DEPTH {
        for call in calls.drain(..) {
            if matches!(unit.function.opcode(call), Opcode::Call | Opcode::Invoke)
                && unit.function.has_inst(call)
                && let Some(callee) = unit.callees.of_call(module, unit.function, call)
            {
                let verdict = may_inline(module, unit.function, call, callee)
                    .and_then(|forced| if forced { Ok(()) } else { weigh(unit, call, callee) });
                unit.notes.add(module, unit.function, call, || {
                    let name = String::from_utf8_lossy(module.global_name(callee.function.id));
                    verdict.map_or_else(
                        |refusal| format!("@{name} is not inlined: {refusal}"),
                        |()| format!("inlined @{name}"),
                    )
                });
                chosen.extend(verdict.map(|()| (call, callee)));
            }
        }
        // From the back, so that splitting a block at a call never moves the same instructions twice.
        while let Some((call, callee)) = chosen.pop() {
            if unit.function.has_inst(call) {
                copy::inline_call(unit, call, &callee.function, &mut calls);
                unit.callees.absorb(callee);
                changed = true;
            }
        }
    }
    unit.callees.weighed = unit.function.inst_capacity() as u32;
    changed
}

/// Whether the call must go, unless it must stay.
fn may_inline(module: &Module, caller: &Function, call: Inst, callee: &Finished) -> Result<bool, Refusal> {
    let [at_site, theirs] = caller.call_attr_sets(module, call, AttrPlace::Function);
    let ours = caller.attrs(module, AttrPlace::Function);
    let forced = at_site.has(Attr::AlwaysInline) || theirs.has(Attr::AlwaysInline) && !at_site.has(Attr::NoInline);
    let (global, profile) = (module.global(callee.function.id), &callee.profile);
    let (our_info, their_info) =
        module.global(caller.id).as_function().zip(global.as_function()).ok_or(Refusal::Uncopyable)?;
    let is_possible = profile.is_copyable
        && callee.function.id != caller.id
        && caller.op(call).tail_kind() != TailKind::MustTail
        && (!profile.has_pads || our_info.personality == their_info.personality)
        && our_info.gc == their_info.gc;
    if forced || !is_possible {
        return is_possible.then_some(true).ok_or(Refusal::Uncopyable);
    }
    let is_barred = at_site.has(Attr::NoInline)
        || [Attr::NoInline, Attr::OptNone, Attr::ReturnsTwice].iter().any(|&attr| theirs.has(attr));
    let protects_stack =
        |set: &AttrSet| [Attr::Ssp, Attr::SspStrong, Attr::SspReq].iter().rposition(|&attr| set.has(attr));
    let is_compatible = have_same_rules(ours, theirs)
        && protects_stack(theirs) <= protects_stack(ours)
        && runs_on_same_target(module, ours, theirs);
    match () {
        () if is_barred => Err(Refusal::Barred),
        () if !is_compatible => Err(Refusal::Incompatible),
        () if module.is_interposable(global) => Err(Refusal::Interposable),
        () if profile.needs_own_frame => Err(Refusal::Frame),
        () => Ok(false),
    }
}

/// Whether an instruction means the same, and gets the same checks, in a function with either of these attributes.
pub fn have_same_rules(first: &AttrSet, second: &AttrSet) -> bool {
    use Attr::*;
    [SanitizeAddress, SanitizeThread, SanitizeMemory, DisableSanitizerInstrumentation, StrictFP, NullPointerIsValid]
        .iter()
        .all(|&attr| first.has(attr) == second.has(attr))
}

/// Whether the caller may use every instruction that the callee may.
fn runs_on_same_target(module: &Module, caller: &AttrSet, callee: &AttrSet) -> bool {
    let texts =
        |set: &'_ AttrSet| set.all().iter().position(|attribute| attribute.kind().is_none()).unwrap_or(set.all().len());
    if caller.all()[texts(caller)..] == callee.all()[texts(callee)..] {
        return true;
    }
    let features = |set: &AttrSet| set.features(module);
    // Every processor of the architecture has these, unless the caller switches them off.
    let baseline: &[&[u8]] = match module.str(module.triple) {
        triple if triple.starts_with(b"x86_64") => &[b"sse", b"sse2", b"x87", b"cx8", b"fxsr", b"mmx", b"cmov"],
        triple if triple.starts_with(b"aarch64") => &[b"neon", b"fp-armv8"],
        _ => &[],
    };
    let is_enabled = |name: &[u8]| {
        features(caller)
            .rfind(|other| other.get(1..) == Some(name))
            .map_or(baseline.contains(&name), |other| other[0] == b'+')
    };
    ["target-cpu", "no-builtins"]
        .iter()
        .all(|key| callee.text(module, key).is_none_or(|value| caller.text(module, key) == Some(value)))
        && features(callee).filter_map(|feature| feature.strip_prefix(b"+")).all(is_enabled)
}

/// A caller needs its callee's personality, but cannot be given one while threads share the module. So every function
/// that has none borrows the module's beforehand. Returns the borrowers.
pub fn lend_personality(module: &mut Module, scope: Scope) -> Vec<GlobalId> {
    let mut functions = module.globals();
    functions.retain(|&id| module.global(id).as_function().is_some_and(|info| info.defined));
    let personality = |id: GlobalId| module.global(id).as_function()?.personality;
    let may_be_inlined = |id: GlobalId| {
        scope == Scope::Module || module.attrs(module.global(id).attrs, AttrPlace::Function).has(Attr::AlwaysInline)
    };
    let Some(lent) = functions.iter().filter(|&&id| may_be_inlined(id)).find_map(|&id| personality(id)) else {
        return Vec::new();
    };
    functions.retain(|&id| personality(id).is_none());
    set_personality(module, functions.iter().copied(), Some(lent));
    functions
}

pub fn take_back_personality(module: &mut Module, borrowers: impl Iterator<Item = GlobalId>) {
    set_personality(module, borrowers, None);
}

fn set_personality(module: &mut Module, functions: impl Iterator<Item = GlobalId>, personality: Option<Value>) {
    for id in functions {
        if let GlobalKind::Function(info) = &mut module.global_mut(id).kind {
            info.personality = personality;
        }
    }
}
