; passes: loop-rotate
; expect: icmp
; expect: icmp
; run: @sum(0) == 0
; run: @sum(5) == 10
define i32 @sum(i32 %n) {
entry:
  br label %test
test:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %total = phi i32 [ 0, %entry ], [ %more, %body ]
  %go = icmp slt i32 %i, %n
  br i1 %go, label %body, label %done
body:
  %more = add i32 %total, %i
  %next = add i32 %i, 1
  br label %test
done:
  ret i32 %total
}
