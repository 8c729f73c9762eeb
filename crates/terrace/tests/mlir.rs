//! Runs the cases under `tests/mlir` through the command. `docs/testing.md` lists the directives.

use libtest_mimic::{Arguments, Trial};
use std::path::Path;
use std::process::Command;
use terrace::mlir::{self, Dialects, Form};

const MUTANTS_PER_CASE: usize = 150;

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests");
    let mut trials = vec![trial("objects link with C", c_calls_mlir), trial("deep nesting", deep_nesting_is_refused)];
    for path in std::fs::read_dir(root.join("mlir")).unwrap().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        for (number, case) in text.split("// -----").map(String::from).enumerate() {
            let (name, copy) = (format!("{}::{number}", path.file_stem().unwrap().display()), case.clone());
            trials.push(trial(format!("{name}::damaged"), move || damage(&copy, number as u64)));
            trials.push(trial(name, move || check(&case)));
        }
    }
    trials.push(Trial::test("constructors and thread-locals", move || {
        assert_eq!(
            succeed(terrace().arg("run").arg(root.join("../examples/start_up.ll")).arg("word")),
            "word 12\nend\n"
        );
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn terrace() -> Command {
    Command::new(env!("CARGO_BIN_EXE_terrace"))
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn directives<'a>(case: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    case.lines().filter_map(move |line| line.split_once(name)).map(|parts| parts.1)
}

/// Counts the program's own blocks of memory, and fails it if any is left at the end.
const COUNTING_ALLOCATOR: &str = "
    #include <stdlib.h>
    #include <unistd.h>
    static long live;
    void *malloc(size_t size) { __sync_fetch_and_add(&live, 1); return aligned_alloc(16, (size | 15) + 1); }
    void free(void *block) { if (block) { __sync_fetch_and_sub(&live, 1); block = realloc(block, 0); } }
    __attribute__((destructor)) static void check(void) { if (live) _exit(99); }";

fn check(case: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("case.mlir");
    std::fs::write(&path, case).unwrap();
    let flags: Vec<&str> = directives(case, "// opt: ").flat_map(str::split_whitespace).collect();
    if let Some(message) = directives(case, "// error: ").next() {
        let output = terrace().arg("opt").arg(&path).args(flags).output().unwrap();
        let (said, line) = (
            String::from_utf8_lossy(&output.stderr),
            1 + case.lines().position(|line| line.contains("// error: ")).unwrap(),
        );
        let first = said.lines().next().unwrap_or_default();
        return assert!(
            output.status.code() == Some(1) && first.contains(message) && first.contains(&format!("case.mlir:{line}:")),
            "{said}"
        );
    }
    let reprint = |text: String, form| mlir::print(&mlir::read(text.into(), Dialects::core()).unwrap(), form);
    assert_eq!(
        reprint(reprint(case.into(), Form::Generic), Form::Custom),
        reprint(reprint(case.into(), Form::Custom), Form::Custom)
    );

    let output = succeed(terrace().args(["opt", "--verify-each"]).arg(&path).args(flags));
    let mut rest = &output[..];
    for expected in directives(case, "// expect: ") {
        rest = rest.split_once(expected).unwrap_or_else(|| panic!("`{expected}` is not next in\n{output}")).1;
    }
    directives(case, "// expect-not: ")
        .for_each(|unwanted| assert!(!output.contains(unwanted), "`{unwanted}` is in\n{output}"));

    let lines: String = directives(case, "// prints: ").map(|line| format!("{line}\n")).collect();
    if !lines.is_empty() {
        std::fs::write(folder.path().join("count.c"), COUNTING_ALLOCATOR).unwrap();
        succeed(
            Command::new("cc")
                .args(["-shared", "-fPIC", "-fno-builtin", "count.c", "-o", "count.so"])
                .current_dir(&folder),
        );
        for level in ["-O0", "-O2"] {
            assert_eq!(
                succeed(
                    terrace()
                        .args(["run", "case.mlir", level, "--verify-each", "--shared-libs=count.so"])
                        .args(directives(case, "// flags: "))
                        .current_dir(&folder)
                ),
                lines
            );
        }
    }
}

/// Swaps, drops and replaces words. Whatever is still accepted must print as something that is accepted too.
fn damage(case: &str, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let words: Vec<&str> = case.split_inclusive([' ', ',', '<', 'x', '(', '[']).collect();
    for _ in 0..MUTANTS_PER_CASE {
        let (mut mutant, [from, to]) = (words.clone(), [(); 2].map(|()| random.usize(..words.len())));
        mutant[to] = [words[from], "", "0 ", "-1,", "?x"][random.usize(..5)];
        if let Ok(mut module) = mlir::read(mutant.concat().into(), Dialects::core()) {
            mlir::read(mlir::print(&module, Form::Custom).into(), Dialects::core()).unwrap();
            _ = terrace::lower(&mut module, Default::default(), &Default::default());
        }
    }
}

fn deep_nesting_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (start, opening) in [("", "module {"), ("#a = ", "["), ("!t = ", "tuple<"), ("#m = affine_map<() -> (", "(")] {
        std::fs::write(folder.path().join("deep.mlir"), [start, &opening.repeat(100_000)].concat()).unwrap();
        let output = terrace().args(["opt", "deep.mlir"]).current_dir(&folder).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("nesting deeper"), "{opening}");
    }
}

fn c_calls_mlir() {
    const KERNEL: &str = "
        func.func private @first(memref<?xf32>) -> f32 attributes {llvm.emit_c_interface}
        func.func @scaled(%x: tensor<?xf32>, %m: memref<?xf32>) -> tensor<?xf32> attributes {llvm.emit_c_interface} {
          %c0 = arith.constant 0 : index
          %factor = call @first(%m) : (memref<?xf32>) -> f32
          %n = tensor.dim %x, %c0 : tensor<?xf32>
          %factors = tensor.splat %factor[%n] : tensor<?xf32>
          %y = arith.mulf %x, %factors : tensor<?xf32>
          return %y : tensor<?xf32>
        }";
    const CALLER: &str = r#"
        #include <stdio.h>
        typedef struct { float *allocated, *aligned; long offset, size, stride; } View;
        void _mlir_ciface_scaled(View *result, View *x, View *m);
        float _mlir_ciface_first(View *m) { return m->aligned[m->offset]; }
        int main(void) {
          float data[] = {3, 1, 4, 2};
          View odd = {data, data, 1, 2, 2}, all = {data, data, 0, 4, 1}, y;
          _mlir_ciface_scaled(&y, &odd, &all);
          printf("%ld %g %g", y.size, y.aligned[0], y.aligned[1]);
        }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.mlir"), KERNEL).unwrap();
    std::fs::write(folder.path().join("caller.c"), CALLER).unwrap();
    succeed(terrace().args(["compile", "kernel.mlir", "-O2"]).current_dir(&folder));
    succeed(Command::new("cc").args(["caller.c", "kernel.o", "-o", "program"]).current_dir(&folder));
    assert_eq!(succeed(&mut Command::new(folder.path().join("program"))), "2 3 6");
}
