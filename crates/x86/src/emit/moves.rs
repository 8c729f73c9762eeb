//! The allocator's moves: between registers, to and from slots, and of constants.

use super::flags::Demand;
use super::*;
use crate::features::Features;
use crate::instructions::constant_memory;
use crate::registers::{GENERAL, MASK, UPPER_VECTOR};
use crate::select::vector_move;
use terrace_codegen::native::Constant;
use terrace_x86_asm::Transfer;

impl Emitter<'_, '_, '_> {
    pub(super) fn put_move(&mut self, action: Move) -> Result<()> {
        let Move { from, to, size } = action;
        let (tables, frame) = (self.tables, self.frame);
        match (from, to) {
            (Place::Slot(slot), Place::Reg(reg)) if GENERAL.contains(reg) => {
                return self.transfer(Transfer::Load, reg, size, frame.memory(slot, 0));
            }
            (Place::Reg(reg), Place::Slot(slot)) if GENERAL.contains(reg) => {
                return self.transfer(Transfer::Store, reg, size, frame.memory(slot, 0));
            }
            (Place::Recipe(recipe), Place::Reg(reg))
                if let Constant::SlotAddress(slot, offset) = tables.constants[recipe] =>
            {
                return self.transfer(Transfer::Address, reg, 8, frame.memory(slot, offset));
            }
            _ => {}
        }
        let is_general = [from, to].iter().all(|place| place.reg().is_none_or(|reg| GENERAL.contains(reg)));
        let operand = |place, size| match place {
            Place::Reg(reg) => asm::Operand::Reg(view(reg, size)),
            Place::Slot(slot) => frame.memory(slot, 0).sized(size).into(),
            Place::Recipe(recipe) => match tables.constants[recipe] {
                Constant::Int(value) => asm::Operand::Imm(value),
                _ => constant_memory(tables, recipe, Some(frame)).sized(size).into(),
            },
        };
        let mnemonic = match (from, to) {
            (Place::Recipe(recipe), Place::Reg(reg)) => return self.make_constant(reg, recipe, size),
            (Place::Reg(from), Place::Reg(to)) if is_general && let Some(lea) = self.fuse_with_next(to, from, size) => {
                return self.put(lea);
            }
            _ if is_general => M::MOV,
            _ if [from, to].iter().any(|place| place.reg().is_some_and(|reg| MASK.contains(reg))) => {
                let (mnemonic, size) =
                    if tables.features.contains(Features::AVX512BW) { (M::KMOVQ, 8) } else { (M::KMOVW, 2) };
                return self.put(Inst::binary(mnemonic, operand(to, size), operand(from, size)));
            }
            (Place::Reg(_), Place::Reg(_)) => tables.vex(M::MOVAPS),
            _ => tables.vex(vector_move(size)),
        };
        self.put(Inst::binary(mnemonic, operand(to, size), operand(from, size)))
    }

    /// Emits a selected `mov` if it is a plain load or store of 4 or 8 bytes.
    #[inline]
    pub(super) fn try_transfer(&mut self, operands: &[Operand]) -> Result<bool> {
        use Operand::{Memory, Reg};
        let (transfer, reg, size, offset, base) = match *operands {
            [Reg { reg, size: size @ 4.., .. }, Memory { segment: 0, offset, .. }, base] => {
                (Transfer::Load, reg, size, offset, base)
            }
            [Memory { segment: 0, offset, .. }, base, Reg { reg, size: size @ 4.., role: Role::Use }] => {
                (Transfer::Store, reg, size, offset, base)
            }
            _ => return Ok(false),
        };
        let memory = match base {
            Operand::Slot(slot) => self.frame.memory(slot, offset),
            Reg { reg, role: Role::Base, .. } => Mem::at(view(reg, 8), offset),
            _ => return Ok(false),
        };
        self.transfer(transfer, reg, size, memory).map(|()| true)
    }

    /// `memory` is a base and an offset.
    #[inline(always)]
    fn transfer(&mut self, transfer: Transfer, reg: Reg, size: u8, memory: Mem) -> Result<()> {
        if !matches!(transfer, Transfer::Store) {
            self.flags.forget_register(view(reg, 8));
        }
        let base = memory.base.map_or(0, |base| base.number);
        Ok(asm::emit_transfer(&mut self.out.stream, transfer, size, reg.0 as u8, base, memory.displacement)?)
    }

    fn make_constant(&mut self, reg: Reg, recipe: Recipe, size: u8) -> Result<()> {
        let (tables, frame) = (self.tables, self.frame);
        let memory = || constant_memory(tables, recipe, Some(frame));
        let on_itself = |mnemonic: M, size| {
            let operands = [asm::Operand::Reg(view(reg, size)); 3];
            Inst::new(tables.vex(mnemonic), &operands[..if tables.vex(mnemonic) == mnemonic { 2 } else { 3 }])
        };
        self.put(match tables.constants[recipe] {
            Constant::Int(0) if self.flags_demanded(self.rest) == Demand::None => {
                Inst::binary(M::XOR, view(reg, 4), view(reg, 4))
            }
            Constant::Int(value) => Inst::binary(M::MOV, view(reg, if value >> 32 == 0 { 4 } else { 8 }), value),
            Constant::Address(..) | Constant::SlotAddress(..) => Inst::binary(M::LEA, view(reg, 8), memory()),
            Constant::Indirect(_) => Inst::binary(M::MOV, view(reg, 8), memory().sized(8)),
            Constant::Pooled(_, whole) | Constant::Argument(_, whole) => {
                let size = whole.min(size);
                Inst::binary(
                    if GENERAL.contains(reg) { M::MOV } else { tables.vex(vector_move(size)) },
                    view(reg, size),
                    memory().sized(size),
                )
            }
            Constant::Zeros => on_itself(M::XORPS, 16),
            Constant::Ones(size) if size == 64 || UPPER_VECTOR.contains(reg) => {
                let whole = asm::Operand::Reg(view(reg, size));
                Inst::new(M::VPTERNLOGD, &[whole, whole, whole, asm::Operand::Imm(0xFF)])
            }
            Constant::Ones(size) => on_itself(M::PCMPEQD, size),
            other => unreachable!("x86 has no recipe {other:?}"),
        })
    }

    /// A move, and then an addition to its destination or a small shift of it, are one `lea`. Takes that next step if so.
    fn fuse_with_next(&mut self, to: Reg, from: Reg, moved: u8) -> Option<Inst> {
        let machine = self.job.machine;
        let skipped = self.rest.iter().take_while(
            |step| matches!(step, Step::Inst(inst) if machine.insts[*inst].opcode >= opcodes::FIRST_SHARED),
        );
        let (&Step::Inst(next), rest) = self.rest[skipped.count()..].split_first()? else { return None };
        let &[Operand::Reg { reg, role: Role::Tied, size: size @ 4.. }, right] = machine.operands_of(next) else {
            return None;
        };
        let source = view(from, 8);
        let address = match (M(machine.insts[next].opcode), right) {
            _ if reg != to || moved < size => return None,
            (M::ADD, Operand::Imm(offset)) => Mem::at(source, offset),
            (M::SUB, Operand::Imm(offset)) => Mem::at(source, offset.checked_neg()?),
            (M::ADD, Operand::Reg { reg: other, .. }) => {
                Mem::at(source, 0).indexed(if other == to { source } else { view(other, 8) }, 1)
            }
            (M::SHL, Operand::Imm(1)) => Mem::at(source, 0).indexed(source, 1),
            (M::SHL, Operand::Imm(amount @ (2 | 3))) => Mem::absolute(0).indexed(source, 1 << amount),
            _ => return None,
        };
        (self.flags_demanded(rest) == Demand::None).then(|| {
            self.rest = rest;
            self.recent_moves.clear();
            self.locate(next);
            Inst::binary(M::LEA, view(to, size), address)
        })
    }
}
