//! Which rounds of loops must keep their order, because they touch the same element and one of them writes it.
//!
//! Different buffers are taken not to overlap, and different subscripts to give different elements; `overlap` sees to that.

use super::linear::Linear;
use super::nest::*;
use super::solver::{Row, System};
use terrace_mlir::*;

/// The pairs of rounds, one of each nest, in which two accesses touch the same element.
#[derive(Clone)]
pub struct Conflict<'a> {
    nests: [&'a Nest; 2],
    variations: &'a [Variation; 2],
    /// A value from outside the nests is one variable; one from inside is a variable for each side.
    variables: Vec<(Value, Option<usize>)>,
    system: System,
}

impl<'a> Conflict<'a> {
    fn new(nests: [&'a Nest; 2], variations: &'a [Variation; 2], accesses: [&Access; 2]) -> Self {
        let mut conflict = Self { nests, variations, variables: Vec::new(), system: System::default() };
        for (first, second) in accesses[0].subscripts.iter().zip(&accesses[1].subscripts) {
            let row = conflict.difference((first, 0), (second, 1));
            conflict.system.equalities.push(row);
        }
        for (side, each) in (0..2).flat_map(|side| nests[side].loops.iter().map(move |each| (side, each))) {
            let counter = Linear::from(each.counter);
            let above = each.lower.iter().map(|lower| counter.plus(lower, -1));
            for bound in above.chain(each.upper.iter().map(|upper| upper.plus(&counter, -1).shifted(-1))) {
                let row = conflict.difference((&bound, side), (&Linear::default(), side));
                conflict.system.inequalities.push(row);
            }
        }
        conflict
    }

    fn difference(&mut self, left: (&Linear, usize), right: (&Linear, usize)) -> Row {
        let mut row = vec![left.0.constant - right.0.constant];
        for ((linear, side), sign) in [(left, 1), (right, -1)] {
            for &(value, factor) in &linear.terms {
                let variable = (value, self.variations[side].is_inside(value).then_some(side));
                let column = 1 + self.variables.iter().position(|&each| each == variable).unwrap_or_else(|| {
                    self.variables.push(variable);
                    self.variables.len() - 1
                });
                row.resize(row.len().max(column + 1), 0);
                row[column] += sign * factor;
            }
        }
        row
    }

    fn lead_row(&mut self, loops: [usize; 2]) -> Row {
        let [first, second] = [0, 1].map(|side| Linear::from(self.nests[side].loops[loops[side]].counter));
        self.difference((&first, 0), (&second, 1))
    }

    /// How far the counter of a loop of the first nest can be ahead of one of the second; `None` if they never meet.
    pub fn lead(&mut self, loops: [usize; 2]) -> Option<i64> {
        let objective = self.lead_row(loops);
        self.system.clone().maximum(objective)
    }

    /// Keeps only the pairs that are in the same round of a common loop.
    fn align(&mut self, position: usize) {
        let row = self.lead_row([position; 2]);
        self.system.equalities.push(row);
    }
}

/// Shows `visit` each way in which an access of the first nest may meet one of the second.
fn conflicts(module: &Module, nests: [&Nest; 2], visit: &mut dyn FnMut(&mut Conflict)) {
    let (variations, mut seen) = (nests.map(|nest| nest.variation(module)), Vec::new());
    for (first, second) in
        nests[0].steps.iter().flat_map(|first| nests[1].steps.iter().map(move |second| (first, second)))
    {
        if let Some(pair) = first.access().zip(second.access())
            && pair.0.buffer == pair.1.buffer
            && first.stored().or(second.stored()).is_some()
            && !seen.contains(&pair)
        {
            seen.push(pair);
            visit(&mut Conflict::new(nests, &variations, pair.into()));
        }
    }
}

/// The greatest [`Conflict::lead`] over all accesses.
pub fn lead(module: &Module, nests: [&Nest; 2], loops: [usize; 2]) -> Option<i64> {
    let mut most = None;
    conflicts(module, nests, &mut |conflict| most = most.max(conflict.lead(loops)));
    most
}

/// The loops whose rounds share nothing that is written. They may run in any order and at any depth.
pub fn free_loops(module: &Module, nest: &Nest) -> Loops {
    let mut free = nest.all_loops();
    // Each pair of accesses comes both ways round, so a lead is enough to ask for.
    conflicts(module, [nest; 2], &mut |conflict| {
        free = free.iter().filter(|&at| conflict.lead([at; 2]) <= Some(0)).collect()
    });
    free
}

/// Whether two accesses of a nest may touch the same element, in any two rounds.
pub fn may_meet(module: &Module, nest: &Nest, accesses: [&Access; 2]) -> bool {
    let variations = [(); 2].map(|()| nest.variation(module));
    accesses[0].buffer == accesses[1].buffer
        && Conflict::new([nest; 2], &variations, accesses).system.maximum(vec![0]).is_some()
}

/// Whether nests that share their outer loops give the same when each runs to its end before the next starts.
pub fn may_separate(module: &Module, nests: &[Nest]) -> bool {
    let mut is_legal = true;
    for (position, second) in nests.iter().enumerate() {
        for first in &nests[..position] {
            let common =
                first.loops.iter().zip(&second.loops).take_while(|pair| pair.0.counter == pair.1.counter).count();
            conflicts(module, [first, second], &mut |conflict| {
                for depth in 0..common {
                    is_legal = is_legal && conflict.lead([depth; 2]) <= Some(0);
                    conflict.align(depth);
                }
            });
        }
    }
    is_legal
}
