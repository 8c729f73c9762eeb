//! Writes the decision tree, and one function for each rule's guard and right side.

use crate::parse::{Rule, RuleSet, Term};
use crate::variants::{self, Binding, Place, Source, Test};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeSet;

/// One variant of a rule, with the tests that the tree has not made yet.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    rule: &'a Rule,
    tests: &'a [Test],
    bindings: &'a [Binding],
}

pub fn rule_set(set: &RuleSet) -> TokenStream {
    let RuleSet { head, context: (cx, context_type), root: (root, value_type), output, .. } = set;
    let variants: Vec<_> = set.rules.iter().map(variants::of).collect();
    let candidates: Vec<_> = (set.rules.iter().zip(&variants))
        .flat_map(|(rule, variants)| {
            variants.iter().map(move |variant| Candidate { rule, tests: &variant.tests, bindings: &variant.bindings })
        })
        .collect();
    let actions = set.rules.iter().zip(&variants).map(|(rule, variants)| action(set, rule, &variants[0].bindings));
    let tree = decide(set, &candidates);
    let (root_value, root_op) = (local("value", &[]), local("op", &[]));
    let sources = set.sources.iter().map(|name| {
        let names = set.rules.iter().map(|rule| rule.name.to_string());
        let patterns = set.rules.iter().map(|rule| pattern(&rule.left));
        quote! { #[cfg(test)] pub const #name: &[(&str, ops::Pattern)] = &[#((#names, #patterns)),*]; }
    });
    quote! {
        #[allow(unused_variables, non_snake_case, non_upper_case_globals, clippy::too_many_arguments)]
        #head(#cx: #context_type, #root: #value_type) -> Option<#output> {
            #(#actions)*
            let #root_value = #root;
            let #root_op = #cx.op(#root);
            #tree
            None
        }
        #(#sources)*
    }
}

fn local(role: &str, place: &[usize]) -> Ident {
    format_ident!("{role}_at{}", place.iter().map(|index| format!("_{index}")).collect::<String>())
}

/// Neighbours that start with the same question share it; the order of the rules is kept.
fn decide(set: &RuleSet, candidates: &[Candidate<'_>]) -> TokenStream {
    let cx = &set.context.0;
    let same_question = |a: &Candidate<'_>, b: &Candidate<'_>| match (a.tests.first(), b.tests.first()) {
        (Some(Test::Op(a, _)), Some(Test::Op(b, _))) => a == b,
        (a, b) => a.is_some() && a == b,
    };
    let step = |run: &[Candidate<'_>]| {
        let Some(test) = run[0].tests.first() else { return apply(set, run[0]) };
        let condition = match test {
            Test::Op(place, _) => return switch(set, place, run),
            Test::Same(first, second) => {
                let (first, second) = (local("value", first), local("value", second));
                quote!(#first == #second)
            }
            Test::Has(place, modifier) => {
                let (value, modifier) = (local("value", place), format_ident!("{modifier}"));
                quote!(#cx.has(#value, ops::#modifier))
            }
            Test::Integer(place, number) => {
                let value = local("value", place);
                quote!(#cx.is_integer(#value, #number))
            }
            Test::OneUse(place) => {
                let value = local("value", place);
                quote!(#cx.has_one_use(#value))
            }
            Test::Extract(place, name) => {
                let (value, result, name) = (local("value", place), local(name, place), format_ident!("{name}"));
                quote!(let Some(#result) = ops::#name::extract(#cx, #value))
            }
        };
        let inner = decide(set, &passing(run, test));
        quote!(if #condition { #inner })
    };
    candidates.chunk_by(same_question).map(step).collect()
}

fn passing<'a>(run: &[Candidate<'a>], test: &Test) -> Vec<Candidate<'a>> {
    let passed = run.iter().filter(|candidate| candidate.tests[0] == *test);
    passed.map(|candidate| Candidate { tests: &candidate.tests[1..], ..*candidate }).collect()
}

/// Branches on the operation at `place`. Each arm reads the operands that its rules need, once.
fn switch(set: &RuleSet, place: &Place, run: &[Candidate<'_>]) -> TokenStream {
    let cx = &set.context.0;
    let (value, op) = (local("value", place), local("op", place));
    let mut seen = BTreeSet::new();
    let arms = run.iter().filter_map(|candidate| {
        let test @ Test::Op(_, name) = &candidate.tests[0] else { return None };
        let rest = seen.insert(name).then(|| passing(run, test))?;
        let tests = || rest.iter().flat_map(|candidate| candidate.tests);
        let bound = rest.iter().flat_map(|candidate| candidate.bindings).map(|binding| &binding.place);
        let is_operand = |other: &&Place| other.len() == place.len() + 1 && other.starts_with(place);
        let operands: BTreeSet<_> = tests().flat_map(Test::places).chain(bound).filter(is_operand).collect();
        let reads = operands.into_iter().map(|operand| {
            let (operand_value, operand_op, index) =
                (local("value", operand), local("op", operand), operand[place.len()]);
            let switched = tests().any(|test| matches!(test, Test::Op(other, _) if other == operand));
            let read_op = switched.then(|| quote!(let #operand_op = #cx.op(#operand_value);));
            quote!(let #operand_value = #cx.operand(#value, #index); #read_op)
        });
        let (name, inner) = (format_ident!("{name}"), decide(set, &rest));
        Some(quote!(ops::#name => { #(#reads)* #inner }))
    });
    quote!(match #op { #(#arms)* _ => {} })
}

fn apply(set: &RuleSet, candidate: Candidate<'_>) -> TokenStream {
    let (cx, root) = (&set.context.0, &set.root.0);
    let action = format_ident!("rule_{}", candidate.rule.name);
    let names: Vec<_> = (0..candidate.bindings.len()).map(|index| format_ident!("argument_{index}")).collect();
    let arguments = candidate.bindings.iter().map(|Binding { place, source, .. }| {
        let value = local(if let Source::Extracted(name) = source { name } else { "value" }, place);
        if let Source::Predicate { mirrored } = source {
            quote!(#cx.predicate(#value, #mirrored))
        } else {
            quote!(#value)
        }
    });
    quote! {{
        #(let #names = #arguments;)*
        if let Some(result) = #action(#cx, #root, #(#names),*) { return Some(result); }
    }}
}

fn action(set: &RuleSet, rule: &Rule, bindings: &[Binding]) -> TokenStream {
    let RuleSet { context: (cx, context_type), root: (root, value_type), output, .. } = set;
    let parameters = bindings.iter().map(|Binding { name, source, .. }| match source {
        Source::Value => quote!(#name: #value_type),
        Source::Predicate { .. } => quote!(#name: ops::Predicate),
        Source::Extracted(extractor) => {
            let extractor = format_ident!("{extractor}");
            quote!(#name: ops::#extractor)
        }
    });
    let (action, label, result) =
        (format_ident!("rule_{}", rule.name), rule.name.to_string(), build(set, &rule.right, root));
    let mut body = quote!(let result = #result; #cx.fired(#label); Some(result));
    if let Some(guard) = &rule.guard {
        body = quote!(if #guard { #body } else { None });
    }
    quote!(fn #action(#cx: #context_type, #root: #value_type, #(#parameters),*) -> Option<#output> { #body })
}

/// The expression for a right side. An integer takes the type of `like`.
fn build(set: &RuleSet, term: &Term, like: &Ident) -> TokenStream {
    let (cx, root) = (&set.context.0, &set.root.0);
    match term {
        Term::Variable(name) => quote!(#cx.value(#name)),
        Term::Block(block) => quote!({ #[allow(unused_braces)] let computed = #block; #cx.value(computed) }),
        Term::Integer(number) => quote!(#cx.integer(#like, #number)),
        Term::Operation { name, modifiers, extra, operands } => {
            let names: Vec<_> = (0..operands.len()).map(|index| format_ident!("operand_{index}")).collect();
            let (integers, others): (Vec<_>, Vec<_>) =
                names.iter().zip(operands).partition(|(_, operand)| matches!(operand, Term::Integer(_)));
            // A select's condition says nothing of the type of its arms.
            let sibling = others.last().filter(|_| name != "select" || others.len() > 1).map_or(root, |(name, _)| name);
            let steps = others.iter().chain(&integers).map(|&(name, operand)| {
                let value = build(set, operand, sibling);
                quote!(let #name = #value;)
            });
            let extra = extra.iter();
            quote!({
                #(#steps)*
                let extras = ops::Extras::default()#(.with(ops::#modifiers))*#(.with(#extra))*;
                #cx.build(ops::#name, extras, &[#(#names),*])
            })
        }
        _ => quote!(compile_error!("only names, integers, blocks and operations may stand on the right")),
    }
}

fn pattern(term: &Term) -> TokenStream {
    match term {
        Term::Any | Term::Block(_) => quote!(ops::Pattern::Any),
        Term::Variable(name) => pattern(&Term::Named(name.clone(), Box::new(Term::Any))),
        Term::Integer(number) => quote!(ops::Pattern::Integer(#number)),
        Term::OneUse(inner) => pattern(inner),
        Term::Named(name, inner) => {
            let (name, inner) = (name.to_string(), pattern(inner));
            quote!(ops::Pattern::Named(#name, &#inner))
        }
        Term::Extractor { name, binding } => {
            let (name, binding) = (name.to_string(), binding.to_string());
            quote!(ops::Pattern::Named(#binding, &ops::Pattern::Extractor(#name)))
        }
        Term::Operation { name, modifiers, operands, .. } => {
            let operands = operands.iter().map(pattern);
            quote!(ops::Pattern::Operation(ops::#name, || ops::Extras::default()#(.with(ops::#modifiers))*, &[#(#operands),*]))
        }
    }
}
