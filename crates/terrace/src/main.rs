//! The `terrace` command.

mod command {
    pub mod arguments;
    pub mod files;
    pub mod mlir;
    pub mod run;
}

mod drivers;

use command::arguments::{Command, Job, Stage};
use command::files::{Input, Output};
use command::run::Program;
use std::process::ExitCode;
use terrace::formats::{self, ReadOptions};
use terrace::ir::{self, Function, Module};
use terrace::{Artifact, Diagnostic, PassTimer, Result, opt};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    if let Some(status) = drivers::run_if_asked() {
        return status;
    }
    let (command, job) = command::arguments::parse();
    let input = Input::new(&job.input);
    report_panics_as_bugs(input.name());
    let timer = PassTimer::new(job.time_passes);
    let remarks = opt::Remarks::default();
    let outcome = run(command, &job, input, &timer, &remarks);
    eprint!("{}", remarks.report());
    eprint!("{}", timer.report().unwrap_or_default());
    match outcome.and_then(|program| program.map_or(Ok(ExitCode::SUCCESS), |program| program.run(&job))) {
        Ok(status) => status,
        Err(error) => {
            eprintln!("{}", error.in_file(input.name()));
            ExitCode::FAILURE
        }
    }
}

fn report_panics_as_bugs(input: String) {
    let describe = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        eprintln!("{input}: internal error: this is a bug in Terrace {}, not in the input", env!("CARGO_PKG_VERSION"));
        describe(panic);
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
    let compiles = command != Command::Opt;
    if job.emit.is_some() && (compiles || !job.is_mlir())
        || (job.fast_math || job.loop_threads.is_some()) && !job.is_mlir()
    {
        return Err(Diagnostic::invalid(
            "--emit is for `terrace opt` on MLIR, and --fast-math and --threads are for MLIR",
        ));
    }
    if job.is_mlir() && !compiles && job.emit != Some(Stage::Llvm) {
        return command::mlir::transform(job, input, timer).map(|()| None);
    }
    let reading = ReadOptions {
        discard_names: compiles && job.print_after.is_empty() && !job.remarks,
        default_triple: compiles.then_some(terrace::DEFAULT_TRIPLE),
    };
    // The process ends soon, and freeing a module piece by piece would only delay that.
    let module = Box::leak(Box::new(match job.is_mlir() {
        true => command::mlir::lower(job, input, timer)?,
        false => timer.time("read module", || formats::read(input.read()?, reading))?,
    }));

    job.cpu.iter().try_for_each(|name| terrace::set_cpu(module, name))?;

    let observe = |module: &Module, function: &Function, pass: &str| observe(job, module, function, pass);
    let passes = job.pass_list(command);
    let options = opt::Options {
        pipeline: passes.as_deref().map_or(opt::Pipeline::Level(job.level()), opt::Pipeline::Named),
        threads: job.threads(),
        timer,
        bisect_limit: job.bisect_limit,
        remarks: (job.remarks || passes.iter().flatten().any(|name| name.starts_with("print<"))).then_some(remarks),
        points_to: job.points_to,
        target: None,
        skipped: &[],
        after_pass: (job.verify_each || !job.print_after.is_empty()).then_some(&observe),
    };
    if command == Command::Run {
        return Program::compile(module, &options, job).map(Some);
    }
    if compiles {
        let (artifact, extension) = if job.text { (Artifact::Assembly, "s") } else { (Artifact::Object, "o") };
        let output =
            job.output.as_deref().map_or_else(|| input.sibling_here(extension), |path| Ok(Output::new(path)))?;
        let bytes = terrace::compile(module, &options, job.level(), artifact)?;
        return timer.time("write", || output.write(&bytes)).map(|()| None);
    }
    if passes.as_ref().map_or(job.level.is_some(), |passes| !passes.is_empty()) {
        terrace::optimize(module, &options)?;
    }
    let output = job.output.as_deref().map_or(Output::Standard, Output::new);
    let write = if job.text || job.emit.is_some() || output.is_terminal() {
        formats::print_module
    } else {
        formats::write_bitcode
    };
    timer.time("write", || output.write(&write(module)?)).map(|()| None)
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
