//! A function in machine instructions on virtual registers: flat arrays, in an order where dominators come first.
//!
//! Each virtual register is written in one block only, or else only on the edges into one block. Real registers live
//! only inside a block, from the instruction that writes them or from the block's start.

use crate::{Reg, RegSet};
use std::ops::Range;
use terrace_support::graph::Lists;
use terrace_support::{IdVec, id};

id!(pub MInst, "i");
id!(pub MBlock, "m");
id!(pub EdgeId, "e");
id!(
    /// A part of the stack frame.
    pub Slot, "slot"
);
id!(
    /// A way to make a constant at any place, which only the target understands.
    pub Recipe, "recipe"
);

/// Where a value is, or how to get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Reg(Reg),
    Slot(Slot),
    Recipe(Recipe),
}

/// What an instruction does with a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Use,
    Def,
    /// Reads and then overwrites it.
    Tied,
    /// Writes it before the uses are read, so that it shares a register with none of them.
    EarlyDef,
    /// Uses in the [`Operand::Memory`] that comes before.
    Base,
    Index,
}

impl Role {
    #[inline]
    pub fn reads(self) -> bool {
        !matches!(self, Role::Def | Role::EarlyDef)
    }

    #[inline]
    pub fn writes(self) -> bool {
        matches!(self, Role::Def | Role::Tied | Role::EarlyDef)
    }
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Size 0 marks a register that the instruction implies, and that is not written out.
    Reg {
        reg: Reg,
        role: Role,
        size: u8,
    },
    /// A register operand that the allocator left in memory.
    Spilled {
        slot: Slot,
        size: u8,
    },
    /// A constant: the source of a copy, or a register operand that the allocator left in the constant's memory.
    Constant {
        recipe: Recipe,
        size: u8,
    },
    Imm(i32),
    /// Starts an address. The base, index, slot and reference that follow it are its parts.
    Memory {
        size: u8,
        scale: u8,
        segment: u8,
        offset: i32,
    },
    Slot(Slot),
    /// An index into the target's table of symbols and labels.
    Reference(u32),
    /// An index into [`MachineFunction::clobbers`].
    Clobbers(u32),
}

impl Operand {
    #[inline]
    pub const fn read(reg: Reg, size: u8) -> Operand {
        Operand::Reg { reg, role: Role::Use, size }
    }

    #[inline]
    pub const fn def(reg: Reg, size: u8) -> Operand {
        Operand::Reg { reg, role: Role::Def, size }
    }

    #[inline]
    pub const fn tied(reg: Reg, size: u8) -> Operand {
        Operand::Reg { reg, role: Role::Tied, size }
    }

    /// Where the operand is, if it is a register or stands for one.
    #[inline]
    pub fn place(self) -> Option<Place> {
        match self {
            Operand::Reg { reg, .. } => Some(Place::Reg(reg)),
            Operand::Spilled { slot, .. } => Some(Place::Slot(slot)),
            Operand::Constant { recipe, .. } => Some(Place::Recipe(recipe)),
            _ => None,
        }
    }
}

/// The opcodes that every target shares. A target's own are below them.
pub mod opcodes {
    /// `[destination, register or constant]`
    pub const COPY: u16 = u16::MAX;
    /// Gives its operands unspecified contents, with no code.
    pub const UNDEFINED: u16 = u16::MAX - 1;
    /// Goes to the only successor.
    pub const JUMP: u16 = u16::MAX - 2;
    /// `[condition]`: goes to the first successor if it holds, else to the second. The target numbers conditions so
    /// that the lowest bit inverts one.
    pub const BRANCH: u16 = u16::MAX - 3;
    /// The lowest of the opcodes above.
    pub const FIRST_SHARED: u16 = BRANCH;
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// Calls, or moves or reads the stack pointer.
        const NEEDS_FRAME = 1;
        /// A terminator that goes on to its first successor, as a call that may unwind does.
        const FALLS_THROUGH = 1 << 1;
        /// Must be neither duplicated nor merged with its like.
        const UNIQUE = 1 << 2;
        /// A terminator that leaves the function and takes the frame down first.
        const RETURNS = 1 << 3;
        const READS_FLAGS = 1 << 4;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct InstData {
    pub opcode: u16,
    pub traits: Traits,
    /// A few bits that are the target's to use.
    pub variant: u8,
    pub first_operand: u32,
    pub operand_count: u32,
    /// The source location, as the selector numbers them.
    pub loc: u32,
}

impl InstData {
    #[inline]
    pub fn operand_range(&self) -> Range<usize> {
        self.first_operand as usize..(self.first_operand + self.operand_count) as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct MachineBlock {
    /// Never empty: the last is the terminator.
    pub insts: Range<u32>,
    /// One for each distinct successor.
    pub edges: Range<u32>,
    /// Runs for each run of the entry.
    pub frequency: f32,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: MBlock,
    pub to: MBlock,
    pub frequency: f32,
    pub copies: Range<u32>,
}

/// One phi's part of an edge. All of an edge's copies happen at once.
#[derive(Clone, Copy, Debug)]
pub struct EdgeCopy {
    pub to: Reg,
    /// A virtual register or a recipe; `None` if any value will do.
    pub from: Option<Place>,
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualReg {
    pub allowed: RegSet,
    /// How many bytes a move or spill must keep.
    pub size: u8,
    /// Lives on the stack throughout, and uses the allowed registers only as it is copied.
    pub memory_only: bool,
    /// The constant that it holds, which can be made again instead of being spilled.
    pub recipe: Recipe,
    /// The number of the real register that it is copied from, or else none's.
    pub source: u8,
}

impl VirtualReg {
    #[inline]
    pub const fn new(allowed: RegSet, size: u8) -> Self {
        Self { allowed, size, memory_only: false, recipe: Recipe::NONE, source: u8::MAX }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SlotData {
    pub size: u64,
    pub align: u32,
    /// Its place among the caller's stack arguments, if it is one.
    pub incoming: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct MachineFunction {
    pub insts: IdVec<MInst, InstData>,
    pub operands: Vec<Operand>,
    pub blocks: IdVec<MBlock, MachineBlock>,
    pub edges: IdVec<EdgeId, Edge>,
    pub copies: Vec<EdgeCopy>,
    pub regs: IdVec<Reg, VirtualReg>,
    pub slots: IdVec<Slot, SlotData>,
    /// The distinct sets of registers that instructions overwrite.
    pub clobbers: Vec<RegSet>,
    /// A call may return a second time and expect the frame as it was, so no two values share a slot.
    pub returns_twice: bool,
    /// Asks for the quickest allocation. No terminator may then write a virtual register, none of those may be
    /// `memory_only`, and no instruction may need more registers than there are.
    pub is_for_one_pass: bool,
    /// The frequencies were measured, and so are worth trading size on.
    pub is_profiled: bool,
}

impl MachineFunction {
    #[inline]
    pub fn operands_of(&self, inst: MInst) -> &[Operand] {
        &self.operands[self.insts[inst].operand_range()]
    }

    #[inline]
    pub fn insts_of(&self, block: MBlock) -> impl DoubleEndedIterator<Item = MInst> + use<> {
        self.blocks[block].insts.clone().map(MInst)
    }

    #[inline]
    pub fn terminator(&self, block: MBlock) -> MInst {
        MInst(self.blocks[block].insts.end - 1)
    }

    #[inline]
    pub fn edges_from(&self, block: MBlock) -> impl ExactSizeIterator<Item = EdgeId> + use<> {
        self.blocks[block].edges.clone().map(EdgeId)
    }

    #[inline]
    pub fn copies_on(&self, edge: EdgeId) -> &[EdgeCopy] {
        let Range { start, end } = self.edges[edge].copies;
        &self.copies[start as usize..end as usize]
    }

    /// The edges into each block.
    pub fn incoming_edges(&self) -> Lists<EdgeId> {
        Lists::group(self.blocks.len(), &self.edges.iter().map(|(id, edge)| (edge.to.0, id)).collect::<Vec<_>>())
    }

    /// The last instruction that writes each virtual register, which may take several before it has its value.
    pub(crate) fn last_writes(&self) -> IdVec<Reg, MInst> {
        let mut last_writes = IdVec::filled(MInst::NONE, self.regs.len());
        for inst in self.insts.ids() {
            for operand in self.operands_of(inst) {
                if let Operand::Reg { reg, role, .. } = *operand
                    && role.writes()
                    && !reg.is_real()
                {
                    last_writes[reg] = inst;
                }
            }
        }
        last_writes
    }

    pub(crate) fn add_spill_slot(&mut self, size: u8) -> Slot {
        self.slots.push(SlotData { size: size.into(), align: size.min(16).into(), incoming: None })
    }

    /// The operand that overwrites `regs`.
    pub fn clobber(&mut self, regs: RegSet) -> Operand {
        let index = self.clobbers.iter().position(|&set| set == regs).unwrap_or_else(|| {
            self.clobbers.push(regs);
            self.clobbers.len() - 1
        });
        Operand::Clobbers(index as u32)
    }
}
