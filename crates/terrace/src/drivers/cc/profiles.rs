//! What a job of the front end asks of profiles.

use super::Job;
use crate::command::profiling::read_profile;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use terrace::opt::profile::{Counting, Profiling};
use terrace::{Diagnostic, Result};

pub fn settings(job: &Job) -> Result<Option<Profiling>> {
    let value = |flag: &str| job.0.iter().rev().find_map(|word| word.as_bytes().strip_prefix(flag.as_bytes()));
    let used = value("-fprofile-instrument-use-path=").map(|path| Path::new(OsStr::from_bytes(path)));
    match (value("-fprofile-instrument="), used) {
        (Some(b"llvm"), _) => {
            let file = value("-fprofile-instrument-path=").unwrap_or(b"default_%m.profraw");
            let is_atomic = job.has("-fprofile-update=atomic");
            Ok(Some(Profiling::Generate(Counting { file: Some(file.into()), is_atomic })))
        }
        (Some(b"csllvm"), _) => Err(job.unsupported("-fcs-profile-generate")),
        (Some(b"clang"), _) => Err(job.unsupported("-fprofile-instr-generate")),
        (Some(b"none") | None, Some(path)) if job.has("-fprofile-instrument-use=clang") => {
            let problem =
                "is foreign: it counts clang's syntax, so only clang's front end applies it, where it matches";
            let warning = Diagnostic::warning(format!("the profile {} {problem}", path.display()));
            if !job.has("-w") {
                eprintln!("{}", warning.in_file(job.input().display().to_string()));
            }
            Ok(None)
        }
        (Some(b"none") | None, path) => path.map(read_profile).transpose(),
        (Some(other), _) => Err(job.unsupported(&format!("-fprofile-instrument={}", other.escape_ascii()))),
    }
}
