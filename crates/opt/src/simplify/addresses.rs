//! Turns typed address arithmetic into byte offsets, and compares addresses.

use super::Rewriter;
use terrace_analysis::{is_static_alloca, object_size, split_pointer};
use terrace_ir::*;
use terrace_support::SmallVec;

impl Rewriter<'_> {
    /// The variable terms come first and the constant last, where an address mode can take it.
    pub(super) fn expand_gep(&mut self, gep: Inst) -> Option<Value> {
        let (module, op) = (self.module, self.function.op(gep));
        if !op.ty.is_ptr() || module.has_scalable_size(op.extra_type()) {
            return None;
        }
        let steps: SmallVec<[GepStep; 4]> =
            module.gep_steps(op.extra_type(), self.function.operands(gep).skip(1)).collect();
        let index_type = module.layout.index_int(op.ty);
        let (mut constant, mut goes_forward, mut is_reordered) = (0i64, true, false);
        for step in &steps {
            match *step {
                GepStep::Bytes(bytes) => {
                    (constant, goes_forward) = (constant.wrapping_add(bytes), goes_forward && bytes >= 0)
                }
                GepStep::Scaled { index, .. } => {
                    is_reordered |= constant != 0;
                    goes_forward &= self.facts(index).range.is_non_negative();
                }
            }
        }
        // Steps in another order stay inside the object only if they all go the same way.
        let flags = match (goes_forward, is_reordered) {
            (true, _) if op.flags.contains(Flags::NUSW) => op.flags | Flags::NUW,
            (false, true) => op.flags & Flags::NUW,
            _ => op.flags,
        };
        let mut address = self.function.operand(gep, 0);
        let mut builder = self.builder();
        for step in steps {
            if let GepStep::Scaled { index, stride } = step {
                let index = builder.resize(Opcode::SExt, index, index_type);
                let wraps = op.flags & (Flags::NSW | Flags::NUW);
                let offset = if stride.is_power_of_two() && stride.ilog2() + 1 < index_type.width() {
                    builder.binary_with(Opcode::Shl, wraps, index, module.int(index_type, stride.ilog2().into()))
                } else {
                    builder.binary_with(Opcode::Mul, wraps, index, module.int(index_type, stride as i64))
                };
                address = builder.ptr_add(flags, address, offset);
            }
        }
        Some(builder.ptr_add(flags, address, module.int(index_type, constant)))
    }

    /// Decides a comparison of two places in one object, or in two that are surely apart.
    pub(super) fn compare_addresses(&self, predicate: IntPredicate, left: Value, right: Value) -> Option<bool> {
        let (module, function) = (self.module, &*self.function);
        let [(left, left_offset), (right, right_offset)] =
            [left, right].map(|pointer| split_pointer(module, function, pointer));
        let is_inside = |base, offset: i64, slack| {
            object_size(module, function, base).is_some_and(|size| (offset as u64) < size.saturating_add(slack))
        };
        if left == right {
            let is_ordered =
                || !predicate.is_signed() && is_inside(left, left_offset, 1) && is_inside(right, right_offset, 1);
            let is_comparable = module.scalar_bits(self.ty(left)) <= 64 && (predicate.is_equality() || is_ordered());
            return is_comparable.then(|| predicate.holds(left_offset.cmp(&right_offset)));
        }
        let is_slot = |base: Value| base.as_inst().is_some_and(|inst| is_static_alloca(function, inst));
        let is_apart =
            (is_slot(left) || is_slot(right)) && is_inside(left, left_offset, 0) && is_inside(right, right_offset, 0);
        (predicate.is_equality() && is_apart).then_some(predicate == IntPredicate::Ne)
    }
}
