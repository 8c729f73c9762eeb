//! Starting other programs, and the errors of files.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Output};
use tempfile::TempDir;
use terrace::{Diagnostic, Result};

fn cannot_start(command: &Command, error: io::Error) -> Diagnostic {
    Diagnostic::invalid(format!("cannot run `{}`: {error}", command.get_program().display()))
}

/// Only a program that a signal ends is an error here: any other has explained its failure itself.
fn unless_killed(command: &Command, status: ExitStatus) -> Result<ExitStatus> {
    match status.signal() {
        Some(_) => Err(Diagnostic::invalid(format!("`{}` ended with {status}", command.get_program().display()))),
        None => Ok(status),
    }
}

pub fn status(command: &mut Command) -> Result<ExitCode> {
    let status = command.status().map_err(|error| cannot_start(command, error))?;
    Ok(ExitCode::from(unless_killed(command, status)?.code().unwrap_or(1) as u8))
}

pub fn output(command: &mut Command) -> Result<Output> {
    let output = command.output().map_err(|error| cannot_start(command, error))?;
    unless_killed(command, output.status).map(|_| output)
}

/// Turns this process into the command, and so returns only if that fails.
pub fn hand_over(command: &mut Command) -> Result<ExitCode> {
    let error = command.exec();
    Err(cannot_start(command, error))
}

/// The error for a file that cannot be read, made or removed.
pub fn failed_on(path: &Path) -> impl Fn(io::Error) -> Diagnostic {
    move |error| Diagnostic::invalid(error.to_string()).in_file(path.display().to_string())
}

pub fn scratch_folder() -> Result<TempDir> {
    tempfile::Builder::new().prefix("terrace-").tempdir().map_err(failed_on(&std::env::temp_dir()))
}

/// The file that would be run for `program`.
pub fn on_path(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return program.is_file().then(|| program.into());
    }
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}
