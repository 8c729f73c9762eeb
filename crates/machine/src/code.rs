//! A function after allocation: blocks of steps on real registers.

use crate::{MBlock, MInst, Place, Reg, RegSet};
use std::ops::Range;
use terrace_support::{IdVec, SmallVec};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub from: Place,
    pub to: Place,
    pub size: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// An instruction of the machine function, whose operands are now real. Shared opcodes have no code.
    Inst(MInst),
    /// Never from memory to memory, and from a recipe to a slot only if the target can store it.
    Move(Move),
}

/// How control leaves a block after its last step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// To the first successor.
    Jump,
    /// To the first successor if the condition holds, else to the second. `inst` gives the source location.
    Branch { condition: u8, inst: MInst },
    /// The last step has jumped or returned.
    Done,
}

#[derive(Clone, Debug)]
pub struct CodeBlock {
    pub steps: Range<u32>,
    pub exit: Exit,
    /// In the order of the machine block's edges, each with its frequency.
    pub successors: SmallVec<[(MBlock, f32); 2]>,
    pub frequency: f32,
    /// Whether the frame is there while the steps run.
    pub has_frame: bool,
    /// Whether the block starts by building the frame.
    pub has_prologue: bool,
    /// Whether other blocks jump here for an ending that was the same as this.
    pub is_shared: bool,
}

/// The machine function's blocks keep their ids. Blocks for the moves on edges come after them.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub blocks: IdVec<MBlock, CodeBlock>,
    pub steps: Vec<Step>,
    /// Every register that the function writes.
    pub used: RegSet,
    /// The blocks to emit, once they are laid out.
    pub order: Vec<MBlock>,
    /// For each of the last steps, which layout has copied, the step that the allocator made.
    pub(crate) origins: Vec<u32>,
}

impl Code {
    #[inline]
    pub(crate) fn origin_of(&self, step: u32) -> u32 {
        (step as usize + self.origins.len()).checked_sub(self.steps.len()).map_or(step, |index| self.origins[index])
    }

    #[inline]
    pub fn steps_of(&self, block: MBlock) -> &[Step] {
        let Range { start, end } = self.blocks[block].steps;
        &self.steps[start as usize..end as usize]
    }
}

impl Place {
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        if let Place::Reg(reg) = self { Some(reg) } else { None }
    }
}

impl terrace_support::graph::Graph for Code {
    type Node = MBlock;

    fn node_count(&self) -> usize {
        self.blocks.len()
    }

    fn entry(&self) -> MBlock {
        MBlock(0)
    }

    fn successors(&self, block: MBlock) -> impl Iterator<Item = MBlock> {
        self.blocks[block].successors.iter().map(|edge| edge.0)
    }
}
