//! Terrace as a library: read LLVM IR or MLIR, optimize it, and write it again, compile it or run it.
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

pub use terrace_formats as formats;
pub use terrace_formats::link;
pub use terrace_interp as interp;
pub use terrace_ir as ir;
pub use terrace_jit as jit;
pub use terrace_mlir as mlir;
pub use terrace_opt as opt;
pub use terrace_support::{Diagnostic, DiagnosticKind, PassTimer, Result};
pub use terrace_tensor as tensor;
pub use terrace_x86::SectionOptions;

use terrace_ir::Module;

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
pub fn optimize(module: &mut Module, options: &opt::Options) -> Result<()> {
    opt::optimize(module, &for_own_target(module, options), &opt::store_body)
}

/// The options with the costs of the module's target, unless they have others.
fn for_own_target<'a>(module: &Module, options: &opt::Options<'a>) -> opt::Options<'a> {
    let names_target = module.triple != ir::Str::EMPTY || module.layout_text != ir::Str::EMPTY;
    let is_x86 = names_target && terrace_x86::is_target_of(module);
    opt::Options { target: options.target.or(is_x86.then_some(&terrace_x86::X86)), ..*options }
}

/// Takes an MLIR module all the way down to SSA IR for [`DEFAULT_TRIPLE`].
pub fn lower(source: &mut mlir::Module, options: tensor::Options, timer: &PassTimer) -> Result<Module> {
    tensor::to_loops(source, options, timer)?;
    let reading = formats::ReadOptions { default_triple: Some(DEFAULT_TRIPLE), ..Default::default() };
    let mut module = formats::read(Vec::new(), reading)?;
    timer.time("lower to SSA", || tensor::to_ssa(source, &mut module, options))?;
    Ok(module)
}

/// Compiles a module into an object for [`jit::Program::load`].
pub fn compile_for_jit(module: &mut Module, options: &opt::Options, level: opt::Level) -> Result<Vec<u8>> {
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

/// Makes every function one for the processor `name`, or for this machine's if that is `native`.
pub fn set_cpu(module: &mut Module, name: &str) -> Result<()> {
    terrace_x86::set_cpu(module, name)
}

/// The vectors and caches of the processor `name`, for [`tensor::Options`].
pub fn processor(name: &str) -> Result<tensor::Processor> {
    terrace_x86::processor(name)
}

/// Optimizes a module and generates its code, with the effort of `level`. The module is left without its bodies.
///
/// It should have been read with [`DEFAULT_TRIPLE`] as its default. If `options` asks to see each function after each
/// pass, each register allocation is proved as well.
pub fn compile(module: &mut Module, options: &opt::Options, level: opt::Level, artifact: Artifact) -> Result<Vec<u8>> {
    compile_in_sections(module, options, level, artifact, SectionOptions::default())
}

/// Like [`compile`], with a choice of which definitions get sections of their own.
pub fn compile_in_sections(
    module: &mut Module,
    options: &opt::Options,
    level: opt::Level,
    artifact: Artifact,
    sections: SectionOptions,
) -> Result<Vec<u8>> {
    let target_options = terrace_x86::Options {
        format: if artifact == Artifact::Object { terrace_x86::Format::Object } else { terrace_x86::Format::Assembly },
        sections,
        optimize: level != opt::Level::O0,
        check_allocation: options.after_pass.is_some(),
    };
    let compiler = terrace_x86::Compiler::new(module, target_options, options.timer)?;
    opt::optimize(module, &for_own_target(module, options), &|module, _, function| {
        compiler.compile_function(module, function)
    })?;
    compiler.finish(module)
}
