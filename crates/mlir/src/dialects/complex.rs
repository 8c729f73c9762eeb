//! `complex`: computation on complex numbers.

use super::arith::{BINARY, BINARY_FAST, CAST, POWER, UNARY};
use super::folds;
use super::prelude::*;

pub static COMPLEX: Dialect = Dialect {
    name: "complex",
    enums: &[],
    directives: &[],
    ops: &[
        pure("constant", "value:#array -> result:any", "$value @ : %result").traits(Traits::CONSTANT).verify(|op| {
            let (ty, parts) = (op.result_type(), op.attr("value").map_or(&[][..], Attr::items));
            ensure!(ty.is_complex() && parts.len() == 2, "needs an array of two numbers, and a complex type");
            ensure!(
                parts.iter().all(|part| part.bits().is_some() && part.ty() == Some(ty.part())),
                "needs both parts to be of type `{}`",
                ty.part()
            );
            Ok(())
        }),
        pure(
            "create",
            "real:=part(result) imaginary:=part(result) -> result:complex",
            "$real , $imaginary @ : %result",
        )
        .fold(folds::complex_create),
        pure("re im abs angle", "operand:complex fastmath:?#fastmath -> result:=part(operand)", UNARY)
            .fold(folds::complex_part),
        pure(
            "conj cos exp expm1 log log1p neg rsqrt sign sin sqrt tan tanh",
            "operand:complex fastmath:?#fastmath -> result:=operand",
            UNARY,
        ),
        pure("add sub mul div pow atan2", "lhs:complex rhs:=lhs fastmath:?#fastmath -> result:=lhs", BINARY_FAST),
        pure("powi", "lhs:complex rhs:int fastmath:?#explicit_fastmath -> result:=lhs", POWER),
        pure("eq neq", "lhs:complex rhs:=lhs -> result:i1", BINARY),
        pure("bitcast", "in:any -> out:any", CAST).fold(fold_round_trip).verify(|op| {
            let [from, to] = [op.operand_type(0), op.result_type()];
            let bits = |ty: Type| ty.part().width() << u32::from(ty.is_complex());
            require(
                from == to || from.is_complex() != to.is_complex() && bits(from) == bits(to),
                "must go between a complex and another number of one width",
            )
        }),
    ],
};
