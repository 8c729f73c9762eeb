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

#[derive(Clone, Debug, Default)]
pub struct AbiList {
    names: HashMap<String, Vec<Category>>,
    functions: Vec<(glob::Pattern, Category)>,
    sources: Vec<(glob::Pattern, Category)>,
}

impl AbiList {
    /// Adds the lines of one file, such as `fun:strlen=custom` and `src:old/*=uninstrumented`.
    ///
    /// The format is shared with other tools, so entries of other kinds and categories are passed over.
    pub fn add(&mut self, text: &str) -> Result<()> {
        let mut applies = true;
        for (number, line) in (1..).zip(
            text.trim_start_matches('\u{FEFF}').split_inclusive(['\n']).flat_map(|line| line.trim_end().split('\r')),
        ) {
            let line = line.trim();
            let invalid = |problem: &dyn std::fmt::Display| Diagnostic::invalid(format!("line {number}: {problem}"));
            let pattern = |text: &str| glob::Pattern::new(text).map_err(|error| invalid(&error.msg));
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                let choices =
                    section.trim_matches(['{', '}']).split([',', '|']).map(pattern).collect::<Result<Vec<_>>>()?;
                applies = choices.iter().any(|choice| choice.matches("dataflow"));
                continue;
            }
            let (kind, rest) =
                line.split_once(':').ok_or_else(|| invalid(&"expected an entry such as `fun:name=category`"))?;
            let (name, category) =
                rest.split_once('=').map_or((rest, ""), |(name, category)| (name.trim(), category.trim()));
            let Some(&(_, category)) = CATEGORIES.iter().find(|known| applies && known.0 == category) else { continue };
            match kind.trim() {
                "fun" if !name.contains(['*', '?', '[']) => self.names.entry(name.into()).or_default().push(category),
                "fun" => self.functions.push((pattern(name)?, category)),
                "src" => self.sources.push((pattern(name)?, category)),
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn categories(&self, source: &[u8], function: &[u8]) -> Vec<Category> {
        let [source, function] = [source, function].map(String::from_utf8_lossy);
        let patterns = [(&self.sources, &source), (&self.functions, &function)];
        let matching = patterns.iter().flat_map(|(list, name)| list.iter().filter(|entry| entry.0.matches(name)));
        matching.map(|entry| entry.1).chain(self.names.get(&*function).into_iter().flatten().copied()).collect()
    }
}
