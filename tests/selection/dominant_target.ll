; A target that has most of the weight is told by a mask before the table: 530 has the bits of its cases, and 734 has
; those of all cases, for a default that has the weight.
; compile: -O2
; expect: cases:
; expect: $530,
; expect: jmp
; expect: default:
; expect: $734,
; expect: jmp
; run: @cases(0) == -1
; run: @cases(1) == 11
; run: @cases(2) == 7
; run: @cases(5) == -1
; run: @cases(7) == 5
; run: @cases(9) == 11
; run: @cases(65) == -1
; run: @cases(-63) == -1
; run: @default(0) == -1
; run: @default(1) == 11
; run: @default(2) == 7
; run: @default(5) == -1
; run: @default(7) == 5
; run: @default(9) == 11
; run: @default(65) == -1
; run: @default(-63) == -1
define i32 @cases(i8 %x) {
entry:
  switch i8 %x, label %other [
    i8 1, label %a
    i8 4, label %a
    i8 9, label %a
    i8 2, label %b
    i8 3, label %c
    i8 6, label %d
    i8 7, label %e
  ], !prof !1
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
other:
  store volatile i32 -1, ptr @seen
  ret i32 -1
}

define i32 @default(i8 %x) {
entry:
  switch i8 %x, label %other [
    i8 1, label %a
    i8 4, label %a
    i8 9, label %a
    i8 2, label %b
    i8 3, label %c
    i8 6, label %d
    i8 7, label %e
  ], !prof !2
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
other:
  store volatile i32 -1, ptr @seen
  ret i32 -1
}

@seen = global i32 0

!1 = !{!"branch_weights", i32 5, i32 300, i32 300, i32 300, i32 5, i32 5, i32 5, i32 5}
!2 = !{!"branch_weights", i32 900, i32 5, i32 5, i32 5, i32 5, i32 5, i32 5, i32 5}
