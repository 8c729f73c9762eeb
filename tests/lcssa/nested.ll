; A value leaves two loops, and gets a phi after each.
; passes: lcssa
; expect: latch:
; expect: phi i32 [ %sum, %inner ]
; expect: exit:
; expect: = phi i32
; expect-not: %sum
; expect: ret i32
; run: @last(3) == 4
define i32 @last(i32 %n) {
entry:
  br label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %next_i, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %next_j, %inner ]
  %sum = add i32 %i, %j
  %next_j = add i32 %j, 1
  %more_j = icmp ult i32 %next_j, %n
  br i1 %more_j, label %inner, label %latch
latch:
  %next_i = add i32 %i, 1
  %more_i = icmp ult i32 %next_i, %n
  br i1 %more_i, label %outer, label %exit
exit:
  ret i32 %sum
}
