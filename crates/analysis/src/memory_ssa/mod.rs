//! Memory in SSA form: each write makes a new version of all memory, and versions merge where paths do.

#[cfg(test)]
mod tests;
mod updater;

use crate::{Aliases, Footprint, Region};
use terrace_ir::{Block, Cfg, Function, Inst, Module};
use terrace_support::{HashMap, IdVec, id};

/// How many writes `clobber_of` looks at.
const WALK_BUDGET: u32 = 100;

id!(
    /// A state of memory: the one on entry, one after a write, or a merge at the start of a block.
    pub Version, "m"
);

impl Version {
    pub const ENTRY: Self = Self(0);
}

#[derive(Clone, Copy)]
enum Definition {
    Entry,
    Write { inst: Inst, previous: Version, footprint: Footprint },
    Merge(Block),
}

/// It stays right when writes are deleted or edges removed. Other edits go through `insert`, `clone_to`, `move_to`,
/// `remove`, `update` and `update_graph`.
pub struct MemorySsa {
    versions: IdVec<Version, Definition>,
    before: IdVec<Inst, Version>,
    written: IdVec<Inst, Version>,
    at_start: IdVec<Block, Version>,
    at_end: IdVec<Block, Version>,
    visited: IdVec<Version, u32>,
    search: u32,
    pending: Vec<Version>,
    /// The answers of `clobber_of` since the writes or the graph last changed.
    clobbers: HashMap<Inst, Version>,
    pub aliases: Aliases,
}

impl MemorySsa {
    pub fn new(module: &Module, function: &Function, cfg: &Cfg, aliases: Aliases) -> Self {
        let mut versions = IdVec::with_capacity(function.inst_capacity() / 4 + 1);
        let entry = versions.push(Definition::Entry);
        let mut before = IdVec::filled(Version::NONE, function.inst_capacity());
        let mut written = before.clone();
        let mut at_end = IdVec::filled(Version::NONE, function.block_capacity());
        let mut at_start = at_end.clone();
        for &block in cfg.order() {
            let mut current = match cfg.predecessors(block) {
                [] => entry,
                [first, rest @ ..] if rest.iter().all(|&other| at_end[other] == at_end[*first]) => at_end[*first],
                _ => versions.push(Definition::Merge(block)),
            };
            at_start[block] = current;
            for inst in function.insts(block) {
                before[inst] = current;
                let footprint = Footprint::written_by(module, function, inst);
                if !matches!(footprint, Footprint::Nothing) {
                    current = versions.push(Definition::Write { inst, previous: current, footprint });
                    written[inst] = current;
                }
            }
            at_end[block] = current;
        }
        let visited = IdVec::filled(0, versions.len());
        Self {
            versions,
            before,
            written,
            at_start,
            at_end,
            visited,
            search: 0,
            pending: Vec::new(),
            clobbers: HashMap::default(),
            aliases,
        }
    }

    /// The version that `inst` finds; `NONE` for a newer instruction.
    #[inline]
    pub fn before(&self, inst: Inst) -> Version {
        self.before.get_or_default(inst)
    }

    /// The version that `inst` leaves.
    #[inline]
    pub fn after(&self, inst: Inst) -> Version {
        self.written.get_or_default(inst).some().unwrap_or(self.before(inst))
    }

    #[inline]
    pub fn at_start(&self, block: Block) -> Version {
        self.at_start.get_or_default(block)
    }

    #[inline]
    pub fn at_end(&self, block: Block) -> Version {
        self.at_end.get_or_default(block)
    }

    /// The write that makes `version`.
    pub fn writer(&self, version: Version) -> Option<Inst> {
        if let Definition::Write { inst, .. } = self.versions[version] { Some(inst) } else { None }
    }

    /// The block at whose start `version` merges others.
    pub fn merging_block(&self, version: Version) -> Option<Block> {
        if let Definition::Merge(block) = self.versions.get(version)? { Some(*block) } else { None }
    }

    /// Checks that each instruction that touches memory finds the last write before it, and that every write has a version.
    pub fn verify(&self, module: &Module, function: &Function, cfg: &Cfg) -> Result<(), String> {
        for &block in cfg.order() {
            let mut current = self.surviving(function, self.at_start(block));
            let is_merge = self.merging_block(current) == Some(block);
            if !is_merge
                && cfg.predecessors(block).iter().any(|&from| self.surviving(function, self.at_end(from)) != current)
            {
                return Err(format!("{block:?} joins different versions without a merge"));
            }
            for inst in function.insts(block) {
                let writes = Footprint::written_by(module, function, inst) != Footprint::Nothing;
                let touches = writes || Footprint::read_by(module, function, inst) != Footprint::Nothing;
                if touches && self.surviving(function, self.before(inst)) != current
                    || writes && self.writer(self.after(inst)) != Some(inst)
                {
                    return Err(format!("{inst:?} is not in its place after {current:?}"));
                }
                current = self.written.get_or_default(inst).some().unwrap_or(current);
            }
            if self.surviving(function, self.at_end(block)) != current {
                return Err(format!("{block:?} does not end in {current:?}"));
            }
        }
        Ok(())
    }

    /// Skips the writes that have been deleted.
    fn surviving(&self, function: &Function, mut version: Version) -> Version {
        while let Some(&Definition::Write { inst, previous, .. }) = self.versions.get(version)
            && !function.has_inst(inst)
        {
            version = previous;
        }
        version
    }

    /// Records that a new instruction, which writes nothing, finds `version`.
    pub fn add_reader(&mut self, inst: Inst, version: Version) {
        *self.before.entry(inst) = version;
    }

    /// Reads again what `inst` touches. It writes at most what it wrote before.
    #[inline]
    pub fn update(&mut self, module: &Module, function: &Function, inst: Inst) {
        if !self.clobbers.is_empty() {
            self.clobbers.clear();
        }
        if let Some(version) = self.written.get_or_default(inst).some()
            && let Definition::Write { footprint, .. } = &mut self.versions[version]
        {
            *footprint = Footprint::written_by(module, function, inst);
        }
    }

    /// The nearest version at or above `version` that is a merge, the entry, or a write that may touch `region`.
    /// When `budget` runs out, the write that it has reached counts as touching.
    pub fn clobber(
        &mut self,
        module: &Module,
        function: &Function,
        mut version: Version,
        region: &Region,
        budget: u32,
    ) -> Version {
        for _ in 0..budget {
            let Definition::Write { inst, previous, footprint } = &self.versions[version] else { break };
            if function.has_inst(*inst) && self.aliases.touches(module, function, footprint, region) {
                break;
            }
            version = *previous;
        }
        version
    }

    /// The `clobber` of what `inst` reads, remembered until an edit may change it.
    pub fn clobber_of(&mut self, module: &Module, function: &Function, inst: Inst) -> Version {
        if let Some(&known) = self.clobbers.get(&inst)
            && self.surviving(function, known) == known
        {
            return known;
        }
        let before = self.surviving(function, self.before(inst));
        let (Footprint::Region(region), Some(_)) = (Footprint::read_by(module, function, inst), before.some()) else {
            return before;
        };
        let found = self.clobber(module, function, before, &region, WALK_BUDGET);
        self.clobbers.insert(inst, found);
        found
    }

    /// Whether `region` holds the same bytes in `later` as in `earlier`, which is on every path to it. The region's
    /// pointer must be available at `earlier`.
    pub fn is_unchanged(
        &mut self,
        module: &Module,
        function: &Function,
        cfg: &Cfg,
        [earlier, later]: [Version; 2],
        region: &Region,
        mut budget: usize,
    ) -> bool {
        self.search += 1;
        self.pending.clear();
        self.pending.push(later);
        while let Some(version) = self.pending.pop() {
            if version == earlier || std::mem::replace(&mut self.visited[version], self.search) == self.search {
                continue;
            }
            let cost = match &self.versions[version] {
                Definition::Entry => return false,
                Definition::Write { inst, previous, footprint } => {
                    if function.has_inst(*inst) && self.aliases.touches(module, function, footprint, region) {
                        return false;
                    }
                    self.pending.push(*previous);
                    1
                }
                Definition::Merge(block) => {
                    let sources = cfg.predecessors(*block);
                    let live = sources.iter().take(budget).filter(|&&from| function.has_block(from));
                    self.pending.extend(live.map(|&from| self.at_end[from]));
                    sources.len()
                }
            };
            let Some(left) = budget.checked_sub(cost) else { return false };
            budget = left;
        }
        true
    }
}
