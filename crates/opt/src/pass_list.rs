//! The text after `-passes=`, in LLVM's syntax.

use terrace_support::{Diagnostic, Result};

/// These only group passes by what they run on.
const ADAPTORS: &[&str] =
    &["module", "cgscc", "function", "loop", "loop-mssa", "devirt", "coro-cond", "builtin.module", "func.func", "any"];

/// Terrace verifies what it reads, and makes analyses on demand.
const NEEDLESS: &[&str] =
    &["verify", "require", "invalidate", "no-op-module", "no-op-cgscc", "no-op-function", "no-op-loop"];

const LEVELS: &[&str] = &["default", "lto", "thinlto", "lto-pre-link", "thinlto-pre-link"];

/// A pass, parameters that it takes, and the passes that it then stands for. Most only allow what the pass does anyway,
/// or forbid what it never does.
const PARAMETERS: &[(&str, &str, &[&str])] = &[
    ("early-cse", "memssa", &[]),
    ("gvn", "pre no-pre load-pre split-backedge-load-pre memdep no-memdep memoryssa no-memoryssa", &[]),
    ("gvn", "no-load-pre", &["simplify"]),
    ("inline", "only-mandatory", &["always-inline"]),
    ("instcombine", "no-verify-fixpoint max-iterations=1", &[]),
    ("ipsccp", "func-spec no-func-spec", &[]),
    ("licm", "allowspeculation", &[]),
    ("lnicm", "allowspeculation", &[]),
    ("loop-rotate", "header-duplication no-prepare-for-lto", &[]),
    ("loop-unroll", "O1 O2 O3 no-partial no-runtime no-peeling no-profile-peeling upperbound", &[]),
    ("loop-unroll", "partial runtime", &["loop-unroll", "loop-unroll-partial"]),
    ("loop-vectorize", "no-interleave-forced-only no-vectorize-forced-only", &[]),
    ("simple-loop-unswitch", "trivial nontrivial", &[]),
    (
        "simplifycfg",
        "speculate-blocks simplify-cond-branch switch-range-to-icmp no-switch-to-lookup no-keep-loops",
        &[],
    ),
    ("simplifycfg", "forward-switch-cond sink-common-insts bonus-inst-threshold=1", &[]),
    ("simplifycfg", "switch-to-lookup", &["simplifycfg", "switch-to-table"]),
    ("simplifycfg", "hoist-common-insts", &["gvn-hoist", "simplifycfg"]),
    ("sroa", "modify-cfg preserve-cfg", &[]),
];

/// The passes that `pass<parameters>` stands for.
fn with_parameters<'a>(pass: &'a str, parameters: &str) -> Result<Vec<&'a str>> {
    let rows = || PARAMETERS.iter().filter(|row| row.0 == pass);
    let mut passes = Vec::new();
    for parameter in parameters.split(';').filter(|parameter| !parameter.is_empty()) {
        let Some(row) = rows().find(|row| row.1.split(' ').any(|known| known == parameter)) else {
            let known: Vec<_> = rows().flat_map(|row| row.1.split(' ')).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            let parameter = parameter.escape_debug();
            return Err(Diagnostic::invalid(format!("`{pass}` has no parameter `{parameter}`; it takes {known}")));
        };
        for name in row.2 {
            passes.extend((!passes.contains(name)).then_some(name));
        }
    }
    Ok(if passes.is_empty() { vec![pass] } else { passes })
}

/// Flattens a pipeline such as `function(sroa<modify-cfg>,loop(licm)),default<O2>` into names that are `known`.
///
/// A parameter that the pass would not follow is refused. The error for an unknown name has the nearest known one.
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
                let name = name.ok_or_else(|| unknown(item, known, "pass"))?;
                let passes = with_parameters(name, if name == stem { parameters } else { "" })?;
                names.extend(passes.into_iter().map(String::from));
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
    fn groups_are_flattened() {
        let text =
            "function<eager-inv>(sroa<modify-cfg>, loop-mssa(licm<allowspeculation>)),verify,lto<O3>,print<loops>";
        assert_eq!(parse(text).unwrap(), "sroa licm default<O3> print<loops>");
    }

    #[test]
    fn a_parameter_is_followed_or_refused() {
        assert_eq!(parse("inline<only-mandatory>,gvn<no-pre;no-load-pre>").unwrap(), "always-inline simplify");
        assert_eq!(parse("loop-unroll<O2;partial;runtime>").unwrap(), "loop-unroll loop-unroll-partial");
        assert!(parse("licm<no-allowspeculation>").unwrap_err().contains("it takes allowspeculation"));
        assert!(parse("dce<x>").unwrap_err().contains("it takes none"));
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
