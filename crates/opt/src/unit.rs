//! What a pass works on: one function, with the analyses of its graph and what it may know of other functions.

use crate::Level;
use crate::program::Callees;
use std::cell::OnceCell;
use std::rc::Rc;
use terrace_ir::{Attr, AttrPlace, Block, Cfg, DomTree, Function, Inst, LoopForest, Module, Value};

pub struct Unit<'a> {
    pub module: &'a Module,
    pub function: &'a mut Function,
    pub level: Level,
    pub callees: Callees<'a>,
    flow: Option<(u32, Rc<Flow>)>,
}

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

impl<'a> Unit<'a> {
    pub fn new(module: &'a Module, function: &'a mut Function, level: Level, callees: Callees<'a>) -> Self {
        Self { module, function, level, callees, flow: None }
    }

    /// The graph as it is now. Unreachable blocks are deleted first, so no pass meets one.
    pub fn flow(&mut self) -> Rc<Flow> {
        if let Some((version, flow)) = &self.flow
            && *version == self.function.graph_version()
        {
            return flow.clone();
        }
        let flow = Rc::new(Flow::new(self.function));
        self.function.delete_blocks_outside(flow.cfg.order());
        self.flow = Some((self.function.graph_version(), flow.clone()));
        flow
    }

    pub fn has_attr(&self, attr: Attr) -> bool {
        self.function.attrs(self.module, AttrPlace::Function).has(attr)
    }

    pub fn prefers_small_code(&self) -> bool {
        self.level == Level::Os || self.has_attr(Attr::OptSize) || self.has_attr(Attr::MinSize)
    }
}
