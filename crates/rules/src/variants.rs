//! Turns a rule's left side into lists of tests, one list for each way to commute its operations.

use crate::parse::{Rule, Term};
use proc_macro2::{Ident, TokenStream, TokenTree};

const COMMUTATIVE: &[&str] =
    &["add", "mul", "and", "or", "xor", "fadd", "fmul", "smin", "smax", "umin", "umax", "icmp"];

/// A value in the matched tree: the operand numbers that lead to it from the root.
pub type Place = Vec<usize>;

/// The variants are in order of cost.
#[derive(Clone, PartialEq, Eq)]
pub enum Test {
    Op(Place, String),
    Same(Place, Place),
    Has(Place, String),
    Integer(Place, i64),
    OneUse(Place),
    Extract(Place, String),
}

impl Test {
    fn rank(&self) -> (u8, usize) {
        match self {
            Test::Op(place, _) => (0, place.len()),
            Test::Same(..) => (1, 0),
            Test::Has(..) | Test::Integer(..) | Test::OneUse(_) => (2, 0),
            Test::Extract(..) => (3, 0),
        }
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        let (first, second) = match self {
            Test::Same(first, second) => (first, Some(second)),
            Test::Op(place, _) | Test::Has(place, _) | Test::Extract(place, _) => (place, None),
            Test::Integer(place, _) | Test::OneUse(place) => (place, None),
        };
        std::iter::once(first).chain(second)
    }
}

#[derive(Clone)]
pub enum Source {
    Value,
    Extracted(String),
    Predicate { mirrored: bool },
}

#[derive(Clone)]
pub struct Binding {
    pub name: Ident,
    pub place: Place,
    pub source: Source,
}

#[derive(Clone, Default)]
pub struct Variant {
    pub tests: Vec<Test>,
    /// Sorted by name, so that all variants of a rule agree.
    pub bindings: Vec<Binding>,
}

pub fn of(rule: &Rule) -> Vec<Variant> {
    let mut mentions = Vec::new();
    variables(&rule.left, &mut mentions);
    names(rule.guard.clone().unwrap_or_default(), &mut mentions);
    let mut variants = expand(&rule.left, Vec::new(), vec![Variant::default()], &mentions);
    for variant in &mut variants {
        variant.tests.sort_by_key(Test::rank);
        variant.bindings.sort_by_key(|binding| binding.name.to_string());
    }
    variants
}

fn variables(term: &Term, found: &mut Vec<Ident>) {
    match term {
        Term::Variable(name) => found.push(name.clone()),
        Term::Named(name, inner) => {
            found.push(name.clone());
            variables(inner, found);
        }
        Term::OneUse(inner) => variables(inner, found),
        Term::Operation { operands, .. } => operands.iter().for_each(|operand| variables(operand, found)),
        _ => {}
    }
}

fn names(tokens: TokenStream, found: &mut Vec<Ident>) {
    for token in tokens {
        match token {
            TokenTree::Ident(name) => found.push(name),
            TokenTree::Group(group) => names(group.stream(), found),
            _ => {}
        }
    }
}

/// The predicate that holds once the operands have changed places.
fn mirror(modifier: &str) -> String {
    let pairs = [("lt", "gt"), ("gt", "lt"), ("le", "ge"), ("ge", "le")];
    let swapped = pairs.iter().find(|(from, _)| modifier.get(1..) == Some(from));
    swapped.map_or(modifier.to_string(), |(_, to)| format!("{}{to}", &modifier[..1]))
}

fn bind(variants: &mut [Variant], name: &Ident, place: &Place, source: &Source) {
    for variant in variants {
        match variant.bindings.iter().find(|earlier| earlier.name == *name) {
            Some(earlier) => variant.tests.push(Test::Same(earlier.place.clone(), place.clone())),
            None => variant.bindings.push(Binding { name: name.clone(), place: place.clone(), source: source.clone() }),
        }
    }
}

fn require(variants: &mut [Variant], test: &Test) {
    variants.iter_mut().for_each(|variant| variant.tests.push(test.clone()));
}

fn expand(term: &Term, place: Place, mut variants: Vec<Variant>, mentions: &[Ident]) -> Vec<Variant> {
    if term.is_constant() && !matches!(term, Term::Named(..)) {
        require(&mut variants, &Test::Op(place.clone(), "constant".into()));
    }
    match term {
        Term::Any | Term::Block(_) => {}
        Term::Variable(name) => bind(&mut variants, name, &place, &Source::Value),
        Term::Integer(value) => require(&mut variants, &Test::Integer(place, *value)),
        Term::Named(name, inner) => {
            bind(&mut variants, name, &place, &Source::Value);
            return expand(inner, place, variants, mentions);
        }
        Term::OneUse(inner) => {
            require(&mut variants, &Test::OneUse(place.clone()));
            return expand(inner, place, variants, mentions);
        }
        Term::Extractor { name, binding } => {
            require(&mut variants, &Test::Extract(place.clone(), name.to_string()));
            bind(&mut variants, binding, &place, &Source::Extracted(name.to_string()));
        }
        Term::Operation { name, modifiers, extra, operands } => {
            require(&mut variants, &Test::Op(place.clone(), name.to_string()));
            let unconstrained = |term: &Term| match term {
                Term::Variable(name) => mentions.iter().filter(|&other| other == name).count() == 1,
                other => matches!(other, Term::Any),
            };
            let symmetric = modifiers.iter().all(|modifier| *modifier == mirror(&modifier.to_string()));
            let commutes = COMMUTATIVE.iter().any(|known| name == known)
                && !operands.last().is_some_and(Term::is_constant)
                && !(symmetric && operands.iter().all(unconstrained));
            let ordered = |mirrored: bool| {
                let mut variants = variants.clone();
                for modifier in modifiers.iter().map(Ident::to_string) {
                    require(
                        &mut variants,
                        &Test::Has(place.clone(), if mirrored { mirror(&modifier) } else { modifier }),
                    );
                }
                if let Some(TokenTree::Ident(name)) = extra.clone().and_then(|extra| extra.into_iter().next()) {
                    bind(&mut variants, &name, &place, &Source::Predicate { mirrored });
                }
                operands.iter().enumerate().fold(variants, |variants, (index, operand)| {
                    expand(operand, [&place[..], &[index ^ usize::from(mirrored)]].concat(), variants, mentions)
                })
            };
            return [false, true][..1 + usize::from(commutes)].iter().flat_map(|&mirrored| ordered(mirrored)).collect();
        }
    }
    variants
}
