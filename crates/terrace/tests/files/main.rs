//! Runs each `.ll` file under the repository's `tests/` and `examples/` folders. docs/testing.md describes the directives.

mod directives;
mod execution;
mod oracle;

use directives::{Case, Expectation};
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use terrace::formats::{self, ReadOptions};
use terrace::ir::{self, Function, Module};
use terrace::opt::{self, Level, Pipeline};
use terrace::{Artifact, PassTimer};

type Outcome<T = ()> = Result<T, Failed>;

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut trials = Vec::new();
    for path in ["tests", "examples"].into_iter().flat_map(|folder| files_under(&root.join(folder))) {
        let name = path.strip_prefix(&root).expect("a file lies under the root").display().to_string();
        let name = name.trim_start_matches("tests/").to_string();
        let text = std::fs::read_to_string(&path).expect("a test is UTF-8 text");
        let case = match Case::parse(text) {
            Ok(case) => case,
            Err(problem) => {
                trials.push(Trial::test(name, || Err(problem.into())));
                continue;
            }
        };
        if case.runs_natively() && cfg!(all(target_arch = "x86_64", target_os = "linux")) {
            for level in [Level::O0, Level::O2] {
                let case = case.clone();
                trials
                    .push(Trial::test(format!("{name}::native-{level:?}"), move || execution::natively(&case, level)));
            }
        }
        trials.push(Trial::test(name, move || check(&case)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().expect("the folder can be read").map(|entry| entry.expect("an entry").path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect();
    files.retain(|path| path.extension().is_some_and(|extension| extension == "ll"));
    files.sort();
    files
}

/// A file that names no target is for the default one, so that all its runs see the same layout.
fn read(bytes: impl Into<Vec<u8>>) -> terrace::Result<Module> {
    formats::read(bytes.into(), ReadOptions { default_triple: Some(terrace::DEFAULT_TRIPLE), ..Default::default() })
}

fn print(module: &Module) -> terrace::Result<String> {
    Ok(String::from_utf8_lossy(&formats::print_module(module)?).into_owned())
}

/// Calls `work` with options that verify each function after each pass.
fn with_options<T>(pipeline: Pipeline, work: impl FnOnce(&opt::Options) -> T) -> T {
    let verify = |module: &Module, function: &Function, pass: &str| {
        let context = || format!("after `{pass}`:\n{}", formats::print_function(module, function));
        ir::verify_function(module, function).map_err(|violation| violation.diagnostic.context(context()))
    };
    work(&opt::Options {
        warn: &|warning| panic!("{warning}"),
        threads: 1,
        after_pass: Some(&verify),
        ..opt::Options::new(pipeline, &PassTimer::default())
    })
}

/// The module after its passes, as text; and the text that the expectations are about, which may be assembly.
fn transform(case: &Case) -> terrace::Result<(String, String)> {
    let mut module = read(&*case.text)?;
    if let Some(pipeline) = case.pipeline() {
        with_options(pipeline, |options| terrace::optimize(&mut module, options))?;
    }
    let text = print(&module)?;
    let Some(level) = case.compile else { return Ok((text.clone(), text)) };
    let assembly = with_options(Pipeline::Level(level), |options| {
        terrace::compile(&mut module, options, level, Artifact::Assembly)
    })?;
    Ok((text, String::from_utf8_lossy(&assembly).into_owned()))
}

fn check(case: &Case) -> Outcome {
    let (after, shown) = match (transform(case), &case.error) {
        (Ok(results), None) => results,
        (Err(error), None) => return Err(error.into()),
        (Ok(_), Some(expected)) => return Err(format!("expected the error `{}`", expected.message).into()),
        (Err(error), Some(expected)) => {
            let is_placed =
                expected.line.is_none_or(|line| error.position().is_some_and(|position| position.line == line));
            // The message alone, since the line that is shown with it holds the directive.
            if !error.message().contains(&expected.message) || !is_placed {
                return Err(format!("expected {expected:?}, but got:\n{error}").into());
            }
            return oracle::check_refusal(&case.text, &error);
        }
    };
    check_expectations(&case.expectations, &shown)?;
    let bitcode = formats::write_bitcode(&read(&*after)?)?;
    let again = print(&read(bitcode.clone())?)?;
    if let Some((ours, theirs)) =
        again.lines().zip(print(&read(&*after)?)?.lines()).find(|(ours, theirs)| ours != theirs)
    {
        return Err(format!("the way through bitcode turns\n{theirs}\ninto\n{ours}").into());
    }
    oracle::check_outputs(case, &after, &bitcode)?;
    execution::interpreted(case, &after)
}

/// The `expect` texts must come in order. An `expect-not` text must be absent between its neighbours.
fn check_expectations(expectations: &[Expectation], output: &str) -> Outcome {
    let (mut rest, mut forbidden) = (output, Vec::new());
    let end = Expectation::Present(String::new());
    for expectation in expectations.iter().chain([&end]) {
        match expectation {
            Expectation::Absent(text) => forbidden.push(text),
            Expectation::Present(text) => {
                let found = if text.is_empty() { Some((rest, "")) } else { rest.split_once(text) };
                let (skipped, after) = found.ok_or_else(|| format!("expected `{text}` next in:\n{output}"))?;
                if let Some(text) = forbidden.drain(..).find(|&text| skipped.contains(text)) {
                    return Err(format!("did not expect `{text}` in:\n{output}").into());
                }
                rest = after;
            }
        }
    }
    Ok(())
}
