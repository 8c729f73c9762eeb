//! The register allocator for unoptimized code: one walk from the last instruction to the first.
//!
//! A value takes a register at its last use and gives it up where it is written. If it must leave earlier, or is
//! still there at the start of its block, it is loaded at that point and stored where it is written. So nothing is in a
//! register between blocks, and no liveness is computed.

use super::probes::MakeProbes;
use super::*;

#[derive(Clone, Copy, Default)]
struct Value {
    /// The register that it has at the walk's position.
    reg: Reg,
    slot: Slot,
    /// Whether something later loads it, so that its next write must be stored.
    is_loaded: bool,
}

struct Walk<'a, R> {
    function: &'a mut MachineFunction,
    rules: &'a R,
    values: IdVec<Reg, Value>,
    /// The value in each register of `held`.
    holders: [Reg; Reg::REAL_COUNT as usize],
    held: RegSet,
    /// The real registers that later instructions read by name.
    named: RegSet,
    used: RegSet,
    /// The last step first.
    steps: Vec<Step>,
    /// The first `unanswered` of them are before the walk's position.
    probes: Vec<Probe>,
    unanswered: usize,
}

pub(super) fn allocate(
    function: &mut MachineFunction,
    rules: &impl Rules,
    make_probes: MakeProbes,
) -> (Code, Vec<Probe>) {
    // A value is sure to be somewhere only just after it is written, and a phi while it is still to be read.
    let last_writes = std::cell::LazyCell::new(|| function.last_writes());
    let mut probes = make_probes(&|reg, inst| Some(last_writes[reg].some().map_or(inst, |write| MInst(write.0 + 1))));
    probes.sort_by_key(|probe| probe.inst);
    let mut walk = Walk {
        unanswered: probes.len(),
        probes,
        values: IdVec::filled(Value::default(), function.regs.len()),
        holders: [Reg::NONE; _],
        held: RegSet::EMPTY,
        named: RegSet::EMPTY,
        used: RegSet::EMPTY,
        steps: Vec::with_capacity(function.insts.len() * 3 / 2),
        function,
        rules,
    };
    let mut code = Code::default();
    let mut named_on_entry = IdVec::filled(RegSet::EMPTY, walk.function.blocks.len());
    code.blocks.raw.reserve(walk.function.blocks.len());
    for block in walk.function.blocks.ids().rev() {
        let first = walk.steps.len() as u32;
        walk.block(block);
        named_on_entry[block] = std::mem::take(&mut walk.named);
        code.blocks.push(CodeBlock::of(walk.function, block, first..walk.steps.len() as u32));
    }
    let total = walk.steps.len() as u32;
    walk.steps.reverse();
    walk.probes.iter_mut().for_each(|probe| probe.step = total - probe.step);
    code.blocks.raw.reverse();
    code.blocks.raw.iter_mut().for_each(|block| block.steps = total - block.steps.end..total - block.steps.start);
    for edge in walk.function.edges.ids() {
        let (first, Edge { from, to, .. }) = (walk.steps.len() as u32, &walk.function.edges[edge]);
        let (from, to) = (*from, *to);
        if walk.is_moved_on(edge) && walk.function.insts[walk.function.terminator(from)].opcode != opcodes::JUMP {
            walk.edge(edge, named_on_entry[to]);
            code.split_edge(walk.function, edge, first..walk.steps.len() as u32);
        }
    }
    (Code { steps: walk.steps, used: walk.used, ..code }, walk.probes)
}

impl<R: Rules> Walk<'_, R> {
    #[inline]
    fn block(&mut self, block: MBlock) {
        let terminator = self.function.terminator(block);
        for edge in self.function.edges_from(block) {
            for position in self.function.edges[edge].copies.clone() {
                if let Some(Place::Reg(source)) = self.function.copies[position as usize].from {
                    self.values[source].is_loaded = true;
                }
            }
            if self.function.insts[terminator].opcode == opcodes::JUMP && self.is_moved_on(edge) {
                let first = self.steps.len();
                self.edge(edge, RegSet::EMPTY);
                self.steps[first..].reverse();
            }
        }
        for inst in self.function.insts_of(block).rev() {
            match self.function.insts[inst].opcode {
                opcodes::COPY => self.copy(inst),
                opcodes::JUMP | opcodes::BRANCH => {}
                _ => self.instruction(inst),
            }
            while self.probes[..self.unanswered].last().is_some_and(|probe| probe.inst == inst) {
                self.answer_probe();
            }
        }
        self.evict(self.held);
    }

    #[cold]
    fn answer_probe(&mut self) {
        self.unanswered -= 1;
        let probe = &mut self.probes[self.unanswered];
        let Value { reg, slot, is_loaded } = self.values.get_or_default(probe.reg);
        probe.step = self.steps.len() as u32;
        probe.places = [reg.some().map(Place::Reg), slot.some().filter(|_| is_loaded).map(Place::Slot)];
    }

    #[inline]
    fn is_moved_on(&self, edge: EdgeId) -> bool {
        !self.function.edges[edge].copies.is_empty()
    }

    #[inline]
    fn add_move(&mut self, from: Place, to: Place, size: u8) {
        if from != to {
            self.steps.push(Step::Move(Move { from, to, size }));
        }
    }

    /// Where a value is while it has no register.
    fn home(&mut self, value: Reg) -> Place {
        let VirtualReg { recipe, size, .. } = self.function.regs[value];
        if recipe != Recipe::NONE {
            return Place::Recipe(recipe);
        }
        if self.values[value].slot == Slot::NONE {
            self.values[value].slot = self.function.add_spill_slot(size);
        }
        Place::Slot(self.values[value].slot)
    }

    /// Frees registers for what comes before the walk's position, by loading their values here.
    #[inline]
    fn evict(&mut self, regs: RegSet) {
        for reg in (regs & self.held).iter() {
            let value = self.holders[reg.0 as usize];
            let home = self.home(value);
            self.release(value);
            self.values[value].is_loaded = true;
            self.add_move(home, Place::Reg(reg), self.function.regs[value].size);
        }
    }

    #[inline]
    fn release(&mut self, value: Reg) {
        self.held = self.held - std::mem::take(&mut self.values[value].reg).into();
    }

    /// The value's register, which is new if it had none, and then none of `barred`.
    #[inline(always)]
    fn assign(&mut self, value: Reg, barred: RegSet, hint: Reg) -> Reg {
        if let Some(reg) = self.values[value].reg.some() {
            return reg;
        }
        let data = &self.function.regs[value];
        let (allowed, source) = (data.allowed - barred, Reg(data.source.into()));
        let free = allowed - self.held;
        let reg = match () {
            () if free.contains(hint) => hint,
            () if free.contains(source) => source,
            () => (free - self.rules.callee_saved()).first().unwrap_or_else(|| self.make_room(allowed)),
        };
        (self.values[value].reg, self.holders[reg.0 as usize]) = (reg, value);
        self.held |= reg.into();
        self.used |= reg.into();
        reg
    }

    #[cold]
    fn make_room(&mut self, allowed: RegSet) -> Reg {
        let reg = (allowed - self.held).first().or(allowed.first()).expect("a register for each operand");
        self.evict(reg.into());
        reg
    }

    /// The store that must follow a write of `value` to `reg`, if any.
    #[inline]
    fn store_after_write(&mut self, value: Reg, reg: Reg) -> Option<Step> {
        let slot = std::mem::take(&mut self.values[value].is_loaded).then(|| self.home(value))?;
        let action = Move { from: Place::Reg(reg), to: slot, size: self.function.regs[value].size };
        matches!(slot, Place::Slot(_)).then_some(Step::Move(action))
    }

    #[inline]
    fn copy(&mut self, inst: MInst) {
        let &[Operand::Reg { reg: to, size, .. }, from] = self.function.operands_of(inst) else { return };
        let (from, source) = (from.place().expect("a copy has a source"), from.place().and_then(Place::reg));
        let size_of = |reg: Reg| self.function.regs.get(reg).map(|data| data.size);
        let size = [size_of(to), source.and_then(size_of)].into_iter().flatten().min().unwrap_or(size);
        let real_source = source.filter(|source| source.is_real());
        if let Some(source) = real_source.filter(|&source| self.holders[source.0 as usize] != to) {
            self.evict(source.into());
        }
        let target = if to.is_real() {
            self.evict(to.into());
            self.named = self.named - to.into();
            self.used |= to.into();
            to
        } else if self.values[to].reg != Reg::NONE || self.values[to].is_loaded {
            let reg = self.assign(to, self.named, real_source.unwrap_or_default());
            self.store_after_write(to, reg).into_iter().for_each(|store| self.steps.push(store));
            self.release(to);
            reg
        } else {
            return;
        };
        let from = match source {
            Some(source) if source.is_real() => {
                self.named |= source.into();
                from
            }
            // Whatever makes room for the source is loaded again after the copy, so it cannot be the target.
            Some(source) => {
                let fits = self.function.regs[source].allowed.contains(target);
                Place::Reg(self.assign(source, if fits { self.named } else { self.named | target.into() }, target))
            }
            None => from,
        };
        self.steps.push(Step::Inst(inst));
        self.add_move(from, Place::Reg(target), size);
    }

    #[inline]
    fn instruction(&mut self, inst: MInst) {
        let range = self.function.insts[inst].operand_range();
        if self.try_simple(range.clone()) {
            return self.steps.push(Step::Inst(inst));
        }
        let [mut read, mut written, mut early, mut pinned] = [RegSet::EMPTY; 4];
        let mut writes_value = false;
        for operand in &self.function.operands[range.clone()] {
            match *operand {
                Operand::Reg { reg, role, .. } if reg.is_real() => {
                    let only = |holds: bool| RegSet(u64::from(holds) << reg.0);
                    (read, written) = (read | only(role.reads()), written | only(role.writes()));
                    early |= only(role == Role::EarlyDef);
                }
                Operand::Reg { reg, role, .. } => {
                    writes_value |= role.writes();
                    pinned |= self.values[reg].reg.some().map_or(RegSet::EMPTY, RegSet::from);
                }
                Operand::Clobbers(set) => written |= self.function.clobbers[set as usize],
                _ => {}
            }
        }
        self.evict(read | written);
        self.used |= written;
        pinned = pinned - (read | written);
        let (mut stores, mut ended) = (SmallVec::<[Step; 2]>::new(), RegSet::EMPTY);
        for position in range.clone().filter(|_| writes_value) {
            if let Operand::Reg { reg: value, role, size } = self.function.operands[position]
                && role.writes()
                && !value.is_real()
            {
                let reg = self.assign(value, self.named | read | written | pinned, Reg::NONE);
                self.function.operands[position] = Operand::Reg { reg, role, size };
                pinned |= reg.into();
                self.store_after_write(value, reg).into_iter().for_each(|store| stores.push(store));
                early |= if role == Role::EarlyDef { reg.into() } else { RegSet::EMPTY };
                ended |= if role == Role::Tied { RegSet::EMPTY } else { reg.into() };
            }
        }
        ended.iter().for_each(|reg| self.release(self.holders[reg.0 as usize]));
        pinned = pinned - ended;
        self.named = (self.named - written) | read;
        for position in range {
            if let Operand::Reg { reg: value, role, size } = self.function.operands[position]
                && !value.is_real()
            {
                let reg = self.assign(value, self.named | early | pinned, Reg::NONE);
                self.function.operands[position] = Operand::Reg { reg, role, size };
                pinned |= reg.into();
            }
        }
        stores.iter().for_each(|&store| self.steps.push(store));
        self.steps.push(Step::Inst(inst));
    }

    /// Takes the commonest instructions, which move one value between a register and a slot or an address.
    #[inline(always)]
    fn try_simple(&mut self, range: Range<usize>) -> bool {
        let (position, base) = match self.function.operands[range.clone()] {
            [Operand::Reg { role: Role::Def, .. }, Operand::Memory { .. }, base] => (range.start, base),
            [Operand::Memory { .. }, base @ Operand::Slot(_), Operand::Reg { role: Role::Use, .. }] => {
                (range.start + 2, base)
            }
            _ => return false,
        };
        let Operand::Reg { reg: value, role, size } = self.function.operands[position] else { return false };
        if value.is_real() || self.values[value].is_loaded || matches!(base, Operand::Reg { reg, .. } if reg.is_real())
        {
            return false;
        }
        let reg = self.assign(value, self.named, Reg::NONE);
        self.function.operands[position] = Operand::Reg { reg, role, size };
        if role == Role::Def {
            self.release(value);
        }
        if let Operand::Reg { reg: address, role, size } = base {
            self.function.operands[position + 2] =
                Operand::Reg { reg: self.assign(address, self.named, Reg::NONE), role, size };
        }
        true
    }

    /// Adds an edge's moves from slot to slot, in forward order. `named` are the registers that must survive them.
    fn edge(&mut self, edge: EdgeId, named: RegSet) {
        let mut transfers = Vec::new();
        for position in self.function.edges[edge].copies.clone() {
            let EdgeCopy { to, from: Some(from) } = self.function.copies[position as usize] else { continue };
            let VirtualReg { allowed, size, .. } = self.function.regs[to];
            let (from, read) = match from {
                Place::Reg(source) => (self.home(source), size.min(self.function.regs[source].size)),
                _ => (from, size),
            };
            let free = allowed - named;
            let scratch = (free - self.rules.callee_saved()).first().or(free.first()).expect("a free register");
            self.used |= scratch.into();
            transfers.push((from, read, Place::Reg(scratch), self.home(to), size));
        }
        // One phi may take another's old value. Then all such values are first set aside.
        let targets: terrace_support::HashSet<Place> =
            transfers.iter().skip(usize::from(transfers.len() == 1)).map(|each| each.3).collect();
        for (from, read, scratch, ..) in transfers.iter_mut().filter(|each| targets.contains(&each.0)) {
            let spare = Place::Slot(self.function.add_spill_slot(*read));
            self.add_move(std::mem::replace(from, spare), *scratch, *read);
            self.add_move(*scratch, spare, *read);
        }
        for (from, read, scratch, to, size) in transfers {
            self.add_move(from, scratch, read);
            self.add_move(scratch, to, size);
        }
    }
}
