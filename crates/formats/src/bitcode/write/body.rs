//! A function's block.

use super::metadata::{location_node, wrapping_node};
use super::{Writer, encode_align, encode_scope};
use crate::bitcode::codes::{block, function as code, metadata, name};
use crate::bitcode::encodings::*;
use crate::output::{Numbering, recorded_value, recorded_values};
use terrace_ir::*;
use terrace_support::IdVec;

pub(super) fn number_blocks(function: &Function) -> IdVec<Block, u32> {
    let mut numbers = IdVec::filled(0, function.block_capacity());
    (0..).zip(function.blocks()).for_each(|(number, block)| numbers[block] = number);
    numbers
}

/// The arguments of `inst` whose parameters have type `metadata`.
pub(super) fn wrapped_arguments(module: &Module, function: &Function, inst: Inst) -> impl Iterator<Item = Value> {
    let info = function.op(inst).call_info().filter(|_| function.opcode(inst).has_callee());
    let params = info.map_or(&[][..], |info| &module.function_type(module.call_info(info).function_type).params);
    (1..).zip(params).filter(|entry| *entry.1 == Type::METADATA).map(move |(index, _)| function.operand(inst, index))
}

struct BodyWriter<'a, 'w> {
    file: &'w mut Writer<'a>,
    module: &'a Module,
    function: &'a Function,
    values: IdVec<Inst, u32>,
    blocks: IdVec<Block, u32>,
    /// The number that the next result gets.
    next_value: u32,
    /// The function's values that metadata wraps. Their numbers follow the module's metadata.
    wrapped: Numbering<Inst>,
    /// The number of the next `DIArgList`. They follow the wrapped values, in the order of their records.
    next_list: u64,
}

impl<'a> Writer<'a> {
    pub(super) fn body(&mut self, function: &'a Function) {
        let module_values = self.values.members.len();
        let mut values = IdVec::filled(0, function.inst_capacity());
        function.args().for_each(|arg| values[arg] = self.values.number(arg.into()));
        let (first_constant, mut results, mut wrapped) = (self.values.members.len(), 0, Numbering::default());
        for inst in function.all_insts() {
            values[inst] = results;
            results += u32::from(!function.ty(inst).is_void());
            if function.opcode(inst).has_callee() {
                wrapped_arguments(self.module, function, inst)
                    .filter_map(Value::as_inst)
                    .for_each(|inst| _ = wrapped.number(inst));
            }
            let count = match function.opcode(inst) {
                Opcode::ExtractValue => 1,
                Opcode::InsertValue => 2,
                _ => usize::MAX,
            };
            function
                .operands(inst)
                .take(count)
                .filter(|value| value.is_constant())
                .for_each(|value| self.add_constant(value));
        }
        let next_value = self.values.members.len() as u32;
        values.raw[function.args().len()..].iter_mut().for_each(|number| *number += next_value);
        self.out.record(code::BLOCK_COUNT, &[function.blocks().count() as u64]);
        self.constants(first_constant);

        let (module, blocks) = (self.module, number_blocks(function));
        let mut writer = BodyWriter { file: self, module, function, values, blocks, next_value, wrapped, next_list: 0 };
        writer.local_metadata();
        writer.instructions();
        writer.names();
        writer.attachments();
        self.values.truncate(module_values);
    }
}

impl BodyWriter<'_, '_> {
    fn local_metadata(&mut self) {
        let (module, function) = (self.module, self.function);
        let records =
            || function.all_insts().take_while(|_| function.has_records()).flat_map(|inst| function.records(inst));
        let recorded =
            records().flat_map(|record| &record.values).map(|&value| recorded_value(module, function, value));
        recorded.filter_map(Value::as_inst).for_each(|inst| _ = self.wrapped.number(inst));
        self.next_list = u64::from(self.file.node_count) + self.wrapped.members.len() as u64;
        if self.wrapped.members.is_empty() && !function.has_records() {
            return;
        }
        self.file.out.enter_block(block::METADATA);
        for &inst in &self.wrapped.members {
            self.file.push_type(function.ty(inst));
            self.file.push(self.values[inst]);
            self.file.end_record(metadata::VALUE);
        }
        for record in records().filter(|record| record.is_list) {
            recorded_values(record).0.iter().for_each(|&value| self.file.push(self.metadata_number(value)));
            self.file.end_record(metadata::ARGUMENT_LIST);
        }
        self.file.out.end_block();
    }

    /// The number of the metadata that `value` is, or that wraps it.
    fn metadata_number(&self, value: Value) -> u64 {
        let value = recorded_value(self.module, self.function, value);
        match value.as_inst().and_then(|inst| self.wrapped.get(inst)) {
            Some(number) => u64::from(self.file.node_count + number),
            None => self.file.node_number(wrapping_node(self.module, value).unwrap_or_default()),
        }
    }

    fn instructions(&mut self) {
        let (function, mut last_location) = (self.function, None);
        for inst in function.all_insts() {
            let code = self.instruction(inst);
            self.file.end_record(code);
            self.next_value += u32::from(!function.ty(inst).is_void());
            match function.location(function.loc(inst)) {
                None => {}
                Some(location) if last_location.replace(location) == Some(location) => {
                    self.file.end_record(code::SAME_LOCATION)
                }
                Some(location) => {
                    let mut words = location.words(false);
                    (words[3], words[4]) =
                        (self.file.optional_node(location.scope), self.file.optional_node(location.inlined_at));
                    self.file.out.record(code::LOCATION, &words[1..]);
                }
            }
            function.records(inst).for_each(|record| self.debug_record(record));
        }
    }

    fn debug_record(&mut self, record: &DebugRecord) {
        let node = |writer: &mut Self, node: Md| writer.file.push(writer.file.node_number(node));
        node(self, location_node(self.module, self.function, record));
        node(self, record.variable);
        let (values, address) = recorded_values(record);
        if record.kind != RecordKind::Label {
            node(self, record.expression);
            self.file.push(if record.is_list { self.next_list } else { self.metadata_number(values[0]) });
            self.next_list += u64::from(record.is_list);
        }
        let code = match record.kind {
            RecordKind::Value => code::DEBUG_VALUE,
            RecordKind::Declare => code::DEBUG_DECLARE,
            RecordKind::DeclareValue => code::DEBUG_DECLARE_VALUE,
            RecordKind::Label => code::DEBUG_LABEL,
            RecordKind::Assign { id, address_expression } => {
                node(self, id);
                node(self, address_expression);
                self.file.push(self.metadata_number(address[0]));
                code::DEBUG_ASSIGN
            }
        };
        self.file.end_record(code);
    }

    fn names(&mut self) {
        let function = self.function;
        if function.names.is_empty() {
            return;
        }
        let values = function.args().chain(function.all_insts().filter(|&inst| !function.ty(inst).is_void()));
        let values = values.map(|inst| (name::VALUE, inst.into(), self.values[inst]));
        let blocks = function.blocks().map(|block| (name::BLOCK, Value::from(block), self.blocks[block]));
        self.file.in_block(block::VALUE_NAMES, |file| {
            for (code, value, number) in values.chain(blocks) {
                if let Some(&name) = function.names.get(&value) {
                    file.out.text_record(code, &[number.into()], file.module.str(name));
                }
            }
        });
    }

    fn attachments(&mut self) {
        let function = self.function;
        let of_insts = (0..).zip(function.all_insts()).map(|(index, inst)| (Some(index), function.attachments(inst)));
        let all = [(None, function.own_attachments)].into_iter().chain(of_insts);
        let mut all = all.filter(|entry| entry.1 != Attachments::NONE).peekable();
        if all.peek().is_some() {
            self.file.in_block(block::ATTACHMENTS, |file| {
                for (index, set) in all {
                    file.record.extend::<Option<u64>>(index);
                    file.push_attachments(set);
                    file.end_record(metadata::ATTACHMENT);
                }
            });
        }
    }

    #[inline]
    fn number(&self, value: Value) -> u32 {
        let value = self.function.resolve(value);
        value.as_inst().map_or_else(|| self.file.constant_number(value), |inst| self.values[inst])
    }

    #[inline]
    fn type_of(&mut self, value: Value) {
        self.file.push_type(self.function.type_of(self.module, value));
    }

    /// An operand, as its distance back from the instruction.
    #[inline]
    fn value(&mut self, value: Value) {
        self.file.push(self.next_value.wrapping_sub(self.number(value)));
    }

    /// Operands, each followed by its type if it is defined later.
    #[inline]
    fn typed(&mut self, values: &[Value]) {
        for &value in values {
            let number = self.number(value);
            self.file.push(self.next_value.wrapping_sub(number));
            if number >= self.next_value {
                self.type_of(value);
            }
        }
    }

    #[inline]
    fn blocks(&mut self, blocks: &[Value]) {
        blocks.iter().filter_map(|block| block.as_block()).for_each(|block| self.file.push(self.blocks[block]));
    }

    #[inline]
    fn fields<const N: usize>(&mut self, fields: [u64; N]) {
        self.file.record.extend(fields);
    }

    /// Fills the record, and returns its code.
    fn instruction(&mut self, inst: Inst) -> u32 {
        let (op, operands) = (self.function.op(inst), self.function.raw_operands(inst));
        let flags = if op.flags.is_empty() { 0 } else { encode_flags(op.opcode, op.flags) };
        let code = match (op.opcode, op.opcode.class()) {
            (Opcode::Call | Opcode::Intrinsic | Opcode::Invoke | Opcode::CallBr, _) => {
                return self.call(inst, op, flags);
            }
            (_, Class::Memory) => return self.memory(op, operands),
            (_, Class::Terminator | Class::Pad) => return self.control(op, operands),
            (Opcode::Gep | Opcode::PtrAdd, _) => {
                self.file.push(flags);
                self.file.push_type(if op.opcode == Opcode::Gep { op.extra_type() } else { Type::I8 });
                self.typed(operands);
                return code::GEP;
            }
            (_, class @ (Class::IntBinary | Class::FloatBinary | Class::Compare)) => {
                self.typed(&operands[..1]);
                self.value(operands[1]);
                self.file.push(match op.opcode {
                    Opcode::ICmp => FIRST_INT_PREDICATE + u64::from(op.aux),
                    Opcode::FCmp => op.aux.into(),
                    opcode => encode_opcode(opcode),
                });
                if class == Class::Compare { code::COMPARE } else { code::BINARY }
            }
            (opcode, Class::Cast) => {
                self.typed(operands);
                self.file.push_type(op.ty);
                self.file.push(encode_opcode(opcode));
                code::CAST
            }
            (Opcode::Phi, _) => {
                self.file.push_type(op.ty);
                for pair in operands.chunks(2) {
                    self.file.push(encode_signed(i64::from(self.next_value) - i64::from(self.number(pair[0]))));
                    self.blocks(&pair[1..]);
                }
                code::PHI
            }
            (Opcode::ExtractValue | Opcode::InsertValue, _) => {
                let is_insert = op.opcode == Opcode::InsertValue;
                let (values, indices) = operands.split_at(1 + usize::from(is_insert));
                self.typed(values);
                self.file.record.extend(indices.iter().filter_map(|&index| self.module.as_u64(index)));
                if is_insert { code::INSERT_VALUE } else { code::EXTRACT_VALUE }
            }
            (opcode, _) => self.plain_operands(opcode, operands),
        };
        self.file.record.extend((flags != 0).then_some(flags));
        code
    }

    fn plain_operands(&mut self, opcode: Opcode, operands: &[Value]) -> u32 {
        if let [first, second, third] = *operands {
            let [first, second, third] =
                if opcode == Opcode::Select { [second, third, first] } else { [first, second, third] };
            self.typed(&[first]);
            self.value(second);
            self.typed(&[third]);
        } else {
            self.typed(operands);
            self.file.record.extend((opcode == Opcode::FNeg).then_some(0));
        }
        match opcode {
            Opcode::Select => code::SELECT,
            Opcode::InsertElement => code::INSERT_ELEMENT,
            Opcode::ShuffleVector => code::SHUFFLE_VECTOR,
            Opcode::ExtractElement => code::EXTRACT_ELEMENT,
            Opcode::FNeg => code::UNARY,
            Opcode::Freeze => code::FREEZE,
            _ => unreachable!("`{}` never reaches a file", opcode.keyword()),
        }
    }

    fn control(&mut self, op: Op, operands: &[Value]) -> u32 {
        match op.opcode {
            Opcode::Br => self.blocks(operands),
            Opcode::CondBr => {
                self.blocks(operands);
                self.value(operands[0]);
            }
            Opcode::Switch | Opcode::IndirectBr => {
                self.type_of(operands[0]);
                self.value(operands[0]);
                for &operand in &operands[1..] {
                    self.file.push(operand.as_block().map_or_else(|| self.number(operand), |block| self.blocks[block]));
                }
            }
            Opcode::LandingPad => {
                self.file.push_type(op.ty);
                self.fields([op.aux.into(), operands.len() as u64]);
                for &clause in operands {
                    self.file.push(self.module.type_of(clause).is_array());
                    self.typed(&[clause]);
                }
            }
            Opcode::CatchRet | Opcode::CleanupRet | Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => {
                self.value(operands[0]);
                let count = (operands.len() - 1 - usize::from(op.aux)) as u64;
                self.file.record.extend(op.opcode.is_pad().then_some(count));
                if op.opcode.is_terminator() { self.blocks(operands) } else { self.typed(&operands[1..]) }
            }
            _ => self.typed(operands),
        }
        match op.opcode {
            Opcode::Br | Opcode::CondBr => code::BR,
            Opcode::Ret => code::RET,
            Opcode::Switch => code::SWITCH,
            Opcode::IndirectBr => code::INDIRECT_BR,
            Opcode::Resume => code::RESUME,
            Opcode::LandingPad => code::LANDING_PAD,
            Opcode::CatchRet => code::CATCH_RET,
            Opcode::CleanupRet => code::CLEANUP_RET,
            Opcode::CatchSwitch => code::CATCH_SWITCH,
            Opcode::CatchPad => code::CATCH_PAD,
            Opcode::CleanupPad => code::CLEANUP_PAD,
            _ => code::UNREACHABLE,
        }
    }

    fn memory(&mut self, op: Op, operands: &[Value]) -> u32 {
        let (align, volatile) = (encode_align(Some(op.align())), op.flags.contains(Flags::VOLATILE).into());
        if op.opcode == Opcode::Alloca {
            self.file.push_type(op.extra_type());
            self.type_of(operands[0]);
            let markers = alloca::EXPLICIT_TYPE
                | if op.aux & Op::INALLOCA != 0 { alloca::INALLOCA } else { 0 }
                | if op.aux & Op::SWIFTERROR != 0 { alloca::SWIFTERROR } else { 0 };
            self.fields([self.number(operands[0]).into(), markers | align & 31 | align >> 5 << 8]);
            let space = op.ty.address_space();
            self.file.record.extend((space != self.module.layout.alloca_address_space).then_some(u64::from(space)));
            return code::ALLOCA;
        }
        let Atomicity { ordering, failure, weak, rmw, scope } = op.atomicity();
        let (is_atomic, ordering, scope) = (ordering != Ordering::NotAtomic, ordering as u64, encode_scope(scope));
        match op.opcode {
            Opcode::Load | Opcode::Store => {
                operands.iter().rev().for_each(|&operand| self.typed(&[operand]));
                if op.opcode == Opcode::Load {
                    self.file.push_type(op.ty);
                }
                self.fields([align, volatile]);
                if is_atomic {
                    self.fields([ordering, scope]);
                }
                let codes = if op.opcode == Opcode::Load {
                    [code::LOAD, code::ATOMIC_LOAD]
                } else {
                    [code::STORE, code::ATOMIC_STORE]
                };
                codes[usize::from(is_atomic)]
            }
            Opcode::CmpXchg => {
                self.typed(&operands[..2]);
                self.value(operands[2]);
                self.fields([volatile, ordering, scope, failure as u64, weak.into(), align]);
                code::CMPXCHG
            }
            Opcode::AtomicRmw => {
                self.typed(operands);
                self.fields([rmw as u64, volatile, ordering, scope, align]);
                code::ATOMIC_RMW
            }
            Opcode::Fence => {
                self.fields([ordering, scope]);
                code::FENCE
            }
            _ => {
                self.type_of(operands[0]);
                self.value(operands[0]);
                self.file.push_type(op.ty);
                code::VA_ARG
            }
        }
    }

    fn call(&mut self, inst: Inst, op: Op, flags: u64) -> u32 {
        let call = self.file.callees.call(self.module, self.function, inst);
        for (tag, operands) in call.bundles {
            let tag = self.file.bundle_tags.number(tag);
            self.file.push(tag);
            for &operand in operands {
                match operand.as_metadata() {
                    Some(node) => self.fields([
                        BUNDLE_METADATA,
                        self.next_value.wrapping_sub(self.file.node_number(node) as u32).into(),
                    ]),
                    None => self.typed(&[operand]),
                }
            }
            self.file.end_record(code::BUNDLE);
        }
        let (attrs, convention) = (self.file.attr_list(call.attrs), u64::from(call.call_conv.0));
        let code = match op.opcode {
            Opcode::Invoke => {
                self.fields([attrs, convention | call::INVOKE_EXPLICIT_TYPE]);
                self.blocks(call.targets);
                code::INVOKE
            }
            Opcode::CallBr => {
                self.fields([attrs, convention << 1 | call::EXPLICIT_TYPE]);
                self.blocks(&call.targets[..1]);
                self.file.push(call.targets.len() as u64 - 1);
                self.blocks(&call.targets[1..]);
                code::CALL_BR
            }
            _ => {
                let tail = [0, call::TAIL, call::TAIL | call::MUST_TAIL, call::NO_TAIL][call.tail as usize];
                let has_flags = if flags != 0 { call::HAS_FLAGS } else { 0 };
                self.fields([attrs, convention << 1 | call::EXPLICIT_TYPE | tail | has_flags]);
                self.file.record.extend((flags != 0).then_some(flags));
                code::CALL
            }
        };
        self.file.push_type(call.function_type);
        self.typed(&[call.callee]);
        let params = &self.module.function_type(call.function_type).params;
        for (&param, &arg) in params.iter().zip(&call.args) {
            match param {
                Type::METADATA => self.file.push(self.next_value.wrapping_sub(self.metadata_number(arg) as u32)),
                _ => self.value(arg),
            }
        }
        self.typed(&call.args[params.len()..]);
        code
    }
}
