//! LLVM's verdict on the tests' inputs and outputs. Nothing is asked without the `llvm-oracle` feature.

use crate::Outcome;
use crate::directives::Case;
use std::io::Write;
use std::process::Command;
use terrace::{Diagnostic, DiagnosticKind, formats};

/// The module as LLVM prints it, without what depends on the file's name or on the order of uses.
fn as_llvm_prints_it(bytes: &[u8]) -> Outcome<Result<Vec<String>, String>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    let ended = Command::new("opt-22").arg("-S").arg(file.path()).output()?;
    let text = String::from_utf8_lossy(&ended.stdout);
    let lines = text.lines().filter(|line| !line.starts_with("; ModuleID") && !line.starts_with("source_filename"));
    let lines = lines.map(|line| line.split("; preds = ").next().unwrap_or(line).trim_end().into());
    // Broken debug information gets only a warning.
    Ok(if ended.status.success() && ended.stderr.is_empty() {
        Ok(lines.collect())
    } else {
        Err(String::from_utf8_lossy(&ended.stderr).into())
    })
}

/// What the reader calls invalid, LLVM must refuse too.
pub fn check_refusal(text: &str, error: &Diagnostic) -> Outcome {
    let is_claimed = error.kind() == DiagnosticKind::Invalid && crate::read(text).is_err();
    if cfg!(feature = "llvm-oracle") && is_claimed && as_llvm_prints_it(text.as_bytes())?.is_ok() {
        return Err(format!("LLVM accepts the file, but Terrace says:\n{error}").into());
    }
    Ok(())
}

/// LLVM must accept the output in both formats, and read Terrace's copies of the input as it reads the input.
pub fn check_outputs(case: &Case, text: &str, bitcode: &[u8]) -> Outcome {
    if !cfg!(feature = "llvm-oracle") {
        return Ok(());
    }
    for output in [text.as_bytes(), bitcode] {
        as_llvm_prints_it(output)?.map_err(|said| format!("LLVM refuses the output:\n{said}\n{text}"))?;
    }
    let expected =
        as_llvm_prints_it(case.text.as_bytes())?.map_err(|said| format!("LLVM refuses the input:\n{said}"))?;
    let module = formats::read(case.text.clone().into(), Default::default())?;
    for copy in [formats::print_module(&module)?, formats::write_bitcode(&module)?] {
        let actual = as_llvm_prints_it(&copy)??;
        if actual != expected {
            let difference = actual.iter().zip(&expected).find(|(actual, expected)| actual != expected);
            return Err(format!("LLVM reads a copy differently (copy, original): {difference:#?}").into());
        }
    }
    Ok(())
}
