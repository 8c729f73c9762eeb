//! Keeps variables visible to a debugger when their memory is cut up or the instruction that held them goes.

use crate::edit::for_each_inst;
use terrace_ir::*;

const PLUS_CONSTANT: u64 = 0x23;
const CONSTANT: u64 = 0x10;
const STACK_VALUE: u64 = 0x9F;
const FRAGMENT: u64 = 0x1000;
const CONVERT: u64 = 0x1001;
/// Salvaging stops at an expression of this many words.
const MAX_WORDS: usize = 32;

fn with_operations(module: &Module, node: &DebugNode, operations: impl IntoIterator<Item = u64>) -> Md {
    module.unique_metadata(Metadata::Debug(DebugNode {
        kind: node.kind,
        words: std::iter::once(node.words[0]).chain(operations).collect(),
    }))
}

/// The size of a variable in bits, looking through names and qualifiers of its type.
fn variable_bits(module: &Module, variable: Md) -> Option<u64> {
    let types = std::iter::successors(module.debug_reference(variable, "type").some(), |&ty| {
        module.debug_reference(ty, "baseType").some()
    });
    types
        .take(16)
        .find_map(|ty| module.as_u64(module.md_constant(module.debug_reference(ty, "size"))?).filter(|&bits| bits != 0))
}

/// The expression that says a value is `size` bytes at `offset` of the variable that `declaration` puts in memory.
pub fn part_of_variable(module: &Module, declaration: &DebugRecord, offset: u32, size: u32) -> Option<Md> {
    let node = module.debug_node(declaration.expression).filter(|node| node.expression().is_empty())?;
    let (start, bits, whole) =
        (8 * u64::from(offset), 8 * u64::from(size), variable_bits(module, declaration.variable)?);
    match whole.checked_sub(start)?.min(bits) {
        0 => None,
        bits if bits == whole => Some(declaration.expression),
        bits => Some(with_operations(module, node, [FRAGMENT, start, bits])),
    }
}

/// Describes each variable whose value has been deleted by what that was computed from, as far as that is possible.
pub fn salvage(module: &Module, function: &mut Function) {
    if !function.has_records() {
        return;
    }
    let lost = |function: &Function, record: &DebugRecord| match record.values[..] {
        [value] if record.kind == RecordKind::Value && !record.is_list => {
            function.resolve(value).as_inst().filter(|&inst| !function.has_inst(inst))
        }
        _ => None,
    };
    for_each_inst(function, |function, inst| {
        if function.records(inst).any(|record| lost(function, record).is_some()) {
            for mut record in function.take_records(inst) {
                while let Some(expression) =
                    lost(function, &record).and_then(|deleted| recomputed(module, function, deleted, record.expression))
                {
                    (record.values[0], record.expression) = expression;
                }
                function.add_record(Position::Before(inst), record);
            }
        }
    });
}

/// The first operand of `deleted`, and the expression that gets from there to the variable.
fn recomputed(module: &Module, function: &Function, deleted: Inst, expression: Md) -> Option<(Value, Md)> {
    let (op, source) = (function.op(deleted), function.operands(deleted).next()?);
    let constant = || module.as_i64(function.operands(deleted).nth(1)?);
    let binary = |operation: u64| Some(vec![CONSTANT, constant()? as u64, operation]);
    let width = |ty: Type| u64::from(module.scalar_bits(ty));
    let steps = match op.opcode {
        _ if op.ty.is_vector() || width(op.ty) > 64 => return None,
        Opcode::Add | Opcode::PtrAdd => constant().map(|addend| {
            if addend < 0 { vec![CONSTANT, addend.unsigned_abs(), 0x1C] } else { vec![PLUS_CONSTANT, addend as u64] }
        })?,
        Opcode::Mul => binary(0x1E)?,
        Opcode::And => binary(0x1A)?,
        Opcode::Or => binary(0x21)?,
        Opcode::Xor => binary(0x27)?,
        Opcode::Shl => binary(0x24)?,
        Opcode::PtrToInt | Opcode::IntToPtr | Opcode::ZExt | Opcode::SExt | Opcode::Trunc => {
            let encoding = if op.opcode == Opcode::SExt { 5 } else { 7 };
            vec![CONVERT, width(function.type_of(module, source)), encoding, CONVERT, width(op.ty), encoding]
        }
        _ => return None,
    };
    let node = module.debug_node(expression).filter(|node| node.words.len() < MAX_WORDS)?;
    let (body, fragment) = match node.expression() {
        [body @ .., FRAGMENT, _, _] => node.expression().split_at(body.len()),
        whole => (whole, &[][..]),
    };
    // Any other expression describes memory, which these steps would not keep apart from a value.
    let body =
        if body.is_empty() { &[STACK_VALUE] } else { Some(body).filter(|body| body.ends_with(&[STACK_VALUE]))? };
    Some((source, with_operations(module, node, steps.into_iter().chain(body.iter().chain(fragment).copied()))))
}
