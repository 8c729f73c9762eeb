//! Deletes writes that nothing can read: those that are overwritten first, and those to memory whose life then ends.
//!
//! Sound: a region counts as dead at a point only if it is so on every path from there, unwinding included.
//! Cost: one backward sweep that carries a bounded list of dead regions. Nothing is carried round a back edge.

use crate::allocations::{Role, role};
use crate::bytes::{self, is_plain_transfer};
use crate::edit;
use crate::unit::Unit;
use terrace_analysis::{Aliases, Footprint, Region, is_static_alloca};
use terrace_ir::*;
use terrace_support::{IdVec, SmallVec};

const MAX_REGIONS: usize = 24;

/// Regions that are written again, or given up, before anything reads them. An unbounded one is a whole object.
type Dead = SmallVec<[Region; 4]>;

struct Sweep<'a> {
    module: &'a Module,
    function: &'a mut Function,
    aliases: Aliases,
    changed: bool,
}

fn whole(object: Value) -> Region {
    Region { base: object, offset: 0, size: Region::UNBOUNDED, tags: Attachments::NONE }
}

fn covers(outer: &Region, inner: &Region) -> bool {
    outer.offset_of(inner).is_some() || outer.size == Region::UNBOUNDED && outer.base == inner.base
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let writes = |inst| matches!(unit.function.opcode(inst), Opcode::Store) || is_plain_transfer(unit.function, inst);
    if !(0..unit.function.inst_capacity() as u32).map(Inst).any(|inst| unit.function.has_inst(inst) && writes(inst)) {
        return false;
    }
    let flow = unit.flow();
    let slots = unit.function.insts(Function::ENTRY).filter(|&inst| is_static_alloca(unit.function, inst));
    let at_exit: Dead = slots.take(MAX_REGIONS / 2).map(|slot| whole(slot.into())).collect();
    let mut at_start: IdVec<Block, Dead> = IdVec::filled(Dead::new(), unit.function.block_capacity());
    let mut sweep = Sweep { module: unit.module, aliases: unit.aliases(), function: unit.function, changed: false };
    let mut escapes = if at_exit.is_empty() { Vec::new() } else { sweep.escapes(&flow.cfg) };
    for &block in flow.cfg.order().iter().rev() {
        let mut dead = match flow.cfg.successors(block) {
            [] => at_exit.clone(),
            [first, rest @ ..] => rest.iter().fold(at_start[*first].clone(), |mine, &other| {
                let theirs = &at_start[other];
                let in_both = |from: &Dead, of: &Dead| {
                    from.iter().copied().filter(|region| of.iter().any(|outer| covers(outer, region))).collect::<Dead>()
                };
                let mut common = in_both(&mine, theirs);
                common.extend(in_both(theirs, &mine).into_iter().filter(|region| !mine.contains(region)));
                common.truncate(MAX_REGIONS);
                common
            }),
        };
        let mut cursor = sweep.function.last_inst(block);
        while let Some(inst) = cursor {
            cursor = sweep.function.previous_inst(inst);
            sweep.visit(inst, &mut dead);
            while let Some((object, _)) = escapes.pop_if(|&mut (_, point)| point == inst) {
                sweep.aliases.assume_no_escape_yet(object);
            }
        }
        dead.retain(|region| region.base.as_inst().is_none_or(|base| sweep.function.block_of(base) != block));
        at_start[block] = dead;
    }
    sweep.changed
}

impl Sweep<'_> {
    /// The objects that escape, in the order of the blocks, each with a point such that all that comes earlier in
    /// that order also runs before the escape.
    fn escapes(&mut self, cfg: &Cfg) -> Vec<(Inst, Inst)> {
        let (module, function) = (self.module, &*self.function);
        let insts = || cfg.order().iter().flat_map(|&block| function.insts(block));
        let mut escapes = Vec::new();
        self.aliases.find_escapes(module, function, insts(), |object, user| escapes.push((object, user)));
        if escapes.is_empty() || insts().any(|inst| function.returns_twice(module, inst)) {
            return Vec::new();
        }
        // An escape in a cycle counts from the first block of all the cycles that overlap it.
        let mut cycle_start: IdVec<Block, Option<Block>> = IdVec::filled(None, function.block_capacity());
        let (mut start, mut end) = (Function::ENTRY, 0);
        for &block in cfg.order() {
            let place = cfg.position(block) as usize;
            if place >= end {
                start = block;
            }
            end = cfg.predecessors(block).iter().fold(end, |end, &from| {
                let from = cfg.position(from) as usize;
                if from >= place { end.max(from + 1) } else { end }
            });
            cycle_start[block] = Some(start).filter(|_| place < end);
        }
        for (_, point) in &mut escapes {
            let start = cycle_start[function.block_of(*point)];
            *point = start.and_then(|block| function.first_inst(block)).unwrap_or(*point);
        }
        escapes
    }

    fn visit(&mut self, inst: Inst, dead: &mut Dead) {
        let (module, function, aliases) = (self.module, &mut *self.function, &mut self.aliases);
        let (op, effects) = (function.op(inst), function.effects(module, inst));
        if !effects.intersects(Effects::READ | Effects::WRITE | Effects::UNWIND) {
            return;
        }
        let written = match op.opcode {
            Opcode::Store if op.is_simple_access() => Some(Region::of_access(module, function, inst)),
            _ if is_plain_transfer(function, inst) => Some(Region::of_transfer(module, function, inst, 0)),
            _ => None,
        };
        if let Some(written) = written.filter(|_| !dead.is_empty()) {
            let object = aliases.object(module, function, written.base);
            if dead.iter().any(|region| {
                region.offset_of(&written).is_some() || region.size == Region::UNBOUNDED && region.base == object
            }) {
                function.delete(inst);
                self.changed = true;
                return;
            }
            if op.intrinsic() == Some(Intrinsic::Memset) && trim(module, function, inst, &written, dead).is_some() {
                self.changed = true;
                return;
            }
        }
        // A copy reads before it writes. A read of another type could still see an earlier write, so no tags are kept.
        if let Some(written) = written.filter(|written| written.size != Region::UNBOUNDED) {
            add(dead, Region { tags: Attachments::NONE, ..written });
        }
        let read = Footprint::read_by(module, function, inst);
        let unread =
            if let Footprint::Region(read) = &read { parts_around(module, function, dead, read) } else { Dead::new() };
        // Whoever catches an exception can read all but this function's own stack.
        dead.retain(|region| {
            let is_caught = effects.contains(Effects::UNWIND)
                && function.defined_by(aliases.object(module, function, region.base), Opcode::Alloca).is_none();
            !is_caught && !aliases.touches(module, function, &read, region)
        });
        unread.into_iter().for_each(|part| add(dead, part));
        let ended = match op.opcode {
            _ if edit::is_lifetime_marker(function, inst) => Some(function.operand(inst, 0)),
            Opcode::Call if op.ty.is_void() && role(module, function, inst) == Some(Role::Free) => {
                Some(function.operand(inst, 1))
            }
            _ => None,
        };
        ended.into_iter().for_each(|object| add(dead, whole(object)));
    }
}

/// What stays dead on either side of a read, of the regions that it falls into.
fn parts_around(module: &Module, function: &Function, dead: &Dead, read: &Region) -> Dead {
    let mut parts = Dead::new();
    for region in dead.iter().filter(|region| region.base == read.base) {
        let size = Some(region.size)
            .filter(|&size| size != Region::UNBOUNDED)
            .or_else(|| terrace_analysis::object_size(module, function, region.base));
        let Some(region) = size.filter(|&size| size <= i64::MAX as u64).map(|size| Region { size, ..*region }) else {
            continue;
        };
        if let Some(start) = region.offset_of(read) {
            let end = start + read.size;
            let after = Region { offset: region.offset.wrapping_add(end as i64), size: region.size - end, ..region };
            parts.extend([Region { size: start, ..region }, after].into_iter().filter(|part| part.size > 0));
        }
    }
    parts
}

/// Shortens a fill whose start or end is dead, by whole words so that the rest takes no more stores.
fn trim(module: &Module, function: &mut Function, fill: Inst, written: &Region, dead: &Dead) -> Option<()> {
    let align = bytes::transfer_align(module, function, fill, 0);
    let word = align.bytes().clamp(4, 16);
    let (skipped, length) = dead
        .iter()
        .filter(|region| region.base == written.base && region.size.max(written.size) != Region::UNBOUNDED)
        .find_map(|region| {
            let start = i128::from(region.offset) - i128::from(written.offset);
            let (end, size) = (start + i128::from(region.size), i128::from(written.size));
            let skipped = if start <= 0 && end > 0 { end as u64 / word * word } else { 0 };
            let kept = if (1..size).contains(&start) && end >= size {
                (start as u64).next_multiple_of(word).min(written.size)
            } else {
                written.size
            };
            Some((skipped, kept.checked_sub(skipped)?)).filter(|&(_, length)| length < written.size)
        })?;
    let [target, byte, old_length] = function.operand_array(fill);
    let mut builder = Builder::before(module, function, fill);
    let arguments = [builder.offset(target, skipped), byte, builder.int_like(old_length, length as i64)];
    bytes::transfer(&mut builder, Intrinsic::Memset, arguments, [align.at_offset(skipped); 2]);
    function.delete(fill);
    Some(())
}

/// Joins neighbours, so that several small writes can cover a large one. The oldest region makes room.
fn add(dead: &mut Dead, mut added: Region) {
    if added.size != Region::UNBOUNDED {
        dead.retain(|other| {
            let span =
                |region: &Region| (i128::from(region.offset), i128::from(region.offset) + i128::from(region.size));
            let ((start, end), (other_start, other_end)) = (span(&added), span(other));
            let joins =
                other.base == added.base && other.size != Region::UNBOUNDED && start <= other_end && other_start <= end;
            if joins {
                (added.offset, added.size) = (
                    added.offset.min(other.offset),
                    (end.max(other_end) - start.min(other_start)).min(i64::MAX.into()) as u64,
                );
            }
            !joins
        });
    }
    if dead.len() >= MAX_REGIONS {
        dead.remove(dead.iter().position(|region| region.size != Region::UNBOUNDED).unwrap_or(0));
    }
    dead.push(added);
}
