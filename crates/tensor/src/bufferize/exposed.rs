//! Follows the memrefs that programs take from tensors, so that the memory behind them is freed, and not too early.

use super::*;

/// Who uses each value, and which function each name stands for.
struct Users<'a> {
    of: HashMap<Value, Vec<OpRef<'a>>>,
    functions: HashMap<&'static str, OpRef<'a>>,
}

impl<'a> Users<'a> {
    fn new(module: &'a Module) -> Self {
        let mut users = Self { of: HashMap::default(), functions: HashMap::default() };
        module.op(module.root).walk(&mut |op| {
            op.operands().iter().for_each(|&value| users.of.entry(value).or_default().push(op));
            users.functions.extend((op.name() == "func.func").then(|| (op.text("sym_name"), op)));
        });
        users
    }

    /// The values of its own function that may be views of `buffer`; `None` if the program frees it or lets it out.
    fn views(&self, buffer: Value) -> Option<Vec<Value>> {
        let (mut work, mut seen, mut local) = (vec![(buffer, true)], HashSet::default(), Vec::new());
        while let Some((view, is_local)) = work.pop() {
            if !seen.insert(view) {
                continue;
            }
            local.extend(is_local.then_some(view));
            for &user in self.of.get(&view).into_iter().flatten() {
                let is_memref = |value: &Value| user.module.ty(*value).is_memref();
                work.extend(reached(user, view, is_local)?.into_iter().filter(is_memref).map(|each| (each, is_local)));
                // By upstream's convention, a function that is defined elsewhere borrows its arguments.
                if let Some(callee) = self.functions.get(user.text("callee")) {
                    let passed = user.operands().iter().zip(callee.args(0)).filter(|pair| *pair.0 == view);
                    work.extend(passed.map(|(_, &parameter)| (parameter, false)));
                }
            }
        }
        Some(local)
    }
}

/// The values that `user` may pass `view` on to; `None` if it frees it or lets it out.
fn reached(user: OpRef, view: Value, is_local: bool) -> Option<Vec<Value>> {
    let args = |block: &Block| user.module.blocks[*block].args.clone();
    let through = |op: OpRef| op.all_blocks().flat_map(|block| args(&block)).chain(op.results()).collect();
    match user.name() {
        "memref.dealloc" | "memref.realloc" | "memref.extract_aligned_pointer_as_index" => None,
        "memref.store" | "affine.store" => (user.operands()[0] != view).then(Vec::new),
        "func.return" => (!is_local).then(Vec::new),
        _ if !user.data().successors.is_empty() => Some(user.data().successors.iter().flat_map(args).collect()),
        _ if user.is(Traits::TERMINATOR) => user.parent().map(through),
        "func.call" => Some(user.results().to_vec()),
        name if name.starts_with("llvm.") || name.starts_with("builtin.") || user.effects().unknown => None,
        _ => (user.name() != "bufferization.dealloc").then(|| through(user)),
    }
}

/// Whether each view is defined in `block` or deeper, and none of them comes into it from a round before.
fn stay_in(module: &Module, views: &[Value], block: Block) -> bool {
    let outward = |&inner: &Block| module.owner(inner).and_then(|op| op.data().parent.some());
    let is_inside = |view: Value| std::iter::successors(Some(module.block_of(view)), outward).any(|each| each == block);
    views.iter().all(|&view| is_inside(view) && !module.blocks[block].args.contains(&view))
}

impl Bufferizer {
    /// A view that stays near keeps its buffer alive until its last use. A buffer whose views flow further is freed at
    /// the end of the function, or earlier where that is sure to be after them.
    pub(super) fn follow_exposed(&mut self, module: &mut Module) {
        let is_source = |op: &OpRef| {
            let source = op.operands().first().and_then(|source| self.tensors.get(source));
            source.is_some_and(|source| source.ty.encoding().is_some() || op.name() == "bufferization.to_buffer")
                && op.results().len() == 1
                && op.result_type().is_memref()
                && op.data().regions.is_empty()
                && op.name() != "func.call"
        };
        let sources: Vec<OpRef> = module.all_ops().into_iter().map(|op| module.op(op)).filter(is_source).collect();
        if sources.is_empty() {
            return;
        }
        let (users, mut late) = (Users::new(module), Vec::new());
        for op in sources {
            let (tensor, buffer, block) = (op.operands()[0], op.result(), op.data().parent);
            let views = users.views(buffer);
            let near = views.as_ref().filter(|views| stay_in(module, views, block));
            let is_sparse = module.ty(tensor).encoding().is_some();
            match (near, &views) {
                (Some(views), _) => {
                    let root = if is_sparse { self.tensors[&tensor].root } else { buffer };
                    self.exposed.extend((!is_sparse).then_some((buffer, buffer)));
                    views.iter().for_each(|&view| self.viewed.entry(view).or_default().push(root));
                }
                (None, Some(views)) if !is_sparse => late.push((op.id, scope_of(op, views))),
                _ if is_sparse => _ = self.tensors.entry(tensor).and_modify(|tensor| tensor.is_borrowed = true),
                _ => {}
            }
        }
        late.into_iter().for_each(|(op, scope)| free_at_exits(module, op, scope));
    }
}

/// The innermost region around `op` that holds all the views, and gets none of them from outside.
fn scope_of(op: OpRef, views: &[Value]) -> Region {
    let module = op.module;
    let region_of = |op: OpRef| module.blocks[op.data().parent].parent;
    let holds_all = |inner: &OpRef| {
        let holder = inner.parent().filter(|holder| !holder.is(Traits::ISOLATED));
        holder.is_none()
            || module.regions[region_of(*inner)].blocks.len() == 1 && stay_in(module, views, inner.data().parent)
    };
    region_of([op].into_iter().chain(op.ancestors()).find(holds_all).unwrap_or(op))
}

/// Lists each buffer that `op` makes while `scope` runs, and frees them where it ends.
fn free_at_exits(module: &mut Module, op: Op, scope: Region) {
    let (buffer, blocks) = (module.op(op).result(), module.regions[scope].blocks.clone());
    let list_type = Type::memref(&[DYNAMIC], module.ty(buffer));
    let (mut slot, mut counter) = (Value::NONE, Value::NONE);
    insert(module, blocks[0], 0, |builder| {
        [slot, counter] = [list_type, Type::INDEX].map(|ty| allocate_dynamic(builder, Type::memref(&[], ty), &[]));
        let [zero, one] = [0, 1].map(|count| builder.index(count));
        let list = allocate_dynamic(builder, list_type, &[one]);
        builder.store(list, slot, &[]);
        builder.store(zero, counter, &[]);
    });
    let home = module.ops[op].parent;
    let after = 1 + module.blocks[home].ops.iter().position(|&each| each == op).unwrap_or(0);
    insert(module, home, after, |builder| {
        let ([list, count], one) = ([slot, counter].map(|cell| builder.load(cell, &[])), builder.index(1));
        builder.store(buffer, list, &[count]);
        let (count, capacity) = (builder.apply("arith.addi", &[count, one]), builder.sizes(list)[0]);
        builder.store(count, counter, &[]);
        let is_full = builder.compare("eq", count, capacity);
        builder.if_else(is_full, &[], &mut |builder, is_full| {
            if is_full {
                let doubled = builder.apply("arith.addi", &[count, count]);
                let grown = builder.value("memref.realloc", &[list, doubled], list_type);
                builder.store(grown, slot, &[]);
            }
            Vec::new()
        });
    });
    for block in blocks {
        if module.terminator(block).is_some_and(|last| last.data().successors.is_empty()) {
            insert(module, block, module.blocks[block].ops.len() - 1, |builder| {
                let [list, count] = [slot, counter].map(|cell| builder.load(cell, &[]));
                builder.nest(&[count], &mut |builder, position| {
                    let listed = builder.load(list, position);
                    builder.effect("memref.dealloc", &[listed]);
                });
                [list, slot, counter].into_iter().for_each(|own| _ = builder.effect("memref.dealloc", &[own]));
            });
        }
    }
}

fn insert(module: &mut Module, block: Block, position: usize, add: impl FnOnce(&mut Builder)) {
    let rest = module.blocks[block].ops.split_off(position);
    let offset = module.ops[rest[0]].offset;
    add(&mut Builder::new(module, block, offset));
    module.blocks[block].ops.extend(rest);
}
