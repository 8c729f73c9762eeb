//! Rewrites the shorthands that assemblers accept into the forms that the table has.

use super::Written;
use crate::table::spellings;
use crate::{Mem, Operand, Reg, RegClass};

/// The predicates of `cmpps` and its like, in the order of their numbers. SSE has only the first eight.
const FLOAT_PREDICATES: [&str; 32] = [
    "eq", "lt", "le", "unord", "neq", "nlt", "nle", "ord", "eq_uq", "nge", "ngt", "false", "neq_oq", "ge", "gt",
    "true", "eq_os", "lt_oq", "le_oq", "unord_s", "neq_us", "nlt_uq", "nle_uq", "ord_s", "eq_us", "nge_uq", "ngt_uq",
    "false_os", "neq_os", "ge_oq", "gt_oq", "true_us",
];
/// The full names of the first sixteen, where they differ.
const FULL_FLOAT_PREDICATES: [&str; 16] = [
    "eq_oq", "lt_os", "le_os", "unord_q", "neq_uq", "nlt_us", "nle_us", "ord_q", "eq_uq", "nge_us", "ngt_us",
    "false_oq", "neq_oq", "ge_os", "gt_os", "true_uq",
];
const INTEGER_PREDICATES: [&str; 8] = ["eq", "lt", "le", "false", "neq", "nlt", "nle", "true"];

pub(super) fn rewrite(written: &mut Written) {
    drop_string_operands(written);
    let renamed = match (written.name.as_str(), &written.operands[..]) {
        ("movsd", []) => "movsl",
        ("cmpsd", []) => "cmpsl",
        ("monitor" | "mwait" | "monitorx" | "mwaitx" | "clzero", operands)
            if (operands.iter().zip(0..)).all(
                |(operand, position)| matches!(operand, Operand::Reg(reg) if reg.number == position || reg.number == 3),
            ) =>
        {
            return written.operands.clear();
        }
        ("fildq", _) => "fildll",
        ("fistpq", _) => "fistpll",
        ("fisttpq", _) => "fisttpll",
        ("int", [Operand::Imm(3)]) => {
            written.operands.clear();
            "int3"
        }
        ("imul" | "imulw" | "imull" | "imulq", &[destination, Operand::Imm(_) | Operand::Address(..)]) => {
            return written.operands.insert(0, destination);
        }
        (name, _) => {
            if let Some((name, immediate)) = named_immediate(name).filter(|_| spellings(name).is_empty()) {
                written.name = name;
                written.operands.push(Operand::Imm(immediate as i64));
            }
            return;
        }
    };
    written.name = renamed.into();
}

/// Splits a name such as `cmpltps` into the instruction and its last operand.
fn named_immediate(name: &str) -> Option<(String, usize)> {
    let (vex, rest) = name.strip_prefix('v').map_or(("", name), |rest| ("v", rest));
    let number_in = |names: &[&str], wanted: &str| names.iter().position(|&known| known == wanted);
    if let Some(halves) = rest.strip_prefix("pclmul") {
        let number = number_in(&["lqlqdq", "hqlqdq", "lqhqdq", "hqhqdq"], halves)?;
        Some((format!("{vex}pclmulqdq"), number & 1 | (number & 2) << 3))
    } else if let Some(rest) = name.strip_prefix("vpcmp") {
        let (predicate, kind) = rest.split_at_checked(rest.len().checked_sub(1)?)?;
        let (predicate, sign) = predicate.strip_suffix('u').map_or((predicate, ""), |predicate| (predicate, "u"));
        Some((format!("vpcmp{sign}{kind}"), number_in(&INTEGER_PREDICATES, predicate)?))
    } else {
        let rest = rest.strip_prefix("cmp")?;
        let (predicate, kind) = rest.split_at_checked(rest.len().checked_sub(2)?)?;
        let number =
            number_in(&FLOAT_PREDICATES, predicate).or_else(|| number_in(&FULL_FLOAT_PREDICATES, predicate))?;
        (number < 8 || vex == "v").then(|| (format!("{vex}cmp{kind}"), number))
    }
}

/// A string instruction may spell out its fixed operands, which then give its size if the name does not.
fn drop_string_operands(written: &mut Written) {
    let mut stems = ["movs", "cmps", "stos", "lods", "scas", "ins", "outs"].into_iter();
    let Some((stem, suffix)) = stems.find_map(|stem| Some((stem, written.name.strip_prefix(stem)?))) else { return };
    let mut size = 0;
    for operand in &written.operands {
        size = size.max(match *operand {
            Operand::Mem(Mem {
                base: Some(Reg::RSI | Reg::RDI),
                index: None,
                displacement: 0,
                target: None,
                size,
                segment,
                ..
            }) if !matches!(segment, Some(Reg::FS | Reg::GS)) => size,
            _ if matches!(stem, "movs" | "cmps") => return,
            Operand::Reg(Reg::DX) => 0,
            Operand::Reg(Reg { class: RegClass::Gpr8, number: 0 }) => 1,
            Operand::Reg(Reg::AX) => 2,
            Operand::Reg(Reg::EAX) => 4,
            Operand::Reg(Reg::RAX) => 8,
            _ => return,
        });
    }
    match suffix {
        "b" | "w" | "l" | "d" | "q" => {}
        "" if matches!(size, 1 | 2 | 4 | 8) => written.name.push(char::from(b"bwlq"[size.ilog2() as usize])),
        _ => return,
    }
    written.operands.clear();
}
