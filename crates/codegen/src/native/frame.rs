//! What all stack frames have in common.

use terrace_machine::{MachineFunction, Slot};
use terrace_support::IdVec;

pub trait Frame {
    /// How far a slot is from the stack pointer that the caller had.
    fn offset_from_caller(&self, slot: Slot) -> i64;

    /// Whether the prologue may stand anywhere, and not only at the entry.
    fn can_be_built_late(&self) -> bool;
}

/// A frame larger than this is touched page by page as it grows, if the function asks for probes.
pub const PAGE_SIZE: u32 = 4096;

/// What selection found out about the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameNeeds {
    /// There is a frame pointer, because the stack pointer moves or the function asks for a frame chain.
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

/// Places the function's own slots downwards from `depth` bytes below the caller's stack pointer. Returns the depth of
/// each, and the greatest, which is 4 GiB or more if they do not fit in that.
///
/// Small slots go nearest to the base register, where offsets are short, and buffers nearest to the canary.
#[inline]
pub fn place_slots(
    function: &MachineFunction,
    canary: Slot,
    base_is_above: bool,
    mut depth: u64,
) -> (IdVec<Slot, i64>, u64) {
    let mut own: Vec<Slot> = function.slots.ids().filter(|&slot| function.slots[slot].incoming.is_none()).collect();
    own.sort_by_key(|&slot| (slot == canary, function.slots[slot].size, std::cmp::Reverse(slot)));
    if !base_is_above || canary != Slot::NONE {
        own.reverse();
    }
    let mut depths = IdVec::filled(0, function.slots.len());
    for slot in own {
        let data = function.slots[slot];
        depth = depth.saturating_add(data.size).min(1 << 32).next_multiple_of(data.align.into());
        depths[slot] = depth as i64;
    }
    (depths, depth)
}
