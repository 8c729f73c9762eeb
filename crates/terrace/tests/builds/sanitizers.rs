//! The sanitizers, with LLVM's run-time libraries, and linked with objects that clang has instrumented.

use super::Project;
use std::fmt::Write;

/// Builds the program at each level, and runs each of its cases.
fn check_faults(name: &str, source: &str, other: &str, flags: &str) {
    let project = Project::new(&[(name, source), ("other.c", other)]);
    project.run(&format!("clang-22 {flags} -O1 -c other.c"));
    for level in ["-O0", "-O2"] {
        project.run(&format!("terrace cc {flags} {level} -g -w -c {name} -o own.o; terrace c++ {flags} own.o other.o"));
        assert!(project.is_by_terrace("own.o"));
        project.run("./a.out sound; ASAN_OPTIONS=detect_stack_use_after_return=0 ./a.out sound");
        for (line, fault) in
            (1..).zip(source.lines()).filter_map(|(at, text)| Some((at, text.split_once("// fault: ")?.1)))
        {
            let (case, words) = fault.split_once(' ').unwrap();
            let (output, report) = project.attempt(&format!("./a.out {case}"));
            let first_own_frame = report.lines().find(|frame| frame.contains(" #") && frame.contains(name));
            let is_at_line = first_own_frame.is_some_and(|frame| frame.contains(&format!("{name}:{line}:")));
            let has_words = words.split(" | ").all(|words| report.contains(words));
            assert!(!output.status.success() && is_at_line && has_words, "{case} at {level}:\n{report}");
        }
    }
}

#[test]
fn reports_each_bad_address_at_its_line() {
    check_faults("address.cpp", include_str!("sources/address.cpp"), "void use(void *p) {}", "-fsanitize=address");
}

#[test]
fn reports_each_uninitialized_value_at_its_line() {
    let other = "struct Pair { int a, b; }; void use(void *p) {} struct Pair pass(struct Pair pair) { return pair; }";
    let flags = "-fsanitize=memory -fsanitize-memory-track-origins";
    check_faults("memory.c", include_str!("sources/memory.c"), other, flags);
}

#[test]
fn labels_follow_data() {
    let list = "# with CRLF\r\nfun:functional=uninstrumented\r\nfun:functional=functional\r\n[dataflow]\r\n\
        fun:disc*=uninstrumented\r\nfun:disc*=discard\r\nfun:custom*=uninstrumented\r\nfun:custom*=custom\r\n\
        fun:__cxa_*=uninstrumented\r\nfun:__cxa_*=discard\r\n[address]\r\nfun:swap=uninstrumented\r\n";
    let project = Project::new(&[
        ("flow.cpp", include_str!("sources/dataflow.cpp")),
        ("list", list),
        ("bad", "fun:a=custom\nswap\n"),
        ("native.c", "int functional(int a, int b) { return a + b; } int discarded(int a) { return a; }"),
        ("other.c", "struct P { long a, b; }; struct P swap(struct P p) { return (struct P){p.b, p.a}; }"),
    ]);
    project.run("clang-22 -c native.c; clang-22 -O1 -fsanitize=dataflow -c other.c");
    for level in ["-O0", "-O2"] {
        let build =
            format!("terrace c++ {level} -fsanitize=dataflow -fsanitize-ignorelist=list flow.cpp native.o other.o");
        project.expect(&format!("{build}; ./a.out"), &["all labels are right"]);
    }
    project.expect_failure(
        "echo | terrace compile --sanitize=dataflow --abi-list bad -o a.o",
        "line 2: expected an entry",
    );
}

#[test]
fn finds_initializers_that_run_too_early() {
    let project = Project::new(&[
        ("first.cpp", "extern int late; int early = late + 1; int main() {}"),
        ("second.cpp", "int make(); int late = make(); __attribute__((weak)) int make() { return 1; }"),
    ]);
    project.run("terrace c++ -O1 -fsanitize=address first.cpp second.cpp; ./a.out");
    project.expect_failure("ASAN_OPTIONS=check_initialization_order=1 ./a.out", "initialization-order-fiasco");
}

#[test]
fn works_as_an_option_and_as_a_pass_and_with_other_flags() {
    let source = "#include <stdlib.h>\n#include <stdio.h>\nint main(int count, char **words) {
        volatile int *block = malloc(4); if (block[count - 1] > 5) puts(\"\"); free((void *)block);
        volatile int large = 2147483647; fprintf(stderr, \"went on %d\", large + count > 0); }";
    let project = Project::new(&[("a.c", source)]);
    project.run("clang-22 -O0 -emit-llvm -c a.c; clang-22 -fsanitize=address -emit-llvm -Xclang -disable-llvm-passes -c a.c -o marked.bc");
    let overflow = "clang-22 -fsanitize=address a.o; ./a.out beyond";
    for script in [
        format!("terrace compile a.bc -O2 --sanitize=address --verify-each; {overflow}"),
        format!("terrace opt marked.bc --passes=asan -o done.bc; opt-22 -passes=verify done.bc -o a.bc2; terrace compile done.bc --sanitize=address -o a.o; {overflow}"),
        "terrace cc -O2 -flto -fsanitize=address a.c; ./a.out beyond".into(),
        "terrace cc -O2 -fsanitize=address -fPIC -shared a.c -o liba.so; clang-22 -fsanitize=address ./liba.so; ./a.out beyond".into(),
    ] {
        project.expect_failure(&script, "heap-buffer-overflow");
    }
    project.expect_failure(
        "terrace compile a.bc --sanitize=memory; clang-22 -fsanitize=memory a.o; ./a.out",
        "use-of-uninitialized",
    );
    project.expect_failure(
        "terrace cc -fsanitize=address,undefined -fno-sanitize-recover=all a.c; ./a.out",
        "signed integer overflow",
    );
    for name in ["address", "memory"] {
        let build = format!("terrace cc -fsanitize={name} -fsanitize-recover={name} a.c");
        let report = project.attempt(&format!("{build}; ASAN_OPTIONS=halt_on_error=0 ./a.out beyond")).1;
        assert!(report.contains("Sanitizer: ") && report.contains("went on"), "{report}");
    }
    project.expect_failure("terrace compile a.bc --sanitize=thread", "no `thread` sanitizer");
    project.expect_failure("terrace compile done.bc --sanitize=memory", "cannot work together");
}

/// For operations that are exact, a result's bit is uninitialized just if some values of the inputs' such bits change it.
#[test]
fn shadows_are_exact_to_the_bit() {
    let operations = [
        "and i8 %a, %b",
        "or i8 %a, %b",
        "xor i8 %a, %b",
        "and i8 %a, 60",
        "or i8 %b, 15",
        "shl i8 %a, 3",
        "lshr i8 %a, 2",
        "ashr i8 %b, 5",
        "mul i8 %a, 8",
        "call i8 @llvm.fshl.i8(i8 %a, i8 %b, i8 3)",
        "call i8 @llvm.bitreverse.i8(i8 %a)",
        "select i1 %sign, i8 %b, i8 77",
    ];
    let tests = ["eq", "ne", "ult", "uge", "sgt", "sle"].map(|test| format!("icmp {test} i8 %a, %b"));
    let mut text = String::new();
    for (number, operation) in operations.iter().copied().chain(tests.iter().map(String::as_str)).enumerate() {
        let widen = if operation.starts_with("icmp") { "zext i1" } else { "bitcast i8" };
        let body = format!(
            "%a = load i8, ptr %x\n%b = load i8, ptr %y\n%sign = icmp slt i8 %a, 0\n%r = {operation}\n%w = {widen} %r to i8"
        );
        writeln!(text, "define void @f{number}(ptr %x, ptr %y, ptr %z) {{\n{body}\nstore i8 %w, ptr %z\nret void\n}}")
            .unwrap();
    }
    let count = operations.len() + tests.len();
    let table: Vec<String> = (0..count).map(|number| format!("ptr @f{number}")).collect();
    writeln!(text, "@all = constant [{} x ptr] [{}, ptr null]", count + 1, table.join(", ")).unwrap();
    let driver = r#"
        #include <sanitizer/msan_interface.h>
        #include <stdio.h>
        #include <stdlib.h>
        typedef unsigned char Byte;
        extern void (*const all[])(Byte *, Byte *, Byte *);
        static Byte *shadow(Byte *place) { return (Byte *)((long)place ^ 0x500000000000); }
        Byte x, y, z;
        int main(void) {
          srand(7);
          for (int number = 0; all[number]; number++) for (int round = 0; round < 2000; round++) {
            Byte a = rand(), b = round % 3 ? rand() : a, sa = rand() & rand() & rand(), sb = rand() & rand() & rand(), varies = 0;
            x = a, y = b, *shadow(&x) = sa, *shadow(&y) = sb;
            all[number](&x, &y, &z);
            Byte said = *shadow(&z), first = z;
            *shadow(&x) = *shadow(&y) = 0;
            for (int i = sa;; i = (i - 1) & sa) {
              for (int j = sb;; j = (j - 1) & sb) {
                x = a ^ i, y = b ^ j, all[number](&x, &y, &z), varies |= z ^ first;
                if (!j) break;
              }
              if (!i) break;
            }
            if (said != varies) return printf("f%d(%d/%d, %d/%d): %d, not %d", number, a, sa, b, sb, said, varies), 1;
          }
        }"#;
    let project = Project::new(&[("all.ll", &text), ("driver.c", driver)]);
    project.run("terrace compile all.ll --sanitize=memory --verify-each; clang-22 -O1 -c driver.c");
    project.run("clang-22 -fsanitize=memory all.o driver.o; ./a.out");
}
