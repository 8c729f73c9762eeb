//! The commands' work on MLIR.

use super::arguments::{Command, Job, Stage};
use super::files::{Input, Output};
use terrace::opt::Level;
use terrace::{Diagnostic, PassTimer, Result, ir, mlir, tensor};

/// The process ends soon, so the module is never freed.
fn read(input: Input, timer: &PassTimer) -> Result<&'static mut mlir::Module> {
    Ok(Box::leak(Box::new(timer.time("read module", || mlir::read(input.read()?, mlir::Dialects::core()))?)))
}

fn options(job: &Job) -> Result<tensor::Options> {
    let shapes_loops = matches!(job.level(), Level::O2 | Level::O3) && !job.gpu && job.emit != Some(Stage::Ptx);
    let processor = shapes_loops.then(|| terrace::processor_of(job.triple(), job.cpu.as_deref())).transpose()?;
    Ok(tensor::Options { fast_math: job.fast_math, processor, threads: job.loop_threads.unwrap_or(1), gpu: job.gpu })
}

/// `terrace opt` from MLIR to MLIR.
pub fn transform(job: &Job, input: Input, timer: &PassTimer) -> Result<()> {
    let module = read(input, timer)?;
    let output = job.output.as_deref().map_or(Output::Standard, Output::new);
    if job.emit == Some(Stage::Ptx) {
        if job.cpu.is_some() {
            return Err(Diagnostic::invalid(
                "--cpu does not go with --emit=ptx: the driver fits the kernels to its GPU",
            ));
        }
        return output.write(&terrace::lower_to_ptx(module, options(job)?, timer)?);
    }
    if job.emit == Some(Stage::Loops) {
        tensor::to_loops(module, options(job)?, timer)?;
    }
    let of_level =
        || ["canonicalize", "cse"].into_iter().filter(|_| job.level() != Level::O0).map(String::from).collect();
    for pass in job.pass_list(Command::Opt).unwrap_or_else(of_level) {
        eprint!("{}", timer.time("passes", || mlir::passes::run(module, &pass))?);
        if job.verify_each {
            mlir::verify(module).map_err(|error| error.context(format_args!("Terrace's pass `{pass}` has a bug")))?;
        }
    }
    if job.disable_output {
        return Ok(());
    }
    let form = if job.emit == Some(Stage::Generic) { mlir::Form::Generic } else { mlir::Form::Custom };
    timer.time("write", || output.write(mlir::print(module, form).as_bytes()))
}

/// In a program that is run, nothing outside calls any function but `main`, so the others can take tensors in place.
fn hide_all_but_main(module: &mut mlir::Module) {
    let is_hidden = |op: &mlir::OpRef| op.name() == "func.func" && op.text("sym_name") != "main";
    let functions: Vec<_> = module.op(module.root).body(0).filter(is_hidden).map(|op| op.id).collect();
    functions.into_iter().for_each(|op| module.set_attr(op, "sym_visibility", mlir::Attr::string("private")));
}

pub fn lower(job: &Job, command: Command, input: Input, timer: &PassTimer) -> Result<ir::Module> {
    let source = read(input, timer)?;
    if command.compiles() {
        // A target that takes no MLIR says so here, at any level.
        terrace::processor_of(job.triple(), None)?;
    }
    if matches!(command, Command::Run | Command::Interpret) {
        hide_all_but_main(source);
    }
    let module = terrace::lower_for(job.triple(), source, options(job)?, timer)?;
    // The `llvm` dialect's verifiers leave the finer rules to SSA IR's.
    for id in module.defined_functions() {
        let check = |function: &mut ir::Function| {
            ir::verify_function(&module, function).map_err(|violation| violation.diagnostic)
        };
        timer.time("verify", || module.with_body(id, check))??;
    }
    Ok(module)
}
