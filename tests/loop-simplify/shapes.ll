; Two ways in, two back edges, and an exit that the entry shares.
; passes: loop-simplify
; expect: header:
; expect: %i = phi i32 [
; expect-not: %first ]
; expect-not: %odd ]
; expect: %next =
; expect: %result = phi i32 [ -1, %entry ]
; expect-not: %header ]
; expect: ret i32
; run: @count(0, 0) == -1
; run: @count(7, 0) == 7
; run: @count(7, 1) == 7
define i32 @count(i32 %n, i32 %which) {
entry:
  %none = icmp eq i32 %n, 0
  br i1 %none, label %exit, label %choose
choose:
  %is_first = icmp eq i32 %which, 0
  br i1 %is_first, label %first, label %header
first:
  br label %header
header:
  %i = phi i32 [ 0, %first ], [ 1, %choose ], [ %next, %odd ], [ %next, %body ]
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %body
body:
  %is_odd = trunc i32 %i to i1
  br i1 %is_odd, label %odd, label %header
odd:
  br label %header
exit:
  %result = phi i32 [ -1, %entry ], [ %next, %header ]
  ret i32 %result
}
