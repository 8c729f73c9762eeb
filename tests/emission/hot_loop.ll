; A short hot loop starts a cache line, and does two iterations for each taken branch.
; compile: -O1
; expect: .p2align	6
; expect: $77,
; expect: $77,
; expect-not: $77,
; run: @f(1) == 1
; run: @f(2) == 2
; run: @f(255) == 8
@seen = global i32 0

define i32 @f(i32 %bits) hot !prof !0 {
entry:
  br label %loop
loop:
  %left = phi i32 [ %bits, %entry ], [ %rest, %loop ]
  %count = phi i32 [ 0, %entry ], [ %more, %loop ]
  store volatile i32 77, ptr @seen
  %more = add i32 %count, 1
  %rest = lshr i32 %left, 1
  %again = icmp ne i32 %rest, 0
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret i32 %more
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 30000, i32 1000}
