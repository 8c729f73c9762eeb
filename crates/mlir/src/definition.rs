//! How a dialect describes its ops. Reading, printing, checking, effects and folding all follow from one [`OpSpec`].

use crate::parse::{Parser, State};
use crate::print::Printer;
use crate::signature::Signature;
use crate::syntax::Element;
use crate::*;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};
use terrace_support::{HashMap, Result};

/// A verifier's verdict. The message goes on from the op's name, as in "has 1 index, but ...".
pub type Check = Result<(), String>;

type SymbolCheck = fn(OpRef, OpRef) -> Check;

/// Fails a verifier with a message unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}

#[derive(Clone, Copy)]
pub struct Traits(u16);

impl Traits {
    pub const TERMINATOR: Self = Self(1);
    /// Its regions cannot use values from outside.
    pub const ISOLATED: Self = Self(1 << 1);
    pub const SYMBOL_TABLE: Self = Self(1 << 2);
    /// Its blocks need no terminator, and the order of their ops does not matter.
    pub const GRAPH: Self = Self(1 << 3);
    /// Its result is its attribute `value`.
    pub const CONSTANT: Self = Self(1 << 4);
    pub const COMMUTATIVE: Self = Self(1 << 5);
    /// On vectors and tensors it works on each element.
    pub const ELEMENTWISE: Self = Self(1 << 6);
    /// Its syntax names the arguments of its first region, so the region does not.
    pub const NAMES_ARGS: Self = Self(1 << 7);
    /// It runs its regions any number of times.
    pub const LOOP: Self = Self(1 << 8);
    /// No dialect describes it.
    pub const UNKNOWN: Self = Self(1 << 9);

    pub fn has(self, traits: Self) -> bool {
        self.0 & traits.0 != 0
    }
}

/// What a folder puts in the place of an op's one result.
pub enum Folded {
    Value(Value),
    Constant(Attr),
}

/// Adds ops that do the work of an op, and returns what stands for its results; or adds nothing and returns `None`.
pub type Rewrite = fn(&mut Builder, Op) -> Option<Vec<Value>>;

/// The description of one op, or of several that differ only in name. `docs/mlir-dialects.md` explains the strings.
#[derive(Clone, Copy)]
pub struct OpSpec {
    pub(crate) names: &'static str,
    pub(crate) signature: &'static str,
    pub(crate) syntax: &'static str,
    pub(crate) traits: Traits,
    pub(crate) effects: &'static str,
    pub(crate) parents: &'static str,
    pub(crate) terminator: &'static str,
    pub(crate) implies_terminator: bool,
    pub(crate) complete: Option<fn(&mut Parser, &mut State) -> Result<()>>,
    pub(crate) verify: Option<fn(OpRef) -> Check>,
    pub(crate) symbol_use: Option<(&'static str, SymbolCheck)>,
    pub(crate) branches: Option<fn(OpRef, usize) -> Range<usize>>,
    pub(crate) speculatable: Option<fn(OpRef) -> bool>,
    pub(crate) fold: Option<fn(OpRef) -> Option<Folded>>,
    pub(crate) canonicalize: Option<Rewrite>,
    pub lower: Option<Rewrite>,
}

/// Starts the description of ops whose effects are unknown.
pub const fn op(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    OpSpec {
        names,
        signature,
        syntax,
        traits: Traits(0),
        effects: "unknown",
        parents: "",
        terminator: "",
        implies_terminator: false,
        complete: None,
        verify: None,
        symbol_use: None,
        branches: None,
        speculatable: None,
        fold: None,
        canonicalize: None,
        lower: None,
    }
}

/// Starts the description of ops that have no effects and no undefined behavior.
pub const fn pure(names: &'static str, signature: &'static str, syntax: &'static str) -> OpSpec {
    op(names, signature, syntax).effects("").speculatable(|_| true)
}

impl OpSpec {
    pub const fn traits(self, traits: Traits) -> Self {
        Self { traits: Traits(self.traits.0 | traits.0), ..self }
    }

    /// A list such as `read source, write target`. An op with `""` has no effects, but may be undefined.
    pub const fn effects(self, effects: &'static str) -> Self {
        Self { effects, speculatable: None, ..self }
    }

    pub const fn speculatable(self, test: fn(OpRef) -> bool) -> Self {
        Self { speculatable: Some(test), ..self }
    }

    /// The ops that may hold it.
    pub const fn inside(self, parents: &'static str) -> Self {
        Self { parents, ..self }
    }

    /// Makes it a terminator for the blocks of these ops, or of any if there are none.
    pub const fn ends(self, parents: &'static str) -> Self {
        self.traits(Traits::TERMINATOR).inside(parents)
    }

    /// The op that ends each of its blocks.
    pub const fn terminator(self, terminator: &'static str) -> Self {
        Self { terminator, ..self }
    }

    /// Likewise, and the text may leave it out when it has no operands.
    pub const fn implied_terminator(self, terminator: &'static str) -> Self {
        Self { terminator, implies_terminator: true, ..self }
    }

    /// Fills in the types and attributes that the syntax leaves unsaid, after it is read.
    pub const fn complete(self, complete: fn(&mut Parser, &mut State) -> Result<()>) -> Self {
        Self { complete: Some(complete), ..self }
    }

    /// Checks what the signature cannot say. It runs after all ops have been checked against their signatures.
    pub const fn verify(self, verify: fn(OpRef) -> Check) -> Self {
        Self { verify: Some(verify), ..self }
    }

    /// The attribute must name a symbol, and `check` gets the op and that symbol's.
    pub const fn uses_symbol(self, attribute: &'static str, check: SymbolCheck) -> Self {
        Self { symbol_use: Some((attribute, check)), ..self }
    }

    /// Makes it a terminator with successors, and says which operands go to each.
    pub const fn branches(self, operands: fn(OpRef, usize) -> Range<usize>) -> Self {
        Self { branches: Some(operands), ..self.traits(Traits::TERMINATOR) }
    }

    pub const fn fold(self, fold: fn(OpRef) -> Option<Folded>) -> Self {
        Self { fold: Some(fold), ..self }
    }

    /// A rewrite that `canonicalize` applies.
    pub const fn canonicalize(self, rewrite: Rewrite) -> Self {
        Self { canonicalize: Some(rewrite), ..self }
    }

    /// A rewrite into other ops that is applied on the way to machine code.
    pub const fn lower(self, rewrite: Rewrite) -> Self {
        Self { lower: Some(rewrite), ..self }
    }
}

/// A piece of syntax that takes code. An op's syntax calls it as `~name:argument,argument`.
pub struct Directive {
    pub name: &'static str,
    pub parse: fn(&mut Parser, &mut State, &[&'static str]) -> Result<()>,
    /// Returns `None` if this syntax cannot express the op, which is then printed in generic form.
    pub print: fn(&mut Printer, OpRef, &[&'static str]) -> Option<()>,
}

pub struct Dialect {
    pub name: &'static str,
    pub ops: &'static [OpSpec],
    pub enums: &'static [&'static Enum],
    pub directives: &'static [Directive],
}

/// One op of a dialect. Its strings are taken apart when it is first met.
pub struct OpDef {
    pub name: &'static str,
    pub spec: &'static OpSpec,
    dialects: &'static [&'static Dialect],
    signature: OnceLock<Signature>,
    syntax: OnceLock<Vec<Element>>,
}

impl OpDef {
    fn new(name: &'static str, spec: &'static OpSpec, dialects: &'static [&'static Dialect]) -> Self {
        Self { name, spec, dialects, signature: OnceLock::new(), syntax: OnceLock::new() }
    }

    pub(crate) fn unknown(text: &str) -> &'static Self {
        static SPEC: OpSpec =
            op("", "operands:*any -> results:*any regions:*{} successors:*^", "").traits(Traits::UNKNOWN);
        Box::leak(Box::new(Self::new(name(text), &SPEC, &[])))
    }

    pub(crate) fn signature(&self) -> &Signature {
        self.signature.get_or_init(|| Signature::new(self.spec.signature, self.dialects))
    }

    pub(crate) fn syntax(&'static self) -> &'static [Element] {
        self.syntax.get_or_init(|| crate::syntax::compile(self, self.dialects))
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.signature().fields.iter().find(|field| field.name == name)
    }
}

/// The dialects that a module is read with.
pub struct Dialects {
    pub(crate) all: &'static [&'static Dialect],
    ops: HashMap<&'static str, OpDef>,
}

impl Dialects {
    pub fn core() -> &'static Self {
        static CORE: LazyLock<&Dialects> = LazyLock::new(|| Dialects::core_and(&[]));
        &CORE
    }

    /// The built-in dialects and `others`. The result lasts, so make it once.
    pub fn core_and(others: &[&'static Dialect]) -> &'static Self {
        let all: &[&Dialect] = [dialects::CORE, others].concat().leak();
        let mut ops = HashMap::default();
        for dialect in all {
            for spec in dialect.ops {
                for mnemonic in spec.names.split_whitespace() {
                    let name: &str = [dialect.name, mnemonic].join(".").leak();
                    ops.insert(name, OpDef::new(name, spec, all));
                }
            }
        }
        Box::leak(Box::new(Self { all, ops }))
    }

    pub fn op(&'static self, name: &str) -> Option<&'static OpDef> {
        self.ops.get(name)
    }

    pub fn has(&self, dialect: &str) -> bool {
        self.all.iter().any(|each| each.name == dialect)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_description_is_well_formed() {
        for def in Dialects::core().ops.values() {
            def.syntax();
            for (_, target) in def.spec.effects.split(", ").filter_map(|effect| effect.split_once(' ')) {
                let field = target.split(' ').next().unwrap_or_default();
                assert!(def.field(field).is_some() || field == "memory", "{}: {target}", def.name);
            }
        }
    }
}
