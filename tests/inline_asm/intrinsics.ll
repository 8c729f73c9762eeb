; run: @add_with_carry(2, -1, 0) == 1
; run: @sign_bits(<i32 1, i32 0, i32 3, i32 2>, 31) == 5
; only: native
define i8 @add_with_carry(i8 %carry, i64 %x, i64 %y) {
  %sum = call { i8, i64 } @llvm.x86.addcarry.64(i8 %carry, i64 %x, i64 %y)
  %out = extractvalue { i8, i64 } %sum, 0
  ret i8 %out
}

define i32 @sign_bits(<4 x i32> %lanes, i32 %count) {
  %shifted = call <4 x i32> @llvm.x86.sse2.pslli.d(<4 x i32> %lanes, i32 %count)
  %floats = bitcast <4 x i32> %shifted to <4 x float>
  %bits = call i32 @llvm.x86.sse.movmsk.ps(<4 x float> %floats)
  ret i32 %bits
}

declare { i8, i64 } @llvm.x86.addcarry.64(i8, i64, i64)
declare <4 x i32> @llvm.x86.sse2.pslli.d(<4 x i32>, i32)
declare i32 @llvm.x86.sse.movmsk.ps(<4 x float>)
