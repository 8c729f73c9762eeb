//! What passes may ask of a target. It knows no instruction set: each target answers for itself.

use terrace_ir::{Function, Inst, Module, Type, Value};

/// The attribute of a function whose calls no computation is moved across, since it may be reading a clock.
pub const FENCE_ATTRIBUTE: &str = "terrace-fence";

pub trait Target: Sync {
    /// The costs on the processor that `function` is compiled for; `None` if it must not use vectors.
    fn costs(&self, module: &Module, function: &Function) -> Option<Box<dyn Costs>>;
}

/// What decides the shape of a loop nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    /// The width of the widest vectors, and how many registers hold one.
    pub vector_bits: u32,
    pub vector_registers: u32,
    /// The narrowest lanes that a load or store can mask, if any.
    pub masked_lane_bits: Option<u32>,
    /// The bytes of each level of data cache that one core can count on.
    pub caches: [u32; 3],
}

pub trait Costs {
    /// The width of the vectors that are best to use.
    fn vector_bits(&self) -> u32;

    /// Roughly how many simple instructions `inst` is worth, whatever its types. A vector may be wider than a register.
    fn of(&self, module: &Module, function: &Function, inst: Inst) -> u32;
}

/// The type of the values that were compared for a vector of `i1`, which takes as many registers as they do.
pub fn mask_source(module: &Module, function: &Function, mask: Value) -> Option<Type> {
    let first_operand = |&value: &Value| function.operands(value.as_inst()?).next();
    let types = std::iter::successors(first_operand(&mask), first_operand).map(|value| function.type_of(module, value));
    types.take(8).find(|ty| ty.width() != 1)
}
