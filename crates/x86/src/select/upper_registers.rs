//! Opens `xmm16` to `xmm31` to the values that only instructions with an EVEX form touch.

use super::*;
use crate::instructions::Tables;
use crate::instructions::{pseudo, rename_for_evex};
use terrace_support::{BitSet, Id, graph::Lists};
use terrace_x86_asm as asm;

pub fn allow(machine: &mut MachineFunction, tables: &Tables) {
    let is_vector = |reg: &Reg| !reg.is_real() && machine.regs[*reg].allowed == VECTOR;
    let vectors = |inst| {
        machine.operands_of(inst).iter().filter_map(|operand| match *operand {
            Operand::Reg { reg, .. } => Some(reg).filter(is_vector),
            _ => None,
        })
    };
    let mut copies: Vec<[Reg; 2]> =
        machine.copies.iter().filter_map(|copy| Some([copy.to, copy.from?.reg().filter(is_vector)?])).collect();
    let mut bound = Vec::new();
    for inst in machine.insts.ids().filter(|&inst| vectors(inst).next().is_some()) {
        match machine.insts[inst].opcode {
            opcodes::COPY => copies.extend(vectors(inst).zip(vectors(inst).skip(1)).map(<[Reg; 2]>::from)),
            opcode
                if opcode < pseudo::FIRST
                    && has_evex_form(tables.convert(machine, None, M(opcode), machine.operands_of(inst))) => {}
            _ => bound.extend(vectors(inst)),
        }
    }
    // The allocator joins the two sides of a copy only if they may have the same registers.
    let ends: Vec<_> =
        copies.into_iter().flat_map(|[to, from]| [(to.index() as u32, from), (from.index() as u32, to)]).collect();
    let (neighbours, mut is_bound) = (Lists::group(machine.regs.len(), &ends), BitSet::default());
    while let Some(reg) = bound.pop() {
        if is_bound.insert(reg) {
            bound.extend(neighbours.of(reg.index()));
        }
    }
    let free: Vec<Reg> = machine.regs.ids().filter(|reg| is_vector(reg) && !is_bound.contains(*reg)).collect();
    free.into_iter().for_each(|reg| machine.regs[reg].allowed = VECTOR | UPPER_VECTOR);
}

fn has_evex_form(mut inst: asm::Inst) -> bool {
    for operand in &mut inst.operands {
        if let asm::Operand::Reg(asm::Reg { class: asm::RegClass::Xmm | asm::RegClass::Ymm, number }) = operand {
            *number |= 16;
        }
    }
    inst.evex.forced = true;
    rename_for_evex(&mut inst);
    asm::can_encode(&inst)
}
