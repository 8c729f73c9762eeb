//! What passes may ask of a target. It knows no instruction set: each target answers for itself.

use terrace_ir::{Function, Inst, Module};

pub trait Target: Sync {
    /// The costs on the processor that `function` is compiled for; `None` if it must not use vectors.
    fn costs(&self, module: &Module, function: &Function) -> Option<Box<dyn Costs>>;
}

pub trait Costs {
    /// The width of the vectors that are best to use.
    fn vector_bits(&self) -> u32;

    /// Roughly how many simple instructions `inst` is worth, whatever its types. A vector may be wider than a register.
    fn of(&self, module: &Module, function: &Function, inst: Inst) -> u32;
}
