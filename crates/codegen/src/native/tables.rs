//! The tables that the operands of a machine function index.

use super::{AsmCall, FrameNeeds};
use crate::module::{ExceptionTable, PadAction};
use terrace_machine::*;
use terrace_mc::{Label, Modifier, Symbol, Target};
use terrace_support::{HashMap, IdVec};

/// Opcodes for more than one instruction, or for none that is known before the frame is.
pub mod pseudo {
    pub const FIRST: u16 = 0xF000;
    /// `[target]`
    pub const CALL: u16 = FIRST;
    /// `[target]`
    pub const TAIL_CALL: u16 = FIRST + 1;
    pub const RETURN: u16 = FIRST + 2;
    /// `[variable]`: asks the dynamic loader where it is, and leaves the answer in the first register for results.
    pub const THREAD_LOCAL_ADDRESS: u16 = FIRST + 3;
    /// `[size]`: takes that many bytes of stack, and leaves their address in the same register.
    pub const ALLOCATE_STACK: u16 = FIRST + 4;
    /// `[index of the call, operand...]`
    pub const INLINE_ASM: u16 = FIRST + 5;
    /// `[index of the successor]`: ends a block whose inline assembly has had its outputs taken.
    pub const LEAVE_ASM: u16 = FIRST + 6;
    /// `[metadata]`: the next instruction has these `!pcsections`.
    pub const MARK: u16 = FIRST + 7;
    /// Where a target's own start.
    pub const FIRST_OWN: u16 = FIRST + 8;
}

/// What a [`Recipe`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// Zero-extended from its type's width.
    Int(i64),
    Address(Target, i32),
    /// An address that is loaded from the global offset table.
    Indirect(Symbol),
    SlotAddress(Slot, i32),
    /// This many bytes from the constant pool.
    Pooled(Symbol, u8),
    /// A stack argument that nothing overwrites.
    Argument(Slot, u8),
    Zeros,
    /// This many bytes with all bits set.
    Ones(u8),
    /// The start of the page that an address is in.
    Page(Target, i32),
    /// What this instruction of the target makes.
    Made(u32),
}

pub struct JumpTable {
    pub label: Label,
    pub block: MBlock,
    /// Indices of the block's successors.
    pub entries: Vec<u32>,
}

#[derive(Default)]
pub struct Tables {
    pub constants: IdVec<Recipe, Constant>,
    recipes: HashMap<Constant, Recipe>,
    /// The targets of [`Operand::Reference`].
    pub references: Vec<(Target, Modifier)>,
    /// Equal references get one index, so that equal instructions look it.
    reference_ids: HashMap<(Target, Modifier), u32>,
    pub jump_tables: Vec<JumpTable>,
    /// Each `blockaddress` tag, with the block and edge that lead to its block, if any do.
    pub addressed: Vec<(u32, Option<(MBlock, u32)>)>,
    pub exceptions: ExceptionTable,
    /// By the block that ends in the `invoke`.
    pub pad_actions: HashMap<MBlock, PadAction>,
    pub asm_calls: Vec<AsmCall>,
    pub frame: FrameNeeds,
}

impl Tables {
    #[inline]
    pub fn recipe(&mut self, constant: Constant) -> Recipe {
        *self.recipes.entry(constant).or_insert_with(|| self.constants.push(constant))
    }

    pub fn reference(&mut self, target: impl Into<Target>, modifier: Modifier) -> Operand {
        let reference = (target.into(), modifier);
        let add = || {
            self.references.push(reference);
            self.references.len() as u32 - 1
        };
        Operand::Reference(*self.reference_ids.entry(reference).or_insert_with(add))
    }

    /// Whether using the place requires the frame to be there.
    pub fn needs_frame(&self, place: Place, callee_saved: RegSet) -> bool {
        match place {
            Place::Reg(reg) => callee_saved.contains(reg),
            Place::Slot(_) => true,
            Place::Recipe(recipe) => {
                matches!(self.constants[recipe], Constant::SlotAddress(..) | Constant::Argument(..))
            }
        }
    }

    /// Whether this many bytes of the constant lie in memory.
    #[inline]
    pub fn is_in_memory(&self, recipe: Recipe, size: u8) -> bool {
        match self.constants[recipe] {
            Constant::Pooled(_, whole) | Constant::Argument(_, whole) => size <= whole,
            Constant::Indirect(_) => size == 8,
            _ => false,
        }
    }
}
