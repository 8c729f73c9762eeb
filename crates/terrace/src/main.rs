//! The `terrace` command.

mod command {
    pub mod allocator;
    pub mod arguments;
    pub mod check;
    pub mod conflicts;
    pub mod files;
    mod heap;
    pub mod help;
    pub mod interpret;
    pub mod link;
    pub mod mlir;
    pub mod profiling;
    pub mod run;
    pub mod sanitizing;
    pub mod show;
}

mod drivers;

use command::allocator::{self, Allocator};
use command::arguments::{Command, Job, Request, Stage};
use command::files::{Input, Output};
use command::run::Program;
use std::process::ExitCode;
use terrace::formats::{self, ReadOptions};
use terrace::ir::{self, Function, Module};
use terrace::{Artifact, Diagnostic, PassTimer, Result, opt};

// The unwinder is linked in, since to load it as a library takes a twentieth of a small compile.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
unsafe extern "C" {}

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn main() -> ExitCode {
    if let Some(status) = drivers::run_if_asked() {
        return status;
    }
    match command::arguments::parse() {
        Request::Job(command, job) => carry_out(command, &job),
        Request::Check(check) => command::check::run(&check),
        Request::Print(text) => Output::Standard.write(&text).map_or_else(fail, |()| ExitCode::SUCCESS),
        Request::Link(link) => command::link::run(&link).map_or_else(fail, |()| ExitCode::SUCCESS),
    }
}

fn fail(error: Diagnostic) -> ExitCode {
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn carry_out(command: Command, job: &Job) -> ExitCode {
    let input = Input::new(&job.input);
    report_panics_as_bugs(input.name());
    allocator::INPUT.get_or_init(|| input.name());
    let timer = PassTimer::new(job.time_passes);
    let remarks = opt::Remarks::default();
    let outcome = run(command, job, input, &timer, &remarks);
    eprint!("{}", remarks.report());
    eprint!("{}", timer.report().unwrap_or_default());
    let status = outcome.and_then(|program| program.map_or(Ok(ExitCode::SUCCESS), |program| program.run(job)));
    status.unwrap_or_else(|error| fail(error.in_file(input.name())))
}

fn report_panics_as_bugs(input: String) {
    let describe = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("{input}: internal error: this is a bug in Terrace {}, not in the input", env!("CARGO_PKG_VERSION"));
        describe(panic);
        if let Some((pass, function)) = opt::pass_at_work() {
            eprintln!("note: this is a bug in Terrace's pass `{pass}`, on function @{function}");
        }
        // A release build does not unwind, and would die of a signal.
        std::process::exit(101)
    }));
}

/// Returns the program to start, if the command is `run`.
fn run(
    command: Command,
    job: &Job,
    input: Input,
    timer: &PassTimer,
    remarks: &opt::Remarks,
) -> Result<Option<Program>> {
    let (compiles, is_opt) = (command.compiles(), command == Command::Opt);
    command::conflicts::refuse(command, job)?;
    let output = job.output.as_deref().map_or(Output::Standard, Output::new);
    // Only `opt` writes what can stand for its input.
    if !is_opt || job.emit.is_some() {
        input.guard_against(&output)?;
    }
    if job.is_mlir() && is_opt && job.emit != Some(Stage::Llvm) {
        return command::mlir::transform(job, input, timer).map(|()| None);
    }
    let passes = job.pass_list(command);
    let (sanitizing, profiling) =
        (job.sanitizing.settings(passes.as_deref().unwrap_or_default())?, job.profiling.settings()?);
    let shows_names = !job.print_after.is_empty() || job.remarks || job.sanitizing.is_asked();
    let reading = ReadOptions {
        discard_names: matches!(command, Command::Compile | Command::Run) && !shows_names,
        default_triple: (compiles || command == Command::Interpret).then_some(terrace::DEFAULT_TRIPLE),
        triple: job.target.as_deref(),
    };
    let mut places = formats::Places::default();
    // The process ends soon, and freeing a module piece by piece would only delay that.
    let module = Box::leak(Box::new(match job.is_mlir() {
        true => command::mlir::lower(job, command, input, timer)?,
        false if command == Command::Interpret && !job.asks_for_passes() => {
            let inspection = formats::inspect(input.read()?, reading);
            places = inspection.places;
            inspection.module.map_err(|mut errors| errors.swap_remove(0))?
        }
        false => timer.time("read module", || formats::read(input.read()?, reading))?,
    }));

    if command == Command::Run {
        terrace::check_runnable(module)?;
    }
    if compiles && job.target.is_some() {
        terrace::drop_foreign_processors(module);
    }
    job.cpu.iter().try_for_each(|name| terrace::set_cpu(module, name))?;
    job.mattr.iter().try_for_each(|features| terrace::check_features(module, features))?;
    job.mattr.iter().for_each(|features| terrace::set_features(module, features));

    let observe = |module: &Module, function: &Function, pass: &str| observe(job, module, function, pass);
    let options = opt::Options {
        pipeline: passes.as_deref().map_or(opt::Pipeline::Level(job.level()), opt::Pipeline::Named),
        threads: job.threads(),
        timer,
        bisect_limit: job.bisect_limit,
        remarks: (job.remarks || passes.iter().flatten().any(|name| name.starts_with("print<"))).then_some(remarks),
        points_to: job.points_to,
        warn: &|warning| eprintln!("{}", warning.in_file(input.name())),
        target: None,
        skipped: &[],
        sanitizing: Some(&sanitizing),
        profiling: profiling.as_ref(),
        after_pass: (job.verify_each || !job.print_after.is_empty()).then_some(&observe),
    };
    if matches!(command, Command::Opt | Command::Interpret) && job.asks_for_passes() {
        terrace::optimize(module, &options)?;
    }
    match command {
        Command::Run => return Program::compile(module, &options, job).map(Some),
        Command::Interpret => return Program::interpreted(module, places).map(Some),
        Command::Show(view) => output.write(command::show::render(module, &options, job, view)?.as_bytes()),
        Command::Compile if job.disable_output => {
            terrace::compile(module, &options, job.level(), Artifact::Object).map(drop)
        }
        Command::Compile => {
            let (artifact, extension) = match job.text {
                _ if terrace::is_for_ptx(module) => (Artifact::Assembly, "ptx"),
                true => (Artifact::Assembly, "s"),
                false => (Artifact::Object, "o"),
            };
            let output = if job.output.is_some() { output } else { input.sibling_here(extension)? };
            let bytes = terrace::compile(module, &options, job.level(), artifact)?;
            timer.time("write", || output.write_product(&bytes))
        }
        // Bodies in bitcode are verified when they are read.
        Command::Opt if job.disable_output => {
            module.defined_functions().into_iter().try_for_each(|id| module.take_body(id).map(drop))
        }
        Command::Opt => timer.time("write", || output.write_module(module, job.text || job.emit.is_some())),
    }
    .map(|()| None)
}

/// Does what `--print-after` and `--verify-each` ask for.
fn observe(job: &Job, module: &Module, function: &Function, pass: &str) -> Result<()> {
    if job.print_after.iter().any(|name| name == pass || name == "all") {
        eprint!("; after {pass}\n{}\n", formats::print_function(module, function));
    }
    if !job.verify_each {
        return Ok(());
    }
    ir::verify_function(module, function).map_err(|violation| {
        let text = formats::print_function(module, function);
        violation.diagnostic.context(format_args!("Terrace's pass `{pass}` has a bug, and made\n{text}"))
    })
}
