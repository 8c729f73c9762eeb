//! What each calling convention allows.

use super::{Checked, require};
use crate::{Attr, AttrPlace, CallConv, Global, Module};

pub(super) const SWIFT_TAIL: CallConv = CallConv(20);
const PTX_KERNEL: u16 = 71;
const PTX_DEVICE: u16 = 72;
const SPIR_KERNEL: u16 = 76;
const INTEL_OPENCL: u16 = 77;
const X86_INTERRUPT: u16 = 83;
const AMDGPU_KERNEL: u16 = 91;
const AMDGPU_CHAINS: [u16; 2] = [104, 105];
/// The vertex, geometry, pixel, compute and hull stages.
const AMDGPU_SHADERS: [u16; 5] = [87, 88, 89, 90, 93];
const AMDGPU_WHOLE_WAVE: u16 = 124;

/// Entry points are started by a driver.
pub(super) fn is_callable(CallConv(number): CallConv) -> bool {
    const AMDGPU_LOCAL_AND_EXPORT_SHADERS: [u16; 2] = [95, 96];
    number < SPIR_KERNEL
        || ![
            &[SPIR_KERNEL, AMDGPU_KERNEL, AMDGPU_WHOLE_WAVE][..],
            &AMDGPU_CHAINS,
            &AMDGPU_SHADERS,
            &AMDGPU_LOCAL_AND_EXPORT_SHADERS,
        ]
        .iter()
        .any(|numbers| numbers.contains(&number))
}

pub(super) fn check_function(module: &Module, global: &Global, convention: CallConv) -> Checked {
    let (signature, number) = (module.function_type(global.value_type), convention.0);
    let has = |index, attr| module.attrs(global.attrs, AttrPlace::Param(index)).has(attr);
    let is_kernel = [SPIR_KERNEL, AMDGPU_KERNEL].contains(&number) || AMDGPU_CHAINS.contains(&number);
    let is_shader = is_kernel || AMDGPU_SHADERS.contains(&number);
    require(!is_kernel || signature.result.is_void(), "a kernel must return `void`")?;
    if is_shader {
        let is_private = |index: usize| signature.params[index].address_space() == module.layout.alloca_address_space;
        let is_on_stack =
            |index| has(index, Attr::ByVal) || has(index, Attr::InAlloca) || has(index, Attr::Preallocated);
        let is_banned = |index| {
            has(index, Attr::StructRet)
                || number != SPIR_KERNEL && (is_on_stack(index) || has(index, Attr::ByRef) && is_private(index))
        };
        require(!(0..signature.params.len()).any(is_banned), "this convention passes nothing on the stack")?;
    }
    let is_fixed = is_shader
        || [CallConv::FAST.0, CallConv::COLD.0, INTEL_OPENCL, PTX_KERNEL, PTX_DEVICE, AMDGPU_WHOLE_WAVE]
            .contains(&number);
    require(!is_fixed || !signature.variadic, "this convention is not variadic")?;
    let takes_mask = signature.params.first() == Some(&crate::Type::I1) && !has(0, Attr::InReg);
    require(number != AMDGPU_WHOLE_WAVE || takes_mask, "a whole-wave function's first parameter must be a plain i1")?;
    let takes_frame = number != X86_INTERRUPT || signature.params.is_empty() || has(0, Attr::ByVal);
    require(takes_frame, "an interrupt handler's first parameter must be `byval`")
}
