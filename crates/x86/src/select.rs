//! Instruction selection: the patterns are by topic in the modules below.

mod address;
mod arithmetic;
mod calls;
mod conditions;
mod control;
mod extensions;
mod floats;
mod inline_asm;
mod intrinsics;
mod masked;
mod memory;
pub mod upper_registers;
mod x87;

pub use memory::vector_move;

use crate::features::Features;
use crate::protection::Protection;
use crate::registers::*;
use std::ops::{Deref, DerefMut};
use terrace_codegen::Low;
use terrace_codegen::native::{Arguments, Assembly, Calls, Constant, List, Values, call_conv_of, memory_at};
use terrace_codegen::select::{Selection, select_all};
use terrace_ir::*;
use terrace_machine::*;
use terrace_mc::{Stream, Symbol};
use terrace_support::{Diagnostic, HashMap, Result, SmallVec};
use terrace_x86_asm::Mnemonic as M;

struct Selector<'a, 's, 'c> {
    selection: Selection<'a>,
    features: Features,
    protection: Protection,
    stream: &'s mut Stream<'c>,
    /// Where a variadic function saves its argument registers.
    saved_arguments: Slot,
    /// A slot for values on their way to or from the x87 stack.
    x87_scratch: Slot,
    /// A division, and the later one with the same operands whose result it gives too.
    division_twins: HashMap<Inst, Inst>,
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

pub fn select<'a>(
    selection: Selection<'a>,
    features: Features,
    protection: Protection,
    stream: &mut Stream,
) -> Result<Selection<'a>> {
    if features.contains(Features::NO_VECTORS) {
        let is_for_sse = |ty: Type| ty.is_vector() || ty.is_float() && ty != Type::X86_FP80;
        terrace_codegen::refusals::check_types(selection.module, selection.function, is_for_sse)?;
    }
    let (saved_arguments, x87_scratch, division_twins) = (Slot::NONE, Slot::NONE, HashMap::default());
    let mut selector =
        Selector { selection, features, protection, stream, saved_arguments, x87_scratch, division_twins };
    select_all(&mut selector)?;
    Ok(selector.selection)
}

impl<'a> Values<'a> for Selector<'a, '_, '_> {
    const COMPARISONS_ARE_CLEAN: bool = false;
    const EXTENDS_STACK_ARGUMENTS: bool = true;

    #[inline(always)]
    fn register_for(module: &Module, ty: Type) -> VirtualReg {
        register_for(module, ty)
    }

    fn is_cheap(constant: Constant, ty: Type) -> bool {
        match constant {
            Constant::Int(value) => value >> 32 == 0 || value >> 31 == -1,
            Constant::Zeros => !ty.is_vector(),
            constant => matches!(constant, Constant::SlotAddress(..)),
        }
    }

    fn made_in_register(&self, value: Value) -> Option<Constant> {
        let size = self.size_of(value);
        (self.module.is_all_ones(value) && (size == 16 || size >= 32 && self.has(Features::AVX2)))
            .then_some(Constant::Ones(size))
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
    #[inline]
    fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    #[inline]
    fn emit(&mut self, mnemonic: M, operands: &[Operand]) {
        self.emit_with(
            mnemonic.0,
            if mnemonic.reads_flags() { Traits::READS_FLAGS } else { Traits::empty() },
            0,
            operands,
        );
    }

    #[inline]
    fn reg_or_immediate(&mut self, value: Value, size: u8) -> Operand {
        self.immediate(value).map_or_else(|| self.read(value, size), Operand::Imm)
    }

    /// An integer that fits an instruction's 32 bits, which the processor sign-extends. `true` is 1.
    #[inline]
    fn immediate(&self, value: Value) -> Option<i32> {
        self.number(value)?.try_into().ok()
    }

    fn select_by_opcode(&mut self, inst: Inst) -> Result<()> {
        let op = self.function.op(inst);
        match op.opcode {
            Opcode::Load => self.select_load(inst, op),
            Opcode::Store => self.select_store(inst, op),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => return self.select_call(inst, op),
            Opcode::Ret => return self.select_return(inst),
            Opcode::Br | Opcode::CondBr | Opcode::Switch | Opcode::IndirectBr | Opcode::Unreachable => {
                self.select_jump(inst, op)
            }
            Opcode::LandingPad => self.select_landing_pad(inst),
            Opcode::Alloca => self.select_dynamic_alloca(inst),
            Opcode::Fence | Opcode::CmpXchg | Opcode::AtomicRmw => self.select_atomic(inst, op),
            Opcode::ICmp | Opcode::FCmp => self.select_comparison(inst),
            Opcode::Select => self.select_select(inst, op),
            Opcode::Freeze | Opcode::BitCast => self.select_move(inst, op),
            _ if self.involves_x87(inst, op) => self.select_x87(inst, op),
            Opcode::Intrinsic => return self.select_intrinsic(inst, op),
            Opcode::Low => self.select_low(inst, op),
            Opcode::Trunc
            | Opcode::ZExt
            | Opcode::SExt
            | Opcode::PtrToInt
            | Opcode::PtrToAddr
            | Opcode::IntToPtr
            | Opcode::AddrSpaceCast => self.select_resize(inst, op),
            opcode if opcode == Opcode::PtrAdd || opcode.class() == Class::IntBinary => {
                self.select_arithmetic(inst, op)
            }
            _ => self.select_float(inst, op),
        }
        Ok(())
    }

    fn select_move(&mut self, inst: Inst, op: Op) {
        let (value, result) = (self.function.operand(inst, 0), self.result(inst));
        let size = register_for(self.module, op.ty).size;
        if op.ty == Type::X86_FP80 {
            return self.move_into(result, value);
        }
        let mnemonic = match (op.opcode, size) {
            (Opcode::Freeze, _) if is_general(op.ty) => M::MOV,
            (Opcode::Freeze, _) => return self.select_vector_move(result, value),
            (_, 8) => self.vex(M::MOVQ),
            _ => self.vex(M::MOVD),
        };
        let source = self.read(value, size);
        self.emit(mnemonic, &[Operand::def(result, size), source]);
    }

    fn select_low(&mut self, inst: Inst, op: Op) {
        match Low::of(op) {
            Some(Low::CompareWide) => self.select_comparison(inst),
            Some(Low::CompareExchangeWide) => self.select_wide_compare_exchange(inst),
            Some(Low::AddWide | Low::SubWide | Low::MulWide) => self.select_wide_arithmetic(inst, op),
            Some(Low::Target) if crate::sse::Sse::of(op).1.intersects(crate::sse::Form::ACCESS) => {
                self.select_masked_access(inst, op)
            }
            Some(Low::Target) => {
                self.select_sse(inst, crate::sse::Sse::of(op), &self.function.operands(inst).collect::<Operands>())
            }
            other => unreachable!("{other:?} is left after legalizing"),
        }
    }
}
