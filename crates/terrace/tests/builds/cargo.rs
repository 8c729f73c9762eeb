//! `cargo terrace`.

use crate::Project;

const BUILD_SCRIPT: &str = r#"
use std::process::Command;
fn main() {
    let out = std::env::var("OUT_DIR").unwrap();
    let script = format!("cc -c native.c -o {out}/native.o && ar crs {out}/libnative.a {out}/native.o");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=static=native\ncargo::rerun-if-changed=native.c");
}"#;

const LIBRARY: &str = r#"
unsafe extern "C" { safe fn native() -> u32; }

/// ```
/// assert_eq!(parts::sum(3), 13);
/// ```
pub fn sum(count: u32) -> u32 { (0..count).collect::<Vec<_>>().iter().sum::<u32>() + native() }
pub fn far_away(x: u32) -> u32 { if x == 77 { fail(); } x.rotate_left(3) }
#[inline(never)]
pub fn fail() { panic!("planned") }
pub mod other { pub fn text() -> String { format!("{}", 1) } }
#[test]
fn adds() { assert_eq!(sum(0), 10); }
"#;

const PROGRAM: &str = r#"
std::arch::global_asm!(".globl from_assembly", "from_assembly:", "mov eax, 5", "ret");
unsafe extern "C" { safe fn from_assembly() -> u32; }
#[unsafe(naked)]
extern "C" fn naked() -> u32 { std::arch::naked_asm!("mov eax, 6", "ret") }
extern "win64" fn foreign(a: u32, b: f64) -> u32 { a + b as u32 }
struct Guard;
impl Drop for Guard { fn drop(&mut self) { println!("dropped"); } }
fn main() {
    let count = std::env::args().count() as u32;
    println!("{} {} {} {}", parts::sum(4), macros::answer!(), parts::far_away(count), bare::twice(count));
    println!("{} {} {} {}", from_assembly(), naked(), std::hint::black_box(foreign as extern "win64" fn(u32, f64) -> u32)(3, 4.0), parts::other::text());
    let caught = std::panic::catch_unwind(|| { let _guard = Guard; parts::fail() });
    println!("caught {}", caught.is_err());
}"#;

const OUTPUT: &str = "16 42 8 2\n5 6 7 1\ndropped\ncaught true\n";

fn manifest(name: &str, rest: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n{rest}")
}

pub fn workspace() -> Project {
    let root = "[dependencies]\nparts.path = \"parts\"\nmacros.path = \"macros\"\nbare.path = \"bare\"\n[workspace]\n";
    let answer = "use proc_macro::TokenStream;\n#[proc_macro]\npub fn answer(_: TokenStream) -> TokenStream { \"42\".parse().unwrap() }";
    Project::new(&[
        ("Cargo.toml", &manifest("app", root)),
        ("src/main.rs", PROGRAM),
        ("parts/Cargo.toml", &manifest("parts", "")),
        ("parts/build.rs", BUILD_SCRIPT),
        ("parts/native.c", "unsigned native(void) { return 10; }"),
        ("parts/src/lib.rs", LIBRARY),
        ("macros/Cargo.toml", &manifest("macros", "[lib]\nproc-macro = true")),
        ("macros/src/lib.rs", answer),
        ("bare/Cargo.toml", &manifest("bare", "")),
        (
            "bare/src/lib.rs",
            "#![no_builtins]\n#[inline(never)]\npub fn twice(x: u32) -> u32 { x.checked_mul(2).expect(\"small\") }",
        ),
    ])
}

#[test]
fn builds_runs_and_tests_a_workspace() {
    let project = workspace();
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        assert_eq!(project.run(&format!("cargo terrace run --profile {profile}")), OUTPUT);
        for file in [
            "app",
            "deps/libparts-*.rlib",
            "deps/libbare-*.rlib",
            "deps/libmacros-*.so",
            "build/parts-*/build-script-build",
        ] {
            assert!(project.is_by_terrace(&format!("target/{folder}/{file}")), "{file}");
        }
        project.expect(
            &format!("cargo terrace test --workspace --profile {profile}"),
            &["adds ... ok", "sum (line 4) ... ok"],
        );
    }
    project.expect("cargo terrace bench -p parts", &["1 ignored"]);
    project.expect(
        "RUST_BACKTRACE=1 target/debug/app 2>&1",
        &["parts::fail\n", "parts/src/lib.rs:10:", "src/main.rs:13:"],
    );
}

#[test]
fn leaves_a_normal_build_beside_it_fresh() {
    let project = workspace();
    for round in 0..2 {
        for cargo in ["cargo", "cargo terrace"] {
            assert_eq!(project.run(&format!("{cargo} build 2>&1")).contains("Compiling"), round == 0);
            assert_eq!(project.is_by_terrace("target/debug/app"), cargo != "cargo");
        }
    }
}

#[test]
fn an_edit_compiles_only_the_units_that_it_changes() {
    let project = workspace();
    let objects = || project.run("cargo terrace build; ls target/debug/incremental/terrace/parts-*/rlib");
    let before = objects();
    project.write("parts/src/lib.rs", &LIBRARY.replace("\"{}\", 1", "\"{}\", 9"));
    let after = objects();
    assert!(after.lines().count() > 3 && after.lines().count() == before.lines().count(), "{after}");
    assert_eq!(after.lines().filter(|object| !before.contains(object)).count(), 1);
    assert_eq!(project.run("target/debug/app"), OUTPUT.replace("7 1", "7 9"));
}

#[test]
fn lto_inlines_across_crates() {
    let project = workspace();
    for (lto, is_inlined) in [("false", false), ("true", true), ("thin", true)] {
        let cargo = format!("CARGO_PROFILE_RELEASE_LTO={lto} cargo terrace");
        assert_eq!(project.run(&format!("{cargo} run --release")), OUTPUT);
        assert_eq!(project.run("nm target/release/app").contains("far_away"), !is_inlined, "{lto}");
        project.expect(&format!("{cargo} test --release -p parts"), &["adds ... ok", "sum (line 4) ... ok"]);
    }
}

#[test]
fn makes_libraries_for_c() {
    let project = Project::new(&[
        (
            "Cargo.toml",
            &manifest(
                "c",
                "[lib]\ncrate-type = [\"staticlib\", \"cdylib\", \"rlib\"]\n[profile.dev]\npanic = \"abort\"",
            ),
        ),
        ("src/lib.rs", "#[unsafe(no_mangle)]\npub extern \"C\" fn digits(x: u32) -> usize { x.to_string().len() }"),
        ("main.c", "long digits(unsigned); int main() { return digits(1234) != 4; }"),
    ]);
    project.run("cargo terrace build; for kind in a so; do cc main.c $PWD/target/debug/libc.$kind; ./a.out; done");
    assert!(project.is_by_terrace("target/debug/libc.so"));
}

#[test]
fn keeps_the_users_linker_and_gives_it_no_bitcode() {
    let project = workspace();
    let checks = "for word; do if [ -f \"$word\" ]; then head -c 2 \"$word\" | grep -q BC && exit 1; fi; done";
    project.write("my linker", &format!("#!/bin/sh\n{checks}\necho \"$@\" >> \"$HOME/links\"\nexec cc \"$@\"\n"));
    project.write(".cargo/config.toml", "[target.x86_64-unknown-linux-gnu]\nlinker = \"./my linker\"");
    // Cargo's own switch for passing arguments in files, as it does when there are very many.
    let script = "chmod +x my*; mkdir home; __CARGO_TEST_FORCE_ARGFILE=1 cargo terrace run";
    assert_eq!(project.run(script), OUTPUT);
    let links = project.run("cat home/links");
    assert!(links.lines().count() == 3 && !links.contains("plugin-opt"), "{links}");
}

#[test]
fn refuses_what_only_llvm_does() {
    let project = workspace();
    project
        .expect_failure("RUSTFLAGS=-Cinstrument-coverage cargo terrace build", "unsupported: `-C instrument-coverage`");
    project.expect_failure("RUSTFLAGS=-Ccode-model=large cargo terrace build", "the large code model");
    project.write("src/main.rs", "fn main() { 1 }");
    project.expect_failure("cargo terrace build", "mismatched types");
}

#[test]
fn runs_the_rustc_that_the_configuration_names() {
    let project = Project::new(&[
        ("app/Cargo.toml", &manifest("app", "")),
        ("app/src/main.rs", "fn main() { print!(\"{}\", env!(\"CHOSEN\")) }"),
        ("tools/first", "#!/bin/sh\nCHOSEN=first exec rustc \"$@\""),
        ("tools/second", "#!/bin/sh\nCHOSEN=second exec rustc \"$@\""),
        (".cargo/config.toml", "[build]\nrustc = 'tools/first'"),
    ]);
    assert_eq!(project.run("chmod +x tools/*; cd app; cargo terrace run"), "first");
    assert!(project.is_by_terrace("app/target/debug/app"));
    let line = "cd app; rm -r target; cargo terrace run --config 'build.rustc=\"../tools/second\"'";
    assert_eq!(project.run(line), "second");
}
