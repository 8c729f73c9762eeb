//! Parameters, calls and returns.

use super::*;
use crate::abi::{GENERAL_ARGS, SystemV, VECTOR_ARGS, WIN64_ARGS, also_preserved};
use crate::instructions::{pseudo, variant};
use terrace_mc::Modifier;

/// A larger `byval` argument is copied with `rep movsb`.
const MAX_UNROLLED_COPY: u32 = 256;
const GENERAL_SAVE_SIZE: i32 = 8 * GENERAL_ARGS.len() as i32;

impl<'a> Calls<'a> for Selector<'a, '_, '_> {
    type Convention = SystemV;

    #[inline]
    fn select_operation(&mut self, inst: Inst) -> Result<()> {
        self.select_by_opcode(inst)
    }

    fn save_argument_registers(&mut self) {
        self.save_unnamed_arguments();
    }

    fn allows_jump(&self, call: Inst) -> bool {
        also_preserved(call_conv_of(self.module, self.function)).is_empty()
            && (self.function.use_count(call) > 0 || !self.result_types(call).contains(&Type::X86_FP80))
    }

    fn emit_call(&mut self, call: Inst, arguments: &Arguments, is_jump: bool) -> Result<()> {
        let (module, function) = (self.module, self.function);
        if arguments.stack_size > 0 {
            self.pass_on_stack(call, arguments, is_jump);
        }
        let mut operands = self.call_target(call, is_jump);
        self.pass_in_registers(call, arguments, &mut operands);
        let mut passes_wide_vectors = function.call_args(module, call).any(|arg| self.size_of(arg) > 16);
        let is_win64 = arguments.call_conv == CallConv::WIN64;
        match module.function_type(module.call_info(CallInfoId(function.op(call).extra)).function_type).variadic {
            false => {}
            // The unnamed arguments are passed on, with their count of vectors.
            true if function.op(call).tail_kind() == TailKind::MustTail => {
                let general = if is_win64 { RegSet::of(&WIN64_ARGS) } else { RegSet::of(&GENERAL_ARGS) | RAX.into() };
                let all =
                    (0..if is_win64 { 4 } else { VECTOR_ARGS }).fold(general, |all, number| all | xmm(number).into());
                self.restore_whole(all - arguments.registers(), &mut operands);
            }
            // The callee may look for a float in either register of its position.
            true if is_win64 => {
                for (arg, reg) in function.call_args(module, call).zip(WIN64_ARGS) {
                    if !is_general(self.type_of(arg)) {
                        let source = self.read(arg, 8);
                        self.emit(self.vex(M::MOVQ), &[Operand::def(reg, 8), source]);
                        operands.push(Operand::read(reg, 0));
                    }
                }
            }
            true => {
                self.set_int(RAX, arguments.vector_count.into());
                operands.push(Operand::read(RAX, 0));
            }
        }
        if is_jump {
            passes_wide_vectors |= self.restore_preserved(arguments.registers() | R11.into(), &mut operands);
        } else {
            let results = Self::result_registers(&self.result_types(call));
            results.iter().filter(|&&reg| reg < st(0)).for_each(|&reg| operands.push(Operand::def(reg, 0)));
            operands.push(self.machine.clobber(CALL_CLOBBERED));
        }
        let variant = u8::from(passes_wide_vectors) | self.protection.variant_of(module, function, call);
        self.emit_transfer(call, arguments, is_jump, variant, &operands);
        Ok(())
    }

    fn emit_return(&mut self, ret: Inst) {
        let values: Operands =
            self.function.operands(ret).chain(self.setup.signature.result_pointer.map(Value::from)).collect();
        let types: SmallVec<[Type; 4]> = values.iter().map(|&value| self.type_of(value)).collect();
        let (regs, mut operands) = (Self::result_registers(&types), List::new());
        for (&value, &reg) in values.iter().zip(&regs).rev() {
            match self.type_of(value) {
                Type::X86_FP80 => self.push_x87(value),
                _ => self.pass_result(reg, value, &mut operands),
            }
        }
        let passes_wide_vectors = self.restore_preserved(RegSet::of(&regs), &mut operands)
            || values.iter().any(|&value| self.size_of(value) > 16);
        self.emit_with(pseudo::RETURN, Traits::RETURNS, passes_wide_vectors.into(), &operands);
    }

    fn copy_object(&mut self, (to, start): (Place, i32), from: Place, size: u32) {
        if size > MAX_UNROLLED_COPY {
            for (reg, base, offset) in [(RSI, from, 0), (RDI, to, start)] {
                self.emit(M::LEA, &[&[Operand::def(reg, 8)], &memory_at(base, offset, 0)[..]].concat());
            }
            self.set_int(RCX, size.into());
            let operands = [RDI, RSI, RCX].map(|reg| Operand::tied(reg, 0));
            return self.emit_with(M::MOVSB.0, Traits::NEEDS_FRAME, variant::REPEAT, &operands);
        }
        let (widest, mut done) = (if self.features.may_add_vectors() { 16 } else { 8 }, 0);
        while done < size {
            let chunk = (1u32 << (size - done).ilog2()).min(widest) as u8;
            let (ty, mnemonic) = if chunk == 16 {
                (Type::FP128, self.vex(M::MOVUPS))
            } else {
                (Type::int(8 * u32::from(chunk)), M::MOV)
            };
            let carrier = self.fresh(ty);
            self.emit_load(ty, carrier, &memory_at(from, done as i32, chunk));
            let operands = [&memory_at(to, start + done as i32, chunk)[..], &[Operand::read(carrier, chunk)]].concat();
            self.emit_with(mnemonic.0, Traits::NEEDS_FRAME, 0, &operands);
            done += u32::from(chunk);
        }
    }

    #[inline]
    fn receive_stacked(&mut self, ty: Type, result: Option<Reg>) -> bool {
        match result {
            _ if ty != Type::X86_FP80 => return false,
            Some(result) => self.pop_x87(result),
            None => self.discard_x87(),
        }
        true
    }
}

impl Selector<'_, '_, '_> {
    /// Gives each of `regs` what it had on entry, and appends its use.
    fn restore_whole(&mut self, regs: RegSet, operands: &mut List) {
        let keeps_whole_vectors = !matches!(call_conv_of(self.module, self.function), CallConv::WIN64 | CallConv::COLD);
        let vector =
            if keeps_whole_vectors && self.has(Features::AVX) { Type::vector(Type::I64, 4) } else { Type::FP128 };
        for real in (regs - if self.has(Features::NO_VECTORS) { VECTOR } else { RegSet::EMPTY }).iter() {
            self.restore_entry_value(real, if GENERAL.contains(real) { Type::I64 } else { vector }, operands);
        }
    }

    /// Restores what the convention preserves, and tells whether that takes in registers wider than `xmm`.
    fn restore_preserved(&mut self, used: RegSet, operands: &mut List) -> bool {
        let call_conv = call_conv_of(self.module, self.function);
        self.restore_whole(also_preserved(call_conv) - used, operands);
        call_conv == CallConv::PRESERVE_ALL
    }

    fn save_unnamed_arguments(&mut self) {
        if let Some(slot) = self.saved_arguments.some()
            && self.params.call_conv == CallConv::WIN64
        {
            for (index, &reg) in WIN64_ARGS.iter().enumerate().skip(self.params.places.len()) {
                self.emit(
                    M::MOV,
                    &[&memory_at(Place::Slot(slot), 8 * index as i32, 8)[..], &[Operand::read(reg, 8)]].concat(),
                );
            }
        } else if let Some(slot) = self.saved_arguments.some() {
            for (index, &reg) in GENERAL_ARGS.iter().enumerate().skip(self.params.general_count as usize) {
                self.emit(
                    M::MOV,
                    &[&memory_at(Place::Slot(slot), 8 * index as i32, 8)[..], &[Operand::read(reg, 8)]].concat(),
                );
            }
            for index in self.params.vector_count..if self.has(Features::NO_VECTORS) { 0 } else { VECTOR_ARGS } {
                let place = memory_at(Place::Slot(slot), GENERAL_SAVE_SIZE + 16 * index as i32, 16);
                self.emit(self.vex(M::MOVAPS), &[&place[..], &[Operand::read(xmm(index), 16)]].concat());
            }
        }
    }

    pub(super) fn select_va_start(&mut self, list: Value) {
        // The list is one pointer, and the registers go to the room that the caller has left for them.
        if self.params.call_conv == CallConv::WIN64 {
            self.saved_arguments = self.incoming_slot(0);
            let recipe = self.recipe(Constant::SlotAddress(self.saved_arguments, 8 * self.params.places.len() as i32));
            let (list, first) = (Place::Reg(self.reg(list)), Operand::read(self.constant_reg(recipe, Type::PTR), 8));
            return self.emit(M::MOV, &[&memory_at(list, 0, 8)[..], &[first]].concat());
        }
        if self.saved_arguments == Slot::NONE {
            let size = GENERAL_SAVE_SIZE as u64 + 16 * u64::from(VECTOR_ARGS);
            self.saved_arguments = self.machine.slots.push(SlotData { size, align: 16, incoming: None });
        }
        let list = Place::Reg(self.reg(list));
        let offsets = [8 * self.params.general_count as i32, GENERAL_SAVE_SIZE + 16 * self.params.vector_count as i32];
        for (field, offset) in [0, 4].into_iter().zip(offsets) {
            self.emit(M::MOV, &[&memory_at(list, field, 4)[..], &[Operand::Imm(offset)]].concat());
        }
        for (field, slot) in [(8, self.incoming_slot(self.params.stack_size as i32)), (16, self.saved_arguments)] {
            let recipe = self.recipe(Constant::SlotAddress(slot, 0));
            let address = Operand::read(self.constant_reg(recipe, Type::PTR), 8);
            self.emit(M::MOV, &[&memory_at(list, field, 8)[..], &[address]].concat());
        }
    }

    /// A jump's target must be in a register that the epilogue leaves alone.
    fn call_target(&mut self, call: Inst, is_jump: bool) -> List {
        let (callee, mut operands) = (self.function.operand(call, 0), List::new());
        match callee.as_global() {
            Some(global) => {
                let is_bound_early = self.setup.emitter.is_bound_early(global);
                let symbol = self.setup.emitter.symbol(global);
                operands.extend(is_bound_early.then_some(Operand::Memory { size: 8, scale: 1, segment: 0, offset: 0 }));
                operands.push(
                    self.tables.reference(symbol, if is_bound_early { Modifier::GotPcRel } else { Modifier::None }),
                );
            }
            None if is_jump => {
                self.move_into(R11, callee);
                operands.push(Operand::read(R11, 8));
            }
            None => self.push_reg_or_memory(&mut operands, callee, 8),
        }
        operands
    }
}
