//! `terrace run`.

use super::arguments::Job;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use terrace::formats::Places;
use terrace::ir::{Module, Type};
use terrace::{Diagnostic, Result, jit, opt};

pub enum Program {
    Compiled { object: Vec<u8>, has_status: bool },
    Interpreted(&'static Module, Places),
}

/// Whether `main` returns a status, if it is one that can be run.
fn check_main(module: &Module) -> Result<bool> {
    let main = module
        .find_global(b"main")
        .map(|id| module.global(id))
        .filter(|main| main.as_function().is_some_and(|info| info.defined));
    let ty =
        module.function_type(main.ok_or_else(|| Diagnostic::invalid("there is no function `main` to run"))?.value_type);
    if !(ty.result.is_void() || ty.result.is_int()) || ![Type::I32, Type::PTR, Type::PTR].starts_with(&ty.params) {
        return Err(Diagnostic::invalid(
            "`main` must return an integer or nothing, and take nothing or what C's `main` takes",
        ));
    }
    Ok(ty.result.is_int())
}

impl Program {
    pub fn compile(module: &mut Module, options: &opt::Options, job: &Job) -> Result<Self> {
        Ok(Self::Compiled {
            has_status: check_main(module)?,
            object: terrace::compile_for_jit(module, options, job.level())?,
        })
    }

    pub fn interpreted(module: &'static Module, places: Places) -> Result<Self> {
        check_main(module).map(|_| Self::Interpreted(module, places))
    }

    pub fn run(self, job: &Job) -> Result<ExitCode> {
        let words = [job.input.as_os_str()]
            .into_iter()
            .chain(job.args.iter().map(|arg| arg.as_os_str()))
            .map(OsStrExt::as_bytes);
        let status = match self {
            Self::Interpreted(module, places) => {
                super::interpret::run(module, &places, job, &words.collect::<Vec<_>>())?
            }
            Self::Compiled { object, has_status } => {
                let args = words.filter_map(|word| CString::new(word).ok()).collect();
                let on_gpu = job.gpu.then(|| jit::cuda::open(terrace::tensor::LAUNCHER)).transpose()?;
                let symbols = on_gpu.as_slice().as_flattened();
                // SAFETY: running the user's program and libraries is what the command is for, and `main`'s type was checked.
                let status =
                    unsafe { jit::Program::load_with_both(&object, symbols, &job.shared_libs)?.run_main(args) }?;
                if has_status { status } else { 0 }
            }
        };
        Ok(ExitCode::from(status as u8))
    }
}
