//! The operations of a `DIExpression`, and those that compute an instruction's result from its first operand.

use terrace_ir::*;
use terrace_support::SmallVec;

pub const DEREF: u64 = 0x06;
pub const CONSTANT: u64 = 0x10;
pub const SIGNED_CONSTANT: u64 = 0x11;
pub const PLUS_CONSTANT: u64 = 0x23;
pub const DEREF_SIZE: u64 = 0x94;
pub const STACK_VALUE: u64 = 0x9F;
/// `offset, size` in bits.
pub const FRAGMENT: u64 = 0x1000;
/// `bits, encoding`
pub const CONVERT: u64 = 0x1001;
/// `index` in the record's list of values.
pub const ARGUMENT: u64 = 0x1005;
pub const SIGNED: u64 = 5;
const UNSIGNED: u64 = 7;
const MINUS: u64 = 0x1C;

/// Salvaging stops at an expression of this many words.
const MAX_WORDS: usize = 32;

pub type Words = SmallVec<[u64; 6]>;

/// Each operation with its operands. One that is cut short has too few.
pub fn operations(mut words: &[u64]) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || {
        let operands = match *words.first()? {
            FRAGMENT | CONVERT | 0x92 | 0x1006 | 0x1007 => 2,
            CONSTANT | SIGNED_CONSTANT | PLUS_CONSTANT | DEREF_SIZE | 0x70..=0x90 | 0x1002 | 0x1003 | ARGUMENT => 1,
            _ => 0,
        };
        words.split_off(..words.len().min(1 + operands))
    })
}

/// The operations before the fragment, and its offset and size if there is one.
pub fn split_fragment(words: &[u64]) -> (&[u64], Option<(u64, u64)>) {
    match operations(words).last() {
        Some(&[FRAGMENT, offset, size]) => (&words[..words.len() - 3], Some((offset, size))),
        _ => (words, None),
    }
}

/// The expression that gives from `inst`'s first operand what `words` gives from `inst`, with that operand.
/// `is_address` says that even without operations, the value is the variable's address.
pub fn look_through(
    module: &Module,
    function: &Function,
    inst: Inst,
    words: &[u64],
    is_address: bool,
) -> Option<(Value, Words)> {
    let (source, mut result) = steps_to(module, function, inst).filter(|_| words.len() < MAX_WORDS)?;
    let becomes_computed = !is_address && !result.is_empty() && split_fragment(words).0.is_empty();
    result.extend(becomes_computed.then_some(STACK_VALUE).into_iter().chain(words.iter().copied()));
    Some((source, result))
}

fn steps_to(module: &Module, function: &Function, inst: Inst) -> Option<(Value, Words)> {
    let (op, source) =
        (function.op(inst), function.operands(inst).next().filter(|source| source.as_block().is_none())?);
    let constant = || module.as_i64(function.operands(inst).nth(1)?);
    let (from, to) = (function.type_of(module, source), op.ty);
    let width = |ty: Type| u64::from(module.scalar_bits(ty));
    if ![from, to].iter().all(|&ty| (ty.is_int() || ty.is_ptr() || ty.is_float()) && width(ty) <= 64) {
        return None;
    }
    let add = |addend: i64| match addend {
        0 => Words::new(),
        1.. => Words::from_slice(&[PLUS_CONSTANT, addend as u64]),
        _ => Words::from_slice(&[CONSTANT, addend.unsigned_abs(), MINUS]),
    };
    let convert = |bits: u64, encoding| match width(from) == bits {
        true => Words::new(),
        false => Words::from_slice(&[CONVERT, width(from), encoding, CONVERT, bits, encoding]),
    };
    let binary = |operation| Some(Words::from_slice(&[CONSTANT, constant()? as u64, operation]));
    // A debugger computes in 64 bits, so the bits above the operand's must be right where they matter.
    let widened = |encoding, operation| {
        let right =
            if encoding == SIGNED { constant()? as u64 } else { constant()? as u64 & low_mask(width(from) as u32) };
        Some(convert(64, encoding).into_iter().chain([CONSTANT, right, operation]).collect())
    };
    Some((
        source,
        match op.opcode {
            Opcode::Add | Opcode::PtrAdd => add(constant()?),
            Opcode::Sub => add(constant()?.wrapping_neg()),
            Opcode::Gep => add(module.gep_offset(op.extra_type(), function.operands(inst).skip(1))?),
            Opcode::Mul => binary(0x1E)?,
            Opcode::And => binary(0x1A)?,
            Opcode::Or => binary(0x21)?,
            Opcode::Xor => binary(0x27)?,
            Opcode::Shl => binary(0x24)?,
            Opcode::LShr => widened(UNSIGNED, 0x25)?,
            Opcode::AShr => widened(SIGNED, 0x26)?,
            Opcode::ICmp if op.int_predicate() == IntPredicate::Eq => widened(UNSIGNED, 0x29)?,
            Opcode::ICmp if op.int_predicate() == IntPredicate::Ne => widened(UNSIGNED, 0x2E)?,
            Opcode::BitCast | Opcode::Freeze => Words::new(),
            Opcode::SExt => convert(width(to), SIGNED),
            Opcode::PtrToInt | Opcode::IntToPtr | Opcode::ZExt | Opcode::Trunc => convert(width(to), UNSIGNED),
            _ => return None,
        },
    ))
}
