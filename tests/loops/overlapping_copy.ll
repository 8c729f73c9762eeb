; Each element is copied from the one just written, which is no `memcpy`.
; passes: loop-idiom
; expect-not: llvm.mem
; run: @f() == 7
@array = global [4 x i8] c"\07\00\00\00"
define i8 @f() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i8, ptr @array, i64 %i
  %to = getelementptr i8, ptr %from, i64 1
  %v = load i8, ptr %from
  store i8 %v, ptr %to
  %next = add i64 %i, 1
  %go = icmp ne i64 %next, 3
  br i1 %go, label %loop, label %done
done:
  %last = load i8, ptr getelementptr (i8, ptr @array, i64 3)
  ret i8 %last
}
