//! The loop that runs passes on one function, and skips those that cannot find anything new.

use super::Pass::{self, *};
use super::Step::{self, *};
use crate::profiled::{self, Guidance};
use crate::remarks::Notes;
use crate::unit::Unit;
use crate::{Level, Options};
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};
use terrace_support::Result;

/// The most instructions, deleted ones included, for `IfSmall`.
const SMALL: usize = 300;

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
        FUNCTION_AT_WORK.with_borrow_mut(|name| unit.module.global_name(unit.function.id).clone_into(name));
        unit.sanitizer = self.options.sanitizing.and_then(|settings| settings.sanitizer);
        self.run_steps(unit, steps, settled)
    }

    fn run_steps(&self, unit: &mut Unit<'_>, steps: &[Step], settled: &mut Settled) -> Result<bool> {
        let (mut changed, version) = (false, unit.function.graph_version());
        for &step in steps {
            changed |= match step {
                Run(pass) => self.run_pass(unit, pass, settled)?,
                AndThen(pass, steps) => {
                    self.run_pass(unit, pass, settled)? && (self.run_steps(unit, steps, settled)? | true)
                }
                AtO3OrProfiled(steps) => {
                    (unit.level == Level::O3 || unit.guidance.heat().is_some())
                        && self.run_steps(unit, steps, settled)?
                }
                IfHot(steps) => {
                    profiled::Counts::of(unit).is_some_and(|counts| counts.has_hot_block())
                        && self.run_steps(unit, steps, settled)?
                }
                IfSmall(steps) => {
                    unit.function.inst_capacity() <= SMALL
                        && unit.callees.is_named(unit.function.id)
                        && self.run_steps(unit, steps, settled)?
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
        PASS_AT_WORK.set(Some(pass));
        let changed = self.options.timer.time(pass.name(), || pass.run(unit));
        PASS_AT_WORK.set(None);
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

thread_local! {
    static PASS_AT_WORK: Cell<Option<Pass>> = const { Cell::new(None) };
    static FUNCTION_AT_WORK: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// The names of the pass that this thread is in and of its function, for the report of a panic.
pub fn pass_at_work() -> Option<(&'static str, String)> {
    Some((PASS_AT_WORK.get()?.name(), FUNCTION_AT_WORK.with_borrow(|name| String::from_utf8_lossy(name).into())))
}
