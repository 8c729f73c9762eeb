//! Calls, returns, and variadic functions.

use super::*;
use crate::abi::{ARGUMENT_REGISTERS, Aapcs, RESULT_POINTER, also_preserved};
use terrace_codegen::native::{Arguments, call_conv_of};
use terrace_mc::Modifier;

/// A larger `byval` argument is copied by a loop.
const MAX_UNROLLED_COPY: u32 = 256;
const GENERAL_SAVE_SIZE: i32 = 8 * ARGUMENT_REGISTERS as i32;
const SAVE_SIZE: i32 = GENERAL_SAVE_SIZE + 16 * ARGUMENT_REGISTERS as i32;

impl<'a> Calls<'a> for Selector<'a, '_, '_> {
    type Convention = Aapcs;

    #[inline]
    fn select_operation(&mut self, inst: Inst) -> Result<()> {
        self.select_by_opcode(inst)
    }

    fn save_argument_registers(&mut self) {
        let Some(slot) = self.saved_arguments.some().map(Place::Slot) else { return };
        for index in self.params.general_count..ARGUMENT_REGISTERS {
            self.store_from(x(index), &memory_at(slot, 8 * index as i32, 8), 0);
        }
        for index in self.params.vector_count..self.vector_arguments() {
            self.store_from(v(index), &memory_at(slot, GENERAL_SAVE_SIZE + 16 * index as i32, 16), 0);
        }
    }

    /// A jump to an undefined weak function would be linked as no jump at all.
    fn allows_jump(&self, call: Inst) -> bool {
        also_preserved(call_conv_of(self.module, self.function)).is_empty()
            && self
                .function
                .direct_callee(call)
                .is_none_or(|callee| self.module.global(callee).linkage != Linkage::ExternWeak)
    }

    fn emit_call(&mut self, call: Inst, arguments: &Arguments, is_jump: bool) -> Result<()> {
        if arguments.stack_size > 0 {
            self.pass_on_stack(call, arguments, is_jump);
        }
        let (callee, mut operands) = (self.function.operand(call, 0), List::new());
        let is_direct = |&id: &GlobalId| !self.selection.setup.emitter.is_bound_early(id);
        operands.push(match callee.as_global().filter(is_direct) {
            Some(global) => {
                self.selection.tables.reference(self.selection.setup.emitter.symbol(global), Modifier::None)
            }
            // The epilogue leaves this register alone.
            None if is_jump => {
                self.move_into(IP1, callee);
                Operand::read(IP1, 8)
            }
            None => self.read(callee, 8),
        });
        self.pass_in_registers(call, arguments, &mut operands);
        if is_jump {
            // A `musttail` call passes the unnamed arguments on.
            let mut kept = also_preserved(call_conv_of(self.module, self.function));
            if arguments.is_variadic && self.function.op(call).tail_kind() == TailKind::MustTail {
                let all = (0..ARGUMENT_REGISTERS).map(x).chain((0..self.vector_arguments()).map(v));
                kept = all.fold(kept | RESULT_POINTER.into(), |kept, reg| kept | reg.into());
            }
            self.restore_all(kept - arguments.registers(), &mut operands);
        } else {
            operands
                .extend(Self::result_registers(&self.result_types(call)).into_iter().map(|reg| Operand::def(reg, 0)));
            operands.push(self.machine.clobber(CALL_CLOBBERED));
        }
        let returns_twice = self.machine.returns_twice && self.function.returns_twice(self.module, call);
        self.emit_transfer(call, arguments, is_jump, if returns_twice { variant::RETURNS_TWICE } else { 0 }, &operands);
        Ok(())
    }

    fn emit_return(&mut self, ret: Inst) {
        let types: SmallVec<[Type; 4]> = self.function.operands(ret).map(|value| self.type_of(value)).collect();
        let mut operands = List::new();
        for (value, reg) in self.function.operands(ret).zip(Self::result_registers(&types)) {
            self.pass_result(reg, value, &mut operands);
        }
        self.restore_all(also_preserved(call_conv_of(self.module, self.function)), &mut operands);
        self.emit_with(pseudo::RETURN, Traits::RETURNS, 0, &operands);
    }

    fn copy_object(&mut self, (to, start): (Place, i32), from: Place, size: u32) {
        let mut done = if size > MAX_UNROLLED_COPY { size & !7 } else { 0 };
        if done > 0 {
            let [source, target] =
                [(from, 0), (to, start)].map(|(base, offset)| self.address_in_register(base, offset));
            let count = self.fresh(Type::I64);
            self.set_int(count, done.into());
            let operands = [Operand::tied(count, 8), Operand::read(source, 8), Operand::read(target, 8)];
            self.emit_with(pseudo::COPY_WORDS, Traits::NEEDS_FRAME, 0, &operands);
        }
        while done < size {
            let chunk = (1u32 << (size - done).ilog2()).min(if self.features.may_add_vectors { 16 } else { 8 });
            let carrier = self.fresh(if chunk == 16 { Type::FP128 } else { Type::I64 });
            self.emit_load(carrier, &memory_at(from, done as i32, chunk as u8), 0);
            self.store_from(carrier, &memory_at(to, start + done as i32, chunk as u8), 0);
            done += chunk;
        }
    }
}

impl Selector<'_, '_, '_> {
    fn vector_arguments(&self) -> u32 {
        if self.features.has_floats { ARGUMENT_REGISTERS } else { 0 }
    }

    fn restore_all(&mut self, regs: RegSet, operands: &mut List) {
        for reg in regs.iter() {
            self.restore_entry_value(reg, if VECTOR.contains(reg) { Type::FP128 } else { Type::I64 }, operands);
        }
    }

    /// `base` is a slot or a register.
    pub(super) fn address_in_register(&mut self, base: Place, offset: i32) -> Reg {
        let Some(base) = base.reg() else {
            let Place::Slot(slot) = base else { unreachable!("a base is a slot or a register") };
            let recipe = self.recipe(Constant::SlotAddress(slot, offset));
            return self.constant_reg(recipe, Type::PTR);
        };
        let (result, offset) = (self.fresh(Type::PTR), self.int_reg(offset.into(), Type::I64));
        let word = op::extended::ADD | op::X | u32::from(crate::instructions::extension::UXTX) << 13;
        self.put_with(word, &[result, base, offset], Role::Def, Traits::NEEDS_FRAME, 0);
        result
    }

    /// A `va_list` has the next stack argument, the ends of the saved general and vector registers, and the negative
    /// offsets of the next of each from those ends.
    pub(super) fn select_va_start(&mut self, list: Value) {
        if self.saved_arguments == Slot::NONE {
            self.saved_arguments =
                self.machine.slots.push(SlotData { size: SAVE_SIZE as u64, align: 16, incoming: None });
        }
        let (list, saved) = (Place::Reg(self.reg(list)), self.saved_arguments);
        let stack = self.incoming_slot(self.params.stack_size as i32);
        for (field, slot, offset) in [(0, stack, 0), (8, saved, GENERAL_SAVE_SIZE), (16, saved, SAVE_SIZE)] {
            let address = self.address_in_register(Place::Slot(slot), offset);
            self.store_from(address, &memory_at(list, field, 8), 0);
        }
        let general = 8 * (ARGUMENT_REGISTERS - self.params.general_count);
        let vectors = 16 * self.vector_arguments().saturating_sub(self.params.vector_count);
        let offsets =
            self.int_reg(i64::from(general.wrapping_neg()) | i64::from(vectors.wrapping_neg()) << 32, Type::I64);
        self.store_from(offsets, &memory_at(list, 24, 8), 0);
    }
}
