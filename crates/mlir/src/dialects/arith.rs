//! `arith`: computation on integers and floating-point numbers, and the forms that like dialects share.

use super::folds;
use super::prelude::*;
use super::shortcuts;

const fn predicate(name: &'static str, cases: &'static str) -> Enum {
    Enum { name, form: EnumForm::Integer(64), cases, bracketed: false }
}

pub static INT_PREDICATE: Enum = predicate("int_predicate", "eq ne slt sle sgt sge ult ule ugt uge");
pub static FLOAT_PREDICATE: Enum =
    predicate("float_predicate", "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true");
pub static RMW_KIND: Enum = predicate(
    "rmw_kind",
    "addf addi andi assign maximumf maxnumf maxs maxu minimumf minnumf mins minu mulf muli ori xori",
);
pub static FASTMATH: Enum = Enum {
    name: "fastmath",
    form: EnumForm::Flags("#arith.fastmath<", "fast"),
    cases: "reassoc nnan ninf nsz arcp contract afn",
    bracketed: true,
};

pub(super) const fn each(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    pure(names, signature, syntax).traits(Traits::ELEMENTWISE).fold(folds::elementwise)
}

pub(super) const fn commutative(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    each(names, signature, syntax).traits(Traits::COMMUTATIVE)
}

pub(super) const INTS: &str = "lhs:ints rhs:=lhs -> result:=lhs";
const WRAPPING: &str = "lhs:ints rhs:=lhs overflowFlags:?#overflow -> result:=lhs";
const EXACT: &str = "lhs:ints rhs:=lhs isExact:?#unit -> result:=lhs";
pub(super) const FLOAT: &str = "operand:floats fastmath:?#fastmath -> result:=operand";
pub(super) const FLOATS: &str = "lhs:floats rhs:=lhs fastmath:?#fastmath -> result:=lhs";

pub(super) const UNARY: &str = "$operand [[ fastmath $fastmath ]] @ : %operand";
pub(super) const BINARY: &str = "$lhs , $rhs @ : %lhs";
const BINARY_WRAPPING: &str = "$lhs , $rhs [[ overflow $overflowFlags ]] @ : %lhs";
const BINARY_EXACT: &str = "$lhs , $rhs [[ exact $isExact ]] @ : %lhs";
pub(super) const BINARY_FAST: &str = "$lhs , $rhs [[ fastmath $fastmath ]] @ : %lhs";
pub(super) const POWER: &str = "$lhs , $rhs [[ fastmath $fastmath ]] @ : %lhs , %rhs";
pub(super) const CAST: &str = "$in @ : %in to %out";

pub static ARITH: Dialect = Dialect {
    name: "arith",
    enums: &[
        &INT_PREDICATE,
        &FLOAT_PREDICATE,
        &RMW_KIND,
        &FASTMATH,
        // For the ops where `none` differs from no attribute.
        &Enum { name: "explicit_fastmath", ..FASTMATH },
        &Enum { name: "overflow", form: EnumForm::Flags("#arith.overflow<", ""), cases: "nsw nuw", bracketed: true },
        &Enum {
            name: "rounding",
            form: EnumForm::Integer(32),
            cases: "to_nearest_even downward upward toward_zero to_nearest_away",
            bracketed: false,
        },
    ],
    directives: &[Directive {
        name: "select_types",
        parse: |p, state, _| {
            let (first, second) = (p.ty()?, p.after(",", Parser::ty)?);
            state.add_types("condition", [if second.is_some() { first } else { Type::I1 }]);
            state.add_types("then", [second.unwrap_or(first)]);
            Ok(())
        },
        print: |p, op, _| Some(p.types_of(&op.operands()[usize::from(op.operand_type(0) == Type::I1)..2])),
    }],
    ops: &[
        pure("constant", "value:#typed -> result:=value", "@ $value").traits(Traits::CONSTANT).verify(|op| {
            let (ty, value) = (op.result_type(), op.attr("value"));
            ensure!(!ty.is_int() || ty.is_signless(), "needs an integer to be signless");
            ensure!(
                value.is_some_and(|value| value.bits().is_some() || ty.shaped().is_some()),
                "needs a number or elements"
            );
            require(
                !ty.is_scalable() || value.and_then(Attr::as_dense).is_some_and(Dense::is_splat),
                "needs a scalable vector to be a splat",
            )
        }),
        commutative("addi muli", WRAPPING, BINARY_WRAPPING),
        each("subi shli", WRAPPING, BINARY_WRAPPING),
        commutative("andi ori xori maxsi maxui minsi minui", INTS, BINARY),
        each("shrsi shrui", EXACT, BINARY_EXACT),
        each("divsi divui", EXACT, BINARY_EXACT).speculatable(has_safe_divisor),
        each("remsi remui ceildivsi ceildivui floordivsi", INTS, BINARY).speculatable(has_safe_divisor),
        commutative(
            "addui_extended",
            "lhs:ints rhs:=lhs -> sum:=lhs overflow:=bool(lhs)",
            "$lhs , $rhs @ : %lhs , %overflow",
        )
        .canonicalize(shortcuts::extended),
        commutative("mulsi_extended mului_extended", "lhs:ints rhs:=lhs -> low:=lhs high:=lhs", BINARY)
            .canonicalize(shortcuts::extended),
        commutative("addf mulf maximumf minimumf maxnumf minnumf", FLOATS, BINARY_FAST),
        each("subf divf remf", FLOATS, BINARY_FAST),
        each("negf", FLOAT, UNARY),
        each(
            "cmpi",
            "predicate:#int_predicate lhs:ints rhs:=lhs -> result:=bool(lhs)",
            "$predicate , $lhs , $rhs @ : %lhs",
        ),
        each(
            "cmpf",
            "predicate:#float_predicate lhs:floats rhs:=lhs fastmath:?#fastmath -> result:=bool(lhs)",
            "$predicate , $lhs , $rhs [[ fastmath $fastmath ]] @ : %lhs",
        ),
        pure(
            "select",
            "condition:bools then:any else:=then -> result:=then",
            "$condition , $then , $else @ : ~select_types",
        )
        .fold(folds::select)
        .verify(|op| {
            let condition = op.ty("condition");
            require(
                condition == Type::I1 || condition == op.result_type().with_element(Type::I1),
                "needs its condition to be an `i1`, or one for each element",
            )
        }),
        each("extsi extui", "in:fixed -> out:fixed", CAST).verify(widens),
        each(
            "trunci",
            "in:fixed overflowFlags:?#overflow -> out:fixed",
            "$in [[ overflow $overflowFlags ]] @ : %in to %out",
        )
        .verify(narrows),
        each(
            "extf",
            "in:floats fastmath:?#explicit_fastmath -> out:floats",
            "$in [[ fastmath $fastmath ]] @ : %in to %out",
        )
        .verify(widens),
        each(
            "truncf",
            "in:floats roundingmode:?#rounding fastmath:?#explicit_fastmath -> out:floats",
            "$in [[ $roundingmode ]] [[ fastmath $fastmath ]] @ : %in to %out",
        )
        .verify(narrows),
        each(
            "scaling_extf",
            "in:floats scale:floats fastmath:?#explicit_fastmath -> out:floats",
            "$in , $scale [[ fastmath $fastmath ]] @ : %in , %scale to %out",
        )
        .verify(widens),
        each(
            "scaling_truncf",
            "in:floats scale:floats roundingmode:?#rounding fastmath:?#explicit_fastmath -> out:floats",
            "$in , $scale [[ $roundingmode ]] [[ fastmath $fastmath ]] @ : %in , %scale to %out",
        )
        .verify(narrows),
        each("sitofp uitofp", "in:fixed -> out:floats", CAST),
        each("fptosi fptoui", "in:floats -> out:fixed", CAST),
        each("index_cast index_castui", "in:any -> out:any", CAST).verify(|op| {
            let is_index = [op.operand_type(0), op.result_type()]
                .map(|ty| (ty.element() == Type::INDEX, ty.element().is_signless()));
            require(
                matches!(is_index, [(true, _), (_, true)] | [(_, true), (true, _)]),
                "must go between `index` and a signless integer",
            )
        }),
        each("bitcast", "in:any -> out:any", CAST).verify(|op| {
            let [from, to] = [op.operand_type(0), op.result_type()].map(Type::element);
            require(
                [from, to].iter().all(|ty| ty.is_signless() || ty.is_float()) && from.width() == to.width(),
                "must go between integers or floats of one width",
            )
        }),
    ],
};

pub(super) fn has_safe_divisor(op: OpRef) -> bool {
    op.module
        .constant_int(op.operands()[1])
        .is_some_and(|divisor| divisor != 0 && divisor != -1 && op.result_type() != Type::I1)
}

fn widens(op: OpRef) -> Check {
    require(
        op.operand_type(0).element().width() < op.result_type().element().width(),
        "needs a result that is wider than its operand",
    )
}

fn narrows(op: OpRef) -> Check {
    require(
        op.operand_type(0).element().width() > op.result_type().element().width(),
        "needs a result that is narrower than its operand",
    )
}
