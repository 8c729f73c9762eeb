//! Removes the unused parameters and results of local functions that are only ever called directly.

use super::Summary;
use super::summary::{self, Uses};
use crate::edit::for_each_inst;
use terrace_ir::*;
use terrace_support::{BitSet, HashMap, IdVec, SmallVec};

/// Whether a parameter is more than a value that is passed.
pub fn is_special(attrs: &AttrSet) -> bool {
    [Attr::ByVal, Attr::ByRef, Attr::InAlloca, Attr::Preallocated, Attr::SwiftError, Attr::Nest]
        .iter()
        .any(|&attr| attrs.has(attr))
}

struct Change {
    keeps_parameter: SmallVec<[bool; 16]>,
    keeps_result: bool,
}

impl Change {
    fn kept<T>(&self, all: impl Iterator<Item = T>) -> impl Iterator<Item = T> {
        all.enumerate().filter(|(index, _)| self.keeps_parameter.get(*index) != Some(&false)).map(|(_, item)| item)
    }

    fn attrs(&self, module: &Module, list: AttrListId) -> AttrListId {
        let AttrList { function, result, params } = module.attr_list(list);
        let result = if self.keeps_result { *result } else { AttrSetId::EMPTY };
        module.make_attr_list(AttrList {
            function: *function,
            result,
            params: self.kept(params.iter().copied()).collect(),
        })
    }
}

/// The new signatures, which the module has at once and each body gets through `apply`.
#[derive(Default)]
pub struct Signatures {
    changes: HashMap<GlobalId, Change>,
    callers: BitSet<GlobalId>,
}

impl Signatures {
    pub fn decide(module: &mut Module, summaries: &IdVec<GlobalId, Option<Summary>>, enabled: bool) -> Self {
        let mut signatures = Self::default();
        if !enabled {
            return signatures;
        }
        let totals = summary::totals(summaries);
        let mut used_results = BitSet::default();
        summaries
            .raw
            .iter()
            .flatten()
            .flat_map(|summary| &summary.used_results)
            .for_each(|&id| _ = used_results.insert(id));
        let present = || summaries.iter().filter_map(|(id, summary)| Some((id, summary.as_ref()?)));
        for (id, summary) in
            present().filter(|(id, summary)| totals[*id].0 == Uses::CALLED && !summary.has_fixed_signature)
        {
            let global = module.global(id);
            let has = |place, attrs: &[Attr]| attrs.iter().any(|&attr| module.attrs(global.attrs, place).has(attr));
            let ty = module.function_type(global.value_type);
            // These attributes name parameters by number, or tie one to the result.
            let is_tied = has(AttrPlace::Function, &[Attr::Naked, Attr::OptNone, Attr::AllocSize, Attr::AllocKind])
                || (0..ty.params.len())
                    .any(|index| has(AttrPlace::Param(index), &[Attr::Returned, Attr::InAlloca, Attr::Preallocated]));
            let change =
                Change { keeps_parameter: summary.used_parameters.clone(), keeps_result: used_results.contains(id) };
            let has_waste = change.keeps_parameter.contains(&false) || !change.keeps_result && !ty.result.is_void();
            if global.linkage.is_local() && !ty.variadic && !is_tied && has_waste {
                let params: Vec<_> = change.kept(ty.params.iter().copied()).collect();
                let ty =
                    module.make_function_type(if change.keeps_result { ty.result } else { Type::VOID }, &params, false);
                let attrs = change.attrs(module, global.attrs);
                let global = module.global_mut(id);
                (global.value_type, global.attrs) = (ty, attrs);
                signatures.changes.insert(id, change);
            }
        }
        for (id, summary) in present() {
            if summary.arguments.iter().any(|(callee, _)| signatures.changes.contains_key(callee)) {
                signatures.callers.insert(id);
            }
        }
        signatures
    }

    /// Returns whether the function has changed.
    pub fn apply(&self, module: &Module, function: &mut Function) -> bool {
        let own = self.changes.get(&function.id);
        if own.is_none() && !self.callers.contains(function.id) {
            return false;
        }
        for_each_inst(function, |function, inst| {
            let op = function.op(inst);
            if op.opcode == Opcode::Ret && own.is_some_and(|change| !change.keeps_result) {
                function.rewrite(inst, op, &[]);
            } else if let Some((callee, change)) =
                function.direct_callee(inst).and_then(|callee| self.changes.get_key_value(&callee))
                && let Some(info) = op.call_info().map(|info| module.call_info(info))
            {
                let function_type = module.global(*callee).value_type;
                let info = module.make_call_info(CallInfo {
                    function_type,
                    attrs: change.attrs(module, info.attrs),
                    ..info.clone()
                });
                let operands: Operands =
                    std::iter::once((*callee).into()).chain(change.kept(function.operands(inst).skip(1))).collect();
                let op = if change.keeps_result { op } else { op.with_type(Type::VOID).with_flags(Flags::empty()) };
                if !change.keeps_result && !function.ty(inst).is_void() {
                    // Debug records may still name the result.
                    let call = function.replace_uses(inst, module.poison(function.ty(inst)));
                    function.set_attachments(call, Attachments::NONE);
                    function.rewrite(call, op.with_extra(info.0), &operands);
                } else {
                    function.rewrite(inst, op.with_extra(info.0), &operands);
                }
            }
        });
        if let Some(change) = own {
            let old =
                function.change_params(module, &module.function_type(module.global(function.id).value_type).params);
            for (placeholder, arg) in change.kept(old.into_iter()).zip(function.args()) {
                function.replace(placeholder, arg.into());
            }
        }
        function.compact(module);
        true
    }
}
