//! The entry of a phi for one edge.
//!
//! A pass tends to go through a block's edges in the order of their entries, or in reverse. So a search in a large phi
//! starts where the last one ended, and such a pass takes linear time.

use super::Function;
use crate::{Block, Inst, Opcode, Value};
use std::cell::Cell;

const LARGE: usize = 32;

thread_local! {
    /// Where `incoming` last found an edge. It changes no result, since an edge's repeats have the same value.
    static LAST_READ: Cell<usize> = const { Cell::new(0) };
}

#[inline]
fn find(operands: &[Value], from: Block, hint: impl FnOnce() -> usize) -> Option<usize> {
    let (pairs, from) = (operands.as_chunks::<2>().0, Value::from(from));
    if pairs.len() <= LARGE {
        return pairs.iter().position(|pair| pair[1] == from);
    }
    let hint = hint().min(pairs.len() - 1);
    let nearby = (hint.saturating_sub(4)..pairs.len().min(hint + 4))
        .chain([0, pairs.len() - 1])
        .find(|&index| pairs[index][1] == from);
    nearby.or_else(|| pairs.iter().position(|pair| pair[1] == from))
}

impl Function {
    /// The value that `phi` takes on an edge from `predecessor`.
    #[inline]
    pub fn incoming(&self, phi: Inst, predecessor: Block) -> Option<Value> {
        let operands = self.raw_operands(phi);
        let index = find(operands, predecessor, || LAST_READ.get())?;
        if operands.len() > 2 * LARGE {
            LAST_READ.set(index);
        }
        Some(self.resolve(operands[2 * index]))
    }

    fn find_to_edit(&mut self, phi: Inst, predecessor: Block) -> Option<usize> {
        let index = find(self.raw_operands(phi), predecessor, || self.last_edited_edge)?;
        if self.operand_count(phi) > 2 * LARGE {
            self.last_edited_edge = index;
        }
        Some(2 * index)
    }

    /// Removes one edge from `predecessor` from `phi`, whose last entry takes its place. Returns the edge's value.
    pub fn take_incoming(&mut self, phi: Inst, predecessor: Block) -> Option<Value> {
        let (index, last) = (self.find_to_edit(phi, predecessor)?, self.operand_count(phi) - 2);
        let value = self.operand(phi, index);
        self.release(Opcode::Phi, value);
        let operands = self.raw_operands_mut(phi);
        operands.copy_within(last.., index);
        // `NONE` marks spare room.
        operands[last..].fill(Value::NONE);
        self.insts[phi].words[1] = Value(last as u32);
        Some(value)
    }

    /// Removes one edge from `predecessor` from each phi of `block`.
    pub fn remove_phi_edge(&mut self, block: Block, predecessor: Block) {
        self.for_each_phi(block, |function, phi| _ = function.take_incoming(phi, predecessor));
    }

    /// Makes one edge from `old` one from `new`, in each phi of `block`.
    pub fn rename_phi_edge(&mut self, block: Block, old: Block, new: Block) {
        self.for_each_phi(block, |function, phi| {
            if let Some(index) = function.find_to_edit(phi, old) {
                function.raw_operands_mut(phi)[index + 1] = new.into();
            }
        });
    }

    /// Makes the phis of `block` name `new` wherever they named `old`.
    pub fn rename_phi_edges(&mut self, block: Block, old: Block, new: Block) {
        self.for_each_phi(block, |function, phi| {
            let named = function.raw_operands_mut(phi).iter_mut().filter(|operand| **operand == old.into());
            named.for_each(|operand| *operand = new.into());
        });
    }
}
