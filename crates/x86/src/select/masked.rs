//! Loads, stores, gathers and scatters under a mask, which is a vector with AVX and in a mask register with AVX-512.

use super::*;
use crate::instructions::variant;
use crate::sse::{Form, Sse};

impl Selector<'_, '_, '_> {
    /// The operands are the address or addresses, the mask, and the values that are stored or that lanes keep.
    pub(super) fn select_masked_access(&mut self, inst: Inst, op: Op) {
        let (Sse(mnemonic, form), [address, mask, values]) = (Sse::of(op), self.function.operand_array(inst));
        let (size, is_scattered) = (self.size_of(values), self.type_of(address).is_vector());
        let mask_size = if self.type_of(mask) == MASK_BITS { 0 } else { self.size_of(mask) };
        let (mut memory, mut implicit) = (List::new(), List::new());
        let mask = if is_scattered {
            // The mask is cleared as lanes are done. The addresses count as overwritten too, since the processor
            // refuses to have them in the result's register.
            let index = self.scratch_copy(address);
            memory.push(Operand::Memory { size: 0, scale: 1, segment: 0, offset: 0 });
            memory.push(Operand::Reg { reg: index, role: Role::Index, size: self.size_of(address) });
            implicit.push(Operand::tied(index, 0));
            Operand::tied(self.scratch_copy(mask), mask_size)
        } else {
            self.push_address(&mut memory, address, size);
            self.read(mask, mask_size)
        };
        let is_zeroing = form.contains(Form::ZEROING);
        let operands = if op.ty.is_void() {
            [&memory[..], &[mask, self.read(values, size)], &implicit].concat()
        } else {
            let result = self.result(inst);
            if !is_zeroing {
                self.move_into(result, values);
            }
            let result = [if is_zeroing { Operand::def(result, size) } else { Operand::tied(result, size) }];
            if is_scattered {
                [&result[..], &memory, &[mask], &implicit].concat()
            } else {
                [&result[..], &[mask], &memory].concat()
            }
        };
        let zeroing = if is_zeroing && mask_size == 0 { variant::ZEROING } else { 0 };
        self.emit_with(mnemonic.0, Traits::empty(), variant::NO_FOLD | zeroing, &operands);
    }
}
