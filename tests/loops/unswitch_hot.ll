; A loop with a call is unswitched if it is hot and goes round often enough.
; passes: simple-loop-unswitch
; expect: @long(
; expect: freeze
; expect: @short(
; expect-not: freeze
define void @long(i1 %c, i32 %n) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %c, label %side, label %latch, !prof !1
side:
  call void @note(i32 %i)
  br label %latch
latch:
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done, !prof !2
done:
  ret void
}

define void @short(i1 %c, i32 %n) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  br i1 %c, label %side, label %latch, !prof !3
side:
  call void @note(i32 %i)
  br label %latch
latch:
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done, !prof !4
done:
  ret void
}

declare void @note(i32)

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 5000, i32 5000}
!2 = !{!"branch_weights", i32 9000, i32 1000}
!3 = !{!"branch_weights", i32 750, i32 750}
!4 = !{!"branch_weights", i32 500, i32 1000}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
