; compile: -O2
; error: the intrinsic `llvm.aarch64.neon.smmla.v4i32.v16i8`
target triple = "aarch64-unknown-linux-gnu"

declare <4 x i32> @llvm.aarch64.neon.smmla.v4i32.v16i8(<4 x i32>, <16 x i8>, <16 x i8>)

define <4 x i32> @f(<4 x i32> %total, <16 x i8> %a) "target-features"="+i8mm" {
  %r = call <4 x i32> @llvm.aarch64.neon.smmla.v4i32.v16i8(<4 x i32> %total, <16 x i8> %a, <16 x i8> %a)
  ret <4 x i32> %r
}
