//! The uniformity analysis, on random functions, and what the passes do with it.

use super::*;
use std::collections::BTreeSet;
use std::fmt::Write;
use terrace::analysis::{Flow, Uniformity};

/// Nested branches and loops, with jumps out of them, over four variables in stack slots.
struct Generator {
    random: fastrand::Rng,
    text: String,
    count: usize,
    /// The header and the exit of each loop that is open.
    loops: Vec<[String; 2]>,
}

impl Generator {
    fn name(&mut self) -> String {
        self.count += 1;
        format!("n{}", self.count)
    }

    fn emit(&mut self, operation: String) -> String {
        let name = self.name();
        writeln!(self.text, "%{name} = {operation}").unwrap();
        format!("%{name}")
    }

    fn value(&mut self) -> String {
        match self.random.u32(..16) {
            0 => "%lane".into(),
            1..4 => "%argument".into(),
            4..7 => self.random.u32(..9).to_string(),
            _ => {
                let variable = self.random.u32(..4);
                self.emit(format!("load i32, ptr addrspace(5) %v{variable}"))
            }
        }
    }

    fn branch(&mut self, taken: &str) {
        let ([left, right], next) = ([(); 2].map(|()| self.value()), self.name());
        let condition = self.emit(format!("icmp ult i32 {left}, {right}"));
        writeln!(self.text, "br i1 {condition}, label %{taken}, label %{next}\n{next}:").unwrap();
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.random.u32(1..4) {
            let [first, second, body] = [(); 3].map(|()| self.name());
            match self.random.u32(..if depth == 0 { 4 } else { 8 }) {
                3 if !self.loops.is_empty() => {
                    let target = self.random.choice(self.loops.as_flattened()).unwrap().clone();
                    self.branch(&target);
                }
                ..4 => {
                    let [left, right] = [(); 2].map(|()| self.value());
                    let sum = self.emit(format!("add i32 {left}, {right}"));
                    writeln!(self.text, "store i32 {sum}, ptr addrspace(5) %v{}", self.random.u32(..4)).unwrap();
                }
                4 | 5 => {
                    self.branch(&first);
                    self.statements(depth - 1);
                    writeln!(self.text, "br label %{second}\n{first}:").unwrap();
                    self.statements(depth - 1);
                    writeln!(self.text, "br label %{second}\n{second}:").unwrap();
                }
                _ => {
                    let counter = format!("ptr addrspace(5) %c{depth}");
                    writeln!(self.text, "store i32 0, {counter}\nbr label %{first}\n{first}:").unwrap();
                    let old = self.emit(format!("load i32, {counter}"));
                    let [new, goes_on] =
                        ["add", "icmp ult"].map(|name| self.emit(format!("{name} i32 {old}, {}", name.len() / 3)));
                    writeln!(
                        self.text,
                        "store i32 {new}, {counter}\nbr i1 {goes_on}, label %{body}, label %{second}\n{body}:"
                    )
                    .unwrap();
                    self.loops.push([first.clone(), second.clone()]);
                    self.statements(depth - 1);
                    self.loops.pop();
                    writeln!(self.text, "br label %{first}\n{second}:").unwrap();
                }
            }
        }
    }
}

fn random_kernel(seed: u64, convention: &str, lane: &str) -> String {
    let mut generator =
        Generator { random: fastrand::Rng::with_seed(seed), text: String::new(), count: 0, loops: Vec::new() };
    for slot in ["v0", "v1", "v2", "v3", "c1", "c2", "c3"] {
        writeln!(generator.text, "%{slot} = alloca i32, addrspace(5)\nstore i32 1, ptr addrspace(5) %{slot}").unwrap();
    }
    generator.statements(3);
    (0..4).for_each(|variable| _ = generator.emit(format!("load volatile i32, ptr addrspace(1) @out\n%end{variable} = load i32, ptr addrspace(5) %v{variable}\n%sum{variable} = add i32 %end{variable}, 1")));
    format!(
        "define {convention} void @k{seed}(i32 %argument) {{\nentry:\n%lane = call i32 @llvm.{lane}.x()\n{}ret void\n}}\n",
        generator.text
    )
}

fn in_ssa_form(head: &str, convention: &str, lane: &str) -> String {
    let kernels: String = (0..300).map(|seed| random_kernel(seed, convention, lane)).collect();
    shell(
        "a.ll",
        &format!("{head}@out = addrspace(1) global i32 0\n{kernels}"),
        "opt-22 -passes=mem2reg,instnamer -S a.ll",
    )
}

/// The divergent values and blocks by Terrace's account, and by LLVM's, each after its function's name.
fn both_findings(text: &str) -> [BTreeSet<String>; 2] {
    let (mut findings, mut function, mut block) = ([BTreeSet::new(), BTreeSet::new()], "", "");
    let [ours, theirs] = ["\"$T\" opt", "opt-22"]
        .map(|tool| shell("a.ll", text, &format!("{tool} -passes='print<uniformity>' -disable-output a.ll")));
    for (name, _) in ours.lines().filter_map(|line| line.trim().split_once(':')) {
        match name.strip_prefix('@') {
            Some(name) => function = name,
            None => _ = findings[0].insert(format!("{function} {name}")),
        }
    }
    for line in theirs.lines().map(str::trim) {
        function = line
            .strip_prefix("UniformityInfo for function '")
            .map_or(function, |rest| rest.trim_end_matches([':', '\'']));
        block = line.strip_prefix("BLOCK ").unwrap_or(block);
        let name = match line.strip_prefix("DIVERGENT:").map(str::trim) {
            Some(rest) if rest.starts_with("br ") || rest.starts_with("switch ") => format!("%{block}"),
            Some(rest) if rest.starts_with('%') => rest.split(' ').next().unwrap().into(),
            // An argument has its type in front.
            Some(rest) if !rest.starts_with("store ") && !rest.starts_with("call ") && !rest.starts_with("ret ") => {
                rest.rsplit(' ').next().unwrap().into()
            }
            _ => continue,
        };
        findings[1].insert(format!("{function} {name}"));
    }
    findings
}

#[test]
fn agrees_with_llvm_on_random_control_flow() {
    let nvidia = "target triple = \"nvptx64-nvidia-cuda\"\n";
    for text in [
        in_ssa_form(AMD, "amdgpu_kernel", "amdgcn.workitem.id"),
        in_ssa_form(nvidia, "ptx_kernel", "nvvm.read.ptx.sreg.tid"),
    ] {
        let [ours, theirs] = both_findings(&text);
        let differences: Vec<_> = ours.symmetric_difference(&theirs).map(|name| (name, ours.contains(name))).collect();
        assert!(ours.len() > 1000 && differences.is_empty(), "{differences:?}");
    }
}

#[test]
fn agrees_with_llvm_on_the_sources() {
    let body = "(ptr addrspace(1) %global, ptr %generic, ptr addrspace(5) %private, i32 inreg %scalar) {
        entry:
        %a = load i32, ptr addrspace(1) %global
        %b = load i32, ptr %generic
        %c = load i32, ptr addrspace(5) %private
        %d = atomicrmw add ptr addrspace(1) %global, i32 1 monotonic
        %e = call i32 @outside(i32 %scalar)
        %f = call i32 @llvm.smax.i32(i32 %scalar, i32 %a)
        OWN
        ret void
    }\n";
    let amd = "%g = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %b)\n%h = call i32 @llvm.amdgcn.workgroup.id.x()
        %i = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)\n%j = call i32 @llvm.amdgcn.mul.u24.i32(i32 %g, i32 %h)";
    let nvidia = "%g = call i32 @llvm.nvvm.read.ptx.sreg.laneid()\n%h = load atomic i32, ptr addrspace(1) %global monotonic, align 4";
    for (triple, convention, own) in
        [("amdgcn-amd-amdhsa", "amdgpu_kernel", amd), ("nvptx64-nvidia-cuda", "ptx_kernel", nvidia)]
    {
        let body = body.replace("OWN", own);
        let text = format!(
            "target triple = \"{triple}\"\ndeclare i32 @outside(i32)\ndefine {convention} void @kernel{body}define void @plain{body}"
        );
        let [ours, theirs] = both_findings(&text);
        assert_eq!(ours, theirs);
    }
}

#[test]
fn what_differs_in_a_wave_is_divergent() {
    let (module, mut seen) = (read(&in_ssa_form(AMD, "amdgpu_kernel", "amdgcn.workitem.id")), 0);
    let mut interpreter = Interpreter::new(&module).unwrap();
    for (id, argument) in module.defined_functions().into_iter().zip((0..9).cycle()) {
        let differing =
            interpreter.run_wave(id, &[Datum::int(32, argument)], Wave { active: 0xFFF, reciprocal_error: 0 }).unwrap();
        let uniformity = module.with_body(id, |body| Uniformity::new(&module, body, &Flow::new(body))).unwrap();
        assert!(differing.iter().all(|&inst| uniformity.is_divergent(inst)), "@{}", module.shown_name(id));
        seen += differing.len();
    }
    assert!(seen > 1000);
}

#[test]
fn only_uniform_branches_are_threaded_and_unswitched() {
    let kernel = |source: &str| {
        format!(
            "{AMD}define amdgpu_kernel void @kernel(ptr addrspace(1) %out, i32 %argument) {{
            entry:\n%lane = call i32 @llvm.amdgcn.workitem.id.x()\n%odd = icmp ult i32 {source}, 5\nbr i1 %odd, label %one, label %join
            one:\nstore volatile i32 1, ptr addrspace(1) %out\nbr label %join
            join:\n%was = phi i1 [true, %one], [false, %entry]\nstore volatile i32 2, ptr addrspace(1) %out\nbr i1 %was, label %two, label %loop
            two:\nstore volatile i32 3, ptr addrspace(1) %out\nret void
            loop:\n%i = phi i32 [0, %join], [%next, %latch]\n%other = icmp ult i32 {source}, 9\nbr i1 %other, label %then, label %latch
            then:\nstore volatile i32 4, ptr addrspace(1) %out\nbr label %latch
            latch:\nstore volatile i32 5, ptr addrspace(1) %out\n%next = add i32 %i, 1\n%more = icmp ult i32 %next, %argument\nbr i1 %more, label %loop, label %done
            done:\nret void\n}}"
        )
    };
    for (source, copies) in [("%argument", 2), ("%lane", 1)] {
        let text =
            shell("a.ll", &kernel(source), "\"$T\" opt a.ll -S --passes=jump-threading,licm,simple-loop-unswitch");
        assert_eq!(["i32 2, ptr", "i32 5, ptr"].map(|store| text.matches(store).count()), [copies; 2], "{text}");
    }
}

#[test]
fn a_convergent_call_keeps_its_lanes() {
    let text = format!(
        "{AMD}@out = addrspace(1) global [64 x i64] zeroinitializer
        declare i64 @llvm.amdgcn.ballot.i64(i1) convergent nounwind willreturn memory(none)
        define amdgpu_kernel void @kernel(i32 %limit) {{
        entry:\n%lane = call i32 @llvm.amdgcn.workitem.id.x()\n%all = call i64 @llvm.amdgcn.ballot.i64(i1 true)
        %low = icmp ult i32 %lane, %limit\nbr i1 %low, label %then, label %else
        then:\n%some = call i64 @llvm.amdgcn.ballot.i64(i1 true)\n%both = mul i64 %all, %some\nbr label %loop
        else:\n%rest = call i64 @llvm.amdgcn.ballot.i64(i1 true)\nbr label %loop
        loop:\n%sum = phi i64 [%both, %then], [%rest, %else], [%new, %loop]\n%i = phi i32 [0, %then], [0, %else], [%next, %loop]
        %left = call i64 @llvm.amdgcn.ballot.i64(i1 true)\n%new = add i64 %sum, %left
        %next = add i32 %i, 1\n%more = icmp ult i32 %i, %lane\nbr i1 %more, label %loop, label %done
        done:\n%place = getelementptr i64, ptr addrspace(1) @out, i32 %lane\nstore i64 %new, ptr addrspace(1) %place\nret void\n}}
        define i64 @result(i32 %i) {{\n%p = getelementptr i64, ptr addrspace(1) @out, i32 %i\n%v = load i64, ptr addrspace(1) %p\nret i64 %v\n}}"
    );
    let wave = Wave { active: 0xF7F, reciprocal_error: 0 };
    for passes in ["-O2", "-O3", "--passes=sink,gvn-hoist,licm,gvn,simplifycfg"] {
        let optimized = shell("a.ll", &text, &format!("\"$T\" opt a.ll -S {passes}"));
        assert_eq!(run_wave(&optimized, 5, wave, 12), run_wave(&text, 5, wave, 12), "{optimized}");
    }
}
