//! The one way from any mix of MLIR's core dialects down to SSA IR.
//!
//! Tensors become buffers, `linalg` becomes loops, and what is left is translated op by op.

#![allow(clippy::unit_arg, reason = "a step that cannot fail ends a fallible closure as `Ok(step())`")]

mod bufferize;
mod dense;
mod fuse;
mod loops;
mod sparse;
mod ssa;

use terrace_mlir::{Module, passes};
use terrace_support::{PassTimer, Result};

pub use ssa::{KERNEL_CODE, KERNEL_PREFIX, LAUNCHER, to_ssa};
pub use terrace_target::Processor;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Treats every floating-point op as if it had `fastmath<fast>`.
    pub fast_math: bool,
    /// The processor to shape loops for. Without one they stay plain.
    pub processor: Option<Processor>,
    /// How many threads a parallel loop may run on; 0 counts as 1.
    pub threads: u32,
    /// Makes a kernel of each parallel loop, and a call of [`LAUNCHER`] that runs it.
    pub gpu: bool,
}

/// How many times the lowering of a user's op may lead to another such op.
const MAX_LOWERING_STEPS: usize = 100;

/// Leaves a module without tensors and without `linalg`.
pub fn to_loops(module: &mut Module, options: Options, timer: &PassTimer) -> Result<()> {
    timer.time("lower dialects", || {
        for _ in 0..MAX_LOWERING_STEPS {
            if !passes::rewrite_all(module, &mut |builder, op| builder.module.op(op).def().spec.lower?(builder, op)) {
                break;
            }
        }
    });
    timer.time("canonicalize", || passes::canonicalize(module));
    timer.time("fuse", || fuse::run(module));
    let tensor_buffers = timer.time("bufferize", || bufferize::run(module, options))?;
    timer.time("linalg to loops", || {
        passes::rewrite_all(module, &mut |builder, op| loops::lower(builder, op, options.gpu))
    });
    timer.time("canonicalize", || passes::canonicalize(module));
    if let Some(processor) = options.processor {
        let tensor_buffers = tensor_buffers.into_iter().map(|buffer| module.resolve(buffer)).collect();
        timer.time("shape loops", || dense::run(module, processor, options, tensor_buffers));
    }
    Ok(())
}
