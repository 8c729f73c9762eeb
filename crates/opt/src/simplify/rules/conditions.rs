//! Reasoning about comparisons that is too general for one-line rules.

use super::{Const, Rewriter};
use crate::range_tests::{as_range_test, build_range_test};
use crate::simplify::Orderings;
use terrace_analysis::Range;
use terrace_ir::*;

impl Rewriter<'_> {
    fn as_compare(&self, value: Value) -> Option<(IntPredicate, Value, Value)> {
        let compare = self.function.defined_by(value, Opcode::ICmp)?;
        let [left, right] = self.function.operand_array(compare);
        Some((self.function.op(compare).int_predicate(), left, right))
    }

    /// The strict, or else simplest, way to write a comparison with a constant, if this is not it.
    pub(super) fn canonical_compare(
        &self,
        predicate: IntPredicate,
        subject: Value,
        bound: Const,
    ) -> Option<(IntPredicate, Const)> {
        let accepted = bound.accepted_by(predicate).filter(|range| !range.is_full())?;
        let possible = self.range(subject);
        let only = |range: Option<Range>| range?.intersect(possible)?.as_single();
        let (new_predicate, new_bound) = match (only(Some(accepted)), only(accepted.complement())) {
            // Of the two values of a flag, zero is the cheaper to test for.
            _ if possible.span == 1 && possible.first == 0 => {
                (if accepted.contains(0) { IntPredicate::Eq } else { IntPredicate::Ne }, 0)
            }
            _ if predicate.is_equality() => return None,
            (Some(value), _) => (IntPredicate::Eq, value),
            (_, Some(value)) => (IntPredicate::Ne, value),
            _ => accepted.as_compare()?,
        };
        let is_decided = possible.span == 1 && accepted.contains(possible.first) == accepted.contains(possible.last());
        ((new_predicate, new_bound) != (predicate, bound.value) && !is_decided)
            .then(|| (new_predicate, bound.with(new_bound)))
    }

    /// One test for `first && second` or `first || second`. If `is_lazy`, poison in `second` must stay hidden
    /// wherever `first` decides.
    pub(super) fn merge_conditions(
        &mut self,
        first: Value,
        second: Value,
        is_and: bool,
        is_lazy: bool,
    ) -> Option<Value> {
        if let Some((a, b)) =
            self.function.defined_by(first, Opcode::FCmp).zip(self.function.defined_by(second, Opcode::FCmp))
        {
            let ([x, y], other) = (self.function.operand_array(a), self.function.operand_array(b));
            let (p, q) = (self.float_predicate(first) as u8, self.float_predicate(second));
            let q = [([x, y], q), ([y, x], q.swapped())].into_iter().find(|each| each.0 == other)?.1 as u8;
            return Some(self.builder().fcmp(
                FloatPredicate::ALL[usize::from(if is_and { p & q } else { p | q })],
                x,
                y,
            ));
        }
        let ((p, x, y), (q, z, w)) = (self.as_compare(first)?, self.as_compare(second)?);
        let is_cheap = self.has_one_use(first) && self.has_one_use(second);
        if let Some(((subject, a), (other, b))) =
            as_range_test(self.module, self.function, first).zip(as_range_test(self.module, self.function, second))
            && subject == other
        {
            let merged = if is_and {
                a.complement()?.exact_union(b.complement()?).map(Range::complement)
            } else {
                a.exact_union(b).map(Some)
            };
            match merged {
                Some(Some(range)) if range == a => return Some(first),
                Some(range)
                    if is_cheap || range.is_none_or(|range| range.is_full() || range.as_compare().is_some()) =>
                {
                    return Some(build_range_test(&mut self.builder(), subject, range));
                }
                _ => {}
            }
        }
        if (x, y) == (z, w) || (x, y) == (w, z) {
            let (a, b) = (Orderings::of(p), Orderings::of(if x == z { q } else { q.swapped() }));
            let merged = if is_and { a & b } else { a | b };
            if merged.is_empty() || merged.is_all() {
                return Some(self.integer(first, merged.is_all().into()));
            }
            return merged.as_predicate().map(|predicate| self.builder().icmp(predicate, x, y));
        }
        let joint = if is_and { IntPredicate::Eq } else { IntPredicate::Ne };
        if !is_cheap
            || p != joint
            || q != joint
            || !self.same_type(x, z)
            || !self.is_integer_typed(x)
            || !self.is_null(y)
            || !self.is_null(w)
        {
            return None;
        }
        let masked =
            |value| self.function.defined_by(value, Opcode::And).map(|inst| self.function.operand_array::<2>(inst));
        let united = match (masked(x), masked(z)) {
            (Some([value, a]), Some([other, b])) if value == other && a.is_constant() && b.is_constant() => {
                let mask = self.builder().or(a, b);
                self.builder().and(value, mask)
            }
            _ if is_lazy => return None,
            _ => self.builder().or(x, z),
        };
        Some(self.builder().icmp_int(joint, united, 0))
    }

    /// The answer of a floating-point comparison, if it is the same for each way that its operands can compare.
    pub(super) fn decide_floats(&self, compare: Value, left: Value, right: Value) -> Option<bool> {
        use FloatPredicate::*;
        let is_magnitude = self.op(left) == super::ops::fabs;
        let possible = match super::ops::ConstFloat::extract(self, right).map(|constant| constant.value) {
            _ if left == right => Ueq,
            Some(number) if number.is_nan() => Uno,
            Some(number) if is_magnitude && number < 0.0 => Ugt,
            Some(number) if is_magnitude && number == 0.0 || number == f64::NEG_INFINITY => Uge,
            Some(f64::INFINITY) => Ule,
            _ => True,
        } as u8
            & self.knowledge.float_relation(left, right);
        let accepted = self.float_predicate(compare) as u8 & possible;
        (accepted == 0 || accepted == possible).then_some(accepted != 0)
    }

    /// A comparison of a select, where it is decided for an arm.
    pub(super) fn compare_arms(&mut self, predicate: IntPredicate, select: Value, bound: Value) -> Option<Value> {
        let [condition, then, otherwise] = self.function.operand_array(select.as_inst()?);
        let answers = [then, otherwise].map(|arm| self.decide(predicate, arm, bound));
        let decided = answers.iter().flatten().count();
        if !self.same_shape(condition, select) || decided == 0 || decided == 1 && !self.has_one_use(select) {
            return None;
        }
        let [then, otherwise] = [(answers[0], then), (answers[1], otherwise)].map(|(answer, arm)| match answer {
            Some(truth) => self.integer(condition, truth.into()),
            None => self.builder().icmp(predicate, arm, bound),
        });
        Some(self.builder().select(condition, then, otherwise))
    }

    /// The minimum or maximum that gives `first` where `first predicate second`.
    pub(super) fn extreme(&mut self, predicate: IntPredicate, first: Value, second: Value) -> Option<Value> {
        let intrinsic = match predicate {
            IntPredicate::Slt | IntPredicate::Sle => Intrinsic::SMin,
            IntPredicate::Sgt | IntPredicate::Sge => Intrinsic::SMax,
            IntPredicate::Ult | IntPredicate::Ule => Intrinsic::UMin,
            IntPredicate::Ugt | IntPredicate::Uge => Intrinsic::UMax,
            IntPredicate::Eq | IntPredicate::Ne => return None,
        };
        let ty = self.ty(first);
        Some(self.builder().intrinsic(intrinsic, ty, &[first, second]))
    }

    /// Whether negating `value` adds no instruction.
    pub(super) fn inverts_freely(&self, value: Value) -> bool {
        matches!(self.op(value), super::ops::icmp | super::ops::fcmp) && self.has_one_use(value)
    }

    /// Whether a select is the lazy `and` or `or` of two flags.
    pub(super) fn is_logical(&self, select: Value) -> bool {
        self.bits(select) == 1
            && (self.is_null(self.operand(select, 2)) || self.module.is_all_ones(self.operand(select, 1)))
    }
}
