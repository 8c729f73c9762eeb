//! Random loop nests must give the same bits when they are shaped for a processor as when they stay plain.
//!
//! The caches are tiny, so that small sizes are tiled, packed, fused and skewed. `TERRACE_SEEDS=FIRST:LAST` runs other seeds.

use fastrand::Rng;
use std::fmt::Write;
use std::process::Command;
use terrace::{mlir, tensor};

/// Each counter stays below half of this, so that every subscript is in range.
const SIZE: usize = 84;
const RANKS: [usize; 8] = [2, 2, 2, 1, 2, 2, 1, 3];
/// The buffers from here on are never written.
const FIRST_INPUT: usize = 4;

struct Generator {
    random: Rng,
    element: &'static str,
    /// The types of the kernel's parameters have dynamic sizes, and perhaps strides.
    dynamic: usize,
    counters: Vec<String>,
    names: usize,
    text: String,
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn ty(&self, buffer: usize, dynamic: usize) -> String {
        let size = if dynamic > 0 { "?x".into() } else { format!("{SIZE}x") };
        let layout =
            if dynamic > 1 { format!(", strided<[{}]>", vec!["?"; RANKS[buffer]].join(", ")) } else { String::new() };
        format!("memref<{}{}{layout}>", size.repeat(RANKS[buffer]), self.element)
    }

    fn value(&mut self, op: String) -> String {
        self.names += 1;
        writeln!(self.text, "%v{} = {op}", self.names).unwrap();
        format!("%v{}", self.names)
    }

    /// An element whose subscripts are mostly different counters.
    fn element(&mut self, buffer: usize) -> String {
        let mut counters = self.counters.clone();
        if self.random.u8(..3) == 0 {
            self.random.shuffle(&mut counters);
        } else if counters.len() > RANKS[buffer] {
            counters.remove(self.random.usize(..counters.len()));
        }
        let mut subscripts: Vec<String> = (0..RANKS[buffer])
            .map(|_| match (counters.pop(), self.random.u8(..24)) {
                (None, _) | (_, 0) => "3".into(),
                (Some(counter), 1 | 2) => format!("{counter} + 1"),
                (Some(counter), 3 | 4) => format!("{counter} - 1"),
                (Some(counter), 5) => format!("{counter} * 2"),
                (Some(counter), 6) => format!("50 - {counter}"),
                (Some(counter), 7) => format!("{counter} + {}", self.counters[0]),
                (Some(counter), _) => counter,
            })
            .collect();
        subscripts.reverse();
        format!("%b{buffer}[{}] : {}", subscripts.join(", "), self.ty(buffer, self.dynamic))
    }

    fn arithmetic(&mut self, name: &str, left: &str, right: &str) -> String {
        self.value(format!("arith.{name}{} {left}, {right} : {}", &self.element[..1], self.element))
    }

    fn term(&mut self) -> String {
        let [left, right] = [(); 2].map(|()| {
            let (counter, element) = (self.random.usize(..self.counters.len()), self.element);
            if self.random.u8(..12) == 0 {
                let number = self.value(format!("arith.index_cast {} : index to i32", self.counters[counter]));
                let cast = if element.starts_with('f') { "sitofp" } else { "trunci" };
                return self.value(format!("arith.{cast} {number} : i32 to {element}"));
            }
            let first = self.pick(&[0, FIRST_INPUT, FIRST_INPUT]);
            let buffer = self.random.usize(first..if first == 0 { FIRST_INPUT } else { RANKS.len() });
            let place = self.element(buffer);
            self.value(format!("affine.load {place}"))
        });
        // Products of what was written would soon overflow, and infinity hides mistakes.
        let scaled = self.arithmetic("mul", &left, "%scale");
        let other = self.arithmetic("mul", &right, "%scale");
        self.arithmetic("sub", &scaled, &other)
    }

    fn bounds(&mut self) -> String {
        let outer = self.counters.last().filter(|_| self.random.u8(..10) == 0);
        let upper = outer.map(|counter| format!("affine_map<(i) -> (i)>({counter})"));
        let upper = upper.unwrap_or_else(|| self.pick(&["%n", "%n", "%m", "41", "33", "33", "17", "4"]).into());
        format!("{} to {upper}", self.pick(&[1, 1, 1, 2]))
    }

    fn statement(&mut self) {
        let buffer = self.random.usize(..FIRST_INPUT);
        let place = self.element(buffer);
        let old = self.random.bool().then(|| self.value(format!("affine.load {place}")));
        let new = if self.counters.len() < 3 && self.random.u8(..4) == 0 {
            let (bounds, number, element) = (self.bounds(), self.names, self.element);
            let start = old.unwrap_or("%scale".into());
            let total =
                self.value(format!("affine.for %k{number} = {bounds} iter_args(%t{number} = {start}) -> {element} {{"));
            self.counters.push(format!("%k{number}"));
            let term = self.term();
            let next = self.arithmetic("add", &format!("%t{number}"), &term);
            self.counters.pop();
            writeln!(self.text, "affine.yield {next} : {element}\n}}").unwrap();
            total
        } else {
            let term = self.term();
            old.map_or(term.clone(), |old| self.arithmetic("add", &old, &term))
        };
        writeln!(self.text, "affine.store {new}, {place}").unwrap();
    }

    fn nest(&mut self, depth: usize) {
        if depth == 0 {
            return self.statement();
        }
        self.names += 1;
        let (counter, bounds) = (format!("%i{}", self.names), self.bounds());
        writeln!(self.text, "affine.for {counter} = {bounds} {{").unwrap();
        self.counters.push(counter);
        for _ in 0..self.pick(&[1, 1, 1, 1, 2]) {
            let inner = depth.saturating_sub(self.pick(&[1, 1, 1, 1, 2]));
            self.nest(inner);
        }
        self.counters.pop();
        self.text.push_str("}\n");
    }

    /// `main` fills the buffers with numbers whose sums round, calls the kernel, and prints a hash of all that may change.
    fn program(mut self) -> String {
        let (element, all) = (self.element, 0..RANKS.len());
        let (scale, bits) =
            if element.starts_with('f') { ("0.011", element.replace('f', "i")) } else { ("3", element.into()) };
        let types = |this: &Self| all.clone().map(|buffer| this.ty(buffer, this.dynamic)).collect::<Vec<_>>();
        let params: Vec<String> =
            types(&self).iter().enumerate().map(|(buffer, ty)| format!("%b{buffer}: {ty}")).collect();
        let visibility = self.pick(&["private", "private", ""]);
        writeln!(self.text, "func.func {visibility} @kernel(%n: index, %m: index, {}) {{", params.join(", ")).unwrap();
        writeln!(self.text, "%scale = arith.constant {scale} : {element}").unwrap();
        let (has_time, has_temporary) = (self.random.u8(..4) == 0, self.dynamic == 0 && self.random.u8(..3) == 0);
        self.text.push_str(if has_time { "affine.for %time = 0 to 7 {\n" } else { "" });
        if has_temporary {
            let ty = self.ty(2, 0);
            self.text = self.text.replace("%b2:", "%unused:");
            writeln!(self.text, "%b2 = memref.alloc() : {ty}\nlinalg.fill ins(%scale : {element}) outs(%b2 : {ty})")
                .unwrap();
        }
        for _ in 0..self.random.usize(1..4) {
            let depth = self.pick(&[1, 2, 2, 2, 2, 3, 3]);
            self.nest(depth);
        }
        self.text.push_str(if has_time {
            "}\nreturn\n}\nfunc.func @main() {\n"
        } else {
            "return\n}\nfunc.func @main() {\n"
        });
        let [n, m] = [(); 2].map(|()| self.pick(&[0, 2, 9, 29, 38, 41]));
        writeln!(self.text, "%n = arith.constant {n} : index\n%m = arith.constant {m} : index").unwrap();
        writeln!(self.text, "%size = arith.constant 7 : i64\n%factor = arith.constant 1000003 : i64").unwrap();
        let flat = |buffer: usize| format!("memref<{}x{element}>", SIZE.pow(RANKS[buffer] as u32));
        let mut args = Vec::new();
        for buffer in all.clone() {
            let (ty, own, dims) = (self.ty(buffer, 0), flat(buffer), (0..RANKS[buffer]).collect::<Vec<_>>());
            let cast = if element.starts_with('f') { "sitofp" } else { "trunci" };
            writeln!(
                self.text,
                "%a{buffer} = memref.alloc() : {ty}
                %f{buffer} = memref.collapse_shape %a{buffer} [{dims:?}] : {ty} into {own}
                linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = [\"parallel\"]}} outs(%f{buffer} : {own}) {{
                ^body(%old: {element}):
                  %i = linalg.index 0 : index
                  %mixed = affine.apply affine_map<(i) -> ((i * 7919 + {buffer} * 131) mod 1009)>(%i)
                  %number = arith.index_cast %mixed : index to i64
                  %x = arith.{cast} %number : i64 to {element}
                  linalg.yield %x : {element}
                }}"
            )
            .unwrap();
            // Now and then two parameters are the same buffer, or one is transposed.
            let source = if RANKS[buffer] == 2 && self.random.u8(..20) == 0 { 0 } else { buffer };
            let (mut passed, mut from) = (format!("%a{source}"), ty.clone());
            if self.dynamic == 2 && RANKS[buffer] == 2 && self.random.u8(..8) == 0 {
                from = format!("memref<{SIZE}x{SIZE}x{element}, strided<[1, {SIZE}]>>");
                passed = self.value(format!("memref.transpose {passed} (i, j) -> (j, i) : {ty} to {from}"));
            }
            args.push(self.value(format!("memref.cast {passed} : {from} to {}", self.ty(buffer, self.dynamic))));
        }
        let signature = types(&self).join(", ");
        writeln!(self.text, "call @kernel(%n, %m, {}) : (index, index, {signature}) -> ()", args.join(", ")).unwrap();
        for (buffer, rank) in RANKS[..FIRST_INPUT].iter().enumerate() {
            let widen = if bits == "i64" { "bitcast" } else { "extui" };
            writeln!(
                self.text,
                "%h{buffer} = affine.for %i = 0 to {} iter_args(%hash = %size) -> i64 {{
                  %x = affine.load %f{buffer}[%i] : {}
                  %bits = arith.bitcast %x : {element} to {bits}
                  %wide = arith.{widen} %bits : {bits} to i64
                  %shifted = arith.muli %hash, %factor : i64
                  %next = arith.addi %shifted, %wide : i64
                  affine.yield %next : i64
                }}
                vector.print %h{buffer} : i64",
                SIZE.pow(*rank as u32),
                flat(buffer)
            )
            .unwrap();
        }
        self.text + "return\n}\n"
    }
}

fn run(program: &str, flags: &[&str]) -> String {
    let file = tempfile::NamedTempFile::with_suffix(".mlir").unwrap();
    std::fs::write(&file, program).unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_terrace")).args(["run", "-j1"]).args(flags).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}\n{}\n{program}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn shaped_loops_give_the_same_bits() {
    let seeds = std::env::var("TERRACE_SEEDS").unwrap_or("0:300".into());
    let (first, last) = seeds.split_once(':').unwrap();
    let mut with_vectors = 0;
    for seed in first.parse().unwrap()..last.parse().unwrap() {
        let mut random = Rng::with_seed(seed);
        let element = ["f32", "f32", "f64", "i16"][random.usize(..4)];
        let (dynamic, scale) = (random.usize(..3), 1 << random.u32(..5));
        let processor = tensor::Processor {
            vector_bits: 128 << random.u32(..3),
            vector_registers: 16 << random.u32(..2),
            masked_lane_bits: [None, Some(32), Some(8)][random.usize(..3)],
            caches: [256, 1024, 16384].map(|bytes| bytes * scale),
        };
        let options = tensor::Options {
            processor: Some(processor),
            threads: [1, 1, 1, 3][random.usize(..4)],
            ..Default::default()
        };
        let program =
            Generator { random, element, dynamic, counters: Vec::new(), names: 0, text: String::new() }.program();
        let mut module =
            mlir::read(program.clone().into(), mlir::Dialects::core()).unwrap_or_else(|error| panic!("{error}"));
        tensor::to_loops(&mut module, options, &Default::default()).unwrap();
        let shaped = mlir::print(&module, mlir::Form::Custom);
        with_vectors += usize::from(shaped.contains("vector.load"));
        let expected = run(&program, &["-O0"]);
        assert_eq!(run(&shaped, &["-O1", "--threads=3"]), expected, "seed {seed}, {processor:?}\n{program}\n{shaped}");
        if seed % 4 == 0 {
            assert_eq!(run(&program, &["-O2"]), expected, "seed {seed}\n{program}");
        }
    }
    assert!(with_vectors > 0);
}
