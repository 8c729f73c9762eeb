//! Address modes, `base + index * scale + offset`, and operands that come straight from memory.

use super::*;
use terrace_mc::Modifier;

/// How many additions deep a match looks.
const MAX_DEPTH: u32 = 5;

/// A sum in terms of IR values, none of which has been asked for yet.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub base: Option<Value>,
    pub index: Option<(Value, u8)>,
    pub offset: i32,
    /// How many operations the sum stands for.
    pub covered: u32,
}

impl Selector<'_, '_, '_> {
    /// The sum that `value` is. `is_root` says that `value` is being computed, and so must be taken apart.
    pub(super) fn match_sum(&self, value: Value, is_root: bool) -> Sum {
        let empty = Sum { base: None, index: None, offset: 0, covered: 0 };
        let matched =
            if is_root { self.add_operation(empty, value, 1, 0, true) } else { self.add_term(empty, value, 1, 0) };
        matched.unwrap_or(Sum { base: Some(value), ..empty })
    }

    /// `sum + value * scale`, if that is still an address mode.
    fn add_term(&self, sum: Sum, value: Value, scale: u8, depth: u32) -> Option<Sum> {
        if let Some(number) = self.immediate(value) {
            return Some(Sum {
                offset: sum
                    .offset
                    .checked_add(number.checked_mul(scale.into())?)
                    .filter(|offset| offset.unsigned_abs() < 1 << 30)?,
                ..sum
            });
        }
        self.add_operation(sum, value, scale, depth, false).or(match (sum.base, sum.index) {
            (None, _) if scale == 1 => Some(Sum { base: Some(value), ..sum }),
            (_, None) => Some(Sum { index: Some((value, scale)), ..sum }),
            _ => None,
        })
    }

    fn add_operation(&self, sum: Sum, value: Value, scale: u8, depth: u32, is_root: bool) -> Option<Sum> {
        let (function, inst) = (self.function, value.as_inst().filter(|_| depth < MAX_DEPTH)?);
        let op = function.op(inst);
        let sum = Sum { covered: sum.covered + 1, ..sum };
        match op.opcode {
            Opcode::PtrToInt | Opcode::IntToPtr if self.size_of(function.operand(inst, 0)) == self.size_of(value) => {
                return self.add_term(
                    Sum { covered: sum.covered - 1, ..sum },
                    function.operand(inst, 0),
                    scale,
                    depth + 1,
                );
            }
            Opcode::Or if !op.flags.contains(Flags::DISJOINT) => return None,
            Opcode::PtrAdd | Opcode::Add | Opcode::Or | Opcode::Shl | Opcode::Mul => {}
            _ => return None,
        }
        let [left, right] = function.operand_array(inst);
        let number = self.immediate(right);
        // Folding keeps the operands alive in place of the result. That is free for one register, unless the result is
        // a loop's next value, which would then need a register beside the old one.
        let is_worthwhile = is_root
            || !self.feeds_phi(inst)
                && (number.is_some()
                    || self.is_near_or_just_before(inst)
                    || function.use_count(inst) == 1 && self.is_in_same_loop(inst));
        if !is_worthwhile {
            return None;
        }
        let factor = match (op.opcode, number) {
            (Opcode::Shl, Some(amount @ 0..=3)) => 1 << amount,
            (Opcode::Mul, Some(factor @ (1..=5 | 8 | 9))) => factor as u8,
            (Opcode::Shl | Opcode::Mul, _) => return None,
            _ => {
                let both = |first, second| {
                    self.add_term(self.add_term(sum, first, scale, depth + 1)?, second, scale, depth + 1)
                };
                // Taking one side apart may leave no room for the other.
                let shallow = |first, second| {
                    self.add_term(self.add_term(sum, first, scale, MAX_DEPTH)?, second, scale, depth + 1)
                };
                return both(left, right).or_else(|| shallow(left, right)).or_else(|| shallow(right, left));
            }
        };
        match factor * scale {
            factor @ (1 | 2 | 4 | 8) => self.add_term(sum, left, factor, depth + 1),
            factor @ (3 | 5 | 9) if sum.base.is_none() && sum.index.is_none() => {
                Some(Sum { base: Some(left), index: Some((left, factor - 1)), ..sum })
            }
            _ => None,
        }
    }

    /// Appends the operands of `sum`, as an access of `size` bytes in `segment`.
    pub(super) fn push_sum(&mut self, out: &mut List, mut sum: Sum, size: u8, segment: u8) {
        let slot_of = |selector: &Self, value: Value| selector.objects.get_or_default(value.as_inst()?).some();
        match (sum.base, sum.index) {
            (base, Some((index, 1))) if base.is_none() || slot_of(self, index).is_some() => {
                (sum.base, sum.index) = (Some(index), base.map(|base| (base, 1)));
            }
            // Without a base, the offset would take four bytes.
            (None, Some((index, 2))) => (sum.base, sum.index) = (Some(index), Some((index, 1))),
            _ => {}
        }
        let base = match sum.base {
            Some(base) if let Some(slot) = slot_of(self, base) => Some(Operand::Slot(slot)),
            Some(base) if base.is_constant() && self.type_of(base).is_ptr() => {
                let (target, offset, is_near) = self.symbol_of(base);
                sum.offset += offset;
                if is_near && sum.index.is_none() && sum.offset.unsigned_abs() < crate::lower::MAX_SYMBOL_OFFSET {
                    Some(self.tables.reference(target, Modifier::None))
                } else {
                    let reg = self.reg(self.module.split_offset(base).0);
                    Some(Operand::Reg { reg, role: Role::Base, size: 8 })
                }
            }
            base => base.map(|base| Operand::Reg { reg: self.reg(base), role: Role::Base, size: 8 }),
        };
        let index = sum.index.map(|(index, _)| Operand::Reg { reg: self.reg(index), role: Role::Index, size: 8 });
        out.push(Operand::Memory { size, scale: sum.index.map_or(1, |index| index.1), segment, offset: sum.offset });
        out.extend(base.into_iter().chain(index));
    }

    /// Appends the operands of an access of `size` bytes at `pointer`.
    pub(super) fn push_address(&mut self, out: &mut List, pointer: Value, size: u8) {
        if let Some(operands) = self.plain_address(pointer, size) {
            return operands.into_iter().for_each(|operand| out.push(operand));
        }
        let segment = match self.type_of(pointer).address_space() {
            256 => terrace_x86_asm::Reg::GS.number,
            257 => terrace_x86_asm::Reg::FS.number,
            270..=272 => {
                self.error.get_or_insert(Diagnostic::unsupported("an access through a 32-bit pointer"));
                0
            }
            _ => 0,
        };
        let constant = self.module.as_expr(pointer).filter(|expr| expr.op.opcode == Opcode::IntToPtr);
        self.push_sum(out, self.match_sum(constant.map_or(pointer, |expr| expr.operands[0]), false), size, segment);
    }

    /// The operands of an access at a slot or register and a constant offset, which most are before optimizing.
    #[inline(always)]
    pub(super) fn plain_address(&mut self, pointer: Value, size: u8) -> Option<[Operand; 2]> {
        let (function, mut inst, mut offset) = (self.function, pointer.as_inst()?, 0);
        if function.opcode(inst) == Opcode::PtrAdd && !self.feeds_phi(inst) {
            let [base, step] = function.operand_array(inst);
            (inst, offset) =
                (base.as_inst()?, step.as_small_int().filter(|step| step.unsigned_abs() < 1 << 30)? as i32);
        }
        let base = match function.opcode(inst) {
            _ if function.ty(inst) != Type::PTR => return None,
            Opcode::Alloca => Place::Slot(self.objects.get_or_default(inst).some()?),
            Opcode::Load | Opcode::Arg | Opcode::Phi | Opcode::Call => {
                let reg = self.result(inst);
                self.demanded.insert(reg);
                Place::Reg(reg)
            }
            _ => return None,
        };
        Some(memory_at(base, offset, size))
    }

    pub(super) fn address(&mut self, pointer: Value, size: u8) -> List {
        let mut out = List::new();
        self.push_address(&mut out, pointer, size);
        out
    }

    /// The load that gives `value`, if the root can read its memory instead.
    #[inline]
    pub(super) fn foldable_load(&self, value: Value) -> Option<Inst> {
        value.as_inst().filter(|&load| self.can_fold_load(load))
    }

    /// Appends `value` as a register, or as memory if it is a load of at least `size` bytes that can be folded.
    #[inline]
    pub(super) fn push_reg_or_memory(&mut self, out: &mut List, value: Value, size: u8) {
        match self.foldable_load(value).filter(|_| self.size_of(value) >= size) {
            Some(load) => self.push_address(out, self.function.operand(load, 0), size),
            None => out.push(self.read(value, size)),
        }
    }

    /// Like [`push_reg_or_memory`](Self::push_reg_or_memory), for an instruction that also takes an immediate.
    #[inline]
    pub(super) fn push_any(&mut self, out: &mut List, value: Value, size: u8) {
        match self.immediate(value) {
            Some(number) => out.push(Operand::Imm(number)),
            None => self.push_reg_or_memory(out, value, size),
        }
    }

    /// Emits `mnemonic first, value`, with the value in a register or in memory.
    #[inline]
    pub(super) fn emit_from(&mut self, mnemonic: M, first: Operand, value: Value, size: u8) {
        let mut operands: List = [first].into_iter().collect();
        self.push_reg_or_memory(&mut operands, value, size);
        self.emit(mnemonic, &operands);
    }
}
