//! The loop nest: each loop walks the compressed levels that it indexes side by side, as its merge lattice says.
//!
//! With one such level that is a loop over positions. With several it is an `scf.while` over coordinates for each point
//! of the lattice. The cases within a loop share their code: a flag says whether an operand has an entry.

use super::lanes::Piece;
use super::order::coefficient;
use super::*;

/// With more levels than this in one loop, the lattice would be too large, and a single loop goes on until all are done.
const MAX_LATTICE_OPERANDS: usize = 3;

/// How far the loops have come in one operand.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// The first level whose position is not known yet.
    level: usize,
    position: Value,
    /// Where the nodes with the same coordinate end, in a level that is not unique.
    run_end: Option<Value>,
    pub is_present: Value,
    /// The element, as soon as the loops that it depends on are entered.
    element: Option<Value>,
}

#[derive(Clone)]
pub struct Place {
    pub counters: Vec<Option<Value>>,
    pub cursors: Vec<Cursor>,
    /// Whether the kernel's own presence is known to hold.
    is_tested: bool,
    /// The loop along the rows if it has left the nest, and the start and the length of its part at hand.
    pub chunk: Option<(usize, Value, i64)>,
}

impl Place {
    pub fn start(c: &Code, kernel: &Kernel) -> Self {
        let cursor = |operand: &Operand| {
            let is_present = c.get(!matches!(operand.data, Data::Unused));
            Cursor { level: 0, position: c.get(0), run_end: None, is_present, element: None }
        };
        Self {
            counters: vec![None; kernel.sizes.len()],
            cursors: kernel.operands.iter().map(cursor).collect(),
            is_tested: false,
            chunk: None,
        }
    }

    pub fn knows(&self, expr: &AffineExpr) -> bool {
        !expr.any_leaf(&mut |leaf| leaf.as_dim().is_some_and(|dim| self.counters[dim].is_none()))
    }

    /// Loops that are not entered yet count as 0.
    pub fn evaluate(&self, c: &Code, expr: &AffineExpr) -> Value {
        c.affine(expr, &self.counters.iter().map(|counter| counter.unwrap_or(c.get(0))).collect::<Vec<_>>())
    }

    pub fn evaluate_all(&self, c: &Code, subscripts: &[AffineExpr]) -> Vec<Value> {
        subscripts.iter().map(|expr| self.evaluate(c, expr)).collect()
    }

    pub fn element(&self, c: &Code, operand: usize, ty: Type) -> Element {
        let Cursor { element, is_present, .. } = self.cursors[operand];
        element.map_or_else(|| Element::absent(c, ty), |value| Element::new(value, is_present))
    }

    fn flags(&self) -> Vec<Value> {
        self.cursors.iter().map(|cursor| cursor.is_present).collect()
    }

    pub fn may_have(&self, c: &Code, operand: usize) -> bool {
        c.decided(self.cursors[operand].is_present) != Some(false)
    }

    pub fn without(&self, c: &Code, is_gone: impl Fn(usize) -> bool) -> Self {
        let mut place = Self { is_tested: false, ..self.clone() };
        (0..place.cursors.len())
            .filter(|&operand| is_gone(operand))
            .for_each(|operand| place.cursors[operand].is_present = c.get(false));
        place
    }

    /// The range of the operand's next level, which is empty where the operand has nothing.
    fn children(&self, c: &Code, operand: usize, storage: &Storage) -> [Value; 2] {
        let Cursor { level, position, run_end, is_present, .. } = self.cursors[operand];
        let parent =
            [position, run_end.unwrap_or_else(|| c.add(position, 1))].map(|bound| c.select(is_present, bound, 0));
        let [start, end] = storage.children(c, level, parent);
        [start, c.select(is_present, end, start)]
    }
}

pub type Visit<'a> = &'a mut dyn FnMut(&Place);

struct Walker<'k> {
    operand: usize,
    storage: &'k Storage,
    level: usize,
    range: [Value; 2],
    /// How much larger its coordinates are than the loop's counter.
    offset: Value,
    /// Whether its subscript is just the counter.
    is_whole: bool,
    has_runs: bool,
}

impl Walker<'_> {
    fn counter_at(&self, c: &Code, position: impl code::Term) -> Value {
        c.sub(self.storage.coordinate(c, self.level, position), self.offset)
    }
}

/// A loop that is about to be written.
pub struct Loop<'k> {
    kernel: &'k Kernel,
    presence: &'k Presence,
    outer: &'k Place,
    number: usize,
    walkers: Vec<Walker<'k>>,
    /// Whether there may be entries where no walker has one.
    visits_all: Value,
}

impl Kernel {
    /// Calls `visit` inside `loops`, wherever `presence` holds.
    pub fn walk(&self, c: &Code, loops: &[usize], presence: &Presence, place: &Place, visit: Visit) {
        let is_sure = place.is_tested && std::ptr::eq(presence, &self.presence);
        self.enter(c, presence, place.clone(), is_sure, &mut |place| {
            self.walk_within(c, loops, presence, place, visit)
        });
    }

    fn walk_within(&self, c: &Code, loops: &[usize], presence: &Presence, place: &Place, visit: Visit) {
        let Some((&number, inner)) = loops.split_first() else { return visit(place) };
        self.open(c, number, presence, place).run(c, &mut |place| self.walk_within(c, inner, presence, place, visit));
    }

    /// Finds the positions that the counters decide. `is_sure` says that `presence` held before.
    fn enter(&self, c: &Code, presence: &Presence, mut place: Place, is_sure: bool, visit: Visit) {
        let before = place.flags();
        self.locate(c, &mut place);
        let holds = if is_sure && before == place.flags() { c.get(true) } else { presence.test(c, &place.flags()) };
        place.is_tested = std::ptr::eq(presence, &self.presence);
        c.when(holds, || {
            for operand in 0..place.cursors.len() {
                if place.may_have(c, operand) && !presence.holds(|other| other != operand && place.may_have(c, other)) {
                    place.cursors[operand].is_present = c.get(true);
                }
            }
            self.load_elements(c, &mut place, None);
            visit(&place);
        });
    }

    /// Steps down the levels whose subscripts are known: by arithmetic in a dense one, and else by a binary search.
    pub fn locate(&self, c: &Code, place: &mut Place) {
        for (operand, Operand { data, subscripts }) in self.operands.iter().enumerate() {
            let Data::Sparse(storage) = data else { continue };
            while place.may_have(c, operand)
                && let Some(subscript) = subscripts.get(place.cursors[operand].level).filter(|expr| place.knows(expr))
            {
                let (mut cursor, key) = (place.cursors[operand], place.evaluate(c, subscript));
                if storage.format.is_dense(cursor.level) {
                    cursor.position = c.inside(cursor.position, storage.level_sizes[cursor.level], key);
                } else {
                    let range = place.children(c, operand, storage);
                    cursor.position = storage.search(c, cursor.level, range, key);
                    cursor.is_present = c.and(
                        c.lt(cursor.position, range[1]),
                        c.eq(storage.coordinate(c, cursor.level, cursor.position), key),
                    );
                }
                place.cursors[operand] = Cursor { level: cursor.level + 1, run_end: None, ..cursor };
            }
        }
    }

    /// Loads the elements that the counters decide, as vectors if there is a `piece`.
    pub fn load_elements(&self, c: &Code, place: &mut Place, piece: Option<Piece>) {
        for (operand, Operand { data, subscripts }) in self.operands.iter().enumerate() {
            let cursor = place.cursors[operand];
            if cursor.element.is_some()
                || !place.may_have(c, operand)
                || !subscripts.iter().all(|expr| place.knows(expr))
            {
                continue;
            }
            let (buffer, indices) = match data {
                Data::Unused => continue,
                &Data::Dense(number) if !c.ty(number).is_memref() => {
                    place.cursors[operand].element = Some(number);
                    continue;
                }
                &Data::Dense(buffer) => (buffer, place.evaluate_all(c, subscripts)),
                // The position of an absent element is at most the spare one, unless a dense level has multiplied it.
                Data::Sparse(storage) if storage.format.is_dense(subscripts.len() - 1) => {
                    (storage.values(), vec![c.select(cursor.is_present, cursor.position, 0)])
                }
                Data::Sparse(storage) => (storage.values(), vec![cursor.position]),
            };
            place.cursors[operand].element =
                Some(piece.map_or_else(|| c.load_at(buffer, &indices), |piece| piece.load(c, buffer, &indices)));
        }
    }

    /// The body's result. `old` takes the place of the output's element.
    pub fn compute(&self, c: &Code, place: &Place, old: Option<Element>) -> Element {
        let types = c.with(|builder| builder.module.types(&builder.module.blocks[self.body].args));
        let mut args: Vec<Element> =
            types.into_iter().enumerate().map(|(operand, ty)| place.element(c, operand, ty)).collect();
        args[self.operands.len() - 1] = old.unwrap_or(args[self.operands.len() - 1]);
        let dims: Vec<_> = self.loops.dims.iter().map(|dim| place.knows(dim).then(|| place.evaluate(c, dim))).collect();
        let result = body::evaluate(c, self.body, &args, &dims);
        match (self.skips, self.presence.is_exact) {
            (false, _) => Element::new(result.or_zero(c), c.get(true)),
            (true, true) => Element::new(result.value, c.get(true)),
            (true, false) => result,
        }
    }

    pub fn open<'k>(&'k self, c: &Code, number: usize, presence: &'k Presence, outer: &'k Place) -> Loop<'k> {
        let mut inner = outer.clone();
        inner.counters[number] = Some(Value::NONE);
        let relevant = presence.relevant(|operand| outer.may_have(c, operand));
        let walker = |(operand, Operand { data, subscripts }): (usize, &'k Operand)| {
            let (Data::Sparse(storage), level) = (data, outer.cursors[operand].level) else { return None };
            let subscript = subscripts.get(level).filter(|expr| inner.knows(expr) && relevant.contains(&operand))?;
            if storage.format.is_dense(level) || coefficient(subscript, number, self.sizes.len()) != Some(1) {
                return None;
            }
            let (all, offset) = (outer.children(c, operand, storage), outer.evaluate(c, subscript));
            let window = || [offset, c.add(offset, self.sizes[number])].map(|key| storage.search(c, level, all, key));
            let range = if subscript.as_dim().is_some() { all } else { window() };
            Some(Walker {
                operand,
                storage,
                level,
                range,
                offset,
                is_whole: subscript.as_dim().is_some(),
                has_runs: !storage.format.levels[level].unique && !self.visits_singly,
            })
        };
        let mut walkers: Vec<Walker> = self.operands.iter().enumerate().filter_map(walker).collect();
        // A first level would be walked anew in each turn of the loops around. It is searched if another one can lead.
        let leads = |walker: &Walker| {
            walker.level > 0 && !presence.holds(|operand| operand != walker.operand && outer.may_have(c, operand))
        };
        if walkers.iter().any(leads) {
            walkers.retain(|walker| walker.level > 0 || walker.has_runs);
        }
        let others = outer.without(c, |operand| walkers.iter().any(|walker| walker.operand == operand));
        let visits_all = if walkers.is_empty() { c.get(true) } else { presence.test(c, &others.flags()) };
        Loop { kernel: self, presence, outer, number, walkers, visits_all }
    }
}

impl Loop<'_> {
    fn size(&self) -> Value {
        self.kernel.sizes[self.number]
    }

    /// At most how many turns it takes.
    pub fn bound(&self, c: &Code) -> Value {
        let lengths = self.walkers.iter().map(|walker| c.sub(walker.range[1], walker.range[0]));
        c.select(self.visits_all, self.size(), lengths.fold(c.get(0), |total, length| c.add(total, length)))
    }

    pub fn run(&self, c: &Code, visit: Visit) {
        let (counter, positions) =
            (c.var(0), self.walkers.iter().map(|walker| c.var(walker.range[0])).collect::<Vec<_>>());
        let all: Vec<(&Walker, Var)> = self.walkers.iter().zip(positions).collect();
        let has_more = |&(walker, position): &(&Walker, Var)| c.lt(position, walker.range[1]);
        let Some(visits_all) = c.decided(self.visits_all).filter(|_| all.len() <= MAX_LATTICE_OPERANDS) else {
            let goes_on = || {
                let mut flags = self.outer.flags();
                all.iter().for_each(|each| flags[each.0.operand] = has_more(each));
                c.and(self.presence.test(c, &flags), c.lt(counter, self.size()))
            };
            return c.repeat(goes_on, || {
                let next = all.iter().map(|each| c.select(has_more(each), each.0.counter_at(c, each.1), self.size()));
                self.merge(c, &all, &next.collect::<Vec<_>>(), counter, visit);
            });
        };
        let is_on_grid = self.kernel.grid_loop == Some(self.number);
        let walked: Vec<usize> = self.walkers.iter().map(|walker| walker.operand).collect();
        for point in self.presence.lattice(&walked, |operand| self.outer.may_have(c, operand)) {
            let active: Vec<(&Walker, Var)> =
                all.iter().copied().filter(|each| point.contains(&each.0.operand)).collect();
            match active[..] {
                [] if visits_all => {
                    c.each_at_once(is_on_grid, counter, self.size(), |counter| self.turn(c, counter, &[], visit))
                }
                [] => {}
                [(walker, position)] if !visits_all && !walker.has_runs => {
                    let mut turn = |position| {
                        self.turn(c, walker.counter_at(c, position), &[(walker, position, None, c.get(true))], visit)
                    };
                    let parent = self.outer.cursors[walker.operand];
                    let is_single = walker.storage.format.levels[walker.level].format == LevelFormat::Singleton
                        && parent.run_end.is_none();
                    if is_single && all.len() == 1 {
                        c.when(parent.is_present, || turn(parent.position))
                    } else {
                        let is_unique = walker.storage.format.levels[walker.level].unique;
                        c.each_at_once(is_on_grid && is_unique, position, walker.range[1], |position| {
                            if walker.is_whole {
                                self.kernel.prefetch(
                                    c,
                                    self.outer,
                                    self.number,
                                    (walker.storage, walker.level),
                                    position,
                                );
                            }
                            turn(position);
                        })
                    }
                    c.set(position, walker.range[1]);
                }
                _ => c.repeat(
                    || c.all(active.iter().map(has_more)),
                    || {
                        self.merge(
                            c,
                            &active,
                            &active.iter().map(|each| each.0.counter_at(c, each.1)).collect::<Vec<_>>(),
                            counter,
                            visit,
                        )
                    },
                ),
            }
        }
    }

    /// One turn at the least of the walkers' `next` counters, or at `counter` if each one is visited. Then all move on.
    fn merge<'w>(&self, c: &Code, active: &[(&'w Walker<'w>, Var)], next: &[Value], counter: Var, visit: Visit) {
        let here =
            c.select(self.visits_all, counter, next[1..].iter().fold(next[0], |least, &other| c.min(least, other)));
        let state = |(&(walker, position), &own): (&(&'w Walker<'w>, Var), &Value)| {
            let is_hit = match (c.decided(self.visits_all), next) {
                (Some(false), [_]) => c.get(true),
                // This need not wait for the least, which shortens the chain from one turn to the next.
                (Some(false), &[first, second]) => c.le(own, if own == first { second } else { first }),
                _ => c.eq(own, here),
            };
            let Walker { storage, level, range, has_runs, .. } = walker;
            (
                walker,
                c.get(position),
                has_runs.then(|| storage.run_end(c, *level, [c.get(position), range[1]], here)),
                is_hit,
            )
        };
        let states: Vec<State> = active.iter().zip(next).map(state).collect();
        self.turn(c, here, &states, visit);
        for (&(_, position), &(_, _, run_end, is_hit)) in active.iter().zip(&states) {
            c.set(position, run_end.unwrap_or_else(|| c.add(position, c.to_index(is_hit))));
        }
        if c.decided(self.visits_all) != Some(false) {
            c.set(counter, c.add(here, 1));
        }
    }

    /// The loop's body. Walkers without a state have run out.
    fn turn(&self, c: &Code, counter: Value, states: &[State], visit: Visit) {
        let (kernel, presence) = (self.kernel, self.presence);
        let mut place = self.outer.without(c, |operand| self.walkers.iter().any(|walker| walker.operand == operand));
        // Some walker has an entry here, so nothing need be tested if each is enough.
        let is_enough = |state: &State| {
            presence.holds(|operand| {
                operand == state.0.operand || c.decided(place.cursors[operand].is_present) == Some(true)
            })
        };
        let is_sure = match c.decided(self.visits_all) {
            Some(visits_all) => visits_all || states.iter().all(is_enough),
            None => false,
        };
        for &(walker, position, run_end, is_present) in states {
            place.cursors[walker.operand] =
                Cursor { level: walker.level + 1, position, run_end, is_present, element: None };
        }
        place.counters[self.number] = Some(counter);
        c.when(self.is_inside(c, &place), || kernel.enter(c, presence, place.clone(), is_sure, visit));
    }

    /// The last block may stick out.
    fn is_inside(&self, c: &Code, place: &Place) -> Value {
        let dim = self.kernel.loops.origin(self.number).0;
        let index = &self.kernel.loops.dims[dim];
        if self.kernel.is_ragged(c, dim) && place.knows(index) {
            c.lt(place.evaluate(c, index), self.kernel.dim_sizes[dim])
        } else {
            c.get(true)
        }
    }
}

/// A walker in one turn: its position, the end of its run, and whether it has an entry.
type State<'w> = (&'w Walker<'w>, Value, Option<Value>, Value);
