//! A loop's loads and stores: how each moves through memory, and whether doing several iterations' at once keeps the
//! order of those that touch the same bytes.

use super::affine::Affine;
use super::candidate::Refusal;
use terrace_analysis::{Aliases, Region, Shape, is_speculatable};
use terrace_ir::*;

const MAX_ACCESSES: usize = 48;
const MAX_CHECKS: usize = 12;
/// The most fields of an array of records that are loaded or stored together.
const MAX_FACTOR: i64 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    /// The same address in every iteration.
    Uniform,
    Forward,
    Backward,
    /// Field `slot` of records with `factor` fields, the first of which is `leader`'s.
    Field {
        leader: usize,
        slot: u32,
        factor: u32,
    },
    /// Each lane by itself.
    Scattered,
}

pub struct Access {
    pub inst: Inst,
    pub pointer: Value,
    pub ty: Type,
    pub size: i64,
    pub is_store: bool,
    /// What the address gains in each iteration.
    pub stride: Option<i64>,
    pub pattern: Pattern,
    /// It must not happen in the lanes that pass its block by.
    pub is_masked: bool,
    /// The first access whose address differs from this one's by a constant, and that constant.
    pub anchor: (usize, i64),
}

pub struct Memory {
    pub accesses: Vec<Access>,
    /// Pairs of anchors whose memory must turn out not to overlap.
    pub checks: Vec<(usize, usize)>,
    pub max_lanes: u32,
    /// Loading whole records reads past the last field that the loop does.
    pub reads_past_end: bool,
}

impl Memory {
    pub fn of(
        module: &Module,
        function: &Function,
        shape: &Shape<'_>,
        latch: Block,
        aliases: &mut Aliases,
    ) -> Result<Self, Refusal> {
        let mut memory =
            Memory { accesses: Vec::new(), checks: Vec::new(), max_lanes: u32::MAX, reads_past_end: false };
        let mut addresses: Vec<Affine> = Vec::new();
        for inst in shape.insts(function).filter(|&inst| matches!(function.opcode(inst), Opcode::Load | Opcode::Store))
        {
            let is_store = function.opcode(inst) == Opcode::Store;
            let pointer = function.operand(inst, usize::from(is_store));
            let ty = if is_store { function.type_of(module, function.operand(inst, 0)) } else { function.ty(inst) };
            let (size, address) = (module.store_size(ty) as i64, Affine::of(module, function, pointer));
            let stride = shape.stride(module, function, pointer).filter(|stride| stride.unsigned_abs() < 1 << 20);
            let pattern = match stride {
                _ if ty == Type::I1 || addresses.len() == MAX_ACCESSES => {
                    return Err("it has too many accesses, or some of single bits");
                }
                Some(0) if is_store => return Err("it stores to the same address in every iteration"),
                Some(0) => Pattern::Uniform,
                Some(stride) if stride == size => Pattern::Forward,
                Some(stride) if stride == -size => Pattern::Backward,
                _ => Pattern::Scattered,
            };
            let known = addresses
                .iter()
                .enumerate()
                .filter(|(index, _)| stride.is_some() && memory.accesses[*index].stride == stride);
            let anchor = known.into_iter().find_map(|(index, other)| Some((index, other.distance_to(&address)?)));
            let is_masked = !shape.flow.dominators().dominates(function.block_of(inst), latch);
            memory.accesses.push(Access {
                inst,
                pointer,
                ty,
                size,
                is_store,
                stride,
                pattern,
                is_masked,
                anchor: anchor.unwrap_or((addresses.len(), 0)),
            });
            addresses.push(address);
        }
        memory.unmask_safe_loads(module, function);
        if memory.accesses.iter().any(|access| access.is_masked && access.pattern != Pattern::Forward) {
            return Err("it has a conditional access that is not to consecutive addresses");
        }
        memory.group_fields();
        for later in 0..memory.accesses.len() {
            (0..later).try_for_each(|earlier| memory.order(module, function, aliases, earlier, later))?;
        }
        Ok(memory)
    }

    /// A load may run in every lane if each iteration touches its bytes anyway.
    fn unmask_safe_loads(&mut self, module: &Module, function: &Function) {
        for index in 0..self.accesses.len() {
            let load = &self.accesses[index];
            let covers = |other: &Access| !other.is_masked && other.anchor == load.anchor && other.size >= load.size;
            if load.is_masked
                && !load.is_store
                && (self.accesses.iter().any(covers) || is_speculatable(module, function, load.inst))
            {
                self.accesses[index].is_masked = false;
            }
        }
    }

    /// Joins the accesses to the fields of one record. Stores must fill the record, each field once.
    fn group_fields(&mut self) {
        let mut by_offset: Vec<usize> = (0..self.accesses.len()).collect();
        by_offset.sort_by_key(|&index| self.accesses[index].anchor);
        for &leader in &by_offset {
            let first = &self.accesses[leader];
            let Some(stride) =
                first.stride.filter(|stride| first.pattern == Pattern::Scattered && stride % first.size == 0)
            else {
                continue;
            };
            let factor = stride / first.size;
            let slot_of = |index: usize| {
                let other = &self.accesses[index];
                let offset = other.anchor.1 - first.anchor.1;
                let is_alike = (other.pattern, other.anchor.0, other.ty, other.is_store)
                    == (first.pattern, first.anchor.0, first.ty, first.is_store);
                (is_alike && (0..stride).contains(&offset) && offset % first.size == 0)
                    .then_some((index, (offset / first.size) as u32))
            };
            let members: Vec<_> = by_offset.iter().filter_map(|&index| slot_of(index)).collect();
            let is_full = members.iter().map(|member| member.1).eq(0..factor.max(0) as u32);
            if !(2..=MAX_FACTOR).contains(&factor) || first.is_store && !is_full {
                continue;
            }
            self.reads_past_end |= members.iter().all(|member| i64::from(member.1) != factor - 1);
            for (index, slot) in members {
                self.accesses[index].pattern = Pattern::Field { leader, slot, factor: factor as u32 };
            }
        }
    }

    /// Vector code does all lanes of the earlier access before any of the later. Finds what that takes.
    fn order(
        &mut self,
        module: &Module,
        function: &Function,
        aliases: &mut Aliases,
        earlier: usize,
        later: usize,
    ) -> Result<(), Refusal> {
        const DEPENDS: Refusal = "an iteration may use or overwrite what a recent one stored";
        let (first, second) = (&self.accesses[earlier], &self.accesses[later]);
        if !first.is_store && !second.is_store {
            return Ok(());
        }
        if let Some(stride) = first.stride.filter(|_| first.anchor.0 == second.anchor.0) {
            let (distance, step) = (second.anchor.1 - first.anchor.1, stride.abs());
            let phase = distance.rem_euclid(step);
            if phase >= first.size && phase + second.size <= step {
                return Ok(());
            }
            // The later access reaches, this many iterations ahead of time, what the earlier one will.
            let lead = distance / stride;
            let is_grouped = |access: &Access| matches!(access.pattern, Pattern::Field { .. });
            let keeps_order = !is_grouped(first) && !is_grouped(second) || !first.is_store && lead <= 0;
            if phase != 0 || first.size.max(second.size) > step || !keeps_order {
                return Err(DEPENDS);
            }
            // A load that spans two recent stores is safe, but waits until both have left the processor.
            if lead > 0 || lead < 0 && first.is_store && !second.is_store {
                self.max_lanes = self.max_lanes.min(1 << lead.unsigned_abs().min(1 << 16).ilog2());
            }
            return if self.max_lanes < 2 { Err(DEPENDS) } else { Ok(()) };
        }
        let [one, other] = [first, second].map(|access| {
            let object = aliases.object(module, function, access.pointer);
            Region::new(module, function, object, Region::UNBOUNDED, function.attachments(access.inst))
        });
        if !aliases.may_alias(module, function, &one, &other) {
            return Ok(());
        }
        if first.stride.is_none() || second.stride.is_none() {
            return Err("an address that does not move in even steps may overlap another");
        }
        let pair = (first.anchor.0.min(second.anchor.0), first.anchor.0.max(second.anchor.0));
        if !self.checks.contains(&pair) {
            self.checks.push(pair);
        }
        if self.checks.len() > MAX_CHECKS { Err("too many of its arrays may overlap") } else { Ok(()) }
    }

    /// The lowest offset from an anchor that an iteration touches, and one past the highest.
    pub fn extent(&self, anchor: usize) -> (i64, i64) {
        let own = self.accesses.iter().filter(|access| access.anchor.0 == anchor);
        own.fold((0, 0), |(low, high), access| (low.min(access.anchor.1), high.max(access.anchor.1 + access.size)))
    }
}
