//! A function as WebAssembly instructions in SSA form, before anything is said of the operand stack or of locals.

use crate::code::{Code, Span, Target};
use crate::types::Kind;
use std::ops::Range;
use terrace_ir::Block;
use terrace_support::{IdVec, id};

id!(pub Node, "n");

/// How far a node may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A parameter or a phi: it has no code, and is in a local when its block starts.
    Given,
    /// Its code is repeated at each use.
    Constant,
    Pure,
    Read,
    /// Also all else that must run, and in order.
    Write,
}

#[derive(Clone, Copy, Debug)]
pub struct NodeData {
    /// Takes the arguments from the stack.
    pub code: Span,
    pub args: (u32, u32),
    pub kind: Option<Kind>,
    pub role: Role,
}

/// How a block ends, once its code has left any operands on the stack.
#[derive(Clone, Debug)]
pub enum Exit {
    Jump(Block),
    /// Each side has the code that makes, of the operands, an `i32` that is not zero if that side is taken.
    Branch([(Span, Block); 2]),
    /// The last is the default.
    Table(Vec<Block>),
    Return,
    /// The code ends with an instruction that does not go on.
    Stop,
}

impl Exit {
    pub fn targets(&self) -> impl Iterator<Item = Block> {
        let (sides, others): (&[_], &[_]) = match self {
            Exit::Jump(target) => (&[], std::slice::from_ref(target)),
            Exit::Branch(sides) => (sides, &[]),
            Exit::Table(targets) => (&[], targets),
            Exit::Return | Exit::Stop => (&[], &[]),
        };
        sides.iter().map(|side| side.1).chain(others.iter().copied())
    }

    pub fn retarget(&mut self, mut new: impl FnMut(Block) -> Block) {
        match self {
            Exit::Jump(target) => *target = new(*target),
            Exit::Branch(sides) => sides.iter_mut().for_each(|side| side.1 = new(side.1)),
            Exit::Table(targets) => targets.iter_mut().for_each(|target| *target = new(*target)),
            Exit::Return | Exit::Stop => {}
        }
    }
}

/// A phi's value on one edge.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub from: Block,
    pub to: Block,
    pub phi: Node,
    pub value: Node,
}

pub struct BlockData {
    pub nodes: Range<u32>,
    /// Those of the edges that leave the block, sorted by their target.
    pub inputs: Range<usize>,
    pub exit: Exit,
}

/// What a function that calls `setjmp` needs in order to catch a `longjmp`.
pub struct Resumption {
    /// The block after each `setjmp`.
    pub points: Vec<Block>,
    /// The address of the function's [`Landing::state`](crate::setjmp::Landing::state).
    pub state: Node,
    pub test: Target,
}

/// The blocks are numbered so that each comes after its dominators.
#[derive(Default)]
pub struct Graph {
    pub code: Code,
    pub nodes: IdVec<Node, NodeData>,
    pub arg_pool: Vec<Node>,
    pub params: Vec<Node>,
    pub blocks: IdVec<Block, BlockData>,
    pub inputs: Vec<Input>,
    pub resumption: Option<Resumption>,
}

impl Graph {
    #[inline]
    pub fn args(&self, node: Node) -> &[Node] {
        let (start, end) = self.nodes[node].args;
        &self.arg_pool[start as usize..end as usize]
    }
}
