//! `terrace check`.

use super::arguments::{Check, is_mlir};
use super::files::Input;
use std::path::Path;
use std::process::ExitCode;
use terrace::formats::{self, Inspection, MAX_ERRORS};
use terrace::{Diagnostic, DiagnosticKind, Result, analysis, mlir};

pub fn run(check: &Check) -> ExitCode {
    let mut has_failed = false;
    for path in &check.inputs {
        let findings = findings(path, check.mlir).unwrap_or_else(|error| vec![error]);
        let name = Input::new(path).name();
        for finding in &findings {
            has_failed |= check.deny_warnings || finding.kind() != DiagnosticKind::Warning;
            eprintln!("{}", finding.clone().in_file(&name));
        }
        if findings.len() == MAX_ERRORS {
            eprintln!("{name}: note: only the first {MAX_ERRORS} are shown");
        }
    }
    ExitCode::from(u8::from(has_failed))
}

/// The errors or, if there is none, the warnings.
fn findings(path: &Path, as_mlir: bool) -> Result<Vec<Diagnostic>> {
    let bytes = Input::new(path).read()?;
    if as_mlir || is_mlir(path) {
        return Ok(mlir::errors_in(bytes, mlir::Dialects::core(), MAX_ERRORS));
    }
    let Inspection { module, places } = formats::inspect(bytes, Default::default());
    let module = match module {
        Ok(module) => module,
        Err(errors) => return Ok(errors),
    };
    let mut warnings = Vec::new();
    for id in module.defined_functions() {
        module.with_body(id, |function| {
            for (inst, mistake) in analysis::lint(&module, function).into_iter().take(MAX_ERRORS - warnings.len()) {
                let warning =
                    Diagnostic::warning(mistake).context(format_args!("in {}", function.describe_place(&module, inst)));
                warnings.push(places.locate(warning, id, inst));
            }
        })?;
    }
    Ok(warnings)
}
