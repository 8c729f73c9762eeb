//! Value numbering: an instruction that repeats one that dominates it is replaced by that one.

use super::Rewriter;
use crate::edit::filter_attachments;
use terrace_analysis::Version;
use terrace_ir::*;

/// What makes two instructions the same, flags apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key([u64; 4]);

impl std::hash::Hash for Key {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|&word| state.write_u64(word));
    }
}

impl Key {
    pub fn new(op: Op, operands: [Value; 5]) -> Self {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let [a, b, c, d, e] = operands.map(Value::to_bits);
        Self([
            pair(op.ty.to_bits(), u32::from(op.aux) << 8 | op.opcode as u32),
            pair(a, b),
            pair(c, d),
            pair(e, op.extra),
        ])
    }
}

/// The operation that gives the same result with its two operands exchanged.
#[inline]
pub fn commuted(op: Op) -> Option<Op> {
    match op.opcode {
        Opcode::ICmp => Some(op.with_aux(op.int_predicate().swapped() as u8)),
        Opcode::FCmp => Some(op.with_aux(op.float_predicate().swapped() as u8)),
        Opcode::Intrinsic => {
            let intrinsic = op.intrinsic()?;
            let commutes = intrinsic.selecting_predicate().is_some()
                || intrinsic.checked_operation().is_some_and(|(opcode, _)| opcode.is_commutative());
            commutes.then_some(op)
        }
        opcode => opcode.is_commutative().then_some(op),
    }
}

impl Rewriter<'_> {
    /// The earlier instruction that `inst` repeats. `version` is the memory that it reads, if any.
    #[inline]
    pub(super) fn number(&mut self, inst: Inst, version: Option<Version>) -> Option<Value> {
        let (mut op, mut operands) = (self.function.op(inst), [Value::NONE; 5]);
        if self.function.operand_count(inst) > 4 {
            return None;
        }
        operands.iter_mut().zip(self.function.operands(inst)).for_each(|(slot, operand)| *slot = operand);
        operands[4] = Value::from_bits(version.unwrap_or_default().0);
        if let Some(swapped) = commuted(op).filter(|_| operands[0].to_bits() > operands[1].to_bits()) {
            operands.swap(0, 1);
            op = swapped;
        }
        let earlier = self.earlier_with_key(Key::new(op, operands), inst)?;
        self.merge(earlier, inst);
        Some(earlier.into())
    }

    /// The walk never returns to a subtree, so an entry that does not dominate is of no more use.
    #[inline]
    pub(super) fn earlier_with_key(&mut self, key: Key, inst: Inst) -> Option<Inst> {
        let entry = self.numbers.entry(key).or_insert(inst);
        if *entry != inst
            && self.function.has_inst(*entry)
            && self.flow.is_available(self.function, (*entry).into(), inst)
        {
            return Some(*entry);
        }
        *entry = inst;
        None
    }

    /// Leaves on `kept` only the promises that `dropped` made too.
    pub(super) fn merge(&mut self, kept: Inst, dropped: Inst) {
        self.has_weakened |= intersect_promises(self.module, self.function, kept, dropped);
        if self.has_weakened {
            self.weaken_facts(kept, dropped);
        }
    }
}

/// Leaves on `kept` only the flags and the metadata about its result that `dropped` has too. Returns whether any went.
pub fn intersect_promises(module: &Module, function: &mut Function, kept: Inst, dropped: Inst) -> bool {
    let (flags, attachments, others) =
        (function.flags(kept), function.attachments(kept), function.attachments(dropped));
    function.set_flags(kept, flags & function.flags(dropped));
    // With `noundef`, a broken promise was undefined behavior already where `kept` stands.
    if attachments != others && module.attachment(attachments, MdKind::NOUNDEF).is_none() {
        let is_shared = |kind, node| {
            !matches!(kind, MdKind::RANGE | MdKind::NONNULL | MdKind::ALIGN | MdKind::FPMATH)
                || module.attachment(others, kind) == Some(node)
        };
        function.set_attachments(kept, filter_attachments(module, attachments, is_shared));
    }
    (flags, attachments) != (function.flags(kept), function.attachments(kept))
}
