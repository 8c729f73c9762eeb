//! `terrace cc` and `terrace c++`.
//!
//! clang's driver reads the command line and lists the commands that it would run. Each that would generate code is
//! stopped at bitcode, which Terrace compiles. So every spelling of every flag means what it means to clang.

mod assembler;
mod clang;
mod front_end;
mod profiles;
mod sanitizers;
mod single_file;

use super::backend::{Backend, Source};
use super::link::Link;
use super::{identity, process, response};
use clang::Clang;
use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use terrace::opt::Level;
use terrace::{Diagnostic, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cxx,
}

/// One of the commands that clang would run, with the program first.
struct Job(Vec<OsString>);

pub fn run(language: Language, arguments: &[OsString]) -> Result<ExitCode> {
    let clang = Clang::find(language)?;
    let words = response::expand(arguments)?;
    // After `-Xlinker` and its like comes a flag of another program.
    let is_own = |index: usize| index == 0 || !words[index - 1].as_bytes().starts_with(b"-X");
    let has = |flag: &str| (0..words.len()).any(|index| words[index] == flag && is_own(index));
    if has("--version") {
        let status = process::status(clang.command().args(arguments))?;
        // As for clang's own lines, a reader that has gone is no error.
        let _ = writeln!(std::io::stdout(), "Back end: Terrace {}", identity::build()?);
        return Ok(status);
    }
    if ["-E", "-M", "-MM", "-fsyntax-only", "-fdriver-only", "-###"].into_iter().any(has) {
        return process::hand_over(clang.command().args(arguments));
    }

    let (scratch, is_verbose) = (process::scratch_folder()?, has("-v") || has("--verbose"));
    if let Some(object) = single_file::object_of(&words) {
        return single_file::compile(&clang, arguments, &words, object, scratch.path());
    }
    let (jobs, messages) = clang.plan(arguments, scratch.path(), is_verbose)?;
    if jobs.as_ref().is_some_and(Vec::is_empty) {
        // A question such as `-print-file-name`, or no input at all.
        drop(scratch);
        return process::hand_over(clang.command().args(arguments));
    }
    messages.show();
    let Some(jobs) = jobs else { return Ok(ExitCode::FAILURE) };
    if words.iter().any(|word| word.as_bytes().starts_with(b"-MJ")) {
        // The driver writes its entry for a compilation database only in a real run.
        process::output(clang.command().arg("-fdriver-only").args(arguments))?;
    }
    Ok(run_all(jobs.into_iter().map(Job), scratch.path(), is_verbose))
}

/// After a failure, goes on with the jobs that do not need its output, as clang does.
fn run_all(jobs: impl Iterator<Item = Job>, scratch: &Path, is_verbose: bool) -> ExitCode {
    let (mut status, mut missing) = (ExitCode::SUCCESS, Vec::new());
    for job in jobs {
        if !missing.iter().any(|output| job.0.contains(output)) {
            if is_verbose {
                // CMake finds the default libraries in these lines.
                let _ = std::io::stderr().write_all(&response::quote(&job.0));
            }
            match job.run(scratch).inspect_err(super::report).unwrap_or(ExitCode::FAILURE) {
                ExitCode::SUCCESS => continue,
                failure => status = failure,
            }
        }
        missing.extend(job.value("-o").cloned());
    }
    status
}

impl Job {
    fn run(&self, scratch: &Path) -> Result<ExitCode> {
        let program = self.0[0].as_bytes();
        match self.0.get(1).map(|first| first.as_bytes()) {
            Some(b"-cc1") => front_end::run(self, scratch),
            Some(b"-cc1as") => assembler::run(self),
            _ if ["as", "ar", "objcopy"].iter().any(|name| program.ends_with(name.as_bytes())) => self.run_as_it_is(),
            _ => self.link(scratch),
        }
    }

    fn run_as_it_is(&self) -> Result<ExitCode> {
        process::status(Command::new(&self.0[0]).args(&self.0[1..]))
    }

    /// What `-flto` has left as bitcode is compiled now, the loose files as one module.
    fn link(&self, scratch: &Path) -> Result<ExitCode> {
        if self.value("-m").is_some_and(|machine| machine == "wasm32") {
            // Only here would it show that WebAssembly's code is not position-independent.
            self.refuse(&[("-shared", ""), ("-pie", "")])?;
        }
        let backend = Backend::for_linking(self.level("-plugin-opt=O").unwrap_or(Level::O2));
        let link = Link {
            program: &self.0[0],
            scratch,
            compile_each: &|sources| backend.compile_each(sources),
            compile_loose: &|sources: Vec<Source>| match sources.is_empty() {
                true => Ok(Vec::new()),
                false => backend.compile_together(sources).map(|object| vec![object]),
            },
        };
        link.run(&self.0[1..])
    }

    fn flags(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0[1..].iter().filter_map(|word| word.to_str())
    }

    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    /// The word after each `flag`.
    fn values(&self, flag: &str) -> impl Iterator<Item = &OsString> {
        self.0.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &pair[1])
    }

    fn value(&self, flag: &str) -> Option<&OsString> {
        self.values(flag).last()
    }

    fn input(&self) -> &OsString {
        &self.0[self.0.len() - 1]
    }

    fn level(&self, prefix: &str) -> Option<Level> {
        self.flags().rev().find_map(|flag| match flag.strip_prefix(prefix)? {
            "" | "g" => Some(Level::O1),
            "fast" => Some(Level::O3),
            name => crate::command::arguments::level(name).ok().or(name.parse::<u32>().ok().map(|_| Level::O3)),
        })
    }

    /// Fails for the first of `refused` that the job has. Each is how the job's flag starts, and the user's name for it.
    fn refuse(&self, refused: &[(&str, &str)]) -> Result<()> {
        match self.flags().find_map(|flag| refused.iter().find(|entry| flag.starts_with(entry.0))) {
            Some((flag, "")) => Err(self.unsupported(flag.trim_end_matches('='))),
            Some((_, name)) => Err(self.unsupported(name)),
            None => Ok(()),
        }
    }

    fn unsupported(&self, flag: &str) -> Diagnostic {
        Diagnostic::unsupported(format!("the option `{flag}`")).in_file(self.input().display().to_string())
    }
}
