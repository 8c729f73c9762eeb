//! Marks what the scalar unit can do once for a whole wave: uniform branches and addresses get `!amdgpu.uniform`.
//!
//! Its cache does not see stores, so a kernel's load of global memory may use it only if nothing in the kernel can
//! have written there before. Such a load gets `!amdgpu.noclobber`.

use super::*;
use terrace_analysis::{MemorySsa, Region, Version, is_kernel};
use terrace_support::HashSet;

/// How many versions of memory are looked at for one load.
const BUDGET: usize = 1000;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some((flow, uniformity)) = survey(unit) else { return false };
    let mut memory = MemorySsa::new(unit.module, unit.function, &flow.cfg, unit.aliases());
    let (module, function, mut marks) = (unit.module, &mut *unit.function, Vec::new());
    let is_wanted = |&inst: &Inst| matches!(function.opcode(inst), Opcode::Br | Opcode::CondBr | Opcode::Load);
    for inst in function.all_insts().filter(is_wanted) {
        let operand = function.operand(inst, 0);
        if uniformity.is_divergent_at(function, &flow, operand, inst) {
            continue;
        }
        if function.opcode(inst) != Opcode::Load {
            marks.push((inst, "amdgpu.uniform"));
            continue;
        }
        marks.extend(
            operand
                .as_inst()
                .filter(|&address| function.opcode(address) != Opcode::Arg)
                .map(|address| (address, "amdgpu.uniform")),
        );
        if is_kernel(module, function)
            && space_of(module, function, inst) == GLOBAL
            && is_untouched(module, function, &flow, &mut memory, inst)
        {
            marks.push((inst, "amdgpu.noclobber"));
        }
    }
    let empty = module.md_tuple([]);
    for &(inst, name) in &marks {
        function.set_attachments(
            inst,
            module.with_attachment(function.attachments(inst), module.md_kind(name.as_bytes()), Some(empty)),
        );
    }
    !marks.is_empty()
}

/// Whether an instruction that memory SSA counts as a write only orders others, or changes some other memory.
fn only_orders(module: &Module, function: &Function, memory: &mut MemorySsa, writer: Inst, region: &Region) -> bool {
    match function.opcode(writer) {
        Opcode::Fence => true,
        Opcode::AtomicRmw | Opcode::CmpXchg | Opcode::Store => {
            let pointer = function.operand(writer, usize::from(function.opcode(writer) == Opcode::Store));
            let written = Region::new(module, function, pointer, 16, Attachments::NONE);
            function.type_of(module, pointer).address_space() == SHARED
                || function.op(writer).extra != 0 && !memory.aliases.may_alias(module, function, &written, region)
        }
        _ => function.direct_callee(writer).is_some_and(|callee| {
            let name = module.global_name(callee);
            name.starts_with(b"llvm.amdgcn.s.barrier") || name == b"llvm.amdgcn.wave.barrier"
        }),
    }
}

fn is_untouched(module: &Module, function: &Function, flow: &Flow, memory: &mut MemorySsa, load: Inst) -> bool {
    let (mut work, mut seen) = (vec![memory.before(load)], HashSet::<Version>::default());
    // Other lanes, and earlier rounds, may write to any part of the object.
    let object = terrace_analysis::strip_offsets(module, function, function.operand(load, 0));
    let region = Region::new(module, function, object, Region::UNBOUNDED, Attachments::NONE);
    while let Some(version) = work.pop() {
        let version = memory.clobber(module, function, version, &region, BUDGET as u32);
        if !seen.insert(version) {
            continue;
        }
        match (memory.writer(version), memory.merging_block(version)) {
            _ if seen.len() > BUDGET => return false,
            (Some(writer), _) if only_orders(module, function, memory, writer, &region) => {
                work.push(memory.before(writer))
            }
            (Some(_), _) => return false,
            (_, Some(block)) => work.extend(flow.cfg.predecessors(block).iter().map(|&from| memory.at_end(from))),
            _ => {}
        }
    }
    true
}
