//! Generates C functions with random signatures, and calls them both ways between Terrace's code and clang's.
//!
//! Every scalar in every argument and result has a known value, which the receiving side checks.

use crate::platforms::{AARCH64, Platform, WASM32, X86_64};
use crate::{Build, Compiler};
use fastrand::Rng;
use std::fmt::Write;

const INTEGERS: [&str; 10] = [
    "_Bool",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "long long",
    "__int128",
];
const FLOATS: [&str; 6] = ["float", "float", "double", "double", "long double", "__float128"];
const COMPLEX: [&str; 3] = ["_Complex float", "_Complex double", "_Complex long double"];
const VECTORS: [(&str, &str, usize); 6] = [
    ("Floats2", "float", 2),
    ("Shorts4", "short", 4),
    ("Floats4", "float", 4),
    ("Longs2", "long long", 2),
    ("Bytes16", "char", 16),
    ("Doubles4", "double", 4),
];

/// A type, with how to reach each scalar in a value of it: `@` stands for the value.
#[derive(Clone)]
struct CType {
    name: String,
    scalars: Vec<(String, Scalar)>,
    /// Whether `va_arg` can fetch it: the default promotions leave it as it is.
    survives_promotion: bool,
}

#[derive(Clone, Copy)]
enum Scalar {
    Integer(&'static str),
    Bits(u32),
    Float,
}

struct Generator {
    rng: Rng,
    header: String,
    records: Vec<CType>,
    /// There, clang's `va_arg` disagrees with its calls about vectors and about the alignment of a record that is passed
    /// as one scalar or none, and a program that goes wrong so may not survive.
    is_webassembly: bool,
}

impl Generator {
    fn scalar_type(&mut self) -> CType {
        let rng = &mut self.rng;
        let plain = |name: &str, scalar| {
            let survives_promotion =
                !["_Bool", "char", "short"].iter().any(|narrow| name.ends_with(narrow)) && name != "float";
            CType { name: name.into(), scalars: vec![("@".into(), scalar)], survives_promotion }
        };
        match rng.u8(..16) {
            0 => {
                let scalars = ["__real__ @", "__imag__ @"].map(|part| (part.into(), Scalar::Float)).into();
                CType { name: rng.choice(COMPLEX).unwrap().into(), scalars, survives_promotion: true }
            }
            1 | 2 => {
                let (name, element, lanes) = rng.choice(VECTORS).unwrap();
                let scalar =
                    if matches!(element, "float" | "double") { Scalar::Float } else { Scalar::Integer(element) };
                let scalars = (0..lanes).map(|lane| (format!("@[{lane}]"), scalar)).collect();
                CType { name: name.into(), scalars, survives_promotion: !self.is_webassembly && name != "Doubles4" }
            }
            3..9 => plain(rng.choice(FLOATS).unwrap(), Scalar::Float),
            _ => {
                let name = rng.choice(INTEGERS).unwrap();
                plain(name, Scalar::Integer(name))
            }
        }
    }

    fn any_type(&mut self, records_in_ten: u8) -> CType {
        let small = self.records.iter().filter(|record| record.scalars.len() < 24).collect::<Vec<_>>();
        let record = self.rng.choice(small).filter(|_| self.rng.u8(..10) < records_in_ten).cloned();
        record.unwrap_or_else(|| self.scalar_type())
    }

    fn add_record(&mut self) {
        let is_union = self.rng.u8(..5) == 0;
        let name = format!("{} R{}", if is_union { "union" } else { "struct" }, self.records.len());
        let (mut fields, mut scalars, mut survives_promotion) = (String::new(), Vec::new(), true);
        for index in 0..self.rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4, 6]).unwrap() {
            let field = self.any_type(2);
            survives_promotion &= field.survives_promotion || field.scalars.len() == 1;
            let within =
                |path: &str| field.scalars.iter().map(|(inner, scalar)| (inner.replace('@', path), *scalar)).collect();
            let (declaration, reached): (String, Vec<_>) = match self.rng.u8(..8) {
                0 => {
                    let width = self.rng.u32(1..=32);
                    (format!("unsigned f{index} : {width}"), vec![(format!("@.f{index}"), Scalar::Bits(width))])
                }
                1 => {
                    let count = self.rng.u8(1..4);
                    let elements =
                        (0..count).flat_map::<Vec<_>, _>(|element| within(&format!("@.f{index}[{element}]")));
                    (format!("{} f{index}[{count}]", field.name), elements.collect())
                }
                _ => (format!("{} f{index}", field.name), within(&format!("@.f{index}"))),
            };
            write!(fields, " {declaration};").unwrap();
            if !is_union || scalars.is_empty() {
                scalars.extend(reached);
            }
        }
        let attribute =
            self.rng.choice(["packed", "aligned(16)", "aligned(32)", "", "", "", "", "", "", "", "", ""]).unwrap();
        writeln!(self.header, "{name} {{{fields} }} __attribute__(({attribute}));").unwrap();
        survives_promotion &=
            !self.is_webassembly || scalars.len() > 1 || attribute.is_empty() && !fields.contains(" R");
        self.records.push(CType { name, scalars, survives_promotion });
    }

    /// Code that gives each scalar of a variable a value, and code that checks those values.
    fn set_and_check(&mut self, ty: &CType, variable: &str) -> (String, String) {
        let (mut set, mut check) = (format!("  {} {variable};\n", ty.name), String::new());
        for (path, scalar) in &ty.scalars {
            let (high, low) = (self.rng.u64(..), self.rng.u64(..));
            let value = match scalar {
                Scalar::Integer("_Bool") => (low & 1).to_string(),
                Scalar::Integer(name) => format!("({name})((unsigned __int128){high}u << 64 | {low}u)"),
                Scalar::Bits(width) => format!("{}u", low >> (64 - width)),
                Scalar::Float => format!("{}.25", low as i16),
            };
            let place = path.replace('@', variable);
            writeln!(set, "  {place} = {value};").unwrap();
            writeln!(check, "  CHECK({place} == {value});").unwrap();
        }
        (set, check)
    }

    /// Adds a function's prototype to the header, and gives its definition and a function that calls it.
    fn function(&mut self, name: &str) -> (String, String) {
        let mut parameters: Vec<CType> = (0..self.rng.usize(1..16)).map(|_| self.any_type(4)).collect();
        let fixed = if self.rng.u8(..4) == 0 { self.rng.usize(..parameters.len()) + 1 } else { usize::MAX };
        for parameter in parameters.iter_mut().skip(fixed - 1) {
            while !parameter.survives_promotion {
                *parameter = self.any_type(4);
            }
        }
        let result = self.any_type(6);
        let mut declared: Vec<_> =
            parameters.iter().zip(0..fixed).map(|(ty, index)| format!("{} a{index}", ty.name)).collect();
        let (mut callee, mut caller) = (String::new(), String::new());
        if fixed != usize::MAX {
            declared.push("...".into());
            writeln!(callee, "  va_list list;\n  va_start(list, a{});", fixed - 1).unwrap();
        }
        for (index, ty) in parameters.iter().enumerate() {
            let (set, check) = self.set_and_check(ty, &format!("a{index}"));
            if index >= fixed {
                writeln!(callee, "  {0} a{index} = va_arg(list, {0});", ty.name).unwrap();
            }
            callee += &check;
            caller += &set;
        }
        let (set, check) = self.set_and_check(&result, "result");
        let prototype = format!("{} {name}({})", result.name, declared.join(", "));
        let arguments: Vec<_> = (0..parameters.len()).map(|index| format!("a{index}")).collect();
        let call = format!("  {} result = {name}({});\n", result.name, arguments.join(", "));
        writeln!(self.header, "{prototype};").unwrap();
        (
            format!("{prototype} {{\n{callee}{set}  return result;\n}}\n"),
            format!("void call_{name}(void) {{\n{caller}{call}{check}}}\n"),
        )
    }
}

/// The callees and the callers. The program prints each check that fails, then `done`.
fn generate(platform: &Platform, seed: u64, count: usize) -> [String; 2] {
    let mut header = String::from("#include <stdarg.h>\nint printf(const char *, ...);\n");
    header += "#define CHECK(holds) if (!(holds)) printf(\"%s: %s\\n\", __func__, #holds)\n";
    for (name, element, lanes) in VECTORS {
        writeln!(header, "typedef {element} {name} __attribute__((vector_size({lanes} * sizeof({element}))));")
            .unwrap();
    }
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        header,
        records: Vec::new(),
        is_webassembly: platform.triple == WASM32.triple,
    };
    (0..count).for_each(|_| generator.add_record());
    let (callees, callers): (String, String) = (0..count).map(|index| generator.function(&format!("f{index}"))).unzip();
    let calls: String = (0..count).map(|index| format!("  call_f{index}();\n")).collect();
    let main = format!("int main(void) {{\n{calls}  printf(\"done\\n\");\n}}\n");
    [generator.header.clone() + &callees, generator.header + &callers + &main]
}

fn check(platform: &'static Platform, seed: u64, flags: &[&str]) {
    let build = Build::on(platform);
    let [callees, callers] = generate(platform, seed, 60);
    let sources = [build.write("callees.c", &callees), build.write("callers.c", &callers)];
    let compile = |compiler, level| sources.each_ref().map(|source| build.compile(compiler, source, level, flags));
    // Optimized code relies on narrow arguments having been extended.
    let theirs = compile(Compiler::Llvm, "-O1");
    // Where clang disagrees with itself, as it does for some records in `va_arg`, there is nothing to match.
    let disputed = build.link_and_run(&[&theirs[0], &theirs[1]]);
    let function_of = |line: &str| line.split(':').next().unwrap_or_default().to_owned();
    let disputed: Vec<String> = disputed.lines().map(function_of).collect();
    assert!(disputed.iter().collect::<std::collections::BTreeSet<_>>().len() < 10, "seed {seed}: {disputed:?}");
    for level in ["-O0", "-O2"] {
        let ours = compile(Compiler::Terrace, level);
        for (side, objects) in [("callee", [&*ours[0], &*theirs[1]]), ("caller", [&*theirs[0], &*ours[1]])] {
            let output = build.link_and_run(&objects);
            let failures: Vec<_> = output.lines().filter(|line| !disputed.contains(&function_of(line))).collect();
            assert!(
                failures.is_empty() && output.ends_with("done\n"),
                "seed {seed}, Terrace as {side} at {level}: {failures:#?}"
            );
        }
    }
}

/// `TERRACE_SEEDS=100` tries more than the usual few.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("TERRACE_SEEDS").map_or(3, |count| count.parse().expect("TERRACE_SEEDS is a number"))
}

#[test]
fn calls_agree_with_clang() {
    seeds().for_each(|seed| check(&X86_64, seed, &[]));
}

#[test]
fn calls_agree_with_clang_on_aarch64() {
    // `long double` has the format of `__float128` here. With `double`, more records are homogeneous.
    for seed in seeds() {
        check(&AARCH64, seed + 4000, &["-D__float128=long double"]);
        check(&AARCH64, seed + 5000, &["-D__float128=double"]);
    }
}

#[test]
fn calls_agree_with_clang_in_webassembly() {
    for seed in seeds() {
        check(&WASM32, seed + 2000, &[]);
        check(&WASM32, seed + 3000, &["-msimd128"]);
    }
}

#[test]
fn calls_agree_with_clang_under_avx() {
    if is_x86_feature_detected!("avx") {
        seeds().for_each(|seed| check(&X86_64, seed + 1000, &["-mavx"]));
    }
}
