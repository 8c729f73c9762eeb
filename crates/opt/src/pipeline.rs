//! The table of passes, and their order at each level.

mod names;
mod runner;

pub use names::{PROFILE_PASSES, level_among, pass_names, passes_behind, plan_named};
pub use runner::{Runner, Settled, pass_at_work};

use crate::unit::Unit;
use crate::*;
use terrace_analysis::report;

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
    // Tail calls are marked first, since a select of the decoy would make the frame seem to escape.
    IfHot(&[Run(TailCalls), Run(Predicate)]),
    Run(SplitConditions),
    IfHot(&[AndThen(SinkToRare, &[Run(DeadCode)])]),
    Run(TailCalls),
];

/// After a sanitizer that gives each value a shadow, many of which nothing needs.
pub const TIDY_SHADOWS: &[Step] = &[Run(DeadCode)];

const FORCED_INLINING: Plan =
    Plan { middle: &[Run(AlwaysInline)], late: &[Run(AlwaysInline)], removes_dead: true, ..Plan::EMPTY };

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
