; The interpreter answers "unknown" to every query, so only native code can show these.
; passes: lower-constant-intrinsics
; only: native
; expect-not: call i64 @llvm.objectsize

@fixed = global [10 x i8] zeroinitializer

; run: @heap(5, 2) == 12
; run: @heap(5, 6) == 0
; run: @heap(5, -1) == 0
define i64 @heap(i64 %count, i32 %index) {
  %object = call ptr @calloc(i64 %count, i64 4)
  %p = getelementptr i32, ptr %object, i32 %index
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 true)
  ret i64 %size
}

; run: @chosen(true, 7) == 14
; run: @chosen(false, 7) == 10
define i64 @chosen(i1 %c, i32 %count) {
  %slot = alloca i16, i32 %count
  %p = select i1 %c, ptr %slot, ptr @fixed
  %size = call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 true)
  ret i64 %size
}

; run: @advancing(3) == 4
define i64 @advancing(i32 %steps) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 1, %entry ], [ %following, %loop ]
  %p = phi ptr [ @fixed, %entry ], [ %next, %loop ]
  %next = getelementptr i8, ptr %p, i64 2
  %following = add i32 %i, 1
  %again = icmp ult i32 %i, %steps
  br i1 %again, label %loop, label %exit
exit:
  %size = call i64 @llvm.objectsize.i64.p0(ptr %next, i1 false, i1 true, i1 true)
  ret i64 %size
}

declare ptr @calloc(i64, i64) allocsize(0, 1)
declare i64 @llvm.objectsize.i64.p0(ptr, i1, i1, i1)
