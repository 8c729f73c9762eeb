; passes: loop-idiom
; expect: llvm.memset
; expect-not: store
; run: @f(3) == 3
; run: @at(2) == -1
; run: @at(3) == 0
@array = global [8 x i32] zeroinitializer
define i64 @f(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %offset = shl i64 %i, 2
  %p = getelementptr i8, ptr @array, i64 %offset
  store i32 -1, ptr %p
  %next = add i64 %i, 1
  %go = icmp ult i64 %next, %n
  br i1 %go, label %loop, label %done
done:
  ret i64 %next
}
define i32 @at(i64 %i) {
  %p = getelementptr i32, ptr @array, i64 %i
  %v = load i32, ptr %p
  ret i32 %v
}
