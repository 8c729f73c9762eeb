//! Passes on natural loops, and the shape that they all want.

pub mod forms;
pub mod hoist;
pub mod idioms;
pub mod reduce;
pub mod repeat;
pub mod rotate;
pub mod unroll;
pub mod unswitch;
pub mod widen;

use crate::duplicate::{Duplicator, can_redirect, redirect};
use crate::inline::size_of;
use crate::unit::{Flow, Unit};
use std::rc::Rc;
use terrace_analysis::Shape;
use terrace_ir::*;
use terrace_support::SmallVec;

/// The graph after each loop that can have a preheader has been given one; `None` if there are no loops.
pub fn with_preheaders(unit: &mut Unit<'_>) -> Option<Rc<Flow>> {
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

/// Copies a loop, and enters the copy unless `condition` holds. Returns the branch that chooses.
pub fn split_entry(
    module: &Module,
    function: &mut Function,
    duplicator: &mut Duplicator,
    shape: &Shape<'_>,
    condition: Value,
) -> Inst {
    duplicator.copy(module, function, shape.blocks());
    function.for_each_phi(shape.header, |function, phi| {
        function
            .incoming(phi, shape.preheader)
            .into_iter()
            .for_each(|value| function.push_pair(duplicator.inst(phi), value, shape.preheader));
    });
    let (entry, copy) = (function.terminator(shape.preheader), duplicator.block(shape.header));
    function.rewrite(entry, Op::new(Opcode::CondBr, Type::VOID), &[condition, shape.header.into(), copy.into()]);
    entry
}

/// A loop's size in the inliner's units, unless that is more than `limit`.
pub fn loop_size(module: &Module, function: &Function, shape: &Shape<'_>, limit: i32) -> Option<i32> {
    shape
        .insts(function)
        .try_fold(0, |total, inst| Some(total + size_of(module, function, inst).max(1)).filter(|&total| total <= limit))
}
