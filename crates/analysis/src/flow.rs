//! A function's graph with its dominators and loops.

use std::cell::OnceCell;
use terrace_ir::*;
use terrace_support::graph::Loop;

/// A snapshot of the control-flow graph. Dominators and loops are found when first asked for.
pub struct Flow {
    pub cfg: Cfg,
    dominators: OnceCell<DomTree>,
    loops: OnceCell<LoopForest>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        Self { cfg: Cfg::new(function), dominators: OnceCell::new(), loops: OnceCell::new() }
    }

    #[inline]
    pub fn dominators(&self) -> &DomTree {
        self.dominators.get_or_init(|| DomTree::new(&self.cfg))
    }

    #[inline]
    pub fn loops(&self) -> &LoopForest {
        self.loops.get_or_init(|| LoopForest::new(&self.cfg, self.dominators()))
    }

    /// Whether an edge leads back to `block`, as one does somewhere in every cycle.
    #[inline]
    pub fn starts_cycle(&self, block: Block) -> bool {
        self.cfg.predecessors(block).last().is_some_and(|&from| self.cfg.position(from) >= self.cfg.position(block))
    }

    pub fn has_cycle(&self) -> bool {
        self.cfg.order().iter().any(|&block| self.starts_cycle(block))
    }

    /// Whether `value` has been computed on every path to `inst`.
    pub fn is_available(&self, function: &Function, value: Value, inst: Inst) -> bool {
        value.as_inst().is_none_or(|definition| match (function.block_of(definition), function.block_of(inst)) {
            (above, below) if above == below => function.comes_before(definition, inst),
            (above, below) => self.dominators().dominates(above, below) && !function.opcode(definition).is_terminator(),
        })
    }
}

/// A loop with a preheader: a block outside that is its only way in, and leads nowhere else.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub flow: &'a Flow,
    pub id: Loop,
    pub header: Block,
    pub preheader: Block,
    /// The source of the back edge, if there is only one.
    pub latch: Option<Block>,
}

impl<'a> Shape<'a> {
    pub fn of(flow: &'a Flow, id: Loop) -> Option<Self> {
        let header = flow.loops().header(id);
        // Predecessors are in reverse postorder, so those outside come first.
        let (&preheader, latches) = flow.cfg.predecessors(header).split_first()?;
        let is_only_entry = flow.loops().contains(id, *latches.first()?) && flow.cfg.successors(preheader).len() == 1;
        is_only_entry.then(|| Self { flow, id, header, preheader, latch: (latches.len() == 1).then(|| latches[0]) })
    }

    /// Outer loops before inner ones.
    pub fn all(flow: &'a Flow) -> impl DoubleEndedIterator<Item = Self> {
        flow.loops().loops().filter_map(|id| Self::of(flow, id))
    }

    pub fn innermost(flow: &'a Flow) -> impl Iterator<Item = Self> {
        Self::all(flow).filter(|shape| flow.loops().is_innermost(shape.id))
    }

    pub fn blocks(&self) -> &'a [Block] {
        self.flow.loops().nodes(self.id)
    }

    pub fn contains(&self, block: Block) -> bool {
        self.flow.loops().contains(self.id, block)
    }

    pub fn insts<'f>(&self, function: &'f Function) -> impl Iterator<Item = Inst> + use<'a, 'f> {
        self.blocks().iter().flat_map(|&block| function.insts(block))
    }

    pub fn is_invariant(&self, function: &Function, value: Value) -> bool {
        value.as_inst().is_none_or(|inst| !self.contains(function.block_of(inst)))
    }

    /// The edges that leave the loop, as it was when the graph was taken.
    pub fn exits(&self) -> impl Iterator<Item = (Block, Block)> {
        let edges =
            self.blocks().iter().flat_map(|&from| self.flow.cfg.successors(from).iter().map(move |&to| (from, to)));
        edges.filter(|&(_, to)| !self.contains(to))
    }

    /// Builds at the end of the preheader.
    pub fn builder<'b>(&self, module: &'b Module, function: &'b mut Function) -> Builder<'b> {
        let jump = function.terminator(self.preheader);
        Builder::before(module, function, jump)
    }

    /// Whether the loop's metadata has an entry with this name.
    pub fn has_property(&self, module: &Module, function: &Function, name: &str) -> bool {
        self.property(module, function, name).is_some()
    }

    /// The number in the entry of the loop's metadata that has this name.
    pub fn numeric_property(&self, module: &Module, function: &Function, name: &str) -> Option<u64> {
        module.as_u64(module.md_constant(*module.md_operands(self.property(module, function, name)?).get(1)?)?)
    }

    fn property(&self, module: &Module, function: &Function, name: &str) -> Option<Md> {
        let node = self
            .blocks()
            .iter()
            .rev()
            .take(4)
            .find_map(|&block| function.attachment(module, function.terminator(block), MdKind::LOOP));
        let name_of = |&property: &Md| module.md_string(*module.md_operands(property).first()?);
        module.md_operands(node?).iter().copied().find(|property| name_of(property) == Some(name.as_bytes()))
    }
}
