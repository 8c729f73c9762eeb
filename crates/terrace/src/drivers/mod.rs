//! Terrace inside other builds: in the place of a C compiler, and of rustc's back end under Cargo.
//!
//! Each driver has a front end write unoptimized bitcode, compiles that, and leaves linking to the system.

mod archives;
mod backend;
mod cargo;
mod cc;
mod identity;
mod link;
pub mod process;
mod response;
mod threads;

pub use archives::map as map_file;

use cc::Language;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use terrace::Result;

const SOURCE_EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "cxx", "c++", "C", "i", "ii"];

const VERSION: &str = env!("CARGO_PKG_VERSION");

type Driver = fn(&Path, &[OsString]) -> Result<ExitCode>;

/// Runs the driver that the program's name or its first argument asks for, if any. Their command lines are those of
/// other programs, so they come before Terrace's own is parsed.
pub fn run_if_asked() -> Option<ExitCode> {
    let mut words = std::env::args_os();
    let program = PathBuf::from(words.next()?);
    let driver = match program.file_name()?.to_str()? {
        _ if cargo::is_linker(&program) => cargo::link,
        "rustc" => cargo::rustc,
        "rustdoc" => cargo::rustdoc,
        _ if is_bare_compile() => driver_named("cc")?,
        name => {
            name.strip_prefix("terrace-").and_then(driver_named).or_else(|| driver_named(words.next()?.to_str()?))?
        }
    };
    threads::join_jobserver();
    crate::report_panics_as_bugs("terrace".into());
    Some(driver(&program, &words.collect::<Vec<_>>()).unwrap_or_else(|error| {
        report(&error);
        ExitCode::FAILURE
    }))
}

/// Whether the name is that of a C or C++ file.
pub fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|end| SOURCE_EXTENSIONS.iter().any(|source| end == *source))
}

/// For assembly sources, CMake takes the C compiler without its first argument.
fn is_bare_compile() -> bool {
    let arguments = || std::env::args_os().skip(1);
    arguments().next().is_some_and(|first| first.as_encoded_bytes().starts_with(b"-"))
        && arguments().any(|word| word == "-c")
}

fn driver_named(name: &str) -> Option<Driver> {
    Some(match name {
        "cc" | "clang" => |_, arguments| cc::run(Language::C, arguments),
        "c++" | "clang++" => |_, arguments| cc::run(Language::Cxx, arguments),
        "cargo" => |_, arguments| cargo::run(arguments),
        _ => return None,
    })
}

fn report(error: &terrace::Diagnostic) {
    eprintln!("{}{error}", if error.file().is_none() { "terrace: " } else { "" });
}
