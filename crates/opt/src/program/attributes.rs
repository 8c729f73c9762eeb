//! Infers from a body what calls of it can do. Only a definition that the linker cannot exchange is trusted.
//!
//! While stage 3 runs the module is shared, so the findings are written on each call, and on the function afterwards.

use crate::edit::{self, for_each_inst};
use crate::unit::Unit;
use std::sync::{Mutex, PoisonError};
use terrace_analysis::{Aliases, Footprint, MemoryEffects, facts};
use terrace_ir::*;
use terrace_support::SmallVec;

#[derive(Default)]
pub struct Inferred {
    attributes: Vec<(AttrPlace, Attribute)>,
    result: Option<Value>,
    /// Call descriptions, each with the one that has the attributes added.
    stamped: Mutex<SmallVec<[(CallInfoId, CallInfoId); 2]>>,
}

/// The `memory` bits that a body needs, and for each parameter the two bits of what is done through it.
struct Accesses<'a> {
    module: &'a Module,
    function: &'a Function,
    aliases: Aliases,
    memory: u64,
    through: SmallVec<[u64; 8]>,
}

impl Accesses<'_> {
    fn add_pointer(&mut self, pointer: Value, direction: u64) {
        let object = self.aliases.object(self.module, self.function, pointer);
        let locations = match object.as_inst().map(|inst| (inst, self.function.opcode(inst))) {
            Some((_, Opcode::Alloca)) => 0,
            Some((arg, Opcode::Arg)) => {
                self.through[arg.0 as usize] |= direction;
                MemoryEffects::ARGUMENTS
            }
            Some(_) => !MemoryEffects::INACCESSIBLE,
            None if object
                .as_global()
                .and_then(|id| self.module.global(id).as_variable())
                .is_some_and(|variable| variable.constant) =>
            {
                0
            }
            None => MemoryEffects::OTHER | MemoryEffects::ERRNO,
        };
        self.memory |= locations & direction;
    }

    fn add(&mut self, footprint: Footprint, direction: u64) {
        match footprint {
            Footprint::Nothing => {}
            Footprint::Region(region) => self.add_pointer(region.base, direction),
            Footprint::Call { call, effects, writes } => {
                self.memory |= effects.0 & !MemoryEffects::ARGUMENTS;
                // What the callee reaches by other ways may be what one of our own parameters points to.
                if effects.0 & MemoryEffects::OTHER != 0 {
                    self.memory |= MemoryEffects::ARGUMENTS & direction;
                }
                let (module, function) = (self.module, self.function);
                for (index, argument) in
                    function.call_args(module, call).enumerate().filter(|_| effects.0 & MemoryEffects::ARGUMENTS != 0)
                {
                    let is_spared =
                        || writes && function.call_has_attr(module, call, AttrPlace::Param(index), Attr::ReadOnly);
                    if function.type_of(module, argument).scalar().is_ptr() && !is_spared() {
                        self.add_pointer(argument, direction);
                    }
                }
            }
            Footprint::Shared | Footprint::Everything => {
                self.memory = MemoryEffects::ALL;
                self.through.fill(MemoryEffects::ALL);
            }
        }
    }
}

impl Inferred {
    /// `function` is compact.
    pub fn of(module: &Module, function: &Function) -> Self {
        let own = function.attrs(module, AttrPlace::Function);
        if !module.is_exact(module.global(function.id))
            || [Attr::OptNone, Attr::Naked].iter().any(|&attr| own.has(attr))
        {
            return Self::default();
        }
        let mut accesses = Accesses {
            module,
            function,
            aliases: Aliases::default(),
            memory: 0,
            through: function.args().map(|_| 0).collect(),
        };
        let (mut all, mut results) = (Effects::empty(), SmallVec::<[Value; 4]>::new());
        let mut returns = false;
        for inst in function.all_insts() {
            let (op, mut effects) = (function.op(inst), function.effects(module, inst));
            if op.opcode == Opcode::Ret {
                returns = true;
                results.extend(function.operands(inst));
            }
            if op.opcode == Opcode::Invoke || function.direct_callee(inst) == Some(function.id) {
                effects.remove(Effects::UNWIND);
            }
            all |= effects;
            if !effects.intersects(Effects::READ | Effects::WRITE) {
                continue;
            }
            let is_volatile_transfer =
                op.opcode == Opcode::Intrinsic && function.operands(inst).nth(3) == Some(Value::TRUE);
            if op.flags.contains(Flags::VOLATILE) || is_volatile_transfer {
                accesses.add(Footprint::Everything, MemoryEffects::ALL);
                all |= Effects::DIVERGE;
            } else if op.opcode.has_callee() {
                accesses.memory |= MemoryEffects::of_call(module, function, inst).0 & MemoryEffects::INACCESSIBLE;
            }
            accesses.add(Footprint::read_by(module, function, inst), MemoryEffects::READS);
            accesses.add(Footprint::written_by(module, function, inst), MemoryEffects::WRITES);
        }

        let mut inferred = Self::default();
        let mut add = |place, attribute: Attribute| {
            let present = attribute.kind().and_then(|kind| function.attrs(module, place).get(kind));
            if present != Some(&attribute) {
                inferred.attributes.push((place, attribute));
            }
        };
        let memory = accesses.memory & own.int(Attr::Memory).unwrap_or(MemoryEffects::ALL);
        if memory != MemoryEffects::ALL {
            add(AttrPlace::Function, Attribute::Int(Attr::Memory, memory));
        }
        let has_cycle = function.blocks().any(|block| function.successors(block).any(|successor| successor <= block));
        let must_end = own.has(Attr::MustProgress) && memory & MemoryEffects::WRITES == 0;
        let always_returns = returns && (must_end || !has_cycle && !all.contains(Effects::DIVERGE));
        for (attr, holds) in [
            (Attr::NoUnwind, !all.contains(Effects::UNWIND)),
            (Attr::WillReturn, always_returns),
            (Attr::NoReturn, !returns),
        ] {
            if holds {
                add(AttrPlace::Function, Attribute::Flag(attr));
            }
        }
        for arg in function.args().filter(|&arg| function.ty(arg).is_ptr()) {
            let place = AttrPlace::Param(arg.0 as usize);
            let set = function.attrs(module, place);
            if !super::arguments::is_special(set) && !accesses.aliases.escapes(module, function, arg) {
                add(place, Attribute::Int(Attr::Captures, 0));
                let has_rival = [Attr::ReadNone, Attr::WriteOnly, Attr::Writable].iter().any(|&attr| set.has(attr));
                if accesses.through[arg.0 as usize] & MemoryEffects::WRITES == 0 && !has_rival {
                    add(place, Attribute::Flag(Attr::ReadOnly));
                }
            }
        }
        if let Some(&first) = results.first() {
            if function.type_of(module, first) == Type::PTR
                && results.iter().all(|&result| !facts(module, function, result).range.contains(0))
            {
                add(AttrPlace::Result, Attribute::Flag(Attr::NonNull));
            }
            inferred.result = (first.is_constant() && results.iter().all(|&result| result == first)).then_some(first);
        }
        // `writable` is not allowed beside a `memory` that spares the arguments.
        if function.args().any(|arg| function.attrs(module, AttrPlace::Param(arg.0 as usize)).has(Attr::Writable)) {
            for (_, attribute) in &mut inferred.attributes {
                if let Attribute::Int(Attr::Memory, memory) = attribute {
                    *memory |= MemoryEffects::ARGUMENTS & MemoryEffects::WRITES;
                }
            }
        }
        inferred
    }

    fn added_to(&self, module: &Module, list: AttrListId) -> AttrListId {
        if self.attributes.is_empty() {
            return list;
        }
        let mut list = module.attr_list(list).clone();
        for group in self.attributes.chunk_by(|a, b| a.0 == b.0) {
            let set = module.attr_set(list.get(group[0].0));
            let conflicts = |attribute: &Attribute| {
                attribute.kind() == Some(Attr::ReadOnly)
                    && [Attr::ReadNone, Attr::WriteOnly, Attr::Writable].iter().any(|&attr| set.has(attr))
            };
            let added = group.iter().map(|(_, attribute)| attribute).filter(|attribute| !conflicts(attribute));
            list.set(group[0].0, module.make_attr_set(set.all().iter().chain(added).cloned().collect()));
        }
        module.make_attr_list(list)
    }

    pub fn write_to(&self, module: &mut Module, id: GlobalId) {
        module.global_mut(id).attrs = self.added_to(module, module.global(id).attrs);
    }

    fn stamp(&self, module: &Module, plain: CallInfoId) -> CallInfoId {
        let mut stamped = self.stamped.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&(_, known)) = stamped.iter().take(8).find(|&&(from, to)| from == plain || to == plain) {
            return known;
        }
        let info = module.call_info(plain);
        let result = module.make_call_info(CallInfo { attrs: self.added_to(module, info.attrs), ..info.clone() });
        stamped.push((plain, result));
        result
    }
}

/// Writes on each call what is known of its callee, and replaces a result that is always the same constant.
pub fn use_callee_facts(unit: &mut Unit<'_>) -> bool {
    let (module, mut changed) = (unit.module, false);
    for_each_inst(unit.function, |function, mut call| {
        let Some(callee) = unit.callees.of_call(module, function, call) else { return };
        let op = function.op(call);
        if let Some(result) =
            callee.inferred.result.filter(|_| function.use_count(call) > 0 && op.tail_kind() != TailKind::MustTail)
        {
            call = function.replace_uses(call, result);
            changed = true;
        }
        if !callee.inferred.attributes.is_empty() {
            let stamped = callee.inferred.stamp(module, CallInfoId(op.extra));
            function.set_op(call, op.with_extra(stamped.0));
            let helps = |(_, attribute): &(AttrPlace, Attribute)| {
                matches!(attribute.kind(), Some(Attr::Memory | Attr::NoReturn | Attr::NonNull))
            };
            changed |= stamped.0 != op.extra && callee.inferred.attributes.iter().any(helps);
        }
        if op.opcode == Opcode::Invoke && !function.effects(module, call).contains(Effects::UNWIND) {
            edit::invoke_to_call(module, function, call);
            changed = true;
        }
    });
    changed
}
