//! The places that hold each variable at one moment.

use super::Tracked;
use crate::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub variable: Tracked,
    pub meaning: u32,
    pub size: u8,
    regs: RegSet,
    slot: Slot,
    constant: Recipe,
}

impl Entry {
    pub fn nowhere(variable: Tracked, meaning: u32, size: u8) -> Self {
        Self { variable, meaning, size, regs: RegSet::EMPTY, slot: Slot::NONE, constant: Recipe::NONE }
    }

    pub fn with_places_of(self, other: &Entry) -> Self {
        Self { regs: other.regs, slot: other.slot, constant: other.constant, ..self }
    }

    #[inline]
    fn is_somewhere(&self) -> bool {
        !self.regs.is_empty() || self.slot != Slot::NONE || self.constant != Recipe::NONE
    }

    #[inline]
    pub fn is_in(&self, place: Place) -> bool {
        match place {
            Place::Reg(reg) => self.regs.contains(reg),
            Place::Slot(slot) => self.slot == slot,
            Place::Recipe(recipe) => self.constant == recipe,
        }
    }

    #[inline]
    pub fn add(&mut self, place: Place) {
        match place {
            Place::Reg(reg) => self.regs |= reg.into(),
            Place::Slot(slot) => self.slot = slot,
            Place::Recipe(recipe) => self.constant = recipe,
        }
    }

    pub fn most_lasting(&self, preferred: RegSet) -> Place {
        let reg = || (self.regs & preferred).first().or(self.regs.first()).map(Place::Reg);
        let stored = self.constant.some().map(Place::Recipe).or(self.slot.some().map(Place::Slot));
        stored.or_else(reg).expect("an entry that is kept is somewhere")
    }
}

#[derive(Default)]
pub struct State {
    /// Sorted by variable. Each is somewhere.
    entries: Vec<Entry>,
    /// At least the registers that hold something.
    regs: RegSet,
    /// The variables that may have lost a place or been bound, since the caller last cleared this.
    pub changed: Vec<Tracked>,
}

impl State {
    #[inline]
    pub fn get(&self, variable: Tracked) -> Option<&Entry> {
        self.entries.binary_search_by_key(&variable, |entry| entry.variable).ok().map(|index| &self.entries[index])
    }

    pub fn filtered(&self, keep: impl Fn(Tracked) -> bool) -> State {
        let entries = self.entries.iter().filter(|entry| keep(entry.variable)).copied().collect();
        State { entries, regs: self.regs, changed: Vec::new() }
    }

    pub fn reset_to(&mut self, other: Option<&State>) {
        let (new, regs) = other.map_or((&[][..], RegSet::EMPTY), |other| (&other.entries, other.regs));
        let mut rest = new.iter().peekable();
        for old in &self.entries {
            self.changed
                .extend(std::iter::from_fn(|| rest.next_if(|new| new.variable < old.variable)).map(|new| new.variable));
            if rest.next_if(|new| new.variable == old.variable) != Some(old) {
                self.changed.push(old.variable);
            }
        }
        self.changed.extend(rest.map(|new| new.variable));
        self.entries.clear();
        self.entries.extend_from_slice(new);
        self.regs = regs;
    }

    pub fn bind(&mut self, entry: Entry, capacity: usize) {
        self.changed.push(entry.variable);
        self.regs |= entry.regs;
        match self.entries.binary_search_by_key(&entry.variable, |entry| entry.variable) {
            Ok(index) if entry.is_somewhere() => self.entries[index] = entry,
            Ok(index) => _ = self.entries.remove(index),
            Err(index) if entry.is_somewhere() && self.entries.len() < capacity => self.entries.insert(index, entry),
            Err(_) => {}
        }
    }

    /// Applies `remove` to each entry; it tells whether it has taken a place away.
    #[inline]
    fn take_away(&mut self, mut remove: impl FnMut(&mut Entry) -> bool) {
        let mut has_empty = false;
        for entry in &mut self.entries {
            if remove(entry) {
                self.changed.push(entry.variable);
                has_empty |= !entry.is_somewhere();
            }
        }
        if has_empty {
            self.entries.retain(Entry::is_somewhere);
        }
    }

    #[inline]
    pub fn overwrite(&mut self, lost: RegSet) {
        if !(self.regs & lost).is_empty() {
            self.regs = self.regs - lost;
            self.take_away(|entry| {
                let held = entry.regs;
                entry.regs = held - lost;
                entry.regs != held
            });
        }
    }

    pub fn overwrite_slot(&mut self, slot: Slot) {
        self.take_away(|entry| {
            let is_lost = entry.slot == slot;
            entry.slot = if is_lost { Slot::NONE } else { entry.slot };
            is_lost
        });
    }

    #[inline]
    pub fn copy(&mut self, Move { from, to, size }: Move) {
        match to {
            Place::Reg(reg) => self.overwrite(reg.into()),
            Place::Slot(slot) => self.overwrite_slot(slot),
            Place::Recipe(_) => {}
        }
        if from.reg().is_none_or(|reg| self.regs.contains(reg)) {
            for entry in self.entries.iter_mut().filter(|entry| entry.is_in(from) && entry.size <= size) {
                // A second slot takes the place of the first.
                self.changed.extend((to.reg().is_none() && entry.slot != Slot::NONE).then_some(entry.variable));
                entry.add(to);
                self.regs |= entry.regs;
            }
        }
    }

    /// Keeps what holds in `other` too, and returns whether anything was lost.
    pub fn meet(&mut self, other: &State) -> bool {
        let (mut has_changed, mut rest) = (false, other.entries.iter().peekable());
        self.entries.retain_mut(|entry| {
            while rest.next_if(|theirs| theirs.variable < entry.variable).is_some() {}
            let before = *entry;
            let nowhere = Entry::nowhere(entry.variable, entry.meaning, entry.size);
            let theirs = rest
                .next_if(|theirs| theirs.variable == entry.variable)
                .filter(|theirs| theirs.meaning == entry.meaning);
            let theirs = theirs.unwrap_or(&nowhere);
            (entry.regs, entry.size) = (entry.regs & theirs.regs, entry.size.max(theirs.size));
            entry.slot = if entry.slot == theirs.slot { entry.slot } else { Slot::NONE };
            entry.constant = if entry.constant == theirs.constant { entry.constant } else { Recipe::NONE };
            has_changed |= *entry != before;
            entry.is_somewhere()
        });
        has_changed
    }
}
