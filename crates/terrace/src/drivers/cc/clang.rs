//! Finding clang, and asking it what it would run.

use super::Language;
use crate::drivers::{process, response};
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;
use terrace::{Diagnostic, Result};

/// The releases whose bitcode Terrace reads.
const VERSIONS: RangeInclusive<u32> = 19..=22;
const NAMES: [&str; 5] = ["clang-22", "clang", "clang-21", "clang-20", "clang-19"];
const ADVICE: &str = "install clang 22 (`apt install clang-22` on Debian and Ubuntu), or name one in TERRACE_CLANG";

/// How the lines start that `-###` prints about clang itself, after the one with its version.
const INTRODUCTION: [&str; 7] = [
    "Target: ",
    "Thread model: ",
    "InstalledDir: ",
    "Configuration file: ",
    "Build config: ",
    "System configuration file directory: ",
    "User configuration file directory: ",
];

pub struct Clang {
    program: PathBuf,
    language: Language,
}

impl Clang {
    pub fn find(language: Language) -> Result<Self> {
        let chosen = std::env::var_os("TERRACE_CLANG").filter(|name| !name.is_empty());
        let names = chosen.map_or(NAMES.map(PathBuf::from).to_vec(), |name| vec![name.into()]);
        let mut problem = format!("cannot find `{}`", names[0].display());
        for program in names.iter().filter_map(|name| process::on_path(name)) {
            match version(&program) {
                Some(version) if VERSIONS.contains(&version) => return Ok(Self { program, language }),
                Some(version) => problem = format!("`{}` is version {version}", program.display()),
                None => problem = format!("`{}` does not work", program.display()),
            }
        }
        let (oldest, newest) = (VERSIONS.start(), VERSIONS.end());
        Err(Diagnostic::invalid(format!("the front end must be clang {oldest} to {newest}, and {problem}; {ADVICE}")))
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args((self.language == Language::Cxx).then_some("--driver-mode=g++"));
        command
    }

    /// The commands that clang would run, with their temporary files in `scratch`; `None` if it rejects the line.
    pub fn plan(
        &self,
        arguments: &[OsString],
        scratch: &Path,
        is_verbose: bool,
    ) -> Result<(Option<Vec<Vec<OsString>>>, Messages)> {
        let mut command = self.command();
        // clang decides this by its own standard error, which is a pipe here.
        let is_dumb = std::env::var_os("TERM").is_none_or(|name| name == "dumb");
        if std::io::stderr().is_terminal() && !is_dumb && std::env::var_os("NO_COLOR").is_none() {
            command.arg("-fcolor-diagnostics");
        }
        let output = process::output(command.arg("-###").args(arguments).env("TMPDIR", scratch))?;
        let (mut rest, mut jobs, mut messages) = (&output.stderr[..], Vec::new(), Vec::new());
        while let Some(line) = rest.split_inclusive(|&byte| byte == b'\n').next() {
            if line.starts_with(b" \"") {
                jobs.push(response::take_line(&mut rest));
                continue;
            }
            rest = &rest[line.len()..];
            let text = String::from_utf8_lossy(line);
            let introduces =
                text.contains("clang version ") || INTRODUCTION.iter().any(|start| text.starts_with(start));
            if text.trim() != "(in-process)" && (is_verbose || !introduces) {
                messages.extend(line);
            }
        }
        Ok((output.status.success().then_some(jobs), Messages(messages)))
    }
}

/// The warnings and errors about a command line.
pub struct Messages(Vec<u8>);

impl Messages {
    pub fn show(self) {
        // There is nowhere to report that standard error is closed.
        let _ = std::io::stderr().write_all(&self.0);
    }
}

/// A number in the name saves a start of the program.
fn version(program: &Path) -> Option<u32> {
    let named = program.file_name()?.to_str().and_then(|name| name.strip_prefix("clang-")?.parse().ok());
    named.or_else(|| {
        let output = Command::new(program).arg("--version").output().ok()?;
        str::from_utf8(&output.stdout).ok()?.split_once("clang version ")?.1.split('.').next()?.parse().ok()
    })
}
