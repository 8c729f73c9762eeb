; The second copy may read what the first wrote.
; passes: dse
; run: @f(@b) == 1
@a = global [4 x i32] [i32 1, i32 1, i32 1, i32 1]
@b = global [4 x i32] zeroinitializer
define i32 @f(ptr %p) {
  call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @a, i64 16, i1 false)
  call void @llvm.memmove.p0.p0.i64(ptr %p, ptr @b, i64 16, i1 false)
  %v = load i32, ptr @b
  ret i32 %v
}
