//! The signatures of the generic intrinsics that Terrace knows only by name.

use super::{Checked, require};
use crate::{FunctionType, Module, Type, Value};
use std::sync::LazyLock;
use terrace_support::HashMap;

/// A prefix, the names that follow it, and their result and parameters. Types are counted from 0, the result.
///
/// | Word | Type |
/// | --- | --- |
/// | `I`, `F` | an integer or a float, or a vector of them |
/// | `V`, `P`, `*` | any vector, any pointer, anything |
/// | `2`, `m2`, `e2` | type 2, a mask for its lanes, its element |
/// | `i32!` | a constant `i32` |
/// | `...` | any further arguments |
const FAMILIES: &[(&str, &str, &str)] = &[
    ("", "smul.fix umul.fix smul.fix.sat umul.fix.sat sdiv.fix udiv.fix sdiv.fix.sat udiv.fix.sat", "I 0 0 i32!"),
    ("", "clmul", "I 0 0"),
    ("", "fptrunc.round", "F F metadata"),
    ("", "stepvector", "V"),
    ("", "get.active.lane.mask", "V I 1"),
    ("", "gcroot", "void ptr ptr"),
    ("", "gcread", "ptr ptr ptr"),
    ("", "gcwrite", "void ptr ptr ptr"),
    ("", "localescape", "void ..."),
    ("", "localrecover", "ptr ptr ptr i32!"),
    ("", "localaddress", "ptr"),
    ("", "init.trampoline", "void ptr ptr ptr"),
    ("", "adjust.trampoline", "ptr ptr"),
    ("", "stackprotector", "void ptr ptr"),
    ("", "get.dynamic.area.offset", "I"),
    ("", "read_register read_volatile_register", "I metadata"),
    ("", "write_register", "void metadata I"),
    ("", "reloc.none", "void metadata"),
    ("", "type.test public.type.test", "i1 ptr metadata"),
    ("", "allow.ubsan.check", "i1 i8!"),
    ("", "allow.runtime.check", "i1 metadata"),
    ("", "load.relative", "ptr ptr I"),
    ("", "memcpy.element.unordered.atomic memmove.element.unordered.atomic", "void P P I i32!"),
    ("", "memset.element.unordered.atomic", "void P i8 I i32!"),
    ("call.preallocated.", "setup", "token i32"),
    ("call.preallocated.", "arg", "ptr token i32"),
    ("call.preallocated.", "teardown", "void token"),
    ("eh.", "exceptionpointer", "P token"),
    ("eh.", "exceptioncode", "i32 token"),
    ("matrix.", "transpose", "V 0 i32! i32!"),
    ("matrix.", "multiply", "V V V i32! i32! i32!"),
    ("matrix.", "column.major.load", "V P I i1! i32! i32!"),
    ("matrix.", "column.major.store", "void V P I i1! i32! i32!"),
    ("vector.", "reverse", "V 0"),
    ("vector.", "splice splice.left splice.right", "V 0 0 i32!"),
    ("vector.", "insert", "V 0 V i64!"),
    ("vector.", "extract", "V V i64!"),
    ("vector.", "interleave2", "V V 1"),
    ("vector.", "partial.reduce.add partial.reduce.fadd", "V 0 V"),
    ("experimental.", "stackmap", "void i64! i32! ..."),
    ("experimental.", "patchpoint", "* i64! i32! ptr i32! ..."),
    ("experimental.", "guard", "void i1 ..."),
    ("experimental.", "deoptimize", "* ..."),
    ("experimental.", "widenable.condition", "i1"),
    ("experimental.", "get.vector.length", "i32 I i32! i1!"),
    ("experimental.", "cttz.elts", "I V i1!"),
    ("experimental.", "memset.pattern", "void P * I i1!"),
    ("experimental.vector.", "compress", "V 0 m0 0"),
    ("experimental.vector.", "match", "V V V 0"),
    ("experimental.vector.", "extract.last.active", "e1 V m1 e1"),
    ("experimental.convergence.", "entry anchor loop", "token"),
    ("experimental.gc.", "statepoint", "token i64! i32! P i32! i32! ..."),
    ("experimental.gc.", "result", "* token"),
    ("experimental.gc.", "relocate", "* token i32! i32!"),
    ("experimental.gc.", "get.pointer.base", "P P"),
    ("experimental.constrained.", "fadd fsub fmul fdiv frem pow atan2", "F 0 0 metadata metadata"),
    ("experimental.constrained.", "fma fmuladd", "F 0 0 0 metadata metadata"),
    (
        "experimental.constrained.",
        "sqrt sin cos tan asin acos atan sinh cosh tanh exp exp2 log log2 log10 rint nearbyint",
        "F 0 metadata metadata",
    ),
    ("experimental.constrained.", "ceil floor round roundeven trunc", "F 0 metadata"),
    ("experimental.constrained.", "maxnum minnum maximum minimum", "F 0 0 metadata"),
    ("experimental.constrained.", "fptosi fptoui lround llround", "I F metadata"),
    ("experimental.constrained.", "lrint llrint", "I F metadata metadata"),
    ("experimental.constrained.", "sitofp uitofp", "F I metadata metadata"),
    ("experimental.constrained.", "fptrunc", "F F metadata metadata"),
    ("experimental.constrained.", "fpext", "F F metadata"),
    ("experimental.constrained.", "powi ldexp", "F 0 I metadata metadata"),
    ("experimental.constrained.", "fcmp fcmps", "m1 F 1 metadata metadata"),
    ("experimental.vp.", "reverse", "V 0 m0 i32"),
    ("experimental.vp.", "splice", "V 0 0 i32! m0 i32 i32"),
    ("experimental.vp.", "strided.load", "V P I m0 i32"),
    ("experimental.vp.", "strided.store", "void V P I m1 i32"),
    (
        "vp.",
        "add sub mul sdiv udiv srem urem ashr lshr shl or and xor smax smin umax umin sadd.sat uadd.sat ssub.sat \
         usub.sat fadd fsub fmul fdiv frem copysign minnum maxnum minimum maximum",
        "V 0 0 m0 i32",
    ),
    (
        "vp.",
        "bswap bitreverse ctpop fneg fabs sqrt ceil floor round roundeven roundtozero rint nearbyint",
        "V 0 m0 i32",
    ),
    ("vp.", "abs", "V 0 i1 m0 i32"),
    ("vp.", "ctlz cttz", "V 0 i1! m0 i32"),
    ("vp.", "fshl fshr fma fmuladd", "V 0 0 0 m0 i32"),
    ("vp.", "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr lrint llrint", "V V m0 i32"),
    ("vp.", "select merge", "V m0 0 0 i32"),
    ("vp.", "icmp fcmp", "m1 V 1 metadata m1 i32"),
    ("vp.", "is.fpclass", "m1 V i32! m1 i32"),
    ("vp.", "load", "V P m0 i32"),
    ("vp.", "store", "void V P m1 i32"),
    ("vp.", "gather", "V V m0 i32"),
    ("vp.", "scatter", "void V V m1 i32"),
    ("vp.reduce.", "add mul and or xor smax smin umax umin fadd fmul fmax fmin fmaximum fminimum", "e2 e2 V m2 i32"),
];

/// Splits an intrinsic's name, which lacks `llvm.`, before its type suffixes.
pub fn intrinsic_stem(name: &[u8]) -> &[u8] {
    let is_type = |part: &[u8]| {
        let letters = part.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let is_sized = matches!(&part[..letters], b"i" | b"f" | b"p" | b"v" | b"a" | b"nxv" | b"bf" | b"ppcf");
        is_sized && part.get(letters).is_some_and(u8::is_ascii_digit)
            || part == b"isVoid"
            || part.starts_with(b"sl_")
            || part.starts_with(b"s_")
    };
    let length: usize =
        name.split(|&byte| byte == b'.').take_while(|part| !is_type(part)).map(|part| part.len() + 1).sum();
    &name[..length.saturating_sub(1)]
}

/// An intrinsic that is not in the table may have any signature.
pub(super) fn check(module: &Module, stem: &[u8], signature: &FunctionType, args: &[Value]) -> Checked {
    static PATTERNS: LazyLock<HashMap<Vec<u8>, &str>> = LazyLock::new(|| {
        let members = |&(prefix, names, pattern): &'static (&str, &str, &str)| {
            names.split(' ').map(move |name| ([prefix, name].concat().into_bytes(), pattern))
        };
        FAMILIES.iter().flat_map(members).collect()
    });
    let Some(pattern) = PATTERNS.get(stem) else { return Ok(()) };
    const WRONG: &str = "the intrinsic has the wrong signature";
    let (words, variadic) = pattern.strip_suffix(" ...").map_or((*pattern, false), |words| (words, true));
    require(variadic == signature.variadic && words.split(' ').count() == 1 + signature.params.len(), WRONG)?;
    let nth = |index: usize| index.checked_sub(1).map_or(signature.result, |index| signature.params[index]);
    for (index, word) in words.split(' ').enumerate() {
        let (ty, name) = (nth(index), word.trim_end_matches('!'));
        let fits = match *name.as_bytes() {
            [b'*'] => true,
            [b'I'] => ty.scalar().is_int(),
            [b'F'] => ty.scalar().is_float(),
            [b'V'] => ty.is_vector(),
            [b'P'] => ty.is_ptr(),
            [digit] => ty == nth(usize::from(digit - b'0')),
            [b'm', digit] => ty == nth(usize::from(digit - b'0')).with_scalar(Type::I1),
            [b'e', digit] => ty == nth(usize::from(digit - b'0')).scalar(),
            [b'i', ..] => ty.is_int() && name[1..].parse() == Ok(ty.width()),
            _ => ty.keyword() == Some(name),
        };
        require(fits, WRONG)?;
        require(
            name == word || module.as_bits(args[index - 1]).is_some(),
            "an `immarg` argument must be a constant number",
        )?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_stem_ends_before_the_first_type() {
        assert_eq!(super::intrinsic_stem(b"vp.reduce.add.nxv4i32"), b"vp.reduce.add");
        assert_eq!(super::intrinsic_stem(b"vector.interleave2.v4f32"), b"vector.interleave2");
        assert_eq!(super::intrinsic_stem(b"gcroot"), b"gcroot");
    }
}
