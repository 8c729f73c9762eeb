//! Programs for AArch64, run under QEMU, must print what clang's do.

use crate::platforms::AARCH64;
use crate::programs::{check_in, check_inlined_calls, source};
use crate::{Build, Compiler};
use std::process::Command;

fn check(name: &str, flags: &[&str]) {
    check_in(&Build::on(&AARCH64), &source(name), flags);
}

#[test]
fn inline_assembly() {
    check("aarch64_asm.c", &["-march=armv8.1-a"]);
}

#[test]
fn intrinsics() {
    check("aarch64_neon.c", &["-march=armv8.2-a+crypto+dotprod"]);
}

#[test]
fn atomics_threads_and_frames() {
    check("aarch64_system.c", &[]);
    let hardened = ["-mbranch-protection=standard", "-fstack-protector-strong", "-fstack-clash-protection"];
    check("aarch64_system.c", &[&["-march=armv8.1-a", "-fPIC", "-fomit-frame-pointer"][..], &hardened].concat());
}

#[test]
fn symbols_sections_and_exceptions() {
    check("linkage.cpp", &[]);
    check("linkage.cpp", &["-fPIC", "-g", "-fomit-frame-pointer", "-mbranch-protection=standard"]);
    check("coroutines.cpp", &["-std=c++20"]);
}

#[test]
fn debug_information_is_valid_and_names_inlined_calls() {
    check_inlined_calls(&Build::on(&AARCH64), "aarch64-linux-gnu-addr2line");
}

/// Each kind of branch crosses more than it can reach, forwards and backwards.
#[test]
fn far_branches() {
    let stores = |count| "sink = 0x123456789ABCDEF1 * sink + sink;".repeat(count);
    let mut text = String::from("#include <stdio.h>\nvolatile long sink = 1;\n");
    let paddings = [stores(1500), r#"asm volatile("b 1f\n .space 1200000\n 1:");"#.into()];
    for (index, padding) in paddings.iter().enumerate() {
        text += &format!(
            "__attribute__((noinline)) long f{index}(long a, long b) {{ long n = 0;
               do {{ if (a & 4) n += sink; else if (!b) n += 2; else if (a > b) {{ {padding} n++; }} a--; }} while (a & 16);
               return n; }}\n"
        );
    }
    text += r#"int main() { for (long a = 14; a < 28; a += 3) printf("%ld %ld\n%ld\n", f0(a, a % 5), f1(a, a % 5), f1(a, 99)); }"#;
    let build = Build::on(&AARCH64);
    check_in(&build, &build.write("far.c", &text), &[]);
}

#[test]
fn thread_locals_of_a_shared_library_are_found_through_descriptors() {
    let build = Build::on(&AARCH64);
    let library = build.write("library.c", "__thread int own = 3; static __thread long more; long next(long a, long b) { more += a; return ++own * b + more; }");
    let main = build.write("main.c", "#include <stdio.h>\nextern __thread int own; long next(long, long);\nint main() { own++; next(1, 2); printf(\"%ld\", next(10, 100)); }");
    let object = build.compile(Compiler::Terrace, &library, "-O2", &["-fPIC"]);
    build.run(AARCH64.linker().arg(object).args(["-shared", "-o", "library.so"]));
    let objects = [build.compile(Compiler::Terrace, &main, "-O2", &[]), build.0.path().join("library.so")];
    assert_eq!(build.link_and_run(&[&objects[0], &objects[1]]), "611");
}

/// The generator of signatures has no vectors this short.
#[test]
fn short_vectors_agree_with_clang() {
    let build = Build::on(&AARCH64);
    let types = [("char", 2), ("char", 4), ("short", 4), ("long", 8), ("double", 8)];
    let (mut callees, mut callers, mut calls) = (String::new(), String::from("#include <stdio.h>\n"), String::new());
    for (index, (lane, size)) in types.into_iter().enumerate() {
        let head = format!(
            "typedef {lane} V{index} __attribute__((vector_size({size}))); V{index} f{index}(long n, V{index} v)"
        );
        callees += &format!("{head} {{ return v + v + ({lane})n; }}\n");
        callers += &format!("{head};\n");
        calls += &format!(
            "{{ V{index} v = f{index}(1, (V{index}){{3}} + 2); printf(\"%d %d,\", (int)v[0], (int)v[sizeof v / sizeof v[0] - 1]); }}\n"
        );
    }
    let sources =
        [build.write("callees.c", &callees), build.write("callers.c", &format!("{callers}int main() {{ {calls} }}"))];
    for sides in [[Compiler::Terrace, Compiler::Llvm], [Compiler::Llvm, Compiler::Terrace]] {
        let objects = [0, 1].map(|side| build.compile(sides[side], &sources[side], "-O2", &[]));
        assert_eq!(build.link_and_run(&[&objects[0], &objects[1]]), "11 5,11 5,11 5,11 11,11 11,");
    }
}

#[test]
fn terrace_cc_compiles_assembles_and_links() {
    let build = Build::on(&AARCH64);
    build.write("three.S", "#define N 3\n.globl three\nthree: mov w0, #N\nret\n");
    build.write(
        "main.c",
        "#include <stdio.h>\nint three(void);\nint main() { printf(\"%d %.1Lf\", three(), three() / 2.0L); }",
    );
    let mut terrace = Command::new(env!("CARGO_BIN_EXE_terrace"));
    build.run(terrace.args(["cc", "--target=aarch64-linux-gnu", "-O2", "main.c", "three.S", "-o", "program"]));
    assert_eq!(build.run(&mut AARCH64.runner(&build.0.path().join("program"))), "3 1.5");
}
