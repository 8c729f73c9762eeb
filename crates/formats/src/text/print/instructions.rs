//! Blocks and instructions.

use super::{LocalName, Printer};
use terrace_ir::*;

impl Printer<'_> {
    pub(super) fn body(&mut self, function: &Function) {
        self.text(" {\n");
        for block in function.blocks() {
            let (name, start) = (self.locals.blocks[block], self.out.len());
            if block != Function::ENTRY || matches!(name, LocalName::Named(_)) {
                self.local(if block == Function::ENTRY { "" } else { "\n" }, name);
                self.text(":\n");
            }
            self.end_line(block.into(), start);
            for inst in function.insts(block) {
                function.records(inst).for_each(|record| self.debug_record(function, record));
                let start = self.out.len();
                self.text("  ");
                if !function.ty(inst).is_void() {
                    self.local("%", self.locals.insts[inst]);
                    self.text(" = ");
                }
                self.instruction(function, inst);
                if let Some(&location) = function.location(function.loc(inst)) {
                    self.text(", !dbg ");
                    self.location(location);
                }
                if let Some(set) = function.attachments(inst).some() {
                    self.repeated_attachments(set);
                }
                self.text("\n");
                self.end_line(inst.into(), start);
            }
        }
        self.text("}");
    }

    /// Nearly every access has one of a few sets.
    fn repeated_attachments(&mut self, set: Attachments) {
        let (earlier, start) = (self.printed_sets.entry(set).clone(), self.out.len());
        if !earlier.is_empty() {
            return self.out.extend_from_within(earlier);
        }
        self.attachments(set, ", ");
        self.printed_sets[set] = start..self.out.len();
    }

    fn instruction(&mut self, function: &Function, inst: Inst) {
        let (op, operands) = (function.op(inst), function.raw_operands(inst));
        if op.opcode.has_callee() || op.opcode == Opcode::Intrinsic {
            return self.call(function, inst);
        }
        // Half of a front end's instructions are plain accesses.
        match (op.opcode, operands) {
            (Opcode::Load, &[pointer]) if op.is_simple_access() => {
                self.text("load ");
                self.ty(op.ty);
                return self.address(pointer, op);
            }
            (Opcode::Store, &[value, pointer]) if op.is_simple_access() => {
                self.text("store ");
                self.typed(value);
                return self.address(pointer, op);
            }
            _ => self.text(op.opcode.keyword()),
        }
        if op.opcode.class() == Class::Memory && op.opcode != Opcode::VaArg {
            return self.memory(op, operands);
        }
        if !op.flags.is_empty() {
            self.flags(op.opcode, op.flags);
        }
        match op.opcode {
            Opcode::ICmp => self.word(op.int_predicate().keyword()),
            Opcode::FCmp => self.word(op.float_predicate().keyword()),
            Opcode::Low => self.text(&format!(".{}.{}.{}", op.aux, op.extra, op.ty)),
            _ => {}
        }
        match (op.opcode, operands) {
            (Opcode::Ret, []) => self.text(" void"),
            (Opcode::Unreachable, _) => {}
            (opcode, &[left, right]) if opcode.is_binary() || opcode.class() == Class::Compare => {
                self.enclosed(" ", &[left], ", ");
                self.value(right);
            }
            (opcode, _) if opcode.is_cast() || opcode == Opcode::VaArg => {
                self.enclosed(" ", operands, if opcode.is_cast() { " to " } else { ", " });
                self.ty(op.ty);
            }
            (Opcode::Phi, _) => {
                self.text(" ");
                self.ty(op.ty);
                self.text(" ");
                self.list(function.pairs(inst), |printer, (value, block)| {
                    printer.text("[ ");
                    printer.list([value, block.into()], Self::value);
                    printer.text(" ]");
                });
            }
            (Opcode::Switch, _) => {
                self.enclosed(" ", &operands[..2], " [\n");
                operands[2..].chunks(2).for_each(|case| self.enclosed("    ", case, "\n"));
                self.text("  ]");
            }
            (Opcode::IndirectBr, _) => {
                self.enclosed(" ", &operands[..1], ", ");
                self.enclosed("[", &operands[1..], "]");
            }
            (Opcode::ExtractValue | Opcode::InsertValue, _) => {
                let (values, indices) = operands.split_at(if op.opcode == Opcode::InsertValue { 2 } else { 1 });
                self.enclosed(" ", values, ", ");
                self.list(indices, |printer, &index| printer.number(printer.module.as_u64(index).unwrap_or(0)));
            }
            (opcode, _) if opcode.is_pad() || matches!(opcode, Opcode::CatchRet | Opcode::CleanupRet) => {
                self.exception_operands(op, operands);
            }
            _ => {
                self.text(" ");
                self.source_type(op);
                self.enclosed("", operands, "");
            }
        }
    }

    fn exception_operands(&mut self, op: Op, operands: &[Value]) {
        if op.opcode == Opcode::LandingPad {
            self.text(" ");
            self.ty(op.ty);
            self.text(if op.aux != 0 { "\n          cleanup" } else { "" });
            for &clause in operands {
                let is_filter = self.type_of(clause).is_array();
                self.enclosed(if is_filter { "\n          filter " } else { "\n          catch " }, &[clause], "");
            }
            return;
        }
        self.text(if op.opcode.is_pad() { " within " } else { " from " });
        self.value(operands[0]);
        let mut rest = &operands[1..];
        match op.opcode {
            Opcode::CatchRet => return self.enclosed(" to ", rest, ""),
            Opcode::CatchPad | Opcode::CleanupPad => return self.enclosed(" [", rest, "]"),
            Opcode::CatchSwitch => {
                let handlers;
                (handlers, rest) = rest.split_at(rest.len() - usize::from(op.aux));
                self.enclosed(" [", handlers, "]");
            }
            _ => {}
        }
        self.enclosed(" unwind ", rest, if rest.is_empty() { "to caller" } else { "" });
    }

    #[inline]
    fn address(&mut self, pointer: Value, op: Op) {
        self.text(", ");
        self.typed(pointer);
        self.text(", align ");
        match u32::try_from(op.align().bytes()) {
            Ok(bytes) => self.small_number(bytes),
            Err(_) => self.number(op.align().bytes()),
        }
    }

    fn memory(&mut self, op: Op, operands: &[Value]) {
        if op.opcode == Opcode::Alloca {
            self.word_if(op.aux & Op::INALLOCA != 0, "inalloca");
            self.word_if(op.aux & Op::SWIFTERROR != 0, "swifterror");
            self.text(" ");
            self.ty(op.extra_type());
            if operands != [self.module.int(Type::I32, 1)] {
                self.enclosed(", ", operands, "");
            }
            self.framed(", align ", op.align().bytes(), "");
            return self.address_space(", ", op.ty.address_space(), 0);
        }
        let Atomicity { ordering, failure, weak, rmw, scope } = op.atomicity();
        self.word_if(matches!(op.opcode, Opcode::Load | Opcode::Store) && ordering != Ordering::NotAtomic, "atomic");
        self.word_if(weak, "weak");
        self.word_if(op.flags.contains(Flags::VOLATILE), "volatile");
        self.word_if(op.opcode == Opcode::AtomicRmw, rmw.keyword());
        if op.opcode == Opcode::Load {
            self.text(" ");
            self.ty(op.ty);
            self.text(",");
        }
        self.enclosed(if operands.is_empty() { "" } else { " " }, operands, "");
        if scope != Atomicity::SYSTEM_SCOPE {
            self.property(" syncscope(", Some(self.module.sync_scopes[usize::from(scope)]));
            self.text(")");
        }
        self.word(ordering.keyword());
        self.word(failure.keyword());
        if op.opcode != Opcode::Fence {
            self.framed(", align ", op.align().bytes(), "");
        }
    }

    fn call(&mut self, function: &Function, inst: Inst) {
        let (module, op) = (self.module, function.op(inst));
        let call = self.callees.call(module, function, inst);
        let signature = module.function_type(call.function_type);
        if call.tail != TailKind::None {
            self.text(call.tail.keyword());
            self.text(" ");
        }
        self.text(op.opcode.keyword());
        // An invoke may have fast-math flags in memory, but no file can hold them.
        if op.flags.intersects(Flags::FAST) && op.opcode != Opcode::Invoke {
            self.flags(op.opcode, op.flags);
        }
        self.call_conv(call.call_conv);
        self.attributes(call.attrs, AttrPlace::Result);
        if op.opcode != Opcode::CallBr {
            self.address_space(" ", self.type_of(call.callee).address_space(), module.layout.program_address_space);
        }
        self.text(" ");
        self.ty(if signature.variadic { call.function_type } else { op.ty });
        self.text(" ");
        self.value(call.callee);
        self.text("(");
        self.list(call.args.iter().enumerate(), |printer, (index, &arg)| {
            let ty = printer.type_of(arg);
            if signature.params.get(index) == Some(&Type::METADATA) && ty != Type::METADATA {
                printer.text("metadata ");
            }
            printer.ty(ty);
            printer.attributes(call.attrs, AttrPlace::Param(index));
            printer.text(" ");
            printer.value(arg);
        });
        let caller = module.function_type(module.global(function.id).value_type);
        let forwards_arguments = call.tail == TailKind::MustTail && caller.variadic;
        self.end_parameters(forwards_arguments, call.args.len());
        self.attribute_group(call.attrs);
        if !call.bundles.is_empty() {
            self.text(" [ ");
            self.list(call.bundles, |printer, (tag, operands)| {
                printer.property("", Some(tag));
                printer.enclosed("(", operands, ")");
            });
            self.text(" ]");
        }
        if let Some((first, rest)) = call.targets.split_first() {
            self.enclosed("\n          to ", &[*first], "");
            if op.opcode == Opcode::Invoke {
                self.enclosed(" unwind ", rest, "")
            } else {
                self.enclosed(" [", rest, "]")
            }
        }
    }
}
