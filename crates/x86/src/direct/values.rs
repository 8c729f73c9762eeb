//! Where each value is. It stays in a register until its last use, a call, or a branch. If it has uses left then, it is
//! stored once, in a home of its own in the frame.

use super::*;
use terrace_codegen::native::is_near;

/// General registers by their encoding, and from 16 on the vector registers.
pub type Reg = u8;

/// Only registers that a call may change are used, so none has to be saved.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Bank {
    General = 0b0111_1100_0111,
    Vector = 0x7FFF << 16,
}

/// `rdi`, `rsi` and `rdx`, which are given out first and in that order: what is loaded just before a call is then in place.
const FIRST_ARGUMENTS: u32 = 0b1100_0100;

impl Bank {
    #[inline(always)]
    pub fn of(ty: Type) -> Option<Self> {
        if ty == Type::F32 || ty == Type::F64 { Some(Self::Vector) } else { width_of(ty).map(|_| Self::General) }
    }

    fn holding(reg: Reg) -> Self {
        if reg < 16 { Self::General } else { Self::Vector }
    }
}

#[derive(Clone, Copy, Default)]
pub struct State {
    /// Those that have no code yet.
    pub uses: u32,
    /// The register that it was last in. It still is if that names it as its holder.
    pub reg: Reg,
    /// Whether it is the frame pointer plus `offset`.
    pub is_frame_address: bool,
    /// What is yet to be added to its register. An access does that for free.
    pub offset: i32,
    /// From the frame pointer; 0 if it has none. The fields of a pair are only ever there, a word apart.
    pub home: i32,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub base: Reg,
    pub offset: i32,
}

impl Place {
    #[inline(always)]
    pub fn frame(offset: i32) -> Self {
        Self { base: RBP, offset }
    }

    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes as i32, ..self }
    }

    pub fn sized(self, size: u8) -> Mem {
        Mem::at(general(self.base, 8), self.offset).sized(size)
    }
}

impl Generator<'_, '_, '_> {
    #[inline(always)]
    pub(super) fn register_of(&self, inst: Inst) -> Option<Reg> {
        let reg = self.states[inst].reg;
        ((self.occupied >> reg & 1 != 0) & (self.holders[usize::from(reg & 31)] == inst)).then_some(reg)
    }

    #[inline(always)]
    fn hold(&mut self, inst: Inst, reg: Reg) {
        (self.states[inst].reg, self.holders[usize::from(reg & 31)]) = (reg, inst);
        self.occupied |= u32::from(self.states[inst].uses > 0) << reg;
    }

    /// Makes `reg` the result of `inst`. It always succeeds, and returns what its callers do.
    #[inline(always)]
    pub(super) fn define(&mut self, inst: Inst, reg: Reg) -> Option<()> {
        self.states[inst].uses = self.function.use_count(inst);
        self.hold(inst, reg);
        Some(())
    }

    pub(super) fn define_at(&mut self, inst: Inst, home: i32) -> Option<()> {
        self.states[inst] = State { uses: self.function.use_count(inst), home, ..State::default() };
        Some(())
    }

    #[inline(always)]
    pub(super) fn define_frame_address(&mut self, inst: Inst, offset: i32) -> Option<()> {
        self.states[inst] = State { is_frame_address: true, offset, ..State::default() };
        Some(())
    }

    /// Counts a use of the value in `reg`, which stays there for the current instruction.
    #[inline(always)]
    pub(super) fn consume(&mut self, inst: Inst, reg: Reg) {
        let uses = &mut self.states[inst].uses;
        *uses -= 1;
        self.occupied &= !(u32::from(*uses == 0) << reg);
        self.locked |= 1 << reg;
    }

    /// A register that holds nothing, for the current instruction.
    #[inline(always)]
    pub(super) fn fresh(&mut self, bank: Bank) -> Reg {
        let free = bank as u32 & !self.occupied & !self.locked;
        let reg = match free & FIRST_ARGUMENTS {
            0 if free == 0 => self.make_room(bank),
            0 => free.trailing_zeros() as Reg,
            first => first.ilog2() as Reg,
        };
        self.locked |= 1 << reg;
        reg
    }

    #[cold]
    fn make_room(&mut self, bank: Bank) -> Reg {
        // The oldest value is the likeliest to wait longest.
        let choices = (0..32).filter(|reg| (bank as u32 & !self.locked) >> reg & 1 != 0);
        let reg =
            choices.min_by_key(|&reg| self.holders[usize::from(reg)]).expect("no instruction needs all registers");
        self.save(reg);
        reg
    }

    #[inline(always)]
    fn add_offset(&mut self, inst: Inst, reg: Reg) {
        let offset = std::mem::take(&mut self.states[inst].offset);
        if offset != 0 {
            self.transfer(Transfer::Address, 8, reg, Place { base: reg, offset });
        }
    }

    /// Empties a register, without changing what an instruction would read there.
    pub(super) fn save(&mut self, reg: Reg) {
        let inst = self.holders[usize::from(reg & 31)];
        self.occupied &= !(1 << reg);
        if self.states[inst].home == 0 {
            self.add_offset(inst, reg);
            self.states[inst].home = self.reserve(8, Align::of(8));
            self.deposit(reg, Place::frame(self.states[inst].home));
        }
    }

    #[inline(always)]
    pub(super) fn save_all(&mut self) {
        while self.occupied != 0 {
            self.save(self.occupied.trailing_zeros() as Reg);
        }
    }

    /// Empties a register, and keeps it for the current instruction.
    #[inline]
    pub(super) fn vacate(&mut self, reg: Reg) {
        self.locked |= 1 << reg;
        if self.occupied >> reg & 1 == 0 {
            return;
        }
        let (inst, free) =
            (self.holders[usize::from(reg & 31)], Bank::holding(reg) as u32 & !self.occupied & !self.locked);
        if free == 0 || self.states[inst].home != 0 {
            return self.save(reg);
        }
        self.copy_register(free.ilog2() as Reg, reg);
        self.occupied &= !(1 << reg);
        self.hold(inst, free.ilog2() as Reg);
    }

    #[inline]
    pub(super) fn copy_register(&mut self, to: Reg, from: Reg) {
        if to < 16 {
            self.compute(Arithmetic::Move, 8, to, Source::Reg(from));
        } else {
            self.put(Code::binary(M::MOVAPS, vector(to), vector(from)));
        }
    }

    /// Loads a word into a register of either bank.
    #[inline]
    pub(super) fn fetch(&mut self, reg: Reg, place: Place) {
        if reg < 16 {
            self.transfer(Transfer::Load, 8, reg, place)
        } else {
            self.put(Code::binary(M::MOVSD, vector(reg), place.sized(8)))
        }
    }

    #[inline]
    pub(super) fn deposit(&mut self, reg: Reg, place: Place) {
        if reg < 16 {
            self.transfer(Transfer::Store, 8, reg, place)
        } else {
            self.put(Code::binary(M::MOVSD, place.sized(8), vector(reg)))
        }
    }

    /// Counts a use of `value`, and puts a copy of it in `to`, which must be empty. The flags stay as they are.
    pub(super) fn copy_into(&mut self, to: Reg, value: Value) {
        let Some(inst) = value.as_inst() else { return self.make_constant(to, value) };
        let State { is_frame_address, offset, home, .. } = self.states[inst];
        if is_frame_address {
            self.transfer(Transfer::Address, 8, to, Place::frame(offset));
        } else if let Some(from) = self.register_of(inst) {
            if offset == 0 {
                self.copy_register(to, from)
            } else {
                self.transfer(Transfer::Address, 8, to, Place { base: from, offset })
            }
            let locked = self.locked;
            self.consume(inst, from);
            self.locked = locked;
        } else {
            self.fetch(to, Place::frame(home));
            self.states[inst].uses -= 1;
        }
    }

    pub(super) fn set_number(&mut self, to: Reg, number: i64) {
        match (to < 16, u32::try_from(number)) {
            (true, Ok(low)) => self.compute(Arithmetic::Move, 4, to, Source::Number(low as i32)),
            (true, Err(_)) => self.put(Code::binary(M::MOV, general(to, 8), number)),
            (false, _) => {
                self.set_number(SCRATCH, number);
                self.put(Code::binary(M::MOVQ, vector(to), general(SCRATCH, 8)));
            }
        }
    }

    /// The bits of a number or a null pointer, extended by their sign.
    #[inline(always)]
    pub(super) fn number(&self, value: Value) -> Option<i64> {
        match value.kind() {
            ValueKind::SmallInt(_, number) => Some(number),
            ValueKind::Pooled(_) => match self.module.constant_kind(value)? {
                ConstantKind::Zero | ConstantKind::Undef | ConstantKind::Poison => Some(0),
                &ConstantKind::Float(bits) => Some(bits as i64),
                _ => self.module.as_i64(value),
            },
            _ => None,
        }
    }

    fn make_constant(&mut self, to: Reg, value: Value) {
        let (module, ty) = (self.module, self.module.type_of(value));
        self.has_given_up |= Bank::of(ty) != Some(Bank::holding(to));
        if let Some(number) = self.number(value) {
            return self
                .set_number(to, if ty == Type::PTR || ty.width() == 64 { number } else { (number as u32).into() });
        }
        let ((base, offset), to) = (module.split_offset(value), general(to & 15, 8));
        match (base.as_global(), module.constant_kind(base), i32::try_from(offset)) {
            (Some(id), _, Ok(offset)) if module.global(id).thread_local.is_none() => {
                let (place, is_near) = (Mem::rip(self.emitter.symbol(id)), is_near(module, id));
                // A far offset could take the sum out of the relocation's reach.
                let folded = if is_near && offset.unsigned_abs() < 1 << 24 { offset } else { 0 };
                self.put(match is_near {
                    true => Code::binary(M::LEA, to, Mem { displacement: folded, ..place }),
                    false => Code::binary(M::MOV, to, place.with(mc::Modifier::GotPcRel).sized(8)),
                });
                if folded != offset {
                    self.put(Code::binary(M::LEA, to, Mem::at(to, offset)));
                }
            }
            (_, Some(&ConstantKind::BlockAddress(function, tag)), Ok(0)) => {
                self.put(Code::binary(M::LEA, to, Mem::rip(self.emitter.block_symbol(function, tag))));
            }
            (_, Some(ConstantKind::Expr(expr)), Ok(0))
                if matches!(expr.op.opcode, Opcode::IntToPtr | Opcode::PtrToInt)
                    && [ty, module.type_of(expr.operands[0])].map(width_of) == [Some(64); 2] =>
            {
                self.make_constant(to.number, expr.operands[0]);
            }
            _ => self.has_given_up = true,
        }
    }

    fn fresh_for(&mut self, value: Value) -> Reg {
        self.fresh(if self.function.type_of(self.module, value).is_float() { Bank::Vector } else { Bank::General })
    }

    /// A register with `value`, of which only the bits above the value's own may be changed.
    #[inline(always)]
    pub(super) fn read(&mut self, value: Value) -> Reg {
        match value.as_inst().and_then(|inst| Some((inst, self.register_of(inst)?))) {
            Some((inst, reg)) => {
                self.add_offset(inst, reg);
                self.consume(inst, reg);
                reg
            }
            None => self.bring(value),
        }
    }

    fn bring(&mut self, value: Value) -> Reg {
        let reg = self.fresh_for(value);
        self.copy_into(reg, value);
        value.as_inst().into_iter().for_each(|inst| self.hold(inst, reg));
        reg
    }

    /// A register with `value` that may be overwritten.
    #[inline(always)]
    pub(super) fn take(&mut self, value: Value) -> Reg {
        let last = value.as_inst().filter(|&inst| self.states[inst].uses == 1).and_then(|inst| self.register_of(inst));
        if last.is_some_and(|reg| self.locked >> reg & 1 == 0) {
            return self.read(value);
        }
        let reg = self.fresh_for(value);
        self.copy_into(reg, value);
        reg
    }

    /// Like [`read`](Self::read), into a given register.
    #[inline]
    pub(super) fn read_into(&mut self, to: Reg, value: Value) {
        if value.as_inst().and_then(|inst| self.register_of(inst)) == Some(to) {
            self.read(value);
        } else {
            self.vacate(to);
            self.copy_into(to, value);
        }
    }

    /// The second operand of an instruction.
    #[inline(always)]
    pub(super) fn source(&mut self, value: Value) -> Source {
        match self.number(value).and_then(|number| i32::try_from(number).ok()) {
            Some(number) => Source::Number(number),
            None => Source::Reg(self.read(value)),
        }
    }

    /// Fills the unspecified bits of a register, up to `size` bytes.
    #[inline]
    pub(super) fn extend(&mut self, reg: Reg, width: u32, size: u8, is_signed: bool) {
        let narrow = general(reg, (width as u8 / 8).max(1));
        match (width, is_signed) {
            _ if width >= 8 * u32::from(size) => {}
            (1, _) => {
                self.compute(Arithmetic::And, 4, reg, Source::Number(1));
                is_signed.then(|| self.put(Code::unary(M::NEG, general(reg, size))));
            }
            (32, false) => self.compute(Arithmetic::Move, 4, reg, Source::Reg(reg)),
            (_, false) => self.put(Code::binary(M::MOVZX, general(reg, 4), narrow)),
            (_, true) => {
                self.put(Code::binary(if width == 32 { M::MOVSXD } else { M::MOVSX }, general(reg, size), narrow))
            }
        }
    }
}
