; passes: memcpyopt, sroa
; expect-not: alloca
; run: @f() == 1
@a = global [16 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16]
@b = global [16 x i32] zeroinitializer
define i32 @f() {
  %t = alloca [16 x i32]
  call void @llvm.memcpy.p0.p0.i64(ptr %t, ptr @a, i64 64, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr @b, ptr %t, i64 64, i1 false)
  %v = load i32, ptr @b
  ret i32 %v
}
