//! `terrace run`.

use super::arguments::Job;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use terrace::ir::{Module, Type};
use terrace::{Diagnostic, Result, jit, opt};

pub struct Program {
    object: Vec<u8>,
    has_status: bool,
}

impl Program {
    pub fn compile(module: &mut Module, options: &opt::Options, job: &Job) -> Result<Self> {
        let main = module
            .find_global(b"main")
            .map(|id| module.global(id))
            .filter(|main| main.as_function().is_some_and(|info| info.defined));
        let ty = module
            .function_type(main.ok_or_else(|| Diagnostic::invalid("there is no function `main` to run"))?.value_type);
        if !(ty.result.is_void() || ty.result.is_int()) || ![Type::I32, Type::PTR, Type::PTR].starts_with(&ty.params) {
            return Err(Diagnostic::invalid(
                "`main` must return an integer or nothing, and take nothing or what C's `main` takes",
            ));
        }
        Ok(Self { has_status: ty.result.is_int(), object: terrace::compile_for_jit(module, options, job.level())? })
    }

    pub fn interpreted(_: &Module, _: terrace::formats::Places) -> Result<Self> {
        Err(Diagnostic::unsupported("interpreting"))
    }
    pub fn run(self, job: &Job) -> Result<ExitCode> {
        let words = [job.input.as_os_str()].into_iter().chain(job.args.iter().map(|arg| arg.as_os_str()));
        let args = words.filter_map(|word| CString::new(word.as_bytes()).ok()).collect();
        // SAFETY: running the user's program and libraries is what the command is for, and `main`'s type was checked.
        let status = unsafe { jit::Program::load(&self.object, &job.shared_libs)?.run_main(args) }?;
        Ok(ExitCode::from(if self.has_status { status as u8 } else { 0 }))
    }
}
