//! Gives each tensor a buffer, writes in place where the old value is dead, and frees each buffer after its last use.
//!
//! A buffer has one owner at a time. Casts, reshapes and slices borrow from their *root* and keep it alive. An op that
//! writes takes the buffer over if it is the last user of an owned root, and otherwise works on a copy. What a block
//! passes on through its terminator is owned, so loops, branches and calls need no alias analysis.

mod exposed;
mod flow;
mod ops;
mod rearrange;
mod sparse;
mod tiles;

use terrace_mlir::*;
use terrace_support::{HashMap, HashSet, Result};

/// Returns the buffers of tensors. None of them overlaps another that is alive, or an allocation.
pub fn run(module: &mut Module, options: crate::Options) -> Result<HashSet<Value>> {
    let mut pass = Bufferizer { options, ..Bufferizer::default() };
    crate::sparse::prepare(module, &mut pass.helpers)?;
    for op in module.all_ops() {
        pass.survey(module.op(op))?;
    }
    if pass.tensors.is_empty() && pass.functions.is_empty() {
        return Ok(HashSet::default());
    }
    pass.find_tiles(module);
    pass.plan_functions(module);
    pass.follow_exposed(module);
    pass.regions(module, module.root, &[])?;
    let top = module.op(module.root).blocks(0)[0];
    pass.globals.iter().for_each(|&global| module.push_op(top, global));
    module.update_all_operands();
    Ok(pass.tensors.iter().filter(|(value, tensor)| tensor.root == **value).map(|entry| entry.1.buffer).collect())
}

#[derive(Clone, Copy)]
struct Tensor {
    ty: Type,
    root: Value,
    /// Whether its buffer is all of its root's, in row-major order.
    is_whole: bool,
    /// Whether nothing has been written to it.
    is_blank: bool,
    /// Whether it is a root whose buffer is someone else's.
    is_borrowed: bool,
    buffer: Value,
}

impl Tensor {
    fn root(value: Value, ty: Type) -> Self {
        Self { ty, root: value, is_whole: true, is_blank: false, is_borrowed: false, buffer: value }
    }
}

/// How a function takes one argument.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    Owned,
    Whole,
    /// With any strides, as callers from outside may pass it.
    Strided,
}

#[derive(Default)]
struct Bufferizer {
    tensors: HashMap<Value, Tensor>,
    /// The roots that each memref may be a view of.
    viewed: HashMap<Value, Vec<Value>>,
    /// The results of `to_buffer` that are freed after the last use of their views, each with its buffer.
    exposed: HashMap<Value, Value>,
    /// The ops whose result is their tensor's own buffer, which stays the tensor's.
    lenders: HashSet<Op>,
    /// The writable memref that each of these tensors was made from.
    homes: HashMap<Value, Value>,
    functions: HashMap<&'static str, Vec<Passing>>,
    constants: HashMap<Attr, &'static str>,
    globals: Vec<Op>,
    options: crate::Options,
    helpers: crate::sparse::Helpers,
    /// The slices that are changed in place, and the tensors that they are taken from and put back into.
    tiles: HashSet<Value>,
    tile_wholes: HashSet<Value>,
    /// The buffer of each such tensor, from the extraction until the insertion.
    lent: HashMap<Value, Value>,
    /// The roots that the current block must free or pass on.
    owned: HashSet<Value>,
    /// The roots that the current op is the last to use, each with how often it does.
    dying: Vec<(Value, usize)>,
}

fn buffer_type(ty: Type) -> Type {
    if ty.is_tensor() && ty.encoding().is_some() {
        return crate::sparse::storage::buffer_type();
    }
    if ty.is_tensor() { ty.edit(|shaped| (shaped.container, shaped.layout) = (Container::MemRef, None)) } else { ty }
}

fn with_any_strides(ty: Type) -> Type {
    if ty.is_ranked() { ty.with_strides(vec![DYNAMIC; ty.rank()], DYNAMIC) } else { ty }
}

pub fn allocate(builder: &mut Builder, ty: Type, sizes: &[Value]) -> Value {
    let dynamic: Vec<Value> =
        sizes.iter().zip(ty.shape()).filter(|size| *size.1 == DYNAMIC).map(|size| *size.0).collect();
    allocate_dynamic(builder, ty, &dynamic)
}

/// A buffer that starts on a cache line, with a size for each dynamic dimension.
pub fn allocate_dynamic(builder: &mut Builder, ty: Type, dynamic: &[Value]) -> Value {
    let ty = Type::memref(ty.shape(), ty.element());
    builder.value_with("memref.alloc", &[dynamic, &[]], ty, &[("alignment", Attr::int(64, Type::I64))])
}

fn cast(builder: &mut Builder, buffer: Value, ty: Type) -> Value {
    if builder.ty(buffer) == ty { buffer } else { builder.value("memref.cast", &[buffer], ty) }
}

/// A new buffer with the sizes of `buffer`, and perhaps its contents. An unranked one must come from a cast.
fn duplicate(builder: &mut Builder, buffer: Value, copies: bool) -> Value {
    let ty = builder.ty(buffer);
    if !ty.is_ranked() {
        let ranked =
            builder.module.definition(buffer).filter(|op| op.name() == "memref.cast").map(|op| op.operands()[0]);
        let copy = ranked.map(|ranked| duplicate(builder, ranked, copies));
        return builder.value(
            if copy.is_some() { "memref.cast" } else { "bufferization.clone" },
            &[copy.unwrap_or(buffer)],
            ty,
        );
    }
    let sizes = builder.sizes(buffer);
    let copy = allocate(builder, ty, &sizes);
    if copies {
        builder.effect("memref.copy", &[buffer, copy]);
    }
    copy
}

/// The values that are changed or passed on: by their own users, or after a cast, or in a function that gets them.
fn written_values(module: &Module) -> HashSet<Value> {
    let ops = || module.all_ops().into_iter().map(|op| module.op(op));
    let functions: HashMap<_, _> =
        ops().filter(|op| op.name() == "func.func").map(|op| (op.text("sym_name"), op)).collect();
    let (mut work, mut sources) = (Vec::<Value>::new(), HashMap::<Value, Vec<Value>>::default());
    for op in ops() {
        work.extend(["outputs", "dest", "inits"].into_iter().flat_map(|group| op.group(group)));
        work.extend(op.operands().iter().filter(|_| op.is(Traits::TERMINATOR) || op.name() == "vector.transfer_write"));
        let receivers = match op.name() {
            "func.call" => functions.get(op.text("callee")).map_or(Vec::new(), |callee| callee.args(0).to_vec()),
            "tensor.cast" | "tensor.collapse_shape" | "tensor.expand_shape" | "tensor.reshape" => vec![op.result()],
            _ => continue,
        };
        receivers.into_iter().zip(op.operands()).for_each(|(to, &from)| sources.entry(to).or_default().push(from));
    }
    let mut written = HashSet::default();
    while let Some(value) = work.pop() {
        written.insert(value);
        work.extend(sources.remove(&value).into_iter().flatten());
    }
    written
}

impl Bufferizer {
    fn survey(&mut self, op: OpRef) -> Result<()> {
        let (inputs, results) = op.type_attr("function_type").signature();
        if op.name() == "func.func" && inputs.iter().chain(results).any(|ty| ty.is_tensor()) {
            self.functions.insert(op.text("sym_name"), Vec::new());
        }
        let args = op.all_blocks().flat_map(|block| op.module.blocks[block].args.clone());
        for value in args.chain(op.results()).filter(|&value| op.module.ty(value).is_tensor()) {
            let ty = op.module.ty(value);
            if ty.encoding().is_some_and(|encoding| !crate::sparse::storage::is_supported(ty, encoding)) {
                return Err(op.unsupported("cannot be lowered with this sparse encoding"));
            }
            self.tensors.insert(value, Tensor::root(value, ty));
        }
        Ok(())
    }

    /// Decides how each function takes its arguments, and then finds the root of each view.
    fn plan_functions(&mut self, module: &mut Module) {
        let all = module.all_ops();
        let constants = all.iter().map(|&op| module.op(op)).filter(|op| op.name() == "func.constant");
        let (written, escaping) =
            (written_values(module), constants.map(|op| op.text("value")).collect::<HashSet<_>>());
        for &id in &all {
            let op = module.op(id);
            let Some(plan) = self.functions.get_mut(op.text("sym_name")).filter(|_| op.name() == "func.func") else {
                continue;
            };
            let is_internal =
                op.text("sym_visibility") == "private" && !op.blocks(0).is_empty() && !op.has("llvm.emit_c_interface");
            let (inputs, results) = op.type_attr("function_type").signature();
            let passing = |position: usize| match is_internal
                && !escaping.contains(op.text("sym_name"))
                && inputs[position].is_ranked()
            {
                true if written.contains(&op.args(0)[position]) => Passing::Owned,
                true => Passing::Whole,
                false if inputs[position].encoding().is_some() => Passing::Whole,
                false => Passing::Strided,
            };
            *plan = (0..inputs.len()).map(passing).collect();
            let input = |(&ty, &passing): (&Type, &Passing)| {
                if ty.is_tensor() && passing == Passing::Strided {
                    with_any_strides(buffer_type(ty))
                } else {
                    buffer_type(ty)
                }
            };
            let inputs: Vec<Type> = inputs.iter().zip(&*plan).map(input).collect();
            for ((arg, &passing), &ty) in op.args(0).to_vec().into_iter().zip(&*plan).zip(&inputs) {
                module.values[arg].ty = ty;
                self.tensors.entry(arg).and_modify(|tensor| {
                    (tensor.is_whole, tensor.is_borrowed) = (passing != Passing::Strided, passing != Passing::Owned)
                });
            }
            module.set_attr(
                id,
                "function_type",
                Attr::of_type(Type::function(inputs, results.iter().copied().map(buffer_type).collect())),
            );
        }
        self.find_roots(module.op(module.root));
    }

    fn find_roots(&mut self, op: OpRef) {
        let source = op.operands().first().and_then(|source| self.tensors.get(source)).copied();
        if let Some(tensor) = op.results().first().and_then(|result| self.tensors.get_mut(result)) {
            match (op.name(), source) {
                _ if self.tiles.contains(&op.result()) => (tensor.is_whole, tensor.is_borrowed) = (false, true),
                ("tensor.empty", _) => tensor.is_blank = true,
                ("bufferization.alloc_tensor", None) => tensor.is_blank = true,
                _ if tensor.ty.encoding().or(source.and_then(|source| source.ty.encoding())).is_some() => {}
                ("tensor.cast", Some(source)) => *tensor = Tensor { is_borrowed: false, ty: tensor.ty, ..source },
                ("tensor.extract_slice", Some(source)) => {
                    *tensor = Tensor { is_whole: false, is_borrowed: false, ty: tensor.ty, ..source }
                }
                ("tensor.collapse_shape" | "tensor.expand_shape" | "tensor.reshape", Some(source))
                    if source.is_whole =>
                {
                    *tensor = Tensor { ty: tensor.ty, ..source }
                }
                ("arith.constant", _) => tensor.is_borrowed = true,
                _ => {}
            }
        }
        for region in 0..op.data().regions.len() {
            for (block, _) in dominance_order(op.module, op.blocks(region)) {
                op.module.blocks[block].ops.iter().for_each(|&inner| self.find_roots(op.module.op(inner)));
            }
        }
    }

    /// The buffer to read a tensor from. Any other value stays as it is.
    fn read(&self, value: Value) -> Value {
        self.tensors.get(&value).map_or(value, |tensor| tensor.buffer)
    }

    /// A buffer for a tensor that the current op owns. Without `keeps_contents`, it only needs to have the sizes.
    fn take(&mut self, builder: &mut Builder, value: Value, keeps_contents: bool) -> Value {
        let Some(&tensor) = self.tensors.get(&value) else { return value };
        if self.tiles.contains(&value) {
            return tensor.buffer;
        }
        if self.is_last_owner(&tensor) {
            self.owned.remove(&tensor.root);
            return tensor.buffer;
        }
        duplicate(builder, tensor.buffer, keeps_contents && !tensor.is_blank || tensor.ty.encoding().is_some())
    }

    /// Whether the current op may take the tensor's buffer over.
    fn is_last_owner(&self, tensor: &Tensor) -> bool {
        tensor.is_whole && self.dying.contains(&(tensor.root, 1)) && self.owned.contains(&tensor.root)
    }

    /// Makes `buffer` stand for a tensor that the current block defines.
    fn define(&mut self, value: Value, buffer: Value) {
        if let Some(tensor) = self.tensors.get_mut(&value) {
            tensor.buffer = buffer;
            if tensor.root == value && !tensor.is_borrowed {
                self.owned.insert(value);
            }
        }
    }

    /// Turns a result or an argument that stays into a buffer.
    fn retype(&mut self, module: &mut Module, value: Value) {
        module.values[value].ty = buffer_type(module.ty(value));
        self.define(value, value);
    }

    fn free(&mut self, builder: &mut Builder, roots: impl IntoIterator<Item = Value>) {
        for root in roots {
            if self.owned.remove(&root) {
                builder.effect("memref.dealloc", &[self.exposed.get(&root).copied().unwrap_or(self.read(root))]);
            }
        }
    }

    /// The roots that `op` and the ops inside it use, each with how often.
    fn uses(&self, op: OpRef) -> Vec<(Value, usize)> {
        let mut roots = Vec::new();
        op.walk(&mut |user| {
            // Its extraction has already taken the whole.
            if user.name() == "tensor.insert_slice" && self.tile_wholes.contains(&user.operand("dest")) {
                return;
            }
            // Sizes are not kept in a dense buffer, and so outlive it.
            let is_dense = |value| self.tensors.get(value).is_some_and(|tensor| tensor.ty.encoding().is_none());
            if matches!(user.name(), "tensor.dim" | "tensor.rank") && is_dense(&user.operands()[0]) {
                return;
            }
            for value in user.operands() {
                roots.extend(self.tensors.get(value).map(|tensor| tensor.root));
                roots.extend(self.viewed.get(value).into_iter().flatten());
            }
        });
        roots.sort_by_key(|root| root.0);
        roots.chunk_by(PartialEq::eq).map(|same| (same[0], same.len())).collect()
    }
}
