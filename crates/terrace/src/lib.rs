//! Terrace as a library: build or read IR, change it, optimize it, and write it again, compile it or run it.
//!
//! [`Module`] and [`Body`] are the checked interface. It is all safe up to the call of compiled code, and answers
//! misuse with an `Err`. The `pebble` example is a whole small language on top of it.
//!
//! ```
//! use terrace::{Level, Module, Opcode, Signature, Type};
//!
//! let mut module = Module::new();
//! module.define("average", &Signature::new(Type::F64, &[Type::F64; 2]), |body| {
//!     let sum = body.binary(Opcode::FAdd, body.param(0)?, body.param(1)?)?;
//!     let half = body.binary(Opcode::FMul, sum, body.module().float(Type::F64, 0.5)?)?;
//!     body.ret(Some(half))
//! })?;
//! let average = module.jit(Level::O2)?.function::<unsafe extern "C" fn(f64, f64) -> f64>("average")?;
//! // SAFETY: the function only computes.
//! assert_eq!(unsafe { average(1.0, 4.0) }, 2.5);
//! # Ok::<(), terrace::Diagnostic>(())
//! ```
//!
//! # The lower layers
//!
//! [`ir`], [`formats`], [`opt`] and the functions of this crate are what the commands are made of. They offer threads,
//! timers and every corner of the IR, but trust their callers: a wrong id or type there can panic.
//!
//! ```
//! use terrace::{formats, opt};
//!
//! let text = "define i32 @answer() {\n  %unused = add i32 1, 2\n  ret i32 42\n}";
//! let mut module = formats::read(text.into(), Default::default())?;
//! let timer = terrace::PassTimer::default();
//! let pipeline = opt::Pipeline::Level(opt::Level::O2);
//! terrace::optimize(&mut module, &opt::Options::new(pipeline, &timer))?;
//! assert!(!String::from_utf8_lossy(&formats::print_module(&module)?).contains("add"));
//! # Ok::<(), terrace::Diagnostic>(())
//! ```

mod api;
mod gpu;
mod lowering;
mod processors;
pub mod show;
mod targets;

pub use api::{Block, Body, CFunction, CType, Jit, Module, Signature, Type, Value};
pub use terrace_ir::{FloatPredicate, IntPredicate, Intrinsic, Opcode};
pub use terrace_opt::Level;

pub use lowering::{lower, lower_for, lower_to_ptx};
pub use processors::{check_features, drop_foreign_processors, processor, processor_of, set_cpu, set_features};
pub use targets::{check_target, is_for_ptx, is_for_x86, target_names, triple_named};
pub use terrace_analysis as analysis;
pub use terrace_codegen::module::SectionOptions;
pub use terrace_formats as formats;
pub use terrace_formats::link;
pub use terrace_interp as interp;
pub use terrace_ir as ir;
pub use terrace_jit as jit;
pub use terrace_mlir as mlir;
pub use terrace_opt as opt;
pub use terrace_support::{Diagnostic, DiagnosticKind, PassTimer, Result};
pub use terrace_tensor as tensor;

use terrace_codegen::backend::{self, Compiler, Format};

/// The target of a module that names none.
pub const DEFAULT_TRIPLE: &str = "x86_64-unknown-linux-gnu";

/// What [`compile`] makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Artifact {
    /// A position-independent object file.
    Object,
    Assembly,
}

/// Optimizes a module in place.
pub fn optimize(module: &mut ir::Module, options: &opt::Options) -> Result<()> {
    opt::optimize(module, &for_own_target(module, options), &opt::store_body)
}

/// The options with the costs of the module's target, unless they have others.
fn for_own_target<'a>(module: &ir::Module, options: &opt::Options<'a>) -> opt::Options<'a> {
    let names_target = module.triple != ir::Str::EMPTY || module.layout_text != ir::Str::EMPTY;
    let costs = targets::of(module).ok().filter(|_| names_target).map(|backend| backend.costs);
    opt::Options { target: options.target.or(costs), ..*options }
}

/// Fails for a module whose target is not the one that can run in this process.
pub fn check_runnable(module: &ir::Module) -> Result<()> {
    if is_for_x86(module) {
        return Ok(());
    }
    let triple = module.str(module.triple).escape_ascii();
    Err(Diagnostic::unsupported(format!("running code for the target `{triple}`; only x86-64 runs in this process")))
}

/// Compiles a module into an object for [`jit::Program::load`].
pub fn compile_for_jit(module: &mut ir::Module, options: &opt::Options, level: opt::Level) -> Result<Vec<u8>> {
    check_runnable(module)?;
    for id in module.globals() {
        // No linker will bring a library's symbols near, or give thread-locals a place beside the executable's.
        let global = module.global_mut(id);
        if global.is_declaration() {
            (global.dso_local, global.visibility) = (false, ir::Visibility::Default);
        }
        global.thread_local = global.thread_local.map(|_| ir::TlsModel::GeneralDynamic);
    }
    // The code is loaded as a shared library's would be, whatever the front end expected.
    let mut named = std::mem::take(&mut module.named_metadata);
    for (_, flags) in named.iter_mut().filter(|list| module.str(list.0) == b"llvm.module.flags") {
        flags.retain(|&flag| !module.md_operands(flag).iter().any(|&key| module.md_string(key) == Some(b"PIE Level")));
    }
    module.named_metadata = named;
    compile(module, options, level, Artifact::Object)
}

/// Optimizes a module and generates its code, with the effort of `level`. The module is left without its bodies.
///
/// The module's triple chooses the target. It should have been read with [`DEFAULT_TRIPLE`] as its default. If `options`
/// asks to see each function after each pass, each register allocation is proved as well.
pub fn compile(
    module: &mut ir::Module,
    options: &opt::Options,
    level: opt::Level,
    artifact: Artifact,
) -> Result<Vec<u8>> {
    compile_in_sections(module, options, level, artifact, SectionOptions::default())
}

/// Like [`compile`], with a choice of which definitions get sections of their own.
pub fn compile_in_sections(
    module: &mut ir::Module,
    options: &opt::Options,
    level: opt::Level,
    artifact: Artifact,
    sections: SectionOptions,
) -> Result<Vec<u8>> {
    let compiler = targets::of(module)?.start(module, target_options(options, level, artifact, sections))?;
    let checks_calls = opt::has_forbidden_calls(module);
    opt::optimize(module, &for_own_target(module, options), &|module, _, function| {
        if checks_calls {
            opt::check_calls(module, &function, options.warn)?;
        }
        compile_function(&*compiler, module, function)
    })?;
    compiler.finish(module)
}

fn compile_function(compiler: &dyn Compiler, module: &ir::Module, function: ir::Function) -> Result<()> {
    let id = function.id;
    let named = |error: Diagnostic| error.context(format!("in function `@{}`", module.global_name(id).escape_ascii()));
    compiler.compile_function(module, function).map_err(named)
}

fn target_options<'a>(
    options: &opt::Options<'a>,
    level: opt::Level,
    artifact: Artifact,
    sections: SectionOptions,
) -> backend::Options<'a> {
    backend::Options {
        format: if artifact == Artifact::Object { Format::Object } else { Format::Assembly },
        sections,
        optimize: level != opt::Level::O0,
        check: options.after_pass.is_some(),
        timer: options.timer,
        after_stage: None,
    }
}
