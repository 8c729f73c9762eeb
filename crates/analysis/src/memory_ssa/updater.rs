//! Keeps memory SSA current while a function is edited. After each call it is what a fresh build would give.
//!
//! Cost: an edit of one instruction visits the code between the writes around it. An edit of the graph visits each edge
//! once, and the instructions only of blocks that have changed.

use super::{Definition, MemorySsa, Version};
use crate::{Aliases, Footprint};
use std::collections::BTreeSet;
use std::iter::successors;
use terrace_ir::{Block, Cfg, Function, Inst, Module, Opcode, Position};
use terrace_support::IdVec;

impl MemorySsa {
    /// Takes in a read or a write that has just been put into `function`.
    pub fn insert(&mut self, module: &Module, function: &Function, cfg: &Cfg, inst: Inst) {
        // Anything but a plain load may let an address escape.
        if function.opcode(inst) != Opcode::Load || !function.op(inst).is_simple_access() {
            self.aliases = Aliases::default();
        }
        self.link(module, function, cfg, inst);
    }

    /// Puts a copy of `inst`, which is no terminator, at `position`.
    pub fn clone_to(
        &mut self,
        module: &Module,
        function: &mut Function,
        cfg: &Cfg,
        inst: Inst,
        position: Position,
    ) -> Inst {
        let operands: Vec<_> = function.operands(inst).collect();
        let copy = function.add(position, function.op(inst), &operands);
        function.set_attachments(copy, function.attachments(inst));
        function.set_loc(copy, function.loc(inst));
        self.insert(module, function, cfg, copy);
        copy
    }

    /// Moves `inst`, which is no terminator, to `position`.
    pub fn move_to(&mut self, module: &Module, function: &mut Function, cfg: &Cfg, inst: Inst, position: Position) {
        self.remove(function, cfg, inst);
        function.move_to(inst, position);
        self.link(module, function, cfg, inst);
    }

    /// Forgets `inst`, which is about to be deleted or replaced. Merges that only it made necessary go too.
    pub fn remove(&mut self, function: &Function, cfg: &Cfg, inst: Inst) {
        self.clobbers.remove(&inst);
        let before = std::mem::take(self.before.entry(inst));
        if std::mem::take(self.written.entry(inst)) != Version::NONE {
            self.spread_after(function, cfg, inst, before);
        }
    }

    /// Follows any edits of the graph, of which `cfg` is the result. New, copied and unreachable blocks and added and
    /// removed edges are found here. `edited` are the older blocks that have gained or lost reads or writes, as the
    /// first half of a split block has.
    pub fn update_graph(&mut self, module: &Module, function: &Function, cfg: &Cfg, edited: &[Block]) {
        self.clobbers.clear();
        // Phis may have gained operands, and new blocks may let addresses escape.
        self.aliases = Aliases::default();
        let unknown = IdVec::filled(Version::NONE, function.block_capacity());
        let mut old_ends = std::mem::replace(&mut self.at_end, unknown.clone());
        let old_starts = std::mem::replace(&mut self.at_start, unknown);
        edited.iter().for_each(|&block| *old_ends.entry(block) = Version::NONE);
        for &block in cfg.order() {
            let old_start = old_starts.get_or_default(block);
            let start = self.join(cfg, block, old_start);
            self.at_start[block] = start;
            self.at_end[block] = match old_ends.get_or_default(block).some() {
                None => function.insts(block).fold(start, |current, inst| self.define(module, function, inst, current)),
                Some(end) if start == old_start || !self.pass_down(function, function.first_inst(block), start) => end,
                Some(_) => start,
            };
        }
    }

    fn link(&mut self, module: &Module, function: &Function, cfg: &Cfg, inst: Inst) {
        // A block that is unreachable or new waits for `update_graph`.
        let Some(start) = self.at_start(function.block_of(inst)).some() else { return };
        let before = successors(function.previous_inst(inst), |&above| function.previous_inst(above))
            .find_map(|above| self.written.get_or_default(above).some())
            .unwrap_or(start);
        let after = self.define(module, function, inst, before);
        if after != before {
            self.spread_after(function, cfg, inst, after);
        }
    }

    /// Records that `inst` finds `previous`, and returns what it leaves. A write keeps the version that it has.
    fn define(&mut self, module: &Module, function: &Function, inst: Inst, previous: Version) -> Version {
        *self.before.entry(inst) = previous;
        let (footprint, written) = (Footprint::written_by(module, function, inst), self.written.entry(inst));
        let write = Definition::Write { inst, previous, footprint };
        match written.some() {
            _ if footprint == Footprint::Nothing => *written = Version::NONE,
            Some(version) => self.versions[version] = write,
            None => {
                *written = self.versions.push(write);
                self.visited.push(0);
            }
        }
        written.some().unwrap_or(previous)
    }

    /// The version at the start of `block`, which was `old`. The blocks before it must be current.
    fn join(&mut self, cfg: &Cfg, block: Block, old: Version) -> Version {
        let sources = cfg.predecessors(block);
        let Some(&first) = sources.first() else { return Version::ENTRY };
        let agrees =
            |&from: &Block| cfg.position(from) < cfg.position(block) && self.at_end(from) == self.at_end(first);
        if sources.iter().all(agrees) {
            self.at_end(first)
        } else if self.merging_block(old) == Some(block) {
            old
        } else {
            self.visited.push(0);
            self.versions.push(Definition::Merge(block))
        }
    }

    /// Gives `version` to the instructions from `first` to the next write. Returns whether it reaches the block's end.
    fn pass_down(&mut self, function: &Function, first: Option<Inst>, version: Version) -> bool {
        for inst in successors(first, |&inst| function.next_inst(inst)) {
            *self.before.entry(inst) = version;
            if let Some(written) = self.written.get_or_default(inst).some()
                && let Definition::Write { previous, .. } = &mut self.versions[written]
            {
                *previous = version;
                return false;
            }
        }
        true
    }

    /// Makes `version` the one after `inst`, up to the next write or merge on each path.
    fn spread_after(&mut self, function: &Function, cfg: &Cfg, inst: Inst, version: Version) {
        self.clobbers.clear();
        let home = function.block_of(inst);
        if self.at_start(home) == Version::NONE || !self.pass_down(function, function.next_inst(inst), version) {
            return;
        }
        self.at_end[home] = version;
        // In reverse postorder each block comes up once, since a back edge always leads to a merge.
        let later = |block| {
            let targets = cfg.successors(block).iter().map(|&to| (cfg.position(to), to));
            targets.filter(move |&(position, _)| position > cfg.position(block))
        };
        let mut pending: BTreeSet<_> = later(home).collect();
        while let Some((_, block)) = pending.pop_first() {
            let start = self.join(cfg, block, self.at_start[block]);
            if std::mem::replace(&mut self.at_start[block], start) != start
                && self.pass_down(function, function.first_inst(block), start)
            {
                self.at_end[block] = start;
                pending.extend(later(block));
            }
        }
    }
}
