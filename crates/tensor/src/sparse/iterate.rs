//! `foreach`, `iterate` and `coiterate`, which become `scf` loops that may carry tensors.

use super::entries::Source;
use super::*;

/// The buffer of a sparse tensor. It is a view, which keeps the tensor alive.
fn open(c: &Code, tensor: Value) -> Storage {
    let attrs = [("read_only", Attr::UNIT)];
    let buffer =
        c.with(|builder| builder.value_with("bufferization.to_buffer", &[&[tensor]], storage::buffer_type(), &attrs));
    Storage::open(c, buffer, &Format::of(c.ty(tensor)))
}

/// An iterator is the range of the nodes that it is at, which is more than one in a level that is not unique.
fn iterator_type() -> Type {
    Type::vector(&[2], Type::INDEX)
}

fn nodes_of(c: &Code, iterator: Value) -> [Value; 2] {
    let bound = |lane: i64| {
        let attrs = [("static_position", Attr::i64s([lane]))];
        c.with(|builder| builder.value_with("vector.extract", &[&[iterator]], Type::INDEX, &attrs))
    };
    [0, 1].map(bound)
}

/// Some levels of a tensor, under the nodes `parent`.
struct Space {
    storage: Storage,
    levels: std::ops::Range<usize>,
    parent: [Value; 2],
}

impl Space {
    fn of(c: &Code, space: Value) -> Option<Self> {
        let (tensor, parent, [low, high]) = c.with(|builder| {
            let op =
                builder.module.definition(space).filter(|op| op.name() == "sparse_tensor.extract_iteration_space")?;
            Some((op.operand("tensor"), op.optional("parent"), ["loLvl", "hiLvl"].map(|name| op.int(name) as usize)))
        })?;
        let storage = Some(open(c, tensor)).filter(|storage| high <= storage.format.levels.len())?;
        Some(Self {
            storage,
            levels: low..high,
            parent: parent.map_or([c.get(0), c.get(1)], |parent| nodes_of(c, parent)),
        })
    }

    /// The coordinate of a node in a level whose nodes start at `first`, and the end of the nodes that have it.
    fn step(&self, c: &Code, level: usize, [first, end]: [Value; 2], position: Value) -> [Value; 2] {
        let Self { storage, .. } = self;
        let coordinate = if storage.format.is_dense(level) {
            c.sub(position, first)
        } else {
            storage.coordinate(c, level, position)
        };
        let has_runs = !storage.format.levels[level].unique
            && storage.format.levels.get(level + 1).is_some_and(|next| next.format == LevelFormat::Singleton);
        [coordinate, if has_runs { storage.run_end(c, level, [position, end], coordinate) } else { c.add(position, 1) }]
    }

    fn walk(&self, c: &Code, path: &[Value], parent: [Value; 2], visit: &mut dyn FnMut(&[Value], [Value; 2])) {
        let level = self.levels.start + path.len();
        if level >= self.levels.end {
            return visit(path, parent);
        }
        let range = self.storage.children(c, level, parent);
        let position = c.var(range[0]);
        c.repeat(
            || c.lt(position, range[1]),
            || {
                let [coordinate, next] = self.step(c, level, range, c.get(position));
                self.walk(c, &[path, &[coordinate]].concat(), [c.get(position), next], visit);
                c.set(position, next);
            },
        );
    }
}

/// An op that runs one of its regions for each entry, and carries values from one to the next.
struct Iteration {
    carried: Vec<Var>,
    bodies: Vec<Block>,
    /// A bit for each level whose coordinate the regions take.
    used_levels: i64,
}

impl Iteration {
    fn run(&self, c: &Code, region: usize, args: impl FnOnce(Vec<Value>) -> Vec<Value>) {
        let args = args(self.carried.iter().map(|&variable| c.get(variable)).collect());
        let next = c.with(|builder| builder.inline(self.bodies[region], &args));
        self.carried.iter().zip(next).for_each(|(&variable, value)| c.set(variable, value));
    }

    fn run_at(&self, c: &Code, region: usize, path: &[Value], iterators: &[[Value; 2]]) {
        let used = path
            .iter()
            .enumerate()
            .filter(|(level, _)| *level < 63 && self.used_levels >> level & 1 == 1)
            .map(|(_, &coordinate)| coordinate);
        let iterators = iterators.iter().map(|nodes| c.op("vector.from_elements", nodes, iterator_type()));
        self.run(c, region, |carried| carried.into_iter().chain(used).chain(iterators).collect());
    }

    /// Each case is a set of spaces. At each coordinate the first case runs whose spaces all have it.
    fn merge(&self, c: &Code, spaces: &[Space], cases: &[i64]) {
        let ranges: Vec<_> =
            spaces.iter().map(|space| space.storage.children(c, space.levels.start, space.parent)).collect();
        let positions: Vec<Var> = ranges.iter().map(|range| c.var(range[0])).collect();
        let members = |case: i64| (0..spaces.len()).filter(move |space| case >> space & 1 == 1);
        let has_more = |space: usize| c.lt(positions[space], ranges[space][1]);
        c.repeat(
            || c.any(cases.iter().map(|&case| c.and(case != 0, c.all(members(case).map(has_more))))),
            || {
                let step = |at: usize| spaces[at].step(c, spaces[at].levels.start, ranges[at], c.get(positions[at]));
                let steps: Vec<[Value; 2]> = (0..spaces.len()).map(step).collect();
                let next: Vec<Value> = (0..spaces.len()).map(|at| c.select(has_more(at), steps[at][0], -1)).collect();
                let least = next.iter().fold(c.get(-1), |least, &other| c.min(least, other));
                let (hits, is_done) = (next.iter().map(|&own| c.eq(own, least)).collect::<Vec<_>>(), c.var(false));
                for (region, &case) in cases.iter().enumerate() {
                    c.when(c.and(c.not(is_done), c.all(members(case).map(|at| hits[at]))), || {
                        self.run_at(
                            c,
                            region,
                            &[least],
                            &members(case).map(|at| [c.get(positions[at]), steps[at][1]]).collect::<Vec<_>>(),
                        );
                        c.set(is_done, true);
                    });
                }
                (0..spaces.len()).for_each(|at| c.set(positions[at], c.select(hits[at], steps[at][1], positions[at])));
            },
        );
    }
}

/// Returns the results of the op, unless it is none of these or cannot be rewritten.
pub fn rewrite(c: &Code, id: Op) -> Option<Vec<Value>> {
    let (name, operands, inits, bodies, used_levels, cases, order) = c.with(|builder| {
        let op = builder.module.op(id);
        let (bodies, order) = (op.all_blocks().collect::<Vec<_>>(), op.attr("order").and_then(Attr::map));
        (
            op.mnemonic(),
            op.operands().to_vec(),
            op.group("inits").to_vec(),
            bodies,
            op.int("crdUsedLvls"),
            op.ints("cases"),
            order,
        )
    });
    let iteration = Iteration { carried: inits.iter().map(|&init| c.var(init)).collect(), bodies, used_levels };
    let spaces = || {
        operands[..operands.len() - inits.len()].iter().map(|&space| Space::of(c, space)).collect::<Option<Vec<_>>>()
    };
    // The generic form does not tie a region's arguments to the rest of the op.
    let takes = |region: usize, levels: usize, iterators: usize| {
        let count = inits.len() + (used_levels & ((1 << levels.min(62)) - 1)).count_ones() as usize + iterators;
        iteration
            .bodies
            .get(region)
            .is_some_and(|&body| c.with(|builder| builder.module.blocks[body].args.len()) == count)
    };
    match name {
        "extract_value" => return Some(vec![c.load(open(c, operands[0]).values(), nodes_of(c, operands[1])[0])]),
        "foreach" => foreach(c, operands[0], order, &mut |dims, value| {
            iteration.run(c, 0, |carried| [dims, &[value], &carried].concat())
        })?,
        "iterate" => {
            let space = spaces()?.pop().filter(|space| takes(0, space.levels.len(), 1))?;
            space.walk(c, &[], space.parent, &mut |path, nodes| iteration.run_at(c, 0, path, &[nodes]));
        }
        "coiterate" => {
            let is_simple =
                |space: &Space| space.levels.len() == 1 && space.storage.format.levels[space.levels.start].ordered;
            let spaces = spaces().filter(|spaces| spaces.len() < 63 && spaces.iter().all(is_simple))?;
            let fits = |(region, &case): (usize, &i64)| {
                case >> spaces.len() == 0 && takes(region, 1, case.count_ones() as usize)
            };
            cases.iter().enumerate().all(fits).then(|| iteration.merge(c, &spaces, &cases))?;
        }
        _ => return None,
    }
    Some(iteration.carried.iter().map(|&variable| c.get(variable)).collect())
}

/// The entries of a sparse tensor come as they are stored. `order` gives the dimensions of any other, the outermost first.
fn foreach(c: &Code, tensor: Value, order: Option<&AffineMap>, sink: Sink) -> Option<()> {
    let ty = Some(c.ty(tensor)).filter(|ty| ty.is_ranked())?;
    let order = order.map_or(Some((0..ty.rank()).collect()), |order| {
        order.picked_dims().filter(|dims| order.is_permutation() && dims.len() == ty.rank())
    })?;
    let is_listed = c.with(|builder| {
        matches!(builder.module.constant(tensor).map(Attr::kind), Some(AttrKind::SparseElements { .. }))
    });
    if ty.encoding().is_some() {
        Source::Sparse(open(c, tensor)).stored(c, sink);
    } else if is_listed && ty.rank() > 0 {
        let sparse = format::compressed_type(ty, &order.into_iter().map(|dim| (dim, Cut::Whole)).collect::<Vec<_>>());
        Format::is_supported(sparse, sparse.encoding()?)
            .then(|| open(c, c.op("sparse_tensor.convert", &[tensor], sparse)).entries(c, None, sink))?;
    } else {
        let sizes = c.sizes(tensor);
        c.nest(&order.iter().map(|&dim| sizes[dim]).collect::<Vec<_>>(), &mut |counters| {
            let mut dims = counters.to_vec();
            order.iter().zip(counters).for_each(|(&dim, &counter)| dims[dim] = counter);
            sink(&dims, c.op("tensor.extract", &[&[tensor], &dims[..]].concat(), ty.element()));
        });
    }
    Some(())
}
