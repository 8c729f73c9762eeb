//! Numbering constants, and their block.

use super::Writer;
use super::body::number_blocks;
use crate::bitcode::codes::{block, constant as code};
use crate::bitcode::encodings::*;
use crate::output::{addressed_block, deleted_block_address};
use terrace_ir::*;

impl Writer<'_> {
    /// What stands in the file for a constant that has no record of its own.
    #[inline]
    fn written_form(&self, value: Value) -> Value {
        let module = self.module;
        match module.constant(value) {
            None if value.as_global().is_some_and(|id| module.global(id).removed) => {
                module.poison(module.type_of(value))
            }
            Some(&Constant { ty, kind: ConstantKind::Splat(lane) }) if ty.is_scalable() => {
                let (poison, mask) = (module.poison(ty), module.zero(ty.with_scalar(Type::I32)));
                let first = module.expr(Op::new(Opcode::InsertElement, ty), &[poison, lane, module.zero(Type::I64)]);
                module.expr(Op::new(Opcode::ShuffleVector, ty), &[first, poison, mask])
            }
            Some(&Constant { ty, kind: ConstantKind::BlockAddress(id, tag) })
                if self.bodies.get(id).and_then(|function| addressed_block(function, tag)).is_none() =>
            {
                deleted_block_address(module, ty)
            }
            _ => value,
        }
    }

    /// Numbers a constant after its operands, unless it has a number.
    #[inline]
    pub(super) fn add_constant(&mut self, value: Value) {
        if !self.values.contains(value) {
            let value = self.written_form(value);
            self.module.constant_operands(value).for_each(|operand| self.add_constant(operand));
            self.values.number(value);
        }
    }

    #[inline]
    pub(super) fn constant_number(&self, value: Value) -> u32 {
        self.values.get(value).or_else(|| self.values.get(self.written_form(value))).expect("a constant has its number")
    }

    fn push_constants(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.push(self.constant_number(value)));
    }

    fn push_typed_constants(&mut self, values: &[Value]) {
        for &value in values {
            self.push_type(self.module.type_of(value));
            self.push_constants(&[value]);
        }
    }

    /// Writes the values from number `first` on.
    pub(super) fn constants(&mut self, first: usize) {
        if first == self.values.members.len() {
            return;
        }
        self.in_block(block::CONSTANTS, |writer| {
            let mut current = Type::VOID;
            for index in first..writer.values.members.len() {
                let value = writer.values.members[index];
                let ty = writer.module.type_of(value);
                if std::mem::replace(&mut current, ty) != ty {
                    writer.push_type(ty);
                    writer.end_record(code::SET_TYPE);
                }
                let code = writer.constant(value, ty);
                writer.end_record(code);
            }
        });
    }

    /// Fills the record, and returns its code.
    fn constant(&mut self, value: Value, ty: Type) -> u32 {
        let module = self.module;
        match module.constant_kind(value) {
            None | Some(ConstantKind::Int(_)) => {
                self.push_integer(value);
                if ty.width() <= 64 { code::INTEGER } else { code::WIDE_INTEGER }
            }
            Some(ConstantKind::Undef) => code::UNDEF,
            Some(ConstantKind::Poison) => code::POISON,
            Some(ConstantKind::Zero) => code::NULL,
            Some(&ConstantKind::Float(bits)) => {
                match ty.width() {
                    80 => self.record.extend([(bits >> 16) as u64, bits as u64 & 0xFFFF]),
                    128 => self.record.extend([bits as u64, (bits >> 64) as u64]),
                    _ => self.push(bits as u64),
                }
                code::FLOAT
            }
            Some(&ConstantKind::Splat(lane)) => {
                self.push_constants(&vec![lane; ty.lanes() as usize]);
                code::AGGREGATE
            }
            Some(ConstantKind::Aggregate(elements)) => {
                self.push_constants(elements);
                code::AGGREGATE
            }
            Some(ConstantKind::Data(bytes)) => {
                let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
                self.record.extend(bytes.chunks(module.data_element_size(ty).unwrap_or(1)).map(number));
                code::DATA
            }
            Some(ConstantKind::Expr(expr)) => self.expression(expr),
            Some(&ConstantKind::BlockAddress(id, tag)) => {
                self.push_typed_constants(&[id.into()]);
                if let Some((function, block)) =
                    self.bodies.get(id).and_then(|body| Some((body, addressed_block(body, tag)?)))
                {
                    let number = self.block_numbers.entry(id).or_insert_with(|| number_blocks(function))[block];
                    self.push(number);
                }
                code::BLOCK_ADDRESS
            }
            Some(kind @ &(ConstantKind::DsoLocalEquivalent(id) | ConstantKind::NoCfi(id))) => {
                self.push_typed_constants(&[id.into()]);
                if matches!(kind, ConstantKind::NoCfi(_)) { code::NO_CFI } else { code::DSO_LOCAL_EQUIVALENT }
            }
            Some(ConstantKind::PtrAuth(parts)) => {
                self.push_constants(parts);
                code::POINTER_AUTH_DEACTIVATABLE
            }
            Some(ConstantKind::InlineAsm(asm)) => {
                self.push_type(asm.function_type);
                let markers = [asm.may_unwind, asm.intel_dialect, asm.align_stack, asm.side_effects];
                self.push(markers.into_iter().fold(0, |bits, marker| bits << 1 | u64::from(marker)));
                for text in [asm.text, asm.constraints].map(|text| module.str(text)) {
                    self.push(text.len() as u64);
                    self.record.extend(text.iter().map(|&byte| u64::from(byte)));
                }
                code::INLINE_ASM
            }
        }
    }

    /// Returns how many words it takes.
    fn push_integer(&mut self, value: Value) -> u64 {
        let start = self.record.len();
        match self.module.as_i64(value).filter(|_| self.module.type_of(value).width() <= 64) {
            Some(number) => self.push(encode_signed(number)),
            None => self.record.extend(encode_wide(&self.module.int_words(value).unwrap_or_default())),
        }
        (self.record.len() - start) as u64
    }

    pub(super) fn push_range(&mut self, low: Value, high: Value) {
        let width = self.module.type_of(low).width();
        self.push(width);
        let start = self.record.len();
        let lengths = self.push_integer(low) | self.push_integer(high) << 32;
        if width > 64 {
            self.record.insert(start, lengths);
        }
    }

    fn expression(&mut self, ConstantExpr { op, operands, in_range }: &ConstantExpr) -> u32 {
        let flags = encode_flags(op.opcode, op.flags);
        match op.opcode {
            Opcode::Gep | Opcode::PtrAdd => {
                self.push_type(if op.opcode == Opcode::Gep { op.extra_type() } else { Type::I8 });
                self.push(flags);
                in_range.iter().for_each(|&(low, high)| self.push_range(low, high));
                self.push_typed_constants(operands);
                if in_range.is_some() { code::GEP_IN_RANGE } else { code::GEP }
            }
            Opcode::ExtractElement => {
                self.push_typed_constants(operands);
                code::EXTRACT_ELEMENT
            }
            Opcode::InsertElement => {
                self.push_constants(&operands[..2]);
                self.push_typed_constants(&operands[2..]);
                code::INSERT_ELEMENT
            }
            Opcode::ShuffleVector => {
                self.push_typed_constants(&operands[..1]);
                self.push_constants(&operands[1..]);
                code::SHUFFLE_VECTOR_RESIZING
            }
            opcode if opcode.is_cast() => {
                self.push(encode_opcode(opcode));
                self.push_typed_constants(operands);
                code::CAST
            }
            opcode => {
                self.push(encode_opcode(opcode));
                self.push_constants(operands);
                self.record.extend((flags != 0).then_some(flags));
                code::BINARY
            }
        }
    }
}
