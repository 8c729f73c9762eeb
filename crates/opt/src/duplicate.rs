//! Copies blocks within a function. A value then has several definitions, and `repair` merges them with phis, once
//! for all the copies that a pass has made.

use crate::edit::filter_attachments;
use crate::ssa::SsaBuilder;
use crate::unit::Unit;
use terrace_ir::*;
use terrace_support::{BitSet, HashMap, IdVec, SmallVec};

/// Whether a block may be given a twin.
pub fn is_duplicable(module: &Module, function: &Function, block: Block) -> bool {
    !function.is_address_taken(block) && function.insts(block).all(|inst| may_copy(module, function, inst))
}

pub fn may_copy(module: &Module, function: &Function, inst: Inst) -> bool {
    match function.opcode(inst) {
        Opcode::IndirectBr | Opcode::CallBr | Opcode::Alloca => false,
        _ if function.ty(inst) == Type::TOKEN => false,
        Opcode::Call | Opcode::Invoke => {
            let sets = function.call_attr_sets(module, inst, AttrPlace::Function);
            !sets
                .iter()
                .any(|set| [Attr::Convergent, Attr::NoDuplicate, Attr::ReturnsTwice].iter().any(|&attr| set.has(attr)))
        }
        _ => true,
    }
}

/// Whether the edges out of `block` may be given other targets.
pub fn can_redirect(function: &Function, block: Block) -> bool {
    matches!(function.opcode(function.terminator(block)), Opcode::Br | Opcode::CondBr | Opcode::Switch | Opcode::Invoke)
}

/// Makes every edge from `from` to `old` lead to `new`. The phis are the caller's affair.
pub fn redirect(function: &mut Function, from: Block, old: Block, new: Block) {
    function
        .map_operands(function.terminator(from), |operand| if operand == old.into() { new.into() } else { operand });
}

/// Gives the phis of `target` an entry for a new edge from `from`, with the values of the edge from `like`.
pub fn add_edge_like(function: &mut Function, target: Block, from: Block, like: Block) {
    function.for_each_phi(target, |function, phi| {
        if let Some(value) = function.incoming(phi, like) {
            function.push_pair(phi, value, from);
        }
    });
}

#[derive(Default)]
pub struct Duplicator {
    /// The instructions that have been copied, and their copies, if there are debug records to mind.
    involved: BitSet<Inst>,
    /// The twins from the latest `copy`.
    insts: IdVec<Inst, Inst>,
    blocks: IdVec<Block, Block>,
    latest: Vec<Block>,
    /// Each twin that has a result, after the instruction that it first descends from.
    twins: Vec<(Inst, Inst)>,
    origins: IdVec<Inst, Inst>,
    /// For the instructions being copied: the uses that the copying itself does not see to.
    outer_uses: IdVec<Inst, u32>,
}

impl Duplicator {
    /// Copies `blocks`. Edges among them lead to the copies, and edges out of them are added to their targets' phis.
    /// The copied phis keep only their entries from inside; the caller adds the edges that lead in.
    pub fn copy(&mut self, module: &Module, function: &mut Function, blocks: &[Block]) {
        if self.latest.is_empty() {
            // A deleted instruction's operands would not be repaired.
            crate::debug_values::salvage(module, function);
        }
        self.latest.drain(..).for_each(|block| self.blocks[block] = Block::NONE);
        self.latest.extend(blocks);
        blocks.iter().for_each(|&block| *self.blocks.entry(block) = function.add_block());
        let first_twin = function.inst_capacity() as u32;
        self.count_inner_uses(function, blocks);
        for &block in blocks {
            let (mut cursor, end) = (function.first_inst(block), Position::End(self.blocks[block]));
            while let Some(inst) = cursor {
                cursor = function.next_inst(inst);
                function
                    .records(inst)
                    .cloned()
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|record| function.add_record(end, record));
                let operands: Operands = match function.opcode(inst) {
                    Opcode::Phi => function
                        .pairs(inst)
                        .filter(|&(_, from)| self.has(from))
                        .flat_map(|(value, from)| [value, from.into()])
                        .collect(),
                    _ => function.operands(inst).collect(),
                };
                let twin = function.add(end, function.op(inst), &operands);
                function.set_loc(twin, function.loc(inst));
                // Scopes that are declared in a loop speak of one iteration.
                let attachments = filter_attachments(module, function.attachments(inst), |kind, _| {
                    !matches!(kind, MdKind::ALIAS_SCOPE | MdKind::NOALIAS)
                });
                function.set_attachments(twin, attachments);
                *self.insts.entry(inst) = twin;
                if function.has_records() {
                    [inst, twin].into_iter().for_each(|each| _ = self.involved.insert(each));
                }
                if self.outer_uses[inst] > 0 || self.origins.get_or_default(inst) != Inst::NONE {
                    let origin = self.origins.get_or_default(inst).some().unwrap_or(inst);
                    *self.origins.entry(twin) = origin;
                    self.twins.push((origin, twin));
                }
            }
        }
        for twin in (first_twin..function.inst_capacity() as u32).map(Inst) {
            for index in 0..function.operand_count(twin) {
                function.set_operand(twin, index, self.value(function, function.operand(twin, index)));
            }
            for mut record in function.take_records(twin) {
                record.values.iter_mut().for_each(|value| *value = self.value(function, function.resolve(*value)));
                function.add_record(Position::Before(twin), record);
            }
        }
        for &block in blocks {
            for target in function.successors(block).filter(|&target| !self.has(target)).collect::<SmallVec<[_; 4]>>() {
                function.for_each_phi(target, |function, phi| {
                    if let Some(value) = function.incoming(phi, block) {
                        function.push_pair(phi, self.value(function, value), self.blocks[block]);
                    }
                });
            }
        }
    }

    fn count_inner_uses(&mut self, function: &Function, blocks: &[Block]) {
        let insts = || blocks.iter().flat_map(|&block| function.insts(block));
        insts().for_each(|inst| *self.outer_uses.entry(inst) = function.use_count(inst));
        let mut discount = |value: Value, block: Block| {
            if let Some(used) =
                value.as_inst().filter(|&used| function.opcode(used) != Opcode::Arg && function.block_of(used) == block)
            {
                self.outer_uses[used] -= 1;
            }
        };
        for user in insts().filter(|&user| function.opcode(user) != Opcode::Phi) {
            function.operands(user).for_each(|operand| discount(operand, function.block_of(user)));
        }
    }

    fn has(&self, block: Block) -> bool {
        self.blocks.get_or_default(block) != Block::NONE
    }

    /// The latest twin of a block that was copied.
    pub fn block(&self, block: Block) -> Block {
        self.blocks[block]
    }

    /// The latest twin of an instruction that was copied.
    pub fn inst(&self, inst: Inst) -> Inst {
        self.insts[inst]
    }

    /// What `value` is in the latest copy.
    pub fn value(&self, function: &Function, value: Value) -> Value {
        match value.kind() {
            ValueKind::Inst(inst) if function.opcode(inst) != Opcode::Arg && self.has(function.block_of(inst)) => {
                self.insts[inst].into()
            }
            ValueKind::Block(block) if self.has(block) => self.blocks[block].into(),
            _ => value,
        }
    }

    /// Moves the edges from `sources` to `block` over to its latest twin, with their entries in the phis.
    pub fn divert(&self, function: &mut Function, sources: &[Block], block: Block) {
        sources.iter().for_each(|&source| redirect(function, source, block, self.block(block)));
        let is_diverted = |from: &Block| sources.binary_search(from).is_ok();
        debug_assert!(sources.is_sorted());
        function.for_each_phi(block, |function, phi| {
            for (value, from) in function.pairs(phi).filter(|(_, from)| is_diverted(from)).collect::<SmallVec<[_; 4]>>()
            {
                function.push_pair(self.inst(phi), value, from);
            }
            function.retain_pairs(phi, |_, from| !is_diverted(&from));
        });
    }

    /// Gives each use of a copied value the definition that reaches it. Returns whether anything was copied.
    pub fn repair(mut self, unit: &mut Unit<'_>) -> bool {
        if self.twins.is_empty() {
            if !self.involved.is_empty() {
                self.repair_records(unit.module, unit.function, |_, _| None);
            }
            return !self.latest.is_empty();
        }
        let flow = unit.flow();
        let function = &mut *unit.function;
        self.twins.iter().for_each(|&(origin, _)| *self.origins.entry(origin) = origin);
        // For each use: the origin, the user, the operand, and the block at whose end or start it is read.
        let mut uses = Vec::new();
        for user in (0..function.inst_capacity() as u32).map(Inst).filter(|&user| function.has_inst(user)) {
            let is_phi = function.opcode(user) == Opcode::Phi;
            for (index, &operand) in function.raw_operands(user).iter().enumerate() {
                let operand = function.resolve(operand);
                let Some((used, origin)) =
                    operand.as_inst().and_then(|used| Some((used, self.origins.get_or_default(used).some()?)))
                else {
                    continue;
                };
                let block = if is_phi {
                    function.operand(user, index + 1).as_block().unwrap_or_default()
                } else {
                    function.block_of(user)
                };
                if function.block_of(used) != block {
                    uses.push((origin, user, index, block));
                }
            }
        }
        uses.sort_by_key(|each| each.0);
        self.twins.sort_unstable();
        let mut ssa = SsaBuilder::new(unit.module, &flow);
        let mut definitions = Vec::new();
        let mut described: Vec<_> =
            self.distant_records(function).map(|(used, block)| (self.origins.get_or_default(used), block)).collect();
        described.sort_unstable();
        let mut reaching = HashMap::default();
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            let origin = uses[0].0;
            let twins = self.twins[self.twins.partition_point(|twin| twin.0 < origin)..]
                .iter()
                .take_while(|twin| twin.0 == origin);
            definitions.clear();
            definitions.extend(
                twins
                    .map(|twin| twin.1)
                    .chain([origin])
                    .filter(|&inst| function.has_inst(inst))
                    .map(|inst| (function.block_of(inst), inst.into())),
            );
            // The original dominated its uses, so no value comes in from above all the copies.
            let scope = definitions
                .iter()
                .map(|definition| definition.0)
                .reduce(|a, b| flow.dominators().common_dominator(a, b));
            ssa.begin(function.ty(origin), scope.unwrap_or(Function::ENTRY), definitions.iter().copied());
            for &(_, user, index, block) in uses {
                let value = if function.opcode(user) == Opcode::Phi {
                    ssa.at_end(function, block)
                } else {
                    ssa.at_start(function, block)
                };
                function.set_operand(user, index, value);
            }
            ssa.finish(function);
            let own = described[described.partition_point(|record| record.0 < origin)..]
                .iter()
                .take_while(|record| record.0 == origin);
            reaching.extend(own.filter_map(|&record| Some((record, ssa.known_at_start(record.1)?))));
        }
        self.repair_records(unit.module, function, |used, block| {
            reaching.get(&(self.origins.get_or_default(used), block)).copied()
        });
        true
    }

    fn distant_value(&self, function: &Function, value: Value, block: Block) -> Option<Inst> {
        function
            .resolve(value)
            .as_inst()
            .filter(|&used| self.involved.contains(used) && function.block_of(used) != block)
    }

    /// Each copied value that a debug record in another block names, with that block.
    fn distant_records(&self, function: &Function) -> impl Iterator<Item = (Inst, Block)> {
        let insts = function.all_insts().take_while(|_| function.has_records());
        insts.flat_map(move |inst| {
            let (values, block) = (function.records(inst).flat_map(|record| &record.values), function.block_of(inst));
            values.filter_map(move |&value| Some((self.distant_value(function, value, block)?, block)))
        })
    }

    /// A record gets no phi of its own, since that would change the code. Without one at hand, its value is unknown.
    fn repair_records(
        &self,
        module: &Module,
        function: &mut Function,
        reaching: impl Fn(Inst, Block) -> Option<Value>,
    ) {
        let mut blocks: Vec<_> = self.distant_records(function).map(|record| record.1).collect();
        blocks.dedup();
        for block in blocks {
            for inst in function.insts(block).collect::<Vec<_>>() {
                for mut record in function.take_records(inst) {
                    for value in &mut record.values {
                        if let Some(used) = self.distant_value(function, *value, block) {
                            *value = reaching(used, block).unwrap_or_else(|| module.poison(function.ty(used)));
                        }
                    }
                    function.add_record(Position::Before(inst), record);
                }
            }
        }
    }
}
