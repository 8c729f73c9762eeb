//! Removes heap allocations that are only written and freed.
//!
//! Sound: C and C++ let an allocation that nothing observes be left out; its address is then taken to be non-null.
//! Cost: nothing unless the function allocates; then one index of users, and a visit to each use of each allocation.

use crate::bytes::is_plain_transfer;
use crate::edit;
use crate::unit::Unit;
use terrace_analysis::MemoryEffects;
use terrace_ir::*;

/// Bits of the `allockind` attribute.
const ALLOCATES: u64 = 1;
const FREES: u64 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Allocate,
    Free,
}

/// What `call` does to the heap, if it is a call that may be left out together with its counterpart.
pub fn role(module: &Module, function: &Function, call: Inst) -> Option<Role> {
    let callee = function.direct_callee(call).filter(|&id| module.global(id).is_declaration())?;
    let [at_site, declared] = function.call_attr_sets(module, call, AttrPlace::Function);
    // The driver describes the C functions only where they have the library's meaning.
    let is_described = || {
        !at_site.has(Attr::NoBuiltin) && MemoryEffects::of_call(module, function, call).0 & MemoryEffects::OTHER == 0
    };
    match (module.global_name(callee), declared.int(Attr::AllocKind).map(|kind| kind & 7)) {
        (_, Some(ALLOCATES)) => Some(Role::Allocate),
        (_, Some(FREES)) => Some(Role::Free),
        (b"malloc" | b"calloc", _) if is_described() => Some(Role::Allocate),
        (b"free", _) if is_described() => Some(Role::Free),
        (b"_Znwm" | b"_Znam", _) if at_site.has(Attr::Builtin) => Some(Role::Allocate),
        (b"_ZdlPv" | b"_ZdlPvm" | b"_ZdaPv" | b"_ZdaPvm", _) if at_site.has(Attr::Builtin) => Some(Role::Free),
        _ => None,
    }
    .filter(|&role| {
        if role == Role::Free {
            function.ty(call).is_void() && !function.call_arg_range(module, call).is_empty()
        } else {
            function.ty(call).is_ptr()
        }
    })
}

/// An allocation and a free may be left out together only if they belong to one allocator.
fn family<'a>(module: &'a Module, function: &Function, call: Inst) -> Option<&'a [u8]> {
    let [_, declared] = function.call_attr_sets(module, call, AttrPlace::Function);
    Some(match module.global_name(function.direct_callee(call)?) {
        b"malloc" | b"calloc" | b"free" => b"malloc",
        b"_Znwm" | b"_ZdlPv" | b"_ZdlPvm" => b"_Znwm",
        b"_Znam" | b"_ZdaPv" | b"_ZdaPvm" => b"_Znam",
        name => declared.text(module, "alloc-family").unwrap_or(name),
    })
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    let is_allocation = |&inst: &Inst| {
        function.ty(inst).is_ptr()
            && function.opcode(inst).has_callee()
            && function.has_inst(inst)
            && role(module, function, inst) == Some(Role::Allocate)
    };
    let allocations: Vec<Inst> = (0..function.inst_capacity() as u32).map(Inst).filter(is_allocation).collect();
    if allocations.is_empty() {
        return false;
    }
    let users = Users::new(function);
    let unobserved: Vec<Vec<Inst>> = allocations
        .into_iter()
        .filter_map(|allocation| unobserved_uses(module, function, &users, allocation))
        .collect();
    for &inst in unobserved.iter().flat_map(|uses| uses.iter().rev()) {
        let op = function.op(inst);
        if op.opcode == Opcode::Invoke {
            edit::invoke_to_call(module, function, inst);
        }
        match op.opcode {
            _ if !function.has_inst(inst) => {}
            Opcode::ICmp => function.replace(inst, Value::bool(op.int_predicate() == IntPredicate::Ne)),
            _ => function.delete(inst),
        }
    }
    !unobserved.is_empty()
}

/// The allocation and all that uses it, if none of that reads it or lets its address out.
fn unobserved_uses(module: &Module, function: &Function, users: &Users, allocation: Inst) -> Option<Vec<Inst>> {
    let (mut found, mut pointers) = (vec![allocation], vec![allocation]);
    while let Some(pointer) = pointers.pop() {
        for &user in users.of(pointer) {
            let op = function.op(user);
            let is_only_at = |place: usize| {
                function
                    .operands(user)
                    .enumerate()
                    .all(|(index, operand)| (operand == pointer.into()) == (index == place))
            };
            let is_harmless = match op.opcode {
                Opcode::PtrAdd | Opcode::Gep => op.ty.is_ptr(),
                Opcode::Store => op.is_simple_access() && is_only_at(1),
                Opcode::ICmp => {
                    pointer == allocation
                        && op.int_predicate().is_equality()
                        && module.is_zero(function.operand(user, 1))
                }
                Opcode::Intrinsic => is_plain_transfer(function, user) && is_only_at(0),
                _ => {
                    is_only_at(1)
                        && role(module, function, user) == Some(Role::Free)
                        && family(module, function, user) == family(module, function, allocation)
                }
            };
            is_harmless.then(|| found.push(user))?;
            pointers.extend(op.ty.is_ptr().then_some(user));
        }
    }
    Some(found)
}
