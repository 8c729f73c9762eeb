//! Parameters, calls and returns.

use super::memory::fields_of;
use super::*;
use crate::abi::{GENERAL_ARGS, SystemV};
use terrace_codegen::module::Pad;
use terrace_codegen::native::{ArgPlace, Arguments, Convention, call_conv_of, either_has};
use terrace_support::SmallVec;

fn start_arguments(call_conv: CallConv, signature: &FunctionType) -> Option<Arguments> {
    matches!(call_conv, CallConv::C | CallConv::FAST).then(|| Arguments::new::<SystemV>(call_conv, signature).ok())?
}

/// The register of a result, or of each of its fields.
#[inline]
fn result_registers(module: &Module, ty: Type) -> Option<SmallVec<[Reg; 2]>> {
    let parts = if Bank::of(ty).is_some() { std::slice::from_ref(&ty) } else { fields_of(module, ty)? };
    Some(SystemV::result_registers(parts)?.iter().map(|reg| reg.0 as Reg).collect())
}

impl Generator<'_, '_, '_> {
    pub(super) fn receive_params(&mut self) -> Option<()> {
        let (module, function) = (self.module, self.function);
        let signature = module.function_type(module.global(function.id).value_type);
        let mut arguments = start_arguments(call_conv_of(module, function), signature)?;
        // clang copies each argument to a slot. rustc describes a variable by the pointer that it comes through.
        let keeps_pointers = !function.attrs(module, AttrPlace::Function).has(Attr::OptNone);
        for arg in function.args() {
            let (ty, attrs) = (function.ty(arg), function.attrs(module, AttrPlace::Param(arg.0 as usize)));
            Bank::of(ty)?;
            arguments.add::<SystemV>(module, ty, [attrs; 2]).ok()?;
            match arguments.places[arg.0 as usize] {
                ArgPlace::Stack(offset) => self.define_at(arg, FRAME_LINK + offset as i32)?,
                ArgPlace::Copied { offset, .. } => self.define_frame_address(arg, FRAME_LINK + offset as i32)?,
                ArgPlace::Reg(reg) => self.define(arg, reg.0 as Reg)?,
            }
            if let ArgPlace::Reg(reg) = arguments.places[arg.0 as usize]
                && (attrs.has(Attr::StructRet) || keeps_pointers && ty == Type::PTR)
            {
                self.states[arg].home = self.reserve(8, Align::of(8));
                self.deposit(reg.0 as Reg, Place::frame(self.states[arg].home));
            }
            self.result_pointer = self.result_pointer.or(attrs.has(Attr::StructRet).then_some(self.states[arg].home));
        }
        Some(())
    }

    /// Extends a narrow integer to 32 bits if its attributes say so.
    #[inline]
    fn extend_as_asked(&mut self, reg: Reg, ty: Type, attrs: [&AttrSet; 2]) {
        if ty.is_int() && (either_has(attrs, Attr::SignExt) || either_has(attrs, Attr::ZeroExt)) {
            self.extend(reg, ty.width(), 4, either_has(attrs, Attr::SignExt));
        }
    }

    pub(super) fn call(&mut self, call: Inst, op: Op) -> Option<()> {
        let (module, function, callee) = (self.module, self.function, self.function.operand(call, 0));
        let info = module.call_info(op.call_info()?);
        let is_intrinsic = callee.as_global().is_some_and(|id| module.global_name(id).starts_with(b"llvm."));
        if is_intrinsic || !info.bundles.is_empty() || op.opcode == Opcode::Call && op.tail_kind() == TailKind::MustTail
        {
            return None;
        }
        if let Some(source) = module.as_inline_asm(callee) {
            return self.inline_assembly(call, source);
        }
        let (lists, signature) = (function.call_attr_lists(module, call), module.function_type(info.function_type));
        let attrs_at = |position| lists.map(|list| module.attr_set(list.get(AttrPlace::Param(position))));
        let (mut arguments, mut in_registers) =
            (start_arguments(info.call_conv, signature)?, SmallVec::<[_; 8]>::new());
        for (position, arg) in function.call_args(module, call).enumerate() {
            let (ty, attrs) = (function.type_of(module, arg), attrs_at(position));
            Bank::of(ty)?;
            arguments.add::<SystemV>(module, ty, attrs).ok()?;
            self.locked = 0;
            match arguments.places[position] {
                ArgPlace::Reg(reg) => in_registers.push((reg.0 as Reg, arg, ty, attrs)),
                ArgPlace::Stack(offset) => {
                    let reg = self.read(arg);
                    self.extend_as_asked(reg, ty, attrs);
                    self.deposit(reg, Place { base: RSP, offset: offset as i32 });
                }
                ArgPlace::Copied { offset, size } => {
                    let source = self.place(arg);
                    self.move_bytes(Place { base: RSP, offset: offset as i32 }, Some(source), size.into())?;
                }
            }
        }
        (arguments.stack_align <= 16).then_some(())?;
        (self.outgoing, self.locked) = (self.outgoing.max(arguments.stack_size), 0);
        for (reg, arg, ty, attrs) in in_registers {
            self.read_into(reg, arg);
            self.extend_as_asked(reg, ty, attrs);
        }
        if signature.variadic {
            self.vacate(RAX);
            self.set_number(RAX, arguments.vector_count.into());
        }
        let pad = (op.opcode == Opcode::Invoke).then(|| function.operands(call).next_back()).flatten();
        let pad = pad.map(|block| {
            let landing =
                function.first_non_phi(block.as_block()?).filter(|&pad| function.opcode(pad) == Opcode::LandingPad)?;
            Some(Pad { label: self.label(block), action: self.exceptions.pad_action(module, function, landing) })
        });
        self.transfer_control(callee, if let Some(pad) = pad { Some(pad?) } else { None });
        if op.ty.is_void() { Some(()) } else { self.receive_result(call, op.ty) }
    }

    fn transfer_control(&mut self, callee: Value, pad: Option<Pad>) {
        let target: asm::Operand = match callee.as_global() {
            Some(id) => {
                let symbol = self.emitter.symbol(id);
                if self.emitter.is_bound_early(id) {
                    Mem::rip(symbol).with(mc::Modifier::GotPcRel).sized(8).into()
                } else {
                    symbol.into()
                }
            }
            None => {
                self.copy_into(SCRATCH, callee);
                general(SCRATCH, 8).into()
            }
        };
        self.save_all();
        self.out.before_call(pad);
        self.put(Code::unary(M::CALL, target));
    }

    /// The arguments are in place, and no result is wanted.
    pub(super) fn call_library(&mut self, name: &str, result: Type, params: &[Type]) -> Option<()> {
        let callee = self.module.declare_function(name, self.module.make_function_type(result, params, false));
        self.transfer_control(callee.into(), None);
        Some(())
    }

    /// Of a call, or of the unwinder at a landing pad.
    #[inline]
    pub(super) fn receive_result(&mut self, inst: Inst, ty: Type) -> Option<()> {
        let regs = result_registers(self.module, ty)?;
        if ty.is_struct() { self.define_pair(inst, &regs) } else { self.define(inst, regs[0]) }
    }

    pub(super) fn define_pair(&mut self, inst: Inst, fields: &[Reg]) -> Option<()> {
        let home = self.reserve(16, Align::of(8));
        (0..).zip(fields).for_each(|(index, &reg)| self.deposit(reg, Place::frame(home).plus(8 * index)));
        self.define_at(inst, home)
    }

    pub(super) fn leave(&mut self, ret: Inst, has_more: bool) -> Option<()> {
        let (module, function) = (self.module, self.function);
        match (function.operands(ret).next(), self.result_pointer) {
            (Some(value), None) => {
                let ty = function.type_of(module, value);
                let regs = result_registers(module, ty)?;
                if ty.is_struct() {
                    (0..).zip(regs).try_for_each(|(index, reg)| self.copy_field(reg, value, index))?;
                } else {
                    self.read_into(regs[0], value);
                    self.extend_as_asked(regs[0], ty, [function.attrs(module, AttrPlace::Result); 2]);
                }
            }
            (None, Some(home)) => self.fetch(RAX, Place::frame(home)),
            (None, None) => {}
            _ => return None,
        }
        self.occupied = 0;
        self.move_stack_pointer(M::ADD);
        self.put(Code::unary(M::POP, asm::Reg::RBP));
        self.out.stream.cfi(Cfi::DefCfa(DWARF_RSP, 8));
        self.put(Code::nullary(M::RET));
        has_more.then(|| self.out.stream.cfi(Cfi::DefCfa(DWARF_RBP, FRAME_LINK.into())));
        Some(())
    }

    pub(super) fn resume(&mut self, exception: Value) -> Option<()> {
        fields_of(self.module, self.function.type_of(self.module, exception))
            .filter(|fields| fields[0] == Type::PTR)?;
        self.occupied = 0;
        self.copy_field(GENERAL_ARGS[0].0 as Reg, exception, 0)?;
        self.call_library("_Unwind_Resume", Type::VOID, &[Type::PTR])?;
        self.put(Code::nullary(M::UD2));
        Some(())
    }
}
