//! Keeps variables visible to a debugger when their memory is cut up or the instruction that held them goes.

use crate::edit::for_each_inst;
use terrace_analysis::debug_expressions::{FRAGMENT, look_through};
use terrace_ir::*;

const MAX_STEPS: usize = 16;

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
        [value] if !record.is_list => function.resolve(value).as_inst().filter(|&inst| !function.has_inst(inst)),
        _ => None,
    };
    for_each_inst(function, |function, inst| {
        if function.records(inst).any(|record| lost(function, record).is_some()) {
            for mut record in function.take_records(inst) {
                // Deleted code may compute a value from itself.
                for _ in 0..MAX_STEPS {
                    let Some(earlier) =
                        lost(function, &record).and_then(|deleted| recomputed(module, function, deleted, &record))
                    else {
                        break;
                    };
                    (record.values[0], record.expression) = earlier;
                }
                function.add_record(Position::Before(inst), record);
            }
        }
    });
}

/// The first operand of `deleted`, and the expression that gets from there to the variable.
fn recomputed(module: &Module, function: &Function, deleted: Inst, record: &DebugRecord) -> Option<(Value, Md)> {
    let node = module.debug_node(record.expression)?;
    let (source, words) =
        look_through(module, function, deleted, node.expression(), record.kind == RecordKind::Declare)?;
    Some((source, with_operations(module, node, words)))
}
