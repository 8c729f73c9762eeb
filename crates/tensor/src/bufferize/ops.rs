//! What each op on tensors becomes.

use super::exposed::{admits_compact, copy_with_layout, expose};
use super::*;
use crate::sparse::code::Code;
use terrace_mlir::dialects::linalg::{Structure, is_structured};
use terrace_mlir::dialects::shaped::{SLICE, kept_dims, slice_of};
use terrace_mlir::dialects::subview_type;

/// A view of `buffer` with the given offsets, sizes and strides, and of the shape `shape`.
pub(super) fn subview(builder: &mut Builder, buffer: Value, slice: &[Vec<Mixed>; 3], shape: &[i64]) -> Value {
    let [offsets, sizes, steps] = slice.each_ref().map(|list| Mixed::constants(list));
    let kept = kept_dims(&sizes, shape).unwrap_or(vec![true; sizes.len()]);
    let ty = subview_type(builder.ty(buffer), [&offsets, &sizes, &steps], &kept);
    let [offsets, sizes, steps] = slice.each_ref().map(|list| Mixed::split(list));
    let attrs = [(SLICE[0].1, offsets.1), (SLICE[1].1, sizes.1), (SLICE[2].1, steps.1)];
    builder.value_with("memref.subview", &[&[buffer], &offsets.0, &sizes.0, &steps.0], ty, &attrs)
}

/// Copies `source` to the slice of `whole` that the op names.
pub(super) fn insert_slice(builder: &mut Builder, id: Op, source: Value, whole: Value) {
    let part = subview(builder, whole, &slice_of(builder.module.op(id)), builder.ty(source).shape());
    builder.effect("memref.copy", &[source, part]);
}

/// Stores what `element` gives for each index into `buffer`.
pub(super) fn fill(
    builder: &mut Builder,
    buffer: Value,
    element: &mut dyn FnMut(&mut Builder, &[Value]) -> Value,
) -> Value {
    let sizes = builder.sizes(buffer);
    builder.nest(&sizes, &mut |builder, indices| {
        let value = element(builder, indices);
        builder.store(value, buffer, indices);
    });
    buffer
}

impl Bufferizer {
    pub(super) fn operation(&mut self, builder: &mut Builder, id: Op) -> Result<()> {
        let op = builder.module.op(id);
        let (name, results) = (op.name(), op.results());
        if name == "vector.mask" && op.body(0).len() == 2 && !self.uses(op).is_empty() {
            return self.masked(builder, id);
        }
        if self.lenders.contains(&id) {
            let buffer = self.read(op.operands()[0]);
            return Ok(expose(builder, results[0], buffer));
        }
        if self.is_sparse(op) {
            return self.sparse(builder, id);
        }
        if !op.operands().iter().chain(&results).any(|value| self.tensors.contains_key(value)) {
            return if op.data().regions.is_empty() { Ok(builder.keep(id)) } else { self.control(builder, id) };
        }
        let buffers: Vec<Value> = op.operands().iter().map(|&value| self.read(value)).collect();
        let (ty, attrs) =
            (results.first().map_or(Type::NONE, |&result| buffer_type(builder.ty(result))), op.data().attrs.clone());
        let (first, dest) =
            (op.operands().first().copied().unwrap_or(Value::NONE), op.optional("dest").unwrap_or(Value::NONE));
        let result = match name {
            _ if is_structured(op) || name == "linalg.softmax" => return self.structured(builder, id),
            _ if op.is(Traits::ELEMENTWISE)
                || name == "tensor.bitcast"
                || name == "arith.select" && op.operand_type(0) != Type::I1 =>
            {
                return self.elementwise(builder, id, &buffers);
            }
            _ if name.starts_with("scf.")
                || name.starts_with("affine.")
                || matches!(name, "vector.mask" | "memref.alloca_scope") =>
            {
                return self.control(builder, id);
            }
            "func.call" => return Ok(self.call(builder, id)),
            "bufferization.dealloc_tensor" => return Ok(()),
            "arith.constant" => {
                self.constant(builder, attrs[attrs.iter().position(|entry| entry.0 == "value").unwrap_or(0)].1, ty)
            }
            "arith.select" => builder.if_else(first, &[ty], &mut |builder, taken| {
                vec![duplicate(builder, buffers[if taken { 1 } else { 2 }], true)]
            })[0],
            "bufferization.alloc_tensor" if op.optional("copy").is_some() => self.take(builder, first, true),
            "tensor.empty" | "bufferization.alloc_tensor" | "ub.poison"
                if ty.is_ranked() && op.group("sizes").len() == ty.dynamic_count() =>
            {
                allocate_dynamic(builder, ty, &buffers[..ty.dynamic_count()])
            }
            "tensor.splat" => {
                let buffer = allocate_dynamic(builder, ty, &buffers[1..]);
                fill(builder, buffer, &mut |_, _| first)
            }
            "tensor.generate" => {
                let body = op.blocks(0)[0];
                self.regions(builder.module, id, &[])?;
                let buffer = allocate_dynamic(builder, ty, &buffers);
                fill(builder, buffer, &mut |builder, indices| builder.inline(body, indices)[0])
            }
            "tensor.from_elements" => {
                let buffer = allocate_dynamic(builder, ty, &[]);
                for (&element, place) in buffers.iter().zip(crate::ssa::positions(ty.shape())) {
                    let indices: Vec<Value> = place.into_iter().map(|index| builder.index(index)).collect();
                    builder.store(element, buffer, &indices);
                }
                buffer
            }
            "tensor.extract" => builder.load(buffers[0], &buffers[1..]),
            "tensor.dim" | "tensor.rank" => builder.value(&name.replace("tensor", "memref"), &buffers, ty),
            "tensor.insert" => {
                let buffer = self.take(builder, dest, true);
                builder.store(first, buffer, &buffers[2..]);
                buffer
            }
            "tensor.cast" => {
                let from = builder.ty(buffers[0]);
                let ty = match from.layout() {
                    _ if self.tensors[&first].is_whole || !ty.is_ranked() => ty,
                    layout @ Some(_) => ty.edit(|shaped| shaped.layout = layout),
                    None => with_any_strides(ty),
                };
                let ranked = builder
                    .module
                    .definition(buffers[0])
                    .filter(|op| !from.is_ranked() && op.name() == "memref.cast")
                    .map(|op| op.operands()[0]);
                cast(builder, ranked.unwrap_or(buffers[0]), ty)
            }
            "tensor.collapse_shape" | "tensor.expand_shape" | "tensor.reshape" => {
                let source =
                    if self.tensors[&first].is_whole { buffers[0] } else { duplicate(builder, buffers[0], true) };
                builder.value_with(&name.replace("tensor", "memref"), &[&[source], &buffers[1..]], ty, &attrs)
            }
            "tensor.extract_slice" => {
                let slice = slice_of(op);
                let whole =
                    if self.tile_wholes.contains(&first) { self.take(builder, first, true) } else { buffers[0] };
                self.lent.insert(first, whole);
                if let Some(&home) = self.homes.get(&first) {
                    self.homes.insert(results[0], subview(builder, home, &slice, ty.shape()));
                }
                subview(builder, whole, &slice, ty.shape())
            }
            "tensor.insert_slice" if self.tile_wholes.contains(&dest) => self.lent[&dest],
            "tensor.insert_slice" => {
                // Where a part of the tensor moves within it, the part is copied rather than the whole.
                let root = self.tensors[&dest].root;
                let may_move = self.tensors[&first].root == root && !self.tiles.contains(&dest);
                let moved = self.dying.iter_mut().find(|entry| may_move && **entry == (root, 2)).map(|entry| {
                    entry.1 = 1;
                    duplicate(builder, buffers[0], true)
                });
                let buffer = self.take(builder, dest, true);
                insert_slice(builder, id, moved.unwrap_or(buffers[0]), buffer);
                moved.into_iter().for_each(|part| _ = builder.effect("memref.dealloc", &[part]));
                buffer
            }
            "bufferization.to_tensor" => {
                self.homes.extend(op.has("writable").then_some((results[0], first)));
                duplicate(builder, first, true)
            }
            "bufferization.to_buffer" => {
                let buffer = if admits_compact(ty) {
                    self.take(builder, first, true)
                } else {
                    let copy = copy_with_layout(&Code::new(builder, &mut self.helpers), buffers[0], ty);
                    copy.ok_or_else(|| builder.module.op(id).unsupported("cannot be lowered with this layout"))?
                };
                if let Some(exposed) = self.exposed.get_mut(&results[0]) {
                    *exposed = buffer;
                    self.owned.insert(results[0]);
                }
                return Ok(expose(builder, results[0], buffer));
            }
            "bufferization.materialize_in_destination" => {
                let buffer = self.take(builder, dest, false);
                for target in [buffer].into_iter().chain(self.homes.get(&dest).copied()) {
                    builder.effect("memref.copy", &[buffers[0], target]);
                }
                buffer
            }
            "vector.transfer_read" | "vector.gather" => {
                builder.module.ops[id].operands = buffers.into();
                return Ok(builder.keep(id));
            }
            "vector.transfer_write" | "vector.scatter" => {
                let (base, position) = (op.operand("base"), usize::from(name == "vector.transfer_write"));
                builder.module.ops[id].operands[position] = self.take(builder, base, true);
                builder.module.set_result_types(id, &[]);
                builder.keep(id);
                builder.module.ops[id].operands[position]
            }
            _ => self.rearrange(builder, id, &buffers)?,
        };
        match results.first() {
            Some(&value) if self.tensors.contains_key(&value) => self.define(value, result),
            Some(&value) => builder.module.replace(value, result),
            None => {}
        }
        Ok(())
    }

    /// Any copy goes before the `vector.mask`, which may hold only its one op.
    fn masked(&mut self, builder: &mut Builder, id: Op) -> Result<()> {
        let op = builder.module.op(id);
        let (results, yielded, block) = (op.results(), op.yielded(0).to_vec(), op.blocks(0)[0]);
        let (inner, terminator) = (builder.module.blocks[block].ops[0], builder.module.blocks[block].ops[1]);
        if builder.module.op(inner).optional("base").is_none() || builder.module.op(inner).results()[..] != yielded[..]
        {
            return Err(op.unsupported("cannot be lowered around this op on tensors"));
        }
        builder.module.update_operands(inner);
        self.operation(builder, inner)?;
        builder.module.blocks[builder.block].ops.pop();
        builder.module.ops[inner].parent = block;
        builder.keep(id);
        if yielded.first().is_some_and(|written| self.owned.remove(written)) {
            builder.module.ops[terminator].operands.clear();
            builder.module.set_result_types(id, &[]);
            self.define(results[0], self.read(yielded[0]));
        }
        Ok(())
    }

    pub(super) fn constant(&mut self, builder: &mut Builder, value: Attr, ty: Type) -> Value {
        let symbol = *self.constants.entry(value).or_insert_with(|| {
            let symbol = name(&format!("tensor.constant.{}", self.globals.len()));
            let attrs = [
                ("sym_name", Attr::string(symbol)),
                ("sym_visibility", Attr::string("private")),
                ("type", Attr::of_type(ty)),
                ("initial_value", value),
                ("constant", Attr::UNIT),
            ];
            builder.add("memref.global", &[], &[], &attrs);
            self.globals.extend(builder.module.blocks[builder.block].ops.pop());
            symbol
        });
        builder.value_with("memref.get_global", &[], ty, &[("name", Attr::symbol(symbol))])
    }

    fn structured(&mut self, builder: &mut Builder, id: Op) -> Result<()> {
        let op = builder.module.op(id);
        let (operands, results) = (op.operands().to_vec(), op.results());
        let inputs = operands.len() - results.len();
        let (mut is_read, mut spares) = (vec![false; operands.len()], Vec::new());
        if let Some(nest) = Structure::of(op).ok().filter(|_| is_structured(op)) {
            // An output keeps its old elements unless the loops reach each of them.
            is_read = nest.maps.iter().map(|map| !map.is_permutation()).collect();
            op.walk(&mut |user| {
                is_read.iter_mut().zip(op.args(0)).for_each(|(is_read, arg)| *is_read |= user.operands().contains(arg))
            });
            // An input that dies here can take the result, since each element is read just before it is overwritten.
            let is_spare = |&input: &usize| {
                let tensor = self.tensors.get(&operands[input]).filter(|tensor| tensor.ty == op.result_type());
                nest.maps[input] == nest.maps[inputs] && tensor.is_some_and(|tensor| self.is_last_owner(tensor))
            };
            let may_move = results.len() == 1 && !is_read[inputs] && self.tensors[&operands[inputs]].is_blank;
            spares.extend((0..inputs).filter(|_| may_move && !self.tiles.contains(&operands[inputs])).find(is_spare));
        }
        for (position, &value) in operands.iter().enumerate() {
            let value = spares.first().filter(|_| position == inputs).map_or(value, |&spare| operands[spare]);
            builder.module.ops[id].operands[position] =
                if position < inputs { self.read(value) } else { self.take(builder, value, is_read[position]) };
        }
        self.regions(builder.module, id, &[])?;
        builder.module.set_result_types(id, &[]);
        builder.keep(id);
        results
            .into_iter()
            .zip(&builder.module.ops[id].operands[inputs..])
            .for_each(|(result, &buffer)| self.define(result, buffer));
        Ok(())
    }

    fn elementwise(&mut self, builder: &mut Builder, id: Op, buffers: &[Value]) -> Result<()> {
        let op = builder.module.op(id);
        let (name, results, types, attrs) =
            (op.name().replace("tensor", "arith"), op.results(), op.result_types(), op.data().attrs.clone());
        let Some(&shaped) =
            buffers.iter().find(|&&buffer| builder.ty(buffer).is_ranked()).filter(|_| types[0].is_ranked())
        else {
            return Err(op.unsupported("cannot be lowered on unranked tensors"));
        };
        let sizes = builder.sizes(shaped);
        let outputs: Vec<Value> = types.iter().map(|&ty| allocate(builder, ty, &sizes)).collect();
        builder.nest(&sizes, &mut |builder, indices| {
            let elements: Vec<Value> = buffers
                .iter()
                .map(|&value| if builder.ty(value).is_memref() { builder.load(value, indices) } else { value })
                .collect();
            let scalar =
                builder.add(&name, &[&elements], &types.iter().map(|ty| ty.element()).collect::<Vec<_>>(), &attrs);
            builder
                .module
                .op(scalar)
                .results()
                .into_iter()
                .zip(&outputs)
                .for_each(|(element, &output)| builder.store(element, output, indices));
        });
        results.into_iter().zip(outputs).for_each(|(result, buffer)| self.define(result, buffer));
        Ok(())
    }
}
