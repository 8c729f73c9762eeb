//! `cargo terrace`: Cargo, with links to this program in the places of rustc, rustdoc and the linker.
//!
//! Standing in for rustc, and not wrapping it, leaves `RUSTC_WRAPPER` to the user. A cache such as sccache then sits
//! outside Terrace, and saves its work too.

mod cache;
mod config;
mod invocation;
mod shims;

pub use shims::{is_linker, link, rustc, rustdoc};

use super::VERSION;
use super::identity::{self, digest, own_path};
use super::process::{self, failed_on};
use std::env::var_os;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use terrace::{Diagnostic, Result};

/// Tells one build of Terrace from another. sccache makes each variable that starts with `CARGO_` part of its key.
const BUILD: &str = "CARGO_TERRACE_BUILD";

/// A program that Terrace stands in for.
#[derive(Clone, Copy)]
struct Tool(&'static str);

const RUSTC: Tool = Tool("rustc");
const RUSTDOC: Tool = Tool("rustdoc");

const USAGE: &str = "Runs a Cargo command with Terrace in the place of LLVM

Usage: cargo terrace <COMMAND> [ARGS]...

Any command that compiles will do, with Cargo's own options: build, run, test, bench, install, ...";

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    match arguments.first().map(|first| first.as_bytes()) {
        None | Some(b"-h" | b"--help") => println!("{USAGE}\n\n{}", crate::command::help::CARGO),
        Some(b"-V" | b"--version") => println!("cargo-terrace {VERSION}"),
        Some(_) => return process::hand_over(cargo(arguments)?.args(arguments)),
    }
    Ok(ExitCode::SUCCESS)
}

fn cargo(arguments: &[OsString]) -> Result<Command> {
    let (own, home) = (own_path()?, cargo_home()?);
    let real = [RUSTC, RUSTDOC].map(|tool| (tool, tool.find(arguments, &home)));
    // Cargo remembers what a rustc has answered for as long as its path and time stay the same.
    let changed = process::on_path(&real[0].1).and_then(|rustc| rustc.metadata().ok()?.modified().ok());
    let folder = links_folder()?.join(digest(format!("{own:?} {:?} {changed:?}", real[0].1).as_bytes()));
    let mut cargo = Command::new(var_os("CARGO").unwrap_or("cargo".into()));
    cargo.env(BUILD, identity::build()?);
    for (tool, real) in real {
        cargo.env(tool.variable(""), link_to_self(&folder.join(tool.0))?).env(tool.variable("TERRACE_"), real);
    }
    Ok(cargo)
}

impl Tool {
    fn variable(self, prefix: &str) -> String {
        format!("{prefix}{}", self.0.to_uppercase())
    }

    /// What Cargo would have run. Within another `cargo terrace`, that is what it found.
    fn find(self, arguments: &[OsString], cargo_home: &Path) -> PathBuf {
        let variable = |prefix| var_os(self.variable(prefix)).map(PathBuf::from);
        let chosen = (variable("TERRACE_").or_else(|| variable("")))
            .or_else(|| config::on_command_line(arguments, self.0))
            .or_else(|| variable("CARGO_BUILD_"))
            .or_else(|| config::in_files(cargo_home, self.0));
        // Going past rustup's proxy saves its start in every call.
        let in_toolchain = || {
            let beside_cargo = Path::new(&var_os("RUSTUP_TOOLCHAIN").and(var_os("CARGO"))?).with_file_name(self.0);
            (beside_cargo.is_file() && !beside_cargo.with_file_name("rustup").exists()).then_some(beside_cargo)
        };
        chosen.or_else(in_toolchain).unwrap_or(self.0.into())
    }

    /// The real program, for the link that stands in for it.
    fn real(self) -> Result<Command> {
        let missing = || Diagnostic::invalid(format!("this `{}` works only under `cargo terrace`", self.0));
        var_os(self.variable("TERRACE_")).map(Command::new).ok_or_else(missing)
    }
}

/// Cargo's home is writable wherever Cargo works.
fn links_folder() -> Result<PathBuf> {
    Ok(cargo_home()?.join("terrace"))
}

fn cargo_home() -> Result<PathBuf> {
    let home = var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let home = home.ok_or_else(|| Diagnostic::invalid("there is no home folder; set CARGO_HOME"))?;
    std::path::absolute(&home).map_err(failed_on(&home))
}

fn link_to_self(link: &Path) -> Result<PathBuf> {
    let (own, folder) = (own_path()?, link.parent().unwrap_or(link));
    match std::fs::create_dir_all(folder).and_then(|()| std::os::unix::fs::symlink(own, link)) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(failed_on(link)(error)),
        _ => Ok(link.into()),
    }
}
