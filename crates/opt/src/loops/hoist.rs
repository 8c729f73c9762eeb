//! Moves invariant computations and loads out of loops, and keeps a location that a loop updates in a register.
//!
//! Sound: what can fail moves only if it was sure to run, and a load only if nothing in the loop may write its bytes.
//! Cost: one visit for each instruction; a load or a location is compared with a bounded number of accesses.
//! Leaves alone: what runs less often than its loop is entered, since that would only take up a register.

use super::{Shape, gather_edges, with_preheaders};
use crate::branches::speculate;
use crate::fences::{is_fence, may_hold_fences};
use crate::remarks::Notes;
use crate::unit::{Flow, Unit};
use terrace_analysis::{Aliases, BlockFrequencies, Footprint, Region, is_dereferenceable, is_speculatable};
use terrace_ir::*;
use terrace_support::graph::Loop;
use terrace_support::{HashSet, IdVec, SmallVec};

/// A loop with more accesses than this is taken to touch everything.
const MAX_ACCESSES: usize = 250;
/// How many loops an instruction leaves at once, and how many locations of one loop are tried.
const MAX_LEVELS: usize = 8;
const MAX_LOCATIONS: usize = 16;
/// How many blocks of a loop are looked at to show that one is sure to run.
const MAX_BLOCKS: usize = 64;

struct Hoister<'a> {
    module: &'a Module,
    function: &'a mut Function,
    flow: &'a Flow,
    aliases: Aliases,
    notes: Notes<'a>,
    /// The instructions in loops that read or write, in loop order, with what they write.
    accesses: Vec<(Inst, Footprint)>,
    /// For each block in a loop: where its accesses start and end.
    spans: IdVec<Block, (u32, u32)>,
    /// For each block in a loop: its first instruction that may not go on to the next.
    first_stop: IdVec<Block, Inst>,
    /// The loops that hold a fence.
    fenced: HashSet<Loop>,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit) else { return false };
    let frequencies = BlockFrequencies::new(unit.module, unit.function, &flow.cfg, flow.loops());
    let (aliases, notes) = (unit.aliases(), unit.notes);
    let mut hoister = Hoister { aliases, notes, ..Hoister::new(unit.module, unit.function, &flow) };
    let mut changed = false;
    for &block in flow.loops().order() {
        let Some(inner) = flow.loops().loop_of(block) else { continue };
        let mut cursor = hoister.function.first_non_phi(block);
        while let Some(inst) = cursor {
            cursor = hoister.function.next_inst(inst);
            changed |= hoister.hoist(inst, inner, &frequencies);
        }
    }
    // New blocks on exits are unknown to the graph, so a loop around a changed one waits for the next run.

    let mut is_barred = vec![false; flow.loops().len()];
    for shape in Shape::all(&flow).rev() {
        if !is_barred[shape.id.0 as usize] && hoister.promote_locations(&shape) {
            is_barred[shape.id.0 as usize] = true;
        }
        if let Some(parent) = flow.loops().parent(shape.id) {
            is_barred[parent.0 as usize] |= is_barred[shape.id.0 as usize];
        }
    }
    let has_promoted = is_barred.contains(&true);
    if has_promoted {
        crate::sroa::run(unit);
    }
    changed || has_promoted
}

impl<'a> Hoister<'a> {
    fn new(module: &'a Module, function: &'a mut Function, flow: &'a Flow) -> Self {
        let (mut accesses, mut spans) = (Vec::new(), IdVec::filled((0, 0), function.block_capacity()));
        let mut first_stop = IdVec::filled(Inst::NONE, function.block_capacity());
        let (mut fenced, has_fences) = (HashSet::default(), may_hold_fences(module, function));
        for &block in flow.loops().order().iter().filter(|&&block| flow.loops().loop_of(block).is_some()) {
            let start = accesses.len() as u32;
            if has_fences && function.insts(block).any(|inst| is_fence(module, function, inst)) {
                let around = std::iter::successors(flow.loops().loop_of(block), |&id| flow.loops().parent(id));
                fenced.extend(around.take_while(|id| !fenced.contains(id)).collect::<Vec<_>>());
            }
            for inst in function.insts(block) {
                let effects = function.effects(module, inst);
                if effects.intersects(Effects::READ | Effects::WRITE) {
                    accesses.push((inst, Footprint::written_by(module, function, inst)));
                }
                if effects.intersects(Effects::UNWIND | Effects::DIVERGE) && first_stop[block] == Inst::NONE {
                    first_stop[block] = inst;
                }
            }
            spans[block] = (start, accesses.len() as u32);
        }
        Self {
            module,
            function,
            flow,
            aliases: Aliases::default(),
            notes: Notes::default(),
            accesses,
            spans,
            first_stop,
            fenced,
        }
    }

    fn accesses_in(&self, shape: &Shape<'_>) -> Option<std::ops::Range<usize>> {
        let range = self.spans[shape.header].0 as usize..self.spans[*shape.blocks().last()?].1 as usize;
        (range.len() <= MAX_ACCESSES).then_some(range)
    }

    /// Whether `inst` runs whenever the loop is entered.
    fn is_sure_to_run(&self, shape: &Shape<'_>, inst: Inst) -> bool {
        let block = self.function.block_of(inst);
        let stop = self.first_stop[block];
        let Some(before) = shape.blocks().iter().take(MAX_BLOCKS).position(|&other| other == block) else {
            return false;
        };
        // In loop order, all that can run before the block in the first iteration comes before it.
        let leads_on = |&earlier: &Block| {
            let stays = |target: &Block| shape.blocks()[1..=before].contains(target);
            self.first_stop[earlier] == Inst::NONE && self.flow.cfg.successors(earlier).iter().all(stays)
        };
        (stop == Inst::NONE || !self.function.comes_before(stop, inst)) && shape.blocks()[..before].iter().all(leads_on)
    }

    fn is_unwritten(&mut self, shape: &Shape<'_>, region: &Region) -> bool {
        self.accesses_in(shape).is_some_and(|range| {
            !self.accesses[range]
                .iter()
                .any(|(_, written)| self.aliases.touches(self.module, self.function, written, region))
        })
    }

    fn hoist(&mut self, inst: Inst, inner: Loop, frequencies: &BlockFrequencies) -> bool {
        let (module, flow) = (self.module, self.flow);
        let is_invariant = |function: &Function, shape: &Shape<'_>| {
            function.operands(inst).all(|operand| shape.is_invariant(function, operand))
        };
        if self.function.operands(inst).any(|operand| {
            operand.as_inst().is_some_and(|source| flow.loops().contains(inner, self.function.block_of(source)))
        }) {
            return false;
        }
        let (op, effects) = (self.function.op(inst), self.function.effects(module, inst));
        let is_load = op.opcode == Opcode::Load && op.is_simple_access();
        if !is_load && !(effects - Effects::UNDEFINED).is_empty()
            || op.opcode == Opcode::Call
                && self.function.call_has_attr(module, inst, AttrPlace::Function, Attr::Convergent)
        {
            return false;
        }
        let is_harmless = is_speculatable(module, self.function, inst);
        let (mut best, frequency) = (None, frequencies.frequency(self.function.block_of(inst)));
        for shape in std::iter::successors(Some(inner), |&id| flow.loops().parent(id))
            .take(MAX_LEVELS)
            .map_while(|id| Shape::of(flow, id))
        {
            let is_constant = || self.function.attachment(module, inst, MdKind::INVARIANT_LOAD).is_some();
            let obstacle = match () {
                () if !is_invariant(self.function, &shape) => break,
                () if self.fenced.contains(&shape.id) => Some("the loop may read a clock"),
                () if !is_harmless && !self.is_sure_to_run(&shape, inst) => {
                    Some("it could fail, and the loop may not reach it")
                }
                () if is_load
                    && !is_constant()
                    && !self.is_unwritten(&shape, &Region::of_access(module, self.function, inst)) =>
                {
                    Some("the loop may write there")
                }
                () => None,
            };
            if let Some(obstacle) = obstacle {
                self.notes.add(module, self.function, inst, || {
                    format!("`{}` is not hoisted: {obstacle}", op.opcode.keyword())
                });
                break;
            }
            if frequencies.frequency(shape.preheader) <= frequency {
                best = Some(shape.preheader);
            }
        }
        if best.is_some() {
            self.notes.add(module, self.function, inst, || format!("hoisted `{}`", op.opcode.keyword()));
        }
        best.map(|preheader| {
            speculate(module, self.function, inst, Position::Before(self.function.terminator(preheader)))
        })
        .is_some()
    }

    fn promote_locations(&mut self, shape: &Shape<'_>) -> bool {
        let Some(range) = self.accesses_in(shape).filter(|_| shape.blocks().len() <= MAX_BLOCKS) else { return false };
        let mut tried = SmallVec::<[Value; 4]>::new();
        let (mut exits, mut changed) = (None, false);
        for index in range.clone() {
            let (store, function) = (self.accesses[index].0, &*self.function);
            if function.opcode(store) != Opcode::Store || !function.has_inst(store) || tried.len() == MAX_LOCATIONS {
                continue;
            }
            let pointer = function.operand(store, 1);
            if shape.is_invariant(function, pointer) && !tried.contains(&pointer) {
                tried.push(pointer);
                changed |= self.promote(shape, store, range.clone(), &mut exits).is_some();
            }
        }
        changed
    }

    /// Lets the loop work on a stack slot, which SROA then makes a register. The location is written once on each
    /// exit if nothing could notice that; otherwise its stores stay, and only its loads go.
    fn promote(
        &mut self,
        shape: &Shape<'_>,
        store: Inst,
        range: std::ops::Range<usize>,
        exits: &mut Option<Option<Vec<Block>>>,
    ) -> Option<()> {
        let (module, function) = (self.module, &*self.function);
        let ([stored, pointer], op) = (function.operand_array(store), function.op(store));
        let (ty, mut region) = (function.type_of(module, stored), Region::of_access(module, function, store));
        let is_own = |inst: Inst| match function.opcode(inst) {
            Opcode::Load => function.operand(inst, 0) == pointer && function.ty(inst) == ty,
            Opcode::Store => function.operand(inst, 1) == pointer && function.type_of(module, function.operand(inst, 0)) == ty,
            _ => false,
        } && function.op(inst).is_simple_access();
        let present = || {
            self.accesses[range.clone()]
                .iter()
                .filter(|(inst, _)| function.has_inst(*inst) && shape.contains(function.block_of(*inst)))
        };
        let own: SmallVec<[Inst; 4]> = present().map(|access| access.0).filter(|&inst| is_own(inst)).collect();
        (is_own(store) && !ty.is_aggregate() && !ty.is_scalable() && !ty.is_target()).then_some(())?;
        if own.iter().any(|&inst| function.attachments(inst) != region.tags) {
            region.tags = Attachments::NONE;
        }
        let mut is_observed = false;
        for (inst, written) in present().filter(|(inst, _)| !own.contains(inst)) {
            (!self.aliases.touches(module, function, written, &region)).then_some(())?;
            // A store of another type may reuse the bytes, and must then stay the last.
            let untagged = Region { tags: Attachments::NONE, ..region };
            is_observed = is_observed
                || self.aliases.touches(module, function, written, &untagged)
                || self.aliases.touches(module, function, &Footprint::read_by(module, function, *inst), &region);
        }
        let sure = own
            .iter()
            .copied()
            .filter(|&inst| self.is_sure_to_run(shape, inst))
            .max_by_key(|&inst| function.opcode(inst) == Opcode::Store);
        let align = sure.map(|inst| function.op(inst).align()).or(is_dereferenceable(
            module,
            function,
            pointer,
            region.size,
            op.align(),
        )
        .then_some(op.align()))?;
        // Another thread may own a location that this one was not going to write.
        let is_private = function.defined_by(region.base, Opcode::Alloca).is_some()
            && self.aliases.is_private(module, function, region.base);
        let may_defer = !is_observed
            && (is_private || sure.is_some_and(|inst| function.opcode(inst) == Opcode::Store))
            && shape.blocks().iter().all(|&block| self.first_stop[block] == Inst::NONE);
        let has_loads = own.iter().any(|&inst| function.opcode(inst) == Opcode::Load);
        let exits =
            if may_defer { exits.get_or_insert_with(|| dedicated_exits(self.function, shape)).as_ref() } else { None };
        (has_loads || exits.is_some()).then_some(())?;

        self.notes.add(module, self.function, store, || "kept this location in a register during its loop".into());
        let mut builder = shape.builder(module, self.function);
        let slot = builder.stack_slot(ty, align);
        let tagged = |builder: &mut Builder<'_>, access: Value| {
            let tags = crate::edit::filter_attachments(module, region.tags, |kind, _| kind == MdKind::TBAA);
            access.as_inst().into_iter().for_each(|access| builder.function.set_attachments(access, tags));
        };
        let initial = builder.load(ty, pointer, align);
        tagged(&mut builder, initial);
        builder.store(initial, slot, align);
        for inst in own {
            if builder.function.opcode(inst) == Opcode::Store && exits.is_none() {
                builder.move_before(inst);
                builder.store(builder.function.operand(inst, 0), slot, align);
            } else {
                builder.function.set_operand(inst, builder.function.operand_count(inst) - 1, slot);
            }
        }
        for &exit in exits.into_iter().flatten() {
            builder.position = builder.function.body_start(exit);
            let last = builder.load(ty, slot, align);
            let write = builder.store(last, pointer, align);
            tagged(&mut builder, write.into());
        }
        Some(())
    }
}

/// Puts a new block on the way to each block that the loop leaves to.
fn dedicated_exits(function: &mut Function, shape: &Shape<'_>) -> Option<Vec<Block>> {
    let mut edges: Vec<(Block, Block)> = shape.exits().map(|(from, to)| (to, from)).collect();
    let is_movable = |&(to, from): &(Block, Block)| {
        crate::duplicate::can_redirect(function, from)
            && !function.is_pad(to)
            && function.successors(from).any(|target| target == to)
    };
    (edges.len() <= 16 && edges.iter().all(is_movable)).then_some(())?;
    edges.sort_unstable();
    edges
        .chunk_by(|a, b| a.0 == b.0)
        .map(|group| gather_edges(function, group.iter().map(|edge| edge.1).collect(), group[0].0))
        .collect()
}
