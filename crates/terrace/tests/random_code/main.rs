//! Compiles random functions for each target and feature level that can run here, and compares them with the interpreter.
//!
//! `TERRACE_SEEDS=1000..5000` chooses the functions.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod generator;
mod idioms;
mod operations;
#[path = "../platforms/mod.rs"]
mod platforms;
mod types;

use generator::{Case, list};
use platforms::{Platform, WASM32, X86_64};
use std::fmt::Write;
use terrace::formats::{self, ReadOptions};
use terrace::interp::{Datum, Interpreter};
use terrace::ir::Module;
use terrace::opt::{Level, Options, Pipeline};
use types::Element;

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..120;
const FUNCTIONS_PER_PROGRAM: usize = 200;
const OUTPUT_SIZE: usize = 1 << 17;

#[derive(Clone, Copy, Debug)]
enum Mode {
    Unoptimized,
    /// The optimizing code generator, on input that nothing has simplified.
    CodeGenerator,
    Optimized,
}

fn feature_levels() -> Vec<&'static str> {
    let has_avx512 = is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw");
    let levels = [
        (r#""target-cpu"="x86-64""#, true),
        (r#""target-cpu"="x86-64-v2""#, is_x86_feature_detected!("sse4.2")),
        (r#""target-cpu"="sandybridge""#, is_x86_feature_detected!("avx")),
        (r#""target-cpu"="x86-64-v3""#, is_x86_feature_detected!("avx2")),
        (r#""target-features"="+avx512f""#, is_x86_feature_detected!("avx512f")),
        (r#""target-cpu"="x86-64-v4" "min-legal-vector-width"="0""#, has_avx512),
        (r#""target-cpu"="x86-64-v4""#, has_avx512),
        (r#""target-cpu"="icelake-server""#, is_x86_feature_detected!("avx512vbmi2")),
    ];
    levels.into_iter().filter(|level| level.1).map(|level| level.0).collect()
}

fn read(platform: &Platform, cases: &[&Case], features: &str, more: &str) -> Module {
    let declarations: std::collections::BTreeSet<_> = cases.iter().flat_map(|case| &case.declarations).collect();
    let mut text = format!(
        "@out = global [{OUTPUT_SIZE} x i8] zeroinitializer\nattributes #0 = {{ nounwind {features} }}\n{more}"
    );
    text.extend(cases.iter().map(|case| &case.text).chain(declarations).map(String::as_str));
    let options = ReadOptions { default_triple: Some(platform.triple), ..Default::default() };
    formats::read(text.into_bytes(), options).unwrap_or_else(|error| panic!("the generator's text is wrong: {error}"))
}

/// What the interpreter says that a case stores.
struct Reference {
    case: Case,
    module: Module,
    results: Vec<Datum>,
}

impl Reference {
    fn new(platform: &Platform, case: Case) -> Self {
        let mut readers = String::new();
        for (index, output) in case.outputs.iter().enumerate() {
            let (ty, place) = (output.ty, format!("getelementptr (i8, ptr @out, i64 {})", output.place.start));
            _ = writeln!(
                readers,
                "define {ty} @read.{index}() {{\n%v = load {ty}, ptr {place}, align 1\nret {ty} %v\n}}"
            );
        }
        let module = read(platform, &[&case], "", &readers);
        let mut interpreter = Interpreter::new(&module).expect("the variables fit");
        let mut call = |name: String| {
            let result = interpreter.call(module.find_global(name.as_bytes()).expect("a function"), &[]);
            result.unwrap_or_else(|stop| panic!("{stop}\n{}", case.text))
        };
        call(format!("f.{}", case.seed));
        let results = (0..case.outputs.len()).map(|index| call(format!("read.{index}"))).collect();
        Self { case, module, results }
    }

    /// The first result that is wrong, given the bytes that the compiled function has stored.
    fn fault(&self, bytes: &[u8]) -> Option<String> {
        let (module, interpreter) = (&self.module, Interpreter::new(&self.module).ok()?);
        self.case.outputs.iter().zip(&self.results).enumerate().find_map(|(index, (output, expected))| {
            let reader = module.find_global(format!("read.{index}").as_bytes())?;
            let ty = module.function_type(module.global(reader).value_type).result;
            let (own, gap) = bytes[output.place.clone()].split_at(module.store_size(ty) as usize);
            let found = interpreter.value_of_bytes(ty, own);
            if gap.iter().any(|&byte| byte != 0) {
                return Some(format!("storing {} writes past its end", output.name));
            }
            (!agrees(&found, expected, output.ty.element))
                .then(|| format!("{} is {found}\ninstead of {expected}", output.name))
        })
    }
}

fn agrees(found: &Datum, expected: &Datum, element: Element) -> bool {
    match (found, expected, element) {
        (Datum::Aggregate(found), Datum::Aggregate(expected), _) => {
            found.iter().zip(expected).all(|(found, expected)| agrees(found, expected, element))
        }
        (Datum::Bits(found), Datum::Bits(expected), Element::Float(format)) if format.is_nan(expected.low_u128()) => {
            format.is_nan(found.low_u128())
        }
        _ => found.refines(expected),
    }
}

/// An object whose `main` runs each case and writes out what it has stored.
fn compile(platform: &Platform, cases: &[&Case], features: &str, mode: Mode) -> Result<Vec<u8>, String> {
    let word = if platform.triple == WASM32.triple { "i32" } else { "i64" };
    let mut main = format!("declare {word} @write(i32, ptr, {word})\ndeclare ptr @memset(ptr, i32, {word})\n");
    main += "define i32 @main() noinline optnone {\n";
    for case in cases {
        let (seed, size) = (case.seed, case.size());
        _ = writeln!(main, "call void @f.{seed}() noinline\ncall {word} @write(i32 1, ptr @out, {word} {size})");
        _ = writeln!(main, "call ptr @memset(ptr @out, i32 0, {word} {size})");
    }
    let (pipeline, level) = match mode {
        Mode::Unoptimized => (Pipeline::Level(Level::O0), Level::O0),
        Mode::CodeGenerator => (Pipeline::Named(&[]), Level::O2),
        Mode::Optimized => (Pipeline::Level(Level::O2), Level::O2),
    };
    let compiled = std::panic::catch_unwind(|| {
        let (mut module, timer) =
            (read(platform, cases, features, &(main + "ret i32 0\n}\n")), terrace::PassTimer::default());
        let options = Options {
            warn: &|warning| panic!("{warning}"),
            threads: 1,
            after_pass: Some(&|_, _, _| Ok(())),
            ..Options::new(pipeline, &timer)
        };
        terrace::compile(&mut module, &options, level, terrace::Artifact::Object).map_err(|error| error.to_string())
    });
    compiled.unwrap_or_else(|_| Err("the compiler panics".into()))
}

/// Each case that goes wrong, and how.
fn faults<'a>(platform: &Platform, references: &'a [Reference], features: &str, mode: Mode) -> Vec<(&'a Case, String)> {
    let cases: Vec<&Case> = references.iter().map(|reference| &reference.case).collect();
    let object = match compile(platform, &cases, features, mode) {
        Ok(object) => object,
        Err(problem) if cases.len() == 1 => return vec![(cases[0], problem)],
        Err(_) => {
            return references
                .chunks(cases.len().div_ceil(8))
                .flat_map(|some| faults(platform, some, features, mode))
                .collect();
        }
    };
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
    let (input, program) = (folder.path().join("cases.o"), folder.path().join("cases"));
    std::fs::write(&input, object).expect("the object can be written");
    let linked = platform.linker().arg(input).arg("-o").arg(&program).arg("-lm").output().expect("a C linker");
    assert!(linked.status.success(), "{}", String::from_utf8_lossy(&linked.stderr));
    let ended = platform.runner(&program).output().expect("a shell");
    let (mut bytes, mut found) = (&ended.stdout[..], Vec::new());
    for reference in references {
        let Some(own) = bytes.split_off(..reference.case.size()) else {
            found.push((
                &reference.case,
                format!("the program ends with {}\n{}", ended.status, String::from_utf8_lossy(&ended.stderr)),
            ));
            break;
        };
        found.extend(reference.fault(own).map(|fault| (&reference.case, fault)));
    }
    found
}

#[test]
fn native_code_agrees_with_the_interpreter() {
    check(&X86_64, &feature_levels());
}

/// It needs a cross linker and QEMU.
#[cfg(feature = "llvm-oracle")]
#[test]
fn aarch64_agrees_with_the_interpreter() {
    check(&platforms::AARCH64, &["", r#""target-cpu"="neoverse-n1""#]);
}

/// It needs clang's driver, wasi-libc and Node.
#[cfg(feature = "llvm-oracle")]
#[test]
fn webassembly_agrees_with_the_interpreter() {
    check(
        &WASM32,
        &[
            r#""target-cpu"="mvp""#,
            "",
            r#""target-features"="+simd128""#,
            r#""target-cpu"="mvp" "target-features"="+simd128""#,
        ],
    );
}

fn check(platform: &Platform, levels: &[&str]) {
    let seeds = std::env::var("TERRACE_SEEDS").map_or(DEFAULT_SEEDS, |text| {
        let (first, end) = text.split_once("..").expect("TERRACE_SEEDS is FIRST..END");
        first.parse().expect("a first seed")..end.parse().expect("an end")
    });
    let (has_x87, mut failed) = (platform.triple == X86_64.triple, std::collections::BTreeSet::new());
    for seeds in seeds.collect::<Vec<_>>().chunks(FUNCTIONS_PER_PROGRAM) {
        // wasi-libc's `fma` rounds twice, for want of rounding modes.
        let is_fair = |case: &Case| platform.triple != WASM32.triple || !case.text.contains("@llvm.fma.");
        let cases = seeds.iter().map(|&seed| generator::generate(seed, has_x87)).filter(is_fair);
        let references: Vec<_> = cases.map(|case| Reference::new(platform, case)).collect();
        for (index, features) in levels.iter().enumerate() {
            // What the other modes add depends little on the features, so the levels take turns with them.
            let other = [Mode::Unoptimized, Mode::Optimized][(index + seeds[0] as usize / FUNCTIONS_PER_PROGRAM) % 2];
            for mode in [Mode::CodeGenerator, other] {
                for (case, fault) in faults(platform, &references, features, mode)
                    .into_iter()
                    .filter(|fault| failed.insert(fault.0.seed))
                {
                    let path = format!("{}/seed-{}.ll", env!("CARGO_TARGET_TMPDIR"), case.seed);
                    std::fs::write(&path, formats::print_module(&read(platform, &[case], features, "")).expect("text"))
                        .expect("a file");
                    eprintln!("{path}, {mode:?}, {features}:\n{fault}");
                }
            }
        }
    }
    assert!(failed.is_empty(), "wrong code for the seeds {}", list(&Vec::from_iter(failed), u64::to_string));
}
