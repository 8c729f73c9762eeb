//! Conversions between integers, pointers and bit patterns.

use super::{Rewriter, ops};
use terrace_ir::{Flags, Value};
use terrace_rules::rules;

rules! {
    pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources SOURCES;

    zext_twice:          zext(zext(x)) => zext(x);
    zext_lossless_trunc: zext(trunc.nuw(x)) => { cx.resize(x, cx.ty(root), false) };
    zext_trunc:          zext(narrow @ trunc(x)) if cx.same_type(x, root) && let Some(mask) = cx.mask_of(root, narrow) => and(x, mask);
    zext_masked_trunc:   zext(one_use(and(trunc(x), Const(c)))) if cx.same_type(x, root) && cx.bits(x) <= 64 => and(x, { c.zext(cx.ty(x)) });
    zext_sign:           zext(one_use(icmp.slt(x, 0))) if cx.same_type(x, root) => lshr(x, { cx.integer(x, i64::from(cx.bits(x)) - 1) });
    zext_low_bit:        zext(icmp.ne(x, 0)) if cx.bits(x) <= 64 && cx.known(x).max() == 1 => { cx.resize(x, cx.ty(root), false) };

    sext_twice:          sext(sext(x)) => sext(x);
    sext_zext:           sext(zext(x)) => zext(x);
    sext_lossless_trunc: sext(trunc.nsw(x)) => { cx.resize(x, cx.ty(root), true) };
    sext_non_negative:   sext(x) if cx.is_non_negative(x) => zext.nneg(x);
    sext_sign:           sext(one_use(icmp.slt(x, 0))) if cx.same_type(x, root) => ashr(x, { cx.integer(x, i64::from(cx.bits(x)) - 1) });

    trunc_twice:         trunc(trunc(x)) => trunc(x);
    trunc_zext:          trunc(zext(x)) => { cx.resize(x, cx.ty(root), false) };
    trunc_sext:          trunc(sext(x)) => { cx.resize(x, cx.ty(root), true) };
    trunc_sign:          trunc(lshr(x, Const(n))) if n.is_top_bit_index() && cx.bits(root) == 1 => icmp.slt(x, 0);
    trunc_expression:    trunc(x) => { cx.narrow(x, cx.ty(root))? };
    trunc_ignores_top:   trunc(x) if let Some(mask) = cx.mask_of(x, root) => trunc({ cx.demand(x, mask.value)? });

    bitcast_same:        bitcast(x) if cx.same_type(x, root) => x;
    bitcast_twice:       bitcast(bitcast(x)) => bitcast(x);
    pointer_round_trip:  inttoptr(address @ ptrtoint(p)) if cx.same_type(p, root) && cx.bits(address) == cx.bits(p) => p;
    address_round_trip:  ptrtoint(p @ inttoptr(x)) if cx.bits(x) == cx.bits(p) => { cx.resize(x, cx.ty(root), false) };
    freeze_defined:      freeze(x) if cx.is_defined(x) => x;

    ptradd_constants:    ptradd(inner @ ptradd(p, Const(a)), Const(b)) if a.ty == b.ty => ptradd[merged_flags(cx, root, inner, a, b)](p, { a + b });
    ptradd_index_offset: ptradd(p, one_use(add(i, Const(c)))) if cx.is_scalar(root) => ptradd(ptradd[cx.ty(p)](p, i), c);
    ptradd_constant_last: ptradd(one_use(inner @ ptradd(p, Const(c))), i) if cx.is_scalar(root) && !cx.is_constant(i)
                             => ptradd[regrouped_flags(cx, root, inner)](ptradd[regrouped_flags(cx, root, inner)](p, i), c);
    pointer_distance:    sub(ptrtoint(ptradd(p, i)), ptrtoint(p)) if cx.same_type(i, root) => i;
    pointer_distances:   sub(ptrtoint(ptradd(p, i)), ptrtoint(ptradd(p, j))) if cx.same_type(i, root) && cx.same_type(j, root) => sub(i, j);
    pointer_distance_back: sub(ptrtoint(p), ptrtoint(ptradd(p, i))) if cx.same_type(i, root) => sub(0, i);
}

/// Two steps that each stay inside an object do so as one.
fn merged_flags(cx: &Rewriter<'_>, outer: Value, inner: Value, a: ops::Const, b: ops::Const) -> Flags {
    let shared = cx.flags(outer) & cx.flags(inner);
    if shared.contains(Flags::INBOUNDS) && a.sum_fits(b, true) { shared } else { shared & Flags::NUW }
}

/// Steps may change places and stay inside the object only if both go forwards.
fn regrouped_flags(cx: &Rewriter<'_>, outer: Value, inner: Value) -> Flags {
    let shared = cx.flags(outer) & cx.flags(inner);
    if shared.contains(Flags::NUW) { shared } else { Flags::empty() }
}
