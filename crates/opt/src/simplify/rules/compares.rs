//! Integer and pointer comparisons. Against a constant, the strict predicate is the canonical one.

use super::{Rewriter, ops};
use terrace_ir::{Flags, Inst, IntPredicate, Intrinsic, Opcode, Value};
use terrace_rules::rules;

rules! {
    pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources SOURCES;

    flag_is_set:         icmp.ne(b, 0) if cx.same_type(b, root) => b;
    flag_is_clear:       icmp.eq(b, 0) if cx.same_type(b, root) => xor(b, -1);
    flag_is_true:        icmp.eq(b, -1) if cx.same_type(b, root) => b;
    flag_is_not_true:    icmp.ne(b, -1) if cx.same_type(b, root) => xor(b, -1);
    compare_decided:     icmp[p](x, y) if let Some(truth) = cx.decide(p, x, y) => { cx.integer(root, truth.into()) };
    compare_canonical:   icmp[p](x, Const(c)) if let Some((q, d)) = cx.canonical_compare(p, x, c) => icmp[q](x, d);

    compare_zext:        icmp[p](zext(x), Const(c)) => icmp[p.unsigned()](x, { c.fit(cx.ty(x), false)? });
    compare_sext:        icmp[p](sext(x), Const(c)) => icmp[p](x, { c.fit(cx.ty(x), true)? });
    compare_lossless_trunc: icmp[p](trunc.nuw(x), Const(c)) if !p.is_signed() && cx.bits(x) <= 64 => icmp[p](x, { c.zext(cx.ty(x)) });
    compare_offset:      icmp[p](add(x, Const(a)), Const(c)) if let Some((q, d)) = c.compare_before_adding(p, a) => icmp[q](x, d);
    compare_signed_offset: icmp[p](add.nsw(x, Const(a)), Const(c)) if p.is_signed() && c.difference_fits(a, true) => icmp[p](x, { c - a });
    compare_unsigned_offset: icmp[p](add.nuw(x, Const(a)), Const(c)) if !p.is_signed() && c.difference_fits(a, false) => icmp[p](x, { c - a });
    compare_xor:         icmp[p](xor(x, Const(a)), Const(c)) if p.is_equality() => icmp[p](x, { a ^ c });
    compare_not:         icmp[p](xor(x, -1), Const(c)) => icmp[p.swapped()](x, { !c });
    compare_from_constant: icmp[p](sub(Const(a), x), Const(c)) if p.is_equality() => icmp[p](x, { a - c });
    compare_difference:  icmp[p](sub(x, y), 0) if p.is_equality() => icmp[p](x, y);
    compare_signed_difference: icmp[p](one_use(sub.nsw(x, y)), 0) if p.is_signed() => icmp[p](x, y);
    compare_differing_bits: icmp[p](xor(x, y), 0) if p.is_equality() => icmp[p](x, y);
    compare_single_bit:  icmp[p](bit @ and(_, Const(a)), Const(c)) if p.is_equality() && a == c && a.log2().is_some() => icmp[p.inverse()](bit, 0);
    compare_sign_set:    icmp.ne(one_use(and(x, Const(a))), 0) if a.is_signed_min() => icmp.slt(x, 0);
    compare_sign_clear:  icmp.eq(one_use(and(x, Const(a))), 0) if a.is_signed_min() => icmp.sgt(x, -1);
    compare_top_clear:   icmp.eq(one_use(and(x, Const(a))), 0) if (-a).log2().is_some() => icmp.ult(x, { -a });
    compare_top_set:     icmp.ne(one_use(and(x, Const(a))), 0) if (-a).log2().is_some() => icmp.ugt(x, { !a });
    compare_shifted_field: icmp[p](one_use(and(one_use(lshr(x, Const(n))), Const(a))), 0) if p.is_equality() && a.bits() <= 32 => icmp[p](and(x, { a.shl(n)? }), 0);
    compare_shifted_out: icmp.eq(one_use(lshr(x, Const(n))), 0) if n.value < 31 => icmp.ult(x, { n.with(1).shl(n)? });
    compare_shifted_in:  icmp.ne(one_use(lshr(x, Const(n))), 0) if n.value < 31 => icmp.uge(x, { n.with(1).shl(n)? });
    compare_exact_lshr:  icmp[p](lshr.exact(x, Const(n)), Const(c)) if !p.is_signed() => icmp[p](x, { c.scaled(n, false)? });
    compare_exact_ashr:  icmp[p](ashr.exact(x, Const(n)), Const(c)) => icmp[p](x, { c.scaled(n, true)? });
    compare_exact_quotient: icmp[p](sdiv.exact(x, _), 0) if p.is_equality() => icmp[p](x, 0);
    compare_unsigned_shl: icmp[p](shl.nuw(x, _), 0) if p.is_equality() => icmp[p](x, 0);
    compare_signed_shl:  icmp[p](shl.nsw(x, _), 0) => icmp[p](x, 0);
    compare_signed_product: icmp[p](mul.nsw(x, Const(c)), 0) if c.signed() > 0 => icmp[p](x, 0);
    compare_unsigned_product: icmp[p](mul.nuw(x, Const(c)), 0) if p.is_equality() && !c.is_zero() => icmp[p](x, 0);
    compare_remainder:   icmp[p](one_use(srem(x, Const(c))), 0) if p.is_equality() && c.log2().is_some() => icmp[p](and(x, { c - c.with(1) }), 0);
    compare_swapped_bytes: icmp[p](bswap(x), 0) if p.is_equality() => icmp[p](x, 0);
    compare_population:  icmp[p](ctpop(x), 0) if p.is_equality() => icmp[p](x, 0);
    compare_selected:    icmp[p](chosen @ select(_, _, _), z) if cx.is_constant(z) => { cx.compare_arms(p, chosen, z)? };

    compare_zexts:       icmp[p](zext(x), zext(y)) if cx.same_type(x, y) => icmp[p.unsigned()](x, y);
    compare_sexts:       icmp[p](sext(x), sext(y)) if cx.same_type(x, y) => icmp[p](x, y);
    compare_sext_zext:   icmp[p](sext(x), zext.nneg(y)) if cx.same_type(x, y) => icmp[p](x, y);
    compare_nots:        icmp[p](xor(x, -1), xor(y, -1)) => icmp[p](y, x);
    compare_sum_to_term: icmp[p](sum @ add(x, y), x) if cx.is_monotonic(p, sum) => icmp[p](y, 0);
    compare_sums:        icmp[p](a @ add(x, z), b @ add(y, z)) if cx.is_monotonic(p, a) && cx.is_monotonic(p, b) => icmp[p](x, y);
    compare_differences: icmp[p](a @ sub(x, z), b @ sub(y, z)) if cx.is_monotonic(p, a) && cx.is_monotonic(p, b) => icmp[p](x, y);
    compare_scaled:      icmp[p](a @ shl(x, n), b @ shl(y, n)) if cx.keeps_order(p, cx.flags(a) & cx.flags(b)) => icmp[p](x, y);
    compare_exact_ashrs: icmp[p](ashr.exact(x, n), ashr.exact(y, n)) => icmp[p](x, y);
    compare_xors:        icmp[p](xor(x, z), xor(y, z)) if p.is_equality() => icmp[p](x, y);
    compare_borrow:      icmp.ugt(sub(x, y), x) => icmp.ugt(y, x);
    compare_successor:   icmp.sle(one_use(add.nsw(x, 1)), y) => icmp.slt(x, y);
    compare_past_successor: icmp.sgt(one_use(add.nsw(x, 1)), y) => icmp.sge(x, y);
    compare_predecessor: icmp.sge(one_use(add.nsw(x, -1)), y) => icmp.sgt(x, y);
    compare_before_predecessor: icmp.slt(one_use(add.nsw(x, -1)), y) => icmp.sle(x, y);

    compare_addresses:   icmp[p](a @ ptrtoint(x), ptrtoint(y)) if cx.same_type(x, y) && cx.bits(a) == cx.bits(x) => icmp[p](x, y);
    compare_address_zero: icmp[p](a @ ptrtoint(x), 0) if cx.bits(a) == cx.bits(x) => icmp[p](x, { cx.zero(x) });
    compare_made_pointer: icmp[p](made @ inttoptr(x), y) if cx.is_null(y) && cx.bits(made) == cx.bits(x) => icmp[p](x, 0);
    compare_step:        icmp[p](ptradd(base, i), base) if p.is_equality() && cx.is_scalar(root) => icmp[p](i, 0);
    compare_steps:       icmp[p](ptradd(base, i), ptradd(base, j)) if p.is_equality() && cx.same_type(i, j) && cx.is_scalar(root) => icmp[p](i, j);
    compare_steps_inside: icmp[p](ptradd.inbounds(base, i), ptradd.inbounds(base, j))
                             if !p.is_signed() && cx.same_type(i, j) && cx.is_scalar(root) => icmp[p.signed()](i, j);
}

impl Rewriter<'_> {
    /// A test of what `scmp` or `ucmp` gives is a comparison of its operands.
    #[inline]
    pub(in crate::simplify) fn compare_ordering(&mut self, test: Inst) -> Option<Value> {
        use IntPredicate::*;
        let function = &*self.function;
        (function.opcode(test) == Opcode::ICmp).then_some(())?;
        let (order, bound) = (function.operand(test, 0).as_inst()?, function.operand(test, 1));
        let kind = function.intrinsic(order).filter(|kind| matches!(kind, Intrinsic::SCmp | Intrinsic::UCmp))?;
        let (predicate, bound) = (function.op(test).int_predicate(), self.module.as_i64(bound)?);
        let holds = |outcome: i64| {
            predicate.holds(if predicate.is_signed() {
                outcome.cmp(&bound)
            } else {
                (outcome as u64).cmp(&(bound as u64))
            })
        };
        let direct = match [-1, 0, 1].map(holds) {
            [true, false, false] => Ult,
            [true, true, false] => Ule,
            [false, true, false] => Eq,
            [true, false, true] => Ne,
            [false, true, true] => Uge,
            [false, false, true] => Ugt,
            _ => return None,
        };
        let [left, right] = function.operand_array(order);
        Some(self.builder().icmp(if kind == Intrinsic::SCmp { direct.signed() } else { direct }, left, right))
    }

    /// Whether the flags rule out the kind of wrapping that `predicate` would notice.
    fn keeps_order(&self, predicate: ops::Predicate, flags: Flags) -> bool {
        match () {
            () if predicate.is_equality() => flags.intersects(Flags::NSW | Flags::NUW),
            () if predicate.is_signed() => flags.contains(Flags::NSW),
            () => flags.contains(Flags::NUW),
        }
    }

    /// Whether a term can be taken from a sum or difference on both sides of `predicate`.
    fn is_monotonic(&self, predicate: ops::Predicate, sum: Value) -> bool {
        predicate.is_equality() || self.keeps_order(predicate, self.flags(sum))
    }
}
