//! Replaces a load with a phi where its value is known on the edges into its block. If one edge lacks the value, the
//! load moves there, so no path gets longer. A loop that carries a value through memory thus keeps it in a register.
//!
//! Sound: a load moves only to an edge from which it was sure to run.
//! Cost: bounded searches of memory SSA, for each load that has another access of its address.

use crate::bytes;
use crate::edit::filter_attachments;
use crate::simplify::intersect_promises;
use crate::unit::{Flow, Unit};
use terrace_analysis::{MemorySsa, Region};
use terrace_ir::*;
use terrace_support::{HashMap, SmallVec};

const SEARCH_BUDGET: usize = 48;
const MAX_EDGES: usize = 16;
const MAX_CANDIDATES: usize = 12;
/// How many merges above the load's own are searched, and how many edges in all.
const MAX_DEPTH: u32 = 3;
const EDGE_BUDGET: u32 = 32;
/// How far a load may be from the start of its block and still be moved.
const MAX_DISTANCE: usize = 32;

/// Where a value can be had at the end of a block.
enum Source {
    Access(Inst),
    Merge(Block, Vec<(Source, Block)>),
    Missing(Region),
}

type Accesses = SmallVec<[(Inst, Block); 2]>;

struct Finder<'a> {
    module: &'a Module,
    function: &'a mut Function,
    flow: &'a Flow,
    memory: MemorySsa,
    /// The loads and stores of each address, with their blocks, in reverse postorder.
    accesses: HashMap<(Value, i64), Accesses>,
    /// The sums of a pointer and a variable offset, by their operands.
    sums: HashMap<[Value; 2], Inst>,
    load: Inst,
    budget: u32,
}

pub fn run(unit: &mut Unit<'_>) -> bool {
    if unit.function.block_capacity() < 3 {
        return false;
    }
    let flow = unit.flow();
    let (module, function) = (unit.module, &mut *unit.function);
    let (mut accesses, mut sums, mut loads) = (HashMap::<_, SmallVec<_>>::default(), HashMap::default(), Vec::new());
    for inst in flow.cfg.order().iter().flat_map(|&block| function.insts(block)) {
        match function.opcode(inst) {
            opcode @ (Opcode::Load | Opcode::Store) if function.op(inst).is_simple_access() => {
                let region = Region::of_access(module, function, inst);
                accesses.entry((region.base, region.offset)).or_default().push((inst, function.block_of(inst)));
                loads.extend(
                    (opcode == Opcode::Load && function.block_of(inst) != Function::ENTRY).then_some((inst, region)),
                );
            }
            Opcode::PtrAdd if !function.operand(inst, 1).is_constant() => {
                _ = sums.insert(function.operand_array(inst), inst)
            }
            _ => {}
        }
    }
    let is_merged = |value: Value| function.defined_by(value, Opcode::Phi).is_some();
    let may_translate = |base: Value| {
        is_merged(base)
            || function.defined_by(base, Opcode::PtrAdd).is_some_and(|sum| function.operands(sum).any(is_merged))
    };
    loads.retain(|(_, region)| accesses[&(region.base, region.offset)].len() > 1 || may_translate(region.base));
    if loads.is_empty() {
        return false;
    }
    let memory = MemorySsa::new(module, unit.function, &flow.cfg, unit.aliases());
    let mut finder =
        Finder { module, function: unit.function, flow: &flow, memory, accesses, sums, load: Inst::NONE, budget: 0 };
    loads.into_iter().filter(|&(load, _)| finder.eliminate(load).is_some()).count() > 0
}

impl Finder<'_> {
    fn eliminate(&mut self, load: Inst) -> Option<()> {
        (self.load, self.budget) = (load, EDGE_BUDGET);
        let (region, block) = (Region::of_access(self.module, self.function, load), self.function.block_of(load));
        let source = self.merged(&region, block, self.memory.before(load), 0)?;
        let value = self.materialize(source, Block::NONE);
        // The load stays on record as a source, and now stands for the phi.
        self.function.replace(load, value);
        Some(())
    }

    fn value_of(&self, access: Inst) -> Value {
        match self.function.opcode(access) {
            Opcode::Store => self.function.operand(access, 0),
            _ => self.function.resolve(access.into()),
        }
    }

    fn at_end(&mut self, region: &Region, block: Block, depth: u32) -> Option<Source> {
        let (module, ty) = (self.module, self.function.ty(self.load));
        self.budget = self.budget.checked_sub(1)?;
        let candidates = self.accesses.get(&(region.base, region.offset))?;
        let position = self.flow.cfg.position(block);
        let nearby = candidates.partition_point(|&(_, home)| self.flow.cfg.position(home) <= position);
        let nearest = candidates[..nearby].iter().rev().take(MAX_CANDIDATES).copied().find(|&(access, home)| {
            let other = self.function.type_of(module, self.value_of(access));
            let converts = || {
                module.size_in_bits(other) == module.size_in_bits(ty)
                    && bytes::is_divisible(module, other)
                    && bytes::is_divisible(module, ty)
            };
            self.flow.dominators().dominates(home, block) && (other == ty || converts())
        });
        let version = self.memory.at_end(block);
        if let Some((access, _)) = nearest
            && self.memory.is_unchanged(
                module,
                self.function,
                &self.flow.cfg,
                [self.memory.after(access), version],
                region,
                SEARCH_BUDGET,
            )
        {
            return Some(Source::Access(access));
        }
        (depth < MAX_DEPTH).then(|| self.merged(region, block, version, depth + 1))?
    }

    /// Looks for the value on each edge into the nearest merge at or above `block`, where memory is at `version`.
    fn merged(
        &mut self,
        region: &Region,
        start: Block,
        version: terrace_analysis::Version,
        depth: u32,
    ) -> Option<Source> {
        let (flow, mut block) = (self.flow, start);
        let defines_base =
            |function: &Function, block| region.base.as_inst().is_some_and(|base| function.block_of(base) == block);
        for _ in 0..MAX_EDGES {
            let &[only] = flow.cfg.predecessors(block) else { break };
            (!defines_base(self.function, block)).then_some(())?;
            block = only;
        }
        let sources = flow.cfg.predecessors(block);
        ((2..=MAX_EDGES).contains(&sources.len()) && (depth == 0 || !flow.starts_cycle(block))).then_some(())?;
        let at_start = self.memory.at_start(block);
        self.memory
            .is_unchanged(self.module, self.function, &flow.cfg, [at_start, version], region, SEARCH_BUDGET)
            .then_some(())?;

        let mut may_add = depth == 0 && start == block;
        let mut incoming = Vec::with_capacity(sources.len());
        for &from in sources {
            let translated = self.translate(region, block, from)?;
            let source = self.at_end(&translated, from, depth).or_else(|| {
                // In a loop, moving the load to the back edge gains nothing.
                let is_back_edge = flow.cfg.position(from) >= flow.cfg.position(block);
                let has_room = flow.cfg.successors(from).len() == 1
                    && self.function.opcode(self.function.terminator(from)) == Opcode::Br;
                (std::mem::take(&mut may_add) && has_room && !is_back_edge && self.is_sure_to_run())
                    .then_some(Source::Missing(translated))
            });
            incoming.push((source?, from));
        }
        Some(Source::Merge(block, incoming))
    }

    fn is_sure_to_run(&self) -> bool {
        let before =
            || std::iter::successors(self.function.previous_inst(self.load), |&inst| self.function.previous_inst(inst));
        before().nth(MAX_DISTANCE).is_none()
            && before()
                .all(|inst| !self.function.effects(self.module, inst).intersects(Effects::UNWIND | Effects::DIVERGE))
    }

    /// The same bytes as they are named at the end of `from`.
    fn translate(&self, region: &Region, block: Block, from: Block) -> Option<Region> {
        let function = &*self.function;
        let on_edge = |value: Value| match value.as_inst().filter(|&inst| function.block_of(inst) == block) {
            Some(inst) if function.opcode(inst) == Opcode::Phi => function.incoming(inst, from),
            Some(_) => None,
            None => Some(value),
        };
        let base = on_edge(region.base).or_else(|| {
            let [pointer, offset] = function.operand_array(function.defined_by(region.base, Opcode::PtrAdd)?);
            let sum = *self.sums.get(&[on_edge(pointer)?, on_edge(offset)?])?;
            self.flow.is_available(function, sum.into(), function.terminator(from)).then_some(sum.into())
        })?;
        let translated = Region::new(self.module, function, base, region.size, region.tags);
        Some(Region { offset: translated.offset.wrapping_add(region.offset), ..translated })
    }

    fn materialize(&mut self, source: Source, at: Block) -> Value {
        let (module, load, op) = (self.module, self.load, self.function.op(self.load));
        let position =
            at.some().map_or(Position::Before(load), |block| Position::Before(self.function.terminator(block)));
        let loc = self.function.loc(load);
        match source {
            Source::Access(access) => {
                if self.function.opcode(access) == Opcode::Load {
                    intersect_promises(module, self.function, access, load);
                }
                let value = self.value_of(access);
                bytes::reinterpret(&mut Builder { module, function: self.function, position, loc }, value, op.ty)
            }
            Source::Missing(region) => {
                let mut builder = Builder { module, function: self.function, position, loc };
                let offset = module.int(module.layout.index_int(builder.type_of(region.base)), region.offset);
                let address = builder.ptr_add(Flags::empty(), region.base, offset);
                let moved = builder.emit(op, &[address]);
                let kept = filter_attachments(module, self.function.attachments(load), |kind, _| {
                    !matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS)
                });
                self.function.set_attachments(moved, kept);
                moved.into()
            }
            Source::Merge(block, incoming) => {
                let mut values: Vec<(Value, Block)> = Vec::with_capacity(incoming.len());
                for (source, from) in incoming {
                    let repeated = values.last().filter(|last| last.1 == from).map(|last| last.0);
                    values.push((repeated.unwrap_or_else(|| self.materialize(source, from)), from));
                }
                let position = self.function.start_of(block);
                Builder { module, function: self.function, position, loc }.phi(op.ty, &values).into()
            }
        }
    }
}
