//! Orders moves that happen at once into a sequence, and finds the scratch registers that this takes.

use super::*;
use terrace_support::HashMap;

/// A move, with the registers that can carry its value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub action: Move,
    pub allowed: RegSet,
    /// The size of a store, which fills its slot though the value may have come from a narrower one.
    pub stored_size: u8,
}

/// Slots for when no register is free: one breaks cycles, and one holds a borrowed register's value.
#[derive(Default)]
pub(super) struct Spares([Slot; 2]);

/// Where a parallel move stands: scratch registers must be free at both positions.
pub(super) type Between = [u32; 2];

impl<R: Rules> Allocator<'_, R> {
    /// Appends steps with the effect of doing all `transfers` at once. No two may have the same destination.
    pub(super) fn sequence(&mut self, transfers: &[Transfer], at: Between, spares: &mut Spares, out: &mut Vec<Step>) {
        let mut involved = RegSet::EMPTY;
        for Transfer { action, .. } in transfers {
            [action.from, action.to].into_iter().filter_map(Place::reg).for_each(|reg| involved |= reg.into());
        }
        if let [only] = transfers {
            return self.emit_move(*only, at, involved, spares, out);
        }
        // A move waits until its destination has no readers left.
        let (mut readers, mut writers) = (HashMap::<Place, u32>::default(), HashMap::default());
        for (index, Transfer { action, .. }) in transfers.iter().enumerate() {
            *readers.entry(action.from).or_default() += 1;
            writers.insert(action.to, index);
        }
        let mut done: SmallVec<[bool; 16]> = transfers.iter().map(|_| false).collect();
        for first in 0..transfers.len() {
            let mut next = Some(first);
            while let Some(index) = next.filter(|&index| !done[index]) {
                let Move { from, to, .. } = transfers[index].action;
                if readers.get(&to).is_some_and(|&count| count > 0) {
                    break;
                }
                self.emit_move(transfers[index], at, involved, spares, out);
                done[index] = true;
                readers.entry(from).and_modify(|count| *count -= 1);
                next = writers.get(&from).copied();
            }
        }
        // Only cycles are left.
        for (first, &transfer) in transfers.iter().enumerate() {
            let Transfer { action, allowed, .. } = transfer;
            if std::mem::replace(&mut done[first], true) {
                continue;
            }
            let scratch = self.scratch_register(allowed - involved, at);
            let held = scratch.map_or_else(|| Place::Slot(self.spare_slot(&mut spares.0[0], action.size)), Place::Reg);
            let involved = involved | scratch.map_or(RegSet::EMPTY, RegSet::from);
            let hold = Transfer { action: Move { to: held, ..action }, allowed, stored_size: action.size };
            self.emit_move(hold, at, involved, spares, out);
            let mut index = writers[&action.from];
            while !std::mem::replace(&mut done[index], true) {
                self.emit_move(transfers[index], at, involved, spares, out);
                index = writers[&transfers[index].action.from];
            }
            self.emit_move(Transfer { action: Move { from: held, ..action }, ..transfer }, at, involved, spares, out);
        }
    }

    fn scratch_register(&mut self, among: RegSet, at: Between) -> Option<Reg> {
        let among = among - (self.rules.callee_saved() - self.used);
        self.occupancy.free(among, &at.map(|start| Segment { start, end: start + 1 })).first()
    }

    fn spare_slot(&mut self, spare: &mut Slot, size: u8) -> Slot {
        if *spare == Slot::NONE {
            *spare = self.function.slots.push(SlotData { size: 0, align: 8, incoming: None });
        }
        let data = &mut self.function.slots[*spare];
        (data.size, data.align) = (data.size.max(size.into()), data.align.max(u32::from(size).min(16)));
        *spare
    }

    fn emit_move(
        &mut self,
        transfer: Transfer,
        at: Between,
        involved: RegSet,
        spares: &mut Spares,
        out: &mut Vec<Step>,
    ) {
        let Transfer { action, allowed, stored_size } = transfer;
        let last =
            |from| Move { from, size: if action.to.reg().is_some() { action.size } else { stored_size }, ..action };
        let is_direct = match (action.from, action.to) {
            (Place::Reg(_), _) | (_, Place::Reg(_)) => true,
            (Place::Recipe(recipe), _) => self.rules.can_store(recipe),
            _ => false,
        };
        if is_direct {
            return out.push(Step::Move(last(action.from)));
        }
        let through = |reg| [Move { to: Place::Reg(reg), ..action }, last(Place::Reg(reg))];
        if let Some(scratch) = self.scratch_register(allowed - involved, at) {
            return out.extend(through(scratch).map(Step::Move));
        }
        let borrowed = allowed.first().expect("a class has registers");
        let is_same_bank = |reg: &&VirtualReg| reg.allowed.contains(borrowed);
        let size = self.function.regs.raw.iter().filter(is_same_bank).map(|reg| reg.size).fold(8, u8::max);
        let (from, to) = (Place::Reg(borrowed), Place::Slot(self.spare_slot(&mut spares.0[1], size)));
        out.push(Step::Move(Move { from, to, size }));
        out.extend(through(borrowed).map(Step::Move));
        out.push(Step::Move(Move { from: to, to: from, size }));
    }
}
