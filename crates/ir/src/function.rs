//! A function's body: flat columns indexed by instruction and block, and the ways to read them.

mod calls;
mod cfg;
mod compact;
mod debug;
mod edit;
mod phis;
mod users;

pub use cfg::*;
pub use debug::*;
pub use edit::Position;
pub use users::Users;

use crate::opcode::POOLED;
use crate::{Attachments, Block, Flags, GlobalId, Inst, Intrinsic, Md, MdKind, Module, Op, Opcode, Str, Type, Value};
use terrace_support::{HashMap, IdVec, SmallVec};

/// Instructions `0..arg_count` are the arguments. Block 0 is the entry, and blocks are laid out in id order.
///
/// Deleted instructions and blocks keep their ids until [`compact`](Self::compact) renumbers everything.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// The global that this is the body of.
    pub id: GlobalId,
    /// The blocks that `blockaddress` constants name, by tag. A block that was deleted is `NONE`.
    pub addressed_blocks: Vec<(u32, Block)>,
    /// Names of instructions, arguments and blocks, for those that have one.
    pub names: HashMap<Value, Str>,
    /// What is attached to the function itself, such as its `!dbg` subprogram. Bitcode keeps this with the body.
    pub own_attachments: Attachments,
    arg_count: u32,
    graph_version: u32,
    last_edited_edge: usize,
    insts: IdVec<Inst, InstData>,
    links: IdVec<Inst, Link>,
    use_counts: IdVec<Inst, u32>,
    /// May be shorter than `insts`.
    attachments: IdVec<Inst, Attachments>,
    operand_pool: Vec<Value>,
    blocks: IdVec<Block, BlockData>,
    debug: debug::DebugInfo,
}

/// Fixed operands are the first words, and `extra` the last. Pooled ones are at (start, length) in the first two.
#[derive(Clone, Copy, Debug)]
struct InstData {
    opcode: Opcode,
    aux: u8,
    flags: Flags,
    ty: Type,
    words: [Value; 3],
}

#[derive(Clone, Copy, Debug, Default)]
struct Link {
    previous: Inst,
    next: Inst,
    block: Block,
    /// Grows along the block.
    order: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockData {
    first: Inst,
    last: Inst,
    /// Edges from terminators.
    edge_count: u32,
    deleted: bool,
}

/// A list of operands that seldom needs the heap.
pub type Operands = SmallVec<[Value; 8]>;

impl Function {
    pub const ENTRY: Block = Block(0);

    /// A body with its arguments and an empty entry block.
    pub fn new(id: GlobalId, params: &[Type]) -> Self {
        let mut function = Self { id, arg_count: params.len() as u32, ..Self::default() };
        function.add_block();
        for &ty in params {
            let arg = function.create(Op::new(Opcode::Arg, ty), &[]);
            function.links[arg].block = Self::ENTRY;
        }
        function
    }

    /// Makes room for this many more instructions.
    pub fn reserve(&mut self, insts: usize) {
        self.insts.raw.reserve(insts);
        self.links.raw.reserve(insts);
        self.use_counts.raw.reserve(insts);
        self.operand_pool.reserve(insts);
    }

    pub fn args(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + use<> {
        (0..self.arg_count).map(Inst)
    }

    /// The size of a table indexed by instruction, deleted ones included.
    #[inline]
    pub fn inst_capacity(&self) -> usize {
        self.insts.len()
    }

    /// The size of a table indexed by block, deleted ones included.
    #[inline]
    pub fn block_capacity(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    pub fn op(&self, inst: Inst) -> Op {
        let InstData { opcode, aux, flags, ty, words } = self.insts[inst];
        Op { opcode, aux, flags, ty, extra: if opcode.arity() == 3 { 0 } else { words[2].0 } }
    }

    #[inline]
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst].opcode
    }

    #[inline]
    pub fn flags(&self, inst: Inst) -> Flags {
        self.insts[inst].flags
    }

    #[inline]
    pub fn ty(&self, inst: Inst) -> Type {
        self.insts[inst].ty
    }

    #[inline]
    pub fn intrinsic(&self, inst: Inst) -> Option<Intrinsic> {
        let data = &self.insts[inst];
        (data.opcode == Opcode::Intrinsic).then(|| Intrinsic::ALL[data.aux as usize])
    }

    #[inline]
    pub fn type_of(&self, module: &Module, value: Value) -> Type {
        value.as_inst().map_or_else(|| module.type_of(value), |inst| self.ty(inst))
    }

    /// The type of the first operand, or without one that of the result.
    #[inline]
    pub fn source_type(&self, module: &Module, inst: Inst) -> Type {
        self.operands(inst).next().map_or(self.ty(inst), |operand| self.type_of(module, operand))
    }

    /// The instruction that defines `value`, if it has this opcode.
    #[inline]
    pub fn defined_by(&self, value: Value, opcode: Opcode) -> Option<Inst> {
        value.as_inst().filter(|&inst| self.opcode(inst) == opcode)
    }

    /// What `value` has been replaced by, or itself. Needed only for a value that was held across an edit.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        // Every tagged value is out of range, so one bounds check also tells instructions from the rest.
        while let Some(InstData { opcode: Opcode::Forward, words, .. }) = self.insts.raw.get(value.0 as usize) {
            value = words[0];
        }
        value
    }

    /// The operands as stored, which may be instructions that have since been replaced.
    #[inline]
    pub fn raw_operands(&self, inst: Inst) -> &[Value] {
        let data = &self.insts[inst];
        match data.opcode.arity() {
            POOLED => &self.operand_pool[data.words[0].0 as usize..][..data.words[1].0 as usize],
            arity => &data.words[..arity as usize],
        }
    }

    #[inline]
    pub fn operand_count(&self, inst: Inst) -> usize {
        self.raw_operands(inst).len()
    }

    #[inline(always)]
    pub fn operand(&self, inst: Inst, index: usize) -> Value {
        self.resolve(self.raw_operands(inst)[index])
    }

    #[inline]
    pub fn operands(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        self.raw_operands(inst).iter().map(|&operand| self.resolve(operand))
    }

    /// The first `N` operands: `let [value, pointer] = function.operand_array(store)`.
    #[inline]
    pub fn operand_array<const N: usize>(&self, inst: Inst) -> [Value; N] {
        let operands = &self.raw_operands(inst)[..N];
        let mut array = [Value::NONE; N];
        array.iter_mut().zip(operands).for_each(|(slot, &operand)| *slot = self.resolve(operand));
        array
    }

    /// A phi's values with their blocks, or a switch's cases with theirs.
    #[inline]
    pub fn pairs(&self, inst: Inst) -> impl DoubleEndedIterator<Item = (Value, Block)> + ExactSizeIterator + Clone {
        let skipped = if self.opcode(inst) == Opcode::Switch { 2 } else { 0 };
        let (pairs, _) = self.raw_operands(inst)[skipped..].as_chunks();
        pairs.iter().map(|&[value, block]| (self.resolve(value), block.as_block().expect("a block in each pair")))
    }

    /// Visits each operand that [may name a global](Value::may_name_global), in a fraction of the time of a full walk.
    pub fn for_each_named_constant(&self, mut visit: impl FnMut(Value)) {
        for (inst, data) in self.insts.iter() {
            let [first, second, third] = data.words.map(Value::may_name_global);
            if first | second | third | (data.opcode.arity() == POOLED) {
                let own = if self.has_inst(inst) {
                    self.raw_operands(inst)
                } else {
                    &data.words[..usize::from(data.opcode == Opcode::Forward)]
                };
                own.iter().copied().filter(|operand| operand.may_name_global()).for_each(&mut visit);
            }
        }
    }

    /// How many operands refer to `inst`. Debug records do not count.
    #[inline]
    pub fn use_count(&self, inst: Inst) -> u32 {
        self.use_counts[inst]
    }

    #[inline]
    pub fn has_one_use(&self, value: Value) -> bool {
        value.as_inst().is_some_and(|inst| self.use_counts[inst] == 1)
    }

    #[inline]
    pub fn attachments(&self, inst: Inst) -> Attachments {
        self.attachments.get_or_default(inst)
    }

    #[inline]
    pub fn attachment(&self, module: &Module, inst: Inst, kind: MdKind) -> Option<Md> {
        module.attachment(self.attachments(inst), kind)
    }

    /// The blocks that are not deleted, in layout order.
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + Clone {
        self.blocks.ids().filter(|&block| self.has_block(block))
    }

    #[inline]
    pub fn has_block(&self, block: Block) -> bool {
        !self.blocks[block].deleted
    }

    pub fn is_address_taken(&self, block: Block) -> bool {
        self.addressed_blocks.iter().any(|entry| entry.1 == block)
    }

    /// The block that holds `inst`: the entry for an argument, and `NONE` if it is deleted or not yet inserted.
    #[inline]
    pub fn block_of(&self, inst: Inst) -> Block {
        self.links[inst].block
    }

    /// Whether `inst` is an argument or in a block.
    #[inline]
    pub fn has_inst(&self, inst: Inst) -> bool {
        self.block_of(inst) != Block::NONE
    }

    #[inline]
    pub fn first_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].first.some()
    }

    #[inline]
    pub fn last_inst(&self, block: Block) -> Option<Inst> {
        self.blocks[block].last.some()
    }

    /// The last instruction of a block that is complete.
    #[inline]
    pub fn terminator(&self, block: Block) -> Inst {
        self.blocks[block].last
    }

    #[inline]
    pub fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.links[inst].next.some()
    }

    #[inline]
    pub fn previous_inst(&self, inst: Inst) -> Option<Inst> {
        self.links[inst].previous.some()
    }

    #[inline]
    pub fn insts(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.first_inst(block), |&inst| self.next_inst(inst))
    }

    #[inline]
    pub fn insts_backward(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        std::iter::successors(self.last_inst(block), |&inst| self.previous_inst(inst))
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + Clone {
        self.blocks.ids().flat_map(|block| self.insts(block))
    }

    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Inst> + Clone {
        self.insts(block).take_while(|&inst| self.opcode(inst) == Opcode::Phi)
    }

    #[inline]
    pub fn first_non_phi(&self, block: Block) -> Option<Inst> {
        self.insts(block).find(|&inst| self.opcode(inst) != Opcode::Phi)
    }

    /// Whether only unwinding reaches `block`.
    pub fn is_pad(&self, block: Block) -> bool {
        self.first_non_phi(block).is_some_and(|inst| self.opcode(inst).is_pad())
    }

    /// For two instructions of one block. Arguments come before all of the entry's.
    #[inline]
    pub fn comes_before(&self, first: Inst, second: Inst) -> bool {
        self.links[first].order < self.links[second].order
    }

    /// The target of each edge out of `block`, repeats included.
    #[inline]
    pub fn successors(&self, block: Block) -> impl DoubleEndedIterator<Item = Block> + Clone {
        let terminator = self.last_inst(block).filter(|&inst| self.opcode(inst).is_terminator());
        terminator.map_or(&[][..], |inst| self.raw_operands(inst)).iter().filter_map(|operand| operand.as_block())
    }

    /// Changes whenever a block or an edge may have, so that analyses of the graph know when they are stale.
    #[inline]
    pub fn graph_version(&self) -> u32 {
        self.graph_version
    }

    /// How many edges lead to `block`, repeats included.
    #[inline]
    pub fn edge_count(&self, block: Block) -> u32 {
        self.blocks[block].edge_count
    }
}
