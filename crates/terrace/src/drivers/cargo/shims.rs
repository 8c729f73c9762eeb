//! What this program does when it is started as rustc, as rustdoc, or as their linker.
//!
//! With `-C linker-plugin-lto` and `-C no-prepopulate-passes`, each object that rustc makes is bitcode on which no pass
//! has run. Those in a library are compiled when rustc has ended, and the others when it starts the linker.

use super::invocation::Invocation;
use super::{BUILD, RUSTC, RUSTDOC, Tool, cache, link_to_self};
use crate::command::files::Output;
use crate::drivers::archives::{self, Archive, Member};
use crate::drivers::backend::{Backend, Source};
use crate::drivers::link::Link;
use crate::drivers::process::{self, failed_on};
use crate::drivers::response;
use std::env::var_os;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use terrace::formats::is_bitcode;
use terrace::opt::Level;
use terrace::{Diagnostic, Result};

/// What the stand-in for the linker is told: its own path, the real linker, the level, where objects are kept, and
/// whether rustc has joined the crates.
const STAND_IN: &str = "TERRACE_LINK_STAND_IN";
const LINKER: &str = "TERRACE_LINK_PROGRAM";
const LEVEL: &str = "TERRACE_LINK_LEVEL";
const CACHE: &str = "TERRACE_LINK_CACHE";
const JOINED: &str = "TERRACE_LINK_JOINED";

pub fn rustc(_: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let line = Invocation::new(arguments)?;
    // sccache asks in this way whether it has rustup's proxy before it, and would then go past it to the real rustc.
    if line.words.first().is_some_and(|first| first.starts_with('+')) {
        return Err(Diagnostic::invalid("choose the toolchain on Cargo's line, as in `cargo +stable terrace build`"));
    }
    if line.has("-vV") {
        let status = process::status(RUSTC.real()?.args(arguments))?;
        // Cargo hashes these lines into the names of its outputs, so LLVM's and Terrace's lie side by side.
        println!("Terrace version: {}", var_os(BUILD).unwrap_or_default().display());
        return Ok(status);
    }
    let Some((_, stem)) = line.outputs() else { return process::hand_over(RUSTC.real()?.args(arguments)) };
    let cache = line.codegen("incremental").map(|folder| Path::new(folder).join("terrace").join(stem));
    let scratch = process::scratch_folder()?;
    let mut command = front_end(RUSTC, &line, scratch.path())?;
    command.env(CACHE, cache.as_ref().map(|folder| folder.join("linked")).unwrap_or_default());
    let status = process::status(&mut command)?;
    if status == ExitCode::SUCCESS {
        for path in line.archives() {
            let cache = cache.as_ref().map(|folder| folder.join(path.extension().unwrap_or_default()));
            finish_archive(&line, &path, cache.as_deref(), scratch.path())?;
        }
    }
    Ok(status)
}

/// rustdoc passes the options of `-C` on to the rustc that compiles the examples.
pub fn rustdoc(_: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let line = Invocation::new(arguments)?;
    if !line.has("--test") {
        return process::hand_over(RUSTDOC.real()?.args(arguments));
    }
    let scratch = process::scratch_folder()?;
    process::status(front_end(RUSTDOC, &line, scratch.path())?.env(CACHE, ""))
}

/// The real tool, set to write bitcode.
fn front_end(tool: Tool, line: &Invocation, scratch: &Path) -> Result<Command> {
    line.refuse_what_only_llvm_does()?;
    let mut options = ["linker-plugin-lto", "no-prepopulate-passes", "split-debuginfo=off"].map(String::from).to_vec();
    // Units are optimized apart, and each repeats types and declarations. They pay only where most are reused.
    if line.level() != Level::O0 || line.codegen("incremental").is_none() {
        options.push("codegen-units=1".into());
    }
    // An rlib is never joined with others here, so this only saves the summary for ThinLTO: half the time of writing.
    if line.makes_only_rlib() {
        options.extend(["embed-bitcode=yes", "lto=fat"].map(String::from));
    }
    let mut words = line.words.clone();
    // For `fat`, rustc joins the crates' bitcode into one module. For `thin` it would leave that to the linker.
    for word in words.iter_mut().filter(|word| matches!(word.as_str(), "lto=thin" | "-Clto=thin")) {
        *word = word.replace("thin", "fat");
    }
    let mut command = tool.real()?;
    if line.runs_linker() {
        // rustc chooses its linker's options by that program's name, so the stand-in has the same.
        let linker = Path::new(line.codegen("linker").unwrap_or("cc"));
        let stand_in = link_to_self(&scratch.join(linker.file_name().unwrap_or_default()))?;
        options.push(format!("linker={}", stand_in.display()));
        command.env(STAND_IN, stand_in).env(LINKER, linker).env(LEVEL, line.level_name());
        command.env(JOINED, if line.switch("lto") == Some(true) { "yes" } else { "" });
    }
    words.extend(options.iter().map(|option| format!("-C{option}")));
    if line.is_in_file {
        let file = scratch.join("arguments");
        std::fs::write(&file, words.join("\n")).map_err(failed_on(&file))?;
        words = vec![format!("@{}", file.display())];
    }
    command.args(words);
    Ok(command)
}

fn finish_archive(line: &Invocation, path: &Path, cache: Option<&Path>, scratch: &Path) -> Result<()> {
    let bytes = archives::map(path)?;
    let mut archive = Archive::parse(path, &bytes)?;
    let is_rlib = is_rlib(path);
    let is_unit = |member: &Member| member.name.ends_with(".rcgu.o");
    if is_rlib && let Some(object) = archive.members.iter().find(|member| is_unit(member) && !is_bitcode(&member.bytes))
    {
        let unit = Member { name: object.name.clone(), bytes: bitcode_of_crate(line, scratch)?.into() };
        archive.members.retain(|member| !is_unit(member));
        archive.members.push(unit);
    } else if is_rlib && line.switch("embed-bitcode") != Some(false) {
        // Cargo wants this library's bitcode for `lto`. If it is linked without that too, it is compiled then.
        return Ok(());
    }
    let backend = Backend::for_linking(line.level());
    archive.compile(&|sources| cache::compile_each(&backend, sources, cache))?;
    // The new file takes the old one's place, so the hard links of rustc's incremental cache stay as they are.
    Output::new(path).write_product(&archive.to_bytes()?)
}

/// For a `#![no_builtins]` crate, rustc writes machine code whatever the options, so its bitcode takes a second call.
fn bitcode_of_crate(line: &Invocation, scratch: &Path) -> Result<Vec<u8>> {
    let file = scratch.join("crate.bc");
    let mut line = Invocation { words: line.words.clone(), ..*line }.without("--emit").without("--out-dir");
    line.words.extend([format!("--emit=llvm-bc={}", file.display()), format!("--out-dir={}", scratch.display())]);
    line.words.extend([format!("-Cincremental={}", scratch.display()), "-Ccodegen-units=1".into()]);
    // Its warnings have been shown once.
    let output = process::output(&mut front_end(RUSTC, &line, scratch)?)?;
    std::fs::read(&file).map_err(|_| Diagnostic::invalid(String::from_utf8_lossy(&output.stderr)))
}

pub fn is_linker(program: &Path) -> bool {
    var_os(STAND_IN).is_some_and(|stand_in| stand_in.as_bytes() == program.as_os_str().as_bytes())
}

pub fn link(_: &Path, arguments: &[OsString]) -> Result<ExitCode> {
    let variable = |name| var_os(name).unwrap_or_default();
    let level = crate::command::arguments::level(&variable(LEVEL).to_string_lossy()).unwrap_or(Level::O0);
    let exported = if variable(JOINED).is_empty() { Vec::new() } else { needs_of_libraries(arguments)? };
    let (backend, scratch) = (Backend { exported, ..Backend::for_linking(level) }, process::scratch_folder()?);
    let cache = Some(PathBuf::from(variable(CACHE))).filter(|folder| *folder != Path::new(""));
    let link = Link {
        program: &variable(LINKER),
        scratch: scratch.path(),
        compile_each: &|sources| backend.compile_each(sources),
        compile_loose: &|sources: Vec<Source>| cache::compile_each(&backend, sources, cache.as_deref()),
    };
    link.run(arguments)
}

/// rustc leaves a `#![no_builtins]` library out when it joins the crates, yet makes internal what that library calls.
fn needs_of_libraries(arguments: &[OsString]) -> Result<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    for path in response::expand(arguments)?.iter().map(Path::new).filter(|path| is_rlib(path)) {
        names.extend(Archive::parse(path, &archives::map(path)?)?.undefined_symbols());
    }
    Ok(names)
}

fn is_rlib(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rlib")
}
