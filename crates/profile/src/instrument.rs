//! Adds the code that counts.

use crate::metadata::Watched;
use crate::records::Records;
use crate::sites::{Sites, Spot};
use terrace_ir::*;
use terrace_support::{BitSet, Diagnostic, HashSet, Result};

const WORD: Align = Align::of(8);

/// How a program counts.
#[derive(Clone, Debug, Default)]
pub struct Counting {
    /// Where it writes its profile, unless `LLVM_PROFILE_FILE` is set. The library's default is `default.profraw`.
    pub file: Option<Vec<u8>>,
    /// Threads lose no counts, at several times the cost.
    pub is_atomic: bool,
}

/// Makes each function count its edges, selects, indirect callees and sizes. The program must be linked with compiler-rt's
/// profile library.
pub fn instrument(module: &mut Module, counting: &Counting) -> Result<()> {
    let triple = String::from_utf8_lossy(module.str(module.triple));
    if !(triple.is_empty() || triple.contains("linux")) || module.layout.pointer_int(Type::PTR) != Type::I64 {
        return Err(Diagnostic::unsupported(format!(
            "profiling for `{}`: it needs 64-bit Linux",
            triple.escape_debug()
        )));
    }
    if Records::are_in(module) {
        return Err(Diagnostic::invalid("the module is instrumented for profiling already"));
    }
    let (taken, mut records) = (taken_addresses(module)?, Records::default());
    for id in module.defined_functions() {
        let mut function = module.take_body(id)?;
        if let Some(sites) = Sites::of(module, &function) {
            let (counters, record) = records.add(module, id, &sites, taken.contains(id));
            let mut counter = Counter { counters, is_atomic: counting.is_atomic, next: 0 };
            counter.count_edges_and_selects(module, &mut function, &sites);
            watch_values(module, &mut function, &sites, record);
            function.compact(module);
            // It now writes memory, whatever it had promised.
            let keeps = |attribute: &Attribute| !matches!(attribute.kind(), Some(Attr::Memory | Attr::Speculatable));
            module.global_mut(id).attrs =
                module.edit_attrs(module.global(id).attrs, AttrPlace::Function, |attrs| attrs.retain(keeps));
        }
        module.set_body(id, function);
    }
    records.finish(module, counting.file.as_deref());
    Ok(())
}

/// Fails if a front end or LLVM has left counters as intrinsics, which [`instrument`] never makes.
pub fn refuse_foreign_counters(module: &Module) -> Result<()> {
    match module.globals().into_iter().find(|&id| module.global_name(id).starts_with(b"llvm.instrprof.")) {
        Some(id) => {
            Err(Diagnostic::unsupported(format!("`{}`; let `pgo-instr-gen` add the counters", module.shown_name(id))))
        }
        None => Ok(()),
    }
}

/// The globals that are named other than as the callee of a call.
fn taken_addresses(module: &Module) -> Result<BitSet<GlobalId>> {
    let mut pending = Vec::new();
    for id in module.globals() {
        match &module.global(id).kind {
            GlobalKind::Variable(variable) => pending.extend(variable.initializer),
            GlobalKind::Alias(target) | GlobalKind::IFunc(target) => pending.push(*target),
            GlobalKind::Function(info) if info.defined => module.with_body(id, |function| {
                for inst in function.all_insts() {
                    let operands = function.operands(inst).skip(function.opcode(inst).has_callee().into());
                    pending.extend(operands.filter(|operand| operand.may_name_global()));
                }
            })?,
            GlobalKind::Function(_) => {}
        }
    }
    let (mut taken, mut seen) = (BitSet::default(), HashSet::default());
    while let Some(value) = pending.pop() {
        match value.as_global() {
            Some(id) => _ = taken.insert(id),
            None if seen.insert(value) => {
                pending.extend(module.constant_operands(value).filter(|part| part.may_name_global()))
            }
            None => {}
        }
    }
    Ok(taken)
}

struct Counter {
    counters: Value,
    is_atomic: bool,
    next: i64,
}

impl Counter {
    fn count_edges_and_selects(&mut self, module: &Module, function: &mut Function, sites: &Sites) {
        for &(_, spot) in &sites.counted {
            let before = match spot {
                Spot::Start(block) => {
                    let is_head = |&inst: &Inst| {
                        matches!(function.opcode(inst), Opcode::Phi | Opcode::Alloca) || function.opcode(inst).is_pad()
                    };
                    function.insts(block).find(|inst| !is_head(inst)).expect("a terminator")
                }
                Spot::End(block) => function.terminator(block),
                Spot::Between(from, to) => {
                    let middle = function.split_edge(from, to);
                    function.terminator(middle)
                }
            };
            self.add(&mut Builder::before(module, function, before), module.int(Type::I64, 1));
        }
        for &select in &sites.selects {
            let mut b = Builder::before(module, function, select);
            // A select may have a poison condition if nothing uses its result.
            let condition = b.freeze(b.function.operand(select, 0));
            let step = b.cast(Opcode::ZExt, condition, Type::I64);
            self.add(&mut b, step);
        }
    }

    /// Adds `step` to the next counter.
    fn add(&mut self, b: &mut Builder<'_>, step: Value) {
        let module = b.module;
        let place = module.offset_pointer(self.counters, 8 * self.next, Flags::INBOUNDS | Flags::NUSW);
        self.next += 1;
        let accesses = if self.is_atomic {
            let how = Atomicity { rmw: RmwOp::Add, ..Atomicity::new(Ordering::Monotonic) };
            [b.emit(Op::new(Opcode::AtomicRmw, Type::I64).with_aux(WORD.0).with_extra(how.pack()), &[place, step]); 2]
        } else {
            let old = b.emit(Op::new(Opcode::Load, Type::I64).with_aux(WORD.0), &[place]);
            let new = b.add(old.into(), step);
            [old, b.store(new, place, WORD)]
        };
        let unchecked = module.make_attachments(&[(MdKind::NOSANITIZE, module.md_tuple([]))]);
        accesses.into_iter().for_each(|access| b.function.set_attachments(access, unchecked));
    }
}

/// Sites are numbered through both kinds.
fn watch_values(module: &Module, function: &mut Function, sites: &Sites, record: Value) {
    let kinds =
        [(Watched::Callee, "__llvm_profile_instrument_target"), (Watched::Size, "__llvm_profile_instrument_memop")];
    let all =
        kinds.iter().flat_map(|&(kind, name)| sites.values[kind as usize].iter().map(move |site| (kind, name, site)));
    for (index, (kind, name, &(inst, value))) in (0..).zip(all) {
        let mut b = Builder::before(module, function, inst);
        let number = match kind {
            Watched::Callee => b.cast(Opcode::PtrToInt, value, Type::I64),
            Watched::Size => b.resize(Opcode::ZExt, value, Type::I64),
        };
        b.call_library(name, Type::VOID, &[number, record, module.int(Type::I32, index)]);
    }
}
