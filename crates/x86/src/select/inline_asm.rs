//! What inline assembly needs of x86: its constraints, mask registers, flags and the x87 stack.

use super::*;
use crate::inline_asm::{choose, clobbered_register};
use crate::instructions::variant;
use terrace_codegen::inline_asm::Constraint;
use terrace_codegen::native::{AsmOperand, Bound, Choice};
use terrace_mc as mc;
use terrace_x86_asm::Cond;

impl<'a> Assembly<'a> for Selector<'a, '_, '_> {
    const STACK_POINTER: Reg = RSP;
    const GENERAL: RegSet = RegSet(GENERAL.0 | 1 << RSP.0);
    const ALLOCATABLE: RegSet = ALLOCATABLE;

    fn choose(
        constraint: &Constraint,
        alternative: usize,
        ty: Option<Type>,
        constant: Option<mc::Value>,
        is_shared: bool,
    ) -> Option<Choice> {
        choose(constraint, alternative, ty, constant, is_shared)
    }

    fn clobbered_register(constraint: &Constraint) -> Option<Reg> {
        clobbered_register(constraint)
    }

    fn register_name(reg: Reg) -> String {
        view(reg, 8).to_string()
    }

    fn unsupported_constraint(letters: &str) -> Option<Diagnostic> {
        let what = "an MMX register, or a vector of numbers in a mask register, in inline assembly";
        matches!(letters, "y" | "k" | "^Yk").then(|| Diagnostic::unsupported(what))
    }

    fn can_hold_input(choice: Choice, ty: Type) -> bool {
        match choice {
            Choice::Stacked(_) => matches!(ty, Type::F32 | Type::F64 | Type::X86_FP80),
            Choice::AnyMask => is_general(ty),
            Choice::Fixed(reg) if reg >= mask(0) => is_general(ty),
            _ => choice == Choice::Memory || ty != Type::X86_FP80,
        }
    }

    fn settle_choices(&self, bounds: &mut [Bound]) -> Result<()> {
        assign_masks(bounds)?;
        let needs_evex = |bound: &&Bound| matches!(bound.choice, Some(Choice::Fixed(reg)) if reg >= xmm(16));
        match bounds.iter().find(needs_evex).filter(|_| !self.has(Features::AVX512F)) {
            Some(bound) => {
                Err(Diagnostic::invalid(format!("the constraint `{}` needs AVX-512", bound.constraint.text)))
            }
            None => Ok(()),
        }
    }

    fn operand_address(&mut self, pointer: Value, size: u8) -> List {
        self.address(pointer, size)
    }

    #[inline]
    fn emit_store(&mut self, value: Value, address: List) {
        self.store_value(value, address);
    }

    fn keep_lowest_bit(&mut self, reg: Reg) {
        self.emit(M::AND, &[Operand::tied(reg, 4), Operand::Imm(1)]);
    }

    fn take_condition(&mut self, result: Reg, ty: Type, condition: u8) {
        self.emit(M::setcc(Cond::ALL[usize::from(condition)]), &[Operand::def(result, 1)]);
        if size_of(self.module, ty) > 1 {
            self.emit(M::MOVZX, &[Operand::def(result, 4), Operand::read(result, 1)]);
        }
    }

    fn pop_stacked(&mut self, result: Option<(Type, Reg)>) {
        match result {
            Some((ty, result)) => self.pop_any_x87(ty, result),
            None => self.discard_x87(),
        }
    }

    fn copy_across(&mut self, to: Reg, from: Reg, size: u8) {
        let has_mask = [to, from].iter().any(|reg| (mask(0)..st(0)).contains(reg));
        match (self.is_general_register(to) == self.is_general_register(from), size) {
            (true, _) if from == RSP => self.emit(M::MOV, &[Operand::def(to, 8), Operand::read(RSP, 8)]),
            _ if has_mask => {
                let mnemonic = if size <= 2 {
                    M::KMOVW
                } else if size == 4 {
                    M::KMOVD
                } else {
                    M::KMOVQ
                };
                self.emit_with(
                    mnemonic.0,
                    Traits::empty(),
                    variant::NO_FOLD,
                    &[Operand::def(to, size.max(4)), Operand::read(from, size.max(4))],
                );
            }
            (true, _) => self.copy(to, Place::Reg(from), size.max(8)),
            (false, ..=4) => self.emit(self.vex(M::MOVD), &[Operand::def(to, 4), Operand::read(from, 4)]),
            (false, _) => self.emit(self.vex(M::MOVQ), &[Operand::def(to, 8), Operand::read(from, 8)]),
        }
    }

    fn stack_inputs(&mut self, bounds: &[Bound], clobbers: RegSet, operands: &mut [AsmOperand]) -> Result<usize> {
        let depth_of = |bound: &Bound| if let Some(Choice::Stacked(depth)) = bound.choice { Some(depth) } else { None };
        let inputs =
            bounds.iter().enumerate().filter_map(|(index, bound)| Some((depth_of(bound)?, index, bound.input()?)));
        let mut inputs: Vec<_> = inputs.collect();
        inputs.sort_by_key(|input| input.0.unwrap_or(u8::MAX));
        let mut outputs: Vec<_> =
            bounds.iter().filter(|bound| bound.constraint.is_output()).filter_map(depth_of).flatten().collect();
        outputs.sort_unstable();
        let has_gap = inputs.iter().zip(0..).any(|(input, depth)| input.0.is_some_and(|asked| asked != depth));
        if has_gap || inputs.len() + outputs.len() > 8 || outputs.iter().zip(0..).any(|(&asked, depth)| asked != depth)
        {
            return Err(Diagnostic::invalid("the x87 operands of inline assembly must fill the top of the stack"));
        }
        let mut left = 0;
        for (depth, &(asked, index, value)) in inputs.iter().enumerate().rev() {
            operands[index] = AsmOperand::Stacked(depth as u8);
            self.push_any_x87(value);
            // The assembly pops an input whose place it gives to an output, or clobbers.
            left += usize::from(
                asked.is_none_or(|depth| !outputs.contains(&depth) && !clobbers.contains(st(depth.into()))),
            );
        }
        Ok(left)
    }

    fn store_register(&mut self, mut reg: Reg, ty: Type, mut address: List) {
        let size = size_of(self.module, ty);
        if ty == Type::X86_FP80 {
            self.emit(M::FLD, &[Operand::read(reg, size)]);
            return self.emit(M::FSTP, &address);
        } else if size == 2 && ty.is_float() {
            let bits = self.fresh(Type::I32);
            self.copy_across(bits, std::mem::replace(&mut reg, bits), 4);
        }
        address.push(Operand::read(reg, size));
        self.emit(if self.is_general_register(reg) { M::MOV } else { self.vex(vector_move(size)) }, &address);
    }
}

/// Gives each operand that wants some mask register one that no other names. `k0` cannot be a write mask.
fn assign_masks(bounds: &mut [Bound]) -> Result<()> {
    let named = |bound: &Bound| {
        if let Some(Choice::Fixed(reg)) = bound.choice { Some(reg) } else { clobbered_register(bound.constraint) }
    };
    let taken = bounds.iter().filter_map(named).fold(RegSet::EMPTY, |all, reg| all | reg.into());
    let mut free = (1..8).map(mask).filter(|&reg| !taken.contains(reg));
    for bound in bounds.iter_mut().filter(|bound| bound.choice == Some(Choice::AnyMask)) {
        let too_many = || Diagnostic::invalid("inline assembly needs more mask registers than there are");
        bound.choice = Some(Choice::Fixed(free.next().ok_or_else(too_many)?));
    }
    Ok(())
}
