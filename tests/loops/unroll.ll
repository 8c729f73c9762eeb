; passes: loop-unroll, simplify
; expect: ret i32 60
; run: @f() == 60
@table = constant [3 x i32] [i32 10, i32 20, i32 30]
define i32 @f() {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i32 [ 0, %entry ], [ %sum, %loop ]
  %p = getelementptr i32, ptr @table, i64 %i
  %v = load i32, ptr %p
  %sum = add i32 %total, %v
  %next = add i64 %i, 1
  %go = icmp ne i64 %next, 3
  br i1 %go, label %loop, label %done
done:
  ret i32 %sum
}
