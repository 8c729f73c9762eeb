//! Shapes loops over buffers for the processor: fusion, interchange, tiling for caches and registers, packing, vectors and
//! threads. It works alike on what `linalg` became and on the program's own `affine` and `scf` loops.
//!
//! Sound: only independent rounds change their order, so every result is exactly that of the plain loops. What cannot be
//! known about overlaps and strides is tested first, and the plain loops run if the test fails.
//! Leaves alone: loops with calls, vectors, steps other than 1, or accesses under a condition; but not the loops in them.

mod body;
mod dependence;
mod emit;
mod fusion;
mod linear;
mod nest;
mod overlap;
mod plan;
mod raise;
mod schedule;
mod solver;

use crate::{Options, Processor};
use fusion::Group;
use nest::{Access, Loop, Nest};
use overlap::{Origins, root_of};
use schedule::Scheduler;
use terrace_mlir::*;
use terrace_support::{HashMap, HashSet};

/// The most conditions that are tested before some loops.
const MAX_DOUBTS: usize = 64;

pub fn run(module: &mut Module, processor: Processor, options: Options, tensor_buffers: HashSet<Value>) {
    let mut shaper = Shaper {
        origins: Origins::new(module, tensor_buffers),
        uses: data_uses(module, module.root),
        processor,
        has_changed: false,
    };
    shaper.regions(module, module.root, options);
    if shaper.has_changed {
        passes::canonicalize(module);
        passes::cse(module);
    }
    remove_unused_allocations(module);
}

/// How often the ops in `holder` use each memref, other than to free it.
fn data_uses(module: &Module, holder: Op) -> HashMap<Value, usize> {
    let mut uses = HashMap::default();
    module.op(holder).walk(&mut |op| {
        let buffers =
            op.operands().iter().filter(|&&value| module.ty(value).is_memref() && op.name() != "memref.dealloc");
        buffers.for_each(|&buffer| *uses.entry(buffer).or_default() += 1);
    });
    uses
}

fn is_allocation(module: &Module, buffer: Value) -> bool {
    module.definition(buffer).is_some_and(|op| op.name() == "memref.alloc")
}

fn remove_unused_allocations(module: &mut Module) {
    let uses = data_uses(module, module.root);
    passes::rewrite_all(module, &mut |builder, op| {
        let freed = Some(builder.module.op(op)).filter(|op| op.name() == "memref.dealloc")?.operands()[0];
        (is_allocation(builder.module, freed) && !uses.contains_key(&freed)).then(Vec::new)
    });
    passes::dce(module);
}

struct Shaper {
    origins: Origins,
    uses: HashMap<Value, usize>,
    processor: Processor,
    has_changed: bool,
}

/// Loops that follow each other, and wait to be written out together.
#[derive(Default)]
struct Run {
    ops: Vec<Op>,
    nests: Vec<Nest>,
    /// The frees that came after any of them.
    frees: Vec<Op>,
}

impl Shaper {
    fn regions(&mut self, module: &mut Module, holder: Op, options: Options) {
        let is_on_threads = matches!(module.op(holder).mnemonic(), "parallel" | "forall") && options.threads > 1;
        let options = Options { threads: if is_on_threads { 1 } else { options.threads }, ..options };
        for block in module.op(holder).all_blocks().collect::<Vec<_>>() {
            let (ops, mut run) = (std::mem::take(&mut module.blocks[block].ops), Run::default());
            let builder = &mut Builder::new(module, block, 0);
            ops.into_iter().for_each(|op| self.operation(builder, op, &mut run, options));
            self.flush(builder, &mut run, options);
        }
    }

    fn operation(&mut self, builder: &mut Builder, id: Op, run: &mut Run, options: Options) {
        let (module, op) = (&*builder.module, builder.module.op(id));
        let raised = op.is(Traits::LOOP).then(|| raise::raise(op, options.threads < 2)).flatten().filter(|nests| {
            // The loop vectorizer makes the same tests for a single loop.
            let most = if nests.iter().all(|nest| nest.loops.len() < 2) { 0 } else { MAX_DOUBTS };
            !nests.is_empty() && self.origins.doubts(module, nests).count() <= most
        });
        match raised {
            Some(nests) if dependence::may_separate(module, &nests) => {
                if !self.may_join(module, &run.nests, &nests) {
                    self.flush(builder, run, options);
                }
                run.ops.push(id);
                return run.nests.extend(nests);
            }
            Some(nests) if options.threads < 2 && self.skew_of(module, &nests).is_some() => {
                self.flush(builder, run, options);
                return self.guarded(builder, &[id], nests, options, &|this, scheduler, builder, nests| match this
                    .skew_of(builder.module, &nests)
                {
                    Some((group, skew)) => scheduler.skewed(builder, &nests[0].loops[0], &group, skew),
                    None => _ = builder.copy(id, &mut ValueMap::default()),
                });
            }
            _ => {}
        }
        let effects = op.data().regions.is_empty().then(|| op.effects()).filter(|_| !op.is(Traits::TERMINATOR));
        match effects {
            _ if op.name() == "memref.dealloc" && !run.ops.is_empty() => return run.frees.push(id),
            // An allocation that came after a free would add to the peak if it went first.
            Some(effects) if effects.is_none() || effects.has_only(EffectKind::Allocate) && run.frees.len() < 2 => {}
            Some(_) if op.name() == "memref.copy" && self.origins.spare(module, op.operands(), &run.nests) => {}
            _ => self.flush(builder, run, options),
        }
        self.regions(builder.module, id, options);
        builder.keep(id);
    }

    /// Two views of one buffer would fail the test, and so slow down loops that are fine on their own.
    fn may_join(&mut self, module: &Module, earlier: &[Nest], later: &[Nest]) -> bool {
        let all = [earlier, later].concat();
        let doubts = self.origins.doubts(module, &all);
        let has_one_root = |pair: &[Value; 2]| root_of(module, pair[0]) == root_of(module, pair[1]);
        all.len() <= raise::MAX_NESTS && doubts.count() <= MAX_DOUBTS && !doubts.pairs.iter().any(has_one_root)
    }

    /// For nests that cannot be taken out of their outermost loop.
    fn skew_of(&self, module: &Module, nests: &[Nest]) -> Option<(Group, fusion::Skew)> {
        let (around, inner) = (&nests[0].loops[0], nests.iter().map(Nest::inner).collect::<Vec<_>>());
        let is_written = |access: &&Access| nests.iter().any(|nest| nest.writes(access.buffer));
        let is_steady = nests.iter().all(|nest| {
            let bounds = nest.loops.iter().flat_map(Loop::bounds).flat_map(|bound| bound.values());
            !nest.variation(module).of(nest.accesses().filter(is_written).flat_map(Access::values).chain(bounds)).has(0)
        });
        let group = Group::of_all(module, &inner).filter(|_| is_steady && dependence::may_separate(module, &inner))?;
        group.skew(module, around, self.processor).map(|skew| (group, skew))
    }

    fn flush(&mut self, builder: &mut Builder, run: &mut Run, options: Options) {
        let Run { ops, nests, frees } = std::mem::take(run);
        if ops.is_empty() {
            return;
        }
        let (module, mut uses) = (&*builder.module, HashMap::<Value, usize>::default());
        ops.iter()
            .flat_map(|&op| data_uses(module, op))
            .for_each(|(buffer, count)| *uses.entry(buffer).or_default() += count);
        // One from an outer block could carry its contents from one round of a loop there to the next.
        let is_temporary = |buffer: &Value| {
            is_allocation(module, *buffer)
                && module.block_of(*buffer) == builder.block
                && uses.get(buffer) == self.uses.get(buffer)
        };
        let mut temporaries: Vec<Value> = uses.keys().copied().filter(is_temporary).collect();
        temporaries.sort_by_key(|buffer| buffer.0);
        self.guarded(builder, &ops, nests, options, &|_, scheduler, builder, nests| {
            scheduler.nests(builder, nests, &temporaries)
        });
        frees.into_iter().for_each(|free| builder.keep(free));
    }

    /// Puts what `shaped` makes of the nests in the place of `ops`, or beside them if there are doubts.
    fn guarded(&mut self, builder: &mut Builder, ops: &[Op], mut nests: Vec<Nest>, options: Options, shaped: Shaping) {
        let doubts = self.origins.doubts(builder.module, &nests);
        let scheduler = Scheduler { processor: self.processor, options, outer: &ValueMap::default() };
        (self.has_changed, builder.offset) = (true, builder.module.ops[ops[0]].offset);
        if doubts.count() == 0 {
            return shaped(self, scheduler, builder, nests);
        }
        let condition = doubts.test(builder);
        builder.if_else(condition, &[], &mut |builder, holds| {
            if holds {
                doubts.apply(builder, &mut nests);
                shaped(self, scheduler, builder, std::mem::take(&mut nests));
            } else {
                ops.iter().for_each(|&op| builder.keep(op));
            }
            Vec::new()
        });
    }
}

type Shaping<'a> = &'a dyn Fn(&Shaper, Scheduler, &mut Builder, Vec<Nest>);
