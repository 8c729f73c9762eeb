//! Rewrites the sparse ops that can be said in other ops, before tensors become buffers.

use super::*;
use terrace_mlir::dialects::linalg::{ITERATOR, Structure, is_structured};
use terrace_support::{HashMap, HashSet, Result};

pub fn prepare(module: &mut Module, helpers: &mut Helpers) -> Result<()> {
    let is_sparse = |ty: Type| ty.encoding().is_some();
    let all = module.all_ops();
    let has_sparse = module.values.iter().any(|value| is_sparse(value.1.ty));
    if !has_sparse && !all.iter().any(|&op| module.op(op).name().starts_with("sparse_tensor.")) {
        return Ok(());
    }
    for op in all.iter().map(|&op| module.op(op)) {
        let args = op.all_blocks().flat_map(|block| op.module.types(&op.module.blocks[block].args));
        let is_odd =
            |ty: Type| ty.is_tensor() && ty.encoding().is_some_and(|encoding| !Format::is_supported(ty, encoding));
        if args.chain(op.result_types()).any(is_odd) {
            return Err(op.unsupported("cannot be lowered with this sparse encoding"));
        }
    }
    end_insertions(module);
    let mut workspaces = Vec::new();
    passes::rewrite_all(module, &mut |builder, id| {
        let op = builder.module.op(id);
        let (name, has_sparse) = (op.name(), op.operand_types().into_iter().chain(op.result_types()).any(is_sparse));
        let is_own = name.starts_with("sparse_tensor.");
        if has_sparse && is_structured(op) {
            return one_output_each(builder, id);
        } else if has_sparse && (op.is(Traits::ELEMENTWISE) || name == "arith.select" && op.operand_type(0).is_tensor())
        {
            return elementwise(builder, id);
        } else if !is_own {
            return None;
        }
        let c = &Code::new(builder, helpers);
        let results = rewrite(c, id).or_else(|| iterate::rewrite(c, id))?;
        workspaces.extend(results.iter().copied().take(if name == "sparse_tensor.expand" { 3 } else { 0 }));
        Some(results)
    });
    for array in workspaces {
        let block = module.block_of(array);
        let last = module.blocks[block].ops.pop();
        Builder::new(module, block, 0).effect("memref.dealloc", &[array]);
        module.blocks[block].ops.extend(last);
    }
    replace_specifiers(module);
    passes::dce(module);
    helpers.check()
}

fn rewrite(c: &Code, id: Op) -> Option<Vec<Value>> {
    let (name, operands, types, level) = c.with(|builder| {
        let op = builder.module.op(id);
        (op.mnemonic(), op.operands().to_vec(), op.result_types(), op.int("level"))
    });
    let attr = |name: &str| c.with(|builder| builder.module.op(id).attr(name));
    let field = || {
        let kind = attr("specifierKind").and_then(Attr::as_int).unwrap_or(0);
        [("static_position", Attr::i64s([level * SPECIFIER_FIELDS + kind]))]
    };
    Some(match name {
        "has_runtime_library" => vec![c.get(false)],
        "crd_translate" => {
            let encoder = attr("encoder")?;
            let ty = Type::tensor(&vec![DYNAMIC; encoder.encoding()?.dim_to_level.dims], Type::F32)
                .edit(|shaped| shaped.layout = Some(encoder));
            let format = Format::is_supported(ty, encoder.encoding()?).then(|| Format::of(ty))?;
            if attr("direction")?.as_int() == Some(0) {
                format.to_levels(c, &operands)
            } else {
                format.to_dims(c, &operands)
            }
        }
        "push_back" => push_back(c, &operands, attr("inbounds").is_some())?,
        "sort" if c.ty(operands[1]).element().is_int_or_index() && c.ty(operands[1]).element().width() <= 64 => {
            let columns = attr("perm_map")?.map()?.picked_dims()?;
            let row = columns.len() as i64 + attr("ny").and_then(Attr::as_int).unwrap_or(0);
            let arrays: Vec<_> =
                operands[1..].iter().enumerate().map(|(at, &array)| (array, if at == 0 { row } else { 1 })).collect();
            sort::sort_rows(c, operands[0], &arrays, &columns);
            Vec::new()
        }
        "expand" if types[..3].iter().all(|&ty| ty == Type::memref(&[DYNAMIC], ty.element())) => {
            let last = c.get(c.ty(operands[0]).encoding()?.levels.len() as i64 - 1);
            let size = c.op("sparse_tensor.lvl", &[operands[0], last], Type::INDEX);
            types[..3].iter().map(|ty| c.filled_array(size, c.number(0.0, ty.element()))).chain([c.get(0)]).collect()
        }
        "compress" if c.ty(operands[0]).rank() == 1 && c.ty(operands[0]).element() == types[0].element() => {
            let [values, filled, added, count, tensor] = std::array::from_fn(|at| operands[at]);
            let (format, tensor) = (Format::of(types[0]), c.var(tensor));
            c.each(0, count, |entry| {
                let last = c.load_index(added, entry);
                let dims = format.to_dims(c, &[&operands[5..], &[last]].concat());
                c.set(
                    tensor,
                    c.op("tensor.insert", &[&[c.load(values, last), c.get(tensor)], &dims[..]].concat(), types[0]),
                );
                [values, filled]
                    .into_iter()
                    .for_each(|array| c.store(c.number(0.0, c.ty(array).element()), array, last));
            });
            vec![c.get(tensor)]
        }
        "storage_specifier.init" => {
            vec![operands.first().copied().unwrap_or_else(|| c.number(0.0, specifier_type(types[0])))]
        }
        "storage_specifier.get" => {
            let attrs = field();
            vec![c.with(|builder| builder.value_with("vector.extract", &[&operands], Type::INDEX, &attrs))]
        }
        "storage_specifier.set" => {
            let attrs = field();
            vec![c.with(|builder| {
                builder.value_with("vector.insert", &[&[operands[1], operands[0]]], specifier_type(types[0]), &attrs)
            })]
        }
        _ => return None,
    })
}

/// How many kinds of number a storage specifier has for each level.
const SPECIFIER_FIELDS: i64 = 6;

/// A storage specifier is just its numbers. Other types stay as they are.
fn specifier_type(ty: Type) -> Type {
    match (ty.kind(), ty.encoding()) {
        (TypeKind::Sparse { name: "storage_specifier", .. }, Some(encoding)) => {
            Type::vector(&[encoding.levels.len() as i64 * SPECIFIER_FIELDS], Type::INDEX)
        }
        (TypeKind::Function(inputs, results), _) => {
            let [inputs, results] = [inputs, results].map(|types| types.iter().copied().map(specifier_type).collect());
            Type::function(inputs, results)
        }
        _ => ty,
    }
}

fn replace_specifiers(module: &mut Module) {
    module.values.ids().for_each(|value| module.values[value].ty = specifier_type(module.ty(value)));
    for op in module.op(module.root).body(0).filter(|op| op.name() == "func.func").map(|op| op.id).collect::<Vec<_>>() {
        module.set_attr(op, "function_type", Attr::of_type(specifier_type(module.op(op).type_attr("function_type"))));
    }
}

fn push_back(c: &Code, operands: &[Value], is_in_bounds: bool) -> Option<Vec<Value>> {
    let (size, ty) = (operands[0], c.ty(operands[1]));
    if !is_in_bounds && ty != Type::memref(&[DYNAMIC], ty.element()) {
        return None;
    }
    let (buffer, end) = (c.var(operands[1]), c.add(size, operands.get(3).copied().unwrap_or(c.get(1))));
    c.when(c.and(!is_in_bounds, c.lt(c.length(buffer), end)), || {
        let capacity = c.var(c.max(c.length(buffer), 1));
        c.repeat(|| c.lt(capacity, end), || c.advance(capacity, capacity));
        c.set(buffer, c.op("memref.realloc", &[c.get(buffer), c.get(capacity)], ty));
    });
    c.each(size, end, |position| c.store(operands[2], buffer, position));
    Some(vec![c.get(buffer), end])
}

/// Adds a `linalg.generic` with one output. `body` gets its arguments, and returns what it yields.
fn generic(
    builder: &mut Builder,
    operands: &[Value],
    nest: Structure,
    body: impl FnOnce(&mut Builder, &[Value]) -> Value,
) -> Value {
    let (inputs, output) = operands.split_at(operands.len() - 1);
    let attrs = [
        ("indexing_maps", Attr::array(nest.maps.into_iter().map(Attr::of_map))),
        ("iterator_types", Attr::array(nest.reduces.iter().map(|&reduces| ITERATOR.attr(reduces.into())))),
    ];
    let op = builder.add("linalg.generic", &[inputs, output], &[builder.ty(output[0])], &attrs);
    let types: Vec<Type> = operands.iter().map(|&operand| builder.ty(operand).element()).collect();
    let (mut inside, args) = builder.region(op, &types);
    let result = body(&mut inside, &args);
    inside.effect("linalg.yield", &[result]);
    builder.module.op(op).result()
}

fn elementwise(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let (op, data) = (builder.module.op(id), builder.module.ops[id].clone());
    let (types, shaped) = (op.result_types(), *data.operands.iter().find(|&&operand| builder.ty(operand).is_ranked())?);
    let (sizes, rank) = (builder.sizes(shaped), types[0].rank());
    let scalars: Vec<Type> = types.iter().map(|ty| ty.element()).collect();
    let result = |(position, &ty): (usize, &Type)| {
        let dynamic: Vec<Value> = (0..rank).filter(|&dim| ty.shape()[dim] == DYNAMIC).map(|dim| sizes[dim]).collect();
        let operands = [&data.operands[..], &[builder.value("tensor.empty", &dynamic, ty)]].concat();
        let maps = operands.iter().map(|&operand| AffineMap::projection(rank, 0..builder.ty(operand).rank())).collect();
        generic(builder, &operands, Structure { maps, reduces: vec![false; rank] }, |inside, args| {
            let scalar = inside.add(data.def.name, &[&args[..args.len() - 1]], &scalars, &data.attrs);
            inside.module.op(scalar).results()[position]
        })
    };
    Some(types.iter().enumerate().map(result).collect())
}

fn convert(builder: &mut Builder, tensor: Value, ty: Type) -> Value {
    if builder.ty(tensor) == ty { tensor } else { builder.value("sparse_tensor.convert", &[tensor], ty) }
}

/// Splits an op with several outputs. If those depend on each other, or a sparse one has computed subscripts, the op
/// works on dense copies.
fn one_output_each(builder: &mut Builder, id: Op) -> Option<Vec<Value>> {
    let op = builder.module.op(id);
    let (nest, operands, inputs, body) =
        (Structure::of(op).ok()?, op.operands().to_vec(), op.group("inputs").len(), op.blocks(0)[0]);
    let (types, olds) = (op.result_types(), &op.args(0)[inputs..]);
    let is_plain = |(ty, map): (&Type, &AffineMap)| ty.encoding().is_none() || map.picked_dims().is_some();
    let mut is_separable = types.iter().zip(&nest.maps[inputs..]).all(is_plain);
    if olds.len() == 1 && is_separable {
        return None;
    }
    for (position, &old) in olds.iter().enumerate() {
        let mut dependent = HashSet::from_iter([old]);
        for inner in op.body(0) {
            let mut depends = false;
            inner.walk(&mut |user| depends |= user.operands().iter().any(|value| dependent.contains(value)));
            dependent.extend(inner.results().into_iter().filter(|_| depends));
            is_separable &= inner.effects().is_none();
        }
        is_separable &=
            op.yielded(0).iter().enumerate().all(|(other, value)| other == position || !dependent.contains(value));
    }
    if is_separable && !types.is_empty() {
        let result = |position: usize| {
            let maps = [&nest.maps[..inputs], &nest.maps[inputs + position..][..1]].concat();
            // The other outputs may be all that gives a loop its size.
            let others = (inputs..operands.len()).filter(|&other| other != inputs + position);
            let mut own = Structure { maps, reduces: nest.reduces.clone() };
            let extra: Vec<usize> =
                others.filter(|_| (0..nest.reduces.len()).any(|dim| own.uses_of(dim).next().is_none())).collect();
            own.maps.splice(inputs..inputs, extra.iter().map(|&other| nest.maps[other].clone()));
            let picked: Vec<Value> =
                (0..inputs).chain(extra).chain([inputs + position]).map(|at| operands[at]).collect();
            generic(builder, &picked, own, |inside, args| {
                let old = |(other, ty): (usize, &Type)| {
                    if other == position { args[args.len() - 1] } else { inside.number(0.0, ty.element()) }
                };
                let olds: Vec<Value> = types.iter().enumerate().map(old).collect();
                inside.inline(body, &[&args[..inputs], &olds].concat())[position]
            })
        };
        return Some((0..types.len()).map(result).collect());
    }
    let dense = |ty: Type| if ty.is_tensor() { ty.edit(|shaped| shaped.layout = None) } else { ty };
    builder.module.ops[id].operands =
        operands.iter().map(|&operand| convert(builder, operand, dense(builder.ty(operand)))).collect();
    let copy = builder.copy(id, &mut ValueMap::default());
    let results = builder.module.op(copy).results();
    let result = |(result, ty): (Value, Type)| {
        builder.module.values[result].ty = dense(ty);
        convert(builder, result, ty)
    };
    Some(results.into_iter().zip(types).map(result).collect())
}

/// Puts a `sparse_tensor.load` before each op that may read a tensor whose insertions have not ended.
fn end_insertions(module: &mut Module) {
    let all = module.all_ops();
    let ops = || all.iter().map(|&op| module.op(op));
    let inserts = |op: &OpRef| {
        matches!(op.name(), "tensor.insert" | "sparse_tensor.compress") && op.result_type().encoding().is_some()
    };
    let mut pending: Vec<Value> = ops().filter(inserts).map(OpRef::result).collect();
    if pending.is_empty() {
        return;
    }
    let (mut users, mut calls) = (HashMap::<Value, Vec<OpRef>>::default(), HashMap::<&str, Vec<OpRef>>::default());
    ops().for_each(|op| op.operands().iter().for_each(|&value| users.entry(value).or_default().push(op)));
    ops().filter(|op| op.name() == "func.call").for_each(|op| calls.entry(op.text("callee")).or_default().push(op));
    let escaping: HashSet<&str> = ops().filter(|op| op.name() == "func.constant").map(|op| op.text("value")).collect();
    let is_internal = |op: &OpRef| {
        op.text("sym_visibility") == "private"
            && !op.blocks(0).is_empty()
            && !op.has("llvm.emit_c_interface")
            && !escaping.contains(op.text("sym_name"))
    };
    let internal: HashMap<&str, OpRef> = ops().filter(is_internal).map(|op| (op.text("sym_name"), op)).collect();
    let args = |blocks: &mut dyn Iterator<Item = Block>| {
        blocks.flat_map(|block| module.blocks[block].args.clone()).collect::<Vec<_>>()
    };
    // The values that may get a tensor from an op which only passes it on.
    let passed_to = |user: OpRef, value: Value| match user.name() {
        "tensor.insert"
        | "sparse_tensor.compress"
        | "sparse_tensor.load"
        | "tensor.dim"
        | "sparse_tensor.lvl"
        | "bufferization.dealloc_tensor" => Some(Vec::new()),
        "func.call" => Some(internal.get(user.text("callee"))?.args(0).to_vec()),
        "func.return" => {
            let function = internal.get(user.parent()?.text("sym_name"))?;
            Some(calls.get(function.text("sym_name")).into_iter().flatten().flat_map(|call| call.results()).collect())
        }
        name if name.starts_with("cf.") => Some(args(&mut user.data().successors.iter().copied())),
        name => {
            let holder = if user.is(Traits::TERMINATOR) { user.parent()? } else { user };
            let carries = ["scf.", "affine."].iter().any(|dialect| name.starts_with(dialect))
                || name.starts_with("sparse_tensor.")
                    && !holder.data().regions.is_empty()
                    && user.optional("tensor") != Some(value);
            carries.then(|| [args(&mut holder.all_blocks()), holder.results().to_vec()].concat())
        }
    };
    let (mut seen, mut reads) = (HashSet::default(), HashSet::default());
    while let Some(value) = pending.pop() {
        for &user in users.get(&value).filter(|_| seen.insert(value)).into_iter().flatten() {
            match passed_to(user, value) {
                Some(next) => pending.extend(next.into_iter().filter(|&next| module.ty(next) == module.ty(value))),
                None => _ = reads.insert((user.id, value)),
            }
        }
    }
    passes::rewrite_all(module, &mut |builder, id| {
        for (position, operand) in builder.module.ops[id].operands.clone().into_iter().enumerate() {
            if reads.contains(&(id, operand)) {
                builder.module.ops[id].operands[position] = builder.apply("sparse_tensor.load", &[operand]);
            }
        }
        None
    });
}
