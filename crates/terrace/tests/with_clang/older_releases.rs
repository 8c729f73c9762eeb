//! What clang 19 writes must mean to Terrace what it means to LLVM 22.

use crate::Build;
use std::path::Path;
use std::process::Command;

#[test]
fn files_of_llvm_19_are_upgraded() {
    const AS_CALLS: &str =
        "-mllvm -write-experimental-debuginfo=false -mllvm -write-experimental-debuginfo-iterators-to-bitcode=false";
    let (build, root) = (Build::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let as_llvm_prints_it = |file: &str| {
        let text = build.run(Command::new("opt-22").args(["-S", file]));
        text.lines()
            .skip(1)
            .map(|line| line.split("; preds").next().unwrap().trim_end().to_string())
            .collect::<Vec<_>>()
    };
    // Masked accesses, lifetime markers, `nocapture` and `memory`, and debug records in both of their forms.
    for (source, level) in [("../../bench/suite/loops.c", "-O2"), ("tests/with_clang/sources/linkage.cpp", "-O0")] {
        for flags in ["-c", "-S", &format!("-c {AS_CALLS}"), &format!("-S {AS_CALLS}")] {
            let fixed = [level, "-g", "-w", "-march=skylake-avx512", "-emit-llvm", "-o", "old"];
            build.run(Command::new("clang-19").args(fixed).args(flags.split(' ')).arg(root.join(source)));
            build.run(Command::new(env!("CARGO_BIN_EXE_terrace")).args(["opt", "old", "-S", "-o", "new"]));
            let (expected, actual) = (as_llvm_prints_it("old"), as_llvm_prints_it("new"));
            assert_eq!(expected.iter().zip(&actual).find(|lines| lines.0 != lines.1), None, "{source} {flags}");
            assert_eq!(expected.len(), actual.len());
        }
    }
}
