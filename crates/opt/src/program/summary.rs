//! Which globals a definition names, and what it does with each.

use super::arguments::Parameter;
use terrace_ir::*;
use terrace_support::{BitSet, HashSet, IdVec, SmallVec};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Uses: u8 {
        const CALLED = 1;
        const READ = 1 << 1;
        /// Written, or its address taken.
        const OTHER = 1 << 2;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Reference {
    pub target: GlobalId,
    pub uses: Uses,
    pub calls: u32,
}

#[derive(Default)]
pub struct Summary {
    /// One for each global, in the order of their ids.
    pub references: Vec<Reference>,
    /// For each local function that this calls, the constant that all calls pass in each place, or `NONE`.
    pub arguments: Vec<(GlobalId, Operands)>,
    /// The local functions whose result some call here uses.
    pub used_results: Vec<GlobalId>,
    pub parameters: Vec<Parameter>,
    /// A `musttail` call ties this function's signature to another's.
    pub has_fixed_signature: bool,
}

/// Stands in a list of arguments for a parameter that a function passes on to itself, which agrees with anything.
const PASSED_ON: Value = Value::from_bits(0);

pub fn meet_arguments(known: &mut Operands, passed: &Operands) {
    for (known, &passed) in known.iter_mut().zip(passed).filter(|(_, passed)| **passed != PASSED_ON) {
        *known = if *known == passed || *known == PASSED_ON { passed } else { Value::NONE };
    }
}

/// Whether `call` has the type and convention of the function `callee`.
pub fn is_proper_call(module: &Module, function: &Function, call: Inst, callee: GlobalId) -> bool {
    let (global, info) = (module.global(callee), function.op(call).call_info().map(|info| module.call_info(info)));
    info.zip(global.as_function()).is_some_and(|(info, callee)| {
        info.function_type == global.value_type && info.call_conv == callee.call_conv && info.bundles.is_empty()
    })
}

/// All uses of each global, and how many calls there are of it.
pub fn totals(summaries: &IdVec<GlobalId, Option<Summary>>) -> IdVec<GlobalId, (Uses, u32)> {
    let mut totals: IdVec<GlobalId, (Uses, u32)> = IdVec::filled(Default::default(), summaries.len());
    for reference in summaries.raw.iter().flatten().flat_map(|summary| &summary.references) {
        let (uses, calls) = totals.entry(reference.target);
        (*uses, *calls) = (*uses | reference.uses, *calls + reference.calls);
    }
    totals
}

impl Summary {
    /// `function` is compact, so that an address is seen before its uses.
    pub fn of(module: &Module, function: &Function) -> Self {
        let mut summary = Self {
            parameters: if module.global(function.id).linkage.is_local() {
                Parameter::all(module, function)
            } else {
                Vec::new()
            },
            ..Self::default()
        };
        let mut points_into: IdVec<Inst, GlobalId> = IdVec::new();
        let mut seen = HashSet::default();
        for inst in function.all_insts() {
            let op = function.op(inst);
            summary.has_fixed_signature |= op.tail_kind() == TailKind::MustTail;
            for (index, operand) in function.operands(inst).enumerate() {
                let target = match operand.kind() {
                    ValueKind::Global(id) => id,
                    ValueKind::Inst(source) => points_into.get_or_default(source),
                    ValueKind::Pooled(_) => module.split_offset(operand).0.as_global().unwrap_or_else(|| {
                        summary.add_constant(module, operand, &mut seen);
                        GlobalId::NONE
                    }),
                    _ => continue,
                };
                if target == GlobalId::NONE {
                    continue;
                }
                let uses = match (op.opcode, index) {
                    (Opcode::Load, _) if op.is_simple_access() => Uses::READ,
                    (Opcode::Intrinsic, 1) if op.intrinsic().map(Intrinsic::kind) == Some(IntrinsicKind::Copy) => {
                        Uses::READ
                    }
                    (Opcode::PtrAdd | Opcode::Gep, 0) => {
                        *points_into.entry(inst) = target;
                        Uses::READ
                    }
                    (Opcode::Call | Opcode::Invoke, 0)
                        if operand == target.into() && is_proper_call(module, function, inst, target) =>
                    {
                        summary.add_call(module, function, inst, target);
                        if op.tail_kind() == TailKind::MustTail { Uses::CALLED | Uses::OTHER } else { Uses::CALLED }
                    }
                    _ => Uses::OTHER,
                };
                summary.references.push(Reference { target, uses, calls: uses.contains(Uses::CALLED).into() });
            }
        }
        // A phi may name an address that comes later.
        if !points_into.is_empty() {
            let merged = function.blocks().flat_map(|block| function.phis(block)).flat_map(|phi| function.pairs(phi));
            let targets = merged.filter_map(|(value, _)| points_into.get_or_default(value.as_inst()?).some());
            summary.references.extend(targets.map(|target| Reference { target, uses: Uses::OTHER, calls: 0 }));
        }
        summary.merge_repeats();
        summary
    }

    /// Only which of `wanted` it names, and not how.
    pub fn of_references(module: &Module, function: &Function, wanted: &BitSet<GlobalId>) -> Self {
        let (mut summary, mut seen) = (Self::default(), HashSet::default());
        function.for_each_named_constant(|constant| {
            if constant.as_global().is_none_or(|global| wanted.contains(global)) {
                summary.add_constant(module, constant, &mut seen);
            }
        });
        summary
    }

    fn add_call(&mut self, module: &Module, function: &Function, call: Inst, callee: GlobalId) {
        let global = module.global(callee);
        if !global.linkage.is_local() {
            return;
        }
        let parameters = module.function_type(global.value_type).params.len();
        let arguments =
            (0..).zip(function.call_args(module, call).take(parameters)).map(|(index, argument)| match argument {
                _ if callee == function.id && argument == Inst(index).into() => PASSED_ON,
                _ if argument.is_constant() => argument,
                _ => Value::NONE,
            });
        self.arguments.push((callee, arguments.collect()));
        self.used_results.extend((function.use_count(call) > 0).then_some(callee));
    }

    fn add_constant(&mut self, module: &Module, constant: Value, seen: &mut HashSet<Value>) {
        let mut pending: SmallVec<[Value; 8]> = [constant].into_iter().collect();
        while let Some(part) = pending.pop() {
            match part.as_global() {
                Some(target) => self.references.push(Reference { target, uses: Uses::OTHER, calls: 0 }),
                None if module.constant_operands(part).next().is_some() && seen.insert(part) => {
                    pending.extend(module.constant_operands(part).filter(|operand| operand.as_small_int().is_none()));
                }
                None => {}
            }
        }
    }

    /// Adds what a global names outside any body: its initializer, target, personality and so on.
    pub fn with_definition(mut self, module: &Module, id: GlobalId) -> Self {
        let global = module.global(id);
        let associated = module
            .attachment(global.attachments, MdKind::ASSOCIATED)
            .and_then(|node| module.md_constant(*module.md_operands(node).first()?));
        let (before, mut seen) = (self.references.len(), HashSet::default());
        global
            .operands()
            .into_iter()
            .chain([associated])
            .flatten()
            .for_each(|part| self.add_constant(module, part, &mut seen));
        if self.references.len() > before {
            self.merge_repeats();
        }
        self
    }

    fn merge_repeats(&mut self) {
        self.references.sort_unstable_by_key(|reference| reference.target);
        self.references.dedup_by(|next, kept| {
            if next.target == kept.target {
                (kept.uses, kept.calls) = (kept.uses | next.uses, kept.calls + next.calls);
            }
            next.target == kept.target
        });
        self.arguments.sort_by_key(|(callee, _)| *callee);
        self.arguments.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                meet_arguments(&mut kept.1, &next.1);
            }
            next.0 == kept.0
        });
    }
}
