//! Instruction selection. The patterns are by topic in the modules below.

mod address;
mod arithmetic;
mod atomics;
mod bit_fields;
mod calls;
mod conditions;
mod constants;
mod inline_asm;
mod intrinsics;
mod vectors;

use crate::features::Features;
use crate::instructions::{FIELDS, Word, pseudo, variant, wide_if};
use crate::registers::*;
use std::ops::{Deref, DerefMut};
use terrace_aarch64_asm::{immediates, op};
use terrace_codegen::Low;
use terrace_codegen::native::{Assembly, Calls, Constant, List, Values, is_general, memory_at, size_of};
use terrace_codegen::select::{Selection, select_all};
use terrace_ir::*;
use terrace_machine::*;
use terrace_mc::{Stream, Symbol};
use terrace_support::{Result, SmallVec};

/// Leaves a field of an instruction as it is.
const NONE: Reg = Reg::NONE;

struct Selector<'a, 's, 'c> {
    selection: Selection<'a>,
    features: Features,
    stream: &'s mut Stream<'c>,
    /// Where a variadic function saves its argument registers.
    saved_arguments: Slot,
}

impl<'a> Deref for Selector<'a, '_, '_> {
    type Target = Selection<'a>;

    #[inline]
    fn deref(&self) -> &Selection<'a> {
        &self.selection
    }
}

impl DerefMut for Selector<'_, '_, '_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.selection
    }
}

pub fn select<'a>(selection: Selection<'a>, features: Features, stream: &mut Stream) -> Result<Selection<'a>> {
    if !features.has_vectors {
        let lacks_register = |ty: Type| ty.is_vector() || ty.is_float() && !features.has_floats;
        terrace_codegen::refusals::check_types(selection.module, selection.function, lacks_register)?;
    }
    let mut selector = Selector { selection, features, stream, saved_arguments: Slot::NONE };
    select_all(&mut selector)?;
    Ok(selector.selection)
}

impl<'a> Values<'a> for Selector<'a, '_, '_> {
    const COMPARISONS_ARE_CLEAN: bool = true;
    const EXTENDS_STACK_ARGUMENTS: bool = false;

    #[inline(always)]
    fn register_for(module: &Module, ty: Type) -> VirtualReg {
        register_for(module, ty)
    }

    fn is_cheap(constant: Constant, _: Type) -> bool {
        matches!(constant, Constant::SlotAddress(..))
    }

    fn made_in_register(&self, value: Value) -> Option<Constant> {
        let bytes = self.setup.emitter.constant_bytes(value)?;
        constants::single_instruction(self.type_of(value), &bytes).map(Constant::Made)
    }

    fn pool(&mut self, bytes: &[u8]) -> Symbol {
        self.stream.constant(bytes)
    }

    #[inline]
    fn extend_into(&mut self, result: Reg, value: Value, is_signed: bool, size: u8) {
        self.emit_extension(result, value, is_signed, size);
    }
}

impl Selector<'_, '_, '_> {
    /// Emits `word` with registers in the order of [`FIELDS`]. The first is written.
    #[inline]
    fn put(&mut self, word: u32, regs: &[Reg]) {
        self.put_with(word, regs, Role::Def, Traits::empty(), 0);
    }

    #[inline]
    fn put_tied(&mut self, word: u32, regs: &[Reg]) {
        self.put_with(word, regs, Role::Tied, Traits::empty(), 0);
    }

    /// `role` is that of the first register.
    #[inline]
    fn put_with(&mut self, mut word: u32, regs: &[Reg], role: Role, traits: Traits, variant: u8) {
        let (mut operands, mut count, mut fields) = ([Operand::Imm(0); 5], 1, 0);
        for (index, &reg) in regs.iter().enumerate() {
            match reg {
                NONE => {}
                ZR => word |= 31 << FIELDS[index],
                _ => {
                    let size = self.machine.regs.get(reg).map_or(8, |data| data.size);
                    operands[count] = Operand::Reg { reg, role: if index == 0 { role } else { Role::Use }, size };
                    (count, fields) = (count + 1, fields | 1 << index);
                }
            }
        }
        operands[0] = Operand::Imm(word as i32);
        self.emit_with(fields, traits, variant, &operands[..count]);
    }

    #[inline]
    fn reg_or_zero(&mut self, value: Value) -> Reg {
        if self.number(value) == Some(0) { ZR } else { self.reg(value) }
    }

    fn int_reg(&mut self, number: i64, ty: Type) -> Reg {
        self.reg(self.module.int(ty, number))
    }

    /// The operation that makes `value`, if the root may do its work again at no cost in registers across a loop.
    #[inline]
    fn foldable(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        let inst = self.function.defined_by(value, opcode)?;
        (self.is_near(inst) || self.function.use_count(inst) == 1 && self.is_in_same_loop(inst)).then_some(inst)
    }

    /// The same, if nothing else needs it.
    #[inline]
    fn private(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        self.function
            .defined_by(value, opcode)
            .filter(|&inst| self.function.use_count(inst) == 1 && self.is_in_same_loop(inst))
    }

    /// The left operand of a foldable operation, and its right one if that is a number.
    #[inline]
    fn with_constant(&self, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
        let [left, right] = self.function.operand_array(self.foldable(value, opcode)?);
        Some((left, self.module.as_u64(right)?))
    }

    fn select_by_opcode(&mut self, inst: Inst) -> Result<()> {
        use Opcode::*;
        let op = self.function.op(inst);
        match op.opcode {
            Load => self.select_load(inst, op),
            Store => self.select_store(inst, op),
            Call | Invoke | CallBr => return self.select_call(inst, op),
            Ret => return self.select_return(inst),
            Br | CondBr | Switch | IndirectBr | Unreachable => self.select_jump(inst, op),
            // The personality routine leaves the exception in `x0`, and the selector in `x1`.
            LandingPad => {
                self.take_results(inst, &[x(0), x(1)][..self.module.element_count(op.ty).clamp(1, 2) as usize])
            }
            Alloca => self.select_dynamic_alloca(inst),
            Fence | CmpXchg | AtomicRmw => self.select_atomic(inst, op),
            ICmp | FCmp => self.select_comparison(inst),
            Select => self.select_select(inst, op),
            Freeze | BitCast => self.select_move(inst, op),
            Trunc | ZExt | SExt | PtrToInt | PtrToAddr | IntToPtr | AddrSpaceCast => self.select_resize(inst, op),
            InsertElement => self.select_insertion(inst, op),
            ExtractElement => self.select_extraction(inst, op),
            Intrinsic => return self.select_intrinsic(inst, op),
            Low => self.select_low(inst, op),
            _ if is_general(op.ty) && !op.opcode.is_cast() => self.select_arithmetic(inst, op),
            _ => self.select_single(inst, op),
        }
        Ok(())
    }

    fn select_low(&mut self, inst: Inst, op: Op) {
        match Low::of(op) {
            Some(Low::CompareWide) => self.select_comparison(inst),
            Some(Low::CompareExchangeWide) => self.select_wide_compare_exchange(inst),
            Some(Low::AddWide | Low::SubWide | Low::MulWide) => self.select_wide_arithmetic(inst, op),
            Some(Low::Target) => {
                self.select_word(inst, Word::of(op), &self.function.operands(inst).collect::<Operands>())
            }
            other => unreachable!("{other:?} is left after legalizing"),
        }
    }

    fn select_word(&mut self, inst: Inst, word: Word, operands: &[Value]) {
        let mut regs: SmallVec<[Reg; 4]> = [self.result(inst)].into_iter().collect();
        operands[usize::from(word.is_tied)..].iter().for_each(|&operand| regs.push(self.reg(operand)));
        if word.is_tied {
            self.move_into(regs[0], operands[0]);
            return self.put_tied(word.bits, &regs);
        }
        self.put(word.bits, &regs);
    }

    fn select_move(&mut self, inst: Inst, op: Op) {
        let (value, result) = (self.function.operand(inst, 0), self.result(inst));
        let (source, size) = (self.reg(value), size_of(self.module, op.ty));
        match op.opcode {
            Opcode::BitCast => self.copy_across(result, source, size),
            _ if is_general(op.ty) => self.put(op::logic::ORR | wide_if(size), &[result, ZR, source]),
            _ => self.put(op::bitwise::ORR | op::Q, &[result, source, source]),
        }
    }

    fn follows_call_that_never_returns(&self, inst: Inst) -> bool {
        let (module, function) = (self.module, self.function);
        let never_returns = |call| {
            function.opcode(call) == Opcode::Call
                && function.call_has_attr(module, call, AttrPlace::Function, Attr::NoReturn)
        };
        function.previous_inst(inst).is_some_and(never_returns)
    }

    fn select_jump(&mut self, inst: Inst, op: Op) {
        match op.opcode {
            Opcode::CondBr if self.function.operand(inst, 1) != self.function.operand(inst, 2) => {
                let condition = self.branch_condition(self.function.operand(inst, 0));
                self.emit_shared(opcodes::BRANCH, &[Operand::Imm(condition.into())]);
            }
            Opcode::Br | Opcode::CondBr => self.emit_shared(opcodes::JUMP, &[]),
            Opcode::Switch => {
                let label = self.stream.new_label();
                let (index, table) = self.add_jump_table(inst, op, label);
                let [distance, target] = [Type::I64; 2].map(|ty| self.fresh(ty));
                let entry = address::indexed(table, index, crate::instructions::extension::UXTX, 4, 4);
                self.emit_access(op::signed::LDRS | 2 << 30, Some(Operand::def(distance, 8)), &entry, 0);
                self.put(op::shifted::ADD | op::X, &[target, table, distance]);
                self.put(op::indirect::BR, &[NONE, target]);
            }
            Opcode::IndirectBr => {
                let target = self.reg(self.function.operand(inst, 0));
                self.put(op::indirect::BR, &[NONE, target]);
            }
            _ if self.follows_call_that_never_returns(inst) => self.emit_with(pseudo::NOTHING, Traits::empty(), 0, &[]),
            _ => self.put(op::exception::BRK | 1 << 5, &[]),
        }
    }
}
