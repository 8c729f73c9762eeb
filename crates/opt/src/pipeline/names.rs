//! What each name in `--passes` stands for.

use super::Pass::{self, *};
use super::Step::{self, *};
use super::{FORCED_INLINING, Plan};
use crate::{Level, instrument};
use terrace_support::{Diagnostic, Result};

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
