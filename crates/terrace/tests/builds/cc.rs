//! `terrace cc` and `terrace c++`.

use crate::Project;

pub const OUTPUT: &str = "49 3\n";

pub fn program() -> Project {
    Project::new(&[
        ("square.h", "int square(int); int three(void);"),
        ("square.c", "#include \"square.h\"\nint count = 1;\nint square(int x) { return x * x * count; }"),
        ("three.S", "#define N 3\n.globl three\nthree: mov $N, %eax; ret\n.section .note.GNU-stack,\"\",@progbits\n"),
        (
            "main.c",
            "#include <stdio.h>\n#include \"square.h\"\nint main(int n, char **v) { char text[32]; sprintf(text, \"%d %d\", square(n + 6), three()); puts(text); }",
        ),
        ("throw.cpp", "#include <iostream>\nint main() { try { throw 4; } catch (int n) { std::cout << n; } }"),
    ])
}

#[test]
fn compiles_assembles_and_links() {
    let project = program();
    for flags in [
        "",
        "-O2 -g",
        "-Os -static",
        "-Og -no-pie -fno-pic",
        "-O3 -save-temps",
        "-Ofast -fno-integrated-as",
        "-O1 -fno-plt -pipe",
    ] {
        assert_eq!(project.run(&format!("terrace cc {flags} main.c square.c three.S; ./a.out")), OUTPUT);
        assert!(project.is_by_terrace("a.out") || flags.contains("save-temps") || flags.contains("integrated"));
    }
    assert_eq!(project.run("terrace c++ -O2 throw.cpp -o throw; ./throw"), "4");
    let shared = "terrace cc -fPIC -shared square.c three.S -o libs.so; terrace cc main.c -L. -ls -Xlinker -E; LD_LIBRARY_PATH=. ./a.out";
    assert_eq!(project.run(shared), OUTPUT);
    project.write("flags", "\u{feff}-O2 'main.c'\r\n@more -o \"my program\"");
    assert_eq!(project.run("echo square.c three.S > more; terrace cc @flags; './my program'"), OUTPUT);
    assert_eq!(project.run("mkdir tmp; TMPDIR=$PWD/tmp terrace cc @flags; ls -A tmp"), "");
}

#[test]
fn stops_where_it_is_asked_to() {
    let project = program();
    project.expect("terrace cc -E -DX=5 -x c - <<E\nX + X\nE", &["5 + 5"]);
    project.expect("terrace cc -S -O2 -x c - -o - < square.c", &["square:", "imul", "Terrace"]);
    project.expect("terrace cc -S -emit-llvm -O2 square.c; terrace cc -c square.ll; nm square.o", &["T square"]);
    project.expect(
        "terrace cc -MMD -MP -MJ entry.json -c square.c -o s.o; cat s.d entry.json",
        &["s.o: square.c square.h", "\"file\": \"square.c\""],
    );
    project.run("terrace cc -x c-header square.h -o square.pch; terrace cc -include-pch square.pch -c main.c");
    project.expect(
        "terrace cc --version; terrace cc -dumpmachine; terrace cc -v -c main.c 2>&1",
        &["clang version", "Back end: Terrace", "x86_64", "-cc1"],
    );
}

#[test]
fn the_version_tells_builds_of_terrace_apart() {
    let project = Project::new(&[]);
    let version = || project.run("./terrace cc --version");
    project.run("cp \"$(command -v terrace)\" terrace");
    let before = version();
    project.run("echo >> terrace");
    assert_ne!(version(), before);
}

#[test]
fn naming_the_object_changes_nothing_else() {
    let project = program();
    for flags in ["-MD", "-O2 -g -MMD -MP -Werror", "-Os -fPIC -MD -MT other -ffunction-sections"] {
        let made = |output: &str| {
            project.run(&format!("terrace cc {flags} -c main.c {output}; cat main.d; cksum main.o; rm main.[do]"))
        };
        assert_eq!(made(""), made("-o main.o"));
    }
    project
        .expect("mkdir 'a b'; terrace cc -MD -c square.c -o 'a b/s.x.o'; cat 'a b/s.x.d'", &["a\\ b/s.x.o: square.c"]);
    project.expect_failure("terrace cc -c main.c square.c -o both.o", "cannot specify -o");
}

#[test]
fn honours_the_flags_of_code_generation() {
    let project = program();
    project.write("sum.c", "int sum(int *a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }");
    project.write("large.c", "void use(char *); void large(void) { char bytes[100000]; use(bytes); }");
    let code = |line: &str| project.run(&format!("terrace cc -O2 -c {line} -o x.o; objdump -dr x.o; readelf -SnW x.o"));
    for (file, flag, sign) in [
        ("square.c", "-ffunction-sections", ".text.square"),
        ("square.c", "-fdata-sections", ".data.count"),
        ("square.c", "-fPIC", "GOTPCREL"),
        ("square.c", "-fno-omit-frame-pointer", "%rbp"),
        ("square.c", "-fcf-protection", "endbr64"),
        ("square.c", "-fcf-protection", "IBT, SHSTK"),
        ("main.c", "-fstack-protector", "__stack_chk_fail"),
        ("main.c", "-D_FORTIFY_SOURCE=2", "__sprintf_chk"),
        ("large.c", "-fstack-clash-protection", "$0x1000,%rsp"),
        ("sum.c", "-march=x86-64-v3", "ymm"),
    ] {
        assert!(!code(file).contains(sign) && code(&format!("{file} {flag}")).contains(sign), "{flag}");
    }
    assert!(code("sum.c").contains("padd") && !code("sum.c -fno-vectorize").contains("padd"));

    project.write(
        "copy.c",
        "struct s { long a[8]; }; void copy(struct s *a, struct s *b) { *a = *b; *b = (struct s){}; }",
    );
    project.write("move.c", "void move(char *a, char *b, long n) { __builtin_memmove(a, b, n); *a = 0; }");
    let cases: String = (0..8).map(|case| format!("case {case}:; void f{case}(void); f{case}(); break; ")).collect();
    project.write("switch.c", &format!("void pick(int n) {{ switch (n) {{ {cases} }} }}"));
    for (file, flag, sign) in [
        ("copy.c", "-mno-implicit-float", "xmm"),
        ("move.c -fPIC", "-fno-plt", "PLT32"),
        ("switch.c", "-fno-jump-tables", "jmp    *"),
    ] {
        for level in ["-O0", "-O2"] {
            let [without, with] = ["", flag].map(|flag| code(&format!("{file} {level} {flag}")));
            assert!(without.contains(sign) && !with.contains(sign), "{level} {flag}");
        }
    }
}

#[test]
fn a_program_can_replace_what_a_library_lets_it() {
    let project = program();
    let library = "int step(int n) { return n + 1; } int both(void) { return step(0) + 1; }";
    project.write("library.c", library);
    project.write("user.c", "int both(void); int step(int n) { return 40; } int main(void) { return both() != 41; }");
    let build = "terrace cc -O2 -fPIC -fsemantic-interposition -shared library.c -o library.so";
    project.expect(
        &format!("{build} && terrace cc user.c ./library.so -o user && ./user && echo replaced"),
        &["replaced"],
    );
}

#[test]
fn refuses_what_would_break_the_abi() {
    let project = program();
    let (sve, sme) = ("--target=aarch64-linux-gnu -march=armv8-a+sve", "--target=aarch64-linux-gnu -march=armv9-a+sme");
    for (flags, source, name) in [
        (sve, "__SVInt32_t twice(__SVInt32_t a) { return a + a; }", "scalable vectors of SVE"),
        (sve, "long lanes(void) { return __builtin_vectorelements(__SVInt32_t); }", "scalable vectors of SVE"),
        (sme, "void call(void (*f)(void) __arm_streaming) { f(); }", "aarch64_pstate_sm_enabled"),
        (sme, "void reads(void) __arm_in(\"za\") {}", "aarch64_in_za"),
        ("", "__attribute__((model(\"large\"))) int far;", "large code model"),
    ] {
        project.write("a.c", source);
        for level in ["-O0", "-O2"] {
            project.expect_failure(&format!("terrace cc {flags} {level} -c a.c"), name);
        }
    }
    project.expect(&format!("terrace cc {sve} -O2 -c square.c && echo compiled"), &["compiled"]);
}

#[test]
fn refuses_the_flags_that_it_does_not_honour() {
    let project = program();
    for (flag, name) in [
        ("-fsanitize=undefined,thread", "-fsanitize=thread"),
        ("-mcmodel=medium", "medium code model"),
        ("--coverage", "--coverage"),
        ("-fcs-profile-generate", "-fcs-profile-generate"),
        ("-g -gsplit-dwarf", "-gsplit-dwarf"),
        ("-mllvm -inline-threshold=9", "-mllvm -inline-threshold=9"),
        ("-falign-loops=64", "-falign-loops=64"),
        ("-pg", "instrument-function-entry"),
        ("-fstack-clash-protection -mstack-probe-size=1024", "stack-probe-size"),
        ("-fsymbol-partition=part", "symbol partition"),
        ("--target=aarch64-linux-gnu -faarch64-jump-table-hardening", "jump-table-hardening"),
        ("-m32", "i386"),
        ("--target=riscv64-linux-gnu", "the target `riscv64"),
        ("-fembed-bitcode", "-fembed-bitcode"),
        ("--target=aarch64-linux-gnu -mtls-size=32", "-mtls-size=32"),
        ("--target=aarch64-linux-gnu -march=armv8-a+nofp -mabi=aapcs-soft", "-mabi=aapcs-soft"),
        ("--target=wasm32 -x assembler", "a file of assembly for `wasm32`"),
    ] {
        project.expect_failure(&format!("terrace cc {flag} -c square.c"), name);
        project.expect_failure(&format!("terrace cc {flag} -c square.c -o square.o"), name);
        assert!(!project.path("square.o").exists());
    }
}

#[test]
fn reports_failures_as_clang_does() {
    let project = program();
    project.write("bad.c", "int f() { return x; }");
    project.expect_failure("terrace cc -c bad.c square.c", "bad.c:1:18: error: use of undeclared identifier");
    assert!(project.path("square.o").exists() && !project.path("bad.o").exists());
    project.expect_failure("terrace cc main.c", "undefined reference");
    for output in ["-o square.c", "-osquare.c"] {
        project.expect_failure(&format!("terrace cc -c square.c {output}"), "the output would replace the input");
    }
    project.expect_failure("terrace cc --target=wasm32 -fPIC -shared -nostdlib square.c", "the option `-shared`");
    project.expect_failure("terrace cc --nonsense main.c", "unknown argument");
    project.expect_failure("terrace cc", "no input files");
    project.expect_failure("echo @self > self; terrace cc @self", "includes itself");
    project.expect_failure("PATH=$(dirname $(command -v terrace)) terrace cc main.c", "apt install clang-22");
    project.write("future", "#!/bin/sh\necho clang version 30.1.0");
    project
        .expect_failure("chmod +x future; TERRACE_CLANG=./future terrace cc main.c", "is version 30; install clang 22");
}

#[test]
fn link_time_optimization_inlines_across_files() {
    let project = program();
    project.run("terrace cc -O2 -flto=thin -c main.c square.c three.S; ar crS libsquare.a square.o three.o");
    for (inputs, is_inlined) in [("square.o three.o", true), ("-L . -l square", false)] {
        assert_eq!(project.run(&format!("terrace cc -O2 -flto main.o {inputs}; ./a.out")), OUTPUT);
        assert_eq!(project.run("objdump --disassemble=main a.out").contains("<square>"), !is_inlined);
    }
}

#[test]
fn works_under_make_cmake_and_autoconf() {
    let project = program();
    project.write("Makefile", "main: main.o square.o three.o");
    assert_eq!(project.run("make -s -j2 CC='terrace cc'; ./main; rm *.o"), OUTPUT);
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C CXX ASM)\nfind_package(Threads REQUIRED)\nadd_library(s SHARED square.c three.S)\nadd_executable(main main.c)\ntarget_link_libraries(main s)\nadd_executable(throw throw.cpp)";
    project.write("CMakeLists.txt", lists);
    let cmake = "CC='terrace cc' CXX='terrace c++' cmake -B out -DCMAKE_BUILD_TYPE=Release; cmake --build out -j2; out/main; out/throw";
    project.expect(cmake, &["Detecting CXX compiler ABI info - done", "49 3\n4"]);
    assert!(project.is_by_terrace("out/libs.so"));
    project.write(
        "configure.ac",
        "AC_INIT(p, 1)\nAC_PROG_CC\nAC_CHECK_FUNCS(puts absent)\nAC_CHECK_SIZEOF(long)\nAC_OUTPUT",
    );
    project.expect("autoconf; ./configure CC='terrace cc'", &["puts... yes", "absent... no", "size of long... 8"]);
}

#[test]
fn gives_back_the_tokens_that_it_takes_from_make() {
    let functions: String = (0..3000).map(|n| format!("int f{n}(int x) {{ return x * {n} + 1; }}\n")).collect();
    let project = Project::new(&[("many.c", &functions), ("Makefile", "a.o b.o:\n\t+terrace cc -O2 -c many.c -o $@")]);
    // make complains at its end if a token is missing.
    assert_eq!(project.run("make -s -j3 a.o 2>&1; make -s b.o; cmp a.o b.o"), "");
}

#[test]
fn standard_output_is_the_users() {
    let project = program();
    for file in ["-", "/dev/stdout"] {
        project.expect(
            &format!("terrace cc -MMD -MF {file} -c square.c -o s.o | cat; nm s.o"),
            &["s.o: square.c", "T square"],
        );
    }
    project.expect("terrace cc -c square.c -o s.o -dumpmachine", &["x86_64"]);
    project
        .expect("terrace cc -c square.c -frecord-command-line; readelf -p .GCC.command.line square.o", &["-frecord"]);
}

#[test]
fn a_forbidden_call_is_reported_if_it_remains() {
    let source =
        "void bad(void) __attribute__((error(\"too big\"))); void odd(void) __attribute__((warning(\"odd size\")));
        static void check(int n) { if (n > 9) bad(); if (n & 1) odd(); } void f(void) { check(N); }";
    let project = Project::new(&[("a.c", source)]);
    assert_eq!(project.run("terrace cc -O2 -DN=2 -c a.c 2>&1"), "");
    project.expect("terrace cc -O2 -DN=3 -c a.c 2>&1", &["a.c: warning: `f` calls `odd`: odd size"]);
    project.expect_failure("terrace cc -O2 -DN=10 -c a.c", "a.c: error: `f` calls `bad`: too big");
}
