//! The forms that other tools expect of a graph and its loops. No level needs them.

use super::{gather_edges, with_preheaders};
use crate::duplicate::can_redirect;
use crate::edit::remove_attachment;
use crate::ssa::SsaBuilder;
use crate::unit::{Flow, Unit};
use terrace_ir::*;
use terrace_support::SmallVec;
use terrace_support::graph::Loop;

/// Gives each loop a preheader, one back edge, and exits that nothing outside the loop leads to.
pub fn simplify(unit: &mut Unit<'_>) -> bool {
    let blocks = unit.function.block_capacity();
    let Some(flow) = with_preheaders(unit) else { return false };
    let (module, function) = (unit.module, &mut *unit.function);
    for id in flow.loops().loops() {
        let header = flow.loops().header(id);
        let latches = sources_within(&flow, id, header);
        let properties =
            latches.iter().find_map(|&from| function.attachment(module, function.terminator(from), MdKind::LOOP));
        if latches.len() > 1
            && let Some(latch) = gather_edges(function, latches.clone(), header)
        {
            latches
                .iter()
                .for_each(|&from| remove_attachment(module, function, function.terminator(from), MdKind::LOOP));
            let attachments = module.with_attachment(Attachments::NONE, MdKind::LOOP, properties);
            function.set_attachments(function.terminator(latch), attachments);
        }
    }
    // An exit that several nested loops share is split once in each round, for the innermost of them.
    loop {
        let (flow, before) = (unit.flow(), unit.function.block_capacity());
        for &block in flow.cfg.order() {
            let sources = flow.cfg.predecessors(block);
            let mut left: Vec<Loop> = sources.iter().filter_map(|&from| flow.loops().loop_of(from)).collect();
            left.retain(|&id| !flow.loops().contains(id, block));
            left.sort_by_key(|&id| std::cmp::Reverse(flow.loops().loop_depth(id)));
            let inner_sources = left.into_iter().map(|id| sources_within(&flow, id, block));
            inner_sources
                .filter(|inner| inner.len() < sources.len())
                .find_map(|inner| gather_edges(unit.function, inner, block));
        }
        if before == unit.function.block_capacity() {
            return before != blocks;
        }
    }
}

fn sources_within(flow: &Flow, id: Loop, block: Block) -> SmallVec<[Block; 4]> {
    flow.cfg.predecessors(block).iter().copied().filter(|&from| flow.loops().contains(id, from)).collect()
}

/// Leads each value that is used outside its loop through a phi in the loop's exit.
pub fn close_values(unit: &mut Unit<'_>) -> bool {
    let (flow, mut changed) = (unit.flow(), false);
    let mut ssa = SsaBuilder::new(unit.module, &flow);
    // Each round takes the values out of one more loop.
    loop {
        let mut uses = outer_uses(unit.function, &flow);
        if uses.is_empty() {
            return changed;
        }
        changed = true;
        uses.sort_by_key(|each| each.0);
        for uses in uses.chunk_by(|a, b| a.0 == b.0) {
            close_value(unit.function, &flow, &mut ssa, uses[0].0, uses.iter().map(|each| (each.1, each.2)).collect());
        }
    }
}

/// The block in which an operand is read.
fn reader(function: &Function, user: Inst, index: usize) -> Block {
    match function.opcode(user) {
        Opcode::Phi => function.operand(user, index + 1).as_block().expect("a block in each pair"),
        _ => function.block_of(user),
    }
}

/// Each as the value, its user and the operand's index.
fn outer_uses(function: &Function, flow: &Flow) -> Vec<(Inst, Inst, usize)> {
    let mut uses = Vec::new();
    for user in function.all_insts() {
        for (index, operand) in function.operands(user).enumerate() {
            if let Some(value) = operand.as_inst().filter(|&value| function.ty(value) != Type::TOKEN)
                && let Some(id) = flow.loops().loop_of(function.block_of(value))
                && !flow.loops().contains(id, reader(function, user, index))
            {
                uses.push((value, user, index));
            }
        }
    }
    uses
}

fn close_value(
    function: &mut Function,
    flow: &Flow,
    ssa: &mut SsaBuilder<'_>,
    value: Inst,
    mut uses: Vec<(Inst, usize)>,
) {
    let (home, ty) = (function.block_of(value), function.ty(value));
    let id = flow.loops().loop_of(home).expect("a value of a loop");
    let start = if function.opcode(value).is_terminator() { flow.cfg.successors(home)[0] } else { home };
    let mut exits: Vec<Block> =
        flow.loops().nodes(id).iter().flat_map(|&from| flow.cfg.successors(from)).copied().collect();
    exits.retain(|&exit| !flow.loops().contains(id, exit) && flow.dominators().dominates(start, exit));
    exits.sort_unstable();
    exits.dedup();
    let mut phis = Vec::new();
    for &exit in &exits {
        let phi = function.add(function.start_of(exit), Op::new(Opcode::Phi, ty), &[]);
        for (index, &from) in flow.cfg.predecessors(exit).iter().enumerate() {
            function.push_pair(phi, value.into(), from);
            uses.extend((!flow.loops().contains(id, from)).then_some((phi, 2 * index)));
        }
        phis.push(phi);
    }
    ssa.begin(ty, home, exits.iter().zip(&phis).map(|(&exit, &phi)| (exit, phi.into())));
    for (user, index) in uses {
        let closed = ssa.at_end(function, reader(function, user, index));
        function.set_operand(user, index, closed);
    }
    ssa.finish(function);
    for phi in phis {
        if function.use_count(phi) == 0 {
            function.delete(phi);
        }
    }
}

/// Puts a block on each edge from a block with several successors to one with several predecessors.
pub fn break_critical_edges(unit: &mut Unit<'_>) -> bool {
    let (flow, blocks) = (unit.flow(), unit.function.block_capacity());
    let function = &mut *unit.function;
    for &from in flow.cfg.order() {
        let mut targets = flow.cfg.successors(from).to_vec();
        targets.sort_unstable();
        targets.dedup();
        for &to in targets.iter().filter(|_| targets.len() > 1) {
            let is_shared = flow.cfg.predecessors(to).iter().any(|&other| other != from);
            if is_shared && can_redirect(function, from) && !function.is_pad(to) {
                function.split_edge(from, to);
            }
        }
    }
    function.block_capacity() != blocks
}
