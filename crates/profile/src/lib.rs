//! Profiles: counting what a program does, and turning the counts into hints for the optimizer.
//!
//! [`instrument`] adds counters in the layout of compiler-rt's profile library, which writes them when the program ends.
//! `llvm-profdata` merges those files into one that [`Profile`] reads. [`annotate`] writes its counts into the IR as
//! LLVM's `!prof` metadata, and passes see only that, through [`Heat`] and [`metadata`].
//!
//! It opens no file and runs no pass.

mod annotate;
mod heat;
mod indexed;
mod instrument;
pub mod metadata;
mod records;
mod sites;
mod tree;

pub use annotate::annotate;
pub use heat::Heat;
pub use indexed::Profile;
pub use instrument::{Counting, instrument, refuse_foreign_counters};

use md5::{Digest, Md5};
use terrace_ir::{GlobalId, Module};

/// What a compile does about profiles.
pub enum Profiling {
    Generate(Counting),
    Use(Profile),
}

/// The name of a function in a profile. A local one has its file's name in front.
fn name_of(module: &Module, id: GlobalId) -> Vec<u8> {
    let name = module.global_name(id);
    let name = name.strip_prefix(b"\x01").unwrap_or(name);
    match module.str(module.source_filename) {
        _ if !module.global(id).linkage.is_local() => name.into(),
        [] => [b"<unknown>;", name].concat(),
        file => [file, b";", name].concat(),
    }
}

/// The number that stands for a name in the files.
fn digest(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(Md5::digest(bytes)[..8].try_into().expect("eight bytes"))
}
