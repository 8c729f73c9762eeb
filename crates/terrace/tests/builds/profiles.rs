//! Profiles, with compiler-rt's library and `llvm-profdata`.

use crate::Project;
use terrace::opt::profile::{Profile, annotate};

const PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define KEPT __attribute__((noinline))
static int common(int x) { return x * 3; }
int rare(int x) { return x + 1; }
int (*table[])(int) = {common, rare};
char to[64], from[64] = "some text to copy";
KEPT int never(int x) { return printf("%d\n", x); }
KEPT int dispatch(int i) { return table[i % 10 == 0](i); }
KEPT void copy(int size) { memcpy(to, from, size); }
KEPT int choose(int i) { if (i % 4 == LIMIT) return atoi(from); return i; }
KEPT int pick(int i) { return i % 5 ? 7 : 3; }
int main(int count, char **words) {
    int sum = 0;
    for (int i = 0; i < 1000; i++) sum += dispatch(i) + choose(i) + pick(i), copy(i % 8 ? 16 : 3);
    if (count > 5) never(sum);
    printf("%d %s\n", sum, to);
    exit(0);
}"#;

const OUTPUT: &str = "1780800 some text to cop\n";
const MERGE: &str = "llvm-profdata-22 merge *.profraw -o default.profdata";

fn trained(flags: &str) -> Project {
    let project = Project::new(&[("a.c", PROGRAM)]);
    assert_eq!(project.run(&format!("terrace cc {flags} -DLIMIT=0 -fprofile-generate a.c; ./a.out; {MERGE}")), OUTPUT);
    project
}

/// The counts that the IR gives to `function`, with each reference to metadata written out.
fn annotated(project: &Project, command: &str, function: &str) -> String {
    let text = project.run(command);
    let body =
        text.split("define ").find(|body| body.lines().next().unwrap().contains(&format!("@{function}("))).unwrap();
    let node = |rest: &str| {
        let number: String = rest.chars().take_while(char::is_ascii_digit).collect();
        text.lines().find_map(|line| line.strip_prefix(&format!("!{number} = "))).unwrap().to_string()
    };
    body.split("\n}").next().unwrap().split("!prof !").skip(1).map(node).collect()
}

#[test]
fn counts_are_exact_at_each_level() {
    for level in ["-O0", "-O2", "-O2 -g -fprofile-update=atomic", "-O2 -fPIC -ffunction-sections -Wl,--gc-sections"] {
        let project = trained(level);
        let shown = project
            .run("llvm-profdata-22 show --all-functions --ic-targets --memop-sizes default.profdata | tr -s ' '");
        for wanted in ["a.c;common, 900 ]", "rare, 100 ]", "16, 875 ]", "3, 125 ]", "Instrumentation level: IR"] {
            assert!(shown.contains(wanted), "{level}: no `{wanted}` in\n{shown}");
        }
        let used = format!("terrace cc {level} -DLIMIT=0 -fprofile-use a.c");
        for (function, wanted) in [
            ("main", "entry_count\", i64 1}"),
            ("never", "entry_count\", i64 0}"),
            ("choose", "i32 250, i32 750}"),
            ("pick", if level == "-O0" { "i32 800, i32 200}" } else { "i32 800" }),
        ] {
            let counts = annotated(&project, &format!("{used} -S -emit-llvm -o - | opt-22 -S"), function);
            assert!(counts.contains(wanted), "{level}: {function}: {counts}");
        }
        assert_eq!(project.run(&format!("{used} 2>&1; ./a.out")), OUTPUT);
    }
}

#[test]
fn runs_add_up_where_they_are_sent() {
    let project = trained("-O2");
    let show = "llvm-profdata-22 show --counts --function=dispatch";
    project.expect(&format!("./a.out; {show} default_*.profraw"), &["[2000]"]);
    project.expect(&format!("LLVM_PROFILE_FILE=other ./a.out; {show} other"), &["[1000]"]);
    project.expect(
        &format!("terrace cc -DLIMIT=0 -fprofile-generate='my runs' a.c; ./a.out; {show} my*/*.profraw"),
        &["[1000]"],
    );
}

#[test]
fn the_commands_and_passes_do_the_same() {
    let project = Project::new(&[("a.c", PROGRAM)]);
    project.run("clang-22 -O2 -DLIMIT=0 -Xclang -disable-llvm-passes -emit-llvm -c a.c");
    let train = format!("rm -f *.profraw; clang-22 -fprofile-generate a.o; ./a.out; {MERGE}");
    assert_eq!(project.run(&format!("terrace compile -O2 --verify-each --profile-generate a.bc; {train}")), OUTPUT);
    project.expect(
        "terrace compile -O2 --verify-each --profile-use=default.profdata --remarks a.bc -S 2>&1; cat a.s",
        &[
            "calls @common directly, for 900 of 1000",
            "inlined @common",
            "a version for 16 bytes",
            ".text.hot",
            ".text.unlikely",
        ],
    );
    project.run("for j in 1 4; do terrace compile -O2 --profile-use=. a.bc -j$j -o $j.o; done; cmp 1.o 4.o");
    // LLVM's own code generator takes what the pass writes.
    let by_pass =
        "terrace opt -passes=pgo-instr-gen,instrprof a.bc | llc-22 -relocation-model=pic -filetype=obj -o a.o";
    assert_eq!(project.run(&format!("{by_pass}; {train}")), OUTPUT);
    let used = "terrace opt -passes=pgo-instr-use -pgo-test-profile-file=default.profdata a.bc -S";
    assert!(annotated(&project, used, "choose").contains("i32 250, i32 750}"));
    project.expect_failure("terrace opt -passes=pgo-instr-use a.bc", "needs a profile");
    project.expect_failure("terrace opt -passes=pgo-instr-gen,pgo-instr-gen a.bc", "already");
}

#[test]
fn a_stale_or_foreign_profile_is_reported_and_left_out() {
    let project = trained("-O2");
    // The graph stays as it was, and only the meaning of its branch changes.
    let changed = "terrace cc -O2 -DLIMIT=1 -fprofile-use a.c -S -emit-llvm -o -";
    project.expect(
        &format!("{changed} 2>&1"),
        &["a.c: warning: the profile default.profdata is out of date for `choose`:"],
    );
    assert_eq!(annotated(&project, changed, "choose"), "");
    assert!(annotated(&project, changed, "dispatch").contains("i64 1000"));

    let used = "terrace cc -O2 -DLIMIT=0 -fprofile-use a.c -S -emit-llvm -o -";
    project.run(&format!("rm *.profraw; clang-22 -O2 -DLIMIT=0 -fprofile-generate a.c; ./a.out; {MERGE}"));
    project.expect(&format!("{used} 2>&1"), &["is foreign for"]);
    assert!(!project.run(used).contains("!prof"));
    project.write("b.c", "int other(void) { return 1; }");
    project.expect("terrace cc -O2 -fprofile-use -c b.c 2>&1", &["has no record of `other`"]);
    assert_eq!(project.run("terrace cc -O2 -w -fprofile-use -c b.c 2>&1"), "");
    project.run(&format!("rm *.profraw; clang-22 -O2 -DLIMIT=0 -fprofile-instr-generate a.c; ./a.out; {MERGE}"));
    project.expect(&format!("{used} 2>&1"), &["is foreign"]);
}

#[test]
fn a_damaged_profile_is_refused_or_harmless() {
    let project = trained("-O2");
    project.run("clang-22 -O2 -DLIMIT=0 -Xclang -disable-llvm-passes -emit-llvm -c a.c; : > empty; head -c 600 default.profdata > cut");
    for (file, message) in [
        ("$(ls *.profraw)", "this is a raw profile; `llvm-profdata merge"),
        ("a.c", "a.c: error: this is not an indexed profile"),
        ("empty", "empty: error: this is not an indexed profile"),
        ("cut", "cut: error: the profile is truncated or corrupt"),
        ("missing", "missing: error:"),
    ] {
        project.expect_failure(&format!("terrace compile -O2 a.bc --profile-use={file}"), message);
    }
    project.run(&format!(
        "rm *.profraw; terrace compile a.bc --profile-generate; clang-22 -fprofile-generate a.o; ./a.out; {MERGE}"
    ));
    let [bitcode, whole] = ["a.bc", "default.profdata"].map(|name| std::fs::read(project.path(name)).unwrap());
    let mut refused = 0;
    for seed in 0..600 {
        let (mut bytes, mut random) = (whole.clone(), fastrand::Rng::with_seed(seed));
        for _ in 0..random.usize(1..12) {
            let start = random.usize(..bytes.len() - 8);
            bytes[start..][..random.usize(1..=8)].fill(*random.choice(&[0, 1, 0x7f, 0xff]).unwrap());
        }
        let mut module = terrace::formats::read(bitcode.clone(), Default::default()).unwrap();
        if Profile::new("mutant".into(), bytes).and_then(|profile| annotate(&mut module, &profile)).is_err() {
            refused += 1;
            continue;
        }
        let (level, timer) = (terrace::Level::O2, Default::default());
        let options = terrace::opt::Options::new(terrace::opt::Pipeline::Level(level), &timer);
        terrace::compile(&mut module, &options, level, terrace::Artifact::Object).unwrap();
    }
    assert!((1..600).contains(&refused));
}

#[test]
fn files_share_inline_functions_and_exceptions_are_counted() {
    let header = "#include <string>
        struct Shape { virtual int area(int) = 0; };
        struct Square : Shape { int area(int side) override { if (side % 100 == 99) throw side; return side * side; } };
        __attribute__((noinline)) inline int twice(int x) { return 2 * x; }
        int sum(Shape &);";
    let sum = "#include \"shape.h\"\nSquare spare;
        int sum(Shape &shape) {
            int total = 0;
            for (int i = 0; i < 1000; i++) try { std::string held(40, 'x'); total += twice(shape.area(i)); } catch (int) { total++; }
            return total;
        }";
    let main = "#include \"shape.h\"\n#include <cstdio>\nint main(int n, char **) { Square s; printf(\"%d\", sum(s) + twice(n)); }";
    let project = Project::new(&[("shape.h", header), ("sum.cpp", sum), ("main.cpp", main)]);
    let expected = project.run("clang++-22 sum.cpp main.cpp; ./a.out");
    for flags in ["-O2", "-O2 -flto", "-O0", "-O1 -fsanitize=address"] {
        let build = format!("terrace c++ {flags} sum.cpp main.cpp");
        assert_eq!(project.run(&format!("rm -f *.profraw; {build} -fprofile-generate; ./a.out; {MERGE}")), expected);
        project.expect("llvm-profdata-22 show --counts --function=twice default.profdata", &["[991]"]);
        assert_eq!(project.run(&format!("{build} -fprofile-use 2>&1; ./a.out")), expected, "{flags}");
    }
    let shared = "terrace c++ -O2 -fprofile-generate -fPIC -shared sum.cpp -o libsum.so; clang++-22 -O2 -c -fprofile-generate main.cpp";
    project
        .run(&format!("rm *.profraw; {shared}; terrace c++ -fprofile-generate main.o ./libsum.so; ./a.out; {MERGE}"));
    assert!(
        annotated(&project, "terrace c++ -O2 -fPIC -fprofile-use sum.cpp -S -emit-llvm -o -", "_Z3sumR5Shape")
            .contains("i32 1000")
    );
}

/// Computed jumps, switches of each shape, and a loop with two entries.
const MACHINE: &str = r#"
#include <stdio.h>
static unsigned mix(unsigned x) {
    switch (x % 97) {
    case 0: return x * 5; case 1: return x ^ 77; case 2: return x >> 1; case 3: return ~x; case 4: return x + 9;
    case 40: case 42: case 45: case 47: case 51: return x * x;
    case 90 ... 95: return x / 3;
    }
    return x % 4 && x % 7 ? x + 1 : x * 31;
}
int main(void) {
    static void *const steps[] = {&&add, &&turn, &&test};
    unsigned x = 1, left = 5000, n;
    #define NEXT if (!--left) return printf("%u", x), 0; goto *steps[(x = x * 69069 + 1) / 65536 % 3]
add: x += mix(x >> 8); NEXT;
turn: n = x % 9 + 1; if (x & 512) goto middle;
    do { x = x << 3 | x >> 29; middle: x ^= mix(n); } while (--n);
    NEXT;
test: x = x & 256 ? x + 1 : x ^ left; NEXT;
}"#;

#[test]
fn any_counts_give_the_same_program() {
    let project = Project::new(&[("a.c", MACHINE)]);
    let expected = project.run("clang-22 a.c; ./a.out");
    project.run(
        "clang-22 -O2 -Xclang -disable-llvm-passes -emit-llvm -c a.c; terrace compile -O2 --profile-generate a.bc",
    );
    let text =
        project.run("clang-22 -fprofile-generate a.o; ./a.out >&2; llvm-profdata-22 merge --text *.profraw -o -");
    for seed in 0..20 {
        let (mut random, mut is_count) = (fastrand::Rng::with_seed(seed), false);
        let scramble = |line: &str| {
            let was_count = is_count && line.parse::<u64>().is_ok();
            is_count = was_count || line == "# Counter Values:";
            if was_count { (random.u64(..) >> random.u32(4..64)).to_string() } else { line.into() }
        };
        project.write("counts", &text.lines().map(scramble).collect::<Vec<_>>().join("\n"));
        let build = "llvm-profdata-22 merge counts -o p; terrace compile -O2 --verify-each --profile-use=p a.bc 2>&1";
        assert_eq!(project.run(&format!("{build}; cc a.o; ./a.out")), expected, "seed {seed}");
    }
}

/// A loop over a narrow counter that the training runs the same number of times, and a switch that it mostly gives one value.
fn habitual_function(random: &mut fastrand::Rng, index: usize) -> String {
    let ty = ["signed char", "unsigned char"][random.usize(..2)];
    let (step, count) = (random.i32(1..5), random.i32(2..9));
    let (step, tests) = if random.bool() { (step, ["!=", "<", "<="]) } else { (-step, ["!=", ">", ">="]) };
    let (test, body) = (format!("i {} to", tests[random.usize(..3)]), "if (sum = sum * 31 + i, !--fuel) break;");
    let repeat = match random.bool() {
        true => format!("for (; {test}; i += {step}) {{ {body} }}"),
        false => format!("do {{ {body} i += {step}; }} while ({test});"),
    };
    let lowest = random.i32(-128..60);
    let mut cases = [const { String::new() }; 5];
    for value in lowest..lowest + random.i32(8..70) {
        if let Some(labels) = cases.get_mut(random.usize(..8)) {
            *labels += &format!("case {value}: ");
        }
    }
    let cases: String =
        (3..).zip(cases).map(|(n, labels)| format!("{labels} seen = seen * {n} + 1; break; ")).collect();
    let (usual, end) = (lowest + random.i32(0..8), 60 + step * count);
    format!(
        "__attribute__((noinline)) static void f{index}({ty} i, {ty} to, {ty} x) {{
            unsigned sum = 0, fuel = 40; {repeat} seen += sum; switch (x) {{ {cases} }}
        }}
        __attribute__((constructor)) static void run{index}(int argc) {{
            for (volatile int n = 0; n < 65536; n++) argc > 1 ? f{index}(n, n >> 8, n) : f{index}(60, {end}, {usual});
        }}\n"
    )
}

#[test]
fn habits_of_the_training_run_may_be_broken() {
    let mut random = fastrand::Rng::with_seed(1);
    let functions: String = (0..40).map(|index| habitual_function(&mut random, index)).collect();
    let main = r#"int printf(const char *, ...); int main(void) { printf("%u", seen); }"#;
    let project = Project::new(&[("a.c", &format!("volatile unsigned seen;\n{functions}{main}"))]);
    project.run(&format!("terrace cc -w -O2 -fprofile-generate a.c; ./a.out; {MERGE}"));
    project.run("clang-22 -w -O2 -Xclang -disable-llvm-passes -emit-llvm -c a.c");
    let build = "terrace compile -O2 --verify-each --remarks --profile-use=default.profdata a.bc 2>&1";
    project.expect(build, &["the loop has a version for"]);
    assert_eq!(project.run("cc a.o; ./a.out all"), project.run("clang-22 -w a.c; ./a.out all"));
}

/// A long loop through arrays of indices, which may also change them, leave early, or skip an index that leads nowhere.
fn gathering_function(random: &mut fastrand::Rng, index: usize) -> String {
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let repeat = pick(&[
        "long i = 0; i < n; i++",
        "unsigned i = 0; i != n; i++",
        "int i = n - 1; i >= 0; i--",
        "int i = 1; i < n; i += 3",
    ]);
    let before = pick(&["", "", "", "first[i] = i;", "if (i == stop) break;", "if (i + 20 < n) first[i + 20] &= 255;"]);
    let place = pick(&["first[i]", "second[first[i]]", "second[first[i]]", "second[i] ^ 1", "i & 1 ? first[i] : 0"]);
    let choice = pick(&["", "if (x & 64) *cell += x;", "cell = x & 64 ? cell : 0; if (cell) x ^= *cell, *cell = i;"]);
    let after = pick(&["", "", "if (mode) srand(i), x += rand();", "first[i] = WILD;", "second[first[i]] = x & 255;"]);
    let mixing = "x = (x ^ x >> 7) * 77 + i;".repeat(10);
    format!(
        "__attribute__((noinline)) static unsigned f{index}(unsigned *restrict first, unsigned *restrict second,
                unsigned *restrict data, int n, int stop, int mode) {{
            unsigned x = 1;
            for ({repeat}) {{ {before} unsigned *cell = &data[{place}]; x += *cell; {mixing} {choice} {after} }}
            return x;
        }}
        __attribute__((constructor)) static void run{index}(int argc) {{ run(f{index}, argc > 1, {}); }}\n",
        // Only this loop mends each index before it is used.
        u8::from(before == "first[i] = i;")
    )
}

const GATHERING_DRIVER: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#define WILD 0x7fffffff
enum { LONGEST = 8192 };
static unsigned second[LONGEST], data[LONGEST], seen;
// The indices touch an unmapped page at one end or the other.
__attribute__((noinline)) static void run(unsigned (*volatile f)(), int all, int wild) {
    char *pages = mmap(0, 4 * LONGEST + 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4 * LONGEST, PROT_READ | PROT_WRITE);
    for (int n = all ? 0 : LONGEST; n <= LONGEST; n += n == 110 ? LONGEST - n : 1) {
        for (int at_end = 0; at_end < 2; at_end++) {
            unsigned *first = (unsigned *)(pages + 4096) + at_end * (LONGEST - n);
            for (int i = 0; i < n; i++) first[i] = wild ? WILD : i * 7919 % LONGEST, second[i] = i * 31 % LONGEST;
            seen = seen * 31 + f(first, second, data, n, all ? n / 2 : -1, all && n % 3 == 0);
        }
    }
}
int main(void) { for (int i = 0; i < LONGEST; i++) seen = seen * 31 + data[i]; printf("%u", seen); }
"#;

#[test]
fn fetching_ahead_and_running_both_sides_touch_only_what_the_program_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let functions: String = (0..60).map(|index| gathering_function(&mut random, index)).collect();
    let project = Project::new(&[("a.c", &format!("{GATHERING_DRIVER}{functions}"))]);
    project.run(&format!("terrace cc -w -O2 -fprofile-generate a.c; ./a.out; {MERGE}"));
    project.run("clang-22 -w -O2 -Xclang -disable-llvm-passes -emit-llvm -c a.c");
    let build = "terrace compile -O2 --verify-each --remarks --profile-use=default.profdata a.bc 2>&1";
    project.expect(build, &["the address is prefetched", "both sides of the branch run"]);
    assert_eq!(project.run("cc a.o; ./a.out all"), project.run("clang-22 -w a.c; ./a.out all"));
}

/// Builds `program` with these flags and a profile of its run with one argument. Gives what it prints with none.
fn guided_output(program: &str, flags: &str) -> String {
    let project = Project::new(&[("a.c", program)]);
    project.run(&format!("terrace cc -O2 {flags} -fprofile-generate a.c; ./a.out train; {MERGE}"));
    project.run(&format!("terrace cc -O2 {flags} -fprofile-use a.c; ulimit -s 8192; ./a.out 2>&1 || true"))
}

#[test]
fn a_profile_keeps_tail_calls_and_small_frames() {
    let program = r#"
        #include <stdio.h>
        #define STEP if (!n) return 7; h = h * 1664525 + 1013904223; if (h >> 31) p[h >> 8 & 255] += h
        #define KEPT __attribute__((noinline))
        unsigned seen[256], odd(unsigned *, unsigned, long);
        KEPT unsigned even(unsigned *p, unsigned h, long n) { STEP; return odd(p, h, n - 1); }
        KEPT unsigned odd(unsigned *p, unsigned h, long n) { STEP; return even(p, h + 1, n - 1); }
        KEPT unsigned deep(unsigned *p, unsigned h, long n) { STEP; return deep(p, h, n - 1) % 1000003; }
        int main(int count, char **words) {
            printf("%u %u", even(seen, 1, count > 1 ? 20000 : 10000000), deep(seen, 1, count > 1 ? 20000 : 200000));
        }"#;
    assert_eq!(guided_output(program, ""), "7 7");
}

#[test]
fn a_profile_hides_no_branch_on_uninitialized_memory() {
    for calls in [1, 32] {
        let program = r#"
            #include <stdio.h>
            #include <stdlib.h>
            __attribute__((noinline)) unsigned hash(unsigned *keys, int n, int *mode) {
                unsigned h = 0, m = *mode;
                for (int i = 0; i < n; i++) { h = h * 31 + keys[i]; if (keys[i] & 1) { if (m > 3) { CALLS } h ^= h >> 3; } }
                return h;
            }
            int main(int count, char **words) {
                unsigned *keys = malloc(400000); int *mode = malloc(4);
                for (int i = 0; i < 100000; i++) keys[i] = rand();
                if (count > 1) *mode = 0;
                printf("%u", hash(keys, 100000, mode));
            }"#;
        let output = guided_output(&program.replace("CALLS", &"putchar(h++);".repeat(calls)), "-fsanitize=memory");
        assert!(output.contains("use-of-uninitialized-value"), "{output}");
    }
}

#[test]
fn a_profile_makes_no_label_flow_from_a_branch() {
    let program = r#"
        #include <sanitizer/dfsan_interface.h>
        #include <stdio.h>
        #include <stdlib.h>
        int keys[100000], from[100000], to[100000];
        __attribute__((noinline)) void copy(int *keys, int *from, int *to, int n) {
            for (int i = 0; i < n; i++) if (keys[i] & 1) to[i] = from[i];
        }
        int main(void) {
            for (int i = 0; i < 100000; i++) keys[i] = rand();
            dfsan_set_label(1, keys, sizeof keys);
            copy(keys, from, to, 100000);
            printf("%d", dfsan_read_label(to, sizeof to));
        }"#;
    assert_eq!(guided_output(program, "-fsanitize=dataflow"), "0");
}
