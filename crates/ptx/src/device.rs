//! Which GPU a module is for, and what its code may ask about that.

use terrace_ir::*;
use terrace_support::{Diagnostic, Result};

/// Each architecture, with the first version of PTX that knows it. Terrace's own text needs version 6.3.
const ARCHITECTURES: [(u32, u32); 21] = [
    (50, 63),
    (52, 63),
    (53, 63),
    (60, 63),
    (61, 63),
    (62, 63),
    (70, 63),
    (72, 63),
    (75, 63),
    (80, 70),
    (86, 71),
    (87, 74),
    (88, 90),
    (89, 78),
    (90, 78),
    (100, 86),
    (101, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];
const DEFAULT: &str = "sm_70";

pub struct Device {
    pub name: String,
    /// Both are ten times the usual number.
    pub architecture: u32,
    pub version: u32,
}

impl Device {
    pub fn named(name: &str) -> Result<Self> {
        let number =
            name.strip_prefix("sm_").and_then(|rest| rest.strip_suffix(['a', 'f']).unwrap_or(rest).parse().ok());
        let Some(&(architecture, version)) = ARCHITECTURES.iter().find(|known| Some(known.0) == number) else {
            let known = ARCHITECTURES.map(|known| format!("sm_{}", known.0)).join(", ");
            return Err(Diagnostic::invalid(format!("there is no GPU `{name}`; they are {known}")));
        };
        let least = if name.ends_with('f') { 88 } else { 80 * u32::from(name.ends_with('a')) };
        Ok(Self { name: name.into(), architecture, version: version.max(least) })
    }

    /// Whether one instruction adds to a `double` atomically, and an atomic operation can be for just one block.
    pub fn has_pascal_atomics(&self) -> bool {
        self.architecture >= 60
    }

    /// The newest that any function names.
    pub fn of_module(module: &Module) -> Result<Self> {
        let (mut newest, mut version) = (None::<Self>, 0);
        for id in module.defined_functions() {
            let attrs = module.attrs(module.global(id).attrs, AttrPlace::Function);
            let text = |key| attrs.text(module, key).map(String::from_utf8_lossy);
            let own = text("target-cpu").map(|name| Self::named(&name)).transpose()?;
            newest = newest.into_iter().chain(own).max_by_key(|device| device.architecture);
            let features = text("target-features").unwrap_or_default();
            version =
                features.split(',').filter_map(|name| name.strip_prefix("+ptx")?.parse().ok()).fold(version, u32::max);
        }
        let device = newest.map_or_else(|| Self::named(DEFAULT), Ok)?;
        Ok(Self { version: device.version.max(version), ..device })
    }

    /// NVIDIA's math library chooses its code by calls of `__nvvm_reflect`, which the optimizer should see as numbers.
    pub fn answer_questions(&self, module: &Module) -> Result<()> {
        let askers: Vec<_> = ["__nvvm_reflect", "llvm.nvvm.reflect"]
            .iter()
            .filter_map(|name| module.find_global(name.as_bytes()))
            .collect();
        for id in module.defined_functions().into_iter().filter(|_| !askers.is_empty()) {
            module.with_body(id, |function| {
                let is_question = |&call: &Inst| {
                    function.direct_callee(call).is_some_and(|callee| askers.contains(&callee))
                        && (function.opcode(call), function.operand_count(call), function.ty(call))
                            == (Opcode::Call, 2, Type::I32)
                };
                for call in function.all_insts().filter(is_question).collect::<Vec<_>>() {
                    let answer = match text_at(module, function.operand(call, 1)) {
                        Some(b"__CUDA_ARCH\0") => 10 * u64::from(self.architecture),
                        Some(b"__CUDA_FTZ\0") => module.numeric_flag("nvvm-reflect-ftz").unwrap_or(0),
                        Some(b"__CUDA_PREC_SQRT\0") => module.numeric_flag("nvvm-reflect-prec-sqrt").unwrap_or(0),
                        Some(_) => 0,
                        None => continue,
                    };
                    function.replace(call, module.int(Type::I32, answer as i64));
                }
            })?;
        }
        Ok(())
    }
}

fn text_at(module: &Module, pointer: Value) -> Option<&[u8]> {
    let cast = module.as_expr(pointer).filter(|expr| expr.op.opcode == Opcode::AddrSpaceCast);
    let variable = module.global(cast.map_or(pointer, |cast| cast.operands[0]).as_global()?).as_variable()?;
    if let ConstantKind::Data(bytes) = module.constant_kind(variable.initializer?)? { Some(bytes) } else { None }
}

/// Up to version 19, clang lists kernels in metadata instead of giving them a calling convention.
pub fn mark_annotated_kernels(module: &mut Module) {
    let kernel_in = |&node: &Md| match *module.md_operands(node) {
        [function, key, ..] if module.md_string(key) == Some(b"kernel") => module.md_constant(function)?.as_global(),
        _ => None,
    };
    for id in module.named_nodes("nvvm.annotations").iter().filter_map(kernel_in).collect::<Vec<_>>() {
        if let GlobalKind::Function(info) = &mut module.global_mut(id).kind {
            info.call_conv = CallConv::PTX_KERNEL;
        }
    }
}
