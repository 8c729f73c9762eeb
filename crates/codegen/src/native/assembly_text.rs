//! Fills in the operands of inline assembly, and assembles it.

use super::Emitter;
use crate::inline_asm::{Fragment, parse_template};
use std::ops::Range;
use terrace_ir::{InlineAsm, Value};
use terrace_machine::*;
use terrace_mc::{self as mc, Assembler, Label};
use terrace_support::{Diagnostic, Result};

/// What stands for `$N` in the text.
#[derive(Clone, Debug)]
pub enum AsmOperand {
    /// A register or an address: these operands of the pseudo-instruction.
    Allocated(Range<usize>),
    Constant(mc::Value),
    /// This far down a register stack.
    Stacked(u8),
    /// The successor with this index.
    Label(u32),
    /// A flag or a clobber, which the text cannot name.
    Unnamed,
}

pub struct AsmCall {
    /// The constant that holds the text.
    pub callee: Value,
    pub operands: Vec<AsmOperand>,
    /// For an `asm goto` with outputs, which need code before control moves on: its labels lead to the end of the
    /// text, and leave the successor's index in this operand.
    pub exit_index: Option<usize>,
}

/// An operand, now that it has its place.
#[derive(Clone, Copy)]
pub enum AsmText<'a> {
    /// A register, or the parts of an address.
    Allocated(&'a [Operand]),
    /// Its names are symbols, never labels.
    Constant(mc::Value),
    Stacked(u8),
}

pub fn unfit_modifier(letter: u8, what: &str) -> Diagnostic {
    Diagnostic::invalid(format!("the modifier `{}` of inline assembly does not apply to {what}", letter.escape_ascii()))
}

pub trait AssemblyEmitter<'a, 'o, 'c: 'o>: Emitter<'a, 'o, 'c> {
    /// Appends an operand as its modifier asks.
    fn render(&self, text: &mut Vec<u8>, source: &InlineAsm, operand: AsmText, modifier: Option<u8>) -> Result<()>;

    fn assemble(&mut self, assembler: &mut Assembler, source: &InlineAsm, text: &[u8]) -> Result<()>;

    fn set_index(&mut self, reg: Reg, index: u32) -> Result<()>;

    fn jump_if_index(&mut self, reg: Reg, index: u32, target: Label) -> Result<()>;

    fn emit_inline_asm(&mut self, call: &AsmCall, operands: &[Operand], traits: Traits) -> Result<()> {
        let (module, context) = (self.job.module.module(), self.job.module.context());
        let source = module.as_inline_asm(call.callee).expect("the callee is inline assembly");
        if source.may_unwind {
            self.before_call(traits);
        }
        let mut assembler = self.assembler.take().unwrap_or_else(|| self.job.module_assembler.inherit());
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
                Some(AsmOperand::Allocated(range)) => AsmText::Allocated(&operands[range.clone()]),
                Some(&AsmOperand::Constant(value)) => AsmText::Constant(value),
                Some(&AsmOperand::Stacked(depth)) => AsmText::Stacked(depth),
                Some(&AsmOperand::Label(edge)) => {
                    let name = context.symbol(format!(".Lasm.exit.{edge}"));
                    if edge != 0 && call.exit_index.is_none() {
                        assembler.bind(name, mc::Value::of(self.label(self.target_of((self.block, edge)))));
                    } else if exits.iter().all(|exit| exit.0 != edge) {
                        assembler.bind(name, mc::Value::of(exits.push_mut((edge, self.out.stream.new_label())).1));
                    }
                    modifier = modifier.or(Some(b'l'));
                    AsmText::Constant(mc::Value::of(name))
                }
                Some(AsmOperand::Unnamed) | None => {
                    return Err(Diagnostic::invalid(format!("inline assembly names `${number}`, which is no operand")));
                }
            };
            self.render(&mut text, source, operand, modifier)?;
        }
        let section = self.out.stream.section();
        self.assemble(&mut assembler, source, &text)?;
        self.assembler = Some(assembler);
        if self.out.stream.section() != section {
            self.out.stream.switch_section(section);
        }
        self.bind_exits(exits, call.exit_index.and_then(|index| operands[index].place()?.reg()))
    }

    /// Leads each exit to the end of the text, with its successor's index in `index`.
    fn bind_exits(&mut self, mut exits: Vec<(u32, Label)>, index: Option<Reg>) -> Result<()> {
        let done = self.out.stream.new_label();
        if let Some(position) = exits.iter().position(|exit| exit.0 == 0) {
            self.out.stream.bind(exits.remove(position).1);
        }
        let Some(index) = index else { return Ok(()) };
        self.set_index(index, 0)?;
        for (edge, label) in exits {
            self.emit_jump(done)?;
            self.out.stream.bind(label);
            self.set_index(index, edge)?;
        }
        self.out.stream.bind(done);
        Ok(())
    }

    /// Goes to the successor whose index [`bind_exits`](Self::bind_exits) has left, unless that is the first.
    fn leave_asm(&mut self, operands: &[Operand]) -> Result<()> {
        let &[Operand::Reg { reg, .. }] = operands else { return Ok(()) };
        for edge in 1..self.job.code.blocks[self.block].successors.len() as u32 {
            self.jump_if_index(reg, edge, self.label(self.target_of((self.block, edge))))?;
        }
        Ok(())
    }
}
