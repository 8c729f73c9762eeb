//! ABI lists, which say how to treat the functions that are compiled without the sanitizer.

use terrace_support::{Diagnostic, HashMap, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    /// Called by its own name, and passed no labels.
    Uninstrumented,
    /// Its result has no label.
    Discard,
    /// Its result has the labels of its arguments.
    Functional,
    /// A function whose name is its own after `__dfsw_` is called in its place, with the labels as arguments.
    Custom,
    /// What it stores and returns has no label.
    ForceZeroLabels,
}

const CATEGORIES: [(&str, Category); 5] = [
    ("uninstrumented", Category::Uninstrumented),
    ("discard", Category::Discard),
    ("functional", Category::Functional),
    ("custom", Category::Custom),
    ("force_zero_labels", Category::ForceZeroLabels),
];

/// A shell pattern in which `/` is a character like any other.
#[derive(Clone, Debug)]
struct Pattern(String);

/// The library gives `/` a meaning, so it sees another character in its place.
fn without_slashes(text: &str) -> String {
    text.replace('/', "\0")
}

impl Pattern {
    fn new(text: &str) -> Result<Self, fast_glob::Error> {
        fast_glob::validate(text).map(|()| Self(without_slashes(text)))
    }

    fn matches(&self, name: &str) -> bool {
        fast_glob::glob_match(&self.0, name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct AbiList {
    names: HashMap<String, Vec<Category>>,
    functions: Vec<(Pattern, Category)>,
    sources: Vec<(Pattern, Category)>,
}

impl AbiList {
    /// Adds the lines of one file, such as `fun:strlen=custom` and `src:old/*=uninstrumented`.
    ///
    /// The format is shared with other tools, so entries of other kinds and categories are passed over.
    pub fn add(&mut self, text: &str) -> Result<()> {
        let (text, mut applies) = (text.trim_start_matches('\u{FEFF}'), true);
        if text.starts_with("#!special-case-list-v1") {
            return Err(Diagnostic::unsupported("regular expressions in an ABI list; write them as shell patterns"));
        }
        for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let line = line.trim();
            let invalid = |problem: &dyn std::fmt::Display| Diagnostic::invalid(format!("line {number}: {problem}"));
            let pattern = |text: &str| Pattern::new(text).map_err(|error| invalid(&error));
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                let choices = section.split('|').map(pattern).collect::<Result<Vec<_>>>()?;
                applies = choices.iter().any(|choice| choice.matches("dataflow"));
                continue;
            }
            let (kind, rest) =
                line.split_once(':').ok_or_else(|| invalid(&"expected an entry such as `fun:name=category`"))?;
            let (name, category) =
                rest.split_once('=').map_or((rest, ""), |(name, category)| (name.trim(), category.trim()));
            let Some(&(_, category)) = CATEGORIES.iter().find(|known| applies && known.0 == category) else { continue };
            let is_plain = !name.contains(['*', '?', '[', '{', '\\']);
            match kind.trim() {
                "fun" if is_plain => self.names.entry(name.into()).or_default().push(category),
                "fun" => self.functions.push((pattern(name)?, category)),
                "src" => self.sources.push((pattern(name)?, category)),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn categories(&self, source: &[u8], function: &[u8]) -> Vec<Category> {
        let [source, function] = [source, function].map(String::from_utf8_lossy);
        let patterns = [(&self.sources, without_slashes(&source)), (&self.functions, without_slashes(&function))];
        let matching = patterns.iter().flat_map(|(list, name)| list.iter().filter(|entry| entry.0.matches(name)));
        matching.map(|entry| entry.1).chain(self.names.get(&*function).into_iter().flatten().copied()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(entry: &str) -> bool {
        let mut list = AbiList::default();
        list.add(&format!("{entry}=custom")).unwrap();
        list.categories(b"old/io/read.c", b"main") == [Category::Custom]
    }

    #[test]
    fn patterns_are_clangs() {
        for entry in ["fun:{main,x}", "fun:m[^b]in", r"fun:m\ain", "fun:m**n", "src:*.c", "[{data*,x}]\nfun:main"] {
            assert!(covers(entry), "{entry}");
        }
        for entry in ["fun:{mai,x}", "fun:m[^a]in", "fun:ma.*", "src:io/*", "[address|memory]\nfun:main"] {
            assert!(!covers(entry), "{entry}");
        }
    }

    #[test]
    fn what_would_be_misread_is_refused() {
        for text in ["fun:{main=custom", "#!special-case-list-v1\nfun:ma.*=custom"] {
            assert!(AbiList::default().add(text).is_err(), "{text}");
        }
    }
}
