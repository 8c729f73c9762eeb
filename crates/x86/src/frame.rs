//! The stack frame. From the top: stack arguments, the return address, saved registers, slots, outgoing arguments.

use crate::instructions::Tables;
use crate::registers::{CALLEE_SAVED, RBP};
use terrace_machine::{MachineFunction, RegSet, Slot};
use terrace_support::{Diagnostic, IdVec, Result};
use terrace_x86_asm::{Mem, Reg};

/// A frame larger than this is touched page by page as it grows, if the function asks for probes.
pub const PAGE_SIZE: u32 = 4096;

/// What selection found out about the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    /// Slots are reached from `rbp`, because the stack pointer moves or the function asks for a frame chain.
    pub has_pointer: bool,
    /// The stack pointer moves after the prologue.
    pub is_dynamic: bool,
    pub has_calls: bool,
    pub has_probes: bool,
    /// The function is `naked`: its assembly does all that there is to do.
    pub is_naked: bool,
    pub outgoing_size: u32,
    /// What the stack pointer must be aligned to at a call, if that is more than 16.
    pub outgoing_align: u32,
    /// The stack protector's slot, which must lie above all others.
    pub canary: Slot,
}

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
        let mut own: Vec<Slot> = function.slots.ids().filter(|&slot| function.slots[slot].incoming.is_none()).collect();
        // Small slots go nearest to the base register, where offsets are short, and buffers nearest to the canary.
        own.sort_by_key(|&slot| (slot == needs.canary, function.slots[slot].size, std::cmp::Reverse(slot)));
        if !needs.has_pointer || needs.canary != Slot::NONE {
            own.reverse();
        }
        let mut depths = IdVec::filled(0, function.slots.len());
        let mut depth = pushed;
        for slot in own {
            let data = function.slots[slot];
            depth = depth.saturating_add(data.size).min(1 << 32).next_multiple_of(data.align.into());
            depths[slot] = depth as i64;
        }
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

    /// How far a slot is from the stack pointer that the caller had.
    pub fn offset_from_caller(&self, slot: Slot) -> i64 {
        i64::from(self.offsets[slot]) - if self.needs.has_pointer { 16 } else { self.depth() }
    }

    /// Whether a prologue may stand anywhere: it then needs no free register, and no profiler expects it first.
    pub fn can_be_built_late(&self) -> bool {
        !(self.needs.has_pointer || self.needs.has_probes && self.size > PAGE_SIZE)
    }

    /// How far the stack pointer is below the caller's once the frame is built, if there is no frame pointer.
    pub fn depth(&self) -> i64 {
        8 * i64::from(1 + self.saved.len()) + i64::from(self.size)
    }
}
