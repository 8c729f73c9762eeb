//! Adds operations at the end of a block.

use crate::*;
use terrace_support::HashMap;

/// Old values and the copies that stand for them.
pub type ValueMap = HashMap<Value, Value>;

/// Gets a loop's counter and carried values, and returns the next ones.
pub type LoopBody<'a> = &'a mut dyn FnMut(&mut Builder, Value, &[Value]) -> Vec<Value>;

pub struct Builder<'a> {
    pub module: &'a mut Module,
    pub block: Block,
    /// The place in the text that new ops are blamed on.
    pub offset: u32,
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a mut Module, block: Block, offset: u32) -> Self {
        Self { module, block, offset }
    }

    pub fn ty(&self, value: Value) -> Type {
        self.module.ty(value)
    }

    /// Adds an op with one list of operands for each group; an op without segments may have them all in one.
    pub fn add(&mut self, name: &str, groups: &[&[Value]], results: &[Type], attrs: &[NamedAttr]) -> Op {
        let def = self.module.dialects.op(name).unwrap_or_else(|| OpDef::unknown(name));
        let op = self.module.add_op(def, Values::new(), results, attrs.into(), self.offset);
        self.module.set_groups(op, groups);
        self.keep(op);
        op
    }

    /// Puts an existing op here.
    pub fn keep(&mut self, op: Op) {
        self.module.push_op(self.block, op);
    }

    /// Adds an op without results.
    pub fn effect(&mut self, name: &str, operands: &[Value]) -> Op {
        self.add(name, &[operands], &[], &[])
    }

    pub fn value_with(&mut self, name: &str, groups: &[&[Value]], ty: Type, attrs: &[NamedAttr]) -> Value {
        let op = self.add(name, groups, &[ty], attrs);
        self.module.op(op).result()
    }

    pub fn value(&mut self, name: &str, operands: &[Value], ty: Type) -> Value {
        self.value_with(name, &[operands], ty, &[])
    }

    /// Adds an op whose result has the type of its last operand.
    pub fn apply(&mut self, name: &str, operands: &[Value]) -> Value {
        self.value(name, operands, self.ty(operands[operands.len() - 1]))
    }

    /// `attr` must have a type.
    pub fn constant(&mut self, attr: Attr) -> Value {
        self.value_with("arith.constant", &[], attr.ty().expect("a typed attribute"), &[("value", attr)])
    }

    pub fn index(&mut self, value: i64) -> Value {
        self.constant(Attr::int(value, Type::INDEX))
    }

    /// A number, complex number or vector of type `ty` whose (real) elements are `value`.
    pub fn number(&mut self, value: f64, ty: Type) -> Value {
        if ty.is_complex() {
            let parts = Attr::array([value, 0.0].map(|part| Attr::float(part, ty.part())));
            return self.value_with("complex.constant", &[], ty, &[("value", parts)]);
        }
        let element = Attr::float(value, ty.element());
        self.constant(if ty.shaped().is_some() { Attr::dense_of(ty, element.bits().cloned()) } else { element })
    }

    pub fn materialize(&mut self, entry: Mixed) -> Value {
        match entry {
            Mixed::Static(constant) => self.index(constant),
            Mixed::Dynamic(value) => value,
        }
    }

    /// `arith.cmpi` with a predicate such as `slt`.
    pub fn compare(&mut self, predicate: &str, left: Value, right: Value) -> Value {
        let predicate = ("predicate", dialects::arith::INT_PREDICATE.case(predicate));
        self.value_with("arith.cmpi", &[&[left, right]], self.ty(left).with_element(Type::I1), &[predicate])
    }

    pub fn load(&mut self, buffer: Value, indices: &[Value]) -> Value {
        self.value_with("memref.load", &[&[buffer], indices], self.ty(buffer).element(), &[])
    }

    pub fn store(&mut self, value: Value, buffer: Value, indices: &[Value]) {
        self.add("memref.store", &[&[value, buffer], indices], &[], &[]);
    }

    /// The size of a memref or tensor in one dimension.
    pub fn size(&mut self, shaped: Value, dim: usize) -> Mixed {
        let ty = self.ty(shaped);
        if ty.shape()[dim] != DYNAMIC {
            return Mixed::Static(ty.shape()[dim]);
        }
        let dim = self.index(dim as i64);
        Mixed::Dynamic(self.value(
            if ty.is_memref() { "memref.dim" } else { "tensor.dim" },
            &[shaped, dim],
            Type::INDEX,
        ))
    }

    pub fn sizes(&mut self, shaped: Value) -> Vec<Value> {
        let sizes: Vec<_> = (0..self.ty(shaped).rank()).map(|dim| self.size(shaped, dim)).collect();
        sizes.into_iter().map(|size| self.materialize(size)).collect()
    }

    /// The value of an expression without symbols.
    pub fn affine(&mut self, expr: &AffineExpr, dims: &[Value]) -> Value {
        match *expr {
            AffineExpr::Dim(dim) => dims[dim],
            AffineExpr::Constant(value) => self.index(value),
            _ => {
                let map = AffineMap { dims: dims.len(), symbols: 0, results: vec![expr.clone()] };
                self.value_with("affine.apply", &[dims], Type::INDEX, &[("map", Attr::of_map(map))])
            }
        }
    }

    /// Gives `op` a region of one block, and returns a builder for it and its arguments.
    pub fn region(&mut self, op: Op, args: &[Type]) -> (Builder<'_>, Values) {
        let block = self.module.add_block(args);
        let region = self.module.add_region(&[block]);
        self.module.push_region(op, region);
        let args = self.module.blocks[block].args.clone();
        (Builder::new(self.module, block, self.offset), args)
    }

    /// An `scf.for` from `start` to `end` in steps of one. `body` gets the counter and the carried values.
    pub fn for_loop(&mut self, [start, end]: [Value; 2], inits: &[Value], body: LoopBody) -> Values {
        let (step, types) = (self.index(1), self.module.types(inits));
        let op = self.add("scf.for", &[&[start, end, step], inits], &types, &[]);
        let (mut inside, args) = self.region(op, &[&[Type::INDEX], &types[..]].concat());
        let next = body(&mut inside, args[0], &args[1..]);
        inside.effect("scf.yield", &next);
        self.module.op(op).results()
    }

    /// Loops over all the indices below `sizes`, the first outermost.
    pub fn nest(&mut self, sizes: &[Value], body: &mut dyn FnMut(&mut Builder, &[Value])) {
        let Some((&size, inner)) = sizes.split_first() else { return body(self, &[]) };
        let zero = self.index(0);
        self.for_loop([zero, size], &[], &mut |builder, counter, _| {
            builder.nest(inner, &mut |builder, rest| body(builder, &[&[counter], rest].concat()));
            Vec::new()
        });
    }

    /// An `scf.if`. `branch` is called with `true` and then with `false`.
    pub fn if_else(
        &mut self,
        condition: Value,
        types: &[Type],
        branch: &mut dyn FnMut(&mut Builder, bool) -> Vec<Value>,
    ) -> Values {
        let op = self.add("scf.if", &[&[condition]], types, &[]);
        for taken in [true, false] {
            let (mut inside, _) = self.region(op, &[]);
            let results = branch(&mut inside, taken);
            inside.effect("scf.yield", &results);
        }
        self.module.op(op).results()
    }

    /// Adds a copy of `op` and all that it holds.
    pub fn copy(&mut self, op: Op, map: &mut ValueMap) -> Op {
        let (data, types) = (self.module.ops[op].clone(), self.module.op(op).result_types());
        let operands = data.operands.iter().map(|&value| self.mapped(value, map)).collect();
        let copy = self.module.add_op(data.def, operands, &types, data.attrs, data.offset);
        self.module.ops[copy].successors = data.successors;
        self.keep(copy);
        for region in data.regions {
            let old = self.module.regions[region].blocks.clone();
            let new: Vec<Block> = old.iter().map(|_| self.module.add_block(&[])).collect();
            for (&old_block, &block) in old.iter().zip(&new) {
                for arg in self.module.blocks[old_block].args.clone() {
                    map.insert(arg, self.module.add_arg(block, self.ty(arg)));
                }
                for inner in self.module.blocks[old_block].ops.clone() {
                    let inner = Builder::new(self.module, block, self.offset).copy(inner, map);
                    for successor in &mut self.module.ops[inner].successors {
                        *successor = old.iter().position(|block| block == successor).map_or(*successor, |at| new[at]);
                    }
                }
            }
            // A block may use what a later one defines.
            if new.len() > 1 {
                let mut users = Vec::new();
                let ops = new.iter().flat_map(|&block| &self.module.blocks[block].ops);
                ops.for_each(|&inner| self.module.op(inner).walk(&mut |user| users.push(user.id)));
                for user in users {
                    self.module.ops[user]
                        .operands
                        .iter_mut()
                        .for_each(|value| *value = *map.get(value).unwrap_or(value));
                }
            }
            let region = self.module.add_region(&new);
            self.module.push_region(copy, region);
        }
        map.extend(self.module.op(op).results().into_iter().zip(self.module.op(copy).results()));
        copy
    }

    fn mapped(&self, value: Value, map: &ValueMap) -> Value {
        let value = self.module.resolve(value);
        *map.get(&value).unwrap_or(&value)
    }

    /// Copies the ops of `block` with `args` for its arguments, and returns what its terminator is given.
    pub fn inline(&mut self, block: Block, args: &[Value]) -> Vec<Value> {
        self.inline_with(block, args, ValueMap::default())
    }

    /// Likewise, where `map` has what stands for values from outside the block.
    pub fn inline_with(&mut self, block: Block, args: &[Value], mut map: ValueMap) -> Vec<Value> {
        let BlockData { args: params, mut ops, .. } = self.module.blocks[block].clone();
        map.extend(params.into_iter().zip(args.iter().copied()));
        let Some(terminator) = ops.pop() else { return Vec::new() };
        ops.into_iter().for_each(|op| _ = self.copy(op, &mut map));
        self.module.ops[terminator].operands.iter().map(|&value| self.mapped(value, &map)).collect()
    }
}
