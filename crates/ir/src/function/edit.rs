//! Creating, placing, changing and deleting instructions and blocks. Every edit keeps the use counts exact.

use super::{BlockData, Function, InstData, Link};
use crate::opcode::POOLED;
use crate::{Attachments, Block, Flags, Inst, Op, Opcode, Value};

/// A place for a new instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Before(Inst),
    End(Block),
}

/// The gap between the order numbers of appended instructions, which leaves room for later insertions.
pub(super) const ORDER_STEP: u32 = 64;

impl Function {
    pub fn add_block(&mut self) -> Block {
        self.graph_version = self.graph_version.wrapping_add(1);
        self.blocks.push(BlockData::default())
    }

    /// Creates an instruction that is in no block yet.
    #[inline]
    pub fn create(&mut self, op: Op, operands: &[Value]) -> Inst {
        let data = self.encode(op, operands);
        self.links.push(Link::default());
        self.use_counts.push(0);
        self.insts.push(data)
    }

    /// Creates an instruction at `position`, exactly as given.
    #[inline]
    pub fn add(&mut self, position: Position, op: Op, operands: &[Value]) -> Inst {
        let inst = self.create(op, operands);
        self.insert(inst, position);
        inst
    }

    /// Like [`add`](Self::add) at the end of `block`, in a third of the time, for loops that fill whole functions.
    #[inline(always)]
    pub fn append(&mut self, block: Block, op: Op, operands: &[Value]) -> Inst {
        let (inst, data) = (Inst(self.insts.len() as u32), self.encode(op, operands));
        let ends = &mut self.blocks[block];
        let previous = std::mem::replace(&mut ends.last, inst);
        let floor = match self.links.raw.get_mut(previous.0 as usize) {
            Some(link) => {
                link.next = inst;
                link.order
            }
            None => {
                ends.first = inst;
                0
            }
        };
        let (order, overflows) = floor.overflowing_add(ORDER_STEP);
        self.links.push(Link { previous, next: Inst::NONE, block, order });
        self.use_counts.push(0);
        self.insts.push(data);
        if overflows {
            self.spread_order(inst, floor);
        }
        self.debug.move_records(Position::End(block), Position::Before(inst));
        inst
    }

    #[inline(always)]
    fn encode(&mut self, op: Op, operands: &[Value]) -> InstData {
        let mut words = [Value(0), Value(0), Value(op.extra)];
        if op.opcode.arity() == POOLED {
            (words[0], words[1]) = (Value(self.operand_pool.len() as u32), Value(operands.len() as u32));
            for &operand in operands {
                let operand = self.acquire(op.opcode, operand);
                self.operand_pool.push(operand);
            }
        } else {
            debug_assert_eq!(operands.len(), op.opcode.arity() as usize, "operands of {:?}", op.opcode);
            for (word, &operand) in words.iter_mut().zip(operands) {
                *word = self.acquire(op.opcode, operand);
            }
        }
        InstData { opcode: op.opcode, aux: op.aux, flags: op.flags, ty: op.ty, words }
    }

    /// The count that an operand of an instruction with opcode `user` adds to.
    #[inline]
    fn counter(&mut self, user: Opcode, operand: Value) -> Option<&mut u32> {
        match operand.as_inst() {
            Some(inst) => Some(&mut self.use_counts[inst]),
            None => operand.as_block().filter(|_| user != Opcode::Phi).map(|block| {
                self.graph_version = self.graph_version.wrapping_add(1);
                &mut self.blocks[block].edge_count
            }),
        }
    }

    #[inline]
    fn acquire(&mut self, user: Opcode, operand: Value) -> Value {
        let operand = self.resolve(operand);
        if let Some(count) = self.counter(user, operand) {
            *count += 1;
        }
        operand
    }

    #[inline]
    pub(super) fn release(&mut self, user: Opcode, operand: Value) {
        if let Some(count) = self.counter(user, self.resolve(operand)) {
            *count -= 1;
        }
    }

    #[inline]
    fn release_operands(&mut self, inst: Inst) {
        for index in 0..self.operand_count(inst) {
            self.release(self.opcode(inst), self.raw_operands(inst)[index]);
        }
    }

    #[inline]
    pub(super) fn raw_operands_mut(&mut self, inst: Inst) -> &mut [Value] {
        let data = &mut self.insts[inst];
        match data.opcode.arity() {
            POOLED => &mut self.operand_pool[data.words[0].0 as usize..][..data.words[1].0 as usize],
            arity => &mut data.words[..arity as usize],
        }
    }

    /// Places an instruction that is in no block. It comes after the debug records at the position, which must
    /// still come first if it takes the place of the next instruction. Only what starts a block comes before them.
    #[inline]
    pub fn insert(&mut self, inst: Inst, position: Position) {
        debug_assert!(!self.has_inst(inst));
        let (block, previous, next) = match position {
            Position::Before(next) => (self.links[next].block, self.links[next].previous, next),
            Position::End(block) => (block, self.blocks[block].last, Inst::NONE),
        };
        let floor = previous.some().map_or(0, |previous| self.links[previous].order);
        let ceiling = next.some().map_or(u32::MAX, |next| self.links[next].order);
        // Builders insert in forward order, so most of the gap is left for what comes next.
        let order = floor + (ceiling - floor).div_ceil(8).min(ORDER_STEP);
        self.links[inst] = Link { previous, next, block, order };
        *self.next_slot(block, previous) = inst;
        *self.previous_slot(block, next) = inst;
        if order == ceiling {
            self.spread_order(inst, floor);
        }
        if self.has_records() && (next == Inst::NONE || self.opcode(inst) != Opcode::Phi && !self.opcode(inst).is_pad())
        {
            self.debug.move_records(position, Position::Before(inst));
        }
    }

    #[inline]
    fn next_slot(&mut self, block: Block, previous: Inst) -> &mut Inst {
        if previous == Inst::NONE { &mut self.blocks[block].first } else { &mut self.links[previous].next }
    }

    #[inline]
    fn previous_slot(&mut self, block: Block, next: Inst) -> &mut Inst {
        if next == Inst::NONE { &mut self.blocks[block].last } else { &mut self.links[next].previous }
    }

    /// Renumbers the shortest run from `start` whose numbers span more than the square of its length. Dietz and
    /// Sleator showed that this costs O(log n) for each insertion, amortized.
    #[cold]
    fn spread_order(&mut self, start: Inst, floor: u32) {
        let (mut count, mut end) = (1u64, self.next_inst(start));
        while let Some(inst) = end.filter(|&inst| u64::from(self.links[inst].order - floor) <= count * count + 16) {
            (count, end) = (count + 1, self.next_inst(inst));
        }
        let step = end.map_or(ORDER_STEP, |end| (self.links[end].order - floor) / (count as u32 + 1));
        let fits = u64::from(floor) + count * u64::from(step) < u64::from(u32::MAX);
        let (mut cursor, mut order, step, end) =
            if fits { (Some(start), floor, step, end) } else { (self.first_inst(self.block_of(start)), 0, 2, None) };
        while let Some(inst) = cursor.filter(|_| cursor != end) {
            order += step;
            self.links[inst].order = order;
            cursor = self.next_inst(inst);
        }
    }

    /// The position just after `inst`.
    #[inline]
    pub fn after(&self, inst: Inst) -> Position {
        self.next_inst(inst).map_or(Position::End(self.block_of(inst)), Position::Before)
    }

    /// The position before all of a block's instructions, phis included.
    #[inline]
    pub fn start_of(&self, block: Block) -> Position {
        self.first_inst(block).map_or(Position::End(block), Position::Before)
    }

    /// The first position after a block's phis and its pad.
    pub fn body_start(&self, block: Block) -> Position {
        match self.first_non_phi(block) {
            Some(inst) if self.opcode(inst).is_pad() => self.after(inst),
            Some(inst) => Position::Before(inst),
            None => Position::End(block),
        }
    }

    /// Takes `inst` out of its block, with its operands and uses as they are. Its debug records stay behind.
    #[inline]
    pub fn unlink(&mut self, inst: Inst) {
        self.debug.move_records(Position::Before(inst), self.after(inst));
        self.detach(inst);
    }

    #[inline]
    fn detach(&mut self, inst: Inst) {
        let Link { previous, next, block, .. } = std::mem::take(&mut self.links[inst]);
        *self.next_slot(block, previous) = next;
        *self.previous_slot(block, next) = previous;
    }

    pub fn move_to(&mut self, inst: Inst, position: Position) {
        if position != Position::Before(inst) {
            self.unlink(inst);
            self.insert(inst, position);
        }
    }

    /// Deletes an instruction. Any uses that it still has must be deleted too, as in a dead cycle.
    #[inline]
    pub fn delete(&mut self, inst: Inst) {
        self.release_operands(inst);
        if self.has_inst(inst) {
            self.unlink(inst);
        }
    }

    /// Deletes `inst`, and gives its uses to `value`.
    #[inline]
    pub fn replace(&mut self, inst: Inst, value: Value) {
        self.delete(inst);
        self.forward(inst, value);
    }

    #[inline]
    fn forward(&mut self, inst: Inst, value: Value) {
        let value = self.resolve(value);
        assert_ne!(value, inst.into(), "an instruction cannot replace itself");
        let uses = std::mem::take(&mut self.use_counts[inst]);
        if let Some(target) = value.as_inst() {
            self.use_counts[target] += uses;
        }
        let data = &mut self.insts[inst];
        (data.opcode, data.words[0]) = (Opcode::Forward, value);
    }

    /// Gives the uses of `inst` to `value`, but keeps the instruction, under the new id that this returns.
    pub fn replace_uses(&mut self, inst: Inst, value: Value) -> Inst {
        debug_assert_ne!(self.opcode(inst), Opcode::Arg, "arguments keep their ids");
        self.links.push(Link::default());
        self.use_counts.push(0);
        let kept = self.insts.push(self.insts[inst]);
        self.insert(kept, Position::Before(inst));
        self.debug.move_records(Position::Before(inst), Position::Before(kept));
        self.set_loc(kept, self.loc(inst));
        self.set_attachments(kept, self.attachments(inst));
        self.detach(inst);
        self.forward(inst, value);
        kept
    }

    /// Replaces the parameters with new ones of these types, and returns what the old ones have become: placeholders
    /// that the caller must [`replace`](Self::replace). Every instruction gets a new id.
    pub fn change_params(&mut self, module: &crate::Module, params: &[crate::Type]) -> Vec<Inst> {
        self.renumber(module, &self.blocks().collect::<Vec<_>>(), Some(params))
    }

    /// Makes `inst` another instruction, with the same id, place and uses.
    #[inline]
    pub fn rewrite(&mut self, inst: Inst, op: Op, operands: &[Value]) {
        self.release_operands(inst);
        self.insts[inst] = self.encode(op, operands);
    }

    /// Changes everything but the operands. The new opcode must store its operands as the old one does.
    #[inline]
    pub fn set_op(&mut self, inst: Inst, op: Op) {
        let data = &mut self.insts[inst];
        debug_assert_eq!(data.opcode.arity(), op.opcode.arity());
        (data.opcode, data.aux, data.flags, data.ty) = (op.opcode, op.aux, op.flags, op.ty);
        if op.opcode.arity() != 3 {
            data.words[2] = Value(op.extra);
        }
    }

    #[inline]
    pub fn set_flags(&mut self, inst: Inst, flags: Flags) {
        self.insts[inst].flags = flags;
    }

    #[inline]
    pub fn set_attachments(&mut self, inst: Inst, attachments: Attachments) {
        if attachments != self.attachments(inst) {
            *self.attachments.entry(inst) = attachments;
        }
    }

    #[inline]
    pub fn set_operand(&mut self, inst: Inst, index: usize, value: Value) {
        let opcode = self.opcode(inst);
        let value = self.acquire(opcode, value);
        let old = std::mem::replace(&mut self.raw_operands_mut(inst)[index], value);
        self.release(opcode, old);
    }

    /// The operands, after writing back what each replaced one has become.
    #[inline]
    pub fn resolved_operands(&mut self, inst: Inst) -> &[Value] {
        for index in 0..self.operand_count(inst) {
            self.raw_operands_mut(inst)[index] = self.operand(inst, index);
        }
        self.raw_operands(inst)
    }

    /// Passes each operand through `map`.
    #[inline]
    pub fn map_operands(&mut self, inst: Inst, mut map: impl FnMut(Value) -> Value) {
        for index in 0..self.operand_count(inst) {
            let new = map(self.operand(inst, index));
            if new != self.raw_operands(inst)[index] {
                self.set_operand(inst, index, new);
            }
        }
    }

    /// Adds a pair to a phi or a switch, in amortized constant time.
    pub fn push_pair(&mut self, inst: Inst, value: Value, block: Block) {
        let opcode = self.opcode(inst);
        let pair = [self.acquire(opcode, value), self.acquire(opcode, block.into())];
        let [mut start, len] = [0, 1].map(|word| self.insts[inst].words[word].0 as usize);
        // Spare room is filled with `NONE`, which is never an operand, and belongs to the list that ends before it.
        if len == 0 || self.operand_pool.get(start + len) != Some(&Value::NONE) {
            self.operand_pool.extend_from_within(start..start + len);
            start = self.operand_pool.len() - len;
            self.operand_pool.resize(start + 2 * len + 4, Value::NONE);
        }
        self.operand_pool[start + len..][..2].copy_from_slice(&pair);
        self.insts[inst].words[..2].copy_from_slice(&[Value(start as u32), Value(len as u32 + 2)]);
    }

    /// Keeps those pairs of a phi or a switch that `keep` accepts, in their order.
    pub fn retain_pairs(&mut self, inst: Inst, mut keep: impl FnMut(Value, Block) -> bool) {
        let opcode = self.opcode(inst);
        let mut kept = if opcode == Opcode::Switch { 2 } else { 0 };
        for index in (kept..self.operand_count(inst)).step_by(2) {
            let pair = [self.operand(inst, index), self.raw_operands(inst)[index + 1]];
            if keep(pair[0], pair[1].as_block().expect("a block in each pair")) {
                self.raw_operands_mut(inst)[kept..kept + 2].copy_from_slice(&pair);
                kept += 2;
            } else {
                pair.into_iter().for_each(|operand| self.release(opcode, operand));
            }
        }
        self.insts[inst].words[1] = Value(kept as u32);
    }

    /// Calls `edit` on each phi of `block`. It may delete that phi.
    pub fn for_each_phi(&mut self, block: Block, mut edit: impl FnMut(&mut Self, Inst)) {
        let mut cursor = self.first_inst(block);
        while let Some(phi) = cursor.filter(|&inst| self.opcode(inst) == Opcode::Phi) {
            cursor = self.next_inst(phi);
            edit(self, phi);
        }
    }

    /// Moves `first` and all that follows it to the end of `target`, with their debug records. If that moves a
    /// terminator, the phis of its successors follow.
    pub fn move_tail(&mut self, first: Inst, target: Block) {
        let source = self.block_of(first);
        self.graph_version = self.graph_version.wrapping_add(1);
        let mut cursor = Some(first);
        while let Some(inst) = cursor {
            cursor = self.next_inst(inst);
            self.detach(inst);
            self.insert(inst, Position::End(target));
        }
        for successor in self.successors(target).collect::<terrace_support::SmallVec<[Block; 4]>>() {
            self.rename_phi_edge(successor, source, target);
        }
    }

    /// Moves `first` and all that follows it to a new block, and leaves the old one without a terminator.
    pub fn split_block(&mut self, first: Inst) -> Block {
        let tail = self.add_block();
        self.move_tail(first, tail);
        tail
    }

    /// Deletes a block with its instructions. The caller sees to the edges into it and to its successors' phis.
    pub fn delete_block(&mut self, block: Block) {
        while let Some(inst) = self.last_inst(block) {
            self.release_operands(inst);
            self.detach(inst);
        }
        self.blocks[block].deleted = true;
        self.addressed_blocks.iter_mut().filter(|entry| entry.1 == block).for_each(|entry| entry.1 = Block::NONE);
    }
}
