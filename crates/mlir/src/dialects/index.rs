//! `index`: computation on sizes and positions.

use super::arith::{CAST, INT_PREDICATE, commutative, each, has_safe_divisor};
use super::prelude::*;

const INDICES: &str = "lhs:index rhs:index -> result:index";

pub static INDEX: Dialect = Dialect {
    name: "index",
    enums: &[&Enum { name: "index_predicate", form: EnumForm::Case("#index<cmp_predicate "), ..INT_PREDICATE }],
    directives: &[],
    ops: &[
        pure("constant", "value:#index -> result:index", "@ $value").traits(Traits::CONSTANT),
        pure("bool.constant", "value:#bool -> result:i1", "@ $value").traits(Traits::CONSTANT),
        commutative("add mul and or xor maxs maxu mins minu", INDICES, "$lhs , $rhs @"),
        each("sub shl shrs shru", INDICES, "$lhs , $rhs @"),
        each("divs divu rems remu ceildivs ceildivu floordivs", INDICES, "$lhs , $rhs @")
            .speculatable(has_safe_divisor),
        each("cmp", "pred:#index_predicate lhs:index rhs:index -> result:i1", "$pred ( $lhs , $rhs ) @"),
        each("casts castu", "in:number -> out:number", CAST).verify(|op| {
            let [from, to] = [op.operand_type(0), op.result_type()];
            require(
                from.is_int_or_index() && to.is_int_or_index() && from.is_int() != to.is_int(),
                "must go between `index` and an integer",
            )
        }),
        pure("sizeof", "-> result:index", "@"),
    ],
};

/// The `arith` or `math` op that does the work of an `index` op; any other op's own mnemonic.
pub fn operation(op: OpRef) -> &'static str {
    const INDEX_OPS: &str = "add:addi sub:subi mul:muli and:andi or:ori xor:xori maxs:maxsi maxu:maxui mins:minsi minu:minui shl:shli \
        shrs:shrsi shru:shrui divs:divsi divu:divui rems:remsi remu:remui ceildivs:ceildivsi ceildivu:ceildivui floordivs:floordivsi \
        cmp:cmpi casts:index_cast castu:index_castui";
    let Some(mnemonic) = op.name().strip_prefix("index.") else { return op.mnemonic() };
    INDEX_OPS.split(' ').find_map(|pair| pair.strip_prefix(mnemonic)?.strip_prefix(':')).unwrap_or(mnemonic)
}
