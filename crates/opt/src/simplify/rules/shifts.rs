//! Shifts.

use super::{Rewriter, ops};
use terrace_ir::{Flags, Value};
use terrace_rules::rules;

rules! {
    pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources SOURCES;

    shl_twice:           shl(inner @ shl(x, Const(a)), Const(b)) => shl[cx.flags(root) & cx.flags(inner)](x, { a.total_shift(b)? });
    shl_undo_lshr:       shl(lshr.exact(x, n), n) => x;
    shl_undo_ashr:       shl(ashr.exact(x, n), n) => x;
    shl_past_exact_lshr: shl(lshr.exact(x, Const(a)), Const(b)) if b.value > a.value => shl(x, { b - a });
    shl_past_exact_ashr: shl(ashr.exact(x, Const(a)), Const(b)) if b.value > a.value => shl(x, { b - a });
    shl_within_exact_ashr: shl(ashr.exact(x, Const(a)), Const(b)) if b.value < a.value => ashr.exact(x, { a - b });
    shl_clears_low:      shl(lshr(x, Const(a)), Const(b)) if a == b => and(x, { a.ones().shl(a)? });
    shl_clears_low_signed: shl(ashr(x, Const(a)), Const(b)) if a == b => and(x, { a.ones().shl(a)? });
    shl_product:         shl(one_use(mul(x, Const(c))), Const(n)) => mul(x, { c.shl(n)? });
    shl_offset:          shl(one_use(add(x, Const(c))), Const(n)) if cx.bits(root) == 64 && let Some(scaled) = c.shl(n) => add(shl(x, n), scaled);
    shl_ignores_top:     shl(x, Const(n)) => shl({ cx.demand(x, n.ones().lshr(n)?.value)? }, n);

    lshr_twice:          lshr(lshr(x, Const(a)), Const(b)) => lshr(x, { a.total_shift(b)? });
    /// `nuw` promises that no set bit leaves the top, so shifting back restores `x`.
    lshr_round_trip:     lshr(shl.nuw(x, n), n) => x;
    lshr_past_shl:       lshr(shl.nuw(x, Const(a)), Const(b)) if b.value > a.value => lshr(x, { b - a });
    lshr_within_shl:     lshr(shl.nuw(x, Const(a)), Const(b)) if b.value < a.value => shl.nuw(x, { a - b });
    lshr_clears_top:     lshr(shl(x, Const(a)), Const(b)) if a == b => and(x, { a.ones().lshr(a)? });
    lshr_sign:           lshr(ashr(x, _), Const(n)) if n.is_top_bit_index() => lshr(x, n);
    lshr_ignores_low:    lshr(x, Const(n)) => lshr({ cx.demand(x, n.ones().shl(n)?.value)? }, n);
    lshr_mask_last:      lshr(one_use(and(x, Const(c))), Const(n)) if let Some(mask) = c.lshr(n) => and(lshr(x, n), mask);

    ashr_sign_only:      ashr(x, _) if cx.sign_bits(x) == cx.bits(x) => x;
    ashr_twice:          ashr(ashr(x, Const(a)), Const(b)) => ashr(x, { a.total_shift(b)? });
    ashr_round_trip:     ashr(shl.nsw(x, n), n) => x;
    ashr_past_shl:       ashr(shl.nsw(x, Const(a)), Const(b)) if b.value > a.value => ashr(x, { b - a });
    ashr_within_shl:     ashr(shl.nsw(x, Const(a)), Const(b)) if b.value < a.value => shl.nsw(x, { a - b });
    ashr_extends:        ashr(shl(zext(x), Const(a)), Const(b)) if a == b && a.value == u64::from(a.bits() - cx.bits(x)) => sext(x);
    ashr_non_negative:   ashr(x, n) if cx.is_non_negative(x) => lshr[cx.flags(root) & Flags::EXACT](x, n);
}
