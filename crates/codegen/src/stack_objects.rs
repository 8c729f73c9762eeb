//! Gives each static `alloca` a slot. Objects share one if their lifetime markers show that they are never live at once.
//!
//! A lifetime is taken as one stretch of the block order, from the first place where the object may be live to the last.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use terrace_analysis::is_static_alloca;
use terrace_ir::{Block, Function, Inst, Intrinsic, Module};
use terrace_machine::{Slot, SlotData};
use terrace_support::{HashMap, IdVec};

/// How many blocks the walks may visit for each instruction. Past that, objects count as always live.
const VISITS_PER_INST: usize = 40;

struct Marker {
    object: Inst,
    block: Block,
    position: u32,
    is_start: bool,
}

/// `order` lists the blocks; it is empty if no objects may share.
pub fn assign_slots(
    module: &Module,
    function: &Function,
    order: &[Block],
    slots: &mut IdVec<Slot, SlotData>,
) -> IdVec<Inst, Slot> {
    let objects = function
        .insts(Function::ENTRY)
        .filter(|&inst| is_static_alloca(function, inst) && function.use_count(inst) > 0);
    let objects: Vec<Inst> = objects.collect();
    let lifetimes = if objects.len() > 1 { lifetimes(function, order) } else { HashMap::default() };
    let mut timed: Vec<_> =
        objects.iter().map(|&object| (lifetimes.get(&object).copied().unwrap_or((0, u32::MAX)), object)).collect();
    timed.sort_by_key(|entry| entry.0.0);

    let mut assigned = IdVec::new();
    let (mut busy, mut free) = (BinaryHeap::<Reverse<(u32, Slot)>>::new(), BTreeSet::new());
    for ((start, end), object) in timed {
        while let Some(&Reverse((_, slot))) = busy.peek().filter(|first| first.0.0 < start) {
            busy.pop();
            free.insert((slots[slot].size, slot));
        }
        // Unlike to the optimizer, a scalable type has a size here: `vscale` is 1.
        let count = module.as_u64(function.operand(object, 0)).unwrap_or(u64::MAX);
        let size = module.alloc_size(function.op(object).extra_type()).saturating_mul(count).max(1);
        // The tightest fit, or else the largest, which then grows.
        let reused = free.range((size, Slot(0))..).next().or(free.last()).copied().and_then(|entry| free.take(&entry));
        let slot = reused.map_or_else(|| slots.push(SlotData { size, align: 1, incoming: None }), |entry| entry.1);
        let data = &mut slots[slot];
        (data.size, data.align) = (data.size.max(size), data.align.max(function.op(object).align().bytes() as u32));
        if end != u32::MAX {
            busy.push(Reverse((end, slot)));
        }
        *assigned.entry(object) = slot;
    }
    assigned
}

fn lifetimes(function: &Function, order: &[Block]) -> HashMap<Inst, (u32, u32)> {
    // Positions count only markers and the edges of blocks.
    let (mut markers, mut position) = (Vec::new(), 0);
    let mut spans = IdVec::filled((0, 0), function.block_capacity());
    for &block in order {
        let first = position;
        for inst in function.insts(block) {
            if let Some(intrinsic @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)) = function.intrinsic(inst)
                && let Some(object) = function.operand(inst, 0).as_inst()
            {
                position += 1;
                markers.push(Marker { object, block, position, is_start: intrinsic == Intrinsic::LifetimeStart });
            }
        }
        spans[block] = (first, position + 1);
        position += 2;
    }
    markers.sort_by_key(|marker| marker.object);

    let mut result = HashMap::default();
    let mut budget = VISITS_PER_INST * function.inst_capacity();
    // For each block, the object that last had a marker in it, and the one that last was live on entry.
    let mut marked = IdVec::filled(Inst::NONE, function.block_capacity());
    let mut entered = marked.clone();
    for own in markers.chunk_by(|a, b| a.object == b.object).filter(|own| own.iter().any(|marker| marker.is_start)) {
        let object = own[0].object;
        let (mut start, mut end) = (own[0].position, own[own.len() - 1].position);
        own.iter().for_each(|marker| marked[marker.block] = object);
        let last_markers = own.chunk_by(|a, b| a.block == b.block).map(|run| &run[run.len() - 1]);
        let mut live_out: Vec<Block> =
            last_markers.filter(|marker| marker.is_start).map(|marker| marker.block).collect();
        while let Some(block) = live_out.pop() {
            end = end.max(spans[block].1);
            for successor in function.successors(block) {
                let Some(left) = budget.checked_sub(1) else { return result };
                budget = left;
                if std::mem::replace(&mut entered[successor], object) != object {
                    start = start.min(spans[successor].0);
                    live_out.extend((marked[successor] != object).then_some(successor));
                }
            }
        }
        result.insert(object, (start, end));
    }
    result
}
