//! Addresses, loads and stores.
//!
//! An access adds its offset without wrapping, so only a sum that is known not to wrap can go there.

use super::{Clean, Held, Selector};
use crate::code::{Code, LATE_INDEX, Span, Target, place};
use crate::graph::{Node, Role};
use crate::lower::MEMORY_FILL;
use crate::types::{Kind, is_function};
use terrace_ir::{Align, Flags, GlobalId, Inst, Op, Opcode, Type, Value};
use wasm_encoder::{Instruction, Instruction::*, MemArg};

type Access = fn(MemArg) -> Instruction<'static>;

/// How many sums an address looks through.
const MAX_STEPS: usize = 8;

fn load_for(kind: Kind, size: u64, is_signed: bool) -> Access {
    let [unsigned, signed]: [Access; 2] = match (kind, size) {
        (Kind::I32, 1) => [I32Load8U, I32Load8S],
        (Kind::I32, 2) => [I32Load16U, I32Load16S],
        (Kind::I32, _) => [I32Load; 2],
        (Kind::I64, 1) => [I64Load8U, I64Load8S],
        (Kind::I64, 2) => [I64Load16U, I64Load16S],
        (Kind::I64, 4) => [I64Load32U, I64Load32S],
        (Kind::I64, _) => [I64Load; 2],
        (Kind::F32, _) => [F32Load; 2],
        (Kind::F64, _) => [F64Load; 2],
        (Kind::V128, _) => [V128Load; 2],
    };
    if is_signed { signed } else { unsigned }
}

fn store_for(kind: Kind, size: u64) -> Access {
    match (kind, size) {
        (Kind::I32, 1) => I32Store8,
        (Kind::I32, 2) => I32Store16,
        (Kind::I32, _) => I32Store,
        (Kind::I64, 1) => I64Store8,
        (Kind::I64, 2) => I64Store16,
        (Kind::I64, 4) => I64Store32,
        (Kind::I64, _) => I64Store,
        (Kind::F32, _) => F32Store,
        (Kind::F64, _) => F64Store,
        (Kind::V128, _) => V128Store,
    }
}

impl Selector<'_> {
    pub(super) fn offset_pointer(&mut self, inst: Inst) -> Held {
        let [base, offset] = self.function.operand_array(inst);
        if let (Some(Held::InFrame(start)), Some(bytes)) =
            (base.as_inst().map(|base| self.values[base]), offset.as_small_int())
        {
            return Held::InFrame(start.wrapping_add(bytes as i32));
        }
        let args = [self.value(base), self.value(offset)];
        Held::Node(self.pure(Kind::I32, &args, &[I32Add]), Clean::empty())
    }

    /// The variable that a constant points into, and how far.
    fn variable_at(&self, pointer: Value) -> Option<(GlobalId, i64)> {
        let (base, offset) = pointer.is_constant().then(|| self.module.split_offset(pointer))?;
        base.as_global().filter(|&global| !is_function(self.module, global)).map(|global| (global, offset))
    }

    fn cannot_wrap(&self, sum: Inst) -> bool {
        let (flags, step) = (self.function.flags(sum), self.function.operand(sum, 1));
        let is_forward = || match step.as_small_int() {
            Some(bytes) => bytes >= 0,
            None => {
                self.setup.optimize && terrace_analysis::known_bits(self.module, self.function, step).max() < 1 << 31
            }
        };
        flags.contains(Flags::NUW) || flags.contains(Flags::NUSW) && is_forward()
    }

    /// The operand and the code of an access of `size` bytes.
    fn access(&mut self, access: Access, mut pointer: Value, size: u64, op: Op) -> (Node, Span) {
        let function = self.function;
        self.kind(self.type_of(pointer));
        let in_frame = |cx: &Self, pointer: Value| match pointer.as_inst().map(|inst| cx.values[inst]) {
            Some(Held::InFrame(start @ 0..)) => Some(i64::from(start)),
            _ => None,
        };
        let mut offset = 0;
        for _ in 0..MAX_STEPS {
            let Some(sum) = function.defined_by(pointer, Opcode::PtrAdd).filter(|_| in_frame(self, pointer).is_none())
            else {
                break;
            };
            let Some(bytes @ 0..) = function.operand(sum, 1).as_small_int().filter(|_| self.cannot_wrap(sum)) else {
                break;
            };
            (pointer, offset) = (function.operand(sum, 0), offset + bytes);
        }
        let (base, variable) = match function.defined_by(pointer, Opcode::PtrAdd) {
            _ if let Some(start) = in_frame(self, pointer) => {
                offset += start;
                (self.frame.start, None)
            }
            _ if let Some(variable) = self.variable_at(pointer) => (self.int(0), Some(variable)),
            Some(sum)
                if let Some(variable) = self.variable_at(function.operand(sum, 0))
                    && self.cannot_wrap(sum) =>
            {
                (self.value(function.operand(sum, 1)), Some(variable))
            }
            _ => (self.value(pointer), None),
        };
        let at = |offset| access(place(offset, op.align().min(Align::of(size))));
        let code = match variable {
            Some((global, start)) => {
                self.encode_late(&at(LATE_INDEX.into()), Target::Offset(global, (start + offset) as i32))
            }
            None => self.encode(&[at(offset as u64)]),
        };
        (base, code)
    }

    pub(super) fn load(&mut self, inst: Inst, op: Op) -> Held {
        let (kind, size) = (self.kind(op.ty), self.module.store_size(op.ty));
        let (base, code) = self.access(load_for(kind, size, false), self.function.operand(inst, 0), size, op);
        let role = if op.flags.contains(Flags::VOLATILE) { Role::Write } else { Role::Read };
        let node = self.add(role, Some(kind), &[base], code);
        self.held(node, op.ty, if op.ty == Type::I1 { Clean::empty() } else { Clean::ZEROS })
    }

    /// Makes a load that has no other use extend its value as it reads.
    pub(super) fn extend_load(&mut self, value: Value, kind: Kind, is_signed: bool) -> Option<Node> {
        let load = self.function.defined_by(value, Opcode::Load).filter(|&load| self.function.use_count(load) == 1)?;
        let (Held::Node(node, _), ty @ (Type::I8 | Type::I16 | Type::I32 | Type::PTR)) =
            (self.values[load], self.function.ty(load))
        else {
            return None;
        };
        let mut other = Code::default();
        other.push(&load_for(kind, self.module.store_size(ty), is_signed)(place(0, Align::ONE)));
        // The scalar loads differ only in their first byte.
        self.graph.code.bytes[self.graph.nodes[node].code.start as usize] = other.bytes[0];
        self.graph.nodes[node].kind = Some(kind);
        self.values[load] = Held::Node(node, if is_signed { Clean::SIGNS } else { Clean::ZEROS });
        Some(node)
    }

    pub(super) fn store(&mut self, inst: Inst, op: Op) -> Node {
        let [mut value, pointer] = self.function.operand_array(inst);
        let size = self.module.store_size(self.type_of(value));
        if let Some(narrowing) = self.function.defined_by(value, Opcode::Trunc)
            && self.function.use_count(narrowing) == 1
            && matches!(self.function.ty(narrowing), Type::I8 | Type::I16 | Type::I32)
        {
            value = self.function.operand(narrowing, 0);
        }
        let kind = self.kind(self.type_of(value));
        let (base, code) = self.access(store_for(kind, size), pointer, size, op);
        let value = self.value(value);
        self.add(Role::Write, None, &[base, value], code)
    }

    pub(super) fn move_block(&mut self, inst: Inst, op: Op) -> Node {
        let args = self.operands(self.function.operands(inst));
        self.effect(
            &args,
            &[if op.extra == MEMORY_FILL { MemoryFill(0) } else { MemoryCopy { src_mem: 0, dst_mem: 0 } }],
        )
    }
}
