; A select that is nearly always decided one way is a branch; one without weights is a conditional move.
; compile: -O2
; expect: likely:
; expect-not: cmovg
; expect-not: cmovl
; expect: either:
; expect: cmov
; run: @likely(1, 5, 6) == 5
; run: @likely(0, 5, 6) == 6
define i32 @likely(i32 %x, i32 %a, i32 %b) {
  %positive = icmp sgt i32 %x, 0
  %chosen = select i1 %positive, i32 %a, i32 %b, !prof !{!"branch_weights", i32 2000, i32 1}
  ret i32 %chosen
}

define i32 @either(i32 %x, i32 %a, i32 %b) {
  %zero = icmp eq i32 %x, 0
  %chosen = select i1 %zero, i32 %a, i32 %b
  ret i32 %chosen
}
