//! Gives a copy, fill or comparison of memory a version for each small size that the profile has often seen. The code
//! generator makes that a few moves in the place of a call.
//!
//! Sound: the version runs only when the size is equal to its own.

use crate::unit::Unit;
use terrace_ir::*;
use terrace_profile::Heat;
use terrace_profile::metadata::{Watched, is_exact_size, size_operand};

/// A test that often fails is mispredicted, which costs more than the call.
const LEAST_PERCENT: u64 = 40;
const MAX_SIZE: u64 = 128;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let module = unit.module;
    let operand = |function: &Function, inst| size_operand(module, function, inst);
    let size = |_: &Heat, function: &Function, inst, size| {
        let ty = function.type_of(module, function.operand(inst, operand(function, inst)?));
        (size <= MAX_SIZE && is_exact_size(size)).then(|| module.uint(ty, size.into()))
    };
    let describe = |size| format!("has a version for {} bytes", module.as_u64(size).unwrap_or_default());
    super::specialize(unit, (Watched::Size, LEAST_PERCENT), operand, size, describe)
}
