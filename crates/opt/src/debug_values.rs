//! Keeps variables visible to a debugger when their memory is cut up or the instruction that held them goes.

use crate::edit::for_each_inst;
use terrace_analysis::debug_expressions::{DEREF, FRAGMENT, look_through, split_fragment};
use terrace_ir::*;
use terrace_support::HashSet;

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

/// The expression for a value that has been in the slot which `declaration` names: all of it, or `part`, an offset
/// and a size in bytes.
pub fn part_of_variable(module: &Module, declaration: &DebugRecord, part: Option<(u32, u32)>) -> Option<Md> {
    let node = module.debug_node(declaration.expression)?;
    let (steps, fragment) = split_fragment(node.expression());
    let (offset, size) = match (steps, part) {
        ([], None) => return Some(declaration.expression),
        // The slot has held a pointer, which the expression loads before it goes on to the variable's address.
        ([DEREF, rest @ ..], None) => {
            let fragment = &node.expression()[steps.len()..];
            return Some(with_operations(module, node, rest.iter().chain(&[DEREF]).chain(fragment).copied()));
        }
        ([], Some((offset, size))) => (8 * u64::from(offset), 8 * u64::from(size)),
        _ => return None,
    };
    let (start, whole) = fragment.or_else(|| Some((0, variable_bits(module, declaration.variable)?)))?;
    match whole.checked_sub(offset)?.min(size) {
        0 => None,
        bits if bits == whole => Some(declaration.expression),
        bits => Some(with_operations(module, node, [FRAGMENT, start.checked_add(offset)?, bits])),
    }
}

/// Says at the start of `later` that the variables which `skipped` assigns are unknown, because control now gets there
/// without passing those assignments. A debugger would otherwise show their old values.
pub fn forget_before(module: &Module, function: &mut Function, skipped: &[Block], later: Block) {
    if function.has_records() {
        let start = function.body_start(later);
        let known = if let Position::Before(first) = start { Some(first) } else { None };
        function.prepend_records(start, unknowns(module, function, skipped, known));
    }
}

/// Says the same at the end of `earlier`, which leads to code that does the work of `skipped` in another way.
pub fn forget_after(module: &Module, function: &mut Function, skipped: &[Block], earlier: Block) {
    if function.has_records() {
        let end = Position::Before(function.terminator(earlier));
        unknowns(module, function, skipped, None).into_iter().for_each(|record| function.add_record(end, record));
    }
}

/// A record without a value for each variable that `blocks` assign, but for those with a record before `known`.
fn unknowns(module: &Module, function: &Function, blocks: &[Block], known: Option<Inst>) -> Vec<DebugRecord> {
    let fragment = |record: &DebugRecord| {
        split_fragment(module.debug_node(record.expression).map_or(&[], DebugNode::expression)).1
    };
    let key = |record: &DebugRecord| {
        (record.variable, function.location(record.loc).map(|location| location.inlined_at), fragment(record))
    };
    let mut settled: HashSet<_> = known.into_iter().flat_map(|inst| function.records(inst)).map(key).collect();
    let records = blocks.iter().flat_map(|&block| function.insts(block)).flat_map(|inst| function.records(inst));
    let unknown = |record: &DebugRecord| {
        let values = record.values.iter().map(|&value| function.resolve(value));
        let values = values.map(|value| {
            if matches!(value.kind(), ValueKind::Metadata(_)) {
                value
            } else {
                module.poison(function.type_of(module, value))
            }
        });
        DebugRecord { values: values.collect(), ..record.clone() }
    };
    records.filter(|record| record.kind == RecordKind::Value && settled.insert(key(record))).map(unknown).collect()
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

/// For an instruction that goes to another function, where its loop's start and end would be in the wrong subprogram.
pub fn without_loop_locations(module: &Module, attachments: Attachments) -> Attachments {
    let old = module.attachment(attachments, MdKind::LOOP).map_or(&[][..], |node| module.md_operands(node));
    let is_location = |operand: &Md| module.md_location(*operand).is_some();
    if !old.iter().any(is_location) {
        return attachments;
    }
    // A loop's node starts with itself.
    let new = module.reserve_metadata();
    let operands = [new].into_iter().chain(old[1..].iter().copied().filter(|operand| !is_location(operand))).collect();
    module.define_metadata(new, Metadata::Tuple { distinct: true, operands });
    module.with_attachment(attachments, MdKind::LOOP, Some(new))
}
