//! Parts the kernels that [`tensor::Options::gpu`] makes from the program that launches them.

use crate::ir::{self, GlobalKind};
use crate::{Artifact, PassTimer, Result, opt, tensor};

fn is_kernel(module: &ir::Module, id: ir::GlobalId) -> bool {
    module.global_name(id).starts_with(tensor::KERNEL_PREFIX.as_bytes())
}

/// The PTX of those of a lowered module's kernels that need nothing of the host.
pub(crate) fn compile_kernels(mut module: ir::Module, timer: &PassTimer) -> Result<Vec<u8>> {
    module.triple = module.intern(terrace_ptx::BACKEND.triple.as_bytes());
    for id in module.globals() {
        let is_kept = is_kernel(&module, id) && module.with_body(id, |body| terrace_ptx::can_run(&module, body))?;
        let is_intrinsic = module.global_name(id).starts_with(b"llvm.nvvm.");
        let global = module.global_mut(id);
        global.removed = !is_kept && !is_intrinsic;
        if let (true, GlobalKind::Function(info)) = (is_kept, &mut global.kind) {
            (info.call_conv, global.linkage) = (ir::CallConv::PTX_KERNEL, ir::Linkage::External);
        }
    }
    let options = opt::Options::new(opt::Pipeline::Level(opt::Level::O2), timer);
    crate::compile(&mut module, &options, opt::Level::O2, Artifact::Assembly)
}

/// Puts `code` in the place of the kernels.
pub(crate) fn embed_kernels(module: &mut ir::Module, mut code: Vec<u8>) {
    for id in module.globals() {
        module.global_mut(id).removed |= is_kernel(module, id);
    }
    let Some(id) = module.find_global(tensor::KERNEL_CODE.as_bytes()) else { return };
    code.push(0);
    module.set_initializer(id, module.byte_array(code));
    let global = module.global_mut(id);
    global.linkage = ir::Linkage::Private;
    if let GlobalKind::Variable(variable) = &mut global.kind {
        variable.constant = true;
    }
}
