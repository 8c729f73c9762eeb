//! Runs one task for each global on a pool of threads. A task may make others ready.

use std::sync::{Mutex, PoisonError};
use terrace_ir::GlobalId;
use terrace_support::{Diagnostic, Result};

pub struct Workers {
    pool: Option<rayon::ThreadPool>,
}

type Step<'a> = &'a (dyn Fn(GlobalId) -> Vec<GlobalId> + Sync);

impl Workers {
    /// With one thread, or if the system gives no more, tasks run on the caller's.
    pub fn new(threads: usize) -> Self {
        Self {
            pool: (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok()).flatten(),
        }
    }

    /// Runs `task` on each of `ready`, and on each id that a task pushes. Of several errors, that of the first
    /// global is returned, so it does not depend on timing.
    pub fn run(
        &self,
        mut ready: Vec<GlobalId>,
        task: impl Fn(GlobalId, &mut Vec<GlobalId>) -> Result<()> + Sync,
    ) -> Result<()> {
        let failure: Mutex<Option<(GlobalId, Diagnostic)>> = Mutex::new(None);
        let step = |id| {
            let mut next = Vec::new();
            if let Err(error) = task(id, &mut next) {
                let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
                if failure.as_ref().is_none_or(|(earlier, _)| id < *earlier) {
                    *failure = Some((id, error));
                }
            }
            next
        };
        match &self.pool {
            Some(pool) => pool.scope(|scope| spawn(scope, ready, &step)),
            None => {
                ready.reverse();
                while let Some(id) = ready.pop() {
                    ready.extend(step(id));
                }
            }
        }
        failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), |(_, error)| Err(error))
    }
}

fn spawn<'a>(scope: &rayon::Scope<'a>, ready: Vec<GlobalId>, step: Step<'a>) {
    for id in ready {
        scope.spawn(move |scope| spawn(scope, step(id), step));
    }
}
