//! Passes that prepare IR for a code generator for AMD's GPUs. They leave any other module alone.

pub mod annotate;
pub mod atomics;
pub mod prepare;

use crate::unit::{Flow, Unit};
use std::rc::Rc;
use terrace_analysis::{Gpu, Uniformity};
use terrace_ir::*;

const GLOBAL: u32 = 1;
const SHARED: u32 = 3;
const CONSTANT: [u32; 2] = [4, 6];

fn survey(unit: &mut Unit<'_>) -> Option<(Rc<Flow>, Uniformity)> {
    let flow = (Gpu::of(unit.module) == Some(Gpu::Amd)).then(|| unit.flow())?;
    let uniformity = Uniformity::new(unit.module, unit.function, &flow);
    Some((flow, uniformity))
}

/// Calls `llvm.amdgcn.NAME`, which touches no memory.
fn intrinsic(b: &mut Builder, name: &str, result: Type, args: &[Value], is_convergent: bool) -> Value {
    let call = b.call_library(&format!("llvm.amdgcn.{name}"), result, args);
    b.function.edit_call_attrs(b.module, call, |attrs| {
        let flags = [Attr::NoUnwind, Attr::WillReturn].into_iter().chain(is_convergent.then_some(Attr::Convergent));
        attrs.extend(flags.map(Attribute::Flag).chain([Attribute::Int(Attr::Memory, 0)]));
    });
    call.into()
}

fn space_of(module: &Module, function: &Function, access: Inst) -> u32 {
    function.type_of(module, function.operand(access, 0)).address_space()
}
