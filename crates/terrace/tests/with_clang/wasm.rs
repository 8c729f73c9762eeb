//! WebAssembly programs, linked with wasi-libc and run under Node, must print the same whoever compiles them.

use crate::platforms::WASM32;
use crate::programs::source;
use crate::{Build, Compiler};
use fastrand::Rng;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

const SUPPORT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/suite/wasi");

/// Also with every other source compiled by LLVM.
fn check(sources: &[PathBuf], flags: &[&str]) {
    let build = Build::on(&WASM32);
    let output = |compilers: [Compiler; 2], level| {
        let pairs = sources.iter().zip(compilers.into_iter().cycle());
        let objects: Vec<_> = pairs.map(|(source, compiler)| build.compile(compiler, source, level, flags)).collect();
        build.link_and_run(&objects.iter().map(PathBuf::as_path).collect::<Vec<_>>())
    };
    let expected = output([Compiler::Llvm; 2], "-O1");
    assert!(expected.lines().count() > 5, "{expected}");
    let mixes = [[Compiler::Terrace; 2], [Compiler::Terrace, Compiler::Llvm], [Compiler::Llvm, Compiler::Terrace]];
    for (compilers, level) in mixes.into_iter().take(2 * sources.len() - 1).flat_map(|mix| [(mix, "-O0"), (mix, "-O2")])
    {
        let actual = output(compilers, level);
        let differences: Vec<_> =
            actual.lines().zip(expected.lines()).filter(|(ours, theirs)| ours != theirs).collect();
        assert!(actual == expected, "{sources:?} by {compilers:?} at {level}: {differences:#?}");
    }
}

#[test]
fn setjmp_and_longjmp() {
    let sources = [source("wasm_setjmp.c"), Path::new(SUPPORT).join("setjmp.c")];
    check(&sources, &["-mllvm", "-wasm-enable-sjlj", "-I", SUPPORT]);
    check(&sources, &["-mllvm", "-wasm-enable-sjlj", "-I", SUPPORT, "-fstack-protector-strong"]);
}

#[test]
fn symbols_constructors_and_old_calls() {
    let sources = [source("wasm_linkage.c"), source("wasm_linkage_other.cpp")];
    check(&sources, &["-fno-exceptions", "-fno-rtti", "-mtail-call"]);
    check(&sources, &["-fno-exceptions", "-fno-rtti", "-mtail-call", "-mcpu=mvp", "-g"]);
}

#[test]
fn simd_intrinsics_and_vectorized_loops() {
    check(&[source("wasm_simd.c")], &["-msimd128"]);
}

#[test]
fn the_driver_builds_a_program() {
    let build = Build::on(&WASM32);
    let hello = build
        .write("hello.c", "#include <stdio.h>\nint main(int count, char **words) { printf(\"%d word\\n\", count); }");
    let mut terrace = Command::new(env!("CARGO_BIN_EXE_terrace"));
    build.run(terrace.args(["cc", "--target=wasm32-wasi", "-w", "-O2", "-o", "hello.wasm"]).arg(hello));
    let program = build.0.path().join("hello.wasm");
    assert_eq!(build.run(&mut WASM32.runner(&program)), "1 word\n");
    assert!(std::fs::read(program).unwrap().windows(7).any(|bytes| bytes == b"Terrace"));
}

/// A function whose blocks go anywhere, by every kind of branch, and swap and change a few variables as they do.
fn tangle(rng: &mut Rng, name: &str) -> String {
    let count = rng.usize(2..24);
    let labels: Vec<_> = (0..count).map(|block| format!("&&b{block}")).collect();
    let mut text =
        format!("unsigned {name}(unsigned a) {{\n  static void *const places[] = {{{}}};\n", labels.join(", "));
    text += "  unsigned b = 1, t, fuel = 300;\n  unsigned char c = 2;\n  long long d = 3;\n";
    for block in 0..count {
        let [x, y] = [(); 2].map(|()| rng.choice(["a", "b", "c", "d"]).unwrap());
        let work = match rng.u8(..5) {
            0 => String::new(),
            1 => format!("t = {x}; {x} = {y}; {y} = t;"),
            2 => format!("{x} = {};", rng.u8(..)),
            _ => format!("{x} = (unsigned){x} * 2654435761u + ((unsigned){y} >> 3) + {block};"),
        };
        let [first, second, third] = [(); 3].map(|()| rng.usize(..count));
        let branch = match rng.u8(..8) {
            0 => String::new(),
            1 => format!("goto *places[(a ^ fuel) % {count}];"),
            2 => {
                let cases: String =
                    (0..9).map(|case| format!("case {}: goto b{}; ", case + case / 4, rng.usize(..count))).collect();
                format!("switch (({x} + fuel) % 13) {{ {cases}}}")
            }
            3 => format!("if ({x} & 4) goto b{first}; if ({y} & fuel & 2) goto b{second}; goto b{third};"),
            _ => format!("if (({x} ^ fuel) & 8) goto b{first};"),
        };
        writeln!(text, "b{block}: if (!--fuel) goto done; {work} {branch}").unwrap();
    }
    text + "done: return a + 3 * b + 5 * c + 7 * (unsigned)d + fuel;\n}\n"
}

#[test]
fn any_control_flow() {
    for seed in crate::signatures::seeds() {
        let (build, mut rng) = (Build::on(&WASM32), Rng::with_seed(seed));
        let functions: String = (0..60).map(|index| tangle(&mut rng, &format!("f{index}"))).collect();
        let calls: String = (0..60)
            .map(|index| format!("  for (volatile int i = 0; i < 8; i++) printf(\"%u\\n\", f{index}(i * 77));\n"))
            .collect();
        check(
            &[build.write("tangled.c", &format!("#include <stdio.h>\n{functions}int main(void) {{\n{calls}}}\n"))],
            &[],
        );
    }
}
