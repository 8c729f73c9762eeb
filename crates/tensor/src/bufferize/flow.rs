//! Ownership along control flow: blocks, branches, loops and calls.

use super::*;

type Roots = HashSet<Value>;

fn in_order(roots: &Roots) -> Vec<Value> {
    let mut roots: Vec<Value> = roots.iter().copied().collect();
    roots.sort_by_key(|root| root.0);
    roots
}

impl Bufferizer {
    /// Rewrites the regions of `op`. Each one starts as the owner of `given`.
    pub(super) fn regions(&mut self, module: &mut Module, op: Op, given: &[Value]) -> Result<()> {
        let outer = (std::mem::take(&mut self.owned), std::mem::take(&mut self.dying));
        for region in module.ops[op].regions.clone() {
            if let [only] = module.regions[region].blocks[..] {
                self.owned = given.iter().copied().collect();
                self.block(module, only, &Roots::default())?;
            } else {
                self.graph(module, region, given)?;
            }
        }
        (self.owned, self.dying) = outer;
        Ok(())
    }

    /// A region of several blocks. Each edge out of a choice gets a block, which frees what only other edges need.
    fn graph(&mut self, module: &mut Module, region: Region, given: &[Value]) -> Result<()> {
        for block in module.regions[region].blocks.clone() {
            split_edges(module, block);
        }
        let order: Vec<Block> =
            dominance_order(module, &module.regions[region].blocks).into_iter().map(|entry| entry.0).collect();
        let successors = |module: &Module, block| {
            module.terminator(block).map(|last| last.data().successors.clone()).unwrap_or_default()
        };
        let (mut live_in, mut live_out) = (HashMap::<Block, Roots>::default(), HashMap::<Block, Roots>::default());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order.iter().rev() {
                let out: Roots =
                    successors(module, block).iter().filter_map(|next| live_in.get(next)).flatten().copied().collect();
                let used =
                    module.blocks[block].ops.iter().flat_map(|&op| self.uses(module.op(op))).map(|entry| entry.0);
                let is_earlier = |root: &Value| {
                    module.block_of(*root) != block
                        && (given.contains(root) || module.blocks[module.block_of(*root)].parent == region)
                };
                let live: Roots = used.chain(out.iter().copied()).filter(is_earlier).collect();
                changed |= live_in.insert(block, live.clone()).is_none_or(|old| old != live);
                live_out.insert(block, out);
            }
        }
        for (position, &block) in order.iter().enumerate() {
            let inherited = if position == 0 { given.to_vec() } else { in_order(&live_in[&block]) };
            self.owned = inherited
                .into_iter()
                .filter(|root| self.tensors.get(root).is_none_or(|tensor| !tensor.is_borrowed))
                .collect();
            self.block(module, block, &live_out[&block])?;
            if let edges @ [_, _, ..] = &successors(module, block)[..] {
                live_in.extend(edges.iter().map(|&edge| (edge, live_out[&block].clone())));
            }
        }
        Ok(())
    }

    fn block(&mut self, module: &mut Module, block: Block, live_out: &Roots) -> Result<()> {
        module.blocks[block].args.clone().into_iter().for_each(|arg| self.retype(module, arg));
        let (ops, mut live) = (std::mem::take(&mut module.blocks[block].ops), live_out.clone());
        // For each op, the last first: its results that are never used, and the roots that it is the last to use.
        let mut deaths = Vec::new();
        for op in ops.iter().rev().map(|&op| module.op(op)) {
            let unused: Vec<Value> = op
                .results()
                .into_iter()
                .filter(|result| {
                    (self.tensors.contains_key(result) || self.exposed.contains_key(result)) && !live.contains(result)
                })
                .collect();
            deaths.push((unused, self.uses(op).into_iter().filter(|entry| live.insert(entry.0)).collect::<Vec<_>>()));
        }
        let builder = &mut Builder::new(module, block, 0);
        self.free(builder, in_order(&self.owned).into_iter().filter(|root| !live.contains(root)));
        for (op, (unused, dying)) in ops.into_iter().zip(deaths.into_iter().rev()) {
            builder.offset = builder.module.ops[op].offset;
            builder.module.update_operands(op);
            let roots: Vec<Value> = dying.iter().map(|entry| entry.0).collect();
            self.dying = dying;
            if builder.module.op(op).is(Traits::TERMINATOR) {
                self.terminator(builder, op)?;
                self.free(builder, roots);
                builder.keep(op);
            } else {
                self.operation(builder, op)?;
                self.free(builder, roots.into_iter().chain(unused));
            }
        }
        Ok(())
    }

    fn take_operands(&mut self, builder: &mut Builder, op: Op) {
        let operands = builder.module.ops[op].operands.clone();
        builder.module.ops[op].operands = operands.into_iter().map(|value| self.take(builder, value, true)).collect();
    }

    fn terminator(&mut self, builder: &mut Builder, op: Op) -> Result<()> {
        if builder.module.op(op).name() == "scf.forall.in_parallel" {
            let block = builder.module.op(op).blocks(0)[0];
            for insertion in std::mem::take(&mut builder.module.blocks[block].ops) {
                let [source, whole] =
                    ["source", "dest"].map(|name| self.read(builder.module.op(insertion).operand(name)));
                ops::insert_slice(builder, insertion, source, whole);
            }
        }
        self.take_operands(builder, op);
        self.regions(builder.module, op, &[])
    }

    /// An op that runs regions, and whose tensor operands go into them.
    pub(super) fn control(&mut self, builder: &mut Builder, id: Op) -> Result<()> {
        self.take_operands(builder, id);
        let op = builder.module.op(id);
        let (results, mut given) = (op.results(), Vec::new());
        if op.name() == "scf.forall" {
            return self.forall(builder, id);
        }
        if !op.is(Traits::LOOP) && !op.is(Traits::ISOLATED) {
            // Exactly one region runs, once, so it can take over what dies here.
            given = self.dying.iter().map(|entry| entry.0).filter(|root| self.owned.remove(root)).collect();
            if op.data().regions.len() == 2 && op.blocks(1).is_empty() && !given.is_empty() {
                let terminator = op.body(0).next_back().map_or("", OpRef::name);
                builder.module.ops[id].regions.pop();
                builder.region(id, &[]).0.effect(terminator, &[]);
            }
        }
        self.regions(builder.module, id, &given)?;
        builder.keep(id);
        results.into_iter().for_each(|result| self.retype(builder.module, result));
        Ok(())
    }

    /// All iterations write into the buffers of the shared outputs, which are then the results.
    fn forall(&mut self, builder: &mut Builder, id: Op) -> Result<()> {
        let op = builder.module.op(id);
        let (results, outputs, body) = (op.results(), op.group("outputs").to_vec(), op.blocks(0)[0]);
        let [lower, upper, step] = ["lower", "upper", "step"].map(|group| op.group(group).to_vec());
        for &buffer in outputs.iter().rev() {
            let arg = builder.module.blocks[body].args.pop().unwrap_or(buffer);
            self.tensors.entry(arg).and_modify(|tensor| (tensor.buffer, tensor.is_borrowed) = (buffer, true));
        }
        builder.module.set_groups(id, &[&lower, &upper, &step, &[]]);
        builder.module.set_result_types(id, &[]);
        self.regions(builder.module, id, &[])?;
        builder.keep(id);
        results.into_iter().zip(outputs).for_each(|(result, buffer)| self.define(result, buffer));
        Ok(())
    }

    pub(super) fn call(&mut self, builder: &mut Builder, id: Op) {
        let op = builder.module.op(id);
        let (plan, results, mut copies) = (self.functions[op.text("callee")].clone(), op.results(), Vec::new());
        for (position, (value, passing)) in op.operands().to_vec().into_iter().zip(plan).enumerate() {
            let Some(&tensor) = self.tensors.get(&value) else { continue };
            builder.module.ops[id].operands[position] = match passing {
                Passing::Owned => self.take(builder, value, true),
                Passing::Whole if tensor.is_whole => tensor.buffer,
                Passing::Whole => *copies.push_mut(duplicate(builder, tensor.buffer, true)),
                Passing::Strided => cast(builder, tensor.buffer, with_any_strides(builder.ty(tensor.buffer))),
            };
        }
        builder.keep(id);
        copies.into_iter().for_each(|copy| _ = builder.effect("memref.dealloc", &[copy]));
        results.into_iter().for_each(|result| self.retype(builder.module, result));
    }
}

fn split_edges(module: &mut Module, block: Block) {
    let Some(choice) =
        module.terminator(block).filter(|last| last.data().successors.len() > 1 && last.name().starts_with("cf."))
    else {
        return;
    };
    let (id, selector, offset, has_cases) =
        (choice.id, choice.operands()[0], choice.data().offset, choice.has("case_operand_segments"));
    let count = choice.data().successors.len();
    for position in 0..count {
        let (operands, edge) = (module.op(id).successor_operands(position).to_vec(), module.add_block(&[]));
        let branch = Builder::new(module, edge, offset).effect("cf.br", &operands);
        let target = std::mem::replace(&mut module.ops[id].successors[position], edge);
        module.ops[branch].successors.push(target);
        module.push_block(module.blocks[block].parent, edge);
    }
    module.set_groups(id, &[&[selector], &[], &[]]);
    if has_cases {
        module.set_attr(id, "case_operand_segments", Attr::i32s(vec![0; count - 1]));
    }
}
