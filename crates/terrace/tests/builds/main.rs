//! Terrace inside real builds, with the real programs: `cargo test -p terrace --features llvm-oracle --test builds`.

mod cargo;
mod cc;
mod debug;
mod engines;
mod profiles;
mod random_variables;
mod sanitizers;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

/// A folder to build in, whose shell finds the programs under test.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn shell(&self, script: &str) -> Command {
        let programs = Path::new(env!("CARGO_BIN_EXE_terrace")).parent().unwrap();
        let toolchain = Path::new(env!("CARGO")).parent().unwrap();
        let path = format!("{}:{}:{}", programs.display(), toolchain.display(), std::env::var("PATH").unwrap());
        // Nothing of the build that runs these tests may reach the one that is tested.
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&self.0).env_clear().env("PATH", path).env("HOME", self.path("home"));
        command
    }

    fn attempt(&self, script: &str) -> (Output, String) {
        let output = self.shell(script).output().unwrap();
        let text = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        (output, text)
    }

    /// What the script prints. It must succeed.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let (output, text) = self.attempt(script);
        assert!(output.status.success(), "{script}: {}\n{text}", output.status);
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    #[track_caller]
    fn expect(&self, script: &str, wanted: &[&str]) {
        let text = self.run(script);
        wanted.iter().for_each(|wanted| assert!(text.contains(wanted), "{script}: no `{wanted}` in\n{text}"));
    }

    #[track_caller]
    fn expect_failure(&self, script: &str, message: &str) {
        let (output, text) = self.attempt(script);
        assert!(!output.status.success() && text.contains(message), "{script}: {}\n{text}", output.status);
    }

    /// Whether Terrace has made some of the file's code.
    #[track_caller]
    fn is_by_terrace(&self, file: &str) -> bool {
        self.run(&format!("readelf -p .comment {file}")).contains(concat!("Terrace ", env!("CARGO_PKG_VERSION")))
    }
}
