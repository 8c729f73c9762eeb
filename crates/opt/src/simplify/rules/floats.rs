//! Floating point. Only what is exact in the default rounding mode, or what the flags allow.

use super::{Rewriter, ops};
use terrace_ir::Value;
use terrace_rules::rules;

rules! {
    pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
    sources SOURCES;

    fadd_minus_zero:     fadd(x, ConstFloat(c)) if c.is(-0.0) => x;
    fadd_zero:           fadd.nsz(x, ConstFloat(c)) if c.is(0.0) => x;
    fadd_negation:       fadd(x, fneg(y)) => fsub[cx.flags(root)](x, y);
    fsub_zero:           fsub(x, ConstFloat(c)) if c.is(0.0) => x;
    fsub_from_minus_zero: fsub(ConstFloat(c), x) if c.is(-0.0) => fneg[cx.flags(root)](x);
    fsub_negation:       fsub(x, fneg(y)) => fadd[cx.flags(root)](x, y);
    fneg_twice:          fneg(fneg(x)) => x;
    fmul_one:            fmul(x, ConstFloat(c)) if c.is(1.0) => x;
    fmul_minus_one:      fmul(x, ConstFloat(c)) if c.is(-1.0) => fneg[cx.flags(root)](x);
    fmul_negations:      fmul(fneg(x), fneg(y)) => fmul[cx.flags(root)](x, y);
    fmul_magnitudes:     fmul(fabs(x), fabs(x)) => fmul[cx.flags(root)](x, x);
    fdiv_power_of_two:   fdiv(x, ConstFloat(c)) => fmul[cx.flags(root)](x, { c.exact_reciprocal()? });
    fdiv_negations:      fdiv(fneg(x), fneg(y)) => fdiv[cx.flags(root)](x, y);
    fabs_negation:       fabs(fneg(x)) => fabs(x);
    fabs_twice:          fabs(inner @ fabs(_)) => inner;

    fpext_twice:         fpext(fpext(x)) => fpext(x);
    fptrunc_extended:    fptrunc(fpext(x)) if cx.same_type(x, root) => x;
    /// A double has more than twice the digits of a float, so rounding twice gives what rounding once does.
    narrow_fadd:         fptrunc(one_use(wide @ fadd(x, y))) if let Some((x, y)) = cx.as_floats(root, wide, x, y) => fadd(x, y);
    narrow_fsub:         fptrunc(one_use(wide @ fsub(x, y))) if let Some((x, y)) = cx.as_floats(root, wide, x, y) => fsub(x, y);
    narrow_fmul:         fptrunc(one_use(wide @ fmul(x, y))) if let Some((x, y)) = cx.as_floats(root, wide, x, y) => fmul(x, y);
    narrow_fdiv:         fptrunc(one_use(wide @ fdiv(x, y))) if let Some((x, y)) = cx.as_floats(root, wide, x, y) => fdiv(x, y);
    narrow_fabs:         fptrunc(one_use(fabs(fpext(x)))) if cx.same_type(x, root) => fabs(x);
    narrow_sqrt:         fptrunc(one_use(wide @ sqrt(x))) if let Some((x, _)) = cx.as_floats(root, wide, x, x) => sqrt(x);
    narrow_fcmp:         fcmp(wide @ fpext(narrow), y) if let Some((x, y)) = cx.as_floats(narrow, wide, wide, y) => fcmp[cx.float_predicate(root)](x, y);
    fcmp_decided:        fcmp(x, y) if let Some(truth) = cx.decide_floats(root, x, y) => { cx.integer(root, truth.into()) };
    fcmp_negations:      fcmp(fneg(x), fneg(y)) => fcmp[cx.float_predicate(root)](y, x);
    sitofp_extended:     sitofp(sext(x)) if cx.bits(x) >= 32 => sitofp(x);
}
