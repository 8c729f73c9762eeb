//! Sums, products and quotients. Constants move outwards, where they meet and merge.

use super::{Rewriter, ops};
use terrace_ir::{Flags, Value};
use terrace_rules::rules;

rules! {
    pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources SOURCES;

    add_constants:       add(inner @ add(x, Const(a)), Const(b)) => add[sum_flags(cx.flags(root) & cx.flags(inner), a, b)](x, { a + b });
    add_disjoint_constant: add(or.disjoint(x, Const(a)), Const(b)) => add(x, { a + b });
    add_to_difference:   add(sub(Const(a), x), Const(b)) => sub({ a + b }, x);
    add_to_not:          add(xor(x, -1), Const(c)) => sub({ c - c.with(1) }, x);
    add_to_flag:         add(zext(b), -1) if cx.bits(b) == 1 => sext(xor(b, -1));
    add_to_mask:         add(sext(b), 1) if cx.bits(b) == 1 => zext(xor(b, -1));
    add_sign_bit:        add(x, Const(c)) if c.is_signed_min() => xor(x, c);
    add_back:            add(sub(x, y), y) => x;
    add_negation:        add(x, sub(0, y)) => sub(x, y);
    add_complement:      add(xor(x, -1), x) => -1;
    add_chain:           add(sub(x, y), sub(y, z)) => sub(x, z);
    add_booleans:        add(x, y) if cx.bits(root) == 1 => xor(x, y);
    add_self:            add(x, x) if cx.bits(root) > 1 => shl[cx.flags(root)](x, 1);
    add_multiple:        add(one_use(mul(x, Const(c))), x) => mul(x, { c + c.with(1) });
    add_multiples:       add(mul(x, Const(a)), one_use(mul(x, Const(b)))) => mul(x, { a + b });
    add_and_or:          add(and(x, y), or(x, y)) => add(x, y);
    add_constant_last:   add(one_use(inner @ add(x, Const(c))), y) if !cx.is_constant(y) && !keeps_signed(cx, root, inner)
                             => add[cx.flags(root) & cx.flags(inner) & Flags::NUW](add[cx.flags(root) & cx.flags(inner) & Flags::NUW](x, y), c);

    sub_constant:        sub(x, Const(c)) => add[if c.is_signed_min() { Flags::empty() } else { cx.flags(root) & Flags::NSW }](x, { -c });
    sub_self:            sub(x, x) => 0;
    sub_from_ones:       sub(-1, x) => xor(x, -1);
    sub_added:           sub(add(x, y), y) => x;
    sub_from_part:       sub(x, add(x, y)) => sub(0, y);
    sub_difference:      sub(x, sub(x, y)) => y;
    sub_again:           sub(sub(x, y), x) => sub(0, y);
    sub_negation:        sub(x, sub(0, y)) => add(x, y);
    sub_common_term:     sub(add(x, y), add(x, z)) => sub(y, z);
    sub_common_subtrahend: sub(sub(x, z), sub(y, z)) => sub(x, y);
    sub_common_minuend:  sub(sub(z, x), sub(z, y)) => sub(y, x);
    sub_nots:            sub(xor(x, -1), xor(y, -1)) => sub(y, x);
    sub_sum_from_constant: sub(Const(a), add(x, Const(b))) => sub({ a - b }, x);
    sub_difference_from_constant: sub(Const(a), sub(Const(b), x)) => add(x, { a - b });
    sub_not_from_constant: sub(Const(c), xor(x, -1)) => add(x, { c + c.with(1) });
    negate_difference:   sub(0, one_use(sub(x, y))) => sub(y, x);
    negate_flag:         sub(0, zext(b)) if cx.bits(b) == 1 => sext(b);
    negate_mask:         sub(0, sext(b)) if cx.bits(b) == 1 => zext(b);
    negate_product:      sub(0, one_use(mul(x, Const(c)))) => mul(x, { -c });
    negate_sign:         sub(0, lshr(x, Const(n))) if n.is_top_bit_index() => ashr(x, n);
    sub_masked:          sub(x, and(x, Const(c))) => and(x, { !c });
    sub_booleans:        sub(x, y) if cx.bits(root) == 1 => xor(x, y);
    sub_constant_last:   sub(one_use(inner @ add(x, Const(c))), y) if !keeps_signed(cx, root, inner) => add(sub(x, y), c);
    sub_offset_last:     sub(x, one_use(inner @ add(y, Const(c)))) if !keeps_signed(cx, root, inner) => add(sub(x, y), { -c });

    mul_one:             mul(x, 1) => x;
    mul_minus_one:       mul(x, -1) => sub[cx.flags(root) & Flags::NSW](0, x);
    mul_constants:       mul(mul(x, Const(a)), Const(b)) => mul(x, { a * b });
    mul_shifted:         mul(shl(x, Const(n)), Const(c)) => mul(x, { c.shl(n)? });
    mul_negated:         mul(sub(0, x), Const(c)) => mul(x, { -c });
    mul_undo_udiv:       mul(udiv.exact(x, y), y) => x;
    mul_undo_sdiv:       mul(sdiv.exact(x, y), y) => x;
    mul_power_of_two:    mul(x, Const(c)) => shl[cx.flags(root) & if c.is_negative() { Flags::NUW } else { Flags::all() }](x, { c.log2()? });
    mul_offset:          mul(one_use(add(x, Const(a))), Const(b)) if cx.bits(root) == 64 => add(mul(x, b), { a * b });
    mul_by_shifted_one:  mul(x, shl(1, n)) => shl(x, n);
    mul_negations:       mul(sub(0, x), sub(0, y)) => mul(x, y);
    mul_booleans:        mul(x, y) if cx.bits(root) == 1 => and(x, y);

    udiv_one:            udiv(x, 1) => x;
    udiv_power_of_two:   udiv(x, Const(c)) => lshr[cx.flags(root)](x, { c.log2()? });
    udiv_huge:           udiv(x, Const(c)) if c.is_negative() => zext(icmp.uge(x, c));
    udiv_twice:          udiv(udiv(x, Const(a)), Const(b)) if a.product_fits(b, false) => udiv(x, { a * b });
    udiv_product:        udiv(mul.nuw(x, y), y) => x;
    udiv_shifted_one:    udiv(x, shl(1, n)) => lshr(x, n);
    udiv_shifted_twice:  udiv(x, lshr(shl(1, n), m)) => lshr(x, sub(n, m));
    udiv_zero:           udiv(0, _) => 0;
    udiv_self:           udiv(x, x) => 1;
    udiv_narrow:         udiv(zext(x), zext(y)) if cx.same_type(x, y) => zext(udiv(x, y));
    udiv_narrow_constant: udiv(one_use(zext(x)), Const(c)) if cx.bits(x) >= 32 => zext(udiv(x, { c.fit(cx.ty(x), false)? }));
    sdiv_minus_one:      sdiv(x, -1) => sub.nsw(0, x);
    sdiv_exact_power:    sdiv.exact(x, Const(c)) if !c.is_negative() => ashr.exact(x, { c.log2()? });
    sdiv_product:        sdiv(mul.nsw(x, y), y) => x;
    sdiv_non_negative:   sdiv(x, y) if cx.is_non_negative(y) && cx.is_non_negative(x) => udiv[cx.flags(root)](x, y);
    urem_power_of_two:   urem(x, Const(c)) if c.log2().is_some() => and(x, { c - c.with(1) });
    urem_small:          urem(x, Const(c)) if cx.range(x).unsigned().1 < c.value => x;
    urem_shifted_one:    urem(x, power @ shl(1, _)) => and(x, add(power, -1));
    urem_shifted_twice:  urem(x, power @ lshr(shl(1, _), _)) => and(x, add(power, -1));
    urem_self:           urem(x, x) => 0;
    urem_narrow:         urem(zext(x), zext(y)) if cx.same_type(x, y) => zext(urem(x, y));
    urem_narrow_constant: urem(one_use(zext(x)), Const(c)) if cx.bits(x) >= 32 => zext(urem(x, { c.fit(cx.ty(x), false)? }));
    srem_one:            srem(_, 1) => 0;
    srem_negative:       srem(x, Const(c)) if c.is_negative() && !c.is_signed_min() => srem(x, { -c });
    srem_non_negative:   srem(x, y) if cx.is_non_negative(y) && cx.is_non_negative(x) => urem(x, y);

    smin_decided:        smin(x, y) if cx.proves(ops::sle, x, y) => x;
    smin_constants:      smin(smin(x, Const(a)), Const(b)) if b.signed() < a.signed() => smin(x, b);
    smax_decided:        smax(x, y) if cx.proves(ops::sge, x, y) => x;
    smax_constants:      smax(smax(x, Const(a)), Const(b)) if b.signed() > a.signed() => smax(x, b);
    umin_decided:        umin(x, y) if cx.proves(ops::ule, x, y) => x;
    umin_constants:      umin(umin(x, Const(a)), Const(b)) if b.value < a.value => umin(x, b);
    umax_decided:        umax(x, y) if cx.proves(ops::uge, x, y) => x;
    umax_constants:      umax(umax(x, Const(a)), Const(b)) if b.value > a.value => umax(x, b);
    abs_non_negative:    abs(x, _) if cx.is_non_negative(x) => x;
}

/// The flags of `x + (a + b)`, given those that `x + a` and `_ + b` share.
fn sum_flags(mut flags: Flags, a: ops::Const, b: ops::Const) -> Flags {
    for (flag, signed) in [(Flags::NSW, true), (Flags::NUW, false)] {
        if !a.sum_fits(b, signed) {
            flags.remove(flag);
        }
    }
    flags
}

/// Regrouping loses `nsw`, and on a narrow index that flag is what lets its extension be removed.
fn keeps_signed(cx: &Rewriter<'_>, outer: Value, inner: Value) -> bool {
    cx.bits(outer) < 64 && (cx.flags(outer) & cx.flags(inner)).contains(Flags::NSW)
}
