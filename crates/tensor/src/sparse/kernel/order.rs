//! The loops of a kernel, and their order from the iteration graph.

use super::*;

/// One loop for each of the op's, and one more within each that an operand cuts into blocks.
pub struct Loops {
    /// For each of the op's loops, the size of its blocks and the loop within them.
    pub blocks: Vec<Option<(i64, usize)>>,
    /// The op's loops in terms of these.
    pub dims: Vec<AffineExpr>,
    pub count: usize,
}

/// How much `expr` grows with `dim`, if it is linear.
pub fn coefficient(expr: &AffineExpr, dim: usize, count: usize) -> Option<i64> {
    Some(expr.strides(count)?.0[dim])
}

impl Loops {
    /// The output is the last operand. If it is sparse, it alone decides about its own dimensions.
    pub fn new(maps: &[AffineMap], formats: &[Option<Format>]) -> Self {
        let (out, mut count) = (maps.len() - 1, maps[0].dims);
        let block_of = |operand: usize, dim: usize| {
            formats[operand].iter().flat_map(|format| &format.cuts).find_map(|&(own, cut)| match cut {
                Cut::Block(size) if maps[operand].results[own].as_dim() == Some(dim) => Some(size),
                _ => None,
            })
        };
        let split = |dim: usize| {
            let is_decided = formats[out].is_some() && maps[out].position_of(dim).is_some();
            let size =
                if is_decided { block_of(out, dim) } else { (0..out).find_map(|operand| block_of(operand, dim)) }?;
            count += 1;
            Some((size, count - 1))
        };
        let blocks: Vec<_> = (0..maps[0].dims).map(split).collect();
        let dim = |(dim, block): (usize, &Option<(i64, usize)>)| {
            block.map_or(AffineExpr::Dim(dim), |(size, within)| {
                AffineExpr::Dim(dim).times(size).plus(AffineExpr::Dim(within))
            })
        };
        Self { dims: blocks.iter().enumerate().map(dim).collect(), blocks, count }
    }

    /// The op's loop that a loop is part of, and which part.
    pub fn origin(&self, number: usize) -> (usize, Cut) {
        match self
            .blocks
            .iter()
            .enumerate()
            .find_map(|(dim, block)| Some((dim, block.filter(|block| block.1 == number)?.0)))
        {
            Some((dim, size)) => (dim, Cut::Within(size)),
            None => (number, self.blocks[number].map_or(Cut::Whole, |block| Cut::Block(block.0))),
        }
    }

    /// The subscript of each level of a sparse operand, or of each dimension of a dense one.
    pub fn subscripts(&self, map: &AffineMap, format: Option<&Format>) -> Vec<AffineExpr> {
        let subscript = |&(dim, cut): &(usize, Cut)| {
            let own = map.results[dim]
                .as_dim()
                .and_then(|dim| (0..self.count).find(|&number| self.origin(number) == (dim, cut)));
            own.map_or_else(|| cut.apply(map.results[dim].substitute(&self.dims)), AffineExpr::Dim)
        };
        format
            .map_or_else(|| entries::row_major(map.results.len()), |format| format.cuts.clone())
            .iter()
            .map(subscript)
            .collect()
    }

    pub fn used_by(&self, subscripts: &[AffineExpr]) -> Vec<usize> {
        (0..self.count).filter(|&number| subscripts.iter().any(|expr| expr.uses_dim(number))).collect()
    }
}

/// Which loops must be outside which. It stays free of cycles.
pub struct Graph<'a> {
    loops: &'a Loops,
    edges: Vec<(usize, usize)>,
    /// The loops that the output does not depend on.
    reductions: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn new(loops: &'a Loops, output: &[AffineExpr]) -> Self {
        let parallel = loops.used_by(output);
        Self {
            loops,
            edges: Vec::new(),
            reductions: (0..loops.count).filter(|number| !parallel.contains(number)).collect(),
        }
    }

    /// Adds all of the edges, or none if they would close a cycle.
    fn add(&mut self, edges: impl IntoIterator<Item = (usize, usize)>) -> bool {
        let before = self.edges.len();
        self.edges.extend(edges.into_iter().filter(|edge| edge.0 != edge.1));
        let fits = self.order(None).len() == self.loops.count;
        self.edges.truncate(if fits { self.edges.len() } else { before });
        fits
    }

    /// A sparse output is written in order. Only its last level, with the blocks in it, may be inside reductions.
    pub fn add_output(&mut self, subscripts: &[AffineExpr], inputs: &[Vec<usize>]) {
        let chain: Vec<usize> = subscripts.iter().filter_map(AffineExpr::as_dim).collect();
        let last = chain.iter().rposition(|&number| number < self.loops.blocks.len()).unwrap_or(0);
        self.add(chain.windows(2).map(|pair| (pair[0], pair[1])));
        for reduction in self.reductions.clone() {
            self.add(chain[..last].iter().map(|&outer| (outer, reduction)));
            // Inner products would try every pair of a row and a column, unless an input says which pairs there are.
            let is_sampled = inputs.iter().any(|used| chain.iter().all(|number| used.contains(number)));
            let leads_there = inputs.iter().any(|used| used.contains(&reduction) && used.contains(&chain[last]));
            self.add(
                (!is_sampled && leads_there && reduction < self.loops.blocks.len()).then_some((reduction, chain[last])),
            );
        }
    }

    /// A level that is not dense is walked by a loop inside all others of its own and of the levels before it.
    pub fn add_input(&mut self, format: &Format, subscripts: &[AffineExpr]) {
        for prefers_parallel in [true, false] {
            let edges = (0..subscripts.len()).filter(|&level| !format.is_dense(level)).flat_map(|level| {
                let candidates = (0..self.loops.count)
                    .filter(|&number| coefficient(&subscripts[level], number, self.loops.count) == Some(1));
                let walker = candidates.max_by_key(|number| self.reductions.contains(number) != prefers_parallel);
                self.loops.used_by(&subscripts[..=level]).into_iter().filter_map(move |outer| Some((outer, walker?)))
            });
            if self.add(edges.collect::<Vec<_>>()) {
                return;
            }
        }
    }

    /// Dense levels can be reached in any order, but are best walked as they are stored.
    pub fn prefer(&mut self, subscripts: &[AffineExpr]) {
        subscripts.windows(2).for_each(|pair| _ = self.add(pair[0].as_dim().zip(pair[1].as_dim())));
    }

    /// Reductions come as late as they can, and `innermost` last. With a cycle, some loops are left out.
    pub fn order(&self, innermost: Option<usize>) -> Vec<usize> {
        let mut order = Vec::new();
        loop {
            let is_free = |number: &usize| {
                !order.contains(number) && self.edges.iter().all(|edge| edge.1 != *number || order.contains(&edge.0))
            };
            let lateness = |number: &usize| (innermost == Some(*number), self.reductions.contains(number));
            let Some(next) = (0..self.loops.count).filter(is_free).min_by_key(lateness) else { return order };
            order.push(next);
        }
    }
}

/// Whether the loops reach each level that is not dense by a loop of its own, and after the levels before it.
pub fn follows(loops: &Loops, order: &[usize], format: &Format, subscripts: &[AffineExpr]) -> bool {
    let depth = |number: usize| order.iter().position(|&each| each == number);
    (0..subscripts.len()).filter(|&level| !format.is_dense(level)).all(|level| {
        let outer = loops.used_by(&subscripts[..level]);
        subscripts[level].as_dim().is_some_and(|own| outer.iter().all(|&outer| depth(outer) < depth(own)))
    })
}
