//! Joins neighbouring stores of one repeated byte into a `memset`, which takes wider stores.
//!
//! Sound: nothing between the joined writes touches memory or leaves the block. Cost: one sweep.

use crate::bytes::{self, is_plain_transfer, repeated_byte};
use crate::edit;
use crate::unit::Unit;
use terrace_analysis::Region;
use terrace_ir::*;

/// Fewer bytes than this take at most two stores anyway.
const MIN_BYTES: u64 = 16;

#[derive(Clone, Copy)]
struct Fill {
    inst: Inst,
    region: Region,
    byte: Value,
    align: Align,
}

fn as_fill(module: &Module, function: &Function, inst: Inst) -> Option<Fill> {
    let op = function.op(inst);
    if op.opcode == Opcode::Store && op.is_simple_access() {
        let byte =
            repeated_byte(module, function, Some(function.operand(inst, 0)).filter(|value| value.is_constant())?)?;
        return Some(Fill { inst, region: Region::of_access(module, function, inst), byte, align: op.align() });
    }
    (op.intrinsic() == Some(Intrinsic::Memset) && is_plain_transfer(function, inst)).then(|| Fill {
        inst,
        region: Region::of_transfer(module, function, inst, 0),
        byte: function.operand(inst, 1),
        align: bytes::transfer_align(module, function, inst, 0),
    })
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let (module, function) = (unit.module, &mut *unit.function);
    if crate::program::may_be_library_fill(module, function) {
        return false;
    }
    let (mut run, mut changed) = (Vec::<Fill>::new(), false);
    for block in (0..function.block_capacity() as u32).map(Block) {
        let mut cursor = function.first_inst(block);
        while let Some(inst) = cursor {
            cursor = function.next_inst(inst);
            let fill = as_fill(module, function, inst).filter(|fill| fill.region.size != Region::UNBOUNDED);
            if let Some(first) = run.first() {
                let continues = fill.map_or_else(
                    || function.effects(module, inst).is_empty(),
                    |fill| (fill.region.base, fill.byte) == (first.region.base, first.byte),
                );
                if !continues {
                    changed |= run.len() > 1 && join(module, function, &mut run, inst);
                    run.clear();
                }
            }
            run.extend(fill);
        }
    }
    changed
}

/// Replaces each stretch of `run` that has no gap with one fill before `next`.
fn join(module: &Module, function: &mut Function, run: &mut [Fill], next: Inst) -> bool {
    run.sort_by_key(|fill| fill.region.offset);
    let (mut rest, mut changed) = (&*run, false);
    while let Some(&first) = rest.first() {
        let mut size = 0;
        let adjoins = |fill: &&Fill| {
            let start = fill.region.offset.abs_diff(first.region.offset);
            (start <= size).then(|| size = size.max(start.saturating_add(fill.region.size))).is_some()
        };
        let (stretch, later) = rest.split_at(rest.iter().take_while(adjoins).count());
        rest = later;
        if stretch.len() > 1 && size >= MIN_BYTES {
            let mut builder = Builder { loc: function.loc(first.inst), ..Builder::before(module, function, next) };
            let index_type = module.layout.index_int(builder.type_of(first.region.base));
            let start = builder.ptr_add(Flags::empty(), first.region.base, module.int(index_type, first.region.offset));
            bytes::transfer(
                &mut builder,
                Intrinsic::Memset,
                [start, first.byte, module.int(index_type, size as i64)],
                [first.align; 2],
            );
            stretch.iter().for_each(|fill| edit::erase(module, function, fill.inst));
            changed = true;
        }
    }
    changed
}
