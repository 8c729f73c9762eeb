//! The options for profiles.

use crate::drivers::process::failed_on;
use clap::Args;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use terrace::Result;
use terrace::opt::profile::{Counting, Profile, Profiling};

#[derive(Args)]
pub struct ProfileOptions {
    /// Make the program count what it does, and write default_ID.profraw in this folder when it ends
    #[arg(long, value_name = "FOLDER", num_args = 0..=1, require_equals = true, default_missing_value = ".")]
    profile_generate: Option<PathBuf>,
    /// Count atomically, so that threads lose no counts
    #[arg(long, requires = "profile_generate")]
    profile_atomic: bool,
    /// Optimize by the counts in this file from llvm-profdata, or in default.profdata in this folder
    #[arg(long, visible_alias = "pgo-test-profile-file", value_name = "FILE", conflicts_with = "profile_generate")]
    profile_use: Option<PathBuf>,
}

pub fn read_profile(path: &Path) -> Result<Profiling> {
    let path = if path.is_dir() { path.join("default.profdata") } else { path.into() };
    let name = path.display().to_string();
    // A large profile is mostly of other files' functions, so it is mapped. A pipe cannot be.
    let profile = match path.is_file() {
        true => Profile::new(name, crate::drivers::map_file(&path)?),
        false => Profile::new(name, std::fs::read(&path).map_err(failed_on(&path))?),
    };
    profile.map(Profiling::Use)
}

impl ProfileOptions {
    pub fn is_asked(&self) -> bool {
        self.generates() || self.profile_use.is_some()
    }

    pub fn generates(&self) -> bool {
        self.profile_generate.is_some()
    }

    pub fn settings(&self) -> Result<Option<Profiling>> {
        let Some(folder) = &self.profile_generate else {
            return self.profile_use.as_deref().map(read_profile).transpose();
        };
        // With `%m`, the library names the file for the program, and adds each run to it.
        let file = Some(folder.join("default_%m.profraw").into_os_string().into_vec());
        Ok(Some(Profiling::Generate(Counting { file, is_atomic: self.profile_atomic })))
    }
}
