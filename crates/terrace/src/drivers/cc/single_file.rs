//! The usual line of a build, `-c SOURCE -o OBJECT`, with one start of clang in the place of two. For a small file, a
//! start takes a third of the time.
//!
//! clang's driver is told to stop at bitcode itself, and logs the job that it runs, which says how to generate the code.

use super::clang::Clang;
use super::{Job, front_end};
use crate::drivers::process::{self, failed_on};
use crate::drivers::{is_source, response};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{ExitCode, Stdio};
use terrace::{Diagnostic, Result};

/// How the flags start that add jobs, choose another output, name something after the object, or record the line.
const OTHER_WORK: &[&str] = &[
    "--",
    "-MJ",
    "-S",
    "-Wa,",
    "-Wp,-M",
    "-Xassembler",
    "-Xclang",
    "-ccc-",
    "-dump",
    "-emit",
    "-fembed-",
    "-ffat-lto",
    "-flto",
    "-fmodule",
    "-fno-integrated",
    "-frecord-",
    "-ftime-trace",
    "-grecord-",
    "-help",
    "-no-integrated",
    "-o",
    "-print-",
    "-save-",
    "-v",
    "-x",
];

/// The object that the line makes, if it is that simple.
pub fn object_of(words: &[OsString]) -> Option<&Path> {
    let place = words.iter().position(|word| word == "-o")?;
    let (object, others) = (words.get(place + 1)?, || words[..place].iter().chain(&words[place + 2..]));
    // The source must not be the value of a flag, as in `-include first.c`.
    let is_input = |index: usize| {
        let follows = |flags: &[&str]| index > 0 && flags.iter().any(|flag| starts_with(&words[index - 1], flag));
        !starts_with(&words[index], "-") && !follows(&["-o", "-include", "-imacros", "-MT", "-MQ", "-MF"])
    };
    // The bitcode comes through standard output, which nothing else may write to.
    let is_standard_output = |word: &OsString| {
        let name = word.as_encoded_bytes();
        matches!(name.strip_prefix(b"-MF").unwrap_or(name), b"-" | [b'/', b'd', b'e', b'v', b'/', ..])
    };
    let is_simple = others().any(|word| word == "-c")
        && !others().any(is_standard_output)
        && (0..words.len()).any(|index| is_source(Path::new(&words[index])) && is_input(index))
        && others()
            .all(|word| starts_with(word, "--sysroot") || !OTHER_WORK.iter().any(|start| starts_with(word, start)));
    is_simple.then(|| Path::new(object))
}

fn starts_with(word: &OsStr, start: &str) -> bool {
    word.as_encoded_bytes().starts_with(start.as_bytes())
}

/// `words` are `arguments` with their response files expanded.
pub fn compile(
    clang: &Clang,
    arguments: &[OsString],
    words: &[OsString],
    object: &Path,
    scratch: &Path,
) -> Result<ExitCode> {
    let (mut command, log) = (clang.command(), scratch.join("jobs"));
    command.args(arguments).args([
        "-emit-llvm",
        "-Xclang",
        "-disable-llvm-passes",
        "-Xclang",
        "-no-emit-llvm-uselists",
        "-o",
        "-",
    ]);
    // The driver would name these after its output.
    let has = |flags: &[&str]| words.iter().any(|word| flags.iter().any(|flag| starts_with(word, flag)));
    if has(&["-MD", "-MMD"]) && !has(&["-MF"]) {
        command.arg("-MF").arg(object.with_extension("d"));
    }
    if has(&["-MD", "-MMD"]) && !has(&["-MT", "-MQ"]) {
        command.arg("-MQ").arg(object);
    }
    command.env("CC_PRINT_OPTIONS", "1").env("CC_PRINT_OPTIONS_FILE", &log);
    let output = process::output(command.stdin(Stdio::inherit()).stderr(Stdio::inherit()))?;
    if !output.status.success() {
        return Ok(ExitCode::FAILURE);
    }
    let text = std::fs::read(&log).map_err(failed_on(&log))?;
    let start = text.windows(2).position(|pair| pair == b" \"");
    let start = start.ok_or_else(|| Diagnostic::invalid("clang has not said what it ran"))?;
    let job = Job(response::take_line(&mut &text[start..]));
    front_end::make_object(&job, output.stdout, object).map(|()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_lines_that_compile_one_source_to_an_object() {
        let is_simple = |line: &str| object_of(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).is_some();
        assert!(is_simple("-O2 -MD -MT a.o -include b.h -o a.c.o -c a.c") && is_simple("a.cpp -c -o -"));
        for other in
            ["-c a.c", "a.c -o a", "-c a.S -o a.c", "-c -include a.c a.S -o a.o", "-c a.c -o a.o -S", "-c a.c -o"]
        {
            assert!(!is_simple(other), "{other}");
        }
    }
}
