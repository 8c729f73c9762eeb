//! `terrace run --interpret`.

use super::arguments::Job;
use super::files::Input;
use std::os::unix::ffi::OsStrExt;
use terrace::formats::Places;
use terrace::interp::{Interpreter, Place, Stop};
use terrace::ir::Module;
use terrace::{Diagnostic, Result, jit};

/// How many callers a message names.
const CALLERS: usize = 12;

/// Returns the program's exit status.
pub fn run(module: &Module, places: &Places, job: &Job, args: &[&[u8]]) -> Result<i32> {
    let environment: Vec<_> =
        std::env::vars_os().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()).collect();
    let is_native = cfg!(target_arch = "x86_64") && terrace::is_for_x86(module);
    // SAFETY: running the user's program and libraries is what the command is for.
    let made = unsafe {
        let mut resolver = jit::Resolver::new(&job.shared_libs)?;
        jit::end_by_broken_pipe();
        if is_native {
            Interpreter::with_host(module, Box::new(move |name| resolver.find(name)))
        } else {
            Interpreter::new(module)
        }
    };
    let mut interpreter = made.map_err(|stop| Diagnostic::invalid(stop.to_string()))?;
    let outcome = interpreter.run_main_with(args, &environment.iter().map(Vec::as_slice).collect::<Vec<_>>());
    super::files::Output::Standard.write(&interpreter.output)?;
    let stop = match outcome {
        Ok(status) => return Ok(status),
        Err(stop) => stop,
    };
    jit::flush_streams();
    let locate = |message: String, place: Option<&Place>| {
        let diagnostic = Diagnostic::invalid(message).in_file(Input::new(&job.input).name());
        place.map_or(diagnostic.clone(), |place| places.locate(diagnostic, place.function, place.inst))
    };
    let note = |what: &str, place: &Place| {
        let line = locate(String::new(), Some(place)).position().map(|position| format!(", line {}", position.line));
        format!("\n  {what} {}{}", place.description, line.unwrap_or_default())
    };
    let mut notes: String =
        interpreter.backtrace.iter().skip(1).take(CALLERS).map(|place| note("called from", place)).collect();
    if let (Stop::Undefined(what), Some((place, why))) = (&stop, interpreter.latest_poison())
        && what.contains("poison")
    {
        notes = note("the latest poison came from", &place) + why + &notes;
    }
    Err(locate(stop.to_string(), interpreter.backtrace.first()).with_notes(notes))
}
