//! Time spent in each pass, summed over all threads.

use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A pass, its time, and how often it ran.
type Row = (&'static str, Duration, u64);

/// The clock behind `--time-passes`. The default one is off, and costs a branch.
#[derive(Debug, Default)]
pub struct PassTimer {
    totals: Option<Mutex<Vec<Row>>>,
}

impl PassTimer {
    pub fn new(enabled: bool) -> Self {
        Self { totals: enabled.then(Mutex::default) }
    }

    /// Runs `work` and charges it to `pass`. Calls should not nest, or the time counts twice.
    #[inline]
    pub fn time<T>(&self, pass: &'static str, work: impl FnOnce() -> T) -> T {
        let start = self.totals.is_some().then(Instant::now);
        let result = work();
        if let Some(start) = start {
            self.charge(pass, start.elapsed());
        }
        result
    }

    fn charge(&self, pass: &'static str, elapsed: Duration) {
        let Some(Ok(mut totals)) = self.totals.as_ref().map(Mutex::lock) else { return };
        match totals.iter_mut().find(|(name, ..)| *name == pass) {
            Some((_, total, runs)) => (*total, *runs) = (*total + elapsed, *runs + 1),
            None => totals.push((pass, elapsed, 1)),
        }
    }

    /// A table of the passes, slowest first; `None` if the timer is off.
    pub fn report(&self) -> Option<String> {
        let mut rows = self.totals.as_ref()?.lock().ok()?.clone();
        rows.sort_by_key(|&(_, time, _)| std::cmp::Reverse(time));
        let total = rows.iter().map(|row| row.1).sum::<Duration>();
        rows.push(("total", total, rows.iter().map(|row| row.2).sum()));
        let line = |&(pass, time, runs): &Row| {
            let share = 100.0 * time.as_secs_f64() / total.as_secs_f64().max(1e-9);
            format!("{:10.2} {share:5.1}% {runs:8}  {pass}\n", 1e3 * time.as_secs_f64())
        };
        Some(format!("        ms  share     runs  pass\n{}", rows.iter().map(line).collect::<String>()))
    }
}
