//! Each program in `sources/` must print the same whoever compiles it.

use crate::{Build, Compiler};
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/with_clang/sources").join(name)
}

fn check(name: &str, flags: &[&str]) {
    check_in(&Build::new(), &source(name), flags);
}

pub fn check_in(build: &Build, path: &Path, flags: &[&str]) {
    let name = path.display();
    let output = |compiler, level| build.link_and_run(&[&build.compile(compiler, path, level, flags)]);
    let expected = output(Compiler::Llvm, "-O0");
    assert!(expected.lines().count() > 5, "{expected}");
    for (compiler, level) in [(Compiler::Terrace, "-O0"), (Compiler::Terrace, "-O2"), (Compiler::TerraceText, "-O2")] {
        let actual = output(compiler, level);
        let differences: Vec<_> =
            actual.lines().zip(expected.lines()).filter(|(ours, theirs)| ours != theirs).collect();
        assert!(actual == expected, "{name} by {compiler:?} at {level}: {differences:#?}");
    }
}

#[test]
fn inline_assembly() {
    check("inline_asm.c", &[]);
    check("inline_asm.c", &["-fPIC"]);
}

#[test]
fn inline_assembly_in_rust() {
    check("inline_asm.rs", &[]);
    if is_x86_feature_detected!("avx512bw") {
        check("inline_asm.rs", &["-Ctarget-feature=+avx512bw"]);
    }
}

#[test]
fn symbols_sections_and_exceptions() {
    check("linkage.cpp", &[]);
    check("linkage.cpp", &["-fPIC", "-g"]);
}

#[test]
fn intrinsics_with_sse_encodings() {
    if is_x86_feature_detected!("sse4.2") && is_x86_feature_detected!("aes") {
        check("intrinsics.c", &["-msse4.2", "-maes", "-mpclmul"]);
    }
}

#[test]
fn intrinsics_of_this_processor() {
    check("intrinsics.c", &["-march=native"]);
}

#[test]
fn debug_information_is_valid_and_names_inlined_calls() {
    check_inlined_calls(&Build::new(), "addr2line");
}

pub fn check_inlined_calls(build: &Build, addr2line: &str) {
    for compiler in [Compiler::Terrace, Compiler::TerraceText] {
        let object = build.compile(compiler, &source("inlined.c"), "-O2", &["-g"]);
        let offset = build.link_and_run(&[&object]);
        build.run(Command::new("llvm-dwarfdump-22").args(["--verify", "program"]));
        let frames = build.run(Command::new(addr2line).args(["-fis", "-e", "program", offset.trim()]));
        assert_eq!(frames, "inner\ninlined.c:10\nouter\ninlined.c:14\nmain\ninlined.c:18\n");
    }
}

#[test]
fn coroutines() {
    check("coroutines.cpp", &["-std=c++20"]);
    check("coroutines.cpp", &["-std=c++20", "-g", "-fcf-protection"]);
    let build = Build::new();
    let mut terrace = Command::new(env!("CARGO_BIN_EXE_terrace"));
    build.run(
        terrace.args(["c++", "-std=c++20", "-g", "-c", "-emit-llvm", "-o", "split.bc"]).arg(source("coroutines.cpp")),
    );
    // LLVM drops debug information that it finds invalid.
    let text = build.run(Command::new("opt-22").args(["-S", "split.bc"]));
    assert!(text.contains("DISubprogram") && text.contains(".resume(ptr") && !text.contains("call token @llvm.coro"));
}
