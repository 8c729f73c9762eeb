//! The loops of a `linalg` op with sparse operands.
//!
//! The iteration graph orders the loops after the operands' levels, and an operand that cannot follow the order is
//! converted first. The body decides where there may be entries, and the loops skip the rest.

mod body;
mod lanes;
mod order;
mod output;
mod prefetch;
mod presence;
mod walk;
mod workspace;

use super::entries::{self, Source};
use super::*;
use body::Element;
use order::{Graph, Loops};
pub use presence::is_zero;
use presence::{Node, Presence};
use terrace_mlir::dialects::linalg::Structure;
use terrace_support::{HashMap, Result};
use walk::Place;

/// The largest dense level that a converted operand gets, unless another operand has one as large.
const MAX_DENSE_LEVEL: i64 = 1 << 20;

enum Data {
    /// A buffer or a number.
    Dense(Value),
    Sparse(Storage),
    /// Also an output whose old elements the loops do not walk.
    Unused,
}

struct Operand {
    data: Data,
    /// For each level or dimension.
    subscripts: Vec<AffineExpr>,
}

struct Kernel {
    loops: Loops,
    /// The size of each of the op's loops, and of each of `loops`.
    dim_sizes: Vec<Value>,
    sizes: Vec<Value>,
    operands: Vec<Operand>,
    body: Block,
    presence: Presence,
    /// Whether the loops may leave out the places where the body gives no entry.
    skips: bool,
    /// Whether the body only adds to the output's element, or does something else that an absent term leaves alone.
    accumulates: bool,
    identity: Option<Value>,
    /// Whether nodes with the same coordinate are visited one by one, and in any order.
    visits_singly: bool,
    processor: Option<crate::Processor>,
    /// The outermost loop, if each of its turns has elements of a dense output to itself, and they are to run on a GPU.
    grid_loop: Option<usize>,
}

/// What the body of an op does.
struct Meaning {
    presence: Presence,
    skips: bool,
    accumulates: bool,
    identity: Option<Value>,
    reads_output: bool,
}

impl Meaning {
    fn of(op: OpRef, nest: &Structure, types: &[Type], is_blank: bool) -> Self {
        let (out, mut users) = (types.len() - 1, HashMap::<Value, Vec<OpRef>>::default());
        op.body(0).for_each(|inner| {
            inner.walk(&mut |user| user.operands().iter().for_each(|&value| users.entry(value).or_default().push(user)))
        });
        let (old, is_sparse, reduces) =
            (op.args(0)[out], types[out].encoding().is_some(), !nest.maps[out].is_permutation());
        let only_user =
            |value: Value| users.get(&value).filter(|users| users.len() == 1).map(|users| (value, users[0]));
        let is_update = |(total, user): (Value, OpRef)| {
            let is_linear = matches!(user.mnemonic(), "addf" | "addi" | "add" | "ori" | "xori")
                || user.mnemonic().starts_with("sub") && user.operands()[0] == total;
            presence::rule(user) == presence::Rule::Any && (is_linear || total == old && user.mnemonic() == "reduce")
        };
        let chain = std::iter::successors(only_user(old), |&link| only_user(is_update(link).then(|| link.1.result())?));
        let is_yielded = chain.last().is_some_and(|(_, user)| {
            user.name() == "linalg.yield" && user.parent().is_some_and(|parent| parent.id == op.id)
        });
        let (accumulates, reads_output) = (is_yielded && (reduces || !is_sparse), users.contains_key(&old));
        let identity = only_user(old)
            .filter(|link| link.1.name() == "sparse_tensor.reduce")
            .map(|link| link.1.operand("identity"));
        let has_semiring = op.body(0).any(|inner| inner.name().starts_with("sparse_tensor."));
        let has_effects = op.body(0).any(|inner| inner.effects().unknown || inner.effects().has(EffectKind::Write));
        let skips = !has_effects && (accumulates || has_semiring || !reduces && (is_sparse || !reads_output));
        let arg = |arg: usize| match types[arg].encoding() {
            Some(_) if arg < out || !reduces && !is_blank => Node::Operand(arg),
            Some(_) => Node::Fixed(reduces && !accumulates),
            None if arg < out => Node::Fixed(!is_zero(op.module, op.operands()[arg])),
            None => Node::Fixed(!accumulates),
        };
        let args: Vec<Node> = (0..=out).map(arg).collect();
        let mut presence = if skips { Presence::of(op, &args) } else { Presence::everywhere(&args) };
        presence.is_exact &= !(skips && is_sparse && reduces && !accumulates);
        Self { presence, skips, accumulates, identity: identity.filter(|&identity| !op.holds(identity)), reads_output }
    }
}

/// The operands of an op. The last is its one output: a dense one to write into, or a sparse one that is only read.
pub struct Operands<'a> {
    pub buffers: &'a [Value],
    pub types: &'a [Type],
    /// Whether nothing has been written to the output.
    pub is_blank: bool,
}

/// Returns the buffer of the result.
pub fn lower(
    c: &Code,
    id: Op,
    Operands { buffers, types, is_blank }: Operands,
    options: crate::Options,
) -> Result<Value> {
    let (nest, meaning, body) = c.with(|builder| {
        lift_indices(builder.module, id);
        let op = builder.module.op(id);
        let nest = Structure::of(op).map_err(|problem| op.invalid(problem))?;
        if op.body(0).any(|inner| inner.name().starts_with("sparse") && inner.data().regions.is_empty())
            || nest.maps.iter().any(|map| map.symbols > 0)
        {
            return Err(op.unsupported("cannot be lowered with these sparse operands"));
        }
        let meaning = Meaning::of(op, &nest, types, is_blank);
        Ok((nest, meaning, op.blocks(0)[0]))
    })?;
    let (out, Meaning { presence, skips, accumulates, identity, reads_output }) = (types.len() - 1, meaning);
    let stored: Vec<Option<Storage>> = (0..=out)
        .map(|at| types[at].encoding().map(|_| Storage::open(c, buffers[at], &Format::of(types[at]))))
        .collect();
    let shapes: Vec<Vec<Value>> = (0..=out)
        .map(|at| stored[at].as_ref().map_or_else(|| c.sizes(buffers[at]), |storage| storage.sizes.clone()))
        .collect();
    let size = |dim: usize| {
        nest.uses_of(dim).map(|(operand, own)| shapes[operand][own]).min_by_key(|&size| c.known(size).is_none())
    };
    let dim_sizes: Vec<Value> = (0..nest.reduces.len()).filter_map(size).collect();
    let formats: Vec<Option<Format>> = stored.iter().map(|storage| Some(storage.as_ref()?.format.clone())).collect();
    let (loops, relevant) = (Loops::new(&nest.maps, &formats), presence.relevant(|_| true));
    let operand = |(at, storage): (usize, Option<Storage>)| Operand {
        subscripts: loops.subscripts(&nest.maps[at], formats[at].as_ref()),
        data: match storage {
            Some(storage) if if at < out { relevant.contains(&at) } else { reads_output && !is_blank } => {
                Data::Sparse(storage)
            }
            None if at < out && !c.with(|builder| is_zero(builder.module, buffers[at])) => Data::Dense(buffers[at]),
            _ => Data::Unused,
        },
    };
    let operands: Vec<Operand> = stored.into_iter().enumerate().map(operand).collect();
    let sizes =
        (0..loops.count).map(|number| loops.origin(number)).map(|(dim, cut)| cut.size(c, dim_sizes[dim])).collect();
    let mut kernel = Kernel {
        loops,
        dim_sizes,
        sizes,
        operands,
        body,
        presence,
        skips,
        accumulates,
        identity,
        visits_singly: false,
        processor: options.processor,
        grid_loop: None,
    };

    let row_loop =
        formats[out].is_none().then(|| kernel.row_loop(c, buffers[out])).flatten().filter(|_| identity.is_none());
    let (order, mut scratch) = (kernel.order(formats[out].is_some(), row_loop), Vec::new());
    let row_loop = row_loop.filter(|number| order.last() == Some(number) && !nest.maps[out].is_permutation());
    if let [(only, storage)] = kernel.sparse_operands().collect::<Vec<_>>()[..] {
        let is_alone =
            formats[out].is_none() && identity.is_none() && !kernel.presence.holds(|operand| operand != only);
        kernel.visits_singly = is_alone && !storage.format.is_ordered();
    }
    kernel.convert_misfits(c, &nest.maps, &order, &mut scratch);
    let result = match &formats[out] {
        Some(format) => kernel.write_sparse(c, &order, format, &shapes[out]),
        None => {
            let is_all_written =
                kernel.presence.is_exact && kernel.presence.holds(|_| false) && nest.maps[out].is_permutation();
            if if reads_output { is_blank } else { skips && !is_all_written } {
                let zero = c.number(0.0, types[out].element());
                c.nest(&shapes[out], &mut |indices| c.store_at(zero, buffers[out], indices));
            }
            let row_loop = row_loop.filter(|&number| kernel.row_loop(c, buffers[out]) == Some(number));
            let lanes = row_loop.and_then(|number| kernel.plan_lanes(c, number, &mut scratch));
            let is_subscript = |&number: &usize| kernel.output().iter().any(|expr| expr.as_dim() == Some(number));
            kernel.grid_loop = order.first().copied().filter(|_| options.gpu).filter(is_subscript);
            kernel.write_dense(c, &order, buffers[out], lanes);
            buffers[out]
        }
    };
    c.free(&scratch);
    Ok(result)
}

/// Moves each `linalg.index` out of the regions within an op's body.
fn lift_indices(module: &mut Module, id: Op) {
    let (body, mut nested) = (module.op(id).blocks(0)[0], Vec::new());
    let is_nested = |op: OpRef| {
        let owner = op.ancestors().find(|&outer| dialects::linalg::is_structured(outer));
        op.name() == "linalg.index" && op.data().parent != body && owner.is_some_and(|owner| owner.id == id)
    };
    module.op(id).walk(&mut |op| nested.extend(is_nested(op).then_some(op.id)));
    for op in nested {
        let home = std::mem::replace(&mut module.ops[op].parent, body);
        module.blocks[home].ops.retain(|&other| other != op);
        module.blocks[body].ops.insert(0, op);
    }
}

impl Kernel {
    fn sparse_operands(&self) -> impl Iterator<Item = (usize, &Storage)> {
        self.operands.iter().enumerate().filter_map(|(at, operand)| {
            if let Data::Sparse(storage) = &operand.data { Some((at, storage)) } else { None }
        })
    }

    /// Whether the last block of one of the op's loops may stick out.
    fn is_ragged(&self, c: &Code, dim: usize) -> bool {
        self.loops.blocks[dim]
            .is_some_and(|(block, _)| c.known(self.dim_sizes[dim]).is_none_or(|size| size % block != 0))
    }

    fn order(&self, has_sparse_output: bool, innermost: Option<usize>) -> Vec<usize> {
        let mut graph = Graph::new(&self.loops, self.output());
        let inputs: Vec<_> = self.sparse_operands().filter(|(at, _)| at + 1 < self.operands.len()).collect();
        let subscripts = |at: usize| &self.operands[at].subscripts[..];
        if has_sparse_output {
            graph.add_output(
                self.output(),
                &inputs.iter().map(|&(at, _)| self.loops.used_by(subscripts(at))).collect::<Vec<_>>(),
            );
        }
        inputs.iter().for_each(|&(at, storage)| graph.add_input(&storage.format, subscripts(at)));
        inputs.iter().for_each(|&(at, _)| graph.prefer(subscripts(at)));
        graph.order(innermost)
    }

    /// Replaces each operand that the loops cannot walk by a copy with levels in their order.
    fn convert_misfits(&mut self, c: &Code, maps: &[AffineMap], order: &[usize], scratch: &mut Vec<Value>) {
        let is_whole = |operand: &Operand, level: usize| match &operand.data {
            Data::Sparse(storage) => storage.format.is_dense(level),
            data => matches!(data, Data::Dense(_)),
        };
        let whole_loops = |operand: &Operand| {
            let levels = operand.subscripts.iter().enumerate().filter(|(level, _)| is_whole(operand, *level));
            levels.filter_map(|(_, expr)| expr.as_dim()).collect::<Vec<_>>()
        };
        let spanned: Vec<usize> = self.operands.iter().flat_map(whole_loops).collect();
        for (Operand { data, subscripts }, map) in self.operands.iter_mut().zip(maps) {
            let Data::Sparse(storage) = data else { continue };
            let (format, is_plain) = (&storage.format, map.picked_dims().is_some());
            let can_search = format.is_ordered() && format.levels.iter().all(|level| level.unique);
            let can_walk = !format.has_duplicates() && (format.is_ordered() || self.visits_singly);
            if if is_plain { can_walk && order::follows(&self.loops, order, format, subscripts) } else { can_search } {
                continue;
            }
            let own = |&number: &usize| {
                let (dim, cut) = self.loops.origin(number);
                Some((map.position_of(dim)?, cut))
            };
            let cuts: Vec<_> = if is_plain { order.iter().filter_map(own).collect() } else { format.cuts.clone() };
            let mut encoding = Format::of(format::compressed_type(format.ty, &cuts)).encoding.clone();
            // A dense first level spares the sort and the searches, but costs its size.
            let is_modest = c.known(storage.sizes[cuts[0].0]).is_some_and(|size| size <= MAX_DENSE_LEVEL);
            let is_paid_for = map.results[cuts[0].0].as_dim().is_some_and(|dim| spanned.contains(&dim));
            if cuts.len() > 1 && (is_modest || is_paid_for) {
                encoding.levels[0].format = LevelFormat::Dense;
            }
            let format = format.with_encoding(encoding);
            let copy = entries::convert(c, &Source::Sparse(storage.clone()), format.ty, |value| value);
            *subscripts = self.loops.subscripts(map, Some(&format));
            *storage = Storage::open(c, *scratch.push_mut(copy), &format);
        }
    }
}
