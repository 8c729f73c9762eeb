//! The ops that move a tensor's elements to other places.

use super::ops::{fill, subview};
use super::*;

fn copy_at(builder: &mut Builder, source: Value, whole: Value, offsets: Vec<Mixed>) {
    let ty = builder.ty(source);
    let sizes = (0..ty.rank()).map(|dim| builder.size(source, dim)).collect();
    let part = subview(builder, whole, &[offsets, sizes, vec![Mixed::Static(1); ty.rank()]], ty.shape());
    builder.effect("memref.copy", &[source, part]);
}

fn add(builder: &mut Builder, left: Value, right: Mixed) -> Value {
    let right = builder.materialize(right);
    builder.apply("arith.addi", &[left, right])
}

impl Bufferizer {
    pub(super) fn rearrange(&mut self, builder: &mut Builder, id: Op, buffers: &[Value]) -> Result<Value> {
        let op = builder.module.op(id);
        Ok(match op.name() {
            "tensor.pad" => {
                let (low, high, body, ty) =
                    (op.mixed("low", "static_low"), op.mixed("high", "static_high"), op.blocks(0)[0], op.result_type());
                self.regions(builder.module, id, &[])?;
                let mut sizes = builder.sizes(buffers[0]);
                for (dim, size) in sizes.iter_mut().enumerate() {
                    *size = [low[dim], high[dim]].into_iter().fold(*size, |size, padding| add(builder, size, padding));
                }
                let buffer = allocate(builder, ty, &sizes);
                fill(builder, buffer, &mut |builder, indices| builder.inline(body, indices)[0]);
                copy_at(builder, buffers[0], buffer, low);
                buffer
            }
            "tensor.concat" => {
                let (dim, ty) = (op.int("dim") as usize, op.result_type());
                let (mut sizes, mut starts) = (builder.sizes(buffers[0]), Vec::new());
                sizes[dim] = builder.index(0);
                for &input in buffers {
                    starts.push(sizes[dim]);
                    let size = builder.size(input, dim);
                    sizes[dim] = add(builder, sizes[dim], size);
                }
                let buffer = allocate(builder, ty, &sizes);
                for (&input, start) in buffers.iter().zip(starts) {
                    copy_at(
                        builder,
                        input,
                        buffer,
                        (0..ty.rank())
                            .map(|each| if each == dim { Mixed::Dynamic(start) } else { Mixed::Static(0) })
                            .collect(),
                    );
                }
                buffer
            }
            "tensor.gather" | "tensor.scatter" => self.gather_or_scatter(builder, id, buffers),
            "linalg.pack" | "linalg.unpack" => self.pack_or_unpack(builder, id, buffers[0]),
            _ => return Err(op.unsupported("cannot be lowered on tensors")),
        })
    }

    fn gather_or_scatter(&mut self, builder: &mut Builder, id: Op, buffers: &[Value]) -> Value {
        let op = builder.module.op(id);
        let (dims, dest, ty, table) = (
            [op.ints("gather_dims"), op.ints("scatter_dims")].concat(),
            op.optional("dest"),
            op.result_type(),
            buffers[buffers.len() - 1],
        );
        let whole = dest.map_or(buffers[0], |dest| self.take(builder, dest, true));
        let (outer, rank) = (builder.ty(table).rank() - 1, builder.ty(whole).rank());
        let keeps_units = if dest.is_some() { builder.ty(buffers[0]).rank() } else { ty.rank() } == outer + rank;
        let picked = dest.map(|_| buffers[0]).unwrap_or_else(|| {
            let inner = (0..)
                .zip(builder.sizes(whole))
                .filter(|(dim, _)| keeps_units || !dims.contains(dim))
                .map(|size| size.1);
            let sizes: Vec<Value> = builder.sizes(table).into_iter().take(outer).chain(inner).collect();
            allocate(builder, ty, &sizes)
        });
        let sizes = builder.sizes(picked);
        builder.nest(&sizes, &mut |builder, indices| {
            let mut inner = indices[outer..].iter().copied();
            let index = |dim: i64| {
                let column = dims.iter().position(|&each| each == dim);
                let own = (keeps_units || column.is_none()).then(|| inner.next()).flatten();
                let Some(column) = column.map(|column| builder.index(column as i64)) else { return own };
                let stored = builder.load(table, &[&indices[..outer], &[column]].concat());
                dialects::linalg_named::cast(builder, stored, Type::INDEX, false)
            };
            let place: Vec<Value> = (0..rank as i64).filter_map(index).collect();
            let (from, to) = if dest.is_some() {
                ((picked, indices), (whole, &place[..]))
            } else {
                ((whole, &place[..]), (picked, indices))
            };
            let element = builder.load(from.0, from.1);
            builder.store(element, to.0, to.1);
        });
        if dest.is_some() { whole } else { picked }
    }

    fn pack_or_unpack(&mut self, builder: &mut Builder, id: Op, source: Value) -> Value {
        let op = builder.module.op(id);
        let (packs, padding, dest) = (op.mnemonic() == "pack", op.optional("padding"), op.operand("dest"));
        let (order, tiled, tiles) =
            (op.ints("outer_dims_perm"), op.ints("inner_dims_pos"), op.mixed("tiles", "static_inner_tiles"));
        let dest = self.take(builder, dest, false);
        let (plain, packed) = if packs { (source, dest) } else { (dest, source) };
        let (limits, sizes) = (builder.sizes(plain), builder.sizes(packed));
        builder.nest(&sizes, &mut |builder, indices| {
            let mut place = indices[..limits.len()].to_vec();
            order.iter().zip(indices).for_each(|(&dim, &index)| place[dim as usize] = index);
            let mut is_inside = builder.constant(Attr::bool(true));
            for ((dim, &tile), &inner) in
                tiled.iter().map(|&dim| dim as usize).zip(&tiles).zip(&indices[limits.len()..])
            {
                let tile = builder.materialize(tile);
                let start = builder.apply("arith.muli", &[place[dim], tile]);
                place[dim] = add(builder, start, Mixed::Dynamic(inner));
                let is_below = builder.compare("ult", place[dim], limits[dim]);
                is_inside = builder.apply("arith.andi", &[is_inside, is_below]);
            }
            let (from, to) = if packs { (&place[..], indices) } else { (indices, &place[..]) };
            builder.if_else(is_inside, &[], &mut |builder, is_inside| {
                if let Some(element) = if is_inside { Some(builder.load(source, from)) } else { padding } {
                    builder.store(element, dest, to);
                }
                Vec::new()
            });
        });
        dest
    }
}
