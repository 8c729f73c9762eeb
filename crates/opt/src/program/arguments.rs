//! Changes the signatures of local functions that are only ever called directly: unused parameters and results go,
//! and a pointer that is only loaded from at once gives way to the loaded values.

use super::Summary;
use super::summary::{self, Uses};
use crate::edit::{Orphans, for_each_inst};
use crate::inline::have_same_rules;
use terrace_analysis::{MemoryEffects, pointer_step};
use terrace_ir::*;
use terrace_support::{BitSet, HashMap, IdVec, SmallVec};

/// Whether a parameter is more than a value that is passed.
pub fn is_special(attrs: &AttrSet) -> bool {
    [Attr::ByVal, Attr::ByRef, Attr::InAlloca, Attr::Preallocated, Attr::SwiftError, Attr::Nest]
        .iter()
        .any(|&attr| attrs.has(attr))
}

/// A pointer becomes at most this many values.
const MAX_FIELDS: usize = 2;
/// How far into a function its first loads are sought.
const MAX_DISTANCE: usize = 32;

/// A load that a caller can do instead.
#[derive(Clone, Copy)]
pub struct Field {
    load: Inst,
    op: Op,
    offset: i64,
}

#[derive(Clone)]
pub enum Parameter {
    Kept,
    /// Used only for these loads, which may be none.
    Loaded(SmallVec<[Field; MAX_FIELDS]>),
}

impl Parameter {
    /// Only loads that come before any effect count, since the caller's find the same memory and are as sure to run.
    pub fn all(module: &Module, function: &Function) -> Vec<Self> {
        let mut found: Vec<(SmallVec<[Field; MAX_FIELDS]>, u32)> =
            function.args().map(|_| Default::default()).collect();
        let is_quiet = |inst: &Inst| function.effects(module, *inst).is_removable();
        for load in function
            .insts(Function::ENTRY)
            .take(MAX_DISTANCE)
            .take_while(is_quiet)
            .filter(|&inst| function.opcode(inst) == Opcode::Load)
        {
            let (op, pointer) = (function.op(load), function.operand(load, 0));
            let step = pointer_step(module, function, pointer).filter(|_| function.has_one_use(pointer));
            let (base, offset) = step.unwrap_or((pointer, Some(0)));
            if let Some(((fields, uses), offset)) =
                base.as_inst().and_then(|arg| found.get_mut(arg.0 as usize)).zip(offset)
                && op.is_simple_access()
                && !op.ty.is_aggregate()
                && !op.ty.is_vector()
                && fields.len() < MAX_FIELDS
            {
                fields.push(Field { load, op, offset });
                *uses += 1;
            }
        }
        let is_explained = |arg: Inst, uses| {
            uses == function.use_count(arg)
                && (uses == 0 || !is_special(function.attrs(module, AttrPlace::Param(arg.0 as usize))))
        };
        function
            .args()
            .zip(found)
            .map(|(arg, (fields, uses))| if is_explained(arg, uses) { Self::Loaded(fields) } else { Self::Kept })
            .collect()
    }
}

struct Change {
    parameters: Vec<Parameter>,
    keeps_result: bool,
}

impl Change {
    /// Maps what belongs to each old parameter, or comes after them, to what belongs to the new ones.
    fn map<T: Copy, R: FromIterator<T>>(
        &self,
        old: impl Iterator<Item = T>,
        mut loaded: impl FnMut(T, &Field) -> T,
    ) -> R {
        let replacements = |(index, item): (usize, T)| -> SmallVec<[T; MAX_FIELDS]> {
            match self.parameters.get(index) {
                Some(Parameter::Loaded(fields)) => fields.iter().map(|field| loaded(item, field)).collect(),
                _ => [item].into_iter().collect(),
            }
        };
        old.enumerate().flat_map(replacements).collect()
    }

    fn attrs(&self, module: &Module, list: AttrListId) -> AttrListId {
        let list = module.attr_list(list);
        let result = if self.keeps_result { list.result } else { AttrSetId::EMPTY };
        let params = self
            .map((0..self.parameters.len()).map(|index| list.get(AttrPlace::Param(index))), |_, _| AttrSetId::EMPTY);
        let list = module.make_attr_list(AttrList { function: list.function, result, params });
        // What a loaded pointer leads to was other memory, and is now argument memory.
        let passes_pointer = self.parameters.iter().any(|parameter| matches!(parameter, Parameter::Loaded(fields) if fields.iter().any(|field| field.op.ty.is_ptr())));
        let widen = |attributes: &mut Vec<Attribute>| {
            attributes.iter_mut().for_each(|attribute| {
                if let Attribute::Int(Attr::Memory, memory) = attribute {
                    *memory |= (*memory & MemoryEffects::OTHER) >> MemoryEffects::OTHER.trailing_zeros();
                }
            })
        };
        if passes_pointer { module.edit_attrs(list, AttrPlace::Function, widen) } else { list }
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
        let attrs_of = |id| module.attrs(module.global(id).attrs, AttrPlace::Function);
        let mut keep_their_loads = BitSet::default();
        for (caller, summary) in present() {
            let callees = summary.arguments.iter().map(|entry| entry.0);
            callees
                .filter(|&callee| !have_same_rules(attrs_of(caller), attrs_of(callee)))
                .for_each(|callee| _ = keep_their_loads.insert(callee));
        }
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
            let allowed = |parameter: &Parameter| match parameter {
                Parameter::Loaded(fields) if !fields.is_empty() && keep_their_loads.contains(id) => Parameter::Kept,
                _ => parameter.clone(),
            };
            let change = Change {
                parameters: summary.parameters.iter().map(allowed).collect(),
                keeps_result: used_results.contains(id),
            };
            let has_waste = change.parameters.iter().any(|parameter| matches!(parameter, Parameter::Loaded(_)))
                || !change.keeps_result && !ty.result.is_void();
            if global.linkage.is_local() && !ty.variadic && !is_tied && has_waste {
                let params: Vec<_> = change.map(ty.params.iter().copied(), |_, field| field.op.ty);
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
                let passed: Operands = function.operands(inst).skip(1).collect();
                let mut builder = Builder::before(module, function, inst);
                let mut operands: Operands = change.map(passed.into_iter(), |pointer, field| {
                    let address = builder.ptr_add(
                        Flags::empty(),
                        pointer,
                        module.int(module.layout.index_int(builder.type_of(pointer)), field.offset),
                    );
                    builder.emit(field.op, &[address]).into()
                });
                operands.insert(0, (*callee).into());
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
            // Changing the parameters renumbers everything, so each load first becomes a numbered marker.
            let mut markers = Vec::new();
            let _: Operands = change.map(function.args().map(Value::from), |pointer, field| {
                let marker = Op::new(Opcode::Placeholder, field.op.ty).with_extra(markers.len() as u32);
                let mut orphans = Orphans::of(function, field.load);
                function.rewrite(field.load, marker, &[]);
                orphans.sweep(module, function);
                markers.push(Inst::NONE);
                pointer
            });
            let old =
                function.change_params(module, &module.function_type(module.global(function.id).value_type).params);
            for inst in function.insts(Function::ENTRY).filter(|&inst| function.opcode(inst) == Opcode::Placeholder) {
                markers[function.op(inst).extra as usize] = inst;
            }
            let mut markers = markers.into_iter();
            let stand_ins: Vec<Inst> = change.map(old.into_iter(), |_, _| markers.next().unwrap_or_default());
            stand_ins
                .into_iter()
                .zip(function.args())
                .for_each(|(stand_in, arg)| function.replace(stand_in, arg.into()));
        }
        true
    }
}
