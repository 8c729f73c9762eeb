//! What gdb shows of programs built with `-g`.

use crate::Project;

const C: &str = r#"
#include <stdarg.h>
typedef struct Point { int x, y; struct Point *next; unsigned low : 3, high : 9; } Point;
enum Colour { RED = -1, GREEN = 7 } colour = GREEN;
union { float real; unsigned char bytes[4]; } both = {1.5f};
_Thread_local long own = 11;
static const short table[2][3] = {{1, 2, 3}, {4, 5, 6}};
int (*handler)(const char *, ...);
volatile long sink;
__attribute__((noinline)) void stop(const void *kept) { sink = (long)kept; }
static inline int inner(int depth, double scale) {
    static int calls = 40;
    int doubled = depth * 2 + sink;
    stop(&calls + sink * doubled);
    return doubled * scale + calls++ / depth;
}
struct Large { long parts[4]; };
__attribute__((noinline)) int outer(Point *point, struct Large large, __int128 wide, int count, double ratio) {
    struct { long first, second; } pair = {count, count + sink};
    int result = inner(count + 1, ratio);
    { int count = 99; sink = count; }
    return result + pair.first * pair.second + large.parts[count] + point->y + (wide >> count * 30) * wide;
}
int main(int argc, char **argv) {
    Point point = {3, 4, 0, 5, 300};
    outer(&point, (struct Large){{1, 2, 3, 4}}, (__int128)argc << 70, argc + 1, argc * 3);
    stop(table);
}"#;

const CXX: &str = r#"
#include <map>
#include <string>
#include <vector>
namespace shapes {
struct Base { virtual int area() const = 0; int id = 1; static constexpr int sides = 4; };
template <class T, int N> struct Square : virtual Base { T side = N; int area() const override; };
enum class Unit : unsigned char { Metre = 200 } unit = Unit::Metre;
}
using namespace shapes;
extern "C" __attribute__((noinline)) void stop(const void *kept) { asm volatile("" : : "r"(kept) : "memory"); }
template <class T, int N> __attribute__((noinline)) int Square<T, N>::area() const { stop(this); return side * side; }
int main() {
    std::vector<std::string> words = {"one", "two"};
    std::map<int, long> counts = {{1, 10}};
    Square<short, 5> square;
    Base &base = square;
    int Base::*member = &Base::id;
    stop(&words), stop(&counts), stop(&member), stop(&base);
    return base.area() != 25;
}"#;

const LOOP: &str = r#"
static inline void scale(int *a, int n) {
#pragma clang loop vectorize(disable)
    for (int i = 0; i < n; i++) a[i] += 3;
}
void caller(int *a, int n) { scale(a, n); }"#;

const RUST: &str = r#"
enum Shape { Empty, Circle(f32), Pair(i8, u64) }
static NAME: &str = "terrace";
#[inline(never)]
fn stop<T>(kept: &T) { std::hint::black_box(kept); }
mod deep {
    #[inline(never)]
    pub fn look(count: u32, text: &str) -> usize {
        let (empty, round, pair) = (super::Shape::Empty, super::Shape::Circle(1.5), super::Shape::Pair(-2, 9));
        let maybe = Some(&count);
        super::stop(&(&empty, &round, &pair, &maybe, &super::NAME));
        text.len() + text.as_bytes()[count as usize] as usize
    }
}
fn main() { std::hint::black_box(deep::look(std::env::args().count() as u32, std::hint::black_box("hello"))); }
"#;

/// Runs `program` under gdb, with each line of `commands`.
pub fn gdb(project: &Project, program: &str, commands: &str) -> String {
    project.write("commands", commands);
    project.run(&format!(
        "gdb -q -nx -batch -iex 'set auto-load safe-path /' -iex 'set width 0' -x commands {program} 2>&1"
    ))
}

#[track_caller]
fn assert_shows(text: &str, wanted: &[&str]) {
    wanted.iter().for_each(|wanted| assert!(text.contains(wanted), "no `{wanted}` in\n{text}"));
}

#[test]
fn c_types_scopes_and_inlined_frames() {
    let project = Project::new(&[("a.c", C)]);
    for flags in ["-O0", "-O2", "-O2 -fno-integrated-as -ffunction-sections"] {
        project.run(&format!("terrace cc {flags} -g -c a.c; llvm-dwarfdump-22 --verify a.o; terrace cc a.o"));
        let commands = "break stop\nrun\nbt\nup\ninfo locals\nup\ninfo args\ninfo locals\np *point\np colour\np both\np own\np table\nptype handler\nptype Point";
        let wanted = [
            "inner (depth=3, scale=3) at a.c:14",
            "in main (",
            "doubled = 6",
            "calls = 40",
            "large = {parts = {1, 2, 3, 4}}",
            "wide = 1180591620717411303424",
            "count = 2",
            "pair = {first = 2, second = 2}",
            "{x = 3, y = 4, next = 0x0, low = 5, high = 300}",
            "= GREEN",
            "{real = 1.5, bytes =",
            "= 11",
            "{{1, 2, 3}, {4, 5, 6}}",
            "int (*)(const char *, ...)",
            "unsigned int high : 9;",
        ];
        assert_shows(&gdb(&project, "a.out", commands), &wanted);
    }
}

#[test]
fn objects_of_gnu_as_and_of_terrace_agree_on_inlined_frames() {
    let project = Project::new(&[("a.c", C)]);
    let frames = |flag: &str| {
        let call = "objdump -dr a.o | awk '/R_X86_64_PLT32.*stop/ { print $1; exit }' | tr -d :";
        project.run(&format!("terrace cc -O2 -g -fPIC -c a.c {flag}; addr2line -fis -e a.o $({call})"))
    };
    assert_eq!([frames(""), frames("-fno-integrated-as")], ["inner\na.c:14\nouter\na.c:20\n"; 2]);
}

#[test]
fn unoptimized_code_steps_line_by_line() {
    let source = "int twice(int x) {\nreturn 2 * x;\n}\nint main() {\nint sum = 0;\nfor (int i = 1;; i++) {\nif (i == 2)\nbreak;\nsum += twice(i);\n}\nreturn sum - 2;\n}";
    let project = Project::new(&[("a.c", source)]);
    project.run("terrace cc -g a.c");
    let text = gdb(&project, "a.out", &format!("break main\nrun\n{}p sum\np twice(21)", "step\n".repeat(8)));
    let lines: Vec<u32> = text.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect();
    assert_eq!(lines, [5, 6, 7, 9, 2, 6, 7, 8, 11], "{text}");
    assert_shows(&text, &["twice (x=1)", "$1 = 2", "$2 = 42"]);
}

#[test]
fn cxx_classes_templates_and_containers() {
    let project = Project::new(&[("a.cpp", CXX)]);
    for level in ["-O0", "-O2"] {
        project.run(&format!(
            "terrace c++ {level} -g -fstandalone-debug -c a.cpp; llvm-dwarfdump-22 --verify a.o; terrace c++ a.o"
        ));
        let commands = "break shapes::Square<short, 5>::area\nrun\nbt\np side\np id\np unit\np Base::sides\nframe function main\np words\np counts\np member\nset print object\np base";
        let wanted = [
            "shapes::Square<short, 5>::area (this=0x",
            "$1 = 5",
            "$2 = 1",
            "shapes::Unit::Metre",
            "$4 = 4",
            "std::vector of length 2, capacity 2 = {\"one\", \"two\"}",
            "{[1] = 10}",
            "&shapes::Base::id",
            "(shapes::Square<short, 5> &) @0x",
        ];
        assert_shows(&gdb(&project, "a.out", commands), &wanted);
    }
}

#[test]
fn a_coroutines_variables_are_seen_after_it_is_resumed() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/with_clang/sources/coroutines.cpp");
    let project = Project::new(&[]);
    let line =
        project.run(&format!("terrace c++ -std=c++20 -g '{source}'; grep -n 'b += std' '{source}' | cut -d: -f1"));
    let text = gdb(&project, "a.out", &format!("break coroutines.cpp:{line}ignore 1 6\nrun\ninfo locals"));
    assert_shows(&text, &["i = 6", "a = 8", "b = 13", "(count=10)"]);
}

#[test]
fn rust_enums_and_modules() {
    let manifest = "[package]\nname = \"app\"\nedition = \"2024\"\n[profile.release]\ndebug = true";
    let project = Project::new(&[("Cargo.toml", manifest), ("src/main.rs", RUST)]);
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        project.run(&format!("cargo terrace build --profile {profile}"));
        let text = gdb(&project, &format!("target/{folder}/app"), "break main.rs:5\nrun\nup\ninfo locals\np app::NAME");
        assert_shows(&text, &["= app::Shape::Empty", "= app::Shape::Circle(1.5)", "= app::Shape::Pair(-2, 9)"]);
        assert_shows(&text, &["app::deep::look (count=1, text=", "::Some(0x", "\"terrace\""]);
    }
}

#[test]
fn debug_information_changes_no_code_and_depends_on_no_timing() {
    let project = Project::new(&[("a.c", C), ("a.cpp", CXX), ("loop.c", LOOP)]);
    for line in ["-O0 a.c", "-O2 a.c", "-O2 loop.c", "-O0 a.cpp", "-O2 a.cpp"] {
        let code = |flag| project.run(&format!("terrace cc -c {line} {flag} -o a.o; objdump -dr a.o"));
        assert!(code("") == code("-g"), "{line}");
        project.run(&format!("clang-22 -g -c {line} -emit-llvm -Xclang -disable-llvm-passes -o a.bc"));
        let compile =
            |options: &str| project.run(&format!("terrace compile a.bc {} {options} -o - | cksum", &line[..3]));
        assert_eq!([compile("-j1"), compile("-j1 -S")], [compile("-j8"), compile("-j8 -S")]);
    }
}

/// A module stays valid whatever its debug nodes refer to, so they may have any kinds and form any cycles.
#[test]
fn tangled_debug_nodes_cause_no_panic() {
    let (project, mut random) = (Project::new(&[("a.c", C)]), fastrand::Rng::with_seed(1));
    let text = project.run("clang-22 -O2 -g -S -emit-llvm -Xclang -disable-llvm-passes a.c -o -");
    let parts: Vec<_> = text.split(": !").collect();
    let count = text.lines().filter(|line| line.starts_with('!')).count() - 10;
    for round in 0..200 {
        let mut mutant = parts[0].to_string();
        for part in &parts[1..] {
            let rest = part.trim_start_matches(|digit: char| digit.is_ascii_digit());
            let is_changed = rest.len() < part.len() && random.usize(..parts.len()) < 6;
            mutant += &if is_changed { format!(": !{}{rest}", random.usize(..count)) } else { format!(": !{part}") };
        }
        project.write("a.ll", &mutant);
        let (output, message) = project.attempt(&format!("terrace compile a.ll -O{}", round % 2 * 2));
        assert!(matches!(output.status.code(), Some(0 | 1)), "round {round}: {message}");
    }
}

#[test]
fn a_file_of_data_alone_is_described() {
    let project = Project::new(&[("a.c", "const struct { int x; } point = {4};"), ("main.c", "int main() {}")]);
    project.run("terrace cc -g -c a.c; llvm-dwarfdump-22 --verify a.o; terrace cc main.c a.o");
    assert_shows(&gdb(&project, "a.out", "p point"), &["{x = 4}"]);
}
