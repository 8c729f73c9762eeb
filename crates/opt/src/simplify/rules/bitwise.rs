//! `and`, `or` and `xor`.

use super::{Rewriter, ops};
use terrace_ir::Value;
use terrace_rules::rules;

rules! {
    pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources SOURCES;

    and_self:            and(x, x) => x;
    and_constants:       and(and(x, Const(a)), Const(b)) => and(x, { a & b });
    and_keeps_all:       and(x, Const(mask)) if cx.known(x).are_zero(!mask.value) => x;
    and_ignores_inner:   and(x, Const(mask)) => and({ cx.demand(x, mask.value)? }, mask);
    and_over_or:         and(one_use(or(x, Const(a))), Const(b)) if (a & !b).is_zero() && a != b => or(and(x, { b & !a }), a);
    and_narrow:          and(one_use(zext(x)), Const(mask)) if cx.bits(x) > 1 => zext(and(x, { mask.zext(cx.ty(x)) }));
    and_complement:      and(xor(x, -1), x) => 0;
    and_absorb:          and(or(x, _), x) => x;
    and_again:           and(both @ and(x, _), x) => both;
    and_or_not:          and(or(xor(x, -1), y), x) => and(x, y);
    and_nots:            and(one_use(xor(x, -1)), one_use(xor(y, -1))) => xor(or(x, y), -1);
    and_extensions:      and(one_use(zext(x)), zext(y)) if cx.same_type(x, y) => zext(and(x, y));
    and_constant_last:   and(one_use(and(x, Const(c))), y) if !cx.is_constant(y) => and(and(x, y), c);
    and_conditions:      and(x, y) if cx.bits(root) == 1 => { cx.merge_conditions(x, y, true, false)? };

    or_self:             or(x, x) => x;
    or_constants:        or(or(x, Const(a)), Const(b)) => or(x, { a | b });
    or_sets_nothing:     or(x, Const(c)) if c.value & !cx.known(x).one == 0 => x;
    or_ignores_inner:    or(x, Const(c)) => or({ cx.demand(x, (!c).value)? }, c);
    or_complement:       or(xor(x, -1), x) => -1;
    or_absorb:           or(and(x, _), x) => x;
    or_again:            or(either @ or(x, _), x) => either;
    or_and_not:          or(and(xor(x, -1), y), x) => or(x, y);
    or_xor:              or(xor(x, y), x) => or(x, y);
    or_and_xor:          or(and(x, y), xor(x, y)) => or(x, y);
    or_masks:            or(and(x, Const(a)), and(x, Const(b))) => and(x, { a | b });
    or_factor:           or(one_use(and(x, y)), one_use(and(x, z))) => and(x, or(y, z));
    or_blend:            or(one_use(and(mask, x)), one_use(and(one_use(xor(mask, -1)), y))) if cx.is_defined(y) => xor(and(xor(x, y), mask), y);
    or_nots:             or(one_use(xor(x, -1)), one_use(xor(y, -1))) => xor(and(x, y), -1);
    or_extensions:       or(one_use(zext(x)), zext(y)) if cx.same_type(x, y) => zext(or(x, y));
    or_rotate:           or(shl(x, Const(a)), lshr(x, Const(b))) if a.completes(b) && cx.is_native(root) => fshl(x, x, a);
    or_rotate_left:      or(shl(x, n), lshr(x, sub(Const(w), n))) if w.is_width() && cx.is_native(root) => fshl(x, x, n);
    or_rotate_right:     or(lshr(x, n), shl(x, sub(Const(w), n))) if w.is_width() && cx.is_native(root) => fshr(x, x, n);
    or_rotate_masked_left: or(shl(x, m), lshr(x, k)) if cx.is_native(root) && let Some(n) = cx.rotation_count(m, k) => fshl(x, x, n);
    or_rotate_masked_right: or(lshr(x, m), shl(x, k)) if cx.is_native(root) && let Some(n) = cx.rotation_count(m, k) => fshr(x, x, n);
    or_constant_last:    or(one_use(or(x, Const(c))), y) if !cx.is_constant(y) => or(or(x, y), c);
    or_conditions:       or(x, y) if cx.bits(root) == 1 => { cx.merge_conditions(x, y, false, false)? };

    xor_self:            xor(x, x) => 0;
    xor_constants:       xor(xor(x, Const(a)), Const(b)) => xor(x, { a ^ b });
    not_compare:         xor(one_use(icmp[p](x, y)), -1) => icmp[p.inverse()](x, y);
    not_float_compare:   xor(one_use(test @ fcmp(x, y)), -1) => fcmp[cx.float_predicate(test).inverse()](x, y);
    not_sum:             xor(one_use(add(x, Const(c))), -1) => sub({ !c }, x);
    not_difference:      xor(sub(Const(c), x), -1) => add(x, { !c });
    not_and_not:         xor(one_use(and(one_use(xor(x, -1)), y)), -1) if cx.inverts_freely(y) => or(x, xor(y, -1));
    not_or_not:          xor(one_use(or(one_use(xor(x, -1)), y)), -1) if cx.inverts_freely(y) => and(x, xor(y, -1));
    xor_extended_flag:   xor(one_use(zext(b)), 1) if cx.bits(b) == 1 => zext(xor(b, -1));
    xor_cancel:          xor(xor(x, y), y) => x;
    xor_common:          xor(xor(x, y), xor(x, z)) => xor(y, z);
    xor_and_or:          xor(and(x, y), or(x, y)) => xor(x, y);
    xor_masked:          xor(and(x, Const(c)), x) => and(x, { !c });
    xor_factor:          xor(one_use(and(x, y)), one_use(and(x, z))) => and(x, xor(y, z));
    xor_extensions:      xor(one_use(zext(x)), zext(y)) if cx.same_type(x, y) => zext(xor(x, y));
    xor_rotate:          xor(shl(x, Const(a)), lshr(x, Const(b))) if a.completes(b) && cx.is_native(root) => fshl(x, x, a);
    add_rotate:          add(shl(x, Const(a)), lshr(x, Const(b))) if a.completes(b) && cx.is_native(root) => fshl(x, x, a);
    xor_constant_last:   xor(one_use(xor(x, Const(c))), y) if !cx.is_constant(y) => xor(xor(x, y), c);

    swap_twice:          bswap(bswap(x)) => x;
    funnel_left_zero:    fshl(x, _, 0) => x;
    funnel_right_zero:   fshr(_, y, 0) => y;
    rotate_left_masked:  fshl(x, y, and(n, Const(m))) if m.is_count_mask() => fshl(x, y, n);
    rotate_right_masked: fshr(x, y, and(n, Const(m))) if m.is_count_mask() => fshr(x, y, n);
}
