//! Options that do not go with a command, an input or each other.

use super::arguments::{Command, Job, Stage};
use crate::drivers;
use terrace::{Diagnostic, Result};

pub fn refuse(command: Command, job: &Job) -> Result<()> {
    let is_opt = command == Command::Opt;
    if job.emit.is_some() && (!is_opt || !job.is_mlir())
        || (job.fast_math || job.loop_threads.is_some()) && !job.is_mlir()
    {
        return Err(Diagnostic::invalid(
            "--emit is for `terrace opt` on MLIR, and --fast-math and --threads are for MLIR",
        ));
    }
    if drivers::is_source(&job.input) {
        return Err(Diagnostic::invalid("this is C or C++, not IR: compile it with `terrace cc`"));
    }
    if job.filetype.is_some() && command != Command::Compile {
        return Err(Diagnostic::invalid("-filetype is for `terrace compile`"));
    }
    let runs = matches!(command, Command::Run | Command::Interpret);
    if runs && (job.output.is_some() || job.text) {
        return Err(Diagnostic::invalid("`terrace run` writes no file, so it takes neither -o nor -S"));
    }
    if job.gpu && (!job.is_mlir() || !matches!(command, Command::Run | Command::Opt)) {
        return Err(Diagnostic::invalid("--gpu is for `terrace run` and `terrace opt` on MLIR"));
    }
    if job.is_mlir()
        && is_opt
        && job.emit != Some(Stage::Llvm)
        && (job.sanitizing.is_asked() || job.profiling.is_asked())
    {
        return Err(Diagnostic::invalid("sanitizers and profiles work on SSA IR: add --emit=llvm"));
    }
    if job.sanitizing.is_asked() && runs {
        return Err(Diagnostic::unsupported("--sanitize with `terrace run`: a sanitizer's library must be linked in"));
    }
    if job.profiling.generates() && runs {
        return Err(Diagnostic::unsupported("--profile-generate with `terrace run`: its library must be linked in"));
    }
    Ok(())
}
