; passes: loop-reduce
; expect-not: mul
; run: @f(4) == 72
define i64 @f(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %scaled = mul i64 %i, 12
  %sum = add i64 %total, %scaled
  %next = add i64 %i, 1
  %go = icmp slt i64 %next, %n
  br i1 %go, label %loop, label %done
done:
  ret i64 %sum
}
