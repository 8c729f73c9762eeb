//! From MLIR down to SSA IR, or to the PTX of its kernels.

use crate::{DEFAULT_TRIPLE, PassTimer, Result, formats, gpu, ir, mlir, tensor};

/// Takes an MLIR module all the way down to SSA IR for [`DEFAULT_TRIPLE`].
pub fn lower(source: &mut mlir::Module, options: tensor::Options, timer: &PassTimer) -> Result<ir::Module> {
    lower_for(DEFAULT_TRIPLE, source, options, timer)
}

/// Like [`lower`], for the target `triple`.
pub fn lower_for(
    triple: &str,
    source: &mut mlir::Module,
    options: tensor::Options,
    timer: &PassTimer,
) -> Result<ir::Module> {
    tensor::to_loops(source, options, timer)?;
    let mut module = to_ssa(triple, source, options, timer)?;
    if options.gpu {
        gpu::embed_kernels(&mut module, gpu::compile_kernels(to_ssa(triple, source, options, timer)?, timer)?);
    }
    Ok(module)
}

/// The PTX of the kernels that [`lower`] puts into its module with [`tensor::Options::gpu`].
pub fn lower_to_ptx(source: &mut mlir::Module, options: tensor::Options, timer: &PassTimer) -> Result<Vec<u8>> {
    let options = tensor::Options { gpu: true, ..options };
    tensor::to_loops(source, options, timer)?;
    gpu::compile_kernels(to_ssa(DEFAULT_TRIPLE, source, options, timer)?, timer)
}

fn to_ssa(triple: &str, source: &mlir::Module, options: tensor::Options, timer: &PassTimer) -> Result<ir::Module> {
    let reading = formats::ReadOptions { default_triple: Some(triple), ..Default::default() };
    let mut module = formats::read(Vec::new(), reading)?;
    timer.time("lower to SSA", || tensor::to_ssa(source, &mut module, options))?;
    Ok(module)
}
