//! How many threads a compile may use, beside the other jobs of the build that started it.

use jobserver::{Acquired, Client, FromEnvErrorKind};
use std::num::NonZeroUsize;
use std::sync::OnceLock;

/// A thread pays for its start once it has about this much bitcode to compile.
const BYTES_FOR_A_THREAD: usize = 64 << 10;

enum Build {
    /// No program shares out the cores.
    Alone,
    Shared(Client),
    /// There is a jobserver, but it was not passed on, as make before 4.4 does not for an ordinary recipe.
    Unreachable,
}

static BUILD: OnceLock<Build> = OnceLock::new();

/// Must come before any file is opened, which could take the number of a descriptor that was not passed on.
pub fn join_jobserver() {
    // SAFETY: this runs once, before the process has opened anything, so nothing else owns the descriptors.
    let found = unsafe { Client::from_env_ext(true) };
    BUILD.get_or_init(|| match found.client.map_err(|error| error.kind()) {
        Ok(client) => Build::Shared(client),
        Err(FromEnvErrorKind::NoEnvVar | FromEnvErrorKind::NoJobserver) => Build::Alone,
        Err(_) => Build::Unreachable,
    });
}

/// The right to run some threads, which goes back to the jobserver when this is dropped.
pub struct Threads {
    pub count: usize,
    _tokens: Vec<Acquired>,
}

impl Threads {
    /// As many as are free now and of use for this much bitcode. The process always has one of its own.
    pub fn claim(bytes: usize) -> Self {
        let useful = match bytes / BYTES_FOR_A_THREAD {
            0 | 1 => 1,
            useful => std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(useful),
        };
        let tokens: Vec<_> = match BUILD.get() {
            None | Some(Build::Alone) => return Self { count: useful, _tokens: Vec::new() },
            Some(Build::Shared(client)) => (1..useful).map_while(|_| client.try_acquire().ok()?).collect(),
            Some(Build::Unreachable) => Vec::new(),
        };
        Self { count: 1 + tokens.len(), _tokens: tokens }
    }
}
