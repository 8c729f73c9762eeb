; A loop that averages exactly four iterations gets a version for that count. One that averages 4.5 does not.
; passes: pgo-loop-version
; expect: @whole(
; expect: freeze
; expect: @downward(
; expect: freeze
; expect: @varied(
; expect-not: freeze
; run: @whole(1, 9) == 16
; run: @whole(1, 8) == 16
; run: @whole(1, 7) == 9
; run: @whole(1, 10) == 25
; run: @whole(124, -125) == 124
; run: @downward(5, 1) == 14
; run: @downward(5, 2) == 12
; run: @downward(5, 0) == 15
define i8 @whole(i8 %from, i8 %to) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i8 [ %from, %entry ], [ %next, %loop ]
  %sum = phi i8 [ 0, %entry ], [ %more, %loop ]
  %more = add i8 %sum, %i
  %next = add i8 %i, 2
  %again = icmp slt i8 %next, %to
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret i8 %more
}

define i32 @downward(i32 %from, i32 %to) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %sum, %i
  %next = add i32 %i, -1
  %again = icmp ne i32 %next, %to
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret i32 %more
}

define i32 @varied(i32 %from, i32 %to) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ %from, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %sum, %i
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %to
  br i1 %again, label %loop, label %done, !prof !2
done:
  ret i32 %more
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 3000, i32 1000}
!2 = !{!"branch_weights", i32 3500, i32 1000}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
