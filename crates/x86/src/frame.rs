//! The stack frame. From the top: stack arguments, the return address, saved registers, slots, outgoing arguments.

use crate::registers::{CALLEE_SAVED, RBP};
use terrace_codegen::native::{self, FrameNeeds, PAGE_SIZE, Tables, place_slots};
use terrace_machine::{MachineFunction, RegSet, Slot};
use terrace_support::{Diagnostic, IdVec, Result};
use terrace_x86_asm::{Mem, Reg};

pub struct Frame {
    pub needs: FrameNeeds,
    /// Pushed in ascending order, after the frame pointer.
    pub saved: RegSet,
    /// What the prologue takes after its pushes.
    pub size: u32,
    /// From `rbp` or `rsp`.
    offsets: IdVec<Slot, i32>,
}

impl Frame {
    pub fn new(function: &MachineFunction, tables: &Tables, used: RegSet) -> Result<Frame> {
        let mut needs = tables.frame;
        needs.outgoing_size = needs.outgoing_size.next_multiple_of(needs.outgoing_align.max(16));
        let saved = match () {
            _ if needs.is_naked => RegSet::EMPTY,
            _ if needs.has_pointer => (used & CALLEE_SAVED) - RBP.into(),
            _ => used & CALLEE_SAVED,
        };
        // The return address and the pushes; the address above them is aligned to 16.
        let pushed = 8 * u64::from(1 + saved.len() + u32::from(needs.has_pointer));
        let (depths, depth) = place_slots(function, needs.canary, needs.has_pointer, pushed);
        let total =
            if needs.has_calls || needs.is_dynamic { depth.next_multiple_of(16) } else { depth.next_multiple_of(8) };
        let total = if needs.is_naked { 8 } else { total + u64::from(needs.outgoing_size) };
        if total >= 1 << 31 {
            return Err(Diagnostic::unsupported("a stack frame of 2 GiB or more"));
        }
        let base = if needs.has_pointer { 16 } else { total as i64 };
        let offset = |(slot, &depth): (Slot, &i64)| {
            (base + function.slots[slot].incoming.map_or(-depth, |offset| offset as i32 as i64)) as i32
        };
        Ok(Frame { needs, saved, size: (total - pushed) as u32, offsets: depths.iter().map(offset).collect() })
    }

    #[inline]
    pub fn memory(&self, slot: Slot, offset: i32) -> Mem {
        Mem::at(if self.needs.has_pointer { Reg::RBP } else { Reg::RSP }, self.offsets[slot].wrapping_add(offset))
    }

    /// How far the stack pointer is below the caller's once the frame is built, if there is no frame pointer.
    pub fn depth(&self) -> i64 {
        8 * i64::from(1 + self.saved.len()) + i64::from(self.size)
    }
}

impl native::Frame for Frame {
    fn offset_from_caller(&self, slot: Slot) -> i64 {
        i64::from(self.offsets[slot]) - if self.needs.has_pointer { 16 } else { self.depth() }
    }

    /// A late prologue has no free register, and a profiler expects the frame pointer to be set first.
    fn can_be_built_late(&self) -> bool {
        !(self.needs.has_pointer || self.needs.has_probes && self.size > PAGE_SIZE)
    }
}
