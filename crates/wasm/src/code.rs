//! Encoded instructions, with the fields that wait for a symbol's value.

use crate::types::SignatureId;
use terrace_ir::{Align, GlobalId};
use wasm_encoder::{Encode, Instruction, MemArg, MemArgTarget};

/// A field that the linker may change has the longest form of its LEB128 number.
pub const FIELD_SIZE: usize = 5;
/// Numbers that take that form.
pub const LATE_INDEX: u32 = u32::MAX;
pub const LATE_CONSTANT: i32 = i32::MIN;

/// What follows the opcode of a load or store.
pub fn place(offset: u64, align: Align) -> MemArg {
    MemArg { offset, align: align.0.into(), target: MemArgTarget::Memory(0), ordering: None }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The operand of an `i32.const`: a variable's address with an offset, or a function's place in the table.
    Address(GlobalId, i32),
    /// The same address as the offset of a load or store.
    Offset(GlobalId, i32),
    /// The number that stands for a `blockaddress`.
    Block(GlobalId, u32),
    Callee(GlobalId, SignatureId),
    /// In a `call_indirect`, where the table's number follows.
    Signature(SignatureId),
    StackPointer,
    LongjmpTag,
}

#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub offset: u32,
    pub target: Target,
}

#[derive(Default)]
pub struct Code {
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
}

/// A stretch of a [`Code`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: u32,
    end: u32,
    first_fixup: u32,
}

impl Span {
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

impl Code {
    pub fn push(&mut self, instruction: &Instruction) {
        instruction.encode(&mut self.bytes);
    }

    pub fn extend(&mut self, instructions: &[Instruction]) {
        instructions.iter().for_each(|instruction| self.push(instruction));
    }

    /// Adds an instruction whose field holds [`LATE_INDEX`] or [`LATE_CONSTANT`].
    pub fn push_late(&mut self, instruction: &Instruction, target: Target) {
        self.push(instruction);
        let offset = self.bytes.len() - FIELD_SIZE - usize::from(matches!(target, Target::Signature(_)));
        self.fixups.push(Fixup { offset: offset as u32, target });
    }

    /// The span of what `write` adds.
    #[inline]
    pub fn record(&mut self, write: impl FnOnce(&mut Self)) -> Span {
        let (start, first_fixup) = (self.bytes.len() as u32, self.fixups.len() as u32);
        write(self);
        Span { start, end: self.bytes.len() as u32, first_fixup }
    }

    #[inline]
    pub fn copy(&mut self, from: &Code, span: Span) {
        let start = self.bytes.len() as u32;
        let own = from.fixups[span.first_fixup as usize..].iter().take_while(|fixup| fixup.offset < span.end);
        self.fixups.extend(own.map(|&fixup| Fixup { offset: fixup.offset - span.start + start, ..fixup }));
        self.bytes.extend_from_slice(&from.bytes[span.start as usize..span.end as usize]);
    }
}
