//! Nests blocks in `block`, `loop` and `if`, so that each edge is a branch to an enclosing scope or a fall-through.
//!
//! In an order where only a loop's back edges go back and each loop is contiguous, a `loop` spans its blocks, and a
//! `block` ends before each target of a forward branch. That `block` starts at the first such branch, or as much earlier
//! as it takes to nest. Linear, and without recursion.

use crate::code::Code;
use crate::flow::Flow;
use crate::graph::Exit;
use crate::irreducible;
use terrace_ir::{Block, Cfg, DomTree, LoopForest};
use terrace_support::IdVec;
use terrace_support::graph::Lists;
use wasm_encoder::{BlockType, Instruction, Instruction::*};

/// It holds the blocks at positions `start..end`.
#[derive(Clone, Copy)]
struct Scope {
    start: usize,
    end: usize,
    is_loop: bool,
}

fn find_loops(flow: &mut Flow) -> LoopForest {
    let cfg = Cfg::new(flow);
    let tree = DomTree::new(&cfg);
    let loops = LoopForest::new(&cfg, &tree);
    if !loops.has_irreducible_cycle() {
        return loops;
    }
    irreducible::give_cycles_one_entry(flow, &tree);
    let cfg = Cfg::new(flow);
    let loops = LoopForest::new(&cfg, &DomTree::new(&cfg));
    assert!(!loops.has_irreducible_cycle(), "each cycle has one entry");
    loops
}

/// For each position, the scopes that start there, innermost first.
fn place_scopes(flow: &Flow, loops: &LoopForest, positions: &IdVec<Block, usize>) -> Lists<Scope> {
    let order = loops.order();
    let mut first_branch = vec![usize::MAX; order.len() + 1];
    for (position, &block) in order.iter().enumerate() {
        let exit = &flow.blocks[block].1;
        let falls = |target: usize| match exit {
            Exit::Branch([then, otherwise]) if then.1 == otherwise.1 => false,
            _ => target == position + 1 && !matches!(exit, Exit::Table(_)),
        };
        for target in
            exit.targets().map(|target| positions[target]).filter(|&target| target > position && !falls(target))
        {
            first_branch[target] = first_branch[target].min(position);
        }
    }
    // The outermost of the scopes so far, and the loops that have begun.
    let (mut scopes, mut closed, mut open_loops) = (Vec::new(), Vec::<Scope>::new(), Vec::<Scope>::new());
    for (position, &block) in order.iter().enumerate() {
        let end = position + 1;
        let headed = loops.headed_by(block);
        open_loops.extend(headed.map(|id| Scope {
            start: position,
            end: position + loops.nodes(id).len(),
            is_loop: true,
        }));
        let ending = std::iter::from_fn(|| open_loops.pop_if(|scope| scope.end == end));
        let branched =
            (first_branch[end] != usize::MAX).then_some(Scope { start: first_branch[end], end, is_loop: false });
        for mut scope in ending.chain(branched) {
            while let Some(inner) = closed.pop_if(|inner| inner.end > scope.start) {
                scope.start = scope.start.min(inner.start);
            }
            closed.push(scope);
            scopes.push((scope.start as u32, scope));
        }
    }
    Lists::group(order.len(), &scopes)
}

/// The function's code, up to its last `end`.
pub fn nest(flow: &mut Flow) -> Code {
    let loops = find_loops(flow);
    let order = loops.order();
    let mut positions = IdVec::filled(0, flow.blocks.len());
    order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let scopes = place_scopes(flow, &loops, &positions);

    let mut code = Code::default();
    code.bytes.reserve(flow.code.bytes.len() + 6 * order.len());
    if let Some([entry, _]) = flow.wrapping {
        code.copy(&flow.code, entry);
        code.extend(&[Loop(BlockType::Empty), Try(BlockType::Empty)]);
    }
    // Where each open scope ends, and by position how deep the scope is that leads there forwards and backwards.
    let (mut open, mut levels) = (Vec::new(), vec![[0; 2]; order.len() + 1]);
    let mut may_fall_out = false;
    for (position, &block) in order.iter().enumerate() {
        let (span, exit) = &flow.blocks[block];
        let is_next = |target: Block| positions[target] == position + 1;
        // Of a branch, the side that is taken by an instruction comes first.
        let sides = if let Exit::Branch([then, otherwise]) = *exit {
            Some(if is_next(then.1) { [otherwise, then] } else { [then, otherwise] })
        } else {
            None
        };
        let starting = scopes.of(position);
        // A `block` that a branch at its start leaves, and otherwise goes on in, is an `if`.
        let is_if = sides.zip(starting.first()).is_some_and(|([taken, other], inner)| {
            !inner.is_loop && inner.end == positions[taken.1] && is_next(other.1) && !is_next(taken.1)
        });
        for (index, scope) in starting.iter().enumerate().rev() {
            levels[if scope.is_loop { scope.start } else { scope.end }][usize::from(scope.is_loop)] = open.len();
            open.push(scope.end);
            if index > 0 || !is_if {
                code.push(&if scope.is_loop { Loop(BlockType::Empty) } else { Instruction::Block(BlockType::Empty) });
            }
        }
        code.copy(&flow.code, *span);
        let depth = |target: Block| {
            (open.len() - 1 - levels[positions[target]][usize::from(positions[target] <= position)]) as u32
        };
        let jump = |code: &mut Code, target| {
            if !is_next(target) {
                code.push(&Br(depth(target)));
            }
        };
        match (exit, sides) {
            (_, Some([_, other])) if is_if => {
                code.copy(&flow.code, other.0);
                code.push(&If(BlockType::Empty));
            }
            (_, Some([taken, other])) => {
                code.copy(&flow.code, taken.0);
                code.push(&BrIf(depth(taken.1)));
                jump(&mut code, other.1);
            }
            (&Exit::Jump(target), _) => jump(&mut code, target),
            (Exit::Table(targets), _) => {
                let mut depths: Vec<u32> = targets.iter().map(|&target| depth(target)).collect();
                let default = depths.pop().expect("a table has a default");
                code.push(&BrTable(depths.into(), default));
            }
            (Exit::Return, _) if position + 1 < order.len() || flow.wrapping.is_some() => code.push(&Return),
            _ => {}
        }
        may_fall_out = false;
        while open.pop_if(|end| *end == position + 1).is_some() {
            code.push(&End);
            may_fall_out = true;
        }
    }
    if let Some([_, handler]) = flow.wrapping {
        code.copy(&flow.code, handler);
        code.extend(&[End, End]);
    }
    // Validation takes the end of any scope to be reachable, and would want a result there.
    if may_fall_out || flow.wrapping.is_some() {
        code.push(&Unreachable);
    }
    code.push(&End);
    code
}
