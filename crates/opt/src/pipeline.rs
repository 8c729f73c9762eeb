//! The table of passes, their order at each level, and the loop that runs them on one function.

use crate::profiled::Guidance;
use crate::remarks::Notes;
use crate::unit::Unit;
use crate::*;
use std::sync::atomic::{AtomicU64, Ordering};
use terrace_analysis::report;
use terrace_support::Diagnostic;

/// What must run before code generation at every level.
pub const REQUIRED_PASSES: &[&str] = &["lower-expect", "lower-constant-intrinsics"];

macro_rules! passes {
    ($($pass:ident $name:literal $run:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Pass { $($pass,)* }

        impl Pass {
            const EACH_ALONE: &[(&str, &[Step])] = &[$(($name, &[Step::Run(Pass::$pass)]),)*];

            fn name(self) -> &'static str {
                Self::EACH_ALONE[self as usize].0
            }

            /// Returns whether the function has changed.
            fn run(self, unit: &mut Unit<'_>) -> bool {
                match self { $(Pass::$pass => ($run as fn(&mut Unit<'_>) -> bool)(unit),)* }
            }
        }
    };
}

passes! {
    LowerExpect "lower-expect" lower_hints::lower_expect;
    LowerQueries "lower-constant-intrinsics" lower_hints::lower_queries;
    AlwaysInline "always-inline" inline::inline_forced;
    Inline "inline" inline::run;
    UseCalleeFacts "use-callee-facts" program::use_callee_facts;
    DropScopes "drop-repeated-scopes" lower_hints::drop_repeated_scopes;
    DropAssumptions "drop-assumes" lower_hints::drop_assumptions;
    DeadCode "dce" dead_code::run;
    Congruence "merge-congruent" congruence::run;
    HoistEqual "gvn-hoist" branches::hoist_equal;
    Reduce "loop-reduce" loops::reduce::run;
    GuardMath "libcalls-shrinkwrap" math_calls::run;
    PrintFacts "print<known-bits>" |unit| remarks::print(unit, report::facts);
    PrintLoops "print<loops>" |unit| remarks::print(unit, report::loops);
    PrintFrequencies "print<block-freq>" |unit| remarks::print(unit, report::frequencies);
    PrintMemory "print<memoryssa>" |unit| remarks::print(unit, report::memory);
    PrintAliases "print<aliases>" |unit| remarks::print(unit, report::aliases);
    PrintDominance "print<domtree>" |unit| remarks::print(unit, report::dominance);
    SimplifyLoops "loop-simplify" loops::forms::simplify;
    CloseLoopValues "lcssa" loops::forms::close_values;
    BreakEdges "break-crit-edges" loops::forms::break_critical_edges;
    PrintUniformity "print<uniformity>" |unit| remarks::print(unit, report::uniformity);
    AmdAnnotate "amdgpu-annotate-uniform" amdgpu::annotate::run;
    AmdAtomics "amdgpu-atomic-optimizer" amdgpu::atomics::run;
    AmdPrepare "amdgpu-codegenprepare" amdgpu::prepare::run;
    Rotate "loop-rotate" loops::rotate::run;
    Hoist "licm" loops::hoist::run;
    Unswitch "simple-loop-unswitch" loops::unswitch::run;
    Unroll "loop-unroll" loops::unroll::run;
    Repeat "loop-unroll-partial" loops::repeat::run;
    RepeatAsked "loop-unroll-pragma" loops::repeat::run_where_asked;
    Widen "indvars" loops::widen::run;
    Idioms "loop-idiom" loops::idioms::run;
    VectorizeLoops "loop-vectorize" vectorize::loops::run;
    VectorizeBundles "slp-vectorizer" vectorize::bundles::run;
    Scalarize "scalarizer" vectorize::scalarize::run;
    CombineLoads "interleaved-load-combine" vectorize::strided_loads::run;
    SinkDown "sink" sink::run;
    SinkFromLoops "sink-from-loops" sink::out_of_loops;
    TailRecursion "tailcallelim" tail_calls::eliminate_recursion;
    TailCalls "mark-tail-calls" tail_calls::mark;
    PromoteCalls "pgo-icall-prom" profiled::calls::run;
    SpecializeSizes "pgo-memop-opt" profiled::sizes::run;
    SpecializeTrips "pgo-loop-version" profiled::trips::run;
    UnswitchUsual "pgo-unswitch" profiled::unswitch::run;
    Prefetch "pgo-prefetch" profiled::prefetch::run;
    Predicate "pgo-predicate" branches::predication::run;
    SinkToRare "pgo-sink" profiled::sink::run;
    Sroa "sroa" sroa::run;
    Simplify "simplify" simplify::run;
    Branches "simplifycfg" branches::run;
    Thread "thread-jumps" branches::threading::run;
    Tables "switch-to-table" branches::switches_to_tables;
    SplitConditions "split-conditions" branches::split_conditions;
    Constants "sccp" constants::run;
    Fills "join-fills" memory::fills::run;
    Allocations "remove-allocations" allocations::run;
    Copies "forward-copies" memory::copies::run;
    DeadStores "dse" memory::dead_stores::run;
    RedundantLoads "load-pre" memory::redundant_loads::run;
}

use Pass::*;
use Step::*;

#[derive(Clone, Copy)]
pub enum Step {
    Run(Pass),
    /// Runs the pass and, if that changes the function, the steps.
    AndThen(Pass, &'static [Step]),
    /// Only in a function that may well be inlined, whose callers should see its true size. A larger one gets the
    /// same done later, and once.
    IfSmall(&'static [Step]),
    AtO3OrProfiled(&'static [Step]),
    /// Only in a function where a profile has found much of the program's work.
    IfHot(&'static [Step]),
}

/// The most instructions, deleted ones included, for `IfSmall`.
const SMALL: usize = 300;

/// The simplifier waits until after inlining, which would make it run again anyway.
const EARLY: &[Step] = &[Run(LowerExpect), Run(DropScopes), Run(Sroa), Run(Thread), Run(Branches), Run(PromoteCalls)];

const AFTER_INLINING_AGAIN: &[Step] = &[Run(UseCalleeFacts), Run(Branches), Run(Sroa), Run(Simplify)];

const MIDDLE: &[Step] = &[
    AndThen(Inline, &[Run(Branches)]),
    Run(UseCalleeFacts),
    Run(Sroa),
    Run(Simplify),
    // Calls that have become direct, and slots whose addresses no longer escape.
    AndThen(Inline, AFTER_INLINING_AGAIN),
    AndThen(Inline, AFTER_INLINING_AGAIN),
    Run(Copies),
    AndThen(Sroa, &[Run(Simplify), Run(Sroa)]),
    Run(Thread),
    Run(Branches),
    IfSmall(&[Run(Simplify), Run(DeadStores)]),
    AndThen(DeadCode, &[IfSmall(&[Run(Branches)])]),
    Run(TailRecursion),
];

const AFTER_UNROLLING: &[Step] = &[Run(Branches), Run(Simplify), Run(Sroa), Run(Branches)];

/// Hot functions are few and have taken in large callees, so further rounds cost little and find much.
const HOT_BEFORE_LOOPS: &[Step] = &[
    Run(Constants),
    Run(RedundantLoads),
    Run(Simplify),
    Run(Thread),
    Run(Branches),
    Run(Copies),
    Run(DeadStores),
    Run(Sroa),
    Run(Simplify),
    Run(DeadCode),
    Run(Thread),
    Run(Branches),
    Run(Hoist),
    AndThen(SpecializeTrips, &[Run(Simplify), Run(DeadCode), Run(Hoist)]),
];

const HOT_AFTER_LOOPS: &[Step] = &[
    Run(Sroa),
    Run(Simplify),
    Run(Hoist),
    AndThen(UnswitchUsual, &[Run(Simplify), Run(Branches), Run(Hoist)]),
    Run(Unswitch),
    Run(Simplify),
    Run(Branches),
    Run(RedundantLoads),
    Run(Simplify),
    Run(DeadStores),
    Run(DeadCode),
    Run(Thread),
    Run(Branches),
];

const LATE: &[Step] = &[
    Run(LowerQueries),
    Run(SpecializeSizes),
    AndThen(Sroa, &[Run(Simplify)]),
    IfHot(HOT_BEFORE_LOOPS),
    AndThen(Rotate, &[Run(Branches)]),
    Run(Hoist),
    AndThen(Unroll, AFTER_UNROLLING),
    AndThen(Unroll, AFTER_UNROLLING),
    Run(Widen),
    Run(Congruence),
    Run(Unswitch),
    Run(RedundantLoads),
    Run(Simplify),
    Run(DropAssumptions),
    Run(Allocations),
    Run(DeadStores),
    Run(DeadCode),
    Run(Tables),
    Run(Thread),
    Run(Branches),
    IfHot(HOT_AFTER_LOOPS),
    AndThen(Idioms, &[Run(Simplify), Run(DeadCode), Run(Branches)]),
    AndThen(VectorizeLoops, &[Run(Simplify), Run(Hoist), Run(DeadCode), Run(Branches)]),
    Run(VectorizeBundles),
    IfHot(&[AndThen(Prefetch, &[Run(Simplify)])]),
    Run(Reduce),
    // Without a profile, this adds 2% to the code of real programs and gains less than the noise.
    AtO3OrProfiled(&[AndThen(Repeat, &[Run(Branches), Run(Simplify), Run(DeadCode)])]),
    AndThen(RepeatAsked, &[Run(Branches), Run(Simplify), Run(DeadCode)]),
    Run(Fills),
    Run(GuardMath),
    Run(SinkDown),
    IfHot(&[Run(Predicate)]),
    Run(SplitConditions),
    IfHot(&[AndThen(SinkToRare, &[Run(DeadCode)])]),
    Run(TailCalls),
];

/// After a sanitizer that gives each value a shadow, many of which nothing needs.
pub const TIDY_SHADOWS: &[Step] = &[Run(DeadCode)];

/// Other names, most of them LLVM's, for passes that do that work among other things.
const ALIASES: &[(&str, &[Step])] = &[
    // The levels leave the sinking to `SinkDown`.
    ("licm", &[Run(Hoist), Run(SinkFromLoops)]),
    // The driver splits coroutines before any pass.
    ("coro-early", &[]),
    ("coro-split", &[]),
    ("coro-cleanup", &[]),
    ("adce", &[Run(DeadCode)]),
    ("bdce", &[Run(Simplify), Run(DeadCode)]),
    ("aggressive-instcombine", &[Run(Simplify), Run(DeadCode)]),
    ("loop-instsimplify", &[Run(Simplify)]),
    ("loop-simplifycfg", &[Run(Branches)]),
    ("unreachableblockelim", &[Run(Branches)]),
    ("loop-unroll-full", &[Run(Unroll)]),
    ("loop-sink", &[Run(SinkFromLoops)]),
    ("lnicm", &[Run(Hoist)]),
    ("jump-threading", &[Run(Thread), Run(Branches)]),
    ("memcpyopt", &[Run(Copies), Run(Fills)]),
    ("loop-deletion", &[Run(Idioms)]),
    ("mem2reg", &[Run(Sroa)]),
    ("instcombine", &[Run(Simplify), Run(DeadCode)]),
    ("instsimplify", &[Run(Simplify)]),
    ("early-cse", &[Run(Simplify)]),
    ("correlated-propagation", &[Run(Simplify)]),
    ("gvn", &[Run(Simplify), Run(RedundantLoads)]),
    ("newgvn", &[Run(Constants), Run(Simplify), Run(Congruence), Run(Simplify), Run(RedundantLoads)]),
];

const FORCED_INLINING: Plan =
    Plan { middle: &[Run(AlwaysInline)], late: &[Run(AlwaysInline)], removes_dead: true, ..Plan::EMPTY };
const CONSTANT_PROPAGATION: Plan = Plan {
    early: &[Run(Constants)],
    middle: &[Run(UseCalleeFacts), Run(Constants)],
    propagates_constants: true,
    infers_attributes: true,
    ..Plan::WHOLE
};

const MODULE_PASSES: &[(&str, Plan)] = &[
    ("always-inline", FORCED_INLINING),
    ("inline", Plan { middle: &[Run(Inline)], removes_dead: true, ..Plan::WHOLE }),
    ("function-attrs", Plan { middle: &[Run(UseCalleeFacts)], infers_attributes: true, ..Plan::WHOLE }),
    ("ipsccp", CONSTANT_PROPAGATION),
    ("globalopt", Plan { propagates_constants: true, removes_dead: true, ..Plan::WHOLE }),
    ("globaldce", Plan { removes_dead: true, ..Plan::WHOLE }),
    ("deadargelim", Plan { removes_arguments: true, ..Plan::WHOLE }),
    ("argpromotion", Plan { removes_arguments: true, ..Plan::WHOLE }),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// No function waits for another, unless that is `alwaysinline`.
    EachFunction,
    Module,
}

/// The passes of stages 1, 3 and 4, and the decisions between them.
#[derive(Clone, Copy)]
pub struct Plan {
    pub scope: Scope,
    pub early: &'static [Step],
    /// For a function in which stage 2 has found constants, which may decide what is inlined.
    pub after_binding: &'static [Step],
    pub middle: &'static [Step],
    pub late: &'static [Step],
    pub propagates_constants: bool,
    pub infers_attributes: bool,
    pub removes_arguments: bool,
    pub removes_dead: bool,
    /// Another plan follows, which may still inline what is `available_externally`.
    pub keeps_external_copies: bool,
}

impl Plan {
    pub const EMPTY: Plan = Plan {
        scope: Scope::EachFunction,
        early: &[],
        after_binding: &[],
        middle: &[],
        late: &[],
        propagates_constants: false,
        infers_attributes: false,
        removes_arguments: false,
        removes_dead: false,
        keeps_external_copies: false,
    };
    const WHOLE: Plan = Plan { scope: Scope::Module, ..Plan::EMPTY };

    pub fn of_level(level: Level) -> Plan {
        match level {
            Level::O0 => Plan { late: &[Run(AlwaysInline), Run(LowerExpect), Run(LowerQueries)], ..FORCED_INLINING },
            _ => Plan {
                scope: Scope::Module,
                early: EARLY,
                after_binding: &[Run(Simplify), Run(Branches)],
                middle: MIDDLE,
                late: LATE,
                propagates_constants: true,
                infers_attributes: true,
                removes_arguments: true,
                removes_dead: true,
                keeps_external_copies: false,
            },
        }
    }

    /// What runs before counters are added and before counts are read. It inlines small functions, which then cost less to
    /// count and get counts for each caller. It infers no attributes, since counting would break their promises.
    pub fn before_profile(level: Level) -> Plan {
        let whole = Self::of_level(level);
        match level {
            Level::O0 => Self::EMPTY,
            _ => Plan {
                late: &[],
                infers_attributes: false,
                removes_arguments: false,
                keeps_external_copies: true,
                ..whole
            },
        }
    }

    pub fn inlines(&self) -> bool {
        self.middle.iter().any(|step| matches!(step, Run(Inline | AlwaysInline) | AndThen(Inline, _)))
    }
}

/// The passes that add counters and that read counts.
pub const PROFILE_PASSES: [&str; 2] = ["pgo-instr-gen", "pgo-instr-use"];

/// The names of whole pipelines.
const LEVELS: [(&str, Level); 6] = [
    ("default<O0>", Level::O0),
    ("default<O1>", Level::O1),
    ("default<O2>", Level::O2),
    ("default<O3>", Level::O3),
    ("default<Os>", Level::Os),
    ("default<Oz>", Level::Os),
];

/// The level of the last whole pipeline among `names`.
pub fn level_among(names: &[String]) -> Option<Level> {
    names.iter().rev().find_map(|name| Some(LEVELS.iter().find(|level| level.0 == name)?.1))
}

fn named_plans() -> impl Iterator<Item = (&'static str, Plan)> {
    let alone = Pass::EACH_ALONE.iter().copied().filter(|&(name, _)| name != UseCalleeFacts.name());
    let function_passes = ALIASES.iter().copied().chain(alone).map(|(name, late)| (name, Plan { late, ..Plan::EMPTY }));
    let levels = LEVELS.into_iter().map(|(name, level)| (name, Plan::of_level(level)));
    let sanitizers = instrument::Sanitizer::ALL.map(|sanitizer| (sanitizer.pass_name(), Plan::EMPTY));
    // LLVM needs `instrprof` to finish what `pgo-instr-gen` starts.
    let profiles = PROFILE_PASSES.into_iter().chain(["instrprof"]).map(|name| (name, Plan::EMPTY));
    MODULE_PASSES.iter().copied().chain(function_passes).chain(levels).chain(sanitizers).chain(profiles)
}

/// Every name that [`Pipeline::Named`] accepts, sorted.
pub fn pass_names() -> Vec<&'static str> {
    let mut names: Vec<_> = named_plans().map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// The names under which the passes that `name` runs are timed and shown.
pub fn passes_behind(name: &str) -> Vec<&'static str> {
    fn add(steps: &[Step], names: &mut Vec<&'static str>) {
        for step in steps {
            if let Run(pass) | AndThen(pass, _) = step {
                names.push(pass.name());
            }
            if let AndThen(_, steps) | IfSmall(steps) | AtO3OrProfiled(steps) | IfHot(steps) = step {
                add(steps, names);
            }
        }
    }
    let mut names = Vec::new();
    let stages = plan_named(name).into_iter().flat_map(|plan| [plan.early, plan.after_binding, plan.middle, plan.late]);
    stages.for_each(|steps| add(steps, &mut names));
    names
}

pub fn plan_named(name: &str) -> Result<Plan> {
    let unknown =
        || Diagnostic::invalid(format!("there is no pass `{name}`; the passes are {}", pass_names().join(", ")));
    named_plans().find(|(known, _)| *known == name).map(|(_, plan)| plan).ok_or_else(unknown)
}

/// The passes that have seen a function as it is now, and so need not see it again.
#[derive(Clone, Copy, Default)]
pub struct Settled(u128);

impl Pass {
    fn bit(self) -> u128 {
        1 << self as u8
    }

    /// The passes that may find something new once this one has changed a function.
    fn wakes(self) -> u128 {
        match self {
            DeadStores | DropAssumptions => Sroa.bit() | Branches.bit() | DeadCode.bit(),
            DeadCode => Branches.bit(),
            Branches | Thread | UseCalleeFacts => !(Inline.bit() | Sroa.bit()),
            Simplify => u128::MAX,
            // Only the simplifier makes calls direct.
            _ => !Inline.bit(),
        }
    }
}

pub struct Runner<'a> {
    options: &'a Options<'a>,
    optional_runs: AtomicU64,
    pub guidance: Guidance,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Options<'a>) -> Self {
        Self { options, optional_runs: AtomicU64::new(0), guidance: Guidance::None }
    }

    /// Returns whether anything has changed.
    pub fn run<'u>(&self, unit: &mut Unit<'u>, steps: &[Step], settled: &mut Settled) -> Result<bool>
    where
        'a: 'u,
    {
        (unit.notes, unit.points_to, unit.target) =
            (Notes(self.options.remarks), self.options.points_to, self.options.target);
        unit.guidance = self.guidance.clone();

        let (mut changed, version) = (false, unit.function.graph_version());
        for &step in steps {
            changed |= match step {
                Run(pass) => self.run_pass(unit, pass, settled)?,
                AndThen(pass, steps) => self.run_pass(unit, pass, settled)? && (self.run(unit, steps, settled)? | true),
                AtO3OrProfiled(steps) => {
                    (unit.level == Level::O3 || unit.guidance.heat().is_some()) && self.run(unit, steps, settled)?
                }
                IfHot(steps) => {
                    profiled::Counts::of(unit).is_some_and(|counts| counts.has_hot_block())
                        && self.run(unit, steps, settled)?
                }
                IfSmall(steps) => {
                    unit.function.inst_capacity() <= SMALL
                        && unit.callees.is_named(unit.function.id)
                        && self.run(unit, steps, settled)?
                }
            };
        }
        Ok(changed || version != unit.function.graph_version())
    }

    fn run_pass(&self, unit: &mut Unit<'_>, wanted: Pass, settled: &mut Settled) -> Result<bool> {
        let pass = match wanted {
            _ if settled.0 & wanted.bit() != 0 => return Ok(false),
            LowerExpect | LowerQueries | AlwaysInline => wanted,
            PromoteCalls | SpecializeSizes if unit.guidance.heat().is_none() => return Ok(false),
            _ if !unit.is_exempt && self.may_run(unit, wanted) => wanted,
            Inline => AlwaysInline,
            _ => return Ok(false),
        };
        let _note = PanicNote { module: unit.module, function: unit.function.id, pass };
        let changed = self.options.timer.time(pass.name(), || pass.run(unit));
        if changed {
            settled.0 &= !pass.wakes() | if std::mem::take(&mut unit.has_only_tidied) { Simplify.bit() } else { 0 };
        }
        settled.0 |= wanted.bit();
        if let Some(after_pass) = self.options.after_pass {
            // Passes may leave unreachable blocks behind, and observing must not change what comes next.
            let mut shown = unit.function.clone();
            shown.compact(unit.module);
            after_pass(unit.module, &shown, pass.name())?;
        }
        Ok(changed)
    }

    fn may_run(&self, unit: &Unit<'_>, pass: Pass) -> bool {
        if self.options.skipped.contains(&pass.name()) {
            return false;
        }
        let Some(limit) = self.options.bisect_limit else { return true };
        let number = self.optional_runs.fetch_add(1, Ordering::Relaxed) + 1;
        if number <= limit {
            eprintln!(
                "bisect: {number}: {} on @{}",
                pass.name(),
                String::from_utf8_lossy(unit.module.global_name(unit.function.id))
            );
        }
        number <= limit
    }
}

/// Names the pass and the function if a panic passes through.
struct PanicNote<'a> {
    module: &'a Module,
    function: GlobalId,
    pass: Pass,
}

impl Drop for PanicNote<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let name = String::from_utf8_lossy(self.module.global_name(self.function));
            eprintln!("note: this is a bug in Terrace's pass `{}`, on function @{name}", self.pass.name());
        }
    }
}
