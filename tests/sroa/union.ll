; passes: sroa
; expect-not: alloca
; run: @top_byte(1.0) == 63
; run: @lane(2.5) == <float 0.0, float 2.5>
define i8 @top_byte(float %x) {
  %u = alloca float
  store float %x, ptr %u
  %p = getelementptr i8, ptr %u, i64 3
  %b = load i8, ptr %p
  ret i8 %b
}
define <2 x float> @lane(float %x) {
  %u = alloca <2 x float>
  call void @llvm.memset.p0.i64(ptr %u, i8 0, i64 8, i1 false)
  %p = getelementptr float, ptr %u, i64 1
  store float %x, ptr %p
  %v = load <2 x float>, ptr %u
  ret <2 x float> %v
}
