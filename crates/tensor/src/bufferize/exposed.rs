//! Follows the memrefs that programs take from tensors, so that the memory behind them is freed, and not too early.

use super::*;
use crate::sparse::code::Code;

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
        // For each sparse tensor with views that flow further: all of them, or `None` if one gets out.
        let mut far = std::collections::BTreeMap::<u32, Option<Vec<Value>>>::new();
        for op in sources {
            let (tensor, buffer, block) = (op.operands()[0], op.result(), op.data().parent);
            let (views, Tensor { ty, root, is_whole, .. }) = (users.views(buffer), self.tensors[&tensor]);
            let is_sparse = ty.encoding().is_some();
            match views {
                Some(views) if stay_in(module, &views, block) => {
                    let is_lent = op.has("read_only") && is_whole && admits_compact(op.result_type());
                    self.lenders.extend((is_lent && !is_sparse).then_some(op.id));
                    let owner = if is_sparse || is_lent { root } else { buffer };
                    self.exposed.extend((owner == buffer).then_some((buffer, buffer)));
                    views.iter().for_each(|&view| self.viewed.entry(view).or_default().push(owner));
                }
                views if is_sparse => {
                    let all = far.entry(tensor.0).or_insert(Some(Vec::new()));
                    *all = all.take().zip(views).map(|(known, more)| [known, more].concat());
                }
                views => late.extend(views.map(|views| (op.id, scope_of(op, &views)))),
            }
        }
        for (tensor, views) in far.into_iter().map(|(number, views)| (Value(number), views)) {
            let entry = self.tensors.get_mut(&tensor).expect("a source");
            if let (false, Some(views)) = (std::mem::replace(&mut entry.is_borrowed, true), views) {
                let lender = self.lend_at_definition(module, tensor);
                late.push((lender, scope_of(module.op(lender), &views)));
            }
        }
        late.into_iter().for_each(|(op, scope)| free_at_exits(module, op, scope));
    }

    /// Adds an op that gives the buffer of a sparse tensor.
    fn lend_at_definition(&mut self, module: &mut Module, tensor: Value) -> Op {
        let (block, ty) = (module.block_of(tensor), buffer_type(module.ty(tensor)));
        let position = module.definition(tensor).map_or(0, |op| position_after(module, op.id));
        insert(module, block, position, |builder| _ = builder.value("bufferization.to_buffer", &[tensor], ty));
        let lender = module.blocks[block].ops[position];
        self.lenders.insert(lender);
        lender
    }
}

/// Gives the users of `result` a value of their own: `buffer` may also stand for a tensor.
pub(super) fn expose(builder: &mut Builder, result: Value, buffer: Value) {
    let own = builder.value("memref.cast", &[buffer], builder.ty(result));
    builder.module.replace(result, own);
}

/// Whether a buffer without gaps is sure to have the layout of `ty`.
pub(super) fn admits_compact(ty: Type) -> bool {
    let layout = |ty: Type| ty.strides().map(|(strides, offset)| [strides, vec![offset]].concat());
    let agree = |(wanted, compact): (Vec<i64>, Vec<i64>)| {
        wanted.iter().zip(compact).all(|(&wanted, compact)| wanted == DYNAMIC || wanted == compact)
    };
    ty.layout().is_none() || layout(ty).zip(layout(Type::memref(ty.shape(), ty.element()))).is_some_and(agree)
}

/// A new buffer of type `ty`. Each stride that the type leaves open steps over all that is placed before it.
pub(super) fn copy_with_layout(c: &Code, source: Value, ty: Type) -> Option<Value> {
    let ((known, offset), sizes) = (ty.strides()?, c.sizes(source));
    if known.iter().chain([&offset]).any(|&entry| entry < 0 && entry != DYNAMIC) {
        return None;
    }
    let mut extent =
        known.iter().zip(&sizes).fold(c.get(1), |sum, (&stride, &size)| c.inside(size, stride.max(0), sum));
    let mut strides: Vec<Value> = known.iter().map(|&stride| c.get(stride)).collect();
    for dim in (0..known.len()).rev().filter(|&dim| known[dim] == DYNAMIC) {
        (strides[dim], extent) = (extent, c.mul(extent, sizes[dim]));
    }
    let memory = c.array(c.add(extent, offset.max(0)), ty.element());
    let copy = c.reinterpret(memory, c.get(offset.max(0)), &sizes, &strides, ty);
    c.effect("memref.copy", &[source, copy]);
    Some(copy)
}

fn position_after(module: &Module, op: Op) -> usize {
    1 + module.blocks[module.ops[op].parent].ops.iter().position(|&each| each == op).unwrap_or(0)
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
    insert(module, module.ops[op].parent, position_after(module, op), |builder| {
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
