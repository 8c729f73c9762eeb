; The case that has most of the weight is tested before the table.
; compile: -O2
; expect: $3,
; expect: jmp
; run: @f(0) == 11
; run: @f(1) == 7
; run: @f(3) == 42
; run: @f(4) == 5
; run: @f(5) == 9
; run: @f(6) == -1
; run: @f(900) == 2
define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %other [
    i32 0, label %a
    i32 1, label %b
    i32 2, label %c
    i32 3, label %d
    i32 4, label %e
    i32 5, label %f
    i32 900, label %c
  ], !prof !0
a:
  store volatile i32 11, ptr @seen
  ret i32 11
b:
  store volatile i32 7, ptr @seen
  ret i32 7
c:
  store volatile i32 2, ptr @seen
  ret i32 2
d:
  store volatile i32 42, ptr @seen
  ret i32 42
e:
  store volatile i32 5, ptr @seen
  ret i32 5
f:
  store volatile i32 9, ptr @seen
  ret i32 9
other:
  store volatile i32 -1, ptr @seen
  ret i32 -1
}

@seen = global i32 0

!0 = !{!"branch_weights", i32 0, i32 5, i32 5, i32 5, i32 900, i32 5, i32 5, i32 0}
