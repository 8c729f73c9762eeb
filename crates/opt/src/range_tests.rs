//! Comparisons with a constant, seen as the question whether a value lies in a range.

use terrace_analysis::{Facts, Range};
use terrace_ir::*;

/// A condition as a value and the range in which it makes the condition true.
pub fn as_range_test(module: &Module, function: &Function, condition: Value) -> Option<(Value, Range)> {
    let compare = function.defined_by(condition, Opcode::ICmp)?;
    let [subject, bound] = function.operand_array(compare);
    let known = |value: Value| {
        (value.is_constant() && module.type_of(value).width() != 0)
            .then(|| Facts::of_constant(module, value).range)
            .filter(|range| range.span == 0)
    };
    let accepted = known(bound)?.allowed_by(function.op(compare).int_predicate())?;
    let offset = function.defined_by(subject, Opcode::Add).and_then(|sum| {
        let [inner, addend] = function.operand_array(sum);
        Some((inner, accepted.offset(known(addend)?.first.wrapping_neg())))
    });
    Some(offset.unwrap_or((subject, accepted)))
}

/// Builds the test that `subject` is in `range`; `None` is the empty range.
pub fn build_range_test(builder: &mut Builder<'_>, subject: Value, range: Option<Range>) -> Value {
    let Some(range) = range.filter(|range| !range.is_full()) else {
        return builder.module.int(builder.type_of(subject).with_scalar(Type::I1), range.is_some().into());
    };
    if let Some((predicate, bound)) = range.as_compare() {
        return builder.icmp_int(predicate, subject, bound as i64);
    }
    let distance = builder.binary_int(Opcode::Add, subject, range.first.wrapping_neg() as i64);
    builder.icmp_int(IntPredicate::Ult, distance, range.span.wrapping_add(1) as i64)
}
