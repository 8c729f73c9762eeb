//! What a job of clang's front end asks of the sanitizers.

use super::Job;
use crate::command::sanitizing::read_abi_lists;
use std::path::Path;
use terrace::Result;
use terrace::opt::instrument::{Sanitizer, Settings, UseAfterReturn};

/// The other checks that a pass of LLVM adds. Those of `-fsanitize=undefined` are the front end's own.
const REFUSED: [&str; 10] = [
    "alloc-token",
    "hwaddress",
    "kernel-address",
    "kernel-hwaddress",
    "kernel-memory",
    "local-bounds",
    "numerical",
    "realtime",
    "thread",
    "type",
];

pub fn settings(job: &Job) -> Result<Settings> {
    let values = |name: &'static str| job.flags().filter_map(move |flag| flag.strip_prefix(name));
    let listed = |name| values(name).flat_map(|list| list.split(','));
    if let Some(name) = listed("-fsanitize=").find(|name| REFUSED.contains(name)) {
        return Err(job.unsupported(&format!("-fsanitize={name}")));
    }
    let Some(sanitizer) = listed("-fsanitize=").find_map(Sanitizer::named) else { return Ok(Settings::default()) };
    if sanitizer == Sanitizer::Address && job.has("-fno-sanitize-address-use-odr-indicator") {
        return Err(job.unsupported("-fno-sanitize-address-use-odr-indicator"));
    }
    let lists = values("-fsanitize-system-ignorelist=").chain(values("-fsanitize-ignorelist="));
    Ok(Settings {
        sanitizer: Some(sanitizer),
        checks_unmarked: false,
        recovers: listed("-fsanitize-recover=").any(|name| name == sanitizer.name()),
        use_after_scope: job.has("-fsanitize-address-use-after-scope"),
        use_after_return: match values("-fsanitize-address-use-after-return=").next_back() {
            Some("never") => UseAfterReturn::Never,
            Some("always") => UseAfterReturn::Always,
            _ => UseAfterReturn::Runtime,
        },
        track_origins: values("-fsanitize-memory-track-origins=").find_map(|level| level.parse().ok()).unwrap_or(0),
        checks_arguments: !job.has("-fno-sanitize-memory-param-retval"),
        abi_list: read_abi_lists(lists.filter(|_| sanitizer == Sanitizer::DataFlow).map(Path::new))?,
    })
}
