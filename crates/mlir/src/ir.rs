//! Operations, values, blocks and regions, in the tables of a module.

use crate::*;
use std::ops::Range;
use terrace_support::{Diagnostic, HashMap, IdVec, SmallVec, id};

id!(pub Op, "op");
id!(pub Value, "%");
id!(pub Block, "^");
id!(pub Region, "region");

pub type Values = SmallVec<[Value; 4]>;
pub type Attrs = SmallVec<[NamedAttr; 1]>;

/// The attribute that says how many operands each group has, for ops with several groups of any size.
pub const SEGMENTS: &str = "operandSegmentSizes";

#[derive(Clone)]
pub struct OpData {
    pub def: &'static OpDef,
    pub operands: Values,
    pub(crate) results: Range<u32>,
    pub attrs: Attrs,
    pub regions: SmallVec<[Region; 2]>,
    pub successors: SmallVec<[Block; 2]>,
    pub parent: Block,
    /// Where in the text the op, or what it was made from, begins.
    pub offset: u32,
}

#[derive(Clone, Copy)]
pub struct ValueData {
    pub ty: Type,
    /// [`Op::NONE`] for the argument of a block.
    pub op: Op,
    /// The block of an argument.
    pub block: Block,
    replacement: Value,
}

#[derive(Clone)]
pub struct BlockData {
    pub args: Values,
    pub ops: Vec<Op>,
    pub parent: Region,
}

#[derive(Clone)]
pub struct RegionData {
    pub blocks: SmallVec<[Block; 2]>,
    pub parent: Op,
}

/// A tree of operations. What is taken out of the tree stays in the tables, unused.
pub struct Module {
    pub dialects: &'static Dialects,
    /// The outermost `builtin.module`.
    pub root: Op,
    pub ops: IdVec<Op, OpData>,
    pub values: IdVec<Value, ValueData>,
    pub blocks: IdVec<Block, BlockData>,
    pub regions: IdVec<Region, RegionData>,
    pub op_locations: HashMap<Op, Attr>,
    pub arg_locations: HashMap<Value, Attr>,
    /// The entries of the `{-# ... #-}` section: the kind of resource, its owner, its key and its value.
    pub resources: Vec<([&'static str; 3], Attr)>,
    /// The text that was read, for messages.
    pub source: Vec<u8>,
}

impl Module {
    pub(crate) fn new(dialects: &'static Dialects) -> Self {
        Self {
            dialects,
            root: Op::NONE,
            ops: IdVec::new(),
            values: IdVec::new(),
            blocks: IdVec::new(),
            regions: IdVec::new(),
            op_locations: HashMap::default(),
            arg_locations: HashMap::default(),
            resources: Vec::new(),
            source: Vec::new(),
        }
    }

    pub fn op(&self, id: Op) -> OpRef<'_> {
        OpRef { module: self, id }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn definition(&self, value: Value) -> Option<OpRef<'_>> {
        self.values[value].op.some().map(|op| self.op(op))
    }

    /// The block in which `value` is defined.
    pub fn block_of(&self, value: Value) -> Block {
        self.definition(value).map_or(self.values[value].block, |op| op.data().parent)
    }

    /// The op that holds `block`.
    pub fn owner(&self, block: Block) -> Option<OpRef<'_>> {
        self.regions[self.blocks.get(block)?.parent.some()?].parent.some().map(|op| self.op(op))
    }

    pub fn terminator(&self, block: Block) -> Option<OpRef<'_>> {
        self.blocks[block].ops.last().map(|&op| self.op(op))
    }

    /// The attribute that a constant op gives `value`.
    pub fn constant(&self, value: Value) -> Option<Attr> {
        self.definition(value).filter(|op| op.is(Traits::CONSTANT))?.attr("value")
    }

    pub fn constant_int(&self, value: Value) -> Option<i64> {
        self.constant(value)?.as_int()
    }

    /// The bytes of a `dense_resource`, without the alignment that precedes them.
    pub fn resource(&self, key: &str) -> Option<Vec<u8>> {
        let (_, blob) = self.resources.iter().find(|(path, _)| *path == ["dialect_resources", "builtin", key])?;
        Some(crate::parse::hex_bytes(blob.text())?.get(4..)?.to_vec())
    }

    pub(crate) fn add_value(&mut self, ty: Type, op: Op, block: Block) -> Value {
        self.values.push(ValueData { ty, op, block, replacement: Value::NONE })
    }

    /// An op that is in no block yet.
    pub fn add_op(&mut self, def: &'static OpDef, operands: Values, results: &[Type], attrs: Attrs, offset: u32) -> Op {
        let (regions, successors) = (SmallVec::new(), SmallVec::new());
        let op = self.ops.push(OpData {
            def,
            operands,
            results: 0..0,
            attrs,
            regions,
            successors,
            parent: Block::NONE,
            offset,
        });
        self.set_result_types(op, results);
        op
    }

    /// Gives `op` new results. The old ones must be replaced, or unused.
    pub fn set_result_types(&mut self, op: Op, types: &[Type]) {
        let first = self.values.len() as u32;
        types.iter().for_each(|&ty| _ = self.add_value(ty, op, Block::NONE));
        self.ops[op].results = first..self.values.len() as u32;
    }

    pub fn add_block(&mut self, args: &[Type]) -> Block {
        let block = self.blocks.push(BlockData { args: Values::new(), ops: Vec::new(), parent: Region::NONE });
        args.iter().for_each(|&ty| _ = self.add_arg(block, ty));
        block
    }

    pub fn add_arg(&mut self, block: Block, ty: Type) -> Value {
        let value = self.add_value(ty, Op::NONE, block);
        self.blocks[block].args.push(value);
        value
    }

    pub fn add_region(&mut self, blocks: &[Block]) -> Region {
        let region = self.regions.push(RegionData { blocks: SmallVec::new(), parent: Op::NONE });
        blocks.iter().for_each(|&block| self.push_block(region, block));
        region
    }

    pub fn push_block(&mut self, region: Region, block: Block) {
        self.blocks[block].parent = region;
        self.regions[region].blocks.push(block);
    }

    pub fn push_region(&mut self, op: Op, region: Region) {
        self.regions[region].parent = op;
        self.ops[op].regions.push(region);
    }

    pub fn push_op(&mut self, block: Block, op: Op) {
        self.ops[op].parent = block;
        self.blocks[block].ops.push(op);
    }

    pub fn set_attr(&mut self, op: Op, name: &'static str, attr: Attr) {
        let attrs = &mut self.ops[op].attrs;
        attrs.retain(|entry| entry.0 != name);
        attrs.push((name, attr));
    }

    /// Sets the operands from one list for each group of the op's signature.
    pub fn set_groups(&mut self, op: Op, groups: &[&[Value]]) {
        self.ops[op].operands = groups.iter().copied().flatten().copied().collect();
        if self.ops[op].def.signature().segmented {
            self.set_attr(op, SEGMENTS, Attr::i32s(groups.iter().map(|group| group.len() as i64).collect::<Vec<_>>()));
        }
    }

    /// Notes that `new` takes the place of `old`. A use changes when [`Self::update_operands`] reaches it.
    pub fn replace(&mut self, old: Value, new: Value) {
        if self.resolve(new) != old {
            self.values[old].replacement = new;
        }
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(replacement) = self.values[value].replacement.some() {
            value = replacement;
        }
        value
    }

    pub fn update_operands(&mut self, op: Op) {
        for position in 0..self.ops[op].operands.len() {
            self.ops[op].operands[position] = self.resolve(self.ops[op].operands[position]);
        }
    }

    pub fn update_all_operands(&mut self) {
        self.ops.ids().for_each(|op| self.update_operands(op));
    }

    /// Every op of the tree, each before those that it holds.
    pub fn all_ops(&self) -> Vec<Op> {
        let mut all = Vec::new();
        self.op(self.root).walk(&mut |op| all.push(op.id));
        all
    }

    /// How many operands each value is.
    pub fn use_counts(&self) -> IdVec<Value, u32> {
        let mut counts: IdVec<Value, u32> = IdVec::filled(0, self.values.len());
        self.op(self.root).walk(&mut |op| op.operands().iter().for_each(|&value| counts[value] += 1));
        counts
    }
}

/// An op, with access to its parts by the names that its signature gives them.
#[derive(Clone, Copy)]
pub struct OpRef<'a> {
    pub module: &'a Module,
    pub id: Op,
}

impl<'a> OpRef<'a> {
    pub fn data(self) -> &'a OpData {
        &self.module.ops[self.id]
    }

    pub fn def(self) -> &'static OpDef {
        self.data().def
    }

    pub fn name(self) -> &'static str {
        self.def().name
    }

    /// The name without its dialect.
    pub fn mnemonic(self) -> &'static str {
        self.name().split_once('.').map_or("", |(_, mnemonic)| mnemonic)
    }

    pub fn is(self, traits: Traits) -> bool {
        self.def().spec.traits.has(traits)
    }

    pub fn parent(self) -> Option<Self> {
        self.module.owner(self.data().parent)
    }

    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |op| op.parent())
    }

    pub fn operands(self) -> &'a [Value] {
        &self.data().operands
    }

    pub fn operand_type(self, position: usize) -> Type {
        self.module.ty(self.operands()[position])
    }

    pub fn operand_types(self) -> Vec<Type> {
        self.module.types(self.operands())
    }

    pub fn results(self) -> Values {
        self.data().results.clone().map(Value).collect()
    }

    /// The first result, which must exist.
    pub fn result(self) -> Value {
        Value(self.data().results.start)
    }

    pub fn result_type(self) -> Type {
        self.module.ty(self.result())
    }

    pub fn result_types(self) -> Vec<Type> {
        self.module.types(&self.results())
    }

    /// Which operands, results, regions or successors belong to `field`.
    pub fn range(self, field: &Field) -> Range<usize> {
        let (data, signature) = (self.data(), self.def().signature());
        if signature.segmented && field.role == Role::Operand {
            let Some(AttrKind::DenseArray(_, sizes)) = self.attr(SEGMENTS).map(Attr::kind) else { return 0..0 };
            let start = sizes[..field.position].iter().sum::<i64>() as usize;
            return start..start + sizes[field.position] as usize;
        }
        let total = match field.role {
            Role::Operand => data.operands.len(),
            Role::Result => data.results.len(),
            Role::Region => data.regions.len(),
            Role::Successor => data.successors.len(),
            Role::Attribute => return 0..0,
        };
        // Without segments, the groups of any size are equally large.
        let [single, variable] = signature.counts[field.role as usize];
        let size = (total - single).checked_div(variable).unwrap_or(0);
        let start = field.position - field.variable_before + field.variable_before * size;
        start..start + if field.count == Count::One { 1 } else { size }
    }

    /// The operands or results of `field`.
    pub fn values(self, field: &Field) -> Values {
        match field.role {
            Role::Operand => self.operands()[self.range(field)].into(),
            _ => self.range(field).map(|position| Value(self.result().0 + position as u32)).collect(),
        }
    }

    /// A group of operands. It is empty if the op has none of that name.
    pub fn group(self, name: &str) -> &'a [Value] {
        self.def()
            .field(name)
            .filter(|field| field.role == Role::Operand)
            .map_or(&[], |field| &self.operands()[self.range(field)])
    }

    pub fn operand(self, name: &str) -> Value {
        self.group(name)[0]
    }

    pub fn optional(self, name: &str) -> Option<Value> {
        self.group(name).first().copied()
    }

    /// The type of an operand.
    pub fn ty(self, name: &str) -> Type {
        self.module.ty(self.operand(name))
    }

    pub fn types(self, name: &str) -> Vec<Type> {
        self.module.types(self.group(name))
    }

    pub fn attr(self, name: &str) -> Option<Attr> {
        self.data().attrs.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn has(self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    /// An integer, boolean or enum attribute; 0 if there is none.
    pub fn int(self, name: &str) -> i64 {
        self.attr(name).and_then(Attr::as_int).unwrap_or(0)
    }

    pub fn ints(self, name: &str) -> Vec<i64> {
        self.attr(name).map(Attr::ints).unwrap_or_default()
    }

    pub fn text(self, name: &str) -> &'static str {
        self.attr(name).map_or("", Attr::text)
    }

    pub fn type_attr(self, name: &str) -> Type {
        self.attr(name).and_then(Attr::as_type).unwrap_or(Type::NONE)
    }

    pub fn map(self, name: &str) -> &'static AffineMap {
        static EMPTY: AffineMap = AffineMap { dims: 0, symbols: 0, results: Vec::new() };
        self.attr(name).and_then(Attr::map).unwrap_or(&EMPTY)
    }

    /// A list whose dynamic entries are in the operands `dynamic`.
    pub fn mixed(self, dynamic: &str, constants: &str) -> Vec<Mixed> {
        let mut values = self.group(dynamic).iter();
        let entry = |constant| match constant {
            DYNAMIC => values.next().copied().map_or(Mixed::Static(0), Mixed::Dynamic),
            _ => Mixed::Static(constant),
        };
        self.ints(constants).into_iter().map(entry).collect()
    }

    pub fn blocks(self, region: usize) -> &'a [Block] {
        self.data().regions.get(region).map_or(&[], |&region| &self.module.regions[region].blocks)
    }

    pub fn all_blocks(self) -> impl Iterator<Item = Block> {
        (0..self.data().regions.len()).flat_map(move |region| self.blocks(region)).copied()
    }

    /// The arguments of a region's first block.
    pub fn args(self, region: usize) -> &'a [Value] {
        self.blocks(region).first().map_or(&[], |&block| &self.module.blocks[block].args)
    }

    pub fn arg_types(self, region: usize) -> Vec<Type> {
        self.module.types(self.args(region))
    }

    /// The ops of a region's first block.
    pub fn body(self, region: usize) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        let ops: &[Op] = self.blocks(region).first().map_or(&[], |&block| &self.module.blocks[block].ops);
        ops.iter().map(move |&op| self.module.op(op))
    }

    /// The operands of the op that ends a region's first block.
    pub fn yielded(self, region: usize) -> &'a [Value] {
        self.body(region).next_back().map_or(&[], Self::operands)
    }

    /// The operands that go to a successor's arguments.
    pub fn successor_operands(self, successor: usize) -> &'a [Value] {
        self.def().spec.branches.map_or(&[], |range_for| &self.operands()[range_for(self, successor)])
    }

    /// Visits this op and then all that it holds.
    pub fn walk(self, visit: &mut dyn FnMut(Self)) {
        visit(self);
        for block in self.all_blocks() {
            self.module.blocks[block].ops.iter().for_each(|&op| self.module.op(op).walk(visit));
        }
    }

    /// Whether `value` is defined inside this op.
    pub fn holds(self, value: Value) -> bool {
        let owner = self.module.owner(self.module.block_of(value));
        std::iter::successors(owner, |op| op.parent()).any(|op| op.id == self.id)
    }

    /// Says that the op breaks a rule. `problem` goes on from its name.
    pub fn invalid(self, problem: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::invalid(format!("`{}` {problem}", self.name())).at(&self.module.source, self.data().offset as usize)
    }

    pub fn unsupported(self, what: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::unsupported(format!("`{}` {what}", self.name()))
            .at(&self.module.source, self.data().offset as usize)
    }
}

/// An index that is either in an attribute or an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mixed {
    Static(i64),
    Dynamic(Value),
}

impl Mixed {
    /// The operands and the attribute that store `list`.
    pub fn split(list: &[Mixed]) -> (Vec<Value>, Attr) {
        let values =
            list.iter().filter_map(|entry| if let Mixed::Dynamic(value) = entry { Some(*value) } else { None });
        (values.collect(), Attr::i64s(Self::constants(list)))
    }

    pub fn constants(list: &[Mixed]) -> Vec<i64> {
        list.iter().map(|entry| if let Mixed::Static(constant) = entry { *constant } else { DYNAMIC }).collect()
    }
}
