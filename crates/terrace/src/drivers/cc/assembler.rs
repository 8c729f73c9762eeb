//! A job of clang's assembler, `-cc1as`, done by GNU as. Files of assembly are written for the whole of its language,
//! and it comes with the linker.

use super::Job;
use crate::drivers::process;
use std::process::{Command, ExitCode};
use terrace::{Diagnostic, Result};

const REFUSED: &[(&str, &str)] = &[("--crel", "-Wa,--crel"), ("-split-dwarf-output", "-gsplit-dwarf")];

/// How clang's flag starts, and what as has in the place of that start.
const RENAMED: [(&str, &str); 8] = [
    ("--compress-debug-sections=", "--compress-debug-sections="),
    ("--gsframe", "--gsframe"),
    ("-fdebug-prefix-map=", "--debug-prefix-map="),
    ("-massembler-fatal-warnings", "--fatal-warnings"),
    ("-massembler-no-warn", "--no-warn"),
    ("-mnoexecstack", "--noexecstack"),
    ("-mrelax-relocations=", "-mrelax-relocations="),
    ("-msse2avx", "-msse2avx"),
];

pub fn run(job: &Job) -> Result<ExitCode> {
    job.refuse(REFUSED)?;
    let triple = job.value("-triple").map(|triple| triple.to_string_lossy()).unwrap_or_default();
    let architecture = triple.split('-').next().unwrap_or_default();
    if !["x86_64", "aarch64"].contains(&architecture) || !triple.contains("-linux") || triple.ends_with("32") {
        let error = Diagnostic::unsupported(format!("a file of assembly for `{triple}`; assemble it with clang"));
        return Err(error.in_file(job.input().display().to_string()));
    }
    let is_own = architecture == std::env::consts::ARCH;
    let mut command = Command::new(if is_own { "as".into() } else { format!("{architecture}-linux-gnu-as") });
    // clang has checked nothing yet, so `as` must know every extension that the flags may have turned on.
    command.arg(if architecture == "x86_64" { "--64" } else { "-march=all" });
    for option in job.values("-mllvm") {
        match option.to_str() {
            Some("-x86-asm-syntax=intel") => _ = command.args(["-msyntax=intel", "-mmnemonic=intel", "-mnaked-reg"]),
            Some("-x86-asm-syntax=att") => {}
            _ => return Err(job.unsupported(&format!("-mllvm {}", option.display()))),
        }
    }
    for name in ["-I", "--defsym", "-o"] {
        command.args(job.values(name).flat_map(|value| [name.as_ref(), value.as_os_str()]));
    }
    let has_debug_info = job.flags().any(|flag| flag.starts_with("-debug-info-kind="));
    for flag in job.flags() {
        command.args(RENAMED.iter().find_map(|(old, new)| Some(format!("{new}{}", flag.strip_prefix(old)?))));
        command.args(
            flag.strip_prefix("-dwarf-version=")
                .filter(|_| has_debug_info)
                .map(|version| format!("--gdwarf-{version}")),
        );
        command.args((flag.len() > 2 && flag.starts_with("-I")).then_some(flag));
    }
    process::status(command.arg(job.input()))
}
