; Both conditions are usually true. In `@guarded`, the second is poison where the first keeps the loop from testing it.
; passes: pgo-unswitch
; expect: @guarded(
; expect: freeze i1 %small
; expect: freeze i1 %odd
; expect: br i1 true
; expect: @even(
; expect-not: freeze
; run: @guarded(1, 4) == 12
; run: @guarded(2, 4) == 8
; run: @guarded(40, 4) == 4
; run: @even(true, 4) == 8
define i32 @guarded(i32 %x, i32 %n) !prof !0 {
entry:
  %small = icmp ult i32 %x, 32
  %bit = lshr i32 10, %x
  %odd = trunc i32 %bit to i1
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %more, %latch ]
  br i1 %small, label %inner, label %latch, !prof !1
inner:
  br i1 %odd, label %both, label %latch, !prof !1
both:
  br label %latch
latch:
  %gain = phi i32 [ 1, %loop ], [ 2, %inner ], [ 3, %both ]
  %more = add i32 %sum, %gain
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret i32 %more
}

define i32 @even(i1 %flag, i32 %n) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %more, %latch ]
  br i1 %flag, label %set, label %latch, !prof !2
set:
  br label %latch
latch:
  %gain = phi i32 [ 1, %loop ], [ 2, %set ]
  %more = add i32 %sum, %gain
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret i32 %more
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 100000, i32 1000}
!2 = !{!"branch_weights", i32 50000, i32 50000}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
