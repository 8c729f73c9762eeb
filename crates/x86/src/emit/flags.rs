//! What the status flags hold, so that a comparison is left out if they hold its result already; and whether anything
//! will read them, so that a shorter instruction may overwrite them.

use super::*;

/// A search for the next reader of the flags gives up after this many steps, and assumes one.
const HORIZON: usize = 24;

#[derive(Clone, Copy)]
pub(super) enum Known {
    Nothing,
    /// They are those of this comparison of a register with a register or a number.
    Comparison(M, asm::Reg, asm::Operand),
    /// Zero and sign describe this register. After a logical operation the other flags are those of a `test` too.
    Result {
        reg: asm::Reg,
        is_logical: bool,
    },
}

fn overlaps(first: asm::Reg, second: asm::Reg) -> bool {
    first.number == second.number
}

impl Known {
    /// Forgets what `inst` makes untrue by writing the flags or its first operand.
    #[inline]
    pub fn forget_after(&mut self, inst: &Inst) {
        if matches!(self, Known::Nothing) {
            return;
        }
        if inst.mnemonic.writes_flags() {
            *self = Known::Nothing;
        } else if let asm::Operand::Reg(written) = inst.operands[0] {
            self.forget_register(written);
        }
    }

    #[inline]
    pub fn forget_register(&mut self, written: asm::Reg) {
        let is_stale = match *self {
            Known::Comparison(_, _, asm::Operand::Reg(right)) if overlaps(right, written) => true,
            Known::Comparison(_, reg, _) | Known::Result { reg, .. } => overlaps(reg, written),
            Known::Nothing => false,
        };
        if is_stale {
            *self = Known::Nothing;
        }
    }
}

/// Which of the flags the code that follows reads.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Demand {
    None,
    ZeroOrSign,
    Any,
}

fn demand_of(cond: Option<Cond>) -> Demand {
    if matches!(cond, Some(Cond::E | Cond::Ne | Cond::S | Cond::Ns)) { Demand::ZeroOrSign } else { Demand::Any }
}

impl Emitter<'_, '_, '_> {
    /// What `steps`, and then the block's exit, read of the flags before overwriting them.
    pub(super) fn flags_demanded(&self, steps: &[Step]) -> Demand {
        let mut demand = Demand::None;
        let mut add = |more| demand = if more > demand { more } else { demand };
        for (index, step) in steps.iter().enumerate() {
            let &Step::Inst(inst) = step else { continue };
            match self.job.machine.insts[inst].opcode {
                _ if index > HORIZON => return Demand::Any,
                opcodes::FIRST_SHARED.. => {}
                pseudo::MOVE_IF => return Demand::Any,
                pseudo::FIRST.. => return demand,
                opcode => {
                    if M(opcode).reads_flags() {
                        add(demand_of(M(opcode).cond()));
                    }
                    if M(opcode).writes_flags() {
                        return demand;
                    }
                }
            }
        }
        if let Exit::Branch { condition, .. } = self.job.code.blocks[self.block].exit {
            add(demand_of(Cond::ALL.get(condition as usize).copied()));
        }
        demand
    }

    /// Emits a selected instruction, unless it would only set the flags to what they are.
    #[inline]
    pub(super) fn put_tracking_flags(&mut self, mut inst: Inst, operands: &[Operand]) -> Result<()> {
        let [asm::Operand::Reg(reg), right, ..] = inst.operands else {
            return self.put_other(self.shortened(inst), operands);
        };
        match inst.mnemonic {
            M::CMP | M::TEST if !matches!(right, asm::Operand::Mem(_)) => {
                let is_redundant = match self.flags {
                    Known::Comparison(mnemonic, left, other) => (mnemonic, left, other) == (inst.mnemonic, reg, right),
                    Known::Result { reg: result, is_logical } => {
                        (inst.mnemonic, reg, right) == (M::TEST, result, result.into())
                            && (is_logical || self.flags_demanded(self.rest) <= Demand::ZeroOrSign)
                    }
                    Known::Nothing => false,
                };
                if !is_redundant {
                    self.put(inst)?;
                    self.flags = Known::Comparison(inst.mnemonic, reg, right);
                }
            }
            M::AND | M::OR | M::XOR | M::ADD | M::SUB | M::NEG => {
                let is_logical = matches!(inst.mnemonic, M::AND | M::OR | M::XOR);
                inst = self.shortened(inst);
                self.put(inst)?;
                self.flags = Known::Result { reg, is_logical };
            }
            M::SHL if right == asm::Operand::Imm(1) => self.put(Inst::binary(M::ADD, reg, reg))?,
            _ => self.put_other(inst, operands)?,
        }
        Ok(())
    }

    /// An instruction may write registers besides its first operand.
    #[inline]
    fn put_other(&mut self, inst: Inst, operands: &[Operand]) -> Result<()> {
        if !matches!(self.flags, Known::Nothing) {
            for operand in operands {
                match *operand {
                    Operand::Reg { reg, role, .. } if role.writes() => self.flags.forget_register(view(reg, 8)),
                    Operand::Clobbers(_) => self.flags = Known::Nothing,
                    _ => {}
                }
            }
        }
        self.put(inst)
    }

    /// `inc` and `dec` are shorter than adding 1 or -1, and differ only in the carry.
    #[inline]
    fn shortened(&self, inst: Inst) -> Inst {
        let (M::ADD, asm::Operand::Imm(step @ (1 | -1))) = (inst.mnemonic, inst.operands[1]) else { return inst };
        if self.flags_demanded(self.rest) == Demand::Any {
            return inst;
        }
        Inst::unary(if step == 1 { M::INC } else { M::DEC }, inst.operands[0]).with_prefix(inst.prefix)
    }
}
