//! Compiles IR without the optimizer, validates each object with `wasmparser`, and looks at its code.

use fastrand::Rng;
use std::fmt::Write;
use terrace_codegen::backend::{Format, Options};
use terrace_formats::ReadOptions;
use terrace_support::{PassTimer, Result};
use terrace_wasm::BACKEND;
use wasmparser::{Validator, WasmFeatures};

fn compile(text: &str) -> Result<Vec<u8>> {
    let mut module =
        terrace_formats::read(text.into(), ReadOptions { default_triple: Some(BACKEND.triple), ..Default::default() })?;
    let timer = PassTimer::default();
    let options = Options {
        format: Format::Object,
        sections: Default::default(),
        optimize: true,
        check: true,
        timer: &timer,
        after_stage: None,
    };
    let compiler = BACKEND.start(&mut module, options)?;
    for id in module.defined_functions() {
        compiler.compile_function(&module, module.take_body(id)?)?;
    }
    compiler.finish(&module)
}

/// The object as text on one line, without comments. It must need no more than `features`.
fn printed_with(features: WasmFeatures, text: &str) -> String {
    let object = compile(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let shown = wasmprinter::print_bytes(&object).unwrap();
    Validator::new_with_features(features)
        .validate_all(&object)
        .unwrap_or_else(|error| panic!("{error}\n{text}\n{shown}"));
    let words = shown.lines().flat_map(|line| line.split(";;").next().unwrap().split_whitespace());
    words.filter(|word| !word.starts_with("(;")).collect::<Vec<_>>().join(" ")
}

fn printed(text: &str) -> String {
    printed_with(WasmFeatures::WASM2, text)
}

#[track_caller]
fn expect(text: &str, code: &str) {
    let shown = printed(text);
    assert!(shown.contains(code), "expected `{code}` in\n{shown}");
}

#[test]
fn values_stay_on_the_stack() {
    let text = "declare i32 @f()\ndeclare void @g(i32, i32)
        define void @h() { %a = call i32 @f()\n %b = add i32 %a, 1\n call void @g(i32 %b, i32 %a)\n ret void }";
    expect(text, "(local i32) call 0 local.tee 0 i32.const 1 i32.add local.get 0 call 1 )");
}

#[test]
fn a_load_stays_before_a_store() {
    let text = "define i32 @f(ptr %p) { %a = load i32, ptr %p\n store i32 1, ptr %p\n ret i32 %a }";
    expect(text, "local.get 0 i32.load local.set 1 local.get 0 i32.const 1 i32.store local.get 1 )");
}

#[test]
fn a_loop_reuses_the_locals_of_its_arguments() {
    let text = "define i32 @f(i32 %n, i32 %x) { entry: br label %loop
        loop: %i = phi i32 [%n, %entry], [%j, %loop]\n %a = phi i32 [%x, %entry], [%b, %loop]
          %b = mul i32 %a, %i\n %j = add i32 %i, -1\n %more = icmp ne i32 %j, 0\n br i1 %more, label %loop, label %end
        end: ret i32 %b }";
    expect(
        text,
        "(result i32) loop local.get 1 local.get 0 i32.mul local.set 1 local.get 0 i32.const -1 i32.add local.tee 0 br_if 0 end",
    );
}

#[test]
fn a_returned_argument_is_not_kept() {
    let text = |attribute| {
        format!(
            "declare ptr @new()\ndeclare ptr @init(ptr {attribute})
        define ptr @f() {{ %p = call ptr @new()\n call ptr @init(ptr %p)\n ret ptr %p }}"
        )
    };
    expect(&text("returned"), "(result i32) call 0 call 1 )");
    expect(&text(""), "call 0 local.tee 0 call 1 drop local.get 0 )");
}

#[test]
fn a_returned_argument_is_kept_where_the_call_may_not_have_run() {
    let text = "declare ptr @init(ptr returned)
        define ptr @f(ptr %p, i1 zeroext %c) { br i1 %c, label %call, label %end
        call: call ptr @init(ptr %p)\n br label %end
        end: store i8 0, ptr %p\n ret ptr null }";
    expect(text, "if local.get 0 call 0 drop end local.get 0 i32.const 0 i32.store8");
}

#[test]
fn only_an_offset_that_cannot_wrap_joins_an_access() {
    let text = |flags, offset| {
        format!(
            "define i64 @f(ptr %p) {{ %q = getelementptr {flags} i8, ptr %p, i32 {offset}
        %b = load i8, ptr %q\n %w = sext i8 %b to i64\n ret i64 %w }}"
        )
    };
    expect(&text("inbounds", 8), "local.get 0 i64.load8_s offset=8 )");
    expect(&text("", 8), "i32.const 8 i32.add i64.load8_s )");
    expect(&text("inbounds", -8), "i32.const -8 i32.add i64.load8_s )");
}

#[test]
fn a_table_tests_its_own_range() {
    let cases: String = (0..5).map(|case| format!("i32 {case}, label %b{case} ")).collect();
    let blocks: String = (0..6).map(|case| format!("b{case}: ret i32 {}\n", case * case)).collect();
    expect(
        &format!("define i32 @f(i32 %x) {{ switch i32 %x, label %b5 [{cases}]\n{blocks}}}"),
        "block local.get 0 br_table",
    );
}

const FEATURE_USER: &str = "declare void @llvm.memcpy.p0.p0.i32(ptr, ptr, i32, i1)
    define <4 x i32> @f(ptr %p, ptr %q, i32 %n, i8 %b, float %x, <4 x i32> %v) #0 {
      call void @llvm.memcpy.p0.p0.i32(ptr %p, ptr %q, i32 %n, i1 false)
      %w = sext i8 %b to i32\n %i = fptosi float %x to i32\n %s = add i32 %w, %i\n store i32 %s, ptr %p
      %r = mul <4 x i32> %v, %v\n ret <4 x i32> %r }\nattributes #0 = ";

#[test]
fn features_are_used_only_where_they_are_on() {
    printed_with(WasmFeatures::WASM1, &format!(r#"{FEATURE_USER}{{ "target-cpu"="mvp" }}"#));
    let shown = printed(&format!(r#"{FEATURE_USER}{{ "target-features"="+simd128" }}"#));
    for instruction in ["memory.copy", "i32.extend8_s", "i32.trunc_sat_f32_s", "i32x4.mul"] {
        assert!(shown.contains(instruction), "{instruction} in {shown}");
    }
}

#[test]
fn setjmp_is_valid_with_exceptions_and_a_plain_call_without() {
    let text = |features| {
        format!(
            r#"declare i32 @setjmp(ptr) returns_twice
        define i32 @f(ptr %p) "target-features"="{features}" {{ %r = call i32 @setjmp(ptr %p)\n ret i32 %r }}"#
        )
        .replace("\\n", "\n")
    };
    let features = WasmFeatures::WASM2 | WasmFeatures::EXCEPTIONS | WasmFeatures::LEGACY_EXCEPTIONS;
    assert!(printed_with(features, &text("+exception-handling")).contains("catch 0"));
    expect(&text(""), r#"(import "env" "setjmp""#);
}

#[test]
fn what_is_missing_is_refused_by_name() {
    let catching =
        "declare void @g()\ndefine void @f() personality ptr @g { invoke void @g() to label %a unwind label %b
        a: ret void\nb: %p = cleanuppad within none []\n cleanupret from %p unwind to caller }";
    for (text, message) in [
        (r#"define void @f() "target-features"="+atomics" { ret void }"#, "threads"),
        ("define void @f() safestack { ret void }", "safestack"),
        (catching, "C++ exceptions"),
        ("define void @f() { call void asm \"unreachable\", \"\"()\n ret void }", "inline assembly"),
        ("module asm \".globl x\"", "module assembly"),
        ("define x86_fp80 @f(x86_fp80 %x) { ret x86_fp80 %x }", "x86_fp80"),
        ("define ptr addrspace(10) @f(ptr addrspace(10) %x) { ret ptr addrspace(10) %x }", "addrspace(10)"),
        ("@g = addrspace(1) global i32 0", "globals and tables"),
        ("define void @f() { musttail call void @f()\n ret void }", "musttail"),
        ("define swiftcc void @f() { ret void }", "calling convention"),
        ("define ptr @r() { ret ptr null }\n@f = ifunc void (), ptr @r", "ifunc"),
        ("define void @f() { ret void }\n@p = global ptr getelementptr (i8, ptr @f, i32 1)", "cannot compute"),
        (
            "define i32 @f(<4 x i32> %v) \"target-cpu\"=\"mvp\" { %r = call i32 @llvm.wasm.anytrue.v4i32(<4 x i32> %v)\n ret i32 %r }",
            "anytrue",
        ),
    ] {
        let error = compile(text).expect_err(text).to_string();
        assert!(error.contains(message), "{error}");
    }
}

/// Blocks that branch anywhere, each with a phi of all that come before it.
fn random_graph(rng: &mut Rng, count: usize) -> String {
    let mut targets = |_| (0..rng.choice([0, 1, 1, 2, 2, 2, 6]).unwrap()).map(|_| rng.usize(1..count)).collect();
    let edges: Vec<Vec<usize>> = (0..count).map(&mut targets).collect();
    let mut inputs = vec![Vec::new(); count];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| inputs[to].push(format!("[%v{from}, %b{from}]")));
    }
    let mut text = "define i32 @f(i32 %x) {\n".to_string();
    for (block, targets) in edges.iter().enumerate() {
        let value = if inputs[block].is_empty() {
            "add i32 %x, 1".into()
        } else {
            format!("phi i32 {}", inputs[block].join(", "))
        };
        let exit = match targets[..] {
            [] => format!("ret i32 %v{block}"),
            [only] => format!("br label %b{only}"),
            [then, otherwise] => {
                format!("%c{block} = icmp ult i32 %v{block}, %x\nbr i1 %c{block}, label %b{then}, label %b{otherwise}")
            }
            _ => {
                let cases: String =
                    targets[1..].iter().zip(0..).map(|(to, case)| format!("i32 {case}, label %b{to} ")).collect();
                format!("switch i32 %v{block}, label %b{} [{cases}]", targets[0])
            }
        };
        writeln!(text, "b{block}: %v{block} = {value}\n{exit}").unwrap();
    }
    text + "}"
}

#[test]
fn any_graph_nests() {
    for seed in 0..1500 {
        let mut rng = Rng::with_seed(seed);
        let count = if seed % 100 == 0 { 400 } else { rng.usize(2..20) };
        printed(&random_graph(&mut rng, count));
    }
}
