//! The passes for AMD's GPUs: a wave must compute the same before and after, and `llc` must take the result.

use super::*;

/// `body` makes `%value`, an `i64`, which each lane stores. The word after those is for atomic updates.
fn kernel(variables: &str, body: &str, processor: &str) -> String {
    format!(
        "{AMD}@out = addrspace(1) global [65 x i64] zeroinitializer\n{variables}
        define amdgpu_kernel void @kernel(i32 %argument) \"target-cpu\"=\"{processor}\" {{
        entry:\n%lane = call i32 @llvm.amdgcn.workitem.id.x()\n%shared = getelementptr i64, ptr addrspace(1) @out, i32 64\n{body}
        %place = getelementptr i64, ptr addrspace(1) @out, i32 %lane\nstore i64 %value, ptr addrspace(1) %place\nret void\n}}
        define i64 @result(i32 %i) {{\n%p = getelementptr i64, ptr addrspace(1) @out, i32 %i\n%v = load i64, ptr addrspace(1) %p\nret i64 %v\n}}"
    )
}

/// Returns the text after the pass.
fn transform(text: &str, pass: &str) -> String {
    shell(
        "a.ll",
        text,
        &format!("\"$T\" opt a.ll -S --verify-each --passes={pass} -o b.ll; llc-22 b.ll -o b.s; cat b.ll"),
    )
}

fn check_waves(before: &str, after: &str, lanes: u64, rounds: u64) {
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let active = if seed == 0 { lanes } else { random.u64(..) & lanes | 4 };
        let (wave, argument) = (Wave { active, reciprocal_error: random.i32(-1..=1) }, random.i32(..).into());
        assert_eq!(run_wave(after, argument, wave, 65), run_wave(before, argument, wave, 65), "{wave:?}\n{after}");
    }
}

#[test]
fn one_lane_updates_for_all() {
    let operations = ["add", "sub", "and", "or", "xor", "max", "min", "umax", "umin"];
    let shapes = [
        ("i32", "%argument", "gfx90a"),
        ("i64", "%argument", "gfx1100"),
        ("i32", "%mixed", "gfx1100"),
        ("i64", "%mixed", "gfx90a"),
    ];
    for (operation, (ty, source, processor)) in
        operations.iter().flat_map(|operation| shapes.map(|shape| (operation, shape)))
    {
        let [widen, extend] = if ty == "i64" { ["sext", "bitcast"] } else { ["bitcast", "sext"] };
        let body = format!(
            "store i64 305419896, ptr addrspace(1) %shared\n%odd = add i32 %lane, 3\n%mixed = mul i32 %odd, %argument\n%term = {widen} i32 {source} to {ty}
            %old = atomicrmw {operation} ptr addrspace(1) %shared, {ty} %term monotonic\n%value = {extend} {ty} %old to i64"
        );
        let before = kernel("", &body, processor);
        let after = transform(&before, "amdgpu-atomic-optimizer");
        assert!(after.contains("readfirstlane") && after.contains("writelane") == (source == "%mixed"), "{after}");
        check_waves(&before, &after, if processor == "gfx90a" { u64::MAX } else { u32::MAX.into() }, 3);
    }
    let own_place = "%p = getelementptr i64, ptr addrspace(1) @out, i32 %lane\n%value = atomicrmw add ptr addrspace(1) %p, i64 1 monotonic";
    assert!(!transform(&kernel("", own_place, "gfx90a"), "amdgpu-atomic-optimizer").contains("ballot"));
}

#[test]
fn products_and_quotients_keep_their_values() {
    let operands = "%step = mul i32 %lane, -1640531527\n%x = add i32 %step, %argument\n%square = mul i32 %x, %x
        %shift = and i32 %lane, 31\n%some = ashr i32 %square, %shift\n%is_zero = icmp eq i32 %some, 0\n%y = select i1 %is_zero, i32 -3, i32 %some\n";
    let mut cases = vec![
        ("%p = lshr i32 %x, 8\n%q = lshr i32 %y, 8\n%r = mul i32 %p, %q\n%value = zext i32 %r to i64".to_string(), "mul.u24.i32"),
        ("%p = ashr i32 %x, 8\n%q = ashr i32 %y, 8\n%a = sext i32 %p to i64\n%b = sext i32 %q to i64\n%value = mul i64 %a, %b".into(), "mul.i24.i64"),
    ];
    for (operation, extension) in [("udiv", "zext"), ("urem", "zext"), ("sdiv", "sext"), ("srem", "sext")] {
        cases.push((format!("%r = {operation} i32 %x, %y\n%value = zext i32 %r to i64"), "rcp.f32"));
        cases.push((
            format!("%a = {extension} i32 %x to i64\n%b = {extension} i32 %y to i64\n%value = {operation} i64 %a, %b"),
            "rcp.f32",
        ));
    }
    for (body, wanted) in cases {
        let before = kernel("", &format!("{operands}{body}"), "gfx90a");
        let after = transform(&before, "amdgpu-codegenprepare");
        assert!(after.contains(wanted) && !after.contains("div i") && !after.contains("rem i"), "{after}");
        check_waves(&before, &after, u64::MAX, 20);
    }
}

#[test]
fn narrow_uniform_loads_become_words() {
    let table = "@table = addrspace(4) constant [8 x i8] c\"abcdefgh\", align 4";
    let body = "%p = getelementptr i8, ptr addrspace(4) @table, i64 6\n%uniform = load i16, ptr addrspace(4) %p, align 2
        %low = and i32 %lane, 7\n%q = getelementptr i8, ptr addrspace(4) @table, i32 %low\n%own = load i8, ptr addrspace(4) %q
        %a = zext i16 %uniform to i64\n%b = zext i8 %own to i64\n%value = add i64 %a, %b";
    let before = kernel(table, body, "gfx90a");
    let after = transform(&before, "amdgpu-codegenprepare");
    assert!(!after.contains("load i16") && after.contains("load i8"), "{after}");
    check_waves(&before, &after, u64::MAX, 1);
}

#[test]
fn marks_what_llvm_marks() {
    let text = format!(
        "{AMD}@near = addrspace(3) global i32 poison
        define amdgpu_kernel void @kernel(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i32 %n) {{
        entry:\n%lane = call i32 @llvm.amdgcn.workitem.id.x()\n%p = getelementptr i32, ptr addrspace(1) %in, i32 %n
        %q = getelementptr i32, ptr addrspace(1) %in, i32 %lane\n%r = getelementptr i32, ptr addrspace(1) %out, i32 %n
        %first = load i32, ptr addrspace(1) %r\nstore i32 1, ptr addrspace(3) @near\nfence acquire\ncall void @llvm.amdgcn.s.barrier()\nbr label %loop
        loop:\n%i = phi i32 [0, %entry], [%next, %loop]\n%a = load i32, ptr addrspace(1) %p\n%b = load i32, ptr addrspace(1) %q
        %c = load i32, ptr addrspace(1) %r\nstore i32 %b, ptr addrspace(1) %out
        %next = add i32 %i, 1\n%more = icmp ult i32 %next, %a\nbr i1 %more, label %loop, label %after
        after:\n%odd = icmp ult i32 %b, %c\nbr i1 %odd, label %done, label %other\nother:\nbr label %done\ndone:\nret void\n}}"
    );
    let marks = |text: String| -> Vec<String> {
        let marked = text.lines().filter_map(|line| line.split_once(", !amdgpu."));
        marked.map(|(inst, mark)| format!("{} {}", inst.trim().split(' ').next().unwrap(), &mark[..7])).collect()
    };
    let ours = marks(transform(&text, "amdgpu-annotate-uniform"));
    assert_eq!(ours[..5], ["%p uniform", "%r uniform", "%first noclobb", "br uniform", "%a noclobb"]);
    assert_eq!(ours, marks(shell("a.ll", &text, "opt-22 -S -passes=amdgpu-annotate-uniform a.ll")));
}
