; passes: simple-loop-unswitch
; expect: freeze i1 %c
; run: @f(true, 3) == 6
; run: @f(false, 3) == 3
define i32 @f(i1 %c, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %total = phi i32 [ 0, %entry ], [ %sum, %latch ]
  br i1 %c, label %extra, label %latch
extra:
  br label %latch
latch:
  %term = phi i32 [ 1, %loop ], [ 2, %extra ]
  %sum = add i32 %total, %term
  %next = add i32 %i, 1
  %go = icmp slt i32 %next, %n
  br i1 %go, label %loop, label %done
done:
  ret i32 %sum
}
