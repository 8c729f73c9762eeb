//! The stack frame. From the top: stack arguments, saved registers, slots, outgoing arguments.
//!
//! A small frame has the saved registers at its bottom instead, so that the first store can take all of it.

use crate::protection::Protection;
use crate::registers::*;
use terrace_codegen::native::{self, FrameNeeds, place_slots};
use terrace_machine::{MachineFunction, Reg, RegSet, Slot};
use terrace_support::{Diagnostic, IdVec, Result, SmallVec};

/// How far a store of one register, and of two, can move the stack pointer.
const MAX_FIRST_STEP: [u32; 2] = [240, 496];

/// One or two registers of a kind, and how far above the first saved one they are.
#[derive(Clone, Copy)]
pub struct Save {
    pub first: Reg,
    pub second: Option<Reg>,
    pub offset: u32,
}

pub struct Frame {
    pub needs: FrameNeeds,
    /// The frame record comes first, if there is one.
    pub saves: SmallVec<[Save; 10]>,
    /// How far the first save moves the stack pointer. The frame pointer then points there.
    pub first_step: u32,
    pub size: u32,
    /// Whether the prologue signs the return address.
    pub signs: bool,
    may_be_late: bool,
    /// From the caller's stack pointer.
    offsets: IdVec<Slot, i32>,
}

impl Frame {
    pub fn new(
        function: &MachineFunction,
        mut needs: FrameNeeds,
        protection: Protection,
        used: RegSet,
    ) -> Result<Frame> {
        needs.outgoing_size = needs.outgoing_size.next_multiple_of(16);
        let mut saved = used & CALLEE_SAVED;
        saved |= if needs.has_pointer { RegSet::of(&[FP, LR]) } else { RegSet::EMPTY };
        saved |= if needs.has_calls { LR.into() } else { RegSet::EMPTY };
        let saved = if needs.is_naked { RegSet::EMPTY } else { saved };
        let record = saved & RegSet::of(&[FP, LR]);
        let (mut saves, mut offset) = (SmallVec::<[Save; 10]>::new(), 0);
        for bank in [[record, saved & GENERAL], [saved & VECTOR, RegSet::EMPTY]] {
            let mut regs = bank.into_iter().flat_map(RegSet::iter);
            while let Some(first) = regs.next() {
                let second = regs.next();
                saves.push(Save { first, second, offset });
                offset += if second.is_some() { 16 } else { 8 };
            }
        }
        let saves_size = offset.next_multiple_of(16);
        let (depths, depth) = place_slots(function, needs.canary, needs.is_dynamic, 0);
        let size = depth.next_multiple_of(16) + u64::from(saves_size + needs.outgoing_size);
        if size >= 1 << 31 {
            return Err(Diagnostic::unsupported("a stack frame of 2 GiB or more"));
        }
        let size = if needs.is_naked { 0 } else { size as u32 };
        // The canary must lie between the buffers and the return address.
        let is_small = saves.first().is_some_and(|save| size <= MAX_FIRST_STEP[usize::from(save.second.is_some())])
            && (needs.outgoing_size == 0 && !needs.is_dynamic && needs.canary == Slot::NONE);
        let (first_step, above) = if is_small { (size, 0) } else { (saves_size, saves_size as i32) };
        let offset = |(slot, &depth): (Slot, &i64)| {
            function.slots[slot].incoming.map_or(-(depth as i32) - above, |offset| offset as i32)
        };
        let signs = !needs.is_naked && (protection.signs_always || protection.signs_saved && saved.contains(LR));
        let may_be_late = !needs.is_dynamic && !protection.signs_always;
        Ok(Frame { needs, saves, first_step, size, signs, may_be_late, offsets: depths.iter().map(offset).collect() })
    }

    /// A base register and an offset from it.
    #[inline]
    pub fn address(&self, slot: Slot, offset: i32) -> (Reg, i64) {
        let (base, depth) = if self.needs.is_dynamic { (FP, self.first_step) } else { (SP, self.size) };
        (base, i64::from(depth) + i64::from(self.offsets[slot]) + i64::from(offset))
    }
}

impl native::Frame for Frame {
    fn offset_from_caller(&self, slot: Slot) -> i64 {
        self.offsets[slot].into()
    }

    fn can_be_built_late(&self) -> bool {
        self.may_be_late
    }
}
