//! The operands of inline assembly as text.

use super::*;
use crate::inline_asm::{Rendered, render, syntax};
use terrace_codegen::native::AsmText;
use terrace_ir::InlineAsm;
use terrace_mc::Assembler;
use terrace_x86_asm::RegClass;

impl<'a, 'o, 'c> AssemblyEmitter<'a, 'o, 'c> for Emitter<'a, 'o, 'c> {
    fn render(&self, text: &mut Vec<u8>, source: &InlineAsm, operand: AsmText, modifier: Option<u8>) -> Result<()> {
        let operand = match operand {
            AsmText::Allocated(operands) => {
                match self.tables.convert(self.job.machine, Some(self.frame), M::NOP, operands).operands[0] {
                    asm::Operand::Reg(reg) => Rendered::Reg(reg),
                    asm::Operand::Mem(mem) => Rendered::Mem(mem),
                    other => unreachable!("{other:?} is an operand of inline assembly"),
                }
            }
            AsmText::Constant(value) => Rendered::Constant(value),
            AsmText::Stacked(depth) => Rendered::Reg(asm::Reg::new(RegClass::St, depth)),
        };
        render(text, self.job.module.context(), syntax(source), operand, modifier)
    }

    fn assemble(&mut self, assembler: &mut Assembler, source: &InlineAsm, text: &[u8]) -> Result<()> {
        Ok(asm::assemble(assembler, &mut self.out.stream, text, syntax(source))?)
    }

    fn set_index(&mut self, reg: Reg, index: u32) -> Result<()> {
        self.put(Inst::binary(M::MOV, view(reg, 4), i64::from(index)))
    }

    fn jump_if_index(&mut self, reg: Reg, index: u32, target: Label) -> Result<()> {
        self.put(Inst::binary(M::CMP, view(reg, 4), i64::from(index)))?;
        self.put(Inst::unary(M::JE, target))
    }
}
