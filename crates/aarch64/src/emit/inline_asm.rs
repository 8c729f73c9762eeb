//! The operands of inline assembly as text.

use super::*;
use crate::instructions::{condition, is_in_reach};
use terrace_codegen::native::{AsmText, unfit_modifier};
use terrace_ir::InlineAsm;
use terrace_mc::{Assembler, Target, write_name};
use terrace_support::Diagnostic;

impl Emitter<'_, '_, '_> {
    pub(super) fn check_assembly(&self, operands: &[Operand]) -> Result<()> {
        let writes_pointer =
            |operand: &Operand| matches!(*operand, Operand::Reg { reg: FP, role, .. } if role.writes());
        match self.frame.needs.has_pointer && operands.iter().any(writes_pointer) {
            true => {
                Err(Diagnostic::invalid("inline assembly overwrites `x29`, which is this function's frame pointer"))
            }
            false => Ok(()),
        }
    }
}

impl<'a, 'o, 'c> AssemblyEmitter<'a, 'o, 'c> for Emitter<'a, 'o, 'c> {
    fn render(&self, text: &mut Vec<u8>, _: &InlineAsm, operand: AsmText, modifier: Option<u8>) -> Result<()> {
        let letter = modifier.unwrap_or(0);
        let spelled = match operand {
            AsmText::Allocated(&[Operand::Reg { reg, .. }]) => match (VECTOR.contains(reg), letter) {
                (false, 0 | b'x') => name('x', reg),
                (false, b'w') | (true, b'b' | b'h' | b's' | b'd' | b'q') => name(letter.into(), reg),
                (false, b'a') => format!("[{}]", name('x', reg)),
                (true, 0) => name('v', reg),
                _ => return Err(unfit_modifier(letter, "this register")),
            },
            AsmText::Allocated(_) if !matches!(letter, 0 | b'a') => return Err(unfit_modifier(letter, "memory")),
            AsmText::Allocated(&[_, Operand::Reg { reg, .. }]) => format!("[{}]", name('x', reg)),
            AsmText::Allocated(&[Operand::Memory { size, .. }, Operand::Slot(slot)])
                if let (base, offset) = self.frame.address(slot, 0)
                    && is_in_reach(offset, size) =>
            {
                format!("[{}, #{offset}]", name('x', base))
            }
            AsmText::Constant(value) => match (value.plus, value.addend, letter) {
                (None, 0, b'w' | b'x') => format!("{}zr", char::from(letter)),
                (None, number, b'n') => number.wrapping_neg().to_string(),
                (None, number, 0 | b'c' | b'w' | b'x') => number.to_string(),
                (Some(Target::Symbol(symbol)), offset, 0 | b'c' | b'l' | b'a') if value.minus.is_none() => {
                    write_name(text, self.job.module.context().name(symbol), false);
                    if offset == 0 { String::new() } else { format!("{offset:+}") }
                }
                _ => return Err(unfit_modifier(letter, "this constant")),
            },
            _ => {
                return Err(Diagnostic::unsupported(
                    "a value passed to inline assembly in memory, in so large a frame",
                ));
            }
        };
        text.extend(spelled.bytes());
        Ok(())
    }

    fn assemble(&mut self, assembler: &mut Assembler, _: &InlineAsm, text: &[u8]) -> Result<()> {
        Ok(assembler.assemble(&mut self.out.stream, text, &mut asm::Syntax::default())?)
    }

    fn set_index(&mut self, reg: Reg, index: u32) -> Result<()> {
        self.load_int(reg, index.into());
        Ok(())
    }

    fn jump_if_index(&mut self, reg: Reg, index: u32, target: Label) -> Result<()> {
        self.load_int(self.scratch, index.into());
        self.put(with(op::shifted::SUBS, &[ZERO, reg, self.scratch]));
        let jump = |emitter: &mut Self| emitter.put_with(op::jump::B, Reloc::Jump, Value::of(target));
        self.skip_if(op::branch::B | u32::from(condition::NE), Reloc::Branch, jump);
        Ok(())
    }
}
