//! The text after `-passes=`, in LLVM's syntax.

use terrace_support::{Diagnostic, Result};

/// These only group passes by what they run on.
const ADAPTORS: &[&str] =
    &["module", "cgscc", "function", "loop", "loop-mssa", "devirt", "coro-cond", "builtin.module", "func.func", "any"];

/// Terrace verifies what it reads, makes analyses on demand, and shapes a loop in the pass that needs it.
const NEEDLESS: &[&str] = &[
    "verify",
    "require",
    "invalidate",
    "loop-simplify",
    "lcssa",
    "no-op-module",
    "no-op-cgscc",
    "no-op-function",
    "no-op-loop",
];

const LEVELS: &[&str] = &["default", "lto", "thinlto", "lto-pre-link", "thinlto-pre-link"];

/// Flattens a pipeline such as `function(sroa<modify-cfg>,loop(licm)),default<O2>` into names that are `known`.
///
/// A pass's parameters are dropped. The error for an unknown name has the nearest known one.
pub fn parse_passes(text: &str, known: &[&str]) -> Result<Vec<String>> {
    let (mut names, mut open, mut rest) = (Vec::new(), 0usize, text);
    let unbalanced = || Diagnostic::invalid("the brackets in the list of passes do not match");
    while !rest.is_empty() {
        let mut depth = 0;
        let ends_item = |each: char| {
            depth += i32::from(each == '<') - i32::from(each == '>');
            depth == 0 && ",()".contains(each)
        };
        let (item, after) = rest.split_at(rest.find(ends_item).unwrap_or(rest.len()));
        let item = item.trim();
        let (stem, parameters) = item.split_once('<').unwrap_or((item, ">"));
        let parameters = parameters.strip_suffix('>').ok_or_else(unbalanced)?;
        let level = format!("default<{parameters}>");
        match after.as_bytes().first() {
            Some(b'(') if ADAPTORS.contains(&stem) => open += 1,
            Some(b'(') => return Err(unknown(stem, ADAPTORS, "group of passes")),
            _ if item.is_empty() || NEEDLESS.contains(&stem) => {}
            _ => {
                let candidates = [item, if LEVELS.contains(&stem) { &level } else { stem }];
                let name = candidates.into_iter().find(|name| known.contains(name));
                names.push(name.ok_or_else(|| unknown(item, known, "pass"))?.to_string());
            }
        }
        if after.starts_with(')') {
            open = open.checked_sub(1).ok_or_else(unbalanced)?;
        }
        rest = after.get(1..).unwrap_or_default();
    }
    if open == 0 { Ok(names) } else { Err(unbalanced()) }
}

fn unknown(name: &str, known: &[&str], kind: &str) -> Diagnostic {
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(name, other);
    let nearest = known.iter().max_by(|first, second| likeness(first).total_cmp(&likeness(second)));
    let (name, nearest) = (name.escape_debug(), nearest.unwrap_or(&""));
    Diagnostic::invalid(format!(
        "there is no {kind} `{name}`; the nearest is `{nearest}`\nall of them: {}",
        known.join(", ")
    ))
}

#[cfg(test)]
mod tests {
    fn parse(text: &str) -> Result<String, String> {
        let names = super::parse_passes(text, &crate::pass_names());
        names.map(|names| names.join(" ")).map_err(|error| error.message().into())
    }

    #[test]
    fn groups_and_parameters_are_dropped() {
        let text =
            "function<eager-inv>(sroa<modify-cfg>, loop-mssa(licm<allowspeculation>)),verify,lto<O3>,print<loops>";
        assert_eq!(parse(text).unwrap(), "sroa licm default<O3> print<loops>");
    }

    #[test]
    fn a_mistake_is_named() {
        assert!(parse("dce,instcombin").unwrap_err().contains("the nearest is `instcombine`"));
        assert!(parse("default<O7>").unwrap_err().contains("the nearest is `default<O"));
        assert!(parse("functon(dce)").unwrap_err().contains("the nearest is `function`"));
        for text in ["function(dce", "dce)", "sroa<x"] {
            assert!(parse(text).unwrap_err().contains("brackets"));
        }
    }
}
