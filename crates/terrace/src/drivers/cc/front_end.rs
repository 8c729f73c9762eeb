//! A job of clang's front end, `-cc1`, with Terrace in the place of LLVM.

use super::Job;
use crate::command::files::{Input, Output};
use crate::drivers::backend::{Backend, Source};
use crate::drivers::process;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use terrace::opt::Level;
use terrace::{Artifact, Result, SectionOptions, formats};

/// The flags that ask for LLVM to be run, by what they make.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];

/// Flags that leave no trace in the IR, and that Terrace does not carry out. What does leave a trace is refused by the
/// code generator.
const REFUSED: &[(&str, &str)] = &[
    ("--crel", "-Wa,--crel"),
    ("--gsframe", "-Wa,--gsframe"),
    ("-coverage-data-file", "--coverage"),
    ("-coverage-notes-file", "--coverage"),
    ("-fbasic-block-address-map", ""),
    ("-fbasic-block-sections=", ""),
    ("-fcuda-is-device", "-x cuda"),
    ("-fembed-bitcode=", ""),
    ("-fembed-offload-object=", ""),
    ("-femulated-tls", ""),
    ("-fexperimental-call-graph-section", ""),
    ("-fexperimental-sanitize-metadata=", ""),
    ("-fforce-dwarf-frame", ""),
    ("-fjmc", ""),
    ("-fmemory-profile", ""),
    ("-fmerge-functions", ""),
    ("-fms-hotpatch", ""),
    ("-fno-unique-section-names", ""),
    ("-fno-use-init-array", ""),
    ("-fno-zero-initialized-in-bss", ""),
    ("-fpartition-static-data-sections", ""),
    ("-fpass-plugin=", ""),
    ("-fprofile-continuous", ""),
    ("-fprofile-remapping-file=", "-fprofile-remapping-file"),
    ("-fprofile-sample-use=", ""),
    ("-fpseudo-probe-for-profiling", ""),
    ("-fsanitize-coverage-type=", "-fsanitize-coverage"),
    ("-fsanitize-address-destructor=none", ""),
    ("-fseparate-named-sections", ""),
    ("-fsplit-machine-functions", ""),
    ("-fstack-size-section", ""),
    ("-fthinlto-index=", ""),
    ("-ftrap-function=", ""),
    ("-fvirtual-function-elimination", ""),
    ("-fwhole-program-vtables", ""),
    ("-gcodeview", ""),
    ("-gdwarf64", ""),
    ("-gembed-source", ""),
    ("-mindirect-branch-cs-prefix", ""),
    ("-mno-tls-direct-seg-refs", ""),
    ("-mrelax-relocations=no", "-Wa,-mrelax-relocations=no"),
    ("-mskip-rax-setup", ""),
    ("-msoft-float", ""),
    ("-msse2avx", ""),
    ("-opt-record-file", "-fsave-optimization-record"),
    ("-split-dwarf-file", "-gsplit-dwarf"),
    ("-stack-usage-file", "-fstack-usage"),
];

/// Flags for which Terrace has one behavior, with the values that it satisfies.
const FIXED: [(&str, &[&str]); 4] = [
    ("-falign-loops=", &["0", "1", "16"]),
    ("-fveclib=", &["none"]),
    ("-mstack-alignment=", &["0", "16"]),
    ("-mtls-size=", &["0", "12", "24"]),
];

const UNROLLING: [&str; 2] = ["loop-unroll", "loop-unroll-partial"];

pub fn run(job: &Job, scratch: &Path) -> Result<ExitCode> {
    let action = job.flags().rev().find(|flag| ACTIONS.contains(flag));
    let wants_plain_ir = |action: &str| action.starts_with("-emit-llvm") && job.has("-disable-llvm-passes");
    let Some(action) = action.filter(|action| !wants_plain_ir(action)) else { return job.run_as_it_is() };
    refuse_flags(job, action)?;

    let input = Input::new(Path::new(job.input()));
    let output = job.value("-o").map_or(Output::Standard, |path| Output::new(Path::new(path)));
    input.guard_against(&output).map_err(|error| error.in_file(input.name()))?;
    let bytes = if job.value("-x").is_some_and(|language| language == "ir") {
        input.read().map_err(|error| error.in_file(input.name()))?
    } else {
        // Standard output is the user's, for dependencies or dumps.
        let path = scratch.join("module.bc");
        if process::status(stopping_at_bitcode(job).arg("-o").arg(&path))? != ExitCode::SUCCESS {
            return Ok(ExitCode::FAILURE);
        }
        std::fs::read(&path).map_err(process::failed_on(&path))?
    };
    let (backend, source) = (backend(job)?, Source { name: input.name(), bytes });
    let product = match action {
        "-emit-obj" => backend.compile(source, Artifact::Object)?,
        "-S" => backend.compile(source, Artifact::Assembly)?,
        "-emit-llvm" => backend.optimize(source, formats::print_module)?,
        // The link step optimizes it, with the rest of the program in view. A sanitizer must have run by then.
        _ if job.flags().any(|flag| flag.starts_with("-flto=")) && backend.sanitizing.sanitizer.is_none() => {
            backend.prepare_for_linking(source)?
        }
        _ => backend.optimize(source, formats::write_bitcode)?,
    };
    output.write_product(&product).map(|()| ExitCode::SUCCESS)
}

/// For a job that has run already, and has written `bitcode`.
pub fn make_object(job: &Job, bitcode: Vec<u8>, path: &Path) -> Result<()> {
    refuse_flags(job, "-emit-obj")?;
    let (input, output) = (Input::new(Path::new(job.input())), Output::new(path));
    input.guard_against(&output).map_err(|error| error.in_file(input.name()))?;
    let source = Source { name: job.input().display().to_string(), bytes: bitcode };
    output.write_product(&backend(job)?.compile(source, Artifact::Object)?)
}

fn stopping_at_bitcode(job: &Job) -> Command {
    let mut command = Command::new(&job.0[0]);
    let mut words = job.0[1..].iter();
    while let Some(word) = words.next() {
        match word.as_bytes() {
            b"-o" => _ = words.next(),
            b"-ffat-lto-objects" | [b'-', b'f', b'l', b't', b'o', ..] => {}
            _ if ACTIONS.iter().any(|action| word == action) => {}
            _ => _ = command.arg(word),
        }
    }
    command.args(["-emit-llvm-bc", "-disable-llvm-passes"]);
    command
}

fn backend(job: &Job) -> Result<Backend> {
    let mut skipped_passes = Vec::new();
    skipped_passes.extend((!job.has("-vectorize-loops")).then_some("loop-vectorize"));
    skipped_passes.extend((!job.has("-vectorize-slp")).then_some("slp-vectorizer"));
    skipped_passes.extend(UNROLLING.iter().filter(|_| job.has("-fno-unroll-loops")));
    let sections =
        SectionOptions { function_sections: job.has("-ffunction-sections"), data_sections: job.has("-fdata-sections") };
    let sanitizing = super::sanitizers::settings(job)?;
    let (profiling, is_quiet) = (super::profiles::settings(job)?, job.has("-w"));
    Ok(Backend {
        level: job.level("-O").unwrap_or(Level::O0),
        sections,
        skipped_passes,
        sanitizing,
        profiling,
        exported: Vec::new(),
        is_quiet,
    })
}

fn refuse_flags(job: &Job, action: &str) -> Result<()> {
    // Another target brings flags of its own, which the user has not typed.
    if let Some(triple) = job.value("-triple").filter(|_| !action.starts_with("-emit-llvm")) {
        terrace::check_target(triple.as_bytes()).map_err(|error| error.in_file(job.input().display().to_string()))?;
    }
    job.refuse(REFUSED)?;
    // AArch64 has no other dialect.
    if job.value("-triple").is_some_and(|triple| triple.as_bytes().starts_with(b"x86_64")) {
        job.refuse(&[("-enable-tlsdesc", "-mtls-dialect=gnu2")])?;
    }
    if let Some(abi) = job.value("-target-abi").filter(|&abi| abi != "aapcs" && abi != "mvp") {
        return Err(job.unsupported(&format!("-mabi={}", abi.display())));
    }
    for flag in job.flags() {
        let is_other =
            |(name, values): &(&str, &[&str])| flag.strip_prefix(name).is_some_and(|value| !values.contains(&value));
        if FIXED.iter().any(is_other) {
            return Err(job.unsupported(flag));
        }
    }
    for option in job.values("-mllvm") {
        match option.as_bytes() {
            // The dialect of inline assembly is in the IR, but Terrace prints only AT&T's.
            b"-x86-asm-syntax=intel" if action == "-S" => return Err(job.unsupported("-masm=intel with -S")),
            b"-x86-asm-syntax=intel" | b"-x86-asm-syntax=att" | b"-generate-arange-section" => {}
            _ => return Err(job.unsupported(&format!("-mllvm {}", option.display()))),
        }
    }
    Ok(())
}
