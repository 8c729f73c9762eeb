//! Proves an allocation right, knowing nothing of how it was made.
//!
//! It runs the allocated code on symbols: at each point, the places that hold each of the original registers on every
//! path. Each instruction must find its operands where it now reads them.

use crate::*;
use std::collections::BTreeSet;
use terrace_support::{HashMap, IdVec, SmallVec};

/// The places that hold a register; `None` if its value is unspecified, so that any place will do.
type Places = Option<SmallVec<[Place; 2]>>;

#[derive(Clone, Default, PartialEq)]
struct State {
    places: HashMap<Reg, Places>,
    /// The places that hold each recipe's constant, besides the recipe itself.
    constants: HashMap<Recipe, SmallVec<[Place; 2]>>,
}

impl State {
    fn places_of(&self, source: Place) -> Places {
        match source {
            Place::Reg(reg) => self.places.get(&reg).cloned().unwrap_or(Some(SmallVec::new())),
            Place::Recipe(recipe) => {
                Some(self.constants.get(&recipe).into_iter().flatten().copied().chain([source]).collect())
            }
            Place::Slot(_) => unreachable!("only the allocator puts values in slots"),
        }
    }

    fn lists(&mut self) -> impl Iterator<Item = &mut SmallVec<[Place; 2]>> {
        self.places.values_mut().flatten().chain(self.constants.values_mut())
    }

    fn overwrite(&mut self, is_lost: impl Fn(Place) -> bool) {
        self.lists().for_each(|places| places.retain(|place| !is_lost(*place)));
        self.places.retain(|_, places| places.as_ref().is_none_or(|places| !places.is_empty()));
    }

    fn apply(&mut self, Move { from, to, .. }: Move) {
        self.overwrite(|place| place == to);
        self.lists().filter(|places| places.contains(&from)).for_each(|places| places.push(to));
        if let Place::Recipe(recipe) = from {
            self.constants.entry(recipe).or_default().push(to);
        }
    }

    /// Keeps what holds in `other` too, and returns whether anything was lost.
    fn meet(&mut self, other: &State) -> bool {
        let before = self.clone();
        self.places.retain(|reg, places| {
            match (&mut *places, other.places.get(reg)) {
                (_, None) => return false,
                (_, Some(None)) => {}
                (None, Some(theirs)) => places.clone_from(theirs),
                (Some(ours), Some(Some(theirs))) => ours.retain(|place| theirs.contains(place)),
            }
            true
        });
        for (recipe, places) in &mut self.constants {
            places.retain(|place| other.constants.get(recipe).is_some_and(|theirs| theirs.contains(place)));
        }
        *self != before
    }
}

/// `original` is a copy of `allocated` from before [`allocate`] gave `code`, which must not be laid out yet.
pub fn check(original: &MachineFunction, allocated: &MachineFunction, code: &Code) -> Result<(), String> {
    let mut states = IdVec::<MBlock, Option<State>>::filled(None, code.blocks.len());
    states[MBlock(0)] = Some(arrive(State::default()));
    let mut work = BTreeSet::from([MBlock(0)]);
    while let Some(block) = work.pop_first() {
        let mut state = states[block].clone().unwrap_or_default();
        for &step in code.steps_of(block) {
            match step {
                Step::Move(action) => state.apply(action),
                Step::Inst(inst) => execute(original, allocated, inst, &mut state)
                    .map_err(|reg| format!("{inst:?} in {block:?} does not find {reg:?} where it reads it"))?,
            }
        }
        for (index, &(successor, _)) in code.blocks[block].successors.iter().enumerate() {
            let mut next = state.clone();
            if let Some(data) = original.blocks.get(block) {
                let copies = original.copies_on(EdgeId(data.edges.start + index as u32));
                next.places
                    .extend(copies.iter().map(|copy| (copy.to, copy.from.and_then(|from| state.places_of(from)))));
                next = arrive(next);
            }
            let changed = match &mut states[successor] {
                Some(known) => known.meet(&next),
                unknown => unknown.replace(next).is_none(),
            };
            work.extend(changed.then_some(successor));
        }
    }
    Ok(())
}

/// On entry to a block, each real register holds whatever the block expects in it.
fn arrive(mut state: State) -> State {
    let real = (0..Reg::REAL_COUNT).map(Reg);
    state.places.extend(real.map(|reg| (reg, Some([Place::Reg(reg)].into_iter().collect()))));
    state
}

/// The error is the register that is not where the instruction reads it.
fn execute(original: &MachineFunction, allocated: &MachineFunction, inst: MInst, state: &mut State) -> Result<(), Reg> {
    let operands = original.operands_of(inst).iter().zip(allocated.operands_of(inst));
    let regs = operands.clone().filter_map(|(before, after)| match *before {
        Operand::Reg { reg, role, .. } => Some((reg, role, after.place()?)),
        _ => None,
    });
    match (original.insts[inst].opcode, original.operands_of(inst)) {
        // The move that does a copy's work is a step of its own; here the value only gets another name.
        (opcodes::COPY, &[Operand::Reg { reg, .. }, from]) => {
            state.places.insert(reg, from.place().and_then(|from| state.places_of(from)));
            return Ok(());
        }
        (opcodes::UNDEFINED, _) => {
            state.places.extend(regs.map(|(reg, ..)| (reg, None)));
            return Ok(());
        }
        _ => {}
    }
    for (_, _, place) in regs.clone().filter(|(_, role, _)| *role == Role::EarlyDef) {
        state.overwrite(|other| other == place);
    }
    for (reg, _, place) in regs.clone().filter(|(_, role, _)| role.reads()) {
        if state.places_of(Place::Reg(reg)).is_some_and(|places| !places.contains(&place)) {
            return Err(reg);
        }
    }
    for (operand, _) in operands {
        if let &Operand::Clobbers(set) = operand {
            state.overwrite(|place| place.reg().is_some_and(|reg| original.clobbers[set as usize].contains(reg)));
        }
    }
    for (reg, _, place) in regs.filter(|(_, role, _)| role.writes()) {
        state.overwrite(|other| other == place);
        state.places.insert(reg, Some([place].into_iter().collect()));
    }
    Ok(())
}
