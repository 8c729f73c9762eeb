//! `math`: the functions of a math library, on numbers and on containers of them.

use super::arith::{BINARY, BINARY_FAST, FLOAT, FLOATS, INTS, POWER, UNARY, each};
use super::prelude::*;

pub static MATH: Dialect = Dialect {
    name: "math",
    enums: &[],
    directives: &[],
    ops: &[
        each(
            "absf acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2 \
             round roundeven rsqrt sin sinh sqrt tan tanh trunc",
            FLOAT,
            UNARY,
        ),
        each("absi ctlz cttz ctpop", "operand:ints -> result:=operand", "$operand @ : %operand"),
        each("atan2 copysign powf", FLOATS, BINARY_FAST),
        each("ipowi", INTS, BINARY),
        each("fpowi", "lhs:floats rhs:ints fastmath:?#fastmath -> result:=lhs", POWER),
        each(
            "fma",
            "a:floats b:=a c:=a fastmath:?#fastmath -> result:=a",
            "$a , $b , $c [[ fastmath $fastmath ]] @ : %a",
        ),
        each(
            "clampf",
            "value:floats min:=value max:=value fastmath:?#fastmath -> result:=value",
            "$value to _ [ $min , $max ] [[ fastmath $fastmath ]] @ : %value",
        ),
        each(
            "isfinite isinf isnan isnormal",
            "operand:floats fastmath:?#fastmath -> result:=bool(operand)",
            "$operand @ : %operand",
        ),
        each("sincos", "operand:floats fastmath:?#fastmath -> sin:=operand cos:=operand", UNARY),
    ],
};
