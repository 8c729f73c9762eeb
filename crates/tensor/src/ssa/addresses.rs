//! The address of an element, as a chain of steps that loops can share and hoist.

use super::memref::View;
use super::*;

/// How many additions and products deep an index is taken apart.
const MAX_DEPTH: u32 = 6;

/// The product of up to two values and a number of bytes.
struct Term {
    values: [Option<Value>; 2],
    bytes: i64,
}

impl Lowering<'_> {
    /// The terms come in the order in which their values were made, so those of outer loops are first and a constant
    /// is last. `flags` says whether the element must exist, which tells nothing of the addresses on the way.
    pub(super) fn address(&mut self, view: &View, indices: &[Value], flags: Flags) -> Value {
        let mut terms = Vec::new();
        self.add_terms(&mut terms, view.offset, None, view.element_size, MAX_DEPTH);
        for (&index, &stride) in indices.iter().zip(&view.strides) {
            let known = self.b.module.as_i64(stride);
            let bytes = view.element_size.wrapping_mul(known.unwrap_or(1));
            self.add_terms(&mut terms, index, known.is_none().then_some(stride), bytes, MAX_DEPTH);
        }
        terms.retain(|term| term.bytes != 0);
        let age =
            |term: &Term| term.values.iter().flatten().filter_map(|value| value.as_inst()).map(|inst| inst.0).max();
        terms.sort_by_key(|term| age(term).unwrap_or(u32::MAX));
        let flags = if terms.len() == 1 { flags } else { Flags::empty() };
        terms.into_iter().fold(view.aligned, |address, Term { values, bytes }| {
            let count = values.into_iter().flatten().reduce(|left, right| self.b.mul(left, right));
            let offset = count.map_or(self.index(bytes), |count| self.b.binary_int(Opcode::Mul, count, bytes));
            self.b.ptr_add(flags, address, offset)
        })
    }

    fn add_terms(&self, terms: &mut Vec<Term>, index: Value, stride: Option<Value>, bytes: i64, depth: u32) {
        let (function, constant) = (&*self.b.function, |value| self.b.module.as_i64(value));
        if let Some(inst) = index.as_inst().filter(|&inst| depth > 0 && function.operand_count(inst) == 2) {
            let [left, right] = function.operand_array(inst);
            let mut add =
                |part, factor: i64| self.add_terms(terms, part, stride, bytes.wrapping_mul(factor), depth - 1);
            match (function.opcode(inst), constant(right)) {
                (opcode @ (Opcode::Add | Opcode::Sub), _) => {
                    add(left, 1);
                    return add(right, if opcode == Opcode::Add { 1 } else { -1 });
                }
                (Opcode::Mul, Some(factor)) => return add(left, factor),
                _ => {}
            }
        }
        let values = [constant(index).is_none().then_some(index), stride];
        let bytes = bytes.wrapping_mul(constant(index).unwrap_or(1));
        match terms.iter_mut().find(|term| term.values == values) {
            Some(term) => term.bytes = term.bytes.wrapping_add(bytes),
            None => terms.push(Term { values, bytes }),
        }
    }
}
