//! Reads a tree of `scf` and `affine` loops as a list of perfect nests, one for each run of ops that stores something.
//!
//! What a nest needs from an earlier run is computed again inside it. A total that a loop carries is kept in the element
//! where it ends up. Whether the nests may run one after the other is for the dependence analysis to say.

use super::linear::Linear;
use super::nest::*;
use terrace_mlir::dialects::affine::parallel_bounds;
use terrace_mlir::*;
use terrace_support::{HashMap, HashSet};

/// These limits keep the analyses, which compare pairs of accesses, linear in the program.
pub const MAX_NESTS: usize = 16;
const MAX_LOOPS: usize = 12;
const MAX_STEPS: usize = 400;
const MAX_ACCESSES: usize = 64;

/// `takes_parallel` says whether loops that are meant for threads may become plain ones.
pub fn raise(op: OpRef, takes_parallel: bool) -> Option<Vec<Nest>> {
    let mut raiser = Raiser {
        root: op,
        takes_parallel,
        loops: Vec::new(),
        steps: Vec::new(),
        run_start: 0,
        defined_by: HashMap::default(),
        loaded_again: HashSet::default(),
        nests: Vec::new(),
    };
    raiser.a_loop(Some(op).filter(|op| op.results().is_empty())?, None)?;
    let is_sound = !raiser.nests.iter().flat_map(Nest::stores).any(|store| raiser.loaded_again.contains(&store.buffer));
    is_sound.then_some(raiser.nests)
}

struct Raiser<'a> {
    root: OpRef<'a>,
    takes_parallel: bool,
    loops: Vec<Loop>,
    /// All the steps so far, and where those since the last start or end of a loop begin.
    steps: Vec<Step>,
    run_start: usize,
    defined_by: HashMap<Value, usize>,
    /// The buffers that a nest loads from in place of an earlier run.
    loaded_again: HashSet<Value>,
    nests: Vec<Nest>,
}

/// Casts hide nothing that an access needs.
fn uncast(module: &Module, buffer: Value) -> Value {
    let source = |&buffer: &Value| {
        let cast = module.definition(buffer).filter(|op| op.name() == "memref.cast")?;
        Some(cast.operands()[0]).filter(|&source| module.ty(source).is_ranked())
    };
    std::iter::successors(Some(buffer), source).last().unwrap_or(buffer)
}

impl Raiser<'_> {
    fn push(&mut self, step: Step) -> Option<()> {
        self.defined_by.extend(step.results(self.root.module).into_iter().map(|result| (result, self.steps.len())));
        self.steps.push(step);
        (self.steps.len() <= MAX_STEPS).then_some(())
    }

    /// Whether it has only counters of the loops around, and values from outside them all.
    fn is_plain(&self, linear: &Linear) -> bool {
        linear.values().all(|value| self.loops.iter().any(|each| each.counter == value) || !self.root.holds(value))
    }

    fn loops_of(&self, op: OpRef) -> Option<Vec<Loop>> {
        let module = op.module;
        let list = |entries: Vec<Mixed>| -> Option<Vec<Vec<Linear>>> {
            let bound = |entry| match entry {
                Mixed::Static(constant) => i32::try_from(constant).ok().map(|_| vec![constant.into()]),
                Mixed::Dynamic(value) => Some(vec![Linear::of(module, value)]),
            };
            entries.into_iter().map(bound).collect()
        };
        let group = |name| list(op.group(name).iter().copied().map(Mixed::Dynamic).collect());
        let of_map = |map, name| Some(vec![Linear::of_map(module, op.map(map), op.group(name))?]);
        let of_groups = |is_upper| {
            let (map, operands, sizes) = parallel_bounds(op, is_upper);
            let mut bounds = Linear::of_map(module, map, operands)?.into_iter();
            Some(sizes.into_iter().map(|size| bounds.by_ref().take(size as usize).collect()).collect())
        };
        let is_serial = self.takes_parallel && op.results().is_empty();
        let (lower, upper, steps) = match op.name() {
            "scf.for" if op.ty("lower") == Type::INDEX && !op.has("unsignedCmp") => {
                (group("lower"), group("upper"), group("step"))
            }
            "scf.parallel" if is_serial => (group("lower"), group("upper"), group("step")),
            "scf.forall" if is_serial => (
                list(op.mixed("lower", "staticLowerBound")),
                list(op.mixed("upper", "staticUpperBound")),
                list(op.mixed("step", "staticStep")),
            ),
            "affine.for" => (
                of_map("lowerBoundMap", "lower"),
                of_map("upperBoundMap", "upper"),
                list(vec![Mixed::Static(op.int("step"))]),
            ),
            "affine.parallel" if is_serial => {
                (of_groups(false), of_groups(true), list(op.ints("steps").into_iter().map(Mixed::Static).collect()))
            }
            _ => return None,
        };
        let loops =
            op.args(0).iter().zip(lower?).zip(upper?).map(|((&counter, lower), upper)| Loop { counter, lower, upper });
        let loops: Vec<Loop> = loops.collect();
        let is_simple = steps?.iter().all(|step| step[0].as_constant() == Some(1))
            && loops.iter().flat_map(Loop::bounds).all(|bound| self.is_plain(bound));
        is_simple.then_some(loops)
    }

    /// `home` is the element that holds the loop's one carried value, if it has one.
    fn a_loop(&mut self, op: OpRef, home: Option<&Access>) -> Option<()> {
        let (loops, depth) = (self.loops_of(op)?, self.loops.len());
        if let Some(home) = home {
            self.push(Step::Store(home.clone(), op.operand("inits")))?;
        }
        self.end_run()?;
        self.loops.extend(loops);
        if self.loops.len() > MAX_LOOPS {
            return None;
        }
        if let Some(home) = home {
            self.push(Step::Load(home.clone(), op.args(0)[1]))?;
        }
        let body: Vec<OpRef> = op.body(0).take(MAX_STEPS + 1).collect();
        for (position, &inner) in body.iter().enumerate().filter(|entry| !entry.1.is(Traits::TERMINATOR)) {
            match inner.name() {
                "memref.load" | "affine.load" => self.push(Step::Load(self.access(inner)?, inner.result()))?,
                "memref.store" | "affine.store" => {
                    self.push(Step::Store(self.access(inner)?, inner.operand("value")))?
                }
                _ if inner.is(Traits::LOOP) => match inner.results()[..] {
                    [] => self.a_loop(inner, None)?,
                    [total] if op.yielded(0) == [total] && home.is_some() => self.a_loop(inner, home)?,
                    [_] => self.a_loop(inner, Some(&self.home_for(&body[position..])?))?,
                    _ => return None,
                },
                _ if inner.effects().is_none() && inner.result_types().iter().all(|ty| !ty.is_memref()) => {
                    self.push(Step::Compute(inner.id))?
                }
                _ => return None,
            }
        }
        if let Some(home) = home {
            self.push(Step::Store(home.clone(), op.yielded(0)[0]))?;
        }
        self.end_run()?;
        self.loops.truncate(depth);
        home.map_or(Some(()), |home| self.push(Step::Load(home.clone(), op.result())))
    }

    /// The element that the next store after a loop overwrites, if nothing looks at its buffer until then.
    fn home_for(&self, ops: &[OpRef]) -> Option<Access> {
        let end = ops.iter().skip(1).position(|op| op.is(Traits::LOOP) || op.effects().has(EffectKind::Write))? + 1;
        let home = self.access(Some(ops[end]).filter(|op| matches!(op.name(), "memref.store" | "affine.store"))?)?;
        let (module, mut is_seen) = (self.root.module, false);
        for op in &ops[..end] {
            op.walk(&mut |user| is_seen |= user.operands().iter().any(|&value| uncast(module, value) == home.buffer));
        }
        let fits = module.ty(home.buffer).element() == ops[0].result_type();
        (fits && !is_seen && home.subscripts.iter().all(|subscript| self.is_plain(subscript))).then_some(home)
    }

    fn access(&self, op: OpRef) -> Option<Access> {
        let (module, indices) = (op.module, op.group("indices"));
        let buffer = uncast(module, op.operand("memref"));
        let subscripts = match op.name().starts_with("affine") {
            true => Linear::of_map(module, op.map("map"), indices)?,
            false => indices.iter().map(|&index| Linear::of(module, index)).collect(),
        };
        let ty = module.ty(buffer);
        (ty.element().part().is_number() && ty.strides().is_some() && !self.root.holds(buffer))
            .then_some(Access { buffer, subscripts })
    }

    /// Makes a nest of the current run's stores, and of the steps that they need.
    fn end_run(&mut self) -> Option<()> {
        let (module, start) = (self.root.module, std::mem::replace(&mut self.run_start, self.steps.len()));
        let mut work = Vec::new();
        for (position, step) in self.steps.iter().enumerate().skip(start) {
            let Step::Store(access, value) = step else { continue };
            let source = self.defined_by.get(value).filter(|&&source| source >= start && work.is_empty());
            if source.is_none_or(|&source| self.steps[source].loaded() != Some(access)) {
                work.push(position);
            }
        }
        let mut is_needed = vec![false; self.steps.len()];
        while let Some(position) = work.pop() {
            if !std::mem::replace(&mut is_needed[position], true) {
                let step = &self.steps[position];
                self.loaded_again.extend(step.loaded().filter(|_| position < start).map(|access| access.buffer));
                work.extend(step.inputs(module).filter_map(|input| self.defined_by.get(&input)));
            }
        }
        let steps = self.steps.iter().zip(is_needed).filter(|entry| entry.1).map(|entry| entry.0.clone());
        let nest = Nest { loops: self.loops.clone(), steps: steps.collect() };
        let fits = nest.accesses().count() <= MAX_ACCESSES && self.nests.len() < MAX_NESTS;
        self.nests.extend((!nest.steps.is_empty()).then_some(nest));
        fits.then_some(())
    }
}
