//! Carries out a plan in four stages, each parallel over functions:
//!
//! 1. Read what is reachable, clean it up, and summarize it.
//! 2. Make whole-module decisions from the summaries.
//! 3. Callees first: inline, simplify, infer attributes.
//! 4. Drop what is unreferenced, finish each function, and hand it on.

use crate::pipeline::{self, PROFILE_PASSES, Plan, Runner, Scope, Settled};
use crate::profiled::Guidance;
use crate::program::{self, Callees, Finished, Program, Reach, Schedule, Summary};
use crate::unit::Unit;
use crate::workers::Workers;
use crate::{Level, Options, Pipeline, Sink, inline, store_body};
use std::sync::{Mutex, OnceLock, PoisonError};
use terrace_instrument::{Instrumenter, Sanitizer, Settings};
use terrace_ir::{Attr, AttrPlace, Function, GlobalId, Module};
use terrace_profile::{self as profile, Profiling};
use terrace_support::{BitSet, Diagnostic, IdVec, Result};

pub fn run(module: &mut Module, options: &Options<'_>, sink: Sink<'_>) -> Result<()> {
    options.timer.time("coro-split", || crate::coroutines::lower(module))?;
    let threads = if options.bisect_limit.is_some() { 1 } else { options.threads.min(defined_functions(module).len()) };
    let level = match options.pipeline {
        Pipeline::Level(level) | Pipeline::UpToProfile(level) => level,
        Pipeline::Named(names) => pipeline::level_among(names).unwrap_or(Level::O2),
    };
    let mut driver = Driver { runner: Runner::new(options), workers: Workers::new(threads), options, level };
    let Some((settings, sanitizer)) = options.sanitizing.and_then(|settings| Some((settings, settings.sanitizer?)))
    else {
        return driver.run_pipeline(module, sink);
    };
    if settings.checks_unmarked {
        sanitizer.mark(module);
    }
    driver.run_pipeline(module, &store_body)?;
    driver.sanitize(module, sanitizer, sink)
}

fn defined_functions(module: &Module) -> Vec<GlobalId> {
    let mut ids = module.globals();
    ids.retain(|&id| module.global(id).as_function().is_some_and(|info| info.defined));
    ids
}

struct Driver<'a> {
    runner: Runner<'a>,
    workers: Workers,
    options: &'a Options<'a>,
    level: Level,
}

/// A body between two stages. Most globals have none, so the table holds only boxes.
type Waiting = IdVec<GlobalId, Mutex<Option<Box<(Function, Settled)>>>>;

fn table<T: Default>(module: &Module) -> IdVec<GlobalId, T> {
    (0..module.global_count()).map(|_| T::default()).collect()
}

fn take(waiting: &Waiting, id: GlobalId) -> Option<(Function, Settled)> {
    waiting.get(id)?.lock().unwrap_or_else(PoisonError::into_inner).take().map(|boxed| *boxed)
}

fn put(waiting: &Waiting, id: GlobalId, function: Function, settled: Settled) {
    *waiting[id].lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new((function, settled)));
}

impl Driver<'_> {
    fn run_pipeline(&mut self, module: &mut Module, sink: Sink<'_>) -> Result<()> {
        let names = match self.options.pipeline {
            Pipeline::Level(level) => {
                self.profile_after_clean_up(module, level)?;
                self.runner.guidance = Guidance::of(module);
                return self.carry_out(module, &Plan::of_level(level), sink);
            }
            Pipeline::UpToProfile(level) => {
                self.profile_after_clean_up(module, level)?;
                return self.carry_out(module, &Plan::EMPTY, sink);
            }
            Pipeline::Named(names) => names,
        };
        let plans = names.iter().map(|name| pipeline::plan_named(name)).collect::<Result<Vec<_>>>()?;
        if !names.iter().any(|name| PROFILE_PASSES.contains(&name.as_str())) {
            self.profile_after_clean_up(module, pipeline::level_among(names).unwrap_or(Level::O0))?;
        }
        for (name, plan) in names.iter().zip(plans) {
            self.runner.guidance = Guidance::of(module);
            match Sanitizer::ALL.into_iter().find(|sanitizer| sanitizer.pass_name() == name) {
                Some(sanitizer) => self.sanitize(module, sanitizer, &store_body)?,
                None if PROFILE_PASSES.contains(&name.as_str()) => self.profile(module, name)?,
                None if name == "instrprof" => profile::refuse_foreign_counters(module)?,
                None => self.carry_out(module, &plan, &store_body)?,
            }
        }
        self.carry_out(module, &Plan::EMPTY, sink)
    }

    /// Does what the options ask of profiles.
    fn profile_after_clean_up(&mut self, module: &mut Module, level: Level) -> Result<()> {
        let Some(profiling) = self.options.profiling else { return Ok(()) };
        self.runner.guidance = Guidance::Awaited;
        self.carry_out(module, &Plan::before_profile(level), &store_body)?;
        self.profile(module, PROFILE_PASSES[usize::from(matches!(profiling, Profiling::Use(_)))])
    }

    fn profile(&self, module: &mut Module, pass: &str) -> Result<()> {
        let [generating, using] = PROFILE_PASSES;
        match (self.options.profiling, pass == generating) {
            (None, true) => self.time(generating, || profile::instrument(module, &Default::default()))?,
            (Some(Profiling::Generate(how)), true) => self.time(generating, || profile::instrument(module, how))?,
            (Some(Profiling::Use(counts)), false) => {
                self.time(using, || profile::annotate(module, counts))?.into_iter().for_each(self.options.warn)
            }
            (_, true) => return Err(Diagnostic::invalid("`pgo-instr-gen` cannot run when a profile is used")),
            (_, false) => return Err(Diagnostic::invalid("`pgo-instr-use` needs a profile: give --profile-use=FILE")),
        }
        let Some(after_pass) = self.options.after_pass else { return Ok(()) };
        defined_functions(module)
            .into_iter()
            .try_for_each(|id| module.with_body(id, |body| after_pass(module, body, pass))?)
    }

    fn sanitize(&self, module: &mut Module, sanitizer: Sanitizer, sink: Sink<'_>) -> Result<()> {
        let (usual, name) = (Settings::default(), sanitizer.pass_name());
        let settings = self.options.sanitizing.unwrap_or(&usual);
        let Some(instrumenter) = self.time(name, || Instrumenter::new(module, sanitizer, settings))? else {
            return self.carry_out(module, &Plan::EMPTY, sink);
        };
        let tidying =
            if sanitizer == Sanitizer::Address || self.level == Level::O0 { &[] } else { pipeline::TIDY_SHADOWS };
        self.carry_out(module, &Plan::EMPTY, &|module, id, mut function| {
            self.time(name, || instrumenter.instrument(module, &mut function));
            let unit = &mut Unit::new(module, &mut function, self.level, Callees::default());
            self.runner.run(unit, tidying, &mut Settled::default())?;
            self.compact(module, &mut function);
            self.options.after_pass.map_or(Ok(()), |after_pass| after_pass(module, &function, name))?;
            sink(module, id, function)
        })
    }

    fn carry_out(&self, module: &mut Module, plan: &Plan, sink: Sink<'_>) -> Result<()> {
        module.settle();
        let borrowers = if plan.inlines() { inline::lend_personality(module, plan.scope) } else { Vec::new() };
        let has_pads: IdVec<GlobalId, OnceLock<()>> = table(module);
        let noting_sink = |module: &Module, id: GlobalId, function: Function| {
            if !borrowers.is_empty() && function.blocks().any(|block| function.is_pad(block)) {
                has_pads[id].get_or_init(|| ());
            }
            sink(module, id, function)
        };
        match plan.scope {
            Scope::EachFunction => self.stream(module, plan, &noting_sink)?,
            Scope::Module => self.in_stages(module, plan, &noting_sink)?,
        }
        inline::take_back_personality(module, borrowers.into_iter().filter(|&id| has_pads[id].get().is_none()));
        Ok(())
    }

    fn time<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        self.options.timer.time(name, work)
    }

    fn read(&self, module: &Module, id: GlobalId) -> Result<Function> {
        let mut function = self.time("read", || module.take_body(id))?;
        // A phi in the entry block is legal, though no edge can give it a value.
        function.for_each_phi(Function::ENTRY, |function, phi| function.replace(phi, module.poison(function.ty(phi))));
        Ok(function)
    }

    fn compact(&self, module: &Module, function: &mut Function) {
        self.time("compact", || {
            crate::debug_values::salvage(module, function);
            function.compact(module);
        });
    }

    /// Stage 1 for one function.
    fn prepare(&self, module: &Module, plan: &Plan, id: GlobalId, waiting: &Waiting) -> Result<Summary> {
        let (mut function, mut settled) = (self.read(module, id)?, Settled::default());
        self.runner.run(
            &mut Unit::new(module, &mut function, self.level, Callees::default()),
            plan.early,
            &mut settled,
        )?;
        self.compact(module, &mut function);
        let summary = self.time("summarize", || Summary::of(module, &function));
        put(waiting, id, function, settled);
        Ok(summary)
    }

    /// Stage 3.
    fn work_upwards(
        &self,
        module: &Module,
        plan: &Plan,
        program: &Program,
        summaries: &IdVec<GlobalId, Option<Summary>>,
        waiting: &Waiting,
    ) -> Result<()> {
        let schedule = self.time("whole-module", || Schedule::new(module, program, summaries));
        self.workers.run(schedule.first(), |id, ready| {
            let Some((mut function, mut settled)) = take(waiting, id) else { return Ok(()) };
            let has_constants =
                program.bind_constant_arguments(&mut function) || program.reads_new_constant(summaries[id].as_ref());
            let mut unit = Unit::new(module, &mut function, self.level, Callees::new(program, schedule.earlier(id)));
            if has_constants {
                settled = Settled::default();
            }
            let changed = (has_constants && self.runner.run(&mut unit, plan.after_binding, &mut settled)?)
                | self.runner.run(&mut unit, plan.middle, &mut settled)?;
            // The findings on a function that nothing here calls matter only to a user who asks for them by name.
            let infers = plan.infers_attributes && (unit.callees.is_named(id) || !plan.removes_dead);
            let (callees, mut function) = (unit.callees, std::mem::take(unit.function));
            if changed {
                self.compact(module, &mut function);
            }
            let finished = self.time("summarize", || Finished::new(module, function, settled, callees, infers));
            program.finished[id].get_or_init(|| Box::new(finished));
            schedule.release(id, ready);
            Ok(())
        })
    }

    /// Stage 4 for one function, up to the sink. Returns whether it has changed, and so been compacted.
    fn finish(
        &self,
        module: &Module,
        plan: &Plan,
        function: &mut Function,
        mut settled: Settled,
        callees: Callees<'_>,
    ) -> Result<bool> {
        let changed =
            self.runner.run(&mut Unit::new(module, function, self.level, callees), plan.late, &mut settled)?;
        if changed {
            self.compact(module, function);
        }
        Ok(changed)
    }

    fn in_stages(&self, module: &mut Module, plan: &Plan, sink: Sink<'_>) -> Result<()> {
        if plan.infers_attributes {
            self.time("whole-module", || program::describe_library_functions(module));
        }
        let waiting: Waiting = table(module);
        let summaries: IdVec<GlobalId, OnceLock<Summary>> = table(module);
        let reach = Reach::new(module);
        self.workers.run(reach.roots(module, plan.removes_dead), |id, ready| {
            let summary = if module.global(id).as_function().is_some_and(|info| info.defined) {
                self.prepare(module, plan, id, &waiting)?
            } else {
                Summary::default()
            };
            let summary = summary.with_definition(module, id);
            reach.follow(module, id, &summary, ready);
            summaries[id].get_or_init(|| summary);
            Ok(())
        })?;

        let mut summaries: IdVec<GlobalId, _> = summaries.raw.into_iter().map(OnceLock::into_inner).collect();
        module.settle();
        let program = self.time("whole-module", || Program::decide(module, &summaries, plan.propagates_constants));
        self.work_upwards(module, plan, &program, &summaries, &waiting)?;

        let (needed, signatures) = self.time("whole-module", || {
            for (id, finished) in program.into_finished() {
                finished.inferred.write_to(module, id);
                summaries[id] = Some(finished.summary.with_definition(module, id));
                put(&waiting, id, finished.function, finished.settled);
            }
            if plan.removes_dead {
                if !plan.keeps_external_copies {
                    program::drop_external_copies(module, &[]);
                }
                program::remove_dead_globals(module, &mut summaries);
            }
            let signatures = program::Signatures::decide(module, &summaries, plan.removes_arguments);
            (defined_functions(module), signatures)
        });
        module.settle();
        self.workers.run(needed, |id, _| {
            let Some((mut function, mut settled)) = take(&waiting, id) else { return Ok(()) };
            let is_edited = self.time("whole-module", || signatures.apply(module, &mut function));
            if is_edited {
                settled = Settled::default();
            }
            if !self.finish(module, plan, &mut function, settled, Callees::default())? && is_edited {
                self.compact(module, &mut function);
            }
            sink(module, id, function)
        })
    }

    /// Takes each function from bytes to the sink on its own. Only `alwaysinline` bodies are kept, and those that
    /// may be dropped wait until it is known whether anything still refers to them.
    fn stream(&self, module: &mut Module, plan: &Plan, sink: Sink<'_>) -> Result<()> {
        let is_forced = |id: GlobalId| {
            plan.inlines() && module.attrs(module.global(id).attrs, AttrPlace::Function).has(Attr::AlwaysInline)
        };
        let (forced, mut others): (Vec<_>, Vec<_>) =
            defined_functions(module).into_iter().partition(|&id| is_forced(id));
        let waiting: Waiting = table(module);
        let mut summaries: IdVec<GlobalId, Option<Summary>> = table(module);
        for &id in &forced {
            summaries[id] = Some(self.prepare(module, plan, id, &waiting)?);
        }
        let program = Program::decide(module, &summaries, false);
        if !forced.is_empty() {
            self.work_upwards(module, plan, &program, &summaries, &waiting)?;
        }
        if plan.removes_dead {
            program::drop_external_copies(module, &forced);
            others.retain(|&id| !module.global(id).is_declaration());
        }
        let references: IdVec<GlobalId, OnceLock<Summary>> = table(module);
        let tracks_references = plan.removes_dead && !forced.is_empty();
        let mut droppable = BitSet::default();
        forced.iter().for_each(|&id| _ = droppable.insert(id));
        self.workers.run(others, |id, _| {
            let mut function = self.read(module, id)?;
            self.finish(module, plan, &mut function, Settled::default(), Callees::all(&program))?;
            if tracks_references {
                references[id].get_or_init(|| Summary::of_references(module, &function, &droppable));
            }
            sink(module, id, function)
        })?;

        let mut summaries: IdVec<GlobalId, _> = references.raw.into_iter().map(OnceLock::into_inner).collect();
        for (id, finished) in program.into_finished() {
            summaries[id] = Some(finished.summary);
            put(&waiting, id, finished.function, finished.settled);
        }
        if tracks_references {
            program::remove_unreferenced(module, &summaries, &forced);
        }
        self.workers.run(forced, |id, _| {
            let is_needed = !module.global(id).removed && !module.global(id).is_declaration();
            let Some((mut function, settled)) = take(&waiting, id).filter(|_| is_needed) else { return Ok(()) };
            self.finish(module, plan, &mut function, settled, Callees::default())?;
            sink(module, id, function)
        })
    }
}
