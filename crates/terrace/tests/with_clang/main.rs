//! Tests that need clang 22, as a front end and as the judge: `cargo test -p terrace --features llvm-oracle`.

mod aarch64;
mod folder;
mod older_releases;
#[path = "../platforms/mod.rs"]
mod platforms;
mod programs;
mod signatures;
mod wasm;

use platforms::{Platform, X86_64};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

const CLANG: &str = "clang-22";

#[derive(Clone, Copy, Debug)]
enum Compiler {
    Llvm,
    Terrace,
    /// Terrace writes text, which the system's assembler turns into an object.
    TerraceText,
}

/// A directory to build in, and the target to build for.
struct Build(TempDir, &'static Platform);

impl Build {
    fn new() -> Self {
        Self::on(&X86_64)
    }

    fn on(platform: &'static Platform) -> Self {
        Self(tempfile::tempdir().unwrap(), platform)
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    /// Gives what the command prints. It must succeed.
    fn run(&self, command: &mut Command) -> String {
        let result = command.current_dir(&self.0).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [output, errors] = [&result.stdout, &result.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(result.status.success(), "{command:?}: {}\n{output}{errors}", result.status);
        output.into_owned()
    }

    /// Compiles a source at `level`, such as `-O2`, and gives the object's path.
    fn compile(&self, compiler: Compiler, source: &Path, level: &str, flags: &[&str]) -> PathBuf {
        let stem = format!("{}-{compiler:?}{level}", source.file_stem().unwrap().display());
        let [bitcode, text, object] =
            ["bc", "s", "o"].map(|extension| self.0.path().join(format!("{stem}.{extension}")));
        let is_rust = source.extension().is_some_and(|extension| extension == "rs");
        let (program, always, for_object, for_bitcode): (_, &[&str], &[&str], &[&str]) = if is_rust {
            let always = &["--edition=2024", "--crate-type=lib", "-Cpanic=abort", "-Cdebug-assertions=off"];
            ("rustc", always, &["--emit=obj"], &["--emit=llvm-bc", "-Cno-prepopulate-passes"])
        } else {
            (CLANG, &["-c", "-w"], &[], &["-emit-llvm", "-Xclang", "-disable-llvm-passes"])
        };
        let mut front_end = Command::new(program);
        front_end.arg(if is_rust { level.replace("-O", "-Copt-level=") } else { level.into() });
        front_end.arg(format!("--target={}", self.1.triple)).args(always).args(flags).arg(source).arg("-o");
        if let Compiler::Llvm = compiler {
            self.run(front_end.arg(&object).args(for_object));
            return object;
        }
        self.run(front_end.arg(&bitcode).args(for_bitcode));
        let mut terrace = Command::new(env!("CARGO_BIN_EXE_terrace"));
        terrace.args(["compile", level]).arg(&bitcode).arg("-o");
        if let Compiler::TerraceText = compiler {
            self.run(terrace.arg(&text).arg("-S"));
            self.run(self.1.linker().args(["-c", "-Wa,--fatal-warnings"]).arg(&text).arg("-o").arg(&object));
        } else {
            self.run(terrace.arg(&object));
        }
        object
    }

    /// Links the objects into `program`, runs it, and gives what it prints.
    fn link_and_run(&self, objects: &[&Path]) -> String {
        let cxx = self.1.triple.contains("linux").then_some("-lstdc++");
        self.run(self.1.linker().args(objects).args(cxx).args(["-lm", "-o", "program"]));
        self.run(&mut self.1.runner(&self.0.path().join("program")))
    }
}
