//! In random programs, each value that gdb shows of optimized code must be the one that clang's unoptimized code has.

use crate::Project;
use crate::debug::gdb;
use fastrand::Rng;
use std::collections::BTreeMap;

const TYPES: [&str; 6] = ["unsigned", "unsigned long", "int", "unsigned char", "short", "unsigned"];

struct Writer {
    random: Rng,
    text: String,
    /// The variables in scope.
    names: Vec<String>,
    declared: usize,
    functions: usize,
}

impl Writer {
    fn name(&mut self) -> String {
        self.random.choice(&self.names).unwrap().clone()
    }

    fn expression(&mut self) -> String {
        let (a, b, small) = (self.name(), self.name(), self.random.u32(1..20));
        match self.random.u8(..9) {
            0 => format!("{small}"),
            1 => a,
            2 => format!("{a} >> {}", small % 8),
            3 => format!("{a} - {small}u"),
            4 => "next()".into(),
            5 if self.functions > 0 => format!("f{}({a}, {b})", self.random.usize(..self.functions)),
            _ => format!("({a} + 0ul) {} {b}", self.random.choice(["+", "*", "^", "-", "<"]).unwrap()),
        }
    }

    fn block(&mut self, depth: u32) {
        let known = self.names.len();
        for _ in 0..self.random.u32(2..9) {
            let (name, value) = (self.name(), self.expression());
            self.declared += 1;
            let new = format!("v{}", self.declared);
            match self.random.u8(..10) {
                0..3 => {
                    self.text += &format!("{} {new} = {value};\n", self.random.choice(TYPES).unwrap());
                    self.names.push(new);
                }
                3..6 => self.text += &format!("{name} = {value};\n"),
                6 if depth < 3 => {
                    self.text += &format!("if (({value}) & 1) {{\n");
                    self.block(depth + 1);
                    self.text += "} else {\n";
                    self.block(depth + 2);
                    self.text += "}\n";
                }
                7 if depth < 2 => {
                    self.text += &format!("for (int {new} = 0; {new} < ({name} & 1) + 1; {new}++) {{\n");
                    self.block(depth + 1);
                    self.text += "}\n";
                }
                _ => self.text += &format!("stop({}, {name});\n", self.declared),
            }
        }
        if depth == 0 {
            self.text +=
                &format!("return 0ul + {};\n", self.names.iter().step_by(2).cloned().collect::<Vec<_>>().join(" + "));
        }
        self.names.truncate(known);
    }
}

fn program(seed: u64) -> String {
    let start = "volatile unsigned long state;\nunsigned next(void) { return (state = state * 77 + 13) >> 5; }\nvoid stop(int, long);\n";
    let mut writer = Writer {
        random: Rng::with_seed(seed),
        text: start.into(),
        names: vec!["a".into(), "b".into()],
        declared: 0,
        functions: 0,
    };
    for number in 0..4 {
        let kind = if writer.random.bool() { "static inline" } else { "__attribute__((noinline))" };
        writer.text += &format!("{kind} unsigned f{number}(unsigned a, unsigned long b) {{\n");
        writer.block(0);
        writer.text += "}\n";
        writer.functions += 1;
    }
    writer.text + "int main() { state = f3(next(), 5) + f2(3, next()) * 0; }"
}

/// For each of the first stops, the variables of the frame that calls it. `None` if one is optimized out.
fn observe(project: &Project, compiler: &str) -> Vec<BTreeMap<String, Option<String>>> {
    project.run(&format!("{compiler} -g -w a.c stop.o"));
    let commands = "break stop\nset $n = 0\nrun\nwhile $_isvoid($_exitcode) && $n++ < 40\nup\ninfo args\ninfo locals\ncontinue\nend";
    let variable = |line: &str| {
        let (name, value) = line.split_once(" = ")?;
        Some((name.to_string(), (value != "<optimized out>").then(|| value.to_string())))
    };
    gdb(project, "a.out", commands)
        .split("\n#1 ")
        .skip(1)
        .map(|stop| stop.lines().skip(2).filter_map(variable).collect())
        .collect()
}

#[test]
fn optimized_values_are_right_or_missing() {
    let seeds = std::env::var("TERRACE_SEEDS").unwrap_or("100..110".into());
    let [first, end] = <[&str; 2]>::from(seeds.split_once("..").unwrap()).map(|number| number.parse().unwrap());
    let (mut shown, mut all, mut faults) = (0, 0, Vec::new());
    for seed in first..end {
        let project = Project::new(&[("a.c", &program(seed)), ("stop.c", "void stop(int place, long kept) {}")]);
        project.run("clang-22 -c stop.c");
        let (ours, theirs) =
            (observe(&project, "terrace cc -O2 -fno-optimize-sibling-calls"), observe(&project, "clang-22"));
        assert_eq!(ours.len(), theirs.len(), "seed {seed}");
        for (stop, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
            for (name, value) in ours.iter().filter(|variable| variable.1.is_some()) {
                shown += 1;
                if theirs.get(name) != Some(value) {
                    faults.push(format!("seed {seed}, stop {stop}: {name} is {value:?}, not {:?}", theirs.get(name)));
                    std::fs::write(format!("{}/variables-{seed}.c", env!("CARGO_TARGET_TMPDIR")), program(seed))
                        .unwrap();
                }
            }
            all += theirs.len();
        }
    }
    assert!(
        faults.is_empty(),
        "{} of {shown} are wrong, in {}: {faults:#?}",
        faults.len(),
        env!("CARGO_TARGET_TMPDIR")
    );
    assert!(shown * 3 > all, "{shown} of {all}");
}
