//! The loops of a `linalg` op with sparse operands.
//!
//! The loops follow the order of the operands' levels. An operand that cannot follow it is converted first. Each loop
//! walks the compressed levels that it indexes side by side, and skips what the body's [`Presence`] rules out.

use super::build::build;
use super::presence::{Presence, evaluate};
use super::storage::Storage;
use super::*;
use terrace_mlir::dialects::linalg::Structure;
use terrace_support::Result;

enum Operand {
    /// A buffer or a number, and for one made from a sparse tensor a buffer of which elements were stored.
    Dense(Value, Option<Value>),
    /// With the loop of each level, all of which are dense or compressed.
    Sparse(Storage, Vec<usize>),
    /// A sparse output that starts empty.
    Absent,
}

/// How far the loops have come: their counters, and each operand's position and whether it has entries there.
#[derive(Clone)]
struct Place {
    counters: Vec<Value>,
    positions: Vec<Value>,
    present: Vec<Value>,
}

type Visit<'a> = &'a mut dyn FnMut(&mut Builder, &Place);

struct Kernel {
    maps: Vec<AffineMap>,
    order: Vec<usize>,
    sizes: Vec<Value>,
    operands: Vec<Operand>,
    presence: Presence,
    body: Block,
}

/// The loop of each level of an operand that can be walked as it is stored.
fn level_loops(ty: Type, map: &AffineMap) -> Option<Vec<usize>> {
    let (encoding, dims) = (ty.encoding()?, map.picked_dims()?);
    let is_plain = |level: &Level| level.unique && level.ordered && level.format != LevelFormat::Singleton;
    Some(
        encoding
            .dim_to_level
            .picked_dims()
            .filter(|_| encoding.levels.iter().all(is_plain))?
            .into_iter()
            .map(|dim| dims[dim])
            .collect(),
    )
}

/// An order of the loops that keeps to each chain, with those that are not `late` as early as they can be.
fn sort_loops(late: &[bool], chains: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut order = Vec::new();
    while order.len() < late.len() {
        let is_free = |dim: &usize| {
            !order.contains(dim)
                && chains
                    .iter()
                    .flat_map(|chain| chain.windows(2))
                    .all(|pair| pair[1] != *dim || order.contains(&pair[0]))
        };
        order.push((0..late.len()).filter(is_free).min_by_key(|&dim| late[dim])?);
    }
    Some(order)
}

/// The last of `buffers` is the output: a dense one to write into, or a sparse one that is only read.
pub fn lower(builder: &mut Builder, id: Op, buffers: &[Value], types: &[Type], is_blank: bool) -> Result<Value> {
    let op = builder.module.op(id);
    let (nest, out) = (Structure::of(op).map_err(|problem| op.invalid(problem))?, types.len() - 1);
    let (ty, old, reduces) = (types[out], op.args(0)[out], nest.reduces.contains(&true));
    let users: Vec<OpRef> = op.body(0).filter(|user| user.operands().contains(&old)).collect();
    let (is_sparse, output_dims) = (ty.encoding().is_some(), nest.maps[out].picked_dims().unwrap_or_default());
    let is_odd = |inner: OpRef| {
        !inner.effects().is_none()
            || inner.result_types().iter().any(|ty| ty.shaped().is_some())
            || inner.name().starts_with("sparse") && inner.data().regions.is_empty()
    };
    if op.results().len() != 1
        || op.body(0).any(is_odd)
        || is_sparse && (reduces && !is_blank || output_dims.len() != ty.rank())
    {
        return Err(op.unsupported("cannot be lowered with these sparse operands"));
    }
    // Only an update that leaves the old value alone where the rest is absent lets the loops skip.
    let is_update = |user: &OpRef| {
        matches!(user.mnemonic(), "addf" | "addi" | "add" | "ori" | "xori" | "reduce")
            || user.mnemonic().starts_with("sub") && user.operands()[0] == old
    };
    let accumulates = matches!(users[..], [user] if is_update(&user) && user.result() == op.yielded(0)[0] && user.operands()[0] != user.operands()[1]);
    let has_semiring = op.body(0).any(|inner| inner.name().starts_with("sparse_tensor"));
    let identity = users
        .iter()
        .find(|user| user.name() == "sparse_tensor.reduce")
        .map(|user| user.operand("identity"))
        .filter(|&identity| !op.holds(identity));
    let is_input = is_sparse && !is_blank && !users.is_empty();
    let of_arg = |arg: usize| {
        if types[arg].encoding().is_some() && (arg < out || is_input) {
            Presence::Operand(arg)
        } else {
            Presence::Fixed(arg < out)
        }
    };
    let skips =
        accumulates || has_semiring || !reduces && (is_sparse || users.is_empty() && nest.maps[out].is_permutation());
    let presence = if skips { Presence::of(op, (0..=out).map(of_arg).collect()) } else { Presence::Fixed(true) };
    let (clears, body) = (is_blank || skips && users.is_empty() && !has_semiring, op.blocks(0)[0]);

    let mut chains = Vec::new();
    for chain in types.iter().zip(&nest.maps).filter_map(|(&ty, map)| level_loops(ty, map)) {
        chains.push(chain);
        chains.truncate(chains.len() - usize::from(sort_loops(&nest.reduces, &chains).is_none()));
    }
    // Into a plain dense output, the parallel loops that walk no level go innermost, along the dense operands' rows.
    let is_late = |dim: usize| match is_sparse || has_semiring {
        true => nest.reduces[dim],
        false => !nest.reduces[dim] && !chains.iter().any(|chain| chain.contains(&dim)),
    };
    let order = sort_loops(&(0..nest.reduces.len()).map(is_late).collect::<Vec<_>>(), &chains).unwrap_or_default();
    let stored: Vec<Option<Storage>> = buffers
        .iter()
        .zip(types)
        .map(|(&buffer, &ty)| ty.encoding().map(|_| Storage::open(builder, buffer, ty)))
        .collect();
    let shapes: Vec<Vec<Value>> = stored
        .iter()
        .zip(buffers)
        .map(|(storage, &buffer)| {
            storage.as_ref().map_or_else(|| builder.sizes(buffer), |storage| storage.sizes.clone())
        })
        .collect();
    let sizes = (0..order.len())
        .filter_map(|dim| nest.uses_of(dim).next())
        .map(|(operand, dim)| shapes[operand][dim])
        .collect();
    let mut scratch = Vec::new();
    let operand = |(position, storage): (usize, Option<Storage>)| match storage {
        None => Operand::Dense(buffers[position], None),
        Some(_) if position == out && !is_input => Operand::Absent,
        Some(storage) => walkable(builder, storage, types[position], &nest.maps[position], &order, &mut scratch),
    };
    let operands = stored.into_iter().enumerate().map(operand).collect();
    let kernel = Kernel { maps: nest.maps.clone(), order, sizes, operands, presence, body };
    let [zero, yes, no, nothing] = [
        builder.index(0),
        builder.constant(Attr::bool(true)),
        builder.constant(Attr::bool(false)),
        builder.number(0.0, ty.element()),
    ];
    let start = Place {
        counters: vec![zero; kernel.order.len()],
        positions: vec![zero; types.len()],
        present: vec![yes; types.len()],
    };
    let result = if is_sparse {
        build(builder, ty, &shapes[out], &mut |builder, sink| {
            kernel.gather(builder, &start, &output_dims, identity.unwrap_or(nothing), sink)
        })
    } else {
        if clears {
            builder.nest(&shapes[out], &mut |builder, indices| builder.store(nothing, buffers[out], indices));
        }
        let update: Visit = &mut |builder, place| {
            let indices = kernel.indices(builder, out, place);
            let old = builder.load(buffers[out], &indices);
            let [value, is_present] = kernel.compute(builder, place, Some([old, if accumulates { no } else { yes }]));
            builder.when(if has_semiring { is_present } else { yes }, &mut |builder| {
                builder.store(value, buffers[out], &indices)
            });
        };
        // A custom reduction starts from its identity, if the loops finish one element before the next.
        let (outer, inner) = kernel.order.split_at(kernel.order.iter().take_while(|&&dim| !nest.reduces[dim]).count());
        kernel.walk(builder, outer, &start, &mut |builder, place| {
            if let Some(identity) = identity.filter(|_| reduces && inner.iter().all(|&dim| nest.reduces[dim])) {
                let indices = kernel.indices(builder, out, place);
                builder.store(identity, buffers[out], &indices);
            }
            kernel.walk(builder, inner, place, update);
        });
        buffers[out]
    };
    builder.release(&scratch);
    Ok(result)
}

/// An operand in a form that the loops can walk in `order`.
fn walkable(
    builder: &mut Builder,
    storage: Storage,
    ty: Type,
    map: &AffineMap,
    order: &[usize],
    scratch: &mut Vec<Value>,
) -> Operand {
    let Some(dims) = map.picked_dims() else {
        let copies = [ty.element(), Type::I1].map(|element| {
            let (copy, zero) = (
                builder.value_with(
                    "memref.alloc",
                    &[&storage.sizes, &[]],
                    Type::memref(&vec![DYNAMIC; ty.rank()], element),
                    &[],
                ),
                builder.number(0.0, element),
            );
            builder.nest(&storage.sizes, &mut |builder, indices| builder.store(zero, copy, indices));
            copy
        });
        let yes = builder.constant(Attr::bool(true));
        storage.entries(builder, &mut |builder, indices, value| {
            [value, yes].into_iter().zip(copies).for_each(|(value, copy)| builder.store(value, copy, indices))
        });
        scratch.extend(copies);
        return Operand::Dense(copies[0], Some(copies[1]));
    };
    let loops: Vec<usize> = order.iter().copied().filter(|dim| dims.contains(dim)).collect();
    if level_loops(ty, map).as_ref() == Some(&loops) {
        return Operand::Sparse(storage, loops);
    }
    let encoding = Encoding {
        levels: vec![Level { format: LevelFormat::Compressed, unique: true, ordered: true, soa: false }; loops.len()],
        dim_to_level: AffineMap::projection(loops.len(), loops.iter().filter_map(|&dim| map.position_of(dim))),
        level_to_dim: None,
        position_width: 0,
        coordinate_width: 0,
        ..storage.encoding.clone()
    };
    let ty = ty.edit(|shaped| shaped.layout = Some(Attr::new(AttrKind::Encoding(encoding))));
    let buffer =
        *scratch.push_mut(build(builder, ty, &storage.sizes, &mut |builder, sink| storage.entries(builder, sink)));
    Operand::Sparse(Storage::open(builder, buffer, ty), loops)
}

impl Kernel {
    fn indices(&self, builder: &mut Builder, operand: usize, place: &Place) -> Vec<Value> {
        self.maps[operand].results.iter().map(|expr| builder.affine(expr, &place.counters)).collect()
    }

    /// The body's value and whether it is an entry. `old` takes the place of the output's element.
    fn compute(&self, builder: &mut Builder, place: &Place, old: Option<[Value; 2]>) -> [Value; 2] {
        let element = |(position, operand): (usize, &Operand)| {
            let (ty, is_present) =
                (builder.ty(builder.module.blocks[self.body].args[position]), place.present[position]);
            match (operand, old.filter(|_| position + 1 == self.operands.len())) {
                (_, Some(old)) => old,
                (&Operand::Dense(value, _), _) if !builder.ty(value).is_memref() => [value, is_present],
                (&Operand::Dense(buffer, flags), _) => {
                    let indices = self.indices(builder, position, place);
                    [builder.load(buffer, &indices), flags.map_or(is_present, |flags| builder.load(flags, &indices))]
                }
                (Operand::Sparse(storage, _), _) => {
                    let first = builder.index(0);
                    let position = builder.choose(is_present, place.positions[position], first);
                    let (value, zero) = (builder.load(storage.values().data, &[position]), builder.number(0.0, ty));
                    [builder.choose(is_present, value, zero), is_present]
                }
                (Operand::Absent, _) => [builder.number(0.0, ty), builder.constant(Attr::bool(false))],
            }
        };
        let args: Vec<[Value; 2]> = self.operands.iter().enumerate().map(element).collect();
        evaluate(builder, self.body, &args, &place.counters)
    }

    /// Gives the entries of a sparse output. Those under a reduction are summed up in a dense workspace first.
    fn gather(&self, builder: &mut Builder, start: &Place, dims: &[usize], identity: Value, sink: Sink) {
        let (outer, inner) = self.order.split_at(self.order.iter().take_while(|dim| dims.contains(dim)).count());
        let picked = |counters: &[Value]| dims.iter().map(|&dim| counters[dim]).collect::<Vec<_>>();
        if inner.is_empty() {
            return self.walk(builder, outer, start, &mut |builder, place| {
                let [value, is_present] = self.compute(builder, place, None);
                builder.when(is_present, &mut |builder| sink(builder, &picked(&place.counters), value));
            });
        }
        let spread: Vec<usize> = inner.iter().copied().filter(|dim| dims.contains(dim)).collect();
        let ([zero, one], [no, yes]) =
            ([0, 1].map(|number| builder.index(number)), [false, true].map(|flag| builder.constant(Attr::bool(flag))));
        let size = spread.iter().fold(one, |size, &dim| builder.apply("arith.muli", &[size, self.sizes[dim]]));
        let [totals, filled, added] =
            [builder.ty(identity), Type::I1, Type::INDEX].map(|element| builder.zeros(size, element));
        let count = builder.zeros(one, Type::INDEX);
        self.walk(builder, outer, start, &mut |builder, row| {
            self.walk(builder, inner, row, &mut |builder, place| {
                let slot =
                    spread.iter().fold(zero, |slot, &dim| builder.inside(slot, self.sizes[dim], place.counters[dim]));
                let [total, is_filled] = [totals, filled].map(|array| builder.load(array, &[slot]));
                let old = builder.choose(is_filled, total, identity);
                let [value, is_present] = self.compute(builder, place, Some([old, no]));
                let (is_needed, is_new) = (
                    builder.apply("arith.ori", &[is_present, is_filled]),
                    builder.compare("ugt", is_present, is_filled),
                );
                let value = builder.choose(if self.has_semiring(builder) { is_present } else { is_needed }, value, old);
                builder.store(value, totals, &[slot]);
                builder.when(is_new, &mut |builder| {
                    let next = builder.bump(count, zero);
                    builder.store(slot, added, &[next]);
                    builder.store(yes, filled, &[slot]);
                });
            });
            let end = builder.load(count, &[zero]);
            builder.store(zero, count, &[zero]);
            builder.each([zero, end], &mut |builder, next| {
                let (mut counters, mut slot) = (row.counters.clone(), builder.load(added, &[next]));
                let value = builder.load(totals, &[slot]);
                builder.store(no, filled, &[slot]);
                for &dim in spread.iter().rev() {
                    [counters[dim], slot] =
                        ["arith.remui", "arith.divui"].map(|name| builder.apply(name, &[slot, self.sizes[dim]]));
                }
                sink(builder, &picked(&counters), value);
            });
        });
        builder.release(&[totals, filled, added, count]);
    }

    fn has_semiring(&self, builder: &Builder) -> bool {
        builder.module.blocks[self.body].ops.iter().any(|&op| builder.module.op(op).name().starts_with("sparse_tensor"))
    }

    fn walk(&self, builder: &mut Builder, loops: &[usize], outer: &Place, visit: Visit) {
        let Some((&dim, inner)) = loops.split_first() else { return visit(builder, outer) };
        let zero = builder.index(0);
        // The operands with a level for this loop: the dense ones, and the others with their level and their range.
        let (mut dense, mut walked, mut starts, mut ends) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (operand, kind) in self.operands.iter().enumerate() {
            let Operand::Sparse(storage, levels) = kind else { continue };
            let Some(level) = levels.iter().position(|&each| each == dim) else { continue };
            if storage.encoding.levels[level].format == LevelFormat::Dense {
                dense.push(operand);
                continue;
            }
            let is_present = outer.present[operand];
            let bounds = builder.if_else(is_present, &[Type::INDEX; 2], &mut |builder, is_present| {
                if is_present { storage.children(builder, level, outer.positions[operand]) } else { [zero; 2] }.into()
            });
            starts.push(bounds[0]);
            ends.push(bounds[1]);
            walked.push((operand, storage, level));
        }
        let flags = |own: &[Value]| {
            let mut present = outer.present.clone();
            walked.iter().zip(own).for_each(|(walker, &flag)| present[walker.0] = flag);
            present
        };
        let mut enter = |builder: &mut Builder, counter: Value, positions: &[Value], hits: &[Value]| {
            let mut place = Place { present: flags(hits), ..outer.clone() };
            place.counters[dim] = counter;
            dense.iter().for_each(|&operand| {
                place.positions[operand] = builder.inside(outer.positions[operand], self.sizes[dim], counter)
            });
            walked.iter().zip(positions).for_each(|(walker, &position)| place.positions[walker.0] = position);
            let may_give = self.presence.test(builder, &place.present);
            builder.when(may_give, &mut |builder| self.walk(builder, inner, &place, visit));
        };
        let needs_all =
            walked.is_empty() || self.presence.holds(&|operand| walked.iter().all(|walker| walker.0 != operand));
        if let ([(_, storage, level)], false) = (&walked[..], needs_all) {
            let yes = builder.constant(Attr::bool(true));
            return builder.each([starts[0], ends[0]], &mut |builder, position| {
                let counter = storage.coordinate(builder, *level, position);
                enter(builder, counter, &[position], &[yes]);
            });
        }
        let has_more = |builder: &mut Builder, positions: &[Value]| {
            positions
                .iter()
                .zip(&ends)
                .map(|(&position, &end)| builder.compare("ult", position, end))
                .collect::<Vec<_>>()
        };
        // Goes to `counter`, or else to the least coordinate that is next, and returns the positions after it.
        let mut step = |builder: &mut Builder, counter: Option<Value>, positions: &[Value]| {
            let more = has_more(builder, positions);
            let next = |(((_, storage, level), &position), has_more): ((&(usize, &Storage, usize), &Value), Value)| {
                let coordinate = storage.coordinate(builder, *level, position);
                builder.choose(has_more, coordinate, self.sizes[dim])
            };
            let next: Vec<Value> = walked.iter().zip(positions).zip(more).map(next).collect();
            let counter = counter.unwrap_or_else(|| {
                next[1..].iter().fold(next[0], |least, &other| builder.apply("arith.minui", &[least, other]))
            });
            let hits: Vec<Value> = next.iter().map(|&coordinate| builder.compare("eq", coordinate, counter)).collect();
            enter(builder, counter, positions, &hits);
            let advance = |(&position, &hit): (&Value, &Value)| {
                let step = builder.convert(hit, Type::INDEX);
                builder.apply("arith.addi", &[position, step])
            };
            positions.iter().zip(&hits).map(advance).collect::<Vec<_>>()
        };
        if needs_all {
            builder.for_loop([zero, self.sizes[dim]], &starts, &mut |builder, counter, positions| {
                step(builder, Some(counter), positions)
            });
            return;
        }
        let types = vec![Type::INDEX; starts.len()];
        let op = builder.add("scf.while", &[&starts], &types, &[]);
        let (mut before, positions) = builder.region(op, &types);
        let present = flags(&has_more(&mut before, &positions));
        let goes_on = self.presence.test(&mut before, &present);
        before.add("scf.condition", &[&[goes_on], &positions], &[], &[]);
        let (mut after, positions) = builder.region(op, &types);
        let next = step(&mut after, None, &positions);
        after.effect("scf.yield", &next);
    }
}
