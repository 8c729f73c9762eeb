//! Finds the mnemonic that a written name means, and the size of a memory operand that has none.

use super::{Syntax, Written};
use crate::select::{Shape, element_size};
use crate::table::spellings;
use crate::{Inst, Mnemonic, Operand};
use terrace_mc::{Error, Result};
use terrace_x86_row::{Row, Spelling};

pub(super) fn instruction(written: &Written) -> Result<Inst> {
    let name = &written.name;
    let all = spellings(name);
    // Intel syntax has no suffixes, except in names such as `retq` that only ever have one meaning.
    let is_intel_name = written.syntax == Syntax::Intel && all.iter().any(|spelling| spelling.att_name.is_none());
    let meanings = all.iter().filter(|spelling| !is_intel_name || spelling.att_name.is_none());
    if all.is_empty() {
        return Err(Error(format!("unknown instruction `{name}`")));
    } else if written.operands.len() > 4 {
        return Err(Error("an instruction has at most four operands".into()));
    }
    for forced in [written.evex.forced, true] {
        for spelling in meanings.clone() {
            let mut inst = Inst::new(Mnemonic(spelling.mnemonic), &written.operands).with_prefix(written.prefix);
            inst.evex = crate::Evex { forced, ..written.evex };
            if let Some(inst) = fit(inst, spelling, written.syntax)? {
                return Ok(inst);
            }
        }
    }
    let counts = || meanings.clone().flat_map(|spelling| Mnemonic(spelling.mnemonic).rows()).map(operand_count);
    let (fewest, most) = (counts().min().unwrap_or(0), counts().max().unwrap_or(0));
    Err(Error(match written.operands.len() {
        count if (fewest..=most).contains(&count) => {
            format!("`{name}` does not take operands of these kinds and sizes")
        }
        count if fewest == most => format!("`{name}` takes {most} operands, but has {count}"),
        count => format!("`{name}` takes {fewest} to {most} operands, but has {count}"),
    }))
}

fn operand_count(row: &Row) -> usize {
    row.accepts.iter().filter(|&&accepts| accepts != terrace_x86_row::kind::ABSENT).count()
}

/// The instruction with its memory operand sized, if a row of this spelling fits it.
fn fit(mut inst: Inst, spelling: &Spelling, syntax: Syntax) -> Result<Option<Inst>> {
    use Mnemonic as M;
    let shape = Shape::of(&inst).map_err(|reason| Error(reason.into()))?;
    let is_spelled = |row: &Row| {
        spelling.att_name.is_none_or(|name| name == row.att_name)
            && (spelling.suffix == 0 || spelling.suffix == row.suffix)
    };
    let written = inst;
    let mut rows = inst.mnemonic.rows().iter().filter(|row| is_spelled(row) && shape.fits(&written, row));
    let Some(row) = rows.next() else { return Ok(None) };
    for operand in &mut inst.operands {
        if let Operand::Mem(mem @ crate::Mem { size: 0, .. }) = operand {
            // For these, assemblers agree on the usual size, whose row is the first.
            let defaults = [M::PUSH, M::POP, M::NOP, M::BT, M::BTS, M::BTR, M::BTC];
            let conversions = [M::CVTSI2SS, M::CVTSI2SD, M::VCVTSI2SS, M::VCVTSI2SD];
            let has_default = defaults.contains(&inst.mnemonic) || conversions.contains(&inst.mnemonic);
            if !has_default && rows.any(|other| other.memory_size != row.memory_size) {
                let remedy =
                    if syntax == Syntax::Att { "a suffix such as `l` or `q`" } else { "a size such as `dword ptr`" };
                return Err(Error(format!("the size of the memory operand is ambiguous; expected {remedy}")));
            }
            mem.size = if inst.evex.broadcast == 0 { row.memory_size } else { element_size(row) };
        }
    }
    Ok(Some(inst))
}
