//! What tells one build of Terrace from another, for the caches that must not mix their outputs.

use super::{VERSION, archives};
use std::path::PathBuf;
use terrace::{Diagnostic, Result};
use twox_hash::XxHash3_128;

/// The version, and a hash of the program's file.
pub fn build() -> Result<String> {
    Ok(format!("{VERSION} ({})", &digest(&archives::map(&own_path()?)?)[..16]))
}

pub fn own_path() -> Result<PathBuf> {
    std::env::current_exe().map_err(|error| Diagnostic::invalid(format!("cannot find this program's file: {error}")))
}

pub fn digest(bytes: &[u8]) -> String {
    format!("{:032x}", XxHash3_128::oneshot(bytes))
}
