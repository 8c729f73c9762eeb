//! Passes on natural loops, and the shape that they all want.

pub mod hoist;
pub mod idioms;
mod induction;
pub mod rotate;
pub mod unroll;
pub mod unswitch;
pub mod widen;

use crate::duplicate::{can_redirect, redirect};
use crate::inline::size_of;
use crate::unit::{Flow, Unit};
use std::rc::Rc;
use terrace_ir::*;
use terrace_support::SmallVec;
use terrace_support::graph::Loop;

/// A loop with a preheader: a block outside that is its only way in, and leads nowhere else.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    flow: &'a Flow,
    id: Loop,
    header: Block,
    preheader: Block,
    /// The source of the back edge, if there is only one.
    latch: Option<Block>,
}

/// The graph after each loop that can have a preheader has been given one; `None` if there are no loops.
fn with_preheaders(unit: &mut Unit<'_>) -> Option<Rc<Flow>> {
    let flow = Some(unit.flow()).filter(|flow| flow.has_cycle())?;
    for id in flow.loops().loops().filter(|&id| Shape::of(&flow, id).is_none()) {
        let header = flow.loops().header(id);
        let entries: SmallVec<[Block; 4]> =
            flow.cfg.predecessors(header).iter().copied().filter(|&from| !flow.loops().contains(id, from)).collect();
        gather_edges(unit.function, entries, header);
    }
    Some(unit.flow())
}

/// Leads all edges from `sources` to `target` through one new block, if they can be moved.
fn gather_edges(function: &mut Function, mut sources: SmallVec<[Block; 4]>, target: Block) -> Option<Block> {
    sources.sort_unstable();
    sources.dedup();
    if function.is_pad(target) || !sources.iter().all(|&source| can_redirect(function, source)) {
        return None;
    }
    let middle = function.add_block();
    sources.iter().for_each(|&source| redirect(function, source, target, middle));
    function.for_each_phi(target, |function, phi| {
        let is_moved = |from: Block| sources.binary_search(&from).is_ok();
        let moved: Operands = function
            .pairs(phi)
            .filter(|&(_, from)| is_moved(from))
            .flat_map(|(value, from)| [value, from.into()])
            .collect();
        let is_uniform = moved.iter().step_by(2).all(|&value| value == moved[0]);
        let value =
            if is_uniform { moved[0] } else { function.add(Position::End(middle), function.op(phi), &moved).into() };
        function.retain_pairs(phi, |_, from| !is_moved(from));
        function.push_pair(phi, value, middle);
    });
    let jump = function.add(Position::End(middle), Op::new(Opcode::Br, Type::VOID), &[target.into()]);
    function.set_loc(jump, function.loc(function.terminator(sources[0])));
    Some(middle)
}

impl<'a> Shape<'a> {
    fn of(flow: &'a Flow, id: Loop) -> Option<Self> {
        let header = flow.loops().header(id);
        // Predecessors are in reverse postorder, so those outside come first.
        let (&preheader, latches) = flow.cfg.predecessors(header).split_first()?;
        let is_only_entry = flow.loops().contains(id, *latches.first()?) && flow.cfg.successors(preheader).len() == 1;
        is_only_entry.then(|| Self { flow, id, header, preheader, latch: (latches.len() == 1).then(|| latches[0]) })
    }

    /// Outer loops before inner ones.
    fn all(flow: &'a Flow) -> impl DoubleEndedIterator<Item = Self> {
        flow.loops().loops().filter_map(|id| Self::of(flow, id))
    }

    fn innermost(flow: &'a Flow) -> impl Iterator<Item = Self> {
        Self::all(flow).filter(|shape| flow.loops().is_innermost(shape.id))
    }

    fn blocks(&self) -> &'a [Block] {
        self.flow.loops().nodes(self.id)
    }

    fn contains(&self, block: Block) -> bool {
        self.flow.loops().contains(self.id, block)
    }

    fn insts<'f>(&self, function: &'f Function) -> impl Iterator<Item = Inst> + use<'a, 'f> {
        self.blocks().iter().flat_map(|&block| function.insts(block))
    }

    fn is_invariant(&self, function: &Function, value: Value) -> bool {
        value.as_inst().is_none_or(|inst| !self.contains(function.block_of(inst)))
    }

    /// The edges that leave the loop, as it was when the graph was taken.
    fn exits(&self) -> impl Iterator<Item = (Block, Block)> {
        let edges =
            self.blocks().iter().flat_map(|&from| self.flow.cfg.successors(from).iter().map(move |&to| (from, to)));
        edges.filter(|&(_, to)| !self.contains(to))
    }

    /// The size in the inliner's units, unless that is more than `limit`.
    fn size(&self, module: &Module, function: &Function, limit: i32) -> Option<i32> {
        self.insts(function).try_fold(0, |total, inst| {
            Some(total + size_of(module, function, inst).max(1)).filter(|&total| total <= limit)
        })
    }

    /// Builds at the end of the preheader.
    fn builder<'b>(&self, module: &'b Module, function: &'b mut Function) -> Builder<'b> {
        let jump = function.terminator(self.preheader);
        Builder::before(module, function, jump)
    }

    /// Whether the loop's metadata has an entry with this name.
    fn has_property(&self, module: &Module, function: &Function, name: &str) -> bool {
        let node = self
            .blocks()
            .iter()
            .rev()
            .take(4)
            .find_map(|&block| function.attachment(module, function.terminator(block), MdKind::LOOP));
        let name_of = |&property: &Md| module.md_string(*module.md_operands(property).first()?);
        node.is_some_and(|node| {
            module.md_operands(node).iter().any(|property| name_of(property) == Some(name.as_bytes()))
        })
    }
}
