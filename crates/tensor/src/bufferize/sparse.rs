//! What each op with a sparse tensor becomes.

use super::ops::fill;
use super::*;
use crate::sparse::build::build;
use crate::sparse::storage::{Array, Storage, level_sizes};
use crate::sparse::{Emit, Sink, kernel};
use terrace_mlir::dialects::linalg::is_structured;
use terrace_mlir::dialects::linalg_named::cast as cast_number;

/// A tensor of either kind, to take entries from.
struct Source {
    buffer: Value,
    storage: Option<Storage>,
    /// The coordinates and the values of a `sparse<...>` constant, which are its entries even where they are zero.
    listed: Option<[Value; 2]>,
    sizes: Vec<Value>,
}

impl Source {
    fn entries(&self, builder: &mut Builder, skips_zeros: bool, sink: Sink) {
        if let Some([coordinates, values]) = self.listed {
            let count = builder.sizes(values);
            return builder.nest(&count, &mut |builder, entry| {
                let coordinate = |dim| {
                    let place = [entry[0], builder.index(dim)];
                    let stored = builder.load(coordinates, &place[..builder.ty(coordinates).rank()]);
                    builder.convert(stored, Type::INDEX)
                };
                let (indices, value) =
                    ((0..self.sizes.len() as i64).map(coordinate).collect::<Vec<_>>(), builder.load(values, entry));
                sink(builder, &indices, value);
            });
        }
        let mut filtered = |builder: &mut Builder, indices: &[Value], value: Value| {
            let ty = builder.ty(value);
            let zero = builder.number(0.0, ty);
            let is_kept = match ty {
                _ if !skips_zeros => builder.constant(Attr::bool(true)),
                _ if ty.is_complex() => builder.value("complex.neq", &[value, zero], Type::I1),
                _ if ty.is_float() => builder.value_with(
                    "arith.cmpf",
                    &[&[value, zero]],
                    Type::I1,
                    &[("predicate", dialects::arith::FLOAT_PREDICATE.case("une"))],
                ),
                _ => builder.compare("ne", value, zero),
            };
            builder.when(is_kept, &mut |builder| sink(builder, indices, value));
        };
        match &self.storage {
            Some(storage) => storage.entries(builder, &mut filtered),
            None => builder.nest(&self.sizes, &mut |builder, indices| {
                let value = builder.load(self.buffer, indices);
                filtered(builder, indices, value);
            }),
        }
    }
}

/// A tensor of either kind with these entries.
fn make(builder: &mut Builder, ty: Type, sizes: &[Value], entries: &mut dyn FnMut(&mut Builder, Sink)) -> Value {
    if ty.encoding().is_some() {
        return build(builder, ty, sizes, entries);
    }
    let (buffer, zero) = (allocate(builder, ty, sizes), builder.number(0.0, ty.element()));
    fill(builder, buffer, &mut |_, _| zero);
    entries(builder, &mut |builder, indices, value| builder.store(value, buffer, indices));
    buffer
}

impl Bufferizer {
    fn original_type(&self, module: &Module, value: Value) -> Type {
        self.tensors.get(&value).map_or(module.ty(value), |tensor| tensor.ty)
    }

    /// Whether the op works on a sparse tensor, rather than only passing it on.
    pub(super) fn is_sparse(&self, op: OpRef) -> bool {
        let has_sparse = op
            .operands()
            .iter()
            .chain(&op.results())
            .any(|&value| self.original_type(op.module, value).encoding().is_some());
        let passes_on = ["scf.", "affine.", "func.", "bufferization.dealloc_tensor"]
            .iter()
            .any(|start| op.name().starts_with(start));
        has_sparse && !passes_on || op.name().starts_with("sparse_tensor.") && op.def().field("x").is_none()
    }

    pub(super) fn sparse(&mut self, builder: &mut Builder, id: Op) -> Result<()> {
        let op = builder.module.op(id);
        let (operands, results, refusal) =
            (op.operands().to_vec(), op.results(), op.unsupported("cannot be lowered on sparse tensors"));
        let types: Vec<Type> = operands.iter().map(|&value| self.original_type(op.module, value)).collect();
        let (mut buffers, ty): (Vec<Value>, _) = (
            operands.iter().map(|&value| self.read(value)).collect(),
            op.result_types().first().copied().unwrap_or(Type::NONE),
        );
        if is_structured(op) {
            let (out, is_blank) = (
                operands.len() - 1,
                self.tensors.get(&operands[operands.len() - 1]).is_some_and(|tensor| tensor.is_blank),
            );
            if ty.encoding().is_none() {
                buffers[out] = self.take(builder, operands[out], true);
            }
            builder
                .module
                .op(id)
                .all_blocks()
                .flat_map(|block| builder.module.blocks[block].ops.clone())
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|inner| builder.module.update_operands(inner));
            return kernel::lower(builder, id, &buffers, &types, is_blank)
                .map(|buffer| self.define(results[0], buffer));
        }
        let source = |((&buffer, &ty), &value): ((&Value, &Type), &Value)| {
            let listed = match builder.module.constant(value).map(Attr::kind) {
                Some(&AttrKind::SparseElements { indices, values, .. }) => Some(
                    [indices, values].map(|list| self.constant(builder, list, buffer_type(list.ty().unwrap_or(ty)))),
                ),
                _ => None,
            };
            let storage = ty.encoding().filter(|_| ty.is_tensor()).map(|_| Storage::open(builder, buffer, ty));
            Source {
                buffer,
                listed,
                sizes: storage.as_ref().map_or_else(|| builder.sizes(buffer), |storage| storage.sizes.clone()),
                storage,
            }
        };
        let sources: Vec<Source> = buffers.iter().zip(&types).zip(&operands).map(source).collect();
        let op = builder.module.op(id);
        let (level, first) = (op.int("level") as usize, sources.first().and_then(|source| source.storage.as_ref()));
        let result = match (op.mnemonic(), first) {
            ("has_runtime_library", _) => builder.constant(Attr::bool(false)),
            ("print" | "positions" | "coordinates" | "assemble", _)
                if types.iter().chain([&ty]).any(|&ty| has_structured_level(ty)) =>
            {
                return Err(refusal);
            }
            ("pad", Some(storage))
                if op.module.constant(op.yielded(0)[0]).and_then(Attr::bits).is_some_and(|bits| bits.is_zero()) =>
            {
                let [low, high] = [op.mixed("low", "static_low"), op.mixed("high", "static_high")]
                    .map(|list| list.into_iter().map(|padding| builder.materialize(padding)).collect::<Vec<_>>());
                let moved = |builder: &mut Builder, indices: &[Value], by: &[Value]| {
                    indices
                        .iter()
                        .zip(by)
                        .map(|(&index, &by)| builder.apply("arith.addi", &[index, by]))
                        .collect::<Vec<_>>()
                };
                let sizes = [&low, &high]
                    .into_iter()
                    .fold(storage.sizes.clone(), |sizes, padding| moved(builder, &sizes, padding));
                make(builder, ty, &sizes, &mut |builder, sink| {
                    storage.entries(builder, &mut |builder, indices, value| {
                        let indices = moved(builder, indices, &low);
                        sink(builder, &indices, value);
                    })
                })
            }
            ("coordinates", _) if ty.rank() == 1 && ty.strides().is_some_and(|strides| strides.0[0] > 1) => {
                return Err(refusal);
            }
            ("print", Some(storage)) => return Ok(storage.print(builder)),
            ("number_of_entries", Some(storage)) => storage.values().length,
            (name @ ("dim" | "lvl"), Some(storage)) => {
                let sizes = if name == "dim" {
                    storage.sizes.clone()
                } else {
                    level_sizes(builder, storage.encoding, &storage.sizes)
                };
                sizes.iter().zip(0..).fold(sizes[0], |found, (&size, dim)| {
                    let dim = builder.index(dim);
                    let is_asked = builder.compare("eq", buffers[1], dim);
                    builder.choose(is_asked, size, found)
                })
            }
            (name @ ("values" | "positions" | "coordinates"), Some(storage)) if ty.rank() == 1 => {
                let array = if name == "values" {
                    storage.values()
                } else {
                    storage.arrays[2 * level + usize::from(name == "coordinates")]
                };
                cast(builder, array.data, ty)
            }
            ("load" | "alloc_tensor", Some(_)) => self.take(builder, operands[0], true),
            ("cast", Some(storage)) if ty.encoding() == Some(storage.encoding) => self.take(builder, operands[0], true),
            ("empty" | "alloc_tensor", None) if op.optional("copy").is_none() => {
                let mut dynamic = buffers.iter();
                let sizes: Vec<Value> = ty
                    .shape()
                    .iter()
                    .filter_map(
                        |&size| if size == DYNAMIC { dynamic.next().copied() } else { Some(builder.index(size)) },
                    )
                    .collect();
                build(builder, ty, &sizes, &mut |_, _| {})
            }
            ("convert" | "cast" | "reorder_coo", _)
                if ty.is_ranked()
                    && types[0].is_ranked()
                    && (ty.element() == types[0].element()
                        || ty.element().is_number() && types[0].element().is_number()) =>
            {
                make(builder, ty, &sources[0].sizes, &mut |builder, sink| {
                    sources[0].entries(
                        builder,
                        first.is_none() && ty.encoding().is_some(),
                        &mut |builder, indices, value| {
                            let value = cast_number(builder, value, ty.element(), false).unwrap_or(value);
                            sink(builder, indices, value);
                        },
                    )
                })
            }
            ("insert", _) => build(builder, ty, &sources[1].sizes, &mut |builder, sink| {
                sources[1].entries(builder, false, sink);
                sink(builder, &buffers[2..], buffers[0]);
            }),
            ("concatenate" | "concat", _) => {
                let (dim, mut sizes) = ((op.int("dimension") + op.int("dim")) as usize, sources[0].sizes.clone());
                sizes[dim] = builder.index(0);

                let starts: Vec<Value> = sources
                    .iter()
                    .map(|source| {
                        let start = sizes[dim];
                        sizes[dim] = builder.apply("arith.addi", &[start, source.sizes[dim]]);
                        start
                    })
                    .collect();
                make(builder, ty, &sizes, &mut |builder, sink| {
                    for (source, &start) in sources.iter().zip(&starts) {
                        source.entries(builder, true, &mut |builder, indices, value| {
                            let mut indices = indices.to_vec();
                            indices[dim] = builder.apply("arith.addi", &[indices[dim], start]);
                            sink(builder, &indices, value);
                        });
                    }
                })
            }
            ("expand_shape" | "collapse_shape" | "reshape", _) if ty.is_ranked() && types[0].is_ranked() => {
                reshape(builder, id, &sources, ty)
            }
            ("assemble", _) if ty.is_static() && types.iter().all(|ty| ty.rank() == 1) => {
                assemble(builder, ty, &buffers).ok_or(refusal)?
            }
            ("foreach", _) if !op.has("order") && !op.result_types().iter().any(|ty| ty.shaped().is_some()) => {
                let (body, zero) = (op.blocks(0)[0], [builder.index(0)]);
                self.regions(builder.module, id, &[])?;
                let one = builder.index(1);
                let cells: Vec<Value> = types[1..].iter().map(|&ty| builder.zeros(one, ty)).collect();
                let keep = |builder: &mut Builder, values: &[Value]| {
                    values.iter().zip(&cells).for_each(|(&value, &cell)| builder.store(value, cell, &zero))
                };
                let kept =
                    |builder: &mut Builder| cells.iter().map(|&cell| builder.load(cell, &zero)).collect::<Vec<_>>();
                keep(builder, &buffers[1..]);
                sources[0].entries(builder, false, &mut |builder, indices, value| {
                    let args = [indices, &[value], &kept(builder)].concat();
                    let next = builder.inline(body, &args);
                    keep(builder, &next);
                });
                results
                    .into_iter()
                    .zip(kept(builder))
                    .for_each(|(result, value)| builder.module.replace(result, value));
                return Ok(builder.release(&cells));
            }
            _ => return Err(refusal),
        };
        if self.tensors.contains_key(&results[0]) {
            self.define(results[0], result)
        } else {
            builder.module.replace(results[0], result)
        }
        Ok(())
    }
}

fn has_structured_level(ty: Type) -> bool {
    ty.encoding()
        .is_some_and(|encoding| encoding.levels.iter().any(|level| matches!(level.format, LevelFormat::Structured(..))))
}

/// Each entry keeps its place in row-major order.
fn reshape(builder: &mut Builder, id: Op, sources: &[Source], ty: Type) -> Value {
    let (op, source) = (builder.module.op(id), &sources[0]);
    let (name, given, groups) =
        (op.mnemonic(), op.mixed("output_shape", "static_output_shape"), dialects::shaped::reassociation(op));
    let [zero, one] = [0, 1].map(|number| builder.index(number));
    let size = |dim: usize| match name {
        "expand_shape" => builder.materialize(given[dim]),
        "collapse_shape" => {
            groups[dim].iter().fold(one, |size, &dim| builder.apply("arith.muli", &[size, source.sizes[dim]]))
        }
        _ => {
            let dim = builder.index(dim as i64);
            builder.index_at(sources[1].buffer, dim)
        }
    };
    let sizes: Vec<Value> = (0..ty.rank()).map(size).collect();
    make(builder, ty, &sizes, &mut |builder, sink| {
        source.entries(builder, source.storage.is_none(), &mut |builder, indices, value| {
            let mut place = indices
                .iter()
                .zip(&source.sizes)
                .fold(zero, |place, (&index, &size)| builder.inside(place, size, index));
            let mut indices = sizes.clone();
            for index in indices.iter_mut().rev() {
                [*index, place] = ["arith.remui", "arith.divui"].map(|name| builder.apply(name, &[place, *index]));
            }
            sink(builder, &indices, value);
        })
    })
}

/// From the arrays of a tensor whose levels are each dense or compressed.
fn assemble(builder: &mut Builder, ty: Type, given: &[Value]) -> Option<Value> {
    let (encoding, sizes) = (ty.encoding()?, ty.shape().iter().map(|&size| builder.index(size)).collect::<Vec<_>>());
    let (mut given, mut arrays, [zero, mut nodes]) =
        (given.iter().copied(), Vec::new(), [0, 1].map(|number| builder.index(number)));
    let nothing = Array { data: builder.zeros(zero, Type::INDEX), length: zero };
    for (level, size) in encoding.levels.iter().zip(level_sizes(builder, encoding, &sizes)) {
        if level.format == LevelFormat::Dense {
            nodes = builder.apply("arith.muli", &[nodes, size]);
            arrays.extend([nothing; 2]);
        } else {
            let positions = Array {
                data: given.next().filter(|_| level.format == LevelFormat::Compressed)?,
                length: builder.plus(nodes, 1),
            };
            nodes = builder.index_at(positions.data, nodes);
            arrays.extend([positions, Array { data: given.next()?, length: nodes }]);
        }
    }
    arrays.push(Array { data: given.next()?, length: nodes });
    let buffer = Storage { encoding, sizes, arrays }.close(builder);
    builder.release(&[nothing.data]);
    Some(buffer)
}
