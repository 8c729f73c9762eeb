//! The constant folder against LLVM's, on edge and random operands.

use crate::Build;
use fastrand::Rng;
use std::process::Command;

const INTEGER_OPERATIONS: &str = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor";
const INTEGER_INTRINSICS: &str = "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat";
const FLOAT_INTRINSICS: &str = "floor ceil trunc round roundeven rint fabs";

fn word(random: &mut Rng, words: &'static str) -> &'static str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

/// An instruction that converts a number to `ty`, since literals are written differently for each float format.
fn float(random: &mut Rng, name: &str, ty: &str) -> String {
    let edges = [0.0, -0.0, 0.5, -1.5, 2.5, 1e-310, 1e-42, 65520.0, 3e9, -3e9, 1e30, f64::MAX, f64::INFINITY, f64::NAN];
    let number = if random.bool() { random.choice(edges).unwrap() } else { (random.f64() - 0.5) * 1e4 };
    let cast = match ty {
        "double" => "bitcast",
        "x86_fp80" | "fp128" => "fpext",
        _ => "fptrunc",
    };
    format!("  %{name} = {cast} double 0x{:016X} to {ty}\n", number.to_bits())
}

/// The type of `%r`, and instructions that compute it.
fn case(random: &mut Rng) -> (String, String) {
    let bits = random.choice([2, 7, 8, 32, 64, 65, 128]).unwrap();
    let (int, real) = (format!("i{bits}"), word(random, "half bfloat float double x86_fp80 fp128"));
    let [a, b, c] = [(); 3].map(|()| {
        let choices = [0, 1, -1, i128::MIN, i128::MAX, random.i128(..), random.i128(..) >> random.u32(..128)];
        let number = random.choice(choices).unwrap();
        if random.bool() { number >> (128 - bits) } else { number << (128 - bits) >> (128 - bits) }
    });
    let floats = ["x", "y", "z"].map(|name| float(random, name, real)).concat();
    let (ty, instruction) = match random.u8(..13) {
        0 | 1 => (&*int, format!("{} {int} {a}, {b}", word(random, INTEGER_OPERATIONS))),
        2 => ("i1", format!("icmp {} {int} {a}, {b}", word(random, "eq ne ult uge slt sle sgt ugt"))),
        3 => (&*int, format!("call {int} @llvm.{}({int} {a}, {int} {b})", word(random, INTEGER_INTRINSICS))),
        4 => (&*int, format!("call {int} @llvm.{}({int} {a}, {int} {b}, {int} {c})", word(random, "fshl fshr"))),
        5 => (&*int, format!("call {int} @llvm.{}({int} {a}, i1 false)", word(random, "ctlz cttz abs"))),
        6 | 7 => (real, format!("{} {real} %x, %y", word(random, "fadd fsub fmul fdiv frem"))),
        8 => ("i1", format!("fcmp {} {real} %x, %y", word(random, "oeq one olt oge ord uno ueq ule ugt"))),
        9 => (&*int, format!("{} {real} %x to {int}", word(random, "fptosi fptoui"))),
        10 => (real, format!("{} {int} {a} to {real}", word(random, "sitofp uitofp"))),
        11 => (real, format!("call {real} @llvm.{}({real} %x)", word(random, FLOAT_INTRINSICS))),
        _ => (real, format!("call {real} @llvm.fma({real} %x, {real} %y, {real} %z)")),
    };
    // A NaN's bits may differ, so each becomes 1.
    let is_float = !ty.starts_with('i');
    let result = if is_float {
        format!(
            "  %v = {instruction}\n  %nan = fcmp uno {ty} %v, %v\n  %one = uitofp i1 true to {ty}\n  %r = select i1 %nan, {ty} %one, {ty} %v\n"
        )
    } else {
        format!("  %r = {instruction}\n")
    };
    (ty.into(), floats + &result)
}

#[test]
fn agrees_with_llvm() {
    let (build, mut random) = (Build::new(), Rng::with_seed(1));
    let cases: Vec<_> = (0..4000).map(|_| case(&mut random)).collect();
    let functions = cases
        .iter()
        .enumerate()
        .map(|(index, (ty, body))| format!("define {ty} @f{index}() {{\n{body}  ret {ty} %r\n}}\n"));
    build.write("written.ll", &functions.collect::<String>());
    build.run(Command::new("opt-22").args(["written.ll", "-o", "in.bc"]));
    build.run(Command::new(env!("CARGO_BIN_EXE_terrace")).args(["opt", "in.bc", "--passes=simplify", "-o", "ours.bc"]));
    let [ours, theirs] = [["ours.bc", "-passes=verify"], ["in.bc", "-passes=instsimplify"]]
        .map(|arguments| build.run(Command::new("opt-22").arg("-S").args(arguments)));
    let results =
        |text: &str| text.lines().filter(|line| line.starts_with("  ret ")).map(String::from).collect::<Vec<_>>();
    for ((ours, theirs), (_, body)) in results(&ours).iter().zip(results(&theirs)).zip(&cases) {
        assert!(!ours.contains('%'), "not folded:\n{body}");
        assert!(
            *ours == theirs || theirs.contains('%') || theirs.ends_with("poison"),
            "{ours}, but LLVM has {theirs}:\n{body}"
        );
    }
}
