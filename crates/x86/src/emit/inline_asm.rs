//! Fills in the operands of inline assembly, and assembles it.

use super::*;
use crate::inline_asm::{AsmCall, AsmOperand, Rendered, render};
use crate::registers::RBP;
use terrace_codegen::inline_asm::{Fragment, parse_template};
use terrace_mc::Value;
use terrace_support::Diagnostic;
use terrace_x86_asm::{RegClass, Syntax};

impl Emitter<'_, '_, '_> {
    pub(super) fn emit_inline_asm(&mut self, call: &AsmCall, operands: &[Operand], traits: Traits) -> Result<()> {
        let (module, context) = (self.module.module(), self.module.context());
        let source = module.as_inline_asm(call.callee).expect("the callee is inline assembly");
        let writes_rbp = |operand: &Operand| matches!(*operand, Operand::Reg { reg: RBP, role, .. } if role.writes());
        if self.job.frame.needs.has_pointer && operands.iter().any(writes_rbp) {
            return Err(Diagnostic::invalid(
                "inline assembly overwrites `rbp`, which is this function's frame pointer",
            ));
        }
        if source.may_unwind {
            let action =
                self.job.tables.pad_actions.get(&self.block).filter(|_| traits.contains(Traits::FALLS_THROUGH));
            self.out
                .before_call(action.map(|&action| Pad { label: self.label(self.target_of((self.block, 1))), action }));
        }
        let syntax = if source.intel_dialect { Syntax::Intel } else { Syntax::Att };
        let mut assembler = self.assembler.take().unwrap_or_else(|| self.module_assembler.inherit());
        let unique_id = u64::from(self.job.function.id.0) << 32 | u64::from(self.out.stream.new_label().0);
        // The label of each successor that the text names. The first successor's is the end of the text.
        let mut exits: Vec<(u32, Label)> = Vec::new();
        let mut text = Vec::new();
        for fragment in parse_template(module.str(source.text), source.intel_dialect.into())? {
            let (number, mut modifier) = match fragment {
                Fragment::Operand { number, modifier } => (number, modifier),
                Fragment::Text(bytes) => {
                    text.extend_from_slice(bytes);
                    continue;
                }
                Fragment::UniqueId => {
                    text.extend(unique_id.to_string().bytes());
                    continue;
                }
            };
            let operand = match call.operands.get(number) {
                Some(AsmOperand::Allocated(range)) => self.allocated_operand(&operands[range.clone()]),
                Some(&AsmOperand::Constant(value)) => Rendered::Constant(value),
                Some(&AsmOperand::Stacked(depth)) => Rendered::Reg(asm::Reg::new(RegClass::St, depth)),
                Some(&AsmOperand::Label(edge)) => {
                    let name = context.symbol(format!(".Lasm.exit.{edge}"));
                    if edge != 0 && call.exit_index.is_none() {
                        assembler.bind(name, Value::of(self.label(self.target_of((self.block, edge)))));
                    } else if exits.iter().all(|exit| exit.0 != edge) {
                        assembler.bind(name, Value::of(exits.push_mut((edge, self.out.stream.new_label())).1));
                    }
                    modifier = modifier.or(Some(b'l'));
                    Rendered::Constant(Value::of(name))
                }
                Some(AsmOperand::Unnamed) | None => {
                    return Err(Diagnostic::invalid(format!("inline assembly names `${number}`, which is no operand")));
                }
            };
            render(&mut text, context, syntax, operand, modifier)?;
        }
        let section = self.out.stream.section();
        asm::assemble(&mut assembler, &mut self.out.stream, &text, syntax)?;
        self.assembler = Some(assembler);
        if self.out.stream.section() != section {
            self.out.stream.switch_section(section);
        }
        self.bind_exits(exits, call.exit_index.and_then(|index| operands[index].place()?.reg()))
    }

    fn allocated_operand(&self, operands: &[Operand]) -> Rendered {
        let Job { machine, tables, frame, .. } = self.job;
        match tables.convert(machine, Some(frame), M::NOP, operands).operands[0] {
            asm::Operand::Reg(reg) => Rendered::Reg(reg),
            asm::Operand::Mem(mem) => Rendered::Mem(mem),
            other => unreachable!("{other:?} is an operand of inline assembly"),
        }
    }

    /// Leads each exit to the end of the text, with its successor's index in `index`.
    fn bind_exits(&mut self, mut exits: Vec<(u32, Label)>, index: Option<Reg>) -> Result<()> {
        let done = self.out.stream.new_label();
        if let Some(position) = exits.iter().position(|exit| exit.0 == 0) {
            self.out.stream.bind(exits.remove(position).1);
        }
        let Some(index) = index.map(|reg| view(reg, 4)) else { return Ok(()) };
        self.put(Inst::binary(M::MOV, index, 0))?;
        for (edge, label) in exits {
            self.put(Inst::unary(M::JMP, done))?;
            self.out.stream.bind(label);
            self.put(Inst::binary(M::MOV, index, i64::from(edge)))?;
        }
        self.out.stream.bind(done);
        Ok(())
    }

    /// Goes to the successor whose index [`bind_exits`](Self::bind_exits) has left, unless that is the first.
    pub(super) fn leave_asm(&mut self, operands: &[Operand]) -> Result<()> {
        let &[Operand::Reg { reg, .. }] = operands else { return Ok(()) };
        for edge in 1..self.job.code.blocks[self.block].successors.len() as u32 {
            self.put(Inst::binary(M::CMP, view(reg, 4), i64::from(edge)))?;
            self.put(Inst::unary(M::JE, self.label(self.target_of((self.block, edge)))))?;
        }
        Ok(())
    }
}
