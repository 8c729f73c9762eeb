//! The target for NVIDIA GPUs: PTX text, which `ptxas` or the driver turns into machine code.
//!
//! PTX has as many registers as one likes, and `ptxas` allocates them, schedules, and drops what is unused. So after the
//! shared legalizer, all that is left is to find each pointer's address space, to group accesses, and to print.

mod declarations;
mod device;
mod groups;
mod lower;
mod select;
mod spaces;

pub use lower::can_run;

use device::Device;
use terrace_codegen::backend::{self, Backend, Bodies, Options};
use terrace_codegen::legalize;
use terrace_ir::*;
use terrace_support::{Diagnostic, HashSet, Result};
use terrace_target::{Costs, Target};

pub static BACKEND: Backend = Backend {
    name: "nvptx64",
    triple: "nvptx64-nvidia-cuda",
    data_layout: "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64",
    serves: |triple| triple.split(|&byte| byte == b'-').next() == Some(b"nvptx64"),
    costs: &Scalar,
    cpu_named: |name| Device::named(name).map(|_| name),
    has_feature: |name| name.strip_prefix("ptx").is_some_and(|version| version.parse::<u32>().is_ok()),
    has_assembly: true,
    processor: |_| {
        Err(Diagnostic::unsupported("MLIR for `nvptx64` as a whole; `--gpu` takes its parallel loops there"))
    },
    operation_name: |op| format!("ptx.{}", op.extra),
    compiler: |module, options| Ok(Box::new(Compiler::new(module, options)?)),
};

/// Each thread computes on scalars.
struct Scalar;

impl Target for Scalar {
    fn costs(&self, _: &Module, _: &Function) -> Option<Box<dyn Costs>> {
        None
    }
}

struct Compiler<'a> {
    options: Options<'a>,
    device: Device,
    /// The functions that the input declares. Any other would be the C library's, which a GPU lacks.
    declared: HashSet<GlobalId>,
    bodies: Bodies<select::Body>,
}

impl<'a> Compiler<'a> {
    fn new(module: &mut Module, options: Options<'a>) -> Result<Self> {
        if [1, 3, 4, 5].iter().any(|&space| module.scalar_bits(Type::ptr(space)) != 64) {
            return Err(Diagnostic::unsupported("32-bit pointers in PTX (`-fcuda-short-ptr`)"));
        }
        let device = Device::of_module(module)?;
        device.answer_questions(module)?;
        device::mark_annotated_kernels(module);
        Ok(Self { options, device, declared: module.globals().into_iter().collect(), bodies: Bodies::default() })
    }
}

impl backend::Compiler for Compiler<'_> {
    fn compile_function(&self, module: &Module, mut function: Function) -> Result<()> {
        let (timer, function) = (self.options.timer, &mut function);
        self.options.observe(module, function, "prepare")?;
        let lowering = lower::Lowering { adds_doubles: self.device.has_pascal_atomics() };
        timer.time("legalize", || legalize::legalize(module, function, &lowering))?;
        self.options.observe(module, function, "legalize")?;
        let body = timer.time("select", || select::select(module, function, &self.device, &self.declared))?;
        self.bodies.add(function.id, body);
        Ok(())
    }

    fn finish(self: Box<Self>, module: &Module) -> Result<Vec<u8>> {
        let bodies = self.bodies.into_map();
        self.options.timer.time("write", || declarations::write(module, &self.device, &bodies).map(String::into_bytes))
    }
}
