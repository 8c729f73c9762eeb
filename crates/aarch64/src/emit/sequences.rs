//! The pseudo-instructions that are fixed sequences: atomic loops, and the addresses of thread-local variables.

use super::accesses::INDEXED;
use super::*;
use crate::instructions::{READ_THREAD_POINTER, access, condition, extension};
use terrace_mc::Modifier;
use terrace_support::SmallVec;

impl Emitter<'_, '_, '_> {
    /// Emits `body` again while `status` is not zero after it.
    fn repeat_while(&mut self, status: Reg, size: u32, body: impl FnOnce(&mut Self)) {
        let again = self.out.stream.here();
        body(self);
        self.put_with(with(op::zero_branch::CBNZ | size, &[status]), Reloc::Branch, Value::of(again));
    }

    pub(super) fn emit_sequence(&mut self, data: InstData, operands: &[Operand]) {
        let regs: SmallVec<[Reg; 8]> = operands.iter().filter_map(|operand| operand.place()?.reg()).collect();
        let word = |index: usize| if let Operand::Imm(word) = operands[index] { word as u32 } else { 0 };
        let if_equal = u32::from(condition::EQ) << 12;
        match (data.opcode, &regs[..], operands) {
            (pseudo::MOVE_IF, &[to, from], _) => {
                let skip = op::branch::B | u32::from(data.variant ^ 1);
                self.skip_if(skip, Reloc::Branch, |emitter| {
                    emitter.put(with(op::bitwise::ORR | op::Q, &[to, from, from]))
                });
            }
            (pseudo::UPDATE, &[old, pointer, operand], _) => self.repeat_while(IP1, 0, |emitter| {
                emitter.put(with(word(0), &[old, pointer]));
                // An exchange has the zero register in the place of the old value, and all ones hide any number.
                emitter.put(with(word(2), &[IP0, old, operand]));
                emitter.put(with(word(1), &[IP0, pointer, IP1]));
            }),
            (pseudo::COMPARE_EXCHANGE, &[old, pointer, expected, new], _) => {
                let done = self.out.stream.new_label();
                self.repeat_while(IP1, 0, |emitter| {
                    emitter.put(with(word(0), &[old, pointer]));
                    emitter.put(with(word(2), &[ZERO, old, expected]));
                    emitter.put_with(op::branch::B | u32::from(condition::NE), Reloc::Branch, Value::of(done));
                    emitter.put(with(word(1), &[new, pointer, IP1]));
                });
                self.out.stream.bind(done);
            }
            // The two halves are known to have been read at once only if a store succeeds, so a failure stores them back.
            (
                pseudo::COMPARE_EXCHANGE_PAIR,
                &[status, low, high, pointer, expected_low, expected_high, new_low, new_high],
                _,
            ) => self.repeat_while(status, 0, |emitter| {
                emitter.put(with(op::load_exclusive_pair::LDAXP | 1 << 30, &[low, pointer, ZERO, high]));
                emitter.put(with(op::shifted::SUBS | op::X, &[ZERO, low, expected_low]));
                emitter.put(with(op::chained::CCMP | op::X | if_equal, &[x(0), high, expected_high]));
                emitter.put(with(op::choice::CSEL | op::X | if_equal, &[IP0, new_low, low]));
                emitter.put(with(op::choice::CSEL | op::X | if_equal, &[IP1, new_high, high]));
                emitter.put(with(op::exclusive_pair::STLXP | 1 << 30, &[IP0, pointer, status, IP1]));
            }),
            (pseudo::COPY_WORDS, &[count, from, to], _) => self.repeat_while(count, op::X, |emitter| {
                emitter.add_offset(count, count, -8, |_, _| {});
                for (base, pointer) in [(op::single::LDR, from), (op::single::STR, to)] {
                    emitter.put(with(
                        access(base, 8, false) | INDEXED | u32::from(extension::UXTX) << 13,
                        &[IP0, pointer, count],
                    ));
                }
            }),
            (pseudo::THREAD_OFFSET, &[result], &[_, Operand::Reference(index)]) => {
                let (variable, add) = (self.reference(index), with(op::immediate::ADD | op::X, &[result, result]));
                if self.job.tables.references[index as usize].1 == Modifier::TpOff {
                    self.put(with(READ_THREAD_POINTER, &[result]));
                    self.put_with(add | 1 << 22, Reloc::AddThreadHigh, variable);
                    self.put_with(add, Reloc::AddThreadLow, variable);
                } else {
                    self.load_through_table(result, [Reloc::GotThreadPage, Reloc::GotThreadLow], variable);
                    self.add_thread_pointer(result);
                }
            }
            // The linker knows these four instructions, and may put a faster model in their place.
            (pseudo::THREAD_LOCAL_ADDRESS, _, &[Operand::Reference(index), ..]) => {
                let variable = self.reference(index);
                self.put_with(op::address::ADRP, Reloc::DescriptorPage, variable);
                self.load_from_page(x(1), 8, x(0), Reloc::DescriptorLow, variable);
                self.put_with(op::immediate::ADD | op::X, Reloc::AddDescriptor, variable);
                self.put_with(op::indirect::BLR | 1 << 5, Reloc::DescriptorCall, variable);
                self.add_thread_pointer(x(0));
            }
            (opcode, _, _) => unreachable!("the pseudo-instruction {opcode:#x} has the operands {operands:?}"),
        }
    }

    fn add_thread_pointer(&mut self, offset: Reg) {
        self.put(with(READ_THREAD_POINTER, &[self.scratch]));
        self.put(with(op::shifted::ADD | op::X, &[offset, self.scratch, offset]));
    }
}
