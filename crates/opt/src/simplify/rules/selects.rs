//! Selects. Between flags a select is an `and` or `or` that hides the poison of its second operand.

use super::{Rewriter, ops};
use terrace_ir::Value;
use terrace_rules::rules;

rules! {
    pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources SOURCES;

    select_same:         select(_, x, x) => x;
    select_undefined:    select(_, x, y) => { cx.other_than_undefined(x, y)? };
    select_flag:         select(c, 1, 0) if cx.same_shape(c, root) => zext(c);
    select_inverse_flag: select(c, 0, 1) if cx.same_shape(c, root) => zext(xor(c, -1));
    select_mask:         select(c, -1, 0) if cx.same_shape(c, root) => sext(c);
    select_not:          select(xor(c, -1), x, y) if !cx.is_logical(root) => select(c, y, x);
    select_nested_true:  select(c, select(c, x, _), y) => select(c, x, y);
    select_nested_false: select(c, x, select(c, _, y)) => select(c, x, y);
    select_own_true:     select(c, c, y) => select(c, -1, y);
    select_own_false:    select(c, x, c) => select(c, x, 0);
    logical_and:         select(c, x, 0) if cx.same_type(c, root) => { cx.merge_conditions(c, x, true, true)? };
    logical_or:          select(c, -1, y) if cx.same_type(c, root) => { cx.merge_conditions(c, y, false, true)? };
    logical_and_defined: select(c, x, 0) if cx.same_type(c, root) && cx.is_defined(x) => and(c, x);
    logical_or_defined:  select(c, -1, y) if cx.same_type(c, root) && cx.is_defined(y) => or(c, y);
    logical_and_not:     select(c, 0, y) if cx.same_type(c, root) && cx.inverts_freely(c) => select(xor(c, -1), y, 0);
    logical_or_not:      select(c, x, -1) if cx.same_type(c, root) && cx.inverts_freely(c) => select(xor(c, -1), -1, x);

    select_equal:        select(icmp.eq(x, y), x, y) if cx.is_integer_typed(root) => y;
    select_unequal:      select(icmp.ne(x, y), x, y) if cx.is_integer_typed(root) => x;
    select_null:         select(icmp.eq(x, y), y, x) if cx.is_null(y) => x;
    select_non_null:     select(icmp.ne(x, y), x, y) if cx.is_null(y) => x;
    select_extreme:      select(icmp[p](x, y), x, y) if cx.is_integer_typed(root) => { cx.extreme(p, x, y)? };
    select_extreme_near: select(icmp[p](x, Const(a)), x, Const(b)) if a.is_same_bound(p, b) => { let b = cx.value(b); cx.extreme(p, x, b)? };
    select_extreme_far:  select(icmp[p](x, Const(a)), Const(b), x) if a.is_same_bound(p.inverse(), b) => { let b = cx.value(b); cx.extreme(p.inverse(), x, b)? };
    clamp_from_below:    select(icmp.slt(x, Const(a)), low @ Const(b), capped @ smin(x, Const(c))) if a == b && a.signed() <= c.signed() => smax(capped, low);
    clamp_from_above:    select(icmp.sgt(x, Const(a)), high @ Const(b), raised @ smax(x, Const(c))) if a == b && a.signed() >= c.signed() => smin(raised, high);
    select_abs:          select(icmp.slt(x, 0), sub(0, x), x) => abs(x, { false });
    select_abs_positive: select(icmp.sgt(x, Const(c)), x, sub(0, x)) if matches!(c.signed(), -1 | 0) => abs(x, { false });
    select_increment:    select(c, one_use(add(x, 1)), x) if cx.same_shape(c, root) && cx.bits(x) > 1 => add(x, zext(c));
    select_decrement:    select(c, one_use(add(x, -1)), x) if cx.same_shape(c, root) && cx.bits(x) > 1 => add(x, sext(c));
    select_sums:         select(c, one_use(add(x, y)), one_use(add(x, z))) => add(x, select(c, y, z));
    select_unions:       select(c, one_use(or(x, y)), one_use(or(x, z))) => or(x, select(c, y, z));
    select_steps:        select(c, one_use(ptradd(p, i)), one_use(ptradd(p, j))) if cx.same_type(i, j) && cx.is_scalar(root) => ptradd(p, select(c, i, j));
    select_zexts:        select(c, one_use(zext(x)), one_use(zext(y))) if cx.same_type(x, y) => zext(select(c, x, y));
}
