//! Compaction: renumbers every column so that ids follow the layout, and drops what was deleted.

use super::edit::ORDER_STEP;
use super::{BlockData, Function, InstData, Link, Position};
use crate::opcode::POOLED;
use crate::{Block, Inst, Module, Op, Opcode, Type, Value};
use terrace_support::{BitSet, IdVec};

impl Function {
    /// Deletes unreachable blocks and renumbers into reverse postorder. Afterwards no operand is forwarded, and each
    /// block's instructions have consecutive ids.
    pub fn compact(&mut self, module: &Module) {
        let order = self.reverse_postorder();
        self.delete_blocks_outside(&order);
        self.renumber(module, &order, None);
    }

    /// Like [`compact`](Self::compact), but with a given layout that has the entry first and lists every block.
    pub fn compact_in_order(&mut self, module: &Module, order: &[Block]) {
        self.renumber(module, order, None);
    }

    /// Deletes every block that is not in `reachable`, and its edges from the phis of the others.
    pub fn delete_blocks_outside(&mut self, reachable: &[Block]) -> bool {
        if reachable.len() == self.blocks().count() {
            return false;
        }
        let (mut kept, mut lost_edges) = (BitSet::with_capacity(self.blocks.len()), BitSet::default());
        reachable.iter().for_each(|&block| _ = kept.insert(block));
        for block in self.blocks.ids() {
            if self.has_block(block) && !kept.contains(block) {
                self.successors(block).for_each(|successor| _ = lost_edges.insert(successor));
                self.delete_block(block);
            }
        }
        for block in lost_edges.iter() {
            self.for_each_phi(block, |function, phi| function.retain_pairs(phi, |_, from| kept.contains(from)));
        }
        true
    }

    /// Returns the new ids of the old arguments, which become placeholders if there are new `params`.
    pub(super) fn renumber(&mut self, module: &Module, order: &[Block], params: Option<&[Type]>) -> Vec<Inst> {
        let old = std::mem::take(self);
        let old_params: Vec<_> = old.args().map(|arg| old.ty(arg)).collect();
        *self = Function::new(old.id, params.unwrap_or(&old_params));
        self.own_attachments = old.own_attachments;
        self.graph_version = old.graph_version.wrapping_add(1);
        let args: Vec<_> = match params {
            Some(_) => old_params.iter().map(|&ty| self.create(Op::new(Opcode::Placeholder, ty), &[])).collect(),
            None => self.args().collect(),
        };

        let mut new_blocks = IdVec::filled(Block::NONE, old.blocks.len());
        let mut new_insts = IdVec::filled(Inst::NONE, old.insts.len());
        for (arg, &new) in old.args().zip(&args) {
            new_insts[arg] = new;
            self.use_counts[new] = old.use_counts[arg];
        }
        let mut sequence = Vec::with_capacity(old.insts.len());
        self.blocks.raw.clear();
        for &block in order {
            let first = self.insts.len() + sequence.len();
            sequence.extend(old.insts(block));
            let last = self.insts.len() + sequence.len() - 1;
            let (first, last) = (Inst(first as u32), Inst(last as u32));
            new_blocks[block] = self.blocks.push(BlockData { first, last, ..old.blocks[block] });
        }
        for (index, &inst) in sequence.iter().enumerate() {
            new_insts[inst] = Inst((self.insts.len() + index) as u32);
        }
        let translate = |value: Value| {
            let value = old.resolve(value);
            match (value.as_inst(), value.as_block()) {
                (Some(inst), _) => new_insts[inst].some().map_or_else(|| module.poison(old.ty(inst)), Value::from),
                (_, Some(block)) => new_blocks[block].some().map_or(Value::NONE, Value::from),
                _ => value,
            }
        };

        self.reserve(sequence.len());
        for &inst in &sequence {
            let mut data: InstData = old.insts[inst];
            match data.opcode.arity() {
                POOLED => {
                    data.words[0] = Value(self.operand_pool.len() as u32);
                    self.operand_pool.extend(old.raw_operands(inst).iter().map(|&operand| translate(operand)));
                }
                arity => data.words[..arity as usize].iter_mut().for_each(|word| *word = translate(*word)),
            }
            let new = self.insts.push(data);
            let block = new_blocks[old.block_of(inst)];
            let BlockData { first, last, .. } = self.blocks[block];
            self.links.push(Link {
                previous: if new == first { Inst::NONE } else { Inst(new.0 - 1) },
                next: if new == last { Inst::NONE } else { Inst(new.0 + 1) },
                block,
                order: (new.0 - first.0 + 1) * ORDER_STEP,
            });
            self.use_counts.push(old.use_counts[inst]);
        }
        if !old.attachments.is_empty() {
            self.attachments.raw.resize(self.insts.len() - sequence.len(), Default::default());
            self.attachments.raw.extend(sequence.iter().map(|&inst| old.attachments(inst)));
        }
        if old.location_count() > 0 {
            self.copy_debug_info(&old, sequence.iter().map(|&inst| (inst, new_insts[inst])), translate);
        }
        let survives = |value: Value| old.resolve(value) == value && !translate(value).is_constant();
        let names = old.names.iter().filter(|entry| survives(*entry.0));
        self.names = names.filter_map(|(&value, &name)| Some((translate(value).some()?, name))).collect();
        let new_block = |block: Block| block.some().map_or(Block::NONE, |block| new_blocks[block]);
        self.addressed_blocks = old.addressed_blocks.iter().map(|&(tag, block)| (tag, new_block(block))).collect();
        args
    }

    /// Copies the locations and records of each `(old, new)` instruction; unused locations are left behind.
    fn copy_debug_info(
        &mut self,
        old: &Function,
        insts: impl Iterator<Item = (Inst, Inst)>,
        translate: impl Fn(Value) -> Value,
    ) {
        let mut new_locs = IdVec::filled(super::Loc::NONE, old.location_count());
        let mut copy_loc = |function: &mut Function, loc| {
            let Some(&location) = old.location(loc) else { return loc };
            if new_locs[loc].some().is_none() {
                new_locs[loc] = function.add_location(location);
            }
            new_locs[loc]
        };
        for (inst, new) in insts {
            let loc = copy_loc(self, old.loc(inst));
            self.set_loc(new, loc);
            for record in old.records(inst) {
                let values = record.values.iter().map(|&value| translate(value)).collect();
                let loc = copy_loc(self, record.loc);
                self.add_record(Position::Before(new), super::DebugRecord { values, loc, ..*record });
            }
        }
    }
}
