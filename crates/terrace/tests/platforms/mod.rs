//! How the tests link and run a program for each target.

use std::path::Path;
use std::process::Command;

pub struct Platform {
    pub triple: &'static str,
    /// Each is a program and its first arguments.
    linker: &'static [&'static str],
    runner: &'static [&'static str],
}

pub const X86_64: Platform = Platform { triple: terrace::DEFAULT_TRIPLE, linker: &["cc"], runner: &[] };

pub const AARCH64: Platform = Platform {
    triple: "aarch64-unknown-linux-gnu",
    linker: &["aarch64-linux-gnu-gcc"],
    runner: &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
};

macro_rules! wasi_file {
    ($name:literal) => {
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/suite/wasi/", $name)
    };
}

pub const WASM32: Platform = Platform {
    triple: "wasm32-unknown-wasi",
    linker: &["clang-22", "--target=wasm32-wasi", "-w", "-Wl,-z,stack-size=1048576", wasi_file!("missing.s")],
    runner: &["node", "--no-warnings", wasi_file!("run.mjs")],
};

impl Platform {
    /// A command that waits for its inputs and output.
    pub fn linker(&self) -> Command {
        let mut command = Command::new(self.linker[0]);
        command.args(&self.linker[1..]);
        command
    }

    /// A limit on processor time ends a program that a wrong compile has made endless.
    pub fn runner(&self, program: &Path) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -t 60 && exec \"$@\"", "sh"]).args(self.runner).arg(program);
        command
    }
}
