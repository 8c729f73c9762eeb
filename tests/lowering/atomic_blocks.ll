; only: native

; run: @move(<i32 1, i32 2, i32 3, i32 4>, 1, 0, 12) == <i32 1, i32 1, i32 2, i32 3>
; run: @move(<i32 1, i32 2, i32 3, i32 4>, 0, 1, 12) == <i32 2, i32 3, i32 4, i32 4>
; run: @move(<i32 1, i32 2, i32 3, i32 4>, 1, 0, 0) == <i32 1, i32 2, i32 3, i32 4>
define <4 x i32> @move(<4 x i32> %v, i64 %to, i64 %from, i32 %bytes) {
  %slot = alloca <4 x i32>
  store <4 x i32> %v, ptr %slot
  %target = getelementptr i32, ptr %slot, i64 %to
  %source = getelementptr i32, ptr %slot, i64 %from
  call void @llvm.memmove.element.unordered.atomic.p0.p0.i32(ptr align 4 %target, ptr align 4 %source, i32 %bytes, i32 4)
  %r = load <4 x i32>, ptr %slot
  ret <4 x i32> %r
}

; run: @fill(<i32 1, i32 2, i32 3, i32 4>, -1) == <i32 -1, i32 -1, i32 3, i32 4>
define <4 x i32> @fill(<4 x i32> %v, i8 %byte) {
  %slot = alloca <4 x i32>
  store <4 x i32> %v, ptr %slot
  call void @llvm.memset.element.unordered.atomic.p0.i64(ptr align 4 %slot, i8 %byte, i64 8, i32 4)
  %r = load <4 x i32>, ptr %slot
  ret <4 x i32> %r
}
