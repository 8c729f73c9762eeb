//! What a command line of rustc or rustdoc asks for.

use crate::drivers::process::failed_on;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use terrace::opt::Level;
use terrace::{Diagnostic, Result};

/// Options of `-C` that only LLVM's passes or code generator would carry out.
const REFUSED: [&str; 5] = ["profile-generate", "profile-use", "instrument-coverage", "passes", "llvm-args"];

/// Cargo may pass thousands of `--cfg` and `--extern`, in a file with one on each line.
pub struct Invocation {
    pub words: Vec<String>,
    pub is_in_file: bool,
}

impl Invocation {
    pub fn new(arguments: &[OsString]) -> Result<Self> {
        let (mut words, mut is_in_file) = (Vec::new(), false);
        for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
            match argument.strip_prefix('@').map(Path::new) {
                Some(path) => {
                    words.extend(std::fs::read_to_string(path).map_err(failed_on(path))?.lines().map(String::from));
                    is_in_file = true;
                }
                None => words.push(argument.into_owned()),
            }
        }
        Ok(Self { words, is_in_file })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// Each value of an option under any of these names, whether it is joined to the name or follows it.
    fn values(&self, names: &'static [&str]) -> impl Iterator<Item = &str> {
        self.words.iter().enumerate().filter_map(move |(index, word)| {
            names.iter().find_map(|name| match word.strip_prefix(name)? {
                "" => self.words.get(index + 1).map(String::as_str),
                rest if name.starts_with("--") => rest.strip_prefix('='),
                rest => Some(rest),
            })
        })
    }

    /// The items of an option that takes a list, each without its `=path`.
    fn items(&self, names: &'static [&str]) -> impl Iterator<Item = &str> {
        self.values(names).flat_map(|list| list.split(',')).map(|item| item.split_once('=').map_or(item, |item| item.0))
    }

    /// The last value of `-C name`, which is empty if it has none.
    pub fn codegen(&self, name: &str) -> Option<&str> {
        let options = self.values(&["-C", "--codegen"]).map(|option| option.split_once('=').unwrap_or((option, "")));
        options.filter(|option| option.0.replace('_', "-") == name).last().map(|option| option.1)
    }

    pub fn switch(&self, name: &str) -> Option<bool> {
        self.codegen(name).map(|value| !matches!(value, "n" | "no" | "off" | "false"))
    }

    pub fn level_name(&self) -> &str {
        self.codegen("opt-level").unwrap_or(if self.has("-O") { "3" } else { "0" })
    }

    pub fn level(&self) -> Level {
        crate::command::arguments::level(self.level_name()).unwrap_or(Level::O0)
    }

    /// The folder and the stem of the outputs, if this is a call that makes code in the way that Cargo's do.
    pub fn outputs(&self) -> Option<(&Path, String)> {
        let makes_code =
            self.items(&["--emit"]).any(|kind| kind == "link") && self.values(&["--print"]).next().is_none();
        let (folder, name) = (self.values(&["--out-dir"]).last()?, self.values(&["--crate-name"]).last()?);
        makes_code.then(|| (Path::new(folder), format!("{name}{}", self.codegen("extra-filename").unwrap_or_default())))
    }

    fn crate_types(&self) -> impl Iterator<Item = &str> {
        self.items(&["--crate-type"]).filter(|_| !self.has("--test"))
    }

    /// The libraries that rustc puts together itself.
    pub fn archives(&self) -> Vec<PathBuf> {
        let Some((folder, stem)) = self.outputs() else { return Vec::new() };
        let extensions = self.crate_types().filter_map(archive_extension);
        extensions.map(|extension| folder.join(format!("lib{stem}.{extension}"))).collect()
    }

    pub fn runs_linker(&self) -> bool {
        self.crate_types().next().is_none() || self.crate_types().any(|kind| archive_extension(kind).is_none())
    }

    pub fn makes_only_rlib(&self) -> bool {
        !self.runs_linker() && self.crate_types().all(|kind| archive_extension(kind) == Some("rlib"))
    }

    pub fn refuse_what_only_llvm_does(&self) -> Result<()> {
        let option = REFUSED.iter().find(|name| self.switch(name) == Some(true)).map(|name| format!("-C {name}"));
        let emitted =
            self.items(&["--emit"]).find(|kind| matches!(*kind, "asm" | "obj")).map(|kind| format!("--emit={kind}"));
        let target = self.values(&["--target"]).find(|name| !(name.starts_with("x86_64-") && name.contains("-linux-")));
        match option.or(emitted).or(target.map(|name| format!("--target {name}"))) {
            Some(flag) => Err(Diagnostic::unsupported(format!("`{flag}` under `cargo terrace`"))),
            None => Ok(()),
        }
    }

    /// The same line without any `--name` or its value.
    pub fn without(mut self, name: &str) -> Self {
        let mut is_value = false;
        self.words.retain(|word| {
            !std::mem::replace(&mut is_value, word == name)
                && word.split_once('=').map_or(word.as_str(), |word| word.0) != name
        });
        self
    }
}

fn archive_extension(crate_type: &str) -> Option<&'static str> {
    match crate_type {
        "lib" | "rlib" => Some("rlib"),
        "staticlib" => Some("a"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Invocation {
        Invocation::new(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn the_last_spelling_of_an_option_counts() {
        let line = parse("-C opt-level=1 -Copt_level=s --codegen=lto --codegen embed-bitcode=no --codegenx=lto=off");
        assert_eq!(
            (line.level(), line.switch("lto"), line.switch("embed-bitcode")),
            (Level::Os, Some(true), Some(false))
        );
    }

    #[test]
    fn finds_the_archives() {
        let start = "--crate-name a --out-dir d -C extra-filename=-1 --crate-type lib,staticlib";
        let line = parse(&format!("{start} --emit=dep-info,link"));
        assert_eq!(line.archives(), [Path::new("d/liba-1.rlib"), Path::new("d/liba-1.a")]);
        assert!(!line.runs_linker() && !line.makes_only_rlib());
        assert!(parse("--crate-type lib").makes_only_rlib() && !parse("--crate-type lib --test").makes_only_rlib());
        assert!(parse(&format!("{start} --emit link --test")).archives().is_empty());
        assert!(parse(&format!("{start} --emit=metadata")).outputs().is_none());
        assert_eq!(parse("a --emit x --emit=y --emitter").without("--emit").words, ["a", "--emitter"]);
    }
}
