//! Random loops and runs of stores, which must do to memory after vectorizing what they did before.

use fastrand::Rng;
use std::fmt::Write;
use terrace::interp::{Datum, Interpreter};
use terrace::{PassTimer, formats, opt};

const TYPES: [(&str, i32); 4] = [("i8", 1), ("i16", 2), ("i32", 4), ("float", 4)];
const MEMORY: i32 = 4096;

struct Generator {
    rng: Rng,
    text: String,
    /// The `i32` values that later code may use.
    values: Vec<String>,
    count: u32,
    block: String,
}

impl Generator {
    fn emit(&mut self, instruction: impl AsRef<str>) -> String {
        self.count += 1;
        _ = writeln!(self.text, "  %v{} = {}", self.count, instruction.as_ref());
        format!("%v{}", self.count)
    }

    fn pick(&mut self) -> String {
        match self.rng.u8(..6) {
            0 => self.rng.i32(-3..300).to_string(),
            _ => self.values[self.rng.usize(self.values.len().saturating_sub(5)..self.values.len())].clone(),
        }
    }

    /// The address of element `stride * i + offset` of one of the arrays.
    fn address(&mut self, array: usize, size: i32, stride: i32, offset: i32) -> String {
        let scaled = self.emit(format!("mul i64 %i, {}", stride * size));
        let moved = self.emit(format!("add i64 {scaled}, {}", offset * size));
        self.emit(format!("getelementptr i8, ptr %p{array}, i64 {moved}"))
    }

    fn load(&mut self, array: usize, (ty, size): (&str, i32), stride: i32, offset: i32) -> String {
        let address = self.address(array, size, stride, offset);
        let (loaded, extension) =
            (self.emit(format!("load {ty}, ptr {address}, align 1")), ["zext", "sext"][array % 2]);
        match ty {
            "i32" => loaded,
            "float" => self.emit(format!("bitcast float {loaded} to i32")),
            _ => self.emit(format!("{extension} {ty} {loaded} to i32")),
        }
    }

    fn store(&mut self, array: usize, (ty, size): (&str, i32), stride: i32, offset: i32, value: String) {
        let address = self.address(array, size, stride, offset);
        let value = if ty == "i32" {
            value
        } else {
            self.emit(format!("{} i32 {value} to {ty}", if ty == "float" { "bitcast" } else { "trunc" }))
        };
        _ = writeln!(self.text, "  store {ty} {value}, ptr {address}, align 1");
    }

    fn condition(&mut self) -> String {
        let (predicate, left, right) = (["slt", "ugt", "eq", "sge"][self.rng.usize(..4)], self.pick(), self.pick());
        self.emit(format!("icmp {predicate} i32 {left}, {right}"))
    }

    fn operation(&mut self) -> String {
        let (left, right) = (self.pick(), self.pick());
        let instruction = match self.rng.usize(..14) {
            kind @ ..6 => format!("{} i32 {left}, {right}", ["add", "sub", "mul", "and", "or", "xor"][kind]),
            kind @ ..9 => format!("{} i32 {left}, {}", ["shl", "lshr", "ashr"][kind - 6], self.rng.u8(1..12)),
            kind @ ..12 => {
                format!("call i32 @llvm.{}.i32(i32 {left}, i32 {right})", ["smin", "smax", "umin"][kind - 9])
            }
            12 => format!("call i32 @llvm.abs.i32(i32 {left}, i1 false)"),
            _ => format!("select i1 {}, i32 {left}, i32 {right}", self.condition()),
        };
        self.emit(instruction)
    }

    /// `then` if a condition holds and `otherwise` if not, by a branch.
    fn conditionally(&mut self, otherwise: &str, then: impl FnOnce(&mut Self) -> String) -> String {
        let (condition, label) = (self.condition(), self.count);
        _ = writeln!(self.text, "  br i1 {condition}, label %then{label}, label %join{label}\nthen{label}:");
        let value = then(self);
        _ = writeln!(self.text, "  br label %join{label}\njoin{label}:");
        let from = std::mem::replace(&mut self.block, format!("join{label}"));
        self.emit(format!("phi i32 [ {value}, %then{label} ], [ {otherwise}, %{from} ]"))
    }
}

fn generate(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let arrays: [_; 3] = std::array::from_fn(|_| (TYPES[rng.usize(..4)], [1, 1, 1, 1, -1, 2, 3, 4][rng.usize(..8)]));
    let values = ["%x", if rng.u8(..4) == 0 { "%earlier" } else { "%x" }, if rng.bool() { "%counter" } else { "%x" }]
        .map(String::from)
        .into();
    let mut g = Generator { rng, text: String::new(), values, count: 0, block: "loop".into() };
    for _ in 0..g.rng.u8(2..10) {
        let (array, offset) = (g.rng.usize(..3), g.rng.i32(-2..6) * i32::from(g.rng.bool()));
        let (ty, stride) = arrays[array];
        let value = match g.rng.u8(..12) {
            ..3 => g.load(array, ty, stride * i32::from(offset != -2), offset),
            3 | 4 => {
                // The fields of a record, computed alike so that they can be bundled too.
                let (source, state) = (g.rng.usize(..3), g.rng.get_seed());
                for field in 0..stride.abs() {
                    g.rng.seed(state);
                    let loaded = g.load(source, arrays[source].0, arrays[source].1, offset + field);
                    g.values.push(loaded);
                    let value = g.operation();
                    g.values.pop();
                    g.store(array, ty, stride, field, value);
                }
                continue;
            }
            5 => {
                let otherwise = g.pick();
                g.conditionally(&otherwise, |g| {
                    let value = g.operation();
                    if offset == 1 {
                        g.store(array, ty, stride, 0, value.clone());
                    }
                    value
                })
            }
            _ => g.operation(),
        };
        g.values.push(value);
    }
    let (term, later, last) = (g.pick(), g.pick(), if g.rng.u8(..4) == 0 { g.pick() } else { "%x".into() });
    let step = ["add", "xor", "sub", "or"][g.rng.usize(..4)];
    let step = |g: &mut Generator| g.emit(format!("{step} i32 %total, {term}"));
    let total = if g.rng.bool() { step(&mut g) } else { g.conditionally("%total", step) };
    let (Generator { text, block, mut rng, .. }, cpu) = (g, ["x86-64", "x86-64-v3"][seed as usize % 2]);
    let bytes: String = (0..MEMORY).map(|_| format!("\\{:02X}", rng.u8(..))).collect();
    format!(
        r#"@memory = global [{MEMORY} x i8] c"{bytes}"
define i32 @run(i64 %n, i64 %a, i64 %b, i64 %c, i32 %x) "target-cpu"="{cpu}" {{
entry:
  %p0 = getelementptr i8, ptr @memory, i64 %a
  %p1 = getelementptr i8, ptr @memory, i64 %b
  %p2 = getelementptr i8, ptr @memory, i64 %c
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %{block} ]
  %total = phi i32 [ 7, %entry ], [ {total}, %{block} ]
  %earlier = phi i32 [ 3, %entry ], [ {later}, %{block} ]
  %counter = trunc i64 %i to i32
{text}  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %both = add i32 {total}, {last}
  %result = add i32 %both, %counter
  ret i32 %result
}}
define <{words} x i64> @contents() {{
  %all = load <{words} x i64>, ptr @memory, align 1
  ret <{words} x i64> %all
}}
"#,
        words = MEMORY / 8
    )
}

/// The results of several runs, with the arrays apart, on top of one another and close together, and then the memory.
fn observe(module: &terrace::ir::Module) -> Vec<Datum> {
    let (mut interpreter, find) = (Interpreter::new(module).expect("the module starts"), |name: &[u8]| {
        module.find_global(name).expect("it is defined")
    });
    let layouts = [
        (67, [300, 1500, 2700]),
        (64, [300, 1500, 2700]),
        (37, [900; 3]),
        (41, [900, 904, 880]),
        (3, [300, 1500, 2700]),
    ];
    let mut run = |(count, starts): (i64, [i64; 3])| {
        let args: Vec<_> = [count]
            .into_iter()
            .chain(starts)
            .map(|number| Datum::int(64, number))
            .chain([Datum::int(32, 77)])
            .collect();
        interpreter.call(find(b"run"), &args).expect("the loop is defined")
    };
    let mut seen = layouts.map(&mut run).to_vec();
    seen.push(interpreter.call(find(b"contents"), &[]).expect("the memory can be read"));
    seen
}

#[test]
fn vectorized_code_does_the_same() {
    let seeds = std::env::var("TERRACE_SEEDS").map_or(150, |count| count.parse().expect("a number of seeds"));
    let pipelines = ["instcombine,loop-vectorize", "loop-vectorize,scalarizer", "instcombine,slp-vectorizer"];
    let mut vectorized = [0; 3];
    for seed in 0..seeds {
        let text = generate(seed);
        let read = || {
            formats::read(
                text.clone().into(),
                formats::ReadOptions { default_triple: Some(terrace::DEFAULT_TRIPLE), ..Default::default() },
            )
        };
        let expected = observe(&read().unwrap_or_else(|error| panic!("{error}\n{text}")));
        for (passes, count) in pipelines.iter().zip(&mut vectorized) {
            let (mut module, names, timer) = (
                read().expect("it was read before"),
                passes.split(',').map(String::from).collect::<Vec<_>>(),
                PassTimer::default(),
            );
            terrace::optimize(&mut module, &opt::Options::new(opt::Pipeline::Named(&names), &timer))
                .expect("the passes run");
            let output = String::from_utf8(formats::print_module(&module).expect("it prints")).expect("it is text");
            let verified = formats::read(output.clone().into(), Default::default())
                .unwrap_or_else(|error| panic!("seed {seed}, {passes}: {error}"));
            *count += u64::from(output.matches(" x i").count() + output.matches(" x float").count() > 5);
            assert!(observe(&verified) == expected, "seed {seed}, {passes}:\n{text}\n{output}");
        }
    }
    assert!(
        vectorized[0] > seeds / 4 && vectorized[1] > seeds / 8 && vectorized[2] > 0,
        "too few were vectorized: {vectorized:?}"
    );
}
