//! Loads and stores. One is joined with a later step where that is safe: with its neighbour into a pair, or with the
//! next change of its base.

use super::*;
use crate::instructions::{access, extension, is_in_reach, is_scaled};
use terrace_codegen::native::Constant;

/// How many instructions ahead a partner may be.
const WINDOW: usize = 8;
/// The bits of the address modes.
const SCALED: u32 = 1 << 24;
const STEP_AFTER: u32 = 0x400;
const STEP_BEFORE: u32 = 0xC00;
pub(super) const INDEXED: u32 = 0x20_0800;
const VECTOR_BIT: u32 = 1 << 26;
/// Those of pairs.
pub(super) const PAIR_STEP_AFTER: u32 = 1 << 23;
pub(super) const PAIR_OFFSET: u32 = 1 << 24;
pub(super) const PAIR_STEP_BEFORE: u32 = 3 << 23;

/// A load or store at a base and an offset.
#[derive(Clone, Copy)]
pub(super) struct Access {
    /// With no address mode.
    word: u32,
    /// `None` for zero.
    reg: Option<Reg>,
    is_load: bool,
    size: u8,
    base: Reg,
    offset: i64,
}

impl Access {
    pub fn new(is_load: bool, reg: Option<Reg>, size: u8, (base, offset): (Reg, i64)) -> Self {
        let word = access(
            if is_load { op::single::LDR } else { op::single::STR },
            size,
            reg.is_some_and(|reg| VECTOR.contains(reg)),
        );
        Self { word, reg, is_load, size, base, offset }
    }

    fn number(self) -> u32 {
        self.reg.map_or(31, number)
    }

    fn regs(self) -> RegSet {
        self.reg.map_or(RegSet::EMPTY, RegSet::from)
    }

    fn is_apart_from(self, other: Self) -> bool {
        self.base == other.base
            && (self.offset + i64::from(self.size) <= other.offset
                || other.offset + i64::from(other.size) <= self.offset)
    }

    /// The access that moves the base by `step`, before or after it.
    pub fn stepping(self, is_before: bool, step: i64) -> u32 {
        self.word
            | if is_before { STEP_BEFORE } else { STEP_AFTER }
            | (step as u32 & 0x1FF) << 12
            | number(self.base) << 5
            | self.number()
    }

    /// This access and one of `second` just after it, if there is an instruction for that.
    pub fn paired(self, second: u32, mode: u32) -> Option<u32> {
        let (size, is_vector) = (i64::from(self.size), self.word & VECTOR_BIT != 0);
        let kind = match (self.size, is_vector) {
            (..4, _) => return None,
            (_, true) => (self.size.ilog2() - 2) << 30 | VECTOR_BIT,
            _ if self.word & op::signed::LDRS == op::signed::LDRS => op::signed_pair::LDPSW,
            _ => (self.size.ilog2() - 2) << 31,
        };
        let word = if self.is_load { op::pair::LDP } else { op::pair::STP } | kind | mode;
        (self.offset % size == 0 && (-64..64).contains(&(self.offset / size))).then(|| {
            word | ((self.offset / size) as u32 & 0x7F) << 15 | second << 10 | number(self.base) << 5 | self.number()
        })
    }
}

/// What a later step does, as far as moving another across it goes.
#[derive(Default)]
struct Effect {
    read: RegSet,
    written: RegSet,
    access: Option<Access>,
    /// It reads memory at an address that is not a base and an offset.
    loads_elsewhere: bool,
    /// The register that it adds a number to, and that number.
    step: Option<(Reg, i64)>,
}

/// The register and the number, if `word` adds one to the other in place.
fn step_in(word: u32) -> Option<(Reg, i64)> {
    let amount = i64::from(word >> 10 & 0xFFF);
    let amount = match word & 0xFFC0_0000 ^ op::X {
        op::immediate::ADD => amount,
        op::immediate::SUB => -amount,
        _ => return None,
    };
    (word & 31 == word >> 5 & 31 && word & 31 != 31 && (-256..256).contains(&amount)).then(|| (x(word & 31), amount))
}

impl Emitter<'_, '_, '_> {
    /// The access, and the index or symbol that its address also has.
    #[inline]
    fn decode(&self, opcode: u16, operands: &[Operand]) -> (Access, Option<(Operand, Operand)>) {
        let (loaded, address) = match operands {
            [Operand::Reg { reg, .. }, address @ ..] => (Some(*reg), address),
            _ => (None, operands),
        };
        let (stored, address) = match address {
            [address @ .., Operand::Reg { reg, role: Role::Use, .. }] => (Some(*reg), address),
            _ => (None, address),
        };
        let (size, (base, offset)) = match *address {
            [Operand::Memory { size, offset, .. }, Operand::Slot(slot), ..] => (size, self.frame.address(slot, offset)),
            [Operand::Memory { size, offset, .. }, Operand::Reg { reg, .. }, ..] => (size, (reg, offset.into())),
            _ => unreachable!("{address:?} is an address"),
        };
        let word = u32::from(opcode - ACCESS) << 22;
        (
            Access { word, reg: loaded.or(stored), is_load: loaded.is_some(), size, base, offset },
            address.get(2).map(|&more| (address[0], more)),
        )
    }

    /// The access that does a move, if one does.
    #[inline]
    pub(super) fn access_of(&self, Move { from, to, size }: Move) -> Option<Access> {
        Some(match (from, to) {
            (Place::Slot(slot), _) => Access::new(true, to.reg(), size, self.frame.address(slot, 0)),
            (_, Place::Slot(slot)) => Access::new(false, from.reg(), size, self.frame.address(slot, 0)),
            (Place::Recipe(recipe), _) if let Constant::Argument(slot, whole) = self.job.tables.constants[recipe] => {
                Access::new(true, to.reg(), size.min(1 << whole.ilog2()), self.frame.address(slot, 0))
            }
            _ => return None,
        })
    }

    #[inline]
    pub(super) fn emit_access(&mut self, data: InstData, operands: &[Operand]) {
        let (access, more) = self.decode(data.opcode, operands);
        let word = access.word | number(access.base) << 5 | access.number();
        match more {
            None if data.variant & variant::ORDERED == 0 => return self.put_joined(access),
            None => self.put_access(access),
            Some((Operand::Memory { scale, segment, .. }, Operand::Reg { reg, .. })) => {
                self.put(word | INDEXED | number(reg) << 16 | u32::from(segment) << 13 | u32::from(scale > 1) << 12)
            }
            Some((_, Operand::Reference(index))) => self.put_with(
                word | SCALED,
                Reloc::low(access.size.into()),
                self.reference(index).offset(access.offset),
            ),
            Some(other) => unreachable!("{other:?} ends an address"),
        }
        self.note_load(access);
    }

    #[inline]
    fn note_load(&mut self, access: Access) {
        if access.is_load {
            self.overwrite(access.regs());
        }
    }

    pub(super) fn load_from_page(&mut self, reg: Reg, size: u8, page: Reg, reloc: Reloc, symbol: Value) {
        self.put_with(with(Access::new(true, Some(reg), size, (page, 0)).word | SCALED, &[reg, page]), reloc, symbol);
    }

    #[inline]
    pub(super) fn put_access(&mut self, access: Access) {
        let Access { size, mut base, mut offset, .. } = access;
        let word = access.word | access.number();
        if !is_in_reach(offset, size) {
            // The largest part of the offset goes into the scratch register.
            if !is_scaled(offset & 0xFFF, size) || offset.unsigned_abs() >> 23 != 0 {
                self.load_int(self.scratch, offset as u64);
                return self.put(
                    word | INDEXED | number(self.scratch) << 16 | u32::from(extension::UXTX) << 13 | number(base) << 5,
                );
            }
            self.add_offset(self.scratch, base, offset & !0xFFF, |_, _| {});
            (base, offset) = (self.scratch, offset & 0xFFF);
        }
        let mode = if is_scaled(offset, size) {
            SCALED | (offset as u32) >> size.ilog2() << 10
        } else {
            (offset as u32 & 0x1FF) << 12
        };
        self.put(word | mode | number(base) << 5);
    }

    /// `None` if nothing may move across the step.
    fn effect_of(&self, step: Step) -> Option<Effect> {
        let of_access = |access: Access| {
            let (read, written) =
                if access.is_load { (RegSet::EMPTY, access.regs()) } else { (access.regs(), RegSet::EMPTY) };
            Effect { read: read | access.base.into(), written, access: Some(access), ..Effect::default() }
        };
        let inst = match step {
            Step::Move(action) if let Some(access) = self.access_of(action) => return Some(of_access(access)),
            Step::Move(action) => {
                let [read, written] =
                    [action.from, action.to].map(|place| place.reg().map_or(RegSet::EMPTY, RegSet::from));
                return Some(Effect { read, written, ..Effect::default() });
            }
            Step::Inst(inst) => inst,
        };
        let (data, operands) = (self.job.machine.insts[inst], self.job.machine.operands_of(inst));
        match data.opcode {
            _ if data.opcode >= pseudo::FIRST || data.variant & variant::ORDERED != 0 => None,
            ACCESS.. => match self.decode(data.opcode, operands) {
                (access, None) => Some(of_access(access)),
                (access, Some((_, more))) => {
                    let (effect, index) = (of_access(access), more.place().and_then(Place::reg));
                    let read = effect.read | index.map_or(RegSet::EMPTY, RegSet::from);
                    access.is_load.then_some(Effect { read, access: None, loads_elsewhere: true, ..effect })
                }
            },
            fields => {
                let (word, read, written) = plain(fields, operands);
                Some(Effect { read, written, step: step_in(word), ..Effect::default() })
            }
        }
    }

    /// The next steps that have code and that can be looked past, each with how many steps are left after it.
    fn ahead(&self) -> impl Iterator<Item = (u32, Effect)> {
        let has_code = |&(left, step): &(u32, &Step)| {
            !self.done.contains(&left)
                && !matches!(*step, Step::Inst(inst) if self.job.machine.insts[inst].opcode >= opcodes::FIRST_SHARED)
        };
        let steps =
            (0..self.rest.len() as u32).rev().zip(self.rest).take(if self.job.optimize { 3 * WINDOW } else { 0 });
        steps.filter(has_code).take(WINDOW).map_while(|(left, &step)| Some((left, self.effect_of(step)?)))
    }

    /// The instruction that also does a later step, that step, and what it writes.
    fn find_partner(&self, first: Access) -> Option<(u32, u32, RegSet)> {
        if first.is_load && first.reg == Some(first.base) {
            return None;
        }
        let (mut read, mut written) = (RegSet::EMPTY, RegSet::EMPTY);
        let (mut crossed, mut crosses_unknown) = (terrace_support::SmallVec::<[Access; WINDOW]>::new(), false);
        for (left, effect) in self.ahead() {
            if let Some(second) = effect.access.filter(|second| (second.word, second.base) == (first.word, first.base))
                && first.offset.abs_diff(second.offset) == first.size.into()
            {
                let blocked = if first.is_load { read | written | first.regs() } else { written };
                let may_cross = |other: &Access| first.is_load && other.is_load || second.is_apart_from(*other);
                let [low, high] = if first.offset < second.offset { [first, second] } else { [second, first] };
                if (blocked & second.regs()).is_empty()
                    && (first.is_load || !crosses_unknown)
                    && crossed.iter().all(may_cross)
                    && let Some(word) = low.paired(high.number(), PAIR_OFFSET)
                {
                    return Some((word, left, effect.written));
                }
            }
            if let Some((_, step)) =
                effect.step.filter(|step| step.0 == first.base && [0, step.1].contains(&first.offset))
                && !read.contains(first.base)
                && first.reg != Some(first.base)
            {
                return Some((first.stepping(first.offset != 0, step), left, effect.written));
            }
            (read, written) = (read | effect.read, written | effect.written);
            crossed.extend(effect.access);
            crosses_unknown |= effect.loads_elsewhere;
            if written.contains(first.base) {
                break;
            }
        }
        None
    }

    #[inline]
    pub(super) fn put_joined(&mut self, access: Access) {
        match self.job.optimize.then(|| self.find_partner(access)).flatten() {
            Some((word, left, written)) => self.put_for_both(word, left, written),
            None => self.put_access(access),
        }
        self.note_load(access);
    }

    fn put_for_both(&mut self, word: u32, left: u32, written: RegSet) {
        self.done.push(left);
        self.overwrite(written);
        self.recent_moves.clear();
        self.put(word);
    }

    /// Joins an addition to a register with the very next access, if that is at the new address.
    #[inline]
    pub(super) fn try_step_before_access(&mut self, word: u32) -> bool {
        let Some((base, step)) = step_in(word) else { return false };
        let Some((left, Effect { access: Some(access), written, .. })) = self.ahead().next() else { return false };
        let fits = (access.base, access.offset) == (base, 0) && access.reg != Some(base);
        fits.then(|| self.put_for_both(access.stepping(true, step), left, written)).is_some()
    }
}
