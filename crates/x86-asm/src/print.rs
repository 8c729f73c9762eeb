//! Writes an instruction in AT&T syntax.

use crate::{Inst, Mem, Mnemonic, Operand, Prefix, Reg, RegClass, Rounding};
use terrace_mc::{TextSink, Value};
use terrace_x86_row::{Role, Row, Scheme, flag, suffix_text};

pub(crate) fn print(out: &mut TextSink, inst: &Inst, row: &Row) {
    if inst.mnemonic == Mnemonic::DATA16 && inst.prefix == Prefix::None {
        // GNU as warns of this prefix when it stands alone.
        return out.push("\t.byte\t0x66\n");
    }
    out.push(match inst.prefix {
        Prefix::None => "\t",
        Prefix::Lock => "\tlock; ",
        Prefix::Rep => "\trep; ",
        Prefix::Repne => "\trepne; ",
        Prefix::NoTrack => "\tnotrack ",
    });
    if inst.evex.forced && row.scheme == Scheme::Evex {
        out.push("{evex} ");
    } else if row.has(flag::VEX_ON_DEMAND) {
        out.push("{vex} ");
    }
    out.push(crate::table::text(row.att_name));
    let size_is_hidden = row.has(flag::SUFFIX_FOR_MEMORY) && inst.memory().is_some() && inst.evex.broadcast == 0;
    if row.has(flag::SUFFIX_ALWAYS) || size_is_hidden {
        out.push(suffix_text(&row.suffix));
    }
    let count = inst.operands().len();
    let mut rounding = inst.evex.rounding;
    for position in 0..count {
        let index = if inst.mnemonic == Mnemonic::ENTER { position } else { count - 1 - position };
        out.push(if position == 0 { "\t" } else { ", " });
        // It stands before the first vector register, so after the integer that a conversion takes.
        let is_vector =
            |reg: crate::Reg| matches!(reg.class, crate::RegClass::Xmm | crate::RegClass::Ymm | crate::RegClass::Zmm);
        if let Some(mode) = rounding.take_if(|_| matches!(inst.operands[index], Operand::Reg(reg) if is_vector(reg))) {
            write!(out, "{{{}}}, ", Rounding::NAMES[mode as usize].1);
        }
        if matches!(inst.mnemonic, Mnemonic::CALL | Mnemonic::JMP) && row.roles[0] == Role::Rm {
            out.push("*");
        }
        print_operand(out, inst, index, row.roles[index]);
    }
    if inst.evex.mask != 0 {
        write!(out, "{{%k{}}}{}", inst.evex.mask, if inst.evex.zeroing { "{z}" } else { "" });
    }
    out.push("\n");
}

fn print_operand(out: &mut TextSink, inst: &Inst, index: usize, role: Role) {
    match inst.operands[index] {
        Operand::None => {}
        Operand::Reg(Reg { class: RegClass::St, .. }) if role == Role::Implied => out.push("%st"),
        Operand::Reg(reg) => write!(out, "%{reg}"),
        Operand::Imm(number) => write!(out, "${number}"),
        Operand::Address(target, modifier, addend) => {
            out.push("$");
            out.value(Value::of(target).with(modifier).offset(addend.into()));
        }
        Operand::Mem(mem) => {
            print_address(out, &mem);
            if inst.evex.broadcast != 0 {
                write!(out, "{{1to{}}}", inst.evex.broadcast);
            }
        }
        Operand::Branch(target) if role == Role::Relative(1) => out.target(target),
        Operand::Branch(target) => out.branch_target(target),
    }
}

fn print_address(out: &mut TextSink, mem: &Mem) {
    if let Some(segment) = mem.segment {
        write!(out, "%{segment}:");
    }
    if mem.target.is_some() || mem.displacement != 0 || mem.base.is_none() {
        out.value(mem.offset());
    }
    match (mem.base, mem.index) {
        (None, None) => {}
        (Some(base), None) => write!(out, "(%{base})"),
        (None, Some(index)) => write!(out, "(,%{index},{})", mem.scale),
        (Some(base), Some(index)) => write!(out, "(%{base},%{index},{})", mem.scale),
    }
}
