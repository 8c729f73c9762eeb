//! The PTX target. `python3 bench gpu` runs more kernels, and has `ptxas` check them.

use super::*;

const HEAD: &str = "target triple = \"nvptx64-nvidia-cuda\"\n";

fn compile(text: &str) -> String {
    shell("a.ll", &format!("{HEAD}{text}"), "\"$T\" compile a.ll -O2; cat a.ptx")
}

#[test]
fn kernels_give_what_the_cpu_computes() {
    let source = r#"#include "cuda.h"
        KERNEL(rotate) { SHARED int near[256]; near[THREAD] = d[INDEX] % 100; __syncthreads(); c[INDEX] = near[(THREAD + 1) % 256] + a[INDEX] * b[INDEX]; }"#;
    let on_cpu = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) { static float a[4096], b[4096]; static int d[4096]; unsigned long sum = 0;
          for (int i = 0; i < 4096; i++) a[i] = rand() % 17 - 8, b[i] = rand() % 9 - 4, d[i] = rand();
          for (int i = 0; i < 4096; i++) sum = sum * 1000003 + d[i] + (i < 1024 ? (long)(d[i / 256 * 256 + (i + 1) % 256] % 100 + a[i] * b[i]) * 1024 : 0);
          printf("%lu\n", sum); }"#;
    let expected = shell("a.c", on_cpu, "cc a.c; ./a.out");
    for level in ["-O0", "-O2"] {
        let script = format!(
            "{STAND_IN}; cc \"$SUITE/launch.c\" -o launch
            clang-22 -w --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib --cuda-feature=+ptx80 -I\"$SUITE\" {level} -Xclang -disable-llvm-passes -emit-llvm -c a.cu -o a.bc
            \"$T\" compile a.bc {level} --verify-each; ./launch a.ptx rotate 1024 0"
        );
        assert_eq!(shell("a.cu", source, &script), expected);
    }
}

#[test]
fn finds_spaces_and_joins_accesses() {
    let text = compile(
        "@near = internal addrspace(3) global [64 x float] undef, align 8
        define ptx_kernel void @kernel(ptr noalias %in, ptr %out, ptr byval([2 x i32]) %pair, i64 %i) {
          %four = load <4 x float>, ptr %in, align 16
          store <4 x float> %four, ptr %out, align 8
          %second = getelementptr i32, ptr %pair, i64 1
          %value = load float, ptr %second
          %place = getelementptr float, ptr addrspacecast (ptr addrspace(3) @near to ptr), i64 %i
          store volatile float %value, ptr %place
          ret void
        }",
    );
    let wanted = [
        "cvta.to.global",
        "ld.global.nc.v4.b32",
        "st.global.v2.b32",
        "ld.param.b32",
        "st.volatile.shared.b32",
        ".entry kernel",
    ];
    assert!(wanted.iter().all(|wanted| text.contains(wanted)) && !text.contains(".local"), "{text}");
}

#[test]
fn atomics_fit_the_architecture() {
    let [old, new] = ["sm_50", "sm_60"].map(|gpu| {
        compile(&format!(
            "define void @f(ptr %p) \"target-cpu\"=\"{gpu}\" {{
              atomicrmw fadd ptr %p, double 1.0 monotonic
              atomicrmw add ptr %p, i32 1 syncscope(\"block\") monotonic
              ret void
            }}"
        ))
    });
    assert!(old.contains("atom.cas.b64") && old.contains("atom.add.u32"), "{old}");
    assert!(new.contains("atom.add.f64") && new.contains("atom.cta.add.u32"), "{new}");
}

#[test]
fn refuses_what_a_gpu_lacks() {
    let cases = [
        (
            "define float @f(float %x) { %y = call float @llvm.exp.f32(float %x)\nret float %y }",
            "the C library's `expf`",
        ),
        ("define void @f(...) { ret void }", "variadic"),
        ("define void @f(ptr %l, ...) { call void @llvm.va_start.p0(ptr %l)\nret void }", "variadic"),
        ("define x86_fp80 @f(ptr %p) { %x = load x86_fp80, ptr %p\nret x86_fp80 %x }", "the type `x86_fp80`"),
        ("@WARP_SZ = global i32 1", "the name `WARP_SZ`"),
        ("define void @\"f;exit\"() { ret void }", "the name `f;exit`"),
        ("@x = addrspace(3) global i32 1", "cannot have an initial value"),
        ("@x = global ptr @y\n@y = global ptr @x", "name each other"),
        ("define ptr @f(i64 %n) { %p = alloca i8, i64 %n\nret ptr %p }", "dynamic `alloca`"),
        ("define void @f() \"target-cpu\"=\"sm_1\" { ret void }", "there is no GPU `sm_1`"),
    ];
    for (text, message) in cases {
        let said = shell("a.ll", &format!("{HEAD}{text}"), "! \"$T\" compile a.ll");
        assert!(said.contains(message), "{said}");
    }
}
