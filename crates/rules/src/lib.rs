//! The rule language, for rewrites and for instruction selection. It knows the IR only by the names of the
//! operations that commute.

mod emit;
mod parse;
mod variants;

/// Compiles a list of rules into one function that applies the first rule that matches.
///
/// ```text
/// rules! {
///     pub fn rewrite(cx: &mut Rewriter<'_>, root: Value) -> Value;
///     sources SOURCES;
///     shift_round_trip: lshr(shl.nuw(x, n), n) => x;
///     merge_masks:      and(and(x, Const(a)), Const(b)) if a != b => and(x, { a & b });
/// }
/// ```
///
/// The function returns `Option<Value>`. A module `ops` must be in scope, and `cx` must have the methods below.
///
/// | on the left | matches | needs |
/// | --- | --- | --- |
/// | `x`, `_`, `x @ pattern` | anything; a repeated name matches the same value | |
/// | `add(a, b)` | an operation, and its commuted form unless `b` is a constant | `cx.op(v)`, `ops::add`, `cx.operand(v, i)` |
/// | `add.nsw(..)`, `icmp.ult(..)` | one with a flag or predicate | `cx.has(v, ops::nsw)` |
/// | `icmp[p](..)` | any predicate | `cx.predicate(v, mirrored)`, `ops::Predicate` |
/// | `-1` | an integer | `ops::constant`, `cx.is_integer(v, -1)` |
/// | `Name(c)` | whatever an extractor accepts; a name that starts with `Const` sees only constants | `ops::Name::extract(cx, v)` |
/// | `one_use(pattern)` | a value with a single use | `cx.has_one_use(v)` |
///
/// A guard is any `if` condition, `let` chains included.
///
/// | on the right | makes | needs |
/// | --- | --- | --- |
/// | `x`, `{ rust }` | that value; `?` in a block or a guard rejects the rule | `cx.value(x)` |
/// | `add.nsw[extra](a, b)` | an operation | `cx.build(ops::add, ops::Extras::default().with(ops::nsw).with(extra), &[a, b])` |
/// | `-1` | an integer typed like the last other operand, or else like the root | `cx.integer(like, -1)` |
///
/// A rule that applies is reported through `cx.fired(name)`. With the `sources` line, test builds also get
/// each rule's name and left side as an `ops::Pattern`.
#[proc_macro]
pub fn rules(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    match parse::rule_set(input.into()) {
        Ok(set) => emit::rule_set(&set),
        Err(parse::Error { span, expected }) => {
            let message = format!("expected {expected}");
            quote::quote_spanned!(span=> compile_error!(#message);)
        }
    }
    .into()
}
