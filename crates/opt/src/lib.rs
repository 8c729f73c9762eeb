//! The optimizer: passes over one function at a time, and the driver that runs them over a module in parallel.
//!
//! It opens no file and generates no code: each finished function goes to the caller's sink.

mod allocations;
mod amdgpu;
mod branches;
mod bytes;
mod congruence;
mod constants;
mod coroutines;
mod dead_code;
mod debug_values;
mod driver;
mod duplicate;
mod edit;
mod fences;
mod forbidden_calls;
mod inline;
mod loops;
mod lower_hints;
mod math_calls;
mod memory;
mod object_sizes;
mod pass_list;
mod pipeline;
mod profiled;
mod program;
mod range_tests;
mod remarks;
mod simplify;
mod sink;
mod sroa;
mod ssa;
mod tail_calls;
mod unit;
mod vectorize;
mod workers;

pub use forbidden_calls::{check_calls, has_forbidden_calls};
pub use pass_list::parse_passes;
pub use pipeline::{REQUIRED_PASSES, level_among, pass_at_work, pass_names, passes_behind};
pub use remarks::Remarks;
pub use terrace_analysis::Solver;
pub use terrace_instrument as instrument;
pub use terrace_profile as profile;

use terrace_ir::{Function, GlobalId, Module};
use terrace_support::{Diagnostic, PassTimer, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    O0,
    O1,
    O2,
    O3,
    /// Like `O2`, without what trades size for speed.
    Os,
}

#[derive(Clone, Copy, Debug)]
pub enum Pipeline<'a> {
    Level(Level),
    /// What a level does up to and with [`Options::profiling`], for a module that is optimized after linking.
    UpToProfile(Level),
    /// These passes, each over the whole module before the next.
    Named(&'a [String]),
}

/// Sees a function after each pass that ran on it, with the pass's name.
pub type AfterPass<'a> = &'a (dyn Fn(&Module, &Function, &str) -> Result<()> + Sync);

/// Takes each function that is still needed, on any thread and in any order.
pub type Sink<'a> = &'a (dyn Fn(&Module, GlobalId, Function) -> Result<()> + Sync);

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub pipeline: Pipeline<'a>,
    /// The result is the same for any number.
    pub threads: usize,
    pub timer: &'a PassTimer,
    /// Skips every optional pass after this many have run, on one thread, and names each on standard error.
    pub bisect_limit: Option<u64>,
    /// The names of optional passes that are left out.
    pub skipped: &'a [&'a str],
    pub after_pass: Option<AfterPass<'a>>,
    /// Collects what was inlined, hoisted or unrolled and why not, and the output of the `print<..>` passes.
    pub remarks: Option<&'a Remarks>,
    /// A points-to analysis for alias queries to fall back on.
    pub points_to: Option<Solver>,
    /// Adds counters, or reads counts, after a level's first clean-up; or where a list of passes names that.
    pub profiling: Option<&'a profile::Profiling>,
    /// Takes each warning, on any thread.
    pub warn: &'a (dyn Fn(Diagnostic) + Sync),
    /// What the code is for. Without it, nothing is vectorized.
    pub target: Option<&'a dyn terrace_target::Target>,
    /// The sanitizer to run after the pipeline, and how any sanitizer works.
    pub sanitizing: Option<&'a instrument::Settings>,
}

impl<'a> Options<'a> {
    /// On one thread, for no target in particular, and reporting nothing.
    pub fn new(pipeline: Pipeline<'a>, timer: &'a PassTimer) -> Self {
        Self {
            pipeline,
            threads: 1,
            timer,
            bisect_limit: None,
            skipped: &[],
            after_pass: None,
            remarks: None,
            points_to: None,
            warn: &|warning| eprintln!("{warning}"),
            target: None,
            sanitizing: None,
            profiling: None,
        }
    }
}

/// Optimizes `module`, and moves each body that is still needed to `sink`, compacted.
///
/// By the time that this returns, definitions that nothing needs are marked as removed.
pub fn optimize(module: &mut Module, options: &Options<'_>, sink: Sink<'_>) -> Result<()> {
    driver::run(module, options, sink)
}

/// The sink that puts each body back into its module.
pub fn store_body(module: &Module, id: GlobalId, function: Function) -> Result<()> {
    module.set_body(id, function);
    Ok(())
}
