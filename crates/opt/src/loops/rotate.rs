//! Moves a loop's test from its top to its bottom: `while (c) s` becomes `if (c) do s while (c)`. An iteration then
//! takes one branch, and the body is sure to run, which hoisting needs.
//!
//! Sound: the way in gets its own copy of the header. Cost: that copy, and one repair of SSA for all loops.

use super::{Shape, with_preheaders};
use crate::duplicate::{Duplicator, is_duplicable};
use crate::inline::size_of;
use crate::unit::Unit;
use terrace_ir::*;

const MAX_HEADER_SIZE: i32 = 80;

pub fn run(unit: &mut Unit<'_>) -> bool {
    let Some(flow) = with_preheaders(unit) else { return false };
    let limit = if unit.has_attr(Attr::MinSize) { 0 } else { MAX_HEADER_SIZE };
    let (module, function) = (unit.module, &mut *unit.function);
    let mut duplicator = Duplicator::default();
    for shape in Shape::all(&flow) {
        let header = shape.header;
        let (body, exit) = match *flow.cfg.successors(header) {
            [first, second] if shape.contains(first) != shape.contains(second) => {
                if shape.contains(first) {
                    (first, second)
                } else {
                    (second, first)
                }
            }
            _ => continue,
        };
        // An exit that only reports a failure is no reason to think the loop rotated already.
        let is_real_exit = |&target: &Block| {
            !shape.contains(target)
                && function.opcode(function.terminator(target)) != Opcode::Unreachable
                && !function.is_pad(target)
        };
        let tests_at_bottom =
            shape.latch.is_some_and(|latch| latch == header || flow.cfg.successors(latch).iter().any(is_real_exit));
        let size = || function.insts(header).map(|inst| size_of(module, function, inst)).sum::<i32>();
        let is_branch = function.opcode(function.terminator(header)) == Opcode::CondBr;
        if tests_at_bottom
            || body == header
            || !is_branch
            || size() > limit
            || function.edge_count(exit) > 256
            || function.is_pad(header)
            || !is_duplicable(module, function, header)
        {
            continue;
        }
        // The body becomes the header, and must not be shared with an inner loop.
        if function.edge_count(body) > 1 {
            function.split_edge(header, body);
        }
        duplicator.copy(module, function, &[header]);
        duplicator.divert(function, &[shape.preheader], header);
        if let Some(node) =
            shape.latch.and_then(|latch| function.attachment(module, function.terminator(latch), MdKind::LOOP))
        {
            let branch = function.terminator(header);
            function.set_attachments(
                branch,
                module.with_attachment(function.attachments(branch), MdKind::LOOP, Some(node)),
            );
        }
    }
    duplicator.repair(unit)
}
